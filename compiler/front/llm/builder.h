/* Builds one step of a language model as a graph of standard ONNX operators.
 *
 * Every float is float32, and --precision decides how the chip keeps it. Activations are matrices
 * with a row for each token. Weights have their Hugging Face names and shapes, and a node is named
 * after the module that it is part of, as in "model.layers.3.self_attn.q_proj/Gemm". What follows
 * the layer's number is the node's role.
 *
 * Errors are sticky: after the first, every function gives a placeholder and adds nothing. */
#ifndef COMPILER_FRONT_LLM_BUILDER_H
#define COMPILER_FRONT_LLM_BUILDER_H

#include "compiler/front/llm/config.h"
#include "compiler/front/onnx/importer.h"

/* The tensors of the .safetensors files beside a config. */
typedef struct {
    Map tensors;             /* by name: a StoredTensor */
    const char *prefix;      /* of the decoder's names: "model." unless the model is nested */
    const char *head_prefix; /* what comes before "lm_head." */
    bool is_complete;        /* the files exist, so a tensor that they lack is an error */
    bool has_steps;          /* some layer's matrix is quantised */
    bool has_mixtral_names;
} StoredWeights;

typedef struct {
    Recipe recipe;         /* a range of a file; its type is DTYPE_NONE if Vinci cannot read it */
    const char *type_name; /* as the file spells it */
} StoredTensor;

/* What all layers share about a paged cache. */
typedef struct {
    int64_t size, per_sequence;
    Value *table;     /* [batch, per_sequence] */
    Value *positions; /* of the new tokens: [batch, sequence] */
    Value *slots;     /* where their keys go: [batch, heads, sequence, 3] */
    Value *lengths;   /* with the new tokens: [batch] */
} Pages;

typedef struct {
    Importer *importer;
    Arena *arena;
    const LlmConfig *config;
    Error *error;
    bool has_failed;
    bool needs_values;
    bool keeps_rounding; /* no option asks for other weights than the config's own */
    int64_t batch, sequence, past;
    int64_t tokens; /* batch x sequence */

    Scope inputs;
    StoredWeights stored;
    Values caches;    /* the outputs after the logits */
    Pages pages;      /* its size is 0 unless the cache is paged */
    DType cache_type; /* float32, int8 or e4m3 */
    Value *cosines, *sines;
    Map masks;

    const char *layer;  /* "model.layers.3.", or a shorter prefix outside the layers */
    const char *module; /* the full name of the current module */
    int layer_index;
} Llm;

/* model.c */
bool llm_import_workload(Importer *importer, const char *config_path, const LoadOptions *options,
                         Error *error);

/* ---- builder.c ---- */

/* The nodes and weights that follow belong to this module of the current layer. */
void llm_enter(Llm *m, const char *role);
/* `attrs` may be NULL. */
Value *llm_op_with(Llm *m, OperatorKind kind, const Attrs *attrs, Value *const *inputs, int count);
#define LLM_VALUES(...) (Value *[]){__VA_ARGS__}, COUNT_OF(((Value *[]){__VA_ARGS__}))
#define llm_op(m, kind, ...) llm_op_with(m, kind, NULL, LLM_VALUES(__VA_ARGS__))
/* An operator with one integer attribute. */
#define llm_op_int(m, kind, key, value, ...)                                                       \
    llm_op_with(m, kind, int_attribute((m)->arena, key, value), LLM_VALUES(__VA_ARGS__))

#define LLM_SHAPE(...) ((Shape){COUNT_OF(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})
#define llm_ints(m, ...) graph_shape((m)->importer->graph, &LLM_SHAPE(__VA_ARGS__))
#define llm_reshape(m, x, ...) llm_op(m, OP_Reshape, x, llm_ints(m, __VA_ARGS__))
Value *llm_transpose_by(Llm *m, Value *x, Shape order);
#define llm_transpose(m, x, ...) llm_transpose_by(m, x, LLM_SHAPE(__VA_ARGS__))
Value *llm_slice(Llm *m, Value *x, int axis, int64_t start, int64_t end);
Value *llm_scalar(const Llm *m, DType type, double number);
/* Gives the largest elements of each row, and sets `indices` unless it is NULL. */
Value *llm_top_k(Llm *m, Value *x, int64_t count, Value **indices);
/* A recipe of `first`, `first` + 1 and so on, in this shape. */
const Recipe *llm_counting(const Llm *m, DType type, int64_t first, Shape shape);

