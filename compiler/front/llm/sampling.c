/* Chooses each sequence's next token from its logits: the likeliest, or one that is drawn from
 * those that a top-k and a top-p filter leave. */
#include "compiler/front/llm/builder.h"

#include <math.h>

/* The logits are in descending order. A token stays if those before it hold less than `share`. */
static Value *keep_nucleus(Llm *m, Value *logits, double share) {
    Value *before = llm_op_int(m, OP_CumSum, "exclusive", 1, llm_op(m, OP_Softmax, logits),
                               llm_scalar(m, DTYPE_I64, 1));
    Value *is_kept = llm_op(m, OP_Less, before, llm_scalar(m, DTYPE_F32, share));
    return llm_op(m, OP_Where, is_kept, logits, llm_scalar(m, DTYPE_F32, -INFINITY));
}

Value *llm_sample(Llm *m, Value *logits, const Sampling *sampling) {
    llm_enter(m, "sampler");
    if (sampling->kind == SAMPLING_GREEDY)
        return llm_op_int(m, OP_ArgMax, "axis", 1, logits);
    int64_t vocabulary = m->config->vocabulary;
    int64_t kept = sampling->top_k > 0 ? min_i64(sampling->top_k, vocabulary) : vocabulary;
    bool has_nucleus = sampling->top_p > 0 && sampling->top_p < 1;
    Value *ids = NULL;
    if (kept < vocabulary || has_nucleus)
        logits = llm_top_k(m, logits, kept, &ids);
    if (has_nucleus)
        logits = keep_nucleus(m, logits, sampling->top_p);
    Attrs *attrs = int_attribute(m->arena, "dtype", DTYPE_I64);
    attr_set_float(m->arena, attrs, "seed", (float)m->importer->seed);
    Value *drawn = llm_op_with(m, OP_Multinomial, attrs, &logits, 1);
    return ids ? llm_op_int(m, OP_GatherElements, "axis", 1, ids, drawn) : drawn;
}
