/* Primitives: the few operations that every ONNX operator expands into.
 *
 * A Prim is both an operation and its one result. Prims say what is computed, in the model's own
 * types and logical shapes; storage types, layouts, fusion and tiles come later. The builders below
 * fold constants and drop steps that do nothing. They assert that shapes agree, since shape
 * inference has already checked the model. */
#ifndef COMPILER_KERNEL_PRIM_PRIM_H
#define COMPILER_KERNEL_PRIM_PRIM_H

#include "compiler/graph/graph.h"

typedef enum {
    PRIM_INPUT,
    PRIM_CONSTANT,
    PRIM_MAP,
    PRIM_REDUCE,
    /* contract */
    PRIM_MATMUL,
    PRIM_CONV,
    PRIM_WINDOW,
    PRIM_RESAMPLE,
    PRIM_CORRELATE,
    /* copy: all but the last are only strides until something needs the data moved */
    PRIM_RESHAPE,
    PRIM_TRANSPOSE,
    PRIM_SLICE,
    PRIM_EXPAND,
    PRIM_CONCAT,
    /* index */
    PRIM_GATHER,
    PRIM_SCATTER,
    PRIM_ACCUMULATE,
    /* along one axis, in order */
    PRIM_SORT,
    PRIM_EXTREMES,
    PRIM_POSITIONS,
    PRIM_FIRST_EXTREME,
    PRIM_SCAN,
    /* an operator on the AI CPU, and one of its outputs */
    PRIM_HOST,
    PRIM_HOST_RESULT,
} PrimKind;

typedef enum {
#define MAP(id, ...) MAP_##id,
#include "compiler/kernel/prim/maps.def"
} MapOp;

typedef enum {
    REDUCE_SUM,
    REDUCE_MAX,
    REDUCE_MIN,
    REDUCE_PRODUCT,
} ReduceOp;

/* Entry 0 is the height and entry 1 the width. */
typedef struct {
    int64_t size[2];
    int64_t stride[2];
    int64_t dilation[2];
    int64_t pad_before[2];
    int64_t pad_after[2];
    int64_t fill; /* the padding of an int8 convolution */
} Window;

/* How many elements the window spans along a side, with the gaps of its dilation. */
static inline int64_t window_reach(const Window *window, int side) {
    return (window->size[side] - 1) * window->dilation[side] + 1;
}

/* How many places the window takes along a side of this extent, which is before padding. */
static inline int64_t window_positions(const Window *window, int side, int64_t extent) {
    int64_t padded = extent + window->pad_before[side] + window->pad_after[side];
    int64_t room = padded - window_reach(window, side);
    return room < 0 ? 0 : room / window->stride[side] + 1;
}

static inline bool window_is_pointwise(const Window *window) {
    return window->size[0] * window->size[1] * window->stride[0] * window->stride[1] == 1;
}

typedef struct Prim Prim;
typedef VEC(Prim *) Prims;

struct Prim {
    PrimKind kind;
    int id; /* its place in the graph's list */
    DType type;
    Shape shape;
    Prims inputs;
    const Node *node; /* the operator that it came from; NULL for a model's input or constant */
    /* The model's name for it. NULL inside an expansion, where floats are stored as float32. */
    const char *name;
    bool ends_kernel; /* nothing that uses it is fused with it */
    bool is_gradient; /* it ends a kernel only to be stored early, so its producers may still join
                         it */
    bool is_wide;     /* a float32 or an int64 that is never stored in a narrower type */
    /* The model's results do not change with it, as with the peak that a softmax subtracts. */
    bool has_no_gradient;
    /* A product of attention's backward pass that is as large as the scores. */
    bool has_attention_size;
    int slice;    /* from 1, if it computes one slice of its node; otherwise 0 */
    bool is_join; /* a concatenation of the shares that slices have of one value */

    const Recipe *constant;
    const Recipe *stand_in; /* the values that a run without values assumes for it, or NULL */
    bool is_scalar;         /* a constant whose elements all equal `scalar` */
    double scalar;

