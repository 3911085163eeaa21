/* A rule of --codegen vendor. In a training step, a ReLU, its gradient and a residual sum share no
 * kernel with another operator. A gradient's node has the kind of its forward node. */
#include "compiler/graph/edit.h"
#include "compiler/kernel/fuse/fuse.h"

/* A list, such as a norm's statistics or an optimiser's flat weights, is no activation. */
static bool is_activation(const Shape *shape) {
    int long_axes = 0;
    for (int axis = 0; axis < shape->rank; axis++)
        long_axes += shape->dim[axis] > 1;
    return long_axes > 1;
}

static bool stands_alone(const Node *node) {
    if (node_is(node, OP_Add) && node->inputs.count == 2)
        return shape_equal(&node_input(node, 0)->shape, &node_input(node, 1)->shape);
    return node_is(node, OP_Relu);
}

void fuse_isolate_for_training(const PrimGraph *g) {
    for (int id = 0; id < g->prims.count; id++) {
        const Prim *prim = g->prims.items[id];
        FOR_EACH_ITEM (input, &prim->inputs) {
            if (input->node != prim->node && input->inputs.count > 0 && !prim_is_view(input) &&
                is_activation(&input->shape) &&
                (stands_alone(input->node) || stands_alone(prim->node)))
                input->ends_kernel = true;
        }
    }
}
