/* Finds reads of unwritten memory that reach a result. Kernels compute on unwritten padding on
 * purpose, so a read alone is no fault: the outputs must not change with the poison byte. If they
 * do, more runs bisect for the first read that matters, with shadow memory to number the reads. */
#include "sim/check/check.h"

#include "base/text.h"
#include "sim/check/shadow.h"
#include "sim/run.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
    Arena *arena; /* rewound after each trial */
    const Program *program;
    RunOptions options;
    const RunResult *first;
    Error *error;
} Search;

/* The first element that a trial changed; `output` is NULL when there is none. */
typedef struct {
    const ProgramTensor *output;
    int64_t element;
    bool has_failed; /* the poison made the run fail */
} Change;

static Change find_change(const Search *search, const RunResult *second) {
    int index = 0;
    VEC_EACH (const ProgramTensor, port, &search->program->tensors) {
        if (port->role != TENSOR_OUTPUT || !tensor_is_port(port))
            continue;
        const Tensor *a = &search->first->outputs[index];
        const Tensor *b = &second->outputs[index++];
        if (!shape_equal(&a->shape, &b->shape))
            return (Change){port};
        if (tensor_bytes(a) == 0 || memcmp(a->data, b->data, tensor_bytes(a)) == 0)
            continue;
        int64_t byte = 0;
        while (((const uint8_t *)a->data)[byte] == ((const uint8_t *)b->data)[byte])
            byte++;
        return (Change){port, byte / dtype_bytes(a->type)};
    }
    return (Change){0};
}

static bool has_changed(Change change) {
    return change.output || change.has_failed;
}

static Change run_trial(const Search *search, Probe probe) {
    RunOptions options = search->options;
    options.probe = &probe;
    RunResult result;
    if (!run_program(search->arena, search->program, &options, &result, search->error))
        return (Change){.has_failed = true};
    return find_change(search, &result);
}

typedef struct {
    Change change;
    int64_t read_count;
    UnwrittenRead last_read;
} Trial;

static Trial swap_reads(const Search *search, int64_t count) {
    ArenaMark mark = arena_mark(search->arena);
    Arena arena = arena_beside(search->arena);
    Shadow *shadow = shadow_create(&arena, search->program, count);
    Trial trial = {run_trial(search, shadow_probe(shadow))};
    trial.read_count = shadow->read_count;
    trial.last_read = shadow->last_swapped;
    arena_free(&arena);
    arena_rewind(search->arena, mark);
    return trial;
}

static bool report_read(const Search *search, const Trial *trial) {
    const Program *program = search->program;
    const UnwrittenRead *read = &trial->last_read;
    const InsnReport *seen = &read->seen;
    const Task *task = &program->tasks.items[seen->task];
    char core[CORE_NAME_BYTES];
    Text text = {search->arena};
    text_printf(&text, "task '%.200s', block %" PRId64 ", core %s, pipe %s, %s", task->name,
                seen->block, core_name(&program->chip, seen->core, core), isa_pipe_name(seen->unit),
                insn_place(text.arena, seen->source, seen->index));
    text_printf(&text, " reads %s before they are all written, and ",
                bytes_place(text.arena, program, task, read->space, read->first, read->last + 1));
    if (trial->change.output)
        text_printf(&text, "element %" PRId64 " of output '%.200s' depends on them",
                    trial->change.element, trial->change.output->name);
    else
        text_printf(&text, "whether the run fails depends on them");
    return error_set(search->error, ERROR_CHECK, "read of unwritten memory: %s",
                     text_string(&text));
}

/* Bisects for the first read whose poison matters. */
static bool report_cause(const Search *search, Change change) {
    /* Shadow memory follows one chip. */
    Trial failing = program_is_spread(search->program) ? (Trial){0} : swap_reads(search, INT64_MAX);
    if (!has_changed(failing.change) || failing.read_count == 0) {
        return change.output &&
               error_set(search->error, ERROR_CHECK,
                         "unwritten memory reaches a result: nothing writes element %" PRId64
                         " of output '%.200s', or what it is made from",
                         change.element, change.output->name);
    }
    int64_t harmless = 0;
    for (int64_t harmful = failing.read_count; harmful - harmless > 1;) {
        int64_t middle = (harmless + harmful) / 2;
        Trial trial = swap_reads(search, middle);
        if (has_changed(trial.change)) {
            harmful = middle;
            failing = trial;
        } else {
            harmless = middle;
        }
    }
    return report_read(search, &failing);
}

bool run_poisoned(Arena *arena, const Program *program, const RunOptions *options,
                  RunResult *result, Error *error) {
    Probe probe = poison_probe(arena, program, POISON_NUMBER);
    probe.next = options->probe;
    RunOptions first = *options;
    first.values = true;
    first.probe = &probe;
    if (!run_program(arena, program, &first, result, error))
        return false;

    Search search = {arena, program, first, result, error};
    search.options.check = false;
    search.options.observer = NULL;
    /* The search must see what the setup launches write. */
    search.options.repeats = program_has_setup(program) ? 1 : options->repeats;
    Change change = run_trial(&search, poison_probe(arena, program, POISON_NAN));
    if (change.has_failed && error->kind == ERROR_SYSTEM)
        return false;
    return !has_changed(change) || report_cause(&search, change);
}
