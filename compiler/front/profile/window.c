/* Translates convolutions and pooling. A window's size and stride come from the row's attributes if
 * it has them, and otherwise from the shapes. The padding is whatever then gives the result's
 * size. */
#include "compiler/front/profile/translation.h"

#include <math.h>

enum {
    HEIGHT_AXIS = 2,
    LONGEST_STRIDE = 63,
    SMALL_CHANNELS = 4,
};

typedef struct {
    RowOperand input, result; /* as NCHW */
    bool has_channels_last;
    Shape size;                       /* of the window */
    Shape steps;                      /* its strides, which fit_window sets */
    Expr *strides, *pads, *dilations; /* attributes, set by fit_window */
} WindowOp;

static Shape channels_first(Shape shape) {
    return (Shape){4, {shape.dim[0], shape.dim[3], shape.dim[1], shape.dim[2]}};
}

static bool read_images(const Translation *t, const ProfileTensor *image, WindowOp *s) {

    *s = (WindowOp){row_unblock(image), row_result(t, image), image->has_channels_last};
    if (s->input.shape.rank != 4 || s->result.shape.rank != 4 || shape_elements(&image->shape) == 0)
        return false;
    if (s->has_channels_last) {
        s->input.shape = channels_first(s->input.shape);
        s->result.shape = channels_first(s->result.shape);
    }
    return true;
}

static Expr *image_value(Translation *t, const WindowOp *s) {
    t->result_layout = s->result.layout;
    if (!s->has_channels_last)
        return row_operand(t, s->input);
    const int64_t *dim = s->input.shape.dim;
    Expr *image = row_activation(t, s->input.type, (Shape){4, {dim[0], dim[2], dim[3], dim[1]}});
    return row_transpose(t, image, (Shape){4, {0, 3, 1, 2}});
}

static Expr *image_result(Translation *t, const WindowOp *s, Expr *value, DType type) {
    value = row_cast(t, value, type, t->result.type);
    return s->has_channels_last ? row_transpose(t, value, (Shape){4, {0, 2, 3, 1}}) : value;
}

static Shape pair_or_ones(const Translation *t, const char *key) {
    Shape pair = row_numbers(t, key);
    return pair.rank == 2 && pair.dim[0] > 0 && pair.dim[1] > 0 ? pair : (Shape){2, {1, 1}};
}

/* Finds the least stride, no less than the stated one, at which some padding turns an image of
 * shape `from` into one of shape `to`. */
static bool fit_window(Translation *t, const Shape *from, const Shape *to, WindowOp *s) {
    Shape strides = pair_or_ones(t, "stride");
    Shape dilations = pair_or_ones(t, "dilation");
    Shape pads = {4};
    for (int side = 0; side < 2; side++) {
        int64_t reach = (s->size.dim[side] - 1) * dilations.dim[side] + 1;
        int64_t steps = to->dim[HEIGHT_AXIS + side] - 1;
        int64_t *stride = &strides.dim[side];
        int64_t spare = from->dim[HEIGHT_AXIS + side] - reach;
        while (*stride <= LONGEST_STRIDE && (steps + 1) * *stride <= spare)
            ++*stride;
        if (*stride > LONGEST_STRIDE)
            return false;
        int64_t padding = max_i64(steps * *stride - spare, 0);
        pads.dim[side] = (padding + 1) / 2;
        pads.dim[2 + side] = padding / 2;
    }
    s->steps = strides;
    s->strides = row_list(t, "strides", strides);
    s->pads = row_list(t, "pads", pads);
    s->dilations = row_list(t, "dilations", dilations);
    return true;
}

/* The squarest window with this many taps. */
static Shape window_of(int64_t taps) {
    int64_t height = 1;
    for (int64_t tried = 1; tried * tried <= taps; tried++)
        height = taps % tried == 0 ? tried : height;
    return (Shape){2, {height, taps / height}};
}

/* FRACTAL_Z is [C1 x taps, filters / 16, 16, C0]. */
static Shape filter_size(const Translation *t, const ProfileTensor *filter, int64_t channels) {
    Shape size = row_numbers(t, "kernel");
    const int64_t *dim = filter->shape.dim;
    int rank = filter->shape.rank;
    if (size.rank == 2)
        return size;
    if (filter->format == FORMAT_FRACTAL_Z && channels == SMALL_CHANNELS) {
        /* FRACTAL_Z_C04 packs four channels of each tap, and pads the last fractal. */
        int64_t side = (int64_t)sqrt((double)(dim[0] * dim[3]) / SMALL_CHANNELS);
        return (Shape){2, {side, side}};
    }
    if (filter->format == FORMAT_FRACTAL_Z)
        return window_of(max_i64(dim[0] / ceil_div(channels, dim[3]), 1));
    int first = filter->has_channels_last || rank == 6 ? 1 : rank - 2;
    return (Shape){2, {dim[first], dim[first + 1]}};
}

