#include "numbers.h"

void ps_copy(void *to, const void *from, size_t bytes) {
    uint8_t *restrict target = to;
    const uint8_t *restrict source = from;
    for (size_t i = 0; i < bytes; i++) {
        target[i] = source[i];
    }
}

void ps_zero(void *to, size_t bytes) {
    uint8_t *target = to;
    for (size_t i = 0; i < bytes; i++) {
        target[i] = 0;
    }
}

void ps_copy_floats(float *to, const float *from, size_t count) {
    for (size_t i = 0; i < count; i++) {
        to[i] = from[i];
    }
}

/* By their bits, so that it also holds where an engine compiles with fast maths. */
int ps_all_finite(const float *values, size_t count) {
    uint32_t overflow = 0;
    for (size_t i = 0; i < count; i++) {
        const union {
            float value;
            uint32_t bits;
        } each = {values[i]};
        overflow |= (each.bits & 0x7F800000U) + 0x00800000U;
    }
    return overflow >> 31U == 0;
}

double ps_nan(void) {
    const union {
        uint64_t bits;
        double value;
    } nan = {0x7FF8000000000000U};
    return nan.value;
}

/* Halving the exponent is within 4% of it, and each of Newton's steps squares the error. */
double ps_inverse_root(double value) {
    union {
        double value;
        uint64_t bits;
    } guess = {value};
    guess.bits = 0x5FE6EB0000000000U - (guess.bits >> 1U);
    double root = guess.value;
    for (int step = 0; step < 4; step++) {
        root *= 1.5 - 0.5 * value * root * root;
    }
    return root;
}

void ps_heap_push(ps_heap *heap, uint64_t key) {
    int32_t at = heap->count++;
    for (; at > 0 && heap->keys[(at - 1) / 2] > key; at = (at - 1) / 2) {
        heap->keys[at] = heap->keys[(at - 1) / 2];
    }
    heap->keys[at] = key;
}

uint64_t ps_heap_pop(ps_heap *heap) {
    const uint64_t least = heap->keys[0];
    const uint64_t last = heap->keys[--heap->count];
    int64_t at = 0;
    for (int64_t child = 1; child < heap->count; child = 2 * at + 1) {
        child += child + 1 < heap->count && heap->keys[child + 1] < heap->keys[child];
        if (heap->keys[child] >= last) {
            break;
        }
        heap->keys[at] = heap->keys[child];
        at = child;
    }
    heap->keys[at] = last;
    return least;
}
