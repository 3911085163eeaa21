/* Gathers and scatters of rows. The scalar unit looks up each index, and issues a copy for the row
 * that it names. Rows pass through UB, in pieces if they are long.
 *
 * Where the order of a scatter's updates does not matter, the cores share the list. Otherwise they
 * share the table: every core reads its group's indices in order, and copies only the rows that it
 * owns. */
#include "compiler/schedule/rows/rows.h"
#include "compiler/schedule/vector/ub.h"
#include "isa/cost.h"

enum {
    ARGUMENT_SOURCE,
    ARGUMENT_INDICES,
    ARGUMENT_DESTINATION
};

enum {
    DEPTH = 2,
    LARGEST_TILE_BYTES = 64 * 1024,
    FEWEST_ROWS_FOR_A_CORE = 4,
    SHORTEST_PIECE_BYTES = 2048, /* into which a row is cut to give more cores work */
    LOOKUP_INSTRUCTIONS = 12,
    INDICES_IN_LINE = 16, /* of the scalar unit's cache */
};

/* The row that entry `position` of the indices names. */
static const Index *read_index(TileKernel *k, const IndexProblem *problem, const Index *position,
                               bool is_scattered) {
    const Index *address =
        ix_step(tile_argument(k, ARGUMENT_INDICES), position, problem->index_stride);
    return tile_add(k, &(TileOp){TILE_LOOKUP, .src[0].offset = address,
                                 .count = problem->table_rows, .is_scattered = is_scattered});
}

static int64_t tile_bytes(const Chip *chip) {
    return max_i64(min_i64(chip->ub_size / DEPTH, LARGEST_TILE_BYTES) / REPEAT_BYTES, 1) *
           REPEAT_BYTES;
}

/* The scalar unit's time for an index. Each line of indices misses its cache once. */
static double lookup_cycles(const Chip *chip) {
    return (double)(chip->scalar_load_latency + LOOKUP_INSTRUCTIONS) +
           family_memory(chip).l2_latency / INDICES_IN_LINE;
}

static int64_t estimate(const Chip *chip, const IndexProblem *problem, int64_t cores) {
    double bytes = (double)(problem->outer * problem->count * problem->row_bytes);
    double looking = (double)ceil_div(problem->count, cores) * lookup_cycles(chip);
    return isa_launch_cycles(chip, cores) + 2 * chip->dram_latency + chip->l2_latency +
           (int64_t)(looking + bytes / chip_dram_rate(chip) +
                     bytes / (double)(cores * chip->path_ub_to_gm));
}

/* Each core lengthens the launch, so a short list is quicker on a few. */
static int64_t useful_cores(const Chip *chip, const IndexProblem *problem) {
    int64_t best = chip_vector_units(chip);
    for (int64_t cores = best / 2; cores >= 1; cores /= 2) {
        if (estimate(chip, problem, cores) < estimate(chip, problem, best))
            best = cores;
    }
    return best;
}

/* A tile of the list is [outer, rows, piece], with sizes and spans in that order. */
typedef struct {
    int64_t size[3];
    Span span[3];
} ListTile;

/* Starts a kernel, and opens the loop over a core's share of the list's tiles. */
static TileKernel *loop_over_list(const KernelRequest *request, const IndexProblem *problem,
                                  ListTile *tile, Error *error) {
    const Chip *chip = request->chip;
    int64_t piece = min_i64(round_up(problem->row_bytes, BLOCK_BYTES), tile_bytes(chip));
    int64_t outer = min_i64(problem->outer, tile_bytes(chip) / piece);
    int64_t share =
        max_i64(ceil_div(problem->count, useful_cores(chip, problem)), FEWEST_ROWS_FOR_A_CORE);
    share = min_i64(share, problem->count);
    /* A core's share is cut evenly, so that no core is left with a tile more than the others. */
    int64_t rows = ceil_div(share, ceil_div(share, tile_bytes(chip) / piece / outer));
    int64_t extent[] = {problem->outer, problem->count, problem->row_bytes};
    *tile = (ListTile){{outer, rows, piece}};
    int64_t tiles = 1;
    for (int d = 0; d < 3; d++)
        tiles *= ceil_div(extent[d], tile->size[d]);
    TileKernel *k = rows_kernel(request, tiles, error);
    if (!k)
        return NULL;
    const Index *number = family_loop_share(k, tiles);
    for (int d = 2; d >= 0; d--)
        tile->span[d] = family_take_tile(k, &number, tile->size[d], extent[d]);
    return k;
}

