/* Checks a whole program before it runs: its tensors, kernels, tasks and control flow. A program
 * may come from any file, so every index and size in it is distrusted. */
#include "isa/verify.h"

#include "base/numbers.h"
#include "base/text.h"
#include "isa/collective.h"
#include "isa/table.h"

#include <inttypes.h>
#include <math.h>

static bool check_placement(const Chip *chip, const Insn *insn, unsigned core, Error *error) {
    if (chip->vector_cores == 0)
        return true;
    unsigned cores = insn_cores(chip, insn);
    if (cores & core)
        return true;
    const char *mnemonic = isa_mnemonic(insn->opcode);
    if (cores == 0)
        return error_set(
            error, ERROR_UNSUPPORTED,
            "%s needs a coupled core, but the cube and vector cores of %s are separate", mnemonic,
            chip->name);
    return error_set(error, ERROR_INPUT, "%s runs on a %s core of %s, so it belongs under .%s",
                     mnemonic, core == ON_CUBE_CORE ? "vector" : "cube", chip->name,
                     core == ON_CUBE_CORE ? "vector" : "cube");
}

static bool check_target(const Code *code, const Insn *insn, Error *error) {
    if (isa_is_branch(insn->opcode) && insn->operand[BRANCH_TARGET] > code->count)
        return error_set(error, ERROR_INPUT, "%s goes to instruction %" PRId64 " of only %d",
                         isa_mnemonic(insn->opcode), insn->operand[BRANCH_TARGET], code->count);
    return true;
}

static bool verify_code(const Chip *chip, const Code *code, unsigned core, Error *error) {
    for (int i = 0; i < code->count; i++) {
        const Insn *insn = &code->items[i];
        if (insn_verify(chip, insn, error) && check_placement(chip, insn, core, error) &&
            check_target(code, insn, error))
            continue;
        if (insn->line > 0)
            return error_at(error, "line %d", insn->line);
        return error_at(error, "%s instruction %d", core == ON_CUBE_CORE ? "cube" : "vector", i);
    }
    return true;
}

static bool is_mixed(const Kernel *kernel) {
    return kernel->cube.count > 0 && kernel->vector.count > 0;
}

static bool verify_kernel(const Chip *chip, const Kernel *kernel, Error *error) {
    if (is_mixed(kernel) && chip->vector_cores == 0)
        return error_set(error, ERROR_UNSUPPORTED,
                         "has both cube and vector code, but a core of %s runs one program",
                         chip->name);
    if (chip->vector_cores > 0 && !is_mixed(kernel) &&
        ((chip->path_l0c_to_ub > 0 && kernel_has(kernel, OP_COPY_MATRIX_CC_TO_UB)) ||
         (chip->path_ub_to_l1 > 0 && kernel_has(kernel, OP_COPY_UBUF_TO_CBUF))))
        return error_set(error, ERROR_INPUT,
                         "copies between a cube core and its vector cores, so it needs both "
                         ".cube and .vector code");
    return verify_code(chip, &kernel->cube, ON_CUBE_CORE, error) &&
           verify_code(chip, &kernel->vector, ON_VECTOR_CORE, error);
}

bool view_checked_span(const View *view, int64_t *span) {
    const Shape *shape = &view->shape;
    if (!shape_is_valid(shape) || view->block < 0 || view->block > INT32_MAX ||
        view->blocked_axis < 0 || view->blocked_axis >= max_i64(shape->rank, view->block == 0))
        return false;
    *span = 0;
    if (shape_elements(shape) == 0)
        return true;
    if (view->offset < 0 || view->offset >= GM_ADDRESS_LIMIT)
        return false;

    int64_t first = view->offset;
    int64_t last = view->offset + max_i64(view->block - 1, 0);
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t steps = shape->dim[axis] - 1;
        if (view->block > 0 && axis == view->blocked_axis)
            steps /= view->block;
        int64_t most = GM_ADDRESS_LIMIT / max_i64(steps, 1);
        if (view->stride[axis] < -most || view->stride[axis] > most)
            return false;
        first += min_i64(steps * view->stride[axis], 0);
        last += max_i64(steps * view->stride[axis], 0);
    }
    *span = last + 1;
    return first >= 0;
}

