/* The operations of tile IR, and the functions that add them to a kernel.
 *
 * An operation has up to five operands, each a view of a buffer or of GM, and some attributes. It
 * says what happens to a whole tile, and nothing of the instructions that will do it.
 * operations.def lists the operations, and compiler/tile/signatures.c says which attributes each
 * one takes. */
#ifndef COMPILER_SCHEDULE_IR_OPERATION_H
#define COMPILER_SCHEDULE_IR_OPERATION_H

#include "compiler/kernel/plan/plan.h"
#include "compiler/schedule/ir/tile.h"

enum {
    TILE_SOURCES = 4,
    TILE_SPLAT_BLOCKS = REPEAT_BLOCKS, /* the size of an operand that holds one value throughout */
    TILE_REGROUPED_ROWS = 4,           /* regroup takes a multiple of this many rows */
};

typedef enum {
#define OPERATION(id, ...) TILE_##id,
#include "compiler/schedule/ir/operations.def"
#undef OPERATION
    TILE_OP_COUNT,
} TileOpKind;

/* A map that is given one source too few takes `scalar` instead. */
typedef enum {
#define FUNCTION(id, word) FUNCTION_##id,
#include "compiler/schedule/ir/functions.def"
#undef FUNCTION
    FUNCTION_COUNT,
} TileFunction;

/* A zeroed view is an absent operand. */
typedef struct {
    TileBuffer *buffer;  /* NULL for a tensor */
    const Index *offset; /* in bytes, or NULL for none; for a tensor, the address */
    /* For a box: the blocks from one step of each dimension to the next. 0 broadcasts. */
    int64_t stride[TILE_MAX_RANK];
    bool is_splat; /* for select: TILE_SPLAT_BLOCKS blocks stand for all the elements */
    /* For a matrix: where the operand starts in it. The layout and pitch default to the buffer's.
     * The pitch counts the rows in a group of NZ or SUMS, and otherwise the elements in a row. */
    const Index *row, *column;
    TileLayout layout;
    int64_t pitch;
    Home home; /* of a tensor */
} TileView;

/* One level of a strided copy to or from GM. Strides count bytes; the local one is whole blocks. */
typedef struct {
    const Index *count;
    int64_t gm_stride, local_stride;
} CopyLevel;

/* Each pair gives the height and then the width. */
typedef struct {
    const Index *size[2], *pad_before[2], *pad_after[2];
    int64_t filter[2], stride[2], dilation[2];
    int64_t fill; /* the bits of an element of padding */
} TileWindow;

/* An attribute that is left out is zero. */
struct TileOp {
    TileOpKind kind;
    TileView dst, src[TILE_SOURCES];
    DType type, src_type; /* they default to the types of the buffers */

    const Index *run;
    CopyLevel levels[TILE_MAX_RANK]; /* innermost first, up to the first without a count */
    bool is_exact;                   /* no byte of GM is touched beyond the runs */
    bool packs;                      /* two levels land in L1 with no gaps, whatever their counts */
    bool bypasses_l2;

    const Index *rows, *columns, *inner;
    const Index *height; /* the rows of the whole matrix in L0C, if a copy takes only some */
    bool transposes;     /* the source holds the matrix transposed */
    bool has_relu, saturates, accumulates;
    int64_t zero_point;
    TileWindow window;

    const Index *done, *left; /* of a sum's products; 0 for the first one and for the last one */
    const Index *skips_bias;  /* 1 where the sum starts from zero although it has a bias */
    DType packed_type; /* if any, each byte of the operands holds several terms of this type */
    bool is_hf32;
    MadForm form;

    TileBox box;
    int64_t count; /* in copy_matrix, the columns of the whole tile, for a second step on it */
    TileFunction function;
    bool is_disjoint; /* a map touches nothing that the map before it writes, so it need not wait */
    Rounding rounding;
    Comparison comparison;
    double scalar; /* in copy_matrix, a factor for the sums, or 0 for none */
    const Index *kept, *diagonal;
    const Index *value;
    int64_t period, phase;
    bool is_scattered; /* two passes may look up the same row, and must store in order */
    bool clamps;       /* a lookup takes the nearest number in range, instead of ending the run */
};

