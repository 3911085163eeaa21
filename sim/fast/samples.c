/* Chooses the executed step that each skipped step repeats.
 *
 * Steps of one kind still differ in the load that their wave puts on DRAM. A wave is skipped only
 * if a wave of nearly the same load was executed. The samples are then chosen by error diffusion,
 * so that the loads of the repeated waves add up to those of the skipped ones.
 *
 * A compute-bound kernel learns from every wave that it executes, and leaves its samples to its
 * later launches. Any other kernel repeats the waves that passed the test of steadiness, and later
 * ones only for rare kinds. When its load changes, or its groups drift apart, the phase ends, and a
 * new steady state must be measured. */
#include "sim/fast/waves.h"

#include <math.h>
#include <stdlib.h>

enum {
    BATCHES = 6,
    LONGEST_UNBATCHED = 16,
    MOST_CHOICES = 64, /* of a kind's samples, the latest */
    MOST_KEPT_SAMPLES = 64,
    MOST_UNCOVERED_WAVES = 4,
    COUNTER_COUNT = sizeof(Counters) / sizeof(int64_t),
};

/* The standard error that a kernel may have if it is the whole run, and at most. The errors of
 * different kernels are independent, so a kernel with a smaller share of the run may have more. */
#define RUN_TOLERANCE 0.003
#define KERNEL_TOLERANCE 0.007
/* The limit is wider if its launches are minor, even with an estimate that is too low by a margin,
 * and together take less than a share of the run. */
#define MINOR_KERNEL_TOLERANCE 0.1
#define ESTIMATE_MARGIN 1.5
#define MINOR_KERNEL_SHARE 0.15

#define NEAR_BYTES 0.01
#define RARE_SHARE 0.04

typedef struct {
    uint64_t signature;
    int64_t bytes;
    bool is_tested;
    Sample sample;
} KeptSample;

struct Library {
    Pace pace;
    VEC(KeptSample) samples;
};

StepKind *samples_kind(Waves *waves, uint64_t signature, int64_t bytes) {
    StepKind *first = map_get_bytes(&waves->kinds, &signature, sizeof signature);
    for (StepKind *kind = first; kind; kind = kind->other) {
        if ((double)llabs(kind->bytes - bytes) <= NEAR_BYTES * (double)bytes)
            return kind;
    }
    StepKind *kind = arena_new(waves->arena, StepKind);
    *kind = (StepKind){signature, bytes, first};
    map_put_bytes(waves->arena, &waves->kinds, &signature, sizeof signature, kind);
    return kind;
}

/* Lets skipped steps repeat a sample. */
static void share(Waves *waves, Sample *sample) {
    sample->load = steady_load(waves, &waves->pace, sample->traffic);
    sample->foreseen_load = steady_load(waves, &waves->pace, sample->foreseen);
    vec_push(waves->arena, &sample->kind->samples, sample);
    vec_push(waves->arena, &waves->shared, sample);
}

void samples_start(Device *device, Waves *waves, int64_t trips) {
    waves->trip_count = trips;
    double estimate = (double)waves->instance->task->estimated_cycles;
    double part = fast_share_of_run(device, waves->instance);
    waves->is_minor =
        estimate > 0 && part < MINOR_KERNEL_SHARE &&
        estimate * ESTIMATE_MARGIN < MINOR_SHARE * fast_run_cycles(device, waves->instance);
    waves->tolerance = fmin(RUN_TOLERANCE / sqrt(part),
                            waves->is_minor ? MINOR_KERNEL_TOLERANCE : KERNEL_TOLERANCE);
    waves->library = fast_library(device, waves->instance);
    const Library *library = *waves->library;
    /* A prominent launch is judged on its own, so it takes its own samples. */
    if (!library || estimate > MINOR_SHARE * fast_run_cycles(device, waves->instance))
        return;
    waves->pace = library->pace;
    waves->waves_shared = 2; /* the wave after the first is seldom steady yet */
    VEC_EACH (const KeptSample, kept, &library->samples) {
        Sample *sample = arena_copy(waves->arena, &kept->sample, sizeof *sample);
        sample->kind = samples_kind(waves, kept->signature, kept->bytes);
        sample->kind->is_tested = kept->is_tested;
        sample->uses = 0;
        share(waves, sample);
    }
}

