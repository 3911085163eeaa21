/* The syntax tree of a kernel in the .vk language, which docs/kernel-language.md describes. Names
 * are resolved, but sizes have no values yet: instance.h binds them. A kernel is a list of stages,
 * each of which defines one tensor by an expression over indices. */
#ifndef COMPILER_FRONT_LANGUAGE_SYNTAX_H
#define COMPILER_FRONT_LANGUAGE_SYNTAX_H

#include "compiler/front/text/parser.h"

#include "compiler/graph/edit.h"
#include "compiler/graph/ops/ops.h"

#include "compiler/graph/schedule_keys.h"

enum {
    VK_MOST_INDICES = 24, /* of one stage, counting the indices of its reductions */
};

/* A bit for each of a stage's indices. */
typedef uint32_t VkIndices;

/* The operators, functions and reductions of the kernel language. Each has one row, which gives its
 * typing rule, the graph operator that it becomes, and its value on the host. */
enum {
    VK_MOST_OPERANDS = 3
};

typedef enum {
    VK_ON_NUMBERS,  /* gives the widest of its operands' types */
    VK_ON_REALS,    /* the same, but integers become float32 */
    VK_ON_INTEGERS, /* refuses floats */
    VK_COMPARES,    /* takes numbers, and gives a bool */
    VK_ON_TRUTHS,   /* takes and gives bools */
    VK_SELECTS,     /* takes a bool, then numbers */
} VkTyping;

/* Sets result[i] from operands[0][i], operands[1][i], ... `result` may be the first operand. */
typedef void VkEvaluator(double *result, const double *const *operands, int count);

typedef struct {
    const char *name;
    int operand_count;
    VkTyping typing;
    OperatorKind op;
    OperatorKind then; /* applied to the result of `op`; Identity for nothing */
    VkEvaluator *evaluate;
} VkFunction;

typedef struct {
    const char *name;
    const char *combines_with; /* the name of a VkFunction */
    double start;              /* the identity of that function */
    OperatorKind op;
} VkReduction;

/* NULL past the last. */
const VkFunction *vk_function_at(int index);
/* These are NULL for an unknown name. */
const VkFunction *vk_function(const char *name);
const VkReduction *vk_reduction(const char *name);

typedef struct VkExpr VkExpr;
typedef struct VkStage VkStage;
typedef struct VkSymbol VkSymbol;
typedef VEC(const VkExpr *) VkExprs;

typedef enum {
    VK_SIZE,
    VK_PARAM,
    VK_TYPE,
    /* tensors */
    VK_INPUT,
    VK_CONST,
    VK_OUTPUT,
    VK_TEMPORARY,
} VkRole;

/* An element type, or the name of one. */
typedef struct {
    DType type;
    const VkSymbol *named;
} VkType;

struct VkSymbol {
    VkRole role;
    const char *name;
    Location at;
    int id;                      /* its index in the kernel's symbols */
    const VkExpr *default_value; /* of a size or a param; NULL for none */
    VkType type;                 /* for a type, its default */
    int rank;
    const VkExpr *dims[MAX_RANK]; /* as declared */
    const VkStage *stage;         /* the stage that computes this tensor, or NULL */
    bool is_read;
};

typedef enum {
    VK_NUMBER,
    VK_SYMBOL, /* a size or a param */
    VK_INDEX,
    VK_ELEMENT, /* of the tensor `symbol`, with its subscripts as operands */
    VK_APPLY,
    VK_CAST,
    VK_REDUCE,
} VkExprKind;

/* One of the `where`s around an expression, the innermost first. */
typedef struct VkGuard VkGuard;
struct VkGuard {
    const VkExpr *condition;
    bool holds; /* whether the expression is in the branch for a true condition */
    const VkGuard *outer;
};

