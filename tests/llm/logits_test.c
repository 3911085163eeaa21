/* The graph that a config becomes is the model: it gives the logits that transformers gives. */
#include "base/file.h"
#include "base/files/tensor_file.h"
#include "base/numbers.h"
#include "tests/support/shell.h"

#include <glob.h>
#include <math.h>

static const char *const families[] = {"llama",   "mistral",   "qwen2",      "qwen3",
                                       "mixtral", "qwen3_moe", "deepseek_v3"};

enum {
    DENSE_FAMILIES = 4,
    BATCH = 2,
    TOKENS = 19,
    LAYERS = 2,
};

static void set_up(void) {
    sandbox_enter();
    shell_ok("ln -s '%s' tiny", sandbox_project_path("tests/llm/tiny"));
}

TestSuite(logits, .init = set_up, .fini = sandbox_leave);

static Tensor read_tensor(const char *path) {
    Tensor tensor;
    Error error;
    cr_assert(tensor_file_read(&sandbox_arena, path, &tensor, &error), "%s", error.message);
    return tensor;
}

static double error_against(const char *expected_path) {
    Tensor actual = read_tensor("out/output_0.npy");
    Tensor expected = read_tensor(expected_path);
    cr_assert(shape_equal(&actual.shape, &expected.shape));
    double errors = 0;
    double powers = 0;
    for (int64_t i = 0; i < shape_elements(&actual.shape); i++) {
        errors += pow(tensor_get(&actual, i) - tensor_get(&expected, i), 2);
        powers += pow(tensor_get(&expected, i), 2);
    }
    return sqrt(errors / powers);
}

static double logits_error(const char *family) {
    return error_against(sandbox_printf("tiny/%s/logits.npy", family));
}

static void run_whole(const char *workload, const char *family, const char *options) {
    shell_ok("vinci run %s --input input_ids=tiny/%s/input_ids.npy --outputs out --trace off %s",
             workload, family, options);
}

static void check_families(int count, const char *options, double tolerance) {
    for (int i = 0; i < count; i++) {
        run_whole(sandbox_printf("tiny/%s", families[i]), families[i], options);
        cr_expect_lt(logits_error(families[i]), tolerance, "%s %s", families[i], options);
    }
}

Test(logits, every_family_matches_in_float32_on_both_organisations) {
    check_families(COUNT_OF(families), "--precision fp32 --chip ascend910b3", 1e-5);
    check_families(COUNT_OF(families), "--precision fp32 --chip classroom", 1e-5);
}

Test(logits, dense_families_match_in_float16_on_both_organisations) {
    check_families(DENSE_FAMILIES, "--precision fp16 --chip ascend910b3", 5e-3);
    check_families(DENSE_FAMILIES, "--precision fp16 --chip ascend910a", 5e-3);
}

static void write_ids(const char *family, int first, int end) {
    Tensor all = read_tensor(sandbox_printf("tiny/%s/input_ids.npy", family));
    int64_t ids[BATCH * TOKENS];
    int count = 0;
    for (int row = 0; row < BATCH; row++) {
        for (int position = first; position < end; position++)
            ids[count++] = tensor_get_int(&all, row * TOKENS + position);
    }
    Tensor part = {DTYPE_I64, {2, {BATCH, end - first}}, ids};
    cr_assert(tensor_file_write_npy(&sandbox_arena, "ids.npy", &part, &(Error){0}));
}

/* Each step's caches are the inputs of the next, in the same order. */
static void run_in_steps(const char *family, const int *ends, int count, const char *options) {
    const char *caches = "";
    for (int step = 0, first = 0; step < count; first = ends[step++]) {
        write_ids(family, first, ends[step]);
        shell_ok("vinci run tiny/%s --input input_ids=ids.npy %s --dim past_sequence=%d %s "
                 "--precision fp32 --outputs out --trace off",
                 family, caches, first, options);
        bool is_latent = strcmp(family, "deepseek_v3") == 0;
        caches = "";
        for (int i = 0; i < (is_latent ? LAYERS : 2 * LAYERS); i++) {
            const char *kind = is_latent ? "latent" : i % 2 ? "value" : "key";
            caches = sandbox_printf("%s --input past_key_values.%d.%s=out/output_%d.npy", caches,
                                    is_latent ? i : i / 2, kind, i + 1);
        }
    }
}

