/* Evaluates constants and subscripts, recognises affine subscripts, and gives the declared tensors
 * their shapes. All arithmetic is in doubles, within a range where integers are exact. */
#include "compiler/front/language/instance.h"

#include <math.h>

/* Far above any extent that fits a chip, and exact in a double. */
#define LARGEST_COUNT 0x1p40

VkInstance *vk_instance(Arena *arena, const VkKernel *kernel) {
    VkInstance *instance = arena_new(arena, VkInstance);
    *instance = (VkInstance){arena, kernel, arena_array(arena, VkBinding, kernel->symbols.count)};
    return instance;
}

double vk_converted(double value, DType type) {
    int64_t storage;
    Tensor element = {type, .data = &storage};
    tensor_set(&element, 0, value);
    return tensor_get(&element, 0);
}

double vk_value(const VkInstance *instance, const VkExpr *expr, const int64_t *position) {
    double values[VK_MOST_OPERANDS] = {0};
    for (int i = 0; i < expr->operands.count; i++)
        values[i] = vk_value(instance, expr->operands.items[i], position);
    switch (expr->kind) {
    case VK_SYMBOL:
        return vk_binding(instance, expr->symbol)->number;
    case VK_INDEX:
        return position ? (double)position[expr->index] : 0;
    case VK_CAST:
        return vk_converted(values[0], vk_type(instance, expr->type));
    case VK_APPLY:
        expr->function->evaluate(values, (const double *[]){values, values + 1, values + 2}, 1);
        return values[0];
    default:
        return expr->number;
    }
}

static bool is_small_integer(double value) {
    return value == floor(value) && fabs(value) <= LARGEST_COUNT;
}

static bool to_count(double value, const char *what, int64_t *count, Error *error) {
    if (!is_small_integer(value) || value < 1)
        return refuse(error, "%s is %.15g, not a whole number from 1 to 2^40", what, value);
    *count = (int64_t)value;
    return true;
}

bool vk_count(const VkInstance *instance, const VkExpr *expr, const char *what, int64_t *count,
              Error *error) {
    return to_count(vk_value(instance, expr, NULL), what, count, error) ||
           vk_blame(instance->kernel, expr->at, error);
}

static bool add_to(int64_t *sum, double term) {
    if (!is_small_integer(term) || !is_small_integer((double)*sum + term))
        return false;
    *sum += (int64_t)term;
    return true;
}

static bool add_affine(const VkInstance *instance, const VkExpr *expr, double scale,
                       VkAffine *affine) {
    if (expr->indices == 0)
        return add_to(&affine->offset, scale * vk_value(instance, expr, NULL));
    if (expr->kind == VK_INDEX)
        return add_to(&affine->scale[expr->index], scale);
    if (expr->kind != VK_APPLY)
        return false;
    const VkExpr *first = expr->operands.items[0];
    const VkExpr *last = expr->operands.items[expr->operands.count - 1];
    switch (expr->function->op) {
    case OP_Neg:
        return add_affine(instance, first, -scale, affine);
    case OP_Add:
    case OP_Sub:
        return add_affine(instance, first, scale, affine) &&
               add_affine(instance, last, expr->function->op == OP_Add ? scale : -scale, affine);
    case OP_Mul:
        if (first->indices == 0)
            return add_affine(instance, last, scale * vk_value(instance, first, NULL), affine);
        return last->indices == 0 &&
               add_affine(instance, first, scale * vk_value(instance, last, NULL), affine);
    default:
        return false;
    }
}

bool vk_affine(const VkInstance *instance, const VkExpr *expr, VkAffine *affine) {
    *affine = (VkAffine){0};
    return !expr->reads && add_affine(instance, expr, 1, affine);
}

void vk_affine_ends(const VkAffine *affine, const int64_t *extent, double ends[2]) {
    ends[0] = ends[1] = (double)affine->offset;
    for (int i = 0; i < VK_MOST_INDICES; i++)
        ends[affine->scale[i] > 0] += (double)affine->scale[i] * (double)(extent[i] - 1);
}

bool vk_affine_stays_within(const VkAffine *affine, const int64_t *extent, int64_t length) {
    double ends[2];
    vk_affine_ends(affine, extent, ends);
    return ends[0] >= 0 && ends[1] < (double)length;
}

bool vk_shift_along(const VkInstance *instance, const VkExpr *element, int axis, int64_t *shift) {
    const VkExpr *subscript = element->operands.items[axis];
    VkAffine affine;
    if (subscript->indices != 1U << axis || !vk_affine(instance, subscript, &affine))
        return false;
    *shift = affine.offset;
    return affine.scale[axis] == 1;
}

int64_t vk_positions(VkIndices indices, const int64_t *extent) {
    int64_t count = 1;
    for (int i = 0; i < VK_MOST_INDICES; i++) {
        if (vk_has(indices, i) && __builtin_mul_overflow(count, extent[i], &count))
            return INT64_MAX;
    }
    return count;
}

bool vk_advance(VkIndices indices, const int64_t *extent, int64_t *position) {
    while (indices) {
        int last = 31 - __builtin_clz(indices);
        if (++position[last] < extent[last])
            return true;
        position[last] = 0;
        indices ^= 1U << last;
    }
    return false;
}

static bool bind_scalar(VkInstance *instance, const VkSymbol *symbol, Error *error) {
    VkBinding *binding = vk_binding(instance, symbol);
    if (!binding->is_set) {
        binding->type = vk_type(instance, symbol->type);
        if (symbol->default_value)
            binding->number = vk_value(instance, symbol->default_value, NULL);
        else if (binding->type == DTYPE_NONE)
            return refuse(error, "'%s' has no value; give it a default%s", symbol->name,
                          symbol->role == VK_SIZE ? ", or use --dim" : "");
    }
    int64_t count;
    return symbol->role != VK_SIZE || to_count(binding->number, symbol->name, &count, error);
}

static bool bind_tensor(VkInstance *instance, const VkSymbol *tensor, Error *error) {
    VkBinding *binding = vk_binding(instance, tensor);
    binding->type = vk_type(instance, tensor->type);
    binding->shape.rank = tensor->rank;
    for (int axis = 0; axis < tensor->rank; axis++) {
        const char *what = arena_printf(instance->arena, "axis %d of '%s'", axis, tensor->name);
        if (!vk_count(instance, tensor->dims[axis], what, &binding->shape.dim[axis], error))
            return false;
    }
    return shape_is_valid(&binding->shape) ||
           vk_fail(instance->kernel, tensor->at, error, "%s%s has too many elements", tensor->name,
                   shape_text(instance->arena, &binding->shape));
}

bool vk_bind_declarations(VkInstance *instance, Error *error) {
    const VkKernel *kernel = instance->kernel;
    FOR_EACH_ITEM (symbol, &kernel->symbols) {
        if (symbol->role < VK_INPUT && !bind_scalar(instance, symbol, error))
            return vk_blame(kernel, symbol->at, error);
        if (symbol->role >= VK_INPUT && symbol->role != VK_TEMPORARY &&
            !bind_tensor(instance, symbol, error))
            return false;
    }
    return true;
}
