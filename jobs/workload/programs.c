/* The workloads that need no compiler: a compiled program, assembly, tile IR, or one recorded
 * kernel. Each is loaded and checked against the options, since most of those cannot apply. */
#include "base/file.h"
#include "compiler/tile/passes.h"
#include "jobs/ascendc/ascendc.h"
#include "jobs/builder/builder.h"
#include "jobs/workload/workload.h"

#include <string.h>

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

bool workload_prepare_program(VinciContext *context, const GivenInputs *given, Workload *workload) {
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

bool workload_prepare_kernel(VinciContext *context, const GivenInputs *given, Workload *workload) {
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
