/* Passes the transfers of skipped waves through L2, in nearly the order that they would have had.
 *
 * When a skip begins, the cores are at different points of the waves that they are executing. Each
 * pipe has a backlog of scouted transfers that L2 has not seen. A skipped transfer joins the back
 * and lets one through at the front, so every pipe keeps its lead or lag. If that one is still to
 * be executed, its traffic is logged. The pipe later takes the log, and lets another through
 * instead. */
#include "sim/fast/waves.h"

#include <string.h>

enum {
    MISSED_LINE_BITS = 12
};

/* Copying this is quicker than the string instruction with which GCC clears a struct. */
static const Traffic no_traffic;

static Backlog *backlog_of(const Waves *waves, int scout, Pipe pipe) {
    return &waves->backlogs[scout * PIPE_COUNT + (int)pipe];
}

static bool is_empty(const Backlog *backlog) {
    return backlog->front == backlog->unseen.count;
}

static inline void push(Waves *waves, Backlog *backlog, const Touch *touch, OwnTraffic *skipped) {
    if (backlog->unseen.count == backlog->unseen.capacity &&
        2 * backlog->front > backlog->unseen.count) {
        backlog->unseen.count -= backlog->front;
        memmove(backlog->unseen.items, backlog->unseen.items + backlog->front,
                (size_t)backlog->unseen.count * sizeof(UnseenTransfer));
        backlog->front = 0;
    }
    vec_push(waves->arena, &backlog->unseen,
             (UnseenTransfer){touch->address, touch->pattern, skipped});
    backlog->skipped_count += skipped != NULL;
}

void warming_add_executed_wave(Waves *waves) {
    for (int i = 0; i < waves->scout_count; i++) {
        VEC_EACH (const Touch, touch, &waves->scouts[i].touches) {
            if (touch->pipe != PIPE_SCALAR)
                push(waves, backlog_of(waves, i, touch->pipe), touch, NULL);
        }
    }
}

/* Passes the front of a backlog through L2, and adds its traffic to `sum`. */
static void warm_front(Device *device, Waves *waves, Backlog *backlog, WaveTraffic *sum) {
    const UnseenTransfer *transfer = &backlog->unseen.items[backlog->front++];
    const Pattern *pattern = transfer->pattern;
    int64_t line = device->chip.l2_line;
    Traffic traffic = no_traffic;
    if (!transfer->skipped) {
        block_set_look_up(waves->blocks, device, transfer->address, pattern, &traffic);
        vec_push(waves->arena, &backlog->logs, traffic);
        wave_traffic_count(sum, pattern, &traffic, line);
        return;
    }
    backlog->skipped_count--;
    block_set_warm(waves->blocks, device, transfer->address, pattern, &traffic);
    wave_traffic_count(sum, pattern, &traffic, line);
    wave_traffic_count(&waves->skipped_traffic, pattern, &traffic, line);
    wave_traffic_count(&transfer->skipped->traffic, pattern, &traffic, line);
    transfer->skipped->unseen--;
}

/* The cores take turns, each at the pace that brings it to the wave's end with the others. */
void warming_skip_wave(Device *device, Waves *waves, SkippedWave *wave) {
    wave->traffic = (WaveTraffic){.awaited = wave->traffic.awaited};
    wave->own = arena_new(waves->arena, OwnTraffic);
    wave->own->traffic = wave->traffic;
    int64_t turns = 0;
    for (int i = 0; i < waves->scout_count; i++) {
        turns = max_i64(turns, waves->scouts[i].touches.count);
        wave->own->unseen += waves->scouts[i].touches.count;
        waves->scouts[i].warmed = 0;
    }
    for (int64_t turn = 1; turn <= turns; turn++) {
        for (int i = 0; i < waves->scout_count; i++) {
            Scout *scout = &waves->scouts[i];
            if ((scout->warmed + 1) * turns > turn * scout->touches.count)
                continue;
            const Touch *touch = &scout->touches.items[scout->warmed++];
            Backlog *backlog = backlog_of(waves, i, touch->pipe);
            push(waves, backlog, touch, wave->own);
            warm_front(device, waves, backlog, &wave->traffic);
        }
    }
    fast_limit_blocks(device, waves->instance);
}

