/* Self-attention, in two kinds. Grouped-query attention caches the keys and values of a few heads.
 * Latent attention (DeepSeek-V2, 2024) caches one short vector for each token, from which a
 * projection gives every head's keys and values. */
#include "compiler/front/llm/builder.h"

#include <math.h>

/* The two norms inside latent attention do not follow rms_norm_eps. */
#define LATENT_EPSILON 1e-6

/* Exchanges [batch, sequence, heads, features] and [batch, heads, sequence, features]. */
static Value *swap_heads(Llm *m, Value *x) {
    return llm_transpose(m, x, 0, 2, 1, 3);
}

static Value *split_heads(Llm *m, Value *x, int64_t heads) {
    return llm_reshape(m, x, m->batch, -1, heads, x->shape.dim[1] / heads);
}

static Value *rotated_heads(Llm *m, const char *projection, const char *norm, Value *x,
                            int64_t heads) {
    const LlmConfig *config = m->config;
    x = llm_linear(m, projection, x, heads * config->head_features, config->has_qkv_bias);
    if (config->has_qk_norm)
        x = llm_norm(m, norm, split_heads(m, x, heads), config->epsilon);
    return swap_heads(m, llm_rotate(m, x, heads));
}

static Value *grouped_query_attention(Llm *m, Value *x) {
    const LlmConfig *config = m->config;
    Value *queries = rotated_heads(m, "self_attn.q_proj", "self_attn.q_norm", x, config->heads);
    Value *keys = rotated_heads(m, "self_attn.k_proj", "self_attn.k_norm", x, config->kv_heads);
    Value *values = llm_linear(m, "self_attn.v_proj", x, config->kv_heads * config->head_features,
                               config->has_qkv_bias);
    values = swap_heads(m, split_heads(m, values, config->kv_heads));
    Cache all_keys = llm_extend_cache(m, "key", keys);
    Cache all_values = llm_extend_cache(m, "value", values);
    double scale = 1 / sqrt((double)config->head_features);
    return swap_heads(m, llm_attend(m, queries, all_keys, all_values, scale));
}

/* ---- Latent attention ---- */

typedef struct {
    Value *plain, *rotated; /* the two parts of the queries: [batch, sequence, heads, features] */
    Cache cache;            /* [batch, 1, keys, rank + rotated features] */
    Value *expansion;       /* kv_b_proj's weight */
    double scale;
} Latent;

static void latent_queries(Llm *m, Value *x, Latent *latent) {
    const LlmConfig *config = m->config;
    int64_t rank = config->latent.query_rank;
    if (rank > 0) {
        x = llm_linear(m, "self_attn.q_a_proj", x, rank, config->has_qkv_bias);
        x = llm_norm(m, "self_attn.q_a_layernorm", x, LATENT_EPSILON);
    }
    x = llm_linear(m, rank > 0 ? "self_attn.q_b_proj" : "self_attn.q_proj", x,
                   config->heads * config->head_features, false);
    x = split_heads(m, x, config->heads);
    int64_t plain = config->latent.plain_features;
    latent->plain = llm_slice(m, x, 3, 0, plain);
    latent->rotated =
        llm_rotate(m, llm_slice(m, x, 3, plain, config->head_features), config->heads);
}

static Cache latent_cache(Llm *m, Value *x) {
    const LlmConfig *config = m->config;
    int64_t rank = config->latent.rank;
    int64_t width = rank + config->rope.features;
    x = llm_linear(m, "self_attn.kv_a_proj_with_mqa", x, width, config->has_qkv_bias);
    Value *vectors = llm_slice(m, x, 1, 0, rank);
    Value *keys = llm_rotate(m, llm_slice(m, x, 1, rank, width), 1);
    keys = llm_reshape(m, keys, m->tokens, config->rope.features);
    vectors = llm_norm(m, "self_attn.kv_a_layernorm", vectors, LATENT_EPSILON);
    llm_enter(m, "self_attn.cache");
    Value *fresh = llm_op_int(m, OP_Concat, "axis", 1, vectors, keys);
    return llm_extend_cache(m, "latent", llm_reshape(m, fresh, m->batch, 1, m->sequence, width));
}

