/* Draws instructions from the table's own formats, so a new field is tested at once. */
#include "tests/values/rig.h"

#include "base/float_bits.h"
#include "isa/geometry.h"
#include "isa/table.h"

#include <math.h>

enum {
    QUARTER = SPACE_BYTES / 4,
    GATHER_BYTES = 1024,
};

Rig rig;

static void list_forms(void) {
    for (Opcode opcode = OP_COPY_GM_TO_UBUF; opcode < OP_COUNT; opcode++) {
        const InsnRow *row = &isa_rows[opcode];
        for (DType type = 0; type < (isa_is_typed(row) ? DTYPE_LIMIT : 1); type++) {
            for (DType to = 0; to < (row->types->converts ? DTYPE_LIMIT : 1); to++) {
                if (type != DTYPE_BOOL && isa_takes_types(row, type, to))
                    vec_push(&rig.arena, &rig.forms, (Form){opcode, type, to});
            }
        }
    }
}

void rig_open(void) {
    Error error;
    Chip *chip = &rig.chip;
    cr_assert(chip_load("ascend910b3", chip, &error));
    chip->vector_cores = 0;
    chip->has_fp8 = chip->has_cube_mx = true;
    chip->lacks_sparse_mad = 0;
    chip->path_l0c_to_ub = chip->path_ub_to_l1 = chip->path_l1_to_ub = 128;
    chip->l0a_size = chip->l0b_size = chip->l0c_size = chip->l1_size = chip->ub_size = SPACE_BYTES;
    chip->bt_size = chip->fb_size = SPACE_BYTES;
    rig.random = (Random){1};
    rig.best = kernels_best_level();
    for (KernelLevel level = KERNELS_PORTABLE; level <= rig.best; level++)
        rig.engines[level] = values_create(&rig.arena, chip, level);
    list_forms();
}

void rig_close(void) {
    arena_free(&rig.arena);
}

static int64_t between(int64_t low, int64_t high) {
    return random_between(&rig.random, low, high);
}

static int64_t random_mask(void) {
    uint64_t bits = random_next(&rig.random);
    uint64_t masks[] = {0, bits, UINT64_MAX >> (bits % 64), bits & 0x0f0000000100ff00U};
    return (int64_t)masks[between(0, COUNT_OF(masks) - 1)];
}

static int64_t random_size(void) {
    static const int64_t sizes[] = {1, 2, 7, 15, 16, 17, 32, 33, 50, 70, 90, 131, 260};
    return sizes[between(0, COUNT_OF(sizes) - 1)];
}

static int64_t random_operand(const Insn *insn, const Field *field) {
    if (field->kind == FIELD_ADDRESS && field->otherwise < 0 && between(0, 1))
        return field->otherwise;
    if (field->kind == FIELD_ADDRESS) {
        bool is_bias = insn->opcode == OP_COPY_MATRIX_CC_TO_UBUF && field->slot == DRAIN_BIAS;
        int quarter = field->space != SPACE_UB ? 0 : is_bias ? 2 : (int)min_i64(field->slot, 3);
        return quarter * QUARTER + between(0, 2048 / field->alignment) * field->alignment;
    }
    if (field->kind == FIELD_BITS)
        return field->low < 0 ? random_mask() : between(field->low, field->high);
    if (field->kind == FIELD_FLOAT || (field->kind == FIELD_SCALAR && dtype_is_float(insn->type)))
        return f32_bits((float)between(-3000, 3000) / 1000);
    if (field->kind == FIELD_SCALAR)
        return between(-3000, 3000);
    if (!field->required && between(0, 1))
        return insn->operand[field->slot];
    if (field->high <= 32 || field->low < 0)
        return between(max_i64(field->low, -9), min_i64(field->high, 32));
    return field->required ? random_size() : between(field->low, 5);
}

