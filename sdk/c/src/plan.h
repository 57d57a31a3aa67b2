/* The plan: a bundle's `program.bin`, which tells the host all that it knows of an algorithm.
 *
 * It is these structs, as playsmith/export/plan.py lays them out. Python decides where everything
 * lies, and the checks below make sure that nothing reaches outside its block. Offsets and sizes
 * count floats unless they say otherwise. A text is an offset into `texts`.
 */
#ifndef PLAYSMITH_PLAN_H
#define PLAYSMITH_PLAN_H

#include <stddef.h>
#include <stdint.h>

/* A table: its offset in the plan in words, and its number of entries. */
typedef struct ps_table {
    uint32_t at;
    uint32_t count;
} ps_table;

/* What experience is kept, which decides when and on what to update. */
enum { PS_ROLLOUT, PS_REPLAY, PS_TEACHER, PS_EXPERIENCE_KINDS };

/* A row is a moment in one agent's episode. These come first, and then the plan's columns. */
enum { PS_ROW_REWARD, PS_ROW_TERMINATED, PS_ROW_OVERRULED, PS_ROW_FIXED };

/* What is worked out for a row while learning. A replay's one-hot of the steps that it looked ahead
 * follows these, and so does a rollout's critic memory. */
enum { PS_VALID, PS_TARGET, PS_DISCOUNT, PS_ADVANTAGE, PS_VALUE, PS_EXTRA_FIXED };

/* The shared block holds the inputs that are not per row. These come first, and then the metrics,
 * the control state and the normaliser's means and scales. */
enum {
    PS_ABSENT, /* stays 0, for the offset of something that a bundle lacks */
    PS_EXPLORATION,
    PS_TARGET_WIN_RATE,
    PS_EPISODE_REWARD,
    PS_EPISODE_LENGTH,
    PS_OVERLAP,
    PS_RESULT,
    PS_LEARNING,
    PS_PLAYER_STEPS,
    PS_COPY_FROM,
    PS_COPY_TO,
    PS_SHARED_FIXED
};

/* The counters are doubles. Two for each outlier limit follow: the rows seen, and those clipped. */
enum {
    PS_STEPS,
    PS_UPDATES,
    PS_EPISODES,
    PS_OWED,         /* updates that are due */
    PS_COUNTED,      /* steps, when that was last raised */
    PS_COMPLETED,    /* transitions, ever */
    PS_WRITTEN,      /* rows, ever. This and the next are set only while a save is written */
    PS_UNNORMALIZED, /* rows that the normaliser has yet to take in */
    PS_COUNTERS_FIXED
};

/* Where an array lies. */
enum {
    PS_IN_ROW,
    PS_IN_ROW_BYTES, /* pixels, four to a float */
    PS_IN_LATER,     /* the row that was looked ahead to. For `evaluate`, the next row's extras */
    PS_IN_LATER_BYTES,
    PS_IN_EXTRA,        /* for `act`, what the agent carries: its memory, and then its history */
    PS_IN_NORMAL_NOISE, /* whose offset is the number of its stream */
    PS_IN_UNIFORM_NOISE,
    PS_IN_SHARED, /* it and those below are not per row */
    PS_IN_STATE,
    PS_IN_MOMENTS, /* doubles: for each normaliser, how many rows it has seen, means and variances
                    */
    PS_IN_USUAL,   /* the usual sizes, by which outliers are clipped */
    PS_IN_COUNTERS,
    PS_IN_SCRATCH,
    PS_PLACES
};

/* An input or output of a graph. */
typedef struct ps_binding {
    uint32_t place;
    uint32_t offset;
    uint32_t count; /* for each row, if it is per row */
    uint32_t scratch;
} ps_binding;

typedef struct ps_graph {
    ps_table program; /* of words. Empty if the bundle has no such graph */
    ps_table inputs;  /* of ps_binding */
    ps_table outputs;
    uint32_t rows;
    uint32_t noise_streams;
} ps_graph;

/* An array of a save. */
typedef struct ps_array {
    uint32_t name;
    uint32_t shape; /* a text such as "3,4" */
    uint32_t type;
    uint32_t place;
    uint32_t offset;
    uint32_t count;
    uint32_t copy; /* 0 for the learner's own, or the number of a snapshot */
    uint32_t need; /* one of those below */
} ps_array;

enum { PS_REQUIRED, PS_OPTIONAL, PS_WITH_EXPERIENCE };

/* A column of a save's rows. Without `elements` it is copied whole. */
typedef struct ps_column {
    ps_array array;
    uint32_t is_saved; /* or else it is all fill */
    ps_table elements; /* of ps_element_source, for a column that a patch has changed */
} ps_column;

