/* Opening a bundle: its bytes, the options and the game's memory. */
#include "tests.h"

static size_t needed(bytes bundle, const ps_options *options) {
    size_t size = 0;
    CHECK(ps_memory_needed(bundle.data, bundle.size, options, &size, NULL) == PS_OK);
    return size;
}

/* What ps_open makes of it, given ample memory. A failure must give a sentence and no behavior. */
static ps_result try_opening(bytes bundle, const ps_options *options, bytes memory) {
    const char *message = NULL;
    ps_behavior *behavior = NULL;
    ps_result result =
        ps_open(bundle.data, bundle.size, options, memory.data, memory.size, &behavior, &message);
    CHECK(result ? is_sentence(message) && !behavior : behavior != NULL);
    return result;
}

static bytes memory_for(bytes bundle, const ps_options *options) {
    size_t size = needed(bundle, options);
    return (bytes){allocate(size), size};
}

static void the_spec_adds_up(bytes bundle) {
    game g = open_game(bundle, test_options());
    int32_t offset = 0, choices = 0;
    for (const ps_sensor *s = g.spec->sensors; s < g.spec->sensors + g.spec->sensor_count; s++) {
        int32_t size = 1;
        for (int32_t axis = 0; axis < s->rank; axis++) size *= s->shape[axis];
        CHECK(s->name && s->offset == offset && s->size == size);
        offset += size;
    }
    for (int32_t i = 0; i < g.spec->branch_count; i++) choices += g.spec->branches[i];
    CHECK(offset == g.spec->observation_size && choices == g.spec->mask_size);
    CHECK(strcmp(g.spec->name, "Signs") == 0 && g.spec->learns);
    CHECK(strncmp(g.spec->save_prefix, "Signs-", 6) == 0 && strlen(g.spec->save_prefix) == 15);
    CHECK(ps_version() == PS_VERSION);
    close_game(&g);
}

static void too_little_memory_is_refused_and_not_overrun(bytes bundle) {
    ps_options options = test_options();
    bytes memory = memory_for(bundle, &options);
    for (size_t size = 0; size < memory.size; size = next_position(size, memory.size)) {
        bytes last = {memory.data + memory.size - size, size};
        CHECK(try_opening(bundle, &options, last) == PS_NO_ROOM);
    }
    CHECK(try_opening(bundle, &options, memory) == PS_OK);
    free(memory.data);
}

static void memory_and_bundle_may_have_any_alignment_and_content(bytes bundle) {
    ps_options options = test_options();
    const size_t size = needed(bundle, &options), margin = 128, shifts[] = {1, 63};
    for (size_t i = 0; i < COUNT(shifts); i++) {
        size_t shift = shifts[i];
        uint8_t *block = memset(allocate(size + margin), 0xA5, size + margin);
        uint8_t *copy = allocate(bundle.size + shift);
        ps_behavior *behavior = NULL;
        memcpy(copy + shift, bundle.data, bundle.size);
        CHECK(ps_open(copy + shift, bundle.size, &options, block + shift, size, &behavior, NULL) ==
              PS_OK);
        free(copy);
        game shifted = game_for(behavior, NULL, AGENTS), plain = open_game(bundle, options);
        check_alike(&shifted, &plain);
        for (size_t at = 0; at < margin; at++) CHECK(block[at < shift ? at : at + size] == 0xA5);
        free(block);
    }
}

static void a_torn_bundle_is_refused(bytes bundle) {
    bytes memory = memory_for(bundle, NULL);
    for (size_t size = 0; size < bundle.size; size = next_position(size, bundle.size)) {
        bytes torn = copy_of(bundle.data, size);
        size_t unused = 0;
        CHECK(ps_memory_needed(torn.data, torn.size, NULL, &unused, NULL) == PS_DAMAGED);
        CHECK(try_opening(torn, NULL, memory) == PS_DAMAGED);
        free(torn.data);
    }
    free(memory.data);
}

static void a_flipped_bit_in_a_bundle_is_refused_or_harmless(bytes bundle) {
    ps_options options = test_options();
    bytes memory = memory_for(bundle, &options), flipped = copy_of(bundle.data, bundle.size);
    for (size_t at = 0; at < bundle.size; at = next_position(at, bundle.size)) {
        flipped.data[at] ^= (uint8_t)(1 << at % 8);
        ps_result result = try_opening(flipped, &options, memory);
        if (result == PS_OK) {
            game damaged = open_game(flipped, options), whole = open_game(bundle, options);
            check_alike(&damaged, &whole);
        }
        CHECK(result == PS_OK || result == PS_DAMAGED || result == PS_TOO_NEW);
        flipped.data[at] = bundle.data[at];
    }
    free(memory.data);
    free(flipped.data);
}

