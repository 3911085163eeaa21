/* Translates a stage a range of one index at a time, and joins the pieces. Within a piece, a
 * `where` whose condition is the same throughout becomes its branch, so what it guards needs no
 * padding.
 *
 * A scan is a stage that reads itself. If each step only adds, multiplies or compares the step
 * before with something new, all the new terms are computed at once and then scanned. Any other
 * scan is unrolled, a piece for each step. */
#include "compiler/front/language/translator.h"

#include <inttypes.h>

enum {
    MOST_PIECES = 4,
    MOST_UNROLLED_STEPS = 4096,
    /* A longer range is not searched for the places where a condition changes. */
    LONGEST_CUT_RANGE = 1 << 24,
};

typedef VEC(VkOperand) Pieces;

static bool is_where_on(const VkExpr *expr, int index) {
    if (expr->kind != VK_APPLY || expr->function->typing != VK_SELECTS)
        return false;
    const VkExpr *condition = expr->operands.items[0];
    return !condition->reads && condition->indices == 1U << index;
}

static bool holds_at(const VkTranslator *t, const VkExpr *where, int index, int64_t place) {
    int64_t position[VK_MOST_INDICES] = {0};
    position[index] = place;
    return vk_value(t->instance, where->operands.items[0], position) != 0;
}

/* The first place from `first` on, or else `end`, where the condition is not as it is at `first`.
 */
static int64_t next_change(const VkTranslator *t, const VkExpr *where, int index, int64_t first,
                           int64_t end) {
    bool holds = holds_at(t, where, index, first);
    while (first < end && holds_at(t, where, index, first) == holds)
        first++;
    return first;
}

const VkExpr *vk_decided(const VkTranslator *t, const VkExpr *expr) {
    int index = t->cut_index;
    while (index != VK_UNIT_AXIS && is_where_on(expr, index)) {
        int64_t end = t->cut_first + t->extent[index];
        if (next_change(t, expr, index, t->cut_first, end) < end)
            break;
        expr = expr->operands.items[holds_at(t, expr, index, t->cut_first) ? 1 : 2];
    }
    return expr;
}

static void cut_to(VkTranslator *t, int index, int64_t first, int64_t count) {
    t->cut_index = index;
    t->cut_first = first;
    t->extent[index] = count;
}

static VkAxes declared_axes(VkTranslator *t) {
    VkAxes axes = {0};
    vk_add_axes(t, &axes, vk_first(t->stage->tensor->rank));
    return axes;
}

/* The expression over the present ranges, with all the stage's axes in their order. */
static VkOperand translate_piece(VkTranslator *t, const VkExpr *expr) {
    VkOperand piece = vk_translate_expression(t, expr);
    t->at = expr->at;
    piece = vk_broadcast(t, piece, vk_first(t->stage->tensor->rank));
    VkAxes axes = declared_axes(t);
    return (VkOperand){vk_arrange(t, &piece, &axes), axes};
}

static VkOperand join(VkTranslator *t, Pieces pieces, DType type) {
    Value **values = arena_array(t->arena, Value *, pieces.count);
    for (int i = 0; i < pieces.count; i++)
        values[i] = vk_cast(t, pieces.items[i], type).value;
    Value *whole = vk_node_along(t, OP_Concat, t->cut_index, values, pieces.count);
    return (VkOperand){whole, declared_axes(t)};
}

/* An output's pieces take its type at once, so that each is computed where it belongs. */
static DType joined_type(const VkTranslator *t, Pieces pieces) {
    const VkSymbol *tensor = t->stage->tensor;
    return tensor->role == VK_OUTPUT ? vk_binding(t->instance, tensor)->type
                                     : vk_common_type(pieces.items, pieces.count, false);
}

/* ---- Guards ---- */

/* The end of the piece that starts at `first`. */
static int64_t piece_end(const VkTranslator *t, const VkExpr *expr, int index, int64_t first,
                         int64_t end) {
    if (is_where_on(expr, index))
        end = next_change(t, expr, index, first, end);
    for (int i = 0; i < expr->operands.count; i++)
        end = piece_end(t, expr->operands.items[i], index, first, end);
    return end;
}

