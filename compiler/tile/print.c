/* Prints tile IR so that it reads back as the same code.
 *
 * The terms of a sum are ordered by their age, and that order decides what the scalar unit can
 * share. So every term gets a `let` in the block of its innermost variable, and buffers and terms
 * are declared in the order in which they were made: each before the first statement that is
 * younger. */
#include "base/float_bits.h"
#include "compiler/tile/passes.h"
#include "compiler/tile/signatures.h"
#include "isa/text/syntax.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    Text text;
    TileKernel *k;
    Arena *scratch;
    int indent;
    Map taken;            /* the names in use */
    const char **terms;   /* by index: its name, or NULL while it is out of scope */
    const char **buffers; /* by buffer: its name */
    bool names_buffers;   /* no earlier text has */
    bool *is_used;        /* by buffer: whether a statement has been printed that uses it */
    const Statement *group;
    bool is_in_opening;
    int loop_count, term_count;
} Printer;

static const char *unique_name(Printer *p, const char *wanted) {
    char *word =
        arena_printf(p->scratch, "%s%s", isalpha((unsigned char)*wanted) ? "" : "b", wanted);
    for (char *c = word; *c; c++)
        *c = isalnum((unsigned char)*c) ? *c : '_';
    int *repeats = map_get(&p->taken, word);
    const char *name = word;
    while (repeats && map_get(&p->taken, name))
        name = arena_printf(p->scratch, "%s_%d", word, 1 + ++*repeats);
    map_put(p->scratch, &p->taken, name, arena_new(p->scratch, int));
    return name;
}

/* ---- Addresses ---- */

typedef struct {
    const TileBuffer *buffer; /* NULL for a plain number */
    TileSlot slot;
    const Index *offset;
} Address;

static int term_count(const Index *index) {
    return index->kind == INDEX_SUM ? 1 + term_count(index->a) : index->kind != INDEX_CONSTANT;
}

static const TileBuffer *buffer_holding(const Printer *p, const Index *index) {
    const Index *base = ix_term(index, INDEX_BASE);
    if (base)
        return p->k->buffers.items[base->value];
    const Index *argument = ix_term(index, INDEX_ARGUMENT);
    for (int i = 0; argument && p->group && i < p->group->uses.count; i++) {
        const TileBuffer *ring = p->k->buffers.items[p->group->uses.items[i].buffer->id];
        if (ix_term(ring->origin, INDEX_ARGUMENT) == argument)
            return ring;
    }
    return NULL;
}

static Address as_address(const Printer *p, const Index *index) {
    const TileBuffer *buffer = buffer_holding(p, index);
    if (!buffer)
        return (Address){.offset = index};
    if (p->is_in_opening)
        return (Address){buffer, SLOT_FIRST, ix_sub(index, buffer->origin)};
    Address current = {buffer, SLOT_CURRENT, ix_sub(index, buffer->address)};
    if (!buffer->is_filled_ahead)
        return current;
    const TileBuffer *ahead = tile_slot(p->k, buffer, SLOT_NEXT);
    Address next = {buffer, SLOT_NEXT, ix_sub(index, ahead->address)};
    return term_count(next.offset) < term_count(current.offset) ? next : current;
}

/* ---- Printing ---- */

static void print_sum(const Printer *p, Text *text, const Index *index, bool is_first) {
    if (index->kind == INDEX_CONSTANT && is_first) {
        print_integer(text, index->value);
        return;
    }
    int64_t scale = index->kind == INDEX_SUM || index->kind == INDEX_CONSTANT ? index->value : 1;
    if (index->kind == INDEX_SUM && !ix_is(index->a, 0)) {
        print_sum(p, text, index->a, is_first);
        is_first = false;
    }
    text_printf(text, "%s", is_first ? (scale < 0 ? "-" : "") : (scale < 0 ? " - " : " + "));
    if (index->kind == INDEX_CONSTANT) {
        print_integer(text, llabs(scale));
        return;
    }
    if (llabs(scale) != 1)
        text_printf(text, "%lld*", llabs(scale));
    text_printf(text, "%s", p->terms[(index->kind == INDEX_SUM ? index->b : index)->id]);
}

