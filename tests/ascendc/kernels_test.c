/* Ascend C kernels, run as a user would run them. All of these need a C++ compiler. */
#include "base/numbers.h"
#include "tests/support/shell.h"

#include <math.h>

#define ADD_ARGUMENTS                                                                              \
    "--blocks 3 --arg 'in:float16[50000]' --arg 'in:float16[50000]' --arg 'out:float16[50000]' "   \
    "--arg 50000"
#define ADD_REFERENCE "--against 'Add(float16[50000], float16[50000])'"
#define NORM_ARGUMENTS                                                                             \
    "--blocks 2 --arg 'in:float16[13,400]' --arg 'in:float16[400]' --arg 'out:float16[13,400]' "   \
    "--arg tiling:rows=13,columns=400,tileRows=4,epsilon=1e-5"

static void enter_with_kernels(void) {
    sandbox_enter();
    shell_ok("cp '%s'/* '%s'/*.cpp .", sandbox_project_path("examples/ascendc"),
             sandbox_project_path("tests/ascendc"));
    if (shell("${CXX:-c++} --version").status != 0)
        cr_skip_test("there is no C++ compiler");
}

TestSuite(kernels, .init = enter_with_kernels, .fini = sandbox_leave);

static const char *line_of(const char *file, const char *text) {
    return sandbox_printf("%ld", strtol(shell_ok("grep -nF '%s' %s", text, file), NULL, 10));
}

Test(kernels, the_add_is_right_and_its_saved_program_takes_as_long) {
    Outcome outcome = shell("vinci verify add.cpp " ADD_ARGUMENTS " --check " ADD_REFERENCE);
    cr_assert_eq(outcome.status, 0, "%s", outcome.err);
    assert_contains(outcome.err, "each call is charged 8 cycles");
    shell_ok("vinci compile add.cpp " ADD_ARGUMENTS
             " -o add.vom && vinci disasm add.vom >add.vasm");
    shell_ok("vinci verify add.vasm --check " ADD_REFERENCE);
    cr_assert_eq(sandbox_sql_int("SELECT count(DISTINCT cycles) FROM runs"), 1);
    shell_ok("vinci verify add.cpp " ADD_ARGUMENTS " --chip ascend310p3 --check " ADD_REFERENCE);
}

/* The vendor's measurements of an add of 8192 x 8192 on a 910B1. */
Test(kernels, the_add_takes_the_measured_times) {
    static const struct {
        int blocks, tile, buffers, bypass;
        double us;
    } cases[] = {
        {1, 4096, 1, 0, 6909.6},  {48, 4096, 1, 0, 306.6},  {48, 16384, 1, 0, 268.5},
        {48, 16384, 2, 0, 264.0}, {48, 16384, 2, 1, 187.7}, {48, 16256, 2, 1, 184.5},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        const json_t *result = shell_json(
            "vinci run add.cpp --chip ascend910b1 --trace off --blocks %d -DTILE=%d -DBUFFERS=%d "
            "-D BYPASS=%d --arg 'in:float16[8192,8192]' --arg 'in:float16[8192,8192]' "
            "--arg 'out:float16[8192,8192]' --arg 67108864",
            cases[i].blocks, cases[i].tile, cases[i].buffers, cases[i].bypass);
        double us = number_in(result, "time_us");
        printf("%9.1f simulated, %9.1f measured\n", us, cases[i].us);
        cr_expect_leq(fabs(us / cases[i].us - 1), 0.12, "case %d takes %.1f us", i, us);
    }
}

Test(kernels, a_missing_queue_is_a_race_between_two_lines) {
    shell_ok("sed -e 's/sums.EnQue(sum);//' -e 's/sum = sums.DeQue<half>();//' add.cpp >racy.cpp");
    Outcome outcome = shell("vinci run racy.cpp " ADD_ARGUMENTS " --check");
    cr_assert_eq(outcome.status, 1, "%s", outcome.err);
    assert_contains(outcome.err, "race on");
    assert_contains(outcome.err, sandbox_printf("line %s (vadd", line_of("racy.cpp", "Add(sum")));
    assert_contains(outcome.err, sandbox_printf("line %s (copy_ubuf_to_gm",
                                                line_of("racy.cpp", "DataCopy(zGm")));
}

