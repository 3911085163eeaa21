/* Running totals down the rows of [outer, length, inner]. Each lane is a line of its own, and a
 * core takes a strip of lanes from end to end, a tile of rows at a time.
 *
 * A tile has one more row, which carries the total so far. The rows are combined in place by the
 * Brent-Kung scan: one sweep makes the totals of 2, 4, 8... rows, and a second sweep hands them on
 * to the rows between. That is two operations for each element. */
#include "compiler/schedule/rows/rows.h"
#include "compiler/schedule/vector/ub.h"

enum {
    SOURCE,
    RESULT
};

enum {
    DEPTH = 2,
    TOTAL_BYTES = 4,
    LANE_UNIT = 16, /* whole blocks in every type */
    FEWEST_LANES = 64,
    MOST_LANES = 512,
    UB_BYTES_PER_ELEMENT = 16,
    LARGEST_TILE = 16384,
    BARRIER_CYCLES = 30,
    WORK_PER_ELEMENT = 40, /* roughly, in bytes of the vector unit's width */
};

typedef struct {
    TileKernel *k;
    const ScanProblem *problem;
    Mapping combining;
    TileBox shape; /* [outer, rows with the carry, lanes] */
    Span outer, lanes;
    int steps;
} Strip;

/* `count` rows, `step` apart from row `first` on. Rows are numbered in the order of the scan. */
static TileView rows_of(const Strip *s, TileBuffer *totals, int64_t first, int64_t step,
                        int64_t count) {
    int64_t rows = s->shape.count[1];
    int64_t blocks = s->shape.count[2] * TOTAL_BYTES / BLOCK_BYTES;
    int64_t lowest = s->problem->is_reversed ? rows - 1 - (first + (count - 1) * step) : first;
    return tile_shifted(s->k,
                        (TileView){totals, NULL, {rows * blocks, count > 1 ? step * blocks : 0, 1}},
                        lowest * blocks);
}

static TileBox box_of(const Strip *s, int64_t rows) {
    return TILE_BOX(s->shape.count[0], rows, s->shape.count[2] * TOTAL_BYTES / BLOCK_BYTES);
}

/* Combines every `2 x reach`-th row from `first` on with the row `reach` before it. */
static void combine_rows(Strip *s, TileBuffer *totals, int64_t first, int64_t reach) {
    if (first >= s->shape.count[1])
        return;
    int64_t count = ceil_div(s->shape.count[1] - first, 2 * reach);
    TileView later = rows_of(s, totals, first, 2 * reach, count);
    TileView earlier = rows_of(s, totals, first - reach, 2 * reach, count);
    TileBox box = box_of(s, count);
    tile_map(s->k, s->combining, &box, &later, &later, &earlier);
    s->steps++;
}

/* The copy of `rows` between GM and a buffer, where they follow the `skipped` first of the scan. */
static TileCopy rows_copy(const Strip *s, TileBuffer *buffer, int side, Span rows,
                          int64_t skipped) {
    TileKernel *k = s->k;
    const ScanProblem *problem = s->problem;
    int64_t size = dtype_bytes(problem->storage[side]);
    int64_t pitch = s->shape.count[2] * size;
    const Index *place = tile_number(k, skipped);
    if (problem->is_reversed) {
        place = ix_sub(tile_number(k, s->shape.count[1] - skipped), rows.count);
        rows.start = ix_sub(tile_number(k, problem->length), ix_add(rows.start, rows.count));
    }
    const Index *address =
        ix_step(tile_argument(k, side), s->outer.start, problem->outer_stride[side]);
    address =
        ix_step(ix_step(address, s->lanes.start, size), rows.start, problem->row_stride[side]);
    return (TileCopy){buffer,
                      ix_times(place, pitch),
                      address,
                      ix_times(s->lanes.count, size),
                      {{rows.count, problem->row_stride[side], pitch},
                       {s->outer.count, problem->outer_stride[side], s->shape.count[1] * pitch}}};
}

