/* Assigns streams, places tensors and estimates traffic. For --streams auto it does so for several
 * counts of streams, and lets the judge simulate the plans with the best estimates. */
#include "compiler/kernel/execution/execution.h"

#include "base/numbers.h"

#include "compiler/kernel/plan/residency.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    /* Of the plans that promise to beat one stream, this many are simulated. */
    MOST_JUDGED = 3
};

typedef struct {
    Arena *arena, *scratch;
    const CompileOptions *options;
    const Plan *plan;
    const Program *serial; /* planned for one stream, before unused tensors are dropped */
    const TaskList *dependences;
} StreamSearch;

typedef struct {
    Program program;
    int64_t needed_bytes;
    int64_t estimate;
    int rank; /* breaks ties, in favour of fewer streams */
} StreamPlan;

static void drop_unused_tensors(Arena *arena, Arena *scratch, Program *program) {
    bool *is_used = arena_array(scratch, bool, program->tensors.count);
    VEC_EACH (const Task, task, &program->tasks) {
        for (int i = 0; i < task->arguments.count; i++) {
            if (task->arguments.items[i].tensor >= 0)
                is_used[task->arguments.items[i].tensor] = true;
        }
    }
    int *new_index = arena_array(scratch, int, program->tensors.count);
    int kept = 0;
    for (int i = 0; i < program->tensors.count; i++) {
        TensorRole role = program->tensors.items[i].role;
        new_index[i] = kept;
        if (is_used[i] || role == TENSOR_INPUT || role == TENSOR_OUTPUT)
            program->tensors.items[kept++] = program->tensors.items[i];
    }
    program->tensors.count = kept;
    VEC_EACH (Task, task, &program->tasks) {
        VEC_EACH (Argument, argument, &task->arguments) {
            if (argument->tensor >= 0)
                argument->tensor = new_index[argument->tensor];
        }
        vec_unshare(arena, &task->prefetches);
        VEC_EACH (Prefetch, range, &task->prefetches)
            range->tensor = new_index[range->tensor];
    }
}

/* A copy of all that planning changes. */
static Program copy_of(Arena *arena, const Program *program) {
    Program copy = *program;
    vec_unshare(arena, &copy.tensors);
    vec_unshare(arena, &copy.tasks);
    VEC_EACH (Task, task, &copy.tasks)
        vec_unshare(arena, &task->arguments);
    return copy;
}

static void estimate_traffic(const StreamSearch *p, Program *program) {
    ResidencyModel model = {p->scratch, chip_l2_capacity(&program->chip), p->options->warm_roles,
                            true};
    Plan placed = {.tensors = {program->tensors.items, program->tensors.count}};
    for (int at = 0; at < program->tasks.count; at++) {
        program->tasks.items[at].estimated_dram_bytes =
            residency_run(&model, &placed, &p->plan->kernels.items[at]).dram_bytes;
    }
}

static int64_t place_tensors(const StreamSearch *p, Program *program) {
    ArenaMark mark = arena_mark(p->scratch);
    int64_t needed =
        execution_place_tensors(p->scratch, p->plan, optimises(p->options, OPT_MEMORY), program);
    estimate_traffic(p, program);
    arena_rewind(p->scratch, mark);
    return needed;
}

static StreamPlan plan_with(const StreamSearch *p, StreamPolicy policy) {
    StreamPlan candidate = {copy_of(p->arena, p->serial),
                            .rank = 2 * policy.count + policy.is_greedy};
    Program *program = &candidate.program;
    execution_assign_streams(p->arena, p->scratch, policy, p->dependences, program);
    candidate.needed_bytes = place_tensors(p, program);
    drop_unused_tensors(p->arena, p->scratch, program);
    candidate.estimate = compile_estimate(p->scratch, program);
    return candidate;
}

static int most_promising_first(const void *a, const void *b) {
    const StreamPlan *left = a;
    const StreamPlan *right = b;
    if (left->estimate != right->estimate)
        return left->estimate < right->estimate ? -1 : 1;
    return left->rank - right->rank;
}

static int64_t judged_cycles(const StreamSearch *p, StreamPlan *candidate) {
    const PlanJudge *judge = &p->options->judge;
    return judge->cycles ? judge->cycles(judge->user, &candidate->program) : candidate->estimate;
}

/* One stream stays unless another plan is quicker by its estimate, and then by the judge. */
static StreamPlan plan_quickest(const StreamSearch *p) {
    static const int counts[] = {2, 3, 4, 8};
    StreamPlan best = plan_with(p, (StreamPolicy){1});
    VEC(StreamPlan) promising = {0};
    for (int i = 0; i < COUNT_OF(counts); i++) {
        for (int is_greedy = p->options->is_greedy; is_greedy < 2; is_greedy++) {
            StreamPlan candidate = plan_with(p, (StreamPolicy){counts[i], is_greedy});
            if (candidate.estimate < best.estimate &&
                candidate.needed_bytes <= p->serial->chip.dram_size)
                vec_push(p->scratch, &promising, candidate);
        }
    }
    if (promising.count == 0)
        return best;
    qsort(promising.items, (size_t)promising.count, sizeof(StreamPlan), most_promising_first);
    int64_t fewest = judged_cycles(p, &best);
    for (int judged = 0, i = 0; i < promising.count && judged < MOST_JUDGED; i++) {
        /* An equal estimate means that the extra streams went unused, so the plan is the same. */
        if (i > 0 && promising.items[i].estimate == promising.items[i - 1].estimate)
            continue;
        judged++;
        int64_t cycles = judged_cycles(p, &promising.items[i]);
        if (cycles < fewest) {
            fewest = cycles;
            best = promising.items[i];
        }
    }
    return best;
}

bool execution_plan(Arena *arena, Arena *scratch, const CompileOptions *options, const Graph *graph,
                    const Plan *plan, Program *program, Error *error) {
    StreamSearch p = {arena, scratch, options, plan, program};
    /* The assignment weighs DRAM traffic, and so starts from the plan for one stream. */
    int64_t needed = place_tensors(&p, program);
    StreamPolicy policy = {options->streams, options->is_greedy};
    bool may_overlap = options->streams == 0 && parallelism_chips(&options->parallelism) > 1;
    if ((policy.count > 1 || policy.count == STREAMS_AUTO || may_overlap) &&
        !program_has_decisions(program))
        p.dependences = execution_dependences(scratch, program, graph, plan);
    if (p.dependences && may_overlap)
        policy = execution_find_overlaps(scratch, program, p.dependences);
    if (p.dependences && policy.count != 1) {
        StreamPlan chosen =
            policy.count == STREAMS_AUTO ? plan_quickest(&p) : plan_with(&p, policy);
        *program = chosen.program;
        needed = chosen.needed_bytes;
    } else {
        drop_unused_tensors(arena, scratch, program);
    }
    if (needed > program->chip.dram_size)
        return error_set(error, ERROR_CAPACITY,
                         "the model needs %" PRId64 " bytes of memory but %s has %" PRId64
                         "; raise dram.size",
                         needed, program->chip.name, program->chip.dram_size);
    return true;
}
