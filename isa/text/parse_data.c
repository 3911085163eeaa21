/* Reads the directives that describe data: tensors, recipes and operators' attributes. Contents are
 * held as recipes, so seeded values are not computed here. */
#include "base/float_bits.h"
#include "base/numbers.h"
#include "isa/text/assembler.h"

#include <inttypes.h>
#include <math.h>

/* The keys of contents come first in the options of both tensors and recipes. */
#define CONTENT_KEYS "values", "hex", "seed", "low", "high"
enum {
    KEY_VALUES,
    KEY_HEX,
    KEY_SEED,
    KEY_LOW,
    KEY_HIGH,
    CONTENT_KEY_COUNT,
    CONTENT_SOURCES = 1 << KEY_VALUES | 1 << KEY_HEX | 1 << KEY_SEED,
};

static DType parse_type(Scanner *scan) {
    return type_named(scan, scan_word(scan, "a type and a shape, such as f16[16,16]"));
}

/* Reads a number for each axis, and returns how many there were. */
static int parse_axes(Scanner *scan, int64_t values[static MAX_RANK]) {
    int count = 0;
    for (; scan_list_has(scan, "[]", count); count++) {
        if (count == MAX_RANK) {
            scan_fail(scan, "a tensor has at most %d axes", MAX_RANK);
            break;
        }
        values[count] = scan_integer(scan);
    }
    return count;
}

/* A recipe with the type and shape that come next, and as yet no contents. */
static Recipe *parse_typed_shape(Scanner *scan) {
    Recipe *recipe = arena_new(scan->arena, Recipe);
    *recipe = (Recipe){.type = parse_type(scan), .low = -1, .high = 1, .output_count = 1};
    Location start = scan_here(scan);
    recipe->shape.rank = parse_axes(scan, recipe->shape.dim);
    scan->token = start;
    if (!shape_is_valid(&recipe->shape))
        scan_fail(scan, "this shape has a negative extent, or too many elements");
    if (scan->failed)
        *recipe = (Recipe){.type = DTYPE_U8};
    return recipe;
}

/* Allocates the recipe's data. Each element takes at least one character, so the length of the
 * remaining text bounds the allocation. */
static Tensor allocate_data(Scanner *scan, Recipe *recipe) {
    Tensor tensor = {recipe->type, recipe->shape};
    int64_t count = shape_elements(&tensor.shape);
    if (count > scan->end - scan->next) {
        scan_fail(scan, "the text ends before the %" PRId64 " elements of this tensor", count);
        tensor.shape = (Shape){1, {0}};
    }
    tensor.data = arena_alloc(scan->arena, tensor_bytes(&tensor), 1);
    recipe->kind = RECIPE_DATA;
    recipe->data = tensor.data;
    return tensor;
}

static void parse_element(Scanner *scan, Tensor *tensor, int64_t index) {
    if (dtype_is_float(tensor->type)) {
        double value = scan_real(scan);
        tensor_set(tensor, index, value);
        if (isfinite(value) && !isfinite(tensor_get(tensor, index)))
            scan_fail(scan, "%g does not fit in %s", value, dtype_name(tensor->type));
        return;
    }
    int64_t value = scan_integer(scan);
    tensor_set_int(tensor, index, value);
    if (tensor_get_int(tensor, index) != value)
        scan_fail(scan, "%" PRId64 " does not fit in %s", value, dtype_name(tensor->type));
}

static void parse_values(Scanner *scan, Recipe *recipe) {
    Tensor tensor = allocate_data(scan, recipe);
    int64_t needed = shape_elements(&tensor.shape);
    int64_t count = 0;
    for (; scan_list_has(scan, "[]", count); count++) {
        if (count < needed)
            parse_element(scan, &tensor, count);
        else
            scan_fail(scan, "the shape has only %" PRId64 " elements", needed);
    }
    if (count < needed)
        scan_fail(scan, "there are %" PRId64 " values for %" PRId64 " elements", count, needed);
}

static void parse_hex(Scanner *scan, Recipe *recipe) {
    Tensor tensor = allocate_data(scan, recipe);
    size_t needed = tensor_bytes(&tensor);
    size_t count = 0;
    for (int64_t index = 0; scan_list_has(scan, "[]", index); index++)
        count += scan_hex_bytes(scan, (uint8_t *)tensor.data + count, needed - count);
    if (count < needed)
        scan_fail(scan, "there are %zu bytes for a tensor of %zu", count, needed);
    tensor_normalize_bools(&tensor);
}

