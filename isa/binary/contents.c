/* Codes each part of a program, in the order of the .vom format. Each function takes a value and
 * returns it, written or read. Writing works on copies, and never changes a program. */
#include "isa/binary/codec.h"

/* The items of a list. When reading, they are new and zeroed. */
static const void *codec_list(Codec *codec, const void *items, int count, size_t item_bytes) {
    return codec->reading ? arena_alloc(codec->arena, (size_t)count, item_bytes) : items;
}

/* Codes a list's count, and then each item by `expression`, in which `item` is a copy of it. */
#define CODEC_ARRAY(codec, Item, items, count, expression)                                         \
    do {                                                                                           \
        (count) = codec_count(codec, count);                                                       \
        (items) = (void *)codec_list(codec, items, count, sizeof(Item));                           \
        for (int at = 0; at < (count) && !(codec)->fault; at++) {                                  \
            Item item = (items)[at];                                                               \
            item = (expression);                                                                   \
            if ((codec)->reading)                                                                  \
                ((Item *)(items))[at] = item;                                                      \
        }                                                                                          \
    } while (0)

#define CODEC_VEC(codec, vec, expression)                                                          \
    do {                                                                                           \
        CODEC_ARRAY(codec, __typeof__(*(vec).items), (vec).items, (vec).count, expression);        \
        (vec).capacity = (vec).count;                                                              \
    } while (0)

static int codec_natural(Codec *codec, int value) {
    return codec_bounded(codec, value, 0, INT32_MAX);
}

static DType codec_type(Codec *codec, DType type) {
    type = (DType)codec_bounded(codec, (int)type, 0, DTYPE_LIMIT - 1);
    if (dtype_bytes(type) == 0)
        codec_fail(codec, "a type is unknown");
    return type;
}

static Shape codec_shape(Codec *codec, Shape shape) {
    shape.rank = codec_bounded(codec, shape.rank, 0, MAX_RANK);
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dim[axis] = codec_integer(codec, shape.dim[axis]);
    if (shape_is_valid(&shape))
        return shape;
    codec_fail(codec, "a shape is impossible");
    return (Shape){0};
}

static void *codec_elements(Codec *codec, Tensor tensor) {
    tensor.data = (void *)codec_bytes(codec, tensor.data, tensor_bytes(&tensor));
    if (codec->reading && tensor.data)
        tensor_normalize_bools(&tensor);
    return tensor.data;
}

static const Tensor *codec_tensor(Codec *codec, const Tensor *given) {
    Tensor tensor = given ? *given : (Tensor){0};
    tensor.type = codec_type(codec, tensor.type);
    tensor.shape = codec_shape(codec, tensor.shape);
    tensor.data = codec_elements(codec, tensor);
    return arena_copy(codec->arena, &tensor, sizeof tensor);
}

static Attr codec_attr(Codec *codec, Attr attr) {
    attr.name = codec_string(codec, attr.name);
    attr.kind = (AttrKind)codec_bounded(codec, (int)attr.kind, 0, ATTR_TENSOR);
    if (attr.kind == ATTR_TENSOR) {
        attr.tensor = codec_tensor(codec, attr.tensor);
        attr.count = 1;
    } else if (attr.kind == ATTR_INT || attr.kind == ATTR_INTS) {
        CODEC_ARRAY(codec, int64_t, attr.ints, attr.count, codec_integer(codec, item));
    } else if (attr.kind == ATTR_FLOAT || attr.kind == ATTR_FLOATS) {
        CODEC_ARRAY(codec, float, attr.floats, attr.count, codec_float(codec, item));
    } else {
        CODEC_ARRAY(codec, const char *, attr.strings, attr.count, codec_string(codec, item));
    }
    return attr;
}

static HostOp codec_operator(Codec *codec, HostOp op) {
    op.name = codec_string(codec, op.name);
    op.kind = operator_named(op.name);
    op.opset = codec_natural(codec, op.opset);
    CODEC_VEC(codec, op.attrs, codec_attr(codec, item));
    return op;
}

