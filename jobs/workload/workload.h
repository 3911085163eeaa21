/* Turns what the user named, a file or an expression, into a verified program for the chosen chip,
 * and binds the inputs that were given for it. Every job that runs something starts here. */
#ifndef JOBS_WORKLOAD_WORKLOAD_H
#define JOBS_WORKLOAD_WORKLOAD_H

#include "jobs/context.h"
#include "jobs/tensors.h"

typedef enum {
    WORKLOAD_MODEL,
    WORKLOAD_PROGRAM,
    WORKLOAD_ASSEMBLY, /* or tile IR */
    WORKLOAD_KERNEL,   /* Ascend C, or a caller's builder */
    WORKLOAD_ROWS,     /* a topology or a profile, which only rows_prepare takes */
} WorkloadKind;

typedef struct {
    const char *name; /* the path or the expression */
    WorkloadKind kind;
    Program *program;
    Ports ports;
    const Tensor **inputs; /* for each input port, the tensor that was given or NULL */
    Names notices;
    Dimensions dimensions; /* a model's symbolic dimensions, as they were bound */
    struct Rows *rows;     /* NULL unless the kind is WORKLOAD_ROWS */
    bool is_from_cache;
} Workload;

/* A model that is ready to be compiled for any chip. Compiling only reads it. */
typedef struct PreparedModel {
    const Model *model;
    Names notices;
} PreparedModel;

/* Appends a line for the user, formatted as by printf. */
#define notices_add(arena, notices, ...) vec_push(arena, notices, arena_printf(arena, __VA_ARGS__))
/* Appends a copy of each line that is not there yet. */
void notices_merge(Arena *arena, Names *notices, const Names *more);

/* The kind follows from the file's suffix. */
WorkloadKind workload_kind(Source source);
const char *workload_name(Source source);
/* The file that holds the workload: its path, or the config in that folder. */
const char *workload_file(Arena *arena, Source source);

/* Prepares the context's workload as this kind, or as the kind that its suffix tells. */
bool workload_prepare_as(VinciContext *context, WorkloadKind kind, Workload *workload);
bool workload_prepare(VinciContext *context, Workload *workload);
/* The same, but each kernel that comes from tile IR keeps its text and its named buffers. */
bool workload_prepare_with_tiles(VinciContext *context, Workload *workload);

/* The inputs that were given, by position, for loading another copy of the model. */
GivenInputs workload_given_inputs(Arena *arena, const Workload *workload);
/* Records in the program which model it was compiled from, and gives its inputs their stand-ins:
 * the seeded values to use when the user gives none. */
void workload_note_origin(Program *program, const Model *model, Precision precision);

LoadOptions workload_load_options(const Settings *settings, Source source);
/* The tensors in `given` may bind the model's symbolic shapes. */
Model *workload_load_model(VinciContext *context, Source source, const GivenInputs *given);
/* Loads the context's model and runs the graph passes. Their notices and log join `notices`. */
Model *workload_simplify_model(VinciContext *context, const GivenInputs *given, Names *notices);
/* The same, and then applies the precision. */
bool workload_prepare_model(VinciContext *context, const GivenInputs *given,
                            PreparedModel *prepared);
/* Loads and simplifies another copy of a model. It writes no dumps, and returns NULL without an
 * error on any failure. */
Model *workload_reload_quietly(Arena *arena, const Settings *settings, const LoadOptions *options);

/* programs.c. These two are workload_prepare_as for the kinds that need no compiler. */
bool workload_prepare_program(VinciContext *context, const GivenInputs *given, Workload *workload);
bool workload_prepare_kernel(VinciContext *context, const GivenInputs *given, Workload *workload);
/* Records Ascend C, or finishes a builder's kernel, for the chip of --chip and --set. */
Program *workload_load_kernel(VinciContext *context, Source source, const GivenInputs *given,
                              Names *notices);
/* Loads a compiled program, assembly or tile IR. The program keeps the chip that it names, unless
 * `obeys_chip` lets --chip and --set change it. If the file has several buckets, the one that fits
 * the inputs and the settings is returned. */
Program *workload_load_program(VinciContext *context, const char *path, WorkloadKind kind,
                               bool obeys_chip, const GivenInputs *given, Names *notices);

/* The chip that --chip and --set describe. */
bool workload_load_chip(VinciContext *context, Chip *chip);
/* Applies --set to a chip, and validates the result. */
bool workload_change_chip(VinciContext *context, Chip *chip);
/* Adds the chip's own notice, if it has one. */
void workload_note_chip(VinciContext *context, Names *notices);
/* Starts the job's JSON document with the keys that every program has. */
void workload_describe(VinciContext *context, const Workload *workload);

/* buckets.c. Compiles each --bucket. The workload's program is the first, and links to the rest. */
bool buckets_compile(VinciContext *context, Workload *workload);
/* Unlinks and returns the bucket that the inputs, --shape and --dim ask for. NULL if none fits. */
Program *buckets_pick(VinciContext *context, Program *first, const GivenInputs *given,
                      Names *notices);
/* Whether the program has the extents of each --dim. */
bool bucket_has_dims(Arena *arena, const Program *program, const Strings *dims);

/* decisions.c. Applies --assume to the program's Ifs and Loops. */
bool decisions_assume(VinciContext *context, Workload *workload);
/* Adds a notice for each assumption that the data might overturn. */
void decisions_explain(VinciContext *context, Workload *workload);

/* sizes.c. `error` says why the graph did not compile. If larger memories would mend that, the
 * error is rewritten to name their sizes. */