static void scan_tile(Strip *s, Span rows, const TileView *carry) {
    TileKernel *k = s->k;
    const ScanProblem *problem = s->problem;
    DType type = s->combining.type;
    int64_t elements = tile_box_size(&s->shape);
    int64_t count = s->shape.count[1];
    TileBuffer *totals =
        tile_buffer(k, "rows", SPACE_UB, problem->storage[SOURCE], s->shape, DEPTH);
    TileCopy copy = rows_copy(s, totals, SOURCE, rows, 1);
    tile_load(k, &copy);
    bool narrows = problem->storage[RESULT] != type;
    if (totals->type != type)
        totals = tile_convert(k, (Conversion){totals->type, type}, totals, elements,
                              narrows ? 1 : DEPTH);

    Mapping copying = {FUNCTION_COPY, DTYPE_I32};
    TileBox row = box_of(s, 1);
    TileView first = rows_of(s, totals, 0, 1, 1);
    TileView last = rows_of(s, totals, count - 1, 1, 1);
    tile_map(k, copying, &row, &first, carry, NULL);
    int64_t reach = 1;
    for (; 2 * reach <= count; reach *= 2)
        combine_rows(s, totals, 2 * reach - 1, reach);
    for (; reach >= 1; reach /= 2)
        combine_rows(s, totals, 3 * reach - 1, reach);
    tile_map(k, copying, &row, carry, &last, NULL);

    if (narrows)
        totals = tile_convert(
            k, (Conversion){type, problem->storage[RESULT], .saturates = problem->saturates},
            totals, elements, DEPTH);
    copy = rows_copy(s, totals, RESULT, rows, !problem->is_exclusive);
    copy.is_exact = k->chip->has_aligned_copy && problem->inner % LANE_UNIT != 0;
    tile_store(k, &copy);
}

/* Strips are as wide as leaves one for each core, and short lines share a tile. */
static TileBox tile_shape(const Chip *chip, const ScanProblem *problem, int64_t cores) {
    int64_t most = min_i64(chip->ub_size / UB_BYTES_PER_ELEMENT * 7 / 8, LARGEST_TILE);
    int64_t widest = max_i64(min_i64(most / LANE_UNIT, MOST_LANES) / LANE_UNIT, 1) * LANE_UNIT;
    int64_t sharers = ceil_div(cores, problem->outer);
    int64_t strips = round_up(ceil_div(problem->inner, widest), sharers);
    int64_t lanes = max_i64(ceil_div(problem->inner, strips),
                            min_i64(min_i64(problem->inner, FEWEST_LANES), widest));
    lanes = round_up(lanes, LANE_UNIT);
    int64_t tiles = ceil_div(problem->length, max_i64(most / lanes - 1, 1));
    int64_t rows = ceil_div(problem->length, tiles) + 1;
    int64_t outer = min_i64(most / lanes / (rows + 1), problem->outer / cores);
    return TILE_BOX(max_i64(outer, 1), rows, lanes);
}

static bool scan_build(const KernelRequest *request, const void *subject, BuiltKernel *built,
                       Error *error) {
    const ScanProblem *problem = subject;
    const Chip *chip = request->chip;
    DType type = dtype_is_float(problem->storage[SOURCE]) ? DTYPE_F32 : DTYPE_I32;
    double elements =
        (double)(problem->outer * problem->length * round_up(problem->inner, LANE_UNIT));
    int64_t cores = rows_cores(chip, elements * WORK_PER_ELEMENT / (double)chip->vector_bytes);
    Strip s = {
        NULL, problem, {ub_joining_function(problem->op), type}, tile_shape(chip, problem, cores)};
    const int64_t *size = s.shape.count;
    int64_t strips = ceil_div(problem->outer, size[0]) * ceil_div(problem->inner, size[2]);
    TileKernel *k = s.k = rows_kernel(request, min_i64(strips, cores), error);
    if (!k)
        return false;

    const Index *number = family_loop_share(k, strips);
    s.lanes = family_take_tile(k, &number, size[2], problem->inner);
    s.outer = family_take_tile(k, &number, size[0], problem->outer);
    TileBox row = box_of(&s, 1);
    TileView carry = {tile_buffer(k, "carry", SPACE_UB, type, TILE_BOX(size[0], size[2]), 1),
                      NULL,
                      {row.count[2], 0, 1}};
    tile_map(k, (Mapping){FUNCTION_COPY, type, reduce_identity(problem->op, type)}, &row, &carry,
             NULL, NULL);
    scan_tile(&s, tile_loop_tiles(k, tile_number(k, problem->length), size[1] - 1), &carry);
    tile_end(k);
    tile_end(k);

    /* Two conversions and two sweeps pass over a tile, and a sweep's two sources meet in UB's
     * banks. The narrowest rows meet there more often. */
    double passes = size[2] > LANE_UNIT ? 6 : 9;
    double tile =
        passes * (double)(tile_box_size(&s.shape) * TOTAL_BYTES) / (double)chip->vector_bytes +
        (s.steps + 4) * BARRIER_CYCLES;
    double cycles =
        (double)(ceil_div(strips, k->block_dim) * ceil_div(problem->length, size[1] - 1)) * tile;
    double bytes = (double)(problem->outer * problem->length * problem->inner) *
                   (dtype_bytes(problem->storage[SOURCE]) + dtype_bytes(problem->storage[RESULT]));
    return rows_finish(request, k, rows_estimate(chip, k->block_dim, cycles, bytes), built, error);
}

const FamilySearch scan_search = {scan_build, .vary = search_vary_keys};
