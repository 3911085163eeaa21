/* Layouts, and the algebra of views: how a reshape, a slice, a transpose or a broadcast changes a
 * view's strides without moving an element. A function that returns false has found that the result
 * needs a copy, and leaves its view as it was. */
#ifndef COMPILER_KERNEL_PLAN_VIEWS_H
#define COMPILER_KERNEL_PLAN_VIEWS_H

#include "base/view.h"
#include "compiler/kernel/prim/prim.h"

/* How a new tensor is laid out. */
typedef struct {
    int order[MAX_RANK]; /* outermost axis first; a blocked axis stands for its outer part */
    int64_t block;
    int blocked_axis;
    int64_t padding; /* the last axis in `order` is padded to a multiple of this, unless 0 */
} Layout;

Layout layout_row_major(int rank);
/* The order of a view's axes in memory. A broadcast axis, or one of extent 1, keeps its place. */
Layout layout_of(const View *view);
/* NZ with the column groups outermost, so that all the rows of a batch lie together. */
Layout layout_nz(int rank, int column_axis, int64_t block);
Layout layout_nc1hwc0(int64_t block);
void layout_move_last(Layout *layout, int rank, int axis);
/* The last axis that has more than one element, or else the first. */
int last_long_axis(const Shape *shape);
/* `span` gets the elements that it takes, with all padding. */
View layout_view(const Layout *layout, const Shape *shape, int64_t *span);

/* Whether the last block of the blocked axis is only partly filled. */
bool view_is_ragged(const View *view);

/* Restates a view with a blocked axis, where that moves nothing. */
bool view_block(View *view, int axis, int64_t block);

bool view_reshape(View *view, const Shape *shape);
bool view_slice(View *view, int axis, int64_t start, int64_t count, int64_t step);
void view_transpose(View *view, const int *permutation);
void view_swap_last_axes(View *view);
void view_transpose_back(View *view, const int *permutation);
void view_expand(View *view, const Shape *shape);
/* Adds leading axes of extent 1. */
void view_raise_rank(View *view, int rank);

/* From a view of a view prim's input to one of its result; and back, for a reshape or transpose. */
bool view_through(View *view, const Prim *prim);
bool view_back_through(View *view, const Prim *prim);

#endif
