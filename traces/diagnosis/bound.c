/* A load is the share of a kernel's time, after its launch, that one resource needs. The verdict is
 * the heaviest load, unless the launch outweighs it, nothing is near its limit, or most of the load
 * is work that a better kernel would not do. */
#include "traces/diagnosis/diagnosis.h"

#include "base/numbers.h"
#include "isa/collective.h"
#include "isa/cost.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* A resource with less load than this is not what the kernel waits for. */
#define SATURATED 0.6
/* A unit with this much load gets its data in time, however busy the pipes that bring it. */
#define FED 0.8
/* With no more of the chip at work than this, more blocks would help before anything else. */
#define UNDER_USED 0.5
/* The share of an ideal gain that more cores bring, since smaller tiles reuse less. */
#define SPREAD 0.5
/* A kernel that takes this many times as long as its roofline says little about the chip. */
#define WASTEFUL 4

typedef struct {
    const char *bound;
    const char *resource;
    double share;
} Load;

/* Whether each block ran on a cube core together with its separate vector cores. */
static bool is_mixed(const TaskReport *report) {
    return report->program->chip.vector_cores > 0 && report->cube_cores > 0 &&
           report->vector_cores > 0;
}

/* A cube core with its vector cores counts once. */
static int64_t cores_used(const TaskReport *report) {
    return report->cube_cores + (is_mixed(report) ? 0 : report->vector_cores);
}

static int64_t cores_usable(const TaskReport *report) {
    const Chip *chip = &report->program->chip;
    if (chip->vector_only_cores > 0)
        return task_most_blocks(report->program, &report->program->tasks.items[report->task]);
    return report->cube_cores > 0 ? chip->core_count : chip_vector_units(chip);
}

static Load heavier(Load a, Load b) {
    return b.share > a.share ? b : a;
}

static Load shared_memory_load(const TaskReport *report, double cycles) {
    const Chip *chip = &report->program->chip;
    const Counters *counters = &report->counters;
    double seconds = cycles / (chip->clock_mhz * 1e6);
    double dram_bytes = (double)(counters->dram_read_bytes - counters->prefetched_bytes +
                                 counters->dram_row_bytes) +
                        (double)counters->dram_write_bytes / chip->dram_write_share;
    double l2_bytes = (double)(counters->l2_read_bytes + counters->l2_write_bytes);
    Load dram = {"dram", "sustained DRAM",
                 dram_bytes / (chip->dram_bandwidth * chip->dram_sustained * seconds)};
    if (chip->l2_size == 0)
        return dram;
    return heavier(dram, (Load){"l2", "L2 bandwidth", l2_bytes / (chip_l2_rate(chip) * cycles)});
}

/* A pipe to GM counts as busy while it waits for memory, but that is no load on its port. */
static Load unit_load(const TaskReport *report, Pipe unit, double cycles) {
    bool computes = unit == PIPE_CUBE || unit == PIPE_VECTOR || unit == PIPE_SCALAR;
    const Counters *counters = &report->counters;
    double busy =
        (double)(counters->unit_cycles[unit][STATE_BUSY] - counters->memory_wait_cycles[unit]);
    double each = busy / (double)max_i64(report->unit_cores[unit], 1);
    if ((unit == PIPE_MTE2 || unit == PIPE_MTE3) && is_mixed(report)) {
        double on_vector_cores = (double)counters->vector_port_cycles[unit];
        each = fmax((busy - on_vector_cores) / report->cube_cores,
                    on_vector_cores / report->vector_cores);
    }
    return (Load){computes ? isa_pipe_name(unit) : "path", isa_pipe_name(unit), each / cycles};
}

static Load busiest_unit(const TaskReport *report, bool of_gm_pipes, double cycles) {
    Load busiest = {"waiting", "none", 0};
    for (Pipe unit = 0; unit < PIPE_COUNT; unit++) {
        bool is_gm_pipe = unit == PIPE_MTE2 || unit == PIPE_MTE3 || unit == PIPE_FIXPIPE;
        if (is_gm_pipe == of_gm_pipes)
            busiest = heavier(busiest, unit_load(report, unit, cycles));
    }
    return busiest;
}

Pipe bound_busiest_mover(const TaskReport *report) {
    static const Pipe movers[] = {PIPE_MTE1, PIPE_MTE2, PIPE_MTE3, PIPE_FIXPIPE};
    Pipe busiest = movers[0];
    for (int i = 1; i < COUNT_OF(movers); i++) {
        if (unit_load(report, movers[i], 1).share > unit_load(report, busiest, 1).share)
            busiest = movers[i];
    }
    return busiest;
}

/* `work_cycles` is what a core's busiest resource needs, and `memory_cycles` what L2 or DRAM
 * needs. */
static bool has_too_few_blocks(Arena *arena, const TaskReport *report, double work_cycles,
                               double memory_cycles, Verdict *verdict) {
    const Chip *chip = &report->program->chip;
    int64_t used = cores_used(report);
    int64_t cores = cores_usable(report);
    double balance = (double)report->mean_core_cycles / max_i64(report->longest_core_cycles, 1);
    if (cores == 1 || used * balance > UNDER_USED * cores)
        return false;
    int64_t per_launch = report->cube_cores > 0 ? 1 : max_i64(chip->vector_cores, 1);
    int64_t further_starts = isa_launch_cycles(chip, cores / per_launch) -
                             isa_launch_cycles(chip, ceil_div(used, per_launch));
    double saving = SPREAD * work_cycles * (1 - (double)used * balance / (double)cores);
    if (fmin(saving, SPREAD * (work_cycles - memory_cycles)) < (double)further_starts)
        return false;
    verdict->bound = "blocks";
    if (used <= UNDER_USED * cores)
        verdict->evidence = arena_printf(arena, "%" PRId64 " of %" PRId64 " cores", used, cores);
    else
        verdict->evidence =
            arena_printf(arena, "%" PRId64 " cores, %.0f%% at work", used, 100 * balance);
    return true;
}

