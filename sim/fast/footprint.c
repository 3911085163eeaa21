/* Keeps a kernel's distinct blocks in a hash table, linked in the order of their last touches.
 *
 * That order is all that an LRU cache remembers, so touching each block once, in that order, leaves
 * L2 as the kernel did. Warming uses the same fact. It takes the transfers in batches that are too
 * small to evict their own lines. Only a block's first touch in a batch goes to L2, and a second
 * pass over the batch then puts its blocks in order. */
#include "sim/fast/footprint.h"

#include <math.h>
#include <string.h>

enum {
    FIRST_SLOTS = 64,
    FEW_BLOCKS = 1 << 13,
    RESERVED_BLOCKS = 1 << 19,
    BATCHES_IN_L2 = 2,
    PHASES_IN_L2 = 12,
};

/* The share of L2's free room that a replay may fill before it touches the lasting blocks again. */
#define SAFE_ROOM 0.75

const Pattern *pattern_find(Arena *arena, Map *patterns, const Device *device, const Access *gm,
                            bool bypass) {
    const AccessStep *step = gm->step;
    int64_t key[] = {2 * gm->kind + bypass, gm->run_bytes,  step[0].count, step[0].stride,
                     step[1].count,         step[1].stride, step[2].count, step[2].stride};
    Pattern *pattern = map_get_bytes(patterns, key, sizeof key);
    if (pattern)
        return pattern;
    pattern = arena_new(arena, Pattern);
    *pattern = (Pattern){*gm, bypass, .hash = hash_bytes(0, key, sizeof key)};
    pattern->gm.base = 0;
    pattern->span = access_end(&pattern->gm);
    pattern->request_bytes = transfer_request_bytes(&device->chip, gm);
    pattern->middle = gm->run_bytes / 2;
    for (int level = 0; level < ACCESS_LEVELS; level++)
        pattern->middle += step[level].count / 2 * step[level].stride;
    Runs runs = {0, gm->run_bytes, step[0].count, step[0].stride};
    pattern->is_kept = !bypass && l2_keeps(device->l2, runs);
    int64_t line = device->chip.l2_line;
    pattern->bytes = min_i64(round_up(gm->run_bytes, line) * access_run_count(gm),
                             round_up(pattern->span, line));
    map_put_bytes(arena, patterns, key, sizeof key, pattern);
    return pattern;
}

/* Addresses come in large, even steps, which one multiplication would leave in clusters. */
static uint64_t hash_block(int64_t address, const Pattern *pattern) {
    uint64_t hash = ((uint64_t)address + pattern->hash) * UINT64_C(0x9e3779b97f4a7c15);
    return (hash ^ hash >> 32) * UINT64_C(0x9e3779b97f4a7c15) >> 32;
}

void block_set_expect(const BlockSet *set, int64_t address, const Pattern *pattern) {
    __builtin_prefetch(&set->slots[hash_block(address, pattern) & (set->slot_count - 1)]);
}

static inline int *find_slot(const BlockSet *set, int64_t address, const Pattern *pattern) {
    for (uint64_t hash = hash_block(address, pattern);; hash++) {
        int *slot = &set->slots[hash & (set->slot_count - 1)];
        if (*slot == 0)
            return slot;
        const Block *block = &set->blocks.items[*slot - 1];
        if (block->address == address && block->pattern == pattern)
            return slot;
    }
}

static void resize_table(BlockSet *set, size_t slot_count) {
    if (slot_count > set->slot_capacity) {
        set->slots = arena_array(set->arena, int, slot_count);
        set->slot_capacity = slot_count;
    } else {
        memset(set->slots, 0, slot_count * sizeof *set->slots);
    }
    set->slot_count = slot_count;
    /* The blocks differ, so each takes the first free slot without being compared. */
    for (int i = 0; i < set->blocks.count; i++) {
        uint64_t hash = hash_block(set->blocks.items[i].address, set->blocks.items[i].pattern);
        while (set->slots[hash & (slot_count - 1)] != 0)
            hash++;
        set->slots[hash & (slot_count - 1)] = i + 1;
    }
}

void block_set_clear(BlockSet *set) {
    set->blocks.count = 0;
    set->newest = -1;
    resize_table(set, FIRST_SLOTS);
}

/* Doubling would copy a large list several times. Room that is never touched costs nothing. */
static void reserve_blocks(BlockSet *set) {
    Block *room = arena_array(set->arena, Block, RESERVED_BLOCKS);
    set->blocks.items = memcpy(room, set->blocks.items, (size_t)set->blocks.count * sizeof *room);
    set->blocks.capacity = RESERVED_BLOCKS;
}

