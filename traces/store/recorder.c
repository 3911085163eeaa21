/* An Observer that fills a Track for each unit. Busy cycles are summed in a fixed number of
 * windows, whose length doubles whenever the run outgrows them. Intervals and instructions are kept
 * until they pass the row budget. */
#include "traces/store/recorder.h"

#include "base/numbers.h"

#include <inttypes.h>

enum {
    CHOSEN_WINDOWS = 256, /* at most, and over half as many */
    /* How many instructions TRACE_CYCLE keeps as samples: in a whole run, and for each core of a
     * kernel before and after that budget is spent. */
    SAMPLE_BUDGET = 16000,
    EARLY_SAMPLES = 2000,
    LATE_SAMPLES = 64,
};

const char *const trace_level_names[] = {"off", "kernel", "cycle", "instruction"};

static int count_units(const Chip *chip) {
    int units = 0;
    for (int core = 0; core < core_total(chip); core++) {
        for (Pipe unit = 0; unit < PIPE_COUNT; unit++)
            units += core_has_unit(chip, core, unit);
    }
    return units;
}

Recorder *recorder_create(Arena *arena, const Chip *chip, const TraceOptions *options) {
    Recorder *recorder = arena_new(arena, Recorder);
    *recorder = (Recorder){arena, *options, core_total(chip), .first_dropped_cycle = INT64_MAX};
    bool wants_windows = options->level == TRACE_KERNEL && options->window > 0;
    if (options->level < TRACE_CYCLE && !wants_windows)
        return recorder;

    recorder->profiler.arena = arena;
    recorder->window = max_i64(options->window, 1);
    recorder->max_windows = max_i64(options->row_budget / max_i64(count_units(chip), 1), 1);
    if (options->window == 0)
        recorder->max_windows = min_i64(recorder->max_windows, CHOSEN_WINDOWS);
    recorder->tracks = arena_array(arena, Track, recorder->core_count * PIPE_COUNT);
    for (int i = 0; i < recorder->core_count * PIPE_COUNT; i++) {
        if (core_has_unit(chip, i / PIPE_COUNT, i % PIPE_COUNT))
            recorder->tracks[i].busy = arena_array(arena, int64_t, recorder->max_windows);
    }
    return recorder;
}

static void *append(Arena *arena, ChunkList *list, size_t bytes) {
    if (!list->last || list->last->used_bytes + bytes > CHUNK_BYTES) {
        Chunk *chunk = arena_new(arena, Chunk);
        *(list->last ? &list->last->next : &list->first) = chunk;
        list->last = chunk;
    }
    void *item = list->last->bytes + list->last->used_bytes;
    list->last->used_bytes += bytes;
    return item;
}

static void double_window(Recorder *recorder) {
    recorder->window *= 2;
    for (int i = 0; i < recorder->core_count * PIPE_COUNT; i++) {
        Track *track = &recorder->tracks[i];
        for (int64_t w = 1; w < track->window_count; w++) {
            track->busy[w / 2] += track->busy[w];
            track->busy[w] = 0;
        }
        track->window_count = ceil_div(track->window_count, 2);
    }
}

static void add_busy_cycles(Track *track, int64_t window, int64_t start, int64_t end) {
    int64_t w = start / window;
    for (; start < end; w++) {
        int64_t stop = min_i64(end, (w + 1) * window);
        track->busy[w] += stop - start;
        start = stop;
    }
    track->window_count = w;
}

bool recorder_has_intervals(const Recorder *recorder) {
    return recorder->options.level >= TRACE_CYCLE &&
           recorder->interval_count <= recorder->options.row_budget;
}

/* Spreads busy cycles evenly over the windows from `start` to `end`. */
static void spread_busy_cycles(const Recorder *recorder, Track *track, int64_t start, int64_t end,
                               int64_t busy) {
    while (busy > 0) {
        int64_t stop = min_i64(end, round_up(start + 1, recorder->window));
        int64_t share = (int64_t)((double)busy * (double)(stop - start) / (double)(end - start));
        share = stop == end ? busy : max_i64(share, busy - (end - stop));
        if (share > 0)
            add_busy_cycles(track, recorder->window, start, start + share);
        busy -= share;
        start = stop;
    }
}

/* Neighbours in one state become one interval. */
static void add_interval(Recorder *recorder, Track *track, Interval interval) {
    Chunk *last = track->intervals.last;
    Interval *latest = last ? (Interval *)(last->bytes + last->used_bytes) - 1 : NULL;
    if (latest && latest->state == interval.state && recorder_has_intervals(recorder)) {
        *latest = interval;
        return;
    }
    recorder->interval_count++;
    if (recorder_has_intervals(recorder))
        *(Interval *)append(recorder->arena, &track->intervals, sizeof interval) = interval;
}

