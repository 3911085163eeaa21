/* Finds an operator's evaluator in the table, and catches the long jump by which it fails. */
#include "base/hostops/counts.h"
#include "base/hostops/eval.h"

static const HostRow rows[HOSTOP_LIMIT] = {
    [OP_CUSTOM] = {host_none},     [OP_GlobalLpPool] = {host_reduce, COMBINE_ADD},
    [OP_Send] = {host_none},       [OP_Shard] = {host_shard},
    [OP_Picture] = {host_picture}, [OP_Receive] = {host_none},
#define OP(name, since, hints, traits, types, inputs, outputs, attributes, rules, expansion,       \
           evaluator)                                                                              \
    [OP_##name] = {COLUMN_ALL evaluator},
#include "base/operators/operators.def"
};

HostOp hostop_make(OperatorKind kind, int opset) {
    return (HostOp){kind, operator_name(kind), opset};
}

HostOp hostop_named(const char *name, int opset) {
    return (HostOp){operator_named(name), name, opset};
}

const HostRow *eval_row(OperatorKind kind) {
    return &rows[kind];
}

bool hostop_exists(const HostOp *op) {
    return op->evaluator || rows[op->kind].run != host_none;
}

/* Marks the rows that have no evaluator. hostop_run refuses such a row, and never calls this. */
void host_none(Eval *e) {
    (void)e;
}

static void run_checked(Eval *e) {
    const HostCall *call = e->call;
    for (int i = 0; i < call->input_count; i++) {
        const Tensor *input = call->inputs[i];
        eval_require(e, !input || (dtype_bytes(input->type) > 0 && shape_is_valid(&input->shape)),
                     "input %d has no valid type and shape", i);
    }
    for (int i = 0; i < call->output_count; i++)
        call->outputs[i] = (Tensor){0};
    e->row->run(e);
    for (int i = 0; i < call->output_count; i++)
        eval_require(e, call->outputs[i].data, "output %d is not supported", i);
}

static bool try_run(Eval *e) {
    if (setjmp(e->on_failure))
        return error_at(e->error, "%s", e->call->op->name);
    run_checked(e);
    return true;
}

bool hostop_run(Arena *arena, const HostCall *call, Error *error) {
    const HostOp *op = call->op;
    if (hostop_has_counts(op))
        return hostop_run_counted(arena, call, error);
    if (op->evaluator)
        return op->evaluator->run(arena, call, error) || error_at(error, "%s", op->name);
    if (!hostop_exists(op))
        return error_set(error, ERROR_UNSUPPORTED, "the operator %s is not supported", op->name);
    Eval e = {arena, {0}, call, &op->attrs, op->opset, op->kind, &rows[op->kind]};
    e.math = call->may_vary ? &elementary_from_libm : &elementary_portable;
    /* Scratch that cannot be had leaves like any other failure, with this error. */
    Error cause;
    error_format(&cause, ERROR_SYSTEM, "the host has no memory left");
    e.error = &cause;
    e.scratch.on_exhausted = &e.on_failure;
    bool has_run = try_run(&e);
    arena_free(&e.scratch);
    if (!has_run)
        *error = cause;
    return has_run;
}