/* The copy of a whole tile to or from the list. */
static TileCopy list_copy(TileKernel *k, const IndexProblem *problem, const ListTile *tile,
                          TileBuffer *buffer, int argument) {
    const Span *span = tile->span;
    const Index *address = ix_add(tile_argument(k, argument), span[2].start);
    for (int d = 0; d < 2; d++)
        address = ix_step(address, span[d].start, problem->list_stride[d]);
    return (TileCopy){buffer,
                      NULL,
                      address,
                      span[2].count,
                      {{span[1].count, problem->list_stride[1], tile->size[2]},
                       {span[0].count, problem->list_stride[0], tile->size[1] * tile->size[2]}}};
}

/* Opens a loop over a tile's rows, and gives the copy of each to or from the table. */
static TileCopy loop_row_copies(TileKernel *k, const IndexProblem *problem, const ListTile *tile,
                                TileBuffer *buffer, int argument) {
    const Span *span = tile->span;
    const Index *position = tile_loop(k, tile_number(k, 0), span[1].count, 1);
    const Index *row = read_index(k, problem, ix_add(span[1].start, position), false);
    const Index *address = ix_add(tile_argument(k, argument), span[2].start);
    address = ix_step(ix_step(address, span[0].start, problem->table_stride[0]), row,
                      problem->table_stride[1]);
    return (TileCopy){buffer,
                      ix_times(position, tile->size[2]),
                      address,
                      span[2].count,
                      {{span[0].count, problem->table_stride[0], tile->size[1] * tile->size[2]}}};
}

/* Whether DRAM has less to do if the table's rows are not kept in L2. They then push none of the
 * list out, but a row that is named twice is fetched twice. The indices are taken to be random. */
static bool gains_by_bypass(const Chip *chip, const IndexProblem *problem) {
    Memory memory = family_memory(chip);
    double rows = (double)(problem->outer * problem->count);
    double list = rows * (double)problem->row_bytes;
    double draws = (double)problem->count / (double)problem->table_rows;
    double distinct = list / (1 + draws / 2 + draws * draws / 12);
    double ragged = problem->row_bytes % chip->l2_sector != 0 ? (double)chip->l2_sector : 0;
    return list + rows * ragged + memory_written_back(&memory, (Residency){0}, 0, list) <
           distinct + memory_written_back(&memory, (Residency){0}, distinct, list);
}

/* Copies the rows of a table that the indices name to a list. */
static bool gather_build(const KernelRequest *request, const void *subject, BuiltKernel *built,
                         Error *error) {
    const IndexProblem *problem = subject;
    ListTile tile;
    TileKernel *k = loop_over_list(request, problem, &tile, error);
    if (!k)
        return false;
    TileBuffer *buffer = tile_buffer(k, "rows", SPACE_UB, DTYPE_U8,
                                     TILE_BOX(tile.size[0], tile.size[1], tile.size[2]), DEPTH);
    TileCopy copy = loop_row_copies(k, problem, &tile, buffer, ARGUMENT_SOURCE);
    copy.bypasses_l2 = request->forced.bypass != SWITCH_OFF && gains_by_bypass(k->chip, problem);
    tile_load(k, &copy);
    tile_end(k);
    copy = list_copy(k, problem, &tile, buffer, ARGUMENT_DESTINATION);
    copy.is_exact = problem->stores_exactly;
    tile_store(k, &copy);
    tile_end(k);
    return rows_finish(request, k, estimate(k->chip, problem, k->block_dim), built, error);
}

static bool is_atomic(const Chip *chip, const Placing *placing) {
    static const Atomic atomics[] = {[REDUCE_SUM] = ATOMIC_ADD,
                                     [REDUCE_MAX] = ATOMIC_MAX,
                                     [REDUCE_MIN] = ATOMIC_MIN,
                                     [REDUCE_PRODUCT] = ATOMIC_NONE};
    return placing->accumulates && isa_has_atomic(chip, atomics[placing->op], placing->type);
}

static TileBuffer *update_buffer(TileKernel *k, const char *name, const Placing *placing,
                                 int64_t bytes, int depth) {
    DType type = placing->accumulates ? placing->type : DTYPE_U8;
    return tile_buffer(k, name, SPACE_UB, type, TILE_BOX(bytes / dtype_bytes(type)), depth);
}

static bool scatter_in_any_order(const KernelRequest *request, const ScatterProblem *scatter,
                                 BuiltKernel *built, Error *error) {
    const IndexProblem *problem = &scatter->rows;
    ListTile tile;
    TileKernel *k = loop_over_list(request, problem, &tile, error);
    if (!k)
        return false;
    TileBuffer *buffer =
        update_buffer(k, "rows", &scatter->placing, tile.size[1] * tile.size[2], DEPTH);
    TileCopy copy = list_copy(k, problem, &tile, buffer, ARGUMENT_SOURCE);
    tile_load(k, &copy);
    copy = loop_row_copies(k, problem, &tile, buffer, ARGUMENT_DESTINATION);
    copy.is_exact = problem->stores_exactly;
    copy.function =
        scatter->placing.accumulates ? ub_joining_function(scatter->placing.op) : FUNCTION_COPY;
    tile_store(k, &copy);
    tile_end(k);
    tile_end(k);
    return rows_finish(request, k, estimate(k->chip, problem, k->block_dim), built, error);
}

