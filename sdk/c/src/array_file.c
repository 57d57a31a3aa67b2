#include "array_file.h"

#include "numbers.h"

enum { LONGEST_HEADER = 1 << 21, LENGTH_BYTES = 8 };
static const char TYPE_NAMES[PS_TYPES][4] = {"F64", "F32", "I32", "U8"};

typedef struct text {
    const uint8_t *at;
    size_t size;
} text;

typedef struct entry {
    text name;
    ps_tensor tensor;
} entry;

size_t ps_type_size(uint32_t type) {
    if (type == PS_U8) {
        return 1;
    }
    return type == PS_F64 ? 8 : 4;
}

double ps_element(const ps_tensor *tensor, size_t index) {
    float single = 0;
    double value = 0;
    if (tensor->type == PS_F32) {
        ps_copy(&single, tensor->data + index * sizeof single, sizeof single);
        return single;
    }
    if (tensor->type == PS_F64) {
        ps_copy(&value, tensor->data + index * sizeof value, sizeof value);
    }
    return value;
}

/* ---- The header is JSON, of which only strings, lists of numbers and objects can occur ------- */

static int is(text found, const char *wanted) {
    size_t i = 0;
    while (i < found.size && wanted[i] && found.at[i] == (uint8_t)wanted[i]) {
        i++;
    }
    return i == found.size && !wanted[i];
}

static int take(ps_array_file *file, char sign) {
    while (file->cursor < file->data && *file->cursor == ' ') {
        file->cursor++;
    }
    const int found = file->cursor < file->data && *file->cursor == (uint8_t)sign;
    file->cursor += found;
    return found;
}

static int take_text(ps_array_file *file, text *found) {
    if (!take(file, '"')) {
        return 0;
    }
    found->at = file->cursor;
    while (file->data - file->cursor > 1 && *file->cursor != '"') {
        file->cursor += *file->cursor == '\\' ? 2 : 1;
    }
    found->size = (size_t)(file->cursor - found->at);
    return take(file, '"');
}

/* The first two numbers of a list whose bracket has been taken, and the product of them all. */
static int take_numbers(ps_array_file *file, double first_two[2], double *product) {
    *product = 1;
    for (int index = 0; !take(file, ']'); index++) {
        if (index && !take(file, ',')) {
            return 0;
        }
        double number = 0;
        int digits = 0;
        for (; file->cursor < file->data && *file->cursor >= '0' && *file->cursor <= '9';
             digits++) {
            number = 10 * number + (*file->cursor++ - '0');
        }
        if (digits < 1 || digits > 15) {
            return 0;
        }
        if (index < 2) {
            first_two[index] = number;
        }
        *product = ps_clamp(*product * number, 0, (double)PS_LARGEST_COUNT);
    }
    return 1;
}

static uint32_t type_named(text name) {
    uint32_t type = 0;
    while (type < PS_TYPES && !is(name, TYPE_NAMES[type])) {
        type++;
    }
    return type;
}

/* The file's own description has no data, so it passes for an array with no elements. */
static int take_entry(ps_array_file *file, entry *found) {
    double range[2] = {0, 0};
    double count = 0;
    uint32_t type = PS_U8;
    if (!take_text(file, &found->name) || !take(file, ':') || !take(file, '{')) {
        return 0;
    }
    do {
        text key;
        text value;
        double unused[2];
        if (!take_text(file, &key) || !take(file, ':')) {
            return 0;
        }
        if (take(file, '[')) {
            const int shape = is(key, "shape");
            if (!take_numbers(file, shape ? unused : range, shape ? &count : unused)) {
                return 0;
            }
        } else if (!take_text(file, &value)) {
            return 0;
        } else if (is(key, "dtype")) {
            type = type_named(value);
        }
    } while (take(file, ','));
    if (!take(file, '}') || type == PS_TYPES || range[1] > (double)file->data_size ||
        range[0] + count * (double)ps_type_size(type) != range[1]) {
        return 0;
    }
    found->tensor = (ps_tensor){file->data + (size_t)range[0], (size_t)count, type};
    return 1;
}

/* Steps to the next entry, or from the last back to the first. Returns whether it did the former.
 */
static int go_on(ps_array_file *file) {
    const int more = take(file, ',');
    file->cursor = more ? file->cursor : file->header;
    return more;
}

int ps_find_array(ps_array_file *file, const char *name, ps_tensor *tensor) {
    const uint8_t *start = file->cursor;
    entry each;
    while (take_entry(file, &each)) {
        go_on(file);
        if (is(each.name, name)) {
            *tensor = each.tensor;
            return 1;
        }
        if (file->cursor == start) {
            break;
        }
    }
    return 0;
}

/* ---- The checksum is the sum of the CRC-32 of each array's name and data --------------------- */

/* Entry [n][byte] is the remainder of that byte followed by n zeros, so eight are done at once. */
typedef struct crc_table {
    uint32_t of[8][256];
} crc_table;

static void fill_table(crc_table *table) {
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t rest = byte;
        for (int bit = 0; bit < 8; bit++) {
            rest = (rest >> 1U) ^ (rest & 1U ? 0xEDB88320U : 0);
        }
        table->of[0][byte] = rest;
    }
    for (int zeros = 1; zeros < 8; zeros++) {
        for (int byte = 0; byte < 256; byte++) {
            const uint32_t rest = table->of[zeros - 1][byte];
            table->of[zeros][byte] = (rest >> 8U) ^ table->of[0][rest & 255U];
        }
    }
}

