/* Indices are hash-consed, and each carries bounds found by interval arithmetic. An index whose
 * bounds meet is a constant. */
#include "compiler/schedule/ir/index.h"

#include "base/numbers.h"

enum {
    FIRST_TABLE_SIZE = 256
};

/* The table's entry for an index equal to this one, or the free entry where one would go. */
static const Index **entry_for(const IndexPool *pool, const Index *index) {
    const uint64_t golden = 0x9e3779b97f4a7c15U;
    uint64_t hash = ((uint64_t)index->value * golden + index->kind) * golden;
    hash = ((hash + (uintptr_t)index->a) * golden + (uintptr_t)index->b) * golden;
    for (uint64_t i = hash >> 32;; i++) {
        const Index **entry = &pool->table[i & (pool->table_size - 1)];
        const Index *known = *entry;
        if (!known || (known->value == index->value && known->kind == index->kind &&
                       known->a == index->a && known->b == index->b))
            return entry;
    }
}

static const Index *intern(IndexPool *pool, Index index) {
    if (index.low == index.high && index.kind != INDEX_CONSTANT)
        return ix_constant(pool, index.low);
    if (2 * (size_t)pool->all.count >= pool->table_size) {
        pool->table_size = (size_t)max_i64(2 * (int64_t)pool->table_size, FIRST_TABLE_SIZE);
        pool->table = arena_array(pool->arena, const Index *, pool->table_size);
        for (int i = 0; i < pool->all.count; i++)
            *entry_for(pool, pool->all.items[i]) = pool->all.items[i];
    }
    const Index **entry = entry_for(pool, &index);
    if (*entry)
        return *entry;
    index.pool = pool;
    index.id = pool->all.count;
    if (index.a && index.b)
        index.level = (int)max_i64(index.a->level, index.b->level);
    *entry = arena_copy(pool->arena, &index, sizeof index);
    vec_push(pool->arena, &pool->all, *entry);
    return *entry;
}

const Index *ix_leaf(IndexPool *pool, IndexKind kind, int64_t value, int level, int64_t low,
                     int64_t high) {
    return intern(pool, (Index){.kind = kind, .value = value, .level = level, low, high});
}

static const Index *binary(IndexKind kind, const Index *a, const Index *b, int64_t low,
                           int64_t high) {
    return intern(a->pool, (Index){.kind = kind, a, b, .low = low, high});
}

const Index *ix_constant(IndexPool *pool, int64_t value) {
    return ix_leaf(pool, INDEX_CONSTANT, value, -1, value, value);
}

const Index *ix_variable(IndexPool *pool, int level, int64_t low, int64_t high) {
    return ix_leaf(pool, INDEX_VARIABLE, pool->all.count, level, low, high);
}

/* An index that is not a constant, seen as rest + atom x scale. An atom is any term but a sum. */
typedef struct {
    const Index *rest;
    const Index *atom;
    int64_t scale;
} Link;

static Link last_link(const Index *index) {
    if (index->kind == INDEX_SUM)
        return (Link){index->a, index->b, index->value};
    return (Link){ix_constant(index->pool, 0), index, 1};
}

static const Index *chain(const Index *rest, const Index *atom, int64_t scale) {
    if (scale == 0)
        return rest;
    if (scale == 1 && ix_is(rest, 0))
        return atom;
    int64_t low = rest->low + scale * (scale > 0 ? atom->low : atom->high);
    int64_t high = rest->high + scale * (scale > 0 ? atom->high : atom->low);
    return intern(rest->pool, (Index){.kind = INDEX_SUM, rest, atom, scale, .low = low, high});
}

/* Orders two different indices by their form. Their ids will not do: those follow the order in
 * which the host's C compiler evaluates arguments, so the code would differ from host to host. */
static bool comes_after(const Index *a, const Index *b) {
    while (a->level == b->level && a->kind == b->kind && a->value == b->value) {
        bool differ_on_left = a->a != b->a;
        a = differ_on_left ? a->a : a->b;
        b = differ_on_left ? b->a : b->b;
    }
    if (a->level != b->level)
        return a->level > b->level;
    return a->kind != b->kind ? a->kind > b->kind : a->value > b->value;
}

const Index *ix_add(const Index *a, const Index *b) {
    if (a->kind == INDEX_CONSTANT)
        return ix_plus(b, a->value);
    if (b->kind == INDEX_CONSTANT)
        return ix_plus(a, b->value);
    Link left = last_link(a);
    Link right = last_link(b);
    if (left.atom == right.atom)
        return chain(ix_add(left.rest, right.rest), left.atom, left.scale + right.scale);
    if (comes_after(left.atom, right.atom))
        return chain(ix_add(left.rest, b), left.atom, left.scale);
    return chain(ix_add(a, right.rest), right.atom, right.scale);
}

const Index *ix_plus(const Index *a, int64_t b) {
    if (b == 0)
        return a;
    if (a->kind == INDEX_CONSTANT)
        return ix_constant(a->pool, a->value + b);
    Link link = last_link(a);
    return chain(ix_plus(link.rest, b), link.atom, link.scale);
}