/* Puts one piece of an update into its row. A row that is combined in UB has one slot, so it is
 * loaded only when the row before it has been stored. */
static void put_piece(TileKernel *k, const ScatterProblem *scatter, const Index *position,
                      const Index *row, Span columns, int64_t piece) {
    const IndexProblem *problem = &scatter->rows;
    const Placing *placing = &scatter->placing;
    TileCopy move = {
        update_buffer(k, "update", placing, piece, placing->accumulates ? DEPTH : TILE_MAX_DEPTH),
        .run = columns.count};
    move.gm_address = ix_add(tile_argument(k, ARGUMENT_SOURCE), columns.start);
    move.gm_address = ix_step(move.gm_address, position, problem->list_stride[1]);
    tile_load(k, &move);
    move.gm_address = ix_add(tile_argument(k, ARGUMENT_DESTINATION), columns.start);
    move.gm_address = ix_step(move.gm_address, row, problem->table_stride[1]);
    move.is_exact = problem->stores_exactly;
    if (placing->accumulates) {
        TileBuffer *update = move.buffer;
        move.buffer = update_buffer(k, "row", placing, piece, 1);
        tile_load(k, &move);
        rows_map(k, (Mapping){ub_joining_function(placing->op), placing->type}, piece, move.buffer,
                 move.buffer, update);
    }
    tile_store(k, &move);
}

/* A core owns one piece of every `owners`-th row of one group. */
static bool scatter_in_order(const KernelRequest *request, const ScatterProblem *scatter,
                             BuiltKernel *built, Error *error) {
    const IndexProblem *problem = &scatter->rows;
    const Chip *chip = request->chip;
    int64_t groups = max_i64(scatter->placing.groups, 1);
    int64_t updates = problem->count / groups;
    int64_t spare_cores = max_i64(chip_vector_units(chip) / groups, 1);
    int64_t piece = max_i64(ceil_div(problem->row_bytes, spare_cores),
                            min_i64(problem->row_bytes, SHORTEST_PIECE_BYTES));
    piece = min_i64(round_up(piece, BLOCK_BYTES),
                    max_i64(tile_bytes(chip) / 2 / REPEAT_BYTES, 1) * REPEAT_BYTES);
    int64_t pieces = ceil_div(problem->row_bytes, piece);
    int64_t owners = min_i64(updates / FEWEST_ROWS_FOR_A_CORE, problem->table_rows / groups);
    owners = max_i64(min_i64(owners, spare_cores / pieces), 1);
    int64_t parts = groups * pieces * owners;
    TileKernel *k = rows_kernel(request, parts, error);
    if (!k)
        return false;

    const Index *part = family_loop_share(k, parts);
    const Index *owner = family_take_digit(&part, owners);
    Span columns = family_take_tile(k, &part, piece, problem->row_bytes);
    const Index *position = ix_step(tile_repeat(k, updates), part, updates);
    const Index *row = read_index(k, problem, position, true);
    tile_if_below(k, ix_modulo(ix_add(row, owner), owners), tile_number(k, 1));
    put_piece(k, scatter, position, row, columns, piece);
    for (int nested = 0; nested < 3; nested++)
        tile_end(k);

    Memory memory = family_memory(chip);
    double putting =
        memory.write_latency + (scatter->placing.accumulates ? memory.dram_latency : 0);
    double cycles = (double)(ceil_div(parts, k->block_dim) * updates) *
                    (lookup_cycles(chip) + putting / (double)owners);
    double bytes = 2 * (double)problem->count * (double)problem->row_bytes;
    return rows_finish(request, k, rows_estimate(chip, k->block_dim, cycles, bytes), built, error);
}

/* Copies a list to the rows of a table that the indices name, or combines it with them. */
static bool scatter_build(const KernelRequest *request, const void *subject, BuiltKernel *built,
                          Error *error) {
    const ScatterProblem *scatter = subject;
    const Placing *placing = &scatter->placing;
    bool is_free = placing->accumulates ? is_atomic(request->chip, placing) : placing->is_unique;
    return (is_free ? scatter_in_any_order : scatter_in_order)(request, scatter, built, error);
}

const FamilySearch gather_search = {gather_build};

const FamilySearch scatter_search = {scatter_build};
