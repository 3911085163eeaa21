/* Reads instructions into groups, and learns from their operands which buffers they use. Each
 * instruction is checked against its fields and its buffers as block 0 will first run it. */
#include "compiler/tile/text/reader.h"
#include "isa/access.h"
#include "isa/geometry.h"

#include <inttypes.h>

/* Keeps each operand's accesses apart while they are held against their buffers. */
#define OPERAND_DISTANCE (INT64_C(1) << 56)

static const Format *format_of(const Insn *insn) {
    return isa_rows[insn->opcode].format;
}

static void check_space(TileReader *r, const Field *field, const Quantity *value) {
    bool is_address = field->kind == FIELD_ADDRESS;
    if (value->buffer) {
        const TileBuffer *buffer = value->buffer->buffer;
        if (!is_address)
            scan_fail(r->scan, "%s is a number, but %.64s is a buffer", field->name, buffer->name);
        else if (buffer->is_channel)
            scan_fail(r->scan, "only copy_matrix can use the channel %.64s", buffer->name);
        else if (buffer->space != field->space)
            scan_fail(r->scan, "%s must be in %s, but %.64s is in %s", field->name,
                      isa_space_name(field->space), buffer->name, isa_space_name(buffer->space));
        else if (r->kernel.is_in_opening && !buffer->is_filled_ahead)
            scan_fail(r->scan, "the opening comes before all flags, so it can only use first()");
    } else if (is_address && field->space != SPACE_GM && !ix_term(value->index, INDEX_ARGUMENT) &&
               (field->required || !ix_is(value->index, field->otherwise))) {
        scan_fail(r->scan, "%s must be in a buffer of %s, not at a bare address", field->name,
                  isa_space_name(field->space));
    }
}

/* An operand that is not a constant counts as a register, until the kernel is emitted. */
bool read_instruction_operand(void *reader, Insn *insn, const Field *field) {
    TileReader *r = reader;
    Location start = r->operand_places[field->slot] = scan_here(r->scan);
    if (field->kind == FIELD_RESULT) {
        r->result_name = scan_word(r->scan, "a name for the result");
    } else {
        Quantity value = read_operand(r);
        r->scan->token = start;
        check_space(r, field, &value);
        if (!value.buffer && value.index->kind == INDEX_CONSTANT) {
            insn->operand[field->slot] = value.index->value;
            return true;
        }
        r->operands[field->slot] = value;
    }
    insn->operand[field->slot] = 0;
    insn->register_mask |= 1U << field->slot;
    return false;
}

static bool is_load(Opcode opcode) {
    return opcode == OP_LD_GM || opcode == OP_LD_UB;
}

/* No expression can stand for these, since they work on a number's bits. */
static bool works_on_bits(Opcode opcode) {
    return tile_is_bitwise(opcode) || isa_is_scalar_float(opcode);
}

/* These instructions use no buffer, and so need no group. */
static bool stands_alone(Opcode opcode) {
    return works_on_bits(opcode) || opcode == OP_LD_GM || opcode == OP_ST_GM || opcode == OP_TRAP ||
           isa_is_flag(opcode) || opcode == OP_PIPE_BARRIER || opcode == OP_FFTS_CROSS_CORE_SYNC ||
           opcode == OP_WAIT_FLAG_DEV;
}

static void check_opcode(TileReader *r, const Insn *insn) {
    Opcode opcode = insn->opcode;
    const char *mnemonic = isa_mnemonic(opcode);
    if (isa_is_branch(opcode))
        scan_fail(r->scan, "tile IR has 'for' and 'if' in place of %s", mnemonic);
    else if (format_of(insn)->fields[0].kind == FIELD_RESULT && !is_load(opcode) &&
             !works_on_bits(opcode))
        scan_fail(r->scan, "tile IR has expressions and 'let' in place of %s", mnemonic);
    else if ((is_load(opcode) || works_on_bits(opcode) || isa_is_flag(opcode)) &&
             r->kernel.k->group)
        scan_fail(r->scan, "%s cannot be part of an op", mnemonic);
}

