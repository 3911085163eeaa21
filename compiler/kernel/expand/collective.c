/* Expands a collective into a task for the links. That task sees a flat list of elements, which is
 * one equal run for each member, so an inner axis is brought to the front around it. */
#include "base/hostops/chips.h"
#include "compiler/kernel/expand/backward.h"

/* Exchanges the first two axes of [first, second, rest]. */
static Prim *regrouped(PrimGraph *g, Prim *x, int64_t first, int64_t second) {
    Shape shape = {3, {first, second, shape_elements(&x->shape) / first / second}};
    return first == 1 || second == 1 ? x : arrange_permuted(g, x, shape, (int[]){1, 0, 2});
}

/* The task takes a whole tensor in any shape, so a reshape would only cost a copy. */
static Prim *on_links(PrimGraph *g, HostOp op, Prim *x, const Shape *result) {
    while (x->kind == PRIM_RESHAPE)
        x = x->inputs.items[0];
    return prim_host_result(g, prim_host(g, op, &x, 1, 1), 0, x->type, result);
}

Prim *expand_collective(Expansion *e) {
    PrimGraph *g = e->g;
    HostOp op = e->node->op;
    Prim *x = e->inputs[0];
    const Shape *result = &expand_output(e)->shape;
    int members = collective_group(&op).size;
    if (members == 1)
        return x;
    int64_t outer = 1;
    if (attr_find(e->attrs, "axis")) {
        int axis = expand_axis(e, attr_int(e->attrs, "axis", 0), result->rank);
        outer = shape_extent(result, 0, axis);
        vec_unshare(g->arena, &op.attrs);
        attr_set_int(g->arena, &op.attrs, "axis", 0);
    }
    if (op.kind != OP_AllGather)
        x = regrouped(g, x, outer, members);
    Prim *y = on_links(g, op, x, result);
    return op.kind == OP_ReduceScatter ? y : regrouped(g, y, members, outer);
}

/* The loss is a sum over the chips, so the gradient of a collective is its transpose. */
Prim *derivative_of_collective(Tape *t, const Prim *task, Prim *dy) {
    HostOp op = task->host;
    if (op.kind == OP_Broadcast)
        tape_refuse(t, task);
    if (op.kind == OP_AllGather || op.kind == OP_ReduceScatter) {
        op.kind = op.kind == OP_AllGather ? OP_ReduceScatter : OP_AllGather;
        op.name = operator_name(op.kind);
    }
    return tape_narrow(t, on_links(t->g, op, tape_narrow(t, dy), &task->inputs.items[0]->shape));
}
