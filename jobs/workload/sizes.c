/* Finds the smallest memories with which a chip would run a model that does not fit it, by
 * compiling the model many times. The search starts from a chip with ample memories, and puts back
 * the real size of each memory that allows it. Each of the others is then shrunk by a bounded
 * bisection. */
#include "jobs/workload/workload.h"

#include "configs/params.h"

#include <ctype.h>
#include <string.h>

enum {
    AMPLE_SCRATCHPAD_BYTES = 16 << 20
};

/* DRAM comes last, since the scratchpads decide which temporaries there are. */
static const int memories[] = {PARAM_l0a_size, PARAM_l0b_size, PARAM_l0c_size,
                               PARAM_l1_size,  PARAM_ub_size,  PARAM_dram_size};

typedef struct {
    Arena *scratch;
    const Graph *graph;
    CompileOptions options;
    Chip chip;        /* the latest chip for which the graph compiled */
    int64_t gm_bytes; /* that chip's program needs this much GM */
    Error failure;    /* of the latest attempt that failed */
} Search;

static int64_t size_of(const Chip *chip, int memory) {
    return (int64_t)chip_value(chip, memory);
}

static bool compiles(Search *s, const Chip *chip) {
    ArenaMark mark = arena_mark(s->scratch);
    Error error;
    const Program *program = compile_graph(s->scratch, s->graph, chip, &s->options, &error);
    if (program) {
        s->chip = *chip;
        s->gm_bytes = 0;
    } else {
        s->failure = error;
    }
    for (int i = 0; program && i < program->tensors.count; i++) {
        const ProgramTensor *tensor = &program->tensors.items[i];
        if (!tensor_is_kept(tensor))
            s->gm_bytes = max_i64(s->gm_bytes, tensor->address + tensor->bytes);
    }
    arena_rewind(s->scratch, mark);
    return program != NULL;
}

static bool shrinks_to(Search *s, int memory, int64_t bytes) {
    if (memory == PARAM_dram_size && bytes < s->gm_bytes) {
        s->failure = (Error){0};
        return false;
    }
    Chip chip = s->chip;
    param_store(&chip, memory, (double)bytes);
    return bytes == size_of(&s->chip, memory) || compiles(s, &chip);
}

/* The answer is seldom far above the size that failed, so no probe is more than twice that size. */
static void shrink_to_least(Search *s, int memory, int64_t too_small) {
    if (memory == PARAM_dram_size && shrinks_to(s, memory, round_up(s->gm_bytes, BLOCK_BYTES)))
        return;
    while (size_of(&s->chip, memory) - too_small > BLOCK_BYTES) {
        int64_t middle = round_up((too_small + size_of(&s->chip, memory)) / 2, BLOCK_BYTES);
        middle = min_i64(middle, min_i64(2 * too_small, size_of(&s->chip, memory) - BLOCK_BYTES));
        if (!shrinks_to(s, memory, middle))
            too_small = middle;
    }
}

static Chip with_ample_memories(const Chip *chip) {
    Chip ample = *chip;
    for (int i = 0; i < COUNT_OF(memories); i++) {
        double most = chip_params[memories[i]].most;
        int64_t enlarged = max_i64(size_of(chip, memories[i]), AMPLE_SCRATCHPAD_BYTES);
        param_store(&ample, memories[i], memories[i] == PARAM_dram_size ? most : (double)enlarged);
    }
    return ample;
}

/* "UB" for "ub.size". */
static const char *memory_name(Arena *arena, const char *key) {
    char *name = arena_string(arena, key, strcspn(key, "."));
    for (char *at = name; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    return name;
}

/* " for kernel 'NAME'", if the latest failure was one kernel's. */
static const char *failed_kernel(const Search *s) {
    const char *start = strstr(s->failure.message, "kernel '");
    const char *end = start ? strstr(start, "' on ") : NULL;
    return end ? arena_printf(s->scratch, " for %.*s'", (int)(end - start), start) : "";
}

void sizes_advise(Arena *scratch, const Graph *graph, const Chip *chip,
                  const CompileOptions *options, Error *error) {
    /* A forced schedule's own error already says what it needs. */
    if (error->kind != ERROR_CAPACITY || options->schedules.count > 0)
        return;
    Search s = {scratch, graph, *options};
    s.options.dump_folder = NULL;
    s.options.kernel_judge = NULL;
    Chip ample = with_ample_memories(chip);
    /* DRAM is checked last, so if it was too small then the scratchpads were not. */
    if (strstr(error->message, "dram.size")) {
        int64_t dram_size = ample.dram_size;
        ample = *chip;
        ample.dram_size = dram_size;
    }
    if (!compiles(&s, &ample))
        return;
    for (int i = 0; i < COUNT_OF(memories); i++)
        shrinks_to(&s, memories[i], size_of(chip, memories[i]));

    Text needs = {scratch};
    Text changes = {scratch};
    for (int i = 0; i < COUNT_OF(memories); i++) {
        int memory = memories[i];
        if (shrinks_to(&s, memory, size_of(chip, memory)))
            continue;
        shrink_to_least(&s, memory, size_of(chip, memory));
        const char *key = chip_params[memory].key;
        text_printf(&needs, "%s%.0f bytes of %s%s, where it has %.0f", needs.length ? ", and " : "",
                    chip_value(&s.chip, memory), memory_name(scratch, key), failed_kernel(&s),
                    chip_value(chip, memory));
        text_printf(&changes, " --set %s=%s", key, chip_value_text(scratch, &s.chip, memory));
    }
    if (needs.length > 0) {
        error_format(error, ERROR_CAPACITY,
                     "%s is too small: the model needs at least %s; it runs with%s", chip->name,
                     text_string(&needs), text_string(&changes));
    }
}
