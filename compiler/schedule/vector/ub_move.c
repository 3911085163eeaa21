/* Moving a tile of an operand between GM and UB, and between its own order and the lanes.
 *
 * footprint.c says how the operand lies in UB. A load is followed by whatever brings the elements
 * onto the lanes: nothing, a transpose, or spreading. A tile in strips is transposed back before
 * its store. */
#include "compiler/schedule/vector/ub.h"

static TileShape shape_of(const UbTile *t) {
    if (t->strip_dim == NO_DIM)
        return vector_shape(t->rank, t->size, NO_DIM, t->lanes);
    UbTile whole = *t;
    whole.size[t->strip_dim] *= STRIP_LANES;
    return vector_shape(t->rank - 1, whole.size, t->strip_dim, STRIP_LANES);
}

static Footprint footprint_of(const UbTile *t, const Operand *operand, bool is_stored) {
    TileShape shape = shape_of(t);
    return vector_footprint(t->k->chip, &t->problem->domain, operand, &shape, is_stored);
}

/* ---- Between GM and UB ---- */

static TileCopy copy_of(const UbTile *t, const Operand *operand, int argument, const Footprint *f) {
    int64_t size = dtype_bytes(operand->storage);
    const Index *address = tile_argument(t->k, t->problem->first_argument + argument);
    const Index *run = tile_number(t->k, size);
    for (int d = 0; d < t->rank; d++) {
        address = ix_step(address, t->origin[d], operand->stride[d] * size);
        if (f->run_dims >> d & 1U)
            run = ix_step(run, ix_plus(t->count[d], -1), f->stride[d] * size);
        if (f->reversed_dims >> d & 1U)
            address = ix_step(address, ix_plus(t->count[d], -1), operand->stride[d] * size);
    }
    TileCopy copy = {.gm_address = address, .run = run};
    for (int i = 0; i < f->level_count; i++) {
        int d = f->level[i];
        copy.levels[i] = (CopyLevel){t->count[d], operand->stride[d] * size, f->stride[d] * size};
    }
    return copy;
}

static CopyLevel *level_along(const Footprint *f, TileCopy *copy, int dim) {
    for (int i = 0; i < f->level_count; i++) {
        if (f->level[i] == dim)
            return &copy->levels[i];
    }
    return NULL;
}

typedef void Sender(TileKernel *k, const TileCopy *copy);

/* The chooser has seen to it that no exact run is shorter than the chip can store. */
static void send_run(const UbTile *t, TileCopy copy, Sender *send) {
    if (copy.is_exact && !t->k->chip->has_aligned_copy)
        copy.run = ix_at_least(copy.run, BLOCK_BYTES);
    send(t->k, &copy);
}

/* Cuts the run into a run for each lane. The domain may end inside a strip, which moves alone. */
static void send_strips(const UbTile *t, const Operand *operand, const Footprint *f, TileCopy copy,
                        Sender *send) {
    int64_t size = dtype_bytes(operand->storage);
    int64_t step = f->stride[t->strip_dim] * size;
    const Index *count = t->count[t->strip_dim];
    const Index *whole = ix_over(count, f->strip);
    const Index *run_of_none = ix_step(copy.run, count, -step);
    CopyLevel *lanes = &copy.levels[f->level_count];
    *lanes = (CopyLevel){whole, f->strip * step, f->lane_pitch * size};
    copy.run = ix_plus(run_of_none, f->strip * step);
    send_run(t, copy, send);
    if (t->problem->domain.extent[t->strip_dim] % f->strip == 0)
        return;
    const Index *left = ix_modulo(count, f->strip);
    copy.gm_address = ix_step(copy.gm_address, whole, lanes->gm_stride);
    copy.offset =
        ix_step(copy.offset ? copy.offset : tile_number(t->k, 0), whole, lanes->local_stride);
    copy.run = ix_step(run_of_none, ix_at_least(left, 1), step);
    lanes->count = ix_at_most(left, 1);
    send_run(t, copy, send);
}

