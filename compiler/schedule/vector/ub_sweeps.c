/* Builds the sweeps that sweeps.c plans.
 *
 * One reduced dimension is cut into chunks. The other reduced dimensions are whole, or are taken an
 * element at a time. What does not vary along them is computed between the sweeps. A short last
 * chunk shares the code and the buffers of the rest, except for its reductions. */
#include "compiler/schedule/vector/ub.h"

typedef struct {
    UbTile *tile;
    Sweeps plan;
    int cut;         /* the dimension that is cut into chunks */
    UbValue *totals; /* by term: the running total of a reduction, or the room for a kept value */
} Sweeper;

static const Term *term_at(const Sweeper *s, int term) {
    return &s->tile->problem->formula.items[term];
}

static bool is_stepped(const UbTile *t, int dim) {
    return domain_reduces(&t->problem->domain, dim) &&
           t->size[dim] < t->problem->domain.extent[dim];
}

/* The dimensions along which any operand varies. */
static unsigned all_dims(const UbTile *t) {
    unsigned dims = 0;
    for (int i = 0; i <= t->problem->input_count; i++)
        dims |= ub_dims_of(t, vector_operand(t->problem, i));
    return dims;
}

/* Room for a value of each chunk. Its strides and blocks are those of one whole chunk. */
static UbValue room_to_keep(UbTile *t, DType type) {
    unsigned dims = all_dims(t);
    TileBox box = ub_box(t, dims, type);
    UbValue room = {type, tile_dense_view(&box, dims), dims, tile_box_size(&box)};
    int64_t chunks = 1;
    for (int d = 0; d < t->rank; d++)
        chunks *= is_stepped(t, d) ? ceil_div(t->problem->domain.extent[d], t->size[d]) : 1;
    room.view.buffer = ub_buffer(t, "kept", type, chunks * room.blocks, 1);
    return room;
}

/* A chunk's place in the room of a kept value. */
static UbValue kept_value(const Sweeper *s, const UbTile *chunk, int term) {
    const UbTile *t = s->tile;
    UbValue room = s->totals[s->plan.terms[term].room];
    const Index *number = tile_number(t->k, 0);
    for (int d = 0; d < t->rank; d++) {
        if (is_stepped(t, d))
            number = ix_step(ix_over(chunk->origin[d], t->size[d]), number,
                             ceil_div(t->problem->domain.extent[d], t->size[d]));
    }
    room.view.offset = ix_times(number, room.blocks * BLOCK_BYTES);
    return room;
}

/* Plain arithmetic and an operand's conversion write straight to the room. Any other value is
 * copied there. */
static void keep(const Sweeper *s, UbTile *chunk, int term) {
    const Term *row = term_at(s, term);
    UbValue room = kept_value(s, chunk, term);
    if (term_is_arithmetic(row) || row->kind == TERM_OPERAND) {
        for (int i = 0; i < 3 && row->input[i] != NO_TERM; i++)
            ub_evaluate(chunk, row->input[i]);
        chunk->destination = &room;
    }
    UbValue value = ub_in_memory(chunk, ub_evaluate(chunk, term));
    chunk->destination = NULL;
    TileBox box = ub_box(chunk, room.dims, room.type);
    if (value.view.buffer != room.view.buffer)
        tile_map(chunk->k, (Mapping){FUNCTION_COPY, tile_raw_type(room.type)}, &box, &room.view,
                 &value.view, NULL);
}

/* Reduces the first `size` steps of the cut dimension, and joins that to the total. */
static void accumulate(const Sweeper *s, UbTile chunk, int term, UbValue value, int64_t size) {
    ReduceOp op = (ReduceOp)term_at(s, term)->op;
    const UbValue *total = &s->totals[term];
    chunk.size[s->cut] = size;
    UbValue part = ub_reduce(&chunk, op, value);
    TileBox box = ub_box(&chunk, total->dims, total->type);
    tile_map(chunk.k, (Mapping){ub_joining_function(op), total->type}, &box, &total->view,
             &total->view, &part.view);
}

