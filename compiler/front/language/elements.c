/* Translates the read of a tensor's element, with the cheapest operator that fits each subscript.
 * A plain index only renames an axis. An affine function of one index is a Slice. A short sliding
 * window, such as x[i + k], is a stack of slices. Any other subscript is a Gather.
 *
 * A guarded subscript may leave its axis where its value goes unused. The tensor is then padded for
 * a slice, and the subscript is clipped for a gather. */
#include "compiler/front/language/translator.h"

#include <math.h>

enum {
    LONGEST_WINDOW = 32
};

/* False unless each subscript is an index of its own that runs over the whole axis. */
static bool rename_axes(VkTranslator *t, const VkExpr *element, VkOperand *tensor) {
    const Shape *shape = &vk_binding(t->instance, element->symbol)->shape;
    for (int axis = 0; axis < shape->rank; axis++) {
        const VkExpr *subscript = element->operands.items[axis];
        if (subscript->kind != VK_INDEX || t->extent[subscript->index] != shape->dim[axis] ||
            (subscript->index == t->cut_index && t->cut_first > 0))
            return false;
    }
    for (int axis = 0; axis < tensor->axes.rank; axis++) {
        int *index = &tensor->axes.index[axis];
        if (*index != VK_UNIT_AXIS)
            *index = element->operands.items[*index]->index;
    }
    return true;
}

static VkOperand whole_number(int64_t number) {
    return (VkOperand){.number = (double)number, .is_whole = true};
}

static VkOperand integer_subscript(VkTranslator *t, const VkExpr *element, int axis) {
    const VkExpr *expr = element->operands.items[axis];
    VkOperand subscript = vk_translate_expression(t, expr);
    t->at = expr->at;
    if (expr->reads && dtype_is_float(subscript.value->type))
        vk_abandon(t, "a subscript must be an integer, not %s", dtype_name(subscript.value->type));
    bool is_long = subscript.value && subscript.value->type == DTYPE_I64;
    subscript = vk_cast(t, subscript, is_long ? DTYPE_I64 : DTYPE_I32);
    if (!element->guard || expr->reads)
        return subscript;
    int64_t last = vk_binding(t->instance, element->symbol)->shape.dim[axis] - 1;
    return vk_combine(t, "min", vk_combine(t, "max", subscript, whole_number(0)),
                      whole_number(last));
}

/* Makes the axis reach as far as the subscript does, and moves the subscript to match. False if
 * that would more than triple the tensor, as a stride that mostly leaves it may. */
static bool pad_for(VkTranslator *t, VkAffine *affine, int axis, Value **value) {
    double ends[2];
    vk_affine_ends(affine, t->extent, ends);
    double length = (double)(*value)->shape.dim[axis];
    double added[] = {fmax(-ends[0], 0), fmax(ends[1] + 1 - length, 0)};
    if (added[0] + added[1] == 0 || added[0] + added[1] > 2 * length)
        return added[0] + added[1] == 0;
    int rank = (*value)->shape.rank;
    int64_t pads[2 * MAX_RANK] = {0};
    pads[axis] = (int64_t)added[0];
    pads[rank + axis] = (int64_t)added[1];
    affine->offset += pads[axis];
    Value *inputs[] = {*value, graph_ints(t->importer->graph, pads, 2 * rank)};
    *value = vk_node(t, OP_Pad, NULL, inputs, 2);
    return true;
}

/* Replaces the axis with two: one for the window's index, and one for the sliding index. */
static Value *stack_slices(VkTranslator *t, Value *value, int axis, const VkAffine *affine,
                           int window, int sliding) {
    Shape shape = {value->shape.rank + 1};
    if (shape.rank > MAX_RANK)
        vk_abandon(t, "this needs more than %d axes at once", MAX_RANK);
    for (int i = 0; i < shape.rank; i++)
        shape.dim[i] = i == axis ? 1 : value->shape.dim[i - (i > axis)];
    shape.dim[axis + 1] = t->extent[sliding];
    Value *parts[LONGEST_WINDOW];
    for (int i = 0; i < t->extent[window]; i++) {
        Value *part = vk_slice(t, value, axis, affine->offset + i * affine->scale[window],
                               t->extent[sliding], affine->scale[sliding]);
        parts[i] = vk_reshape(t, part, &shape);
    }
    return vk_node_along(t, OP_Concat, axis, parts, (int)t->extent[window]);
}

