/* Agents, their decisions and their endings, with all that a game can get wrong in them. */
#include "tests.h"

static ps_result decide(game *g) {
    ps_decisions decisions = decisions_of(g);
    return ps_decide(g->behavior, &decisions);
}

static ps_result end_all(game *g) {
    ps_endings endings = endings_of(g);
    return ps_end_episodes(g->behavior, &endings);
}

/* Makes one mistake in a call that is otherwise right. */
#define WRONG_DECISIONS(g, result, field, value)                                                   \
    do {                                                                                           \
        ps_decisions wrong = decisions_of(g);                                                      \
        wrong.field = value;                                                                       \
        EXPECT(g, result, ps_decide((g)->behavior, &wrong));                                       \
    } while (0)
#define WRONG_STEPS(g, result, field, value)                                                       \
    do {                                                                                           \
        ps_endings wrong_end = endings_of(g);                                                      \
        wrong_end.field = value;                                                                   \
        EXPECT(g, result, ps_end_episodes((g)->behavior, &wrong_end));                             \
        WRONG_DECISIONS(g, result, field, value);                                                  \
    } while (0)

static void a_refused_step_changes_nothing(bytes bundle) {
    game g = trained_game(bundle, test_options()), twin = trained_game(bundle, test_options());
    const ps_agent strangers[] = {0, g.agents[0], g.agents[AGENTS - 1] + 1000, UINT32_MAX};
    observe(&g);
    for (size_t i = 0; i < COUNT(strangers); i++) {
        ps_agent agents[AGENTS] = {g.agents[0], g.agents[1], g.agents[2], strangers[i]};
        WRONG_STEPS(&g, PS_UNKNOWN_AGENT, agents, agents);
    }
    WRONG_STEPS(&g, PS_BAD_ARGUMENT, count, -1);
    WRONG_STEPS(&g, PS_BAD_ARGUMENT, agents, NULL);
    WRONG_STEPS(&g, PS_BAD_ARGUMENT, observations, NULL);
    WRONG_STEPS(&g, PS_MISMATCH, observation_size, g.spec->observation_size + 1);
    WRONG_STEPS(&g, PS_MISMATCH, observation_size, 0);
    WRONG_STEPS(&g, PS_OK, count, 0);
    if (g.spec->continuous_size) WRONG_DECISIONS(&g, PS_BAD_ARGUMENT, continuous, NULL);
    if (g.spec->branch_count) WRONG_DECISIONS(&g, PS_BAD_ARGUMENT, discrete, NULL);
    EXPECT(&g, PS_BAD_ARGUMENT, ps_decide(g.behavior, NULL));
    EXPECT(&g, PS_BAD_ARGUMENT, ps_end_episodes(g.behavior, NULL));
    check_alike(&g, &twin);
}

static void a_refused_control_changes_nothing(bytes bundle) {
    game g = trained_game(bundle, test_options()), twin = trained_game(bundle, test_options());
    const float shares[] = {-0.5F, 1.5F, NAN, INFINITY};
    const char *name = NULL;
    double value = 0;
    ps_agent agent = 0;
    for (size_t i = 0; i < COUNT(shares); i++) {
        EXPECT(&g, PS_BAD_ARGUMENT, ps_set_target_win_rate(g.behavior, shares[i]));
    }
    EXPECT(&g, PS_BAD_ARGUMENT, ps_set_difficulty(g.behavior, NAN));
    int32_t metrics = stats_of(&g).metric_count;
    EXPECT(&g, PS_BAD_ARGUMENT, ps_get_metric(g.behavior, metrics, &name, &value));
    EXPECT(&g, PS_BAD_ARGUMENT, ps_get_metric(g.behavior, -1, &name, &value));
    EXPECT(&g, PS_BAD_ARGUMENT, ps_get_stats(g.behavior, NULL));
    EXPECT(&g, PS_BAD_ARGUMENT, ps_add_agent(g.behavior, NULL));
    EXPECT(&g, PS_NO_ROOM, ps_add_agent(g.behavior, &agent));
    EXPECT(&g, PS_UNKNOWN_AGENT, ps_remove_agent(g.behavior, 0));
    EXPECT(&g, PS_OUT_OF_ORDER, ps_finish_job(g.behavior));
    CHECK(ps_run_job(g.behavior) == PS_OUT_OF_ORDER);
    CHECK(ps_learn(&g.behavior, -1, NULL, NULL, 0) == PS_BAD_ARGUMENT);
    CHECK(!ps_older_save_prefix(g.behavior, -1) && !ps_older_save_prefix(g.behavior, INT32_MAX));
    check_alike(&g, &twin);
}