/* Sets the operands that depend on others, so that a destination does not overlap itself. */
static void fit_operands(Insn *insn) {
    int64_t *operand = insn->operand;
    if (insn->opcode == OP_COPY_GM_TO_CBUF_ND2NZ) {
        int64_t c0 = BLOCK_BYTES / dtype_bytes(insn->type);
        operand[ND2NZ_GROUP_STRIDE] =
            operand[ND2NZ_ROWS] * operand[ND2NZ_ROW_STRIDE] + between(0, 2);
        operand[ND2NZ_DST_MATRIX_STRIDE] =
            operand[ND2NZ_GROUP_STRIDE] * round_up(operand[ND2NZ_COLUMNS], c0);
    } else if (load_square_fractals(insn) == 2) {
        operand[LOAD2D_DST_GAP] = operand[LOAD2D_FRACTAL_GAP] + between(1, 3);
    } else if (isa_is_img2col(insn->opcode)) {
        operand[IMG2COL_K_START] *= BLOCK_BYTES / dtype_bytes(insn->type);
    } else if (isa_is_fixpipe_move(insn->opcode)) {
        operand[FIXPIPE_SHARE] = 0;
        operand[FIXPIPE_DST_STRIDE] =
            operand[operand[FIXPIPE_ND] ? FIXPIPE_N : FIXPIPE_M] + between(0, 3);
    } else if (insn->opcode == OP_COPY_MATRIX_CC_TO_UBUF && insn->type != DTYPE_I32) {
        operand[DRAIN_BIAS] = -1;
    } else if (insn->opcode == OP_VMRGSORT4) {
        /* Lists that repeat are equal and side by side, and others have a gap between them. */
        bool repeats = operand[VEC_REPEAT] > 1;
        for (int i = 1; i < MERGED_LISTS; i++) {
            operand[MERGE_LENGTH + i] = operand[MERGE_LENGTH + (repeats ? 0 : i)];
            operand[merge_list_slot(i)] = operand[merge_list_slot(i - 1)] +
                                          (operand[MERGE_LENGTH + i - 1] + !repeats) * RECORD_BYTES;
        }
    } else if (isa_is_vector(insn->opcode) && !vector_reduces(insn->opcode)) {
        bool transposes = insn->opcode == OP_VNCHWCONV;
        operand[VEC_DST_BLOCK_STRIDE] = between(1, 2) * (transposes ? 2 : 1);
        operand[VEC_DST_REPEAT_STRIDE] =
            operand[VEC_DST_BLOCK_STRIDE] * (transposes ? 16 : 8) + between(0, 1);
    } else if (vector_reduces(insn->opcode)) {
        operand[VEC_DST_REPEAT_STRIDE] = between(1, 3);
    }
    if (insn->opcode == OP_VGATHER)
        operand[VEC_SCALAR] = GATHER_BYTES;
    if (isa_is_vector(insn->opcode) && insn->opcode <= OP_VCOPY && between(0, 3) == 0) {
        operand[VEC_SRC0] = operand[VEC_DST];
        operand[VEC_SRC0_BLOCK_STRIDE] = operand[VEC_DST_BLOCK_STRIDE];
        operand[VEC_SRC0_REPEAT_STRIDE] = operand[VEC_DST_REPEAT_STRIDE];
    }
}

static bool fits(const Insn *insn) {
    Access accesses[ISA_MAX_ACCESSES];
    Error error;
    int count = isa_checked_accesses(&rig.chip, insn, accesses, &error);
    for (int i = 0; i < count; i++) {
        const Access *access = &accesses[i];
        int64_t room =
            access->space == SPACE_UB ? (access->base / QUARTER + 1) * QUARTER : SPACE_BYTES;
        if (access_end(access) > room)
            return false;
    }
    return count >= 0;
}

Insn rig_random_insn(Form form) {
    const Format *format = isa_rows[form.opcode].format;
    for (;;) {
        Insn insn = isa_make(form.opcode, form.type, form.dst_type);
        bool masked = between(0, 1);
        for (int i = 0; i < format->field_count; i++) {
            const Field *field = &format->fields[i];
            if (masked || field->kind != FIELD_BITS || field->low == 0)
                insn.operand[field->slot] = random_operand(&insn, field);
        }
        fit_operands(&insn);
        if (fits(&insn))
            return insn;
    }
}

double element_at(const uint8_t *bytes, DType type, int64_t index) {
    uint64_t aligned = 0;
    memcpy(&aligned, bytes + index * dtype_bytes(type), (size_t)dtype_bytes(type));
    return tensor_get(&(Tensor){type, .data = &aligned}, 0);
}

