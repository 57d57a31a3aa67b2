/* A program: one graph, as a flat list of kernel calls over memory that Python has planned.
 *
 * Every value is a float, so a truth value is 0 or 1 and a choice is a whole number. Sizes and
 * offsets count floats. Each block of memory begins at a multiple of 64 bytes.
 */
#ifndef PLAYSMITH_PROGRAM_H
#define PLAYSMITH_PROGRAM_H

#include <stddef.h>
#include <stdint.h>

/* The kernels of one instruction set. */
typedef struct ps_kernels ps_kernels;

/* The fastest that this processor runs, or if `portable`, those that every one of its kind runs. */
const ps_kernels *ps_choose_kernels(int portable);

/* How many floats each block of a run holds. */
typedef struct ps_block_sizes {
    uint32_t scratch;
    uint32_t state;
    uint32_t new_state;
} ps_block_sizes;

typedef struct ps_blocks {
    float *scratch;     /* the inputs, which a run may overwrite, the outputs, and all between */
    const float *state; /* only read */
    float *new_state;   /* written, and perhaps read back. Never the same block as `state` */
} ps_blocks;

/* Returns null if running these `words` can touch nothing but themselves and blocks of these sizes,
 * whatever the blocks hold, and otherwise what is wrong. */
const char *ps_check_program(const uint32_t *words, size_t count, ps_block_sizes sizes);

/* Runs a checked program on from `*cursor`, which is 0 at its start, for one slice: about 30
 * microseconds on a desktop processor. Returns 1 once it has ended. */
int ps_run_slice(const ps_kernels *kernels, const uint32_t *words, const ps_blocks *blocks,
                 uint64_t *cursor);

#endif
