/* Program slicing for the scouts. A backward data-flow analysis finds the registers that can reach
 * a branch, a size or an address in GM, and the slice keeps the instructions that compute them.
 *
 * What is left out still counts for the signature: each basic block adds a constant of its own, and
 * each size adds a multiple of itself. A loop without transfers is left out whole, and adds the
 * registers that steer it. Sums do not depend on order, so tiles that differ only in where they
 * start along K have one signature. The balance is a like sum, to which a set_flag or a signal adds
 * what its wait takes away. */
#include "isa/geometry.h"
#include "isa/table.h"
#include "sim/fast/scout.h"

#include <string.h>

/* What the analysis can ask about. */
enum {
    REACHES_WORK = 1, /* a branch or a size */
    REACHES_ADDRESS = 2,
    REACHES_FLAG = 4, /* the id of a flag or a signal */
};

typedef struct {
    Arena *arena;
    const Code *code;
    const Op *original;
    uint64_t salt;
    /* By instruction: the registers that matter just before it. */
    RegisterSet *needed, *steering, *flagging;
    bool *starts_block;
    int *loop_end; /* of the outermost loop that starts here and can be left out, or 0 */
    int *place;    /* in the slice */
    VEC(Op) ops;
    Slice *slice;
} Slicer;

static RegisterSet register_in(const Insn *insn, int slot) {
    return insn->register_mask >> slot & 1 ? UINT64_C(1) << insn->operand[slot] : 0;
}

static bool is_flag_or_signal(const Insn *insn) {
    return isa_is_flag(insn->opcode) || insn->opcode == OP_FFTS_CROSS_CORE_SYNC ||
           insn->opcode == OP_WAIT_FLAG_DEV;
}

/* These operands say where an instruction works, or on what values, but hardly change its cost. */
static bool is_position(const Insn *insn, const Field *field) {
    if (isa_is_img2col(insn->opcode))
        return field->slot != IMG2COL_M_EXTENT && field->slot != IMG2COL_K_EXTENT;
    /* It marks the last slice of K, in which the tile's store shows anyway. */
    if (insn->opcode == OP_MAD && field->slot == MAD_UNIT_FLAG)
        return true;
    return field->kind == FIELD_ADDRESS || field->kind == FIELD_FLOAT ||
           field->kind == FIELD_SCALAR || field->kind == FIELD_CHOICE;
}

/* The registers that an instruction uses in one of the ways that `reach` names. */
static RegisterSet roots(const Insn *insn, unsigned reach) {
    const Format *format = isa_rows[insn->opcode].format;
    RegisterSet found = 0;
    for (int i = 0; i < format->field_count && insn->register_mask != 0; i++) {
        const Field *field = &format->fields[i];
        unsigned role = 0;
        if (field->kind == FIELD_ADDRESS)
            role = field->space == SPACE_GM ? REACHES_ADDRESS : 0;
        else if (is_flag_or_signal(insn))
            role = REACHES_FLAG;
        else if (isa_is_branch(insn->opcode) ||
                 (insn->opcode > OP_JUMP && !is_position(insn, field)))
            role = REACHES_WORK;
        found |= role & reach ? register_in(insn, field->slot) : 0;
    }
    return found;
}

static RegisterSet result_of(const Insn *insn) {
    return insn->opcode <= OP_LD_UB ? register_in(insn, SCALAR_RESULT) : 0;
}

static RegisterSet inputs_of(const Insn *insn) {
    return register_in(insn, SCALAR_A) | register_in(insn, SCALAR_B) | register_in(insn, SCALAR_C);
}

static RegisterSet *analyse(const Slicer *slicer, unsigned reach) {
    int count = slicer->code->count;
    RegisterSet *before = arena_array(slicer->arena, RegisterSet, count + 1);
    for (int i = 0; i < count; i++)
        before[i] = roots(&slicer->code->items[i], reach);
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (int i = count - 1; i >= 0; i--) {
            const Insn *insn = &slicer->code->items[i];
            RegisterSet live = insn->opcode == OP_JUMP ? 0 : before[i + 1];
            if (isa_is_branch(insn->opcode))
                live |= before[insn->operand[BRANCH_TARGET]];
            if (live & result_of(insn))
                live = (live & ~result_of(insn)) | inputs_of(insn);
            has_grown |= (live & ~before[i]) != 0;
            before[i] |= live;
        }
    }
    return before;
}

static uint64_t constant(uint64_t a, uint64_t b) {
    return hash_bytes(a, &b, sizeof b) | 1;
}

