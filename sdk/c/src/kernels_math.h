/* Functions of vectors, to within a few roundings. NaN in gives NaN out, so that the host sees it.
 */
#ifndef PLAYSMITH_KERNELS_MATH_H
#define PLAYSMITH_KERNELS_MATH_H

#include "kernels_vector.h"

#define SIGN_BIT 0x80000000U
#define SMALLEST_NORMAL 0x1p-126F
#define LARGEST_FLOAT 0x1.fffffep127F
#define LOG2_E 1.44269504F
/* ln 2 in two parts, the first so short that its product with an exponent is exact. */
#define LN2_HIGH 0x1.62ep-1F
#define LN2_LOW 3.19461849e-5F
/* Adding this to a small number rounds it to a whole one, which is then in the sum's low bits. */
#define ROUNDER 0x1.8p23F

PS_INLINE vec infinity(void) {
    return from_bits(to_bits(splat(0)) | 0x7F800000U);
}
PS_INLINE vec not_a_number(void) {
    return from_bits(to_bits(splat(0)) | 0x7FC00000U);
}
PS_INLINE vec magnitude(vec x) {
    return from_bits(to_bits(x) & ~SIGN_BIT);
}
PS_INLINE vec truth(mask test) {
    return choose(test, splat(1), splat(0));
}

PS_INLINE vec with_sign_of(vec positive, vec x) {
    return from_bits(to_bits(positive) | (to_bits(x) & SIGN_BIT));
}

PS_INLINE mask is_number(vec x) {
    return magnitude(x) <= infinity();
}
PS_INLINE vec maximum(vec a, vec b) {
    return choose(is_number(b), at_least(a, b), b);
}
PS_INLINE vec minimum(vec a, vec b) {
    return choose(is_number(b), at_most(a, b), b);
}

/* Zero in place of a denormal number, on which some processors are a hundred times slower. */
PS_INLINE vec flushed(vec x) {
    return choose(magnitude(x) < SMALLEST_NORMAL, splat(0), x);
}

PS_INLINE vec truncated(vec x) {
    const vec size = magnitude(x);
    const vec shifted = size + 0x1p23F;
    const vec nearest = shifted - 0x1p23F;
    return choose(size < 0x1p23F, with_sign_of(nearest - truth(nearest > size), x), x);
}

/* Splits e^x into 2^n (1 + fraction), and returns the fraction. `power` becomes 2^(n + shift),
 * which must be from 2^-127, which reads as zero, to 2^128, which reads as infinity. */
PS_INLINE vec split_exponential(vec x, float shift, vec *power) {
    const float rounder = ROUNDER + 127 + shift;
    const vec shifted = mul_add(x, splat(LOG2_E), splat(rounder));
    const vec n = shifted - rounder;
    const vec r = mul_add(n, splat(-LN2_LOW), mul_add(n, splat(-LN2_HIGH), x));
    /* A least-squares fit of (e^r - 1 - r) / r^2, for r within ln 2 / 2 of zero. */
    vec series = mul_add(splat(0.00138581601F), r, splat(0.00836667347F));
    series = mul_add(series, r, splat(0.0416675964F));
    series = mul_add(series, r, splat(0.16666542F));
    series = mul_add(series, r, splat(0.499999967F));
    *power = from_bits(to_bits(shifted) << 23U);
    return mul_add(series, r * r, r);
}

/* Exactly zero below about -87, as a masked choice needs. */
PS_INLINE vec exponential(vec x) {
    vec half;
    const vec fraction =
        split_exponential(at_most(at_least(x, splat(-87.3F)), splat(89)), -1, &half);
    return mul_add(fraction, splat(2), splat(2)) * half;
}

/* 1 / (1 + e^-x), where e^-x is 2^n 2^r. It needs a division anyway, so 2^r is taken as a ratio,
 * (even + odd) / (even - odd): the Pade approximant of degree 3. */
PS_INLINE vec sigmoid(vec x) {
    const vec bounded = at_most(at_least(x, splat(-88.5F)), splat(30));
    const vec shifted = mul_add(bounded, splat(-LOG2_E), splat(ROUNDER + 127));
    const vec r = mul_add(bounded, splat(-LOG2_E), (ROUNDER + 127) - shifted);
    const vec square = r * r;
    const vec even = mul_add(square, splat(12 * LOG2_E), splat(120 * LOG2_E * LOG2_E * LOG2_E));
    const vec odd_over_r = square + 60 * LOG2_E * LOG2_E;
    const vec below = mul_add(-r, odd_over_r, even);
    const vec above = mul_add(r, odd_over_r, even);
    return below / mul_add(above, from_bits(to_bits(shifted) << 23U), below);
}

/* (e^2x - 1) / (e^2x + 1), with the top worked out so that it stays exact near zero. */
PS_INLINE vec hyperbolic_tangent(vec x) {
    vec power;
    const vec fraction = split_exponential(at_most(magnitude(x), splat(10)) * 2.0F, 0, &power);
    const vec top = mul_add(fraction, power, power - 1.0F);
    return with_sign_of(top / (top + 2.0F), x);
}

/* With x = 2^n m and m near 1, ln m is 2 atanh((m - 1) / (m + 1)), whose series is short. */
PS_INLINE vec logarithm(vec x) {
    const uint32_t root_half = 0x3F3504F3U;
    const mask tiny = x < SMALLEST_NORMAL;
    const bits moved = to_bits(choose(tiny, x * 0x1p23F, x)) + (0x3F800000U - root_half);
    const vec exponent = from_bits(moved >> 23U | 0x4B000000U) - (0x1p23F + 127);
    const vec n = exponent - choose(tiny, splat(23), splat(0));
    const vec f = from_bits((moved & 0x007FFFFFU) + root_half) - 1.0F;
    const vec s = f / (f + 2.0F);
    const vec square = s * s;
    vec series = mul_add(splat(2.0F / 9), square, splat(2.0F / 7));
    series = mul_add(series, square, splat(2.0F / 5));
    series = mul_add(series, square, splat(2.0F / 3));
    const vec near_one = mul_add(s, mul_add(series, square, -f), f); /* 2s is f - sf */
    const vec usual = mul_add(n, splat(LN2_HIGH), mul_add(n, splat(LN2_LOW), near_one));
    const vec positive = choose(x > LARGEST_FLOAT, x, usual);
    return choose(x > 0.0F, positive, choose(x == 0.0F, -infinity(), not_a_number()));
}

PS_INLINE vec raised(vec base, vec exponent) {
    const vec size = magnitude(base);
    const vec result = choose(size == 1.0F, size, exponential(exponent * logarithm(size)));
    const vec half = exponent * 0.5F;
    const vec whole = choose(truncated(half) == half, result, with_sign_of(result, base));
    const mask imaginary = (base < 0.0F) & (base >= -LARGEST_FLOAT);
    const vec fractional = choose(imaginary, not_a_number(), result);
    const vec any = choose(truncated(exponent) == exponent, whole, fractional);
    return choose((exponent == 0.0F) | (base == 1.0F), splat(1),
                  choose(is_number(exponent), any, exponent));
}

#endif
