/* playsmith_system.c, with allocations, reads and writes that a test can make fail in turn. */
#ifndef _WIN32
#define _POSIX_C_SOURCE 200809L
#endif

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

int calls_until_fault;

static int fails(int error) {
    if (!calls_until_fault || --calls_until_fault) return 0;
    errno = error;
    return 1;
}

/* Reads and writes also do only a part of what is asked, as they may. */
#define PART(size) ((size) > 4096 ? (size) / 2 : (size))
#define malloc(size) (fails(ENOMEM) ? NULL : malloc(size))
#define realloc(block, size) (fails(ENOMEM) ? NULL : realloc(block, size))
#define read(file, to, size) (fails(EIO) ? -1 : read(file, to, PART(size)))
#define write(file, from, size) (fails(ENOSPC) ? -1 : write(file, from, PART(size)))

#include "../system/playsmith_system.c" /* NOLINT(bugprone-suspicious-include) */
