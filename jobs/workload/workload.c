/* A model is taken from the compile cache if it is there. Otherwise it is loaded, simplified, given
 * its precision, tuned if a sweep asks for that, and compiled. programs.c has the other workloads.
 */
#include "jobs/workload/workload.h"

#include "base/file.h"
#include "compiler/front/llm/config.h"
#include "compiler/graph/model.h"
#include "jobs/tuner.h"

#include <string.h>

void notices_merge(Arena *arena, Names *notices, const Names *more) {
    for (int i = 0; i < more->count; i++) {
        bool is_new = true;
        for (int earlier = 0; earlier < notices->count; earlier++)
            is_new &= strcmp(notices->items[earlier], more->items[i]) != 0;
        if (is_new)
            notices_add(arena, notices, "%s", more->items[i]);
    }
}

WorkloadKind workload_kind(Source source) {
    if (source.builder || (source.path && !source.message && path_has_suffix(source.path, ".cpp")))
        return WORKLOAD_KERNEL;
    if (source.path && path_has_suffix(source.path, ".vom"))
        return WORKLOAD_PROGRAM;
    if (source.path &&
        (path_has_suffix(source.path, ".vasm") || path_has_suffix(source.path, ".tile")))
        return WORKLOAD_ASSEMBLY;
    if (source.path &&
        (path_has_suffix(source.path, ".csv") || path_has_suffix(source.path, ".tsv")))
        return WORKLOAD_ROWS;
    return WORKLOAD_MODEL;
}

const char *workload_name(Source source) {
    return source.path ? source.path : source.expression;
}

const char *workload_file(Arena *arena, Source source) {
    const char *config = source.message ? NULL : llm_config_path(arena, source.path);
    return config ? config : source.path;
}

bool workload_change_chip(VinciContext *context, Chip *chip) {
    return settings_change_chip(&context->settings, chip, &context->error);
}

bool workload_load_chip(VinciContext *context, Chip *chip) {
    return settings_load_chip(&context->settings, chip, &context->error);
}

void workload_note_chip(VinciContext *context, Names *notices) {
    ChipListing listing;
    Error ignored;
    const char *name = context->settings.chip;
    if (name && chip_describe(&context->arena, name, &listing, &ignored) && listing.notice)
        vec_push(&context->arena, notices, listing.notice);
}

/* The chips of --parallel; 1 if they are over the limit, which compiling then reports. */
static int workload_chips(const Settings *settings) {
    const Parallelism *parallelism = &settings->compile.parallelism;
    return parallelism_verify(parallelism, &(Error){0}) ? parallelism_chips(parallelism) : 1;
}

LoadOptions workload_load_options(const Settings *settings, Source source) {
    NarrowOptions narrow = settings->narrow;
    if (narrow.weights == NARROW_FLOAT && !settings_were_given(settings, VINCI_OPTION_WEIGHTS))
        narrow.weights = NARROW_UNSET;
    if (narrow.activations == NARROW_FLOAT &&
        !settings_were_given(settings, VINCI_OPTION_ACTIVATIONS))
        narrow.activations = NARROW_UNSET;
    Sampling sampling = settings->sampling;
    if (!settings_were_given(settings, VINCI_OPTION_SAMPLING) &&
        (sampling.top_k > 0 || sampling.top_p > 0))
        sampling.kind = SAMPLING_RANDOM;
    bool is_sharded_later = settings->train_mode != TRAIN_OFF && !parallel_is_by_import(settings);
    return (LoadOptions){
        .path = source.path,
        .expression = source.expression,
        .message = source.message,
        .exprs = source.exprs,
        .shapes = settings->shapes,
        .dims = settings->dims,
        .ignores_unknown_dims = settings->ignores_unknown_dims,
        .seed = (uint64_t)settings->seed,
        .definitions = settings->definitions,
        .operators = settings->operators,
        .page_size = settings->page_size,
        .narrow = narrow,
        .sampling = sampling,
        .train = {settings->train_mode, settings->loss, settings->learning_rate,
                  settings->loss_scale, is_sharded_later ? 0 : settings->micro_batch,
                  settings->recomputes},
        .chips = is_sharded_later ? 1 : workload_chips(settings),
    };
}

Model *workload_load_model(VinciContext *context, Source source, const GivenInputs *given) {
    LoadOptions options = workload_load_options(&context->settings, source);
    vec_append(&context->arena, &options.inputs, given);
    options.needs_values = context_computes_values(context);
    return model_load(&context->arena, &options, &context->error);
}

Model *workload_reload_quietly(Arena *arena, const Settings *settings, const LoadOptions *options) {
    SimplifyOptions passes = settings->simplify;
    passes.dump_folder = NULL;
    passes.verify_passes = false;
    Error ignored;
    Model *model = model_load(arena, options, &ignored);
    return model && model_simplify(model, &passes, &ignored) ? model : NULL;
}

