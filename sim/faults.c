/* Words a run's failures. A fault names the task, core, pipe and instruction. A deadlock names what
 * each stuck pipe waits for. */
#include "base/text.h"
#include "isa/geometry.h"
#include "sim/engine.h"

#include <inttypes.h>

enum {
    DEADLOCK_CORES_SHOWN = 3
};

static const char *place(Arena *arena, const Op *op) {
    return op->source ? insn_place(arena, op->source, op->index) : "the end of its code";
}

void fault_at(Device *device, const Core *core, Pipe pipe, const Op *op) {
    char name[CORE_NAME_BYTES];
    error_format_place(device->error, "task '%s', block %" PRId64 ", core %s, pipe %s, %s",
                       core->instance->task->name, core->block,
                       core_name(&device->chip, core->index, name), isa_pipe_name(pipe),
                       place(&device->task_arena, op));
    if (!device->options.first_fault) {
        device->failed = true;
        return;
    }
    if (device->options.first_fault->kind == ERROR_NONE)
        *device->options.first_fault = *device->error;
    if (core->state == SCALAR_RUNNING)
        device->cores[core->index]->state = SCALAR_ASLEEP;
}

static void describe_cause(Text *text, const Core *core, const Uop *uop) {
    const TaskInstance *instance = core->instance;
    if (uop->kind == UOP_WAIT_FLAG) {
        text_printf(text, "waits for a flag from %s", isa_pipe_name(uop->other_pipe));
    } else if (uop->kind == UOP_SET_FLAG) {
        text_printf(text, "sets a flag twice, with no wait from %s between",
                    isa_pipe_name(uop->other_pipe));
    } else if (uop->kind == UOP_WAIT_SIGNAL) {
        text_printf(text, "waits for a signal from another core");
        if (instance->is_gang && instance->width < instance->task->block_dim)
            text_printf(text, " (a barrier of all cores needs a block_dim of at most %" PRId64 ")",
                        instance->width);
    } else if (uop->kind == UOP_BARRIER) {
        text_printf(text, "waits for every pipe to drain");
    } else {
        text_printf(text, "waits for the unit flag from %s",
                    isa_pipe_name(uop->pipe == PIPE_CUBE ? PIPE_FIXPIPE : PIPE_CUBE));
    }
}

/* Names a flag that is up between the same two pipes as the awaited one, since its set_flag was
 * probably meant for this wait. */
static void describe_stray_flag(Text *text, const Chip *chip, const Core *core, const Uop *wait) {
    for (int i = 0; i < 2 * chip->flag_ids; i++) {
        bool is_reversed = i < chip->flag_ids;
        int64_t operand[ISA_MAX_OPERANDS] = {
            [FLAG_FROM] = is_reversed ? wait->pipe : wait->other_pipe,
            [FLAG_TO] = is_reversed ? wait->other_pipe : wait->pipe,
            [FLAG_ID] = (wait->insn.operand[FLAG_ID] + i) % chip->flag_ids,
        };
        if (!core->flags[flag_index(chip, operand)].is_up)
            continue;
        text_printf(
            text, ", while 'set_flag %s, %s, %" PRId64 "' has set a flag %s that no wait has taken",
            isa_pipe_name((Pipe)operand[FLAG_FROM]), isa_pipe_name((Pipe)operand[FLAG_TO]),
            operand[FLAG_ID], is_reversed ? "the other way round" : "with another id");
        return;
    }
}

static void describe_unit(Text *text, const Device *device, const Core *core, Pipe pipe,
                          const Uop *uop) {
    char name[CORE_NAME_BYTES];
    text_printf(text, "%s core %s, pipe %s ", text->length > 0 ? ";" : "",
                core_name(&device->chip, core->index, name), isa_pipe_name(pipe));
    if (uop->pipe == pipe)
        describe_cause(text, core, uop);
    else
        text_printf(text, "waits for room in the queue of %s", isa_pipe_name(uop->pipe));
    text_printf(text, " at %s", place(text->arena, uop->op));
    if (uop->pipe == pipe && uop->kind == UOP_WAIT_FLAG)
        describe_stray_flag(text, &device->chip, core, uop);
}

static void describe_core(Text *text, const Device *device, const Core *core) {
    for (Pipe pipe = PIPE_CUBE; pipe < PIPE_COUNT; pipe++) {
        const Unit *unit = &core->units[pipe];
        if (unit->head != unit->tail)
            describe_unit(text, device, core, pipe,
                          unit->slots[unit->head & device->slot_mask].uop);
    }
    const Op *op = core->op;
    const Uop *uop = core->unrolled ? core->step->uop : NULL;
    if (!core->unrolled && (op->opcode == OP_LOOP ? op->loop->opcode : op->opcode) == OP_UOP)
        uop = decoder_find(&device->decoder, op, core->registers);
    if (uop)
        describe_unit(text, device, core, PIPE_SCALAR, uop);
}

/* Goes group by group, so that a cube core is shown with its vector cores. */
void fault_deadlock(Device *device) {
    Text text = {&device->task_arena};
    const char *task = "";
    int stuck = 0;
    for (int group = 0; group < device->chip.core_count + device->chip.vector_only_cores; group++) {
        int cores[MAX_GROUP_CORES];
        int count = group_cores(device, GROUP_MIXED, group, cores);
        for (int i = 0; i < count; i++) {
            const Core *core = device->cores[cores[i]];
            if (!core || core->state != SCALAR_RUNNING)
                continue;
            if (stuck == 0)
                task = core->instance->task->name;
            if (stuck++ < DEADLOCK_CORES_SHOWN)
                describe_core(&text, device, core);
        }
    }
    for (int i = 0; stuck == 0 && i < device->instances.count && !task[0]; i++) {
        const TaskInstance *instance = device->instances.items[i];
        if (instance->transit && !instance->ended) {
            task = instance->task->name;
            text_printf(&text, " it waits for another chip");
        }
    }
    if (stuck > DEADLOCK_CORES_SHOWN)
        text_printf(&text, "; and %d more cores", stuck - DEADLOCK_CORES_SHOWN);
    device->failed = true;
    error_format(device->error, ERROR_CHECK, "deadlock in task '%s':%s", task, text_string(&text));
}