Test(kernels, the_norm_takes_its_tiling_from_the_hosts_header) {
    shell_ok("vinci verify rms_norm.cpp " NORM_ARGUMENTS " --check --tolerance 2e-3 "
             "--against 'RMSNormalization(float16[13,400], float16[400])'");
    assert_contains(shell_refused("vinci run rms_norm.cpp " NORM_ARGUMENTS ",tilerows=1"),
                    "RmsNormTilingData has no field tilerows");
}

Test(kernels, the_product_has_its_tilings_tiles) {
    const char *arguments =
        "matmul.cpp --blocks 2 --arg 'in:float16[100,96]' --arg 'in:float16[96,72]' "
        "--arg 'out:float32[100,72]' "
        "--arg tiling:M=100,N=72,Ka=96,singleCoreM=40,baseM=32,baseN=48,baseK=32";
    shell_ok("vinci compile %s -o product.vom", arguments);
    shell_ok("vinci verify product.vom --check --against "
             "'Relu(Cast<to=1>(MatMul(float16[100,96], float16[96,72])))'");
    assert_contains(shell_ok("vinci disasm product.vom | grep ' mad\\.'"), "m=32, k=32, n=48");
}

Test(kernels, a_product_takes_fixed_sizes_and_a_narrow_bias) {
    shell_ok("vinci verify biased.cpp --arg 'in:float16[32,64]' --arg 'in:float16[64,40]' "
             "--arg 'in:float16[40]' --arg 'out:float16[32,40]' --check "
             "--against 'Gemm(float16[32,64], float16[64,40], float16[40])'");
}

Test(kernels, pads_selects_and_int4_give_the_right_values) {
    shell_ok("vinci verify calls.cpp --entry selecting --arg 'in:float32[8,5]' "
             "--arg 'out:float32[8,8]' --check --against "
             "'Pad(Mul(Floor(float32[8,5]), 3.0), [0,1,0,2], 7.0)'");
}

Test(kernels, values_pass_through_pointers_and_between_blocks) {
    shell_ok("vinci verify calls.cpp --entry synchronising --blocks 5 --arg 'in:float32[5,200]' "
             "--arg 'out:float32[1,1]' --arg workspace:20 --check --tolerance 1e-6 "
             "--against 'ReduceSum(ReduceMax(float32[5,200], [1]))'");
}

Test(kernels, a_polled_word_orders_blocks_and_its_absence_is_a_race) {
    const char *arguments = "--blocks 4 --arg 'inout:float32[8]=1' --arg workspace:128 --check "
                            "--max-instructions 1000000";
    shell_ok(
        "vinci verify calls.cpp --entry 'polling<true>' %s --against 'Mul(Sign(float32[8]), 7.0)'",
        arguments);
    assert_contains(shell("vinci run calls.cpp --entry 'polling<false>' %s", arguments).err,
                    "race on");
    assert_contains(shell_refused("vinci run calls.cpp --entry polling %s", arguments),
                    "is a template");
}

Test(kernels, picked_lanes_touch_only_their_own_bytes_and_can_be_dumped) {
    Outcome outcome =
        shell("vinci verify calls.cpp --entry picking --arg \"in:float32[8,3]=$(seq -s, 24)\" "
              "--arg 'out:float32[8,2]' --check --against 'Slice(float32[8,3], [0], [2], [1])'");
    cr_assert_eq(outcome.status, 0, "%s", outcome.err);
    assert_contains(outcome.err, "printed: dump 7: 1 2 4");
}

Test(kernels, the_library_agrees_with_the_hosts_arithmetic) {
    static const char *const cases[] = {"float32[9216]' --arg 90112", "float16[9216]' --arg 8192"};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Outcome outcome = shell("vinci run library.cpp --trace off --check --arg 'in:%s", cases[i]);
        cr_assert_eq(outcome.status, 0, "%s", outcome.err);
        cr_expect_null(strstr(outcome.err, " gives "), "%s", outcome.err);
        assert_contains(outcome.err, i == 0 ? "checked 17 thousand" : "checked 13 thousand");
    }
}