/* An operand that ends inside the last block of a split axis moves in two parts. */
static void send_copy(const UbTile *t, const Operand *operand, const Footprint *f, TileCopy *copy,
                      Sender *send) {
    const Domain *domain = &t->problem->domain;
    if (f->strip) {
        send_strips(t, operand, f, *copy, send);
        return;
    }
    if (!operand->has_no_overshoot) {
        send_run(t, *copy, send);
        return;
    }
    int inner = domain->split_inner;
    int64_t block = domain->extent[inner];
    CopyLevel *blocks = level_along(f, copy, domain->split_outer);
    if (blocks) {
        const Index *present = blocks->count;
        const Index *whole = tile_number(t->k, domain->split_extent / block);
        blocks->count = ix_min(present, ix_sub(whole, t->origin[domain->split_outer]));
        send_run(t, *copy, send);
        copy->gm_address = ix_step(copy->gm_address, blocks->count, blocks->gm_stride);
        copy->offset = ix_step(copy->offset ? copy->offset : tile_number(t->k, 0), blocks->count,
                               blocks->local_stride);
        blocks->count = ix_at_most(ix_sub(present, blocks->count), 1);
    }
    const Index *left = ix_sub(tile_number(t->k, domain->split_extent % block), t->origin[inner]);
    const Index *count = ix_min(t->count[inner], ix_at_least(left, 0));
    if (f->run_dims >> inner & 1U)
        copy->run = ix_step(copy->run, ix_sub(count, t->count[inner]),
                            f->stride[inner] * dtype_bytes(operand->storage));
    else
        level_along(f, copy, inner)->count = count;
    send_run(t, *copy, send);
}

/* The elements by which a reversed run starts late, in a tile that the domain's edge cuts short. */
static const Index *missing_elements(const UbTile *t, const Footprint *f) {
    TileShape shape = shape_of(t);
    const Index *missing = tile_number(t->k, 0);
    for (int d = 0; d < shape.rank; d++) {
        if (f->reversed_dims >> d & 1U)
            missing = ix_step(missing, ix_plus(t->count[d], -shape.size[d]), -f->stride[d]);
    }
    return missing;
}

void ub_stage_input(UbTile *t, int input) {
    const Operand *operand = &t->problem->input[input];
    if (vector_is_paired(t->problem, operand)) {
        ub_stage_pairs(t, input);
        return;
    }
    Footprint f = footprint_of(t, operand, false);
    TileCopy copy = copy_of(t, operand, input, &f);
    /* A run for each lane ends within a block, and its load then goes on into the next tile. */
    t->k->loose_inputs |= (unsigned)(f.has_gaps || f.strip > 0) << input;
    if (f.reversed_dims) {
        int64_t block = BLOCK_BYTES / dtype_bytes(operand->storage);
        copy.offset = ix_times(ix_ceil_over(missing_elements(t, &f), block), BLOCK_BYTES);
    }
    /* Lone elements will be transposed 16 at a time. */
    bool are_lone = f.lanes == LANES_SPREAD && f.run == 1;
    TileBox shape = TILE_BOX(are_lone ? round_up(f.count, FRACTAL_ROWS) : f.count, f.pitch);
    copy.buffer = t->staged[input] =
        tile_buffer(t->k, "input", SPACE_UB, operand->storage, shape, t->depth);
    copy.bypasses_l2 = t->bypasses_l2 && vector_strided_dims(operand) == (1U << t->rank) - 1;
    send_copy(t, operand, &f, &copy, tile_load);
}

/* ---- Onto the lanes ---- */

static int64_t blocks_of(int64_t elements, DType type) {
    return elements * dtype_bytes(type) / BLOCK_BYTES;
}

/* Only 16- and 32-bit elements can be rearranged. */
static UbValue widened(UbTile *t, UbValue value) {
    return dtype_bytes(value.type) > 1 ? value : ub_convert(t, value, DTYPE_F16, false);
}

/* `from` has the blocks from one matrix of the box to the next, and from row to row. The results
 * have `gap` blocks between them. */
