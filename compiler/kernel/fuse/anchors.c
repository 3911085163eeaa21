/* Finds an anchor's tail: the chain of maps that follow it, each the only consumer of the one
 * before, with only constants as other operands.
 *
 * The cube itself can apply the first few to its sums on their way out of L0C: a bias, a ReLU and
 * requantisation. Those become fields of the Anchor. The rest stay maps, for the vector unit. */
#include "base/numbers.h"
#include "compiler/kernel/fuse/fuser.h"

enum {
    MOST_TAIL_CONSTANTS = 4,
    SMALLEST_TABLE = BLOCK_BYTES * sizeof(float), /* of biases or of scales */
};

/* The only consumer of `prim`, if it is a map that keeps the shape and has no other operand but a
 * constant; or NULL. `constant` gets that operand. */
static Prim *next_in_tail(const Fuser *f, const Prim *prim, Prim **constant) {
    Prim *next = prim->ends_kernel ? NULL : fusion_sole_consumer(&f->fusion, prim);
    if (!next || next->kind != PRIM_MAP || next->inputs.count > 2 ||
        !shape_equal(&next->shape, &prim->shape) || !may_share_group(f, prim, next))
        return NULL;
    *constant = next->inputs.count == 2 ? next->inputs.items[next->inputs.items[0] == prim] : NULL;
    return !*constant || (*constant)->kind == PRIM_CONSTANT ? next : NULL;
}

static bool is_per_column(const Prim *anchor, const Prim *constant) {
    int from_end = anchor->kind == PRIM_CONV ? 3 : 1;
    int64_t columns = anchor->shape.dim[anchor->shape.rank - from_end];
    int axis = constant->shape.rank - from_end;
    return shape_elements(&constant->shape) == columns &&
           (columns == 1 || (axis >= 0 && constant->shape.dim[axis] == columns));
}

bool fuse_has_bias_table(const Chip *chip) {
    return chip->bt_size >= SMALLEST_TABLE && route_is_direct(chip, SPACE_L1, SPACE_BT);
}

bool fuse_has_scale_table(const Chip *chip) {
    return chip->fb_size >= SMALLEST_TABLE && route_is_direct(chip, SPACE_L1, SPACE_FB);
}

static bool is_relu(const Prim *map, const Prim *constant) {
    return map->map == MAP_MAX && prim_is_number(constant, 0);
}

/* The same, but only if that map's operation is `op`. */
static Prim *next_step(const Fuser *f, const Prim *prim, MapOp op, Prim **constant) {
    Prim *next = prim ? next_in_tail(f, prim, constant) : NULL;
    return next && next->map == op ? next : NULL;
}

/* Extends the anchor by a cast to float32 and a scaling, if these come next. */
static Anchor with_scaling(const Fuser *f, Anchor anchor, bool takes_bias) {
    Prim *bias = NULL;
    Prim *scale = NULL;
    Prim *biased = takes_bias ? next_step(f, anchor.value, MAP_ADD, &bias) : NULL;
    if (biased && !is_per_column(anchor.prim, bias))
        return anchor;
    Prim *floats = next_step(f, biased ? biased : anchor.value, MAP_CAST, &scale);
    Prim *scaled = next_step(f, floats, MAP_MUL, &scale);
    if (!scaled || scaled->type != DTYPE_F32 ||
        (!scale->is_scalar && !is_per_column(anchor.prim, scale)))
        return anchor;
    anchor.bias = biased ? bias : anchor.bias;
    anchor.scale = scale;
    anchor.value = scaled;
    return anchor;
}

