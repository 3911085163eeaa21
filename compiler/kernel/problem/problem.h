/* A problem says what one AI Core kernel computes: shapes, strides, types and formulas.
 *
 * It holds no address, so equal layers have equal problems and share their code. It also holds no
 * tile size: how to compute a problem is the schedule level's choice. */
#ifndef COMPILER_KERNEL_PROBLEM_PROBLEM_H
#define COMPILER_KERNEL_PROBLEM_PROBLEM_H

#include "base/map.h"
#include "compiler/kernel/problem/attention_gradient.h"
#include "compiler/kernel/problem/rows.h"

typedef enum {
    PROBLEM_VECTOR,
    PROBLEM_CUBE,
    PROBLEM_CHAIN,
    PROBLEM_ATTENTION,
    PROBLEM_GATHER, /* an IndexProblem */
    PROBLEM_SCATTER,
    PROBLEM_STACK,
    PROBLEM_GATHER_ELEMENTS, /* an ElementProblem, like the next */
    PROBLEM_SCATTER_ELEMENTS,
    PROBLEM_SORT,
    PROBLEM_SCAN,
    PROBLEM_PRELOAD,
    PROBLEM_ATTENTION_GRADIENT, /* a GradientProblem */
    PROBLEM_CORRELATION,        /* a CubeProblem; see propose/correlation.c */
    PROBLEM_KINDS,
} ProblemKind;

typedef struct {
    ProblemKind kind;
    const void *data; /* the struct of its kind, such as a CubeProblem */
    int id;           /* its number within its table */
    uint64_t hash;    /* of all its contents; tuning banks store it */
} Problem;

/* The distinct problems of one compile. They outlive the plans that are only tried. */
typedef struct ProblemTable ProblemTable;
struct ProblemTable {
    Arena *arena;
    const ProblemTable *base; /* a table that this one extends, which has no base; or NULL */
    Map by_contents;
};

/* The table's one Problem with these contents. A new one is copied. */
const Problem *problem_intern(ProblemTable *table, Arena *scratch, ProblemKind kind,
                              const void *data);

enum {
    DIVIDED_ARGUMENTS = 32
};

/* A problem that is cut into equal parts, one for each core. */
typedef struct {
    int64_t parts;
    int64_t steps[DIVIDED_ARGUMENTS]; /* by argument: the bytes from one part to the next */
} Division;

enum {
    /* A way is a dimension along which to divide, counted from the outermost that is not 1. */
    DIVISION_WAYS = TILE_MAX_DIMS
};

/* The contents of one part, for `division->parts` parts. Fills in the steps. NULL if the problem
 * does not divide in this way. */
void *problem_divide(Arena *arena, const Problem *whole, int way, Division *division);
/* Changes a part's contents so that an argument has no room for the other parts, which lie
 * interleaved with it in GM. False if its strides do not allow that. */
bool problem_close_gaps(ProblemKind kind, void *part, const Division *division, int argument);

/* The family whose schedule keys apply to a kind. */
Family problem_family(ProblemKind kind);
size_t problem_size(ProblemKind kind);
/* What is out of range in a problem, as a phrase such as "a bad rank"; or NULL. */
const char *problem_fault(const Problem *problem);
/* How many addresses the kernel takes, not counting a scratch tensor. */
int problem_argument_count(const Problem *problem);

#endif
