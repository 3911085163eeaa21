/* The judge, which simulates the finalists of costly kernels while compiling. */
#include "base/numbers.h"
#include "tests/support/shell.h"

#include <string.h>

#define UNJUDGED " --disable-pass judge"

TestSuite(judge, .init = sandbox_enter, .fini = sandbox_leave);

static double cycles_of(const char *workload, const char *more) {
    return number_in(shell_json("vinci run %s --trace off %s", workload, more), "cycles");
}

static json_t *kernels_of(const char *command, const char *workload, const char *more) {
    const json_t *result = shell_json("vinci %s %s %s", command, workload, more);
    return json_deep_copy(json_object_get(result, "kernels"));
}

static const char *small_cnn(void) {
    return sandbox_printf("'%s'", sandbox_project_path("examples/small_cnn.onnxtxt"));
}

Test(judge, a_small_kernel_gets_quicker_and_never_slower) {
    static const char *const workloads[] = {
        "-e 'MatMul(float16[217,314], float16[314,2592])' --chip ascend910b4",
        "-e 'MatMul(float16[416,432], const float16[432,128])' --chip ascend950pr",
        "-e 'Gelu(MatMul(float16[108,160], const float16[160,144]))' --chip classroom",
        "-e 'Transpose(float16[1289,992])' --chip ascend910b4",
        "-e 'Attention(float16[1,4,200,64], float16[1,4,200,64], float16[1,4,200,64])'",
    };
    double product = 1;
    for (int i = 0; i < COUNT_OF(workloads); i++) {
        double ratio = cycles_of(workloads[i], "") / cycles_of(workloads[i], UNJUDGED);
        cr_expect_leq(ratio, 1, "%s", workloads[i]);
        product *= ratio;
    }
    cr_expect_lt(product, 0.95);
}

Test(judge, a_default_is_near_the_tuned_schedule_even_on_a_shortened_problem) {
    static const char *const workloads[] = {
        "-e 'MatMul(float16[166,3168], const float16[3168,2688])'",
        "-e 'Gemm<transB=1>(float16[48,28672], const float16[8192,28672])' --chip ascend310p3",
    };
    for (int i = 0; i < COUNT_OF(workloads); i++) {
        const json_t *tune = shell_json("vinci tune %s --budget 8 --trace off", workloads[i]);
        cr_expect_leq(number_in(tune, "default_cycles"), 1.15 * number_in(tune, "tuned_cycles"),
                      "%s", workloads[i]);
    }
}

/* The conversion to NZ leaves the end of B in L2, and dirty. */
Test(judge, an_input_that_overflows_l2_bypasses_it_and_finds_its_remnant) {
    const char *product =
        "-e 'MatMul(float16[16,4096], float16[4096,4096])' --chip ascend910a --set l2.size=8MiB";
    double kept = cycles_of(product, "--schedule bypass_b=0");
    cr_expect_lt(cycles_of(product, ""), 0.92 * kept);
    const char *plan = "vinci plan %s --schedule bypass_b=%d" UNJUDGED;
    cr_expect_lt(number_in(shell_json(plan, product, 1), "estimated_cycles"),
                 0.92 * number_in(shell_json(plan, product, 0), "estimated_cycles"));
}

Test(judge, a_few_trials_are_not_spent_on_useless_bypasses) {
    const char *layer = "-e 'Relu(Gemm(float16[2,2975], const float16[2975,12688],"
                        " const float16[12688]))' --chip ascend310b1";
    cr_expect_leq(cycles_of(layer, ""), 1.05 * cycles_of(layer, "--schedule l1=16x80x256"));
}

Test(judge, the_estimate_alone_gives_attention_rows_of_whole_lines) {
    const char *head = "-e 'Attention<is_causal=1>(float16[1,1,7330,128], float16[1,1,7330,128],"
                       " float16[1,1,7330,128])'" UNJUDGED;
    cr_expect_lt(cycles_of(head, ""), 0.95 * cycles_of(head, "--schedule keys=368"));
}

Test(judge, plan_compile_and_run_agree) {
    json_t *planned = kernels_of("plan", small_cnn(), "");
    json_t *ran = kernels_of("run", small_cnn(), "--trace off");
    cr_assert_eq(json_array_size(planned), json_array_size(ran));
    for (size_t i = 0; i < json_array_size(ran); i++)
        cr_expect_str_eq(text_in(json_array_get(planned, i), "schedule"),
                         text_in(json_array_get(ran, i), "schedule"));
    json_decref(planned);
    json_decref(ran);
    shell_ok("vinci compile %s -o model.vom", small_cnn());
    cr_expect_eq(cycles_of("model.vom", ""), cycles_of(small_cnn(), ""));
}

Test(judge, the_plan_reports_the_cycles_that_were_judged) {
    const char *product = "-e 'MatMul(float16[217,314], float16[314,2592])' --chip ascend910b4";
    double planned = number_in(shell_json("vinci plan %s", product), "estimated_cycles");
    cr_expect_float_eq(planned, cycles_of(product, ""), planned / 50);
}

Test(judge, pasting_one_schedule_back_leaves_the_whole_run_as_it_was) {
    double cycles = cycles_of(small_cnn(), "");
    json_t *kernels = kernels_of("run", small_cnn(), "--trace off");
    int pasted = 0;
    for (size_t i = 0; i < json_array_size(kernels); i++) {
        const json_t *kernel = json_array_get(kernels, i);
        if (number_in(kernel, "macs") == 0)
            continue;
        const char *rule = sandbox_printf("--schedule '%s:%s'", text_in(kernel, "name"),
                                          text_in(kernel, "schedule"));
        cr_expect_eq(cycles_of(small_cnn(), rule), cycles, "%s", rule);
        pasted++;
    }
    json_decref(kernels);
    cr_assert_geq(pasted, 2);
}

