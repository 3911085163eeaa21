/* Writes a group's formula, a term for each member, and places the formula's operands.
 *
 * A blocked layout has padding lanes. They are masked to the identity before a reduction, and to
 * zero before a store that promises zero padding, unless the formula keeps zeros anyway. */
#include "compiler/kernel/propose/vector_work.h"

#include <math.h>

/* A kernel broadcasts by zero strides, so it reads what an Expand would have expanded. */
static const Prim *unexpanded(const Prim *prim) {
    while (prim->kind == PRIM_EXPAND)
        prim = prim->inputs.items[0];
    return prim;
}

static int input_index(const VectorWork *work, const Prim *prim) {
    for (int i = 0; i < work->input_count; i++) {
        if (work->input[i].prim == prim)
            return i;
    }
    return -1;
}

/* A blocked axis of one element is no reason to compute on blocks. */
static void fit_to_domain(const VectorWork *work, Placement *place) {
    if (place->view.shape.dim[place->view.blocked_axis] == 1)
        view_unblock(&place->view);
    view_raise_rank(&place->view, work->group->domain.rank);
}

static bool add_input(Planner *p, VectorWork *work, const Prim *used) {
    const Prim *prim = unexpanded(used);
    if (used == work->group->anchor.value || used == work->group->second_product ||
        prims_contain(&work->group->members, used) || prim->is_scalar ||
        input_index(work, prim) >= 0)
        return true;
    WorkInput *input = &work->input[work->input_count++];
    *input = (WorkInput){prim, prim->constant};
    if (input->constant)
        return true;
    if (!place_find(p, prim, &input->place))
        return false;
    fit_to_domain(work, &input->place);
    return true;
}

bool vector_work_begin(Planner *p, const Group *group, VectorWork *work) {
    *work = (VectorWork){group};
    for (int i = 0; i < group->members.count; i++) {
        const Prims *inputs = &group->members.items[i]->inputs;
        for (int j = 0; j < inputs->count; j++) {
            if (!add_input(p, work, inputs->items[j]))
                return false;
        }
    }
    return add_input(p, work, group->result);
}

const WorkInput *vector_work_largest_input(const VectorWork *work) {
    const WorkInput *largest = NULL;
    int64_t best = 0;
    for (int i = 0; i < work->input_count; i++) {
        const WorkInput *input = &work->input[i];
        /* A blocked input wins a tie: the cube made it, and is likely to read the result too. */
        int64_t weight =
            2 * shape_elements(&input->place.view.shape) + (input->place.view.block > 0);
        if (!input->constant && weight > best) {
            largest = input;
            best = weight;
        }
    }
    return largest;
}

static int64_t block_for(const VectorWork *work, DType storage) {
    return work->may_pair && dtype_bytes(storage) == 1 ? BLOCK_BYTES : work->layout.block;
}

bool vector_work_suits_blocks(const VectorWork *work, const Placement *place) {
    return place->view.block == block_for(work, place->storage) &&
           place->view.blocked_axis == work->layout.blocked_axis;
}

static bool match_blocking(Planner *p, VectorWork *work, WorkInput *input) {
    View *view = &input->place.view;
    if (input->constant || view->block == 0 || vector_work_suits_blocks(work, &input->place) ||
        view_unblock(view))
        return true;
    if (!place_unblocked(p, input->prim, &input->place))
        return false;
    fit_to_domain(work, &input->place);
    return true;
}

typedef struct {
    Planner *p;
    VectorWork *work;
    FormulaBuilder f;
    int *member_terms;
    int input_terms[VECTOR_MAX_INPUTS];
    int anchor_term;
    int mask_term;
} FormulaWriter;

static bool has_ragged_blocks(const VectorWork *work) {
    const Layout *layout = &work->layout;
    return layout->block > 0 && work->group->domain.dim[layout->blocked_axis] % layout->block != 0;
}

/* A constant of ones along the blocked axis. Packing pads it with zeros, which mark the padding. */
static int mask_term(FormulaWriter *w) {
    VectorWork *work = w->work;
    if (w->mask_term != NO_TERM)
        return w->mask_term;
    Shape shape = work->group->domain;
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dim[axis] = axis == work->layout.blocked_axis ? shape.dim[axis] : 1;
    work->input[work->input_count] = (WorkInput){NULL, recipe_filled(w->p->arena, &shape, 1)};
    w->mask_term = formula_leaf(&w->f, TERM_OPERAND, DTYPE_BOOL, work->input_count++);
    return w->mask_term;
}

static int masked(FormulaWriter *w, int term, double padding) {
    DType type = w->f.terms.items[term].type;
    int mask = mask_term(w);
    return formula_map(&w->f, MAP_SELECT, type,
                       (int[]){mask, term, formula_scalar(&w->f, type, padding)});
}

