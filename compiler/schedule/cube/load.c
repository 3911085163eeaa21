/* Bringing a cube kernel's operands from GM to L1, and from there to L0. For a convolution, L1
 * holds the part of the image under the tile's outputs, and img2col makes the matrix on the way to
 * L0A. An operand that is kept in L1 goes to L0 from where it lies, if its layout allows. */
#include "compiler/schedule/cube/kernel.h"

static const Index *batch_address(const CubeKernel *c, int argument, const int64_t *batch_stride,
                                  int64_t element_bytes) {
    const Index *address = tile_argument(c->k, c->first_argument + argument);
    for (int d = 0; d < c->problem->batch_rank; d++) {
        if (batch_stride[d] != 0)
            address = ix_step(address, c->batch[d], batch_stride[d] * element_bytes);
    }
    return address;
}

TileView cube_gm_matrix(const CubeKernel *c, int argument, const Matrix *matrix, DType type) {
    const Index *address = batch_address(c, argument, matrix->batch_stride, dtype_bytes(type));
    if (matrix->format == MATRIX_ROW_MAJOR)
        return (TileView){NULL, address, .layout = LAYOUT_ROWS, .pitch = matrix->pitch};
    return (TileView){NULL, address, .layout = LAYOUT_NZ,
                      .pitch = matrix->pitch / tile_group_width(LAYOUT_NZ, type)};
}

const Index *cube_steps_address(const CubeKernel *c, int64_t in_byte) {
    const CubeProblem *problem = c->problem;
    if (cube_is_grouped(problem))
        return ix_step(tile_argument(c->k, CUBE_B), c->matrix,
                       problem->grouping.matrix_stride / in_byte);
    int64_t strides[CUBE_MAX_BATCH_RANK];
    for (int d = 0; d < CUBE_MAX_BATCH_RANK; d++)
        strides[d] = problem->b.batch_stride[d] / in_byte;
    return batch_address(c, CUBE_B, strides, 1);
}

const Index *cube_table_address(const CubeKernel *c) {
    int argument = cube_table_argument(c->problem);
    const int64_t *strides = c->problem->weights.table.batch_stride;
    return cube_is_grouped(c->problem)
               ? ix_step(tile_argument(c->k, argument), c->matrix, strides[0])
               : batch_address(c, argument, strides, 1);
}

static bool has_mad_table(const CubeKernel *c, int side) {
    return side == CUBE_B && c->problem->weights.form != MAD_DENSE;
}

/* What an operand holds for this part of K. */
static Span stored_terms(const CubeKernel *c, int side, Span k) {
    bool is_halved = side == CUBE_B && c->problem->weights.form == MAD_SPARSE;
    return is_halved ? (Span){ix_over(k.start, 2), ix_over(k.count, 2)} : k;
}

static int64_t entry_bytes(const CubeKernel *c) {
    return mad_entry_bytes(c->problem->weights.form, c->problem->type);
}

static void load_mad_table(const CubeKernel *c, const Panel *panel) {
    const Matrix *table = &c->problem->weights.table;
    Span k = stored_terms(c, CUBE_B, panel->k);
    const Index *address = cube_table_address(c);
    address = ix_step(address, ix_over(k.start, c->geometry.c0), table->pitch);
    address = ix_step(address, c->side[TILE_N].start, entry_bytes(c));
    const Index *columns =
        ix_times(ix_ceil_over(c->side[TILE_N].count, FRACTAL_ROWS), FRACTAL_ROWS);
    tile_load(c->k, &(TileCopy){panel->buffer,
                                tile_number(c->k, c->geometry.l1_table),
                                address,
                                ix_times(columns, entry_bytes(c)),
                                {{ix_ceil_over(k.count, c->geometry.c0), table->pitch,
                                  c->schedule.l1[TILE_N] * entry_bytes(c)}}});
}

