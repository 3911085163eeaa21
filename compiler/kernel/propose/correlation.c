/* Plans a correlation: the gradient of a convolution's filters, or of a stack of experts' matrices.
 *
 * Its kernel takes the problem of the forward product. A is the same, C is the result's gradient,
 * and B is the float32 result, with a row for each step of N. Where several cores or segments have
 * a share in one result, a kernel first fills it with zeros, and the shares are added atomically.
 */
#include "base/numbers.h"
#include "compiler/kernel/expand/methods.h"
#include "compiler/kernel/propose/contraction.h"
#include "compiler/kernel/propose/restate.h"
#include "isa/routes.h"

static bool has_experts(const Prim *prim) {
    return prim->inputs.count == 3;
}

static bool fits_img2col(const Prim *prim) {
    const Window *window = &prim->window;
    bool fits = true;
    for (int side = 0; side < 2; side++)
        fits &= window_fits_img2col(window, side) &&
                prim->inputs.items[1]->shape.dim[2 + side] <=
                    isa_operand_limit(OP_IMG2COL_CBUF_TO_CB, IMG2COL_WIDTH);
    return fits;
}

static bool cube_can_correlate(const Planner *p, const Prim *prim) {
    DType type = storage_of_operands(p, prim);
    return isa_supports(p->chip, OP_MAD, type, DTYPE_NONE) &&
           (dtype_bytes(type) == 2 || p->chip->has_img2col_v2);
}

/* The variant says whether cores share the sum. A schedule with keys that the kernel lacks is left
 * to the product. */
Fit match_correlation(const Planner *p, Match *match) {
    const Prim *prim = match->prim;
    if (has_experts(prim) || !cube_can_correlate(p, prim) || !fits_img2col(prim) ||
        (match->variant && !isa_has_atomic(p->chip, ATOMIC_ADD, DTYPE_F32)))
        return FIT_NONE;
    Schedule forced = forced_for_node(p, prim->node, FAMILY_CUBE);
    bool has_other_split = forced.splitk > 0 && (forced.splitk > 1) != match->variant;
    forced.l1[TILE_M] = forced.l1[TILE_N] = forced.l1[TILE_K] = 0;
    forced.splitk = forced.buffers = forced.cores = 0;
    return has_other_split || !schedule_is_open(&forced) ? FIT_FORBIDDEN : FIT_COMPETES;
}

/* Copying the patches can win only where an image is too small to fill a fractal. */
Fit match_correlation_by_patches(const Planner *p, Match *match) {
    (void)p;
    const Prim *slopes = match->prim->inputs.items[0];
    if (has_experts(match->prim))
        return FIT_NONE;
    return match->best && shape_extent(&slopes->shape, 2, 4) >= FRACTAL_ROWS ? FIT_NONE
                                                                             : FIT_COMPETES;
}

bool propose_correlation_by_patches(Planner *p, const Match *match) {
    Restatement r = restate_prim(p, match->prim);
    Prim *slopes = restate_operand(&r, 0);
    return restate_finish(
        &r, correlate_by_patches(&r.graph, match->prim, slopes, restate_operand(&r, 1)));
}

Fit match_correlation_of_experts(const Planner *p, Match *match) {
    (void)p;
    return has_experts(match->prim) ? FIT_COMPETES : FIT_NONE;
}

static CubeProblem begin_problem(Planner *p, const Prim *prim, bool has_shares) {
    CubeProblem problem = {storage_of_operands(p, prim), .partials = has_shares,
                           .is_hf32 = storage_multiplies_in_hf32(p, prim)};
    FormulaBuilder f = {&p->state->rivals, p->chip};
    formula_leaf(&f, TERM_ANCHOR, DTYPE_F32, 0);
    problem.epilogue = (VectorProblem){{1, .extent = {1}, NO_DIM, NO_DIM},
                                       .output.storage = DTYPE_F32,
                                       .first_argument = prim->inputs.count,
                                       .work_type = DTYPE_F32,
                                       .formula = f.terms};
    return problem;
}

/* `natural` is how the kernel stores the result. */
static bool launch_correlation(Planner *p, const Prim *prim, Launch *launch, Target natural) {
    const CubeProblem *problem = launch->problem;
    natural.place.has_zero_padding = false;
    Target target;
    if (!target_preferred(p, prim, &natural, &target) || target.place.storage != DTYPE_F32 ||
        target.is_foreign || !view_equal(&target.place.view, &natural.place.view))
        target = natural;
    target.span = natural.span;
    target_allocate(p, prim, &target);
    if (problem->partials && !p->options->finds_zeros && !propose_clearing(p, &target))
        return false;
    Prims parts = {(Prim **)&prim, 1};
    launch->parts = &parts;
    launch_add_result(p, launch, prim, &target);
    Task *task = &launch->kernel.task;
    task->arguments.items[task->arguments.count - 1].use |= problem->partials ? USE_READ : 0;
    bool is_done = propose_launch(p, launch);
    launch->parts = NULL;
    return is_done;
}

