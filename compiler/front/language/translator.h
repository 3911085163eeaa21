/* Translates an instance's stages to the graph's operators. An error leaves by longjmp.
 *
 * Each operand carries the index that runs along each of its axes. Its axes are rearranged only
 * when it is combined with another operand, so a reduction and the maps around it need no reshape
 * between them, and can fuse. */
#ifndef COMPILER_FRONT_LANGUAGE_TRANSLATOR_H
#define COMPILER_FRONT_LANGUAGE_TRANSLATOR_H

#include "compiler/front/language/instance.h"
#include "compiler/front/onnx/importer.h"

enum {
    VK_UNIT_AXIS = -1 /* of extent 1, with no index */
};

/* The index along each axis. */
typedef struct {
    int rank;
    int index[MAX_RANK];
} VkAxes;

typedef struct {
    Value *value; /* NULL for a plain number, which takes the type of the other operands */
    VkAxes axes;
    double number;
    bool is_whole;
} VkOperand;

/* A sum that became a matrix product. */
typedef struct {
    Node *node;
    const VkExpr *sum;
    int side_index[2];  /* the indices along M and along N, or VK_UNIT_AXIS */
    VkExprs factors[2]; /* of the left and the right matrix */
} VkProduct;

/* What a stage became. */
typedef struct {
    VkOperand result;
    VEC(VkProduct) products;
    Node *widest;  /* the last of the maps and reductions with the most indices */
    VkAxes domain; /* the indices of `widest` */
    Node *last;    /* the last map or reduction */
} VkTranslation;

typedef struct {
    Importer *importer;
    Arena *arena;
    const VkInstance *instance;
    const char *prefix;          /* for names */
    VkTranslation *translations; /* by symbol; an argument has only a result */
    int first_node;

    const VkStage *stage;
    /* While a piece of the stage is translated, one index runs over a part of its range. */
    int64_t extent[VK_MOST_INDICES];
    int cut_index; /* or VK_UNIT_AXIS */
    int64_t cut_first;
    VkOperand *steps; /* of a scan that is being unrolled; those still to come have no value */
    VkTranslation *current;
    Location at; /* for errors */
    Error *error;
    jmp_buf on_failure;
} VkTranslator;

/* The instance's arguments must be set. `outputs` gets a value for each output of the kernel. */
bool vk_translate(Importer *importer, const VkInstance *instance, const char *prefix,
                  Values *outputs, Error *error);

/* ---- Nodes and axes (arrange.c) ---- */

_Noreturn void vk_abandon(VkTranslator *t, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* `attrs` may be NULL. */
Value *vk_node(VkTranslator *t, OperatorKind kind, const Attrs *attrs, Value *const *inputs,
               int count);
Value *vk_node_along(VkTranslator *t, OperatorKind kind, int axis, Value *const *inputs, int count);
Value *vk_reshape(VkTranslator *t, Value *value, const Shape *shape);
Value *vk_slice(VkTranslator *t, Value *value, int axis, int64_t start, int64_t count,
                int64_t step);
/* Notes that the value's node computes over these indices. */
void vk_note_work(VkTranslator *t, const Value *value, const VkAxes *domain);

static inline int64_t vk_extent(const VkTranslator *t, int index) {
    return index == VK_UNIT_AXIS ? 1 : t->extent[index];
}

VkIndices vk_indices_of(const VkAxes *axes);
void vk_add_axis(VkTranslator *t, VkAxes *axes, int index);
/* Appends an axis for each index, in the order in which the stage declares the indices. */
void vk_add_axes(VkTranslator *t, VkAxes *axes, VkIndices indices);
/* The operand's value on these axes, with extent 1 where it lacks an index. */
Value *vk_arrange(VkTranslator *t, const VkOperand *operand, const VkAxes *axes);
/* The same, but it may leave out leading axes of 1. */
Value *vk_align(VkTranslator *t, const VkOperand *operand, const VkAxes *axes);

/* ---- Arithmetic (arithmetic.c) ---- */

/* The type in which these operands are combined. */
DType vk_common_type(const VkOperand *operands, int count, bool must_be_real);
/* Also turns a plain number into a constant. */
VkOperand vk_cast(VkTranslator *t, VkOperand operand, DType type);
VkOperand vk_apply(VkTranslator *t, const VkFunction *function, const VkOperand *operands);
VkOperand vk_combine(VkTranslator *t, const char *name, VkOperand a, VkOperand b);

/* ---- Expressions ---- */

/* Repeats the value along those of the indices that it does not depend on. */
VkOperand vk_broadcast(VkTranslator *t, VkOperand operand, VkIndices indices);
VkOperand vk_translate_expression(VkTranslator *t, const VkExpr *expr);
VkOperand vk_translate_element(VkTranslator *t, const VkExpr *element);
VkOperand vk_translate_reduction(VkTranslator *t, const VkExpr *reduce);

/* pieces.c */
VkOperand vk_translate_stage_value(VkTranslator *t);
/* The branch that a `where` takes throughout the present piece, or else the expression itself. */
const VkExpr *vk_decided(const VkTranslator *t, const VkExpr *expr);

/* directives.c: attaches the current stage's directives to its nodes. */
void vk_apply_directives(VkTranslator *t);

/* The kernel language as the rest of the front level sees it. A kernel can be an operator that a
 * model calls, or a whole workload. Either way it is parsed, bound to sizes, and translated to
 * nodes. */
/* Adds a call's nodes. Its inputs bind sizes and types, and its attributes sizes and params. */
bool vk_import_call(Importer *importer, Call *call, const VkKernel *kernel, Error *error);

/* Fills the importer's model from the .vk file at `options->path`. The options may bind sizes. */
bool vk_import_workload(Importer *importer, const LoadOptions *options, Error *error);

#endif
