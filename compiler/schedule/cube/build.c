/* The loops of a cube kernel.
 *
 * A work item is one L1 tile of results, or one share of its K under split-K. The items are dealt
 * to the cores in one of three ways: singly and in turn (stream_both), in blocks (stream_blocks),
 * or in runs that keep one operand in L1 (keep_resident). Each item then loops over its slices of
 * K, and each slice over its L0 tiles, which the code calls parts.
 *
 * Under stream-K, the slices of all the tiles form one sequence, of which each core takes an equal
 * run. An item is then the part of one tile that lies in the core's run.
 *
 * A grouped product deals its items singly. Each item looks up its B, and perhaps its rows. */
#include "compiler/schedule/cube/kernel.h"

void cube_move_to_tile(CubeKernel *c, int side, const Index *number) {
    int64_t tile = c->schedule.l1[side];
    int64_t extent = cube_extent(c->problem, side);
    const Index *row_start = tile_number(c->k, 0);
    if (side == TILE_M && c->geometry.tiles_in_row > 0) {
        extent = c->problem->image.out_width;
        row_start = ix_times(ix_over(number, c->geometry.tiles_in_row), extent);
        number = ix_modulo(number, c->geometry.tiles_in_row);
    }
    const Index *start = ix_times(number, tile);
    c->side[side] =
        (Span){ix_add(row_start, start), ix_clipped(start, tile, tile_number(c->k, extent))};
}

/* Opens the loops over the L0 tiles of the current tile. Returns that part's offset in L0C. */
static const Index *open_parts(const CubeKernel *c, Span part[2]) {
    const int64_t *l0 = c->schedule.l0;
    part[TILE_M] = tile_loop_tiles(c->k, c->side[TILE_M].count, l0[TILE_M]);
    part[TILE_N] = tile_loop_tiles(c->k, c->side[TILE_N].count, l0[TILE_N]);
    const Index *number =
        ix_step(ix_over(part[TILE_N].start, l0[TILE_N]), ix_over(part[TILE_M].start, l0[TILE_M]),
                ceil_div(c->schedule.l1[TILE_N], l0[TILE_N]));
    return ix_times(number, c->geometry.part_bytes);
}

static void close_parts(const CubeKernel *c) {
    tile_end(c->k);
    tile_end(c->k);
}

static int64_t tiles_along(const CubeKernel *c, int side) {
    return side == TILE_M ? c->geometry.m_tiles : c->geometry.n_tiles;
}

static bool streams_k(const CubeKernel *c) {
    return c->schedule.streamk == SWITCH_ON;
}

/* The core's run among the slices of all the tiles. */
static Share own_run(const CubeKernel *c) {
    int64_t slices = cube_all_slices(&c->geometry);
    const Index *start = ix_times(tile_block_index(c->k), slices);
    return (Share){ix_over(start, c->schedule.cores),
                   ix_over(ix_plus(start, slices), c->schedule.cores)};
}

/* The core's items: `step` apart, from `first` up to `end`. Under stream-K they count from 0. */
typedef struct {
    const Index *first, *end;
    int64_t step;
} Items;

static Items own_items(const CubeKernel *c) {
    if (!streams_k(c))
        return (Items){tile_block_index(c->k), c->item_count, c->schedule.cores};
    Share run = own_run(c);
    int64_t slices = c->geometry.slices;
    return (Items){
        tile_number(c->k, 0),
        ix_at_least(ix_sub(ix_ceil_over(run.end, slices), ix_over(run.first, slices)), 1), 1};
}

/* Returns the item's tile. A core goes through its tiles backwards. So it first stores the tile
 * that it begins, and last adds to the tile that the core before it has begun. */
static const Index *move_in_run(CubeKernel *c, const Index *item) {
    Share run = own_run(c);
    int64_t slices = c->geometry.slices;
    const Index *last = ix_over(ix_plus(run.end, -1), slices);
    const Index *tile = ix_at_least(ix_sub(last, item), 0);
    const Index *first = ix_at_most(ix_at_least(ix_step(run.first, tile, -slices), 0), slices - 1);
    const Index *end = ix_at_most(ix_step(run.end, tile, -slices), slices);
    c->slices = (Span){first, ix_at_least(ix_sub(end, first), 1)};
    return tile;
}

/* Without a resident operand, consecutive items are neighbours, so that the cores that work at the
 * same time share lines of L2. */
