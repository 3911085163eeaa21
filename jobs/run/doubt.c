/* Judges, after a fast run, whether its result can be trusted. Cores that wait for memory can fall
 * into quite different rhythms from nearly the same state, even in exact timing, so only a run that
 * repeats nothing is sure to find the same rhythm. The limits here come from comparing both timings
 * on random chips. */
#include "jobs/run/run.h"

#include "configs/memory.h"

#include <math.h>

/* A launch counts on its own from this share of the run. */
#define PROMINENT_SHARE 0.008
/* Shares of the run's DRAM traffic: the writes that show that L2 evicts, and the writes of repeated
 * kernels that make the totals doubtful. */
#define EVICTING_SHARE 0.01
#define REPEATED_WRITES_SHARE 0.05
/* Shares of a launch's time that are open to chance. Some doubt needs twice as much if L2 evicts
 * nothing. */
#define SOME_CHANCE 0.3
#define GREAT_CHANCE 0.5

static double cycles_of(const TaskReport *report) {
    return (double)max_i64(report->end_cycle - report->start_cycle, 1);
}

static double dram_bytes(const Counters *counters) {
    return (double)(counters->dram_read_bytes + counters->dram_write_bytes);
}

/* Whether it waits for DRAM while its tiles crowd each other out of L2. Its misses then depend on
 * how closely the cores keep step. */
static bool is_crowded(const Chip *chip, const Task *task, const TaskReport *report) {
    int64_t capacity = chip_l2_capacity(chip);
    int64_t tiles = task->l1_bytes * report->cube_cores +
                    task->ub_bytes * max_i64(report->cube_cores, report->vector_cores);
    return capacity > 0 && tiles > capacity &&
           4 * dram_bytes(&report->counters) > chip_dram_rate(chip) * cycles_of(report);
}

/* The share of a launch's time that neither its units nor DRAM's bandwidth fix. A repeated kernel
 * may have left more or fewer lines to write back, and the prefetch engine at another point. */
static double chance_share(const Chip *chip, const TaskReport *report, bool follows_repeat) {
    const Counters *counters = &report->counters;
    double cycles = cycles_of(report);
    double computing = 0;
    double waiting = 0;
    for (Pipe pipe = PIPE_SCALAR; pipe < PIPE_COUNT; pipe++) {
        double cores = (double)max_i64(report->unit_cores[pipe], 1);
        if (pipe != PIPE_MTE2 && pipe != PIPE_MTE3 && pipe != PIPE_FIXPIPE)
            computing = fmax(computing, (double)counters->unit_cycles[pipe][STATE_BUSY] / cores);
        waiting = fmax(waiting, (double)counters->memory_wait_cycles[pipe] / cores);
    }
    double queued = 0;
    for (Conflict conflict = 0; conflict < CONFLICT_COUNT; conflict++)
        queued += (double)counters->conflict_cycles[conflict] /
                  (double)max_i64(max_i64(report->cube_cores, report->vector_cores), 1);
    double fixed_bytes = (double)(counters->dram_read_bytes + counters->dram_row_bytes);
    if (follows_repeat && counters->prefetched_bytes > 0)
        fixed_bytes = 0;
    else if (!follows_repeat)
        fixed_bytes += (double)counters->dram_write_bytes / chip->dram_write_share;

    double beside_units = cycles - computing - (double)report->launch_cycles;
    double beside_dram = cycles - fixed_bytes / chip_dram_rate(chip) + queued;
    /* The waits are a mean over all cores, and some cores of a mixed kernel hardly ever wait. */
    return fmin(fmin(beside_units, beside_dram), 3 * waiting) / cycles;
}

Doubt doubt_fast_result(const Program *program, const RunResult *result) {
    const Chip *chip = &program->chip;
    double crowded_cycles = 0;
    double repeated_writes = 0;
    double chance = 0;
    bool follows_repeat = false;
    bool has_left_exact = false;
    for (int i = 0; i < program->tasks.count; i++) {
        const TaskReport *report = &result->tasks[i];
        const Counters *counters = &report->counters;
        bool is_repeat = counters->instructions > 0 && counters_executed_share(counters) == 0;
        follows_repeat |= is_repeat;
        has_left_exact |= counters->repeated_instructions > 0;
        if (is_repeat && chip->l2_size > 0)
            repeated_writes += (double)counters->dram_write_bytes;
        if (is_crowded(chip, &program->tasks.items[i], report))
            crowded_cycles += cycles_of(report);
        if (has_left_exact && report->cube_cores + report->vector_cores > 1 &&
            cycles_of(report) > PROMINENT_SHARE * (double)result->cycles)
            chance = fmax(chance, chance_share(chip, report, follows_repeat));
    }
    double traffic = dram_bytes(&result->counters);
    bool evicts = (double)result->counters.dram_write_bytes > EVICTING_SHARE * traffic;
    if (!has_left_exact)
        return DOUBT_NONE;
    if (crowded_cycles > (double)result->cycles / 100 || (evicts && chance > GREAT_CHANCE))
        return DOUBT_GREAT;
    bool is_doubtful = chance > (evicts ? SOME_CHANCE : 2 * SOME_CHANCE) ||
                       repeated_writes > REPEATED_WRITES_SHARE * traffic;
    return is_doubtful ? DOUBT_SOME : DOUBT_NONE;
}
