/* Gathers, scatters, sorts and scans: their values on every kind of chip, and what they cost. */
#include "base/numbers.h"
#include "base/text.h"
#include "tests/compiler/trial.h"

#include <criterion/criterion.h>
#include <string.h>

static Arena arena;

static const char *one_of(Random *random, const char *const *words, int count) {
    return words[random_between(random, 0, count - 1)];
}

static const char *some_type(Random *random) {
    static const char *const types[] = {"float16", "float16", "float", "int32", "int8"};
    return one_of(random, types, COUNT_OF(types));
}

static int size(Random *random, int most) {
    return (int)awkward_size(random, most);
}

/* bfloat16 would make ties, and round sums, that the reference does not. */
static void expect_correct_somewhere(Random *random, const char *expression, int64_t limit) {
    Trial trial = trial_on_some_chip(random, expression);
    trial.precision = trial.precision == PRECISION_BF16 ? PRECISION_FP16 : trial.precision;
    trial.integer_limit = limit;
    expect_correct(&trial);
}

/* The trial must take this row of the table of alternatives, or a variant of it, and be right. */
static void expect_method(const char *row, Trial trial) {
    const char *log = trial_timed(&arena, &trial).log;
    bool is_chosen = false;
    for (const char *line = strstr(log, row); line; line = strstr(line + 1, row)) {
        bool starts_line = line == log || line[-1] == '\n';
        is_chosen |= starts_line && strstr(line, "': ") == strstr(line, "': chosen");
    }
    cr_expect(is_chosen, "%s is not taken for %s:\n%s", row, trial.expression, log);
    expect_correct(&trial);
}

Test(index, elements_are_gathered_and_scattered_along_any_axis) {
    static const char *const reductions[] = {"none", "none", "add", "max", "min", "mul"};
    Random random = {1};
    for (long i = 0; i < trial_count(24); i++) {
        int dim[] = {size(&random, 9), size(&random, 70), size(&random, 70)};
        int axis = (int)random_between(&random, 0, 2);
        int limit = dim[axis];
        const char *type = some_type(&random);
        const char *table = arena_printf(&arena, "%s[%d,%d,%d]", type, dim[0], dim[1], dim[2]);
        dim[axis] = size(&random, 2 * limit);
        const char *list = arena_printf(&arena, "[%d,%d,%d]", dim[0], dim[1], dim[2]);
        expect_correct_somewhere(
            &random,
            arena_printf(&arena, "GatherElements<axis=%d>(%s, int64%s)", axis, table, list), limit);
        expect_correct_somewhere(
            &random,
            arena_printf(&arena, "ScatterElements<axis=%d, reduction=%s>(%s, int32%s, %s%s)", axis,
                         one_of(&random, reductions, COUNT_OF(reductions)), table, list, type,
                         list),
            limit);
    }
}

Test(index, rows_that_are_named_twice_get_both_updates_in_order) {
    static const char *const reductions[] = {"none", "add", "max", "min", "mul"};
    Random random = {2};
    for (long i = 0; i < trial_count(40); i++) {
        int rows = size(&random, 40);
        int updates = size(&random, 3 * rows);
        int width = size(&random, 1500);
        const char *type = some_type(&random);
        expect_correct_somewhere(
            &random,
            arena_printf(&arena, "ScatterND<reduction=%s>(%s[%d,%d], int64[%d,1], %s[%d,%d])",
                         reductions[i % COUNT_OF(reductions)], type, rows, width, updates, type,
                         updates, width),
            rows);
    }
}

Test(index, the_last_update_wins_when_cores_share_one_line) {
    expect_method(
        "claims",
        (Trial){"ScatterElements<axis=1>(float16[3,5001], int32[3,9000], float16[3,9000])",
                .integer_limit = 5001});
    expect_correct(&(Trial){"ScatterND(float[2003,5], int64[7001,1], float[7001,5])", "ascend950pr",
                            .integer_limit = 2003});
}

Test(index, an_element_outside_the_table_is_an_error) {
    static const char *const expressions[] = {
        "GatherElements<axis=1>(float16[64,100], int32[64,100])",
        "ScatterElements<axis=1>(float16[64,100], int32[64,100], float16[64,100])"};
    for (int i = 0; i < COUNT_OF(expressions); i++) {
        Trial trial = {expressions[i]};
        Outcome outcome = trial_timed(&arena, &trial);
        Tensor inputs[3];
        for (int j = 0; j < COUNT_OF(inputs); j++)
            cr_assert(tensor_create(&arena, j == 1 ? DTYPE_I32 : DTYPE_F16, &(Shape){2, {64, 100}},
                                    &inputs[j], &outcome.error));
        RunOptions options = {(const Tensor *[]){&inputs[0], &inputs[1], &inputs[2]},
                              .values = true};
        for (int index = 99; index <= 100; index++) {
            tensor_set(&inputs[1], 777, index);
            cr_expect_eq(
                run_program(&arena, outcome.program, &options, &outcome.run, &outcome.error),
                index < 100, "%s", expressions[i]);
        }
    }
}