static int term_of(FormulaWriter *w, const Prim *used) {
    const Group *group = w->work->group;
    int member = prims_find(&group->members, used);
    if (member >= 0)
        return w->member_terms[member];
    if (used == group->anchor.value) {
        if (w->anchor_term == NO_TERM)
            w->anchor_term = formula_leaf(&w->f, TERM_ANCHOR, used->type, 0);
        return w->anchor_term;
    }
    if (used == group->second_product)
        return formula_leaf(&w->f, TERM_ANCHOR, used->type, 1);
    const Prim *prim = unexpanded(used);
    if (prim->is_scalar) {
        bool is_narrowed = prim->type == DTYPE_I64;
        return formula_scalar(&w->f, prim->type,
                              is_narrowed ? fmax(fmin(prim->scalar, INT32_MAX), INT32_MIN)
                                          : prim->scalar);
    }
    int input = input_index(w->work, prim);
    int *term = &w->input_terms[input];
    if (*term == NO_TERM) {
        *term = formula_leaf(&w->f, TERM_OPERAND, prim->type, input);
        /* The chip converts uint16 as if it were signed. */
        if (prim->type == DTYPE_U16 && group->members.count > 0)
            *term = formula_wrap(&w->f, *term, DTYPE_U16);
    }
    return *term;
}

static int write_member(FormulaWriter *w, const Prim *prim) {
    int input[3] = {NO_TERM, NO_TERM, NO_TERM};
    for (int i = 0; i < prim->inputs.count; i++)
        input[i] = term_of(w, prim->inputs.items[i]);
    if (prim->kind == PRIM_MAP)
        return formula_map(&w->f, prim->map, prim->type, input);
    if (has_ragged_blocks(w->work) &&
        (w->work->group->reduced_axes >> w->work->layout.blocked_axis & 1U))
        input[0] = masked(w, input[0], reduce_identity(prim->reduce, prim->type));
    return formula_unary(&w->f, TERM_REDUCE, prim->type, (int)prim->reduce, input[0]);
}

static unsigned inputs_with_zero_padding(const VectorWork *work) {
    int axis = work->layout.blocked_axis;
    int rank = work->group->domain.rank;
    unsigned inputs = 0;
    for (int i = 0; i < work->input_count; i++) {
        const WorkInput *input = &work->input[i];
        const Recipe *constant = input->constant;
        int own_axis = constant ? axis - (rank - constant->shape.rank) : 0;
        bool is_zero = constant ? own_axis >= 0 && constant->shape.dim[own_axis] > 1
                                : input->place.view.block > 0 && input->place.has_zero_padding;
        inputs |= (unsigned)is_zero << i;
    }
    return inputs;
}

/* The term to store for one of the results. */
static int write_result(FormulaWriter *w, const Prim *prim, const Target *target) {
    int result = term_of(w, prim);
    Formula so_far = {w->f.terms.items, result + 1};
    if (target->place.has_zero_padding && view_is_ragged(&target->place.view) &&
        !formula_keeps_zero(w->f.arena, &so_far, inputs_with_zero_padding(w->work),
                            w->work->anchor_has_zero_padding))
        result = masked(w, result, 0);
    /* Conversions saturate, so a narrow integer is first wrapped into their range. */
    DType storage = target->place.storage;
    TermKind last = w->f.terms.items[result].kind;
    if (term_is_integer(storage) && dtype_bytes(storage) < 4 && last != TERM_OPERAND &&
        last != TERM_QUANTIZE && last != TERM_ANCHOR)
        result = formula_wrap(&w->f, result, dtype_bytes(storage) == 1 ? DTYPE_I8 : DTYPE_I16);
    return result;
}

/* Adds the stores of the side results, and returns the main result as a new last term. */
static int write_sides(FormulaWriter *w, int result) {
    const Prims *sides = &w->work->group->side_results;
    int values[VECTOR_MAX_INPUTS];
    /* This may add the mask, which comes before the side results among the operands. */
    for (int i = 0; i < sides->count; i++)
        values[i] = write_result(w, sides->items[i], &w->work->sides[i].target);
    for (int i = 0; i < sides->count; i++)
        formula_unary(&w->f, TERM_STORE, sides->items[i]->type, w->work->input_count + i,
                      values[i]);
    /* A term that nothing else uses simply moves. Otherwise a cast that changes nothing repeats it.
     */
    Term last = w->f.terms.items[result];
    if (formula_uses(&w->f.terms, result) == 0)
        return formula_add(&w->f, last);
    return formula_unary(&w->f, TERM_MAP, last.type, MAP_CAST, result);
}

static void write_formula(Planner *p, VectorWork *work, Target *target) {
    const Group *group = work->group;
    Arena *arena = &p->state->rivals;
    FormulaWriter w = {p,
                       work,
                       {arena, p->chip},
                       arena_array(arena, int, group->members.count),
                       .anchor_term = NO_TERM,
                       .mask_term = NO_TERM};
    for (int i = 0; i < VECTOR_MAX_INPUTS; i++)
        w.input_terms[i] = NO_TERM;
    for (int i = 0; i < group->members.count; i++)
        w.member_terms[i] = write_member(&w, group->members.items[i]);
    int result = write_result(&w, group->result, target);
    if (group->side_results.count > 0)
        result = write_sides(&w, result);
    work->formula = formula_pruned(arena, &w.f.terms, result);
}

