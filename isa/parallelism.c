/* Programs for several chips: how many chips, and the checks on stages and pieces. */
#include "base/numbers.h"
#include "isa/verify.h"

static int at_least_one(int count) {
    return count > 1 ? count : 1;
}

Parallelism parallelism_filled(Parallelism p) {
    return (Parallelism){at_least_one(p.tp), at_least_one(p.pp), at_least_one(p.dp),
                         at_least_one(p.ep), at_least_one(p.micro_batches)};
}

int parallelism_stage_chips(const Parallelism *p) {
    return at_least_one(p->tp) * at_least_one(p->dp);
}

int parallelism_chips(const Parallelism *p) {
    return parallelism_stage_chips(p) * at_least_one(p->pp);
}

const char *parallelism_text(Arena *arena, const Parallelism *p) {
    static const char *const names[] = {"tp", "pp", "dp", "ep"};
    int parts[] = {p->tp, p->pp, p->dp, p->ep};
    Text text = {arena};
    for (int i = 0; i < COUNT_OF(parts); i++) {
        if (parts[i] > 1)
            text_printf(&text, "%s%s=%d", text.length > 0 ? " " : "", names[i], parts[i]);
    }
    return text_string(&text);
}

bool parallelism_verify(const Parallelism *given, Error *error) {
    Parallelism p = parallelism_filled(*given);
    if ((double)p.tp * p.pp * p.dp > MOST_CHIPS || p.ep > MOST_CHIPS)
        return error_set(error, ERROR_CAPACITY, "that is over the limit of %d chips", MOST_CHIPS);
    return p.micro_batches <= MOST_MICRO_BATCHES ||
           error_set(error, ERROR_CAPACITY, "%d micro-batches are over the limit of %d",
                     p.micro_batches, MOST_MICRO_BATCHES);
}

bool program_is_sharded(const Program *program) {
    return program->tensors.count > 0 &&
           program->tensors.items[program->tensors.count - 1].stage == STAGE_HOST;
}

static bool is_input_or_output(const ProgramTensor *tensor) {
    return tensor->role == TENSOR_INPUT || tensor->role == TENSOR_OUTPUT;
}

static bool verify_piece(const Program *program, const ProgramTensor *tensor, Error *error) {
    const TensorPiece *piece = tensor->piece;
    int micro_batches = at_least_one(program->parallelism.micro_batches);
    if (piece->whole < 0 || piece->whole >= program->tensors.count || piece->micro_batch < 0 ||
        piece->micro_batch >= micro_batches)
        return error_set(error, ERROR_INPUT, "it is a piece of no tensor or micro-batch");
    const ProgramTensor *whole = &program->tensors.items[piece->whole];
    Shape shape = whole->view.shape;
    bool suits = whole->stage == STAGE_HOST && whole->role == tensor->role;
    VEC_EACH (const AxisCut, cut, &piece->cuts) {
        suits = suits && cut_divides(cut_with_padding(*cut), &shape) && cut->group.stride >= 0 &&
                (cut->group.stride != BY_MICRO_BATCH || cut->group.size == micro_batches);
        shape = suits ? cut_shape(*cut, shape) : shape;
    }
    return (suits && whole->type == tensor->type && shape_equal(&shape, &tensor->view.shape)) ||
           error_set(error, ERROR_INPUT, "it is not that piece of '%s'", or_empty(whole->name));
}

static bool verify_tensors(const Program *program, int stages, Error *error) {
    bool is_sharded = program_is_sharded(program);
    bool was_on_host = false;
    VEC_EACH (const ProgramTensor, tensor, &program->tensors) {
        bool is_on_host = tensor->stage == STAGE_HOST;
        bool is_piece = is_sharded && !is_on_host && is_input_or_output(tensor);
        if (tensor->stage < STAGE_HOST || tensor->stage >= stages || was_on_host > is_on_host ||
            (is_on_host && !(is_sharded && is_input_or_output(tensor))) ||
            is_piece != (tensor->piece != NULL))
            return error_set(error, ERROR_INPUT,
                             "tensor %s: has no valid stage and piece; in a sharded program the "
                             "host's inputs and outputs come last, and the chips' are pieces",
                             or_empty(tensor->name));
        if (is_piece && !verify_piece(program, tensor, error))
            return error_at(error, "tensor %s", or_empty(tensor->name));
        was_on_host = is_on_host;
    }
    return true;
}

