/* What both fuzzers do with a behavior that has accepted their input. */
#ifndef EXERCISE_H
#define EXERCISE_H

#include "../tests/game.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A copy whose checksum is right, if it has one at all. */
bytes sealed_copy(const uint8_t *data, size_t size);

/* Decides, learns, saves, loads and freezes. Any result will do, but actions must be valid. */
void exercise(game *g, int frames);

#endif
