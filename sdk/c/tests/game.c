#include "game.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void give_up(const char *file, int line, const char *what, const char *message) {
    fflush(stdout);
    fprintf(stderr, "\n%s:%d: failed: %s\n%s\n", file, line, what, message);

    abort(); /* which has a fuzzer keep its input */
}

void *allocate(size_t size) {
    void *block = calloc(size ? size : 1, 1);
    CHECK(block);
    return block;
}

bytes copy_of(const void *data, size_t size) {
    bytes copy = {allocate(size), size};
    if (size) memcpy(copy.data, data, size);
    return copy;
}

bytes read_whole(const char *path) {
    FILE *file = fopen(path, "rb");
    if (!file) give_up(__FILE__, __LINE__, "opening", path);
    fseek(file, 0, SEEK_END);
    size_t size = (size_t)ftell(file);
    bytes content = {allocate(size), size};
    rewind(file);
    CHECK(fread(content.data, 1, size, file) == size);
    fclose(file);
    return content;
}

uint32_t random_below(uint64_t *state, uint32_t limit) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)((*state >> 32) * limit >> 32);
}

game game_for(ps_behavior *behavior, void *memory, int32_t count) {
    const ps_spec *spec = ps_get_spec(behavior);
    size_t rows = (size_t)count;
    game g = {.behavior = behavior, .spec = spec, .random = 1, .count = count};
    g.memory = memory;
    g.teaching = spec->teachable;
    g.agents = allocate(rows * sizeof *g.agents);
    g.observations = allocate(rows * (size_t)spec->observation_size * sizeof(float));
    g.rewards = allocate(rows * sizeof(float));
    g.continuous = allocate(rows * (size_t)spec->continuous_size * sizeof(float));
    g.discrete = allocate(rows * (size_t)spec->branch_count * sizeof(int32_t));
    g.masks = allocate(rows * (size_t)spec->mask_size);
    g.taught = allocate(rows);
    for (int32_t i = 0; i < count; i++) CHECK(ps_add_agent(behavior, &g.agents[i]) == PS_OK);
    return g;
}

game open_game(bytes bundle, ps_options options) {
    size_t size = 0;
    const char *message = "";
    ps_behavior *behavior = NULL;
    bytes copy = copy_of(bundle.data, bundle.size);
    if (ps_memory_needed(copy.data, copy.size, &options, &size, &message)) {
        give_up(__FILE__, __LINE__, "ps_memory_needed", message);
    }
    void *memory = memset(allocate(size), 0xFF, size); /* as floats, these are NaN */
    if (ps_open(copy.data, copy.size, &options, memory, size, &behavior, &message)) {
        give_up(__FILE__, __LINE__, "ps_open", message);
    }
    free(copy.data);
    return game_for(behavior, memory, options.max_agents);
}

void close_game(game *g) {
    void *blocks[] = {g->memory,     g->agents,   g->observations, g->rewards,
                      g->continuous, g->discrete, g->masks,        g->taught};
    for (size_t i = 0; i < sizeof blocks / sizeof *blocks; i++) free(blocks[i]);
}

static int sign_of(const game *g, int32_t agent) {
    return g->spec->observation_size && g->observations[agent * g->spec->observation_size] > 0;
}

static void observe_one(game *g, int32_t agent) {
    const ps_spec *spec = g->spec;
    float *seen = g->observations + agent * spec->observation_size;
    uint8_t *mask = g->masks + agent * spec->mask_size;
    for (int32_t i = 0; i < spec->observation_size; i++) {
        seen[i] = (float)random_below(&g->random, 256) / 255;
    }
    if (spec->observation_size) seen[0] = seen[0] < 0.5F ? -1.0F : 1.0F;
    for (int32_t branch = 0; branch < spec->branch_count; mask += spec->branches[branch++]) {
        int32_t choices = spec->branches[branch];
        int32_t allowed = (int32_t)random_below(&g->random, (uint32_t)choices);
        if (branch == 0 && choices > 1) allowed = sign_of(g, agent);
        for (int32_t i = 0; i < choices; i++) {
            mask[i] = i == allowed || (branch == 0 && i < 2) || random_below(&g->random, 2);
        }
        g->discrete[agent * spec->branch_count + branch] = g->teaching ? allowed : -1;
    }
    float shown = sign_of(g, agent) ? 0.5F : -0.5F;
    for (int32_t i = 0; i < spec->continuous_size; i++) {
        g->continuous[agent * spec->continuous_size + i] = g->teaching ? shown : 9;
    }
    g->taught[agent] = (uint8_t)g->teaching;
}

void observe(game *g) {
    for (int32_t agent = 0; agent < g->count; agent++) observe_one(g, agent);
}

ps_decisions decisions_of(game *g) {
    return (ps_decisions){.count = g->count,
                          .observation_size = g->spec->observation_size,
                          .agents = g->agents,
                          .observations = g->observations,
                          .rewards = g->rewards,
                          .masks = g->masks,
                          .taught = g->teaching ? g->taught : NULL,
                          .continuous = g->continuous,
                          .discrete = g->discrete};
}

ps_endings endings_of(game *g) {
    return (ps_endings){.count = g->count,
                        .observation_size = g->spec->observation_size,
                        .agents = g->agents,
                        .observations = g->observations,
                        .rewards = g->rewards};
}

int actions_are_valid(const game *g) {
    const ps_spec *spec = g->spec;
    for (int32_t i = 0; i < g->count * spec->continuous_size; i++) {
        if (!(g->continuous[i] >= -1 && g->continuous[i] <= 1)) return 0;
    }
    const uint8_t *mask = g->masks;
    for (int32_t i = 0; i < g->count * spec->branch_count; i++) {
        int32_t choice = g->discrete[i], choices = spec->branches[i % spec->branch_count];
        if (choice < 0 || choice >= choices) return 0;
        if (!g->forged && !mask[choice] && memchr(mask, 1, (size_t)choices)) return 0;
        mask += choices;
    }
    return 1;
}

float score(game *g) {
    const ps_spec *spec = g->spec;
    float sum = 0;
    for (int32_t i = 0; i < g->count; i++) {
        int sign = sign_of(g, i), right = 1;
        if (spec->branch_count) right &= g->discrete[i * spec->branch_count] == sign;
        if (spec->continuous_size) right &= (g->continuous[i * spec->continuous_size] > 0) == sign;
        sum += g->rewards[i] = (float)right;
    }
    return sum / (float)g->count;
}

ps_result end_some_episodes(game *g) {
    ps_result first = PS_OK;
    for (int32_t i = 0; i < g->count; i++) {
        if (random_below(&g->random, 4)) continue;
        uint8_t truncated = !random_below(&g->random, 4);
        ps_endings one = endings_of(g);
        one.count = 1;
        one.agents += i;
        one.observations += i * one.observation_size;
        one.rewards += i;
        one.truncated = &truncated;
        ps_result result = ps_end_episodes(g->behavior, &one);
        if (!first) first = result;
        g->rewards[i] = 0;
    }
    return first;
}

ps_result play_frame(game *g, float *mean_reward) {
    observe(g);
    ps_decisions decisions = decisions_of(g);
    ps_result decided = ps_decide(g->behavior, &decisions);
    if (decided == PS_OK || decided == PS_BAD_VALUE) CHECK(actions_are_valid(g));
    float mean = score(g);
    if (mean_reward) *mean_reward = mean;
    ps_result ended = end_some_episodes(g);
    return decided ? decided : ended;
}
