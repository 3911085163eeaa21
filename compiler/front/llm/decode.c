/* Turns the tensors of a quantised matrix into recipes of one form: signed steps of [N, K], and
 * scales and zero points of [N, groups]. A weight is (step - zero point) x scale.
 *
 *   fp8, compressed-tensors  `weight` has a byte for each step, or `weight_packed` packs them along
 *                            K. A scale serves the matrix, a row, a group or a block.
 *   GPTQ                     `qweight` is [K, N], packed along K. `qzeros` is packed along N. In
 *                            the first format, it holds each zero point less one.
 *   AWQ                      Both are packed along N, and each word has its even columns first.
 *
 * Packed integers are unsigned, and fill 32-bit words from the lowest bits up. */
#include "compiler/front/llm/builder.h"

enum {
    WORD_BITS = 32,
    BYTE_BITS = 8,
};

typedef struct {
    Llm *m;
    Arena *arena;
    const LlmQuantisation *q;
    const char *module;
    int64_t n, k;
    RoundedWeights *rounded;
    const Recipe *groups; /* each column's group, if they are out of order */
} Decoder;

static const char *name_of(const Decoder *d, const char *part) {
    return arena_printf(d->arena, "%s.%s", d->module, part);
}

static const Recipe *find(const Decoder *d, const char *part) {
    const StoredTensor *tensor = llm_find_stored(d->m, name_of(d, part));
    return tensor ? &tensor->recipe : NULL;
}

static const Recipe *require(const Decoder *d, const char *part, DType type, Shape shape) {
    return llm_require_stored(d->m, name_of(d, part), type, &shape);
}

static const Recipe *transposed(const Decoder *d, const Recipe *matrix) {
    return recipe_transpose(d->arena, matrix, (int[]){1, 0});
}

static const Recipe *with_byte(const Decoder *d, OperatorKind kind, const Recipe *x, int byte) {
    return recipe_map(d->arena, kind, x, recipe_scalar(d->arena, x->type, byte));
}

/* The fields of a stored matrix of words or bytes, as uint8 [rows, words, fields of a word]. */
static const Recipe *fields_of(const Decoder *d, const Recipe *stored, int bits) {
    const int64_t *dim = stored->shape.dim;
    int64_t word_bytes = dtype_bytes(stored->type);
    Recipe *bytes = arena_copy(d->arena, stored, sizeof *stored);
    bytes->type = DTYPE_U8;
    bytes->shape = LLM_SHAPE(dim[0], dim[1] * word_bytes, 1);
    Tensor places = tensor_of_zeros(d->arena, DTYPE_U8, LLM_SHAPE(BYTE_BITS / bits));
    for (int i = 0; i < BYTE_BITS / bits; i++)
        tensor_set_int(&places, i, 1 << i * bits);
    const Recipe *fields = recipe_map(d->arena, OP_Div, bytes, recipe_of_tensor(d->arena, &places));
    return recipe_reshape(d->arena, with_byte(d, OP_BitwiseAnd, fields, (1 << bits) - 1),
                          &LLM_SHAPE(dim[0], dim[1], word_bytes * BYTE_BITS / bits));
}

/* A matrix of fields that is packed along one axis. Gives that axis last, or NULL. */
static const Recipe *unpacked(const Decoder *d, const char *part, Shape shape, int axis, int bits) {
    int64_t in_word = WORD_BITS / bits;
    Shape words = shape;
    words.dim[axis] = ceil_div(shape.dim[axis], in_word);
    const Recipe *stored = require(d, part, DTYPE_I32, words);
    if (!stored)
        return NULL;
    const Recipe *fields = fields_of(d, stored, bits);
    if (d->q->packing == PACKING_AWQ) {
        fields = recipe_split_axis(d->arena, fields, 2, in_word / 2);
        fields = recipe_transpose(d->arena, fields, (int[]){0, 1, 3, 2});
    } else if (axis == 0) {
        fields = recipe_transpose(d->arena, fields, (int[]){1, 0, 2});
    }
    Shape lines = LLM_SHAPE(shape.dim[1 - axis], words.dim[axis] * in_word);
    return recipe_head(d->arena, recipe_reshape(d->arena, fields, &lines), 1, shape.dim[axis]);
}

/* Moves unsigned fields down by half their range. */
static const Recipe *centred(const Decoder *d, const Recipe *fields, int bits) {
    if (!fields)
        return NULL;
    return with_byte(d, OP_Add, recipe_bit_cast(d->arena, fields, DTYPE_I8), -(1 << (bits - 1)));
}

