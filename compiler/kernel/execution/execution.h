/* The execution plan: which stream each task runs on, and where each tensor lies in GM.
 *
 * Streams are assigned first, from the flow of data alone. Tensors then share an address only where
 * the streams and their events already order every use, so memory never adds an event. */
#ifndef COMPILER_KERNEL_EXECUTION_EXECUTION_H
#define COMPILER_KERNEL_EXECUTION_EXECUTION_H

#include "compiler/kernel/execution/estimates.h"
#include "compiler/kernel/propose/planner.h"

/* Moves the tensors that gain by it into L1 or UB, and schedules the kernels that this affects
 * again. It comes before the program is emitted. */
void execution_choose_homes(const PlanRequest *request, Arena *scratch, Plan *plan);

/* updates.c: lets a training step write each new weight over the old one. */
void execution_update_in_place(Arena *arena, Arena *scratch, const Graph *graph, Plan *plan);

/* `program` was emitted from `plan`. Sets its tasks' streams, waits and estimated DRAM
 * traffic, gives tensors their addresses, and drops those that no task uses. */
bool execution_plan(Arena *arena, Arena *scratch, const CompileOptions *options, const Graph *graph,
                    const Plan *plan, Program *program, Error *error);

/* ---- The steps ---- */

/* How a kept tensor is shared among the cores. A zeroed struct leaves it whole, and its kernels as
 * they are. With one part it is whole too, but its kernels must move to one core. */
typedef struct {
    int64_t parts;
    int64_t step;         /* the bytes from one part to the next, as the tensor would lie in GM */
    int64_t spared_bytes; /* of the other parts */
    bool has_gaps;        /* the parts would be interleaved in GM */
    View part;
} TensorCut;

typedef struct {
    Arena *arena, *scratch;
    ProblemTable *problems;
    Map divided; /* by problem, way and count of parts */
} Divider;

/* The most equal parts that the cores and the tensor's outermost axis allow. */
TensorCut cut_tensor(const Chip *chip, const ProgramTensor *tensor, bool may_take_rows);
/* Makes a kernel take only its core's part of an argument that is cut so. False if it cannot. */
bool divide_kernel(Divider *divider, PlanKernel *kernel, int argument, const TensorCut *cut);

/* Whether an argument comes from L2, or goes no further than L2. */
bool kernel_stops_in_l2(const PlanKernel *kernel, int index);
/* A lower bound on kept_cost for a kernel that is divided into this many parts to keep `tensor`. */
int64_t kept_bound(const Chip *chip, const Plan *plan, const PlanKernel *kernel, int tensor,
                   int64_t parts);
/* The schedule and the estimate of a final kernel, beside the tensors that are kept so far. */
bool kept_cost(const Chip *chip, CostModel costs, const PlanKernel *kernel, KernelCost *cost,
               Error *error);

/* For each task, the earlier tasks that must end before it starts, latest first. */
TaskList *execution_dependences(Arena *scratch, const Program *program, const Graph *graph,
                                const Plan *plan);

typedef struct {
    int count;
    bool is_greedy;
    const int *given; /* if not NULL, the stream of each task */
} StreamPolicy;

/* Gives collectives a stream of their own, and sends another, wherever enough other work can run
 * beside them. The count is 1 if that is nowhere. */
StreamPolicy execution_find_overlaps(Arena *scratch, const Program *program,
                                     const TaskList *dependences);

/* The waits are put in `arena`. */
void execution_assign_streams(Arena *arena, Arena *scratch, StreamPolicy policy,
                              const TaskList *dependences, Program *program);

/* Returns the bytes of GM that the program needs. */
int64_t execution_place_tensors(Arena *scratch, const Plan *plan, bool reuses, Program *program);

/* ---- Live ranges: when each tensor is in use. With several streams, tasks are only partly
 * ordered, so a point in the program is a vector clock, with one entry for each stream. ---- */

/* On each stream, the tasks whose index is below this have ended. */
typedef struct {
    int below[MOST_PLANNED_STREAMS];
} VectorClock;

void vector_clock_join(VectorClock *clock, const VectorClock *other, int streams);
bool vector_clock_includes(const VectorClock *clock, const VectorClock *other, int streams);

typedef struct {
    bool is_used;
    int first_task, last_task;
    VectorClock before; /* has been reached whenever a use starts */
    VectorClock end;    /* is reached once every use has ended */
    bool spans_trips;   /* it lasts from one trip of a loop to the next */
} LiveRange;

typedef struct {
    int streams;
    VectorClock *after_task; /* by task: the clock when that task has ended */
    LiveRange *of_tensor;
} LiveRanges;

LiveRanges live_ranges_find(Arena *arena, const Program *program);
/* False only if all uses of one range are ordered before all uses of the other. */
bool live_ranges_overlap(const LiveRange *a, const LiveRange *b, int streams);
/* Makes `live` cover the uses of `other` too. */
void live_range_extend(LiveRange *live, const LiveRange *other, int streams);

/* ---- The forecast: when tasks end while they share the chip. A task needs a share of each
 * resource to run at its own pace, and slows down where earlier tasks have left it less. ---- */

typedef enum {
    RESOURCE_CUBE_CORES, /* a coupled core counts as a cube core */
    RESOURCE_VECTOR_CORES,
    RESOURCE_AICPU,
    RESOURCE_LINKS,
    RESOURCE_DRAM,
    RESOURCE_COUNT,
} Resource;

/* A stretch of time in which the use of resources is constant. It ends where the next starts. */
typedef struct {
    double start;
    double taken[RESOURCE_COUNT];
} Period;

typedef struct {
    Arena *arena;
    const Program *program;
    VEC(Period) periods; /* the last period is endless and idle */
} Forecast;

Forecast forecast_create(Arena *arena, const Program *program);
/* The cycle at which the task would end if it were launched at `start`. */
double forecast_end(const Forecast *forecast, const Task *task, double start);
/* The same, and takes its share of the resources. */
double forecast_add(Forecast *forecast, const Task *task, double start);

#endif
