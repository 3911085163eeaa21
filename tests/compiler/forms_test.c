/* The forms of convolutions, pools and products: their values, and that each removes its cliff. */
#include "base/numbers.h"
#include "tests/compiler/trial.h"

#include <criterion/criterion.h>
#include <string.h>

static const char *const chips[] = {"ascend910a",  "ascend310p3", "ascend310", "ascend910b3",
                                    "ascend950pr", "ascend310b1", "classroom"};

/* The form must be right on every chip that takes it, and some chip must take it. */
static void expect_form(const char *form, Trial trial) {
    int takers = 0;
    for (int i = 0; i < COUNT_OF(chips); i++) {
        Arena arena = {0};
        trial.chip = chips[i];
        const char *log = trial_timed(&arena, &trial).log;
        const char *verdict = strstr(log, arena_printf(&arena, "%s: ", form));
        const char *end = verdict ? strchr(verdict, '\'') : NULL;
        if (end && strncmp(strchr(end + 1, '\''), "': chosen", strlen("': chosen")) == 0) {
            takers++;
            expect_correct(&trial);
        }
        arena_free(&arena);
    }
    cr_expect_gt(takers, 0, "no chip takes %s for %s", form, trial.expression);
}

static double cycles_of(const char *chip, const char *expression) {
    Arena arena = {0};
    double cycles = (double)trial_timed(&arena, &(Trial){expression, chip}).run.cycles;
    arena_free(&arena);
    return cycles;
}

static void expect_within(double ratio, const char *chip, const char *expression,
                          const char *equal) {
    cr_expect_leq(cycles_of(chip, expression), ratio * cycles_of(chip, equal), "%s on %s",
                  expression, chip);
}

Test(forms, depthwise_convolutions_and_pools_go_to_the_cube) {
    expect_form("on-cube", (Trial){"Add(Relu(Conv<group=37, pads=[2,2,2,2], strides=[2,1]>("
                                   "float[2,37,19,23], const float[37,1,5,5], const float[37])), "
                                   "float[2,37,10,23])"});
    expect_form("on-cube", (Trial){"Conv<group=21>(float[1,21,300], float[63,1,9])"});
    expect_form("on-cube", (Trial){"AveragePool<kernel_shape=[3,3], pads=[1,1,1,1]>("
                                   "float16[1,40,45,47])"});
}

Test(forms, a_batch_fills_the_lanes_that_few_channels_leave_empty) {
    expect_form("folded", (Trial){"MaxPool<kernel_shape=[9,9]>(float[11,3,40,37])"});
    expect_form(
        "folded-on-cube",
        (Trial){"Mul(Conv<group=3>(float[7,3,30,33], const float[3,1,5,5], const float[3]), "
                "float[7,1,1,1])"});
    expect_within(1.2, "ascend910b3", "AveragePool<kernel_shape=[15,15]>(float16[8,2,99,99])",
                  "AveragePool<kernel_shape=[15,15]>(float16[1,16,99,99])");
}

Test(forms, narrow_groups_leave_a_small_cube) {
    expect_form("on-vector",
                (Trial){"Relu(Conv<group=19>(float[1,38,30,31], const float[57,2,3,3]))",
                        .settings = {"cube.m=1", "cube.n=2"}});
}

Test(forms, any_count_of_groups_is_right) {
    expect_correct_everywhere("Sigmoid(Conv<group=23>(float[2,46,7,9], const float[46,2,3,3]))");
    expect_correct_everywhere(
        "Add(Conv<group=83>(float[1,249,6,5], const float[83,3,2,2], const float[83]), "
        "float[1,83,5,4])");
    expect_correct_everywhere("Conv<group=71>(float[1,71,4,5,6], const float[71,1,3,2,2])");
    expect_correct_everywhere("ConvInteger<group=41>(int8[2,41,9,9], const int8[41,1,3,3])");
}

