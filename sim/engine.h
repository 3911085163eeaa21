/* The device's state, and the calls between its parts. Only sim/ includes this.
 *
 * A core runs ahead of the clock: its times follow from each other by sums and maxima, so they can
 * be worked out in any order. It stops only where it needs what other cores share, and the event
 * loop brings those moments into the order of time. Nothing is ever scheduled in the past. */
#ifndef SIM_ENGINE_H
#define SIM_ENGINE_H

#include "memhier/fabric.h"
#include "memhier/regions.h"
#include "sim/decode.h"
#include "sim/device.h"
#include "sim/unroll.h"
#include "sim/values/values.h"

enum {
    SIGNAL_COUNTER_LIMIT = 15,
    MAX_GROUP_CORES = 5, /* a cube core and its vector cores */
    LINK_PORTS = 32,     /* the channels that collectives can use at once */
};

/* Events of one cycle happen in this order, and then by their subject's number. */
typedef enum {
    EVENT_SIGNAL,
    EVENT_BLOCK_END,
    EVENT_AICPU_END,
    EVENT_COPY_END,
    EVENT_REPEAT_END, /* of the time that fast timing adds to a kernel */
    EVENT_TASK_START,
    EVENT_LAUNCHED,
    EVENT_RESUME, /* of a scalar unit */
    EVENT_TRANSFER,
    EVENT_PREFETCH,
    EVENT_LINK,
} EventKind;

/* The kind of group of cores that one block of a kernel runs on. */
typedef enum {
    GROUP_CUBE, /* or a coupled core, or a vector-only one */
    GROUP_VECTOR,
    GROUP_MIXED,
} GroupKind;

typedef struct {
    int64_t start, end;
    int64_t pointer; /* what ld_arg gives */
} ArgumentRange;

typedef VEC(int) CoreList;

/* sim/fast/ defines these. */
typedef struct Fast Fast;
typedef struct Recording Recording;
typedef struct Waves Waves;
/* sim/links.h defines this. */
typedef struct Transit Transit;

/* One submission of a task. A loop submits the same Task many times. */
typedef struct TaskInstance TaskInstance;
struct TaskInstance {
    int ticket;
    const Task *task;
    bool values;
    bool ended;
    int awaited;         /* how many tasks must still end first */
    VEC(int) waited_for; /* the tickets that device_wait named */
    VEC(TaskInstance *) followers;
    bool records;  /* an event, after it ends */
    int64_t ready; /* the earliest start that the tasks ended so far allow */

    ArgumentRange *arguments;
    Op *cube_ops, *vector_ops;
    GroupKind group_kind;
    bool is_gang;               /* it has barriers, so it takes and leaves all its cores together */
    int64_t width;              /* the most groups that it can use */
    int64_t groups, last_start; /* how many it has taken, and when the last of them started */
    int64_t next_block, blocks_done;
    int usable_groups;
    CoreList cube_cores, vector_cores; /* that it has taken */
    int64_t core_cycles;
    TaskReport report;
    Transit *transit; /* of a task on the links */

    /* Each of these is NULL unless fast timing sets it. */
    Recording *recording;
    Waves *waves;
    Counters *core_counters;  /* with `waves`: by block, and then by the cores of its group */
    const Counters *repeated; /* the part of the report's counters that was not executed */
};

typedef struct {
    const Uop *uop;
    int64_t address; /* in GM */
    int64_t cycle;   /* when it entered the queue, and later when it left */
} Slot;

typedef struct {
    Slot *slots;
    uint64_t head, tail;
    int64_t free;      /* when the next instruction can start */
    int64_t done;      /* when all so far are complete */
    int64_t applied;   /* when the last instruction's values are applied */
    int64_t accounted; /* its states are counted up to here */
    int64_t issued;    /* of the transfer under way */
    Slot transfer;     /* with its start; `uop` is NULL when there is none */
    Activity interval; /* the latest interval, which the observer has yet to see */
} Unit;

typedef struct {
    int64_t cycle; /* when it was raised, or lowered */
    bool is_up;
    bool holds_setter;
} Flag;

/* The unit flags of L0C, one for each fractal. */
typedef struct {
    Flag *fractals;
    bool used;
    int64_t empty_base, empty_bytes; /* a range that the cube has already found empty */
} UnitFlags;

typedef struct {
    int sent[SIGNAL_MODES][SIGNAL_IDS]; /* and not yet delivered */
    int count[SIGNAL_IDS];
    int64_t arrivals[SIGNAL_IDS][SIGNAL_COUNTER_LIMIT]; /* oldest first */
} Signals;

typedef struct {
    int64_t line;
    int owner; /* the ticket, plus one, of the task that read the line */
} CachedLine;

typedef enum {
    SCALAR_OFF,
    SCALAR_RUNNING, /* or waiting for something that will set its bit in `ready` */
    SCALAR_ASLEEP,  /* until an event */
} ScalarState;

