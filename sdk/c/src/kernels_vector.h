/* `vec`, a vector of LANES floats, and the few operations whose spelling depends on the instruction
 * set. C's own operators do the rest. In plain C a vector is one float. */
#ifndef PLAYSMITH_KERNELS_VECTOR_H
#define PLAYSMITH_KERNELS_VECTOR_H

#include "kernels.h"

/* Fast maths would cancel the sums that round, and the tests that find NaN. */
#if defined(__FAST_MATH__) || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
#error "Compile Playsmith's files without fast maths: add -fno-fast-math to their flags."
#elif defined(_MSC_VER) && !defined(__clang__)
#pragma float_control(precise, on)
#endif

#ifdef PS_AVX2
#include <immintrin.h>
#define LANES 8
#define PS_TARGET __attribute__((target("avx2,fma")))
#elif defined(PS_PLAIN)
#define LANES 1
#define PS_TARGET
#else
#define LANES 4
#define PS_TARGET
#endif

#ifdef PS_X86
#include <emmintrin.h>
#elif defined(PS_NEON)
#include <arm_neon.h>
#elif defined(PS_WASM)
#include <wasm_simd128.h>
#endif

#ifdef PS_PLAIN

#define PS_INLINE static inline
#define PS_FUNCTION static
#define PS_UNROLL
#define PS_ROLLED

typedef float vec;
typedef uint32_t bits;
typedef int mask;
typedef union {
    vec number;
    bits pattern;
} vec_or_bits;

PS_INLINE vec splat(float x) {
    return x;
}
PS_INLINE vec load(const float *from) {
    return *from;
}
PS_INLINE void store(float *to, vec x) {
    *to = x;
}
PS_INLINE float total(vec x) {
    return x;
}
PS_INLINE vec choose(mask test, vec yes, vec no) {
    return test ? yes : no;
}

PS_INLINE bits to_bits(vec x) {
    const vec_or_bits both = {.number = x};
    return both.pattern;
}

PS_INLINE vec from_bits(bits x) {
    const vec_or_bits both = {.pattern = x};
    return both.number;
}

#else

#define PS_INLINE static inline __attribute__((always_inline)) PS_TARGET
#define PS_FUNCTION static __attribute__((noinline)) PS_TARGET
#define PS_UNROLL _Pragma("GCC unroll 8")
#ifdef __clang__
/* For loops that the compiler would make much larger and no faster. */
#define PS_ROLLED _Pragma("clang loop unroll(disable) vectorize(disable) interleave(disable)")
#else
#define PS_ROLLED
#endif

typedef float vec __attribute__((vector_size(4 * LANES)));
typedef float unaligned_vec __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef uint32_t bits __attribute__((vector_size(4 * LANES)));
typedef int32_t mask __attribute__((vector_size(4 * LANES)));

PS_INLINE vec load(const float *from) {
    return *(const unaligned_vec *)from;
}
PS_INLINE void store(float *to, vec x) {
    *(unaligned_vec *)to = x;
}
PS_INLINE bits to_bits(vec x) {
    return (bits)x;
}
PS_INLINE vec from_bits(bits x) {
    return (vec)x;
}

PS_INLINE vec choose(mask test, vec yes, vec no) {
    return (vec)(((bits)test & (bits)yes) | (~(bits)test & (bits)no));
}

#if LANES == 8
PS_INLINE vec splat(float x) {
    return (vec){x, x, x, x, x, x, x, x};
}

PS_INLINE float total(vec x) {
    __m128 half = _mm256_castps256_ps128(x) + _mm256_extractf128_ps(x, 1);
    half += _mm_movehl_ps(half, half);
    return half[0] + half[1];
}
#else
PS_INLINE vec splat(float x) {
    return (vec){x, x, x, x};
}
PS_INLINE float total(vec x) {
    return (x[0] + x[2]) + (x[1] + x[3]);
}
#endif

#endif

