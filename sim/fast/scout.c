/* Interprets a slice with the scalar unit's own arithmetic. A scout stops at anything that it
 * cannot be sure of, such as an address out of bounds, and so leaves that wave to be executed. */
#include "sim/fast/scout.h"

#include "isa/table.h"
#include "sim/fast/kernels.h"

#include <string.h>

enum {
    LONGEST_WAVE = 1 << 20, /* in instructions of the slice */
    LONGEST_RING = 8,
    LONGEST_SEARCH = 1 << 16,
};

void scout_start(Scout *scout, TaskInstance *instance, Slice *slice, int64_t block,
                 int64_t subblock) {
    scout->slice = slice;
    scout->core = (Core){.instance = instance,
                         .ops = slice->ops,
                         .op = slice->ops,
                         .block = block,
                         .subblock = subblock};
}

static int64_t input(const Core *core, const Op *op, int which) {
    return core->registers[op->input_register[which]] + op->immediate[which];
}

/* The slice does not compute the operands that leave a transfer's shape alone, so they become 0. */
static bool resolve_pattern(Device *device, const Core *core, const Op *op, KnownPattern *known) {
    int64_t registers[ISA_REGISTERS] = {0};
    for (int i = 0; i < op->key_count; i++)
        registers[op->key_register[i]] = core->registers[op->key_register[i]];
    Uop uop = {.insn = op_resolve(op, registers)};
    uop.insn.operand[op->address_slot] = 0;
    Error ignored;
    if (!uop_prepare(&device->chip, &uop, &ignored))
        return false;
    known->pipe = uop.pipe;
    known->pattern = uop.kind == UOP_TRANSFER ? fast_pattern(device, &uop.gm, uop.bypass) : NULL;
    return true;
}

static const KnownPattern *find_pattern(Device *device, Scout *scout, const Op *op) {
    Slice *slice = scout->slice;
    KnownPattern *known = &slice->patterns[op - slice->ops];
    bool is_same = known->is_known;
    for (int i = 0; i < op->key_count; i++) {
        int64_t key = scout->core.registers[op->key_register[i]];
        is_same &= key == known->keys[i];
        known->keys[i] = key;
    }
    if (is_same)
        return known;
    known->keys[op->key_count] = op->index;
    size_t key_bytes = (op->key_count + 1U) * sizeof *known->keys;
    const KnownPattern *earlier = map_get_bytes(&slice->resolved, known->keys, key_bytes);
    if (earlier) {
        *known = *earlier;
        return known;
    }
    known->is_known = resolve_pattern(device, &scout->core, op, known);
    if (!known->is_known)
        return NULL;
    map_put_bytes(&device->wave_arena, &slice->resolved, known->keys, key_bytes,
                  arena_copy(&device->wave_arena, known, sizeof *known));
    return known;
}

static inline bool add_touch(Device *device, Scout *scout, Op *op, int64_t address,
                             const Pattern *pattern, Pipe pipe) {
    const TaskInstance *instance = scout->core.instance;
    const ArgumentRange *range = &instance->arguments[op->argument];
    int count = instance->task->arguments.count;
    if (op->argument >= count || address < range->start || address > range->end - pattern->span) {
        int found = range_holding(instance->arguments, count, address, pattern->span);
        if (found < 0)
            return false;
        op->argument = found;
    }
    vec_push(&device->wave_arena, &scout->touches, (Touch){address, pattern, pipe});
    scout->bytes += pattern->bytes;
    return true;
}

static bool load(Device *device, Scout *scout, Op *op) {
    DType type = op->source->type;
    int64_t address = input(&scout->core, op, 0);
    Access element = {.run_bytes = dtype_bytes(type), .step = {{1, 0}, {1, 0}, {1, 0}}};
    if (!add_touch(device, scout, op, address, fast_pattern(device, &element, false), PIPE_SCALAR))
        return false;
    fast_note_load(device, scout->core.instance, address, type);
    scout->core.registers[op->result] = scalar_peek(device, address, type);
    return true;
}

static bool execute(Device *device, Scout *scout, Op *op) {
    if (op->opcode == OP_UOP) {
        const KnownPattern *known = find_pattern(device, scout, op);
        if (!known || !known->pattern)
            return known != NULL;
        return add_touch(device, scout, op, input(&scout->core, op, 0), known->pattern,
                         known->pipe);
    }
    if (op->opcode == OP_LD_GM)
        return load(device, scout, op);
    return scalar_evaluate(&scout->core, op);
}

