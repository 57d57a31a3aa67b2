/* The clock and the files of playsmith_system.h. */
#if defined(_WIN32)
#define WIN32_LEAN_AND_MEAN
#define _CRT_SECURE_NO_WARNINGS
#define _CRT_NONSTDC_NO_WARNINGS
#elif !defined(_POSIX_C_SOURCE)
#define _POSIX_C_SOURCE 200809L
#endif

#include "playsmith_system.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#define SUFFIX ".safetensors"
#define PARTIAL ".partial"
#define KEPT 3
#define ABANDONED_SECONDS 3600
#define LARGEST_FILE 0x7FFFFFFF
#define ID_DIGITS 8

static const char no_memory[] = "There is not enough memory. Free some, and try again.";
static const char null_argument[] = "A path, a behavior or a place for a result is null.";

/* ---- The operating system. Each function that gives an int gives -1 and sets errno to fail --- */

typedef void visitor(const char *name, void *context);

#ifdef _WIN32
#include <direct.h>
#include <io.h>
#include <windows.h>

#define SEPARATORS "/\\"

typedef struct _stat64 file_status;
#define status_of _fstat64
#define flush_file _commit
#define is_regular(mode) (((mode)&_S_IFMT) == _S_IFREG)

typedef struct wide_path {
    wchar_t text[2048];
} wide_path;

/* A path that is too long, or is not UTF-8, becomes the empty one, which no call accepts. */
static const wchar_t *widen(const char *path, wide_path *wide) {
    int room = (int)(sizeof wide->text / sizeof *wide->text);
    int fits = MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, wide->text, room);
    return fits ? wide->text : L"";
}

double ps_system_clock(void *context) {
    LARGE_INTEGER ticks, frequency;
    (void)context;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&frequency);
    return (double)ticks.QuadPart / (double)frequency.QuadPart;
}

static int open_file(const char *path, int flags) {
    wide_path wide;
    return _wopen(widen(path, &wide), flags | _O_BINARY | _O_NOINHERIT, _S_IREAD | _S_IWRITE);
}

static int remove_file(const char *path) {
    wide_path wide;
    return _wunlink(widen(path, &wide));
}

static int make_folder(const char *path) {
    wide_path wide;
    return _wmkdir(widen(path, &wide));
}

static int rename_durably(const char *from, const char *to, const char *folder) {
    wide_path wide_from, wide_to;
    (void)folder;
    /* A virus scanner opens each new file for a moment. */
    for (int tries = 0; tries < 20; tries++) {
        if (MoveFileExW(widen(from, &wide_from), widen(to, &wide_to), MOVEFILE_WRITE_THROUGH)) {
            return 0;
        }
        if (GetLastError() != ERROR_SHARING_VIOLATION) break;
        Sleep(10);
    }
    errno = EACCES;
    return -1;
}

static int visit_folder(const char *folder, visitor *visit, void *context) {
    wide_path wide;
    WIN32_FIND_DATAW entry;
    char text[sizeof wide.text];
    snprintf(text, sizeof text, "%s/*", folder);
    HANDLE search = FindFirstFileW(widen(text, &wide), &entry);
    if (search == INVALID_HANDLE_VALUE) {
        DWORD error = GetLastError();
        errno = error == ERROR_PATH_NOT_FOUND || error == ERROR_FILE_NOT_FOUND ? ENOENT : EACCES;
        return -1;
    }
    do {
        if (WideCharToMultiByte(CP_UTF8, 0, entry.cFileName, -1, text, sizeof text, NULL, NULL)) {
            visit(text, context);
        }
    } while (FindNextFileW(search, &entry));
    FindClose(search);
    return 0;
}

#else
#include <dirent.h>
#include <unistd.h>

#define SEPARATORS "/"

typedef struct stat file_status;
#define status_of fstat
#define flush_file fsync
#define is_regular S_ISREG
#define remove_file unlink