static TileBuffer *transposed(UbTile *t, DType type, TileView from, TileBox box, int64_t gap) {
    int64_t pitch = tile_box_size(&box) / box.count[0] + gap;
    TileView to = {ub_buffer(t, "transposed", type, box.count[0] * pitch, t->new_depth),
                   .stride = {gap > 0 ? pitch : 0}};
    if (from.stride[0] == box.count[1] * from.stride[1] || box.count[0] == 1)
        from.stride[0] = 0;
    tile_add(t->k, &(TileOp){TILE_TRANSPOSE, to, {from}, .box = box});
    return to.buffer;
}

/* Copies the rows of each matrix to an odd pitch, perhaps with the last row first. */
static TileView repitched(UbTile *t, DType type, TileView from, const TileBox *box, bool reverses) {
    int64_t pitch = box->count[2] | 1;
    TileView to = {ub_buffer(t, "rows", type, box->count[0] * STRIP_LANES * pitch, 1),
                   .stride = {STRIP_LANES * pitch, pitch, 1}};
    if (reverses) {
        from = tile_shifted(t->k, from, (STRIP_LANES - 1) * from.stride[1]);
        from.stride[1] = -from.stride[1];
    }
    from.stride[2] = 1;
    tile_map(t->k, (Mapping){FUNCTION_COPY, tile_raw_type(type)}, box, &to, &from, NULL);
    to.stride[2] = 0;
    return to;
}

/* The elements from one transposed matrix to the next. Strips copy across those matrices, and an
 * odd number keeps them in different bank groups. */
static int64_t spaced_width(const UbTile *t, const Footprint *f) {
    return f->width + (t->strip_dim != NO_DIM && f->count > 1);
}

/* The operand's transposed matrices, in which each element of a row has blocks of its own. */
static UbValue on_lanes(const UbTile *t, const Operand *operand, const Footprint *f, DType type) {
    int64_t lane_blocks = blocks_of(t->lanes, type);
    UbValue value = {type, .dims = ub_dims_of(t, operand),
                     f->count * spaced_width(t, f) * lane_blocks};
    for (int d = 0; d < t->rank - 1; d++) {
        bool is_in_row = (f->run_dims >> d & 1U) || d == t->strip_dim;
        int64_t elements = is_in_row ? f->stride[d] : f->stride[d] / f->pitch * spaced_width(t, f);
        value.view.stride[d] = t->size[d] > 1 ? elements * lane_blocks : 0;
    }
    value.view.stride[t->rank - 1] = 1;
    return value;
}

static UbValue in_forward_order(UbTile *t, const Operand *operand, const Footprint *f,
                                UbValue value) {
    int64_t block = BLOCK_BYTES / dtype_bytes(operand->storage);
    const Index *missing = missing_elements(t, f);
    const Index *late = ix_sub(ix_times(ix_ceil_over(missing, block), block), missing);
    value.view.offset = ix_times(ix_at_least(late, 0), t->lanes * dtype_bytes(value.type));
    for (int d = 0; d < t->rank; d++) {
        if (f->reversed_dims >> d & 1U) {
            value.view = tile_shifted(t->k, value.view, (t->size[d] - 1) * value.view.stride[d]);
            value.view.stride[d] = -value.view.stride[d];
        }
    }
    /* A plain copy can reverse as it puts the blocks in the output's order. */
    return t->problem->formula.count == 1 ? value : ub_copy(t, value, value.dims);
}

static UbValue across_lanes(UbTile *t, const Operand *operand, const Footprint *f, UbValue rows) {
    rows = widened(t, rows);
    TileBox box = TILE_BOX(f->count, t->lanes, blocks_of(f->width, rows.type));
    TileView from = {rows.view.buffer, .stride = {blocks_of(f->pitch, rows.type),
                                                  blocks_of(f->lane_pitch, rows.type)}};
    if (t->strip_dim != NO_DIM) {
        bool reverses = f->reversed_dims >> t->strip_dim & 1U;
        if (reverses || vector_strips_collide(operand, f))
            from = repitched(t, rows.type, from, &box, reverses);
    }
    UbValue value = on_lanes(t, operand, f, rows.type);
    int64_t gap = blocks_of((spaced_width(t, f) - f->width) * t->lanes, rows.type);
    value.view.buffer = transposed(t, rows.type, from, box, gap);
    if (f->reversed_dims)
        return in_forward_order(t, operand, f, value);
    /* A conversion would take the gaps too. */
    TileBox dense = ub_box(t, value.dims, value.type);
    return value.blocks >= 2 * tile_box_size(&dense) ? ub_copy(t, value, value.dims) : value;
}

