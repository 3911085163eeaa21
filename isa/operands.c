/* Checks that a chip can execute an instruction. For a resolved one, such as each new Uop, that is
 * each field's range, then the rules between fields, then the scratchpads' bounds. Before a run, it
 * is the types, the chip's features, and as much of the rest as the immediates allow. */
#include "isa/access.h"
#include "isa/geometry.h"
#include "isa/table.h"
#include "isa/verify.h"

#include <inttypes.h>

#define refuse(error, insn, format, ...)                                                           \
    error_set(error, ERROR_CHECK, "%s: " format, isa_mnemonic((insn)->opcode), __VA_ARGS__)

enum {
    FIXPIPE_ND_ROWS = 8192
};

static bool check_multiple(const Insn *insn, const char *name, int64_t value, int64_t unit,
                           Error *error) {
    int64_t excess = value & (unit - 1);
    if (excess == 0)
        return true;
    return refuse(error, insn,
                  "%s is %" PRId64 ", which is misaligned: %" PRId64 " past a multiple of %" PRId64,
                  name, value, excess, unit);
}

bool isa_check_field(const Insn *insn, const Field *field, Error *error) {
    int64_t value = insn->operand[field->slot];
    if (value < field->low || value > field->high)
        return refuse(error, insn, "%s is %" PRId64 ", but must be from %" PRId64 " to %" PRId64,
                      field->name, value, field->low, field->high);
    return value < 0 || check_multiple(insn, field->name, value, field->alignment, error);
}

static bool check_fields(const Insn *insn, Error *error) {
    const Format *format = isa_rows[insn->opcode].format;
    const Field *end = format->fields + format->field_count;
    for (const Field *field = format->fields; field < end; field++) {
        int64_t value = insn->operand[field->slot];
        bool plain =
            value >= field->low && value <= field->high && (value & (field->alignment - 1)) == 0;
        /* Whoever resolves an instruction may leave anything in its result's slot. */
        if (!plain && field->kind != FIELD_RESULT && !isa_check_field(insn, field, error))
            return false;
    }
    return true;
}

static bool check_flag(const Chip *chip, const Insn *insn, Error *error) {
    const int64_t *operand = insn->operand;
    if (operand[FLAG_FROM] == operand[FLAG_TO])
        return refuse(error, insn, "a flag joins two pipes; within %s, use pipe_barrier",
                      isa_pipe_name((Pipe)operand[FLAG_FROM]));
    if (operand[FLAG_ID] >= chip->flag_ids)
        return refuse(error, insn, "id is %" PRId64 ", but %s has ids 0 to %" PRId64,
                      operand[FLAG_ID], chip->name, chip->flag_ids - 1);
    return true;
}

static bool check_unit_flag(const Chip *chip, const Insn *insn, int slot, Error *error) {
    int64_t mode = insn->operand[slot];
    if (mode == 1)
        return refuse(error, insn, "unit_flag is %" PRId64 ", but must be 0, 2 or 3", mode);
    if (mode != 0 && !chip->has_unit_flag)
        return refuse(error, insn, "%s has no unit flag", chip->name);
    return true;
}

static bool check_store(const Insn *insn, Error *error) {
    if (!insn->operand[COPY_ATOMIC])
        return true;
    if (insn->type == DTYPE_NONE)
        return refuse(error, insn, "an atomic %s needs a type, as in %s.f32",
                      insn_atomic(insn) == ATOMIC_ADD ? "add" : "max or min",
                      isa_mnemonic(insn->opcode));
    return check_multiple(insn, "length", copy_bursts(insn).length, dtype_bytes(insn->type), error);
}

static bool check_img2col(const Chip *chip, const Insn *insn, Error *error) {
    const int64_t *operand = insn->operand;
    int64_t c0 = BLOCK_BYTES / dtype_bytes(insn->type);
    if (img2col_output_width(operand) == 0)
        return refuse(error, insn, "the filter is wider than the map's %" PRId64 " and its pads",
                      operand[IMG2COL_WIDTH]);
    if (!chip->has_img2col_v2 &&
        (operand[IMG2COL_M_EXTENT] > FRACTAL_ROWS || operand[IMG2COL_K_EXTENT] > MAX_REPEATS * c0))
        return refuse(error, insn,
                      "m is %" PRId64 " and k %" PRId64
                      ", but %s makes one row of at most 255 fractals at a time",
                      operand[IMG2COL_M_EXTENT], operand[IMG2COL_K_EXTENT], chip->name);
    return check_multiple(insn, "k_start", operand[IMG2COL_K_START], c0, error);
}

