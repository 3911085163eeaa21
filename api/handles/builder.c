/* The public calls of the kernel builder. They check what a caller gives, and pass it on to
 * jobs/builder, which Ascend C kernels reach too. */
#include "api/handles/handle.h"

#include "jobs/workload/workload.h"

static VinciStatus start(VinciContext *context, VinciBuilder *made, const char *name,
                         int64_t blocks) {
    Handle *handle = &made->handle;
    if (setjmp(handle->on_exhausted))
        return status_exhausted(&context->error);
    made->kernel =
        (KernelBuilder){&handle->arena, .name = arena_printf(&handle->arena, "%s", name),
                        .blocks = blocks, .most_entries = context->settings.max_recorded};
    return status_of(&context->error, workload_load_chip(context, &made->kernel.chip));
}

VinciStatus vinci_builder_create(VinciContext *context, const char *name, int64_t blocks,
                                 VinciBuilder **builder) {
    Error *error = &context->error;
    *builder = NULL;
    if (!require_argument(name, "the name", error))
        return status_of(error, false);
    if (blocks < 1 || blocks > MAX_BLOCK_DIM)
        return status_of(error, error_set(error, ERROR_INPUT, "a kernel has from 1 to %d blocks",
                                          MAX_BLOCK_DIM));
    VinciBuilder *made = handle_create(sizeof *made, error);
    if (!made)
        return VINCI_SYSTEM_ERROR;
    VinciStatus status = start(context, made, name, blocks);
    if (status == VINCI_OK)
        *builder = made;
    else
        handle_free(&made->handle);
    return status;
}

void vinci_builder_destroy(VinciBuilder *builder) {
    if (builder && handle_release(&builder->handle))
        handle_free(&builder->handle);
}

const char *vinci_builder_message(const VinciBuilder *builder) {
    return builder->handle.error.message;
}

static int find_tensor(const KernelBuilder *b, const char *name) {
    for (int i = 0; name && i < b->tensors.count; i++) {
        if (strcmp(b->tensors.items[i].name, name) == 0)
            return i;
    }
    return -1;
}

static bool add_tensor(KernelBuilder *b, VinciRole role, const char *name, const VinciShape *shape,
                       const void *data, Error *error) {
    static const TensorRole roles[] = {TENSOR_INPUT, TENSOR_OUTPUT, TENSOR_TEMPORARY};
    Tensor values;
    if (!require_argument(name, "the name", error) || !shape_from_public(shape, &values, error))
        return false;
    if ((unsigned)role >= COUNT_OF(roles) || (data && role != VINCI_ROLE_INPUT))
        return error_set(error, ERROR_INPUT, "'%s': it needs a role, and only an input has data",
                         name);
    if (find_tensor(b, name) >= 0)
        return error_set(error, ERROR_INPUT, "there is already a tensor '%s'", name);
    BuilderTensor tensor = {arena_printf(b->arena, "%s", name), NULL, roles[role], values.type,
                            values.shape};
    values.data = (void *)data;
    if (data && !tensor_copy(b->arena, &values, &values, error))
        return false;
    if (role == VINCI_ROLE_INPUT)
        tensor.recipe = data ? recipe_of_tensor(b->arena, &values)
                             : builder_stand_in(b->arena, &tensor, (uint64_t)b->tensors.count);
    return builder_add_tensor(b, tensor, error) >= 0;
}

VinciStatus vinci_builder_add_tensor(VinciBuilder *builder, VinciRole role, const char *name,
                                     const VinciShape *shape, const void *data) {
    Error *error = &builder->handle.error;
    if (setjmp(builder->handle.on_exhausted))
        return status_exhausted(error);
    return status_of(error, add_tensor(&builder->kernel, role, name, shape, data, error));
}

static bool refuse_both_forms(Error *error) {
    return error_set(error, ERROR_INPUT, "a kernel has statements or a recording, but not both");
}

static bool add_statement(KernelBuilder *b, const char *text, int line, Error *error) {
    if (!require_argument(text, "the statement", error))
        return false;
    if (b->entry_count > 0)
        return refuse_both_forms(error);
    if (strpbrk(text, "\r\n") || text[strspn(text, " \t")] == '.')
        return error_set(error, ERROR_INPUT, "a statement takes one line, and is no directive");
    vec_push(b->arena, &b->statements,
             (BuilderStatement){arena_printf(b->arena, "%s", text), line});
    return true;
}