double ps_system_clock(void *context) {
    struct timespec now = {0, 0};
    (void)context;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static int open_file(const char *path, int flags) {
    return open(path, flags | O_CLOEXEC | O_NONBLOCK, 0666); /* a pipe would block */
}

static int make_folder(const char *path) {
    return mkdir(path, 0777);
}

static int rename_durably(const char *from, const char *to, const char *folder) {
    if (rename(from, to) < 0) return -1;
    int file = open_file(folder, O_RDONLY);
    if (file >= 0) {
        fsync(file); /* so that the new name is on the disk before an old save is deleted */
        close(file);
    }
    return 0;
}

static int visit_folder(const char *folder, visitor *visit, void *context) {
    DIR *entries = opendir(folder);
    if (!entries) return -1;
    for (struct dirent *entry = readdir(entries); entry; entry = readdir(entries)) {
        visit(entry->d_name, context);
    }
    return closedir(entries);
}
#endif

/* ---- Whole files --------------------------------------------------------------------------- */

typedef struct bytes {
    char *data;
    size_t size;
} bytes;

static ps_result fail(ps_result result, const char *cause, const char **message) {
    *message = cause;
    return result;
}

static ps_result file_error(int error, const char **message) {
    switch (error) {
    case ENOMEM: return fail(PS_NO_ROOM, no_memory, message);
    case ENOENT: *message = "There is no such file or folder. Check the path."; break;
    case ENOSPC: *message = "The disk is full. Free some space. Earlier saves are safe."; break;
    case EFBIG: *message = "The file is too large. The limit is the disk's, or 2 GB."; break;
    case EISDIR: *message = "That is not a file. `bundle --out NAME.playsmith` writes one."; break;
    case ENOTDIR: *message = "A file stands where a folder is needed. Check the path."; break;
    default: *message = "A file is locked or forbidden, or its disk has failed. Check the path.";
    }
    return PS_FILE_ERROR;
}

/* Returns 0, or the value of errno that stopped it. So does write_all. */
static int read_all(int file, bytes *content) {
    file_status status;
    if (status_of(file, &status) < 0) return errno;
    if (!is_regular(status.st_mode)) return EISDIR;
    if (status.st_size > LARGEST_FILE) return EFBIG;
    size_t size = (size_t)status.st_size;
    content->data = malloc(size + 1); /* malloc(0) may give null */
    if (!content->data) return ENOMEM;
    while (content->size < size) {
        long got =
            (long)read(file, content->data + content->size, (unsigned)(size - content->size));
        if (got < 0 && errno != EINTR) return errno;
        if (got == 0) break;
        if (got > 0) content->size += (size_t)got;
    }
    return 0;
}

static int write_all(int file, bytes content) {
    for (size_t done = 0; done < content.size;) {
        long wrote = (long)write(file, content.data + done, (unsigned)(content.size - done));
        if (wrote < 0 && errno != EINTR) return errno;
        if (wrote > 0) done += (size_t)wrote;
    }
    return flush_file(file) < 0 ? errno : 0;
}

/* The caller frees content->data, whatever the result. */
static ps_result read_file(const char *path, bytes *content, const char **message) {
    content->data = NULL;
    content->size = 0;
    int file = open_file(path, O_RDONLY);
    if (file < 0) return file_error(errno, message);
    int error = read_all(file, content);
    close(file);
    return error ? file_error(error, message) : PS_OK;
}

/* The time of a file's last change, or -1 if it cannot be opened. */
static double changed_at(const char *path) {
    file_status status;
    int file = open_file(path, O_RDONLY);
    if (file < 0) return -1;
    double when = status_of(file, &status) < 0 ? -1 : (double)status.st_mtime;
    close(file);
    return when;
}

ps_result ps_open_file(const char *path, const ps_options *options, ps_behavior **behavior,
                       void **memory, const char **message) {
    const char *unwanted;
    if (!message) message = &unwanted;
    if (behavior) *behavior = NULL;
    if (memory) *memory = NULL;
    if (!path || !behavior || !memory) return fail(PS_BAD_ARGUMENT, null_argument, message);

    bytes bundle;
    size_t size = 0;
    ps_result result = read_file(path, &bundle, message);
    if (!result) result = ps_memory_needed(bundle.data, bundle.size, options, &size, message);
    void *block = result ? NULL : malloc(size);
    if (!result && !block) result = fail(PS_NO_ROOM, no_memory, message);
    if (!result)
        result = ps_open(bundle.data, bundle.size, options, block, size, behavior, message);
    free(bundle.data);
    if (result) {
        free(block);
    } else {
        *memory = block;
    }
    return result;
}

/* ---- The saves in a folder ----------------------------------------------------------------- */

#define PATH_SIZE 4096

typedef struct numbered {
    uint64_t number;
    int digits; /* with any zeros in front */
} numbered;

/* The saves whose names begin with one prefix. */
typedef struct series {
    const char *folder;
    const char *prefix;
    numbered *saves; /* the newest first */
    size_t count;
    int other_network; /* the folder has a save of this behavior with another id */
    int out_of_memory;
} series;

static const char *path_of(const series *all, numbered save, int partial, char path[PATH_SIZE]) {
    snprintf(path, PATH_SIZE, "%s/%s%s%0*llu" SUFFIX "%s", all->folder, partial ? "." : "",
             all->prefix, save.digits, (unsigned long long)save.number, partial ? PARTIAL : "");
    return path;
}

/* Whether `text` is a number and then `ending`. */
static int parse_number(const char *text, const char *ending, numbered *save) {
    size_t digits = strspn(text, "0123456789");
    if (digits == 0 || digits > 18 || strcmp(text + digits, ending) != 0) return 0;
    save->number = strtoull(text, NULL, 10);
    save->digits = (int)digits;
    return 1;
}

static void add_if_save(const char *name, void *context) {
    series *all = context;
    numbered save;
    size_t length = strlen(all->prefix); /* which ends with the id and a hyphen */
    size_t stem = length > ID_DIGITS ? length - ID_DIGITS - 1 : 0;
    if (strlen(name) < length || !parse_number(name + length, SUFFIX, &save)) return;
    if (strncmp(name, all->prefix, length) != 0) {
        all->other_network |= strncmp(name, all->prefix, stem) == 0 && name[length - 1] == '-' &&
                              strspn(name + stem, "0123456789abcdef") == ID_DIGITS;
        return;
    }
    numbered *longer = realloc(all->saves, (all->count + 1) * sizeof *longer);
    if (longer) {
        longer[all->count++] = save;
        all->saves = longer;
    } else {
        all->out_of_memory = 1;
    }
}

static int newer_first(const void *left, const void *right) {
    uint64_t a = ((const numbered *)left)->number, b = ((const numbered *)right)->number;
    return (a < b) - (a > b);
}

/* A folder that does not exist has none. The caller frees all->saves, whatever the result. */
static ps_result list_saves(ps_saves *saves, const char *prefix, series *all) {
    series none = {NULL, NULL, NULL, 0, 0, 0};
    *all = none;
    all->folder = *saves->folder ? saves->folder : ".";
    all->prefix = prefix;
    if (strlen(all->folder) + strlen(prefix) > PATH_SIZE - 64) {
        return fail(PS_FILE_ERROR, "The folder's path is too long. Choose another.",
                    &saves->message);
    }
    if (visit_folder(all->folder, add_if_save, all) < 0 && errno != ENOENT) {
        return file_error(errno, &saves->message);
    }
    if (all->out_of_memory) return fail(PS_NO_ROOM, no_memory, &saves->message);
    if (all->count) qsort(all->saves, all->count, sizeof *all->saves, newer_first);
    return PS_OK;
}

ps_saves ps_saves_in(const char *folder) {
    ps_saves saves = {NULL, 0, "", 0, 0};
    saves.folder = folder;
    return saves;
}

static ps_result check_arguments(const ps_behavior *behavior, ps_saves *saves) {
    if (!saves) return PS_BAD_ARGUMENT;
    saves->message = "";
    return behavior && saves->folder ? PS_OK
                                     : fail(PS_BAD_ARGUMENT, null_argument, &saves->message);
}

static ps_result load_file(ps_behavior *behavior, const char *path, const char **message) {
    bytes save;
    ps_result result = read_file(path, &save, message);
    if (!result) {
        result = ps_load(behavior, save.data, save.size, message);
        if (result) *message = ps_message(behavior);
    }
    free(save.data);
    return result == PS_MISMATCH ? PS_DAMAGED : result; /* since its name says that it fits */
}

/* Sets `passed` to how many it has tried in vain. */
static ps_result load_first_whole(ps_behavior *behavior, const series *all, size_t *passed,
                                  const char **message) {
    ps_result first = PS_NO_SAVE;
    for (*passed = 0; *passed < all->count; ++*passed) {
        char path[PATH_SIZE];
        const char *said = "";
        ps_result result = load_file(behavior, path_of(all, all->saves[*passed], 0, path), &said);
        int ends_search = result != PS_DAMAGED && result != PS_FILE_ERROR;
        if (ends_search || *passed == 0) first = fail(result, said, message);
        if (ends_search) break;
    }
    if (first) *passed = all->count;
    return first;
}

static void note_passed_over(ps_saves *saves, uint64_t first, uint64_t last) {
    if (!saves->last_passed_over || first < saves->first_passed_over) {
        saves->first_passed_over = first;
    }
    if (last > saves->last_passed_over) saves->last_passed_over = last;
}

ps_result ps_load_newest(ps_behavior *behavior, ps_saves *saves) {
    if (check_arguments(behavior, saves)) return PS_BAD_ARGUMENT;
    const char *prefix = ps_get_spec(behavior)->save_prefix;
    int other_network = 0;
    for (int32_t older = 0; prefix; prefix = ps_older_save_prefix(behavior, older++)) {
        series all;
        size_t passed = 0;
        ps_result result = list_saves(saves, prefix, &all);
        if (!result) result = load_first_whole(behavior, &all, &passed, &saves->message);
        if (passed && !older) {
            note_passed_over(saves, all.saves[passed - 1].number, all.saves[0].number);
        }
        other_network |= all.other_network;
        free(all.saves);
        if (result != PS_NO_SAVE) return result;
    }
    if (!other_network) return fail(PS_NO_SAVE, "The folder has no save yet.", &saves->message);
    return fail(PS_MISMATCH,
                "The saves were made with another network, and are left as they are. A bundle that "
                "is made with --upgrades can take them over.",
                &saves->message);
}

/* A failure shows when a file is made there. */
static void make_folders(const char *folder) {
    char path[PATH_SIZE];
    for (size_t end = 1; folder[end - 1]; end++) {
        if (folder[end] && !strchr(SEPARATORS, folder[end])) continue;
        snprintf(path, sizeof path, "%.*s", (int)end, folder);
        make_folder(path);
    }
}

/* Whoever makes a number's partial file has that number, so no two writers share one. */
static ps_result write_next(const series *all, bytes save, const char **message) {
    char path[PATH_SIZE], partial[PATH_SIZE];
    numbered next = {0, 6};
    make_folders(all->folder);
    for (next.number = all->count ? all->saves[0].number + 1 : 1;; next.number++) {
        int file = open_file(path_of(all, next, 1, partial), O_WRONLY | O_CREAT | O_EXCL);
        if (file < 0 && errno == EEXIST) continue;
        if (file < 0) return file_error(errno, message);
        int taken = changed_at(path_of(all, next, 0, path)) >= 0;
        int error = taken ? 0 : write_all(file, save);
        if (close(file) < 0 && !error) error = errno;
        if (!taken && !error && rename_durably(partial, path, all->folder) < 0) error = errno;
        if (taken || error) remove_file(partial);
        if (error) return file_error(error, message);
        if (!taken) return PS_OK;
    }
}

static int is_whole(const char *path) {
    bytes save;
    const char *unwanted;
    int whole = !read_file(path, &save, &unwanted) && !ps_check_save(save.data, save.size);
    free(save.data);
    return whole;
}

/* `all` was listed before the newest save was written. */
static void remove_old(const ps_saves *saves, const series *all) {
    int whole = 1;
    for (size_t i = 0; all->count >= KEPT && i < all->count; i++) {
        char path[PATH_SIZE];
        uint64_t number = all->saves[i].number;
        if (number >= saves->first_passed_over && number <= saves->last_passed_over) continue;
        if (is_whole(path_of(all, all->saves[i], 0, path)) && ++whole > KEPT) {
            remove_file(path);
        }
    }
}

/* Deletes what a crash has left of a write, once no writer can still need it. */
static void remove_if_abandoned(const char *name, void *context) {
    const series *all = context;
    size_t length = strlen(all->prefix);
    char path[PATH_SIZE];
    numbered save;
    if (name[0] != '.' || strncmp(name + 1, all->prefix, length) != 0) return;
    if (!parse_number(name + 1 + length, SUFFIX PARTIAL, &save)) return;
    double when = changed_at(path_of(all, save, 1, path));
    if (when >= 0 && when < (double)time(NULL) - ABANDONED_SECONDS) remove_file(path);
}

/* The caller frees save->data, whatever the result. */
static ps_result encode(ps_behavior *behavior, ps_saves *saves, bytes *save) {
    size_t room = 0;
    ps_result result = ps_save_size(behavior, NULL, &room);
    if (saves->max_size && room > saves->max_size) room = saves->max_size;
    if (room > LARGEST_FILE) room = LARGEST_FILE;
    if (!result) {
        save->data = malloc(room);
        if (!save->data) return fail(PS_NO_ROOM, no_memory, &saves->message);
        result = ps_save(behavior, save->data, room, &save->size);
    }
    return result ? fail(result, ps_message(behavior), &saves->message) : PS_OK;
}

ps_result ps_save_next(ps_behavior *behavior, ps_saves *saves) {
    if (check_arguments(behavior, saves)) return PS_BAD_ARGUMENT;
    series all;
    bytes save = {NULL, 0};
    ps_result result = list_saves(saves, ps_get_spec(behavior)->save_prefix, &all);
    if (!result) result = encode(behavior, saves, &save);
    if (!result) result = write_next(&all, save, &saves->message);
    free(save.data);
    if (!result) {
        remove_old(saves, &all);
        visit_folder(all.folder, remove_if_abandoned, &all);
    }
    free(all.saves);
    return result;
}
