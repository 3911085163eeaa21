/* One round of a merge sort. A tile is one window of several lines. Keys become sorted lists of 32
 * records, and lists are merged four at a time until one is left. Before each step, a list is cut
 * to the records that can still be among those kept.
 *
 * A short window is filled up with the least key. Merges are stable, so those come last.
 *
 * Finding the extreme of each short run is a round too, with one step in place of the sort. */
#include "compiler/schedule/rows/rows.h"

#include <math.h>

enum {
    DEPTH = 2,
    RECORDS_IN_BLOCK = BLOCK_BYTES / RECORD_BYTES,
    POSITION_BYTES = sizeof(int32_t),
    /* Rough costs: of each instruction in a loop over lines, and of the barrier after the loop. */
    LINE_CYCLES = 8,
    STEP_CYCLES = 30,
    CYCLES_PER_RECORD = 2,
    RUN_CYCLES = 7, /* of vcmax */
};

typedef struct {
    TileKernel *k;
    const SortProblem *problem;
    int64_t most_lines;
    Span lines, window;
    const Index *result_start; /* of the window, in its line */
    /* Each line has `count` records in the buffer, in sorted lists of `list`. */
    TileView records;
    int64_t count, list;
    double cycles; /* of one tile */
} Sorter;

/* Rows for `count` records of each line. */
static TileView record_rows(const Sorter *s, int64_t count, int depth) {
    TileBox bytes = TILE_BOX(s->most_lines * count * RECORD_BYTES);
    return (TileView){tile_buffer(s->k, "records", SPACE_UB, DTYPE_NONE, bytes, depth),
                      NULL,
                      {count / RECORDS_IN_BLOCK}};
}

/* A step that makes `count` records for each line, two in a cycle. */
static void count_step(Sorter *s, int64_t count) {
    s->cycles +=
        (double)s->most_lines *
            ((double)count / 2 * REPEAT_BYTES / (double)s->k->chip->vector_bytes + LINE_CYCLES) +
        STEP_CYCLES;
}

/* The copy of a span of each line, whose elements have `size` bytes. */
static TileCopy line_copy(const Sorter *s, TileView rows, int argument, int64_t stride, Span span,
                          int64_t size) {
    const Index *address = ix_step(tile_argument(s->k, argument), s->lines.start, stride);
    return (TileCopy){rows.buffer,
                      NULL,
                      ix_step(address, span.start, size),
                      ix_times(span.count, size),
                      {{s->lines.count, stride, rows.stride[0] * BLOCK_BYTES}}};
}

/* Fills each row from the window's end on. `size` is that of a key or of a record. */
static void fill_short_window(const Sorter *s, TileBuffer *buffer, int64_t size, double filler) {
    const SortProblem *problem = s->problem;
    if (problem->length % problem->window == 0)
        return;
    TileKernel *k = s->k;
    int64_t scale = size / dtype_bytes(problem->type);
    const Index *columns = tile_number(k, problem->window * scale);
    tile_if_below(k, s->window.count, tile_number(k, problem->window));
    tile_add(k, &(TileOp){TILE_MASK,
                          {buffer, .pitch = columns->value},
                          .type = problem->type,
                          .rows = s->lines.count,
                          .columns = columns,
                          .kept = ix_times(s->window.count, scale),
                          .scalar = filler});
    tile_end(k);
}

static void negate(const Sorter *s, TileBuffer *to, TileBuffer *keys) {
    int64_t bytes = tile_box_size(&keys->shape) * dtype_bytes(keys->type);
    rows_map(s->k, (Mapping){FUNCTION_MUL, keys->type, -1}, bytes, to, keys, NULL);
}

static TileView load_keys(const Sorter *s) {
    const SortProblem *problem = s->problem;
    int64_t size = dtype_bytes(problem->type);
    TileView keys = {tile_buffer(s->k, "keys", SPACE_UB, problem->type,
                                 TILE_BOX(s->most_lines, s->count), DEPTH),
                     NULL,
                     {s->count * size / BLOCK_BYTES}};
    TileCopy copy = line_copy(s, keys, SORT_SOURCE, problem->source_stride, s->window, size);
    tile_load(s->k, &copy);
    return keys;
}