static void on_activity(void *context, const Activity *activity) {
    Recorder *recorder = context;
    Track *track = &recorder->tracks[activity->core * PIPE_COUNT + activity->unit];
    while (activity->end_cycle > recorder->window * recorder->max_windows)
        double_window(recorder);
    if (activity->state == STATE_BUSY) {
        add_busy_cycles(track, recorder->window, activity->start_cycle, activity->end_cycle);
    } else if (activity->state == STATE_REPEATED) {
        recorder->has_repeats = true;
        spread_busy_cycles(recorder, track, activity->start_cycle, activity->end_cycle,
                           activity->busy_cycles);
    }
    add_interval(recorder, track, (Interval){activity->end_cycle, activity->state});
}

/* Counts an instruction of TRACE_INSTRUCTION, and says whether the budget has room for it. */
static bool admit_step(Recorder *recorder, int64_t start_cycle) {
    if (++recorder->step_count <= recorder->options.row_budget)
        return true;
    recorder->first_dropped_cycle = min_i64(recorder->first_dropped_cycle, start_cycle);
    return false;
}

static void on_instruction(void *context, const InsnReport *report) {
    Recorder *recorder = context;
    profiler_note(&recorder->profiler, report);
    if (recorder->options.level < TRACE_INSTRUCTION || !admit_step(recorder, report->start_cycle))
        return;
    Track *track = &recorder->tracks[report->core * PIPE_COUNT + report->unit];
    TracedInsn *insn = append(recorder->arena, &track->steps, sizeof *insn);
    *insn = (TracedInsn){
        .issue_cycle = report->issue_cycle,
        .start_cycle = report->start_cycle,
        .end_cycle = report->end_cycle,
        .block = report->block,
        .flag_id = isa_is_flag(report->insn->opcode) ? (int)report->insn->operand[FLAG_ID] : 0,
        .task = report->ticket,
        .index = report->index,
        .in_vector_code = report->in_vector_code,
    };
}

static bool has_room_for_samples(const Recorder *recorder) {
    return recorder->sample_count < min_i64(4 * SAMPLE_BUDGET, recorder->options.row_budget);
}

/* Keeps a core's first instructions, and returns the cycle they reach. Scalar arithmetic would
 * crowd out the rest, so it is kept only if all of the history fits the kernel's even share. */
static int64_t keep_samples(Recorder *recorder, const TaskReport *report, int side) {
    const KernelProfile *profile = profiler_find(&recorder->profiler, report->ticket);
    const History *history = &profile->histories[side];
    int64_t even_share = SAMPLE_BUDGET / report->program->tasks.count;
    int64_t left =
        max_i64(even_share, recorder->sample_count < SAMPLE_BUDGET ? EARLY_SAMPLES : LATE_SAMPLES);
    int64_t reach = report->end_cycle;
    VEC_EACH (const Executed, event, history) {
        if (event->opcode < OP_SET_FLAG && history->count > even_share)
            continue;
        if (left-- <= 0 || !has_room_for_samples(recorder)) {
            reach = min_i64(reach, event->start_cycle);
            continue;
        }
        Track *track = &recorder->tracks[profile->codes[side].core * PIPE_COUNT + event->pipe];
        TracedInsn *insn = append(recorder->arena, &track->steps, sizeof *insn);
        *insn = (TracedInsn){event->issue_cycle, event->start_cycle, event->end_cycle, event->block,
                             event->flag_id,     report->ticket,     event->index,     side};
        recorder->sample_count++;
    }
    if (profile->is_cut_short && history->count > 0)
        reach = min_i64(reach, history->items[history->count - 1].issue_cycle);
    return reach;
}

/* A repeated kernel has the profile of the kernel that it repeats, but no samples. */
static void repeat_profile(Recorder *recorder, const TaskReport *report) {
    const KernelProfile *original = profiler_find(&recorder->profiler, report->original - 1);
    if (!original)
        return;
    KernelProfile *profile = arena_copy(recorder->arena, original, sizeof *original);
    profile->sampled_cycles = 0;
    profiler_place(&recorder->profiler, report->ticket, profile);
}

static void on_task(void *context, const TaskReport *report) {
    Recorder *recorder = context;
    if (report->original > 0) {
        repeat_profile(recorder, report);
        return;
    }
    KernelProfile *profile = profiler_find(&recorder->profiler, report->ticket);
    if (!profile)
        return;
    profiler_finish(profile, report);
    int64_t reach = report->end_cycle - report->repeated_cycles;
    for (int side = 0; recorder->options.level == TRACE_CYCLE && side < SIDE_COUNT; side++)
        reach = min_i64(reach, keep_samples(recorder, report, side));
    profile->sampled_cycles = reach - report->start_cycle;
    profiler_release(&recorder->profiler, profile);
}

static void on_progress(void *context, int tasks_done, int64_t cycle, int64_t instructions) {
    (void)instructions;
    const Recorder *recorder = context;
    recorder->progress(recorder->progress_context, tasks_done, cycle);
}

