/* Plans an attention that the fuser has recognised as one kernel.
 *
 * Every operand is restated with one shape of batch, as [batch..., rows, columns], which this file
 * calls the frame. With grouped-query attention, the query heads that share a head of keys get a
 * batch axis of their own, or become more rows where the strides and the mask allow. */
#include "base/numbers.h"
#include "compiler/kernel/propose/contraction.h"

#include <string.h>

enum {
    FULL_TILE_OF_QUERIES = 128
};

/* Where the queries, the keys or the values come from. */
typedef struct {
    const Prim *prim;
    const Prim *product; /* it broadcasts to this product's batch; NULL if it has the frame's */
    bool is_transposed;  /* compared with the product's operand */
} Source;

typedef struct {
    Planner *p;
    const Attention *found;
    Source source[ATTENTION_MATRICES];
    Shape frame;        /* of the scores */
    int64_t group_size; /* query heads per head of keys; if above 1, the frame's last batch axis */
    bool stacks;        /* that last batch axis is joined to the rows */
    AttentionProblem problem;
    Placement placed[ATTENTION_MATRICES];
    Placement lengths, table; /* as lists, if the problem's cache has them */
    VectorWork work;
    const Prim *stored; /* the result, or the reshape of it that parts its heads */
    Target target;
} AttentionPlanner;

/* Exporters repeat each head of keys or values by an Expand and a Reshape. Returns how often. */
static int64_t look_through_repeats(Source *source) {
    const Prim *prim = source->prim;
    bool is_transposed = prim_swaps_last_axes(prim);
    if (is_transposed)
        prim = prim->inputs.items[0];
    if (prim->kind != PRIM_RESHAPE || prim->inputs.items[0]->kind != PRIM_EXPAND)
        return 1;
    const Prim *copies = prim->inputs.items[0];
    const Shape *shape = &copies->shape;
    if (shape_from_end(shape, 1) != shape_from_end(&prim->shape, 1) ||
        shape_from_end(shape, 2) != shape_from_end(&prim->shape, 2) ||
        shape_from_end(&copies->inputs.items[0]->shape, 3) != 1 ||
        shape_from_end(&prim->shape, 3) % shape_from_end(shape, 3) != 0 ||
        shape_from_end(shape, 3) == 1 ||
        shape_from_end(&prim->shape, 3) != shape_from_end(&source->product->shape, 3))
        return 1;
    *source = (Source){copies, NULL, is_transposed};
    return shape_from_end(shape, 3);
}

static bool refuse_form(const AttentionPlanner *f, const char *what) {
    return error_set(f->p->error, ERROR_CAPACITY, "%s", what);
}

static bool choose_frame(AttentionPlanner *f) {
    const Attention *found = f->found;
    Source *source = f->source;
    source[ATTENTION_Q] = (Source){found->queries, found->has_digits ? NULL : found->scores};
    source[ATTENTION_K] = (Source){found->keys, found->scores};
    source[ATTENTION_V] = (Source){found->values, found->result};
    f->frame = found->formula.domain;
    int rank = f->frame.rank;
    if (rank < 2 || rank + 1 > ATTENTION_MAX_BATCH_RANK + 2 || rank == MAX_RANK)
        return refuse_form(f, "its scores have too many axes, or too few");

    int64_t rows = shape_from_end(&f->frame, 2);
    int64_t stacked = shape_from_end(&found->scores->shape, 2);
    f->group_size = stacked / rows;
    if (stacked % rows != 0 || stacked != shape_from_end(&found->result->shape, 2) ||
        shape_elements(&found->result->shape) / shape_from_end(&found->result->shape, 1) !=
            shape_elements(&f->frame) / shape_from_end(&f->frame, 1))
        return refuse_form(f, "its two products have different rows");
    if (f->group_size == 1) {
        Source keys = source[ATTENTION_K];
        Source values = source[ATTENTION_V];
        f->group_size = look_through_repeats(&keys);
        if (f->group_size == look_through_repeats(&values)) {
            source[ATTENTION_K] = keys;
            source[ATTENTION_V] = values;
        } else {
            f->group_size = 1;
        }
    } else if (found->queries->kind == PRIM_RESHAPE && !found->has_digits &&
               shape_elements(&found->queries->shape) / shape_from_end(&found->queries->shape, 1) ==
                   shape_elements(&f->frame) / shape_from_end(&f->frame, 1)) {
        /* The model's own reshape of the heads is needless here, and might take a copy. */
        source[ATTENTION_Q] = (Source){found->queries->inputs.items[0]};
    }
    if (f->group_size == 1)
        return true;
    if (shape_from_end(&f->frame, 3) % f->group_size != 0)
        return refuse_form(f, "its heads of queries do not share those of keys evenly");
    f->frame.dim[rank] = f->frame.dim[rank - 1];
    f->frame.dim[rank - 1] = rows;
    f->frame.dim[rank - 2] = f->group_size;
    f->frame.dim[rank - 3] /= f->group_size;
    f->frame.rank++;
    return true;
}