    MapOp map;
    ReduceOp reduce; /* also of a window, an accumulate, a first extreme or a scan */
    unsigned axes;   /* of a reduce, as a bit set */
    /* A large model has millions of prims, so these share their room. */
    union {
        struct { /* of a slice */
            int64_t start[MAX_RANK], step[MAX_RANK];
        };
        int permutation[MAX_RANK]; /* result axis i is input axis permutation[i] */
        Window window;             /* all zeros for a product */
        HostOp host;
    };
    /* Of a convolution; or of a gather or a scatter, as prim_gather_within says. For a ragged
     * product, it is the most rows in a segment. */
    int64_t groups;
    int64_t macs;        /* of a product or a convolution, without padding */
    DType packed_type;   /* if not DTYPE_NONE, each byte of a product's operands packs several of
                            these */
    int axis;            /* of a resample, concat, gather or scatter */
    bool is_sparse;      /* a product's right operand has at most two non-zeros in four along K */
    bool has_spare_rows; /* a ragged product's segments may end before its rows do */
    bool is_unique;      /* no two of a scatter's indices are equal */
    bool is_reversed; /* a sort or its extremes take the least first, and a scan starts from the end
                       */
    bool is_exclusive; /* a scan's result leaves out the element in its own place */
    int result;        /* which output of a host operator; on the operator, how many it has */
};

typedef struct {
    Arena *arena;
    Prims prims; /* producers before consumers */
    Prims inputs;
    Prims outputs;
    Prims kept;       /* computed and stored even if no output needs them */
    const Node *node; /* the operator being expanded: new prims belong to it */
    /* If not NULL, it holds the prims themselves, which no plan needs. Their names and recipes stay
     * in `arena`. */
    Arena *prim_arena;
} PrimGraph;

Prim *prim_input(PrimGraph *g, const char *name, DType type, const Shape *shape);
Prim *prim_constant(PrimGraph *g, const Recipe *recipe);
/* A constant of rank 0. */
Prim *prim_scalar(PrimGraph *g, DType type, double value);
/* 0, 1, 2 ... along `axis` of `shape`, with extent 1 elsewhere. */
Prim *prim_iota(PrimGraph *g, DType type, const Shape *shape, int axis);

/* Operands broadcast as in NumPy. */
Prim *prim_unary(PrimGraph *g, MapOp op, Prim *x);
Prim *prim_binary(PrimGraph *g, MapOp op, Prim *a, Prim *b);
Prim *prim_select(PrimGraph *g, Prim *condition, Prim *then, Prim *otherwise);
Prim *prim_cast(PrimGraph *g, Prim *x, DType type);
Prim *prim_quantize(PrimGraph *g, Prim *x, double zero_point);
/* The same map as `like`, for the same node, on other operands. */
Prim *prim_map_like(PrimGraph *g, const Prim *like, Prim *const *inputs);
/* Reduced axes stay, with extent 1. Over no elements it gives the operation's identity. */
Prim *prim_reduce(PrimGraph *g, ReduceOp op, Prim *x, unsigned axes);

/* [..., M, K] x [..., K, N], with leading axes broadcast. Floats, or int8 giving int32. 8-bit
 * floats give float32, and may meet narrow weights whose scales the cube applies. */
Prim *prim_matmul(PrimGraph *g, Prim *a, Prim *b);
/* The same, but each matrix of the batch takes as its B the matrix of `stack` [E, K, N] that
 * `choices` names for it. `choices` has the shape of the batch, to which `a` broadcasts. */
Prim *prim_matmul_chosen(PrimGraph *g, Prim *a, Prim *stack, Prim *choices);

/* A table of segments cuts the rows of a matrix into runs, and names a matrix for each. It holds
 * the count of segments, then the first row and the matrix of each, and then the last one's end. */
enum {
    SEGMENTS_HEAD = 1,
    SEGMENT_START = 0,
    SEGMENT_MATRIX = 1,
    SEGMENT_ENTRIES = 2,
};

