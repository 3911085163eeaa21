/* Products with matrices that are gathered from a stack, as those of a mixture of experts are.
 *
 * The gather is never made: the product looks each matrix up in the stack. If many rows choose
 * among few matrices, the pairs of a row and a matrix are first sorted by matrix, and cut into
 * segments that each fit a tile. The product then reads a matrix once for all its rows, and a last
 * gather puts the results back in order. Element-wise steps between two such products are applied
 * to the sorted rows, so a layer sorts only once. */
#include "compiler/kernel/expand/arrange.h"
#include "compiler/kernel/expand/routing.h"
#include "compiler/kernel/fuse/fuse.h"
#include "isa/routes.h"

#include <math.h>

enum {
    /* A smaller matrix is as quickly copied as looked up. */
    FEWEST_MATRIX_ELEMENTS = FRACTAL_ROWS * FRACTAL_ROWS,
    /* With this many experts for each pair, few pairs share one, and those find it in L2. */
    SPARSE_EXPERTS = 4,
    /* Up to here, comparing all pairs with each other takes fewer kernels than a sort. */
    MOST_COMPARED_PAIRS = 1024,
    /* Row numbers and sort keys are computed in float32. */
    MOST_EXACT = 1 << 22,
    LONGEST_SEGMENT = 256,
    /* Beside a segment's rows, L0C must have room for this many columns. */
    FEWEST_COLUMNS = 128,
    DEEPEST_STEPS = 64,
};

/* Where the pairs of one list of choices go. The products that have that list share this. */
typedef struct {
    PrimGraph *g;
    Prim *choices; /* in any shape */
    RoutingShape shape;
    int64_t buckets; /* the experts that are held, and one more if a choice may be out of range */
    RoutingTables assumed; /* empty if the choices are constant */
    Prim *order;           /* NULL unless a sort made it */
    Prim *places, *segments;
    Map sorted; /* from a prim to its copy in sorted rows, or to itself if it has none */
    Map gathered, sources;
} Dispatch;

/* A product's operand that is gathered from a stack. */
typedef struct {
    Prim *stack;   /* [experts, K, N] */
    Prim *choices; /* in any shape */
    Shape batch;
} Stacked;

static Prim *input_of(const Prim *prim, int input) {
    return prim->inputs.items[input];
}

static Prim *before_reshape(Prim *prim) {
    return prim->kind == PRIM_RESHAPE ? input_of(prim, 0) : prim;
}

static Prim *transposed(PrimGraph *g, Prim *x) {
    return arrange_swapped(g, x, x->shape.rank - 2, x->shape.rank - 1);
}

static bool find_stack(PrimGraph *g, Prim *operand, Stacked *found) {
    bool is_transposed = prim_swaps_last_axes(operand);
    Prim *matrices = is_transposed ? input_of(operand, 0) : operand;
    Prim *gather = before_reshape(matrices);
    int64_t rows = shape_from_end(&matrices->shape, 2);
    int64_t columns = shape_from_end(&matrices->shape, 1);
    if (gather->kind != PRIM_GATHER || matrices->shape.rank < 3 || gather->shape.dim[0] != 1 ||
        gather->shape.dim[2] != rows * columns || rows * columns < FEWEST_MATRIX_ELEMENTS)
        return false;
    Prim *table = input_of(gather, 0);
    Prim *stack = prim_reshape(g, table, &(Shape){3, {table->shape.dim[1], rows, columns}});
    *found = (Stacked){is_transposed ? transposed(g, stack) : stack,
                       before_reshape(input_of(gather, 1)), matrices->shape};
    found->batch.rank -= 2;
    found->batch.dim[found->batch.rank] = found->batch.dim[found->batch.rank + 1] = 0;
    return stack->shape.dim[0] > 0;
}

/* ---- Sorting the pairs ---- */

static Shape row_of(int64_t length) {
    return (Shape){2, {1, length}};
}

static Shape column_of(int64_t length) {
    return (Shape){2, {length, 1}};
}

static Prim *floats_as(PrimGraph *g, Prim *x, Shape shape) {
    return as_floats(g, prim_reshape(g, x, &shape));
}