typedef struct Core Core;
struct Core {
    int index;
    TaskInstance *instance; /* NULL when it is free */
    Counters *counters;
    unsigned ready;       /* a bit for each unit that may be able to go on */
    unsigned full_queues; /* the bit of the unit whose queue the scalar unit waits for, or 0 */
    bool watched;         /* its Uops go to sim/watch.c */
    bool reported;        /* and its instructions to the observer */

    ScalarState state;
    Op *ops, *op;
    int64_t cycle; /* the scalar unit's own time */
    int quantum;   /* instructions before it must let the clock catch up */
    /* In an unrolled loop, the registers stay as they were when it was entered. */
    const Unrolled *unrolled; /* or NULL */
    const UnrolledStep *step;
    int arithmetic_done; /* of that step */
    int64_t registers[REGISTER_COUNT];
    Unit units[PIPE_COUNT];

    Flag *flags;
    int flags_up;
    UnitFlags unit_flags;
    Signals *signals; /* these three are made when first needed */
    CachedLine *data_cache;
    Memories *memories;
    uint64_t translated; /* a bit for each argument, modulo 64, whose pages the TLB holds */
    Heap waiting;        /* its Effects, by cycle */

    int group;
    Core *leader; /* the first core of its group */
    int running;  /* in a leader: the group's cores that have not ended the block */
    int64_t block, subblock;
    int64_t block_start, task_cycles;
};

typedef struct {
    int id;
    int last_ticket;
    int last_launch, last_keeper; /* tickets too; a keeper is a launch that has a kept tensor */
    VEC(int) waits;               /* tickets that the stream's next task waits for */
} Stream;

/* An instruction whose values are yet to be applied. */
typedef struct {
    Core *core;
    const Op *op;
    Pipe pipe;
    int64_t address, gm_span;
    Insn insn;
} Effect;

typedef struct {
    ValueEngine *engine;
    Heap stores;                /* to GM; each also waits on its core */
    VEC(ArgumentRange) sources; /* cover the loads from GM that wait */
    VEC(Effect) pool;
    VEC(int) spare;
    int64_t serial;
} Effects;

typedef struct {
    VEC(Runs) ranges; /* those from `next` on are still to be read */
    int next;
    int ticket; /* of the task that started last */
    bool is_busy;
} Prefetcher;

typedef struct {
    int64_t *free; /* by link: when the slices so far will have left it */
    Transit *senders[LINK_PORTS];
    int ports_taken;
    VEC(Transit *) transits; /* each is used again once its task has ended */
    int awaiting;            /* how many wait for other devices */
    int due;                 /* how many are running, or have their start scheduled */
    int64_t load;            /* the share of DRAM's rate that those take, in coarse steps */
} Links;

/* The calls into fast timing. */
typedef struct {
    /* As any task starts. Returns true if it repeats an earlier kernel, and is not to be executed.
     */
    bool (*start_task)(Device *device, TaskInstance *instance, bool engine_was_busy);
    void (*end_task)(Device *device, TaskInstance *instance);

    const struct Pattern *(*find_pattern)(Device *device, const Access *gm, bool bypass);
    /* Takes the place of transfer_look_up. */
    void (*look_up)(Device *device, const Core *core, const Slot *transfer, Traffic *traffic);
    /* These report each other use of L2: by a kernel, by the prefetch engine beside it, or by
     * others. */
    void (*note_access)(Device *device, const TaskInstance *instance, const Access *gm, bool bypass,
                        int64_t address);
    void (*note_load)(Device *device, const TaskInstance *instance, int64_t address, DType type);
    void (*note_prefetch)(const TaskInstance *instance, Runs part);
    void (*note_range)(Device *device, int64_t address, int64_t bytes, bool is_written);
    void (*note_stale)(Device *device, double dirty_share);

    /* This may set the kernel's `waves`. The calls after it are only for a kernel that has them. */
    void (*start_kernel)(Device *device, TaskInstance *instance);
    /* A scalar unit has come to OP_TRIP. Its registers may change. */
    void (*end_trip)(Device *device, Core *core);
    void (*end_transfer)(const Core *core, Pipe pipe, int64_t cycle);
    void (*end_block)(Device *device, Core *core);
    /* Completes the report's counters, and sets its `repeated_cycles`. */
    void (*end_kernel)(Device *device, TaskInstance *instance);
} FastHooks;

struct Device {
    Arena *arena;
    Arena task_arena;       /* emptied whenever the device is idle */
    Arena older_task_arena; /* serves only tickets below `older_tasks_end` */
    int older_tasks_end;
    Arena wave_arena; /* serves the Waves of one kernel */
    Fast *fast;       /* NULL in exact timing */
    const FastHooks *fast_hooks;
    Chip chip;
    RunOptions options; /* with no zero among its limits; its observer and monitor follow */
    Observer observer;
    Monitor monitor;
    bool monitored;
    int64_t uncounted_instructions; /* executed before the instruction limit was last renewed */

