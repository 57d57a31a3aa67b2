/* playsmith_system.h: bundle files, and the saves in a player's folder. */
#include "playsmith_system.h"
#include "tests.h"

#include <utime.h>

#define NUMBERS 20 /* that a test's saves may have */

/* It lasts until the next call. `form` takes the prefix and the number. */
static const char *path_in_scratch(const char *form, const game *g, int number) {
    static char path[1400];
    char name[200];
    snprintf(name, sizeof name, form, g->spec->save_prefix, number);
    snprintf(path, sizeof path, "%s/%s", scratch, name);
    return path;
}

static const char *save_path(const game *g, int number) {
    return path_in_scratch("%s%06d.safetensors", g, number);
}

static const char *partial_path(const game *g, int number) {
    return path_in_scratch(".%s%06d.safetensors.partial", g, number);
}

static int exists(const char *path) {
    FILE *file = fopen(path, "rb");
    if (file) fclose(file);
    return file != NULL;
}

static void write_whole(const char *path, const void *data, size_t size) {
    FILE *file = fopen(path, "wb");
    CHECK(file && fwrite(data, 1, size, file) == size && fclose(file) == 0);
}

static void tear(const char *path) {
    bytes whole = read_whole(path);
    write_whole(path, whole.data, whole.size - 1);
    free(whole.data);
}

/* Whether the saves' numbers are these, as in "2 3 4 ". */
static int numbers_are(const game *g, const char *wanted) {
    char found[4 * NUMBERS] = "";
    for (int number = 0; number < NUMBERS; number++) {
        if (exists(save_path(g, number))) sprintf(found + strlen(found), "%d ", number);
    }
    if (strcmp(found, wanted) != 0) printf("The saves are %s\n", found);
    return strcmp(found, wanted) == 0;
}

/* Plays a little before each, and returns the number of steps in the last. */
static int64_t save_times(game *g, ps_saves *saves, int times) {
    for (int i = 0; i < times; i++) {
        play(g, 2);
        CHECK(ps_save_next(g->behavior, saves) == PS_OK);
    }
    return stats_of(g).steps;
}

static int64_t steps_loaded(bytes bundle, ps_saves *saves) {
    game g = open_game(bundle, test_options());
    CHECK(ps_load_newest(g.behavior, saves) == PS_OK && is_sentence(saves->message));
    int64_t steps = stats_of(&g).steps;
    close_game(&g);
    return steps;
}

static void the_newest_three_saves_are_kept(bytes bundle) {
    game g = open_game(bundle, test_options());
    ps_saves saves = ps_saves_in(scratch);
    CHECK(ps_load_newest(g.behavior, &saves) == PS_NO_SAVE && is_sentence(saves.message));
    save_times(&g, &saves, 1);
    write_whole(path_in_scratch("%s%d.safetensors.copy", &g, 1), "", 0);
    write_whole(path_in_scratch("%s%d0000000000000000000000.safetensors", &g, 9), "", 0);
    int64_t steps = save_times(&g, &saves, 10);
    CHECK(numbers_are(&g, "9 10 11 ") && steps_loaded(bundle, &saves) == steps);
    CHECK(exists(path_in_scratch("%s%d.safetensors.copy", &g, 1)) && !exists(partial_path(&g, 11)));
    close_game(&g);
}

static void a_damaged_save_is_passed_over_and_left(bytes bundle) {
    game g = open_game(bundle, test_options());
    ps_saves saves = ps_saves_in(scratch), next_day = saves;
    int64_t steps = save_times(&g, &saves, 1);
    save_times(&g, &saves, 2);
    tear(save_path(&g, 2));
    write_whole(save_path(&g, 3), "", 0);
    CHECK(steps_loaded(bundle, &saves) == steps);
    save_times(&g, &next_day, 2);
    CHECK(numbers_are(&g, "1 2 3 4 5 "));
    save_times(&g, &next_day, 1);
    CHECK(numbers_are(&g, "2 3 4 5 6 "));
    for (int number = 4; number <= 6; number++) tear(save_path(&g, number));
    steps = stats_of(&g).steps;
    CHECK(ps_load_newest(g.behavior, &saves) == PS_DAMAGED && is_sentence(saves.message));
    CHECK(stats_of(&g).steps == steps);
    close_game(&g);
}

static void a_save_that_could_not_be_read_is_not_deleted(bytes bundle) {
    game g = open_game(bundle, test_options());
    ps_saves saves = ps_saves_in(scratch);
    int64_t steps = save_times(&g, &saves, 1);
    save_times(&g, &saves, 1);
    bytes newest = read_whole(save_path(&g, 2));
    tear(save_path(&g, 2)); /* as while a cloud's client is still writing it */
    CHECK(steps_loaded(bundle, &saves) == steps);
    write_whole(save_path(&g, 2), newest.data, newest.size);
    save_times(&g, &saves, 4);
    CHECK(numbers_are(&g, "2 4 5 6 "));
    free(newest.data);
    close_game(&g);
}