/* `mul_add` is a * b + c. `at_least` and `at_most` give x if it is NaN. */
#ifdef PS_AVX2
PS_INLINE vec mul_add(vec a, vec b, vec c) {
    return _mm256_fmadd_ps(a, b, c);
}
PS_INLINE vec square_root(vec x) {
    return _mm256_sqrt_ps(x);
}
PS_INLINE vec at_least(vec x, vec low) {
    return _mm256_max_ps(low, x);
}
PS_INLINE vec at_most(vec x, vec high) {
    return _mm256_min_ps(high, x);
}
#elif defined(PS_X86)
PS_INLINE vec mul_add(vec a, vec b, vec c) {
    return a * b + c;
}
PS_INLINE vec square_root(vec x) {
    return _mm_sqrt_ps(x);
}
PS_INLINE vec at_least(vec x, vec low) {
    return _mm_max_ps(low, x);
}
PS_INLINE vec at_most(vec x, vec high) {
    return _mm_min_ps(high, x);
}
#elif defined(PS_NEON)
PS_INLINE vec mul_add(vec a, vec b, vec c) {
    return vfmaq_f32(c, a, b);
}
PS_INLINE vec square_root(vec x) {
    return vsqrtq_f32(x);
}
PS_INLINE vec at_least(vec x, vec low) {
    return vmaxq_f32(x, low);
}
PS_INLINE vec at_most(vec x, vec high) {
    return vminq_f32(x, high);
}
#elif defined(PS_WASM)
PS_INLINE vec mul_add(vec a, vec b, vec c) {
    return a * b + c;
}
PS_INLINE vec square_root(vec x) {
    return (vec)wasm_f32x4_sqrt((v128_t)x);
}
PS_INLINE vec at_least(vec x, vec low) {
    return (vec)wasm_f32x4_pmax((v128_t)x, (v128_t)low);
}
PS_INLINE vec at_most(vec x, vec high) {
    return (vec)wasm_f32x4_pmin((v128_t)x, (v128_t)high);
}
#else
PS_INLINE vec mul_add(vec a, vec b, vec c) {
    return a * b + c;
}
PS_INLINE vec at_least(vec x, vec low) {
    return x < low ? low : x;
}
PS_INLINE vec at_most(vec x, vec high) {
    return x > high ? high : x;
}

/* Newton's method for 1 / sqrt(x), from a guess that halves the exponent. */
PS_INLINE vec square_root(vec x) {
    if (!(x > 0) || to_bits(x) == 0x7F800000U) {
        return x < 0 ? from_bits(0x7FC00000U) : x;
    }
    const int tiny = x < 0x1p-100F;
    const float scaled = tiny ? x * 0x1p64F : x;
    double inverse = from_bits(0x5F375A86U - (to_bits(scaled) >> 1U));
    for (int step = 0; step < 3; step++) {
        inverse *= 1.5 - 0.5 * scaled * inverse * inverse;
    }
    return (float)(scaled * inverse * (tiny ? 0x1p-32 : 1.0));
}
#endif

#ifndef PS_PLAIN
#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (mask){__VA_ARGS__})
#endif

/* Reads four floats from each of LANES rows, and writes them as four rows of LANES. */
PS_INLINE void transpose_block(float *to, size_t to_stride, const float *from, size_t from_stride) {
    vec x[4];
    PS_UNROLL
    for (size_t i = 0; i < 4; i++) {
#if LANES == 8
        x[i] = _mm256_insertf128_ps(_mm256_castps128_ps256(_mm_loadu_ps(from + i * from_stride)),
                                    _mm_loadu_ps(from + (i + 4) * from_stride), 1);
#define LOW_LANES 0, 8, 1, 9, 4, 12, 5, 13
#define HIGH_LANES 2, 10, 3, 11, 6, 14, 7, 15
#else
        x[i] = load(from + i * from_stride);
#define LOW_LANES 0, 4, 1, 5
#define HIGH_LANES 2, 6, 3, 7
#endif
    }
    const vec low[2] = {SHUFFLE(x[0], x[2], LOW_LANES), SHUFFLE(x[1], x[3], LOW_LANES)};
    const vec high[2] = {SHUFFLE(x[0], x[2], HIGH_LANES), SHUFFLE(x[1], x[3], HIGH_LANES)};
    store(to, SHUFFLE(low[0], low[1], LOW_LANES));
    store(to + to_stride, SHUFFLE(low[0], low[1], HIGH_LANES));
    store(to + 2 * to_stride, SHUFFLE(high[0], high[1], LOW_LANES));
    store(to + 3 * to_stride, SHUFFLE(high[0], high[1], HIGH_LANES));
}
#endif

/* Copies `count` floats, each `stride` on from the last. */
PS_INLINE void copy_strided(float *to, size_t to_stride, const float *from, size_t from_stride,
                            size_t count) {
    PS_ROLLED
    for (size_t i = 0; i < count; i++) {
        to[i * to_stride] = from[i * from_stride];
    }
}

PS_INLINE size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

#endif
