/* Times a collective, step by step. A step starts once every member has ended the one before. Its
 * bytes go in slices: each takes its turn on the links, and passes through the memory fabric like a
 * core's transfer. A chip receives as much as it sends.
 *
 * A device without peers stands for chips that all do the same at the same time. */
#include "sim/links.h"

#include "configs/memory.h"

#include <math.h>

enum {
    SLICE_BYTES = 256 << 10,
    MOST_SLICES = 256,        /* of one step; beyond that they grow */
    CHANNELS = 8,             /* of the DMA engines, over which a slice is spread */
    CHANNEL_BYTES = 16 << 10, /* the least for each */
    RETRY_CYCLES = 256,       /* when every port is taken */
    /* The indices of Links.free. A node's links follow, by the distance to their peers. */
    FIRST_NODE_LINK = 2,
};

/* Fast timing tells apart loads that differ by this share of DRAM's rate. */
#define LOAD_STEP 0.02

static bool has_peers(const Transit *transit) {
    const Peers *peers = transit->device->options.peers;
    return peers && peers->stage_chips > 1 && !task_is_message(transit->instance->task);
}

static void fail_unless(Transit *transit, bool has_succeeded) {
    if (has_succeeded)
        return;
    transit->device->failed = true;
    error_format_place(transit->device->error, "task '%s'", transit->instance->task->name);
}

static Transit *take_transit(Device *device) {
    Links *links = &device->links;
    for (int i = 0; i < links->transits.count; i++) {
        if (!links->transits.items[i]->instance)
            return links->transits.items[i];
    }
    if (!links->free)
        links->free =
            arena_array(device->arena, int64_t, FIRST_NODE_LINK + device->chip.node_chips);
    vec_push(device->arena, &links->transits, arena_new(device->arena, Transit));
    return links->transits.items[links->transits.count - 1];
}

void links_close(Device *device) {
    for (int i = 0; i < device->links.transits.count; i++)
        arena_free(&device->links.transits.items[i]->arena);
}

void links_count_due(Device *device, const TaskInstance *instance, int change) {
    const Task *task = instance->task;
    if (!task_is_on_links(task))
        return;
    double bytes = 0;
    for (int i = 0; i < task->arguments.count; i++)
        bytes += (double)task_tensor(instance->report.program, task, i)->bytes;
    double share =
        bytes / (double)max_i64(task->estimated_cycles, 1) / chip_dram_rate(&device->chip);
    device->links.due += change;
    device->links.load += change * (int64_t)ceil(fmin(share, 1) / LOAD_STEP);
}

void link_start(Device *device, TaskInstance *instance) {
    Transit *transit = instance->transit = take_transit(device);
    *transit =
        (Transit){device, instance, collective_plan_task(instance->report.program, instance->task),
                  .step = -1, .arena = arena_beside(device->arena)};
    instance->report.launch_cycles = transit->plan.launch_cycles;
    if (instance->values && has_peers(transit)) {
        effects_flush(device, NULL);
        fail_unless(transit, device->failed || chunks_load(transit, device->error));
    }
    if (instance->task->host.kind == OP_Receive)
        parcel_await(transit);
    else
        transit_resume_at(transit, device->now + transit->plan.launch_cycles);
}

/* ---- Slices ---- */

static bool is_on_mesh(const Device *device, const Phase *phase) {
    return phase->level == LINK_NODE && !device->chip.has_link_switch;
}

/* The index in Links.free of the link to this peer. Only a mesh has a link for each. */
static int64_t link_to(const Transit *transit, const Phase *phase, int peer) {
    if (phase->level != LINK_NODE)
        return phase->level == LINK_NETWORK;
    if (!is_on_mesh(transit->device, phase))
        return FIRST_NODE_LINK;
    int64_t distance = (int64_t)peer * phase->place * transit->plan.group.stride;
    return FIRST_NODE_LINK + distance % transit->device->chip.node_chips;
}

