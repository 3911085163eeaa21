/* The row's block count is met by compiling for a chip with that many cores. The state of L2 is a
 * list of the program's tensors that are resident, chosen by the rules of docs/profiles.md. */
#include "jobs/run/run.h"

#include "base/text.h"
#include "compiler/kernel/plan/residency.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    WEIGHTS_IN_LOOP = 6, /* the sets of weights that take turns under CACHE_LOOP */
    /* With more blocks than this for each core, the compiler chooses the blocks itself. */
    MOST_WAVES = 8,
};

/* The share of L2 that earlier work has left dirty. */
#define DIRTY_SHARE 0.1
/* An optimiser's task follows others like it, which write back all but the gradient that they read.
 */
#define OPTIMISER_DIRTY_SHARE 0.75
/* The share of an activation that is in L2 when nothing tells whether it was just written. */
#define FRESH_SHARE 0.2

bool replay_read_profile(VinciContext *context, const CsvTable *table, Codegen codegen,
                         ProfileRows *rows) {
    const Settings *settings = &context->settings;
    CacheState forced = settings->run.warm_l2 ? CACHE_WARM : CACHE_COLD;
    bool is_forced = settings_were_given(settings, VINCI_OPTION_L2);
    if (!profile_read(&context->arena, table, is_forced ? &forced : NULL, rows, &context->error))
        return false;
    bool keeps_blocks = settings_were_given(settings, VINCI_OPTION_BLOCK_DIM)
                            ? settings->keeps_block_dim
                            : codegen == CODEGEN_VENDOR;
    for (int i = 0; i < rows->count && !keeps_blocks; i++)
        rows->items[i].task.block_dim = 0;
    return true;
}

int64_t replay_cycles(const ProfileTask *task, const Chip *chip, int64_t simulated) {
    int64_t interval = ceil_div(chip->launch_interval_ns * chip->clock_mhz, 1000);
    return task->cache == CACHE_LOOP ? max_i64(simulated, interval) : simulated;
}

const char *replay_key(Arena *arena, const ProfileTask *task) {
    const TaskModel *model = &task->model;
    Text key = {arena};
    text_printf(&key, "%s %d %" PRId64 " %d %d %d/%" PRId64, model->expression, task->cache,
                task->block_dim, task->is_hf32, task->is_static, model->result_layout.format,
                model->result_layout.block);
    VEC_EACH (const InputLayout, input, &model->layouts)
        text_printf(&key, " %s=%d/%" PRId64, input->input, input->layout.format,
                    input->layout.block);
    for (int i = 0; i < model->weights.count; i++)
        text_printf(&key, " %s", model->weights.items[i]);
    for (int i = 0; i < task->inputs.count && task->cache == CACHE_TRACED; i++)
        text_printf(&key, " %" PRId64, task->inputs.items[i].age);
    return text_string(&key);
}

int64_t replay_cores(const ProfileTask *task, const Chip *chip) {
    return ceil_div(task->block_dim, task->model.is_on_cube ? 1 : max_i64(chip->vector_cores, 1));
}

/* Compiles for a chip with a core for each of the task's blocks. A task that becomes one kernel
 * gets exactly that many blocks, and each of several kernels gets no more. */
static Program *compile_in_blocks(Arena *arena, const ProfileTask *task, const Graph *graph,
                                  const Chip *chip, const CompileOptions *options, Error *error) {
    int64_t cores = replay_cores(task, chip);
    if (cores == 0 || cores > MOST_WAVES * chip->core_count)
        return compile_graph(arena, graph, chip, options, error);
    Chip resized = *chip;
    resized.core_count = cores;
    Program *program = compile_graph(arena, graph, &resized, options, error);
    if (!program || program->tasks.count != 1 ||
        program->tasks.items[0].block_dim == task->block_dim)
        return program;
    CompileOptions exact = *options;
    memset(&exact.schedules, 0, sizeof exact.schedules);
    vec_push(arena, &exact.schedules, arena_printf(arena, "cores=%" PRId64, task->block_dim));
    vec_append(arena, &exact.schedules, &options->schedules);
    Error ignored;
    Program *forced = compile_graph(arena, graph, &resized, &exact, &ignored);
    return forced ? forced : program;
}

/* The user did not write the expression, so an error should not begin with "-e". */
static Program *without_place(Error *error) {
    char *message = error->message;
    const char *cause = strstr(message, ": ");
    if (text_starts_with(message, "-e") && cause)
        memmove(message, cause + 2, strlen(cause + 2) + 1);
    return NULL;
}

/* A bucket's count of chips is not recorded either, so it is a node's unless the user gives one. */
static int chips_of(const ProfileTask *task, const Chip *chip, const CompileOptions *options) {
    int given = parallelism_chips(&options->parallelism);
    if (task->model.chips > 0)
        return task->model.chips;
    return task->is_bucket && given == 1 ? (int)chip->node_chips : given;
}

const char *replay_assumption(Arena *arena, const ProfileTask *task, const Chip *chip,
                              const CompileOptions *options) {
    if (!task->is_bucket)
        return NULL;
    return arena_printf(arena,
                        "the AllReduce rows have no shapes, so they are replayed as PyTorch's "
                        "buckets of the gradients, among %d chips; --parallel dp=N gives another "
                        "count. Their measured times include waits for other chips",
                        chips_of(task, chip, options));
}

