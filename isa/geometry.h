/* Sizes that follow from a resolved instruction's operands. The accesses, the costs and the values
 * all take them from here, and so agree. */
#ifndef ISA_GEOMETRY_H
#define ISA_GEOMETRY_H

#include "base/numbers.h"
#include "isa/isa.h"

enum {
    SUM_BYTES = 4, /* of an element of L0C, BT or FB */
    SUM_ROW_BYTES = FRACTAL_ROWS * SUM_BYTES,
    SUM_FRACTAL_BYTES = FRACTAL_ROWS * SUM_ROW_BYTES,
    UNIT_FLAG_FLIPS = 3, /* the unit_flag operand that checks each fractal's flag and flips it */
};

/* The bursts of a copy_X_to_Y, in bytes. */
typedef struct {
    int64_t count;
    int64_t length;
    int64_t src_stride;
    int64_t dst_stride;
    int64_t read, written; /* of each burst, in the source and in the destination */
} Bursts;

static inline Bursts copy_bursts(const Insn *insn) {
    const int64_t *operand = insn->operand;
    bool loads_bytes = insn->opcode == OP_COPY_GM_TO_UBUF_ALIGN;
    bool stores_bytes = insn->opcode == OP_COPY_UBUF_TO_GM_ALIGN;
    int64_t length = operand[COPY_LENGTH] * (loads_bytes || stores_bytes ? 1 : BLOCK_BYTES);
    int64_t pads = loads_bytes ? operand[COPY_PAD_LEFT] + operand[COPY_PAD_RIGHT] : 0;
    bool widens = insn->opcode == OP_COPY_CBUF_TO_BT && operand[COPY_WIDENS];
    int64_t read = widens ? length / 2 : length;
    int64_t written = stores_bytes ? length : round_up(length + pads, BLOCK_BYTES);
    int64_t src_gap = operand[COPY_SRC_GAP];
    int64_t dst_gap = operand[COPY_DST_GAP];
    return (Bursts){
        .count = operand[COPY_BURSTS],
        .length = length,
        .src_stride =
            loads_bytes ? read + src_gap : round_up(read, BLOCK_BYTES) + src_gap * BLOCK_BYTES,
        .dst_stride = written + (stores_bytes ? dst_gap : dst_gap * BLOCK_BYTES),
        .read = read,
        .written = length > 0 ? written : 0,
    };
}

/* How it combines its data with what GM holds. */
static inline Atomic insn_atomic(const Insn *insn) {
    if (insn->opcode == OP_COPY_UBUF_TO_GM || insn->opcode == OP_COPY_UBUF_TO_GM_ALIGN ||
        insn->opcode == OP_COPY_CBUF_TO_GM)
        return insn->operand[COPY_ATOMIC] ? (Atomic)(ATOMIC_ADD + insn->operand[COPY_COMBINE])
                                          : ATOMIC_NONE;
    return insn->opcode == OP_COPY_MATRIX_CC_TO_GM ? (Atomic)insn->operand[FIXPIPE_ATOMIC]
                                                   : ATOMIC_NONE;
}

/* The unit_flag operand of a mad or a Fixpipe move, and 0 for any other instruction. */
static inline int insn_unit_flag(const Insn *insn) {
    if (isa_is_fixpipe_move(insn->opcode))
        return (int)insn->operand[FIXPIPE_UNIT_FLAG];
    return insn->opcode == OP_MAD ? (int)insn->operand[MAD_UNIT_FLAG] : 0;
}

/* The rows that a Fixpipe move writes to one memory: the first vector unit's, if it deals them. */
static inline int64_t fixpipe_written_rows(const Insn *insn) {
    int64_t rows = insn->operand[FIXPIPE_M];
    bool deals = insn->opcode == OP_COPY_MATRIX_CC_TO_UB && insn->operand[FIXPIPE_SHARE] > 0;
    return deals ? min_i64(rows, insn->operand[FIXPIPE_SHARE]) : rows;
}

/* A core has flag_ids flags for each ordered pair of pipes. */
static inline int flag_count(const Chip *chip) {
    return PIPE_COUNT * PIPE_COUNT * (int)chip->flag_ids;
}

static inline int flag_index(const Chip *chip, const int64_t *operand) {
    int64_t pair = operand[FLAG_FROM] * PIPE_COUNT + operand[FLAG_TO];
    return (int)(pair * chip->flag_ids + operand[FLAG_ID]);
}

