/* Records instructions. Each is checked at once, so that an error can name the call that made it.
 */
#include "base/numbers.h"
#include "isa/geometry.h"
#include "jobs/builder/builder.h"

#include <string.h>

enum {
    TRIP_CYCLES = 2 /* of the loop that pays for the host's arithmetic */
};

BuilderCore *builder_begin_core(KernelBuilder *b, int64_t block, int64_t number) {
    unsigned kind = b->chip.vector_cores == 0 ? ON_CUBE_CORE | ON_VECTOR_CORE
                    : number < 0              ? ON_CUBE_CORE
                                              : ON_VECTOR_CORE;
    BuilderCore *core = arena_new(b->arena, BuilderCore);
    *core = (BuilderCore){block, max_i64(number, 0), kind, .index = b->cores.count};
    if (b->spare_rooms.count > 0) {
        core->room = b->spare_rooms.items[--b->spare_rooms.count];
        ordering_reset(core->room->ordering);
    } else {
        core->room = arena_new(b->arena, CoreRoom);
        core->room->ordering = ordering_create(b->arena, &b->chip);
    }
    vec_push(b->arena, &b->cores, core);
    return core;
}

void builder_end_core(KernelBuilder *b, BuilderCore *core) {
    vec_push(b->arena, &b->spare_rooms, core->room);
    core->room = NULL;
}

static bool is_scalar_access(Opcode opcode) {
    return opcode >= OP_LD_GM && opcode <= OP_ST_GM;
}

static bool is_load(Opcode opcode) {
    return opcode == OP_LD_GM || opcode == OP_LD_UB;
}

/* Arithmetic and branches are left to whoever records. */
bool builder_start_insn(const char *mnemonic, DType type, DType dst_type, Insn *insn,
                        Error *error) {
    for (Opcode opcode = 0; opcode < OP_COUNT; opcode++) {
        bool can_record = opcode > OP_JUMP || is_scalar_access(opcode);
        if (!can_record || strcmp(mnemonic, isa_mnemonic(opcode)) != 0)
            continue;
        if (!isa_takes_types(&isa_rows[opcode], type, dst_type))
            return error_set(error, ERROR_UNSUPPORTED, "%s has no form for %s%s%s", mnemonic,
                             dtype_name(type), dst_type ? " to " : "",
                             dst_type ? dtype_name(dst_type) : "");
        *insn = isa_make(opcode, type, dst_type);
        return true;
    }
    return error_set(error, ERROR_INPUT, "there is no instruction '%.80s' to record", mnemonic);
}

const Field *builder_find_operand(const Insn *insn, const char *name, Error *error) {
    const Format *format = isa_rows[insn->opcode].format;
    for (int i = 0; i < format->field_count; i++) {
        if (format->fields[i].kind != FIELD_RESULT && strcmp(name, format->fields[i].name) == 0)
            return &format->fields[i];
    }
    error_format(error, ERROR_INPUT, "%s has no operand '%.80s'", isa_mnemonic(insn->opcode), name);
    return NULL;
}

static void note_site(KernelBuilder *b, const Insn *insn) {
    uintptr_t site[] = {(uintptr_t)insn->file, (uintptr_t)insn->line, insn->opcode};
    if (map_get_bytes(&b->sites, site, sizeof site))
        return;
    map_put_bytes(b->arena, &b->sites, site, sizeof site, b);
    b->source_size += 1 + b->site_size;
}

/* Flags take a cycle and hold nothing up, so what is owed is paid before the next real work. */
static void append(KernelBuilder *b, BuilderCore *core, const Recorded *recorded,
                   const Access *accesses, int count) {
    if (b->entry_count == b->chunks.count * CHUNK_ENTRIES)
        vec_push(b->arena, &b->chunks, arena_array(b->arena, Entry, CHUNK_ENTRIES));
    Entry *entry = builder_entry(b, b->entry_count++);
    *entry = (Entry){*recorded, core, core->room};
    if (!isa_is_flag(recorded->insn.opcode) && core->owed_cycles >= TRIP_CYCLES) {
        entry->trips = core->paid_trips += core->owed_cycles / TRIP_CYCLES;
        core->owed_cycles %= TRIP_CYCLES;
    }
    core->size += layout_entry_size(entry);
    ordering_note(core->room->ordering, recorded, accesses, count);
    note_site(b, &recorded->insn);
}