static UbValue spread_over_lanes(UbTile *t, const Footprint *f, UbValue packed, DType type) {
    packed = widened(t, packed);
    int64_t per_row = f->run == 1 ? 1 : f->pitch;
    if (f->run == 1 && f->count > 1) {
        TileView from = {packed.view.buffer, .stride[1] = blocks_of(f->pitch, packed.type)};
        packed.view.buffer =
            transposed(t, packed.type, from, TILE_BOX(1, round_up(f->count, FRACTAL_ROWS), 1), 0);
    }
    int64_t count = f->count * per_row;
    packed.blocks = ceil_div(count * dtype_bytes(packed.type), BLOCK_BYTES);
    if (type != DTYPE_NONE)
        packed = ub_convert(t, packed, type, false);
    for (int d = 0; d < t->rank; d++) {
        int64_t stride = f->run_dims >> d & 1U ? f->stride[d] : f->stride[d] / f->pitch * per_row;
        packed.view.stride[d] = t->size[d] > 1 ? stride : 0;
    }
    return ub_spread(t, packed, count);
}

UbValue ub_input(UbTile *t, int input, DType type) {
    const Operand *operand = &t->problem->input[input];
    if (!t->staged[input])
        ub_stage_input(t, input);
    if (vector_is_paired(t->problem, operand))
        return ub_input_pairs(t, input, type == DTYPE_NONE ? DTYPE_F16 : type);
    Footprint f = footprint_of(t, operand, false);
    TileBuffer *buffer = t->staged[input];
    UbValue value = {operand->storage,
                     {buffer},
                     ub_dims_of(t, operand),
                     blocks_of(tile_box_size(&buffer->shape), operand->storage)};
    if (f.lanes == LANES_SPREAD)
        return spread_over_lanes(t, &f, value, type);
    if (f.lanes == LANES_ACROSS) {
        value = across_lanes(t, operand, &f, value);
    } else {
        for (int d = 0; d < t->rank - 1; d++)
            value.view.stride[d] = t->size[d] > 1 ? blocks_of(f.stride[d], value.type) : 0;
        value.view.stride[t->rank - 1] = 1;
    }
    return type == DTYPE_NONE ? value : ub_convert(t, value, type, false);
}

/* ---- Off the lanes ---- */

DType ub_stored_type(const UbTile *t, DType type) {
    DType storage = t->problem->output.storage;
    /* The formula has wrapped an integer to the signed type of its size. */
    return type == DTYPE_I32 && storage == DTYPE_U8 ? DTYPE_I8 : storage;
}

UbValue ub_ready_to_store(UbTile *t, UbValue value, unsigned dims) {
    DType storage = ub_stored_type(t, value.type);
    t->new_depth = value.type == storage ? t->depth : 1;
    value = ub_dense(t, value, dims);
    t->new_depth = t->depth;
    value = ub_convert(t, value, storage, t->problem->saturates);
    if (value.view.buffer->scope != t->k->block) {
        TileView from = {value.view.buffer, .stride = {1}};
        value.view.buffer = ub_buffer(t, "copy", value.type, value.blocks, t->depth);
        value.type = tile_raw_type(value.type);
        value.view.stride[t->rank - 1] = 1;
        tile_map(t->k, (Mapping){FUNCTION_COPY, value.type}, &TILE_BOX(value.blocks),
                 &(TileView){value.view.buffer, .stride = {1}}, &from, NULL);
    }
    t->new_depth = 1;
    return value;
}

