/* Gathers and scatters of single elements, through a part of the table that is held in UB.
 *
 * The cores share the result, in tiles, so no two write the same element. The groups that a tile
 * overlaps tell which part of the other side it needs: a gather's tile of the list reads that part
 * of the table, and a scatter's tile of the table goes through that part of the list in order.
 *
 * Where a gather needs more of the table than UB holds, it goes through the table in parts, and
 * every index meets every part. A tile of the list is then long, so that the parts are loaded few
 * times, and its indices pass through UB in pieces.
 *
 * The table's part in UB has a guard block on either side. An index outside that part is clamped to
 * a guard, where a gather finds zeros and a scatter does no harm. So no branch depends on an index,
 * and a timing-only run needs no values. */
#include "compiler/schedule/ir/fallback_cost.h"
#include "compiler/schedule/rows/rows.h"
#include "compiler/schedule/vector/ub.h"

enum {
    ARGUMENT_TABLE,
    ARGUMENT_INDICES,
    ARGUMENT_LIST,
    ARGUMENT_RESULT
};

enum {
    DEPTH = 2,
    INDEX_BYTES = sizeof(int32_t),
    /* The UB that an entry of the list takes: as an index, as an offset and as an element. */
    UB_BYTES_PER_ENTRY = 40,
    LONGEST_LIST_TILE = 4096,
    UB_BYTES_PER_PIECE_ENTRY = 28, /* the same without the result */
    /* An index of INT32_MAX marks one that was out of range. It becomes this, which no buffer has.
     */
    FAULTING_ELEMENT = 1 << 28,
    /* Rough costs. A lane is that of 32 bits, and its steps include those that make its offset. */
    GATHER_STEPS_PER_REPEAT = 20,
    GATHER_WAITS = 8,
    SCATTER_INSTRUCTIONS = 5,
};

/* Both count elements. `table` is how many of the table's are in UB at a time. */
typedef struct {
    int64_t table, list;
} Tiling;

static int64_t element_bytes(const ElementProblem *problem) {
    return dtype_bytes(problem->placing.type);
}

/* The elements of the other side that the groups of a tile hold. */
static Span other_side(const ElementProblem *problem, Span tile, int64_t own, int64_t other) {
    int64_t groups = problem->placing.groups;
    const Index *first = ix_over(tile.start, own / groups);
    const Index *end = ix_ceil_over(ix_add(tile.start, tile.count), own / groups);
    return (Span){ix_times(first, other / groups),
                  ix_at_most(ix_at_least(ix_times(ix_sub(end, first), other / groups), 1), other)};
}

/* The most groups that a tile of `size` overlaps. */
static int64_t groups_under(const ElementProblem *problem, int64_t size, int64_t own) {
    int64_t group = own / problem->placing.groups;
    return min_i64(ceil_div(size + group - gcd_i64(size, group), group), problem->placing.groups);
}

/* The size of a result's tiles: as few as UB allows that give every core one, and if possible
 * made of whole groups. Without the aligned copy, it is whole blocks. */
static int64_t result_tile(const Chip *chip, const ElementProblem *problem, int64_t own,
                           int64_t most, int64_t cores) {
    int64_t unit = chip->has_aligned_copy ? 1 : BLOCK_BYTES / element_bytes(problem);
    int64_t group = own / problem->placing.groups;
    int64_t whole_groups = group / gcd_i64(group, unit) * unit;
    if (whole_groups <= most && own / whole_groups >= cores / 2)
        unit = whole_groups;
    else
        unit = REPEAT_BYTES / element_bytes(problem);
    int64_t tiles = round_up(ceil_div(own, max_i64(most / unit, 1) * unit), cores);
    return round_up(ceil_div(own, tiles), unit);
}

static TileCopy dense_copy(TileKernel *k, TileBuffer *buffer, int argument, Span span) {
    int64_t size = dtype_bytes(buffer->type);
    return (TileCopy){buffer, NULL, ix_step(tile_argument(k, argument), span.start, size),
                      ix_times(span.count, size)};
}

static TileBuffer *load_list(TileKernel *k, const char *name, DType type, int argument, Span span,
                             int64_t most) {
    TileCopy copy =
        dense_copy(k, tile_buffer(k, name, SPACE_UB, type, TILE_BOX(most), DEPTH), argument, span);
    tile_load(k, &copy);
    return copy.buffer;
}

static TileCopy load_table(TileKernel *k, DType type, Span span, int64_t most, int depth) {
    int64_t guard = BLOCK_BYTES / dtype_bytes(type);
    TileBox shape = TILE_BOX(round_up(most, guard) + 2 * guard);
    TileCopy copy =
        dense_copy(k, tile_buffer(k, "table", SPACE_UB, type, shape, depth), ARGUMENT_TABLE, span);
    copy.offset = tile_number(k, BLOCK_BYTES);
    tile_load(k, &copy);
    return copy;
}

