/* The safetensors files that bundles and saves are: named arrays, a version and a checksum. */
#ifndef PLAYSMITH_ARRAY_FILE_H
#define PLAYSMITH_ARRAY_FILE_H

#include "../include/playsmith.h"

enum { PS_F64, PS_F32, PS_I32, PS_U8, PS_TYPES };
enum { PS_FORMAT_VERSION = 2 };

size_t ps_type_size(uint32_t type);

typedef struct ps_tensor {
    const uint8_t *data; /* of any alignment */
    size_t count;
    uint32_t type;
} ps_tensor;

typedef struct ps_array_file {
    const uint8_t *header;
    const uint8_t *data; /* where the header ends */
    size_t data_size;
    const uint8_t *cursor; /* in the header */
} ps_array_file;

/* Checks the whole file. The result is PS_OK, PS_DAMAGED or PS_TOO_NEW. */
ps_result ps_open_arrays(ps_array_file *file, const void *bytes, size_t size);

/* Whether the file has this array. It is quickest to ask for them in the file's order. */
int ps_find_array(ps_array_file *file, const char *name, ps_tensor *tensor);

/* An element of a float32 or float64 array. */
double ps_element(const ps_tensor *tensor, size_t index);

/* Writes a header, or with null `bytes` only measures it. The arrays' data then goes, in their
 * order, from where ps_end_header says, and ps_seal_arrays finishes the file. */
typedef struct ps_header_writer {
    uint8_t *bytes;
    size_t at;
    uint64_t data_size;
} ps_header_writer;

ps_header_writer ps_begin_header(void *bytes);
/* Its shape is `rows`, unless that is negative, and then `shape`, such as "3,4", of `count`. */
void ps_declare_array(ps_header_writer *writer, const char *name, uint32_t type, int64_t rows,
                      const char *shape, uint64_t count);
/* Returns where the first array's data goes, and sets the size of the file. */
size_t ps_end_header(ps_header_writer *writer, uint64_t *file_size);
/* Makes a file's checksum match its arrays. */
void ps_seal_arrays(void *bytes, size_t size);

#endif