/* 0, 1, 2 and so on, as a row or a column. */
static Prim *counting(PrimGraph *g, Shape shape) {
    return prim_iota(g, DTYPE_F32, &shape, shape.dim[0] == 1);
}

static Prim *row_sums(PrimGraph *g, Prim *x) {
    return prim_reduce(g, REDUCE_SUM, as_floats(g, x), 1U << 1);
}

static Prim *quotient(PrimGraph *g, Prim *x, int64_t divisor) {
    Prim *middle = add_k(g, x, 0.5);
    return divisor == 1 ? x : prim_unary(g, MAP_FLOOR, mul_k(g, middle, 1 / (double)divisor));
}

/* A list for the scalar unit. A run without values takes it from the stand-in. */
static Prim *list_of(PrimGraph *g, Prim *x, const Recipe *stand_in) {
    x = dtype_is_float(x->type) ? as_integers(g, x) : x;
    before_reshape(x)->stand_in = stand_in;
    return arrange_flat(g, x);
}

/* Each pair's expert. One that is out of range goes to the spare bucket, whose lookup fails. */
static Prim *buckets_as(const Dispatch *d, Shape shape) {
    PrimGraph *g = d->g;
    double experts = (double)d->shape.experts;
    Prim *x = floats_as(g, d->choices, shape);
    if (d->buckets == d->shape.held)
        return x;
    x = prim_select(g, less_k(g, x, 0), add_k(g, x, experts), x);
    return prim_select(g, less_k(g, x, 0), number(g, x, experts), minimum_k(g, x, experts));
}

static Prim *segments_for(const Dispatch *d, Prim *counts) {
    int64_t rows = d->shape.segment_rows;
    return quotient(
        d->g, add_k(d->g, floats_as(d->g, counts, row_of(d->buckets)), (double)rows - 1), rows);
}

/* Each entry of the table is a sum over the experts: of their segments, of their rows that lie
 * before the entry's segment, or of whether all their segments do. */
static Prim *make_segments(const Dispatch *d) {
    PrimGraph *g = d->g;
    Shape across = row_of(d->buckets);
    Prim *experts = counting(g, column_of(d->buckets));
    Prim *counts = row_sums(g, equal(g, buckets_as(d, row_of(d->shape.pairs)), experts));
    Prim *is_earlier = as_floats(g, less_equal(g, counting(g, across), experts));
    Prim *ends = floats_as(g, row_sums(g, mul(g, is_earlier, segments_for(d, counts))), across);

    int64_t length = segments_length(d->shape.most_segments);
    float *numbers = arena_array(g->arena, float, length);
    float *fields = arena_array(g->arena, float, length);
    fields[0] = -1;
    for (int64_t i = SEGMENTS_HEAD; i < length; i++) {
        int64_t number = (i - SEGMENTS_HEAD) / SEGMENT_ENTRIES;
        numbers[i] = (float)number;
        fields[i] = (float)((i - SEGMENTS_HEAD) % SEGMENT_ENTRIES);
    }
    Prim *segment = floats_as(g, arrange_floats(g, numbers, length), column_of(length));
    Prim *field = floats_as(g, arrange_floats(g, fields, length), column_of(length));
    Prim *own = segments_for(d, counts);
    Prim *past = add(g, sub(g, segment, ends), own);
    Prim *rows = minimum(g, maximum_k(g, mul_k(g, past, (double)d->shape.segment_rows), 0),
                         floats_as(g, counts, across));
    Prim *is_done = as_floats(g, less_equal(g, ends, segment));
    Prim *terms = prim_select(g, less_k(g, field, SEGMENT_START), own,
                              prim_select(g, less_k(g, field, SEGMENT_MATRIX), rows, is_done));
    return list_of(g, row_sums(g, terms), d->assumed.segments);
}

static Prim *sort_key_as(const Dispatch *d, Shape shape) {
    return add(d->g, mul_k(d->g, buckets_as(d, shape), (double)d->shape.pairs),
               counting(d->g, shape));
}