static void store_result(TileKernel *k, TileCopy copy, int argument, Span span) {
    copy.gm_address =
        ix_step(tile_argument(k, argument), span.start, dtype_bytes(copy.buffer->type));
    copy.is_exact = k->chip->has_aligned_copy;
    tile_store(k, &copy);
}

/* Turns indices into byte offsets within `table`, whose first element after the guard is `first`.
 */
static TileBuffer *offsets_within(TileKernel *k, TileBuffer *indices, const TileBuffer *table,
                                  const Index *first, int64_t lane_bytes) {
    int64_t guard = BLOCK_BYTES / dtype_bytes(table->type);
    int64_t bytes = tile_box_size(&indices->shape) * INDEX_BYTES;
    TileBuffer *origin =
        tile_buffer(k, "origin", SPACE_UB, DTYPE_I32, TILE_BOX(BLOCK_BYTES / INDEX_BYTES), 1);
    tile_add(k, &(TileOp){TILE_FILL, {origin}, .value = ix_plus(first, -guard)});
    TileBuffer *local = tile_buffer(k, "local", SPACE_UB, DTYPE_I32, indices->shape, 1);
    tile_map(k, (Mapping){FUNCTION_SUB, DTYPE_I32}, &TILE_BOX(ceil_div(bytes, BLOCK_BYTES)),
             &(TileView){local, NULL, {1}}, &(TileView){indices, NULL, {1}}, &(TileView){origin});
    double last = (double)(tile_box_size(&table->shape) - 1);
    rows_map(k, (Mapping){FUNCTION_MIN, DTYPE_I32, last}, bytes, local, local, NULL);
    rows_map(k, (Mapping){FUNCTION_MAX, DTYPE_I32, 0}, bytes, local, local, NULL);
    TileBuffer *faults = tile_buffer(k, "faults", SPACE_UB, DTYPE_I32, indices->shape, 1);
    rows_map(k, (Mapping){FUNCTION_ADD, DTYPE_I32, FAULTING_ELEMENT - INT32_MAX}, bytes, faults,
             indices, NULL);
    rows_map(k, (Mapping){FUNCTION_MAX, DTYPE_I32}, bytes, local, local, faults);
    TileBuffer *offsets = tile_buffer(k, "offsets", SPACE_UB, DTYPE_I32, indices->shape, 1);
    return rows_map(k, (Mapping){FUNCTION_MUL, DTYPE_I32, (double)lane_bytes}, bytes, offsets,
                    local, NULL);
}

/* The list takes at most half of UB. */
static int64_t longest_list_tile(const Chip *chip) {
    return min_i64(chip->ub_size / 2 / UB_BYTES_PER_ENTRY, LONGEST_LIST_TILE);
}

/* How many elements of the table fit beside the list's bytes, if each takes `bytes` of UB. */
static int64_t room_for_table(const Chip *chip, int64_t list_bytes, int64_t bytes) {
    int64_t room = chip->ub_size - list_bytes - ELEMENTS_LEAST_UB_BYTES / 3;
    return max_i64(room / bytes / BLOCK_BYTES, 1) * BLOCK_BYTES;
}

static double moving_cycles(const Chip *chip, const ElementProblem *problem) {
    return (double)(problem->table_elements * element_bytes(problem)) / (double)chip->path_gm_to_ub;
}

typedef struct {
    int64_t tile, piece;   /* of the list */
    int64_t needed, parts; /* the elements of the table that a tile may name */
    int64_t part;
    int depth;     /* of the table and of the result */
    double cycles; /* of the busiest core */
} GatherTiling;

/* Bytes are gathered as float16. */
static int64_t lane_bytes_of(const ElementProblem *problem) {
    return max_i64(element_bytes(problem), 2);
}

static double gather_cycles(const Chip *chip, const ElementProblem *problem) {
    int64_t lane_bytes = lane_bytes_of(problem);
    DType type = lane_bytes == 2 ? DTYPE_I16 : DTYPE_I32;
    return (double)(GATHER_STEPS_PER_REPEAT * INDEX_BYTES) / (double)chip->vector_bytes +
           fallback_cost(chip, OP_VGATHER, type, DTYPE_NONE).passes * (double)lane_bytes /
               REPEAT_BYTES;
}

/* A short tile is one piece, and its loads overlap the work on the tile before it. A long one
 * leaves more of UB to the table, with one buffer for each. */
