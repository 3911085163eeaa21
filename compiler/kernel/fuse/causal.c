/* Recognises a causal mask, which hides the keys beyond a diagonal. The diagonal is the index of
 * the last key that the first query sees.
 *
 * Exporters write the mask as a constant triangle, or compute it from the positions of keys and
 * queries in many ways. So its primitives are evaluated symbolically, and a computed mask takes no
 * time or memory to recognise, whatever its size. A triangle that is combined with another mask,
 * such as one for padding, is taken out of it and applied last. */
#include "compiler/kernel/expand/algebra.h"
#include "compiler/kernel/fuse/fuser.h"

#include <math.h>

/* A finite score this low gives a weight of exactly zero beside any ordinary score. */
#define LOWEST_SEEN_SCORE (-1e30)

enum {
    MOST_INSPECTED = 1 << 24,
    MOST_STEPS = 48,
};

typedef enum {
    PATTERN_UNKNOWN,
    PATTERN_LINEAR,   /* key x per_key + query x per_query + shown */
    PATTERN_TRIANGLE, /* `shown` where key - query is at most the diagonal, and else `hidden` */
} PatternKind;

/* The elements of a prim, by the positions of the key and the query. NaN stands for a value that
 * depends on data. */
typedef struct {
    PatternKind kind;
    double shown, hidden;
    double per_key, per_query;
    double diagonal;
} Pattern;

typedef struct {
    Arena *arena;
    Map *constants; /* the patterns of those that have been inspected */
    int64_t queries, keys;
    int steps_left;
    bool has_met_data;
} MaskReader;

static bool is_uniform(const Pattern *pattern) {
    return pattern->kind == PATTERN_LINEAR && pattern->per_key == 0 && pattern->per_query == 0;
}

static Pattern pattern_of_values(const Tensor *values) {
    int64_t count = shape_elements(&values->shape);
    int64_t keys = shape_from_end(&values->shape, 1);
    double first = tensor_get(values, 0);
    /* Positions count keys, or queries, or the keys beyond each query. */
    int64_t per_key = keys > 1;
    int64_t per_query = keys == count ? 0 : keys == 1 ? 1 : -1;
    bool is_linear = true;
    for (int64_t i = 1; i < count && is_linear; i++) {
        int64_t distance = i % keys * per_key + i / keys * per_query;
        is_linear = tensor_get(values, i) == first + (double)distance;
    }
    if (is_linear)
        return (Pattern){PATTERN_LINEAR, first, first, (double)per_key, (double)per_query};

    int64_t diagonal = 0;
    while (diagonal + 1 < keys && tensor_get(values, diagonal + 1) == first)
        diagonal++;
    double last = tensor_get(values, keys - 1);
    for (int64_t i = 0; i < count; i++) {
        if (tensor_get(values, i) != (i % keys <= i / keys + diagonal ? first : last))
            return (Pattern){PATTERN_UNKNOWN};
    }
    return (Pattern){PATTERN_TRIANGLE, first, last, .diagonal = (double)diagonal};
}

/* Evaluates a constant that the model holds inline or computes. Weight files are never read. */
static Pattern pattern_of_constant(MaskReader *r, const Prim *prim) {
    Pattern *known = map_get_bytes(r->constants, &prim->id, sizeof prim->id);
    if (!known) {
        known = arena_new(r->arena, Pattern);
        Arena scratch = arena_beside(r->arena);
        Tensor values;
        if (shape_elements(&prim->shape) <= MOST_INSPECTED &&
            !recipe_uses(prim->constant, RECIPE_SEED) &&
            !recipe_uses(prim->constant, RECIPE_FILE) &&
            recipe_evaluate(&scratch, prim->constant, &values, &(Error){0}))
            *known = pattern_of_values(&values);
        arena_free(&scratch);
        map_put_bytes(r->arena, r->constants, &prim->id, sizeof prim->id, known);
    }
    /* A triangle that was broadcast would no longer be one. */
    bool is_whole = shape_elements(&prim->shape) == r->queries * r->keys;
    return known->kind != PATTERN_TRIANGLE || is_whole ? *known : (Pattern){PATTERN_UNKNOWN};
}

/* A map of numbers. */
static double apply(const Prim *map, double a, double b, double c) {
    if (map->map == MAP_SELECT)
        return isnan(a) ? a : a != 0 ? b : c;
    bool is_logic = map->type == DTYPE_BOOL && (map->map == MAP_AND || map->map == MAP_OR);
    double decisive = is_logic ? map->map == MAP_OR : map->map == MAP_ADD ? -INFINITY : NAN;
    if (a == decisive || b == decisive)
        return decisive;
    if (isnan(a) || isnan(b))
        return NAN;
    if (is_logic)
        return a;
    if (map->map == MAP_EQUAL)
        return a == b;
    if (map->map == MAP_CAST && map->type == DTYPE_BOOL)
        return a != 0;
    double result = map->map == MAP_CAST  ? a
                    : map->map <= MAP_MIN ? map_of_numbers(map->map, a, b)
                                          : NAN;
    bool is_exact = dtype_is_float(map->type) || result == 0 || result == 1;
    return is_exact ? result : NAN;
}