static bool read_convolution(const Translation *t, int image_index, WindowOp *s) {
    ProfileTensor image = row_input(t, image_index);
    ProfileTensor filter = row_input(t, image_index + 1);
    if (!read_images(t, &image, s) || filter.shape.rank < 3 || shape_elements(&filter.shape) == 0)
        return false;
    s->size = filter_size(t, &filter, s->input.shape.dim[1]);
    bool is_sequence = s->input.shape.dim[HEIGHT_AXIS] == 1 && row_numbers(t, "kernel").rank == 0;
    if (is_sequence && filter.format == FORMAT_FRACTAL_Z)
        s->size = (Shape){2, {1, shape_elements(&s->size)}};
    return s->size.dim[0] > 0 && s->size.dim[1] > 0;
}

/* A filter in a plain format is converted by the task itself. */
static Expr *filter_value(Translation *t, const WindowOp *s, int index, int64_t outer,
                          int64_t inner) {
    bool is_packed =
        s->input.layout.format != FORMAT_ND || row_input(t, index).format == FORMAT_FRACTAL_Z;
    return row_operand(t, (RowOperand){s->input.type,
                                       {4, {outer, inner, s->size.dim[0], s->size.dim[1]}},
                                       .role = is_packed ? OPERAND_CONSTANT : OPERAND_WEIGHT});
}

static Expr *convolve(Translation *t, WindowOp *s, int64_t groups) {
    int64_t *channels = &s->input.shape.dim[1];
    int64_t filters = s->result.shape.dim[1];
    if (groups > 1) {
        *channels = row_number(t, "cin", *channels);
        filters = row_number(t, "cout", filters);
    }
    if (groups < 1 || *channels % groups != 0 ||
        !fit_window(t, &s->input.shape, &s->result.shape, s))
        return NULL;
    DType type = s->input.type;
    bool is_float = dtype_is_float(type);
    bool has_bias = is_float && row_input(t, 2).shape.rank > 0;
    Expr *sums = row_call(t, is_float ? "Conv" : "ConvInteger", s->strides, s->pads, s->dilations,
                          expr_int(t->arena, "group", groups), image_value(t, s),
                          filter_value(t, s, 1, filters, *channels / groups),
                          has_bias ? row_constant(t, type, (Shape){1, {filters}}) : NULL);
    return image_result(t, s, sums, is_float ? type : DTYPE_I32);
}

Expr *translate_conv(Translation *t) {
    WindowOp s;
    if (!read_convolution(t, 0, &s))
        return NULL;
    ProfileTensor filter = row_input(t, 1);
    int64_t groups = 1;
    if (filter.format == FORMAT_ND && s.input.layout.format == FORMAT_ND && filter.shape.rank == 4)
        groups = s.input.shape.dim[1] / filter.shape.dim[filter.has_channels_last ? 3 : 1];
    return convolve(t, &s, row_number(t, "groups", groups));
}

Expr *translate_depthwise(Translation *t) {
    WindowOp s;
    if (!read_convolution(t, 0, &s))
        return NULL;
    return convolve(t, &s, row_number(t, "cin", s.input.shape.dim[1]));
}

Expr *translate_transposed_conv(Translation *t) {
    /* Some forms of the operator take the result's size as their first input. */
    int image_index = t->first.shape.rank == 1;
    WindowOp s;
    if (!read_convolution(t, image_index, &s))
        return NULL;
    ProfileTensor filter = row_input(t, image_index + 1);
    s.size = filter_size(t, &filter, s.result.shape.dim[1]);
    if (!fit_window(t, &s.result.shape, &s.input.shape, &s))
        return NULL;
    Expr *sums =
        row_call(t, "ConvTranspose", s.strides, s.pads, s.dilations, image_value(t, &s),
                 filter_value(t, &s, image_index + 1, s.input.shape.dim[1], s.result.shape.dim[1]));
    return image_result(t, &s, sums, s.input.type);
}

/* Without attributes, the window is the size that needs no padding, or 3 x 3 if the image keeps its
 * size. */
