/* Translates the operators that prepare a token's keys and values for attention, and write them
 * into a cache. Which slot a token takes is data, and the cache is changed in place, so only the
 * new rows move. */
#include "compiler/front/profile/translation.h"

enum {
    MOST_WRITTEN = 2, /* the keys and the values */
    USUAL_HEAD = 128,
};

static Expr *normalised(Translation *t, Expr *rows, int64_t width) {
    return row_call(t, "RMSNormalization", rows,
                    row_constant(t, t->first.type, (Shape){1, {width}}));
}

/* As in translate_rotary, the exchange of the halves is left out. */
static Expr *rotated(Translation *t, Expr *rows, Shape table) {
    Expr *cosines = row_call(t, "Mul", rows, row_activation(t, t->first.type, table));
    Expr *sines =
        row_call(t, "Mul", row_call(t, "Neg", rows), row_activation(t, t->first.type, table));
    return row_call(t, "Add", cosines, sines);
}

/* The inputs are the new keys and values, their caches and the slots, in any order. Each row goes
 * to an address that the scalar unit has read. A gather does the same work the other way round, and
 * leaves the rest of the cache alone. */
Expr *translate_cache_write(Translation *t) {
    int64_t tokens = t->first.shape.rank > 1 ? t->first.shape.dim[0] : 0;
    Expr *slots = row_activation(t, DTYPE_I32, (Shape){1, {tokens}});
    Expr *written[MOST_WRITTEN] = {0};
    for (int i = 0, count = 0; i < t->task->inputs.count && count < MOST_WRITTEN; i++) {
        ProfileTensor input = row_input(t, i);
        int64_t elements = shape_elements(&input.shape);
        if (tokens == 0 || input.shape.rank != t->first.shape.rank ||
            input.shape.dim[0] != tokens || elements == 0)
            continue;
        Expr *rows = row_activation(t, input.type, (Shape){2, {tokens, elements / tokens}});
        written[count++] = row_call(t, "Gather", rows, slots);
    }
    t->second_output = written[1];
    return written[0];
}

/* A token's latent vector is normalised, and the rest of its features are rotated. The second input
 * is the norm's scale. The slots are taken to lie in order. */
Expr *translate_latent_cache(Translation *t) {
    ProfileTensor scale = row_input(t, 1);
    int64_t width = shape_from_end(&t->first.shape, 1);
    int64_t latent = shape_elements(&scale.shape);
    if (scale.shape.rank == 0 || latent == 0 || latent >= width)
        return NULL;
    int64_t tokens = shape_elements(&t->first.shape) / width;
    Expr *rows = row_activation(t, t->first.type, (Shape){2, {tokens, width}});
    t->second_output =
        rotated(t, row_slice(t, rows, -1, latent, width), (Shape){2, {tokens, width - latent}});
    return normalised(t, row_slice(t, rows, -1, 0, latent), latent);
}

/* The first input has the queries, keys and values side by side. The values' few heads are
 * normalised and rotated with the others, since the row may not say how many they are. */
Expr *translate_split_heads(Translation *t) {
    int64_t width = shape_from_end(&t->first.shape, 1);
    int64_t head = gcd_i64(width, max_i64(row_number(t, "head_dim", USUAL_HEAD), 1));
    int64_t tokens = shape_elements(&t->first.shape) / width;
    Expr *heads = row_activation(t, t->first.type, (Shape){3, {tokens, width / head, head}});
    return rotated(t, normalised(t, heads, head), (Shape){3, {tokens, 1, head}});
}
