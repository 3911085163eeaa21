/* --timing fast as users meet it: its results, its records and pictures, and sweeps. */
#include "base/numbers.h"
#include "tests/support/shell.h"

#include <math.h>

TestSuite(timing, .init = sandbox_enter, .fini = sandbox_leave);

/* Six equal layers, each with many waves of tiles. */
#define LAYER(x) "LogSoftmax(MatMul(" x ", const float16[1024,1024]))"
#define LAYERS                                                                                     \
    "-e '" LAYER(LAYER(LAYER(LAYER(LAYER(LAYER("float16[4096,1024]")))))) "' --set core.count=4"

/* Small tiles make the run long, since a short one that evicts is run exactly. */
#define EVICTING "--set l2.size=24MiB --set l0a.size=2KiB --set l0b.size=2KiB"

static void expect_agreement(const char *workload) {
    static const char *const keys[] = {"cycles", "dram_bytes", "energy_mj"};
    json_t *exact = json_deep_copy(shell_json("vinci run %s --trace off", workload));
    const json_t *fast = shell_json("vinci run %s --trace off --timing fast", workload);
    cr_expect_str_eq(text_in(exact, "timing"), "exact");
    cr_expect_eq(number_in(exact, "executed_share"), 1);
    cr_expect_str_eq(text_in(fast, "timing"), "fast");
    cr_expect_lt(number_in(fast, "executed_share"), 0.7, "%s", workload);
    for (int i = 0; i < COUNT_OF(keys); i++)
        cr_expect_float_eq(number_in(fast, keys[i]) / number_in(exact, keys[i]), 1, 0.01,
                           "%s of %s", keys[i], workload);
    for (size_t i = 0; i < json_array_size(json_object_get(exact, "kernels")); i++) {
        double cycles = number_in(json_array_get(json_object_get(exact, "kernels"), i), "cycles");
        const json_t *kernel = json_array_get(json_object_get(fast, "kernels"), i);
        if (cycles > number_in(exact, "cycles") / 100)
            cr_expect_float_eq(number_in(kernel, "cycles") / cycles, 1, 0.03, "%s of %s",
                               text_in(kernel, "name"), workload);
    }
    json_decref(exact);
}

Test(timing, fast_agrees_with_exact) {
    static const char *const chips[] = {"ascend910b3", "ascend910b3 --set l2.size=0",
                                        "ascend910b3 " EVICTING " --repeat 2", "ascend910a"};
    for (int i = 0; i < COUNT_OF(chips); i++)
        expect_agreement(sandbox_printf(LAYERS " --chip %s", chips[i]));
    expect_agreement(sandbox_printf("%s --dim batch=4 --dim sequence=256",
                                    sandbox_project_path("examples/bert_base.onnx")));
}

/* Each core has only two tiles, so the waves are its slices of K, which differ in their unit flag.
 */
Test(timing, slices_of_a_few_long_tiles_are_skipped) {
    expect_agreement("-e 'MatMul(float16[1,11264], const float16[11264,1536])' --weights fp8 "
                     "--group 128 --precision bf16 --schedule 'l1=16x192x128 l0=16x192x64 "
                     "unitflag=1 streamk=0 cores=4'");
}

Test(timing, values_and_checks_are_exact) {
    static const char *const options[] = {"--values", "--check", "--check-races"};
    for (int i = 0; i < COUNT_OF(options); i++) {
        const json_t *run =
            shell_json("vinci run -e 'Abs(float16[4096])' --timing fast %s", options[i]);
        cr_expect_str_eq(text_in(run, "timing"), "exact");
    }
    assert_contains(sandbox_sql("SELECT text FROM notices"), "the timing is exact");
}

Test(timing, a_crowded_l2_repeats_nothing) {
    const char *crowded = "vinci run " LAYERS
                          " --set l2.size=512KiB --set dram.bandwidth=100GB/s --disable-pass slice";
    double cycles = number_in(shell_json("%s --trace off", crowded), "cycles");
    const json_t *fast = shell_json("%s --trace kernel --timing fast", crowded);
    cr_expect_eq(number_in(fast, "cycles"), cycles);
    cr_expect_eq(number_in(fast, "executed_share"), 1);
    assert_contains(sandbox_sql("SELECT text FROM notices"), "nothing was repeated");
}

