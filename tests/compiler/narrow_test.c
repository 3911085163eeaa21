/* Narrow weights and activations, and sparse weights: their values, their bytes and their rates. */
#include "tests/compiler/trial.h"

#include "base/numbers.h"

#include <criterion/criterion.h>
#include <string.h>

static Arena arena;
static Random dice = {17};

static void release(void) {
    arena_free(&arena);
}

TestSuite(narrow, .fini = release);

#define TEXT(...) arena_printf(&arena, __VA_ARGS__)
#define ONE_OF(list) (list)[random_between(&dice, 0, COUNT_OF(list) - 1)]

static const NarrowType weight_types[] = {NARROW_INT8, NARROW_INT4, NARROW_INT4, NARROW_FP8,
                                          NARROW_MXFP4};
static const int64_t groups[] = {0, 0, 16, 32, 64, 96, 128, 256};

static long size(long most) {
    return (long)awkward_size(&dice, most);
}

/* K is a multiple of `unit`. The last form gathers from a stack, as experts do. */
static const char *some_product(int form, long unit) {
    long m = size(form % 2 ? 3 : 150);
    long k = unit * size(600 / unit);
    long n = size(300);
    switch (form % 5) {
    case 0:
        return TEXT("MatMul(float[2,%ld,%ld], const float[%ld,%ld])", m, k, k, n);
    case 1:
        return TEXT("MatMul(float[%ld], Transpose(const float[%ld,%ld]))", k, n, k);
    case 2:
        return TEXT(
            "Relu(Gemm<transA=1,transB=1>(float[%ld,%ld], const float[%ld,%ld], const float[%ld]))",
            k, m, n, k, n);
    case 3:
        return TEXT("Add(Sigmoid(MatMul(float[%ld,%ld], const float[%ld,%ld])), float[%ld,%ld])", m,
                    k, k, n, m, n);
    default:
        m = min_i64(m, 24);
        return TEXT("MatMul(float[%ld,1,1,%ld], Gather(const float[3,%ld,%ld], int32[%ld,2]))", m,
                    k, k, n, m);
    }
}

Test(narrow, weights_of_every_type_are_right_at_any_size) {
    for (int i = 0; i < trial_count(80); i++) {
        Trial trial = trial_on_some_chip(&dice, some_product(i, i % 3 ? 1 : 64));
        trial.narrow = (NarrowOptions){ONE_OF(weight_types), .group = ONE_OF(groups)};
        trial.precision = trial.precision == PRECISION_FP32 ? PRECISION_BF16 : trial.precision;
        expect_correct(&trial);
    }
}

/* In float32 the chip and the reference round each activation to the same step. */
Test(narrow, rounded_activations_are_right_at_any_size) {
    for (int i = 0; i < trial_count(40); i++) {
        NarrowType weights = ONE_OF(weight_types);
        bool has_floats = weights >= NARROW_FP8;
        Trial trial = {some_product(i, i % 2 ? 1 : 4),
                       has_floats || i % 3 == 0 ? "ascend950pr" : "ascend910b3",
                       {"cube.sparse=all"},
                       PRECISION_FP32};
        trial.narrow = (NarrowOptions){weights, has_floats ? NARROW_FP8 : NARROW_INT8,
                                       has_floats ? 32 * (i % 3) : 0, i % 4 == 0};
        expect_correct(&trial);
    }
}

Test(narrow, pruned_weights_are_right_at_any_size) {
    for (int i = 0; i < trial_count(30); i++) {
        Trial trial = trial_on_some_chip(&dice, some_product(i, i % 7 ? 4 : 1));
        trial.settings[trial.settings[0] ? 6 : 0] = "cube.sparse=all";
        trial.narrow =
            (NarrowOptions){i % 3 || trial.precision == PRECISION_FP32 ? NARROW_FLOAT : NARROW_INT8,
                            .is_sparse = true};
        expect_correct(&trial);
    }
}

static const char *blocked_product(long m, long block, long blocks, long n, bool has_zero_points) {
    return TEXT("com.microsoft.MatMulNBits<K=%ld,N=%ld,block_size=%ld>(float16[%ld,%ld], "
                "const uint8[%ld,%ld,%ld], const float16[%ld]%s)",
                block * blocks, n, block, m, block * blocks, n, blocks, block / 2, n * blocks,
                has_zero_points ? TEXT(", const uint8[%ld]", n * ((blocks + 1) / 2)) : "");
}

