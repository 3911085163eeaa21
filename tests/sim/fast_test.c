/* Fast timing on hand-written kernels: what it repeats, and what it must not. */
#include "base/text.h"
#include "tests/sim/harness.h"

#include <math.h>

#define FAST ((RunOptions){.is_fast = true})

/* Each trip loads 16 KiB and works on them for longer than the load takes. It takes `trips`, the
 * bytes from one trip's load to the next, and more instructions for each trip. */
#define STREAM(trips, step, more) ".kernel stream blocks=1\n" STREAM_CODE(trips, step, more)
#define STREAM_CODE(trips, step, more)                                                             \
    "    ld_arg x1, 0\n"                                                                           \
    "    set_flag vector, mte2, 0\n"                                                               \
    "    set_flag vector, mte2, 1\n"                                                               \
    "again:\n"                                                                                     \
    "    wait_flag vector, mte2, x3\n"                                                             \
    "    mul x4, x3, 16384\n"                                                                      \
    "    madd x5, x2, " #step ", x1\n"                                                             \
    "    copy_gm_to_ubuf x4, x5, length=512\n"                                                     \
    "    set_flag mte2, vector, x3\n"                                                              \
    "    wait_flag mte2, vector, x3\n"                                                             \
    "    mov x6, 0\n"                                                                              \
    "work:\n"                                                                                      \
    "    vexp.f16 32768, x4, repeat=64\n"                                                          \
    "    add x6, x6, 1\n"                                                                          \
    "    blt x6, 120, work\n" more "    set_flag vector, mte2, x3\n"                               \
    "    xor x3, x3, 1\n"                                                                          \
    "    add x2, x2, 1\n"                                                                          \
    "    blt x2, " #trips ", again\n"                                                              \
    "    wait_flag vector, mte2, 0\n"                                                              \
    "    wait_flag vector, mte2, 1\n"

#define CHIP ".chip classroom l2.size=4MiB dram.size=64GiB\n"
#define MEGABYTES ".input a f16[524288]\n.input b f16[524288]\n.input c f16[524288]\n"

static int64_t dram_bytes(const Counters *counters) {
    return counters->dram_read_bytes + counters->dram_write_bytes;
}

static void expect_near(int64_t fast, int64_t exact, const char *what) {
    cr_expect_leq(fabs((double)(fast - exact)), 0.005 * (double)exact, "%s: %lld, not %lld", what,
                  (long long)fast, (long long)exact);
}

/* Runs the text in both timings, holds each task to the exact result, and returns the fast one. */
static RunResult run_both(const char *text) {
    RunResult exact = run(text, (RunOptions){0});
    RunResult fast = run(text, FAST);
    cr_expect(fast.is_fast && !exact.is_fast);
    cr_expect_eq(exact.counters.repeated_instructions, 0);
    for (int i = 0; i < exact.program->tasks.count; i++) {
        const TaskReport *a = &fast.tasks[i];
        const TaskReport *b = &exact.tasks[i];
        expect_near(a->end_cycle - a->start_cycle, b->end_cycle - b->start_cycle, "cycles");
        expect_near(dram_bytes(&a->counters), dram_bytes(&b->counters), "DRAM bytes");
        expect_near(a->counters.instructions, b->counters.instructions, "instructions");
        for (Pipe pipe = 0; pipe < PIPE_COUNT; pipe++) {
            int64_t cycles = 0;
            for (UnitState state = 0; state < STATE_COUNT; state++) {
                cr_expect_geq(a->counters.unit_cycles[pipe][state], 0);
                cycles += a->counters.unit_cycles[pipe][state];
            }
            cr_expect_eq(cycles, (a->end_cycle - a->start_cycle) * a->unit_cores[pipe]);
        }
    }
    return fast;
}

static double executed_share(const RunResult *result, int task) {
    return counters_executed_share(&result->tasks[task].counters);
}

Test(fast, a_kernel_is_repeated_only_with_the_same_residency) {
    RunResult result = run_both(CHIP MEGABYTES STREAM(64, 16384, "") ".launch stream args=[a]\n"
                                                                     ".launch stream args=[b]\n"
                                                                     ".launch stream args=[a]\n"
                                                                     ".launch stream args=[b]\n"
                                                                     ".launch stream args=[c]\n");
    static const int originals[] = {0, 1, 0, 3, 1};
    for (int i = 0; i < COUNT_OF(originals); i++)
        cr_expect_eq(result.tasks[i].original, originals[i], "task %d", i);
    cr_expect_eq(executed_share(&result, 1), 0);
}

Test(fast, a_repeated_kernel_leaves_its_lines_in_l2) {
    RunResult result = run_both(CHIP MEGABYTES STREAM(64, 16384, "") /* */
                                ".kernel other blocks=1\n"
                                "    copy_gm_to_ubuf 0, b + 65536, length=512\n"
                                ".launch stream args=[a]\n"
                                ".launch stream args=[b]\n"
                                ".launch other\n");
    cr_expect_eq(executed_share(&result, 1), 0);
    cr_expect_eq(result.tasks[2].counters.l2_hit_bytes, 16384);
}