/* Brings whole rows of the table to L0B, and gives the place of this part's first entry. */
static TileView mad_table_in_l0(const CubeKernel *c, const Panel *panel, TileBuffer *l0, Span part,
                                Span k) {
    int64_t pitch = c->schedule.l1[TILE_N] * entry_bytes(c);
    k = stored_terms(c, CUBE_B, (Span){ix_sub(k.start, panel->k.start), k.count});
    const Index *start = tile_number(c->k, c->geometry.l0_table);
    const Index *first_row =
        ix_plus(ix_times(ix_over(k.start, c->geometry.c0), pitch), c->geometry.l1_table);
    tile_add(c->k, &(TileOp){TILE_COPY,
                             {l0, start},
                             {{panel->buffer, first_row}},
                             .run = ix_times(ix_ceil_over(k.count, c->geometry.c0), pitch)});
    return (TileView){l0, ix_step(start, part.start, entry_bytes(c)), .pitch = pitch};
}

TileBuffer *cube_declare_l1(const CubeKernel *c, int side, const char *name) {
    const CubeGeometry *g = &c->geometry;
    const Matrix *matrix = cube_operand(c->problem, side);
    TileBox shape = matrix->has_k_as_rows ? TILE_BOX(g->l1_k[side], c->schedule.l1[side])
                                          : TILE_BOX(c->schedule.l1[side], g->l1_k[side]);
    /* The mad's table follows B in its buffer, as further columns. */
    if (has_mad_table(c, side))
        shape.count[1] = g->l1_bytes[side] / (c->schedule.l1[side] * dtype_bytes(c->problem->type));
    if (matrix->format == MATRIX_IMAGE)
        shape = TILE_BOX(g->l1_k[side] / cube_k_unit(c->problem), g->image_rows, g->image_columns,
                         g->c0);
    TileBuffer *buffer =
        tile_buffer(c->k, name, SPACE_L1, c->problem->type, shape, g->l1_depth[side]);
    if (matrix->has_k_as_rows && dtype_bytes(c->problem->type) == 4)
        buffer->layout = LAYOUT_ZZ;
    return buffer;
}

static void load_matrix(const CubeKernel *c, int side, Span k, TileBuffer *buffer) {
    const Matrix *matrix = cube_operand(c->problem, side);
    Span rows = matrix->has_k_as_rows ? k : c->side[side];
    Span columns = matrix->has_k_as_rows ? c->side[side] : k;
    TileView from = cube_gm_matrix(c, side, matrix, c->problem->type);
    if (side == CUBE_B && c->matrix)
        from.offset = ix_step(tile_argument(c->k, CUBE_B), c->matrix,
                              c->problem->grouping.matrix_stride * dtype_bytes(c->problem->type));
    from.row = rows.start;
    from.column = columns.start;
    TileOp load = {
        TILE_COPY_MATRIX, {buffer}, {from}, .rows = rows.count, .columns = columns.count};
    load.bypasses_l2 = c->schedule.bypasses[side] == SWITCH_ON;
    if (side == CUBE_A || load.bypasses_l2 || !c->problem->grouping.bypasses_l2) {
        tile_add(c->k, &load);
        return;
    }
    /* After a full segment, another is likely to need the same matrix. */
    const Index *segment_rows = c->side[TILE_M].count;
    tile_if_below(c->k, tile_number(c->k, c->problem->m - 1), segment_rows);
    tile_add(c->k, &load);
    tile_end(c->k);
    load.bypasses_l2 = true;
    tile_if_below(c->k, segment_rows, tile_number(c->k, c->problem->m));
    tile_add(c->k, &load);
    tile_end(c->k);
}

