/* A libFuzzer target: the input is a save. FUZZ_BUNDLES lists the bundles to give it to. */
#include "exercise.h"

#include "../src/array_file.h"

#include <stdlib.h>
#include <string.h>

#define MOST_BUNDLES 32
#define ID_DIGITS 8

typedef struct candidate {
    bytes bundle;
    game g; /* kept only for its names */
} candidate;

static candidate candidates[MOST_BUNDLES];
static int count;

static void read_bundles(void) {
    char *list = getenv("FUZZ_BUNDLES");
    CHECK(list);
    for (char *path = strtok(list, " \n"); path; path = strtok(NULL, " \n")) {
        CHECK(count < MOST_BUNDLES);
        candidates[count].bundle = read_whole(path);
        candidates[count].g = open_game(candidates[count].bundle, ps_default_options());
        count++;
    }
}

/* Whether the save names the bundle, or one that it upgrades. Trying the rest would be slow. */
static int is_meant_for(const game *g, const ps_tensor *id) {
    const char *prefix = g->spec->save_prefix;
    for (int32_t older = 0; prefix; prefix = ps_older_save_prefix(g->behavior, older++)) {
        if (memcmp(prefix + strlen(prefix) - ID_DIGITS - 1, id->data, ID_DIGITS) == 0) return 1;
    }
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!count) read_bundles();
    bytes save = sealed_copy(data, size);
    ps_array_file file;
    ps_tensor id;
    int named = ps_open_arrays(&file, save.data, size) == PS_OK &&
                ps_find_array(&file, "bundle", &id) && id.count == ID_DIGITS;
    uint64_t random = 0;
    for (size_t i = 0; i < size; i += 4) random += save.data[i];
    random_below(&random, 1);

    for (int i = 0; i < count; i++) {
        if (named ? !is_meant_for(&candidates[i].g, &id) : i > 0) continue;
        ps_options options = {.max_agents = 16, .frozen = !random_below(&random, 8)};
        game g = open_game(candidates[i].bundle, options);
        if (ps_load(g.behavior, save.data, size, NULL) == PS_OK) exercise(&g, 3);
        close_game(&g);
    }
    free(save.data);
    return 0;
}