bool warming_take_log(Device *device, Waves *waves, int scout, Pipe pipe, Traffic *traffic) {
    Backlog *backlog = backlog_of(waves, scout, pipe);
    if (backlog->logs.count > 0) {
        *traffic = backlog->logs.items[backlog->next_log++];
        if (backlog->skipped_count > 0)
            warm_front(device, waves, backlog, &(WaveTraffic){0});
        if (backlog->next_log == backlog->logs.count)
            backlog->next_log = backlog->logs.count = 0;
        return true;
    }
    while (backlog->skipped_count > 0 && backlog->unseen.items[backlog->front].skipped)
        warm_front(device, waves, backlog, &(WaveTraffic){0});
    backlog->front += !is_empty(backlog);
    return false;
}

void warming_finish(Device *device, Waves *waves, Counters *repeated) {
    for (int i = 0; i < waves->instance->width * waves->cores_in_group * PIPE_COUNT; i++) {
        while (waves->backlogs[i].skipped_count > 0)
            warm_front(device, waves, &waves->backlogs[i], &(WaveTraffic){0});
    }
    WaveTraffic traffic = waves->skipped_traffic;
    repeated->l2_read_bytes = traffic.l2_read;
    repeated->l2_hit_bytes = traffic.l2_hit;
    repeated->l2_write_bytes = traffic.l2_written;
    repeated->dram_read_bytes = traffic.dram_read;
    repeated->dram_write_bytes = traffic.dram_written;
}

/* Whether a miss of this line is the first in the look at hand. */
static bool is_first_miss(Waves *waves, int64_t line) {
    uint64_t hash = (uint64_t)line * UINT64_C(0x9e3779b97f4a7c15);
    hash = (hash ^ hash >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    uint64_t *slot = &waves->missed_lines[hash >> (64 - MISSED_LINE_BITS)];
    bool is_first = *slot != hash + waves->looks;
    *slot = hash + waves->looks;
    return is_first;
}

WaveTraffic warming_foresee(const Device *device, Waves *waves) {
    int64_t line = device->chip.l2_line;
    int line_shift = __builtin_ctzll((uint64_t)line);
    WaveTraffic traffic = {0};
    int64_t filled = 0;
    if (waves->looks++ == 0)
        waves->missed_lines = arena_array(waves->arena, uint64_t, 1 << MISSED_LINE_BITS);
    for (int i = 0; i < waves->scout_count; i++) {
        int64_t awaited = 0;
        VEC_EACH (const Touch, touch, &waves->scouts[i].touches) {
            const Pattern *pattern = touch->pattern;
            block_set_expect(waves->blocks, touch->address, pattern);
            int64_t address = touch->address + pattern->middle;
            bool is_held = l2_holds(device->l2, address);
            int64_t moved = (pattern->bytes >> line_shift) * pattern->request_bytes;
            traffic.l2_read += is_held || pattern->is_kept ? moved : 0;
            if (is_held)
                continue;
            int64_t read = pattern->gm.kind == ACCESS_WRITE ? 0 : pattern->bytes;
            awaited += read;
            if (pattern->is_kept && !is_first_miss(waves, address & -line))
                continue;
            traffic.dram_read += read;
            if (pattern->is_kept)
                filled += pattern->bytes;
            else if (pattern->gm.kind != ACCESS_READ)
                traffic.dram_written += pattern->bytes;
        }
        traffic.awaited = max_i64(traffic.awaited, awaited);
    }
    traffic.dram_written += l2_write_backs_for(device->l2, filled / line) * line;
    return traffic;
}

bool warming_is_sound(const Device *device, const Waves *waves) {
    int64_t touches = 0;
    for (int i = 0; i < waves->scout_count; i++)
        touches += waves->scouts[i].touches.count;
    int64_t capacity = chip_l2_capacity(&device->chip);
    return capacity == 0 || 2 * block_set_recent_bytes(waves->blocks, touches) <= capacity;
}
