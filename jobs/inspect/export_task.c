/* Describes a recorded kernel as the vendor's profiler would: one operator, with the physical
 * shapes of its tensors.
 *
 * A kernel may fuse several operators, and may touch only a part of its tensors. So products,
 * convolutions and attention take their sizes from the kernel's problem. If the front end for
 * profiles still cannot compile the result, the kernel gets the vendor's name for an unnamed
 * fusion, which fits any tensors. */
#include "jobs/inspect/inspect.h"

#include "jobs/run/run.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* ONNX operators and the vendor's names for them. A kernel's type is the first of these that it
 * contains, or else its first operator. */
static const char *const leading_ops[][2] = {
    {"Attention", "FlashAttentionScore"},
    {"Conv", "Conv2D"},
    {"QLinearConv", "Conv2D"},
    {"ConvInteger", "Conv2D"},
    {"ConvTranspose", "Conv2DTranspose"},
    {"MatMul", "MatMulV2"},
    {"Gemm", "MatMulV2"},
    {"QLinearMatMul", "QuantBatchMatmulV3"},
    {"MatMulInteger", "QuantBatchMatmulV3"},
    {"LayerNormalization", "LayerNorm"},
    {"RMSNormalization", "RmsNorm"},
    {"GroupNormalization", "GroupNorm"},
    {"Softmax", "SoftmaxV2"},
    {"AveragePool", "AvgPool"},
};

Query export_kernel_query(const TaskExporter *exporter, int64_t number, const char *sql) {
    Query query = query_start(exporter->selection->database, sql, exporter->selection->run);
    query_bind_int(&query, 2, number);
    return query;
}

static const char *leading_op(const TaskExporter *exporter, int64_t number) {
    Query ops = export_kernel_query(exporter, number,
                                    "SELECT op FROM kernel_nodes WHERE run = ?1 AND number = ?2"
                                    " AND op NOT NULL ORDER BY position");
    const char *type = NULL;
    int best = COUNT_OF(leading_ops);
    while (query_next(&ops)) {
        type = type ? type : query_kept_text(&ops, 0);
        for (int i = 0; i < best; i++) {
            if (strcmp(query_text(&ops, 0), leading_ops[i][0]) == 0)
                type = leading_ops[best = i][1];
        }
    }
    return type ? type : "Kernel";
}

/* Reads the numbers of text such as "[1,3,224,224]" or " 1x64x64x32 ", after its first character.
 */
static Shape shape_of_text(const char *text) {
    Shape shape = {0};
    while (text[0] && text[1] >= '0' && text[1] <= '9' && shape.rank < MAX_RANK)
        shape.dim[shape.rank++] = strtoll(text + 1, (char **)&text, 10);
    return shape;
}

/* A tensor of this logical shape and layout, with its physical shape. */
static ProfileTensor physical(Shape shape, DType type, const char *layout) {
    ProfileTensor tensor = {shape, type, .has_format = true};
    int64_t block = BLOCK_BYTES / max_i64(dtype_bytes(type), 1);
    int rank = shape.rank;
    const int64_t *dim = shape.dim;
    if (strcmp(layout, "nc1hwc0") == 0) {
        tensor.shape = (Shape){5, {dim[0], ceil_div(dim[1], block), dim[2], dim[3], block}};
        tensor.format = FORMAT_NC1HWC0;
    } else if (strcmp(layout, "fractal_z") == 0) {
        tensor.shape = (Shape){4,
                               {ceil_div(dim[1], block) * dim[2] * dim[3],
                                ceil_div(dim[0], FRACTAL_ROWS), FRACTAL_ROWS, block}};
        tensor.format = FORMAT_FRACTAL_Z;
    } else if (strcmp(layout, "nz") == 0 && rank >= 2 && rank + 2 <= MAX_RANK) {
        int64_t fractals[] = {ceil_div(dim[rank - 1], block), ceil_div(dim[rank - 2], FRACTAL_ROWS),
                              FRACTAL_ROWS, block};
        memcpy(&tensor.shape.dim[rank - 2], fractals, sizeof fractals);
        tensor.shape.rank += 2;
        tensor.format = FORMAT_NZ;
    }
    return tensor;
}

/* The profiler lists neither a kernel's workspace nor its tiling data. */
static void read_tensors(const TaskExporter *exporter, int64_t number, ProfileTask *task) {
    Query tensors =
        export_kernel_query(exporter, number,
                            "SELECT shape, type, layout, written, name GLOB '*/tiling'"
                            " FROM kernel_tensors k"
                            " JOIN tensors t ON t.run = k.run AND t.number = k.tensor"
                            " WHERE k.run = ?1 AND k.number = ?2 AND name NOT GLOB '*/rings'"
                            " ORDER BY position");
    task->is_static = true;
    while (query_next(&tensors)) {
        if (query_int(&tensors, 4)) {
            task->is_static = false;
            continue;
        }
        ProfileTensors *list = query_int(&tensors, 3) ? &task->outputs : &task->inputs;
        vec_push(exporter->arena, list,
                 physical(shape_of_text(query_text(&tensors, 0)),
                          dtype_from_name(query_text(&tensors, 1)), query_text(&tensors, 2)));
    }
}

/* `window` has the filter's height, its width and the stride. The batch counts the groups. */
static void describe_convolution(Arena *arena, const int64_t *window, int64_t batch,
                                 ProfileTask *task) {
    int64_t images = max_i64(task->inputs.items[0].shape.dim[0], 1);
    task->attributes = arena_printf(
        arena, "kernel=%" PRId64 "x%" PRId64 ";stride=%" PRId64 "x%" PRId64 ";groups=%" PRId64,
        window[0], window[1], window[2], window[2], max_i64(batch / images, 1));
}

