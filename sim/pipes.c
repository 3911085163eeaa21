/* Runs the queues of the cube, vector, MTE and Fixpipe units, and the flags between them. A unit
 * takes instructions in order, and stops at the first whose start it cannot know yet. Whatever
 * supplies the missing time, such as a set_flag, marks the unit as ready again. */
#include "sim/engine.h"

#include <inttypes.h>

static void refuse_second_set(Device *device, Core *core, const Uop *uop, int64_t cycle) {
    watch_slot(device, core, &(Slot){uop, 0, cycle}, cycle, cycle);
    if (device->failed)
        return;
    error_format(device->error, ERROR_CHECK,
                 "the flag is set twice: at cycle %" PRId64 " it is still up from the last time",
                 cycle);
    fault_at(device, core, uop->pipe, uop->op);
}

/* If the flag is up, the setter blocks: the pending wait may yet turn out to come earlier. */
inline bool flag_raise(Device *device, Core *core, const Uop *uop, int64_t cycle) {
    Flag *flag = &core->flags[uop->flag];
    if (flag->is_up) {
        flag->holds_setter = true;
        return false;
    }
    if (cycle < flag->cycle && core->instance->task->recorded_size > 0) {
        cycle = flag->cycle;
    } else if (cycle < flag->cycle && !device->monitor.judges_flags) {
        refuse_second_set(device, core, uop, cycle);
        return false;
    }
    *flag = (Flag){.cycle = cycle, .is_up = true};
    core->flags_up++;
    core->ready |= 1U << uop->other_pipe;
    return true;
}

inline bool flag_lower(Device *device, Core *core, const Uop *uop, int64_t *cycle) {
    Flag *flag = &core->flags[uop->flag];
    if (!flag->is_up)
        return false;
    if (flag->holds_setter)
        core->ready |= 1U << uop->other_pipe;
    int64_t raised = flag->cycle;
    *flag = (Flag){.cycle = max_i64(*cycle, raised)};
    core->flags_up--;
    *cycle = max_i64(*cycle, raised + device->chip.flag_latency);
    return true;
}

/* The cube flips unit flags as its results arrive, and the Fixpipe as it reads them. */
static void finish_observed(Device *device, Core *core, Unit *unit, const Slot *slot,
                            int64_t start) {
    const Uop *uop = slot->uop;
    int64_t lag = uop->unit_flag && uop->pipe != PIPE_CUBE ? 0 : uop->latency;
    unit->applied = max_i64(unit->applied, start + uop->busy + lag);
    if (uop->unit_flag)
        unit_flag_flip(core, uop, start + lag, unit->applied);
    if (core->watched)
        watch_slot(device, core, slot, start, unit->done);
    if (core->instance->values)
        effects_defer(device, core, slot, unit_flag_effect_cycle(core, uop, start, unit->applied));
}

/* The take_ functions start the instruction in `slot`. `*cycle` is its earliest start, and becomes
 * its actual start. They return false when the start cannot be known yet. */

static inline bool take_local(Device *device, Core *core, Unit *unit, const Slot *slot,
                              int64_t *cycle) {
    const Uop *uop = slot->uop;
    if (uop->unit_flag && !unit_flag_await(device, core, uop, cycle))
        return false;
    int64_t start = *cycle;
    unit->free = start + uop->busy;
    unit->done = max_i64(unit->done, unit->free + uop->latency);
    account(device, core, uop->pipe, STATE_BUSY, start, unit->done);
    if (core->watched || uop->unit_flag)
        finish_observed(device, core, unit, slot, start);
    else
        unit->applied = max_i64(unit->applied, unit->free + uop->latency);
    /* The start may lie in the past, but the queue's slot cannot be freed in the past. */
    if (uop->unit_flag)
        *cycle = max_i64(start, device->now);
    return true;
}

static bool take_transfer(Device *device, Core *core, Unit *unit, const Slot *slot,
                          int64_t *cycle) {
    const Uop *uop = slot->uop;
    if (uop->unit_flag && !unit_flag_await(device, core, uop, cycle))
        return false;
    *cycle = max_i64(*cycle, device->now);
    unit->issued = slot->cycle;
    unit->transfer = (Slot){uop, slot->address, *cycle};
    schedule(device, *cycle, EVENT_TRANSFER, core->index * PIPE_COUNT + (int)uop->pipe);
    if (device->monitored) {
        Insn insn = slot_insn(slot);
        watch_execute(device, core, uop->pipe, uop->op, &insn);
    }
    return true;
}

static inline bool take_control(Device *device, Core *core, Unit *unit, const Slot *slot,
                                int64_t *cycle) {
    const Uop *uop = slot->uop;
    int64_t start = *cycle;
    int64_t end = max_i64(start, unit->done);
    if (uop->kind == UOP_SET_FLAG) {
        if (!flag_raise(device, core, uop, end))
            return false;
    } else if (uop->kind == UOP_WAIT_FLAG) {
        if (!flag_lower(device, core, uop, cycle))
            return false;
        end = *cycle;
        account(device, core, uop->pipe, STATE_WAIT_SCALAR + uop->other_pipe, start, end);
    } else if (uop->kind == UOP_BARRIER) {
        *cycle = end;
    } else if (uop->kind == UOP_SIGNAL) {
        signal_schedule(device, core, uop, end);
    } else {
        end = start;
    }
    unit->free = *cycle;
    unit->done = max_i64(unit->done, end);
    if (core->watched)
        watch_slot(device, core, slot, start, end);
    return true;
}

static void unit_run(Device *device, Core *core, Pipe pipe) {
    Unit *unit = &core->units[pipe];
    uint64_t head = unit->head;
    for (; head != unit->tail && !unit->transfer.uop && !device->failed; head++) {
        Slot *slot = &unit->slots[head & device->slot_mask];
        int64_t cycle = max_i64(slot->cycle, unit->free);
        UopKind kind = slot->uop->kind;
        bool taken = kind == UOP_LOCAL      ? take_local(device, core, unit, slot, &cycle)
                     : kind == UOP_TRANSFER ? take_transfer(device, core, unit, slot, &cycle)
                                            : take_control(device, core, unit, slot, &cycle);
        if (!taken)
            break;
        slot->cycle = cycle;
    }
    core->full_queues &= ~((unsigned)(head != unit->head) << pipe);
    unit->head = head;
}

/* The scalar unit goes last, so that it finds as much room in the queues as there can be. */
void core_run(Device *device, Core *core) {
    const unsigned queued = ~(1U << PIPE_SCALAR);
    do {
        while (core->ready & queued) {
            Pipe pipe = (Pipe)__builtin_ctz(core->ready & queued);
            core->ready &= ~(1U << pipe);
            unit_run(device, core, pipe);
        }
        core->ready = 0;
        if (core->state == SCALAR_RUNNING && !core->full_queues && !device->failed)
            scalar_run(device, core);
    } while (core->ready && !device->failed);
}
