/* The discrete-event loop. Each turn takes the earlier of the next event in the heap and the next
 * completion in the memory fabric, and moves the clock there. No work is done for idle cycles. */
#include "sim/engine.h"

#include <string.h>

#include <inttypes.h>

enum {
    PROGRESS_INSTRUCTIONS = 1 << 20
};

/* Beyond this a double no longer holds every cycle. */
#define LAST_CYCLE (INT64_C(1) << 52)

Device *device_create(Arena *arena, const Chip *chip, const RunOptions *options, Error *error) {
    if (!chip_validate(chip, error))
        return NULL;
    Device *device = arena_new(arena, Device);
    device->arena = arena;
    device->task_arena = arena_beside(arena);
    device->chip = *chip;
    if (options->observer)
        device->observer = *options->observer;
    if (options->monitor)
        device->monitor = *options->monitor;
    device->monitored = options->monitor != NULL;
    device->options = *options;
    if (options->cycle_limit <= 0 || options->cycle_limit > LAST_CYCLE)
        device->options.cycle_limit = LAST_CYCLE;
    if (options->instruction_limit <= 0)
        device->options.instruction_limit = INT64_MAX;
    device->next_progress = PROGRESS_INSTRUCTIONS;

    device->decoder = (Decoder){&device->chip, device->task_arena, .uop_arena = device->task_arena};
    device->unroller.arena = arena_beside(arena);
    device->core_count = core_total(chip);
    device->cores = arena_array(arena, Core *, (size_t)device->core_count);
    while ((int64_t)device->slot_mask + 1 < chip->queue_depth)
        device->slot_mask = 2 * device->slot_mask + 1;
    device->l2 = options->l2 ? l2_copy(arena, options->l2) : l2_create(arena, chip);
    device->fabric = fabric_create(arena, &device->chip, first_link_port(device) + LINK_PORTS);
    device->wave_arena = arena_beside(arena);
    return device;
}

void device_close(Device *device) {
    links_close(device);
    unroller_stop(&device->unroller);
    arena_free(&device->unroller.arena);
    decoder_clear(&device->decoder);
    arena_free(&device->task_arena);
    arena_free(&device->older_task_arena);
    arena_free(&device->wave_arena);
}

Core *core_at(Device *device, int index) {
    if (!device->cores[index]) {
        Core *core = arena_new(device->arena, Core);
        core->index = index;
        for (Pipe pipe = PIPE_SCALAR; pipe < PIPE_COUNT; pipe++)
            core->units[pipe].interval = (Activity){index, pipe, STATE_IDLE};
        device->cores[index] = core;
    }
    return device->cores[index];
}

uint8_t *device_memory(Device *device, int64_t address, int64_t bytes, Error *error) {
    if (address < 0 || bytes < 0 || bytes > device->chip.dram_size - address) {
        error_format(error, ERROR_CAPACITY, "a range of GM lies outside dram.size");
        return NULL;
    }
    return regions_back(device->arena, &device->regions, address, bytes, error);
}

void device_attach(Device *device, int64_t address, int64_t bytes, uint8_t *data) {
    regions_add(device->arena, &device->regions, (Region){address, bytes, data});
}

void device_detach(Device *device, int64_t address) {
    regions_remove(&device->regions, address);
}

const L2 *device_l2(const Device *device) {
    return device->l2;
}

void device_warm(Device *device, int64_t address, int64_t bytes, bool is_written) {
    int64_t kept = min_i64(bytes, chip_l2_capacity(&device->chip));
    Runs end = {address + bytes - kept, kept, 1};
    if (kept > 0)
        l2_access(device->l2, is_written ? L2_WRITE : L2_READ, false, end, &(Traffic){0});
    if (device->fast)
        device->fast_hooks->note_range(device, end.address, kept, is_written);
}

void device_fill_l2(Device *device, double dirty_share) {
    l2_fill_stale(device->l2, dirty_share);
    if (device->fast)
        device->fast_hooks->note_stale(device, dirty_share);
}

void report_progress(Device *device) {
    device->next_progress = device->instructions + PROGRESS_INSTRUCTIONS;
    if (device->observer.progress)
        device->observer.progress(device->observer.context, device->tasks_ended, device->now,
                                  device->instructions);
}

static void handle(Device *device, HeapEntry event) {
    int subject = (int)(event.tag & ((INT64_C(1) << EVENT_SUBJECT_BITS) - 1));
    switch ((EventKind)(event.tag >> EVENT_SUBJECT_BITS)) {
    case EVENT_TRANSFER:
        transfer_start(device, subject);
        break;
    case EVENT_PREFETCH:
        prefetch_continue(device);
        break;
    case EVENT_LINK:
        link_continue(instance_of(device, subject)->transit);
        break;
    case EVENT_RESUME:
        device->cores[subject]->state = SCALAR_RUNNING;
        core_run(device, device->cores[subject]);
        if (device->instructions >= device->next_progress)
            report_progress(device);
        break;
    case EVENT_SIGNAL:
        signal_sent(device, subject);
        break;
    case EVENT_BLOCK_END:
        block_ended(device, device->cores[subject]);
        break;
    case EVENT_AICPU_END:
    case EVENT_COPY_END:
        side_task_end(device, instance_of(device, subject));
        break;
    case EVENT_REPEAT_END:
        instance_end(device, instance_of(device, subject));
        break;
    case EVENT_TASK_START:
        instance_start(device, instance_of(device, subject));
        break;
    case EVENT_LAUNCHED:
        kernel_launched(device, instance_of(device, subject));
        break;
    }
}