/* The input rows or columns under outputs `first` to `last`. Also sets that side of `loaded`. */
static Span inputs_under(const CubeKernel *c, int side, const Index *first, const Index *last,
                         TileWindow *loaded) {
    const Window *window = &c->problem->image.window;
    int64_t extent = side == 0 ? c->problem->image.height : c->problem->image.width;
    int64_t reach = window_reach(window, side);
    const Index *from = ix_plus(ix_times(first, window->stride[side]), -window->pad_before[side]);
    const Index *to =
        ix_plus(ix_times(last, window->stride[side]), reach - window->pad_before[side]);
    const Index *start = ix_at_least(from, 0);
    const Index *end = ix_at_most(to, extent);
    int64_t most = side == 0 ? c->geometry.image_rows : c->geometry.image_columns;
    const Index *count = ix_at_most(ix_sub(end, start), most);

    loaded->size[side] = count;
    loaded->pad_before[side] = ix_sub(start, from);
    loaded->pad_after[side] = ix_sub(to, end);
    loaded->filter[side] = window->size[side];
    loaded->stride[side] = window->stride[side];
    loaded->dilation[side] = window->dilation[side];
    loaded->fill = window->fill;
    return (Span){start, count};
}

static void frame_image(const CubeKernel *c, Panel *panel) {
    const Image *image = &c->problem->image;
    const Span *pixels = &c->side[TILE_M];
    const Index *first_row = ix_over(pixels->start, image->out_width);
    const Index *column = ix_modulo(pixels->start, image->out_width);
    const Index *last = ix_plus(ix_add(column, pixels->count), -1);
    if (c->geometry.tiles_in_row > 0) {
        panel->rows = inputs_under(c, 0, first_row, first_row, &panel->window);
        panel->columns = inputs_under(c, 1, column, last, &panel->window);
        panel->first_pixel = tile_number(c->k, 0);
        return;
    }
    const Index *last_row = ix_add(first_row, ix_over(last, image->out_width));
    panel->rows = inputs_under(c, 0, first_row, last_row, &panel->window);
    panel->columns = inputs_under(c, 1, tile_number(c->k, 0),
                                  tile_number(c->k, image->out_width - 1), &panel->window);
    /* Whole rows make longer bursts, even if the last columns go unused. */
    panel->columns.count = panel->window.size[1] = tile_number(c->k, image->width);
    panel->first_pixel = column;
}

static void load_image(const CubeKernel *c, const Panel *panel) {
    int64_t size = dtype_bytes(c->problem->type);
    int64_t unit = cube_k_unit(c->problem);
    int64_t group_pitch = c->problem->a.pitch * size;
    int64_t row_pitch = c->problem->image.row_pitch * size;
    const Index *address = batch_address(c, CUBE_A, c->problem->a.batch_stride, size);
    address = ix_step(address, ix_over(panel->k.start, unit), group_pitch);
    address = ix_step(address, panel->rows.start, row_pitch);
    address = ix_step(address, panel->columns.start, BLOCK_BYTES);
    tile_load(c->k, &(TileCopy){panel->buffer,
                                NULL,
                                address,
                                ix_times(panel->columns.count, BLOCK_BYTES),
                                {{panel->rows.count, row_pitch},
                                 {ix_over(panel->k.count, unit), group_pitch}},
                                .packs = true,
                                .bypasses_l2 = c->schedule.bypasses[CUBE_A] == SWITCH_ON});
}

Panel cube_panel(const CubeKernel *c, int side, Span k, TileBuffer *buffer) {
    Panel panel = {buffer, k};
    if (cube_operand(c->problem, side)->format == MATRIX_IMAGE)
        frame_image(c, &panel);
    return panel;
}

