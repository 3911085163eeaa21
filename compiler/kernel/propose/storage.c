/* Chooses the type in which each value is stored in GM.
 *
 * A model's float32 values are stored in the type that --precision names. Values inside one
 * operator stay float32, as do values whose rounding would be amplified. */
#include "compiler/kernel/expand/expand.h"
#include "compiler/kernel/propose/planner.h"

DType storage_of_type(const Planner *p, DType type) {
    static const DType floats[] = {[PRECISION_FP16] = DTYPE_F16,
                                   [PRECISION_BF16] = DTYPE_BF16,
                                   [PRECISION_FP32] = DTYPE_F32,
                                   [PRECISION_MIXED] = DTYPE_F16,
                                   [PRECISION_HF32] = DTYPE_F32};
    if (type == DTYPE_F32)
        return floats[p->options->precision];
    return type == DTYPE_I64 ? DTYPE_I32 : type;
}

DType storage_of_prim(const Planner *p, const Prim *prim) {
    if (prim->is_wide && prim->type == DTYPE_I64)
        return DTYPE_I64;
    bool is_wide = prim->is_wide || (!prim->name && prim->node && prim->node->is_wide);
    return is_wide && prim->type == DTYPE_F32 ? DTYPE_F32 : storage_of_type(p, prim->type);
}

DType storage_of_operands(const Planner *p, const Prim *anchor) {
    DType type = anchor->inputs.items[0]->type;
    return type == DTYPE_F32 && anchor->node && anchor->node->is_wide ? type
                                                                      : storage_of_type(p, type);
}

bool storage_multiplies_in_hf32(const Planner *p, const Prim *anchor) {
    return p->options->precision == PRECISION_HF32 && anchor->inputs.items[0]->type == DTYPE_F32 &&
           !(anchor->node && anchor->node->is_wide);
}

/* A product whose only use is a cast to float32 keeps the cube's own float32 sums. */
static bool is_widened_at_once(const Planner *p, const Prim *prim) {
    if (!prim_is_contraction(prim) || prim_matrix_scales(prim))
        return false;
    const Prim *next = fusion_sole_consumer(&p->fusion, prim);
    while (next && next->kind == PRIM_RESHAPE)
        next = fusion_sole_consumer(&p->fusion, next);
    return dtype_is_float(prim->type) && next && prim_is_map(next, MAP_CAST) &&
           p->storage[next->id] == DTYPE_F32;
}

/* Whether every use of a value ends in QuantizeLinear. Rounding the value to 16 bits first would
 * move some of the quantised results by a whole step. */
static bool is_only_quantized(const Planner *p, const Prim *prim, const bool *is_quantized) {
    const Prims *consumers = &p->fusion.consumers[prim->id];
    for (int i = 0; i < consumers->count; i++) {
        const Prim *use = consumers->items[i];
        bool computes = use->kind == PRIM_MAP || use->kind == PRIM_REDUCE || prim_is_view(use);
        bool quantizes = prim_is_map(use, MAP_QUANTIZE) && node_is(use->node, OP_QuantizeLinear);
        if (!quantizes && !(computes && is_quantized[use->id]))
            return false;
    }
    return consumers->count > 0 && prim->type == DTYPE_F32 && !p->fusion.is_output[prim->id];
}

/* Whether a concatenation has a part that the cube reads, as it does a recurrence's states. Such a
 * part can lie in the concatenation only if both have one type. */
static bool holds_cube_operand(const Planner *p, const Prim *prim) {
    for (int i = 0; prim->kind == PRIM_CONCAT && i < prim->inputs.count; i++) {
        const Prims *uses = &p->fusion.consumers[prim->inputs.items[i]->id];
        for (int j = 0; j < uses->count; j++) {
            if (prim_is_contraction(uses->items[j]))
                return true;
        }
    }
    return false;
}

/* An operator's intermediate values stay float32, unless they feed the cube or are only moved into
 * a narrower tensor. Consumers are visited first, since a value's type depends on theirs. */
static void choose_for_prims(Planner *p) {
    bool *is_quantized = arena_array(p->arena, bool, p->graph->prims.count);
    for (int id = p->graph->prims.count - 1; id >= 0; id--) {
        const Prim *prim = p->graph->prims.items[id];
        DType usual = storage_of_prim(p, prim);
        bool is_usual = prim->type != DTYPE_F32 || prim->name || p->fusion.is_output[id] ||
                        holds_cube_operand(p, prim);
        for (int i = 0; i < p->fusion.consumers[id].count; i++) {
            const Prim *consumer = p->fusion.consumers[id].items[i];
            is_usual |= prim_is_contraction(consumer) || consumer->kind == PRIM_WINDOW ||
                        consumer->kind == PRIM_RESAMPLE || consumer->kind == PRIM_CORRELATE ||
                        ((prim_only_moves(consumer) || prim_has_positions(consumer)) &&
                         p->storage[consumer->id] == usual);
        }
        /* A row may take many updates, and would be rounded after each. */
        is_usual &= prim->kind != PRIM_ACCUMULATE || prim->type != DTYPE_F32;
        is_quantized[id] = is_only_quantized(p, prim, is_quantized);
        p->storage[id] =
            is_usual && !is_quantized[id] && !is_widened_at_once(p, prim) ? usual : DTYPE_F32;
    }
}

bool storage_choose(Planner *p) {
    if (p->options->precision == PRECISION_HF32 && !chip_has_hf32(p->chip))
        return error_set(p->error, ERROR_UNSUPPORTED,
                         "the cube of %s has no HF32; choose another --precision, or --set "
                         "isa.cube_fp32=yes --set cube.hf32_slowdown=2",
                         p->chip->name);
    choose_for_prims(p);
    for (int id = 0; id < p->graph->prims.count; id++) {
        const Prim *prim = p->graph->prims.items[id];
        DType storage = p->storage[id];
        /* The AI CPU takes a model's own types, whatever the AI Core has. */
        bool is_for_ai_cpu =
            prim->type == storage && (prim->kind == PRIM_INPUT || prim->kind == PRIM_CONSTANT ||
                                      prim->kind == PRIM_HOST_RESULT);
        if (p->fusion.is_live[id] && dtype_is_small_float(storage) && !is_for_ai_cpu &&
            !expand_core_has_type(p->chip, storage))
            return error_set(p->error, ERROR_UNSUPPORTED,
                             "%s has no %s, which '%s' needs, so it is refused", p->chip->name,
                             dtype_name(storage), prim->name ? prim->name : "the model");
    }
    return true;
}
