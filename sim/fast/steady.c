/* Measures executed steps, and tests whether they are steady.
 *
 * A step ends when all of its transfers have arrived, and lasts from the end of its group's
 * previous step. Waves are steady when the method of batch means gives their mean time closely, no
 * group keeps falling behind the others, and no unit is still piling up work. */
#include "sim/fast/waves.h"

#include <math.h>

enum {
    BATCHES = 6,
    /* The shortest windows. Unless a unit is always busy, two waves may agree by chance. */
    LEAST_WINDOW = 2,
    LEAST_WAITING_WINDOW = 6,
    LEAST_HALF_WINDOW = 72,
};

/* Busy units hide a light load. A compute-bound kernel feels the bandwidths and the latency in its
 * idle time, and DRAM's bandwidth as that runs out. It also feels write-backs, which hold up the
 * stores that free its buffers. */
double steady_load(const Waves *waves, const Pace *pace, WaveTraffic traffic) {
    const Chip *chip = waves->chip;
    double writing = (double)traffic.dram_written / chip->dram_write_share / chip_dram_rate(chip);
    double busy = (double)traffic.dram_read / chip_dram_rate(chip) + writing;
    double in_l2 =
        (double)(traffic.l2_read + traffic.l2_written) * chip->clock_mhz * 1e6 / chip->l2_bandwidth;
    double lines = (double)traffic.awaited / (double)chip->l2_line;
    double waiting = lines * (double)chip->dram_latency / (double)chip->transfer_requests;
    double idle = pace->compute_share > 0.98 ? 0.02 : 1 - pace->compute_share;
    if (!is_compute_bound(pace))
        return busy + idle * (in_l2 + waiting);
    double use = busy / pace->wave_cycles;
    double crowding = use < 1 ? use * use * use * use / 4 : use - 0.75;
    return idle * (busy + in_l2 + waiting) + crowding * pace->wave_cycles + writing / 4;
}

/* ---- Measuring ---- */

Sample *steady_sample_of(Waves *waves, Wave *wave, StepKind *kind) {
    VEC_EACH (Sample *, sample, &wave->samples) {
        if ((*sample)->kind == kind)
            return *sample;
    }
    Sample *sample = arena_new(waves->arena, Sample);
    sample->kind = kind;
    vec_push(waves->arena, &wave->samples, sample);
    waves->sample_count++;
    return sample;
}

static void end_wave(Waves *waves, const Wave *wave) {
    WaveTraffic traffic = {.awaited = wave->foreseen.awaited};
    VEC_EACH (Sample *, sample, &wave->samples) {
        traffic.l2_read += (*sample)->counters.l2_read_bytes;
        traffic.l2_written += (*sample)->counters.l2_write_bytes;
        traffic.dram_read += (*sample)->counters.dram_read_bytes;
        traffic.dram_written += (*sample)->counters.dram_write_bytes;
    }
    VEC_EACH (Sample *, sample, &wave->samples) {
        (*sample)->traffic = traffic;
        (*sample)->foreseen = wave->foreseen;
    }
    waves->waves_ended++;
    if (wave->is_disturbed)
        waves->window_start = (int)max_i64(waves->window_start, waves->waves_ended);
}

/* A run of the numbers in Counters. */
typedef struct {
    int first, end;
    bool is_work; /* it follows from the instructions alone, whenever they run */
} CounterSpan;

#define COUNTER_AT(member) (int)(offsetof(Counters, member) / sizeof(int64_t))

static const CounterSpan counter_spans[] = {
    {0, COUNTER_AT(unit_cycles), true},
    {COUNTER_AT(unit_cycles), COUNTER_AT(unit_instructions), false},
    {COUNTER_AT(unit_instructions), COUNTER_AT(memory_wait_cycles), true},
    {COUNTER_AT(memory_wait_cycles), COUNTER_AT(path_bytes), false},
    {COUNTER_AT(path_bytes), COUNTER_AT(l2_read_bytes), true},
    {COUNTER_AT(l2_read_bytes), COUNTER_AT(padded_macs), false},
    {COUNTER_AT(padded_macs), sizeof(Counters) / sizeof(int64_t), true},
};

/* Gives a sample what a core has counted since the last time: its work, or all the rest. */
static void take_counts(Waves *waves, int scout, bool of_work, Sample *sample) {
    int64_t *restrict sum = (int64_t *)&sample->counters;
    int64_t *restrict earlier = (int64_t *)&waves->earlier[scout];
    const int64_t *restrict now = (const int64_t *)&waves->instance->core_counters[scout];
    for (const CounterSpan *span = counter_spans; span < counter_spans + COUNT_OF(counter_spans);
         span++) {
        for (int i = span->first; span->is_work == of_work && i < span->end; i++) {
            sum[i] += now[i] - earlier[i];
            earlier[i] = now[i];
        }
    }
}

