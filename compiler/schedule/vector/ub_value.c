/* Values in UB: making, copying, converting and spreading them. Each result gets a new buffer, and
 * allocation later lets buffers share addresses. */
#include "compiler/schedule/vector/ub.h"

#include <string.h>

UbTile ub_tile(TileKernel *k, const VectorProblem *problem, const int64_t *size, int depth) {
    const Domain *domain = &problem->domain;
    UbTile t = {k, problem, domain->rank, .strip_dim = NO_DIM, .depth = depth, .new_depth = 1};
    t.values = arena_array(k->arena, UbValue, problem->formula.count);
    for (int d = 0; d < t.rank; d++) {
        t.size[d] = size[d];
        t.origin[d] = tile_number(k, 0);
        t.count[d] = tile_number(k, min_i64(size[d], domain->extent[d]));
    }
    t.lanes = round_up(size[t.rank - 1], vector_lane_unit(problem));
    return t;
}

UbTile ub_tile_of(TileKernel *k, const VectorProblem *problem, const VectorTiling *tiling) {
    UbTile t = ub_tile(k, problem, tiling->size, (int)tiling->schedule.buffers);
    t.bypasses_l2 = tiling->schedule.bypass == SWITCH_ON;
    int dim = t.strip_dim = tiling->strip_dim;
    t.lanes = vector_padded_lanes(problem, t.size[t.rank - 1]);
    if (dim == NO_DIM)
        return t;
    VectorProblem *widened = arena_copy(k->arena, problem, sizeof *problem);
    int lanes = t.rank++;
    t.problem = widened;
    t.size[dim] /= STRIP_LANES;
    t.lanes = t.size[lanes] = widened->domain.extent[widened->domain.rank++] = STRIP_LANES;
    t.origin[lanes] = tile_number(k, 0);
    t.count[lanes] = tile_number(k, STRIP_LANES);
    for (int i = 0; i <= problem->input_count; i++) {
        Operand *operand = (Operand *)vector_operand(widened, i);
        operand->stride[lanes] = operand->stride[dim] * t.size[dim];
    }
    return t;
}

DType ub_type_for(const UbTile *t, DType model_type) {
    return term_is_integer(model_type) ? DTYPE_I32 : t->problem->work_type;
}

unsigned ub_dims_of(const UbTile *t, const Operand *operand) {
    unsigned dims = 0;
    for (int d = 0; d < t->rank; d++) {
        if (operand->stride[d] != 0 && (t->size[d] > 1 || d == t->rank - 1))
            dims |= 1U << d;
    }
    return dims;
}

TileBox ub_box(const UbTile *t, unsigned dims, DType type) {
    TileBox box = {t->rank};
    for (int d = 0; d < t->rank; d++)
        box.count[d] = dims >> d & 1U ? t->size[d] : 1;
    if (dims & ub_lane_bit(t))
        box.count[t->rank - 1] = t->lanes * dtype_bytes(type) / BLOCK_BYTES;
    return box;
}

static UbValue dense_layout(const UbTile *t, DType type, unsigned dims) {
    TileBox box = ub_box(t, dims, type);
    return (UbValue){type, tile_dense_view(&box, dims), dims, tile_box_size(&box)};
}

TileBuffer *ub_buffer(const UbTile *t, const char *name, DType type, int64_t blocks, int depth) {
    return tile_buffer(t->k, name, SPACE_UB, type,
                       TILE_BOX(blocks, BLOCK_BYTES / dtype_bytes(type)), depth);
}

UbValue ub_new(UbTile *t, const char *name, DType type, unsigned dims) {
    UbValue value = dense_layout(t, type, dims);
    TileBox shape = tile_in_elements(ub_box(t, dims, type), type);
    value.view.buffer = tile_buffer(t->k, name, SPACE_UB, type, shape, t->new_depth);
    return value;
}

bool ub_lies_as(const UbTile *t, const UbValue *value, const UbValue *other) {
    return value->view.buffer && !value->view.offset && value->dims == other->dims &&
           memcmp(value->view.stride, other->view.stride, (size_t)t->rank * sizeof(int64_t)) == 0;
}

bool ub_is_dense(const UbTile *t, const UbValue *value, unsigned dims) {
    UbValue dense = dense_layout(t, value->type, dims);
    return ub_lies_as(t, value, &dense);
}

UbValue ub_dense(UbTile *t, UbValue value, unsigned dims) {
    if (!ub_is_dense(t, &value, dims))
        return ub_copy(t, value, dims);
    value.blocks = dense_layout(t, value.type, dims).blocks;
    return value;
}

