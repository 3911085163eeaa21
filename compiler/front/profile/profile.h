/* The front end for the tables of the vendor's profiler, op_summary*.csv and kernel_details.csv.
 *
 * A row records one task: its operator, the shapes, types and formats of its tensors, and its time.
 * Each row becomes a model of a few nodes that does the same work. What the profiler leaves out,
 * such as strides and axes, is inferred from the shapes. */
#ifndef COMPILER_FRONT_PROFILE_PROFILE_H
#define COMPILER_FRONT_PROFILE_PROFILE_H

#include "base/csv.h"
#include "compiler/front/expression/builder.h"
#include "compiler/options.h"

typedef struct {
    Shape shape; /* physical, as the profiler prints it */
    DType type;  /* DTYPE_NONE for an absent tensor */
    GmFormat format;
    bool has_format; /* false if the table's cell was empty */
    bool has_channels_last;
    int64_t age; /* the bytes that tasks have touched since this input was written; 0 if unknown */
} ProfileTensor;

typedef VEC(ProfileTensor) ProfileTensors;

/* What L2 held when the task began. */
typedef enum {
    CACHE_NETWORK, /* what earlier tasks left, which may include the task's activations */
    CACHE_COLD,    /* none of the task's tensors */
    CACHE_LOOP,    /* what earlier repeats of the task left, with several weights taking turns */
    CACHE_EMPTY,   /* nothing at all, as when a run of Vinci's begins */
    CACHE_WARM,    /* the task's inputs and nothing else */
    CACHE_TRACED,  /* the inputs that are young enough, by their ages */
    CACHE_STATE_COUNT,
} CacheState;

extern const char *const cache_state_names[CACHE_STATE_COUNT];

/* The nodes that do a task's work. They are to be compiled with float32 kept. */
typedef struct {
    Exprs outputs;
    const char *expression; /* the same nodes, as -e takes them */
    VEC(InputLayout) layouts;
    GmLayout result_layout;
    Names weights; /* the inputs that no earlier task would have written */
    bool is_on_cube;
    bool is_collective;
    int chips; /* of a collective; 0 unless the row tells */
} TaskModel;

/* Everything that a prediction may depend on. Measurements are kept out of it. */
typedef struct {
    const char *op;
    const char *engine; /* "AI_CORE", "HCCL", ...; may be empty */
    ProfileTensors inputs, outputs;
    const char *attributes; /* "KEY=VALUE;..." */
    int64_t block_dim;      /* 0 when unknown */
    bool is_hf32;
    bool is_static; /* the kernel was compiled for these very shapes */
    bool is_bucket; /* an AllReduce whose size was inferred from the gradients before it */
    CacheState cache;
    TaskModel model; /* empty if the row is skipped */
} ProfileTask;

typedef struct {
    const char *name;
    int line;
    const char *class;   /* the table's own, or else profile_class's */
    const char *skipped; /* why the task cannot be modelled, or NULL */
    ProfileTask task;
    double time_us, ratio[PIPE_COUNT]; /* as measured; NAN where the table has no figure */
    double core_us; /* the part of the time that the ratios are shares of, or NAN */
} ProfileRow;

typedef VEC(ProfileRow) ProfileRows;

/* Whether the table has a profiler's header, perhaps below a title. */
bool profile_recognise(const CsvTable *table);
/* A row that is malformed or cannot be modelled is skipped, and is not an error. `forced_cache`,
 * unless NULL, replaces every row's state of L2. */
bool profile_read(Arena *arena, const CsvTable *table, const CacheState *forced_cache,
                  ProfileRows *rows, Error *error);

/* Three stages of profile_read: filling in missing shapes, setting the inputs' ages, and building a
 * row's model. */
void profile_infer_shapes(Arena *arena, ProfileRows *rows);
void profile_trace(Arena *arena, ProfileRows *rows);
void profile_translate(Arena *arena, ProfileRow *row);

/* The rows that were skipped for one operator and one reason. */
typedef struct {
    const char *op, *reason;
    int rows;
    double time_us, share; /* of the measured time */
} SkippedGroup;

typedef VEC(SkippedGroup) SkippedGroups;

/* The groups are sorted by time, the longest first. */
SkippedGroups profile_skipped(Arena *arena, const ProfileRows *rows);

/* "matmul", "conv", "attention", "elementwise", "layout", "norm", "reduce", "softmax", "pool",
 * "sort", "collective", "gradient", "optimizer" or "other". */
const char *profile_class(const ProfileTask *task);
int64_t profile_tensor_bytes(const ProfileTensor *tensor);
/* The profiler's names for a type ("DT_BF16") and for a pipe ("mac"). */
const char *profile_type_name(DType type);
const char *profile_pipe_name(Pipe pipe);

#endif
