/* What a kernel touches in GM. A block is one transfer's bytes: an address and a pattern. */
#ifndef SIM_FAST_FOOTPRINT_H
#define SIM_FAST_FOOTPRINT_H

#include "sim/engine.h"

enum {
    MOST_FAST_ARGUMENTS = 64 /* a kernel with more is always executed */
};

/* The shape of a transfer, as if from address 0. Equal patterns are one object. */
typedef struct Pattern {
    Access gm;
    bool bypass;
    bool is_kept; /* L2 holds all of its lines afterwards */
    int64_t span;
    int64_t bytes;         /* of the lines that it touches */
    int64_t request_bytes; /* that each of its requests moves through L2 */
    int64_t middle;        /* the offset of a byte in its middle */
    uint64_t hash;
} Pattern;

/* `patterns` holds those that were made so far, in `arena`. */
const Pattern *pattern_find(Arena *arena, Map *patterns, const Device *device, const Access *gm,
                            bool bypass);

/* What the lines of a wave do in L2, in bytes. */
typedef struct {
    int64_t l2_read, l2_hit, l2_written, dram_read, dram_written;
    int64_t filled;  /* the lines that are new to L2; only skipped waves count these */
    int64_t awaited; /* the most that one core reads from DRAM, or waits for; always as foreseen */
} WaveTraffic;

static inline void wave_traffic_add(WaveTraffic *sum, WaveTraffic part) {
    sum->l2_read += part.l2_read;
    sum->l2_hit += part.l2_hit;
    sum->l2_written += part.l2_written;
    sum->dram_read += part.dram_read;
    sum->dram_written += part.dram_written;
    sum->filled += part.filled;
}

/* Adds the bytes that count_transfer would count. */
static inline void wave_traffic_count(WaveTraffic *restrict sum, const Pattern *pattern,
                                      const Traffic *traffic, int64_t line) {
    bool reads = pattern->gm.kind != ACCESS_WRITE;
    bool writes = pattern->gm.kind != ACCESS_READ;
    sum->l2_read += reads * traffic->through_l2 * pattern->request_bytes;
    sum->l2_hit += reads * traffic->hits * pattern->request_bytes;
    sum->l2_written += writes * traffic->through_l2 * line;
    sum->dram_read += traffic->dram_reads * line - traffic->unread_bytes;
    sum->dram_written += traffic->dram_writes * line - traffic->unwritten_bytes;
    sum->filled += (traffic->through_l2 - traffic->hits) * line;
}

typedef struct {
    int64_t address;
    const Pattern *pattern;
    int64_t stamp;    /* how many touches came before its last */
    int requests;     /* when it was last warmed */
    bool has_missed;  /* in any of its touches */
    int older, newer; /* its neighbours in the order of last touches, or -1 */
} Block;

/* The distinct blocks of a running kernel, in the order of their first touches. */
typedef struct {
    Arena *arena;
    VEC(Block) blocks;
    int *slots; /* an open hash table of indices into `blocks`, each plus one */
    size_t slot_count, slot_capacity;
    int newest;
    int64_t touches;
    /* The blocks that block_set_warm has put into L2 since it last put them in order. */
    int64_t batch_start, batch_bytes, batch_limit;
    bool is_warming, is_batch_out_of_order;
} BlockSet;

void block_set_clear(BlockSet *set);
/* Notes an access that L2 has already seen. */
void block_set_touch(BlockSet *set, int64_t address, const Pattern *pattern);
/* Keeps the first quarter of the blocks and the newest quarter. False, with no change, if L2 could
 * tell the difference. */
bool block_set_drop_middle(BlockSet *set, const Chip *chip);
/* The bytes of the distinct blocks among the latest touches. */
int64_t block_set_recent_bytes(const BlockSet *set, int64_t touches);

/* Tells the host's cache that this block will be touched soon. */
void block_set_expect(const BlockSet *set, int64_t address, const Pattern *pattern);
/* Notes a transfer, and passes it through L2. `traffic` starts at zero. */
void block_set_look_up(BlockSet *set, Device *device, int64_t address, const Pattern *pattern,
                       Traffic *traffic);
/* The same, but between the next two calls a block that is sure to hit does not go to L2. */
void block_set_warm(BlockSet *set, Device *device, int64_t address, const Pattern *pattern,
                    Traffic *traffic);
void block_set_begin_warming(BlockSet *set, Device *device);
void block_set_end_warming(BlockSet *set, Device *device);

/* The bytes of one argument that a kernel touches in one phase of its work. They are taken to be
 * spread evenly from `start` to `end`, which count from the argument's pointer. */
typedef struct {
    int argument;
    bool bypass;
    int64_t start, end;
    double bytes;
} Piece;

typedef VEC(Piece) Pieces;

typedef struct {
    Piece whole;
    double scale;   /* of its blocks' bytes: below 1 where they share lines */
    int last_piece; /* among the first touches, if it leaves no byte of the whole out; else -1 */
    double written_share;
    bool is_read; /* or else it bypasses L2, so that its misses go to DRAM at once */
} ArgumentTotal;

typedef struct {
    int argument;
    bool keeps_alive; /* it stands for earlier touches of the block */
    int64_t offset;   /* from its pointer */
    const Pattern *pattern;
} PlacedBlock;

/* The touches that decide what L2 holds when a kernel ends, in order. */
typedef VEC(PlacedBlock) Tail;

/* A kernel's touches, in a form that holds wherever its arguments lie. */
typedef struct {
    int argument_count;
    ArgumentTotal *totals;
    Pieces first, last; /* by the phase of each byte's first touch, and of its last */
} Footprint;

/* L2 holds nothing that is older than this many times its capacity in new lines. */
#define FORGOTTEN_CAPACITIES 1.1
/* A replay goes further back, to find out which of those lines are dirty. */
#define REPLAYED_CAPACITIES 2.2

Footprint footprint_of(Arena *arena, const BlockSet *set, const Chip *chip,
                       const ArgumentRange *arguments, int argument_count);
Tail footprint_tail(Arena *arena, const Footprint *footprint, const BlockSet *set, const Chip *chip,
                    const ArgumentRange *arguments);
/* Whether it stays within these arguments. */
bool footprint_fits(const Footprint *footprint, const ArgumentRange *arguments);
/* Leaves L2 as the kernel would, with these pointers as its arguments. `omitted` has a bit for each
 * argument whose last touches are left out. */
void tail_replay(const Tail *tail, Device *device, const int64_t *pointers, uint64_t omitted);

#endif
