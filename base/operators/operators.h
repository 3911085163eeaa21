/* The kinds of operator, as an enum made from operators.def. Names are looked up once, where a file
 * or a user gives them, and all other code compares kinds. */
#ifndef BASE_OPERATORS_OPERATORS_H
#define BASE_OPERATORS_OPERATORS_H

#include <stdbool.h>

typedef enum {
    OP_CUSTOM, /* not built in: a user has registered it, or it is unknown */
#define OP(name, ...) OP_##name,
#include "base/operators/operators.def"
    /* A program may have these in its tasks and recipes, but no model holds them. */
    OP_GlobalLpPool,
    OP_Send,
    OP_Receive,
    OP_Shard,
    OP_Picture,
} OperatorKind;

/* The rows of the table are the kinds from OPERATOR_FIRST up to, but without, OPERATOR_LIMIT. */
#define OPERATOR_FIRST (OP_CUSTOM + 1)
#define OPERATOR_LIMIT OP_GlobalLpPool
#define HOSTOP_LIMIT (OP_Picture + 1)

/* These two take apart a column in parentheses: `COLUMN_ALL rules`, `COLUMN_FIRST rules`. */
#define COLUMN_ALL(...) __VA_ARGS__
#define COLUMN_FIRST(...) COLUMN_HEAD(__VA_ARGS__, 0)
#define COLUMN_HEAD(first, ...) first

typedef enum {
    COMMUTES = 1,  /* its two inputs may change places */
    RESHAPES = 2,  /* its result has the bytes of its first input */
    NEEDS_F32 = 4, /* mixed precision keeps it in float32 */
    IS_RANDOM = 8, /* it draws from its attribute `seed`, which the import supplies if need be */
    IS_COLLECTIVE = 16,
} OperatorTrait;

/* The odd factors of the hash by which Dropout chooses its elements. */
#define DROPOUT_STEP_FACTOR 0x632be5abU
#define DROPOUT_FIRST_FACTOR 0x9e3779b1U
#define DROPOUT_SECOND_FACTOR 0x85ebca77U
#define DROPOUT_THIRD_FACTOR 0xc2b2ae3dU

const char *operator_name(OperatorKind kind);
/* OP_CUSTOM for a name that is not built in. */
OperatorKind operator_named(const char *name);
bool operator_has(OperatorKind kind, OperatorTrait trait);

#endif