Model *workload_simplify_model(VinciContext *context, const GivenInputs *given, Names *notices) {
    const SimplifyOptions *options = &context->settings.simplify;
    Arena *arena = &context->arena;
    Model *model = workload_load_model(context, context->settings.workload, given);
    if (!model ||
        (options->dump_folder && !path_make_folder(arena, options->dump_folder, &context->error)) ||
        !model_simplify(model, options, &context->error))
        return NULL;
    vec_append(arena, notices, &model->notices);
    vec_append(arena, notices, &model->log);
    return model;
}

bool workload_prepare_model(VinciContext *context, const GivenInputs *given,
                            PreparedModel *prepared) {
    *prepared = (PreparedModel){0};
    Model *model = workload_simplify_model(context, given, &prepared->notices);
    prepared->model = model;
    return model && precision_prepare(context, model, &prepared->notices);
}

GivenInputs workload_given_inputs(Arena *arena, const Workload *workload) {
    GivenInputs given = {0};
    for (int i = 0; i < workload->ports.inputs.count; i++) {
        if (workload->inputs[i])
            vec_push(arena, &given, (GivenInput){.position = i, .tensor = *workload->inputs[i]});
    }
    return given;
}

void workload_note_origin(Program *program, const Model *model, Precision precision) {
    bool trains = model->training.mode != TRAIN_OFF;
    int64_t tokens = trains ? model->training.tokens : graph_tokens(model->graph);
    program->origin = (ProgramOrigin){
        .workload = model->workload,
        .model_hash = model->hash,
        .macs = model->macs,
        .tokens = model->macs > 0 ? tokens : 0,
        .imported_nodes = model->imported_nodes,
        .simplified_nodes = model->simplified_nodes,
        .dims = model->dims,
        .precision = settings_precision_name(precision),
    };
    attach_stand_ins(program, model);
}

typedef struct {
    VinciContext *context;
    const Model *model;
} Trial;

/* The compiler's judge: simulates a candidate program as the run itself would. */
static int64_t trial_cycles(void *user, Program *program) {
    const Trial *trial = user;
    Arena *scratch = &trial->context->scratch;
    ArenaMark mark = arena_mark(scratch);
    attach_stand_ins(program, trial->model);
    RunOptions options = timing_options(&trial->context->settings.run, trial->model->given);
    RunResult result;
    Error ignored;
    bool has_run = program_verify(program, &ignored) &&
                   run_program(scratch, program, &options, &result, &ignored);
    arena_rewind(scratch, mark);
    return has_run ? result.cycles : INT64_MAX;
}

static bool refuse_model(VinciContext *context, const Model *model, const Chip *chip,
                         const Workload *workload) {
    if (!parallel_is_asked_for(&context->settings)) {
        sizes_advise(&context->scratch, model->graph, chip, &context->settings.compile,
                     &context->error);
        if (context->error.kind == ERROR_CAPACITY)
            parallel_suggest(context, model->graph, chip, 1);
    }
    return error_at(&context->error, "%s", workload->name);
}

/* The import may have failed only because it could not divide the batch. */
static bool refuse_import(VinciContext *context, const PreparedModel *prepared, const Chip *chip) {
    const Settings *settings = &context->settings;
    if (!prepared->model && parallel_is_by_import(settings) && workload_chips(settings) > 1 &&
        strstr(context->error.message, "batch of"))
        parallel_suggest(context, NULL, chip, workload_chips(settings));
    return false;
}

static bool compile_model(VinciContext *context, const Chip *chip, const GivenInputs *given,
                          CacheSlot *slot, Workload *workload) {
    const Settings *settings = &context->settings;
    Arena *arena = &context->arena;
    Error *error = &context->error;
    PreparedModel prepared;
    if (context->shared_model)
        prepared = *context->shared_model;
    else if (!workload_prepare_model(context, given, &prepared))
        return refuse_import(context, &prepared, chip);
    const Model *model = prepared.model;
    vec_append(arena, &workload->notices, &prepared.notices);
    if (!narrow_check_chip(&settings->narrow, chip, error))
        return false;
    CompileOptions options = settings_compile_options(settings);
    options.routing.seed = (uint64_t)settings->seed;
    if (settings->tuning_budget > 0) {
        if (!parallel_refuse(context, "--tune"))
            return false;
        Tuning tuning = {arena,         &context->scratch,           model, chip, options,
                         settings->run, (int)settings->tuning_budget};
        options.tuned = tune_model(&tuning, error);
        if (!options.tuned)
            return refuse_model(context, model, chip, workload);
    }
    options.judge = (PlanJudge){trial_cycles, &(Trial){context, model}};
    options.parallel = workers_for_compiler(context);
    CompileLog log = {0};
    options.log = settings->simplify.is_verbose ? &log : NULL;
    if (parallel_is_asked_for(settings))
        workload->program = parallel_compile(context, model, chip, &options, &workload->notices);
    else
        workload->program = compile_graph(arena, model->graph, chip, &options, error);
    if (workload->program) {
        precision_note_emulation(arena, workload->program, &workload->notices);
        narrow_note(arena, settings, model->graph, workload->program, &workload->notices);
    }
    vec_append(arena, &workload->notices, &log);
    if (!workload->program || !program_verify(workload->program, error))
        return refuse_model(context, model, chip, workload);

    workload->ports = ports_of_program(arena, workload->program);
    workload->inputs =
        arena_copy(arena, model->given, (size_t)model->graph->inputs.count * sizeof(Tensor *));
    workload->dimensions = model->dimensions;
    if (options.streams > 1 && program_has_decisions(workload->program))
        vec_push(arena, &workload->notices, "a model with an If or a Loop runs on one stream");
    workload_note_origin(workload->program, model, settings->compile.precision);
    cache_store(context, slot, model, workload);
    return true;
}

