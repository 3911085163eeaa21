/* A compiled program, which the compiler makes and the simulator runs: kernels of instructions,
 * tensors at addresses in GM, and the tasks that launch the kernels. It all lives in one arena. */
#ifndef ISA_PROGRAM_H
#define ISA_PROGRAM_H

#include "base/hostops/chips.h"
#include "base/text.h"
#include "base/view.h"
#include "isa/isa.h"

enum {
    GM_ALIGNMENT = 512
};

typedef VEC(Insn) Code;

/* A named range of a scratchpad, whose slots follow one another. */
typedef struct {
    const char *name;
    Space space;
    DType type; /* DTYPE_NONE if it is plain bytes */
    int64_t address, slot_bytes;
    int slots;
} KernelBuffer;

typedef VEC(KernelBuffer) KernelBuffers;

/* A coupled core runs the one code that is not empty. On a separated chip a block is a cube core,
 * a vector core, or with both codes a cube core and all its vector cores. */
typedef struct {
    const char *name;
    Code cube;
    Code vector;
    /* If they were kept: its tile IR as text, before and after legalising, and its buffers. None of
     * these is stored. */
    const char *operations, *tiles;
    KernelBuffers buffers;
} Kernel;

bool kernel_has(const Kernel *kernel, Opcode opcode);

typedef enum {
    TENSOR_INPUT,
    TENSOR_OUTPUT,
    TENSOR_CONSTANT,
    TENSOR_TEMPORARY, /* in the workspace, where tensors that are never live together overlap */
    /* A kept tensor stays in a scratchpad from launch to launch, and its address is one there. */
    TENSOR_IN_L1,
    TENSOR_IN_UB,
    TENSOR_ROLES,
} TensorRole;

/* Marks an output as the count of another output's axis (base/hostops/counts.h). */
typedef struct {
    bool is_set;
    int output; /* among the outputs, from 0 */
    int axis;
} CountedAxis;

/* How a program is spread over tp x pp x dp chips. A zero means 1. The chips of a stage are
 * numbered by replica, and within a replica by tensor rank; each `ep` in a row share out the
 * experts. */
typedef struct {
    int tp, pp, dp, ep;
    int micro_batches;
} Parallelism;

Parallelism parallelism_filled(Parallelism parallelism);
int parallelism_chips(const Parallelism *parallelism);
int parallelism_stage_chips(const Parallelism *parallelism);
/* As --parallel takes it, without the parts that are 1. */
const char *parallelism_text(Arena *arena, const Parallelism *parallelism);
/* Checks the limits. The two counts of chips above need this to have passed. */
bool parallelism_verify(const Parallelism *parallelism, Error *error);

enum {
    STAGE_HOST = -1 /* of a whole input or output, of which the chips hold only pieces */
};

typedef VEC(AxisCut) AxisCuts;

/* What a chip's input or output is a part of: a tensor of the host's, which `cuts` divide in turn.
 */
typedef struct {
    int whole;
    int micro_batch;
    AxisCuts cuts;
} TensorPiece;

/* A range of GM, unless it is kept. Inputs and constants are packed into it by `view`, over zeros.
 */
typedef struct {
    const char *name;
    TensorRole role;
    DType type;    /* the model's */
    DType storage; /* the chip's */
    View view;
    int64_t address; /* a multiple of GM_ALIGNMENT */
    int64_t bytes;   /* with any padding that kernels may touch */
    /* A constant's contents, or NULL, or a stand-in: for an input that is not given, or for what
     * the tasks would write here in a run with values. */
    const Recipe *recipe;
    CountedAxis counts;
    int stage;                /* each stage of a pipeline has its own memory */
    const TensorPiece *piece; /* or NULL */
} ProgramTensor;

/* Whether an input or an output is one of the model's own. */
static inline bool tensor_is_port(const ProgramTensor *tensor) {
    return !tensor->piece;
}

static inline Space tensor_space(const ProgramTensor *tensor) {
    if (tensor->role == TENSOR_IN_L1)
        return SPACE_L1;
    return tensor->role == TENSOR_IN_UB ? SPACE_UB : SPACE_GM;
}

static inline bool tensor_is_kept(const ProgramTensor *tensor) {
    return tensor_space(tensor) != SPACE_GM;
}

/* Whether a run without values takes the tensor from its recipe, and not from its writers. */
static inline bool tensor_is_assumed(const ProgramTensor *tensor) {
    return tensor->recipe && (tensor->role == TENSOR_TEMPORARY || tensor->role == TENSOR_OUTPUT);
}

