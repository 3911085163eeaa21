/* Makes and examines the values and nodes of a graph, for the front ends and the passes. */
#ifndef COMPILER_GRAPH_EDIT_H
#define COMPILER_GRAPH_EDIT_H

#include "compiler/graph/graph.h"

enum {
    SMALL_ELEMENTS = 1024, /* operators on constants up to this size are evaluated at once */
    RECIPE_OPSET = 18,     /* of the operators that the compiler adds to recipes */
};

/* Fails on the user's input. The caller adds the node or the file, so this gives only the cause. */
#define refuse(error, ...) error_set((error), ERROR_INPUT, __VA_ARGS__)

/* Visits the items of a VEC of pointers, which must not grow meanwhile. It passes over NULL, which
 * is an omitted input or output. */
#define FOR_EACH_ITEM(item, vec)                                                                   \
    for (__typeof__ (*(vec)->items)(item), *item##_at = (vec)->items;                              \
         (vec)->count > 0 && item##_at < (vec)->items + (vec)->count; item##_at++)                 \
        if (!((item) = *item##_at)) {                                                              \
        } else

/* Visits the bodies of an If or a Loop. Other nodes have none. */
#define FOR_EACH_BODY(body, node)                                                                  \
    for (Graph * (body) = (node)->control ? (node)->control->bodies[0] : NULL; (body);             \
         (body) = (body) == (node)->control->bodies[0] ? (node)->control->bodies[1] : NULL)

Value *graph_value(Graph *graph, const char *name, DType type, const Shape *shape);
Value *graph_constant(Graph *graph, const char *name, const Recipe *recipe);
Value *graph_tensor(Graph *graph, const char *name, Tensor tensor);
Value *graph_ints(Graph *graph, const int64_t *values, int count);
Value *graph_shape(Graph *graph, const Shape *shape);
Tensor tensor_of_zeros(Arena *arena, DType type, Shape shape);
/* A constant whose elements all equal `number`. A large constant is only a recipe. */
Value *graph_splat(Graph *graph, DType type, const Shape *shape, double number);
#define graph_scalar(graph, type, number) graph_splat((graph), (type), &(Shape){0}, (number))
/* Makes a node, but does not add it to the graph's list. A name that is taken gets a number. */
Node *graph_node(Graph *graph, const char *name);
Values values_copy(Arena *arena, Value *const *items, int count);
Value *node_add_output(Graph *graph, Node *node, const char *name);

/* Counts the nodes of the bodies too, but not the checks that have no outputs. */
int graph_count_nodes(const Graph *graph, int by_kind[static OPERATOR_LIMIT]);

/* How often nodes and the graph's outputs use each value, by its id. */
int *graph_count_uses(Arena *arena, const Graph *graph);

/* verify.c: checks that each value is well formed, and is defined once and before its uses. */
bool graph_verify(const Graph *graph, Error *error);

/* `name`, or `name` with a number, whichever `taken` does not hold yet. */
const char *claim_name(Arena *arena, Map *taken, const char *name);

/* NULL when omitted. */
static inline Value *node_input(const Node *node, int index) {
    return index < node->inputs.count ? node->inputs.items[index] : NULL;
}

static inline Value *node_output(const Node *node, int index) {
    return index < node->outputs.count ? node->outputs.items[index] : NULL;
}

/* Has no data unless the value is known. */
static inline Tensor value_tensor(const Value *value) {
    return (Tensor){value->type, value->shape, (void *)value->known};
}

static inline bool value_is_small(const Value *value) {
    return shape_elements(&value->shape) <= SMALL_ELEMENTS;
}

static inline bool same_type_and_shape(const Value *a, const Value *b) {
    return a->type == b->type && shape_equal(&a->shape, &b->shape) &&
           a->counted_axes == b->counted_axes;
}

/* How many of a node's inputs ONNX lists. The others are captured by its bodies. */
int node_listed_inputs(const Node *node);
/* Whether every input from `first` on is a constant or is omitted. */
bool node_has_constants_from(const Node *node, int first);
/* "float32[1,3]" */
const char *value_type_text(Arena *arena, const Value *value);
/* The name of the count of one of its axes: "boxes.count0". */
const char *value_count_name(Arena *arena, const Value *value, int axis);
/* Whether all of a value's elements are known to be equal. A large tensor is never read. */
bool value_is_splat(const Value *value, double *number);
bool value_is_all(const Value *value, double number);

/* Whether two attributes hold the same numbers or strings. A tensor agrees only with itself. */
bool attrs_agree(const Attr *a, const Attr *b);

/* ---- recipes.c ---- */

const Recipe *recipe_scalar(Arena *arena, DType type, double value);
/* An element-wise operator on recipes of one type. `b` is NULL for an operator of one input. */
const Recipe *recipe_map(Arena *arena, OperatorKind kind, const Recipe *a, const Recipe *b);
const Recipe *recipe_cast(Arena *arena, const Recipe *recipe, DType type);
const Recipe *recipe_bit_cast(Arena *arena, const Recipe *recipe, DType type);
const Recipe *recipe_reshape(Arena *arena, const Recipe *recipe, const Shape *shape);
const Recipe *recipe_expand(Arena *arena, const Recipe *recipe, const Shape *shape);
const Recipe *recipe_transpose(Arena *arena, const Recipe *recipe, const int *permutation);
const Recipe *recipe_join(Arena *arena, const Recipe *first, const Recipe *second, int axis);
const Recipe *recipe_concat(Arena *arena, const Recipe *const *parts, int count, int axis);
const Recipe *recipe_slice(Arena *arena, const Recipe *recipe, int axis, int64_t first,
                           int64_t count);
/* `list` is a vector of positions along the axis. */
const Recipe *recipe_gather(Arena *arena, const Recipe *recipe, const Recipe *list, int axis);
/* Repeats each element along one axis, and keeps the first `count` of the copies. */
const Recipe *recipe_repeat(Arena *arena, const Recipe *recipe, int axis, int64_t times,
                            int64_t count);
/* A reduction that leaves the axis with an extent of 1. */
const Recipe *recipe_reduce(Arena *arena, OperatorKind kind, const Recipe *recipe, int axis);
/* The first `count` elements along one axis. */
const Recipe *recipe_head(Arena *arena, const Recipe *recipe, int axis, int64_t count);
/* Appends zeros along one axis, up to a multiple of `unit`. */
const Recipe *recipe_pad(Arena *arena, const Recipe *recipe, int axis, int64_t unit);
/* Splits an axis in two, of which the second has `length` elements. */
const Recipe *recipe_split_axis(Arena *arena, const Recipe *recipe, int axis, int64_t length);

#endif
