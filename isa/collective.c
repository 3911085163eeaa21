/* Builds each algorithm that suits a collective as a list of phases, and keeps the quickest. A step
 * costs a latency, a time for each peer, and its bytes over the bandwidth of its links. */
#include "isa/collective.h"

#include "base/numbers.h"

#include <math.h>
#include <string.h>

#define FURTHEST_CYCLE 0x1p52

typedef enum {
    METHOD_MESH,
    METHOD_RING,
    METHOD_HALVING,
    METHOD_COUNT,
} Method;

static const char *const method_names[METHOD_COUNT] = {"mesh", "ring", "halving"};

typedef struct {
    const Chip *chip;
    OperatorKind kind;
    int64_t chunk_bytes, buffer_bytes;
    const char *forced; /* the attribute `algorithm` */
    CollectivePlan empty, best;
} Chooser;

static int64_t cycles_of(const Chip *chip, double nanoseconds) {
    return llround(fmin(nanoseconds * chip->clock_mhz / 1e3, FURTHEST_CYCLE / MOST_CHIPS));
}

static double nanoseconds_for(int64_t bytes, double bandwidth) {
    return (double)bytes * 1e9 / bandwidth;
}

int64_t collective_least_latency(const Chip *chip) {
    double latency = fmin(chip->link_latency_ns, chip->network_latency_ns);
    return max_i64(cycles_of(chip, latency), 1);
}

/* The links that join this many neighbouring chips. */
static LinkLevel level_of(const Chip *chip, int64_t span) {
    if (span > chip->node_chips)
        return LINK_NETWORK;
    return span <= chip->package_chips ? LINK_PACKAGE : LINK_NODE;
}

/* In a full mesh each peer has a link of its own. Elsewhere the peers share the chip's one port. */
static double bandwidth_of(const Chip *chip, const Phase *phase) {
    if (phase->level == LINK_NODE)
        return chip->link_bandwidth * (chip->has_link_switch ? 1 : phase->peers);
    return phase->level == LINK_PACKAGE ? chip->package_bandwidth : chip->network_bandwidth;
}

/* Works out the costs of a phase whose peers each get `peer_bytes` in a step. */
static void add_phase(const Chip *chip, CollectivePlan *plan, Phase phase, int64_t peer_bytes) {
    phase.steps = phase.is_ring ? phase.radix - 1 : 1;
    phase.peers = phase.is_ring ? 1 : phase.radix - 1;
    phase.bytes = phase.peers * peer_bytes;
    double start = phase.level == LINK_NETWORK ? chip->network_latency_ns : chip->link_latency_ns;
    if (phase.kind != PHASE_EXCHANGE)
        start += phase.peers * chip->link_peer_ns;
    if (plan->is_on_vector_cores && phase.kind != PHASE_EXCHANGE)
        start += nanoseconds_for(peer_bytes, chip->link_vector_bandwidth);
    bool reduces = phase.kind == PHASE_REDUCE_SCATTER || phase.kind == PHASE_REDUCE_ALL;
    double bandwidth = bandwidth_of(chip, &phase) * (reduces ? chip->link_reduce_share : 1);
    phase.start_cycles = max_i64(cycles_of(chip, start), 1);
    phase.wire_cycles = max_i64(cycles_of(chip, nanoseconds_for(phase.bytes, bandwidth)), 1);
    plan->phases[plan->phase_count++] = phase;
    plan->cycles += phase.steps * (phase.start_cycles + phase.wire_cycles);
}

static void add_local_copy(const Chooser *c, CollectivePlan *plan) {
    plan->phases[plan->phase_count++] =
        (Phase){PHASE_COPY, LINK_NONE, .steps = 1, .bytes = c->buffer_bytes};
    plan->cycles +=
        llround(fmin(2 * (double)c->buffer_bytes / chip_dram_rate(c->chip), FURTHEST_CYCLE));
}

static void keep_if_quicker(Chooser *c, CollectivePlan *plan) {
    plan->cycles += plan->launch_cycles;
    if (c->best.phase_count == 0 ||
        max_i64(plan->cycles, plan->least_cycles) < max_i64(c->best.cycles, c->best.least_cycles) ||
        (plan->least_cycles == c->best.least_cycles && plan->cycles < c->best.cycles))
        c->best = *plan;
}

/* ---- The algorithms ---- */

typedef struct {
    int count;
    Phase digit[MOST_PHASES / 2]; /* the lowest first; only their digits and levels are set */
} Digits;

/* Adds the digits by which a method covers `size` members. False if it does not suit them. */
static bool add_digits(const Chooser *c, Method method, int size, int place, Digits *digits) {
    int64_t stride = c->empty.group.stride;
    bool crosses_nodes = level_of(c->chip, stride * size * place) == LINK_NETWORK;
    bool is_power_of_two = (size & (size - 1)) == 0;
    bool is_auto = strcmp(c->forced, "auto") == 0;
    /* An exchange has no ring, and only the vector cores reach all of other nodes at once. */
    bool has_ring = c->kind != OP_AllToAll;
    bool has_mesh = !crosses_nodes || !has_ring || size == 2 || c->empty.is_on_vector_cores;
    bool suits[] = {has_mesh, has_ring, is_power_of_two};
    if (is_auto ? !suits[method] : strcmp(c->forced, method_names[method]) != 0)
        return false;
    int radix = method == METHOD_HALVING ? 2 : size;
    for (int end = size * place; place < end; place *= radix)
        digits->digit[digits->count++] = (Phase){.level = level_of(c->chip, stride * radix * place),
                                                 radix,
                                                 place,
                                                 method == METHOD_RING};
    return true;
}

