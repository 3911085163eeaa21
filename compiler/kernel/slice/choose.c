/* Chooses the slices by cost. The screen proposes stretches, and the planner costs each of them
 * whole, at the proposed count of slices, and at the counts on either side. Each stretch takes its
 * cheapest count, and the result must beat the whole plan as a whole.
 *
 * These trials know neither forced nor tuned schedules, so those never change a model's slices. */
#include "base/numbers.h"
#include "compiler/kernel/execution/execution.h"
#include "compiler/kernel/slice/slice.h"

#include <inttypes.h>
#include <string.h>

/* Estimates are not exact, so bands of rows must save this share of the time. Parts of the batch
 * win a tie: they repeat no work, and estimates err low for a whole batch that overflows L2. */
#define LEAST_GAIN 0.01
/* Estimates overlap the activations' DRAM traffic with computing better than kernels do, by about
 * this share of it. That hardly ranks two schedules differently, but it is just what slices save.
 */
#define EXPOSED_DRAM_SHARE 0.25
/* Slices larger than the screen proposes must win by this factor. They nearly fill L2, so a small
 * error in the count of bytes costs far more than a few more launches would. */
#define LARGER_SLICES_MARGIN 1.05

/* Activations of less than one part in this many of L2 are never worth slicing. */
enum {
    SMALL_SHARE = 8
};

typedef struct {
    const PlanRequest *request;
    Arena scratch;
    Splits splits[SPLIT_KINDS];
    Stretches stretches;
} Chooser;

/* A plan's estimates, in all and by stretch. */
typedef struct {
    int64_t cycles;
    int64_t *of_stretch;
} Costs;

static bool estimate_untuned(void *user, const CostQuery *query, KernelCost *cost, Error *error) {
    const CostModel *costs = user;
    CostQuery rival = *query;
    rival.is_final = false;
    return costs->estimate(costs->user, &rival, cost, error);
}

/* With `scratch`, the plan also keeps what it can on the cores. */
static Plan *plan_untuned(const PlanRequest *request, const PrimGraph *prims, Arena *scratch) {
    CompileOptions options = *request->options;
    options.schedules.count = 0;
    options.log = NULL;
    PlanRequest trial = *request;
    trial.options = &options;
    trial.costs = (CostModel){estimate_untuned, (void *)&request->costs};
    Plan *plan = plan_graph(&trial, prims, &(Error){0});
    if (!plan || !scratch)
        return plan;
    execution_choose_homes(&trial, scratch, plan);
    ResidencyModel model = {scratch, chip_l2_capacity(request->chip)};
    residency_keep_as_planned(&model, plan);
    for (; model.now < plan->kernels.count; model.now++) {
        PlanKernel *kernel = &plan->kernels.items[model.now];
        kernel->cold.dram_bytes = residency_run(&model, plan, kernel).dram_bytes;
    }
    return plan;
}

const Plan *plan_trial(const PlanRequest *request, const PrimGraph *prims) {
    return plan_untuned(request, prims, NULL);
}

/* A kernel's DRAM traffic without its weights, which stream in as its estimate says. */
static int64_t activation_bytes(const Plan *plan, const PlanKernel *kernel) {
    int64_t bytes = kernel->cold.dram_bytes;
    for (int i = 0; kernel->problem && i < min_i64(kernel->task.arguments.count, KEPT_ARGUMENTS);
         i++) {
        const Argument *argument = &kernel->task.arguments.items[i];
        if (plan_tensor(plan, argument->tensor)->role == TENSOR_CONSTANT &&
            !residency_has(kernel->cold, i))
            bytes -= argument->touched_bytes;
    }
    return max_i64(bytes, 0);
}

/* Fills in zeroed costs. `origins` is NULL for the plan of the original graph. */
static void add_costs(const Chooser *c, const Plan *plan, const Origin *origins, Costs *costs) {
    const Stretches *stretches = &c->stretches;
    VEC_EACH (const PlanKernel, kernel, &plan->kernels) {
        Origin origin = origins ? origins[kernel->position] : (Origin){kernel->position, 1};
        double fetching = (double)activation_bytes(plan, kernel) / chip_dram_rate(c->request->chip);
        int64_t cycles = kernel->task.estimated_cycles + (int64_t)(EXPOSED_DRAM_SHARE * fetching);
        cycles *= origin.slices;
        costs->cycles += cycles;
        for (int i = 0; i < stretches->count; i++) {
            if (stretches->items[i].first <= origin.id && origin.id < stretches->items[i].end)
                costs->of_stretch[i] += cycles;
        }
    }
}

static Costs no_costs(Chooser *c) {
    return (Costs){0, arena_array(&c->scratch, int64_t, c->stretches.count)};
}

/* Costs the graph in these slices, or whole if they are NULL. With `keeps`, the plan keeps what it
 * can on the cores. The cycles stay 0 if a kernel of a slice does not fit the chip. */
