/* What all plots share: safe quoting of users' text, the frame and title, and the time axis. */
#include "traces/plots/figure.h"

#include "base/file.h"
#include "traces/store/database.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    TITLE_NAME_WIDTH = 90,
    STRIP_GAP = 6,
    STRIP_HEIGHT = 20,
};

/* Characters of three bytes or more are mostly the wide ones of East Asia. */
static int character_width(const char *character) {
    return unicode_length(character) >= 3 ? 2 : 1;
}

static int text_width(const char *text) {
    int width = 0;
    for (; *text; text += unicode_length(text))
        width += character_width(text);
    return width;
}

/* gnuplot runs backquotes and expands macros before it reads escapes, so a byte written in octal
 * can only ever be text. */
static void append_escaped(Text *quoted, const char *character) {
    for (int i = 0; i < unicode_length(character); i++) {
        unsigned char byte = (unsigned char)character[i];
        if (byte < ' ' || byte == 0x7f)
            text_printf(quoted, " ");
        else if (byte < 0x80 && (isalnum(byte) || strchr(" ,./:()[]_-+", byte)))
            text_printf(quoted, "%c", byte);
        else
            text_printf(quoted, "\\0%03o", byte);
    }
    /* The SVG driver would pass "&#" on as markup, so an invisible word joiner goes between. */
    if (character[0] == '&' && character[1] == '#')
        append_escaped(quoted, "\xe2\x81\xa0");
}

const char *figure_quote(Figure *figure, const char *text, int width) {
    text = unicode_repair(figure->arena, text);
    int total = text_width(text);
    int cut_start = total > width ? width / 3 : total;
    int cut_end = total - (width - cut_start - 2);

    Text quoted = {figure->arena};
    bool is_cut = false;
    for (int column = 0; *text; text += unicode_length(text)) {
        if (column < cut_start || column >= cut_end) {
            append_escaped(&quoted, text);
        } else if (!is_cut) {
            text_printf(&quoted, "...");
            is_cut = true;
        }
        column += character_width(text);
    }
    return arena_printf(figure->arena, "\"%s\"", text_string(&quoted));
}

const char *figure_short_name(const char *workload) {
    return strchr(workload, '(') ? workload : path_base_name(workload);
}

void figure_place(Figure *figure, Box frame) {
    figure->frame = frame;
    figure_printf(figure, "set lmargin at screen %g\nset rmargin at screen %g\n",
                  frame.left / CANVAS_WIDTH, frame.right / CANVAS_WIDTH);
    figure_printf(figure, "set bmargin at screen %g\nset tmargin at screen %g\n",
                  frame.bottom / CANVAS_HEIGHT, frame.top / CANVAS_HEIGHT);
}

void figure_frame(Figure *figure, Box frame, const char *subject) {
    const Selection *selection = figure->selection;
    figure_place(figure, frame);
    const char *title =
        arena_printf(figure->arena, "%s on %s, run %" PRId64,
                     figure_short_name(selection->workload), selection->chip, selection->run);
    figure_printf(figure, "set label %s at screen %g, 0.97 font large\n",
                  figure_quote(figure, title, TITLE_NAME_WIDTH), frame.left / CANVAS_WIDTH);
    figure_printf(figure, "set label %s", figure_quote(figure, subject, TITLE_NAME_WIDTH));
    if (selection->kernel_name) {
        figure_printf(figure, ".\", in kernel %" PRId64 ": \".%s", selection->kernel_number,
                      figure_quote(figure, selection->kernel_name, TITLE_NAME_WIDTH / 2));
    }
    figure_printf(figure, " at screen %g, 0.938 textcolor '#444444'\n", frame.left / CANVAS_WIDTH);
}

static bool counts_milliseconds(const Selection *selection) {
    return (double)(selection->end_cycle - selection->start_cycle) >= 5000 * selection->clock_mhz;
}

double figure_time(const Figure *figure, int64_t cycle) {
    const Selection *selection = figure->selection;
    double microseconds = (double)(cycle - selection->start_cycle) / selection->clock_mhz;
    return counts_milliseconds(selection) ? microseconds / 1000 : microseconds;
}

static double pixel_of_cycle(const Figure *figure, int64_t cycle) {
    double share = figure_time(figure, cycle) / figure_time(figure, figure->selection->end_cycle);
    return figure->frame.left +
           fmin(fmax(share, 0), 1) * (figure->frame.right - figure->frame.left);
}

static void draw_kernel_strip(Figure *figure) {
    double bottom = (figure->frame.top + STRIP_GAP) / CANVAS_HEIGHT;
    double top = bottom + (double)STRIP_HEIGHT / CANVAS_HEIGHT;
    figure_printf(figure, "set label 'kernel' at screen %g, %g right\n",
                  (figure->frame.left - CHARACTER_WIDTH) / CANVAS_WIDTH, (bottom + top) / 2);

    Query query =
        selection_query(figure->selection, "SELECT number, start_cycle, end_cycle FROM kernels"
                                           " WHERE run = :run AND number = coalesce(:kernel, "
                                           "number) AND (stage = 0 OR number = :kernel)");
    while (query_next(&query)) {
        double left = pixel_of_cycle(figure, query_int(&query, 1));
        double right = pixel_of_cycle(figure, query_int(&query, 2));
        figure_printf(figure,
                      "set object rectangle from screen %g, %g to screen %g, %g noclip"
                      " fillcolor '%s' fillstyle solid noborder\n",
                      left / CANVAS_WIDTH, bottom, right / CANVAS_WIDTH, top,
                      query_int(&query, 0) % 2 ? "#d0d0d0" : "#eeeeee");
        const char *number = arena_printf(figure->arena, "%" PRId64, query_int(&query, 0));
        if (right - left >= (double)(strlen(number) * CHARACTER_WIDTH)) {
            figure_printf(figure, "set label '%s' at screen %g, %g center front font small\n",
                          number, (left + right) / 2 / CANVAS_WIDTH, (bottom + top) / 2);
        }
    }
}

void figure_time_axis(Figure *figure) {
    const Selection *selection = figure->selection;
    figure_printf(figure, "set xrange [0:%.9g]\n", figure_time(figure, selection->end_cycle));
    figure_printf(figure, "set xlabel 'Time%s (%s)'\n",
                  selection->kernel_name ? " since the kernel started" : "",
                  counts_milliseconds(selection) ? "ms" : "µs");
    draw_kernel_strip(figure);
}
