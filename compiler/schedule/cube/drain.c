/* Taking a cube kernel's sums out of L0C: straight to their place, or through a channel to the
 * vector unit, which applies the epilogue to a chunk of them at a time. */
#include "compiler/schedule/cube/kernel.h"

/* A place in the L1 buffer that the first product of a chain fills. */
static TileView l1_result_view(const CubeKernel *c, const Index *row, const Index *column) {
    return (TileView){c->l1_result, .row = ix_sub(row, c->side[TILE_M].start), column,
                      .pitch = c->schedule.l1[TILE_M]};
}

/* A copy of one L0 tile of sums, still without its destination. The Fixpipe applies any scales. */
static TileOp copy_of_sums(const CubeKernel *c, TileView sums, const Span part[2]) {
    TileOp copy = {TILE_COPY_MATRIX,
                   .src = {sums},
                   .rows = part[TILE_M].count,
                   .columns = part[TILE_N].count,
                   .has_relu = c->problem->has_relu,
                   .saturates = c->problem->epilogue.saturates};
    if (!c->problem->has_scales || c->problem->leaves_through_ub)
        return copy;
    Span columns = {ix_add(c->side[TILE_N].start, part[TILE_N].start), copy.columns};
    TileBuffer *in_l1 = cube_load_row(c, CUBE_BIAS + c->problem->has_bias, SPACE_L1,
                                      c->schedule.l0[TILE_N], columns, 1);
    copy.src[MATRIX_SCALES].buffer =
        cube_load_table(c, in_l1, SPACE_FB, (Span){tile_number(c->k, 0), copy.columns}, 1);
    return copy;
}

static void store_directly(const CubeKernel *c, TileView sums, const Span part[2]) {
    const CubeProblem *problem = c->problem;
    const VectorProblem *epilogue = &problem->epilogue;
    TileOp copy = copy_of_sums(c, sums, part);
    copy.type = epilogue->output.storage;
    copy.accumulates = c->adds_to_result;
    copy.zero_point = problem->zero_point;
    copy.dst =
        cube_gm_matrix(c, epilogue->first_argument - c->first_argument, &problem->c, copy.type);
    copy.dst.row = ix_add(c->side[TILE_M].start, part[TILE_M].start);
    copy.dst.column = ix_add(c->side[TILE_N].start, part[TILE_N].start);
    if (c->l1_result)
        copy.dst = l1_result_view(c, copy.dst.row, copy.dst.column);
    tile_add(c->k, &copy);
}

bool cube_has_narrow_chunks(const CubeProblem *problem) {
    bool is_narrow = false;
    for (int i = 0; i < problem->epilogue.input_count; i++)
        is_narrow |= problem->epilogue.input[i].has_no_overshoot;
    return is_narrow;
}

/* Chooses the rows and columns that UB takes at once. A chunk is as wide as possible, so that an
 * operand that varies only by column is loaded few times. */
static void choose_chunk(const CubeProblem *problem, int64_t rows, int64_t columns,
                         int64_t row_unit, int64_t elements, int64_t *size) {
    const VectorProblem *epilogue = &problem->epilogue;
    int rank = epilogue->domain.rank;
    int64_t group_unit = cube_n_unit(problem) / FRACTAL_ROWS;
    int64_t cells = max_i64(elements / row_unit / FRACTAL_ROWS, group_unit);
    int64_t groups = columns / FRACTAL_ROWS;
    int64_t most_groups =
        cube_has_narrow_chunks(problem) ? group_unit : cells / group_unit * group_unit;
    groups = round_up(ceil_div(groups, ceil_div(groups, most_groups)), group_unit);
    rows = ceil_div(rows, row_unit);
    rows = ceil_div(rows, ceil_div(rows, cells / groups));

    for (int d = 0; d < rank; d++)
        size[d] = 1;
    size[rank - 2] = rows * row_unit;
    size[rank - 1] = cube_result_is_grouped(problem) ? FRACTAL_ROWS : groups * FRACTAL_ROWS;
    if (cube_result_is_grouped(problem))
        size[rank - 3] = groups;
}

