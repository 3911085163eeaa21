/* Unrolls loops by partial evaluation. It runs a loop's arithmetic ahead on a copy of the
 * registers, and lists the Uops that the loop would issue. A register that only has constants added
 * to it, such as an address in GM, stays symbolic. Any other register that the loop reads steers
 * it, and the list serves whenever those registers have the same values again. */
#include "sim/engine.h"

#include <string.h>

enum {
    LONGEST_LOOP = 4096,  /* in instructions */
    MOST_STEPS = 1 << 17, /* of all the loops that one kernel unrolls */
    /* Costs, in instructions interpreted: to find a loop, and to unroll one instruction. */
    FINDING_COST = 32,
    UNROLLING_COST = 4,
    /* A loop's first trips are interpreted, so that short kernels try nothing. */
    FIRST_TRIPS = 200,
    MOST_LOSS = 3 * LONGEST_LOOP,
};

void unroller_start(Unroller *unroller, Decoder *decoder, Op *ops) {
    Op *end = ops;
    while (end->opcode != OP_END)
        end++;
    /* Of the loops that share a head, this meets the largest first. */
    for (Op *last = end; last-- > ops;) {
        if (!isa_is_branch(last->source->opcode) || last->immediate[BRANCH_TARGET] >= last->index)
            continue;
        Op *op = &ops[last->immediate[BRANCH_TARGET]];
        if (!op->loop) {
            op->loop = arena_new(&decoder->code_arena, LoopHead);
            *op->loop = (LoopHead){op, last};
        }
        if (op->opcode == OP_LOOP || op->opcode == OP_TRIP || op->loop->gain < -MOST_LOSS)
            continue;
        op->loop->opcode = op->opcode;
        op->opcode = OP_LOOP;
        vec_push(&unroller->arena, &unroller->heads, op->loop);
    }
    unroller->is_open = true;
}

void unroller_stop(Unroller *unroller) {
    VEC_EACH (LoopHead *, head, &unroller->heads) {
        (*head)->op->opcode = (*head)->opcode;
        (*head)->unrolled = (Map){0};
    }
    unroller->heads.count = unroller->heads.capacity = unroller->step_count = 0;
    unroller->is_open = false;
    arena_rewind(&unroller->arena, (ArenaMark){0});
    arena_free(&unroller->uops);
}

void unroller_take_uops(Unroller *unroller, Arena uops) {
    if (unroller->is_open)
        unroller->uops = uops;
    else
        arena_free(&uops);
    unroller->is_open = false;
}

typedef struct {
    Device *device;
    Arena *arena;
    const int64_t *entry; /* the registers as the loop is entered */
    Core ahead;           /* only its code and registers are used */
    uint8_t base[REGISTER_COUNT];
    uint64_t steering, written;
    Unrolled loop;
    int arithmetic; /* since the last step */
} Evaluator;

static void steer(Evaluator *e, int source) {
    if (e->base[source] != ZERO_REGISTER)
        e->steering |= UINT64_C(1) << e->base[source];
}

static Affine affine_of(const Evaluator *e, int source, int64_t added) {
    uint64_t value = (uint64_t)e->ahead.registers[source] + (uint64_t)added;
    return (Affine){e->base[source], (int64_t)(value - (uint64_t)e->entry[e->base[source]])};
}

/* Which input of an instruction passes into its result with only a constant added, or -1. */
static int symbolic_input(const Evaluator *e, const Op *op) {
    if (op->opcode != OP_MADD)
        return -1;
    bool is_sum = op->input_register[1] == ZERO_REGISTER && op->immediate[1] == 1;
    return is_sum && e->base[op->input_register[2]] == ZERO_REGISTER ? 0 : 2;
}

static bool evaluate_arithmetic(Evaluator *e, Op *op) {
    int symbolic = symbolic_input(e, op);
    for (int i = 0; i < OP_INPUTS; i++) {
        if (i != symbolic)
            steer(e, op->input_register[i]);
    }
    if (!isa_is_branch(op->opcode)) {
        e->base[op->result] = symbolic < 0 ? ZERO_REGISTER : e->base[op->input_register[symbolic]];
        e->written |= UINT64_C(1) << op->result;
    }
    e->arithmetic++;
    return scalar_compute(&e->ahead, 1) == 1;
}

static void add_tally(Evaluator *e, Tally tally) {
    VEC_EACH (Tally, sum, &e->loop.tallies) {
        if (sum->offset == tally.offset) {
            sum->amount += tally.amount;
            return;
        }
    }
    vec_push(e->arena, &e->loop.tallies, tally);
}

