#include "exercise.h"

#include "../src/array_file.h"

#include <stdlib.h>
#include <string.h>

#define LARGEST_OUTPUT (1U << 24U)

bytes sealed_copy(const uint8_t *data, size_t size) {
    bytes copy = copy_of(data, size);
    ps_array_file file;
    ps_tensor state; /* a bundle holds one such file inside it */
    ps_seal_arrays(copy.data, copy.size);
    if (!ps_open_arrays(&file, copy.data, size) &&
        ps_find_array(&file, "state.safetensors", &state)) {
        ps_seal_arrays(copy.data + (state.data - copy.data), state.count);
        ps_seal_arrays(copy.data, copy.size);
    }
    return copy;
}

static int64_t updates_tried(const game *g) {
    ps_stats stats;
    CHECK(ps_get_stats(g->behavior, &stats) == PS_OK);
    return stats.updates + stats.rolled_back;
}

/* Stops at the end of one update. */
static void learn(game *g, int slices) {
    int64_t before = updates_tried(g);
    if (ps_begin_job(g->behavior)) {
        CHECK(ps_run_job(g->behavior) == PS_OK && ps_finish_job(g->behavior) == PS_OK);
    }
    while (slices-- && updates_tried(g) == before && ps_learn_slice(g->behavior)) continue;
}

static void save_and_load(game *g) {
    size_t least = 0, most = 0;
    if (ps_save_size(g->behavior, &least, &most) != PS_OK || most > LARGEST_OUTPUT) return;
    size_t room = most - (most - least) / 4;
    bytes save = {allocate(room), 0};
    if (ps_save(g->behavior, save.data, room, &save.size) == PS_OK) {
        const char *note = "";
        CHECK(save.size <= room);
        ps_load(g->behavior, save.data, save.size, &note);
        CHECK(strlen(note) < LARGEST_OUTPUT);
    }
    free(save.data);
}

static void freeze(game *g) {
    size_t size = 0;
    ps_freeze(g->behavior, NULL, 0, &size);
    if (size > LARGEST_OUTPUT) return;
    void *policy = allocate(size);
    ps_freeze(g->behavior, policy, size, &size);
    free(policy);
}

/* A string with no end would run out of the behavior's memory. */
static void read_every_string(const game *g) {
    ps_stats stats;
    size_t length = strlen(g->spec->name) + strlen(g->spec->save_prefix);
    for (int32_t i = 0; i < g->spec->sensor_count; i++) length += strlen(g->spec->sensors[i].name);
    for (int32_t i = 0; ps_older_save_prefix(g->behavior, i); i++) {
        length += strlen(ps_older_save_prefix(g->behavior, i));
    }
    CHECK(ps_get_stats(g->behavior, &stats) == PS_OK);
    for (int32_t i = 0; i < stats.metric_count; i++) {
        const char *name = NULL;
        double value = 0;
        CHECK(ps_get_metric(g->behavior, i, &name, &value) == PS_OK);
        length += strlen(name);
    }
    CHECK(length + strlen(ps_message(g->behavior)) < SIZE_MAX / 2);
}

void exercise(game *g, int frames) {
    ps_set_target_win_rate(g->behavior, 0.5F);
    for (int frame = 0; frame < frames; frame++) play_frame(g, NULL);
    learn(g, 200);
    play_frame(g, NULL);
    read_every_string(g);
    freeze(g);
    save_and_load(g);
    play_frame(g, NULL);
    learn(g, 4);
    CHECK(ps_reset(g->behavior) == PS_OK);
}
