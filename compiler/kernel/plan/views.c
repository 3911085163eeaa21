/* Reshaping is the hard case. The view is broken into runs of evenly spaced elements, neighbours
 * are joined where they are contiguous, and each new axis then takes its stride from the innermost
 * run. */
#include "compiler/kernel/plan/views.h"

#include "base/numbers.h"

#include <stdlib.h>

Layout layout_row_major(int rank) {
    Layout layout = {0};
    for (int axis = 0; axis < rank; axis++)
        layout.order[axis] = axis;
    return layout;
}

static bool is_stepped(const View *view, int axis) {
    return view->shape.dim[axis] > 1 && view->stride[axis] != 0;
}

Layout layout_of(const View *view) {
    Layout layout = layout_row_major(view->shape.rank);
    int *order = layout.order;
    for (int i = 0; i < view->shape.rank; i++) {
        for (int j = i + 1; is_stepped(view, order[i]) && j < view->shape.rank; j++) {
            if (is_stepped(view, order[j]) &&
                llabs(view->stride[order[j]]) > llabs(view->stride[order[i]])) {
                int swapped = order[i];
                order[i] = order[j];
                order[j] = swapped;
            }
        }
    }
    layout.block = view->block;
    layout.blocked_axis = view->blocked_axis;
    return layout;
}

void layout_move_last(Layout *layout, int rank, int axis) {
    int kept = 0;
    for (int i = 0; i < rank; i++) {
        if (layout->order[i] != axis)
            layout->order[kept++] = layout->order[i];
    }
    layout->order[kept] = axis;
}

int last_long_axis(const Shape *shape) {
    int axis = shape->rank - 1;
    while (axis > 0 && shape->dim[axis] == 1)
        axis--;
    return axis;
}

Layout layout_nz(int rank, int column_axis, int64_t block) {
    Layout layout = layout_row_major(rank);
    for (int axis = 0; axis < rank; axis++) {
        if (axis != column_axis)
            layout_move_last(&layout, rank, axis);
    }
    layout.block = block;
    layout.blocked_axis = column_axis;
    return layout;
}

Layout layout_nc1hwc0(int64_t block) {
    return (Layout){{0, 1, 2, 3}, block, 1};
}

View layout_view(const Layout *layout, const Shape *shape, int64_t *span) {
    View view = {*shape, .block = layout->block};
    view.blocked_axis = layout->block > 0 ? layout->blocked_axis : 0;
    *span = max_i64(layout->block, 1);
    for (int i = shape->rank - 1; i >= 0; i--) {
        int axis = layout->order[i];
        int64_t extent = shape->dim[axis];
        if (layout->block > 0 && axis == layout->blocked_axis)
            extent = ceil_div(extent, layout->block);
        if (i == shape->rank - 1 && layout->padding > 0)
            extent = round_up(extent, layout->padding);
        view.stride[axis] = *span;
        *span *= extent;
    }
    return view;
}

bool view_is_ragged(const View *view) {
    return view->block > 0 && view->shape.dim[view->blocked_axis] % view->block != 0;
}

bool view_block(View *view, int axis, int64_t block) {
    if (view->block == block && view->blocked_axis == axis)
        return true;
    View plain = *view;
    if (!view_unblock(&plain) || (plain.shape.dim[axis] > 1 && plain.stride[axis] != 1))
        return false;
    *view = plain;
    view->stride[axis] = view->block = block;
    view->blocked_axis = axis;
    return true;
}

/* A run of evenly spaced elements. A ragged blocked axis is a run that cannot be cut or joined. */
typedef struct {
    int64_t extent, stride;
    bool is_ragged;
} Run;

typedef struct {
    int count;
    Run run[MAX_RANK + 1]; /* outermost first */
} Runs;

static void add_run(Runs *runs, Run run) {
    Run *outer = runs->count > 0 ? &runs->run[runs->count - 1] : NULL;
    if (run.extent == 1)
        return;
    if (outer && !outer->is_ragged && !run.is_ragged && outer->stride == run.stride * run.extent)
        *outer = (Run){outer->extent * run.extent, run.stride};
    else
        runs->run[runs->count++] = run;
}

static Runs runs_of(const View *view) {
    Runs runs = {0};
    for (int axis = 0; axis < view->shape.rank; axis++) {
        Run run = {view->shape.dim[axis], view->stride[axis]};
        bool is_blocked = view->block > 0 && axis == view->blocked_axis;
        if (is_blocked && !view_is_ragged(view)) {
            add_run(&runs, (Run){run.extent / view->block, run.stride});
            run = (Run){view->block, 1};
        }
        run.is_ragged = is_blocked && view_is_ragged(view);
        add_run(&runs, run);
    }
    return runs;
}

