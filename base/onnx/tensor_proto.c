/* ONNX keeps a tensor's data in one of three places: as raw bytes, as a list of numbers, or in an
 * external file. Each is checked against the shape before it is used. */
#include "base/onnx/onnx.h"

#include "base/onnx/packed.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

const PackedType *onnx_packed_type(int64_t number) {
    static const PackedType types[] = {
        {21, 4, DTYPE_U8, 0, 15}, {22, 4, DTYPE_I8, -8, 7}, {23, 4, DTYPE_F4E2M1, 0, 15},
        {25, 2, DTYPE_U8, 0, 3},  {26, 2, DTYPE_I8, -2, 1},
    };
    for (size_t i = 0; i < sizeof types / sizeof types[0]; i++) {
        if (types[i].number == number)
            return &types[i];
    }
    return NULL;
}

int64_t packed_bytes(const PackedType *type, int64_t elements) {
    int per_byte = CHAR_BIT / type->bits;
    return (elements + per_byte - 1) / per_byte;
}

bool onnx_tensor_header(const Onnx__TensorProto *proto, Tensor *tensor, Error *error) {
    *tensor = (Tensor){0};
    const PackedType *packed = onnx_packed_type(proto->data_type);
    if (!dtype_from_number(packed ? (int)packed->holder : proto->data_type, &tensor->type, error))
        return false;
    if (proto->n_dims > MAX_RANK) {
        return error_set(error, ERROR_UNSUPPORTED, "rank %zu is above the limit of %d",
                         proto->n_dims, MAX_RANK);
    }
    tensor->shape.rank = (int)proto->n_dims;
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        tensor->shape.dim[axis] = proto->dims[axis];
    return shape_is_valid(&tensor->shape) ||
           error_set(error, ERROR_INPUT, "an extent is negative or too large");
}

bool onnx_tensor_is_external(const Onnx__TensorProto *proto) {
    return proto->data_location == ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL;
}

static const char *external_entry(const Onnx__TensorProto *proto, const char *key) {
    for (size_t i = 0; i < proto->n_external_data; i++) {
        const Onnx__StringStringEntryProto *entry = proto->external_data[i];
        if (entry->key && strcmp(entry->key, key) == 0)
            return entry->value;
    }
    return NULL;
}

/* Leaves `count` alone when the entry is absent. */
static bool external_count(const Onnx__TensorProto *proto, const char *key, int64_t *count,
                           Error *error) {
    const char *text = external_entry(proto, key);
    if (!text)
        return true;
    char *end;
    errno = 0;
    *count = strtoll(text, &end, 10);
    if (end == text || *end || errno || *count < 0)
        return error_set(error, ERROR_INPUT, "the external %s '%s' is not a byte count", key, text);
    return true;
}

static bool leaves_folder(const char *location) {
    if (location[0] == '/')
        return true;
    for (const char *part = location; *part; part += strspn(part, "/")) {
        size_t length = strcspn(part, "/");
        if (length == 2 && strncmp(part, "..", length) == 0)
            return true;
        part += length;
    }
    return false;
}

bool onnx_tensor_external(const Onnx__TensorProto *proto, OnnxExternal *external, Error *error) {
    Tensor header;
    if (!onnx_tensor_header(proto, &header, error))
        return false;
    *external = (OnnxExternal){external_entry(proto, "location")};
    if (!external->location || !external->location[0])
        return error_set(error, ERROR_INPUT, "the external data names no file");
    if (leaves_folder(external->location)) {
        return error_set(error, ERROR_INPUT, "the external file '%s' is outside the model's folder",
                         external->location);
    }
    int64_t needed = tensor_stored_bytes(&header);
    int64_t length = needed;
    if (!external_count(proto, "offset", &external->offset, error) ||
        !external_count(proto, "length", &length, error))
        return false;
    if (length != needed) {
        return error_set(error, ERROR_INPUT,
                         "the external data has %" PRId64 " bytes but the shape needs %" PRId64,
                         length, needed);
    }
    return true;
}

/* The list in which ONNX keeps a type's elements, each as wide as its own type or wider. */
typedef struct {
    void *items;
    size_t count;
    size_t item_bytes;
} TypedList;

static TypedList typed_list(const Onnx__TensorProto *proto, DType type) {
    switch (type) {
    case DTYPE_F32:
        return (TypedList){proto->float_data, proto->n_float_data, sizeof(float)};
    case DTYPE_F64:
        return (TypedList){proto->double_data, proto->n_double_data, sizeof(double)};
    case DTYPE_I64:
        return (TypedList){proto->int64_data, proto->n_int64_data, sizeof(int64_t)};
    case DTYPE_U32:
    case DTYPE_U64:
        return (TypedList){proto->uint64_data, proto->n_uint64_data, sizeof(uint64_t)};
    default:
        return (TypedList){proto->int32_data, proto->n_int32_data, sizeof(int32_t)};
    }
}

