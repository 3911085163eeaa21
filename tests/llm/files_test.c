/* Configs and weights as users have them, and as they should not be. */
#include "base/numbers.h"
#include "tests/support/shell.h"

#include <math.h>

static void set_up(void) {
    sandbox_enter();
    shell_ok("ln -s '%s' tiny", sandbox_project_path("tests/llm/tiny"));
}

TestSuite(files, .init = set_up, .fini = sandbox_leave);

#define SIZES                                                                                      \
    "'vocab_size': 160, 'hidden_size': 64, 'intermediate_size': 112, 'num_hidden_layers': 2, "     \
    "'num_attention_heads': 4"

/* Of two equal keys, the later one counts. */
static void write_json(const char *path, const char *keys) {
    char *text = sandbox_printf("{%s}", keys);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    sandbox_write_text(path, text);
}

static void write_llama(const char *more) {
    write_json("m.json", sandbox_printf("'model_type': 'llama', " SIZES ", %s", more));
}

Test(files, the_older_keys_and_a_nested_config_give_the_same_bits) {
    const char *run = "--input input_ids=tiny/llama/input_ids.npy --trace off --outputs";
    shell_ok("vinci run tiny/llama/config.json %s new", run);
    shell_ok("mkdir model && cp tiny/llama/model.safetensors model/any-name.safetensors");
    write_json("model/old.json",
               "'model_type': 'llava', 'torch_dtype': 'bfloat16', 'text_config': {"
               "'model_type': 'llama', " SIZES ", 'num_key_value_heads': 2.0, 'rope_theta': 5e5,"
               "'rope_scaling': {'type': 'llama3', 'factor': 8, 'low_freq_factor': 1,"
               "'high_freq_factor': 4, 'original_max_position_embeddings': 16}}");
    shell_ok(
        "{ printf '\\357\\273\\277'; cat model/old.json; printf '\\r\\n'; } > model/marked.json");
    shell_ok("vinci run model/marked.json %s old", run);
    cr_assert_eq(sandbox_hash("old/output_0.npy"), sandbox_hash("new/output_0.npy"));
}

Test(files, the_precision_is_the_configs_own_where_the_chip_has_it) {
    const char *run = "vinci run tiny/llama --trace off";
    cr_assert_str_eq(text_in(shell_json("%s", run), "precision"), "bf16");
    cr_assert_str_eq(text_in(shell_json("%s --chip ascend910a", run), "precision"), "fp16");
    cr_assert_str_eq(text_in(shell_json("%s --precision fp16", run), "precision"), "fp16");
    shell_ok("vinci sweep tiny/llama --vary chip=ascend910b3,ascend910a");
    cr_assert_str_eq(sandbox_sql("SELECT group_concat(precision) FROM runs"), "bf16,fp16");
}

Test(files, a_quantised_config_narrows_the_weights_unless_told_otherwise) {
    write_llama("'hidden_size': 512, 'quantization_config': {'quant_method': 'awq', 'bits': 4}");
    const char *llm = "vinci llm m.json --prompt 4 --generate 2 --trace off";
    double narrow = number_in(shell_json("%s", llm), "weight_bytes");
    double wide = number_in(shell_json("%s --weights float", llm), "weight_bytes");
    cr_assert_lt(narrow, wide / 2);
}

Test(files, a_checkpoints_own_steps_and_activations_are_what_the_chip_takes) {
    shell_ok("ln -s '%s' quantised", sandbox_project_path("tests/llm/quantised"));
    const char *llm = "--prompt 4 --generate 2 --trace off";
    double narrow = number_in(shell_json("vinci llm quantised/gptq %s", llm), "weight_bytes");
    double wide =
        number_in(shell_json("vinci llm quantised/gptq %s --weights float", llm), "weight_bytes");
    cr_assert_lt(narrow, 0.6 * wide);
    assert_contains(shell("vinci run quantised/w8a8 --trace off").err, "beside int8 activations");
}

Test(files, weights_in_an_unknown_layout_can_only_be_timed) {
    shell_ok("cp '%s'/* .", sandbox_project_path("tests/llm/quantised/awq"));
    shell_ok("sed s/GEMM/gemv/ config.json > gemv.json");
    Outcome outcome = shell("vinci run gemv.json --trace off");
    cr_assert_eq(outcome.status, 0);
    assert_contains(outcome.err, "seeded ones stand in");
    assert_contains(shell_refused("vinci verify gemv.json"), "awq in the format 'gemv'");
    shell_ok("sed 's/\"bits\": 4/\"bits\": 8/' config.json > wider.json");
    assert_contains(shell_refused("vinci run wider.json"), "q_proj.qweight");
}