static void a_later_playsmiths_save_ends_the_search_and_stays(bytes bundle) {
    game g = open_game(bundle, test_options());
    ps_saves saves = ps_saves_in(scratch), next_day = saves;
    int64_t steps = save_times(&g, &saves, 1);
    bytes save = save_of(&g);
    postdate(save);
    write_whole(save_path(&g, 2), save.data, save.size);
    play(&g, 2);
    EXPECT(&g, PS_TOO_NEW, ps_load(g.behavior, save.data, save.size, NULL));
    CHECK(ps_load_newest(g.behavior, &saves) == PS_TOO_NEW && is_sentence(saves.message));
    CHECK(stats_of(&g).steps > steps);
    save_times(&g, &next_day, 4);
    CHECK(numbers_are(&g, "2 4 5 6 "));
    free(save.data);
    close_game(&g);
}

static void another_writers_number_is_left_to_it_for_an_hour(bytes bundle) {
    game g = open_game(bundle, test_options());
    ps_saves saves = ps_saves_in(scratch);
    struct utimbuf long_ago = {1000000000, 1000000000};
    save_times(&g, &saves, 1);
    write_whole(partial_path(&g, 2), "", 0);
    write_whole(partial_path(&g, 3), "", 0);
    CHECK(utime(partial_path(&g, 3), &long_ago) == 0);
    save_times(&g, &saves, 1);
    CHECK(numbers_are(&g, "1 4 ") && exists(partial_path(&g, 2)) && !exists(partial_path(&g, 3)));
    close_game(&g);
}

static void a_file_keeps_under_its_cap(bytes bundle) {
    game g = trained_game(bundle, test_options());
    ps_saves saves = ps_saves_in(scratch);
    size_t least = 0, most = 0;
    play(&g, 5);
    EXPECT(&g, PS_OK, ps_save_size(g.behavior, &least, &most));
    saves.max_size = least - 1;
    CHECK(ps_save_next(g.behavior, &saves) == PS_NO_ROOM && is_sentence(saves.message));
    saves.max_size = (least + most) / 2;
    CHECK(ps_save_next(g.behavior, &saves) == PS_OK && numbers_are(&g, "1 "));
    bytes save = read_whole(save_path(&g, 1));
    CHECK(save.size <= saves.max_size && steps_loaded(bundle, &saves) == stats_of(&g).steps);
    free(save.data);
    close_game(&g);
}

static void a_folder_may_have_any_name_and_is_made(bytes bundle) {
    game g = open_game(bundle, test_options());
    char folder[1400];
    snprintf(folder, sizeof folder, "%s/Zo\xC3\xAB 100%%s/\xE4\xBF\x9D\xE5\xAD\x98 [1]/", scratch);
    ps_saves saves = ps_saves_in(folder);
    int64_t steps = save_times(&g, &saves, 4);
    CHECK(steps_loaded(bundle, &saves) == steps);
    close_game(&g);
}

static void a_path_that_cannot_be_used_gives_a_message(bytes bundle) {
    game g = open_game(bundle, test_options());
    char *long_path = memset(allocate(10000), 'a', 9999);
    const char *paths[] = {bundle_path, long_path, NULL}, *message = NULL;
    for (size_t i = 0; i < COUNT(paths); i++) {
        ps_saves saves = ps_saves_in(paths[i]);
        ps_result wanted = paths[i] ? PS_FILE_ERROR : PS_BAD_ARGUMENT;
        CHECK(ps_save_next(g.behavior, &saves) == wanted && is_sentence(saves.message));
        CHECK(ps_load_newest(g.behavior, &saves) != PS_OK && is_sentence(saves.message));
    }
    ps_saves saves = ps_saves_in(scratch);
    CHECK(ps_save_next(g.behavior, NULL) == PS_BAD_ARGUMENT);
    CHECK(ps_save_next(NULL, &saves) == PS_BAD_ARGUMENT);
    CHECK(ps_load_newest(NULL, &saves) == PS_BAD_ARGUMENT);

    save_times(&g, &saves, 1);
    const char *files[] = {"", "missing.playsmith", scratch, long_path, save_path(&g, 1)};
    for (size_t i = 0; i < COUNT(files); i++) {
        ps_behavior *behavior = g.behavior;
        void *memory = &g;
        ps_result wanted = i + 1 < COUNT(files) ? PS_FILE_ERROR : PS_DAMAGED;
        CHECK(ps_open_file(files[i], NULL, &behavior, &memory, &message) == wanted);
        CHECK(!behavior && !memory && is_sentence(message));
    }
    CHECK(ps_open_file(bundle_path, NULL, NULL, NULL, NULL) == PS_BAD_ARGUMENT);
    free(long_path);
    close_game(&g);
}