/* The instruction as block 0 will first run it, with each buffer at address 0. */
static bool resolve_first_pass(const TileReader *r, const Insn *insn, Insn *first) {
    *first = *insn;
    first->register_mask = 0;
    for (int i = 0; i < format_of(insn)->field_count; i++) {
        const Field *field = &format_of(insn)->fields[i];
        const Quantity *value = &r->operands[field->slot];
        bool is_in_gm = field->kind == FIELD_ADDRESS && field->space == SPACE_GM;
        if (value->knows_first)
            first->operand[field->slot] = value->first;
        else if (value->index && !is_in_gm)
            return false;
    }
    return reader_runs_first(r);
}

static void check_buffer_bounds(TileReader *r, Insn first) {
    for (int slot = 0; slot < ISA_MAX_OPERANDS; slot++) {
        if (r->operands[slot].buffer && r->operands[slot].knows_first)
            first.operand[slot] += (slot + 1) * OPERAND_DISTANCE;
    }
    Access accesses[ISA_MAX_ACCESSES];
    int count = isa_accesses(&first, accesses);
    for (const Access *access = accesses; access < accesses + count; access++) {
        int64_t slot = access->base / OPERAND_DISTANCE - 1;
        if (slot < 0)
            continue;
        const TileBuffer *buffer = r->operands[slot].buffer->buffer;
        int64_t start = access->base % OPERAND_DISTANCE;
        int64_t end = start + (access_end(access) - access->base);
        r->scan->token = r->operand_places[slot];
        if (end > buffer->slot_bytes)
            scan_fail(r->scan,
                      "%s %s bytes %" PRId64 " to %" PRId64 " of %.64s, which has only %" PRId64,
                      isa_mnemonic(first.opcode), access->kind == ACCESS_READ ? "reads" : "writes",
                      start, end - 1, buffer->name, buffer->slot_bytes);
    }
}

static void refuse_at(TileReader *r, Location place) {
    r->scan->error->kind = ERROR_INPUT;
    scan_blame(r->scan, place);
}

/* A fault in a later pass ends the run, and is named by its line then. */
static void check_first_pass(TileReader *r, const Insn *insn, Location start) {
    Scanner *scan = r->scan;
    Insn first;
    if (!resolve_first_pass(r, insn, &first))
        return;
    for (int i = 0; i < format_of(insn)->field_count && !scan->failed; i++) {
        const Field *field = &format_of(insn)->fields[i];
        const Quantity *value = &r->operands[field->slot];
        scan->token = r->operand_places[field->slot];
        if (value->buffer && first.operand[field->slot] < 0)
            scan_fail(scan, "%s is %" PRId64 " bytes before the start of %.64s", field->name,
                      -value->first, value->buffer->buffer->name);
        else if (value->index && !isa_check_field(&first, field, scan->error))
            refuse_at(r, scan->token);
    }
    /* Buffers have no addresses yet, so a sort would seem to overwrite its source. */
    if (!scan->failed && !vector_sorts(first.opcode) &&
        !isa_check_operands(r->kernel.k->chip, &first, scan->error))
        refuse_at(r, start);
    /* An op may read padding that it knows to be harmless. */
    if (!scan->failed && !r->kernel.k->group)
        check_buffer_bounds(r, first);
}

static bool is_destination(const Insn *insn, const Field *field) {
    return field == format_of(insn)->fields;
}

/* Flags go around the statements of a buffer's own block, so it can change pipes only there. */
static void follow_buffer(TileReader *r, Declared *declared, Pipe pipe, bool writes) {
    const TileBuffer *buffer = declared->buffer;
    if (r->kernel.is_in_opening)
        return;
    const Statements *around = &buffer->scope->statements;
    const Statement *holder = around->items[around->count - 1];
    if (declared->holders == 0 || pipe != declared->pipe) {
        bool gets_flags = !buffer->has_unit_flag && !buffer->is_explicit;
        if (holder == declared->holder && gets_flags)
            scan_fail(r->scan,
                      "%.64s passes from %s to %s inside a 'for' or an 'if', so it must be "
                      "declared in there, and not on line %d",
                      buffer->name, isa_pipe_name(declared->pipe), isa_pipe_name(pipe),
                      buffer->place.line);
        if (++declared->holders > TILE_MOST_HOLDERS && gets_flags)
            scan_fail(r->scan, "%.64s changes pipes more than the limit of %d times in one pass",
                      buffer->name, TILE_MOST_HOLDERS - 1);
        declared->is_written = false;
    }
    declared->pipe = pipe;
    declared->holder = holder;
    declared->is_written |= writes;
}

