/* Compiles a model for the chips of --parallel. A split that does not divide the model, or does not
 * fit in DRAM, is refused with the splits that would. Those are found by sharding the model for
 * each candidate, and adding up the bytes of its weights, inputs and outputs. */
#include "jobs/workload/workload.h"

#include "base/numbers.h"
#include "compiler/graph/edit.h"

#include <math.h>
#include <string.h>

#define GIB 0x1p30

enum {
    MOST_SUGGESTED = 8
};

bool parallel_is_by_import(const Settings *settings) {
    const Parallelism *p = &settings->compile.parallelism;
    return settings->train_mode != TRAIN_OFF && p->tp <= 1 && p->pp <= 1 && p->ep <= 1;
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

/* A lower bound, which leaves out the workspace, and lets every output overwrite an input. */
static double least_bytes(Arena *scratch, const Settings *settings, const Graph *graph) {
    bool *is_counted = arena_array(scratch, bool, graph->value_count);
    double bytes = fmax(all_bytes(settings, &graph->inputs), all_bytes(settings, &graph->outputs));
    FOR_EACH_ITEM (node, &graph->nodes) {
        FOR_EACH_ITEM (input, &node->inputs) {
            bytes += input->constant && !is_counted[input->id] ? stored_bytes(settings, input) : 0;
            is_counted[input->id] = true;
        }
    }
    return bytes;
}

static bool shard_to_fit(Arena *arena, const Settings *settings, const Graph *graph,
                         const Chip *chip, Parallelism split, ShardedModel *sharded, Error *error) {
    if (settings->page_size > 0 && (split.tp > 1 || split.dp > 1 || settings->micro_batch > 0))
        return error_set(error, ERROR_UNSUPPORTED,
                         "a paged cache can be divided only by pp; leave out --page-size");
    if (!shard_model(arena, graph, split, settings->micro_batch, sharded, error))
        return false;
    for (int stage = 0; stage < sharded->parallelism.pp; stage++) {
        double bytes = least_bytes(arena, settings, sharded->stages[stage].graph);
        if (bytes > (double)chip->dram_size)
            return error_set(
                error, ERROR_CAPACITY,
                "a chip's memory of at least %.3g GiB is over the limit of %.3g GiB in "
                "dram.size",
                bytes / GIB, (double)chip->dram_size / GIB);
    }
    return true;
}

static bool suits(Arena *parent, const Settings *settings, const Graph *graph, const Chip *chip,
                  Parallelism split) {
    Arena trial = arena_beside(parent);
    bool does = shard_to_fit(&trial, settings, graph, chip, split, &(ShardedModel){0}, &(Error){0});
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
    if (chips == 1 && least_chips <= 1 && !parallel_is_asked_for(&context->settings))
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
               more < 8 * least_chips)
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
    Program *program = NULL;
    ShardedModel sharded = {0};
    bool suits_model = true;
    if (parallel_is_by_import(&context->settings))
        program = compile_graph(arena, graph, chip, options, error);
    else if ((suits_model = shard_to_fit(arena, &context->settings, graph, chip,
                                         options->parallelism, &sharded, error)))
        program = compile_sharded(arena, graph, &sharded, chip, options, error);
    if (program)
        vec_append(arena, notices, &sharded.notices);
    else if (!suits_model || strstr(error->message, "dram.size"))
        parallel_suggest(context, graph, chip, parallelism_chips(&options->parallelism));
    return program;
}
