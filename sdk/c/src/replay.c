/* Updates on minibatches that are drawn at random from a replay buffer, of play or of teaching.
 * playsmith/trainers/off_policy.py and teaching.py are the reference. */
#include "update.h"

int ps_replay_is_due(ps_behavior *behavior) {
    const ps_plan *plan = behavior->plan;
    const int taught = plan->experience == PS_TEACHER;
    double *counters = behavior->counters;
    const double steps = taught ? (double)behavior->store.written : counters[PS_COMPLETED];
    const double fresh = steps - ps_clamp(counters[PS_COUNTED], plan->warm_up, 1e300);
    if (fresh >= plan->update_interval) {
        /* A host that falls behind is let off the updates for steps that have left the buffer. */
        const double held = ps_clamp(fresh, plan->buffer_size, 1e300);
        const double most = ps_clamp(held / plan->steps_per_update, 1, 1e300);
        counters[PS_COUNTED] = steps;
        counters[PS_OWED] =
            ps_clamp(counters[PS_OWED] + fresh / plan->steps_per_update, 0, most + 1);
    }
    return counters[PS_OWED] >= 1 &&
           (taught ? behavior->store.written : behavior->store.transitions);
}

static ps_view view_of(const ps_plan *plan, const ps_update *update, int32_t batch, int64_t row) {
    const size_t size = 2 * (size_t)plan->row_size + plan->extra_size;
    float *start = update->replay.rows + ((size_t)batch * plan->learn.rows + (size_t)row) * size;
    return (ps_view){start, start + plan->row_size, start + 2 * (size_t)plan->row_size};
}

static void learn_from_next(ps_behavior *behavior, ps_update *update) {
    const ps_plan *plan = behavior->plan;
    if (update->steps_done == update->replay.count) {
        ps_go(update, ps_check_weights);
        return;
    }
    for (uint32_t row = 0; row < plan->learn.rows; row++) {
        update->views[row] = view_of(plan, update, update->steps_done, row);
    }
    ps_call_graph(update, &plan->learn, update->replay.noise[update->steps_done], learn_from_next);
}

/* ---- Copying a minibatch out, since the game goes on writing to the buffer ------------------- */

static void look_ahead(const ps_plan *plan, const ps_store *store, int32_t row, ps_view view) {
    double reward = 0;
    double discount = 1;
    uint32_t taken = 0;
    for (; taken < plan->look_ahead && store->links[row].next >= 0; taken++) {
        row = store->links[row].next;
        reward += discount * ps_row(store, row)[PS_ROW_REWARD];
        discount *= plan->gamma;
    }
    ps_copy_floats(view.later, ps_row(store, row), plan->row_size);
    view.extra[PS_TARGET] = (float)(plan->reward_strength * reward);
    view.extra[PS_DISCOUNT] = view.later[PS_ROW_TERMINATED] > 0 ? 0 : (float)discount;
    for (uint32_t i = 0; i < plan->extra_size - PS_EXTRA_FIXED; i++) {
        view.extra[PS_EXTRA_FIXED + i] = i + 1 == taken ? 1 : 0;
    }
}

static void begin_sequence(const ps_plan *plan, const ps_store *store, ps_replay_batches *batches,
                           int32_t start) {
    batches->row = start;
    batches->moved = store->links[start].episode >= 0;
    for (batches->lead = 0; batches->lead < (int32_t)plan->lead; batches->lead++) {
        const int32_t before = ps_row_before(store, batches->row);
        if (before < 0) {
            break;
        }
        batches->row = before;
    }
    batches->expected = store->links[batches->row];
}

static ps_phase begin_minibatch;

/* An episode's newest row repeats to fill a sequence. */
static void copy_rows(ps_behavior *behavior, ps_update *update) {
    const ps_plan *plan = behavior->plan;
    const ps_store *store = &behavior->store;
    ps_replay_batches *batches = &update->replay;
    const uint64_t work = 2 * (uint64_t)plan->row_size + 64 * (2 + (uint64_t)plan->look_ahead);
    for (const int64_t end = ps_slice_end(update, plan->learn.rows, work); update->cursor < end;
         update->cursor++) {
        const uint32_t time = (uint32_t)update->cursor % plan->sequence_rows;
        if (!time) {
            const int32_t start = batches->starts[(uint32_t)update->cursor / plan->sequence_rows];
            begin_sequence(plan, store, batches, start);
        }
        const ps_view view = view_of(plan, update, update->steps_done, update->cursor);
        const ps_link link = store->links[batches->row];
        const int64_t offset = (int64_t)time - batches->lead;
        /* Between slices the game may have dropped or overwritten the row. Those before it take
         * their targets from it, so then none of the sequence counts. */
        if (link.episode != batches->expected.episode || link.step != batches->expected.step) {
            for (int64_t row = update->cursor - time; row < update->cursor; row++) {
                view_of(plan, update, update->steps_done, row).extra[PS_VALID] = 0;
            }
            batches->moved = 0;
            batches->expected = link;
        }
        const int counts = plan->experience == PS_TEACHER ||
                           (offset >= 0 && offset < plan->length && link.next >= 0);
        ps_copy_floats(view.row, ps_row(store, batches->row), plan->row_size);
        view.extra[PS_VALID] = counts && batches->moved ? 1 : 0;
        look_ahead(plan, store, batches->row, view);
        batches->moved = batches->moved && link.next >= 0;
        if (batches->moved) {
            batches->row = link.next;
            batches->expected = store->links[link.next];
        }
    }
    if (update->cursor == plan->learn.rows) {
        batches->noise[update->steps_done++] = behavior->draws;
        behavior->draws.streams += plan->learn.noise_streams;
        ps_go(update, begin_minibatch);
    }
}