const Index *ix_times(const Index *a, int64_t b) {
    if (b == 1)
        return a;
    if (a->kind == INDEX_CONSTANT)
        return ix_constant(a->pool, a->value * b);
    Link link = last_link(a);
    return chain(ix_times(link.rest, b), link.atom, link.scale * b);
}

const Index *ix_step(const Index *a, const Index *b, int64_t scale) {
    return ix_add(a, ix_times(b, scale));
}

const Index *ix_sub(const Index *a, const Index *b) {
    return ix_step(a, b, -1);
}

const Index *ix_mul(const Index *a, const Index *b) {
    if (a->kind == INDEX_CONSTANT)
        return ix_times(b, a->value);
    if (b->kind == INDEX_CONSTANT)
        return ix_times(a, b->value);
    int64_t corners[] = {a->low * b->low, a->low * b->high, a->high * b->low, a->high * b->high};
    int64_t low = min_i64(min_i64(corners[0], corners[1]), min_i64(corners[2], corners[3]));
    int64_t high = max_i64(max_i64(corners[0], corners[1]), max_i64(corners[2], corners[3]));
    return binary(INDEX_MUL, a, b, low, high);
}

const Index *ix_min(const Index *a, const Index *b) {
    if (a == b || a->high <= b->low)
        return a;
    if (b->high <= a->low)
        return b;
    return binary(INDEX_MIN, a, b, min_i64(a->low, b->low), min_i64(a->high, b->high));
}

const Index *ix_max(const Index *a, const Index *b) {
    if (a == b || a->low >= b->high)
        return a;
    if (b->low >= a->high)
        return b;
    return binary(INDEX_MAX, a, b, max_i64(a->low, b->low), max_i64(a->high, b->high));
}

/* a / divisor where every term divides exactly, or else NULL. */
static const Index *exact_quotient(const Index *a, int64_t divisor) {
    if (a->kind == INDEX_CONSTANT)
        return a->value % divisor == 0 ? ix_constant(a->pool, a->value / divisor) : NULL;
    Link link = last_link(a);
    const Index *rest = link.scale % divisor == 0 ? exact_quotient(link.rest, divisor) : NULL;
    return rest ? chain(rest, link.atom, link.scale / divisor) : NULL;
}

const Index *ix_div(const Index *a, const Index *b) {
    const Index *exact = b->kind == INDEX_CONSTANT ? exact_quotient(a, b->value) : NULL;
    if (exact)
        return exact;
    int64_t low = max_i64(a->low, 0) / max_i64(b->high, 1);
    return binary(INDEX_DIV, a, b, low, max_i64(a->high, 0) / max_i64(b->low, 1));
}

const Index *ix_rem(const Index *a, const Index *b) {
    const Index *quotient = ix_div(a, b);
    if (quotient->kind != INDEX_DIV)
        return ix_sub(a, ix_mul(quotient, b));
    return binary(INDEX_REM, a, b, 0, min_i64(a->high, b->high - 1));
}

const Index *ix_at_most(const Index *a, int64_t b) {
    return ix_min(a, ix_constant(a->pool, b));
}

const Index *ix_at_least(const Index *a, int64_t b) {
    return ix_max(a, ix_constant(a->pool, b));
}

const Index *ix_over(const Index *a, int64_t b) {
    return b == 1 ? a : ix_div(a, ix_constant(a->pool, b));
}

const Index *ix_modulo(const Index *a, int64_t b) {
    return b == 1 ? ix_constant(a->pool, 0) : ix_rem(a, ix_constant(a->pool, b));
}

const Index *ix_ceil_over(const Index *a, int64_t b) {
    const Index *exact = exact_quotient(a, b);
    return exact ? exact : ix_over(ix_plus(a, b - 1), b);
}

static int64_t power_of_two(int64_t exponent) {
    return min_i64(INT64_C(1) << min_i64(max_i64(exponent, 0), 62), HIGHEST_ADDRESS);
}

const Index *ix_power_of_two(const Index *exponent) {
    return binary(INDEX_SHIFT, ix_constant(exponent->pool, 1), exponent,
                  power_of_two(exponent->low), power_of_two(exponent->high));
}

const Index *ix_combine(IndexKind kind, const Index *a, const Index *b) {
    static const Index *(*const makers[])(const Index *, const Index *) = {ix_mul, ix_div, ix_rem,
                                                                           ix_min, ix_max};
    return kind == INDEX_SHIFT ? ix_power_of_two(b) : makers[kind - INDEX_MUL](a, b);
}

const Index *ix_clipped(const Index *start, int64_t tile, const Index *end) {
    if (tile == 1)
        return ix_constant(start->pool, 1);
    return ix_at_most(ix_sub(end, start), tile);
}

const Index *ix_term(const Index *index, IndexKind kind) {
    for (; index->kind == INDEX_SUM; index = index->a) {
        if (index->b->kind == kind)
            return index->b;
    }
    return index->kind == kind ? index : NULL;
}
