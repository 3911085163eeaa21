/* Builds the model of one row: finds the operator in operators.def, calls its translator, and notes
 * the layouts of the tensors that the model came to use. */
#include "compiler/front/profile/translation.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

typedef struct {
    const char *names; /* separated by spaces */
    const char *class;
    Translator *translate;
    const RowFormula *formula;
} VendorOp;

/* The notation of the formulas, which operators.def explains. */
#define OP(op, ...) (&(const RowFormula){#op, {__VA_ARGS__}})
#define IN(i) (&(const RowFormula){.index = (i)})
#define CONDITION(i) (&(const RowFormula){.index = (i), .is_condition = true})
#define LITERAL(...) (&(const RowFormula){.literal = &(const Attr){__VA_ARGS__}})
#define INT(n) LITERAL(NULL, ATTR_INT, 1, (const int64_t[]){n})
#define FLOAT(x) LITERAL(NULL, ATTR_FLOAT, 1, .floats = (const float[]){x})
#define WORD(key, word) LITERAL(#key, ATTR_STRING, 1, .strings = (const char *const[]){#word})

static const VendorOp vendor_ops[] = {
#define VENDOR(names, class, translator, formula) {names, class, translate_##translator, formula},
#include "compiler/front/profile/operators.def"
#undef VENDOR
};

typedef struct {
    const VendorOp *op; /* NULL for an unknown operator */
    const char *name;   /* as operators.def spells it */
    size_t length;
} Match;

static Match find_exactly(const char *op, size_t length) {
    for (const VendorOp *row = vendor_ops; row < vendor_ops + COUNT_OF(vendor_ops); row++) {
        for (const char *name = row->names; *name; name += strspn(name, " ")) {
            size_t name_length = strcspn(name, " ");
            if (name_length == length && strncasecmp(name, op, length) == 0)
                return (Match){row, name, length};
            name += name_length;
        }
    }
    return (Match){0};
}

static size_t length_without(const char *op, size_t length, const char *suffix) {
    size_t own = strlen(suffix);
    return length > own && strncasecmp(op + length - own, suffix, own) == 0 ? length - own : length;
}

/* The vendor ends a name with D for the form whose parameters are attributes, and with V2, V3 and
 * so on for later versions. Its library for transformers adds a layout or a type, and "Kernel". The
 * work is the same. */
static Match find(const char *op) {
    if (strncasecmp(op, "Inplace", strlen("Inplace")) == 0)
        op += strlen("Inplace");
    static const char *const variants[] = {"Nd", "Nz", "BF16", "F16", "_"};
    size_t length = length_without(op, strlen(op), "Kernel");
    for (int i = 0; i < COUNT_OF(variants) && op[length]; i++)
        length = length_without(op, length, variants[i]);
    Match match = find_exactly(op, length);
    if (!match.op && length > 1 && op[length - 1] == 'D')
        match = find_exactly(op, --length);
    if (!match.op && length > 2 && isdigit((unsigned char)op[length - 1]) &&
        toupper((unsigned char)op[length - 2]) == 'V')
        match = find_exactly(op, length - 2);
    return match;
}

/* For names such as HcomAllReduce and hcom_allReduce_. */
static Match find_collective(const char *op) {
    bool has_prefix = strncasecmp(op, "hcom", 4) == 0 || strncasecmp(op, "hccl", 4) == 0;
    op += has_prefix ? 4 : 0;
    op += strspn(op, "_");
    return find_exactly(op, strcspn(op, "_"));
}

static bool is_collective(const ProfileTask *task) {
    return strncasecmp(task->op, "hcom", strlen("hcom")) == 0 ||
           strncasecmp(task->op, "hccl", strlen("hccl")) == 0 || strstr(task->op, "AllReduce") ||
           strstr(task->op, "AllGather") || strstr(task->op, "ReduceScatter") ||
           strcasecmp(task->engine, "HCCL") == 0 || strcasecmp(task->engine, "COMMUNICATION") == 0;
}

static bool is_gradient(const ProfileTask *task) {
    return strstr(task->op, "Grad") || strstr(task->op, "Backprop") || strstr(task->op, "Backward");
}

const char *profile_class(const ProfileTask *task) {
    if (is_collective(task))
        return "collective";
    if (is_gradient(task))
        return "gradient";
    const VendorOp *op = find(task->op).op;
    return op ? op->class : "other";
}

/* Why the row cannot be modelled whatever its shapes, or NULL. */
static const char *obstacle(const ProfileRow *row, const VendorOp *known) {
    const ProfileTask *task = &row->task;
    if (is_collective(task) && !known)
        return "communication that is none of Vinci's five collectives";
    if (strncasecmp(task->engine, "DSA", 3) == 0)
        return "it ran on neither the AI cores nor the AI CPU";
    return known ? row->skipped : "an operator that Vinci does not know";
}

