/* Checks a plan, which is data from a file on a player's machine. */
#include "plan.h"

#include "array_file.h"
#include "numbers.h"
#include "program.h"

enum { LARGEST = 1 << 28, MOST_ROWS = 1 << 20, MOST_ENTRIES = 1 << 14, MOST_SNAPSHOTS = 8 };

/* How many values each place holds, for one graph or table. 0 rules a place out. */
typedef struct limits {
    uint64_t of[PS_PLACES];
} limits;

typedef struct checker {
    const ps_plan *plan;
    size_t words;
} checker;

static int within(uint32_t value, uint32_t least, uint32_t most) {
    return value >= least && value <= most;
}

int ps_sizes_are_sound(const ps_plan *plan) {
    const uint64_t rows = (uint64_t)plan->sequences * plan->sequence_rows;
    const uint32_t sizes[] = {plan->memory_size,  plan->history_size,         plan->row_size,
                              plan->state_size,   plan->moments_size,         plan->shared_size,
                              plan->usual_size,   plan->extra_size,           plan->buffer_size,
                              plan->scratch_size, plan->learning_scratch_size};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        if (sizes[i] > LARGEST) {
            return 0;
        }
    }
    return rows >= 1 && rows <= MOST_ROWS && plan->experience < PS_EXPERIENCE_KINDS &&
           plan->buffer_size >= 1 && plan->snapshots <= MOST_SNAPSHOTS &&
           plan->row_size >= PS_ROW_FIXED && plan->extra_size >= PS_EXTRA_FIXED &&
           within(plan->sensors.count, 1, MOST_ENTRIES) &&
           plan->outlier_limits.count <= MOST_ENTRIES && plan->metrics.count <= MOST_ENTRIES &&
           ps_fits(PS_SHARED_FIXED, plan->metrics.count, plan->shared_size);
}

static int table_fits(const checker *c, ps_table table, size_t entry_size) {
    return table.at >= sizeof(ps_plan) / 4 &&
           ps_fits(4 * (uint64_t)table.at, (uint64_t)table.count * entry_size,
                   4 * (uint64_t)c->words);
}

static int list_fits(const checker *c, ps_table table, size_t entry_size) {
    return table.count <= MOST_ENTRIES && table_fits(c, table, entry_size);
}

static int text_fits(const checker *c, uint32_t text) {
    return text < c->plan->texts.count;
}

static int place_fits(const limits *sizes, uint32_t place, uint64_t offset, uint64_t count) {
    if (place == PS_IN_ROW_BYTES || place == PS_IN_LATER_BYTES) {
        count = (count + 3) / 4;
    }
    return place < PS_PLACES && sizes->of[place] && ps_fits(offset, count, sizes->of[place]);
}

static int bindings_fit(const checker *c, ps_table table, const limits *sizes, uint64_t rows,
                        uint64_t scratch) {
    if (!list_fits(c, table, sizeof(ps_binding))) {
        return 0;
    }
    for (uint32_t i = 0; i < table.count; i++) {
        const ps_binding each = PS_TABLE(c->plan, ps_binding, table)[i];
        const uint64_t values = each.place < PS_IN_SHARED ? rows * each.count : each.count;
        if (!place_fits(sizes, each.place, each.offset, each.count) ||
            !ps_fits(each.scratch, values, scratch)) {
            return 0;
        }
    }
    return 1;
}

static int graph_fits(const checker *c, const ps_graph *graph, const limits *inputs,
                      const limits *outputs, ps_block_sizes blocks) {
    return within(graph->rows, 1, MOST_ROWS) && table_fits(c, graph->program, 4) &&
           graph->program.at % 16 == 0 &&
           bindings_fit(c, graph->inputs, inputs, graph->rows, blocks.scratch) &&
           bindings_fit(c, graph->outputs, outputs, graph->rows, blocks.scratch) &&
           !ps_check_program(PS_TABLE(c->plan, uint32_t, graph->program), graph->program.count,
                             blocks);
}

static limits row_inputs(const ps_plan *plan, uint64_t extra_size) {
    limits sizes = {{0}};
    sizes.of[PS_IN_ROW] = sizes.of[PS_IN_ROW_BYTES] = plan->row_size;
    sizes.of[PS_IN_NORMAL_NOISE] = sizes.of[PS_IN_UNIFORM_NOISE] = LARGEST;
    sizes.of[PS_IN_EXTRA] = extra_size;
    sizes.of[PS_IN_SHARED] = plan->shared_size;
    return sizes;
}

static limits only(uint32_t place, uint64_t size) {
    limits sizes = {{0}};
    sizes.of[place] = size;
    return sizes;
}

