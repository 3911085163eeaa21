/* Contractions: products and convolutions, both seen as [batch..., M, K] x [batch..., K, N].
 * For a convolution, M counts output pixels and N output channels. */
#ifndef COMPILER_KERNEL_PROPOSE_CONTRACTION_H
#define COMPILER_KERNEL_PROPOSE_CONTRACTION_H

#include "compiler/kernel/propose/alternatives.h"
#include "compiler/kernel/propose/vector_work.h"

typedef struct {
    const Prim *prim;
    Shape shape; /* [batch..., M, N]; a convolution's batch is [images, groups] */
    Placement a, b;
    Placement table; /* of a grouped product */
    CubeProblem problem;
    bool prefers_rows;       /* its result is best left row-major */
    bool is_for_catlass;     /* which can store it in no other way */
    Placement weights_table; /* if the problem has one */
} Contraction;

/* A cube kernel that is ready to be launched. */
typedef struct {
    CubeProblem problem;
    Launch launch;
} CubeLaunch;

/* Places all operands and states the problem. `folds_batch` is as for contraction_operands. */
Outcome contraction_prepare(Planner *p, const Group *group, const CubeVariant *variant,
                            bool folds_batch, CubeLaunch *call);
/* Replaces a placed operand by its padded copy. */
bool contraction_pad(Planner *p, Contraction *c, int side);
/* Launches a prepared kernel as split-K: with a vector unit to add up the shares. */
bool contraction_launch_partials(Planner *p, CubeLaunch *call);

/* Places both operands. With `folds_batch`, the batch becomes more rows if A allows it. */
bool contraction_operands(Planner *p, const Prim *prim, bool folds_batch, Contraction *c);

/* grouped.c: once the other operands are placed, places the table and completes the problem. */
bool contraction_group(Planner *p, Contraction *c);
/* Restates a problem of all the rows as one of segments. */
void contraction_make_ragged(CubeProblem *problem, const Placement *table, int64_t most_rows);
/* Adds the table to the kernel's arguments, which so far end before the epilogue's. */
void contraction_pass_table(Planner *p, const Contraction *c, Task *task);

/* weights.c: places B and its table. False if B is a plain matrix, which is then left alone. */
bool weights_place(Planner *p, Contraction *c);

/* attention.c: places the operands of the formula on the scores. */
bool attention_place_formula(Planner *p, const Attention *found, VectorWork *work);
/* States that formula on a domain with other batch axes, if its operands' strides allow it. */
bool attention_frame_formula(const VectorWork *work, const Shape *domain, DType weights,
                             VectorProblem *scores);

/* A convolution restated over an image whose rows are stacked as channels. */
typedef struct {
    const Prim *weights; /* a constant outside the graph; NULL if stacking does not apply */
    Placement image;
    Window window;
} StackedImage;

/* Adds the task that makes the image, where that saves the cube work. */
bool contraction_stack_rows(Planner *p, const Prim *conv, StackedImage *stacked);

/* Restates a view that broadcasts to the prim's shape as a view of `c->shape`. */
bool contraction_view(const Contraction *c, View *view);

/* `view` as a matrix with contiguous columns, if the chip can move it so. */
bool matrix_of(const View *view, int column_axis, int64_t block, bool may_be_row_major,
               Matrix *matrix);
/* `view` as operand `side` of a product, whichever way round the chip can load it. */
bool contraction_matrix(const Chip *chip, const View *view, int side, DType storage,
                        Matrix *matrix);

#endif
