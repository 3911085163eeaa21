/* The rows that compute one primitive from simpler ones, by the methods of expand/methods.h. Each
 * restates the primitive as a small graph, so a method is costed as the kernels that it becomes. */
#include "compiler/kernel/expand/methods.h"

#include "compiler/kernel/expand/algebra.h"
#include "compiler/kernel/propose/restate.h"

enum {
    /* With fewer updates than this, the kernels that claims add take longer than all of them. */
    FEWEST_CLAIMS = 256,
    MOST_SELECTED = 64,
    LARGEST_RESAMPLING_MATRIX = 1 << 24,
};

static Fit competes_if(bool suits) {
    return suits ? FIT_COMPETES : FIT_NONE;
}

/* ---- The place of a line's extreme ---- */

/* The variant says whether the line is first cut into runs. */
bool propose_first_extreme(Planner *p, const Match *match) {
    Restatement r = restate_prim(p, match->prim);
    Prim *position = (match->variant ? first_extreme_by_runs : first_extreme_by_comparing)(
        &r.graph, match->prim->reduce, restate_operand(&r, 0));
    return restate_finish(&r, prim_cast(&r.graph, position, match->prim->type));
}

/* ---- Scatters ---- */

Fit match_claims(const Planner *p, Match *match) {
    const Prim *prim = match->prim;
    int64_t count = prim->inputs.items[1]->shape.dim[0];
    return competes_if(prim->kind == PRIM_SCATTER && !prim->is_unique && prim->groups > 0 &&
                       count >= FEWEST_CLAIMS && count < INT32_MAX &&
                       isa_has_atomic(p->chip, ATOMIC_MAX, DTYPE_I32));
}

/* [1, rows, row] as [rows, row]. */
static Prim *matrix_operand(Restatement *r, int index) {
    Prim *x = restate_operand(r, index);
    return prim_reshape(&r->graph, x, &(Shape){2, {x->shape.dim[1], x->shape.dim[2]}});
}

bool propose_claims(Planner *p, const Match *match) {
    Restatement r = restate_prim(p, match->prim);
    Prim *table = matrix_operand(&r, 0);
    Prim *rows = restate_operand(&r, 1);
    table = scatter_by_claims(&r.graph, table, rows, matrix_operand(&r, 2), match->prim->groups);
    return restate_finish(&r, prim_reshape(&r.graph, table, &match->prim->shape));
}

/* ---- Sorts ---- */

Fit match_selection(const Planner *p, Match *match) {
    const Prim *sort = match->prim;
    return competes_if(!sort_suits_vector_unit(p, sort) && sort->shape.dim[2] <= MOST_SELECTED &&
                       sort->inputs.items[0]->shape.dim[2] < LONGEST_SELECTED_LINE);
}

bool propose_selection(Planner *p, const Match *match) {
    const Prim *sort = match->prim;
    Restatement r = restate_prim(p, sort);
    Sorted sorted =
        sort_by_selection(&r.graph, restate_operand(&r, 0), sort->shape.dim[2], sort->is_reversed);
    r.side = (Counterpart){sorted.positions, sort_positions(p, sort)};
    return restate_finish(&r, sorted.keys);
}

/* ---- Scans ---- */

/* The variant says whether lines are cut into segments. The scans that result stay as they are. */
Fit match_rearranged_scan(const Planner *p, Match *match) {
    const Shape *shape = &match->prim->shape;
    return competes_if(
        !p->is_form_chosen &&
        (match->variant ? scan_segment_count(p->chip, shape) > 1 : scan_has_few_lanes(shape)));
}

bool propose_rearranged_scan(Planner *p, const Match *match) {
    const Prim *scan = match->prim;
    Restatement r = restate_prim(p, scan);
    Prim *x = restate_operand(&r, 0);
    ScanMode mode = {scan->reduce, scan->is_reversed, scan->is_exclusive};
    return restate_finish(
        &r, match->variant
                ? scan_segments(&r.graph, x, mode, scan_segment_count(p->chip, &scan->shape))
                : scan_whole_lines(&r.graph, x, mode, scan->type));
}

/* ---- Resampling ---- */

/* The cube multiplies a whole line for each output, where the taps are only a few of it. */
Fit match_resampling_product(const Planner *p, Match *match) {
    const Chip *chip = p->chip;
    const Prim *prim = match->prim;
    int64_t extent = prim->inputs.items[0]->shape.dim[prim->axis];
    double least = (double)shape_elements(&prim->shape) * (double)extent /
                   (double)(chip->core_count * chip->cube_m * chip->cube_k * chip->cube_n);
    return competes_if(optimises(p->options, OPT_FORMS) &&
                       isa_supports(chip, OP_MAD, storage_of_operands(p, prim), DTYPE_NONE) &&
                       extent <= LARGEST_RESAMPLING_MATRIX / prim->shape.dim[prim->axis] &&
                       (!match->best || least < (double)match->best->cycles));
}

/* The variant says whether it is a product. */
bool propose_resampling(Planner *p, const Match *match) {
    const Prim *prim = match->prim;
    Restatement r = restate_prim(p, prim);
    Prim *x = restate_operand(&r, 0);
    Prim *positions = restate_operand(&r, 1);
    Prim *sums = (match->variant ? resample_by_product : resample_by_taps)(
        &r.graph, x, prim->axis, positions, restate_operand(&r, 2));
    return restate_finish(&r, sums);
}
