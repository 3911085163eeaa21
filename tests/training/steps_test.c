/* Whole steps: the optimisers, micro-batches, recomputation, and what is reported and refused. */
#include "base/numbers.h"
#include "tests/support/shell.h"

TestSuite(steps, .init = sandbox_enter, .fini = sandbox_leave);

#define CNN                                                                                        \
    "-e 'Gemm(Flatten(Dropout(Relu(BatchNormalization(Conv(float[4,3,6,6], const float[8,3,3,3])," \
    "const float[8], const float[8], const float[8], const float[8])), 0.2, Cast<to=bool>(1))),"   \
    "const float[128,10])' --loss cross_entropy "
#define MLP "-e 'MatMul(Tanh(MatMul(float[8,20], const float[20,24])), const float[24,5])' "

static double training_figure(const json_t *run, const char *key) {
    return number_in(json_object_get(run, "training"), key);
}

Test(steps, both_optimisers_follow_their_formulas) {
    static const char *const options[] = {
        "--train sgd --precision fp32",
        "--train adamw --precision fp32 --micro-batch 2",
        "--train adamw --precision fp32 -O0",
        "--train adamw --precision mixed --streams 3",
        "--train sgd --loss-scale 128 --chip ascend910a",
    };
    for (int i = 0; i < COUNT_OF(options); i++)
        shell_ok("vinci verify --check " CNN "%s", options[i]);
}

Test(steps, a_step_goes_on_from_the_last_one) {
    static const char *const held[] = {"x1", "x2", "x1.m", "x1.v", "x2.m", "x2.v", "step"};
    shell_ok("vinci run " MLP "--train adamw --precision fp32 --outputs first");
    const char *inputs = "";
    for (int i = 0; i < COUNT_OF(held); i++)
        inputs = sandbox_printf("%s --input %s=first/output_%d.npy", inputs, held[i], i + 1);
    shell_ok("vinci verify " MLP "--train adamw --precision fp32 --outputs second %s", inputs);
    shell_ok("! cmp -s first/output_1.npy second/output_1.npy");
}

Test(steps, each_update_is_written_over_its_input) {
    const char *addresses = shell_ok("vinci disasm " MLP "--train adamw | grep -E '^.(in|out)put' "
                                     "| grep -o 'address=[^ ]*' | sort | uniq -d | wc -l");
    cr_assert_str_eq(addresses, "7\n");
}

Test(steps, masters_keep_changes_that_float16_would_lose) {
    shell_ok("vinci verify -e 'MatMul(float16[8,20], const float16[20,24])' --train sgd "
             "--learning-rate 1e-5");
    cr_assert_eq(sandbox_sql_int("SELECT weight_bytes FROM training"), 20 * 24 * 4);
}

Test(steps, the_summary_has_samples_and_memory_by_kind) {
    int weights = 4 * (20 * 24 + 24 * 5);
    shell_ok("vinci compile " MLP "--train adamw -o step.vom");
    const json_t *run = shell_json("vinci run step.vom");
    cr_assert_eq(training_figure(run, "samples"), 8);
    cr_assert_eq(training_figure(run, "weight_bytes"), weights);
    cr_assert_eq(training_figure(run, "gradient_bytes"), weights);
    cr_assert_eq(training_figure(run, "optimizer_bytes"), 2 * weights + 4);
    cr_assert_eq(number_in(run, "macs"), 8 * (2 * 20 * 24 + 3 * 24 * 5));
    cr_assert(json_is_null(json_object_get(shell_json("vinci run " MLP), "training")));
}

Test(steps, saving_less_gives_the_same_gradients) {
    const char *layers = "float[64,32]";
    for (int i = 0; i < 16; i++)
        layers = sandbox_printf("Tanh(MatMul(%s, const float[32,32]))", layers);
    const char *line = "vinci verify -e '%s' --train gradients --precision fp32 %s";
    const json_t *run = shell_json(line, layers, "");
    double saved = training_figure(run, "saved_bytes");
    double workspace = number_in(run, "workspace_bytes");
    static const char *const options[] = {"--recompute", "--micro-batch 16"};
    for (int i = 0; i < COUNT_OF(options); i++) {
        run = shell_json(line, layers, options[i]);
        cr_assert_lt(training_figure(run, "saved_bytes"), saved / 2, "%s", options[i]);
        cr_assert_lt(number_in(run, "workspace_bytes"), workspace, "%s", options[i]);
    }
}

