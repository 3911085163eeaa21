/* The race checker's Monitor. It keeps a vector clock for each pipe, and joins clocks wherever the
 * program orders two pipes: at issue, flags, barriers and signals. Memory accesses go with their
 * clocks to scratchpads.c and global.c. */
#include "base/numbers.h"
#include "isa/geometry.h"
#include "sim/check/state.h"

#include <string.h>

Checker *checker_create(Arena *arena, const Chip *chip) {
    Checker *checker = arena_new(arena, Checker);
    *checker = (Checker){arena, arena_beside(arena), chip};
    checker->cores = arena_array(arena, CoreState *, (size_t)core_total(chip));
    return checker;
}

void checker_close(Checker *checker) {
    for (int i = 0; i < checker->tasks.count; i++) {
        if (checker->tasks.items[i])
            arena_free(&checker->tasks.items[i]->arena);
    }
    arena_free(&checker->scratch);
}

static Tickets *stream_follows(Checker *checker, int stream) {
    while (checker->streams.count <= stream)
        vec_push(checker->arena, &checker->streams, (Tickets){0});
    return &checker->streams.items[stream];
}

static void follow_ticket(Arena *arena, Tickets *tickets, int stream, int bound) {
    while (tickets->count <= stream)
        vec_push(arena, tickets, 0);
    tickets->items[stream] = (int)max_i64(tickets->items[stream], bound);
}

static void follow_all(Arena *arena, Tickets *tickets, const Tickets *more) {
    for (int stream = 0; stream < more->count; stream++)
        follow_ticket(arena, tickets, stream, more->items[stream]);
}

static void on_stream_wait(void *context, int stream, int ticket) {
    Checker *checker = context;
    const TaskState *awaited = checker->tasks.items[ticket];
    Tickets *follows = stream_follows(checker, stream);
    follow_all(checker->arena, follows, &awaited->follows);
    follow_ticket(checker->arena, follows, awaited->task->stream, ticket + 1);
}

static void survey_streams(Checker *checker, const Program *program) {
    if (checker->surveyed == program)
        return;
    checker->surveyed = program;
    for (int i = 0; i < program->tasks.count; i++)
        checker->many_streams |= program->tasks.items[i].stream != 0;
}

static const Kernel *kernel_of(const TaskState *task) {
    return &task->program->kernels.items[task->task->kernel];
}

static bool has_poll(const Code *code) {
    VEC_EACH (const Insn, insn, code) {
        if (signals_is_poll(code, insn))
            return true;
    }
    return false;
}

static bool on_task_begin(void *context, int ticket, const Program *program, int index,
                          Error *error) {
    (void)error;
    Checker *checker = context;
    survey_streams(checker, program);
    TaskState *task = arena_new(checker->arena, TaskState);
    *task =
        (TaskState){arena_beside(checker->arena), program, &program->tasks.items[index], ticket};
    task->is_kept = checker->many_streams;
    task->polls = task->task->kind == TASK_LAUNCH &&
                  (has_poll(&kernel_of(task)->cube) || has_poll(&kernel_of(task)->vector));
    task->touched = task->written = (ByteRange){INT64_MAX, 0};
    while (checker->tasks.count <= ticket)
        vec_push(checker->arena, &checker->tasks, NULL);
    checker->tasks.items[ticket] = task;

    Tickets *follows = stream_follows(checker, task->task->stream);
    follow_all(checker->arena, &task->follows, follows);
    follow_ticket(checker->arena, follows, task->task->stream, ticket + 1);
    if (task->task->kind == TASK_AICPU)
        global_touch_arguments(task);
    return true;
}

static bool on_task_end(void *context, int ticket, Error *error) {
    Checker *checker = context;
    TaskState *task = checker->tasks.items[ticket];
    if (!global_check(checker, task, error))
        return false;
    task->has_ended = true;
    if (!task->is_kept)
        arena_free(&task->arena);
    return true;
}

static CoreState *core_state(Checker *checker, int index) {
    if (!checker->cores[index]) {
        CoreState *core = arena_new(checker->arena, CoreState);
        core->ticket = -1;
        core->flags = arena_array(checker->arena, FlagState, (size_t)flag_count(checker->chip));
        checker->cores[index] = core;
    }
    return checker->cores[index];
}

