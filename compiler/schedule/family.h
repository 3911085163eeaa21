/* What the families of kernels share. A family takes a problem and a request, completes the
 * request's schedule, builds tile IR for it, and hands that IR to the request's back end. */
#ifndef COMPILER_SCHEDULE_FAMILY_H
#define COMPILER_SCHEDULE_FAMILY_H

#include "compiler/graph/schedule_keys.h"
#include "compiler/options.h"
#include "compiler/schedule/ir/operation.h"
#include "compiler/schedule/memory_model.h"

typedef struct KernelRequest KernelRequest;
typedef struct BuiltKernel BuiltKernel;

/* Finishes a kernel's tile IR. Fails with ERROR_CAPACITY if the buffers do not fit. */
typedef bool BackEnd(const KernelRequest *request, TileKernel *k, BuiltKernel *built, Error *error);

struct KernelRequest {
    Arena *arena;   /* for the result */
    Arena *scratch; /* for tile IR; the caller rewinds it */
    const Chip *chip;
    Schedule forced; /* the keys that the family must obey; a zero leaves a key open */
    bool wants_text;
    Residency residency;
    BackEnd *back_end;
    bool skips_code; /* the back end stops once it knows that the buffers fit */
    TargetLibrary target;
};

struct BuiltKernel {
    Code code;
    Code vector_code;      /* of a mixed kernel, whose `code` is the cube core's */
    int64_t scratch_bytes; /* for rings and partial results, in one more argument */
    int64_t block_dim;
    Schedule schedule;
    int64_t estimated_cycles;
    int64_t ub_bytes, l1_bytes;
    unsigned loose_inputs;          /* as in TileKernel */
    Space partners[KEPT_ARGUMENTS]; /* as in KernelCost */
    const char *operations, *text;  /* the tile IR before and after legalising, if wanted */
    KernelBuffers buffers;          /* likewise */
};

/* Fails when the schedule asks for more cores than are available. */
bool family_check_cores(const Schedule *forced, int64_t available, Error *error);
/* Fails with ERROR_CAPACITY when a buffer is too small. `error` may be NULL. */
bool family_fits(const Chip *chip, Space space, int64_t needed, Error *error);

/* How many matrices a batch has. With `stride`, only those that differ are counted. */
int64_t family_batches(int rank, const int64_t *batch, const int64_t *stride);

/* The size of tiles of at most `most` that share `extent` evenly; at least one unit. */
int64_t family_even_size(int64_t extent, int64_t most, int64_t unit);

/* The items from `first` to below `end`. */
typedef struct {
    const Index *first, *end;
} Share;

/* This block's even share of `count` items. */
Share family_share(TileKernel *k, int64_t count);
/* Opens a loop over that share. */
const Index *family_loop_share(TileKernel *k, int64_t count);
/* Takes the lowest digit, in base `radix`, off a flat index. */
const Index *family_take_digit(const Index **flat, int64_t radix);
/* Takes the number of a tile of `size` off a flat index, and gives that tile of `extent`. */
Span family_take_tile(TileKernel *k, const Index **flat, int64_t size, int64_t extent);

#endif
