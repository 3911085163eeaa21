/* Rewrites the primitives for fusion, by copying steps that several users share.
 *
 * A long reduction with too few results to occupy the cores is cut in two stages: partial results
 * first, and then a reduction of those. The first stage cannot share a kernel with other users of
 * its input, as a softmax's sum would. So it gets its own copy of the maps that lead to it, which
 * is cheaper than storing their result. First stages that read the same tensor, as a BatchNorm's
 * two sums do, are siblings. They are put side by side, so that one kernel could compute them. */
#include "base/numbers.h"
#include "compiler/kernel/fuse/fuser.h"
#include "isa/cost.h"

enum {
    /* A core takes at least this many neighbouring results, for the sake of its bursts. */
    LANES_OF_A_CORE = 256,
    SHORT_LANES = 32,
    SHORTEST_PART = 32,
    BATCH_AXIS = 1 << 0,
    IMAGE_AXES = 1 << 2 | 1 << 3,
    /* Roughly, the bytes of vector.bytes that a reduction spends on an element. */
    WORK_PER_ELEMENT = 8,
    /* The UB that a fused reduction needs for each element: its input, output and temporaries. */
    UB_BYTES_PER_REDUCED = 16,
    SHORTEST_LANES = 16,
    MOST_VISITS = 32,
    /* Starting and finishing a part costs about as much as this many pixels of it. */
    PIXELS_FOR_A_PART = 128,
};

/* Elements `start` onwards of an axis, as `parts` rows of `length`. */
typedef struct {
    int axis;
    int64_t start, parts, length;
} Cut;

/* The first reduction to cut a tensor in some way. */
typedef struct {
    const Prim *reduce;
    Prim *cut;
    Prims *stages; /* its first stage, and then its siblings' */
} FirstCut;

typedef struct {
    PrimGraph *g;
    const Chip *chip;
    Fusion uses; /* as they were before this rewrite */
    const Prim *reduce;
    Cut cut;
    Map copies;
    Map first_cuts;
    Prims *stages;       /* by reduction: the first stages that come just before it */
    Prims *siblings;     /* those that the current first stage will join */
    int latest_operand;  /* the greatest id among that stage's operands */
    Map masks, unmasked; /* for attention_move_causal_mask_last */
} Preparer;

static Prim *cut_operand(const Preparer *s, Prim *x) {
    int axis = s->cut.axis - (s->reduce->shape.rank - x->shape.rank);
    if (axis < 0)
        return x;
    bool varies = x->shape.dim[axis] > 1;
    if (varies)
        x = prim_slice(s->g, x, axis, s->cut.start, s->cut.parts * s->cut.length, 1);
    Shape split = {x->shape.rank + 1};
    for (int i = 0; i < x->shape.rank; i++)
        split.dim[i + (i > axis)] = x->shape.dim[i];
    split.dim[axis] = varies ? s->cut.parts : 1;
    split.dim[axis + 1] = varies ? s->cut.length : 1;
    return prim_reshape(s->g, x, &split);
}

/* Whether `x` is better computed as the epilogue of the product or window before it. */
static bool ends_an_epilogue(const Preparer *s, const Prim *x) {
    for (int i = 0; x->kind == PRIM_MAP && i < x->inputs.count; i++) {
        const Prim *input = x->inputs.items[i];
        if (fusion_sole_consumer(&s->uses, input) && ends_an_epilogue(s, input))
            return true;
    }
    return prim_is_contraction(x) || x->kind == PRIM_WINDOW;
}

static bool is_recomputed(const Preparer *s, const Prim *x) {
    if (x->kind != PRIM_MAP || !shape_equal(&x->shape, &s->reduce->inputs.items[0]->shape))
        return false;
    if (x->node == s->reduce->node && !x->name)
        return true;
    return fusion_sole_consumer(&s->uses, x) && !ends_an_epilogue(s, x);
}

