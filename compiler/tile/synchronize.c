/* Orders the pipes with flags, and the cores of a mixed kernel with signals.
 *
 * In one pass through its block, a buffer is handed from pipe to pipe.
 * Each hand-over gets a "filled" flag, and a "free" flag runs from the last
 * pipe back to the first, with an id for each slot. Free flags are raised before the kernel's first
 * statement and taken after its last, and a nested loop counts as one statement, so flags balance
 * whatever the trip counts. Buffers that pass between the same pipes in step share their flags.
 * When the ids run out, a full barrier stands in.
 *
 * A buffer that passes from one core to another is handed over by signals instead. A signal counts,
 * so it needs only one id. */
#include "compiler/tile/instructions.h"
#include "isa/routes.h"

enum {
    SIGNAL_ACROSS_KINDS = 2
};

/* The statements of a block, by position, between which one pipe holds a buffer. */
typedef struct {
    Pipe pipe;
    int first, last;
    unsigned core;     /* the ON_ bit of its core; 0 where cores are coupled */
    bool starts_ahead; /* it first uses the next slot */
} Holder;

/* The pipes that hold a buffer in one pass, in order. */
typedef struct {
    int depth;
    bool is_filled_ahead;
    int count;
    Holder holders[TILE_MOST_HOLDERS];
} Ownership;

typedef struct {
    TileKernel *k;
    int signals_taken;
    Ownership *ownerships; /* by buffer id */
    Statements opening;
    Statements closing;
    const TileBuffer *unordered; /* a buffer whose hand-overs flags cannot follow */
} Synchronizer;

/* What to put around each statement of a block. */
typedef struct {
    TileBlock *block;
    Statements *before;
    Statements *after;
} Insertions;

static void record_uses(Synchronizer *f, const Statement *statement, const TileBlock *scope,
                        int at) {
    for (int i = 0; i < statement->uses.count; i++) {
        const TileBuffer *buffer = f->k->buffers.items[statement->uses.items[i].buffer->id];
        if (buffer->scope != scope || buffer->has_unit_flag || buffer->is_explicit)
            continue;
        Ownership *ownership = &f->ownerships[buffer->id];
        Holder *latest = ownership->count > 0 ? &ownership->holders[ownership->count - 1] : NULL;
        unsigned core = route_crosses_cores(f->k->chip) ? tile_core_of(statement) : 0;
        if (latest && latest->pipe == statement->pipe && latest->core == core) {
            latest->last = at;
        } else if (ownership->count == TILE_MOST_HOLDERS || (latest && latest->last == at)) {
            f->unordered = buffer;
            f->k->place = statement->place;
        } else {
            ownership->depth = buffer->depth;
            ownership->is_filled_ahead = buffer->is_filled_ahead;
            bool is_next = statement->uses.items[i].buffer->slot == SLOT_NEXT;
            ownership->holders[ownership->count++] =
                (Holder){statement->pipe, at, at, core, is_next};
        }
    }
    for (int i = 0; tile_is_nested(statement) && i < statement->body->statements.count; i++)
        record_uses(f, statement->body->statements.items[i], scope, at);
}

static bool merge_into(Ownership *ownership, const Ownership *other) {
    if (ownership->depth != other->depth || ownership->count != other->count ||
        ownership->is_filled_ahead != other->is_filled_ahead)
        return false;
    Ownership merged = *ownership;
    for (int i = 0; i < merged.count; i++) {
        Holder *holder = &merged.holders[i];
        holder->first = (int)min_i64(holder->first, other->holders[i].first);
        holder->last = (int)max_i64(holder->last, other->holders[i].last);
        if (holder->pipe != other->holders[i].pipe || holder->core != other->holders[i].core ||
            holder->starts_ahead != other->holders[i].starts_ahead ||
            (i > 0 && holder[-1].last >= holder->first))
            return false;
    }
    *ownership = merged;
    return true;
}

static Statement *flag(TileKernel *k, Opcode opcode, Pipe from, Pipe to, const Index *id) {
    Insn insn = isa_make(opcode, DTYPE_NONE, DTYPE_NONE);
    insn.operand[FLAG_FROM] = from;
    insn.operand[FLAG_TO] = to;
    return tile_insn_statement(k, &insn, &(TileOperands){{[FLAG_ID] = id}});
}

/* Raises some slots' flags as the kernel opens, and takes as many as it closes. Every slot is free
 * at first, except the current slot of a buffer that the opening has filled ahead. */
static void balance(Synchronizer *f, const TileBlock *block, const Ownership *ownership,
                    const Holder *from, const Holder *to, int first_id) {
    TileKernel *k = f->k;
    bool is_free_flag = to == ownership->holders;
    for (int slot = 0; slot < ownership->depth; slot++) {
        bool is_full = ownership->is_filled_ahead && slot == 0;
        if (is_full == is_free_flag)
            continue;
        const Index *at_start = tile_number(k, slot);
        const Index *at_end = at_start;
        if (ownership->is_filled_ahead)
            at_end =
                ix_modulo(ix_plus(block->final_slot[ownership->depth], slot), ownership->depth);
        vec_push(k->arena, &f->opening,
                 flag(k, OP_SET_FLAG, from->pipe, to->pipe, ix_plus(at_start, first_id)));
        vec_push(k->arena, &f->closing,
                 flag(k, OP_WAIT_FLAG, from->pipe, to->pipe, ix_plus(at_end, first_id)));
    }
}

static const Index *slot_in_use(const TileBlock *block, const Ownership *ownership,
                                const Holder *holder) {
    const Index *slot = block->slot[ownership->depth];
    bool is_ahead = ownership->is_filled_ahead && holder == ownership->holders;
    return is_ahead ? ix_modulo(ix_plus(slot, 1), ownership->depth) : slot;
}

