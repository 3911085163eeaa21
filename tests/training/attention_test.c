/* Attention's backward kernel gives the right gradients, and stores nothing as large as the scores.
 */
#include "base/numbers.h"
#include "tests/support/shell.h"

TestSuite(backward_attention, .init = sandbox_enter, .fini = sandbox_leave);

#define GROUPED                                                                                    \
    "Attention<is_causal=1>(const float[1,4,75,24], const float[1,2,75,24], "                      \
    "const float[1,2,75,40])"
#define HEADS "const float[2,2,50,16]"

static void verify_fused(const char *expression, const char *options) {
    shell_ok("vinci verify --trace kernel --db vinci.db --train gradients --check "
             "--schedule 'queries=32 keys=48' -e '%s' %s",
             expression, options);
    cr_assert_str_eq(sandbox_sql("SELECT count(*) FROM kernels WHERE schedule LIKE 'queries=%%' "
                                 "AND run = (SELECT max(id) FROM runs)"),
                     "2", "%s %s", expression, options);
}

Test(backward_attention, on_each_kind_of_chip) {
    static const char *const chips[] = {"ascend910b3", "ascend910a", "ascend950pr", "ascend310b4",
                                        "classroom"};
    for (int i = 0; i < COUNT_OF(chips); i++)
        verify_fused(GROUPED, sandbox_printf("--tolerance 3e-3 --chip %s", chips[i]));
    verify_fused(GROUPED, "--tolerance 3e-2 --precision bf16");
}

Test(backward_attention, with_masks_caps_and_only_some_gradients) {
    static const char *const expressions[] = {
        GROUPED,
        "Attention<q_num_heads=3, kv_num_heads=1>(const float[2,33,48], const float[2,70,16], "
        "const float[2,70,16], float[2,1,33,70])",
        "Attention<softcap=2.0, is_causal=1>(" HEADS ", " HEADS ", " HEADS ")",
        "Attention(" HEADS ", " HEADS ", " HEADS ", bool[50,50])",
        "Attention<is_causal=1>(" HEADS ", " HEADS ", " HEADS ", , " HEADS ", " HEADS ")",
        "Attention<is_causal=1>(float[2,2,50,16], float[2,2,50,16], " HEADS ")",
        "Attention<is_causal=1>(float[1,2,150,32], const float[1,1,150,32], float[1,1,150,32])",
        "MatMul(Softmax(MatMul(const float[3,20,16], const float[16,50])), const float[50,7])",
    };
    for (int i = 0; i < COUNT_OF(expressions); i++)
        verify_fused(expressions[i], "--precision fp32 --tolerance 1e-4");
}

Test(backward_attention, a_learnt_bias_gets_its_gradient_from_separate_kernels) {
    shell_ok("vinci verify --trace off --train gradients --precision fp32 --tolerance 1e-4 -e "
             "'Attention(" HEADS ", " HEADS ", " HEADS ", const float[50,50])'");
}

static const json_t *run_long(int causal) {
    return shell_json("vinci run --trace kernel --timing fast --train gradients -e 'Attention"
                      "<is_causal=%d>(const float[1,8,4096,32], const float[1,2,4096,32], "
                      "const float[1,2,4096,32])'",
                      causal);
}

Test(backward_attention, stores_no_scores_and_skips_what_is_hidden) {
    const json_t *causal = run_long(true);
    double scores_of_a_head = 4096.0 * 4096 * 2;
    cr_assert_lt(number_in(causal, "workspace_bytes"), 2 * scores_of_a_head);
    cr_assert_lt(number_in(causal, "dram_bytes"), scores_of_a_head);
    cr_assert_lt(number_in(json_object_get(causal, "training"), "saved_bytes"), scores_of_a_head);
    double cycles = number_in(causal, "cycles");
    cr_assert_lt(cycles, 0.7 * number_in(run_long(false), "cycles"));
}