/* Takes the phase's links for this many cycles, and returns when the slice has left them. */
static int64_t take_links(const Transit *transit, const Phase *phase, int64_t cycles) {
    const Device *device = transit->device;
    int64_t *free = device->links.free;
    if (phase->level == LINK_NONE)
        return device->now;
    int peers = is_on_mesh(device, phase) ? phase->peers : 1;
    int64_t end = device->now;
    for (int peer = 1; peer <= peers; peer++)
        end = max_i64(end, free[link_to(transit, phase, peer)]);
    for (int peer = 1; peer <= peers; peer++)
        free[link_to(transit, phase, peer)] = end + cycles;
    return end + cycles;
}

/* Passes the next bytes of a tensor through L2, and starts over at its end. A tensor that would
 * crowd L2 goes straight to or from DRAM. */
static Traffic touch(const Transit *transit, int argument, int64_t *offset, int64_t bytes,
                     L2Use use) {
    Device *device = transit->device;
    TaskInstance *instance = transit->instance;
    const ProgramTensor *tensor = transit_tensor(transit, argument);
    Traffic traffic = {0};
    if (2 * tensor->bytes > chip_l2_capacity(&device->chip)) {
        traffic.requests = ceil_div(bytes, device->chip.l2_line);
        *(use == L2_READ ? &traffic.dram_reads : &traffic.dram_writes) = traffic.requests;
        bytes = 0;
    }
    while (bytes > 0 && tensor->bytes > 0) {
        *offset %= tensor->bytes;
        Runs run = {tensor->address + *offset, min_i64(bytes, tensor->bytes - *offset), 1};
        l2_access(device->l2, use, false, run, &traffic);
        if (device->fast)
            device->fast_hooks->note_range(device, run.address, run.bytes, use == L2_WRITE);
        *offset += run.bytes;
        bytes -= run.bytes;
    }
    count_traffic(&device->chip, &instance->report.counters, use, &traffic);
    return traffic;
}

/* The part of a step's bytes or cycles that falls to its next slice. */
static int64_t slice_share(const Transit *transit, int64_t total) {
    return total / transit->slices + (transit->slices_sent < total % transit->slices);
}

/* Each channel takes an equal part of the slice's lines, and so a share of its own in L2 and DRAM.
 */
static void start_channels(Transit *transit, int count, PortLimits limits, Traffic left) {
    Device *device = transit->device;
    transit->channels_busy = count;
    device->links.ports_taken += count;
    for (int port = 0; count > 0; port++) {
        if (device->links.senders[port])
            continue;
        Traffic part = {left.requests / count, left.through_l2 / count,
                        .dram_reads = left.dram_reads / count, left.dram_writes / count,
                        .awaited = left.awaited};
        left.requests -= part.requests;
        left.through_l2 -= part.through_l2;
        left.dram_reads -= part.dram_reads;
        left.dram_writes -= part.dram_writes;
        /* The fabric ends only a transfer that has some traffic. */
        part.through_l2 += part.through_l2 + part.dram_reads + part.dram_writes == 0;
        device->links.senders[port] = transit;
        fabric_send(&device->fabric, first_link_port(device) + port, device->now, limits, L2_READ,
                    &part, NULL);
        count--;
    }
}

static void send_slice(Transit *transit) {
    Device *device = transit->device;
    if (device->links.ports_taken + CHANNELS > LINK_PORTS) {
        transit_resume_at(transit, device->now + RETRY_CYCLES);
        return;
    }
    const Phase *phase = &transit->plan.phases[transit->phase];
    int64_t bytes = slice_share(transit, phase->bytes);
    int64_t cycles = slice_share(transit, phase->wire_cycles);
    transit->slices_sent++;
    Counters *counters = &transit->instance->report.counters;
    counters->link_bytes += phase->level == LINK_NONE ? 0 : bytes;
    counters->link_cycles += cycles;

    int result = transit->instance->task->arguments.count - 1;
    l2_begin_transfer(device->l2, device->now);
    /* The two ends of a message are on different chips. */
    OperatorKind kind = transit->instance->task->host.kind;
    Traffic traffic = touch(transit, transit->phase == 0 ? 0 : result, &transit->read_offset,
                            kind == OP_Receive ? 0 : bytes, L2_READ);
    Traffic written =
        touch(transit, result, &transit->written_offset, kind == OP_Send ? 0 : bytes, L2_WRITE);
    traffic.requests = max_i64(traffic.requests, written.requests);
    traffic.through_l2 += written.through_l2;
    traffic.dram_writes += written.dram_writes;
    PortLimits limits = {max_i64(take_links(transit, phase, cycles) - device->now, 1), INT32_MAX};
    start_channels(transit, (int)min_i64(bytes / CHANNEL_BYTES + 1, CHANNELS), limits, traffic);
}

