/* Keeps a mark for each byte. A swapped read's bytes are restored before the next instruction. */
#include "sim/check/shadow.h"

#include "isa/geometry.h"
#include "isa/table.h"
#include "sim/device.h"

#include <string.h>

static bool tensor_starts_unwritten(const ProgramTensor *tensor) {
    return (tensor->role == TENSOR_OUTPUT || tensor->role == TENSOR_TEMPORARY) && !tensor->recipe;
}

static Poison *poison_create(Arena *arena, const Program *program, uint8_t byte) {
    int core_count = core_total(&program->chip);
    Poison *poison = arena_new(arena, Poison);
    *poison = (Poison){program, byte, arena_array(arena, PoisonedCore, (size_t)core_count)};
    for (int core = 0; core < core_count; core++)
        poison->cores[core].ticket = -1;
    poison->first_task = arena_array(arena, int, (size_t)program->tensors.count);
    for (int at = program->tasks.count - 1; at >= 0; at--) {
        const Task *task = &program->tasks.items[at];
        for (int i = 0; task->kind == TASK_LAUNCH && i < task->arguments.count; i++)
            poison->first_task[task->arguments.items[i].tensor] = at;
    }
    return poison;
}

bool poison_covers(const Program *program, const ProgramTensor *tensor) {
    if (!tensor_starts_unwritten(tensor))
        return false;
    VEC_EACH (const ProgramTensor, other, &program->tensors) {
        if (!tensor_starts_unwritten(other) && tensors_overlap(other, tensor))
            return false;
    }
    return true;
}

static void poison_gm(void *context, Device *device) {
    const Poison *poison = context;
    const Program *program = poison->program;
    VEC_EACH (const ProgramTensor, tensor, &program->tensors) {
        if (!poison_covers(program, tensor))
            continue;
        uint8_t *memory = device_memory(device, tensor->address, tensor->bytes, &(Error){0});
        if (memory)
            memset(memory, poison->byte, (size_t)tensor->bytes);
    }
}

/* The core that has the scratchpad which an instruction means. */
static int owner_of(const InsnReport *seen, Space space) {
    return seen->owner != seen->core && space == isa_dst_space(seen->insn) ? seen->owner
                                                                           : seen->core;
}

static void poison_range(const Poison *poison, const InsnReport *seen, Space space, int64_t start,
                         int64_t bytes) {
    uint8_t *marks =
        poison->marks ? poison->marks[owner_of(seen, space) * SPACE_COUNT + space] : NULL;
    if (seen->memories->space[space])
        memset(seen->memories->space[space] + start, poison->byte, (size_t)bytes);
    if (marks)
        memset(marks + start, 0, (size_t)bytes);
}

/* Poisons a block's new kept tensors, the first time that it reaches a core's scratchpads. */
static PoisonedCore *reach_core(const Poison *poison, const InsnReport *seen, int index) {
    PoisonedCore *core = &poison->cores[index];
    const Task *task = &poison->program->tasks.items[seen->task];
    if (core->ticket == seen->ticket && core->block == seen->block)
        return core;
    *core = (PoisonedCore){seen->ticket, seen->block};
    for (int i = 0; i < task->arguments.count; i++) {
        const ProgramTensor *tensor = task_tensor(poison->program, task, i);
        if (tensor_is_kept(tensor) && owner_of(seen, tensor_space(tensor)) == index &&
            poison->first_task[task->arguments.items[i].tensor] == seen->task)
            poison_range(poison, seen, tensor_space(tensor), tensor->address, tensor->bytes);
    }
    return core;
}

/* Most blocks use little of a scratchpad, so it is poisoned only as far as they reach outside their
 * kept tensors. That also spoils any kept tensor that a block's own buffers run into. */
static void poison_scratchpads(Poison *poison, const InsnReport *seen, const Access *accesses,
                               int count) {
    const Task *task = &poison->program->tasks.items[seen->task];
    for (int i = 0; i < count; i++) {
        Space space = accesses[i].space;
        PoisonedCore *core = reach_core(poison, seen, owner_of(seen, space));
        int64_t start = core->extent[space];
        int64_t end = access_end(&accesses[i]);
        if (space == SPACE_GM || end <= start ||
            task_argument_at(poison->program, task, space, accesses[i].base, 1) >= 0)
            continue;
        poison_range(poison, seen, space, start, end - start);
        core->extent[space] = end;
    }
}