static void parse_content(Scanner *scan, int key, Recipe *recipe) {
    if (key == KEY_VALUES) {
        parse_values(scan, recipe);
    } else if (key == KEY_HEX) {
        parse_hex(scan, recipe);
    } else if (key == KEY_SEED) {
        recipe->kind = RECIPE_SEED;
        recipe->seed = (uint64_t)scan_integer(scan);
    } else {
        *(key == KEY_LOW ? &recipe->low : &recipe->high) = f32_from_bits(scan_float_bits(scan));
    }
}

/* Whether exactly one of the keys in `sources` was seen. */
static bool has_one_source(Scanner *scan, uint32_t seen, uint32_t sources) {
    if (__builtin_popcount(seen & sources) > 1)
        scan_fail(scan, "the contents are given twice");
    if ((seen & (1U << KEY_LOW | 1U << KEY_HIGH)) && !(seen & 1U << KEY_SEED))
        scan_fail(scan, "low and high go with a seed");
    return (seen & sources) != 0;
}

static const Recipe *parse_recipe_name(Assembler *assembler) {
    const char *name = scan_name(&assembler->scan, "a recipe's name");
    const Recipe *recipe = map_get(&assembler->recipes, name);
    if (!recipe)
        scan_fail(&assembler->scan, "there is no recipe '%.64s' above", name);
    return recipe;
}

static void parse_inputs(Assembler *assembler, Recipe *recipe) {
    VEC(const Recipe *) inputs = {0};
    while (scan_list_has(&assembler->scan, "[]", inputs.count)) {
        bool omitted = scan_accept(&assembler->scan, OMITTED_MARK);
        vec_push(assembler->arena, &inputs, omitted ? NULL : parse_recipe_name(assembler));
    }
    recipe->inputs = inputs.items;
    recipe->input_count = inputs.count;
}

void parse_recipe(Assembler *assembler) {
    static const char *const keys[] = {CONTENT_KEYS, "op", "opset", "inputs", "outputs", "output"};
    enum {
        KEY_OP = CONTENT_KEY_COUNT,
        KEY_OPSET,
        KEY_INPUTS,
        KEY_OUTPUTS,
        KEY_OUTPUT
    };
    Scanner *scan = &assembler->scan;
    Location start = scan_here(scan);
    const char *name = scan_name(scan, "the recipe's name");
    if (map_get(&assembler->recipes, name))
        scan_fail(scan, "there is already a recipe '%.64s'", name);
    Recipe *recipe = parse_typed_shape(scan);
    recipe->op.opset = ASSEMBLY_OPSET;
    uint32_t seen = 0;
    for (int key; (key = scan_option(scan, keys, COUNT_OF(keys), &seen)) >= 0;) {
        if (key < CONTENT_KEY_COUNT) {
            parse_content(scan, key, recipe);
        } else if (key == KEY_OP) {
            recipe->kind = RECIPE_OP;
            recipe->op.name = scan_name(scan, "an operator");
            recipe->op.kind = operator_named(recipe->op.name);
            assembler->open_operator = &recipe->op;
        } else if (key == KEY_OPSET) {
            recipe->op.opset = (int)scan_bounded(scan, 0, INT32_MAX);
        } else if (key == KEY_INPUTS) {
            parse_inputs(assembler, recipe);
        } else {
            int *member = key == KEY_OUTPUTS ? &recipe->output_count : &recipe->output_index;
            *member = (int)scan_bounded(scan, 0, INT32_MAX);
        }
    }
    if (!has_one_source(scan, seen, CONTENT_SOURCES | 1U << KEY_OP))
        scan_fail(scan, "a recipe needs values=, hex=, seed= or op=");
    if (!scan->failed && !recipe_verify(recipe, scan->error))
        scan_blame(scan, start);
    map_put(assembler->arena, &assembler->recipes, name, recipe);
}

static const char *const tensor_keys[] = {CONTENT_KEYS, "recipe",  "storage", "address", "bytes",
                                          "counts",     "stage",   "piece",   "cuts",    "layout",
                                          "offset",     "strides", "block",   "axis"};
enum {
    KEY_RECIPE = CONTENT_KEY_COUNT,
    KEY_STORAGE,
    KEY_ADDRESS,
    KEY_BYTES,
    KEY_COUNTS,
    KEY_STAGE,
    KEY_PIECE,
    KEY_CUTS,
    KEY_LAYOUT,
    KEY_OFFSET,
    KEY_STRIDES,
    KEY_BLOCK,
    KEY_AXIS,
};