/* Makes the keys and values of every head from the whole cache. */
static Value *attend_expanded(Llm *m, const Latent *latent) {
    const LlmConfig *config = m->config;
    const LlmLatent *sizes = &config->latent;
    Value *cache = llm_cached_floats(m, latent->cache);
    Value *vectors = llm_reshape(m, llm_slice(m, cache, 3, 0, sizes->rank), -1, sizes->rank);
    Value *both = llm_op_int(m, OP_Gemm, "transB", 1, vectors, latent->expansion);
    both = swap_heads(m, split_heads(m, both, config->heads));
    int64_t plain = sizes->plain_features;
    Value *values = llm_slice(m, both, 3, plain, plain + sizes->value_features);

    llm_enter(m, "self_attn");
    Value *shared = llm_slice(m, cache, 3, sizes->rank, sizes->rank + config->rope.features);
    shared = llm_op(m, OP_Expand, shared, llm_ints(m, 1, config->heads, 1, 1));
    Value *keys = llm_op_int(m, OP_Concat, "axis", 3, llm_slice(m, both, 3, 0, plain), shared);
    Value *queries = llm_op_int(m, OP_Concat, "axis", 3, latent->plain, latent->rotated);
    return swap_heads(
        m, llm_attend(m, swap_heads(m, queries), (Cache){keys}, (Cache){values}, latent->scale));
}

/* Multiplies each head of [batch, sequence, heads, features] by a matrix of its own. */
static Value *project_heads(Llm *m, Value *x, Value *matrices) {
    int64_t heads = m->config->heads;
    x = llm_transpose(m, llm_reshape(m, x, m->tokens, heads, -1), 1, 0, 2);
    x = llm_transpose(m, llm_op(m, OP_MatMul, x, matrices), 1, 0, 2);
    return llm_reshape(m, x, m->batch, m->sequence, heads, -1);
}

/* Applies the expansion to the queries and the results instead, so that all heads attend to the
 * cache as it lies. */
static Value *attend_absorbed(Llm *m, const Latent *latent) {
    const LlmLatent *sizes = &m->config->latent;
    int64_t plain = sizes->plain_features;
    Value *by_head = llm_reshape(m, latent->expansion, m->config->heads, -1, sizes->rank);
    Value *absorbed = project_heads(m, latent->plain, llm_slice(m, by_head, 1, 0, plain));

    llm_enter(m, "self_attn");
    Value *queries = swap_heads(m, llm_op_int(m, OP_Concat, "axis", 3, absorbed, latent->rotated));
    Cache vectors = {llm_slice(m, latent->cache.elements, 3, 0, sizes->rank), latent->cache.scales};
    Value *mixed = swap_heads(m, llm_attend(m, queries, latent->cache, vectors, latent->scale));

    llm_enter(m, "self_attn.kv_b_proj");
    Value *to_values = llm_slice(m, by_head, 1, plain, plain + sizes->value_features);
    return project_heads(m, mixed, llm_transpose(m, to_values, 0, 2, 1));
}

/* Compares the MACs of the two forms, for one head of one sequence. */
static bool should_absorb(const Llm *m) {
    const LlmLatent *sizes = &m->config->latent;
    double queries = (double)m->sequence;
    double keys = (double)(m->past + m->sequence);
    double rank = (double)sizes->rank;
    double features = (double)(sizes->plain_features + sizes->value_features);
    return m->sequence == 1 || queries * rank * features + queries * keys * 2 * rank <
                                   keys * rank * features + queries * keys * features;
}

static Value *latent_attention(Llm *m, Value *x) {
    const LlmConfig *config = m->config;
    const LlmLatent *sizes = &config->latent;
    double sharpening = llm_yarn_sharpening(&config->rope, config->rope.mscale_all_dim);
    Latent latent = {.scale = sharpening * sharpening / sqrt((double)config->head_features)};
    latent_queries(m, x, &latent);
    latent.cache = latent_cache(m, x);
    llm_enter(m, "self_attn.kv_b_proj");
    int64_t rows = config->heads * (sizes->plain_features + sizes->value_features);
    latent.expansion = llm_weight(m, "weight", LLM_SHAPE(rows, sizes->rank));
    return should_absorb(m) ? attend_absorbed(m, &latent) : attend_expanded(m, &latent);
}

Value *llm_attention(Llm *m, Value *x) {
    const LlmConfig *config = m->config;
    Value *heads = config->latent.rank > 0 ? latent_attention(m, x) : grouped_query_attention(m, x);
    return llm_linear(m, "self_attn.o_proj", llm_reshape(m, heads, m->tokens, -1), config->hidden,
                      config->has_output_bias);
}
