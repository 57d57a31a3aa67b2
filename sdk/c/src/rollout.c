/* Updates on a whole buffer of recent play: values, advantages, and then passes over it.
 * playsmith/trainers/on_policy.py is the reference. */
#include "update.h"

int ps_rollout_is_due(const ps_behavior *behavior) {
    return behavior->store.outcomes >= behavior->plan->buffer_size || !ps_wants_rows(behavior, 0);
}

static float *extra_of(const ps_plan *plan, const ps_update *update, int64_t row) {
    return update->rollout.extras + (size_t)row * plan->extra_size;
}

static size_t critic_memory_size(const ps_plan *plan) {
    return plan->extra_size - PS_EXTRA_FIXED;
}

/* Points the views of one sequence of a minibatch at the rows from `row` on, and pads the rest.
 * Returns the row after them, or -1. To learn from, a row needs an outcome. */
static int32_t view_sequence(const ps_plan *plan, ps_update *update, int64_t sequence, int32_t row,
                             int learning) {
    ps_rollout *rollout = &update->rollout;
    const ps_link *links = rollout->store.links;
    float *unused = rollout->padding + plan->extra_size;
    ps_view *view = update->views + sequence * plan->sequence_rows;
    for (const ps_view *end = view + plan->sequence_rows; view < end; view++) {
        if (row < 0 || (learning && links[row].next < 0)) {
            float *any_row = ps_row(&rollout->store, rollout->starts[0]);
            *view = (ps_view){any_row, unused, learning ? rollout->padding : unused};
            continue;
        }
        const int32_t next = links[row].next;
        *view = (ps_view){ps_row(&rollout->store, row),
                          next < 0 ? unused : extra_of(plan, update, next),
                          extra_of(plan, update, row)};
        row = next;
    }
    return row;
}

/* ---- Passes over the buffer ------------------------------------------------------------------ */

static ps_phase shuffle;

/* Less than half a minibatch is left out. The rest are dealt so that all are equally full. */
static void deal_minibatch(ps_behavior *behavior, ps_update *update) {
    const ps_plan *plan = behavior->plan;
    ps_rollout *rollout = &update->rollout;
    const int64_t count =
        ps_most(1, (rollout->start_count + plan->sequences / 2) / plan->sequences);
    if (rollout->minibatch == count) {
        ps_go(update, ++rollout->epoch < plan->epochs ? shuffle : ps_check_weights);
        return;
    }
    for (const int64_t end =
             ps_slice_end(update, plan->sequences, 8 * (uint64_t)plan->sequence_rows);
         update->cursor < end; update->cursor++) {
        const int64_t dealt = update->cursor * count + rollout->minibatch;
        const int32_t start = dealt < rollout->start_count ? rollout->queue[dealt] : -1;
        view_sequence(plan, update, update->cursor, start, 1);
    }
    if (update->cursor == plan->sequences) {
        const ps_random noise = {ps_stream(rollout->shuffles, rollout->epoch),
                                 (uint64_t)rollout->minibatch++ * plan->learn.noise_streams};
        ps_call_graph(update, &plan->learn, noise, deal_minibatch);
    }
}

/* Fisher and Yates's, from the front. */
static void shuffle(ps_behavior *behavior, ps_update *update) {
    ps_rollout *rollout = &update->rollout;
    const uint64_t stream = ps_stream(rollout->shuffles, rollout->epoch);
    (void)behavior;
    for (const int64_t end = ps_slice_end(update, rollout->start_count, 0); update->cursor < end;
         update->cursor++) {
        const int32_t at = (int32_t)update->cursor;
        const int32_t other = ps_below(stream, (uint64_t)at, at + 1);
        rollout->queue[at] = rollout->queue[other];
        rollout->queue[other] = rollout->starts[at];
    }
    if (update->cursor == rollout->start_count) {
        rollout->minibatch = 0;
        ps_go(update, deal_minibatch);
    }
}

/* ---- Returns and advantages ------------------------------------------------------------------ */

static void standardize(ps_behavior *behavior, ps_update *update) {
    const ps_plan *plan = behavior->plan;
    ps_rollout *rollout = &update->rollout;
    const ps_store *store = &rollout->store;
    const double variance = ps_variance(rollout->advantages);
    const double spread = variance > 0 ? variance * ps_inverse_root(variance) : 0;
    const double scale = rollout->unit / (rollout->unit * spread + 1e-10);
    for (const int64_t end = ps_slice_end(update, store->written, critic_memory_size(plan));
         update->cursor < end; update->cursor++) {
        const ps_link link = store->links[update->cursor];
        float *extra = extra_of(plan, update, update->cursor);
        if (link.next >= 0) {
            const double advantage = rollout->sums[update->cursor] - rollout->advantages.mean;
            extra[PS_ADVANTAGE] = (float)(advantage * scale);
        } else if (link.episode >= 0) {
            const size_t size = critic_memory_size(plan);
            const int finite = ps_all_finite(extra + PS_EXTRA_FIXED, size);
            rollout->carried_episodes[link.slot] = finite ? link.episode : -1;
            ps_copy_floats(rollout->carried_memory + size * link.slot, extra + PS_EXTRA_FIXED,
                           size);
        }
    }
    if (update->cursor == store->written) {
        const double target_variance = ps_variance(rollout->targets);
        float *metrics = update->shared + PS_SHARED_FIXED + plan->metrics.count - 2;
        metrics[0] = (float)(rollout->unit * rollout->values.mean);
        metrics[1] = target_variance > 0 ? (float)(1 - variance / target_variance) : 0;
        update->finite &= ps_all_finite(metrics, 2);
        ps_go(update, shuffle);
    }
}