static DType constant_storage(const Planner *p, const WorkInput *input) {
    DType type = input->constant->type;
    return type == DTYPE_F32 && input->prim && input->prim->is_wide ? type
                                                                    : storage_of_type(p, type);
}

static DType choose_work_type(const Planner *p, const VectorWork *work, DType output_storage) {
    bool all_float16 = output_storage == DTYPE_F16 || output_storage == DTYPE_BOOL;
    bool any_narrow = dtype_bytes(output_storage) < 4;
    for (int i = 0; i < work->input_count; i++) {
        const WorkInput *input = &work->input[i];
        DType storage = input->constant ? constant_storage(p, input) : input->place.storage;
        all_float16 &= !input->prim || storage == DTYPE_F16 || storage == DTYPE_BOOL;
        any_narrow |= dtype_bytes(storage) < 4;
    }
    for (int i = 0; i < work->group->side_results.count; i++) {
        DType storage = work->sides[i].target.place.storage;
        all_float16 &= storage == DTYPE_F16 || storage == DTYPE_BOOL;
    }
    /* A plain copy computes nothing, but its rows must be whole blocks of every type on the way. */
    if (work->formula.count == 1 && work->formula.items[0].kind == TERM_OPERAND)
        return any_narrow ? DTYPE_F16 : DTYPE_F32;
    for (int i = 0; i < work->group->members.count; i++) {
        const Node *node = work->group->members.items[i]->node;
        all_float16 &= !node || !node->is_wide;
    }
    const Prim *anchor = work->group->anchor.prim;
    /* The maximum of bytes is exact in float16. */
    if (anchor && anchor->kind == PRIM_WINDOW && anchor->inputs.items[0]->type == DTYPE_I8 &&
        work->formula.count == 2 && output_storage == DTYPE_I8)
        return DTYPE_F16;
    if (anchor && anchor->kind == PRIM_WINDOW)
        all_float16 &= anchor->reduce == REDUCE_MAX;
    return formula_work_type(&work->formula, all_float16);
}

/* A small float constant is kept in the type that it is used in. So is one that is not the model's
 * own, such as a list of positions, which rounding would spoil. */
static void pack_constant(Planner *p, const VectorWork *work, WorkInput *input) {
    const Recipe *recipe = input->constant;
    const Shape *domain = &work->group->domain;
    DType storage = constant_storage(p, input);
    bool is_small = shape_elements(&recipe->shape) < shape_elements(domain);
    if (recipe->type == DTYPE_F32 && (is_small || !input->prim || !input->prim->name) &&
        work->formula.count > 1)
        storage = work->work_type;

    View raised = view_dense(&recipe->shape);
    view_raise_rank(&raised, domain->rank);
    Layout layout = work->layout;
    layout.padding = 0;
    layout.block = block_for(work, storage);
    if (input->prim && raised.shape.dim[layout.blocked_axis] == 1)
        layout.block = 0;
    Target target = target_with_layout(layout, &raised.shape, storage);
    input->place = place_constant(p, recipe, &target);
}

/* Whether the value only becomes an output of the model, alone or joined to others as a slice is.
 */
static bool only_leaves_model(const Planner *p, const Prim *prim) {
    const Prim *next = fusion_sole_consumer(&p->fusion, prim);
    if (next)
        return next->kind == PRIM_CONCAT && only_leaves_model(p, next);
    return p->fusion.is_output[prim->id] && p->fusion.consumers[prim->id].count == 0;
}

/* Only a later convolution or pool needs zeros in the padding, and masking it is not free. */
static bool is_only_copied_out(const Planner *p, const Group *group, const Target *target) {
    return group->members.count > 0 && target->place.tensor == NO_TENSOR &&
           !p->options->keeps_images_native && only_leaves_model(p, group->result);
}

bool vector_work_finish(Planner *p, VectorWork *work, Target *target) {
    target->place.has_zero_padding &= !is_only_copied_out(p, work->group, target);
    for (int i = 0; i < work->input_count; i++) {
        if (!match_blocking(p, work, &work->input[i]))
            return false;
    }
    write_formula(p, work, target);
    work->work_type = choose_work_type(p, work, target->place.storage);
    for (int i = 0; i < work->input_count; i++) {
        if (work->input[i].constant)
            pack_constant(p, work, &work->input[i]);
    }
    return true;
}

void vector_work_pass_inputs(Planner *p, const VectorWork *work, Launch *launch) {
    for (int i = 0; i < work->input_count; i++)
        place_pass(p, &launch->kernel.task, &work->input[i].place, USE_READ);
}
