/* Runs updates, in slices of the game's thread or as jobs, and adopts their results. */
#include "update.h"

/* ---- The phases that every kind of update has ------------------------------------------------ */

static float *spare_to_write(const ps_update *update) {
    return update->spares[update->from == update->spares[0]];
}

static void take_gradient_step(ps_update *update) {
    const ps_plan *plan = update->feed.plan;
    const ps_binding *output = PS_TABLE(plan, ps_binding, plan->learn.outputs);
    for (const ps_binding *end = output + plan->learn.outputs.count; output < end; output++) {
        if (output->count) {
            const float *metric = update->feed.scratch + output->scratch;
            update->finite &= ps_all_finite(metric, 1);
            update->metric_sums[output->offset] += *metric;
        }
    }
    update->from = spare_to_write(update);
    update->steps_done++;
}

static void run_program(ps_behavior *behavior, ps_update *update) {
    const ps_graph *graph = update->feed.graph;
    const ps_blocks blocks = {update->feed.scratch, update->from, spare_to_write(update)};
    const uint32_t *words = PS_TABLE(behavior->plan, uint32_t, graph->program);
    if (ps_run_slice(behavior->kernels, words, &blocks, &update->program_cursor)) {
        if (graph == &behavior->plan->learn) {
            take_gradient_step(update);
        }
        ps_go(update, update->after_graph);
    }
}

static void feed_rows(ps_behavior *behavior, ps_update *update) {
    const ps_graph *graph = update->feed.graph;
    uint64_t work = 0;
    for (uint32_t i = 0; i < graph->inputs.count; i++) {
        const ps_binding input = PS_TABLE(behavior->plan, ps_binding, graph->inputs)[i];
        const uint64_t cost = input.place == PS_IN_NORMAL_NOISE ? 16 : 1;
        work += input.place < PS_IN_SHARED ? 8 + cost * input.count : 0;
    }
    for (const int64_t end = ps_slice_end(update, graph->rows, work); update->cursor < end;
         update->cursor++) {
        ps_feed_row(&update->feed, (uint32_t)update->cursor, (uint32_t)update->cursor);
    }
    if (update->cursor == graph->rows) {
        ps_feed_shared(&update->feed, update->shared);
        update->program_cursor = 0;
        ps_go(update, run_program);
    }
}

void ps_call_graph(ps_update *update, const ps_graph *graph, ps_random noise, ps_phase *then) {
    update->feed.graph = graph;
    update->feed.noise = noise;
    update->after_graph = then;
    ps_go(update, feed_rows);
}

/* The metrics include the gradient's norm, so they speak for the rest of the state. */
void ps_check_weights(ps_behavior *behavior, ps_update *update) {
    const int64_t size = behavior->plan->acting_size;
    const int64_t end = ps_least(size, update->cursor + 2 * (int64_t)PS_SLICE_WORK);
    update->finite &= ps_all_finite(update->from + update->cursor, (size_t)(end - update->cursor));
    update->cursor = end;
    if (end == size) {
        ps_go(update, NULL);
    }
}

/* ---- Beginning and finishing, on the game's thread ------------------------------------------- */

int ps_wants_rows(const ps_behavior *behavior, int32_t count) {
    const ps_store *store = &behavior->store;
    /* Only a host that updates more slowly than the game plays ever gets this far ahead. `count`
     * allows for a crowd's endings, which come just before its first decisions. */
    return behavior->plan->experience != PS_ROLLOUT ||
           (store->outcomes < 2 * (int64_t)behavior->plan->buffer_size + count &&
            store->written + behavior->options.max_agents <= store->capacity);
}

void ps_abandon_update(ps_behavior *behavior) {
    ps_update *update = behavior->update;
    if (update) {
        update->spares_differ = 1;
        update->abandoned = 1;
        update->in_progress = update->is_job;
    }
}

/* Returns whether an update is in progress. A new one has at most so many replay minibatches. */
static int begin_if_due(ps_behavior *behavior, int32_t most) {
    const ps_plan *plan = behavior->plan;
    ps_update *update = behavior->update;
    const int rollout = plan->experience == PS_ROLLOUT;
    if (update->in_progress) {
        return 1;
    }
    if (!(rollout ? ps_rollout_is_due(behavior) : ps_replay_is_due(behavior))) {
        return 0;
    }
    update->from = behavior->copies->state;
    for (int i = 0; update->spares_differ && i < 2; i++) {
        ps_copy_floats(update->spares[i], update->from, plan->state_size);
    }
    update->spares_differ = update->abandoned = update->detached = update->steps_done = 0;
    update->in_progress = update->finite = 1;
    ps_copy(update->moments, behavior->copies->moments, sizeof(double) * plan->moments_size);
    ps_copy_floats(update->shared, behavior->shared, plan->shared_size);
    ps_zero(update->metric_sums, sizeof(double) * (PS_SHARED_FIXED + plan->metrics.count));
    for (uint32_t i = 0; i < plan->lines.count; i++) {
        update->shared[PS_SHARED_FIXED + i] =
            ps_line_at(PS_TABLE(plan, ps_line, plan->lines)[i], behavior->counters[PS_STEPS]);
    }
    if (rollout) {
        ps_begin_rollout(behavior, update);
    } else {
        ps_begin_replay(behavior, update, most);
    }
    return 1;
}