static Pattern of_positions(const Prim *map, Pattern a, Pattern b) {
    double sign = map->map == MAP_ADD ? 1 : -1;
    Pattern sum = {PATTERN_LINEAR, a.shown + sign * b.shown, a.shown + sign * b.shown,
                   a.per_key + sign * b.per_key, a.per_query + sign * b.per_query};
    /* Narrower types would round or wrap the positions. */
    bool is_wide = dtype_bytes(map->type) >= 4 && sum.shown == floor(sum.shown);
    if (is_wide && (map->map == MAP_ADD || map->map == MAP_SUB || map->map == MAP_CAST))
        return sum;
    bool is_strict = map->map == MAP_LESS;
    if ((!is_strict && map->map != MAP_LESS_EQUAL) || fabs(sum.per_key) != 1 ||
        sum.per_query != -sum.per_key)
        return (Pattern){PATTERN_UNKNOWN};
    /* The comparison holds where per_key x (key - query) is at most this. */
    double most = is_strict ? ceil(-sum.shown) - 1 : floor(-sum.shown);
    return sum.per_key > 0 ? (Pattern){PATTERN_TRIANGLE, 1, 0, .diagonal = most}
                           : (Pattern){PATTERN_TRIANGLE, 0, 1, .diagonal = -most - 1};
}

static Pattern of_triangles(const Prim *map, Pattern in[3]) {
    Pattern result = {PATTERN_LINEAR};
    for (int i = 0; i < 3; i++) {
        if (in[i].kind != PATTERN_TRIANGLE) {
            in[i].shown = in[i].hidden = is_uniform(&in[i]) ? in[i].shown : NAN;
            continue;
        }
        if (result.kind == PATTERN_TRIANGLE && result.diagonal != in[i].diagonal)
            return (Pattern){PATTERN_UNKNOWN};
        result = in[i];
    }
    result.shown = apply(map, in[0].shown, in[1].shown, in[2].shown);
    result.hidden = apply(map, in[0].hidden, in[1].hidden, in[2].hidden);
    return result.kind == PATTERN_LINEAR && isnan(result.shown) ? (Pattern){PATTERN_UNKNOWN}
                                                                : result;
}

/* Whether a prim is one matrix of queries by keys, one row, one column, or a number. */
static bool is_one_matrix(const MaskReader *r, const Shape *shape) {
    int64_t rows = shape_from_end(shape, 2);
    int64_t columns = shape_from_end(shape, 1);
    return shape_elements(shape) == rows * columns && (rows == 1 || rows == r->queries) &&
           (columns == 1 || columns == r->keys);
}

static bool keeps_matrices(const Prim *prim) {
    return prim->kind == PRIM_EXPAND ||
           (prim->kind == PRIM_RESHAPE &&
            shape_from_end(&prim->shape, 1) == shape_from_end(&prim->inputs.items[0]->shape, 1) &&
            shape_from_end(&prim->shape, 2) == shape_from_end(&prim->inputs.items[0]->shape, 2));
}

static Pattern pattern_of(MaskReader *r, const Prim *prim) {
    if (prim->is_scalar)
        return (Pattern){PATTERN_LINEAR, prim->scalar, prim->scalar};
    if (prim->kind == PRIM_CONSTANT && is_one_matrix(r, &prim->shape))
        return pattern_of_constant(r, prim);
    if (--r->steps_left < 0 || (prim->kind != PRIM_MAP && !keeps_matrices(prim)))
        return (Pattern){PATTERN_UNKNOWN};
    Pattern in[3] = {{PATTERN_LINEAR}, {PATTERN_LINEAR}, {PATTERN_LINEAR}};
    for (int i = 0; i < prim->inputs.count; i++) {
        in[i] = pattern_of(r, prim->inputs.items[i]);
        r->has_met_data |= in[i].kind == PATTERN_UNKNOWN;
    }
    /* Without its triangle, a mask that depends on data would no longer have the shape to reshape.
     */
    if (prim->kind != PRIM_MAP)
        return prim->kind == PRIM_RESHAPE && isnan(in[0].shown) ? (Pattern){PATTERN_UNKNOWN}
                                                                : in[0];
    bool are_positions = prim->map != MAP_SELECT && in[0].kind == PATTERN_LINEAR &&
                         in[1].kind == PATTERN_LINEAR &&
                         !(is_uniform(&in[0]) && is_uniform(&in[1]));
    return are_positions ? of_positions(prim, in[0], in[1]) : of_triangles(prim, in);
}

static MaskReader reader_for(Arena *arena, Map *masks, const Prim *scores) {
    return (MaskReader){arena, masks, shape_from_end(&scores->shape, 2),
                        shape_from_end(&scores->shape, 1), MOST_STEPS};
}

