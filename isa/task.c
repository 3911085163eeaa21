/* Questions about one task: which engine runs it, and which tensors and instructions it uses. */
#include "isa/program.h"

#include "base/hostops/picture.h"
#include "isa/verify.h"

bool task_is_picture(const Task *task) {
    return task->kind == TASK_AICPU && task->host.kind == OP_Picture;
}

bool task_is_message(const Task *task) {
    return task->kind == TASK_AICPU &&
           (task->host.kind == OP_Send || task->host.kind == OP_Receive);
}

int64_t task_tag(const Task *task) {
    return attr_int(&task->host.attrs, "tag", 0);
}

bool task_is_on_links(const Task *task) {
    return task_is_message(task) ||
           (task->kind == TASK_AICPU && operator_has(task->host.kind, IS_COLLECTIVE));
}

bool task_is_on_ai_cpu(const Task *task) {
    return task->kind == TASK_AICPU && !task_is_picture(task) && !task_is_on_links(task);
}

const char *task_engine(const Task *task) {
    if (task->kind != TASK_AICPU)
        return "aicore";
    if (task_is_on_links(task))
        return "link";
    return task_is_picture(task) ? "dvpp" : "aicpu";
}

int task_argument_at(const Program *program, const Task *task, Space space, int64_t address,
                     int64_t bytes) {
    for (int i = 0; i < task->arguments.count; i++) {
        const ProgramTensor *tensor = task_tensor(program, task, i);
        if (tensor && tensor_space(tensor) == space && address >= tensor->address &&
            address + bytes <= tensor->address + tensor->bytes)
            return i;
    }
    return -1;
}

bool task_has_kept_tensor(const Program *program, const Task *task) {
    for (int i = 0; i < task->arguments.count; i++) {
        const ProgramTensor *tensor = task_tensor(program, task, i);
        if (tensor && tensor_is_kept(tensor))
            return true;
    }
    return false;
}

/* A vector-only core has no L1, holds no kept tensor, and takes part in no barrier. */
static bool suits_vector_only_cores(const Program *program, const Task *task) {
    const Kernel *kernel = &program->kernels.items[task->kernel];
    VEC_EACH (const Insn, insn, &kernel->vector) {
        if (insn->opcode == OP_FFTS_CROSS_CORE_SYNC || isa_writes_across(insn->opcode) ||
            !(insn_cores(&program->chip, insn) & ON_VECTOR_CORE))
            return false;
    }
    return !task_has_kept_tensor(program, task);
}

int64_t task_most_blocks(const Program *program, const Task *task) {
    const Chip *chip = &program->chip;
    const Kernel *kernel = &program->kernels.items[task->kernel];
    bool needs_cube_core = kernel->cube.count > 0 || kernel->vector.count == 0 ||
                           (chip->vector_only_cores > 0 && !suits_vector_only_cores(program, task));
    return needs_cube_core ? chip->core_count : chip_vector_units(chip);
}

bool task_uses(const Task *task, int tensor) {
    for (int i = 0; i < task->arguments.count; i++) {
        if (task->arguments.items[i].tensor == tensor)
            return true;
    }
    return false;
}

bool kernel_has(const Kernel *kernel, Opcode opcode) {
    const Code *codes[] = {&kernel->cube, &kernel->vector};
    for (int which = 0; which < 2; which++) {
        for (int i = 0; i < codes[which]->count; i++) {
            if (codes[which]->items[i].opcode == opcode)
                return true;
        }
    }
    return false;
}