/* Whether the operand is kept in L1, in a form that a load to L0 can address. */
static bool is_read_in_place(const CubeKernel *c, int side) {
    const CubeProblem *problem = c->problem;
    const Matrix *matrix = cube_operand(problem, side);
    const Image *image = &problem->image;
    bool is_packed = has_mad_table(c, side) || (side == CUBE_B && problem->weights.narrow_type);
    if (!c->kept || cube_is_grouped(problem) || (c->producer && side == CUBE_A) || is_packed ||
        kept_home(c->kept, c->first_argument + side) != HOME_L1)
        return false;
    int64_t c0 = c->geometry.c0;
    if (matrix->has_k_as_rows && c0 != FRACTAL_ROWS) /* squares reach past the tensor's end */
        return false;
    if (matrix->format == MATRIX_ROW_MAJOR) /* rows of one block are NZ with a single group */
        return matrix->pitch == c0;
    if (matrix->format == MATRIX_NZ)
        return matrix->pitch % c0 == 0 &&
               matrix->pitch / c0 / FRACTAL_ROWS <=
                   isa_operand_limit(OP_LOAD_CBUF_TO_CA, LOAD2D_SRC_STRIDE);
    int64_t longest = max_i64(problem->m, max_i64(image->height, image->width));
    return matrix->format == MATRIX_IMAGE && image->row_pitch == image->width * c0 &&
           matrix->pitch == image->height * image->row_pitch &&
           longest <= isa_operand_limit(OP_IMG2COL_CBUF_TO_CA, IMG2COL_M_START);
}

/* Turns a load from the panel into one from the tensor. The panel's first group of columns or
 * channels goes into the address, and rows or pixels are counted from the tensor's first. */
static void read_in_place(const CubeKernel *c, int side, const Panel *panel, Span part,
                          TileOp *load) {
    const Matrix *matrix = cube_operand(c->problem, side);
    const Image *image = &c->problem->image;
    TileView from = cube_gm_matrix(c, side, matrix, c->problem->type);
    if (matrix->format == MATRIX_ROW_MAJOR) {
        from.layout = LAYOUT_NZ;
        from.pitch = matrix->has_k_as_rows ? c->problem->k : cube_extent(c->problem, side);
    }
    const Index *first_column = matrix->has_k_as_rows ? c->side[side].start : panel->k.start;
    int64_t group_columns =
        matrix->format == MATRIX_IMAGE ? cube_k_unit(c->problem) : c->geometry.c0;
    from.offset =
        ix_step(from.offset, ix_over(first_column, group_columns), from.pitch * BLOCK_BYTES);
    from.column = load->src[0].column;
    from.row = matrix->has_k_as_rows ? ix_add(panel->k.start, load->src[0].row)
                                     : ix_add(c->side[side].start, part.start);
    load->src[0] = from;
    if (matrix->format != MATRIX_IMAGE)
        return;
    load->src[0] = (TileView){NULL, from.offset, .row = from.row, from.column};
    int64_t extents[] = {image->height, image->width};
    int64_t outputs[] = {c->problem->m / image->out_width, image->out_width};
    for (int axis = 0; axis < 2; axis++) {
        inputs_under(c, axis, tile_number(c->k, 0), tile_number(c->k, outputs[axis] - 1),
                     &load->window);
        load->window.size[axis] = tile_number(c->k, extents[axis]);
    }
}

void cube_load_l1(const CubeKernel *c, int side, const Panel *panel) {
    if (is_read_in_place(c, side))
        return;
    if (has_mad_table(c, side))
        load_mad_table(c, panel);
    if (cube_operand(c->problem, side)->format == MATRIX_IMAGE)
        load_image(c, panel);
    else if (side == CUBE_B && c->problem->weights.narrow_type)
        cube_widen(c, panel);
    else
        load_matrix(c, side, stored_terms(c, side, panel->k), panel->buffer);
}

