/* The piece of a constant is a recipe with the operator Shard. Binding it to a chip copies the
 * recipes on the way to each Shard, and gives that one the attribute `piece`.
 *
 * The evaluator of collectives works out one member's result straight from its definition. It is
 * the witness of the algorithms that the simulator runs. */
#include "base/hostops/chips.h"

#include "base/hostops/eval.h"

static int bounded_attribute(const HostOp *op, const char *name) {
    return (int)min_i64(max_i64(attr_int(&op->attrs, name, 1), 1), MOST_CHIPS + 1);
}

ChipGroup collective_group(const HostOp *op) {
    return (ChipGroup){bounded_attribute(op, "group_size"), bounded_attribute(op, "stride")};
}

bool collective_check_algorithm(const HostOp *op, Error *error) {
    enum {
        RING = 2,
        HALVING
    };
    int size = collective_group(op).size;
    int choice =
        attr_choice(&op->attrs, "algorithm", CHOICES("auto", "mesh", "ring", "halving"), error);
    if (choice == RING && op->kind == OP_AllToAll)
        return error_set(error, ERROR_INPUT, "AllToAll has no ring");
    if (choice == HALVING && (size & (size - 1)) != 0)
        return error_set(error, ERROR_INPUT, "halving needs a power of two of chips, not %d", size);
    return choice >= 0;
}

int cut_piece(AxisCut cut, int chip, int micro_batch) {
    return cut.group.stride == BY_MICRO_BATCH ? micro_batch : group_member(cut.group, chip);
}

bool cut_divides(AxisCut cut, const Shape *whole) {
    return cut.axis >= 0 && cut.axis < whole->rank && cut.outer > 0 && cut.group.size > 0 &&
           whole->dim[cut.axis] > 0 && whole->dim[cut.axis] % cut.outer == 0 &&
           (cut.is_padded ? cut.outer == 1
                          : whole->dim[cut.axis] / cut.outer % cut.group.size == 0);
}

Shape cut_shape(AxisCut cut, Shape whole) {
    whole.dim[cut.axis] = ceil_div(whole.dim[cut.axis], cut.group.size);
    return whole;
}

int64_t cut_index(AxisCut cut, int piece, int64_t extent, int64_t index) {
    int64_t run = extent / cut.outer;
    return (index / run * cut.group.size + piece) * run + index % run;
}

const Recipe *recipe_cut(Arena *arena, const Recipe *whole, AxisCut cut) {
    HostOp op = hostop_make(OP_Shard, 1);
    attr_set_int(arena, &op.attrs, "axis", cut.axis);
    attr_set_int(arena, &op.attrs, "outer", cut.outer);
    attr_set_int(arena, &op.attrs, "group_size", cut.group.size);
    attr_set_int(arena, &op.attrs, "stride", cut.group.stride);
    Shape shape = cut_shape(cut, whole->shape);
    return recipe_of_op(arena, op, &whole, 1, whole->type, &shape);
}

static bool awaits_binding(const Recipe *recipe, bool by_micro_batch) {
    const Attrs *attrs = &recipe->op.attrs;
    return recipe->op.kind == OP_Shard && !attr_find(attrs, "piece") &&
           (attr_int(attrs, "stride", 1) == BY_MICRO_BATCH) == by_micro_batch;
}

/* `bound` has an entry for each earlier step of the list. */
static const Recipe *bind_step(Arena *arena, const RecipeList *list, const Recipe *const *bound,
                               const Recipe *step, bool by_micro_batch, int number) {
    bool changes = awaits_binding(step, by_micro_batch);
    for (int i = 0; i < step->input_count; i++)
        changes |=
            step->inputs[i] && bound[recipe_list_index(list, step->inputs[i])] != step->inputs[i];
    if (!changes)
        return step;
    Recipe *copy = arena_copy(arena, step, sizeof *step);
    const Recipe **inputs = arena_array(arena, const Recipe *, step->input_count);
    for (int i = 0; i < step->input_count; i++)
        inputs[i] = step->inputs[i] ? bound[recipe_list_index(list, step->inputs[i])] : NULL;
    copy->inputs = inputs;
    if (awaits_binding(step, by_micro_batch)) {
        vec_unshare(arena, &copy->op.attrs);
        attr_set_int(arena, &copy->op.attrs, "piece",
                     by_micro_batch ? number : group_member(collective_group(&step->op), number));
    }
    return copy;
}

