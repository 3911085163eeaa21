/* The scalar unit: an interpreter that executes arithmetic and branches itself, and puts every
 * other instruction into its pipe's queue. It runs ahead of the clock until a queue is full, a wait
 * blocks it, or it has used up a quantum of instructions. */
#include "sim/engine.h"

#include <inttypes.h>

enum {
    QUANTUM = 1 << 14,
    SHIFT_MASK = 63,
};

/* Shows the observer the busy time since the last stall, and then this one. */
static void watch_stall(Device *device, Core *core, UnitState cause, int64_t cycle) {
    watch_interval(device, core, PIPE_SCALAR, STATE_BUSY, core->block_start, core->cycle);
    watch_interval(device, core, PIPE_SCALAR, cause, core->cycle, cycle);
}

/* The unit counts as busy for its whole block, less its stalls. */
static inline void stall(Device *device, Core *core, UnitState cause, int64_t cycle) {
    if (device->observer.activity && cycle > core->cycle)
        watch_stall(device, core, cause, cycle);
    /* The host cannot foresee whether it stalls, so adding zero is quicker than a branch. */
    int64_t stalled = max_i64(cycle - core->cycle, 0);
    int64_t *cycles = core->counters->unit_cycles[PIPE_SCALAR];
    cycles[cause] += stalled;
    cycles[STATE_BUSY] -= stalled;
    core->cycle += stalled;
}

static void sleep_until(Device *device, Core *core, int64_t cycle, EventKind kind) {
    core->state = SCALAR_ASLEEP;
    schedule(device, max_i64(cycle, device->now), kind, core->index);
}

bool scalar_await_clock(Device *device, Core *core) {
    if (core->cycle <= device->now)
        return false;
    sleep_until(device, core, core->cycle, EVENT_RESUME);
    return true;
}

/* When every unit will have completed its work. False when that is not yet known. */
static bool find_drained(const Core *core, int64_t *cycle) {
    *cycle = core->cycle;
    for (Pipe pipe = PIPE_CUBE; pipe < PIPE_COUNT; pipe++) {
        const Unit *unit = &core->units[pipe];
        if (unit->head != unit->tail || unit->transfer.uop)
            return false;
        *cycle = max_i64(*cycle, unit->done);
    }
    return true;
}

static void end_block(Device *device, Core *core) {
    int64_t end;
    if (!find_drained(core, &end))
        return;
    core->counters->unit_cycles[PIPE_SCALAR][STATE_BUSY] += core->cycle - core->block_start;
    if (device->observer.activity)
        watch_stall(device, core, STATE_IDLE, core->cycle);
    sleep_until(device, core, end, EVENT_BLOCK_END);
}

/* Executes the scalar unit's own flags, barriers and signals. Returns false if it must wait. */
static bool synchronise(Device *device, Core *core, const Uop *uop) {
    int64_t issue = core->cycle;
    int64_t until = issue;
    UnitState cause = STATE_BARRIER;
    bool passed = true;
    if (uop->kind == UOP_SET_FLAG) {
        passed = flag_raise(device, core, uop, issue + 1);
    } else if (uop->kind == UOP_WAIT_FLAG) {
        cause = STATE_WAIT_SCALAR + uop->other_pipe;
        passed = flag_lower(device, core, uop, &until);
    } else if (uop->kind == UOP_WAIT_SIGNAL) {
        cause = STATE_SIGNAL;
        passed = signal_take(core, (int)uop->insn.operand[SIGNAL_ID], &until);
    } else if (uop->kind == UOP_SIGNAL) {
        signal_schedule(device, core, uop, issue + 1);
    } else {
        passed = find_drained(core, &until);
    }
    if (!passed)
        return false;
    stall(device, core, cause, until);
    core->cycle++;
    if (core->watched)
        watch_slot(device, core, &(Slot){uop, 0, issue}, issue, core->cycle);
    return !device->failed;
}

/* Keeps the Uops that are in queues, and drops the rest. */
static void evict_uops(Device *device) {
    Arena old = decoder_drop_uops(&device->decoder);
    for (int i = 0; i < device->core_count; i++) {
        for (Pipe pipe = PIPE_CUBE; device->cores[i] && pipe < PIPE_COUNT; pipe++) {
            Unit *unit = &device->cores[i]->units[pipe];
            for (uint64_t at = unit->head; at != unit->tail; at++) {
                Slot *slot = &unit->slots[at & device->slot_mask];
                slot->uop = decoder_keep(&device->decoder, slot->uop);
            }
            if (unit->transfer.uop)
                unit->transfer.uop = decoder_keep(&device->decoder, unit->transfer.uop);
        }
    }
    unroller_take_uops(&device->unroller, old);
}

