/* Plans attention's backward pass as one kernel, after a small one for each gradient that fills it
 * with zeros.
 *
 * As in the forward pass, every matrix is restated with one shape of batch, the frame's. Query
 * heads that share their keys get a batch axis of their own, along which the keys, the values and
 * their gradients have no stride. */
#include "base/numbers.h"
#include "compiler/kernel/propose/contraction.h"
#include "isa/routes.h"

typedef struct {
    Planner *p;
    const Attention *found;
    const Shape *stacked; /* of the first products, whose rows are all the heads of a group */
    Shape frame;
    GradientProblem problem;
    Launch launch;
} GradientPlanner;

static bool refuse_form(const GradientPlanner *f, const char *what) {
    return error_set(f->p->error, ERROR_CAPACITY, "%s", what);
}

static bool has_batch(const GradientPlanner *f, const Prim *product) {
    Shape shape = product->shape;
    for (int from_end = 1; from_end <= 2; from_end++)
        shape.dim[shape.rank - from_end] = shape_from_end(f->stacked, from_end);
    return shape_equal(&shape, f->stacked);
}

static bool choose_frame(GradientPlanner *f) {
    const AttentionGradient *gradient = f->found->gradient;
    f->stacked = &gradient->products[0].prim->shape;
    int rank = f->stacked->rank;
    int64_t queries = shape_from_end(&f->found->formula.domain, 2);
    bool agree = f->stacked->dim[rank - 2] % queries == 0;
    for (int i = 0; i < gradient->product_count; i++)
        agree &= shape_equal(&gradient->products[i].prim->shape, f->stacked);
    for (int i = 0; i < gradient->sum_count; i++)
        agree &= has_batch(f, gradient->sums[i].prim);
    if (!agree || rank == MAX_RANK || rank - 1 > ATTENTION_MAX_BATCH_RANK)
        return refuse_form(f, "its products have different batches, or too many axes");
    f->frame = *f->stacked;
    f->frame.dim[rank - 2] /= queries;
    f->frame.dim[rank - 1] = queries;
    f->frame.dim[f->frame.rank++] = f->stacked->dim[rank - 1];
    return true;
}

/* The frame's shape for a matrix with a row for each query, or else for each key. */
static Shape frame_of_matrix(const GradientPlanner *f, bool has_queries, int64_t features) {
    Shape shape = f->frame;
    if (!has_queries) {
        shape.dim[shape.rank - 3] = 1;
        shape.dim[shape.rank - 2] = shape.dim[shape.rank - 1];
    }
    shape.dim[shape.rank - 1] = features;
    return shape;
}

/* An operand, as a prim that has its features last unless it is turned. */
typedef struct {
    const Prim *prim;
    bool has_queries, is_turned;
    bool is_summed; /* over its rows, so the cube transposes it */
} MatrixSource;

static bool as_matrix(const GradientPlanner *f, const MatrixSource *source, const Placement *place,
                      Matrix *matrix) {
    DType type = f->problem.attention.type;
    View view = place->view;
    int rank = view.shape.rank;
    if (source->is_turned)
        view_swap_last_axes(&view);
    Shape shape = frame_of_matrix(f, source->has_queries, view.shape.dim[rank - 1]);
    if (shape_elements(&shape) != shape_elements(&view.shape)) {
        Shape whole = *f->stacked;
        whole.dim[whole.rank - 2] = view.shape.dim[rank - 2];
        whole.dim[whole.rank - 1] = view.shape.dim[rank - 1];
        view_expand(&view, &whole);
    }
    if (place->storage != type || !view_reshape(&view, &shape) ||
        !matrix_of(&view, shape.rank - 1, block_elements(type), f->p->chip->has_nd2nz, matrix))
        return false;
    matrix->has_k_as_rows = source->is_summed;
    /* Only rows can be loaded in the layout from which 32-bit elements are transposed. */
    return !source->is_summed || dtype_bytes(type) == 2 ||
           (matrix->format == MATRIX_ROW_MAJOR &&
            matrix->pitch <= isa_operand_limit(OP_COPY_GM_TO_CBUF_ND2NZ, ND2NZ_SRC_PITCH));
}

