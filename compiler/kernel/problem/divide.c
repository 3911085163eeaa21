/* Divides a problem along one dimension, such as the batch or the rows, so that each core solves
 * one part alone. Only that dimension's extent changes. Each argument of a part then starts a fixed
 * number of bytes after that of the part before. */
#include "base/numbers.h"
#include "compiler/kernel/problem/problem.h"

static int outermost(const int64_t *extent, int rank) {
    int dim = 0;
    while (dim < rank && extent[dim] == 1)
        dim++;
    return dim;
}

/* `steps` gets, by argument, the bytes from one part to the next. */
static bool divide_vector(VectorProblem *problem, int dim, int64_t parts, int64_t *steps) {
    Domain *domain = &problem->domain;
    bool is_split = dim == domain->split_outer || dim == domain->split_inner;
    if (dim >= domain->rank || domain->extent[dim] % parts != 0 || domain_reduces(domain, dim) ||
        is_split || (problem->has_window && dim > 0) ||
        (problem->pairs_groups && dim >= domain->rank - 3))
        return false;
    int64_t extent = domain->extent[dim] /= parts;
    /* A part that filled up its last block would write into the next part. */
    int64_t written = extent * problem->output.stride[dim] * dtype_bytes(problem->output.storage);
    if (!problem->stores_exactly && written % BLOCK_BYTES != 0)
        return false;
    for (int i = 0; i <= problem->input_count; i++) {
        const Operand *operand = vector_operand(problem, i);
        steps[problem->first_argument + i] =
            extent * operand->stride[dim] * dtype_bytes(operand->storage);
    }
    const Operand *map = &problem->window.map;
    if (problem->has_window)
        steps[0] = extent * map->stride[dim] * dtype_bytes(map->storage);
    return true;
}

static int64_t row_bytes(const Matrix *matrix, DType type) {
    return matrix->format == MATRIX_ROW_MAJOR ? matrix->pitch * dtype_bytes(type) : BLOCK_BYTES;
}

/* The rows of a convolution are not divided, since each part would need its neighbours' edges. */
static bool divide_rows(CubeProblem *problem, int64_t parts, int64_t *steps) {
    int dim = problem->epilogue.domain.rank - 2;
    const Matrix *a = &problem->a;
    if (a->format == MATRIX_IMAGE || a->has_k_as_rows || dim < 0 ||
        problem->epilogue.domain.extent[dim] != problem->m ||
        !divide_vector(&problem->epilogue, dim, parts, steps))
        return false;
    problem->m /= parts;
    const VectorProblem *epilogue = &problem->epilogue;
    steps[CUBE_A] = problem->m * row_bytes(a, problem->type);
    /* The epilogue counts groups of 16 columns, but a result's own groups may be narrower. */
    return steps[epilogue->first_argument + epilogue->input_count] ==
           problem->m * row_bytes(&problem->c, epilogue->output.storage);
}

static bool divide_batch(CubeProblem *problem, int64_t parts, int64_t *steps) {
    int dim = outermost(problem->batch, problem->batch_rank);
    if (dim == problem->batch_rank || problem->epilogue.domain.extent[dim] != problem->batch[dim] ||
        !divide_vector(&problem->epilogue, dim, parts, steps))
        return false;
    int64_t extent = problem->batch[dim] /= parts;
    steps[CUBE_A] = extent * problem->a.batch_stride[dim] * dtype_bytes(problem->type);
    steps[CUBE_B] = extent * problem->b.batch_stride[dim] * dtype_bytes(problem->type);
    for (int i = CUBE_BIAS; i < problem->epilogue.first_argument; i++)
        steps[i] = extent * problem->bias_batch_stride[dim] * dtype_bytes(cube_sum_type(problem));
    return true;
}

static bool divide_cube(CubeProblem *problem, int way, int64_t parts, int64_t *steps) {
    return !problem->partials && !cube_is_grouped(problem) && way < 2 &&
           (way == 0 ? divide_batch : divide_rows)(problem, parts, steps);
}

/* The second product's B takes the number that the first one's result would have had. */
static int chain_shift(const ChainProblem *problem) {
    const VectorProblem *between = &problem->first.epilogue;
    return between->first_argument + between->input_count - CUBE_B;
}

