/* The experience in a save: a column for each part of a row, the oldest row first. */
#include "behavior.h"

#define STEP "rows/step" /* -1 for a row that was dropped */
#define NEXT "rows/next"

void ps_declare_rows(const ps_behavior *behavior, ps_header_writer *writer, int32_t count) {
    const ps_plan *plan = behavior->plan;
    ps_declare_array(writer, STEP, PS_I32, count, "", 1);
    ps_declare_array(writer, NEXT, PS_I32, count, "", 1);
    for (uint32_t i = 0; i < plan->columns.count; i++) {
        const ps_array *array = &PS_TABLE(plan, ps_column, plan->columns)[i].array;
        ps_declare_array(writer, ps_text(plan, array->name), array->type, count,
                         ps_text(plan, array->shape), array->count);
    }
}

void ps_write_rows(const ps_behavior *behavior, uint8_t *bytes, int32_t count) {
    const ps_plan *plan = behavior->plan;
    const ps_store *store = &behavior->store;
    const int32_t oldest = (int32_t)((store->written - count) % store->capacity);
    for (int32_t row = 0; row < count; row++) {
        const ps_link link = store->links[(oldest + row) % store->capacity];
        const int32_t step = link.episode < 0 ? -1 : link.step;
        const int32_t next =
            link.next < 0 ? -1 : (link.next - oldest + store->capacity) % store->capacity;
        ps_copy(bytes + sizeof step * row, &step, sizeof step);
        ps_copy(bytes + sizeof next * ((size_t)count + row), &next, sizeof next);
    }
    bytes += 2 * sizeof(int32_t) * count;
    for (uint32_t i = 0; i < plan->columns.count; i++) {
        const ps_array *array = &PS_TABLE(plan, ps_column, plan->columns)[i].array;
        const size_t size = array->count * ps_type_size(array->type);
        for (int32_t row = 0; row < count; row++, bytes += size) {
            ps_copy(bytes, ps_row(store, (oldest + row) % store->capacity) + array->offset, size);
        }
    }
}

int64_t ps_count_saved_rows(const ps_plan *plan, ps_array_file *file, ps_table columns) {
    ps_tensor step;
    ps_tensor other;
    if (!columns.count || !ps_find_array(file, STEP, &step)) {
        return 0;
    }
    if (!ps_find_array(file, NEXT, &other) || step.type != PS_I32 || other.type != PS_I32 ||
        other.count != step.count || step.count > INT32_MAX) {
        return -1;
    }
    for (uint32_t i = 0; i < columns.count; i++) {
        const ps_column *column = PS_TABLE(plan, ps_column, columns) + i;
        if (column->is_saved && (!ps_find_array(file, ps_text(plan, column->array.name), &other) ||
                                 other.type != column->array.type ||
                                 (!column->elements.count &&
                                  other.count != (uint64_t)step.count * column->array.count))) {
            return -1;
        }
    }
    return (int64_t)step.count;
}

static void read_element(ps_element_source source, const ps_tensor *saved, uint8_t *target) {
    const size_t size = ps_type_size(saved->type);
    if (source.index >= 0 && (size_t)source.index < saved->count) {
        ps_copy(target, saved->data + size * (size_t)source.index, size);
    } else if (saved->type == PS_U8) {
        *target = (uint8_t)ps_whole(source.fill, UINT8_MAX);
    } else {
        ps_copy(target, &source.fill, size);
    }
}

static void read_column(ps_behavior *behavior, ps_array_file *file, const ps_column *column,
                        size_t rows) {
    const ps_plan *plan = behavior->plan;
    const ps_store *store = &behavior->store;
    const ps_element_source *sources = PS_TABLE(plan, ps_element_source, column->elements);
    const size_t size = ps_type_size(column->array.type);
    ps_tensor saved = {file->data, 0, column->array.type};
    if (column->is_saved) {
        ps_find_array(file, ps_text(plan, column->array.name), &saved);
    }
    saved.count /= rows; /* from here on it is one row */
    saved.data += (rows - (size_t)store->written) * saved.count * size;
    for (int32_t row = 0; row < store->written; row++, saved.data += saved.count * size) {
        uint8_t *target = (uint8_t *)(ps_row(store, row) + column->array.offset);
        if (!column->elements.count) {
            ps_copy(target, saved.data, saved.count * size);
        }
        for (size_t i = 0; i < column->elements.count; i++) {
            read_element(sources[i], &saved, target + i * size);
        }
    }
}

static int32_t integer_at(const ps_tensor *tensor, size_t index) {
    int32_t value = 0;
    ps_copy(&value, tensor->data + index * sizeof value, sizeof value);
    return value;
}

/* A link that could not have been written is left out, so that no chain of rows loops or merges. */
static void read_links(ps_behavior *behavior, ps_array_file *file, size_t skipped) {
    ps_store *store = &behavior->store;
    const int32_t count = (int32_t)store->written;
    ps_tensor steps;
    ps_tensor nexts;
    ps_find_array(file, STEP, &steps);
    ps_find_array(file, NEXT, &nexts);
    for (int32_t row = 0; row < count; row++) {
        const int32_t step = integer_at(&steps, skipped + row);
        const int64_t episode = step < 0 ? -1 : behavior->episodes_begun + row;
        store->links[row] = (ps_link){episode, step < 0 ? 0 : step, 0, -1, -1};
    }
    for (int32_t row = 0; row < count; row++) {
        const int64_t next = integer_at(&nexts, skipped + row) - (int64_t)skipped;
        if (next > row && next < count && store->links[next].previous < 0 &&
            store->links[row].episode >= 0 && store->links[next].episode >= 0) {
            store->links[row].next = (int32_t)next;
            store->links[next].previous = row;
            store->links[next].episode = store->links[row].episode;
            store->transitions++;
        }
    }
    store->outcomes = store->transitions;
    behavior->episodes_begun += count;
}

void ps_read_rows(ps_behavior *behavior, ps_array_file *file, ps_table columns, int64_t count) {
    ps_store *store = &behavior->store;
    store->written = ps_least(count, store->capacity);
    if (!store->written) {
        return;
    }
    const size_t skipped = (size_t)(count - store->written);
    ps_zero(store->rows, sizeof(float) * store->row_size * (size_t)store->written);
    for (uint32_t i = 0; i < columns.count; i++) {
        read_column(behavior, file, PS_TABLE(behavior->plan, ps_column, columns) + i,
                    (size_t)count);
    }
    read_links(behavior, file, skipped);
}
