/* Sorting, as vbitsort and vmrgsort4, and the extremes with their places, as vcmax and vcmin. A
 * scalar loop takes the rows, and the repeat field takes the groups of one row. */
#include "compiler/tile/legalize/legalize.h"

/* Opens the group and the loop over the rows, and gives the addresses of a row's operands. */
static TileOperands begin_rows(TileKernel *k, Opcode opcode, const TileOp *op) {
    legalize_begin(k, isa_mnemonic(opcode), op);
    const Index *row = tile_repeat(k, op->box.count[0]);
    const TileView *views[] = {&op->dst, &op->src[0], &op->src[1]};
    TileOperands operands = {0};
    for (int slot = VEC_DST; slot <= VEC_SRC1 && views[slot]->buffer; slot++)
        operands.slot[slot] =
            ix_step(legalize_address(views[slot]), row, views[slot]->stride[0] * BLOCK_BYTES);
    return operands;
}

static const char *obstacle(const TileKernel *k, Opcode opcode, const TileOp *op, int64_t group) {
    if (!isa_has(k->chip, opcode, op->type))
        return "the chip lacks the instruction for this type";
    if (op->box.rank != 1 || op->dst.buffer == op->src[0].buffer)
        return "it needs box=[ROWS], and a result in another buffer";
    return op->count / group > MAX_REPEATS ? "a row may take at most 255 repeats" : NULL;
}

const char *legalize_sort(TileKernel *k, const TileOp *op) {
    const char *refusal = obstacle(k, OP_VBITSORT, op, SORTED_GROUP);
    if (refusal || op->count % SORTED_GROUP != 0)
        return refusal ? refusal : "the count must be a multiple of 32";
    TileOperands operands = begin_rows(k, OP_VBITSORT, op);
    Insn insn = isa_make(OP_VBITSORT, op->type, DTYPE_NONE);
    insn.operand[VEC_REPEAT] = op->count / SORTED_GROUP;
    legalize_insn(k, &insn, &operands);
    tile_end(k);
    return legalize_end(k);
}

/* Makes `repeats` lists of `records` each, from record number `first` of the row on. */
static void merge_lists(TileKernel *k, const TileOp *op, const TileOperands *row, int64_t first,
                        int64_t records, int64_t repeats) {
    if (records == 0 || repeats == 0)
        return;
    Insn insn = isa_make(OP_VMRGSORT4, op->type, DTYPE_NONE);
    insn.operand[VEC_REPEAT] = repeats;
    TileOperands operands = {{[VEC_DST] = ix_plus(row->slot[VEC_DST], first * RECORD_BYTES)}};
    for (int list = 0; list * op->period < records; list++) {
        int64_t start = list * op->period;
        insn.operand[MERGE_LENGTH + list] = min_i64(op->period, records - start);
        operands.slot[merge_list_slot(list)] =
            ix_plus(row->slot[VEC_SRC0], (first + start) * RECORD_BYTES);
    }
    legalize_insn(k, &insn, &operands);
}

const char *legalize_merge(TileKernel *k, const TileOp *op) {
    int64_t merged = MERGED_LISTS * op->period;
    const char *refusal = obstacle(k, OP_VMRGSORT4, op, merged);
    if (refusal || op->period > isa_operand_limit(OP_VMRGSORT4, MERGE_LENGTH))
        return refusal ? refusal : "a list may have at most 4095 records";
    TileOperands row = begin_rows(k, OP_VMRGSORT4, op);
    int64_t rest = op->count % merged;
    merge_lists(k, op, &row, 0, merged, op->count / merged);
    merge_lists(k, op, &row, op->count - rest, rest, 1);
    tile_end(k);
    return legalize_end(k);
}

const char *legalize_merge_pair(TileKernel *k, const TileOp *op) {
    if (!isa_has(k->chip, OP_VMRGSORT4, op->type))
        return "the chip lacks the instruction for this type";
    Insn insn = isa_make(OP_VMRGSORT4, op->type, DTYPE_NONE);
    TileOperands operands = {{[VEC_DST] = legalize_address(&op->dst)}};
    for (int list = 0; list < 2; list++) {
        operands.slot[merge_list_slot(list)] = legalize_address(&op->src[list]);
        operands.slot[MERGE_LENGTH + list] = list == 0 ? op->rows : op->columns;
    }
    legalize_begin(k, isa_mnemonic(insn.opcode), op);
    legalize_insn(k, &insn, &operands);
    return legalize_end(k);
}

const char *legalize_extremes(TileKernel *k, const TileOp *op) {
    if (op->function != FUNCTION_MAX && op->function != FUNCTION_MIN)
        return "the function must be max or min";
    Opcode opcode = op->function == FUNCTION_MAX ? OP_VCMAX : OP_VCMIN;
    int64_t bytes = op->period * dtype_bytes(op->type);
    const char *refusal = obstacle(k, opcode, op, op->period);
    if (refusal || op->period % 64 != 0 || bytes > REPEAT_BYTES || op->count % op->period != 0)
        return refusal ? refusal : "the period must divide the count, and be 64 or a whole repeat";
    TileOperands operands = begin_rows(k, opcode, op);
    Insn insn = isa_make(opcode, op->type, DTYPE_NONE);
    insn.operand[VEC_MODE] = true;
    insn.operand[VEC_REPEAT] = op->count / op->period;
    insn.operand[VEC_SRC0_REPEAT_STRIDE] = bytes / BLOCK_BYTES;
    if (bytes < REPEAT_BYTES)
        insn.operand[VEC_MASK_HIGH] = 0;
    legalize_insn(k, &insn, &operands);
    tile_end(k);
    return legalize_end(k);
}
