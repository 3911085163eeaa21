/* A family either lists its schedules, or is searched by varying each key of its default schedule
 * and building every variation to see whether it is legal. */
#include "compiler/schedule/driver/distinct.h"

#include "base/numbers.h"
#include "base/random.h"
#include "base/text.h"
#include "configs/params.h"

#include <inttypes.h>
#include <string.h>

enum {
    /* One part in this many of an exhaustive search is the best estimates, not a sample. */
    UNSAMPLED_SHARE = 5,
    /* For a family without a list, since each of its candidates must be built. */
    MOST_VARIATIONS = 600,
};

const FamilySearch *family_search(ProblemKind kind) {
    static const FamilySearch *const searches[PROBLEM_KINDS] = {
        [PROBLEM_VECTOR] = &vector_search,
        [PROBLEM_CUBE] = &cube_search,
        [PROBLEM_CHAIN] = &chain_search,
        [PROBLEM_ATTENTION] = &attention_search,
        [PROBLEM_GATHER] = &gather_search,
        [PROBLEM_SCATTER] = &scatter_search,
        [PROBLEM_STACK] = &stack_search,
        [PROBLEM_GATHER_ELEMENTS] = &gather_elements_search,
        [PROBLEM_SCATTER_ELEMENTS] = &scatter_elements_search,
        [PROBLEM_SORT] = &sort_search,
        [PROBLEM_SCAN] = &scan_search,
        [PROBLEM_PRELOAD] = &preload_search,
        [PROBLEM_ATTENTION_GRADIENT] = &attention_gradient_search,
        [PROBLEM_CORRELATION] = &correlation_search,
    };
    return searches[kind];
}

/* Keys that chips have gained since banks were first stored. Each may be the start of several. */
static bool is_later_key(const char *key) {
    static const char *const later[] = {
        "area.clock_slope",
        "area.link_tbps",
        "core.vector_only",
        "cube.hf32_slowdown",
        "dram.channels",
        "dram.hash_bits",
        "dram.queue_latency",
        "dram.row_",
        "energy.clock_share",
        "energy.gating",
        "energy.link_byte",
        "icache.",
        "isa.cube_mx",
        "isa.fp8",
        "l2.hash_bits",
        "l2.queue_latency",
        "l2.refetch",
        "l2.request_time",
        "l2.same_line_time",
        "l2.sector",
        "l2.slices",
        "l2.ways",
        "launch.argument_size",
        "launch.spread",
        "link.",
        "tlb.",
        "vector.registers",
    };
    for (int i = 0; i < COUNT_OF(later); i++) {
        if (text_starts_with(key, later[i]))
            return true;
    }
    return false;
}

const char *tuned_chip_key(Arena *arena, const Chip *chip, TargetLibrary target) {
    Chip defaults = {0};
    chip_load_defaults(arena, &defaults, &(Error){0});
    uint64_t hash = target;
    for (int i = 0; i < PARAM_COUNT; i++) {
        /* Banks that were stored before chips had these keys must still match. */
        if (unit_whole_set(chip_params[i].unit) || i == PARAM_l2_prefetch_bandwidth ||
            i == PARAM_vendor_library)
            continue;
        bool is_later = is_later_key(chip_params[i].key);
        if (is_later && !chip_key_differs(chip, &defaults, i))
            continue;
        if (is_later)
            hash = hash_bytes(hash, chip_params[i].key, strlen(chip_params[i].key));
        const char *value = chip_value_text(arena, chip, i);
        hash = hash_bytes(hash, value, strlen(value));
    }
    return arena_printf(arena, "%016" PRIx64, hash);
}

static const char *tuned_key(Arena *arena, const char *chip_key, const KernelIdentity *identity,
                             bool has_details) {
    KernelIdentity stored = *identity;
    stored.traits = NULL;
    return arena_printf(arena, "%s %s %s", chip_key, identity_text(arena, &stored),
                        has_details ? identity->details : "");
}

void tuned_put(Arena *arena, TunedSchedules *tuned, const char *chip_key,
               const KernelIdentity *identity, const Schedule *schedule) {
    Schedule *copy = arena_copy(arena, schedule, sizeof *schedule);
    const char *key = tuned_key(arena, chip_key, identity, true);
    tuned->hash = hash_bytes(hash_bytes(tuned->hash, key, strlen(key)), copy, sizeof *copy);
    map_put(arena, &tuned->schedules, key, copy);
    map_put(arena, &tuned->schedules, tuned_key(arena, chip_key, identity, false), copy);
}

const Schedule *tuned_find(Arena *scratch, const TunedSchedules *tuned, const char *chip_key,
                           const KernelIdentity *identity) {
    const Schedule *own = map_get(&tuned->schedules, tuned_key(scratch, chip_key, identity, true));
    return own ? own : map_get(&tuned->schedules, tuned_key(scratch, chip_key, identity, false));
}

static void drop_repeats(Arena *scratch, Candidates *list) {
    Map seen = {0};
    int kept = 0;
    for (int i = 0; i < list->count; i++) {
        const Schedule *schedule = &list->items[i].schedule;
        if (map_get_bytes(&seen, schedule, sizeof *schedule))
            continue;
        map_put_bytes(scratch, &seen, schedule, sizeof *schedule, list);
        list->items[kept++] = list->items[i];
    }
    list->count = kept;
}

