/* Gives a recording's loads their values. The entries are applied in the order of recording, by the
 * simulator's own value engine, but only once a load needs them. So a kernel that loads nothing
 * computes nothing here. */
#include "isa/geometry.h"
#include "jobs/builder/builder.h"

#include <string.h>

static bool fill_tensor(KernelBuilder *b, BuilderTensor *tensor, Error *error) {
    int64_t bytes = builder_padded_bytes(tensor);
    if (!limit_tensor(b->arena, bytes, error))
        return error_at(error, "tensor '%s'", tensor->name);
    tensor->data = arena_try_alloc_sparse(b->arena, (uint64_t)bytes);
    if (!tensor->data)
        return error_set(error, ERROR_SYSTEM, "the host has no memory for %s", tensor->name);
    if (!tensor->recipe)
        return true;
    ArenaMark mark = arena_mark(b->arena);
    Tensor values;
    bool is_filled = recipe_evaluate(b->arena, tensor->recipe, &values, error);
    if (is_filled && tensor_bytes(&values) > 0)
        memcpy(tensor->data, values.data, tensor_bytes(&values));
    arena_rewind(b->arena, mark);
    return is_filled;
}

/* Gives the room all the memories that an instruction names, and its tensor as GM. */
static bool reach(KernelBuilder *b, CoreRoom *room, const Recorded *recorded, Error *error) {
    const Format *format = isa_rows[recorded->insn.opcode].format;
    for (const Field *field = format->fields; field < format->fields + format->field_count;
         field++) {
        if (field->kind != FIELD_ADDRESS)
            continue;
        uint8_t **memory = &room->memories.space[field->space];
        if (field->space == SPACE_GM) {
            BuilderTensor *tensor = &b->tensors.items[recorded->tensor];
            if (!tensor->data && !fill_tensor(b, tensor, error))
                return false;
            *memory = tensor->data;
        } else if (!*memory) {
            *memory = arena_try_alloc_sparse(
                b->arena, (uint64_t)isa_space_bytes(&b->chip, field->space) + BLOCK_BYTES);
        }
        if (!*memory)
            return error_set(error, ERROR_SYSTEM, "the host has no memory for a core's %s",
                             isa_space_name(field->space));
    }
    return true;
}

static uint8_t *scalar_at(const CoreRoom *room, const Insn *insn) {
    bool is_in_gm = insn->opcode == OP_LD_GM || insn->opcode == OP_ST_GM;
    return room->memories.space[is_in_gm ? SPACE_GM : SPACE_UB] + insn->operand[SCALAR_A];
}

static bool apply(KernelBuilder *b, const Entry *entry, Error *error) {
    const Insn *insn = &entry->recorded.insn;
    if (!reach(b, entry->room, &entry->recorded, error))
        return false;
    if (insn->opcode == OP_ST_GM || insn->opcode == OP_ST_UB) {
        memcpy(scalar_at(entry->room, insn), &insn->operand[SCALAR_B],
               (size_t)dtype_bytes(insn->type));
        return true;
    }
    Access accesses[ISA_MAX_ACCESSES];
    if (isa_accesses(insn, accesses) == 0)
        return true;
    if (!b->engine)
        b->engine = values_create(b->arena, &b->chip, kernels_best_level());
    return values_execute(b->engine, insn, &entry->room->memories, error) ||
           error_at(error, "line %d", insn->line);
}

static bool catch_up(KernelBuilder *b, Error *error) {
    for (; b->applied_count < b->entry_count; b->applied_count++) {
        if (!apply(b, builder_entry(b, b->applied_count), error))
            return false;
    }
    VEC_EACH (BuilderTensor, tensor, &b->tensors)
        tensor->is_stale = false;
    return true;
}

bool replay_load(KernelBuilder *b, CoreRoom *room, const Recorded *load, int64_t *value,
                 Error *error) {
    const Insn *insn = &load->insn;
    bool is_current = insn->opcode == OP_LD_GM && !b->tensors.items[load->tensor].is_stale;
    if ((!is_current && !catch_up(b, error)) || !reach(b, room, load, error))
        return false;
    uint64_t bits = 0;
    memcpy(&bits, scalar_at(room, insn), (size_t)dtype_bytes(insn->type));
    int spare_bits = 64 - dtype_bits(insn->type);
    bool extends_sign = dtype_is_signed(insn->type) && !dtype_is_float(insn->type);
    if (value)
        *value = extends_sign ? (int64_t)(bits << spare_bits) >> spare_bits : (int64_t)bits;
    return true;
}