static inline int64_t segments_length(int64_t most_segments) {
    return SEGMENTS_HEAD + most_segments * SEGMENT_ENTRIES + 1;
}

/* [1, M, K] x `stack`, where each segment of from 1 to `most_rows` rows has its own matrix. */
Prim *prim_matmul_ragged(PrimGraph *g, Prim *a, Prim *stack, Prim *segments, int64_t most_rows);
/* The same for bytes, but the sums leave as float16. Each is first multiplied by its matrix's scale
 * for its column, from a constant [matrices, 1, N]. */
Prim *prim_scale_by_matrix(PrimGraph *g, Prim *const operands[static 4], int64_t most_rows);
/* [N, C, H, W] with weights [F, C / groups, size[0], size[1]], types as for a product. Output
 * extents round down. Depthwise convolutions become windows here. The last group may lack some
 * channels, which count as zeros, and filters that are only the padding of the last block. */
Prim *prim_conv(PrimGraph *g, Prim *x, Prim *weights, const Window *window, int64_t groups);
/* The gradient of a convolution's filters, from that of its result and from its image. Each group
 * has multiples of 16 channels and filters, unless it is the only one. */
Prim *prim_correlate(PrimGraph *g, Prim *slopes, Prim *image, const Window *window, int64_t groups);
/* The gradient of a grouped product's stack. Each of its `matrices` is the sum of transposed `left`
 * times `right`, both [batch, rows, columns], over the rows that the product's table gives it. */
Prim *prim_correlate_grouped(PrimGraph *g, Prim *left, Prim *right, Prim *table, int64_t matrices,
                             int64_t most_rows);
/* The sum or maximum of each window of [N, C, H, W]; padding counts as the identity. */
Prim *prim_pool(PrimGraph *g, ReduceOp op, Prim *x, const Window *window);
/* Each output along `axis` is a weighted sum of a few elements of that axis, its taps. `positions`
 * and `weights` are constants of [taps, outputs]. */
Prim *prim_resample(PrimGraph *g, Prim *x, int axis, Prim *positions, Prim *weights);

Prim *prim_reshape(PrimGraph *g, Prim *x, const Shape *shape);
Prim *prim_transpose(PrimGraph *g, Prim *x, const int *permutation);
/* `count` elements along one axis. `step` may be negative. */
Prim *prim_slice(PrimGraph *g, Prim *x, int axis, int64_t start, int64_t count, int64_t step);
Prim *prim_expand(PrimGraph *g, Prim *x, const Shape *shape);
Prim *prim_concat(PrimGraph *g, Prim *const *parts, int count, int axis);

/* As ONNX's Gather. Negative indices count from the end; one out of range ends the run. */
Prim *prim_gather(PrimGraph *g, Prim *data, Prim *indices, int axis);
/* A gather of rows of `data` [rows, ...] by a list of indices that are not negative. The rows and
 * the list are cut into `groups` equal parts, and each part of the list names only rows of its own
 * part, so that a core can keep those rows in UB. */
Prim *prim_gather_within(PrimGraph *g, Prim *data, Prim *indices, int64_t groups);

typedef struct {
    int64_t groups; /* as for prim_gather_within */
    bool is_unique;
    bool accumulates; /* an update is combined with its row by `op`, instead of replacing it */
    ReduceOp op;
} ScatterMode;

/* `data` [rows, ...] with row indices[i] replaced by updates[i], in order. `indices` has rank 1. */
Prim *prim_scatter(PrimGraph *g, Prim *data, Prim *indices, Prim *updates, ScatterMode mode);

/* The `kept` greatest floats of each line of [1, lines, length] in order, or the least ones. Equal
 * keys stay in their order. prim_positions gives where in its line each came from, as int64. */
Prim *prim_sort(PrimGraph *g, Prim *keys, int64_t kept, bool is_reversed);
Prim *prim_positions(PrimGraph *g, Prim *sort);

static inline bool prim_has_positions(const Prim *prim) {
    return prim->kind == PRIM_SORT || prim->kind == PRIM_EXTREMES;
}