static void add_pass(const Chooser *c, CollectivePlan *plan, const Digits *digits, PhaseKind kind) {
    for (int i = 0; i < digits->count; i++) {
        Phase phase = digits->digit[kind == PHASE_GATHER ? digits->count - 1 - i : i];
        phase.kind = kind;
        phase.is_ring &= kind != PHASE_SCATTER;
        int chunks = plan->group.size / phase.radix / (kind == PHASE_EXCHANGE ? 1 : phase.place);
        add_phase(c->chip, plan, phase, chunks * c->chunk_bytes);
    }
}

/* `inner` members are in one node. If they are the whole group, `outer_method` plays no part. */
static void try_digits(Chooser *c, int inner, Method inner_method, Method outer_method) {
    CollectivePlan plan = c->empty;
    int outer = plan.group.size / inner;
    Digits digits = {0};
    if (!add_digits(c, inner_method, inner, 1, &digits) ||
        (outer > 1 && !add_digits(c, outer_method, outer, inner, &digits)))
        return;
    plan.inner = method_names[inner_method];
    plan.outer = outer > 1 ? method_names[outer_method] : NULL;
    if (c->kind == OP_AllToAll) {
        add_local_copy(c, &plan);
        add_pass(c, &plan, &digits, PHASE_EXCHANGE);
    }
    if (c->kind == OP_AllReduce || c->kind == OP_ReduceScatter)
        add_pass(c, &plan, &digits, PHASE_REDUCE_SCATTER);
    if (c->kind == OP_Broadcast)
        add_pass(c, &plan, &digits, PHASE_SCATTER);
    if (c->kind != OP_AllToAll && c->kind != OP_ReduceScatter)
        add_pass(c, &plan, &digits, PHASE_GATHER);
    keep_if_quicker(c, &plan);
}

/* Within a node, whole buffers can go straight to every member. That saves a step. */
static void try_one_step(Chooser *c) {
    CollectivePlan plan = c->empty;
    LinkLevel level = level_of(c->chip, (int64_t)plan.group.size * plan.group.stride);
    if (level == LINK_NETWORK || strcmp(c->forced, "auto") != 0 ||
        (c->kind != OP_AllReduce && c->kind != OP_Broadcast))
        return;
    plan.inner = "direct";
    PhaseKind kind = c->kind == OP_AllReduce ? PHASE_REDUCE_ALL : PHASE_FAN_OUT;
    add_phase(c->chip, &plan, (Phase){kind, level, plan.group.size, 1}, c->buffer_bytes);
    keep_if_quicker(c, &plan);
}

static void try_on_dma_engines(Chooser *c) {
    ChipGroup group = c->empty.group;
    int64_t per_node =
        c->chip->node_chips % group.stride == 0 ? c->chip->node_chips / group.stride : 1;
    int inner = (int)gcd_i64(group.size, per_node);
    bool has_hierarchy =
        inner > 1 && level_of(c->chip, (int64_t)group.size * group.stride) == LINK_NETWORK;
    for (Method method = 0; method < METHOD_COUNT; method++) {
        try_digits(c, group.size, method, method);
        for (Method outer = 0; has_hierarchy && outer < METHOD_COUNT; outer++)
            try_digits(c, inner, method, outer);
    }
    try_one_step(c);
}

static bool suits_vector_cores(const Chooser *c) {
    const Chip *chip = c->chip;
    if (chip->link_vector_buffer == 0)
        return false;
    if (c->kind == OP_AllToAll)
        return true;
    if (c->kind == OP_Broadcast)
        return c->empty.group.size <= chip->link_vector_broadcast;
    return c->chunk_bytes <= chip->link_vector_chunk && c->buffer_bytes <= chip->link_vector_buffer;
}

/* The members of an exchange first agree on its sizes, in rounds that double those who know. */
static int64_t setup_cycles(const Chooser *c) {
    int rounds = 0;
    while (c->kind == OP_AllToAll && 1 << rounds < c->empty.group.size)
        rounds++;
    return cycles_of(c->chip, rounds * c->chip->link_exchange_ns);
}

/* A Send takes the links that join the first and the last chip of the two stages. */
static void plan_send(Chooser *c, const HostOp *op) {
    int64_t first = attr_int(&op->attrs, "first", 0);
    int64_t last = attr_int(&op->attrs, "last", 1);
    const Chip *chip = c->chip;
    LinkLevel level =
        first / chip->package_chips == last / chip->package_chips ? LINK_PACKAGE : LINK_NODE;
    level = first / chip->node_chips == last / chip->node_chips ? level : LINK_NETWORK;
    CollectivePlan plan = c->empty;
    plan.inner = "send";
    plan.least_cycles = 0;
    add_phase(chip, &plan, (Phase){PHASE_COPY, level, 2, 1}, c->buffer_bytes);
    keep_if_quicker(c, &plan);
}

