/* Expands instructions.def and formats.def into the instruction table, and answers the queries of
 * isa.h from the table. The sets of types and the chip features that rows name are defined here. */
#include "isa/table.h"

#include "isa/geometry.h"

#define F32_ONE_BITS 0x3f800000

const char *const mad_form_names[MAD_FORM_COUNT] = {"dense", "sparse", "scaled"};

#define FORMAT(name, positional, ...)                                                              \
    static const Field name##_fields[] = {__VA_ARGS__};                                            \
    static const Format name##_format = {name##_fields, COUNT_OF(name##_fields), positional};
#include "isa/formats.def"

enum {
    UNTYPED = DTYPE_BIT(DTYPE_NONE),
    F16 = DTYPE_BIT(DTYPE_F16),
    BF16 = DTYPE_BIT(DTYPE_BF16),
    F32 = DTYPE_BIT(DTYPE_F32),
    I8 = DTYPE_BIT(DTYPE_I8),
    U8 = DTYPE_BIT(DTYPE_U8),
    I16 = DTYPE_BIT(DTYPE_I16),
    I32 = DTYPE_BIT(DTYPE_I32),
    I64 = DTYPE_BIT(DTYPE_I64),
    LANE_TYPES = F16 | BF16 | F32 | I16 | I32 | DTYPE_BIT(DTYPE_U16) | DTYPE_BIT(DTYPE_U32),
    F8 = DTYPE_BIT(DTYPE_F8E4M3) | DTYPE_BIT(DTYPE_F8E5M2),
    BYTE_TYPES = I8 | U8 | F8 | DTYPE_BIT(DTYPE_BOOL),
};

static const TypeSet none_types = {UNTYPED};
static const TypeSet wide_types = {F16 | BF16 | F32};
static const TypeSet any_types = {LANE_TYPES | BYTE_TYPES};
static const TypeSet scalar_types = {LANE_TYPES | (BYTE_TYPES & ~F8) | I64};
static const TypeSet store_types = {UNTYPED | F16 | BF16 | F32 | I8 | I16 | I32};
static const TypeSet mad_types = {F16 | BF16 | F32 | I8 | F8};
static const TypeSet lane_types = {LANE_TYPES};
static const TypeSet float_types = {F16 | F32};
static const TypeSet integer_types = {I16 | I32};
static const TypeSet number_types = {F16 | F32 | I16 | I32};
static const TypeSet compare_types = {F16 | F32 | I32};
static const TypeSet fixpipe_types = {
    F32 | I32, true, {[DTYPE_F32] = F32 | F16 | BF16 | I8 | U8, [DTYPE_I32] = I32 | F16 | I8 | U8}};
static const TypeSet drain_types = {
    F32 | I32, true, {[DTYPE_F32] = F32 | F16 | BF16, [DTYPE_I32] = I32 | F32 | F16 | BF16 | I8}};
static const TypeSet scalar_convert_types = {
    F16 | BF16 | F32 | I32,
    true,
    {[DTYPE_F32] = F16 | BF16 | I32, [DTYPE_F16] = F32, [DTYPE_BF16] = F32, [DTYPE_I32] = F32}};
static const TypeSet convert_types = {
    F16 | BF16 | F32 | F8 | I8 | U8 | I16 | I32 | I64,
    true,
    {
        [DTYPE_F32] = F32 | F16 | BF16 | F8 | I16 | I32 | I64,
        [DTYPE_F8E4M3] = F32,
        [DTYPE_F8E5M2] = F32,
        [DTYPE_F16] = F32 | I8 | U8 | I16 | I32,
        [DTYPE_BF16] = F32 | I32,
        [DTYPE_I8] = F16,
        [DTYPE_U8] = F16,
        [DTYPE_I16] = F16 | F32 | I8 | U8,
        [DTYPE_I32] = F32 | F16 | I16 | I64,
        [DTYPE_I64] = F32 | I32,
    },
};