static void move_to_item(CubeKernel *c, const Index *item) {
    int outer = c->schedule.order == ORDER_MN ? TILE_M : TILE_N;
    int inner = TILE_M + TILE_N - outer;
    if (streams_k(c))
        item = move_in_run(c, item);
    c->split = streams_k(c) ? c->slices.start : family_take_digit(&item, c->geometry.splits);
    const Index *in_batch = family_take_digit(&item, tiles_along(c, outer) * tiles_along(c, inner));
    const Index *number = item;
    for (int d = c->problem->batch_rank - 1; d >= 0 && !cube_is_ragged(c->problem); d--)
        c->batch[d] = family_take_digit(&item, c->problem->batch[d]);

    int64_t band = min_i64(c->schedule.swizzle, tiles_along(c, outer));
    const Index *in_band = family_take_digit(&in_batch, band * tiles_along(c, inner));
    const Index *band_start = ix_times(in_batch, band);
    const Index *height = ix_clipped(band_start, band, tile_number(c->k, tiles_along(c, outer)));
    cube_move_to_tile(c, outer, ix_add(band_start, ix_rem(in_band, height)));
    cube_move_to_tile(c, inner, ix_at_most(ix_div(in_band, height), tiles_along(c, inner) - 1));
    if (cube_is_grouped(c->problem))
        cube_move_to_group(c, number);
}

/* The slices of K that this block multiplies. */
static Span own_slices(const CubeKernel *c) {
    const CubeGeometry *g = &c->geometry;
    if (streams_k(c))
        return c->slices;
    const Index *first = ix_over(ix_times(c->split, g->slices), g->splits);
    const Index *end = ix_over(ix_times(ix_plus(c->split, 1), g->slices), g->splits);
    return (Span){first, ix_at_least(ix_sub(end, first), 1)};
}

static Span slice_at(const CubeKernel *c, const Index *turn) {
    Span own = own_slices(c);
    if (c->schedule.stagger == SWITCH_ON)
        turn = ix_rem(ix_add(turn, tile_block_index(c->k)), own.count);
    const Index *start = ix_times(ix_add(own.start, turn), c->schedule.l1[TILE_K]);
    return (Span){start,
                  ix_clipped(start, c->schedule.l1[TILE_K], tile_number(c->k, c->problem->k))};
}

static TileBuffer *l1_buffer(const CubeKernel *c, int side) {
    return cube_declare_l1(c, side, side == CUBE_A ? "a_l1" : "b_l1");
}

static void load_slice(const CubeKernel *c, const Index *turn, TileBuffer *const slots[2]) {
    for (int side = CUBE_A; side <= CUBE_B; side++) {
        Panel panel = cube_panel(c, side, slice_at(c, turn), slots[side]);
        cube_load_l1(c, side, &panel);
    }
}

/* Loads an item's slice, if there is such an item. */
static void load_ahead(const CubeKernel *c, const Index *item, const Index *turn,
                       TileBuffer *const slots[2]) {
    CubeKernel next = *c;
    tile_if_below(c->k, item, own_items(c).end);
    move_to_item(&next, item);
    load_slice(&next, turn, slots);
    tile_end(c->k);
}

/* Only an item's last turn reads the table, for the first slice of the next item. */
static void load_ahead_in_group(const CubeKernel *c, const Index *item, const Index *turn,
                                const Panel panels[2]) {
    const Index *turns = own_slices(c).count;
    TileBuffer *slots[] = {tile_slot(c->k, panels[CUBE_A].buffer, SLOT_NEXT),
                           tile_slot(c->k, panels[CUBE_B].buffer, SLOT_NEXT)};
    if (c->geometry.slices > 1) {
        tile_if_below(c->k, turn, turns);
        load_slice(c, turn, slots);
        tile_end(c->k);
    }
    tile_if_below(c->k, ix_plus(turns, -1), turn);
    load_ahead(c, ix_plus(item, own_items(c).step), tile_number(c->k, 0), slots);
    tile_end(c->k);
}

/* Loads this slice, or with preloading the next. A resident operand is already in `panels`. */
static void fetch_slice(const CubeKernel *c, const Index *item, const Index *turn,
                        Panel panels[2]) {
    bool preloads = c->schedule.preload == SWITCH_ON && c->k->block != c->k->top;
    for (int side = CUBE_A; side <= CUBE_B; side++) {
        if (panels[side].buffer)
            continue;
        panels[side] = cube_panel(c, side, slice_at(c, turn), l1_buffer(c, side));
        if (!preloads)
            cube_load_l1(c, side, &panels[side]);
    }
    if (!preloads)
        return;
    const Index *turns = own_slices(c).count;
    const Index *next = ix_plus(turn, 1);
    if (cube_is_grouped(c->problem)) {
        load_ahead_in_group(c, item, next, panels);
        return;
    }
    load_ahead(c, ix_step(item, ix_div(next, turns), own_items(c).step), ix_rem(next, turns),
               (TileBuffer *[]){tile_slot(c->k, panels[CUBE_A].buffer, SLOT_NEXT),
                                tile_slot(c->k, panels[CUBE_B].buffer, SLOT_NEXT)});
}

