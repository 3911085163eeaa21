/* In a small graph, the errors of the estimates that choose fusions and slices do not average out.
 * Such a graph is cheap to simulate, so the judge has the last word. It tries the graph unfused,
 * unsliced, with other counts of slices, and with no tensor kept on the cores.
 *
 * Schedules by estimate are enough to pick one rival of the planner's choice. If that rival wins,
 * both are tried again with judged schedules. On a chip of a few cores, a brief graph is last tried
 * on half of them, where more of its tensors can stay on the cores. */
#include "compiler/variants.h"

#include "compiler/schedule/driver/judge.h"
#include "isa/cost.h"

#include <inttypes.h>
#include <string.h>

enum {
    /* The optimisations that join operators in one kernel. */
    FUSIONS = 1U << OPT_FUSION | 1U << OPT_MIXED | 1U << OPT_ATTENTION | 1U << OPT_CHAIN |
              1U << OPT_MULTI_OUTPUT,
    KEEPING = 1U << OPT_KEEP,
    /* A graph of more nodes than this is not simulated whole. */
    MOST_SMALL_NODES = 16,
    /* Counts of slices are tried up to this many steps to either side of the planner's... */
    MOST_STEPS = 3,
    /* ...until this many instructions have been simulated. */
    MOST_INSTRUCTIONS = 3000000,
    /* A run is tried on fewer cores if the chip has at most so many, and each task takes on average
     * no longer than so many launches and latencies of DRAM. */
    MOST_FEW_CORES = 4,
    MOST_BRIEF_LAUNCHES = 16,
};

/* Fusions and slices also save traffic, so a rival must save this share of the time. */
static const double LEAST_GAIN = 0.02;
/* A count of slices that is slower than the best by this factor ends the search on its side. */
static const double HOPELESS = 1.25;

typedef struct {
    Variant variant;
    int64_t cycles; /* 0 if the program was not simulated */
    bool keeps;     /* any tensor in a scratchpad */
    int tasks;
    int64_t widest; /* the most blocks of a launch */
} Trial;

typedef struct {
    Arena *arena;
    const Graph *graph;
    const Chip *chip;
    CompileOptions options;
    bool tries_unfused, tries_fewer_cores;
    int64_t instructions;
    Trial best;
} Search;

static Schedule forced_by(const char *rule) {
    const char *colon = strrchr(rule, ':');
    Schedule forced = {0};
    schedule_parse(colon ? colon + 1 : rule, &forced, &(unsigned){0}, &(Error){0});
    return forced;
}

static bool demands_fusion(const Graph *graph, const CompileOptions *options) {
    bool demands = false;
    for (int i = 0; i < graph->nodes.count; i++)
        demands |= graph->nodes.items[i]->directives != NULL;
    for (int i = 0; i < options->schedules.count; i++) {
        Schedule forced = forced_by(options->schedules.items[i]);
        demands |= forced.mixed == SWITCH_ON || forced.chain == SWITCH_ON || forced.queries > 0 ||
                   forced.keys > 0 || forced.splits > 0;
    }
    return demands;
}

static bool forces_cores(const CompileOptions *options, int64_t above) {
    bool forces = false;
    for (int i = 0; i < options->schedules.count; i++)
        forces |= forced_by(options->schedules.items[i]).cores > above;
    return forces;
}

/* Whether any value but a constant passes a test of its size. */
static bool has_value(const Graph *graph, const Chip *chip,
                      bool (*passes)(const Chip *chip, int64_t elements, DType type)) {
    bool has = false;
    for (int i = 0; i < graph->nodes.count; i++) {
        const Node *node = graph->nodes.items[i];
        for (int j = 0; j < node->inputs.count + node->outputs.count; j++) {
            const Value *value = j < node->inputs.count
                                     ? node->inputs.items[j]
                                     : node->outputs.items[j - node->inputs.count];
            has |= value && !value->constant &&
                   passes(chip, shape_elements(&value->shape), value->type);
        }
    }
    return has;
}

static int64_t brief_cycles(const Chip *chip) {
    return MOST_BRIEF_LAUNCHES * (isa_launch_cycles(chip, 1) + chip->dram_latency);
}

static bool is_slow_to_move(const Chip *chip, int64_t elements, DType type) {
    return (double)elements * dtype_bytes(type) > (double)brief_cycles(chip) * chip_dram_rate(chip);
}

/* A trial is one run on one stream, and knows neither forced nor tuned schedules, so those never
 * change its verdict. */
static CompileOptions options_for_trials(CompileOptions options) {
    options.disabled |= 1U << OPT_JUDGE;
    options.schedules.count = 0;
    options.streams = 1;
    options.is_repeated = options.keeps_tiles = false;
    options.dump_folder = NULL;
    options.tuned = NULL;
    options.distinct = NULL;
    options.log = NULL;
    return options;
}

static Trial try_variant(Search *s, Variant variant) {
    Arena scratch = arena_beside(s->arena);
    Trial trial = {variant};
    const Program *program =
        compile_variant(&scratch, s->graph, s->chip, &s->options, &trial.variant, &(Error){0});
    vec_unshare(s->arena, &trial.variant.slicing.stretches);
    bool has_rivals =
        s->tries_unfused || s->tries_fewer_cores || trial.variant.slicing.stretches.count > 0;
    if (program && has_rivals) {
        KernelTrial run = judge_small_program(&scratch, s->options.kernel_judge, program);
        trial.cycles = run.cycles;
        trial.tasks = program->tasks.count;
        s->instructions += run.instructions;
        VEC_EACH (const ProgramTensor, tensor, &program->tensors)
            trial.keeps |= tensor_is_kept(tensor);
    }
    arena_free(&scratch);
    if (trial.cycles > 0 && (s->best.cycles == 0 || trial.cycles < s->best.cycles))
        s->best = trial;
    return trial;
}

