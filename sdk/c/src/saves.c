/* Writes and loads saves, as playsmith/runtime/save_format.py has them, and upgrades older ones. */
#include "behavior.h"

#define BUNDLE "bundle"
#define RECENT "recent_rewards"

static void *address_of(const ps_behavior *behavior, uint32_t place, uint32_t copy, size_t offset) {
    switch (place) {
    case PS_IN_STATE: return behavior->copies[copy].state + offset;
    case PS_IN_MOMENTS: return behavior->copies[copy].moments + offset;
    case PS_IN_USUAL: return behavior->usual + offset;
    case PS_IN_COUNTERS: return behavior->counters + offset;
    case PS_IN_SCRATCH: return behavior->scratch + offset;
    default: return behavior->shared + offset;
    }
}

/* ---- Writing --------------------------------------------------------------------------------- */

static int32_t recent_count(const ps_behavior *behavior) {
    return (int32_t)ps_least(behavior->rewards_added, PS_RECENT_EPISODES);
}

/* Writes the header of a save with so many rows, if `bytes` is not null. Returns its data's start.
 */
static size_t declare(const ps_behavior *behavior, void *bytes, int32_t rows, uint64_t *size) {
    const ps_plan *plan = behavior->plan;
    ps_header_writer writer = ps_begin_header(bytes);
    ps_declare_array(&writer, BUNDLE, PS_U8, PS_ID_SIZE, "", 1);
    ps_declare_array(&writer, RECENT, PS_F64, recent_count(behavior), "", 1);
    for (uint32_t i = 0; i < plan->arrays.count; i++) {
        const ps_array *array = PS_TABLE(plan, ps_array, plan->arrays) + i;
        if (rows || array->need != PS_WITH_EXPERIENCE) {
            ps_declare_array(&writer, ps_text(plan, array->name), array->type, -1,
                             ps_text(plan, array->shape), array->count);
        }
    }
    if (rows) {
        ps_declare_rows(behavior, &writer, rows);
    }
    return ps_end_header(&writer, size);
}

static uint64_t size_with(const ps_behavior *behavior, int32_t rows) {
    uint64_t size = 0;
    declare(behavior, NULL, rows, &size);
    return size;
}

ps_result ps_save_size(const ps_behavior *behavior, size_t *least, size_t *most) {
    if (!behavior) {
        return PS_BAD_ARGUMENT;
    }
    if (least) {
        *least = (size_t)size_with(behavior, 0);
    }
    if (most) {
        *most = (size_t)size_with(behavior, ps_rows_held(&behavior->store));
    }
    return PS_OK;
}

static int32_t rows_that_fit(const ps_behavior *behavior, size_t capacity) {
    int32_t fitting = 0;
    int32_t too_many = ps_rows_held(&behavior->store) + 1;
    for (int32_t rows = too_many - 1; rows > fitting; rows = fitting + (too_many - fitting) / 2) {
        *(size_with(behavior, rows) <= capacity ? &fitting : &too_many) = rows;
    }
    return fitting;
}

/* A save that leaves rows out counts as if there had been no others. Otherwise its few rows would
 * get all the updates that are owed, with no warm-up. */
static void set_counters_for_save(ps_behavior *behavior, int32_t rows) {
    const ps_plan *plan = behavior->plan;
    double *counters = behavior->counters;
    counters[PS_WRITTEN] = (double)behavior->store.written;
    counters[PS_UNNORMALIZED] = (double)(behavior->store.written - behavior->normalized);
    if (rows < ps_rows_held(&behavior->store) && plan->experience != PS_ROLLOUT) {
        const double earning = (double)ps_most(0, (int64_t)rows - plan->warm_up);
        counters[PS_OWED] = ps_clamp(counters[PS_OWED], 0, earning / plan->steps_per_update);
        counters[PS_COUNTED] = counters[PS_COMPLETED] = counters[PS_WRITTEN] = rows;
    }
}