/* If the inputs do not fit the cached program, the model is compiled afresh, so that the importer
 * explains what is wrong. */
static bool fetch_model(VinciContext *context, const GivenInputs *given, const CacheSlot *slot,
                        Workload *workload) {
    Workload cached = *workload;
    if (!cache_fetch(context, slot, &cached))
        return false;
    cached.ports = ports_of_program(&context->arena, cached.program);
    cached.inputs = ports_bind(&context->arena, &cached.ports, given, &context->error);
    cached.is_from_cache = true;
    if (cached.inputs)
        *workload = cached;
    return cached.inputs != NULL;
}

static bool prepare_model(VinciContext *context, const GivenInputs *given, Workload *workload) {
    Chip chip;
    if (!workload_load_chip(context, &chip))
        return false;
    CacheSlot slot;
    cache_open(&slot, context, &chip, given);
    bool is_ready = fetch_model(context, given, &slot, workload) ||
                    compile_model(context, &chip, given, &slot, workload);
    cache_close(&slot);
    return is_ready;
}

static bool launches_kernel(const Option *option) {
    return option->info.option >= VINCI_OPTION_ENTRY && option->info.option <= VINCI_OPTION_INCLUDE;
}

/* In a sweep, or with --against, those options may be meant for the other workload. */
static bool check_kernel_options(VinciContext *context, const Workload *workload) {
    const Settings *settings = &context->settings;
    const Option *option = settings_find_changed(settings, launches_kernel);
    return !option || workload->kind == WORKLOAD_KERNEL || settings->ignores_unknown_dims ||
           workload_kind(settings->against) == WORKLOAD_KERNEL ||
           error_set(&context->error, ERROR_INPUT,
                     "%s: %s is for an Ascend C kernel, in a .cpp file", workload->name,
                     option->info.flag);
}

static bool has_all_data(VinciContext *context, const Workload *workload) {
    const char *folder = context->settings.data_folder;
    /* A training step's weights and state have values of their own. */
    int held = folder ? program_training(&context->arena, workload->program).held_inputs : 0;
    for (int i = 0; folder && i < workload->ports.inputs.count - held; i++) {
        if (!workload->inputs[i]) {
            return error_set(&context->error, ERROR_INPUT, "%s: has no input_%d.pb for input '%s'",
                             folder, i, workload->ports.inputs.items[i]->name);
        }
    }
    return true;
}

bool workload_prepare_as(VinciContext *context, WorkloadKind kind, Workload *workload) {
    *workload = (Workload){workload_name(context->settings.workload), kind};
    if (!workload->name)
        return error_set(&context->error, ERROR_INPUT, "no workload; name a file, or use -e");
    if (kind == WORKLOAD_ROWS) {
        return error_set(
            &context->error, ERROR_UNSUPPORTED,
            "%s: its rows are separate programs, which `run`, `plan` and `sweep` take; "
            "give this command one of them with -e",
            workload->name);
    }
    if (context->settings.row_line > 0)
        return error_set(&context->error, ERROR_INPUT,
                         "%s: --row needs a table of rows: a profile or a topology",
                         workload->name);
    context_report_stage(context, "compiling");
    GivenInputs given = {0};
    if (!check_kernel_options(context, workload) ||
        !tensors_read_given(&context->arena, &context->settings, &given, &context->error))
        return false;
    bool is_ready = kind == WORKLOAD_MODEL    ? prepare_model(context, &given, workload)
                    : kind == WORKLOAD_KERNEL ? workload_prepare_kernel(context, &given, workload)
                                              : workload_prepare_program(context, &given, workload);
    return is_ready && pictures_bind(context, workload) && has_all_data(context, workload) &&
           decisions_assume(context, workload);
}

bool workload_prepare(VinciContext *context, Workload *workload) {
    return workload_prepare_as(context, workload_kind(context->settings.workload), workload);
}

bool workload_prepare_with_tiles(VinciContext *context, Workload *workload) {
    context->settings.compile.keeps_tiles = true;
    bool is_ready = workload_prepare(context, workload);
    context->settings.compile.keeps_tiles = false;
    return is_ready;
}
