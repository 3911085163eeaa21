/* Runs the cores of a launch on the host, in an order that the chip could also take. A core runs
 * until it ends, or waits for a signal or for a word in GM. Another block starts only when no core
 * can go on, so most launches run one core after another, in one process.
 *
 * A vector core's Matmul is a request to its cube core. A signal to a cube core needs all its
 * vector cores, so requests are served in rounds, and a vector core that has none passes its turn.
 */
#include "jobs/ascendc/launch.h"

enum {
    AMONG_ALL,
    AMONG_VECTOR_CORES,
    ACROSS_KINDS,
};

enum {
    PRODUCT_SIGNAL = SIGNAL_IDS - 1
};

typedef enum {
    RUNNING,
    WAITING,    /* at `awaited` */
    REQUESTING, /* `product` */
    ENDED,
} RunnerState;

typedef struct {
    BuilderCore *core;
    Process *process; /* NULL once it has ended, and for a core that the kernel leaves idle */
    RunnerState state;
    Message message;
    Recorded awaited;
    BuilderProduct *product;
    bool is_idle;
    int sent[SIGNAL_MODES][SIGNAL_IDS], taken[SIGNAL_IDS];
} Runner;

/* The cube core comes first, if there is one. */
typedef struct {
    Runner *runners;
    int count;
} Block;

typedef struct {
    Launch *launch;
    VEC(Block) blocks; /* that have started */
    VEC(int) live;
    int64_t steps; /* which tell whether anything has moved */
} Cores;

static bool blame(const Launch *launch, const Runner *runner) {
    const BuilderCore *core = runner->core;
    bool is_mixed = launch->has_cube_core && launch->vector_cores > 0;
    if (is_mixed && core->kind == ON_VECTOR_CORE)
        error_format_place(launch->error, "block %" PRId64 ", vector core %" PRId64, core->block,
                           core->subblock);
    else
        error_format_place(launch->error, "block %" PRId64, core->block);
    return process_blame(launch, runner->process, &runner->message);
}

static bool start_runner(Launch *launch, Runner *runner) {
    const BuilderCore *core = runner->core;
    int64_t number = core->block * launch->setup.vector_cores + core->subblock;
    WireStart start = {core->block, core->subblock,
                       message_address(launch, launch->staging) +
                           3 * number * launch->setup.staging_bytes};
    runner->process = process_take(launch, core->kind);
    return runner->process && process_send(launch, runner->process, &start, sizeof start);
}

static bool start_block(Cores *cores) {
    Launch *launch = cores->launch;
    KernelBuilder *b = &launch->builder;
    int first_vector = launch->has_cube_core;
    bool is_mixed = launch->has_cube_core && launch->vector_cores > 0;
    Block block = {.count = first_vector +
                            (is_mixed ? (int)b->chip.vector_cores : launch->vector_cores)};
    block.runners = arena_array(launch->arena, Runner, block.count);
    for (int i = 0; i < block.count; i++) {
        Runner *runner = &block.runners[i];
        runner->core = builder_begin_core(b, cores->blocks.count, i - first_vector);
        runner->is_idle = i - first_vector >= launch->vector_cores;
        runner->state = runner->is_idle ? ENDED : RUNNING;
        if (!runner->is_idle && !start_runner(launch, runner))
            return false;
    }
    vec_push(launch->arena, &cores->live, cores->blocks.count);
    vec_push(launch->arena, &cores->blocks, block);
    return true;
}

/* How many signals of a mode every sender in a block has sent for this receiver. */
static int64_t least_sent(const Block *block, const Runner *receiver, int mode, int id) {
    int64_t least = -1;
    for (const Runner *sender = block->runners; sender < block->runners + block->count; sender++) {
        bool is_same_kind = sender->core->kind == receiver->core->kind;
        if (!sender->is_idle && is_same_kind == (mode != ACROSS_KINDS))
            least = least < 0 ? sender->sent[mode][id] : min_i64(least, sender->sent[mode][id]);
    }
    return max_i64(least, 0);
}

static bool has_signal(const Cores *cores, const Runner *runner, int id) {
    const Block *own = &cores->blocks.items[runner->core->block];
    int64_t from_all = cores->blocks.count == cores->launch->builder.blocks ? INT32_MAX : 0;
    for (int i = 0; i < cores->blocks.count && from_all > 0; i++)
        from_all = min_i64(from_all, least_sent(&cores->blocks.items[i], runner, AMONG_ALL, id));
    return from_all + least_sent(own, runner, AMONG_VECTOR_CORES, id) +
               least_sent(own, runner, ACROSS_KINDS, id) >
           runner->taken[id];
}

