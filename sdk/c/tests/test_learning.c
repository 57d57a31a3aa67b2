/* Learning: within budgets, on another thread, and under the game's controls. */
#include "tests.h"

#ifdef _WIN32
#include <windows.h>
#else
#include <pthread.h>
#endif

static float greedy_reward(game *g) {
    g->teaching = 0;
    EXPECT(g, PS_OK, ps_set_paused(g->behavior, 1));
    float reward = play(g, 50);
    EXPECT(g, PS_OK, ps_set_paused(g->behavior, 0));
    g->teaching = g->spec->teachable;
    return reward;
}

static void check_learns(bytes bundle, ps_options options) {
    game g = open_game(bundle, options);
    for (int round = 0; round == 0 || greedy_reward(&g) < 0.95F; round++) {
        CHECK(round < 20);
        play(&g, 100);
    }
    ps_stats stats = stats_of(&g);
    CHECK(stats.updates > 0 && stats.rolled_back == 0 && stats.metric_count > 0);
    for (int32_t i = 0; i < stats.metric_count; i++) {
        const char *name = NULL;
        double value = NAN;
        EXPECT(&g, PS_OK, ps_get_metric(g.behavior, i, &name, &value));
        CHECK(name && *name && isfinite(value));
    }
    EXPECT(&g, PS_OK, ps_set_difficulty(g.behavior, 0));
    CHECK(greedy_reward(&g) < 0.7F); /* as random play earns at most a half */
    EXPECT(&g, PS_OK, ps_set_difficulty(g.behavior, 1));
    EXPECT(&g, PS_OK, ps_reset(g.behavior));
    CHECK(greedy_reward(&g) < 0.9F);
    close_game(&g);
}

static void it_learns_from_random_weights(bytes bundle) {
    check_learns(bundle, test_options());
}

static void it_learns_with_the_portable_kernels(bytes bundle) {
    ps_options options = test_options();
    options.portable = 1;
    check_learns(bundle, options);
}

static void the_seed_decides_the_play(bytes bundle) {
    ps_options other = test_options();
    other.seed++;
    game g = trained_game(bundle, test_options()), same = trained_game(bundle, test_options());
    game different = trained_game(bundle, other);
    bytes saves[] = {save_of(&g), save_of(&different)};
    CHECK(!same_bytes(saves[0], saves[1]));
    check_alike(&g, &same);
    close_game(&different);
    free(saves[0].data);
    free(saves[1].data);
}

/* A clock that moves on by one second each time it is read. */
static double counting_clock(void *context) {
    return ++*(double *)context;
}

static double broken_clock(void *context) {
    (void)context;
    return NAN;
}

static void slices_and_deadlines_give_what_one_call_does(bytes bundle) {
    for (int way = 0; way < 3; way++) {
        game g = open_game(bundle, test_options()), whole = open_game(bundle, test_options());
        earn_an_update(&g);
        earn_an_update(&whole);
        EXPECT(&whole, PS_OK, ps_learn(&whole.behavior, 1, NULL, NULL, 0));
        int calls = 0;
        for (double now = 0; stats_of(&g).updates < stats_of(&whole).updates; calls++) {
            CHECK(calls < 100000);
            ps_clock *clock = way == 1 ? counting_clock : broken_clock;
            if (way == 0) CHECK(ps_learn_slice(g.behavior));
            if (way > 0) EXPECT(&g, PS_OK, ps_learn(&g.behavior, 1, clock, &now, -1));
        }
        CHECK(calls > (way < 2)); /* a deadline that has passed allows one slice */
        EXPECT(&g, PS_OK, ps_learn(&g.behavior, 1, NULL, NULL, 0));
        CHECK(!ps_learn_slice(g.behavior));
        check_alike(&g, &whole);
    }
}