/* Extends the anchor by an optional ReLU and a quantisation to int8, if these come next. */
static Anchor with_quantizing(const Fuser *f, Anchor anchor) {
    Prim *constant = NULL;
    Prim *rectified = next_step(f, anchor.value, MAP_MAX, &constant);
    if (rectified && !is_relu(rectified, constant))
        return anchor;
    Prim *bytes = next_step(f, rectified ? rectified : anchor.value, MAP_QUANTIZE, &constant);
    if (!bytes)
        return anchor;
    anchor.has_relu = rectified != NULL;
    anchor.zero_point = (int)constant->scalar;
    anchor.value = bytes;
    /* Clamping the bytes at their zero point is the same as a ReLU before them. */
    Prim *clamped = next_step(f, bytes, MAP_MAX, &constant);
    if (clamped && prim_is_number(constant, anchor.zero_point)) {
        anchor.has_relu = true;
        anchor.value = clamped;
    }
    return anchor;
}

/* Integer sums are scaled on their way out of L0C. The Fixpipe must take them all the way to int8.
 * A chip without a Fixpipe drains them through UB, and can also leave them as floats, for the rest
 * of the epilogue. */
static void find_requantization(Fuser *f, Anchor *anchor) {
    const Chip *chip = f->chip;
    bool by_drain = !route_is_direct(chip, SPACE_L0C, SPACE_GM);
    bool has_table = fuse_has_scale_table(chip);
    if (anchor->value->type != DTYPE_I32 || anchor->has_relu || (!by_drain && !has_table))
        return;
    Anchor found = with_scaling(f, *anchor, by_drain && !fuse_has_bias_table(chip));
    if (found.scale)
        found = with_quantizing(f, found);
    if (!found.scale || (!by_drain && found.value->type != DTYPE_I8))
        return;
    for (const Prim *step = anchor->value; step != found.value;) {
        step = fusion_sole_consumer(&f->fusion, step);
        f->anchor_of[step->id] = anchor;
    }
    *anchor = found;
}

/* A cast of a product to float32 costs nothing, since the cube's sums are float32 already. */
static bool widens_sums(const Prim *prim, const Prim *next) {
    return prim_is_contraction(prim) && !prim_matrix_scales(prim) && dtype_is_float(prim->type) &&
           next->map == MAP_CAST && next->type == DTYPE_F32;
}

/* Sums may become floats, and floats may be quantised, which ends the tail. */
static bool may_follow(const Prim *prim, const Prim *next) {
    return next->type == prim->type || next->map == MAP_QUANTIZE || widens_sums(prim, next) ||
           ((prim->type == DTYPE_I32 || prim_matrix_scales(prim)) && next->type == DTYPE_F32);
}

void fuser_find_tail(Fuser *f, Prim *prim) {
    Anchor *anchor = arena_new(f->arena, Anchor);
    *anchor = (Anchor){prim, .value = prim, .scale = prim_matrix_scales(prim)};
    bool on_cube = prim->kind != PRIM_WINDOW;

    Prim *end = prim;
    Prim *constant;
    int constants = 0;
    f->anchor_of[prim->id] = anchor;
    for (Prim *next; (next = next_in_tail(f, end, &constant)) && may_follow(end, next);
         end = next) {
        bool is_plain = on_cube && end == anchor->value && !anchor->has_relu && !anchor->scale;
        if (is_plain && end == prim && fuse_has_bias_table(f->chip) && next->map == MAP_ADD &&
            is_per_column(prim, constant)) {
            anchor->bias = constant;
            anchor->value = next;
        } else if (widens_sums(end, next)) {
            anchor->value = next;
        } else if (is_plain && is_relu(next, constant)) {
            anchor->has_relu = true;
            anchor->value = next;
        } else {
            constants += constant && !constant->is_scalar;
            if (!takes_epilogue(f, prim) || constants > MOST_TAIL_CONSTANTS)
                break;
        }
        f->anchor_of[next->id] = anchor;
    }
    find_requantization(f, anchor);
    /* Sums that leave L0C as bytes are ready to store, so no epilogue can follow. */
    for (; anchor->scale && anchor->value->type == DTYPE_I8 && end->id > anchor->value->id;
         end = end->inputs.items[end->inputs.items[0]->kind == PRIM_CONSTANT])
        f->anchor_of[end->id] = NULL;
    f->ends_tail[max_i64(anchor->value->id, end->id)] = true;
}
