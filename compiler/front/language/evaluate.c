/* The reference for a kernel: an interpreter of its index expressions, in double precision. Each
 * stage and each reduction fills a table of values. For speed, an expression is evaluated on a run
 * of up to RUN positions at a time, along the index that gives the most contiguous reads.
 * A scan is evaluated a step at a time, with its index held. */
#include "base/numbers.h"
#include "compiler/front/language/instance.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    RUN = 256,
    NO_INDEX = VK_MOST_INDICES, /* an unused index with a range of 1, for scalars */
};

/* A value for each position of some indices. */
typedef struct {
    double *values;
    int64_t offset;
    int64_t stride[VK_MOST_INDICES + 1];
} Table;

/* A node of an expression, with room for a run of its values. */
typedef struct RunNode RunNode;
struct RunNode {
    const VkExpr *expr;
    RunNode **operands;
    Table table; /* of a reduction, and of an element whose subscripts are affine */
    double run[RUN];
};

typedef struct {
    Arena arena;
    const VkInstance *instance;
    double **tensors; /* by symbol */
    int64_t extent[VK_MOST_INDICES + 1];
    int64_t position[VK_MOST_INDICES + 1];
    VkIndices held;
    int along; /* the index that a run follows */
    int count;
    Error *error;
    jmp_buf on_failure;
} Evaluator;

static double *new_values(Evaluator *e, int64_t count) {
    double *values = arena_try_alloc(&e->arena, (uint64_t)count, sizeof(double));
    if (!values) {
        error_format(e->error, ERROR_SYSTEM, "the host cannot hold %" PRId64 " values", count);
        longjmp(e->on_failure, 1);
    }
    return values;
}

static double *table_at(const Evaluator *e, const Table *table, VkIndices indices) {
    int64_t offset = table->offset;
    for (; indices; indices &= indices - 1)
        offset += e->position[__builtin_ctz(indices)] * table->stride[__builtin_ctz(indices)];
    return table->values + offset;
}

static const double *evaluate_run(Evaluator *e, RunNode *node);

static const double *look_up(Evaluator *e, RunNode *node) {
    const VkExpr *expr = node->expr;
    const Shape *shape = &vk_binding(e->instance, expr->symbol)->shape;
    int64_t offsets[RUN] = {0};
    for (int axis = 0; axis < shape->rank; axis++) {
        const double *subscripts = evaluate_run(e, node->operands[axis]);
        for (int i = 0; i < e->count; i++) {
            bool is_within = subscripts[i] >= 0 && subscripts[i] < (double)shape->dim[axis];
            /* The ranges have shown that any other subscript is outside only where it goes unused.
             */
            if (!is_within && expr->operands.items[axis]->reads) {
                error_format(e->error, ERROR_INPUT, "this subscript is %g, outside axis %d of %s%s",
                             subscripts[i], axis, expr->symbol->name, shape_text(&e->arena, shape));
                vk_blame(e->instance->kernel, expr->operands.items[axis]->at, e->error);
                longjmp(e->on_failure, 1);
            }
            offsets[i] = offsets[i] * shape->dim[axis] + (is_within ? (int64_t)subscripts[i] : 0);
        }
    }
    for (int i = 0; i < e->count; i++)
        node->run[i] = e->tensors[expr->symbol->id][offsets[i]];
    return node->run;
}

static const double *evaluate_run(Evaluator *e, RunNode *node) {
    const VkExpr *expr = node->expr;
    if (node->table.values) {
        const double *first = table_at(e, &node->table, expr->indices);
        int64_t stride = node->table.stride[e->along];
        for (int i = 0; stride != 1 && i < e->count; i++)
            node->run[i] = first[i * stride];
        return stride == 1 ? first : node->run;
    }
    if (expr->kind == VK_ELEMENT)
        return look_up(e, node);
    const double *operands[VK_MOST_OPERANDS] = {node->run};
    for (int i = 0; i < expr->operands.count; i++)
        operands[i] = evaluate_run(e, node->operands[i]);
    if (expr->kind == VK_APPLY)
        expr->function->evaluate(node->run, operands, e->count);
    for (int i = 0; expr->kind == VK_CAST && i < e->count; i++)
        node->run[i] = vk_converted(operands[0][i], vk_type(e->instance, expr->type));
    for (int i = 0; expr->kind == VK_INDEX && i < e->count; i++)
        node->run[i] = (double)(e->position[expr->index] + (expr->index == e->along ? i : 0));
    return node->run;
}