static const char *sum_text(const Printer *p, const Index *index, bool is_factor) {
    Text text = {p->scratch};
    print_sum(p, &text, index, true);
    bool is_plain = index->kind != INDEX_SUM && !(index->kind == INDEX_CONSTANT && index->low < 0);
    return is_factor && !is_plain ? arena_printf(p->scratch, "(%s)", text_string(&text))
                                  : text_string(&text);
}

static const char *definition_of(const Printer *p, const Index *term) {
    switch (term->kind) {
    case INDEX_ARGUMENT:
        return arena_printf(p->scratch, "arg(%" PRId64 ")", term->value);
    case INDEX_BLOCK:
        return "block";
    case INDEX_SUBBLOCK:
        return "subblock";
    case INDEX_SHIFT:
        return arena_printf(p->scratch, "pow2(%s)", sum_text(p, term->b, false));
    case INDEX_MIN:
    case INDEX_MAX:
        return arena_printf(p->scratch, "%s(%s, %s)", term->kind == INDEX_MIN ? "min" : "max",
                            sum_text(p, term->a, false), sum_text(p, term->b, false));
    default:
        return arena_printf(p->scratch, "%s %c %s", sum_text(p, term->a, true),
                            "*/%"[term->kind - INDEX_MUL], sum_text(p, term->b, true));
    }
}

static void start_line(Printer *p) {
    text_printf(&p->text, "%*s", 4 * (p->indent + 1), "");
}

static void print_buffer(Printer *p, TileBuffer *buffer) {
    Text *text = &p->text;
    bool is_typed = p->k->has_operations && buffer->type;
    const char *name = p->buffers[buffer->id] = unique_name(p, buffer->name);
    buffer->printed_name = p->names_buffers ? name : buffer->printed_name;
    p->terms[buffer->scope->slot[buffer->depth]->id] = arena_printf(p->scratch, "slot(%s)", name);
    start_line(p);
    text_printf(text, "buffer %s ", name);
    for (const char *c = buffer->is_channel ? "channel" : isa_space_name(buffer->space); *c; c++)
        text_printf(text, "%c", tolower((unsigned char)*c));
    TileBox shape = is_typed ? buffer->shape : TILE_BOX(buffer->slot_bytes);
    if (is_typed)
        text_printf(text, " %s", dtype_short_name(buffer->type));
    for (int d = 0; d < shape.rank; d++)
        text_printf(text, "%s%" PRId64, d == 0 ? "[" : ", ", shape.count[d]);
    text_printf(text, "]");
    if (buffer->layout && p->k->has_operations)
        text_printf(text, " layout=%s", tile_layout_words[buffer->layout]);
    if (buffer->depth > 1)
        text_printf(text, " depth=%d", buffer->depth);
    if (buffer->has_unit_flag)
        text_printf(text, " unit_flag=1");
    if (buffer->is_explicit)
        text_printf(text, " flags=explicit");
    if (buffer->is_channel && buffer->share > 0)
        text_printf(text, " share=%" PRId64, buffer->share);
    if (buffer->space == SPACE_GM)
        text_printf(text, " argument=%d offset=%" PRId64,
                    buffer->is_channel ? p->k->scratch_argument : buffer->argument,
                    buffer->is_channel ? p->k->scratch_bytes : buffer->base);
    text_printf(text, "\n");
}

static const char *name_term(Printer *p, const Index *term) {
    bool is_argument = term->kind == INDEX_ARGUMENT;
    int number = is_argument ? (int)term->value : ++p->term_count;
    p->terms[term->id] =
        unique_name(p, arena_printf(p->scratch, "%c%d", is_argument ? 'a' : 't', number));
    return p->terms[term->id];
}

