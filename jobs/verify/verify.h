/* The `verify` job: runs a workload with values, and compares its outputs with expected ones. */
#ifndef JOBS_VERIFY_VERIFY_H
#define JOBS_VERIFY_VERIFY_H

#include "jobs/run/run.h"

typedef struct EdgeCase EdgeCase;

/* Compiles, runs and fills in `run->checks`, but records nothing. `edge` may be NULL. */
bool verify_outputs(VinciContext *context, Run *run, EdgeCase *edge);
/* Fails with ERROR_CHECK if an output did not match. */
bool verify_matches(const Run *run);

/* How far an output may be from its expected values. */
typedef struct {
    double tolerance; /* the relative L2 error; it is absolute if every expected value is zero */
    bool is_rounded;  /* its integers come from floats, so some may be one step off */
    /* For each float, the least and the greatest value that rounding was seen to give it. Both may
     * be NULL. */
    double *least, *greatest;
} Allowance;

/* compare.c. Floats must be near in the norm and one by one. Integers, infinities and NaNs must be
 * equal. An element that still holds its filler fails. */
OutputCheck compare_output(Arena *arena, const char *name, const Tensor *actual,
                           const Tensor *expected, Allowance allowed);
/* What an output holds before the run. Each element is far from the expected one. */
void compare_make_filler(const Tensor *expected, Tensor *filler);

/* allowance.c. The fields of an Allowance for one output of an unoptimised graph. */
bool allowance_is_rounded(const Graph *graph, int output);
/* Whether the output is computed through a 16-bit float that the model itself asks for. */
bool allowance_has_small_floats(const Graph *graph, int output);

/* One interpretation of a graph with random errors in place of the chip's rounding. */
typedef struct {
    const Graph *graph;
    const Tensor *inputs;
    int output;
    Precision precision;
    int number; /* an odd trial has the errors of the one before it, with the other sign */
} RoundingTrial;

/* Checks a failed output again after each trial, until rounding explains all its wrong elements. */
OutputCheck allowance_excuse_rounding(Run *run, RoundingTrial trial, const Tensor *expected,
                                      Allowance allowed, OutputCheck check);
/* Excuses nothing, but adds a notice if the model's quantisers alone exceed the tolerance. */
void allowance_note_steps(Run *run, RoundingTrial trial, const char *name, double tolerance);

/* gradients.c. Fills in the checks of a training step that has run. `model` is unoptimised, and is
 * of no further use afterwards. `tolerance` is for the gradients. */
bool gradients_verify(Run *run, const Model *model, const Tensor *inputs, double forward_tolerance,
                      double tolerance, DType storage);

/* region.c. The bounds of some elements of a tensor. Only `shape` is set at first. */
typedef struct {
    Shape shape;
    int64_t count, row_count;
    int64_t first, last;
    int64_t first_column, last_column;
} Region;

/* Elements are added in ascending order. */
void region_add(Region *region, int64_t index);
/* Such as "64 of 200 elements are wrong: the last 32 of each row", if `state` is "wrong". */
const char *region_text(Arena *arena, const Region *region, const char *state);

/* Returns a clause that names the first node at which the run differs from `graph`, which must be
 * unoptimised. Returns NULL if there is nothing to tell. */
const char *divergence_find(Run *run, const Graph *graph, const Tensor *inputs, double tolerance);

/* Verifies the workload at boundary sizes and on extreme values, and adds the outcomes to the
 * job's result. Fails with ERROR_CHECK if a case does. */
bool verify_edges(const Run *run);
/* Overwrites a generated input with the case's values. */
void edge_change_input(const EdgeCase *edge, const ProgramTensor *port, Tensor *input);
/* Makes the two tensors agree wherever the output's type could not hold the true value. */
void edge_excuse_output(EdgeCase *edge, const ProgramTensor *port, Tensor *actual,
                        Tensor *expected);

#endif