static void sort_keys(Sorter *s) {
    TileKernel *k = s->k;
    const SortProblem *problem = s->problem;
    int64_t size = dtype_bytes(problem->type);
    TileView keys = load_keys(s);
    TileBuffer *positions =
        tile_buffer(k, "positions", SPACE_UB, DTYPE_I32, TILE_BOX(s->count), DEPTH);
    const Index *address =
        ix_step(tile_argument(k, SORT_POSITIONS), s->window.start, POSITION_BYTES);
    tile_load(k, &(TileCopy){positions, NULL, address, tile_number(k, s->count * POSITION_BYTES)});
    if (problem->negates)
        negate(s, keys.buffer, keys.buffer);
    fill_short_window(s, keys.buffer, size, -INFINITY);
    s->list = SORTED_GROUP;
    s->records = record_rows(s, s->count, 1);
    tile_add(k, &(TileOp){TILE_SORT,
                          s->records,
                          {keys, {positions}},
                          .type = problem->type,
                          .box = TILE_BOX(s->most_lines),
                          .count = s->count});
    count_step(s, s->count);
}

static void load_records(Sorter *s) {
    s->list = s->problem->sorted;
    s->records = record_rows(s, s->count, s->count > sort_longest_window(s->k->chip) ? 1 : DEPTH);
    TileCopy copy =
        line_copy(s, s->records, SORT_SOURCE, s->problem->source_stride, s->window, RECORD_BYTES);
    tile_load(s->k, &copy);
    fill_short_window(s, s->records.buffer, RECORD_BYTES, -INFINITY);
}

/* Copies the records that are kept of each list into `to`, where the lists are side by side. */
static void cut_lists(Sorter *s, TileView to) {
    int64_t kept = s->problem->kept;
    int64_t whole = s->count / s->list;
    int64_t last = min_i64(s->count % s->list, kept);
    TileView from = s->records;
    from.stride[1] = s->list / RECORDS_IN_BLOCK;
    to.stride[1] = kept / RECORDS_IN_BLOCK;
    from.stride[2] = to.stride[2] = 1;
    Mapping copy = {FUNCTION_COPY, DTYPE_I32};
    if (whole > 0)
        tile_map(s->k, copy, &TILE_BOX(s->most_lines, whole, to.stride[1]), &to, &from, NULL);
    s->records = to;
    if (last > 0) {
        to = tile_shifted(s->k, to, whole * to.stride[1]);
        from = tile_shifted(s->k, from, whole * from.stride[1]);
        tile_map(s->k, copy, &TILE_BOX(s->most_lines, 1, last / RECORDS_IN_BLOCK), &to, &from,
                 NULL);
    }
    s->records.stride[1] = s->records.stride[2] = 0;
    s->count = whole * kept + last;
    s->list = kept;
    s->cycles += STEP_CYCLES;
}

static void merge_lists(Sorter *s) {
    int64_t kept = s->problem->kept;
    while (s->list < s->count) {
        if (s->list > kept)
            cut_lists(s, record_rows(s, ceil_div(s->count, s->list) * kept, 1));
        TileView merged = record_rows(s, s->count, 1);
        tile_add(s->k, &(TileOp){TILE_MERGE,
                                 merged,
                                 {s->records},
                                 .type = s->problem->type,
                                 .box = TILE_BOX(s->most_lines),
                                 .count = s->count,
                                 .period = s->list});
        count_step(s, s->count);
        s->records = merged;
        s->list *= MERGED_LISTS;
    }
    s->list = s->count;
}

/* The part of each line of the result that this window gives. */
static Span kept_span(const Sorter *s) {
    const SortProblem *problem = s->problem;
    const Index *start = s->result_start;
    return (Span){start,
                  ix_clipped(start, problem->kept, tile_number(s->k, problem->result_length))};
}

/* Stores the keys as result 0, or the positions as result 1. */
static void store_field(Sorter *s, int field) {
    TileKernel *k = s->k;
    const SortProblem *problem = s->problem;
    DType type = field == 0     ? problem->type
                 : problem->run ? tile_raw_type(problem->type)
                                : DTYPE_I32;
    int64_t size = dtype_bytes(type);
    int64_t record_bytes = problem->run ? 2 * size : RECORD_BYTES;
    int64_t pitch = s->records.stride[0] * BLOCK_BYTES / record_bytes;
    TileBox shape = TILE_BOX(s->most_lines, pitch);
    bool negates = field == 0 && problem->negates && !problem->run;
    TileView result = {
        tile_buffer(k, "result", SPACE_UB, type, shape, 1), NULL, {pitch * size / BLOCK_BYTES}};
    tile_add(k, &(TileOp){TILE_PICK,
                          {result.buffer},
                          {{s->records.buffer}},
                          .type = type,
                          .src_type = type,
                          .count = tile_box_size(&shape),
                          .period = record_bytes / size,
                          .phase = field});
    bool has_pick = isa_has(k->chip, OP_VREDUCEV2, tile_raw_type(type));
    s->cycles += (double)tile_box_size(&shape) *
                 (has_pick ? 0.5 : 2.5 * (double)k->chip->scalar_load_latency);
    if (negates)
        negate(s, result.buffer, result.buffer);
    TileCopy copy = line_copy(s, result, SORT_RESULT + field, problem->result_stride[field],
                              kept_span(s), size);
    copy.is_exact = problem->stores_exactly;
    tile_store(k, &copy);
}

