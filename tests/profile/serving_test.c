/* The rows of language-model serving. Most of these list no output, as benchmarks' rows do. */
#include "base/numbers.h"
#include "tests/profile/table.h"

TestSuite(serving, .init = sandbox_enter, .fini = sandbox_leave);

#define H "FLOAT16"
#define HH "FLOAT16;FLOAT16"
#define HHH "FLOAT16;FLOAT16;FLOAT16"

static const struct {
    TableRow row;
    const char *expression; /* a part of it */
} cases[] = {
    {{"MoeBlock", "6,64;4,96,64", HH, NULL, "6,64", H, .attributes = "top_k=2"},
     "Gather(const float16[4,48,64]"},
    {{"MoeBlock", "6,64;4,128,64", "INT8;INT8", NULL, "6,64", H, .attributes = "top_k=2"},
     "const int8[4,64,128]"},
    /* A quarter of the 48 pairs are this chip's. */
    {{"MoeBlock", "8,64;4,96,64", HH, NULL, "8,64", H, .attributes = "top_k=6;experts=16"},
     "int32[6,2]"},
    {{"GroupedMatmul", "96,64;3,48,64", HH},
     "MatMul(float16[3,32,64], Transpose<perm=[0,2,1]>(Gather(float16[3,48,64], "},
    {{"GroupedMatmul", "96,64;3,4,4,16,32;3,128;96", "INT8;INT8;FLOAT;FLOAT",
      "ND;FRACTAL_NZ;ND;ND"},
     "MatMulInteger(int8[3,32,64], "},
    {{"GroupedMatmulSwigluQuant", "96,64;3,64,128;3,128;96", "INT8;INT8;FLOAT;FLOAT", NULL, "96,64",
      "INT8"},
     "Cast<to=int8>"},
    {{"TransposeBatchMatMul", "5,4,64;4,64,32", HH, NULL, "5,4,32", H},
     "MatMul(float16[4,5,64], float16[4,64,32])"},
    {{"SparseFlashAttention", "2,3,8,64;2,96,1,64;2,96,1,64;2,3,1,32", HHH ";INT32"},
     "Attention(float16[6,8,1,64], Gather(float16[192,64], "},
    /* Some tables give shapes without types. */
    {{"ReshapeAndCacheNdKernel", "6,2,64;6,2,64;9,16,2,64;9,16,2,64;6", ";;;;"},
     "Gather(float16[6,128], "},
    {{"KvRmsNormRopeCache", "6,1,1,80;64;6,1,1,16;6,1,1,16;6", ";;;;"}, "RMSNormalization(Slice("},
    {{"MoeGatingTopKSoftmax", "1,32", H, NULL, "1,4;1,4;1,4"}, "TopK(Softmax(float16[1,32]), [4])"},
    {{"split_qkv_rmsnorm_rope_kernel", "6,768", H}, "RMSNormalization(float16[6,6,128]"},
    {{"RmsNormDynamicQuant", "6,64;64", HH}, "Cast<to=int8>"},
    {{"SwiGlu", "6,128", H}, "[64], [128], [1]"},
    {{"WeightQuantBatchMatmulV2", "8,64;64,48;48;48;48", "FLOAT16;INT8;" HHH},
     "const float16[48], const int8[48])), const float16[48])"},
    {{"FusedInferAttentionScore", "2,1,8,64;2,1,8,16;2,96,1,64;2,96,1,16;2,96,1,64", HHH ";" HH},
     "(float16[2,1,640], float16[2,96,80], float16[2,96,64])"},
    {{"AddRmsNormDynamicQuant", "6,64;6,64;64", HHH}, "Cast<to=int8>"},
    {{"DequantSwigluQuant", "6,128;1,128;6", "INT32;FLOAT;FLOAT"}, "Cast<to=int8>"},
    {{"DynamicQuant", "6,64", H}, "Cast<to=int8>"},
    {{"MoeGatingTopKSoftmax", "6,32", H, .attributes = "k=3"}, "TopK(Softmax(float16[6,32]), [3])"},
    {{"MoeGatingTopK", "6,32", H, NULL, "6,4", H}, "TopK(Sigmoid(float16[6,32]), [4])"},
    {{"MoeInitRoutingV3", "6,64;6,2", "FLOAT16;INT32"}, "Gather(float16[6,64], int32[12])"},
    {{"MoeReRouting", "6,64;2,2;6", "INT8;INT32;FLOAT"}, "Identity(int8[384])"},
    {{"MoeFinalizeRoutingV2", "12,64;12;6,64;;;6,2", "FLOAT16;INT32;FLOAT16;;;FLOAT16"},
     "(Mul(float16[6,2,64], float16[6,2,1]), [1]), float16[6,64])"},
};

Test(serving, rows_become_the_expressions_that_their_inputs_imply) {
    TableRow rows[COUNT_OF(cases)];
    for (int i = 0; i < COUNT_OF(cases); i++)
        rows[i] = cases[i].row;
    table_write("rows.csv", rows, COUNT_OF(rows));
    for (int chip = 0; chip < 2; chip++) {
        const json_t *result =
            shell_json("vinci validate rows.csv --chip %s", chip ? "ascend310p3" : "ascend910b3");
        for (int i = 0; i < COUNT_OF(cases); i++) {
            cr_assert_gt(table_time(result, i), 0);
            assert_contains(text_in(table_row(result, i), "expression"), cases[i].expression);
        }
    }
}

/* The 32 experts hold 384 MiB in float16, so reading them is most of the time. */
Test(serving, an_expert_layer_reads_only_the_experts_that_are_chosen) {
    const TableRow rows[] = {
        {"MoeBlock", "1,2048;32,2048,2048", HH, NULL, "1,2048", H, .attributes = "top_k=2"},
        {"MoeBlock", "64,2048;32,2048,2048", HH, NULL, "64,2048", H, .attributes = "top_k=2"},
        {"MoeBlock", "64,2048;32,2048,2048", "INT8;INT8", NULL, "64,2048", H,
         .attributes = "top_k=2"},
    };
    table_write("rows.csv", rows, COUNT_OF(rows));
    const json_t *result = shell_json("vinci validate rows.csv --codegen best");
    cr_assert_lt(table_time(result, 0), table_time(result, 1) / 6);
    cr_assert_lt(table_time(result, 2), table_time(result, 1) * 0.8);
}

Test(serving, impossible_routings_are_skipped) {
    const TableRow rows[] = {
        {"MoeBlock", "6,64;4,96,64", HH, NULL, "6,64", H, .attributes = "top_k=5"},
        {"MoeBlock", "6,64;4,96,64", HH, NULL, "6,64", H, .attributes = "top_k=0"},
        {"MoeBlock", "6,64;4,96,64", HH, NULL, "6,64", H, .attributes = "top_k=1;experts=2"},
        {"MoeBlock", "6,64;4,96,32", HH, NULL, "6,64", H},
        {"MoeGatingTopKSoftmax", "6,32", H, .attributes = "k=33"},
        {"Relu", "6,32", H, NULL, "6,32", H},
    };
    table_write("rows.csv", rows, COUNT_OF(rows));
    const json_t *result = shell_json("vinci validate rows.csv");
    for (int i = 0; i < COUNT_OF(rows) - 1; i++)
        assert_contains(text_in(table_row(result, i), "skipped"), "its shapes do not fit");
}
