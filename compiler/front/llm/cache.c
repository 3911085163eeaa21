/* The cache of keys and values, and attention over it.
 *
 * A contiguous cache is [batch, heads, past, features], and grows by a Concat that the compiler
 * does in place. A paged cache is a pool of [pages, heads, page size, features]. A table lists each
 * sequence's pages, and each sequence has its own length. New keys are scattered into the pool, and
 * attention gathers the pages. */
#include "compiler/front/llm/builder.h"

enum {
    KEY_AXIS = 2,
    FEATURE_AXIS = 3,
    /* Under a sliding window, queries attend in blocks of this many. */
    QUERY_BLOCK = 1024,
};

static const char *cache_name(const Llm *m, const char *stem, int layer, const char *kind) {
    return arena_printf(m->arena, "%s.%d.%s", stem, layer, kind);
}

/* `symbols` has an entry for each axis, or is NULL. A NULL entry leaves its axis fixed. */
static void declare(const Llm *m, Onnx__GraphProto *graph, const char *name, DType type,
                    Shape shape, const char *const *symbols) {
    Onnx__TypeProto *declared = proto_tensor_type(m->arena, type, &shape);
    for (int axis = 0; symbols && axis < shape.rank; axis++) {
        declared->tensor_type->shape->dim[axis]->has_dim_value = !symbols[axis];
        declared->tensor_type->shape->dim[axis]->dim_param = (char *)symbols[axis];
    }
    proto_push(m->arena, graph, input, proto_port(m->arena, name, declared));
}

void llm_declare_caches(const Llm *m, Onnx__GraphProto *graph, bool is_open) {
    const LlmConfig *config = m->config;
    const Pages *pages = &m->pages;
    bool is_latent = config->latent.rank > 0;
    int64_t features =
        is_latent ? config->latent.rank + config->rope.features : config->head_features;
    Shape shape = LLM_SHAPE(m->batch, config->kv_heads, m->past, features);
    const char *symbols[] = {"batch", NULL, "past_sequence", NULL};
    if (pages->size > 0) {
        declare(m, graph, "block_table", DTYPE_I64, LLM_SHAPE(m->batch, pages->per_sequence),
                is_open ? CHOICES("batch", "?") : NULL);
        declare(m, graph, "cache_lengths", DTYPE_I64, LLM_SHAPE(m->batch),
                is_open ? CHOICES("batch") : NULL);
        shape.dim[0] *= pages->per_sequence;
        shape.dim[KEY_AXIS] = pages->size;
        symbols[0] = "?";
        symbols[KEY_AXIS] = NULL;
    } else if (m->past == 0 && !is_open) {
        return;
    }
    for (int layer = 0; layer < config->layer_count; layer++) {
        for (const char *const *kind = is_latent ? CHOICES("latent") : CHOICES("key", "value");
             *kind; kind++)
            declare(m, graph, cache_name(m, "past_key_values", layer, *kind), m->cache_type, shape,
                    is_open ? symbols : NULL);
    }
}

static Value *counting(const Llm *m, DType type, int64_t first, Shape shape) {
    return graph_constant(m->importer->graph, "positions", llm_counting(m, type, first, shape));
}

/* Sequences that grow together take their pages in turn, so no sequence's pages are neighbours.
 * Sharding deals the pool out in the same way. */
static void stand_in_for_pages(const Llm *m) {
    Model *model = m->importer->model;
    const Recipe *turns = llm_counting(m, DTYPE_I64, 0, LLM_SHAPE(m->pages.per_sequence, m->batch));
    model->stand_ins[1] = recipe_transpose(m->arena, turns, (int[]){1, 0});
    model->stand_ins[2] =
        graph_splat(model->graph, DTYPE_I64, &LLM_SHAPE(m->batch), (double)m->past)->constant;
}

