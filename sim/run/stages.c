/* Runs a program for several chips. The chips of a stage all run the same tasks, each on its own
 * pieces of the inputs and constants. A timing-only run simulates the first chip of each stage. */
#include "sim/run/chips.h"

#include "base/hostops/counts.h"
#include "base/numbers.h"
#include "isa/cost.h"

#include <string.h>

typedef struct {
    Arena *arena;
    const Program *program;
    const RunOptions *options;
    RunResult *result;
    int chips;             /* that are simulated in each stage */
    const Recipe **wholes; /* by tensor: the values of an input on the host */
    Tensor **values;       /* by tensor: what each chip gave, or the host's one whole tensor */
    int64_t first_ends;    /* the cycle at which the observed chip ended */
} Pipeline;

static void find_whole_inputs(const Pipeline *p) {
    for (int i = 0, position = 0; i < p->program->tensors.count; i++) {
        const ProgramTensor *tensor = &p->program->tensors.items[i];
        if (tensor->role != TENSOR_INPUT || tensor->stage != STAGE_HOST)
            continue;
        const Tensor *given = p->options->inputs ? p->options->inputs[position++] : NULL;
        p->wholes[i] = given ? recipe_of_tensor(p->arena, given) : tensor->recipe;
    }
}

/* NULL if the whole has no values either. */
static const Recipe *input_piece(const Pipeline *p, const TensorPiece *piece) {
    const Recipe *recipe = p->wholes[piece->whole];
    for (int i = 0; recipe && i < piece->cuts.count; i++) {
        AxisCut cut = cut_with_padding(piece->cuts.items[i]);
        recipe = cut_divides(cut, &recipe->shape) ? recipe_cut(p->arena, recipe, cut) : recipe;
    }
    return recipe_for_micro_batch(p->arena, recipe, piece->micro_batch);
}

/* Gives the stage's own tensors their places in `own`, and notes each new number in `numbers`. */
static void take_tensors(const Pipeline *p, int stage, Program *own, int *numbers) {
    int count = 0;
    VEC_EACH (const ProgramTensor, tensor, &p->program->tensors)
        count += tensor->stage == stage;
    own->tensors.items = arena_array(p->arena, ProgramTensor, count);
    own->tensors.count = own->tensors.capacity = count;
    for (int i = 0, number = 0; number < count; i++) {
        ProgramTensor tensor = p->program->tensors.items[i];
        if (tensor.stage != stage)
            continue;
        if (tensor.piece && tensor.role == TENSOR_INPUT)
            tensor.recipe = input_piece(p, tensor.piece);
        tensor.piece = NULL;
        numbers[i] = number;
        own->tensors.items[number++] = tensor;
    }
}

/* A program of only the stage's tensors, and of its tasks, which start at `first`. */
static Program program_for_stage(const Pipeline *p, int stage, int first, int *numbers) {
    Program own = *p->program;
    take_tensors(p, stage, &own, numbers);
    own.tasks.items += first;
    own.tasks.count = 0;
    while (first + own.tasks.count < p->program->tasks.count &&
           own.tasks.items[own.tasks.count].stage == stage)
        own.tasks.count++;
    if (p->program->parallelism.pp <= 1)
        return own;
    vec_unshare(p->arena, &own.tasks);
    VEC_EACH (Task, task, &own.tasks) {
        vec_unshare(p->arena, &task->waits);
        VEC_EACH (int, awaited, &task->waits)
            *awaited -= first;
        vec_unshare(p->arena, &task->arguments);
        VEC_EACH (Argument, argument, &task->arguments)
            argument->tensor = argument->tensor < 0 ? argument->tensor : numbers[argument->tensor];
        vec_unshare(p->arena, &task->prefetches);
        VEC_EACH (Prefetch, range, &task->prefetches)
            range->tensor = numbers[range->tensor];
    }
    return own;
}