static void blend(WaveTraffic *mean, WaveTraffic part, double weight) {
    mean->l2_read += llround(weight * (double)(part.l2_read - mean->l2_read));
    mean->l2_written += llround(weight * (double)(part.l2_written - mean->l2_written));
    mean->dram_read += llround(weight * (double)(part.dram_read - mean->dram_read));
    mean->dram_written += llround(weight * (double)(part.dram_written - mean->dram_written));
    mean->awaited += llround(weight * (double)(part.awaited - mean->awaited));
}

/* A long window was needed because single waves vary, so they are repeated only in batches. */
static void share_in_batches(Waves *waves, Window window) {
    for (int batch = 0; batch < BATCHES; batch++) {
        Wave joined = {0};
        for (int i = batch * window.count / BATCHES; i < (batch + 1) * window.count / BATCHES;
             i++) {
            VEC_EACH (Sample *, each, &window.items[i]->samples) {
                const Sample *part = *each;
                Sample *sample = steady_sample_of(waves, &joined, part->kind);
                sample->count += part->count;
                sample->cycles += part->cycles;
                counters_add(&sample->counters, &part->counters);
                blend(&sample->traffic, part->traffic, (double)part->count / sample->count);
                blend(&sample->foreseen, part->foreseen, (double)part->count / sample->count);
            }
        }
        VEC_EACH (Sample *, sample, &joined.samples)
            share(waves, *sample);
    }
}

static void share_ended_waves(Waves *waves) {
    for (; waves->pace.wave_cycles > 0 && waves->waves_shared < waves->waves_ended;
         waves->waves_shared++) {
        const Wave *wave = waves->executed.items[waves->waves_shared];
        for (int i = 0; i < wave->samples.count && !wave->is_disturbed; i++) {
            Sample *sample = wave->samples.items[i];
            if (is_compute_bound(&waves->pace) || !sample->kind->is_tested)
                share(waves, sample);
        }
    }
}

bool samples_are_ready(Waves *waves, int64_t trips_left) {
    Window window;
    if (waves->pace.wave_cycles > 0) {
        share_ended_waves(waves);
        return true;
    }
    if (!steady_test(waves, trips_left, &window, &waves->pace))
        return false;
    waves->waves_shared = waves->waves_ended;
    VEC_EACH (Wave *, wave, &window) {
        VEC_EACH (Sample *, sample, &(*wave)->samples)
            (*sample)->kind->is_tested = true;
    }
    if (window.count > LONGEST_UNBATCHED && !is_compute_bound(&waves->pace)) {
        share_in_batches(waves, window);
        return true;
    }
    VEC_EACH (Wave *, wave, &window) {
        VEC_EACH (Sample *, sample, &(*wave)->samples)
            share(waves, *sample);
    }
    return true;
}

static double cycles_of(const Sample *sample) {
    return sample->cycles / sample->count;
}

/* In cycles, for the whole kernel. */
static double allowed_error(const Waves *waves) {
    return waves->tolerance * waves->pace.wave_cycles * (double)waves->trip_count;
}

/* Loads that differ much less than those of the steady waves did are near too. */
static double near_load(const Waves *waves) {
    const Pace *pace = &waves->pace;
    return fmax(NEAR_LOAD * pace->wave_cycles, (pace->calm_load - pace->least_load) / 4);
}

static double allowed_so_far(const Waves *waves) {
    return waves->tolerance *
           (waves->groups[0].phase_cycles + waves->pace.wave_cycles * waves->executed.count);
}

static int first_choice(const StepKind *kind) {
    return (int)max_i64(kind->samples.count - MOST_CHOICES, 0);
}

/* The samples of a kind whose loads are near to some load. */
typedef struct {
    int count;
    double uses; /* in whole waves */
    double cycles, squares;
} Neighbours;

/* Waves of a new kind, or with a heavier load than the steady ones, may vary much more. Until three
 * of them show by how much, the whole of their extra load is taken to be uncertain. */
static bool are_enough(const Waves *waves, const StepKind *kind, Neighbours near, double load) {
    double extra = kind->is_tested ? load - waves->pace.calm_load : INFINITY;
    double spread = fmin(fmax(extra, 0), waves->pace.wave_cycles / 8);
    if (near.count >= 3 && extra > 0)
        spread =
            sqrt(fmax(near.squares - near.cycles * near.cycles / near.count, 0) / (near.count - 1));
    if (near.count == 1)
        spread = fmax(spread, waves->tolerance * waves->pace.wave_cycles);
    /* A leap may soon multiply the uses, so they are projected to the end of the loop. */
    double uses = near.uses;
    if (waves->skipped.count >= LEAST_LEAP_HISTORY)
        uses *= fmax((double)waves->trip_count / (waves->skipped.count + waves->executed.count), 1);
    return spread * (uses + 1) <= allowed_error(waves) * sqrt(near.count);
}