static uint32_t crc(const crc_table *table, uint32_t rest, const uint8_t *at, size_t size) {
    for (; size >= 8; size -= 8, at += 8) {
        rest = table->of[7][(rest ^ at[0]) & 255U] ^ table->of[6][((rest >> 8U) ^ at[1]) & 255U] ^
               table->of[5][((rest >> 16U) ^ at[2]) & 255U] ^ table->of[4][(rest >> 24U) ^ at[3]] ^
               table->of[3][at[4]] ^ table->of[2][at[5]] ^ table->of[1][at[6]] ^
               table->of[0][at[7]];
    }
    for (; size; size--, at++) {
        rest = (rest >> 8U) ^ table->of[0][(rest ^ *at) & 255U];
    }
    return rest;
}

/* Reads every entry. Returns 0 unless they are well formed and fill the file. */
static int sum_arrays(ps_array_file *file, const void *bytes, size_t size, ps_tensor *stated,
                      uint32_t *sum) {
    uint64_t length = 0;
    if (size < LENGTH_BYTES) {
        return 0;
    }
    ps_copy(&length, bytes, LENGTH_BYTES);
    if (length > size - LENGTH_BYTES || length > LONGEST_HEADER) {
        return 0;
    }
    file->cursor = (const uint8_t *)bytes + LENGTH_BYTES;
    file->data = file->cursor + length;
    file->data_size = size - LENGTH_BYTES - (size_t)length;
    if (!take(file, '{')) {
        return 0;
    }
    file->header = file->cursor;
    crc_table table;
    fill_table(&table);
    size_t left = file->data_size;
    *sum = 0;
    do {
        entry each;
        if (!take_entry(file, &each) || each.tensor.count * ps_type_size(each.tensor.type) > left) {
            return 0;
        }
        const size_t data_size = each.tensor.count * ps_type_size(each.tensor.type);
        left -= data_size;
        if (!is(each.name, "checksum") && !is(each.name, "__metadata__")) {
            const uint32_t named = crc(&table, ~0U, each.name.at, each.name.size);
            *sum += ~crc(&table, named, each.tensor.data, data_size);
        }
    } while (go_on(file));
    return !left && ps_find_array(file, "checksum", stated) && stated->type == PS_F64 &&
           stated->count == 1;
}

ps_result ps_open_arrays(ps_array_file *file, const void *bytes, size_t size) {
    ps_tensor number;
    uint32_t sum = 0;
    if (!sum_arrays(file, bytes, size, &number, &sum) || ps_element(&number, 0) != sum ||
        !ps_find_array(file, "version", &number) || number.count != 1) {
        return PS_DAMAGED;
    }
    return ps_element(&number, 0) > PS_FORMAT_VERSION ? PS_TOO_NEW : PS_OK;
}

void ps_seal_arrays(void *bytes, size_t size) {
    ps_array_file file;
    ps_tensor stated;
    uint32_t sum = 0;
    if (sum_arrays(&file, bytes, size, &stated, &sum)) {
        const double value = sum;
        ps_copy((uint8_t *)bytes + (stated.data - (const uint8_t *)bytes), &value, sizeof value);
    }
}

/* ---- Writing -------------------------------------------------------------------------------- */

static void put(ps_header_writer *writer, const char *words) {
    for (; *words; words++, writer->at++) {
        if (writer->bytes) {
            writer->bytes[writer->at] = (uint8_t)*words;
        }
    }
}

static void put_number(ps_header_writer *writer, uint64_t number) {
    char digits[21];
    int at = 20;
    digits[at] = 0;
    do {
        digits[--at] = (char)('0' + number % 10);
        number /= 10;
    } while (number);
    put(writer, digits + at);
}

ps_header_writer ps_begin_header(void *bytes) {
    ps_header_writer writer = {bytes, LENGTH_BYTES, 0};
    put(&writer, "{\"__metadata__\":{\"playsmith\":"
                 "\"{\\\"format\\\": \\\"playsmith-state\\\", \\\"version\\\": 2}\"}");
    ps_declare_array(&writer, "checksum", PS_F64, -1, "", 1);
    ps_declare_array(&writer, "version", PS_F64, -1, "", 1);
    return writer;
}

void ps_declare_array(ps_header_writer *writer, const char *name, uint32_t type, int64_t rows,
                      const char *shape, uint64_t count) {
    put(writer, ",\"");
    put(writer, name);
    put(writer, "\":{\"dtype\":\"");
    put(writer, TYPE_NAMES[type]);
    put(writer, "\",\"shape\":[");
    if (rows >= 0) {
        put_number(writer, (uint64_t)rows);
        put(writer, *shape ? "," : "");
        count *= (uint64_t)rows;
    }
    put(writer, shape);
    put(writer, "],\"data_offsets\":[");
    put_number(writer, writer->data_size);
    put(writer, ",");
    writer->data_size += count * ps_type_size(type);
    put_number(writer, writer->data_size);
    put(writer, "]}");
}

size_t ps_end_header(ps_header_writer *writer, uint64_t *file_size) {
    const double checksum_and_version[2] = {0, PS_FORMAT_VERSION};
    put(writer, "}");
    while (writer->at % 8) {
        put(writer, " ");
    }
    if (writer->bytes) {
        const uint64_t length = writer->at - LENGTH_BYTES;
        ps_copy(writer->bytes, &length, LENGTH_BYTES);
        ps_copy(writer->bytes + writer->at, checksum_and_version, sizeof checksum_and_version);
    }
    *file_size = writer->at + writer->data_size;
    return writer->at + sizeof checksum_and_version;
}
