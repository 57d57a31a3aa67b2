/* Takes the game's decisions and endings, stores them as rows, and chooses actions. */
#include "behavior.h"

#define NOT_LEARNED_FROM " That agent's episode is not learned from."

/* What decisions and endings have in common. */
typedef struct arrays {
    int32_t count;
    int32_t observation_size;
    const ps_agent *agents;
    const float *observations;
    const float *rewards;
    const uint8_t *masks;
} arrays;

static ps_result check_arrays(ps_behavior *behavior, const arrays *given) {
    if (given->count < 0 || (given->count && !(given->agents && given->observations))) {
        return ps_fail(behavior, PS_BAD_ARGUMENT,
                       "The count is negative, or the agents or the observations are null.");
    }
    if (given->count && given->observation_size != behavior->spec.observation_size) {
        return ps_fail(behavior, PS_MISMATCH,
                       "The game's observation_size is not the bundle's. Make the bundle again for "
                       "this game, or give the agent the sensors that ps_get_spec lists.");
    }
    behavior->calls++;
    for (int32_t i = 0; i < given->count; i++) {
        ps_agent_state *agent = ps_find_agent(behavior, given->agents[i]);
        if (!agent || agent->seen_in_call == behavior->calls) {
            return ps_fail(behavior, PS_UNKNOWN_AGENT,
                           "An agent was never added to this behavior, has been removed, or is "
                           "in the call twice. Use each id from ps_add_agent once.");
        }
        agent->seen_in_call = behavior->calls;
    }
    return PS_OK;
}

static float finite_or_zero(float value) {
    return ps_all_finite(&value, 1) ? value : 0;
}

/* Returns whether they are all finite. Any that is not becomes 0. */
static int read_observations(const ps_behavior *behavior, const float *observations, float *row) {
    const ps_plan *plan = behavior->plan;
    const int finite = ps_all_finite(observations, (size_t)behavior->spec.observation_size);
    for (uint32_t s = 0; s < plan->sensors.count; s++) {
        const ps_plan_sensor *stored = PS_TABLE(plan, ps_plan_sensor, plan->sensors) + s;
        const float *values = observations + behavior->spec.sensors[s].offset;
        const int32_t size = behavior->spec.sensors[s].size;
        for (int32_t i = 0; i < size; i++) {
            const float value = finite ? values[i] : finite_or_zero(values[i]);
            if (stored->pixels) {
                ((uint8_t *)(row + stored->row))[i] = (uint8_t)ps_clamp(value * 255 + 0.5F, 0, 255);
            } else {
                row[stored->row + i] = value;
            }
        }
    }
    return finite;
}

/* Returns whether each branch allows something. One that does not gets to allow everything. */
static int read_mask(const ps_spec *spec, const uint8_t *mask, float *allowed) {
    int usable = 1;
    for (int32_t branch = 0, at = 0; branch < spec->branch_count; at += spec->branches[branch++]) {
        int any = 0;
        for (int32_t i = at; mask && i < at + spec->branches[branch]; i++) {
            any |= mask[i];
        }
        for (int32_t i = at; i < at + spec->branches[branch]; i++) {
            allowed[i] = !any || mask[i] ? 1 : 0;
        }
        usable = usable && any;
    }
    return usable;
}

static float *arriving_row(const ps_behavior *behavior, int32_t at) {
    return behavior->arriving_rows + (size_t)at * behavior->plan->row_size;
}

/* Makes the game's row `index` the arrival `at`, but for its place in an episode. */
static ps_arrival *read_arrival(ps_behavior *behavior, const arrays *given, int32_t index,
                                int32_t at) {
    const ps_spec *spec = &behavior->spec;
    ps_arrival *arrival = behavior->arrivals + at;
    float *row = arriving_row(behavior, at);
    const float reward = given->rewards ? given->rewards[index] : 0;
    const uint8_t *mask = given->masks ? given->masks + (size_t)index * spec->mask_size : NULL;
    ps_zero(row, sizeof(float) * behavior->plan->row_size);
    ps_zero(arrival, sizeof *arrival);
    arrival->index = index;
    arrival->link.slot = (int32_t)(given->agents[index] % PS_MOST_AGENTS);
    arrival->mask_unknown = !read_mask(spec, mask, row + behavior->plan->row_mask);
    row[PS_ROW_REWARD] = finite_or_zero(reward);
    if (!read_observations(behavior, given->observations + (size_t)index * spec->observation_size,
                           row)) {
        arrival->bad = 1;
        behavior->message = "An observation is a NaN or infinite. Look for a division by zero, or "
                            "a zero-length vector being normalised." NOT_LEARNED_FROM;
    } else if (!ps_all_finite(&reward, 1)) {
        arrival->bad = 1;
        behavior->message = "A reward is a NaN or infinite. Look for a division by zero where it "
                            "is worked out." NOT_LEARNED_FROM;
    }
    return arrival;
}