Observer recorder_observer(Recorder *recorder) {
    return (Observer){
        .context = recorder,
        .activity = recorder->tracks ? on_activity : NULL,
        .task = on_task,
        .instruction = recorder->options.level >= TRACE_CYCLE ? on_instruction : NULL,
        .first_cores_only = recorder->options.level == TRACE_CYCLE,
        .progress = recorder->progress ? on_progress : NULL,
    };
}

/* The busy cycles within repeated intervals are known only from the windows. */
static void append_intervals(Recorder *recorder, Track *track, const Track *part, int64_t offset,
                             bool counts_busy) {
    int64_t start = offset;
    for (const Chunk *chunk = part->intervals.first; chunk; chunk = chunk->next) {
        const Interval *intervals = (const Interval *)chunk->bytes;
        for (size_t i = 0; i < chunk->used_bytes / sizeof *intervals; i++) {
            int64_t end = offset + (int64_t)intervals[i].end_cycle;
            if (counts_busy && intervals[i].state == STATE_BUSY)
                add_busy_cycles(track, recorder->window, start, end);
            add_interval(recorder, track, (Interval){end, intervals[i].state});
            start = end;
        }
    }
}

static void append_windows(const Recorder *recorder, Track *track, const Track *part,
                           int64_t window, int64_t offset, int64_t cycles) {
    for (int64_t w = 0; w < part->window_count; w++)
        spread_busy_cycles(recorder, track, offset + w * window,
                           offset + min_i64((w + 1) * window, cycles), part->busy[w]);
}

static void append_steps(Recorder *recorder, Track *track, const Track *part, int64_t offset,
                         int first_task) {
    for (const Chunk *chunk = part->steps.first; chunk; chunk = chunk->next) {
        const TracedInsn *steps = (const TracedInsn *)chunk->bytes;
        for (size_t i = 0; i < chunk->used_bytes / sizeof *steps; i++) {
            if (recorder->options.level == TRACE_CYCLE)
                recorder->sample_count++;
            else if (!admit_step(recorder, steps[i].start_cycle + offset))
                continue;
            TracedInsn *insn = append(recorder->arena, &track->steps, sizeof *insn);
            *insn = steps[i];
            insn->issue_cycle += offset;
            insn->start_cycle += offset;
            insn->end_cycle += offset;
            insn->task += first_task;
        }
    }
}

void recorder_append(Recorder *recorder, const Recorder *part, int64_t start_cycle, int64_t cycles,
                     int first_task) {
    if (!recorder->tracks)
        return;
    while (start_cycle + cycles > recorder->window * recorder->max_windows)
        double_window(recorder);
    bool has_intervals = recorder_has_intervals(part);
    bool keeps_steps = has_room_for_samples(recorder);
    for (int i = 0; i < recorder->core_count * PIPE_COUNT; i++) {
        Track *track = &recorder->tracks[i];
        if (has_intervals)
            append_intervals(recorder, track, &part->tracks[i], start_cycle, !part->has_repeats);
        if (!has_intervals || part->has_repeats)
            append_windows(recorder, track, &part->tracks[i], part->window, start_cycle, cycles);
        if (keeps_steps)
            append_steps(recorder, track, &part->tracks[i], start_cycle, first_task);
    }
    for (int task = 0; task < part->profiler.tasks.count; task++) {
        KernelProfile *profile = part->profiler.tasks.items[task];
        if (profile && !keeps_steps) {
            profile = arena_copy(recorder->arena, profile, sizeof *profile);
            profile->sampled_cycles = 0;
        }
        profiler_place(&recorder->profiler, first_task + task, profile);
    }
    recorder->interval_count += has_intervals ? 0 : part->interval_count;
    recorder->step_count += max_i64(part->step_count - part->options.row_budget, 0);
    if (part->first_dropped_cycle < recorder->first_dropped_cycle - start_cycle)
        recorder->first_dropped_cycle = start_cycle + part->first_dropped_cycle;
}

static void add_notice(const Recorder *recorder, Names *notices, const char *table,
                       const char *outcome) {
    const char *notice = arena_printf(recorder->arena,
                                      "`%s` would pass the budget of %" PRId64
                                      " rows, so %s; --max-rows raises the budget",
                                      table, recorder->options.row_budget, outcome);
    vec_push(recorder->arena, notices, notice);
}

void recorder_explain(const Recorder *recorder, Names *notices) {
    Arena *arena = recorder->arena;
    const TraceOptions *options = &recorder->options;
    if (options->level >= TRACE_CYCLE && !recorder_has_intervals(recorder)) {
        add_notice(recorder, notices, "activity",
                   arena_printf(arena, "its %" PRId64 " intervals were recorded as windows only",
                                recorder->interval_count));
    }
    if (options->window > 0 && recorder->window > options->window) {
        add_notice(recorder, notices, "utilization",
                   arena_printf(arena, "its windows are %" PRId64 " cycles long, not %" PRId64,
                                recorder->window, options->window));
    }
    if (recorder->step_count > options->row_budget) {
        add_notice(recorder, notices, "instructions",
                   arena_printf(arena, "the last %" PRId64 " were left out",
                                recorder->step_count - options->row_budget));
    }
}
