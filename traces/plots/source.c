/* Saves a picture's script, with each block of data in a file of its own. Users' text reaches a
 * script only in escaped form, so every "$name" in the script is a block of data. */
#include "base/file.h"
#include "base/map.h"
#include "base/text.h"
#include "traces/plots/figure.h"

#include <limits.h>
#include <string.h>

#define BLOCK_START " << END\n"
#define BLOCK_END "\nEND\n"

/* A file's name for a script in the same folder. Without "./", gnuplot would run a name that starts
 * with | or <. */
static const char *name_from_beside(Figure *figure, const char *path) {
    return figure_quote(figure, arena_printf(figure->arena, "./%s", path_base_name(path)), INT_MAX);
}

bool figure_keep(Figure *figure, const char *path, Error *error) {
    Arena *arena = figure->arena;
    const char *stem = arena_string(arena, path, (size_t)(strrchr(path, '.') - path));
    Text kept = {arena};
    text_printf(&kept, "# Run gnuplot on this file, in its folder, to draw the picture again.\n");
    Map files = {0}; /* by the name of the block */
    const char *at = text_string(&figure->script);
    for (const char *mark; (mark = strchr(at, '$'));) {
        text_append(&kept, at, (size_t)(mark - at));
        at = mark + 1 + strspn(mark + 1, "abcdefghijklmnopqrstuvwxyz0123456789_");
        const char *name = arena_string(arena, mark + 1, (size_t)(at - mark - 1));
        if (!text_starts_with(at, BLOCK_START)) {
            const char *file = map_get(&files, name);
            text_printf(&kept, "%s%s", file ? "" : "$", file ? file : name);
            continue;
        }
        const char *rows = at + strlen(BLOCK_START);
        const char *end = strstr(rows - 1, BLOCK_END);
        const char *file = arena_printf(arena, "%s.%s.dat", stem, name);
        if (!file_write(file, rows, (size_t)(end + 1 - rows), error))
            return false;
        map_put(arena, &files, name, (void *)name_from_beside(figure, file));
        at = end + strlen(BLOCK_END);
    }
    text_printf(&kept, "%s", at);

    const char *terminal = strstr(kept.chars, "set terminal");
    int opening = (int)(strchr(terminal, '\n') - kept.chars);
    const char *script = arena_printf(arena, "%.*s\nset output %s%s", opening, kept.chars,
                                      name_from_beside(figure, path), kept.chars + opening);
    return file_write(arena_printf(arena, "%s.gp", stem), script, strlen(script), error);
}
