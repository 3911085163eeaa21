/* The text forms of primitives and of plans, and the verifiers of both. */
#include "base/numbers.h"
#include "compiler/front/frontend.h"
#include "compiler/kernel/execution/execution.h"
#include "compiler/kernel/expand/expand.h"
#include "compiler/kernel/fuse/fuse.h"
#include "compiler/kernel/propose/planner.h"
#include "compiler/kernel/text/text.h"
#include "compiler/tile/passes.h"

#include <criterion/criterion.h>
#include <string.h>

/* Between them these have every kind of primitive and of problem. */
static const struct {
    LoadOptions load;
    const char *chip;
    const char *setting; /* or NULL */
} workloads[] = {
    {{"examples/small_cnn.onnxtxt"}, "ascend910b3"},
    {{"examples/small_cnn.onnxtxt"}, "ascend310"},
    {{"examples/small_transformer.onnxtxt"}, "ascend910b3"},
    {{"examples/small_transformer.onnxtxt"}, "ascend310b1"},
    {{"examples/inception.onnxtxt"}, "ascend910a"},
    {{NULL, "TopK<axis=0, largest=0>(Gather(float32[50,3], int32[7]), [2])"}, "ascend910a"},
    {{NULL, "ScatterND(float16[8,32], int64[2,1], float16[2,32])"}, "ascend910b3"},
    {{NULL, "GatherElements<axis=1>(float16[40,70], int32[40,900])"}, "ascend910b3"},
    {{NULL, "ArgMin<axis=1>(CumSum<reverse=1>(float16[1,40001], 1))"}, "ascend910b3"},
    {{NULL,
      "TopK(ScatterElements<axis=1, reduction=mul>(float[40,700], int32[40,9], float[40,9]), [3])"},
     "ascend910b3"},
    {{NULL, "Attention(float16[1,8,1,128], float16[1,2,8192,128], float16[1,2,8192,128])"},
     "ascend910b3"},
    {{NULL, "MatMul(float16[40,1,1,32], Gather(const float16[4,32,16], int32[40,2]))"},
     "ascend910b3"},
    {{NULL, "Conv(float16[2,16,12,12], const float16[16,16,3,3])", .train = {TRAIN_SGD}},
     "ascend910b3"},
    {{NULL, "MatMul(float16[40,1,1,32], Gather(const float16[4,32,16], int32[40,2]))",
      .train = {TRAIN_SGD}},
     "ascend910b3"},
    {{NULL,
      "Attention<is_causal=1>(const float16[1,4,256,64], const float16[1,2,256,64], "
      "const float16[1,2,256,64])",
      .train = {TRAIN_SGD}},
     "ascend910b3"},
    {{NULL, "Relu(MatMul(float16[16,8192], const float16[8192,32]))"}, "ascend910a"},
    {{NULL, "Transpose(Expand(Slice(float32[9,4], [7], [0], [0], [-2]), [3,4,4]))"}, "ascend310"},
    {{NULL, "Conv(Conv(Conv(float16[2,16,60,60], const float16[16,16,3,3]), x1), x1)"},
     "ascend310",
     "l2.size=0"},
    {{NULL, "Conv(Conv(Conv(Conv(float16[1,64,9,9], const float16[64,64,3,3]), x1), x1), x1)"},
     "classroom",
     "l2.size=0"},
};

typedef struct {
    Arena arena, scratch;
    Error error;
    Chip chip;
    CompileOptions options;
    const Graph *graph;
    PrimGraph *prims;
} Bench;

static void load_workload(Bench *b, int index) {
    Model *model = model_load(&b->arena, &workloads[index].load, &b->error);
    cr_assert(model && chip_load(workloads[index].chip, &b->chip, &b->error) &&
                  model_simplify(model, &(SimplifyOptions){0}, &b->error),
              "%s", b->error.message);
    const char *setting = workloads[index].setting;
    cr_assert(!setting || chip_set(&b->chip, setting, &b->error));
    b->graph = model->graph;
    b->prims = expand_graph(&b->arena, b->graph, &b->chip, &b->error);
    cr_assert_not_null(b->prims, "%s", b->error.message);
    fuse_prepare(b->prims, &b->chip, &b->options, true);
}

