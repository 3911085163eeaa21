/* Across layers: slices, prefetches, --repeat, and the residency model that chooses them. */
#include "tests/support/shell.h"

#include "base/numbers.h"

#include <string.h>

TestSuite(layers, .init = sandbox_enter, .fini = sandbox_leave);

/* With this little L2 and so slow a DRAM, even small tensors are worth slicing. */
#define CRAMPED "--set l2.size=64KiB --set dram.bandwidth=1GB/s --trace off"

static const char *resnet(int batch, const char *options) {
    return sandbox_printf("'%s' --dim batch=%d %s", sandbox_project_path("examples/resnet50.onnx"),
                          batch, options);
}

static double run_for(const char *key, const char *workload, const char *options) {
    return number_in(shell_json("vinci run %s --trace off %s", workload, options), key);
}

/* A residual block with strides, dilation, uneven padding and a pool. */
static void write_block(void) {
    shell_ok("cat > block.onnxtxt <<'END'\n"
             "<ir_version: 9, opset_import: [\"\" : 18]>\n"
             "block (float16[n,16,h,23] x, float16[32,16,3,3] a, float16[16,32,3,3] b)\n"
             "    => (float16[n,16,p,q] y) {\n"
             "  wide = Conv<pads=[2,1,0,1]>(x, a)\n"
             "  active = Relu(wide)\n"
             "  narrow = Conv<pads=[2,2,2,2], dilations=[2,2]>(active, b)\n"
             "  sum = Add(narrow, x)\n"
             "  y = MaxPool<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]>(sum)\n"
             "}\nEND");
}

static bool has_notice(const json_t *result, const char *text) {
    const json_t *notices = json_object_get(result, "notices");
    for (size_t i = 0; i < json_array_size(notices); i++) {
        if (strstr(json_string_value(json_array_get(notices, i)), text))
            return true;
    }
    return false;
}

/* The judge would drop the slices where they do not pay, and leave nothing to verify. */
static void verify_slices(const char *chip, const char *workload, const char *how) {
    const json_t *result =
        shell_json("vinci verify --chip %s " CRAMPED " --check --verbose --disable-pass judge %s",
                   chip, workload);
    cr_expect(has_notice(result, "': sliced in") && has_notice(result, how), "%s: %s", chip,
              workload);
}

Test(layers, slices_of_ragged_sizes_give_the_same_values) {
    static const char *const chips[] = {"ascend310p3", "ascend910b3", "classroom"};
    write_block();
    for (int i = 0; i < COUNT_OF(chips); i++) {
        verify_slices(chips[i], "block.onnxtxt --dim n=13 --dim h=7 --disable-pass keep",
                      "parts of the batch");
        verify_slices(chips[i], "block.onnxtxt --dim n=1 --dim h=301 --set l2.size=160KiB",
                      "bands of rows");
    }
    verify_slices("ascend310b1", "block.onnxtxt --dim n=2 --dim h=151 --disable-pass keep",
                  "batch and");
}

Test(layers, bands_of_a_part_of_the_batch_go_straight_to_the_output) {
    const json_t *result = shell_json("vinci compile -e 'MatMul(float16[4,15,651,60],"
                                      " float16[4,15,60,651])' --chip ascend310p3 -o p.vom");
    cr_expect_lt(number_in(result, "workspace_bytes"), 15 * 651 * 651 * 2);
    verify_slices(
        "ascend310p3",
        "-e 'MatMul(Softmax(float16[2,301,37]), const float16[37,3])' --set l2.size=32KiB",
        "batch and");
}

Test(layers, the_last_band_of_a_part_is_joined_like_the_others) {
    const char *plan = shell_ok("vinci plan -e 'Sigmoid(Conv(float16[2,32,301,45],"
                                " const float16[32,32,3,3]))' --chip ascend310 --verbose --set"
                                " l2.size=512KiB --disable-pass judge --disable-pass keep 2>&1");
    assert_contains(plan, "batch and");
    cr_expect_null(strstr(plan, "#2"), "%.900s", plan);
}

Test(layers, slices_do_not_repeat_their_decisions) {
    write_block();
    const char *compile = "vinci compile block.onnxtxt --dim n=%d --dim h=15 --chip classroom"
                          " --set l2.size=64KiB --set dram.bandwidth=1GB/s --verbose -o block.vom";
    size_t few = json_array_size(json_object_get(shell_json(compile, 8), "notices"));
    cr_expect_lt(json_array_size(json_object_get(shell_json(compile, 64), "notices")), 2 * few);
}

Test(layers, a_long_sequence_is_sliced_by_rows) {
    verify_slices("ascend310b1",
                  "-e 'MatMul(Softmax(MatMul(float16[1,1003,32], const float16[32,160])),"
                  " const float16[160,32])' --disable-pass attention",
                  "bands of rows");
}

