/* Tells a training step by its ports, whose names docs/training.md fixes, so a saved program needs
 * no other mark. The first output is "loss". A weight NAME is an input that has an output NAME.grad
 * or NAME.next, and the optimiser's state is NAME.m, NAME.v and "step". */
#include "isa/program.h"

#include "base/file.h"
#include "base/map.h"
#include "base/numbers.h"

#include <string.h>

static int64_t bytes_of(const ProgramTensor *tensor) {
    return shape_elements(&tensor->view.shape) * dtype_bytes(tensor->storage);
}

static const ProgramTensor *find(Arena *arena, const Map *ports, const char *name,
                                 const char *suffix) {
    return map_get(ports, arena_printf(arena, "%s%s", name, suffix));
}

static bool is_state(Arena *arena, const Map *outputs, const char *name) {
    if (!path_has_suffix(name, ".m") && !path_has_suffix(name, ".v"))
        return strcmp(name, "step") == 0;
    return find(arena, outputs, arena_string(arena, name, strlen(name) - strlen(".m")), ".next");
}

/* The backward pass's nodes are named after those of the forward pass. */
static bool is_backward(const Task *task) {
    for (int i = 0; i < task->nodes.count; i++) {
        const char *node = task->nodes.items[i];
        if (path_has_suffix(node, "/grad") || path_has_suffix(node, "/again"))
            return true;
    }
    return false;
}

/* The temporaries that are in use both before and after the first backward pass begins. */
static int64_t saved_bytes(Arena *arena, const Program *program, int stage) {
    bool *is_forward = arena_array(arena, bool, program->tensors.count);
    bool has_turned = false;
    int64_t bytes = 0;
    VEC_EACH (const Task, task, &program->tasks) {
        if (task->stage != stage)
            continue;
        has_turned |= is_backward(task);
        VEC_EACH (const Argument, argument, &task->arguments) {
            if (argument->tensor < 0)
                continue;
            const ProgramTensor *tensor = &program->tensors.items[argument->tensor];
            if (has_turned && is_forward[argument->tensor] && tensor->role == TENSOR_TEMPORARY)
                bytes += tensor->bytes;
            is_forward[argument->tensor] = !has_turned;
        }
    }
    return bytes;
}

/* Of the chip's own input. */
static void count_input(Arena *arena, const Map *outputs, const ProgramTensor *input,
                        ProgramTraining *training) {
    const ProgramTensor *gradient = find(arena, outputs, input->name, ".grad");
    if (!gradient && !find(arena, outputs, input->name, ".next"))
        return;
    training->held_inputs++;
    bool holds_state = !gradient && is_state(arena, outputs, input->name);
    *(holds_state ? &training->state_bytes : &training->weight_bytes) += bytes_of(input);
    /* Under an optimiser, a gradient is a temporary as large as its weight's first moment. */
    gradient = gradient ? gradient : find(arena, outputs, input->name, ".m.next");
    training->gradient_bytes += gradient ? bytes_of(gradient) : 0;
}

static ProgramTraining training_of_stage(Arena *arena, const Program *program, int stage) {
    Map outputs = {0};
    VEC_EACH (ProgramTensor, tensor, &program->tensors) {
        if (tensor->stage == stage && tensor->role == TENSOR_OUTPUT)
            map_put(arena, &outputs, tensor->name, tensor);
    }
    ProgramTraining training = {.saved_bytes = saved_bytes(arena, program, stage)};
    VEC_EACH (const ProgramTensor, tensor, &program->tensors) {
        if (tensor->stage == stage && tensor->role == TENSOR_INPUT)
            count_input(arena, &outputs, tensor, &training);
    }
    return training;
}

static int64_t all_bytes(const ProgramTraining *training) {
    return training->weight_bytes + training->gradient_bytes + training->state_bytes +
           training->saved_bytes;
}

static const ProgramTensor *first_port(const Program *program, TensorRole role) {
    VEC_EACH (const ProgramTensor, tensor, &program->tensors) {
        if (tensor->role == role && tensor_is_port(tensor))
            return tensor;
    }
    return NULL;
}

ProgramTraining program_training(Arena *arena, const Program *program) {
    const ProgramTensor *loss = first_port(program, TENSOR_OUTPUT);
    const ProgramTensor *first = first_port(program, TENSOR_INPUT);
    if (!loss || !first || strcmp(loss->name, "loss") != 0)
        return (ProgramTraining){0};
    int held_inputs = training_of_stage(arena, program, loss->stage).held_inputs;
    ProgramTraining fullest = {0};
    for (int stage = 0; held_inputs > 0 && stage < parallelism_filled(program->parallelism).pp;
         stage++) {
        ProgramTraining own = training_of_stage(arena, program, stage);
        fullest = all_bytes(&own) > all_bytes(&fullest) ? own : fullest;
    }
    int inputs = 0;
    VEC_EACH (const ProgramTensor, tensor, &program->tensors)
        inputs += tensor->role == TENSOR_INPUT && tensor_is_port(tensor);
    bool has_batch = inputs > held_inputs && first->view.shape.rank > 0;
    fullest.held_inputs = held_inputs;
    if (held_inputs > 0)
        fullest.samples = has_batch ? max_i64(first->view.shape.dim[0], 1) : 1;
    return fullest;
}
