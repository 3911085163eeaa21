/* Launches programs. The first launch loads a program's constants. Kernels take addresses as
 * arguments, so each launch reuses the code with its own copy of the tensors and tasks. */
#include "api/runtime/runtime.h"

enum {
    IDENTITY_OPSET = 16
};

static const char *name_of(const VinciProgram *program) {
    const char *name = program->program->origin.workload;
    return name ? name : "a program";
}

void program_unload(VinciDevice *device, LoadedProgram *loaded) {
    LIST_REMOVE(loaded, link);
    pool_return(device, loaded->constants);
    for (int slot = 0; slot < MOST_STREAMS; slot++)
        pool_return(device, loaded->workspaces[slot]);
    vinci_program_destroy(loaded->program);
    arena_free(&loaded->arena);
    free(loaded);
}

static void copy_tensor_list(Arena *arena, Program *program) {
    program->tensors.items = arena_copy(arena, program->tensors.items,
                                        (size_t)program->tensors.count * sizeof(ProgramTensor));
}

/* Races within a program do not depend on what runs beside it, so one run by itself finds them. */
static bool check_alone(VinciDevice *device, LoadedProgram *loaded) {
    Arena scratch = arena_beside(&loaded->arena);
    RunResult result;
    bool is_clean =
        run_program(&scratch, &loaded->placed, &device->options, &result, &device->handle.error);
    arena_free(&scratch);
    return is_clean;
}

static bool place_constants(VinciDevice *device, LoadedProgram *loaded) {
    Program *placed = &loaded->placed;
    int64_t bytes = loaded->program->info.constant_bytes;
    if (bytes == 0)
        return true;
    loaded->constants = pool_take(device, bytes, "its constants");
    if (!loaded->constants)
        return false;
    int64_t address = loaded->constants->address;
    bool *is_filled = arena_array(&loaded->arena, bool, placed->tensors.count);
    for (int i = 0; i < placed->tensors.count; i++) {
        ProgramTensor *tensor = &placed->tensors.items[i];
        if (tensor->role != TENSOR_CONSTANT)
            continue;
        tensor->address = address;
        address += round_up(tensor->bytes, GM_ALIGNMENT);
        is_filled[i] = loaded->needs.tensors[i];
    }
    return stage_in(&loaded->arena, device->sim, placed, is_filled, NULL, &device->handle.error);
}

static bool load_program(VinciDevice *device, LoadedProgram *loaded) {
    Program *placed = &loaded->placed;
    *placed = *loaded->program->program;
    placed->chip = device->chip;
    if (!program_verify(placed, &device->handle.error))
        return error_at(&device->handle.error, "on %s", device->chip.name);
    if (device->options.check && !check_alone(device, loaded))
        return false;
    copy_tensor_list(&loaded->arena, placed);
    loaded->needs = needs_find(&loaded->arena, placed, !(device->flags & VINCI_DEVICE_TIMING_ONLY));
    return place_constants(device, loaded);
}

static LoadedProgram *find_loaded(VinciDevice *device, const VinciProgram *program) {
    LoadedProgram *loaded = LIST_FIRST(&device->loaded_programs);
    while (loaded && loaded->program != program)
        loaded = LIST_NEXT(loaded, link);
    return loaded;
}

static LoadedProgram *load_once(VinciDevice *device, VinciProgram *program) {
    LoadedProgram *loaded = find_loaded(device, program);
    if (loaded)
        return loaded;
    loaded = runtime_allocate(device, sizeof *loaded);
    loaded->arena = arena_beside(&device->handle.arena);
    loaded->program = program;
    handle_hold(&program->handle);
    LIST_INSERT_HEAD(&device->loaded_programs, loaded, link);
    if (load_program(device, loaded))
        return loaded;
    program_unload(device, loaded);
    return NULL;
}

/* A buffer that the launch writes may not be another of its arguments too. */
static bool use_once(VinciStream *stream, VinciBuffer *buffer, int64_t bytes, bool is_write) {
    VinciDevice *device = stream->device;
    if (!buffer_holds(device, buffer, 0, bytes))
        return false;
    for (int i = 0; is_write && i < device->unsubmitted->uses.count; i++) {
        if (device->unsubmitted->uses.items[i].buffer == buffer)
            return error_set(&device->handle.error, ERROR_INPUT,
                             "buffer '%s' is written, and is also another argument", buffer->name);
    }
    return work_use(stream, buffer, (BufferRange){0, bytes, is_write});
}

