/* What the parts of a cube kernel's builder share: build.c has the loops, load.c brings the
 * operands, and drain.c takes the results out. Attention uses the same parts for its two products.
 */
#ifndef COMPILER_SCHEDULE_CUBE_KERNEL_H
#define COMPILER_SCHEDULE_CUBE_KERNEL_H

#include "compiler/schedule/cube/cube.h"
#include "compiler/schedule/vector/ub.h"

typedef struct CubeKernel CubeKernel;
struct CubeKernel {
    TileKernel *k;
    const CubeProblem *problem;
    Schedule schedule;
    CubeGeometry geometry;
    int64_t epilogue_elements; /* the most elements that UB takes at once */
    const Index *item_count;   /* where items are dealt singly */
    /* The current tile. */
    const Index *batch[CUBE_MAX_BATCH_RANK];
    Span side[2];
    const Index *matrix;   /* of a grouped product: which of the stack is B */
    const Index *split;    /* which share of K; 0 for the share that starts the sums */
    Span slices;           /* of K, under stream-K; otherwise they follow from `split` */
    bool adds_to_result;   /* a later share of K adds its sums to those in GM */
    bool stores_partials;  /* the sums go to the epilogue's last input, and not to the result */
    int first_argument;    /* above 0 for a kernel's second product */
    CubeKernel *producer;  /* in a chain, the first product, which computes the resident A */
    TileBuffer *l1_result; /* where a producer leaves its result; NULL for GM */
    const Kept *kept;      /* or NULL */
};

/* Builds a kernel whose schedule and geometry are set. Each product may use `share` of the
 * core. */
bool cube_finish(const KernelRequest *request, const Chip *share, CubeKernel *c, BuiltKernel *built,
                 Error *error);

/* Sets one side of the current tile, from its number along that side. */
void cube_move_to_tile(CubeKernel *c, int side, const Index *number);

/* grouped.c: these read a grouped product's table. The first gives the count of work items. */
const Index *cube_count_items(const CubeKernel *c);
const Index *cube_count_segments(const CubeKernel *c);
/* Sets `matrix`, and a ragged product's rows, for this number within the batch. */
void cube_move_to_group(CubeKernel *c, const Index *number);

/* An operand in L1. */
typedef struct {
    TileBuffer *buffer;
    Span k;
    Span rows, columns;       /* the part of an image that is loaded */
    TileWindow window;        /* over the part of an image that was loaded */
    const Index *first_pixel; /* of the tile, among the outputs of that part */
} Panel;

/* Where the B in hand has its packed steps, so many to a byte, and where it has its table. */
const Index *cube_steps_address(const CubeKernel *c, int64_t in_byte);
const Index *cube_table_address(const CubeKernel *c);
/* The matrix of the batch in hand, in a kernel argument. */
TileView cube_gm_matrix(const CubeKernel *c, int argument, const Matrix *matrix, DType type);
/* Loads the tile's columns of a float32 or int32 row, such as the bias, into a new buffer. */
TileBuffer *cube_load_row(const CubeKernel *c, int argument, Space space, int64_t size,
                          Span columns, int depth);

TileBuffer *cube_declare_l1(const CubeKernel *c, int side, const char *name);
/* Describes `buffer` as it will be once it holds this slice of the current tile. */
Panel cube_panel(const CubeKernel *c, int side, Span k, TileBuffer *buffer);
void cube_load_l1(const CubeKernel *c, int side, const Panel *panel);
/* widen.c: the same for narrow weights. */
void cube_widen(const CubeKernel *c, const Panel *panel);
/* Brings both operands to L0, and gives their product, still without its result. `part` counts from
 * the tile's start, and `k` from the matrix's. */
TileOp cube_load_l0(const CubeKernel *c, const Panel panels[2], const Span part[2], Span k);
/* Loads the tile's bias into the bias table. It stays in L1 if the table cannot hold two tiles'
 * biases. */
TileBuffer *cube_load_bias(const CubeKernel *c);
/* Copies some columns of a row from L1 to a new buffer in BT or FB. */
TileBuffer *cube_load_table(const CubeKernel *c, TileBuffer *in_l1, Space space, Span columns,
                            int depth);

/* The operation that takes rows of float32 from UB to a matrix in GM, in whole blocks. */
TileOp cube_store_of_sums(TileBuffer *sums, TileView to, const Index *rows, const Index *columns,
                          bool accumulates);
/* Takes one L0 tile of sums from L0C to GM. */
void cube_drain(const CubeKernel *c, TileBuffer *sums, const Index *offset, const Span part[2]);

#endif
