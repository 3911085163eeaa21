/* Reading takes pipes as well as files. Writing is atomic: the data goes to a temporary file in the
 * same folder, which is then renamed over the target. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-*,readability-identifier-naming) */
#define _GNU_SOURCE /* for O_TMPFILE */
#include "base/file.h"

#include "base/limits.h"
#include "base/map.h"
#include "base/numbers.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    FIRST_PIPE_READ_BYTES = 64 * 1024,
    TEMPORARY_NAME_TRIES = 100,
};

/* Stops early only at the end of the input. -1 after a failure. */
static ssize_t read_fully(int descriptor, char *buffer, size_t capacity) {
    size_t bytes = 0;
    while (bytes < capacity) {
        ssize_t got = read(descriptor, buffer + bytes, capacity - bytes);
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR)
            return -1;
        bytes += got > 0 ? (size_t)got : 0;
    }
    return (ssize_t)bytes;
}

static char *read_sized(Arena *arena, int descriptor, size_t *bytes) {
    char *contents = arena_try_alloc(arena, *bytes + 1, 1);
    errno = ENOMEM;
    ssize_t got = contents ? read_fully(descriptor, contents, *bytes) : -1;
    *bytes = got < 0 ? 0 : (size_t)got;
    return got < 0 ? NULL : contents;
}

/* A pipe has no size, so the buffer grows until the input ends or passes the limit. */
static char *read_stream(Arena *arena, int descriptor, size_t limit, size_t *bytes) {
    char *buffer = NULL;
    char *contents = NULL;
    for (size_t capacity = FIRST_PIPE_READ_BYTES; *bytes <= limit; capacity *= 2) {
        capacity = capacity < limit ? capacity : limit + 1;
        char *grown = realloc(buffer, capacity);
        if (!grown)
            break;
        buffer = grown;
        ssize_t got = read_fully(descriptor, buffer + *bytes, capacity - *bytes);
        if (got < 0)
            break;
        *bytes += (size_t)got;
        if (*bytes < capacity) {
            contents = arena_try_alloc(arena, *bytes + 1, 1);
            errno = ENOMEM;
            break;
        }
    }
    if (contents)
        memcpy(contents, buffer, *bytes);
    free(buffer);
    return contents;
}

char *file_read(Arena *arena, const char *path, size_t *bytes, Error *error) {
    size_t limit = (size_t)min_i64(limits_of(arena)->file_bytes, PTRDIFF_MAX);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    char *contents = NULL;
    *bytes = 0;
    if (descriptor >= 0 && fstat(descriptor, &status) == 0) {
        *bytes = S_ISREG(status.st_mode) ? (size_t)status.st_size : 0;
        if (*bytes == 0)
            contents = read_stream(arena, descriptor, limit, bytes);
        else if (*bytes <= limit)
            contents = read_sized(arena, descriptor, bytes);
    }
    if (*bytes > limit)
        error_format(error, ERROR_CAPACITY,
                     "%s: passes the limit of %zu bytes for a file; --max-file-bytes raises it",
                     path, limit);
    else if (!contents)
        error_format(error, ERROR_INPUT, "%s: cannot read: %s", path, strerror(errno));
    if (descriptor >= 0)
        close(descriptor);
    return contents;
}

static bool write_fully(int descriptor, const char *data, size_t bytes) {
    while (bytes > 0) {
        ssize_t put = write(descriptor, data, bytes);
        if (put < 0 && errno != EINTR)
            return false;
        data += put > 0 ? put : 0;
        bytes -= put > 0 ? (size_t)put : 0;
    }
    return true;
}

static bool write_and_close(int descriptor, const char *data, size_t bytes) {
    bool is_written = write_fully(descriptor, data, bytes);
    return close(descriptor) == 0 && is_written;
}

static bool name_beside(const char *path, int try, char temporary[static PATH_MAX]) {
    errno = ENAMETOOLONG;
    return snprintf(temporary, PATH_MAX, "%s.%ld-%d.part", path, (long)getpid(), try) < PATH_MAX;
}