void set_element(uint8_t *bytes, DType type, int64_t index, double value) {
    uint64_t aligned = 0;
    Tensor tensor = {type, .data = &aligned};
    if (dtype_is_float(type))
        tensor_set(&tensor, 0, value);
    else
        tensor_set_int(&tensor, 0, (int64_t)value);
    memcpy(bytes + index * dtype_bytes(type), &aligned, (size_t)dtype_bytes(type));
}

/* Quarters give ties to round and equal lanes to compare. */
static double tame_number(DType type) {
    if (!dtype_is_float(type))
        return (double)between(-70000, 70000);
    if (between(0, 3) == 0)
        return (double)between(-12, 12) / 4;
    double value = ldexp((double)between(-(1 << 23), 1 << 23), (int)between(-26, -14));
    return dtype_saturated(type, value);
}

static DType type_read(const Insn *insn, const Access *access) {
    Space space = access->space;
    bool is_drain = insn->opcode == OP_COPY_MATRIX_CC_TO_UBUF;
    if (space == SPACE_FB ||
        (is_drain && space == SPACE_UB && access->base == insn->operand[DRAIN_SCALES]))
        return DTYPE_F32;
    if (insn->opcode == OP_MAD && (space == SPACE_L0C || space == SPACE_BT))
        return insn->type == DTYPE_I8 ? DTYPE_I32 : DTYPE_F32;
    return space == SPACE_GM && insn->dst_type != DTYPE_NONE ? insn->dst_type : insn->type;
}

static void order_lists(uint8_t *ub, const Insn *insn) {
    for (int i = 0; i < MERGED_LISTS * insn->operand[VEC_REPEAT]; i++) {
        int list = i % MERGED_LISTS;
        int64_t start = insn->operand[merge_list_slot(list)] +
                        i / MERGED_LISTS * sort_records(insn) * RECORD_BYTES;
        for (int64_t at = 0, key = 4; at < insn->operand[MERGE_LENGTH + list]; at++) {
            key -= between(0, 2);
            set_element(ub + start + at * RECORD_BYTES, insn->type, 0, (double)key);
        }
    }
}

void rig_fill(State *state, const Insn *insn, bool tame) {
    for (size_t at = 0; at < sizeof *state; at += sizeof(uint64_t))
        memcpy((uint8_t *)state + at, &(uint64_t){random_next(&rig.random)}, sizeof(uint64_t));
    Access accesses[ISA_MAX_ACCESSES];
    int count = isa_accesses(insn, accesses);
    for (int i = 0; i < count && tame; i++) {
        const Access *access = &accesses[i];
        DType type = type_read(insn, access);
        if (access->kind == ACCESS_WRITE || type == DTYPE_NONE)
            continue;
        for (int64_t at = 0; at < (access_end(access) - access->base) / dtype_bytes(type); at++)
            set_element(state->space[access->space] + access->base, type, at, tame_number(type));
    }
    if (insn->opcode == OP_VMRGSORT4 && tame)
        order_lists(state->space[SPACE_UB], insn);
    for (int64_t at = 0; insn->opcode == OP_VGATHER && at < QUARTER / 4; at++)
        set_element(state->space[SPACE_UB] + VEC_SRC1 * QUARTER, DTYPE_U32, at,
                    (double)(between(0, GATHER_BYTES - 1) & -dtype_bytes(insn->type)));
}

void rig_execute(KernelLevel level, const Insn *insn, State *state) {
    Memories memories = {0};
    for (Space space = SPACE_GM; space < SPACE_COUNT; space++)
        memories.space[space] = state->space[space];
    Error error;
    if (!values_execute(rig.engines[level], insn, &memories, &error))
        cr_assert_fail("%s", error.message);
}

Insn rig_insn(const char *text) {
    Error error;
    const Program *program = program_assemble(&rig.arena, text, "line", &rig.chip, &error);
    cr_assert_not_null(program, "%s", error.message);
    const Kernel *kernel = &program->kernels.items[0];
    return kernel->cube.count > 0 ? kernel->cube.items[0] : kernel->vector.items[0];
}