/* The indices of the affine subscripts that leave their axes. */
static VkIndices escaping_indices(const VkTranslator *t, const VkExpr *expr) {
    VkIndices indices = 0;
    for (int i = 0; i < expr->operands.count; i++) {
        const VkExpr *operand = expr->operands.items[i];
        VkAffine affine;
        if (expr->kind == VK_ELEMENT && vk_affine(t->instance, operand, &affine) &&
            !vk_affine_stays_within(&affine, t->extent,
                                    vk_binding(t->instance, expr->symbol)->shape.dim[i]))
            indices |= operand->indices;
        indices |= escaping_indices(t, operand);
    }
    return indices;
}

/* Sets the pieces' bounds, and returns their count; or 0 if there are too many. */
static int find_cuts(const VkTranslator *t, int index, int64_t cuts[MOST_PIECES + 1]) {
    int count = 0;
    for (cuts[0] = 0; cuts[count] < t->extent[index]; count++) {
        if (count == MOST_PIECES || t->extent[index] > LONGEST_CUT_RANGE)
            return 0;
        cuts[count + 1] = piece_end(t, t->stage->value, index, cuts[count], t->extent[index]);
    }
    return count;
}

/* A schedule is that of one kernel, so a stage that has one stays whole. */
static VkOperand translate_guarded(VkTranslator *t) {
    const VkStage *stage = t->stage;
    VkIndices escaping = stage->directives.count > 0 ? 0 : escaping_indices(t, stage->value);
    for (int index = 0; index < stage->tensor->rank; index++) {
        int64_t cuts[MOST_PIECES + 1];
        int count = vk_has(escaping, index) ? find_cuts(t, index, cuts) : 0;
        Pieces pieces = {0};
        for (int i = 0; i < count && count > 1; i++) {
            cut_to(t, index, cuts[i], cuts[i + 1] - cuts[i]);
            vec_push(t->arena, &pieces, translate_piece(t, stage->value));
        }
        if (count > 1)
            return join(t, pieces, joined_type(t, pieces));
    }
    return vk_translate_expression(t, stage->value);
}

/* ---- Scans ---- */

/* Whether the expression is the stage's own element of one step before. */
static bool is_previous(const VkTranslator *t, const VkExpr *expr, const VkBinding *binding) {
    expr = vk_decided(t, expr);
    if (expr->kind != VK_ELEMENT || expr->symbol != t->stage->tensor)
        return false;
    for (int axis = 0; axis < expr->operands.count; axis++) {
        int64_t shift;
        if (!vk_shift_along(t->instance, expr, axis, &shift) ||
            shift != (axis == binding->scan_axis ? -binding->scan_step : 0))
            return false;
    }
    return true;
}

/* What each step of the present range combines with the step before; or NULL. */
static const VkExpr *new_term(const VkTranslator *t, const VkExpr *step, const VkBinding *binding) {
    if (step->kind != VK_APPLY)
        return NULL;
    OperatorKind op = step->function->op;
    for (int i = 0; i < 2 && (op == OP_Add || op == OP_Mul || op == OP_Max || op == OP_Min); i++) {
        const VkExpr *other = step->operands.items[!i];
        if (!other->reads_own_stage && is_previous(t, step->operands.items[i], binding))
            return other;
    }
    return NULL;
}

/* Maxima and minima go by Hillis and Steele's scan: each pass combines every element with the one
 * twice as far back as in the pass before. */
