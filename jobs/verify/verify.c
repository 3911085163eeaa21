/* The expected outputs come from the caller's arrays, from --against, from the files of --data, or
 * from the workload's own unoptimised graph, in that order of preference. A model or a program that
 * supplies them is called the reference, and runs on the same inputs as the workload. */
#include "jobs/verify/verify.h"

#include "sim/check/shadow.h"
#include "sim/device.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define DEFAULT_TOLERANCE 1e-2
#define DEFAULT_FP32_TOLERANCE 1e-4
/* Rounding moves a few operands across the corner of a ReLU, and each changes a gradient by a whole
 * term. So a gradient's error is about the square root of a value's. */
#define GRADIENT_SLACK 10

typedef struct {
    const char *name;
    Model *model; /* exactly one of these two is set */
    Program *program;
    Ports ports;    /* a model's outputs are only counted */
    Tensor *inputs; /* the workload's inputs, in the reference's types */
} Reference;

static Ports ports_of_model(Arena *arena, const Model *model) {
    Ports ports = {.outputs.count = model->graph->outputs.count};
    for (int i = 0; i < model->graph->inputs.count; i++) {
        const Value *value = model->graph->inputs.items[i];
        ProgramTensor port = {value->name, .type = value->type, .view.shape = value->shape,
                              .recipe = model->stand_ins[i]};
        vec_push(arena, &ports.inputs, arena_copy(arena, &port, sizeof port));
    }
    return ports;
}

/* Generates an input that the user did not give, so that both sides see the same values. */
static bool generate_input(Run *run, const Reference *reference, int index, const EdgeCase *edge) {
    Arena *arena = &run->context->arena;
    Error *error = &run->context->error;
    const ProgramTensor *port = run->workload.ports.inputs.items[index];
    Recipe seeded = {
        .kind = RECIPE_SEED,
        .type = port->type,
        .shape = port->view.shape,
        .seed = hash_bytes((uint64_t)run->context->settings.seed, &index, sizeof index),
        .low = dtype_is_float(port->type) ? -1 : 0,
        .high = dtype_is_float(port->type) ? 1 : 2,
    };
    const Recipe *recipe =
        port->recipe ? port->recipe : reference->ports.inputs.items[index]->recipe;
    Tensor *tensor = arena_new(arena, Tensor);
    if (!recipe_evaluate(arena, recipe ? recipe : &seeded, tensor, error))
        return false;
    if (edge) {
        tensor->data = arena_copy(arena, tensor->data, tensor_bytes(tensor));
        edge_change_input(edge, port, tensor);
    }
    run->workload.inputs[index] =
        tensors_adapt(arena, tensor, port->name, port->type, &port->view.shape, error);
    return run->workload.inputs[index] ||
           error_at(error, "%s against %s", run->workload.name, reference->name);
}

static bool share_inputs(Run *run, Reference *reference, const EdgeCase *edge) {
    Arena *arena = &run->context->arena;
    Error *error = &run->context->error;
    const Ports *ours = &run->workload.ports;
    const Ports *theirs = &reference->ports;
    if (theirs->inputs.count != ours->inputs.count || theirs->outputs.count != ours->outputs.count)
        return error_set(error, ERROR_INPUT,
                         "%s has %d inputs and %d outputs, but %s has %d and %d",
                         run->workload.name, ours->inputs.count, ours->outputs.count,
                         reference->name, theirs->inputs.count, theirs->outputs.count);
    reference->inputs = arena_array(arena, Tensor, ours->inputs.count);
    for (int i = 0; i < ours->inputs.count; i++) {
        if (!run->workload.inputs[i] && !generate_input(run, reference, i, edge))
            return false;
        const ProgramTensor *port = theirs->inputs.items[i];
        const Tensor *input = tensors_adapt(arena, run->workload.inputs[i], port->name, port->type,
                                            &port->view.shape, error);
        if (!input)
            return error_at(error, "%s", reference->name);
        reference->inputs[i] = *input;
    }
    return true;
}

static bool load_reference(Run *run, Source source, const EdgeCase *edge, Reference *reference) {
    VinciContext *context = run->context;
    GivenInputs given = workload_given_inputs(&context->arena, &run->workload);
    *reference = (Reference){workload_name(source)};
    if (workload_kind(source) == WORKLOAD_MODEL)
        reference->model = workload_load_model(context, source, &given);
    else if (workload_kind(source) == WORKLOAD_KERNEL)
        reference->program = workload_load_kernel(context, source, &given, &(Names){0});
    else
        reference->program = workload_load_program(context, source.path, workload_kind(source),
                                                   false, &given, &run->workload.notices);
    if (!reference->model && !reference->program)
        return false;
    reference->ports = reference->model ? ports_of_model(&context->arena, reference->model)
                                        : ports_of_program(&context->arena, reference->program);
    return share_inputs(run, reference, edge);
}