static void place_in_episode(ps_behavior *behavior, int32_t at) {
    ps_link *link = &behavior->arrivals[at].link;
    ps_agent_state *agent = behavior->agents + link->slot;
    float *row = arriving_row(behavior, at);
    if (agent->episode < 0) {
        agent->episode = behavior->episodes_begun++;
        agent->endings_before = behavior->endings;
    }
    /* A reward that comes with the first observation was earned by no action. */
    agent->reward = agent->step ? agent->reward + row[PS_ROW_REWARD] : 0;
    link->episode = agent->episode;
    link->step = agent->step;
    agent->step = agent->step % INT32_MAX + 1;
    ps_copy_floats(row + behavior->plan->row_memory, ps_carried(behavior, link->slot),
                   behavior->plan->memory_size);
}

/* Clips the arrivals' outliers and counts their steps, if it is learning from them.
 * Returns whether they are to be stored. */
static int begin_recording(ps_behavior *behavior, int32_t count) {
    if (!ps_is_learning(behavior) || !ps_wants_rows(behavior, count)) {
        return 0;
    }
    ps_clip_outliers(behavior, count);
    for (int32_t at = 0; at < count; at++) {
        behavior->counters[PS_STEPS] += behavior->arrivals[at].link.step > 0;
    }
    /* An on-policy algorithm cannot learn from what a snapshot plays. */
    return behavior->plan->experience != PS_ROLLOUT ||
           ps_copy_at(behavior, behavior->plan->playing) == behavior->copies;
}

/* Returns the index of the row that this one is the outcome of, or -1. */
static int32_t store_arrival(ps_behavior *behavior, int32_t at) {
    ps_store *store = &behavior->store;
    ps_link link = behavior->arrivals[at].link;
    ps_agent_state *agent = behavior->agents + link.slot;
    /* In a crowd, few enough are kept that a row lasts until the next of its episode arrives. */
    if (behavior->plan->experience != PS_ROLLOUT && at >= store->capacity / 2) {
        return -1;
    }
    link.previous = agent->newest;
    agent->newest = ps_append_row(store, arriving_row(behavior, at), link);
    const int32_t before = ps_row_before(store, agent->newest);
    behavior->counters[PS_COMPLETED] += before >= 0;
    return before;
}

/* ---- Endings -------------------------------------------------------------------------------- */

static void store_ending(ps_behavior *behavior, int32_t at) {
    const ps_plan *plan = behavior->plan;
    const ps_arrival *arrival = behavior->arrivals + at;
    const int32_t before = store_arrival(behavior, at);
    /* A target must not count on a forbidden choice. The mask before is the best guess. */
    if (plan->experience == PS_REPLAY && arrival->mask_unknown && before >= 0) {
        const int32_t index = behavior->agents[arrival->link.slot].newest;
        ps_copy_floats(ps_row(&behavior->store, index) + plan->row_mask,
                       ps_row(&behavior->store, before) + plan->row_mask,
                       (size_t)behavior->spec.mask_size);
    }
}

static float result_of(const ps_endings *endings, int32_t index) {
    if (endings->results && ps_all_finite(endings->results + index, 1) &&
        endings->results[index] >= 0) {
        return (float)ps_clamp(endings->results[index], 0, 1);
    }
    return endings->rewards && endings->rewards[index] > 0 ? 1 : 0;
}