/* A pair's row is the count of the pairs that come before it. */
static void sort_pairs(Dispatch *d) {
    PrimGraph *g = d->g;
    int64_t pairs = d->shape.pairs;
    if (pairs <= MOST_COMPARED_PAIRS && pairs * (d->shape.experts + 1) <= MOST_EXACT) {
        Prim *is_before = less(g, sort_key_as(d, row_of(pairs)), sort_key_as(d, column_of(pairs)));
        d->places = list_of(g, row_sums(g, is_before), d->assumed.places);
        return;
    }
    Prim *sort = prim_sort(g, buckets_as(d, (Shape){3, {1, 1, pairs}}), pairs, true);
    d->order = list_of(g, prim_positions(g, sort), d->assumed.order);
    Shape list = column_of(pairs);
    Prim *places =
        prim_scatter(g, prim_splat(g, DTYPE_I32, &list, 0), d->order,
                     prim_iota(g, DTYPE_I32, &list, 0), (ScatterMode){.is_unique = true});
    d->places = list_of(g, places, d->assumed.places);
}

/* By sorted row: the row that it is of a matrix whose rows each serve `repeats` pairs. */
static Prim *sources_of(Dispatch *d, int64_t repeats) {
    PrimGraph *g = d->g;
    int64_t pairs = d->shape.pairs;
    Prim *sources = map_get_bytes(&d->sources, &repeats, sizeof repeats);
    if (sources || (d->order && repeats == 1))
        return sources ? sources : d->order;
    Prim *order = d->order ? as_floats(g, d->order) : NULL;
    if (!order) {
        Prim *is_here =
            equal(g, floats_as(g, d->places, row_of(pairs)), counting(g, column_of(pairs)));
        order = row_sums(g, mul(g, as_floats(g, is_here), counting(g, row_of(pairs))));
    }
    const Recipe *assumed = d->assumed.order;
    sources = list_of(g, quotient(g, order, repeats),
                      assumed ? routing_divided(g->arena, assumed, repeats) : NULL);
    map_put_bytes(g->arena, &d->sources, &repeats, sizeof repeats, sources);
    return sources;
}

/* ---- Values in sorted rows, as [1, pairs, columns] ---- */

static int64_t rows_of(const Shape *shape) {
    return shape_extent(shape, 0, shape->rank > 0 ? shape->rank - 1 : 0);
}

/* Gathers the rows of `x`, which broadcasts to `whole` but for its columns. */
static Prim *gather_sorted(Dispatch *d, Prim *x, Shape whole) {
    PrimGraph *g = d->g;
    int64_t columns = whole.dim[whole.rank - 1] = shape_from_end(&x->shape, 1);
    /* Rows that repeat along the innermost axes need not be written out. */
    for (int back = 2; back <= whole.rank && shape_from_end(&x->shape, back) == 1; back++)
        whole.dim[whole.rank - back] = 1;
    int64_t rows = rows_of(&whole);
    const Prim *key[] = {before_reshape(x), sources_of(d, d->shape.pairs / rows)};
    bool is_plain = rows == rows_of(&x->shape);
    Prim *sorted = is_plain ? map_get_bytes(&d->gathered, key, sizeof key) : NULL;
    if (sorted)
        return sorted;
    x = prim_reshape(g, prim_expand(g, x, &whole), &(Shape){3, {1, rows, columns}});
    sorted = prim_gather(g, x, sources_of(d, d->shape.pairs / rows), 1);
    if (is_plain)
        map_put_bytes(g->arena, &d->gathered, key, sizeof key, sorted);
    return sorted;
}

/* The name decides how a value is stored. */
static Prim *named_after(PrimGraph *g, Prim *sorted, const char *name, bool is_wide) {
    sorted->name = name ? arena_printf(g->arena, "%s/sorted", name) : NULL;
    sorted->is_wide = is_wide;
    return sorted;
}

static Prim *before_unsorting(Dispatch *d, Prim *x, int depth);

