/* Gradients match finite differences: for each kind of primitive, and for whole models. */
#include "base/numbers.h"
#include "tests/support/shell.h"

TestSuite(gradients, .init = sandbox_enter, .fini = sandbox_leave);

#define VERIFY "vinci verify --trace off --train gradients "

static const char *const expressions[] = {
    "Relu(Gemm<transB=1>(float[5,7], const float[9,7], const float[9]))",
    "MatMul(const float[3,1,5,7], const float[2,7,4])",
    "Conv<pads=[1,0,1,2]>(const float[2,5,7,6], const float[4,5,3,3], const float[4])",
    "Conv<strides=[2,2], pads=[1,1,1,1]>(const float[2,32,8,7], const float[48,32,3,3])",
    "Conv<strides=[2,3]>(const float[2,5,8,7], const float[6,5,1,1])",
    "Conv<strides=[2,2], group=6, pads=[1,1,1,1]>(const float[2,6,9,8], const float[12,1,3,3])",
    "Conv<group=2, dilations=[2,1]>(const float[2,6,9,8], const float[4,3,2,3])",
    "ConvTranspose<strides=[2,2]>(const float[1,3,4,5], const float[3,4,3,3])",
    "MaxPool<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]>(const float[2,5,9,8])",
    "MaxPool<kernel_shape=[2,3]>(Expand(const float[2,5,9,1], [2,5,9,6]))",
    "AveragePool<kernel_shape=[3,2], strides=[2,2], pads=[1,0,1,0]>(const float[2,5,9,8])",
    "AveragePool<kernel_shape=[3,2], strides=[3,2]>(const float[2,5,10,7])",
    "Gelu(LayerNormalization(const float[6,24], const float[24], const float[24]))",
    "Add(Sigmoid(Mul(const float[64], 200)), Gelu(Mul(const float[64], 20)))",
    "Attention<is_causal=1>(const float[1,4,9,16], const float[1,2,9,16], const float[1,2,9,16])",
    "Gather(const float[10,12], int64[3,7])",
    "Dropout(const float[7,33], 0.25, Cast<to=bool>(1))",
    "Slice(const float[9,8], [7,1], [0,8], [0,1], [-2,3])",
    "Resize<mode=\"linear\">(const float[1,2,4,5], , , [1,2,7,8])",
    "TopK(const float[4,20], [3])",
    "ScatterElements<axis=1>(const float[4,5], int64[4,6], const float[4,6])",
    "CumSum(ReduceProd(ReduceMax(const float[4,3,5], [2]), [1]), 0)",
    "LSTM<hidden_size=4>(float[3,2,5], const float[1,16,5], const float[1,16,4])",
};

Test(gradients, of_each_primitive_in_fp32) {
    for (int i = 0; i < COUNT_OF(expressions); i++)
        shell_ok(VERIFY "--precision fp32 --tolerance 1e-4 --check -e '%s'", expressions[i]);
}

Test(gradients, of_each_primitive_in_fp16_on_a_coupled_chip) {
    for (int i = 0; i < COUNT_OF(expressions); i++)
        shell_ok(VERIFY "--chip ascend910a --check -e '%s'", expressions[i]);
}

/* Each case names a word of the kernel's schedule. The last two are left to the copied patches. */
Test(gradients, of_filters_by_each_method) {
    static const char *const cases[][3] = {
        {"Conv<strides=[2,2], pads=[1,1,1,1]>(float[3,40,18,17], const float[50,40,3,3])",
         "--schedule 'Conv_0/grad:l1=32x32x64 splitk=4'", "splitk=4"},
        {"Conv<strides=[2,3]>(float[2,5,6,70], const float[6,5,1,2])",
         "--schedule 'Conv_0/grad:l1=16x16x16 splitk=1'", "splitk=1"},
        {"Conv<group=32, pads=[1,1,1,1]>(float[2,32,9,8], const float[32,1,3,3])", "", "l1="},
        {"Conv<group=2, pads=[1,1,1,1]>(float[5,32,4,4], const float[64,16,3,3])",
         "--schedule order=mn", "order=mn"},
        {"Conv<strides=[1,70]>(float[2,3,20,150], const float[4,3,2,2])", "", "order="},
    };
    static const char *const chips[] = {"--precision fp32 --tolerance 1e-4",
                                        "--chip ascend910a --tolerance 3e-3"};
    for (int i = 0; i < COUNT_OF(cases) * COUNT_OF(chips); i++) {
        const char *const *row = cases[i / COUNT_OF(chips)];
        shell_ok(
            "vinci verify --trace kernel --db vinci.db --train gradients --check -e '%s' %s %s",
            row[0], row[1], chips[i % COUNT_OF(chips)]);
        assert_contains(sandbox_sql("SELECT group_concat(schedule) FROM kernels WHERE macs > 0 AND "
                                    "name GLOB '*/grad*' AND run = (SELECT max(id) FROM runs)"),
                        row[2]);
    }
}

