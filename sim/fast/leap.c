/* Leaps over the waves of a very long kernel, where even scouting and warming would take too long.
 *
 * Once a kernel has replaced all that L2 held, its waves come to repeat with some period, in their
 * kinds and in their traffic. Whole periods then take the kinds and the traffic of those that were
 * warmed. Probes along the way check that the kinds do go on in that period, and the last waves of
 * a leap are warmed, so that L2 holds what they would leave. */
#include "sim/fast/waves.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    LEAST_TRANSFERS = 100000, /* fewer are quick to warm */
    LONGEST_HISTORY = 1 << 13,
    /* In lengths of the stretch that it repeats. One of LEAST_TRANSFERS is a better sample. */
    LONGEST_LEAP = 32,
    LONGEST_WELL_SAMPLED_LEAP = 128,
    PROBES = 24,
};

/* Shares of the traffic: how far it may differ from wave to wave, and from period to period. */
#define WAVE_TOLERANCE 0.1
#define PERIOD_TOLERANCE 0.005

/* The skipped waves from `first` on, a whole number of periods. */
typedef struct {
    SkippedWave *first;
    int count, period;
    double bytes;
    double filled; /* the bytes that are new to L2 */
} Stretch;

static int64_t bytes_of(const SkippedWave *wave) {
    return wave->traffic.dram_read + wave->traffic.dram_written;
}

static double sum_bytes(const SkippedWave *first, int count) {
    double bytes = 0;
    for (int i = 0; i < count; i++)
        bytes += (double)bytes_of(&first[i]);
    return bytes;
}

static bool have_same_kinds(const Waves *waves, StepKind *const *a, StepKind *const *b) {
    return memcmp(a, b, (size_t)waves->group_count * sizeof(StepKind *)) == 0;
}

static bool has_period(const Waves *waves, const Stretch *stretch) {
    const SkippedWave *first = stretch->first;
    double allowed =
        WAVE_TOLERANCE * stretch->bytes * (1 - (double)stretch->period / stretch->count);
    for (int i = stretch->period; i < stretch->count; i++) {
        const SkippedWave *earlier = &first[i - stretch->period];
        allowed -= (double)llabs(first[i].traffic.dram_read - earlier->traffic.dram_read);
        if (allowed < 0 || !have_same_kinds(waves, first[i].kinds, earlier->kinds))
            return false;
    }
    int half = stretch->count / stretch->period / 2 * stretch->period;
    double late = sum_bytes(first + stretch->count - half, half);
    return fabs(sum_bytes(first, half) - late) <= PERIOD_TOLERANCE * late;
}

static bool find_period(const Waves *waves, SkippedWave *first, SkippedWave *end, double capacity,
                        Stretch *stretch) {
    double bytes = sum_bytes(first, (int)(end - first));
    if (bytes < capacity || bytes == 0)
        return false;
    for (int period = 1; 2 * period <= end - first; period++) {
        int count = (int)(end - first) / period * period;
        *stretch = (Stretch){end - count, count, period, bytes * count / (double)(end - first)};
        if (has_period(waves, stretch))
            return true;
    }
    return false;
}

/* Looks at the waves that came after L2's earlier contents were gone, or at their later half. */
static bool find_stretch(const Waves *waves, double capacity, Stretch *stretch) {
    SkippedWave *first = waves->skipped.items + waves->history_start;
    SkippedWave *end = waves->skipped.items + waves->skipped.count;
    for (double bytes = 0; first < end && bytes < FORGOTTEN_CAPACITIES * capacity; first++)
        bytes += (double)bytes_of(first);
    if (!find_period(waves, first, end, capacity, stretch) &&
        !find_period(waves, first + (end - first) / 2, end, capacity, stretch))
        return false;
    for (int i = 0; i < stretch->count; i++)
        stretch->filled += (double)stretch->first[i].traffic.filled;
    return true;
}

static void leap_scouts(Waves *waves, int64_t trips) {
    for (int i = 0; i < waves->scout_count; i++)
        scout_leap(&waves->scouts[i], trips);
}

