/* The steps of a launch, and the notes that go with its result. However a launch ends, its
 * processes are stopped and its folder is removed. */
#include "jobs/ascendc/ascendc.h"

#include "base/file.h"
#include "jobs/ascendc/launch.h"

enum {
    LEAST_SLOT_BYTES = 1 << 24
};

/* Matmul's vector cores each have room in GM for the two operands and the result. */
static bool add_staging(Launch *launch) {
    const Chip *chip = &launch->builder.chip;
    if (!launch->uses_matmul || (launch->vector_cores == 0 && chip->vector_cores > 0))
        return true;
    int64_t cores = launch->builder.blocks * max_i64(launch->vector_cores, 1);
    launch->setup.staging_bytes = round_up(chip->ub_size, GM_ALIGNMENT);
    Shape shape = {1, {3 * cores * launch->setup.staging_bytes}};
    launch->staging = builder_add_tensor(
        &launch->builder, (BuilderTensor){"matmul", NULL, TENSOR_TEMPORARY, DTYPE_U8, shape},
        launch->error);
    return launch->staging >= 0;
}

static void describe_setup(Launch *launch) {
    const KernelBuilder *b = &launch->builder;
    WireSetup *setup = &launch->setup;
    setup->seconds = launch->settings->max_host_seconds;
    setup->memory_bytes = launch->settings->max_host_memory;
    setup->slots = b->tensors.count + 1;
    setup->slot_bytes = max_i64(LEAST_SLOT_BYTES, round_up(b->chip.ub_size, LEAST_SLOT_BYTES));
    VEC_EACH (const BuilderTensor, tensor, &b->tensors) {
        while (setup->slot_bytes < 4 * builder_padded_bytes(tensor))
            setup->slot_bytes *= 2;
    }
    for (Space space = SPACE_GM; space < SPACE_COUNT; space++)
        setup->sizes[space] = isa_space_bytes(&b->chip, space);
    setup->flag_ids = b->chip.flag_ids;
    setup->has_fixpipe = isa_has_fixpipe(&b->chip);
    setup->blocks = b->blocks;
    setup->vector_cores = max_i64(launch->vector_cores, 1);
    setup->workspace =
        message_address(launch, launch->workspace < 0 ? b->tensors.count : launch->workspace);
}

static void add_notices(Launch *launch) {
    const KernelBuilder *b = &launch->builder;
    bool has_read_data = b->has_loaded;
    VEC_EACH (const BuilderTensor, tensor, &b->tensors) {
        has_read_data |= tensor->is_loaded && tensor->role != TENSOR_CONSTANT;
        if (tensor->is_overrun)
            launch_notice(launch, "warning: the kernel writes past the end of %s", tensor->name);
        if (!tensor->is_written && tensor->role == TENSOR_OUTPUT)
            launch_notice(
                launch,
                "warning: the kernel never writes %s; check its tiling data and its tiling key",
                tensor->name);
        if (tensor->is_written && tensor->role == TENSOR_INPUT && !tensor->result_name)
            launch_notice(launch, "warning: the kernel writes %s; give it as inout: to see it",
                          tensor->name);
    }
    launch_notice(launch,
                  "the kernel's scalar arithmetic ran on the host, so each call is charged %" PRId64
                  " cycles for it (--call-cycles)",
                  launch->settings->call_cycles);
    if (has_read_data)
        launch_notice(launch,
                      "the kernel read data, so its instructions hold for these inputs only");
    processes_note_output(launch);
}

static bool record(Launch *launch, const GivenInputs *given) {
    if (!arguments_parse(launch, given) || !toolchain_open(launch) || !launch_compile(launch) ||
        !add_staging(launch))
        return false;
    describe_setup(launch);
    if (!launch_run_cores(launch))
        return false;
    add_notices(launch);
    return true;
}

static bool record_guarded(Launch *launch, const GivenInputs *given) {
    jmp_buf exhausted;
    jmp_buf *callers[] = {launch->arena->on_exhausted, launch->kept->on_exhausted};
    launch->arena->on_exhausted = launch->kept->on_exhausted = &exhausted;
    bool is_recorded;
    if (setjmp(exhausted))
        is_recorded = fail_exhausted(launch->error);
    else
        is_recorded = record(launch, given);
    launch->arena->on_exhausted = callers[0];
    launch->kept->on_exhausted = callers[1];
    processes_stop(launch);
    toolchain_close(launch);
    return is_recorded;
}

Program *ascendc_record(VinciContext *context, const char *path, const Chip *chip,
                        const GivenInputs *given, Names *notices) {
    const Settings *settings = &context->settings;
    Arena *scratch = &context->scratch;
    Error *error = &context->error;
    ArenaMark mark = arena_mark(scratch);
    size_t bytes;
    if (!file_read(scratch, path, &bytes, error))
        return NULL;
    Launch launch = {scratch, &context->arena, error,         notices,      settings,
                     path,    .workspace = -1, .staging = -1, .prelude = ""};
    launch.builder =
        (KernelBuilder){scratch, *chip, .blocks = max_i64(settings->blocks, 1),
                        .most_entries = settings->max_recorded, .site_size = settings->call_cycles};
    Program *program = NULL;
    if (record_guarded(&launch, given))
        program = builder_finish(&context->arena, &launch.builder, chip, false, error);
    else
        error_format_place(error, "%s", path);
    if (program) {
        program->origin.workload = path;
        program->origin.model_hash = ascendc_hash_sources(scratch, settings, path);
    }
    arena_rewind(scratch, mark);
    return program;
}

bool ascendc_has_key(Arena *scratch, const Settings *settings, const char *path, const char *name) {
    const Strings *lists[] = {&settings->kernel_arguments, &settings->macros};
    for (int list = 0; list < COUNT_OF(lists); list++) {
        for (int i = 0; i < lists[list]->count; i++) {
            if (text_has_name(lists[list]->items[i], name))
                return true;
        }
    }
    size_t bytes;
    const char *source = file_read(scratch, path, &bytes, &(Error){0});
    return source && text_has_name(source, name);
}
