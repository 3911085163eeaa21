/* Reads and writes whole files. Errors name the path. */
#ifndef BASE_FILE_H
#define BASE_FILE_H

#include "base/arena.h"
#include "base/error.h"

#include <stdint.h>

/* The contents, followed by a zero byte that `bytes` does not count. */
char *file_read(Arena *arena, const char *path, size_t *bytes, Error *error);
/* The file appears whole or not at all. */
bool file_write(const char *path, const void *data, size_t bytes, Error *error);

/* Changes whenever the file at `path` is written, replaced, removed or made. */
uint64_t file_stamp(const char *path);

/* What follows the last slash. */
const char *path_base_name(const char *path);
/* A path that the file `beside` names, which starts from that file's folder unless absolute. */
const char *path_beside(Arena *arena, const char *name, const char *beside);
/* Ignores case. */
bool path_has_suffix(const char *path, const char *suffix);

#endif
