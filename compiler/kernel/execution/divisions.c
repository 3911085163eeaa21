/* Cuts a kept tensor into a part for each core, and the kernels that use it in the same way.
 *
 * The tensor is cut along its outermost axis that is not blocked: the batch, or else the rows. A
 * kernel divides to match if its parts start as many bytes apart as the tensor's. Groups of
 * channels lie outside the rows, so in GM the parts of rows are interleaved. A core holds only its
 * own part, with the gaps closed. */
#include "base/numbers.h"
#include "compiler/kernel/execution/execution.h"

static bool is_blocked(const View *view, int axis) {
    return view->block > 0 && view->blocked_axis == axis;
}

/* -1 if there is none. */
static int outermost_axis(const View *view) {
    int outermost = -1;
    for (int axis = 0; axis < view->shape.rank; axis++) {
        if (view->shape.dim[axis] > 1 && !is_blocked(view, axis) &&
            view->stride[axis] > (outermost < 0 ? 0 : view->stride[outermost]))
            outermost = axis;
    }
    return outermost;
}

TensorCut cut_tensor(const Chip *chip, const ProgramTensor *tensor, bool may_take_rows) {
    const View *view = &tensor->view;
    const TensorCut whole = {1};
    int axis = outermost_axis(view);
    if (axis < 0)
        return whole;
    int64_t round = view->shape.dim[axis] * view->stride[axis];
    int64_t rounds = ceil_div(view_span(view), round);
    TensorCut cut = {chip->core_count, .has_gaps = rounds > 1, .part = *view};
    while (view->shape.dim[axis] % cut.parts != 0)
        cut.parts--;
    if (cut.parts == 1 || (!may_take_rows && (axis > 0 || cut.has_gaps)))
        return whole;
    for (int other = 0; cut.has_gaps && other < view->shape.rank; other++) {
        if (view->stride[other] <= view->stride[axis])
            continue;
        if (view->stride[other] % round != 0 || view->offset != 0)
            return whole;
        cut.part.stride[other] /= cut.parts;
    }
    cut.part.shape.dim[axis] /= cut.parts;
    cut.step = round / cut.parts * dtype_bytes(tensor->storage);
    cut.spared_bytes = rounds * (cut.parts - 1) * cut.step;
    return cut;
}

typedef struct {
    Division division;
    const Problem *part; /* NULL if the problem does not divide */
} DividedProblem;

static const DividedProblem *divide_once(Divider *d, const Problem *whole, int way, int64_t parts) {
    int64_t key[] = {whole->id, way, parts};
    DividedProblem *divided = map_get_bytes(&d->divided, key, sizeof key);
    if (divided)
        return divided;
    divided = arena_copy(d->arena, &(DividedProblem){{parts}}, sizeof *divided);
    const void *part = problem_divide(d->scratch, whole, way, &divided->division);
    divided->part = part ? problem_intern(d->problems, d->scratch, whole->kind, part) : NULL;
    map_put_bytes(d->scratch, &d->divided, key, sizeof key, divided);
    return divided;
}

/* What a kernel keeps so far is whole, so it cannot be cut. */
static bool cuts_kept_argument(const PlanKernel *kernel, const Division *division) {
    for (int i = 0; i < KEPT_ARGUMENTS; i++) {
        if (kept_home(&kernel->cold.kept, i) != HOME_GM && division->steps[i] != 0)
            return true;
    }
    return false;
}

/* Makes the kernel one that each core runs on its own part, if some way gives the cut's parts. */
static void divide_to_match(Divider *d, PlanKernel *kernel, int argument, const TensorCut *cut) {
    for (int way = 0; way < DIVISION_WAYS && schedule_is_open(kernel->forced); way++) {
        const DividedProblem *divided = divide_once(d, kernel->problem, way, cut->parts);
        const Division *division = &divided->division;
        if (divided->part && division->steps[argument] == cut->step &&
            !cuts_kept_argument(kernel, division)) {
            kernel->cold.kept.division = division;
            kernel->problem = divided->part;
            return;
        }
    }
}

static bool close_gaps(Divider *d, PlanKernel *kernel, int argument) {
    const Problem *problem = kernel->problem;
    void *data = arena_copy(d->scratch, problem->data, problem_size(problem->kind));
    if (!problem_close_gaps(problem->kind, data, kernel->cold.kept.division, argument))
        return false;
    kernel->problem = problem_intern(d->problems, d->scratch, problem->kind, data);
    return true;
}

bool divide_kernel(Divider *divider, PlanKernel *kernel, int argument, const TensorCut *cut) {
    if (cut->parts > 0 && !kernel->cold.kept.division)
        divide_to_match(divider, kernel, argument, cut);
    const Division *division = kernel->cold.kept.division;
    if (!division)
        return cut->parts == 0;
    return (cut->parts == 0 || division->parts == cut->parts) &&
           division->steps[argument] == cut->step &&
           (!cut->has_gaps || close_gaps(divider, kernel, argument));
}