#define FEATURE(name, member, words) static const Need need_##name = {words, offsetof(Chip, member)}

static const Need need_NOTHING = {NULL};
FEATURE(ALIGNED_COPY, has_aligned_copy, "byte-granular copies");
FEATURE(ND2NZ, has_nd2nz, "ND-to-NZ copies");
FEATURE(DIVIDE, has_divide, "a vector divider");
FEATURE(VBRCB, has_vbrcb, "block broadcasts");
FEATURE(CROSS_CORE_SYNC, has_cross_core_sync, "cross-core signals");

#define PATH(from, to, member)                                                                     \
    [SPACE_##from][SPACE_##to] = {"a path from " #from " to " #to, offsetof(Chip, member)}

static const Need paths[SPACE_COUNT][SPACE_COUNT] = {
    PATH(GM, UB, path_gm_to_ub),   PATH(UB, GM, path_ub_to_gm),   PATH(GM, L1, path_gm_to_l1),
    PATH(L1, GM, path_l1_to_gm),   PATH(UB, L1, path_ub_to_l1),   PATH(L1, UB, path_l1_to_ub),
    PATH(L1, BT, path_l1_to_bt),   PATH(L1, FB, path_l1_to_fb),   PATH(L1, L0A, path_l1_to_l0a),
    PATH(L1, L0B, path_l1_to_l0b), PATH(L0C, GM, path_l0c_to_gm), PATH(L0C, L1, path_l0c_to_l1),
    PATH(L0C, UB, path_l0c_to_ub),
};

const InsnRow isa_rows[OP_COUNT] = {
#define INSN(name, code, mnemonic, pipe, format, types, need, summary)                             \
    {code, mnemonic, PIPE_##pipe, &format##_format, &types##_types, &need_##need, summary},
#include "isa/instructions.def"
#undef INSN
};

/* Contiguous strides that depend on the types. */
static void fit_strides_to_types(Insn *insn) {
    int src_bytes = dtype_bytes(insn->type);
    if (insn->opcode == OP_VNCHWCONV && src_bytes == 4)
        insn->operand[VEC_DST_BLOCK_STRIDE] = 2;
    if (load_square_fractals(insn) == 2)
        insn->operand[LOAD2D_DST_GAP] = 1;
    if (insn->opcode != OP_VCONV)
        return;
    int dst_bytes = dtype_bytes(insn->dst_type);
    if (dst_bytes < src_bytes)
        insn->operand[VEC_DST_REPEAT_STRIDE] = REPEAT_BLOCKS * dst_bytes / src_bytes;
    if (src_bytes < dst_bytes)
        insn->operand[VEC_SRC0_REPEAT_STRIDE] = REPEAT_BLOCKS * src_bytes / dst_bytes;
}

Insn isa_make(Opcode opcode, DType type, DType dst_type) {
    const InsnRow *row = &isa_rows[opcode];
    Insn insn = {
        .opcode = (uint16_t)opcode,
        .type = (uint8_t)(isa_is_typed(row) ? type : DTYPE_NONE),
        .dst_type = (uint8_t)(row->types->converts ? dst_type : DTYPE_NONE),
    };
    for (int i = 0; i < row->format->field_count; i++) {
        const Field *field = &row->format->fields[i];
        insn.operand[field->slot] = field->otherwise;
        if (field->kind == FIELD_RESULT)
            insn.register_mask |= 1U << field->slot;
    }
    fit_strides_to_types(&insn);
    return insn;
}

const char *isa_mnemonic(Opcode opcode) {
    return isa_rows[opcode].mnemonic;
}

const char *isa_pipe_name(Pipe pipe) {
    static const char *const names[] = {"scalar", "cube", "vector",  "mte1",
                                        "mte2",   "mte3", "fixpipe", "all"};
    return names[pipe];
}

const char *isa_space_name(Space space) {
    static const char *const names[] = {"GM", "L1", "L0A", "L0B", "L0C", "UB", "BT", "FB"};
    return names[space];
}

int64_t isa_space_bytes(const Chip *chip, Space space) {
    const int64_t bytes[SPACE_COUNT] = {chip->dram_size, chip->l1_size,  chip->l0a_size,
                                        chip->l0b_size,  chip->l0c_size, chip->ub_size,
                                        chip->bt_size,   chip->fb_size};
    return bytes[space];
}

bool isa_has_fixpipe(const Chip *chip) {
    return chip->path_l0c_to_gm > 0 || chip->path_l0c_to_l1 > 0;
}

Pipe isa_pipe(const Chip *chip, const Insn *insn) {
    int pipe = isa_rows[insn->opcode].pipe;
    if (pipe < PIPE_COUNT)
        return (Pipe)pipe;
    if (pipe == PIPE_DRAIN)
        return isa_has_fixpipe(chip) ? PIPE_FIXPIPE : PIPE_VECTOR;
    /* The others name their pipe in their first operand. */
    pipe = (int)insn->operand[insn->opcode == OP_WAIT_FLAG ? FLAG_TO : 0];
    return pipe == PIPE_ALL ? PIPE_SCALAR : (Pipe)pipe;
}

bool isa_takes_types(const InsnRow *row, DType type, DType dst_type) {
    if (!isa_is_typed(row))
        return true;
    if ((unsigned)type >= DTYPE_LIMIT || !(row->types->from & DTYPE_BIT(type)))
        return false;
    if (!row->types->converts)
        return true;
    return (unsigned)dst_type < DTYPE_LIMIT && (row->types->to[type] & DTYPE_BIT(dst_type));
}

int64_t isa_path_width(const Chip *chip, Space from, Space to) {
    if (from == SPACE_UB && to == SPACE_UB)
        return chip->vector_bytes;
    const Need *path = &paths[from][to];
    return path->words ? *(const int64_t *)((const char *)chip + path->offset) : 0;
}

const Need *isa_need(const InsnRow *row) {
    const Field *fields = row->format->fields;
    bool moves = fields[0].kind == FIELD_ADDRESS && fields[1].kind == FIELD_ADDRESS;
    return moves && !row->feature->words ? &paths[fields[1].space][fields[0].space] : row->feature;
}

const char *isa_missing_feature(const Chip *chip, Opcode opcode, DType type, DType dst_type) {
    const InsnRow *row = &isa_rows[opcode];
    const Need *need = isa_need(row);
    const void *member = (const char *)chip + need->offset;
    if (need->words && (need == row->feature ? !*(const bool *)member : !*(const int64_t *)member))
        return need->words;

    bool computes = row->types->converts || row->types == &mad_types || row->types == &store_types;
    if (computes && (type == DTYPE_BF16 || dst_type == DTYPE_BF16) && !chip->has_bf16)
        return "bfloat16 arithmetic";
    if (computes && (dtype_is_byte_float(type) || dtype_is_byte_float(dst_type)) && !chip->has_fp8)
        return "8-bit floats";
    if (opcode == OP_MAD && type == DTYPE_F32 && !chip->has_cube_fp32)
        return "a float32 cube";
    if ((opcode == OP_VEXP || opcode == OP_VLN) && type == DTYPE_F32 && !chip->has_fp32_exp)
        return "exp and ln in float32";
    return NULL;
}

bool isa_supports(const Chip *chip, Opcode opcode, DType type, DType dst_type) {
    return isa_takes_types(&isa_rows[opcode], type, dst_type) &&
           !isa_missing_feature(chip, opcode, type, dst_type);
}

int64_t isa_operand_limit(Opcode opcode, int operand) {
    const Format *format = isa_rows[opcode].format;
    for (int i = 0; i < format->field_count; i++) {
        if (format->fields[i].slot == operand)
            return format->fields[i].high;
    }
    return 0;
}
