/* Compiles a model for the chips of --parallel. A split that does not divide the model, or does not
 * fit in DRAM, is refused with the splits that would. Those are found by sharding the model for
 * each candidate, and adding up the bytes of its weights, inputs and outputs. */
#include "jobs/workload/workload.h"

#include "base/numbers.h"
#include "compiler/graph/edit.h"
#include "compiler/graph/ops/ops.h"

#include <math.h>
#include <string.h>

#define GIB 0x1p30

enum {
    MOST_SUGGESTED = 8
};

static bool is_by_import(const Settings *settings, const Parallelism *p) {
    return settings->train_mode != TRAIN_OFF && p->tp <= 1 && p->pp <= 1 && p->ep <= 1;
}

bool parallel_is_by_import(const Settings *settings) {
    return is_by_import(settings, &settings->compile.parallelism);
}

bool parallel_is_asked_for(const Settings *settings) {
    const Parallelism *p = &settings->compile.parallelism;
    return p->tp > 1 || p->pp > 1 || p->dp > 1 || p->ep > 1 ||
           (settings->micro_batch > 0 && !parallel_is_by_import(settings));
}

bool parallel_refuse(VinciContext *context, const char *what) {
    return !parallel_is_asked_for(&context->settings) ||
           error_set(&context->error, ERROR_UNSUPPORTED,
                     "%s works on one chip, so --parallel and --micro-batch cannot apply", what);
}

/* ---- What fits ---- */

static double stored_bytes(const Settings *settings, const Value *value) {
    Precision precision = settings->compile.precision;
    bool is_narrowed = value->type == DTYPE_F32 && !value->is_wide && precision != PRECISION_FP32 &&
                       precision != PRECISION_HF32;
    double bytes = value->has_4_bits ? 0.5 : is_narrowed ? 2 : dtype_bytes(value->type);
    return bytes * (double)shape_elements(&value->shape);
}

static double all_bytes(const Settings *settings, const Values *values) {
    double bytes = 0;
    FOR_EACH_ITEM (value, values)
        bytes += stored_bytes(settings, value);
    return bytes;
}

/* A lower bound, which lets every output overwrite an input. Of the workspace, it counts only the
 * gradients. */
static double least_bytes(Arena *scratch, const Settings *settings, const Graph *graph) {
    bool *is_counted = arena_array(scratch, bool, graph->value_count);
    double bytes = fmax(all_bytes(settings, &graph->inputs), all_bytes(settings, &graph->outputs));
    FOR_EACH_ITEM (input, &graph->inputs)
        bytes += input->is_trained ? stored_bytes(settings, input) : 0;
    FOR_EACH_ITEM (node, &graph->nodes) {
        FOR_EACH_ITEM (input, &node->inputs) {
            bytes += input->constant && !is_counted[input->id] ? stored_bytes(settings, input) : 0;
            is_counted[input->id] = true;
        }
    }
    return bytes;
}

/* An estimate of the saved activations: the left operands and the results of the products that come
 * before the first backward pass. */
static double saved_bytes(Arena *scratch, const Settings *settings, const Graph *graph) {
    bool *is_counted = arena_array(scratch, bool, graph->value_count);
    double bytes = 0;
    FOR_EACH_ITEM (node, &graph->nodes) {
        if (node_is(node, OP_Backward))
            return settings->recomputes ? 0 : bytes;
        const Value *saved[] = {node_input(node, 0), node_output(node, 0)};
        for (int i = 0; node_macs(node) > 0 && i < COUNT_OF(saved); i++) {
            bytes += is_counted[saved[i]->id] ? 0 : stored_bytes(settings, saved[i]);
            is_counted[saved[i]->id] = true;
        }
    }
    return 0;
}

/* Counts this share of the saved activations too. */
static bool check_fit(Arena *scratch, const Settings *settings, const Graph *graph, double share,
                      const Chip *chip, Error *error) {
    double bytes =
        least_bytes(scratch, settings, graph) + share * saved_bytes(scratch, settings, graph);
    return bytes <= (double)chip->dram_size ||
           error_set(error, ERROR_CAPACITY,
                     "a chip's memory of at least %.3g GiB is over the limit of %.3g GiB in "
                     "dram.size",
                     bytes / GIB, (double)chip->dram_size / GIB);
}

static bool shard_to_fit(Arena *arena, const Settings *settings, const Graph *graph,
                         const Chip *chip, Parallelism split, ShardedModel *sharded, Error *error) {
    bool fits = shard_model(arena, graph, split, settings->micro_batch, settings->page_size > 0,
                            sharded, error);
    for (int stage = 0; fits && stage < sharded->parallelism.pp; stage++)
        fits = check_fit(arena, settings, sharded->stages[stage].graph, 0, chip, error);
    return fits;
}

/* A split is suggested only if it leaves room for the activations, as far as they can be foreseen.
 */
static bool suits(Arena *parent, const Settings *settings, const Graph *graph, const Chip *chip,
                  Parallelism split) {
    Arena trial = arena_beside(parent);
    Error ignored;
    bool does;
    if (is_by_import(settings, &split)) {
        does = shard_count_micro_batches(graph, settings->micro_batch, &split, &ignored);
        double passes = (double)split.dp * fmax(split.micro_batches, 1);
        does = does && check_fit(&trial, settings, graph, 1 / passes, chip, &ignored);
    } else {
        ShardedModel sharded;
        does = shard_to_fit(&trial, settings, graph, chip, split, &sharded, &ignored);
        for (int stage = 0; does && stage < split.pp; stage++)
            does = check_fit(&trial, settings, sharded.stages[stage].graph, 1, chip, &ignored);
    }
    arena_free(&trial);
    return does;
}

