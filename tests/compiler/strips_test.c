/* Short, odd, strided and reversed axes: the values, and the cycles against those of plain rows. */
#include "base/numbers.h"
#include "tests/compiler/trial.h"

#include <criterion/criterion.h>
#include <string.h>

static const char *const chips[] = {"ascend910a",  "ascend310p3", "ascend310", "ascend910b3",
                                    "ascend950pr", "ascend310b1", "classroom"};

static const char *rearrangement(Arena *arena, Random *random, int form) {
    static const char *const types[] = {"float16", "float", "uint8", "int32", "int16"};
    const char *type = types[random_between(random, 0, COUNT_OF(types) - 1)];
    long rows = random_between(random, 200, 900);
    long odd = awkward_size(random, 33);
    long few = random_between(random, 2, 5);
    switch (form) {
    case 0:
        return arena_printf(arena, "Transpose<perm=[1,2,0]>(%s[%ld,%ld,%ld])", type, few, odd,
                            rows);
    case 1:
        return arena_printf(arena, "Slice(%s[%ld,%ld], [-1], [-9999], [1], [%ld])", type, odd, rows,
                            1 - few);
    case 2:
        return arena_printf(arena, "Slice(%s[%ld,%ld], [1], [9999], [1], [%ld])", type, odd, rows,
                            few);
    case 3:
        return arena_printf(arena, "DepthToSpace<blocksize=%ld>(%s[1,%ld,%ld,7])", few, type,
                            3 * few * few, odd);
    case 4:
        return arena_printf(arena, "Concat<axis=1>(%s[%ld,%ld], %s[%ld,%ld])", type, rows, few,
                            type, rows, odd);
    case 5:
        return arena_printf(arena, "Mul(float16[%ld,%ld,%ld], float16[%ld,1,%ld])", rows, odd, few,
                            rows, few);
    case 6:
        return arena_printf(arena, "Softmax(float16[%ld,%ld])", rows, few);
    default:
        return arena_printf(arena, "ReduceMax(float16[%ld,%ld], [%ld])", 40 * rows, few, odd % 2);
    }
}

Test(strips, random_rearrangements_are_right) {
    Random random = {11};
    for (int i = 0; i < trial_count(8 * COUNT_OF(chips)); i++) {
        Arena arena = {0};
        Trial trial = {rearrangement(&arena, &random, i % 8), chips[i % COUNT_OF(chips)]};
        trial.settings[0] = i % 3 == 0 ? "core.count=1" : NULL;
        expect_correct(&trial);
        arena_free(&arena);
    }
}

Test(strips, rows_of_a_power_of_two_are_right) {
    expect_correct_everywhere("Transpose(uint8[16,3001])");
    expect_correct_everywhere("Transpose(uint8[3001,16])");
    expect_correct_everywhere("Transpose(int32[4,3001])");
    expect_correct_everywhere("Transpose<perm=[0,2,1]>(float16[3,256,20])");
}

Test(strips, a_strip_may_be_a_run_of_its_own) {
    for (int i = 0; i < COUNT_OF(chips); i++)
        expect_correct(&(Trial){"Transpose<perm=[1,0,2]>(float16[3,211,35])", chips[i],
                                .schedule = "strips=1 tile=5376"});
}

Test(strips, ragged_channels_leave_their_blocks_with_small_odd_planes) {
    expect_correct_everywhere("Conv(float16[70,1,7,7], const float16[20,1,1,1])");
    expect_correct_everywhere("Conv(float16[70,1,3,3], const float16[17,1,1,1])");
}

Test(strips, a_row_that_lies_across_the_lanes_is_not_filled_up) {
    for (int i = 0; i < COUNT_OF(chips); i++)
        expect_correct(&(Trial){"ReduceMax(float16[90,5], [0])", chips[i], .schedule = "strips=1"});
}

Test(strips, a_last_tile_may_be_nearly_empty) {
    for (int rows = 513; rows < 530; rows += 4) {
        Arena arena = {0};
        const char *forms[] = {"Transpose(uint8[%d,3])", "Relu(Transpose(float16[%d,17]))",
                               "Slice(float16[%d], [-1], [-9999], [0], [-1])"};
        for (int i = 0; i < COUNT_OF(forms); i++)
            expect_correct(&(Trial){arena_printf(&arena, forms[i], rows), "ascend910a",
                                    .schedule = i == 2 ? "tile=256 strips=1" : "tile=2048"});
        arena_free(&arena);
    }
}

Test(strips, a_row_of_bytes_that_every_tile_shares_is_stored_exactly) {
    expect_correct(&(Trial){"Expand(uint8[1,3003], [40,3003])", "ascend910a", {"core.count=1"}});
}

