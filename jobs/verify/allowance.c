/* Finds from a graph which differences in its outputs are no fault of a program.
 *
 * An integer that was rounded from a float may land on the other side of a step. A float may do
 * the same after a comparison or a quantiser, and then a few elements are far off although the
 * norm is small. Monte Carlo arithmetic finds which elements those can be, and how far off: the
 * graph is interpreted several times, with a small random error on each float that it rounds. */
#include "jobs/verify/verify.h"

#include "base/random.h"
#include "compiler/graph/edit.h"
#include "compiler/graph/ops/ops.h"

#include <float.h>
#include <math.h>

enum {
    /* A trial's errors are up to four times the chip's, so a few trials cross every step that the
     * chip may. */
    COARSER_BITS = 2,
    MOST_ROUNDING_TRIALS = 16,
};

static bool rounds(const Node *node) {
    return node_is(node, OP_QuantizeLinear) || node_is(node, OP_DynamicQuantizeLinear) ||
           node_is(node, OP_QLinearConv) || node_is(node, OP_QLinearMatMul) ||
           (node_is(node, OP_Cast) && dtype_is_float(node_input(node, 0)->type));
}

/* Whether each element of the result is an element of an operand, or a bound. */
static bool passes_integers_on(const Node *node) {
    return node->row->hints.engine == RUNS_ON_MOVERS || node->row->hints.fusion == FUSE_VIEW ||
           node_is(node, OP_Cast) || node_is(node, OP_Clip) || node_is(node, OP_Relu) ||
           node_is(node, OP_MaxPool);
}

bool allowance_is_rounded(const Graph *graph, int output) {
    bool *is_rounded = arena_array(graph->arena, bool, graph->value_count);
    FOR_EACH_ITEM (node, &graph->nodes) {
        const Value *result = node_output(node, 0);
        if (!result || node->control || dtype_is_float(result->type) || result->type == DTYPE_BOOL)
            continue;
        is_rounded[result->id] = rounds(node);
        int data_count = node_is(node, OP_Concat) ? node->inputs.count : node->inputs.count > 0;
        for (int i = 0; i < data_count && passes_integers_on(node); i++)
            is_rounded[result->id] |= is_rounded[node_input(node, i)->id];
        FOR_EACH_ITEM (other, &node->outputs)
            is_rounded[other->id] = is_rounded[result->id] && other->type == result->type;
    }
    return is_rounded[graph->outputs.items[output]->id];
}

static bool has_quantiser(const Graph *graph) {
    FOR_EACH_ITEM (node, &graph->nodes) {
        if (rounds(node) && !node_is(node, OP_Cast))
            return true;
    }
    return false;
}

bool allowance_has_small_floats(const Graph *graph, int output) {
    bool *is_coarse = arena_array(graph->arena, bool, graph->value_count);
    FOR_EACH_ITEM (node, &graph->nodes) {
        bool is_inherited = false;
        FOR_EACH_ITEM (input, &node->inputs)
            is_inherited |= is_coarse[input->id];
        FOR_EACH_ITEM (result, &node->outputs)
            is_coarse[result->id] = is_inherited || dtype_is_small_float(result->type);
    }
    return is_coarse[graph->outputs.items[output]->id];
}

static int significant_bits(DType type, Precision precision) {
    if (type == DTYPE_BF16 || (type == DTYPE_F32 && precision == PRECISION_BF16))
        return dtype_digits(DTYPE_BF16);
    if (type == DTYPE_F16 || (type == DTYPE_F32 && precision != PRECISION_FP32))
        return dtype_digits(DTYPE_F16);
    return FLT_MANT_DIG;
}

typedef struct {
    Precision precision;
    Random random;
    double sign;
} Noise;

/* A float32 that the chip's narrower type holds exactly is left alone, as the chip leaves it. */
static void disturb(Noise *noise, Tensor tensor) {
    int bits = significant_bits(tensor.type, noise->precision);
    bool is_narrowed = tensor.type == DTYPE_F32 && bits < FLT_MANT_DIG;
    for (int64_t i = 0, count = shape_elements(&tensor.shape); i < count; i++) {
        double value = tensor_get(&tensor, i);
        double draw = noise->sign * (ldexp((double)random_next(&noise->random), -63) - 1);
        int exponent;
        double digits = ldexp(frexp(value, &exponent), bits);
        double moved = value * (1 + ldexp(draw, COARSER_BITS - bits));
        if (!(is_narrowed && digits == floor(digits)) && fabs(moved) <= dtype_largest(tensor.type))
            tensor_set(&tensor, i, moved);
    }
}

