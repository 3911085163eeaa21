/* `vinci llm`, and sweeps of whole requests. Their figures follow from those of single steps. */
#include "base/numbers.h"
#include "tests/support/shell.h"

static void set_up(void) {
    sandbox_enter();
    shell_ok("ln -s '%s' tiny && cp '%s' .", sandbox_project_path("tests/llm/tiny"),
             sandbox_project_path("examples/llm/small.json"));
}

TestSuite(requests, .init = set_up, .fini = sandbox_leave);

/* Of small.json in float16: 4 layers, keys and values, 2 heads of 64. */
#define CACHE_BYTES_PER_TOKEN (4 * 2 * 2 * 64 * 2)

#define assert_near(actual, expected, share)                                                       \
    cr_assert_float_eq(actual, expected, (share) * (expected), "%g and %g", actual, expected)

static double step_ms(int batch, int sequence, int past) {
    return number_in(shell_json("vinci run small.json --batch %d --dim sequence=%d "
                                "--dim past_sequence=%d --timing fast --trace off "
                                "--sampling greedy",
                                batch, sequence, past),
                     "time_us") /
           1e3;
}

Test(requests, the_figures_are_those_of_the_steps) {
    double prefill = 2 * step_ms(2, 40, 0) + step_ms(1, 40, 0);
    double decode = step_ms(5, 1, 40) + step_ms(5, 1, 41);
    const json_t *result =
        shell_json("vinci llm small.json --batch 5 --prompt 40 --generate 3 --prefill-chunk 100");
    assert_near(number_in(result, "ttft_ms"), prefill, 1e-9);
    assert_near(number_in(result, "tpot_ms"), decode / 2, 1e-9);
    assert_near(number_in(result, "tokens_per_second"), 15e3 / (prefill + decode), 1e-9);
    double energy_mj =
        strtod(sandbox_sql("SELECT sum(energy_mj * (1 + (id = 1))) FROM runs"), NULL);
    assert_near(number_in(result, "joules_per_token"), energy_mj / 15e3, 1e-6);
    cr_assert_eq(number_in(result, "kv_bytes"), 5 * 43 * CACHE_BYTES_PER_TOKEN);
    assert_near(number_in(result, "weight_bytes"), 2 * number_in(result, "parameters"), 0.005);
    cr_assert_eq(number_in(result, "chips"), 1);
}

Test(requests, a_long_prompt_is_read_in_chunks_of_which_three_are_simulated) {
    double all = step_ms(1, 20, 6 * 128);
    for (int chunk = 0; chunk < 6; chunk++)
        all += step_ms(1, 128, chunk * 128);
    const json_t *result =
        shell_json("vinci llm small.json --batch 2 --prompt 788 --generate 1 --prefill-chunk 128");
    assert_near(number_in(result, "ttft_ms"), 2 * all, 0.05);
    assert_near(number_in(result, "tokens_per_second"), 2e3 / number_in(result, "ttft_ms"), 1e-9);
    cr_assert_eq(json_array_size(json_object_get(result, "steps")), 3 + 1 + 1);
}

Test(requests, the_largest_batch_fits_and_a_larger_one_is_refused) {
    const char *llm = "vinci llm small.json --prompt 256 --generate 768 --prefill-chunk 256 "
                      "--set dram.size=96MiB";
    int most = (int)number_in(shell_json("%s", llm), "max_batch");
    cr_assert_gt(most, 16);
    shell_ok("%s --batch %d", llm, most);
    assert_contains(shell_refused("%s --batch %d", llm, most + 2), "the largest batch that fits");
}

Test(requests, a_tied_embedding_is_held_once_and_a_window_bounds_the_cache) {
    const json_t *result = shell_json("vinci llm tiny/qwen2 --prompt 8 --generate 2");
    cr_assert_lt(number_in(result, "weight_bytes"),
                 2 * (number_in(result, "parameters") + 160 * 32));
    result = shell_json("vinci llm tiny/mistral --prompt 30 --generate 20");
    cr_assert_eq(number_in(result, "kv_bytes"), 8 * 2 * 2 * 2 * 16 * 2);
}

