/* Shape and MAC rules for base/operators/window.def: convolutions, pools and resampling. */
#include "base/text.h"
#include "compiler/graph/ops/rules.h"

#include <math.h>
#include <string.h>

/* The geometry of a sliding window. Entry i is for the input's axis i + 2. */
typedef struct {
    int count;
    int64_t reach[MAX_RANK]; /* of the dilated kernel */
    Ints strides;
    Ints pads; /* all that come before, then all that come after */
    bool keeps_size;
} Sliding;

/* Reads an attribute of `count` entries, none below `least`. All are `least` if it is absent. */
static bool per_axis(const Node *node, const char *name, int count, int64_t least, Ints *list,
                     Error *error) {
    if (!attribute_ints(node, name, list, error))
        return false;
    if (list->count == 0) {
        for (; list->count < count; list->count++)
            list->at[list->count] = least;
    }
    if (list->count != count)
        return refuse(error, "attribute %s must have %d entries, not %d", name, count, list->count);
    for (int i = 0; i < count; i++) {
        if (list->at[i] < least || list->at[i] > INT32_MAX)
            return refuse(error, "attribute %s cannot hold %" PRId64, name, list->at[i]);
    }
    return true;
}

/* `weights` is NULL for a pool. */
static bool read_sliding(const Node *node, const Shape *weights, Sliding *s, Error *error) {
    s->count = input_shape(node, 0)->rank - 2;
    Ints kernel;
    Ints dilations;
    if (!per_axis(node, "kernel_shape", s->count, 1, &kernel, error) ||
        !per_axis(node, "dilations", s->count, 1, &dilations, error) ||
        !per_axis(node, "strides", s->count, 1, &s->strides, error) ||
        !per_axis(node, "pads", 2 * s->count, 0, &s->pads, error))
        return false;
    bool is_stated = attr_find(&node->op.attrs, "kernel_shape");
    for (int i = 0; i < s->count; i++) {
        int64_t size = weights ? weights->dim[i + 2] : kernel.at[i];
        if (size < 1 || size > INT32_MAX || (is_stated && size != kernel.at[i]))
            return refuse(error, "the weights are empty or disagree with kernel_shape");
        s->reach[i] = (size - 1) * dilations.at[i] + 1;
    }
    const char *auto_pad = attr_string(&node->op.attrs, "auto_pad", "NOTSET");
    s->keeps_size = text_starts_with(auto_pad, "SAME");
    if (strcmp(auto_pad, "VALID") == 0)
        s->pads = (Ints){0};
    return true;
}

static bool output_extents(const Node *node, const Shape *weights, Shape *y, Error *error) {
    Sliding s;
    if (!read_sliding(node, weights, &s, error))
        return false;
    bool rounds_up = node_int(node, "ceil_mode", 0);
    for (int i = 0; i < s.count; i++) {
        int64_t extent = input_shape(node, 0)->dim[i + 2];
        int64_t stride = s.strides.at[i];
        int64_t room = extent + s.pads.at[i] + s.pads.at[s.count + i] - s.reach[i];
        if (s.keeps_size) {
            y->dim[i + 2] = ceil_div(extent, stride);
            continue;
        }
        if (rounds_up)
            room += stride - 1;
        if (room < 0)
            return refuse(error, "the window is larger than the padded input on axis %d", i + 2);
        int64_t last = room / stride;
        /* Rounding up never adds a window that starts past the input. */
        if (rounds_up && last * stride >= extent + s.pads.at[i])
            last--;
        y->dim[i + 2] = last + 1;
    }
    return true;
}

static int weights_index(const Node *node) {
    return node_is(node, OP_QLinearConv) ? 3 : 1;
}

static bool check_ranks(const Node *node, Error *error) {
    int rank = input_shape(node, 0)->rank;
    return need_rank(node, 0, 3, MAX_RANK, error) &&
           need_rank(node, weights_index(node), rank, rank, error);
}

static bool need_per_filter(const Node *node, int index, const Shape *filters, Error *error) {
    const Value *input = node_input(node, index);
    return !input || shape_elements(&input->shape) == 1 || need_shape(node, index, filters, error);
}