/* A stage may join an earlier one, but only if all its operands are ready by then. */
static Prim *shared_cut(Preparer *s, Prim *x) {
    if (!shape_equal(&x->shape, &s->reduce->inputs.items[0]->shape))
        return cut_operand(s, x);
    int64_t key[] = {x->id, s->reduce->axes, s->cut.axis, s->cut.start, s->cut.parts};
    FirstCut *first = map_get_bytes(&s->first_cuts, key, sizeof key);
    if (first && s->latest_operand < first->reduce->id) {
        s->siblings = first->stages;
        return first->cut;
    }
    first = arena_new(s->g->arena, FirstCut);
    *first = (FirstCut){s->reduce, cut_operand(s, x), &s->stages[s->reduce->id]};
    map_put_bytes(s->g->arena, &s->first_cuts, key, sizeof key, first);
    return first->cut;
}

static int latest_operand(const Preparer *s, const Prim *x, int *visits_left) {
    if (!is_recomputed(s, x) || --*visits_left < 0)
        return x->inputs.count > 0 ? x->id : 0;
    int64_t latest = 0;
    for (int i = 0; i < x->inputs.count; i++)
        latest = max_i64(latest, latest_operand(s, x->inputs.items[i], visits_left));
    return (int)latest;
}

/* Makes the cut of `x` from fresh copies of its maps, which nothing else uses. */
static Prim *recompute(Preparer *s, Prim *x) {
    Prim *copy = map_get_bytes(&s->copies, &x->id, sizeof x->id);
    if (copy)
        return copy;
    if (is_recomputed(s, x)) {
        Prim *inputs[3] = {0};
        for (int i = 0; i < x->inputs.count; i++)
            inputs[i] = recompute(s, x->inputs.items[i]);
        copy = prim_map_like(s->g, x, inputs);
    } else {
        copy = shared_cut(s, x);
    }
    map_put_bytes(s->g->arena, &s->copies, &x->id, sizeof x->id, copy);
    return copy;
}

/* Reduces each part of the cut, and the `axes` after it. */
static Prim *partial_results(Preparer *s, Cut cut, unsigned axes) {
    s->cut = cut;
    s->copies = (Map){0};
    s->siblings = &s->stages[s->reduce->id];
    s->latest_operand = latest_operand(s, s->reduce->inputs.items[0], &(int){MOST_VISITS});
    Prim *operand = recompute(s, s->reduce->inputs.items[0]);
    Prim *sums = prim_reduce(s->g, s->reduce->reduce, operand, axes << 1);
    vec_push(s->g->arena, s->siblings, sums);
    Shape joined = {sums->shape.rank - 1};
    for (int i = 0; i < joined.rank; i++)
        joined.dim[i] = sums->shape.dim[i + (i > cut.axis)];
    return prim_reshape(s->g, sums, &joined);
}

/* Whether a result goes back over the elements that it came from, as a norm's statistics do. */
static bool is_spread_back(const Fusion *uses, const Prim *prim, int *visits_left) {
    const Prims *next = &uses->consumers[prim->id];
    for (int i = 0; i < next->count && --*visits_left > 0; i++) {
        const Prim *use = next->items[i];
        if (use->kind == PRIM_MAP && (shape_elements(&use->shape) > shape_elements(&prim->shape) ||
                                      is_spread_back(uses, use, visits_left)))
            return true;
    }
    return false;
}

static bool sums_batch_of_images(const Prim *reduce) {
    return reduce->shape.rank == 4 && reduce->axes == (BATCH_AXIS | IMAGE_AXES) &&
           reduce->inputs.items[0]->shape.dim[0] > 1;
}

/* A core takes whole pairs of a part of the batch and a block of channels, so a few pairs too many
 * would double the time. This is the count of parts that leaves the busiest core the least. */