ps_result ps_end_episodes(ps_behavior *behavior, const ps_endings *endings) {
    if (!behavior) {
        return PS_BAD_ARGUMENT;
    }
    if (!endings) {
        return ps_fail(behavior, PS_BAD_ARGUMENT, "ps_end_episodes was given no endings.");
    }
    const arrays given = {endings->count,        endings->observation_size, endings->agents,
                          endings->observations, endings->rewards,          endings->masks};
    ps_result result = check_arrays(behavior, &given);
    if (result != PS_OK) {
        return result;
    }
    int32_t count = 0;
    for (int32_t index = 0; index < given.count; index++) {
        const ps_arrival *arrival = read_arrival(behavior, &given, index, count);
        if (arrival->bad) {
            ps_drop_episode(behavior, arrival->link.slot);
            behavior->dropped_episodes++;
            result = PS_BAD_VALUE;
        } else if (behavior->agents[arrival->link.slot].episode >= 0) {
            const int truncated = endings->truncated && endings->truncated[index];
            arriving_row(behavior, count)[PS_ROW_TERMINATED] = truncated ? 0 : 1;
            place_in_episode(behavior, count++);
        }
    }
    const int stored = begin_recording(behavior, count) && !behavior->spec.teachable;
    for (int32_t at = 0; at < count; at++) {
        const ps_arrival *arrival = behavior->arrivals + at;
        if (stored) {
            store_ending(behavior, at);
        }
        ps_close_episode(behavior, arrival->link.slot);
        ps_report_episode(behavior, arrival->link, result_of(endings, arrival->index));
    }
    return result;
}

/* ---- Decisions ------------------------------------------------------------------------------ */

/* The smallest graph that takes all the rows, unless it would be more than half padding. */
static const ps_graph *graph_for(const ps_plan *plan, uint32_t rows) {
    const ps_graph *graph = PS_TABLE(plan, ps_graph, plan->acts);
    const ps_graph *last = graph + plan->acts.count - 1;
    while (graph < last && graph->rows < rows && graph[1].rows <= 2 * rows) {
        graph++;
    }
    return graph;
}

static void run_policy(ps_behavior *behavior, uint32_t count) {
    const ps_plan *plan = behavior->plan;
    const float exploration = ps_line_at(plan->exploration, behavior->counters[PS_STEPS]);
    behavior->shared[PS_EXPLORATION] = ps_is_learning(behavior) ? exploration : 0;
    behavior->shared[PS_TARGET_WIN_RATE] = behavior->target_win_rate;
    for (uint32_t first = 0; first < count;) {
        const ps_graph *graph = graph_for(plan, count - first);
        const uint32_t rows = (uint32_t)ps_least(graph->rows, count - first);
        const ps_feed feed = {
            plan, graph, behavior->scratch, behavior->views + first, behavior->noise, first};
        ps_feed_shared(&feed, behavior->shared);
        for (uint32_t row = 0; row < graph->rows; row++) {
            ps_feed_row(&feed, row < rows ? row : 0, row);
        }
        ps_run_graph(behavior, graph, ps_copy_at(behavior, plan->playing)->state);
        for (uint32_t row = 0; row < rows; row++) {
            ps_collect_row(&feed, row);
        }
        first += rows;
    }
    behavior->noise.streams += PS_TABLE(plan, ps_graph, plan->acts)->noise_streams;
}

/* Replaces the share of the actions that `difficulty` leaves to chance. */
static void blunder(ps_behavior *behavior, int32_t count) {
    const ps_spec *spec = &behavior->spec;
    const ps_plan *plan = behavior->plan;
    const uint64_t chosen = ps_next_stream(&behavior->noise);
    const uint64_t choices = ps_next_stream(&behavior->noise);
    const uint64_t values = ps_next_stream(&behavior->noise);
    uint64_t drawn = 0;
    for (int32_t at = 0; at < count; at++) {
        float *row = arriving_row(behavior, at);
        if (ps_uniform(chosen, (uint64_t)at) >= 1 - behavior->difficulty) {
            continue;
        }
        for (int32_t branch = 0, start = 0; branch < spec->branch_count; branch++) {
            float best = -1;
            for (int32_t i = 0; i < spec->branches[branch]; i++) {
                const float score = ps_uniform(choices, drawn * spec->mask_size + start + i);
                if (row[plan->row_mask + start + i] > 0 && score > best) {
                    best = score;
                    row[plan->row_discrete + branch] = (float)i;
                }
            }
            start += spec->branches[branch];
        }
        for (uint32_t i = 0; i < plan->continuous_size; i++) {
            row[plan->row_continuous + i] =
                2 * ps_uniform(values, drawn * plan->continuous_size + i) - 1;
        }
        row[PS_ROW_OVERRULED] = 1;
        drawn++;
    }
}