/* Returns the block's earlier stamp, or -1 for a new block. */
static inline int64_t touch(BlockSet *set, int64_t address, const Pattern *pattern) {
    int *slot = find_slot(set, address, pattern);
    int index = *slot - 1;
    if (index < 0) {
        index = set->blocks.count;
        *slot = index + 1;
        if (index == FEW_BLOCKS && set->blocks.capacity < RESERVED_BLOCKS)
            reserve_blocks(set);
        vec_push(set->arena, &set->blocks, (Block){address, pattern, -1, .older = -1, .newer = -1});
        if (2 * (size_t)set->blocks.count > set->slot_count)
            resize_table(set, 4 * set->slot_count);
    }
    Block *blocks = set->blocks.items;
    Block *block = &blocks[index];
    if (index != set->newest) {
        if (block->older >= 0)
            blocks[block->older].newer = block->newer;
        if (block->newer >= 0)
            blocks[block->newer].older = block->older;
        if (set->newest >= 0)
            blocks[set->newest].newer = index;
        block->older = set->newest;
        block->newer = -1;
        set->newest = index;
    }
    int64_t earlier = block->stamp;
    block->stamp = set->touches++;
    return earlier;
}

void block_set_touch(BlockSet *set, int64_t address, const Pattern *pattern) {
    touch(set, address, pattern);
}

static int64_t filled_bytes(const Block *block) {
    return block->pattern->bypass ? 0 : block->pattern->bytes;
}

/* Relinks the blocks that have not been dropped, and closes the gaps between them. */
static void compact(BlockSet *set, int oldest) {
    Block *blocks = set->blocks.items;
    /* For now `older` is a block's new index. */
    int count = 0;
    for (int i = 0; i < set->blocks.count; i++)
        blocks[i].older = blocks[i].pattern ? count++ : -1;
    int previous = -1;
    for (int i = oldest, next; i >= 0; i = next) {
        next = blocks[i].newer;
        if (!blocks[i].pattern)
            continue;
        if (previous >= 0)
            blocks[previous].newer = blocks[i].older;
        blocks[i].newer = -1;
        previous = i;
    }
    set->newest = blocks[previous].older;
    for (int i = 0; i < set->blocks.count; i++) {
        if (blocks[i].pattern)
            blocks[blocks[i].older] = blocks[i];
    }
    set->blocks.count = count;
    for (int i = 0; i < count; i++)
        blocks[i].older = -1;
    for (int i = 0; i < count; i++) {
        if (blocks[i].newer >= 0)
            blocks[blocks[i].newer].older = i;
    }
    resize_table(set, set->slot_count);
}

bool block_set_drop_middle(BlockSet *set, const Chip *chip) {
    Block *blocks = set->blocks.items;
    int quarter = set->blocks.count / 4;
    int64_t first_bytes = 0;
    int64_t newest_bytes = 0;
    int middle = set->newest;
    for (int i = 0; i < quarter; i++, middle = blocks[middle].older) {
        first_bytes += filled_bytes(&blocks[i]);
        newest_bytes += filled_bytes(&blocks[middle]);
    }
    int64_t dropped_bytes = 0;
    int oldest = middle;
    for (int i = middle; i >= 0; oldest = i, i = blocks[i].older)
        dropped_bytes += i >= quarter ? filled_bytes(&blocks[i]) : 0;
    double reach = FORGOTTEN_CAPACITIES * (double)chip_l2_capacity(chip);
    if (dropped_bytes > 0 && (double)min_i64(first_bytes, newest_bytes) < reach)
        return false;
    for (int i = middle; i >= 0; i = blocks[i].older)
        blocks[i].pattern = i < quarter ? blocks[i].pattern : NULL;
    compact(set, oldest);
    return true;
}

int64_t block_set_recent_bytes(const BlockSet *set, int64_t touches) {
    const Block *blocks = set->blocks.items;
    int64_t bytes = 0;
    for (int i = set->newest; i >= 0 && blocks[i].stamp >= set->touches - touches;
         i = blocks[i].older)
        bytes += filled_bytes(&blocks[i]);
    return bytes;
}

static void start_batch(BlockSet *set) {
    set->batch_start = set->touches;
    set->batch_bytes = 0;
    set->is_batch_out_of_order = false;
}

void block_set_begin_warming(BlockSet *set, Device *device) {
    l2_begin_transfer(device->l2, device->now);
    set->is_warming = true;
    set->batch_limit = chip_l2_capacity(&device->chip) / BATCHES_IN_L2;
    start_batch(set);
}

static void end_batch(BlockSet *set, Device *device) {
    const Block *blocks = set->blocks.items;
    Traffic ignored = {0};
    int oldest = -1;
    for (int i = set->newest;
         set->is_batch_out_of_order && i >= 0 && blocks[i].stamp >= set->batch_start;
         i = blocks[i].older)
        oldest = i;
    for (int i = oldest; i >= 0; i = blocks[i].newer) {
        if (!blocks[i].pattern->bypass)
            transfer_look_up(device, &blocks[i].pattern->gm, false, blocks[i].address, &ignored);
    }
    start_batch(set);
}

