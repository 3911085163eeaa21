/* A sharded model gives the values that it gives on one chip, with the collectives that it should.
 */
#include "base/files/tensor_file.h"
#include "base/numbers.h"
#include "tests/support/shell.h"

static void set_up(void) {
    sandbox_enter();
    shell_ok("ln -s '%s' tiny", sandbox_project_path("tests/llm/tiny"));
}

TestSuite(sharding, .init = set_up, .fini = sandbox_leave);

#define VERIFY "vinci verify --precision fp32 --trace kernel "

static int64_t count_of(const char *op) {
    return sandbox_sql_int(sandbox_printf("SELECT count(*) FROM kernel_nodes n JOIN kernels USING "
                                          "(run, number) WHERE engine = 'link' "
                                          "AND op = '%s' AND run = (SELECT max(id) FROM runs)",
                                          op));
}

Test(sharding, every_family_gives_its_logits_under_every_kind) {
    static const char *const families[] = {"llama",   "mistral",   "qwen2",      "qwen3",
                                           "mixtral", "qwen3_moe", "deepseek_v3"};
    static const char *const splits[] = {"tp=2", "pp=2", "dp=2", "tp=2 dp=2 ep=4"};
    const int dense = 4;
    for (int i = 0; i < COUNT_OF(families); i++) {
        for (int k = 0; k < COUNT_OF(splits) - (i < dense); k++)
            shell_ok(VERIFY "tiny/%s --batch 2 --dim sequence=5 --parallel '%s'", families[i],
                     splits[k]);
    }
}

Test(sharding, all_kinds_work_together_under_the_checker) {
    shell_ok(VERIFY "tiny/deepseek_v3 --batch 4 --dim past_sequence=9 --check "
                    "--parallel 'tp=2 pp=2 dp=2 ep=4' --micro-batch 1");
    shell_ok(VERIFY "tiny/qwen3_moe --batch 4 --dim sequence=9 --parallel 'dp=4 ep=2' --check");
    shell_ok(VERIFY "tiny/mixtral --dim sequence=9 --parallel 'tp=4 ep=2'");
    shell_ok(VERIFY "tiny/qwen2 --batch 4 --dim sequence=3 --dim past_sequence=7 --tp 2 "
                    "--micro-batch 2 --check");
    shell_ok("vinci verify tiny/qwen3 --batch 2 --dim past_sequence=9 --parallel 'tp=2 dp=2' "
             "--precision fp16 --weights int8 --kv-cache int8 --trace off");
}

Test(sharding, a_layer_needs_two_sums_and_the_ends_a_gather_each) {
    shell_ok(VERIFY "tiny/deepseek_v3 --tp 2");
    cr_expect_eq(count_of("AllReduce"), 4);
    cr_expect_eq(count_of("AllGather"), 2);
    shell_ok(VERIFY "tiny/mixtral --batch 2 --parallel 'dp=2 ep=2'");
    cr_expect_eq(count_of("AllGather"), 2);
    cr_expect_eq(count_of("ReduceScatter"), 2);
    shell_ok(VERIFY "tiny/llama --batch 2 --dp 2");
    cr_expect_eq(sandbox_sql_int("SELECT sum(link_bytes) FROM stages WHERE run = 3"), 0);
}

Test(sharding, few_heads_of_keys_are_repeated_and_the_vocabulary_is_padded) {
    sandbox_write_text("m.json",
                       "{\"model_type\": \"llama\", \"vocab_size\": 101, \"hidden_size\": 96,"
                       "\"intermediate_size\": 120, \"num_hidden_layers\": 2,"
                       "\"num_attention_heads\": 6, \"num_key_value_heads\": 2}");
    shell_ok(VERIFY "m.json --dim past_sequence=5 --tp 6 --check");
    cr_expect_str_eq(sandbox_sql("SELECT shape FROM tensors WHERE name = 'present.0.key'"),
                     "[1,1,6,16]");
    cr_expect_str_eq(
        sandbox_sql("SELECT shape FROM tensors WHERE name = 'logits' AND role = 'temporary' "
                    "ORDER BY number LIMIT 1"),
        "[1,17]");
    const char *refusal = shell_refused("vinci run m.json --tp 3");
    assert_contains(refusal,
                    "do not divide among 3 chips; on 2 chips, --parallel can be 'tp=2', 'pp=2'");
}