static bool check_extent(const Chip *chip, const ProgramTensor *tensor, Error *error) {
    if (tensor->address < 0 || tensor->address % GM_ALIGNMENT != 0)
        return error_set(error, ERROR_INPUT, "its address, %" PRId64 ", is not a multiple of %d",
                         tensor->address, GM_ALIGNMENT);
    int64_t span;
    if (!view_checked_span(&tensor->view, &span))
        return error_set(error, ERROR_INPUT, "its shape, strides and blocks make no valid view");
    int64_t needed = span * dtype_bytes(tensor->storage);
    if (tensor->bytes < needed)
        return error_set(error, ERROR_INPUT,
                         "its view needs %" PRId64 " bytes, but it has %" PRId64, needed,
                         tensor->bytes);
    int64_t room = min_i64(isa_space_bytes(chip, tensor_space(tensor)), GM_ADDRESS_LIMIT);
    if (tensor->bytes > room - tensor->address)
        return error_set(
            error, ERROR_CAPACITY,
            "its %" PRId64 " bytes at %" PRId64 " pass the %" PRId64 " bytes of %s that %s has",
            tensor->bytes, tensor->address, room,
            tensor_is_kept(tensor) ? isa_space_name(tensor_space(tensor)) : "DRAM", chip->name);
    return true;
}

static bool check_operator(const HostOp *op, Error *error) {
    if (!op->name || !op->name[0])
        return error_set(error, ERROR_INPUT, "its operator has no name");
    VEC_EACH (const Attr, attr, &op->attrs) {
        if (attr->kind <= ATTR_STRING && attr->count != 1)
            return error_set(error, ERROR_INPUT, "the attribute %s of %s needs exactly one value",
                             attr->name, op->name);
    }
    return true;
}

bool recipe_verify(const Recipe *recipe, Error *error) {
    if (dtype_bytes(recipe->type) == 0 || !shape_is_valid(&recipe->shape))
        return error_set(error, ERROR_INPUT, "its recipe has no valid type and shape");
    if (recipe->kind == RECIPE_SEED &&
        !(isfinite(recipe->low) && isfinite(recipe->high) && recipe->low <= recipe->high))
        return error_set(error, ERROR_INPUT, "seeded values cannot lie from %g to %g", recipe->low,
                         recipe->high);
    if (recipe->kind != RECIPE_OP)
        return true;
    if (recipe->output_index < 0 || recipe->output_index >= recipe->output_count ||
        recipe->output_count > MAX_OPERATOR_OUTPUTS)
        return error_set(error, ERROR_INPUT, "its recipe takes output %d of %d",
                         recipe->output_index, recipe->output_count);
    return check_operator(&recipe->op, error);
}

static bool check_contents(const ProgramTensor *tensor, Error *error) {
    const Recipe *recipe = tensor->recipe;
    if (!recipe)
        return tensor->role != TENSOR_CONSTANT ||
               error_set(error, ERROR_INPUT, "a constant needs contents");
    if (!recipe_verify(recipe, error))
        return false;
    int64_t given = shape_elements(&recipe->shape);
    int64_t needed = shape_elements(&tensor->view.shape);
    if (given != needed)
        return error_set(error, ERROR_INPUT, "has %" PRId64 " elements, but its recipe %" PRId64,
                         needed, given);
    return true;
}

bool tensor_verify(const Chip *chip, const ProgramTensor *tensor, Error *error) {
    if ((unsigned)tensor->role >= TENSOR_ROLES || dtype_bytes(tensor->type) == 0 ||
        dtype_bytes(tensor->storage) == 0)
        return error_set(error, ERROR_INPUT, "has no valid role and types");
    return check_extent(chip, tensor, error) && check_contents(tensor, error);
}

static bool check_argument_loads(const Code *code, const Task *task, Error *error) {
    VEC_EACH (const Insn, insn, code) {
        bool known = insn->opcode == OP_LD_ARG && !(insn->register_mask >> SCALAR_A & 1U);
        if (known && insn->operand[SCALAR_A] >= task->arguments.count)
            return error_set(error, ERROR_INPUT,
                             "passes %d arguments, but its kernel loads argument %" PRId64
                             " (counting from 0)",
                             task->arguments.count, insn->operand[SCALAR_A]);
    }
    return true;
}

static bool verify_launch(const Program *program, const Task *task, Error *error) {
    if (task->kernel < 0 || task->kernel >= program->kernels.count)
        return error_set(error, ERROR_INPUT, "there is no kernel %d", task->kernel);
    if (task->block_dim < 1 || task->block_dim > MAX_BLOCK_DIM)
        return error_set(error, ERROR_INPUT, "has %" PRId64 " blocks, but needs from 1 to %d",
                         task->block_dim, MAX_BLOCK_DIM);
    const Kernel *kernel = &program->kernels.items[task->kernel];
    if (is_mixed(kernel) && task->block_dim > program->chip.core_count)
        return error_set(error, ERROR_CAPACITY,
                         "has %" PRId64 " blocks with both cube and vector code, but %s can hold "
                         "only %" PRId64,
                         task->block_dim, program->chip.name, program->chip.core_count);
    return check_argument_loads(&kernel->cube, task, error) &&
           check_argument_loads(&kernel->vector, task, error);
}