Test(steps, chips_share_out_the_batch_and_add_up_their_gradients) {
    shell_ok("vinci verify --check " CNN
             "--train adamw --precision fp32 --parallel dp=2 --micro-batch 1");
    shell_ok("vinci run -e 'Mul(float[8,20], 3)' --outputs x && mkdir one && cp x/output_0.npy "
             "one/input_0.npy");
    shell_ok("vinci run " MLP
             "--train gradients --precision fp32 --input x0=x/output_0.npy --outputs one");
    shell_ok("vinci verify " MLP "--train gradients --precision fp32 --parallel dp=4 --data one");
    shell_ok("vinci verify " MLP "--train gradients --precision fp32 --tp 2 --dp 2 --data one");
    assert_contains(shell_refused("vinci run " MLP "--train sgd --parallel dp=3"), "batch of 8");
}

Test(steps, dropout_drops_its_share_afresh_in_each_step) {
    const char *mean = "ReduceMean(Cast<to=float>(Equal(Dropout(Exp(float[200,100]), 0.3, "
                       "Cast<to=bool>(1), %s), 0)))";
    shell_ok("vinci verify -e '%s' --precision fp32 --outputs a", sandbox_printf(mean, "[0]"));
    shell_ok("vinci verify -e '%s' --precision fp32 --outputs b", sandbox_printf(mean, "[1]"));
    double share = strtod(shell_ok("tail -c 4 a/output_0.npy | od -An -tf4"), NULL);
    cr_assert_float_eq(share, 0.3, 0.01);
    shell_ok("! cmp -s a/output_0.npy b/output_0.npy");
}

Test(steps, onnxs_tests_of_losses_and_optimisers_pass) {
    const char *count = shell_ok(
        "cd '%s' && for test in test_ada* test_*momentum* test_nllloss* test_sce*; do vinci verify "
        "$test/model.onnx --data $test/test_data_set_0 --precision fp32 --trace off > /dev/null "
        "|| exit 1; echo $test; done",
        sandbox_shared_path("onnx-tests-1.22"));
    assert_contains(count, "test_sce_sum_log_prob");
}

Test(steps, what_cannot_apply_is_refused) {
    static const char *const cases[][2] = {
        {MLP "--loss squares", "--loss needs --train"},
        {MLP "--train gradients --learning-rate 0.1", "needs an optimiser"},
        {MLP "--train sgd --learning-rate 0", "a number from"},
        {MLP "--train sgd --micro-batch 3", "does not divide the batch of 8"},
        {MLP "--train sgd --weights int8", "--weights float"},
        {"-e 'Add(float[300,2], const float[2])' --train sgd --micro-batch 1", "limit of 256"},
        {"-e 'Relu(float[4])' --train sgd", "no weights"},
        {"-e 'ArgMax(const float[4])' --train sgd", "first output of floats"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        assert_contains(shell_refused("vinci run %s", cases[i][0]), cases[i][1]);
}

Test(steps, a_profiles_gradient_and_optimiser_rows_are_replayed) {
    const json_t *result =
        shell_json("vinci validate '%s' --chip ascend910b2",
                   sandbox_shared_path("silicon/training/msinsight_alexnet_a2_backward.csv"));
    const json_t *rows = json_object_get(result, "rows");
    cr_assert_gt(json_array_size(rows), 0);
    for (size_t i = 0; i < json_array_size(rows); i++)
        cr_assert_gt(number_in(json_array_get(rows, i), "simulated_us"), 0);
}

Test(steps, the_digits_loss_falls_as_on_the_host) {
    const char *python = shell("for python in $VINCI_ORT_PYTHON python3 /usr/bin/python3; do "
                               "$python -c 'import numpy' && printf %%s $python && break; done")
                             .out;
    if (!python[0] || !shell_can_cap_memory())
        cr_skip_test("this needs a Python with NumPy, and a build without sanitizers");
    const char *table =
        shell_ok("VINCI_LIBRARY=$VINCI_BUILD/api/install/libvinci.so PYTHONPATH='%s' %s -B '%s' 30",
                 sandbox_project_path("api/python"), python,
                 sandbox_project_path("examples/training/train.py"));
    char *rest = strstr(table, "\n  30 ");
    cr_assert_not_null(rest, "%s", table);
    double chip = strtod(rest + strlen("\n  30 "), &rest);
    cr_assert_lt(chip, 1);
    cr_assert_float_eq(chip, strtod(rest, NULL), 0.02);
}
