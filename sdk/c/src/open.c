/* Opens a bundle: checks it, and lays all that a behavior needs out in the game's block of memory.
 */
#include "update.h"

enum { ALIGNMENT = 64, DEFAULT_AGENTS = 32, JOB_MINIBATCHES = 16, JOB_FLOATS = 1 << 18 };
enum { LONGEST_NAME = 1024 };
#define MOST_MEMORY ((uint64_t)1 << 40U)
#define MAKE_IT_AGAIN                                                                              \
    " Copy it again, or make it anew with `playsmith bundle --out NAME.playsmith`."
#define DAMAGED "The bundle is damaged, or is not a bundle in one file." MAKE_IT_AGAIN

/* The parts of a bundle that the host uses. */
typedef struct parts {
    ps_tensor program;
    ps_tensor state;
    ps_tensor policy;
    ps_plan plan;
    ps_options options;
} parts;

/* Hands out memory, or with a null `start` only adds it up. */
typedef struct allocator {
    uint8_t *start;
    uint64_t used;
} allocator;

static void *reserve(allocator *memory, uint64_t count, uint64_t size) {
    const uint64_t at = memory->used;
    const int too_large = at >= MOST_MEMORY || (double)count * (double)size >= (double)MOST_MEMORY;
    memory->used =
        too_large ? MOST_MEMORY : (at + count * size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    return memory->start ? memory->start + at : NULL;
}

/* Large blocks that are written before they are read are not cleared, so that opening is quick. */
static void *zeros(allocator *memory, uint64_t count, uint64_t size) {
    void *block = reserve(memory, count, size);
    if (block) {
        ps_zero(block, (size_t)(count * size));
    }
    return block;
}

static void *copy_of(allocator *memory, const ps_tensor *bytes) {
    void *block = reserve(memory, bytes->count, 1);
    if (block) {
        ps_copy(block, bytes->data, bytes->count);
    }
    return block;
}

static ps_store make_store(allocator *memory, const ps_plan *plan, int32_t capacity) {
    ps_store store = {NULL, NULL, plan->row_size, 0, capacity, 0, 0};
    store.links = reserve(memory, (uint64_t)capacity, sizeof(ps_link));
    store.rows = reserve(memory, (uint64_t)capacity, sizeof(float) * plan->row_size);
    return store;
}

static void lay_out_rollout(allocator *memory, const parts *bundle, int32_t capacity,
                            ps_rollout *rollout) {
    const ps_plan *plan = &bundle->plan;
    const uint64_t rows = (uint64_t)capacity;
    const uint64_t agents = (uint64_t)bundle->options.max_agents;
    rollout->store = make_store(memory, plan, capacity);
    rollout->extras = reserve(memory, rows, sizeof(float) * plan->extra_size);
    rollout->padding = zeros(memory, 2, sizeof(float) * plan->extra_size);
    rollout->sums = reserve(memory, rows, sizeof(double));
    rollout->positions = reserve(memory, rows, sizeof(int32_t));
    rollout->starts = reserve(memory, rows, sizeof(int32_t));
    rollout->queue = reserve(memory, rows, sizeof(int32_t));
    rollout->carried_episodes = zeros(memory, agents, sizeof(int64_t));
    rollout->carried_memory = zeros(memory, agents, sizeof(float) * plan->extra_size);
}

static void lay_out_replay(allocator *memory, const parts *bundle, ps_replay_batches *batches) {
    const ps_plan *plan = &bundle->plan;
    const uint64_t rows = (uint64_t)plan->sequences * plan->sequence_rows;
    const uint64_t floats = rows * (2 * (uint64_t)plan->row_size + plan->extra_size);
    const int64_t most = bundle->options.jobs ? JOB_MINIBATCHES : 1;
    batches->room = (int32_t)ps_most(1, ps_least(most, (int64_t)(JOB_FLOATS / floats)));
    batches->rows = zeros(memory, floats, sizeof(float) * batches->room);
    batches->noise = reserve(memory, (uint64_t)batches->room, sizeof(ps_random));
    batches->starts = reserve(memory, plan->sequences, sizeof(int32_t));
}

static void lay_out_learning(allocator *memory, const parts *bundle, ps_behavior *behavior) {
    const ps_plan *plan = &bundle->plan;
    const int rollout = plan->experience == PS_ROLLOUT;
    /* A rollout also has a row that begins each episode, and must not fill up while it waits. */
    const int32_t size = (int32_t)plan->buffer_size;
    const int32_t capacity = rollout ? 2 * size + 3 * bundle->options.max_agents : size;
    const int64_t keys =
        rollout ? capacity : ps_most(plan->sequences, capacity / PS_TAIL_PARTS + 2);
    ps_update only_measured;
    behavior->update = zeros(memory, 1, sizeof(ps_update));
    ps_update *update = behavior->update ? behavior->update : &only_measured;
    behavior->store = make_store(memory, plan, capacity);
    update->spares[0] = reserve(memory, plan->state_size, sizeof(float));
    update->spares[1] = reserve(memory, plan->state_size, sizeof(float));
    update->moments = reserve(memory, plan->moments_size, sizeof(double));
    update->shared = reserve(memory, plan->shared_size, sizeof(float));
    update->metric_sums = reserve(memory, PS_SHARED_FIXED + plan->metrics.count, sizeof(double));
    update->views =
        reserve(memory, (uint64_t)plan->sequences * plan->sequence_rows, sizeof(ps_view));
    update->heap.keys = reserve(memory, (uint64_t)keys, sizeof(uint64_t));
    update->normalizing.sums = reserve(memory, plan->moments_size / 2, sizeof(ps_element_sums));
    update->feed.scratch = reserve(memory, plan->learning_scratch_size, sizeof(float));
    update->feed.views = update->views;
    update->feed.plan = behavior->plan;
    if (rollout) {
        lay_out_rollout(memory, bundle, capacity, &update->rollout);
    } else {
        lay_out_replay(memory, bundle, &update->replay);
    }
}

/* What opening still has to fill in. */
typedef struct unfinished {
    ps_behavior *behavior;
    ps_sensor *sensors;
    char *save_prefix;
    const void *state;
} unfinished;

static unfinished lay_out(allocator *memory, const parts *bundle) {
    const ps_plan *plan = &bundle->plan;
    const uint64_t agents = (uint64_t)bundle->options.max_agents;
    const uint64_t limits = plan->outlier_limits.count;
    ps_behavior only_measured;
    unfinished made;
    made.behavior = zeros(memory, 1, sizeof(ps_behavior));
    made.sensors = zeros(memory, plan->sensors.count, sizeof(ps_sensor));
    made.save_prefix = zeros(memory, LONGEST_NAME + PS_ID_SIZE + 3, 1);
    made.state = copy_of(memory, &bundle->state);
    ps_behavior *behavior = made.behavior ? made.behavior : &only_measured;
    behavior->plan = copy_of(memory, &bundle->program);
    behavior->policy = copy_of(memory, &bundle->policy);
    behavior->copies = reserve(memory, plan->snapshots + 1, sizeof(ps_learned));
    for (uint32_t i = 0; i <= plan->snapshots; i++) {
        ps_learned copy;
        copy.state = (i ? reserve : zeros)(memory, plan->state_size, sizeof(float));
        copy.moments = reserve(memory, plan->moments_size, sizeof(double));
        if (behavior->copies) {
            behavior->copies[i] = copy;
        }
    }
    behavior->shared = reserve(memory, plan->shared_size, sizeof(float));
    behavior->usual = reserve(memory, plan->usual_size, sizeof(float));
    behavior->counters = reserve(memory, PS_COUNTERS_FIXED + 2 * limits, sizeof(double));
    behavior->agents = zeros(memory, agents, sizeof(ps_agent_state));
    behavior->carried =
        reserve(memory, agents * sizeof(float), plan->memory_size + plan->history_size);
    behavior->limit_raised = zeros(memory, agents * limits, sizeof(uint64_t));
    behavior->arrivals = reserve(memory, agents, sizeof(ps_arrival));
    behavior->arriving_rows = reserve(memory, agents * sizeof(float), plan->row_size);
    behavior->views = reserve(memory, agents, sizeof(ps_view));
    behavior->scratch = reserve(memory, plan->scratch_size, sizeof(float));
    if (!bundle->options.frozen) {
        lay_out_learning(memory, bundle, behavior);
    }
    return made;
}

static void describe(const unfinished *made) {
    ps_behavior *behavior = made->behavior;
    const ps_plan *plan = behavior->plan;
    ps_spec *spec = &behavior->spec;
    for (uint32_t i = 0; i < plan->sensors.count; i++) {
        const ps_plan_sensor *given = PS_TABLE(plan, ps_plan_sensor, plan->sensors) + i;
        ps_sensor *sensor = made->sensors + i;
        sensor->name = ps_text(plan, given->name);
        sensor->rank = (int32_t)given->rank;
        for (uint32_t axis = 0; axis < given->rank; axis++) {
            sensor->shape[axis] = (int32_t)given->shape[axis];
        }
        sensor->offset = spec->observation_size;
        sensor->size = (int32_t)(given->shape[0] * given->shape[1] * given->shape[2]);
        spec->observation_size += sensor->size;
    }
    const char *stem = ps_text(plan, plan->save_stem);
    char *prefix = made->save_prefix;
    while (*stem && prefix < made->save_prefix + LONGEST_NAME) {
        *prefix++ = *stem++;
    }
    prefix[0] = prefix[PS_ID_SIZE + 1] = '-';
    ps_copy(prefix + 1, behavior->id, PS_ID_SIZE);
    spec->name = ps_text(plan, plan->name);
    spec->save_prefix = made->save_prefix;
    spec->sensors = made->sensors;
    spec->branches = PS_TABLE(plan, int32_t, plan->branches);
    spec->sensor_count = (int32_t)plan->sensors.count;
    spec->continuous_size = (int32_t)plan->continuous_size;
    spec->branch_count = (int32_t)plan->branches.count;
    for (int32_t i = 0; i < spec->branch_count; i++) {
        spec->mask_size += spec->branches[i];
    }
    spec->learns = !behavior->options.frozen;
    spec->teachable = plan->experience == PS_TEACHER;
}

static ps_result refuse(const char **message, ps_result result, const char *cause) {
    if (message) {
        *message = cause;
    }
    return result;
}

static int find_file(ps_array_file *file, const char *name, ps_tensor *bytes) {
    return ps_find_array(file, name, bytes) && bytes->type == PS_U8;
}

static ps_result measure(const void *bytes, size_t size, const ps_options *options, parts *bundle,
                         size_t *needed, const char **message) {
    ps_array_file file;
    bundle->options = options ? *options : ps_default_options();
    if (!bytes || bundle->options.max_agents < 1 || bundle->options.max_agents > PS_MOST_AGENTS) {
        return refuse(message, PS_BAD_ARGUMENT,
                      "The bundle is null, or max_agents is not from 1 to 65,536.");
    }
    const ps_result result = size > INT32_MAX ? PS_DAMAGED : ps_open_arrays(&file, bytes, size);
    if (result == PS_TOO_NEW) {
        return refuse(message, result,
                      "A later Playsmith made this bundle. Use the library that came with it.");
    }
    if (result != PS_OK || !find_file(&file, "program.bin", &bundle->program) ||
        !find_file(&file, "state.safetensors", &bundle->state) ||
        !find_file(&file, "policy-template.onnx", &bundle->policy) ||
        bundle->program.count < sizeof(ps_plan)) {
        return refuse(message, PS_DAMAGED, DAMAGED);
    }
    ps_copy(&bundle->plan, bundle->program.data, sizeof(ps_plan));
    if (!ps_sizes_are_sound(&bundle->plan)) {
        return refuse(message, PS_DAMAGED, DAMAGED);
    }
    allocator memory = {NULL, 0};
    lay_out(&memory, bundle);
    if (memory.used >= MOST_MEMORY || memory.used > (uint64_t)PTRDIFF_MAX - ALIGNMENT) {
        return refuse(message, PS_NO_ROOM,
                      "The bundle needs more memory than can be had. Lower its buffer_size.");
    }
    *needed = (size_t)memory.used + ALIGNMENT;
    return refuse(message, PS_OK, "");
}

ps_options ps_default_options(void) {
    const ps_options options = {0, DEFAULT_AGENTS, 0, 0, 0};
    return options;
}

ps_result ps_memory_needed(const void *bundle, size_t bundle_size, const ps_options *options,
                           size_t *memory_size, const char **message) {
    parts found;
    if (!memory_size) {
        return refuse(message, PS_BAD_ARGUMENT, "ps_memory_needed needs a place to put the size.");
    }
    *memory_size = 0;
    return measure(bundle, bundle_size, options, &found, memory_size, message);
}

ps_result ps_open(const void *bundle, size_t bundle_size, const ps_options *options, void *memory,
                  size_t memory_size, ps_behavior **behavior, const char **message) {
    parts found;
    size_t needed = 0;
    if (!behavior) {
        return refuse(message, PS_BAD_ARGUMENT, "ps_open needs a place to put the behavior.");
    }
    *behavior = NULL;
    const ps_result result = measure(bundle, bundle_size, options, &found, &needed, message);
    if (result != PS_OK) {
        return result;
    }
    if (!memory || memory_size < needed) {
        return refuse(message, PS_NO_ROOM,
                      "The memory is null, or less than ps_memory_needed asked for.");
    }
    allocator block = {(uint8_t *)memory + (ALIGNMENT - (uintptr_t)memory % ALIGNMENT), 0};
    const unfinished made = lay_out(&block, &found);
    ps_behavior *opened = made.behavior;
    if (!ps_plan_is_sound(opened->plan, found.program.count / 4, found.policy.count) ||
        !ps_open_shipped(opened, made.state, found.state.count)) {
        return refuse(message, PS_DAMAGED, DAMAGED);
    }
    opened->options = found.options;
    opened->kernels = ps_choose_kernels(found.options.portable);
    opened->message = "";
    opened->policy_size = found.policy.count;
    opened->noise.seed = ps_random_bits(found.options.seed, 0);
    opened->draws.seed = ps_random_bits(found.options.seed, 1);
    opened->target_win_rate = PS_NO_TARGET;
    opened->difficulty = 1;
    describe(&made);
    ps_reset(opened);
    *behavior = opened;
    return PS_OK;
}