/* The inputs have few distinct values, so the positions show the order of ties. */
Test(index, top_k_keeps_equal_keys_in_their_order) {
    Random random = {3};
    for (long i = 0; i < trial_count(30); i++) {
        int dim[] = {size(&random, 5), size(&random, i % 3 ? 300 : 9000), size(&random, 3)};
        int kept = i % 4 ? size(&random, dim[1]) : dim[1];
        expect_correct_somewhere(
            &random,
            arena_printf(&arena, "TopK<axis=1, largest=%d>(%s[%d,%d,%d], [%d])", (int)(i % 2),
                         some_type(&random), dim[0], dim[1], dim[2], kept),
            100);
    }
    expect_correct(&(Trial){"TopK(int32[40,3000], [20])", .integer_limit = INT32_MAX});
}

/* A small UB makes these long lists. The heads of the longest do not fit it. */
Test(index, top_k_keeps_many_keys_in_their_order) {
    static const int kept[] = {150, 250, 330, 700, 1100, 2900, 8863};
    for (int i = 0; i < COUNT_OF(kept); i++) {
        const char *text = arena_printf(&arena, "TopK<largest=%d>(%s[3,%d], [%d])", i % 2,
                                        i % 3 ? "int8" : "float", 3001 + 977 * i, kept[i]);
        expect_method(
            kept[i] < 300 ? "merge-sort" : "merge-path",
            (Trial){text, .settings = {"ub.size=16KiB", "aicpu.launch=1ms"}, .integer_limit = 100});
    }
    expect_method("merge-sort", (Trial){"TopK(float16[8,20011], [2000])"});
    expect_method("merge-path", (Trial){"TopK(float16[3,20011], [7001])", "ascend910a"});
}

/* The search of merge path must order these keys as vmrgsort4 does. */
Test(index, long_lists_of_zeros_infinities_and_nans_are_merged_in_order) {
    static const char *const keys[] = {"Mul(Floor(Abs(float[2,3001])), float[2,3001])",
                                       "Div(Floor(float[2,3001]), Floor(float[2,3001]))"};
    for (int i = 0; i < 2 * COUNT_OF(keys); i++) {
        const char *text = arena_printf(&arena, "TopK(%s%s), [3001])",
                                        i % 2 ? "Identity(" : "Cast<to=10>(", keys[i / 2]);
        expect_method("merge-path", (Trial){text, .settings = {"ub.size=32KiB", "aicpu.launch=1ms"},
                                            PRECISION_FP32});
    }
}

Test(index, a_chip_that_sorts_no_float32_selects_a_few_keys) {
    static const char *const keys[] = {"Floor(float[40,3001])", "Sqrt(float[40,3001])",
                                       "Log(Relu(float[9000,5]))"};
    for (int i = 0; i < 2 * COUNT_OF(keys); i++) {
        const char *text = arena_printf(&arena, "TopK<largest=%d>(%s, [4])", i % 2, keys[i / 2]);
        expect_method("selection",
                      (Trial){text, "ascend910a", {"aicpu.launch=1ms"}, PRECISION_FP32});
    }
}

Test(index, elements_are_gathered_from_a_line_that_outgrows_ub) {
    static const char *const types[] = {"float16", "int8", "int32"};
    static const char *const chips[] = {"ascend310b1", "ascend310p3"};
    for (int i = 0; i < COUNT_OF(types) * COUNT_OF(chips); i++) {
        const char *text = arena_printf(
            &arena, "GatherElements<axis=1>(%s[3,20011], int32[3,9001])", types[i / 2]);
        expect_method("elements",
                      (Trial){text, chips[i % 2], {"ub.size=32KiB"}, .integer_limit = 20011});
    }
}

Test(index, nan_is_not_among_the_smallest) {
    expect_correct_everywhere("TopK<largest=0>(Sqrt(float16[50,2001]), [1])");
}

