/* Plans a formula whose rows are too long for UB, as sweeps over each row, a chunk at a time.
 *
 * A reduction is known only once its sweep is over, so whatever uses it waits for the next: a
 * softmax sweeps for its maximum, for its sum, and for its result. A later sweep loads and computes
 * again what it needs. Where UB has room, the first sweep to compute a value keeps it for the whole
 * row instead. An operand that is converted may wait in that value's room, to be overwritten by it.
 */
#include "compiler/schedule/vector/vector.h"

enum {
    /* Keeping anything but arithmetic takes a copy, so it must save clearly more passes. */
    LEAST_PASSES_TO_COPY = 4,
    /* A load and its conversion. */
    PASSES_OF_AN_OPERAND = 2,
    /* Roughly, the UB for each element of a chunk, beyond the buffers of its moves. */
    TEMPORARY_BYTES = 6,
};

static bool runs_along_rows(const VectorProblem *problem, int operand) {
    return vector_strided_dims(vector_operand(problem, operand)) & problem->domain.reduced;
}

/* Finds the sweep of each reduction and result. `passes` gets the work that leads to each term. */
static void find_sweeps(Arena *arena, const VectorProblem *problem, Sweeps *sweeps,
                        double *passes) {
    const Formula *formula = &problem->formula;
    int *ready = arena_array(arena, int, formula->count); /* the sweeps that must be over */
    for (int i = 0; i < formula->count; i++) {
        const Term *term = &formula->items[i];
        TermUse *use = &sweeps->terms[i];
        bool is_operand = term->kind == TERM_OPERAND;
        use->varies = is_operand && runs_along_rows(problem, term->op);
        passes[i] = is_operand ? PASSES_OF_AN_OPERAND : vector_term_passes(term);
        for (int j = 0; j < 3 && term->input[j] != NO_TERM; j++) {
            int input = term->input[j];
            ready[i] = (int)max_i64(ready[i], ready[input]);
            use->varies |= sweeps->terms[input].varies;
            bool is_repeated = j > 0 && input == term->input[0];
            passes[i] += sweeps->terms[input].varies && !is_repeated ? passes[input] : 0;
        }
        use->finished_in = NO_SWEEP;
        if (term->kind == TERM_REDUCE) {
            use->varies = false;
            use->finished_in = ready[i]++;
        } else if (term->kind == TERM_STORE || i == formula->count - 1) {
            use->varies = runs_along_rows(problem, term->kind == TERM_STORE ? term->op
                                                                            : problem->input_count);
            use->finished_in = use->varies ? ready[i] : NO_SWEEP;
        }
        sweeps->count = (int)max_i64(sweeps->count, use->finished_in + 1);
    }
}

/* The bytes of one value in all the chunks of a tile. */
static int64_t kept_bytes(const VectorProblem *problem, const int64_t *size) {
    const Domain *domain = &problem->domain;
    int64_t bytes = vector_tile_elements(problem, size) * (int64_t)sizeof(float);
    for (int d = 0; d < domain->rank; d++)
        bytes *= domain_reduces(domain, d) ? ceil_div(domain->extent[d], size[d]) : 1;
    return bytes;
}

/* The UB that the chunks need, if what is kept saves the last sweep its loads, and an operand that
 * is converted is loaded only once. */
static int64_t chunk_bytes(const VectorProblem *problem, const int64_t *size, int64_t buffers,
                           int sweeps) {
    const Domain *domain = &problem->domain;
    int64_t bytes = vector_tile_elements(problem, size) * TEMPORARY_BYTES;
    for (int i = 0; i <= problem->input_count; i++) {
        const Operand *operand = vector_operand(problem, i);
        bool is_reloaded = i < problem->input_count && vector_is_major(domain, operand) &&
                           operand->storage == problem->work_type;
        bytes += vector_elements(domain, operand, size) * dtype_bytes(operand->storage) * buffers *
                 (is_reloaded ? max_i64(sweeps - 1, 1) : 1);
    }
    return bytes;
}

/* The only term that reads `term` in a sweep, or NO_TERM. */
static int sole_reader(const Formula *formula, const uint64_t *computed_in, int term,
                       uint64_t sweep) {
    int reader = NO_TERM;
    for (int i = term + 1; i < formula->count; i++) {
        const int *input = formula->items[i].input;
        if (!(computed_in[i] & sweep) || (input[0] != term && input[1] != term && input[2] != term))
            continue;
        if (reader != NO_TERM)
            return NO_TERM;
        reader = i;
    }
    return reader;
}

/* Keeps an operand in the room of a later value, if its last sweep needs it for that value alone.
 * The conversion writes it there, so that costs neither UB nor a copy. */
static void borrow_room(const VectorProblem *problem, const uint64_t *computed_in, int operand,
                        TermUse *uses) {
    const Formula *formula = &problem->formula;
    const Operand *input = &problem->input[formula->items[operand].op];
    TermUse *use = &uses[operand];
    if (use->is_kept || vector_times_computed(use) < 2 || !dtype_is_float(input->storage) ||
        input->storage == problem->work_type || !vector_is_major(&problem->domain, input))
        return;
    uint64_t last = UINT64_C(1) << (63 - __builtin_clzll(use->used_in));
    int heir = operand;
    do
        heir = sole_reader(formula, computed_in, heir, last);
    while (heir != NO_TERM && uses[heir].varies && !uses[heir].is_kept);
    if (heir == NO_TERM || !uses[heir].is_kept || uses[heir].room != heir)
        return;
    use->is_kept = true;
    uses[heir].room = operand;
}

Sweeps vector_sweeps(Arena *arena, const Chip *chip, const VectorProblem *problem,
                     const int64_t *size, int64_t buffers) {
    const Formula *formula = &problem->formula;
    Sweeps sweeps = {.terms = arena_array(arena, TermUse, formula->count)};
    double *passes = arena_array(arena, double, formula->count);
    uint64_t *computed_in = arena_array(arena, uint64_t, formula->count);
    find_sweeps(arena, problem, &sweeps, passes);
    int64_t room = size ? (chip->ub_size - chunk_bytes(problem, size, buffers, sweeps.count)) /
                              kept_bytes(problem, size)
                        : 0;
    for (int i = formula->count - 1; i >= 0 && sweeps.count <= MOST_SWEEPS; i--) {
        const Term *term = &formula->items[i];
        TermUse *use = &sweeps.terms[i];
        uint64_t own = use->finished_in == NO_SWEEP ? 0 : UINT64_C(1) << use->finished_in;
        if (use->varies) {
            own = use->used_in |= own;
            /* A cast to float32 changes nothing, so it is its operand that may be kept. */
            bool is_alias = formula_casts_floats(formula, i) && term->type == DTYPE_F32;
            use->is_kept = room > 0 && !is_alias && vector_times_computed(use) > 1 &&
                           dtype_is_float(term->type) &&
                           (term_is_arithmetic(term) || passes[i] >= LEAST_PASSES_TO_COPY);
            own &= use->is_kept ? -own : own;
            room -= use->is_kept;
            sweeps.keeps |= use->is_kept;
        }
        use->room = i;
        computed_in[i] = own;
        if (term->kind == TERM_OPERAND && sweeps.keeps)
            borrow_room(problem, computed_in, i, sweeps.terms);
        for (int j = 0; j < 3 && term->input[j] != NO_TERM; j++)
            sweeps.terms[term->input[j]].used_in |= own;
    }
    return sweeps;
}

int vector_times_computed(const TermUse *use) {
    return use->varies && !use->is_kept ? __builtin_popcountll(use->used_in) : 1;
}