/* Holds the bias table for a sum's first mad only, so that MTE1 can start on the next tile before
 * the current tile ends. */
static void multiply_with_brief_bias(const CubeKernel *c, TileOp product, TileBuffer *bias,
                                     Span columns) {
    TileKernel *k = c->k;
    tile_if_below(k, product.done, tile_number(k, 1));
    product.src[PRODUCT_BIAS].buffer = cube_load_table(c, bias, SPACE_BT, columns, 1);
    tile_add(k, &product);
    tile_end(k);

    tile_if_below(k, tile_number(k, 0), product.done);
    product.src[PRODUCT_BIAS].buffer = NULL;
    product.done = tile_number(k, 1);
    tile_add(k, &product);
    tile_end(k);
}

static void multiply_slice(const CubeKernel *c, const Panel panels[2], const Index *turn,
                           TileBuffer *sums, TileBuffer *bias) {
    Span part[2];
    Span slice = slice_at(c, turn);
    const Index *offset = open_parts(c, part);
    Span step = tile_loop_tiles(c->k, slice.count, c->schedule.l0[TILE_K]);
    TileOp product =
        cube_load_l0(c, panels, part, (Span){ix_add(slice.start, step.start), step.count});
    product.dst = (TileView){sums, offset};
    product.skips_bias = ix_at_most(c->split, 1);
    product.done = ix_add(turn, step.start);
    const Index *turns_left = ix_plus(ix_sub(own_slices(c).count, turn), -1);
    product.left = ix_sub(ix_add(turns_left, slice.count), ix_add(step.start, step.count));
    if (bias && bias->space == SPACE_L1) {
        multiply_with_brief_bias(c, product, bias, part[TILE_N]);
    } else {
        if (bias)
            product.src[PRODUCT_BIAS] = (TileView){bias, ix_times(part[TILE_N].start, SUM_BYTES)};
        tile_add(c->k, &product);
    }
    tile_end(c->k);
    close_parts(c);
}

static void drain_tile(const CubeKernel *c, TileBuffer *sums) {
    Span part[2];
    const Index *offset = open_parts(c, part);
    cube_drain(c, sums, offset, part);
    close_parts(c);
}

/* The first share of K writes the result, so the result need not be cleared. The other shares then
 * add their sums to it. */
static void drain_share(const CubeKernel *c, TileBuffer *sums) {
    tile_if_below(c->k, c->split, tile_number(c->k, 1));
    drain_tile(c, sums);
    tile_end(c->k);
    if (!streams_k(c))
        tile_add(c->k, &(TileOp){TILE_GRID_SYNC});
    CubeKernel adding = *c;
    adding.adds_to_result = true;
    tile_if_below(c->k, tile_number(c->k, 0), c->split);
    if (streams_k(c))
        tile_add(c->k, &(TileOp){TILE_GRID_SYNC});
    drain_tile(&adding, sums);
    tile_end(c->k);
}

/* The shares before the last are summed as those of a result are. The last share then goes through
 * the epilogue, which adds that sum. */
static void drain_and_join(const CubeKernel *c, TileBuffer *sums) {
    TileKernel *k = c->k;
    int64_t last = c->geometry.splits - 1;
    CubeKernel early = *c;
    early.stores_partials = true;
    for (int round = 0; round < cube_grid_syncs(c->problem, &c->geometry); round++) {
        early.adds_to_result = round > 0;
        tile_if_below(k, tile_number(k, round - 1), c->split);
        tile_if_below(k, c->split, tile_number(k, round == 0 ? 1 : last));
        drain_tile(&early, sums);
        tile_end(k);
        tile_end(k);
        tile_add(k, &(TileOp){TILE_GRID_SYNC});
    }
    tile_if_below(k, tile_number(k, last - 1), c->split);
    drain_tile(c, sums);
    tile_end(k);
}

