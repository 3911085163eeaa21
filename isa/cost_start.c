/* The time from a launch until a kernel's cores run: their dispatch, the fetch of their code, and
 * the read of their arguments. Every kernel finds the cores' caches empty. All of its cores then
 * ask for the same lines at once, and so queue for them. Every kernel needs a first fill of code
 * and a first line of arguments, so launch.time and launch.per_core include those. */
#include "base/numbers.h"
#include "configs/silicon.h"
#include "isa/cost.h"

#include <math.h>

enum {
    INSTRUCTION_BYTES = 4,     /* on the real chips */
    FETCH_REQUEST_BYTES = 128, /* a line of the instruction cache */
    ARGUMENT_LINE_BYTES = 64,  /* a line of the data cache */
};

static int64_t cycles_in(const Chip *chip, double nanoseconds) {
    return llround(nanoseconds * chip->clock_mhz / 1e3);
}

/* The lines of one fill are fetched side by side, but each in several requests. */
static int64_t fill_cycles(const Chip *chip, int64_t cores) {
    int64_t requests = ceil_div(min_i64(chip->icache_fill, chip->l2_line), FETCH_REQUEST_BYTES);
    return chip->dram_latency + (cores - 1) * requests * chip->l2_same_line_time;
}

static int64_t hit_latency(const Chip *chip) {
    return chip->l2_size > 0 ? chip_l2_latency(chip, chip->l2_latency) : chip->dram_latency;
}

/* The launch has just written the arguments, so they are in L2. */
static int64_t argument_line_cycles(const Chip *chip, int64_t cores) {
    return hit_latency(chip) + (cores - 1) * chip->l2_same_line_time;
}

int64_t isa_launch_cycles(const Chip *chip, int64_t cores) {
    return cycles_in(chip, (double)(chip->launch_ns + chip->launch_core_ns * cores));
}

/* A core runs what it has while the rest of a fill arrives, so a part of a fill costs its part. */
static int64_t fetch_cycles(const Chip *chip, int64_t bytes, int64_t each_fill) {
    return bytes > 0 && chip->icache_fill > 0 ? bytes * each_fill / chip->icache_fill : 0;
}

int64_t isa_further_start_cycles(const Chip *chip, int64_t cores, int64_t instructions,
                                 int64_t arguments) {
    int64_t code_bytes = instructions * INSTRUCTION_BYTES - chip->icache_fill;
    int64_t lines = ceil_div(arguments * chip->argument_size, ARGUMENT_LINE_BYTES);
    return fetch_cycles(chip, code_bytes, fill_cycles(chip, cores)) +
           max_i64(lines - 1, 0) * argument_line_cycles(chip, cores);
}

int64_t isa_refetch_cycles(const Chip *chip, int64_t instructions) {
    int64_t lost = instructions * INSTRUCTION_BYTES - chip->icache_size;
    return lost > 0 ? fetch_cycles(chip, lost, hit_latency(chip)) : 0;
}

int64_t isa_start_step_cycles(const Chip *chip) {
    return cycles_in(chip, (double)chip->launch_core_ns * chip->launch_spread);
}