static GatherTiling gather_tiling(const Chip *chip, const ElementProblem *problem, int64_t cores,
                                  bool is_long) {
    int64_t size = element_bytes(problem);
    int64_t lane_bytes = lane_bytes_of(problem);
    GatherTiling t = {.depth = is_long ? 1 : DEPTH};
    int64_t held_bytes = t.depth * size + (size == 1 ? lane_bytes : 0);
    int64_t most = is_long ? chip->ub_size / 4 / held_bytes : longest_list_tile(chip);
    t.piece = t.tile = result_tile(chip, problem, problem->count, most, cores);
    int64_t list_bytes = t.tile * UB_BYTES_PER_ENTRY;
    if (is_long) {
        int64_t pieces = ceil_div(t.tile, longest_list_tile(chip) * 2 / 3);
        t.piece = round_up(ceil_div(t.tile, pieces), BLOCK_BYTES);
        list_bytes = t.piece * (pieces * held_bytes + UB_BYTES_PER_PIECE_ENTRY);
    }
    t.needed = groups_under(problem, t.tile, problem->count) *
               (problem->table_elements / problem->placing.groups);
    t.parts = ceil_div(t.needed, room_for_table(chip, list_bytes, held_bytes));
    t.part = round_up(ceil_div(t.needed, t.parts), BLOCK_BYTES);

    double loading = (double)(t.part * size) / (double)chip->path_gm_to_ub;
    double finding = (double)t.tile * gather_cycles(chip, problem) +
                     (double)(ceil_div(t.tile, t.piece) * GATHER_WAITS * chip->vector_latency);
    double each =
        is_long ? loading + finding + family_memory(chip).l2_latency : greater(loading, finding);
    t.cycles = (double)(ceil_div(ceil_div(problem->count, t.tile), cores) * t.parts) * each;
    return t;
}

/* Gathers `piece.count` elements, which is a whole piece or the end of some tile. What follows
 * their indices in UB must not be used. */
static void gather_piece(TileKernel *k, const ElementProblem *problem, const GatherTiling *t,
                         TileOp gather, Span piece) {
    int64_t counts[] = {t->piece, t->tile % t->piece, problem->count % t->tile % t->piece};
    for (int i = 0; i < COUNT_OF(counts); i++) {
        gather.count = counts[i];
        if (counts[i] == 0 || counts[i] > piece.count->high || (i == 2 && counts[2] == counts[1]))
            continue;
        tile_if_below(k, tile_number(k, counts[i] - 1), piece.count);
        tile_if_below(k, piece.count, tile_number(k, counts[i] + 1));
        tile_add(k, &gather);
        tile_end(k);
        tile_end(k);
    }
}

/* Adds what one part of the table holds to the elements that a tile of the list has `found`. */
static void gather_from_part(TileKernel *k, const ElementProblem *problem, const GatherTiling *t,
                             Span tile, Span part, TileBuffer *found) {
    int64_t size = element_bytes(problem);
    int64_t lane_bytes = lane_bytes_of(problem);
    DType type = size == 1 ? DTYPE_U8 : found->type;
    TileBuffer *table = load_table(k, type, part, t->part, t->depth).buffer;
    if (t->parts > 1) {
        TileView guards = {table, NULL, {t->part * size / BLOCK_BYTES + 1}};
        tile_map(k, (Mapping){FUNCTION_COPY, type}, &TILE_BOX(2), &guards, NULL, NULL);
    }
    TileBuffer *lanes = rows_widen(k, table);

    Span piece = tile_loop_tiles(k, tile.count, t->piece);
    TileBuffer *indices = load_list(k, "indices", DTYPE_I32, ARGUMENT_INDICES,
                                    (Span){ix_add(tile.start, piece.start), piece.count}, t->piece);
    TileBuffer *offsets = offsets_within(k, indices, table, part.start, lane_bytes);
    TileView all = {found, ix_times(piece.start, lane_bytes)};
    TileView some = all;
    if (t->parts > 1)
        some = (TileView){tile_buffer(k, "some", SPACE_UB, found->type, indices->shape, 1)};
    gather_piece(k, problem, t, (TileOp){TILE_GATHER, some, {{lanes}, {offsets}}}, piece);
    all.stride[0] = some.stride[0] = 1;
    if (t->parts > 1)
        tile_map(k, (Mapping){FUNCTION_OR, tile_raw_type(found->type)},
                 &TILE_BOX(ceil_div(t->piece * lane_bytes, BLOCK_BYTES)), &all, &all, &some);
    tile_end(k);
}