static void behaviors_share_a_budget(bytes bundle) {
    game games[3];
    ps_behavior *behaviors[3];
    for (int i = 0; i < 3; i++) {
        games[i] = open_game(bundle, test_options());
        behaviors[i] = games[i].behavior;
    }
    /* Each always has work, and a frame has time for one slice, so they must take turns. */
    for (int frame = 0; !stats_of(&games[0]).updates || frame % 3; frame++) {
        double now = 0;
        CHECK(frame < 100000);
        for (int i = 0; i < 3 && frame == 0; i++) earn_an_update(&games[i]);
        EXPECT(games, PS_OK, ps_learn(behaviors, 3, counting_clock, &now, 0));
        CHECK(now <= 4);
    }
    CHECK(stats_of(&games[1]).updates > 0 && stats_of(&games[2]).updates > 0);
    for (int i = 0; i < 3; i++) earn_an_update(&games[i]);
    double now = 0;
    EXPECT(games, PS_OK, ps_learn(behaviors, 3, counting_clock, &now, 6));
    CHECK(now <= 7);
    for (int i = 0; i < 3; i++) close_game(&games[i]);
}

static void agents_keep_their_weights_until_an_update_is_whole(bytes bundle) {
    game g = open_game(bundle, test_options()), shipped = open_game(bundle, test_options());
    earn_an_update(&g);
    earn_an_update(&shipped);
    CHECK(ps_learn_slice(g.behavior) && stats_of(&g).updates == 0);
    check_same_policy(&g, &shipped);
    close_game(&g);
    close_game(&shipped);
}

static void a_paused_behavior_learns_nothing(bytes bundle) {
    game g = trained_game(bundle, test_options());
    EXPECT(&g, PS_OK, ps_set_paused(g.behavior, 1));
    play(&g, 1);
    ps_stats before = stats_of(&g);
    play(&g, 30);
    ps_stats after = stats_of(&g);
    CHECK(after.paused && after.updates == before.updates && after.steps == before.steps);
    CHECK(after.episodes > before.episodes);
    EXPECT(&g, PS_OK, ps_set_paused(g.behavior, 0));
    play(&g, 30);
    CHECK(stats_of(&g).updates > before.updates);
    close_game(&g);
}

static void reset_goes_back_to_the_bundle_and_keeps_agents_and_controls(bytes bundle) {
    game g = trained_game(bundle, test_options()), shipped = open_game(bundle, test_options());
    earn_an_update(&g);
    CHECK(ps_learn_slice(g.behavior));
    EXPECT(&g, PS_OK, ps_set_difficulty(g.behavior, 0.25F));
    EXPECT(&g, PS_OK, ps_reset(g.behavior));
    ps_stats stats = stats_of(&g);
    CHECK(stats.updates == 0 && stats.player_steps == 0 && stats.difficulty == 0.25);
    CHECK(!ps_learn_slice(g.behavior));
    EXPECT(&g, PS_OK, ps_set_difficulty(g.behavior, 1));
    check_same_policy(&g, &shipped);
    close_game(&g);
    close_game(&shipped);
}

static void the_win_rate_follows_reported_results(bytes bundle) {
    for (int won = 0; won < 2; won++) {
        game g = open_game(bundle, test_options());
        float results[AGENTS];
        CHECK(isnan(stats_of(&g).win_rate) && stats_of(&g).target_win_rate == PS_NO_TARGET);
        EXPECT(&g, PS_OK, ps_set_target_win_rate(g.behavior, 0.5F));
        for (int round = 0; round < 20; round++) {
            ps_decisions decisions = decisions_of(&g);
            ps_endings endings = endings_of(&g);
            observe(&g);
            EXPECT(&g, PS_OK, ps_decide(g.behavior, &decisions));
            CHECK(actions_are_valid(&g));
            for (int i = 0; i < AGENTS; i++) {
                results[i] = (float)won;
                g.rewards[i] = (float)!won; /* a reported result overrules the reward */
            }
            endings.results = results;
            EXPECT(&g, PS_OK, ps_end_episodes(g.behavior, &endings));
        }
        ps_stats stats = stats_of(&g);
        CHECK(won ? stats.win_rate > 0.9 && stats.ease > 0 : stats.win_rate < 0.1);
        CHECK(stats.target_win_rate == 0.5);
        close_game(&g);
    }
}

/* ---- Jobs ---------------------------------------------------------------------------------- */

typedef struct worker {
    ps_behavior *behavior;
    ps_result result;
#ifdef _WIN32
    HANDLE thread;
#else
    pthread_t thread;
#endif
} worker;

