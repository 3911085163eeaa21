/* Estimates a kernel that has kept arguments, by correcting its family's estimate.
 *
 * The families take every argument to be in GM. A kept argument saves its time there, as far as GM
 * limits the kernel. It takes a path within the core instead, which may become the limit. */
#include "base/numbers.h"
#include "compiler/kernel/execution/execution.h"
#include "isa/cost.h"

#include <math.h>

/* Transfers overlap the arithmetic. The share of one that is time saved is this, times the square
 * of the share of the kernel's time that GM is at work. */
#define SAVED_SHARE 0.9
/* A divided kernel's estimate is less sure than the one that it competes with, so it must win by
 * this factor. */
#define DIVISION_MARGIN 1.1

/* A kernel's loads, or its stores. All times are cycles. */
typedef struct {
    double all, kept; /* through GM */
    double latency;   /* of the slowest */
    bool uses_gm;
    double local; /* on the paths within the core */
} Transfers;

bool kernel_stops_in_l2(const PlanKernel *kernel, int index) {
    bool writes = kernel->task.arguments.items[index].use == USE_WRITE;
    return (writes ? kernel->cold.absorbed : kernel->cold.arguments) >> index & 1U;
}

/* The time that an argument takes of L2's or DRAM's bandwidth. */
static double gm_cycles(const Chip *chip, const PlanKernel *kernel, int index) {
    const Argument *argument = &kernel->task.arguments.items[index];
    const Division *division = kernel->cold.kept.division;
    double bytes = (double)argument->touched_bytes;
    double readers = division && division->steps[index] == 0 ? (double)division->parts : 1;
    if (kernel_stops_in_l2(kernel, index))
        return readers * bytes / (chip->l2_bandwidth / (chip->clock_mhz * 1e6));
    double rate = chip_dram_rate(chip) * (argument->use == USE_WRITE ? chip->dram_write_share : 1);
    return (chip->l2_size > 0 ? 1 : readers) * bytes / rate;
}

static double path_width(const Chip *chip, Space buffer, Space tensor, bool writes) {
    return (double)isa_path_width(chip, writes ? buffer : tensor, writes ? tensor : buffer);
}

static int64_t cycles_with_kept(const Chip *chip, const PlanKernel *kernel,
                                const KernelCost *cost) {
    const Kept *kept = &kernel->cold.kept;
    int64_t parts = kept->division ? kept->division->parts : 1;
    double launch = (double)isa_launch_cycles(chip, parts);
    double work = fmax((double)cost->cycles - launch, 1);
    double added = 0;
    Transfers directions[2] = {0};
    for (int i = 0; i < kernel->task.arguments.count; i++) {
        const Argument *argument = &kernel->task.arguments.items[i];
        bool writes = argument->use == USE_WRITE;
        bool hits = kernel_stops_in_l2(kernel, i);
        double through_gm = gm_cycles(chip, kernel, i);
        Space home = home_space(kept_home(kept, i));
        Transfers *transfers = &directions[writes];
        transfers->all += through_gm;
        transfers->latency =
            fmax(transfers->latency, (double)(hits ? chip->l2_latency : chip->dram_latency));
        transfers->uses_gm |= home == SPACE_GM;
        if (home == SPACE_GM)
            continue;

        transfers->kept += through_gm;
        Space partner = cost->partners[i];
        double bytes = (double)argument->touched_bytes / (double)parts;
        if (partner == home) { /* the vector unit itself copies within UB */
            added += bytes / (double)chip->vector_bytes;
        } else if (partner != SPACE_L0A && partner != SPACE_L0B && partner != SPACE_GM) {
            double local = bytes / path_width(chip, partner, home, writes);
            double before = fmax(bytes / path_width(chip, partner, SPACE_GM, writes), through_gm);
            transfers->local += local;
            added += fmax(local - before, 0) * fmin(local / work, 1);
        }
    }
    double all = 0;
    double saved = 0;
    double unawaited = 0;
    for (const Transfers *transfers = directions; transfers < directions + 2; transfers++) {
        all += transfers->all + transfers->latency;
        saved += transfers->kept;
        unawaited += transfers->uses_gm ? 0 : transfers->latency;
    }
    double load = fmin(all / work, 1);
    /* Nothing hides the latency of the first load or of the last store. */
    work -= SAVED_SHARE * (load * load * saved + unawaited) * work / fmax(all, work);
    work = fmax(work, fmax(directions[0].local, directions[1].local)) + added;
    return llround((launch + work) * (kept->division ? DIVISION_MARGIN : 1));
}

/* A divided kernel is estimated as one core's part. L2 fetches what the parts share only once, so
 * a part has more than an even share of DRAM's bandwidth. */
static double dram_share(const Chip *chip, const PlanKernel *kernel) {
    const Division *division = kernel->cold.kept.division;
    double of_part = 1;
    double of_all = (double)division->parts;
    for (int i = 0; i < kernel->task.arguments.count && chip->l2_size > 0; i++) {
        const Argument *argument = &kernel->task.arguments.items[i];
        if (argument->use == USE_READ ? residency_has(kernel->cold, i)
                                      : kept_home(&kernel->cold.kept, i) != HOME_GM)
            continue;
        double bytes = (double)argument->touched_bytes;
        of_part += division->steps[i] == 0 ? bytes : bytes / (double)division->parts;
        of_all += bytes;
    }
    return of_part / of_all;
}

bool kept_cost(const Chip *chip, CostModel costs, const PlanKernel *kernel, KernelCost *cost,
               Error *error) {
    CostQuery query = {kernel->problem, kernel->forced, kernel->cold, .is_final = true};
    if (kernel->cold.kept.division)
        query.dram_share = dram_share(chip, kernel);
    if (!costs.estimate(costs.user, &query, cost, error))
        return false;
    if (kept_has_arguments(&kernel->cold.kept))
        cost->cycles = cycles_with_kept(chip, kernel, cost);
    return true;
}

/* On fewer cores, a kernel gains at most the time that the tensor takes of DRAM. On any number, it
 * cannot beat the cube's peak rate. */
int64_t kept_bound(const Chip *chip, const Plan *plan, const PlanKernel *kernel, int tensor,
                   int64_t parts) {
    if (kernel->cold.kept.division)
        return 0;
    double cycles = parts < chip->core_count ? (double)kernel->task.estimated_cycles : 0;
    int64_t element_bytes = 2;
    for (int i = 0; i < kernel->task.arguments.count; i++) {
        int passed = kernel->task.arguments.items[i].tensor;
        element_bytes = min_i64(element_bytes, dtype_bytes(plan_tensor(plan, passed)->storage));
        if (passed == tensor && !kernel_stops_in_l2(kernel, i))
            cycles -= gm_cycles(chip, kernel, i);
    }
    double macs_in_cycle =
        (double)(2 * chip->cube_m * chip->cube_k * chip->cube_n * parts) / (double)element_bytes;
    if (family_uses_cube(problem_family(kernel->problem->kind)))
        cycles = fmax(cycles, (double)kernel->task.macs / macs_in_cycle);
    return llround(cycles * DIVISION_MARGIN);
}
