/* Verifies branch and loop tasks, and counts how often a timing-only run executes each task. A
 * branch or loop governs the tasks that follow it in the list, so the code recurses over ranges. */
#include "isa/verify.h"

bool program_has_decisions(const Program *program) {
    for (int at = 0; at < program->tasks.count; at++) {
        if (task_decides(&program->tasks.items[at]))
            return true;
    }
    return false;
}

bool program_has_setup(const Program *program) {
    for (int at = 0; at < program->tasks.count; at++) {
        if (program->tasks.items[at].is_setup)
            return true;
    }
    return false;
}

/* A program with setup launches is meant to be repeated, so they do not count. */
static void count_runs(const Task *tasks, int count, double times, double *runs) {
    for (int at = 0; at < count; at++) {
        runs[at] = tasks[at].is_setup ? 0 : times;
        if (!task_decides(&tasks[at]))
            continue;
        const Flow *flow = &tasks[at].flow;
        double taken = times * (double)flow->assumed;
        runs[at] += tasks[at].kind == TASK_LOOP ? taken : 0;
        count_runs(&tasks[at + 1], flow->body_tasks, taken, &runs[at + 1]);
        at += flow->body_tasks;
        count_runs(&tasks[at + 1], flow->else_tasks, times - taken, &runs[at + 1]);
        at += flow->else_tasks;
    }
}

double *program_assumed_runs(Arena *arena, const Program *program) {
    double *runs = arena_array(arena, double, program->tasks.count);
    count_runs(program->tasks.items, program->tasks.count, 1, runs);
    return runs;
}

static bool check_scalars(const Program *program, const Task *task, Error *error) {
    bool is_loop = task->kind == TASK_LOOP;
    if (task->arguments.count != (is_loop ? LOOP_ARGUMENTS : 1) ||
        task->arguments.items[0].tensor < 0)
        return error_set(error, ERROR_INPUT, "it needs %s",
                         is_loop
                             ? "args=[TRIP, CONDITION, LIMIT], with - for either of the last two"
                             : "args=[CONDITION]");
    for (int i = 0; i < task->arguments.count; i++) {
        const ProgramTensor *tensor = task_tensor(program, task, i);
        if (tensor && (shape_elements(&tensor->view.shape) != 1 || dtype_is_float(tensor->type) ||
                       task->arguments.items[i].offset != 0))
            return error_set(error, ERROR_INPUT, "argument %d must be a single bool or integer", i);
    }
    return true;
}

static bool check_decision(const Program *program, const Task *task, int room, Error *error) {
    const Flow *flow = &task->flow;
    bool is_loop = task->kind == TASK_LOOP;
    if (flow->body_tasks < 0 || flow->else_tasks < 0 ||
        flow->body_tasks > room - flow->else_tasks || (is_loop && flow->else_tasks > 0))
        return error_set(error, ERROR_INPUT, "it governs more tasks than it has room for");
    if (flow->assumed < 0 || flow->assumed > (is_loop ? flow->most_trips : 1))
        return error_set(error, ERROR_INPUT, "it assumes what cannot happen");
    return check_scalars(program, task, error);
}

static bool check_block(const Program *program, const Task *tasks, int count, int depth,
                        Error *error) {
    if (depth > MAX_FLOW_DEPTH)
        return error_set(error, ERROR_CAPACITY, "branches and loops nest over %d deep",
                         MAX_FLOW_DEPTH);
    for (int at = 0; at < count; at++) {
        const Task *task = &tasks[at];
        const Flow *flow = &task->flow;
        if (task->stream != 0 || task->waits.count > 0)
            return error_set(
                error, ERROR_INPUT,
                "task %s: a program with branches or loops has one stream and no events",
                task->name);
        if (!task_decides(task))
            continue;
        if (!check_decision(program, task, count - at - 1, error))
            return error_at(error, "task %s", task->name);
        if (!check_block(program, task + 1, flow->body_tasks, depth + 1, error) ||
            !check_block(program, task + 1 + flow->body_tasks, flow->else_tasks, depth + 1, error))
            return false;
        at += flow->body_tasks + flow->else_tasks;
    }
    return true;
}

bool flow_verify(const Program *program, Error *error) {
    return !program_has_decisions(program) ||
           check_block(program, program->tasks.items, program->tasks.count, 0, error);
}
