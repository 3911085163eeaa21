/* Reads one line of a kernel: a declaration, the start or the end of a block, a tile operation or
 * an instruction. A stack of open braces tracks the blocks and the names that they bind. */
#include "compiler/tile/signatures.h"
#include "compiler/tile/text/reader.h"

enum {
    MOST_BRACES = 32,
    MOST_LOOPS = 12, /* around an op: the barrier pass goes through each of them twice */
    MOST_BUFFERS = 512,
};

#define LARGEST_BUFFER (INT64_C(1) << 32)

void reader_bind(TileReader *r, const char *name, Quantity value) {
    Map *names = &r->kernel.names;
    vec_push(r->arena, &r->kernel.bindings, (Binding){name, map_get(names, name)});
    map_put(r->arena, names, name, arena_copy(r->arena, &value, sizeof value));
}

bool reader_runs_first(const TileReader *r) {
    int count = r->kernel.braces.count;
    return count == 0 || r->kernel.braces.items[count - 1].runs_first;
}

/* A channel has no memory of its own, and counts as one more. */
static int read_memory(Scanner *scan) {
    const char *names[] = {[SPACE_COUNT] = "channel"};
    for (Space space = 0; space < SPACE_COUNT; space++)
        names[space] = isa_space_name(space);
    return scan_lookup(scan, scan_word(scan, "a memory"), names, COUNT_OF(names), "memory");
}

/* A buffer without a type has only its count of bytes. */
static TileBox read_shape(TileReader *r, DType type) {
    TileBox shape = {0};
    int64_t room = LARGEST_BUFFER;
    for (; scan_list_has(r->scan, "[]", shape.rank); shape.rank++) {
        if (shape.rank == (type ? TILE_MAX_RANK : 1)) {
            scan_fail(r->scan, "a buffer has a count of bytes, or a type and up to %d extents",
                      TILE_MAX_RANK);
            break;
        }
        shape.count[shape.rank] = read_constant(r, 1, room);
        room /= shape.count[shape.rank];
    }
    if (shape.rank == 0)
        scan_fail(r->scan, "a buffer needs a size");
    return shape;
}

typedef struct {
    int64_t depth, unit_flag, is_explicit, layout, argument, offset, share;
} BufferOptions;

static BufferOptions read_buffer_options(TileReader *r, Space space) {
    static const char *const keys[] = {"depth",    "unit_flag", "flags", "layout",
                                       "argument", "offset",    "share"};
    static const char *const flag_words[] = {"automatic", "explicit"};
    enum {
        KEY_DEPTH,
        KEY_UNIT_FLAG,
        KEY_FLAGS,
        KEY_LAYOUT,
        KEY_ARGUMENT,
        KEY_OFFSET
    };
    BufferOptions options = {.depth = 1, .offset = r->kernel.k->scratch_bytes};
    int key_count = space == SPACE_GM ? COUNT_OF(keys) : KEY_ARGUMENT;
    uint32_t seen = 0;
    for (int key; (key = scan_option(r->scan, keys, key_count, &seen)) >= 0;) {
        if (key == KEY_DEPTH)
            options.depth = read_constant(r, 1, TILE_MAX_DEPTH);
        else if (key == KEY_UNIT_FLAG)
            options.unit_flag = read_constant(r, 0, space == SPACE_L0C);
        else if (key == KEY_FLAGS)
            options.is_explicit =
                scan_lookup(r->scan, scan_word(r->scan, "automatic or explicit"), flag_words,
                            space == SPACE_GM ? 1 : COUNT_OF(flag_words), "kind of flags");
        else if (key == KEY_LAYOUT)
            options.layout = scan_lookup(r->scan, scan_word(r->scan, "a layout"), tile_layout_words,
                                         COUNT_OF(tile_layout_words), "layout");
        else if (key == KEY_ARGUMENT)
            options.argument = read_constant(r, 0, isa_operand_limit(OP_LD_ARG, SCALAR_A));
        else if (key == KEY_OFFSET)
            options.offset = read_constant(r, 0, GM_ADDRESS_LIMIT);
        else
            options.share =
                read_constant(r, 0, isa_operand_limit(OP_COPY_MATRIX_CC_TO_UB, FIXPIPE_SHARE));
    }
    if (space == SPACE_GM && !(seen & 1U << KEY_ARGUMENT))
        scan_fail(r->scan, "a buffer in GM needs argument=N, for the tensor that holds it");
    return options;
}

