/* Reductions over the axes (row, term). Input 0 is each row's starting value, and may be the
 * output. */
#ifndef PLAYSMITH_KERNELS_REDUCE_H
#define PLAYSMITH_KERNELS_REDUCE_H

#include "kernels_vector.h"

enum { SUMS = 4 }; /* kept side by side, since each addition must wait for the one before it */

/* The vector at `from`, or if the stride is 0, the float there in every lane. */
PS_INLINE vec load_by(const float *from, size_t stride) {
    return stride ? load(from) : splat(*from);
}

/* Does `count` vectors of rows from `row` on, where neighbouring rows lie side by side. */
PS_INLINE void dot_across(const ps_call *call, size_t row, int count) {
    const size_t *a_stride = call->in_stride[1];
    const size_t *b_stride = call->in_stride[2];
    const size_t start_stride = call->in_stride[0][0];
    vec sums[SUMS];
    PS_UNROLL
    for (int i = 0; i < count; i++) {
        sums[i] = load_by(call->in[0] + (row + (size_t)i * LANES) * start_stride, start_stride);
    }
    PS_ROLLED
    for (size_t term = 0; term < call->size[1]; term++) {
        const float *a = call->in[1] + row + term * a_stride[1];
        const float *b = call->in[2] + row * b_stride[0] + term * b_stride[1];
        PS_UNROLL
        for (int i = 0; i < count; i++) {
            const size_t at = (size_t)i * LANES;
            sums[i] = mul_add(load(a + at), load_by(b + at * b_stride[0], b_stride[0]), sums[i]);
        }
    }
    PS_UNROLL
    for (int i = 0; i < count; i++) {
        store(call->out + row + (size_t)i * LANES, sums[i]);
    }
}

/* The sum of the first `count` products, a multiple of LANES, of terms that lie side by side. */
PS_INLINE float dot_along(const float *a, const float *b, size_t b_stride, size_t count) {
    vec sums[SUMS] = {splat(0), splat(0), splat(0), splat(0)};
    size_t term = 0;
    PS_ROLLED
    while (term + (size_t)SUMS * LANES <= count) {
        PS_UNROLL
        for (int i = 0; i < SUMS; i++, term += LANES) {
            sums[i] = mul_add(load(a + term), load_by(b + term * b_stride, b_stride), sums[i]);
        }
    }
    PS_ROLLED
    for (; term < count; term += LANES) {
        sums[0] = mul_add(load(a + term), load_by(b + term * b_stride, b_stride), sums[0]);
    }
    return total((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

/* out = start + the sum over terms of a * b. A plain sum has a `b` of 1 with strides of 0. */
PS_FUNCTION void dot(const ps_call *call) {
    const size_t rows = call->size[0];
    const size_t terms = call->size[1];
    const size_t *a_stride = call->in_stride[1];
    const size_t *b_stride = call->in_stride[2];
    size_t row = 0;
    if (a_stride[0] == 1 && b_stride[0] <= 1 && call->in_stride[0][0] <= 1 &&
        call->out_stride[0] == 1) {
        for (; row + (size_t)SUMS * LANES <= rows; row += (size_t)SUMS * LANES) {
            dot_across(call, row, SUMS);
        }
        for (; row + LANES <= rows; row += LANES) {
            dot_across(call, row, 1);
        }
    }
    const size_t whole = a_stride[1] == 1 && b_stride[1] <= 1 ? terms / LANES * LANES : 0;
    for (; row < rows; row++) {
        const float *a = call->in[1] + row * a_stride[0];
        const float *b = call->in[2] + row * b_stride[0];
        float sum = whole ? dot_along(a, b, b_stride[1], whole) : 0;
        PS_ROLLED
        for (size_t term = whole; term < terms; term++) {
            sum += a[term * a_stride[1]] * b[term * b_stride[1]];
        }
        call->out[row * call->out_stride[0]] = call->in[0][row * call->in_stride[0][0]] + sum;
    }
}

/* out = the largest of start and the terms, or NaN if any is. */
PS_FUNCTION void largest(const ps_call *call) {
    const size_t *stride = call->in_stride[1];
    for (size_t row = 0; row < call->size[0]; row++) {
        float best = call->in[0][row * call->in_stride[0][0]];
        float size = 0; /* a sum of squares, which is NaN only if a term is */
        PS_ROLLED
        for (size_t term = 0; term < call->size[1]; term++) {
            const float x = call->in[1][row * stride[0] + term * stride[1]];
            best = x > best ? x : best;
            size += x * x;
        }
        call->out[row * call->out_stride[0]] = size >= 0 ? best : size;
    }
}

#endif
