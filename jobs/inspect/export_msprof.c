/* `vinci export msprof`: a recorded run as the op_summary table of the vendor's profiler, with a
 * row for each task of the AI Core and the AI CPU. Everything is read from the database. */
#include "jobs/inspect/inspect.h"

#include "base/file.h"

#include <inttypes.h>
#include <string.h>

/* The columns of one kind of core, with its pipes in the profiler's order. */
typedef struct {
    const char *prefix, *time_column;
    Pipe pipes[PIPE_COUNT];
    int pipe_count;
} CoreKind;

static const CoreKind coupled_cores = {
    "",
    "aicore_time(us)",
    {PIPE_VECTOR, PIPE_CUBE, PIPE_SCALAR, PIPE_MTE1, PIPE_MTE2, PIPE_MTE3},
    6};
static const CoreKind cube_cores = {
    "aic_", "aicore_time(us)", {PIPE_CUBE, PIPE_SCALAR, PIPE_MTE1, PIPE_MTE2, PIPE_FIXPIPE}, 5};
static const CoreKind vector_cores = {
    "aiv_", "aiv_time(us)", {PIPE_VECTOR, PIPE_SCALAR, PIPE_MTE2, PIPE_MTE3}, 4};

typedef struct {
    int64_t number, stream, block_dim, cube_cores, vector_cores;
    int64_t start_cycle, end_cycle, core_cycles;
    const char *name, *engine, *problem;
} Launch;

typedef struct {
    const Selection *selection;
    Chip chip;
    const char *workload; /* a note for people, in the column Origin */
    TaskExporter exporter;
    int64_t last_end; /* of the kernels so far */
    Text text;
} Table;

static void add_cell(Table *table, const char *cell) {
    csv_append_cell(&table->text, cell);
    text_printf(&table->text, ",");
}

static void add_time(Table *table, double cycles) {
    text_printf(&table->text, "%.6f,", cycles / table->chip.clock_mhz);
}

static void add_core_heading(Table *table, const CoreKind *kind) {
    text_printf(&table->text, "%s,%stotal_cycles,", kind->time_column, kind->prefix);
    for (int i = 0; i < kind->pipe_count; i++) {
        const char *name = profile_pipe_name(kind->pipes[i]);
        text_printf(&table->text, "%s%s_time(us),%s%s_ratio,", kind->prefix, name, kind->prefix,
                    name);
    }
    text_printf(&table->text, "%sicache_miss_rate,", kind->prefix);
}

static void add_heading(Table *table) {
    text_printf(&table->text,
                "Device_id,Model ID,Task ID,Stream ID,Op Name,OP Type,OP State,Task Type,"
                "Task Start Time(us),Task Duration(us),Task Wait Time(us),Block Dim,Mix Block Dim,"
                "HF32 Eligible,Input Shapes,Input Data Types,Input Formats,Output Shapes,"
                "Output Data Types,Output Formats,Context ID,");
    add_core_heading(table, table->chip.vector_cores > 0 ? &cube_cores : &coupled_cores);
    if (table->chip.vector_cores > 0)
        add_core_heading(table, &vector_cores);
    text_printf(&table->text, "cube_utilization(%%),Attributes,Cache,Origin\n");
}

static const char *task_type(const Launch *launch) {
    if (strcmp(launch->engine, "aicore") != 0)
        return "AI_CPU";
    if (launch->vector_cores == 0)
        return "AI_CORE";
    return launch->cube_cores > 0 ? "MIX_AIC" : "AI_VECTOR_CORE";
}

static void add_tensors(Table *table, const ProfileTensors *tensors) {
    static const char *const format_names[] = {[FORMAT_ND] = "ND",
                                               [FORMAT_NZ] = "FRACTAL_NZ",
                                               [FORMAT_NC1HWC0] = "NC1HWC0",
                                               [FORMAT_FRACTAL_Z] = "FRACTAL_Z"};
    Arena *arena = table->text.arena;
    Text shapes = {arena};
    Text types = {arena};
    Text formats = {arena};
    VEC_EACH (const ProfileTensor, tensor, tensors) {
        const char *separator = tensor > tensors->items ? ";" : "";
        text_printf(&formats, "%s%s", separator, format_names[tensor->format]);
        text_printf(&types, "%s%s", separator, profile_type_name(tensor->type));
        const char *extents = shape_text(arena, &tensor->shape);
        text_printf(&shapes, "%s%.*s", separator, (int)strlen(extents) - 2, extents + 1);
    }
    add_cell(table, arena_printf(arena, "\"%s\"", text_string(&shapes)));
    add_cell(table, text_string(&types));
    add_cell(table, text_string(&formats));
}

/* The database has one mean for each pipe. If a kernel uses both kinds of core, a pipe that both
 * have gets that mean in both sets of columns. */
