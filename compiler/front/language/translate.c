/* Walks the stages in order, and each stage's expression from the leaves up. A subexpression of
 * numbers, sizes and params alone is folded to a plain number. */
#include "compiler/front/language/translator.h"

#include <math.h>
#include <string.h>

static bool is_whole(const VkExpr *expr) {
    if (expr->kind != VK_APPLY)
        return expr->is_whole;
    VkTyping typing = expr->function->typing;
    bool all_whole = true;
    for (int i = typing == VK_SELECTS; i < expr->operands.count; i++)
        all_whole &= is_whole(expr->operands.items[i]);
    return typing == VK_COMPARES || typing == VK_ON_TRUTHS || (all_whole && typing != VK_ON_REALS);
}

static bool has_cast(const VkExpr *expr) {
    bool has_one = expr->kind == VK_CAST;
    for (int i = 0; i < expr->operands.count && !has_one; i++)
        has_one = has_cast(expr->operands.items[i]);
    return has_one;
}

static VkOperand translate_index(VkTranslator *t, int index) {
    int64_t first = index == t->cut_index ? t->cut_first : 0;
    if (first + t->extent[index] > INT32_MAX)
        vk_abandon(t, "an index that is used as a value must stay below 2^31");
    double numbers[] = {(double)first, (double)(first + t->extent[index]), 1};
    Value *inputs[3];
    for (int i = 0; i < 3; i++)
        inputs[i] = vk_cast(t, (VkOperand){.number = numbers[i]}, DTYPE_I32).value;
    return (VkOperand){vk_node(t, OP_Range, NULL, inputs, 3), {1, {index}}};
}

VkOperand vk_translate_expression(VkTranslator *t, const VkExpr *expr) {
    t->at = expr->at;
    if (!expr->reads && expr->indices == 0 && !has_cast(expr)) {
        double number = vk_value(t->instance, expr, NULL);
        return (VkOperand){.number = number, .is_whole = is_whole(expr) && isfinite(number)};
    }
    const VkExpr *branch = vk_decided(t, expr);
    if (branch != expr) {
        /* A reduction around it is planned for all the indices that it had. */
        bool is_reduced = expr->indices & ~vk_first(t->stage->tensor->rank);
        VkOperand value = vk_translate_expression(t, branch);
        return vk_broadcast(t, value, is_reduced ? expr->indices : vk_indices_of(&value.axes));
    }
    if (expr->kind == VK_INDEX)
        return translate_index(t, expr->index);
    if (expr->kind == VK_ELEMENT)
        return vk_translate_element(t, expr);
    if (expr->kind == VK_REDUCE)
        return vk_translate_reduction(t, expr);
    VkOperand operands[VK_MOST_OPERANDS] = {0};
    for (int i = 0; i < expr->operands.count; i++)
        operands[i] = vk_translate_expression(t, expr->operands.items[i]);
    t->at = expr->at;
    return expr->kind == VK_CAST ? vk_cast(t, operands[0], vk_type(t->instance, expr->type))
                                 : vk_apply(t, expr->function, operands);
}

VkOperand vk_broadcast(VkTranslator *t, VkOperand operand, VkIndices indices) {
    if (!operand.value)
        operand = vk_cast(t, operand, vk_common_type(&operand, 1, false));
    if (vk_indices_of(&operand.axes) == indices)
        return operand;
    VkOperand result = {0};
    vk_add_axes(t, &result.axes, indices);
    Shape shape = {result.axes.rank};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dim[axis] = t->extent[result.axes.index[axis]];
    Value *inputs[] = {vk_arrange(t, &operand, &result.axes),
                       graph_shape(t->importer->graph, &shape)};
    result.value = vk_node(t, OP_Expand, NULL, inputs, 2);
    return result;
}

/* A kernel is named after its product or its last node, so that node gets the stage's name. */
static void name_after_stage(VkTranslator *t) {
    const VkTranslation *current = t->current;
    Node *node = current->products.count > 0 ? current->products.items[0].node : current->last;
    const char *name = arena_printf(t->arena, "%s%s", t->prefix, t->stage->tensor->name);
    if (node)
        node->name = claim_name(t->arena, &t->importer->graph->node_names, name);
}

static void translate_stage(VkTranslator *t, const VkStage *stage) {
    const VkBinding *binding = vk_binding(t->instance, stage->tensor);
    t->stage = stage;
    memcpy(t->extent, binding->extent, sizeof t->extent);
    t->current = &t->translations[stage->tensor->id];
    VkOperand result = vk_translate_stage_value(t);
    t->at = stage->at;
    if (stage->tensor->role == VK_OUTPUT)
        result = vk_cast(t, result, binding->type);
    t->current->result = vk_broadcast(t, result, vk_first(stage->tensor->rank));
    name_after_stage(t);
    vk_apply_directives(t);
}

static bool has_directives(const VkKernel *kernel) {
    for (int i = 0; i < kernel->stages.count; i++) {
        if (kernel->stages.items[i]->directives.count > 0)
            return true;
    }
    return false;
}

/* A type parameter follows the model, and so the model's precision. */
static bool is_declared_float32(const VkSymbol *symbol) {
    return !symbol->type.named && symbol->type.type == DTYPE_F32;
}

static void take_argument(VkTranslator *t, const VkSymbol *symbol) {
    VkOperand *operand = &t->translations[symbol->id].result;
    operand->value = (Value *)vk_binding(t->instance, symbol)->argument;
    vk_add_axes(t, &operand->axes, vk_first(symbol->rank));
    operand->value->is_wide |= is_declared_float32(symbol);
    /* A kernel with a schedule must not fuse with earlier nodes, so an Identity parts them. */
    if (operand->value->producer && has_directives(t->instance->kernel)) {
        operand->value = vk_node(t, OP_Identity, NULL, &operand->value, 1);
        operand->value->producer->is_kept = operand->value->producer->ends_kernel = true;
    }
}

static Value *give_output(VkTranslator *t, const VkSymbol *symbol) {
    VkAxes declared = {0};
    t->stage = symbol->stage;
    vk_add_axes(t, &declared, vk_first(symbol->rank));
    Value *value = vk_arrange(t, &t->translations[symbol->id].result, &declared);
    value->is_working = false;
    value->is_wide |= is_declared_float32(symbol);
    return value;
}

static void translate_kernel(VkTranslator *t, Values *outputs) {
    const VkKernel *kernel = t->instance->kernel;
    t->stage = kernel->stages.items[0];
    for (int id = 0; id < kernel->symbols.count; id++) {
        if (vk_is_argument(kernel->symbols.items[id]))
            take_argument(t, kernel->symbols.items[id]);
    }
    for (int i = 0; i < kernel->stages.count; i++)
        translate_stage(t, kernel->stages.items[i]);
    for (int id = 0; id < kernel->symbols.count; id++) {
        if (kernel->symbols.items[id]->role == VK_OUTPUT)
            vec_push(t->arena, outputs, give_output(t, kernel->symbols.items[id]));
    }
}

bool vk_translate(Importer *importer, const VkInstance *instance, const char *prefix,
                  Values *outputs, Error *error) {
    VkTranslator t = {importer, importer->arena,           instance,
                      prefix,   .cut_index = VK_UNIT_AXIS, .error = error};
    t.translations = arena_array(t.arena, VkTranslation, instance->kernel->symbols.count);
    t.first_node = importer->graph->nodes.count;
    t.at = instance->kernel->at;
    if (setjmp(t.on_failure))
        return false;
    translate_kernel(&t, outputs);
    return true;
}
