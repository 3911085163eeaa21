/* A transfer ends at the latest of several times, which come from its port's width, its window of
 * requests in flight (Little's law), its share of L2's bandwidth, its share of DRAM's, and the
 * queues that it has joined. A read also waits for lines that another transfer is still fetching.
 */
#include "memhier/fabric.h"

#include "configs/silicon.h"

Fabric fabric_create(Arena *arena, const Chip *chip, int port_count) {
    return (Fabric){
        .arena = arena,
        .chip = chip,
        .ports = arena_array(arena, Port, (size_t)port_count),
        .l2 = share_create(chip_l2_rate(chip)),
        .dram = share_create(chip_dram_rate(chip)),
        .write_cost = 1 / chip->dram_write_share,
        .row_cost = chip_row_cost(chip),
        .read_latency = chip_l2_latency(chip, chip->l2_latency),
        .write_latency = chip_l2_latency(chip, chip->l2_write_latency),
    };
}

/* Requests that wait for DRAM. A write-back keeps nobody waiting. */
static int64_t far_requests(L2Use use, const Traffic *traffic) {
    return use == L2_WRITE ? traffic->requests - traffic->through_l2 : traffic->dram_reads;
}

static int64_t near_latency(const Fabric *fabric, L2Use use) {
    return use == L2_WRITE ? fabric->write_latency : fabric->read_latency;
}

int64_t fabric_latency(const Fabric *fabric, L2Use use, const Traffic *traffic) {
    bool is_far = far_requests(use, traffic) > 0 || traffic->awaited > 0;
    return is_far ? fabric->chip->dram_latency : near_latency(fabric, use);
}

/* The bytes that a transfer moves to or from DRAM itself, which leaves out write-backs. */
static int64_t far_bytes(const Chip *chip, L2Use use, const Traffic *traffic) {
    return far_requests(use, traffic) * chip->l2_line -
           (use == L2_WRITE ? traffic->unwritten_bytes : traffic->unread_bytes);
}

/* A sequential stream opens rows too, but dram.sustained already allows for those. */
int64_t fabric_row_bytes(const Fabric *fabric, L2Use use, const Traffic *traffic) {
    const Chip *chip = fabric->chip;
    double opened = (double)min_i64(traffic->rows, far_requests(use, traffic));
    double used_up = (double)far_bytes(chip, use, traffic) / (double)chip->dram_row_size;
    return opened > used_up ? (int64_t)((opened - used_up) * fabric->row_cost) : 0;
}

/* The load on DRAM, as the size in bytes of a sequential read that would take as long. */
static int64_t dram_work(const Fabric *fabric, L2Use use, const Traffic *traffic) {
    if (traffic->dram_reads + traffic->dram_writes == 0)
        return 0;
    const Chip *chip = fabric->chip;
    int64_t read = traffic->dram_reads * chip->l2_line - traffic->unread_bytes;
    int64_t written = traffic->dram_writes * chip->l2_line - traffic->unwritten_bytes;
    return read + (int64_t)((double)written * fabric->write_cost) +
           fabric_row_bytes(fabric, use, traffic) +
           min_i64(traffic->bursts, traffic->dram_reads) * chip->dram_burst_cost +
           min_i64(traffic->straddlers, traffic->dram_reads) * chip->dram_straddle_cost;
}

static Queue *queue_for(Fabric *fabric, Conflict conflict, int64_t place, int64_t now) {
    return queues_find(fabric->arena, &fabric->queues, place * CONFLICT_COUNT + conflict, now);
}

/* Transfers that start in the same line are taken to want the same lines. A pipe does not wait for
 * its own requests. */
static void queue_for_lines(Fabric *fabric, int port, int64_t now, const Traffic *traffic,
                            const Target *target) {
    const Chip *chip = fabric->chip;
    Queue *queue = queue_for(fabric, CONFLICT_LINE, target->address & -chip->l2_line, now);
    if (queue->last_port == port)
        return;
    double lines = (double)traffic->requests - (double)traffic->through_l2 * target->spared;
    int64_t cycles = (int64_t)chip_same_line_cycles(chip, lines, target->slices.reached);
    Place *place = &fabric->ports[port].places[CONFLICT_LINE];
    *place = queue_join(queue, port, now, cycles);
    place->mark -= cycles;
}