const Uop *scalar_make_uop(Device *device, Op *op, const int64_t *registers, Error *error) {
    if (device->decoder.uop_count >= CROWDED_UOPS)
        evict_uops(device);
    Uop *uop = decoder_add(&device->decoder, op, registers, error);
    if (uop && device->fast && uop->kind == UOP_TRANSFER)
        uop->pattern = device->fast_hooks->find_pattern(device, &uop->gm, uop->bypass);
    return uop;
}

static inline int64_t input(const Op *op, const int64_t *registers, int which) {
    return registers[op->input_register[which]] + op->immediate[which];
}

/* Work is counted as it is issued, so that fast timing can tell which trip of a loop did it. */
static inline void count_work(Counters *counters, const Tally *tallies, int count) {
    for (int i = 0; i < count; i++)
        *(int64_t *)((char *)counters + tallies[i].offset) += tallies[i].amount;
}

/* Issues the Uop of `core->op`. False when it must wait, or the run has failed. */
static inline __attribute__((always_inline)) bool issue(Device *device, Core *core, const Uop *uop,
                                                        Affine address) {
    Pipe pipe = uop->pipe;
    if (pipe == PIPE_SCALAR)
        return synchronise(device, core, uop);

    Unit *unit = &core->units[pipe];
    uint64_t tail = unit->tail;
    uint64_t oldest = tail - (uint64_t)device->chip.queue_depth;
    if (oldest == unit->head) {
        core->full_queues = 1U << pipe;
        return false;
    }
    stall(device, core, STATE_QUEUE_FULL, unit->slots[oldest & device->slot_mask].cycle);

    Slot *slot = &unit->slots[tail & device->slot_mask];
    if (uop->kind == UOP_TRANSFER) {
        slot->address = affine_value(address, core->registers);
        if (!transfer_in_bounds(device, core, pipe, slot->address, uop->gm_span))
            return false;
    }
    slot->uop = uop;
    slot->cycle = core->cycle += uop->issue_cycles;
    unit->tail = tail + 1;
    core->ready |= (unsigned)(tail == unit->head) << pipe;
    if (core->watched && device->monitor.issue)
        watch_issue(device, core, slot);
    return true;
}

static inline bool dispatch(Device *device, Core *core, Op *op) {
    const Uop *uop = decoder_find(&device->decoder, op, core->registers);
    if (!uop && !(uop = scalar_make_uop(device, op, core->registers, device->error))) {
        fault_at(device, core, isa_pipe(&device->chip, op->source), op);
        return false;
    }
    if (!issue(device, core, uop, (Affine){op->input_register[0], op->immediate[0]}))
        return false;
    count_work(core->counters, uop->tally, uop->tally_count);
    return true;
}

static void leave_unrolled_loop(Core *core) {
    const Unrolled *loop = core->unrolled;
    int64_t values[ISA_REGISTERS];
    for (int i = 0; i < loop->results.count; i++)
        values[i] = affine_value(loop->results.items[i].value, core->registers);
    for (int i = 0; i < loop->results.count; i++)
        core->registers[loop->results.items[i].target] = values[i];
    count_work(core->counters, loop->tallies.items, loop->tallies.count);
    core->unrolled = NULL;
}

/* Runs to the end of an unrolled loop, unless the unit must wait or the budget ends. Returns how
 * many instructions it ran. */
static int run_unrolled(Device *device, Core *core, int budget) {
    const UnrolledStep *step = core->step;
    /* The step's arithmetic is taken back, so that the loop can take all of it again. */
    int left = budget + core->arithmetic_done;
    core->cycle -= core->arithmetic_done;
    for (;; step++, left--) {
        core->op = step->op;
        if (step->arithmetic >= left) {
            core->arithmetic_done = left;
            core->cycle += left;
            left = 0;
            break;
        }
        left -= step->arithmetic;
        core->cycle += step->arithmetic;
        if (!step->uop) {
            leave_unrolled_loop(core);
            break;
        }
        if (!issue(device, core, step->uop, step->address)) {
            core->arithmetic_done = step->arithmetic;
            break;
        }
    }
    core->step = step;
    return budget - left;
}

