/* Makes a Uop: checks a resolved instruction, classifies it, and works out its cost and what it
 * adds to the counters. This runs once for each set of operand values, not for each execution. */

#include "configs/silicon.h"
#include "isa/cost.h"
#include "isa/geometry.h"
#include "sim/decode.h"
#include "sim/observer.h"

static void tally(Uop *uop, size_t array_offset, size_t index, int64_t amount) {
    if (amount != 0)
        uop->tally[uop->tally_count++] = (Tally){array_offset + index * sizeof(int64_t), amount};
}

static int active_lanes(const Insn *insn) {
    int lanes = vector_sorts(insn->opcode) ? (int)sort_records(insn) : vector_lanes(insn);
    if (!vector_has_mask(insn->opcode))
        return insn->opcode == OP_VNCHWCONV ? 2 * lanes : lanes;
    return __builtin_popcountll((uint64_t)insn->operand[VEC_MASK_LOW] << max_i64(64 - lanes, 0)) +
           (lanes > 64 ? __builtin_popcountll((uint64_t)insn->operand[VEC_MASK_HIGH]) : 0);
}

static void prepare_vector(Uop *uop, const Cost *cost) {
    int64_t repeats = uop->insn.operand[VEC_REPEAT];
    tally(uop, offsetof(Counters, vector_repeats), 0, repeats);
    tally(uop, offsetof(Counters, vector_lane_operations), 0, repeats * active_lanes(&uop->insn));
    tally(uop, offsetof(Counters, bank_conflict_cycles), 0, cost->conflicts);
}

static void prepare_mad(const Chip *chip, Uop *uop, const Access *result) {
    const int64_t *operand = uop->insn.operand;
    DType type = uop->insn.type;
    int64_t k = mad_stored_terms((MadForm)operand[MAD_FORM], operand[MAD_K]);
    CubeWork work = isa_cube_work(chip, type, operand[MAD_HF32], operand[MAD_M], k, operand[MAD_N]);
    tally(uop, offsetof(Counters, cube_step_cycles), 0, work.steps);
    tally(uop, offsetof(Counters, padded_macs), 0, work.padded_macs);
    /* HF32's multipliers are as wide as float16's. */
    tally(uop, offsetof(Counters, macs_by_type), operand[MAD_HF32] ? DTYPE_F16 : type,
          operand[MAD_M] * k * operand[MAD_N]);
    uop->l0c = (Access){.base = result->base, .run_bytes = result->run_bytes, .step = {{1, 0}}};
}

static void prepare_fixpipe(Uop *uop) {
    const int64_t *operand = uop->insn.operand;
    uop->l0c = (Access){
        .base = operand[FIXPIPE_SRC],
        .run_bytes = operand[FIXPIPE_M] * SUM_ROW_BYTES,
        .step = {{ceil_div(operand[FIXPIPE_N], FRACTAL_ROWS),
                  operand[FIXPIPE_SRC_STRIDE] * SUM_ROW_BYTES}},
    };
}

static bool bypasses_l2(const Insn *insn) {
    if (insn->opcode == OP_COPY_GM_TO_CBUF_ND2NZ)
        return insn->operand[ND2NZ_BYPASS] != 0;
    return isa_is_burst_copy(insn->opcode) && insn->operand[COPY_BYPASS] != 0;
}

/* The source comes first among a move's accesses, and the destination last. */
static void prepare_move(const Chip *chip, Uop *uop, const Access *source,
                         const Access *destination) {
    Opcode opcode = uop->insn.opcode;
    if (isa_is_fixpipe_move(opcode))
        prepare_fixpipe(uop);
    const Access *counted = source->space == SPACE_GM ? source : destination;
    int64_t bytes = counted->run_bytes * access_run_count(counted);
    if (opcode == OP_COPY_MATRIX_CC_TO_UB)
        bytes = bytes / fixpipe_written_rows(&uop->insn) * uop->insn.operand[FIXPIPE_M];
    if (source != destination)
        tally(uop, offsetof(Counters, path_bytes),
              (size_t)source->space * SPACE_COUNT + destination->space, bytes);
    if (counted->space == SPACE_GM) {
        uop->kind = UOP_TRANSFER;
        uop->gm = *counted;
        uop->gm_span = access_end(counted);
        uop->bypass = bypasses_l2(&uop->insn);
        AccessStep rows = counted->step[counted->step[0].count > 1 ? 0 : 1];
        uop->slices =
            interleaving_spread(chip_slices(chip), rows.count, counted->run_bytes, rows.stride);
        uop->channels =
            interleaving_spread(chip_channels(chip), rows.count, counted->run_bytes, rows.stride);
    }
}

/* A large scratchpad is slow to reach, and an instruction waits for the slowest that it uses. */
static int64_t scratchpad_delay(const Chip *chip, const Access *accesses, int count) {
    int64_t largest = 0;
    for (int i = 0; i < count; i++) {
        if (accesses[i].space != SPACE_GM)
            largest = max_i64(largest, isa_space_bytes(chip, accesses[i].space));
    }
    return chip_local_delay(chip, largest);
}

static void prepare_work(const Chip *chip, Uop *uop, const Access *accesses, int count) {
    uop->issue_cycles = chip->scalar_dispatch;
    if (count == 0)
        return;
    Cost cost = isa_cost(chip, &uop->insn);
    uop->kind = UOP_LOCAL;
    uop->unit_flag = insn_unit_flag(&uop->insn);
    uop->busy = cost.busy;
    uop->latency = cost.latency + scratchpad_delay(chip, accesses, count);
    if (isa_is_vector(uop->insn.opcode))
        prepare_vector(uop, &cost);
    else if (uop->insn.opcode == OP_MAD)
        prepare_mad(chip, uop, &accesses[count - 1]);
    else
        prepare_move(chip, uop, &accesses[0], &accesses[count - 1]);
}

static const UopKind control_kinds[OP_COUNT] = {
    [OP_SET_FLAG] = UOP_SET_FLAG,         [OP_WAIT_FLAG] = UOP_WAIT_FLAG,
    [OP_PIPE_BARRIER] = UOP_BARRIER,      [OP_FFTS_CROSS_CORE_SYNC] = UOP_SIGNAL,
    [OP_WAIT_FLAG_DEV] = UOP_WAIT_SIGNAL,
};

bool uop_prepare(const Chip *chip, Uop *uop, Error *error) {
    Access accesses[ISA_MAX_ACCESSES];
    int count = isa_checked_accesses(chip, &uop->insn, accesses, error);
    if (count < 0)
        return false;
    uop->pipe = isa_pipe(chip, &uop->insn);
    uop->issue_cycles = 1;
    uop->kind = control_kinds[uop->insn.opcode];
    if (isa_is_flag(uop->insn.opcode)) {
        uop->other_pipe = (Pipe)uop->insn.operand[uop->kind == UOP_SET_FLAG ? FLAG_TO : FLAG_FROM];
        uop->flag = flag_index(chip, uop->insn.operand);
    } else if (uop->kind == UOP_NOTHING) {
        prepare_work(chip, uop, accesses, count);
    }
    tally(uop, offsetof(Counters, unit_instructions), uop->pipe, uop->pipe != PIPE_SCALAR);
    return true;
}