/* Runs through the next OP_TRIP, and returns its loop. NULL if it stops before one. */
static const Loop *run_to_trip(Device *device, Scout *scout, int *budget) {
    Core *core = &scout->core;
    for (; *budget > 0; --*budget) {
        *budget -= scalar_compute(core, *budget - 1);
        Op *op = core->op++;
        if (op->opcode == OP_TRIP) {
            const Loop *loop = &scout->slice->loops.items[op->argument];
            int64_t counter = input(core, op, BRANCH_A);
            int64_t bound = input(core, op, BRANCH_B);
            uint64_t rest = counter < bound ? (uint64_t)bound - (uint64_t)counter : 0;
            if (loop == scout->loop || !scout->loop)
                scout->trips_left = rest > INT32_MAX * UINT64_C(1024)
                                        ? INT64_MAX
                                        : (int64_t)(rest + (uint64_t)loop->step - 1) / loop->step;
            if (rest > 0)
                core->op = core->ops + op->immediate[BRANCH_TARGET];
            return loop;
        }
        if (!execute(device, scout, op))
            break;
    }
    return NULL;
}

static int length_of(const Loop *loop) {
    return loop ? loop->last - loop->first : 0;
}

/* Whether a loop around this one has more than one trip, or has not shown its trips. */
static bool is_restarted(const Slice *slice, const int64_t *trips, const Loop *loop) {
    for (int i = 0; i < slice->loops.count; i++) {
        const Loop *outer = &slice->loops.items[i];
        if (outer->first <= loop->first && outer->last > loop->last && trips[i] != 1)
            return true;
    }
    return false;
}

const Loop *scout_find_loop(Device *device, Scout *scout, TripRange range, int64_t *trips) {
    const Slice *slice = scout->slice;
    int64_t *counts = arena_array(&device->wave_arena, int64_t, slice->loops.count);
    int budget = LONGEST_SEARCH;
    for (int unseen = slice->loops.count; unseen > 0;) {
        scout->touches.count = 0;
        const Loop *loop = run_to_trip(device, scout, &budget);
        if (!loop)
            break;
        if (counts[loop - slice->loops.items] == 0) {
            counts[loop - slice->loops.items] = min_i64(scout->trips_left, range.most) + 1;
            unseen--;
        }
    }
    const Loop *best = NULL;
    for (int i = 0; i < slice->loops.count; i++) {
        const Loop *loop = &slice->loops.items[i];
        int64_t least = is_restarted(slice, counts, loop) ? range.least_if_restarted : range.least;
        if (loop->can_skip && counts[i] >= least && counts[i] <= range.most &&
            length_of(loop) > length_of(best)) {
            best = loop;
            *trips = counts[i];
        }
    }
    return best;
}

bool scout_wave(Device *device, Scout *scout) {
    int64_t *registers = scout->core.registers;
    registers[SIGNATURE_REGISTER] = registers[BALANCE_REGISTER] = 0;
    scout->touches.count = 0;
    scout->bytes = 0;
    int budget = LONGEST_WAVE;
    const Loop *loop;
    do {
        loop = run_to_trip(device, scout, &budget);
    } while (loop && loop != scout->loop);
    device->instructions += LONGEST_WAVE - budget;
    scout->signature = (uint64_t)registers[SIGNATURE_REGISTER];
    scout->balance = (uint64_t)registers[BALANCE_REGISTER];
    return loop != NULL;
}

bool scout_has_ended(Device *device, const Scout *scout) {
    Scout probe = *scout;
    probe.touches.count = probe.touches.capacity = 0;
    return scout->trips_left == 0 && !scout_wave(device, &probe) &&
           probe.core.op[-1].opcode == OP_END;
}

/* A register with a small value is the slot of a ring, and any slot will do. */
bool scout_can_leap(const Scout *scout) {
    RegisterSet others = scout->loop->spliced & ~(UINT64_C(1) << scout->loop->counter);
    for (; others != 0; others &= others - 1) {
        if ((uint64_t)scout->core.registers[__builtin_ctzll(others)] >= LONGEST_RING)
            return false;
    }
    return scout->loop->can_leap;
}

void scout_leap(Scout *scout, int64_t trips) {
    scout->core.registers[scout->loop->counter] += trips * scout->loop->step;
    scout->trips_left -= trips;
}