/* The port of the output that an input lies in, as a cache that is updated in place does; or -1. */
static int port_updating(const VinciProgram *program, int input) {
    const VinciProgramInfo *info = &program->info;
    const ProgramTensor *tensors = program->program->tensors.items;
    const ProgramTensor *own = &tensors[program->port_tensors[input]];
    for (int i = info->input_count; i < info->input_count + info->output_count; i++) {
        const ProgramTensor *output = &tensors[program->port_tensors[i]];
        if (output->address == own->address && tensors_overlap(own, output))
            return i;
    }
    return -1;
}

static bool bind_ports(VinciStream *stream, const VinciProgram *program,
                       VinciBuffer *const *arguments, int count, Program *launched) {
    Error *error = &stream->device->handle.error;
    const VinciProgramInfo *info = &program->info;
    if (count != info->input_count + info->output_count || (count > 0 && !arguments))
        return error_set(error, ERROR_INPUT, "it takes %d inputs and %d outputs, not %d buffers",
                         info->input_count, info->output_count, arguments ? count : 0);
    for (int i = 0; i < count; i++) {
        const VinciPort *port = &program->ports[i];
        ProgramTensor *tensor = &launched->tensors.items[program->port_tensors[i]];
        if (!arguments[i])
            return error_set(error, ERROR_INPUT, "'%s': the buffer is NULL", port->name);
        /* Assembly may declare a tensor larger than its elements; the buffer must hold that. */
        bool fits_allocation = tensor->bytes <= arguments[i]->allocation->bytes;
        int64_t bytes = fits_allocation ? port->tensor->bytes : tensor->bytes;
        int output = i < info->input_count ? port_updating(program, i) : -1;
        bool is_updated = output >= 0 && arguments[output] == arguments[i];
        if (!is_updated && !use_once(stream, arguments[i], bytes, i >= info->input_count))
            return error_at(error, "'%s'", port->name);
        tensor->address = arguments[i]->allocation->address;
    }
    return true;
}

static bool bind_workspace(VinciStream *stream, LoadedProgram *loaded, VinciBuffer *given,
                           Program *launched) {
    const VinciProgram *program = loaded->program;
    int64_t bytes = program->info.workspace_bytes;
    Allocation **pooled = &loaded->workspaces[stream->slot];
    if (bytes == 0)
        return true;
    if (given && !use_once(stream, given, bytes, true))
        return error_at(&stream->device->handle.error, "the workspace");
    if (!given && !*pooled)
        *pooled = pool_take(stream->device, bytes, "its workspace");
    const Allocation *allocation = given ? given->allocation : *pooled;
    for (int i = 0; allocation && i < launched->tensors.count; i++) {
        ProgramTensor *tensor = &launched->tensors.items[i];
        if (tensor->role == TENSOR_TEMPORARY)
            tensor->address += allocation->address - program->workspace_start;
    }
    return allocation != NULL;
}

/* A timing-only device computes no router's choices, so their stand-ins go in the workspace. */
static bool place_stand_ins(VinciDevice *device, const LoadedProgram *loaded,
                            const Program *launched) {
    if (!(device->flags & VINCI_DEVICE_TIMING_ONLY))
        return true;
    Arena *arena = &device->unsubmitted->arena;
    bool *is_filled = arena_array(arena, bool, launched->tensors.count);
    for (int i = 0; i < launched->tensors.count; i++)
        is_filled[i] = loaded->needs.tensors[i] && tensor_is_assumed(&launched->tensors.items[i]);
    return stage_in(arena, device->sim, launched, is_filled, NULL, &device->handle.error);
}

static void submit_copy(VinciStream *stream, const VinciBuffer *from, const VinciBuffer *to,
                        int64_t bytes) {
    VinciDevice *device = stream->device;
    Arena *arena = &device->unsubmitted->arena;
    Program *copy = arena_new(arena, Program);
    copy->chip = device->chip;
    Task task = {TASK_AICPU, "a copy of a cache", work_sim_stream(stream, 0),
                 .host = hostop_make(OP_Identity, IDENTITY_OPSET)};
    const VinciBuffer *sides[] = {from, to};
    for (int i = 0; i < COUNT_OF(sides); i++) {
        vec_push(arena, &copy->tensors,
                 (ProgramTensor){sides[i]->name, i ? TENSOR_OUTPUT : TENSOR_INPUT, DTYPE_U8,
                                 DTYPE_U8, view_dense(&(Shape){1, {bytes}}),
                                 sides[i]->allocation->address, bytes});
        vec_push(arena, &task.arguments, (Argument){i, .use = i ? USE_WRITE : USE_READ});
    }
    vec_push(arena, &copy->tasks, task);
    stream->last_ticket =
        device_submit(device->sim, copy, 0, !(device->flags & VINCI_DEVICE_TIMING_ONLY));
}