static Value *scan(VkTranslator *t, OperatorKind op, Value *terms, const VkBinding *binding) {
    int axis = binding->scan_axis;
    bool is_reversed = binding->scan_step < 0;
    if (op == OP_Add || op == OP_Mul) {
        Value *inputs[] = {terms, graph_scalar(t->importer->graph, DTYPE_I32, axis)};
        return vk_node(t, op == OP_Add ? OP_CumSum : OP_CumProd,
                       int_attribute(t->arena, "reverse", is_reversed), inputs, 2);
    }
    int64_t length = terms->shape.dim[axis];
    for (int64_t reach = 1; reach < length; reach *= 2) {
        Value *pairs[] = {vk_slice(t, terms, axis, 0, length - reach, 1),
                          vk_slice(t, terms, axis, reach, length - reach, 1)};
        Value *parts[2];
        parts[is_reversed] = vk_slice(t, terms, axis, is_reversed ? length - reach : 0, reach, 1);
        parts[!is_reversed] = vk_node(t, op, NULL, pairs, 2);
        terms = vk_node_along(t, OP_Concat, axis, parts, 2);
    }
    return terms;
}

/* An output of integers is rounded at every step, as the later steps then read it. */
static bool rounds_each_step(const VkTranslator *t, const VkBinding *binding) {
    return t->stage->tensor->role == VK_OUTPUT && !dtype_is_float(binding->type);
}

/* The result has no value if the scan is not of that kind. */
static VkOperand translate_associative(VkTranslator *t, const VkBinding *binding) {
    int axis = binding->scan_axis;
    int64_t length = binding->extent[axis];
    bool is_reversed = binding->scan_step < 0;
    if (length < 2 || length > LONGEST_CUT_RANGE)
        return (VkOperand){0};
    cut_to(t, axis, !is_reversed, length - 1);
    const VkExpr *step = vk_decided(t, t->stage->value);
    const VkExpr *term = new_term(t, step, binding);
    if (!term)
        return (VkOperand){0};
    VkOperand parts[2];
    parts[!is_reversed] = translate_piece(t, term);
    cut_to(t, axis, is_reversed ? length - 1 : 0, 1);
    parts[is_reversed] = translate_piece(t, t->stage->value);
    DType type = vk_common_type(parts, 2, false);
    if (rounds_each_step(t, binding) && type != binding->type)
        return (VkOperand){0};
    /* Running totals are kept in float32, as a reduction's are. */
    bool accumulates = step->function->op == OP_Add || step->function->op == OP_Mul;
    if (accumulates && t->stage->tensor->role == VK_OUTPUT && binding->type == DTYPE_F32)
        type = DTYPE_F32;
    VkOperand terms = join(t, (Pieces){parts, 2}, type);
    terms.value = scan(t, step->function->op, terms.value, binding);
    return terms;
}

static VkOperand translate_scan(VkTranslator *t, const VkBinding *binding) {
    int64_t length = binding->extent[binding->scan_axis];
    t->at = t->stage->at;
    if (t->stage->directives.count > 0)
        vk_abandon(t, "'%s' is a scan, which takes several kernels and so no schedule",
                   t->stage->tensor->name);
    t->steps = NULL;
    VkOperand whole = translate_associative(t, binding);
    if (whole.value)
        return whole;
    t->at = t->stage->at;
    if (length > MOST_UNROLLED_STEPS)
        vk_abandon(t,
                   "this scan has %" PRId64 " steps; unless it is a running sum, product, maximum "
                   "or minimum, it may have at most %d",
                   length, MOST_UNROLLED_STEPS);
    t->steps = arena_array(t->arena, VkOperand, length);
    for (int64_t i = 0; i < length; i++) {
        int64_t place = binding->scan_step > 0 ? i : length - 1 - i;
        cut_to(t, binding->scan_axis, place, 1);
        VkOperand step = translate_piece(t, t->stage->value);
        t->steps[place] = rounds_each_step(t, binding) ? vk_cast(t, step, binding->type) : step;
    }
    Pieces steps = {t->steps, (int)length};
    return join(t, steps, joined_type(t, steps));
}

VkOperand vk_translate_stage_value(VkTranslator *t) {
    const VkBinding *binding = vk_binding(t->instance, t->stage->tensor);
    VkOperand value = binding->scan_step ? translate_scan(t, binding) : translate_guarded(t);
    if (t->cut_index != VK_UNIT_AXIS)
        t->extent[t->cut_index] = binding->extent[t->cut_index];
    t->cut_index = VK_UNIT_AXIS;
    return value;
}