Test(kernels, a_mistake_is_named_with_its_line_and_loses_nothing) {
    static const struct {
        int status;
        const char *source, *message;
    } cases[] = {
        {2, "queue.DeQue", "DeQue on an empty queue"},
        {1, "DataCopy(queue", "bytes 0 to 4095 of x0, which has 32"},
        {1, "CrossCoreWaitFlag", "deadlock: it waits for signal 3"},
        {1, "pipe.InitBuffer", "Segmentation fault; it last printed 'trying 3'"},
        {2, "PipeBarrier<PIPE_V>", "raise --max-recorded"},
        {2, "pipe.InitBuffer", "raise --max-host-seconds"},
        {2, "pipe.InitBuffer", "raise --max-host-memory"},
    };
    shell_ok("vinci run -e 'Abs(float16[64])' && mkdir scratch");
    uint64_t database = sandbox_hash("vinci.db");
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Outcome outcome = shell(
            "TMPDIR=scratch vinci run calls.cpp --entry failing --arg 'in:float32[8]' --arg %d "
            "--max-recorded 999 --max-host-memory 200MiB --max-host-seconds %d",
            i, i == 5 ? 2 : 60);
        cr_expect_eq(outcome.status, cases[i].status, "%s", outcome.err);
        assert_contains(outcome.err, cases[i].message);
        assert_contains(outcome.err,
                        sandbox_printf("calls.cpp:%s:", line_of("calls.cpp", cases[i].source)));
    }
    cr_assert_eq(sandbox_hash("vinci.db"), database);
    cr_assert_str_empty(shell_ok("ls scratch"));
}

Test(kernels, what_is_lacking_takes_one_line) {
    shell_ok("sed 's/Add(sum/Hypot(sum/' add.cpp >lacking.cpp");
    assert_contains(shell_refused("vinci run lacking.cpp " ADD_ARGUMENTS), "Ascend C has no Hypot");
    assert_contains(shell_refused("vinci run add.cpp"), "add(x, y, z, length) takes 4 arguments");
    assert_contains(shell_refused("vinci run calls.cpp"), "selecting, synchronising, polling");
    assert_contains(shell_refused("CXX=absent-compiler vinci run add.cpp"), "needs a C++ compiler");
    assert_contains(shell_refused("vinci run -e 'Abs(float[1])' --blocks 2"), "Ascend C kernel");
}

Test(kernels, macros_and_tiling_fields_are_keys_of_a_sweep) {
    shell_ok("vinci sweep add.cpp " ADD_ARGUMENTS " --vary TILE=256,4096");
    shell_ok("vinci sweep rms_norm.cpp " NORM_ARGUMENTS " --vary tileRows=1,13");
    cr_assert_eq(sandbox_sql_int("SELECT count(DISTINCT cycles) FROM runs"), 4);
}

Test(kernels, a_sweep_resumes_only_while_the_headers_stay_the_same) {
    sandbox_write_text("outer.h", "#pragma once\n#include <inner.h>\n");
    shell_ok("mkdir include && sed -i '1i #include \"outer.h\"' add.cpp");
    static const int tiles[] = {256, 256, 4096};
    for (int i = 0; i < COUNT_OF(tiles); i++) {
        sandbox_write_text("include/inner.h",
                           sandbox_printf("#include \"../outer.h\"\n#define TILE %d\n", tiles[i]));
        shell_ok("vinci sweep add.cpp " ADD_ARGUMENTS " -I include --vary BUFFERS=2");
        cr_assert_eq(sandbox_sql_int("SELECT count(*) FROM runs"), i < 2 ? 1 : 2);
    }
}

Test(kernels, a_sweep_file_cannot_start_one) {
    sandbox_write_text("study.sweep", "[workload add]\nfile = add.cpp\n");
    assert_contains(shell_refused("vinci sweep study.sweep " ADD_ARGUMENTS), "native code");
}

Test(kernels, the_debugger_stops_at_a_source_line_and_knows_the_queues) {
    const char *output =
        shell_ok("printf 'break %s\\ncontinue\\nbuffers\\n' | vinci debug add.cpp " ADD_ARGUMENTS,
                 line_of("add.cpp", "Add(sum"));
    assert_contains(output, "vadd.f16");
    assert_contains(output, "sums f16");
}
