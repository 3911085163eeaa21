/* Plans a product or a convolution as a cube kernel: where its result goes, and its bias, scales
 * and epilogue. contraction_operands.c places the two matrices.
 *
 * The sums leave L0C through the Fixpipe if there is no epilogue, through UB on a coupled core, and
 * through a ring in GM to the vector cores of a separated chip. */
#include "compiler/kernel/propose/contraction.h"

#include "base/numbers.h"
#include "isa/routes.h"

static int column_axis_of(const Prim *anchor) {
    return anchor->kind == PRIM_CONV ? 1 : anchor->shape.rank - 1;
}

/* The Fixpipe writes 32-byte blocks. A result that passes through UB has blocks of at least 16
 * columns, as L0C has. */
static int64_t result_block(const Contraction *c, DType storage) {
    bool passes_ub = c->problem.leaves_through_ub || c->problem.ring_type;
    return max_i64(passes_ub ? FRACTAL_ROWS : 0, block_elements(storage));
}

/* Whether the epilogue works on groups of 16 columns. After a ring it works on rows, if the result
 * is to be row-major. */
static bool has_grouped_epilogue(const Contraction *c) {
    return c->problem.leaves_through_ub || (c->problem.ring_type && !c->prefers_rows);
}

static Target natural_target(const Contraction *c, DType storage) {
    const Prim *prim = c->prim;
    int64_t block = result_block(c, storage);
    if (prim->kind == PRIM_MATMUL) {
        bool is_row_major = c->prefers_rows && !c->problem.leaves_through_ub;
        Layout layout = is_row_major ? layout_row_major(prim->shape.rank)
                                     : layout_nz(prim->shape.rank, prim->shape.rank - 1, block);
        return target_with_layout(layout, &prim->shape, storage);
    }
    Shape padded = prim->shape;
    padded.dim[1] = c->problem.n * prim->groups;
    Target target = target_with_layout(layout_nc1hwc0(block), &padded, storage);
    target.place.view.shape = prim->shape;
    return target;
}

static bool as_result(Contraction *c, const Target *target, View *view) {
    int64_t block = result_block(c, target->place.storage);
    /* Each group of a convolution stores whole blocks, so two groups cannot share one. */
    bool shares_blocks = c->prim->kind == PRIM_CONV && c->prim->groups > 1 && c->problem.n % block;
    *view = target->place.view;
    return !shares_blocks && contraction_view(c, view) &&
           matrix_of(view, view->shape.rank - 1, block,
                     !has_grouped_epilogue(c) &&
                         c->problem.n == view->shape.dim[view->shape.rank - 1],
                     &c->problem.c);
}

/* Whether the result can be written into another tensor. NZ stores whole groups of columns, and
 * only an NZ tensor, or a single row at a tensor's end, has padding to take the excess. */
static bool suits(Contraction *c, const Target *target) {
    View view;
    if (!as_result(c, target, &view))
        return false;
    int64_t unit = max_i64(result_block(c, target->place.storage), FRACTAL_ROWS);
    int64_t columns = c->prim->shape.dim[column_axis_of(c->prim)];
    bool has_room_after = c->prim->kind == PRIM_MATMUL &&
                          (target->place.view.block == unit ||
                           (target->owns_end && shape_elements(&view.shape) == columns));
    bool must_be_rows = (c->problem.ring_type || c->is_for_catlass) && c->prefers_rows;
    return c->problem.c.format == MATRIX_ROW_MAJOR ||
           (!must_be_rows && (columns % unit == 0 || has_room_after));
}

static Placement place_by_column(Planner *p, Contraction *c, const Recipe *values, DType type) {
    Target target = target_dense(&values->shape, type);
    if (c->prim->kind == PRIM_CONV && c->prim->groups > 1)
        c->problem.bias_batch_stride[1] = c->problem.n;
    return place_constant(p, values, &target);
}

static Placement place_bias(Planner *p, Contraction *c, const Prim *bias) {
    c->problem.has_bias = true;
    c->problem.uses_bias_table = fuse_has_bias_table(p->chip);
    return place_by_column(p, c, bias->constant, cube_sum_type(&c->problem));
}

static Placement place_scales(Planner *p, Contraction *c, const Anchor *anchor) {
    const Prim *scale = anchor->scale;
    Shape columns = {1, {c->prim->shape.dim[column_axis_of(c->prim)]}};
    const Recipe *scales =
        scale->is_scalar ? recipe_filled(p->arena, &columns, scale->scalar) : scale->constant;
    c->problem.has_scales = true;
    c->problem.grouping.scale_stride = prim_matrix_scales(c->prim) ? c->problem.n : 0;
    c->problem.zero_point = anchor->zero_point;
    return place_by_column(p, c, scales, DTYPE_F32);
}