Test(narrow, a_models_own_blocks_are_right_at_any_size) {
    for (int i = 0; i < trial_count(24); i++) {
        long blocks = size(9);
        long n = size(150);
        Trial trial = trial_on_some_chip(
            &dice, blocked_product(size(i % 3 ? 4 : 70), 16L << i % 4, blocks, n, i / 4 % 2));
        trial.precision = PRECISION_FP16;
        expect_correct(&trial);
    }
    expect_correct_everywhere("MatMul(float16[40,100], DequantizeLinear(const uint8[100,70], "
                              "Abs(const float16[70]), const uint8[70]))");
    expect_correct_everywhere(
        "MatMul(float16[3,40,64], DequantizeLinear<axis=2>(const int8[3,64,70], "
        "Abs(const float16[70]), const int8[70]))");
    expect_correct_everywhere("MatMul(float16[40,64], DequantizeLinear(const float8e5m2[64,70], "
                              "Abs(const float16[70])))");
}

static bool takes_digits(const Outcome *outcome) {
    const char *row = strstr(outcome->log, "digits: ");
    return row && strncmp(strstr(row, "': "), "': chosen", strlen("': chosen")) == 0;
}

Test(narrow, few_rows_become_digits_and_many_meet_dequantised_weights) {
    for (long rows = 1; rows <= 64; rows *= 64) {
        Outcome outcome = {0};
        cr_assert(trial_compile(&arena, &(Trial){blocked_product(rows, 128, 32, 14336, false)},
                                &outcome));
        cr_expect_eq(takes_digits(&outcome), rows == 1, "%s", outcome.log);
    }
}

/* This UB is too small to widen weights, and DRAM too slow for floats, so digits win at any size.
 */
Test(narrow, digits_are_right_at_any_size) {
    static const char *const chips[] = {"ascend910b3", "ascend310p3", "ascend910a"};
    for (int i = 0; i < trial_count(18); i++) {
        long n = 100 + size(100);
        Trial trial = {blocked_product(size(2), 64L << i % 2, 2 + size(5), n, i % 4 < 2),
                       chips[i % 3],
                       {"ub.size=32KiB", "dram.bandwidth=1GB/s"}};
        if (i >= 12) {
            trial.expression =
                TEXT("Relu(Add(MatMul(float[2,1,%ld], const float[%ld,%ld]), const float[%ld]))",
                     3 * n, 3 * n, n, n);
            trial.narrow.weights = i % 2 ? NARROW_INT4 : NARROW_INT8;
        }
        Outcome outcome = {0};
        cr_assert(trial_run(&arena, &trial, &outcome), "%s: %s", trial.expression,
                  outcome.error.message);
        cr_expect(takes_digits(&outcome), "%s: %s", trial.expression, outcome.log);
        cr_expect_lt(outcome.worst_error, 2e-3, "%s", trial.expression);
    }
}

static double dram_bytes_per_weight(const char *chip, long rows, NarrowOptions narrow) {
    Trial trial = {TEXT("MatMul(float16[%ld,2048], const float16[2048,2048])", rows),
                   chip,
                   {"cube.sparse=all"},
                   .narrow = narrow};
    double bytes = (double)trial_timed(&arena, &trial).run.counters.dram_read_bytes;
    return (bytes - (double)rows * 2048 * 2) / (2048 * 2048);
}

Test(narrow, weights_stay_narrow_in_dram) {
    static const struct {
        const char *chip;
        NarrowOptions narrow;
        double bytes;
    } cases[] = {
        {"ascend910b3", {NARROW_FLOAT}, 2},
        {"ascend910b3", {NARROW_INT8}, 1},
        {"ascend910b3", {NARROW_INT4}, 0.5},
        {"ascend910b3", {NARROW_INT4, .group = 128}, 0.516},
        {"ascend910b3", {NARROW_INT4, NARROW_INT8}, 0.5},
        {"ascend910b3", {NARROW_FP8}, 1},
        {"ascend910b3", {.is_sparse = true}, 1.125},
        {"ascend910a", {NARROW_INT4}, 1},
        {"ascend950pr", {NARROW_INT4, .group = 64}, 0.531},
        {"ascend950pr", {NARROW_MXFP4}, 0.563},
        {"ascend950pr", {NARROW_MXFP4, NARROW_FP8}, 0.531},
    };
    for (int i = 0; i < 2 * COUNT_OF(cases); i++) {
        double bytes =
            dram_bytes_per_weight(cases[i / 2].chip, i % 2 ? 64 : 1, cases[i / 2].narrow);
        cr_expect_float_eq(bytes, cases[i / 2].bytes, 0.025, "case %d takes %g", i, bytes);
    }
}

static double cube_cycles(const char *chip, NarrowOptions narrow) {
    Trial trial = {"MatMul(float16[512,1024], const float16[1024,1024])", chip, .narrow = narrow};
    return (double)trial_timed(&arena, &trial).run.counters.cube_step_cycles;
}