static bool divide_chain(ChainProblem *problem, int way, int64_t parts, int64_t *steps) {
    int64_t second[DIVIDED_ARGUMENTS] = {0};
    if (!divide_cube(&problem->first, way, parts, steps) ||
        !divide_cube(&problem->second, way, parts, second))
        return false;
    int shift = chain_shift(problem);
    for (int i = CUBE_B; shift + i < DIVIDED_ARGUMENTS; i++)
        steps[shift + i] = second[i];
    return true;
}

static bool divide(ProblemKind kind, void *data, int way, int64_t parts, int64_t *steps) {
    if (kind == PROBLEM_CUBE)
        return divide_cube(data, way, parts, steps);
    if (kind == PROBLEM_CHAIN)
        return divide_chain(data, way, parts, steps);
    if (kind != PROBLEM_VECTOR)
        return false;
    const Domain *domain = &((VectorProblem *)data)->domain;
    int dim = outermost(domain->extent, domain->rank) + way;
    /* The lanes are cut only if they are all that there is. */
    return (way == 0 || dim < domain->rank - 1) && divide_vector(data, dim, parts, steps);
}

void *problem_divide(Arena *arena, const Problem *whole, int way, Division *division) {
    void *part = arena_copy(arena, whole->data, problem_size(whole->kind));
    if (problem_argument_count(whole) >= DIVIDED_ARGUMENTS ||
        (division->parts > 1 && !divide(whole->kind, part, way, division->parts, division->steps)))
        return NULL;
    /* A store fills its last block, which must not reach into the next part. */
    for (int i = 0; i < DIVIDED_ARGUMENTS; i++) {
        if (division->steps[i] % BLOCK_BYTES != 0)
            return NULL;
    }
    return part;
}

/* ---- Closing the gaps ---- */

/* In GM, the parts of an argument take turns, each with a run of `step` bytes. */
typedef struct {
    int64_t step, parts;
} Turns;

/* A stride either stays within a run, or passes whole rounds of turns. */
static bool close_stride(Turns turns, int64_t *stride, int64_t extent, DType type) {
    int64_t bytes = *stride * dtype_bytes(type);
    if (bytes % (turns.step * turns.parts) != 0)
        return extent == 1 || (bytes > 0 && bytes * extent <= turns.step);
    *stride /= turns.parts;
    return true;
}

static bool close_operand(Turns turns, VectorProblem *problem, int argument) {
    int index = argument - problem->first_argument;
    if (index < 0 || problem->has_window || problem->pairs_groups)
        return false;
    Operand *operand = index < problem->input_count ? &problem->input[index] : &problem->output;
    bool closes = true;
    for (int d = 0; d < problem->domain.rank; d++)
        closes &=
            close_stride(turns, &operand->stride[d], problem->domain.extent[d], operand->storage);
    return closes;
}

/* `lines` is the count of rows or of groups of columns, whichever the pitch steps over. */
static bool close_matrix(Turns turns, const CubeProblem *problem, Matrix *matrix, int64_t columns,
                         DType type) {
    int64_t lines = matrix->format == MATRIX_ROW_MAJOR
                        ? problem->m
                        : ceil_div(columns * dtype_bytes(type), BLOCK_BYTES);
    bool closes =
        matrix->format != MATRIX_IMAGE && close_stride(turns, &matrix->pitch, lines, type);
    for (int d = 0; d < problem->batch_rank; d++)
        closes &= close_stride(turns, &matrix->batch_stride[d], problem->batch[d], type);
    return closes;
}

static bool close_cube(Turns turns, CubeProblem *problem, int argument) {
    VectorProblem *epilogue = &problem->epilogue;
    if (argument == CUBE_A)
        return !problem->a.has_k_as_rows &&
               close_matrix(turns, problem, &problem->a, problem->k, problem->type);
    bool is_result = argument == epilogue->first_argument + epilogue->input_count;
    return close_operand(turns, epilogue, argument) &&
           (!is_result ||
            close_matrix(turns, problem, &problem->c, problem->n, epilogue->output.storage));
}

bool problem_close_gaps(ProblemKind kind, void *part, const Division *division, int argument) {
    Turns turns = {division->steps[argument], division->parts};
    if (kind == PROBLEM_VECTOR)
        return close_operand(turns, part, argument);
    if (kind == PROBLEM_CUBE)
        return close_cube(turns, part, argument);
    ChainProblem *chain = part;
    int shift = chain_shift(chain);
    return argument < shift + CUBE_B ? close_cube(turns, &chain->first, argument)
                                     : close_cube(turns, &chain->second, argument - shift);
}
