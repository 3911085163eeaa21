/* Overlap and bubbles, and what the reports, the sweeps and `vinci llm` say of several chips. */
#include "tests/support/shell.h"

static void set_up(void) {
    sandbox_enter();
    sandbox_write_text("m.json",
                       "{\"model_type\": \"llama\", \"vocab_size\": 512, \"hidden_size\": 1024,"
                       "\"intermediate_size\": 2048, \"num_hidden_layers\": 4,"
                       "\"num_attention_heads\": 8, \"num_key_value_heads\": 8}");
}

TestSuite(reports, .init = set_up, .fini = sandbox_leave);

#define PREFILL "vinci run m.json --batch 4 --dim sequence=512 "

Test(reports, micro_batches_hide_collectives_unless_there_is_one_stream) {
    const json_t *run = shell_json(PREFILL "--tp 8 --micro-batch 2 --streams 1 --trace off");
    double exposed = number_in(run, "exposed_link_us");
    double time = number_in(run, "time_us");
    run = shell_json(PREFILL "--tp 8 --micro-batch 2 --trace off");
    cr_assert_lt(number_in(run, "exposed_link_us"), 0.8 * exposed);
    cr_assert_lt(number_in(run, "time_us"), time - 0.15 * exposed);
}

Test(reports, micro_batches_shrink_a_pipelines_bubbles) {
    shell_ok(PREFILL "--pp 2 --trace kernel");
    const char *summary = shell_ok(PREFILL "--pp 2 --micro-batch 1");
    assert_contains(summary, "on ascend910b3 x 2, as pp=2");
    assert_contains(summary, "Bubbles");
    const json_t *plan =
        shell_json("vinci plan m.json --batch 4 --dim sequence=512 --pp 2 --micro-batch 1");
    double cycles = (double)sandbox_sql_int("SELECT cycles FROM runs WHERE id = 2");
    cr_expect_float_eq(number_in(plan, "estimated_cycles"), cycles, 0.2 * cycles);
    const char *idle = "SELECT 100 * idle_cycles / cycles FROM stages JOIN runs ON id = run WHERE "
                       "stage = 1 AND run = ";
    cr_expect_geq(sandbox_sql_int(sandbox_printf("%s1", idle)), 50);
    cr_expect_leq(sandbox_sql_int(sandbox_printf("%s2", idle)), 30);
    cr_expect_eq(sandbox_sql_int("SELECT link_bytes FROM stages WHERE run = 2 AND stage = 0"),
                 4 * 512 * 1024 * 2);
    cr_expect_eq(sandbox_sql_int("SELECT min(start_cycle) > (SELECT min(end_cycle) FROM kernels "
                                 "WHERE run = 2 AND engine = 'link') "
                                 "FROM kernels WHERE run = 2 AND stage = 1"),
                 1);
    cr_expect_eq(sandbox_sql_int("SELECT max(end_cycle) FROM activity WHERE run = 2"),
                 sandbox_sql_int("SELECT cycles FROM runs WHERE id = 2"));

    shell_ok("vinci export chrome -o t.json --core aic0 && vinci report -o r.html");
    json_t *trace = json_load_file("t.json", 0, NULL);
    const json_t *events = json_object_get(trace, "traceEvents");
    double bubbles = 0;
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);
        bubbles += strcmp(text_in(event, "name"), "bubble") == 0 ? number_in(event, "dur") : 0;
    }
    json_decref(trace);
    cr_expect_float_eq(
        bubbles, sandbox_sql_int("SELECT sum(idle_cycles) FROM stages WHERE run = 2") / 1800.0,
        0.1);
    assert_contains(sandbox_read_text("r.html"), "\"linkBytes\":4194304");
}

Test(reports, the_vendors_frameworks_leave_collectives_to_the_dma_engines) {
    const char *run = "vinci run m.json --tp 4 --chip ascend910c --trace off --codegen";
    const double collectives = 4 * 2 + 2;
    cr_expect_lt(number_in(shell_json("%s best", run), "exposed_link_us"), collectives * 6);
    cr_expect_float_eq(number_in(shell_json("%s vendor", run), "exposed_link_us"), collectives * 85,
                       1);
}

Test(reports, links_and_the_optimiser_have_roles_of_their_own) {
    shell_ok("vinci run '%s' --dim sequence=8 --train sgd --tp 2 --trace kernel",
             sandbox_project_path("examples/llm/small.json"));
    cr_expect_str_eq(sandbox_sql("SELECT group_concat(DISTINCT role) FROM kernels"
                                 " WHERE engine = 'link'"),
                     "communication");
    cr_expect_gt(sandbox_sql_int("SELECT count(*) FROM kernels WHERE role = 'optimizer'"), 0);
    cr_expect_eq(sandbox_sql_int("SELECT count(*) FROM kernels WHERE role LIKE '%update%'"), 0);
}

Test(reports, energy_counts_every_chip_and_its_links) {
    double one = number_in(shell_json("vinci run m.json"), "energy_mj");
    const json_t *run = shell_json("vinci run m.json --batch 4 --dp 4");
    cr_expect_float_eq(number_in(run, "energy_mj"), 4 * one, 0.05 * one);
    run = shell_json("vinci run -e 'AllGather(float16[500000])' --dp 2");
    cr_expect_float_eq(number_in(json_object_get(run, "energy_parts_mj"), "links"), 2e6 * 60e-9,
                       1e-9);
}

Test(reports, each_part_and_each_link_key_can_be_swept) {
    shell_ok(
        "vinci sweep m.json --batch 2 --parallel dp=2 --vary tp=1..3 --vary link.latency=1us,9us");
    cr_expect_eq(sandbox_sql_int("SELECT sum(chips) FROM runs"), 2 + 2 + 4 + 4);
    cr_expect_eq(sandbox_sql_int("SELECT count(DISTINCT cycles) FROM runs"), 3);
    cr_expect_eq(sandbox_sql_int("SELECT count(*) FROM points WHERE error LIKE '%do not divide%'"),
                 2);
}

Test(reports, whole_requests_count_one_chips_memory_and_search_the_splits) {
    const char *serve = "vinci llm m.json --batch 2 --prompt 16 --generate 2 --trace off";
    const json_t *request = shell_json("%s", serve);
    double weights = number_in(request, "weight_bytes");
    double cache = number_in(request, "kv_bytes");
    request = shell_json("%s --parallel 'tp=2 pp=2 dp=2'", serve);
    cr_expect_eq(number_in(request, "chips"), 8);
    cr_expect_eq(number_in(request, "kv_bytes"), cache / 8);
    cr_expect_float_eq(number_in(request, "weight_bytes") / weights, 0.25, 0.01);
    request = shell_json("%s --page-size 6 --parallel 'tp=2 pp=2 dp=2'", serve);
    cr_expect_eq(number_in(request, "kv_bytes"), cache / 8);
    request = shell_json("%s --page-size 6 --chips 2", serve);
    cr_expect_eq(json_array_size(json_object_get(request, "splits")), 3);

    request = shell_json("%s --chips 2", serve);
    const json_t *splits = json_object_get(request, "splits");
    cr_assert_eq(json_array_size(splits), 3);
    for (size_t i = 0; i < json_array_size(splits); i++)
        cr_expect_leq(number_in(json_array_get(splits, i), "tokens_per_second"),
                      number_in(request, "tokens_per_second"));
    cr_expect_eq(number_in(request, "chips"), 2);
    assert_contains(shell_refused("%s --chips 3", serve), "no split over 3 chips");
}