static void finish(ps_behavior *behavior) {
    const ps_plan *plan = behavior->plan;
    ps_update *update = behavior->update;
    update->in_progress = update->is_job = 0;
    if (update->abandoned || !update->steps_done) {
        return;
    }
    if (!update->finite) {
        behavior->rolled_back++;
        return;
    }
    float **result = update->spares + (update->from == update->spares[1]);
    float *old = behavior->copies->state;
    behavior->copies->state = *result;
    *result = old;
    ps_copy(behavior->copies->moments, update->moments, sizeof(double) * plan->moments_size);
    ps_copy_floats(behavior->shared + PS_SHARED_FIXED, update->shared + PS_SHARED_FIXED,
                   plan->metrics.count);
    for (uint32_t i = 0; i < plan->learn.outputs.count; i++) {
        const ps_binding output = PS_TABLE(plan, ps_binding, plan->learn.outputs)[i];
        if (output.count) {
            const double mean = update->metric_sums[output.offset] / update->steps_done;
            behavior->shared[output.offset] = (float)mean;
        }
    }
    behavior->has_metrics = 1;
    behavior->counters[PS_UPDATES] += update->steps_done;
    ps_use_playing_copy(behavior);
}

/* ---- The public calls ------------------------------------------------------------------------ */

int32_t ps_learn_slice(ps_behavior *behavior) {
    if (!behavior || !ps_is_learning(behavior) || behavior->update->is_job ||
        !begin_if_due(behavior, 1)) {
        return 0;
    }
    ps_update *update = behavior->update;
    update->phase(behavior, update);
    if (!update->phase) {
        finish(behavior);
    }
    return 1;
}

static ps_result check_behaviors(ps_behavior *const *behaviors, int32_t count) {
    if (count < 0 || (count && !behaviors)) {
        return PS_BAD_ARGUMENT;
    }
    for (int32_t i = 0; i < count; i++) {
        if (!behaviors[i]) {
            return PS_BAD_ARGUMENT;
        }
        if (behaviors[i]->update && behaviors[i]->update->is_job) {
            return ps_fail(behaviors[i], PS_OUT_OF_ORDER,
                           "A job is learning for this behavior. Call ps_finish_job first.");
        }
    }
    return PS_OK;
}

ps_result ps_learn(ps_behavior *const *behaviors, int32_t count, ps_clock *clock, void *context,
                   double deadline) {
    const ps_result result = check_behaviors(behaviors, count);
    if (result != PS_OK || !count) {
        return result;
    }
    /* Each call starts with another behavior, in case there is time for only one slice. */
    int32_t turn = (int32_t)(behaviors[0]->turns++ % (uint32_t)count);
    double now = clock ? clock(context) : 0;
    double longest = 0;
    for (int32_t idle = 0; idle < count; turn = (turn + 1) % count) {
        idle = ps_learn_slice(behaviors[turn]) ? 0 : idle + 1;
        if (clock && !idle) {
            const double started = now;
            now = clock(context);
            longest = now - started > longest ? now - started : longest;
            if (!(now + longest <= deadline)) {
                break;
            }
        }
    }
    return PS_OK;
}

int32_t ps_begin_job(ps_behavior *behavior) {
    if (!behavior || !ps_is_learning(behavior) || behavior->update->is_job) {
        return 0;
    }
    ps_update *update = behavior->update;
    if (!behavior->options.jobs) {
        behavior->message = "This behavior has no room for jobs. Open it with the option `jobs`.";
        return 0;
    }
    if (!begin_if_due(behavior, update->replay.room)) {
        return 0;
    }
    while (update->phase && !update->detached) {
        update->phase(behavior, update);
    }
    if (update->from == behavior->copies->state) { /* which the game may replace at any time */
        ps_copy_floats(update->spares[1], update->from, behavior->plan->state_size);
        update->from = update->spares[1];
    }
    update->is_job = 1;
    return 1;
}

ps_result ps_run_job(ps_behavior *behavior) {
    if (!behavior) {
        return PS_BAD_ARGUMENT;
    }
    ps_update *update = behavior->update;
    if (!update || !update->is_job) {
        return PS_OUT_OF_ORDER;
    }
    while (update->phase) {
        update->phase(behavior, update);
    }
    return PS_OK;
}

ps_result ps_finish_job(ps_behavior *behavior) {
    if (!behavior) {
        return PS_BAD_ARGUMENT;
    }
    if (!behavior->update || !behavior->update->is_job || behavior->update->phase) {
        return ps_fail(
            behavior, PS_OUT_OF_ORDER,
            "No job has been run. The order is ps_begin_job, ps_run_job, ps_finish_job.");
    }
    finish(behavior);
    return PS_OK;
}
