/* Translates the operators of a mixture of experts: a whole layer, and the steps that route tokens
 * to the experts and back. A pair is a token with one of the experts that it chose. The choices
 * are data, which a profile lacks, so a layer takes them from --routing. */
#include "compiler/front/profile/translation.h"

enum {
    USUAL_CHOSEN = 8,
    MOST_EXPERTS = 1 << 12,
    MOST_PAIRS = 1 << 22,
    BIAS_INPUT = 4, /* of MoeFinalizeRouting */
};

typedef struct {
    int64_t tokens, chosen, experts;
    DType weight_type;
    Expr *choices; /* [tokens, chosen] */
} ExpertLayer;

/* How many experts each token chooses. */
static int64_t chosen_of(const Translation *t, int64_t otherwise) {
    return row_number(t, "top_k", row_number(t, "k", otherwise));
}

/* Multiplies each pair's row by its expert's matrix. In int8, each row has a scale, and so has
 * each column. The vendor's kernel reads an expert's scales once for all its rows, where Vinci
 * would copy them for each pair, so here the experts share theirs. */
static Expr *project(Translation *t, const ExpertLayer *layer, QuantisedRows rows, int64_t depth,
                     int64_t columns) {
    Expr *left = rows.values;
    Expr *stack = row_constant(t, layer->weight_type, (Shape){3, {layer->experts, depth, columns}});
    if (layer->weight_type == DTYPE_I8) {
        Expr *type = expr_int(t->arena, "output_dtype", t->result.type);
        stack = row_call(t, "DequantizeLinear", type, expr_int(t->arena, "axis", 2), stack,
                         row_constant(t, DTYPE_F32, (Shape){1, {columns}}));
        left = row_call(t, "DequantizeLinear", type, expr_int(t->arena, "axis", 3),
                        expr_int(t->arena, "block_size", depth), rows.values, rows.scales);
    }
    return row_call(t, "MatMul", left, row_call(t, "Gather", stack, layer->choices));
}

/* A chip that holds only some of the experts gets their share of the pairs. It is modelled as a
 * layer of those experts alone, with that many pairs. */
static bool read_layer(const Translation *t, const ProfileTensor *stack, ExpertLayer *layer) {
    int64_t tokens = t->first.shape.dim[0];
    int64_t held = stack->shape.dim[0];
    int64_t experts = row_number(t, "experts", held);
    int64_t chosen = chosen_of(t, min_i64(USUAL_CHOSEN, experts));
    if (experts < held || experts > MOST_EXPERTS || chosen < 1 || chosen > experts ||
        tokens > MOST_PAIRS / chosen)
        return false;
    *layer = (ExpertLayer){.experts = held, .weight_type = stack->type};
    layer->chosen = ceil_div(chosen * held, experts);
    layer->tokens = ceil_div(tokens * chosen * held, experts * layer->chosen);
    return true;
}

/* Adds up each token's rows, which lie along these axes. */
static Expr *sum_of_pairs(Translation *t, Expr *rows, Shape axes) {
    return row_call(t, "ReduceSum", expr_int(t->arena, "keepdims", 0), rows,
                    row_list(t, NULL, axes));
}

/* The inputs are the tokens, [tokens, hidden], and the stack of the gate and up projections,
 * [experts, 2 x width, hidden]. The down projections follow from these. */
Expr *translate_expert_layer(Translation *t) {
    ProfileTensor stack = row_input(t, 1);
    const int64_t *dim = stack.shape.dim;
    if (t->first.shape.rank != 2 || stack.shape.rank != 3 || stack.type != t->first.type)
        return NULL;
    int64_t hidden = t->first.shape.dim[1];
    int64_t width = (dim[2] == hidden ? dim[1] : dim[2]) / 2;
    ExpertLayer layer;
    if ((dim[1] != hidden && dim[2] != hidden) || width == 0 || dim[0] == 0 ||
        !read_layer(t, &stack, &layer))
        return NULL;
    /* Choices that are an input would be used as they are. Computed ones follow --routing. */
    Shape pairs = {2, {layer.tokens, layer.chosen}};
    layer.choices = row_call(t, "Abs", row_activation(t, DTYPE_I32, pairs));

    QuantisedRows rows = {row_activation(t, stack.type, (Shape){4, {layer.tokens, 1, 1, hidden}}),
                          row_activation(t, DTYPE_F32, (Shape){4, {layer.tokens, 1, 1, 1}})};
    Expr *both = project(t, &layer, rows, hidden, 2 * width);
    rows.values = row_call(t, "Mul", row_call(t, "Swish", row_half(t, both, 3, width, 0)),
                           row_half(t, both, 3, width, 1));
    /* The vendor's product applies these scales while the rows are sorted. Vinci's would compute
     * them a second time in the tokens' order, so an input stands for them there. */
    if (stack.type == DTYPE_I8)
        rows = (QuantisedRows){
            row_quantise(t, rows.values, t->result.type).values,
            row_activation(t, DTYPE_F32, (Shape){4, {layer.tokens, layer.chosen, 1, 1}})};
    Expr *results = project(t, &layer, rows, width, hidden);
    Expr *weights =
        row_activation(t, t->result.type, (Shape){4, {layer.tokens, layer.chosen, 1, 1}});
    return sum_of_pairs(t, row_call(t, "Mul", results, weights), (Shape){2, {1, 2}});
}

