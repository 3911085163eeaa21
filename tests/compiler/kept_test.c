/* Tensors that stay in L1 or UB from launch to launch. */
#include "base/numbers.h"
#include "base/text.h"
#include "tests/compiler/trial.h"

#include <criterion/criterion.h>
#include <inttypes.h>
#include <string.h>

static int count_role(const Program *program, TensorRole role) {
    int count = 0;
    for (int i = 0; i < program->tensors.count; i++)
        count += program->tensors.items[i].role == role;
    return count;
}

static int64_t dram_bytes(const Outcome *outcome) {
    return outcome->run.counters.dram_read_bytes + outcome->run.counters.dram_write_bytes;
}

static const char *convolution(Arena *arena, const char *input, int64_t from, int64_t to,
                               int64_t side, int64_t stride) {
    int64_t pad = side / 2;
    return arena_printf(arena,
                        "Relu(Conv<pads=[%" PRId64 ",%" PRId64 ",%" PRId64 ",%" PRId64
                        "], strides=[%" PRId64 ",%" PRId64 "]>(%s, const float16[%" PRId64
                        ",%" PRId64 ",%" PRId64 ",%" PRId64 "]))",
                        pad, pad, pad, pad, stride, stride, input, to, from, side, side);
}

static const char *random_layers(Arena *arena, Random *random, int64_t batch) {
    int64_t channels = awkward_size(random, 40);
    const char *layers =
        arena_printf(arena, "float16[%" PRId64 ",%" PRId64 ",%" PRId64 ",%" PRId64 "]", batch,
                     channels, random_between(random, 5, 30), random_between(random, 5, 30));
    for (int layer = 0; layer < 4; layer++) {
        int64_t next = awkward_size(random, 70);
        layers = convolution(arena, layers, channels, next, 1 + 2 * random_between(random, 0, 1),
                             1 + (random_between(random, 0, 3) == 0));
        if (random_between(random, 0, 3) == 0)
            layers = arena_printf(arena, "MaxPool<kernel_shape=[3,3], pads=[1,1,1,1]>(%s)", layers);
        channels = next;
    }
    return layers;
}

Test(kept, random_layers_have_the_right_values) {
    static const char *const chips[] = {"classroom",  "ascend310b1", "ascend310",  "ascend310p3",
                                        "ascend910a", "ascend910b3", "ascend950pr"};
    Arena arena = {0};
    Random random = {7};
    int kept[COUNT_OF(chips)] = {0};
    for (int i = 0; i < trial_count(4 * COUNT_OF(chips)); i++) {
        Trial trial = {random_layers(&arena, &random, random_between(&random, 1, 2)),
                       chips[i % COUNT_OF(chips)],
                       {"core.count=1", i % 3 == 0 ? "l1.size=96KiB" : NULL}};
        expect_correct(&trial);
        kept[i % COUNT_OF(chips)] += count_role(trial_timed(&arena, &trial).program, TENSOR_IN_L1);
    }
    for (int i = 0; i < COUNT_OF(chips); i++)
        cr_expect_gt(kept[i], 0, "nothing was kept on %s", chips[i]);
    arena_free(&arena);
}

/* Its feature maps have 64, 32 and 16 channels. */
static const char *narrowing_layers(Arena *arena, const char *input) {
    for (int64_t layer = 0, channels = 16; layer < 7; layer++) {
        int64_t next = INT64_C(64) >> layer / 3;
        input = convolution(arena, input, channels, next, 3, 1);
        channels = next;
    }
    return input;
}

/* A slow DRAM makes divisions worth while. */
Test(kept, each_core_keeps_its_own_images) {
    static const char *const chips[] = {"classroom", "ascend310", "ascend310p3", "ascend910b3"};
    Arena arena = {0};
    Random random = {11};
    int kept[COUNT_OF(chips)] = {0};
    for (int i = 0; i < trial_count(4 * COUNT_OF(chips)); i++) {
        const char *layers = i < COUNT_OF(chips)
                                 ? narrowing_layers(&arena, "float16[3,16,33,35]")
                                 : random_layers(&arena, &random, random_between(&random, 2, 6));
        Trial trial = {layers,
                       chips[i % COUNT_OF(chips)],
                       {"core.count=3", "l2.size=0", "dram.bandwidth=4GB/s"}};
        expect_correct(&trial);
        const Program *program = trial_timed(&arena, &trial).program;
        VEC_EACH (const Task, task, &program->tasks)
            kept[i % COUNT_OF(chips)] += task->block_dim > 1 && task_has_kept_tensor(program, task);
    }
    for (int i = 0; i < COUNT_OF(chips); i++)
        cr_expect_gt(kept[i], 0, "nothing was divided on %s", chips[i]);
    arena_free(&arena);
}

/* One image or one sequence, through layers that treat each row alone. */
static const char *random_rowwise_layers(Arena *arena, Random *random) {
    bool is_image = random_between(random, 0, 1);
    int64_t width = awkward_size(random, 90);
    int64_t rows = 6 * random_between(random, 1, 8);
    const char *layers =
        is_image ? arena_printf(arena, "float16[1,%" PRId64 ",%" PRId64 ",%" PRId64 "]", width,
                                rows, random_between(random, 5, 30))
                 : arena_printf(arena, "float16[%" PRId64 ",%" PRId64 "]", 16 * rows, width);
    for (int layer = 0; layer < 5; layer++) {
        int64_t next = awkward_size(random, 130);
        layers = is_image ? convolution(arena, layers, width, next, 1, 1)
                          : arena_printf(arena,
                                         "Tanh(MatMul(%s, const float16[%" PRId64 ",%" PRId64 "]))",
                                         layers, width, next);
        width = next;
    }
    return layers;
}