#ifdef _WIN32
static DWORD WINAPI work(void *context) {
#else
static void *work(void *context) {
#endif
    worker *w = context;
    w->result = ps_run_job(w->behavior);
    return 0;
}

static void start(worker *w) {
#ifdef _WIN32
    w->thread = CreateThread(NULL, 0, work, w, 0, NULL);
    CHECK(w->thread);
#else
    CHECK(pthread_create(&w->thread, NULL, work, w) == 0);
#endif
}

static void await(worker *w) {
#ifdef _WIN32
    CHECK(WaitForSingleObject(w->thread, INFINITE) == WAIT_OBJECT_0 && CloseHandle(w->thread));
#else
    CHECK(pthread_join(w->thread, NULL) == 0);
#endif
    CHECK(w->result == PS_OK);
}

static game game_with_a_job(bytes bundle) {
    ps_options options = test_options();
    options.jobs = 1;
    game g = open_game(bundle, options);
    CHECK(!ps_begin_job(g.behavior));
    earn_an_update(&g);
    CHECK(ps_begin_job(g.behavior));
    return g;
}

static void with_jobs_on_a_thread_it_learns_while_it_plays(bytes bundle) {
    game g = game_with_a_job(bundle);
    for (int jobs = 1;; jobs++) {
        worker w = {.behavior = g.behavior};
        CHECK(jobs < 3000);
        start(&w);
        EXPECT(&g, PS_OK, play_frame(&g, NULL));
        EXPECT(&g, PS_OUT_OF_ORDER, ps_learn(&g.behavior, 1, NULL, NULL, 0));
        if (jobs % 8 == 1) free(save_of(&g).data);
        await(&w);
        EXPECT(&g, PS_OK, ps_finish_job(g.behavior));
        if (jobs % 25 == 0 && greedy_reward(&g) >= 0.95F) break;
        for (int frame = 0; !ps_begin_job(g.behavior); frame++) {
            CHECK(frame < 1000);
            EXPECT(&g, PS_OK, play_frame(&g, NULL));
        }
    }
    close_game(&g);
}

static void with_jobs_on_a_thread_a_load_or_a_reset_discards_one(bytes bundle) {
    game source = trained_game(bundle, test_options());
    bytes save = save_of(&source);
    for (int loading = 1; loading >= 0; loading--) {
        game g = game_with_a_job(bundle);
        worker w = {.behavior = g.behavior};
        start(&w);
        EXPECT(&g, PS_OK,
               loading ? ps_load(g.behavior, save.data, save.size, NULL) : ps_reset(g.behavior));
        await(&w);
        EXPECT(&g, PS_OK, ps_finish_job(g.behavior));
        if (!loading) EXPECT(&source, PS_OK, ps_reset(source.behavior));
        CHECK(stats_of(&g).updates == stats_of(&source).updates);
        check_same_policy(&g, &source);
        close_game(&g);
    }
    free(save.data);
    close_game(&source);
}

static void jobs_out_of_order_are_refused(bytes bundle) {
    game g = game_with_a_job(bundle), without_room = open_game(bundle, test_options());
    CHECK(!ps_begin_job(g.behavior));
    EXPECT(&g, PS_OUT_OF_ORDER, ps_finish_job(g.behavior));
    CHECK(ps_run_job(g.behavior) == PS_OK);
    CHECK(stats_of(&g).updates == 0);
    EXPECT(&g, PS_OK, ps_finish_job(g.behavior));
    EXPECT(&g, PS_OUT_OF_ORDER, ps_finish_job(g.behavior));
    CHECK(stats_of(&g).updates > 0);
    earn_an_update(&without_room);
    CHECK(!ps_begin_job(without_room.behavior) && is_sentence(ps_message(without_room.behavior)));
    close_game(&g);
    close_game(&without_room);
}

const test learning_tests[] = {
    TEST(it_learns_from_random_weights),
    TEST(it_learns_with_the_portable_kernels),
    TEST(the_seed_decides_the_play),
    TEST(slices_and_deadlines_give_what_one_call_does),
    TEST(behaviors_share_a_budget),
    TEST(agents_keep_their_weights_until_an_update_is_whole),
    TEST(a_paused_behavior_learns_nothing),
    TEST(reset_goes_back_to_the_bundle_and_keeps_agents_and_controls),
    TEST(the_win_rate_follows_reported_results),
    TEST(with_jobs_on_a_thread_it_learns_while_it_plays),
    TEST(with_jobs_on_a_thread_a_load_or_a_reset_discards_one),
    TEST(jobs_out_of_order_are_refused),
    {NULL, NULL},
};