/* `sizes` has the batch, the queries, the keys and a head's width. */
static void describe_attention(Arena *arena, const int64_t *sizes, bool is_causal,
                               ProfileTask *task) {
    task->op = "FlashAttentionScore";
    task->attributes = arena_printf(arena,
                                    "batch=%" PRId64 ";sq=%" PRId64 ";skv=%" PRId64
                                    ";heads=1;head_dim=%" PRId64 ";causal=%d;layout=BNSD",
                                    sizes[0], sizes[1], sizes[2], sizes[3], is_causal);
}

/* Reshapes a tensor to the matrix that the next of the `layouts` names, as in "nd,nz_t,nd". Returns
 * whether that is transposed. */
static bool take_matrix(const char **layouts, int64_t batch, int64_t rows, int64_t columns,
                        ProfileTensor *tensor) {
    const char *layout = *layouts;
    size_t length = strcspn(layout, ", ");
    *layouts += length + (layout[length] != '\0');
    bool is_transposed = length > strlen("nd");
    Shape shape = {0};
    if (batch > 1)
        shape.dim[shape.rank++] = batch;
    shape.dim[shape.rank++] = is_transposed ? columns : rows;
    shape.dim[shape.rank++] = is_transposed ? rows : columns;
    *tensor = physical(shape, tensor->type, text_starts_with(layout, "nz") ? "nz" : "nd");
    return is_transposed;
}

/* `sizes` has the batch, M, N and K. */
static void describe_product(Arena *arena, const int64_t *sizes, const char *layouts,
                             ProfileTask *task) {
    ProfileTensor *inputs = task->inputs.items;
    bool shares_b = shape_elements(&inputs[1].shape) < sizes[0] * sizes[2] * sizes[3];
    bool turns_a = take_matrix(&layouts, sizes[0], sizes[1], sizes[3], &inputs[0]);
    bool turns_b = take_matrix(&layouts, shares_b ? 1 : sizes[0], sizes[3], sizes[2], &inputs[1]);
    take_matrix(&layouts, sizes[0], sizes[1], sizes[2], task->outputs.items);
    task->op = dtype_is_float(inputs[0].type) ? "MatMulV2" : "QuantBatchMatmulV3";
    task->attributes = arena_printf(arena, "trans_a=%d;trans_b=%d", turns_a, turns_b);
}

/* A problem is as "matmul 1x64x64x64 float16 nd,nd,nd": its kind, sizes, type and layouts. */
static void describe_problem(Arena *arena, const char *problem, ProfileTask *task) {
    const char *after_kind = problem + strcspn(problem, " ");
    Shape sizes = shape_of_text(after_kind);
    const char *after_sizes = sizes.rank == 4 ? strchr(after_kind + 1, ' ') : NULL;
    const char *after_type = after_sizes ? strchr(after_sizes + 1, ' ') : NULL;
    if (!after_type || task->inputs.count < 2 || !shape_is_valid(&sizes))
        return;
    bool is_causal = text_starts_with(problem, "causal_attention ");
    if (text_starts_with(problem, "matmul "))
        describe_product(arena, sizes.dim, after_type + 1, task);
    else if (text_starts_with(problem, "conv"))
        describe_convolution(arena, shape_of_text(problem + strlen("con")).dim, sizes.dim[0], task);
    else if (is_causal || text_starts_with(problem, "attention "))
        describe_attention(arena, sizes.dim, is_causal, task);
}

/* A norm whose second input is as large as its first has a residual fused into it. */
static void describe_residual(Arena *arena, ProfileTask *task) {
    const ProfileTensor *inputs = task->inputs.items;
    bool is_norm = strcmp(task->op, "LayerNorm") == 0 || strcmp(task->op, "RmsNorm") == 0;
    if (is_norm && task->inputs.count > 2 &&
        shape_elements(&inputs[1].shape) > shape_elements(&inputs[task->inputs.count - 1].shape))
        task->op = arena_printf(arena, "Add%s", task->op);
}

static bool can_be_read(TaskExporter *exporter, const ProfileTask *task) {
    Arena *arena = exporter->arena;
    ProfileRow row = {.task = *task};
    profile_translate(arena, &row);
    if (row.skipped)
        return false;
    const char *key = replay_key(arena, &row.task);
    bool *compiles = map_get(&exporter->verdicts, key);
    if (!compiles) {
        Arena scratch = arena_beside(arena);
        compiles = arena_new(arena, bool);
        *compiles = replay_compile(&scratch, &row.task, exporter->chip,
                                   &(CompileOptions){.codegen = CODEGEN_VENDOR}, &(Error){0});
        arena_free(&scratch);
        map_put(arena, &exporter->verdicts, key, compiles);
    }
    return *compiles;
}

/* A kernel may read nothing, or write nothing, but a row needs a tensor of each kind. */
static void ensure_tensor(Arena *arena, ProfileTensors *tensors) {
    if (tensors->count == 0)
        vec_push(arena, tensors, physical((Shape){1, {1}}, DTYPE_U8, "nd"));
}

ProfileTask export_task(TaskExporter *exporter, int64_t number, const char *engine,
                        const char *problem, int64_t block_dim) {
    Arena *arena = exporter->arena;
    ProfileTask task = {leading_op(exporter, number), engine, .attributes = "",
                        .block_dim = block_dim};
    read_tensors(exporter, number, &task);
    ensure_tensor(arena, &task.inputs);
    ensure_tensor(arena, &task.outputs);
    describe_problem(arena, problem, &task);
    describe_residual(arena, &task);
    if (can_be_read(exporter, &task))
        return task;
    task.op = "AutomaticBufferFusionOp";
    task.attributes = "";
    return task;
}