static bool check_fixpipe(const Chip *chip, const Insn *insn, Error *error) {
    const int64_t *operand = insn->operand;
    if (operand[FIXPIPE_ND] && operand[FIXPIPE_M] > FIXPIPE_ND_ROWS)
        return refuse(error, insn, "m is %" PRId64 ", but with nd must be at most %d",
                      operand[FIXPIPE_M], FIXPIPE_ND_ROWS);
    int64_t sharers = max_i64(chip->vector_cores, 1);
    if (fixpipe_written_rows(insn) * sharers < operand[FIXPIPE_M])
        return refuse(error, insn,
                      "m is %" PRId64 ", but %" PRId64 " vector units take only %" PRId64 " rows",
                      operand[FIXPIPE_M], sharers, operand[FIXPIPE_SHARE] * sharers);
    return check_unit_flag(chip, insn, FIXPIPE_UNIT_FLAG, error);
}

static bool check_merge(const Insn *insn, Error *error) {
    const int64_t *operand = insn->operand;
    int64_t length = operand[MERGE_LENGTH];
    for (int i = 1; i < MERGED_LISTS && operand[VEC_REPEAT] > 1; i++) {
        if (operand[MERGE_LENGTH + i] != length ||
            operand[merge_list_slot(i)] != operand[VEC_SRC0] + i * length * RECORD_BYTES)
            return refuse(error, insn,
                          "repeat is %" PRId64 ", so it needs four equal lists, side by side",
                          operand[VEC_REPEAT]);
    }
    return true;
}

/* A sort reads ahead of what it writes by an amount that depends on the keys. */
static bool check_sort_is_apart(const Insn *insn, const Access *accesses, int count, Error *error) {
    for (int i = 0; vector_sorts(insn->opcode) && i < count - 1; i++) {
        const Access *written = &accesses[count - 1];
        if (accesses[i].base < access_end(written) && written->base < access_end(&accesses[i]))
            return refuse(error, insn, "dst overlaps the source at %" PRId64, accesses[i].base);
    }
    return true;
}

static bool check_vector(const Chip *chip, const Insn *insn, Error *error) {
    const int64_t *operand = insn->operand;
    switch (insn->opcode) {
    case OP_VCADD:
    case OP_VCMAX:
    case OP_VCMIN:
        return check_multiple(insn, "dst", operand[VEC_DST],
                              (int64_t)dtype_bytes(insn->type) * (1 + vector_gives_index(insn)),
                              error);
    case OP_VCGADD:
    case OP_VCGMAX:
    case OP_VCGMIN:
        return check_multiple(insn, "dst", operand[VEC_DST],
                              (int64_t)REPEAT_BLOCKS * dtype_bytes(insn->type), error);
    case OP_VCPADD:
    case OP_VREDUCEV2:
    case OP_VBITSORT:
        return true;
    case OP_VMRGSORT4:
        return check_merge(insn, error);
    case OP_VCMPV:
    case OP_VCMPVS:
        if (insn->type == DTYPE_I32 && operand[VEC_MODE] != COMPARE_EQ)
            return refuse(error, insn, "%s can only be tested with eq", dtype_name(insn->type));
        return true;
    case OP_VSEL:
        if (operand[VEC_REPEAT] > 1 && !chip->has_select_stream)
            return refuse(error, insn, "repeat is %" PRId64 ", but %s selects one repeat at a time",
                          operand[VEC_REPEAT], chip->name);
        break;
    default:
        break;
    }
    if (operand[VEC_DST_BLOCK_STRIDE] != 0)
        return true;
    int block_lanes = BLOCK_BYTES / dtype_bytes(insn->dst_type ? insn->dst_type : insn->type);
    if (vector_has_mask(insn->opcode) &&
        vector_active_groups(insn, vector_lanes(insn), block_lanes) <= 1)
        return true;
    return refuse(error, insn, "dst_block is %d, so its blocks would overwrite each other", 0);
}

