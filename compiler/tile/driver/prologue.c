/* The scalar prologue that a kernel has under --codegen vendor.
 *
 * The vendor compiles one binary for many shapes. The host works out the tiles, and each core reads
 * that tiling data from GM and derives its loops and addresses before it starts any pipe. Vinci's
 * kernels have their sizes as constants, so the prologue stands in for that work: it loads each
 * word and does arithmetic on it, in straight-line code, and leaves the result unused. */
#include "compiler/tile/passes.h"

enum {
    ADDRESS,
    WORD,
    SUM,
    REGISTERS_USED
};

/* `registers` has a bit for each operand that names a register. */
static void add(Arena *arena, Code *code, Opcode opcode, uint32_t registers, int64_t result,
                int64_t a, int64_t b) {
    Insn insn = isa_make(opcode, opcode == OP_LD_GM ? DTYPE_I64 : DTYPE_NONE, DTYPE_NONE);
    insn.operand[SCALAR_RESULT] = result;
    insn.operand[SCALAR_A] = a;
    insn.operand[SCALAR_B] = b;
    insn.register_mask = 1U << SCALAR_RESULT | registers;
    vec_push(arena, code, insn);
}

Code prologue_prepend(Arena *arena, const Code *body, Prologue prologue, int argument) {
    if (body->count == 0 || prologue.words == 0)
        return *body;
    int most = (int)(prologue.instructions + 2 * prologue.words) + REGISTERS_USED + 1 + body->count;
    Code code = {arena_array(arena, Insn, most), 0, most};
    add(arena, &code, OP_LD_ARG, 0, ADDRESS, argument, 0);
    for (int64_t word = 0; word < prologue.words; word++) {
        add(arena, &code, OP_LD_GM, 1U << SCALAR_A, WORD, ADDRESS, 0);
        add(arena, &code, OP_ADD, 1U << SCALAR_A, ADDRESS, ADDRESS, PROLOGUE_WORD_BYTES);
        while (code.count < (word + 1) * prologue.instructions / prologue.words)
            add(arena, &code, OP_XOR, 1U << SCALAR_A | 1U << SCALAR_B, SUM, SUM, WORD);
    }
    /* The body counts on registers that start at zero. */
    for (int reg = 0; reg < REGISTERS_USED; reg++)
        add(arena, &code, OP_MOV, 0, reg, 0, 0);

    int start = code.count;
    vec_append(arena, &code, body);
    for (Insn *insn = code.items + start; insn < code.items + code.count; insn++) {
        if (insn->opcode == OP_BLT || insn->opcode == OP_BGE)
            insn->operand[BRANCH_TARGET] += start;
    }
    return code;
}

/* Each launch has tiling data of its own, which no earlier kernel has brought into L2. */
void prologue_pass_data(Arena *arena, Program *program, Task *task, Prologue prologue) {
    int64_t bytes = prologue.words * PROLOGUE_WORD_BYTES;
    if (bytes == 0)
        return;
    Tensor zeros = {DTYPE_U8, {1, {bytes}}, arena_array(arena, uint8_t, bytes)};
    ProgramTensor tiling = {arena_printf(arena, "%s/tiling", task->name),
                            TENSOR_CONSTANT,
                            zeros.type,
                            zeros.type,
                            view_dense(&zeros.shape),
                            .bytes = bytes,
                            .recipe = recipe_of_tensor(arena, &zeros)};
    Argument argument = {program->tensors.count, 0, USE_READ | USE_SCALAR, bytes};
    vec_push(arena, &program->tensors, tiling);
    vec_push(arena, &task->arguments, argument);
}