static Prim *sorted_map(Dispatch *d, const Prim *map, int depth) {
    Prim *inputs[3] = {0};
    bool has_sorted_input = false;
    for (int i = 0; i < map->inputs.count; i++) {
        inputs[i] = before_unsorting(d, input_of(map, i), depth);
        has_sorted_input |= inputs[i] != NULL;
    }
    for (int i = 0; has_sorted_input && i < map->inputs.count; i++) {
        Prim *input = input_of(map, i);
        if (!inputs[i] && rows_of(&input->shape) == 1)
            inputs[i] = input->shape.rank > 1 ? arrange_flat(d->g, input) : input;
        else if (!inputs[i])
            inputs[i] = gather_sorted(d, input, map->shape);
    }
    return has_sorted_input ? prim_map_like(d->g, map, inputs) : NULL;
}

/* One step that works within each row, applied to the sorted rows; or NULL. */
static Prim *sorted_step(Dispatch *d, const Prim *x, int depth) {
    int last = x->shape.rank - 1;
    if (x->kind == PRIM_MAP)
        return sorted_map(d, x, depth);
    bool cuts_columns =
        x->kind == PRIM_SLICE && x->shape.dim[last] < input_of(x, 0)->shape.dim[last];
    if (!cuts_columns && !(x->kind == PRIM_REDUCE && x->axes == 1U << last))
        return NULL;
    Prim *input = before_unsorting(d, input_of(x, 0), depth);
    if (!input)
        return NULL;
    Prim *step = cuts_columns
                     ? prim_slice(d->g, input, 2, x->start[last], x->shape.dim[last], x->step[last])
                     : prim_reduce(d->g, x->reduce, input, 1U << 2);
    step->node = x->node;
    return step;
}

/* `x` in sorted rows, if it comes from a product's sorted results row by row; or else NULL. */
static Prim *before_unsorting(Dispatch *d, Prim *x, int depth) {
    if (rows_of(&x->shape) != d->shape.pairs || depth == DEEPEST_STEPS)
        return NULL;
    if (x->kind == PRIM_RESHAPE)
        return before_unsorting(d, input_of(x, 0), depth + 1);
    Prim *known = map_get_bytes(&d->sorted, &x, sizeof(Prim *));
    if (!known) {
        known = sorted_step(d, x, depth + 1);
        known = known ? named_after(d->g, known, x->name, x->is_wide) : x;
        map_put_bytes(d->g->arena, &d->sorted, &x, sizeof(Prim *), known);
    }
    return known == x ? NULL : known;
}

/* `x`, which broadcasts to the pairs in `shape`, in sorted rows. */
static Prim *sorted_rows(Dispatch *d, Prim *x, const Shape *shape) {
    Prim *rows = before_unsorting(d, x, 0);
    return rows ? rows : gather_sorted(d, x, *shape);
}

/* Puts sorted rows back in the order of the pairs. */
static Prim *unsorted(Dispatch *d, Prim *sorted, const Shape *shape) {
    Prim *rows = before_reshape(prim_gather(d->g, sorted, d->places, 1));
    map_put_bytes(d->g->arena, &d->sorted, &rows, sizeof(Prim *), sorted);
    return prim_reshape(d->g, rows, shape);
}

/* `scales` is NULL, or as for prim_scale_by_matrix. */
static Prim *sorted_product(const Expansion *e, Dispatch *d, Prim *a, Prim *stack, Prim *scales,
                            const Shape *shape) {
    PrimGraph *g = d->g;
    Prim *rows = sorted_rows(d, a, shape);
    Prim *operands[] = {rows, stack, d->segments, scales};
    Prim *sums = scales ? prim_scale_by_matrix(g, operands, d->shape.segment_rows)
                        : prim_matmul_ragged(g, rows, stack, d->segments, d->shape.segment_rows);
    sums->is_sparse = e->node->has_sparse_weights;
    sums->has_spare_rows = d->shape.held < d->shape.experts;
    /* The sums of 8-bit operands are not yet scaled. */
    named_after(g, sums, expand_output(e)->name,
                expand_output(e)->is_wide || dtype_bytes(a->type) == 1);
    return unsorted(d, sums, shape);
}

/* ---- Choosing the form ---- */