/* The rules that no single field's range can state. */
static bool check_rules(const Chip *chip, const Insn *insn, Error *error) {
    const int64_t *operand = insn->operand;
    switch (insn->opcode) {
    case OP_SET_FLAG:
    case OP_WAIT_FLAG:
        return check_flag(chip, insn, error);
    case OP_LD_UB:
    case OP_ST_UB:
        return check_multiple(insn, "the address", operand[SCALAR_A], dtype_bytes(insn->type),
                              error);
    case OP_COPY_UBUF_TO_GM:
    case OP_COPY_UBUF_TO_GM_ALIGN:
    case OP_COPY_CBUF_TO_GM:
        return check_store(insn, error);
    case OP_COPY_GM_TO_CBUF_ND2NZ:
        return operand[ND2NZ_MATRICES] <= 1 ||
               check_multiple(insn, "dst_matrix_stride", operand[ND2NZ_DST_MATRIX_STRIDE],
                              BLOCK_BYTES / dtype_bytes(insn->type), error);
    case OP_LOAD_CBUF_TO_CA:
    case OP_LOAD_CBUF_TO_CB:
        if (operand[LOAD2D_TRANSPOSE] && dtype_bytes(insn->type) != 2)
            return refuse(error, insn, "only 16-bit types can be transposed, not %s",
                          dtype_name(insn->type));
        return true;
    case OP_IMG2COL_CBUF_TO_CA:
    case OP_IMG2COL_CBUF_TO_CB:
    case OP_IMG2COL_CBUF_TO_CA_TRANSPOSE:
        return check_img2col(chip, insn, error);
    case OP_MAD:
        if (operand[MAD_INT4] && (insn->type != DTYPE_I8 || !chip->has_cube_int4))
            return refuse(error, insn, "int4 needs the type %s, and a chip with isa.cube_int4",
                          dtype_short_name(DTYPE_I8));
        if (operand[MAD_HF32] && (insn->type != DTYPE_F32 || !chip_has_hf32(chip)))
            return refuse(error, insn, "hf32 needs the type %s, and a chip with cube.hf32_slowdown",
                          dtype_short_name(DTYPE_F32));
        if (!isa_has_mad_form(chip, (MadForm)operand[MAD_FORM], insn->type) ||
            (operand[MAD_FORM] != MAD_DENSE && operand[MAD_INT4]))
            return refuse(error, insn, "form=%s needs a chip with %s, for this type",
                          mad_form_names[operand[MAD_FORM]],
                          operand[MAD_FORM] == MAD_SPARSE ? "cube.sparse" : "isa.cube_mx");
        if (operand[MAD_FORM] == MAD_SPARSE && !check_multiple(insn, "k", operand[MAD_K], 4, error))
            return false;
        return check_unit_flag(chip, insn, MAD_UNIT_FLAG, error);
    case OP_COPY_MATRIX_CC_TO_GM:
    case OP_COPY_MATRIX_CC_TO_CBUF:
    case OP_COPY_MATRIX_CC_TO_UB:
        return check_fixpipe(chip, insn, error);
    case OP_COPY_MATRIX_CC_TO_UBUF:
        if (operand[DRAIN_BIAS] >= 0 && insn->type != DTYPE_I32)
            return refuse(error, insn, "bias needs i32 sums, not %s", dtype_short_name(insn->type));
        return true;
    default:
        return !isa_is_vector(insn->opcode) || check_vector(chip, insn, error);
    }
}

static bool check_bounds(const Chip *chip, const Insn *insn, const Access *access, Error *error) {
    if (access->space == SPACE_GM)
        return true;
    int64_t size = isa_space_bytes(chip, access->space);
    int64_t end = access_end(access);
    if (end <= size)
        return true;
    return refuse(error, insn,
                  "%s bytes %" PRId64 " to %" PRId64 " of %s, which has only %" PRId64 " bytes",
                  access->kind == ACCESS_READ ? "reads" : "writes", access->base, end - 1,
                  isa_space_name(access->space), size);
}

int isa_checked_accesses(const Chip *chip, const Insn *insn,
                         Access accesses[static ISA_MAX_ACCESSES], Error *error) {
    if (!check_fields(insn, error) || !check_rules(chip, insn, error))
        return -1;
    int count = isa_accesses(insn, accesses);
    for (int i = 0; i < count; i++) {
        if (!check_bounds(chip, insn, &accesses[i], error))
            return -1;
    }
    return check_sort_is_apart(insn, accesses, count, error) ? count : -1;
}

bool isa_check_operands(const Chip *chip, const Insn *insn, Error *error) {
    Access accesses[ISA_MAX_ACCESSES];
    return isa_checked_accesses(chip, insn, accesses, error) >= 0;
}