/* The shape of a matrix that has a row for each query. */
static Shape query_frame(const AttentionPlanner *f, int64_t columns) {
    Shape shape = f->frame;
    shape.dim[shape.rank - 1] = columns;
    if (f->stacks) {
        shape.dim[shape.rank - 2] *= f->group_size;
        shape.dim[shape.rank - 3] = 1;
    }
    return shape;
}

/* Reshapes keys or values to the frame's batch, with one head for each group of query heads. */
static bool to_key_frame(const AttentionPlanner *f, View *view) {
    Shape shape = f->frame;
    int rank = shape.rank;
    shape.dim[rank - 2] = shape_from_end(&view->shape, 2);
    shape.dim[rank - 1] = shape_from_end(&view->shape, 1);
    if (f->group_size > 1)
        shape.dim[rank - 3] = 1;
    return shape_elements(&shape) == shape_elements(&view->shape) && view_reshape(view, &shape);
}

static bool as_matrix(AttentionPlanner *f, int which, const Placement *place) {
    const Source *source = &f->source[which];
    View view = place->view;
    if (source->product) {
        Shape whole = source->product->shape;
        whole.dim[whole.rank - 2] = shape_from_end(&view.shape, 2);
        whole.dim[whole.rank - 1] = shape_from_end(&view.shape, 1);
        view_expand(&view, &whole);
    } else if (which != ATTENTION_Q) {
        view.shape.dim[view.shape.rank - 3] = 1;
    }
    if (source->is_transposed)
        view_swap_last_axes(&view);
    Shape queries = query_frame(f, f->problem.key_features);
    queries.dim[queries.rank - 2] *= attention_digits(&f->problem);
    f->placed[which] = *place;
    return place->storage == f->problem.type &&
           (which == ATTENTION_Q ? view_reshape(&view, &queries) : to_key_frame(f, &view)) &&
           contraction_matrix(f->p->chip, &view, which == ATTENTION_Q ? CUBE_A : CUBE_B,
                              f->problem.type, &f->problem.matrix[which]);
}

/* Whether the kernel can load both keys and values a page at a time. */
static bool find_paging(const AttentionPlanner *f, Paging paging[2]) {
    for (int product = QK; product <= PV; product++) {
        const Source *source = &f->source[ATTENTION_K + product];
        const Shape *shape = &source->prim->shape;
        int key_axis = shape->rank - (product == QK && !source->is_transposed ? 1 : 2);
        if (shape->rank < f->found->formula.domain.rank || shape->dim[0] != f->frame.dim[0] ||
            !paging_of(source->prim, f->found->gathers[product], key_axis, &paging[product]))
            return false;
    }
    /* L1 keeps 32-bit values in bands of rows, which a page must fill. */
    return f->p->chip->has_nd2nz && paging[QK].page_keys == paging[PV].page_keys &&
           (dtype_bytes(f->problem.type) < 4 || paging[QK].page_keys % FRACTAL_ROWS == 0);
}

/* Places the pools and their table, or else makes the gathers after all. */
static bool place_pages(AttentionPlanner *f) {
    Planner *p = f->p;
    Prim *const *gathers = f->found->gathers;
    Paging paging[2];
    if (!find_paging(f, paging))
        return propose_gather_apart(p, gathers[QK]) && propose_gather_apart(p, gathers[PV]);
    if (!place_as_list(p, gathers[QK]->inputs.items[1], &f->table))
        return false;
    KeyCache *cache = &f->problem.cache;
    cache->page_keys = paging[QK].page_keys;
    cache->table_length = paging[QK].sequence_pages;
    cache->table_stride = f->table.view.stride[0];
    for (int product = QK; product <= PV; product++) {
        Placement *pool = &f->placed[ATTENTION_K + product];
        if (!place_as_rows(p, gathers[product]->inputs.items[0], f->problem.type, pool))
            return false;
        cache->pool_pages[product] = pool->view.shape.dim[1];
        cache->page_stride[product] = pool->view.stride[1];
        paging[product].view.offset += pool->view.offset;
        pool->view = paging[product].view;
    }
    return true;
}

