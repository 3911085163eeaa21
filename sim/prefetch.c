/* The prefetch engine: a DMA engine beside the cores, which reads ranges of DRAM into L2 and moves
 * them no further. A launch queues its ranges as it starts, and nothing waits for them. The engine
 * has a port of its own, and shares L2 and DRAM like any other. */
#include "isa/cost.h"
#include "sim/engine.h"

#include <math.h>

enum {
    TRANSFER_BYTES = 64 << 10
};

void prefetch_queue(Device *device, const TaskInstance *instance) {
    Prefetcher *engine = &device->prefetcher;
    if (device->chip.l2_prefetch_bandwidth == 0 || device->chip.l2_size == 0)
        return;
    const TaskInstance *last = instance_of(device, engine->ticket);
    if (task_is_on_links(instance->task) && last && last->task->kind == TASK_LAUNCH && !last->ended)
        return;
    if (engine->next == engine->ranges.count)
        engine->next = engine->ranges.count = 0;
    VEC_EACH (const Prefetch, range, &instance->task->prefetches) {
        int64_t address = instance->report.program->tensors.items[range->tensor].address;
        if (range->bytes > 0)
            vec_push(device->arena, &engine->ranges,
                     (Runs){address + range->offset, range->bytes, 1});
    }
    engine->ticket = instance->ticket;
    if (!engine->is_busy && engine->next < engine->ranges.count) {
        engine->is_busy = true;
        schedule(device, device->now + isa_event_cycles(&device->chip), EVENT_PREFETCH, 0);
    }
}

void prefetch_drop(Device *device, int64_t bytes) {
    Prefetcher *engine = &device->prefetcher;
    Runs *range = &engine->ranges.items[engine->next];
    range->address += bytes;
    range->bytes -= bytes;
    engine->next += range->bytes == 0;
}

void prefetch_resume(Device *device) {
    if (!device->prefetcher.is_busy)
        schedule(device, device->now, EVENT_PREFETCH, 0);
    device->prefetcher.is_busy = true;
}

/* Looks up lines until some miss. A line that L2 holds already costs nothing. */
static Traffic next_misses(Device *device, const TaskInstance *instance) {
    Prefetcher *engine = &device->prefetcher;
    Traffic traffic = {0};
    l2_begin_transfer(device->l2, device->now);
    while (traffic.dram_reads == 0 && engine->next < engine->ranges.count) {
        const Runs *range = &engine->ranges.items[engine->next];
        Runs part = {range->address, min_i64(range->bytes, TRANSFER_BYTES), 1};
        l2_access(device->l2, L2_READ, false, part, &traffic);
        if (device->fast)
            device->fast_hooks->note_prefetch(instance, part);
        prefetch_drop(device, part.bytes);
    }
    traffic.requests = traffic.through_l2 = traffic.dram_reads;
    traffic.hits = traffic.awaited = 0;
    return traffic;
}

/* Its traffic counts for the task that started last, but not for a task on the links that started
 * beside a kernel. It rests while that task is not running. */
void prefetch_continue(Device *device) {
    Prefetcher *engine = &device->prefetcher;
    const Chip *chip = &device->chip;
    TaskInstance *instance = instance_of(device, engine->ticket);
    bool is_running = instance && !instance->ended && !instance->repeated;
    Traffic traffic = is_running ? next_misses(device, instance) : (Traffic){0};
    engine->is_busy = traffic.dram_reads > 0;
    if (!engine->is_busy)
        return;
    int64_t bytes = traffic.dram_reads * chip->l2_line;
    Counters *counters = &instance->report.counters;
    counters->prefetched_bytes += bytes;
    counters->l2_write_bytes += bytes;
    counters->dram_read_bytes += bytes;
    counters->dram_write_bytes += traffic.dram_writes * chip->l2_line;
    double cycles = ceil((double)bytes * chip->clock_mhz * 1e6 / chip->l2_prefetch_bandwidth);
    PortLimits limits = {(int64_t)cycles, INT32_MAX};
    l2_expect_fetches(device->l2, fabric_send(&device->fabric, prefetch_port(device), device->now,
                                              limits, L2_READ, &traffic, NULL));
}
