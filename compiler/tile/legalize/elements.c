/* Operations that the scalar unit does an element at a time. A scatter is one on every chip, since
 * no vector instruction promises which of two lanes with the same address wins.
 *
 * A load from UB takes as long whatever its width, so these load 64 bits at a time and take
 * them apart in registers. */
#include "base/float_bits.h"
#include "compiler/tile/legalize/legalize.h"

#include <math.h>

enum {
    UNROLLED = 8,
    WIDEST_LOAD = sizeof(uint64_t),
};

static const Index *compute(TileKernel *k, Opcode opcode, const Index *a, const Index *b) {
    Insn insn = isa_make(opcode, DTYPE_NONE, DTYPE_NONE);
    return tile_result(k, tile_insn(k, &insn, &(TileOperands){{[SCALAR_A] = a, [SCALAR_B] = b}}));
}

static const Index *converted(TileKernel *k, const Index *value, DType from, DType to) {
    if (from == to)
        return value;
    Insn insn = isa_make(OP_FCONV, from, to);
    return tile_result(k, tile_insn(k, &insn, &(TileOperands){{[SCALAR_A] = value}}));
}

/* Loads from the view at a byte offset if `value` is NULL, and otherwise stores it there. */
static const Index *touch(TileKernel *k, const TileView *view, const Index *offset, DType type,
                          const Index *value) {
    Insn insn = isa_make(value ? OP_ST_UB : OP_LD_UB, type, DTYPE_NONE);
    tile_begin_group(k, isa_mnemonic(insn.opcode));
    tile_use(k, value ? view->buffer : NULL, value ? NULL : view->buffer, NULL);
    legalize_insn(
        k, &insn,
        &(TileOperands){{[SCALAR_A] = ix_add(legalize_address(view), offset), [SCALAR_B] = value}});
    const Index *loaded = value ? NULL : tile_result(k, k->block->statements.items[0]);
    tile_end_group(k);
    return loaded;
}

static const Index *combined(TileKernel *k, const TileOp *op, const Index *a, const Index *b) {
    static const Opcode for_floats[FUNCTION_COUNT] = {[FUNCTION_ADD] = OP_FADD,
                                                      [FUNCTION_MUL] = OP_FMUL,
                                                      [FUNCTION_MAX] = OP_FMAX,
                                                      [FUNCTION_MIN] = OP_FMIN};
    if (dtype_is_float(op->type)) {
        a = converted(k, a, op->type, DTYPE_F32);
        b = converted(k, b, op->type, DTYPE_F32);
        return converted(k, compute(k, for_floats[op->function], a, b), DTYPE_F32, op->type);
    }
    if (op->function == FUNCTION_ADD || op->function == FUNCTION_MUL)
        return (op->function == FUNCTION_ADD ? ix_add : ix_mul)(a, b);
    return (op->function == FUNCTION_MAX ? ix_max : ix_min)(a, b);
}

/* Loads `count` neighbouring numbers. A number may have further bits above its own. */
static void load_several(TileKernel *k, const TileView *view, const Index *first, DType type,
                         int count, const Index **numbers) {
    int size = dtype_bytes(type);
    int together = (int)min_i64(count, WIDEST_LOAD / size);
    DType loaded = together == 1 ? type : together * size == WIDEST_LOAD ? DTYPE_I64 : DTYPE_I32;
    for (int i = 0; i < count; i++) {
        numbers[i] = i % together == 0
                         ? touch(k, view, ix_times(ix_plus(first, i), size), loaded, NULL)
                         : compute(k, OP_SHR, numbers[i - 1], tile_number(k, dtype_bits(type)));
    }
}

/* The first offset of each pair that is loaded has the second above it. */
static void load_offsets(TileKernel *k, const TileOp *op, const Index *first, int count,
                         const Index **offsets) {
    load_several(k, &op->src[1], first, DTYPE_U32, count, offsets);
    for (int i = 0; i + 1 < count; i += 2)
        offsets[i] = compute(k, OP_AND, offsets[i], tile_number(k, UINT32_MAX));
}

static void scatter_several(TileKernel *k, const TileOp *op, const Index *first, int count) {
    const Index *offsets[UNROLLED];
    const Index *values[UNROLLED];
    load_offsets(k, op, first, count, offsets);
    /* Integers are compared whole, so they must be loaded with their signs. */
    int together = op->function != FUNCTION_COPY && !dtype_is_float(op->type) ? 1 : count;
    for (int i = 0; i < count; i += together)
        load_several(k, &op->src[0], ix_plus(first, i), op->type, together, &values[i]);
    for (int i = 0; i < count; i++) {
        const Index *offset = offsets[i];
        const Index *end = tile_number(k, op->dst.buffer->slot_bytes);
        Insn trap = isa_make(OP_TRAP, DTYPE_NONE, DTYPE_NONE);
        tile_if_below(k, ix_plus(end, -1), offset);
        tile_insn(k, &trap, &(TileOperands){{[SCALAR_A] = offset, [SCALAR_B] = end}});
        tile_end(k);
        if (op->function != FUNCTION_COPY)
            values[i] = combined(k, op, touch(k, &op->dst, offset, op->type, NULL), values[i]);
        touch(k, &op->dst, offset, op->type, values[i]);
    }
}

