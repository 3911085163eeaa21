/* The state of a kernel whose waves may be skipped. A wave is one trip of the main loop on every
 * core. A step is one group's part in a wave, and steps are of one kind if they have equal
 * signatures and nearly equal bytes of transfers. */
#ifndef SIM_FAST_WAVES_H
#define SIM_FAST_WAVES_H

#include "sim/fast/kernels.h"
#include "sim/fast/scout.h"

typedef struct StepKind StepKind;

/* The executed steps of one kind in one wave. */
typedef struct {
    StepKind *kind;
    int count;
    double cycles;     /* the sum */
    Counters counters; /* the sum */
    /* Of the whole wave: as it was, and as a look at L2 foresaw it. */
    WaveTraffic traffic, foreseen;
    double load, foreseen_load; /* the same in cycles, once the sample may be repeated */
    double uses;                /* how many skipped steps repeat it */
} Sample;

struct StepKind {
    uint64_t signature;    /* 0 for an unbalanced step */
    int64_t bytes;         /* of its transfers */
    StepKind *other;       /* of the same signature */
    VEC(Sample *) samples; /* that skipped steps may repeat */
    /* Over the waves that are being tested. */
    double cycles;
    int steps, waves;
    bool is_tested; /* it was among the steady waves */
    Sample *chosen; /* for the wave at hand */
};

typedef struct {
    StepKind *kind;
    int busy_units; /* pipes with transfers of it to finish, and scalar units that are still in it
                     */
    int64_t end_cycle, cycles;
} Step;

/* A step's last transfer on one pipe, as a count of that pipe's transfers. */
typedef struct {
    int64_t transfers;
    Step *step;
} Milestone;

typedef struct {
    VEC(Milestone) milestones;
    int reached;
    int64_t planned, arrived;
} PipeProgress;

/* A wave that is executed. */
typedef struct {
    Step *steps; /* by group */
    int step_count, steps_ended;
    VEC(Sample *) samples;
    WaveTraffic foreseen;
    bool is_disturbed; /* by the start or the end of the loop, or by the prefetch engine */
    /* If waves were skipped after it: by scout, the registers with which its core goes on. */
    int64_t (*registers)[ISA_REGISTERS];
} Wave;

typedef struct {
    int64_t step_end;
    int steps_ended;
    double skipped_cycles; /* in earlier phases */
    double phase_cycles;   /* skipped in the phase at hand */
} Group;

/* What the test of steadiness has measured. */
typedef struct {
    double wave_cycles;           /* 0 until the waves are steady */
    double compute_share;         /* of the time, for the busiest unit that does not reach GM */
    double least_load, calm_load; /* the least and the greatest among the steady waves */
} Pace;

/* Cores that wait for memory can fall into quite different rhythms from nearly the same state. Only
 * a kernel whose units are this busy may carry its samples from one state to another. */
static inline bool is_compute_bound(const Pace *pace) {
    return pace->compute_share >= 0.9;
}

typedef struct {
    WaveTraffic traffic;
    int unseen; /* the transfers that it still lacks */
} OwnTraffic;

typedef struct {
    StepKind **kinds; /* by group */
    int step_count;
    /* The first is of the wave's worth of transfers that L2 saw as this wave was skipped. Some of
     * those belong to earlier waves, and this wave's own traffic is known only later. */
    WaveTraffic traffic;
    OwnTraffic *own;
    int64_t leaps; /* how many more waves leaps have made like it */
} SkippedWave;

typedef struct {
    int64_t address;
    const Pattern *pattern;
    OwnTraffic *skipped; /* of its wave; NULL if that is executed */
} UnseenTransfer;

/* Two queues of one pipe: its scouted transfers that L2 has not seen, and the traffic of those that
 * L2 has seen before they started. */
typedef struct {
    VEC(UnseenTransfer) unseen;
    int front, skipped_count;
    VEC(Traffic) logs;
    int next_log;
} Backlog;

struct Waves {
    Arena *arena;
    TaskInstance *instance;
    /* The last groups may have fewer trips than the others, and then drop out of these counts. */
    int group_count, cores_in_group, scout_count;
    Group *groups;
    Scout *scouts; /* by group, and then by core */
    int *trips;    /* by scout: the trips that its core has ended */
    Op *branches[2];
    StepKind **next_kinds; /* by group */
    bool may_evict, has_skipped, is_minor;
    bool is_over;    /* no more waves are scouted */
    bool is_settled; /* the samples are finished */

    Map kinds;
    VEC(Wave *) executed;
    int loop_start; /* the first of them in the present run of the loop */
    int waves_ended;
    int sample_count;