static void compute_tile(const CubeKernel *c, const Index *item, Panel panels[2]) {
    const int64_t *l0 = c->schedule.l0;
    TileBox parts = TILE_BOX(c->geometry.l0c_bytes / c->geometry.part_bytes,
                             round_up(l0[TILE_M], FRACTAL_ROWS), l0[TILE_N]);
    TileBuffer *sums = tile_buffer(c->k, "sums", SPACE_L0C, cube_sum_type(c->problem), parts,
                                   c->geometry.l0c_depth);
    sums->has_unit_flag = c->schedule.unitflag == SWITCH_ON;
    TileBuffer *bias = c->problem->uses_bias_table ? cube_load_bias(c) : NULL;
    const Index *turn = tile_loop(c->k, tile_number(c->k, 0), own_slices(c).count, 1);
    fetch_slice(c, item, turn, panels);
    multiply_slice(c, panels, turn, sums, bias);
    tile_end(c->k);
    if (cube_joins_partials(c->problem))
        drain_and_join(c, sums);
    else if (schedule_shares_k(&c->schedule) && !c->problem->partials)
        drain_share(c, sums);
    else
        drain_tile(c, sums);
}

/* Cores take items in turn. */
static void stream_both(CubeKernel *c) {
    TileKernel *k = c->k;
    int64_t cores = c->schedule.cores;
    int64_t items = c->geometry.work_items;
    const Index *block = tile_block_index(k);
    c->item_count = cube_count_items(c);
    Items own = own_items(c);
    const Index *item = tile_loop(k, own.first, own.end, own.step);
    move_to_item(c, item);
    Panel panels[2] = {0};
    compute_tile(c, item, panels);
    tile_end(k);

    if (cube_grid_syncs(c->problem, &c->geometry) > 0 && items % cores != 0) {
        /* Cores with nothing to do in the last round must still take part in its grid sync. */
        tile_if_below(k, tile_number(k, items % cores - 1), block);
        for (int i = 0; i < cube_grid_syncs(c->problem, &c->geometry); i++)
            tile_add(k, &(TileOp){TILE_GRID_SYNC});
        tile_end(k);
    }
    if (streams_k(c)) {
        /* So must a core whose run starts with a tile, and which therefore adds to none. */
        tile_if_below(k, ix_modulo(own_run(c).first, c->geometry.slices), tile_number(k, 1));
        tile_add(k, &(TileOp){TILE_GRID_SYNC});
        tile_end(k);
    }
    if (panels[CUBE_A].buffer->is_filled_ahead) {
        tile_begin_opening(k);
        c->item_count = cube_count_items(c); /* the opening runs before the first count is read */
        load_ahead(c, own.first, tile_number(k, 0),
                   (TileBuffer *[]){tile_slot(k, panels[CUBE_A].buffer, SLOT_FIRST),
                                    tile_slot(k, panels[CUBE_B].buffer, SLOT_FIRST)});
    }
}

/* Opens the loop over a block's tiles along one side. */
static void walk_block(CubeKernel *c, int side, const Index *number) {
    int64_t size = c->schedule.block[side];
    const Index *extent = tile_number(c->k, cube_extent(c->problem, side));
    const Index *start = ix_times(number, size);
    c->side[side] = tile_loop_tiles(c->k, ix_clipped(start, size, extent), c->schedule.l1[side]);
    c->side[side].start = ix_add(start, c->side[side].start);
}

/* Cores take blocks in turn, and each goes through its block's tiles alone. */
static void stream_blocks(CubeKernel *c) {
    TileKernel *k = c->k;
    int64_t cores = c->schedule.cores;
    int outer = c->schedule.order == ORDER_MN ? TILE_M : TILE_N;
    int inner = TILE_M + TILE_N - outer;
    const Index *item =
        tile_loop(k, tile_block_index(k), tile_number(k, c->geometry.dealt_items), cores);
    const Index *inner_block = family_take_digit(&item, c->geometry.blocks[inner]);
    const Index *outer_block = family_take_digit(&item, c->geometry.blocks[outer]);
    for (int d = c->problem->batch_rank - 1; d >= 0; d--)
        c->batch[d] = family_take_digit(&item, c->problem->batch[d]);
    c->split = tile_number(k, 0);
    walk_block(c, outer, outer_block);
    walk_block(c, inner, inner_block);
    compute_tile(c, NULL, (Panel[2]){0});
    tile_end(k);
    tile_end(k);
    tile_end(k);
}

/* Sets the batch indices along which an operand does, or does not, vary. */
static void take_batch_digits(CubeKernel *c, const Matrix *matrix, bool varies, const Index *flat) {
    for (int d = c->problem->batch_rank - 1; d >= 0; d--) {
        if ((matrix->batch_stride[d] != 0) == varies)
            c->batch[d] = family_take_digit(&flat, c->problem->batch[d]);
    }
}