Test(layers, a_scan_is_sliced_across_its_lines) {
    verify_slices(
        "classroom",
        "-e 'CumSum(Relu(float16[26,50,256]), 1)' --set l2.size=128KiB --disable-pass keep",
        "parts of the batch");
}

Test(layers, a_gather_leaves_a_result_larger_than_its_table_in_l2) {
    const json_t *plan = shell_json(
        "vinci plan -e 'Gather(const float16[504,948], int32[1042])' --chip ascend310p3");
    cr_expect_lt(number_in(plan, "estimated_dram_bytes"), 1.1 * 504 * 948 * 2);
}

Test(layers, a_larger_batch_costs_no_more_for_each_image) {
    double four = run_for("time_us", resnet(4, "--chip ascend310p3"), "");
    cr_expect_leq(run_for("time_us", resnet(16, "--chip ascend310p3"), ""), 1.05 * 4 * four);
    cr_expect_gt(run_for("time_us", resnet(16, "--chip ascend310p3"), "--disable-pass slice"),
                 1.2 * 4 * four);
}

Test(layers, slices_share_their_code_and_their_addresses) {
    write_block();
    const char *compile = "vinci compile block.onnxtxt --dim n=%d --dim h=15 --chip classroom"
                          " --set l2.size=64KiB --set dram.bandwidth=1GB/s -o block.vom";
    const json_t *few = shell_json(compile, 8);
    double code = number_in(few, "code_instructions");
    double workspace = number_in(few, "workspace_bytes");
    double launches = number_in(few, "kernel_count");
    double macs = number_in(few, "macs");
    const json_t *many = shell_json(compile, 32);
    cr_expect_gt(number_in(many, "kernel_count"), 3 * launches);
    cr_expect_leq(number_in(many, "code_instructions"), 1.1 * code);
    cr_expect_leq(number_in(many, "workspace_bytes"), 1.1 * workspace);
    cr_expect_eq(number_in(many, "macs"), 4 * macs);
}

Test(layers, a_schedule_for_a_node_is_for_all_its_slices) {
    write_block();
    const json_t *plan = shell_json(
        "vinci plan block.onnxtxt --dim n=8 --dim h=15 --chip classroom"
        " --set l2.size=64KiB --set dram.bandwidth=1GB/s --schedule MaxPool_4:buffers=1");
    const json_t *kernels = json_object_get(plan, "kernels");
    int slices = 0;
    for (size_t i = 0; i < json_array_size(kernels); i++) {
        const json_t *kernel = json_array_get(kernels, i);
        if (strncmp(text_in(kernel, "name"), "MaxPool_4@", strlen("MaxPool_4@")) != 0)
            continue;
        slices++;
        cr_expect_not_null(strstr(text_in(kernel, "schedule"), "buffers=1"));
    }
    cr_expect_gt(slices, 1);
}

Test(layers, the_estimated_traffic_of_slices_is_near_the_simulated) {
    const char *workload = resnet(16, "--chip ascend310p3");
    double estimated = number_in(shell_json("vinci plan %s", workload), "estimated_dram_bytes");
    double simulated = run_for("dram_bytes", workload, "");
    cr_expect(estimated > 0.8 * simulated && estimated < 1.2 * simulated, "%g %g", estimated,
              simulated);
}

Test(layers, a_repeated_run_finds_only_the_weights_that_fit) {
    const char *fitting = resnet(1, "--chip ascend910b3 --disable-pass prefetch");
    double cold = run_for("cycles", fitting, "");
    double steady = run_for("cycles", fitting, "--repeat 2");
    cr_expect_lt(steady, 0.97 * cold);
    cr_expect_eq(run_for("cycles", fitting, "--repeat 3"), steady);
    cr_expect_eq(run_for("dram_bytes", fitting, "--repeat 2"), 0);
    cr_expect_lt(number_in(shell_json("vinci plan %s --repeat 2", fitting), "estimated_dram_bytes"),
                 5e6);
    cr_expect_gt(run_for("dram_bytes", resnet(1, "--chip ascend310p3"), "--repeat 2"), 50e6);
}

Test(layers, a_sweep_can_vary_the_repeats) {
    const json_t *points = json_object_get(
        shell_json("vinci sweep -e 'Relu(float16[512,512])' --vary repeat=1,2"), "points");
    cr_expect_lt(number_in(json_array_get(points, 1), "cycles"),
                 number_in(json_array_get(points, 0), "cycles"));
    assert_contains(shell_refused("vinci run -e 'Relu(float16[8])' --repeat 0"), "from 1 to 1000");
}

Test(layers, prefetching_saves_time_and_adds_no_traffic) {
    const char *workload = resnet(1, "--chip ascend910b4");
    cr_expect_lt(run_for("cycles", workload, ""),
                 0.97 * run_for("cycles", workload, "--disable-pass prefetch"));
    cr_expect_leq(run_for("dram_bytes", workload, ""),
                  1.01 * run_for("dram_bytes", workload, "--disable-pass prefetch"));
    cr_expect_eq(run_for("cycles", workload, "--set l2.prefetch_bandwidth=0"),
                 run_for("cycles", workload, "--disable-pass prefetch"));
}

