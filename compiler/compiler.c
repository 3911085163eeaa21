/* Runs the levels in order: primitives, the plan, code, and the execution plan. Each level's result
 * is verified, and written as text if the caller asks for a dump. */
#include "compiler/compiler.h"

#include "base/file.h"
#include "base/memo.h"
#include "compiler/graph/edit.h"
#include "compiler/kernel/execution/execution.h"
#include "compiler/kernel/expand/expand.h"
#include "compiler/kernel/text/text.h"
#include "compiler/schedule/cube/catlass.h"
#include "compiler/schedule/driver/judge.h"
#include "compiler/tile/passes.h"
#include "compiler/variants.h"
#include "compiler/vendor/rules.h"

#include <string.h>

/* For the kernels that the trials of one compile share. */
#define MEMO_BYTES (16 << 20)

static bool dump(Arena *arena, const CompileOptions *options, const char *name, const char *text,
                 Error *error) {
    return file_write(arena_printf(arena, "%s/%s", options->dump_folder, name), text, strlen(text),
                      error);
}

/* Several outputs may be one value, so they take their names from the model. Their counts come
 * after them all. */
static void name_outputs(Arena *arena, const Graph *graph, Program *program) {
    ProgramTensor *outputs = &program->tensors.items[graph->inputs.count];
    ProgramTensor *count = outputs + graph->outputs.count;
    for (int i = 0; i < graph->outputs.count; i++) {
        const Value *output = graph->outputs.items[i];
        outputs[i].name = output->name;
        for (int axis = 0; axis < output->shape.rank; axis++) {
            if (!(output->counted_axes >> axis & 1U))
                continue;
            count->name = value_count_name(arena, output, axis);
            count++->counts = (CountedAxis){true, i, axis};
        }
    }
}

static Program *compile_prims(Scheduler *scheduler, const Graph *graph, const PrimGraph *prims,
                              Slicing *slicing, Error *error) {
    Arena *arena = scheduler->arena;
    const CompileOptions *options = scheduler->options;
    bool dumps = options->dump_folder != NULL;
    if (!prim_graph_verify(prims, error))
        return NULL;
    if (options->port_views && prims->outputs.count > graph->outputs.count) {
        error_format(error, ERROR_UNSUPPORTED,
                     "data decides the size of the result, so it cannot have a descriptor");
        return NULL;
    }
    PlanRequest request = {arena,
                           graph,
                           scheduler->chip,
                           options,
                           judge_costs(scheduler),
                           &(ProblemTable){arena},
                           .first = &(FirstPlan){0}};
    prims = slices_apply(&request, prims, slicing);
    Plan *plan = plan_with_close_calls(&request, prims, error);
    if (dumps && !dump(arena, options, "primitives.txt", prim_graph_text(arena, prims), error))
        return NULL;
    if (!plan)
        return NULL;
    judge_plan(scheduler, plan);
    execution_choose_homes(&request, scheduler->scratch, plan);
    scheduler_limit_in_place(scheduler, plan);
    execution_update_in_place(arena, scheduler->scratch, graph, plan);
    plan_prefetches(arena, scheduler->scratch, scheduler->chip, options, request.costs, plan);
    if ((dumps && !dump(arena, options, "kernels.txt", plan_text(arena, plan), error)) ||
        !plan_verify(scheduler->scratch, plan, error))
        return NULL;
    Program *program = emit_program(scheduler, plan, error);
    if (program)
        program->parallelism =
            (Parallelism){options->parallelism.tp, .dp = options->parallelism.dp};
    if (!program ||
        !execution_plan(arena, scheduler->scratch, options, graph, plan, program, error))
        return NULL;
    if (dumps &&
        !(dump(arena, options, "operations.txt", emit_program_tiles(arena, program, true), error) &&
          dump(arena, options, "tiles.txt", emit_program_tiles(arena, program, false), error)))
        return NULL;
    const char *lacking = program_lacking(arena, program);
    if (lacking) {
        error_format(error, ERROR_UNSUPPORTED, "%s lacks %s, which the compiler cannot do without",
                     program->chip.name, lacking);
        return NULL;
    }
    judge_correct_estimates(scheduler, program);
    name_outputs(arena, graph, program);
    return program;
}

/* Whether a run leaves all that it reads in L2 for the next. A kernel is scheduled for the L2 that
 * it first meets, so this cold plan has a scheduler of its own. */
static bool stays_warm(Scheduler cold, const Graph *graph, const PrimGraph *prims) {
    Arena arena = arena_beside(cold.arena);
    cold.arena = &arena;
    PlanRequest request = {
        &arena, graph, cold.chip, cold.options, scheduler_costs(&cold), &(ProblemTable){&arena}};
    const Plan *plan = plan_trial(&request, prims);
    bool survives = plan && residency_survives(&arena, plan, chip_l2_capacity(cold.chip));
    arena_free(&arena);
    return survives;
}

Program *compile_variant(Arena *arena, const Graph *graph, const Chip *whole,
                         const CompileOptions *asked, Variant *variant, Error *error) {
    Chip part = *whole;
    part.core_count = variant->cores > 0 ? variant->cores : whole->core_count;
    const Chip *chip = &part;
    CompileOptions varied = *asked;
    varied.disabled |= variant->dropped;
    const CompileOptions *options = &varied;
    Arena prim_arena = arena_beside(arena);
    PrimGraph *prims = expand_graph_apart(arena, &prim_arena, graph, chip, options, error);
    if (!prims) {
        arena_free(&prim_arena);
        return NULL;
    }
    if (vendor_holds(options, VENDOR_TRAINING_APART) && graph_is_training_step(graph))
        fuse_isolate_for_training(prims);
    fuse_prepare(prims, chip, options,
                 optimises(options, OPT_FUSION) && optimises(options, OPT_ATTENTION));
    Arena scratch = arena_beside(arena);
    Scheduler scheduler = {arena, &scratch, chip, options, tile_compile};
    if (options->tuned)
        scheduler.chip_key = tuned_chip_key(arena, whole, options->target);
    CompileOptions warm = *options;
    warm.warm_roles = 1U << TENSOR_INPUT | 1U << TENSOR_CONSTANT;
    if (options->is_repeated && stays_warm(scheduler, graph, prims))
        scheduler.options = &warm;
    Program *program = compile_prims(&scheduler, graph, prims, &variant->slicing, error);
    if (options->log)
        slices_thin_log(&scratch, options->log);
    arena_free(&scratch);
    arena_free(&prim_arena);
    return program;
}

Program *compile_graph(Arena *arena, const Graph *graph, const Chip *chip,
                       const CompileOptions *options, Error *error) {
    if (options->target == LIBRARY_CATLASS && !catlass_serves(chip)) {
        error_format(error, ERROR_INPUT, "--target catlass on %s: there is no equivalent for %s",
                     chip->name, catlass_gap_text(CATLASS_CHIP));
        return NULL;
    }
    CompileOptions chosen = *options;
    vendor_restrict(&chosen, chip);
    Chip used = *chip;
    if (vendor_holds(&chosen, VENDOR_NO_SPARE_CORES))
        used.vector_only_cores = 0;
    Memo *own = options->memo ? NULL : memo_create(MEMO_BYTES);
    chosen.memo = own ? own : options->memo;
    Variant variant = variant_choose(arena, graph, &used, &chosen);
    Program *program = compile_variant(arena, graph, &used, &chosen, &variant, error);
    memo_destroy(own);
    if (program)
        program->chip = *chip;
    return program;
}
