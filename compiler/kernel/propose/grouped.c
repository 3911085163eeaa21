/* What a grouped product adds to a cube kernel: the table that chooses each B from a stack, and a
 * guess at the work, which only the table's contents decide. The guess is that every row, or every
 * matrix of the batch, chooses at random. */
#include "base/hostops/elementary.h"
#include "base/numbers.h"
#include "compiler/kernel/propose/contraction.h"
#include "compiler/vendor/rules.h"

/* How many different matrices this many random choices name, on average. */
static int64_t expected_matrices(int64_t choices, int64_t matrices) {
    if (matrices == 1)
        return 1;
    double unused = elementary_portable.pow(1 - 1 / (double)matrices, (double)choices);
    return max_i64((int64_t)((double)matrices * (1 - unused) + 0.5), 1);
}

static int64_t count_choices(const Contraction *c) {
    return c->prim->groups > 0 ? c->shape.dim[1] : shape_extent(&c->shape, 0, c->shape.rank - 2);
}

/* The segments stand as a batch of full matrices. The kernel never steps by these strides. */
void contraction_make_ragged(CubeProblem *problem, const Placement *table, int64_t most_rows) {
    Grouping *grouping = &problem->grouping;
    int64_t entries = shape_elements(&table->view.shape);
    grouping->most_segments = (entries - segments_length(0)) / SEGMENT_ENTRIES;
    grouping->rows = problem->m;
    problem->m = most_rows;
    problem->batch[0] = max_i64(expected_matrices(grouping->rows, grouping->matrices),
                                ceil_div(grouping->rows, problem->m));
    problem->a.batch_stride[0] = problem->m * problem->k;
}

/* Matrices that are each read once would only push the sorted rows out of L2. */
static bool crowds_l2(const Planner *p, const CubeProblem *problem) {
    int64_t matrices = expected_matrices(problem->grouping.rows, problem->grouping.matrices);
    int64_t bytes = matrices * problem->k * problem->n * dtype_bytes(problem->type);
    bool has_many_rows = problem->grouping.rows >= FRACTAL_ROWS * matrices;
    return has_many_rows && problem->batch[0] == matrices && 2 * bytes > p->chip->l2_size &&
           !vendor_holds(p->options, VENDOR_NO_BYPASS);
}

bool contraction_group(Planner *p, Contraction *c) {
    CubeProblem *problem = &c->problem;
    if (!place_as_list(p, c->prim->inputs.items[2], &c->table))
        return false;
    problem->grouping.matrices = c->prim->inputs.items[CUBE_B]->shape.dim[0];
    problem->grouping.matrix_stride = problem->b.batch_stride[0];
    problem->grouping.table_stride = c->table.view.stride[0];
    if (c->prim->groups > 0) {
        contraction_make_ragged(problem, &c->table, c->prim->groups);
        problem->grouping.bypasses_l2 = crowds_l2(p, problem);
    }
    /* To the estimates, each matrix of the batch has a B of its own. */
    for (int d = 0; d < problem->batch_rank; d++)
        problem->b.batch_stride[d] = problem->k * problem->n;
    return true;
}

void contraction_pass_table(Planner *p, const Contraction *c, Task *task) {
    int64_t matrices = c->problem.grouping.matrices;
    Argument *stack = &task->arguments.items[CUBE_B];
    stack->touched_bytes =
        stack->touched_bytes / matrices * expected_matrices(count_choices(c), matrices);
    if (cube_has_table(&c->problem)) {
        Argument *scales = &task->arguments.items[cube_table_argument(&c->problem)];
        scales->touched_bytes =
            scales->touched_bytes / matrices * expected_matrices(count_choices(c), matrices);
    }
    task->reads_counts = true;
    place_pass(p, task, &c->table, USE_READ | USE_SCALAR);
}