/* Fails the run with the message "`before` a `between` b". */
static bool refuse(Device *device, const Core *core, const char *before, int64_t a,
                   const char *between, int64_t b) {
    error_format(device->error, ERROR_CHECK, "%s %" PRId64 " %s %" PRId64, before, a, between, b);
    fault_at(device, core, PIPE_SCALAR, core->op);
    return false;
}

bool scalar_evaluate(Core *core, const Op *op) {
    int64_t a = input(op, core->registers, 0);
    int64_t b = input(op, core->registers, 1);
    int64_t *result = &core->registers[op->result];
    const Task *task = core->instance->task;
    if (isa_is_scalar_float(op->opcode)) {
        *result = values_scalar_float(op->source, a, b);
        return true;
    }
    switch (op->opcode) {
    case OP_DIV:
    case OP_REM:
        if (b == 0)
            return false;
        if (b == -1)
            *result = op->opcode == OP_DIV ? (int64_t) - (uint64_t)a : 0;
        else
            *result = op->opcode == OP_DIV ? a / b : a % b;
        return true;
    case OP_LD_ARG:
        if (a < 0 || a >= task->arguments.count)
            return false;
        *result = core->instance->arguments[a].pointer;
        return true;
    case OP_GET_BLOCK_IDX:
        *result = core->block;
        return true;
    case OP_GET_BLOCK_DIM:
        *result = task->block_dim;
        return true;
    case OP_GET_SUBBLOCK_IDX:
        *result = core->subblock;
        return true;
    default:
        return false;
    }
}

/* Fails the run at an instruction that scalar_evaluate has refused. */
static bool refuse_operands(Device *device, const Core *core, const Op *op) {
    int64_t a = input(op, core->registers, 0);
    int64_t b = input(op, core->registers, 1);
    if (op->opcode == OP_TRAP)
        return refuse(device, core, "index", a, "is outside an axis of", b);
    if (op->opcode == OP_LD_ARG)
        return refuse(device, core, "there is no argument", a, "among",
                      core->instance->task->arguments.count);
    return refuse(device, core, "cannot divide", a, "by", b);
}

static inline __attribute__((always_inline)) int compute(Core *core, int budget) {
    int64_t *registers = core->registers;
    Op *op = core->op;
    int left = budget;
    for (; left > 0; left--) {
        int64_t a = input(op, registers, 0);
        int64_t b = input(op, registers, 1);
        if (__builtin_expect(op->opcode == OP_MADD, 1)) {
            uint64_t c = (uint64_t)input(op, registers, 2);
            registers[op->result] = (int64_t)((uint64_t)a * (uint64_t)b + c);
            op++;
            continue;
        }
        if (op->opcode >= OP_UOP)
            break;
        if (op->opcode == OP_BLT) {
            op = a < b ? core->ops + op->immediate[BRANCH_TARGET] : op + 1;
            continue;
        }
        int64_t result;
        switch (op->opcode) {
        case OP_DIV:
        case OP_REM:
            if (b == 0 || (uint64_t)(a | b) > UINT32_MAX)
                goto stop;
            result = op->opcode == OP_DIV ? (uint32_t)a / (uint32_t)b : (uint32_t)a % (uint32_t)b;
            break;
            // clang-format off
        case OP_MIN: result = min_i64(a, b); break;
        case OP_MAX: result = max_i64(a, b); break;
        case OP_AND: result = a & b; break;
        case OP_OR:  result = a | b; break;
        case OP_XOR: result = a ^ b; break;
        case OP_SHL: result = (int64_t)((uint64_t)a << (b & SHIFT_MASK)); break;
        case OP_SHR: result = a >> (b & SHIFT_MASK); break;
        case OP_SLT: result = a < b; break;
        case OP_BEQ:  op = a == b ? core->ops + op->immediate[BRANCH_TARGET] : op + 1; continue;
        case OP_BNE:  op = a != b ? core->ops + op->immediate[BRANCH_TARGET] : op + 1; continue;
        case OP_BGE:  op = a >= b ? core->ops + op->immediate[BRANCH_TARGET] : op + 1; continue;
        case OP_JUMP: op = core->ops + op->immediate[BRANCH_TARGET]; continue;
            // clang-format on
        default:
            goto stop;
        }
        registers[op->result] = result;
        op++;
    }
stop:
    core->op = op;
    core->cycle += budget - left;
    return budget - left;
}