/* A segment holds all the rows of nearly any expert, or else an even share of them. */
static int64_t segment_rows_for(const Chip *chip, const RoutingShape *shape) {
    double mean = (double)shape->pairs / (double)shape->experts;
    int64_t rows = min_i64((int64_t)(mean + 3 * sqrt(mean)) + 1, shape->pairs);
    int64_t room = chip->l0c_size / (FEWEST_COLUMNS * (int64_t)sizeof(float)) / FRACTAL_ROWS;
    int64_t most = min_i64(max_i64(room, 1) * FRACTAL_ROWS, LONGEST_SEGMENT);
    return round_up(ceil_div(rows, ceil_div(rows, most)), FRACTAL_ROWS);
}

static bool sorting_pays(const Chip *chip, const RoutingShape *shape, const Prim *stack) {
    int64_t matrix_bytes = stack->shape.dim[1] * stack->shape.dim[2] * dtype_bytes(stack->type);
    bool is_sparse = shape->pairs * SPARSE_EXPERTS <= shape->experts &&
                     shape->pairs * matrix_bytes <= chip->l2_size;
    return shape->pairs > shape->chosen && !is_sparse &&
           max_i64(shape->pairs, shape->experts) < MOST_EXACT;
}

/* Layers of one shape share their routing, so that fast timing can repeat their kernels. */
static RoutingTables assumed_tables(Expansion *e, const RoutingShape *shape) {
    Arena *arena = e->g->arena;
    RoutingTables *tables = map_get_bytes(&e->routings, shape, sizeof *shape);
    if (!tables) {
        tables = arena_new(arena, RoutingTables);
        *tables = routing_assume(arena, &e->routing, shape);
        map_put_bytes(arena, &e->routings, shape, sizeof *shape, tables);
    }
    return *tables;
}

/* With expert parallelism the stack is the first part of a larger one, whose extent the Gather
 * states. Its indices are clamped to the stack, and nothing uses the results of those that were
 * beyond it. Sorting by the indices as they were before lets the product skip those rows. */
static int64_t experts_on_all_chips(const Expansion *e, const Stacked *found) {
    const Node *gather = e->node->inputs.items[1]->producer;
    int64_t held = found->stack->shape.dim[0];
    bool is_part = node_is(gather, OP_Gather) && prim_is_map(found->choices, MAP_MIN);
    return is_part ? attr_int(&gather->op.attrs, "whole_extent", held) : held;
}

/* The first product with these choices decides whether the pairs are sorted. */
static Dispatch *dispatch_for(Expansion *e, const Stacked *found, bool has_single_rows) {
    int64_t held = found->stack->shape.dim[0];
    int64_t experts = has_single_rows ? experts_on_all_chips(e, found) : held;
    Prim *choices = held < experts ? input_of(found->choices, 0) : found->choices;
    int64_t key[] = {choices->id, experts, has_single_rows};
    Dispatch *d = map_get_bytes(&e->dispatches, key, sizeof key);
    if (d)
        return d;
    d = arena_new(e->g->arena, Dispatch);
    map_put_bytes(e->g->arena, &e->dispatches, key, sizeof key, d);
    int64_t chosen = choices->shape.rank > 1 ? shape_from_end(&choices->shape, 1) : 1;
    bool is_in_range = choices->kind == PRIM_POSITIONS &&
                       input_of(input_of(choices, 0), 0)->shape.dim[2] <= experts;
    *d = (Dispatch){
        e->g,
        choices,
        {shape_elements(&choices->shape), chosen <= experts ? chosen : 1, experts, .held = held},
        held < experts ? held : experts + !is_in_range};
    RoutingShape *shape = &d->shape;
    if (held < experts || (has_single_rows && sorting_pays(e->chip, shape, found->stack))) {
        shape->segment_rows = segment_rows_for(e->chip, shape);
        shape->most_segments =
            min_i64(shape->pairs, d->buckets + shape->pairs / shape->segment_rows);
    }
    if (choices->kind != PRIM_CONSTANT && choices->kind != PRIM_INPUT) {
        d->assumed = assumed_tables(e, shape);
        choices->stand_in = d->assumed.choices;
        choices->ends_kernel = true;
    }
    if (shape->segment_rows > 0) {
        sort_pairs(d);
        d->segments = make_segments(d);
    }
    return d;
}