UbValue ub_copy(UbTile *t, UbValue value, unsigned dims) {
    UbValue copy = ub_new(t, "dense", value.type, dims);
    TileBox box = ub_box(t, dims, value.type);
    if (value.view.buffer)
        tile_map(t->k, (Mapping){FUNCTION_COPY, tile_raw_type(value.type)}, &box, &copy.view,
                 &value.view, NULL);
    else
        tile_map(t->k, (Mapping){FUNCTION_COPY, value.type, value.scalar}, &box, &copy.view, NULL,
                 NULL);
    return copy;
}

UbValue ub_in_memory(UbTile *t, UbValue value) {
    if (value.view.buffer)
        return value;
    TileView repeat = {ub_buffer(t, "scalar", value.type, TILE_SPLAT_BLOCKS, 1), .stride = {1}};
    tile_map(t->k, (Mapping){FUNCTION_COPY, value.type, value.scalar}, &TILE_BOX(TILE_SPLAT_BLOCKS),
             &repeat, NULL, NULL);
    return (UbValue){value.type, {repeat.buffer}, .blocks = TILE_SPLAT_BLOCKS};
}

UbValue ub_apply(UbTile *t, TileFunction function, UbValue a, const UbValue *b, double scalar) {
    a = ub_in_memory(t, a);
    UbValue second = b ? ub_in_memory(t, *b) : a;
    unsigned dims = a.dims | second.dims;
    bool is_placed = t->destination && t->destination->dims == dims;
    UbValue result = is_placed ? *t->destination : ub_new(t, "value", a.type, dims);
    TileBox box = ub_box(t, result.dims, a.type);
    tile_map(t->k, (Mapping){function, a.type, scalar}, &box, &result.view, &a.view,
             b ? &second.view : NULL);
    return result;
}

UbValue ub_convert_by(UbTile *t, UbValue value, Conversion conversion) {
    value = value.view.offset ? ub_dense(t, value, value.dims) : ub_in_memory(t, value);
    int64_t from_bytes = dtype_bytes(conversion.from);
    int64_t to_bytes = dtype_bytes(conversion.to);
    int64_t count = value.blocks * BLOCK_BYTES / from_bytes;
    /* A conversion writes whole repeats, which must not run past the room. */
    const UbValue *room = t->destination;
    if (room && room->type == conversion.to && room->blocks % REPEAT_BLOCKS == 0 &&
        ub_is_dense(t, &value, room->dims)) {
        tile_add(t->k, &(TileOp){TILE_CONVERT,
                                 {room->view.buffer, room->view.offset},
                                 {{value.view.buffer}},
                                 .src_type = conversion.from,
                                 .saturates = conversion.saturates,
                                 .count = room->blocks * BLOCK_BYTES / to_bytes,
                                 .rounding = conversion.rounding});
        return *room;
    }
    UbValue result = value;
    result.type = conversion.to;
    result.blocks = ceil_div(count * to_bytes, BLOCK_BYTES);
    result.view.buffer = tile_convert(t->k, conversion, value.view.buffer, count, t->new_depth);
    for (int d = 0; d < t->rank - 1; d++)
        result.view.stride[d] = value.view.stride[d] * to_bytes / from_bytes;
    return result;
}

/* Bools and unsigned integers are converted as the type that has the same bits. */
static DType converted_as(DType type) {
    if (type == DTYPE_BOOL)
        return DTYPE_U8;
    return type == DTYPE_U16 || type == DTYPE_U32 ? tile_raw_type(type) : type;
}

UbValue ub_convert(UbTile *t, UbValue value, DType type, bool saturates) {
    Conversion conversion = {converted_as(value.type), converted_as(type), .saturates = saturates};
    conversion.rounding = conversion.to == DTYPE_I32 ? ROUND_TRUNCATE : ROUND_EVEN;
    if (conversion.from != conversion.to)
        value = ub_convert_by(t, value, conversion);
    value.type = type;
    return value;
}

UbValue ub_spread(UbTile *t, UbValue packed, int64_t count) {
    packed.view.buffer = tile_spread(t->k, packed.type, packed.view.buffer, count);
    int64_t pitch = packed.view.buffer->shape.count[1] * dtype_bytes(packed.type) / BLOCK_BYTES;
    packed.blocks = count * pitch;
    for (int d = 0; d < t->rank; d++)
        packed.view.stride[d] *= pitch;
    return packed;
}