static void take_teachers_action(ps_behavior *behavior, const ps_decisions *decisions, int32_t at) {
    const ps_plan *plan = behavior->plan;
    float *row = arriving_row(behavior, at);
    int usable = 1;
    for (uint32_t i = 0; i < plan->continuous_size; i++) {
        const float value = decisions->continuous[(size_t)at * plan->continuous_size + i];
        usable &= ps_all_finite(&value, 1);
        row[plan->row_continuous + i] = (float)ps_clamp(finite_or_zero(value), -1, 1);
    }
    for (uint32_t i = 0; i < plan->branches.count; i++) {
        const int32_t choice = decisions->discrete[(size_t)at * plan->branches.count + i];
        if (choice >= 0 && choice < behavior->spec.branches[i]) {
            row[plan->row_discrete + i] = (float)choice;
        } else {
            usable = 0;
        }
    }
    row[PS_ROW_OVERRULED] = 1;
    if (!usable) {
        behavior->arrivals[at].bad = 1;
        behavior->message =
            "A teacher's action has a NaN, or a choice that its branch lacks." NOT_LEARNED_FROM;
    }
}

/* Whatever the network gave, the game gets an action that it can carry out. */
static void write_action(ps_behavior *behavior, const ps_decisions *decisions, int32_t at,
                         int taught) {
    const ps_plan *plan = behavior->plan;
    float *row = arriving_row(behavior, at);
    if (!ps_all_finite(row + plan->row_continuous, plan->continuous_size)) {
        ps_zero(row + plan->row_continuous, sizeof(float) * plan->continuous_size);
        behavior->arrivals[at].bad = 1;
        behavior->message =
            "An observation overflowed the network. Scale it down." NOT_LEARNED_FROM;
    }
    for (uint32_t i = 0; i < plan->continuous_size; i++) {
        decisions->continuous[(size_t)at * plan->continuous_size + i] =
            (float)ps_clamp(row[plan->row_continuous + i], -1, 1);
    }
    const float *allowed = row + plan->row_mask;
    for (uint32_t i = 0; i < plan->branches.count; i++) {
        const int32_t size = behavior->spec.branches[i];
        int32_t choice = (int32_t)ps_whole(row[plan->row_discrete + i], size - 1);
        for (int32_t tried = 1; !taught && allowed[choice] == 0 && tried < size; tried++) {
            choice = (choice + 1) % size;
        }
        decisions->discrete[(size_t)at * plan->branches.count + i] = choice;
        allowed += size;
    }
}

static void read_decision(ps_behavior *behavior, const arrays *given, int32_t at) {
    ps_arrival *arrival = read_arrival(behavior, given, at, at);
    if (given->masks && arrival->mask_unknown) {
        arrival->bad = 1;
        behavior->message = "A mask allows no choice of a branch. Leave one allowed, such as doing "
                            "nothing, or decide when the agent can act." NOT_LEARNED_FROM;
    }
    if (arrival->bad) {
        ps_drop_episode(behavior, arrival->link.slot);
    }
    place_in_episode(behavior, at);
    behavior->views[at] =
        (ps_view){arriving_row(behavior, at), NULL, ps_carried(behavior, arrival->link.slot)};
}

ps_result ps_decide(ps_behavior *behavior, const ps_decisions *decisions) {
    if (!behavior) {
        return PS_BAD_ARGUMENT;
    }
    if (!decisions ||
        (decisions->count && ((behavior->spec.continuous_size && !decisions->continuous) ||
                              (behavior->spec.branch_count && !decisions->discrete)))) {
        return ps_fail(behavior, PS_BAD_ARGUMENT, "ps_decide needs arrays to put the actions in.");
    }
    const int32_t count = decisions->count;
    const arrays given = {count,
                          decisions->observation_size,
                          decisions->agents,
                          decisions->observations,
                          decisions->rewards,
                          decisions->masks};
    ps_result result = check_arrays(behavior, &given);
    if (result != PS_OK || !count) {
        return result;
    }
    for (int32_t at = 0; at < count; at++) {
        read_decision(behavior, &given, at);
    }
    const int recording = begin_recording(behavior, count);
    run_policy(behavior, (uint32_t)count);
    if (behavior->difficulty < 1) {
        blunder(behavior, count);
    }
    for (int32_t at = 0; at < count; at++) {
        const int taught = decisions->taught && decisions->taught[at];
        if (taught) {
            take_teachers_action(behavior, decisions, at);
        }
        write_action(behavior, decisions, at, taught);
        if (recording && (taught || !behavior->spec.teachable)) {
            store_arrival(behavior, at);
        }
    }
    for (int32_t at = count - 1; at >= 0; at--) {
        if (behavior->arrivals[at].bad) {
            ps_drop_episode(behavior, behavior->arrivals[at].link.slot);
            behavior->dropped_episodes++;
            result = PS_BAD_VALUE;
        }
    }
    return result;
}