Test(sharding, a_paged_cache_is_divided_by_heads_and_by_sequences) {
    static const struct {
        const char *options, *pool;
        int gathers;
    } cases[] = {
        {"llama --batch 4 --dim past_sequence=37 --dp 2", "[6,2,16,16]", 0},
        {"llama --batch 4 --dim sequence=19 --tp 2 --dp 2", "[4,1,16,16]", 2},
        {"llama --dim past_sequence=20 --tp 4", "[2,1,16,16]", 2},
        {"mistral --batch 4 --dim past_sequence=37 --dim sequence=3 --tp 2 --dp 4 --kv-cache int8",
         "[3,1,16,16]", 2},
        {"mixtral --batch 2 --dim past_sequence=17 --tp 2 --dp 2 --ep 4", "[2,1,16,16]", 4},
        {"deepseek_v3 --batch 8 --dim past_sequence=37 --parallel 'tp=2 dp=2 pp=2 ep=4' "
         "--micro-batch 2 --check",
         "[6,1,16,48]", 6},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        shell_ok(VERIFY "--page-size 16 tiny/%s", cases[i].options);
        cr_expect_str_eq(sandbox_sql("SELECT shape FROM tensors WHERE name LIKE 'present.0.%' "
                                     "ORDER BY run DESC, number LIMIT 1"),
                         cases[i].pool, "%s", cases[i].options);
        cr_expect_eq(count_of("AllGather"), cases[i].gathers, "%s", cases[i].options);
    }
}

static void write_integers(const char *path, Shape shape, int64_t *elements) {
    Tensor tensor = {DTYPE_I64, shape, elements};
    cr_assert(tensor_file_write_npy(&sandbox_arena, path, &tensor, &(Error){0}));
}

Test(sharding, a_sequence_can_use_any_page_of_its_own_replica) {
    const char *run = VERIFY "tiny/llama --batch 4 --dim past_sequence=40 --page-size 16 --tp 2 "
                             "--input block_table=table.npy --input cache_lengths=lengths.npy";
    /* The zeros of the last two sequences lie beyond their lengths. */
    int64_t table[] = {9, 4, 1, 5, 8, 0, 11, 2, 0, 7, 0, 0};
    write_integers("table.npy", (Shape){2, {4, 3}}, table);
    write_integers("lengths.npy", (Shape){1, {4}}, (int64_t[]){40, 32, 31, 3});
    shell_ok("%s --dp 2 --check", run);
    assert_contains(shell_refused("%s --dp 4", run), "gives page 9 to sequence 0");
    write_integers("lengths.npy", (Shape){1, {4}}, (int64_t[]){40, 32, 32, 3});
    assert_contains(shell_refused("%s --dp 2", run), "gives page 0 to sequence 2");
}

Test(sharding, a_timing_only_run_takes_the_cycles_of_all_chips) {
    const char *run =
        "vinci run tiny/llama --batch 4 --parallel 'tp=2 pp=2' --micro-batch 2 --trace off";
    double cycles = number_in(shell_json("%s", run), "cycles");
    cr_assert_eq(number_in(shell_json("%s --values", run), "cycles"), cycles);
    double instructions =
        number_in(shell_json("vinci run tiny/llama --batch 2 --dp 2"), "instructions");
    cr_assert_eq(number_in(shell_json("vinci run tiny/llama --batch 512 --dp 512"), "instructions"),
                 instructions);
}

Test(sharding, any_model_takes_data_parallelism) {
    static const struct {
        const char *expression;
        int gathers, sums;
    } cases[] = {
        {"Relu(Conv<pads=[1,1,1,1]>(float32[6,3,8,8], const float32[4,3,3,3]))", 0, 0},
        {"MatMul(float32[6,6], float32[6,6])", 0, 0},
        {"Softmax(Reshape(Transpose<perm=[1,0,2]>(float32[6,5,8]), [30,8]))", 0, 0},
        {"Add(float32[6,8], const float32[6,8])", 0, 0},
        {"Abs(float32[6,8]), Neg(float32[6,2])", 0, 0},
        {"ReduceMean(Abs(float32[6,8]), [0])", 0, 1},
        {"Gemm<transA=1>(float32[6,8], float32[6,4], const float32[4])", 0, 1},
        {"Abs(Softmax<axis=0>(Neg(float32[6,8])))", 1, 0},
        {"CumSum(Reshape(Transpose<perm=[1,0]>(Neg(float32[6,5])), [30]), 0)", 1, 0},
        {"NonZero(Relu(float32[6,4]))", 1, 0},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        shell_ok(VERIFY "-e '%s' --dp 3 --check", cases[i].expression);
        cr_expect_eq(count_of("AllGather"), cases[i].gathers, "%s", cases[i].expression);
        cr_expect_eq(count_of("AllReduce"), cases[i].sums, "%s", cases[i].expression);
    }
}

Test(sharding, pieces_along_another_axis_come_by_an_exchange) {
    shell_ok(VERIFY "-e 'Add(Neg(float32[6,3,6]), Transpose(Abs(x0)))' --dp 3 --check");
    cr_expect_eq(count_of("AllToAll"), 1);
    cr_expect_eq(count_of("AllGather"), 0);
}

