/* Rounds and prunes weights by magnitude, with no calibration. A group's scale maps its largest
 * weight to the largest step. Floats in groups get a power of two, as in the MX formats. */
#include "compiler/graph/precision/narrow.h"

#include "base/numbers.h"
#include "compiler/graph/edit.h"

#include <inttypes.h>

DType narrow_holder(NarrowType type) {
    static const DType holders[] = {[NARROW_INT8] = DTYPE_I8,
                                    [NARROW_INT4] = DTYPE_I8,
                                    [NARROW_FP8] = DTYPE_F8E4M3,
                                    [NARROW_MXFP4] = DTYPE_F4E2M1};
    return holders[type];
}

double narrow_largest(NarrowType type) {
    return dtype_largest(type == NARROW_INT4 ? DTYPE_I4 : narrow_holder(type));
}

bool narrow_settle(NarrowOptions *options, Error *error) {
    if (options->weights == NARROW_UNSET)
        options->weights = options->activations;
    if (options->weights == NARROW_MXFP4 && options->group == 0)
        options->group = MX_GROUP;
    DType weights = narrow_holder(options->weights);
    DType activations = narrow_holder(options->activations);
    if (options->group % SHORTEST_GROUP != 0)
        return refuse(error, "--group must be a multiple of %d, or 0 for a whole column",
                      SHORTEST_GROUP);
    if (activations && (!weights || dtype_is_float(weights) != dtype_is_float(activations)))
        return refuse(error, "the cube multiplies one kind of number, so --activations %s",
                      dtype_is_float(activations) ? "fp8 needs --weights fp8 or mxfp4"
                                                  : "int8 needs --weights int8 or int4");
    return true;
}

const char *narrow_describe(Arena *arena, const NarrowOptions *options) {
    static const char *const names[] = {[NARROW_INT8] = "int8", "int4", "fp8", "mxfp4"};
    if (!narrow_holder(options->weights))
        return "floats";
    const char *each =
        options->group > 0 ? arena_printf(arena, "%" PRId64, options->group) : "column";
    const char *beside =
        narrow_holder(options->activations)
            ? arena_printf(arena, ", beside %s activations", names[options->activations])
            : "";
    return arena_printf(arena, "%s, with a scale for each %s%s", names[options->weights], each,
                        beside);
}

static const Recipe *group_peaks(Arena *arena, const Recipe *weights, int k_axis, int64_t group) {
    const Recipe *magnitudes =
        recipe_pad(arena, recipe_map(arena, OP_Abs, weights, NULL), k_axis, group);
    Shape shape = magnitudes->shape;
    shape.dim[k_axis] /= group;
    const Recipe *groups = recipe_split_axis(arena, magnitudes, k_axis, group);
    return recipe_reshape(arena, recipe_reduce(arena, OP_ReduceMax, groups, k_axis + 1), &shape);
}

Attrs narrow_group_attributes(Arena *arena, int k_axis, int64_t group, DType result) {
    Attrs attrs = {0};
    attr_set_int(arena, &attrs, "axis", k_axis);
    attr_set_int(arena, &attrs, "block_size", group);
    attr_set_int(arena, &attrs, "output_dtype", result);
    return attrs;
}

RoundedWeights narrow_round(Graph *graph, const Recipe *weights, int k_axis,
                            const NarrowOptions *options) {
    Arena *arena = graph->arena;
    DType holder = narrow_holder(options->weights);
    int64_t k = weights->shape.dim[k_axis];
    int64_t group = options->group > 0 ? min_i64(options->group, k) : k;
    const Value *largest = graph_scalar(graph, weights->type, narrow_largest(options->weights));
    /* The chip may keep a scale in float16, where a smaller one would lose digits. */
    const Value *least = graph_scalar(graph, weights->type, dtype_info(DTYPE_F16)->least_normal);
    const Recipe *scales = group_peaks(arena, weights, k_axis, group);
    scales = recipe_map(arena, OP_Max, recipe_map(arena, OP_Div, scales, largest->constant),
                        least->constant);
    /* This cast rounds up, so no weight is clipped. */
    if (dtype_is_float(holder) && options->group > 0)
        scales = recipe_cast(arena, scales, DTYPE_F8E8M0);

    HostOp quantize = hostop_make(OP_QuantizeLinear, RECIPE_OPSET);
    quantize.attrs = narrow_group_attributes(arena, k_axis, group, holder);
    const Recipe *steps = recipe_of_op(arena, quantize, (const Recipe *[]){weights, scales}, 2,
                                       holder, &weights->shape);
    return (RoundedWeights){steps, scales, .group = group,
                            .has_4_bits = options->weights == NARROW_INT4};
}

KeptWeights narrow_keep_largest(Arena *arena, const Recipe *weights, int k_axis) {
    const Recipe *runs = recipe_split_axis(arena, weights, k_axis, SPARSE_RUN);
    Shape shape = runs->shape;
    shape.dim[k_axis + 1] = SPARSE_KEPT;
    HostOp top = hostop_make(OP_TopK, RECIPE_OPSET);
    HostOp gather = hostop_make(OP_GatherElements, RECIPE_OPSET);
    attr_set_int(arena, &top.attrs, "axis", k_axis + 1);
    attr_set_int(arena, &gather.attrs, "axis", k_axis + 1);
    const Recipe *inputs[] = {recipe_map(arena, OP_Abs, recipe_cast(arena, runs, DTYPE_F32), NULL),
                              recipe_of_ints(arena, &(int64_t){SPARSE_KEPT}, 1)};
    Recipe *places = recipe_of_op(arena, top, inputs, COUNT_OF(inputs), DTYPE_I64, &shape);
    places->output_count = 2;
    places->output_index = 1;
    return (KeptWeights){
        recipe_of_op(arena, gather, (const Recipe *[]){runs, places}, 2, runs->type, &shape),
        places};
}

const Recipe *narrow_prune(Graph *graph, const Recipe *weights, int k_axis) {
    Arena *arena = graph->arena;
    KeptWeights kept = narrow_keep_largest(arena, weights, k_axis);
    Shape runs = kept.weights->shape;
    runs.dim[k_axis + 1] = SPARSE_RUN;
    HostOp scatter = hostop_make(OP_ScatterElements, RECIPE_OPSET);
    attr_set_int(arena, &scatter.attrs, "axis", k_axis + 1);
    const Recipe *inputs[] = {graph_splat(graph, weights->type, &runs, 0)->constant, kept.places,
                              kept.weights};
    const Recipe *pruned =
        recipe_of_op(arena, scatter, inputs, COUNT_OF(inputs), weights->type, &runs);
    return recipe_reshape(arena, pruned, &weights->shape);
}