/* Applies a subscript to the first axis that `done` does not cover yet. */
static void apply_subscript(VkTranslator *t, const VkExpr *element, int place, VkOperand *done) {
    const VkExpr *subscript = element->operands.items[place];
    int axis = done->axes.rank;
    VkAffine affine;
    bool is_affine = vk_affine(t->instance, subscript, &affine);
    int used[VK_MOST_INDICES];
    int count = 0;
    for (int i = 0; i < VK_MOST_INDICES; i++) {
        if (vk_has(subscript->indices, i))
            used[count++] = i;
        is_affine &= !vk_has(subscript->indices, i) || affine.scale[i] != 0;
    }
    int shorter = count == 2 && t->extent[used[1]] <= t->extent[used[0]];
    is_affine &= count < 2 || (count == 2 && t->extent[used[shorter]] <= LONGEST_WINDOW);
    if (is_affine && t->cut_index != VK_UNIT_AXIS)
        affine.offset += affine.scale[t->cut_index] * t->cut_first;
    is_affine = is_affine && pad_for(t, &affine, axis, &done->value);
    if (is_affine && count < 2) {
        int index = count == 1 ? used[0] : VK_UNIT_AXIS;
        done->value = vk_slice(t, done->value, axis, affine.offset, vk_extent(t, index),
                               count == 1 ? affine.scale[index] : 1);
        vk_add_axis(t, &done->axes, index);
    } else if (is_affine) {
        done->value = stack_slices(t, done->value, axis, &affine, used[shorter], used[!shorter]);
        vk_add_axis(t, &done->axes, used[shorter]);
        vk_add_axis(t, &done->axes, used[!shorter]);
    } else {
        VkOperand places = integer_subscript(t, element, place);
        done->value = vk_node_along(t, OP_Gather, axis, (Value *[]){done->value, places.value}, 2);
        for (int i = 0; i < places.axes.rank; i++)
            vk_add_axis(t, &done->axes, places.axes.index[i]);
    }
}

/* For subscripts that share an index, as those of a diagonal do. */
static VkOperand gather_flat(VkTranslator *t, const VkExpr *element, Value *tensor) {
    const Shape *shape = &tensor->shape;
    if (shape_elements(shape) > INT32_MAX)
        vk_abandon(t, "subscripts that share an index can reach at most 2^31 elements");
    VkOperand places = integer_subscript(t, element, 0);
    for (int axis = 1; axis < shape->rank; axis++) {
        places = vk_combine(t, "*", places, whole_number(shape->dim[axis]));
        places = vk_combine(t, "+", places, integer_subscript(t, element, axis));
    }
    Value *flat = vk_reshape(t, tensor, &(Shape){1, {shape_elements(shape)}});
    places.value = vk_node_along(t, OP_Gather, 0, (Value *[]){flat, places.value}, 2);
    return places;
}

static bool shares_index(const VkExpr *element) {
    VkIndices seen = 0;
    for (int axis = 0; axis < element->operands.count; axis++) {
        if (seen & element->operands.items[axis]->indices)
            return true;
        seen |= element->operands.items[axis]->indices;
    }
    return false;
}

static VkOperand read_tensor(VkTranslator *t, const VkExpr *element, VkOperand tensor) {
    if (!shares_index(element) && rename_axes(t, element, &tensor))
        return tensor;
    VkAxes declared = {0};
    vk_add_axes(t, &declared, vk_first(element->symbol->rank));
    VkOperand result = {vk_arrange(t, &tensor, &declared)};
    if (shares_index(element))
        return gather_flat(t, element, result.value);
    for (int axis = 0; axis < element->operands.count; axis++)
        apply_subscript(t, element, axis, &result);
    return result;
}

/* A scan reads one of its earlier steps, which has an extent of 1 along the scan's axis. A step
 * before the first goes unused. */
static VkOperand read_step(VkTranslator *t, const VkExpr *element) {
    int axis = t->cut_index;
    int64_t shift = 0;
    vk_shift_along(t->instance, element, axis, &shift);
    int64_t place = t->cut_first + shift;
    if (place < 0 || place >= vk_binding(t->instance, element->symbol)->extent[axis])
        return vk_broadcast(t, whole_number(0), element->indices);
    VkExpr within = *element;
    const VkExpr *subscripts[MAX_RANK];
    for (int i = 0; i < element->operands.count; i++)
        subscripts[i] = element->operands.items[i];
    const VkExpr zero = {VK_NUMBER, element->at, .is_whole = true};
    subscripts[axis] = &zero;
    within.operands.items = subscripts;
    return read_tensor(t, &within, t->steps[place]);
}

VkOperand vk_translate_element(VkTranslator *t, const VkExpr *element) {
    return element->symbol == t->stage->tensor
               ? read_step(t, element)
               : read_tensor(t, element, t->translations[element->symbol->id].result);
}