static void set_clock(Device *device, int64_t cycle) {
    device->now = max_i64(device->now, cycle);
    if (device->effects.stores.count > 0)
        effects_store(device);
}

int64_t device_next_event(const Device *device) {
    return min_i64(fabric_next(&device->fabric), heap_least(&device->events));
}

/* Handles one event. Returns false at the cycle `limit`, or when the run has failed. */
static bool take_next(Device *device, int64_t limit) {
    int64_t arrival_cycle = fabric_next(&device->fabric);
    int64_t next = min_i64(arrival_cycle, heap_least(&device->events));
    bool may_wait = device->options.first_fault || device->links.awaiting > 0;
    if (next == INT64_MAX && !(may_wait && limit < LAST_CYCLE)) {
        fault_deadlock(device);
        return false;
    }
    set_clock(device, min_i64(next, limit));
    if (next > limit || device->failed)
        return false;
    Arrival arrival;
    if (next < arrival_cycle)
        handle(device, heap_pop(&device->events));
    else if (fabric_step(&device->fabric, &arrival))
        transfer_arrived(device, &arrival);
    return !device->failed;
}

/* The programs of ended tasks may be gone before the next task comes. */
static void forget_tasks(Device *device) {
    device->first_ticket += device->instances.count;
    device->instances.count = 0;
    device->unplaced.count = 0;
    device->prefetcher.next = device->prefetcher.ranges.count;
    device->effects.serial = 0;
    device_close(device);
}

/* A device that is never idle frees its tasks in generations, as each older arena's tasks end. */
static void forget_older_tasks(Device *device) {
    int count = max_i64(device->older_tasks_end - device->first_ticket, 0);
    for (int i = count - 1; i >= 0; i--) {
        if (!device->instances.items[i]->ended)
            return;
    }
    device->first_ticket += count;
    device->instances.count -= count;
    memmove(device->instances.items, device->instances.items + count,
            (size_t)device->instances.count * sizeof(TaskInstance *));
    arena_free(&device->older_task_arena);
    device->older_task_arena = device->task_arena;
    device->task_arena = arena_beside(device->arena);
    device->older_tasks_end = device->first_ticket + device->instances.count;
}

/* `awaited` may be NULL. */
static bool advance(Device *device, int64_t cycle, const TaskInstance *awaited, Error *error) {
    if (device->failed)
        return error_set(error, ERROR_INPUT, "the device has failed, and can run no further");
    device->error = error;
    int64_t limit = min_i64(cycle, device->options.cycle_limit);
    bool going = true;
    while (going && !(awaited ? awaited->ended : device_is_idle(device)))
        going = take_next(device, limit);
    effects_flush(device, NULL);
    if (device->failed)
        return false;
    if (device_is_idle(device))
        forget_tasks(device);
    else if (awaited && awaited->ended)
        forget_older_tasks(device);
    else if (cycle > limit)
        return error_set(error, ERROR_CAPACITY, "the run passed its limit of %" PRId64 " cycles",
                         limit);
    return true;
}

bool device_advance(Device *device, int64_t cycle, Error *error) {
    return advance(device, cycle, NULL, error);
}

bool device_await(Device *device, int ticket, Error *error) {
    const TaskInstance *instance = instance_of(device, ticket);
    device->instructions = 0;
    return !instance || advance(device, INT64_MAX, instance, error);
}

bool device_finish(Device *device, Error *error) {
    if (!device_advance(device, INT64_MAX, error))
        return false;
    watch_finish(device);
    return true;
}

void device_pause(Device *device, int64_t cycles) {
    device->now += cycles;
}

void device_halt(Device *device) {
    error_format(device->error, ERROR_CAPACITY, "the run was halted");
    device->failed = true;
}

bool device_is_idle(const Device *device) {
    return device->tasks_ended == device->first_ticket + device->instances.count;
}

int64_t device_cycle(const Device *device) {
    return device->now;
}

const Counters *device_counters(const Device *device) {
    return &device->counters;
}

const uint8_t *device_scratchpad(const Device *device, int core, Space space) {
    const Core *found = core >= 0 && core < device->core_count ? device->cores[core] : NULL;
    return found && found->memories && space != SPACE_GM ? found->memories->space[space] : NULL;
}

void device_renew_limit(Device *device) {
    device->uncounted_instructions = device->instructions;
}
