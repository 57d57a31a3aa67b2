/* The measuring half of native_limits.py. Usage: native_limits PART BUNDLE [FOLDER] */
#define _POSIX_C_SOURCE 200809L

#include "../sdk/c/tests/game.h"
#include "playsmith_system.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define AGENTS 32
#define BUDGET 0.001

static double cpu_seconds(void) {
    struct timespec now = {0, 0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static ps_stats stats_of(const game *g) {
    ps_stats stats;
    CHECK(ps_get_stats(g->behavior, &stats) == PS_OK);
    return stats;
}

static game open_path(const char *path) {
    ps_behavior *behavior = NULL;
    void *memory = NULL;
    CHECK(ps_open_file(path, NULL, &behavior, &memory, NULL) == PS_OK);
    return game_for(behavior, memory, AGENTS);
}

/* Prints the seconds to open it in memory that has never been touched, and that memory's size. */
static void opening(bytes bundle) {
    size_t size = 0;
    ps_behavior *behavior = NULL;
    double start = cpu_seconds();
    CHECK(ps_memory_needed(bundle.data, bundle.size, NULL, &size, NULL) == PS_OK);
    void *memory = malloc(size);
    CHECK(ps_open(bundle.data, bundle.size, NULL, memory, size, &behavior, NULL) == PS_OK);
    printf("%g %zu\n", cpu_seconds() - start, size);
    free(memory);
}

/* Prints each frame's CPU seconds, from its first call to its last, and the updates so far. */
static void frames(game *g) {
    for (int frame = 0; frame < 8000; frame++) {
        observe(g);
        ps_decisions decisions = decisions_of(g);
        double start = cpu_seconds(), deadline = ps_system_clock(NULL) + BUDGET;
        CHECK(ps_decide(g->behavior, &decisions) == PS_OK);
        score(g);
        CHECK(end_some_episodes(g) == PS_OK);
        CHECK(ps_learn(&g->behavior, 1, ps_system_clock, NULL, deadline) == PS_OK);
        printf("%g %lld\n", cpu_seconds() - start, (long long)stats_of(g).updates);
    }
}

/* getrusage would give the peak of the Python that started this. */
static long peak_kilobytes(void) {
    char line[200] = "";
    FILE *status = fopen("/proc/self/status", "r");
    CHECK(status);
    while (strncmp(line, "VmHWM:", 6) != 0) CHECK(fgets(line, sizeof line, status));
    fclose(status);
    return strtol(line + 6, NULL, 10);
}

/* Prints the steps, updates, mean reward and peak memory after each million steps. A line at the
 * start brings in the pages of printf itself. */
static void long_run(game *g) {
    setvbuf(stdout, NULL, _IONBF, 0);
    for (int64_t goal = 1; goal <= 10000001; goal += 1000000) {
        double sum = 0;
        int frame = 0;
        for (; stats_of(g).steps < goal; frame++) {
            observe(g);
            ps_decisions decisions = decisions_of(g);
            CHECK(ps_decide(g->behavior, &decisions) == PS_OK);
            sum += score(g);
            if (frame % 16 == 0) {
                ps_agent *replaced = &g->agents[frame / 16 % AGENTS];
                CHECK(end_some_episodes(g) == PS_OK);
                CHECK(ps_remove_agent(g->behavior, *replaced) == PS_OK);
                CHECK(ps_add_agent(g->behavior, replaced) == PS_OK);
            }
            CHECK(ps_learn(&g->behavior, 1, NULL, NULL, 0) == PS_OK);
        }
        ps_stats stats = stats_of(g);
        printf("%lld %lld %g %ld\n", (long long)stats.steps, (long long)stats.updates, sum / frame,
               peak_kilobytes());
    }
}

/* Loads, and then saves until it is killed. It prints the steps that each save holds. */
static void saving(game *g, const char *folder) {
    ps_saves saves = ps_saves_in(folder);
    ps_result loaded = ps_load_newest(g->behavior, &saves);
    CHECK((loaded == PS_OK || loaded == PS_NO_SAVE) && !saves.last_passed_over);
    setvbuf(stdout, NULL, _IOLBF, 0);
    printf("loaded %lld\n", (long long)stats_of(g).steps);
    for (;;) {
        CHECK(play_frame(g, NULL) == PS_OK && play_frame(g, NULL) == PS_OK);
        ps_learn_slice(g->behavior);
        printf("saving %lld\n", (long long)stats_of(g).steps);
        CHECK(ps_save_next(g->behavior, &saves) == PS_OK);
        printf("saved %lld\n", (long long)stats_of(g).steps);
    }
}

int main(int count, char **words) {
    CHECK(count >= 3);
    if (strcmp(words[1], "opening") == 0) {
        opening(read_whole(words[2]));
        return 0;
    }
    game g = open_path(words[2]);
    if (strcmp(words[1], "frames") == 0) frames(&g);
    if (strcmp(words[1], "memory") == 0) long_run(&g);
    if (strcmp(words[1], "saving") == 0) saving(&g, words[3]);
    close_game(&g);
    return 0;
}