/* A new value for a chunk of sums as they land in UB. */
static UbValue landing(UbTile *t, DType type, TileLayout layout, bool is_grouped, int depth) {
    if (type == DTYPE_I8)
        return ub_new_pairs(t);
    int row_dim = t->rank - 2;
    int64_t group_blocks = FRACTAL_ROWS * dtype_bytes(type) / BLOCK_BYTES;
    int64_t lane_blocks = t->lanes * dtype_bytes(type) / BLOCK_BYTES;
    UbValue value = {type, .dims = ub_lane_bit(t), .blocks = t->size[row_dim] * lane_blocks};
    int64_t *stride = value.view.stride;
    stride[t->rank - 1] = 1;
    stride[row_dim] = lane_blocks;
    if (is_grouped) {
        int64_t groups = t->size[row_dim - 1];
        stride[row_dim] = layout == LAYOUT_SUMS ? group_blocks : groups * group_blocks;
        stride[row_dim - 1] =
            layout == LAYOUT_SUMS ? t->size[row_dim] * group_blocks : group_blocks;
        /* Beside an operand of bytes, the lanes are padded beyond a group. */
        value.blocks = (t->size[row_dim] * groups - 1) * group_blocks + lane_blocks;
    }
    for (int d = 0; d < t->rank - 1; d++) {
        value.dims |= (unsigned)(t->size[d] > 1) << d;
        stride[d] = t->size[d] > 1 ? stride[d] : 0;
    }
    value.view.buffer = ub_buffer(t, "landed", type, value.blocks, depth);
    return value;
}

/* Brings the chunk from the channel to UB, and makes it the anchor of the epilogue's formula. */
static void take_chunk(const CubeKernel *c, UbTile *t, const Handover *handover, TileOp take) {
    const CubeProblem *problem = c->problem;
    bool is_grouped = cube_result_is_grouped(problem);
    bool is_final = t->problem->formula.count == 1;
    DType work_type = ub_type_for(t, problem->has_scales ? DTYPE_F32 : cube_sum_type(problem));
    DType wanted = is_final && !handover->type ? t->problem->output.storage : work_type;
    UbValue value = landing(t, handover->type ? handover->type : wanted, handover->layout,
                            is_grouped, is_final || handover->changes_pipe ? t->depth : 1);
    int64_t row_length = is_grouped ? t->size[t->rank - 3] * FRACTAL_ROWS : t->lanes;
    take.dst =
        (TileView){value.view.buffer, .layout = handover->layout,
                   .pitch = handover->layout == LAYOUT_ROWS ? row_length : t->size[t->rank - 2]};
    take.rows = t->count[t->rank - 2];
    tile_add(c->k, &take);
    ub_set_anchor(t, ub_convert(t, value, wanted, false));
}

static void store_in_l1(const CubeKernel *c, UbTile *t, Span columns) {
    int row_dim = t->rank - 2;
    UbValue value = ub_ready_to_store(t, ub_evaluate(t, t->problem->formula.count - 1),
                                      ub_dims_of(t, &t->problem->output));
    tile_add(c->k, &(TileOp){TILE_COPY_MATRIX,
                             l1_result_view(c, t->origin[row_dim], columns.start),
                             {{value.view.buffer, .layout = LAYOUT_NZ, .pitch = t->size[row_dim]}},
                             .src_type = c->l1_result->type,
                             .rows = t->count[row_dim],
                             .columns = columns.count});
}

static TileBuffer *fill_channel(const CubeKernel *c, const Handover *handover, TileView sums,
                                const Span part[2]) {
    const VectorProblem *epilogue = &c->problem->epilogue;
    c->k->scratch_argument = epilogue->first_argument + epilogue->input_count + 1;
    TileOp copy = copy_of_sums(c, sums, part);
    copy.dst.buffer =
        tile_channel(c->k, "ring", handover->type ? handover->type : sums.buffer->type,
                     TILE_BOX(c->schedule.l0[TILE_M], c->schedule.l0[TILE_N]), handover->layout,
                     (int)c->schedule.buffers);
    copy.dst.buffer->share = handover->ub_ring_bytes > 0 ? handover->own_rows : 0;
    tile_add(c->k, &copy);
    return copy.dst.buffer;
}

