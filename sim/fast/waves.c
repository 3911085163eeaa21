/* Skips waves within a kernel: sampled simulation with functional warming, as in SMARTS, with the
 * trips of the main loop as its units.
 *
 * Scouts stay one wave ahead of the cores. Once the executed waves are steady, a scouted wave whose
 * kinds of step have all been executed is skipped. Its transfers still pass through L2, so its DRAM
 * traffic is its own, and it takes the time and the other counters of executed steps. When a core
 * comes to the skipped waves, its loop counter jumps over them and its pipes simply go on. The
 * cores thus run a shorter kernel without a break, and the time of the skipped waves is added at
 * its end. */
#include "sim/fast/waves.h"

#include <math.h>
#include <string.h>

enum {
    /* An inner loop starts and ends many times, and each time leaves its steady state. */
    LEAST_TRIPS = 7,
    LEAST_INNER_TRIPS = 48,
    /* Skipping is worth its error only if it saves this many instructions. The error is greater
     * where L2 evicts lines, and greater still where cores wait for memory. The error of a
     * minor launch of a frequent kernel counts for little. */
    LEAST_SAVING = 30000,
    LEAST_EVICTING_SAVING = 250000,
    LEAST_WAITING_SAVING = 500000,
    LEAST_MINOR_SAVING = 60000,
    MOST_SAMPLES = 4096,
    MOST_SKIPPED_WAVES = 1 << 18, /* besides those of leaps */
};

#define MOST_TRIPS (INT64_C(1) << 32)

int64_t waves_trips_left(const Waves *waves) {
    int64_t least = INT64_MAX;
    for (int i = 0; i < waves->scout_count; i++)
        least = min_i64(least, waves->scouts[i].trips_left);
    return least;
}

bool waves_scout(Device *device, Waves *waves, StepKind **kinds) {
    for (int group = 0; group < waves->group_count; group++) {
        Scout *scouts = &waves->scouts[group * waves->cores_in_group];
        uint64_t signature = 0;
        int64_t bytes = 0;
        bool is_balanced = true;
        for (int i = 0; i < waves->cores_in_group; i++) {
            if (!scout_wave(device, &scouts[i]))
                return false;
            signature = signature * UINT64_C(0x9e3779b97f4a7c15) + scouts[i].signature;
            bytes += scouts[i].bytes;
            /* A cube core trades signals with each of its vector cores. */
            if (i > 0 || waves->cores_in_group == 1)
                is_balanced &= scouts[i].balance + (i > 0 ? scouts[0].balance : 0) == 0;
        }
        /* An unbalanced step is of a kind of its own, and so is never skipped. */
        kinds[group] =
            is_balanced ? samples_kind(waves, signature, bytes) : arena_new(waves->arena, StepKind);
    }
    return true;
}

/* The scouted wave is to be executed. The loop's end disturbs every wave that is under way. */
static void add_wave(const Device *device, Waves *waves, const SkippedWave *next) {
    Wave *wave = arena_new(waves->arena, Wave);
    wave->foreseen = next->traffic;
    wave->step_count = waves->group_count;
    wave->steps = arena_array(waves->arena, Step, waves->group_count);
    wave->is_disturbed = waves->executed.count == waves->loop_start || device->prefetcher.is_busy;
    for (int group = 0; group < waves->group_count; group++)
        wave->steps[group].kind = next->kinds[group];
    vec_push(waves->arena, &waves->executed, wave);
    steady_add_wave(waves, wave);
    warming_add_executed_wave(waves);
    if (waves_trips_left(waves) == 0) {
        for (int i = waves->waves_ended; i < waves->executed.count; i++)
            waves->executed.items[i]->is_disturbed = true;
        waves->loop_start = waves->executed.count;
        samples_end_loop(waves);
    }
    waves->is_over = waves->sample_count > MOST_SAMPLES || waves->executed.count > MOST_SAMPLES;
}

static void save_registers(const Waves *waves, int64_t (*registers)[ISA_REGISTERS]) {
    for (int i = 0; i < waves->scout_count; i++) {
        const Scout *scout = &waves->scouts[i];
        for (RegisterSet left = scout->loop->spliced; left != 0; left &= left - 1)
            registers[i][__builtin_ctzll(left)] = scout->core.registers[__builtin_ctzll(left)];
    }
}

static bool is_worth_it(Device *device, const Waves *waves, bool waits) {
    double saving = 0;
    for (int i = 0; i < waves->scout_count; i++)
        saving += (double)waves->instance->core_counters[i].instructions / waves->executed.count *
                  (double)waves->scouts[i].trips_left;
    int64_t least = waves->may_evict ? LEAST_EVICTING_SAVING : LEAST_SAVING;
    if (waits)
        least = LEAST_WAITING_SAVING;
    if (waves->is_minor && fast_is_frequent(device, waves->instance))
        least = min_i64(least, LEAST_MINOR_SAVING);
    return saving >= (double)least;
}