Test(requests, a_sweep_finds_the_most_tokens_under_a_limit) {
    const char *lengths = "small.json --prompt 64 --generate 2";
    const json_t *alone = shell_json("vinci llm %s --batch 8 --trace off", lengths);
    double tpot = number_in(alone, "tpot_ms");
    double tokens = number_in(alone, "tokens_per_second");
    const json_t *result = shell_json(
        "vinci sweep %s --vary batch=1,8,256 --max-tpot %fms -o points.csv", lengths, 1.01 * tpot);
    const json_t *points = json_object_get(result, "points");
    assert_near(number_in(json_array_get(points, 1), "tpot_ms"), tpot, 1e-9);
    assert_contains(text_in(json_array_get(points, 2), "error"), "time per output token");
    const json_t *best = json_array_get(json_object_get(result, "best"), 0);
    cr_assert_eq(number_in(json_object_get(best, "set"), "batch"), 8);
    assert_near(number_in(best, "tokens_per_second"), tokens, 1e-9);
    cr_assert_str_eq(sandbox_sql("SELECT group_concat(pareto) FROM points"), "0,1,0");
    assert_contains(sandbox_read_text("points.csv"), "ttft_ms,tpot_ms,joules_per_token\n");
    shell_ok("vinci plot sweep --view front -o front.svg");
    assert_contains(sandbox_read_text("front.svg"), "Time per output token");
    assert_contains(sandbox_read_text("front.svg"), "Tokens a second");
}

Test(requests, each_limit_rejects_points) {
    static const char *const limits[][2] = {{"--max-ttft 1us", "first token"},
                                            {"--max-joules 1e-12", "energy"},
                                            {"--min-tokens 1e12", "throughput"}};
    for (int i = 0; i < COUNT_OF(limits); i++) {
        const json_t *result = shell_json(
            "vinci sweep tiny/llama --prompt 4 --generate 2 --vary batch=1,4 %s", limits[i][0]);
        const json_t *point = json_array_get(json_object_get(result, "points"), 0);
        assert_contains(text_in(point, "error"), limits[i][1]);
        cr_assert(json_is_true(json_object_get(point, "rejected")));
    }
}

Test(requests, sampling_is_timed) {
    static const char *const choices[] = {"--sampling none", "", "--top-k 40 --top-p 0.9"};
    double before = 0;
    for (int i = 0; i < COUNT_OF(choices); i++) {
        const json_t *result =
            shell_json("vinci llm tiny/llama --prompt 4 --generate 2 --trace off %s", choices[i]);
        cr_expect_gt(number_in(result, "tpot_ms"), before, "%s", choices[i]);
        before = number_in(result, "tpot_ms");
    }
    assert_contains(shell_refused("vinci llm small.json --top-p 2"), "at most 1");
    assert_contains(shell_refused("vinci llm small.json --top-k 2 --sampling greedy"), "random");
}

Test(requests, a_chunk_over_pages_skips_what_its_mask_hides) {
    const char *run = "vinci run small.json --dim sequence=1024 --dim past_sequence=128 "
                      "--timing fast --trace off --page-size";
    assert_near(number_in(shell_json("%s 128", run), "time_us"),
                number_in(shell_json("%s 0", run), "time_us"), 0.2);
    shell_ok("%s 128 --dump stages && grep -q moves_diagonal=1 stages/kernels.txt", run);
}

Test(requests, only_a_config_has_requests) {
    assert_contains(shell_refused("vinci llm -e 'Relu(float[4])'"), "config.json");
    assert_contains(shell_refused("vinci llm small.json --dim sequence=4"), "--prompt");
    assert_contains(shell_refused("vinci llm small.json --values"), "only timed");
}

Test(requests, kernels_are_grouped_by_role) {
    assert_contains(shell_ok("vinci run small.json --dim past_sequence=64"), "mlp.down_proj\n");
    cr_assert_eq(sandbox_sql_int("SELECT count(*) FROM kernels WHERE role = 'self_attn.o_proj'"),
                 4);
    cr_assert_eq(sandbox_sql_int("SELECT count(*) FROM kernels WHERE role = 'lm_head'"), 1);
    cr_assert_eq(sandbox_sql_int("SELECT count(*) FROM kernels WHERE role IS NULL"), 0);
    shell_ok("vinci report -o report.html");
    assert_contains(sandbox_read_text("report.html"), "\"role\":\"self_attn.o_proj\",\"count\":4");
    shell_ok("vinci run -e 'Relu(float[4])'");
    cr_assert_eq(sandbox_sql_int("SELECT count(role) FROM kernels WHERE run = 2"), 0);
}
