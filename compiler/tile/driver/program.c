/* Walks the plan once. Tasks with the same problem and schedule share one kernel of the program. */
#include "base/text.h"
#include "compiler/tile/passes.h"

#include <inttypes.h>
#include <string.h>

/* Returns the kernel's index in the program. */
static int add_code(Arena *arena, Program *program, Family family, const ScheduledKernel *scheduled,
                    Prologue prologue, int tiling_argument) {
    static const char *const prefixes[] = {[FAMILY_CUBE] = "cube",
                                           [FAMILY_VECTOR] = "vector",
                                           [FAMILY_ATTENTION] = "attention",
                                           [FAMILY_ROWS] = "vector"};
    int index = program->kernels.count;
    const char *name = arena_printf(arena, "%s%d", prefixes[family], index);
    Kernel kernel = distinct_code(name, family, &scheduled->built);
    kernel.operations = scheduled->built.operations;
    kernel.tiles = scheduled->built.text;
    kernel.buffers = scheduled->built.buffers;
    kernel.cube = prologue_prepend(arena, &kernel.cube, prologue, tiling_argument);
    kernel.vector = prologue_prepend(arena, &kernel.vector, prologue, tiling_argument);
    vec_push(arena, &program->kernels, kernel);
    return index;
}

static void note_distinct(Scheduler *s, const PlanKernel *kernel, ScheduledKernel *scheduled) {
    if (!scheduled->distinct) {
        scheduled->distinct = arena_new(s->arena, DistinctKernel);
        *scheduled->distinct = (DistinctKernel){
            .identity = scheduled->identity,
            .problem = kernel->problem,
            .forced = *kernel->forced,
            .schedule = scheduled->built.schedule,
            .cold = kernel->cold,
            .warm = kernel->warm,
            .back_end = s->back_end,
            .target = s->options->target,
        };
        vec_push(s->arena, s->options->distinct, scheduled->distinct);
    }
    vec_push(s->arena, &scheduled->distinct->tasks, kernel->task.name);
}

/* The tuner runs a kernel alone, so the counts that it reads must not come from another. */
static bool can_run_alone(const Program *program, const Task *task) {
    for (int i = 0; task->reads_counts && i < task->arguments.count; i++) {
        const ProgramTensor *tensor = task_tensor(program, task, i);
        if (task->arguments.items[i].use & USE_SCALAR && tensor->role != TENSOR_INPUT &&
            !tensor->recipe)
            return false;
    }
    return true;
}

/* Notes the task's nodes in `begun`, and says whether earlier kernels have worked on them all. A
 * change of layout is an operator of its own. */
static bool continues_operator(Arena *arena, Map *begun, const Task *task) {
    bool continues = task->nodes.count > 0;
    for (int i = 0; i < task->nodes.count; i++) {
        if (strcmp(task->ops.items[i], "TransData") == 0)
            return false;
        continues &= map_get(begun, task->nodes.items[i]) != NULL;
        map_put(arena, begun, task->nodes.items[i], begun);
    }
    return continues;
}

static bool emit_launch(Scheduler *s, Program *program, const PlanKernel *kernel, Map *begun,
                        Task *task, Error *error) {
    CostQuery query = {kernel->problem, kernel->forced, kernel->cold, .is_final = true};
    ScheduledKernel *scheduled = scheduler_find(s, &query, error);
    if (!scheduled)
        return error_at(error, "kernel '%s' on %s", task->name, s->chip->name);
    bool continues = s->options->vendor_rules && continues_operator(s->arena, begun, task);
    Prologue prologue = vendor_prologue(s->options, kernel->problem, continues);
    bool variant = prologue.words > 0;
    if (!scheduled->is_in_program[variant]) {
        scheduled->is_in_program[variant] = true;
        scheduled->index[variant] =
            add_code(s->arena, program, problem_family(kernel->problem->kind), scheduled, prologue,
                     task->arguments.count);
        vec_push(s->arena, &s->corrections, scheduled->correction);
    }
    if (s->options->distinct && can_run_alone(program, task))
        note_distinct(s, kernel, scheduled);
    prologue_pass_data(s->arena, program, task, prologue);
    task->kernel = scheduled->index[variant];
    task->block_dim = scheduled->built.block_dim;
    task->ub_bytes = scheduled->built.ub_bytes;
    task->l1_bytes = scheduled->built.l1_bytes;
    task->problem = scheduled->identity_text;
    return true;
}

Program *emit_program(Scheduler *scheduler, const Plan *plan, Error *error) {
    Arena *arena = scheduler->arena;
    Program *program = arena_new(arena, Program);
    program->chip = *scheduler->chip;
    program->tensors.items = plan->tensors.items;
    program->tensors.count = plan->tensors.count;
    vec_unshare(arena, &program->tensors);
    program->tasks.capacity = plan->kernels.count;
    program->tasks.items = arena_array(arena, Task, program->tasks.capacity);
    Map begun = {0};
    VEC_EACH (const PlanKernel, kernel, &plan->kernels) {
        Task task = kernel->task;
        /* The execution plan renumbers tensors, which must leave the plan as it is. */
        task.arguments.items = arena_copy(arena, task.arguments.items,
                                          (size_t)task.arguments.count * sizeof(Argument));
        task.arguments.capacity = task.arguments.count;
        if (kernel->problem && !emit_launch(scheduler, program, kernel, &begun, &task, error))
            return NULL;
        vec_push(arena, &program->tasks, task);
    }
    return program;
}

const char *emit_program_tiles(Arena *arena, const Program *program, bool as_operations) {
    Text text = {arena};
    for (int next = 0, i = 0; i < program->tasks.count; i++) {
        const Task *task = &program->tasks.items[i];
        if (task->kind != TASK_LAUNCH || task->kernel != next)
            continue;
        const Kernel *kernel = &program->kernels.items[next++];
        text_printf(&text, ".kernel %s blocks=%" PRId64 " # %s\n%s\n", kernel->name,
                    task->block_dim, task->schedule,
                    as_operations ? kernel->operations : kernel->tiles);
    }
    return text_string(&text);
}
