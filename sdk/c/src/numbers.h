/* The little that the host would otherwise take from the C library. */
#ifndef PLAYSMITH_NUMBERS_H
#define PLAYSMITH_NUMBERS_H

#include <stddef.h>
#include <stdint.h>

/* Whether `count` items from `offset` lie within `limit`. The arguments are far below 2^63. */
static inline int ps_fits(uint64_t offset, uint64_t count, uint64_t limit) {
    return offset + count <= limit;
}

static inline int64_t ps_least(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t ps_most(int64_t a, int64_t b) {
    return a > b ? a : b;
}

/* A NaN becomes `low`. */
static inline double ps_clamp(double value, double low, double high) {
    if (value > high) {
        return high;
    }
    return value > low ? value : low;
}

/* Any number, even a NaN from a damaged file, as a count from 0 to `most`. */
static inline int64_t ps_whole(double value, int64_t most) {
    return (int64_t)ps_clamp(value, 0, (double)most);
}

#define PS_LARGEST_COUNT ((int64_t)1 << 53)

void ps_copy(void *to, const void *from, size_t bytes);
void ps_zero(void *to, size_t bytes);
void ps_copy_floats(float *to, const float *from, size_t count);
int ps_all_finite(const float *values, size_t count);
double ps_nan(void);
/* 1 / sqrt(value), for a value above 0. */
double ps_inverse_root(double value);

/* A heap whose first key is the least. */
typedef struct ps_heap {
    uint64_t *keys;
    int32_t count;
} ps_heap;

void ps_heap_push(ps_heap *heap, uint64_t key);
uint64_t ps_heap_pop(ps_heap *heap);

#endif
