/* Plans as text: the tensors, then the kernels in order. A problem comes before its first use.
 *
 *     tensor $2: output f16[64,32] name=c storage=f16 bytes=4256 view={stride=[32,1]}
 *     problem 0: cube type=f16 m=64 n=32 k=128 ...
 *     launch 0 ($0:r/16384, $1:r/8192, $2:w/4096) name=p schedule="l1=32x32x128 ..."
 *
 * An argument is a tensor, an optional offset, how it is used, and the bytes that it touches. */
#include "compiler/kernel/text/record.h"
#include "compiler/kernel/text/text.h"
#include "isa/text/syntax.h"

#include <inttypes.h>

static const char *const tensor_roles[] = {"input", "output", "constant", "temporary",
                                           "in_l1", "in_ub",  NULL};
static const char *const task_kinds[] = {"launch", "aicpu", "if", "loop", NULL};

static const Member view_members[] = {
    MEMBER(View, offset, &as_integer),
    ARRAY(View, stride, &as_integer),
    INTEGERS(View, block, blocked_axis),
    {0},
};

static const Member tensor_members[] = {
    MEMBER(ProgramTensor, name, &as_string),
    MEMBER(ProgramTensor, storage, &as_type),
    MEMBER(ProgramTensor, address, &as_integer),
    MEMBER(ProgramTensor, bytes, &as_integer),
    MEMBER(ProgramTensor, view, &as_struct, view_members),
    {"values", offsetof(ProgramTensor, recipe), sizeof(Recipe *), .codec = &as_recipe},
    {0},
};

static const Member flow_members[] = {
    INTEGERS(Flow, body_tasks, else_tasks, most_trips, assumed, is_fixed),
    {0},
};

static const Member prefetch_members[] = {INTEGERS(Prefetch, tensor, offset, bytes), {0}};

static const Member task_members[] = {
    MEMBER(Task, name, &as_string),
    VECTOR(Task, nodes, &as_string),
    VECTOR(Task, ops, &as_string),
    MEMBER(Task, macs, &as_integer),
    MEMBER(Task, host, &as_struct, host_op_members),
    MEMBER(Task, flow, &as_struct, flow_members),
    VECTOR(Task, prefetches, &as_struct, prefetch_members),
    MEMBER(Task, is_setup, &as_integer),
    MEMBER(Task, estimated_cycles, &as_integer),
    MEMBER(Task, schedule, &as_string),
    {0},
};

static const Member kept_members[] = {
    ARRAY(Kept, arguments, &as_integer),
    ARRAY(Kept, taken, &as_integer),
    {0},
};

static const Member division_members[] = {
    MEMBER(Division, parts, &as_integer),
    ARRAY(Division, steps, &as_integer),
    {0},
};

static const Member part_members[] = {INTEGERS(Part, tensor, offset), {0}};

static const Member append_members[] = {INTEGERS(Append, input, output), {0}};

static const Member plan_members[] = {
    VECTOR(Plan, parts, &as_struct, part_members),
    VECTOR(Plan, appends, &as_struct, append_members),
    {0},
};

/* A '!' marks an argument that the result may overwrite. */
static void print_arguments(Text *text, const PlanKernel *kernel) {
    text_printf(text, "(");
    for (int i = 0; i < kernel->task.arguments.count; i++) {
        const Argument *argument = &kernel->task.arguments.items[i];
        text_printf(text, "%s$%d", i > 0 ? ", " : "", argument->tensor);
        if (argument->offset != 0)
            text_printf(text, "+%" PRId64, argument->offset);
        text_printf(text, ":");
        for (int bit = 0; USE_LETTERS[bit]; bit++)
            text_append(text, &USE_LETTERS[bit], argument->use >> bit & 1U);
        bool is_overwritable = i < VECTOR_MAX_INPUTS && (kernel->overwritable >> i & 1U);
        text_printf(text, "/%" PRId64, argument->touched_bytes);
        if (argument->touched_shift != 0)
            text_printf(text, "+%" PRId64, argument->touched_shift);
        text_append(text, "!", is_overwritable);
    }
    text_printf(text, ")");
}

static void read_arguments(Scanner *scan, PlanKernel *kernel) {
    for (int i = 0; scan_list_has(scan, "()", i); i++) {
        scan_expect(scan, '$');
        Argument argument = {(int)scan_number(scan).integer};
        argument.offset = scan_accept(scan, '+') ? scan_integer(scan) : 0;
        scan_expect(scan, ':');
        for (int bit = 0; USE_LETTERS[bit]; bit++)
            argument.use |= (unsigned)scan_accept(scan, USE_LETTERS[bit]) << bit;
        scan_expect(scan, '/');
        argument.touched_bytes = scan_literal(scan);
        argument.touched_shift = scan_accept(scan, '+') ? scan_literal(scan) : 0;
        if (i < VECTOR_MAX_INPUTS && scan_accept(scan, '!'))
            kernel->overwritable |= 1U << i;
        vec_push(scan->arena, &kernel->task.arguments, argument);
    }
}