const char *legalize_scatter(TileKernel *k, const TileOp *op) {
    if (op->function > FUNCTION_MIN || op->function == FUNCTION_SUB || op->function == FUNCTION_DIV)
        return "the function must be copy, add, mul, max or min";
    const Index *whole = ix_times(ix_over(op->columns, UNROLLED), UNROLLED);
    if (whole->high > 0) {
        scatter_several(k, op, tile_loop(k, tile_number(k, 0), whole, UNROLLED), UNROLLED);
        tile_end(k);
    }
    if (!ix_is(ix_sub(op->columns, whole), 0)) {
        scatter_several(k, op, tile_loop(k, whole, op->columns, 1), 1);
        tile_end(k);
    }
    return NULL;
}

/* A record's key, as an integer that is ordered as vmrgsort4 orders keys: both zeros are equal, and
 * so are all NaNs, which come above infinity. */
static const Index *load_key(TileKernel *k, const TileOp *op, int list, const Index *record) {
    bool is_half = op->type == DTYPE_F16;
    DType type = is_half ? DTYPE_U16 : DTYPE_U32;
    const TileView *view = &op->src[list];
    const Index *offset = ix_times(record, op->period * RECORD_BYTES);
    Insn load = isa_make(OP_LD_GM, type, DTYPE_NONE);
    const Index *bits =
        view->buffer
            ? touch(k, view, offset, type, NULL)
            : tile_result(k,
                          tile_insn(k, &load,
                                    &(TileOperands){{[SCALAR_A] = ix_add(view->offset, offset)}}));
    bits = ix_at_least(bits, 0);
    int64_t sign = INT64_C(1) << (dtype_bits(type) - 1);
    int64_t nan = (is_half ? f16_from_f32(INFINITY) : f32_bits(INFINITY)) + 1;
    const Index *magnitude = ix_at_most(ix_modulo(bits, sign), nan);
    return ix_step(magnitude, ix_mul(ix_over(bits, sign), ix_modulo(magnitude, nan)), -2);
}

/* A binary search without branches, so that it takes as long whatever the keys are. The first list
 * gives n records if its nth is no less than the next that the second list would then give. */
const char *legalize_split(TileKernel *k, const TileOp *op) {
    if (op->type != DTYPE_F16 && op->type != DTYPE_F32)
        return "the keys must be f16 or f32";
    const Index *given = ix_at_least(ix_sub(op->value, op->columns), 0);
    const Index *most = ix_min(op->value, op->rows);
    const Index *last = ix_at_least(ix_plus(op->columns, -1), 0);
    int64_t range = min_i64(min_i64(op->rows->high, op->columns->high), INT32_MAX);
    int64_t step = 1;
    while (2 * step <= range)
        step *= 2;
    for (; step > 0; step /= 2) {
        const Index *tried = ix_min(ix_plus(given, step), most);
        const Index *first = load_key(k, op, 0, ix_at_least(ix_plus(tried, -1), 0));
        const Index *second = load_key(k, op, 1, ix_min(ix_sub(op->value, tried), last));
        const Index *holds = ix_at_most(ix_plus(ix_sub(first, second), 1), 1);
        given = ix_max(given, ix_mul(tried, holds));
    }
    k->looked_up = ix_at_most(given, op->rows->high);
    return NULL;
}

const char *legalize_pick_singly(TileKernel *k, const TileOp *op) {
    DType type = tile_raw_type(op->type);
    const Index *offset = ix_times(tile_repeat(k, op->count), dtype_bytes(type));
    const Index *from = ix_plus(ix_times(offset, op->period), op->phase * dtype_bytes(type));
    touch(k, &op->dst, offset, type, touch(k, &op->src[0], from, type, NULL));
    tile_end(k);
    return NULL;
}

/* Elements that together fill the widest store leave as one. */
static void gather_several(TileKernel *k, const TileOp *op, const Index *first, int count) {
    int size = dtype_bytes(op->type);
    DType type = size == 2 ? DTYPE_U16 : DTYPE_U32;
    int together = count == 1 ? 1 : WIDEST_LOAD / size;
    const Index *offsets[UNROLLED];
    load_offsets(k, op, first, count, offsets);
    const Index *joined = NULL;
    for (int i = 0; i < count; i++) {
        const Index *element = touch(k, &op->src[0], offsets[i], type, NULL);
        int place = i % together;
        const Index *shift = tile_number(k, (int64_t)place * dtype_bits(type));
        joined = place ? compute(k, OP_OR, joined, compute(k, OP_SHL, element, shift)) : element;
        if (place == together - 1)
            touch(k, &op->dst, ix_times(ix_plus(first, i - place), size),
                  together > 1 ? DTYPE_I64 : type, joined);
    }
}

/* Without vgather, only the scalar unit can follow offsets that are data. */
bool fallback_gather_by_scalar_unit(TileKernel *k, const TileOp *op) {
    int64_t whole = op->count / UNROLLED * UNROLLED;
    if (whole > 0) {
        gather_several(k, op, ix_times(tile_repeat(k, whole / UNROLLED), UNROLLED), UNROLLED);
        tile_end(k);
    }
    for (int64_t i = whole; i < op->count; i++)
        gather_several(k, op, tile_number(k, i), 1);
    return true;
}