/* `cycles` is the time that one slice or channel would need for the whole transfer. */
static Place queue_for_group(Fabric *fabric, Conflict conflict, int port, int64_t now,
                             Spread spread, int64_t offset, double cycles) {
    int64_t group = offset / spread.column_bytes % spread.groups;
    /* Each way of dividing into groups has its own numbers, above those of any with fewer groups.
     */
    int64_t place = (int64_t)spread.groups * spread.groups + group;
    return queue_join(queue_for(fabric, conflict, place, now), port, now,
                      (int64_t)(cycles / spread.reached));
}

static void join_queues(Fabric *fabric, int port, int64_t now, L2Use use, const Traffic *traffic,
                        const Target *target) {
    const Chip *chip = fabric->chip;
    Place *places = fabric->ports[port].places;
    if (chip->l2_same_line_time > 0)
        queue_for_lines(fabric, port, now, traffic, target);
    if (target->slices.groups > 1 && traffic->through_l2 > 0) {
        double cycles = (double)(traffic->through_l2 * chip->l2_request_time);
        places[CONFLICT_SLICE] = queue_for_group(fabric, CONFLICT_SLICE, port, now, target->slices,
                                                 target->offset, cycles);
    }
    if (target->channels.groups > 1 && far_requests(use, traffic) > 0) {
        double bytes =
            (double)far_bytes(chip, use, traffic) * (use == L2_WRITE ? fabric->write_cost : 1);
        double cycles = bytes * fabric->dram.cycles_per_byte * (double)chip->dram_channels;
        places[CONFLICT_CHANNEL] = queue_for_group(fabric, CONFLICT_CHANNEL, port, now,
                                                   target->channels, target->offset, cycles);
    }
}

/* Latency grows with load. A shared resource that is busy a share u of the time has u / (1 - u)
 * transfers on average, so n transfers stand for a load of n / (n + 1). */
static int64_t queue_latency(const Share *share, int64_t at_full_load) {
    return (uint32_t)(at_full_load * share->marks.count) / (uint32_t)(share->marks.count + 1);
}

int64_t fabric_send(Fabric *fabric, int port, int64_t now, PortLimits limits, L2Use use,
                    const Traffic *traffic, const Target *target) {
    const Chip *chip = fabric->chip;
    Port *state = &fabric->ports[port];
    /* The last request has done half of its queueing, on average, when the transfer ends. */
    int64_t queued =
        traffic->through_l2 > 0 ? queue_latency(&fabric->l2, chip->l2_queue_latency) : 0;
    double carried = target ? 1 - target->spared : 1;
    queued = (int64_t)((double)queued * carried);
    int64_t far = far_requests(use, traffic);
    int64_t latency = fabric_latency(fabric, use, traffic) + queued / 2;
    /* Requests meet by chance in DRAM's channels, and the transfer waits for the unluckiest. */
    int64_t straggling = far > 0 ? queue_latency(&fabric->dram, chip->dram_queue_latency) : 0;
    state->latency = latency + straggling + (target ? target->tlb_cycles : 0);

    /* Each request holds one place in the window for its latency, and while it queues in L2. */
    int64_t held = far * chip->dram_latency +
                   (traffic->requests - far) * near_latency(fabric, use) +
                   traffic->through_l2 * queued;
    int64_t window_cycles = ceil_div(held, limits.requests);
    state->own_cycles = max_i64(limits.cycles, window_cycles);
    state->drained = max_i64(state->drained, now) + window_cycles;
    state->earliest_end = max_i64(now + limits.cycles, state->drained - latency);
    state->earliest_end = max_i64(state->earliest_end, traffic->awaited);
    if (target)
        join_queues(fabric, port, now, use, traffic, target);

    int64_t l2_lines = traffic->through_l2 * (use == L2_UPDATE ? 2 : 1);
    int64_t dram_bytes = dram_work(fabric, use, traffic);
    state->shares_left = (l2_lines > 0) + (dram_bytes > 0);
    int64_t l2_bytes = l2_lines * (int64_t)((double)chip->l2_line * carried);
    if (l2_lines > 0)
        share_join(fabric->arena, &fabric->l2, now, l2_bytes, port);
    if (dram_bytes == 0)
        return state->earliest_end;
    share_join(fabric->arena, &fabric->dram, now, dram_bytes, port);
    int64_t end = max_i64(state->earliest_end, place_due(state->places[CONFLICT_CHANNEL]));
    return max_i64(end, now + share_cycles(&fabric->dram, dram_bytes));
}

