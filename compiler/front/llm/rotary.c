/* Rotary position embeddings. Each pair of a head's features turns by its position times its own
 * frequency. The tables of cosines and sines are recipes, which only a run with values evaluates.
 */
#include "compiler/front/llm/builder.h"

#include "base/hostops/elementary.h"

#include <math.h>

static const Elementary *const portable = &elementary_portable;

double llm_yarn_sharpening(const LlmRope *rope, double strength) {
    return rope->factor <= 1 ? 1 : 0.1 * strength * portable->log(rope->factor) + 1;
}

static double clamp_share(double share) {
    return fmin(fmax(share, 0), 1);
}

/* The pair that makes this many turns over the original context. */
static double pair_with_turns(const LlmRope *rope, double turns) {
    return (double)rope->features *
           portable->log((double)rope->original_positions / (turns * 2 * M_PI)) /
           (2 * portable->log(rope->theta));
}

/* Llama 3 and YaRN both leave the fast pairs alone, slow the slow pairs by the whole factor, and
 * blend between. This gives the share of the slowed frequency. */
static double slowed_share(const LlmRope *rope, int64_t pair, double frequency) {
    if (rope->scaling == ROPE_LLAMA3) {
        double turns = (double)rope->original_positions * frequency / (2 * M_PI);
        return clamp_share((rope->high_freq_factor - turns) /
                           (rope->high_freq_factor - rope->low_freq_factor));
    }
    double first = pair_with_turns(rope, rope->beta_fast);
    double last = pair_with_turns(rope, rope->beta_slow);
    first = fmax(rope->truncates ? floor(first) : first, 0);
    last = fmin(rope->truncates ? ceil(last) : last, (double)rope->features - 1);
    return clamp_share(((double)pair - first) / (last == first ? 0.001 : last - first));
}

static double frequency_of(const Llm *m, int64_t pair) {
    const LlmRope *rope = &m->config->rope;
    double features = (double)rope->features;
    double context = (double)(m->past + m->sequence);
    double theta = rope->theta;
    double trained = (double)m->config->positions;
    if (rope->scaling == ROPE_DYNAMIC && context > trained && trained > 0 && features > 2)
        theta *=
            portable->pow(rope->factor * (context / trained - 1) + 1, features / (features - 2));
    double frequency = portable->pow(theta, -2 * (double)pair / features);
    switch (rope->scaling) {
    case ROPE_LINEAR:
        return frequency / rope->factor;
    case ROPE_LLAMA3:
    case ROPE_YARN:
        return frequency * (1 + slowed_share(rope, pair, frequency) * (1 / rope->factor - 1));
    case ROPE_LONGROPE:
        return frequency / (context > (double)rope->original_positions ? rope->long_factors
                                                                       : rope->short_factors)[pair];
    default:
        return frequency;
    }
}

static double amplitude_of(const LlmRope *rope) {
    if (rope->attention_factor > 0)
        return rope->attention_factor;
    if (rope->scaling == ROPE_LONGROPE && rope->factor > 1)
        return sqrt(1 +
                    portable->log(rope->factor) / portable->log((double)rope->original_positions));
    if (rope->scaling != ROPE_YARN)
        return 1;
    if (rope->mscale == 0 || rope->mscale_all_dim == 0)
        return llm_yarn_sharpening(rope, 1);
    return llm_yarn_sharpening(rope, rope->mscale) /
           llm_yarn_sharpening(rope, rope->mscale_all_dim);
}

/* Gives [batch, sequence, pairs]. In a paged cache each sequence has its own positions. */
static Value *table_of(Llm *m, const char *name, OperatorKind function, const Recipe *angles) {
    Arena *arena = m->arena;
    const Recipe *amplitude = llm_scalar(m, DTYPE_F64, amplitude_of(&m->config->rope))->constant;
    const Recipe *table = recipe_map(arena, function, angles, NULL);
    table = recipe_cast(arena, recipe_map(arena, OP_Mul, table, amplitude), DTYPE_F32);
    name = arena_printf(arena, "%s.%s", m->module, name);
    if (m->pages.size > 0)
        return llm_op(m, OP_Gather, graph_constant(m->importer->graph, name, table),
                      m->pages.positions);
    Shape shape = LLM_SHAPE(m->batch, m->sequence, angles->shape.dim[1]);
    return graph_constant(m->importer->graph, name, recipe_expand(arena, table, &shape));
}

void llm_prepare_rotary(Llm *m) {
    int64_t pairs = m->config->rope.features / 2;
    Tensor frequencies = tensor_of_zeros(m->arena, DTYPE_F64, LLM_SHAPE(pairs));
    for (int64_t pair = 0; pair < pairs; pair++)
        tensor_set(&frequencies, pair, frequency_of(m, pair));
    int64_t first = m->pages.size > 0 ? 0 : m->past;
    const Recipe *positions =
        llm_counting(m, DTYPE_F64, first, LLM_SHAPE(m->past + m->sequence - first, 1));
    const Recipe *angles =
        recipe_map(m->arena, OP_Mul, positions, recipe_of_tensor(m->arena, &frequencies));
    llm_enter(m, "rotary_emb");
    m->cosines = table_of(m, "cos", OP_Cos, angles);
    m->sines = table_of(m, "sin", OP_Sin, angles);
}

Value *llm_rotate(Llm *m, Value *x, int64_t heads) {
    const LlmRope *rope = &m->config->rope;
    llm_enter(m, "self_attn.rotary_emb");
    Attrs *attrs = int_attribute(m->arena, "num_heads", heads);
    attr_set_int(m->arena, attrs, "interleaved", rope->is_interleaved);
    x = llm_reshape(m, x, m->batch, m->sequence, heads * rope->features);
    x = llm_op_with(m, OP_RotaryEmbedding, attrs, LLM_VALUES(x, m->cosines, m->sines));
    return llm_reshape(m, x, m->batch, m->sequence, heads, rope->features);
}