static void poison_instruction(void *context, const InsnReport *seen) {
    Access accesses[ISA_MAX_ACCESSES];
    poison_scratchpads(context, seen, accesses, isa_accesses(seen->insn, accesses));
}

static void *fork_poison(void *context, Arena *arena, const Program *program) {
    return poison_create(arena, program, ((const Poison *)context)->byte);
}

Probe poison_probe(Arena *arena, const Program *program, uint8_t byte) {
    Poison *poison = poison_create(arena, program, byte);
    return (Probe){.context = poison,
                   .instruction = poison_instruction,
                   .staged = poison_gm,
                   .fork = fork_poison};
}

static void mark_gm(const Shadow *shadow, const ProgramTensor *tensor) {
    int64_t start = max_i64(tensor->address, shadow->gm_start);
    int64_t end = min_i64(tensor->address + tensor->bytes, shadow->gm_end);
    if (start < end && !tensor_is_kept(tensor))
        memset(shadow->gm + (start - shadow->gm_start), 1, (size_t)(end - start));
}

Shadow *shadow_create(Arena *arena, const Program *program, int64_t swapped_reads) {
    Shadow *shadow = arena_new(arena, Shadow);
    *shadow = (Shadow){arena, poison_create(arena, program, POISON_NUMBER), swapped_reads};
    shadow->scratchpads = shadow->poison->marks =
        arena_array(arena, uint8_t *, (size_t)core_total(&program->chip) * SPACE_COUNT);
    shadow->gm_start = INT64_MAX;
    VEC_EACH (const ProgramTensor, tensor, &program->tensors) {
        if (tensor_starts_unwritten(tensor)) {
            shadow->gm_start = min_i64(shadow->gm_start, tensor->address);
            shadow->gm_end = max_i64(shadow->gm_end, tensor->address + tensor->bytes);
        }
    }
    shadow->gm = arena_alloc(arena, (size_t)max_i64(shadow->gm_end - shadow->gm_start, 0), 1);
    for (int i = 0; i < program->tensors.count; i++) {
        if (!tensor_starts_unwritten(&program->tensors.items[i]))
            mark_gm(shadow, &program->tensors.items[i]);
    }
    return shadow;
}

static size_t scratchpad_bytes(const Shadow *shadow, Space space) {
    return (size_t)isa_space_bytes(&shadow->poison->program->chip, space);
}

/* The marks from the access's base on. NULL for a part of GM that the host filled. */
static uint8_t *marks_of(Shadow *shadow, int core, const Access *access) {
    if (access->space == SPACE_GM) {
        bool is_inside = access->base >= shadow->gm_start && access_end(access) <= shadow->gm_end;
        return is_inside ? shadow->gm + (access->base - shadow->gm_start) : NULL;
    }
    uint8_t **marks = &shadow->scratchpads[core * SPACE_COUNT + access->space];
    if (!*marks)
        *marks = arena_alloc(shadow->arena, scratchpad_bytes(shadow, access->space), 1);
    return *marks + access->base;
}

static int64_t run_offset(const Access *access, int64_t run) {
    int64_t offset = 0;
    for (int level = 0; level < ACCESS_LEVELS; level++) {
        offset += run % access->step[level].count * access->step[level].stride;
        run /= access->step[level].count;
    }
    return offset;
}

static void note_read(Shadow *shadow, const InsnReport *seen, const Access *access) {
    const uint8_t *marks = marks_of(shadow, seen->core, access);
    int64_t origin = access->space == SPACE_GM ? seen->memories->gm_base : 0;
    uint8_t *values = seen->memories->space[access->space] + (access->base - origin);
    bool swaps = shadow->read_count < shadow->swapped_reads;
    UnwrittenRead read = {*seen, access->space, INT64_MAX, -1};
    for (int64_t run = 0; marks && run < access_run_count(access); run++) {
        int64_t start = run_offset(access, run);
        if (!memchr(marks + start, 0, (size_t)access->run_bytes))
            continue;
        for (int64_t at = start; at < start + access->run_bytes; at++) {
            if (marks[at])
                continue;
            read.first = min_i64(read.first, access->base + at);
            read.last = max_i64(read.last, access->base + at);
            if (swaps) {
                values[at] = POISON_NAN;
                vec_push(shadow->arena, &shadow->swapped, (SwappedByte){&values[at], &marks[at]});
            }
        }
    }
    shadow->read_count += read.last >= 0;
    if (swaps && read.last >= 0)
        shadow->last_swapped = read;
}

