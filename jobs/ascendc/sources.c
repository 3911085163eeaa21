/* What Vinci reads from a kernel's files as plain text: which files they are, and the names that
 * they give to buffers. */
#include "base/file.h"
#include "jobs/ascendc/ascendc.h"
#include "jobs/ascendc/launch.h"

#include <string.h>

enum {
    MOST_HEADERS = 1024
};

/* With a slash at its end, unless it is empty. */
static const char *folder_of(Arena *arena, const char *path) {
    return arena_string(arena, path, strrchr(path, '/') ? strrchr(path, '/') + 1 - path : 0);
}

bool sounds_like_tiling(const char *name) {
    return strstr(name, "Til") || strstr(name, "til");
}

Strings sources_tiling_headers(Arena *arena, const Settings *settings, const char *path) {
    const char *own = folder_of(arena, path);
    Strings folders = {0};
    vec_push(arena, &folders, arena_printf(arena, "%s.", own));
    vec_push(arena, &folders, arena_printf(arena, "%s../op_host", own));
    vec_append(arena, &folders, &settings->include_folders);
    Strings paths = {0};
    for (int i = 0; i < folders.count; i++)
        path_list_folder(arena, folders.items[i], &paths, &(Error){0});
    Strings headers = {0};
    for (int i = 0; i < paths.count; i++) {
        const char *each = paths.items[i];
        if (path_has_suffix(each, ".h") && sounds_like_tiling(strrchr(each, '/')) &&
            path_is_file(each))
            vec_push(arena, &headers, each);
    }
    return headers;
}

/* Adds the files that a line's #include may mean, whatever conditions stand around it. */
static void follow_include(Arena *arena, const Settings *settings, const char *path,
                           const char *line, Strings *files) {
    line += strspn(line, " \t");
    const char *directive = line + strspn(line, "# \t");
    const char *open = strpbrk(line, "\"<");
    if (*line != '#' || !text_starts_with(directive, "include") || !open)
        return;
    const char *name = arena_string(arena, open + 1, strcspn(open + 1, "\">"));
    vec_push(arena, files,
             arena_printf(arena, "%s%s", name[0] == '/' ? "" : folder_of(arena, path), name));
    for (int i = 0; i < settings->include_folders.count; i++)
        vec_push(arena, files,
                 arena_printf(arena, "%s/%s", settings->include_folders.items[i], name));
}

/* A file is known by its contents, which ends a cycle of includes however its paths are spelt. */
uint64_t ascendc_hash_sources(Arena *scratch, const Settings *settings, const char *path) {
    ArenaMark mark = arena_mark(scratch);
    Strings files = sources_tiling_headers(scratch, settings, path);
    vec_push(scratch, &files, path);
    int first_input = files.count;
    for (int i = 0; i < settings->kernel_arguments.count; i++) {
        const char *colon = strchr(settings->kernel_arguments.items[i], ':');
        vec_push(scratch, &files, colon ? colon + 1 : "");
    }
    int end_of_inputs = files.count;
    Map seen = {0};
    uint64_t hash = 0;
    for (int i = 0; i < files.count && seen.count < MOST_HEADERS; i++) {
        const char *file = files.items[i];
        size_t bytes;
        char *rest = path_is_file(file) ? file_read(scratch, file, &bytes, &(Error){0}) : NULL;
        uint64_t own = rest ? hash_bytes(0, rest, bytes) : 0;
        hash = rest ? hash_bytes(hash, &own, sizeof own) : hash;
        if (!rest || (i >= first_input && i < end_of_inputs) ||
            map_get_bytes(&seen, &own, sizeof own))
            continue;
        map_put_bytes(scratch, &seen, &own, sizeof own, rest);
        for (const char *line; (line = strsep(&rest, "\n"));)
            follow_include(scratch, settings, file, line, &files);
    }
    arena_rewind(scratch, mark);
    return hash;
}

/* The last name in the call's first argument, before any subscript: `in` for `this->in[0]`. The
 * compiler may give any line of a call that takes several, so the search starts at the line's end
 * and goes back. */
static const char *name_on_line(Arena *arena, const char *path, int line) {
    static const char call[] = "InitBuffer(";
    size_t bytes;
    const char *text = file_read(arena, path, &bytes, &(Error){0});
    const char *at = or_empty(text);
    for (; *at && (*at != '\n' || --line > 0); at++)
        continue;
    while (text && at > text && !text_starts_with(at, call))
        at--;
    if (!text_starts_with(at, call))
        return "buffer";
    const char *end = at + strcspn(at, ",[");
    while (end > at && !text_is_name_part(end[-1]))
        end--;
    const char *start = end;
    while (start > at && text_is_name_part(start[-1]))
        start--;
    return arena_string(arena, start, (size_t)(end - start));
}

static bool is_taken(const KernelBuffers *buffers, const char *name) {
    VEC_EACH (const KernelBuffer, buffer, buffers) {
        if (strcmp(buffer->name, name) == 0)
            return true;
    }
    return false;
}

void sources_name_buffer(Launch *launch, KernelBuffer buffer, const char *path, int line) {
    KernelBuffers *buffers = &launch->builder.buffers;
    VEC_EACH (KernelBuffer, known, buffers) {
        if (known->space != buffer.space || known->address != buffer.address ||
            known->slot_bytes != buffer.slot_bytes)
            continue;
        known->type = known->type ? known->type : buffer.type;
        return;
    }
    if (buffer.type || buffers->count == MOST_NAMED_BUFFERS)
        return;
    ArenaMark mark = arena_mark(launch->arena);
    const char *stem = name_on_line(launch->arena, path, line);
    const char *name = stem;
    for (int number = 2; is_taken(buffers, name); number++)
        name = arena_printf(launch->arena, "%s_%d", stem, number);
    buffer.name = arena_printf(launch->kept, "%s", name);
    arena_rewind(launch->arena, mark);
    vec_push(launch->kept, buffers, buffer);
}