static bool is_in_scope(const Printer *p, const Index *index) {
    if (index && index->kind == INDEX_SUM)
        return is_in_scope(p, index->a) && is_in_scope(p, index->b);
    return !index || index->kind == INDEX_CONSTANT || p->terms[index->id];
}

/* Declares the block's own buffers and terms, from the id `*next` to below `age`. */
static void print_declarations(Printer *p, const TileBlock *block, int *next, int age) {
    for (; *next < age; ++*next) {
        const Index *term = p->k->indices.all.items[*next];
        if (term->kind == INDEX_BASE && p->k->buffers.items[term->value]->scope == block) {
            print_buffer(p, p->k->buffers.items[term->value]);
        } else if (term->kind > INDEX_VARIABLE && term->level == block->level &&
                   is_in_scope(p, term->a) && is_in_scope(p, term->b)) {
            start_line(p);
            text_printf(&p->text, "let %s = %s\n", name_term(p, term), definition_of(p, term));
        }
    }
}

/* The age of the last statement within this one. */
static int final_age(const Statement *statement) {
    const Statements *body = statement->body ? &statement->body->statements : NULL;
    return body && body->count > 0 ? final_age(body->items[body->count - 1]) : statement->age;
}

static const char *address_text(const Printer *p, Address address) {
    static const char *const calls[] = {[SLOT_NEXT] = "next", [SLOT_FIRST] = "first"};
    Text text = {p->scratch};
    if (address.slot)
        text_printf(&text, "%s(%s)", calls[address.slot], p->buffers[address.buffer->id]);
    else if (address.buffer)
        text_printf(&text, "%s", p->buffers[address.buffer->id]);
    if (address.offset)
        print_sum(p, &text, address.offset, !address.buffer);
    return text_string(&text);
}

static const char *operand_text(const Printer *p, const Index *index, bool is_float) {
    Address address = as_address(p, index);
    if (address.buffer && ix_is(address.offset, 0))
        address.offset = NULL;
    const char *text = address_text(p, address);
    return is_float ? arena_printf(p->scratch, "(%s)", text) : text;
}

static void print_item(Printer *p, const Attribute *a, const void *item, DType type) {
    Text *text = &p->text;
    if (a->kind == ATTRIBUTE_INDEX)
        print_sum(p, text, *(const Index *const *)item, true);
    else if (a->kind == ATTRIBUTE_NUMBER)
        print_integer(text, *(const int64_t *)item);
    else if (a->kind == ATTRIBUTE_SWITCH)
        text_printf(text, "1");
    else if (a->kind == ATTRIBUTE_WORD)
        text_printf(text, "%s", a->words[*(const int *)item]);
    else if (a->kind == ATTRIBUTE_TYPE || a->kind == ATTRIBUTE_PACKED)
        text_printf(text, "%s", dtype_short_name(*(const DType *)item));
    else if (dtype_is_float(type) && !isnan(*(const double *)item))
        print_float_bits(text, f32_bits((float)*(const double *)item));
    else
        text_printf(text, "%.17g", *(const double *)item);
}

/* Prints the attributes that are not zero, the first after `lead`. False if there were none. */
static bool print_attributes(Printer *p, const Attribute *table, const TileOp *op,
                             const void *owner, const char *lead) {
    bool has_printed = false;
    for (const Attribute *a = table; a->name; a++) {
        int length = attribute_is_of(a, op->kind) ? attribute_length(a, owner) : 0;
        if (length == 0)
            continue;
        text_printf(&p->text, "%s%s=%s", has_printed ? ", " : lead, a->name,
                    a->count > 1 ? "[" : "");
        for (int i = 0; i < length; i++) {
            print_item(p, a, attribute_item(a, owner, i), op->type);
            text_printf(&p->text, "%s", i + 1 < length ? ", " : a->count > 1 ? "]" : "");
        }
        has_printed = true;
    }
    return has_printed;
}

