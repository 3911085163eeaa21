/* The state of fusion, and the matchers of anchors and of attention that it calls. */
#ifndef COMPILER_KERNEL_FUSE_FUSER_H
#define COMPILER_KERNEL_FUSE_FUSER_H

#include "compiler/kernel/fuse/fuse.h"
#include "isa/routes.h"

typedef struct {
    Arena *arena;
    const Chip *chip;
    bool within_nodes;
    Fusion fusion;
    const Anchor **anchor_of; /* for an anchor and each map of its tail */
    bool *ends_tail;          /* for the last prim of a tail */
} Fuser;

static inline bool may_share_group(const Fuser *f, const Prim *a, const Prim *b) {
    return f->fusion.attention[a->id] == f->fusion.attention[b->id] &&
           (!f->within_nodes || a->node == b->node);
}

/* Whether the anchor's result reaches UB directly, so that any formula can follow it. */
static inline bool takes_epilogue(const Fuser *f, const Prim *anchor) {
    return anchor->kind == PRIM_WINDOW || route_is_direct(f->chip, SPACE_L0C, SPACE_UB);
}

/* Only the uses of each prim. A kept value must be stored, so here it counts as an output. */
Fusion fusion_of_uses(Arena *arena, const PrimGraph *g);
void fusion_find_attention(Arena *arena, const PrimGraph *g, Fusion *fusion);
/* Notes that the attention's parts are its own. It may be NULL. */
void fusion_assign_parts(Fusion *fusion, const Attention *attention);
/* Whether all the uses of a prim that are outside the attention come after it. */
bool fusion_is_used_after(const Fusion *fusion, const Attention *attention, const Prim *prim);
/* Call this once every prim has its group. */
void fusion_find_clusters(Arena *arena, const PrimGraph *g, Fusion *fusion);
/* Makes the anchor of a product, convolution or window, and marks its tail. */
void fuser_find_tail(Fuser *f, Prim *prim);

/* The attention that ends at this product, or NULL. `masks` caches the inspection of constant
 * masks. */
Attention *attention_ending_at(Arena *arena, const Fusion *fusion, Map *masks, Prim *product);

/* A reshape that leaves the rows whole, or a change of float type. */
bool attention_keeps_rows(const Prim *prim);
/* Whether the prim is one input times a number. */
bool attention_scales(const Prim *prim, int *input, double *factor);

/* The backward pass of attention that starts at this product, or NULL. */
Attention *attention_gradient_from(Arena *arena, const Fusion *fusion, Map *masks, Prim *product);
/* Whether no gradient is used before the last is due, so that one kernel can compute them all. */
bool attention_gradient_is_in_order(const Fusion *fusion, const Attention *attention);
/* Reorders the graph so that this holds. */
void attention_gradients_gather(PrimGraph *g);
/* Whether the prim puts zeros beyond a diagonal, which `offset` then gets. */
bool attention_clears_future(Arena *arena, Map *masks, const Prim *prim, int64_t *offset);

/* Whether `masked` is `scores` under a causal mask. If so, `offset` gets the mask's diagonal.
 * `is_only_step` says that the scores have only been scaled before. */
bool attention_is_causal_mask(Arena *arena, Map *masks, const Prim *masked, const Prim *scores,
                              bool is_only_step, int64_t *offset);
/* Whether `positions` is 0, 1, 2 and so on, along the keys of `scores`. If they are staggered,
 * that holds for the last query, and each query before it counts from one more. */
bool attention_numbers_keys(Arena *arena, Map *masks, const Prim *scores, const Prim *positions,
                            bool *is_staggered);
/* Rewrites masked scores whose mask holds a causal one, so that the function above finds that.
 * `copies` remembers what is left of each mask. */
void attention_move_causal_mask_last(PrimGraph *g, Map *masks, Map *copies, Prim *scores);

#endif
