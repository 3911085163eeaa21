/* The whole decoder: an embedding, layers of attention and an MLP or experts, each behind a norm
 * and inside a residual sum, and the logits of each sequence's last position. */
#include "compiler/front/llm/builder.h"

#include <stdlib.h>
#include <string.h>

/* docs/limits.md states these. */
enum {
    MOST_BATCH = 1 << 20,
    MOST_CONTEXT = 1 << 24,
};

static Onnx__GraphProto *declare_inputs(const Llm *m, bool is_open) {
    Onnx__GraphProto *graph = proto_new(m->arena, graph);
    Onnx__TypeProto *type =
        proto_tensor_type(m->arena, DTYPE_I64, &LLM_SHAPE(m->batch, m->sequence));
    for (int axis = 0; is_open && axis < 2; axis++) {
        type->tensor_type->shape->dim[axis]->has_dim_value = false;
        type->tensor_type->shape->dim[axis]->dim_param = axis == 0 ? "batch" : "sequence";
    }
    proto_push(m->arena, graph, input, proto_port(m->arena, "input_ids", type));
    if (!m->importer->trains)
        llm_declare_caches(m, graph, is_open);
    return graph;
}

static bool check_step(const Llm *m, const LoadOptions *options) {
    if (m->batch < 1 || m->sequence < 1)
        return refuse(m->error, "batch and sequence must each be at least 1");
    if (m->importer->trains && (m->past > 0 || m->pages.size > 0 || m->cache_type != DTYPE_F32))
        return refuse(m->error, "--train has no cache, so past_sequence, --page-size and "
                                "--kv-cache cannot apply");
    if (m->importer->trains && options->sampling.kind != SAMPLING_NONE)
        return refuse(m->error, "--train chooses no tokens, so --sampling cannot apply");
    if (m->batch > MOST_BATCH)
        return error_set(m->error, ERROR_CAPACITY, "the batch is over the limit of %d", MOST_BATCH);
    if (m->sequence > MOST_CONTEXT || m->past > MOST_CONTEXT - m->sequence)
        return error_set(m->error, ERROR_CAPACITY,
                         "sequence and past_sequence together are over the limit of %d",
                         MOST_CONTEXT);
    if (m->config->positions > 0 && m->past + m->sequence > m->config->positions)
        import_notice(m->importer, arena_printf(m->arena,
                                                "the context is longer than the model's "
                                                "max_position_embeddings of %" PRId64,
                                                m->config->positions));
    return true;
}

/* The inputs are first declared with symbols, for the options and the given tensors to bind. Only
 * then is it known which inputs the step has. */
static bool bind_step(Llm *m, const LoadOptions *options) {
    Model *model = m->importer->model;
    Dimension step[] = {{"batch", 1}, {"sequence", 1}, {"past_sequence", 0}};
    Dimensions dimensions = {arena_copy(m->arena, step, sizeof step), COUNT_OF(step),
                             COUNT_OF(step)};
    if (!import_dimensions(m->importer, declare_inputs(m, true), options, &dimensions, m->error))
        return false;
    m->batch = dimensions.items[0].extent;
    m->sequence = dimensions.items[1].extent;
    m->past = dimensions.items[2].extent;
    if (!check_step(m, options))
        return false;
    m->tokens = m->batch * m->sequence;
    if (m->pages.size > 0)
        m->pages.per_sequence = ceil_div(m->past + m->sequence, m->pages.size);

    LoadOptions without_dims = *options;
    without_dims.dims = (Strings){0};
    if (!import_inputs(m->importer, &m->inputs, declare_inputs(m, false), &without_dims, m->error))
        return false;
    model->dimensions = dimensions;
    model->dims =
        arena_printf(m->arena, "batch=%" PRId64 ",sequence=%" PRId64 ",past_sequence=%" PRId64,
                     m->batch, m->sequence, m->past);
    return true;
}

static Value *add_residual(Llm *m, Value *x, Value *change) {
    llm_enter(m, "residual");
    return llm_op(m, OP_Add, x, change);
}

static Value *decoder_layer(Llm *m, Value *x) {
    const LlmConfig *config = m->config;
    x = add_residual(m, x, llm_attention(m, llm_norm(m, "input_layernorm", x, config->epsilon)));
    Value *normed = llm_norm(m, "post_attention_layernorm", x, config->epsilon);
    return add_residual(m, x,
                        config->layers[m->layer_index].has_experts
                            ? llm_experts(m, normed)
                            : llm_mlp(m, "mlp", normed, config->width));
}

static Value *last_positions(Llm *m, Value *x) {
    if (m->sequence == 1 || m->importer->trains)
        return x;
    int64_t hidden = m->config->hidden;
    x = llm_reshape(m, x, m->batch, m->sequence, hidden);
    return llm_reshape(m, llm_slice(m, x, 1, m->sequence - 1, m->sequence), m->batch, hidden);
}

