/* Times a kernel or a small program on a device of its own, whose L2 holds what the compiler
 * expects it to hold. */
#include "jobs/judge.h"

#include "compiler/schedule/driver/judge.h"
#include "sim/device.h"

static void fill_l2(Device *device, const KernelTrial *trial) {
    const Task *task = &trial->program.tasks.items[0];
    if (trial->residency.dirty_share > 0)
        device_fill_l2(device, trial->residency.dirty_share);
    for (int i = 0; i < task->arguments.count; i++) {
        const Argument *argument = &task->arguments.items[i];
        int64_t address = task_tensor(&trial->program, task, i)->address + argument->offset;
        if (residency_has(trial->residency, i))
            device_warm(device, address, argument->touched_bytes, false);
        /* A remnant is the end of its tensor, and is as dirty as most of L2. */
        int64_t remnant = residency_remnant(trial->residency, i);
        if (remnant > 0)
            device_warm(device, address + argument->touched_bytes - remnant, remnant,
                        trial->residency.dirty_share > 0.5);
    }
}

bool judge_by_simulation(Arena *scratch, KernelTrial *trial) {
    const Chip *chip = &trial->program.chip;
    RunOptions options = {.instruction_limit = trial->instruction_limit};
    ArenaMark mark = arena_mark(scratch);
    Error ignored;
    Device *device = device_create(scratch, chip, &options, &ignored);
    if (!device)
        return false;
    fill_l2(device, trial);
    for (int i = 0; i < trial->program.tasks.count; i++)
        device_submit(device, &trial->program, i, false);
    bool has_run = device_finish(device, &ignored);
    const Counters *counters = device_counters(device);
    trial->cycles = device_cycle(device);
    trial->instructions = has_run ? counters->instructions : trial->instruction_limit;
    trial->l2_lines = (counters->l2_read_bytes + counters->l2_write_bytes) / chip->l2_line;
    device_close(device);
    arena_rewind(scratch, mark);
    return has_run;
}