static bool run_reference(VinciContext *context, const Reference *reference, Tensors *outputs) {
    Arena *arena = &context->arena;
    outputs->count = reference->ports.outputs.count;
    if (reference->model) {
        outputs->items = arena_array(arena, Tensor, outputs->count);
        return model_reference(arena, reference->model, reference->inputs, outputs->items,
                               &context->error);
    }
    const Tensor **inputs = arena_array(arena, const Tensor *, reference->ports.inputs.count);
    for (int i = 0; i < reference->ports.inputs.count; i++)
        inputs[i] = &reference->inputs[i];
    RunOptions options = {.inputs = inputs,
                          .values = true,
                          .instruction_limit = context->settings.run.instruction_limit};
    RunResult result = {0};
    bool has_run = run_program(arena, reference->program, &options, &result, &context->error);
    outputs->items = result.outputs;
    return has_run;
}

static bool expect_from_reference(Run *run, Source source, const EdgeCase *edge,
                                  Tensors *expected) {
    context_report_stage(run->context, "computing the reference");
    Reference reference;
    return load_reference(run, source, edge, &reference) &&
           (run_reference(run->context, &reference, expected) ||
            error_at(&run->context->error, "the reference, %s", reference.name));
}

static bool expect_from_data(Run *run, const char *folder, Tensors *expected) {
    Error *error = &run->context->error;
    if (!tensors_read_series(&run->context->arena, folder, "output", expected, error))
        return false;
    int count = run->workload.ports.outputs.count;
    if (expected->count < count) {
        return error_set(error, ERROR_INPUT, "%s: has no output_%d.pb for output '%s'", folder,
                         expected->count, run->workload.ports.outputs.items[expected->count]->name);
    }
    return expected->count == count ||
           error_set(error, ERROR_INPUT, "%s: holds %d outputs, but %s has %d", folder,
                     expected->count, run->workload.name, count);
}

static bool expect_from_arrays(Run *run, const GivenInputs *arrays, Tensors *expected) {
    for (int i = 0; i < run->workload.ports.outputs.count; i++) {
        const char *name = run->workload.ports.outputs.items[i]->name;
        int found = 0;
        while (found < arrays->count && strcmp(arrays->items[found].name, name) != 0)
            found++;
        if (found == arrays->count) {
            return error_set(&run->context->error, ERROR_INPUT,
                             "%s: nothing is expected for output '%s'", run->workload.name, name);
        }
        vec_push(&run->context->arena, expected, arrays->items[found].tensor);
    }
    return arrays->count <= expected->count ||
           error_set(&run->context->error, ERROR_INPUT, "%s: has %d outputs, but %d are expected",
                     run->workload.name, expected->count, arrays->count);
}

static bool find_expected(Run *run, const EdgeCase *edge, Tensors *expected) {
    const Settings *settings = &run->context->settings;
    Error *error = &run->context->error;
    if (run->workload.ports.outputs.count == 0)
        return error_set(error, ERROR_INPUT, "%s: has no output to verify", run->workload.name);
    if (settings->expected_arrays.count > 0)
        return expect_from_arrays(run, &settings->expected_arrays, expected);
    if (workload_name(settings->against))
        return expect_from_reference(run, settings->against, edge, expected);
    if (settings->data_folder)
        return expect_from_data(run, settings->data_folder, expected);
    if (run->workload.kind == WORKLOAD_MODEL)
        return expect_from_reference(run, settings->workload, edge, expected);
    return error_set(error, ERROR_INPUT,
                     "%s: a program holds no graph to compare with; give --data or --against",
                     run->workload.name);
}

/* A saved program has the precision that it was compiled with. */
static Precision precision_of(const Run *run) {
    const char *name = run->workload.program->origin.precision;
    for (Precision known = PRECISION_FP16; name && known <= PRECISION_HF32; known++) {
        if (strcmp(name, settings_precision_name(known)) == 0)
            return known;
    }
    return run->context->settings.compile.precision;
}

/* An output of 16 bits cannot meet float32's tolerance. */
static double tolerance_of(const Run *run, DType type) {
    const Settings *settings = &run->context->settings;
    if (settings_were_given(settings, VINCI_OPTION_TOLERANCE))
        return settings->tolerance;
    bool is_fp32 = precision_of(run) == PRECISION_FP32;
    return is_fp32 && dtype_bytes(type) > 2 ? DEFAULT_FP32_TOLERANCE : DEFAULT_TOLERANCE;
}