static void look_up(BlockSet *set, Device *device, int64_t address, const Pattern *pattern,
                    Traffic *traffic) {
    transfer_look_up(device, &pattern->gm, pattern->bypass, address, traffic);
    Block *block = &set->blocks.items[set->newest];
    block->requests = (int)traffic->requests;
    block->has_missed |= 2 * traffic->hits < traffic->requests;
    set->batch_bytes += pattern->bypass ? 0 : pattern->bytes;
    if (set->is_warming && set->batch_bytes > set->batch_limit)
        end_batch(set, device);
}

void block_set_look_up(BlockSet *set, Device *device, int64_t address, const Pattern *pattern,
                       Traffic *traffic) {
    touch(set, address, pattern);
    look_up(set, device, address, pattern, traffic);
}

void block_set_warm(BlockSet *set, Device *device, int64_t address, const Pattern *pattern,
                    Traffic *traffic) {
    if (touch(set, address, pattern) < set->batch_start || !pattern->is_kept || !set->is_warming) {
        look_up(set, device, address, pattern, traffic);
        return;
    }
    set->is_batch_out_of_order = true;
    traffic->through_l2 = traffic->hits = set->blocks.items[set->newest].requests;
}

void block_set_end_warming(BlockSet *set, Device *device) {
    end_batch(set, device);
    set->is_warming = false;
}

/* The state of footprint_of. */
typedef struct {
    Arena *arena;
    const ArgumentRange *arguments;
    Footprint *footprint;
    double capacity;
    double done; /* the bytes that have gone into the present list of pieces */
    double phase_end;
    int phase_start; /* the first piece of the present phase */
    Tail tail;
} Builder;

static Piece piece_of(const Builder *builder, const Block *block) {
    const Pattern *pattern = block->pattern;
    int argument = range_holding(builder->arguments, builder->footprint->argument_count,
                                 block->address, pattern->span);
    int64_t start = block->address - builder->arguments[argument].pointer;
    return (Piece){argument, pattern->bypass, start, start + pattern->span,
                   (double)pattern->bytes * builder->footprint->totals[argument].scale};
}

static void join_pieces(Piece *whole, const Piece *part) {
    whole->start = whole->bytes > 0 ? min_i64(whole->start, part->start) : part->start;
    whole->end = whole->bytes > 0 ? max_i64(whole->end, part->end) : part->end;
    whole->bytes += part->bytes;
}

/* Blocks can overlap, but an argument has no more bytes than lie between its first and last. */
static void find_totals(Builder *builder, const BlockSet *set, int64_t line) {
    int count = builder->footprint->argument_count;
    ArgumentTotal *totals = builder->footprint->totals;
    for (int i = 0; i < count; i++)
        totals[i].scale = 1;
    VEC_EACH (const Block, block, &set->blocks) {
        Piece piece = piece_of(builder, block);
        join_pieces(&totals[piece.argument].whole, &piece);
        totals[piece.argument].is_read |=
            block->pattern->gm.kind != ACCESS_WRITE || !block->pattern->is_kept;
        if (block->pattern->gm.kind != ACCESS_READ && !piece.bypass)
            totals[piece.argument].written_share += piece.bytes;
    }
    for (int i = 0; i < count; i++) {
        Piece *whole = &totals[i].whole;
        double bytes = fmin(whole->bytes, (double)round_up(whole->end - whole->start, line));
        if (bytes > 0) {
            totals[i].written_share = fmin(totals[i].written_share / bytes, 1);
            totals[i].scale = bytes / whole->bytes;
        }
        whole->bytes = bytes;
        totals[i].last_piece = -1;
    }
}

static bool is_within_reach(const Builder *builder) {
    return builder->done < FORGOTTEN_CAPACITIES * builder->capacity;
}

/* All that is beyond the reach of L2 makes one phase. */
static void add_piece(Builder *builder, Pieces *pieces, const Piece *piece) {
    if (pieces->count == 0 || (builder->done >= builder->phase_end && is_within_reach(builder))) {
        builder->phase_start = pieces->count;
        builder->phase_end = builder->done + builder->capacity / PHASES_IN_L2;
    }
    builder->done += piece->bypass ? 0 : piece->bytes;
    for (int i = builder->phase_start; i < pieces->count; i++) {
        Piece *known = &pieces->items[i];
        if (known->argument == piece->argument && known->bypass == piece->bypass) {
            join_pieces(known, piece);
            return;
        }
    }
    vec_push(builder->arena, pieces, *piece);
}