void sizes_advise(Arena *scratch, const Graph *graph, const Chip *chip,
                  const CompileOptions *options, Error *error);

/* ---- parallel.c: compiling for several chips ---- */

/* Whether the settings ask for several chips, or for micro-batches. */
bool parallel_is_asked_for(const Settings *settings);
/* Whether the import divides the batch. It does so for a training step under dp alone, so that a
 * BatchNormalization sees only its own share. */
bool parallel_is_by_import(const Settings *settings);
/* Shards the model unless it has collectives of its own, and compiles each stage. */
Program *parallel_compile(VinciContext *context, const Model *model, const Chip *chip,
                          const CompileOptions *options, Names *notices);
/* Adds to the context's error the splits that would divide the model and fit, over this many
 * chips or else the nearest counts. On one chip it does so only if the model is too large.
 * If the import has divided the batch, the model is loaded again, and `graph` may be NULL. */
void parallel_suggest(VinciContext *context, const Graph *graph, const Chip *chip, int chips);
/* Up to `most` of those splits, for this many chips. */
typedef VEC(Parallelism) Parallelisms;
Parallelisms parallel_list_splits(Arena *arena, const Settings *settings, const Graph *graph,
                                  const Chip *chip, int chips, int most);
/* Fails if the settings ask for several chips, which `what` cannot take. */
bool parallel_refuse(VinciContext *context, const char *what);

/* ---- pictures.c: inputs that are given as picture files ---- */

/* Decodes and converts these files, by the steps of --picture, to fill `input`. Its type and shape
 * must be set. */
bool pictures_evaluate(Arena *arena, VinciContext *context, const Strings *paths, const char *name,
                       Tensor *input);
/* The files that --input gives for this input, in order. */
Strings pictures_given_for(Arena *arena, const Settings *settings, const char *name);

/* Computes on the host each of the workload's inputs that pictures were given for. */
bool pictures_bind(VinciContext *context, Workload *workload);
/* Adds tasks with which the program makes those inputs itself, on a separate stream. */
bool pictures_add_tasks(VinciContext *context, Workload *workload);

/* ---- precision.c: applying --precision to a model ---- */

/* Whether the program will depend on the values of the inputs. */
bool precision_reads_values(const VinciContext *context);
/* Takes a simplified model. Under `mixed` it marks what stays in float32. Under `fp16` it warns of
 * the small constants that are out of range. */
bool precision_prepare(VinciContext *context, Model *model, Names *notices);
/* Under `fp16`, warns of the tensors that float16 does not serve on the workload's inputs.
 * Returns the first warning, or NULL. */
const char *precision_warn(VinciContext *context, Workload *workload);
/* Adds a notice for each type that the AI Core lacks and the AI CPU therefore emulates. */
void precision_note_emulation(Arena *arena, const Program *program, Names *notices);

/* ---- narrow.c ---- */

bool narrow_check_chip(const NarrowOptions *options, const Chip *chip, Error *error);
void narrow_note(Arena *arena, const Settings *settings, const Graph *graph, const Program *program,
                 Names *notices);

/* ---- samples.c: the inputs from which `quantize` and mixed precision learn ranges ---- */

typedef struct {
    VinciContext *context;
    Strings paths; /* a folder or a picture for each sample */
} Samples;

/* A folder that holds an input_0 is one sample. Otherwise each such folder within it, and each
 * picture, is a sample. If `folder` is NULL, --input and the stand-ins make the only sample. */
bool samples_find(VinciContext *context, const char *folder, Samples *samples);
int samples_count(const Samples *samples);
/* The folder of a sample, or NULL if the sample is not a folder. */
const char *samples_folder(const Samples *samples, int index);
/* Reads one sample's tensors, and adds those of --input unless it comes from --samples. */
bool samples_read(Arena *arena, const Samples *samples, int index, GivenInputs *given);
/* Calls `visit` with each sample's values for the model's inputs, reporting progress as `stage`.
 * The values last only for the call, as does whatever it puts in `scratch`. */
typedef bool SampleVisitor(void *user, Arena *scratch, const Tensor *inputs, Error *error);
bool samples_visit(const Samples *samples, const Model *model, const char *stage,
                   SampleVisitor *visit, void *user);
/* A SampleVisitor whose `user` is a Ranges. */
SampleVisitor samples_observe_ranges;
/* The values of one input: `given` if there is one, else its pictures, else its stand-in. */
bool samples_input(Arena *arena, VinciContext *context, const Model *model, int position,
                   const Tensor *given, Tensor *input);

/* The compile cache: a file for each compiled model, found by a key of everything that the program
 * depends on. A fault in the cache never fails a job, which then compiles without it. */
#define CACHE_SUFFIX ".vinci-cache"

typedef struct {
    Arena memory;
    const char *folder;
    const char *path; /* of the entry; NULL when this compile is not to be cached */
    const char *key;
    /* The model's file, if it has one. */
    const char *model_path;
    const uint8_t *model;
    size_t model_bytes;
    uint64_t model_hash;
} CacheSlot;

/* Finds the slot of the context's model. The caller must close the slot. */
void cache_open(CacheSlot *slot, VinciContext *context, const Chip *chip, const GivenInputs *given);
void cache_close(CacheSlot *slot);

/* Sets the workload's program and notices, if there is a valid and current entry. */
bool cache_fetch(VinciContext *context, const CacheSlot *slot, Workload *workload);
void cache_store(VinciContext *context, CacheSlot *slot, const Model *model, Workload *workload);

#endif
