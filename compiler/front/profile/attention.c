/* Translates fused attention. The profiler records neither the order of the axes nor the number of
 * heads, so both are guessed from the shapes of the queries and the keys unless the row has
 * attributes. In the names of axis orders, B is the batch, S the sequence, T all the tokens of a
 * batch, N the heads and D a head's width. */
#include "compiler/front/profile/translation.h"

#include <string.h>

enum {
    WIDEST_HEAD = 576,
    MOST_HEADS = 256,
    USUAL_HEAD = 128,
};

typedef struct {
    int64_t batch, queries, keys, heads, key_heads, head;
    bool has_heads_first; /* BNSD */
    int64_t rotated; /* the features that queries and keys have beyond `head`, and values lack */
} Attention;

static bool is_valid(const Attention *a) {
    Shape scores = {5, {a->batch, a->heads, a->queries, a->keys, a->head}};
    return a->key_heads > 0 && a->heads <= MOST_HEADS && a->heads % a->key_heads == 0 &&
           shape_is_valid(&scores) && shape_elements(&scores) > 0;
}

static Attention from_attributes(const Translation *t) {
    int64_t heads = row_number(t, "heads", 0);
    return (Attention){row_number(t, "batch", 0),
                       row_number(t, "sq", 0),
                       row_number(t, "skv", 0),
                       heads,
                       row_number(t, "kv_heads", heads),
                       row_number(t, "head_dim", 0),
                       strstr(t->task->attributes, "layout=BNSD")};
}

/* If both BSND and BNSD fit, the order with the longer sequence is taken. */
static Attention from_four_axes(const int64_t *q, const int64_t *k) {
    Attention bsnd = {q[0], q[1], k[1], q[2], k[2], q[3]};
    Attention bnsd = {q[0], q[2], k[2], q[1], k[1], q[3], true};
    return is_valid(&bnsd) && (!is_valid(&bsnd) || bnsd.keys > bsnd.keys) ? bnsd : bsnd;
}

/* A paged cache is [pages, tokens in a page, ...]. The lengths of the sequences are data, so each
 * sequence is taken to fill its row of the page table, or an equal share of the cache if there is
 * no table. */
static Attention from_pages(const Translation *t, const Shape *q, const Shape *k) {
    int64_t pages = max_i64(k->dim[0] / q->dim[0], 1);
    for (int i = 3; i < t->task->inputs.count; i++) {
        ProfileTensor table = row_input(t, i);
        if (table.type == DTYPE_I32 && table.shape.rank == 2 && table.shape.dim[0] == q->dim[0])
            pages = min_i64(pages, table.shape.dim[1]);
    }
    int64_t head = q->dim[q->rank - 1] <= WIDEST_HEAD ? q->dim[q->rank - 1] : USUAL_HEAD;
    return (Attention){q->dim[0],
                       1,
                       pages * k->dim[1],
                       shape_elements(q) / q->dim[0] / head,
                       shape_elements(k) / k->dim[0] / k->dim[1] / head,
                       head};
}

/* The order is TND, or else BSH or SBH, where H joins the heads and their widths. */
static Attention from_three_axes(const int64_t *q, const int64_t *k) {
    Attention tnd = {1, q[0], k[0], q[1], k[1], q[2]};
    if (q[2] == k[2] && q[2] <= WIDEST_HEAD && q[0] == k[0] && q[0] > q[1] && is_valid(&tnd))
        return tnd;
    int64_t head = gcd_i64(gcd_i64(q[2], k[2]), USUAL_HEAD);
    int batch_axis = q[1] == k[1] && (q[0] != k[0] || q[0] > q[1]);
    return (Attention){q[batch_axis], q[!batch_axis], k[!batch_axis],
                       q[2] / head,   k[2] / head,    head};
}

static Attention from_shapes(const Translation *t, const Shape *q, const Shape *k) {
    if (q->rank < 3 || k->rank < 3 || shape_elements(k) == 0)
        return (Attention){0};
    bool is_sequence_first = q->rank == 3 && q->dim[1] == k->dim[1] && q->dim[2] > WIDEST_HEAD;
    if (q->rank != k->rank || (q->dim[0] != k->dim[0] && !is_sequence_first))
        return from_pages(t, q, k);
    return q->rank == 4 ? from_four_axes(q->dim, k->dim) : from_three_axes(q->dim, k->dim);
}

/* Whether this input is like the one before it, but for a narrower last axis. */
static bool is_rotated_part(const Translation *t, int index) {
    Shape plain = row_input(t, index - 1).shape;
    Shape part = row_input(t, index).shape;
    return plain.rank == 4 && part.rank == 4 && part.dim[3] < plain.dim[3] &&
           memcmp(plain.dim, part.dim, 3 * sizeof *part.dim) == 0;
}