Test(index, scans_run_either_way_along_any_axis) {
    static const char *const types[] = {"float16", "float", "int32"};
    Random random = {4};
    for (long i = 0; i < trial_count(36); i++) {
        int dim[] = {size(&random, 5), size(&random, i % 5 ? 200 : 5000), size(&random, 40)};
        expect_correct_somewhere(
            &random,
            arena_printf(&arena, "CumSum<exclusive=%d, reverse=%d>(%s[%d,%d,%d], %d)", (int)(i % 2),
                         (int)(i / 2 % 2), types[i % 3], dim[0], dim[1], dim[2],
                         i % 5 ? (int)random_between(&random, 0, 2) : 1),
            100);
    }
    expect_correct_everywhere("CumProd(float[7,9,33], 1)");
    expect_method("segments", (Trial){"CumSum<reverse=1>(float[3,40003], 1)"});
    expect_method("transposed", (Trial){"CumSum(int32[4001,301], 1)", .integer_limit = 100});
}

Test(index, the_first_extreme_of_a_long_line_is_found) {
    expect_correct_everywhere("ArgMax<axis=1>(float16[1,70001])");
    expect_correct_everywhere("ArgMin<axis=1, select_last_index=1>(float16[1,9001])");
    expect_method("runs", (Trial){"ArgMin<axis=1>(float[3,40003])", "ascend310p3"});
    expect_correct(&(Trial){"Hardmax(float[2,30001])", "ascend950pr", .precision = PRECISION_FP32});
}

static void expect_ratio(const char *expression, const char *plain, double most) {
    /* A trial has no inputs, so every index is 0, and all cores would queue for that one line. */
    Trial trial = {expression, .settings = {"l2.same_line_time=0"}};
    double ratio = (double)trial_timed(&arena, &trial).run.cycles /
                   (double)trial_timed(&arena, &(Trial){plain}).run.cycles;
    cr_expect_leq(ratio, most, "%s takes %.1f times as long as %s", expression, ratio, plain);
}

Test(index, costs_stay_near_those_of_plain_operators) {
    const char *sum = "Add(float16[700,900], float16[700,900])";
    expect_ratio("GatherElements<axis=1>(float16[700,900], int32[700,900])", sum, 6);
    expect_ratio("GatherElements<axis=0>(float16[700,900], int32[700,900])", sum, 10);
    expect_ratio("ScatterElements<axis=1>(float16[700,900], int32[700,900], float16[700,900])", sum,
                 100);
    expect_ratio("ScatterElements(float16[100000], int32[100000], float16[100000])",
                 "Add(float16[100000], float16[100000])", 60);
    expect_ratio("ScatterND<reduction=add>(float16[5000,768], int64[2000,1], float16[2000,768])",
                 "Add(float16[7000,768], float16[7000,768])", 3);
    expect_ratio("TopK(float16[48,50257], [40])", "ReduceMax(float16[48,50257], [1])", 15);
    expect_ratio("TopK(float16[1,151936], [50])", "ReduceMax(float16[1,151936], [1])", 15);
    expect_ratio("TopK(float16[48,50257], [2500])", "ReduceMax(float16[48,50257], [1])", 30);
    expect_ratio("TopK(float16[48,50257], [6000])", "ReduceMax(float16[48,50257], [1])", 30);
    expect_ratio("ArgMax<axis=1>(float16[48,50257])", "ReduceMax(float16[48,50257], [1])", 1.7);
    expect_ratio("CumSum(float16[33,20011], 1)", "Softmax(float16[33,20011])", 5);
}

Test(index, a_forced_key_is_obeyed_or_refused) {
    static const char *const expressions[] = {"Gather(float16[500,64], int64[300])",
                                              "CumSum(float16[100,512], 0)"};
    static const char *const lacking[] = {"tile=256", "buffers=1", "strips=1", "bypass=1"};
    for (int i = 0; i < COUNT_OF(expressions); i++) {
        Outcome outcome = trial_timed(&arena, &(Trial){expressions[i], .schedule = "cores=3"});
        cr_expect_eq(outcome.program->tasks.items[0].block_dim, 3);
        for (int key = 0; key < COUNT_OF(lacking); key++) {
            Trial trial = {expressions[i], .schedule = lacking[key]};
            cr_expect_not(trial_compile(&arena, &trial, &outcome), "%s", lacking[key]);
            cr_expect(strstr(outcome.error.message, "no kernel that has these keys"));
        }
    }
}

Test(index, a_chip_that_cannot_sort_leaves_the_whole_node_to_the_ai_cpu) {
    Trial trial = {"TopK<axis=0>(float[30,20,8], [3])", .settings = {"types.vbitsort=none"}};
    cr_expect_eq(trial_timed(&arena, &trial).program->tasks.count, 1);
    expect_correct(&trial);
}
