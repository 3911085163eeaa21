/* Compiles each stage of a sharded model alone, and joins the stages into one program. The tensors
 * and the tasks of each stage lie together, and the host's inputs and outputs come last. */
#include "base/memo.h"
#include "base/numbers.h"
#include "compiler/compiler.h"
#include "compiler/graph/edit.h"
#include "compiler/vendor/rules.h"
#include "isa/join.h"

/* For the kernels that the stages share. */
#define MEMO_BYTES (16 << 20)

typedef struct {
    Arena *arena;
    const ShardedModel *sharded;
    Program *whole;
    int *first_tensor; /* by stage, and then the host's */
    Map names;
} Joiner;

static const TensorPiece *piece_of(const Joiner *j, TensorPiece piece, int first_on_host) {
    piece.whole += first_on_host;
    return arena_copy(j->arena, &piece, sizeof piece);
}

static void add_tensors(Joiner *j, const Graph *model, int stage, const Program *part) {
    const ChipGraph *shard = &j->sharded->stages[stage];
    int host_inputs = j->first_tensor[j->sharded->parallelism.pp];
    int host_outputs = host_inputs + model->inputs.count;
    int host_counts = host_outputs + model->outputs.count;
    for (int i = 0; i < part->tensors.count; i++) {
        ProgramTensor tensor = part->tensors.items[i];
        int output = i - shard->inputs.count;
        tensor.stage = stage;
        if (tensor.role == TENSOR_INPUT)
            tensor.piece = piece_of(j, shard->inputs.items[i], host_inputs);
        else if (tensor.counts.is_set)
            tensor.piece = piece_of(j, (TensorPiece){0}, host_counts++);
        else if (tensor.role == TENSOR_OUTPUT)
            tensor.piece = piece_of(j, shard->outputs.items[output], host_outputs);
        tensor.counts.is_set = false;
        vec_push(j->arena, &j->whole->tensors, tensor);
    }
}

static void add_host_tensor(Joiner *j, const char *name, TensorRole role, DType type,
                            const Shape *shape) {
    ProgramTensor tensor = {name,
                            role,
                            type,
                            type,
                            view_dense(shape),
                            .bytes = shape_elements(shape) * dtype_bytes(type),
                            .stage = STAGE_HOST};
    vec_push(j->arena, &j->whole->tensors, tensor);
}

/* Only a program of one stage has counts. */
static void add_host_tensors(Joiner *j, const Graph *model, const Program *first) {
    FOR_EACH_ITEM (input, &model->inputs)
        add_host_tensor(j, input->name, TENSOR_INPUT, input->type, &input->shape);
    FOR_EACH_ITEM (output, &model->outputs)
        add_host_tensor(j, output->name, TENSOR_OUTPUT, output->type, &output->shape);
    VEC_EACH (const ProgramTensor, count, &first->tensors) {
        if (!count->counts.is_set)
            continue;
        add_host_tensor(j, count->name, TENSOR_OUTPUT, count->type, &count->view.shape);
        j->whole->tensors.items[j->whole->tensors.count - 1].counts = count->counts;
    }
}

static void add_tasks(Joiner *j, int stage, const Program *part) {
    Program *whole = j->whole;
    int first_task = whole->tasks.count;
    program_append_tasks(j->arena, whole, part, j->first_tensor[stage]);
    for (int at = first_task; at < whole->tasks.count; at++) {
        Task *task = &whole->tasks.items[at];
        task->name = claim_name(j->arena, &j->names, task->name);
        task->stage = stage;
    }
}

static Program *join(Arena *arena, const Graph *model, const ShardedModel *sharded,
                     Program *const *parts) {
    int stages = sharded->parallelism.pp;
    Joiner j = {arena, sharded, arena_new(arena, Program), arena_array(arena, int, stages + 1)};
    *j.whole = (Program){parts[0]->chip, .parallelism = sharded->parallelism};
    Program *whole = j.whole;
    for (int stage = 0; stage < stages; stage++) {
        j.first_tensor[stage + 1] = j.first_tensor[stage] + parts[stage]->tensors.count;
        whole->tasks.capacity += parts[stage]->tasks.count;
    }
    /* Lists that grew to these sizes would leave as much behind again. */
    whole->tensors.capacity = j.first_tensor[stages] + model->inputs.count + model->outputs.count;
    whole->tensors.items = arena_array(arena, ProgramTensor, whole->tensors.capacity);
    whole->tasks.items = arena_array(arena, Task, whole->tasks.capacity);
    for (int stage = 0; stage < stages; stage++) {
        add_tensors(&j, model, stage, parts[stage]);
        add_tasks(&j, stage, parts[stage]);
    }
    add_host_tensors(&j, model, parts[0]);
    return whole;
}

static void obey_vendor(Arena *arena, const ShardedModel *sharded, const Chip *chip,
                        CompileOptions options) {
    vendor_restrict(&options, chip);
    if (!vendor_holds(&options, VENDOR_COLLECTIVES_BY_DMA))
        return;
    for (int stage = 0; stage < sharded->parallelism.pp; stage++) {
        FOR_EACH_ITEM (node, &sharded->stages[stage].graph->nodes) {
            if (operator_has(node->op.kind, IS_COLLECTIVE))
                attr_set_string(arena, &node->op.attrs, "engine", "dma");
        }
    }
}

Program *compile_sharded(Arena *arena, const Graph *model, const ShardedModel *sharded,
                         const Chip *chip, const CompileOptions *options, Error *error) {
    int stages = sharded->parallelism.pp;
    CompileOptions staged = *options;
    staged.parallelism = sharded->parallelism;
    obey_vendor(arena, sharded, chip, staged);
    /* The caller's judge knows the model's inputs, and not a stage's. */
    staged.judge = (PlanJudge){0};
    Memo *own = staged.memo ? NULL : memo_create(MEMO_BYTES);
    staged.memo = own ? own : staged.memo;
    Program **parts = arena_array(arena, Program *, stages);
    int stage = 0;
    while (stage < stages && (parts[stage] = compile_graph(arena, sharded->stages[stage].graph,
                                                           chip, &staged, error)))
        stage++;
    memo_destroy(own);
    if (stage < stages && stages > 1)
        error_format_place(error, "stage %d", stage);
    return stage == stages ? join(arena, model, sharded, parts) : NULL;
}