static void end_step(Waves *waves, int number) {
    Group *group = &waves->groups[number];
    Wave *wave = waves->executed.items[group->steps_ended++];
    Step *step = &wave->steps[number];
    step->cycles = max_i64(step->end_cycle - group->step_end, 0);
    group->step_end += step->cycles;

    Sample *sample = steady_sample_of(waves, wave, step->kind);
    sample->count++;
    sample->cycles += (double)step->cycles;
    for (int i = 0; i < waves->cores_in_group; i++)
        take_counts(waves, number * waves->cores_in_group + i, false, sample);
    if (++wave->steps_ended == wave->step_count)
        end_wave(waves, wave);
}

void steady_add_wave(Waves *waves, Wave *wave) {
    for (int scout = 0; scout < waves->scout_count; scout++) {
        int64_t transfers[PIPE_COUNT] = {0};
        VEC_EACH (const Touch, touch, &waves->scouts[scout].touches)
            transfers[touch->pipe]++;
        Step *step = &wave->steps[scout / waves->cores_in_group];
        step->busy_units++;
        for (Pipe pipe = PIPE_CUBE; pipe < PIPE_COUNT; pipe++) {
            PipeProgress *progress = &waves->progress[scout * PIPE_COUNT + (int)pipe];
            if (transfers[pipe] == 0)
                continue;
            progress->planned += transfers[pipe];
            vec_push(waves->arena, &progress->milestones, (Milestone){progress->planned, step});
            step->busy_units++;
        }
    }
}

static void end_steps(Waves *waves, int number) {
    const Group *group = &waves->groups[number];
    while (group->steps_ended < waves->executed.count) {
        const Wave *wave = waves->executed.items[group->steps_ended];
        if (number >= wave->step_count || wave->steps[number].busy_units > 0)
            break;
        end_step(waves, number);
    }
}

/* A step's work is what its cores issue in their trips. When the step ends, they may be well into
 * the next. */
void steady_trip_ended(Waves *waves, int scout, int trip) {
    int number = scout / waves->cores_in_group;
    Wave *wave = waves->executed.items[trip];
    take_counts(waves, scout, true, steady_sample_of(waves, wave, wave->steps[number].kind));
    wave->steps[number].busy_units--;
    end_steps(waves, number);
}

void steady_transfer_arrived(Waves *waves, int scout, Pipe pipe, int64_t cycle) {
    PipeProgress *progress = &waves->progress[scout * PIPE_COUNT + (int)pipe];
    progress->arrived++;
    if (progress->reached == progress->milestones.count ||
        progress->milestones.items[progress->reached].transfers > progress->arrived)
        return;
    Step *step = progress->milestones.items[progress->reached++].step;
    step->end_cycle = max_i64(step->end_cycle, cycle);
    step->busy_units--;
    if (progress->reached == progress->milestones.count)
        progress->reached = progress->milestones.count = 0;
    end_steps(waves, scout / waves->cores_in_group);
}

/* ---- The test ---- */

typedef struct {
    Pace pace;
    /* The greatest share of the time that a unit has accounted for. Above 1, it was handed more
     * work than the time holds, and the steps will be slower once its buffers are full. */
    double fullness;
} Summary;

static int cores_with_unit(const Waves *waves, Pipe pipe) {
    int cores[MAX_GROUP_CORES];
    int count = group_cores(waves->device, waves->instance->group_kind, 0, cores);
    int found = 0;
    for (int i = 0; i < count; i++)
        found += core_has_unit(waves->chip, cores[i], pipe);
    return (int)max_i64(found, 1);
}

/* Also finds each kind's mean time. */
static Summary summarise(const Waves *waves, Window window) {
    VEC_EACH (Wave *, wave, &window) {
        VEC_EACH (Sample *, sample, &(*wave)->samples)
            (*sample)->kind->cycles = (*sample)->kind->steps = (*sample)->kind->waves = 0;
    }
    double cycles = 1;
    int64_t busy[PIPE_COUNT] = {0};
    int64_t accounted[PIPE_COUNT] = {0};
    VEC_EACH (Wave *, wave, &window) {
        VEC_EACH (Sample *, each, &(*wave)->samples) {
            const Sample *sample = *each;
            sample->kind->cycles += sample->cycles;
            sample->kind->steps += sample->count;
            sample->kind->waves++;
            cycles += sample->cycles;
            for (Pipe pipe = PIPE_CUBE; pipe < PIPE_COUNT; pipe++) {
                busy[pipe] += sample->counters.unit_cycles[pipe][STATE_BUSY];
                for (UnitState state = 0; state < STATE_COUNT; state++)
                    accounted[pipe] += sample->counters.unit_cycles[pipe][state];
            }
        }
    }
    Summary summary = {{cycles / waves->group_count / window.count}};
    for (Pipe pipe = PIPE_CUBE; pipe < PIPE_COUNT; pipe++) {
        double room = cycles * cores_with_unit(waves, pipe);
        if (pipe == PIPE_CUBE || pipe == PIPE_VECTOR || pipe == PIPE_MTE1)
            summary.pace.compute_share =
                fmax(summary.pace.compute_share, (double)busy[pipe] / room);
        summary.fullness = fmax(summary.fullness, (double)accounted[pipe] / room);
    }
    return summary;
}