/* Makes the first allocation, read or write of `body` fail, then the second, and so on. */
#define WITH_EACH_FAULT(body)                                                                      \
    for (int fault = 1, unused = 0; !unused; fault++) {                                            \
        calls_until_fault = fault;                                                                 \
        body;                                                                                      \
        unused = calls_until_fault;                                                                \
        calls_until_fault = 0;                                                                     \
    }

static void open_despite_a_fault(void) {
    ps_behavior *behavior = NULL;
    void *memory = NULL;
    const char *message = NULL;
    ps_result result = ps_open_file(bundle_path, NULL, &behavior, &memory, &message);
    CHECK(calls_until_fault ? !result && behavior : result && !memory && is_sentence(message));
    free(memory);
}

static void save_despite_a_fault(game *g, bytes bundle, int64_t *saved) {
    ps_saves saves = ps_saves_in(scratch);
    play(g, 2);
    ps_result result = ps_save_next(g->behavior, &saves);
    int left = calls_until_fault;
    calls_until_fault = 0;
    CHECK(!result || (!left && is_sentence(saves.message)));
    if (!result) *saved = stats_of(g).steps;
    CHECK(steps_loaded(bundle, &saves) == *saved);
    for (int number = 0; number < NUMBERS; number++) CHECK(!exists(partial_path(g, number)));
    calls_until_fault = left;
}

static void load_despite_a_fault(game *g) {
    ps_saves saves = ps_saves_in(scratch);
    ps_result result = ps_load_newest(g->behavior, &saves);
    CHECK((result == PS_OK || result == PS_NO_ROOM) && is_sentence(saves.message));
    play(g, 1);
}

static void a_failed_allocation_read_or_write_loses_no_save(bytes bundle) {
    game g = open_game(bundle, test_options());
    ps_saves saves = ps_saves_in(scratch);
    int64_t saved = save_times(&g, &saves, 3);
    WITH_EACH_FAULT(open_despite_a_fault())
    WITH_EACH_FAULT(save_despite_a_fault(&g, bundle, &saved))
    WITH_EACH_FAULT(load_despite_a_fault(&g))
    close_game(&g);
}

static int upgrades(const game *newer, const game *older) {
    for (int32_t i = 0; ps_older_save_prefix(newer->behavior, i); i++) {
        if (!strcmp(ps_older_save_prefix(newer->behavior, i), older->spec->save_prefix)) return 1;
    }
    return 0;
}

static void another_bundles_saves_are_upgraded_or_refused_and_stay(bytes bundle) {
    game old = trained_game(bundle, test_options());
    ps_saves saves = ps_saves_in(scratch);
    int64_t steps = save_times(&old, &saves, 1);
    bytes save = save_of(&old);
    CHECK(all_bundles[1].data);
    for (const bytes *other = all_bundles; other->data; other++) {
        if (other->data == bundle.data) continue;
        game g = open_game(*other, test_options());
        ps_result wanted = upgrades(&g, &old) ? PS_OK : PS_MISMATCH;
        CHECK(ps_load_newest(g.behavior, &saves) == wanted && is_sentence(saves.message));
        EXPECT(&g, wanted, ps_load(g.behavior, save.data, save.size, NULL));
        CHECK(stats_of(&g).player_steps == (wanted ? 0 : steps));
        if (!wanted) {
            int64_t later = save_times(&g, &saves, 4);
            CHECK(later > steps && steps_loaded(*other, &saves) == later);
        }
        close_game(&g);
    }
    CHECK(numbers_are(&old, "1 "));
    free(save.data);
    close_game(&old);
}

static void the_clock_moves_forward(bytes bundle) {
    double start = ps_system_clock(NULL);
    game g = trained_game(bundle, test_options());
    CHECK(ps_system_clock(NULL) > start);
    close_game(&g);
}

const test folder_tests[] = {
    TEST(the_newest_three_saves_are_kept),
    TEST(a_damaged_save_is_passed_over_and_left),
    TEST(a_save_that_could_not_be_read_is_not_deleted),
    TEST(a_later_playsmiths_save_ends_the_search_and_stays),
    TEST(another_writers_number_is_left_to_it_for_an_hour),
    TEST(a_file_keeps_under_its_cap),
    TEST(a_folder_may_have_any_name_and_is_made),
    TEST(a_path_that_cannot_be_used_gives_a_message),
    TEST(a_failed_allocation_read_or_write_loses_no_save),
    TEST(another_bundles_saves_are_upgraded_or_refused_and_stay),
    TEST(the_clock_moves_forward),
    {NULL, NULL},
};
