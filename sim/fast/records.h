/* The records of executed launches, and the search for one that a launch can repeat. */
#ifndef SIM_FAST_RECORDS_H
#define SIM_FAST_RECORDS_H

#include "configs/reach.h"
#include "sim/fast/l2_summary.h"

typedef struct {
    int argument;
    DType type;
    int64_t offset, value;
} Load;

typedef VEC(Load) Loads;
typedef VEC(Runs) Ranges;

/* What the prefetch engine did beside a kernel. */
typedef struct {
    bool was_busy, stays_busy; /* at the start, and at the end */
    bool has_drained;          /* its queue */
    int64_t bytes;
} PrefetchWork;

/* One execution. */
typedef struct Record Record;
struct Record {
    Record *earlier;
    TaskReport report;
    PrefetchWork prefetch;
    Forecast forecast;
    Tail tail;
    int stage; /* of a pipeline, whose stages share their records */
};

/* The executions that did the same work. */
typedef struct Work Work;
struct Work {
    Work *other; /* with the same key, but other loads */
    Loads loads;
    Footprint footprint;
    Record *latest;
};

/* They point into no program and no device, so they can outlive their run. */
typedef struct KernelRecords {
    Arena *arena;
    Map patterns;
    Map works; /* by key */
    int64_t stored_blocks;
} KernelRecords;

/* What the search needs of one device. */
typedef struct {
    L2Summary summary;
    L2Summary trial; /* a copy, for forecasts */
    Ranges ranges;
    Map digests; /* by the address of a Kernel */
    uint64_t chip_hashes[REACH_BOTH + 1];
    double drift; /* the DRAM bytes that repeated minor launches have left out, in sum */
} Matcher;

/* A hash of the launch's code, blocks and layout, and of the chip's keys that can reach it. Never
 * 0. */
uint64_t records_key(Device *device, Matcher *matcher, const TaskInstance *instance);
/* These return NULL if there is none. */
Work *records_find_work(const KernelRecords *records, const Device *device, uint64_t key,
                        const ArgumentRange *arguments);
const Record *records_find(Device *device, Matcher *matcher, const TaskInstance *instance,
                           const Work *work, bool engine_was_busy);

/* Takes a launch through a summary. `missed` gets the forecast's misses. */
Forecast records_foresee(L2Summary *summary, const TaskInstance *instance,
                         const Footprint *footprint, const Ranges *prefetched, double *missed);
/* Lists the ranges that the engine reads if it does as in `work`. False if its queue is too short.
 */
bool records_list_prefetches(Device *device, const PrefetchWork *work, Ranges *ranges);

#endif
