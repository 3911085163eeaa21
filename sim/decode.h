/* Code in the form that the simulator runs. An Op is an instruction, decoded once. A Uop
 * (micro-operation) is a queued Op with the values that its registers had, checked and costed.
 * Those values are its keys: a hash table memoises Uops by them, so a loop pays for each set
 * once. */
#ifndef SIM_DECODE_H
#define SIM_DECODE_H

#include "base/map.h"
#include "configs/memory.h"
#include "isa/access.h"
#include "isa/program.h"

enum {
    ZERO_REGISTER = ISA_REGISTERS, /* stands in for an immediate's register */
    SIGNATURE_REGISTER,            /* this and the next are only for fast timing's scouts */
    BALANCE_REGISTER,
    REGISTER_COUNT,
    OP_INPUTS = 3,
    FIRST_KEYS = 4,
    UOP_TALLIES = 4,
    CROWDED_UOPS = 16384, /* so many that they should be dropped */
    /* Further values of Op.opcode. */
    OP_UOP = OP_COUNT, /* anything that is carried out as a Uop */
    OP_END,            /* one past the last instruction */
    OP_TRIP,           /* a blt that ends a trip of a loop, where fast timing looks in */
    OP_LOOP,           /* the head of a loop that may be unrolled */
};

typedef struct Uop Uop;

typedef struct {
    uint8_t opcode;
    uint8_t result;
    /* An input is its register plus its immediate. A transfer's first is its address in GM. */
    uint8_t input_register[OP_INPUTS];
    int8_t address_slot; /* that address's operand, or -1 */
    /* The registers of the remaining operands, whose values are the Uop's keys. */
    uint8_t key_count;
    uint8_t key_register[ISA_MAX_OPERANDS];
    int argument; /* the task's argument that its last GM access fell in, tried first */
    int index;
    int64_t immediate[OP_INPUTS];
    const Uop *only_uop; /* when it has no keys */
    const Insn *source;
    struct LoopHead *loop; /* NULL unless a loop starts here */
} Op;

typedef enum {
    UOP_NOTHING, /* a zero count */
    UOP_LOCAL,
    UOP_TRANSFER,
    UOP_SET_FLAG,
    UOP_WAIT_FLAG,
    UOP_BARRIER,
    UOP_SIGNAL,
    UOP_WAIT_SIGNAL,
} UopKind;

/* An amount to add to one of the Counters. */
typedef struct {
    size_t offset;
    int64_t amount;
} Tally;

/* Most Ops have few keys, so the first four are compared without a loop. Absent keys are zero. */
typedef struct {
    int64_t a, b, c, d;
} FirstKeys;

/* The members that find and issue a Uop come first, to share a line of the host's cache. */
struct Uop {
    const Op *op;
    FirstKeys first_keys;
    UopKind kind;
    Pipe pipe;
    int64_t issue_cycles;
    Pipe other_pipe; /* of a flag */
    int flag;        /* its index in the core */
    int unit_flag;
    int tally_count;
    int64_t busy, latency;
    Tally tally[UOP_TALLIES];

    bool bypass;
    const struct Pattern *pattern; /* of a transfer, in fast timing */
    int64_t gm_span;
    Spread slices, channels;
    Access gm;  /* of a transfer, as if from address 0 */
    Access l0c; /* with a unit flag: whole fractals */
    Insn insn;  /* resolved, but for the address in GM */
    int64_t key[ISA_MAX_OPERANDS];
};

/* It starts zeroed, except for its chip and two empty arenas. */
typedef struct {
    const Chip *chip;
    Arena code_arena; /* holds the Ops and their only Uops */
    Map codes;
    Arena uop_arena;
    const Uop **uops; /* an open hash table */
    uint64_t uop_mask;
    int uop_count;
} Decoder;

/* Forgets everything, and stays ready for use. */
void decoder_clear(Decoder *decoder);

/* One Op for each instruction, and then an OP_END. Each Code is decoded only once. */
Op *decoder_ops(Decoder *decoder, const Code *code);

/* The instruction with its registers' values in their place. */
Insn op_resolve(const Op *op, const int64_t *registers);

/* Makes a Uop that decoder_find lacks. NULL when the operands are not legal. */
Uop *decoder_add(Decoder *decoder, Op *op, const int64_t *registers, Error *error);

/* Fills in a zeroed Uop from its `insn`. Fails when the chip cannot execute the instruction. */
bool uop_prepare(const Chip *chip, Uop *uop, Error *error);

/* Empties the table of Uops, and returns the arena that they are in. The caller passes the Uops
 * that it still needs to decoder_keep, and then frees the arena. */
Arena decoder_drop_uops(Decoder *decoder);
const Uop *decoder_keep(Decoder *decoder, const Uop *uop);

static inline uint64_t uop_hash(const Op *op, FirstKeys keys, uint64_t later_keys) {
    uint64_t sum = (uintptr_t)op + later_keys + (uint64_t)keys.a * 0x2545f491U +
                   (uint64_t)keys.b * 0x6c8e9cf5U + (uint64_t)keys.c * 0x4f1bbcddU +
                   (uint64_t)keys.d * 0x3c6ef373U;
    return sum * UINT64_C(0x9e3779b97f4a7c15) >> 40;
}

/* decoder_find, for an Op with more than the first keys. */
const Uop *decoder_find_long(const Decoder *decoder, const Op *op, const int64_t *registers);

static inline const Uop *decoder_find(const Decoder *decoder, const Op *op,
                                      const int64_t *registers) {
    if (op->key_count == 0)
        return op->only_uop;
    if (op->key_count > FIRST_KEYS)
        return decoder_find_long(decoder, op, registers);
    FirstKeys keys = {registers[op->key_register[0]], registers[op->key_register[1]],
                      registers[op->key_register[2]], registers[op->key_register[3]]};
    for (uint64_t hash = uop_hash(op, keys, 0);; hash++) {
        const Uop *uop = decoder->uops[hash & decoder->uop_mask];
        if (!uop || (uop->op == op && uop->first_keys.a == keys.a && uop->first_keys.b == keys.b &&
                     uop->first_keys.c == keys.c && uop->first_keys.d == keys.d))
            return uop;
    }
}

#endif