/* Schulman et al. 2015, arXiv:1506.02438, eq. 16, from the newest row back. */
static void sum_advantages(ps_behavior *behavior, ps_update *update) {
    const ps_plan *plan = behavior->plan;
    ps_rollout *rollout = &update->rollout;
    const ps_store *store = &rollout->store;
    for (const int64_t end = ps_slice_end(update, store->written, 32); update->cursor < end;
         update->cursor++) {
        const int64_t row = store->written - 1 - update->cursor;
        const int32_t next = store->links[row].next;
        rollout->sums[row] = 0;
        if (next < 0) {
            continue;
        }
        float *extra = extra_of(plan, update, row);
        const float *outcome = ps_row(store, next);
        const double later =
            outcome[PS_ROW_TERMINATED] > 0 ? 0 : extra_of(plan, update, next)[PS_VALUE];
        const double reward = plan->reward_strength * outcome[PS_ROW_REWARD] / rollout->unit;
        double advantage = reward + plan->gamma * later - extra[PS_VALUE];
        if (((uint32_t)rollout->positions[row] + 1) % plan->horizon) {
            advantage += plan->gamma * plan->lambda * rollout->sums[next];
        }
        rollout->sums[row] = advantage;
        extra[PS_TARGET] = (float)(extra[PS_VALUE] + advantage);
        ps_add_value(&rollout->advantages, advantage);
        ps_add_value(&rollout->targets, extra[PS_VALUE] + advantage);
        ps_add_value(&rollout->values, extra[PS_VALUE]);
    }
    if (update->cursor == store->written) {
        ps_go(update, standardize);
    }
}

/* The critic's unit is the root mean square of all the returns so far. */
static void find_unit(ps_behavior *behavior, ps_update *update) {
    const ps_plan *plan = behavior->plan;
    ps_rollout *rollout = &update->rollout;
    const ps_store *store = &rollout->store;
    for (const int64_t end = ps_slice_end(update, store->written, 8); update->cursor < end;
         update->cursor++) {
        const int64_t row = store->written - 1 - update->cursor;
        const int32_t next = store->links[row].next;
        rollout->sums[row] = 0;
        if (next >= 0) {
            const double reward = plan->reward_strength * ps_row(store, next)[PS_ROW_REWARD];
            rollout->sums[row] = reward + plan->gamma * rollout->sums[next];
            ps_add_value(&rollout->returns, rollout->sums[row]);
        }
    }
    if (update->cursor == store->written) {
        double *moments = update->moments + plan->returns;
        ps_merge_moments(moments[0], rollout->returns, moments + 1, moments + 2);
        moments[0] += rollout->returns.count;
        const double square = moments[2] + moments[1] * moments[1];
        rollout->unit = square > 0 ? square * ps_inverse_root(square) : 1;
        ps_go(update, sum_advantages);
    }
}

/* ---- Values ---------------------------------------------------------------------------------- */

static ps_phase evaluate_queued;

static void collect_values(ps_behavior *behavior, ps_update *update) {
    const ps_plan *plan = behavior->plan;
    const int64_t rows = (int64_t)update->rollout.evaluating * plan->sequence_rows;
    for (const int64_t end = ps_slice_end(update, rows, plan->extra_size); update->cursor < end;
         update->cursor++) {
        ps_collect_row(&update->feed, (uint32_t)update->cursor);
    }
    if (update->cursor == rows) {
        ps_go(update, evaluate_queued);
    }
}