/* An id in a register is one of a ring, and counts for the ring as a whole. */
static uint64_t balance_of(const Slicer *slicer, const Insn *insn) {
    if (!is_flag_or_signal(insn))
        return 0;
    uint64_t pair = (uint64_t)(insn->operand[FLAG_FROM] * PIPE_COUNT + insn->operand[FLAG_TO]);
    uint64_t amount = isa_is_flag(insn->opcode) ? constant(slicer->salt + 1, pair) : 1;
    return insn->opcode == OP_WAIT_FLAG || insn->opcode == OP_WAIT_FLAG_DEV ? -amount : amount;
}

static bool reaches_gm(const Slicer *slicer, int index) {
    const Op *op = &slicer->original[index];
    return op->address_slot >= 0 || op->opcode == OP_LD_GM || op->opcode == OP_ST_GM;
}

/* What the instructions from `first` to `last` do together. */
typedef struct {
    bool is_closed; /* it is entered only at its first instruction, and left only after its last */
    bool reaches_gm, loads, signals;
    RegisterSet read, written, rewritten;
    uint64_t balance;
} Stretch;

static Stretch survey(const Slicer *slicer, int first, int last) {
    Stretch stretch = {.is_closed = true};
    for (int i = 0; i < slicer->code->count; i++) {
        const Insn *insn = &slicer->code->items[i];
        bool is_inside = i >= first && i <= last;
        int64_t target = insn->operand[BRANCH_TARGET];
        if (isa_is_branch(insn->opcode))
            stretch.is_closed &= is_inside ? target >= first && target <= last + 1
                                           : target <= first || target > last;
        if (!is_inside)
            continue;
        stretch.reaches_gm |= reaches_gm(slicer, i);
        stretch.loads |= insn->opcode == OP_LD_GM;
        stretch.signals |= is_flag_or_signal(insn) && !isa_is_flag(insn->opcode);
        stretch.read |= roots(insn, REACHES_WORK);
        stretch.read |= result_of(insn) & slicer->needed[i + 1] ? inputs_of(insn) : 0;
        stretch.rewritten |= stretch.written & result_of(insn);
        stretch.written |= result_of(insn);
        stretch.balance += balance_of(slicer, insn);
    }
    return stretch;
}

static bool is_counted(const Slicer *slicer, int last, const Stretch *body) {
    const Insn *branch = &slicer->code->items[last];
    const Insn *add = branch - 1;
    RegisterSet counter = register_in(branch, BRANCH_A);
    return branch->opcode == OP_BLT && counter && add->opcode == OP_ADD &&
           result_of(add) == counter && register_in(add, SCALAR_A) == counter &&
           !register_in(add, SCALAR_B) && add->operand[SCALAR_B] > 0 &&
           !(body->rewritten & counter) && !(body->written & register_in(branch, BRANCH_B));
}

/* A skip leaves the registers that name flags as they are, since it leaves the flags so too. */
static void add_loop(Slicer *slicer, int first, int last, const Stretch *body) {
    const Insn *add = &slicer->code->items[last - 1];
    RegisterSet carried = slicer->needed[last] & body->written;
    RegisterSet rings = slicer->flagging[last] & body->written;
    Loop loop = {first, last, (int)add->operand[SCALAR_RESULT], add->operand[SCALAR_B]};
    loop.spliced = carried & ~rings;
    loop.can_skip = !(rings & slicer->steering[last]);
    loop.can_leap = (carried & slicer->steering[last]) == result_of(add) && !body->loads;
    vec_push(slicer->arena, &slicer->slice->loops, loop);
}

static void find_loops(Slicer *slicer) {
    for (int last = 0; last < slicer->code->count; last++) {
        const Insn *insn = &slicer->code->items[last];
        if (!isa_is_branch(insn->opcode))
            continue;
        int first = (int)insn->operand[BRANCH_TARGET];
        slicer->starts_block[first] = slicer->starts_block[last + 1] = true;
        if (first >= last)
            continue;
        Stretch body = survey(slicer, first, last);
        if (!body.is_closed)
            continue;
        if (body.reaches_gm && is_counted(slicer, last, &body))
            add_loop(slicer, first, last, &body);
        if (!body.reaches_gm && !body.signals && body.balance == 0 &&
            !(body.written & slicer->needed[last + 1]))
            slicer->loop_end[first] = last;
    }
}

