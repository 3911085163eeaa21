/* Range inference and bounds checking. An index without a bound takes its range from the axes that
 * it subscripts by itself, and those must agree. Each subscript that does not depend on data is
 * then checked against its axis: an affine one at its two ends, and any other at every position.
 * One that leaves its axis is checked again at just the positions that its guards allow. */
#include "compiler/front/language/instance.h"

#include <inttypes.h>
#include <math.h>

enum {
    /* Bounds the work of checking a subscript that is not affine. */
    MOST_CHECKED_POSITIONS = 1 << 24
};

typedef struct {
    const VkInstance *instance;
    const VkStage *stage;
    int64_t *extent;
    const char *reason[VK_MOST_INDICES]; /* what gave each index its range, or NULL */
    Error *error;
} RangeFinder;

typedef bool SubscriptCheck(RangeFinder *r, const VkExpr *element, int axis);

static const char *axis_text(const RangeFinder *r, const VkSymbol *tensor, int axis) {
    Arena *arena = r->instance->arena;
    return arena_printf(arena, "axis %d of %s%s", axis, tensor->name,
                        shape_text(arena, &vk_binding(r->instance, tensor)->shape));
}

static bool take_range(RangeFinder *r, int index, const VkSymbol *tensor, int axis, Location at) {
    int64_t extent = vk_binding(r->instance, tensor)->shape.dim[axis];
    const char *name = r->stage->indices.items[index].name;
    if (!r->reason[index]) {
        r->extent[index] = extent;
        r->reason[index] = axis_text(r, tensor, axis);
    }
    return r->extent[index] == extent ||
           vk_fail(r->instance->kernel, at, r->error,
                   "the shapes disagree: '%s' runs over %" PRId64 " by %s, but over %" PRId64
                   " by %s",
                   name, r->extent[index], r->reason[index], extent, axis_text(r, tensor, axis));
}

/* A temporary has no shape yet while its own stage reads it. */
static bool infer_range(RangeFinder *r, const VkExpr *element, int axis) {
    const VkExpr *subscript = element->operands.items[axis];
    const VkSymbol *tensor = element->symbol;
    return subscript->kind != VK_INDEX || r->stage->indices.items[subscript->index].bound ||
           (tensor == r->stage->tensor && tensor->role == VK_TEMPORARY) ||
           take_range(r, subscript->index, tensor, axis, subscript->at);
}

/* Whether a guard is known before the run, and can say something about these indices. */
static bool bears_on(const VkGuard *guard, VkIndices indices) {
    const VkExpr *condition = guard->condition;
    return !condition->reads && (condition->indices == 0 || condition->indices & indices);
}

static bool is_allowed(const RangeFinder *r, const VkGuard *guard, VkIndices indices,
                       const int64_t *position) {
    for (; guard; guard = guard->outer) {
        if (bears_on(guard, indices) &&
            (vk_value(r->instance, guard->condition, position) != 0) != guard->holds)
            return false;
    }
    return true;
}

/* Finds the lowest and the highest value that the guards allow. */
static bool find_extremes(const RangeFinder *r, const VkExpr *subscript, const VkGuard *guards,
                          double ends[2]) {
    VkIndices indices = subscript->indices;
    for (const VkGuard *guard = guards; guard; guard = guard->outer)
        indices |= bears_on(guard, subscript->indices) ? guard->condition->indices : 0;
    if (vk_positions(indices, r->extent) > MOST_CHECKED_POSITIONS)
        return vk_fail(r->instance->kernel, subscript->at, r->error,
                       "a subscript that %s may take at most %d positions",
                       guards ? "needs its guards" : "is not a sum of multiples",
                       MOST_CHECKED_POSITIONS);
    int64_t position[VK_MOST_INDICES] = {0};
    ends[0] = INFINITY;
    ends[1] = -INFINITY;
    do {
        if (!is_allowed(r, guards, subscript->indices, position))
            continue;
        double value = vk_value(r->instance, subscript, position);
        if (value != floor(value))
            return vk_fail(r->instance->kernel, subscript->at, r->error,
                           "this subscript can be %g; // divides into whole numbers", value);
        ends[0] = fmin(ends[0], value);
        ends[1] = fmax(ends[1], value);
    } while (vk_advance(indices, r->extent, position));
    return true;
}

static bool check_bounds(RangeFinder *r, const VkExpr *element, int axis) {
    const VkExpr *subscript = element->operands.items[axis];
    if (subscript->reads)
        return true;
    int64_t extent = vk_binding(r->instance, element->symbol)->shape.dim[axis];
    VkAffine affine;
    double ends[2];
    if (vk_affine(r->instance, subscript, &affine))
        vk_affine_ends(&affine, r->extent, ends);
    else if (!find_extremes(r, subscript, NULL, ends))
        return false;
    bool escapes = ends[0] < 0 || ends[1] >= (double)extent;
    if (escapes && element->guard && !find_extremes(r, subscript, element->guard, ends))
        return false;
    return (ends[0] >= 0 && ends[1] < (double)extent) ||
           vk_fail(r->instance->kernel, subscript->at, r->error,
                   "this subscript runs from %.15g to %.15g, but %s from 0 to %" PRId64, ends[0],
                   ends[1], axis_text(r, element->symbol, axis), extent - 1);
}