static void try_stretches(const Chooser *c, PlanRequest request, const Stretches *stretches,
                          bool keeps, Costs *costs) {
    Arena arena = arena_beside(request.arena);
    Arena scratch = arena_beside(request.arena);
    request.arena = &arena;
    SlicedGraph sliced = {(PrimGraph *)c->splits->graph};
    if (stretches)
        sliced = slice_graph(&arena, c->splits, request.chip, stretches, true);
    const Plan *plan = plan_untuned(&request, sliced.graph, keeps ? &scratch : NULL);
    if (plan)
        add_costs(c, plan, sliced.origin.items, costs);
    arena_free(&scratch);
    arena_free(&arena);
}

static int64_t cycles_with(Chooser *c, const Stretches *stretches, bool keeps) {
    Costs costs = no_costs(c);
    try_stretches(c, *c->request, stretches, keeps, &costs);
    return costs.cycles > 0 ? costs.cycles : INT64_MAX;
}

/* What one core can keep depends on the size of a slice, so every trial there keeps tensors. */
static bool always_keeps(const PlanRequest *request) {
    return optimises(request->options, OPT_KEEP) && request->chip->core_count == 1;
}

/* Whether the slices still pay once both plans keep tensors on the cores. Several cores can do that
 * only with enough images, which slices of the batch take away. */
static bool beats_kept_whole(Chooser *c, const PrimGraph *prims, const Stretches *stretches) {
    const PlanRequest *request = c->request;
    if (!optimises(request->options, OPT_KEEP) || always_keeps(request) || splits_batch(prims) == 1)
        return true;
    int64_t whole = cycles_with(c, NULL, true);
    return cycles_with(c, stretches, true) < whole;
}

static const char *node_near(const PrimGraph *g, int id, int step) {
    while (!g->prims.items[id]->node && id + step >= 0 && id + step < g->prims.count)
        id += step;
    return g->prims.items[id]->node ? g->prims.items[id]->node->name : "";
}

/* `reason` starts with its own punctuation. */
static void log_stretch(const Chooser *c, const Stretch *stretch, bool is_taken,
                        const char *reason) {
    Arena *arena = c->request->arena;
    CompileLog *log = c->request->options->log;
    if (!log)
        return;
    Text how = {arena};
    if (stretch->parts[BY_BATCH] > 1)
        text_printf(&how, " in %" PRId64 " parts of the batch", stretch->parts[BY_BATCH]);
    if (stretch->parts[BY_ROWS] > 1)
        text_printf(&how, " %s up to %" PRId64 " bands of rows", how.length > 0 ? "and" : "in",
                    stretch->parts[BY_ROWS]);
    /* An Error blanks the line breaks that names may hold. */
    Error line;
    error_format(&line, ERROR_NONE, "slice: '%s' to '%s': %ssliced%s%s",
                 node_near(c->splits->graph, stretch->first, 1),
                 node_near(c->splits->graph, stretch->end - 1, -1), is_taken ? "" : "not ",
                 text_string(&how), reason);
    vec_push(arena, log, arena_printf(arena, "%s", line.message));
}

/* The plan with every stretch at its proposed count of slices, or at the next on one side. */
typedef struct {
    const Chooser *chooser;
    int step;
    Stretches stretches;
    Costs costs;
} CountTrial;

/* Slices of different sizes have different kernels, so the trials schedule theirs side by side. */
static void try_count(void *trials, int index, Arena *arena) {
    CountTrial *trial = (CountTrial *)trials + index;
    PlanRequest request = *trial->chooser->request;
    Arena scratch = arena_beside(arena);
    request.arena = arena;
    request.problems = &(ProblemTable){arena, request.problems};
    request.costs.user = request.costs.fork(request.costs.user, arena, &scratch);
    trial->costs.cycles = 0;
    memset(trial->costs.of_stretch, 0, (size_t)trial->stretches.count * sizeof(int64_t));
    try_stretches(trial->chooser, request, &trial->stretches, always_keeps(&request),
                  &trial->costs);
    arena_free(&scratch);
}

/* Gives each stretch its cheapest count, and returns their costs. */
static int64_t *choose_counts(Chooser *c) {
    CountTrial trials[] = {{c, 0}, {c, 1}, {c, -1}};
    for (CountTrial *trial = trials; trial < trials + COUNT_OF(trials); trial++) {
        trial->costs = no_costs(c);
        VEC_EACH (const Stretch, stretch, &c->stretches)
            vec_push(&c->scratch, &trial->stretches,
                     stretch_neighbour(splits_batch(c->splits->graph), *stretch, trial->step));
    }
    run_in_parallel(c->request->options, &c->scratch, COUNT_OF(trials), try_count, trials);
    int64_t *least = arena_array(&c->scratch, int64_t, c->stretches.count);
    for (int i = 0; i < c->stretches.count; i++) {
        least[i] = INT64_MAX;
        for (const CountTrial *trial = trials; trial < trials + COUNT_OF(trials); trial++) {
            int64_t cycles = trial->costs.of_stretch[i];
            double margin = trial->step < 0 ? LARGER_SLICES_MARGIN : 1;
            if (trial->costs.cycles > 0 && (double)cycles * margin < (double)least[i]) {
                least[i] = cycles;
                c->stretches.items[i] = trial->stretches.items[i];
            }
        }
    }
    return least;
}

