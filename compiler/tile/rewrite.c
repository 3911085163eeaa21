/* Copies a kernel while a pass replaces its operations. A statement's `age` is the number of
 * indices (scalar expressions) that were made before it, and those are remade before it is copied.
 * A buffer is declared when the index that stands for its address is remade. */
#include "compiler/tile/rewrite.h"

#include "compiler/tile/signatures.h"

static const Index *remake(Rewriter *r, const Index *old) {
    TileKernel *k = r->k;
    switch (old->kind) {
    case INDEX_CONSTANT:
    case INDEX_ARGUMENT:
    case INDEX_BLOCK:
    case INDEX_SUBBLOCK:
        return ix_leaf(&k->indices, old->kind, old->value, old->level, old->low, old->high);
    case INDEX_BASE:
        return r->buffers[old->value]->origin;
    case INDEX_VARIABLE: /* the slot counter of a buffer that the pass has removed */
        return tile_number(k, 0);
    default: {
        const Index *a = rewrite_index(r, old->a);
        const Index *b = rewrite_index(r, old->b);
        return old->kind == INDEX_SUM ? ix_step(a, b, old->value) : ix_combine(old->kind, a, b);
    }
    }
}

const Index *rewrite_index(Rewriter *r, const Index *old) {
    if (old && !r->indices[old->id])
        r->indices[old->id] = remake(r, old);
    return old ? r->indices[old->id] : NULL;
}

TileBuffer *rewrite_declaration(Rewriter *r, const TileBuffer *old) {
    TileBuffer *buffer =
        tile_buffer(r->k, old->name, old->space, old->type, old->shape, old->depth);
    buffer->layout = old->layout;
    buffer->has_unit_flag = old->has_unit_flag;
    buffer->is_explicit = old->is_explicit;
    buffer->share = old->share;
    buffer->place = old->place;
    if (old->space == SPACE_GM && !old->is_channel)
        tile_place_ring(r->k, buffer, old->argument, old->base);
    return buffer;
}

static TileBuffer *new_buffer(const Rewriter *r, const TileBuffer *old) {
    return old ? r->buffers[old->id] : NULL;
}

static void declare(Rewriter *r, const TileBuffer *old) {
    TileBuffer *buffer = r->buffers[old->id] =
        (r->declare ? r->declare : rewrite_declaration)(r, old);
    if (!buffer || buffer->depth == 1)
        return;
    r->indices[old->scope->slot[old->depth]->id] = buffer->scope->slot[buffer->depth];
    if (old->is_filled_ahead)
        tile_fill_ahead(r->k, buffer);
}

/* Remakes the indices below `age`. Constants and sums are remade only when something uses them. */
static void catch_up(Rewriter *r, int age) {
    for (; r->remade < age; r->remade++) {
        const Index *old = r->old.indices.all.items[r->remade];
        if (old->kind == INDEX_BASE)
            declare(r, r->old.buffers.items[old->value]);
        else if (old->kind > INDEX_VARIABLE)
            rewrite_index(r, old);
    }
}

static void rewrite_attributes(Rewriter *r, const Attribute *table, TileOpKind kind, void *owner) {
    for (const Attribute *a = table; a->name; a++) {
        for (int i = 0; a->kind == ATTRIBUTE_INDEX && i < a->count && attribute_is_of(a, kind);
             i++) {
            const Index **index = attribute_item(a, owner, i);
            *index = rewrite_index(r, *index);
        }
    }
}

TileView rewrite_view(Rewriter *r, TileOpKind kind, const TileView *old) {
    TileView view = *old;
    view.buffer = new_buffer(r, old->buffer);
    if (view.buffer)
        view.buffer = tile_slot(r->k, view.buffer, old->buffer->slot);
    view.offset = rewrite_index(r, old->offset);
    rewrite_attributes(r, tile_view_attributes, kind, &view);
    return view;
}

static bool rewrite_operation(Rewriter *r, const Statement *old) {
    TileOp op = *old->op;
    for (int i = 0; i < TILE_OPERANDS; i++) {
        if (tile_has_operand(tile_operand(&op, i)))
            *tile_operand(&op, i) = rewrite_view(r, op.kind, tile_operand(old->op, i));
    }
    rewrite_attributes(r, tile_op_attributes, op.kind, &op);
    if (!r->replace(r, old->op, &op))
        return error_at(r->error, "%s", tile_signatures[op.kind].name);
    if (old->variable)
        r->indices[old->variable->id] = r->k->looked_up;
    return true;
}