/* The fractals that a repeat of a load into L0A or L0B moves: 2 for some squares, and else 1. */
static inline int load_square_fractals(const Insn *insn) {
    bool takes_squares = insn->opcode == OP_LOAD_CBUF_TO_CA_TRANSPOSE ||
                         insn->opcode == OP_LOAD_CBUF_TO_CB_TRANSPOSE;
    return takes_squares && dtype_bytes(insn->type) != 2 ? 2 : 1;
}

static inline bool isa_is_img2col(Opcode opcode) {
    return opcode == OP_IMG2COL_CBUF_TO_CA || opcode == OP_IMG2COL_CBUF_TO_CB ||
           opcode == OP_IMG2COL_CBUF_TO_CA_TRANSPOSE;
}

/* Windows across one row of an img2col's map; 0 when the filter does not fit. */
static inline int64_t img2col_output_width(const int64_t *operand) {
    int64_t padded =
        operand[IMG2COL_WIDTH] + operand[IMG2COL_PAD_LEFT] + operand[IMG2COL_PAD_RIGHT];
    int64_t reach = (operand[IMG2COL_FILTER_W] - 1) * operand[IMG2COL_DILATION_W] + 1;
    return padded < reach ? 0 : (padded - reach) / operand[IMG2COL_STRIDE_W] + 1;
}

static inline bool vector_has_mask(Opcode opcode) {
    return isa_is_vector(opcode) && opcode != OP_VCMPV && opcode != OP_VCMPVS &&
           opcode != OP_VBRCB && opcode != OP_VNCHWCONV && opcode < OP_VREDUCEV2;
}

/* Whether VEC_SRC1 is a second source with strides. */
static inline bool vector_has_src1(Opcode opcode) {
    return opcode <= OP_VMADD || opcode == OP_VCMPV || opcode == OP_VSEL;
}

static inline bool vector_updates_dst(Opcode opcode) {
    return opcode == OP_VMLA || opcode == OP_VMADD || opcode == OP_VAXPY;
}

static inline bool vector_reduces(Opcode opcode) {
    return opcode >= OP_VCADD && opcode <= OP_VCPADD;
}

static inline bool vector_sorts(Opcode opcode) {
    return opcode == OP_VBITSORT || opcode == OP_VMRGSORT4;
}

/* Whether each result of a reduction is followed by its lane. */
static inline bool vector_gives_index(const Insn *insn) {
    return (insn->opcode == OP_VCMAX || insn->opcode == OP_VCMIN) && insn->operand[VEC_MODE] != 0;
}

/* The operand that holds the address of one of vmrgsort4's lists. */
static inline int merge_list_slot(int list) {
    return list < 2 ? VEC_SRC0 + list : MERGE_SRC2 + list - 2;
}

/* The records that one repeat of vbitsort or vmrgsort4 writes. */
static inline int64_t sort_records(const Insn *insn) {
    const int64_t *length = &insn->operand[MERGE_LENGTH];
    return insn->opcode == OP_VBITSORT ? SORTED_GROUP
                                       : length[0] + length[1] + length[2] + length[3];
}

/* vreducev2 keeps at most one lane in this many. */
static inline int compact_period(const Insn *insn) {
    int64_t pattern = insn->operand[VEC_MODE];
    return pattern == KEEP_BY_BITS ? 1 : pattern < KEEP_FIRST_OF_FOUR ? 2 : 4;
}

/* Lanes in one repeat of a vector instruction: 128, 64, or for a conversion of int64, 32. */
static inline int vector_lanes(const Insn *insn) {
    int64_t widest = max_i64(dtype_bytes(insn->type), dtype_bytes(insn->dst_type));
    return widest == 8 ? REPEAT_BYTES / 8 : widest == 4 ? REPEAT_BYTES / 4 : REPEAT_BYTES / 2;
}

/* Bit g is set when the mask has a lane on in the g-th group of `group` lanes, from 4 to 32. */
static inline unsigned vector_active_groups(const Insn *insn, int lanes, int group) {
    uint64_t low = (uint64_t)insn->operand[VEC_MASK_LOW];
    uint64_t high = (uint64_t)insn->operand[VEC_MASK_HIGH];
    if (low == UINT64_MAX && (lanes <= 64 || high == UINT64_MAX))
        return (1U << (lanes >> __builtin_ctz((unsigned)group))) - 1;
    uint64_t group_bits = (UINT64_C(1) << group) - 1;
    unsigned active = 0;
    for (int lane = 0, index = 0; lane < lanes; lane += group, index++) {
        if (((lane < 64 ? low : high) >> (lane & 63)) & group_bits)
            active |= 1U << index;
    }
    return active;
}

#endif