struct VkExpr {
    VkExprKind kind;
    Location at;
    VkExprs operands;
    VkIndices indices; /* the indices that the value depends on */
    bool reads;        /* it holds a tensor element or a reduction */
    bool reads_own_stage;
    const VkGuard *guard; /* of an element, or NULL */
    int height;           /* of the tree */

    double number;
    bool is_whole; /* a number or a symbol is an integer */
    const VkSymbol *symbol;
    int index;
    const VkFunction *function; /* for a reduction, the function that combines values */
    VkType type;
    const VkReduction *reduction;
    VkIndices reduced;
};

typedef struct {
    const char *name;
    Location at;
    const VkExpr *bound; /* NULL if the axes that it subscripts give its range */
} VkIndex;

typedef enum {
    VK_SPLIT,
    VK_REORDER,
    VK_BIND,
    VK_CACHE,
    VK_BUFFERS,
    VK_SET,
} VkDirectiveKind;

typedef enum {
    VK_IN_GM,
    VK_IN_L1,
    VK_IN_UB,
} VkMemory;

typedef struct {
    VkDirectiveKind kind;
    Location at;
    VEC(const char *) indices; /* by name, since several reductions may use one name */
    VkExprs numbers;
    const VkSymbol *tensor;
    VkMemory memory;
    Schedule keys;     /* of `set` */
    unsigned families; /* that have all of those keys */
} VkDirective;

/* "tensor[indices] = value". The first `tensor->rank` indices are the tensor's. */
struct VkStage {
    const VkSymbol *tensor;
    Location at;
    VEC(VkIndex) indices;
    const VkExpr *value;
    VEC(VkDirective) directives;
};

typedef struct VkKernel VkKernel;
struct VkKernel {
    Scanner source; /* for the text of locations */
    Location at;
    Onnx__NodeProto *name; /* holds the kernel's domain, name and overload */
    VEC(VkSymbol *) symbols;
    Map symbol_named;
    VEC(VkStage *) stages;
};

/* What follows the word `kernel`. The result is incomplete if the scanner has failed. */
VkKernel *vk_parse_kernel(Scanner *scan);

/* For errors found after parsing: puts the location before the message, and is false. */
static inline bool vk_blame(const VkKernel *kernel, Location at, Error *error) {
    return error_at(error, "%s", scan_location_text(kernel->source.arena, &kernel->source, at));
}

#define vk_fail(kernel, at, error, ...)                                                            \
    (error_format((error), ERROR_INPUT, __VA_ARGS__), vk_blame((kernel), (at), (error)))

static inline bool vk_is_argument(const VkSymbol *symbol) {
    return symbol->role == VK_INPUT || symbol->role == VK_CONST;
}

static inline bool vk_has(VkIndices indices, int index) {
    return indices >> index & 1U;
}

/* The set of the first `count` indices. */
static inline VkIndices vk_first(int count) {
    return (1U << count) - 1;
}

/* The parser of the kernel language: its state, and the parts that its three files share. It
 * resolves each name as it reads the name, so a symbol must be declared before it is used. */
typedef struct {
    Scanner *scan;
    Arena *arena;
    VkKernel *kernel;
    VkStage *stage;     /* the stage being read, or NULL */
    VkIndices in_scope; /* that stage's indices which may be used here */
    const VkGuard *guard;
} VkParser;

/* parse_expression.c */

/* Fails, and gives NULL, if the name is unknown. */
VkSymbol *vk_find_symbol(VkParser *p, const char *name, Location at);
/* False if the name is not that of a type. */
bool vk_find_type(const VkParser *p, const char *name, VkType *type);
/* "[i, j < N]": adds the indices to the stage and to the scope, and returns them. */
VkIndices vk_parse_indices(VkParser *p);
const VkExpr *vk_parse_expression(VkParser *p);
/* An expression of numbers, sizes and params alone. */
const VkExpr *vk_parse_constant(VkParser *p);

/* parse_schedule.c: what follows the word `schedule`. */
void vk_parse_schedule(VkParser *p);

#endif