static void store_kept(Sorter *s) {
    const SortProblem *problem = s->problem;
    if (problem->gives_records) {
        cut_lists(s, record_rows(s, problem->kept, 1));
        TileCopy copy = line_copy(s, s->records, SORT_RESULT, problem->result_stride[0],
                                  kept_span(s), RECORD_BYTES);
        tile_store(s->k, &copy);
        return;
    }
    /* A line's keys must start on a block. */
    cut_lists(s,
              record_rows(s, round_up(problem->kept, BLOCK_BYTES / dtype_bytes(problem->type)), 1));
    store_field(s, 0);
    store_field(s, 1);
}

static void find_extremes(Sorter *s) {
    const SortProblem *problem = s->problem;
    int64_t size = dtype_bytes(problem->type);
    TileView keys = load_keys(s);
    fill_short_window(s, keys.buffer, size, problem->negates ? INFINITY : -INFINITY);
    int64_t blocks = 2 * ceil_div(problem->kept * size, BLOCK_BYTES);
    TileBox shape = TILE_BOX(s->most_lines, blocks * BLOCK_BYTES / size);
    s->records =
        (TileView){tile_buffer(s->k, "pairs", SPACE_UB, problem->type, shape, 1), NULL, {blocks}};
    tile_add(s->k, &(TileOp){TILE_EXTREMES,
                             s->records,
                             {keys},
                             .function = problem->negates ? FUNCTION_MIN : FUNCTION_MAX,
                             .box = TILE_BOX(s->most_lines),
                             .count = s->count,
                             .period = problem->run});
    count_step(s, 2 * RUN_CYCLES * problem->kept);
    store_field(s, 0);
    store_field(s, 1);
}

/* Takes the number of a window, one of `windows` in a line, off a flat index. */
static void take_window(Sorter *s, const Index **flat, int64_t windows) {
    const SortProblem *problem = s->problem;
    const Index *number = family_take_digit(flat, windows);
    const Index *start = ix_times(number, problem->window);
    s->window =
        (Span){start, ix_clipped(start, problem->window, tile_number(s->k, problem->length))};
    s->result_start = ix_times(number, problem->kept);
}

static bool sort_build(const KernelRequest *request, const void *subject, BuiltKernel *built,
                       Error *error) {
    const SortProblem *problem = subject;
    if (problem->merges_pairs)
        return merge_pairs_build(request, problem, built, error);
    const Chip *chip = request->chip;
    int64_t length = problem->length;
    int64_t windows = ceil_div(length, problem->window);
    int64_t most =
        problem->run ? extremes_longest_window(chip, problem->type) : sort_longest_window(chip);
    int64_t fitting = max_i64(most / round_up(problem->window, SORTED_GROUP), 1);
    double each = problem->run ? 2.0 * dtype_bytes(problem->type) / (double)chip->path_gm_to_ub
                               : CYCLES_PER_RECORD;
    int64_t cores =
        rows_cores(chip, (double)problem->lines * ((double)length * each + STEP_CYCLES));
    cores = request->forced.cores > 0 ? request->forced.cores : cores;
    int64_t sharers = max_i64(cores / windows, 1);
    Sorter s = {.problem = problem, .count = problem->window};
    s.most_lines = ceil_div(problem->lines, round_up(ceil_div(problem->lines, fitting), sharers));
    int64_t tiles = ceil_div(problem->lines, s.most_lines) * windows;
    TileKernel *k = s.k = rows_kernel(request, min_i64(tiles, cores), error);
    if (!k)
        return false;

    const Index *number = family_loop_share(k, tiles);
    take_window(&s, &number, windows);
    s.lines = family_take_tile(k, &number, s.most_lines, problem->lines);
    if (problem->run) {
        find_extremes(&s);
    } else {
        (problem->sorted ? load_records : sort_keys)(&s);
        merge_lists(&s);
        store_kept(&s);
    }
    tile_end(k);

    int64_t read = length * (problem->sorted ? RECORD_BYTES : dtype_bytes(problem->type));
    double bytes = (double)problem->lines * (double)(read + windows * problem->kept * RECORD_BYTES);
    double cycles = (double)ceil_div(tiles, k->block_dim) * s.cycles;
    return rows_finish(request, k, rows_estimate(chip, k->block_dim, cycles, bytes), built, error);
}

const FamilySearch sort_search = {sort_build, .vary = search_vary_keys};