static void on_block_begin(void *context, int ticket, int index, int64_t block) {
    Checker *checker = context;
    CoreState *core = core_state(checker, index);
    TaskState *task = checker->tasks.items[ticket];
    if (core->ticket != ticket) {
        memset(core->sent, 0, sizeof core->sent);
        memset(core->received, 0, sizeof core->received);
    }
    core->ticket = ticket;
    core->actor = arena_new(&task->arena, Actor);
    *core->actor = (Actor){task, index, block};
    core->serial = core->drained = 0;
    core->has_flipped = false;
    for (int i = 0; i < MOST_DELIVERIES; i++)
        core->delivered[i].count = 0;
    for (Pipe pipe = PIPE_SCALAR; pipe < PIPE_COUNT; pipe++) {
        PipeState *state = &core->pipes[pipe];
        state->clock = (Clock){0};
        state->count = 0;
        for (Space space = SPACE_L1; space < SPACE_COUNT; space++)
            state->reads[space].count = state->writes[space].count = 0;
    }
}

static bool on_block_end(void *context, int index, Error *error) {
    Checker *checker = context;
    const CoreState *core = checker->cores[index];
    if (core->second_set.actor)
        return report_second_set(checker, &core->first_set, &core->second_set, error);
    FlagState *flags = core->flags;
    for (int i = 0; i < flag_count(checker->chip); i++) {
        if (flags[i].is_up)
            return report_left_set(checker, &flags[i].set, error);
        flags[i].wait_time = 0;
    }
    return true;
}

static void on_issue(void *context, const InsnReport *seen) {
    Checker *checker = context;
    CoreState *core = checker->cores[seen->core];
    PipeState *pipe = &core->pipes[seen->unit];
    int waiting = pipe->queue.count - pipe->head;
    if (pipe->head > waiting) {
        memmove(pipe->queue.items, pipe->queue.items + pipe->head, (size_t)waiting * sizeof(Issue));
        pipe->queue.count = waiting;
        pipe->head = 0;
    }
    vec_push(checker->arena, &pipe->queue,
             (Issue){clock_when_done(core, PIPE_SCALAR), ++core->serial});
}

/* The scalar unit finishes each instruction before the next; the other pipes need not. */
static Event take_up(CoreState *core, const InsnReport *seen) {
    PipeState *pipe = &core->pipes[seen->unit];
    uint32_t serial;
    if (seen->unit == PIPE_SCALAR) {
        pipe->clock.part[PIPE_SCALAR] = pipe->count;
        serial = ++core->serial;
    } else {
        const Issue *issue = &pipe->queue.items[pipe->head++];
        clock_join(&pipe->clock, &issue->clock);
        serial = issue->serial;
    }
    return (Event){core->actor, seen->source, seen->index, seen->unit, ++pipe->count, serial};
}

/* A missing wait causes both a race and a flag that is set twice. The race's message is the more
 * useful, so the second set is reported only when the block ends. */
static void set_flag(Checker *checker, CoreState *core, const Event *event,
                     const int64_t *operand) {
    FlagState *flag = &core->flags[flag_index(checker->chip, operand)];
    Clock clock = clock_when_done(core, event->pipe);
    bool may_overtake = clock.part[operand[FLAG_TO]] < flag->wait_time &&
                        core->actor->task->task->recorded_size == 0;
    if (!core->second_set.actor && (flag->is_up || may_overtake)) {
        core->first_set = flag->set;
        core->second_set = *event;
    }
    *flag = (FlagState){true, clock, *event};
}

static void wait_flag(const Checker *checker, CoreState *core, const Event *event,
                      const int64_t *operand) {
    FlagState *flag = &core->flags[flag_index(checker->chip, operand)];
    clock_join(&core->pipes[event->pipe].clock, &flag->clock);
    flag->is_up = false;
    flag->wait_time = event->time;
}