static Shape pool_size(const Translation *t, const WindowOp *s) {
    Shape size = row_numbers(t, "kernel");
    if (size.rank == 2 && size.dim[0] > 0 && size.dim[1] > 0)
        return size;
    size = (Shape){2};
    for (int side = 0; side < 2; side++) {
        int64_t from = s->input.shape.dim[HEIGHT_AXIS + side];
        int64_t to = s->result.shape.dim[HEIGHT_AXIS + side];
        size.dim[side] = from <= to ? min_i64(from, 3) : from - (to - 1) * (from / to);
    }
    return size;
}

Expr *translate_pool(Translation *t) {
    WindowOp s;
    if (!read_images(t, &t->first, &s))
        return NULL;
    s.size = pool_size(t, &s);
    if (!fit_window(t, &s.input.shape, &s.result.shape, &s))
        return NULL;
    Expr *pooled = row_call(t, t->formula->op, row_list(t, "kernel_shape", s.size), s.strides,
                            s.pads, s.dilations, image_value(t, &s));
    return image_result(t, &s, pooled, s.input.type);
}

/* ---- Gradients. Frameworks order the inputs differently, so they are told apart by shape. ---- */

/* The input that is the `index`-th image, or else the `index`-th that is not an image. */
static ProfileTensor nth_input(const Translation *t, bool is_image, int index) {
    VEC_EACH (const ProfileTensor, input, &t->task->inputs) {
        bool is_packed = input->format == FORMAT_FRACTAL_Z || input->shape.rank > 5;
        if (input->shape.rank >= 4 && dtype_is_float(input->type) && is_packed != is_image &&
            index-- == 0)
            return *input;
    }
    return (ProfileTensor){0};
}

/* A transposed convolution, whose filters lie packed as the forward pass has them. The vendor does
 * not part a stride into phases: it puts zeros between the gradient's pixels, and multiplies those.
 */
Expr *translate_image_gradient(Translation *t) {
    ProfileTensor dy = nth_input(t, true, 0);
    ProfileTensor filter = nth_input(t, false, 0);
    WindowOp s;
    if (filter.format != FORMAT_FRACTAL_Z || shape_elements(&filter.shape) == 0 ||
        !read_images(t, &dy, &s))
        return NULL;
    s.size = filter_size(t, &filter, s.result.shape.dim[1]);
    if (s.size.dim[0] < 1 || s.size.dim[1] < 1 ||
        !fit_window(t, &s.result.shape, &s.input.shape, &s))
        return NULL;
    for (int side = 0; side < 2 && shape_elements(&s.size) > 1; side++) {
        int64_t *extent = &s.input.shape.dim[HEIGHT_AXIS + side];
        *extent = (*extent - 1) * s.steps.dim[side] + 1;
        s.steps.dim[side] = 1;
    }
    s.strides = row_list(t, "strides", s.steps);
    Shape filters = {4,
                     {s.input.shape.dim[1], s.result.shape.dim[1], s.size.dim[0], s.size.dim[1]}};
    Expr *sums = row_call(
        t, "ConvTranspose", s.strides, s.pads, s.dilations,
        row_list(t, "output_shape", (Shape){2, {s.result.shape.dim[2], s.result.shape.dim[3]}}),
        image_value(t, &s), row_constant(t, dy.type, filters));
    return image_result(t, &s, sums, dy.type);
}

Expr *translate_filter_gradient(Translation *t) {
    ProfileTensor inputs[] = {nth_input(t, true, 0), nth_input(t, true, 1)};
    RowOperand x = row_unblock(&inputs[0]);
    RowOperand dy = row_unblock(&inputs[1]);
    ProfileTensor filter = t->result;
    filter.format = FORMAT_FRACTAL_Z;
    if (x.layout.format != FORMAT_NC1HWC0 || dy.layout.format != FORMAT_NC1HWC0 ||
        filter.shape.rank != 4 || shape_elements(&x.shape) == 0 || shape_elements(&dy.shape) == 0)
        return NULL;
    /* Some forms of the operator take the result's gradient first. */
    int64_t filters = filter.shape.dim[1] * filter.shape.dim[2];
    if (round_up(dy.shape.dim[1], FRACTAL_ROWS) != filters || dy.shape.dim[2] > x.shape.dim[2] ||
        (x.shape.dim[1] == filters &&
         filter.shape.dim[0] % ceil_div(x.shape.dim[1], x.layout.block))) {
        x = row_unblock(&inputs[1]);
        dy = row_unblock(&inputs[0]);
    }
    WindowOp s = {.size = filter_size(t, &filter, x.shape.dim[1])};
    if (s.size.dim[0] < 1 || s.size.dim[1] < 1 || !fit_window(t, &x.shape, &dy.shape, &s))
        return NULL;
    Shape shape = {4, {dy.shape.dim[1], x.shape.dim[1], s.size.dim[0], s.size.dim[1]}};
    Expr *weights = row_activation(t, filter.type, shape);
    Expr *y = row_call(t, "Conv", s.strides, s.pads, s.dilations, row_operand(t, x),
                       row_cast(t, weights, filter.type, x.type));
    /* The kernel's own layout has the same blocks as FRACTAL_Z, in another order. */
    t->result_layout = x.layout;
    return row_call(t, "Backward", y, row_operand(t, dy), weights);
}