ps_result ps_save(ps_behavior *behavior, void *buffer, size_t capacity, size_t *size) {
    if (!behavior) {
        return PS_BAD_ARGUMENT;
    }
    if (!buffer || !size) {
        return ps_fail(behavior, PS_BAD_ARGUMENT,
                       "ps_save needs a buffer, and a place for the size.");
    }
    if (size_with(behavior, 0) > capacity) {
        return ps_fail(behavior, PS_NO_ROOM,
                       "Even with no experience the save does not fit. See ps_save_size.");
    }
    const ps_plan *plan = behavior->plan;
    const int32_t rows = rows_that_fit(behavior, capacity);
    uint64_t whole = 0;
    uint8_t *at = (uint8_t *)buffer + declare(behavior, buffer, rows, &whole);
    double counters[PS_COUNTERS_FIXED];
    ps_copy(counters, behavior->counters, sizeof counters);
    set_counters_for_save(behavior, rows);
    ps_copy(at, behavior->id, PS_ID_SIZE);
    at += PS_ID_SIZE;
    for (int64_t i = behavior->rewards_added - recent_count(behavior); i < behavior->rewards_added;
         i++, at += sizeof(double)) {
        ps_copy(at, behavior->recent_rewards + i % PS_RECENT_EPISODES, sizeof(double));
    }
    for (uint32_t i = 0; i < plan->arrays.count; i++) {
        const ps_array *array = PS_TABLE(plan, ps_array, plan->arrays) + i;
        if (rows || array->need != PS_WITH_EXPERIENCE) {
            const size_t bytes = array->count * ps_type_size(array->type);
            ps_copy(at, address_of(behavior, array->place, array->copy, array->offset), bytes);
            at += bytes;
        }
    }
    ps_copy(behavior->counters, counters, sizeof counters);
    if (rows) {
        ps_write_rows(behavior, at, rows);
    }
    *size = (size_t)whole;
    ps_seal_arrays(buffer, *size);
    return PS_OK;
}

/* ---- Reading --------------------------------------------------------------------------------- */

/* Whether the file has every array that is required, and each of them at the right size. */
static int has_arrays(const ps_plan *plan, ps_array_file *file, ps_table arrays) {
    for (uint32_t i = 0; i < arrays.count; i++) {
        const ps_array *array = PS_TABLE(plan, ps_array, arrays) + i;
        ps_tensor tensor;
        if (array->copy) {
            continue;
        }
        if (ps_find_array(file, ps_text(plan, array->name), &tensor)
                ? tensor.count != array->count || tensor.type > PS_F32
                : array->need == PS_REQUIRED) {
            return 0;
        }
    }
    return 1;
}

static void read_arrays(ps_behavior *behavior, ps_array_file *file, ps_table arrays,
                        int snapshots) {
    const ps_plan *plan = behavior->plan;
    for (uint32_t i = 0; i < arrays.count; i++) {
        const ps_array *array = PS_TABLE(plan, ps_array, arrays) + i;
        ps_tensor tensor;
        if ((array->copy > 0) != snapshots ||
            !ps_find_array(file, ps_text(plan, array->name), &tensor) ||
            tensor.count != array->count) {
            continue;
        }
        void *target = address_of(behavior, array->place, array->copy, array->offset);
        if (tensor.type == array->type) {
            ps_copy(target, tensor.data, tensor.count * ps_type_size(tensor.type));
        }
        for (size_t at = 0; tensor.type == PS_F64 && array->type == PS_F32 && at < tensor.count;
             at++) {
            ((float *)target)[at] = (float)ps_element(&tensor, at);
        }
    }
}

/* A counter of a file, or 0. */
static double count_in(ps_array_file *file, const char *name) {
    ps_tensor tensor;
    const int found = ps_find_array(file, name, &tensor) && tensor.count == 1;
    return found ? (double)ps_whole(ps_element(&tensor, 0), PS_LARGEST_COUNT) : 0;
}

static void read_recent_rewards(ps_behavior *behavior, ps_array_file *file) {
    ps_tensor tensor;
    const size_t count = ps_find_array(file, RECENT, &tensor) ? tensor.count : 0;
    for (size_t i = 0; i < count; i++) {
        behavior->recent_rewards[i % PS_RECENT_EPISODES] = ps_element(&tensor, i);
    }
    behavior->rewards_added = (int64_t)count;
}

static void copy_to_snapshots(ps_behavior *behavior) {
    for (uint32_t copy = 1; copy <= behavior->plan->snapshots; copy++) {
        ps_copy_learned(behavior, 0, copy);
    }
}

static int has_id(ps_array_file *file, const char *id) {
    ps_tensor tensor;
    int same =
        ps_find_array(file, BUNDLE, &tensor) && tensor.type == PS_U8 && tensor.count == PS_ID_SIZE;
    for (int i = 0; same && i < PS_ID_SIZE; i++) {
        same = id[i] && tensor.data[i] == (uint8_t)id[i];
    }
    return same;
}

