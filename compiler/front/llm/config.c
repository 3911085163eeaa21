/* Reads a config.json. The text model's keys are laid over those of the outer model, and both over
 * the family's defaults. Transformers 4 and 5 spell some keys differently, and both are read. */
#include "compiler/front/llm/config.h"

#include "base/file.h"
#include "base/map.h"
#include "base/numbers.h"
#include "base/text.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>

/* docs/limits.md states these. */
enum {
    MOST_CONFIG_BYTES = 16 << 20,
    MOST_SIZE = 1 << 24,
    MOST_LAYERS = 4096,
    MOST_HEADS = 4096, /* and features of a head, and experts */
    REQUIRED = -1,
};

typedef enum {
    ATTENTION_BIAS_KEY = 1,
    MLP_BIAS_KEY = 2,
    WINDOW_KEYS = 4,
    LATENT_KEYS = 8,
    EXPERT_KEYS = 16,
    GROUPED_ROUTING_KEYS = 32,
} KeyGroup;

typedef struct {
    const char *names;
    unsigned keys;
    const char *defaults;
    LlmConfig rules;
} ModelFamily;

static const ModelFamily families[] = {
#define FAMILY(names, keys, defaults, ...) {names, keys, defaults, {.path = NULL, __VA_ARGS__}},
#include "base/attr.h"
#include "compiler/front/llm/families.def"
};

/* Keys by which a family that Vinci lacks shows what it would need. */
static const struct {
    const char *key, *need;
} foreign_keys[] = {
    {"attn_output_gate", "a gate on attention's output"},
    {"attn_logit_softcapping", "capped attention scores"},
    {"query_pre_attn_scalar", "norms after attention and the MLP"},
    {"partial_rotary_factor", "partial rotary embeddings"},
    {"layer_norm_epsilon", "LayerNorm"},
    {"layer_norm_eps", "LayerNorm"},
    {"n_positions", "learnt positions"},
    {"state_size", "state-space layers"},
    {"mamba_d_state", "state-space layers"},
    {"shared_expert_intermediate_size", "a gated shared expert"},
    {"swiglu_limit", "attention sinks"},
    {"index_topk", "sparse attention"},
    {"is_encoder_decoder", "an encoder"},
};

/* The first failure sticks, and later reads give harmless values. */
typedef struct {
    Arena *arena;
    json_t *keys;
    Error *error;
    bool has_failed;
} Reader;

#define fail(reader, kind, ...)                                                                    \
    ((reader)->has_failed =                                                                        \
         (reader)->has_failed || !error_set((reader)->error, (kind), __VA_ARGS__))