static bool check_subscripts(RangeFinder *r, const VkExpr *expr, SubscriptCheck *check) {
    for (int i = 0; i < expr->operands.count; i++) {
        if ((expr->kind == VK_ELEMENT && !check(r, expr, i)) ||
            !check_subscripts(r, expr->operands.items[i], check))
            return false;
    }
    return true;
}

/* A read of the stage's own tensor that is not at an earlier step along the axis; or NULL. */
static const VkExpr *find_early_read(const RangeFinder *r, const VkExpr *expr, int axis, int step) {
    bool is_own = expr->kind == VK_ELEMENT && expr->symbol == r->stage->tensor;
    int64_t shift;
    if (is_own && (axis >= expr->operands.count ||
                   !vk_shift_along(r->instance, expr, axis, &shift) || shift * step >= 0))
        return expr;
    const VkExpr *found = NULL;
    for (int i = 0; i < expr->operands.count && expr->reads_own_stage && !found; i++)
        found = find_early_read(r, expr->operands.items[i], axis, step);
    return found;
}

static bool find_scan(RangeFinder *r, VkBinding *binding) {
    const VkStage *stage = r->stage;
    binding->scan_step = 0;
    if (!stage->value->reads_own_stage)
        return true;
    for (binding->scan_axis = 0; binding->scan_axis < stage->tensor->rank; binding->scan_axis++) {
        for (binding->scan_step = -1; binding->scan_step <= 1; binding->scan_step += 2) {
            if (!find_early_read(r, stage->value, binding->scan_axis, binding->scan_step))
                return true;
        }
    }
    return vk_fail(r->instance->kernel, find_early_read(r, stage->value, MAX_RANK, 0)->at, r->error,
                   "'%s' is read before it is computed; a stage may read itself only at earlier "
                   "steps along one axis, as in y[i - 1]",
                   stage->tensor->name);
}

static bool take_stated_ranges(RangeFinder *r) {
    const VkSymbol *tensor = r->stage->tensor;
    for (int i = 0; i < r->stage->indices.count; i++) {
        const VkIndex *index = &r->stage->indices.items[i];
        r->reason[i] = index->bound ? "its bound" : NULL;
        if (index->bound &&
            !vk_count(r->instance, index->bound, "the bound", &r->extent[i], r->error))
            return false;
        if (tensor->role == VK_OUTPUT && i < tensor->rank &&
            !take_range(r, i, tensor, i, index->at))
            return false;
    }
    return true;
}

static bool bind_stage(VkInstance *instance, const VkStage *stage, Error *error) {
    VkBinding *binding = vk_binding(instance, stage->tensor);
    RangeFinder r = {instance, stage, binding->extent, .error = error};
    if (!find_scan(&r, binding) || !take_stated_ranges(&r) ||
        !check_subscripts(&r, stage->value, infer_range))
        return false;
    for (int i = 0; i < stage->indices.count; i++) {
        const VkIndex *index = &stage->indices.items[i];
        if (!r.reason[i])
            return vk_fail(instance->kernel, index->at, error,
                           "no axis gives '%s' its range; state it, as in %s < 16", index->name,
                           index->name);
    }
    binding->shape.rank = stage->tensor->rank;
    for (int axis = 0; axis < binding->shape.rank; axis++)
        binding->shape.dim[axis] = r.extent[axis];
    if (!shape_is_valid(&binding->shape))
        return vk_fail(instance->kernel, stage->at, error, "%s%s has too many elements",
                       stage->tensor->name, shape_text(instance->arena, &binding->shape));
    return check_subscripts(&r, stage->value, check_bounds);
}

static bool check_arguments(const VkInstance *instance, Error *error) {
    FOR_EACH_ITEM (symbol, &instance->kernel->symbols) {
        const VkBinding *binding = vk_binding(instance, symbol);
        const Value *value = binding->argument;
        if (value && (value->type != binding->type || !shape_equal(&value->shape, &binding->shape)))
            return vk_fail(instance->kernel, symbol->at, error, "'%s' must be %s%s, but it is %s",
                           symbol->name, dtype_name(binding->type),
                           shape_text(instance->arena, &binding->shape),
                           value_type_text(instance->arena, value));
    }
    return true;
}

bool vk_bind_stages(VkInstance *instance, Error *error) {
    if (!check_arguments(instance, error))
        return false;
    for (int i = 0; i < instance->kernel->stages.count; i++) {
        if (!bind_stage(instance, instance->kernel->stages.items[i], error))
            return false;
    }
    return true;
}