static bool place_cache(AttentionPlanner *f) {
    const Attention *found = f->found;
    if (found->lengths) {
        if (!place_as_list(f->p, found->lengths, &f->lengths))
            return false;
        f->problem.cache.has_lengths = true;
        f->problem.cache.moves_diagonal = found->ends_at_length;
        if (f->lengths.view.shape.dim[0] > 1)
            f->problem.cache.length_stride = f->lengths.view.stride[0];
    }
    return !found->gathers[QK] || place_pages(f);
}

/* A pool's view covers one sequence, and sequences may share pages. */
static void pass_cache(const AttentionPlanner *f, Task *task) {
    const KeyCache *cache = &f->problem.cache;
    if (cache->has_lengths)
        place_pass(f->p, task, &f->lengths, USE_READ | USE_SCALAR);
    if (cache->page_keys > 0)
        place_pass(f->p, task, &f->table, USE_READ | USE_SCALAR);
    for (int which = ATTENTION_K; cache->page_keys > 0 && which <= ATTENTION_V; which++) {
        Argument *pool = &task->arguments.items[which];
        int64_t room = plan_tensor(&f->p->proposal->plan, pool->tensor)->bytes - pool->offset;
        pool->touched_bytes = min_i64(pool->touched_bytes * f->frame.dim[0], room);
        pool->touched_shift = 0;
    }
    task->reads_counts = attention_cache_arguments(cache) > 0;
}

/* Uses a copy that the cube can read, or else makes one in NZ. */
static Outcome place_matrix(AttentionPlanner *f, int which) {
    Planner *p = f->p;
    const Source *source = &f->source[which];
    const Prim *prim = source->prim;
    if (which != ATTENTION_Q && f->problem.cache.page_keys > 0) {
        bool has_rows = as_matrix(f, which, &f->placed[which]) &&
                        f->problem.matrix[which].format == MATRIX_ROW_MAJOR;
        return has_rows ? OUTCOME_DONE : OUTCOME_UNSUITABLE;
    }
    Placement place = {NO_TENSOR};
    if (prim->kind != PRIM_CONSTANT && !place_find(p, prim, &place))
        return OUTCOME_FAILED;
    for (int i = 0; i < place_copies(p, prim)->count; i++) {
        if (as_matrix(f, which, &place_copies(p, prim)->items[i]))
            return OUTCOME_DONE;
    }
    /* Heads that each fill a tile of queries gain too little from stacking to pay for a copy. */
    if (which == ATTENTION_Q && f->stacks && p->chip->has_nd2nz &&
        shape_from_end(&f->frame, 2) >= FULL_TILE_OF_QUERIES)
        return OUTCOME_UNSUITABLE;

    int rank = prim->shape.rank;
    int64_t c0 = block_elements(f->problem.type);
    bool has_k_last = which == ATTENTION_Q || source->is_transposed;
    bool may_turn = c0 == FRACTAL_ROWS && which != ATTENTION_Q && place.view.stride[rank - 1] == 1;
    Layout layout = layout_nz(rank, rank - (has_k_last || may_turn ? 1 : 2), c0);
    bool is_repeated = !source->product && which != ATTENTION_Q;
    const Prim *stored = is_repeated ? prim->inputs.items[0] : prim;
    if (stored->shape.rank != rank)
        return OUTCOME_UNSUITABLE;
    if (which == ATTENTION_Q && f->found->has_digits)
        layout = layout_row_major(rank);
    Target target = target_with_layout(layout, &stored->shape, f->problem.type);
    target.place.has_zero_padding = false;
    if (!place_as(p, stored, target, &place))
        return OUTCOME_FAILED;
    view_expand(&place.view, &prim->shape);
    return as_matrix(f, which, &place) ? OUTCOME_DONE : OUTCOME_UNSUITABLE;
}