/* The second use of `b` makes it younger than `c`, so the 2.5 MiB of `d` evict only `a` and `c`. */
Test(fast, a_tensor_of_several_repeated_kernels_has_the_age_of_the_last) {
    RunResult result = run_both(CHIP MEGABYTES ".input d f16[1310720]\n" STREAM(64, 16384, "") /* */
                                ".kernel sweep blocks=1\n"
                                "    ld_arg x1, 0\n"
                                "more:\n"
                                "    madd x3, x2, 16384, x1\n"
                                "    copy_gm_to_ubuf 0, x3, length=512\n"
                                "    add x2, x2, 1\n"
                                "    blt x2, 160, more\n"
                                ".kernel other blocks=1\n"
                                "    copy_gm_to_ubuf 0, b, length=512\n"
                                ".launch stream args=[a]\n"
                                ".launch stream args=[a]\n"
                                ".launch stream args=[b]\n"
                                ".launch stream args=[c]\n"
                                ".launch stream args=[b]\n"
                                ".launch sweep args=[d]\n"
                                ".launch other\n");
    for (int task = 2; task <= 4; task++)
        cr_expect_eq(executed_share(&result, task), 0, "task %d", task);
    cr_expect_eq(result.tasks[6].counters.l2_hit_bytes, 16384);
}

/* Each launch reads 1 MiB, of which the launch before has left a varying part in L2. */
static const char *overlapping_launches(int64_t estimate) {
    Text text = {&test_arena};
    text_printf(&text, CHIP ".input a f16[134217728]\n" STREAM(64, 16384, ""));
    for (int i = 0, offset = 0; i < 300; offset += (32 + i * 7 % 20) * 16384, i++)
        text_printf(&text, ".launch stream args=[a+%d:r] estimate=%lld\n", offset,
                    (long long)estimate);
    return text_string(&text);
}

static int count_executed(const RunResult *result) {
    int count = 0;
    for (int i = 0; i < result->program->tasks.count; i++)
        count += executed_share(result, i) > 0;
    return count;
}

Test(fast, minor_launches_repeat_more_freely_while_their_errors_cancel) {
    RunResult exact = run(overlapping_launches(0), (RunOptions){0});
    RunResult unknown = run(overlapping_launches(0), FAST);
    RunResult minor = run(overlapping_launches(exact.cycles / 300), FAST);
    cr_expect_lt(2 * count_executed(&minor), count_executed(&unknown));
    expect_near(minor.cycles, exact.cycles, "cycles");
    expect_near(dram_bytes(&minor.counters), dram_bytes(&exact.counters), "DRAM bytes");
}

Test(fast, a_kernel_with_company_is_executed) {
    RunResult result = run_both(".chip classroom core.count=2\n" MEGABYTES STREAM(
        64, 16384, "") ".launch stream args=[a]\n.launch stream args=[b] stream=1\n"
                       ".launch stream args=[c]\n");
    cr_expect_eq(executed_share(&result, 0), 1);
    cr_expect_eq(executed_share(&result, 1), 1);
}

Test(fast, a_kernel_that_loads_other_scalars_is_executed) {
    RunResult result = run_both(CHIP ".constant few i32[1] values=[3]\n"
                                     ".constant many i32[1] values=[300]\n"
                                     ".constant as_many i32[1] values=[300]\n"
                                     ".kernel count blocks=1\n"
                                     "    ld_arg x1, 0\n"
                                     "    ld_gm.i32 x2, x1\n"
                                     "again:\n"
                                     "    add x3, x3, 1\n"
                                     "    blt x3, x2, again\n"
                                     ".launch count args=[few:rs]\n"
                                     ".launch count args=[many:rs]\n"
                                     ".launch count args=[as_many:rs]\n");
    cr_expect_eq(executed_share(&result, 1), 1);
    cr_expect_eq(result.tasks[2].original, 2);
}

#define LARGE ".input a f16[8388608]\n"

Test(fast, steady_waves_are_skipped) {
    RunResult result = run_both(CHIP LARGE STREAM(1000, 16384, "") ".launch stream args=[a]\n");
    cr_expect_lt(executed_share(&result, 0), 0.05);
}

/* The last of three blocks has a tenth of the others' trips. */
Test(fast, waves_go_on_without_a_block_that_has_ended) {
    RunResult result = run_both(
        ".chip classroom core.count=3 l2.size=4MiB\n" LARGE ".kernel stream blocks=3\n"
        "    get_block_idx x8\n"
        "    div x8, x8, 2\n"
        "    madd x8, x8, -900, 1000\n" STREAM_CODE(x8, 16384, "") ".launch stream args=[a]\n");
    cr_expect_lt(executed_share(&result, 0), 0.05);
}

Test(fast, skipped_waves_count_exactly_their_work) {
    const char *text = CHIP LARGE STREAM(1000, 16384, "") ".launch stream args=[a]\n";
    Counters exact = run(text, (RunOptions){0}).counters;
    Counters fast = run(text, FAST).counters;
    cr_expect_gt(fast.repeated_instructions, 0);
    cr_expect_eq(fast.instructions, exact.instructions);
    cr_expect_eq(fast.vector_lane_operations, exact.vector_lane_operations);
}