static void note_use(TileReader *r, TileBuffer *buffer, bool writes) {
    OpenGroup *open = &r->kernel.group;
    for (int i = 0; i < open->uses.count; i++) {
        if (open->uses.items[i].buffer == buffer && open->uses.items[i].writes == writes)
            return;
    }
    vec_push(r->arena, &open->uses, (TileUse){buffer, writes});
}

/* A buffer can take another's place only as its life starts, from the op that reads the other. */
static void allow_replacing(TileReader *r, Declared *written) {
    OpenGroup *open = &r->kernel.group;
    for (int i = 0; i < COUNT_OF(open->replaced); i++) {
        Declared *source = open->replaced[i];
        if (!source)
            continue;
        r->scan->token = open->place;
        if (!written || written == source || source->holders == 0 ||
            written->buffer->space != SPACE_UB || source->buffer->space != SPACE_UB)
            scan_fail(r->scan, "only a new buffer of UB can replace another, which the op reads");
        else
            written->buffer->may_replace[i] = source->buffer;
    }
}

void reader_open_group(TileReader *r, const char *name) {
    r->kernel.group = (OpenGroup){.place = r->scan->token};
    tile_begin_group(r->kernel.k, name);
}

void reader_close_group(TileReader *r) {
    TileKernel *k = r->kernel.k;
    const OpenGroup *open = &r->kernel.group;
    TileBuffer *principal[3] = {0}; /* the first written, and the first two read */
    int count = 1;
    VEC_EACH (const TileUse, use, &open->uses) {
        if (use->writes && !principal[0])
            principal[0] = use->buffer;
        else if (!use->writes && use->buffer->space != SPACE_GM && count < COUNT_OF(principal))
            principal[count++] = use->buffer;
        else
            vec_push(k->arena, &k->group->uses, *use);
    }
    tile_use(k, principal[0], principal[1], principal[2]);
    Declared *written = principal[0] ? r->kernel.buffers.items[principal[0]->id] : NULL;
    allow_replacing(r, written && written->first_use == k->group ? written : NULL);
    tile_end_group(k);
}

static void add_statement(TileReader *r, const Insn *insn) {
    TileKernel *k = r->kernel.k;
    TileOperands operands = {0};
    for (int slot = 0; slot < ISA_MAX_OPERANDS; slot++) {
        const Quantity *value = &r->operands[slot];
        operands.slot[slot] =
            value->buffer ? ix_add(value->slot->address, value->index) : value->index;
    }
    Statement *statement = tile_insn(k, insn, &operands);
    if (!is_load(insn->opcode) && !works_on_bits(insn->opcode))
        return;
    r->kernel.loads_at_top |= k->block->level == 0;
    k->loads_from_buffer |= k->group != NULL;
    reader_bind(r, r->result_name, quantity_of(tile_result(k, statement), false, 0));
}

static void add_to_group(TileReader *r, const Insn *insn) {
    Statement *group = r->kernel.k->group;
    Pipe pipe = isa_pipe(r->kernel.k->chip, insn);
    if (r->kernel.group.has_pipe && group->pipe != pipe)
        scan_fail(r->scan, "an op keeps to one pipe, but this one began on %s and %s runs on %s",
                  isa_pipe_name(group->pipe), isa_mnemonic(insn->opcode), isa_pipe_name(pipe));
    r->kernel.group.has_pipe = true;
    group->pipe = pipe;
    for (int i = 0; i < format_of(insn)->field_count; i++) {
        const Field *field = &format_of(insn)->fields[i];
        Declared *declared = r->operands[field->slot].buffer;
        if (!declared)
            continue;
        r->scan->token = r->operand_places[field->slot];
        follow_buffer(r, declared, pipe, is_destination(insn, field));
        note_use(r, declared->buffer, is_destination(insn, field));
        if (!declared->first_use)
            declared->first_use = group;
    }
    add_statement(r, insn);
}