/* One token looks its experts up, and more are sorted into segments. */
Test(gradients, go_through_experts_and_their_router) {
    static const char *const cases[][2] = {
        {"mixtral", "--precision fp32 --tolerance 1e-4"},
        {"mixtral", "--dim sequence=9 --chip ascend910a --recompute"},
        {"deepseek_v3", "--dim batch=2 --dim sequence=19 --precision fp32 --tolerance 1e-4"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        shell_ok(VERIFY "--check '%s' %s",
                 sandbox_shared_path(sandbox_printf("llm/tiny/%s", cases[i][0])), cases[i][1]);
}

Test(gradients, of_whole_models) {
    static const char *const models[][2] = {
        {"models/runnable/resnet_narrow/model.onnx", "--dim batch=2"},
        {"models/runnable/mobilenet_v2_narrow/model.onnx", ""},
        {"models/runnable/bert_narrow/model.onnx", "--dim batch=2 --dim sequence=40"},
        {"llm/tiny/llama", "--dim batch=2 --dim sequence=9"},
    };
    for (int i = 0; i < COUNT_OF(models); i++)
        shell_ok(VERIFY "--precision fp32 --tolerance 1e-3 '%s' %s",
                 sandbox_shared_path(models[i][0]), models[i][1]);
}

static void write_model(const char *signature, const char *body) {
    sandbox_write_text("m.onnxtxt",
                       sandbox_printf("<ir_version: 9, opset_import: [\"\" : 20]>\nm %s {\n%s\n}\n",
                                      signature, body));
}

static const char *floats_of(int output, int count) {
    return shell_ok("tail -c %d out/output_%d.npy | od -An -v -tf4 | xargs", 4 * count, output);
}

Test(gradients, follow_the_loss_in_the_files_order) {
    write_model("() => (float[2] y) <float[2] b = {1, -1}, int64[1] n = {2}, "
                "float[3] unused = {1, 2, 3}, float[2] a = {2, 3}>",
                "p = Mul(a, a)\ns = Add(p, b)\ny = Reshape(s, n)");
    shell_ok("vinci run m.onnxtxt --train gradients --outputs out");
    cr_assert_str_eq(floats_of(0, 1), "44.5\n");
    cr_assert_str_eq(floats_of(1, 2), "5 8\n");
    cr_assert_str_eq(floats_of(2, 3), "0 0 0\n");
    cr_assert_str_eq(floats_of(3, 2), "20 48\n");
    /* Stored gradients serve too, and need no files for the weights. */
    shell_ok(VERIFY "m.onnxtxt --data out");
}

Test(gradients, of_stored_statistics_are_zero) {
    write_model("(float[4,2,3] x, float[4,2,3] z) => (float[4,2,3] y) <float[2] s = {1, 2}, "
                "float[2] b = {0, 1}, float[2] mean = {5, 6}, float[2] var = {7, 8}>",
                "n = BatchNormalization(x, s, b, mean, var)\ny = Mul(n, z)");
    shell_ok(VERIFY "m.onnxtxt --precision fp32 --outputs out");
    cr_assert_str_eq(floats_of(3, 2), "0 0\n");
    cr_assert_str_eq(floats_of(4, 2), "0 0\n");
}

/* Float16 rounds 1000.25 to 1000, so the chip gives that weight no gradient at all. */
Test(gradients, the_witness_finds_the_one_that_is_wrong) {
    write_model("(float[8] x) => (float[16] y) <float[1] good = {0.5}, float[1] lost = {1000.25}>",
                "a = Mul(x, good)\nk = Constant<value_float = 1000.0>()\nd = Sub(lost, k)\n"
                "e = Mul(d, x)\ny = Concat<axis = 0>(a, e)");
    cr_assert_eq(shell(VERIFY "m.onnxtxt --db vinci.db").status, 1);
    cr_assert_str_eq(sandbox_sql("SELECT group_concat(name) FROM outputs WHERE NOT passed"),
                     "loss,lost.grad");
    assert_contains(shell(VERIFY "m.onnxtxt").err, "moves the exact gradient of 'lost'");
    shell_ok(VERIFY "m.onnxtxt --precision fp32");
}

Test(gradients, an_operator_without_one_is_refused_by_name) {
    static const char *const cases[][2] = {
        {"CumProd(const float[5], 0)", "(CumProd)"},
        {"Mod<fmod=1>(const float[5], float[5])", "(Mod)"},
        {"DequantizeLinear(QuantizeLinear(const float[5], 0.1), 0.1)", "(QuantizeLinear)"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        const char *line = shell_refused("vinci run --train gradients -e '%s'", cases[i][0]);
        assert_contains(line, cases[i][1]);
        assert_contains(line, "has no gradient");
    }
    shell_ok(VERIFY "-e 'Mul(CumProd(float[5], 0), const float[5])'");
}
