/* Running means and variances of observations, as in playsmith/experience/normalizer.py. */
#include "update.h"

#define VARIANCE_FLOOR 1e-8
#define ORDINARY 10.0 /* spreads from the centre, within which a value always counts in full */
#define UNBOUNDED 1e300

void ps_write_normalizer(const ps_plan *plan, const double *moments, float *shared) {
    for (uint32_t n = 0; n < plan->normalizers.count; n++) {
        const ps_normalizer each = PS_TABLE(plan, ps_normalizer, plan->normalizers)[n];
        const double *mean = moments + each.moments + 1;
        for (uint32_t i = 0; i < each.count; i++) {
            const double variance = ps_clamp(mean[each.count + i], 0, UNBOUNDED);
            shared[each.shared + i] = (float)ps_clamp(mean[i], -3e38, 3e38);
            shared[each.shared + each.count + i] =
                (float)ps_inverse_root(variance + VARIANCE_FLOOR);
        }
    }
}

/* Chan, Golub and LeVeque's update. */
void ps_merge_moments(double seen, ps_running_moments batch, double *mean, double *variance) {
    if (batch.count > 0) {
        const double share = batch.count / (ps_clamp(seen, 0, UNBOUNDED) + batch.count);
        const double gap = batch.mean - *mean;
        *variance = (1 - share) * (*variance + share * gap * gap) + share * ps_variance(batch);
        *mean += share * gap;
    }
}

static ps_normalizer sensor_of(const ps_plan *plan, const ps_update *update) {
    return PS_TABLE(plan, ps_normalizer, plan->normalizers)[update->normalizing.sensor];
}

/* The row at the cursor, or null if the normaliser leaves it out. */
static const float *usable_row(const ps_plan *plan, const ps_update *update) {
    const ps_store *store = update->normalizing.store;
    const int32_t index = (int32_t)((update->normalizing.first + update->cursor) % store->capacity);
    const ps_link *link = store->links + index;
    const int usable = plan->experience == PS_ROLLOUT ? link->next >= 0 : link->episode >= 0;
    return usable ? ps_row(store, index) : NULL;
}

static ps_phase begin_sensor;

static void add_rows(ps_behavior *behavior, ps_update *update) {
    ps_normalizing *work = &update->normalizing;
    const ps_normalizer sensor = sensor_of(behavior->plan, update);
    const int64_t end = ps_slice_end(update, work->count, 12 * (uint64_t)sensor.count);
    for (; update->cursor < end; update->cursor++) {
        const float *row = usable_row(behavior->plan, update);
        for (uint32_t i = 0; row && i < sensor.count; i++) {
            ps_element_sums *sums = work->sums + i;
            ps_add_value(&sums->moments, ps_clamp(row[sensor.row + i], sums->low, sums->high));
        }
    }
    if (end < work->count) {
        return;
    }
    double *seen = update->moments + sensor.moments;
    for (uint32_t i = 0; i < sensor.count; i++) {
        ps_merge_moments(*seen, work->sums[i].moments, seen + 1 + i, seen + 1 + sensor.count + i);
    }
    *seen += sensor.count ? work->sums[0].moments.count : 0;
    work->sensor++;
    ps_go(update, begin_sensor);
}

/* Keys that are in the order of the floats. Applied twice it gives the bits back. */
static uint32_t flip(uint32_t bits) {
    return bits >> 31U ? bits ^ 0x7FFFFFFFU : bits;
}

/* Finds one end of one element's range in the first batch, with a heap of the values beyond it. */
static void find_end(ps_behavior *behavior, ps_update *update) {
    ps_normalizing *work = &update->normalizing;
    const ps_normalizer sensor = sensor_of(behavior->plan, update);
    const float sign = work->end % 2 ? 1 : -1;
    const int64_t tail = (work->usable + PS_TAIL_PARTS - 1) / PS_TAIL_PARTS;
    union {
        float value;
        uint32_t bits;
    } each;
    const int64_t end = ps_slice_end(update, work->count, 16);
    for (; update->cursor < end; update->cursor++) {
        const float *row = usable_row(behavior->plan, update);
        if (row) {
            each.value = sign * row[sensor.row + work->end / 2];
            const uint64_t key = flip(each.bits) ^ 0x80000000U;
            if (update->heap.count > tail && key > update->heap.keys[0]) {
                ps_heap_pop(&update->heap);
            }
            if (update->heap.count <= tail) {
                ps_heap_push(&update->heap, key);
            }
        }
    }
    if (end < work->count) {
        return;
    }
    each.bits = update->heap.count ? flip((uint32_t)update->heap.keys[0] ^ 0x80000000U) : 0;
    update->heap.count = 0;
    ps_element_sums *sums = work->sums + work->end / 2;
    if (sign < 0) {
        sums->low = -each.value;
    } else {
        const double centre = (sums->low + each.value) / 2;
        const double reach = ORDINARY * (each.value - sums->low);
        sums->low = centre - reach;
        sums->high = centre + reach;
    }
    ps_go(update, ++work->end < 2 * sensor.count ? find_end : add_rows);
}

static void count_rows(ps_behavior *behavior, ps_update *update) {
    ps_normalizing *work = &update->normalizing;
    for (const int64_t end = ps_slice_end(update, work->count, 0); update->cursor < end;
         update->cursor++) {
        work->usable += usable_row(behavior->plan, update) != NULL;
    }
    if (update->cursor == work->count) {
        const int ranged = work->usable > 2 && sensor_of(behavior->plan, update).count;
        ps_go(update, ranged ? find_end : add_rows);
    }
}

static void begin_sensor(ps_behavior *behavior, ps_update *update) {
    ps_normalizing *work = &update->normalizing;
    if (work->sensor == behavior->plan->normalizers.count || !work->count) {
        ps_go(update, work->then);
        return;
    }
    const ps_normalizer sensor = sensor_of(behavior->plan, update);
    const double *seen = update->moments + sensor.moments;
    const int clips = behavior->plan->outlier_limits.count > 0;
    /* A row at the distance d adds d * d / seen to the variance: here a quarter at most. */
    const double squared_spreads = ps_clamp(*seen / 4, ORDINARY * ORDINARY, UNBOUNDED);
    for (uint32_t i = 0; i < sensor.count; i++) {
        const double squared = squared_spreads * (seen[1 + sensor.count + i] + VARIANCE_FLOOR);
        const double reach = clips && *seen > 0 ? squared * ps_inverse_root(squared) : UNBOUNDED;
        work->sums[i] = (ps_element_sums){seen[1 + i] - reach, seen[1 + i] + reach, {0, 0, 0}};
    }
    work->usable = 0;
    work->end = 0;
    update->heap.count = 0;
    ps_go(update, clips && *seen <= 0 ? count_rows : add_rows);
}

void ps_normalize(ps_update *update, const ps_store *store, int64_t first, ps_phase *then) {
    ps_normalizing *work = &update->normalizing;
    work->store = store;
    work->first = ps_most(first, store->written - store->capacity);
    work->count = store->written - work->first;
    work->sensor = 0;
    work->then = then;
    ps_go(update, begin_sensor);
}
