/* Experience: a ring of rows, each linked to the next row of its episode.
 *
 * A row holds what an agent saw, the reward that came with that, and what it then did. An episode's
 * last row has no action. The links are kept apart from the rows, where no graph can write.
 */
#ifndef PLAYSMITH_STORE_H
#define PLAYSMITH_STORE_H

#include <stddef.h>
#include <stdint.h>

typedef struct ps_link {
    int64_t episode; /* -1 once it has been dropped */
    int32_t step;    /* decisions made in the episode before this row */
    int32_t slot;    /* of its agent */
    int32_t next;    /* the row with this one's outcome, or -1 */
    int32_t
        previous; /* the episode's row before, or -1. In a ring that may have been overwritten */
} ps_link;

typedef struct ps_store {
    ps_link *links;
    float *rows;
    size_t row_size;
    int64_t written; /* rows, since it was last emptied */
    int32_t capacity;
    int32_t transitions; /* rows that have a `next` */
    int64_t outcomes;    /* rows that do not begin an episode, since a rollout was last taken */
} ps_store;

static inline float *ps_row(const ps_store *store, int32_t index) {
    return store->rows + (size_t)index * store->row_size;
}

static inline int32_t ps_rows_held(const ps_store *store) {
    return store->written < store->capacity ? (int32_t)store->written : store->capacity;
}

/* The row whose outcome this one is, or -1. */
static inline int32_t ps_row_before(const ps_store *store, int32_t index) {
    const int32_t before = store->links[index].previous;
    return before >= 0 && store->links[before].next == index ? before : -1;
}

void ps_empty_store(ps_store *store);

/* Adds a copy of a row, in place of the oldest if the store is full, and returns its index.
 * `link.previous` is the index of its agent's latest row, or -1. */
int32_t ps_append_row(ps_store *store, const float *row, ps_link link);

/* Forgets an episode, from its newest row back. */
void ps_drop_rows(ps_store *store, int32_t newest, int64_t episode);

#endif
