/* What a game sets and reads, and the `episode` graph, which eases off and guards the weights. */
#include "behavior.h"

int32_t ps_version(void) {
    return PS_VERSION;
}

const char *ps_message(const ps_behavior *behavior) {
    return behavior ? behavior->message : "The behavior is null. Use the one that ps_open gave.";
}

const ps_spec *ps_get_spec(const ps_behavior *behavior) {
    return behavior ? &behavior->spec : NULL;
}

float ps_line_at(ps_line line, double step) {
    const double left = line.steps > 0 ? ps_clamp(1 - step / line.steps, 0, 1) : 1;
    return (float)(line.end + ((double)line.start - line.end) * left);
}

void ps_use_playing_copy(ps_behavior *behavior) {
    const ps_learned *playing = ps_copy_at(behavior, behavior->plan->playing);
    ps_write_normalizer(behavior->plan, playing->moments, behavior->shared);
}

void ps_copy_learned(ps_behavior *behavior, uint32_t from, uint32_t to) {
    const ps_plan *plan = behavior->plan;
    const ps_learned *copies = behavior->copies;
    if (from != to) {
        ps_copy_floats(copies[to].state, copies[from].state, plan->state_size);
        ps_copy(copies[to].moments, copies[from].moments, sizeof(double) * plan->moments_size);
        if (!to) {
            ps_abandon_update(behavior);
        }
    }
}

static double player_steps(const ps_behavior *behavior) {
    return behavior->counters[PS_STEPS] - behavior->shipped_steps;
}

void ps_report_episode(ps_behavior *behavior, ps_link last, float result) {
    const ps_agent_state *agent = behavior->agents + last.slot;
    const double reward = agent->reward;
    const ps_plan *plan = behavior->plan;
    float *shared = behavior->shared;
    behavior->counters[PS_EPISODES]++;
    behavior->recent_rewards[behavior->rewards_added++ % PS_RECENT_EPISODES] = reward;
    if (!plan->episode.program.count) {
        return;
    }
    shared[PS_EPISODE_REWARD] = (float)ps_clamp(reward, -3e38, 3e38);
    shared[PS_EPISODE_LENGTH] = (float)last.step;
    shared[PS_OVERLAP] = (float)(behavior->endings++ - agent->endings_before);
    shared[PS_RESULT] = result;
    shared[PS_TARGET_WIN_RATE] = behavior->target_win_rate;
    shared[PS_LEARNING] = ps_is_learning(behavior) ? 1 : 0;
    shared[PS_PLAYER_STEPS] = (float)player_steps(behavior);
    const ps_feed feed = {plan, &plan->episode, behavior->scratch, NULL, {0, 0}, 0};
    ps_feed_shared(&feed, shared);
    ps_run_graph(behavior, &plan->episode, behavior->copies->state);
    const ps_binding *outputs = PS_TABLE(plan, ps_binding, plan->episode.outputs);
    for (uint32_t i = 0; i < plan->episode.outputs.count; i++) {
        if (!ps_all_finite(behavior->scratch + outputs[i].scratch, outputs[i].count)) {
            return;
        }
    }
    for (uint32_t i = 0; i < plan->episode.outputs.count; i++) {
        ps_copy_floats(shared + outputs[i].offset, behavior->scratch + outputs[i].scratch,
                       outputs[i].count);
    }
    ps_copy_learned(behavior, (uint32_t)ps_whole(shared[PS_COPY_FROM], plan->snapshots),
                    (uint32_t)ps_whole(shared[PS_COPY_TO], plan->snapshots));
    ps_use_playing_copy(behavior);
}

ps_result ps_set_paused(ps_behavior *behavior, int32_t paused) {
    if (!behavior) {
        return PS_BAD_ARGUMENT;
    }
    behavior->paused = paused != 0;
    return PS_OK;
}

ps_result ps_set_target_win_rate(ps_behavior *behavior, float target) {
    if (!behavior) {
        return PS_BAD_ARGUMENT;
    }
    if (!ps_all_finite(&target, 1) || (target != PS_NO_TARGET && (target < 0 || target > 1))) {
        return ps_fail(behavior, PS_BAD_ARGUMENT,
                       "A target win rate is a share of the fights, from 0 to 1, or PS_NO_TARGET.");
    }
    if (target != PS_NO_TARGET && !behavior->plan->episode.program.count) {
        return ps_fail(behavior, PS_UNSUPPORTED,
                       "This bundle is from the first release, and cannot ease off. Make it again "
                       "with `playsmith bundle`, and give --upgrades to keep players' saves.");
    }
    behavior->target_win_rate = target;
    return PS_OK;
}