static Conflict longest_queue(const Port *state) {
    Conflict longest = CONFLICT_LINE;
    for (Conflict conflict = CONFLICT_SLICE; conflict < CONFLICT_COUNT; conflict++) {
        if (place_due(state->places[conflict]) > place_due(state->places[longest]))
            longest = conflict;
    }
    return longest;
}

/* A queue that has had work ever since the transfer joined may get more, so the port must look
 * again later. */
static bool try_to_end(Fabric *fabric, int port, int64_t now, Arrival *arrival) {
    Port *state = &fabric->ports[port];
    Conflict conflict = longest_queue(state);
    int64_t due = place_due(state->places[conflict]);
    int64_t end = max_i64(state->earliest_end, due);
    if (due > now) {
        heap_push(fabric->arena, &fabric->waiting, (HeapEntry){end, port});
        return false;
    }
    for (Conflict each = 0; each < CONFLICT_COUNT; each++)
        place_leave(&state->places[each]);
    *arrival = (Arrival){port, end, end + state->latency, end - state->earliest_end, conflict};
    return true;
}

bool fabric_step(Fabric *fabric, Arrival *arrival) {
    int64_t now = fabric_next(fabric);
    if (heap_least(&fabric->waiting) == now)
        return try_to_end(fabric, (int)heap_pop(&fabric->waiting).tag, now, arrival);
    int port = (int)share_leave(fabric->l2.next_cycle == now ? &fabric->l2 : &fabric->dram);
    Port *state = &fabric->ports[port];
    if (--state->shares_left > 0)
        return false;
    state->earliest_end = max_i64(state->earliest_end, now);
    return try_to_end(fabric, port, now, arrival);
}

/* A Share is processor sharing by virtual time, as in fair queueing. */

/* Keeps a rounding error from costing a whole cycle. */
#define SLACK_CYCLES 1e-4
#define FURTHEST_CYCLE 0x1p62

/* The heap's keys are integers, and doubles that are not negative order as their bits do. */
typedef union {
    double bytes;
    int64_t key;
} Mark;

static void find_next(Share *share) {
    if (share->marks.count == 0) {
        share->served = 0;
        share->next_cycle = INT64_MAX;
        return;
    }
    double bytes_left = (Mark){.key = heap_least(&share->marks)}.bytes - share->served;
    share->next = share->updated + bytes_left * share->marks.count * share->cycles_per_byte;
    double cycle = share->next + (1 - SLACK_CYCLES);
    share->next_cycle = (int64_t)(cycle < FURTHEST_CYCLE ? cycle : FURTHEST_CYCLE);
}

Share share_create(double bytes_per_cycle) {
    return (Share){.cycles_per_byte = 1 / bytes_per_cycle, .next_cycle = INT64_MAX};
}

void share_join(Arena *arena, Share *share, int64_t now, int64_t bytes, int64_t transfer) {
    if (share->marks.count > 0)
        share->served +=
            ((double)now - share->updated) / (share->marks.count * share->cycles_per_byte);
    share->updated = (double)now;
    Mark mark = {share->served + (double)bytes};
    heap_push(arena, &share->marks, (HeapEntry){mark.key, transfer});
    find_next(share);
}

int64_t share_cycles(const Share *share, int64_t bytes) {
    double cycles = (double)bytes * share->marks.count * share->cycles_per_byte;
    return (int64_t)(cycles < FURTHEST_CYCLE / 2 ? cycles : FURTHEST_CYCLE / 2);
}

int64_t share_leave(Share *share) {
    HeapEntry done = heap_pop(&share->marks);
    share->served = (Mark){.key = done.key}.bytes;
    share->updated = share->next;
    find_next(share);
    return done.tag;
}