Test(forms, groups_of_zeros_complete_the_last_merged_group) {
    expect_form("padded-groups", (Trial){"Relu(Conv<group=83, pads=[1,1,1,1]>(float[2,249,6,5], "
                                         "const float[249,3,3,3], const float[249]))"});
    expect_form(
        "padded-groups",
        (Trial){"ConvInteger<group=67, strides=[2,2]>(int8[1,201,9,9], const int8[201,3,3,3])"});
    expect_within(1.3, "ascend910b3",
                  "Conv<group=311>(float16[1,933,7,7], const float16[933,3,3,3])",
                  "Conv<group=320>(float16[1,960,7,7], const float16[960,3,3,3])");
}

Test(forms, resampling_is_a_product_with_a_banded_matrix) {
    expect_form("product", (Trial){"Resize<mode=linear>(float16[2,5,19,23], , [1.0,1.0,2.0,1.7])"});
    expect_form("product", (Trial){"Resize<mode=cubic, antialias=1>(float[1,3,41,37], , "
                                   "[1.0,1.0,0.4,0.6])"});
    expect_correct(
        &(Trial){"Resize<mode=linear>(float[2,5,19,23], , [1.0,1.0,0.5,1.7])", .no_forms = true});
    expect_within(1.5, "ascend910b3",
                  "Resize<mode=linear>(float16[4,48,50,50], , [1.0,1.0,2.0,2.0])",
                  "Resize(float16[4,48,50,50], , [1.0,1.0,2.0,2.0])");
}

Test(forms, a_value_is_copied_once_into_a_frame_on_several_axes) {
    expect_form("filled", (Trial){"Pad(float[3,5,37,41], [0,1,2,3,0,2,1,1], 1.5)"});
    expect_form("filled", (Trial){"Pad(int8[3,5,37,41], [0,0,2,0,0,0,-1,7])"});
    expect_form("borders", (Trial){"MaxPool<kernel_shape=[2,2]>(Pad(Conv(float[1,3,150,150], const "
                                   "float[72,3,1,1]), [0,0,1,0,0,0,0,1], 0.5))"});
    expect_within(2, "ascend910b3", "Pad(float16[8,30,100,100], [0,1,1,1,0,1,1,1])",
                  "Relu(float16[8,32,102,102])");
}

Test(forms, a_gather_packs_short_rows_where_strips_outgrow_ub) {
    static const char *const expressions[] = {"Add(int8[183,6,13], int8[13])",
                                              "Softmax(float16[278,15])",
                                              "Slice(int32[199,8], [1], [99], [-1])"};
    for (int i = 0; i < COUNT_OF(expressions); i++)
        expect_form("gathered", (Trial){expressions[i], .settings = {"ub.size=16KiB"}});
}

Test(forms, a_prime_count_of_groups_costs_about_what_its_neighbour_does) {
    expect_within(1.2, "ascend910b3",
                  "Conv<group=509>(float16[1,1018,14,14], const float16[1018,2,3,3])",
                  "Conv<group=512>(float16[1,1024,14,14], const float16[1024,2,3,3])");
    expect_within(1.3, "ascend310b1",
                  "Conv<group=499>(float16[1,1497,14,14], const float16[1497,3,3,3])",
                  "Conv<group=496>(float16[1,1488,14,14], const float16[1488,3,3,3])");
}

/* A block of float32 has 8 channels, so the last of three merged groups here would lack one. */
Test(forms, no_merged_group_ends_beyond_its_input) {
    expect_form("on-cube", (Trial){"Conv<group=35>(float[1,35,60,60], const float[35,1,9,9])",
                                   .precision = PRECISION_FP32});
}

Test(forms, a_volume_is_pooled_in_depth_and_then_by_planes) {
    Trial trial = {"AveragePool<kernel_shape=[3,2,3], pads=[1,0,1,1,1,0], strides=[2,1,2]>("
                   "float16[2,21,7,9,11])",
                   "ascend310p3"};
    expect_correct(&trial);
    expect_within(2, "ascend910b3", "MaxPool<kernel_shape=[3,3,3]>(float16[1,96,16,28,28])",
                  "MaxPool<kernel_shape=[3,3]>(float16[16,96,28,28])");
}

/* A block of bytes holds 32 channels, and a group of floats on the cube has as few as 16. */
Test(forms, groups_never_share_a_block_of_bytes) {
    expect_correct_everywhere("QuantizeLinear<output_dtype=3>(Conv<group=32>("
                              "Sign(float[1,32,24,16]), Sign(const float[32,1,5,5])), 0.5)");
}

