/* The cost of UB's bank conflicts. Consecutive blocks are interleaved over the bank groups. A group
 * serves one read and one write in a cycle, unless both fall in the same bank. The pattern of
 * conflicts is periodic in the repeats, so only one period is worked out. */
#include "isa/cost.h"
#include "isa/geometry.h"

enum {
    QUARTERS = 4,
    /* A repeat whose write meets a read in one bank was measured at 1.77 cycles. */
    READ_WRITE_QUARTERS = 7,
    MAX_SOURCES = 3,
};

/* The bank groups that one operand touches. */
typedef struct {
    uint64_t groups;     /* a bit for each that a repeat touches, when it starts at group 0 */
    int64_t depth;       /* blocks in the fullest group; 0 for no operand */
    int64_t first_block; /* of repeat 0 */
    int64_t repeat_stride;
    int64_t bank; /* within a group, half way through the instruction */
} Footprint;

typedef struct {
    int groups;
    Footprint sources[MAX_SOURCES];
    int source_count;
    Footprint dst;
} Operands;

/* `slot` is VEC_DST, VEC_SRC0 or VEC_SRC1. */
static Footprint footprint(const Chip *chip, const Insn *insn, int slot, int blocks) {
    const int64_t *operand = insn->operand;
    int64_t stride = operand[VEC_DST_BLOCK_STRIDE + slot];
    int64_t groups = chip->ub_bank_groups;
    Footprint print = {
        .groups = 1,
        .depth = 1,
        .first_block = operand[slot] / BLOCK_BYTES,
        .repeat_stride = operand[VEC_DST_REPEAT_STRIDE + slot],
    };
    int64_t middle = operand[slot] + operand[VEC_REPEAT] / 2 * print.repeat_stride * BLOCK_BYTES;
    print.bank = middle >> __builtin_ctzll((uint64_t)(groups * chip->ub_bank_size));
    if (stride == 1 && blocks <= groups) {
        print.groups = (UINT64_C(1) << blocks) - 1;
    } else if (stride != 0) {
        for (int block = 1; block < blocks; block++)
            print.groups |= UINT64_C(1) << (block * stride & (groups - 1));
        print.depth = ceil_div(blocks, __builtin_popcountll(print.groups));
    }
    return print;
}

/* A block that two operands share is read once. */
static void add_source(Operands *operands, Footprint print) {
    for (int i = 0; i < operands->source_count; i++) {
        const Footprint *other = &operands->sources[i];
        if (other->first_block == print.first_block && other->groups == print.groups &&
            other->repeat_stride == print.repeat_stride)
            return;
    }
    operands->sources[operands->source_count++] = print;
}

/* The number of blocks up to the last that the mask leaves on. */
static int blocks_used(const Insn *insn, DType type) {
    if (!vector_has_mask(insn->opcode))
        return insn->opcode == OP_VNCHWCONV ? FRACTAL_ROWS : REPEAT_BLOCKS;
    unsigned active =
        vector_active_groups(insn, vector_lanes(insn), BLOCK_BYTES / dtype_bytes(type));
    return 32 - __builtin_clz(active | 1);
}

/* The results of reductions, comparisons and vreducev2, and the sources of vbrcb and vgather, are
 * left out. They move too few bytes a cycle to conflict. */
static void find_operands(const Chip *chip, const Insn *insn, Operands *operands) {
    Opcode opcode = insn->opcode;
    int blocks = blocks_used(insn, insn->type);
    operands->groups = (int)chip->ub_bank_groups;
    operands->source_count = 0;
    operands->dst = (Footprint){0};
    if (opcode != OP_VECTOR_DUP && opcode != OP_VBRCB && opcode != OP_VGATHER)
        add_source(operands, footprint(chip, insn, VEC_SRC0, blocks));
    if (vector_has_src1(opcode))
        add_source(operands, footprint(chip, insn, VEC_SRC1, blocks));
    if ((opcode >= OP_VCADD && opcode <= OP_VCMPVS) || opcode == OP_VREDUCEV2)
        return;
    if (opcode == OP_VCONV)
        blocks = blocks_used(insn, insn->dst_type);
    else if (opcode == OP_VNCHWCONV && dtype_bytes(insn->type) == 4)
        blocks /= 2;
    operands->dst = footprint(chip, insn, VEC_DST, blocks);
    if (vector_updates_dst(opcode))
        add_source(operands, operands->dst);
}

static uint64_t groups_at(const Footprint *print, int groups, int64_t repeat) {
    int shift = (int)((print->first_block + repeat * print->repeat_stride) & (groups - 1));
    uint64_t wrapped = print->groups >> 1 >> (groups - 1 - shift);
    return (print->groups << shift | wrapped) & (UINT64_MAX >> (64 - groups));
}

/* With registers, each operand is loaded or stored on its own. */
static int64_t deepest_operand(const Operands *operands) {
    int64_t depth = max_i64(operands->dst.depth, 1);
    for (int i = 0; i < operands->source_count; i++)
        depth = max_i64(depth, operands->sources[i].depth);
    return depth;
}

static int64_t repeat_quarters(const Operands *operands, int64_t repeat) {
    int groups = operands->groups;
    uint64_t written = groups_at(&operands->dst, groups, repeat);
    int64_t quarters = QUARTERS * max_i64(operands->dst.depth, 1);
    uint64_t read = 0;
    int64_t depth = 0;
    for (int i = 0; i < operands->source_count; i++) {
        const Footprint *source = &operands->sources[i];
        uint64_t touched = groups_at(source, groups, repeat);
        depth = read & touched ? depth + source->depth : max_i64(depth, source->depth);
        read |= touched;
        /* A write can slip by one repeat to get out of a read's way. */
        if (source->bank == operands->dst.bank && (written & touched) &&
            (written & groups_at(source, groups, repeat + 1)))
            quarters = max_i64(quarters, READ_WRITE_QUARTERS);
    }
    return max_i64(quarters, QUARTERS * depth);
}

/* Repeats after which the operands lie on the groups as before, relative to each other. */
static int64_t pattern_period(const Operands *operands) {
    int64_t drift = operands->groups;
    for (int i = 0; i < operands->source_count; i++) {
        const Footprint *other = operands->dst.depth ? &operands->dst : &operands->sources[0];
        drift |= operands->sources[i].repeat_stride - other->repeat_stride;
    }
    return operands->groups >> __builtin_ctzll((uint64_t)drift);
}

int64_t isa_bank_cycles(const Chip *chip, const Insn *insn) {
    Operands operands;
    find_operands(chip, insn, &operands);
    int64_t repeats = insn->operand[VEC_REPEAT];
    if (chip->has_vector_registers)
        return repeats * deepest_operand(&operands);
    int64_t period = pattern_period(&operands);
    int64_t quarters = 0;
    for (int64_t repeat = 0; repeat < min_i64(period, repeats); repeat++)
        quarters += repeat_quarters(&operands, repeat) * ceil_div(repeats - repeat, period);
    return ceil_div(quarters, QUARTERS);
}
