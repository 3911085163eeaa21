/* A model is taken from the compile cache if it is there. Otherwise it is loaded, simplified, given
 * its precision, tuned if a sweep asks for that, and compiled. A file that already holds a program
 * is loaded and checked against the options, since most of them can no longer apply. */
#include "jobs/workload/workload.h"

#include "base/file.h"
#include "compiler/front/llm/config.h"
#include "compiler/graph/model.h"
#include "compiler/tile/passes.h"
#include "jobs/ascendc/ascendc.h"
#include "jobs/builder/builder.h"
#include "jobs/tuner.h"

#include <string.h>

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

int workload_chips(const Settings *settings) {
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

static Program *assemble_file(VinciContext *context, const char *path, const Chip *chip) {
    size_t bytes;
    const char *text = file_read(&context->arena, path, &bytes, &context->error);
    if (!text)
        return NULL;
    if (strlen(text) != bytes) {
        error_format(&context->error, ERROR_INPUT, "%s: not assembly text: byte %zu is zero", path,
                     strlen(text));
        return NULL;
    }
    const Settings *settings = &context->settings;
    TileSource source = {path, chip, .keeps_tiles = settings->compile.keeps_tiles};
    for (int i = 0; !chip && i < settings->chip_changes.count; i++)
        vec_push(&context->arena, &source.chip_changes, settings->chip_changes.items[i]);
    Program *program = path_has_suffix(path, ".tile")
                           ? tile_assemble(&context->arena, text, &source, &context->error)
                           : program_assemble(&context->arena, text, path, chip, &context->error);
    if (program && program->origin.model_hash == 0)
        program->origin.model_hash = hash_bytes(0, text, bytes);
    return program;
}

static Program *verified(VinciContext *context, Program *program, const char *name,
                         Names *notices) {
    if (!program_verify(program, &context->error)) {
        error_format_place(&context->error, "%s on %s", name, program->chip.name);
        return NULL;
    }
    const char *lacking = program_lacking(&context->arena, program);
    if (lacking)
        notices_add(&context->arena, notices,
                    "warning: %s lacks %s; %s runs here, but would not on the real chip",
                    program->chip.name, lacking, name);
    return program;
}

Program *workload_load_program(VinciContext *context, const char *path, WorkloadKind kind,
                               bool obeys_chip, const GivenInputs *given, Names *notices) {
    bool replaces_chip = obeys_chip && context->settings.chip;
    Chip chip;
    if (replaces_chip && !workload_load_chip(context, &chip))
        return NULL;
    Program *program = kind == WORKLOAD_ASSEMBLY
                           ? assemble_file(context, path, replaces_chip ? &chip : NULL)
                           : program_load(&context->arena, path, &context->error);
    if (!program)
        return NULL;
    if (program->next_bucket && !(program = buckets_pick(context, program, given, notices))) {
        error_format_place(&context->error, "%s", path);
        return NULL;
    }
    if (replaces_chip)
        program->chip = chip;
    else if (obeys_chip && !workload_change_chip(context, &program->chip))
        return NULL;
    return verified(context, program, path, notices);
}

Program *workload_load_kernel(VinciContext *context, Source source, const GivenInputs *given,
                              Names *notices) {
    Chip chip;
    if (!workload_load_chip(context, &chip))
        return NULL;
    Program *program = source.builder
                           ? builder_finish(&context->arena, source.builder, &chip,
                                            context->settings.compile.keeps_tiles, &context->error)
                           : ascendc_record(context, source.path, &chip, given, notices);
    return program ? verified(context, program, workload_name(source), notices) : NULL;
}

static bool needs_compiler(const Option *option) {
    return option->needs_compiler;
}

/* The flag of the first option that only the compiler could obey, or NULL. */
static const char *compiler_option(const Settings *settings, const Program *program) {
    const char *precision = program->origin.precision;
    if (settings_were_given(settings, VINCI_OPTION_PRECISION) && precision &&
        strcmp(settings_precision_name(settings->compile.precision), precision) != 0)
        return "--precision";
    const Option *option = settings_find_changed(settings, needs_compiler);
    if (option)
        return option->info.flag;
    /* With --against, the seed is meant for the other workload. */
    return settings->seed != 0 && !workload_name(settings->against) ? "--seed" : NULL;
}

static bool prepare_program(VinciContext *context, const GivenInputs *given, Workload *workload) {
    const Settings *settings = &context->settings;
    Arena *arena = &context->arena;
    Error *error = &context->error;
    workload->program = workload_load_program(context, workload->name, workload->kind, true, given,
                                              &workload->notices);
    if (!workload->program)
        return false;
    const char *option = compiler_option(settings, workload->program);
    if (option) {
        return error_set(error, ERROR_INPUT,
                         "%s: is already compiled, so %s cannot apply; give it to `vinci compile`",
                         workload->name, option);
    }
    workload->ports = ports_of_program(arena, workload->program);
    workload->inputs = ports_bind(arena, &workload->ports, given, error);
    bool checks_shapes = !workload_name(settings->against) && !workload->program->is_picked &&
                         !settings->ignores_unknown_dims;
    if (checks_shapes && !bucket_has_dims(arena, workload->program, &settings->dims)) {
        const char *dims = workload->program->origin.dims;
        return error_set(error, ERROR_INPUT,
                         "%s: is already compiled, for %s, so this --dim cannot apply; give it to "
                         "`vinci compile`",
                         workload->name, dims && dims[0] ? dims : "fixed shapes");
    }
    if (!workload->inputs ||
        (checks_shapes && !ports_have_shapes(arena, &workload->ports, &settings->shapes, error)))
        return error_at(error, "%s", workload->name);
    return true;
}

static bool prepare_kernel(VinciContext *context, const GivenInputs *given, Workload *workload) {
    const Option *option = settings_find_changed(&context->settings, needs_compiler);
    if (option)
        return error_set(&context->error, ERROR_INPUT, "%s: is one kernel, so %s cannot apply",
                         workload->name, option->info.flag);
    workload->program =
        workload_load_kernel(context, context->settings.workload, given, &workload->notices);
    if (!workload->program)
        return false;
    workload->ports = ports_of_program(&context->arena, workload->program);
    workload->inputs = ports_bind(&context->arena, &workload->ports, given, &context->error);
    return workload->inputs || error_at(&context->error, "%s", workload->name);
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
                    : kind == WORKLOAD_KERNEL ? prepare_kernel(context, &given, workload)
                                              : prepare_program(context, &given, workload);
    return is_ready && pictures_bind(context, workload) && has_all_data(context, workload) &&
           decisions_assume(context, workload);
}

bool workload_prepare(VinciContext *context, Workload *workload) {
    return workload_prepare_as(context, workload_kind(context->settings.workload), workload);
}