static const Program *programs_of_devices(const Pipeline *p, int stages) {
    Program *programs = arena_array(p->arena, Program, (size_t)stages * (size_t)p->chips);
    int *numbers = arena_array(p->arena, int, p->program->tensors.count);
    Program *next = programs;
    for (int stage = 0, first = 0; stage < stages; stage++) {
        Program shared = program_for_stage(p, stage, first, numbers);
        first += shared.tasks.count;
        for (int chip = 0; chip < p->chips; chip++, next++) {
            *next = shared;
            if (chip + 1 < p->chips)
                vec_unshare(p->arena, &next->tensors);
            VEC_EACH (ProgramTensor, tensor, &next->tensors)
                tensor->recipe = recipe_for_chip(p->arena, tensor->recipe, chip);
        }
    }
    return programs;
}

static void keep_values(Pipeline *p, int stage, const RunResult *results) {
    const Program *program = p->program;
    for (int i = 0, output = 0; i < program->tensors.count; i++) {
        const ProgramTensor *tensor = &program->tensors.items[i];
        if (tensor->stage != stage || tensor->role != TENSOR_OUTPUT)
            continue;
        p->values[i] = arena_array(p->arena, Tensor, p->chips);
        for (int chip = 0; chip < p->chips; chip++)
            p->values[i][chip] = results[chip].outputs[output];
        output++;
    }
}

/* The first chip speaks for its stage. With branches or loops, its tasks are as they ran. */
static void keep_reports(Pipeline *p, int first, const RunResult *results) {
    RunResult *whole = p->result;
    const Program *ran = results[0].program;
    if (program_has_decisions(p->program)) {
        Program *unrolled = arena_copy(p->arena, p->program, sizeof *p->program);
        unrolled->tasks = ran->tasks;
        whole->program = unrolled;
        whole->tasks = results[0].tasks;
    }
    for (int at = 0; at < ran->tasks.count; at++) {
        TaskReport *report = &whole->tasks[first + at];
        *report = results[0].tasks[at];
        report->program = whole->program;
        report->task += first;
    }
    counters_add(&whole->counters, &results[0].counters);
    whole->is_fast = results[0].is_fast;
    for (int chip = 0; chip < p->chips; chip++)
        whole->cycles = max_i64(whole->cycles, results[chip].cycles);
}

/* ---- Joining the pieces of outputs ---- */

/* Where a run of a piece's elements starts in the whole tensor, or -1 if the run is padding. */
static int64_t place_in_whole(const TensorPiece *piece, int chip, Shape shape, const Shape *whole,
                              int64_t element) {
    int64_t index[MAX_RANK];
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
        index[axis] = element % shape.dim[axis];
        element /= shape.dim[axis];
    }
    for (int i = piece->cuts.count - 1; i >= 0; i--) {
        AxisCut cut = piece->cuts.items[i];
        index[cut.axis] = cut_index(cut, cut_piece(cut, chip, piece->micro_batch),
                                    shape.dim[cut.axis], index[cut.axis]);
        shape.dim[cut.axis] *= cut.group.size;
    }
    for (int axis = 0; axis < shape.rank; axis++) {
        if (index[axis] >= whole->dim[axis])
            return -1;
        element = element * whole->dim[axis] + index[axis];
    }
    return element;
}

static void copy_into_whole(const TensorPiece *piece, int chip, const Tensor *part, Tensor *whole) {
    int first_whole_axis = 0;
    VEC_EACH (const AxisCut, cut, &piece->cuts)
        first_whole_axis = (int)max_i64(first_whole_axis, cut->axis + 1);
    int64_t run = shape_extent(&part->shape, first_whole_axis, part->shape.rank);
    for (int64_t at = 0; at < shape_elements(&part->shape); at += run) {
        int64_t place = place_in_whole(piece, chip, part->shape, &whole->shape, at);
        if (place >= 0)
            memcpy(tensor_address(whole, place), tensor_address(part, at),
                   (size_t)(run * dtype_bytes(part->type)));
    }
}

static int first_holder(const TensorPiece *piece, int chip) {
    int first = 0;
    VEC_EACH (const AxisCut, cut, &piece->cuts)
        first += cut->group.stride * cut_piece(*cut, chip, 0);
    return first;
}