static bool is_signalling(const Insn *insn) {
    return insn->opcode == OP_FFTS_CROSS_CORE_SYNC || insn->opcode == OP_WAIT_FLAG_DEV;
}

/* The chip's signals count on every vector core of a block, so the idle ones repeat the first's. */
static bool record(Cores *cores, Runner *runner, const Recorded *recorded, int64_t *loaded) {
    Launch *launch = cores->launch;
    const Insn *insn = &recorded->insn;
    if (!builder_record(&launch->builder, runner->core, *recorded, loaded, launch->error))
        return false;
    if (!is_signalling(insn))
        return true;
    if (insn->opcode == OP_WAIT_FLAG_DEV)
        runner->taken[insn->operand[SIGNAL_ID]]++;
    else
        runner->sent[insn->operand[SIGNAL_MODE]][insn->operand[SIGNAL_ID]]++;
    const Block *block = &cores->blocks.items[runner->core->block];
    for (int i = 0; i < block->count && runner->core->kind == ON_VECTOR_CORE; i++) {
        if (block->runners[i].is_idle && !builder_record(&launch->builder, block->runners[i].core,
                                                         *recorded, NULL, launch->error))
            return false;
    }
    return true;
}

/* Records the awaited instruction, if its signal or its value has come. */
static bool try_to_pass(Cores *cores, Runner *runner) {
    Launch *launch = cores->launch;
    const Insn *insn = &runner->awaited.insn;
    bool has_come;
    if (runner->awaited.polls) {
        int64_t value;
        if (!builder_peek(&launch->builder, runner->core, &runner->awaited, &value, launch->error))
            return false;
        has_come = value == insn->operand[SCALAR_B];
    } else {
        if (!insn_verify(&launch->builder.chip, insn, launch->error))
            return false;
        has_come = has_signal(cores, runner, (int)insn->operand[SIGNAL_ID]);
    }
    runner->state = has_come ? RUNNING : WAITING;
    return !has_come || record(cores, runner, &runner->awaited, NULL);
}

/* All the cores of a mixed kernel run all of its source, and each skips the other kind's calls. */
static bool is_skipped(const Launch *launch, const Runner *runner, const Insn *insn) {
    const Chip *chip = &launch->builder.chip;
    bool may_skip = (launch->has_cube_core && launch->vector_cores > 0) ||
                    isa_is_flag(insn->opcode) || insn->opcode == OP_PIPE_BARRIER;
    unsigned able = insn_cores(chip, insn);
    return may_skip && chip->vector_cores > 0 && able && !(able & runner->core->kind);
}

static bool take_instruction(Cores *cores, Runner *runner) {
    Launch *launch = cores->launch;
    Recorded recorded;
    if (!message_instruction(launch, runner->process, &runner->message, &recorded))
        return false;
    Opcode opcode = recorded.insn.opcode;
    if (recorded.polls || opcode == OP_WAIT_FLAG_DEV) {
        runner->awaited = recorded;
        return try_to_pass(cores, runner);
    }
    int64_t loaded = 0;
    if (!is_skipped(launch, runner, &recorded.insn) && !record(cores, runner, &recorded, &loaded))
        return false;
    return (opcode != OP_LD_GM && opcode != OP_LD_UB) ||
           process_send(launch, runner->process, &loaded, sizeof loaded);
}

static bool take_product(const Cores *cores, Runner *runner) {
    Launch *launch = cores->launch;
    if (!runner->product)
        runner->product = arena_new(launch->arena, BuilderProduct);
    if (!message_product(launch, runner->process, &runner->message, runner->product))
        return false;
    if (runner->core->kind & ON_CUBE_CORE)
        return builder_record_product(&launch->builder, runner->core, runner->product,
                                      launch->error);
    runner->state = REQUESTING;
    return launch->has_cube_core ||
           error_set(launch->error, ERROR_INPUT, "Matmul needs a kernel type that has cube cores");
}

static bool advance(Cores *cores, Runner *runner) {
    Launch *launch = cores->launch;
    if (runner->state == WAITING && !try_to_pass(cores, runner))
        return blame(launch, runner);
    while (runner->state == RUNNING) {
        cores->steps++;
        if (!process_receive(launch, runner->process, &runner->message))
            return false;
        const WireHead *head = &runner->message.head;
        runner->core->owed_cycles += head->calls * launch->settings->call_cycles;
        if (head->kind == WIRE_END) {
            runner->state = ENDED;
            runner->process->is_busy = false;
        } else if (head->kind == WIRE_PRODUCT ? !take_product(cores, runner)
                                              : !take_instruction(cores, runner)) {
            return blame(launch, runner);
        }
    }
    return true;
}

