/* A sharded training step gives one chip's gradients, and a pipeline keeps to its schedule. */
#include "base/numbers.h"
#include "tests/support/shell.h"

static void set_up(void) {
    sandbox_enter();
    shell_ok("ln -s '%s' tiny", sandbox_project_path("tests/llm/tiny"));
}

TestSuite(sharded_training, .init = set_up, .fini = sandbox_leave);

#define VERIFY "vinci verify --precision fp32 --trace kernel "
#define STEP "--batch 4 --dim sequence=5 "

static void write_config(int vocabulary, int hidden, int layers, const char *more) {
    sandbox_write_text("m.json",
                       sandbox_printf("{\"model_type\": \"llama\", \"vocab_size\": %d, "
                                      "\"hidden_size\": %d, \"intermediate_size\": %d, "
                                      "\"num_hidden_layers\": %d, \"num_attention_heads\": 4%s}",
                                      vocabulary, hidden, 2 * hidden, layers, more));
}

Test(sharded_training, every_kind_gives_the_gradients_of_one_chip) {
    static const char *const splits[] = {"tp=2", "pp=2", "tp=2 pp=2 dp=2"};
    const char *step = "tiny/llama --train gradients --loss squares";
    shell_ok("mkdir one && cp tiny/llama/input_ids.npy one/input_0.npy");
    shell_ok("vinci run %s --precision fp32 --input input_ids=one/input_0.npy --outputs one", step);
    for (int i = 0; i < COUNT_OF(splits); i++)
        shell_ok(VERIFY "%s --parallel '%s' --micro-batch 1 --data one --tolerance 1e-5", step,
                 splits[i]);
}

Test(sharded_training, optimisers_update_each_piece_under_the_checker) {
    shell_ok(VERIFY "tiny/llama " STEP
                    "--train adamw --parallel 'tp=2 pp=2 dp=2' --micro-batch 1 --check");
    shell_ok("vinci verify tiny/qwen3 " STEP "--train sgd --tp 4 --micro-batch 2 --recompute "
             "--precision fp16 --loss-scale 64 --trace off");
}

Test(sharded_training, experts_get_their_gradients_from_every_replica) {
    shell_ok(VERIFY
             "tiny/mixtral --batch 2 --dim sequence=5 --train gradients --dp 2 --ep 2 --check");
    shell_ok(VERIFY "tiny/deepseek_v3 " STEP
                    "--train sgd --parallel 'tp=2 pp=2 dp=2 ep=4' --micro-batch 1");
    shell_ok(VERIFY "tiny/qwen3_moe " STEP "--train gradients --parallel 'tp=4 dp=2 ep=2'");
}

Test(sharded_training, a_padded_head_and_a_tied_embedding_get_their_whole_gradients) {
    write_config(101, 32, 4, ", \"num_key_value_heads\": 1");
    shell_ok(VERIFY "m.json " STEP "--train sgd --tp 2");
    write_config(101, 32, 4, ", \"tie_word_embeddings\": true");
    shell_ok(VERIFY "m.json " STEP "--train adamw --tp 2 --pp 4 --micro-batch 2");
}

Test(sharded_training, an_exported_transformer_is_split_too) {
    shell_ok(VERIFY "%s --dim batch=2 --dim sequence=8 --train gradients --tp 2 --pp 3 "
                    "--micro-batch 1",
             sandbox_shared_path("models/runnable/bert_narrow/model.onnx"));
}

Test(sharded_training, the_backward_pass_has_the_transposed_collectives) {
    shell_ok("vinci run tiny/llama " STEP "--train gradients --tp 2 --trace kernel");
    cr_expect_str_eq(
        sandbox_sql("SELECT group_concat(op || ' ' || n, ', ') FROM (SELECT op, count(*) AS n "
                    "FROM kernel_nodes JOIN kernels USING (run, number) WHERE engine = 'link' "
                    "GROUP BY op ORDER BY op)"),
        "AllGather 1, AllGatherGrad 1, AllReduce 6, AllReduceGrad 4, AllToAll 1, AllToAllGrad 1");
}

Test(sharded_training, more_micro_batches_shrink_the_bubble_and_need_no_more_memory) {
    write_config(64, 256, 4, "");
    const char *step = "vinci run m.json --dim sequence=128 --train sgd --pp 4 --micro-batch 1 "
                       "--timing fast --trace kernel --set link.bandwidth=200GB/s --batch";
    const json_t *run = shell_json("%s 4", step);
    double workspace = number_in(run, "workspace_bytes");
    run = shell_json("%s 16", step);
    cr_expect_lt(number_in(run, "workspace_bytes"), 1.25 * workspace);
    cr_expect_eq(number_in(json_object_get(run, "training"), "samples"), 16);
    /* With m micro-batches, each of p stages is idle for about (p - 1) / (m + p - 1) of a step. */
    const char *idle = "SELECT 25 * sum(idle_cycles) / cycles FROM stages JOIN runs ON id = run "
                       "WHERE run = ";
    cr_expect_float_eq(sandbox_sql_int(sandbox_printf("%s1", idle)), 100 * 3 / 7.0, 10);
    cr_expect_float_eq(sandbox_sql_int(sandbox_printf("%s2", idle)), 100 * 3 / 19.0, 10);
}

Test(sharded_training, a_saved_step_holds_one_chips_share_and_updates_it_in_place) {
    const char *step = "tiny/llama " STEP "--train adamw";
    double weights =
        number_in(json_object_get(shell_json("vinci run %s", step), "training"), "weight_bytes");
    shell_ok("vinci disasm %s --tp 2 --pp 2 > m.vasm", step);
    const json_t *training = json_object_get(shell_json("vinci run m.vasm"), "training");
    cr_expect_float_eq(number_in(training, "weight_bytes") / weights, 0.25, 0.01);
    shell_ok("grep -E '^.(in|out)put .*(weight|step).* piece=' m.vasm "
             "| sed -E 's/.*(address=[^ ]* bytes=[^ ]*( stage=1)?).*/\\1/' | sort | uniq -u > apart"
             " && test ! -s apart");
}

Test(sharded_training, a_sweep_varies_the_split_and_the_micro_batch) {
    shell_ok("vinci sweep tiny/llama " STEP
             "--train sgd --vary tp=1,2 --vary micro-batch=1,4 --dp 2");
    cr_expect_eq(sandbox_sql_int("SELECT count(DISTINCT cycles) FROM runs"), 4);
    cr_expect_eq(sandbox_sql_int("SELECT count(DISTINCT macs) FROM runs"), 1);
    cr_expect_eq(sandbox_sql_int("SELECT sum(chips) FROM runs"), 2 + 2 + 4 + 4);
}

Test(sharded_training, a_step_that_does_not_fit_is_refused_with_the_splits_that_would) {
    write_config(64, 512, 4, "");
    const char *step = "vinci run m.json --batch 4 --train adamw --set dram.size=64MiB";
    assert_contains(shell_refused("%s --dp 4", step), "on 4 chips, --parallel can be 'tp=4'");
    assert_contains(shell_refused("%s --pp 3", step), "do not divide among 3 stages");
    assert_contains(shell_refused("vinci run m.json --batch 3 --train sgd --dp 2"),
                    "among 2 replicas; on 2 chips, --parallel can be 'tp=2', 'pp=2'");
    assert_contains(shell_refused("vinci run -e 'BatchNormalization(float[4,2,3,3], const float[2],"
                                  "const float[2], const float[2], const float[2])' --train sgd "
                                  "--tp 2"),
                    "only by dp; on 2 chips, --parallel can be 'dp=2'");
}
