#include "tests/compiler/trial.h"

#include "base/numbers.h"
#include "base/text.h"
#include "compiler/front/frontend.h"

#include <criterion/criterion.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool load_chip(const Trial *trial, Chip *chip, Error *error) {
    if (!chip_load(trial->chip ? trial->chip : CHIP_DEFAULT, chip, error))
        return false;
    for (int i = 0; i < COUNT_OF(trial->settings) && trial->settings[i]; i++) {
        if (!chip_set(chip, trial->settings[i], error))
            return false;
    }
    return chip_validate(chip, error);
}

static Model *load(Arena *arena, const Trial *trial, Error *error) {
    LoadOptions options = {trial->path, trial->path ? NULL : trial->expression, .seed = 1,
                           .narrow = trial->narrow};
    return model_load(arena, &options, error);
}

bool trial_compile(Arena *arena, const Trial *trial, Outcome *outcome) {
    Error *error = &outcome->error;
    Chip chip;
    Model *model = load(arena, trial, error);
    if (!model || !load_chip(trial, &chip, error) ||
        !model_simplify(model, &(SimplifyOptions){0}, error))
        return false;
    CompileOptions options = {trial->precision};
    CompileLog log = {0};
    options.disabled = trial->no_fusion << OPT_FUSION | trial->no_attention << OPT_ATTENTION |
                       trial->no_forms << OPT_FORMS | trial->no_keep << OPT_KEEP;
    options.log = &log;
    options.is_repeated = trial->repeats > 1;
    if (trial->schedule)
        vec_push(arena, &options.schedules, trial->schedule);
    if (trial->nz_input)
        vec_push(arena, &options.layouts, (InputLayout){trial->nz_input, {FORMAT_NZ}});
    outcome->program = compile_graph(arena, model->graph, &chip, &options, error);
    Text lines = {arena};
    for (int i = 0; i < log.count; i++)
        text_printf(&lines, "%s\n", log.items[i]);
    outcome->log = text_string(&lines);
    return outcome->program && program_verify(outcome->program, error);
}

Outcome trial_timed(Arena *arena, const Trial *trial) {
    Outcome outcome = {0};
    cr_assert(
        trial_compile(arena, trial, &outcome) &&
            run_program(arena, outcome.program, &(RunOptions){0}, &outcome.run, &outcome.error),
        "%s", outcome.error.message);
    return outcome;
}

const Task *trial_task_with(const Program *program, const char *setting) {
    for (int i = 0; i < program->tasks.count; i++) {
        const Task *task = &program->tasks.items[i];
        if (task->schedule && strstr(task->schedule, setting))
            return task;
    }
    return NULL;
}

static double worst_error(const Tensor *got, const Tensor *expected) {
    double worst = 0;
    double scale = 1e-3;
    for (int64_t i = 0; i < shape_elements(&expected->shape); i++) {
        double difference = fabs(tensor_get(got, i) - tensor_get(expected, i));
        worst = isnan(difference) ? INFINITY : fmax(worst, difference);
        scale = fmax(scale, fabs(tensor_get(expected, i)));
    }
    return dtype_is_float(expected->type) ? worst / scale : worst;
}

/* Inputs that float16 holds exactly, so that comparisons and maxima have one right answer. */
static bool make_input(Arena *arena, const Recipe *recipe, Tensor *input, Error *error) {
    Tensor drawn;
    if (!recipe_evaluate(arena, recipe, &drawn, error) ||
        !tensor_create(arena, drawn.type, &drawn.shape, input, error))
        return false;
    for (int64_t i = 0; i < shape_elements(&drawn.shape); i++)
        tensor_set(input, i, round(tensor_get(&drawn, i) * 256) / 256);
    return true;
}

static void spread_integers(Tensor *input, int64_t limit) {
    Random random = {(uint64_t)limit};
    for (int64_t i = 0; i < shape_elements(&input->shape); i++)
        tensor_set(input, i, (double)random_between(&random, -limit, limit - 1));
}