Test(sharding, exported_models_give_their_published_outputs) {
    static const char *const models[] = {"bert_narrow", "vit_narrow", "resnet_narrow", "ppocr_cls",
                                         "llama_narrow_decode"};
    for (int i = 0; i < COUNT_OF(models); i++) {
        const char *folder = sandbox_shared_path(sandbox_printf("models/runnable/%s", models[i]));
        shell_ok(VERIFY "%s/model.onnx --data %s/test_data_set_0 --dp 2", folder, folder);
        cr_expect_eq(count_of("AllGather"), 0, "%s", models[i]);
    }
    const char *loop = sandbox_shared_path("models/runnable/loop_if_rnn");
    shell_ok(VERIFY "%s/model.onnx --data %s/test_data_set_0 --dp 3", loop, loop);
    const char *bert = sandbox_shared_path("models/runnable/bert_narrow");
    shell_ok(VERIFY "%s/model.onnx --data %s/test_data_set_0 --parallel 'tp=2 pp=3'", bert, bert);
}

Test(sharding, a_split_that_does_not_suit_is_refused_with_those_that_do) {
    assert_contains(shell_refused("vinci run tiny/llama --pp 4"),
                    "its 2 layers do not divide among 4 stages; on 4 chips, --parallel can be "
                    "'tp=4', 'tp=2 pp=2'");
    assert_contains(shell_refused("vinci run tiny/llama --batch 3 --dp 2"),
                    "can be 'tp=2', 'pp=2'");
    assert_contains(shell_refused("vinci run tiny/llama --batch 2 --dp 2 --ep 2"), "no experts");
    assert_contains(shell_refused("vinci run tiny/mixtral --tp 2 --ep 4"),
                    "ep=4 does not divide tp x dp, which is 2");
    assert_contains(shell_refused("vinci run tiny/llama --batch 6 --micro-batch 4"),
                    "micro-batches of 4");
    assert_contains(
        shell_refused("vinci run -e 'Softmax<axis=0>(Neg(float16[4,4]))' --micro-batch 2"),
        "needs the whole batch");
    const char *large = sandbox_project_path("examples/llm/dense-7b.json");
    const char *refusal = shell_refused("vinci run %s --tp 2 --set dram.size=4GiB", large);
    assert_contains(refusal,
                    "over the limit of 4 GiB in dram.size; on 4 chips, --parallel can be 'tp=4'");
}

Test(sharding, a_saved_program_keeps_its_stages_and_pieces) {
    const char *model = "tiny/mixtral --batch 4 --dim past_sequence=3 --precision fp32";
    shell_ok("vinci compile %s --parallel 'tp=2 pp=2 dp=2 ep=4' --micro-batch 1 -o m.vom", model);
    shell_ok("vinci disasm m.vom > m.vasm && vinci asm m.vasm -o again.vom && vinci disasm "
             "again.vom | cmp - m.vasm");
    const json_t *run =
        shell_json("vinci verify again.vom --against tiny/mixtral --batch 4 --dim past_sequence=3");
    cr_assert_eq(number_in(run, "chips"), 8);
    shell_ok("sed 's/ tp=2 / tp=3 /' m.vasm > wrong.vasm");
    assert_contains(shell_refused("vinci run wrong.vasm"), "divide the 6 of its stage");
}

Test(sharding, the_checker_sees_a_kernel_that_does_not_wait_for_a_collective) {
    shell_ok("vinci disasm -e 'Abs(AllReduce(float16[4096]))' --dp 2 --chip classroom "
             "| sed 's/^\\.link AllReduce/& stream=1/' > race.vasm");
    Outcome outcome = shell("vinci run race.vasm --check");
    cr_assert_eq(outcome.status, 1);
    assert_contains(outcome.err, "race");
}

Test(sharding, a_receive_needs_one_send_that_it_does_not_hold_up) {
    shell_ok("vinci disasm tiny/llama --train gradients --pp 2 > m.vasm");
    shell_ok("sed '0,/tag int 0/s//tag int 7/' m.vasm > unpaired.vasm");
    assert_contains(shell_refused("vinci run unpaired.vasm"), "a tag must join one Send");
    sandbox_write_text("stuck.vasm",
                       ".origin pp=2\n"
                       ".temporary a f16[16]\n"
                       ".temporary b f16[16] stage=1\n"
                       ".input x f16[16] stage=-1\n"
                       ".link Receive args=[a:w]\n.attribute tag int 1\n"
                       ".link Send args=[a:r]\n"
                       ".link Receive name=r args=[b:w] stage=1\n"
                       ".link Send name=s args=[b:r] stage=1\n.attribute tag int 1\n");
    Outcome outcome = shell("vinci run stuck.vasm");
    cr_assert_eq(outcome.status, 1, "%s", outcome.err);
    assert_contains(outcome.err, "waits for another chip");
}