/* Kernels find a cache in its output, so one that has a buffer of its own is first copied there. */
static bool copy_caches(VinciStream *stream, const VinciProgram *program,
                        VinciBuffer *const *arguments) {
    for (int i = 0; i < program->info.input_count; i++) {
        int output = port_updating(program, i);
        if (output < 0 || arguments[output] == arguments[i])
            continue;
        submit_copy(stream, arguments[i], arguments[output],
                    min_i64(program->ports[i].tensor->bytes, program->ports[output].tensor->bytes));
        if (program_has_decisions(program->program) &&
            !runtime_await(stream->device, stream->last_ticket))
            return false;
    }
    return true;
}

/* A program may use side streams. Those streams start after the caller's earlier work, and the
 * caller's later work waits for them. */
static void submit_tasks(VinciStream *stream, const LoadedProgram *loaded, Program *launched) {
    Device *sim = stream->device->sim;
    Arena *arena = &stream->device->unsubmitted->arena;
    int count = launched->tasks.count;
    Task *tasks = launched->tasks.items =
        arena_copy(arena, launched->tasks.items, (size_t)count * sizeof(Task));
    int *tickets = arena_array(arena, int, count);
    bool *is_awaited = arena_array(arena, bool, count);
    for (int i = 0; i < count; i++) {
        Task *task = &tasks[i];
        bool is_side_stream = task->stream != 0;
        task->stream = work_sim_stream(stream, task->stream);
        int before = i - 1;
        while (before >= 0 && tasks[before].stream != task->stream)
            before--;
        if (before >= 0)
            is_awaited[before] = true;
        else if (is_side_stream && task->waits.count == 0)
            device_wait(sim, task->stream, stream->last_ticket);
        for (int w = 0; w < task->waits.count; w++) {
            is_awaited[task->waits.items[w]] = true;
            device_wait(sim, task->stream, tickets[task->waits.items[w]]);
        }
        tickets[i] = device_submit(sim, launched, i, loaded->needs.tasks[i]);
    }
    for (int i = 0; i < count; i++) {
        if (!is_awaited[i] && tasks[i].stream != work_sim_stream(stream, 0))
            device_wait(sim, work_sim_stream(stream, 0), tickets[i]);
    }
}

/* The host reads the condition of each If and Loop, and so must wait for all earlier work. */
static bool run_with_decisions(VinciStream *stream, const LoadedProgram *loaded,
                               const Program *launched) {
    VinciDevice *device = stream->device;
    if (!runtime_await_all(device))
        return false;
    Sequencer *sequencer =
        sequencer_start(&device->unsubmitted->arena, device->sim, launched, &loaded->needs,
                        !(device->flags & VINCI_DEVICE_TIMING_ONLY), false);
    return sequencer_advance(sequencer, INT64_MAX, &device->handle.error) || runtime_fail(device);
}

static bool launch(VinciStream *stream, VinciProgram *program, VinciBuffer *const *arguments,
                   int count, VinciBuffer *workspace) {
    VinciDevice *device = stream->device;
    Error *error = &device->handle.error;
    if (!require_argument(program, "the program", error))
        return false;
    QueuedWork *work = work_begin(stream, "a launch");
    if (!work)
        return false;
    LoadedProgram *loaded = load_once(device, program);
    if (!loaded)
        return error_at(error, "%s", name_of(program));
    Program *launched = arena_copy(&work->arena, &loaded->placed, sizeof(Program));
    copy_tensor_list(&work->arena, launched);
    if (!bind_ports(stream, program, arguments, count, launched) ||
        !bind_workspace(stream, loaded, workspace, launched) ||
        !place_stand_ins(device, loaded, launched))
        return error_at(error, "%s", name_of(program));
    if (!copy_caches(stream, program, arguments))
        return false;
    if (!program_has_decisions(launched))
        submit_tasks(stream, loaded, launched);
    else if (!run_with_decisions(stream, loaded, launched))
        return false;
    return work_submit(stream);
}

VinciStatus vinci_launch(VinciStream *stream, VinciProgram *program, VinciBuffer *const *arguments,
                         int argument_count, VinciBuffer *workspace) {
    if (setjmp(stream->device->handle.on_exhausted))
        return runtime_exhausted(stream->device);
    return runtime_status(stream->device,
                          launch(stream, program, arguments, argument_count, workspace));
}

VinciStatus vinci_device_unload(VinciDevice *device, const VinciProgram *program) {
    VinciStatus status = vinci_device_wait(device);
    LoadedProgram *loaded = find_loaded(device, program);
    if (status == VINCI_OK && loaded)
        program_unload(device, loaded);
    return status;
}
