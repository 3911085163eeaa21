/* Assigns a kernel's blocks to cores. One block runs on a group: a cube core, a vector core, or a
 * cube core with its vector cores. A kernel takes free groups, lowest first, and keeps each until
 * no block is left to start. A kernel with a barrier across all cores is gang-scheduled. */
#include "isa/cost.h"
#include "isa/geometry.h"
#include "sim/engine.h"

#include <string.h>

int group_cores(const Device *device, GroupKind kind, int group,
                int cores[static MAX_GROUP_CORES]) {
    int first_vector = (int)device->chip.core_count;
    int vectors = kind == GROUP_MIXED ? (int)device->chip.vector_cores : 0;
    cores[0] = kind == GROUP_VECTOR ? first_vector + group : group;
    for (int i = 0; i < vectors; i++)
        cores[1 + i] = first_vector + group * vectors + i;
    return 1 + vectors;
}

static bool has_all_core_barrier(const Code *code) {
    VEC_EACH (const Insn, insn, code) {
        if (insn->opcode == OP_FFTS_CROSS_CORE_SYNC &&
            (insn->operand[SIGNAL_MODE] == 0 || insn->register_mask >> SIGNAL_MODE & 1))
            return true;
    }
    return false;
}

void kernel_find_arguments(Device *device, TaskInstance *instance) {
    const Task *task = instance->task;
    instance->arguments =
        arena_array(&device->task_arena, ArgumentRange, (size_t)task->arguments.count);
    for (int i = 0; i < task->arguments.count; i++) {
        const ProgramTensor *tensor = task_tensor(instance->report.program, task, i);
        if (!tensor)
            continue;
        int64_t gm_bytes = tensor_is_kept(tensor) ? 0 : tensor->bytes;
        instance->arguments[i] = (ArgumentRange){tensor->address, tensor->address + gm_bytes,
                                                 tensor->address + task->arguments.items[i].offset};
    }
}

static int64_t fetched_instructions(const Task *task, const Code *code) {
    return task->recorded_size > 0 ? min_i64(task->recorded_size, code->count) : code->count;
}

/* Cube and vector cores fetch their code side by side. */
static int64_t further_start_cycles(const Chip *chip, const TaskInstance *instance,
                                    const Kernel *kernel) {
    int64_t groups = instance->width;
    int64_t vectors = groups * (instance->group_kind == GROUP_MIXED ? chip->vector_cores : 1);
    int64_t arguments = instance->task->arguments.count;
    int64_t cube_size = fetched_instructions(instance->task, &kernel->cube);
    int64_t vector_size = fetched_instructions(instance->task, &kernel->vector);
    return max_i64(isa_further_start_cycles(chip, groups, cube_size, arguments),
                   isa_further_start_cycles(chip, vectors, vector_size, arguments));
}

void kernel_start(Device *device, TaskInstance *instance) {
    const Chip *chip = &device->chip;
    const Kernel *kernel = &instance->report.program->kernels.items[instance->task->kernel];
    bool has_cube = kernel->cube.count > 0;
    if (chip->vector_cores > 0 && kernel->vector.count > 0)
        instance->group_kind = has_cube ? GROUP_MIXED : GROUP_VECTOR;
    instance->vector_ops = decoder_ops(&device->decoder, &kernel->vector);
    instance->cube_ops =
        has_cube ? decoder_ops(&device->decoder, &kernel->cube) : instance->vector_ops;
    instance->is_gang =
        has_all_core_barrier(&kernel->cube) || has_all_core_barrier(&kernel->vector);
    instance->usable_groups = (int)task_most_blocks(instance->report.program, instance->task);
    instance->width = min_i64(instance->task->block_dim, instance->usable_groups);
    l2_begin_kernel(device->l2);
    if (instance_is_alone(device))
        unroller_stop(&device->unroller);
    if (device->fast)
        device->fast_hooks->start_kernel(device, instance);
    if (instance_is_alone(device) && !instance->values && !device->monitored) {
        unroller_start(&device->unroller, &device->decoder, instance->cube_ops);
        unroller_start(&device->unroller, &device->decoder, instance->vector_ops);
    }

    instance->report.launch_cycles =
        isa_launch_cycles(chip, instance->width) + further_start_cycles(chip, instance, kernel);
    int64_t spread = (instance->width - 1) * isa_start_step_cycles(chip);
    schedule(device, device->now + instance->report.launch_cycles - spread, EVENT_LAUNCHED,
             instance->ticket);
}

