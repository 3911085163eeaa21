/* Assigns tasks to streams by list scheduling, in program order. A task waits for an event only for
 * those of its dependences that its stream does not already follow. */
#include "compiler/kernel/execution/execution.h"
#include "isa/cost.h"

#include <math.h>

enum {
    COLLECTIVE_STREAM = 1,
    SEND_STREAM = 2,
};

typedef struct {
    int last_task; /* -1 while it has none */
    VectorClock passed;
} Stream;

typedef struct {
    Arena *scratch;
    Program *program;
    const TaskList *dependences;
    int count;
    Stream *streams;
    double event_cycles;
    Forecast forecast;
    /* By task. */
    VectorClock *after;
    double *ends;
} Assigner;

/* The waits, the clock and the start that a task would have on one stream. */
typedef struct {
    TaskList waits;
    VectorClock passed;
    double start;
} Assignment;

static double free_cycle(const Assigner *a, int stream) {
    int last = a->streams[stream].last_task;
    return last < 0 ? 0 : a->ends[last];
}

static Assignment assign_to(const Assigner *a, Arena *arena, int task, int stream) {
    Assignment assignment = {.passed = a->streams[stream].passed, .start = free_cycle(a, stream)};
    for (int i = 0; i < a->dependences[task].count; i++) {
        int needed = a->dependences[task].items[i];
        if (needed < assignment.passed.below[a->program->tasks.items[needed].stream])
            continue;
        vec_push(arena, &assignment.waits, needed);
        vector_clock_join(&assignment.passed, &a->after[needed], a->count);
        assignment.start = fmax(assignment.start, a->ends[needed] + a->event_cycles);
    }
    assignment.start += a->event_cycles * assignment.waits.count;
    return assignment;
}

/* The first stream whose last task is one that this task depends on anyway. Failing that, the
 * stream that has gone longest without a task. Estimates play no part. */
static int choose_greedily(const Assigner *a, int task) {
    VectorClock needed = {0};
    for (int i = 0; i < a->dependences[task].count; i++)
        vector_clock_join(&needed, &a->after[a->dependences[task].items[i]], a->count);
    int stalest = 0;
    for (int stream = 0; stream < a->count; stream++) {
        int last = a->streams[stream].last_task;
        if (last < needed.below[stream])
            return stream;
        stalest = last < a->streams[stalest].last_task ? stream : stalest;
    }
    return stalest;
}

/* The stream of the dependence that ends last, or else of the previous task. */
static int home_stream(const Assigner *a, int task) {
    const TaskList *needed = &a->dependences[task];
    int latest = needed->count > 0 ? needed->items[0] : task - 1;
    for (int i = 1; i < needed->count; i++)
        latest = a->ends[needed->items[i]] > a->ends[latest] ? needed->items[i] : latest;
    return latest < 0 ? 0 : a->program->tasks.items[latest].stream;
}

/* The stream on which the task ends first. Any stream but the home stream must also pay for the
 * record and the wait that will bring its result back. */
static int choose_by_cost(const Assigner *a, int task) {
    int home = home_stream(a, task);
    int best = home;
    double best_end = INFINITY;
    for (int stream = 0; stream < a->count; stream++) {
        ArenaMark mark = arena_mark(a->scratch);
        Assignment assignment = assign_to(a, a->scratch, task, stream);
        arena_rewind(a->scratch, mark);
        double end = forecast_end(&a->forecast, &a->program->tasks.items[task], assignment.start) +
                     (stream == home ? 0 : 2 * a->event_cycles + 1);
        if (end < best_end) {
            best = stream;
            best_end = end;
        }
    }
    return best;
}

static bool depends_on(const TaskList *dependences, int task) {
    for (int i = 0; i < dependences->count; i++) {
        if (dependences->items[i] == task)
            return true;
    }
    return false;
}

/* A detour over another stream costs two records and two waits. */
StreamPolicy execution_find_overlaps(Arena *scratch, const Program *program,
                                     const TaskList *dependences) {
    const Task *tasks = program->tasks.items;
    int64_t detour = 4 * isa_event_cycles(&program->chip);
    int *streams = arena_array(scratch, int, program->tasks.count);
    int count = 1;
    for (int at = 0; at < program->tasks.count; at++) {
        if (!task_is_on_links(&tasks[at]) || tasks[at].host.kind == OP_Receive ||
            tasks[at].estimated_cycles <= detour)
            continue;
        int64_t beside = 0;
        for (int later = at + 1; later < program->tasks.count && beside <= detour &&
                                 !depends_on(&dependences[later], at);
             later++)
            beside += task_is_on_links(&tasks[later]) ? 0 : tasks[later].estimated_cycles;
        if (beside > detour)
            streams[at] = tasks[at].host.kind == OP_Send ? SEND_STREAM : COLLECTIVE_STREAM;
        count = streams[at] < count ? count : streams[at] + 1;
    }
    return (StreamPolicy){count, .given = streams};
}

void execution_assign_streams(Arena *arena, Arena *scratch, StreamPolicy policy,
                              const TaskList *dependences, Program *program) {
    Assigner a = {
        .scratch = scratch,
        .program = program,
        .dependences = dependences,
        .count = policy.count,
        .streams = arena_array(scratch, Stream, policy.count),
        .event_cycles = (double)isa_event_cycles(&program->chip),
        .forecast = forecast_create(scratch, program),
        .after = arena_array(scratch, VectorClock, program->tasks.count),
        .ends = arena_array(scratch, double, program->tasks.count),
    };
    for (int stream = 0; stream < a.count; stream++)
        a.streams[stream].last_task = -1;
    for (int at = 0; at < program->tasks.count; at++) {
        int stream = policy.given       ? policy.given[at]
                     : policy.is_greedy ? choose_greedily(&a, at)
                                        : choose_by_cost(&a, at);
        Assignment assignment = assign_to(&a, arena, at, stream);
        Task *task = &program->tasks.items[at];
        task->stream = stream;
        task->waits = assignment.waits;
        assignment.passed.below[stream] = at + 1;
        a.streams[stream] = (Stream){at, assignment.passed};
        a.after[at] = assignment.passed;
        a.ends[at] = forecast_add(&a.forecast, task, assignment.start);
    }
}