static bool evaluate_uop(Evaluator *e, Op *op) {
    const Uop *uop = decoder_find(&e->device->decoder, op, e->ahead.registers);
    if (!uop)
        uop = scalar_make_uop(e->device, op, e->ahead.registers, &(Error){0});
    if (!uop || !e->device->unroller.is_open)
        return false;
    for (int i = 0; i < op->key_count; i++)
        steer(e, op->key_register[i]);
    for (int i = 0; i < uop->tally_count; i++)
        add_tally(e, uop->tally[i]);
    Affine address = affine_of(e, op->input_register[0], op->immediate[0]);
    vec_push(e->arena, &e->loop.steps, (UnrolledStep){uop, op, e->arithmetic, address});
    e->arithmetic = 0;
    e->ahead.op++;
    return true;
}

/* False for an instruction that needs more than the registers, or that would fail. */
static bool evaluate_one(Evaluator *e) {
    Op *op = e->ahead.op;
    uint8_t mark = op->opcode;
    if (mark == OP_LOOP)
        op->opcode = op->loop->opcode;
    bool is_known = op->opcode == OP_UOP ? evaluate_uop(e, op)
                                         : op->opcode < OP_UOP && evaluate_arithmetic(e, op);
    op->opcode = mark;
    return is_known;
}

/* NULL if the loop cannot be unrolled. Its lists grow in `scratch`, and only their final forms are
 * kept. */
static Unrolled *evaluate_loop(Device *device, Arena *scratch, const Core *core, LoopHead *head) {
    Evaluator e = {device, scratch, core->registers, *core};
    for (int i = 0; i < REGISTER_COUNT; i++)
        e.base[i] = (uint8_t)i;
    while (e.ahead.op >= head->op && e.ahead.op <= head->last) {
        if (++e.loop.length > LONGEST_LOOP || !evaluate_one(&e))
            return NULL;
    }
    vec_push(e.arena, &e.loop.steps, (UnrolledStep){NULL, e.ahead.op, e.arithmetic});
    for (int target = 0; target < ISA_REGISTERS; target++) {
        if (e.written >> target & 1)
            vec_push(e.arena, &e.loop.results, (LoopResult){target, affine_of(&e, target, 0)});
    }
    head->steering |= e.steering;
    Arena *kept = &device->unroller.arena;
    vec_unshare(kept, &e.loop.steps);
    vec_unshare(kept, &e.loop.tallies);
    vec_unshare(kept, &e.loop.results);
    return arena_copy(kept, &e.loop, sizeof e.loop);
}

/* The set of registers comes first, so that keys from before it grew match nothing. Returns the
 * key's size in bytes. */
static size_t make_key(const LoopHead *head, const Core *core, int64_t *key) {
    size_t count = 0;
    key[count++] = (int64_t)head->steering;
    for (uint64_t left = head->steering; left != 0; left &= left - 1)
        key[count++] = core->registers[__builtin_ctzll(left)];
    return count * sizeof *key;
}

static Unrolled *unroll(Device *device, const Core *core, LoopHead *head) {
    ArenaMark mark = arena_mark(&device->task_arena);
    Unrolled *loop = evaluate_loop(device, &device->task_arena, core, head);
    arena_rewind(&device->task_arena, mark);
    return loop;
}

const Unrolled *unroller_find(Device *device, const Core *core) {
    Unroller *unroller = &device->unroller;
    LoopHead *head = core->op->loop;
    if (++head->trips <= FIRST_TRIPS)
        return NULL;
    int64_t key[1 + ISA_REGISTERS];
    Unrolled *loop = map_get_bytes(&head->unrolled, key, make_key(head, core, key));
    if (loop) {
        head->gain += loop->length;
    } else if (!unroller->is_open || unroller->step_count > MOST_STEPS) {
        head->op->opcode = head->opcode;
    } else if ((loop = unroll(device, core, head))) {
        map_put_bytes(&unroller->arena, &head->unrolled, key, make_key(head, core, key), loop);
        head->gain -= (int64_t)UNROLLING_COST * loop->length;
        unroller->step_count += loop->steps.count;
    } else {
        head->gain = -MOST_LOSS;
    }
    head->gain -= FINDING_COST;
    if (head->gain < -MOST_LOSS)
        head->op->opcode = head->opcode;
    return loop;
}
