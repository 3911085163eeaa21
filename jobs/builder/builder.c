/* A builder's tensors, and the program that it ends in. */
#include "jobs/builder/builder.h"

#include "base/numbers.h"

#include <string.h>

int builder_add_tensor(KernelBuilder *b, BuilderTensor tensor, Error *error) {
    if (b->tensors.count == BUILDER_MOST_TENSORS) {
        error_format(error, ERROR_CAPACITY, "a kernel takes at most %d tensors",
                     BUILDER_MOST_TENSORS);
        return -1;
    }
    vec_push(b->arena, &b->tensors, tensor);
    return b->tensors.count - 1;
}

Recipe *builder_stand_in(Arena *arena, const BuilderTensor *tensor, uint64_t seed) {
    bool is_float = dtype_is_float(tensor->type);
    Recipe recipe = {RECIPE_SEED,
                     tensor->type,
                     tensor->shape,
                     .seed = seed,
                     .low = is_float ? -1 : 0,
                     .high = is_float ? 1 : 2};
    return arena_copy(arena, &recipe, sizeof recipe);
}

int64_t builder_data_bytes(const BuilderTensor *tensor) {
    return shape_elements(&tensor->shape) * dtype_bytes(tensor->type);
}

/* Kernels read a little past a tensor's end, and the vendor's allocator leaves room for that. */
int64_t builder_padded_bytes(const BuilderTensor *tensor) {
    return round_up(builder_data_bytes(tensor) + BLOCK_BYTES, GM_ALIGNMENT);
}

/* The code never branches on what it loads, except where it polls. */
static unsigned use_of(const BuilderTensor *tensor) {
    bool may_write =
        tensor->result_name || tensor->role == TENSOR_OUTPUT || tensor->role == TENSOR_TEMPORARY;
    return USE_READ | (may_write ? USE_WRITE : 0) | (tensor->is_polled ? USE_SCALAR : 0);
}

/* The host zeroes memory that is polled, and the recording has counted on that. */
static const Recipe *contents_of(Arena *arena, const BuilderTensor *tensor) {
    if (tensor->recipe || !tensor->is_polled)
        return tensor->recipe;
    Recipe *zeros = builder_stand_in(arena, tensor, 0);
    zeros->low = 0;
    zeros->high = !dtype_is_float(tensor->type);
    return zeros;
}

static void place_tensors(Arena *arena, const KernelBuilder *b, Program *program, Task *task) {
    int64_t address = 0;
    VEC_EACH (const BuilderTensor, tensor, &b->tensors) {
        ProgramTensor placed = {tensor->name,
                                tensor->role,
                                tensor->type,
                                tensor->type,
                                view_dense(&tensor->shape),
                                address,
                                builder_padded_bytes(tensor),
                                contents_of(arena, tensor)};
        vec_push(arena, &program->tensors, placed);
        if (tensor->result_name) {
            placed.name = tensor->result_name;
            placed.role = TENSOR_OUTPUT;
            placed.recipe = NULL;
            vec_push(arena, &program->tensors, placed);
        }
        vec_push(arena, &task->arguments,
                 (Argument){program->tensors.count - 1, .use = use_of(tensor)});
        address += placed.bytes;
        program->workspace_bytes += tensor->role == TENSOR_TEMPORARY ? placed.bytes : 0;
    }
}

static Program *finish_recording(Arena *arena, const KernelBuilder *b, const Chip *chip) {
    Program *program = arena_new(arena, Program);
    program->chip = *chip;
    const char *name = arena_printf(arena, "%s", b->name);
    Kernel kernel = {name, layout_code(arena, b, ON_CUBE_CORE), .buffers = b->buffers};
    if (b->chip.vector_cores > 0)
        kernel.vector = layout_code(arena, b, ON_VECTOR_CORE);
    vec_push(arena, &program->kernels, kernel);

    Task task = {TASK_LAUNCH,
                 name,
                 .block_dim = b->blocks,
                 .recorded_size = max_i64(b->source_size, 1),
                 .macs = b->macs,
                 .schedule = "",
                 .ub_bytes = b->used_bytes[SPACE_UB],
                 .l1_bytes = b->used_bytes[SPACE_L1]};
    vec_push(arena, &task.nodes, name);
    vec_push(arena, &task.ops, name);
    place_tensors(arena, b, program, &task);
    vec_push(arena, &program->tasks, task);
    program->origin.macs = b->macs;
    return program;
}

Program *builder_finish(Arena *arena, const KernelBuilder *b, const Chip *chip, bool keeps_tiles,
                        Error *error) {
    if (b->statements.count > 0)
        return statements_compile(arena, b, chip, keeps_tiles, error);
    if (chip->vector_cores != b->chip.vector_cores) {
        error_format(error, ERROR_INPUT,
                     "%s: was recorded for %s, whose cores differ from those of %s", b->name,
                     b->chip.name, chip->name);
        return NULL;
    }
    return finish_recording(arena, b, chip);
}