/* Adds "sum += factor x source". */
static void put_sum(Slicer *slicer, int sum, int source, uint64_t factor) {
    Op op = {OP_MADD,
             (uint8_t)sum,
             {(uint8_t)source, ZERO_REGISTER, (uint8_t)sum},
             .immediate = {source == ZERO_REGISTER, (int64_t)factor}};
    if (factor != 0)
        vec_push(slicer->arena, &slicer->ops, op);
}

static void put_sizes(Slicer *slicer, int index, RegisterSet sizes) {
    for (; sizes != 0; sizes &= sizes - 1) {
        int source = __builtin_ctzll(sizes);
        put_sum(slicer, SIGNATURE_REGISTER, source, constant((uint64_t)index, (uint64_t)source));
    }
}

static void put_block_sums(Slicer *slicer, int first) {
    uint64_t balance = 0;
    for (int i = first; i < slicer->code->count && (i == first || !slicer->starts_block[i]); i++)
        balance += balance_of(slicer, &slicer->code->items[i]);
    put_sum(slicer, SIGNATURE_REGISTER, ZERO_REGISTER, constant((uint64_t)first, ISA_REGISTERS));
    put_sum(slicer, BALANCE_REGISTER, ZERO_REGISTER, balance);
}

/* A transfer's keys are those that shape it. */
static void keep_shaping_keys(Op *op) {
    RegisterSet sizes = roots(op->source, REACHES_WORK);
    int kept = 0;
    for (int i = 0; i < op->key_count; i++) {
        if (sizes >> op->key_register[i] & 1)
            op->key_register[kept++] = op->key_register[i];
    }
    op->key_count = (uint8_t)kept;
}

static void put_instruction(Slicer *slicer, int index) {
    const Insn *insn = &slicer->code->items[index];
    Op op = slicer->original[index];
    if (op.opcode == OP_UOP && op.address_slot < 0) {
        put_sizes(slicer, index, roots(insn, REACHES_WORK));
        return;
    }
    bool is_unused = insn->opcode <= OP_ST_UB && !(result_of(insn) & slicer->needed[index + 1]);
    if (is_unused && insn->opcode != OP_LD_GM)
        return;
    if (op.opcode == OP_UOP)
        keep_shaping_keys(&op);
    for (int i = 0; i < slicer->slice->loops.count; i++) {
        if (slicer->slice->loops.items[i].last == index) {
            op.opcode = OP_TRIP;
            op.argument = i;
        }
    }
    vec_push(slicer->arena, &slicer->ops, op);
}

static void put_code(Slicer *slicer) {
    int count = slicer->code->count;
    for (int i = 0; i < count; i++) {
        slicer->place[i] = slicer->ops.count;
        int last = slicer->loop_end[i];
        if (last > 0) {
            put_sizes(slicer, i, slicer->needed[i] & survey(slicer, i, last).read);
            i = last;
            continue;
        }
        if (slicer->starts_block[i])
            put_block_sums(slicer, i);
        put_instruction(slicer, i);
    }
    slicer->place[count] = slicer->ops.count;
    vec_push(slicer->arena, &slicer->ops, slicer->original[count]);
    VEC_EACH (Op, op, &slicer->ops) {
        if (op->opcode == OP_TRIP || isa_is_branch(op->opcode))
            op->immediate[BRANCH_TARGET] = slicer->place[op->immediate[BRANCH_TARGET]];
    }
}

Slice *slice_create(Arena *arena, const Code *code, const Op *ops, uint64_t salt) {
    enum {
        LONGEST_CODE = 1 << 13 /* the survey of loops is quadratic */
    };
    if (code->count > LONGEST_CODE)
        return NULL;
    Slicer slicer = {arena, code, ops, salt, .slice = arena_new(arena, Slice)};
    slicer.needed = analyse(&slicer, REACHES_WORK | REACHES_ADDRESS);
    slicer.steering = analyse(&slicer, REACHES_WORK);
    slicer.flagging = analyse(&slicer, REACHES_FLAG);
    slicer.starts_block = arena_array(arena, bool, code->count + 1);
    slicer.loop_end = arena_array(arena, int, code->count);
    slicer.place = arena_array(arena, int, code->count + 1);
    find_loops(&slicer);
    if (slicer.slice->loops.count == 0)
        return NULL;
    put_code(&slicer);
    slicer.slice->ops = slicer.ops.items;
    slicer.slice->patterns = arena_array(arena, KnownPattern, slicer.ops.count);
    return slicer.slice;
}