/* ---- Drawing the rows at which its sequences start ------------------------------------------- */

static int can_start(const ps_behavior *behavior, int32_t row) {
    const ps_link *link = behavior->store.links + row;
    return behavior->plan->experience == PS_TEACHER ||
           (link->next >= 0 && link->step % behavior->update->replay.stride == 0);
}

static ps_phase try_rows;

static void begin_drawing(ps_behavior *behavior, ps_update *update, int32_t stride) {
    update->replay.stride = stride;
    update->replay.found = update->replay.usable = 0;
    update->replay.stream = ps_next_stream(&behavior->draws);
    ps_go(update, try_rows);
}

/* The heap has ranks among the usable rows, each with its sequence. A rank that the game has since
 * done away with gets the last row. */
static void choose_among_all(ps_behavior *behavior, ps_update *update) {
    ps_replay_batches *batches = &update->replay;
    ps_heap *wanted = &update->heap;
    const int32_t held = ps_rows_held(&behavior->store);
    for (const int64_t end = ps_slice_end(update, held, 0); update->cursor < end;
         update->cursor++) {
        const int32_t row = (int32_t)update->cursor;
        batches->usable += can_start(behavior, row);
        while (wanted->count &&
               (wanted->keys[0] >> 32U < (uint64_t)batches->usable || row == held - 1)) {
            batches->starts[(uint32_t)ps_heap_pop(wanted)] = row;
        }
    }
    if (!wanted->count) {
        ps_go(update, copy_rows);
    }
}

/* For a buffer in which few rows can be used, as after many bad values. */
static void count_usable(ps_behavior *behavior, ps_update *update) {
    ps_replay_batches *batches = &update->replay;
    const int32_t held = ps_rows_held(&behavior->store);
    for (const int64_t end = ps_slice_end(update, held, 0); update->cursor < end;
         update->cursor++) {
        batches->usable += can_start(behavior, (int32_t)update->cursor);
    }
    if (update->cursor < held) {
        return;
    }
    if (batches->usable) {
        const uint64_t stream = ps_next_stream(&behavior->draws);
        update->heap.count = 0;
        for (uint32_t i = 0; i < behavior->plan->sequences; i++) {
            ps_heap_push(&update->heap, (uint64_t)ps_below(stream, i, batches->usable) << 32U | i);
        }
        batches->usable = 0;
        ps_go(update, choose_among_all);
    } else if (batches->stride > 1) {
        begin_drawing(behavior, update, 1);
    } else {
        update->steps_done = 0;
        ps_go(update, NULL);
    }
}

static void try_rows(ps_behavior *behavior, ps_update *update) {
    ps_replay_batches *batches = &update->replay;
    const int32_t wanted = (int32_t)behavior->plan->sequences;
    const int32_t held = ps_rows_held(&behavior->store);
    const int64_t tries = (3 * (int64_t)wanted + 16) * batches->stride;
    for (const int64_t end = ps_slice_end(update, tries, 64);
         update->cursor < end && batches->found < wanted; update->cursor++) {
        const int32_t row = ps_below(batches->stream, (uint64_t)update->cursor, held);
        batches->starts[batches->found] = row;
        batches->found += can_start(behavior, row);
    }
    if (batches->found == wanted) {
        ps_go(update, copy_rows);
    } else if (update->cursor == tries) {
        ps_go(update, count_usable);
    }
}

/* Until the update is detached, `steps_done` counts the minibatches that have been copied. */
static void begin_minibatch(ps_behavior *behavior, ps_update *update) {
    if (update->steps_done < update->replay.count) {
        begin_drawing(behavior, update, (int32_t)behavior->plan->length);
        return;
    }
    ps_write_normalizer(behavior->plan, update->moments, update->shared);
    update->steps_done = 0;
    update->detached = 1;
    learn_from_next(behavior, update);
}

void ps_begin_replay(ps_behavior *behavior, ps_update *update, int32_t most) {
    update->replay.count = (int32_t)ps_whole(behavior->counters[PS_OWED], most);
    behavior->counters[PS_OWED] -= update->replay.count;
    ps_normalize(update, &behavior->store, behavior->normalized, begin_minibatch);
    behavior->normalized = behavior->store.written;
}