static void rewards_and_masks_are_optional(bytes bundle) {
    game g = open_game(bundle, test_options());
    g.teaching = 0;
    observe(&g);
    memset(g.masks, 1, (size_t)(AGENTS * g.spec->mask_size));
    ps_decisions decisions = decisions_of(&g);
    decisions.rewards = NULL;
    decisions.masks = NULL;
    if (!g.spec->continuous_size) decisions.continuous = NULL;
    if (!g.spec->branch_count) decisions.discrete = NULL;
    EXPECT(&g, PS_OK, ps_decide(g.behavior, &decisions));
    CHECK(actions_are_valid(&g));
    WRONG_STEPS(&g, PS_OK, rewards, NULL);
    CHECK(stats_of(&g).episodes == AGENTS && stats_of(&g).mean_reward == 0);
    close_game(&g);
}

static void only_an_open_episode_can_end(bytes bundle) {
    game g = open_game(bundle, test_options());
    observe(&g);
    EXPECT(&g, PS_OK, end_all(&g));
    CHECK(stats_of(&g).episodes == 0 && isnan(stats_of(&g).mean_reward));
    EXPECT(&g, PS_OK, decide(&g));
    EXPECT(&g, PS_OK, ps_abandon_episodes(g.behavior));
    EXPECT(&g, PS_OK, end_all(&g));
    CHECK(stats_of(&g).episodes == 0);

    EXPECT(&g, PS_OK, decide(&g));
    for (int i = 0; i < AGENTS; i++) g.rewards[i] = (float)i;
    EXPECT(&g, PS_OK, decide(&g));
    EXPECT(&g, PS_OK, end_all(&g));
    EXPECT(&g, PS_OK, end_all(&g));
    CHECK(stats_of(&g).episodes == AGENTS && stats_of(&g).mean_reward == AGENTS - 1);
    close_game(&g);
}

/* Returns 0 if this bundle has no such fault. */
static int spoil(game *g, int fault, int32_t agent) {
    const float values[] = {NAN, INFINITY, -INFINITY};
    float *seen = g->observations + agent * g->spec->observation_size, value = values[fault % 3];
    switch (fault / 3) {
    case 0: seen[0] = value; return 1;
    case 1: seen[g->spec->observation_size - 1] = value; return 1;
    case 2: g->rewards[agent] = value; return 1;
    default: break;
    }
    if (!g->spec->branch_count) return 0;
    memset(g->masks + agent * g->spec->mask_size, 0, (size_t)g->spec->branches[0]);
    return 1;
}

static void a_bad_value_costs_one_episode_and_every_agent_still_acts(bytes bundle) {
    game g = trained_game(bundle, test_options());
    for (int fault = 0; fault < 10; fault++) {
        for (int at_the_end = 0; at_the_end < (fault < 9 ? 2 : 1); at_the_end++) {
            int64_t dropped = stats_of(&g).dropped_episodes;
            observe(&g);
            EXPECT(&g, PS_OK, decide(&g));
            observe(&g);
            if (!spoil(&g, fault, fault % AGENTS)) continue;
            EXPECT(&g, PS_BAD_VALUE, at_the_end ? end_all(&g) : decide(&g));
            CHECK(at_the_end || actions_are_valid(&g));
            observe(&g);
            memset(g.rewards, 0, AGENTS * sizeof(float));
            EXPECT(&g, PS_OK, end_all(&g));
            CHECK(stats_of(&g).dropped_episodes == dropped + 1);
            play(&g, 2);
        }
    }
    int64_t updates = stats_of(&g).updates;
    play(&g, 30);
    ps_stats stats = stats_of(&g);
    CHECK(stats.updates > updates && stats.rolled_back == 0 && isfinite(stats.mean_reward));
    close_game(&g);
}

static void a_huge_value_is_clipped(bytes bundle) {
    game g = trained_game(bundle, test_options());
    play(&g, 20);
    observe(&g);
    EXPECT(&g, PS_OK, decide(&g));
    observe(&g);
    g.observations[1] = g.rewards[1] = 3e38F;
    EXPECT(&g, PS_OK, decide(&g));
    CHECK(actions_are_valid(&g));
    score(&g);
    play(&g, 30);
    CHECK(stats_of(&g).outliers > 0 && stats_of(&g).rolled_back == 0);
    close_game(&g);
}

static void a_teachers_impossible_action_is_not_learned(bytes bundle) {
    game g = trained_game(bundle, test_options());
    const int32_t choices[] = {-1, 1000, INT32_MIN};
    for (size_t i = 0; g.spec->teachable && i < COUNT(choices); i++) {
        observe(&g);
        g.discrete[0] = choices[i];
        g.continuous[g.spec->continuous_size] = NAN;
        ps_result result = decide(&g);
        CHECK(result == PS_BAD_ARGUMENT || (result == PS_BAD_VALUE && actions_are_valid(&g)));
        observe(&g);
        EXPECT(&g, PS_OK, end_all(&g));
    }
    play(&g, 10);
    CHECK(stats_of(&g).rolled_back == 0);
    close_game(&g);
}