static void find_splits(Chooser *c, const PrimGraph *prims) {
    Fusion fusion =
        fuse(&c->scratch, prims, c->request->chip, (FuseOptions){.finds_attention = true});
    for (SplitKind kind = 0; kind < SPLIT_KINDS; kind++)
        c->splits[kind] = splits_find(&c->scratch, prims, fusion, kind);
    /* No stretch can start after its own last prim. */
    for (int id = 0;
         id < prims->prims.count && vendor_holds(c->request->options, VENDOR_BATCH_SLICES); id++)
        c->splits[BY_ROWS].earliest[id] = prims->prims.count;
}

static Slicing choose_slicing(Chooser *c, const PrimGraph *prims) {
    const PlanRequest *request = c->request;
    Slicing slicing = {.is_settled = true, .batch = splits_batch(prims)};
    /* Unless slices are taken, this plan can go on to be the model's own. */
    bool is_plain = !request->options->tuned && !request->options->log;
    const Plan *plan =
        is_plain ? plan_first(request, prims, &(Error){0}) : plan_trial(request, prims);
    if (!plan || plan->kernels.count < 2)
        return slicing;
    find_splits(c, prims);
    c->stretches = slices_screen(&c->scratch, c->splits, request, plan);
    if (c->stretches.count == 0)
        return slicing;

    Costs whole = no_costs(c);
    bool keeps = always_keeps(request);
    if (keeps)
        try_stretches(c, *request, NULL, true, &whole);
    else
        add_costs(c, plan, NULL, &whole);
    const int64_t *least = choose_counts(c);
    Stretches taken = {0};
    double least_gain = 0;
    for (int i = 0; i < c->stretches.count; i++) {
        if (least[i] >= whole.of_stretch[i])
            continue;
        vec_push(&c->scratch, &taken, c->stretches.items[i]);
        least_gain = c->stretches.items[i].parts[BY_ROWS] > 1 ? LEAST_GAIN : least_gain;
    }
    const char *objection = "";
    if (taken.count == 0 ||
        (double)cycles_with(c, &taken, keeps) >= (1 - least_gain) * (double)whole.cycles)
        objection = ", but the model gains too little";
    else if (!beats_kept_whole(c, prims, &taken))
        objection = ", but the whole is better kept on the cores";
    else
        slicing.is_taken = true;
    for (int i = 0; i < c->stretches.count; i++) {
        bool gains = least[i] < whole.of_stretch[i];
        if (least[i] < INT64_MAX)
            log_stretch(c, &c->stretches.items[i], gains && slicing.is_taken,
                        arena_printf(&c->scratch,
                                     ": an estimated %" PRId64 " cycles, against %" PRId64
                                     " whole%s",
                                     least[i], whole.of_stretch[i], gains ? objection : ""));
    }
    slicing.stretches = slicing.is_taken ? taken : c->stretches;
    vec_unshare(request->arena, &slicing.stretches);
    return slicing;
}

bool slices_may_help(const Chip *chip, int64_t elements, DType type) {
    double bytes = (double)elements * (double)min_i64(dtype_bytes(type), 2);
    return chip->l2_size > 0 && !residency_outlasts(chip, SMALL_SHARE * bytes);
}

/* An input counts too, since it may first be copied to another layout. */
static bool has_large_activation(const PrimGraph *prims, const Chip *chip) {
    for (int id = 0; id < prims->prims.count; id++) {
        const Prim *prim = prims->prims.items[id];
        if (prim->kind != PRIM_CONSTANT && !prim_is_view(prim) &&
            slices_may_help(chip, shape_elements(&prim->shape), prim->type))
            return true;
    }
    return false;
}

const PrimGraph *slices_apply(const PlanRequest *request, const PrimGraph *prims,
                              Slicing *slicing) {
    if (!optimises(request->options, OPT_SLICE) || !has_large_activation(prims, request->chip))
        return prims;
    Chooser c = {request, arena_beside(request->arena)};
    if (!slicing->is_settled) {
        *slicing = choose_slicing(&c, prims);
    } else if (slicing->is_taken) {
        find_splits(&c, prims);
        VEC_EACH (const Stretch, stretch, &slicing->stretches)
            log_stretch(&c, stretch, true, ", as the judge asks");
    }
    if (slicing->is_taken)
        prims =
            slice_graph(request->arena, c.splits, request->chip, &slicing->stretches, false).graph;
    arena_free(&c.scratch);
    return prims;
}

void slices_thin_log(Arena *scratch, CompileLog *log) {
    Map seen = {0};
    int kept = 0;
    for (int i = 0; i < log->count; i++) {
        Text key = {scratch};
        for (const char *at = log->items[i]; *at; at += *at == '@' ? strspn(at, "@0123456789") : 1)
            text_append(&key, at, 1);
        if (map_get(&seen, text_string(&key)))
            continue;
        map_put(scratch, &seen, text_string(&key), log);
        log->items[kept++] = log->items[i];
    }
    log->count = kept;
}
