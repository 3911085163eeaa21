/* Split-K whose shares cannot be added in the result's place.
 *
 * Where cores cannot wait for one another within a kernel, the cube kernel leaves each share's sums
 * in GM, as [batch..., N / 16, shares, M, 16]. A vector kernel adds them up and applies the
 * epilogue.
 *
 * A separated chip needs only one mixed kernel. Its cubes add all the shares but one into a tensor
 * of sums, which the vector cores take as one more operand of the epilogue. */
#include "base/numbers.h"
#include "compiler/kernel/propose/contraction.h"

/* The first share's sums, on the epilogue's domain. `elements` gets the size of all the shares. */
static Operand partials_operand(const CubeProblem *problem, int64_t *elements) {
    const Domain *domain = &problem->epilogue.domain;
    Operand operand = {cube_sum_type(problem)};
    *elements = 1;
    for (int d = domain->rank - 1; d >= 0; d--) {
        operand.stride[d] = *elements;
        *elements *= d == domain->rank - 2 ? problem->m * problem->partials : domain->extent[d];
    }
    return operand;
}

static int add_shares(FormulaBuilder *f, const CubeProblem *problem, DType type) {
    int shares = formula_leaf(f, TERM_OPERAND, type, problem->epilogue.input_count);
    int sum = cube_joins_partials(problem)
                  ? formula_binary(f, MAP_ADD, shares, formula_leaf(f, TERM_ANCHOR, type, 0))
                  : formula_unary(f, TERM_REDUCE, type, REDUCE_SUM, shares);
    if (!problem->has_relu)
        return sum;
    return formula_map(f, MAP_MAX, type, (int[]){sum, formula_scalar(f, type, 0), NO_TERM});
}

/* The epilogue's formula, with the sum of the shares in place of the product. */
static Formula sum_formula(Planner *p, const CubeProblem *problem) {
    const Formula *epilogue = &problem->epilogue.formula;
    FormulaBuilder f = {p->arena, p->chip};
    int *renumbered = arena_array(p->arena, int, (size_t)epilogue->count);
    for (int i = 0; i < epilogue->count; i++) {
        Term term = epilogue->items[i];
        for (int j = 0; j < COUNT_OF(term.input); j++)
            term.input[j] = term.input[j] == NO_TERM ? NO_TERM : renumbered[term.input[j]];
        renumbered[i] =
            term.kind == TERM_ANCHOR ? add_shares(&f, problem, term.type) : formula_add(&f, term);
    }
    return f.terms;
}

static VectorProblem sum_problem(Planner *p, const CubeProblem *problem, Operand partials) {
    VectorProblem sum = problem->epilogue;
    int share_dim = sum.domain.rank++;
    sum.domain.extent[share_dim] = problem->partials;
    sum.domain.reduced = 1U << share_dim;
    partials.stride[share_dim] = problem->m * FRACTAL_ROWS;
    sum.formula = sum_formula(p, problem);
    sum.input[sum.input_count++] = partials;
    sum.first_argument = 0;
    sum.work_type = DTYPE_F32;
    problem_arrange(&sum, sum.input_count - 1);
    return sum;
}

/* Makes the cube kernel store its bare sums. */
static void drop_epilogue(Planner *p, CubeProblem *problem, Operand partials) {
    VectorProblem *epilogue = &problem->epilogue;
    FormulaBuilder f = {p->arena, p->chip};
    formula_leaf(&f, TERM_ANCHOR, partials.storage, 0);
    *epilogue = (VectorProblem){epilogue->domain, .output = partials,
                                .first_argument = epilogue->first_argument, .work_type = DTYPE_F32,
                                .formula = f.terms};
    problem->has_relu = false;
    problem->c = (Matrix){MATRIX_NZ, .pitch = partials.stride[epilogue->domain.rank - 3]};
}

static Placement room_for_partials(Planner *p, DType storage, int64_t elements) {
    Target room = target_dense(&(Shape){1, {elements}}, storage);
    const char *name = arena_printf(p->arena, "%s/partials", p->node->name);
    target_add_tensor(p, name, TENSOR_TEMPORARY, storage, &room);
    return room.place;
}

/* The sums are [batch..., M, N], in rows of whole fractals. */
static bool launch_joining(Planner *p, CubeLaunch *call) {
    CubeProblem *problem = &call->problem;
    VectorProblem *epilogue = &problem->epilogue;
    Operand sums = {cube_sum_type(problem)};
    int64_t elements = 1;
    for (int d = epilogue->domain.rank - 1; d >= 0; d--) {
        sums.stride[d] = elements;
        elements *= round_up(epilogue->domain.extent[d], elements == 1 ? FRACTAL_ROWS : 1);
    }
    epilogue->formula = sum_formula(p, problem);
    epilogue->input[epilogue->input_count++] = sums;
    epilogue->work_type = DTYPE_F32;
    problem->has_relu = false;

    Task *task = &call->launch.kernel.task;
    Argument result = task->arguments.items[--task->arguments.count];
    Placement room = room_for_partials(p, sums.storage, elements);
    place_pass(p, task, &room, USE_READ | USE_WRITE);
    vec_push(p->arena, &task->arguments, result);
    return propose_launch(p, &call->launch);
}

bool contraction_launch_partials(Planner *p, CubeLaunch *call) {
    CubeProblem *problem = &call->problem;
    Launch *product = &call->launch;
    const VectorProblem *epilogue = &problem->epilogue;
    if (epilogue->input_count == VECTOR_MAX_INPUTS)
        return error_set(
            p->error, ERROR_CAPACITY,
            "node '%s': its epilogue has too many operands to take the shares of splitk too",
            p->node->name);
    if (cube_joins_partials(problem))
        return launch_joining(p, call);
    int64_t elements;
    Operand partials = partials_operand(problem, &elements);
    Placement room = room_for_partials(p, partials.storage, elements);

    VectorProblem sum = sum_problem(p, problem, partials);
    Launch adding = {PROBLEM_VECTOR, &sum, .op = "ReduceSum", .results = product->results};
    const Argument *arguments = product->kernel.task.arguments.items + epilogue->first_argument;
    for (int i = 0; i < epilogue->input_count; i++)
        vec_push(p->arena, &adding.kernel.task.arguments, arguments[i]);
    place_pass(p, &adding.kernel.task, &room, USE_READ);
    vec_push(p->arena, &adding.kernel.task.arguments, arguments[epilogue->input_count]);

    product->results.count = 0;
    product->kernel.task.arguments.count = epilogue->first_argument;
    place_pass(p, &product->kernel.task, &room, USE_WRITE);
    drop_epilogue(p, problem, partials);
    return propose_launch(p, product) && propose_launch(p, &adding);
}
