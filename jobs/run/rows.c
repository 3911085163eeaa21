/* Runs a table of independent rows: a SCALE-Sim topology, or a profile. Each row runs by itself on
 * a fresh device, and equal rows are compiled and simulated once. For the record, the rows'
 * programs are appended to one joined program, and their reports are laid end to end in time. */
#include "jobs/run/run.h"

#include "compiler/front/topology/topology.h"
#include "isa/join.h"

#include <inttypes.h>
#include <string.h>

typedef struct Row {
    const char *name;
    int line;
    const char *key;            /* rows with equal keys share a program and its result */
    const TopologyLayer *layer; /* exactly one of these two is set */
    ProfileRow *profiled;

    const struct Row *original; /* the first of the equal rows, which may be this one */
    int first_task;             /* in the joined program */

    /* These are set only in an original. */
    Program *program;
    RunResult result;
    Recorder *recorder;
} Row;

struct Rows {
    VEC(Row) list;
};

static bool is_skipped(const Row *row) {
    return row->profiled && row->profiled->skipped;
}

/* The first option that needs a model's inputs or outputs, or NULL. */
static const char *model_option(const Settings *settings) {
    if (settings->inputs.count > 0 || settings->input_arrays.count > 0 ||
        settings->pictures.count > 0 || settings->data_folder)
        return "given inputs";
    if (settings->outputs_folder)
        return "--outputs";
    if (settings->train_mode != TRAIN_OFF)
        return "--train";
    bool binds =
        (settings->dims.count > 0 && !settings->ignores_unknown_dims) || settings->shapes.count > 0;
    return binds ? "--dim and --shape" : NULL;
}

/* The part of a --schedule that applies to this row: the text after "ROW:", or all of it if it
 * names no row. NULL if it names another row. */
static const char *schedule_for(const Row *row, const char *schedule) {
    const char *colon = strrchr(schedule, ':');
    if (!colon)
        return schedule;
    size_t length = (size_t)(colon - schedule);
    bool is_named = strlen(row->name) == length && strncmp(schedule, row->name, length) == 0;
    return is_named ? colon + 1 : NULL;
}

static bool check_schedules(VinciContext *context, const Workload *workload) {
    const CompileOptions *options = &context->settings.compile;
    for (int s = 0; s < options->schedules.count; s++) {
        bool is_used = false;
        for (int i = 0; i < workload->rows->list.count; i++)
            is_used |=
                schedule_for(&workload->rows->list.items[i], options->schedules.items[s]) != 0;
        if (!is_used) {
            return error_set(&context->error, ERROR_INPUT, "--schedule '%s': %s has no such row",
                             options->schedules.items[s], workload->name);
        }
    }
    return true;
}

static Program *compile_layer(VinciContext *context, const TopologyLayer *layer,
                              const CompileOptions *options) {
    Settings users = context->settings;
    context->settings.workload =
        (Source){.expression = layer->expression, .exprs = &layer->outputs};
    context->settings.compile = *options;
    context->settings.compile.keeps_images_native = true;
    context->settings.row_line = 0;
    context->settings.dims = context->settings.shapes = (Strings){0};
    Workload workload;
    bool is_compiled = workload_prepare(context, &workload);
    context->settings = users;
    return is_compiled ? workload.program : NULL;
}

/* `originals` maps a row's key and schedules to the first row that had them. */
static bool compile_row(VinciContext *context, const Chip *chip, Row *row, Map *originals) {
    Arena *arena = &context->arena;
    const CompileOptions *users = &context->settings.compile;
    CompileOptions options = *users;
    memset(&options.schedules, 0, sizeof options.schedules);
    const char *key = row->key;
    for (int i = 0; i < users->schedules.count; i++) {
        const char *schedule = schedule_for(row, users->schedules.items[i]);
        if (schedule) {
            vec_push(arena, &options.schedules, schedule);
            key = arena_printf(arena, "%s\n%s", key, schedule);
        }
    }
    row->original = map_get(originals, key);
    if (row->original) {
        if (row->profiled)
            row->profiled->skipped = row->original->profiled->skipped;
        return true;
    }
    row->original = row;
    map_put(arena, originals, key, row);
    row->program =
        row->layer ? compile_layer(context, row->layer, &options)
                   : replay_compile(arena, &row->profiled->task, chip, &options, &context->error);
    /* A profile goes on without a row that the chip cannot run. */
    if (!row->program && row->profiled && context->error.kind != ERROR_SYSTEM)
        row->profiled->skipped = arena_printf(arena, "%s", context->error.message);
    return row->program || is_skipped(row);
}