/* An Access has whole blocks, but the lanes that are off stay as they were. */
static void mark_lanes(uint8_t *ub, const Insn *insn) {
    const int64_t *operand = insn->operand;
    int64_t element = dtype_bytes(insn->opcode == OP_VCONV ? insn->dst_type : insn->type);
    for (int lane = 0; lane < vector_lanes(insn); lane++) {
        if (!((uint64_t)operand[lane < 64 ? VEC_MASK_LOW : VEC_MASK_HIGH] >> (lane % 64) & 1U))
            continue;
        int64_t block = lane * element / BLOCK_BYTES * operand[VEC_DST_BLOCK_STRIDE];
        for (int64_t repeat = 0; repeat < operand[VEC_REPEAT]; repeat++) {
            int64_t start = (block + repeat * operand[VEC_DST_REPEAT_STRIDE]) * BLOCK_BYTES;
            memset(ub + operand[VEC_DST] + start + lane * element % BLOCK_BYTES, 1,
                   (size_t)element);
        }
    }
}

static void note_write(Shadow *shadow, const InsnReport *seen, const Access *access) {
    const Insn *insn = seen->insn;
    uint8_t *marks = marks_of(shadow, owner_of(seen, access->space), access);
    if (vector_has_mask(insn->opcode) && !vector_reduces(insn->opcode) &&
        (insn->operand[VEC_MASK_LOW] & insn->operand[VEC_MASK_HIGH]) != -1) {
        mark_lanes(marks - access->base, insn);
        return;
    }
    for (int64_t run = 0; marks && run < access_run_count(access); run++)
        memset(marks + run_offset(access, run), 1, (size_t)access->run_bytes);
}

static void undo_swaps(Shadow *shadow) {
    for (int i = 0; i < shadow->swapped.count; i++) {
        if (!*shadow->swapped.items[i].is_written)
            *shadow->swapped.items[i].value = POISON_NUMBER;
    }
    shadow->swapped.count = 0;
}

static void on_instruction(void *context, const InsnReport *seen) {
    Shadow *shadow = context;
    undo_swaps(shadow);
    Access accesses[ISA_MAX_ACCESSES];
    int count = isa_accesses(seen->insn, accesses);
    poison_scratchpads(shadow->poison, seen, accesses, count);
    for (int i = 0; i < count; i++) {
        if (accesses[i].kind != ACCESS_WRITE)
            note_read(shadow, seen, &accesses[i]);
    }
    for (int i = 0; i < count; i++) {
        if (accesses[i].kind != ACCESS_READ)
            note_write(shadow, seen, &accesses[i]);
    }
}

static void on_staged(void *context, Device *device) {
    const Shadow *shadow = context;
    poison_gm(shadow->poison, device);
}

/* A task that is not a kernel has no instructions, and writes whole tensors. */
static void on_task_ended(void *context, Device *device, int index) {
    (void)device;
    Shadow *shadow = context;
    const Program *program = shadow->poison->program;
    const Task *task = &program->tasks.items[index];
    for (int i = 0; task->kind != TASK_LAUNCH && i < task->arguments.count; i++) {
        const Argument *argument = &task->arguments.items[i];
        if (argument->tensor >= 0 && (argument->use & USE_WRITE))
            mark_gm(shadow, &program->tensors.items[argument->tensor]);
    }
    undo_swaps(shadow);
}

Probe shadow_probe(Shadow *shadow) {
    return (Probe){.context = shadow,
                   .instruction = on_instruction,
                   .staged = on_staged,
                   .task_ended = on_task_ended};
}
