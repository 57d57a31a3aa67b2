/* Clips huge but finite values, by the rules of playsmith/experience/outliers.py. */
#include "behavior.h"

enum { HALF_LIFE = 50000, FIRST_STEPS = 64, LONG_EPISODE = 1000 };
#define LIMIT 10.0F
#define PLAUSIBLE 1e10F

/* The values of one sensor, or the rewards, in the rows that are arriving. */
typedef struct batch {
    float *values;
    float *usual;
    size_t stride;
    uint32_t size;
    int32_t count;
} batch;

static float size_at(const batch *b, int32_t row, uint32_t element) {
    const float value = b->values[(size_t)row * b->stride + element];
    return value < 0 ? -value : value;
}

static int has_more_than(const batch *b, int32_t row, float times) {
    int found = 0;
    for (uint32_t i = 0; i < b->size; i++) {
        found |= size_at(b, row, i) > times * b->usual[i];
    }
    return found;
}

static void trust_first_rows(const batch *b, float at_most) {
    for (uint32_t i = 0; i < b->size; i++) {
        float largest = 1;
        for (int32_t row = 0; row < b->count; row++) {
            const float size = size_at(b, row, i);
            largest = size > largest && size < PLAUSIBLE ? size : largest;
        }
        b->usual[i] = largest < at_most ? largest : at_most;
    }
}

static void raise_usual_sizes(const batch *b, const ps_arrival *arrivals, int early) {
    for (uint32_t i = 0; i < b->size; i++) {
        double ordinary = b->usual[i];
        double largest = ordinary;
        double factor = 1;
        for (int32_t row = 0; row < b->count; row++) {
            const float size = size_at(b, row, i);
            largest = size > largest ? size : largest;
            if (size > LIMIT * b->usual[i]) {
                factor += arrivals[row].raises_limit || (early && size < PLAUSIBLE);
            } else if (size > ordinary) {
                ordinary = size;
            }
        }
        b->usual[i] = (float)(ordinary * factor < largest ? ordinary * factor : largest);
    }
}

static int clip_row(const batch *b, int32_t row) {
    const int clipped = has_more_than(b, row, LIMIT);
    float *values = b->values + (size_t)row * b->stride;
    for (uint32_t i = 0; clipped && i < b->size; i++) {
        const double limit = LIMIT * (double)b->usual[i];
        values[i] = (float)ps_clamp(values[i], -limit, limit);
    }
    return clipped;
}

static void clip(ps_behavior *behavior, uint32_t which, int32_t count) {
    const ps_plan *plan = behavior->plan;
    const ps_outlier_limit limit = PS_TABLE(plan, ps_outlier_limit, plan->outlier_limits)[which];
    const batch b = {behavior->arriving_rows + limit.row, behavior->usual + limit.usual,
                     plan->row_size, limit.count, count};
    double *counters = behavior->counters + PS_COUNTERS_FIXED + 2 * (size_t)which;
    const int64_t before = ps_whole(counters[0], PS_LARGEST_COUNT);
    counters[0] = (double)(before + count);
    if (!before) {
        trust_first_rows(&b, limit.first_at_most);
    }
    for (uint32_t i = 0; (before + count) / HALF_LIFE > before / HALF_LIFE && i < b.size; i++) {
        b.usual[i] = b.usual[i] > 2 ? b.usual[i] / 2 : 1;
    }
    int unusual = 0;
    for (int32_t row = 0; row < count; row++) {
        unusual |= has_more_than(&b, row, 1);
    }
    if (!unusual) {
        return;
    }
    for (int32_t row = 0; row < count; row++) {
        const ps_link link = behavior->arrivals[row].link;
        const uint64_t stretch = ((uint64_t)link.episode << 22U) + link.step / LONG_EPISODE + 1;
        uint64_t *last = behavior->limit_raised + (size_t)link.slot * plan->outlier_limits.count;
        const int raises = last[which] != stretch && has_more_than(&b, row, LIMIT);
        behavior->arrivals[row].raises_limit = (uint8_t)raises;
        last[which] = raises ? stretch : last[which];
    }
    raise_usual_sizes(&b, behavior->arrivals, before < (int64_t)FIRST_STEPS * count);
    for (int32_t row = 0; row < count; row++) {
        counters[1] += clip_row(&b, row);
    }
}

void ps_clip_outliers(ps_behavior *behavior, int32_t count) {
    for (uint32_t which = 0; count && which < behavior->plan->outlier_limits.count; which++) {
        clip(behavior, which, count);
    }
}