Test(files, a_long_context_gets_only_a_note) {
    Outcome outcome = shell("vinci run tiny/llama --dim past_sequence=64 --trace off");
    cr_assert_eq(outcome.status, 0);
    assert_contains(outcome.err, "max_position_embeddings of 64");
    cr_assert_str_empty(shell("vinci run tiny/llama --dim past_sequence=63 --trace off").err);
}

Test(files, bad_configs_are_refused_with_the_cause) {
    static const char *const cases[][2] = {
        {"'model_type': 'x', 'layer_types': ['linear_attention']", "'x' is not supported"},
        {"'model_type': 'x', 'layer_types': ['linear_attention']", "lacks linear_attention layers"},
        {"'model_type': null", "no model_type"},
        {"'hidden_size': null", "no hidden_size"},
        {"'hidden_size': '64'", "hidden_size must be a number"},
        {"'num_attention_heads': 0", "num_attention_heads must be a whole number"},
        {"'num_key_value_heads': 3", "multiple of num_key_value_heads (3)"},
        {"'num_hidden_layers': 1e9", "over the limit of 4096"},
        {"'hidden_act': 'xielu'", "hidden_act 'xielu' is not supported"},
        {"'rope_scaling': {'rope_type': 'other'}", "rope_type 'other' is not supported"},
        {"'model_type': 'mixtral', 'num_local_experts': 4, 'num_experts_per_tok': 5",
         "num_experts_per_tok is 5"},
        {"", "m.json:1:"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        write_llama(cases[i][0]);
        const char *message = shell_refused("vinci run m.json");
        assert_contains(message, "m.json");
        assert_contains(message, cases[i][1]);
    }
    assert_contains(shell_refused("vinci run tiny/llama --dim sequence=0"), "at least 1");
    assert_contains(shell_refused("vinci run tiny/llama --dim sequence=99999999"), "the limit");
    assert_contains(shell_refused("vinci run tiny/llama --dim length=4"), "past_sequence");
    assert_contains(shell_refused("vinci run -e 'Relu(float[4])' --page-size 8"), "config.json");
}

Test(files, weights_that_do_not_fit_the_config_are_refused) {
    shell_ok("cp tiny/llama/model.safetensors .");
    write_llama("'num_key_value_heads': 4");
    assert_contains(shell_refused("vinci run m.json"), "k_proj.weight");
    write_llama("'num_key_value_heads': 2, 'num_hidden_layers': 3");
    assert_contains(shell_refused("vinci run m.json"), "no tensor 'model.layers.2.");
    shell_ok("head -c 100000 tiny/llama/model.safetensors > model.safetensors");
    assert_contains(shell_refused("vinci run m.json"), "may be truncated");
    shell_ok("rm model.safetensors");
    write_json("model.safetensors.index.json", "'weight_map': {'a': '../other.safetensors'}");
    assert_contains(shell_refused("vinci run m.json"), "within the model's folder");
}

Test(files, absent_shards_and_pointers_get_stand_ins_and_a_note) {
    shell_ok("cp tiny/qwen3/*.json .");
    Outcome outcome = shell("vinci run . --trace off");
    cr_assert_eq(outcome.status, 0);
    assert_contains(outcome.err, "model-00001-of-00003.safetensors is absent");
    sandbox_write_text("model.safetensors", "version https://git-lfs.github.com/spec/v1\n");
    outcome = shell("vinci run . --trace off");
    cr_assert_eq(outcome.status, 0);
    assert_contains(outcome.err, "Git LFS");
}

Test(files, weights_that_arrive_later_replace_a_cached_program) {
    const char *run = "--input input_ids=tiny/llama/input_ids.npy --trace off --cache cache";
    shell_ok("mkdir model && cp tiny/llama/config.json model && vinci run model %s", run);
    shell_ok("ls cache/*.vinci-cache && cp tiny/llama/model.safetensors model");
    shell_ok("vinci run model %s --outputs after && vinci run tiny/llama %s --outputs own", run,
             run);
    cr_assert_eq(sandbox_hash("after/output_0.npy"), sandbox_hash("own/output_0.npy"));
}

Test(files, published_configs_have_their_published_sizes) {
    char *sizes = sandbox_printf("%s", sandbox_read_text(sandbox_shared_path("llm/sizes.csv")));
    strsep(&sizes, "\n");
    int count = 0;
    for (char *line; (line = strsep(&sizes, "\n")) && *line; count++) {
        const char *name = strsep(&line, ",");
        const char *path = sandbox_shared_path(sandbox_printf("llm/configs/%s.json", name));
        const json_t *result = shell_json("vinci optimize '%s' -o saved.onnx", path);
        /* Transformers does not count the routers' biases. */
        cr_expect_lt(fabs(number_in(result, "parameters") / strtod(line, NULL) - 1), 1e-6, "%s",
                     name);
    }
    cr_assert_gt(count, 0);
}