/* Gives axis `axis` of `result` its stride, from the innermost runs. */
static bool take_axis(Runs *runs, int64_t block, View *result, int axis) {
    int64_t extent = result->shape.dim[axis];
    Run *run = &runs->run[runs->count - 1];
    bool spans_blocks = block > 0 && run->stride == 1 && run->extent == block && extent > block &&
                        extent % block == 0 && !run->is_ragged;
    if (run->is_ragged || spans_blocks) {
        if (result->block > 0 || (run->is_ragged && run->extent != extent))
            return false;
        result->block = block;
        result->blocked_axis = axis;
    }
    if (spans_blocks) {
        extent /= block;
        run = &runs->run[--runs->count - 1];
        if (run->is_ragged)
            return false;
    }
    if (run->extent % extent != 0)
        return false;
    result->stride[axis] = run->stride;
    run->extent /= extent;
    run->stride *= extent;
    runs->count -= run->extent == 1;
    return true;
}

static bool reshape_as_it_is(View *view, const Shape *shape) {
    Runs runs = runs_of(view);
    View result = {*shape, view->offset};
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        if (shape->dim[axis] > 1 && !take_axis(&runs, view->block, &result, axis))
            return false;
    }
    *view = result;
    return true;
}

bool view_reshape(View *view, const Shape *shape) {
    if (shape_equal(&view->shape, shape) || reshape_as_it_is(view, shape))
        return true;
    View plain = *view;
    if (!view_unblock(&plain) || !reshape_as_it_is(&plain, shape))
        return false;
    *view = plain;
    return true;
}

bool view_slice(View *view, int axis, int64_t start, int64_t count, int64_t step) {
    if (view->block > 0 && axis == view->blocked_axis) {
        bool keeps_blocks = start % view->block == 0 && step == 1;
        bool is_in_one_block = start / view->block == (start + (count - 1) * step) / view->block;
        if (keeps_blocks || is_in_one_block) {
            view->offset += start / view->block * view->stride[axis];
            view->shape.dim[axis] = keeps_blocks ? count : view->block;
            start %= view->block;
        }
        if (keeps_blocks)
            return true;
        if (!view_unblock(view))
            return false;
    }
    view->offset += start * view->stride[axis];
    view->stride[axis] *= step;
    view->shape.dim[axis] = count;
    return true;
}

void view_transpose(View *view, const int *permutation) {
    View from = *view;
    for (int axis = 0; axis < from.shape.rank; axis++) {
        view->shape.dim[axis] = from.shape.dim[permutation[axis]];
        view->stride[axis] = from.stride[permutation[axis]];
        if (from.block > 0 && permutation[axis] == from.blocked_axis)
            view->blocked_axis = axis;
    }
}

void view_swap_last_axes(View *view) {
    int rank = view->shape.rank;
    int permutation[MAX_RANK];
    for (int axis = 0; axis < rank; axis++)
        permutation[axis] = axis < rank - 2 ? axis : 2 * rank - 3 - axis;
    view_transpose(view, permutation);
}

void view_transpose_back(View *view, const int *permutation) {
    int inverse[MAX_RANK] = {0};
    for (int axis = 0; axis < view->shape.rank; axis++)
        inverse[permutation[axis]] = axis;
    view_transpose(view, inverse);
}

void view_raise_rank(View *view, int rank) {
    int added = rank - view->shape.rank;
    for (int axis = rank - 1; axis >= 0; axis--) {
        view->shape.dim[axis] = axis < added ? 1 : view->shape.dim[axis - added];
        view->stride[axis] = axis < added ? 0 : view->stride[axis - added];
    }
    view->shape.rank = rank;
    view->blocked_axis += view->block > 0 ? added : 0;
}

void view_expand(View *view, const Shape *shape) {
    view_raise_rank(view, shape->rank);
    if (view->shape.dim[view->blocked_axis] != shape->dim[view->blocked_axis])
        view_unblock(view);
    for (int axis = 0; axis < shape->rank; axis++) {
        if (view->shape.dim[axis] != shape->dim[axis])
            view->stride[axis] = 0;
    }
    view->shape = *shape;
}

bool view_through(View *view, const Prim *prim) {
    if (prim->kind == PRIM_RESHAPE)
        return view_reshape(view, &prim->shape);
    if (prim->kind == PRIM_TRANSPOSE)
        view_transpose(view, prim->permutation);
    if (prim->kind == PRIM_EXPAND)
        view_expand(view, &prim->shape);
    View sliced = *view;
    for (int axis = 0; prim->kind == PRIM_SLICE && axis < prim->shape.rank; axis++) {
        if (!view_slice(&sliced, axis, prim->start[axis], prim->shape.dim[axis], prim->step[axis]))
            return false;
    }
    *view = sliced;
    return true;
}

bool view_back_through(View *view, const Prim *prim) {
    if (prim->kind == PRIM_RESHAPE)
        return view_reshape(view, &prim->inputs.items[0]->shape);
    view_transpose_back(view, prim->permutation);
    return true;
}
