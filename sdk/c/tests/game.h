/* A scripted game that fits any bundle. The tests, the fuzzers and the benchmark share it.
 *
 * An agent's first observation is a sign, and the rest are noise. It earns 1 if its first discrete
 * choice (0 or 1) and its first continuous action both repeat the sign. Episodes have random
 * lengths. Each array is a block of its own, of the exact size, so that a sanitizer sees any
 * overrun.
 */
#ifndef GAME_H
#define GAME_H

#include "playsmith.h"

/* Ends the program, saying where, unless the condition holds. */
#define CHECK(condition) ((condition) ? (void)0 : give_up(__FILE__, __LINE__, #condition, ""))
__attribute__((noreturn)) void give_up(const char *file, int line, const char *what,
                                       const char *message);

typedef struct bytes {
    uint8_t *data;
    size_t size;
} bytes;

void *allocate(size_t size); /* zeros. Never null */
bytes copy_of(const void *data, size_t size);
bytes read_whole(const char *path);
uint32_t random_below(uint64_t *state, uint32_t limit);

typedef struct game {
    ps_behavior *behavior;
    const ps_spec *spec;
    void *memory;
    uint64_t random;
    int32_t count;
    int teaching; /* whether the game shows the right actions */
    int forged;   /* whether the bundle may be built to ignore masks */
    ps_agent *agents;
    float *observations, *rewards, *continuous;
    int32_t *discrete;
    uint8_t *masks, *taught;
} game;

/* Adds `count` agents to an open behavior. `memory` is freed with the game, and may be null. */
game game_for(ps_behavior *behavior, void *memory, int32_t count);
/* With options.max_agents agents. The memory is not blank, and the bundle's copy is freed. */
game open_game(bytes bundle, ps_options options);
void close_game(game *g);

/* Fills the observations and masks anew, and a teacher's actions if it is teaching. */
void observe(game *g);
/* For every agent, over the game's own arrays. */
ps_decisions decisions_of(game *g);
ps_endings endings_of(game *g);
/* Whether each action is in its range, and is allowed if its mask allows any. */
int actions_are_valid(const game *g);
/* Sets the rewards for the actions, and returns their mean. */
float score(game *g);
/* Ends the episodes of about a quarter of the agents. */
ps_result end_some_episodes(game *g);
/* All of the above once, without learning. Returns the first result that is not PS_OK. */
ps_result play_frame(game *g, float *mean_reward);

#endif