/* Clears a field of `bare` if the reader would fill it in with the same value. */
static void drop_default(TileOp *bare, void *field, size_t bytes) {
    int64_t given = 0;
    memcpy(&given, field, bytes);
    memset(field, 0, bytes);
    TileOp completed = *bare;
    tile_complete(&completed);
    if (memcmp((char *)&completed + ((char *)field - (char *)bare), &given, bytes) != 0)
        memcpy(field, &given, bytes);
}

static TileOp without_defaults(TileOp op) {
    drop_default(&op, &op.src_type, sizeof op.src_type);
    if (op.dst.buffer && op.dst.buffer->type == op.type)
        op.type = DTYPE_NONE;
    for (int i = 0; i < 2; i++) {
        TileView *view = tile_operand(&op, i);
        drop_default(&op, &view->pitch, sizeof view->pitch);
        drop_default(&op, &view->layout, sizeof view->layout);
        view->row = view->row && ix_is(view->row, 0) ? NULL : view->row;
        view->column = view->column && ix_is(view->column, 0) ? NULL : view->column;
    }
    return op;
}

static void print_operation(Printer *p, const Statement *statement) {
    const TileOp *op = statement->op;
    TileOp bare = without_defaults(*op);
    int count = TILE_OPERANDS;
    while (count > 0 && !tile_has_operand(tile_operand(op, count - 1)))
        count--;
    text_printf(&p->text, "%s", tile_signatures[op->kind].name);
    for (int i = 0; i < count; i++) {
        const TileView *view = tile_operand(op, i);
        Address address = {view->buffer, view->buffer ? view->buffer->slot : SLOT_CURRENT,
                           view->offset};
        const char *absent =
            statement->variable && i == 0 ? name_term(p, statement->variable) : "-";
        text_printf(&p->text, "%s%s", i == 0 ? " " : ", ",
                    tile_has_operand(view) ? address_text(p, address) : absent);
        if (print_attributes(p, tile_view_attributes, op, tile_operand(&bare, i), " {"))
            text_printf(&p->text, "}");
    }
    print_attributes(p, tile_op_attributes, op, &bare, ", ");
    text_printf(&p->text, "\n");
}

static void print_instruction(Printer *p, const Statement *statement) {
    Insn insn = *statement->insn;
    const char *operands[ISA_MAX_OPERANDS] = {0};
    const Format *format = isa_rows[insn.opcode].format;
    for (int i = 0; statement->operands && i < format->field_count; i++) {
        const Field *field = &format->fields[i];
        const Index *index = statement->operands->slot[field->slot];
        if (index && index->kind == INDEX_CONSTANT)
            insn.operand[field->slot] = index->value;
        else if (index)
            operands[field->slot] = operand_text(p, index, field_holds_float(field, &insn));
    }
    if (statement->variable)
        operands[SCALAR_RESULT] = name_term(p, statement->variable);
    print_insn(&p->text, &insn, false, operands);
    text_printf(&p->text, "\n");
}

static void print_statements(Printer *p, const TileBlock *block, int first, int end, int *next);

/* The names that a block declares, which are all from the id `age` on, end with it. */
static void print_body(Printer *p, const TileBlock *block, int first, int age) {
    text_printf(&p->text, "{\n");
    p->indent++;
    int next = age;
    print_statements(p, block, first, block->statements.count, &next);
    for (int id = age; id < next; id++)
        p->terms[id] = p->k->indices.all.items[id]->level < block->level ? p->terms[id] : NULL;
    p->indent--;
    start_line(p);
    text_printf(&p->text, "}\n");
}

