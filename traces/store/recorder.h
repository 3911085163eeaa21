/* Holds a run's trace in memory while it is simulated. The database is opened only afterwards, so
 * a failed run never touches it and a long one never locks it. */
#ifndef TRACES_STORE_RECORDER_H
#define TRACES_STORE_RECORDER_H

#include "traces/diagnosis/profile.h"

typedef enum {
    TRACE_OFF,
    TRACE_KERNEL,
    TRACE_CYCLE,
    TRACE_INSTRUCTION,
    TRACE_LEVEL_COUNT,
} TraceLevel;

extern const char *const trace_level_names[TRACE_LEVEL_COUNT];

enum {
    DEFAULT_ROW_BUDGET = 4 * 1000 * 1000
};

typedef struct {
    TraceLevel level;
    int64_t window;     /* cycles per row of utilization; 0 to choose */
    int64_t row_budget; /* for each of activity, utilization and instructions */
} TraceOptions;

enum {
    CHUNK_BYTES = 4000
};

/* A node of a linked list of arrays, which grows without moving its items. */
typedef struct Chunk {
    struct Chunk *next;
    size_t used_bytes;
    _Alignas(int64_t) unsigned char bytes[CHUNK_BYTES];
} Chunk;

typedef struct {
    Chunk *first, *last;
} ChunkList;

/* An interval starts where the one before it ends. */
typedef struct {
    uint64_t end_cycle : 56;
    uint64_t state : 8;
} Interval;

typedef struct {
    int64_t issue_cycle, start_cycle, end_cycle;
    int64_t block;
    int flag_id; /* of a set_flag or wait_flag */
    int task;
    unsigned index : 31;
    unsigned in_vector_code : 1;
} TracedInsn;

/* One unit of one core. */
typedef struct {
    ChunkList intervals;
    ChunkList steps;
    int64_t *busy; /* cycles in each window; NULL for a unit that the core lacks */
    int64_t window_count;
} Track;

typedef struct {
    Arena *arena;
    TraceOptions options;
    int core_count;
    Track *tracks;                      /* [core][Pipe]; NULL when only kernels are recorded */
    int64_t interval_count, step_count; /* seen, whether or not they were kept */
    int64_t first_dropped_cycle;        /* the earliest start of an instruction past the budget */
    int64_t window;                     /* doubles whenever the run outgrows `max_windows` */
    int64_t max_windows;
    bool has_repeats;
    Profiler profiler;    /* from TRACE_CYCLE on */
    int64_t sample_count; /* instructions that TRACE_CYCLE has kept as samples */

    /* The caller may set these before recorder_observer. */
    void (*progress)(void *context, int tasks_done, int64_t cycle);
    void *progress_context;
} Recorder;

Recorder *recorder_create(Arena *arena, const Chip *chip, const TraceOptions *options);
Observer recorder_observer(Recorder *recorder);

/* Adds a finished run of `cycles` on the same chip, as if it had begun at `start_cycle` and its
 * tasks were numbered from `first_task`. */
void recorder_append(Recorder *recorder, const Recorder *part, int64_t start_cycle, int64_t cycles,
                     int first_task);

/* Whether every interval was kept. */
bool recorder_has_intervals(const Recorder *recorder);
/* Adds a line for each thing that the row budget cut short. */
void recorder_explain(const Recorder *recorder, Names *notices);

#endif
