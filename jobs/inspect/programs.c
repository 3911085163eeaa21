/* The jobs that make a program without running it: compile, asm and disasm. A file name that ends
 * in .tile asks for tile IR instead of instructions. */
#include "base/file.h"
#include "jobs/workload/workload.h"

#include <string.h>

void workload_describe(VinciContext *context, const Workload *workload) {
    const Program *program = workload->program;
    context->document = JSON_OBJECT({
        FIELD("workload", workload->name),
        FIELD("chip", program->chip.name),
        FIELD("chips", parallelism_chips(&program->parallelism)),
        FIELD("parallel", parallelism_text(&context->arena, &program->parallelism)),
        FIELD("macs", program->origin.macs),
        FIELD("workspace_bytes", program->workspace_bytes),
        FIELD("nodes", JSON_OBJECT({FIELD("imported", program->origin.imported_nodes),
                                    FIELD("simplified", program->origin.simplified_nodes)})),
        FIELD("notices", workload->notices),
    });
}

static void describe_file(VinciContext *context, const Workload *workload, const char *path) {
    workload_describe(context, workload);
    json_int_t instructions = 0;
    json_int_t launches = 0;
    json_int_t buckets = 0;
    for (const Program *program = workload->program; program; program = program->next_bucket) {
        for (int i = 0; i < program->kernels.count; i++)
            instructions +=
                program->kernels.items[i].cube.count + program->kernels.items[i].vector.count;
        for (int i = 0; i < program->tasks.count; i++)
            launches += !task_decides(&program->tasks.items[i]);
        buckets++;
    }
    json_object_update_new(
        context->document,
        JSON_OBJECT({FIELD("file", path), FIELD("kernel_count", launches),
                     FIELD("buckets", buckets), FIELD("cached", workload->is_from_cache),
                     FIELD("code_instructions", instructions)}));
}

static bool save_as(VinciContext *context, WorkloadKind kind, const JobArguments *arguments) {
    Error *error = &context->error;
    Workload workload;
    if (!context_require_path(context, arguments) ||
        !path_spares_input(arguments->path, context->settings.workload.path, error) ||
        !(context->settings.buckets.count > 0 ? buckets_compile(context, &workload)
                                              : workload_prepare_as(context, kind, &workload)) ||
        !program_save(workload.program, arguments->path, error))
        return false;
    describe_file(context, &workload, arguments->path);
    return true;
}

static bool names_tiles(const JobArguments *arguments) {
    return arguments->path && path_has_suffix(arguments->path, ".tile");
}

static Job disassemble_job;

static bool compile_job(VinciContext *context, const JobArguments *arguments) {
    if (names_tiles(arguments))
        return disassemble_job(context, arguments);
    return save_as(context, workload_kind(context->settings.workload), arguments);
}

static bool assemble_job(VinciContext *context, const JobArguments *arguments) {
    if (!context->settings.workload.path)
        return error_set(&context->error, ERROR_INPUT, "no assembly file was named");
    return save_as(context, WORKLOAD_ASSEMBLY, arguments);
}

static bool prepare_with_tiles(VinciContext *context, Workload *workload) {
    Settings *settings = &context->settings;
    Source source = settings->workload;
    WorkloadKind kind = workload_kind(source);
    if (kind == WORKLOAD_PROGRAM || (kind == WORKLOAD_KERNEL && source.path) ||
        (kind == WORKLOAD_ASSEMBLY && !path_has_suffix(source.path, ".tile")))
        return error_set(&context->error, ERROR_INPUT,
                         "%s: has only instructions; tile IR comes from a model or a kernel",
                         source.path);
    if (settings->buckets.count > 0)
        return error_set(&context->error, ERROR_INPUT, "--bucket needs a .vom file to write");
    bool is_ready = workload_prepare_with_tiles(context, workload);
    if (is_ready && kind == WORKLOAD_KERNEL && !workload->program->kernels.items[0].tiles)
        return error_set(&context->error, ERROR_INPUT,
                         "%s: was recorded as instructions, so it has no tile IR", workload->name);
    return is_ready;
}

static bool disassemble_job(VinciContext *context, const JobArguments *arguments) {
    Error *error = &context->error;
    Workload workload;
    bool as_tiles = names_tiles(arguments);
    if (!(as_tiles ? prepare_with_tiles : workload_prepare)(context, &workload))
        return false;
    Arena *arena = &context->arena;
    const char *text =
        as_tiles ? program_list_tiles(arena, workload.program,
                                      path_has_suffix(arguments->path, ".ops.tile"), error)
                 : program_disassemble(arena, workload.program, error);
    if (!text)
        return error_at(error, "%s", workload.name);
    if (!arguments->path) {
        context->result = text;
        return true;
    }
    describe_file(context, &workload, arguments->path);
    return path_spares_input(arguments->path, context->settings.workload.path, error) &&
           file_write(arguments->path, text, strlen(text), error);
}

VinciStatus vinci_compile(VinciContext *context, const char *path) {
    return context_run_job(context, compile_job, &(JobArguments){.path = path});
}

VinciStatus vinci_assemble(VinciContext *context, const char *path) {
    return context_run_job(context, assemble_job, &(JobArguments){.path = path});
}

VinciStatus vinci_disassemble(VinciContext *context, const char *path) {
    return context_run_job(context, disassemble_job, &(JobArguments){.path = path});
}