static const Recipe *bind(Arena *arena, const Recipe *recipe, bool by_micro_batch, int number) {
    if (!recipe || recipe->kind != RECIPE_OP)
        return recipe;
    Arena scratch = arena_beside(arena);
    RecipeList list = {0};
    recipe_list_add(&scratch, &list, recipe);
    const Recipe **bound = arena_array(&scratch, const Recipe *, list.steps.count);
    for (int i = 0; i < list.steps.count; i++) {
        recipe = list.steps.items[i];
        if (recipe->kind == RECIPE_OP)
            recipe = bind_step(arena, &list, bound, recipe, by_micro_batch, number);
        bound[i] = recipe;
    }
    arena_free(&scratch);
    return recipe;
}

const Recipe *recipe_for_chip(Arena *arena, const Recipe *recipe, int chip) {
    return bind(arena, recipe, false, chip);
}

const Recipe *recipe_for_micro_batch(Arena *arena, const Recipe *recipe, int micro_batch) {
    return bind(arena, recipe, true, micro_batch);
}

void host_shard(Eval *e) {
    const Tensor *whole = eval_input(e, 0);
    AxisCut cut = {eval_axis(e, attr_int(e->attrs, "axis", 0), whole->shape.rank),
                   eval_bounded(e, "outer", 0, 1, 1), collective_group(e->call->op)};
    cut = cut_with_padding(cut);
    int64_t piece = attr_int(e->attrs, "piece", -1);
    eval_require(e, piece >= 0 && piece < cut.group.size, "its values differ from chip to chip");
    eval_require(e, cut_divides(cut, &whole->shape), "its pieces do not divide the axis");
    Shape shape = cut_shape(cut, whole->shape);
    Tensor *result = eval_output(e, 0, whole->type, &shape);
    int64_t runs = shape_extent(&shape, 0, cut.axis) * cut.outer;
    int64_t length = runs > 0 ? shape_elements(&shape) / runs : 0;
    int64_t whole_length = runs > 0 ? shape_elements(&whole->shape) / runs : 0;
    int64_t present = min_i64(length, whole_length - piece * length);
    for (int64_t run = 0; present > 0 && run < runs; run++)
        eval_copy(result, run * length, whole, run * whole_length + piece * length, present);
}

/* ---- Collectives. The inputs are the members' operands, and `member` says whose result is wanted.
 * With one input, every member holds the same. ---- */

static const Tensor *operand_of(Eval *e, int member) {
    const Tensor *first = eval_input(e, 0);
    int index = member % e->call->input_count;
    eval_typed(e, index, first->type);
    return eval_shaped(e, index, first->shape);
}

/* Sums `count` elements of all the members' operands. */
static void add_members(Eval *e, int members, Tensor *result, int64_t target, int64_t source,
                        int64_t count) {
    ArenaMark mark = arena_mark(&e->scratch);
    bool is_float = dtype_is_float(result->type);
    Tensor *sums = eval_scratch(e, is_float ? DTYPE_F64 : DTYPE_I64, &(Shape){1, {count}});
    for (int member = 0; member < members; member++) {
        const Tensor *operand = operand_of(e, member);
        for (int64_t i = 0; i < count; i++)
            combine_elements(e, COMBINE_ADD, (Element){sums, i}, (Element){operand, source + i},
                             sums, i);
    }
    eval_copy(result, target, eval_cast(e, sums, result->type), 0, count);
    arena_rewind(&e->scratch, mark);
}

void host_collective(Eval *e) {
    const Tensor *x = eval_input(e, 0);
    int members = collective_group(e->call->op).size;
    int member = (int)(eval_bounded(e, "member", 0, 0, 0) % members);
    Shape shape = x->shape;
    int64_t elements = shape_elements(&shape);
    if (e->kind == OP_AllReduce) {
        add_members(e, members, eval_output(e, 0, x->type, &shape), 0, 0, elements);
        return;
    }
    if (e->kind == OP_Broadcast) {
        eval_output_from(e, 0, x->type, &shape, operand_of(e, eval_bounded(e, "root", 0, 0, 0)));
        return;
    }
    int axis = eval_axis(e, attr_int(e->attrs, "axis", 0), shape.rank);
    bool gathers = e->kind == OP_AllGather;
    eval_require(e, gathers || shape.dim[axis] % members == 0, "the chips do not divide the axis");
    int64_t runs = shape_extent(&shape, 0, axis);
    int64_t length = runs > 0 ? elements / runs / (gathers ? 1 : members) : 0;
    if (e->kind != OP_AllToAll)
        shape.dim[axis] = gathers ? shape.dim[axis] * members : shape.dim[axis] / members;
    Tensor *y = eval_output(e, 0, x->type, &shape);
    for (int64_t run = 0; run < runs; run++) {
        int64_t own = (gathers ? run : run * members + member) * length;
        if (e->kind == OP_ReduceScatter)
            add_members(e, members, y, run * length, own, length);
        for (int other = 0; e->kind != OP_ReduceScatter && other < members; other++)
            eval_copy(y, (run * members + other) * length, operand_of(e, other), own, length);
    }
}