/* The views that turn the keys or stack the heads are needless here, and might take a copy. */
static MatrixSource before_views(const GradientPlanner *f, MatrixSource source) {
    const Prim *prim = source.prim;
    int64_t features = shape_from_end(&prim->shape, 1);
    Shape queries = frame_of_matrix(f, true, features);
    bool stacks = source.has_queries && prim->kind == PRIM_RESHAPE &&
                  shape_elements(&queries) == shape_elements(&prim->shape) &&
                  prim->inputs.items[0]->shape.rank > 1 &&
                  shape_from_end(&prim->inputs.items[0]->shape, 1) == features;
    if (stacks || (source.is_turned && prim_swaps_last_axes(prim)))
        return (MatrixSource){prim->inputs.items[0], source.has_queries, false, source.is_summed};
    return source;
}

/* Passes a copy that the cube can read, and makes one if there is none. */
static bool pass_matrix(GradientPlanner *f, MatrixSource source, Matrix *matrix) {
    Planner *p = f->p;
    DType type = f->problem.attention.type;
    source = before_views(f, source);
    Placement place;
    if (source.prim->kind != PRIM_CONSTANT && !place_find(p, source.prim, &place))
        return false;
    bool is_found = false;
    for (int i = 0; i < place_copies(p, source.prim)->count && !is_found; i++) {
        place = place_copies(p, source.prim)->items[i];
        is_found = as_matrix(f, &source, &place, matrix);
    }
    if (!is_found) {
        int rank = source.prim->shape.rank;
        int feature_axis = rank - 1 - source.is_turned;
        Layout layout = layout_row_major(rank);
        layout_move_last(&layout, rank, feature_axis);
        if (!p->chip->has_nd2nz)
            layout = layout_nz(rank, feature_axis, block_elements(type));
        Target target = target_with_layout(layout, &source.prim->shape, type);
        target.place.has_zero_padding = false;
        if (!place_as(p, source.prim, target, &place))
            return false;
        if (!as_matrix(f, &source, &place, matrix))
            return refuse_form(f, "its operands do not suit one kernel");
    }
    place_pass(p, &f->launch.kernel.task, &place, USE_READ);
    return true;
}

static bool pass_product(GradientPlanner *f, const ScaledProduct *found, GradientProduct *product) {
    Prim *const *operands = found->prim->inputs.items;
    *product = (GradientProduct){.features = shape_from_end(&operands[0]->shape, 1), found->scale};
    return pass_matrix(f, (MatrixSource){operands[0], true}, &product->matrix[CUBE_A]) &&
           pass_matrix(f, (MatrixSource){operands[1], false, true}, &product->matrix[CUBE_B]);
}

static bool as_result(const GradientPlanner *f, const Target *target, GradientProduct *sum) {
    View view = target->place.view;
    Shape shape = frame_of_matrix(f, !sum->is_transposed, sum->features);
    Matrix *matrix = &sum->matrix[SUM_RESULT];
    return view_reshape(&view, &shape) &&
           matrix_of(&view, shape.rank - 1, block_elements(DTYPE_F32), true, matrix) &&
           matrix->format == MATRIX_ROW_MAJOR;
}

/* A float32 tensor of zeros. Without the Fixpipe, its rows are added to in whole blocks. */
static bool place_result(GradientPlanner *f, const Prim *prim, GradientProduct *sum,
                         Placement *place) {
    Planner *p = f->p;
    Layout layout = layout_row_major(prim->shape.rank);
    layout.padding = route_is_direct(p->chip, SPACE_L0C, SPACE_GM) ? 0 : block_elements(DTYPE_F32);
    Target natural = target_with_layout(layout, &prim->shape, DTYPE_F32);
    Target target;
    if ((layout.padding > 0 && sum->features % layout.padding != 0) ||
        !target_preferred(p, prim, &natural, &target) || target.place.tensor != NO_TENSOR ||
        !as_result(f, &target, sum))
        target = natural;
    if (!as_result(f, &target, sum))
        return refuse_form(f, "its results do not suit one kernel");
    target_allocate(p, prim, &target);
    *place = target.place;
    vec_push(&p->state->rivals, &f->launch.results, (LaunchResult){prim, *place});
    return propose_clearing(p, &target);
}