/* How many of `extent` weights share each of `count` scales. Layers may differ from the config. */
static int64_t sharers(int64_t extent, int64_t count, int64_t stated) {
    if (count > 1 && stated > 0 && ceil_div(extent, stated) == count)
        return stated;
    return count > 0 && extent % count == 0 ? extent / count : 0;
}

/* The count of groups that a stored tensor has along one axis, if K can be cut into so many. */
static int64_t count_groups(const Decoder *d, const Recipe *scales, int axis) {
    int64_t count = scales && scales->shape.rank == 2 ? scales->shape.dim[axis] : 1;
    if (sharers(d->k, count, d->q->group) == 0)
        count = d->q->group > 0 ? ceil_div(d->k, d->q->group) : 1;
    d->rounded->group = sharers(d->k, count, d->q->group);
    return count;
}

static bool decode_gptq_or_awq(Decoder *d) {
    RoundedWeights *rounded = d->rounded;
    int bits = d->q->bits > 0 ? d->q->bits : 4;
    bool is_awq = d->q->packing == PACKING_AWQ;
    Shape by_group = LLM_SHAPE(count_groups(d, find(d, "scales"), 0), d->n);
    const Recipe *steps = unpacked(d, "qweight", LLM_SHAPE(d->k, d->n), is_awq, bits);
    const Recipe *scales = require(d, "scales", DTYPE_NONE, by_group);
    const Recipe *zeros = unpacked(d, "qzeros", by_group, 1, bits);
    if (d->q->is_reordered)
        d->groups = require(d, "g_idx", DTYPE_I32, LLM_SHAPE(d->k));
    if (!steps || !scales || !zeros || (d->q->is_reordered && !d->groups))
        return false;
    if (d->q->packing == PACKING_GPTQ)
        zeros = with_byte(d, OP_BitwiseAnd, with_byte(d, OP_Add, zeros, 1), (1 << bits) - 1);
    rounded->steps = centred(d, is_awq ? transposed(d, steps) : steps, bits);
    rounded->scales = recipe_cast(d->arena, transposed(d, scales), DTYPE_F32);
    rounded->zero_points = d->q->is_symmetric ? NULL : centred(d, transposed(d, zeros), bits);
    rounded->has_4_bits = bits <= 4;
    return true;
}

/* The bits of a packed integer. The words show if a layer differs from the config. */
static int packed_bits(const Decoder *d, const Recipe *words) {
    int bits = BYTE_BITS;
    while (bits > 2 && shape_from_end(&words->shape, 1) < ceil_div(d->k * bits, WORD_BITS))
        bits /= 2;
    return bits;
}

static const Recipe *scaled_steps(const Decoder *d) {
    const Recipe *packed = find(d, "weight_packed");
    const Recipe *plain = find(d, "weight");
    Shape shape = LLM_SHAPE(d->n, d->k);
    if (!packed) {
        bool is_other_byte = plain && (plain->type == DTYPE_I8 || plain->type == DTYPE_F8E5M2);
        return require(d, "weight", is_other_byte ? plain->type : DTYPE_F8E4M3, shape);
    }
    if (packed->type == DTYPE_U8) {
        if (!require(d, "weight_packed", DTYPE_U8, LLM_SHAPE(d->n, ceil_div(d->k, 2))))
            return NULL;
        const Recipe *fields =
            recipe_reshape(d->arena, fields_of(d, packed, 4), &LLM_SHAPE(d->n, round_up(d->k, 2)));
        return recipe_bit_cast(d->arena, recipe_head(d->arena, fields, 1, d->k), DTYPE_F4E2M1);
    }
    int bits = packed_bits(d, packed);
    d->rounded->has_4_bits = bits <= 4;
    return centred(d, unpacked(d, "weight_packed", shape, 1, bits), bits);
}

/* From a number, a vector or a matrix with `rows` rows, to one row for each of the weights' rows.
 */
static const Recipe *for_each_row(const Decoder *d, const Recipe *x, int64_t rows) {
    x = recipe_reshape(d->arena, x, &LLM_SHAPE(rows, shape_elements(&x->shape) / rows));
    return recipe_repeat(d->arena, x, 0, sharers(d->n, rows, d->q->block_rows), d->n);
}