static void hand_over(Synchronizer *f, Insertions *around, const Ownership *ownership,
                      const Holder *from, const Holder *to) {
    TileKernel *k = f->k;
    int *taken = &k->ids_taken[from->pipe][to->pipe];
    if (*taken + ownership->depth > k->chip->flag_ids) {
        vec_push(k->arena, &around->before[to->first], tile_barrier_statement(k, PIPE_ALL));
        return;
    }
    const Index *set_id = ix_plus(slot_in_use(around->block, ownership, from), *taken);
    /* A pipe may read a slot as soon as it is filled ahead, and again in the pass that frees it. */
    bool reads_ahead = from == ownership->holders && from->starts_ahead && to->starts_ahead;
    const Index *wait_id =
        reads_ahead ? set_id : ix_plus(slot_in_use(around->block, ownership, to), *taken);
    vec_push(k->arena, &around->after[from->last],
             flag(k, OP_SET_FLAG, from->pipe, to->pipe, set_id));
    vec_push(k->arena, &around->before[to->first],
             flag(k, OP_WAIT_FLAG, from->pipe, to->pipe, wait_id));
    if (!reads_ahead)
        balance(f, around->block, ownership, from, to, *taken);
    *taken += ownership->depth;
}

/* The signal that frees a slot also keeps the producer's counter from overflowing. */
static void signal_over(Synchronizer *f, Insertions *around, const Ownership *ownership,
                        const Holder *from, const Holder *to) {
    TileKernel *k = f->k;
    Insn sending = isa_make(OP_FFTS_CROSS_CORE_SYNC, DTYPE_NONE, DTYPE_NONE);
    Insn waiting = isa_make(OP_WAIT_FLAG_DEV, DTYPE_NONE, DTYPE_NONE);
    sending.operand[SIGNAL_PIPE] = from->pipe;
    sending.operand[SIGNAL_MODE] = SIGNAL_ACROSS_KINDS;
    sending.operand[SIGNAL_ID] = waiting.operand[SIGNAL_ID] = f->signals_taken++;
    Statement *signal = tile_insn_statement(k, &sending, NULL);
    Statement *wait = tile_insn_statement(k, &waiting, NULL);
    signal->core = from->core;
    wait->core = to->core;
    vec_push(k->arena, &around->after[from->last], signal);
    vec_push(k->arena, &around->before[to->first], wait);
    int full_slots = ownership->is_filled_ahead;
    int raised = to == ownership->holders ? ownership->depth - full_slots : full_slots;
    for (int i = 0; i < raised; i++) {
        vec_push(k->arena, &f->opening, signal);
        vec_push(k->arena, &f->closing, wait);
    }
}

static void pass(Synchronizer *f, Insertions *around, const Ownership *ownership,
                 const Holder *from, const Holder *to) {
    (from->core != to->core ? signal_over : hand_over)(f, around, ownership, from, to);
}

static void flag_ownership(Synchronizer *f, Insertions *around, const Ownership *ownership) {
    const Holder *first = &ownership->holders[0];
    const Holder *last = &ownership->holders[ownership->count - 1];
    if (around->block != f->k->top && (first->pipe != last->pipe || first->core != last->core))
        pass(f, around, ownership, last, first);
    for (const Holder *holder = first; holder < last; holder++)
        pass(f, around, ownership, holder, holder + 1);
}

static void append_all(Arena *arena, Statements *list, const Statements *more) {
    for (int i = 0; i < more->count; i++)
        vec_push(arena, list, more->items[i]);
}

/* Inner blocks come first, so that the hottest loops get the ids. */
static void flag_block(Synchronizer *f, TileBlock *block) {
    TileKernel *k = f->k;
    Statements old = block->statements;
    for (int i = 0; i < old.count; i++) {
        if (tile_is_nested(old.items[i]))
            flag_block(f, old.items[i]->body);
        record_uses(f, old.items[i], block, i);
    }

    VEC(Ownership *) shared = {0};
    for (int i = 0; i < k->buffers.count; i++) {
        bool is_covered = k->buffers.items[i]->scope != block || f->ownerships[i].count < 2;
        for (int j = 0; j < shared.count && !is_covered; j++)
            is_covered = merge_into(shared.items[j], &f->ownerships[i]);
        if (!is_covered)
            vec_push(k->arena, &shared, &f->ownerships[i]);
    }
    Insertions around = {block, arena_array(k->arena, Statements, old.count),
                         arena_array(k->arena, Statements, old.count)};
    for (int i = 0; i < shared.count; i++)
        flag_ownership(f, &around, shared.items[i]);

    block->statements = (Statements){0};
    for (int i = 0; i < old.count; i++) {
        append_all(k->arena, &block->statements, &around.before[i]);
        vec_push(k->arena, &block->statements, old.items[i]);
        append_all(k->arena, &block->statements, &around.after[i]);
    }
}

bool tile_insert_flags(TileKernel *k, Error *error) {
    Synchronizer f = {k, .ownerships = arena_array(k->arena, Ownership, k->buffers.count)};
    Statements *top = &k->top->statements;
    for (int i = 0; i < top->count; i++) {
        if (top->items[i] == k->opening) {
            append_all(k->arena, &f.opening, &(Statements){top->items + i, top->count - i});
            top->count = i;
        }
    }
    flag_block(&f, k->top);
    append_all(k->arena, &f.opening, top);
    append_all(k->arena, &f.opening, &f.closing);
    k->top->statements = f.opening;
    return !f.unordered ||
           error_set(error, ERROR_INPUT,
                     "%.64s changes pipes inside a 'for' or an 'if' that does not declare it, or "
                     "more than the limit of %d times in one pass",
                     f.unordered->name, TILE_MOST_HOLDERS - 1);
}
