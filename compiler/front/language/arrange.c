/* Makes the translator's nodes, and rearranges an operand's axes: a Transpose puts the axes in
 * order, and a Reshape adds or drops axes of extent 1. */
#include "compiler/front/language/translator.h"

#include <stdarg.h>
#include <stdio.h>

void vk_abandon(VkTranslator *t, const char *format, ...) {
    Error cause;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause.message, sizeof cause.message, format, arguments);
    va_end(arguments);
    error_format(t->error, ERROR_INPUT, "%s", cause.message);
    vk_blame(t->instance->kernel, t->at, t->error);
    longjmp(t->on_failure, 1);
}

Value *vk_node(VkTranslator *t, OperatorKind kind, const Attrs *attrs, Value *const *inputs,
               int count) {
    const char *name = arena_printf(t->arena, "%s%s", t->prefix, t->stage->tensor->name);
    Value *value =
        add_op_with(&(Decomposer){t->importer, name, t->error}, kind, attrs, inputs, count);
    if (!value)
        vk_abandon(t, "%s", t->error->message);
    value->is_working = true;
    return value;
}

Value *vk_node_along(VkTranslator *t, OperatorKind kind, int axis, Value *const *inputs,
                     int count) {
    return vk_node(t, kind, int_attribute(t->arena, "axis", axis), inputs, count);
}

Value *vk_reshape(VkTranslator *t, Value *value, const Shape *shape) {
    if (shape_equal(&value->shape, shape))
        return value;
    Value *inputs[] = {value, graph_shape(t->importer->graph, shape)};
    return vk_node(t, OP_Reshape, NULL, inputs, 2);
}

Value *vk_slice(VkTranslator *t, Value *value, int axis, int64_t start, int64_t count,
                int64_t step) {
    if (count == value->shape.dim[axis] && (step == 1 || count == 1))
        return value;
    step = count == 1 ? 1 : step;
    int64_t end = start + (count - 1) * step + (step > 0 ? 1 : -1);
    int64_t numbers[] = {start, end < 0 ? INT64_MIN : end, axis, step};
    Value *inputs[5] = {value};
    for (int i = 0; i < 4; i++)
        inputs[i + 1] = graph_ints(t->importer->graph, &numbers[i], 1);
    return vk_node(t, OP_Slice, NULL, inputs, 5);
}

void vk_note_work(VkTranslator *t, const Value *value, const VkAxes *domain) {
    VkTranslation *current = t->current;
    current->last = value->producer;
    if (__builtin_popcount(vk_indices_of(domain)) >=
        __builtin_popcount(vk_indices_of(&current->domain))) {
        current->widest = value->producer;
        current->domain = *domain;
    }
}

VkIndices vk_indices_of(const VkAxes *axes) {
    VkIndices indices = 0;
    for (int axis = 0; axis < axes->rank; axis++)
        indices |= axes->index[axis] == VK_UNIT_AXIS ? 0 : 1U << axes->index[axis];
    return indices;
}

void vk_add_axis(VkTranslator *t, VkAxes *axes, int index) {
    if (axes->rank == MAX_RANK)
        vk_abandon(t, "this needs more than %d axes at once", MAX_RANK);
    axes->index[axes->rank++] = index;
}

void vk_add_axes(VkTranslator *t, VkAxes *axes, VkIndices indices) {
    for (; indices; indices &= indices - 1)
        vk_add_axis(t, axes, __builtin_ctz(indices));
}

/* -1 if the index runs along none of the axes. */
static int axis_of(const VkAxes *axes, int index) {
    for (int axis = 0; index != VK_UNIT_AXIS && axis < axes->rank; axis++) {
        if (axes->index[axis] == index)
            return axis;
    }
    return -1;
}

/* Only the axes that are longer than 1 change places. */
static Value *reorder(VkTranslator *t, const VkOperand *operand, const VkAxes *axes, Shape *shape) {
    const Shape *own = &operand->value->shape;
    int64_t permutation[MAX_RANK];
    for (int axis = 0; axis < own->rank; axis++)
        permutation[axis] = axis;
    bool moves = false;
    *shape = (Shape){axes->rank};
    for (int axis = 0, slot = 0; axis < axes->rank; axis++) {
        int source = axis_of(&operand->axes, axes->index[axis]);
        shape->dim[axis] = source < 0 ? 1 : own->dim[source];
        if (shape->dim[axis] == 1)
            continue;
        while (own->dim[slot] == 1)
            slot++;
        moves |= slot != source;
        permutation[slot++] = source;
    }
    if (!moves)
        return operand->value;
    Attrs attrs = {0};
    attr_set_ints(t->arena, &attrs, "perm", permutation, own->rank);
    return vk_node(t, OP_Transpose, &attrs, &operand->value, 1);
}

Value *vk_arrange(VkTranslator *t, const VkOperand *operand, const VkAxes *axes) {
    Shape shape;
    Value *value = reorder(t, operand, axes, &shape);
    return vk_reshape(t, value, &shape);
}

Value *vk_align(VkTranslator *t, const VkOperand *operand, const VkAxes *axes) {
    Shape shape;
    Value *value = reorder(t, operand, axes, &shape);
    return broadcasts_to(&value->shape, &shape) ? value : vk_reshape(t, value, &shape);
}