/* The result's gradient as a matrix for each image and group, with a row for each pixel. */
static bool place_slopes(Planner *p, const Prim *prim, CubeProblem *problem, Placement *place) {
    const Prim *slopes = prim->inputs.items[0];
    int64_t c0 = block_elements(problem->type);
    if (!place_as_image(p, slopes, problem->type, place))
        return false;
    Target dense = target_with_layout(layout_nc1hwc0(c0), &slopes->shape, problem->type);
    if (place->view.stride[2] != slopes->shape.dim[3] * c0 && !place_as(p, slopes, dense, place))
        return false;
    const View *view = &place->view;
    int64_t pitch = slopes->shape.dim[1] > c0 ? view->stride[1] : problem->m * c0;
    problem->c = (Matrix){MATRIX_NZ, .pitch = pitch, {view->stride[0], problem->n / c0 * pitch}};
    return true;
}

bool propose_correlation(Planner *p, const Match *match) {
    const Prim *prim = match->prim;
    const int64_t *outputs = prim->inputs.items[0]->shape.dim;
    CubeProblem problem = begin_problem(p, prim, match->variant);
    int64_t c0 = block_elements(problem.type);
    int64_t blocks = ceil_div(prim->shape.dim[1], c0);
    problem.batch_rank = 2;
    problem.batch[0] = outputs[0];
    problem.batch[1] = prim->groups;
    problem.m = outputs[2] * outputs[3];
    problem.n = outputs[1] / prim->groups;
    problem.k = blocks * c0 * prim->shape.dim[2] * prim->shape.dim[3];
    problem.b = (Matrix){MATRIX_ROW_MAJOR, .pitch = problem.k, {0, problem.n * problem.k}};

    Placement image;
    Placement slopes;
    if (!place_as_image(p, prim->inputs.items[1], problem.type, &image) ||
        !place_slopes(p, prim, &problem, &slopes))
        return false;
    const View *view = &image.view;
    problem.a = (Matrix){
        MATRIX_IMAGE, .pitch = view->stride[1], {view->stride[0], blocks * view->stride[1]}};
    problem.image =
        (Image){prim->window, view->shape.dim[2], view->shape.dim[3], view->stride[2], outputs[3]};
    Launch launch = {PROBLEM_CORRELATION, &problem};
    place_pass(p, &launch.kernel.task, &image, USE_READ);
    place_pass(p, &launch.kernel.task, &slopes, USE_READ);
    return launch_correlation(p, prim, &launch,
                              target_with_layout(layout_nc1hwc0(c0), &prim->shape, DTYPE_F32));
}

/* Passes an operand of [batch, rows, columns]. */
static bool pass_rows(Planner *p, const Prim *operand, DType type, Task *task, Matrix *matrix) {
    int64_t c0 = block_elements(type);
    Placement place;
    if (!place_find(p, operand, &place))
        return false;
    if (place.storage != type || !matrix_of(&place.view, 2, c0, p->chip->has_nd2nz, matrix)) {
        Layout layout = p->chip->has_nd2nz ? layout_row_major(3) : layout_nz(3, 2, c0);
        if (!place_as(p, operand, target_with_layout(layout, &operand->shape, type), &place))
            return false;
        matrix_of(&place.view, 2, c0, p->chip->has_nd2nz, matrix);
    }
    place_pass(p, task, &place, USE_READ);
    return true;
}

bool propose_correlation_of_experts(Planner *p, const Match *match) {
    const Prim *prim = match->prim;
    if (!cube_can_correlate(p, prim) || !isa_has_atomic(p->chip, ATOMIC_ADD, DTYPE_F32))
        return error_set(p->error, ERROR_UNSUPPORTED,
                         "node '%s': the gradient of experts needs a cube that transposes %s, and "
                         "atomic adds of float32, which %s lacks",
                         prim->node->name, dtype_name(storage_of_operands(p, prim)), p->chip->name);
    CubeProblem problem = begin_problem(p, prim, true);
    Launch launch = {PROBLEM_CORRELATION, &problem};
    Task *task = &launch.kernel.task;
    Placement table;
    if (!pass_rows(p, prim->inputs.items[1], problem.type, task, &problem.a) ||
        !pass_rows(p, prim->inputs.items[0], problem.type, task, &problem.c) ||
        !place_as_list(p, prim->inputs.items[2], &table))
        return false;
    place_pass(p, task, &table, USE_READ | USE_SCALAR);
    task->reads_counts = true;

    Layout layout = layout_row_major(3);
    layout.padding = route_is_direct(p->chip, SPACE_L0C, SPACE_GM) ? 0 : block_elements(DTYPE_F32);
    Target result = target_with_layout(layout, &prim->shape, DTYPE_F32);
    const int64_t *operand = prim->inputs.items[0]->shape.dim;
    problem.batch_rank = 1;
    problem.batch[0] = operand[0];
    problem.m = operand[1];
    problem.n = prim->shape.dim[1];
    problem.k = prim->shape.dim[2];
    problem.b =
        (Matrix){MATRIX_ROW_MAJOR, .pitch = round_up(problem.k, max_i64(layout.padding, 1))};
    problem.grouping =
        (Grouping){prim->shape.dim[0], problem.n * problem.b.pitch, table.view.stride[0]};
    if (prim->groups > 0)
        contraction_make_ragged(&problem, &table, prim->groups);
    return launch_correlation(p, prim, &launch, result);
}