static inline bool tensors_overlap(const ProgramTensor *a, const ProgramTensor *b) {
    return tensor_space(a) == tensor_space(b) && a->stage == b->stage &&
           a->address < b->address + b->bytes && b->address < a->address + a->bytes;
}

typedef enum {
    USE_READ = 1,
    USE_WRITE = 2,
    USE_SCALAR = 4, /* a scalar load reads it, so even a timing-only run needs its values */
} ArgumentUse;

/* A kernel gets the tensor's address plus `offset` bytes. An AI CPU task reads or writes the
 * tensor through the tensor's own view. */
typedef struct {
    int tensor; /* -1 for an AI CPU operator's omitted input or output */
    int64_t offset;
    unsigned use; /* ArgumentUse bits */
    /* For the compiler's own estimates, which take the bytes to be one run that starts this far
     * after `offset`. Neither is stored. */
    int64_t touched_bytes, touched_shift;
} Argument;

/* A range of a tensor that the prefetch engine is to read into L2. It is a hint, and changes no
 * value. A chip without the engine ignores it. */
typedef struct {
    int tensor;
    int64_t offset, bytes;
} Prefetch;

typedef enum {
    TASK_LAUNCH,
    TASK_AICPU,  /* an operator; some run on the image engine or the links instead */
    TASK_BRANCH, /* its argument: the condition */
    TASK_LOOP,   /* its arguments: those of LoopArgument */
    /* Only the runtime makes these. One crosses the host link to or from its argument; with none,
     * it takes no time, and marks a point in its stream. Whoever submits it moves the bytes. */
    TASK_COPY,
} TaskKind;

typedef enum {
    LOOP_TRIP,      /* written before each trip, from 0 */
    LOOP_CONDITION, /* read before each trip; may be omitted */
    LOOP_LIMIT,     /* read likewise, as the most trips; may be omitted */
    LOOP_ARGUMENTS,
} LoopArgument;

/* What a branch or a loop governs: the tasks that follow it. */
typedef struct {
    int body_tasks;     /* of a loop or a then-branch */
    int else_tasks;     /* which follow the body's tasks */
    int64_t most_trips; /* INT64_MAX for no limit */
    /* What a timing-only run takes: the trips, or 1 for the then-branch and 0 for the other. */
    int64_t assumed;
    bool is_fixed; /* shapes rest on `assumed`, so data that decide otherwise end the run */
} Flow;

typedef VEC(const char *) Names;
typedef VEC(int) TaskList;

typedef struct {
    TaskKind kind;
    const char *name; /* unique */
    int stream;       /* of its stage's chips */
    TaskList waits;   /* earlier tasks: each records an event when it ends, and this one waits */
    VEC(Argument) arguments; /* for the AI CPU: inputs, then outputs */

    int kernel;
    int64_t block_dim;
    VEC(Prefetch) prefetches; /* queued as a launch starts, for the tasks after it */
    /* Unless 0, the code was recorded from a run of its source, and so is unrolled. The cores fetch
     * only this many instructions, and a set_flag waits until its flag has been lowered. */
    int64_t recorded_size;
    /* Unless 0, the launch fills kept tensors that last from run to run, so later runs skip it. */
    int is_setup;
    HostOp host;
    Flow flow;

    Names nodes;         /* the model's nodes that it computes... */
    Names ops;           /* ...and their operators */
    int64_t macs;        /* without padding */
    const char *problem; /* such as "matmul 1x64x64x64 float16 nd,nd,nd"; may be NULL */
    const char *schedule;
    int64_t ub_bytes, l1_bytes; /* of each core */
    int64_t estimated_cycles;
    int64_t estimated_dram_bytes;
    bool reads_counts; /* data decide its loops, so it cannot be timed without them; not stored */
    int stage;
} Task;

/* Whether this is an AI CPU task that runs on the image engine instead. */
bool task_is_picture(const Task *task);
bool task_uses(const Task *task, int tensor);
/* Whether it is a collective, or a Send or a Receive between stages. */
bool task_is_on_links(const Task *task);
bool task_is_message(const Task *task);
/* What pairs a Send with its Receive. */
int64_t task_tag(const Task *task);
bool task_is_on_ai_cpu(const Task *task);
/* "aicore", "aicpu", "dvpp" or "link" */
const char *task_engine(const Task *task);
static inline bool task_decides(const Task *task) {
    return task->kind == TASK_BRANCH || task->kind == TASK_LOOP;
}