/* One of the first `known` recipes, or NULL. A recipe names only earlier ones, so none is
 * cyclic. */
static const Recipe *codec_reference(Codec *codec, const RecipeList *recipes, int known,
                                     const Recipe *recipe) {
    int index = codec_bounded(codec, recipe_list_index(recipes, recipe), -1, known - 1);
    return index < 0 || codec->fault ? NULL : recipes->steps.items[index];
}

static void codec_operator_recipe(Codec *codec, const RecipeList *recipes, int index,
                                  Recipe *recipe) {
    recipe->op = codec_operator(codec, recipe->op);
    CODEC_ARRAY(codec, const Recipe *, recipe->inputs, recipe->input_count,
                codec_reference(codec, recipes, index, item));
    recipe->output_count = codec_natural(codec, recipe->output_count);
    recipe->output_index = codec_natural(codec, recipe->output_index);
}

static Recipe codec_recipe(Codec *codec, const RecipeList *recipes, int index, Recipe recipe) {
    recipe.kind = (RecipeKind)codec_bounded(codec, (int)recipe.kind, 0, RECIPE_OP);
    recipe.type = codec_type(codec, recipe.type);
    recipe.shape = codec_shape(codec, recipe.shape);
    if (recipe.kind == RECIPE_DATA) {
        recipe.data =
            codec_elements(codec, (Tensor){recipe.type, recipe.shape, (void *)recipe.data});
    } else if (recipe.kind == RECIPE_SEED) {
        recipe.seed = (uint64_t)codec_integer(codec, (int64_t)recipe.seed);
        recipe.low = codec_float(codec, recipe.low);
        recipe.high = codec_float(codec, recipe.high);
    } else if (recipe.kind == RECIPE_OP) {
        codec_operator_recipe(codec, recipes, index, &recipe);
    } else if (codec->names_files) {
        recipe.path = codec_string(codec, recipe.path);
        recipe.file_offset = codec_integer(codec, recipe.file_offset);
    } else {
        codec_fail(codec, "a constant refers to another file");
    }
    return recipe;
}

/* A range of a file is written as the data that it holds. */
static bool write_recipe(Codec *codec, const RecipeList *recipes, int index, Error *error) {
    Recipe recipe = *recipes->steps.items[index];
    Arena scratch = arena_beside(codec->arena);
    bool is_at_hand = true;
    if (recipe.kind == RECIPE_FILE && !codec->names_files) {
        Tensor data = {0};
        is_at_hand = recipe_evaluate(&scratch, &recipe, &data, error);
        recipe = (Recipe){RECIPE_DATA, recipe.type, recipe.shape, data.data};
    }
    if (is_at_hand)
        codec_recipe(codec, recipes, index, recipe);
    arena_free(&scratch);
    return is_at_hand;
}

/* Codes the recipes that no earlier bucket has coded. */
static bool codec_recipes(Codec *codec, RecipeList *recipes, Error *error) {
    int first = codec->coded_recipes;
    codec->coded_recipes += codec_count(codec, recipes->steps.count - first);
    for (int i = first; i < codec->coded_recipes && !codec->fault; i++) {
        if (codec->reading) {
            Recipe recipe = codec_recipe(codec, recipes, i, (Recipe){0});
            vec_push(codec->arena, &recipes->steps,
                     arena_copy(codec->arena, &recipe, sizeof recipe));
        } else if (!write_recipe(codec, recipes, i, error)) {
            return false;
        }
    }
    return true;
}

static View codec_view(Codec *codec, View view) {
    view.shape = codec_shape(codec, view.shape);
    view.offset = codec_integer(codec, view.offset);
    for (int axis = 0; axis < view.shape.rank; axis++)
        view.stride[axis] = codec_integer(codec, view.stride[axis]);
    view.block = codec_integer(codec, view.block);
    view.blocked_axis = codec_natural(codec, view.blocked_axis);
    return view;
}