    int64_t now;
    Heap events;
    Error *error; /* where the running API call wants its error */
    bool failed;

    Decoder decoder;
    Unroller unroller;
    Core **cores; /* each is made when first used */
    int core_count;
    uint64_t slot_mask;
    L2 *l2;
    Fabric fabric;
    Prefetcher prefetcher;
    Links links;
    Regions regions;
    Effects effects;
    int64_t aicpu_free;
    int64_t dvpp_free;
    int64_t host_link_free[2]; /* out of the device, and into it */

    VEC(Stream) streams;
    VEC(TaskInstance *) instances; /* from `first_ticket` on */
    int first_ticket;
    int tasks_ended;
    int tasks_due;                /* that are running, or whose start is scheduled */
    VEC(TaskInstance *) unplaced; /* launched kernels that want more cores */

    int64_t instructions, next_progress;
    Counters counters;
};

/* device.c */

enum {
    EVENT_SUBJECT_BITS = 32
};

static inline void schedule(Device *device, int64_t cycle, EventKind kind, int subject) {
    HeapEntry event = {cycle, (int64_t)kind << EVENT_SUBJECT_BITS | subject};
    heap_push(device->arena, &device->events, event);
}

void report_progress(Device *device);
/* Makes the core when it is first asked for. */
Core *core_at(Device *device, int index);

/* streams.c: a task from its start to its end */

TaskInstance *instance_of(const Device *device, int ticket);
void instance_start(Device *device, TaskInstance *instance);
void instance_end(Device *device, TaskInstance *instance);

/* For a task that is starting: whether every other task has ended, or waits for this one. */
static inline bool instance_is_alone(const Device *device) {
    return device->tasks_due == 1;
}

/* blocks.c: assigns a kernel's blocks to cores */

void kernel_find_arguments(Device *device, TaskInstance *instance);
void kernel_start(Device *device, TaskInstance *instance);
void kernel_launched(Device *device, TaskInstance *instance);
void block_ended(Device *device, Core *core);
/* The cores of a group, the cube core first. Returns how many. */
int group_cores(const Device *device, GroupKind kind, int group, int cores[static MAX_GROUP_CORES]);

/* prefetch.c */
void prefetch_queue(Device *device, const TaskInstance *instance);
void prefetch_continue(Device *device);
/* These two stand in for the engine's work beside a repeated kernel. The first takes bytes from the
 * first range of its queue, and the second has it go on without a pause. */
void prefetch_drop(Device *device, int64_t bytes);
void prefetch_resume(Device *device);

/* The engine's port follows those of the cores' pipes. */
static inline int prefetch_port(const Device *device) {
    return device->core_count * PIPE_COUNT;
}

/* link_transit.c */
/* Call this with 1 as any task becomes due, and with -1 as it ends. */
void links_count_due(Device *device, const TaskInstance *instance, int change);
void link_start(Device *device, TaskInstance *instance);
void link_continue(Transit *transit);
void link_slice_arrived(Device *device, const Arrival *arrival);
void links_close(Device *device);

static inline int first_link_port(const Device *device) {
    return prefetch_port(device) + 1;
}

/* side_engines.c */
void aicpu_start(Device *device, TaskInstance *instance);
void copy_start(Device *device, TaskInstance *instance);
void side_task_end(Device *device, TaskInstance *instance);

/* scalar.c and scalar_memory.c */

void scalar_run(Device *device, Core *core);
/* Makes a Uop that the decoder lacks. NULL when the operands are not legal. */
const Uop *scalar_make_uop(Device *device, Op *op, const int64_t *registers, Error *error);
/* Runs one-cycle arithmetic and branches, up to `budget` of them, and returns how many. */
int scalar_compute(Core *core, int budget);
/* Executes an instruction that scalar_compute leaves out, and that needs no memory. False if it is
 * no such instruction, or if it fails. */
bool scalar_evaluate(Core *core, const Op *op);
/* What ld_gm would load. */
int64_t scalar_peek(const Device *device, int64_t address, DType type);
/* Sleeps until the clock reaches the scalar unit's time. False when it is already there. */
bool scalar_await_clock(Device *device, Core *core);
/* Executes the scalar load or store at `core->op`. Returns false if it must be tried again. */
bool scalar_access(Device *device, Core *core);

/* unroll.c. For a core that has come to OP_LOOP; NULL if it must interpret the loop. */
const Unrolled *unroller_find(Device *device, const Core *core);

/* pipes.c */

/* Runs the units in `core->ready`, and any units that they unblock, until all are blocked. */
void core_run(Device *device, Core *core);
/* These return false if the flag is not yet in the state that they need. `cycle` is when the flag
 * goes up, or when the wait starts; flag_lower moves it to the wait's end. */