/* The formula says whether the image's gradient is wanted, or the filters'. Of the tensors, the
 * last image among the inputs is the result's gradient, and the filters are in C1HWNCoC0. */
Expr *translate_depthwise_gradient(Translation *t) {
    bool wants_filters = t->formula->index == 1;
    ProfileTensor first = nth_input(t, true, 0);
    ProfileTensor second = nth_input(t, true, 1);
    ProfileTensor filter = wants_filters ? t->result : nth_input(t, false, 0);
    RowOperand x = wants_filters ? row_unblock(&first) : row_result(t, &first);
    RowOperand dy = row_unblock(wants_filters ? &second : &first);
    if (x.shape.rank != 4 || dy.shape.rank != 4 || filter.shape.rank < 4 ||
        shape_elements(&x.shape) * shape_elements(&filter.shape) == 0 ||
        x.shape.dim[1] != dy.shape.dim[1])
        return NULL;
    int64_t channels = x.shape.dim[1];
    WindowOp s = {.size = filter_size(t, &filter, channels)};
    if (s.size.dim[0] < 1 || s.size.dim[1] < 1 || !fit_window(t, &x.shape, &dy.shape, &s))
        return NULL;
    Shape shape = {4, {channels, 1, s.size.dim[0], s.size.dim[1]}};
    Expr *operands[] = {row_operand(t, x), wants_filters ? row_activation(t, x.type, shape)
                                                         : row_constant(t, x.type, shape)};
    Expr *y = row_call(t, "Conv", s.strides, s.pads, s.dilations,
                       expr_int(t->arena, "group", channels), operands[0], operands[1]);
    t->result_layout = wants_filters ? (GmLayout){0} : x.layout;
    return row_call(t, "Backward", y, row_operand(t, dy), operands[wants_filters]);
}

/* Whether a max pool has saved where its maxima were. */
static bool has_saved_mask(const Translation *t) {
    VEC_EACH (const ProfileTensor, input, &t->task->inputs) {
        if (input->type != DTYPE_NONE && !dtype_is_float(input->type) && input->shape.rank >= 4)
            return true;
    }
    return false;
}

/* The smallest image is the result's gradient. An average's filter of ones gives its window. With a
 * saved mask, a maximum's gradient needs no image: each tap adds to its pixel, as an average's
 * does. */
Expr *translate_pool_gradient(Translation *t) {
    ProfileTensor smallest = nth_input(t, true, 0);
    for (int i = 1; nth_input(t, true, i).type; i++) {
        ProfileTensor image = nth_input(t, true, i);
        smallest =
            shape_elements(&image.shape) < shape_elements(&smallest.shape) ? image : smallest;
    }
    WindowOp back;
    if (!read_images(t, &smallest, &back) || back.has_channels_last)
        return NULL;
    WindowOp s = {back.result, back.input};
    ProfileTensor ones = nth_input(t, false, 0);
    s.size = ones.shape.rank == 6 && shape_elements(&ones.shape) > 0
                 ? filter_size(t, &ones, s.input.shape.dim[1])
                 : pool_size(t, &s);
    if (!fit_window(t, &s.input.shape, &s.result.shape, &s))
        return NULL;
    Expr *x = row_operand(t, s.input);
    Expr *y = row_call(t, has_saved_mask(t) ? "AveragePool" : t->formula->op,
                       row_list(t, "kernel_shape", s.size), s.strides, s.pads, s.dilations, x);
    t->result_layout = s.input.layout;
    return row_call(t, "Backward", y, row_operand(t, s.result), x);
}