static bool check_types(const Chip *chip, const Insn *insn, Error *error) {
    const InsnRow *row = &isa_rows[insn->opcode];
    if (!isa_takes_types(row, insn->type, insn->dst_type)) {
        bool converts = row->types->converts;
        return error_set(error, ERROR_INPUT, "%s has no form for %s%s%s", row->mnemonic,
                         dtype_short_name(insn->type), converts ? " to " : "",
                         converts ? dtype_short_name(insn->dst_type) : "");
    }
    const char *missing = isa_missing_feature(chip, insn->opcode, insn->type, insn->dst_type);
    if (missing)
        return error_set(error, ERROR_UNSUPPORTED, "%s needs %s, which %s lacks", row->mnemonic,
                         missing, chip->name);
    return true;
}

static bool check_registers(const Insn *insn, Error *error) {
    const char *mnemonic = isa_mnemonic(insn->opcode);
    if (insn->register_mask >> ISA_MAX_OPERANDS)
        return error_set(error, ERROR_INPUT, "%s has too many operands", mnemonic);
    for (uint32_t left = insn->register_mask; left != 0; left &= left - 1) {
        int64_t number = insn->operand[__builtin_ctz(left)];
        if (number < 0 || number >= ISA_REGISTERS)
            return error_set(error, ERROR_INPUT, "%s: there is no register x%" PRId64, mnemonic,
                             number);
    }
    return true;
}

static bool check_field(const Insn *insn, const Field *field, Error *error) {
    bool is_register = insn->register_mask >> field->slot & 1U;
    bool must_be = field->kind == FIELD_RESULT;
    bool may_be = field->kind != FIELD_LABEL && field->kind != FIELD_PIPE;
    if (is_register ? !may_be : must_be)
        return error_set(error, ERROR_INPUT, "%s: %s %s a register", isa_mnemonic(insn->opcode),
                         field->name, must_be ? "must be" : "cannot be");
    return is_register || isa_check_field(insn, field, error);
}

static bool check_operands(const Chip *chip, const Insn *insn, Error *error) {
    const Format *format = isa_rows[insn->opcode].format;
    bool resolved = true;
    for (int i = 0; i < format->field_count; i++) {
        const Field *field = &format->fields[i];
        if (!check_field(insn, field, error))
            return false;
        if (field->kind != FIELD_RESULT && (insn->register_mask >> field->slot & 1U))
            resolved = false;
    }
    return !resolved || isa_check_operands(chip, insn, error);
}

/* A bit for the instruction's own pipe, and for each pipe that an operand names. */
static unsigned pipes_used(const Chip *chip, const Insn *insn) {
    const Format *format = isa_rows[insn->opcode].format;
    unsigned pipes = 1U << isa_pipe(chip, insn);
    for (int i = 0; i < format->field_count; i++) {
        if (format->fields[i].kind == FIELD_PIPE)
            pipes |= 1U << insn->operand[format->fields[i].slot];
    }
    return pipes;
}

bool insn_verify(const Chip *chip, const Insn *insn, Error *error) {
    if (insn->opcode >= OP_COUNT)
        return error_set(error, ERROR_INPUT, "there is no opcode %d", insn->opcode);
    if (!check_types(chip, insn, error) || !check_registers(insn, error))
        return false;
    if (!check_operands(chip, insn, error)) {
        error->kind = ERROR_INPUT;
        return false;
    }
    if ((pipes_used(chip, insn) & 1U << PIPE_FIXPIPE) && !isa_has_fixpipe(chip))
        return error_set(error, ERROR_UNSUPPORTED, "%s needs a Fixpipe, which %s lacks",
                         isa_mnemonic(insn->opcode), chip->name);
    return true;
}

unsigned insn_cores(const Chip *chip, const Insn *insn) {
    unsigned cores = ON_CUBE_CORE | ON_VECTOR_CORE;
    unsigned pipes = pipes_used(chip, insn);
    if (pipes & 1U << PIPE_VECTOR)
        cores &= ON_VECTOR_CORE;
    if (pipes & (1U << PIPE_CUBE | 1U << PIPE_MTE1 | 1U << PIPE_FIXPIPE))
        cores &= ON_CUBE_CORE;

    const Format *format = isa_rows[insn->opcode].format;
    /* The destination, which is the first field, may belong to a core of the other kind. */
    for (int i = isa_writes_across(insn->opcode); i < format->field_count; i++) {
        const Field *field = &format->fields[i];
        if (field->kind == FIELD_ADDRESS && field->space != SPACE_GM)
            cores &= field->space == SPACE_UB ? ON_VECTOR_CORE : ON_CUBE_CORE;
    }
    return cores;
}