bool trial_run(Arena *arena, const Trial *trial, Outcome *outcome) {
    Error *error = &outcome->error;
    Model *model = load(arena, trial, error);
    if (!model || !trial_compile(arena, trial, outcome))
        return false;
    const Graph *graph = model->graph;
    Tensor *inputs = arena_array(arena, Tensor, graph->inputs.count);
    const Tensor **given = arena_array(arena, const Tensor *, graph->inputs.count);
    for (int i = 0; i < graph->inputs.count; i++) {
        given[i] = &inputs[i];
        if (!make_input(arena, model->stand_ins[i], &inputs[i], error))
            return false;
        if (trial->integer_limit > 0 && !dtype_is_float(inputs[i].type))
            spread_integers(&inputs[i], trial->integer_limit);
    }
    Tensor *expected = arena_array(arena, Tensor, graph->outputs.count);
    RunOptions options = {given, .values = true, .check = true, .repeats = trial->repeats};
    if (!reference_run(arena, graph, inputs, expected, error) ||
        !run_program(arena, outcome->program, &options, &outcome->run, error))
        return false;
    outcome->worst_error = 0;
    for (int i = 0; i < graph->outputs.count; i++)
        outcome->worst_error =
            fmax(outcome->worst_error, worst_error(&outcome->run.outputs[i], &expected[i]));
    return true;
}

static const char *command_for(Arena *arena, const Trial *trial) {
    static const char *const precisions[] = {"fp16", "bf16", "fp32"};
    Text text = {arena};
    text_printf(&text, "vinci verify --check -e '%s' --chip %s --precision %s", trial->expression,
                trial->chip ? trial->chip : CHIP_DEFAULT, precisions[trial->precision]);
    for (int i = 0; i < COUNT_OF(trial->settings) && trial->settings[i]; i++)
        text_printf(&text, " --set %s", trial->settings[i]);
    if (trial->schedule)
        text_printf(&text, " --schedule '%s'", trial->schedule);
    static const char *const types[] = {"float", "float", "int8", "int4", "fp8", "mxfp4"};
    const NarrowOptions *narrow = &trial->narrow;
    if (narrow->weights || narrow->is_sparse)
        text_printf(&text, " --weights %s --group %d --activations %s --sparsity %s",
                    types[narrow->weights], (int)narrow->group, types[narrow->activations],
                    narrow->is_sparse ? "2:4" : "dense");
    if (trial->nz_input)
        text_printf(&text, " --layout %s=nz", trial->nz_input);
    text_printf(&text, "%s", trial->no_fusion ? " -O0" : "");
    return text_string(&text);
}

void expect_correct(const Trial *trial) {
    static const double tolerances[] = {
        [PRECISION_FP16] = 5e-3, [PRECISION_BF16] = 4e-2, [PRECISION_FP32] = 2e-5};
    Arena arena = {0};
    Outcome outcome = {0};
    bool ran = trial_run(&arena, trial, &outcome);
    cr_expect(ran, "%s\n%s", command_for(&arena, trial), outcome.error.message);
    cr_expect(!ran || outcome.worst_error <= tolerances[trial->precision], "%s\nis off by %g",
              command_for(&arena, trial), outcome.worst_error);
    arena_free(&arena);
}

void expect_correct_everywhere(const char *expression) {
    static const char *const chips[] = {"ascend910b3", "ascend910a", "ascend310"};
    for (int i = 0; i < COUNT_OF(chips); i++)
        expect_correct(&(Trial){expression, chips[i]});
}

long trial_count(long usual) {
    const char *times = getenv("VINCI_TRIALS");
    return usual * (times ? strtol(times, NULL, 10) : 1);
}

int64_t awkward_size(Random *random, int64_t most) {
    static const int64_t favourites[] = {1, 1, 2, 3, 15, 15, 16, 17, 17, 31, 32, 33, 48, 65, 129};
    int64_t size = favourites[random_between(random, 0, COUNT_OF(favourites) - 1)];
    return size <= most && random_between(random, 0, 3) > 0 ? size
                                                            : random_between(random, 1, most);
}

Trial trial_on_some_chip(Random *random, const char *expression) {
    static const Trial chips[] = {
        {.chip = "ascend910b3"},
        {.chip = "ascend910b3", .precision = PRECISION_FP32},
        {.chip = "ascend910b3",
         .settings = {"core.count=3", "ub.size=16KiB", "l1.size=64KiB", "l0a.size=4KiB",
                      "l0b.size=2KiB", "l0c.size=8KiB"}},
        {.chip = "ascend910a"},
        {.chip = "ascend910a",
         .settings = {"core.count=3", "ub.size=16KiB", "l1.size=64KiB", "l0a.size=2KiB",
                      "l0b.size=4KiB", "l0c.size=16KiB"}},
        {.chip = "ascend310"},
        {.chip = "ascend310b1"},
        {.chip = "ascend310p3"},
        {.chip = "ascend950pr", .precision = PRECISION_BF16},
        {.chip = "classroom"},
    };
    Trial trial = chips[random_between(random, 0, COUNT_OF(chips) - 1)];
    trial.expression = expression;
    return trial;
}