static void copy_insn(Rewriter *r, const Statement *old) {
    TileOperands operands = {0};
    for (int slot = 0; old->operands && slot < ISA_MAX_OPERANDS; slot++)
        operands.slot[slot] = rewrite_index(r, old->operands->slot[slot]);
    Statement *insn = tile_insn(r->k, old->insn, &operands);
    if (old->variable)
        insn->variable = r->indices[old->variable->id] = ix_variable(
            &r->k->indices, r->k->block->level, old->variable->low, old->variable->high);
}

static bool rewrite_block(Rewriter *r, const TileBlock *old);

static bool copy_group(Rewriter *r, const Statement *old) {
    tile_begin_group(r->k, old->name);
    r->k->group->pipe = old->pipe;
    VEC_EACH (const TileUse, use, &old->uses) {
        TileBuffer *buffer = new_buffer(r, use->buffer);
        if (!buffer)
            return error_set(r->error, ERROR_INPUT,
                             "no instruction can use %.64s, since it shares "
                             "its memory with a channel",
                             use->buffer->name);
        tile_use(r->k, use->writes ? buffer : NULL, use->writes ? NULL : buffer, NULL);
        buffer->read_with =
            buffer->read_with ? buffer->read_with : new_buffer(r, use->buffer->read_with);
        buffer->made_from =
            buffer->made_from ? buffer->made_from : new_buffer(r, use->buffer->made_from);
        for (int j = 0; use->writes && j < COUNT_OF(buffer->may_replace); j++) {
            if (use->buffer->may_replace[j])
                buffer->may_replace[j] = new_buffer(r, use->buffer->may_replace[j]);
        }
    }
    rewrite_block(r, old->body);
    tile_end_group(r->k);
    return true;
}

/* A loop or a condition from which the pass has removed everything goes too. */
static bool copy_nested(Rewriter *r, const Statement *old) {
    TileKernel *k = r->k;
    TileBlock *outer = k->block;
    const Index *from = rewrite_index(r, old->from);
    const Index *to = rewrite_index(r, old->to);
    if (old->kind == STATEMENT_LOOP)
        r->indices[old->variable->id] = tile_loop(k, from, to, old->step);
    else
        tile_if_below(k, from, to);
    if (!rewrite_block(r, old->body))
        return false;
    if (k->block != outer && k->block->statements.count == 0 && old->body->statements.count > 0 &&
        outer->statements.items[--outer->statements.count] == k->opening)
        k->opening = NULL;
    tile_end(k);
    return true;
}

static bool rewrite_block(Rewriter *r, const TileBlock *old) {
    Statement *outer_closing = r->closing;
    r->closing = NULL;
    for (int i = 0; i < old->statements.count; i++) {
        const Statement *statement = old->statements.items[i];
        catch_up(r, statement->age);
        if (statement == r->old.opening)
            tile_begin_opening(r->k);
        r->k->place = statement->place;
        if (statement->kind == STATEMENT_INSN)
            copy_insn(r, statement);
        else if (!(tile_is_nested(statement)            ? copy_nested
                   : statement->kind == STATEMENT_GROUP ? copy_group
                                                        : rewrite_operation)(r, statement))
            return false;
    }
    if (r->closing)
        tile_push(r->k, r->closing);
    r->closing = outer_closing;
    return true;
}

bool rewrite_kernel(Rewriter *r) {
    TileKernel *k = r->k;
    r->old = *k;
    r->indices = arena_array(k->arena, const Index *, k->indices.all.count);
    r->buffers = arena_array(k->arena, TileBuffer *, k->buffers.count);
    k->indices = (IndexPool){k->arena};
    k->buffers = (__typeof__(k->buffers)){0};
    k->top = k->block = arena_new(k->arena, TileBlock);
    k->opening = NULL;
    k->has_operations = k->starts_opening = false;
    if (!rewrite_block(r, r->old.top))
        return false;
    k->place = (TilePlace){0};
    return true;
}

static void renumber(TileKernel *k, TileBuffer *buffer, int id) {
    k->buffers.items[id] = buffer;
    buffer->id = id;
    tile_set_depth(k, buffer, buffer->depth);
}

TileBuffer *tile_scratch_before(TileKernel *k, TileBuffer *result, const char *name, DType type,
                                TileBox shape, int depth) {
    TileBuffer *scratch = tile_buffer(k, name, SPACE_UB, type, shape, depth);
    int last = scratch->id;
    if (result->id == last - 1 && result->scope == k->block && !result->is_used &&
        !result->is_filled_ahead) {
        renumber(k, scratch, last - 1);
        renumber(k, result, last);
    }
    return scratch;
}