/* Chips that hold the same piece must have computed the same bits. */
static bool join_piece(const Pipeline *p, int index, Error *error) {
    const ProgramTensor *tensor = &p->program->tensors.items[index];
    const Tensor *parts = p->values[index];
    for (int chip = 0; chip < p->chips; chip++) {
        int first = first_holder(tensor->piece, chip) % p->chips;
        if (first == chip)
            copy_into_whole(tensor->piece, chip, &parts[chip], p->values[tensor->piece->whole]);
        else if (memcmp(parts[chip].data, parts[first].data, tensor_bytes(&parts[chip])) != 0)
            return error_set(error, ERROR_CHECK, "chips %d and %d disagree on output '%s'", first,
                             chip, tensor->name);
    }
    return true;
}

static bool join_outputs(Pipeline *p, Error *error) {
    const Program *program = p->program;
    Tensor *outputs = arena_array(p->arena, Tensor, program->tensors.count);
    int count = 0;
    for (int i = 0; i < program->tensors.count; i++) {
        const ProgramTensor *port = &program->tensors.items[i];
        if (port->role != TENSOR_OUTPUT || !tensor_is_port(port))
            continue;
        p->values[i] = &outputs[count++];
        if (!tensor_create(p->arena, port->type, &port->view.shape, p->values[i], error))
            return false;
    }
    for (int i = 0; i < program->tensors.count; i++) {
        const ProgramTensor *tensor = &program->tensors.items[i];
        const CountedAxis *counts = &tensor->counts;
        if (tensor->role == TENSOR_OUTPUT && tensor->piece && !join_piece(p, i, error))
            return false;
        if (counts->is_set &&
            !tensor_cut(p->arena, &outputs[counts->output], counts->axis, p->values[i], error))
            return error_at(error, "output '%s'", tensor->name);
        count -= counts->is_set;
    }
    p->result->outputs = outputs;
    p->result->output_count = count;
    return true;
}

/* The observer follows the first chip, which is idle while the others finish. */
static void observe_rest(const Pipeline *p) {
    const Observer *observer = p->options->observer;
    const Chip *chip = &p->program->chip;
    if (!observer || !observer->activity || p->first_ends == p->result->cycles)
        return;
    for (int core = 0; core < core_total(chip); core++) {
        for (Pipe unit = 0; unit < PIPE_COUNT; unit++) {
            if (core_has_unit(chip, core, unit))
                observer->activity(
                    observer->context,
                    &(Activity){core, unit, STATE_IDLE, p->first_ends, p->result->cycles});
        }
    }
}

bool run_stages(Arena *arena, const Program *program, const RunOptions *options, RunResult *result,
                Error *error) {
    Parallelism parallelism = parallelism_filled(program->parallelism);
    if (options->values && parallelism_chips(&parallelism) > MOST_CHIPS_WITH_VALUES)
        return error_set(error, ERROR_CAPACITY, "values can be computed on at most %d chips",
                         MOST_CHIPS_WITH_VALUES);
    *result = (RunResult){.program = program,
                          .tasks = arena_array(arena, TaskReport, program->tasks.count)};
    Pipeline p = {arena,
                  program,
                  options,
                  result,
                  options->values ? parallelism_stage_chips(&parallelism) : 1,
                  arena_array(arena, const Recipe *, program->tensors.count),
                  arena_array(arena, Tensor *, program->tensors.count)};
    find_whole_inputs(&p);
    RunOptions own = *options;
    own.is_sharded = program_is_sharded(program);
    own.inputs = own.is_sharded ? NULL : own.inputs;
    DeviceGrid grid = {parallelism.pp, p.chips};
    RunResult *results = arena_array(arena, RunResult, (size_t)grid.stages * (size_t)grid.chips);
    if (!run_chips(arena, programs_of_devices(&p, grid.stages), grid, &own, results, error))
        return false;
    p.first_ends = results->cycles;
    result->outputs = results->outputs;
    result->output_count = results->output_count;
    for (int stage = 0, first = 0; stage < grid.stages; stage++, results += grid.chips) {
        keep_reports(&p, first, results);
        first += results->program->tasks.count;
        if (own.values && own.is_sharded)
            keep_values(&p, stage, results);
    }
    observe_rest(&p);
    return !options->values || !program_is_sharded(program) || join_outputs(&p, error);
}