static void a_removed_agent_stays_unknown(bytes bundle) {
    game g = open_game(bundle, test_options());
    const ps_agent first = g.agents[0];
    for (int turn = 0; turn < 1000; turn++) {
        EXPECT(&g, PS_OK, ps_remove_agent(g.behavior, g.agents[0]));
        EXPECT(&g, PS_UNKNOWN_AGENT, ps_remove_agent(g.behavior, g.agents[0]));
        EXPECT(&g, PS_OK, ps_add_agent(g.behavior, &g.agents[0]));
        CHECK(g.agents[0] && g.agents[0] != first);
    }
    observe(&g);
    ps_agent agents[AGENTS] = {first, g.agents[1], g.agents[2], g.agents[3]};
    WRONG_STEPS(&g, PS_UNKNOWN_AGENT, agents, agents);
    play(&g, 2);
    close_game(&g);
}

static void agents_come_and_go_and_decide_at_different_times(bytes bundle) {
    ps_options options = test_options();
    options.max_agents = 37; /* more than any one run of the policy takes */
    game g = open_game(bundle, options);
    uint64_t random = 5;
    for (int frame = 0; frame < 30; frame++) {
        ps_agent *leaver = &g.agents[random_below(&random, 37)], displaced = g.agents[0];
        EXPECT(&g, PS_OK, ps_remove_agent(g.behavior, *leaver));
        *leaver = displaced;
        EXPECT(&g, PS_OK, ps_add_agent(g.behavior, &g.agents[0]));
        g.count = frame % 8 ? 1 + (int32_t)random_below(&random, 9) : 37 - frame / 8;
        play(&g, 1);
    }
    CHECK(stats_of(&g).updates > 0 && stats_of(&g).rolled_back == 0);
    close_game(&g);
}

static void agents_that_never_finish_an_episode_do_not_stop_learning(bytes bundle) {
    game g = open_game(bundle, test_options());
    for (int frame = 0; frame < 100; frame++) {
        observe(&g);
        EXPECT(&g, PS_OK, decide(&g)); /* each time, the first is one that has just arrived */
        score(&g);
        EXPECT(&g, PS_OK, ps_remove_agent(g.behavior, g.agents[0]));
        EXPECT(&g, PS_OK, ps_add_agent(g.behavior, &g.agents[0]));
        if (frame >= 70) EXPECT(&g, PS_OK, ps_learn(&g.behavior, 1, NULL, NULL, 0));
    }
    CHECK(stats_of(&g).updates > 0 && stats_of(&g).episodes == 0);
    close_game(&g);
}

static void a_batch_chooses_as_its_agents_would_alone(bytes bundle) {
    ps_options options = test_options();
    options.max_agents = 37;
    game g = open_game(bundle, options), alone = open_game(bundle, options);
    g.teaching = alone.teaching = 0;
    EXPECT(&g, PS_OK, ps_set_paused(g.behavior, 1));
    EXPECT(&alone, PS_OK, ps_set_paused(alone.behavior, 1));
    const ps_spec *spec = g.spec;
    for (int frame = 0; frame < 2; frame++) {
        observe(&g);
        EXPECT(&g, PS_OK, decide(&g));
        for (int32_t i = 0; i < g.count; i++) {
            ps_decisions one = decisions_of(&alone);
            one.count = 1;
            one.agents += i;
            one.observations = g.observations + i * spec->observation_size;
            one.masks = g.masks + i * spec->mask_size;
            EXPECT(&alone, PS_OK, ps_decide(alone.behavior, &one));
            for (int32_t j = 0; j < spec->branch_count; j++) {
                CHECK(alone.discrete[j] == g.discrete[i * spec->branch_count + j]);
            }
            for (int32_t j = 0; j < spec->continuous_size; j++) {
                float gap = alone.continuous[j] - g.continuous[i * spec->continuous_size + j];
                CHECK(gap > -1e-5F && gap < 1e-5F);
            }
        }
    }
    close_game(&g);
    close_game(&alone);
}

const test agent_tests[] = {
    TEST(a_refused_step_changes_nothing),
    TEST(a_refused_control_changes_nothing),
    TEST(rewards_and_masks_are_optional),
    TEST(only_an_open_episode_can_end),
    TEST(a_bad_value_costs_one_episode_and_every_agent_still_acts),
    TEST(a_huge_value_is_clipped),
    TEST(a_teachers_impossible_action_is_not_learned),
    TEST(a_removed_agent_stays_unknown),
    TEST(agents_come_and_go_and_decide_at_different_times),
    TEST(agents_that_never_finish_an_episode_do_not_stop_learning),
    TEST(a_batch_chooses_as_its_agents_would_alone),
    {NULL, NULL},
};
