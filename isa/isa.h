/* The instruction set: memories, pipes, opcodes, and where each instruction keeps its operands.
 *
 * Instructions hold no hidden state: masks, padding and atomic mode, which the real chip keeps in
 * special registers, are operands. Any operand but a label, a pipe or a result register may be an
 * immediate or a register, which is read when the scalar unit issues the instruction. A zero count
 * makes an instruction do nothing. Addresses count bytes; a block is 32 of them. */
#ifndef ISA_ISA_H
#define ISA_ISA_H

#include "base/dtype.h"
#include "configs/chip.h"

enum {
    ISA_REGISTERS = 64, /* x0 to x63: 64 bits each, zero when a block starts */
    ISA_MAX_OPERANDS = 20,
    BLOCK_BYTES = 32,
    FRACTAL_ROWS = 16,
    FRACTAL_BYTES = 512,
    REPEAT_BLOCKS = 8,
    REPEAT_BYTES = 256,
    MAX_REPEATS = 255,
    /* A record is a key at the start of a word, whose other bytes are zero, and a uint32. */
    RECORD_BYTES = 8,
    SORTED_GROUP = 32, /* the records that vbitsort makes in a repeat */
    MERGED_LISTS = 4,
    SIGNAL_MODES = 3,
    SIGNAL_IDS = 16, /* cross-core counters on each core */
    /* Successive mads into one tile need a barrier when it has fewer fractals than this. */
    MAD_SAFE_FRACTALS = 10,
};

typedef enum {
    SPACE_GM,
    SPACE_L1,
    SPACE_L0A,
    SPACE_L0B,
    SPACE_L0C,
    SPACE_UB,
    SPACE_BT,
    SPACE_FB,
    SPACE_COUNT,
} Space;

typedef enum {
    PIPE_SCALAR,
    PIPE_CUBE,
    PIPE_VECTOR,
    PIPE_MTE1,
    PIPE_MTE2,
    PIPE_MTE3,
    PIPE_FIXPIPE,
    PIPE_COUNT,
    PIPE_ALL = PIPE_COUNT, /* only in pipe_barrier */
} Pipe;

/* Scalar: mov; add sub mul div rem min max and or xor shl shr slt; madd (a x b + c); ld_arg (a is
 * the argument's index); get_block_idx, get_block_dim, get_subblock_idx; ld_gm and ld_ub (typed, a
 * is the address; signed integers extend their sign); st_ub and st_gm (typed, address a, value b);
 * trap (ends the run: "index a is outside an axis of b"). div and rem truncate. fadd fsub fmul fdiv
 * fmin fmax fslt take the bits of float32s; fconv (source type, destination type) converts a. */
enum {
    SCALAR_RESULT,
    SCALAR_A,
    SCALAR_B,
    SCALAR_C
};

/* beq bne blt bge; jump. The target is an instruction's index; one past the last ends the block. */
enum {
    BRANCH_A,
    BRANCH_B,
    BRANCH_TARGET
};

/* set_flag, wait_flag. */
enum {
    FLAG_FROM,
    FLAG_TO,
    FLAG_ID
};
/* pipe_barrier. */
enum {
    BARRIER_PIPE
};
/* ffts_cross_core_sync; wait_flag_dev has only the id. */
enum {
    SIGNAL_PIPE,
    SIGNAL_MODE,
    SIGNAL_ID
};

/* copy_X_to_Y: length and gaps in blocks. In the _align forms the length, and the gap on the GM
 * side, count bytes, and a load pads each burst on both sides, and then to the end of a block. Only
 * a store to GM with COPY_ATOMIC has a type. COPY_BYPASS keeps the data out of L2. */
enum {
    COPY_DST,
    COPY_SRC,
    COPY_BURSTS,
    COPY_LENGTH,
    COPY_SRC_GAP,
    COPY_DST_GAP,
    COPY_BYPASS,
    COPY_ATOMIC,
    COPY_COMBINE, /* which atomic, counted from ATOMIC_ADD */
    COPY_PAD_LEFT,
    COPY_PAD_RIGHT,
    COPY_FILLER,
    COPY_FILLER_BYTES, /* unless 0, the burst's first element, of this size, is the filler */
    COPY_WIDENS,       /* float16 to float32; the length counts the destination's blocks */
};

typedef enum {
    ATOMIC_NONE,
    ATOMIC_ADD,
    ATOMIC_MAX,
    ATOMIC_MIN,
} Atomic;

/* copy_gm_to_cbuf_nd2nz (typed). Row r, column group j lands at block j x GROUP_STRIDE +
 * r x ROW_STRIDE, padded with zeros. The pitch and the matrix strides count elements. */