static void read_buffer(TileReader *r) {
    TileKernel *k = r->kernel.k;
    Scanner *scan = r->scan;
    k->place.location = scan_here(scan);
    const char *name = scan_word(scan, "the buffer's name");
    if (k->group || r->kernel.is_in_opening)
        scan_fail(scan, "a buffer cannot be declared inside an op or the opening");
    if (k->buffers.count == MOST_BUFFERS)
        scan_fail(scan, "this passes the limit of %d buffers in a kernel", MOST_BUFFERS);
    int memory = read_memory(scan);
    Space space = memory == SPACE_COUNT ? SPACE_GM : (Space)memory;
    DType type = scan_sees_word(scan) ? read_type(r) : DTYPE_NONE;
    TileBox shape = read_shape(r, type);
    if (memory == SPACE_COUNT && shape.rank != 2)
        scan_fail(scan, "a channel holds a matrix, as in f16[64, 128]");
    BufferOptions options = read_buffer_options(r, space);
    if (scan->failed)
        return;

    TileBuffer *buffer = tile_buffer(k, name, space, type, shape, (int)options.depth);
    buffer->layout = (TileLayout)options.layout;
    buffer->has_unit_flag = options.unit_flag;
    buffer->is_explicit = options.is_explicit;
    buffer->is_channel = memory == SPACE_COUNT;
    buffer->share = buffer->is_channel ? options.share : 0;
    if (space == SPACE_GM) {
        k->scratch_argument = (int)options.argument;
        k->scratch_bytes = options.offset;
    }
    if (memory == SPACE_GM)
        tile_place_ring(k, buffer, k->scratch_argument, options.offset);
    Declared *declared = arena_new(r->arena, Declared);
    *declared = (Declared){buffer, r->kernel.loop_depth};
    vec_push(r->arena, &r->kernel.buffers, declared);
    reader_bind(r, name, reader_start_of(r, declared, SLOT_CURRENT));
}

static void read_let(TileReader *r) {
    const char *name = scan_word(r->scan, "a name");
    scan_expect(r->scan, '=');
    reader_bind(r, name, read_value(r));
}

static bool open_brace(TileReader *r, BraceKind kind, Location place, bool runs_first) {
    scan_expect(r->scan, '{');
    r->scan->token = place;
    if (r->kernel.braces.count == MOST_BRACES)
        scan_fail(r->scan, "this passes the limit of %d blocks inside each other", MOST_BRACES);
    Brace brace = {kind, place, r->kernel.bindings.count, runs_first && reader_runs_first(r)};
    vec_push(r->arena, &r->kernel.braces, brace);
    return !r->scan->failed;
}

static bool is_first_below(const Quantity *a, const Quantity *b) {
    return a->knows_first && b->knows_first && a->first < b->first;
}

static void read_loop(TileReader *r, Location place) {
    TileKernel *k = r->kernel.k;
    const char *name = scan_word(r->scan, "the loop's variable");
    scan_expect_keyword(r->scan, "from");
    Quantity from = read_number(r);
    scan_expect_keyword(r->scan, "below");
    Quantity to = read_number(r);
    int64_t step = scan_accept_keyword(r->scan, "step") ? read_constant(r, 1, GM_ADDRESS_LIMIT) : 1;
    r->scan->token = place;
    if (++r->kernel.loop_depth > MOST_LOOPS && !k->group)
        scan_fail(r->scan, "this passes the limit of %d loops inside each other", MOST_LOOPS);
    if (!open_brace(r, BRACE_LOOP, place, is_first_below(&from, &to)))
        return;
    Quantity variable =
        quantity_of(tile_loop(k, from.index, to.index, step), from.knows_first, from.first);
    variable.height = from.height;
    reader_bind(r, name, variable);
}