/* The first key that a sort would give of each run of a line, where the last run may be short.
 * Their positions count from the start of the run. */
Prim *prim_extremes(PrimGraph *g, Prim *keys, bool is_reversed);
/* The length of those runs, which is what one repeat of vcmax takes. */
static inline int64_t prim_extremes_run(DType type) {
    return type == DTYPE_F16 ? 128 : 64;
}

/* Where each line of [1, lines, length] first has its maximum or its minimum, as int64. */
Prim *prim_first_extreme(PrimGraph *g, ReduceOp op, Prim *keys);

typedef struct {
    ReduceOp op;
    bool is_reversed, is_exclusive;
} ScanMode;

/* The running totals along the middle axis of three, which are kept in 32 bits and cast to `type`.
 */
Prim *prim_scan(PrimGraph *g, Prim *x, ScanMode mode, DType type);

/* Runs `op` on the AI CPU. NULL marks an omitted input. */
Prim *prim_host(PrimGraph *g, HostOp op, Prim *const *inputs, int input_count, int output_count);
Prim *prim_host_result(PrimGraph *g, Prim *host, int index, DType type, const Shape *shape);

/* Drops the prims that `roots` do not need, and renumbers the rest in depth-first order. */
void prim_graph_relist(PrimGraph *g, const Prims *roots);

static inline bool prim_is_map(const Prim *prim, MapOp op) {
    return prim->kind == PRIM_MAP && prim->map == op;
}

static inline bool prim_is_number(const Prim *prim, double number) {
    return prim->is_scalar && prim->scalar == number;
}

static inline bool prim_is_contraction(const Prim *prim) {
    return prim->kind == PRIM_MATMUL || prim->kind == PRIM_CONV;
}

/* Whether it is a product whose third input chooses among a stack of matrices. */
static inline bool prim_is_grouped(const Prim *prim) {
    return prim->kind == PRIM_MATMUL && prim->inputs.count >= 3;
}

/* The scales that prim_scale_by_matrix gave a product, or NULL. */
static inline Prim *prim_matrix_scales(const Prim *prim) {
    return prim->kind == PRIM_MATMUL && prim->inputs.count == 4 ? prim->inputs.items[3] : NULL;
}

static inline bool prim_is_view(const Prim *prim) {
    return prim->kind >= PRIM_RESHAPE && prim->kind <= PRIM_EXPAND;
}

bool prim_swaps_last_axes(const Prim *prim);

static inline bool prim_only_moves(const Prim *prim) {
    return prim->kind >= PRIM_RESHAPE && prim->kind <= PRIM_SCATTER;
}

/* Checks that each prim follows its inputs, and has the shape and the type that they give. */
bool prim_graph_verify(const PrimGraph *g, Error *error);
/* By MapOp and by ReduceOp. Both end with NULL. */
extern const char *const map_op_names[], *const reduce_op_names[];
/* For the operations up to MAP_MIN. */
double map_of_numbers(MapOp op, double a, double b);
/* What a reduction over no elements gives. */
double reduce_identity(ReduceOp op, DType type);

/* ---- What the builders share ---- */

enum {
    /* The opset in which builders state the operators that they leave to the host. */
    PRIM_OPSET = 18
};

Prim *prim_new(PrimGraph *g, PrimKind kind, DType type, const Shape *shape, Prim *const *inputs,
               int input_count);
Prim *prim_splat(PrimGraph *g, DType type, const Shape *shape, double value);
Prim *prim_ints(PrimGraph *g, const int64_t *values, int count);

/* False if the operands do not agree. */
bool prim_product_shape(Shape a, Shape b, Shape *shape);
/* The same for a grouped product. */
bool prim_grouped_shape(const Prim *product, Shape *shape);
/* Whether the AI Core has no way to move elements of this type one by one. */
bool prim_needs_host(DType type);
/* `op` as a recipe if all inputs are constants, otherwise as an AI CPU task. */
Prim *prim_by_host(PrimGraph *g, HostOp op, Prim *const *inputs, int input_count, DType type,
                   const Shape *shape);

#endif
