/* A round of a merge sort whose lists are too long for UB. It merges them in pairs, by the method
 * known as merge path: a binary search finds the part of each list that a tile of the result comes
 * from, so all the tiles are independent and equally long.
 *
 * The search looks only at the heads of the lists' stretches. If the first t heads of both lists
 * come before some head, then between t - 1 and t stretches' worth of records do. A tile therefore
 * merges a few stretches more than it needs, and stores the middle of the outcome.
 *
 * The keys decide where a tile reads, but hardly how much. A timing-only run finds them equal. */
#include "compiler/schedule/rows/rows.h"
#include "isa/table.h"

enum {
    DEPTH = 2,
    RECORDS_IN_BLOCK = BLOCK_BYTES / RECORD_BYTES,
    SPARE_STRETCHES = 3, /* two before a tile, and one after it */
    /* Longer stretches waste more of each merge, and shorter ones have more heads to load. */
    USUAL_STRETCH = 64,
    USUAL_HEADS = 128,
    SLACK_BYTES = 1024,
    /* Rough costs: of loading a head, and of a search's step beside its two loads. */
    HEAD_CYCLES = 4,
    SEARCH_STEP_CYCLES = 25,
};

/* The first three count records. */
typedef struct {
    int64_t stretch, tile;
    int64_t room;     /* for a tile with its spare stretches */
    int64_t heads;    /* of one list */
    bool holds_heads; /* they fit in UB; otherwise the search reads GM */
} MergeTiling;

typedef struct {
    const Index *address, *length;
    const Index *head_count;
    TileView heads;
} List;

/* The heads may take a quarter of UB. The rest holds tiles, as loaded and as merged. */
static MergeTiling merge_tiling(const Chip *chip, const SortProblem *problem, int64_t pairs) {
    int64_t for_heads = chip->ub_size / 4;
    int64_t most = min_i64((chip->ub_size - for_heads - SLACK_BYTES) / (2 * DEPTH * RECORD_BYTES),
                           isa_operand_limit(OP_VMRGSORT4, MERGE_LENGTH));
    MergeTiling t = {RECORDS_IN_BLOCK};
    while (4 * SPARE_STRETCHES * t.stretch <= most &&
           (t.stretch < USUAL_STRETCH || problem->sorted > USUAL_HEADS * t.stretch))
        t.stretch *= 2;
    t.heads = ceil_div(problem->sorted, t.stretch);
    t.holds_heads = 2 * t.heads * BLOCK_BYTES <= for_heads;

    int64_t stretches = ceil_div(problem->kept, t.stretch);
    int64_t tiles = max_i64(ceil_div(stretches, most / t.stretch - SPARE_STRETCHES),
                            min_i64(chip_vector_units(chip) / pairs, stretches / SPARE_STRETCHES));
    t.tile = ceil_div(stretches, tiles) * t.stretch;
    t.room = t.tile + SPARE_STRETCHES * t.stretch;
    return t;
}

/* A line's last list may be short, or have no partner. An absent list is empty, and is given its
 * partner's first head, since a search reads at least one. */
static void find_lists(TileKernel *k, const SortProblem *problem, const MergeTiling *t,
                       const Index *line, const Index *pair, List lists[2]) {
    const Index *start = ix_times(pair, problem->window);
    const Index *left = ix_sub(tile_number(k, problem->length), start);
    const Index *address = ix_step(
        ix_step(tile_argument(k, SORT_SOURCE), line, problem->source_stride), start, RECORD_BYTES);
    for (int i = 0; i < 2; i++) {
        List *list = &lists[i];
        list->length =
            ix_at_most(ix_at_least(ix_plus(left, -i * problem->sorted), 0), problem->sorted);
        list->address =
            ix_step(address, ix_at_most(list->length, 1), i * problem->sorted * RECORD_BYTES);
        list->head_count = ix_ceil_over(list->length, t->stretch);
        list->heads = (TileView){.offset = list->address};
        if (!t->holds_heads)
            continue;
        list->heads = (TileView){
            tile_buffer(k, "heads", SPACE_UB, DTYPE_NONE, TILE_BOX(t->heads * BLOCK_BYTES), 1)};
        tile_load(k, &(TileCopy){list->heads.buffer,
                                 NULL,
                                 list->address,
                                 tile_number(k, BLOCK_BYTES),
                                 {{ix_at_least(list->head_count, 1), t->stretch * RECORD_BYTES,
                                   BLOCK_BYTES}}});
    }
}

/* How many of the first `count` heads each list has. */
static void split_heads(TileKernel *k, const SortProblem *problem, const MergeTiling *t,
                        const List lists[2], const Index *count, const Index *shares[2]) {
    count = ix_min(count, ix_add(lists[0].head_count, lists[1].head_count));
    shares[0] = tile_add(k, &(TileOp){TILE_SPLIT, .src = {lists[0].heads, lists[1].heads},
                                      .type = problem->type, .rows = lists[0].head_count,
                                      .columns = lists[1].head_count, .value = count,
                                      .period = t->holds_heads ? RECORDS_IN_BLOCK : t->stretch});
    shares[1] = ix_sub(count, shares[0]);
}