/* How many of the tables that the node reads are strided along this index. */
static int scattered_reads(const RunNode *node, int index) {
    if (node->table.values)
        return node->table.stride[index] != 0 && node->table.stride[index] != 1;
    int count = 0;
    for (int i = 0; i < node->expr->operands.count; i++)
        count += scattered_reads(node->operands[i], index);
    return count;
}

static int choose_run(const Evaluator *e, const RunNode *node, VkIndices indices) {
    int best = NO_INDEX;
    double best_cost = INFINITY;
    for (int i = 0; i < VK_MOST_INDICES; i++) {
        if (!vk_has(indices, i))
            continue;
        double cost = scattered_reads(node, i) + 32.0 / (double)e->extent[i];
        if (cost <= best_cost) {
            best = i;
            best_cost = cost;
        }
    }
    return best;
}

/* `reduce` is NULL when each position of the table has just one value. */
static void merge_run(const Evaluator *e, const VkExpr *reduce, double *first, int64_t stride,
                      const double *run) {
    if (reduce && stride == 1) {
        reduce->function->evaluate(first, (const double *[]){first, run}, e->count);
        return;
    }
    for (int i = 0; i < e->count; i++) {
        double *value = first + i * stride;
        if (reduce)
            reduce->function->evaluate(value, (const double *[]){value, run + i}, 1);
        else
            *value = run[i];
    }
}

static Table fill_table(Evaluator *e, RunNode *node, VkIndices kept, const VkExpr *reduce) {
    kept &= ~e->held;
    int64_t count = vk_positions(kept, e->extent);
    Table table = {new_values(e, count)};
    for (int i = 0; i < VK_MOST_INDICES; i++)
        table.stride[i] = vk_has(kept, i) ? vk_positions(kept & ~vk_first(i + 1), e->extent) : 0;
    for (int64_t i = 0; reduce && i < count; i++)
        table.values[i] = reduce->reduction->start;

    VkIndices all = kept | (reduce ? reduce->reduced : 0);
    int along = e->along = choose_run(e, node, all);
    do {
        for (; e->position[along] < e->extent[along]; e->position[along] += RUN) {
            e->count = (int)min_i64(RUN, e->extent[along] - e->position[along]);
            merge_run(e, reduce, table_at(e, &table, kept), table.stride[along],
                      evaluate_run(e, node));
        }
        e->position[along] = 0;
    } while (vk_advance(all & ~(1U << along), e->extent, e->position));

    bool is_mean = reduce && reduce->reduction->op == OP_ReduceMean;
    for (int64_t i = 0; is_mean && i < count; i++)
        table.values[i] /= (double)vk_positions(reduce->reduced, e->extent);
    return table;
}

/* The element's tensor as a table. The table has no values unless every subscript is affine and
 * stays within its axis. */
static Table view_tensor(const Evaluator *e, const VkExpr *element) {
    const Shape *shape = &vk_binding(e->instance, element->symbol)->shape;
    Table table = {e->tensors[element->symbol->id]};
    for (int axis = 0; axis < shape->rank; axis++) {
        VkAffine affine;
        if (!vk_affine(e->instance, element->operands.items[axis], &affine) ||
            !vk_affine_stays_within(&affine, e->extent, shape->dim[axis]))
            return (Table){0};
        table.offset = table.offset * shape->dim[axis] + affine.offset;
        for (int i = 0; i < VK_MOST_INDICES; i++)
            table.stride[i] =
                e->extent[i] > 1 ? table.stride[i] * shape->dim[axis] + affine.scale[i] : 0;
    }
    return table;
}

static RunNode *prepare(Evaluator *e, const VkExpr *expr) {
    RunNode *node = arena_new(&e->arena, RunNode);
    node->expr = expr;
    node->operands = arena_array(&e->arena, RunNode *, expr->operands.count);
    for (int i = 0; i < expr->operands.count; i++)
        node->operands[i] = prepare(e, expr->operands.items[i]);
    if (expr->kind == VK_ELEMENT)
        node->table = view_tensor(e, expr);
    if (expr->kind == VK_REDUCE)
        node->table = fill_table(e, node->operands[0], expr->indices, expr);
    for (int i = 0; (expr->kind == VK_NUMBER || expr->kind == VK_SYMBOL) && i < RUN; i++)
        node->run[i] = vk_value(e->instance, expr, NULL);
    return node;
}

