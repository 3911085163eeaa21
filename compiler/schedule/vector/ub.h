/* Evaluating a formula on one tile in UB.
 *
 * A value is an array of blocks with a stride for each dimension that it varies along, so
 * broadcasts and reorderings cost nothing. A value that does not vary along the lanes has each
 * element spread over a block. Arithmetic always covers the whole tile; only moves stop at the
 * tensor's edge.
 *
 * A loaded value keeps its operand's strides, so its rows may be shorter than the tile's, and run
 * into one another. It can then be read but not written; the tile verifier refuses a map that
 * tries. */
#ifndef COMPILER_SCHEDULE_VECTOR_UB_H
#define COMPILER_SCHEDULE_VECTOR_UB_H

#include "compiler/schedule/vector/vector.h"

typedef struct {
    DType type;     /* DTYPE_NONE until it is computed */
    TileView view;  /* no buffer for a scalar */
    unsigned dims;  /* a bit for each dimension along which it varies */
    int64_t blocks; /* from its first block to its last */
    double scalar;
} UbValue;

/* One tile of a problem's domain, and the values computed for it so far. */
typedef struct {
    TileKernel *k;
    const VectorProblem *problem;
    int rank;
    int64_t size[TILE_MAX_DIMS];
    int64_t lanes; /* the last size, padded */
    /* In strips the lanes are an added last dimension. The size along `strip_dim` is then that of
     * one strip, but the count is that of all of them. */
    int strip_dim;
    const Index *origin[TILE_MAX_DIMS];
    const Index *count[TILE_MAX_DIMS]; /* how much of the tile is inside the domain */
    int depth;                         /* of buffers that another pipe fills or empties */
    int new_depth;                     /* of the buffers being made */
    bool bypasses_l2;
    int first_own_buffer; /* the ids below this are of buffers that other tiles may read too */
    const UbValue *destination; /* unless NULL, where a map or a conversion puts a result like it */
    UbValue *values;            /* by term */
    TileBuffer *staged[VECTOR_MAX_INPUTS]; /* each input as it came from GM */
} UbTile;

/* A tile at the domain's origin. */
UbTile ub_tile(TileKernel *k, const VectorProblem *problem, const int64_t *size, int depth);
/* The same, for a tiling that may have strips. */
UbTile ub_tile_of(TileKernel *k, const VectorProblem *problem, const VectorTiling *tiling);

/* Starts loading the inputs that `term` still needs, so that they share their flags. */
void ub_stage(UbTile *t, int term);
/* Computes, once, the inputs that do not vary along the dimensions in `moving`. */
void ub_hoist(UbTile *t, unsigned moving);
UbValue ub_evaluate(UbTile *t, int term);
/* Evaluates the formula's results and stores them. */
void ub_finish(UbTile *t);
/* The same where the tile is only one chunk of what is reduced. */
void ub_finish_in_sweeps(UbTile *t);
/* Loads the window's patch, and gives the anchor its value. */
void ub_window(UbTile *t);
void ub_set_anchor(UbTile *t, UbValue value);

/* ---- Steps that the functions above share ---- */

static inline unsigned ub_lane_bit(const UbTile *t) {
    return 1U << (t->rank - 1);
}

/* The type in which a term of this model type is computed. */
DType ub_type_for(const UbTile *t, DType model_type);
unsigned ub_dims_of(const UbTile *t, const Operand *operand);
TileBox ub_box(const UbTile *t, unsigned dims, DType type);

/* A buffer of this many blocks. */
TileBuffer *ub_buffer(const UbTile *t, const char *name, DType type, int64_t blocks, int depth);
/* A new value that is dense, in the domain's order. */
UbValue ub_new(UbTile *t, const char *name, DType type, unsigned dims);
bool ub_lies_as(const UbTile *t, const UbValue *value, const UbValue *other);
bool ub_is_dense(const UbTile *t, const UbValue *value, unsigned dims);
/* Both give a dense value, but the second copies only if it must. */
UbValue ub_copy(UbTile *t, UbValue value, unsigned dims);
UbValue ub_dense(UbTile *t, UbValue value, unsigned dims);
/* Puts a scalar in a buffer. Any other value is returned as it is. */
UbValue ub_in_memory(UbTile *t, UbValue value);
UbValue ub_apply(UbTile *t, TileFunction function, UbValue a, const UbValue *b, double scalar);
UbValue ub_convert_by(UbTile *t, UbValue value, Conversion conversion);
UbValue ub_convert(UbTile *t, UbValue value, DType type, bool saturates);
/* Spreads each of `count` packed elements over a block. The strides of `packed` count elements. */
UbValue ub_spread(UbTile *t, UbValue packed, int64_t count);
UbValue ub_reduce(UbTile *t, ReduceOp reduce, UbValue value);
TileFunction ub_joining_function(ReduceOp op);

void ub_stage_input(UbTile *t, int input);
/* An input as a value of `type`. DTYPE_NONE keeps the stored type where that is possible. */
UbValue ub_input(UbTile *t, int input, DType type);
/* Makes a value dense, of the output's type, and held in a buffer that the current block declares.
 */
UbValue ub_ready_to_store(UbTile *t, UbValue value, unsigned dims);
void ub_store(UbTile *t, UbValue value);
/* What a result of this type is converted to for its store. */
DType ub_stored_type(const UbTile *t, DType type);

/* The same three steps for paired operands, whose bytes hold two groups of 16 lanes in a block. */
void ub_stage_pairs(UbTile *t, int input);
UbValue ub_input_pairs(UbTile *t, int input, DType type);
void ub_store_pairs(UbTile *t, UbValue value);
/* Room for int8 results that are paired already, which a store takes as they are. */
UbValue ub_new_pairs(UbTile *t);
/* Rounds float32 results to paired int8. Gives DTYPE_NONE if the tile's shape does not allow it. */
UbValue ub_quantize_pairs(UbTile *t, UbValue value, bool has_relu);

#endif
