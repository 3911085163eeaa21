/* vinci sweep: its grids, formulas, limits, files and results. */
#include "base/numbers.h"
#include "tests/support/shell.h"

TestSuite(sweep, .init = sandbox_enter, .fini = sandbox_leave);

#define PRODUCT "-e 'MatMul(float16[N,128], const float16[128,96])' "
#define SWEEP "vinci sweep " PRODUCT "--dim N=200 "

/* A key's value at each point of the latest sweep. */
static const char *values_of(const char *key) {
    return sandbox_sql(sandbox_printf(
        "SELECT group_concat(json_extract(settings, '$.\"%s\"'), ' ') FROM"
        " (SELECT settings FROM points WHERE sweep = (SELECT max(id) FROM sweeps) ORDER BY number)",
        key));
}

Test(sweep, takes_lists_ranges_and_doubling_steps) {
    static const char *const cases[][3] = {
        {"core.count", "3,1,3", "3 1"},
        {"core.count", "1..3,8", "1 2 3 8"},
        {"core.count", "4..13+4", "4 8 12"},
        {"ub.size", "64KiB..256KiB*2", "64KiB 128KiB 256KiB"},
        {"dram.sustained", "0.1..0.3+0.1", "0.1 0.2 0.3"},
        {"chip", "classroom,ascend310", "classroom ascend310"},
        {"precision", "fp16,bf16", "fp16 bf16"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        shell_ok(SWEEP "--vary '%s=%s'", cases[i][0], cases[i][1]);
        cr_expect_str_eq(values_of(cases[i][0]), cases[i][2]);
    }
    assert_contains(shell_refused(SWEEP "--vary core.cont=1,2"), "core.count");
    assert_contains(shell_refused(SWEEP "--vary core.count=8..2"), "does not rise");
    assert_contains(shell_refused(SWEEP "--vary batch=1,2"), "batch");
}

/* Only the first of these chips has a float32 cube, so the model's default precision differs. */
Test(sweep, a_point_keeps_the_default_precision_of_its_own_chip) {
    sandbox_write_text("config.json",
                       "{\"model_type\": \"qwen3_moe\", \"dtype\": \"float32\", \"vocab_size\": 64,"
                       " \"hidden_size\": 32, \"intermediate_size\": 32, \"num_hidden_layers\": 1,"
                       " \"num_attention_heads\": 2, \"num_key_value_heads\": 1, \"head_dim\": 16,"
                       " \"num_experts\": 2, \"num_experts_per_tok\": 1,"
                       " \"moe_intermediate_size\": 32}");
    shell_ok(
        "vinci sweep config.json --dim sequence=4 --vary chip=ascend910b3,ascend910a --jobs 1");
    const json_t *alone = shell_json("vinci run config.json --dim sequence=4 --chip ascend910a");
    cr_assert_eq(sandbox_sql_int("SELECT cycles FROM points WHERE number = 1"),
                 (int64_t)number_in(alone, "cycles"));
}

Test(sweep, a_point_is_the_run_that_its_stored_chip_gives) {
    shell_ok("vinci sweep " PRODUCT "--vary N=40,300 --vary core.vector_cores=0,1"
             " --derive 'cube.m=8*(1+core.vector_cores)' --set l1.size=64KiB");
    for (int number = 0; number < 4; number++) {
        const char *point = sandbox_printf("FROM points WHERE number = %d", number);
        sandbox_write_text("p.ini", sandbox_sql(sandbox_printf("SELECT chip_config %s", point)));
        const json_t *run = shell_json("vinci run " PRODUCT "--chip p.ini --dim N=%d --trace off",
                                       number < 2 ? 40 : 300);
        cr_expect_eq(number_in(run, "cycles"),
                     sandbox_sql_int(sandbox_printf("SELECT cycles %s", point)));
    }
    cr_expect_str_eq(values_of("cube.m"), "8 16 8 16");
}

Test(sweep, a_failed_point_keeps_its_reason_and_the_rest_go_on) {
    const json_t *result = shell_json(SWEEP "--vary l1.size=0,1KiB,64KiB,256MiB --max-area 900"
                                            " --set bt.size=1KiB --set l0c.size=1KiB");
    const json_t *points = json_object_get(result, "points");
    assert_contains(text_in(json_array_get(points, 0), "error"), "its range is");
    cr_expect_gt(number_in(json_array_get(points, 2), "cycles"), 0);
    assert_contains(text_in(json_array_get(points, 3), "error"), "over the limit of 900");
    assert_contains(shell_ok(SWEEP "--vary core.clock_mhz=500,9000 --max-power 150"), "its power");
}

Test(sweep, the_front_is_what_nothing_beats) {
    shell_ok(SWEEP "--vary core.count=1..16*2 --vary cube.n=4,16,64 --vary l2.size=0,8MiB");
    cr_expect_eq(sandbox_sql_int(
                     "SELECT count(*) FROM points p WHERE pareto = EXISTS (SELECT 1 FROM points q"
                     " WHERE q.time_us <= p.time_us AND q.energy_mj <= p.energy_mj AND"
                     " q.area_mm2 <= p.area_mm2 AND (q.time_us, q.energy_mj, q.area_mm2) !="
                     " (p.time_us, p.energy_mj, p.area_mm2))"),
                 0);
    cr_expect_eq(sandbox_sql_int("SELECT count(DISTINCT pareto) FROM points"), 2);
}

Test(sweep, as_many_cores_as_fit) {
    shell_ok(SWEEP "--vary cube.n=8,32 --derive 'core.count=fit(550mm2)'");
    cr_expect(sandbox_sql_int("SELECT max(area_mm2) <= 550 FROM points"));
    int64_t cores = strtoll(values_of("core.count"), NULL, 10);
    const json_t *run = shell_json(
        "vinci run " PRODUCT "--dim N=8 --set cube.n=8 --set core.count=%d", (int)cores + 1);
    cr_expect_gt(number_in(run, "area_mm2"), 550);
}

Test(sweep, a_sample_follows_its_seed_and_keeps_within_the_area) {
    const char *command = SWEEP "--vary core.count=1..200 --vary l1.size=8KiB..8MiB+8KiB --sample 5"
                                " --max-area 520 --fresh --seed";
    shell_ok("%s 1", command);
    const char *first = values_of("l1.size");
    shell_ok("%s 1", command);
    cr_expect_str_eq(values_of("l1.size"), first);
    shell_ok("%s 2", command);
    cr_expect_str_neq(values_of("l1.size"), first);
    cr_expect_eq(sandbox_sql_int("SELECT count(*) FROM points WHERE area_mm2 <= 520"), 15);
}

Test(sweep, a_file_gives_each_workload_its_dimensions_and_weight) {
    sandbox_write_text("s.ini", "[sweep]\nchip = classroom\n[set]\nub.size = 64KiB\n"
                                "[workload small]\nexpression = Exp(float16[N])\nN = 100\n"
                                "[workload large]\nexpression = Exp(float16[N])\nN = 90000\n"
                                "weight = 3\n"
                                "[vary]\nwidth = 1, 2\n[derive]\nvector.bytes = 64 * width\n");
    shell_ok("vinci sweep s.ini -o points.csv");
    cr_expect(sandbox_sql_int(
        "SELECT abs(d.time_us / pow(a.time_us * pow(b.time_us, 3), 0.25) - 1) < 1e-9"
        " AND b.time_us > 2 * a.time_us FROM designs d, points a, points b"
        " WHERE d.design = 1 AND a.number = 2 AND b.number = 3"));
    assert_contains(sandbox_read_text("points.csv"), "\nlarge,2,128,4,");
    sandbox_write_text("s.ini", "[vary]\n\nub.size = 1KiB, much\n");
    assert_contains(shell_refused("vinci sweep s.ini"), "s.ini:3");
    sandbox_write_text("s.ini", "[vary]\nub.size = 1KiB\n[derive]\nl1.size = 2 * side\n");
    assert_contains(shell_refused("vinci sweep s.ini -e 'Exp(float[4])'"), "s.ini:4");
}

Test(sweep, a_key_that_changed_nothing_is_pointed_out) {
    Outcome outcome = shell("vinci sweep -e 'Relu(float16[4000000])' --l2 cold"
                            " --vary l0a.size=16KiB,64KiB --vary dram.bandwidth=50GB/s,100GB/s");
    assert_contains(outcome.err, "l0a.size changed nothing");
    assert_contains(outcome.err, "bottleneck is dram");
    cr_expect_null(strstr(outcome.err, "dram.bandwidth changed"));
}

Test(sweep, tuning_slows_no_point) {
    shell_ok(SWEEP "--vary core.count=1,3 && " SWEEP "--vary core.count=1,3 --tune 12");
    cr_expect_eq(sandbox_sql_int("SELECT count(*) FROM points a JOIN points b USING (number)"
                                 " WHERE a.sweep = 1 AND b.sweep = 2 AND b.cycles <= a.cycles"),
                 2);
}

Test(sweep, sensitivity_ranks_the_bottleneck_first) {
    const json_t *result =
        shell_json("vinci sensitivity -e 'Relu(float16[400000])' --chip classroom"
                   " --set dram.bandwidth=4GB/s");
    const json_t *first = json_array_get(json_object_get(result, "resources"), 0);
    cr_expect_str_eq(text_in(first, "key"), "dram.bandwidth");
    cr_expect_float_eq(number_in(json_object_get(first, "doubled"), "speedup"), 2, 0.1);
}

Test(sweep, diff_names_the_parameters_that_differ) {
    shell_ok(SWEEP "--vary core.count=1,4");
    const char *shown = shell_ok("vinci diff 1 2");
    assert_contains(shown, "core.count");
    assert_contains(shown, "MatMul");
    cr_expect_null(strstr(shown, "ub.size"));
}

Test(sweep, llama_at_full_depth_reads_all_its_weights_for_a_token) {
    const json_t *plan = shell_json("vinci plan '%s' --dim batch=1 --dim sequence=16",
                                    sandbox_project_path("examples/llama7b_prefill.onnxtxt"));
    double weights = 32 * (4 * 4096.0 * 4096 + 3 * 4096.0 * 11008) + 4096.0 * 32000;
    cr_expect_eq(number_in(plan, "macs"), 16 * (weights + 32 * 2 * 16 * 4096.0));
    const json_t *run = shell_json("vinci run '%s' --dim batch=2 --dim past_sequence=15 --trace off"
                                   " --weights int4",
                                   sandbox_project_path("examples/llama7b_decode.onnxtxt"));
    cr_expect_float_eq(number_in(run, "dram_bytes") / (weights / 2), 1, 0.05);
    cr_expect_float_eq(number_in(run, "tokens_per_second") * number_in(run, "time_us"), 2e6, 10);
}

Test(sweep, each_workload_takes_the_shapes_that_name_its_inputs) {
    const json_t *result = shell_json("vinci sweep -e 'Relu(float16[A])' -e 'Add(float16[B],"
                                      " float16[C])' --shape 'x0:64;x1:64' --vary core.count=1");
    cr_expect_eq(json_array_size(json_object_get(result, "points")), 2);
    cr_expect_eq(sandbox_sql_int("SELECT count(*) FROM points WHERE error IS NULL"), 2);
}

Test(sweep, shards_without_a_trace_can_be_merged) {
    for (int i = 0; i < 2; i++)
        shell_ok(SWEEP "--vary core.count=1,2,3 --trace off --shard %d/2 --db %d.db", i, i);
    shell_ok("vinci merge vinci.db 0.db 1.db");
    cr_expect_str_eq(values_of("core.count"), "1 2 3");
}

Test(sweep, a_file_is_blamed_by_its_line) {
    static const char *const cases[][2] = {
        {"[workload a]\n\nexpression = Relu(float16[8)", "s.ini:3: "},
        {"[workload a]\nfile = absent.onnx", "s.ini:2: absent.onnx"},
        {"[workload a]\nexpression = Relu(float16[8])\nfile = s.ini",
         "s.ini:3: [workload a] already"},
        {"[vary]\nchip = classroom, clasroom", "s.ini:2: 'clasroom'"},
        {"[vary]\nub.size = 65,536, 1,024", "none between thousands"},
        {"[set]\ncore.clock_mhz = 1.500", "may separate thousands"},
        {"[set]\ndram.sustained = 0,75", "write a decimal point"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        sandbox_write_text("s.ini", cases[i][0]);
        assert_contains(shell_refused("vinci sweep s.ini --vary core.count=1"), cases[i][1]);
    }
}

Test(sweep, long_section_names_stay_apart) {
    sandbox_write_text("s.ini",
                       sandbox_printf("[workload %0300d [a]]\nexpression = Relu(float16[8])\n"
                                      "[workload %0300d [b]]\nexpression = Abs(float16[8])\n",
                                      0, 0));
    const json_t *points =
        json_object_get(shell_json("vinci sweep s.ini --vary core.count=1"), "points");
    cr_assert_eq(json_array_size(points), 2);
    cr_assert_str_eq(text_in(json_array_get(points, 1), "workload"),
                     sandbox_printf("%0300d [b]", 0));
}

Test(sweep, the_table_has_plain_numbers_after_the_released_columns) {
    shell_ok(SWEEP "--vary ub.size=64KiB --vary dram.bandwidth=1TB/s -o p.csv");
    cr_assert_str_eq(
        shell_ok("cut -d, -f1-16 p.csv | head -1"),
        "workload,ub.size,dram.bandwidth,run,cycles,time_us,energy_mj,power_w,area_mm2,"
        "tokens_per_second,bound,pareto,error,dram_bytes,ub.size_bytes,"
        "dram.bandwidth_bytes_per_s\n");
    const char *table = sandbox_read_text("p.csv");
    assert_contains(table, sandbox_printf(",%s,65536,1000000000000,",
                                          sandbox_sql("SELECT dram_bytes FROM runs")));
    assert_contains(table, ",energy_dram_mj,");
    const json_t *point = json_array_get(
        json_object_get(shell_json(SWEEP "--vary ub.size=64KiB --trace off"), "points"), 0);
    double total = 0;
    const char *part;
    const json_t *energy;
    json_object_foreach(json_object_get(point, "energy_parts_mj"), part, energy) {
        total += json_number_value(energy);
    }
    cr_assert_float_eq(total, number_in(point, "energy_mj"), 1e-9);
}

Test(sweep, rejected_designs_are_counted) {
    const char *command = SWEEP "--vary core.count=1,200,201 --max-area 900";
    const char *table = shell_ok("%s", command);
    assert_contains(table, "and 2 rejected by a limit");
    cr_assert_null(strstr(table, " 201 "));
    assert_contains(shell_ok("%s --all", command), " 201 ");
}