enum {
    ND2NZ_DST,
    ND2NZ_SRC,
    ND2NZ_ROWS,
    ND2NZ_COLUMNS,
    ND2NZ_SRC_PITCH,
    ND2NZ_GROUP_STRIDE,
    ND2NZ_ROW_STRIDE,
    ND2NZ_MATRICES,
    ND2NZ_SRC_MATRIX_STRIDE,
    ND2NZ_DST_MATRIX_STRIDE,
    ND2NZ_BYPASS,
};

/* create_cbuf_matrix: fills blocks of L1 with a 16-bit pattern. */
enum {
    FILL_DST,
    FILL_BLOCKS,
    FILL_PATTERN
};

/* load_cbuf_to_ca, load_cbuf_to_cb (typed): stride and gap in fractals. Transposes 16-bit only.
 *
 * Their _transpose forms take a square in each repeat, and count SRC_STRIDE in squares. A square is
 * one fractal of a 16-bit type, two stacked ones of bytes, or two side by side of a 32-bit type.
 * DST_GAP lies between the first fractals of squares, and FRACTAL_GAP between a square's two. */
enum {
    LOAD2D_DST,
    LOAD2D_SRC,
    LOAD2D_REPEAT,
    LOAD2D_SRC_STRIDE,
    LOAD2D_DST_GAP,
    LOAD2D_TRANSPOSE,
    LOAD2D_FRACTAL_GAP,
};

/* img2col_cbuf_to_ca (typed): a window of the im2col matrix of a [C1, H, W, C0] map, as zZ with
 * ceil(K_EXTENT / C0) fractals to a row. Rows past M_EXTENT in the last fractal are zero, as is the
 * padding. The map's size, with the pads, gives the output's width; rows are pixels in row-major
 * order. It reads the channel groups that the K range covers.
 *
 * In img2col_cbuf_to_cb and img2col_cbuf_to_ca_transpose the pixels are the K of a mad, so they lie
 * along a fractal's rows. These two write ceil(M_EXTENT / C0) x ceil(K_EXTENT / 16) fractals. */
enum {
    IMG2COL_DST,
    IMG2COL_SRC,
    IMG2COL_HEIGHT,
    IMG2COL_WIDTH,
    IMG2COL_M_START,
    IMG2COL_M_EXTENT,
    IMG2COL_K_START,
    IMG2COL_K_EXTENT,
    IMG2COL_FILTER_H,
    IMG2COL_FILTER_W,
    IMG2COL_STRIDE_H,
    IMG2COL_STRIDE_W,
    IMG2COL_DILATION_H,
    IMG2COL_DILATION_W,
    IMG2COL_PAD_TOP,
    IMG2COL_PAD_BOTTOM,
    IMG2COL_PAD_LEFT,
    IMG2COL_PAD_RIGHT,
    IMG2COL_PAD_VALUE,
};

/* mad (typed by its inputs; sums are float32, or int32 for int8). A is zZ, B is nZ, C is zN with M
 * rounded up to 16. Padding along K is ignored; that of C is left undefined. */
enum {
    MAD_DST,
    MAD_A,
    MAD_B,
    MAD_M,
    MAD_K,
    MAD_N,
    MAD_INIT,
    MAD_BIAS,
    MAD_UNIT_FLAG,
    MAD_INT4,
    MAD_HF32,
    MAD_FORM,
    MAD_TABLE,
    MAD_TABLE_PITCH
};
/* In all but the first form, B comes with a table. The table has a row for each of B's fractals
 * along K, and in each row an entry for each column. */
typedef enum {
    MAD_DENSE,
    /* B holds two of every four terms. An entry has 2 bits for each: its place among the four. */
    MAD_SPARSE,
    MAD_SCALED, /* an entry is a float8e8m0, which multiplies those terms of the column */
    MAD_FORM_COUNT
} MadForm;

extern const char *const mad_form_names[MAD_FORM_COUNT];

/* How many of a mad's `k` terms B holds. */
static inline int64_t mad_stored_terms(MadForm form, int64_t k) {
    return form == MAD_SPARSE ? (k + 1) / 2 : k;
}

static inline int64_t mad_entry_bytes(MadForm form, DType type) {
    return form == MAD_SPARSE ? BLOCK_BYTES / dtype_bytes(type) / 4 : form == MAD_SCALED;
}

bool isa_has_mad_form(const Chip *chip, MadForm form, DType type);

enum {
    MAD_ACCUMULATE,
    MAD_FROM_ZERO,
    MAD_FROM_BIAS
};

