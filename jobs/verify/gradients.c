/* Verifies a training step against finite differences of its forward graph, which the reference
 * interpreter computes in float64. That shares nothing with the derivation of the backward pass.
 *
 * A gradient predicts how the loss changes when its weight moves a little. For a move of random
 * signs, the mean square of the prediction's miss is the squared L2 norm of the gradient's error
 * (Hutchinson's estimator). So a few forward passes estimate that norm, however large the weight.
 * Many weights can move at once, and the estimate then bounds each of their errors. A group that
 * misses the tolerance is halved, until the wrong gradients stand alone. */
#include "jobs/verify/verify.h"

#include "base/random.h"

#include <math.h>

enum {
    RANDOM_MOVES = 4
};

/* A move changes the loss by about this share: far above float64's rounding, yet so little that it
 * seldom crosses the corner of a ReLU. */
#define MOVE 1e-9
#define LEAST_LOSS 1e-3
/* Some gradients are truly zero, such as that of a bias before a norm, and hold only rounding. An
 * error is therefore relative to at least this share of the root mean square of all norms. */
#define LEAST_NORM 1e-2
/* The chip rounds several times in each layer, so one rounding that takes this share of the
 * tolerance can explain a miss. */
#define TELLING_SHARE 0.25

/* The optimisers, as PyTorch defines them. */
#define MOMENTUM 0.9
#define SECOND_MOMENTUM 0.999
#define EPSILON 1e-8
#define WEIGHT_DECAY 0.01
/* An update's error is relative to the change, plus this share of the value for its rounding. */
#define UPDATE_ROUNDING 1e-3
#define UPDATE_TOLERANCE 1e-3

/* A gradient that the chip has computed. */
typedef struct {
    const TrainedWeight *weight;
    int output; /* that holds it, or from which it follows */
    int64_t count;
    double *slopes;
    double norm, scale;
} Claim;

typedef struct {
    Run *run;
    Arena *arena;
    const Model *model;
    Graph forward;
    const Tensor *inputs; /* with every float a double */
    double loss;
    double tolerance;
    Claim *claims;
    Random random;
    bool has_found_fault;
    DType storage; /* in which the chip keeps float32 values */
} Witness;

static double *doubles_of(Arena *arena, const Tensor *tensor) {
    int64_t count = shape_elements(&tensor->shape);
    double *values = arena_array(arena, double, count);
    for (int64_t i = 0; i < count; i++)
        values[i] = tensor_get(tensor, i);
    return values;
}

static double *output_doubles(const Witness *w, int input) {
    return doubles_of(w->arena, &w->run->result.outputs[training_next_of(w->model->graph, input)]);
}

/* Under an optimiser, the gradient follows from the change of the first moment. */
static Claim claim_of(const Witness *w, const TrainedWeight *weight) {
    TrainMode mode = w->model->training.mode;
    Claim claim = {weight, weight->output, shape_elements(&w->inputs[weight->input].shape)};
    if (mode != TRAIN_GRADIENTS)
        claim.output = training_next_of(w->model->graph, weight->moments[0]);
    claim.slopes = doubles_of(w->arena, &w->run->result.outputs[claim.output]);
    const double *before = w->inputs[weight->moments[0]].data;
    for (int64_t i = 0; i < claim.count; i++) {
        if (mode != TRAIN_GRADIENTS)
            claim.slopes[i] -= MOMENTUM * before[i];
        if (mode == TRAIN_ADAMW)
            claim.slopes[i] /= 1 - MOMENTUM;
        claim.norm += claim.slopes[i] * claim.slopes[i];
    }
    claim.norm = sqrt(claim.norm);
    return claim;
}

/* Moves a copy of the weight, and returns the change of the loss that the claim predicts. */
static double move_weight(Witness *w, const Claim *claim, double size, bool follows_claim,
                          double *values) {
    double predicted = 0;
    double sign = random_next(&w->random) & 1U ? 1 : -1;
    for (int64_t i = 0; i < claim->count; i++) {
        double direction = random_next(&w->random) & 1U ? 1 : -1;
        if (follows_claim && claim->norm > 0)
            direction = sign * claim->slopes[i] / claim->norm;
        double moved = values[i] + direction * size / claim->scale;
        predicted += claim->slopes[i] * (moved - values[i]);
        values[i] = moved;
    }
    return predicted;
}

static bool find_loss(const Witness *w, Arena *arena, const Tensor *inputs, double *loss) {
    Tensor result;
    Graph only_loss = w->forward;
    only_loss.outputs.count = 1;
    bool has_run = reference_run(arena, &only_loss, inputs, &result, &w->run->context->error);
    *loss = has_run ? tensor_get(&result, 0) : NAN;
    return has_run;
}