static void add_core_columns(Table *table, const Launch *launch, const CoreKind *kind,
                             int64_t cores) {
    double core_cycles = cores > 0 ? (double)launch->core_cycles : 0;
    add_time(table, core_cycles);
    text_printf(&table->text, "%" PRId64 ",", cores * launch->core_cycles);
    for (int i = 0; i < kind->pipe_count; i++) {
        Query share = export_kernel_query(&table->exporter, launch->number,
                                          "SELECT total(share) FROM kernel_units WHERE run = ?1"
                                          " AND number = ?2 AND unit = ?3 AND state = 'busy'");
        query_bind_text(&share, 3, isa_pipe_name(kind->pipes[i]));
        double busy =
            query_next(&share) && core_cycles > 0
                ? query_real(&share, 0) * (double)(launch->end_cycle - launch->start_cycle)
                : 0;
        query_end(&share);
        add_time(table, busy);
        text_printf(&table->text, "%.3f,", busy > 0 ? busy / core_cycles : 0);
    }
    add_cell(table, "N/A");
}

static void add_row(Table *table, const Launch *launch) {
    Text *text = &table->text;
    int64_t cycles = launch->end_cycle - launch->start_cycle;
    text_printf(text, "0,%" PRId64 ",%" PRId64 ",%" PRId64 ",", table->selection->run,
                launch->number, launch->stream);
    add_cell(table, launch->name);
    ProfileTask task = export_task(&table->exporter, launch->number, task_type(launch),
                                   launch->problem, launch->block_dim);
    add_cell(table, task.op);
    text_printf(text, "%s,%s,", task.is_static ? "static" : "dynamic", task_type(launch));
    add_time(table, (double)launch->start_cycle);
    add_time(table, (double)cycles);
    add_time(table, (double)max_i64(launch->start_cycle - table->last_end, 0));
    table->last_end = max_i64(table->last_end, launch->end_cycle);
    text_printf(text, "%" PRId64 ",%" PRId64 ",NO,", launch->block_dim,
                launch->cube_cores > 0 ? launch->vector_cores : 0);
    add_tensors(table, &task.inputs);
    add_tensors(table, &task.outputs);
    add_cell(table, "N/A");

    bool is_separated = table->chip.vector_cores > 0;
    add_core_columns(table, launch, is_separated ? &cube_cores : &coupled_cores,
                     launch->cube_cores);
    if (is_separated)
        add_core_columns(table, launch, &vector_cores, launch->vector_cores);
    double occupancy =
        (double)(launch->cube_cores * launch->core_cycles) /
        (double)(max_i64(table->chip.core_count, launch->cube_cores) * max_i64(cycles, 1));
    text_printf(text, "%.3f,%s,%s,", 100 * occupancy, task.attributes,
                cache_state_names[launch->start_cycle == 0 ? CACHE_EMPTY : CACHE_NETWORK]);
    csv_append_cell(text, table->workload);
    text_printf(text, "\n");
}

bool export_msprof(const Selection *selection, const char *path, Error *error) {
    Database *database = selection->database;
    if (selection->core)
        return error_set(error, ERROR_INPUT, "--core: a profile is of the whole chip");
    Table table = {selection, .text = {database->arena}};
    table.workload =
        query_string(database, "SELECT workload FROM runs WHERE id = ?1", selection->run);
    if (!recorded_chip(database, selection->run, &table.chip, error))
        return false;

    table.exporter = (TaskExporter){database->arena, selection, &table.chip};
    add_heading(&table);
    Query kernels = selection_query(
        selection, "SELECT number, stream, block_dim, cube_cores, vector_cores, start_cycle,"
                   " end_cycle, mean_core_cycles, name, engine, coalesce(problem, '') FROM kernels"
                   " WHERE run = :run AND number = coalesce(:kernel, number)"
                   " AND end_cycle > start_cycle AND engine IN ('aicore', 'aicpu')"
                   " ORDER BY start_cycle, number");
    while (query_next(&kernels)) {
        Launch launch = {query_int(&kernels, 0),  query_int(&kernels, 1),  query_int(&kernels, 2),
                         query_int(&kernels, 3),  query_int(&kernels, 4),  query_int(&kernels, 5),
                         query_int(&kernels, 6),  query_int(&kernels, 7),  query_text(&kernels, 8),
                         query_text(&kernels, 9), query_text(&kernels, 10)};
        /* Vector-only cores share the columns of the coupled ones. */
        if (table.chip.vector_cores == 0) {
            launch.cube_cores += launch.vector_cores;
            launch.vector_cores = 0;
        }
        add_row(&table, &launch);
    }
    return database_check(database, error) &&
           file_write(path, table.text.chars, table.text.length, error);
}
