/* A cache of built kernels, keyed by the problem and by what is forced on it. */
#include "compiler/schedule/driver/scheduler.h"

#include "base/random.h"
#include "compiler/schedule/driver/vendor.h"

#include <inttypes.h>
#include <string.h>

enum {
    /* The sizes of room that are told apart between one power of two and the next. */
    ROOM_STEPS = 8,
    MOST_REMEMBERED_ESTIMATES = 8192,
};

static KernelIdentity identify(Arena *arena, const Problem *problem, const Kept *kept) {
    KernelIdentity identity = {"rows", "-", "-", "-", ""};
    const FamilySearch *search = family_search(problem->kind);
    if (search->identify)
        search->identify(arena, problem->data, &identity);
    uint64_t hash = problem->hash;
    if (kept_has_arguments(kept))
        hash = hash_bytes(hash, kept->arguments, sizeof kept->arguments);
    if (kept->division)
        hash = hash_bytes(hash, kept->division, sizeof *kept->division);
    identity.details = arena_printf(arena, "%016" PRIx64, hash);
    return identity;
}

KernelRequest scheduler_request(const Scheduler *s, const CostQuery *query) {
    Schedule forced = *query->forced;
    if (!optimises(s->options, OPT_STRIPS) && query->problem->kind == PROBLEM_VECTOR &&
        forced.strips == 0 && !vector_needs_strips(s->chip, query->problem->data))
        forced.strips = SWITCH_OFF;
    bool wants_text = s->options->dump_folder || s->options->keeps_tiles;
    return (KernelRequest){s->arena,   s->scratch,       s->chip,     forced,
                           wants_text, query->residency, s->back_end, .target = s->options->target};
}

/* A tuned schedule gives way to what the user forces, and is ignored if it does not fit. */
static bool build_tuned(Scheduler *s, const Problem *problem, KernelRequest request,
                        ScheduledKernel *kernel) {
    const Schedule *tuned =
        tuned_find(s->scratch, s->options->tuned, s->chip_key, &kernel->identity);
    Error ignored;
    return tuned && schedule_merge(&request.forced, tuned) &&
           family_search(problem->kind)->build(&request, problem->data, &kernel->built, &ignored);
}

/* Of the vendor's keys, the kernel takes as many as the core and the user's own keys allow: all of
 * them, those that name no size, or none. */
static bool build_untuned(Scheduler *s, const Problem *problem, KernelRequest request,
                          ScheduledKernel *kernel, Error *error) {
    for (int sets_sizes = 1; s->options->vendor_rules && sets_sizes >= 0; sets_sizes--) {
        KernelRequest restricted = request;
        restricted.forced =
            vendor_schedule(s->options, request.chip, problem, &request.forced, sets_sizes);
        if (scheduler_build(s, problem, &restricted, &kernel->built, &(Error){0}))
            return true;
    }
    return scheduler_build(s, problem, &request, &kernel->built, error);
}

/* With `model`, the kernel takes that kernel's schedule instead of searching for one. */
static ScheduledKernel *schedule_kernel(Scheduler *s, const CostQuery *query, bool may_be_tuned,
                                        const ScheduledKernel *model, Error *error) {
    const Problem *problem = query->problem;
    KernelRequest request = scheduler_request(s, query);
    Chip room = kept_leaves(&query->residency.kept, s->chip);
    request.chip = &room;
    ScheduledKernel *kernel = arena_new(s->arena, ScheduledKernel);
    kernel->correction = model ? model->correction : 1;
    kernel->identity = identify(s->arena, problem, &query->residency.kept);
    kernel->is_settled = may_be_tuned && build_tuned(s, problem, request, kernel);
    if (model)
        request.forced = model->built.schedule;
    if (!kernel->is_settled && !build_untuned(s, problem, request, kernel, error))
        return NULL;
    kernel->identity_text = identity_text(s->arena, &kernel->identity);
    Schedule shown = kernel->built.schedule;
    if (query->residency.kept.division)
        shown.cores = kernel->built.block_dim;
    kernel->schedule_text = schedule_text(s->arena, &shown);
    return kernel;
}

static ScheduledKernel *find_or_schedule(Scheduler *s, const CostQuery *query,
                                         const ScheduledKernel *model, Error *error) {
    struct {
        int64_t problem, may_be_tuned, is_streamed;
        Kept kept;
        /* Most queries have none of these, and their keys end here. */
        Schedule forced, model;
        Division division;
    } key;
    key.problem = query->problem->id;
    key.may_be_tuned = query->is_final && s->options->tuned;
    key.is_streamed = query->residency.is_streamed;
    key.kept = query->residency.kept;
    key.kept.division = NULL;
    const Division *division = query->residency.kept.division;
    size_t key_bytes = offsetof(__typeof__(key), forced);
    if (model || division || !schedule_is_open(query->forced)) {
        key.forced = *query->forced;
        key.model = model ? model->built.schedule : (Schedule){0};
        key.division = division ? *division : (Division){0};
        key_bytes = sizeof key;
    }
    ScheduledKernel *kernel = map_get_bytes(&s->kernels, &key, key_bytes);
    if (!kernel && s->base)
        kernel = map_get_bytes(&s->base->kernels, &key, key_bytes);
    if (kernel)
        return kernel;
    const Error *failure = map_get_bytes(&s->failures, &key, key_bytes);
    if (!failure && s->base)
        failure = map_get_bytes(&s->base->failures, &key, key_bytes);
    if (failure) {
        *error = *failure;
        return NULL;
    }
    ArenaMark mark = arena_mark(s->scratch);
    kernel = schedule_kernel(s, query, key.may_be_tuned, model, error);
    arena_rewind(s->scratch, mark);
    if (kernel)
        map_put_bytes(s->arena, &s->kernels, &key, key_bytes, kernel);
    else
        map_put_bytes(s->arena, &s->failures, &key, key_bytes,
                      arena_copy(s->arena, error, sizeof *error));
    return kernel;
}