VinciStatus vinci_builder_add_statement(VinciBuilder *builder, const char *statement, int line) {
    Error *error = &builder->handle.error;
    if (setjmp(builder->handle.on_exhausted))
        return status_exhausted(error);
    return status_of(error, add_statement(&builder->kernel, statement, line, error));
}

/* A core starts when it first records, and stays open. */
static BuilderCore *find_core(VinciBuilder *builder, const VinciInstruction *given, Error *error) {
    KernelBuilder *b = &builder->kernel;
    int64_t key[] = {given->block, b->chip.vector_cores > 0 ? given->core : VINCI_CUBE_CORE};
    if (key[0] < 0 || key[0] >= b->blocks || key[1] < VINCI_CUBE_CORE ||
        key[1] >= b->chip.vector_cores) {
        error_format(error, ERROR_INPUT, "the kernel has no block %" PRId64 " with a core %d",
                     given->block, given->core);
        return NULL;
    }
    BuilderCore *core = map_get_bytes(&builder->cores, key, sizeof key);
    if (core)
        return core;
    core = builder_begin_core(b, key[0], key[1]);
    map_put_bytes(b->arena, &builder->cores, key, sizeof key, core);
    return core;
}

static bool record(VinciBuilder *builder, const VinciInstruction *given, int64_t *loaded,
                   Error *error) {
    KernelBuilder *b = &builder->kernel;
    if (!require_argument(given, "the instruction", error) ||
        !require_argument(given->mnemonic, "the mnemonic", error))
        return false;
    if (given->size < sizeof *given)
        return error_set(error, ERROR_INPUT, "the instruction's size is not set");
    if (b->statements.count > 0)
        return refuse_both_forms(error);
    Recorded recorded = {.tensor = find_tensor(b, given->tensor)};
    Insn *insn = &recorded.insn;
    if (!builder_start_insn(given->mnemonic, (DType)given->type, (DType)given->result_type, insn,
                            error))
        return false;
    insn->line = (int32_t)max_i64(given->line, 0);
    for (const VinciOperand *operand = given->operands; operand && operand->name; operand++) {
        const Field *field = builder_find_operand(insn, operand->name, error);
        if (!field)
            return false;
        insn->operand[field->slot] = operand->value;
    }
    if (layout_gm_field(insn) && recorded.tensor < 0)
        return error_set(error, ERROR_INPUT, "%s needs one of the kernel's tensors",
                         given->mnemonic);
    BuilderCore *core = find_core(builder, given, error);
    if (!core)
        return false;
    core->owed_cycles += min_i64(max_i64(given->scalar_cycles, 0), INT32_MAX);
    return builder_record(b, core, recorded, loaded, error);
}

VinciStatus vinci_builder_record(VinciBuilder *builder, const VinciInstruction *instruction,
                                 int64_t *loaded) {
    Error *error = &builder->handle.error;
    if (setjmp(builder->handle.on_exhausted))
        return status_exhausted(error);
    return status_of(error, record(builder, instruction, loaded, error));
}

static Source builder_source(const VinciBuilder *builder) {
    return (Source){.expression = builder->kernel.name, .builder = &builder->kernel};
}

VinciStatus vinci_set_kernel(VinciContext *context, VinciBuilder *builder) {
    if (!require_argument(builder, "the builder", &context->error))
        return status_of(&context->error, false);
    handle_hold(&builder->handle);
    vinci_builder_destroy(context->builder);
    context->builder = builder;
    context->release_builder = vinci_builder_destroy;
    context->settings.workload = builder_source(builder);
    return status_of(&context->error, true);
}

VinciStatus vinci_program_from_builder(VinciContext *context, VinciBuilder *builder,
                                       VinciProgram **program) {
    Settings settings = context->settings;
    settings.workload = builder ? builder_source(builder) : (Source){0};
    VinciStatus status = program_create(context, &settings, NULL, program);
    if (status == VINCI_OK && builder) {
        handle_hold(&builder->handle);
        (*program)->builder = builder;
    }
    return status;
}