Test(logits, two_chunks_of_prefill_and_a_decode_step_match) {
    for (int i = 0; i < COUNT_OF(families); i++) {
        run_in_steps(families[i], (int[]){5, TOKENS - 1, TOKENS}, 3, "");
        cr_expect_lt(logits_error(families[i]), 1e-5, "%s", families[i]);
    }
}

/* From 16 tokens on, every step has the same three pages for each sequence. */
Test(logits, a_paged_cache_gives_the_same_logits) {
    static const char *const paged[] = {"llama", "mistral", "deepseek_v3"};
    for (int i = 0; i < COUNT_OF(paged); i++) {
        run_in_steps(paged[i], (int[]){15, TOKENS - 1, TOKENS}, 3, "--page-size 7");
        cr_expect_lt(logits_error(paged[i]), 1e-5, "%s", paged[i]);
    }
}

/* The two sequences have different lengths, and so different diagonals. */
Test(logits, a_chunk_over_pages_verifies_under_any_tiles) {
    static const char *const tiles[] = {"queries=16 keys=16 splits=1 cores=1",
                                        "queries=32 keys=32 splits=2",
                                        "queries=16 keys=48 buffers=1"};
    Tensor lengths = {DTYPE_I64, {1, {BATCH}}, (int64_t[]){3, 50}};
    cr_assert(tensor_file_write_npy(&sandbox_arena, "lengths.npy", &lengths, &(Error){0}));
    for (int i = 0; i < COUNT_OF(tiles); i++)
        shell_ok("vinci verify tiny/llama --dim sequence=37 --dim past_sequence=50 --page-size 16 "
                 "--input cache_lengths=lengths.npy --precision fp32 --check --trace off "
                 "--schedule '%s'",
                 tiles[i]);
}

/* Two layers with a window of 8 see 15 tokens, and rotary embeddings depend only on distances. So
 * whatever comes before the usual input, the last position's logits stay. */
Test(logits, a_prompt_of_several_blocks_keeps_to_its_window) {
    enum {
        LONG_PROMPT = 1030 /* the second block of queries starts within those 15 */
    };
    Tensor usual = read_tensor("tiny/mistral/input_ids.npy");
    int64_t ids[BATCH][LONG_PROMPT] = {0};
    for (int i = 0; i < BATCH * TOKENS; i++)
        ids[i / TOKENS][LONG_PROMPT - TOKENS + i % TOKENS] = tensor_get_int(&usual, i);
    Tensor prompt = {DTYPE_I64, {2, {BATCH, LONG_PROMPT}}, ids};
    cr_assert(tensor_file_write_npy(&sandbox_arena, "ids.npy", &prompt, &(Error){0}));
    shell_ok("vinci run tiny/mistral --input input_ids=ids.npy --precision fp32 --outputs out");
    cr_assert_lt(logits_error("mistral"), 1e-5);
}

Test(logits, the_saved_graph_is_the_same_model) {
    for (int i = 0; i < COUNT_OF(families); i++) {
        shell_ok("vinci optimize tiny/%s --batch %d --dim sequence=%d -o saved.onnx", families[i],
                 BATCH, TOKENS);
        run_whole("saved.onnx", families[i], "--precision fp32");
        cr_expect_lt(logits_error(families[i]), 1e-5, "%s", families[i]);
    }
}