Test(narrow, bytes_and_sparsity_each_halve_the_cubes_time) {
    double plain = cube_cycles("ascend910b3", (NarrowOptions){0});
    cr_expect_eq(cube_cycles("ascend910b3", (NarrowOptions){.activations = NARROW_INT8}),
                 plain / 2);
    cr_expect_eq(
        cube_cycles("ascend910b3", (NarrowOptions){.activations = NARROW_INT8, .is_sparse = true}),
        plain / 4);
    cr_expect_eq(cube_cycles("ascend910b3", (NarrowOptions){.is_sparse = true}), plain,
                 "only its int8 is sparse");
    cr_expect_eq(cube_cycles("ascend950pr", (NarrowOptions){.activations = NARROW_FP8}), plain / 2);
    cr_expect_eq(cube_cycles("ascend950pr", (NarrowOptions){NARROW_FP8, NARROW_FP8, 32}),
                 plain / 2);
    cr_expect_eq(cube_cycles("ascend950pr", (NarrowOptions){NARROW_MXFP4, NARROW_FP8}), plain / 2);
}

Test(narrow, the_keys_for_fp8_mx_scales_and_sparsity_take_effect) {
    Trial trial = {"MatMul(float16[512,1024], const float16[1024,1024])", "ascend950pr",
                   .narrow = {NARROW_MXFP4, NARROW_FP8}};
    int64_t scaled_by_cube = trial_timed(&arena, &trial).run.counters.cube_step_cycles;
    trial.settings[0] = "isa.cube_mx=no";
    cr_expect_eq(trial_timed(&arena, &trial).run.counters.cube_step_cycles, 2 * scaled_by_cube);

    trial.narrow = (NarrowOptions){NARROW_FP8, NARROW_FP8};
    int64_t native = trial_timed(&arena, &trial).run.counters.cube_step_cycles;
    trial.settings[1] = "isa.fp8=no";
    cr_expect_eq(trial_timed(&arena, &trial).run.counters.cube_step_cycles, 2 * native);

    trial.narrow = (NarrowOptions){.is_sparse = true};
    int64_t dense = trial_timed(&arena, &trial).run.counters.cube_step_cycles;
    trial.settings[2] = "cube.sparse=all";
    cr_expect_eq(trial_timed(&arena, &trial).run.counters.cube_step_cycles, dense / 2);
}

Test(narrow, grouped_int4_weights_gain_in_decoding_and_lose_little_in_a_prefill) {
    static const long rows[] = {1, 1024};
    static const double most[] = {0.5, 1.15};
    for (int i = 0; i < COUNT_OF(rows); i++) {
        Trial trial = {
            TEXT("MatMul(float16[%ld,4096], const float16[4096,%d])", rows[i], i ? 2560 : 14336)};
        double floats = (double)trial_timed(&arena, &trial).run.cycles;
        trial.narrow = (NarrowOptions){NARROW_INT4, .group = 128};
        cr_expect_leq((double)trial_timed(&arena, &trial).run.cycles, most[i] * floats, "%ld rows",
                      rows[i]);
    }
}

Test(narrow, experts_gain_from_narrow_activations) {
    static const char *const chips[] = {"ascend910b3", "ascend950pr"};
    for (int i = 0; i < COUNT_OF(chips); i++) {
        Trial trial = {"MatMul(float16[256,1,1,1024], Gather(const float16[32,1024,2048], "
                       "ArgMax<axis=2, keepdims=0>(float16[256,4,32])))",
                       chips[i]};
        int64_t floats = trial_timed(&arena, &trial).run.cycles;
        trial.narrow.activations = i ? NARROW_FP8 : NARROW_INT8;
        cr_expect_lt(trial_timed(&arena, &trial).run.cycles, floats, "%s", chips[i]);
    }
}

/* The activations come as steps, so that their rounding is the same on the chip. */
Test(narrow, the_fixpipe_scales_each_experts_columns) {
    for (int i = 0; i < trial_count(12); i++) {
        long m = 9 + size(40);
        long k = size(200);
        long n = 16 + size(300);
        const char *type = i % 3 == 2 ? "float8e4m3fn" : "int8";
        Trial trial = {TEXT("MatMul(DequantizeLinear<axis=0>(%s[%ld,1,1,%ld], Abs(float[%ld])), "
                            "Gather(const float[3,%ld,%ld], int32[%ld,2]))",
                            type, m, k, m, k, n, m),
                       i % 3 ? "ascend950pr" : "ascend910b3",
                       .precision = i % 2 ? PRECISION_BF16 : PRECISION_FP16, .integer_limit = 3};
        trial.narrow.weights = i % 3 == 2 ? NARROW_FP8 : i % 4 ? NARROW_INT8 : NARROW_INT4;
        expect_correct(&trial);
    }
}