static void pass_barrier(CoreState *core, const Event *event, int64_t drained) {
    for (Pipe pipe = PIPE_SCALAR; pipe < PIPE_COUNT; pipe++) {
        if (drained == PIPE_ALL || drained == pipe) {
            Clock done = clock_when_done(core, pipe);
            clock_join(&core->pipes[event->pipe].clock, &done);
        }
    }
}

static bool deliver(Checker *checker, const CoreState *core, const Event *event,
                    const Delivery *delivery, Error *error) {
    Access accesses[ISA_MAX_ACCESSES];
    const Access *written = &accesses[isa_accesses(&delivery->insn, accesses) - 1];
    Touch touch = {*event, access_end(written), *written};
    return scratchpad_deliver(checker, core, checker->cores[delivery->owner], &touch, error);
}

static bool touch_memory(Checker *checker, CoreState *core, const Event *event, const Insn *insn,
                         Error *error) {
    Access accesses[ISA_MAX_ACCESSES];
    int count = isa_accesses(insn, accesses);
    unit_flag_pass(checker, core, event, insn, accesses, count);
    Delivery deliveries[MOST_DELIVERIES];
    int delivered =
        count > 0 ? core_deliveries(checker->chip, core->actor->core, insn, deliveries) : 0;
    for (int i = 0; i < delivered; i++) {
        if (!deliver(checker, core, event, &deliveries[i], error))
            return false;
    }
    /* The write comes last, and is not to this core if it was delivered. */
    for (int i = 0; i < count - (delivered > 0); i++) {
        Touch touch = {*event, access_end(&accesses[i]), accesses[i]};
        bool clear = accesses[i].space == SPACE_GM
                         ? global_touch(checker, &touch, &core->pipes[event->pipe].clock, error)
                         : scratchpad_touch(checker, core, &touch, error);
        if (!clear)
            return false;
    }
    return true;
}

/* A poll is no access, since it is meant to meet a store. */
static bool pass_word(CoreState *core, const InsnReport *seen) {
    const Kernel *kernel = kernel_of(core->actor->task);
    bool is_poll = signals_is_poll(&kernel->cube, seen->source) ||
                   signals_is_poll(&kernel->vector, seen->source);
    Access accesses[ISA_MAX_ACCESSES];
    if ((is_poll || seen->insn->opcode == OP_ST_GM) && isa_accesses(seen->insn, accesses) > 0)
        (is_poll ? signals_poll : signals_store)(core, accesses[0].base);
    return is_poll;
}

static bool on_execute(void *context, const InsnReport *seen, Error *error) {
    Checker *checker = context;
    CoreState *core = checker->cores[seen->core];
    const int64_t *operand = seen->insn->operand;
    Event event = take_up(core, seen);
    switch (seen->insn->opcode) {
    case OP_SET_FLAG:
        set_flag(checker, core, &event, operand);
        return true;
    case OP_WAIT_FLAG:
        wait_flag(checker, core, &event, operand);
        return true;
    case OP_PIPE_BARRIER:
        pass_barrier(core, &event, operand[BARRIER_PIPE]);
        return true;
    case OP_FFTS_CROSS_CORE_SYNC:
        signals_send(core, seen->unit, (int)operand[SIGNAL_MODE], (int)operand[SIGNAL_ID]);
        return true;
    case OP_WAIT_FLAG_DEV:
        signals_take(core, (int)operand[SIGNAL_ID]);
        return true;
    default:
        return (core->actor->task->polls && pass_word(core, seen)) ||
               touch_memory(checker, core, &event, seen->insn, error);
    }
}

static void on_signal(void *context, int core, int mode, int id, const int *senders,
                      int sender_count, bool last) {
    Checker *checker = context;
    for (int i = 0; i < sender_count; i++)
        signals_deliver(checker->cores[core], checker->cores[senders[i]], mode, id, i == 0, last);
}

Monitor checker_monitor(Checker *checker) {
    return (Monitor){
        .context = checker,
        .task_begin = on_task_begin,
        .task_end = on_task_end,
        .stream_wait = on_stream_wait,
        .block_begin = on_block_begin,
        .block_end = on_block_end,
        .issue = on_issue,
        .execute = on_execute,
        .signal = on_signal,
        .judges_flags = true,
    };
}
