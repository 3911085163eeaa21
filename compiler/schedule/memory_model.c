/* The formulas treat lines statistically: a run's alignment gives the expected number of lines that
 * it touches. */
#include "compiler/schedule/memory_model.h"

#include "base/numbers.h"
#include "configs/silicon.h"
#include "isa/cost.h"

Memory family_memory(const Chip *chip) {
    double dram_rate = chip_dram_rate(chip);
    bool has_l2 = chip->l2_size > 0;
    double launch = (double)isa_launch_cycles(chip, 0);
    double all_started = (double)isa_launch_cycles(chip, chip->core_count);
    return (Memory){
        .line = chip->l2_line,
        .l2_size = (double)chip_l2_capacity(chip),
        .l2_rate = has_l2 ? chip_l2_rate(chip) : dram_rate,
        .dram_rate = dram_rate,
        .write_cost = 1 / chip->dram_write_share,
        .l2_latency =
            (double)(has_l2 ? chip_l2_latency(chip, chip->l2_latency) : chip->dram_latency),
        .dram_latency = (double)chip->dram_latency,
        .write_latency =
            (double)(has_l2 ? chip_l2_latency(chip, chip->l2_write_latency) : chip->dram_latency),
        .queue_latency = has_l2 ? (double)chip->l2_queue_latency : 0,
        .window = (double)chip->transfer_requests,
        .burst_cost = (double)chip->dram_burst_cost / (double)chip->l2_line,
        .straddle_cost =
            (double)chip->dram_straddle_cost / (double)chip->l2_line + chip->has_l2_refetch,
        .row = (double)chip->dram_row_size,
        .row_cost = chip_row_cost(chip) / (double)chip->l2_line,
        /* The first load and the last store each miss the TLB. */
        .launch = launch + 2 * (double)chip->tlb_latency,
        .core_start = (all_started - launch) / (double)chip->core_count,
    };
}

double memory_burst_cost(const Memory *memory, double bursts) {
    return memory->burst_cost * bursts +
           memory->row_cost * greater(bursts - (double)memory->line / memory->row, 0);
}

Transfer memory_transfer_from(const Memory *memory, double count, int64_t run_bytes,
                              int64_t starts) {
    int64_t line = memory->line;
    int64_t alignment = (starts | line) & -(starts | line);
    double spanned = (double)(((run_bytes + alignment - 1) & -alignment) + line - alignment);
    /* For each line's worth of bytes: how many runs start, and how many straddle two lines. */
    double bursts = lesser((double)line / (double)run_bytes, 1);
    double straddlers =
        (lesser(spanned, (double)(2 * line - alignment)) - (double)line) / (double)run_bytes;
    return (Transfer){count * (double)round_up(run_bytes, 32), count * spanned / (double)line,
                      .window = memory->window,
                      .dram_cost = 1 + memory_burst_cost(memory, bursts) +
                                   memory->straddle_cost * lesser(straddlers, 1)};
}

Transfer memory_transfer(const Memory *memory, double count, int64_t run_bytes, int64_t pitch) {
    return memory_transfer_from(memory, count, run_bytes, run_bytes | pitch);
}

double memory_cycles(const Memory *memory, const Transfer *transfer, double misses) {
    double latency = memory->l2_latency + (memory->dram_latency - memory->l2_latency) * misses;
    double own =
        greater(transfer->port, transfer->requests * latency / transfer->window - latency / 2);
    double bytes = transfer->requests * (double)memory->line;
    /* A transfer mostly misses or hits as a whole, and DRAM rests during transfers that hit. */
    double missing = greater(
        own, memory_shared_cycles(memory, (SharedBytes){bytes, bytes * transfer->dram_cost}));
    double hitting = greater(own, memory_shared_cycles(memory, (SharedBytes){bytes, 0}));
    return hitting + (missing - hitting) * misses;
}

double memory_store_cycles(const Memory *memory, const Transfer *transfer) {
    double latency = memory->write_latency;
    return greater(transfer->port, transfer->requests * latency / transfer->window - latency / 2);
}

/* The earlier lines go first, and then the kernel's own. */
double memory_written_back(const Memory *memory, Residency residency, double read, double written) {
    double own = greater(read + written - memory->l2_size, 0);
    double earlier = read + written + (double)residency.taken_bytes - memory->l2_size - own;
    return memory->write_cost * (greater(earlier, 0) * residency.dirty_share +
                                 own * written / greater(read + written, 1));
}

double soft_max(double a, double b) {
    double ratio = lesser(a, b) / greater(a, b);
    ratio *= ratio;
    return greater(a, b) * (1 + ratio * ratio / 8);
}

double memory_shared_cycles(const Memory *memory, SharedBytes bytes) {
    return greater(bytes.l2_bytes / memory->l2_rate, bytes.dram_bytes / memory->dram_rate);
}

int64_t memory_bound(const Memory *memory, int64_t cores, double alone, double shared,
                     double tail) {
    double launch = memory->launch + (double)cores * memory->core_start;
    double cycles = soft_max(greater(alone - tail, 1), shared) + tail;
    return (int64_t)lesser(launch + cycles, (double)(INT64_MAX / 2));
}
