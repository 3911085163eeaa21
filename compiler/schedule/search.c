/* Ordering candidates, and describing cube and vector kernels in words. */
#include "compiler/schedule/search.h"

#include "base/numbers.h"
#include "base/text.h"
#include "compiler/schedule/cube/cube.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static int by_estimate(const void *a, const void *b) {
    const Candidate *left = a;
    const Candidate *right = b;
    if (left->estimate != right->estimate)
        return left->estimate < right->estimate ? -1 : 1;
    return memcmp(&left->schedule, &right->schedule, sizeof left->schedule);
}

void candidates_sort(Candidates *list) {
    if (list->count > 0)
        qsort(list->items, (size_t)list->count, sizeof(Candidate), by_estimate);
}

void search_vary_keys(const KernelRequest *request, const void *problem, const Schedule *base,
                      Candidates *list) {
    (void)problem;
    Schedules variations = schedule_variations(request->arena, base, &request->forced, 0);
    VEC_EACH (const Schedule, schedule, &variations)
        vec_push(request->arena, list, (Candidate){*schedule});
    int64_t cores[CORE_NEIGHBOURS];
    search_nearby_cores(base->cores, chip_vector_units(request->chip), cores);
    for (int i = 0; i < CORE_NEIGHBOURS && request->forced.cores == 0; i++) {
        Schedule varied = *base;
        varied.cores = cores[i];
        vec_push(request->arena, list, (Candidate){varied});
    }
}

void search_nearby_cores(int64_t cores, int64_t most, int64_t nearby[static CORE_NEIGHBOURS]) {
    for (int i = 0; i < CORE_NEIGHBOURS; i += 2) {
        int64_t rounds = i / 2 + 1;
        nearby[i] = ceil_div(cores * rounds, rounds + 1);
        nearby[i + 1] = min_i64(ceil_div(cores * (rounds + 1), rounds), most);
    }
}

const char *identity_text(Arena *arena, const KernelIdentity *identity) {
    Text text = {arena};
    text_printf(&text, "%s %s %s %s", identity->kind, identity->shape, identity->type,
                identity->layout);
    if (identity->steps[0])
        text_printf(&text, " %s", identity->steps);
    if (or_empty(identity->traits)[0])
        text_printf(&text, "%s%s", identity->steps[0] ? "," : " ", identity->traits);
    return text_string(&text);
}

static void add_word(Text *text, const char *word) {
    text_printf(text, "%s%s", text->length > 0 ? "," : "", word);
}

static void add_formula(Text *text, const Formula *formula) {
    VEC_EACH (const Term, term, formula) {
        if (term->kind == TERM_MAP)
            add_word(text, map_op_names[term->op]);
        if (term->kind == TERM_STORE)
            add_word(text, "store");
        if (term->kind == TERM_REDUCE)
            add_word(text, reduce_op_names[term->op]);
    }
}

/* "_t" marks the transpose of A[M,K] or B[K,N]. */
static const char *matrix_layout(const Matrix *matrix, bool is_transposed) {
    if (matrix->format == MATRIX_IMAGE)
        return "nc1hwc0";
    if (matrix->format == MATRIX_NZ)
        return is_transposed ? "nz_t" : "nz";
    return is_transposed ? "nd_t" : "nd";
}

/* The result's type is named unless it is the operands', or for bytes that of their sums. */
static const char *cube_traits(Arena *arena, const CubeProblem *problem) {
    Text traits = {arena};
    if (problem->has_scales)
        add_word(&traits, "scale");
    if (problem->is_hf32)
        add_word(&traits, "hf32");
    if (problem->packed_type)
        add_word(&traits, "packed");
    if (problem->weights.narrow_type)
        add_word(&traits, "widened");
    if (problem->weights.form != MAD_DENSE)
        add_word(&traits, problem->weights.form == MAD_SPARSE ? "sparse" : "scaled");
    DType result = problem->epilogue.output.storage;
    if (result != (dtype_bytes(problem->type) > 1 ? problem->type : cube_sum_type(problem)))
        add_word(&traits, arena_printf(arena, "to_%s", dtype_name(result)));
    return text_string(&traits);
}

void cube_identify(Arena *arena, const void *cube_problem, KernelIdentity *identity) {
    const CubeProblem *problem = cube_problem;
    int64_t batches = family_batches(problem->batch_rank, problem->batch, NULL);
    Text epilogue = {arena};
    if (problem->has_bias)
        add_word(&epilogue, "bias");
    if (problem->has_relu)
        add_word(&epilogue, "relu");
    add_formula(&epilogue, &problem->epilogue.formula);

    const Window *window = &problem->image.window;
    identity->kind = cube_is_grouped(problem) ? "grouped_matmul" : "matmul";
    if (problem->a.format == MATRIX_IMAGE)
        identity->kind = arena_printf(arena, "conv%" PRId64 "x%" PRId64 "s%" PRId64,
                                      window->size[0], window->size[1], window->stride[1]);
    identity->shape = arena_printf(arena, "%" PRId64 "x%" PRId64 "x%" PRId64 "x%" PRId64, batches,
                                   problem->m, problem->n, problem->k);
    identity->type = dtype_name(problem->type);
    identity->layout = arena_printf(
        arena, "%s,%s,%s", matrix_layout(&problem->a, problem->a.has_k_as_rows),
        matrix_layout(&problem->b, !problem->b.has_k_as_rows), matrix_layout(&problem->c, false));
    identity->steps = text_string(&epilogue);
    identity->traits = cube_traits(arena, problem);
}

static const char *operand_layout(const Domain *domain, const Operand *operand) {
    int64_t lane_stride = operand->stride[domain->rank - 1];
    if (lane_stride == 0)
        return "spread";
    return lane_stride == 1 ? "along" : "across";
}

void vector_identify(Arena *arena, const void *vector_problem, KernelIdentity *identity) {
    const VectorProblem *problem = vector_problem;
    const Domain *domain = &problem->domain;
    Text shape = {arena};
    for (int d = 0; d < domain->rank; d++)
        text_printf(&shape, "%s%" PRId64, d > 0 ? "x" : "", domain->extent[d]);
    Text layout = {arena};
    for (int i = 0; i < problem->input_count; i++)
        add_word(&layout, operand_layout(domain, &problem->input[i]));
    add_word(&layout, operand_layout(domain, &problem->output));
    Text steps = {arena};
    add_formula(&steps, &problem->formula);

    identity->kind = domain->reduced ? "reduce" : "map";
    if (problem->has_window)
        identity->kind = "window";
    identity->shape = text_string(&shape);
    identity->type = dtype_name(problem->output.storage);
    identity->layout = text_string(&layout);
    identity->steps = text_string(&steps);
}