/* With PIPE_ALL it waits for a signal. */
static bool hand_over(Launch *launch, const Runner *runner, Pipe pipe, const BuilderProduct *at) {
    Opcode opcode = pipe == PIPE_ALL ? OP_WAIT_FLAG_DEV : OP_FFTS_CROSS_CORE_SYNC;
    Recorded signal = {isa_make(opcode, DTYPE_NONE, DTYPE_NONE), -1};
    signal.insn.line = at->line;
    signal.insn.file = at->file;
    signal.insn.operand[SIGNAL_ID] = PRODUCT_SIGNAL;
    if (pipe != PIPE_ALL) {
        signal.insn.operand[SIGNAL_PIPE] = pipe;
        signal.insn.operand[SIGNAL_MODE] = ACROSS_KINDS;
    }
    return builder_record(&launch->builder, runner->core, signal, NULL, launch->error);
}

static bool serve_products(Cores *cores, const Block *block) {
    Launch *launch = cores->launch;
    Runner *cube = block->runners;
    Runner *end = block->runners + block->count;
    Runner *first = cube;
    while (first < end && first->state != REQUESTING)
        first++;
    if (first == end)
        return true;
    cores->steps++;
    bool is_served = hand_over(launch, cube, PIPE_ALL, first->product);
    for (Runner *vector = cube + 1; vector < end && is_served; vector++) {
        bool requests = vector->state == REQUESTING;
        is_served = hand_over(launch, vector, PIPE_MTE3, first->product) &&
                    (!requests || builder_record_product(&launch->builder, cube->core,
                                                         vector->product, launch->error)) &&
                    hand_over(launch, vector, PIPE_ALL, first->product);
        vector->state = requests ? RUNNING : vector->state;
    }
    return (is_served && hand_over(launch, cube, PIPE_FIXPIPE, first->product)) ||
           blame(launch, first);
}

static bool has_ended(const Block *block) {
    for (int i = 0; i < block->count; i++) {
        if (block->runners[i].state != ENDED)
            return false;
    }
    return true;
}

static bool advance_blocks(Cores *cores) {
    int kept = 0;
    for (int i = 0; i < cores->live.count; i++) {
        const Block *block = &cores->blocks.items[cores->live.items[i]];
        for (int k = 0; k < block->count; k++) {
            if (!advance(cores, &block->runners[k]))
                return false;
        }
        if (!serve_products(cores, block))
            return false;
        bool is_over = has_ended(block);
        for (int k = 0; k < block->count && is_over; k++)
            builder_end_core(&cores->launch->builder, block->runners[k].core);
        if (!is_over)
            cores->live.items[kept++] = cores->live.items[i];
    }
    cores->live.count = kept;
    return true;
}

static bool fail_deadlocked(const Cores *cores) {
    const Launch *launch = cores->launch;
    const Runner *runner = cores->blocks.items[cores->live.items[0]].runners;
    while (runner->state != WAITING)
        runner++;
    Text text = {launch->arena};
    if (runner->awaited.polls)
        text_printf(&text, "deadlock: it waits for a word in GM that no core writes");
    else
        text_printf(&text, "deadlock: it waits for signal %" PRId64 ", which never comes",
                    runner->awaited.insn.operand[SIGNAL_ID]);
    if (cores->blocks.count < launch->builder.blocks)
        text_printf(&text, "; %s runs only %d blocks at once", launch->builder.chip.name,
                    cores->live.count);
    error_format(launch->error, ERROR_CHECK, "%s", text_string(&text));
    return blame(launch, runner);
}

bool launch_run_cores(Launch *launch) {
    const Chip *chip = &launch->builder.chip;
    int64_t most_live = launch->has_cube_core ? chip->core_count : chip_vector_units(chip);
    Cores cores = {launch};
    while (cores.live.count > 0 || cores.blocks.count < launch->builder.blocks) {
        int64_t before = cores.steps;
        if (!advance_blocks(&cores))
            return false;
        if (cores.steps > before)
            continue;
        if (cores.blocks.count == launch->builder.blocks || cores.live.count == most_live)
            return fail_deadlocked(&cores);
        if (!start_block(&cores))
            return false;
    }
    return true;
}
