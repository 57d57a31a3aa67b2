/* Mutations that keep a file's table of contents in step with its arrays.
 *
 * libFuzzer's own mostly break the table, or land among the weights. These choose an array first,
 * and then change a number in it, its length or its type, or leave it out. The checksum is mended
 * by the targets.
 */
#include "../src/array_file.h"
#include "../tests/game.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);

#define MOST_ARRAYS 1000
#define ONE_OF(random, list) ((list)[random_below(random, sizeof(list) / sizeof *(list))])

typedef struct array {
    char name[200];
    ps_tensor tensor;
    size_t count; /* to be written. A longer array repeats its elements */
} array;

/* ps_begin_header writes the first two by itself, and only Python reads a bundle's graphs. */
static int is_read(const char *name) {
    if (strcmp(name, "checksum") == 0 || strcmp(name, "version") == 0) return 0;
    return strstr(name, "template") || (!strstr(name, ".onnx") && !strstr(name, ".json"));
}

static uint32_t list_arrays(uint8_t *data, size_t size, array *arrays) {
    const char opening[] = "\":{\"dtype\"";
    ps_array_file file;
    uint32_t count = 0;
    ps_seal_arrays(data, size);
    if (ps_open_arrays(&file, data, size) != PS_OK) return 0;
    const uint8_t *name = file.header;
    for (const uint8_t *at = name; at + sizeof opening < file.data && count < MOST_ARRAYS; at++) {
        if (*at != '"') continue;
        if (memcmp(at, opening, sizeof opening - 1) == 0) {
            array *each = &arrays[count];
            snprintf(each->name, sizeof each->name, "%.*s", (int)(at - name), (const char *)name);
            if (is_read(each->name) && ps_find_array(&file, each->name, &each->tensor)) {
                each->count = each->tensor.count;
                count++;
            }
        }
        name = at + 1;
    }
    return count;
}

static size_t write_header(uint8_t *to, const array *arrays, uint32_t count, uint64_t *size) {
    ps_header_writer writer = ps_begin_header(to);
    for (const array *each = arrays; each < arrays + count; each++) {
        ps_declare_array(&writer, each->name, each->tensor.type, (int64_t)each->count, "", 1);
    }
    return ps_end_header(&writer, size);
}

/* Returns the new size, or 0 if it does not fit. */
static size_t write_arrays(uint8_t *data, size_t room, const array *arrays, uint32_t count) {
    uint64_t size = 0;
    write_header(NULL, arrays, count, &size);
    if (size > room) return 0;
    uint8_t *file = allocate(size), *at = file + write_header(file, arrays, count, &size);
    for (const array *each = arrays; each < arrays + count; each++) {
        size_t width = ps_type_size(each->tensor.type), had = each->tensor.count * width;
        size_t wanted = each->count * width;
        for (size_t done = 0; had && done < wanted; done += had) {
            memcpy(at + done, each->tensor.data, had < wanted - done ? had : wanted - done);
        }
        at += wanted;
    }
    memcpy(data, file, size);
    free(file);
    return size;
}

static void change_number(uint8_t *elements, const ps_tensor *tensor, uint64_t *random) {
    const double reals[] = {0,         1,    -1,   2,     0.5,   1e-40,   1e9,      2147483648.0,
                            5e9,       1e16, 1e19, -1e19, 1e300, FLT_MAX, -FLT_MAX, INFINITY,
                            -INFINITY, NAN};
    const uint32_t wholes[] = {0,           1,           2,           3,          15,
                               16,          255,         65536,       1U << 24U,  1U << 30U,
                               0x7FFFFFFFU, 0x80000000U, 0xFFFFFFFEU, 0xFFFFFFFFU};
    const uint32_t steps[] = {1, -1U, 2, -2U, 4, 16, -16U, 64};
    size_t width = tensor->type == PS_F64 ? 8 : 4;
    size_t count = tensor->count * ps_type_size(tensor->type) / width;
    if (!count) return;
    /* A plan's sizes and tables are a small part of it, at its ends. */
    uint32_t span = (uint32_t)count >> (random_below(random, 2) * random_below(random, 8));
    size_t index = random_below(random, span + !span);
    uint8_t *at = elements + width * (random_below(random, 4) ? index : count - 1 - index);
    uint32_t way = random_below(random, 4), whole = 0;
    if (way == 0) {
        memmove(at, elements + width * random_below(random, (uint32_t)count), width);
    } else if (tensor->type == PS_F64) {
        double real = way == 1 ? random_below(random, 300) : ONE_OF(random, reals);
        memcpy(at, &real, width);
    } else if (tensor->type == PS_F32) {
        float real = (float)ONE_OF(random, reals);
        memcpy(at, &real, width);
    } else {
        memcpy(&whole, at, width);
        whole = way == 1 ? ONE_OF(random, wholes) : whole + ONE_OF(random, steps);
        memcpy(at, &whole, width);
    }
}

/* The likelier the less it is like weights, which are many and all alike. */
static array *choose(array *arrays, uint32_t count, uint64_t *random) {
    array *chosen = arrays;
    for (int tries = 0; tries < 5; tries++) {
        chosen = &arrays[random_below(random, count)];
        if (!strstr(chosen->name, "state") && !strstr(chosen->name, "template")) break;
    }
    return chosen;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    static array arrays[MOST_ARRAYS];
    uint64_t random = seed;
    uint32_t count = list_arrays(data, size, arrays), way = random_below(&random, 20);
    if (!count || way == 0) return LLVMFuzzerMutate(data, size, room);

    array *chosen = choose(arrays, count, &random);
    uint8_t *elements = data + (chosen->tensor.data - data);
    size_t length = chosen->count * ps_type_size(chosen->tensor.type);
    size_t header = (size_t)data[0] | (size_t)data[1] << 8U | (size_t)data[2] << 16U;
    uint32_t rows = random_below(&random, 3) ? random_below(&random, 9) : 1 + (seed >> 8U) % 40;
    switch (way) {
    case 1: LLVMFuzzerMutate(data + 8, header, header); return size;
    case 2: chosen->count = random_below(&random, 2 * (uint32_t)chosen->count + 2); break;
    case 3: *chosen = arrays[--count]; break;
    case 4:
        chosen->tensor.type = random_below(&random, PS_TYPES);
        chosen->tensor.count = length / ps_type_size(chosen->tensor.type);
        break;
    case 5:
        for (array *each = arrays; each < arrays + count; each++) {
            if (strncmp(each->name, "rows/", 5) == 0) each->count *= rows;
        }
        break;
    case 6:
    case 7:
    case 8:
        if (length) LLVMFuzzerMutate(elements, length, length);
        break;
    default: change_number(elements, &chosen->tensor, &random);
    }
    size_t written = write_arrays(data, room, arrays, count);
    return written ? written : size;
}
