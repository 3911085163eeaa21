/* One run of a whole program on fresh devices. */
#ifndef SIM_RUN_H
#define SIM_RUN_H

#include "sim/hooks.h"

typedef struct {
    int tensor;
    int64_t bytes; /* how much of the tensor's end L2 holds */
    bool is_dirty;
} L2Resident;

/* An L2 that earlier work has filled. */
typedef struct {
    double stale_dirty_share;  /* of the lines that the program will never use */
    VEC(L2Resident) residents; /* the oldest first */
} L2Start;

/* What the devices of one run share. */
typedef struct {
    Arena *arena;
    int stage_chips; /* that are simulated; one stands for chips that all do the same at once */
    Map rendezvous;  /* by a collective's stage and task, and the first chip of its group */
    Map parcels;     /* by a message's tag and chip */
} Peers;

/* A zeroed RunOptions times the program from a cold L2. */
typedef struct {
    /* One for each TENSOR_INPUT, in order and in the model's type and shape. Where an entry, or
     * the list, is NULL, the tensor's stand-in recipe is used, or else seeded values. */
    const Tensor *const *inputs;
    /* Without values, an AI CPU result of an unplanned size is replaced by zeros. */
    bool values;
    bool warm_l2;              /* inputs start in L2, as far as they fit */
    bool check;                /* races end the run, as ERROR_CHECK */
    bool portable;             /* compute values without the host's vector extensions */
    int64_t instruction_limit; /* passing it is ERROR_CAPACITY; 0 for none */
    const Observer *observer;  /* or NULL */
    const Probe *probe;        /* or NULL; it needs `values` */
    const Monitor *monitor;    /* or NULL; `check` replaces it */
    int64_t cycle_limit;       /* as instruction_limit; memory then holds that cycle's work */
    const struct L2 *l2;       /* what L2 holds at the start; NULL for nothing */
    const L2Start *l2_start;   /* or NULL */
    /* Earlier runs leave L2, and what setup launches wrote, to the last. It alone is observed. */
    int repeats;
    /* If set, a fault stops only its own core, whose queues still drain, and the first fault is
     * stored here. A deadlocked device then runs on to its cycle limit, if it has a limit. */
    Error *first_fault;
    /* A device calls this as each task ends, after the observer. run_program replaces it. */
    void (*task_ended)(void *owner, const TaskReport *report);
    void *owner;

    /* run_program repeats what was already executed. Values and a monitor overrule this. */
    bool is_fast;
    const struct L2Summary *l2_summary; /* fast timing's summary of `l2`, which it must come with */
    /* Fast timing may also repeat the kernels of another run, even one on another chip. */
    bool keeps_records;
    const struct KernelRecords *lent_records;

    /* run_program sets the rest for each device of a program that has several chips. */
    int chip;     /* within its stage */
    Peers *peers; /* NULL if it is the only device */
    bool is_sharded;
    /* And this for a run that follows another: what the setup launches left. NULL if none ran. */
    const struct KeptBytes *set_up;
} RunOptions;

typedef struct {
    int64_t cycles;
    bool is_fast;                        /* the timing that it had */
    const struct KernelRecords *records; /* if it was fast, and was to keep them */
    Counters counters;                   /* of one chip of each stage */
    /* As it ran: with branches, loops or skipped setup, a copy that has a task for each launch. */
    const Program *program;
    /* One for each of its tasks, in order. */
    TaskReport *tasks;
    /* With values, one for each TENSOR_OUTPUT, in order and in the model's type. Each is cut to
     * its counts, which `output_count` leaves out. */
    Tensor *outputs;
    int output_count;
} RunResult;

/* Runs on `program->chip`. The program must have passed program_verify. Only the result is left in
 * `arena`. */
bool run_program(Arena *arena, const Program *program, const RunOptions *options, RunResult *result,
                 Error *error);

/* Finds reads of unwritten memory that reach a result. It runs the program with values twice, each
 * time with another byte in that memory. Outputs that differ are ERROR_CHECK. */
bool run_poisoned(Arena *arena, const Program *program, const RunOptions *options,
                  RunResult *result, Error *error);

#endif