static bool decode_list(Arena *arena, TypedList list, Tensor *tensor, Error *error) {
    size_t count = (size_t)shape_elements(&tensor->shape);
    if (list.count != count) {
        return error_set(error, ERROR_INPUT, "%zu values are given but the shape %s needs %zu",
                         list.count, shape_text(arena, &tensor->shape), count);
    }
    size_t element_bytes = (size_t)dtype_bytes(tensor->type);
    tensor->data = arena_alloc(arena, count, element_bytes);
    /* Hosts are little-endian, so an element is the first bytes of its item. */
    for (size_t i = 0; i < count; i++) {
        memcpy((char *)tensor->data + i * element_bytes, (char *)list.items + i * list.item_bytes,
               element_bytes);
    }
    return true;
}

static bool decode_packed(Arena *arena, const Onnx__TensorProto *proto, Tensor *tensor,
                          Error *error) {
    const PackedType *type = onnx_packed_type(proto->data_type);
    int64_t count = shape_elements(&tensor->shape);
    Onnx__TensorProto as_bytes = *proto;
    as_bytes.data_type = DTYPE_U8;
    as_bytes.n_dims = 1;
    as_bytes.dims = (int64_t[]){packed_bytes(type, count)};
    Tensor bytes;
    if (!onnx_tensor_decode(arena, &as_bytes, &bytes, error))
        return false;
    tensor->data = arena_alloc(arena, (size_t)count, 1);
    Tensor fields = {dtype_as_bits(tensor->type), tensor->shape, tensor->data};
    for (int64_t i = 0; i < count; i++) {
        int64_t bit = i * type->bits;
        int64_t field = tensor_get_int(&bytes, bit / CHAR_BIT) >> bit % CHAR_BIT;
        tensor_set_int(&fields, i,
                       ((field - type->lowest) & (type->highest - type->lowest)) + type->lowest);
    }
    return true;
}

bool onnx_tensor_decode(Arena *arena, const Onnx__TensorProto *proto, Tensor *tensor,
                        Error *error) {
    if (!onnx_tensor_header(proto, tensor, error))
        return false;
    if (onnx_tensor_is_external(proto))
        return error_set(error, ERROR_UNSUPPORTED, "external data is not supported here");
    if (onnx_packed_type(proto->data_type))
        return decode_packed(arena, proto, tensor, error);
    if (proto->raw_data.len == 0) {
        if (!decode_list(arena, typed_list(proto, tensor->type), tensor, error))
            return false;
    } else if (proto->raw_data.len == tensor_bytes(tensor)) {
        tensor->data = proto->raw_data.data;
    } else {
        return error_set(error, ERROR_INPUT, "%zu bytes are given but %s%s needs %zu",
                         proto->raw_data.len, dtype_name(tensor->type),
                         shape_text(arena, &tensor->shape), tensor_bytes(tensor));
    }
    tensor_normalize_bools(tensor);
    return true;
}

static ProtobufCBinaryData encode_packed(Arena *arena, const Tensor *tensor,
                                         const PackedType *type) {
    int64_t count = shape_elements(&tensor->shape);
    size_t length = (size_t)packed_bytes(type, count);
    uint8_t *bytes = arena_array(arena, uint8_t, length);
    for (int64_t i = 0; i < count; i++) {
        int64_t bit = i * type->bits;
        int field = ((const uint8_t *)tensor->data)[i] & (type->highest - type->lowest);
        bytes[bit / CHAR_BIT] |= (uint8_t)(field << bit % CHAR_BIT);
    }
    return (ProtobufCBinaryData){length, bytes};
}

Onnx__TensorProto *onnx_tensor_encode(Arena *arena, const char *name, const Tensor *tensor) {
    Onnx__TensorProto *proto = arena_new(arena, Onnx__TensorProto);
    onnx__tensor_proto__init(proto);
    proto->name = (char *)name;
    proto->has_data_type = true;
    proto->data_type = (int32_t)tensor->type;
    proto->n_dims = (size_t)tensor->shape.rank;
    proto->dims = arena_copy(arena, tensor->shape.dim, sizeof tensor->shape.dim);
    if (tensor->data) {
        proto->has_raw_data = true;
        const PackedType *packed = onnx_packed_type(tensor->type);
        proto->raw_data = packed ? encode_packed(arena, tensor, packed)
                                 : (ProtobufCBinaryData){tensor_bytes(tensor), tensor->data};
    }
    return proto;
}
