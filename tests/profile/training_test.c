/* The rows of training profiles: gradients, losses, optimisers, and what has no shapes. */
#include "base/numbers.h"
#include "tests/support/shell.h"

TestSuite(training_rows, .init = sandbox_enter, .fini = sandbox_leave);

#define HEADER                                                                                     \
    "Name,Type,Accelerator Core,Start Time(us),Duration(us),Input Shapes,Input Data Types,"        \
    "Input Formats,Output Shapes,Output Data Types\n"

/* The operator, its inputs' shapes, types and formats, and its outputs' shapes and types. */
#define ROW(op, shapes, types, formats, results, result_types)                                     \
    op "," op ",AI_CORE,1,10,\"" shapes "\"," types "," formats ",\"" results "\"," result_types   \
       "\n"
#define IMAGES "FLOAT16;FLOAT16", "NC1HWC0;NC1HWC0"
#define FLOATS "FLOAT;FLOAT", "ND;ND"
#define WITH(...) ROW(__VA_ARGS__)

static const char *const rows[] = {
    WITH("Conv2DBackpropFilter", "4,2,9,9,16;4,3,9,9,16", IMAGES, "18,3,16,16", "FLOAT"),
    WITH("DepthwiseConv2DBackpropFilter", "4,2,9,9,16;4,2,5,5,16", IMAGES, "2,3,3,1,16,16",
         "FLOAT"),
    ROW("DepthwiseConv2DBackpropInput", "2,3,3,1,16,16;4,2,5,5,16", "FLOAT16;FLOAT16",
        "C1HWNCoC0;NC1HWC0", "4,2,9,9,16", "FLOAT16"),
    ROW("MaxPoolGradWithArgmaxV1", "2,2,9,9,16;2,2,4,4,16;2,2,9,2,16", "FLOAT16;FLOAT16;UINT16",
        "NC1HWC0;NC1HWC0;NC1HWC0", "2,2,9,9,16", "FLOAT16"),
    WITH("BatchNormGrad", "4,2,9,9,16;4,2,9,9,16", IMAGES, "4,2,9,9,16", "FLOAT16"),
    WITH("ResizeNearestNeighborV2Grad", "4,2,8,8,16;4", IMAGES, "4,2,4,4,16", "FLOAT16"),
    WITH("SwiGluGrad", "64,128;64,256", FLOATS, "64,256", "FLOAT"),
    WITH("GeGluGradV2", "64,128;64,256", FLOATS, "64,256", "FLOAT"),
    WITH("SoftmaxCrossEntropyWithLogits", "32,100;32,100", FLOATS, "32;32,100", "FLOAT;FLOAT"),
    ROW("CrossEntropyLoss", "32,100;32", "FLOAT;INT64", "ND;ND", "1;32,100", "FLOAT;FLOAT"),
    ROW("CrossEntropyLossGrad", "1;32,100;32", "FLOAT;FLOAT;INT64", "ND;ND;ND", "32,100", "FLOAT"),
    ROW("NLLLoss", "32,100;32", "FLOAT;INT32", "ND;ND", "1;1", "FLOAT;FLOAT"),
    WITH("MseLoss", "32,100;32,100", FLOATS, "1", "FLOAT"),
    WITH("SigmoidCrossEntropyWithLogitsV2", "32,100;32,100", FLOATS, "32,100", "FLOAT"),
    WITH("SigmoidCrossEntropyWithLogitsGradV2", "32,100;32,100", FLOATS, "32,100", "FLOAT"),
    WITH("SmoothL1LossGradV2", "32,100;32,100", FLOATS, "32,100", "FLOAT"),
    WITH("BinaryCrossEntropyGrad", "32,100;32,100", FLOATS, "32,100", "FLOAT"),
    ROW("ReluGradV2", "4,2,9,9,16;4,2,9,9,2", "FLOAT16;UINT8", "NC1HWC0;NC1HWC0", "4,2,9,9,16",
        "FLOAT16"),
    ROW("UnsortedSegmentSum", "64,128;64", "FLOAT;INT32", "ND;ND", "1000,128", "FLOAT"),
    WITH("ApplyRMSPropD", "4096;4096", FLOATS, "4096", "FLOAT"),
    ROW("FlashAttentionScoreGrad", "2,4,64,32;2,2,64,32;2,2,64,32;2,4,64,32",
        "FLOAT16;FLOAT16;FLOAT16;FLOAT16", "ND;ND;ND;ND", "2,4,64,32", "FLOAT16"),
};

Test(training_rows, are_all_replayed) {
    const char *table = HEADER;
    for (int i = 0; i < COUNT_OF(rows); i++)
        table = sandbox_printf("%s%s", table, rows[i]);
    sandbox_write_text("k.csv", table);
    const json_t *replayed = json_object_get(shell_json("vinci validate k.csv"), "rows");
    cr_assert_eq(json_array_size(replayed), (size_t)COUNT_OF(rows));
    for (int i = 0; i < COUNT_OF(rows); i++) {
        const json_t *skipped = json_object_get(json_array_get(replayed, (size_t)i), "skipped");
        cr_expect_null(skipped, "%s%s", rows[i], json_string_value(skipped));
    }
}

#define GRADIENT(shape) ROW("Mul", shape ";", "FLOAT;FLOAT", "ND;ND", shape, "FLOAT")
#define ALL_REDUCE "sum,hcom_allReduce_,HCCL,1,500,N/A,N/A,N/A,N/A,N/A\n"
#define STATED(size) "sum,hcom_allReduce_,HCCL,1,500," size ",FLOAT,ND," size ",FLOAT\n"
#define BACKWARD GRADIENT("7") GRADIENT("100") GRADIENT("512,1024") ALL_REDUCE GRADIENT("300,16")
#define UPDATE                                                                                     \
    ROW("ForeachMulScalar", "100;512,1024;300,16", "FLOAT;FLOAT;FLOAT", "ND;ND;ND",                \
        "100;524288;4800", "FLOAT;FLOAT;FLOAT")

static double replayed_us(const char *options, size_t row) {
    const json_t *all =
        json_object_get(shell_json("vinci validate k.csv --l2 cold %s", options), "rows");
    return number_in(json_array_get(all, row), "simulated_us");
}

/* The product of 7 elements is no weight's gradient. */
Test(training_rows, an_all_reduce_without_shapes_takes_its_bucket) {
    sandbox_write_text("k.csv", HEADER STATED("524388") STATED("4800"));
    double first = replayed_us("--parallel dp=8", 0);
    double second = replayed_us("--parallel dp=2", 1);
    sandbox_write_text("k.csv", HEADER BACKWARD ALL_REDUCE UPDATE);
    assert_contains(shell("vinci validate k.csv").err, "among 8 chips");
    cr_expect_float_eq(replayed_us("", 3), first, 0.01);
    cr_expect_float_eq(replayed_us("--parallel dp=2", 5), second, 0.01);

    sandbox_write_text("k.csv", HEADER BACKWARD ALL_REDUCE ALL_REDUCE UPDATE);
    assert_contains(shell_ok("vinci validate k.csv"), "no gradients that tell them");
}