/* The load of such a kind's steps matters little. */
static bool is_rare(const Waves *waves, const StepKind *kind) {
    double uses = waves->group_count;
    for (int i = first_choice(kind); i < kind->samples.count; i++)
        uses += kind->samples.items[i]->uses;
    return uses <= RARE_SHARE * waves->skipped.count * waves->group_count;
}

/* A load is covered by samples near it, or by samples on both sides that took nearly as long. */
static bool covers(const Waves *waves, const StepKind *kind, double load) {
    double reach = near_load(waves);
    /* One odd wave is lost in a long phase, and many of them add up to an error that ends it. */
    if (!is_compute_bound(&waves->pace))
        reach += allowed_so_far(waves) / 8;
    Neighbours near = {0};
    const Sample *below = NULL;
    const Sample *above = NULL;
    for (int i = first_choice(kind); i < kind->samples.count; i++) {
        const Sample *sample = kind->samples.items[i];
        if (fabs(sample->load - load) <= reach || fabs(sample->foreseen_load - load) <= reach) {
            double cycles = cycles_of(sample);
            near = (Neighbours){near.count + 1, near.uses + sample->uses / waves->group_count,
                                near.cycles + cycles, near.squares + cycles * cycles};
        }
        if (sample->load < load && (!below || sample->load > below->load))
            below = sample;
        if (sample->load >= load && (!above || sample->load < above->load))
            above = sample;
    }
    if (!is_compute_bound(&waves->pace))
        return (near.count > 0 && kind->is_tested) || is_rare(waves, kind);
    if (near.count > 0)
        return are_enough(waves, kind, near, load);
    return below && above &&
           fabs(cycles_of(above) - cycles_of(below)) <= NEAR_LOAD * waves->pace.wave_cycles;
}

/* Of the samples whose loads are nearest to `load`, or near enough, this takes the least used. */
static Sample *choose(const Waves *waves, const StepKind *kind, double load) {
    double near = near_load(waves) / 2;
    Sample *best = kind->samples.items[first_choice(kind)];
    double least = INFINITY;
    for (int i = first_choice(kind); i < kind->samples.count; i++) {
        Sample *sample = kind->samples.items[i];
        double distance = fabs(sample->load - load);
        distance = distance > near ? distance : near;
        if (distance < least ||
            (distance == least && sample->uses * best->count <= best->uses * sample->count)) {
            best = sample;
            least = distance;
        }
    }
    return best;
}

static void repeat(Waves *waves, const SkippedWave *wave) {
    double count = (double)(1 + wave->leaps);
    bool is_known = wave->own->unseen == 0;
    double load = steady_load(waves, &waves->pace, is_known ? wave->own->traffic : wave->traffic);
    /* Busy units hide a light load but not a heavy one, so the two must not be averaged. */
    double reach = is_compute_bound(&waves->pace) ? near_load(waves) / 4 : INFINITY;
    double wanted = load + fmax(fmin(waves->load_error / count, reach), -reach);
    for (int group = 0; group < wave->step_count; group++)
        wave->kinds[group]->chosen = NULL;
    for (int group = 0; group < wave->step_count; group++) {
        StepKind *kind = wave->kinds[group];
        if (!kind->chosen)
            kind->chosen = choose(waves, kind, wanted);
        kind->chosen->uses += count;
        waves->groups[group].phase_cycles += count * cycles_of(kind->chosen);
        waves->load_error += count * (load - kind->chosen->load) / wave->step_count;
    }
}

static void add_repeated_counters(Waves *waves) {
    double sums[COUNTER_COUNT] = {0};
    double cycles = 0;
    VEC_EACH (Sample *, each, &waves->shared) {
        const Sample *sample = *each;
        double weight = sample->uses / sample->count;
        for (int i = 0; weight > 0 && i < COUNTER_COUNT; i++)
            sums[i] += weight * (double)((const int64_t *)&sample->counters)[i];
        cycles += weight * sample->cycles;
    }
    for (int i = 0; i < COUNTER_COUNT; i++)
        ((int64_t *)&waves->repeated)[i] += llround(sums[i]);
    /* The scalar unit counts only its stalls as they pass. */
    waves->repeated.unit_cycles[PIPE_SCALAR][STATE_BUSY] += llround(cycles * waves->cores_in_group);
    waves->repeated.repeated_instructions = waves->repeated.instructions;
}