static const Recipe *scaled_zero_points(const Decoder *d, const Shape *shape) {
    const Recipe *packed = find(d, "weight_packed");
    if (!packed || shape->rank != 2 || find(d, "weight_zero_point")->type != DTYPE_I32)
        return require(d, "weight_zero_point", DTYPE_I8, *shape);
    int bits = packed_bits(d, packed);
    const Recipe *fields = unpacked(d, "weight_zero_point", *shape, 0, bits);
    return fields ? centred(d, transposed(d, fields), bits) : NULL;
}

static bool decode_scaled(Decoder *d) {
    RoundedWeights *rounded = d->rounded;
    const char *part = find(d, "weight_scale_inv") ? "weight_scale_inv" : "weight_scale";
    const Recipe *found = find(d, part);
    int64_t rows = found && found->shape.rank > 0 ? found->shape.dim[0] : 1;
    rows = sharers(d->n, rows, d->q->block_rows) > 0 ? rows : d->n;
    Shape shape = LLM_SHAPE(rows, count_groups(d, found, 1));
    shape.rank = found ? (int)min_i64(found->shape.rank, 2) : 2;
    /* An MX scale is a power of two, which older files hold as its exponent's byte. */
    bool is_mx = found && (found->type == DTYPE_U8 || found->type == DTYPE_F8E8M0);
    rounded->steps = scaled_steps(d);
    const Recipe *scales = require(d, part, is_mx ? found->type : DTYPE_NONE, shape);
    if (!rounded->steps || !scales)
        return false;
    scales = is_mx ? recipe_bit_cast(d->arena, scales, DTYPE_F8E8M0)
                   : recipe_cast(d->arena, scales, DTYPE_F32);
    if (find(d, "weight_global_scale")) {
        const Recipe *divisor = require(d, "weight_global_scale", DTYPE_F32, LLM_SHAPE(1));
        if (!divisor)
            return false;
        scales = recipe_map(d->arena, OP_Div, recipe_cast(d->arena, scales, DTYPE_F32), divisor);
    }
    rounded->scales = for_each_row(d, scales, rows);
    if (find(d, "weight_zero_point") && rounded->steps->type == DTYPE_I8 && !d->q->is_symmetric) {
        const Recipe *zeros = scaled_zero_points(d, &shape);
        rounded->zero_points = zeros ? for_each_row(d, zeros, rows) : NULL;
    }
    if (find(d, "weight_g_idx"))
        d->groups = require(d, "weight_g_idx", DTYPE_I32, LLM_SHAPE(d->k));
    return !d->m->has_failed;
}

/* From [N, groups] to float32 [N, K]. */
static const Recipe *for_each_weight(const Decoder *d, const Recipe *x) {
    x = recipe_cast(d->arena, x, DTYPE_F32);
    return d->groups ? recipe_gather(d->arena, x, d->groups, 1)
                     : recipe_repeat(d->arena, x, 1, d->rounded->group, d->k);
}

/* The columns, sorted by their group. */
static const Recipe *order_of_groups(const Decoder *d) {
    HostOp sort = hostop_make(OP_TopK, RECIPE_OPSET);
    attr_set_int(d->arena, &sort.attrs, "largest", 0);
    const Recipe *inputs[] = {d->groups, recipe_of_ints(d->arena, &d->k, 1)};
    Recipe *order =
        recipe_of_op(d->arena, sort, inputs, COUNT_OF(inputs), DTYPE_I64, &d->groups->shape);
    order->output_count = 2;
    order->output_index = 1;
    return order;
}

const Recipe *llm_decode(Llm *m, const char *module, const Shape *shape, RoundedWeights *rounded) {
    Decoder d = {m,      m->arena, &m->config->quantisation, module, shape->dim[0], shape->dim[1],
                 rounded};
    if (!(d.q->packing == PACKING_SCALED ? decode_scaled : decode_gptq_or_awq)(&d)) {
        *rounded = (RoundedWeights){0};
        return NULL;
    }
    const Recipe *floats = recipe_cast(m->arena, rounded->steps, DTYPE_F32);
    if (rounded->zero_points)
        floats = recipe_map(m->arena, OP_Sub, floats, for_each_weight(&d, rounded->zero_points));
    floats = recipe_map(m->arena, OP_Mul, floats, for_each_weight(&d, rounded->scales));
    if (d.groups) {
        rounded->order = order_of_groups(&d);
        rounded->steps = recipe_gather(m->arena, rounded->steps, rounded->order, 1);
    }
    return floats;
}