/* Puts the result's blocks in the output's order, and transposes them into its runs. */
static TileBuffer *out_of_strips(UbTile *t, UbValue value, const Footprint *f) {
    const Operand *output = &t->problem->output;
    DType storage = ub_stored_type(t, value.type);
    DType moved = dtype_bytes(storage) > 1 ? storage : DTYPE_F16;
    Footprint spaced = *f;
    bool collides = vector_strips_collide(output, f);
    spaced.width += collides ? FRACTAL_ROWS : 0;
    UbValue ordered = on_lanes(t, output, &spaced, moved);
    if (!(value.dims & ub_lane_bit(t)))
        value = ub_dense(t, value, ordered.dims);
    value = ub_convert(t, value, moved, t->problem->saturates);
    if (!ub_lies_as(t, &value, &ordered) || value.blocks < ordered.blocks) {
        TileBox box = ub_box(t, ordered.dims, moved);
        ordered.view.buffer = ub_buffer(t, "ordered", moved, ordered.blocks, 1);
        tile_map(t->k, (Mapping){FUNCTION_COPY, tile_raw_type(moved)}, &box, &ordered.view,
                 &value.view, NULL);
        value = ordered;
    }
    int64_t lane_blocks = blocks_of(t->lanes, moved);
    int depth = moved == storage ? t->depth : 1;
    t->new_depth = collides ? 1 : depth;
    TileView from = {value.view.buffer,
                     .stride = {spaced_width(t, &spaced) * lane_blocks, lane_blocks}};
    ordered.view.buffer =
        transposed(t, moved, from, TILE_BOX(f->count, spaced.width, lane_blocks), 0);
    TileBox rows = TILE_BOX(f->count * STRIP_LANES, blocks_of(f->width, moved));
    ordered.blocks = tile_box_size(&rows);
    if (collides) {
        from = (TileView){ordered.view.buffer, .stride = {blocks_of(spaced.width, moved), 1}};
        TileView to = tile_dense_view(&rows, 0);
        to.buffer = ordered.view.buffer = ub_buffer(t, "rows", moved, ordered.blocks, depth);
        tile_map(t->k, (Mapping){FUNCTION_COPY, tile_raw_type(moved)}, &rows, &to, &from, NULL);
    }
    t->new_depth = t->depth;
    ordered = ub_convert(t, ordered, storage, t->problem->saturates);
    t->new_depth = 1;
    return ordered.view.buffer;
}

/* The result stays as it is, a row for each run, and `f` gets its strides. */
static TileBuffer *in_rows(const UbTile *t, UbValue value, Footprint *f) {
    const Operand *output = &t->problem->output;
    int64_t block = BLOCK_BYTES / dtype_bytes(output->storage);
    /* An output without lanes takes the first element of rows that are as short as can be. */
    UbTile shaped = *t;
    if (f->lanes == LANES_SPREAD)
        shaped.lanes = max_i64(block, BLOCK_BYTES / dtype_bytes(value.type));
    value = ub_ready_to_store(&shaped, value, ub_dims_of(t, output) | ub_lane_bit(t));
    for (int i = 0; i < f->level_count; i++) {
        int d = f->level[i];
        f->stride[d] = (t->size[d] > 1 ? value.view.stride[d] : value.blocks) * block;
    }
    return value.view.buffer;
}

void ub_store(UbTile *t, UbValue value) {
    const Operand *output = &t->problem->output;
    if (vector_is_paired(t->problem, output)) {
        ub_store_pairs(t, value);
        return;
    }
    TileShape shape = shape_of(t);
    Footprint f = footprint_of(t, output, true);
    TileBuffer *buffer = shape.has_strips ? out_of_strips(t, value, &f) : in_rows(t, value, &f);
    TileCopy copy = copy_of(t, output, t->problem->input_count, &f);
    copy.buffer = buffer;
    copy.is_exact = vector_stores_exactly(t->problem, &f, &shape);
    send_copy(t, output, &f, &copy, tile_store);
}
