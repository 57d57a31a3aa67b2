/* Agents, and the episode that each has open. */
#include "behavior.h"

ps_agent_state *ps_find_agent(const ps_behavior *behavior, ps_agent agent) {
    const int32_t slot = (int32_t)(agent % PS_MOST_AGENTS);
    if (slot >= behavior->options.max_agents) {
        return NULL;
    }
    ps_agent_state *state = behavior->agents + slot;
    return state->present && state->id == agent ? state : NULL;
}

float *ps_carried(const ps_behavior *behavior, int32_t slot) {
    const ps_plan *plan = behavior->plan;
    return behavior->carried + (size_t)slot * (plan->memory_size + plan->history_size);
}

void ps_close_episode(ps_behavior *behavior, int32_t slot) {
    ps_agent_state *agent = behavior->agents + slot;
    const ps_plan *plan = behavior->plan;
    agent->episode = -1;
    agent->step = 0;
    agent->newest = -1;
    ps_zero(ps_carried(behavior, slot), sizeof(float) * (plan->memory_size + plan->history_size));
}

void ps_drop_episode(ps_behavior *behavior, int32_t slot) {
    ps_store *store = &behavior->store;
    ps_drop_rows(store, behavior->agents[slot].newest, behavior->agents[slot].episode);
    /* So that an agent which sends nothing but NaNs cannot fill a rollout. */
    while (behavior->plan->experience == PS_ROLLOUT && store->written &&
           store->links[store->written - 1].episode < 0) {
        store->written--;
    }
    ps_close_episode(behavior, slot);
}

ps_result ps_add_agent(ps_behavior *behavior, ps_agent *agent) {
    if (!behavior) {
        return PS_BAD_ARGUMENT;
    }
    if (!agent) {
        return ps_fail(behavior, PS_BAD_ARGUMENT, "ps_add_agent needs a place to put the id.");
    }
    for (int32_t tried = 0; tried < behavior->options.max_agents; tried++) {
        const int32_t slot = behavior->next_slot;
        ps_agent_state *state = behavior->agents + slot;
        behavior->next_slot = (slot + 1) % behavior->options.max_agents;
        if (!state->present) {
            const uint32_t uses = state->id / PS_MOST_AGENTS % UINT16_MAX + 1;
            *agent = state->id = uses * PS_MOST_AGENTS + (uint32_t)slot;
            state->present = 1;
            return PS_OK;
        }
    }
    return ps_fail(behavior, PS_NO_ROOM,
                   "The behavior already has max_agents agents. Remove one, or open it with more.");
}

ps_result ps_remove_agent(ps_behavior *behavior, ps_agent agent) {
    if (!behavior) {
        return PS_BAD_ARGUMENT;
    }
    ps_agent_state *state = ps_find_agent(behavior, agent);
    if (!state) {
        return ps_fail(behavior, PS_UNKNOWN_AGENT,
                       "That agent was never added to this behavior, or is already removed.");
    }
    state->present = 0;
    ps_close_episode(behavior, (int32_t)(state - behavior->agents));
    return PS_OK;
}

ps_result ps_abandon_episodes(ps_behavior *behavior) {
    if (!behavior) {
        return PS_BAD_ARGUMENT;
    }
    for (int32_t slot = 0; slot < behavior->options.max_agents; slot++) {
        ps_close_episode(behavior, slot);
    }
    return PS_OK;
}