/* copy_matrix_cc_to_gm, _cbuf and _ub (source type, destination type): the Fixpipe.
 * SRC_STRIDE is the rows between L0C's column groups. With ND set it writes exactly M x N elements
 * at a pitch of DST_STRIDE elements. Otherwise it writes NZ in whole blocks of the destination's
 * own C0, with DST_STRIDE blocks between column groups and zeros past column N. A value is
 * multiplied by SCALE (float32 bits), or by its column's float32 at SCALE_TABLE in FB when that is
 * not negative, unless it stays an int32; then comes ReLU; then OFFSET is added to an 8-bit result.
 * SATURATE clamps finite overflow. The _ub form deals SHARE rows to each of the cube's vector units
 * in turn, and each finds its own rows at DST. */
enum {
    FIXPIPE_DST,
    FIXPIPE_SRC,
    FIXPIPE_M,
    FIXPIPE_N,
    FIXPIPE_SRC_STRIDE,
    FIXPIPE_DST_STRIDE,
    FIXPIPE_ND,
    FIXPIPE_RELU,
    FIXPIPE_SATURATE,
    FIXPIPE_SCALE,
    FIXPIPE_SCALE_TABLE,
    FIXPIPE_OFFSET,
    FIXPIPE_UNIT_FLAG,
    FIXPIPE_ATOMIC,
    FIXPIPE_SHARE,
};

/* copy_matrix_cc_to_ubuf (source type, destination type): length and source gap in 16 x 16
 * fractals, destination gap in blocks. It runs on the Fixpipe if the chip has one, else on the
 * vector pipe. */
enum {
    DRAIN_DST,
    DRAIN_SRC,
    DRAIN_BURSTS,
    DRAIN_LENGTH,
    DRAIN_SRC_GAP,
    DRAIN_DST_GAP,
    DRAIN_RELU,
    DRAIN_SATURATE,
    DRAIN_BIAS,
    DRAIN_SCALES,
    DRAIN_OFFSET,
};

/* Every vector instruction (typed) uses these slots, or some of them. Block b of repeat r is at
 * address + 32 x (r x REPEAT_STRIDE + b x BLOCK_STRIDE). The mask has a bit per lane; a block
 * whose lanes are all off is not touched. VEC_SCALAR holds a float as float32 bits, whatever the
 * type, or an integer as itself.
 *
 * vadd vsub vmul vdiv vmax vmin vand vor vaddrelu vmla vmadd: two sources.
 * vadds vmuls vmaxs vmins vlrelu vshl vshr vaxpy: a source and a scalar.
 * vexp vln vsqrt vrsqrt vrec vabs vrelu vnot vcopy: one source. vector_dup: a scalar.
 * vconv (source type, destination type): MODE is a Rounding; the wider type sets the lanes, so the
 *   narrower operand has fewer blocks to a repeat. A non-zero SCALAR clamps a float's finite
 *   overflow; integers always saturate, and NaN gives 0.
 * vcadd vcmax vcmin: a result per repeat, DST_REPEAT_STRIDE elements apart, from any element's
 *   address. vcgadd vcgmax vcgmin: a result per block, with that stride in eights of results.
 *   vcpadd: sums of neighbours, with that stride in half repeats.
 * vcmpv, vcmpvs: MODE is a Comparison. They ignore the mask and write a bit per lane, repeat after
 *   repeat, from a multiple of 8 bytes. vsel reads such bits at SCALAR: a 1 takes SRC0.
 * vbrcb: spreads 8 consecutive elements per repeat, each over a block. It has no mask.
 * vnchwconv: per repeat, 16 source blocks, SRC0_BLOCK_STRIDE apart, are the rows of a matrix. Its
 *   columns are written DST_BLOCK_STRIDE blocks apart: 16 of one block, or for 32-bit types 8 of
 *   two blocks. Its strides have 16 bits, and it has no mask.
 * vgather: lane i takes the element at SRC0 plus the uint32 byte offset at SRC1 + 4i, for
 *   consecutive repeats. SCALAR is the size in bytes of the source, which offsets must stay in.
 * vcmax and vcmin with MODE 1 follow each result with its lane, as an integer of the same width.
 * vreducev2: MODE is a LanePattern, whose bits are at SCALAR. SRC1 gets the count. It has no mask.
 * vbitsort: keys at SRC0 and positions at SRC1. vmrgsort4: lists at SRC0, SRC1 and the MERGE_
 * slots. Both put the greatest key first, and keep equal keys in their order. A NaN is the
 * greatest. */