static int64_t even_parts(const Shape *images, int64_t cores, int64_t wanted) {
    int64_t blocks = ceil_div(images->dim[1], FRACTAL_ROWS);
    int64_t best = wanted;
    int64_t least = INT64_MAX;
    for (int64_t parts = 2; wanted <= images->dim[0] && parts <= min_i64(images->dim[0], cores * 2);
         parts++) {
        int64_t pixels = images->dim[0] / parts * images->dim[2] * images->dim[3];
        int64_t load = ceil_div(parts * blocks, cores) * (pixels + PIXELS_FOR_A_PART);
        if (images->dim[0] % parts == 0 && load < least) {
            least = load;
            best = parts;
        }
    }
    return best;
}

/* Into how many parts each result's elements should go; 1 unless a second kernel pays. */
static int64_t parts_wanted(const Preparer *s, const Prim *reduce) {
    const Chip *chip = s->chip;
    const Shape *domain = &reduce->inputs.items[0]->shape;
    int64_t lanes = 1;
    for (int axis = domain->rank - 1; !(reduce->axes >> axis & 1U); axis--)
        lanes *= domain->dim[axis];
    if (domain->rank == 4 && (reduce->axes & ~BATCH_AXIS) == IMAGE_AXES)
        lanes = FRACTAL_ROWS;
    int64_t busy = ceil_div(shape_elements(&reduce->shape), min_i64(lanes, LANES_OF_A_CORE));
    int64_t cores = chip_vector_units(chip);
    int64_t second_kernel = isa_launch_cycles(chip, chip->core_count) + 2 * chip->dram_latency;
    /* Short, ragged rows take a burst each, unless strips have a part for every lane. */
    int64_t rows = shape_elements(&reduce->shape) / lanes;
    int64_t steps = shape_elements(domain) / shape_elements(&reduce->shape);
    if (lanes > 1 && lanes < SHORT_LANES && lanes % FRACTAL_ROWS != 0 &&
        rows < FRACTAL_ROWS * cores && steps > second_kernel)
        return min_i64(ceil_div(FRACTAL_ROWS * cores, rows), steps / SHORTEST_PART);
    int64_t work = shape_elements(domain) / max_i64(chip->vector_bytes / WORK_PER_ELEMENT, 1);
    /* Left whole, it would hold the rest of the norm to the same few cores. */
    if (is_spread_back(&s->uses, reduce, &(int){MOST_VISITS}))
        work *= 2;
    /* A BatchNorm takes two such sums in one kernel, each after steps of its own. */
    if (sums_batch_of_images(reduce))
        work *= 3;
    if (work / busy - work / cores <= second_kernel)
        return 1;
    /* Whole rows of results make longer bursts still. */
    int64_t parts = ceil_div(cores, ceil_div(shape_elements(&reduce->shape), lanes));
    return sums_batch_of_images(reduce) ? even_parts(domain, cores, parts) : parts;
}

/* A number of parts near `wanted`, which divides the extent if possible. */
static int64_t parts_of(int64_t extent, int64_t wanted) {
    for (int64_t parts = wanted; 4 * parts >= 3 * wanted; parts--) {
        if (extent % parts == 0)
            return parts;
    }
    return wanted;
}

static void share_out(Preparer *s, Prim *reduce, int64_t wanted) {
    const Shape *domain = &reduce->inputs.items[0]->shape;
    /* A short outer axis needs no cut: each of its elements is a part. */
    unsigned inner_axes = reduce->axes;
    int axis = __builtin_ctz(inner_axes);
    while (domain->dim[axis] < wanted && inner_axes != 1U << axis) {
        wanted = ceil_div(wanted, domain->dim[axis]);
        inner_axes &= ~(1U << axis);
        axis = __builtin_ctz(inner_axes);
    }
    int64_t extent = domain->dim[axis];
    int64_t parts = parts_of(extent, min_i64(wanted, extent));
    Prim *partials = partial_results(s, (Cut){axis, 0, parts, extent / parts}, inner_axes);
    int64_t rest = extent % parts;
    if (rest > 0) {
        Prim *last = partial_results(s, (Cut){axis, extent - rest, 1, rest}, inner_axes);
        partials = prim_concat(s->g, (Prim *[]){partials, last}, 2, axis);
    }
    reduce->inputs.items[0] = partials;
    reduce->axes &= ~inner_axes | 1U << axis;
}