bool flag_raise(Device *device, Core *core, const Uop *uop, int64_t cycle);
bool flag_lower(Device *device, Core *core, const Uop *uop, int64_t *cycle);

/* unit_flags.c */

/* Delays `start` as the uop's unit flag demands. False when that is not yet known. */
bool unit_flag_await(Device *device, Core *core, const Uop *uop, int64_t *start);
/* If the uop flips its fractals' flags, spreads the flips evenly from `first` to `last`. */
void unit_flag_flip(Core *core, const Uop *uop, int64_t first, int64_t last);
/* When a uop's values are applied. With the unit flag, the next mad may overwrite L0C before the
 * Fixpipe ends, so the Fixpipe reads the sums as soon as the cube has made them. */
int64_t unit_flag_effect_cycle(const Core *core, const Uop *uop, int64_t start, int64_t end);
void unit_flag_reset(const Chip *chip, UnitFlags *flags);

/* transfers.c */

/* The index of the first of the ranges that holds these bytes, or -1. */
int range_holding(const ArgumentRange *ranges, int count, int64_t address, int64_t bytes);
/* Whether a range lies within one of the task's tensors. If not, the run fails. */
bool transfer_in_bounds(Device *device, Core *core, Pipe pipe, int64_t address, int64_t bytes);
L2Use transfer_use(const Access *gm);
/* Passes a transfer's lines through L2, and adds to `traffic`. */
void transfer_look_up(Device *device, const Access *gm, bool bypass, int64_t address,
                      Traffic *traffic);
/* What the TLB adds to the latency of an access to one of the task's arguments. */
int64_t translation_cycles(const Chip *chip, Core *core, int argument);
void transfer_start(Device *device, int port);
void transfer_arrived(Device *device, const Arrival *arrival);
void count_traffic(const Chip *chip, Counters *counters, L2Use use, const Traffic *traffic);
/* The same for a copy, whose requests move this many bytes of their lines. */
void count_transfer(const Chip *chip, Counters *counters, const Access *gm, const Traffic *traffic);
int64_t transfer_request_bytes(const Chip *chip, const Access *gm);

/* signals.c */

void signal_schedule(Device *device, const Core *core, const Uop *uop, int64_t cycle);
void signal_sent(Device *device, int subject);
/* When the next signal with this id came or will come. False when that is not yet known. */
bool signal_take(Core *core, int id, int64_t *cycle);

/* effects.c: values */

/* The core's scratchpads. NULL when the host cannot hold them, and the run then fails. */
Memories *effects_memories(Device *device, Core *core);
void effects_defer(Device *device, Core *core, const Slot *slot, int64_t cycle);
/* Applies the stores to GM that are due by the clock. */
void effects_store(Device *device);
/* Applies those stores, and all that is due on the core. A NULL core means every core. */
void effects_flush(Device *device, Core *core);

/* watch.c: the observer and the monitor */

void watch_interval(Device *device, Core *core, Pipe pipe, UnitState state, int64_t start,
                    int64_t end);
void watch_finish(Device *device);
/* Shows the observer the `repeated_cycles` with which a kernel has just ended. */
void watch_repeat(Device *device, const TaskReport *report, const Counters *repeated);
Insn slot_insn(const Slot *slot);
void watch_issue(Device *device, const Core *core, const Slot *slot);
/* Shows the probes an instruction whose values are about to be applied. */
void watch_values(const Device *device, const Core *core, Pipe pipe, const Op *op, const Insn *insn,
                  const Memories *memories, int owner);
/* These two take a resolved instruction. */
void watch_execute(Device *device, const Core *core, Pipe pipe, const Op *op, const Insn *insn);
void watch_report(Device *device, const Core *core, Pipe pipe, const Op *op, const Insn *insn,
                  const int64_t issue_start_end[static 3]);
/* watch_execute and watch_report, for an instruction that is still in its queue. */
void watch_slot(Device *device, const Core *core, const Slot *slot, int64_t start, int64_t end);

/* Counts a unit's cycles from `start` to `end` in one state, skipping cycles already counted. */
static inline void account(Device *device, Core *core, Pipe pipe, UnitState state, int64_t start,
                           int64_t end) {
    Unit *unit = &core->units[pipe];
    start = max_i64(start, unit->accounted);
    unit->accounted = end > start ? end : unit->accounted;
    core->counters->unit_cycles[pipe][state] += max_i64(end - start, 0);
    if (device->observer.activity && end > start)
        watch_interval(device, core, pipe, state, start, end);
}

/* faults.c */

/* Fails the run with the error that is in `device->error`, placed at an instruction. */
void fault_at(Device *device, const Core *core, Pipe pipe, const Op *op);
void fault_deadlock(Device *device);

#endif