enum {
    VEC_DST,
    VEC_SRC0,
    VEC_SRC1,
    VEC_DST_BLOCK_STRIDE,
    VEC_SRC0_BLOCK_STRIDE,
    VEC_SRC1_BLOCK_STRIDE,
    VEC_DST_REPEAT_STRIDE,
    VEC_SRC0_REPEAT_STRIDE,
    VEC_SRC1_REPEAT_STRIDE,
    VEC_REPEAT,
    VEC_MASK_LOW,
    VEC_MASK_HIGH,
    VEC_SCALAR,
    VEC_MODE,
    MERGE_SRC2,
    MERGE_SRC3,
    MERGE_LENGTH, /* the first of four */
};

typedef enum {
    KEEP_BY_BITS,
    KEEP_EVEN,
    KEEP_ODD,
    KEEP_FIRST_OF_FOUR, /* the other three follow */
} LanePattern;

typedef enum {
    ROUND_EVEN,
    ROUND_FLOOR,
    ROUND_CEIL,
    ROUND_AWAY,
    ROUND_TRUNCATE,
    ROUND_ODD, /* to the odd neighbour, so that a second rounding to fewer digits is still right */
} Rounding;

typedef enum {
    COMPARE_EQ,
    COMPARE_NE,
    COMPARE_LT,
    COMPARE_LE,
    COMPARE_GT,
    COMPARE_GE,
} Comparison;

typedef enum {
#define INSN(name, ...) OP_##name,
#include "isa/instructions.def"
#undef INSN
    OP_COUNT,
} Opcode;

typedef struct {
    uint16_t opcode;        /* an Opcode */
    uint8_t type;           /* a DType: the source's, where there are two */
    uint8_t dst_type;       /* a DType, or DTYPE_NONE */
    uint32_t register_mask; /* bit i: operand i is a register's number, as every result is */
    int32_t line;           /* in the source that it came from; 0 when unknown */
    int64_t operand[ISA_MAX_OPERANDS];
    const char *file; /* that has the line, if the workload only includes it; it is not stored */
} Insn;

static inline bool isa_is_flag(Opcode opcode) {
    return opcode == OP_SET_FLAG || opcode == OP_WAIT_FLAG;
}

static inline bool isa_is_scalar_float(Opcode opcode) {
    return opcode >= OP_FADD && opcode <= OP_FCONV;
}

static inline bool isa_is_branch(Opcode opcode) {
    return opcode >= OP_BEQ && opcode <= OP_JUMP;
}

static inline bool isa_is_fixpipe_move(Opcode opcode) {
    return opcode >= OP_COPY_MATRIX_CC_TO_GM && opcode <= OP_COPY_MATRIX_CC_TO_UB;
}

/* Whether, where cube and vector cores are separate, it writes a scratchpad of the other kind. */
static inline bool isa_writes_across(Opcode opcode) {
    return opcode == OP_COPY_MATRIX_CC_TO_UB || opcode == OP_COPY_UBUF_TO_CBUF;
}

static inline bool isa_is_burst_copy(Opcode opcode) {
    return opcode >= OP_COPY_GM_TO_UBUF && opcode <= OP_COPY_UBUF_TO_GM_ALIGN;
}

/* Whether its operands are in the VEC_ slots. */
static inline bool isa_is_vector(Opcode opcode) {
    return opcode >= OP_VADD;
}

/* An instruction whose operands all have their defaults: contiguous strides, a full mask, one
 * burst, repeat or matrix, a scale of 1, no table, a 1 x 1 filter, and otherwise zero. A type
 * that the opcode does not take is dropped. */
Insn isa_make(Opcode opcode, DType type, DType dst_type);

const char *isa_mnemonic(Opcode opcode);
const char *isa_pipe_name(Pipe pipe); /* "scalar", "cube", "vector", "mte1", ... "fixpipe" */
const char *isa_space_name(Space space);
int64_t isa_space_bytes(const Chip *chip, Space space);
/* In bytes per cycle; 0 when the chip has no such path. */
int64_t isa_path_width(const Chip *chip, Space from, Space to);

/* The pipe whose queue takes it. Flags, barriers and signals name theirs; a barrier on PIPE_ALL
 * holds the scalar unit. */
Pipe isa_pipe(const Chip *chip, const Insn *insn);
/* Whether the instruction runs on the chip: it takes these types, and the chip has the path or the
 * feature that it needs. The real chip may still lack it. */
bool isa_supports(const Chip *chip, Opcode opcode, DType type, DType dst_type);
/* Whether the chip really has it, so that the compiler may emit it. */
bool isa_has(const Chip *chip, Opcode opcode, DType type);
bool isa_has_conversion(const Chip *chip, DType from, DType to, Rounding rounding);
bool isa_has_atomic(const Chip *chip, Atomic atomic, DType type);
/* The largest value that an operand's field holds; 0 when the opcode does not use the slot. */
int64_t isa_operand_limit(Opcode opcode, int operand);

#endif