void llm_prepare_pages(Llm *m) {
    Pages *pages = &m->pages;
    if (pages->size == 0)
        return;
    pages->table = m->importer->graph->inputs.items[1];
    Value *lengths = m->importer->graph->inputs.items[2];
    stand_in_for_pages(m);

    llm_enter(m, "cache");
    pages->lengths = llm_op(m, OP_Add, lengths, llm_scalar(m, DTYPE_I64, (double)m->sequence));
    pages->positions = llm_op(m, OP_Add, llm_reshape(m, lengths, m->batch, 1),
                              counting(m, DTYPE_I64, 0, LLM_SHAPE(m->sequence)));
    Value *size = llm_scalar(m, DTYPE_I64, (double)pages->size);
    Value *entry = llm_op(m, OP_Div, pages->positions, size);
    Value *row = llm_op(m, OP_Sub, pages->positions, llm_op(m, OP_Mul, entry, size));
    Value *page = llm_op_int(m, OP_GatherElements, "axis", 1, pages->table, entry);
    int64_t heads = m->config->kv_heads;
    Value *parts[3];
    parts[0] = llm_reshape(m, page, m->batch, 1, m->sequence, 1);
    parts[1] = counting(m, DTYPE_I64, 0, LLM_SHAPE(heads, 1, 1));
    parts[2] = llm_reshape(m, row, m->batch, 1, m->sequence, 1);
    for (int i = 0; i < COUNT_OF(parts); i++)
        parts[i] = llm_op(m, OP_Expand, parts[i], llm_ints(m, m->batch, heads, m->sequence, 1));
    pages->slots =
        llm_op_with(m, OP_Concat, int_attribute(m->arena, "axis", 3), parts, COUNT_OF(parts));
}

/* Sequences without a past attend to their new keys, which need no gathering. */
static bool reads_pages(const Llm *m) {
    return m->pages.size > 0 && m->past > 0;
}

/* A QuantizeLinear to the cache's type, or a DequantizeLinear from it. */
static Value *convert(Llm *m, OperatorKind kind, Value *x, const Recipe *scales) {
    Attrs *attrs = int_attribute(m->arena, "axis", FEATURE_AXIS);
    if (kind == OP_QuantizeLinear)
        attr_set_int(m->arena, attrs, "output_dtype", m->cache_type);
    scales = recipe_head(m->arena, scales, 0, x->shape.dim[FEATURE_AXIS]);
    Value *constant =
        graph_constant(m->importer->graph, arena_printf(m->arena, "%s.scales", m->module), scales);
    return llm_op_with(m, kind, attrs, LLM_VALUES(x, constant));
}

Cache llm_extend_cache(Llm *m, const char *kind, Value *fresh) {
    const Pages *pages = &m->pages;
    llm_enter(m, "self_attn.cache");
    bool has_bytes = m->cache_type != DTYPE_F32 && !m->has_failed;
    const Recipe *scales = has_bytes ? llm_cache_scales(m, kind, fresh) : NULL;
    if (scales)
        fresh = convert(m, OP_QuantizeLinear, fresh, scales);
    Value *past =
        map_get(&m->inputs.values, cache_name(m, "past_key_values", m->layer_index, kind));
    Value *present = pages->size > 0 ? llm_op(m, OP_ScatterND, past, pages->slots, fresh)
                     : past          ? llm_op_int(m, OP_Concat, "axis", KEY_AXIS, past, fresh)
                                     : fresh;
    present->name = cache_name(m, "present", m->layer_index, kind);
    vec_push(m->arena, &m->caches, present);
    if (!reads_pages(m))
        return (Cache){pages->size > 0 ? fresh : present, scales};
    Value *gathered = llm_transpose(m, llm_op(m, OP_Gather, present, pages->table), 0, 2, 1, 3, 4);
    int64_t keys = pages->per_sequence * pages->size;
    return (Cache){llm_reshape(m, gathered, m->batch, m->config->kv_heads, keys, -1), scales};
}

Value *llm_cached_floats(Llm *m, Cache cache) {
    return cache.scales ? convert(m, OP_DequantizeLinear, cache.elements, cache.scales)
                        : cache.elements;
}

/* Some queries and the keys that they may see. Positions count from the first of those keys. */
typedef struct {
    int64_t first_query, queries, keys;
    int64_t window; /* 0 if it hides none of the keys */
} Band;

/* Each sequence's last query sees all its keys, and each query before it sees one fewer. In this
 * form the kernel finds each sequence's diagonal from its length. */
static Value *paged_triangle(Llm *m, Band band) {
    Value *keys = counting(m, DTYPE_F32, band.queries - 1, LLM_SHAPE(1, band.keys));
    Value *queries = counting(m, DTYPE_F32, 0, LLM_SHAPE(band.queries, 1));
    Value *lengths = llm_reshape(m, m->pages.lengths, m->batch, 1, 1, 1);
    lengths = llm_op_int(m, OP_Cast, "to", DTYPE_F32, lengths);
    return llm_op(m, OP_Less, llm_op(m, OP_Sub, keys, queries), lengths);
}