static Value *decoder(Llm *m, Value *input_ids) {
    const LlmConfig *config = m->config;
    m->layer = "model.";
    llm_enter(m, "embed_tokens");
    Value *table = llm_weight(m, "weight", LLM_SHAPE(config->vocabulary, config->hidden));
    Value *ids = llm_reshape(m, input_ids, m->tokens);
    Value *x = llm_op(m, OP_Gather, table, ids);
    llm_prepare_pages(m);
    llm_prepare_rotary(m);
    for (m->layer_index = 0; m->layer_index < config->layer_count && !m->has_failed;
         m->layer_index++) {
        m->layer = arena_printf(m->arena, "model.layers.%d.", m->layer_index);
        x = decoder_layer(m, x);
    }
    m->layer = "model.";
    llm_enter(m, "norm");
    x = llm_norm(m, "norm", last_positions(m, x), config->epsilon);
    m->layer = "";
    llm_enter(m, "lm_head");
    Value *head = config->ties_embeddings ? table : llm_weight(m, "weight", table->shape);
    /* Published quantisations leave the head in floats. */
    if (config->quantisation.method)
        import_keep_float(m->importer, head);
    return llm_op_int(m, OP_Gemm, "transB", 1, x, head);
}

static int by_name(const void *a, const void *b) {
    return strcmp((*(const Value *const *)a)->name, (*(const Value *const *)b)->name);
}

/* Gives the logits of every position. The weights are listed by name, as a .safetensors has them.
 */
static Value *import_forward_pass(void *user, const Values *inputs, const char *prefix,
                                  Error *error) {
    (void)prefix, (void)error;
    Llm *m = user;
    Importer *importer = m->importer;
    m->batch = inputs->items[0]->shape.dim[0];
    m->tokens = m->batch * m->sequence;
    Value *rows = decoder(m, inputs->items[0]);
    Value *logits = llm_reshape(m, rows, m->batch, m->sequence, m->config->vocabulary);
    if (m->has_failed)
        return NULL;
    qsort(importer->weights.items, (size_t)importer->weights.count, sizeof(Value *), by_name);
    importer->model->imported_nodes = importer->graph->nodes.count;
    return logits;
}

/* The config's own quantisation fills in what the options leave open. Not every chip has fp8, so
 * such activations need --activations. */
static bool narrow_products(const Llm *m, NarrowOptions options) {
    const LlmQuantisation *own = &m->config->quantisation;
    if (options.weights == NARROW_UNSET && own->weights != NARROW_UNSET) {
        options.weights = own->weights;
        if (options.group == 0 && own->group % SHORTEST_GROUP == 0)
            options.group = own->group;
        bool has_integers = !dtype_is_float(narrow_holder(own->weights));
        if (options.activations == NARROW_UNSET && own->activations == NARROW_INT8 && has_integers)
            options.activations = NARROW_INT8;
    }
    if (!narrow_settle(&options, m->error))
        return false;
    if (own->method)
        import_notice(m->importer,
                      arena_printf(m->arena,
                                   "the config's weights are quantised by %s; here they are %s",
                                   own->method, narrow_describe(m->arena, &options)));
    return import_narrow(m->importer, &options, m->error);
}

/* Sampling's result is the last output. */
static bool add_next_ids(Llm *m, Value *logits, Sampling sampling) {
    bool filters = sampling.top_k > 0 || sampling.top_p > 0;
    if (filters && sampling.kind != SAMPLING_RANDOM)
        return refuse(m->error, "--top-k and --top-p need --sampling random");
    if (sampling.top_p > 1)
        return refuse(m->error, "--top-p is a share, so it must be at most 1");
    if (sampling.kind == SAMPLING_NONE)
        return true;
    Value *ids = llm_sample(m, logits, &sampling);
    return !m->has_failed && import_output(m->importer, "next_ids", ids, m->error);
}

static bool build(Llm *m, const LoadOptions *options) {
    Importer *importer = m->importer;
    if (!bind_step(m, options) || !llm_find_weights(importer, &m->stored, m->error))
        return false;
    if (importer->trains)
        return import_training(importer, options,
                               (ForwardPass){import_forward_pass, m, LOSS_CROSS_ENTROPY}, m->error);
    Value *logits = decoder(m, importer->graph->inputs.items[0]);
    if (m->has_failed || !import_output(importer, "logits", logits, m->error))
        return false;
    FOR_EACH_ITEM (cache, &m->caches) {
        if (!import_output(importer, cache->name, cache, m->error))
            return false;
    }
    if (!add_next_ids(m, logits, options->sampling))
        return false;
    importer->model->imported_nodes = importer->graph->nodes.count;
    synthetic_choose_ranges(importer, &importer->synthetic_values);
    return narrow_products(m, options->narrow);
}

bool llm_import_workload(Importer *importer, const char *config_path, const LoadOptions *options,
                         Error *error) {
    LlmConfig config;
    if (!llm_config_read(importer->arena, config_path, &config, error))
        return false;
    importer->path = config_path;
    importer->opset = DEFAULT_OPSET;
    importer->model->hash = config.hash;
    importer->graph->name = config.family;
    Llm m = {importer, importer->arena,     &config,
             error,    .inputs.prefix = "", .pages.size = options->page_size};
    const NarrowOptions *narrow = &options->narrow;
    m.needs_values = options->needs_values;
    m.keeps_rounding = narrow->weights == NARROW_UNSET && narrow->group == 0 && !narrow->is_sparse;
    DType cache_type = narrow_holder(narrow->cache);
    m.cache_type = cache_type ? cache_type : DTYPE_F32;
    return build(&m, options) || error_at(error, "%s", config_path);
}
