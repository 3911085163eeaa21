/* Split-K and stream-K: several cores share the K of one tile. */
#include "base/numbers.h"
#include "base/text.h"
#include "tests/compiler/trial.h"

#include <criterion/criterion.h>

static const char *const products[] = {
    "Relu(Add(MatMul(float[37,700], const float[700,90]), const float[90]))",
    "Mul(Sigmoid(MatMul(float[2,19,650], float[650,33])), float[2,19,1])",
    "Relu(Conv<pads=[1,1,1,1]>(float[1,200,6,7], const float[40,200,3,3], const float[40]))",
    "QLinearMatMul(int8[21,900], 0.02, const int8[]{0}, const int8[900,70], 0.01, const int8[]{0}, "
    "1.5, const int8[]{3})",
};

static void expect_obeyed_and_right(Trial trial, const char *setting) {
    Arena arena = {0};
    cr_expect_not_null(trial_task_with(trial_timed(&arena, &trial).program, setting), "%s on %s",
                       trial.expression, trial.chip);
    expect_correct(&trial);
    arena_free(&arena);
}

static double cycles_of(Trial trial) {
    Arena arena = {0};
    double cycles = (double)trial_timed(&arena, &trial).run.cycles;
    arena_free(&arena);
    return cycles;
}

Test(split_k, takes_any_epilogue_on_both_organisations) {
    static const char *const chips[] = {"ascend910b3", "ascend950pr", "ascend910a",
                                        "ascend310p3", "ascend310b1", "classroom"};
    for (int i = 0; i < COUNT_OF(products) * COUNT_OF(chips); i++)
        expect_obeyed_and_right((Trial){products[i % COUNT_OF(products)],
                                        chips[i / COUNT_OF(products)], .schedule = "splitk=3"},
                                "splitk=3");
    expect_obeyed_and_right(
        (Trial){products[0], "ascend910b3", .precision = PRECISION_BF16, .schedule = "splitk=5"},
        "splitk=5");
}

/* The last two schedules take several rounds, and have several parts in a tile. */
Test(split_k, one_mixed_kernel_adds_the_shares_and_applies_the_epilogue) {
    static const char *const schedules[] = {"splitk=2", "splitk=7", "splitk=5 l1=16x16x64 cores=7",
                                            "splitk=3 l1=32x64x64 l0=16x32x64"};
    static const char *const chips[] = {"ascend910b3", "ascend950pr"};
    Arena arena = {0};
    for (int i = 0; i < 3 * COUNT_OF(schedules) * COUNT_OF(chips); i++) {
        const char *product =
            i % 3 < 2 ? products[i % 3] : "Relu(MatMulInteger(int8[21,900], const int8[900,70]))";
        Trial trial = {product, chips[i / 3 % 2],
                       .schedule = arena_printf(&arena, "mixed=1 %s", schedules[i / 6])};
        cr_expect_eq(trial_timed(&arena, &trial).program->tasks.count, 1, "%s", product);
        expect_correct(&trial);
    }
    arena_free(&arena);
}

Test(split_k, an_epilogue_or_a_coarse_type_costs_little) {
    double plain =
        cycles_of((Trial){"MatMul(float16[8,24000], float16[24000,384])", "ascend910b3"});
    cr_expect_leq(
        cycles_of((Trial){"Relu(MatMul(float16[8,24000], float16[24000,384]))", "ascend910b3"}),
        1.2 * plain);
    cr_expect_leq(
        cycles_of((Trial){"MatMul(bfloat16[8,24000], bfloat16[24000,384])", "ascend910b3"}),
        1.2 * plain);
    /* A second launch would add a third to a product this small. */
    Trial small = {"MatMul(bfloat16[27,4670], bfloat16[4670,171])",
                   .schedule = "mixed=1 splitk=18"};
    cr_expect_leq(cycles_of(small),
                  1.3 * cycles_of((Trial){"MatMul(float16[27,4670], float16[4670,171])"}));
}

/* The runs of these counts of cores are shorter than a tile, equal to some tiles, and longer. */
Test(stream_k, is_right_wherever_the_runs_end) {
    static const char *const schedules[] = {
        "streamk=1 l1=16x32x64 cores=20 preload=1", "streamk=1 l1=16x32x64 cores=3 stagger=1",
        "streamk=1 l1=16x32x64 cores=2 preload=0 buffers=1", "streamk=1 l1=16x32x96 unitflag=1"};
    for (int i = 0; i < COUNT_OF(schedules); i++) {
        expect_obeyed_and_right((Trial){products[i % 2], "ascend910b3", .schedule = schedules[i]},
                                "streamk=1");
    }
    expect_obeyed_and_right((Trial){products[2], "ascend950pr", .schedule = "streamk=1"},
                            "streamk=1");
    expect_obeyed_and_right((Trial){products[3], "ascend910b3", .schedule = "streamk=1"},
                            "streamk=1");
}

Test(stream_k, fills_the_last_round) {
    Trial trial = {"MatMul(float16[768,4096], float16[4096,1792])", "ascend910b3"};
    Trial whole_tiles = trial;
    whole_tiles.schedule = "streamk=0";
    cr_expect_leq(cycles_of(trial), 0.9 * cycles_of(whole_tiles));
}

Test(stream_k, is_refused_without_cross_core_signals) {
    Arena arena = {0};
    Outcome outcome = {0};
    cr_expect_not(trial_compile(
        &arena, &(Trial){products[0], "ascend910a", .schedule = "streamk=1"}, &outcome));
    cr_expect_eq(outcome.error.kind, ERROR_INPUT, "%s", outcome.error.message);
    arena_free(&arena);
}