Test(logits, variants_of_the_configs_match) {
    glob_t found;
    cr_assert_eq(glob(sandbox_project_path("tests/llm/variants/*.json"), 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *path = found.gl_pathv[i];
        const char *name = strrchr(path, '/') + 1;
        const char *family = arena_string(&sandbox_arena, name, strcspn(name, "."));
        shell_ok("rm -rf model && cp -rL tiny/%s model", family);
        json_t *config = json_load_file("model/config.json", 0, NULL);
        json_t *changes = json_load_file(path, 0, NULL);
        cr_assert_eq(json_object_update(config, changes), 0);
        cr_assert_eq(json_dump_file(config, "model/config.json", 0), 0);
        json_decref(changes);
        json_decref(config);
        run_whole("model", family, "--precision fp32");
        const char *expected =
            sandbox_printf("%.*snpy", (int)(strlen(path) - strlen("json")), path);
        cr_expect_lt(error_against(expected), 1e-5, "%s", name);
        cr_expect_gt(logits_error(family), 1e-3, "%s changes nothing", name);
    }
    globfree(&found);
}

Test(logits, quantised_checkpoints_match_as_floats_and_as_steps) {
    glob_t found;
    cr_assert_eq(glob(sandbox_project_path("tests/llm/quantised/*"), 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *path = found.gl_pathv[i];
        const char *run = sandbox_printf(
            "vinci run '%s' --input 'input_ids=%s/input_ids.npy' --outputs out --trace off", path,
            path);
        const char *expected = sandbox_printf("%s/logits.npy", path);
        shell_ok("%s --weights float --precision fp32", run);
        cr_expect_lt(error_against(expected), 1e-5, "%s", path);
        /* Rounding the weights afresh would err by several percent. */
        shell_ok("%s --activations float", run);
        cr_expect_lt(error_against(expected), 2e-3, "%s", path);
    }
    globfree(&found);
}

/* The keys and values of this copy are 64 times as large, and its logits are the same. */
static void write_with_large_caches(void) {
    shell_ok("cp -rL tiny/qwen2 model && chmod -R u+w model");
    size_t size;
    char *bytes = file_read(&sandbox_arena, "model/model.safetensors", &size, &(Error){0});
    uint64_t length;
    memcpy(&length, bytes, sizeof length);
    json_t *header = json_loadb(bytes + sizeof length, length, 0, NULL);
    const char *name;
    const json_t *entry;
    json_object_foreach(header, name, entry) {
        bool grows = strstr(name, "k_proj") || strstr(name, "v_proj");
        if (!grows && !strstr(name, "q_proj") && !strstr(name, "o_proj"))
            continue;
        const json_t *range = json_object_get(entry, "data_offsets");
        int64_t start = json_integer_value(json_array_get(range, 0));
        int64_t count = (json_integer_value(json_array_get(range, 1)) - start) / 2;
        Tensor weights = {DTYPE_BF16, {1, {count}}, bytes + sizeof length + length + start};
        for (int64_t i = 0; i < count; i++)
            tensor_set(&weights, i, ldexp(tensor_get(&weights, i), grows ? 6 : -6));
    }
    json_decref(header);
    cr_assert(file_write("model/model.safetensors", bytes, size, &(Error){0}));
}

Test(logits, the_scales_of_an_int8_cache_follow_the_weights) {
    const char *options = "--precision fp32 --kv-cache int8";
    check_families(COUNT_OF(families), options, 0.05);
    write_with_large_caches();
    run_whole("model", "qwen2", options);
    cr_expect_lt(logits_error("qwen2"), 0.05);
}

Test(logits, a_checkpoints_own_scales_serve_its_cache) {
    const char *run = sandbox_printf("vinci run '%s' --dim sequence=5 --precision fp32 --trace off",
                                     sandbox_project_path("tests/llm/quantised/nvfp4"));
    shell_ok("%s --outputs floats && %s --kv-cache int8 --outputs bytes", run, run);
    for (int i = 1; i <= 2; i++) {
        Tensor floats = read_tensor(sandbox_printf("floats/output_%d.npy", i));
        Tensor bytes = read_tensor(sandbox_printf("bytes/output_%d.npy", i));
        double step = 0.01 * i * 448 / INT8_MAX;
        for (int64_t at = 0; at < shape_elements(&floats.shape); at++)
            cr_assert_float_eq(tensor_get(&bytes, at) * step, tensor_get(&floats, at), 0.51 * step);
    }
}

Test(logits, sampling_chooses_among_the_likeliest_tokens) {
    static const struct {
        const char *options;
        int most_rank;
    } cases[] = {{"--sampling greedy", 0}, {"--top-k 3", 2}, {"--top-p 0.001", 0}};
    Tensor logits = read_tensor("tiny/llama/logits.npy");
    int64_t vocabulary = logits.shape.dim[1];
    for (int i = 0; i < COUNT_OF(cases); i++) {
        run_whole("tiny/llama", "llama", sandbox_printf("--precision fp32 %s", cases[i].options));
        Tensor ids = read_tensor(sandbox_printf("out/output_%d.npy", 2 * LAYERS + 1));
        for (int row = 0; row < BATCH; row++) {
            double chosen = tensor_get(&logits, row * vocabulary + tensor_get_int(&ids, row));
            int rank = 0;
            for (int64_t token = 0; token < vocabulary; token++)
                rank += tensor_get(&logits, row * vocabulary + token) > chosen;
            cr_expect_leq(rank, cases[i].most_rank, "%s", cases[i].options);
        }
    }
}