/* Copies the steps that lead to a prim, back to the constants or to `kept`. */
static Prim *copy_of_steps(PrimGraph *g, Prim *prim, const Prim *kept) {
    if (prim->inputs.count == 0 || prim == kept)
        return prim;
    Prims inputs = {0};
    for (int i = 0; i < prim->inputs.count; i++) {
        Prim *input = copy_of_steps(g, prim->inputs.items[i], kept);
        vec_push(g->arena, &inputs, input);
    }
    Prim *copy = arena_copy(g->arena, prim, sizeof *prim);
    copy->id = g->prims.count;
    copy->inputs = inputs;
    vec_push(g->arena, &g->prims, copy);
    return copy;
}

/* Layers share their causal mask. With a copy of its own, each can leave the mask uncomputed. */
static void expose_causal_mask(Preparer *s, const Attention *attention) {
    if (attention->mask)
        *attention->mask = copy_of_steps(s->g, *attention->mask, attention->lengths);
    else
        attention_move_causal_mask_last(s->g, &s->masks, &s->unmasked, attention->formula.result);
}

/* Whether UB holds all that is reduced for one result, so that the input is read only once. */
static bool fits_ub(const Chip *chip, const Prim *reduce) {
    const Shape *domain = &reduce->inputs.items[0]->shape;
    int64_t elements = 1;
    int64_t inner = 1;
    for (int axis = 0; axis < domain->rank; axis++) {
        bool is_reduced = reduce->axes >> axis & 1U;
        elements *= is_reduced ? domain->dim[axis] : 1;
        inner = is_reduced ? 1 : inner * domain->dim[axis];
    }
    bool has_lanes = inner > 1 || sums_batch_of_images(reduce);
    return elements * (has_lanes ? SHORTEST_LANES : 1) * UB_BYTES_PER_REDUCED <= chip->ub_size;
}

void fuse_prepare(PrimGraph *g, const Chip *chip, const CompileOptions *options,
                  bool spares_attention) {
    if (spares_attention)
        attention_gradients_gather(g);
    Arena scratch = arena_beside(g->arena);
    Preparer s = {g, chip, fusion_of_uses(&scratch, g)};
    int count = g->prims.count;
    s.stages = arena_array(&scratch, Prims, count);
    if (spares_attention)
        fusion_find_attention(&scratch, g, &s.uses);
    for (int id = 0; id < count; id++) {
        Prim *prim = g->prims.items[id];
        const Attention *attention = s.uses.attention[id];
        if (attention && attention->result == prim && !attention->gradient)
            expose_causal_mask(&s, attention);
        if (prim->kind != PRIM_REDUCE || attention || fits_ub(chip, prim))
            continue;
        if (vendor_holds(options, VENDOR_WHOLE_NORMS) &&
            is_spread_back(&s.uses, prim, &(int){MOST_VISITS}))
            continue;
        g->node = prim->node;
        s.reduce = prim;
        int64_t parts = prim->shape.rank < MAX_RANK ? parts_wanted(&s, prim) : 1;
        if (parts > 1)
            share_out(&s, prim, parts);
    }
    g->node = NULL;
    Prims roots = {0};
    for (int id = 0; id < count && g->prims.count > count; id++) {
        vec_append(&scratch, &roots, &s.stages[id]);
        vec_push(&scratch, &roots, g->prims.items[id]);
    }
    if (roots.count > 0)
        prim_graph_relist(g, &roots);
    arena_free(&scratch);
}