/* Latent attention lists the queries and the keys each in two parts, and then the values. */
static Attention from_latent_parts(const Translation *t) {
    if (!is_rotated_part(t, 1) || !is_rotated_part(t, 3))
        return (Attention){0};
    ProfileTensor keys = row_input(t, 2);
    Attention a = from_four_axes(t->first.shape.dim, keys.shape.dim);
    a.rotated = row_input(t, 1).shape.dim[3];
    return a;
}

static bool has_mask(const Translation *t) {
    for (int i = 3; i < t->task->inputs.count; i++) {
        ProfileTensor input = row_input(t, i);
        if (dtype_bytes(input.type) == 1 && input.shape.rank >= 2)
            return true;
    }
    return false;
}

static Expr *sequence(Translation *t, const Attention *a, int64_t length, int64_t heads,
                      int64_t width, OperandRole role) {
    Shape shape = a->has_heads_first ? (Shape){4, {a->batch, heads, length, width}}
                                     : (Shape){3, {a->batch, length, heads * width}};
    return row_operand(t, (RowOperand){t->first.type, shape, .role = role});
}

Expr *row_attention(Translation *t, int64_t *joined_heads) {
    Attention a = from_attributes(t);
    ProfileTensor keys = row_input(t, 1);
    if (!is_valid(&a))
        a = from_latent_parts(t);
    if (!is_valid(&a))
        a = from_shapes(t, &t->first.shape, &keys.shape);
    if (!is_valid(&a))
        return NULL;
    /* A few new queries see nearly all of a cache, whatever the mask. */
    bool is_causal =
        a.queries == a.keys && row_number(t, "causal", row_number(t, "is_causal", has_mask(t)));
    bool is_cached = a.queries < a.keys && t->task->cache == CACHE_NETWORK;
    OperandRole role = is_cached ? OPERAND_WEIGHT : OPERAND_ACTIVATION;
    Expr *causal = expr_int(t->arena, "is_causal", is_causal);
    Expr *q = sequence(t, &a, a.queries, a.heads, a.head + a.rotated, OPERAND_ACTIVATION);
    Expr *k = sequence(t, &a, a.keys, a.key_heads, a.head + a.rotated, role);
    Expr *v = sequence(t, &a, a.keys, a.key_heads, a.head, role);
    *joined_heads = a.has_heads_first ? 1 : a.heads;
    if (a.has_heads_first)
        return row_call(t, "Attention", causal, q, k, v);
    return row_call(t, "Attention", causal, expr_int(t->arena, "q_num_heads", a.heads),
                    expr_int(t->arena, "kv_num_heads", a.key_heads), q, k, v);
}

Expr *translate_attention(Translation *t) {
    return row_attention(t, &(int64_t){0});
}

/* Each query attends only to the keys that its list names, so it is a sequence of its own. The
 * inputs are the queries, the keys, the values and the lists, whose last axis is the count of keys.
 */
Expr *translate_sparse_attention(Translation *t) {
    ProfileTensor keys = row_input(t, 1);
    ProfileTensor values = row_input(t, 2);
    ProfileTensor lists = row_input(t, 3);
    int rank = t->first.shape.rank;
    if (rank < 3 || keys.shape.rank < 3 || values.shape.rank < 3 || lists.shape.rank != rank ||
        shape_elements(&keys.shape) == 0 || shape_elements(&lists.shape) == 0)
        return NULL;
    bool has_heads_first = strstr(t->task->attributes, "ayout=BNSD");
    int heads_axis = has_heads_first ? 1 : rank - 2;
    Attention a = {.queries = 1,
                   .keys = lists.shape.dim[rank - 1],
                   .heads = t->first.shape.dim[heads_axis],
                   .key_heads = lists.shape.dim[heads_axis],
                   .head = t->first.shape.dim[rank - 1],
                   .has_heads_first = true};
    a.batch = shape_elements(&lists.shape) / a.keys / a.key_heads;
    if (!is_valid(&a))
        return NULL;
    Expr *chosen = row_activation(t, DTYPE_I32, (Shape){3, {a.batch, a.key_heads, a.keys}});
    Shape pool = {2, {shape_extent(&keys.shape, 0, keys.shape.rank - 1), a.head}};
    Expr *q = sequence(t, &a, 1, a.heads, a.head, OPERAND_ACTIVATION);
    Expr *k = row_call(t, "Gather", row_activation(t, t->first.type, pool), chosen);
    pool.dim[1] = shape_from_end(&values.shape, 1);
    Expr *v = row_call(t, "Gather", row_activation(t, t->first.type, pool), chosen);
    return row_call(t, "Attention", q, k, v);
}