static bool gather_elements_build(const KernelRequest *request, const void *subject,
                                  BuiltKernel *built, Error *error) {
    const ElementProblem *problem = subject;
    const Chip *chip = request->chip;
    int64_t size = element_bytes(problem);
    int64_t cores = rows_cores(chip, (double)problem->count * gather_cycles(chip, problem) +
                                         moving_cycles(chip, problem));
    GatherTiling t = gather_tiling(chip, problem, cores, false);
    if (t.parts > 1) {
        cores = rows_cores(chip, t.cycles * (double)cores);
        t = gather_tiling(chip, problem, cores, false);
        GatherTiling longer = gather_tiling(chip, problem, cores, true);
        t = longer.cycles < t.cycles ? longer : t;
    }
    int64_t tiles = ceil_div(problem->count, t.tile);
    TileKernel *k = rows_kernel(request, min_i64(tiles, cores), error);
    if (!k)
        return false;

    const Index *number = family_loop_share(k, tiles);
    Span tile = family_take_tile(k, &number, t.tile, problem->count);
    DType lanes = size == 1 ? DTYPE_F16 : tile_raw_type(problem->placing.type);
    int64_t room = round_up(t.tile, t.piece);
    TileBuffer *found =
        tile_buffer(k, "found", SPACE_UB, lanes, TILE_BOX(room), size == 1 ? 1 : t.depth);
    if (t.parts > 1)
        rows_map(k, (Mapping){FUNCTION_COPY, lanes}, room * dtype_bytes(lanes), found, NULL, NULL);
    Span named = other_side(problem, tile, problem->count, problem->table_elements);
    Span part = tile_loop_tiles(k, ix_at_most(named.count, t.needed), t.part);
    part.start = ix_add(named.start, part.start);
    gather_from_part(k, problem, &t, tile, part, found);
    tile_end(k);
    store_result(k, dense_copy(k, rows_narrow(k, found, size, t.depth), ARGUMENT_LIST, tile),
                 ARGUMENT_LIST, tile);
    tile_end(k);

    /* Only the first reading of the table and of the indices comes from DRAM. */
    double bytes = (double)problem->count * (double)(INDEX_BYTES + size) +
                   (double)(problem->table_elements * size);
    double cycles =
        t.cycles * (double)ceil_div(tiles, k->block_dim) / (double)ceil_div(tiles, cores);
    return rows_finish(request, k, rows_estimate(chip, k->block_dim, cycles, bytes), built, error);
}

static bool scatter_elements_build(const KernelRequest *request, const void *subject,
                                   BuiltKernel *built, Error *error) {
    const ElementProblem *problem = subject;
    const Placing *placing = &problem->placing;
    const Chip *chip = request->chip;
    int64_t size = element_bytes(problem);
    double each =
        (double)((2 + placing->accumulates) * chip->scalar_load_latency + SCATTER_INSTRUCTIONS);
    int64_t cores =
        rows_cores(chip, (double)problem->count * each + 2 * moving_cycles(chip, problem));
    /* Going through the list takes far longer than loading it, so UB is better spent on the table.
     */
    Tiling tiling = {
        .list = round_up(min_i64(longest_list_tile(chip) / 2, problem->count), BLOCK_BYTES)};
    tiling.table = result_tile(chip, problem, problem->table_elements,
                               room_for_table(chip, tiling.list * UB_BYTES_PER_ENTRY, size), cores);
    int64_t tiles = ceil_div(problem->table_elements, tiling.table);
    TileKernel *k = rows_kernel(request, tiles, error);
    if (!k)
        return false;

    const Index *number = family_loop_share(k, tiles);
    Span tile = family_take_tile(k, &number, tiling.table, problem->table_elements);
    TileCopy table = load_table(k, placing->type, tile, tiling.table, 1);
    Span updates = other_side(problem, tile, problem->table_elements, problem->count);
    Span part = tile_loop_tiles(k, updates.count, tiling.list);
    part.start = ix_add(updates.start, part.start);
    TileBuffer *indices = load_list(k, "indices", DTYPE_I32, ARGUMENT_INDICES, part, tiling.list);
    TileBuffer *values = load_list(k, "values", placing->type, ARGUMENT_LIST, part, tiling.list);
    TileBuffer *offsets = offsets_within(k, indices, table.buffer, tile.start, size);
    tile_add(k, &(TileOp){TILE_SCATTER,
                          {table.buffer},
                          {{values}, {offsets}},
                          .columns = part.count,
                          .function = placing->accumulates ? ub_joining_function(placing->op)
                                                           : FUNCTION_COPY});
    tile_end(k);
    store_result(k, table, ARGUMENT_RESULT, tile);
    tile_end(k);

    double visited = (double)groups_under(problem, tiling.table, problem->table_elements) *
                     (double)problem->count / (double)placing->groups;
    double cycles =
        (double)ceil_div(tiles, k->block_dim) * (visited * each + (double)chip->dram_latency);
    double bytes = 2 * (double)(problem->table_elements * size) +
                   (double)(problem->count * (INDEX_BYTES + size));
    return rows_finish(request, k, rows_estimate(chip, k->block_dim, cycles, bytes), built, error);
}

const FamilySearch gather_elements_search = {gather_elements_build};
const FamilySearch scatter_elements_search = {scatter_elements_build};
