/* Products with matrices that are gathered from a stack: their values, and what they read. */
#include "base/numbers.h"
#include "tests/compiler/trial.h"
#include "tests/support/sandbox.h"

#include <inttypes.h>

TestSuite(experts, .init = sandbox_enter, .fini = sandbox_leave);

static const char *const chips[] = {"ascend910b3", "ascend910a", "ascend310b1", "ascend950pr"};

/* The choices are an input here, and half of them count from the end. */
Test(experts, any_choices_give_the_reference) {
    Random random = {17};
    for (int i = 0; i < trial_count(24); i++) {
        int64_t tokens = awkward_size(&random, i % 4 == 3 ? 700 : 40);
        int64_t chosen = random_between(&random, 1, 3);
        int64_t experts = random_between(&random, 2, 20);
        int64_t k = 15 + awkward_size(&random, 60);
        const char *expression = sandbox_printf(
            "MatMul(float32[%" PRId64 ",%" PRId64 ",1,%" PRId64 "], Gather(const "
            "float32[%" PRId64 ",%" PRId64 ",%" PRId64 "], int64[%" PRId64 ",%" PRId64 "]))",
            tokens, random_between(&random, 0, 1) ? chosen : 1, k, experts, k,
            15 + awkward_size(&random, 60), tokens, chosen);
        expect_correct(
            &(Trial){expression, chips[i / 4 % COUNT_OF(chips)], .integer_limit = experts});
    }
}

/* 16 experts of 64 x 96, of which each token chooses two. */
static const char *write_layer(int tokens) {
    sandbox_write_text(
        "layer.onnxtxt",
        sandbox_printf("<ir_version: 11, opset_import: [\"\" : 23]>\n"
                       "layer (float[%d,16] logits, float[%d,1,1,64] x) => (float[%d,64] y)\n"
                       "<float[16,64,96] ups = [\"location\": \"#absent\"],\n"
                       " float[16,96,64] downs = [\"location\": \"#absent\"],\n"
                       " int64[1] two = {2}, int64[2] middle = {1, 2}, int64[2] last = {2, 3}> {\n"
                       "weights, chosen = TopK (logits, two)\n"
                       "up = Gather (ups, chosen)\n"
                       "down = Gather (downs, chosen)\n"
                       "raised = MatMul (x, up)\n"
                       "hidden = Relu (raised)\n"
                       "results = MatMul (hidden, down)\n"
                       "factors = Unsqueeze (weights, last)\n"
                       "weighed = Mul (results, factors)\n"
                       "y = ReduceSum <keepdims = 0> (weighed, middle) }\n",
                       tokens, tokens, tokens));
    return "layer.onnxtxt";
}

Test(experts, a_routed_layer_gives_the_reference) {
    static const int tokens[] = {1, 21, 600};
    for (int i = 0; i < COUNT_OF(tokens) * COUNT_OF(chips); i++)
        expect_correct(&(Trial){"a layer", chips[i % COUNT_OF(chips)],
                                .path = write_layer(tokens[i / COUNT_OF(chips)])});
}

Test(experts, only_the_chosen_experts_are_read_and_each_only_once) {
    static const int64_t expert_bytes = INT64_C(2) * 64 * 96 * 2;
    static const struct { int tokens, experts; } cases[] = {{1, 2}, {100, 16}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Outcome outcome =
            trial_timed(&sandbox_arena, &(Trial){"a layer", .path = write_layer(cases[i].tokens)});
        int64_t read = outcome.run.counters.dram_read_bytes;
        cr_expect_geq(read, cases[i].experts * expert_bytes);
        cr_expect_lt(read, (cases[i].experts + 4) * expert_bytes);
        cr_expect_lt(outcome.program->workspace_bytes, 100 * expert_bytes);
    }
}

Test(experts, matrices_that_would_crowd_l2_leave_the_sorted_rows_in_it) {
    Trial trial = {"MatMul(Relu(MatMul(float16[256,1,1,256], Gather(const float16[32,256,512], "
                   "ArgMax<axis=2, keepdims=0>(float16[256,2,32])))), "
                   "Gather(const float16[32,512,256], ArgMax<axis=2, keepdims=0>(x2)))",
                   .settings = {"l2.size=6MiB"}};
    cr_expect_eq(trial_timed(&sandbox_arena, &trial).run.counters.dram_write_bytes, 0);
    expect_correct(&trial);
}