Test(judge, more_bandwidth_does_not_slow_a_small_workload) {
    const char *cnn = sandbox_printf("%s --chip classroom", small_cnn());
    cr_expect_leq(cycles_of(cnn, "--set dram.bandwidth=64GB/s"),
                  1.03 * cycles_of(cnn, "--set dram.bandwidth=32GB/s"));
    const char *product = "-e 'MatMul(float16[256,256], float16[256,256])' --chip ascend310";
    cr_expect_leq(cycles_of(product, "--set dram.bandwidth=1.6TB/s"),
                  1.03 * cycles_of(product, "--set dram.bandwidth=100GB/s"));
}

#define HEAVY_EPILOGUE                                                                             \
    "-e 'Gelu(Mul(Conv(float16[2,41,6,4], const float16[445,41,3,3]), float16[2,445,4,2]))' "      \
    "--chip ascend310b1"

Test(judge, the_estimate_alone_sees_an_epilogue_that_takes_narrow_chunks) {
    cr_expect_leq(cycles_of(HEAVY_EPILOGUE, UNJUDGED), 1.03 * cycles_of(HEAVY_EPILOGUE, "-O0"));
}

Test(judge, the_estimate_alone_sees_what_l2_loses_between_tiles) {
    static const char *const workloads[] = {
        "-e 'MatMul(float16[256,4096], const float16[4096,1024])' --chip classroom"
        " --schedule 'l1=128x128x64 order=nm swizzle=8'",
        "-e 'MatMul(float16[8,197,3072], const float16[3072,768])' --chip ascend310b1"
        " --layout x0=nz --schedule 'l1=208x128x128 resident=b'",
    };
    for (int i = 0; i < COUNT_OF(workloads); i++) {
        double cycles = cycles_of(workloads[i], UNJUDGED);
        const json_t *plan = shell_json("vinci plan %s" UNJUDGED, workloads[i]);
        cr_expect_float_eq(number_in(plan, "estimated_cycles"), cycles, cycles / 5, "%s",
                           workloads[i]);
    }
}

Test(judge, a_small_attention_need_not_take_every_core) {
    const char *attention = "-e 'Attention(float16[3,13,84,100], float16[3,13,84,100],"
                            " float16[3,13,84,100])' --chip ascend910b4";
    cr_expect_leq(cycles_of(attention, "--set core.count=40"), 1.03 * cycles_of(attention, ""));
}

Test(judge, a_small_graph_loses_the_fusions_that_slow_it) {
    cr_expect_leq(cycles_of(HEAVY_EPILOGUE, ""), 1.03 * cycles_of(HEAVY_EPILOGUE, "-O0"));
    const char *light = "-e 'Relu(MatMul(float16[256,256], const float16[256,256]))'";
    cr_expect_lt(cycles_of(light, ""), cycles_of(light, "--disable-pass fusion"));
}

Test(judge, a_small_graph_loses_the_slices_that_slow_it) {
    const char *layer =
        "-e 'Relu(Conv(float16[7,1,50,24], const float16[512,1,3,3]))' --chip ascend310";
    cr_expect_leq(cycles_of(layer, ""), 1.03 * cycles_of(layer, "-O0"));
}

Test(judge, a_fusion_that_is_asked_for_stays) {
    const char *workload =
        "-e 'Sigmoid(Conv(float16[7,16,26,25], const float16[443,16,1,1]))' --chip ascend950pr";
    json_t *kernels = kernels_of("plan", workload, "--schedule mixed=1");
    cr_expect_not_null(strstr(text_in(json_array_get(kernels, 0), "schedule"), "mixed=1"));
    json_decref(kernels);
}

Test(judge, a_kernel_that_overflows_l2_is_judged_from_the_l2_that_it_finds) {
    const char *product = "-e 'MatMul(float16[2047,117], const float16[117,497])' --chip classroom";
    double planned = number_in(shell_json("vinci plan %s", product), "estimated_cycles");
    cr_expect_float_eq(planned, cycles_of(product, ""), planned / 50);
}

Test(judge, the_kernel_that_was_judged_is_the_one_that_runs) {
    const char *pad = "-e 'Pad(float16[4,250,18,43], [0,0,1,1,0,0,1,1])' --chip ascend310p3";
    cr_expect_leq(cycles_of(pad, "--set l2.bandwidth=1934GB/s"), 1.03 * cycles_of(pad, ""));
}

Test(judge, simulation_settles_a_close_call_between_forms) {
    const char *pool = "-e 'AveragePool<kernel_shape=[3,3], pads=[1,1,1,1]>(float16[%d,9,24,95])'"
                       " --chip classroom";
    const char *large = sandbox_printf(pool, 20);
    assert_contains(shell("vinci plan %s --verbose", large).err, "chosen: a simulated");
    cr_expect_leq(cycles_of(large, ""), 1.05 * 4 * cycles_of(sandbox_printf(pool, 5), ""));
}

Test(judge, slices_that_share_a_kernel_do_not_lose_by_its_judging) {
    const char *product =
        "-e 'MatMul(float16[3,13,453,17], float16[3,13,17,453])' --chip ascend310p3";
    cr_expect_leq(cycles_of(product, ""), 1.02 * cycles_of(product, UNJUDGED));
}

Test(judge, a_small_graph_gets_a_quicker_count_of_slices) {
    const char *layer = "-e 'Sigmoid(Conv(float16[9,96,65,99], const float16[28,96,1,1]))'"
                        " --chip ascend310";
    cr_expect_lt(cycles_of(layer, ""), cycles_of(layer, UNJUDGED));
    shell_ok("vinci verify %s --check --trace off", layer);
}