Test(forms, weights_grow_by_a_bounded_factor) {
    Arena arena = {0};
    Trial trial = {"Conv<group=2003>(float16[1,2003,4,6,6], const float16[2003,1,3,3,3])",
                   "ascend910b3"};
    int64_t bytes = 0;
    const Program *program = trial_timed(&arena, &trial).program;
    VEC_EACH (const ProgramTensor, tensor, &program->tensors)
        bytes += tensor->role == TENSOR_CONSTANT ? tensor->bytes : 0;
    cr_expect_leq(bytes, 32 * 2003 * 27 * 2);
    arena_free(&arena);
}

Test(forms, windows_that_do_not_overlap_are_a_product) {
    expect_form("patches", (Trial){"Relu(Conv<strides=[4,7]>(float[3,3,13,15], "
                                   "const float[21,3,4,7], const float[21]))"});
    expect_form("patches", (Trial){"Conv(float[150,70,1,1], const float[90,70,1,1])"});
    expect_form("patches", (Trial){"Conv(float[37,3,2,5,5], float[19,3,2,5,5])"});
    expect_within(1.1, "ascend910b3", "Conv(float16[256,3,40,40], const float16[96,3,40,40])",
                  "MatMul(float16[256,4800], const float16[4800,96])");
}

Test(forms, short_matrices_that_share_b_are_stacked) {
    expect_form("stacked", (Trial){"Mul(Add(MatMul(float16[13,3,1,200], const float16[200,270]), "
                                   "const float16[270]), float16[3,1,1])"});
    expect_within(1.1, "ascend910a", "MatMul(float16[32,1,2048], const float16[2048,2048])",
                  "MatMul(float16[32,2048], const float16[2048,2048])");
    expect_within(1.1, "ascend310p3", "Conv(float16[512,3,7,7], const float16[500,3,7,7])",
                  "MatMul(float16[512,147], const float16[147,500])");
}

Test(forms, tiny_products_are_multiplications_and_sums) {
    expect_form("multiply-reduce", (Trial){"Tanh(MatMul(float[301,1,50], float[301,50,1]))"});
    expect_form("multiply-reduce", (Trial){"MatMul(float[9,70,2,3], float[70,3,17])"});
    expect_within(1.1, "ascend310p3", "MatMul(float16[9000,1,96], float16[9000,96,1])",
                  "ReduceSum(Mul(float16[9000,96], float16[9000,96]), [1])");
}

Test(forms, a_schedule_that_names_the_kernel_picks_its_unit) {
    static const char *const keys[] = {"tile=2048", "l1=64x16x144"};
    for (int i = 0; i < COUNT_OF(keys); i++) {
        Arena arena = {0};
        Trial trial = {"Conv<group=32>(float16[1,32,30,30], const float16[32,1,3,3])",
                       "ascend310b1", .schedule = arena_printf(&arena, "Conv_0:%s", keys[i])};
        cr_expect_not_null(trial_task_with(trial_timed(&arena, &trial).program, keys[i]));
        arena_free(&arena);
    }
}

Test(forms, depthwise_is_as_quick_as_the_groups_that_it_becomes) {
    expect_within(1.05, "ascend310b1",
                  "Conv<group=96>(float16[1,96,30,30], const float16[96,1,3,3])",
                  "Conv<group=6>(float16[1,96,30,30], const float16[96,16,3,3])");
    expect_within(1.05, "ascend910b3",
                  "Conv<group=32>(float16[1,32,70,70], const float16[32,1,51,51])",
                  "Conv<group=2>(float16[1,32,70,70], const float16[32,16,51,51])");
}

Test(forms, the_powers_of_an_lp_pool_may_exceed_float16) {
    expect_correct_everywhere("LpPool<kernel_shape=[3,3]>(Mul(float16[2,20,13,13], 300.0))");
    expect_correct_everywhere("LpPool<kernel_shape=[2,3,2], p=3>(Mul(float32[1,3,5,7,9], 300.0))");
}
