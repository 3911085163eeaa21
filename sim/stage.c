/* Packs inputs and constants into GM, and unpacks results. A large tensor is evaluated and packed a
 * band of rows at a time, so the host never holds a second whole copy. */
#include "sim/host.h"

#include "base/hostops/recipe.h"
#include "base/numbers.h"
#include "sim/engine.h"

#include <stdlib.h>
#include <string.h>

enum {
    BAND_ELEMENTS = 32 * 1024
};

typedef struct {
    int64_t start, end;
} Range;

static int compare_starts(const void *a, const void *b) {
    int64_t first = ((const Range *)a)->start;
    int64_t second = ((const Range *)b)->start;
    return (first > second) - (first < second);
}

/* Tensors that overlap in GM must share their bytes on the host. */
static bool reserve(Arena *scratch, Device *device, const Program *program, const bool *wanted,
                    Error *error) {
    Range *ranges = arena_array(scratch, Range, (size_t)program->tensors.count);
    int count = 0;
    for (int i = 0; i < program->tensors.count; i++) {
        const ProgramTensor *tensor = &program->tensors.items[i];
        if (wanted[i] && !tensor_is_kept(tensor))
            ranges[count++] = (Range){tensor->address, tensor->address + tensor->bytes};
    }
    qsort(ranges, (size_t)count, sizeof *ranges, compare_starts);
    for (int i = 0; i < count;) {
        Range joined = ranges[i++];
        while (i < count && ranges[i].start < joined.end)
            joined.end = max_i64(joined.end, ranges[i++].end);
        if (!device_memory(device, joined.start, joined.end - joined.start, error))
            return false;
    }
    return true;
}

static Recipe seeded_input(const ProgramTensor *tensor) {
    bool is_float = dtype_is_float(tensor->type);
    return (Recipe){
        .kind = RECIPE_SEED,
        .type = tensor->type,
        .shape = tensor->view.shape,
        .seed = hash_bytes(0, tensor->name, strlen(tensor->name)),
        .low = is_float ? -1 : 0,
        .high = is_float ? 1 : 2,
    };
}

static bool pack(Arena *scratch, const Recipe *recipe, const View *view, DType storage,
                 uint8_t *memory, Error *error) {
    ArenaMark mark = arena_mark(scratch);
    Tensor value;
    bool packed = recipe_evaluate(scratch, recipe, &value, error);
    value.shape = view->shape;
    packed = packed && view_pack(view, storage, &value, memory, error);
    arena_rewind(scratch, mark);
    return packed;
}

/* A band of rows is whole blocks, and about as much as the host's cache holds. */
static bool pack_in_bands(Arena *scratch, const Recipe *recipe, const ProgramTensor *tensor,
                          uint8_t *memory, Error *error) {
    const View *whole = &tensor->view;
    const Recipe *by_rows = recipe_by_rows(scratch, recipe, &whole->shape, error);
    if (!by_rows)
        return false;
    int64_t rows = whole->shape.dim[0];
    int64_t block = whole->block > 0 && whole->blocked_axis == 0 ? whole->block : 1;
    int64_t band_rows = round_up(ceil_div(BAND_ELEMENTS, shape_elements(&whole->shape) / rows),
                                 block % FRACTAL_ROWS == 0 ? block : block * FRACTAL_ROWS);
    for (int64_t first = 0; first < rows; first += band_rows) {
        View band = *whole;
        band.shape.dim[0] = min_i64(band_rows, rows - first);
        band.offset += first / block * band.stride[0];
        const Recipe *part = recipe_rows(scratch, by_rows, first, band.shape.dim[0]);
        if (!pack(scratch, part, &band, tensor->storage, memory, error))
            return false;
    }
    return true;
}

static bool fill(Arena *scratch, Device *device, const Program *program, int index,
                 const Tensor *given, Error *error) {
    const ProgramTensor *tensor = &program->tensors.items[index];
    const Shape *shape = &tensor->view.shape;
    Recipe seeded = seeded_input(tensor);
    const Recipe *recipe = tensor->recipe ? tensor->recipe : &seeded;
    if (given)
        recipe = recipe_of_tensor(scratch, given);
    if (given ? !shape_equal(&given->shape, shape)
              : shape_elements(&recipe->shape) != shape_elements(shape))
        return error_set(error, ERROR_INPUT, "its shape is %s, but the program takes %s",
                         shape_text(scratch, &recipe->shape), shape_text(scratch, shape));
    uint8_t *memory = device_memory(device, tensor->address, tensor->bytes, error);
    if (!memory)
        return false;
    if (shape_elements(shape) > BAND_ELEMENTS)
        return pack_in_bands(scratch, recipe, tensor, memory, error);
    return pack(scratch, recipe, &tensor->view, tensor->storage, memory, error);
}