static double *evaluate_value(Evaluator *e, const VkStage *stage) {
    return fill_table(e, prepare(e, stage->value), vk_first(stage->tensor->rank), NULL).values;
}

/* Later steps read an output of integers as it is stored, and any other as it was computed. */
static void evaluate_scan(Evaluator *e, const VkStage *stage, const VkBinding *binding) {
    const Shape *shape = &binding->shape;
    int axis = binding->scan_axis;
    int64_t length = shape->dim[axis];
    int64_t inner = shape_extent(shape, axis + 1, shape->rank);
    bool rounds = stage->tensor->role == VK_OUTPUT && !dtype_is_float(binding->type);
    double *values = e->tensors[stage->tensor->id] = new_values(e, shape_elements(shape));
    e->held = 1U << axis;
    for (int64_t i = 0; i < length; i++) {
        ArenaMark mark = arena_mark(&e->arena);
        int64_t place = e->position[axis] = binding->scan_step > 0 ? i : length - 1 - i;
        const double *step = evaluate_value(e, stage);
        for (int64_t j = 0; j < shape_elements(shape) / length; j++)
            values[(j / inner * length + place) * inner + j % inner] =
                rounds ? vk_converted(step[j], binding->type) : step[j];
        arena_rewind(&e->arena, mark);
    }
    e->held = 0;
    e->position[axis] = 0;
}

static void evaluate_stage(Evaluator *e, const VkStage *stage) {
    const VkSymbol *tensor = stage->tensor;
    const VkBinding *binding = vk_binding(e->instance, tensor);
    memcpy(e->extent, binding->extent, sizeof binding->extent);
    if (binding->scan_step)
        evaluate_scan(e, stage, binding);
    else
        e->tensors[tensor->id] = evaluate_value(e, stage);
    double *values = e->tensors[tensor->id];
    for (int64_t i = 0; tensor->role == VK_OUTPUT && i < shape_elements(&binding->shape); i++)
        values[i] = vk_converted(values[i], binding->type);
}

static bool take_arguments(Evaluator *e, const Tensor *inputs) {
    FOR_EACH_ITEM (symbol, &e->instance->kernel->symbols) {
        const Value *argument = vk_binding(e->instance, symbol)->argument;
        Tensor tensor;
        if (symbol->role == VK_INPUT)
            tensor = *inputs++;
        else if (symbol->role != VK_CONST)
            continue;
        else if (!recipe_evaluate(&e->arena, argument->constant, &tensor, e->error))
            return false;
        e->tensors[symbol->id] = new_values(e, shape_elements(&tensor.shape));
        for (int64_t i = 0; i < shape_elements(&tensor.shape); i++)
            e->tensors[symbol->id][i] = tensor_get(&tensor, i);
    }
    return true;
}

static bool give_outputs(const Evaluator *e, Arena *arena, Tensor *output) {
    const VkKernel *kernel = e->instance->kernel;
    for (int id = 0; id < kernel->symbols.count; id++) {
        const VkBinding *binding = &e->instance->bindings[id];
        if (kernel->symbols.items[id]->role != VK_OUTPUT)
            continue;
        if (!tensor_create(arena, binding->type, &binding->shape, output, e->error))
            return false;
        for (int64_t i = 0; i < shape_elements(&binding->shape); i++)
            tensor_set(output, i, e->tensors[id][i]);
        output++;
    }
    return true;
}

static bool evaluate_stages(Evaluator *e, const Tensor *inputs) {
    if (setjmp(e->on_failure))
        return false;
    if (!take_arguments(e, inputs))
        return false;
    for (int i = 0; i < e->instance->kernel->stages.count; i++)
        evaluate_stage(e, e->instance->kernel->stages.items[i]);
    return true;
}

bool vk_evaluate(Arena *arena, const VkInstance *instance, const Tensor *inputs, Tensor *outputs,
                 Error *error) {
    Evaluator e = {arena_beside(arena), instance, .extent[NO_INDEX] = 1, .error = error};
    e.tensors = arena_array(&e.arena, double *, instance->kernel->symbols.count);
    bool is_done = evaluate_stages(&e, inputs) && give_outputs(&e, arena, outputs);
    arena_free(&e.arena);
    return is_done;
}
