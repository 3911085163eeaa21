/* Copies: layout conversions, concatenations, and the way out to the model's dense outputs.
 *
 * A copy is a vector kernel with an empty formula. Where the chip cannot store the target straight
 * from the source's blocks, the copy goes by way of padded rows. Where UB is too small even for
 * that, an element gather or the AI CPU packs those rows. */
#include "compiler/kernel/expand/arrange.h"
#include "compiler/kernel/propose/alternatives.h"
#include "compiler/kernel/propose/vector_work.h"

static Outcome copy_in_one(Planner *p, const Prim *prim, const Placement *source, Target *target,
                           const char *op) {
    Group group = {(Prim *)prim, .domain = target->place.view.shape};
    VectorWork work;
    if (!vector_work_begin(p, &group, &work))
        return OUTCOME_FAILED;
    if (source)
        work.input[0] = (WorkInput){work.input[0].prim, NULL, *source};
    work.input_count = source ? 1 : work.input_count;
    return vector_work_launch(p, &work, target, op);
}

/* The AI CPU sees each tensor through that tensor's own view. */
static bool copy_on_host(Planner *p, const Placement *source, const Target *target) {
    Launch launch = {.kernel.task = {TASK_AICPU, .host = hostop_make(OP_Identity, 1)}};
    place_pass(p, &launch.kernel.task, source, USE_READ);
    place_pass(p, &launch.kernel.task, &target->place, USE_WRITE);
    propose_host_launch(p, &launch);
    return true;
}

static bool is_whole_tensor(const Planner *p, const Placement *place) {
    return view_equal(&plan_tensor(&p->proposal->plan, place->tensor)->view, &place->view);
}

/* ---- Packing padded rows into a whole tensor ---- */

static int64_t row_length(const Shape *shape) {
    return shape->dim[last_long_axis(shape)];
}

Fit match_packing(const Planner *p, Match *match) {
    const Placement *packed = &match->target->place;
    View dense = view_dense(&packed->view.shape);
    bool suits = view_equal(&packed->view, &dense) &&
                 view_span(&match->source->view) < ELEMENTS_MOST - BLOCK_BYTES &&
                 p->chip->ub_size >= ELEMENTS_LEAST_UB_BYTES;
    return suits ? FIT_COMPETES : FIT_NONE;
}

/* The rows are a table, padding included, and a constant lists the elements that are not padding.
 */
bool propose_packing(Planner *p, const Match *match) {
    Placement table = *match->source;
    int64_t count = shape_elements(&table.view.shape);
    int64_t row = row_length(&table.view.shape);
    Shape padded = {2, {count / row, round_up(row, block_elements(table.storage))}};
    Shape flat = {1, {shape_elements(&padded)}};
    PrimGraph g = {p->arena};
    Prim *all = prim_reshape(&g, prim_iota(&g, DTYPE_I32, &flat, 0), &padded);
    Prim *kept = prim_slice(&g, all, 1, 0, row, 1);
    Target list = target_dense(&kept->shape, DTYPE_I32);
    Placement indices = place_constant(p, kept->constant, &list);

    ElementProblem problem = {flat.dim[0], count, {padded.dim[0], .type = table.storage}};
    Launch launch = {PROBLEM_GATHER_ELEMENTS, &problem, .op = "TransData"};
    table.view = view_dense(&flat);
    table.view.offset = match->source->view.offset;
    place_pass(p, &launch.kernel.task, &table, USE_READ);
    place_pass(p, &launch.kernel.task, &indices, USE_READ);
    place_pass(p, &launch.kernel.task, &match->target->place, USE_WRITE);
    return propose_launch(p, &launch);
}

bool propose_packing_on_host(Planner *p, const Match *match) {
    return copy_on_host(p, match->source, match->target);
}

/* ---- Copies ---- */

