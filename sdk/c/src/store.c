#include "store.h"

#include "numbers.h"

void ps_empty_store(ps_store *store) {
    store->written = 0;
    store->transitions = 0;
    store->outcomes = 0;
}

static int belongs(const ps_store *store, int32_t index, int64_t episode) {
    return index >= 0 && index < ps_rows_held(store) && store->links[index].episode == episode;
}

int32_t ps_append_row(ps_store *store, const float *row, ps_link link) {
    const int32_t index = (int32_t)(store->written % store->capacity);
    if (store->written >= store->capacity && store->links[index].next >= 0) {
        store->transitions--;
    }
    if (link.previous == index || !belongs(store, link.previous, link.episode)) {
        link.previous = -1;
    } else if (store->links[link.previous].step == link.step - 1) {
        store->links[link.previous].next = index;
        store->transitions++;
    }
    link.next = -1;
    store->links[index] = link;
    store->written++;
    store->outcomes += link.step > 0;
    ps_copy_floats(ps_row(store, index), row, store->row_size);
    return index;
}

void ps_drop_rows(ps_store *store, int32_t newest, int64_t episode) {
    for (int32_t at = newest; belongs(store, at, episode); at = store->links[at].previous) {
        store->transitions -= store->links[at].next >= 0;
        store->outcomes -= store->outcomes && store->links[at].step > 0;
        store->links[at].episode = -1;
        store->links[at].next = -1;
    }
}