/* All but the snapshots. */
static void start_anew(ps_behavior *behavior, ps_array_file *shipped) {
    const ps_plan *plan = behavior->plan;
    const size_t counters = PS_COUNTERS_FIXED + 2 * (size_t)plan->outlier_limits.count;
    ps_abandon_episodes(behavior);
    ps_abandon_update(behavior);
    ps_empty_store(&behavior->store);
    ps_zero(behavior->copies->moments, sizeof(double) * plan->moments_size);
    ps_zero(behavior->shared, sizeof(float) * plan->shared_size);
    ps_zero(behavior->counters, sizeof(double) * counters);
    for (uint32_t i = 0; i < plan->usual_size; i++) {
        behavior->usual[i] = 1;
    }
    for (uint32_t i = 0; i < plan->first_shared.count; i++) {
        const ps_first_value first = PS_TABLE(plan, ps_first_value, plan->first_shared)[i];
        behavior->shared[first.offset] = first.value;
    }
    behavior->normalized = behavior->rewards_added = behavior->has_metrics = 0;
    read_arrays(behavior, shipped, plan->arrays, 0);
    behavior->shipped_steps = count_in(shipped, "step");
}

ps_result ps_reset(ps_behavior *behavior) {
    if (!behavior) {
        return PS_BAD_ARGUMENT;
    }
    start_anew(behavior, &behavior->shipped);
    copy_to_snapshots(behavior);
    ps_use_playing_copy(behavior);
    return PS_OK;
}

int ps_open_shipped(ps_behavior *behavior, const void *bytes, size_t size) {
    ps_array_file *file = &behavior->shipped;
    ps_tensor id;
    if (ps_open_arrays(file, bytes, size) != PS_OK || !ps_find_array(file, BUNDLE, &id) ||
        id.type != PS_U8 || id.count != PS_ID_SIZE) {
        return 0;
    }
    for (int i = 0; i < PS_ID_SIZE; i++) { /* it becomes part of a file's name */
        const char digit = behavior->id[i] = (char)id.data[i];
        if (!((digit >= '0' && digit <= '9') || (digit >= 'a' && digit <= 'f'))) {
            return 0;
        }
    }
    return has_arrays(behavior->plan, file, behavior->plan->arrays);
}

static int load_own(ps_behavior *behavior, ps_array_file *file) {
    const ps_plan *plan = behavior->plan;
    double *counters = behavior->counters;
    const int64_t rows = ps_count_saved_rows(plan, file, plan->columns);
    if (rows < 0 || !has_arrays(plan, file, plan->arrays)) {
        return 0;
    }
    start_anew(behavior, &behavior->shipped);
    read_arrays(behavior, file, plan->arrays, 0);
    copy_to_snapshots(behavior);
    read_arrays(behavior, file, plan->arrays, 1);
    ps_read_rows(behavior, file, plan->columns, rows);
    const int64_t held = behavior->store.written;
    behavior->normalized = held - ps_whole(counters[PS_UNNORMALIZED], held);
    if (held && plan->experience != PS_ROLLOUT) {
        const double most = plan->buffer_size / plan->steps_per_update + 2;
        counters[PS_OWED] = ps_clamp(counters[PS_OWED], 0, most);
    }
    if (plan->experience == PS_TEACHER) { /* whose steps are rows, numbered from the oldest held */
        counters[PS_COUNTED] -= counters[PS_WRITTEN] - (double)held;
    }
    return 1;
}

/* ---- Taking over the save of an older bundle ------------------------------------------------- */

static int run_upgrade(ps_behavior *behavior, const ps_upgrade *upgrade, ps_array_file *file) {
    const ps_plan *plan = behavior->plan;
    if (!has_arrays(plan, file, upgrade->from_save)) {
        return 0;
    }
    read_arrays(behavior, file, upgrade->from_save, 0);
    read_arrays(behavior, &behavior->shipped, upgrade->from_shipped, 0);
    ps_run_graph(behavior, &upgrade->graph, NULL);
    const ps_binding *outputs = PS_TABLE(plan, ps_binding, upgrade->graph.outputs);
    int finite = 1;
    for (uint32_t i = 0; i < upgrade->graph.outputs.count; i++) {
        finite &= ps_all_finite(behavior->scratch + outputs[i].scratch, outputs[i].count);
    }
    return finite;
}