/* Following the waves has a cost too, so it stops as soon as there is nothing to gain. */
static bool may_skip(Device *device, Waves *waves) {
    int64_t trips_left = waves_trips_left(waves);
    if (waves->waves_ended <= waves->loop_start || trips_left < 2 || trips_left > MOST_TRIPS)
        return false;
    bool is_ready = !device->prefetcher.is_busy && samples_are_ready(waves, trips_left);
    if (waves->has_skipped)
        return is_ready;
    waves->is_over = !is_worth_it(device, waves, is_ready && !is_compute_bound(&waves->pace)) ||
                     (is_ready && !warming_is_sound(device, waves));
    waves->has_skipped = is_ready;
    return is_ready && !waves->is_over;
}

/* Work that does not divide evenly leaves the last groups with fewer trips. They drop out once
 * their code ends, and the waves go on without them. */
static void drop_ended_groups(Device *device, Waves *waves) {
    if (scout_has_ended(device, &waves->scouts[0]))
        return;
    while (waves->group_count > 1) {
        int first = waves->scout_count - waves->cores_in_group;
        for (int i = first; i < waves->scout_count; i++) {
            if (!scout_has_ended(device, &waves->scouts[i]))
                return;
        }
        waves->group_count--;
        waves->scout_count = first;
    }
}

static bool scout_next(Device *device, Waves *waves, SkippedWave *next) {
    if (waves->is_over)
        return false;
    if (waves->loop_start == waves->executed.count && waves->loop_start > 0)
        drop_ended_groups(device, waves);
    if (!waves_scout(device, waves, next->kinds))
        return false;
    next->step_count = waves->group_count;
    next->traffic = warming_foresee(device, waves);
    return true;
}

/* Gives a wave its own list of kinds, unless the last skipped wave's will do. */
static SkippedWave keep_kinds(const Waves *waves, SkippedWave wave) {
    size_t bytes = (size_t)waves->group_count * sizeof(StepKind *);
    int count = waves->skipped.count;
    StepKind **last = count > 0 ? waves->skipped.items[count - 1].kinds : NULL;
    bool is_same = last && memcmp(last, wave.kinds, bytes) == 0;
    wave.kinds = is_same ? last : arena_copy(waves->arena, wave.kinds, bytes);
    return wave;
}

/* The scouts' instructions count towards the run's limit, and its reports of progress. */
static bool may_go_on(Device *device, const Waves *waves) {
    if (device->instructions >= device->next_progress)
        report_progress(device);
    return !device->failed && waves->skipped.count < MOST_SKIPPED_WAVES &&
           device->instructions - device->uncounted_instructions <
               device->options.instruction_limit;
}

/* Skips as many waves as it can, and plans the one after them. A core's last trip is executed. */
static void plan_wave(Device *device, Waves *waves) {
    bool goes_on = may_skip(device, waves);
    SkippedWave next = {waves->next_kinds};
    bool has_next = scout_next(device, waves, &next);
    Wave *last = goes_on ? waves->executed.items[waves->executed.count - 1] : NULL;
    while (goes_on && has_next && waves_trips_left(waves) > 0 && may_go_on(device, waves) &&
           samples_cover(waves, &next)) {
        if (!last->registers) {
            last->registers =
                arena_alloc(waves->arena, waves->scout_count, sizeof *last->registers);
            block_set_begin_warming(waves->blocks, device);
            leap_start(waves);
        }
        warming_skip_wave(device, waves, &next);
        goes_on = samples_repeat(waves, keep_kinds(waves, next));
        if (goes_on)
            leap_consider(device, waves);
        save_registers(waves, last->registers);
        has_next = scout_next(device, waves, &next);
    }
    if (last && last->registers)
        block_set_end_warming(waves->blocks, device);
    if (has_next)
        add_wave(device, waves, &next);
    else
        waves->is_over = true;
}

static int scout_of(const Core *core) {
    int member = core == core->leader ? 0 : 1 + (int)core->subblock;
    return (int)core->block * core->instance->waves->cores_in_group + member;
}

bool waves_take_log(Device *device, const Core *core, Pipe pipe, Traffic *traffic) {
    return warming_take_log(device, core->instance->waves, scout_of(core), pipe, traffic);
}

void waves_trip_ended(Device *device, Core *core) {
    Waves *waves = core->instance->waves;
    int index = scout_of(core);
    if (waves->trips[index] >= waves->executed.count)
        return;
    int trip = waves->trips[index]++;
    if (!waves->is_over)
        steady_trip_ended(waves, index, trip);
    if (trip + 1 == waves->executed.count && !waves->is_over)
        plan_wave(device, waves);
    const Wave *wave = waves->executed.items[trip];
    for (RegisterSet left = wave->registers ? waves->scouts[index].loop->spliced : 0; left != 0;
         left &= left - 1)
        core->registers[__builtin_ctzll(left)] = wave->registers[index][__builtin_ctzll(left)];
}