/* These enter the module `role`, and take its weights. */
Value *llm_linear(Llm *m, const char *role, Value *x, int64_t columns, bool has_bias);
Value *llm_norm(Llm *m, const char *role, Value *x, double epsilon);
/* The activation of `gate`, times `up`. */
Value *llm_gated(Llm *m, Value *gate, Value *up);
Value *llm_mlp(Llm *m, const char *role, Value *x, int64_t width);

/* ---- The layers. Each takes and gives [tokens, hidden]. ---- */

Value *llm_attention(Llm *m, Value *x);
Value *llm_experts(Llm *m, Value *x);

/* ---- rotary.c ---- */

void llm_prepare_rotary(Llm *m);
/* Rotates the heads of `x`, which may have any shape. Gives [batch, sequence, heads, features]. */
Value *llm_rotate(Llm *m, Value *x, int64_t heads);
/* The factor by which YaRN sharpens attention, at this strength. */
double llm_yarn_sharpening(const LlmRope *rope, double strength);

/* ---- cache.c ---- */

/* Adds the caches to a model's inputs. With `is_open`, the step's dimensions are symbols. */
void llm_declare_caches(const Llm *m, Onnx__GraphProto *graph, bool is_open);
void llm_prepare_pages(Llm *m);
/* Keys or values, as [batch, heads, keys, features]. */
typedef struct {
    Value *elements;
    const Recipe *scales; /* NULL for floats; otherwise it starts with one for each feature */
} Cache;

/* Appends [batch, heads, sequence, features] to the current layer's cache of this kind, which
 * becomes an output. Gives the whole cache. */
Cache llm_extend_cache(Llm *m, const char *kind, Value *fresh);
/* The floats that a cache stands for. */
Value *llm_cached_floats(Llm *m, Cache cache);
/* Attention of the step's queries, under the layer's masks. */
Value *llm_attend(Llm *m, Value *queries, Cache keys, Cache values, double scale);
/* cache_scales.c: the scale of each feature of `fresh` in a cache of 8 bits. */
const Recipe *llm_cache_scales(const Llm *m, const char *kind, const Value *fresh);

/* sampling.c: takes [batch, vocabulary], and gives the next tokens as [batch, 1]. */
Value *llm_sample(Llm *m, Value *logits, const Sampling *sampling);

/* ---- weights.c, safetensors.c and decode.c ---- */

/* Reads the headers of the files, and none of their tensors. */
bool llm_find_weights(Importer *importer, StoredWeights *stored, Error *error);
/* Whether it holds floats, and not the steps of a quantised tensor. */
bool llm_is_plain(const StoredTensor *tensor);
/* NULL if the files have no such tensor. */
const StoredTensor *llm_find_stored(const Llm *m, const char *name);
/* The tensor, if it has this shape and type; DTYPE_NONE stands for any float. Otherwise NULL, which
 * is a failure unless the tensor may lie in an absent file. */
const Recipe *llm_require_stored(Llm *m, const char *name, DType type, const Shape *shape);
/* The quantised [N, K] matrix of a module as floats, and in `rounded` as steps. NULL as above. */
const Recipe *llm_decode(Llm *m, const char *module, const Shape *shape, RoundedWeights *rounded);
/* A tensor of the current module, such as its "weight". */
Value *llm_weight(Llm *m, const char *name, Shape shape);
/* One projection of all the layer's experts, as [experts, rows, columns]. */
typedef enum {
    EXPERT_GATE,
    EXPERT_UP,
    EXPERT_DOWN,
} ExpertMatrix;
Value *llm_expert_weights(Llm *m, ExpertMatrix matrix, int64_t rows, int64_t columns);

#endif
