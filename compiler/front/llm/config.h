/* What a Hugging Face config.json says about a language model, in one form for all families. */
#ifndef COMPILER_FRONT_LLM_CONFIG_H
#define COMPILER_FRONT_LLM_CONFIG_H

#include "base/arena.h"
#include "base/dtype.h"
#include "compiler/graph/precision/narrow.h"

typedef enum {
    ACTIVATION_SILU,
    ACTIVATION_GELU,
    ACTIVATION_GELU_TANH,
    ACTIVATION_RELU,
} LlmActivation;

/* How the frequencies of the rotary embedding are stretched for a longer context. */
typedef enum {
    ROPE_DEFAULT,
    ROPE_LINEAR,
    ROPE_DYNAMIC,
    ROPE_LLAMA3,
    ROPE_YARN,
    ROPE_LONGROPE,
} RopeScaling;

typedef struct {
    RopeScaling scaling;
    int64_t features; /* of each head that are rotated */
    bool is_interleaved;
    double theta, factor;
    int64_t original_positions; /* the context before it was stretched */
    double attention_factor;    /* multiplies the cosines and sines; 0 for the scaling's own */
    double low_freq_factor, high_freq_factor;            /* llama3 */
    double beta_fast, beta_slow, mscale, mscale_all_dim; /* yarn */
    bool truncates;                                      /* yarn */
    const double *short_factors, *long_factors;          /* longrope: one for each pair */
} LlmRope;

/* Multi-head latent attention, which caches one low-rank vector for all heads. */
typedef struct {
    int64_t rank;                           /* of the cached vector; 0 for ordinary attention */
    int64_t query_rank;                     /* 0 if queries take one projection */
    int64_t plain_features, value_features; /* of each head: the unrotated keys, and the values */
} LlmLatent;

typedef struct {
    int64_t count, chosen, width;
    int64_t shared; /* experts that every token takes */
    bool normalises;
    /* DeepSeek's routing, if `groups` is not 0: sigmoids, a bias, and only the best groups. */
    int64_t groups, chosen_groups;
    double scale;
} LlmExperts;

typedef struct {
    int64_t window; /* the keys that a query sees, with its own; 0 for all */
    bool has_experts;
} LlmLayer;

/* How a checkpoint lays out the steps of a quantised matrix. decode.c describes each. */
typedef enum {
    PACKING_UNKNOWN,
    PACKING_SCALED,
    PACKING_GPTQ,
    PACKING_GPTQ_V2,
    PACKING_AWQ,
} LlmPacking;

/* All zeros for a config that has no quantization_config. A size that is not stated is 0. */
typedef struct {
    const char *method; /* for messages; with the format, if Vinci cannot decode that */
    LlmPacking packing;
    NarrowType weights, activations; /* unset if Vinci cannot tell */
    int bits;
    int64_t group, block_rows; /* the weights that share a scale: along K, and along N */
    bool is_symmetric;
    bool is_reordered;   /* a group's weights are not neighbours along K */
    bool has_int8_cache; /* any scales of keys and values are for int8, not for e4m3 */
} LlmQuantisation;

typedef struct {
    const char *path;
    uint64_t hash;
    const char *family;
    int64_t vocabulary, hidden, width; /* `width` is that of a dense MLP */
    int64_t heads, kv_heads, head_features;
    int64_t positions; /* max_position_embeddings, or 0 */
    double epsilon;
    LlmActivation activation;
    bool ties_embeddings, has_qk_norm, has_qkv_bias, has_output_bias, has_mlp_bias;
    bool slides_in_every_layer; /* whatever max_window_layers says */
    LlmRope rope;
    LlmLatent latent;
    LlmExperts experts;
    int layer_count;
    LlmLayer *layers;

    DType type; /* in which it was published; DTYPE_NONE if the config is silent */
    LlmQuantisation quantisation;
} LlmConfig;

/* The config that `path` names, as a .json file or as its folder. NULL for any other workload. */
const char *llm_config_path(Arena *arena, const char *path);
/* Takes what llm_config_path gives. Errors name the file. */
bool llm_config_read(Arena *arena, const char *path, LlmConfig *config, Error *error);

/* Parses a JSON object, which the caller releases. Errors name the path and the line. */
struct json_t *llm_parse_json(const char *path, const char *text, size_t bytes, Error *error);
LlmQuantisation llm_read_quantisation(Arena *arena, const struct json_t *scheme);

#endif