/* How much longer a group took over some waves than the means of their kinds. */
static double excess_of(Window window, int group, int first, int end) {
    double excess = 0;
    for (int i = first; i < end; i++) {
        const Step *step = &window.items[i]->steps[group];
        excess += (double)step->cycles - step->kind->cycles / step->kind->steps;
    }
    return excess;
}

/* The time of the kinds that were seen in only one wave, and so say nothing of how waves vary. */
static double lone_cycles(const Waves *waves, Window window) {
    double cycles = 0;
    VEC_EACH (Wave *, wave, &window) {
        VEC_EACH (Sample *, sample, &(*wave)->samples)
            cycles += (*sample)->kind->waves == 1 ? (*sample)->cycles : 0;
    }
    return cycles / waves->group_count;
}

/* The standard error of the window's time. */
static double standard_error(const Waves *waves, Window window) {
    int batches = (int)min_i64(window.count, BATCHES);
    double squares = 0;
    for (int batch = 0; batch < batches; batch++) {
        double excess = 0;
        for (int group = 0; group < waves->group_count; group++)
            excess += excess_of(window, group, batch * window.count / batches,
                                (batch + 1) * window.count / batches);
        squares += excess * excess;
    }
    return sqrt(squares * batches / (batches - 1)) / waves->group_count;
}

/* How far the slowest group fell behind the mean. A lag counts only if both halves show it. */
static double greatest_lag(const Waves *waves, Window window) {
    int half = window.count / 2;
    double greatest = 0;
    for (int group = 0; group < waves->group_count; group++)
        greatest = fmax(greatest, 2 * fmin(excess_of(window, group, 0, half),
                                           excess_of(window, group, half, window.count)));
    return greatest;
}

static bool is_steady(const Waves *waves, Window window) {
    Summary summary = summarise(waves, window);
    double cycles = summary.pace.wave_cycles * window.count;
    bool is_at_limit = 1 - summary.pace.compute_share <= MOST_LAG * waves->tolerance;
    int least = is_at_limit ? LEAST_WINDOW : LEAST_WAITING_WINDOW;
    return window.count >= least && lone_cycles(waves, window) <= cycles / 3 &&
           summary.fullness <= 1 + MOST_LAG * waves->tolerance &&
           standard_error(waves, window) <= waves->tolerance * cycles &&
           greatest_lag(waves, window) <= MOST_LAG * waves->tolerance * cycles;
}

static double wave_load(const Waves *waves, const Pace *pace, const Wave *wave) {
    return steady_load(waves, pace, wave->samples.items[0]->traffic);
}

/* A burst of traffic can slow a wave, although the waves between the bursts are steady. */
static bool is_steady_between_bursts(Waves *waves, Window window, Pace *pace) {
    pace->calm_load = pace->least_load + NEAR_LOAD * pace->wave_cycles;
    ArenaMark mark = arena_mark(waves->arena);
    Window calm = {arena_array(waves->arena, Wave *, window.count)};
    VEC_EACH (Wave *, wave, &window) {
        if (wave_load(waves, pace, *wave) <= pace->calm_load)
            calm.items[calm.count++] = *wave;
    }
    bool passes = is_compute_bound(pace) && calm.count < window.count &&
                  2 * calm.count >= window.count && is_steady(waves, calm);
    arena_rewind(waves->arena, mark);
    return passes;
}

static bool test_window(Waves *waves, Window window, Pace *pace) {
    Pace found = summarise(waves, window).pace;
    found.least_load = INFINITY;
    VEC_EACH (Wave *, wave, &window) {
        double load = wave_load(waves, &found, *wave);
        found.least_load = fmin(found.least_load, load);
        found.calm_load = fmax(found.calm_load, load);
    }
    if (!is_steady(waves, window) && !is_steady_between_bursts(waves, window, &found))
        return false;
    *pace = found;
    return true;
}

/* The first quarter of the waves is left out of the window, as the state may still have been
 * settling. It can take longer, so the later half is tried too, once that is a good sample. */
bool steady_test(Waves *waves, int64_t trips_left, Window *window, Pace *pace) {
    int ended = waves->waves_ended - waves->window_start;
    int count = ended - (ended + 1) / 4;
    double least = sqrt((double)trips_left) / 5;
    if (count < fmax(LEAST_WINDOW, least) || waves->waves_ended < waves->next_test)
        return false;
    waves->next_test = waves->waves_ended + 1 + count / 16;
    Wave **end = &waves->executed.items[waves->waves_ended];
    *window = (Window){end - count, count};
    if (test_window(waves, *window, pace))
        return true;
    *window = (Window){end - ended / 2, ended / 2};
    return window->count >= fmax(LEAST_HALF_WINDOW, least) && test_window(waves, *window, pace);
}