/* False when an operand's strides do not survive the joining of axes. */
static bool set_epilogue(Contraction *c, const VectorWork *work, const Target *target) {
    View views[VECTOR_MAX_INPUTS + 1];
    int rank = c->shape.rank;
    for (int i = 0; i < work->input_count; i++) {
        views[i] = work->input[i].place.view;
        int64_t block = views[i].block;
        if (!contraction_view(c, &views[i]) ||
            (block > 0 && !view_block(&views[i], rank - 1, block)))
            return false;
    }
    View *written = &views[work->input_count];
    if (!as_result(c, target, written))
        return false;
    if (has_grouped_epilogue(c))
        view_block(written, rank - 1, result_block(c, target->place.storage));

    Frame frame = frame_of(rank, rank - 1, FRACTAL_ROWS);
    frame.axis[rank - 2] = rank - 1;
    frame.part[rank - 2] = PART_OUTER;
    frame.axis[rank - 1] = rank - 2;
    frame.part[rank - 1] = PART_WHOLE;
    bool is_in_rows = c->problem.ring_type && c->prefers_rows;
    if (is_in_rows)
        frame = frame_of(rank, 0, 0);
    VectorProblem *epilogue = &c->problem.epilogue;
    vector_work_problem(work, &frame, &c->shape, views, target, epilogue);
    epilogue->first_argument =
        cube_table_argument(&c->problem) + cube_has_table(&c->problem) + prim_is_grouped(c->prim);
    if (is_in_rows) {
        epilogue->output.stride[rank - 1] = 1;
        epilogue->stores_exactly = c->problem.n % block_elements(target->place.storage) != 0;
        return true;
    }
    /* A tile has whole fractals, even where the result has one row or one group of columns. */
    int64_t block = max_i64(block_elements(target->place.storage), FRACTAL_ROWS);
    epilogue->output.stride[rank - 2] = c->problem.c.pitch * FRACTAL_ROWS / block;
    epilogue->output.stride[rank - 1] = block;
    return true;
}

Outcome contraction_prepare(Planner *p, const Group *group, const CubeVariant *variant,
                            bool folds_batch, CubeLaunch *call) {
    const Anchor *anchor = &group->anchor;
    const Prim *result = group->result;
    Contraction c;
    VectorWork work;
    if (!contraction_operands(p, anchor->prim, folds_batch, &c) ||
        !vector_work_begin(p, group, &work))
        return OUTCOME_FAILED;
    for (int side = CUBE_A; side <= CUBE_B; side++) {
        if (variant->pads[side] && !contraction_pad(p, &c, side))
            return OUTCOME_FAILED;
    }
    c.problem.partials = variant->partials;
    c.problem.has_relu = anchor->has_relu;
    Placement bias = anchor->bias ? place_bias(p, &c, anchor->bias) : (Placement){NO_TENSOR};
    Placement scales = anchor->scale ? place_scales(p, &c, anchor) : (Placement){NO_TENSOR};

    bool is_conv = anchor->prim->kind == PRIM_CONV;
    work.anchor_has_zero_padding = is_conv && anchor->prim->inputs.items[1]->kind == PRIM_CONSTANT;
    c.prefers_rows = !is_conv && p->chip->has_nd2nz;
    c.is_for_catlass = p->options->target == LIBRARY_CATLASS;
    bool needs_vector_unit = group->members.count > 0 || variant->partials > 0;
    if (needs_vector_unit && !route_is_direct(p->chip, SPACE_L0C, SPACE_UB))
        c.problem.ring_type =
            variant->partials > 0 ? cube_sum_type(&c.problem) : p->storage[anchor->value->id];
    else
        c.problem.leaves_through_ub =
            needs_vector_unit || !route_is_direct(p->chip, SPACE_L0C, SPACE_GM);
    Target target = natural_target(&c, p->storage[result->id]);
    Target preferred;
    if (target_preferred(p, result, &target, &preferred) && suits(&c, &preferred))
        target = preferred;
    if (!c.problem.leaves_through_ub && !c.problem.ring_type)
        target.place.has_zero_padding &= work.anchor_has_zero_padding;

    work.layout = is_conv
                      ? layout_nc1hwc0(FRACTAL_ROWS)
                      : layout_nz(result->shape.rank, column_axis_of(anchor->prim), FRACTAL_ROWS);
    if (c.problem.ring_type && c.prefers_rows)
        work.layout = layout_row_major(result->shape.rank);
    work.may_pair = has_grouped_epilogue(&c);
    if (!vector_work_finish(p, &work, &target))
        return OUTCOME_FAILED;
    if (!set_epilogue(&c, &work, &target))
        return OUTCOME_UNSUITABLE;
    if (prim_is_grouped(anchor->prim) && !contraction_group(p, &c))
        return OUTCOME_FAILED;

    Launch launch = {PROBLEM_CUBE, &call->problem, group};
    place_pass(p, &launch.kernel.task, &c.a, USE_READ);
    place_pass(p, &launch.kernel.task, &c.b, USE_READ);
    if (anchor->bias)
        place_pass(p, &launch.kernel.task, &bias, USE_READ);
    if (anchor->scale)
        place_pass(p, &launch.kernel.task, &scales, USE_READ);
    if (cube_has_table(&c.problem))
        place_pass(p, &launch.kernel.task, &c.weights_table, USE_READ);
    if (prim_is_grouped(anchor->prim))
        contraction_pass_table(p, &c, &launch.kernel.task);
    vector_work_pass_inputs(p, &work, &launch);
    launch_add_result(p, &launch, result, &target);
    *call = (CubeLaunch){c.problem, launch};
    return OUTCOME_DONE;
}

bool propose_contraction(Planner *p, const Match *match) {
    const Group *group = match->group;
    const CubeVariant *variant = &match->cube;
    CubeLaunch call;
    Outcome outcome = contraction_prepare(p, group, variant, true, &call);
    if (outcome == OUTCOME_UNSUITABLE)
        outcome = contraction_prepare(p, group, variant, false, &call);
    if (outcome == OUTCOME_UNSUITABLE)
        error_format(p->error, ERROR_CAPACITY, "node '%s': its operands do not suit one kernel",
                     group->anchor.prim->node->name);
    if (outcome != OUTCOME_DONE)
        return false;
    return variant->partials > 0 ? contraction_launch_partials(p, &call)
                                 : propose_launch(p, &call.launch);
}