static void a_save_is_not_a_bundle(bytes bundle) {
    game g = open_game(bundle, test_options());
    bytes memory = memory_for(bundle, NULL), save = save_of(&g);
    CHECK(try_opening(save, NULL, memory) == PS_DAMAGED);
    ps_result result = ps_load(g.behavior, bundle.data, bundle.size, NULL);
    CHECK(result == PS_DAMAGED || result == PS_MISMATCH);
    free(memory.data);
    free(save.data);
    close_game(&g);
}

static void bad_options_and_null_pointers_do_not_open(bytes bundle) {
    bytes memory = memory_for(bundle, NULL), null = {NULL, memory.size};
    const int32_t counts[] = {0, -1, 65537, INT32_MAX, INT32_MIN};
    size_t size = 0;
    for (size_t i = 0; i < COUNT(counts); i++) {
        ps_options options = {.max_agents = counts[i]};
        CHECK(ps_memory_needed(bundle.data, bundle.size, &options, &size, NULL) == PS_BAD_ARGUMENT);
        CHECK(try_opening(bundle, &options, memory) == PS_BAD_ARGUMENT);
    }
    CHECK(try_opening(null, NULL, memory) == PS_BAD_ARGUMENT);
    ps_result failed_malloc = try_opening(bundle, NULL, null);
    CHECK(failed_malloc == PS_BAD_ARGUMENT || failed_malloc == PS_NO_ROOM);
    CHECK(ps_memory_needed(NULL, 9, NULL, &size, NULL) == PS_BAD_ARGUMENT);
    CHECK(ps_memory_needed(bundle.data, bundle.size, NULL, NULL, NULL) == PS_BAD_ARGUMENT);
    CHECK(ps_open(bundle.data, bundle.size, NULL, memory.data, memory.size, NULL, NULL) ==
          PS_BAD_ARGUMENT);
    free(memory.data);
}

static void every_call_refuses_a_null_behavior(bytes bundle) {
    game g = open_game(bundle, test_options());
    ps_decisions decisions = decisions_of(&g);
    ps_endings endings = endings_of(&g);
    ps_behavior *null = NULL;
    ps_agent agent = 0;
    ps_stats stats;
    const char *text = NULL;
    double value = 0;
    size_t size = 0;
    const ps_result results[] = {
        ps_add_agent(null, &agent),
        ps_remove_agent(null, g.agents[0]),
        ps_abandon_episodes(null),
        ps_decide(null, &decisions),
        ps_end_episodes(null, &endings),
        ps_learn(&null, 1, NULL, NULL, 0),
        ps_learn(NULL, 1, NULL, NULL, 0),
        ps_run_job(null),
        ps_finish_job(null),
        ps_set_paused(null, 1),
        ps_set_target_win_rate(null, 0.5F),
        ps_set_difficulty(null, 1),
        ps_reset(null),
        ps_get_stats(null, &stats),
        ps_get_metric(null, 0, &text, &value),
        ps_save_size(null, &size, &size),
        ps_save(null, &value, sizeof value, &size),
        ps_load(null, &value, sizeof value, &text),
        ps_freeze(null, NULL, 0, &size),
    };
    for (size_t i = 0; i < COUNT(results); i++) CHECK(results[i] == PS_BAD_ARGUMENT);
    CHECK(!ps_learn_slice(null) && !ps_begin_job(null));
    CHECK(!ps_get_spec(null) && !ps_older_save_prefix(null, 0) && is_sentence(ps_message(null)));
    close_game(&g);
}

static void a_frozen_behavior_plays_in_less_memory_and_never_learns(bytes bundle) {
    ps_options learning = test_options(), frozen = learning;
    frozen.frozen = 1;
    CHECK(needed(bundle, &frozen) < needed(bundle, &learning));
    game g = open_game(bundle, frozen), shipped = open_game(bundle, learning);
    g.teaching = 0;
    earn_an_update(&g);
    CHECK(!g.spec->learns && !ps_learn_slice(g.behavior) && !ps_begin_job(g.behavior));
    EXPECT(&g, PS_OK, ps_learn(&g.behavior, 1, NULL, NULL, 0));
    CHECK(stats_of(&g).updates == 0);
    check_same_policy(&g, &shipped);
    close_game(&g);
    close_game(&shipped);
}

const test opening_tests[] = {
    TEST(the_spec_adds_up),
    TEST(too_little_memory_is_refused_and_not_overrun),
    TEST(memory_and_bundle_may_have_any_alignment_and_content),
    TEST(a_torn_bundle_is_refused),
    TEST(a_flipped_bit_in_a_bundle_is_refused_or_harmless),
    TEST(a_save_is_not_a_bundle),
    TEST(bad_options_and_null_pointers_do_not_open),
    TEST(every_call_refuses_a_null_behavior),
    TEST(a_frozen_behavior_plays_in_less_memory_and_never_learns),
    {NULL, NULL},
};