static bool as_result(AttentionPlanner *f, const Target *target, bool is_own) {
    int64_t features = f->problem.value_features;
    int64_t c0 = block_elements(target->place.storage);
    View view = target->place.view;
    Shape shape = query_frame(f, features);
    Matrix *result = &f->problem.result;
    if (!view_reshape(&view, &shape) || !matrix_of(&view, shape.rank - 1, c0, true, result))
        return false;
    /* A place in another tensor has no padding to take the excess of a partly filled block. */
    return is_own || features % c0 == 0 ||
           (result->format == MATRIX_ROW_MAJOR && f->p->chip->has_aligned_copy);
}

/* The model stacks the heads of a group as rows, and then parts them again. A kernel that keeps
 * them apart stores that later value, whose heads may lie anywhere. */
static const Prim *value_to_store(const AttentionPlanner *f) {
    const Prim *result = f->found->result;
    const Prim *next = fusion_sole_consumer(&f->p->fusion, result);
    bool parts_heads = f->group_size > 1 && !f->stacks && next && next->kind == PRIM_RESHAPE &&
                       next->shape.rank > 2 &&
                       shape_from_end(&next->shape, 1) == f->problem.value_features &&
                       shape_from_end(&next->shape, 2) == f->problem.queries &&
                       f->p->storage[next->id] == f->p->storage[result->id];
    return parts_heads ? next : result;
}

static bool place_result(AttentionPlanner *f) {
    Planner *p = f->p;
    const Prim *result = f->stored = value_to_store(f);
    int rank = result->shape.rank;
    DType storage = p->storage[result->id];
    Layout nz = layout_nz(rank, rank - 1, block_elements(storage));
    Target natural = p->chip->has_nd2nz ? target_rows(p, &result->shape, storage)
                                        : target_with_layout(nz, &result->shape, storage);
    if (!target_preferred(p, result, &natural, &f->target) || !as_result(f, &f->target, false))
        f->target = natural;
    f->target.place.has_zero_padding = false;
    f->problem.result_type = f->target.place.storage;
    f->problem.saturates = result->type == DTYPE_F32;
    return as_result(f, &f->target, true);
}

bool attention_place_formula(Planner *p, const Attention *found, VectorWork *work) {
    if (!vector_work_begin(p, &found->formula, work))
        return false;
    work->layout = layout_row_major(found->formula.domain.rank);
    Target in_float32 = target_dense(&found->formula.domain, DTYPE_F32);
    return vector_work_finish(p, work, &in_float32);
}

bool attention_frame_formula(const VectorWork *work, const Shape *domain, DType weights,
                             VectorProblem *scores) {
    View views[VECTOR_MAX_INPUTS + 1];
    for (int i = 0; i < work->input_count; i++) {
        views[i] = work->input[i].place.view;
        view_expand(&views[i], &work->group->domain);
        if (!view_reshape(&views[i], domain))
            return false;
    }
    /* Nothing is stored as scores, but their rows must be whole blocks of weights. */
    Target unstored = target_dense(domain, weights);
    views[work->input_count] = unstored.place.view;
    Frame frame = frame_of(domain->rank, 0, 0);
    vector_work_problem(work, &frame, domain, views, &unstored, scores);
    scores->output.stride[domain->rank - 1] = 1;
    scores->domain.reduced = 1U << (domain->rank - 1);
    return true;
}

static void add_statistics(AttentionPlanner *f, Launch *launch) {
    const Prim *statistics[ATTENTION_STATISTICS] = {f->found->peak, f->found->total};
    for (int i = 0; i < ATTENTION_STATISTICS; i++) {
        Shape blocks = statistics[i]->shape;
        blocks.dim[blocks.rank - 1] = block_elements(DTYPE_F32);
        Target target = target_dense(&blocks, DTYPE_F32);
        target_allocate(f->p, statistics[i], &target);
        place_pass(f->p, &launch->kernel.task, &target.place, USE_WRITE);
        view_slice(&target.place.view, blocks.rank - 1, 0, 1, 1);
        vec_push(&f->p->state->rivals, &launch->results,
                 (LaunchResult){statistics[i], target.place});
    }
}

/* Latent attention caches one vector for each token, which is the key and starts with the value. */
static bool has_values_in_keys(const AttentionPlanner *f) {
    const AttentionProblem *problem = &f->problem;
    const Placement *keys = &f->placed[ATTENTION_K];
    const Placement *values = &f->placed[ATTENTION_V];
    Matrix as_values = problem->matrix[ATTENTION_K];
    as_values.has_k_as_rows = true;
    return keys->tensor == values->tensor && keys->view.offset == values->view.offset &&
           problem->value_features <= problem->key_features &&
           !problem->matrix[ATTENTION_K].has_k_as_rows &&
           problem->cache.page_stride[QK] == problem->cache.page_stride[PV] &&
           memcmp(&as_values, &problem->matrix[ATTENTION_V], sizeof as_values) == 0;
}