    /* steady.c */
    const Device *device;
    const Chip *chip;
    PipeProgress *progress; /* by scout, and then by pipe */
    Counters *earlier;      /* by scout: its core's counters, as far as samples have them */
    double tolerance;       /* as a share of the kernel's time */
    int window_start;       /* the first wave that may show a steady state */
    int next_test;

    /* samples.c. A phase lasts as long as one steady state. */
    Library **library;
    int64_t trip_count;
    Pace pace;
    int waves_shared; /* executed waves up to here have given their samples to their kinds */
    VEC(Sample *) shared;
    int shared_when_chosen; /* how many there were when all the skipped waves last chose */
    VEC(SkippedWave) skipped;
    double load_error;
    int uncovered_waves; /* in a row */
    Counters repeated;   /* in earlier phases */

    /* warming.c */
    BlockSet *blocks;
    Backlog *backlogs; /* by scout, and then by pipe */
    WaveTraffic skipped_traffic;
    uint64_t looks;
    uint64_t *missed_lines; /* a hash table without probing, for one look at L2 */

    /* leap.c */
    int history_start; /* the first of the skipped waves that may show a period */
    int next_leap;
    Scout *saved_scouts;

    int64_t end_cycle;
};

/* Executed waves, in order. */
typedef struct {
    Wave **items;
    int count;
} Window;

/* steady.c */

/* Starts to follow the scouted wave, which is to be executed. */
void steady_add_wave(Waves *waves, Wave *wave);
void steady_trip_ended(Waves *waves, int scout, int trip);
void steady_transfer_arrived(Waves *waves, int scout, Pipe pipe, int64_t cycle);
/* Whether the latest waves are steady enough to stand for this many more. If so, `window` gets
 * them, and `pace` what they measure. */
bool steady_test(Waves *waves, int64_t trips_left, Window *window, Pace *pace);
/* A rough measure of the cycles that this traffic costs a wave. It serves only to compare waves. */
double steady_load(const Waves *waves, const Pace *pace, WaveTraffic traffic);
/* The wave's sample of this kind, which may be new. */
Sample *steady_sample_of(Waves *waves, Wave *wave, StepKind *kind);

/* Loads are near if they differ by this share of a wave's time. */
#define NEAR_LOAD 0.03
/* How far a group may fall behind the others, in tolerances. */
#define MOST_LAG 2.5

/* samples.c */

/* Takes up the samples of the kernel's earlier launches. */
void samples_start(Device *device, Waves *waves, int64_t trips);
StepKind *samples_kind(Waves *waves, uint64_t signature, int64_t bytes);
/* Whether there are samples of a steady state. */
bool samples_are_ready(Waves *waves, int64_t trips_left);
/* Whether steps of all these kinds were executed in waves with about this traffic. */
bool samples_cover(Waves *waves, const SkippedWave *wave);
/* Repeats executed steps in the place of a skipped wave's. Returns false if the next wave must be
 * executed. */
bool samples_repeat(Waves *waves, SkippedWave wave);
/* The main loop has come to its last trip on some core. */
void samples_end_loop(Waves *waves);
/* Settles the groups' skipped cycles and the repeated counters. */
void samples_finish(Device *device, Waves *waves);

/* warming.c */

/* These two take the scouted wave. The second fills in its traffic. */
void warming_add_executed_wave(Waves *waves);
void warming_skip_wave(Device *device, Waves *waves, SkippedWave *wave);
/* Guesses the scouted wave's traffic from one line of each transfer. The guess only decides whether
 * the wave is executed. */
WaveTraffic warming_foresee(const Device *device, Waves *waves);
/* Where L2 can hardly hold a wave, the misses depend on the exact order of the transfers, which
 * warming does not know. */
bool warming_is_sound(const Device *device, const Waves *waves);
/* A core starts a transfer. Returns true, with its traffic, if L2 has already seen it. */
bool warming_take_log(Device *device, Waves *waves, int scout, Pipe pipe, Traffic *traffic);
/* Gives the skipped waves' counters their own traffic. */
void warming_finish(Device *device, Waves *waves, Counters *repeated);

/* waves.c, for leap.c */

/* Scouts the next wave, and finds each group's kind. False if any scout has stopped. */
bool waves_scout(Device *device, Waves *waves, StepKind **kinds);
int64_t waves_trips_left(const Waves *waves);

enum {
    LEAST_LEAP_HISTORY = 16 /* skipped waves */
};

/* leap.c. Call this after each skipped wave. If the skipped waves have settled into a period, it
 * passes over whole periods without scouting them. */
void leap_consider(Device *device, Waves *waves);
/* Call this before a skip. */
void leap_start(Waves *waves);

#endif
