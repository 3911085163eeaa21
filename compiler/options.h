/* What a caller can ask of compile_graph. Any level of the compiler may include this header. */
#ifndef COMPILER_OPTIONS_H
#define COMPILER_OPTIONS_H

#include "isa/program.h"

/* How float32 tensors are kept on the chip. */
typedef enum {
    PRECISION_FP16,
    PRECISION_BF16,
    PRECISION_FP32,
    PRECISION_MIXED, /* float16, except for the values that are marked as wide */
    PRECISION_HF32,  /* float32, which the cube rounds to 11 significant bits as it multiplies */
} Precision;

typedef enum {
    CODEGEN_BEST,
    CODEGEN_VENDOR, /* under the rules of compiler/vendor/rules.def */
} Codegen;

typedef enum {
    LIBRARY_ANY,
    LIBRARY_CATLASS, /* products take only the schedules of compiler/schedule/cube/catlass.def */
} TargetLibrary;

/* Which experts the tokens choose in a run without values. A zeroed struct is `random`. */
typedef struct {
    int64_t is_even; /* the tokens take the experts in turn */
    double skew;     /* otherwise expert i is drawn in proportion to 1 / (i + 1) to this power */
    uint64_t seed;
} ExpertRouting;

typedef enum {
    FORMAT_ND,
    FORMAT_NZ,
    FORMAT_NC1HWC0,
    FORMAT_FRACTAL_Z,
} GmFormat;

/* How an input or an output lies in GM. */
typedef struct {
    GmFormat format;
    int64_t block; /* C0, in elements; 0 for 32 bytes */
} GmLayout;

typedef struct {
    const char *input;
    GmLayout layout;
} InputLayout;

typedef enum {
#define OPTIMISATION(id, ...) id,
#include "compiler/optimisations.def"
#undef OPTIMISATION
} Optimisation;

enum {
    MOST_PLANNED_STREAMS = 16,
    STREAMS_AUTO = -1,
};

/* Simulates a program that the compiler is considering. It returns the cycles, or INT64_MAX if the
 * program cannot run. */
typedef struct {
    int64_t (*cycles)(void *user, Program *program);
    void *user;
} PlanJudge;

/* Simulates one kernel under a schedule that the compiler is considering. False if it cannot run.
 */
struct KernelTrial;
typedef bool KernelJudge(Arena *scratch, struct KernelTrial *trial);

/* Runs independent tasks on the host's processors, and returns when all are done. A task allocates
 * only in the arena that it is given, which is freed as it returns. */
typedef void ParallelTask(void *argument, int index, Arena *scratch);
typedef struct {
    void (*run)(void *user, int count, ParallelTask *task, void *argument);
    void *user;
} Parallel;

typedef VEC(const char *) CompileLog;

/* A zeroed struct gives the defaults. */
typedef struct {
    Precision precision;
    Codegen codegen;
    TargetLibrary target;
    ExpertRouting routing;
    bool has_static_kernels; /* the vendor's are compiled for their shapes, and so read no tiling */
    bool finds_zeros;  /* a task before the program has cleared the filters' gradients, as in a
                          profile */
    unsigned disabled; /* a bit for each Optimisation that is turned off */
    VEC(InputLayout) layouts;
    const View *const *port_views; /* how each input and then each output lies in GM, or NULL */
    /* Images come and go as NC1HWC0, as they do between the layers of a network. */
    bool keeps_images_native;
    GmLayout result_layout;      /* of the first output */
    VEC(const char *) schedules; /* each is "[KERNEL:]KEY=VALUE ..." */
    const char *dump_folder;     /* an existing folder for each level's text, or NULL */
    bool keeps_tiles;            /* each kernel keeps its tile IR, as text */
    int streams;                 /* the most to use, or STREAMS_AUTO; 0 means 1 */
    bool is_greedy;              /* tasks are assigned to streams without regard to their cost */
    bool is_repeated;            /* the program will run many times, back to back */
    Parallelism parallelism;     /* of the chips that will each run the program */
    /* Set by compile_graph: a bit for each TensorRole that the run before leaves in L2. */
    unsigned warm_roles;
    uint64_t vendor_rules;     /* set likewise: a bit for each rule of `codegen` that holds */
    PlanJudge judge;           /* for STREAMS_AUTO; without a judge, estimates alone decide */
    KernelJudge *kernel_judge; /* the same, for the schedules of costly kernels */
    Parallel parallel; /* without one, the compiler uses no threads; no result depends on it */
    struct Memo *memo; /* for kernels that other compiles have built or timed; or NULL */

    const struct TunedSchedules *tuned; /* or NULL */
    struct DistinctKernels *distinct;   /* if not NULL, receives the program's distinct kernels */
    CompileLog *log; /* if not NULL, receives a line for each alternative that was considered */
} CompileOptions;

static inline bool optimises(const CompileOptions *options, Optimisation optimisation) {
    return !(options->disabled >> optimisation & 1U);
}

static inline void run_in_parallel(const CompileOptions *options, Arena *scratch, int count,
                                   ParallelTask *task, void *argument) {
    if (options->parallel.run && count > 1) {
        options->parallel.run(options->parallel.user, count, task, argument);
        return;
    }
    for (int i = 0; i < count; i++) {
        ArenaMark mark = arena_mark(scratch);
        task(argument, i, scratch);
        arena_rewind(scratch, mark);
    }
}

#endif