void waves_transfer_arrived(const Core *core, Pipe pipe, int64_t cycle) {
    Waves *waves = core->instance->waves;
    if (!waves->is_over)
        steady_transfer_arrived(waves, scout_of(core), pipe, cycle);
}

/* Finds a side's slice and main loop. */
static bool find_loop(Device *device, TaskInstance *instance, const Code *code, const Op *ops,
                      Scout *scout, int64_t *trips) {
    Slice *slice = slice_create(&device->wave_arena, code, ops, ops == instance->vector_ops);
    if (!slice)
        return false;
    scout_start(scout, instance, slice, 0, 0);
    /* The vector cores of a mixed kernel must keep step with the cube core. */
    TripRange range = {LEAST_TRIPS, LEAST_INNER_TRIPS, MOST_TRIPS};
    scout->loop = scout_find_loop(device, scout,
                                  *trips > 0 ? (TripRange){*trips, *trips, *trips} : range, trips);
    return scout->loop != NULL;
}

void waves_start(Device *device, TaskInstance *instance) {
    if (!instance->recording || !instance_is_alone(device) || instance->values ||
        instance->task->block_dim > instance->width)
        return;
    Arena *arena = &device->wave_arena;
    arena_rewind(arena, (ArenaMark){0});
    const Kernel *kernel = &instance->report.program->kernels.items[instance->task->kernel];
    const Code *codes[] = {kernel->cube.count > 0 ? &kernel->cube : &kernel->vector,
                           &kernel->vector};
    Op *ops[] = {instance->cube_ops, instance->vector_ops};
    bool is_mixed = instance->group_kind == GROUP_MIXED;
    Scout *sides = arena_array(arena, Scout, 2);
    int64_t trips = 0;
    for (int side = 0; side <= is_mixed; side++) {
        if (!find_loop(device, instance, codes[side], ops[side], &sides[side], &trips))
            return;
    }

    Waves *waves = instance->waves = arena_new(arena, Waves);
    *waves = (Waves){arena, instance, (int)instance->width,
                     1 + (is_mixed ? (int)device->chip.vector_cores : 0)};
    waves->scout_count = waves->group_count * waves->cores_in_group;
    waves->blocks = fast_blocks(instance);
    waves->backlogs = arena_array(arena, Backlog, (size_t)waves->scout_count * PIPE_COUNT);
    waves->device = device;
    waves->may_evict = fast_may_evict(device, instance);
    waves->chip = &device->chip;
    waves->progress = arena_array(arena, PipeProgress, (size_t)waves->scout_count * PIPE_COUNT);
    waves->groups = arena_array(arena, Group, waves->group_count);
    waves->earlier = arena_array(arena, Counters, waves->scout_count);
    instance->core_counters = arena_array(arena, Counters, waves->scout_count);
    waves->next_kinds = arena_array(arena, StepKind *, waves->group_count);
    waves->scouts = arena_array(arena, Scout, waves->scout_count);
    waves->trips = arena_array(arena, int, waves->scout_count);
    for (int i = 0; i < waves->scout_count; i++) {
        int member = i % waves->cores_in_group;
        const Scout *side = &sides[member > 0];
        scout_start(&waves->scouts[i], instance, side->slice, i / waves->cores_in_group,
                    max_i64(member - 1, 0));
        waves->scouts[i].loop = side->loop;
    }
    for (int side = 0; side <= is_mixed; side++) {
        waves->branches[side] = &ops[side][sides[side].loop->last];
        waves->branches[side]->opcode = OP_TRIP;
    }
    samples_start(device, waves, trips);
    plan_wave(device, waves);
}

void waves_block_ended(Device *device, Core *core) {
    Waves *waves = core->instance->waves;
    if (core->block < waves->group_count && !waves->is_settled) {
        samples_finish(device, waves);
        waves->is_over = waves->is_settled = true;
    }
    const Group *group = &waves->groups[core->block];
    int64_t skipped = llround(group->skipped_cycles + group->phase_cycles);
    waves->end_cycle = max_i64(waves->end_cycle, device->now + skipped);
    core->task_cycles += skipped;
}

void waves_finish(Device *device, TaskInstance *instance) {
    Waves *waves = instance->waves;
    TaskReport *report = &instance->report;
    for (int side = 0; side < COUNT_OF(waves->branches) && waves->branches[side]; side++)
        waves->branches[side]->opcode = OP_BLT;
    for (int i = 0; i < instance->width * waves->cores_in_group; i++)
        counters_add(&report->counters, &instance->core_counters[i]);
    Counters *repeated = &waves->repeated;
    warming_finish(device, waves, repeated);
    counters_add(&report->counters, repeated);
    report->repeated_cycles = waves->end_cycle - device->now;
    instance->repeated = repeated;
}
