/* What the tests share. Each test takes one bundle, and main.c runs each with every bundle. */
#ifndef TESTS_H
#define TESTS_H

#include "game.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define AGENTS 4
#define COUNT(array) (sizeof(array) / sizeof *(array))

typedef struct test {
    const char *name;
    void (*run)(bytes bundle);
} test;
#define TEST(function)                                                                             \
    { #function, function }

/* Each ends with an entry of nulls. */
extern const test opening_tests[], agent_tests[], learning_tests[], save_tests[], folder_tests[];

extern const char *bundle_path; /* of the bundle under test */
extern const char *scratch;     /* an empty folder's path, which is another for each test */
extern bytes all_bundles[];     /* the last is null */
extern int calls_until_fault;   /* in playsmith_system.c. 0 means that none fails */
extern int thorough;            /* whether to try every size and bit, and not a sample */

/* Checks a call's result, and that a failure comes with a sentence. */
#define EXPECT(g, result, call) expect((g)->behavior, result, call, __FILE__, __LINE__, #call)
void expect(const ps_behavior *behavior, ps_result wanted, ps_result result, const char *file,
            int line, const char *call);
int is_sentence(const char *message);

ps_options test_options(void); /* seeded, with AGENTS agents */
ps_stats stats_of(const game *g);
bytes save_of(const game *g);
/* Raises the version of a save that the library wrote, as a later Playsmith would have. */
void postdate(bytes save);
int same_bytes(bytes left, bytes right);

/* Plays, doing every update that is due. Returns the mean reward. */
float play(game *g, int frames);
/* Plays until it has made updates. */
game trained_game(bytes bundle, ps_options options);
/* Plays without learning for long enough that an update is due. */
void earn_an_update(game *g);
/* Checks that two games go on alike, in every action and in what they save. It closes both. */
void check_alike(game *left, game *right);
/* Checks that two games, once paused, choose alike. */
void check_same_policy(game *left, game *right);

/* The next position to try below `size`: each near the ends, and a sample between. */
size_t next_position(size_t position, size_t size);

#endif