static void free_bench(Bench *b) {
    arena_free(&b->arena);
    arena_free(&b->scratch);
}

static Scheduler new_scheduler(Bench *b) {
    return (Scheduler){&b->arena, &b->scratch, &b->chip, &b->options, tile_compile};
}

static Plan *plan_of(Bench *b, const PrimGraph *prims, Scheduler *scheduler) {
    PlanRequest request = {&b->arena,
                           b->graph,
                           &b->chip,
                           &b->options,
                           scheduler_costs(scheduler),
                           &(ProblemTable){&b->arena}};
    Plan *plan = plan_graph(&request, prims, &b->error);
    cr_assert_not_null(plan, "%s", b->error.message);
    execution_choose_homes(&request, &b->scratch, plan);
    return plan;
}

Test(primitives, read_back_to_the_same_text_and_the_same_kernels) {
    for (int i = 0; i < COUNT_OF(workloads); i++) {
        Bench b = {0};
        load_workload(&b, i);
        const char *text = prim_graph_text(&b.arena, b.prims);
        PrimGraph *read = prim_graph_read(&b.arena, text, "primitives.txt", &b.error);
        cr_assert_not_null(read, "%s", b.error.message);
        cr_expect_str_eq(prim_graph_text(&b.arena, read), text);

        Scheduler schedulers[] = {new_scheduler(&b), new_scheduler(&b)};
        const Plan *first = plan_of(&b, b.prims, &schedulers[0]);
        const Plan *second = plan_of(&b, read, &schedulers[1]);
        cr_assert_eq(first->kernels.count, second->kernels.count, "workload %d", i);
        for (int k = 0; k < first->kernels.count; k++) {
            const PlanKernel *pair[] = {&first->kernels.items[k], &second->kernels.items[k]};
            cr_expect_str_eq(pair[0]->task.name, pair[1]->task.name);
            cr_expect_eq(pair[0]->task.estimated_cycles, pair[1]->task.estimated_cycles);
            cr_expect(!pair[0]->problem || pair[0]->problem->hash == pair[1]->problem->hash);
        }
        free_bench(&b);
    }
}

static bool same_code(const Code *a, const Code *b) {
    Arena arena = {0};
    bool is_same = a->count == b->count;
    for (int i = 0; is_same && i < a->count; i++)
        is_same = strcmp(insn_text(&arena, &a->items[i]), insn_text(&arena, &b->items[i])) == 0;
    arena_free(&arena);
    return is_same;
}

Test(plans, read_back_to_the_same_text_and_the_same_code) {
    unsigned kinds = 0;
    for (int i = 0; i < COUNT_OF(workloads); i++) {
        Bench b = {0};
        load_workload(&b, i);
        Scheduler schedulers[] = {new_scheduler(&b), new_scheduler(&b)};
        Plan *plan = plan_of(&b, b.prims, &schedulers[0]);
        const char *text = plan_text(&b.arena, plan);
        const Plan *read = plan_read(&b.arena, text, "kernels.txt", &b.error);
        cr_assert_not_null(read, "%s", b.error.message);
        cr_expect_str_eq(plan_text(&b.arena, read), text);

        const Program *first = emit_program(&schedulers[0], plan, &b.error);
        const Program *second = emit_program(&schedulers[1], read, &b.error);
        cr_assert(first && second, "%s", b.error.message);
        for (int k = 0; k < plan->kernels.count; k++) {
            const Problem *problem = plan->kernels.items[k].problem;
            if (!problem)
                continue;
            kinds |= 1U << problem->kind;
            /* The hash covers every byte, so a member that the text forgot would show here. */
            cr_expect_eq(problem->hash, read->kernels.items[k].problem->hash);
            const Kernel *own = &first->kernels.items[first->tasks.items[k].kernel];
            const Kernel *other = &second->kernels.items[second->tasks.items[k].kernel];
            cr_expect(same_code(&own->cube, &other->cube) &&
                          same_code(&own->vector, &other->vector),
                      "%s of workload %d", first->tasks.items[k].name, i);
        }
        free_bench(&b);
    }
    cr_expect_eq(kinds, (1U << PROBLEM_KINDS) - 1, "only kinds %#x were tried", kinds);
}

