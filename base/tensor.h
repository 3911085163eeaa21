/* A dense row-major tensor on the host, and access to its elements in any type. */
#ifndef BASE_TENSOR_H
#define BASE_TENSOR_H

#include "base/dtype.h"
#include "base/error.h"
#include "base/shape.h"

typedef struct {
    DType type;
    Shape shape;
    void *data;
} Tensor;

/* Makes a zeroed tensor. Fails when the host cannot hold it. */
bool tensor_create(Arena *arena, DType type, const Shape *shape, Tensor *tensor, Error *error);
/* A copy in `arena`. `from` and `to` may be the same. */
bool tensor_copy(Arena *arena, const Tensor *from, Tensor *to, Error *error);
/* For the host's memory. Where that is too small, as with 32 bits, no allocation of it succeeds. */
size_t tensor_bytes(const Tensor *tensor);
/* The same for a file, which can hold more. */
int64_t tensor_stored_bytes(const Tensor *tensor);

static inline void *tensor_address(const Tensor *tensor, int64_t index) {
    return (char *)tensor->data + index * dtype_bytes(tensor->type);
}

/* Makes every true element 1, as all code expects. Leaves other types alone. */
void tensor_normalize_bools(Tensor *tensor);

/* One element of any type. Integers never pass through a float in the `_int` forms. Conversions
 * are those of ONNX's Cast: floats round to floats and truncate to integers, and integers wrap. */
double tensor_get(const Tensor *tensor, int64_t index);
int64_t tensor_get_int(const Tensor *tensor, int64_t index);
void tensor_set(Tensor *tensor, int64_t index, double value);
void tensor_set_int(Tensor *tensor, int64_t index, int64_t value);

#endif