/* What a program was compiled from. */
typedef struct {
    const char *workload;
    uint64_t model_hash;
    int64_t macs;   /* the model's own, before optimisation */
    int64_t tokens; /* that a language model takes in one run; 0 for other models */
    int imported_nodes;
    int simplified_nodes;
    const char *precision;
    const char *dims; /* its bound symbols, as "batch=1,sequence=128" */
} ProgramOrigin;

typedef struct Program Program;
struct Program {
    Chip chip;
    ProgramOrigin origin;
    VEC(Kernel) kernels;
    VEC(ProgramTensor)
    tensors; /* inputs are in the model's order, and so are outputs; counts follow those */
    VEC(Task) tasks;
    int64_t workspace_bytes;
    Parallelism parallelism;
    bool is_picked;       /* from several buckets; it is not stored */
    Program *next_bucket; /* the same model for other shapes, which a .vom holds after this */
};

/* The tensor behind one of a task's arguments, or NULL if the argument is omitted. */
static inline const ProgramTensor *task_tensor(const Program *program, const Task *task,
                                               int argument) {
    int tensor = task->arguments.items[argument].tensor;
    return tensor < 0 ? NULL : &program->tensors.items[tensor];
}

/* Whether the host holds the inputs and outputs. If not, every chip takes the same inputs, and the
 * first gives the outputs. */
bool program_is_sharded(const Program *program);
/* Whether one device cannot run it alone. */
static inline bool program_is_spread(const Program *program) {
    return parallelism_chips(&program->parallelism) > 1 || program_is_sharded(program);
}

/* The first of a task's arguments whose tensor holds these bytes, or -1. */
int task_argument_at(const Program *program, const Task *task, Space space, int64_t address,
                     int64_t bytes);
bool program_has_setup(const Program *program);
bool task_has_kept_tensor(const Program *program, const Task *task);
/* How many blocks of a launch the chip can run at once. */
int64_t task_most_blocks(const Program *program, const Task *task);

/* Checks all that can be known without running: indices, branch targets, immediate operands, and
 * that `program->chip` has each instruction on the core that runs it. */
bool program_verify(const Program *program, Error *error);

/* These three are for verified programs. The first names the forms of instruction in the program
 * that run although its chip lacks them, or gives NULL. */
const char *program_lacking(Arena *arena, const Program *program);
bool program_has_decisions(const Program *program);
/* For each task, how often it runs in a timing-only run; for a loop, how often it decides. */
double *program_assumed_runs(Arena *arena, const Program *program);

/* What a training step holds, on its fullest chip. It is all zeros for any other program. */
typedef struct {
    int64_t samples;
    int held_inputs; /* the last inputs are weights and state */
    int64_t weight_bytes, gradient_bytes, state_bytes;
    int64_t saved_bytes; /* of the workspace: what one forward pass leaves for its backward pass */
} ProgramTraining;

ProgramTraining program_training(Arena *arena, const Program *program);

/* For --sync: rewrites the code so that each core completes an instruction before it issues the
 * next. Flags then have nothing to order, and are dropped. Source lines are kept. */
void program_serialise(Arena *arena, Program *program);

/* The .vom format, with every bucket. */
bool program_save(const Program *program, const char *path, Error *error);
Program *program_load(Arena *arena, const char *path, Error *error);

/* The .vasm format. `chip` replaces the one that the text names, unless it is NULL. */
const char *program_disassemble(Arena *arena, const Program *program, Error *error);
Program *program_assemble(Arena *arena, const char *text, const char *origin, const Chip *chip,
                          Error *error);
/* The same with each kernel's `tiles` or `operations` in place of its code: the .tile format. */
const char *program_list_tiles(Arena *arena, const Program *program, bool as_operations,
                               Error *error);
/* One instruction, as the assembler reads it. */
const char *insn_text(Arena *arena, const Insn *insn);

/* Adds a program's recipes to the list. Fails when the program cannot be stored, because an
 * operator of a recipe or a task holds a graph. Several programs may share a map `by_contents`,
 * which starts empty, so that equal weights are listed once. Otherwise it is NULL. */
bool recipe_list_add_program(Arena *arena, RecipeList *list, const Program *program,
                             Map *by_contents, Error *error);
/* Makes an empty text with room for `scale` characters for each byte of the recipes' data, so that
 * it is not copied as it grows. */
bool recipe_list_reserve(Arena *arena, const RecipeList *list, int scale, Text *text, Error *error);

#endif