static const char *unique_name(Arena *arena, Map *taken, const char *name) {
    int *uses = map_get(taken, name);
    const char *unique = name;
    while (uses && map_get(taken, unique))
        unique = arena_printf(arena, "%s#%d", name, 1 + ++*uses);
    map_put(arena, taken, unique, arena_new(arena, int));
    return unique;
}

static void join_program(Arena *arena, Program *whole, Row *row) {
    const Program *part = row->original->program;
    row->first_task = whole->tasks.count;
    program_append_tasks(arena, whole, part, whole->tensors.count);
    for (int at = row->first_task; at < whole->tasks.count; at++) {
        Task *task = &whole->tasks.items[at];
        task->name = part->tasks.count == 1 ? row->name
                                            : arena_printf(arena, "%s/%s", row->name, task->name);
    }
    for (int i = 0; i < part->tensors.count; i++) {
        ProgramTensor tensor = part->tensors.items[i];
        tensor.name = arena_printf(arena, "%s/%s", row->name, tensor.name);
        vec_push(arena, &whole->tensors, tensor);
    }
    ProgramOrigin *origin = &whole->origin;
    origin->model_hash = hash_bytes(origin->model_hash, row->key, strlen(row->key));
    origin->macs += part->origin.macs;
    origin->imported_nodes += part->origin.imported_nodes;
    origin->simplified_nodes += part->origin.simplified_nodes;
    origin->precision = part->origin.precision;
}

static bool compile_rows(VinciContext *context, Workload *workload) {
    Arena *arena = &context->arena;
    struct Rows *rows = workload->rows;
    if (rows->list.count == 0)
        return error_set(&context->error, ERROR_INPUT, "--row: %s has no row on line %" PRId64,
                         workload->name, context->settings.row_line);
    Map names = {0};
    for (int i = 0; i < rows->list.count; i++)
        rows->list.items[i].name = unique_name(arena, &names, rows->list.items[i].name);
    Chip chip;
    if (!workload_load_chip(context, &chip) || !check_schedules(context, workload))
        return false;

    workload->program = arena_new(arena, Program);
    *workload->program = (Program){.chip = chip, .origin = {workload->name}};
    Map originals = {0};
    VEC_EACH (Row, row, &rows->list) {
        if (!is_skipped(row) && !compile_row(context, &chip, row, &originals))
            return error_at(&context->error, "%s:%d: %s", workload->name, row->line, row->name);
        if (!is_skipped(row))
            join_program(arena, workload->program, row);
    }
    return true;
}

/* Under --row, only the row on that line stays. */
static bool is_wanted(const VinciContext *context, int line) {
    return context->settings.row_line == 0 || context->settings.row_line == line;
}

static bool prepare_topology(VinciContext *context, const CsvTable *table, Workload *workload) {
    TopologyLayers layers = {0};
    if (!parallel_refuse(context, "a topology") ||
        !topology_read(&context->arena, table, &layers, &workload->notices, &context->error))
        return false;
    VEC_EACH (const TopologyLayer, layer, &layers) {
        if (is_wanted(context, layer->line))
            vec_push(&context->arena, &workload->rows->list,
                     (Row){layer->name, layer->line, layer->expression, layer});
    }
    return compile_rows(context, workload);
}

static bool note_skipped(VinciContext *context, const ProfileRows *rows, Workload *workload) {
    Arena *arena = &context->arena;
    SkippedGroups groups = profile_skipped(arena, rows);
    SkippedGroup all = {0};
    for (int i = 0; i < groups.count; i++) {
        all.rows += groups.items[i].rows;
        all.share += groups.items[i].share;
    }
    if (all.rows == rows->count)
        return error_set(&context->error, ERROR_UNSUPPORTED,
                         "%s: no row can be modelled; the longest is %s: %s", workload->name,
                         groups.items[0].op, groups.items[0].reason);
    if (all.rows > 0)
        notices_add(arena, &workload->notices,
                    "skipped %d of %d rows, with %.1f%% of the measured time", all.rows,
                    rows->count, 100 * all.share);
    VEC_EACH (const SkippedGroup, group, &groups)
        notices_add(arena, &workload->notices, "skipped %d x %s, %.1f%%: %s", group->rows,
                    group->op, 100 * group->share, group->reason);
    return true;
}