/* The file has no name until it is whole, so a process that is killed leaves nothing behind. */
static bool write_unnamed(const char *path, const void *data, size_t bytes,
                          char temporary[static PATH_MAX]) {
#ifdef O_TMPFILE
    snprintf(temporary, PATH_MAX, "%s", path);
    int descriptor = open(dirname(temporary), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    if (descriptor < 0)
        return false;
    char handle[sizeof "/proc/self/fd/2147483647"];
    snprintf(handle, sizeof handle, "/proc/self/fd/%d", descriptor);
    bool is_named = write_fully(descriptor, data, bytes) && name_beside(path, 0, temporary) &&
                    linkat(AT_FDCWD, handle, AT_FDCWD, temporary, AT_SYMLINK_FOLLOW) == 0;
    if (close(descriptor) == 0 || !is_named)
        return is_named;
    unlink(temporary);
#else
    (void)path, (void)data, (void)bytes, (void)temporary;
#endif
    return false;
}

static bool discard(const char *temporary) {
    int cause = errno;
    unlink(temporary);
    errno = cause;
    return false;
}

/* The fallback for file systems without O_TMPFILE. */
static bool write_named(const char *path, const void *data, size_t bytes,
                        char temporary[static PATH_MAX]) {
    for (int try = 0; try < TEMPORARY_NAME_TRIES && name_beside(path, try, temporary); try++) {
        int descriptor = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (descriptor >= 0)
            return write_and_close(descriptor, data, bytes) || discard(temporary);
        if (errno != EEXIST)
            break;
    }
    return false;
}

/* `earlier` describes the file being replaced, or is NULL. Symbolic links are followed. */
static bool replace(const char *path, const struct stat *earlier, const void *data, size_t bytes) {
    char target[PATH_MAX];
    char temporary[PATH_MAX];
    if (earlier && !(path = realpath(path, target)))
        return false;
    if (!write_unnamed(path, data, bytes, temporary) && !write_named(path, data, bytes, temporary))
        return false;
    if (earlier)
        chmod(temporary, earlier->st_mode & (S_IRWXU | S_IRWXG | S_IRWXO));
    return rename(temporary, path) == 0 || discard(temporary);
}

bool file_write(const char *path, const void *data, size_t bytes, Error *error) {
    struct stat status;
    bool exists = stat(path, &status) == 0;
    bool written;
    if (exists && !S_ISREG(status.st_mode)) {
        /* A device or a pipe is written to, never replaced. */
        int descriptor = open(path, O_WRONLY | O_CLOEXEC);
        written = descriptor >= 0 && write_and_close(descriptor, data, bytes);
    } else {
        written = replace(path, exists ? &status : NULL, data, bytes);
    }
    return written || error_set(error, ERROR_SYSTEM, "%s: cannot write: %s", path, strerror(errno));
}

uint64_t file_stamp(const char *path) {
    struct stat status;
    if (stat(path, &status) != 0)
        return (uint64_t)errno;
    int64_t facts[] = {(int64_t)status.st_dev, (int64_t)status.st_ino, status.st_size,
                       status.st_mtim.tv_sec,  status.st_mtim.tv_nsec, status.st_ctim.tv_sec,
                       status.st_ctim.tv_nsec};
    return hash_bytes(0, facts, sizeof facts);
}

bool path_has_suffix(const char *path, const char *suffix) {
    size_t length = strlen(path);
    return length >= strlen(suffix) && strcasecmp(path + length - strlen(suffix), suffix) == 0;
}

const char *path_base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *path_beside(Arena *arena, const char *name, const char *beside) {
    const char *slash = strrchr(beside, '/');
    if (name[0] == '/' || !slash)
        return name;
    return arena_printf(arena, "%.*s/%s", (int)(slash - beside), beside, name);
}