static ProgramTensor codec_program_tensor(Codec *codec, const RecipeList *recipes,
                                          ProgramTensor tensor) {
    tensor.name = codec_string(codec, tensor.name);
    /* A count is stored as one more role, so older files read as they are. */
    int role = codec_bounded(codec, tensor.counts.is_set ? TENSOR_ROLES : (int)tensor.role, 0,
                             TENSOR_ROLES);
    tensor.counts.is_set = role == TENSOR_ROLES;
    tensor.role = tensor.counts.is_set ? TENSOR_OUTPUT : (TensorRole)role;
    if (tensor.counts.is_set) {
        tensor.counts.output = codec_natural(codec, tensor.counts.output);
        tensor.counts.axis = codec_natural(codec, tensor.counts.axis);
    }
    tensor.type = codec_type(codec, tensor.type);
    tensor.storage = codec_type(codec, tensor.storage);
    tensor.view = codec_view(codec, tensor.view);
    tensor.address = codec_integer(codec, tensor.address);
    tensor.bytes = codec_integer(codec, tensor.bytes);
    tensor.recipe = codec_reference(codec, recipes, recipes->steps.count, tensor.recipe);
    return tensor;
}

static Kernel codec_kernel(Codec *codec, Kernel kernel) {
    kernel.name = codec_string(codec, kernel.name);
    CODEC_VEC(codec, kernel.cube, codec_insn(codec, &item));
    CODEC_VEC(codec, kernel.vector, codec_insn(codec, &item));
    return kernel;
}

static Argument codec_argument(Codec *codec, Argument argument) {
    argument.tensor = codec_bounded(codec, argument.tensor, -1, INT32_MAX);
    argument.offset = codec_integer(codec, argument.offset);
    argument.use = (unsigned)codec_natural(codec, (int)argument.use);
    return argument;
}

static Flow codec_flow(Codec *codec, Flow flow) {
    flow.body_tasks = codec_natural(codec, flow.body_tasks);
    flow.else_tasks = codec_natural(codec, flow.else_tasks);
    flow.most_trips = codec_integer(codec, flow.most_trips);
    flow.assumed = codec_integer(codec, flow.assumed);
    flow.is_fixed = codec_bounded(codec, flow.is_fixed, 0, 1);
    return flow;
}

static Prefetch codec_prefetch(Codec *codec, Prefetch range) {
    range.tensor = codec_natural(codec, range.tensor);
    range.offset = codec_integer(codec, range.offset);
    range.bytes = codec_integer(codec, range.bytes);
    return range;
}

static Task codec_task(Codec *codec, Task task) {
    /* A launch with further parts is stored as a further kind, so older files read as they are. */
    const int prefetching = TASK_LOOP + 1;
    const int recorded = prefetching + 1;
    const int setup = recorded + 1;
    int kind = task.prefetches.count > 0 ? prefetching : (int)task.kind;
    if (task.kind == TASK_LAUNCH && task.recorded_size > 0)
        kind = recorded;
    kind = codec_bounded(codec, task.is_setup ? setup : kind, 0, setup);
    task.is_setup = kind == setup;
    task.kind = kind >= prefetching ? TASK_LAUNCH : (TaskKind)kind;
    if (kind >= prefetching)
        CODEC_VEC(codec, task.prefetches, codec_prefetch(codec, item));
    if (kind >= recorded)
        task.recorded_size = codec_integer(codec, task.recorded_size);
    task.name = codec_string(codec, task.name);
    task.stream = codec_natural(codec, task.stream);
    CODEC_VEC(codec, task.waits, codec_natural(codec, item));
    CODEC_VEC(codec, task.arguments, codec_argument(codec, item));
    if (task.kind == TASK_LAUNCH) {
        task.kernel = codec_natural(codec, task.kernel);
        task.block_dim = codec_integer(codec, task.block_dim);
    } else if (task_decides(&task)) {
        task.flow = codec_flow(codec, task.flow);
    } else {
        task.host = codec_operator(codec, task.host);
    }
    CODEC_VEC(codec, task.nodes, codec_string(codec, item));
    CODEC_VEC(codec, task.ops, codec_string(codec, item));
    task.macs = codec_integer(codec, task.macs);
    task.problem = codec_string(codec, task.problem);
    task.schedule = codec_string(codec, task.schedule);
    task.ub_bytes = codec_integer(codec, task.ub_bytes);
    task.l1_bytes = codec_integer(codec, task.l1_bytes);
    task.estimated_cycles = codec_integer(codec, task.estimated_cycles);
    task.estimated_dram_bytes = codec_integer(codec, task.estimated_dram_bytes);
    return task;
}

