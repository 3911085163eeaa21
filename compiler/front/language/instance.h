/* An instance is a kernel whose sizes, params and types have values, so that every tensor has a
 * shape and every index a range. Both the translation and the reference work from an instance. */
#ifndef COMPILER_FRONT_LANGUAGE_INSTANCE_H
#define COMPILER_FRONT_LANGUAGE_INSTANCE_H

#include "compiler/front/language/syntax.h"

/* What a symbol stands for. */
typedef struct {
    bool is_set; /* of a size, a param or a type */
    double number;
    DType type;
    Shape shape;
    int64_t extent[VK_MOST_INDICES]; /* of the indices of the stage that computes it */
    int scan_axis, scan_step; /* the step is 1 or -1 if that stage reads itself, and otherwise 0 */
    const Value *argument;    /* of an input or a const */
} VkBinding;

typedef struct VkInstance VkInstance;
struct VkInstance {
    Arena *arena;
    const VkKernel *kernel;
    VkBinding *bindings; /* by symbol */
};

/* offset + the sum of scale[i] x index i */
typedef struct {
    int64_t offset;
    int64_t scale[VK_MOST_INDICES];
} VkAffine;

VkInstance *vk_instance(Arena *arena, const VkKernel *kernel);

static inline VkBinding *vk_binding(const VkInstance *instance, const VkSymbol *symbol) {
    return &instance->bindings[symbol->id];
}

static inline DType vk_type(const VkInstance *instance, VkType type) {
    return type.named ? vk_binding(instance, type.named)->type : type.type;
}

/* Gives each unset size, param and type its default, and each declared tensor its shape. */
bool vk_bind_declarations(VkInstance *instance, Error *error);
/* Checks the arguments and subscripts, and finds the indices' ranges and temporaries' shapes. */
bool vk_bind_stages(VkInstance *instance, Error *error);

/* The value of an expression that reads nothing. `position` has a value for each index it uses. */
double vk_value(const VkInstance *instance, const VkExpr *expr, const int64_t *position);
/* The value of a constant that must be a whole number from 1 on. `what` names it in the error. */
bool vk_count(const VkInstance *instance, const VkExpr *expr, const char *what, int64_t *count,
              Error *error);
/* False if the expression is not affine in the indices. */
bool vk_affine(const VkInstance *instance, const VkExpr *expr, VkAffine *affine);
/* The lowest and the highest value, as each index runs from 0 to below its extent. */
void vk_affine_ends(const VkAffine *affine, const int64_t *extent, double ends[2]);
bool vk_affine_stays_within(const VkAffine *affine, const int64_t *extent, int64_t length);
/* Whether an element's subscript for `axis` is the stage's index for that axis, plus a `shift`. */
bool vk_shift_along(const VkInstance *instance, const VkExpr *element, int axis, int64_t *shift);
/* The value after a conversion to the type, as by ONNX's Cast. */
double vk_converted(double value, DType type);

/* How many positions these indices have together. Saturates. */
int64_t vk_positions(VkIndices indices, const int64_t *extent);
/* Moves to the next position, with the last index changing fastest. After the last position it
 * returns false, and leaves the indices at zero. */
bool vk_advance(VkIndices indices, const int64_t *extent, int64_t *position);

/* evaluate.c: the reference, which follows the index expressions in double precision and shares
 * nothing with their translation. `inputs` has the kernel's inputs, without its consts. */
bool vk_evaluate(Arena *arena, const VkInstance *instance, const Tensor *inputs, Tensor *outputs,
                 Error *error);

#endif