Test(layers, prefetches_are_saved_and_read_back) {
    const char *workload = "-e 'MatMul(Softmax(MatMul(float16[16,256], const float16[256,512])),"
                           " const float16[512,1024])' --disable-pass attention";
    double cycles = run_for("cycles", workload, "");
    shell_ok("vinci compile %s -o p.vom && vinci disasm p.vom -o p.vasm", workload);
    shell_ok("grep -q ' prefetch=\\[' p.vasm");
    cr_expect_eq(run_for("cycles", "p.vom", ""), cycles);
    cr_expect_eq(run_for("cycles", "p.vasm", ""), cycles);
    cr_expect_gt(run_for("cycles", "p.vom", "--set l2.prefetch_bandwidth=0"), cycles);
    shell_ok("sed -i 's/ prefetch=\\[\\([a-z0-9]*\\)+[0-9]*/ prefetch=[\\1+99999999/' p.vasm");
    assert_contains(shell_refused("vinci run p.vasm"), "does not lie within a tensor");
}

Test(layers, a_slice_of_an_output_does_not_mask_its_padding) {
    static const char *const pool = "AveragePool<kernel_shape=[3,3], pads=[1,1,1,1]>";
    double cycles[2];
    for (int i = 0; i < COUNT_OF(cycles); i++) {
        cycles[i] =
            number_in(shell_json("vinci run --chip ascend310 -e '%s(float16[%d,43,106,25])'", pool,
                                 i == 0 ? 7 : 56),
                      "cycles");
    }
    cr_expect_lt(cycles[1], 1.15 * 8 * cycles[0]);
}

Test(layers, a_large_input_is_sliced_although_the_result_is_small) {
    const char *product = "-e 'MatMul(float16[3004,3549], const float16[3549,22])'";
    cr_expect_lt(run_for("cycles", product, "--chip ascend310"),
                 0.7 * run_for("cycles", product, "--chip ascend310 --disable-pass slice"));
}

Test(layers, later_trips_of_a_loop_fetch_only_what_l2_has_lost) {
    shell_ok("cat > loop.onnxtxt <<'END'\n"
             "<ir_version: 9, opset_import: [\"\" : 18]>\n"
             "loop (float16[16,512] x, float16[512,512] w) => (float16[16,512] y) {\n"
             "  trips = Constant<value = int64 {100}>()\n"
             "  y = Loop<body = step (int64 i, bool go, float16[16,512] h)\n"
             "      => (bool on, float16[16,512] next) {\n"
             "    on = Identity(go)\n"
             "    next = MatMul(h, w)\n"
             "  }>(trips, , x)\n"
             "}\nEND");
    static const char *const sizes[] = {"128KiB", "2MiB"};
    for (int i = 0; i < COUNT_OF(sizes); i++) {
        const char *loop = sandbox_printf(
            "loop.onnxtxt --chip classroom --disable-pass keep --set l2.size=%s", sizes[i]);
        double simulated = run_for("dram_bytes", loop, "");
        cr_expect_float_eq(number_in(shell_json("vinci plan %s", loop), "estimated_dram_bytes"),
                           simulated, simulated / 4, "%s", sizes[i]);
    }
}

Test(layers, slices_count_what_one_core_can_keep_of_them) {
    const char *bert = sandbox_printf("'%s' --dim sequence=128 --chip ascend310b1",
                                      sandbox_project_path("examples/bert_base.onnx"));
    cr_expect_leq(run_for("cycles", bert, "--dim batch=4"),
                  1.05 * 2 * run_for("cycles", bert, "--dim batch=2"));
}

/* Its sums are 32-bit NZ, whose rows are half as long as the epilogue counts them. A division by
 * rows must not step by the longer ones, which would write past the tensor's end. */
Test(layers, rows_of_wide_sums_are_not_divided_wrongly) {
    shell_ok("vinci run -e 'Softmax(MatMul(float16[2000,1024], float16[1024,1500]))'"
             " --chip ascend310b1"
             " --set core.vector_cores=0"
             " --set core.count=16"
             " --set vector.bytes=192"
             " --set l2.size=1048576"
             " --set l2.bandwidth=15709460654624"
             " --set dram.bandwidth=3624329951033"
             " --set cube.m=8"
             " --set cube.k=64"
             " --set cube.n=21"
             " --set l0a.size=32768"
             " --set l0b.size=65536"
             " --set l0c.size=16384"
             " --set l1.size=2097152"
             " --set ub.size=940448"
             " --set isa.nd2nz=0"
             " --set ub.bank_groups=16"
             " --set scalar.cache_size=4096"
             " --trace off");
}
