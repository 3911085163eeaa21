/* The front ends: from a file, an expression or messages in memory to a model with static shapes.
 * Each format has a folder here, and load.c picks among them. */
#ifndef COMPILER_FRONT_FRONTEND_H
#define COMPILER_FRONT_FRONTEND_H

#include "compiler/graph/passes/passes.h"
#include "compiler/graph/precision/narrow.h"
#include "compiler/graph/protos.h"
#include "compiler/graph/reference/reference.h"

/* A value that the user gave for an input. It must outlive the model. */
typedef struct {
    const char *name; /* NULL to go by `position` */
    int position;     /* among the inputs that are not initialisers */
    Tensor tensor;
} GivenInput;

/* A model that is already in memory. What is loaded from it borrows from it. */
typedef struct {
    const struct Onnx__ModelProto *proto;
    uint64_t hash;
} ModelMessage;

typedef VEC(const Operator *) Operators;

typedef enum {
    SAMPLING_NONE,
    SAMPLING_GREEDY,
    SAMPLING_RANDOM,
} SamplingKind;

/* How a language model's step chooses the next tokens. A filter of 0 keeps all. */
typedef struct {
    SamplingKind kind;
    int64_t top_k;
    double top_p;
} Sampling;

/* Set `path` or `expression`; the rest may stay zero. */
typedef struct {
    const char *path;       /* .onnx, .onnxtxt, .vk, or a config.json or its folder */
    const char *expression; /* "Relu(float16[4,4])" */
    Strings shapes;         /* each is "NAME:1,3,224,224;NAME:..." */
    Strings dims;           /* each is "NAME=N" */
    bool ignores_unknown_dims;
    /* These bind shapes too. One is taken as a constant only where it decides a shape. */
    VEC(GivenInput) inputs;
    uint64_t seed; /* of the stand-ins for inputs and absent weights */
    NarrowOptions narrow;
    TrainOptions train;
    Sampling sampling;
    bool needs_values;       /* so weights that cannot be decoded are refused */
    int64_t page_size;       /* the tokens in a page of a language model's cache; 0 for no pages */
    const char *definitions; /* a file of the user's own operators and hints */
    Operators operators;     /* more rows for the operator table */
    const ModelMessage *message; /* if set, the path or the expression is only its name */
    const struct Exprs *exprs;   /* if set, the expression only spells these, and is not parsed */
    int chips;                   /* among which its collectives work; 0 means 1 */
} LoadOptions;

/* A .onnx or .onnxtxt file as it stands. */
struct Onnx__ModelProto *model_read(Arena *arena, const char *path, uint64_t *hash, Error *error);
/* The model lives in `arena`. Errors name the workload. */
Model *model_load(Arena *arena, const LoadOptions *options, Error *error);

/* Adds the functions, kernels and hints of a user's definitions file to the library. */
bool definitions_read(struct Library *library, const char *path, Error *error);

/* Reads the rules file of `options`, if there is one, and then does as passes_run. */
bool model_simplify(Model *model, const SimplifyOptions *options, Error *error);

/* As reference_run, for a model on which no pass has run. A .vk kernel is evaluated from its index
 * expressions instead of its graph. */
bool model_reference(Arena *arena, const Model *model, const Tensor *inputs, Tensor *outputs,
                     Error *error);

#endif