static bool keeps_to_its_stage(const Program *program, const Task *task) {
    bool keeps = true;
    VEC_EACH (const int, awaited, &task->waits)
        keeps &= program->tasks.items[*awaited].stage == task->stage;
    for (int i = 0; i < task->arguments.count; i++)
        keeps &=
            !task_tensor(program, task, i) || task_tensor(program, task, i)->stage == task->stage;
    VEC_EACH (const Prefetch, range, &task->prefetches)
        keeps &= program->tensors.items[range->tensor].stage == task->stage;
    return keeps;
}

/* The Send and the Receive that have one tag. */
typedef struct {
    const Task *ends[2];
} Pair;

static bool is_received(const Program *program, const Pair *pair) {
    if (!pair->ends[0] || !pair->ends[1])
        return !pair->ends[1];
    const ProgramTensor *sent = task_tensor(program, pair->ends[0], 0);
    const ProgramTensor *received = task_tensor(program, pair->ends[1], 0);
    return sent->stage != received->stage && sent->type == received->type &&
           shape_elements(&sent->view.shape) == shape_elements(&received->view.shape);
}

static bool verify_messages(const Program *program, Error *error) {
    Arena scratch = {0};
    Map pairs = {0};
    const Task *faulty = NULL;
    VEC_EACH (const Task, task, &program->tasks) {
        if (!task_is_message(task))
            continue;
        int64_t tag = task_tag(task);
        if (!map_get_bytes(&pairs, &tag, sizeof tag))
            map_put_bytes(&scratch, &pairs, &tag, sizeof tag, arena_new(&scratch, Pair));
        Pair *pair = map_get_bytes(&pairs, &tag, sizeof tag);
        const Task **end = &pair->ends[task->host.kind == OP_Receive];
        faulty = *end ? task : faulty;
        *end = task;
    }
    VEC_EACH (const Task, task, &program->tasks) {
        int64_t tag = task_is_message(task) ? task_tag(task) : 0;
        if (task_is_message(task) && !is_received(program, map_get_bytes(&pairs, &tag, sizeof tag)))
            faulty = task;
    }
    arena_free(&scratch);
    return !faulty || error_set(error, ERROR_INPUT,
                                "task %s: a tag must join one Send to one Receive of another "
                                "stage, with the same type and size",
                                or_empty(faulty->name));
}

bool stages_verify(const Program *program, Error *error) {
    int stages = at_least_one(program->parallelism.pp);
    if (stages > 1 && (!program_is_sharded(program) || program_has_decisions(program)))
        return error_set(error, ERROR_INPUT,
                         "a pipeline needs inputs and outputs on the host, and no branch or loop");
    int stage = 0;
    int bodies_end = 0;
    for (int at = 0; at < program->tasks.count; at++) {
        const Task *task = &program->tasks.items[at];
        if (task->stage < stage || task->stage >= stages || !keeps_to_its_stage(program, task))
            return error_set(
                error, ERROR_INPUT,
                "task %s: tasks must come stage by stage, and use only their own stage's "
                "tensors and events",
                or_empty(task->name));
        if (task_is_on_links(task) && at < bodies_end)
            return error_set(error, ERROR_UNSUPPORTED,
                             "task %s: a collective cannot be within a branch or a loop",
                             or_empty(task->name));
        if (task_decides(task))
            bodies_end =
                max_i64(bodies_end, at + 1 + task->flow.body_tasks + task->flow.else_tasks);
        stage = task->stage;
    }
    return verify_tensors(program, stages, error) && verify_messages(program, error);
}
