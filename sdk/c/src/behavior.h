/* All that one behavior holds, and the functions that the host's files share. */
#ifndef PLAYSMITH_BEHAVIOR_H
#define PLAYSMITH_BEHAVIOR_H

#include "../include/playsmith.h"
#include "array_file.h"
#include "numbers.h"
#include "plan.h"
#include "program.h"
#include "random.h"
#include "store.h"

enum { PS_RECENT_EPISODES = 100, PS_ID_SIZE = 8, PS_MOST_AGENTS = 1 << 16 };

/* All that an update changes. */
typedef struct ps_learned {
    float *state;
    double *moments;
} ps_learned;

typedef struct ps_agent_state {
    int64_t episode;        /* -1 between episodes */
    int64_t endings_before; /* of all agents, when its episode began */
    uint64_t seen_in_call;
    double reward;
    ps_agent id; /* how often its slot has been used, and then the slot. It stays after removal */
    int32_t present;
    int32_t step;
    int32_t newest; /* its latest row in the store, or -1 */
} ps_agent_state;

/* Where a graph finds one row's inputs and puts its outputs. */
typedef struct ps_view {
    float *row;
    float *later;
    float *extra;
} ps_view;

/* One agent of the call that is being answered. */
typedef struct ps_arrival {
    ps_link link;
    int32_t index; /* in the game's arrays */
    uint8_t bad;
    uint8_t mask_unknown;
    uint8_t raises_limit;
} ps_arrival;

typedef struct ps_update ps_update;

struct ps_behavior {
    const ps_plan *plan;
    const ps_kernels *kernels;
    const char *message;
    ps_options options;
    ps_spec spec;
    char id[PS_ID_SIZE + 1];
    ps_array_file shipped; /* the bundle's own state */
    uint8_t *policy;       /* the .onnx file whose weights ps_freeze overwrites */
    size_t policy_size;

    ps_learned *copies; /* the learner's own, and then the snapshots */
    float *shared;
    float *usual;
    double *counters;
    double shipped_steps;
    double recent_rewards[PS_RECENT_EPISODES];
    int64_t rewards_added;
    int32_t has_metrics;

    ps_agent_state *agents;
    float *carried;         /* by slot */
    uint64_t *limit_raised; /* by slot and limit: the stretch of play that last raised it */
    int32_t next_slot;
    int64_t episodes_begun;
    int64_t endings;
    uint64_t calls;
    ps_arrival *arrivals;
    float *arriving_rows;
    ps_view *views;
    float *scratch;
    ps_random noise;

    ps_store store;
    int64_t normalized; /* the store's `written` when the normaliser last took in rows */
    ps_update *update;  /* null if it is frozen */
    ps_random draws;
    uint32_t turns;

    int32_t paused;
    float target_win_rate;
    float difficulty;
    int64_t dropped_episodes;
    int64_t rolled_back;
};

static inline ps_result ps_fail(ps_behavior *behavior, ps_result result, const char *message) {
    behavior->message = message;
    return result;
}

static inline int ps_is_learning(const ps_behavior *behavior) {
    return behavior->update && !behavior->paused;
}

/* The copy whose number lies at this offset of the shared block. */
static inline ps_learned *ps_copy_at(const ps_behavior *behavior, uint32_t offset) {
    return behavior->copies + ps_whole(behavior->shared[offset], behavior->plan->snapshots);
}

/* agents.c */
ps_agent_state *ps_find_agent(const ps_behavior *behavior, ps_agent agent);
float *ps_carried(const ps_behavior *behavior, int32_t slot);
void ps_close_episode(ps_behavior *behavior, int32_t slot);
void ps_drop_episode(ps_behavior *behavior, int32_t slot);

/* controls.c */
float ps_line_at(ps_line line, double step);
void ps_copy_learned(ps_behavior *behavior, uint32_t from, uint32_t to);
/* Brings the shared block's normaliser into step with the weights that the agents play with. */
void ps_use_playing_copy(ps_behavior *behavior);
void ps_report_episode(ps_behavior *behavior, ps_link last, float result);

/* graphs.c */
typedef struct ps_feed {
    const ps_plan *plan;
    const ps_graph *graph;
    float *scratch;
    const ps_view *views; /* one for each of the graph's rows */
    ps_random noise;      /* whose next stream is the graph's first */
    uint32_t first_row;   /* the number of views[0] among the rows that the noise is drawn for */
} ps_feed;

void ps_feed_shared(const ps_feed *feed, const float *shared);
/* Gives the graph's row `to` the inputs of the view `from`. */
void ps_feed_row(const ps_feed *feed, uint32_t from, uint32_t to);
void ps_collect_row(const ps_feed *feed, uint32_t row);
void ps_run_graph(const ps_behavior *behavior, const ps_graph *graph, const float *state);

/* outliers.c */
void ps_clip_outliers(ps_behavior *behavior, int32_t count);

/* normalizer.c */
void ps_write_normalizer(const ps_plan *plan, const double *moments, float *shared);

/* update.c */
/* Whether so many arriving rows are to be stored. */
int ps_wants_rows(const ps_behavior *behavior, int32_t count);
/* For when the learner's own weights have been replaced. */
void ps_abandon_update(ps_behavior *behavior);

/* saves.c */
/* Takes the bundle's own state, which must stay where it is. Returns whether it is whole. */
int ps_open_shipped(ps_behavior *behavior, const void *bytes, size_t size);

/* saved_rows.c */
void ps_declare_rows(const ps_behavior *behavior, ps_header_writer *writer, int32_t count);
void ps_write_rows(const ps_behavior *behavior, uint8_t *bytes, int32_t count);
/* How many rows a save has. -1 if its columns do not fit these. */
int64_t ps_count_saved_rows(const ps_plan *plan, ps_array_file *file, ps_table columns);
/* Fills an empty store with the newest of them that it has room for. */
void ps_read_rows(ps_behavior *behavior, ps_array_file *file, ps_table columns, int64_t count);

#endif