/* A valid text, an edit of it, and the error that the edit must cause. */
typedef struct {
    const char *from, *to, *error;
} Edit;

static void expect_refusals(const char *text, const Edit *edits, int count, bool is_plan) {
    Arena arena = {0};
    for (int i = -1; i < count; i++) {
        const char *edited = text;
        if (i >= 0) {
            const char *at = strstr(text, edits[i].from);
            cr_assert_not_null(at, "%s", edits[i].from);
            edited = arena_printf(&arena, "%.*s%s%s", (int)(at - text), text, edits[i].to,
                                  at + strlen(edits[i].from));
        }
        Error error = {0};
        bool is_read = is_plan ? plan_read(&arena, edited, "text", &error) != NULL
                               : prim_graph_read(&arena, edited, "text", &error) != NULL;
        if (i < 0)
            cr_assert(is_read, "%s", error.message);
        else
            cr_expect(!is_read && strstr(error.message, edits[i].error), "%s: %s", edits[i].to,
                      error.message);
    }
    arena_free(&arena);
}

Test(primitives, the_verifier_refuses_what_does_not_follow_from_the_inputs) {
    const char *text = "%0: f16[4,8] = input name=a\n"
                       "%1: f16[8,4] = transpose(%0) permutation=[1]\n"
                       "%2: f16[4,4] = matmul(%0, %1)\n"
                       "%3: f16[4,1] = reduce max(%2) axes=2\n"
                       "%4: f16[4,4] = map sub(%2, %3)\n"
                       "%5: f16[2,4] = slice(%4) start=[1] step=[2,1]\n"
                       "inputs(%0) outputs(%5)\n";
    static const Edit edits[] = {
        {"matmul(%0, %1)", "matmul(%0, %0)", "%2 has the wrong shape"},
        {"permutation=[1]", "permutation=[0,1]", "%1 has the wrong shape"},
        {"axes=2", "axes=1", "%3 has the wrong shape"},
        {"f16[4,1]", "f32[4,1]", "%3 has the wrong type"},
        {"sub(%2, %3)", "sub(%2)", "%4 has the wrong inputs"},
        {"sub(%2, %3)", "sub(%2, %1)", "%4 has the wrong shape"},
        {"start=[1]", "start=[2]", "%5 has the wrong shape"},
        {"sub(%2, %3)", "sub(%2, %5)", "text:5:"},
        {"axes=2", "axis_set=2", "no key 'axis_set'"},
    };
    expect_refusals(text, edits, COUNT_OF(edits), false);
}

Test(plans, the_verifier_refuses_a_broken_flow_of_data) {
    const char *text = "tensor $0: input f16[64] storage=f16 bytes=128\n"
                       "tensor $1: temporary f16[64] storage=f16 bytes=128\n"
                       "tensor $2: output f16[8] storage=f16 bytes=32\n"
                       "tensor $3: output i64[8] storage=i32 bytes=32\n"
                       "problem 0: vector domain={rank=1 extent=[64]} input_count=1\n"
                       "    formula=[f16 operand, f16 map abs(0)]\n"
                       "launch 0 ($0:r/128, $1:w/128) name=first\n"
                       "aicpu ($1:r/128, $2:w/32, $3:w/32) name=two_results host={name=TopK}\n"
                       "end\n";
    static const Edit edits[] = {
        {"($0:r/128, $1:w", "($1:r/128, $1:w", "'first': it reads the unwritten tensor $1"},
        {"$0:r/128, ", "", "it has 1 arguments, but its problem takes 2"},
        {"$0:r", "$0+128:r", "offset outside tensor $0"},
        {"$0:r", "$4:r", "no tensor $4"},
        {", $3:w/32", "", "no kernel writes the output $3"},
        {"two_results", "first", "the same name"},
        {"abs(0)", "abs(1)", "a term that comes before its input"},
        {"end", "loop () name=l flow={body_tasks=1} end", "runs past the end"},
        {"launch 0", "launch 1", "text:7:"},
    };
    expect_refusals(text, edits, COUNT_OF(edits), true);
}
