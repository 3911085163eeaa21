/* The table of the kinds of problem. Their structs have no padding, so a problem's bytes, with the
 * terms of its formulas in place of their pointers, identify it. */
#include "compiler/kernel/problem/problem.h"

#include "base/text.h"

/* A chain is two cube problems in a row. Every other kind is one part. */
typedef struct {
    Family family;
    size_t part_bytes;
    int parts;
    int argument_count; /* 0 if each part ends in a VectorProblem, which gives the count */
    /* Of the last members before that VectorProblem, which the kind has gained since tuning banks
     * were first stored. While they are all zeros they are left out, so that the hashes in those
     * banks hold. */
    size_t later_bytes;
} KindRow;

static const KindRow kinds[] = {
    [PROBLEM_VECTOR] = {FAMILY_VECTOR, sizeof(VectorProblem), 1},
    [PROBLEM_CUBE] = {FAMILY_CUBE, sizeof(CubeProblem), 1, 0,
                      sizeof(Grouping) + sizeof(CubeWeights)},
    [PROBLEM_CHAIN] = {FAMILY_CUBE, sizeof(CubeProblem), 2, 0,
                       sizeof(Grouping) + sizeof(CubeWeights)},
    [PROBLEM_ATTENTION] = {FAMILY_ATTENTION, sizeof(AttentionProblem), 1, 0,
                           sizeof(KeyCache) + sizeof(int64_t)},
    [PROBLEM_GATHER] = {FAMILY_ROWS, sizeof(IndexProblem), 1, 3},
    [PROBLEM_SCATTER] = {FAMILY_ROWS, sizeof(ScatterProblem), 1, 3},
    [PROBLEM_STACK] = {FAMILY_VECTOR, sizeof(StackProblem), 1, 2},
    [PROBLEM_GATHER_ELEMENTS] = {FAMILY_ROWS, sizeof(ElementProblem), 1, 3},
    [PROBLEM_SCATTER_ELEMENTS] = {FAMILY_ROWS, sizeof(ElementProblem), 1, 4},
    [PROBLEM_SORT] = {FAMILY_ROWS, sizeof(SortProblem), 1, 4},
    [PROBLEM_SCAN] = {FAMILY_ROWS, sizeof(ScanProblem), 1, 2},
    [PROBLEM_PRELOAD] = {FAMILY_CUBE, sizeof(PreloadProblem), 1, 2},
    [PROBLEM_ATTENTION_GRADIENT] = {FAMILY_ATTENTION, sizeof(GradientProblem), 1},
    [PROBLEM_CORRELATION] = {FAMILY_CUBE, sizeof(CubeProblem), 1},
};

Family problem_family(ProblemKind kind) {
    return kinds[kind].family;
}

size_t problem_size(ProblemKind kind) {
    return kinds[kind].part_bytes * (size_t)kinds[kind].parts;
}

/* The VectorProblem at the end of a part, or NULL if the kind has none. */
static const VectorProblem *vector_of(const KindRow *row, const void *data, int part) {
    const char *end = (const char *)data + row->part_bytes * (size_t)(part + 1);
    return row->argument_count > 0 ? NULL : (const VectorProblem *)end - 1;
}

static const char *vector_fault(const VectorProblem *vector) {
    if (vector->domain.rank < 1 || vector->domain.rank > TILE_MAX_DIMS)
        return "a bad rank";
    if (vector->input_count < 0 || vector->input_count > VECTOR_MAX_INPUTS)
        return "a bad count of inputs";
    for (int i = 0; i < vector->formula.count; i++) {
        const Term *term = &vector->formula.items[i];
        if (term->input[0] >= i || term->input[1] >= i || term->input[2] >= i)
            return "a term that comes before its input";
        bool names_operand = term->op >= 0 && term->op < vector->input_count;
        if (term->kind == TERM_OPERAND && !names_operand)
            return "a term that reads no input";
        if (term->kind == TERM_STORE && (!names_operand || term->input[0] == NO_TERM))
            return "a store without a value or an operand";
    }
    return vector->formula.count > 0 ? NULL : "no formula";
}

const char *problem_fault(const Problem *problem) {
    const KindRow *row = &kinds[problem->kind];
    const char *fault = NULL;
    for (int part = 0; part < row->parts && row->argument_count == 0 && !fault; part++)
        fault = vector_fault(vector_of(row, problem->data, part));
    return fault;
}

int problem_argument_count(const Problem *problem) {
    const KindRow *row = &kinds[problem->kind];
    int count = row->argument_count;
    for (int part = 0; part < row->parts && row->argument_count == 0; part++) {
        const VectorProblem *vector = vector_of(row, problem->data, part);
        count += vector->first_argument + vector->input_count + 1;
    }
    /* What passes from one part to the next is neither stored nor loaded. */
    return count - 2 * (row->parts - 1);
}

static const void *copy_data(Arena *arena, ProblemKind kind, const void *data) {
    const KindRow *row = &kinds[kind];
    void *copy = arena_copy(arena, data, problem_size(kind));
    for (int part = 0; part < row->parts && row->argument_count == 0; part++)
        vec_unshare(arena, &((VectorProblem *)vector_of(row, copy, part))->formula);
    return copy;
}

/* Appends the bytes of one part, up to its formula. */
static void append_members(Text *key, const KindRow *row, const void *data, int part) {
    const char *start = (const char *)data + row->part_bytes * (size_t)part;
    const char *vector = (const char *)vector_of(row, data, part);
    if (!vector) {
        text_append(key, start, row->part_bytes);
        return;
    }
    bool has_later = false;
    for (const char *byte = vector - row->later_bytes; byte < vector; byte++)
        has_later |= *byte != 0;
    text_append(key, start, (size_t)(vector - start) - (has_later ? 0 : row->later_bytes));
    text_append(key, vector, offsetof(VectorProblem, formula));
}

const Problem *problem_intern(ProblemTable *table, Arena *scratch, ProblemKind kind,
                              const void *data) {
    Arena *arena = table->arena;
    Map *known = &table->by_contents;
    const KindRow *row = &kinds[kind];
    size_t plain_bytes = 0;
    ArenaMark mark = arena_mark(scratch);
    Text key = {scratch};
    for (int part = 0; part < row->parts; part++) {
        append_members(&key, row, data, part);
        plain_bytes = key.length;
        const VectorProblem *vector = vector_of(row, data, part);
        if (vector)
            text_append(&key, vector->formula.items, (size_t)vector->formula.count * sizeof(Term));
    }
    size_t length = key.length;
    text_append(&key, &kind, sizeof kind);

    const Map *shared = table->base ? &table->base->by_contents : &(Map){0};
    Problem *problem = map_get_bytes(shared, key.chars, key.length);
    problem = problem ? problem : map_get_bytes(known, key.chars, key.length);
    if (!problem) {
        /* Stored tuning banks fix where the bytes are cut in two for hashing. */
        size_t cut = row->parts == 1 ? plain_bytes : 0;
        problem = arena_new(arena, Problem);
        *problem =
            (Problem){kind, copy_data(arena, kind, data), (int)(shared->count + known->count),
                      hash_bytes(hash_bytes(0, key.chars, cut), key.chars + cut, length - cut)};
        map_put_bytes(arena, known, key.chars, key.length, problem);
    }
    arena_rewind(scratch, mark);
    return problem;
}