/* With a critic memory, a sequence joins the queue only behind the one whose memory it needs. */
static void evaluate_queued(ps_behavior *behavior, ps_update *update) {
    const ps_plan *plan = behavior->plan;
    ps_rollout *rollout = &update->rollout;
    if (!update->cursor) {
        const int32_t waiting = rollout->queue_count - rollout->queue_done;
        rollout->evaluating = (int32_t)ps_least(plan->sequences, waiting);
        if (!waiting) {
            ps_go(update, plan->scale_rewards ? find_unit : sum_advantages);
            return;
        }
    }
    for (const int64_t end =
             ps_slice_end(update, plan->sequences, 8 * (uint64_t)plan->sequence_rows);
         update->cursor < end; update->cursor++) {
        const int real = update->cursor < rollout->evaluating;
        const int32_t start = real ? rollout->queue[rollout->queue_done++] : -1;
        const int32_t after = view_sequence(plan, update, update->cursor, start, 0);
        if (after >= 0 && critic_memory_size(plan)) {
            rollout->queue[rollout->queue_count++] = after;
        }
    }
    if (update->cursor == plan->sequences) {
        ps_call_graph(update, &plan->evaluate, rollout->shuffles, collect_values);
    }
}

/* ---- Putting the rows in order --------------------------------------------------------------- */

/* Walks each unbroken stretch of play, episode by episode, and cuts it into sequences. */
static void cut_sequences(ps_behavior *behavior, ps_update *update) {
    const ps_plan *plan = behavior->plan;
    ps_rollout *rollout = &update->rollout;
    for (int32_t work = 0; work < PS_SLICE_WORK; work += 32) {
        if (rollout->walking < 0) {
            if (!update->heap.count) {
                ps_go(update, evaluate_queued);
                return;
            }
            rollout->walking = (int32_t)(uint32_t)ps_heap_pop(&update->heap);
            rollout->position = 0;
        }
        const int32_t row = rollout->walking;
        const int32_t position = rollout->positions[row] = rollout->position++;
        rollout->walking = rollout->store.links[row].next;
        if ((uint32_t)position % plan->sequence_rows) {
            continue;
        }
        if (!position || !critic_memory_size(plan)) {
            rollout->queue[rollout->queue_count++] = row;
        }
        if (rollout->walking >= 0) {
            rollout->starts[rollout->start_count++] = row;
        }
    }
}

/* Finds where each stretch begins, and gives it the critic's memory from the buffer before. */
static void find_stretches(ps_behavior *behavior, ps_update *update) {
    const ps_plan *plan = behavior->plan;
    ps_rollout *rollout = &update->rollout;
    const ps_store *store = &rollout->store;
    const size_t size = critic_memory_size(plan);
    if (!update->cursor) {
        update->heap.count = 0;
    }
    for (const int64_t end = ps_slice_end(update, store->written, plan->extra_size + 16);
         update->cursor < end; update->cursor++) {
        const int32_t row = (int32_t)update->cursor;
        const ps_link link = store->links[row];
        float *extra = extra_of(plan, update, row);
        ps_zero(extra, sizeof(float) * plan->extra_size);
        if (link.next >= 0 && !(ps_row(store, row)[PS_ROW_OVERRULED] > 0)) {
            extra[PS_VALID] = 1;
            rollout->own_rows++;
        }
        if (link.episode >= 0 && ps_row_before(store, row) < 0) {
            ps_heap_push(&update->heap, (uint64_t)link.episode << 32U | (uint32_t)row);
            if (rollout->carried_episodes[link.slot] == link.episode) {
                ps_copy_floats(extra + PS_EXTRA_FIXED, rollout->carried_memory + size * link.slot,
                               size);
            }
        }
    }
    if (update->cursor == store->written) {
        if (plan->normalize_first) {
            ps_write_normalizer(plan, update->moments, update->shared);
        }
        ps_go(update, rollout->own_rows ? cut_sequences : NULL);
    }
}

/* Takes the whole store. The newest row of each open episode also stays, for its outcome. */
void ps_begin_rollout(ps_behavior *behavior, ps_update *update) {
    ps_rollout *rollout = &update->rollout;
    const ps_store full = behavior->store;
    behavior->store = rollout->store;
    rollout->store = full;
    ps_empty_store(&behavior->store);
    for (int32_t slot = 0; slot < behavior->options.max_agents; slot++) {
        ps_agent_state *agent = behavior->agents + slot;
        if (agent->newest >= 0) {
            ps_link link = full.links[agent->newest];
            link.previous = -1;
            agent->newest = ps_append_row(&behavior->store, ps_row(&full, agent->newest), link);
        }
    }
    behavior->store.outcomes = 0;

    const ps_running_moments none = {0, 0, 0};
    rollout->returns = rollout->advantages = rollout->targets = rollout->values = none;
    rollout->start_count = rollout->queue_count = rollout->queue_done = rollout->own_rows = 0;
    rollout->walking = -1;
    rollout->unit = 1;
    behavior->draws.streams += rollout->epoch; /* those that the update before used */
    rollout->shuffles = behavior->draws;
    rollout->epoch = 0;
    /* The rows' log-probabilities were worked out with the old statistics. New ones would move the
     * ratios away from 1 before any weight had changed. */
    ps_write_normalizer(behavior->plan, update->moments, update->shared);
    ps_normalize(update, &rollout->store, 0, find_stretches);
    update->detached = 1;
}