/* Whether the wave that is this far ahead has the kinds that the period gives it. */
static bool probe(Device *device, Waves *waves, const Stretch *stretch, int64_t ahead) {
    size_t bytes = (size_t)waves->scout_count * sizeof(Scout);
    if (!waves->saved_scouts)
        waves->saved_scouts = arena_alloc(waves->arena, bytes, 1);
    memcpy(waves->saved_scouts, waves->scouts, bytes);
    leap_scouts(waves, ahead);
    bool agrees =
        waves_scout(device, waves, waves->next_kinds) &&
        have_same_kinds(waves, waves->next_kinds, stretch->first[ahead % stretch->count].kinds);
    memcpy(waves->scouts, waves->saved_scouts, bytes);
    return agrees;
}

static int64_t transfers_in_wave(const Waves *waves) {
    int64_t transfers = 0;
    for (int i = 0; i < waves->scout_count; i++)
        transfers += waves->scouts[i].touches.count;
    return transfers;
}

/* The number of waves, in whole periods, up to the last probe that agrees. */
static int64_t find_length(Device *device, Waves *waves, const Stretch *stretch) {
    bool is_well_sampled = transfers_in_wave(waves) * stretch->count >= LEAST_TRANSFERS;
    int64_t lengths = is_well_sampled ? LONGEST_WELL_SAMPLED_LEAP : LONGEST_LEAP;
    int64_t longest = min_i64(waves_trips_left(waves) - 1, lengths * stretch->count);
    int64_t length = 0;
    for (int i = 1; i <= PROBES; i++) {
        /* The offset spreads the probes over the waves of a period. */
        int64_t ahead = max_i64(longest * i / PROBES - 1 - (PROBES - i) % stretch->period, 0);
        if (!probe(device, waves, stretch, ahead))
            break;
        length = ahead + 1;
    }
    return length / stretch->period * stretch->period;
}

/* The warmed waves only fill L2. Their first misses are those of a cold start, and do not count. */
static bool leap(Device *device, Waves *waves, const Stretch *stretch, double capacity) {
    int64_t length = find_length(device, waves, stretch);
    /* If its transfers bypass L2 or always hit, one period leaves L2 as all of them would. */
    int64_t warmed = stretch->period;
    if (stretch->filled > 0)
        warmed = (int64_t)ceil(FORGOTTEN_CAPACITIES * capacity / stretch->filled * stretch->count);
    if (length <= warmed)
        return false;
    leap_scouts(waves, length - warmed);
    WaveTraffic before = waves->skipped_traffic;
    for (int64_t i = 0; i < warmed && waves_scout(device, waves, waves->next_kinds); i++)
        warming_skip_wave(device, waves, &(SkippedWave){0});
    waves->skipped_traffic = before;
    for (int64_t i = 0; i < length; i++) {
        SkippedWave *model = &stretch->first[i % stretch->count];
        model->leaps++;
        wave_traffic_add(&waves->skipped_traffic, model->traffic);
    }
    return true;
}

void leap_start(Waves *waves) {
    waves->history_start = waves->skipped.count;
    waves->next_leap = waves->skipped.count + LEAST_LEAP_HISTORY;
}

static bool is_worth_a_leap(const Waves *waves) {
    for (int i = 0; i < waves->scout_count; i++) {
        if (!scout_can_leap(&waves->scouts[i]))
            return false;
    }
    return transfers_in_wave(waves) * waves_trips_left(waves) >= LEAST_TRANSFERS;
}

void leap_consider(Device *device, Waves *waves) {
    int count = waves->skipped.count;
    if (count < waves->next_leap)
        return;
    if (count - waves->history_start > LONGEST_HISTORY)
        waves->history_start = count - LONGEST_HISTORY;
    waves->next_leap = count + (count - waves->history_start) / 8;
    double capacity = (double)chip_l2_capacity(&device->chip);
    Stretch stretch;
    /* A leap ends at the end of a period, so the next one can build on the same history. */
    if (is_worth_a_leap(waves) && find_stretch(waves, capacity, &stretch) &&
        leap(device, waves, &stretch, capacity))
        waves->next_leap = count + stretch.count / 2;
}