/* Its repeated kernels write back much, and the run is short. */
Test(timing, a_small_saving_is_not_worth_a_doubt) {
    const char *run =
        sandbox_printf("vinci run %s --dim batch=8 --dim sequence=128 --chip ascend310b1",
                       sandbox_project_path("examples/bert_base.onnx"));
    double bytes = number_in(shell_json("%s --trace off", run), "dram_bytes");
    cr_expect_eq(number_in(shell_json("%s --trace kernel --timing fast", run), "dram_bytes"),
                 bytes);
    assert_contains(sandbox_sql("SELECT text FROM notices"), "nothing was repeated");
}

/* A run reads a brief result, and a report the whole one. */
Test(timing, a_brief_result_prints_the_same_summary) {
    const char *run = shell_ok("vinci run %s --dim batch=1 --dim sequence=32 --trace kernel",
                               sandbox_project_path("examples/bert_base.onnx"));
    run = sandbox_printf("%s", run);
    cr_expect_gt(sandbox_sql_int("SELECT count(*) FROM kernels"), 100);
    cr_expect_str_eq(shell_ok("vinci report"), run);
}

Test(timing, the_record_and_its_pictures_mark_what_was_repeated) {
    assert_contains(shell_ok("vinci run " LAYERS " --timing fast"), "Timing   fast");
    const char *cube = "run = 1 AND core = 'aic0' AND unit = 'cube'";
    cr_expect_eq(sandbox_sql_int(sandbox_printf(
                     "SELECT sum(end_cycle - start_cycle) FROM activity WHERE %s", cube)),
                 sandbox_sql_int("SELECT cycles FROM runs"));
    cr_expect_eq(sandbox_sql_int(sandbox_printf("SELECT sum(end_cycle - start_cycle) FROM activity"
                                                " WHERE %s AND state = 'repeated'",
                                                cube)),
                 sandbox_sql_int("SELECT sum(repeated_cycles) FROM kernels"));
    double busy = (double)sandbox_sql_int("SELECT sum(busy) FROM utilization WHERE unit = 'cube'");
    cr_expect_float_eq(busy / (double)sandbox_sql_int("SELECT sum(cycles) FROM kernel_units"
                                                      " WHERE unit = 'cube' AND state = 'busy'"),
                       1, 0.01);
    cr_expect_eq(sandbox_sql_int("SELECT count(DISTINCT number) FROM kernel_code"),
                 sandbox_sql_int("SELECT count(*) FROM kernels"));

    shell_ok(
        "vinci plot timeline -o t.svg && vinci export chrome -o t.json && vinci report -o t.html");
    assert_contains(sandbox_read_text("t.svg"), "repeated");
    assert_contains(sandbox_read_text("t.json"), "\"name\":\"repeated\",\"pid\":0");
    assert_contains(sandbox_read_text("t.html"), "\"timing\":\"fast\"");
}

Test(timing, a_sweep_repeats_the_kernels_that_its_keys_cannot_reach) {
    const char *sweep = "vinci sweep " LAYERS " --timing fast --vary vector.bytes=256,128"
                        " --vary energy.dram_byte=30,60";
    const char *cycles = "SELECT group_concat(cycles) FROM (SELECT * FROM points ORDER BY number)";
    shell_ok("%s --jobs 1", sweep);
    const char *on_one_thread = sandbox_sql(cycles);
    cr_expect_eq(sandbox_sql_int("SELECT executed_share = 0 FROM runs WHERE id = 2"), 1);
    cr_expect_str_eq(sandbox_sql("SELECT group_concat(DISTINCT roof) FROM kernels"
                                 " WHERE run = 3 AND executed_share > 0"),
                     "vector");
    double exact =
        number_in(shell_json("vinci run " LAYERS " --set vector.bytes=128 --trace off"), "cycles");
    cr_expect_float_eq((double)sandbox_sql_int("SELECT cycles FROM runs WHERE id = 3") / exact, 1,
                       0.01);

    shell_ok("rm vinci.db && %s --shard 1/2 && %s --shard 0/2 --jobs 2", sweep, sweep);
    cr_expect_str_eq(sandbox_sql(cycles), on_one_thread);
}