/* Every query must see a key. */
static bool is_causal(const Pattern *pattern) {
    return pattern->kind == PATTERN_TRIANGLE && pattern->diagonal >= 0 &&
           pattern->diagonal < INT32_MAX;
}

bool attention_is_causal_mask(Arena *arena, Map *masks, const Prim *masked, const Prim *scores,
                              bool is_only_step, int64_t *offset) {
    MaskReader r = reader_for(arena, masks, masked);
    Prim *const *inputs = masked->inputs.items;
    bool adds = masked->map == MAP_ADD;
    if (!adds && (masked->map != MAP_SELECT || inputs[0] == scores))
        return false;
    Pattern mask = pattern_of(&r, inputs[adds && inputs[0] == scores]);
    if (!is_causal(&mask) || r.has_met_data)
        return false;
    *offset = (int64_t)mask.diagonal;
    /* Another mask may have put all of a row as low as a finite filling. */
    double highest = is_only_step ? LOWEST_SEEN_SCORE : -INFINITY;
    if (adds)
        return mask.shown == 0 && mask.hidden <= highest;
    bool scores_come_first = inputs[1] == scores;
    const Prim *filling = inputs[scores_come_first ? 2 : 1];
    return mask.shown == scores_come_first && mask.hidden == !scores_come_first &&
           filling->is_scalar && filling->scalar <= highest;
}

bool attention_clears_future(Arena *arena, Map *masks, const Prim *prim, int64_t *offset) {
    if (!prim_is_map(prim, MAP_SELECT) || !prim_is_number(prim->inputs.items[2], 0))
        return false;
    MaskReader r = reader_for(arena, masks, prim);
    Pattern mask = pattern_of(&r, prim->inputs.items[0]);
    if (!is_causal(&mask) || r.has_met_data || mask.shown != 1 || mask.hidden != 0)
        return false;
    *offset = (int64_t)mask.diagonal;
    return true;
}

bool attention_numbers_keys(Arena *arena, Map *masks, const Prim *scores, const Prim *positions,
                            bool *is_staggered) {
    MaskReader r = reader_for(arena, masks, scores);
    Pattern pattern = pattern_of(&r, positions);
    *is_staggered = pattern.per_query == -1;
    return pattern.kind == PATTERN_LINEAR && pattern.per_key == 1 &&
           (*is_staggered ? pattern.shown == (double)(r.queries - 1)
                          : pattern.shown == 0 && pattern.per_query == 0);
}

/* What a prim is on the shown side of the diagonal. Layers that share a mask share its copy. */
static Prim *without_triangle(PrimGraph *g, MaskReader r, Map *copies, Prim *prim,
                              double diagonal) {
    MaskReader fresh = r;
    Pattern pattern = pattern_of(&fresh, prim);
    if (pattern.kind != PATTERN_TRIANGLE || pattern.diagonal != diagonal)
        return prim;
    if (!isnan(pattern.shown))
        return prim_scalar(g, prim->type, pattern.shown);
    Prim *copy = map_get_bytes(copies, &prim->id, sizeof prim->id);
    if (copy)
        return copy;
    Prim *inputs[3] = {0};
    for (int i = 0; i < prim->inputs.count; i++)
        inputs[i] = without_triangle(g, r, copies, prim->inputs.items[i], diagonal);
    copy = prim->kind == PRIM_MAP ? prim_map_like(g, prim, inputs) : inputs[0];
    map_put_bytes(g->arena, copies, &prim->id, sizeof prim->id, copy);
    return copy;
}

/* Only minus infinity will do. Under a finite filling, a row that sees no key spreads its weight
 * beyond the diagonal. */
void attention_move_causal_mask_last(PrimGraph *g, Map *masks, Map *copies, Prim *scores) {
    MaskReader r = reader_for(g->arena, masks, scores);
    MaskReader fresh = r;
    Pattern pattern = pattern_of(&fresh, scores);
    if (scores->kind != PRIM_MAP || !is_causal(&pattern) || pattern.hidden != -INFINITY ||
        r.queries == 1)
        return;
    g->node = scores->node;
    Prim *shown = without_triangle(g, r, copies, scores, pattern.diagonal);
    if (!shape_equal(&shown->shape, &scores->shape))
        return;
    Prim *key = prim_iota(g, DTYPE_F32, &scores->shape, scores->shape.rank - 1);
    Prim *query = prim_iota(g, DTYPE_F32, &scores->shape, scores->shape.rank - 2);
    Prim *last_seen = prim_binary(g, MAP_ADD, query, prim_scalar(g, DTYPE_F32, pattern.diagonal));
    Prim *is_seen = prim_binary(g, MAP_LESS_EQUAL, key, last_seen);
    scores->inputs =
        prim_select(g, is_seen, shown, prim_scalar(g, scores->type, -INFINITY))->inputs;
    scores->map = MAP_SELECT;
}