Test(kept, each_core_keeps_its_own_rows) {
    static const char *const chips[] = {"classroom", "ascend310", "ascend310p3", "ascend910b3"};
    Arena arena = {0};
    Random random = {13};
    int kept[COUNT_OF(chips)] = {0};
    for (int i = 0; i < trial_count(6 * COUNT_OF(chips)); i++) {
        Trial trial = {random_rowwise_layers(&arena, &random),
                       chips[i % COUNT_OF(chips)],
                       {"core.count=3", "l2.size=0", "dram.bandwidth=4GB/s"}};
        expect_correct(&trial);
        const Program *program = trial_timed(&arena, &trial).program;
        VEC_EACH (const ProgramTensor, tensor, &program->tensors)
            kept[i % COUNT_OF(chips)] += tensor_is_kept(tensor) && strstr(tensor->name, "/part");
    }
    for (int i = 0; i < COUNT_OF(chips); i++)
        cr_expect_gt(kept[i], 0, "nothing was divided on %s", chips[i]);
    arena_free(&arena);
}

Test(kept, weights_last_from_run_to_run) {
    static const char *const chips[] = {"classroom", "ascend310p3", "ascend910b3"};
    Arena arena = {0};
    const char *layers = narrowing_layers(&arena, "float16[1,16,6,6]");
    for (int i = 0; i < COUNT_OF(chips); i++) {
        Trial trial = {layers, chips[i], {"core.count=2", "l2.size=0", "l1.size=1MiB"}};
        Outcome once = trial_timed(&arena, &trial);
        trial.repeats = 3;
        Outcome last = {0};
        cr_assert(trial_run(&arena, &trial, &last), "%s", last.error.message);
        cr_expect_lt(dram_bytes(&last), dram_bytes(&once) / 2, "%s", chips[i]);
        cr_expect_lt(last.run.cycles, once.run.cycles, "%s", chips[i]);
        cr_expect(program_has_setup(last.program) && !program_has_setup(last.run.program));
        expect_correct(&trial);

        RunResult first;
        cr_assert(run_program(&arena, last.program, &(RunOptions){0}, &first, &last.error));
        cr_expect_gt(first.counters.dram_read_bytes, dram_bytes(&once) / 2,
                     "the first run must load the weights on %s", chips[i]);
    }
    arena_free(&arena);
}

Test(kept, a_weight_that_many_launches_read_is_fetched_once) {
    static const char *const chips[] = {"classroom", "ascend910a", "ascend910b3"};
    Arena arena = {0};
    const char *products = "Tanh(MatMul(float16[20,200], const float16[200,200]))";
    for (int i = 0; i < 7; i++)
        products = arena_printf(&arena, "Tanh(MatMul(%s, x1))", products);
    for (int i = 0; i < COUNT_OF(chips); i++) {
        Trial trial = {products, chips[i], {"core.count=2", "l2.size=0", "dram.bandwidth=4GB/s"}};
        Outcome outcome = trial_timed(&arena, &trial);
        cr_expect_lt(outcome.run.counters.dram_read_bytes, INT64_C(6) * 200 * 200 * 2, "%s",
                     chips[i]);
        expect_correct(&trial);
    }
    arena_free(&arena);
}

Test(kept, a_larger_l1_saves_traffic_and_time) {
    static const char *const sizes[] = {"l1.size=128KiB", "l1.size=384KiB", "l1.size=1MiB"};
    Arena arena = {0};
    const char *layers = narrowing_layers(&arena, "float16[1,16,48,48]");
    Outcome last = {0};
    for (int i = 0; i < COUNT_OF(sizes); i++) {
        Outcome outcome =
            trial_timed(&arena, &(Trial){layers, "classroom", {"l2.size=0", sizes[i]}});
        cr_expect(i == 0 || dram_bytes(&outcome) < dram_bytes(&last) * 9 / 10, "%s", sizes[i]);
        cr_expect(i == 0 || outcome.run.cycles < last.run.cycles, "%s", sizes[i]);
        last = outcome;
    }
    cr_expect_eq(count_role(last.program, TENSOR_TEMPORARY), 0);
    arena_free(&arena);
}

Test(kept, a_slow_path_is_left_alone) {
    Arena arena = {0};
    const char *layers = narrowing_layers(&arena, "float16[1,16,24,24]");
    Trial trial = {layers, "classroom", {"path.l0c_to_l1=1", "path.ub_to_l1=1"}};
    cr_expect_eq(count_role(trial_timed(&arena, &trial).program, TENSOR_IN_L1), 0);
    arena_free(&arena);
}

Test(kept, ub_serves_where_l1_is_out_of_reach) {
    Arena arena = {0};
    Trial trial = {"MaxPool<kernel_shape=[2,2]>(MaxPool<kernel_shape=[2,2]>(float16[1,16,20,20]))",
                   "classroom",
                   {"l2.size=0", "dram.bandwidth=4GB/s", "path.l1_to_ub=0"}};
    cr_expect_gt(count_role(trial_timed(&arena, &trial).program, TENSOR_IN_UB), 0);
    expect_correct(&trial);
    arena_free(&arena);
}

Test(kept, what_one_core_uses_stays_there_although_the_chip_has_more) {
    Arena arena = {0};
    Trial trial = {"MaxPool<kernel_shape=[2,2]>(MaxPool<kernel_shape=[2,2]>(float16[1,16,3,3]))",
                   "classroom",
                   {"core.count=2"}};
    const Program *program = trial_timed(&arena, &trial).program;
    cr_expect_gt(count_role(program, TENSOR_IN_L1) + count_role(program, TENSOR_IN_UB), 0);
    expect_correct(&trial);
    arena_free(&arena);
}