static bool fits_beside(const Scheduler *s, const Kept *kept, const BuiltKernel *built) {
    return built->l1_bytes + kept->taken[HOME_L1] <= s->chip->l1_size &&
           built->ub_bytes + kept->taken[HOME_UB] <= s->chip->ub_size;
}

/* Takes a little more, so that kernels whose rooms are nearly equal share one search. */
static void round_rooms(const Chip *chip, Kept *kept) {
    for (Home home = HOME_L1; home < HOME_COUNT; home++) {
        int64_t room = isa_space_bytes(chip, home_space(home)) - kept->taken[home];
        int64_t step = FRACTAL_BYTES;
        while (2 * step * ROOM_STEPS <= room)
            step *= 2;
        kept->taken[home] += kept->taken[home] > 0 ? room % step : 0;
    }
}

/* Beside kept tensors, a kernel keeps the schedule that it has without them, if that still fits. */
ScheduledKernel *scheduler_find(Scheduler *s, const CostQuery *query, Error *error) {
    const Kept *kept = &query->residency.kept;
    CostQuery varied = *query;
    varied.residency.kept = (Kept){.division = kept->division};
    /* A preload exists only with its kept argument. */
    bool has_plain_form = query->problem->kind != PROBLEM_PRELOAD;
    ScheduledKernel *kernel = has_plain_form ? find_or_schedule(s, &varied, NULL, error) : NULL;
    memcpy(varied.residency.kept.arguments, kept->arguments, sizeof kept->arguments);
    if (!has_plain_form || (kernel && kept_has_arguments(kept)))
        kernel = find_or_schedule(s, &varied, kernel, error);
    if (kernel && !fits_beside(s, kept, &kernel->built)) {
        varied.residency.kept = *kept;
        round_rooms(s->chip, &varied.residency.kept);
        kernel = find_or_schedule(s, &varied, NULL, error);
    }
    return kernel;
}

/* The tasks that share a kernel find different things in L2, but equal layers find the same. */
static int64_t estimate_again(Scheduler *s, const CostQuery *query, const ScheduledKernel *kernel) {
    struct {
        const ScheduledKernel *kernel;
        const char *schedule_text; /* the judge may change it */
        double dram_share;
        Residency residency;
    } key = {kernel, kernel->schedule_text, query->dram_share, query->residency};
    key.residency.kept.division = NULL;
    const int64_t *known = map_get_bytes(&s->estimates, &key, sizeof key);
    if (known)
        return *known;
    KernelRequest request = scheduler_request(s, query);
    request.forced = kernel->built.schedule;
    Chip share = kept_leaves(&(Kept){.division = query->residency.kept.division}, s->chip);
    if (query->dram_share > 0)
        share.dram_bandwidth = s->chip->dram_bandwidth * query->dram_share;
    request.chip = &share;
    int64_t cycles = family_search(query->problem->kind)->estimate(&request, query->problem->data);
    if (s->estimates.count < MOST_REMEMBERED_ESTIMATES)
        map_put_bytes(s->arena, &s->estimates, &key, sizeof key,
                      arena_copy(s->arena, &cycles, sizeof cycles));
    return cycles;
}

static bool estimate(void *user, const CostQuery *query, KernelCost *cost, Error *error) {
    Scheduler *s = user;
    const ScheduledKernel *kernel = scheduler_find(s, query, error);
    if (!kernel)
        return false;
    const BuiltKernel *built = &kernel->built;
    *cost = (KernelCost){built->estimated_cycles, &built->schedule, kernel->schedule_text,
                         built->scratch_bytes,    built->partners,  built->block_dim};
    if (family_search(query->problem->kind)->estimate)
        cost->cycles = estimate_again(s, query, kernel);
    cost->cycles +=
        vendor_prologue_cycles(s->chip, vendor_prologue(s->options, query->problem, false));
    return true;
}

static void *fork_scheduler(const void *user, Arena *arena, Arena *scratch) {
    const Scheduler *base = user;
    Scheduler fork = {arena, scratch, base->chip, base->options, base->back_end, base};
    fork.chip_key = base->chip_key;
    return arena_copy(arena, &fork, sizeof fork);
}

CostModel scheduler_costs(Scheduler *scheduler) {
    return (CostModel){estimate, scheduler, .fork = fork_scheduler};
}

void scheduler_limit_in_place(Scheduler *s, Plan *plan) {
    VEC_EACH (PlanKernel, kernel, &plan->kernels) {
        CostQuery query = {kernel->problem, kernel->forced, kernel->cold, .is_final = true};
        const ScheduledKernel *scheduled =
            kernel->overwritable ? scheduler_find(s, &query, &(Error){0}) : NULL;
        kernel->overwritable &= scheduled ? ~scheduled->built.loose_inputs : 0;
    }
}
