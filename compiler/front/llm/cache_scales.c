/* The scales of a cache of 8 bits: one for each feature of a head, in each layer.
 *
 * A checkpoint that was calibrated has them. Otherwise they follow from the weights. A norm gives
 * each feature the mean square of its gain, and a projection of uncorrelated features sums their
 * mean squares by its squared weights. A feature then has room for several times its root mean
 * square. All of this is recipes, which only a run with values evaluates. */
#include "compiler/front/llm/builder.h"

enum {
    /* The largest int8 stands for this many times the root mean square. An e4m3 with the same scale
     * reaches further. */
    HEADROOM = 8,
};

/* The chip may keep a scale in float16. */
#define LEAST_SCALE 0x1p-14

static const Recipe *squared(Arena *arena, const Value *weight) {
    return recipe_map(arena, OP_Mul, weight->constant, weight->constant);
}

static const Recipe *times(Arena *arena, const Recipe *x, double factor) {
    return recipe_map(arena, OP_Mul, x, recipe_scalar(arena, DTYPE_F32, factor));
}

/* A rotation may turn either feature of a pair into the other. */
static const Recipe *after_rotation(const Llm *m, const Recipe *squares) {
    int64_t pairs = m->config->rope.features / 2;
    int64_t heads = shape_elements(&squares->shape) / (2 * pairs);
    bool is_interleaved = m->config->rope.is_interleaved;
    Shape paired = is_interleaved ? LLM_SHAPE(heads, pairs, 2) : LLM_SHAPE(heads, 2, pairs);
    squares = recipe_reshape(m->arena, squares, &paired);
    const Recipe *larger = recipe_reduce(m->arena, OP_ReduceMax, squares, 1 + is_interleaved);
    return recipe_expand(m->arena, larger, &paired);
}

static const Recipe *mean_squares(const Llm *m, const Value *x);

/* A norm of whole tokens takes its input to be even. A norm within a layer keeps the proportions of
 * its input. */
static const Recipe *after_norm(const Llm *m, const Node *norm) {
    Arena *arena = m->arena;
    const Recipe *gains = squared(arena, node_input(norm, 1));
    const Value *input = node_input(norm, 0);
    if (!node_is(input->producer, OP_Reshape) && !node_is(input->producer, OP_Slice))
        return gains;
    const Recipe *before = recipe_split_axis(arena, mean_squares(m, input), 0, gains->shape.dim[0]);
    const Recipe *mean = recipe_map(arena, OP_Max, recipe_reduce(arena, OP_ReduceMean, before, 1),
                                    recipe_scalar(arena, DTYPE_F32, LEAST_SCALE * LEAST_SCALE));
    return recipe_map(arena, OP_Mul, recipe_map(arena, OP_Div, before, mean), gains);
}

static const Recipe *after_projection(const Llm *m, const Node *product) {
    Arena *arena = m->arena;
    const Recipe *terms = recipe_map(arena, OP_Mul, squared(arena, node_input(product, 1)),
                                     mean_squares(m, node_input(product, 0)));
    const Recipe *sums = recipe_reduce(arena, OP_ReduceSum, terms, 1);
    const Value *bias = node_input(product, 2);
    if (!bias)
        return sums;
    /* A bias does not vary, so it needs room only for what a rotation adds. */
    const Recipe *offsets =
        times(arena, recipe_map(arena, OP_Abs, bias->constant, NULL), 2.0 / HEADROOM);
    const Recipe *roots =
        recipe_map(arena, OP_Sqrt, recipe_reshape(arena, sums, &bias->shape), NULL);
    roots = recipe_map(arena, OP_Add, roots, offsets);
    return recipe_map(arena, OP_Mul, roots, roots);
}

/* Of each of a token's features, as a vector. It follows the nodes that attention.c has made. */
static const Recipe *mean_squares(const Llm *m, const Value *x) {
    const Node *node = x->producer;
    const Recipe *squares;
    if (node_is(node, OP_RMSNormalization))
        squares = after_norm(m, node);
    else if (node_is(node, OP_Gemm))
        squares = after_projection(m, node);
    else
        squares = mean_squares(m, node_input(node, 0));
    if (node_is(node, OP_RotaryEmbedding))
        squares = after_rotation(m, squares);
    else if (node_is(node, OP_Concat))
        squares = recipe_join(m->arena, squares, mean_squares(m, node_input(node, 1)), 0);
    else if (node_is(node, OP_Slice))
        squares = recipe_slice(m->arena, squares, 0, *(const int64_t *)node_input(node, 1)->known,
                               shape_from_end(&x->shape, 1));
    return recipe_reshape(m->arena, squares, &LLM_SHAPE(shape_elements(&squares->shape)));
}

/* The checkpoint's one scale for the keys or for the values, as a scale for this cache; or NULL. */
static const Recipe *calibrated_scale(const Llm *m, char initial) {
    Arena *arena = m->arena;
    const char *module = arena_printf(arena, "%sself_attn", m->layer);
    const StoredTensor *tensor =
        llm_find_stored(m, arena_printf(arena, "%s.%c_scale", module, initial));
    if (!tensor)
        tensor = llm_find_stored(
            m, arena_printf(arena, "%s.%c_proj.%c_scale", module, initial, initial));
    if (!tensor || !llm_is_plain(tensor) || shape_elements(&tensor->recipe.shape) != 1)
        return NULL;
    DType published = m->config->quantisation.has_int8_cache ? DTYPE_I8 : DTYPE_F8E4M3;
    const Recipe *scale = recipe_reshape(arena, &tensor->recipe, &LLM_SHAPE(1));
    return times(arena, recipe_cast(arena, scale, DTYPE_F32),
                 dtype_largest(published) / dtype_largest(m->cache_type));
}

const Recipe *llm_cache_scales(const Llm *m, const char *kind, const Value *fresh) {
    Arena *arena = m->arena;
    Shape shape = LLM_SHAPE(shape_from_end(&fresh->shape, 1));
    const Recipe *scales = calibrated_scale(m, kind[0]);
    if (!scales) {
        const Recipe *by_head = recipe_split_axis(arena, mean_squares(m, fresh), 0, shape.dim[0]);
        const Recipe *greatest = recipe_reduce(arena, OP_ReduceMax, by_head, 0);
        scales =
            times(arena, recipe_map(arena, OP_Sqrt, recipe_reshape(arena, greatest, &shape), NULL),
                  (double)HEADROOM / INT8_MAX);
    }
    scales = recipe_map(arena, OP_Max, scales, recipe_scalar(arena, DTYPE_F32, LEAST_SCALE));
    return recipe_expand(arena, scales, &shape);
}