/* The experts are either split like any matrix, or shared out among all the chips of a stage. */
Parallelisms parallel_list_splits(Arena *arena, const Settings *settings, const Graph *graph,
                                  const Chip *chip, int chips, int most) {
    Parallelisms splits = {0};
    for (int pp = 1; pp <= chips; pp++) {
        for (int tp = chips / pp; chips % pp == 0 && tp >= 1; tp--) {
            int stage = chips / pp;
            for (int ep = 1; stage % tp == 0 && ep <= stage && splits.count < most;
                 ep += max_i64(stage - 1, 1)) {
                Parallelism split = {tp, pp, stage / tp, ep};
                if (suits(arena, settings, graph, chip, split))
                    vec_push(arena, &splits, split);
            }
        }
    }
    return splits;
}

/* Adds the splits for this many chips, but for the one that failed. Returns whether there are any.
 */
static bool describe_splits(VinciContext *context, const Graph *graph, const Chip *chip, int chips,
                            Text *text) {
    const Settings *settings = &context->settings;
    Parallelisms splits =
        parallel_list_splits(text->arena, settings, graph, chip, chips, MOST_SUGGESTED);
    const char *failed = parallelism_text(text->arena, &settings->compile.parallelism);
    int count = 0;
    VEC_EACH (const Parallelism, split, &splits) {
        const char *words = parallelism_text(text->arena, split);
        if (strcmp(words, failed) == 0)
            continue;
        if (count++ == 0)
            text_printf(text, "; on %d chips, --parallel can be", chips);
        text_printf(text, "%s '%s'", count > 1 ? "," : "", words);
    }
    return count > 0;
}

/* The training step as one chip would take it, in one pass; or NULL. */
static const Graph *undivided_step(VinciContext *context) {
    LoadOptions options = workload_load_options(&context->settings, context->settings.workload);
    options.chips = 1;
    options.train.micro_batch = 0;
    const Model *model = workload_reload_quietly(&context->scratch, &context->settings, &options);
    if (model)
        training_widen(model->graph, &model->training);
    return model ? model->graph : NULL;
}

void parallel_suggest(VinciContext *context, const Graph *graph, const Chip *chip, int chips) {
    Arena *scratch = &context->scratch;
    Error failure = context->error;
    if (parallel_is_by_import(&context->settings) && !(graph = undivided_step(context)))
        return;
    double least_chips = least_bytes(scratch, &context->settings, graph) / (double)chip->dram_size;
    /* More chips divide a training step's activations too. */
    if (chips == 1 && least_chips <= 1 && !parallel_is_asked_for(&context->settings) &&
        (context->settings.train_mode == TRAIN_OFF || !strstr(failure.message, "dram.size")))
        return;
    Text text = {scratch};
    if (chips == 1 || !describe_splits(context, graph, chip, chips, &text)) {
        int more = 2;
        while (more <= chips)
            more *= 2;
        for (int fewer = more / 2; fewer > 1 && fewer >= least_chips && text.length == 0;
             fewer /= 2) {
            if (fewer != chips)
                describe_splits(context, graph, chip, fewer, &text);
        }
        /* Once the bytes would fit several times over, more chips will not help. */
        while (more <= MOST_CHIPS &&
               (more < least_chips || !describe_splits(context, graph, chip, more, &text)) &&
               more < 8 * fmax(least_chips, context->settings.train_mode != TRAIN_OFF ? chips : 0))
            more *= 2;
    }
    error_format(&context->error, failure.kind, "%s%s", failure.message, text_string(&text));
}

/* ---- Compiling ---- */

/* Such a model is one chip's work already, and its collectives span all the chips. */
static Program *compile_as_written(VinciContext *context, const Graph *graph, const Chip *chip,
                                   CompileOptions options) {
    Parallelism *p = &options.parallelism;
    if (context->settings.micro_batch > 0 || p->ep > 1) {
        error_format(
            &context->error, ERROR_INPUT,
            "it has collectives of its own, so it is not sharded, and ep and --micro-batch "
            "cannot apply");
        return NULL;
    }
    if (p->pp > 1)
        *p = (Parallelism){.dp = parallelism_chips(p)};
    return compile_graph(&context->arena, graph_ordered_for_overlap(&context->arena, graph), chip,
                         &options, &context->error);
}

Program *parallel_compile(VinciContext *context, const Model *model, const Chip *chip,
                          const CompileOptions *options, Names *notices) {
    Arena *arena = &context->arena;
    Error *error = &context->error;
    const Graph *graph = model->graph;
    if (!parallelism_verify(&options->parallelism, error)) {
        error_format_place(error, "--parallel");
        return NULL;
    }
    if (model->training.mode == TRAIN_OFF && graph_has_collectives(graph))
        return compile_as_written(context, graph, chip, *options);
    const Settings *settings = &context->settings;
    bool needs_sharding = !parallel_is_by_import(settings);
    ShardedModel sharded = {0};
    bool suits_model =
        needs_sharding
            ? shard_to_fit(arena, settings, graph, chip, options->parallelism, &sharded, error)
            : check_fit(&context->scratch, settings, graph, 0, chip, error);
    if (suits_model && settings->page_size > 0 &&
        !shard_check_pages(model, &sharded.parallelism, error))
        return NULL;
    Program *program = NULL;
    if (suits_model)
        program = needs_sharding ? compile_sharded(arena, graph, &sharded, chip, options, error)
                                 : compile_graph(arena, graph, chip, options, error);
    if (program)
        vec_append(arena, notices, &sharded.notices);
    else if (!suits_model || strstr(error->message, "dram.size"))
        parallel_suggest(context, graph, chip, parallelism_chips(&options->parallelism));
    return program;
}