/* Computes a chain's first product, for the rows of the current tile. */
static void produce_rows(const CubeKernel *c, TileBuffer *resident) {
    CubeKernel producer = *c->producer;
    producer.k = c->k;
    producer.l1_result = resident;
    producer.side[TILE_M] = c->side[TILE_M];
    producer.split = c->split;
    for (int d = 0; d < c->problem->batch_rank; d++)
        producer.batch[d] = c->problem->batch[d] > 1 ? c->batch[d] : tile_number(c->k, 0);
    cube_move_to_tile(&producer, TILE_N, tile_repeat(c->k, producer.geometry.n_tiles));
    compute_tile(&producer, NULL, (Panel[2]){0});
    tile_end(c->k);
}

/* Each core takes a run of tiles, ordered so that the resident operand changes least often. */
static void keep_resident(CubeKernel *c, int kept) {
    TileKernel *k = c->k;
    const Matrix *matrix = cube_operand(c->problem, kept);
    int other = CUBE_A + CUBE_B - kept;
    int64_t uses = tiles_along(c, other);
    for (int d = 0; d < c->problem->batch_rank; d++)
        uses *= matrix->batch_stride[d] == 0 ? c->problem->batch[d] : 1;
    Share share = family_share(k, c->geometry.work_items);
    c->split = tile_number(k, 0);

    const Index *panel = tile_loop(k, ix_over(share.first, uses), ix_ceil_over(share.end, uses), 1);
    const Index *flat = panel;
    cube_move_to_tile(c, kept, family_take_digit(&flat, tiles_along(c, kept)));
    take_batch_digits(c, matrix, true, flat);
    Panel panels[2] = {0};
    Span all_of_k = {tile_number(k, 0), tile_number(k, c->problem->k)};
    panels[kept] = cube_panel(c, kept, all_of_k, l1_buffer(c, kept));
    if (c->producer)
        produce_rows(c, panels[kept].buffer);
    else
        cube_load_l1(c, kept, &panels[kept]);

    flat = tile_loop(k, ix_at_least(ix_step(share.first, panel, -uses), 0),
                     ix_at_most(ix_step(share.end, panel, -uses), uses), 1);
    cube_move_to_tile(c, other, family_take_digit(&flat, tiles_along(c, other)));
    take_batch_digits(c, matrix, false, flat);
    compute_tile(c, NULL, panels);
    tile_end(k);
    tile_end(k);
}

static void size_epilogue(const Chip *share, CubeKernel *c) {
    double element_bytes = vector_bytes_per_element(&c->problem->epilogue, 2);
    int64_t room = share->ub_size - cube_handover(share, c->problem, &c->schedule).ub_ring_bytes;
    c->epilogue_elements =
        min_i64((int64_t)((double)room / element_bytes), c->geometry.part_bytes / SUM_BYTES);
}

/* Returns false when the epilogue uses no UB, or its chunks are as small as they can be. */
static bool shrink_epilogue(CubeKernel *c) {
    if (!c || !cube_uses_vector_unit(c->problem) ||
        c->epilogue_elements <= (int64_t)FRACTAL_ROWS * FRACTAL_ROWS)
        return false;
    c->epilogue_elements = c->epilogue_elements * 2 / 3;
    return true;
}

/* The epilogue's chunks start from an estimate of what UB holds, and shrink until they fit. */
bool cube_finish(const KernelRequest *request, const Chip *share, CubeKernel *c, BuiltKernel *built,
                 Error *error) {
    built->schedule = c->schedule;
    for (CubeKernel *product = c; product; product = product->producer) {
        product->kept = &request->residency.kept;
        size_epilogue(share, product);
    }
    for (;;) {
        c->k = tile_kernel(request->scratch, share, c->schedule.cores);
        if (c->schedule.block[TILE_M] > 0)
            stream_blocks(c);
        else if (c->schedule.resident == RESIDENT_NONE)
            stream_both(c);
        else
            keep_resident(c, (int)c->schedule.resident - RESIDENT_A);
        c->k->chip = request->chip;
        if (request->back_end(request, c->k, built, error))
            return true;
        bool producer_shrinks = shrink_epilogue(c->producer);
        if (error->kind != ERROR_CAPACITY || (!shrink_epilogue(c) && !producer_shrinks))
            return false;
    }
}

bool cube_build(const KernelRequest *request, const void *subject, BuiltKernel *built,
                Error *error) {
    const CubeProblem *problem = subject;
    const Chip *chip = request->chip;
    Candidate chosen;
    if (!family_check_cores(&request->forced, chip->core_count, error) ||
        !cube_choose(request, problem, &chosen, NULL, error))
        return false;
    CubeKernel c = {
        .problem = problem, chosen.schedule, cube_geometry(chip, problem, &chosen.schedule)};
    built->estimated_cycles = chosen.estimate;
    return cube_finish(request, chip, &c, built, error);
}