static bool meets_own_pipe(const TileReader *r, const Insn *insn, Pipe pipe) {
    for (int i = 0; i < format_of(insn)->field_count; i++) {
        const Field *field = &format_of(insn)->fields[i];
        const Declared *declared = r->operands[field->slot].buffer;
        if (declared && declared->holders > 0 && declared->pipe == pipe &&
            (declared->is_written || is_destination(insn, field)))
            return true;
    }
    return false;
}

static const Index *size_of(TileReader *r, const Insn *insn, int slot) {
    const Index *index = r->operands[slot].index;
    return index ? index : tile_number(r->kernel.k, insn->operand[slot]);
}

/* The passes order different pipes, and the vector pipe within itself. The other pipes get their
 * barriers here, since outside an op nothing says that two writes do not overlap. */
static void add_own_group(TileReader *r, const Insn *insn) {
    TileKernel *k = r->kernel.k;
    Pipe pipe = isa_pipe(k->chip, insn);
    bool is_move = pipe != PIPE_VECTOR && pipe != PIPE_SCALAR && pipe != PIPE_CUBE;
    if (is_move && meets_own_pipe(r, insn, pipe))
        tile_barrier(k, pipe);
    reader_open_group(r, NULL);
    add_to_group(r, insn);
    reader_close_group(r);

    const Declared *written = r->operands[format_of(insn)->fields[0].slot].buffer;
    if (is_move && written && written->loop_depth < r->kernel.loop_depth)
        tile_barrier(k, pipe);
    if (insn->opcode == OP_MAD) {
        /* Clamped, so that their product cannot overflow. */
        int64_t most = isa_operand_limit(OP_MAD, MAD_M);
        const Index *m = ix_at_least(ix_at_most(size_of(r, insn, MAD_M), most), 0);
        const Index *n = ix_at_least(ix_at_most(size_of(r, insn, MAD_N), most), 0);
        tile_guard_small_mad(k, m, n);
    }
}

/* The flags that are added later must not share an id with this one. */
static void reserve_ids(TileReader *r, const Insn *flag) {
    TileKernel *k = r->kernel.k;
    int64_t highest = min_i64(size_of(r, flag, FLAG_ID)->high, k->chip->flag_ids - 1);
    int *taken = &k->ids_taken[flag->operand[FLAG_FROM]][flag->operand[FLAG_TO]];
    *taken = (int)max_i64(*taken, highest + 1);
}

void read_instruction(TileReader *r) {
    Scanner *scan = r->scan;
    const Chip *chip = r->kernel.k->chip;
    Location start = scan_here(scan);
    Insn insn;
    for (int slot = 0; slot < ISA_MAX_OPERANDS; slot++)
        r->operands[slot] = (Quantity){0};
    if (!parse_mnemonic(scan, &insn))
        return;
    scan->token = start;
    check_opcode(r, &insn);
    if (!parse_verified_operands(r->assembler, &insn, start))
        return;
    check_first_pass(r, &insn, start);
    if (scan->failed)
        return;
    if (isa_is_flag(insn.opcode))
        reserve_ids(r, &insn);
    unsigned cores = insn_cores(chip, &insn);
    r->kernel.k->cores |= cores == (ON_CUBE_CORE | ON_VECTOR_CORE) ? 0 : cores;
    insn.register_mask = 0;
    scan->token = start;
    r->kernel.k->place.line = 0; /* the barriers that it gets have no line of their own */
    if (stands_alone(insn.opcode) && !r->operands[SCALAR_A].buffer)
        add_statement(r, &insn);
    else if (r->kernel.k->group)
        add_to_group(r, &insn);
    else
        add_own_group(r, &insn);
}