static bool pass_sums(GradientPlanner *f, const VectorWork *work) {
    const AttentionGradient *gradient = f->found->gradient;
    for (int i = 0; i < gradient->sum_count; i++) {
        const ScaledProduct *found = &gradient->sums[i];
        GradientProduct *sum = &f->problem.sums[i];
        *sum = (GradientProduct){.features = shape_from_end(&found->prim->shape, 1),
                                 found->scale,
                                 found->value,
                                 found->is_transposed};
        MatrixSource operand = {found->prim->inputs.items[1], found->is_transposed, false, true};
        Placement result;
        if (!pass_matrix(f, operand, &sum->matrix[SUM_OPERAND]) ||
            !place_result(f, found->prim, sum, &result))
            return false;
        if (i == gradient->sum_count - 1)
            vector_work_pass_inputs(f->p, work, &f->launch);
        place_pass(f->p, &f->launch.kernel.task, &result, USE_READ | USE_WRITE);
    }
    return true;
}

static bool can_sum(const Chip *chip, DType type) {
    bool transposes =
        dtype_bytes(type) == 2 || (isa_has(chip, OP_LOAD_CBUF_TO_CA_TRANSPOSE, type) &&
                                   isa_has(chip, OP_LOAD_CBUF_TO_CB_TRANSPOSE, type) &&
                                   route_between(chip, SPACE_UB, SPACE_L1) == ROUTE_THROUGH_GM);
    return transposes && isa_supports(chip, OP_MAD, type, DTYPE_NONE);
}

static bool begin_problem(GradientPlanner *f) {
    const Planner *p = f->p;
    const AttentionGradient *gradient = f->found->gradient;
    AttentionProblem *problem = &f->problem.attention;
    f->problem.product_count = gradient->product_count;
    f->problem.sum_count = gradient->sum_count;
    problem->type = storage_of_operands(p, gradient->products[0].prim);
    problem->result_type = DTYPE_F32;
    problem->is_hf32 = true;
    for (int i = 0; i < gradient->product_count + gradient->sum_count; i++) {
        bool is_sum = i >= gradient->product_count;
        const Prim *prim =
            is_sum ? gradient->sums[i - gradient->product_count].prim : gradient->products[i].prim;
        int64_t *widest = is_sum ? &problem->value_features : &problem->key_features;
        *widest = max_i64(*widest, shape_from_end(&prim->inputs.items[is_sum]->shape, 1));
        problem->is_hf32 &= storage_multiplies_in_hf32(p, prim);
        if (storage_of_operands(p, prim) != problem->type || !can_sum(p->chip, problem->type))
            return refuse_form(f, "its products do not share a type that the cube can transpose");
    }
    if (!isa_has_atomic(p->chip, ATOMIC_ADD, DTYPE_F32))
        return refuse_form(f, "the chip cannot add float32 atomically");
    problem->batch_rank = f->frame.rank - 2;
    for (int d = 0; d < problem->batch_rank; d++)
        problem->batch[d] = f->frame.dim[d];
    problem->queries = shape_from_end(&f->frame, 2);
    problem->keys = shape_from_end(&f->frame, 1);
    problem->is_causal = f->found->is_causal;
    problem->causal_offset = problem->is_causal ? f->found->causal_offset : 0;
    return true;
}

bool propose_attention_gradient(Planner *p, const Match *match) {
    const Attention *found = match->attention;
    GradientPlanner f = {p, found};
    f.launch = (Launch){PROBLEM_ATTENTION_GRADIENT, &f.problem, .parts = &found->parts};
    VectorWork work;
    if (!choose_frame(&f) || !begin_problem(&f) || !attention_place_formula(p, found, &work))
        return false;
    VectorProblem *formula = &f.problem.attention.scores;
    if (!attention_frame_formula(&work, &f.frame, DTYPE_F16, formula))
        return refuse_form(&f, "its masks do not suit one kernel");
    formula->first_argument = 2 * (int)(f.problem.product_count + f.problem.sum_count) - 1;
    for (int i = 0; i < f.problem.product_count; i++) {
        if (!pass_product(&f, &found->gradient->products[i], &f.problem.products[i]))
            return false;
    }
    return pass_sums(&f, &work) && propose_launch(p, &f.launch);
}
