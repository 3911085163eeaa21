/* The roofline plot. Each kernel is a point, placed for whichever of DRAM and L2 limits it more.
 * Points carry the kernels' numbers, and a list beside the frame names the costliest. */
#include "traces/plots/figure.h"
#include "traces/shares.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum {
    LISTED_KERNELS = 36,
    LIST_LINE_HEIGHT = 16,
    LIST_NAME_WIDTH = 34,
    POINT_RADIUS = 5,
    SAME_PLACE = 4, /* pixels within which points share one label */
};

typedef enum {
    LEVEL_DRAM,
    LEVEL_L2,
    LEVEL_COUNT,
} Level;

static const Layer level_styles[] = {{"DRAM", COLOUR_VERMILION}, {"L2", COLOUR_BLUE}};

typedef struct {
    int64_t number;
    const char *name;
    bool is_cube;
    Level level;
    double intensity, achieved;
    double share; /* of the run's time, with that of the points that it hides */
    bool is_labelled;
    const char *label; /* NULL for a point that another hides */
} Point;

typedef struct {
    double low, high; /* powers of ten */
} LogRange;

typedef struct {
    Figure *figure;
    Labels labels;
    VEC(Point) points; /* the longest first */
    double cube_tops, vector_tops;
    double top_tops; /* where the slopes end: above the cube's roof if a kernel uses int8 */
    double tb_per_s[LEVEL_COUNT];
    LogRange x, y;
} Roofline;

static void read_roofs(Roofline *roofline) {
    Query query = selection_query(roofline->figure->selection,
                                  "SELECT cube_tops, vector_tops, dram_tb_per_s, l2_tb_per_s,"
                                  " (SELECT max(peak_tops) FROM kernels WHERE run = :run)"
                                  " FROM runs WHERE id = :run");
    while (query_next(&query)) {
        roofline->cube_tops = query_real(&query, 0);
        roofline->vector_tops = query_real(&query, 1);
        roofline->tb_per_s[LEVEL_DRAM] = query_real(&query, 2);
        roofline->tb_per_s[LEVEL_L2] = query_real(&query, 3);
        roofline->top_tops =
            fmax(fmax(roofline->cube_tops, roofline->vector_tops), query_real(&query, 4));
    }
}

static void read_points(Roofline *roofline) {
    const Selection *selection = roofline->figure->selection;
    Shares shares = shares_of_run(selection->database, selection->run);
    /* With min(), SQLite takes the other columns from the row that has the least. */
    Query query = selection_query(
        selection, "SELECT p.number, kernel, p.roof = 'cube', level = 'l2', intensity, achieved,"
                   "  min(intensity * iif(level = 'l2', l2_tb_per_s, dram_tb_per_s))"
                   " FROM roofline p JOIN kernels k USING (run, number) JOIN runs r ON r.id = p.run"
                   " WHERE p.run = :run AND p.number = coalesce(:kernel, p.number) AND achieved > 0"
                   " GROUP BY p.number ORDER BY end_cycle - start_cycle DESC, p.number");
    while (query_next(&query)) {
        Point point = {
            .number = query_int(&query, 0),
            .name = query_kept_text(&query, 1),
            .is_cube = query_int(&query, 2),
            .level = query_int(&query, 3) ? LEVEL_L2 : LEVEL_DRAM,
            .intensity = query_real(&query, 4),
            .achieved = query_real(&query, 5),
            .share =
                (double)shares.kernels[query_int(&query, 0)].own_cycles / (double)shares.all_cycles,
        };
        vec_push(roofline->figure->arena, &roofline->points, point);
    }
}

static void include(LogRange *range, double value) {
    const double margin = 0.25;
    range->low = fmin(range->low, log10(value) - margin);
    range->high = fmax(range->high, log10(value) + margin);
}

static void choose_ranges(Roofline *roofline) {
    roofline->x = roofline->y = (LogRange){INFINITY, -INFINITY};
    for (Level level = 0; level < LEVEL_COUNT; level++) {
        if (roofline->tb_per_s[level] > 0) {
            include(&roofline->x, roofline->vector_tops / roofline->tb_per_s[level] / 2);
            include(&roofline->x, roofline->top_tops / roofline->tb_per_s[level] * 4);
        }
    }
    include(&roofline->y, fmin(roofline->vector_tops, roofline->cube_tops) / 10);
    include(&roofline->y, roofline->top_tops);
    for (int i = 0; i < roofline->points.count; i++) {
        include(&roofline->x, roofline->points.items[i].intensity);
        include(&roofline->y, roofline->points.items[i].achieved);
    }
}