static void print_replaced(Printer *p, const Statement *group) {
    for (int i = 0; i < group->uses.count; i++) {
        const TileBuffer *buffer = group->uses.items[i].buffer;
        TileBuffer *const *sources = buffer->may_replace;
        if (!group->uses.items[i].writes || p->is_used[buffer->id] || !(sources[0] || sources[1]))
            continue;
        bool is_here[2] = {false, false};
        for (int j = 0; j < group->uses.count; j++) {
            is_here[0] |= group->uses.items[j].buffer == sources[0];
            is_here[1] |= group->uses.items[j].buffer == sources[1];
        }
        if (is_here[0] || is_here[1])
            text_printf(&p->text, "replaces=[%s%s%s] ",
                        is_here[0] ? p->buffers[sources[0]->id] : "-", is_here[1] ? ", " : "",
                        is_here[1] ? p->buffers[sources[1]->id] : "");
    }
    for (int i = 0; i < group->uses.count; i++)
        p->is_used[group->uses.items[i].buffer->id] = true;
}

static void print_group(Printer *p, const Statement *group) {
    const Statements *body = &group->body->statements;
    const Statement *only =
        body->count == 1 && body->items[0]->kind == STATEMENT_INSN ? body->items[0] : NULL;
    p->group = group;
    if (!only || !only->variable) {
        text_printf(&p->text, "op ");
        if (group->name && !(only && strcmp(group->name, isa_mnemonic(only->insn->opcode)) == 0)) {
            print_quoted(&p->text, group->name);
            text_printf(&p->text, " ");
        }
        text_printf(&p->text, "%s", group->is_disjoint ? "disjoint " : "");
        print_replaced(p, group);
    }
    if (only)
        print_instruction(p, only);
    else
        print_body(p, group->body, 0, final_age(group));
    p->group = NULL;
}

static void print_nested(Printer *p, const Statement *statement) {
    const char *from = sum_text(p, statement->from, false);
    const char *to = sum_text(p, statement->to, false);
    if (statement->kind == STATEMENT_IF) {
        text_printf(&p->text, "if %s < %s ", from, to);
    } else {
        const char *name = unique_name(p, arena_printf(p->scratch, "i%d", ++p->loop_count));
        p->terms[statement->variable->id] = name;
        text_printf(&p->text, "for %s from %s below %s ", name, from, to);
        if (statement->step > 1)
            text_printf(&p->text, "step %" PRId64 " ", statement->step);
    }
    print_body(p, statement->body, 0,
               statement->variable ? statement->variable->id : statement->age);
}

static void print_statements(Printer *p, const TileBlock *block, int first, int end, int *next) {
    for (int i = first; i < end; i++) {
        const Statement *statement = block->statements.items[i];
        print_declarations(p, block, next, final_age(statement));
        start_line(p);
        if (statement->kind == STATEMENT_INSN)
            print_instruction(p, statement);
        else if (statement->kind == STATEMENT_OPERATION)
            print_operation(p, statement);
        else if (statement->kind == STATEMENT_GROUP)
            print_group(p, statement);
        else
            print_nested(p, statement);
    }
}

const char *tile_text(Arena *arena, TileKernel *k) {
    static const char *const reserved[] = {"block", "blocks", "subblock"};
    Printer p = {{arena}, k, k->arena};
    p.terms = arena_array(k->arena, const char *, k->indices.all.count);
    p.buffers = arena_array(k->arena, const char *, k->buffers.count);
    p.is_used = arena_array(k->arena, bool, k->buffers.count);
    p.names_buffers = true;
    for (int i = 0; i < k->buffers.count; i++)
        p.names_buffers &= !k->buffers.items[i]->printed_name;
    for (int i = 0; i < COUNT_OF(reserved); i++)
        unique_name(&p, reserved[i]);

    const Statements *top = &k->top->statements;
    int opening = 0;
    while (opening < top->count && top->items[opening] != k->opening)
        opening++;
    int next = 0;
    print_statements(&p, k->top, 0, opening, &next);
    if (opening < top->count) {
        print_declarations(&p, k->top, &next, final_age(top->items[top->count - 1]));
        p.is_in_opening = true;
        start_line(&p);
        text_printf(&p.text, "opening ");
        print_body(&p, k->top, opening, next);
    }
    return text_string(&p.text);
}