static bool check_conv_extras(const Node *node, const Shape *filters, Error *error) {
    if (node_is(node, OP_Conv))
        return need_shape(node, 2, filters, error);
    if (node_is(node, OP_ConvInteger))
        return need_scalar(node, 2, error) && need_per_filter(node, 3, filters, error);
    return need_scalar(node, 1, error) && need_scalar(node, 2, error) &&
           need_per_filter(node, 4, filters, error) && need_per_filter(node, 5, filters, error) &&
           need_scalar(node, 6, error) && need_scalar(node, 7, error) &&
           need_shape(node, 8, filters, error);
}

static bool need_channels(const Node *node, int64_t expected, Error *error) {
    int64_t channels = input_shape(node, 0)->dim[1];
    if (channels != expected)
        return refuse(error, "the input has %" PRId64 " channels but the weights take %" PRId64,
                      channels, expected);
    return input_shape(node, weights_index(node))->dim[0] % node_int(node, "group", 1) == 0 ||
           refuse(error, "group does not divide the first axis of the weights");
}

bool shape_conv(Node *node, Error *error) {
    if (!check_ranks(node, error))
        return false;
    const Shape *weights = input_shape(node, weights_index(node));
    Shape y = *input_shape(node, 0);
    y.dim[1] = weights->dim[0];
    int64_t channels = saturating_product(weights->dim[1], node_int(node, "group", 1));
    return need_channels(node, channels, error) &&
           check_conv_extras(node, &(Shape){1, {y.dim[1]}}, error) &&
           output_extents(node, weights, &y, error) && set_output_shape(node, 0, &y);
}

static int64_t macs_per_element(const Shape *weights) {
    return shape_elements(weights) / max_i64(weights->dim[0], 1);
}

int64_t macs_conv(const Node *node) {
    return saturating_product(shape_elements(&node_output(node, 0)->shape),
                              macs_per_element(input_shape(node, weights_index(node))));
}

static bool transposed_extents(const Node *node, Shape *y, Error *error) {
    Sliding s;
    Ints extra;
    Ints stated;
    if (!read_sliding(node, input_shape(node, 1), &s, error) ||
        !per_axis(node, "output_padding", s.count, 0, &extra, error) ||
        !attribute_ints(node, "output_shape", &stated, error))
        return false;
    if (stated.count != 0 && stated.count != s.count && stated.count != y->rank)
        return refuse(error, "attribute output_shape must have %d entries", s.count);
    for (int i = 0; i < s.count; i++) {
        int64_t stretched = saturating_product(input_shape(node, 0)->dim[i + 2], s.strides.at[i]);
        int64_t border = s.reach[i] - s.strides.at[i] + extra.at[i];
        if (stated.count > 0)
            y->dim[i + 2] = stated.at[stated.count - s.count + i];
        else if (s.keeps_size)
            y->dim[i + 2] = stretched;
        else
            y->dim[i + 2] =
                saturating_sum(stretched, border - s.pads.at[i] - s.pads.at[s.count + i]);
    }
    return true;
}

bool shape_conv_transpose(Node *node, Error *error) {
    if (!check_ranks(node, error))
        return false;
    const Shape *weights = input_shape(node, 1);
    Shape y = *input_shape(node, 0);
    y.dim[1] = saturating_product(weights->dim[1], node_int(node, "group", 1));
    return need_channels(node, weights->dim[0], error) &&
           need_shape(node, 2, &(Shape){1, {y.dim[1]}}, error) &&
           transposed_extents(node, &y, error) && set_output_shape(node, 0, &y);
}

int64_t macs_conv_transpose(const Node *node) {
    return saturating_product(shape_elements(input_shape(node, 0)),
                              macs_per_element(input_shape(node, 1)));
}

bool shape_pool(Node *node, Error *error) {
    Shape y = *input_shape(node, 0);
    return need_rank(node, 0, 3, MAX_RANK, error) && output_extents(node, NULL, &y, error) &&
           set_output_shape(node, 0, &y) && set_output_shape(node, 1, &y);
}

bool shape_global_pool(Node *node, Error *error) {
    Shape y = *input_shape(node, 0);
    for (int axis = 2; axis < y.rank; axis++)
        y.dim[axis] = 1;
    return need_rank(node, 0, 2, MAX_RANK, error) && set_output_shape(node, 0, &y);
}

/* Gives -1 for a number that cannot be an extent. */
static int64_t extent_of(double number) {
    return number >= 0 && number < 0x1p62 ? (int64_t)number : -1;
}