ps_result ps_set_difficulty(ps_behavior *behavior, float difficulty) {
    if (!behavior) {
        return PS_BAD_ARGUMENT;
    }
    if (!ps_all_finite(&difficulty, 1)) {
        return ps_fail(behavior, PS_BAD_ARGUMENT, "The difficulty must be a number from 0 to 1.");
    }
    behavior->difficulty = (float)ps_clamp(difficulty, 0, 1);
    return PS_OK;
}

static int64_t count_of(double value) {
    return ps_whole(value, PS_LARGEST_COUNT);
}

ps_result ps_get_stats(const ps_behavior *behavior, ps_stats *stats) {
    if (!behavior || !stats) {
        return PS_BAD_ARGUMENT;
    }
    const ps_plan *plan = behavior->plan;
    const double *counters = behavior->counters;
    const int64_t recent = ps_least(behavior->rewards_added, PS_RECENT_EPISODES);
    double rewards = 0;
    double outliers = 0;
    for (int64_t i = 0; i < recent; i++) {
        rewards += behavior->recent_rewards[i];
    }
    for (size_t i = 0; i < plan->outlier_limits.count; i++) {
        outliers += counters[PS_COUNTERS_FIXED + 2 * i + 1];
    }
    stats->steps = count_of(counters[PS_STEPS]);
    stats->player_steps = count_of(player_steps(behavior));
    stats->updates = count_of(counters[PS_UPDATES]);
    stats->episodes = count_of(counters[PS_EPISODES]);
    stats->dropped_episodes = behavior->dropped_episodes;
    stats->rolled_back = behavior->rolled_back;
    stats->outliers = count_of(outliers);
    stats->restores = count_of(behavior->shared[plan->restores]);
    stats->mean_reward = recent ? rewards / (double)recent : ps_nan();
    stats->win_rate =
        plan->win_rate && stats->episodes ? behavior->shared[plan->win_rate] : ps_nan();
    stats->drift = plan->drift
                       ? behavior->shared[behavior->has_metrics ? plan->drift : plan->kept_drift]
                       : ps_nan();
    stats->ease = behavior->target_win_rate < 0 ? 0 : behavior->shared[plan->ease];
    stats->target_win_rate = behavior->target_win_rate;
    stats->difficulty = behavior->difficulty;
    stats->paused = behavior->paused;
    stats->metric_count = behavior->has_metrics ? (int32_t)plan->metrics.count : 0;
    return PS_OK;
}

ps_result ps_get_metric(const ps_behavior *behavior, int32_t index, const char **name,
                        double *value) {
    if (!behavior || !name || !value || !behavior->has_metrics || index < 0 ||
        index >= (int32_t)behavior->plan->metrics.count) {
        return PS_BAD_ARGUMENT;
    }
    const ps_plan *plan = behavior->plan;
    *name = ps_text(plan, PS_TABLE(plan, uint32_t, plan->metrics)[index]);
    *value = behavior->shared[PS_SHARED_FIXED + index];
    return PS_OK;
}

ps_result ps_freeze(ps_behavior *behavior, void *buffer, size_t capacity, size_t *size) {
    if (!behavior) {
        return PS_BAD_ARGUMENT;
    }
    if (!size) {
        return ps_fail(behavior, PS_BAD_ARGUMENT, "ps_freeze needs a place to put the size.");
    }
    *size = behavior->policy_size;
    if (!buffer || capacity < *size) {
        return ps_fail(behavior, PS_NO_ROOM, "The policy needs a buffer of the size that was set.");
    }
    const ps_plan *plan = behavior->plan;
    const ps_learned *frozen = ps_copy_at(behavior, plan->frozen);
    ps_write_normalizer(plan, frozen->moments, behavior->shared);
    ps_copy(buffer, behavior->policy, *size);
    for (uint32_t i = 0; i < plan->policy_weights.count; i++) {
        const ps_binding each = PS_TABLE(plan, ps_binding, plan->policy_weights)[i];
        const float *block = each.place == PS_IN_STATE ? frozen->state : behavior->shared;
        ps_copy((uint8_t *)buffer + each.scratch, block + each.offset, sizeof(float) * each.count);
    }
    ps_use_playing_copy(behavior);
    return PS_OK;
}