static double gradient_tolerance_of(const Run *run, DType type) {
    bool is_given = settings_were_given(&run->context->settings, VINCI_OPTION_TOLERANCE);
    return tolerance_of(run, type) * (is_given ? 1 : GRADIENT_SLACK);
}

/* Tensors are matched by name, so only the workload's own graph can serve. */
static const char *find_divergence(Run *run) {
    const Settings *settings = &run->context->settings;
    Reference own;
    if (run->workload.kind != WORKLOAD_MODEL || workload_name(settings->against) ||
        program_is_spread(run->workload.program) ||
        !load_reference(run, settings->workload, NULL, &own))
        return NULL;
    Graph forward = training_forward_part(&run->context->arena, own.model->graph);
    return divergence_find(run, &forward, own.inputs, tolerance_of(run, DTYPE_F32));
}

static const OutputCheck *first_mismatch(const Run *run) {
    for (int i = 0; i < run->checks.count; i++) {
        if (run->checks.items[i].problem)
            return &run->checks.items[i];
    }
    return NULL;
}

typedef struct {
    Run *run;
    const Tensors *expected;
} Filling;

/* Memory that starts as zeros would hide a missing store wherever zero is about right. So the
 * workspace starts as poison, and each element of an output as a value that cannot pass. */
static void fill_memory(void *context, Device *device) {
    const Filling *filling = context;
    const Workload *workload = &filling->run->workload;
    Arena arena = arena_beside(&filling->run->context->arena);
    Probe poison = poison_probe(&arena, workload->program, POISON_NUMBER);
    poison.staged(poison.context, device);
    for (int i = 0; i < filling->expected->count; i++) {
        const ProgramTensor *port = workload->ports.outputs.items[i];
        const Tensor *expected = &filling->expected->items[i];
        Error ignored;
        uint8_t *memory = device_memory(device, port->address, port->bytes, &ignored);
        if (!memory || !shape_equal(&port->view.shape, &expected->shape) ||
            !poison_covers(workload->program, port))
            continue;
        Tensor filler = {port->storage, expected->shape};
        filler.data = arena_array(&arena, uint8_t, tensor_bytes(&filler));
        compare_make_filler(expected, &filler);
        view_pack(&port->view, port->storage, &filler, memory, &ignored);
    }
    arena_free(&arena);
}

/* The model whose graph may excuse a difference: that of --against, or else the workload. */
static bool load_model_for_excuses(Run *run, Reference *reference) {
    const Settings *settings = &run->context->settings;
    Source source = workload_name(settings->against) ? settings->against : settings->workload;
    if (workload_kind(source) != WORKLOAD_MODEL)
        source = settings->workload;
    return workload_kind(source) == WORKLOAD_MODEL && load_reference(run, source, NULL, reference);
}

/* Checks again an output that failed, with what the model's graph excuses. */
static OutputCheck check_with_excuses(Run *run, int output, const Tensor *expected,
                                      Allowance allowed, OutputCheck check) {
    Reference reference;
    if (!load_model_for_excuses(run, &reference))
        return check;
    const Graph *graph = reference.model->graph;
    const Tensor *actual = &run->result.outputs[output];
    allowed.is_rounded = allowance_is_rounded(graph, output);
    if (allowance_has_small_floats(graph, output))
        allowed.tolerance = tolerance_of(run, DTYPE_F16);
    check = compare_output(&run->context->arena, check.name, actual, expected, allowed);
    if (!check.problem || !dtype_is_float(actual->type))
        return check;
    RoundingTrial trial = {graph, reference.inputs, output, precision_of(run)};
    if (check.rel_l2 <= allowed.tolerance)
        return allowance_excuse_rounding(run, trial, expected, allowed, check);
    allowance_note_steps(run, trial, check.name, allowed.tolerance);
    return check;
}

static bool is_all_nan(const Tensor *tensor) {
    int64_t count = shape_elements(&tensor->shape);
    int64_t nans = 0;
    while (nans < count && isnan(tensor_get(tensor, nans)))
        nans++;
    return count > 0 && nans == count;
}

static OutputCheck check_output(Run *run, int output, const Tensor *expected) {
    Arena *arena = &run->context->arena;
    Names *notices = &run->workload.notices;
    const char *name = run->workload.ports.outputs.items[output]->name;
    const Tensor *actual = &run->result.outputs[output];
    bool has_gradient = output > 0 && run->context->settings.train_mode != TRAIN_OFF;
    double tolerance = (has_gradient ? gradient_tolerance_of : tolerance_of)(run, actual->type);
    OutputCheck strict = compare_output(arena, name, actual, expected, (Allowance){tolerance});
    if (!strict.problem && is_all_nan(expected))
        notices_add(arena, notices,
                    "warning: output '%.200s' is all NaN, as expected, so its match says little",
                    name);
    if (!strict.problem || isnan(strict.rel_l2))
        return strict;
    return check_with_excuses(run, output, expected, (Allowance){tolerance}, strict);
}