static double pixel_x(const Roofline *roofline, double intensity) {
    Box frame = roofline->figure->frame;
    double share = (log10(intensity) - roofline->x.low) / (roofline->x.high - roofline->x.low);
    return frame.left + share * (frame.right - frame.left);
}

static double pixel_y(const Roofline *roofline, double tops) {
    Box frame = roofline->figure->frame;
    double share = (log10(tops) - roofline->y.low) / (roofline->y.high - roofline->y.low);
    return frame.bottom + share * (frame.top - frame.bottom);
}

typedef struct {
    double x0, y0, x1, y1;
    const char *colour;
    const char *label;
    double label_at; /* the share of the way along it */
} Line;

static void draw_line(Roofline *roofline, const Line *line) {
    figure_printf(roofline->figure,
                  "set arrow from %g, %g to %g, %g nohead back linewidth 2 linecolor '%s'\n",
                  line->x0, line->y0, line->x1, line->y1, line->colour);
    labels_avoid_line(&roofline->labels, pixel_x(roofline, line->x0), pixel_y(roofline, line->y0),
                      pixel_x(roofline, line->x1), pixel_y(roofline, line->y1));
}

static void label_line(Roofline *roofline, const Line *line) {
    double x = line->x0 * pow(line->x1 / line->x0, line->label_at);
    double y = line->y0 * pow(line->y1 / line->y0, line->label_at);
    labels_place(&roofline->labels, pixel_x(roofline, x), pixel_y(roofline, y), line->label,
                 line->colour);
}

static Line flat_roof(const Roofline *roofline, const char *name, double tops) {
    double widest = fmax(roofline->tb_per_s[LEVEL_DRAM], roofline->tb_per_s[LEVEL_L2]);
    const char *label = arena_printf(roofline->figure->arena, "%s, %.3g TOPS", name, tops);
    return (Line){tops / widest, tops, pow(10, roofline->x.high), tops, "#222222", label, 0.88};
}

static Line slope(const Roofline *roofline, Level level) {
    double tb_per_s = roofline->tb_per_s[level];
    double x0 = fmax(pow(10, roofline->x.low), pow(10, roofline->y.low) / tb_per_s);
    const char *label =
        arena_printf(roofline->figure->arena, "%s, %.3g TB/s", level_styles[level].title, tb_per_s);
    return (Line){x0,
                  x0 * tb_per_s,
                  roofline->top_tops / tb_per_s,
                  roofline->top_tops,
                  level_styles[level].colour,
                  label,
                  0.85};
}

static void draw_roofs(Roofline *roofline) {
    Line lines[LEVEL_COUNT + 3];
    int count = 0;
    lines[count++] = flat_roof(roofline, "Cube fp16", roofline->cube_tops);
    lines[count++] = flat_roof(roofline, "Vector fp16", roofline->vector_tops);
    if (roofline->top_tops > 1.01 * fmax(roofline->cube_tops, roofline->vector_tops))
        lines[count++] = flat_roof(roofline, "Cube int8", roofline->top_tops);
    for (Level level = 0; level < LEVEL_COUNT; level++) {
        if (roofline->tb_per_s[level] > 0)
            lines[count++] = slope(roofline, level);
    }
    for (int i = 0; i < count; i++)
        draw_line(roofline, &lines[i]);
    for (int i = 0; i < count; i++)
        label_line(roofline, &lines[i]);
}

/* Labels a point. The label also stands for any later points at the same place. */
static void label_point(Roofline *roofline, int index) {
    Point *point = &roofline->points.items[index];
    double x = pixel_x(roofline, point->intensity);
    double y = pixel_y(roofline, point->achieved);
    int hidden = 0;
    for (int i = index + 1; i < roofline->points.count; i++) {
        Point *other = &roofline->points.items[i];
        double distance =
            hypot(pixel_x(roofline, other->intensity) - x, pixel_y(roofline, other->achieved) - y);
        if (!other->is_labelled && distance <= SAME_PLACE) {
            other->is_labelled = true;
            point->share += other->share;
            hidden++;
        }
    }
    Text text = {roofline->figure->arena};
    text_printf(&text, "%" PRId64, point->number);
    if (hidden > 0)
        text_printf(&text, "(+%d)", hidden);
    point->label = text_string(&text);
    labels_place(&roofline->labels, x, y, point->label, "#000000");
}

