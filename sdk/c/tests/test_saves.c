/* Saves as bytes, and the frozen policy. */
#include "tests.h"

static void a_save_goes_on_in_another_game(bytes bundle) {
    game g = trained_game(bundle, test_options()), next = open_game(bundle, test_options());
    bytes save = save_of(&g);
    uint8_t *unaligned = allocate(save.size + 1);
    const char *note = NULL;
    memcpy(unaligned + 1, save.data, save.size);
    CHECK(ps_check_save(unaligned + 1, save.size) == PS_OK);
    EXPECT(&next, PS_OK, ps_load(next.behavior, unaligned + 1, save.size, &note));
    free(unaligned);
    ps_stats before = stats_of(&g), after = stats_of(&next);
    CHECK(is_sentence(note) && after.steps == before.steps && after.updates == before.updates);
    CHECK(after.episodes == before.episodes && after.mean_reward == before.mean_reward);
    bytes again = save_of(&next);
    CHECK(same_bytes(again, save));
    check_same_policy(&g, &next);
    EXPECT(&next, PS_OK, ps_set_paused(next.behavior, 0));
    next.teaching = next.spec->teachable;
    play(&next, 30);
    CHECK(stats_of(&next).updates > before.updates && stats_of(&next).rolled_back == 0);
    free(save.data);
    free(again.data);
    close_game(&g);
    close_game(&next);
}

static void a_save_loads_under_other_options(bytes bundle) {
    ps_options crowd = test_options(), frozen = test_options();
    crowd.max_agents = 40;
    frozen.frozen = 1;
    game g = trained_game(bundle, crowd);
    earn_an_update(&g);
    bytes save = save_of(&g);
    game few = open_game(bundle, test_options()), player = open_game(bundle, frozen);
    EXPECT(&few, PS_OK, ps_load(few.behavior, save.data, save.size, NULL));
    EXPECT(&player, PS_OK, ps_load(player.behavior, save.data, save.size, NULL));
    CHECK(stats_of(&few).updates == stats_of(&g).updates);
    check_same_policy(&few, &player);
    EXPECT(&few, PS_OK, ps_set_paused(few.behavior, 0));
    few.teaching = few.spec->teachable;
    play(&few, 30);
    CHECK(stats_of(&few).updates > stats_of(&g).updates);
    free(save.data);
    close_game(&g);
    close_game(&few);
    close_game(&player);
}

static void saving_does_not_change_the_game(bytes bundle) {
    game g = trained_game(bundle, test_options()), twin = trained_game(bundle, test_options());
    earn_an_update(&g);
    earn_an_update(&twin);
    CHECK(ps_learn_slice(g.behavior) && ps_learn_slice(twin.behavior));
    free(save_of(&g).data);
    check_alike(&g, &twin);
}

static void a_save_keeps_under_any_cap_that_its_weights_fit(bytes bundle) {
    game g = trained_game(bundle, test_options()), next = open_game(bundle, test_options());
    size_t least = 0, most = 0, previous = 0;
    play(&g, 5);
    EXPECT(&g, PS_OK, ps_save_size(g.behavior, &least, &most));
    CHECK(least < most);
    size_t stride = thorough ? 1 : (most - least) / 20 + 1;
    for (size_t cap = least - 1; cap < most + stride; cap += cap < least ? 1 : stride) {
        bytes save = {allocate(cap), 0};
        EXPECT(&g, cap < least ? PS_NO_ROOM : PS_OK,
               ps_save(g.behavior, save.data, cap, &save.size));
        if (cap >= least) {
            CHECK(save.size <= cap && save.size >= previous);
            previous = save.size;
            EXPECT(&next, PS_OK, ps_load(next.behavior, save.data, save.size, NULL));
            CHECK(stats_of(&next).updates == stats_of(&g).updates);
            play(&next, 2);
        }
        free(save.data);
    }
    CHECK(previous == most && stats_of(&next).rolled_back == 0);
    close_game(&g);
    close_game(&next);
}

