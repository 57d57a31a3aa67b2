/* An update in progress: a chain of phases, each of which can stop after any slice of its work.
 *
 * The first phases may read the behavior's store, and run on the game's thread. Once `detached` is
 * set, the rest touch only the plan and this struct, so that another thread can run them.
 */
#ifndef PLAYSMITH_UPDATE_H
#define PLAYSMITH_UPDATE_H

#include "behavior.h"

/* How many floats a slice may move or add up. */
enum { PS_SLICE_WORK = 24000 };
/* One part in so many of a first batch, at each end, does not set the normaliser's range. */
enum { PS_TAIL_PARTS = 50 };

typedef void ps_phase(ps_behavior *behavior, ps_update *update);

typedef struct ps_running_moments {
    double count;
    double mean;
    double squares;
} ps_running_moments;

/* For each element of a sensor, while the normaliser takes in rows. */
typedef struct ps_element_sums {
    double low;
    double high;
    ps_running_moments moments;
} ps_element_sums;

typedef struct ps_normalizing {
    const ps_store *store;
    int64_t first; /* counted as the store's `written` is */
    int64_t count;
    int64_t usable;
    uint32_t sensor;
    uint32_t end; /* twice the element whose range is being found, and 1 more for its high end */
    ps_element_sums *sums;
    ps_phase *then;
} ps_normalizing;

/* Minibatches that have been copied out of a replay buffer. */
typedef struct ps_replay_batches {
    float *rows; /* for each: the row, the one that was looked ahead to, and its extras */
    ps_random *noise;
    int32_t *starts;
    int32_t room; /* for so many minibatches */
    int32_t count;
    int32_t found;  /* starts, for the minibatch that is being drawn */
    int32_t usable; /* rows, so far in a pass over them all */
    int32_t stride;
    uint64_t stream;
    /* The sequence that is being copied. */
    ps_link expected; /* what `row` held when it was reached */
    int32_t row;
    int32_t lead;
    int32_t moved;
} ps_replay_batches;

/* A full buffer that is being learned from, and what is worked out for each of its rows. */
typedef struct ps_rollout {
    ps_store store;
    float *extras;
    float *padding; /* the extras of rows that only fill a minibatch */
    double *sums;
    int32_t *positions; /* the distance from the start of its unbroken stretch of an episode */
    int32_t *starts;    /* of the sequences that are learned from */
    int32_t *queue;     /* starts to evaluate, and later the shuffled `starts` */
    int32_t start_count;
    int32_t queue_count;
    int32_t queue_done;
    int32_t evaluating; /* starts in this call of the graph */
    int32_t own_rows;
    int32_t walking; /* the row that is next to be put in order, or -1 */
    int32_t position;
    int32_t minibatch;
    uint32_t epoch;
    double unit;
    ps_running_moments returns, advantages, targets, values;
    ps_random shuffles;
    /* By slot: an episode that goes on in the next buffer, and the critic's memory of it. */
    int64_t *carried_episodes;
    float *carried_memory;
} ps_rollout;

struct ps_update {
    ps_phase *phase; /* null when there is nothing left to do */
    int64_t cursor;
    int32_t detached;

    /* Only the game's thread uses these. */
    int32_t in_progress;
    int32_t is_job;
    int32_t abandoned;
    int32_t spares_differ; /* from the learner's own state, in the arrays that never change */

    const float *from; /* the state that the next gradient step starts from */
    float *spares[2];
    double *moments;
    float *shared;
    double *metric_sums;
    int32_t steps_done;
    int32_t finite;

    ps_feed feed;
    ps_view *views;
    uint64_t program_cursor;
    ps_phase *after_graph;

    ps_heap heap;
    ps_normalizing normalizing;
    ps_replay_batches replay;
    ps_rollout rollout;
};

static inline void ps_go(ps_update *update, ps_phase *phase) {
    update->phase = phase;
    update->cursor = 0;
}

/* Where this slice ends, in a loop to `end` whose every turn costs so much work. */
static inline int64_t ps_slice_end(const ps_update *update, int64_t end, uint64_t work) {
    return ps_least(end, update->cursor + 1 + (int64_t)(PS_SLICE_WORK / (work + 16)));
}

/* Welford's update. */
static inline void ps_add_value(ps_running_moments *moments, double value) {
    const double gap = value - moments->mean;
    moments->mean += gap / ++moments->count;
    moments->squares += gap * (value - moments->mean);
}

static inline double ps_variance(ps_running_moments moments) {
    return moments.count > 0 ? moments.squares / moments.count : 0;
}

/* update.c */
/* Runs `evaluate` or `learn` on the update's views, and then goes on to `then`. */
void ps_call_graph(ps_update *update, const ps_graph *graph, ps_random noise, ps_phase *then);
void ps_check_weights(ps_behavior *behavior, ps_update *update);

/* normalizer.c */
/* Takes rows into the update's moments, and then goes on to `then`. */
void ps_normalize(ps_update *update, const ps_store *store, int64_t first, ps_phase *then);
/* Merges a batch into a mean and a variance of `seen` values. */
void ps_merge_moments(double seen, ps_running_moments batch, double *mean, double *variance);

/* replay.c and rollout.c */
int ps_replay_is_due(ps_behavior *behavior);
void ps_begin_replay(ps_behavior *behavior, ps_update *update, int32_t most);
int ps_rollout_is_due(const ps_behavior *behavior);
void ps_begin_rollout(ps_behavior *behavior, ps_update *update);

#endif