static void through_ub(const CubeKernel *c, TileView sums, const Span part[2]) {
    TileKernel *k = c->k;
    const CubeProblem *problem = c->problem;
    const VectorProblem *epilogue = &problem->epilogue;
    Handover handover = cube_handover(k->chip, problem, &c->schedule);
    TileOp take = {TILE_COPY_MATRIX, .src[0].buffer = fill_channel(c, &handover, sums, part),
                   .height = part[TILE_M].count, .zero_point = problem->zero_point};
    Span rows = tile_own_rows(k, part[TILE_M].count, handover.own_rows);
    int64_t size[TILE_MAX_DIMS];
    choose_chunk(problem, handover.own_rows, c->schedule.l0[TILE_N], handover.row_unit,
                 c->epilogue_elements, size);
    UbTile t = ub_tile(k, epilogue, size, (int)min_i64(c->schedule.buffers, 2));
    for (int d = 0; d < problem->batch_rank; d++)
        t.origin[d] = c->batch[d];

    /* The domain counts columns in this unit. */
    int64_t unit = cube_result_is_grouped(problem) ? FRACTAL_ROWS : 1;
    int column_dim = cube_result_is_grouped(problem) ? t.rank - 3 : t.rank - 1;
    int row_dim = t.rank - 2;
    const Index *first_row = ix_add(ix_add(c->side[TILE_M].start, part[TILE_M].start), rows.start);
    bool joins = cube_joins_partials(problem);
    if (problem->partials && !joins)
        first_row = ix_step(first_row, c->split, problem->m);
    const Index *first_column = ix_over(ix_add(c->side[TILE_N].start, part[TILE_N].start), unit);

    Span across = tile_loop_tiles(k, ix_ceil_over(part[TILE_N].count, unit), size[column_dim]);
    t.origin[column_dim] = ix_add(first_column, across.start);
    t.count[column_dim] = across.count;
    Span columns = {ix_times(t.origin[column_dim], unit), ix_times(across.count, unit)};
    take.src[0].column = ix_times(across.start, unit);
    take.columns = columns.count;
    if (problem->has_bias && !problem->uses_bias_table)
        take.src[MATRIX_BIAS].buffer =
            cube_load_row(c, CUBE_BIAS, SPACE_UB, size[column_dim] * unit, columns, t.depth);
    if (problem->has_scales && problem->leaves_through_ub)
        take.src[MATRIX_SCALES].buffer = cube_load_row(c, CUBE_BIAS + problem->has_bias, SPACE_UB,
                                                       size[column_dim] * unit, columns, t.depth);
    if (size[row_dim] < handover.own_rows && !joins)
        ub_hoist(&t, 1U << row_dim);

    Span down = tile_loop_tiles(k, rows.count, size[row_dim]);
    t.origin[row_dim] = ix_add(first_row, down.start);
    t.count[row_dim] = down.count;
    take.src[0].row = ix_add(rows.start, down.start);
    /* Only the ring tells a vector core that the other shares' sums are complete. */
    if (!joins)
        ub_stage(&t, epilogue->formula.count - 1);
    take_chunk(c, &t, &handover, take);
    if (c->l1_result)
        store_in_l1(c, &t, columns);
    else
        ub_finish(&t);
    tile_end(k);
    tile_end(k);
}

TileOp cube_store_of_sums(TileBuffer *sums, TileView to, const Index *rows, const Index *columns,
                          bool accumulates) {
    const Index *element = ix_step(to.column, to.row, to.pitch);
    return (TileOp){TILE_COPY,
                    {NULL, ix_step(to.offset, element, SUM_BYTES)},
                    {{sums}},
                    .run = ix_times(ix_ceil_over(columns, BLOCK_BYTES / SUM_BYTES), BLOCK_BYTES),
                    .levels = {{rows, to.pitch * SUM_BYTES, sums->shape.count[1] * SUM_BYTES}},
                    .function = accumulates ? FUNCTION_ADD : FUNCTION_COPY};
}

/* Stores or adds a share's sums where the epilogue will find them. */
static void store_partials(const CubeKernel *c, TileView sums, const Span part[2]) {
    const VectorProblem *epilogue = &c->problem->epilogue;
    int last = epilogue->input_count - 1;
    const Operand *partials = &epilogue->input[last];
    Matrix matrix = {MATRIX_ROW_MAJOR, .pitch = partials->stride[c->problem->batch_rank]};
    for (int d = 0; d < c->problem->batch_rank; d++)
        matrix.batch_stride[d] = partials->stride[d];
    TileOp copy = copy_of_sums(c, sums, part);
    copy.accumulates = c->adds_to_result;
    copy.dst = cube_gm_matrix(c, epilogue->first_argument + last, &matrix, partials->storage);
    copy.dst.row = ix_add(c->side[TILE_M].start, part[TILE_M].start);
    copy.dst.column = ix_add(c->side[TILE_N].start, part[TILE_N].start);
    tile_add(c->k, &copy);
}

void cube_drain(const CubeKernel *c, TileBuffer *sums, const Index *offset, const Span part[2]) {
    if (c->stores_partials)
        store_partials(c, (TileView){sums, offset}, part);
    else if (cube_uses_vector_unit(c->problem))
        through_ub(c, (TileView){sums, offset}, part);
    else
        store_directly(c, (TileView){sums, offset}, part);
}
