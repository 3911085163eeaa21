/* A small seeded sample of the laws of docs/tuning.md. scripts/bench --laws takes a larger one. */
#include "base/numbers.h"
#include "tests/support/shell.h"

TestSuite(laws, .init = sandbox_enter, .fini = sandbox_leave);

static void assert_holds(const char *law) {
    Outcome outcome = shell("VINCI_BUILD=\"$(dirname \"$(command -v vinci)\")\" python3 -B '%s' "
                            "--small --cases 60 --law %s",
                            sandbox_project_path("scripts/lib/laws.py"), law);
    cr_assert_eq(outcome.status, 0, "%.900s", outcome.err);
    assert_contains(outcome.out, "| 60 |");
}

Test(laws, the_default_is_no_slower_than_no_optimisation) {
    assert_holds("O0");
}

Test(laws, a_larger_batch_costs_no_more_than_its_parts) {
    assert_holds("batch");
}

Test(laws, a_larger_chip_is_no_slower) {
    assert_holds("doubling");
}

Test(laws, a_slightly_larger_extent_meets_no_cliff) {
    assert_holds("extent");
}

/* An exporter puts the sequence first, which leaves many matrices of two rows each. */
Test(laws, a_transposed_batch_costs_no_more_than_its_parts) {
    const char *product =
        "-e 'MatMul(Transpose<perm=[1,0,2]>(Relu(float16[%d,197,256])), const float16[256,768])'";
    double cycles[2];
    for (int i = 0; i < 2; i++)
        cycles[i] = number_in(
            shell_json("vinci run %s --trace off", sandbox_printf(product, i + 1)), "cycles");
    cr_expect_leq(cycles[1], 1.05 * 2 * cycles[0]);
    shell_ok("vinci verify %s --check --trace off", sandbox_printf(product, 2));
}

static double cycles_of(const char *expression, const char *chip, const char *options) {
    return number_in(
        shell_json("vinci run -e '%s' --chip %s %s --trace off", expression, chip, options),
        "cycles");
}

Test(laws, short_runs_lose_nothing_on_a_larger_chip) {
    static const char *const cases[][3] = {
        {"Gather(const float16[96,639], int32[561])", "ascend910b4", "--set core.count=40"},
        {"TopK(float16[1244,277], [4])", "ascend910b3", "--set core.count=40"},
        {"Softmax(float16[295,21])", "ascend310p3", "--set path.ub_to_gm=228"},
        {"MatMul(float16[3,16,29,60], float16[3,16,60,29])", "ascend910a", "--set core.count=64"},
        {"ArgMax<axis=1>(float16[2,373])", "ascend910a", "--set l2.size=64MiB"},
        {"Conv<strides=[2,2]>(float16[1,7,32,19], const float16[9,7,5,5])", "ascend310b1",
         "--set core.count=2"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        cr_expect_leq(cycles_of(cases[i][0], cases[i][1], cases[i][2]),
                      1.03 * cycles_of(cases[i][0], cases[i][1], ""), "%s", cases[i][0]);
}

/* The larger batch's results fit L2, but only if its inputs stay out. */
Test(laws, inputs_that_are_read_once_do_not_push_results_out_of_l2) {
    static const char *const cases[][2] = {
        {"MatMul(float16[3,11,167,67], float16[3,11,67,167])",
         "MatMul(float16[6,11,167,67], float16[6,11,67,167])"},
        {"Gather(const float16[3547,1576], int32[552])",
         "Gather(const float16[3547,1576], int32[1104])"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        cr_expect_leq(cycles_of(cases[i][1], "ascend310b1", ""),
                      1.05 * 2 * cycles_of(cases[i][0], "ascend310b1", ""), "%s", cases[i][1]);
        shell_ok("vinci verify -e '%s' --chip ascend310b1 --check --trace off", cases[i][1]);
    }
}
