/* Each operator's name and traits, from operators.def. The compiler reads the other columns. */
#include "base/operators/operators.h"

#include <string.h>

static const struct {
    const char *name;
    unsigned traits;
} rows[HOSTOP_LIMIT] = {
    [OP_GlobalLpPool] = {"GlobalLpPool"}, [OP_Send] = {"Send"},
    [OP_Receive] = {"Receive"},           [OP_Shard] = {"Shard"},
    [OP_Picture] = {"Picture"},
#define OP(name, since, hints, traits, ...) [OP_##name] = {#name, traits},
#include "base/operators/operators.def"
};

const char *operator_name(OperatorKind kind) {
    return rows[kind].name;
}

OperatorKind operator_named(const char *name) {
    for (OperatorKind kind = OPERATOR_FIRST; kind < HOSTOP_LIMIT; kind++) {
        if (strcmp(rows[kind].name, name) == 0)
            return kind;
    }
    return OP_CUSTOM;
}

bool operator_has(OperatorKind kind, OperatorTrait trait) {
    return rows[kind].traits & trait;
}