/* Returns whether the layout is NZ. */
static bool parse_layout(Scanner *scan, const Shape *shape) {
    static const char *const layouts[] = {"nd", "nz"};
    bool nz = scan_lookup(scan, scan_word(scan, "a layout"), layouts, 2, "layout") == 1;
    if (nz && shape->rank < 2)
        scan_fail(scan, "the NZ layout needs two axes at least");
    return nz;
}

static CountedAxis parse_counted_axis(Scanner *scan) {
    int64_t pair[MAX_RANK] = {0};
    if (parse_axes(scan, pair) == 2 && pair[0] >= 0 && pair[0] <= INT32_MAX && pair[1] >= 0 &&
        pair[1] < MAX_RANK)
        return (CountedAxis){true, (int)pair[0], (int)pair[1]};
    scan_fail(scan, "counts= takes the numbers of an output and of its axis, such as [0, 1]");
    return (CountedAxis){0};
}

static bool are_within(const int64_t *numbers, int count, int64_t least, int64_t most) {
    bool are = true;
    for (int i = 0; i < count; i++)
        are &= numbers[i] >= least && numbers[i] <= most;
    return are;
}

static void parse_piece(Scanner *scan, int key, ProgramTensor *tensor) {
    TensorPiece piece = tensor->piece ? *tensor->piece : (TensorPiece){0};
    int64_t n[MAX_RANK] = {0};
    if (key == KEY_PIECE && (parse_axes(scan, n) != 2 || !are_within(n, 2, 0, INT32_MAX)))
        scan_fail(scan, "piece= takes the numbers of a tensor and of a micro-batch");
    if (key == KEY_PIECE)
        piece = (TensorPiece){(int)n[0], (int)n[1], piece.cuts};
    while (key == KEY_CUTS && scan_list_has(scan, "[]", piece.cuts.count)) {
        if (parse_axes(scan, n) != 4 || !are_within(n, 1, 0, MAX_RANK) ||
            !are_within(n + 2, 2, 0, MOST_CHIPS))
            scan_fail(scan, "a cut is [axis, outer, parts, stride]");
        vec_push(scan->arena, &piece.cuts, (AxisCut){(int)n[0], n[1], {(int)n[2], (int)n[3]}});
    }
    tensor->piece = arena_copy(scan->arena, &piece, sizeof piece);
}

static void parse_placement(Scanner *scan, int key, ProgramTensor *tensor) {
    View *view = &tensor->view;
    if (key == KEY_STORAGE)
        tensor->storage = parse_type(scan);
    else if (key == KEY_STAGE)
        tensor->stage = (int)scan_bounded(scan, STAGE_HOST, MOST_CHIPS);
    else if (key == KEY_PIECE || key == KEY_CUTS)
        parse_piece(scan, key, tensor);
    else if (key == KEY_ADDRESS)
        tensor->address = scan_integer(scan);
    else if (key == KEY_BYTES)
        tensor->bytes = scan_integer(scan);
    else if (key == KEY_OFFSET)
        view->offset = scan_integer(scan);
    else if (key == KEY_BLOCK)
        view->block = scan_integer(scan);
    else if (key == KEY_AXIS)
        view->blocked_axis = (int)scan_bounded(scan, 0, MAX_RANK - 1);
    else if (parse_axes(scan, view->stride) != view->shape.rank)
        scan_fail(scan, "the shape needs %d strides", view->shape.rank);
}

/* Whole blocks, and for NZ whole fractals, so that plain copies stay inside the tensor. */
static int64_t default_bytes(const ProgramTensor *tensor, bool nz) {
    int64_t span;
    if (!view_checked_span(&tensor->view, &span))
        return 0;
    return round_up(span * dtype_bytes(tensor->storage), nz ? FRACTAL_BYTES : BLOCK_BYTES);
}