void link_slice_arrived(Device *device, const Arrival *arrival) {
    Transit **sender = &device->links.senders[arrival->port - first_link_port(device)];
    Transit *transit = *sender;
    *sender = NULL;
    device->links.ports_taken--;
    transit->slice_end = max_i64(transit->slice_end, arrival->end);
    if (--transit->channels_busy == 0)
        transit_resume_at(transit, transit->slice_end);
}

/* ---- Steps ---- */

static Rendezvous *rendezvous_of(const Transit *transit) {
    Peers *peers = transit->device->options.peers;
    ChipGroup group = transit->plan.group;
    int key[] = {transit->instance->task->stage, transit->instance->report.task,
                 group_chip(group, transit->device->options.chip, 0)};
    Rendezvous *found = map_get_bytes(&peers->rendezvous, key, sizeof key);
    if (!found) {
        found =
            arena_alloc(peers->arena, 1, sizeof *found + (size_t)group.size * sizeof(Transit *));
        map_put_bytes(peers->arena, &peers->rendezvous, key, sizeof key, found);
    }
    return found;
}

/* The last member to arrive moves the step's values, and lets all go on. */
static void await_members(Transit *transit, int64_t start_cycles) {
    ChipGroup group = transit->plan.group;
    Rendezvous *rendezvous = rendezvous_of(transit);
    rendezvous->members[group_member(group, transit->device->options.chip)] = transit;
    rendezvous->latest = max_i64(rendezvous->latest, transit->device->now);
    transit->device->links.awaiting++;
    if (++rendezvous->arrived < group.size)
        return;
    rendezvous->arrived = 0;
    if (transit->instance->values)
        chunks_move(rendezvous->members);
    for (int member = 0; member < group.size; member++) {
        rendezvous->members[member]->device->links.awaiting--;
        transit_resume_at(rendezvous->members[member], rendezvous->latest + start_cycles);
    }
}

/* False after the last step. */
static bool start_next_step(Transit *transit) {
    if (++transit->step == transit->plan.phases[transit->phase].steps) {
        transit->step = 0;
        if (++transit->phase == transit->plan.phase_count)
            return false;
    }
    const Phase *phase = &transit->plan.phases[transit->phase];
    transit->slices = min_i64(max_i64(ceil_div(phase->bytes, SLICE_BYTES), 1), MOST_SLICES);
    transit->slices_sent = 0;
    if (has_peers(transit) && phase->level != LINK_NONE)
        await_members(transit, phase->start_cycles);
    else
        transit_resume_at(transit, transit->device->now + phase->start_cycles);
    return true;
}

static bool hand_over(Transit *transit, Error *error) {
    OperatorKind kind = transit->instance->task->host.kind;
    if (kind == OP_Send)
        return parcel_post(transit, error);
    if (!transit->instance->values)
        return true;
    if (kind == OP_Receive)
        return parcel_unpack(transit, error);
    return (has_peers(transit) ? chunks_store : chunks_stand_in)(transit, error);
}

static void end(Transit *transit) {
    Device *device = transit->device;
    TaskInstance *instance = transit->instance;
    if (instance->values)
        effects_flush(device, NULL);
    fail_unless(transit, device->failed || hand_over(transit, device->error));
    arena_free(&transit->arena);
    transit->instance = NULL;
    if (!device->failed)
        instance_end(device, instance);
}

void link_continue(Transit *transit) {
    if (transit->is_ending) {
        end(transit);
    } else if (transit->slices_sent < transit->slices) {
        send_slice(transit);
    } else if (!start_next_step(transit)) {
        transit->is_ending = true;
        transit_resume_at(transit,
                          max_i64(transit->device->now, transit->instance->report.start_cycle +
                                                            transit->plan.least_cycles));
    }
}