static ProgramOrigin codec_origin(Codec *codec, ProgramOrigin origin) {
    origin.workload = codec_string(codec, origin.workload);
    origin.model_hash = (uint64_t)codec_integer(codec, (int64_t)origin.model_hash);
    origin.macs = codec_integer(codec, origin.macs);
    origin.imported_nodes = codec_natural(codec, origin.imported_nodes);
    origin.simplified_nodes = codec_natural(codec, origin.simplified_nodes);
    origin.tokens = codec_integer(codec, origin.tokens);
    origin.dims = codec_string(codec, origin.dims);
    origin.precision = codec_string(codec, origin.precision);
    return origin;
}

static AxisCut codec_cut(Codec *codec, AxisCut cut) {
    cut.axis = codec_natural(codec, cut.axis);
    cut.outer = codec_integer(codec, cut.outer);
    cut.group.size = codec_bounded(codec, cut.group.size, 1, MOST_CHIPS);
    cut.group.stride = codec_bounded(codec, cut.group.stride, 0, MOST_CHIPS);
    return cut;
}

static const TensorPiece *codec_piece(Codec *codec, const TensorPiece *given) {
    if (!codec_bounded(codec, given != NULL, 0, 1))
        return NULL;
    TensorPiece piece = given ? *given : (TensorPiece){0};
    piece.whole = codec_natural(codec, piece.whole);
    piece.micro_batch = codec_natural(codec, piece.micro_batch);
    CODEC_VEC(codec, piece.cuts, codec_cut(codec, item));
    return arena_copy(codec->arena, &piece, sizeof piece);
}

/* What only a program for several chips has. It follows all the rest. */
static void codec_stages(Codec *codec, Program *program) {
    Parallelism *p = &program->parallelism;
    int *parts[] = {&p->tp, &p->pp, &p->dp, &p->ep, &p->micro_batches};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        *parts[i] = codec_natural(codec, *parts[i]);
    VEC_EACH (ProgramTensor, tensor, &program->tensors) {
        int stage = codec_bounded(codec, tensor->stage, STAGE_HOST, MOST_CHIPS);
        const TensorPiece *piece = codec_piece(codec, tensor->piece);
        if (codec->reading) {
            tensor->stage = stage;
            tensor->piece = piece;
        }
    }
    VEC_EACH (Task, task, &program->tasks) {
        int stage = codec_natural(codec, task->stage);
        if (codec->reading)
            task->stage = stage;
    }
}

bool codec_program(Codec *codec, Program *program, RecipeList *recipes, Error *error) {
    const char *chip =
        codec_string(codec, codec->reading ? NULL : chip_text(codec->arena, &program->chip));
    if (codec->reading && !codec->fault && !chip_parse(chip, "its chip", &program->chip, error))
        return false;
    program->origin = codec_origin(codec, program->origin);
    /* A program for several chips has a mark before its workspace, so older files read as they are.
     */
    const int64_t mark = -1;
    int64_t first =
        codec_integer(codec, program_is_spread(program) ? mark : program->workspace_bytes);
    program->workspace_bytes =
        first == mark ? codec_integer(codec, program->workspace_bytes) : first;
    if (!codec_recipes(codec, recipes, error))
        return false;
    CODEC_VEC(codec, program->tensors, codec_program_tensor(codec, recipes, item));
    CODEC_VEC(codec, program->kernels, codec_kernel(codec, item));
    CODEC_VEC(codec, program->tasks, codec_task(codec, item));
    if (first == mark)
        codec_stages(codec, program);
    return true;
}
