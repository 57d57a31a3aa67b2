/* Random numbers by position: SplitMix64 (Steele, Lea and Flood 2014) of a stream and an index.
 *
 * Each array that the Python host draws in one call is one stream here. An element does not depend
 * on those before it, so the work can be cut into slices anywhere.
 */
#ifndef PLAYSMITH_RANDOM_H
#define PLAYSMITH_RANDOM_H

#include <stdint.h>

typedef struct ps_random {
    uint64_t seed;
    uint64_t streams; /* that have been handed out */
} ps_random;

uint64_t ps_random_bits(uint64_t stream, uint64_t index);
/* The stream so many places after the generator's next one. */
uint64_t ps_stream(ps_random random, uint64_t ahead);
uint64_t ps_next_stream(ps_random *random);

float ps_uniform(uint64_t stream, uint64_t index);
float ps_normal(uint64_t stream, uint64_t index);
/* From 0 to `limit` - 1. */
int32_t ps_below(uint64_t stream, uint64_t index, int32_t limit);

#endif