/* What lies past the end of the last chunk must not take part. */
static void reduce_chunk(const Sweeper *s, UbTile *chunk, int term) {
    TileKernel *k = chunk->k;
    UbValue value = ub_evaluate(chunk, term_at(s, term)->input[0]);
    int64_t size = chunk->size[s->cut];
    int64_t tail = chunk->problem->domain.extent[s->cut] % size;
    if (tail > 0) {
        tile_if_below(k, chunk->count[s->cut], tile_number(k, size));
        accumulate(s, *chunk, term, value, tail);
        tile_end(k);
        tile_if_below(k, tile_number(k, tail), chunk->count[s->cut]);
    }
    accumulate(s, *chunk, term, value, size);
    if (tail > 0)
        tile_end(k);
}

static void sweep_chunk(const Sweeper *s, int sweep, UbTile chunk) {
    int terms = chunk.problem->formula.count;
    chunk.values = arena_copy(chunk.k->arena, s->tile->values, (size_t)terms * sizeof(UbValue));
    chunk.first_own_buffer = chunk.k->buffers.count;
    for (int i = 0; i < terms; i++) {
        const TermUse *use = &s->plan.terms[i];
        if (use->is_kept && (use->used_in >> sweep & 1U) && __builtin_ctzll(use->used_in) < sweep)
            chunk.values[i] = kept_value(s, &chunk, i);
    }
    for (int i = 0; i < terms; i++) {
        if (s->plan.terms[i].finished_in == sweep)
            ub_stage(&chunk, i);
    }
    for (int i = 0; i < terms; i++) {
        const TermUse *use = &s->plan.terms[i];
        if (use->is_kept && __builtin_ctzll(use->used_in) == sweep)
            keep(s, &chunk, i);
        if (use->finished_in != sweep)
            continue;
        if (term_at(s, i)->kind == TERM_REDUCE)
            reduce_chunk(s, &chunk, i);
        else if (term_at(s, i)->kind == TERM_STORE)
            ub_evaluate(&chunk, i);
        else
            ub_store(&chunk, ub_evaluate(&chunk, i));
    }
}

/* Computes what all the chunks share, and starts the totals. */
static void begin_sweep(const Sweeper *s, int sweep) {
    UbTile *t = s->tile;
    for (int i = 0; i < t->problem->formula.count; i++) {
        const Term *row = term_at(s, i);
        const TermUse *use = &s->plan.terms[i];
        if (!use->varies && (use->used_in >> sweep & 1U))
            ub_evaluate(t, i);
        if (use->is_kept && use->room == i && __builtin_ctzll(use->used_in) == sweep)
            s->totals[i] = room_to_keep(t, ub_type_for(t, row->type));
        if (row->kind != TERM_REDUCE || use->finished_in != sweep)
            continue;
        UbValue identity = {ub_type_for(t, row->type),
                            .scalar = reduce_identity((ReduceOp)row->op, row->type)};
        s->totals[i] = ub_dense(t, identity, all_dims(t) & ~t->problem->domain.reduced);
    }
}

static void build_sweep(const Sweeper *s, int sweep) {
    UbTile *t = s->tile;
    begin_sweep(s, sweep);
    UbTile chunk = *t;
    int loops = 0;
    for (int d = 0; d <= s->cut; d++) {
        if (!is_stepped(t, d))
            continue;
        Span span =
            tile_loop_tiles(t->k, tile_number(t->k, t->problem->domain.extent[d]), t->size[d]);
        chunk.origin[d] = span.start;
        chunk.count[d] = span.count;
        loops++;
    }
    sweep_chunk(s, sweep, chunk);
    while (loops-- > 0)
        tile_end(t->k);
    for (int i = 0; i < t->problem->formula.count; i++) {
        if (term_at(s, i)->kind == TERM_REDUCE && s->plan.terms[i].finished_in == sweep)
            t->values[i] = s->totals[i];
    }
}

void ub_finish_in_sweeps(UbTile *t) {
    Arena *arena = t->k->arena;
    int result = t->problem->formula.count - 1;
    Sweeper s = {t, vector_sweeps(arena, t->k->chip, t->problem, t->size, t->depth), t->rank - 1,
                 arena_array(arena, UbValue, result + 1)};
    while (!is_stepped(t, s.cut))
        s.cut--;
    for (int sweep = 0; sweep < s.plan.count; sweep++)
        build_sweep(&s, sweep);
    for (int i = 0; i < result; i++) {
        if (term_at(&s, i)->kind == TERM_STORE && !s.plan.terms[i].varies)
            ub_evaluate(t, i);
    }
    if (s.plan.terms[result].varies)
        return;
    ub_stage(t, result);
    ub_store(t, ub_evaluate(t, result));
}