static void read_if(TileReader *r, Location place) {
    Quantity lower;
    Quantity upper;
    read_condition(r, &lower, &upper);
    if (open_brace(r, BRACE_IF, place, is_first_below(&lower, &upper)))
        tile_if_below(r->kernel.k, lower.index, upper.index);
}

static void read_replaced(TileReader *r) {
    OpenGroup *open = &r->kernel.group;
    for (int i = 0; scan_list_has(r->scan, "[]", i); i++) {
        if (i == COUNT_OF(open->replaced))
            scan_fail(r->scan, "a result can replace either of two sources, and no more");
        else if (!scan_accept(r->scan, OMITTED_MARK))
            open->replaced[i] = read_buffer_name(r);
    }
}

static void read_group(TileReader *r, Location place) {
    Scanner *scan = r->scan;
    scan->token = place;
    if (r->kernel.k->group) {
        scan_fail(scan, "an op cannot be inside another");
        return;
    }
    reader_open_group(r, scan_peek(scan) == '"' ? scan_name(scan, "a name") : NULL);
    r->kernel.k->group->is_disjoint = scan_accept_keyword(scan, "disjoint");
    if (scan_accept_keyword(scan, "replaces")) {
        scan_expect(scan, '=');
        read_replaced(r);
    }
    if (scan_peek(scan) == '{') {
        open_brace(r, BRACE_GROUP, place, true);
        return;
    }
    read_instruction(r);
    reader_close_group(r);
}

static void read_opening(TileReader *r, Location place) {
    r->scan->token = place;
    if (r->kernel.braces.count > 0)
        scan_fail(r->scan, "the opening stands at the end of its kernel, outside any block");
    if (r->kernel.loads_at_top)
        scan_fail(r->scan, "the opening runs first, so its kernel can load numbers only in loops");
    open_brace(r, BRACE_OPENING, place, true);
    r->kernel.is_in_opening = true;
    tile_begin_opening(r->kernel.k);
}

static void close_brace(TileReader *r) {
    struct KernelState *kernel = &r->kernel;
    if (kernel->braces.count == 0) {
        scan_fail(r->scan, "this '}' closes nothing");
        return;
    }
    Brace brace = kernel->braces.items[--kernel->braces.count];
    while (kernel->bindings.count > brace.binding_count) {
        const Binding *binding = &kernel->bindings.items[--kernel->bindings.count];
        map_put(r->arena, &kernel->names, binding->name, binding->shadowed);
    }
    kernel->loop_depth -= brace.kind == BRACE_LOOP;
    if (brace.kind == BRACE_GROUP) {
        reader_close_group(r);
    } else if (brace.kind == BRACE_OPENING) {
        kernel->has_opening = true;
    } else {
        tile_end(kernel->k);
    }
}

void read_statement(TileReader *r) {
    Scanner *scan = r->scan;
    Location place = scan_here(scan);
    r->kernel.k->place = (TilePlace){place, scan_line(scan, place)};
    if (r->kernel.has_opening)
        scan_fail(scan, "the opening must be the last thing in its kernel");
    else if (scan_accept(scan, '}'))
        close_brace(r);
    else if (scan_accept_keyword(scan, "buffer"))
        read_buffer(r);
    else if (scan_accept_keyword(scan, "let"))
        read_let(r);
    else if (scan_accept_keyword(scan, "for"))
        read_loop(r, place);
    else if (scan_accept_keyword(scan, "if"))
        read_if(r, place);
    else if (scan_accept_keyword(scan, "op"))
        read_group(r, place);
    else if (scan_accept_keyword(scan, "opening"))
        read_opening(r, place);
    else if (!read_tile_operation(r))
        read_instruction(r);
}