/* What was sent lies in the staging buffer, and a Receive only copies it from there. */
static void plan_receive(Chooser *c) {
    CollectivePlan plan = c->empty;
    plan.inner = "receive";
    plan.least_cycles = plan.launch_cycles = 0;
    add_local_copy(c, &plan);
    keep_if_quicker(c, &plan);
}

CollectivePlan collective_plan(const Chip *chip, const HostOp *op, int64_t elements, DType type) {
    Chooser c = {chip, op->kind, .forced = attr_string(&op->attrs, "algorithm", "auto")};
    CollectivePlan *empty = &c.empty;
    empty->group = collective_group(op);
    empty->root = (int)attr_int(&op->attrs, "root", 0);
    int64_t whole = op->kind == OP_AllGather ? elements * empty->group.size : elements;
    empty->chunk_elements = ceil_div(whole, empty->group.size);
    c.chunk_bytes = empty->chunk_elements * dtype_bytes(type);
    c.buffer_bytes = whole * dtype_bytes(type);
    empty->launch_cycles = cycles_of(chip, (double)chip->link_launch_ns) + setup_cycles(&c);
    empty->least_cycles = cycles_of(chip, (double)chip->link_least_ns);
    if (op->kind == OP_Send)
        plan_send(&c, op);
    else if (op->kind == OP_Receive)
        plan_receive(&c);
    else
        try_on_dma_engines(&c);
    bool is_free = strcmp(attr_string(&op->attrs, "engine", "auto"), "dma") != 0;
    if (operator_has(op->kind, IS_COLLECTIVE) && is_free && suits_vector_cores(&c)) {
        empty->is_on_vector_cores = true;
        empty->launch_cycles =
            cycles_of(chip, (double)chip->link_vector_launch_ns) + setup_cycles(&c);
        empty->least_cycles = 0;
        try_digits(&c, empty->group.size, METHOD_MESH, METHOD_MESH);
        try_one_step(&c);
    }
    c.best.cycles = max_i64(c.best.cycles, c.best.least_cycles);
    return c.best;
}

/* The elements cross the links in the type in which the last argument is stored. */
CollectivePlan collective_plan_task(const Program *program, const Task *task) {
    return collective_plan(&program->chip, &task->host,
                           shape_elements(&task_tensor(program, task, 0)->view.shape),
                           task_tensor(program, task, task->arguments.count - 1)->storage);
}

const char *collective_algorithm(Arena *arena, const CollectivePlan *plan) {
    return plan->outer ? arena_printf(arena, "%s+%s", plan->inner, plan->outer) : plan->inner;
}

/* ---- Verifying ---- */

static bool has_arguments(const Program *program, const Task *task, int reads, int writes) {
    bool has = task->arguments.count == reads + writes;
    for (int i = 0; has && i < reads + writes; i++)
        has = task_tensor(program, task, i) &&
              (task->arguments.items[i].use & USE_WRITE) == (i < reads ? 0 : USE_WRITE);
    return has;
}

static bool sizes_agree(OperatorKind kind, int members, int64_t operand, int64_t result) {
    if (kind == OP_AllGather)
        return result % members == 0 && result / members == operand;
    if (kind == OP_ReduceScatter)
        return operand % members == 0 && operand / members == result;
    return operand == result && (kind != OP_AllToAll || operand % members == 0);
}

bool collective_verify(const Program *program, const Task *task, Error *error) {
    const HostOp *op = &task->host;
    bool sends = op->kind == OP_Send;
    if (task_is_message(task))
        return (program->parallelism.pp > 1 && has_arguments(program, task, sends, !sends)) ||
               error_set(error, ERROR_INPUT, "%s needs a pipeline, and one tensor, which it %s",
                         op->name, sends ? "reads" : "writes");
    if (!has_arguments(program, task, 1, 1))
        return error_set(error, ERROR_INPUT, "%s reads one tensor and writes another", op->name);
    ChipGroup group = collective_group(op);
    int chips = parallelism_stage_chips(&program->parallelism);
    int64_t root = attr_int(&op->attrs, "root", 0);
    if (group.size < 2 || chips % (group.size * group.stride) != 0 || root < 0 ||
        root >= group.size)
        return error_set(error, ERROR_INPUT,
                         "its group must have two chips at least, hold its root, and divide the %d "
                         "of its stage",
                         chips);
    const ProgramTensor *operand = task_tensor(program, task, 0);
    const ProgramTensor *result = task_tensor(program, task, 1);
    if (operand->type != result->type ||
        !sizes_agree(op->kind, group.size, shape_elements(&operand->view.shape),
                     shape_elements(&result->view.shape)))
        return error_set(error, ERROR_INPUT, "its tensors do not suit %s among %d chips", op->name,
                         group.size);
    return collective_check_algorithm(op, error);
}
