/* Counts made up to have one bottleneck each. */
#include "tests/traces/fixture.h"
#include "traces/diagnosis/diagnosis.h"

static Program program;
static Task task;
static TaskReport report;

/* A kernel of 1,000 cycles after its launch, on both cube cores, that uses nothing. In that time
 * DRAM can move 80,000 bytes and L2 1,000,000. */
static void set_up(void) {
    program = (Program){fixture_chip(), .tasks = {&task, 1}};
    report = (TaskReport){&program,        .end_cycle = 1100,           .launch_cycles = 100,
                          .cube_cores = 2, .longest_core_cycles = 1000, .mean_core_cycles = 1000};
    for (Pipe unit = 0; unit < PIPE_COUNT; unit++)
        report.unit_cores[unit] = 2;
}

static void tear_down(void) {
    arena_free(&sandbox_arena);
}

TestSuite(bound, .init = set_up, .fini = tear_down);

static void keep_busy(Pipe unit, int percent) {
    report.counters.unit_cycles[unit][STATE_BUSY] = 10 * percent * report.unit_cores[unit];
}

static void assert_verdict(const char *bound, const char *evidence) {
    Verdict verdict = bound_of_kernel(&sandbox_arena, &report);
    cr_assert_str_eq(verdict.bound, bound);
    assert_contains(verdict.evidence, evidence);
}

Test(bound, the_busiest_unit_is_named) {
    keep_busy(PIPE_SCALAR, 70);
    assert_verdict("scalar", "70%");
    keep_busy(PIPE_VECTOR, 80);
    assert_verdict("vector", "80%");
    keep_busy(PIPE_CUBE, 90);
    assert_verdict("cube", "90%");
    keep_busy(PIPE_MTE1, 95);
    assert_verdict("path", "mte1 load 95%");
}

Test(bound, a_busy_load_pipe_is_blamed_only_when_memory_has_room) {
    keep_busy(PIPE_MTE2, 99);
    assert_verdict("path", "mte2 port 99%");
    report.counters.memory_wait_cycles[PIPE_MTE2] = 2 * 500;
    assert_verdict("waiting", "mte2, 49%");
    report.counters.l2_read_bytes = 700000;
    assert_verdict("l2", "70%");
    program.chip.dram_write_share = 0.5;
    report.counters.dram_read_bytes = 60000;
    report.counters.dram_write_bytes = 6000;
    assert_verdict("dram", "90%");
}

Test(bound, idle_vector_cores_do_not_hide_a_cube_cores_port) {
    report.vector_cores = 4;
    report.unit_cores[PIPE_MTE2] = 6;
    report.counters.unit_cycles[PIPE_MTE2][STATE_BUSY] = 2 * 900 + 4 * 100;
    report.counters.vector_port_cycles[PIPE_MTE2] = 4 * 100;
    assert_verdict("path", "mte2 port 90%");
}

Test(bound, a_cube_that_starves_is_not_the_bound) {
    keep_busy(PIPE_CUBE, 62);
    keep_busy(PIPE_MTE2, 98);
    assert_verdict("path", "mte2");
    keep_busy(PIPE_CUBE, 90);
    assert_verdict("cube", "90%");
}

Test(bound, pipes_that_take_turns_are_waiting) {
    keep_busy(PIPE_MTE2, 40);
    keep_busy(PIPE_VECTOR, 30);
    keep_busy(PIPE_MTE3, 30);
    assert_verdict("waiting", "mte2, 40%");
}

Test(bound, a_short_kernel_is_mostly_launch) {
    report.launch_cycles = 880;
    assert_verdict("launch", "80%");
}

Test(bound, a_launch_that_is_longer_than_any_units_work_is_named) {
    report.launch_cycles = 440;
    keep_busy(PIPE_CUBE, 30);
    assert_verdict("launch", "40%");
    keep_busy(PIPE_CUBE, 50);
    assert_verdict("cube", "76%");
}

Test(bound, idle_cores_come_before_a_busy_unit) {
    program.chip.launch_core_ns = 0;
    keep_busy(PIPE_CUBE, 95);
    report.mean_core_cycles = 500;
    assert_verdict("blocks", "50%");
    report.mean_core_cycles = 1000;
    report.cube_cores = 1;
    assert_verdict("blocks", "1 of 2 cores");
    program.chip.launch_core_ns = 500; /* more than the second core would save */
    assert_verdict("cube", "95%");
}

Test(bound, more_blocks_cannot_help_a_full_dram) {
    report.cube_cores = 1;
    report.counters.dram_read_bytes = 78000;
    assert_verdict("dram", "%");
}

Test(bound, the_ai_cpu_is_its_own_verdict) {
    task = (Task){.kind = TASK_AICPU, .host = hostop_make(OP_TopK, 11)};
    assert_verdict("aicpu", "AI CPU");
}