static void a_torn_save_is_refused_and_changes_nothing(bytes bundle) {
    game source = open_game(bundle, test_options());
    game g = trained_game(bundle, test_options()), twin = trained_game(bundle, test_options());
    play(&source, 5);
    bytes save = save_of(&source);
    for (size_t size = 0; size < save.size; size = next_position(size, save.size)) {
        bytes torn = copy_of(save.data, size), padded = {allocate(save.size), save.size};
        EXPECT(&g, PS_DAMAGED, ps_load(g.behavior, torn.data, torn.size, NULL));
        CHECK(ps_check_save(torn.data, torn.size) == PS_DAMAGED);
        memcpy(padded.data, save.data, size); /* a power cut can leave the end as zeros */
        if (!same_bytes(padded, save)) {
            EXPECT(&g, PS_DAMAGED, ps_load(g.behavior, padded.data, padded.size, NULL));
        }
        free(torn.data);
        free(padded.data);
    }
    size_t size = 0;
    EXPECT(&g, PS_BAD_ARGUMENT, ps_load(g.behavior, NULL, save.size, NULL));
    EXPECT(&g, PS_BAD_ARGUMENT, ps_save(g.behavior, NULL, save.size, &size));
    EXPECT(&g, PS_BAD_ARGUMENT, ps_save(g.behavior, save.data, save.size, NULL));
    check_alike(&g, &twin);
    free(save.data);
    close_game(&source);
}

/* The checksum leaves out the spelling of the file's table of contents, so a flip there may pass.
 */
static void a_flipped_bit_in_a_save_is_refused_or_harmless(bytes bundle) {
    game source = trained_game(bundle, test_options());
    game g = open_game(bundle, test_options()), twin = open_game(bundle, test_options());
    bytes save = save_of(&source), flipped = copy_of(save.data, save.size);
    for (size_t at = 0; at < save.size; at = next_position(at, save.size)) {
        flipped.data[at] ^= (uint8_t)(1 << at % 8);
        ps_result result = ps_load(g.behavior, flipped.data, flipped.size, NULL);
        if (result == PS_OK) {
            bytes again = save_of(&g);
            CHECK(same_bytes(again, save));
            EXPECT(&twin, PS_OK, ps_load(twin.behavior, save.data, save.size, NULL));
            free(again.data);
        } else {
            EXPECT(&g, PS_DAMAGED, result);
        }
        flipped.data[at] = save.data[at];
    }
    check_alike(&g, &twin);
    free(save.data);
    free(flipped.data);
    close_game(&source);
}

static void freezing_writes_what_has_been_learned(bytes bundle) {
    game games[] = {open_game(bundle, test_options()), trained_game(bundle, test_options())};
    bytes policies[2];
    for (int i = 0; i < 2; i++) {
        game *g = &games[i];
        size_t size = 0, again = 0;
        EXPECT(g, PS_NO_ROOM, ps_freeze(g->behavior, NULL, 0, &size));
        policies[i] = (bytes){allocate(size), size};
        EXPECT(g, PS_NO_ROOM, ps_freeze(g->behavior, policies[i].data + 1, size - 1, &again));
        EXPECT(g, PS_BAD_ARGUMENT, ps_freeze(g->behavior, policies[i].data, size, NULL));
        EXPECT(g, PS_OK, ps_freeze(g->behavior, policies[i].data, size, &again));
        CHECK(again == size);
        close_game(g);
    }
    CHECK(policies[0].size == policies[1].size && !same_bytes(policies[0], policies[1]));
    free(policies[0].data);
    free(policies[1].data);
}

const test save_tests[] = {
    TEST(a_save_goes_on_in_another_game),
    TEST(a_save_loads_under_other_options),
    TEST(saving_does_not_change_the_game),
    TEST(a_save_keeps_under_any_cap_that_its_weights_fit),
    TEST(a_torn_save_is_refused_and_changes_nothing),
    TEST(a_flipped_bit_in_a_save_is_refused_or_harmless),
    TEST(freezing_writes_what_has_been_learned),
    {NULL, NULL},
};