static int playing_graphs_fit(const checker *c) {
    const ps_plan *plan = c->plan;
    const ps_block_sizes blocks = {plan->scratch_size, plan->state_size, 0};
    const limits inputs = row_inputs(plan, (uint64_t)plan->memory_size + plan->history_size);
    const limits shared = only(PS_IN_SHARED, plan->shared_size);
    limits outputs = only(PS_IN_ROW, plan->row_size);
    outputs.of[PS_IN_EXTRA] = inputs.of[PS_IN_EXTRA];
    int sound = within(plan->acts.count, 1, 8) && table_fits(c, plan->acts, sizeof(ps_graph));
    for (uint32_t i = 0; sound && i < plan->acts.count; i++) {
        sound = graph_fits(c, PS_TABLE(plan, ps_graph, plan->acts) + i, &inputs, &outputs, blocks);
    }
    return sound && (!plan->episode.program.count ||
                     graph_fits(c, &plan->episode, &shared, &shared, blocks));
}

static int learning_graphs_fit(const checker *c) {
    const ps_plan *plan = c->plan;
    const uint32_t rows = plan->sequences * plan->sequence_rows;
    ps_block_sizes blocks = {plan->learning_scratch_size, plan->state_size, 0};
    limits inputs = row_inputs(plan, plan->extra_size);
    limits outputs = only(PS_IN_EXTRA, plan->extra_size);
    if (plan->experience == PS_ROLLOUT) {
        outputs.of[PS_IN_LATER] = plan->extra_size;
        if (plan->evaluate.rows != rows ||
            !graph_fits(c, &plan->evaluate, &inputs, &outputs, blocks)) {
            return 0;
        }
    } else {
        inputs.of[PS_IN_LATER] = inputs.of[PS_IN_LATER_BYTES] = plan->row_size;
    }
    blocks.new_state = plan->state_size;
    outputs = only(PS_IN_SHARED, PS_SHARED_FIXED + (uint64_t)plan->metrics.count);
    return plan->learn.rows == rows && graph_fits(c, &plan->learn, &inputs, &outputs, blocks);
}

static int spec_fits(const checker *c) {
    const ps_plan *plan = c->plan;
    const limits row = row_inputs(plan, 0);
    uint64_t choices = 0;
    uint64_t observed = 0;
    if (!list_fits(c, plan->sensors, sizeof(ps_plan_sensor)) || !list_fits(c, plan->branches, 4)) {
        return 0;
    }
    for (uint32_t i = 0; i < plan->sensors.count; i++) {
        const ps_plan_sensor *sensor = PS_TABLE(plan, ps_plan_sensor, plan->sensors) + i;
        const uint32_t *shape = sensor->shape;
        if (shape[0] > MOST_ROWS || shape[1] > MOST_ROWS || shape[2] > MOST_ROWS) {
            return 0;
        }
        const uint64_t size = (uint64_t)shape[0] * shape[1] * shape[2];
        observed += size;
        if (observed > LARGEST || !text_fits(c, sensor->name) || !within(sensor->rank, 1, 3) ||
            !place_fits(&row, sensor->pixels ? PS_IN_ROW_BYTES : PS_IN_ROW, sensor->row, size)) {
            return 0;
        }
    }
    for (uint32_t i = 0; i < plan->branches.count; i++) {
        const uint32_t size = PS_TABLE(plan, uint32_t, plan->branches)[i];
        choices += size;
        if (!within(size, 1, MOST_ROWS)) {
            return 0;
        }
    }
    return text_fits(c, plan->name) && text_fits(c, plan->save_stem) &&
           ps_fits(plan->row_mask, choices, plan->row_size) &&
           ps_fits(plan->row_memory, plan->memory_size, plan->row_size) &&
           ps_fits(plan->row_continuous, plan->continuous_size, plan->row_size) &&
           ps_fits(plan->row_discrete, plan->branches.count, plan->row_size);
}

static int statistics_fit(const checker *c) {
    const ps_plan *plan = c->plan;
    int sound = list_fits(c, plan->normalizers, sizeof(ps_normalizer)) &&
                list_fits(c, plan->outlier_limits, sizeof(ps_outlier_limit)) &&
                list_fits(c, plan->metrics, 4) && list_fits(c, plan->lines, sizeof(ps_line)) &&
                plan->lines.count <= plan->metrics.count;
    for (uint32_t i = 0; sound && i < plan->normalizers.count; i++) {
        const ps_normalizer each = PS_TABLE(plan, ps_normalizer, plan->normalizers)[i];
        sound = ps_fits(each.row, each.count, plan->row_size) &&
                ps_fits(each.moments, 1 + 2 * (uint64_t)each.count, plan->moments_size) &&
                ps_fits(each.shared, 2 * (uint64_t)each.count, plan->shared_size);
    }
    for (uint32_t i = 0; sound && i < plan->outlier_limits.count; i++) {
        const ps_outlier_limit each = PS_TABLE(plan, ps_outlier_limit, plan->outlier_limits)[i];
        sound = ps_fits(each.row, each.count, plan->row_size) &&
                ps_fits(each.usual, each.count, plan->usual_size);
    }
    for (uint32_t i = 0; sound && i < plan->metrics.count; i++) {
        sound = text_fits(c, PS_TABLE(plan, uint32_t, plan->metrics)[i]);
    }
    sound = sound && list_fits(c, plan->first_shared, sizeof(ps_first_value));
    for (uint32_t i = 0; sound && i < plan->first_shared.count; i++) {
        sound = PS_TABLE(plan, ps_first_value, plan->first_shared)[i].offset < plan->shared_size;
    }
    const uint32_t offsets[] = {plan->playing,  plan->frozen, plan->win_rate,  plan->ease,
                                plan->restores, plan->drift,  plan->kept_drift};
    for (size_t i = 0; i < sizeof offsets / sizeof *offsets; i++) {
        sound = sound && offsets[i] < plan->shared_size;
    }
    return sound;
}