static Value *compare_positions(Llm *m, Band band) {
    DType type = reads_pages(m) ? DTYPE_I64 : DTYPE_I32;
    Value *keys = counting(m, type, 0, LLM_SHAPE(1, band.keys));
    Value *queries = reads_pages(m)
                         ? llm_reshape(m, m->pages.positions, m->batch, 1, m->sequence, 1)
                         : counting(m, type, band.first_query, LLM_SHAPE(band.queries, 1));
    Value *mask = llm_op(m, OP_LessOrEqual, keys, queries);
    if (band.window == 0)
        return mask;
    Value *too_old = llm_op(m, OP_Sub, queries, llm_scalar(m, type, (double)band.window));
    return llm_op(m, OP_And, mask, llm_op(m, OP_Greater, keys, too_old));
}

static bool has_paged_triangle(const Llm *m, Band band) {
    return reads_pages(m) && band.queries > 1 && band.window == 0;
}

/* The mask is a comparison of positions, in which the compiler recognises a triangle. Layers that
 * have the same band share it. */
static Value *mask_of(Llm *m, Band band) {
    Value *mask = map_get_bytes(&m->masks, &band, sizeof band);
    if (!mask) {
        mask = has_paged_triangle(m, band) ? paged_triangle(m, band) : compare_positions(m, band);
        map_put_bytes(m->arena, &m->masks, &band, sizeof band, mask);
    }
    return mask;
}

static Value *attend_band(Llm *m, Band band, Value *queries, Cache keys, Cache values,
                          double scale) {
    Attrs attrs = {0};
    attr_set_float(m->arena, &attrs, "scale", (float)scale);
    bool is_plain_triangle = band.first_query == 0 && band.window == 0;
    Value *mask = NULL;
    if (band.queries > 1 && is_plain_triangle)
        attr_set_int(m->arena, &attrs, "is_causal", 1);
    else if (band.queries > 1 || band.window > 0)
        mask = mask_of(m, band);
    Value *operands[] = {queries, llm_cached_floats(m, keys), NULL, mask, NULL, NULL, NULL};
    operands[2] = llm_cached_floats(m, values);
    if (reads_pages(m) && !has_paged_triangle(m, band))
        operands[COUNT_OF(operands) - 1] = m->pages.lengths;
    return llm_op_with(m, OP_Attention, &attrs, operands, COUNT_OF(operands));
}

static Cache keys_between(Llm *m, Cache cache, int64_t first, int64_t end) {
    return (Cache){llm_slice(m, cache.elements, KEY_AXIS, first, end), cache.scales};
}

Value *llm_attend(Llm *m, Value *queries, Cache keys, Cache values, double scale) {
    llm_enter(m, "self_attn");
    int64_t context = m->past + m->sequence;
    int64_t window = m->config->layers[m->layer_index].window;
    if (window == 0 || window >= context || reads_pages(m)) {
        Band all = {m->past, m->sequence, keys.elements->shape.dim[KEY_AXIS],
                    window < context ? window : 0};
        return attend_band(m, all, queries, keys, values, scale);
    }
    /* Each block of queries reads only the keys within its windows. The first block also takes
     * all the queries that still see every key. */
    Values results = {0};
    for (int64_t start = m->past, end; start < context && !m->has_failed; start = end) {
        end = min_i64(max_i64(start + QUERY_BLOCK, window), context);
        int64_t oldest = max_i64(start - window + 1, 0);
        Band band = {start - oldest, end - start, end - oldest, end - oldest > window ? window : 0};
        Value *block = llm_slice(m, queries, KEY_AXIS, start - m->past, end - m->past);
        Cache seen = keys_between(m, keys, oldest, end);
        Value *result =
            attend_band(m, band, block, seen, keys_between(m, values, oldest, end), scale);
        vec_push(m->arena, &results, result);
    }
    if (results.count == 1)
        return results.items[0];
    return llm_op_with(m, OP_Concat, int_attribute(m->arena, "axis", KEY_AXIS), results.items,
                       results.count);
}