/* Makes the instruction `next` wait for a pipe's earlier work. */
static void add_order(KernelBuilder *b, BuilderCore *core, const Insn *next, Pipe pipe) {
    bool is_scalar = is_scalar_access(next->opcode);
    Recorded added = {isa_make(is_scalar ? OP_SET_FLAG : OP_PIPE_BARRIER, 0, 0), -1};
    added.insn.line = next->line;
    added.insn.file = next->file;
    added.insn.operand[is_scalar ? (int)FLAG_FROM : (int)BARRIER_PIPE] = pipe;
    if (is_scalar) {
        added.insn.operand[FLAG_TO] = PIPE_SCALAR;
        added.insn.operand[FLAG_ID] = b->chip.flag_ids - 1;
        append(b, core, &added, NULL, 0);
        added.insn.opcode = OP_WAIT_FLAG;
    }
    append(b, core, &added, NULL, 0);
}

static bool check_in_tensor(const KernelBuilder *b, const Recorded *recorded, int64_t first,
                            int64_t end, Error *error) {
    const BuilderTensor *tensor = &b->tensors.items[recorded->tensor];
    if (first >= 0 && end <= builder_padded_bytes(tensor))
        return true;
    return error_set(error, ERROR_CHECK,
                     "%s reaches bytes %" PRId64 " to %" PRId64 " of %s, which has %" PRId64,
                     isa_mnemonic(recorded->insn.opcode), first, end - 1, tensor->name,
                     builder_data_bytes(tensor));
}

/* Returns the number of accesses, or -1. */
static int check(const KernelBuilder *b, const BuilderCore *core, const Recorded *recorded,
                 Access accesses[static ISA_MAX_ACCESSES], Error *error) {
    const Insn *insn = &recorded->insn;
    const Field *in_gm = layout_gm_field(insn);
    int64_t offset = in_gm ? insn->operand[in_gm->slot] : 0;
    if ((offset < 0 && !check_in_tensor(b, recorded, offset, offset + 1, error)) ||
        !insn_verify(&b->chip, insn, error))
        return -1;
    if (b->chip.vector_cores > 0 && !(insn_cores(&b->chip, insn) & core->kind)) {
        error_format(error, ERROR_INPUT, "%s cannot run on a %s core of %s",
                     isa_mnemonic(insn->opcode), core->kind == ON_CUBE_CORE ? "cube" : "vector",
                     b->chip.name);
        return -1;
    }
    int count = isa_accesses(insn, accesses);
    for (const Access *access = accesses; access < accesses + count; access++) {
        if (access->space == SPACE_GM &&
            !check_in_tensor(b, recorded, access->base, access_end(access), error))
            return -1;
    }
    return count;
}

static void note_use(KernelBuilder *b, const Recorded *recorded, const Access *access) {
    b->used_bytes[access->space] = max_i64(b->used_bytes[access->space], access_end(access));
    if (access->space != SPACE_GM)
        return;
    BuilderTensor *tensor = &b->tensors.items[recorded->tensor];
    tensor->is_polled |= recorded->polls;
    tensor->is_loaded |= recorded->insn.opcode == OP_LD_GM;
    if (access->kind == ACCESS_READ)
        return;
    tensor->is_written = tensor->is_stale = true;
    tensor->is_overrun |= access_end(access) > round_up(builder_data_bytes(tensor), BLOCK_BYTES);
}

bool builder_peek(KernelBuilder *b, const BuilderCore *core, const Recorded *load, int64_t *value,
                  Error *error) {
    Access accesses[ISA_MAX_ACCESSES];
    return check(b, core, load, accesses, error) >= 0 &&
           replay_load(b, core->room, load, value, error);
}

bool builder_record(KernelBuilder *b, BuilderCore *core, Recorded recorded, int64_t *loaded,
                    Error *error) {
    const Insn *insn = &recorded.insn;
    Access accesses[ISA_MAX_ACCESSES];
    int count = check(b, core, &recorded, accesses, error);
    if (count < 0)
        return false;
    if (b->entry_count >= b->most_entries)
        return error_set(error, ERROR_CAPACITY,
                         "the kernel passed its limit of %" PRId64 " recorded instructions; look "
                         "for an endless loop, or raise --max-recorded",
                         b->most_entries);
    if (is_load(insn->opcode) && !replay_load(b, core->room, &recorded, loaded, error))
        return false;
    b->has_loaded |= insn->opcode == OP_LD_UB;
    if (insn->opcode == OP_MAD)
        b->macs += insn->operand[MAD_M] * insn->operand[MAD_K] * insn->operand[MAD_N];
    for (int i = 0; i < count; i++)
        note_use(b, &recorded, &accesses[i]);

    unsigned needs = core->kind & ON_VECTOR_CORE
                         ? ordering_needs(core->room->ordering, &recorded, accesses, count)
                         : 0;
    for (Pipe pipe = PIPE_SCALAR; pipe < PIPE_COUNT; pipe++) {
        if (needs >> pipe & 1U)
            add_order(b, core, insn, pipe);
    }
    append(b, core, &recorded, accesses, count);
    return true;
}