/* A null counts as absent. */
static json_t *find(const json_t *object, const char *key) {
    json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

/* Lays the keys of a nested object over the outer keys, which may replace that object itself. */
static void raise_keys(json_t *keys, const char *name) {
    json_t *nested = json_incref(find(keys, name));
    json_object_update(keys, nested);
    json_decref(nested);
}

/* The first of two spellings that the config has, or else the first. */
static const char *either(const Reader *r, const char *key, const char *other) {
    return !find(r->keys, key) && find(r->keys, other) ? other : key;
}

static double read_real(Reader *r, const char *key, double otherwise) {
    const json_t *value = find(r->keys, key);
    if (!value && otherwise == REQUIRED)
        fail(r, ERROR_INPUT, "it has no %s", key);
    else if (value && (!json_is_number(value) || json_number_value(value) < 0))
        fail(r, ERROR_INPUT, "%s must be a number of at least 0", key);
    return r->has_failed ? 1 : value ? json_number_value(value) : otherwise;
}

static double read_positive(Reader *r, const char *key, double otherwise) {
    double number = read_real(r, key, otherwise);
    if (number <= 0)
        fail(r, ERROR_INPUT, "%s must be above 0", key);
    return r->has_failed ? 1 : number;
}

/* Only a key that defaults to 0 may be 0. */
static int64_t read_size(Reader *r, const char *key, int64_t otherwise, int64_t most) {
    double number = read_real(r, key, (double)otherwise);
    int least = otherwise != 0;
    if (number != floor(number) || number < least)
        fail(r, ERROR_INPUT, "%s must be a whole number of at least %d, not %g", key, least,
             number);
    else if (number > (double)most)
        fail(r, ERROR_CAPACITY, "%s is %.15g, over the limit of %" PRId64, key, number, most);
    return r->has_failed ? 1 : (int64_t)number;
}

static bool read_flag(Reader *r, const char *key, bool otherwise) {
    const json_t *value = find(r->keys, key);
    if (value && !json_is_boolean(value))
        fail(r, ERROR_INPUT, "%s must be true or false", key);
    return value ? json_is_true(value) : otherwise;
}

static const char *read_word(Reader *r, const char *key, const char *otherwise) {
    const json_t *value = find(r->keys, key);
    if (value && !json_is_string(value))
        fail(r, ERROR_INPUT, "%s must be a string", key);
    return json_is_string(value) ? arena_printf(r->arena, "%s", json_string_value(value))
                                 : otherwise;
}

/* The position of the key's word in `words`, which ends with NULL and starts with the default. */
static int read_choice(Reader *r, const char *key, const char *const *words) {
    const char *word = read_word(r, key, words[0]);
    Text known = {r->arena};
    for (int i = 0; words[i]; i++) {
        if (strcmp(word, words[i]) == 0)
            return i;
        text_printf(&known, "%s%s", i > 0 ? ", " : "", words[i]);
    }
    fail(r, ERROR_UNSUPPORTED, "%s '%.80s' is not supported; Vinci has %s", key, word,
         text_string(&known));
    return 0;
}

static void require_multiple(Reader *r, const char *key, int64_t size, const char *of,
                             int64_t divisor) {
    if (size % divisor != 0)
        fail(r, ERROR_INPUT, "%s (%" PRId64 ") must be a multiple of %s (%" PRId64 ")", key, size,
             of, divisor);
}

/* ---- The family ---- */

static void add_need(Text *needs, const char *need) {
    if (!strstr(text_string(needs), need))
        text_printf(needs, "%s%.80s", needs->length ? ", " : "", need);
}

static bool is_known_layer(const char *type) {
    return type && (strcmp(type, "full_attention") == 0 || strcmp(type, "sliding_attention") == 0);
}

static void refuse_family(Reader *r, const char *name) {
    Text needs = {r->arena};
    const json_t *types = find(r->keys, "layer_types");
    for (size_t i = 0; i < json_array_size(types) && i < MOST_LAYERS; i++) {
        const char *type = json_string_value(json_array_get(types, i));
        if (type && !is_known_layer(type) && needs.length < ERROR_MESSAGE_BYTES / 4)
            add_need(&needs, arena_printf(r->arena, "%.60s layers", type));
    }
    for (int i = 0; i < COUNT_OF(foreign_keys); i++) {
        const json_t *value = find(r->keys, foreign_keys[i].key);
        if (value && !json_is_false(value))
            add_need(&needs, foreign_keys[i].need);
    }
    Text known = {r->arena};
    for (int i = 0; i < COUNT_OF(families); i++)
        text_printf(&known, " %s", families[i].names);
    fail(r, ERROR_UNSUPPORTED,
         "the family '%.80s' is not supported: Vinci lacks %s; it has the families%s", name,
         needs.length ? text_string(&needs) : "a description of its layers", text_string(&known));
}

static const ModelFamily *find_family(Reader *r, const char *name) {
    const char *word = arena_printf(r->arena, " %s ", name);
    for (int i = 0; i < COUNT_OF(families); i++) {
        if (strstr(arena_printf(r->arena, " %s ", families[i].names), word))
            return &families[i];
    }
    refuse_family(r, name);
    return NULL;
}

static void add_defaults(Reader *r, const ModelFamily *family) {
    char *text = arena_printf(r->arena, "%s", family->defaults);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    json_t *defaults = json_loads(text, 0, NULL);
    json_object_update_missing(r->keys, defaults);
    json_decref(defaults);
}

/* ---- The parts of a model ---- */

static void read_attention(Reader *r, unsigned keys, LlmConfig *c) {
    c->heads = read_size(r, "num_attention_heads", REQUIRED, MOST_HEADS);
    if (keys & ATTENTION_BIAS_KEY)
        c->has_qkv_bias = c->has_output_bias = read_flag(r, "attention_bias", false);
    if (keys & LATENT_KEYS) {
        c->latent = (LlmLatent){0};
        c->latent.rank = read_size(r, "kv_lora_rank", REQUIRED, MOST_SIZE);
        c->latent.query_rank = read_size(r, "q_lora_rank", 0, MOST_SIZE);
        c->latent.plain_features = read_size(r, "qk_nope_head_dim", REQUIRED, MOST_HEADS);
        c->latent.value_features = read_size(r, "v_head_dim", REQUIRED, MOST_HEADS);
        c->rope.features = read_size(r, "qk_rope_head_dim", REQUIRED, MOST_HEADS);
        c->rope.is_interleaved = read_flag(r, "rope_interleave", true);
        c->kv_heads = 1;
        c->head_features = c->latent.plain_features + c->rope.features;
    } else {
        c->kv_heads = read_size(r, "num_key_value_heads", c->heads, MOST_HEADS);
        c->head_features = read_size(r, "head_dim", max_i64(c->hidden / c->heads, 1), MOST_HEADS);
        c->rope.features = c->head_features;
    }
    require_multiple(r, "num_attention_heads", c->heads, "num_key_value_heads", c->kv_heads);
    require_multiple(r, "the rotated size of a head", c->rope.features, "a pair", 2);
}

static const double *read_factors(Reader *r, const char *key, int64_t count) {
    const json_t *list = find(r->keys, key);
    double *factors = arena_array(r->arena, double, count);
    for (int64_t i = 0; i < count; i++) {
        factors[i] = json_number_value(json_array_get(list, (size_t)i));
        if (factors[i] <= 0 || json_array_size(list) != (size_t)count)
            fail(r, ERROR_INPUT, "%s must list %" PRId64 " numbers above 0", key, count);
    }
    return factors;
}

static void read_rope(Reader *r, LlmConfig *c) {
    const char *nested = either(r, "rope_scaling", "rope_parameters");
    if (find(r->keys, nested) && !json_is_object(find(r->keys, nested)))
        fail(r, ERROR_INPUT, "%s must be an object", nested);
    raise_keys(r->keys, "rope_parameters");
    raise_keys(r->keys, "rope_scaling");

    /* Without pictures, the three positions of mrope are all the token's own. */
    static const RopeScaling scalings[] = {ROPE_DEFAULT, ROPE_DEFAULT, ROPE_LINEAR,  ROPE_DYNAMIC,
                                           ROPE_LLAMA3,  ROPE_YARN,    ROPE_LONGROPE};
    LlmRope *rope = &c->rope;
    rope->scaling = scalings[read_choice(
        r, either(r, "rope_type", "type"),
        CHOICES("default", "mrope", "linear", "dynamic", "llama3", "yarn", "longrope"))];
    rope->theta = read_positive(r, "rope_theta", 10000);
    if (read_real(r, "partial_rotary_factor", 1) != 1)
        fail(r, ERROR_UNSUPPORTED, "a partial_rotary_factor other than 1 is not supported");
    if (rope->scaling == ROPE_DEFAULT)
        return;
    bool needs_positions = rope->scaling != ROPE_LINEAR && c->positions == 0;
    rope->original_positions = read_size(r, "original_max_position_embeddings",
                                         needs_positions ? REQUIRED : c->positions, INT32_MAX);
    bool implies_factor = rope->scaling >= ROPE_YARN && c->positions > 0;
    rope->factor = read_positive(
        r, "factor",
        implies_factor ? (double)c->positions / (double)rope->original_positions : REQUIRED);
    if (rope->scaling >= ROPE_YARN)
        rope->attention_factor = read_real(r, "attention_factor", 0);
    if (rope->scaling == ROPE_LLAMA3) {
        rope->low_freq_factor = read_positive(r, "low_freq_factor", REQUIRED);
        rope->high_freq_factor = read_positive(r, "high_freq_factor", REQUIRED);
    }
    rope->beta_fast = read_positive(r, "beta_fast", 32);
    rope->beta_slow = read_positive(r, "beta_slow", 1);
    rope->mscale = read_real(r, "mscale", 0);
    rope->mscale_all_dim = read_real(r, "mscale_all_dim", 0);
    rope->truncates = read_flag(r, "truncate", true);
    if (rope->scaling == ROPE_LONGROPE) {
        rope->short_factors = read_factors(r, "short_factor", rope->features / 2);
        rope->long_factors = read_factors(r, "long_factor", rope->features / 2);
    }
}

static void read_windows(Reader *r, LlmConfig *c) {
    int64_t window =
        read_flag(r, "use_sliding_window", true) ? read_size(r, "sliding_window", 0, INT32_MAX) : 0;
    int64_t first = c->slides_in_every_layer ? 0 : read_size(r, "max_window_layers", 0, MOST_SIZE);
    const json_t *types = find(r->keys, "layer_types");
    if (types && json_array_size(types) < (size_t)c->layer_count)
        fail(r, ERROR_INPUT, "layer_types must list all %d layers", c->layer_count);
    for (int i = 0; i < c->layer_count && !r->has_failed; i++) {
        const char *type = json_string_value(json_array_get(types, (size_t)i));
        if (types && !is_known_layer(type))
            fail(r, ERROR_UNSUPPORTED, "layer %d is of the type '%.80s', which is not supported", i,
                 or_empty(type));
        else if (types ? strcmp(type, "sliding_attention") == 0 : i >= first)
            c->layers[i].window = window;
    }
}

static void read_grouped_routing(Reader *r, LlmExperts *experts) {
    read_choice(r, "scoring_func", CHOICES("sigmoid"));
    read_choice(r, "topk_method", CHOICES("noaux_tc"));
    experts->shared = read_size(r, "n_shared_experts", 0, MOST_HEADS);
    experts->groups = read_size(r, "n_group", 1, MOST_HEADS);
    experts->chosen_groups = read_size(r, "topk_group", 1, experts->groups);
    experts->scale = read_positive(r, "routed_scaling_factor", 1);
    require_multiple(r, "the count of experts", experts->count, "n_group", experts->groups);
}

static void read_experts(Reader *r, unsigned keys, LlmConfig *c) {
    LlmExperts *experts = &c->experts;
    const char *count_key =
        either(r, "num_experts", either(r, "num_local_experts", "n_routed_experts"));
    experts->count = read_size(r, count_key, REQUIRED, MOST_HEADS);
    experts->chosen = read_size(r, "num_experts_per_tok", REQUIRED, experts->count);
    experts->width = read_size(r, "moe_intermediate_size", c->width, MOST_SIZE);
    experts->normalises |= read_flag(r, "norm_topk_prob", false);
    if (keys & GROUPED_ROUTING_KEYS)
        read_grouped_routing(r, experts);

    int64_t first = read_size(r, "first_k_dense_replace", 0, MOST_SIZE);
    int64_t frequency = read_size(r, "moe_layer_freq", 1, MOST_SIZE);
    int64_t step = read_size(r, "decoder_sparse_step", 1, MOST_SIZE);
    for (int i = 0; i < c->layer_count; i++)
        c->layers[i].has_experts = i >= first && i % frequency == 0 && (i + 1) % step == 0;
    const json_t *dense = find(r->keys, "mlp_only_layers");
    for (size_t i = 0; i < json_array_size(dense); i++) {
        const json_t *layer = json_array_get(dense, i);
        if (!json_is_integer(layer) || json_integer_value(layer) < 0)
            fail(r, ERROR_INPUT, "mlp_only_layers must list the numbers of layers");
        else if (json_integer_value(layer) < c->layer_count)
            c->layers[json_integer_value(layer)].has_experts = false;
    }
}

static void read_model(Reader *r, const ModelFamily *family, LlmConfig *c) {
    add_defaults(r, family);
    c->vocabulary = read_size(r, "vocab_size", REQUIRED, MOST_SIZE);
    c->hidden = read_size(r, "hidden_size", REQUIRED, MOST_SIZE);
    c->width = read_size(r, "intermediate_size", REQUIRED, MOST_SIZE);
    c->layer_count = (int)read_size(r, "num_hidden_layers", REQUIRED, MOST_LAYERS);
    c->layers = arena_array(r->arena, LlmLayer, c->layer_count);
    c->positions = read_size(r, "max_position_embeddings", 0, INT32_MAX);
    c->epsilon = read_real(r, "rms_norm_eps", 1e-6);
    c->ties_embeddings = read_flag(r, "tie_word_embeddings", false);
    c->has_mlp_bias = family->keys & MLP_BIAS_KEY && read_flag(r, "mlp_bias", false);
    static const LlmActivation activations[] = {ACTIVATION_SILU,      ACTIVATION_SILU,
                                                ACTIVATION_GELU,      ACTIVATION_GELU_TANH,
                                                ACTIVATION_GELU_TANH, ACTIVATION_RELU};
    c->activation = activations[read_choice(
        r, "hidden_act",
        CHOICES("silu", "swish", "gelu", "gelu_new", "gelu_pytorch_tanh", "relu"))];
    c->type = dtype_from_name(read_word(r, either(r, "dtype", "torch_dtype"), ""));
    /* The first checkpoints of compressed-tensors have the second spelling. */
    const json_t *scheme = find(r->keys, either(r, "quantization_config", "compression_config"));
    if (scheme)
        c->quantisation = llm_read_quantisation(r->arena, scheme);
    read_attention(r, family->keys, c);
    read_rope(r, c);
    if (family->keys & WINDOW_KEYS)
        read_windows(r, c);
    if (family->keys & EXPERT_KEYS)
        read_experts(r, family->keys, c);
}

/* ---- The file ---- */

static void take_text_model(json_t *keys) {
    /* The text model's spelling of a key must win over the outer model's other spelling. */
    if (find(find(keys, "text_config"), "torch_dtype"))
        json_object_del(keys, "dtype");
    raise_keys(keys, "text_config");
}

json_t *llm_parse_json(const char *path, const char *text, size_t bytes, Error *error) {
    size_t mark = bytes >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    json_error_t fault;
    json_t *object = json_loadb(text + mark, bytes - mark, 0, &fault);
    if (json_is_object(object))
        return object;
    if (object)
        error_format(error, ERROR_INPUT, "%s: not a JSON object", path);
    else
        error_format(error, ERROR_INPUT, "%s:%d:%d: not valid JSON: %s", path, fault.line,
                     fault.column, fault.text);
    json_decref(object);
    return NULL;
}

const char *llm_config_path(Arena *arena, const char *path) {
    struct stat status;
    if (!path || stat(path, &status) != 0 || !S_ISDIR(status.st_mode))
        return path && path_has_suffix(path, ".json") ? path : NULL;
    const char *inner =
        arena_printf(arena, "%s%sconfig.json", path, path_has_suffix(path, "/") ? "" : "/");
    return stat(inner, &status) == 0 ? inner : NULL;
}

bool llm_config_read(Arena *arena, const char *path, LlmConfig *config, Error *error) {
    size_t bytes;
    const char *text = file_read(arena, path, &bytes, error);
    if (!text)
        return false;
    if (bytes > MOST_CONFIG_BYTES)
        return error_set(error, ERROR_CAPACITY, "%s: is over the limit of %d MiB for a config",
                         path, MOST_CONFIG_BYTES >> 20);
    Reader reader = {arena, llm_parse_json(path, text, bytes, error), error};
    if (!reader.keys)
        return false;
    take_text_model(reader.keys);
    const char *name = read_word(&reader, "model_type", NULL);
    if (!name)
        fail(&reader, ERROR_INPUT, "it has no model_type, so it is not a Hugging Face config.json");
    const ModelFamily *family = name ? find_family(&reader, name) : NULL;
    if (family) {
        *config = family->rules;
        config->path = path;
        config->hash = hash_bytes(0, text, bytes);
        config->family = name;
        read_model(&reader, family, config);
    }
    json_decref(reader.keys);
    return !reader.has_failed || error_at(error, "%s", path);
}