static Verdict verdict_of(Arena *arena, const char *bound, const char *before, double share,
                          const char *after) {
    return (Verdict){bound, arena_printf(arena, "%s%.0f%%%s", before, 100 * fmin(share, 1), after)};
}

static Verdict bound_by_loads(Arena *arena, const TaskReport *report) {
    double total = (double)max_i64(report->end_cycle - report->start_cycle, 1);
    /* Cores start one after another. The kernel ends with the last, but memory serves them from the
     * first. */
    int64_t first_start =
        min_i64(isa_launch_cycles(&report->program->chip, 1), report->launch_cycles);
    Load memory = shared_memory_load(report, fmax(total - (double)first_start, 1));
    double cycles = fmax(total - (double)report->launch_cycles, 1);
    Verdict launch = verdict_of(arena, "launch", "launch is ", 1 - cycles / total, " of it");
    if (cycles <= (double)report->launch_cycles && memory.share < FED)
        return launch;

    Load unit = busiest_unit(report, false, cycles);
    Load mover = busiest_unit(report, true, cycles);
    MemoryLoss queue = memory_worst_loss(report, CONFLICT_LINE, CONFLICT_CHANNEL);
    if (queue.share >= NOTABLE_LOSS && unit.share < FED && memory.share < FED) {
        static const char *const places[] = {" queued for lines", " queued for slices",
                                             " queued for channels"};
        return verdict_of(arena, queue.cause == CONFLICT_CHANNEL ? "dram" : "l2", "", queue.share,
                          places[queue.cause]);
    }
    if (memory.share >= SATURATED && memory.share >= fmin(unit.share, 1) &&
        memory.share >= fmin(mover.share, FED)) {
        return verdict_of(arena, memory.bound, "", memory.share,
                          arena_printf(arena, " of %s", memory.resource));
    }
    Verdict verdict;
    if (has_too_few_blocks(arena, report, fmax(unit.share, mover.share) * cycles,
                           memory.share * (total - (double)first_start), &verdict))
        return verdict;

    bool is_fed = unit.share >= FED && strcmp(unit.bound, "path") != 0;
    Load busiest = is_fed ? unit : heavier(unit, mover);
    if (busiest.share < SATURATED && memory.share < SATURATED && memory.share > busiest.share)
        busiest = (Load){memory.bound, memory.bound, memory.share};
    if (busiest.share < SATURATED && busiest.share * cycles < (double)report->launch_cycles)
        return launch;
    if (busiest.share < SATURATED) {
        return verdict_of(arena, "waiting",
                          arena_printf(arena, "top load is %s, ", busiest.resource), busiest.share,
                          "");
    }
    if (busiest.share <= unit.share) {
        return verdict_of(arena, busiest.bound, arena_printf(arena, "%s load ", busiest.resource),
                          busiest.share, "");
    }
    return verdict_of(arena, busiest.bound, arena_printf(arena, "%s port ", busiest.resource),
                      busiest.share,
                      arena_printf(arena, ", %s %.0f%%", memory.bound, 100 * memory.share));
}

static double used_share(const TaskReport *report) {
    return (double)cores_used(report) / (double)cores_usable(report);
}

/* Whether the kernel would be wasteful even if the scalar unit issued in every cycle. */
static bool issues_too_much(const TaskReport *report, double waste) {
    double cores = (double)max_i64(report->unit_cores[PIPE_SCALAR], 1);
    double cycles = (double)(report->end_cycle - report->start_cycle);
    return (double)report->counters.instructions / cores > WASTEFUL * cycles / waste;
}

/* Some verdicts already say what is wasted, and so are kept however large the waste is. */
static bool explains_waste(const TaskReport *report, const char *bound, double waste) {
    if (strcmp(bound, "blocks") == 0)
        return waste * used_share(report) < WASTEFUL;
    if (strcmp(bound, "scalar") == 0)
        return !issues_too_much(report, waste);
    /* A product that a memory limits needs larger tiles. */
    bool is_memory = strcmp(bound, "l2") == 0 || strcmp(bound, "dram") == 0;
    return is_memory && report->counters.cube_step_cycles > 0;
}

static Verdict bound_of_link_task(Arena *arena, const TaskReport *report) {
    CollectivePlan plan =
        collective_plan_task(report->program, &report->program->tasks.items[report->task]);
    double cycles = (double)max_i64(report->end_cycle - report->start_cycle, 1);
    return (Verdict){"link",
                     arena_printf(arena, "%s, %.0f%% busy", collective_algorithm(arena, &plan),
                                  100 * (double)report->counters.link_cycles / cycles)};
}

Verdict bound_of_kernel(Arena *arena, const TaskReport *report) {
    if (task_is_on_links(&report->program->tasks.items[report->task]))
        return bound_of_link_task(arena, report);
    if (task_is_picture(&report->program->tasks.items[report->task]))
        return (Verdict){"dvpp", "runs on the image engine"};
    if (report->program->tasks.items[report->task].kind == TASK_AICPU)
        return (Verdict){"aicpu", "runs on the AI CPU"};
    Verdict verdict = bound_by_loads(arena, report);
    double waste = waste_of_kernel(report);
    if (waste < WASTEFUL || explains_waste(report, verdict.bound, waste))
        return verdict;
    return (Verdict){"compiler", arena_printf(arena, "%.0fx roofline, %s", waste, verdict.bound)};
}