typedef struct ps_element_source {
    int32_t index; /* in the saved column, or -1 */
    float fill;
} ps_element_source;

typedef struct ps_plan_sensor {
    uint32_t name;
    uint32_t rank;
    uint32_t shape[3];
    uint32_t pixels;
    uint32_t row; /* its offset in a row */
} ps_plan_sensor;

typedef struct ps_normalizer {
    uint32_t row;
    uint32_t count;
    uint32_t moments;
    uint32_t shared; /* the means, and then the scales */
} ps_normalizer;

typedef struct ps_outlier_limit {
    uint32_t row;
    uint32_t count;
    uint32_t usual;
    float first_at_most;
} ps_outlier_limit;

typedef struct ps_first_value {
    uint32_t offset;
    float value;
} ps_first_value;

/* A scalar that goes in a line from `start` to `end` over so many steps. */
typedef struct ps_line {
    float start;
    float end;
    float steps;
} ps_line;

/* How the saves of an older bundle are taken over. */
typedef struct ps_upgrade {
    uint32_t id;
    uint32_t save_prefix;
    uint32_t note;
    ps_graph graph;
    ps_table from_save; /* of ps_array: the graph's inputs */
    ps_table from_shipped;
    ps_table columns;    /* of ps_column. Empty if the experience is dropped */
    uint32_t steps[2];   /* the older bundle's own, in halves with the low one first */
    uint32_t updates[2]; /* likewise */
    uint32_t owed;
} ps_upgrade;

typedef struct ps_plan {
    double gamma;
    double lambda;
    double reward_strength;
    double steps_per_update;

    ps_table texts; /* of bytes. Each ends with a 0 */
    uint32_t name;
    uint32_t save_stem; /* the behavior's name as a file may have it */
    ps_table sensors;
    ps_table branches; /* of their sizes */
    uint32_t continuous_size;
    uint32_t memory_size;
    uint32_t history_size;

    uint32_t row_size;
    uint32_t row_mask;
    uint32_t row_memory;
    uint32_t row_continuous;
    uint32_t row_discrete;

    uint32_t state_size;
    uint32_t acting_size; /* the start of the state: the weights that both learn and act */
    uint32_t moments_size;
    uint32_t shared_size;
    uint32_t usual_size;
    uint32_t extra_size;
    uint32_t snapshots;
    uint32_t scratch_size;          /* for `acts`, `episode` and upgrades */
    uint32_t learning_scratch_size; /* for `evaluate` and `learn` */

    ps_table acts; /* of ps_graph, for more and more rows */
    ps_graph evaluate;
    ps_graph learn;
    ps_graph episode;
    ps_table normalizers;
    ps_table outlier_limits;
    ps_line exploration;
    ps_table lines; /* of ps_line. Their values are the first metrics */
    ps_table
        metrics; /* of their names. A rollout's last two are its value and explained variance */
    ps_table first_shared; /* of ps_first_value: the control state */

    /* Offsets in the shared block. */
    uint32_t playing;
    uint32_t frozen;
    uint32_t win_rate;
    uint32_t ease;
    uint32_t restores;
    uint32_t drift;
    uint32_t kept_drift; /* for before the first update */

    ps_table arrays;
    ps_table columns;
    ps_table policy_weights; /* of ps_binding, whose `scratch` counts bytes of the policy file */
    ps_table upgrades;

    uint32_t experience;
    uint32_t buffer_size;
    uint32_t sequences; /* in a minibatch */
    uint32_t sequence_rows;
    /* Replay and teaching. A sequence is up to `lead` rows, `length` that count, and the rest. */
    uint32_t warm_up;
    uint32_t update_interval;
    uint32_t lead;
    uint32_t length;
    uint32_t look_ahead;
    /* Rollouts. */
    uint32_t epochs;
    uint32_t horizon;
    uint32_t normalize_first;
    uint32_t scale_rewards;
    uint32_t returns; /* their moments */
} ps_plan;

#define PS_TABLE(plan, type, table)                                                                \
    ((const type *)(const void *)((const uint32_t *)(const void *)(plan) + (table).at))

static inline const char *ps_text(const ps_plan *plan, uint32_t text) {
    return PS_TABLE(plan, char, plan->texts) + text;
}

/* Whether the sizes from which a behavior's memory is worked out are within their limits. */
int ps_sizes_are_sound(const ps_plan *plan);

/* Whether the whole plan is safe to follow. It is `words` long, and its sizes are sound. */
int ps_plan_is_sound(const ps_plan *plan, size_t words, size_t policy_size);

#endif