static bool verify_setup(const Program *program, const Task *task, Error *error) {
    bool is_legal = task->is_setup == 1 && task->kind == TASK_LAUNCH;
    for (int i = 0; is_legal && i < task->arguments.count; i++) {
        const ProgramTensor *tensor = task_tensor(program, task, i);
        is_legal = tensor_is_kept(tensor) || tensor->role == TENSOR_CONSTANT;
    }
    return is_legal || error_set(error, ERROR_INPUT,
                                 "setup is 0 or 1, and 1 is only for a launch whose arguments are "
                                 "all constants or kept tensors");
}

static bool verify_task(const Program *program, const Task *task, Error *error) {
    if (task->stream < 0 || task->stream >= MAX_STREAMS)
        return error_set(error, ERROR_INPUT, "its stream is %d, but must be from 0 to %d",
                         task->stream, MAX_STREAMS - 1);
    for (int i = 0; i < task->waits.count; i++) {
        if (task->waits.items[i] < 0 || task->waits.items[i] >= task - program->tasks.items)
            return error_set(error, ERROR_INPUT, "it can wait only for earlier tasks");
    }
    if (task->macs < 0 || task->estimated_cycles < 0)
        return error_set(error, ERROR_INPUT, "its MACs and its estimate cannot be negative");
    if (task->recorded_size < 0 || task->recorded_size > INT32_MAX)
        return error_set(error, ERROR_INPUT, "its recorded size must be from 0 to %d", INT32_MAX);
    if (task->ub_bytes < 0 || task->l1_bytes < 0 || task->estimated_dram_bytes < 0)
        return error_set(error, ERROR_INPUT, "its counts of bytes cannot be negative");
    int first_tensor = task->kind == TASK_LAUNCH ? 0 : -1;
    for (int i = 0; i < task->arguments.count; i++) {
        const Argument *argument = &task->arguments.items[i];
        if (argument->tensor < first_tensor || argument->tensor >= program->tensors.count)
            return error_set(error, ERROR_INPUT, "argument %d names no tensor", i);
        if (argument->offset <= -GM_ADDRESS_LIMIT || argument->offset >= GM_ADDRESS_LIMIT ||
            argument->use > (USE_READ | USE_WRITE | USE_SCALAR))
            return error_set(error, ERROR_INPUT, "argument %d has no valid offset and use", i);
    }
    for (int i = 0; i < task->prefetches.count; i++) {
        const Prefetch *range = &task->prefetches.items[i];
        if (task->kind != TASK_LAUNCH || range->tensor < 0 ||
            range->tensor >= program->tensors.count || range->offset < 0 || range->bytes < 1 ||
            range->bytes > program->tensors.items[range->tensor].bytes - range->offset)
            return error_set(error, ERROR_INPUT, "prefetch %d does not lie within a tensor", i);
    }
    if (task->is_setup && !verify_setup(program, task, error))
        return false;
    if (task->kind == TASK_LAUNCH)
        return verify_launch(program, task, error);
    if (task_has_kept_tensor(program, task))
        return error_set(error, ERROR_INPUT, "only a launch can use a tensor in a scratchpad");
    if (task->kind == TASK_AICPU)
        return check_operator(&task->host, error) &&
               (!task_is_on_links(task) || collective_verify(program, task, error));
    return task_decides(task) || error_set(error, ERROR_INPUT, "is of no known kind");
}

static bool verify_counts(const Program *program, Error *error) {
    int outputs = 0;
    bool has_counts = false;
    VEC_EACH (const ProgramTensor, tensor, &program->tensors) {
        const CountedAxis *counts = &tensor->counts;
        bool is_output = tensor->role == TENSOR_OUTPUT && tensor_is_port(tensor);
        if (counts->is_set ? !is_output || counts->output >= outputs : is_output && has_counts)
            return error_set(error, ERROR_INPUT,
                             "tensor %s: a count must be an output, and follow the output that it "
                             "counts and all others",
                             or_empty(tensor->name));
        has_counts |= counts->is_set;
        outputs += is_output && !counts->is_set;
    }
    return true;
}

bool program_verify(const Program *program, Error *error) {
    if (!parallelism_verify(&program->parallelism, error))
        return false;
    if (program->workspace_bytes < 0 || program->origin.macs < 0)
        return error_set(error, ERROR_INPUT, "the workspace and the MACs cannot be negative");
    VEC_EACH (const ProgramTensor, tensor, &program->tensors) {
        if (!tensor_verify(&program->chip, tensor, error))
            return error_at(error, "tensor %s", or_empty(tensor->name));
    }
    VEC_EACH (const Kernel, kernel, &program->kernels) {
        if (!verify_kernel(&program->chip, kernel, error))
            return error_at(error, "kernel %s", or_empty(kernel->name));
    }
    VEC_EACH (const Task, task, &program->tasks) {
        if (!verify_task(program, task, error))
            return error_at(error, "task %s", or_empty(task->name));
    }
    return verify_counts(program, error) && flow_verify(program, error) &&
           stages_verify(program, error);
}