static void take_core(Device *device, TaskInstance *instance, Core *core) {
    const Chip *chip = &device->chip;
    if (!core->flags) {
        core->flags = arena_array(device->arena, Flag, (size_t)flag_count(chip));
        for (Pipe pipe = PIPE_CUBE; pipe < PIPE_COUNT; pipe++)
            core->units[pipe].slots = arena_array(device->arena, Slot, device->slot_mask + 1);
    }
    if (core->flags_up > 0)
        memset(core->flags, 0, (size_t)flag_count(chip) * sizeof(Flag));
    core->flags_up = 0;
    if (core->signals)
        memset(core->signals, 0, offsetof(Signals, arrivals));
    unit_flag_reset(chip, &core->unit_flags);

    core->instance = instance;
    core->counters = &instance->report.counters;
    core->reported = device->observer.instruction &&
                     (!device->observer.first_cores_only || instance->groups == 1);
    core->watched = instance->values || device->monitored || core->reported;
    core->task_cycles = 0;
    core->translated = 0;
    bool is_cube = core->index < chip->core_count;
    core->ops = is_cube ? instance->cube_ops : instance->vector_ops;
    vec_push(&device->task_arena, is_cube ? &instance->cube_cores : &instance->vector_cores,
             core->index);
    for (Pipe pipe = PIPE_SCALAR; pipe < PIPE_COUNT; pipe++)
        instance->report.unit_cores[pipe] += core_has_unit(chip, core->index, pipe);
}

static int64_t refetch_cycles(const Device *device, const Core *core) {
    const TaskInstance *instance = core->instance;
    const Kernel *kernel = &instance->report.program->kernels.items[instance->task->kernel];
    const Code *code = core->ops == instance->vector_ops ? &kernel->vector : &kernel->cube;
    return isa_refetch_cycles(&device->chip, fetched_instructions(instance->task, code));
}

static void start_block(Device *device, TaskInstance *instance, int group, int64_t cycle) {
    int cores[MAX_GROUP_CORES];
    int count = group_cores(device, instance->group_kind, group, cores);
    int64_t block = instance->next_block++;
    for (int i = 0; i < count; i++) {
        Core *core = core_at(device, cores[i]);
        int64_t start = cycle;
        if (core->instance)
            start += refetch_cycles(device, core);
        else
            take_core(device, instance, core);
        core->group = group;
        core->leader = device->cores[cores[0]];
        core->running = count;
        core->block = block;
        if (instance->waves)
            core->counters = &instance->core_counters[block * count + i];
        core->subblock = max_i64(i - 1, 0);
        core->op = core->ops;
        core->cycle = core->block_start = start;
        core->quantum = 0;
        core->full_queues = 0;
        core->unrolled = NULL;
        memset(core->registers, 0, sizeof core->registers);
        core->state = SCALAR_ASLEEP;
        schedule(device, start, EVENT_RESUME, core->index);
        if (device->monitor.block_begin)
            device->monitor.block_begin(device->monitor.context, instance->ticket, core->index,
                                        block);
    }
}

static bool group_is_free(const Device *device, GroupKind kind, int group) {
    int cores[MAX_GROUP_CORES];
    int count = group_cores(device, kind, group, cores);
    for (int i = 0; i < count; i++) {
        if (device->cores[cores[i]] && device->cores[cores[i]]->instance)
            return false;
    }
    return true;
}

static int64_t next_start(const Device *device, TaskInstance *instance) {
    int64_t gap = instance->groups++ > 0 ? isa_start_step_cycles(&device->chip) : 0;
    instance->last_start = max_i64(instance->last_start + gap, device->now);
    return instance->last_start;
}

