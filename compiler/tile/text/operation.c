/* Reads one tile operation: its operands in order, and then its attributes as KEY=VALUE. An operand
 * may have attributes of its own, in braces. The tables of signatures.c say what is allowed. */
#include "compiler/tile/signatures.h"
#include "compiler/tile/text/reader.h"

enum {
    MOST_KEYS = 64,
    /* Counts stay within this, so that the legaliser can multiply them without overflow. */
    LARGEST_COUNT = 1 << 28,
};

static void read_item(TileReader *r, const Attribute *a, void *item, bool is_count) {
    switch (a->kind) {
    case ATTRIBUTE_INDEX: {
        const Index *index = *(const Index **)item = read_number(r).index;
        if (is_count && (index->low < -LARGEST_COUNT || index->high > LARGEST_COUNT))
            scan_fail(r->scan, "%s may pass 2^28, the limit of a count", a->name);
        break;
    }
    case ATTRIBUTE_NUMBER:
        *(int64_t *)item = read_constant(r, a->least, a->most);
        break;
    case ATTRIBUTE_SWITCH:
        *(bool *)item = read_constant(r, 0, 1);
        break;
    case ATTRIBUTE_WORD:
        *(int *)item = (int)max_i64(
            scan_lookup(r->scan, scan_word(r->scan, "a word"), a->words, (int)a->most + 1, a->name),
            0);
        break;
    case ATTRIBUTE_TYPE:
        *(DType *)item = read_type(r);
        break;
    case ATTRIBUTE_PACKED:
        *(DType *)item = dtype_lookup(scan_word(r->scan, "an element type"));
        if (*(DType *)item != DTYPE_I4)
            scan_fail(r->scan, "the cube unpacks only i4");
        break;
    default:
        *(double *)item = scan_real(r->scan);
    }
}

/* `seen` has a bit for each attribute that `owner` has been given. */
static void read_attribute(TileReader *r, const char *key, const Attribute *table, TileOpKind kind,
                           void *owner, uint64_t *seen) {
    const char *keys[MOST_KEYS];
    const Attribute *rows[MOST_KEYS];
    int count = 0;
    for (const Attribute *a = table; a->name; a++) {
        keys[count] = a->name;
        rows[count] = a;
        count += attribute_is_of(a, kind);
    }
    int found = scan_lookup(r->scan, key, keys, count, "attribute");
    if (found < 0)
        return;
    if (*seen >> found & 1U)
        scan_fail(r->scan, "%s is given twice", key);
    *seen |= UINT64_C(1) << found;
    const Attribute *a = rows[found];
    if (a->count == 1)
        read_item(r, a, attribute_item(a, owner, 0), table == tile_op_attributes);
    for (int i = 0; a->count > 1 && scan_list_has(r->scan, "[]", i); i++) {
        if (i == a->count)
            scan_fail(r->scan, "%s has at most %d items", key, a->count);
        else
            read_item(r, a, attribute_item(a, owner, i), true);
    }
}

static void read_view(TileReader *r, TileOpKind kind, TileView *view) {
    Location first = scan_here(r->scan);
    if (scan_accept(r->scan, OMITTED_MARK) && scan_peek(r->scan) == ',')
        return;
    if (!r->scan->failed)
        r->scan->next = first; /* the mark was a minus sign */
    Quantity start = read_operand(r);
    *view = (TileView){start.slot, start.slot && !start.is_computed ? NULL : start.index};
    uint64_t seen = 0;
    for (int i = 0; (i > 0 || scan_peek(r->scan) == '{') && scan_list_has(r->scan, "{}", i); i++) {
        const char *key = scan_word_before(r->scan, '=');
        if (key)
            read_attribute(r, key, tile_view_attributes, kind, view, &seen);
        else
            scan_expected(r->scan, "KEY=VALUE");
    }
}

bool read_tile_operation(TileReader *r) {
    Scanner *scan = r->scan;
    TileKernel *k = r->kernel.k;
    TileOp op = {0};
    while (op.kind < TILE_OP_COUNT && !scan_accept_keyword(scan, tile_signatures[op.kind].name))
        op.kind++;
    if (op.kind == TILE_OP_COUNT)
        return false;
    if (k->group)
        scan_fail(scan, "an op holds only instructions");
    const char *result =
        tile_gives_number(op.kind) ? scan_word(scan, "a name for the result") : NULL;
    uint64_t seen = 0;
    for (int i = result != NULL; i == 0 ? scan_peek(scan) != '\n' : scan_accept(scan, ','); i++) {
        const char *key = scan_word_before(scan, '=');
        if (key)
            read_attribute(r, key, tile_op_attributes, op.kind, &op, &seen);
        else if (seen || i >= TILE_OPERANDS)
            scan_expected(scan, "KEY=VALUE");
        else
            read_view(r, op.kind, tile_operand(&op, i));
    }
    while (op.box.rank < TILE_MAX_RANK && op.box.count[op.box.rank] > 0)
        op.box.rank++;
    const Index *loaded = scan->failed ? NULL : tile_add(k, &op);
    if (loaded) {
        r->kernel.loads_at_top |= k->block->level == 0;
        reader_bind(r, result, quantity_of(loaded, false, 0));
    }
    return true;
}