static Outcome frame_operands(AttentionPlanner *f) {
    AttentionProblem *problem = &f->problem;
    Shape shape = query_frame(f, problem->keys);
    problem->batch_rank = shape.rank - 2;
    for (int d = 0; d < problem->batch_rank; d++)
        problem->batch[d] = shape.dim[d];
    problem->queries = shape.dim[shape.rank - 2];
    DType weights = f->found->has_digits ? DTYPE_I8 : DTYPE_F16;
    if (!attention_frame_formula(&f->work, &shape, weights, &problem->scores))
        return OUTCOME_UNSUITABLE;
    problem->scores.first_argument = ATTENTION_MATRICES +
                                     attention_cache_arguments(&problem->cache) +
                                     (problem->has_statistics ? ATTENTION_STATISTICS : 0);
    for (int which = 0; which < ATTENTION_MATRICES; which++) {
        Outcome outcome = place_matrix(f, which);
        if (outcome != OUTCOME_DONE)
            return outcome;
    }
    problem->has_values_in_keys = has_values_in_keys(f);
    return place_result(f) ? OUTCOME_DONE : OUTCOME_UNSUITABLE;
}

static bool begin_problem(AttentionPlanner *f) {
    Planner *p = f->p;
    const Attention *found = f->found;
    AttentionProblem *problem = &f->problem;
    problem->type = found->has_digits ? found->keys->type : storage_of_operands(p, found->scores);
    problem->is_hf32 = !found->has_digits && storage_multiplies_in_hf32(p, found->scores) &&
                       storage_multiplies_in_hf32(p, found->result);
    problem->keys = shape_from_end(&f->frame, 1);
    problem->key_features = shape_from_end(&found->queries->shape, 1) / attention_digits(problem);
    problem->value_features = shape_from_end(&found->result->shape, 1);
    problem->zeroes_nan = found->zeroes_nan;
    problem->is_causal = found->is_causal;
    problem->causal_offset = found->is_causal ? found->causal_offset : 0;
    problem->scale = found->scale;
    problem->has_statistics = found->has_statistics;
    if ((!found->has_digits && problem->type != storage_of_operands(p, found->result)) ||
        !isa_supports(p->chip, OP_MAD, problem->type, DTYPE_NONE))
        return refuse_form(f, "its products do not share a type that the cube has");
    if (max_i64(problem->key_features, problem->value_features) > ATTENTION_LONGEST_ROW)
        return refuse_form(f, "its heads are too wide");
    return attention_place_formula(p, found, &f->work);
}

Fit match_attention(const Planner *p, Match *match) {
    (void)p;
    const Schedule *forced = &match->forced;
    return forced->queries > 0 || forced->keys > 0 || forced->splits > 0 ? FIT_DEMANDED
                                                                         : FIT_COMPETES;
}

bool propose_attention(Planner *p, const Match *match) {
    const Attention *found = match->attention;
    AttentionPlanner f = {p, found};
    if (!choose_frame(&f) || !begin_problem(&f) || !place_cache(&f))
        return false;
    f.stacks = f.group_size > 1 && !found->is_causal;
    Outcome outcome = frame_operands(&f);
    if (outcome == OUTCOME_UNSUITABLE && f.stacks) {
        f.stacks = false;
        outcome = frame_operands(&f);
    }
    if (outcome != OUTCOME_DONE)
        return outcome == OUTCOME_UNSUITABLE &&
               refuse_form(&f, "its operands do not suit one kernel");

    Launch launch = {PROBLEM_ATTENTION, &f.problem, .parts = &found->parts};
    for (int which = 0; which < ATTENTION_MATRICES; which++)
        place_pass(p, &launch.kernel.task, &f.placed[which], USE_READ);
    pass_cache(&f, &launch.kernel.task);
    if (found->has_statistics)
        add_statistics(&f, &launch);
    vector_work_pass_inputs(p, &f.work, &launch);
    launch_add_result(p, &launch, f.stored, &f.target);
    return propose_launch(p, &launch);
}
