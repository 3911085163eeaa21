/* A decision is an If or a Loop whose course depends on data. A run without values cannot see the
 * data, so it follows an assumed branch or trip count. The assumption is a field of the deciding
 * task, so --assume needs no new compilation. The program's count of MACs is adjusted to match. */
#include "jobs/workload/workload.h"

#include "base/text.h"
#include "sim/host.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static bool depends_on_data(const Task *task) {
    if (!task_decides(task) || task->flow.is_fixed)
        return false;
    const Argument *arguments = task->arguments.items;
    return task->kind == TASK_BRANCH || arguments[LOOP_CONDITION].tensor >= 0 ||
           arguments[LOOP_LIMIT].tensor >= 0;
}

static Task *find_decision(Arena *arena, Program *program, const char *name, Error *error) {
    Text names = {arena};
    VEC_EACH (Task, task, &program->tasks) {
        if (!depends_on_data(task))
            continue;
        if (strcmp(task->name, name) == 0)
            return task;
        text_printf(&names, "%s'%s'", names.length > 0 ? ", " : "", task->name);
    }
    error_format(error, ERROR_INPUT,
                 "no If or Loop of this name is left to the data; the program has %s",
                 names.length > 0 ? text_string(&names) : "none");
    return NULL;
}

static bool assume(Task *task, const char *choice, Error *error) {
    if (task->kind == TASK_BRANCH) {
        task->flow.assumed = strcasecmp(choice, "then") == 0;
        return task->flow.assumed || strcasecmp(choice, "else") == 0 ||
               error_set(error, ERROR_INPUT, "an If takes then or else");
    }
    char *end;
    errno = 0;
    task->flow.assumed = strtoll(choice, &end, 10);
    if (end == choice || *end || errno != 0 || task->flow.assumed < 0)
        return error_set(error, ERROR_INPUT, "a Loop takes a number of trips");
    return task->flow.assumed <= task->flow.most_trips ||
           error_set(error, ERROR_INPUT, "the Loop makes at most %" PRId64 " trips",
                     task->flow.most_trips);
}

static double assumed_macs(Arena *arena, const Program *program) {
    const double *runs = program_assumed_runs(arena, program);
    double macs = 0;
    for (int at = 0; at < program->tasks.count; at++)
        macs += runs[at] * (double)program->tasks.items[at].macs;
    return macs;
}

bool decisions_assume(VinciContext *context, Workload *workload) {
    const Strings *assumptions = &context->settings.assumptions;
    Arena *arena = &context->arena;
    Error *error = &context->error;
    Program *program = workload->program;
    for (int i = 0; i < assumptions->count; i++) {
        const char *text = assumptions->items[i];
        const char *equals = strrchr(text, '=');
        if (!equals)
            return error_set(error, ERROR_INPUT,
                             "--assume: expected NODE=then, NODE=else or NODE=TRIPS, not '%s'",
                             text);
        Task *task = find_decision(arena, program,
                                   arena_string(arena, text, (size_t)(equals - text)), error);
        double others = (double)program->origin.macs - assumed_macs(arena, program);
        if (!task || !assume(task, equals + 1, error))
            return error_at(error, "--assume '%s'", text);
        program->origin.macs =
            llround(fmin(fmax(others + assumed_macs(arena, program), 0), 0x1p62));
    }
    return true;
}

static const char *routing_text(Arena *arena, const ExpertRouting *routing) {
    if (routing->skew > 0)
        return arena_printf(arena, "--routing zipf:%g", routing->skew);
    return routing->is_even ? "--routing even" : "--routing random";
}

/* Tensors have stand-ins where they hold the experts that a router chose. */
static void explain_stand_ins(VinciContext *context, Workload *workload) {
    Arena *arena = &context->arena;
    const Program *program = workload->program;
    Needs needs = needs_find(&context->scratch, program, false);
    const ProgramTensor *assumed = NULL;
    for (int i = program->tensors.count - 1; i >= 0; i--) {
        if (needs.tensors[i] && tensor_is_assumed(&program->tensors.items[i]))
            assumed = &program->tensors.items[i];
    }
    bool has_experts = false;
    VEC_EACH (const Task, task, &program->tasks)
        has_experts |= task->problem && text_starts_with(task->problem, "grouped_matmul");
    if (assumed && has_experts)
        notices_add(arena, &workload->notices,
                    "data decides the experts; without values, the timing assumes %s, and the same "
                    "choices in every layer",
                    workload->kind == WORKLOAD_MODEL
                        ? routing_text(arena, &context->settings.compile.routing)
                        : "the --routing that was compiled in");
    else if (assumed)
        notices_add(arena, &workload->notices,
                    "data decides '%s'; without values, the timing assumes a stand-in for it",
                    assumed->name);
}

void decisions_explain(VinciContext *context, Workload *workload) {
    Arena *arena = &context->arena;
    const Program *program = workload->program;
    const double *runs = program_assumed_runs(arena, program);
    explain_stand_ins(context, workload);
    for (int at = 0; at < program->tasks.count; at++) {
        const Task *task = &program->tasks.items[at];
        if (!depends_on_data(task) || runs[at] == 0)
            continue;
        int64_t assumed = task->flow.assumed;
        const char *what = assumed ? "the then-branch" : "the else-branch";
        if (task->kind == TASK_LOOP)
            what = arena_printf(arena, "%" PRId64 " trip%s", assumed, assumed == 1 ? "" : "s");
        notices_add(arena, &workload->notices,
                    "data decides %s '%s'; without values, the timing assumes %s (see --assume)",
                    task->kind == TASK_LOOP ? "Loop" : "If", task->name, what);
    }
}