/* Moves every stretch to its next count of slices. False if none has such a count. */
static bool step_counts(Arena *arena, Slicing *slicing, int step) {
    bool has_moved = false;
    vec_unshare(arena, &slicing->stretches);
    VEC_EACH (Stretch, stretch, &slicing->stretches) {
        int64_t before = stretch_slices(stretch);
        *stretch = stretch_neighbour(slicing->batch, *stretch, step);
        has_moved |= stretch_slices(stretch) != before;
    }
    return has_moved;
}

/* L2 makes the time a rough function of the count, so one slower count does not end the search. */
static void try_slicings(Search *s, Variant start) {
    if (start.slicing.stretches.count == 0)
        return;
    start.slicing.is_taken = !start.slicing.is_taken;
    try_variant(s, start);
    start.slicing.is_taken = true;
    Variant sides[] = {start, start};
    bool is_open[] = {true, true};
    for (int i = 0; i < 2 * MOST_STEPS && s->instructions < MOST_INSTRUCTIONS; i++) {
        int side = i % 2;
        is_open[side] = is_open[side] && step_counts(s->arena, &sides[side].slicing, 2 * side - 1);
        if (!is_open[side])
            continue;
        int64_t cycles = try_variant(s, sides[side]).cycles;
        is_open[side] = cycles > 0 && (double)cycles < HOPELESS * (double)s->best.cycles;
    }
}

static bool clearly_beats(Trial rival, Trial usual) {
    return rival.cycles > 0 && (double)rival.cycles < (1 - LEAST_GAIN) * (double)usual.cycles;
}

static const char *verdict_on(const Variant *winner, const Variant *usual) {
    bool drops_slices = usual->slicing.is_taken && !winner->slicing.is_taken;
    if (winner->dropped & KEEPING)
        return winner->dropped & FUSIONS ? "nothing is fused or kept" : "nothing is kept";
    if (winner->dropped)
        return drops_slices ? "nothing is fused or sliced" : "nothing is fused";
    return drops_slices ? "nothing is sliced" : "other slices are quicker";
}

static void log_win(const Search *s, CompileLog *log, const char *verdict, Trial winner,
                    Trial loser) {
    if (log)
        vec_push(s->arena, log,
                 arena_printf(s->arena,
                              "judge: %s: a simulated %" PRId64 " cycles, against %" PRId64,
                              verdict, winner.cycles, loser.cycles));
}

static Variant choose_passes(Search s, const CompileOptions *options) {
    s.tries_unfused = s.graph->nodes.count > 1 && optimises(options, OPT_FUSION);
    if (!s.tries_unfused &&
        !(optimises(options, OPT_SLICE) && has_value(s.graph, s.chip, slices_may_help)))
        return (Variant){0};
    Trial usual = try_variant(&s, (Variant){0});
    if (usual.cycles == 0)
        return (Variant){0};
    if (s.tries_unfused)
        try_variant(&s, (Variant){FUSIONS});
    try_slicings(&s, s.best.variant);
    if (s.best.keeps)
        try_variant(&s, (Variant){s.best.variant.dropped | KEEPING, s.best.variant.slicing});
    Trial rival = s.best;
    if (!clearly_beats(rival, usual))
        return (Variant){0};

    s.options.disabled = options->disabled;
    usual = try_variant(&s, (Variant){0});
    rival = try_variant(&s, rival.variant);
    if (!clearly_beats(rival, usual))
        return (Variant){0};
    log_win(&s, options->log, verdict_on(&rival.variant, &usual.variant), rival, usual);
    return rival.variant;
}

/* Each rival is the very program that a chip with half the cores would get. */
static Variant choose_cores(Search s, const CompileOptions *options, Variant variant) {
    int64_t cores = s.chip->core_count;
    if (cores == 1 || cores > MOST_FEW_CORES || options->streams > 1 ||
        forces_cores(options, cores / 2) || has_value(s.graph, s.chip, is_slow_to_move))
        return variant;
    Search judged = s;
    judged.options.disabled = options->disabled;
    judged.tries_fewer_cores = true;
    Trial usual = try_variant(&judged, variant);
    if (usual.cycles == 0 || usual.cycles > usual.tasks * brief_cycles(s.chip))
        return variant;
    Chip half = *s.chip;
    half.core_count = cores / 2;
    CompileOptions quiet = *options;
    quiet.log = NULL;
    Variant fewer = variant_choose(s.arena, s.graph, &half, &quiet);
    fewer.cores = fewer.cores > 0 ? fewer.cores : half.core_count;
    Trial rival = try_variant(&judged, fewer);
    if (!clearly_beats(rival, usual))
        return variant;
    log_win(&s, options->log, "fewer cores are quicker", rival, usual);
    return fewer;
}

Variant variant_choose(Arena *arena, const Graph *graph, const Chip *chip,
                       const CompileOptions *options) {
    if (!options->kernel_judge || !optimises(options, OPT_JUDGE) ||
        graph->nodes.count > MOST_SMALL_NODES || demands_fusion(graph, options))
        return (Variant){0};
    Search s = {arena, graph, chip, options_for_trials(*options)};
    return choose_cores(s, options, choose_passes(s, options));
}
