/* Repeats whole kernels. A launch that runs alone leaves a record, and a later launch that finds a
 * matching record takes its time and counters.
 *
 * A repeated launch changes only the summary of L2. L2 itself catches up when a task must next be
 * executed, by replaying the touches that it would still remember. */
#include "sim/fast/kernels.h"

#include "sim/fast/fast.h"
#include "sim/fast/records.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_BLOCKS = 1 << 18,        /* of one kernel */
    MOST_STORED_BLOCKS = 1 << 22, /* of all records */
    FREQUENT_LAUNCHES = 8,
    RECORD_BLOCKS = 80,   /* take about as much memory as a Record */
    MOST_LOADS = 1 << 17, /* different ones, of one kernel */
};

#define PROMINENT_SHARE 0.008

/* The notes on a launch that is being executed. */
struct Recording {
    Arena *arena;
    BlockSet blocks;
    Loads loads;
    Ranges prefetched;
    bool engine_was_busy;
    bool is_beside_links;
    L2Summary at_start; /* only then, since those tasks go on to change the summary */
    uint64_t key;       /* 0 if it cannot be repeated */
    Work *work;         /* or NULL, if no launch has done this work before */
};

/* A repeated launch that L2 has yet to see. */
typedef struct {
    const Work *work;
    const Tail *tail;
    const int64_t *pointers;
    Ranges prefetched;
    double filled;
    uint64_t superseded; /* a bit for each argument whose touches a later launch makes again */
} Postponed;

/* What the compiler expects of a program. */
typedef struct {
    double cycles;
    double *shares; /* of each kernel, over all its launches */
    int *launches;
} Estimates;

struct Fast {
    Matcher matcher;
    KernelRecords *records;
    Map libraries; /* by key */
    Map estimates; /* by the address of a Program */
    VEC(Postponed) postponed;
    VEC(Recording *) spare;
    bool engine_goes_on; /* after the repeated launch that is under way */
};

BlockSet *fast_blocks(const TaskInstance *instance) {
    return &instance->recording->blocks;
}

const Pattern *fast_pattern(Device *device, const Access *gm, bool bypass) {
    KernelRecords *records = device->fast->records;
    return pattern_find(records->arena, &records->patterns, device, gm, bypass);
}

Library **fast_library(Device *device, const TaskInstance *instance) {
    const uint64_t *key = &instance->recording->key;
    Library **library = map_get_bytes(&device->fast->libraries, key, sizeof *key);
    if (!library) {
        library = arena_new(device->arena, Library *);
        map_put_bytes(device->arena, &device->fast->libraries, key, sizeof *key, library);
    }
    return library;
}

static const Estimates *estimates_of(Device *device, const Program *program) {
    Map *known = &device->fast->estimates;
    uintptr_t address = (uintptr_t)program;
    Estimates *estimates = map_get_bytes(known, &address, sizeof address);
    if (estimates)
        return estimates;
    estimates = arena_new(device->arena, Estimates);
    estimates->shares = arena_array(device->arena, double, program->kernels.count);
    estimates->launches = arena_array(device->arena, int, program->kernels.count);
    VEC_EACH (const Task, task, &program->tasks)
        estimates->cycles += (double)task->estimated_cycles;
    VEC_EACH (const Task, task, &program->tasks) {
        if (task->kind != TASK_LAUNCH)
            continue;
        estimates->launches[task->kernel]++;
        estimates->shares[task->kernel] +=
            task->estimated_cycles > 0 ? (double)task->estimated_cycles / estimates->cycles : 1;
    }
    map_put_bytes(device->arena, known, &address, sizeof address, estimates);
    return estimates;
}

double fast_run_cycles(Device *device, const TaskInstance *instance) {
    return estimates_of(device, instance->report.program)->cycles;
}

bool fast_is_frequent(Device *device, const TaskInstance *instance) {
    return estimates_of(device, instance->report.program)->launches[instance->task->kernel] >=
           FREQUENT_LAUNCHES;
}

double fast_share_of_run(Device *device, const TaskInstance *instance) {
    return fmin(estimates_of(device, instance->report.program)->shares[instance->task->kernel], 1);
}

bool fast_may_evict(const Device *device, const TaskInstance *instance) {
    const L2Summary *summary = &device->fast->matcher.summary;
    double bytes = summary->held;
    for (int i = 0; i < instance->task->arguments.count; i++)
        bytes += (double)(instance->arguments[i].end - instance->arguments[i].start);
    return summary->capacity > 0 && bytes > summary->capacity;
}

/* ---- Repeating ---- */