static int schedule_is_sound(const ps_plan *plan) {
    if (plan->acting_size > plan->state_size) {
        return 0;
    }
    if (plan->experience == PS_ROLLOUT) {
        return within(plan->epochs, 1, MOST_ENTRIES) && within(plan->horizon, 1, INT32_MAX) &&
               plan->metrics.count >= 2 && ps_fits(plan->returns, 3, plan->moments_size);
    }
    return plan->buffer_size >= 2 && plan->steps_per_update >= 1e-4 &&
           plan->steps_per_update <= 1e12 && plan->length >= 1 &&
           ps_fits(plan->lead, plan->length, plan->sequence_rows) && plan->look_ahead <= MOST_ROWS;
}

static int array_fits(const checker *c, const ps_array *array, const limits *sizes) {
    const int doubles = array->place == PS_IN_MOMENTS || array->place == PS_IN_COUNTERS;
    const uint32_t usual_type = array->place == PS_IN_ROW_BYTES ? PS_U8 : PS_F32;
    return text_fits(c, array->name) && text_fits(c, array->shape) &&
           array->copy <= c->plan->snapshots && array->type == (doubles ? PS_F64 : usual_type) &&
           place_fits(sizes, array->place, array->offset, array->count);
}

static int arrays_fit(const checker *c, ps_table table, const limits *sizes) {
    int sound = list_fits(c, table, sizeof(ps_array));
    for (uint32_t i = 0; sound && i < table.count; i++) {
        sound = array_fits(c, PS_TABLE(c->plan, ps_array, table) + i, sizes);
    }
    return sound;
}

static int columns_fit(const checker *c, ps_table table) {
    limits row = only(PS_IN_ROW, c->plan->row_size);
    row.of[PS_IN_ROW_BYTES] = c->plan->row_size;
    int sound = list_fits(c, table, sizeof(ps_column));
    for (uint32_t i = 0; sound && i < table.count; i++) {
        const ps_column *column = PS_TABLE(c->plan, ps_column, table) + i;
        const uint32_t given = column->elements.count;
        sound = array_fits(c, &column->array, &row) &&
                (given == column->array.count || (!given && column->is_saved)) &&
                table_fits(c, column->elements, sizeof(ps_element_source));
    }
    return sound;
}

static int saves_fit(const checker *c, size_t policy_size) {
    const ps_plan *plan = c->plan;
    const ps_block_sizes blocks = {plan->scratch_size, 0, 0};
    const limits scratch = only(PS_IN_SCRATCH, plan->scratch_size);
    const limits nothing = {{0}};
    limits kept = only(PS_IN_STATE, plan->state_size);
    kept.of[PS_IN_SHARED] = plan->shared_size;
    int sound = list_fits(c, plan->policy_weights, sizeof(ps_binding));
    for (uint32_t i = 0; sound && i < plan->policy_weights.count; i++) {
        const ps_binding each = PS_TABLE(plan, ps_binding, plan->policy_weights)[i];
        sound = place_fits(&kept, each.place, each.offset, each.count) &&
                ps_fits(each.scratch, 4 * (uint64_t)each.count, policy_size);
    }
    kept.of[PS_IN_MOMENTS] = plan->moments_size;
    sound = sound && list_fits(c, plan->upgrades, sizeof(ps_upgrade));
    for (uint32_t i = 0; sound && i < plan->upgrades.count; i++) {
        const ps_upgrade *each = PS_TABLE(plan, ps_upgrade, plan->upgrades) + i;
        sound =
            text_fits(c, each->id) && text_fits(c, each->save_prefix) && text_fits(c, each->note) &&
            columns_fit(c, each->columns) && arrays_fit(c, each->from_save, &scratch) &&
            arrays_fit(c, each->from_shipped, &scratch) &&
            (!each->graph.program.count || graph_fits(c, &each->graph, &nothing, &kept, blocks));
    }
    kept.of[PS_IN_USUAL] = plan->usual_size;
    kept.of[PS_IN_COUNTERS] = PS_COUNTERS_FIXED + 2 * (uint64_t)plan->outlier_limits.count;
    return sound && arrays_fit(c, plan->arrays, &kept) && columns_fit(c, plan->columns);
}

int ps_plan_is_sound(const ps_plan *plan, size_t words, size_t policy_size) {
    const checker c = {plan, words};
    return plan->texts.count && table_fits(&c, plan->texts, 1) &&
           !*ps_text(plan, plan->texts.count - 1) && spec_fits(&c) && statistics_fit(&c) &&
           schedule_is_sound(plan) && saves_fit(&c, policy_size) && playing_graphs_fit(&c) &&
           learning_graphs_fit(&c);
}