/* The formula's values are the router's logits, and how many experts a token chooses. */
Expr *translate_gating(Translation *t) {
    const Shape *logits = &t->first.shape;
    if (logits->rank == 0 || (!t->lacks_result && t->result.shape.rank == 0))
        return NULL;
    int64_t experts = shape_from_end(logits, 1);
    int64_t chosen = t->lacks_result ? chosen_of(t, min_i64(USUAL_CHOSEN, experts))
                                     : shape_from_end(&t->result.shape, 1);
    if (chosen < 1 || chosen > experts)
        return NULL;
    Expr *values[] = {row_activation(t, t->first.type, *logits),
                      row_list(t, NULL, (Shape){1, {chosen}})};
    Expr *top = row_formula(t, values, COUNT_OF(values));
    top->results = 2;
    return top;
}

/* Sorts the pairs by expert, and copies each pair's token. The inputs are the tokens and their
 * choices. */
Expr *translate_dispatch(Translation *t) {
    ProfileTensor choices = row_input(t, 1);
    Shape pairs = {1, {shape_elements(&choices.shape)}};
    if (t->first.shape.rank != 2 || choices.type == DTYPE_NONE || pairs.dim[0] == 0)
        return NULL;
    Expr *list = row_activation(t, DTYPE_I32, pairs);
    t->second_output =
        row_call(t, "TopK", row_cast(t, list, DTYPE_I32, DTYPE_F32), row_list(t, NULL, pairs));
    t->second_output->results = 2;
    return row_call(t, "Gather", row_activation(t, t->first.type, t->first.shape), list);
}

/* Adds up each token's rows. The inputs are the pairs' rows and their places. Any of these may
 * follow: two residuals, a bias for each expert, each pair's weight, and each pair's expert. The
 * vendor's one kernel reads each row from its place. Vinci's would first copy them all, so the rows
 * are taken to be in order, and to share one bias. */
Expr *translate_combine(Translation *t) {
    ProfileTensor places = row_input(t, 1);
    int64_t count = shape_elements(&places.shape);
    if (t->first.shape.rank < 2 || places.type == DTYPE_NONE || count == 0)
        return NULL;
    DType type = t->first.type;
    int64_t hidden = shape_from_end(&t->first.shape, 1);
    Shape pairs = {2, {count, 1}};
    bool has_weights = false;
    for (int i = 2; i < t->task->inputs.count; i++) {
        ProfileTensor input = row_input(t, i);
        if (input.shape.rank == 2 && shape_elements(&input.shape) == count) {
            pairs = input.shape;
            has_weights |= dtype_is_float(input.type);
        }
    }
    Expr *rows = row_activation(t, type, (Shape){3, {pairs.dim[0], pairs.dim[1], hidden}});
    ProfileTensor bias = row_input(t, BIAS_INPUT);
    if (bias.type == type && bias.shape.rank == 2 && bias.shape.dim[1] == hidden)
        rows = row_call(t, "Add", rows, row_constant(t, type, (Shape){1, {hidden}}));
    if (has_weights)
        rows = row_call(t, "Mul", rows,
                        row_activation(t, type, (Shape){3, {pairs.dim[0], pairs.dim[1], 1}}));
    Expr *sums = sum_of_pairs(t, rows, (Shape){1, {1}});
    Shape tokens = {2, {pairs.dim[0], hidden}};
    for (int i = 2; i < BIAS_INPUT; i++) {
        ProfileTensor residual = row_input(t, i);
        if (residual.type == type && shape_equal(&residual.shape, &tokens))
            sums = row_call(t, "Add", sums, row_activation(t, type, tokens));
    }
    return sums;
}

/* Regroups tokens that came in order of chips into the order of experts. They move in long runs,
 * so this is a copy of the tokens, and of their scales if the third input lists them. */
Expr *translate_rerouting(Translation *t) {
    ProfileTensor scales = row_input(t, 2);
    if (scales.type != DTYPE_NONE && scales.shape.rank > 0)
        t->second_output = row_call(t, "Identity", row_activation(t, scales.type, scales.shape));
    return translate_copy(t);
}
