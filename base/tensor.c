/* Each accessor switches on the element type. The small floats' cases come from dtypes.def. */
#include "base/tensor.h"

#include "base/float_bits.h"
#include "base/limits.h"
#include "base/numbers.h"

#include <inttypes.h>
#include <math.h>

bool tensor_create(Arena *arena, DType type, const Shape *shape, Tensor *tensor, Error *error) {
    if (dtype_bytes(type) == 0)
        return error_set(error, ERROR_UNSUPPORTED, "element type %d is not supported", (int)type);
    if (!shape_is_valid(shape))
        return error_set(error, ERROR_INPUT, "a tensor's extent is negative or too large");
    Tensor made = {type, *shape};
    int64_t bytes = tensor_stored_bytes(&made);
    if (!limit_tensor(arena, bytes, error))
        return error_at(error, "%s%s", dtype_name(type), shape_text(arena, shape));
    made.data = arena_try_alloc(arena, (uint64_t)bytes, 1);
    if (!made.data) {
        return error_set(error, ERROR_SYSTEM, "the host has no memory for %s%s, %" PRId64 " bytes",
                         dtype_name(type), shape_text(arena, shape), bytes);
    }
    *tensor = made;
    return true;
}

bool tensor_copy(Arena *arena, const Tensor *from, Tensor *to, Error *error) {
    const void *data = from->data;
    if (!tensor_create(arena, from->type, &from->shape, to, error))
        return false;
    if (tensor_bytes(to) > 0)
        memcpy(to->data, data, tensor_bytes(to));
    return true;
}

int64_t tensor_stored_bytes(const Tensor *tensor) {
    return shape_elements(&tensor->shape) * dtype_bytes(tensor->type);
}

size_t tensor_bytes(const Tensor *tensor) {
    return (size_t)min_i64(tensor_stored_bytes(tensor), PTRDIFF_MAX);
}

void tensor_normalize_bools(Tensor *tensor) {
    if (tensor->type != DTYPE_BOOL)
        return;
    uint8_t *flags = tensor->data;
    for (size_t i = 0, count = tensor_bytes(tensor); i < count; i++)
        flags[i] = flags[i] != 0;
}

/* C leaves an out-of-range conversion undefined. Here it saturates, and NaN becomes 0. */
static int64_t truncated(double value) {
    if (isnan(value))
        return 0;
    if (value >= 0x1p63)
        return INT64_MAX;
    return value <= -0x1p63 ? INT64_MIN : (int64_t)value;
}

/* Rounds to odd, so that a second rounding, to a small float, has no double-rounding error. */
static float rounded_to_odd(double value) {
    float nearest = (float)value;
    if ((double)nearest == value || !isfinite(nearest))
        return nearest;
    uint32_t toward_zero = f32_bits(nearest) - (fabs((double)nearest) > fabs(value));
    return f32_from_bits(toward_zero | 1U);
}

double tensor_get(const Tensor *tensor, int64_t index) {
    switch (tensor->type) {
    case DTYPE_F32:
        return ((const float *)tensor->data)[index];
    case DTYPE_F64:
        return ((const double *)tensor->data)[index];
    case DTYPE_U64:
        return (double)((const uint64_t *)tensor->data)[index];
#define SMALL_FLOAT(prefix, id, number, kind, bits, ...)                                           \
    case DTYPE_##id:                                                                               \
        return prefix##_to_f32(((const uint##bits##_t *)tensor->data)[index]);
#include "base/dtypes.def"
    default:
        return (double)tensor_get_int(tensor, index);
    }
}

int64_t tensor_get_int(const Tensor *tensor, int64_t index) {
    switch (tensor->type) {
    case DTYPE_BOOL:
        return ((const uint8_t *)tensor->data)[index] != 0;
    case DTYPE_U8:
        return ((const uint8_t *)tensor->data)[index];
    case DTYPE_I8:
        return ((const int8_t *)tensor->data)[index];
    case DTYPE_U16:
        return ((const uint16_t *)tensor->data)[index];
    case DTYPE_I16:
        return ((const int16_t *)tensor->data)[index];
    case DTYPE_U32:
        return ((const uint32_t *)tensor->data)[index];
    case DTYPE_I32:
        return ((const int32_t *)tensor->data)[index];
    case DTYPE_U64:
    case DTYPE_I64:
        return ((const int64_t *)tensor->data)[index];
    default:
        return truncated(tensor_get(tensor, index));
    }
}

void tensor_set(Tensor *tensor, int64_t index, double value) {
    switch (tensor->type) {
    case DTYPE_F32:
        ((float *)tensor->data)[index] = (float)value;
        break;
    case DTYPE_F64:
        ((double *)tensor->data)[index] = value;
        break;
    case DTYPE_BOOL:
        ((uint8_t *)tensor->data)[index] = value != 0;
        break;
#define SMALL_FLOAT(prefix, id, number, kind, bits, ...)                                           \
    case DTYPE_##id:                                                                               \
        ((uint##bits##_t *)tensor->data)[index] = prefix##_from_f32(rounded_to_odd(value));        \
        break;
#include "base/dtypes.def"
    default:
        if (tensor->type == DTYPE_U64 && value >= 0x1p63)
            ((uint64_t *)tensor->data)[index] = value < 0x1p64 ? (uint64_t)value : UINT64_MAX;
        else
            tensor_set_int(tensor, index, truncated(value));
    }
}

void tensor_set_int(Tensor *tensor, int64_t index, int64_t value) {
    switch (tensor->type) {
    case DTYPE_U8:
    case DTYPE_I8:
        ((uint8_t *)tensor->data)[index] = (uint8_t)value;
        break;
    case DTYPE_U16:
    case DTYPE_I16:
        ((uint16_t *)tensor->data)[index] = (uint16_t)value;
        break;
    case DTYPE_U32:
    case DTYPE_I32:
        ((uint32_t *)tensor->data)[index] = (uint32_t)value;
        break;
    case DTYPE_U64:
    case DTYPE_I64:
        ((int64_t *)tensor->data)[index] = value;
        break;
    default:
        tensor_set(tensor, index, (double)value);
    }
}