static void adopt_upgrade(ps_behavior *behavior, const ps_graph *graph) {
    for (uint32_t i = 0; i < graph->outputs.count; i++) {
        const ps_binding output = PS_TABLE(behavior->plan, ps_binding, graph->outputs)[i];
        void *target = address_of(behavior, output.place, 0, output.offset);
        for (uint32_t at = 0; at < output.count; at++) {
            if (output.place == PS_IN_MOMENTS) {
                ((double *)target)[at] = behavior->scratch[output.scratch + at];
            } else {
                ((float *)target)[at] = behavior->scratch[output.scratch + at];
            }
        }
    }
}

static double gained(ps_array_file *file, const char *name, const uint32_t shipped[2]) {
    return ps_clamp(count_in(file, name) - (shipped[0] + 4294967296.0 * shipped[1]), 0, 1e300);
}

static int load_older(ps_behavior *behavior, const ps_upgrade *upgrade, ps_array_file *file) {
    const ps_plan *plan = behavior->plan;
    double *counters = behavior->counters;
    const int has_graph = upgrade->graph.program.count > 0;
    const int64_t rows = ps_count_saved_rows(plan, file, upgrade->columns);
    if (rows < 0 || (has_graph && !run_upgrade(behavior, upgrade, file))) {
        return 0;
    }
    start_anew(behavior, &behavior->shipped);
    if (has_graph) {
        adopt_upgrade(behavior, &upgrade->graph);
    }
    copy_to_snapshots(behavior);
    counters[PS_STEPS] += gained(file, "step", upgrade->steps);
    counters[PS_UPDATES] += gained(file, "gradient_steps", upgrade->updates);
    counters[PS_EPISODES] = count_in(file, "episodes_ended");
    ps_read_rows(behavior, file, upgrade->columns, rows);
    const double held = (double)behavior->store.written;
    behavior->normalized = behavior->store.written;
    counters[PS_COUNTED] = counters[PS_COMPLETED] = held;
    counters[PS_OWED] = held > 0 ? ps_clamp(held / plan->steps_per_update, 0, upgrade->owed) : 0;
    return 1;
}

const char *ps_older_save_prefix(const ps_behavior *behavior, int32_t index) {
    if (!behavior || index < 0 || (uint32_t)index >= behavior->plan->upgrades.count) {
        return NULL;
    }
    const ps_plan *plan = behavior->plan;
    return ps_text(plan, PS_TABLE(plan, ps_upgrade, plan->upgrades)[index].save_prefix);
}

/* ---- Loading --------------------------------------------------------------------------------- */

static ps_result open_save(ps_array_file *file, const void *save, size_t size) {
    ps_tensor unused;
    const ps_result result = save ? ps_open_arrays(file, save, size) : PS_DAMAGED;
    return result == PS_OK && !ps_find_array(file, "episodes_ended", &unused) ? PS_DAMAGED : result;
}

ps_result ps_check_save(const void *save, size_t size) {
    ps_array_file file;
    return open_save(&file, save, size);
}

ps_result ps_load(ps_behavior *behavior, const void *save, size_t size, const char **note) {
    if (!behavior) {
        return PS_BAD_ARGUMENT;
    }
    if (!save && size) {
        return ps_fail(behavior, PS_BAD_ARGUMENT, "ps_load was given no bytes.");
    }
    const ps_plan *plan = behavior->plan;
    const ps_upgrade *upgrade = PS_TABLE(plan, ps_upgrade, plan->upgrades);
    const ps_upgrade *const none = upgrade + plan->upgrades.count;
    ps_array_file file;
    const ps_result opened = open_save(&file, save, size);
    if (opened == PS_TOO_NEW) {
        return ps_fail(behavior, opened, "A later Playsmith wrote this save. Keep it as it is.");
    }
    const int own = opened == PS_OK && has_id(&file, behavior->id);
    while (opened == PS_OK && !own && upgrade < none &&
           !has_id(&file, ps_text(plan, upgrade->id))) {
        upgrade++;
    }
    if (opened == PS_OK && !own && upgrade == none) {
        return ps_fail(behavior, PS_MISMATCH,
                       "This save is of another bundle. Keep it as it is. `playsmith bundle "
                       "--upgrades OLD` makes a bundle that takes over an older one's saves.");
    }
    if (opened != PS_OK ||
        !(own ? load_own(behavior, &file) : load_older(behavior, upgrade, &file))) {
        return ps_fail(behavior, PS_DAMAGED, "This save is damaged. Load the one before it.");
    }
    read_recent_rewards(behavior, &file);
    ps_use_playing_copy(behavior);
    if (note) {
        *note = own ? "The save was loaded whole." : ps_text(plan, upgrade->note);
    }
    return PS_OK;
}
