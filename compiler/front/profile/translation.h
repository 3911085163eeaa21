/* What the translators of operators share. A translator takes one task, works out what the profiler
 * did not record, and returns the Expr that computes the task's result. */
#ifndef COMPILER_FRONT_PROFILE_TRANSLATION_H
#define COMPILER_FRONT_PROFILE_TRANSLATION_H

#include "compiler/front/profile/profile.h"

typedef enum {
    OPERAND_ACTIVATION,
    OPERAND_WEIGHT,   /* an input that is never fresh in L2, laid out as the table says */
    OPERAND_CONSTANT, /* a weight that the compiler may pack as it likes */
} OperandRole;

typedef struct {
    DType type;
    Shape shape; /* logical */
    GmLayout layout;
    OperandRole role;
    const Expr *expr; /* set by row_operand */
} RowOperand;

/* A template for Exprs, from operators.def: a call, a literal, or one of a translator's values. */
typedef struct RowFormula {
    const char *op;
    const struct RowFormula *operands[5];
    const Attr *literal;
    int index;         /* of the value */
    bool is_condition; /* the value is wanted as a bool */
} RowFormula;

typedef struct {
    Arena *arena;
    const ProfileTask *task;
    const RowFormula *formula;
    ProfileTensor first, result; /* the first input and the first output that are present */
    bool lacks_result;           /* the table lists no output, so `result` is a copy of `first` */
    VEC(RowOperand) operands;
    GmLayout result_layout;
    Expr *second_output, *third_output; /* or NULL */
    int chips;
} Translation;

/* The tensor has no type if the task lacks this input. */
ProfileTensor row_input(const Translation *t, int index);
/* The numbers of an attribute such as "stride=2x2". The rank is 0 if the attribute is absent. */
Shape row_numbers(const Translation *t, const char *key);
int64_t row_number(const Translation *t, const char *key, int64_t otherwise);

/* Undoes a blocked format. The shape keeps the padding, and the layout restores the blocks. */
RowOperand row_unblock(const ProfileTensor *tensor);
/* A matrix in NZ as it lies: [blocks of columns, rows, columns of a block]. A sum over its rows
 * then gives each core whole blocks. Any other operand is returned as it is. */
RowOperand row_in_column_blocks(RowOperand matrix);
/* As row_unblock, for the result, which takes the format of `input` if the table gives it none. */
RowOperand row_result(const Translation *t, const ProfileTensor *input);

Expr *row_operand(Translation *t, RowOperand operand);
Expr *row_activation(Translation *t, DType type, Shape shape);
Expr *row_constant(Translation *t, DType type, Shape shape);
#define row_call(t, ...) expr_call((t)->arena, __VA_ARGS__)
/* The attribute `key`, or a constant operand if `key` is NULL. */
Expr *row_list(Translation *t, const char *key, Shape numbers);
Expr *row_cast(Translation *t, Expr *value, DType from, DType to);
Expr *row_transpose(Translation *t, Expr *value, Shape order);
Expr *row_slice(Translation *t, Expr *value, int axis, int64_t start, int64_t end);
/* The first half of an axis if `which` is 0, and the second if it is 1. */
Expr *row_half(Translation *t, Expr *value, int axis, int64_t length, int which);

typedef struct {
    Expr *values, *scales; /* int8, and a float32 for each row */
} QuantisedRows;

/* Scales each row by its largest element, and rounds it. */
QuantisedRows row_quantise(Translation *t, Expr *rows, DType type);

/* The forward attention. `joined_heads` gets how many heads share the last axis of the queries. */
Expr *row_attention(Translation *t, int64_t *joined_heads);

/* Instantiates the operator's formula with these values. */
Expr *row_formula(Translation *t, Expr *const *values, int count);
/* Where a formula uses the value with this index, or NULL if it does not. */
const RowFormula *formula_use(const RowFormula *formula, int index);

/* Returns NULL if the task's shapes do not fit its operator. */
typedef Expr *Translator(Translation *t);
Translator translate_map, translate_gated, translate_foreach, translate_rotary, translate_fill,
    translate_fusion, translate_on_cpu;
Translator translate_product, translate_grouped_product, translate_attention;
Translator translate_conv, translate_depthwise, translate_transposed_conv, translate_pool;
Translator translate_image_gradient, translate_filter_gradient, translate_pool_gradient;
Translator translate_attention_gradient, translate_softmax_gradient, translate_norm_gradient,
    translate_norm_sums, translate_batch_norm_sums, translate_batch_norm_gradient,
    translate_widened, translate_embedding_gradient, translate_adam, translate_momentum;
Translator translate_loss, translate_picked_loss, translate_cross_entropy, translate_gated_gradient,
    translate_depthwise_gradient, translate_whole_batch_norm_gradient, translate_narrowed;
Translator translate_reduce, translate_along_axis, translate_norm, translate_add_norm,
    translate_group_norm, translate_top, translate_whole;
Translator translate_copy, translate_scatter, translate_transdata, translate_transpose,
    translate_broadcast, translate_concat, translate_split, translate_slice, translate_pad,
    translate_gather, translate_resize;
Translator translate_expert_layer, translate_gating, translate_dispatch, translate_combine,
    translate_rerouting, translate_quantised_gated, translate_quantised_add_norm;
Translator translate_sparse_attention, translate_cache_write, translate_latent_cache,
    translate_split_heads, translate_gated_product, translate_quantised_norm;
Translator translate_collective;

#endif