/* NULL unless `b` is gathered from a stack, with a choice for each matrix of the product. */
static Dispatch *find_dispatch(Expansion *e, const Prim *a, Prim *b, Stacked *found, Shape *shape) {
    if (e->node->has_counts || !find_stack(e->g, b, found) ||
        !prim_product_shape(a->shape, b->shape, shape) ||
        shape_extent(shape, 0, shape->rank - 2) != shape_elements(&found->batch))
        return NULL;
    return dispatch_for(e, found, shape_from_end(&a->shape, 2) == 1);
}

static Prim *grouped_product(Expansion *e, Prim *a, Prim *b) {
    PrimGraph *g = e->g;
    Stacked found;
    Shape shape;
    Dispatch *d = find_dispatch(e, a, b, &found, &shape);
    if (!d)
        return NULL;
    if (d->segments)
        return sorted_product(e, d, a, found.stack, NULL, &shape);
    Prim *sums =
        prim_matmul_chosen(g, a, found.stack, prim_reshape(g, found.choices, &found.batch));
    sums->is_sparse = e->node->has_sparse_weights;
    return sums;
}

Prim *experts_gather_alike(PrimGraph *g, Prim *gathered, Prim *stack) {
    Stacked found;
    if (prim_swaps_last_axes(gathered) || !find_stack(g, gathered, &found))
        return NULL;
    return prim_gather(g, stack, prim_reshape(g, found.choices, &found.batch), 0);
}

Prim *experts_product(Expansion *e, Prim *a, Prim *b) {
    Prim *product = grouped_product(e, a, b);
    Stacked found;
    if (product || shape_from_end(&b->shape, 1) != 1 || a->kind == PRIM_TRANSPOSE ||
        !find_stack(e->g, a, &found))
        return product;
    /* Matrices times columns are the transposes of rows times matrices. */
    Shape rows = b->shape;
    rows.dim[rows.rank - 1] = rows.dim[rows.rank - 2];
    rows.dim[rows.rank - 2] = 1;
    return grouped_product(e, prim_reshape(e->g, b, &rows), transposed(e->g, a));
}

/* Whether the Fixpipe may apply these scales, and round the sums to float16 as it does. */
static bool suits_fixpipe(const Expansion *e, const Prim *scales, const Prim *stack) {
    Shape by_column = {3, {stack->shape.dim[0], 1, stack->shape.dim[2]}};
    return scales && scales->kind == PRIM_CONSTANT && shape_equal(&scales->shape, &by_column) &&
           e->narrows_floats && !expand_output(e)->is_wide && fuse_has_scale_table(e->chip) &&
           route_is_direct(e->chip, SPACE_L0C, SPACE_GM) &&
           !route_is_direct(e->chip, SPACE_L0C, SPACE_UB);
}

Prim *experts_scaled_product(Expansion *e, Prim *a, Prim *row_scales, Prim *b, Prim *stack_scales) {
    PrimGraph *g = e->g;
    Stacked found;
    Shape shape;
    Dispatch *d = find_dispatch(e, a, b, &found, &shape);
    if (!d || !d->segments)
        return NULL;
    /* In units of a row's largest element, the results are well within float16. */
    bool by_fixpipe = suits_fixpipe(e, stack_scales, found.stack);
    double unit = by_fixpipe ? dtype_largest(a->type) : 1;
    Prim *in_units = by_fixpipe ? mul_k(g, stack_scales, 1 / unit) : NULL;
    Prim *x = as_floats(g, sorted_product(e, d, a, found.stack, in_units, &shape));
    if (stack_scales && !by_fixpipe) {
        bool is_stack = stack_scales->shape.rank == 3;
        x = mul(g, x, is_stack ? experts_gather_alike(g, b, stack_scales) : stack_scales);
    }
    /* Scaled results are narrower than the sums, so they are what is put back in order. */
    if (shape_elements(&row_scales->shape) > 1)
        row_scales = sorted_rows(d, row_scales, &shape);
    else
        row_scales = arrange_flat(g, row_scales);
    x = mul(g, sorted_rows(d, x, &shape), mul_k(g, row_scales, unit));
    return unsorted(d, named_after(g, x, expand_output(e)->name, expand_output(e)->is_wide),
                    &shape);
}