Program *replay_compile(Arena *arena, const ProfileTask *task, const Chip *chip,
                        const CompileOptions *options, Error *error) {
    if (!parallelism_verify(&options->parallelism, error))
        return NULL;
    int chips = chips_of(task, chip, options);
    if (task->model.is_collective && task->model.chips == 0 && chips == 1) {
        error_format(error, ERROR_INPUT,
                     "the table does not say among how many chips; give --parallel");
        return NULL;
    }
    LoadOptions source = {.expression = task->model.expression,
                          .exprs = &task->model.outputs,
                          .chips = task->model.is_collective ? chips : 1};
    Model *model = model_load(arena, &source, error);
    if (!model || !model_simplify(model, &(SimplifyOptions){0}, error))
        return without_place(error);
    CompileOptions own = *options;
    own.parallelism = (Parallelism){.dp = source.chips};
    own.precision = task->is_hf32 && chip_has_hf32(chip) ? PRECISION_HF32 : PRECISION_FP32;
    own.layouts.items = task->model.layouts.items;
    own.layouts.count = own.layouts.capacity = task->model.layouts.count;
    own.finds_zeros = true;
    own.has_static_kernels = task->is_static;
    own.result_layout = task->model.result_layout;
    Program *program = compile_in_blocks(arena, task, model->graph, chip, &own, error);
    if (!program)
        return NULL;
    program->chip = *chip;
    workload_note_origin(program, model, own.precision);
    return program_verify(program, error) ? program : NULL;
}

static bool is_weight(const ProfileTask *task, const ProgramTensor *tensor) {
    const Names *weights = &task->model.weights;
    for (int i = 0; i < weights->count && tensor->role == TENSOR_INPUT; i++) {
        if (strcmp(weights->items[i], tensor->name) == 0)
            return true;
    }
    return tensor->role == TENSOR_CONSTANT;
}

/* Whether L2 still holds a tensor once this many other bytes have been touched. */
static bool survives(Arena *arena, const Chip *chip, int64_t bytes, int64_t others) {
    ResidencyModel model = {arena, chip_l2_capacity(chip)};
    HeldRange tensor = {0, .end = bytes};
    residency_hold(&model, tensor);
    residency_hold(&model, (HeldRange){1, .end = max_i64(others, 0)});
    return residency_held_bytes(&model, tensor) == bytes;
}

/* The bytes that a loop touches before it comes back to the same weights. */
static int64_t loop_bytes(const ProfileTask *task, const Program *program) {
    int64_t bytes = 0;
    VEC_EACH (const ProgramTensor, tensor, &program->tensors)
        bytes += tensor->bytes * (is_weight(task, tensor) ? WEIGHTS_IN_LOOP : 1);
    return bytes;
}

/* The age of the task's input that is nearest in size to this tensor, among the inputs not yet
 * `taken`. The sizes may differ because a kernel pads its tensors. */
static int64_t age_of(const ProfileTask *task, const ProgramTensor *tensor, bool *taken) {
    int nearest = -1;
    int64_t least = INT64_MAX;
    for (int i = 0; i < task->inputs.count; i++) {
        int64_t gap = llabs(profile_tensor_bytes(&task->inputs.items[i]) - tensor->bytes);
        if (!taken[i] && task->inputs.items[i].type == tensor->type && gap < least) {
            least = gap;
            nearest = i;
        }
    }
    if (nearest < 0)
        return 0;
    taken[nearest] = true;
    return task->inputs.items[nearest].age;
}

/* The bytes of an input that L2 holds. */
static int64_t warm_bytes(Arena *arena, const ProfileTask *task, const Program *program,
                          const ProgramTensor *input, bool *taken) {
    if (task->cache == CACHE_WARM)
        return input->bytes;
    if (is_weight(task, input))
        return 0;
    if (task->cache == CACHE_NETWORK)
        return (int64_t)((double)input->bytes * FRESH_SHARE);
    int64_t age = task->cache == CACHE_TRACED ? age_of(task, input, taken) : 0;
    return age > 0 && survives(arena, &program->chip, input->bytes, age - input->bytes)
               ? input->bytes
               : 0;
}

static L2Start loop_l2(Arena *arena, const ProfileTask *task, const Program *program) {
    L2Start start = {0};
    int64_t all_bytes = loop_bytes(task, program);
    for (int i = 0; i < program->tensors.count; i++) {
        const ProgramTensor *tensor = &program->tensors.items[i];
        bool is_activation = !is_weight(task, tensor);
        if (!tensor_is_kept(tensor) &&
            (is_activation ||
             survives(arena, &program->chip, tensor->bytes, all_bytes - tensor->bytes)))
            vec_push(arena, &start.residents,
                     (L2Resident){i, tensor->bytes, is_activation && tensor->role != TENSOR_INPUT});
    }
    return start;
}

L2Start replay_l2(Arena *arena, const ProfileTask *task, const Program *program) {
    if (task->cache == CACHE_LOOP)
        return loop_l2(arena, task, program);
    bool follows_work = task->cache != CACHE_EMPTY && task->cache != CACHE_WARM;
    L2Start start = {follows_work ? DIRTY_SHARE : 0};
    if (follows_work && task->cache != CACHE_COLD && strcmp(profile_class(task), "optimizer") == 0)
        start = (L2Start){OPTIMISER_DIRTY_SHARE};
    bool *taken = arena_array(arena, bool, task->inputs.count);
    for (int i = 0; i < program->tensors.count; i++) {
        const ProgramTensor *tensor = &program->tensors.items[i];
        if (tensor->role == TENSOR_INPUT)
            vec_push(arena, &start.residents,
                     (L2Resident){i, warm_bytes(arena, task, program, tensor, taken)});
    }
    return start;
}