/* Points that another point hides come last. */
static int by_share_falling(const void *left, const void *right) {
    const Point *a = left;
    const Point *b = right;
    if (!a->label != !b->label)
        return a->label ? -1 : 1;
    if (a->share != b->share)
        return a->share < b->share ? 1 : -1;
    return a->number < b->number ? -1 : 1;
}

static void list_kernels(const Roofline *roofline) {
    Figure *figure = roofline->figure;
    double left = figure->frame.right + 20;
    figure_printf(figure, "set label 'Kernels, by share of the time' at screen %g, %g\n",
                  left / CANVAS_WIDTH, figure->frame.top / CANVAS_HEIGHT);
    if (roofline->points.count > 0)
        qsort(roofline->points.items, (size_t)roofline->points.count, sizeof(Point),
              by_share_falling);
    for (int i = 0; i < min_i64(roofline->points.count, LISTED_KERNELS); i++) {
        const Point *point = &roofline->points.items[i];
        double y = (figure->frame.top - (i + 1.4) * LIST_LINE_HEIGHT) / CANVAS_HEIGHT;
        const char *style = point->label ? "font small" : "font small textcolor '#777777'";
        const char *label =
            point->label ? point->label : arena_printf(figure->arena, "%" PRId64, point->number);
        figure_printf(figure, "set label '%s' at screen %g, %g %s\n", label, left / CANVAS_WIDTH, y,
                      style);
        figure_printf(figure, "set label '%.1f%%' at screen %g, %g right %s\n", 100 * point->share,
                      (left + 100) / CANVAS_WIDTH, y, style);
        figure_printf(figure, "set label %s at screen %g, %g %s\n",
                      figure_quote(figure, point->name, LIST_NAME_WIDTH),
                      (left + 110) / CANVAS_WIDTH, y, style);
    }
}

static void plot_series(const Roofline *roofline, Level level, bool is_cube, Text *command) {
    int count = 0;
    figure_printf(roofline->figure, "$series%d%d << END\n", level, is_cube);
    VEC_EACH (const Point, point, &roofline->points) {
        if (point->level == level && point->is_cube == is_cube) {
            figure_printf(roofline->figure, "%g %g\n", point->intensity, point->achieved);
            count++;
        }
    }
    figure_printf(roofline->figure, "END\n");
    if (count > 0) {
        text_printf(command,
                    ", $series%d%d with points pointtype %d pointsize marker linecolor '%s'"
                    " title '%s, %s'",
                    level, is_cube, is_cube ? 7 : 9, level_styles[level].colour,
                    is_cube ? "cube" : "vector", level_styles[level].title);
    }
}

bool plot_roofline(Figure *figure, Error *error) {
    Roofline roofline = {figure, {figure}};
    read_roofs(&roofline);
    read_points(&roofline);
    if (!(roofline.cube_tops > 0 && roofline.vector_tops > 0 && roofline.tb_per_s[LEVEL_DRAM] > 0))
        return error_set(error, ERROR_INPUT, "run %" PRId64 " has no roofs",
                         figure->selection->run);
    choose_ranges(&roofline);

    figure_frame(figure, (Box){95, CANVAS_WIDTH - 370, 110, CANVAS_HEIGHT - 75},
                 "Roofline of the kernels that compute; (+N) marks N more in the same place, "
                 "listed in grey");
    figure_printf(
        figure,
        "set logscale xy\nset format '%%g'\nset xrange [%g:%g]\nset yrange [%g:%g]\n"
        "set xlabel 'Intensity (operations per byte, at the level of memory that limits more)'\n"
        "set ylabel 'Performance (TOPS)'\n",
        pow(10, roofline.x.low), pow(10, roofline.x.high), pow(10, roofline.y.low),
        pow(10, roofline.y.high));
    VEC_EACH (const Point, point, &roofline.points)
        labels_avoid_point(&roofline.labels, pixel_x(&roofline, point->intensity),
                           pixel_y(&roofline, point->achieved), POINT_RADIUS);
    draw_roofs(&roofline);
    for (int i = 0; i < roofline.points.count; i++) {
        if (!roofline.points.items[i].is_labelled)
            label_point(&roofline, i);
    }
    list_kernels(&roofline);

    Text command = {figure->arena};
    for (Level level = 0; level < LEVEL_COUNT; level++) {
        plot_series(&roofline, level, true, &command);
        plot_series(&roofline, level, false, &command);
    }
    figure_printf(figure, "plot NaN notitle%s\n", text_string(&command));
    return true;
}