/* Starts blocks on the free groups. Returns whether the kernel could use more groups. */
static bool place_kernel(Device *device, TaskInstance *instance) {
    int groups = instance->usable_groups;
    if (instance->is_gang) {
        int free_groups = 0;
        for (int group = 0; group < groups; group++)
            free_groups += group_is_free(device, instance->group_kind, group);
        if (free_groups < instance->width)
            return true;
    }
    for (int group = 0; group < groups && instance->next_block < instance->task->block_dim;
         group++) {
        if (group_is_free(device, instance->group_kind, group))
            start_block(device, instance, group, next_start(device, instance));
    }
    return instance->groups < instance->width && instance->next_block < instance->task->block_dim;
}

static void place_waiting_kernels(Device *device) {
    int kept = 0;
    for (int i = 0; i < device->unplaced.count; i++) {
        TaskInstance *instance = device->unplaced.items[i];
        if (!instance->ended && place_kernel(device, instance))
            device->unplaced.items[kept++] = instance;
    }
    device->unplaced.count = kept;
}

void kernel_launched(Device *device, TaskInstance *instance) {
    vec_push(device->arena, &device->unplaced, instance);
    place_waiting_kernels(device);
}

static void leave_cores(Device *device, const int *cores, int count) {
    for (int i = 0; i < count; i++) {
        Core *core = device->cores[cores[i]];
        TaskReport *report = &core->instance->report;
        report->longest_core_cycles = max_i64(report->longest_core_cycles, core->task_cycles);
        core->instance->core_cycles += core->task_cycles;
        core->instance = NULL;
    }
}

/* Idle time and the scalar unit's instructions are not counted as they pass, but subtracted
 * here. */
static void end_kernel(Device *device, TaskInstance *instance) {
    if (instance->is_gang) {
        leave_cores(device, instance->cube_cores.items, instance->cube_cores.count);
        leave_cores(device, instance->vector_cores.items, instance->vector_cores.count);
    }
    TaskReport *report = &instance->report;
    report->cube_cores = instance->cube_cores.count;
    report->vector_cores = instance->vector_cores.count;
    report->mean_core_cycles = instance->core_cycles / (report->cube_cores + report->vector_cores);
    if (instance->waves)
        device->fast_hooks->end_kernel(device, instance);

    Counters *counters = &report->counters;
    int64_t end = device->now + report->repeated_cycles;
    int64_t queued = 0;
    for (Pipe pipe = PIPE_SCALAR; pipe < PIPE_COUNT; pipe++) {
        int64_t *cycles = counters->unit_cycles[pipe];
        int64_t idle = (end - report->start_cycle) * report->unit_cores[pipe];
        for (UnitState state = STATE_BUSY; state < STATE_COUNT; state++) {
            /* Repeated waves can add up to a little more than there is room for. */
            if (report->repeated_cycles > 0)
                cycles[state] = max_i64(min_i64(cycles[state], idle), 0);
            idle -= cycles[state];
        }
        cycles[STATE_IDLE] = idle;
        queued += counters->unit_instructions[pipe];
    }
    counters->unit_instructions[PIPE_SCALAR] = counters->instructions - queued;
    if (end > device->now)
        schedule(device, end, EVENT_REPEAT_END, instance->ticket);
    else
        instance_end(device, instance);
}

void block_ended(Device *device, Core *core) {
    TaskInstance *instance = core->instance;
    core->state = SCALAR_OFF;
    core->task_cycles += device->now - core->block_start;
    if (instance->waves)
        device->fast_hooks->end_block(device, core);
    effects_flush(device, core);
    if (device->monitor.block_end && !device->failed &&
        !device->monitor.block_end(device->monitor.context, core->index, device->error))
        device->failed = true;
    if (device->failed || --core->leader->running > 0)
        return;

    instance->blocks_done++;
    if (instance->next_block < instance->task->block_dim) {
        start_block(device, instance, core->group, device->now);
        return;
    }
    if (!instance->is_gang) {
        int cores[MAX_GROUP_CORES];
        int count = group_cores(device, instance->group_kind, core->group, cores);
        leave_cores(device, cores, count);
    }
    if (instance->blocks_done == instance->task->block_dim)
        end_kernel(device, instance);
    place_waiting_kernels(device);
}