static void parse_tensor_options(Assembler *assembler, ProgramTensor *tensor, Recipe *contents) {
    Scanner *scan = &assembler->scan;
    uint32_t seen = 0;
    bool nz = false;
    for (int key; (key = scan_option(scan, tensor_keys, COUNT_OF(tensor_keys), &seen)) >= 0;) {
        if (key < CONTENT_KEY_COUNT) {
            parse_content(scan, key, contents);
            tensor->recipe = contents;
        } else if (key == KEY_RECIPE) {
            tensor->recipe = parse_recipe_name(assembler);
        } else if (key == KEY_COUNTS) {
            tensor->counts = parse_counted_axis(scan);
        } else if (key == KEY_LAYOUT) {
            nz = parse_layout(scan, &contents->shape);
        } else {
            parse_placement(scan, key, tensor);
        }
    }
    bool filled = has_one_source(scan, seen, CONTENT_SOURCES | 1U << KEY_RECIPE);
    if (!filled && tensor->role == TENSOR_CONSTANT)
        scan_fail(scan, "a constant needs values=, hex=, seed= or recipe=");
    if (tensor_is_kept(tensor) && !(seen & 1U << KEY_ADDRESS))
        scan_fail(scan, "a tensor in a scratchpad needs address=");
    if (nz && seen >> KEY_OFFSET)
        scan_fail(scan, "layout=nz already sets the offset, the strides and the block");
    if (scan->failed)
        return;
    if (nz)
        tensor->view = view_nz(&contents->shape, BLOCK_BYTES / dtype_bytes(tensor->storage));
    if (!(seen & 1U << KEY_BYTES))
        tensor->bytes = default_bytes(tensor, nz);
}

void parse_tensor(Assembler *assembler, TensorRole role) {
    Scanner *scan = &assembler->scan;
    Location start = scan_here(scan);
    ProgramTensor tensor = {scan_name(scan, "the tensor's name"), role};
    Recipe *contents = parse_typed_shape(scan);
    tensor.type = tensor.storage = contents->type;
    tensor.view = view_dense(&contents->shape);
    tensor.address = assembler->free_address;
    parse_tensor_options(assembler, &tensor, contents);

    const Chip *chip = assembler_chip(assembler);
    if (!scan->failed && !tensor_verify(chip, &tensor, scan->error))
        scan_blame(scan, start);
    if (scan->failed)
        return;
    Program *program = assembler->program;
    if (!tensor_is_kept(&tensor))
        assembler->free_address =
            max_i64(assembler->free_address, round_up(tensor.address + tensor.bytes, GM_ALIGNMENT));
    /* A name that is declared twice cannot be used as an address. */
    if (map_get(&scan->constants, tensor.name) || map_get(&assembler->tensors, tensor.name))
        map_put(assembler->arena, &scan->constants, tensor.name, NULL);
    else
        scan_define(scan, tensor.name, tensor.address);
    assembler_remember(assembler, &assembler->tensors, tensor.name, program->tensors.count);
    vec_push(assembler->arena, &program->tensors, tensor);
}

static const Tensor *parse_attribute_tensor(Scanner *scan) {
    static const char *const keys[] = {"values", "hex"};
    Recipe *contents = parse_typed_shape(scan);
    int key = scan_option(scan, keys, COUNT_OF(keys), &(uint32_t){0});
    if (key < 0)
        scan_expected(scan, "values= or hex=");
    else
        parse_content(scan, key, contents);
    Tensor tensor = {contents->type, contents->shape, (void *)contents->data};
    return arena_copy(scan->arena, &tensor, sizeof tensor);
}

static void parse_attribute_items(Scanner *scan, Attr *attr) {
    VEC(int64_t) ints = {0};
    VEC(float) floats = {0};
    Names strings = {0};
    bool is_list = attr->kind >= ATTR_INTS;
    for (; is_list ? scan_list_has(scan, "[]", attr->count) : attr->count == 0; attr->count++) {
        if (attr->kind == ATTR_INT || attr->kind == ATTR_INTS)
            vec_push(scan->arena, &ints, scan_integer(scan));
        else if (attr->kind == ATTR_FLOAT || attr->kind == ATTR_FLOATS)
            vec_push(scan->arena, &floats, f32_from_bits(scan_float_bits(scan)));
        else
            vec_push(scan->arena, &strings, scan_name(scan, "a string"));
    }
    attr->ints = ints.items;
    attr->floats = floats.items;
    attr->strings = strings.items;
}

void assemble_attribute(Assembler *assembler) {
    Scanner *scan = &assembler->scan;
    if (!assembler->open_operator) {
        scan_fail(scan, ".attribute follows an .aicpu or .link task or a .recipe with an op");
        return;
    }
    Attr attr = {scan_name(scan, "the attribute's name")};
    int kind = scan_lookup(scan, scan_word(scan, "the attribute's kind"), attr_kind_words,
                           COUNT_OF(attr_kind_words), "kind of attribute");
    if (kind < 0)
        return;
    attr.kind = (AttrKind)kind;
    if (kind == ATTR_TENSOR) {
        attr.count = 1;
        attr.tensor = parse_attribute_tensor(scan);
    } else {
        parse_attribute_items(scan, &attr);
    }
    vec_push(assembler->arena, &assembler->open_operator->attrs, attr);
}