static bool resize_by_scales(const Node *node, const Axes *axes, Shape *y, Error *error) {
    Tensor scales = value_tensor(node_input(node, 2));
    for (int i = 0; i < axes->count; i++) {
        float scale = (float)tensor_get(&scales, i);
        if (!(scale > 0))
            return refuse(error, "scales must be positive");
        y->dim[axes->at[i]] = extent_of((float)y->dim[axes->at[i]] * scale);
    }
    return true;
}

static void resize_to_sizes(const Node *node, const Axes *axes, Shape *y) {
    Tensor sizes = value_tensor(node_input(node, 3));
    const char *policy = attr_string(&node->op.attrs, "keep_aspect_ratio_policy", "stretch");
    bool stretches = strcmp(policy, "stretch") == 0;
    bool shrinks = strcmp(policy, "not_larger") == 0;
    double scale = shrinks ? INFINITY : 0;
    for (int i = 0; i < axes->count; i++) {
        double ratio = tensor_get(&sizes, i) / (double)max_i64(y->dim[axes->at[i]], 1);
        scale = shrinks ? fmin(scale, ratio) : fmax(scale, ratio);
    }
    for (int i = 0; i < axes->count; i++) {
        int64_t *extent = &y->dim[axes->at[i]];
        *extent = stretches ? tensor_get_int(&sizes, i) : extent_of(scale * (double)*extent + 0.5);
    }
}

bool shape_resize(Node *node, Error *error) {
    Shape y = *input_shape(node, 0);
    Ints given;
    Axes axes = all_axes(y.rank);
    if (!attribute_ints(node, "axes", &given, error) ||
        (given.count > 0 && !resolve_axes(&given, y.rank, &axes, error)))
        return false;
    if (!node_input(node, 2) == !node_input(node, 3))
        return refuse(error, "exactly one of scales and sizes must be given");
    Shape list = {1, {axes.count}};
    if (!need_shape(node, 2, &list, error) || !need_shape(node, 3, &list, error))
        return false;
    const char *mode = attr_string(&node->op.attrs, "coordinate_transformation_mode", "");
    if (strcmp(mode, "tf_crop_and_resize") == 0 &&
        !need_shape(node, 1, &(Shape){1, {2 * axes.count}}, error))
        return false;
    if (node_input(node, 3))
        resize_to_sizes(node, &axes, &y);
    else if (!resize_by_scales(node, &axes, &y, error))
        return false;
    if (shape_elements(input_shape(node, 0)) == 0 && shape_is_valid(&y) && shape_elements(&y) > 0)
        return refuse(error, "an empty tensor cannot be enlarged");
    return set_output_shape(node, 0, &y);
}

bool shape_affine_grid(Node *node, Error *error) {
    Ints size;
    if (!input_ints(node, 1, &size, error))
        return false;
    int axes = size.count - 2;
    if (axes != 2 && axes != 3)
        return refuse(error, "size must have 4 or 5 entries");
    Shape grid = {size.count, {size.at[0]}};
    for (int i = 0; i < axes; i++)
        grid.dim[1 + i] = size.at[2 + i];
    grid.dim[1 + axes] = axes;
    return need_shape(node, 0, &(Shape){3, {size.at[0], axes, axes + 1}}, error) &&
           set_output_shape(node, 0, &grid);
}

bool shape_grid_sample(Node *node, Error *error) {
    Shape y = *input_shape(node, 0);
    if (!need_rank(node, 0, 3, 5, error) || !need_rank(node, 1, y.rank, y.rank, error))
        return false;
    if (shape_elements(&y) == 0 || shape_elements(&y) > INT32_MAX)
        return refuse(error, "X must have from 1 to 2^31 elements");
    Shape grid = *input_shape(node, 1);
    grid.dim[0] = y.dim[0];
    grid.dim[y.rank - 1] = y.rank - 2;
    for (int axis = 2; axis < y.rank; axis++)
        y.dim[axis] = grid.dim[axis - 1];
    return need_shape(node, 1, &grid, error) && set_output_shape(node, 0, &y);
}

bool shape_roi_align(Node *node, Error *error) {
    if (!need_rank(node, 0, 4, 4, error) || !need_rank(node, 2, 1, 1, error))
        return false;
    int64_t count = input_shape(node, 2)->dim[0];
    Shape y = {4,
               {count, input_shape(node, 0)->dim[1], node_int(node, "output_height", 1),
                node_int(node, "output_width", 1)}};
    return need_shape(node, 1, &(Shape){2, {count, 4}}, error) && set_output_shape(node, 0, &y);
}