static TileView load_l0(const CubeKernel *c, int side, const Panel *panel, Span part, Span k) {
    const Matrix *matrix = cube_operand(c->problem, side);
    const int64_t *l0 = c->schedule.l0;
    TileBox shape = TILE_BOX(round_up(l0[side], FRACTAL_ROWS), l0[TILE_K]);
    if (has_mad_table(c, side))
        shape = TILE_BOX(c->geometry.l0_bytes[side] / BLOCK_BYTES, c->geometry.c0);
    TileBuffer *buffer =
        tile_buffer(c->k, side == CUBE_A ? "a_l0" : "b_l0", side == CUBE_A ? SPACE_L0A : SPACE_L0B,
                    c->problem->type, shape, (int)min_i64(c->schedule.buffers, 2));
    k = stored_terms(c, side, (Span){ix_sub(k.start, panel->k.start), k.count});
    const Index *k_in_panel = k.start;
    TileOp load = {TILE_COPY_MATRIX,
                   {buffer},
                   {{panel->buffer, .row = part.start, k_in_panel}},
                   .rows = part.count,
                   .columns = k.count};
    if (matrix->format == MATRIX_IMAGE) {
        load.kind = TILE_IMG2COL;
        load.window = panel->window;
        load.src[0].row = ix_add(panel->first_pixel, part.start);
    } else if (matrix->has_k_as_rows) {
        load.transposes = true;
        load.src[0].row = k_in_panel;
        load.src[0].column = part.start;
    }
    if (is_read_in_place(c, side))
        read_in_place(c, side, panel, part, &load);
    tile_add(c->k, &load);
    return load.dst;
}

TileOp cube_load_l0(const CubeKernel *c, const Panel panels[2], const Span part[2], Span k) {
    TileOp product = {TILE_PRODUCT,
                      .rows = part[TILE_M].count,
                      .columns = part[TILE_N].count,
                      .inner = k.count,
                      .packed_type = c->problem->packed_type,
                      .is_hf32 = c->problem->is_hf32,
                      .form = c->problem->weights.form};
    for (int side = CUBE_A; side <= CUBE_B; side++)
        product.src[side] = load_l0(c, side, &panels[side], part[side], k);
    if (has_mad_table(c, CUBE_B))
        product.src[PRODUCT_TABLE] =
            mad_table_in_l0(c, &panels[CUBE_B], product.src[CUBE_B].buffer, part[TILE_N], k);
    return product;
}

TileBuffer *cube_load_row(const CubeKernel *c, int argument, Space space, int64_t size,
                          Span columns, int depth) {
    const Index *address = batch_address(c, argument, c->problem->bias_batch_stride, SUM_BYTES);
    bool is_bias = c->problem->has_bias && argument == CUBE_BIAS;
    if (c->matrix && !is_bias)
        address = ix_step(address, c->matrix, c->problem->grouping.scale_stride * SUM_BYTES);
    TileBuffer *row =
        tile_buffer(c->k, is_bias ? "bias" : "scales", space,
                    is_bias ? cube_sum_type(c->problem) : DTYPE_F32, TILE_BOX(size), depth);
    tile_load(c->k, &(TileCopy){row, NULL, ix_step(address, columns.start, SUM_BYTES),
                                ix_times(columns.count, SUM_BYTES)});
    return row;
}

TileBuffer *cube_load_table(const CubeKernel *c, TileBuffer *in_l1, Space space, Span columns,
                            int depth) {
    TileBuffer *table = tile_buffer(c->k, "table", space, in_l1->type, in_l1->shape, depth);
    tile_add(c->k, &(TileOp){TILE_COPY,
                             {table},
                             {{in_l1, ix_times(columns.start, SUM_BYTES)}},
                             .run = ix_times(columns.count, SUM_BYTES)});
    return table;
}

TileBuffer *cube_load_bias(const CubeKernel *c) {
    Span columns = c->side[TILE_N];
    int64_t size = c->schedule.l1[TILE_N];
    TileBuffer *in_l1 =
        cube_load_row(c, CUBE_BIAS, SPACE_L1, size, columns, (int)c->schedule.buffers);
    int depth = (int)min_i64(c->schedule.buffers, 2);
    if (depth * round_up(size * SUM_BYTES, INT64_C(4) * BLOCK_BYTES) > c->k->chip->bt_size)
        return in_l1;
    return cube_load_table(c, in_l1, SPACE_BT, (Span){tile_number(c->k, 0), columns.count}, depth);
}