bool stage_in(Arena *scratch, Device *device, const Program *program, const bool *wanted,
              const Tensor *const *inputs, Error *error) {
    ArenaMark mark = arena_mark(scratch);
    bool staged = reserve(scratch, device, program, wanted, error);
    arena_rewind(scratch, mark);
    int input_index = 0;
    for (int i = 0; staged && i < program->tensors.count; i++) {
        const ProgramTensor *tensor = &program->tensors.items[i];
        bool is_input = tensor->role == TENSOR_INPUT;
        const Tensor *given = is_input && inputs ? inputs[input_index++] : NULL;
        if (!wanted[i] || !(is_input || tensor->recipe))
            continue;
        staged = fill(scratch, device, program, i, given, error) ||
                 error_at(error, "%s '%s'", is_input ? "input" : "constant", tensor->name);
        arena_rewind(scratch, mark);
    }
    return staged;
}

static bool shares_bytes(const Program *program, int index) {
    for (int i = 0; i < program->tensors.count; i++) {
        if (i != index &&
            tensors_overlap(&program->tensors.items[i], &program->tensors.items[index]))
            return true;
    }
    return false;
}

void *stage_in_place(Arena *arena, Device *device, const Program *program, int output) {
    const ProgramTensor *tensor = &program->tensors.items[output];
    const View *view = &tensor->view;
    if (!dtype_is_float(tensor->type) || tensor->storage != tensor->type || !view_is_dense(view) ||
        shape_elements(&view->shape) <= BAND_ELEMENTS || shares_bytes(program, output))
        return NULL;
    uint8_t *memory = arena_try_alloc(arena, (uint64_t)tensor->bytes, 1);
    if (memory)
        device_attach(device, tensor->address, tensor->bytes, memory);
    return memory;
}

const uint8_t *stage_memory(Device *device, const ProgramTensor *tensor, Error *error) {
    if (!tensor_is_kept(tensor))
        return device_memory(device, tensor->address, tensor->bytes, error);
    const Chip *chip = &device->chip;
    bool is_apart = tensor_space(tensor) == SPACE_UB && chip->vector_cores > 0;
    const uint8_t *scratchpad =
        device_scratchpad(device, is_apart ? (int)chip->core_count : 0, tensor_space(tensor));
    if (!scratchpad)
        error_format(error, ERROR_INPUT, "no kernel has written '%s'", tensor->name);
    return scratchpad ? scratchpad + tensor->address : NULL;
}

bool stage_out(Arena *arena, Device *device, const ProgramTensor *tensor, Tensor *value,
               Error *error) {
    const uint8_t *memory = stage_memory(device, tensor, error);
    if (!memory || !tensor_create(arena, tensor->type, &tensor->view.shape, value, error))
        return false;
    view_unpack(&tensor->view, tensor->storage, memory, value);
    return true;
}

typedef struct {
    int core;
    const ProgramTensor *tensor;
    const uint8_t *bytes;
} KeptCopy;

struct KeptBytes {
    VEC(KeptCopy) copies;
};

/* A core that has computed no values has nothing to save. */
static void save_on_each_core(Arena *arena, const Device *device, const ProgramTensor *tensor,
                              KeptBytes *saved) {
    for (int core = 0; core < device->core_count; core++) {
        const uint8_t *scratchpad = device_scratchpad(device, core, tensor_space(tensor));
        if (!scratchpad)
            continue;
        uint8_t *bytes = arena_copy(arena, scratchpad + tensor->address, (size_t)tensor->bytes);
        vec_push(arena, &saved->copies, (KeptCopy){core, tensor, bytes});
    }
}

const KeptBytes *stage_save_kept(Arena *arena, const Device *device, const Program *program) {
    KeptBytes *saved = arena_new(arena, KeptBytes);
    VEC_EACH (const Task, task, &program->tasks) {
        for (int i = 0; task->is_setup && i < task->arguments.count; i++)
            save_on_each_core(arena, device, task_tensor(program, task, i), saved);
    }
    return saved;
}

bool stage_restore_kept(Device *device, const KeptBytes *saved, Error *error) {
    device->error = error;
    VEC_EACH (const KeptCopy, copy, &saved->copies) {
        const Memories *memories = effects_memories(device, core_at(device, copy->core));
        if (!memories)
            return false;
        memcpy(memories->space[tensor_space(copy->tensor)] + copy->tensor->address, copy->bytes,
               (size_t)copy->tensor->bytes);
    }
    return true;
}
