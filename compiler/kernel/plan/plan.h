/* The kernel graph, or plan: the kernels of a program in order, and the tensors that join them.
 *
 * A plan is a plain value with no code in it, so it can be costed, printed and compared before
 * anything is emitted. A kernel reads some tensors and writes one or more results. A plan may
 * extend another without changing it, which is how alternatives are proposed. */
#ifndef COMPILER_KERNEL_PLAN_PLAN_H
#define COMPILER_KERNEL_PLAN_PLAN_H

#include "compiler/kernel/problem/problem.h"
#include "isa/program.h"

enum {
    NO_TENSOR = -1,
    KEPT_ARGUMENTS = DIVIDED_ARGUMENTS, /* only a kernel's first arguments can be kept */
};

/* Where a tensor lies between the kernels that use it. */
typedef enum {
    HOME_GM,
    HOME_L1,
    HOME_UB,
    HOME_COUNT,
} Home;

static inline Space home_space(Home home) {
    return (Space[]){SPACE_GM, SPACE_L1, SPACE_UB}[home];
}

/* The kept tensors, as one kernel sees them. A zeroed struct has none. */
typedef struct {
    uint64_t arguments[HOME_COUNT]; /* a bit for each of its arguments that has this home */
    int64_t taken[HOME_COUNT];      /* the bytes at the top that its own buffers may not use */
    const Division *division;       /* if each core runs the kernel alone on one part; or NULL */
} Kept;

static inline bool kept_has_arguments(const Kept *kept) {
    return kept->arguments[HOME_L1] || kept->arguments[HOME_UB];
}

Home kept_home(const Kept *kept, int argument);
/* The chip with only the room that the kept tensors leave. For a divided kernel, it is one core
 * with its share of the bandwidths. */
Chip kept_leaves(const Kept *kept, const Chip *chip);

enum {
    /* The leading arguments whose remnants are recorded: the operands of a product. */
    REMNANT_ARGUMENTS = 2
};

/* What L2 is expected to hold as a kernel starts. A zeroed struct is an empty L2. */
typedef struct {
    uint32_t arguments;        /* a bit for each argument that is in L2 */
    uint32_t absorbed;         /* a bit for each result that is still there when the kernel ends */
    int64_t taken_bytes;       /* by earlier lines, except for those that the kernel overwrites */
    double dirty_share;        /* of the earlier lines that the kernel displaces */
    double steady_dirty_share; /* of all the lines that it displaces, its own included */
    /* A remnant is the part of an input that L2 holds at the start, but that the kernel displaces
     * before reading it. Reads that bypass L2 displace nothing, and so they find it. */
    int64_t remnant_bytes[REMNANT_ARGUMENTS];
    int64_t dram_bytes;  /* read and written back, if it passes over each argument once */
    int64_t is_streamed; /* its large inputs are not read again, and L2 has better uses */
    Kept kept;
} Residency;

static inline bool residency_has(Residency residency, int argument) {
    return residency.arguments >> argument & 1U;
}

static inline int64_t residency_remnant(Residency residency, int argument) {
    return argument < REMNANT_ARGUMENTS ? residency.remnant_bytes[argument] : 0;
}

typedef struct {
    /* Its name, arguments, schedule and estimate. The arguments that it writes are its results. */
    Task task;
    const Problem *problem; /* NULL for an AI CPU operator, a branch or a loop */
    const Schedule *forced; /* the keys of its schedule that the compiler did not choose */
    /* A bit for each argument that the last argument may overwrite, element by element. */
    unsigned overwritable;
    int position;     /* the id of the prim that it computes, or else of one that it serves */
    bool bypasses_l2; /* its large inputs do */
    /* In a run that starts with an empty L2, and in one that starts with the inputs there. */
    Residency cold, warm;
} PlanKernel;

/* A kernel that writes `tensor` from this offset touches none of the tensor's other parts. */
typedef struct {
    int tensor;
    int64_t offset;
} Part;

/* An input of the model that lies at the start of one of its outputs, such as a KV cache, or a
 * weight that a training step updates. */
typedef struct {
    int input, output;
} Append;

typedef struct Plan Plan;
struct Plan {
    const Plan *base;           /* the plan that this one extends, or NULL */
    int first_tensor;           /* its own tensors are numbered after those of the base */
    VEC(ProgramTensor) tensors; /* without addresses */
    VEC(PlanKernel) kernels;    /* in an order that is right on one stream */
    VEC(Part) parts;
    VEC(Append) appends;
};

/* The base's tensors count too. */
int plan_tensor_count(const Plan *plan);
ProgramTensor *plan_tensor(const Plan *plan, int tensor);
/* Makes the kernels from `first_kernel` on use tensor `to` wherever they used `from`. */
void plan_replace_tensor(Plan *plan, int first_kernel, int from, int to);

/* The kernel level knows no schedules, so it asks what a kernel would cost. */
typedef struct {
    const Problem *problem;
    const Schedule *forced;
    Residency residency;
    /* The kernel is certain to run. Only then may a tuned schedule replace the default, so that
     * tuning never changes which kernels a model has. */
    bool is_final;
    double dram_share; /* of the bandwidth, for one part of a divided kernel */
} CostQuery;

typedef struct {
    int64_t cycles; /* an estimate */
    const Schedule *schedule;
    const char *schedule_text;
    int64_t scratch_bytes; /* of a tensor that the schedule needs as one more argument */
    /* For each kept argument: the memory that the kernel copies it to or from. */
    const Space *partners;
    int64_t block_dim;
} KernelCost;

/* `estimate` fails with ERROR_CAPACITY if no schedule fits the chip. */
typedef struct {
    bool (*estimate)(void *user, const CostQuery *query, KernelCost *cost, Error *error);
    void *user;
    /* The cycles of one kernel of a proposal, or 0 if it is too long to simulate. May be NULL. */
    int64_t (*simulate)(void *user, const Plan *plan, const PlanKernel *kernel);
    /* A `user` for `estimate` on another thread. It reads what the model knows, which must not
     * change meanwhile, and keeps what it learns in `arena`. */
    void *(*fork)(const void *user, Arena *arena, Arena *scratch);
} CostModel;

/* For a plan with no base. Checks that every kernel has the arguments its problem needs, within
 * their tensors, and reads only what has been written; and that branches and loops nest. */
bool plan_verify(Arena *scratch, const Plan *plan, Error *error);

#endif