static DType storage_of(const Run *run) {
    Precision precision = precision_of(run);
    if (precision == PRECISION_FP32 || precision == PRECISION_HF32)
        return DTYPE_F32;
    return precision == PRECISION_BF16 ? DTYPE_BF16 : DTYPE_F16;
}

/* The reference interpreter has no gradients, so it can only check those that the chip gives. */
static bool needs_differences(const Settings *settings) {
    return settings->train_mode != TRAIN_OFF && settings->expected_arrays.count == 0 &&
           !workload_name(settings->against) && !settings->data_folder;
}

/* --check fills memory in its own way, and reports what is never written. */
static bool simulate_over_filling(Run *run, const Tensors *expected) {
    VinciContext *context = run->context;
    Probe filling = {&(Filling){run, expected}, .staged = fill_memory};
    if (program_is_spread(run->workload.program)) {
        filling = poison_probe(&context->arena, run->workload.program, POISON_NUMBER);
        filling.instruction = NULL;
    }
    run->probe = context->settings.run.check ? NULL : &filling;
    bool has_run = run_simulate(run, true);
    run->probe = NULL;
    return has_run;
}

static bool verify_by_differences(Run *run) {
    VinciContext *context = run->context;
    Reference own;
    if (!load_reference(run, context->settings.workload, NULL, &own))
        return false;
    bool has_run = simulate_over_filling(run, &(Tensors){0});
    DType type = allowance_has_small_floats(own.model->graph, 0) ? DTYPE_F16 : DTYPE_F32;
    return has_run && gradients_verify(run, own.model, own.inputs, tolerance_of(run, type),
                                       gradient_tolerance_of(run, type), storage_of(run));
}

bool verify_outputs(VinciContext *context, Run *run, EdgeCase *edge) {
    Tensors expected = {0};
    context->is_verifying = true;
    if (context->settings.train_mode != TRAIN_OFF && context->settings.tries_edges)
        return error_set(&context->error, ERROR_UNSUPPORTED, "--edges cannot go with --train");
    if (!run_prepare(context, run))
        return false;
    if (needs_differences(&context->settings))
        return verify_by_differences(run);
    if (!find_expected(run, edge, &expected))
        return false;
    bool has_run = simulate_over_filling(run, &expected);
    for (int i = 0; has_run && i < expected.count; i++) {
        Tensor *actual = &run->result.outputs[i];
        if (edge && shape_equal(&actual->shape, &expected.items[i].shape))
            edge_excuse_output(edge, run->workload.ports.outputs.items[i], actual,
                               &expected.items[i]);
        vec_push(&context->arena, &run->checks, check_output(run, i, &expected.items[i]));
    }
    return has_run;
}

bool verify_matches(const Run *run) {
    const OutputCheck *mismatch = first_mismatch(run);
    return !mismatch ||
           error_set(&run->context->error, ERROR_CHECK, "%s: output '%s' does not match: %s",
                     run->workload.name, mismatch->name, mismatch->problem);
}

/* Records the run, and fails if it is wrong or too slow. */
static bool record_and_check(Run *run) {
    VinciContext *context = run->context;
    const char *divergence = first_mismatch(run) ? find_divergence(run) : NULL;
    if (divergence)
        vec_push(&context->arena, &run->workload.notices, divergence);
    if (first_mismatch(run) && precision_of(run) == PRECISION_BF16 &&
        !settings_were_given(&context->settings, VINCI_OPTION_PRECISION))
        vec_push(&context->arena, &run->workload.notices,
                 "the model runs in bfloat16, whose rounding alone can err by 1e-2 or more; "
                 "--precision fp32 checks the graph itself");
    if (!run_record(run) || !verify_matches(run))
        return false;
    int64_t allowed = context->settings.max_cycles;
    return allowed == 0 || run->result.cycles <= allowed ||
           error_set(&context->error, ERROR_CHECK,
                     "%s: its values match, but it takes %" PRId64 " cycles, and --max-cycles "
                     "allows %" PRId64,
                     run->workload.name, run->result.cycles, allowed);
}

static bool verify_job(VinciContext *context, const JobArguments *arguments) {
    (void)arguments;
    Run run;
    if (workload_kind(context->settings.workload) == WORKLOAD_ROWS)
        return workload_prepare(context, &run.workload); /* which explains why a table is refused */
    return verify_outputs(context, &run, NULL) && record_and_check(&run) &&
           (!context->settings.tries_edges || verify_edges(&run));
}

VinciStatus vinci_verify(VinciContext *context) {
    return context_run_job(context, verify_job, NULL);
}