static bool measure_miss(Witness *w, const Claim *claims, int count, bool follows_claims,
                         double *miss) {
    Arena scratch = arena_beside(w->arena);
    double size = MOVE * fmax(fabs(w->loss), LEAST_LOSS);
    Tensor *inputs =
        arena_copy(&scratch, w->inputs, (size_t)w->forward.inputs.count * sizeof(Tensor));
    double predicted = 0;
    for (const Claim *claim = claims; claim < claims + count; claim++) {
        Tensor *weight = &inputs[claim->weight->input];
        weight->data = arena_copy(&scratch, weight->data, tensor_bytes(weight));
        predicted += move_weight(w, claim, size, follows_claims, weight->data);
    }
    double loss;
    bool has_run = find_loss(w, &scratch, inputs, &loss);
    *miss = (loss - w->loss - predicted) / size;
    arena_free(&scratch);
    return has_run;
}

/* One more move goes along the gradients themselves, and finds a wrong factor for certain. */
static bool estimate_error(Witness *w, const Claim *claims, int count, double *error) {
    double along;
    if (!measure_miss(w, claims, count, true, &along))
        return false;
    double squares = 0;
    for (int i = 0; i < RANDOM_MOVES; i++) {
        double miss;
        if (!measure_miss(w, claims, count, false, &miss))
            return false;
        squares += miss * miss;
    }
    *error = isnan(squares) ? NAN : fmax(fabs(along), sqrt(squares / RANDOM_MOVES));
    return true;
}

static void round_floats(Arena *arena, Tensor *inputs, int count, DType type) {
    Tensor one = {type, .data = &(float){0}};
    for (Tensor *input = inputs; input < inputs + count; input++) {
        if (input->type != DTYPE_F64)
            continue;
        double *values = input->data = doubles_of(arena, input);
        for (int64_t i = 0; i < shape_elements(&input->shape); i++) {
            tensor_set(&one, 0, values[i]);
            values[i] = tensor_get(&one, 0);
        }
    }
}

/* Estimates how far the exact gradient itself moves when the inputs and weights are rounded. Both
 * models get the same moves, so the claim's own error cancels. */
static bool note_sensitivity(Witness *w, const Claim *claim) {
    Witness rounded = *w;
    int count = w->forward.inputs.count;
    Tensor *inputs = arena_copy(w->arena, w->inputs, (size_t)count * sizeof(Tensor));
    round_floats(w->arena, inputs, count, w->storage);
    rounded.inputs = inputs;
    if (!find_loss(&rounded, w->arena, inputs, &rounded.loss))
        return false;
    double squares = 0;
    for (int i = 0; i < RANDOM_MOVES; i++) {
        double misses[2];
        if (!measure_miss(w, claim, 1, false, &misses[0]) ||
            !measure_miss(&rounded, claim, 1, false, &misses[1]))
            return false;
        squares += (misses[0] - misses[1]) * (misses[0] - misses[1]);
    }
    double change = sqrt(squares / RANDOM_MOVES);
    if (change > TELLING_SHARE * w->tolerance)
        notices_add(
            w->arena, &w->run->workload.notices,
            "rounding only the inputs and weights to %s moves the exact gradient of '%s' by "
            "about %.2g, so this model is too sensitive to check in that type; use "
            "--precision fp32",
            dtype_name(w->storage), w->forward.inputs.items[claim->weight->input]->name, change);
    return true;
}

/* Once one gradient is known to be wrong, no further group is halved. */
static bool check_claims(Witness *w, const Claim *claims, int count) {
    double error;
    if (!estimate_error(w, claims, count, &error))
        return false;
    bool passes = error <= w->tolerance;
    if (!passes && count > 1 && !w->has_found_fault)
        return check_claims(w, claims, count / 2) &&
               check_claims(w, claims + count / 2, count - count / 2);
    if (!passes && !w->has_found_fault && w->storage != DTYPE_F32 && !note_sensitivity(w, claims))
        return false;
    w->has_found_fault |= !passes;
    const char *others = count > 1 ? arena_printf(w->arena, ", with %d others,", count - 1) : "";
    for (int i = 0; i < count; i++) {
        OutputCheck *check = &w->run->checks.items[claims[i].output];
        check->rel_l2 = error;
        if (!passes)
            check->problem = arena_printf(w->arena,
                                          "finite differences put its gradient's relative L2 "
                                          "error%s at %.3g, which is over %g",
                                          others, error, w->tolerance);
    }
    return true;
}

static bool check_gradients(Witness *w) {
    const Training *training = &w->model->training;
    int count = 0;
    double squares = 0;
    VEC_EACH (const TrainedWeight, weight, &training->weights) {
        Claim claim = claim_of(w, weight);
        if (isfinite(claim.norm)) {
            w->claims[count++] = claim;
            squares += claim.norm * claim.norm;
        } else {
            w->run->checks.items[claim.output].problem = "its gradient is not finite";
        }
    }
    double least = squares > 0 ? LEAST_NORM * sqrt(squares / count) : 1;
    for (int i = 0; i < count; i++)
        w->claims[i].scale = fmax(w->claims[i].norm, least);
    return count == 0 || check_claims(w, w->claims, count);
}