/* The target is dense, or a part of a dense tensor whose runs are a block or more. */
static bool copy_by_way_of_rows(Planner *p, const Prim *prim, Target *target, const char *op) {
    DType storage = target->place.storage;
    Layout layout = layout_row_major(prim->shape.rank);
    layout_move_last(&layout, prim->shape.rank, last_long_axis(&prim->shape));
    layout.padding = block_elements(storage);
    Target padded = target_with_layout(layout, &prim->shape, storage);
    Placement source;
    if (!place_as(p, prim, padded, &source))
        return false;
    Outcome outcome = copy_in_one(p, prim, &source, target, op);
    if (outcome != OUTCOME_UNSUITABLE)
        return outcome == OUTCOME_DONE;

    /* UB is too small for strips, and the AI CPU takes only whole tensors. One in the part's own
     * order can then be copied in the part's long runs. */
    if (!is_whole_tensor(p, &target->place)) {
        Target alike = target_with_layout(layout_of(&target->place.view), &prim->shape, storage);
        if (!place_as(p, prim, alike, &source))
            return false;
        outcome = copy_in_one(p, prim, &source, target, op);
        if (outcome != OUTCOME_UNSUITABLE)
            return outcome == OUTCOME_DONE;
        return error_set(p->error, ERROR_CAPACITY, "%s has too little UB to store the rows of %s%s",
                         p->chip->name, dtype_name(storage), shape_text(p->arena, &prim->shape));
    }
    if (!is_whole_tensor(p, &source)) {
        target_allocate(p, prim, &padded);
        if (copy_in_one(p, prim, &source, &padded, op) != OUTCOME_DONE)
            return false;
        source = padded.place;
    }
    return propose_cheapest(p, SCOPE_PACKING,
                            &(Match){p->node, .source = &source, .target = target});
}

bool propose_copy(Planner *p, const Prim *prim, Target *target, const char *op) {
    Placement source;
    if (dtype_bytes(target->place.storage) > 4)
        return place_find(p, prim, &source) && copy_on_host(p, &source, target);
    Outcome outcome = copy_in_one(p, prim, NULL, target, op);
    if (outcome != OUTCOME_UNSUITABLE)
        return outcome == OUTCOME_DONE;
    if (target->is_foreign)
        return place_as_tensor(p, prim, &source) && copy_on_host(p, &source, target);
    return copy_by_way_of_rows(p, prim, target, op);
}

bool propose_fill(Planner *p, DType type, double value, Target *target, const char *op) {
    PrimGraph g = {p->arena};
    return propose_copy(p, prim_splat(&g, type, &target->place.view.shape, value), target, op);
}

bool propose_clearing(Planner *p, const Target *target) {
    Target all = target_dense(&(Shape){1, {target->span}}, target->place.storage);
    all.place.tensor = target->place.tensor;
    return propose_fill(p, target->place.storage, 0, &all, "MemSet");
}

/* ---- Concatenations ---- */

static const View *blocked_example(Planner *p, const Prim *concat) {
    for (int i = 0; i < concat->inputs.count; i++) {
        const Copies *copies = place_copies(p, concat->inputs.items[i]);
        if (copies->count > 0 && copies->items[0].view.block > 0)
            return &copies->items[0].view;
    }
    return NULL;
}

static bool lies_at(const Planner *p, const Prim *prim, const Placement *place) {
    const Copies *copies = place_copies(p, prim);
    for (int i = 0; i < copies->count; i++) {
        if (copies->items[i].tensor == place->tensor &&
            view_equal(&copies->items[i].view, &place->view))
            return true;
    }
    return false;
}

bool propose_concat(Planner *p, const Prim *prim) {
    Placement source = {NO_TENSOR};
    for (int i = 0; i < prim->inputs.count; i++) {
        const Prim *part = prim->inputs.items[i];
        if (prim_is_view(part) && !place_find(p, part, &source))
            return false;
    }
    const View *example = blocked_example(p, prim);
    for (int i = 0; i < prim->inputs.count; i++) {
        const Prim *part = prim->inputs.items[i];
        Target target = target_of_concat_part(p, prim, i, example);
        if (lies_at(p, part, &target.place))
            continue;
        if (!propose_copy(p, part, &target, NULL))
            return false;
        /* A longer concatenation that starts with the same parts may find them here. */
        if (place_copies(p, part)->count > 0 && target.place.view.block > 0 &&
            !view_is_ragged(&target.place.view))
            place_record(p, part, &target.place);
    }
    Target whole = target_of_concat(p, prim, example);
    place_record(p, prim, &whole.place);
    return true;
}

bool propose_share(Planner *p, const Prim *prim) {
    const Prims *consumers = &p->fusion.consumers[prim->id];
    for (int i = 0; i < consumers->count; i++) {
        const Prim *concat = consumers->items[i];
        Placement place;
        if (!joins_slices(concat, prim))
            continue;
        if (!place_find(p, prim, &place))
            return false;
        Target target =
            target_of_concat_part(p, concat, prims_find(&concat->inputs, prim), &place.view);
        if (p->graph == p->state->model)
            residency_keep_until(&p->state->residency, target.place.tensor,
                                 p->state->last_use[concat->id]);
        if (lies_at(p, prim, &target.place))
            continue;
        if (!propose_copy(p, prim, &target, "Join"))
            return false;
        place_record(p, prim, &target.place);
    }
    return true;
}