static void repeat(Device *device, TaskInstance *instance, const Work *work, const Record *record) {
    Fast *fast = device->fast;
    int64_t *pointers = arena_array(device->arena, int64_t, work->footprint.argument_count);
    for (int i = 0; i < work->footprint.argument_count; i++)
        pointers[i] = instance->arguments[i].pointer;
    Postponed launch = {work, &record->tail, pointers};
    records_list_prefetches(device, &record->prefetch, &launch.prefetched);
    double missed[MOST_FAST_ARGUMENTS];
    launch.filled = records_foresee(&fast->matcher.summary, instance, &work->footprint,
                                    &launch.prefetched, missed)
                        .filled;
    vec_push(device->arena, &fast->postponed, launch);
    VEC_EACH (const Runs, range, &launch.prefetched)
        prefetch_drop(device, range->bytes);
    fast->engine_goes_on = record->prefetch.stays_busy;

    TaskReport *report = &instance->report;
    TaskReport own = *report;
    *report = record->report;
    report->program = own.program;
    report->task = own.task;
    report->ticket = own.ticket;
    report->start_cycle = own.start_cycle;
    report->repeated_cycles = record->report.end_cycle - record->report.start_cycle;
    report->counters.repeated_instructions = report->counters.instructions;
    instance->repeated = &report->counters;
    schedule(device, device->now + report->repeated_cycles, EVENT_REPEAT_END, instance->ticket);
}

/* L2 remembers only a line's last touch. So where launches of one work have the same tensor as an
 * argument, only the last of them need touch it. */
static void find_superseded(Device *device, int first) {
    Fast *fast = device->fast;
    Arena scratch = arena_beside(device->arena);
    Map later = {0};
    for (int i = fast->postponed.count - 1; i >= first; i--) {
        Postponed *launch = &fast->postponed.items[i];
        for (int argument = 0; argument < launch->work->footprint.argument_count; argument++) {
            int64_t key[] = {(intptr_t)launch->work, argument, launch->pointers[argument]};
            if (map_get_bytes(&later, key, sizeof key))
                launch->superseded |= UINT64_C(1) << argument;
            else
                map_put_bytes(&scratch, &later, key, sizeof key, launch);
        }
    }
    arena_free(&scratch);
}

static void update_l2(Device *device) {
    Fast *fast = device->fast;
    int first = fast->postponed.count;
    for (double filled = 0;
         first > 0 && filled < REPLAYED_CAPACITIES * fast->matcher.summary.capacity;)
        filled += fast->postponed.items[--first].filled;
    if (fast->postponed.count - first > 1)
        find_superseded(device, first);
    l2_begin_transfer(device->l2, device->now);
    for (int i = first; i < fast->postponed.count; i++) {
        const Postponed *launch = &fast->postponed.items[i];
        VEC_EACH (const Runs, range, &launch->prefetched)
            l2_access(device->l2, L2_READ, false, *range, &(Traffic){0});
        tail_replay(launch->tail, device, launch->pointers, launch->superseded);
    }
    fast->postponed.count = 0;
}

/* ---- Recording ---- */

static Recording *start_recording(Device *device) {
    Fast *fast = device->fast;
    Recording *recording = fast->spare.count > 0 ? fast->spare.items[--fast->spare.count]
                                                 : arena_new(device->arena, Recording);
    recording->arena = recording->blocks.arena = device->arena;
    block_set_clear(&recording->blocks);
    recording->loads.count = recording->prefetched.count = 0;
    recording->is_beside_links = device->links.due > 0;
    recording->at_start.arena = device->arena;
    if (recording->is_beside_links)
        l2_summary_copy(&recording->at_start, &fast->matcher.summary);
    return recording;
}

/* A short kernel feels just when prefetches and write-backs fall, which the summary cannot tell.
 * Few launches can each be a prominent share of the run, so it costs little to execute them. */
static bool is_better_executed(Device *device, const TaskInstance *instance, const Record *record) {
    const TaskReport *report = &record->report;
    double run_cycles = fast_run_cycles(device, instance);
    return report->counters.instructions < FEW_INSTRUCTIONS && run_cycles > 0 &&
           (record->prefetch.bytes > 0 || report->counters.dram_write_bytes > 0) &&
           (double)(report->end_cycle - report->start_cycle) > PROMINENT_SHARE * run_cycles;
}

/* `work` may be NULL. Returns the record that it repeated, or NULL. */
static const Record *try_to_repeat(Device *device, TaskInstance *instance, const Work *work,
                                   bool engine_was_busy) {
    const Record *record =
        work ? records_find(device, &device->fast->matcher, instance, work, engine_was_busy) : NULL;
    if (!record || is_better_executed(device, instance, record))
        return NULL;
    repeat(device, instance, work, record);
    return record;
}

/* Tasks on the links slow a kernel by their share of DRAM, so a minor launch beside them may repeat
 * one that met the same load. Returns 0 for a launch that cannot be repeated. */