/* Optional sources, each with an element for every column. The bias comes before the scales. */
enum {
    MATRIX_SCALES = 1,
    MATRIX_BIAS = 2,
    PRODUCT_BIAS = 2,
    PRODUCT_TABLE = 3
};

static inline bool tile_has_operand(const TileView *view) {
    return view->buffer || view->offset;
}

/* Whether the operation's result is a number for the scalar unit, in place of an operand. */
static inline bool tile_gives_number(TileOpKind kind) {
    return kind == TILE_LOOKUP || kind == TILE_SPLIT;
}

static inline Space tile_space(const TileView *view) {
    return view->buffer ? view->buffer->space : home_space(view->home);
}

/* The integer type of the same size, in which elements are copied without being read as numbers. */
static inline DType tile_raw_type(DType type) {
    return dtype_bytes(type) == 4 ? DTYPE_I32 : DTYPE_I16;
}

/* A view of a dense box of blocks. A dimension of one step has no stride, unless it is in `dims`.
 */
TileView tile_dense_view(const TileBox *box, unsigned dims);
/* The shape, in elements, of a buffer that holds a box of blocks. */
TileBox tile_in_elements(TileBox box, DType type);
TileView tile_shifted(TileKernel *k, TileView view, int64_t blocks);
/* Whether each cell of the box is sure to have a block of its own in the view. Only such a view may
 * be written. Others are fine to read: a broadcast, or rows that are shorter than the box's. */
bool tile_is_writable(const TileView *view, const TileBox *box);
/* The columns in a group of a matrix; 0 for a row-major one. */
int64_t tile_group_width(TileLayout layout, DType type);

/* Fills in the types, layouts and pitches that are left to their defaults. */
void tile_complete(TileOp *op);
/* Adds an operation, with its defaults filled in. Returns the number that it gives, if any. */
const Index *tile_add(TileKernel *k, const TileOp *op);

/* The rest are shorthands for tile_add. */

/* A copy between GM and a buffer, whose direction is not yet given. */
typedef struct {
    TileBuffer *buffer;
    const Index *offset; /* in the buffer, or NULL */
    const Index *gm_address;
    const Index *run;
    CopyLevel levels[TILE_MAX_RANK];
    bool is_exact, packs, bypasses_l2;
    TileFunction function;
} TileCopy;

void tile_load(TileKernel *k, const TileCopy *copy);
void tile_store(TileKernel *k, const TileCopy *copy);

typedef struct {
    TileFunction function;
    DType type;
    double scalar;
} Mapping;

/* A source that the function does not have, or takes as the scalar, is NULL. */
void tile_map(TileKernel *k, Mapping mapping, const TileBox *box, const TileView *dst,
              const TileView *a, const TileView *b);
/* Reduces dimension `dim` of the box, which has two steps or more, by a tree of maps. The result is
 * a view of a new buffer. */
TileView tile_fold(TileKernel *k, Mapping mapping, TileBox box, int dim, TileView from);
/* The same, but it stops after the round that leaves `most` steps or fewer, and updates the box. */
TileView tile_fold_to(TileKernel *k, Mapping mapping, TileBox *whole, int dim, TileView from,
                      int64_t most);

typedef struct {
    DType from, to;
    Rounding rounding;
    bool saturates; /* from float32 to float32, it lets the result pass through an int32 */
} Conversion;

/* Converts the first `count` elements of `src` into a new buffer. */
TileBuffer *tile_convert(TileKernel *k, Conversion conversion, TileBuffer *src, int64_t count,
                         int depth);

/* Gives each of the first `count` elements of `src` a row of a new buffer, at least a block long.
 */
TileBuffer *tile_spread(TileKernel *k, DType type, TileBuffer *src, int64_t count);
/* The rows that this vector unit takes of `rows`, when each of a cube's units takes up to `most`.
 */
Span tile_own_rows(TileKernel *k, const Index *rows, int64_t most);

#endif