static ProfileTensor first_present(const ProfileTensors *tensors) {
    for (int i = 0; i < tensors->count; i++) {
        if (tensors->items[i].type != DTYPE_NONE)
            return tensors->items[i];
    }
    return (ProfileTensor){0};
}

static TaskModel finish(const Translation *t, Expr *result, const char *class) {
    Arena *arena = t->arena;
    TaskModel model = {.result_layout = t->result_layout};
    model.is_collective = strcmp(class, "collective") == 0;
    model.chips = t->chips;
    model.is_on_cube = strcmp(class, "matmul") == 0 || strcmp(class, "conv") == 0 ||
                       strcmp(class, "attention") == 0;
    vec_push(arena, &model.outputs, result);
    if (t->second_output)
        vec_push(arena, &model.outputs, t->second_output);
    if (t->third_output)
        vec_push(arena, &model.outputs, t->third_output);
    /* Printing names the operands that the model uses, and no others. */
    model.expression = exprs_print(arena, &model.outputs);
    VEC_EACH (const RowOperand, operand, &t->operands) {
        const char *name = operand->expr->name;
        if (name && operand->layout.format != FORMAT_ND)
            vec_push(arena, &model.layouts, (InputLayout){name, operand->layout});
        if (name && operand->role == OPERAND_WEIGHT)
            vec_push(arena, &model.weights, name);
    }
    return model;
}

/* Benchmarks of single operators may list only the inputs, which are enough for these. */
static bool needs_no_result(Translator *translate) {
    static Translator *const translators[] = {
        translate_product,         translate_grouped_product,
        translate_attention,       translate_norm,
        translate_add_norm,        translate_quantised_add_norm,
        translate_quantised_gated, translate_gating,
        translate_dispatch,        translate_combine,
        translate_rerouting,       translate_sparse_attention,
        translate_cache_write,     translate_latent_cache,
        translate_gated_product,   translate_quantised_norm,
        translate_rotary,          translate_along_axis,
        translate_gated,           translate_split_heads,
    };
    for (int i = 0; i < COUNT_OF(translators); i++) {
        if (translators[i] == translate)
            return true;
    }
    return false;
}

/* Returns why the task's shapes cannot be modelled, or NULL. */
static const char *build_model(Arena *arena, ProfileTask *task, Match match) {
    RowFormula unary = {arena_string(arena, match.name, match.length), {IN(0)}};
    Translation t = {arena, task, match.op->formula ? match.op->formula : &unary,
                     first_present(&task->inputs), first_present(&task->outputs)};
    t.lacks_result = t.result.type == DTYPE_NONE && needs_no_result(match.op->translate);
    /* An optimiser updates its inputs, and may list no outputs. */
    if (t.lacks_result || strcmp(match.op->class, "optimizer") == 0)
        t.result = t.first;
    if (t.first.type == DTYPE_NONE || t.result.type == DTYPE_NONE)
        return is_collective(task)
                   ? "the table has no shapes for it, and no gradients that tell them"
                   : "the table has no shapes for it";
    bool takes_any =
        match.op->translate == translate_fusion || match.op->translate == translate_on_cpu;
    if (!takes_any && (shape_elements(&t.first.shape) == 0 || shape_elements(&t.result.shape) == 0))
        return "it has an empty tensor";
    Expr *result = match.op->translate(&t);
    if (!result)
        return arena_printf(arena, "its shapes do not fit a %s", task->op);
    task->model = finish(&t, result, match.op->class);
    return NULL;
}

void profile_translate(Arena *arena, ProfileRow *row) {
    static const VendorOp on_cpu = {"", "other", translate_on_cpu};
    bool is_on_cpu = strcasecmp(row->task.engine, "AI_CPU") == 0;
    Match match = is_on_cpu ? (Match){&on_cpu, ""} : find(row->task.op);
    if (is_collective(&row->task))
        match = find_collective(row->task.op);
    row->task.block_dim = is_on_cpu || is_collective(&row->task) ? 0 : row->task.block_dim;
    /* Only a kernel that is compiled for its shapes can have its parameters as attributes. */
    size_t length = strlen(row->task.op);
    row->task.is_static |=
        length > 0 && row->task.op[length - 1] == 'D' && find_exactly(row->task.op, length - 1).op;
    row->skipped = obstacle(row, match.op);
    if (!row->skipped)
        row->skipped = build_model(arena, &row->task, match);
}