int scalar_compute(Core *core, int budget) {
    return compute(core, budget);
}

static void report_simple(Device *device, const Core *core, const Op *op) {
    int64_t start = core->cycle - 1;
    watch_report(device, core, PIPE_SCALAR, op, op->source, (int64_t[]){start, start, core->cycle});
}

/* Executes an instruction that `compute` does not handle. Returns false if the unit must stop. */
static bool execute_other(Device *device, Core *core, const Op *op, Op **next) {
    if (op->opcode == OP_END) {
        end_block(device, core);
        return false;
    }
    if (op->opcode >= OP_LD_GM && op->opcode <= OP_ST_GM)
        return scalar_access(device, core);
    if (op->opcode == OP_TRIP) {
        device->fast_hooks->end_trip(device, core);
        if (input(op, core->registers, BRANCH_A) < input(op, core->registers, BRANCH_B))
            *next = core->ops + op->immediate[BRANCH_TARGET];
    } else if (!scalar_evaluate(core, op)) {
        return refuse_operands(device, core, op);
    }
    core->cycle++;
    if (core->reported)
        report_simple(device, core, op);
    return true;
}

/* Interprets instructions up to the head of a loop, and returns how many. It sets `must_stop` if
 * the unit must wait, or the run has failed. */
static int interpret(Device *device, Core *core, int budget, bool *must_stop) {
    bool singly = core->reported;
    int left = budget;
    int uncounted_from = budget;
    while (left > 0) {
        Op *op = core->op;
        Op *next = op + 1;
        if (op->opcode == OP_UOP) {
            *must_stop = !dispatch(device, core, op);
        } else {
            int count = compute(core, singly ? 1 : left);
            if (count > 0) {
                left -= count;
                if (singly)
                    report_simple(device, core, op);
                continue;
            }
            if (op->opcode == OP_LOOP)
                break;
            core->counters->instructions += uncounted_from - left;
            uncounted_from = left;
            *must_stop = !execute_other(device, core, op, &next);
        }
        if (*must_stop)
            break;
        core->op = next;
        left--;
    }
    core->counters->instructions += uncounted_from - left;
    return budget - left;
}

/* Enters the loop at `core->op` in its unrolled form, or else interprets its first instruction. */
static int enter_loop(Device *device, Core *core, bool *must_stop) {
    Op *op = core->op;
    core->unrolled = core->watched ? NULL : unroller_find(device, core);
    if (core->unrolled) {
        core->step = core->unrolled->steps.items;
        core->arithmetic_done = 0;
        return 0;
    }
    uint8_t mark = op->opcode;
    op->opcode = op->loop->opcode;
    int count = interpret(device, core, 1, must_stop);
    op->opcode = mark;
    return count;
}

/* Returns how many instructions it ran. */
static int run_some(Device *device, Core *core, int budget) {
    int left = budget;
    for (bool must_stop = false; left > 0 && !must_stop;) {
        if (core->unrolled) {
            int count = run_unrolled(device, core, left);
            core->counters->instructions += count;
            left -= count;
            must_stop = core->unrolled != NULL;
        } else if (core->op->opcode == OP_LOOP) {
            left -= enter_loop(device, core, &must_stop);
        } else {
            left -= interpret(device, core, left, &must_stop);
        }
    }
    return budget - left;
}

void scalar_run(Device *device, Core *core) {
    if (core->quantum == 0)
        core->quantum = QUANTUM;
    /* The budget is one more than the limit allows, so a run of exactly that length succeeds. */
    int64_t counted = device->instructions - device->uncounted_instructions;
    int64_t allowed = max_i64(device->options.instruction_limit - counted, 0);
    int count = run_some(device, core, allowed < core->quantum ? (int)allowed + 1 : core->quantum);
    device->instructions += count;
    core->quantum -= count;
    if (device->failed)
        return;
    if (count > allowed) {
        error_format(device->error, ERROR_CAPACITY,
                     "the run passed its limit of %" PRId64
                     " instructions; look for an endless loop, or raise --max-instructions",
                     device->options.instruction_limit);
        fault_at(device, core, PIPE_SCALAR, core->op);
    } else if (core->quantum == 0) {
        sleep_until(device, core, core->cycle, EVENT_RESUME);
    }
}