Test(strips, short_rows_are_stored_even_if_ub_has_no_room_for_strips) {
    const char *expressions[] = {
        "SpaceToDepth<blocksize=3>(uint8[2,7,36,15])", "Pad(int8[7,9,65,3], [0,0,1,1,0,2,1,2])",
        "Transpose<perm=[0,2,3,1]>(Conv(float16[4,2,3,5], const float16[5,2,1,1]))"};
    for (int i = 0; i < COUNT_OF(expressions); i++)
        expect_correct(&(Trial){expressions[i], "ascend910a", {"ub.size=16KiB"}});
}

Test(strips, a_small_transpose_of_bytes_fits_every_chip) {
    for (int i = 0; i < COUNT_OF(chips); i++)
        expect_correct(&(Trial){
            "Greater(Transpose<perm=[2,3,1,0]>(uint8[63,31,8,4]), const uint8[31,63])", chips[i]});
}

Test(strips, interleaved_pairs_rotate) {
    expect_correct_everywhere(
        "RotaryEmbedding<interleaved=1>(float16[1,3,37,24], float16[1,37,12], float16[1,37,12])");
    expect_correct_everywhere("RotaryEmbedding<interleaved=1, rotary_embedding_dim=10>("
                              "float16[2,3,37,24], float16[2,37,5], float16[2,37,5])");
}

static void expect_at_most(double ratio, const char *expression, const char *plain) {
    for (int i = 0; i < COUNT_OF(chips); i++) {
        Arena arena = {0};
        int64_t cycles = trial_timed(&arena, &(Trial){expression, chips[i]}).run.cycles;
        int64_t least = trial_timed(&arena, &(Trial){plain, chips[i]}).run.cycles;
        cr_expect((double)cycles <= ratio * (double)least, "%s on %s: %ld cycles, against %ld",
                  expression, chips[i], (long)cycles, (long)least);
        arena_free(&arena);
    }
}

Test(strips, rearranging_costs_little_more_than_copying) {
    const char *copy = "Relu(float16[600000])";
    expect_at_most(4, "Slice(float16[600,1000], [-1], [-9999], [1], [-1])", copy);
    expect_at_most(3, "Slice(float16[600,1000], [0], [9999], [1], [3])", copy);
    expect_at_most(3, "Transpose(float16[200000,3])", copy);
    expect_at_most(3, "Transpose(float16[3,200000])", copy);
    expect_at_most(3, "Transpose(uint8[37500,16])", copy);
    expect_at_most(2, "Transpose(int32[4,75000])", copy);
    expect_at_most(3, "SpaceToDepth<blocksize=2>(float16[1,15,200,200])", copy);
    expect_at_most(4, "DepthToSpace<blocksize=3>(float16[1,27,149,149])", copy);
    expect_at_most(3, "Add(float16[200000,3], float16[3])", copy);
    expect_at_most(3, "ReduceMax(float16[120000,5], [1])", copy);
    expect_at_most(5, "Concat<axis=1>(float16[300000,1], float16[300000,1])", copy);
}

Test(strips, an_odd_plane_costs_no_more_than_a_larger_even_one) {
    expect_at_most(1.5, "Conv(float16[4,64,29,29], const float16[64,64,1,1])",
                   "Conv(float16[4,64,32,32], const float16[64,64,1,1])");
}

Test(strips, the_key_is_obeyed_or_refused) {
    Arena arena = {0};
    Trial trial = {"Add(float16[20000,3], float16[3])", "ascend910b3"};
    cr_expect(trial_task_with(trial_timed(&arena, &trial).program, "strips=1"));
    trial.schedule = "strips=0";
    cr_expect_not(trial_task_with(trial_timed(&arena, &trial).program, "strips=1"));
    expect_correct(&trial);

    Outcome outcome = {0};
    trial.chip = "ascend910a";
    cr_expect_not(trial_compile(&arena, &trial, &outcome));
    cr_expect(strstr(outcome.error.message, "need strips"), "%s", outcome.error.message);
    arena_free(&arena);
}

Test(strips, a_sum_in_place_spares_a_value_with_shorter_rows) {
    expect_correct(&(Trial){"Softmax(Add(Mul(MatMul(float32[2,12,24,15], float32[2,12,15,15]), "
                            "float32[]{-0.5}), float32[1,12,24,15]))",
                            "ascend910b3",
                            {"isa.nd2nz=no"},
                            PRECISION_FP32});
}

/* Its loads take along the rows of other cores' tiles. */
Test(strips, a_kernel_in_strips_does_not_write_over_its_operand) {
    expect_correct(
        &(Trial){"Attention<is_causal=1>(float32[3,7,6,32], float32[3,7,8,32], float32[3,7,8,64])",
                 "ascend950pr",
                 {"l2.line=32", "isa.nd2nz=no"},
                 PRECISION_FP32});
}
