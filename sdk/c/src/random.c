#include "random.h"

#include "numbers.h"

uint64_t ps_random_bits(uint64_t stream, uint64_t index) {
    uint64_t bits = stream + (index + 1) * 0x9E3779B97F4A7C15U;
    bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EBU;
    return bits ^ (bits >> 31U);
}

uint64_t ps_stream(ps_random random, uint64_t ahead) {
    return ps_random_bits(random.seed, random.streams + ahead);
}

uint64_t ps_next_stream(ps_random *random) {
    return ps_random_bits(random->seed, random->streams++);
}

float ps_uniform(uint64_t stream, uint64_t index) {
    return (float)(int32_t)(ps_random_bits(stream, index) >> 40U) * (1.0F / 16777216);
}

int32_t ps_below(uint64_t stream, uint64_t index, int32_t limit) {
    return (int32_t)(((ps_random_bits(stream, index) >> 32U) * (uint64_t)limit) >> 32U);
}

/* By the series of artanh, once the exponent has been taken out. Good to 1e-11. */
static double logarithm(double value) {
    union {
        double value;
        uint64_t bits;
    } parts = {value * 1.4142135623730951};
    const int32_t exponent = (int32_t)(parts.bits >> 52U) - 1023;
    parts.bits = (uint64_t)(1023 - exponent) << 52U;
    const double near_one = value * parts.value;
    const double s = (near_one - 1) / (near_one + 1);
    const double q = s * s;
    const double tail = 1.0 / 7 + q * (1.0 / 9 + q * (1.0 / 11));
    return exponent * 0.6931471805599453 + 2 * s * (1 + q * (1.0 / 3 + q * (1.0 / 5 + q * tail)));
}

/* Of a share of a whole turn, from 0 to 1, by the series of the sine. Good to 1e-9. */
static double cosine(double turn) {
    const double x = 6.283185307179586 * ((turn > 0.5 ? turn - 0.5 : 0.5 - turn) - 0.25);
    const double q = x * x;
    const double tail = 1.0 / 362880 - q * (1.0 / 39916800 - q * (1.0 / 6227020800));
    return x * (1 - q * (1.0 / 6 - q * (1.0 / 120 - q * (1.0 / 5040 - q * tail))));
}

/* Box and Muller's transform, of the two halves of one draw. */
float ps_normal(uint64_t stream, uint64_t index) {
    const uint64_t bits = ps_random_bits(stream, index);
    const double unit = 1.0 / 4294967296.0;
    const double square = -2 * logarithm(((double)(uint32_t)(bits >> 32U) + 0.5) * unit);
    return (float)(square * ps_inverse_root(square) * cosine((double)(uint32_t)bits * unit));
}