/* Merges the span of a pair's result that is `tile`, and stores it at `address`. */
static void merge_tile(TileKernel *k, const SortProblem *problem, const MergeTiling *t,
                       const List lists[2], Span tile, const Index *address) {
    const Index *before[2];
    const Index *through[2];
    const Index *first = ix_over(tile.start, t->stretch);
    split_heads(k, problem, t, lists, first, before);
    split_heads(k, problem, t, lists,
                ix_plus(ix_add(first, ix_ceil_over(tile.count, t->stretch)), 1), through);

    TileBox bytes = TILE_BOX(t->room * RECORD_BYTES);
    TileView parts[2] = {{tile_buffer(k, "parts", SPACE_UB, DTYPE_NONE, bytes, DEPTH)}};
    const Index *lengths[2];
    const Index *skipped = tile.start;
    for (int i = 0; i < 2; i++) {
        const Index *start = ix_times(ix_at_least(ix_plus(before[i], -1), 0), t->stretch);
        const Index *end = ix_min(ix_times(through[i], t->stretch), lists[i].length);
        lengths[i] = ix_at_most(ix_at_least(ix_sub(end, start), 0), t->room);
        skipped = ix_sub(skipped, start);
        if (i == 1)
            parts[1] = (TileView){parts[0].buffer, ix_times(lengths[0], RECORD_BYTES)};
        tile_if_below(k, tile_number(k, 0), lengths[i]);
        tile_load(k, &(TileCopy){parts[i].buffer, parts[i].offset,
                                 ix_step(lists[i].address, start, RECORD_BYTES),
                                 ix_times(lengths[i], RECORD_BYTES)});
        tile_end(k);
    }
    TileBuffer *merged = tile_buffer(k, "merged", SPACE_UB, DTYPE_NONE, bytes, DEPTH);
    tile_add(k, &(TileOp){TILE_MERGE_PAIR,
                          {merged},
                          {parts[0], parts[1]},
                          .type = problem->type,
                          .rows = lengths[0],
                          .columns = lengths[1]});
    skipped = ix_at_most(ix_at_least(skipped, 0), 2 * t->stretch);
    tile_store(k, &(TileCopy){merged, ix_times(skipped, RECORD_BYTES), address,
                              ix_times(tile.count, RECORD_BYTES)});
}

/* The scalar unit searches for one tile while the vector unit merges another. */
static double tile_cycles(const Chip *chip, const MergeTiling *t) {
    double load =
        t->holds_heads ? (double)chip->scalar_load_latency : family_memory(chip).l2_latency;
    double steps = 2.0 * (64 - __builtin_clzll((uint64_t)t->heads));
    return greater((double)t->room / 2 * REPEAT_BYTES / (double)chip->vector_bytes,
                   steps * (2 * load + SEARCH_STEP_CYCLES));
}

/* The cores share the tiles evenly. A core loads the heads once for all its tiles of a pair. */
bool merge_pairs_build(const KernelRequest *request, const SortProblem *problem, BuiltKernel *built,
                       Error *error) {
    const Chip *chip = request->chip;
    int64_t pairs_in_line = ceil_div(problem->length, problem->window);
    int64_t pairs = problem->lines * pairs_in_line;
    MergeTiling t = merge_tiling(chip, problem, pairs);
    int64_t tiles_in_pair = ceil_div(problem->kept, t.tile);
    int64_t tiles = pairs * tiles_in_pair;
    double each = tile_cycles(chip, &t);
    TileKernel *k =
        rows_kernel(request, min_i64(tiles, rows_cores(chip, (double)tiles * each)), error);
    if (!k)
        return false;

    Share share = family_share(k, tiles);
    const Index *line = tile_loop(k, ix_over(share.first, tiles_in_pair),
                                  ix_ceil_over(share.end, tiles_in_pair), 1);
    const Index *first = ix_at_least(ix_step(share.first, line, -tiles_in_pair), 0);
    const Index *end = ix_at_most(ix_step(share.end, line, -tiles_in_pair), tiles_in_pair);
    const Index *pair = family_take_digit(&line, pairs_in_line);
    List lists[2];
    find_lists(k, problem, &t, line, pair, lists);
    const Index *kept = ix_at_most(ix_add(lists[0].length, lists[1].length), problem->kept);
    const Index *result =
        ix_step(ix_step(tile_argument(k, SORT_RESULT), line, problem->result_stride[0]), pair,
                problem->kept * RECORD_BYTES);

    const Index *start =
        ix_times(tile_loop(k, first, ix_min(end, ix_ceil_over(kept, t.tile)), 1), t.tile);
    merge_tile(k, problem, &t, lists, (Span){start, ix_clipped(start, t.tile, kept)},
               ix_step(result, start, RECORD_BYTES));
    tile_end(k);
    tile_end(k);

    double opening = 2 * (family_memory(chip).l2_latency + (double)(t.heads * HEAD_CYCLES));
    double cycles = (double)ceil_div(tiles, k->block_dim) * each + opening + each;
    double bytes = (double)tiles * (double)((t.room + t.tile) * RECORD_BYTES);
    /* The round before has left its lists in L2, if they fit. */
    bytes = bytes > (double)chip->l2_size ? bytes : 0;
    return rows_finish(request, k, rows_estimate(chip, k->block_dim, cycles, bytes), built, error);
}