/* Problems are numbered in the order of their first use. */
static int print_problem_once(Text *text, Map *numbers, const Problem *problem) {
    int *number = map_get_bytes(numbers, &problem->id, sizeof problem->id);
    if (number)
        return *number;
    number = arena_new(text->arena, int);
    *number = (int)numbers->count;
    map_put_bytes(text->arena, numbers, &problem->id, sizeof problem->id, number);
    text_printf(text, "problem %d: %s", *number, problem_words[problem->kind]);
    record_print(text, problem_members[problem->kind], problem->data);
    text_printf(text, "\n");
    return *number;
}

static void print_kept(Text *text, const Kept *kept) {
    if (kept_has_arguments(kept) || kept->taken[HOME_L1] > 0 || kept->taken[HOME_UB] > 0) {
        text_printf(text, " kept");
        record_print(text, kept_members, kept);
    }
    if (kept->division) {
        text_printf(text, " divided");
        record_print(text, division_members, kept->division);
    }
}

const char *plan_text(Arena *arena, const Plan *plan) {
    Text text = {arena};
    for (int i = 0; i < plan->tensors.count; i++) {
        const ProgramTensor *tensor = &plan->tensors.items[i];
        text_printf(&text, "tensor $%d: %s ", i, tensor_roles[tensor->role]);
        record_print_typed_shape(&text, tensor->type, &tensor->view.shape);
        record_print(&text, tensor_members, tensor);
        text_printf(&text, "\n");
    }
    Map numbers = {0};
    VEC_EACH (const PlanKernel, kernel, &plan->kernels) {
        int problem = kernel->problem ? print_problem_once(&text, &numbers, kernel->problem) : 0;
        text_printf(&text, "%s ", task_kinds[kernel->task.kind]);
        if (kernel->problem)
            text_printf(&text, "%d ", problem);
        print_arguments(&text, kernel);
        record_print(&text, task_members, &kernel->task);
        print_kept(&text, &kernel->cold.kept);
        text_printf(&text, "\n");
    }
    text_printf(&text, "end");
    record_print(&text, plan_members, plan);
    text_printf(&text, "\n");
    return text_string(&text);
}

typedef struct {
    Scanner scan;
    Plan *plan;
    Arena scratch;
    ProblemTable interned;
    VEC(const Problem *) problems;
} PlanReader;

static void read_tensor(Scanner *scan, Plan *plan) {
    scan_expect(scan, '$');
    scan_bounded(scan, plan->tensors.count, plan->tensors.count);
    scan_expect(scan, ':');
    ProgramTensor tensor = {.role = (TensorRole)record_read_word(scan, tensor_roles, "role")};
    record_read_typed_shape(scan, &tensor.type, &tensor.view.shape);
    record_read(scan, tensor_members, &tensor);
    vec_push(scan->arena, &plan->tensors, tensor);
}

static void read_problem(PlanReader *r) {
    Scanner *scan = &r->scan;
    scan_bounded(scan, r->problems.count, r->problems.count);
    scan_expect(scan, ':');
    ProblemKind kind = (ProblemKind)record_read_word(scan, problem_words, "problem");
    void *data = arena_alloc(scan->arena, 1, problem_size(kind));
    record_read(scan, problem_members[kind], data);
    vec_push(scan->arena, &r->problems, problem_intern(&r->interned, &r->scratch, kind, data));
}

static void read_kernel(PlanReader *r, TaskKind kind) {
    Scanner *scan = &r->scan;
    Schedule *forced = arena_new(scan->arena, Schedule);
    PlanKernel kernel = {{kind, "", .schedule = ""}, .forced = forced};
    if (kind == TASK_LAUNCH) {
        int64_t number = scan_bounded(scan, 0, r->problems.count - 1);
        kernel.problem = scan->failed ? NULL : r->problems.items[number];
    }
    read_arguments(scan, &kernel);
    record_read(scan, task_members, &kernel.task);
    if (kernel.task.host.name)
        kernel.task.host.kind = hostop_named(kernel.task.host.name, 0).kind;
    if (!scan->failed && !schedule_parse(kernel.task.schedule, forced, &(unsigned){0}, scan->error))
        scan_blame(scan, scan->token);
    if (scan_accept_keyword(scan, "kept"))
        record_read(scan, kept_members, &kernel.cold.kept);
    if (scan_accept_keyword(scan, "divided")) {
        Division *division = arena_new(scan->arena, Division);
        record_read(scan, division_members, division);
        kernel.cold.kept.division = division;
        forced->cores = 1; /* for each part */
    }
    vec_push(scan->arena, &r->plan->kernels, kernel);
}

Plan *plan_read(Arena *arena, const char *text, const char *origin, Error *error) {
    PlanReader r = {scanner_start(&record_dialect, arena, text, origin, error),
                    arena_new(arena, Plan),
                    arena_beside(arena),
                    {arena}};
    Scanner *scan = &r.scan;
    while (!scan->failed && !scan_accept_keyword(scan, "end")) {
        if (scan_accept_keyword(scan, "tensor"))
            read_tensor(scan, r.plan);
        else if (scan_accept_keyword(scan, "problem"))
            read_problem(&r);
        else
            read_kernel(&r, (TaskKind)record_read_word(scan, task_kinds, "statement"));
    }
    record_read(scan, plan_members, r.plan);
    if (!scan_at_end(scan))
        scan_expected(scan, "the end of the text");
    bool is_valid =
        !scan->failed && (plan_verify(&r.scratch, r.plan, error) || error_at(error, "%s", origin));
    arena_free(&r.scratch);
    return is_valid ? r.plan : NULL;
}