static uint64_t key_of(Device *device, const TaskInstance *instance) {
    const Links *links = &device->links;
    if (instance->values || device->tasks_due - links->due > 1 ||
        (links->due > 0 && (double)instance->task->estimated_cycles >=
                               MINOR_SHARE * fast_run_cycles(device, instance)))
        return 0;
    return records_key(device, &device->fast->matcher, instance) + (uint64_t)links->load;
}

static bool start_task(Device *device, TaskInstance *instance, bool engine_was_busy) {
    Fast *fast = device->fast;
    const Task *task = instance->task;
    /* The links set a collective's pace, so L2 need not catch up for it. */
    if (task_is_on_links(task))
        return false;
    if (task->kind != TASK_LAUNCH || task->arguments.count > MOST_FAST_ARGUMENTS) {
        update_l2(device);
        return false;
    }
    uint64_t key = key_of(device, instance);
    Work *work = NULL;
    if (key != 0) {
        work = records_find_work(fast->records, device, key, instance->arguments);
        const Record *own = try_to_repeat(device, instance, work, engine_was_busy);
        if (own) {
            instance->report.original = own->stage == task->stage ? own->report.ticket + 1 : 0;
            return true;
        }
        const KernelRecords *lent = device->options.lent_records;
        const Work *lent_work =
            lent ? records_find_work(lent, device, key, instance->arguments) : NULL;
        if (try_to_repeat(device, instance, lent_work, engine_was_busy))
            return true;
    }
    update_l2(device);
    instance->recording = start_recording(device);
    instance->recording->key = key;
    instance->recording->work = work;
    instance->recording->engine_was_busy = engine_was_busy;
    return false;
}

/* Takes what was noted so far through the summary, for a launch that leaves no record. */
static void summarise(Device *device, const TaskInstance *instance) {
    Recording *recording = instance->recording;
    ArenaMark mark = arena_mark(&device->task_arena);
    Footprint footprint = footprint_of(&device->task_arena, &recording->blocks, &device->chip,
                                       instance->arguments, instance->task->arguments.count);
    double missed[MOST_FAST_ARGUMENTS];
    records_foresee(&device->fast->matcher.summary, instance, &footprint, &recording->prefetched,
                    missed);
    arena_rewind(&device->task_arena, mark);
    block_set_clear(&recording->blocks);
    recording->prefetched.count = 0;
    recording->key = 0;
}

void fast_limit_blocks(Device *device, const TaskInstance *instance) {
    BlockSet *blocks = &instance->recording->blocks;
    if (blocks->blocks.count >= MOST_BLOCKS && !block_set_drop_middle(blocks, &device->chip))
        summarise(device, instance);
}

static void note_access(Device *device, const TaskInstance *instance, const Access *gm, bool bypass,
                        int64_t address) {
    if (!instance->recording)
        return;
    fast_limit_blocks(device, instance);
    block_set_touch(&instance->recording->blocks, address, fast_pattern(device, gm, bypass));
}

static void look_up(Device *device, const Core *core, const Slot *transfer, Traffic *traffic) {
    const Uop *uop = transfer->uop;
    if (core->instance->waves && waves_take_log(device, core, uop->pipe, traffic))
        return;
    if (!core->instance->recording) {
        transfer_look_up(device, &uop->gm, uop->bypass, transfer->address, traffic);
        return;
    }
    fast_limit_blocks(device, core->instance);
    block_set_look_up(fast_blocks(core->instance), device, transfer->address, uop->pattern,
                      traffic);
}

static int compare_loads(const void *a, const void *b) {
    return memcmp(a, b, sizeof(Load));
}

/* Every head of an attention reads the same table of pages, so most of its loads are alike. */
static void drop_equal_loads(Loads *loads) {
    qsort(loads->items, (size_t)loads->count, sizeof(Load), compare_loads);
    int kept = 1;
    for (int i = 1; i < loads->count; i++) {
        if (compare_loads(&loads->items[i], &loads->items[kept - 1]) != 0)
            loads->items[kept++] = loads->items[i];
    }
    loads->count = kept;
}

void fast_note_load(Device *device, const TaskInstance *instance, int64_t address, DType type) {
    Recording *recording = instance->recording;
    if (!recording || recording->key == 0)
        return;
    int argument = range_holding(instance->arguments, instance->task->arguments.count, address,
                                 dtype_bytes(type));
    Load load = {argument, type, address - instance->arguments[argument].pointer,
                 scalar_peek(device, address, type)};
    vec_push(recording->arena, &recording->loads, load);
    if (recording->loads.count <= 2 * MOST_LOADS)
        return;
    drop_equal_loads(&recording->loads);
    if (recording->loads.count > MOST_LOADS)
        recording->key = 0;
}

static void note_prefetch(const TaskInstance *instance, Runs part) {
    Recording *recording = instance->recording;
    if (!recording || part.bytes == 0)
        return;
    Ranges *ranges = &recording->prefetched;
    Runs *last = ranges->count > 0 ? &ranges->items[ranges->count - 1] : NULL;
    if (last && last->address + last->bytes == part.address)
        last->bytes += part.bytes;
    else
        vec_push(recording->arena, ranges, part);
}