/* ---- The optimiser's step, from the chip's own gradient ---- */

static void check_update(Witness *w, int input, const double *expected) {
    const double *before = w->inputs[input].data;
    const double *after = output_doubles(w, input);
    double errors = 0;
    double changes = 0;
    for (int64_t i = 0; i < shape_elements(&w->inputs[input].shape); i++) {
        double change = fabs(expected[i] - before[i]) + UPDATE_ROUNDING * fabs(before[i]);
        errors += (after[i] - expected[i]) * (after[i] - expected[i]);
        changes += change * change;
    }
    OutputCheck *check = &w->run->checks.items[training_next_of(w->model->graph, input)];
    check->rel_l2 = sqrt(changes > 0 ? errors / changes : errors);
    if (!(check->rel_l2 <= UPDATE_TOLERANCE))
        check->problem = arena_printf(
            w->arena, "its change has a relative L2 error of %.3g, for the chip's own gradient",
            check->rel_l2);
}

static void check_step(Witness *w, const TrainedWeight *weight) {
    const Training *training = &w->model->training;
    bool is_adamw = training->mode == TRAIN_ADAMW;
    double rate = training->learning_rate;
    double steps = tensor_get(&w->inputs[w->forward.inputs.count - 1], 0) + 1;
    Claim claim = claim_of(w, weight);
    const double *first = output_doubles(w, weight->moments[0]);
    double *values = doubles_of(w->arena, &w->inputs[weight->input]);
    double *second = is_adamw ? doubles_of(w->arena, &w->inputs[weight->moments[1]]) : NULL;
    for (int64_t i = 0; i < claim.count; i++) {
        if (!second) {
            values[i] -= rate * first[i];
            continue;
        }
        second[i] += (1 - SECOND_MOMENTUM) * (claim.slopes[i] * claim.slopes[i] - second[i]);
        double mean = first[i] / (1 - pow(MOMENTUM, steps));
        double size = sqrt(second[i] / (1 - pow(SECOND_MOMENTUM, steps)));
        values[i] -= rate * (WEIGHT_DECAY * values[i] + mean / (size + EPSILON));
    }
    check_update(w, weight->input, values);
    if (second)
        check_update(w, weight->moments[1], second);
}

/* The loss, running statistics and the count of steps come from the forward graph itself. */
static bool check_forward(Witness *w, double tolerance) {
    const Graph *graph = w->model->graph;
    Tensor *expected = arena_array(w->arena, Tensor, graph->outputs.count);
    if (!reference_run(w->arena, &w->forward, w->inputs, expected, &w->run->context->error))
        return false;
    w->loss = tensor_get(&expected[0], 0);
    for (int i = 0; i < graph->outputs.count; i++) {
        OutputCheck check = {w->run->workload.ports.outputs.items[i]->name, NAN};
        if (w->forward.outputs.items[i] == graph->outputs.items[i])
            check = compare_output(w->arena, check.name, &w->run->result.outputs[i], &expected[i],
                                   (Allowance){tolerance});
        vec_push(w->arena, &w->run->checks, check);
    }
    return true;
}

bool gradients_verify(Run *run, const Model *model, const Tensor *inputs, double forward_tolerance,
                      double tolerance, DType storage) {
    Arena *arena = &run->context->arena;
    const Training *training = &model->training;
    context_report_stage(run->context, "taking finite differences");
    Tensor *doubles =
        arena_copy(arena, inputs, (size_t)model->graph->inputs.count * sizeof *inputs);
    for (int i = 0; i < model->graph->inputs.count; i++) {
        if (dtype_is_float(inputs[i].type))
            doubles[i] = (Tensor){DTYPE_F64, inputs[i].shape, doubles_of(arena, &inputs[i])};
    }
    Witness w = {run,
                 arena,
                 model,
                 training_forward_part(arena, model->graph),
                 doubles,
                 .tolerance = tolerance,
                 arena_array(arena, Claim, training->weights.count)};
    w.storage = storage;
    graph_make_doubles(&w.forward);
    if (!check_forward(&w, forward_tolerance) || !check_gradients(&w))
        return error_at(&run->context->error, "the reference, %s", run->workload.name);
    for (int i = 0; i < training->weights.count && training->mode != TRAIN_GRADIENTS; i++)
        check_step(&w, &training->weights.items[i]);
    notices_add(arena, &run->workload.notices,
                "the gradients' errors are estimates from finite differences; gradients that show "
                "the same figure were checked together, and it bounds each");
    return true;
}
