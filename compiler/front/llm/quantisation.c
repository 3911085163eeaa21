/* Reads a config's quantization_config. Each method has its own keys for the same few facts. A
 * method that Vinci cannot decode still says how narrow its weights are, which is enough to time
 * the model. */
#include "compiler/front/llm/config.h"

#include "base/numbers.h"
#include "base/text.h"

#include <jansson.h>
#include <string.h>
#include <strings.h>

/* The methods whose tensors decode.c reads. The first row of a method has its default format. */
static const struct {
    const char *method, *format;
    LlmPacking packing;
} known_packings[] = {
    {"fp8", "", PACKING_SCALED},
    {"fbgemm_fp8", "", PACKING_SCALED},
    {"compressed-tensors", "float-quantized", PACKING_SCALED},
    {"compressed-tensors", "int-quantized", PACKING_SCALED},
    {"compressed-tensors", "naive-quantized", PACKING_SCALED},
    {"compressed-tensors", "pack-quantized", PACKING_SCALED},
    {"compressed-tensors", "mxfp4-pack-quantized", PACKING_SCALED},
    {"compressed-tensors", "nvfp4-pack-quantized", PACKING_SCALED},
    {"gptq", "gptq", PACKING_GPTQ},
    {"gptq", "gptq_v2", PACKING_GPTQ_V2},
    {"awq", "gemm", PACKING_AWQ},
};

static const char *word_at(const json_t *object, const char *key) {
    return or_empty(json_string_value(json_object_get(object, key)));
}

static bool flag_at(const json_t *object, const char *key) {
    return json_is_true(json_object_get(object, key));
}

/* The first of the values that is a size, or 0. */
static int64_t first_size(const json_t *const *values, int count) {
    for (int i = 0; i < count; i++) {
        if (json_integer_value(values[i]) > 0 && json_integer_value(values[i]) <= INT32_MAX)
            return json_integer_value(values[i]);
    }
    return 0;
}

#define FIRST_SIZE(...)                                                                            \
    first_size((const json_t *[]){__VA_ARGS__}, COUNT_OF(((const json_t *[]){__VA_ARGS__})))

static NarrowType type_of_bits(int64_t bits, bool is_float) {
    if (bits <= 4)
        return is_float ? NARROW_MXFP4 : NARROW_INT4;
    return is_float ? NARROW_FP8 : NARROW_INT8;
}

/* The type that one of compressed-tensors' descriptions gives, if there is one. */
static NarrowType described_type(const json_t *description) {
    int64_t bits = FIRST_SIZE(json_object_get(description, "num_bits"));
    bool is_float = strcmp(word_at(description, "type"), "float") == 0;
    return bits > 0 && bits <= 8 ? type_of_bits(bits, is_float) : NARROW_UNSET;
}

static NarrowType type_of_weights(const json_t *scheme, const json_t *of_weights, int64_t bits) {
    const char *method = word_at(scheme, "quant_method");
    if (of_weights)
        return described_type(of_weights);
    if (bits > 0)
        return type_of_bits(bits, false);
    if (strstr(method, "fp4") || strstr(method, "fp8"))
        return strstr(method, "fp4") ? NARROW_MXFP4 : NARROW_FP8;
    if (flag_at(scheme, "load_in_4bit"))
        return NARROW_INT4;
    return flag_at(scheme, "load_in_8bit") ? NARROW_INT8 : NARROW_UNSET;
}

static void read_method(Arena *arena, const json_t *scheme, LlmQuantisation *q) {
    const char *method = word_at(scheme, "quant_method");
    const char *format = word_at(scheme, strcmp(method, "awq") == 0 ? "version" : "format");
    if (word_at(scheme, "checkpoint_format")[0])
        format = word_at(scheme, "checkpoint_format");
    for (int i = 0; i < COUNT_OF(known_packings) && !q->packing; i++) {
        if (strcmp(method, known_packings[i].method) == 0 &&
            (!format[0] || strcasecmp(format, known_packings[i].format) == 0))
            q->packing = known_packings[i].packing;
    }
    q->method = arena_printf(arena, "%.40s", method[0] ? method : "an unnamed method");
    if (!q->packing && format[0])
        q->method = arena_printf(arena, "%s in the format '%.40s'", q->method, format);
    if (q->bits > 0 && 8 % q->bits != 0) {
        q->packing = PACKING_UNKNOWN;
        q->method = arena_printf(arena, "%s with %d bits", q->method, q->bits);
    }
}

LlmQuantisation llm_read_quantisation(Arena *arena, const json_t *scheme) {
    json_t *groups = json_object_get(scheme, "config_groups");
    const json_t *first = json_object_iter_value(json_object_iter(groups));
    const json_t *of_weights = json_object_get(first, "weights");
    const json_t *block = of_weights ? json_object_get(of_weights, "block_structure")
                                     : json_object_get(scheme, "weight_block_size");
    LlmQuantisation q = {0};
    q.bits = (int)FIRST_SIZE(json_object_get(scheme, "bits"), json_object_get(scheme, "w_bit"),
                             json_object_get(of_weights, "num_bits"));
    q.block_rows = FIRST_SIZE(json_array_get(block, 0));
    q.group =
        FIRST_SIZE(json_object_get(scheme, "group_size"), json_object_get(scheme, "q_group_size"),
                   json_object_get(of_weights, "group_size"), json_array_get(block, 1));
    /* Layers that have settings of their own may have zero points after all. */
    bool is_uniform =
        json_object_size(groups) <= 1 && json_object_size(json_object_get(scheme, "dynamic")) == 0;
    q.is_symmetric = is_uniform && (flag_at(scheme, "sym") || flag_at(of_weights, "symmetric"));
    q.is_reordered = flag_at(scheme, "desc_act") && q.group > 0;
    q.weights = type_of_weights(scheme, of_weights, q.bits);
    q.activations = described_type(json_object_get(first, "input_activations"));
    q.has_int8_cache = described_type(json_object_get(scheme, "kv_cache_scheme")) == NARROW_INT8;
    read_method(arena, scheme, &q);
    return q;
}