/* Fills the places from `first` to `end` with a random sample of the candidates from `first` on. */
static void sample(Candidates *list, int first, int end) {
    Random random = {0};
    for (int i = first; i < end; i++) {
        int64_t drawn = random_between(&random, i, list->count - 1);
        Candidate displaced = list->items[i];
        list->items[i] = list->items[drawn];
        list->items[drawn] = displaced;
    }
}

static bool build(Arena *arena, const KernelSetting *setting, const Schedule *forced,
                  bool skips_code, BuiltKernel *built, Error *error) {
    const DistinctKernel *kernel = setting->kernel;
    Chip room = kept_leaves(&kernel->cold.kept, setting->chip);
    KernelRequest request = {
        arena,      arena,         &room, *forced, .residency = kernel->cold, kernel->back_end,
        skips_code, kernel->target};
    *built = (BuiltKernel){0};
    const FamilySearch *search = family_search(kernel->problem->kind);
    if (!search->build(&request, kernel->problem->data, built, error))
        return false;
    if (setting->is_warm && search->estimate) {
        request.forced = built->schedule;
        request.residency = kernel->warm;
        built->estimated_cycles = search->estimate(&request, kernel->problem->data);
    }
    return true;
}

static void list_variations(Arena *arena, const KernelSetting *setting, int most,
                            Candidates *list) {
    const DistinctKernel *kernel = setting->kernel;
    Schedules variations = schedule_variations(arena, &kernel->schedule, &kernel->forced, most);
    for (int i = 0; i < variations.count; i++) {
        ArenaMark mark = arena_mark(arena);
        BuiltKernel built;
        Error ignored;
        bool is_legal = build(arena, setting, &variations.items[i], true, &built, &ignored);
        arena_rewind(arena, mark);
        if (is_legal)
            vec_push(arena, list, (Candidate){built.schedule, built.estimated_cycles});
    }
}

Candidates distinct_candidates(Arena *arena, const KernelSetting *setting, bool exhaustive,
                               int most, int *total) {
    const DistinctKernel *kernel = setting->kernel;
    const FamilySearch *search = family_search(kernel->problem->kind);
    Chip room = kept_leaves(&kernel->cold.kept, setting->chip);
    KernelRequest request = {arena,
                             arena,
                             &room,
                             kernel->forced,
                             .residency = setting->is_warm ? kernel->warm : kernel->cold,
                             .target = kernel->target};
    Candidates list = {0};
    if (search->list)
        search->list(&request, kernel->problem->data, &list);
    if (!search->list_grid)
        list_variations(arena, setting, exhaustive ? MOST_VARIATIONS : 3 * most, &list);
    candidates_sort(&list);
    drop_repeats(arena, &list);
    int unsampled = (int)min_i64(list.count, most / UNSAMPLED_SHARE);
    if (exhaustive && search->list_grid)
        search->list_grid(&request, kernel->problem->data, &list);
    drop_repeats(arena, &list);
    *total = list.count;
    if (exhaustive && list.count > most)
        sample(&list, unsampled, most);
    list.count = (int)min_i64(list.count, most);
    candidates_sort(&list);
    return list;
}

bool distinct_build(Arena *arena, const KernelSetting *setting, const Schedule *forced,
                    BuiltKernel *built, Error *error) {
    return build(arena, setting, forced, false, built, error);
}

Kernel distinct_code(const char *name, Family family, const BuiltKernel *built) {
    Kernel kernel = {name, .vector = built->vector_code};
    *(family_uses_cube(family) ? &kernel.cube : &kernel.vector) = built->code;
    return kernel;
}

static Argument add_scratch(Arena *arena, Program *program, int64_t bytes) {
    int64_t end = 0;
    for (int i = 0; i < program->tensors.count; i++)
        end = max_i64(end, program->tensors.items[i].address + program->tensors.items[i].bytes);
    ProgramTensor scratch = {"scratch",
                             TENSOR_TEMPORARY,
                             DTYPE_U8,
                             DTYPE_U8,
                             view_dense(&(Shape){1, {bytes}}),
                             round_up(end, GM_ALIGNMENT),
                             bytes};
    program->tensors.capacity = program->tensors.count; /* so that pushing copies them */
    vec_push(arena, &program->tensors, scratch);
    return (Argument){program->tensors.count - 1, 0, USE_READ | USE_WRITE};
}

Program distinct_alone(Arena *arena, const Program *whole, int task, const DistinctKernel *kernel,
                       const BuiltKernel *built) {
    const Task *original = &whole->tasks.items[task];
    Program program = {whole->chip, whole->origin, .tensors.items = whole->tensors.items,
                       .tensors.count = whole->tensors.count};
    Task alone = {TASK_LAUNCH, original->name, .block_dim = built->block_dim};
    for (int i = 0; i < problem_argument_count(kernel->problem); i++)
        vec_push(arena, &alone.arguments, original->arguments.items[i]);
    if (built->scratch_bytes > 0) {
        Argument scratch = add_scratch(arena, &program, built->scratch_bytes);
        vec_push(arena, &alone.arguments, scratch);
    }
    vec_push(arena, &program.kernels,
             distinct_code("candidate", problem_family(kernel->problem->kind), built));
    vec_push(arena, &program.tasks, alone);
    return program;
}