/* `a` fills over half of L2, and is dirty. It stays there while each launch reads it again and
 * again between the parts of a larger tensor, and is written back only for the last launch. */
Test(fast, a_tensor_that_a_repeated_kernel_keeps_in_l2_stays_dirty) {
    RunResult result = run_both(CHIP ".input a f16[1310720]\n"
                                     ".input b f16[4194304]\n.input c f16[4194304]\n"
                                     ".input d f16[4194304]\n.input e f16[4194304]\n"
                                     ".kernel fill blocks=1\n"
                                     "    ld_arg x1, 0\n"
                                     "more:\n"
                                     "    madd x3, x2, 16384, x1\n"
                                     "    copy_ubuf_to_gm x3, 0, length=512\n"
                                     "    add x2, x2, 1\n"
                                     "    blt x2, 160, more\n"
                                     ".kernel reread blocks=1\n"
                                     "    ld_arg x1, 0\n"
                                     "    ld_arg x4, 1\n"
                                     "part:\n"
                                     "    madd x3, x2, 16384, x4\n"
                                     "    copy_gm_to_ubuf 0, x3, length=512\n"
                                     "    mov x5, 0\n"
                                     "piece:\n"
                                     "    madd x3, x2, 4, x5\n"
                                     "    rem x3, x3, 160\n"
                                     "    madd x3, x3, 16384, x1\n"
                                     "    copy_gm_to_ubuf 0, x3, length=512\n"
                                     "    add x5, x5, 1\n"
                                     "    blt x5, 4, piece\n"
                                     "    add x2, x2, 1\n"
                                     "    blt x2, 512, part\n"
                                     ".kernel other blocks=1\n"
                                     "    ld_arg x1, 0\n"
                                     "next:\n"
                                     "    madd x3, x2, 16384, x1\n"
                                     "    copy_gm_to_ubuf 0, x3, length=512\n"
                                     "    add x2, x2, 1\n"
                                     "    blt x2, 512, next\n"
                                     ".launch fill args=[a]\n"
                                     ".launch reread args=[a, b]\n"
                                     ".launch reread args=[a, c]\n"
                                     ".launch reread args=[a, d]\n"
                                     ".launch reread args=[a, e]\n"
                                     ".launch other args=[b]\n");
    cr_expect_eq(executed_share(&result, 4), 0);
    cr_expect_eq(result.tasks[5].counters.dram_write_bytes, 160 * 16384);
}

Test(fast, waves_of_a_new_kind_are_executed) {
    RunResult result = run_both(CHIP LARGE STREAM(1000, 16384,
                                                  "    blt x2, 700, light\n"
                                                  "    vexp.f16 32768, 32768, repeat=128\n"
                                                  "light:\n") ".launch stream args=[a]\n");
    cr_expect_lt(executed_share(&result, 0), 0.05);
}

Test(fast, waves_that_grow_are_all_executed) {
    RunResult result = run_both(CHIP LARGE STREAM(400, 16384,
                                                  "    mov x7, 0\n"
                                                  "more:\n"
                                                  "    vexp.f16 32768, 32768\n"
                                                  "    add x7, x7, 1\n"
                                                  "    blt x7, x2, more\n") /* */
                                ".launch stream args=[a]\n");
    cr_expect_eq(executed_share(&result, 0), 1);
}

/* The limit is far below the scouts' instructions, if they had to visit every wave. */
Test(fast, a_very_long_kernel_is_leapt_over) {
    const char *text =
        CHIP ".input a f16[8192000000]\n" STREAM(1000000, 16384, "") ".launch stream args=[a]\n";
    RunResult result = run(text, (RunOptions){.is_fast = true, .instruction_limit = 4000000});
    cr_expect_eq(result.counters.dram_read_bytes, INT64_C(1000000) * 16384);
    RunResult exact =
        run(CHIP LARGE STREAM(1000, 16384, "") ".launch stream args=[a]\n", (RunOptions){0});
    expect_near(result.cycles, exact.cycles * 1000, "cycles");
}

Test(fast, a_bad_address_in_a_late_wave_is_found) {
    expect_failure(CHIP LARGE STREAM(1000, 32768, "") ".launch stream args=[a]\n", FAST,
                   ERROR_CHECK, "bad address", NULL);
}

Test(fast, an_endless_loop_meets_the_limit) {
    expect_failure(CHIP LARGE STREAM(1000, 16384, "") "    pipe_barrier all\n"
                                                      "    mov x2, 0\n"
                                                      "    set_flag vector, mte2, 0\n"
                                                      "    set_flag vector, mte2, 1\n"
                                                      "    jump again\n"
                                                      ".launch stream args=[a]\n",
                   (RunOptions){.is_fast = true, .instruction_limit = 1000000}, ERROR_CAPACITY,
                   "endless loop", NULL);
}