static void choose_afresh(Waves *waves) {
    VEC_EACH (Sample *, sample, &waves->shared)
        (*sample)->uses = 0;
    for (int group = 0; group < waves->instance->width; group++)
        waves->groups[group].phase_cycles = 0;
    waves->load_error = 0;
    VEC_EACH (const SkippedWave, wave, &waves->skipped)
        repeat(waves, wave);
    waves->shared_when_chosen = waves->shared.count;
}

/* Only now are all of the phase's samples known. */
static void end_phase(Waves *waves) {
    choose_afresh(waves);
    add_repeated_counters(waves);

    for (Group *group = waves->groups; group < waves->groups + waves->instance->width; group++) {
        group->skipped_cycles += group->phase_cycles;
        group->phase_cycles = 0;
    }
    VEC_EACH (Sample *, sample, &waves->shared) {
        (*sample)->kind->samples.count = 0;
        (*sample)->kind->is_tested = false;
    }
    waves->shared.count = waves->skipped.count = waves->uncovered_waves = 0;
    waves->load_error = 0;
    waves->pace = (Pace){0};
    waves->window_start = waves->executed.count;
}

/* In a compute-bound kernel, a kind that few groups have may come from a wave of any load. */
bool samples_cover(Waves *waves, const SkippedWave *wave) {
    double load = steady_load(waves, &waves->pace, wave->traffic);
    int unknown = 0;
    int uncovered = 0;
    bool is_covered = false;
    for (int group = 0; group < waves->group_count; group++) {
        const StepKind *kind = wave->kinds[group];
        if (group == 0 || kind != wave->kinds[group - 1])
            is_covered = covers(waves, kind, load);
        unknown += kind->samples.count == 0;
        uncovered += !is_covered;
    }
    is_covered = unknown == 0 && 2 * uncovered < waves->group_count;
    waves->uncovered_waves = is_covered ? 0 : waves->uncovered_waves + 1;
    if (waves->uncovered_waves == MOST_UNCOVERED_WAVES && !is_compute_bound(&waves->pace))
        end_phase(waves);
    return is_covered;
}

static bool is_on_course(const Waves *waves) {
    return fabs(waves->load_error) <= allowed_so_far(waves) + near_load(waves);
}

bool samples_repeat(Waves *waves, SkippedWave wave) {
    vec_push(waves->arena, &waves->skipped, wave);
    repeat(waves, &wave);
    if (is_compute_bound(&waves->pace)) {
        /* The waves that were executed meanwhile may match the skipped ones better. */
        if (!is_on_course(waves) && waves->shared.count > waves->shared_when_chosen)
            choose_afresh(waves);
        return is_on_course(waves);
    }

    /* Groups that share a bandwidth would go faster once the first of them had finished. */
    double mean = 0;
    double most = 0;
    for (int group = 0; group < waves->group_count; group++) {
        double cycles = waves->groups[group].phase_cycles;
        mean += cycles / waves->group_count;
        most = cycles > most ? cycles : most;
    }
    double allowed = allowed_so_far(waves);
    bool goes_on = fabs(waves->load_error) <= allowed + near_load(waves) && most - mean <= allowed;
    if (!goes_on)
        end_phase(waves);
    return goes_on;
}

void samples_end_loop(Waves *waves) {
    /* While the first group has trips left, only some groups drop out. */
    if (!is_compute_bound(&waves->pace) && waves->scouts[0].trips_left == 0)
        end_phase(waves);
}

static void keep_samples(Device *device, const Waves *waves) {
    if (!*waves->library)
        *waves->library = arena_new(device->arena, Library);
    Library *library = *waves->library;
    library->pace = waves->pace;
    library->samples.count = 0;
    for (int i = (int)max_i64(waves->shared.count - MOST_KEPT_SAMPLES, 0); i < waves->shared.count;
         i++) {
        const Sample *sample = waves->shared.items[i];
        if (sample->kind->signature != 0)
            vec_push(device->arena, &library->samples,
                     (KeptSample){sample->kind->signature, sample->kind->bytes,
                                  sample->kind->is_tested, *sample});
    }
}

void samples_finish(Device *device, Waves *waves) {
    share_ended_waves(waves);
    if (waves->skipped.count > 0 && is_compute_bound(&waves->pace))
        keep_samples(device, waves);
    end_phase(waves);
}
