/* Writes the page's data as JSON. Each part has a budget, and the timeline gets the rest. */
#ifndef TRACES_HTML_WRITER_H
#define TRACES_HTML_WRITER_H

#include "base/text.h"
#include "base/vec.h"
#include "traces/selection.h"

enum {
    PAGE_BUDGET = 9700 * 1000, /* leaves room in 10 MB for the scripts */
    KERNELS_BUDGET = 2000 * 1000,
    DETAILS_BUDGET = 2200 * 1000,
    ROOFLINE_BUDGET = 600 * 1000,
    WINDOWS_BUDGET = 700 * 1000,
};

typedef struct {
    const Selection *selection;
    Text text;
    VEC(const char *) left_out;

    size_t list_end; /* where the open list's budget runs out */
    int kept, dropped;
} Writer;

void writer_string(Writer *writer, const char *text);
/* A member whose value is the first column of a selection_query. */
void writer_member(Writer *writer, const char *key, const char *sql);

/* A member that is a list. An item past its budget is dropped, and writer_item is then false. */
void writer_open_list(Writer *writer, const char *key, size_t budget);
bool writer_item(Writer *writer, const char *json);
size_t writer_room(const Writer *writer);
void writer_close_list(Writer *writer);

#define writer_leave_out(writer, ...)                                                              \
    vec_push((writer)->text.arena, &(writer)->left_out,                                            \
             arena_printf((writer)->text.arena, __VA_ARGS__))

/* data.c and tracks.c */
void write_data(Writer *writer);
void write_tracks(Writer *writer);

#endif
