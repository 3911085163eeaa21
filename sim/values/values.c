/* Creates the engine, and sends each instruction to the code for its group. */
#include "base/numbers.h"
#include "isa/geometry.h"
#include "sim/values/engine.h"

ValueEngine *values_create(Arena *arena, const Chip *chip, KernelLevel level) {
    int64_t rows =
        round_up(min_i64(isa_operand_limit(OP_MAD, MAD_M), chip->l0c_size / SUM_ROW_BYTES), ROW);
    ValueEngine *engine = arena_new(arena, ValueEngine);
    engine->kernels = kernels_at(level);
    engine->a = arena_array(arena, float, (size_t)(rows * PANEL_DEPTH));
    engine->b = arena_array(arena, float, (size_t)(PANEL_GROUPS * PANEL_DEPTH * ROW));
    engine->products = arena_array(arena, float, (size_t)(PANEL_GROUPS * rows * ROW));
    return engine;
}

bool values_execute(ValueEngine *engine, const Insn *insn, const Memories *memories, Error *error) {
    switch (insn->opcode) {
    case OP_COPY_GM_TO_CBUF_ND2NZ:
        execute_nd2nz(engine, insn, memories);
        break;
    case OP_CREATE_CBUF_MATRIX:
        execute_fill(insn, memories);
        break;
    case OP_LOAD_CBUF_TO_CA:
    case OP_LOAD_CBUF_TO_CB:
    case OP_LOAD_CBUF_TO_CA_TRANSPOSE:
    case OP_LOAD_CBUF_TO_CB_TRANSPOSE:
        execute_load2d(engine, insn, memories);
        break;
    case OP_IMG2COL_CBUF_TO_CA:
    case OP_IMG2COL_CBUF_TO_CB:
    case OP_IMG2COL_CBUF_TO_CA_TRANSPOSE:
        execute_img2col(insn, memories);
        break;
    case OP_MAD:
        execute_mad(engine, insn, memories);
        break;
    case OP_COPY_MATRIX_CC_TO_GM:
    case OP_COPY_MATRIX_CC_TO_CBUF:
    case OP_COPY_MATRIX_CC_TO_UB:
        execute_fixpipe(engine, insn, memories);
        break;
    case OP_COPY_MATRIX_CC_TO_UBUF:
        execute_drain(engine, insn, memories);
        break;
    case OP_VBITSORT:
    case OP_VMRGSORT4:
        execute_sort(insn, memories->space[SPACE_UB]);
        break;
    default:
        if (isa_is_vector(insn->opcode))
            return execute_vector(engine, insn, memories->space[SPACE_UB], error);
        if (isa_is_burst_copy(insn->opcode))
            execute_copy(insn, memories);
    }
    return true;
}