/* Whether the node's floats are whole numbers, or are those of its operands. */
static bool is_exact(const Node *node) {
    return passes_integers_on(node) || node_is(node, OP_Floor) || node_is(node, OP_Ceil) ||
           node_is(node, OP_Round) || node_is(node, OP_Sign) || node_is(node, OP_Where);
}

/* The tensor is the interpreter's own copy, which later nodes read. */
static void disturb_result(void *noise, const Node *node, const Value *value,
                           const Tensor *tensor) {
    bool converts = node_is(node, OP_Cast) && dtype_is_float(node_input(node, 0)->type);
    if (dtype_is_float(value->type) && (converts || node_is(node, OP_Resize) || !is_exact(node)))
        disturb(noise, *tensor);
}

/* The output in this trial. False if the graph fails on the disturbed values. */
static bool try_rounding(Arena *arena, const RoundingTrial *trial, Tensor *result) {
    const Graph *graph = trial->graph;
    Noise noise = {trial->precision, {(uint64_t)trial->number / 2}, trial->number % 2 ? -1 : 1};
    Tensor *inputs = arena_array(arena, Tensor, graph->inputs.count);
    Error ignored;
    for (int i = 0; i < graph->inputs.count; i++) {
        if (!tensor_copy(arena, &trial->inputs[i], &inputs[i], &ignored))
            return false;
        if (inputs[i].type == DTYPE_F32 && trial->precision != PRECISION_FP32)
            disturb(&noise, inputs[i]);
    }
    Tensor *outputs = arena_array(arena, Tensor, graph->outputs.count);
    ReferenceWatcher watcher = {&noise, disturb_result};
    if (!reference_run_watched(arena, graph, inputs, outputs, &watcher, &ignored))
        return false;
    *result = outputs[trial->output];
    return true;
}

/* Widens each float's range to hold this result of a trial. */
static void widen_ranges(Arena *arena, Allowance *allowed, const Tensor *result) {
    int64_t count = shape_elements(&result->shape);
    bool is_first = !allowed->least;
    if (is_first) {
        allowed->least = arena_array(arena, double, count);
        allowed->greatest = arena_array(arena, double, count);
    }
    for (int64_t i = 0; i < count; i++) {
        double value = tensor_get(result, i);
        /* An overflow in one trial must not excuse every value. fmin and fmax pass over a NaN. */
        value = isfinite(value) ? value : NAN;
        allowed->least[i] = is_first ? value : fmin(allowed->least[i], value);
        allowed->greatest[i] = is_first ? value : fmax(allowed->greatest[i], value);
    }
}

OutputCheck allowance_excuse_rounding(Run *run, RoundingTrial trial, const Tensor *expected,
                                      Allowance allowed, OutputCheck check) {
    Arena *arena = &run->context->arena;
    Arena ranges = arena_beside(arena);
    const char *problem = check.problem;
    for (; check.problem && trial.number < MOST_ROUNDING_TRIALS; trial.number++) {
        Arena scratch = arena_beside(arena);
        Tensor result;
        if (try_rounding(&scratch, &trial, &result) &&
            shape_equal(&result.shape, &expected->shape)) {
            widen_ranges(&ranges, &allowed, &result);
            check = compare_output(arena, check.name, &run->result.outputs[trial.output], expected,
                                   allowed);
        }
        arena_free(&scratch);
    }
    arena_free(&ranges);
    if (!check.problem) {
        notices_add(arena, &run->workload.notices,
                    "output '%.200s' passes because rounding alone moves the same elements as "
                    "far, though %s",
                    check.name, problem);
    }
    return check;
}

void allowance_note_steps(Run *run, RoundingTrial trial, const char *name, double tolerance) {
    Arena scratch = arena_beside(&run->context->arena);
    Tensor results[2];
    bool has_run = has_quantiser(trial.graph);
    for (; has_run && trial.number < COUNT_OF(results); trial.number++)
        has_run = try_rounding(&scratch, &trial, &results[trial.number]);
    double moved =
        has_run ? compare_output(&scratch, name, &results[0], &results[1], (Allowance){1}).rel_l2
                : 0;
    arena_free(&scratch);
    if (moved > tolerance) {
        notices_add(&run->context->arena, &run->workload.notices,
                    "the model's quantisers turn rounding errors into whole steps, which alone "
                    "move output '%.200s' by about %.2g",
                    name, moved);
    }
}
