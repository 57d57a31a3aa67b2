/* A libFuzzer target: the input is a bundle. FUZZ_OLD_SAVE may name a save for it to upgrade. */
#include "exercise.h"

#include <stdlib.h>

#define LARGEST_MEMORY (1U << 24U)
#define LARGEST_ROW 10000

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static bytes old_save;
    if (!old_save.data && getenv("FUZZ_OLD_SAVE")) old_save = read_whole(getenv("FUZZ_OLD_SAVE"));

    bytes bundle = sealed_copy(data, size);
    uint64_t random = 0;
    for (size_t i = 0; i < size; i += 4) random += bundle.data[i];
    random_below(&random, 1);
    ps_options options = {.max_agents = random_below(&random, 8) ? 16 : 1};
    options.frozen = !random_below(&random, 8);
    options.jobs = !random_below(&random, 4);
    options.portable = !random_below(&random, 4);

    size_t needed = 0;
    ps_behavior *behavior = NULL;
    void *memory = NULL;
    if (!ps_memory_needed(bundle.data, size, &options, &needed, NULL) && needed < LARGEST_MEMORY) {
        memory = malloc(needed);
        ps_open(bundle.data, size, &options, memory, needed, &behavior, NULL);
    }
    free(bundle.data);
    const ps_spec *spec = ps_get_spec(behavior);
    if (spec && spec->observation_size < LARGEST_ROW && spec->continuous_size < LARGEST_ROW &&
        spec->mask_size < LARGEST_ROW) {
        game g = game_for(behavior, NULL, options.max_agents);
        g.forged = 1;
        if (ps_older_save_prefix(behavior, 0))
            ps_load(behavior, old_save.data, old_save.size, NULL);
        exercise(&g, 7);
        close_game(&g);
    }
    free(memory);
    return 0;
}
