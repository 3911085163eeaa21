/* Applies instructions' values in the order of simulated time, which is not the order in which
 * their times are worked out. A program that lacks a flag therefore reads what the chip would.
 *
 * Each instruction becomes an Effect in its core's heap. Only stores to GM are applied as the clock
 * passes them. The rest wait until their results could be observed, so that the host works on one
 * core's buffers at a time, and finds them in its own cache. */
#include "base/numbers.h"
#include "isa/table.h"
#include "sim/engine.h"

#include <inttypes.h>
#include <string.h>

enum {
    /* Of each scratchpad. All of a large one, on many cores, would fill the host's memory. */
    MOST_POISONED_BYTES = 1 << 20,
    POOL_INDEX_BITS = 28,
    MOST_WAITING = 4096, /* on a core, before those that are due are applied */
    POISON = 0xff,       /* a NaN in every float type */
};

Memories *effects_memories(Device *device, Core *core) {
    if (core->memories)
        return core->memories;
    /* Dense memory is quicker than sparse, and affordable when GM is larger than the
     * scratchpads. */
    int64_t gm_bytes = 0;
    for (int i = 0; i < device->regions.count; i++)
        gm_bytes += device->regions.items[i].bytes;
    Memories *memories = arena_new(device->arena, Memories);
    for (Space space = SPACE_L1; space < SPACE_COUNT; space++) {
        if (!core_has_unit(&device->chip, core->index, space == SPACE_UB ? PIPE_VECTOR : PIPE_CUBE))
            continue;
        int64_t bytes = isa_space_bytes(&device->chip, space);
        memories->space[space] = bytes * device->chip.core_count <= gm_bytes
                                     ? arena_try_alloc(device->arena, (uint64_t)bytes, 1)
                                     : arena_try_alloc_sparse(device->arena, (uint64_t)bytes);
        if (!memories->space[space]) {
            error_format(device->error, ERROR_SYSTEM,
                         "the host has no memory for the %" PRId64 " bytes of each core's %s",
                         bytes, isa_space_name(space));
            device->failed = true;
            return NULL;
        }
        if (device->monitored)
            memset(memories->space[space], POISON, (size_t)min_i64(bytes, MOST_POISONED_BYTES));
    }
    core->memories = memories;
    return memories;
}

static void execute(Device *device, const Effect *effect, const Insn *insn,
                    const Memories *memories, int owner) {
    if (device->options.probe)
        watch_values(device, effect->core, effect->pipe, effect->op, insn, memories, owner);
    if (!values_execute(device->effects.engine, insn, memories, device->error))
        fault_at(device, effect->core, effect->pipe, effect->op);
}

static void deliver(Device *device, const Effect *effect, const Delivery *delivery,
                    Memories joined) {
    const Memories *of_owner = effects_memories(device, device->cores[delivery->owner]);
    if (!of_owner)
        return;
    Space space = isa_dst_space(&delivery->insn);
    joined.space[space] = of_owner->space[space];
    execute(device, effect, &delivery->insn, &joined, delivery->owner);
}

static void apply(Device *device, const Effect *effect) {
    const Region *region = NULL;
    if (effect->gm_span > 0) {
        region = regions_find(&device->regions, effect->address, effect->gm_span);
        if (!region)
            return;
    }
    Memories *memories = effects_memories(device, effect->core);
    if (!memories)
        return;
    memories->space[SPACE_GM] = region ? region->data : NULL;
    memories->gm_base = region ? region->address : 0;
    if (!device->effects.engine)
        device->effects.engine =
            values_create(device->arena, &device->chip,
                          device->options.portable ? KERNELS_PORTABLE : kernels_best_level());
    Delivery deliveries[MOST_DELIVERIES];
    int count = core_deliveries(&device->chip, effect->core->index, &effect->insn, deliveries);
    for (int i = 0; i < count; i++)
        deliver(device, effect, &deliveries[i], *memories);
    if (count == 0)
        execute(device, effect, &effect->insn, memories, effect->core->index);
}

/* Cores that can write each other's scratchpads share one heap, which keeps their order. */
static Heap *heap_of(const Device *device, Core *core) {
    bool are_joined = device->chip.path_l0c_to_ub > 0 || device->chip.path_ub_to_l1 > 0;
    return are_joined && core->leader ? &core->leader->waiting : &core->waiting;
}

static int pool_index(HeapEntry moment) {
    return (int)(moment.tag & ((1 << POOL_INDEX_BITS) - 1));
}

static void apply_until(Device *device, Heap *waiting, HeapEntry last) {
    Effects *effects = &device->effects;
    while (waiting->count > 0 && !heap_precedes(last, waiting->items[0]) && !device->failed) {
        int index = pool_index(heap_pop(waiting));
        apply(device, &effects->pool.items[index]);
        vec_push(device->arena, &effects->spare, index);
    }
    if (effects->spare.count == effects->pool.count)
        effects->sources.count = 0;
}

static void apply_everywhere(Device *device, HeapEntry last) {
    for (int i = 0; i < device->core_count; i++) {
        if (device->cores[i])
            apply_until(device, &device->cores[i]->waiting, last);
    }
}

void effects_flush(Device *device, Core *core) {
    effects_store(device);
    HeapEntry now = {device->now, INT64_MAX};
    if (core)
        apply_until(device, heap_of(device, core), now);
    else
        apply_everywhere(device, now);
}

static bool may_be_read(const Effects *effects, const Effect *store) {
    VEC_EACH (const ArgumentRange, source, &effects->sources) {
        if (store->address < source->end && source->start < store->address + store->gm_span)
            return true;
    }
    return false;
}

void effects_store(Device *device) {
    Effects *effects = &device->effects;
    while (heap_least(&effects->stores) <= device->now && !device->failed) {
        HeapEntry moment = heap_pop(&effects->stores);
        const Effect *store = &effects->pool.items[pool_index(moment)];
        if (may_be_read(effects, store))
            apply_everywhere(device, (HeapEntry){moment.key, moment.tag - 1});
        apply_until(device, heap_of(device, store->core), moment);
    }
}

static void note_source(Device *device, const TaskInstance *instance, const Effect *load) {
    Effects *effects = &device->effects;
    if (range_holding(effects->sources.items, effects->sources.count, load->address,
                      load->gm_span) >= 0)
        return;
    int argument = range_holding(instance->arguments, instance->task->arguments.count,
                                 load->address, load->gm_span);
    vec_push(device->arena, &effects->sources, instance->arguments[argument]);
}

void effects_defer(Device *device, Core *core, const Slot *slot, int64_t cycle) {
    Effects *effects = &device->effects;
    if (heap_of(device, core)->count >= MOST_WAITING)
        effects_flush(device, core);
    int index = effects->pool.count;
    if (effects->spare.count > 0)
        index = effects->spare.items[--effects->spare.count];
    else
        vec_push(device->arena, &effects->pool, (Effect){0});
    const Uop *uop = slot->uop;
    Effect *effect = &effects->pool.items[index];
    *effect = (Effect){core, uop->op, uop->pipe, slot->address, uop->gm_span, slot_insn(slot)};

    /* The serial number orders Effects of one cycle as they were worked out. */
    HeapEntry moment = {cycle, effects->serial++ << POOL_INDEX_BITS | index};
    heap_push(device->arena, heap_of(device, core), moment);
    if (uop->kind == UOP_TRANSFER && uop->gm.kind == ACCESS_READ)
        note_source(device, core->instance, effect);
    else if (uop->kind == UOP_TRANSFER)
        heap_push(device->arena, &effects->stores, moment);
}