/* More cores than the profile's own gain nothing while the rows keep their blocks. */
static void note_spare_cores(VinciContext *context, const ProfileRows *rows, Workload *workload) {
    const Chip *chip = &workload->program->chip;
    int64_t most = 0;
    VEC_EACH (const ProfileRow, row, rows)
        most = max_i64(most, replay_cores(&row->task, chip));
    if (most > 0 && most < chip->core_count && context->settings.row_line == 0)
        notices_add(&context->arena, &workload->notices,
                    "the rows keep their Block Dim, and use at most %" PRId64 " of the %" PRId64
                    " cores; --block-dim auto lets the compiler choose",
                    most, chip->core_count);
}

static bool prepare_profile(VinciContext *context, const CsvTable *table, Workload *workload) {
    Arena *arena = &context->arena;
    if (settings_were_given(&context->settings, VINCI_OPTION_PRECISION) ||
        context->settings.compile.layouts.count > 0)
        return error_set(&context->error, ERROR_INPUT,
                         "%s: its rows state their types and layouts, so --precision and --layout "
                         "cannot apply",
                         table->path);
    ProfileRows all = {0};
    if (!replay_read_profile(context, table, context->settings.compile.codegen, &all))
        return false;
    ProfileRows rows = {0};
    VEC_EACH (const ProfileRow, row, &all) {
        if (is_wanted(context, row->line))
            vec_push(arena, &rows, *row);
    }
    VEC_EACH (ProfileRow, row, &rows) {
        const char *key = row->skipped ? NULL : replay_key(arena, &row->task);
        vec_push(arena, &workload->rows->list, (Row){row->name, row->line, key, .profiled = row});
    }
    if (!compile_rows(context, workload))
        return false;
    note_spare_cores(context, &all, workload);
    const char *assumed = NULL;
    for (int i = 0; i < rows.count && !assumed; i++)
        assumed = replay_assumption(arena, &rows.items[i].task, &workload->program->chip,
                                    &context->settings.compile);
    if (assumed)
        notices_add(arena, &workload->notices, "%s", assumed);
    return note_skipped(context, &rows, workload);
}

bool rows_prepare(VinciContext *context, Workload *workload) {
    Arena *arena = &context->arena;
    *workload = (Workload){context->settings.workload.path, WORKLOAD_ROWS,
                           .rows = arena_new(arena, struct Rows)};
    const char *option = model_option(&context->settings);
    if (option) {
        return error_set(&context->error, ERROR_INPUT,
                         "%s: its rows state their sizes, so %s cannot apply", workload->name,
                         option);
    }
    CsvTable table;
    return csv_table_read(arena, workload->name, &table, &context->error) &&
           (profile_recognise(&table) ? prepare_profile : prepare_topology)(context, &table,
                                                                            workload);
}

static bool simulate_row(Run *run, Row *row, RunOptions options) {
    VinciContext *context = run->context;
    row->recorder = recorder_create(&context->arena, &row->program->chip, &run->recorder->options);
    Observer observer = recorder_observer(row->recorder);
    options.observer = &observer;
    L2Start l2;
    if (row->profiled) {
        l2 = replay_l2(&context->arena, &row->profiled->task, row->program);
        options.l2_start = &l2;
    }
    return run_as_set(context, row->program, options, &row->result) ||
           error_at(&context->error, "%s:%d: %s", run->workload.name, row->line, row->name);
}

static void append_result(Run *run, const Row *row) {
    const RunResult *part = &row->original->result;
    RunResult *whole = &run->result;
    for (int t = 0; t < row->original->program->tasks.count; t++) {
        TaskReport report = part->tasks[t];
        report.program = run->workload.program;
        report.task += row->first_task;
        report.start_cycle += whole->cycles;
        report.end_cycle += whole->cycles;
        whole->tasks[row->first_task + t] = report;
    }
    int64_t cycles = part->cycles;
    if (row->profiled)
        cycles = replay_cycles(&row->profiled->task, &row->original->program->chip, cycles);
    recorder_append(run->recorder, row->original->recorder, whole->cycles, cycles, row->first_task);
    counters_add(&whole->counters, &part->counters);
    whole->cycles += cycles;
}

bool rows_simulate(Run *run, const RunOptions *options) {
    const struct Rows *rows = run->workload.rows;
    const Recorder *recorder = run->recorder;
    run->result = (RunResult){
        .is_fast = options->is_fast,
        .tasks = arena_array(&run->context->arena, TaskReport, run->workload.program->tasks.count)};
    VEC_EACH (Row, row, &rows->list) {
        if (is_skipped(row))
            continue;
        if (recorder->progress)
            recorder->progress(recorder->progress_context, row->first_task, run->result.cycles);
        if (row->original == row && !simulate_row(run, row, *options))
            return false;
        append_result(run, row);
    }
    return true;
}