static void find_last_touches(Builder *builder, const BlockSet *set) {
    Pieces *last = &builder->footprint->last;
    const Block *blocks = set->blocks.items;
    builder->done = 0;
    for (int i = set->newest; i >= 0 && is_within_reach(builder); i = blocks[i].older) {
        Piece piece = piece_of(builder, &blocks[i]);
        if (!piece.bypass)
            add_piece(builder, last, &piece);
    }
    for (int low = 0, high = last->count - 1; low < high; low++, high--) {
        Piece lower = last->items[low];
        last->items[low] = last->items[high];
        last->items[high] = lower;
    }
}

/* Returns the block's bytes. */
static double add_to_tail(Builder *builder, const Block *block, bool keeps_alive) {
    Piece piece = piece_of(builder, block);
    if (piece.bypass)
        return 0;
    vec_push(builder->arena, &builder->tail,
             (PlacedBlock){piece.argument, keeps_alive, piece.start, block->pattern});
    return piece.bytes;
}

/* Touches the blocks from `next` on that were in L2 all along. Returns their bytes. */
static double keep_alive(Builder *builder, const BlockSet *set, int next) {
    const Block *blocks = set->blocks.items;
    double bytes = 0;
    for (int i = next; i >= 0; i = blocks[i].newer) {
        if (!blocks[i].has_missed && blocks[i].pattern->gm.kind == ACCESS_READ)
            bytes += add_to_tail(builder, &blocks[i], true);
    }
    return bytes;
}

/* The tail has each block at its last touch. A block that never left L2 is also there now and then
 * before that, or else the replay could evict it, and forget that it was dirty. */
static void find_tail(Builder *builder, const BlockSet *set) {
    const Block *blocks = set->blocks.items;
    double capacity = builder->capacity;
    int oldest = -1;
    double bytes = 0;
    for (int i = set->newest; i >= 0 && bytes < REPLAYED_CAPACITIES * capacity;
         i = blocks[i].older) {
        Piece piece = piece_of(builder, &blocks[i]);
        bytes += piece.bypass ? 0 : piece.bytes;
        builder->tail.capacity += !piece.bypass;
        oldest = i;
    }
    builder->tail.capacity += builder->tail.capacity / 4;
    builder->tail.items = arena_array(builder->arena, PlacedBlock, builder->tail.capacity);
    double room = bytes > capacity / 4 ? 0 : INFINITY;
    for (int i = oldest; i >= 0; i = blocks[i].newer) {
        if (room <= 0)
            room = fmax(SAFE_ROOM * (capacity - keep_alive(builder, set, i)), capacity / 8);
        room -= add_to_tail(builder, &blocks[i], false);
    }
}

static void find_last_pieces(Footprint *footprint) {
    for (int i = 0; i < footprint->first.count; i++) {
        const Piece *piece = &footprint->first.items[i];
        ArgumentTotal *total = &footprint->totals[piece->argument];
        if (!piece->bypass &&
            total->whole.bytes >= 0.98 * (double)(total->whole.end - total->whole.start))
            total->last_piece = i;
    }
}

Footprint footprint_of(Arena *arena, const BlockSet *set, const Chip *chip,
                       const ArgumentRange *arguments, int argument_count) {
    Footprint footprint = {argument_count, arena_array(arena, ArgumentTotal, argument_count)};
    Builder builder = {arena, arguments, &footprint, (double)chip_l2_capacity(chip)};
    find_totals(&builder, set, chip->l2_line);
    VEC_EACH (const Block, block, &set->blocks) {
        Piece piece = piece_of(&builder, block);
        add_piece(&builder, &footprint.first, &piece);
    }
    find_last_pieces(&footprint);
    find_last_touches(&builder, set);
    return footprint;
}

Tail footprint_tail(Arena *arena, const Footprint *footprint, const BlockSet *set, const Chip *chip,
                    const ArgumentRange *arguments) {
    Footprint own = *footprint;
    Builder builder = {arena, arguments, &own, (double)chip_l2_capacity(chip)};
    if (set->blocks.count > 0)
        find_tail(&builder, set);
    return builder.tail;
}

bool footprint_fits(const Footprint *footprint, const ArgumentRange *arguments) {
    VEC_EACH (const Piece, piece, &footprint->first) {
        const ArgumentRange *range = &arguments[piece->argument];
        if (range->pointer + piece->start < range->start ||
            range->pointer + piece->end > range->end)
            return false;
    }
    return true;
}

void tail_replay(const Tail *tail, Device *device, const int64_t *pointers, uint64_t omitted) {
    Traffic ignored = {0};
    VEC_EACH (const PlacedBlock, block, tail) {
        if (block->keeps_alive || !(omitted >> block->argument & 1))
            transfer_look_up(device, &block->pattern->gm, false,
                             pointers[block->argument] + block->offset, &ignored);
    }
}