static void note_range(Device *device, int64_t address, int64_t bytes, bool is_written) {
    if (bytes > 0)
        l2_summary_touch(&device->fast->matcher.summary, address, bytes, is_written,
                         &(Forecast){0});
}

static void note_stale(Device *device, double dirty_share) {
    l2_summary_fill_stale(&device->fast->matcher.summary, dirty_share);
}

static Work *add_work(Device *device, const TaskInstance *instance) {
    KernelRecords *records = device->fast->records;
    const Recording *recording = instance->recording;
    Work *work = arena_new(records->arena, Work);
    work->other = map_get_bytes(&records->works, &recording->key, sizeof recording->key);
    work->loads = recording->loads;
    vec_unshare(records->arena, &work->loads);
    work->footprint = footprint_of(records->arena, &recording->blocks, &device->chip,
                                   instance->arguments, instance->task->arguments.count);
    records->stored_blocks += work->loads.count;
    map_put_bytes(records->arena, &records->works, &recording->key, sizeof recording->key, work);
    return work;
}

static void add_record(Device *device, const TaskInstance *instance) {
    Recording *recording = instance->recording;
    KernelRecords *records = device->fast->records;
    const Prefetcher *engine = &device->prefetcher;
    Work *work = recording->work ? recording->work : add_work(device, instance);
    Record *record = arena_new(records->arena, Record);
    *record = (Record){work->latest, instance->report};
    record->report.program = NULL;
    record->stage = instance->task->stage;
    record->prefetch = (PrefetchWork){recording->engine_was_busy, engine->is_busy,
                                      engine->next == engine->ranges.count};
    VEC_EACH (const Runs, range, &recording->prefetched)
        record->prefetch.bytes += range->bytes;
    record->forecast = records_foresee(
        &device->fast->matcher.summary, instance, &work->footprint, &recording->prefetched,
        arena_array(records->arena, double, work->footprint.argument_count));
    if (recording->is_beside_links)
        record->forecast = records_foresee(&recording->at_start, instance, &work->footprint,
                                           &recording->prefetched, record->forecast.missed);
    /* Launches of one work touch the same blocks, so once room is short they share one order. */
    bool shares_tail = work->latest && records->stored_blocks > MOST_STORED_BLOCKS / 4;
    record->tail = shares_tail
                       ? work->latest->tail
                       : footprint_tail(records->arena, &work->footprint, &recording->blocks,
                                        &device->chip, instance->arguments);
    records->stored_blocks += (shares_tail ? 0 : record->tail.capacity) + RECORD_BLOCKS;
    work->latest = record;
}

static void end_task(Device *device, TaskInstance *instance) {
    Fast *fast = device->fast;
    Recording *recording = instance->recording;
    if (fast->engine_goes_on)
        prefetch_resume(device);
    fast->engine_goes_on = false;
    if (!recording)
        return;
    if (recording->key != 0 && fast->records->stored_blocks < MOST_STORED_BLOCKS)
        add_record(device, instance);
    else
        summarise(device, instance);
    vec_push(device->arena, &fast->spare, recording);
    instance->recording = NULL;
}

const KernelRecords *fast_attach(Device *device, Arena *arena) {
    static const FastHooks hooks = {
        .start_task = start_task,
        .end_task = end_task,
        .find_pattern = fast_pattern,
        .look_up = look_up,
        .note_access = note_access,
        .note_load = fast_note_load,
        .note_prefetch = note_prefetch,
        .note_range = note_range,
        .note_stale = note_stale,
        .start_kernel = waves_start,
        .end_trip = waves_trip_ended,
        .end_transfer = waves_transfer_arrived,
        .end_block = waves_block_ended,
        .end_kernel = waves_finish,
    };
    Fast *fast = device->fast = arena_new(device->arena, Fast);
    device->fast_hooks = &hooks;
    fast->matcher.summary = (L2Summary){device->arena, (double)chip_l2_capacity(&device->chip)};
    fast->matcher.trial = fast->matcher.summary;
    if (device->options.l2_summary)
        l2_summary_copy(&fast->matcher.summary, device->options.l2_summary);
    fast->records = arena_new(arena, KernelRecords);
    fast->records->arena = arena;
    return fast->records;
}

void fast_share_records(Device *device, const Device *keeper) {
    device->fast->records = keeper->fast->records;
}

const L2Summary *fast_settle_l2(Arena *arena, Device *device) {
    update_l2(device);
    L2Summary *copy = arena_new(arena, L2Summary);
    copy->arena = arena;
    l2_summary_copy(copy, &device->fast->matcher.summary);
    return copy;
}
