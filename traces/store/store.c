/* Writes the run's row, and then each kernel's rows with its diagnosis. tracks.c writes the
 * rest. */
#include "traces/store/store.h"

#include "base/text.h"
#include "configs/silicon.h"
#include "traces/diagnosis/diagnosis.h"
#include "traces/store/database.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static int64_t dram_bytes(const Counters *counters) {
    return counters->dram_read_bytes + counters->dram_write_bytes;
}

/* An assembly program need not declare its MACs. */
static int64_t run_macs(const RunRecord *record) {
    if (record->program->origin.macs > 0)
        return record->program->origin.macs;
    int64_t macs = 0;
    for (int i = 0; i < record->program->tasks.count; i++)
        macs += roof_kernel_macs(&record->tasks[i]);
    return macs;
}

static int64_t store_header(Database *database, const RunRecord *record) {
    const Chip *chip = &record->program->chip;
    const ProgramOrigin *origin = &record->program->origin;
    Cell row[] = {
        record->id ? INT_CELL("id", record->id) : TEXT_CELL("id", NULL),
        TEXT_CELL("command", record->command),
        TEXT_CELL("origin", record->origin),
        TEXT_CELL("version", VINCI_VERSION),
        INT_CELL("seed", (int64_t)record->seed),
        TEXT_CELL("workload", record->workload),
        TEXT_CELL("model_hash", arena_printf(database->arena, "%016" PRIx64, origin->model_hash)),
        TEXT_CELL("precision", origin->precision),
        TEXT_CELL("l2", record->warm_l2 ? "warm" : "cold"),
        TEXT_CELL("chip", chip->name),
        TEXT_CELL("chip_config", chip_text(database->arena, chip)),
        REAL_CELL("clock_mhz", chip->clock_mhz),
        REAL_CELL("cube_tops", roof_cube_tops(chip)),
        REAL_CELL("vector_tops", roof_vector_tops(chip)),
        REAL_CELL("l2_tb_per_s", chip->l2_size > 0 ? chip->l2_bandwidth / 1e12 : 0),
        REAL_CELL("dram_tb_per_s", chip->dram_bandwidth / 1e12),
        TEXT_CELL("trace", trace_level_names[record->recorder->options.level]),
        INT_CELL("window_cycles", record->recorder->window),
        INT_CELL("max_cycles", record->max_cycles),
        INT_CELL("cycles", record->cycles),
        REAL_CELL("time_us", record->cycles / chip->clock_mhz),
        INT_CELL("instructions", record->counters->instructions),
        INT_CELL("macs", run_macs(record)),
        INT_CELL("dram_bytes", dram_bytes(record->counters)),
        INT_CELL("workspace_bytes", record->program->workspace_bytes),
        REAL_CELL("energy_mj",
                  energy_of_run(record->program, record->tasks, record->cycles).total_mj),
        REAL_CELL("area_mm2", chip_area(chip).total_mm2),
        INT_CELL("tokens", origin->tokens),
        INT_CELL("imported_nodes", origin->imported_nodes),
        INT_CELL("simplified_nodes", origin->simplified_nodes),
        TEXT_CELL("timing", record->is_fast ? "fast" : "exact"),
        REAL_CELL("executed_share", counters_executed_share(record->counters)),
        INT_CELL("chips", parallelism_chips(&record->program->parallelism)),
        TEXT_CELL("parallel", parallelism_text(database->arena, &record->program->parallelism)),
        REAL_CELL("exposed_link_us",
                  stages_exposed_cycles(database->arena, record->program, record->tasks) /
                      chip->clock_mhz),
    };
    return insert_row(database, "runs", row, COUNT_OF(row));
}

static void store_estimates(Database *database, int64_t run, const RunRecord *record) {
    Energy energy = energy_of_run(record->program, record->tasks, record->cycles);
    for (EnergyPart part = 0; part < ENERGY_PART_COUNT; part++) {
        INSERT_ROW(database, "energy", INT_CELL("run", run),
                   TEXT_CELL("part", energy_part_names[part]),
                   REAL_CELL("energy_mj", energy.part_mj[part]));
    }
    Area area = chip_area(&record->program->chip);
    for (AreaPart part = 0; part < AREA_PART_COUNT; part++) {
        INSERT_ROW(database, "area", INT_CELL("run", run), TEXT_CELL("part", area_part_names[part]),
                   REAL_CELL("area_mm2", area.part_mm2[part]));
    }
}

static void store_training(Database *database, int64_t run, const RunRecord *record) {
    ProgramTraining training = program_training(database->arena, record->program);
    if (training.samples == 0)
        return;
    INSERT_ROW(database, "training", INT_CELL("run", run), INT_CELL("samples", training.samples),
               INT_CELL("weight_bytes", training.weight_bytes),
               INT_CELL("gradient_bytes", training.gradient_bytes),
               INT_CELL("optimizer_bytes", training.state_bytes),
               INT_CELL("saved_bytes", training.saved_bytes));
}

static void store_notices(Database *database, int64_t run, const RunRecord *record) {
    for (int i = 0; i < record->notices.count; i++) {
        INSERT_ROW(database, "notices", INT_CELL("run", run),
                   TEXT_CELL("text", record->notices.items[i]));
    }
}

static void store_checks(Database *database, int64_t run, const RunRecord *record) {
    for (int i = 0; i < record->checks.count; i++) {
        const OutputCheck *check = &record->checks.items[i];
        INSERT_ROW(database, "outputs", INT_CELL("run", run), INT_CELL("number", i),
                   TEXT_CELL("name", check->name), REAL_CELL("rel_l2", check->rel_l2),
                   INT_CELL("passed", !check->problem), TEXT_CELL("problem", check->problem));
    }
}

static void store_kernel(Database *database, int64_t run, const TaskReport *report,
                         bool has_roles) {
    const Task *task = &report->program->tasks.items[report->task];
    const Counters *counters = &report->counters;
    KernelRoof roof = roof_of_kernel(report);
    Verdict verdict = bound_of_kernel(database->arena, report);
    Advice advice = advice_for(database->arena, report, verdict.bound);
    Cell row[] = {
        TASK_CELLS(run, report->task),
        TEXT_CELL("name", task->name),
        TEXT_CELL("engine", task_engine(task)),
        INT_CELL("stream", task->stream),
        TEXT_CELL("problem", or_empty(task->problem)),
        TEXT_CELL("schedule", or_empty(task->schedule)),
        INT_CELL("block_dim", task->block_dim),
        INT_CELL("cube_cores", report->cube_cores),
        INT_CELL("vector_cores", report->vector_cores),
        INT_CELL("start_cycle", report->start_cycle),
        INT_CELL("end_cycle", report->end_cycle),
        INT_CELL("launch_cycles", report->launch_cycles),
        INT_CELL("estimated_cycles", task->estimated_cycles),
        INT_CELL("instructions", counters->instructions),
        INT_CELL("macs", roof_kernel_macs(report)),
        INT_CELL("padded_macs", counters->padded_macs),
        TEXT_CELL("roof", roof.unit),
        INT_CELL("operations", roof.operations),
        REAL_CELL("peak_tops", roof.peak_tops),
        INT_CELL("dram_bytes", dram_bytes(counters)),
        INT_CELL("l2_bytes", counters->l2_read_bytes + counters->l2_write_bytes),
        INT_CELL("l2_hit_bytes", counters->l2_hit_bytes),
        INT_CELL("bank_conflict_cycles", counters->bank_conflict_cycles),
        REAL_CELL("dynamic_energy_mj",
                  energy_estimate(&report->program->chip, counters, 0).total_mj),
        TEXT_CELL("bound", verdict.bound),
        TEXT_CELL("evidence", verdict.evidence),
        TEXT_CELL("advice", advice.words),
        TEXT_CELL("advice_options", advice.options),
        INT_CELL("longest_core_cycles", report->longest_core_cycles),
        INT_CELL("mean_core_cycles", report->mean_core_cycles),
        REAL_CELL("executed_share", counters_executed_share(counters)),
        INT_CELL("repeated_cycles", report->repeated_cycles),
        INT_CELL("stage", task->stage),
        INT_CELL("link_bytes", counters->link_bytes),
        TEXT_CELL("role", has_roles ? role_of_task(database->arena, task) : NULL),
    };
    insert_row(database, "kernels", row, COUNT_OF(row));
}

static const char *name_at(const Names *names, int index) {
    return index < names->count ? names->items[index] : NULL;
}

static void store_nodes(Database *database, int64_t run, const TaskReport *report) {
    const Task *task = &report->program->tasks.items[report->task];
    for (int i = 0; i < max_i64(task->nodes.count, task->ops.count); i++) {
        INSERT_LATER(database, "kernel_nodes", TASK_CELLS(run, report->task),
                     INT_CELL("position", i), TEXT_CELL("node", name_at(&task->nodes, i)),
                     TEXT_CELL("op", name_at(&task->ops, i)));
    }
}

static void store_arguments(Database *database, int64_t run, const TaskReport *report) {
    const Task *task = &report->program->tasks.items[report->task];
    for (int i = 0; i < task->arguments.count; i++) {
        const Argument *argument = &task->arguments.items[i];
        if (argument->tensor >= 0)
            INSERT_LATER(database, "kernel_tensors", TASK_CELLS(run, report->task),
                         INT_CELL("position", i), INT_CELL("tensor", argument->tensor),
                         INT_CELL("written", (argument->use & USE_WRITE) != 0));
    }
}

/* The end of a key of `kernel_units`. */
typedef struct {
    Pipe unit;
    UnitState state;
} UnitKey;

enum {
    UNIT_KEYS = PIPE_COUNT * STATE_COUNT
};

static int compare_unit_keys(const void *left, const void *right) {
    const UnitKey *a = left;
    const UnitKey *b = right;
    return a->unit != b->unit ? strcmp(isa_pipe_name(a->unit), isa_pipe_name(b->unit))
                              : strcmp(unit_state_name(a->state), unit_state_name(b->state));
}

/* That table has most of a run's rows, and SQLite appends rows that come in order without a
 * search. */
static void sort_unit_keys(UnitKey keys[static UNIT_KEYS]) {
    for (int i = 0; i < UNIT_KEYS; i++)
        keys[i] = (UnitKey){(Pipe)(i / STATE_COUNT), (UnitState)(i % STATE_COUNT)};
    qsort(keys, UNIT_KEYS, sizeof *keys, compare_unit_keys);
}

static void store_units(Database *database, int64_t run, const TaskReport *report,
                        const UnitKey keys[static UNIT_KEYS]) {
    for (const UnitKey *key = keys; key < keys + UNIT_KEYS; key++) {
        int64_t cycles = report->counters.unit_cycles[key->unit][key->state];
        if (cycles == 0)
            continue;
        double unit_cycles = (double)report->unit_cores[key->unit] *
                             (double)(report->end_cycle - report->start_cycle);
        INSERT_LATER(database, "kernel_units", TASK_CELLS(run, report->task),
                     TEXT_CELL("unit", isa_pipe_name(key->unit)),
                     TEXT_CELL("state", unit_state_name(key->state)), INT_CELL("cycles", cycles),
                     REAL_CELL("share", cycles / unit_cycles));
    }
}

static void store_conflicts(Database *database, int64_t run, const TaskReport *report) {
    for (int cause = 0; cause < LOSS_COUNT; cause++) {
        MemoryLoss loss = memory_loss(report, cause);
        if (loss.cycles > 0)
            INSERT_LATER(database, "kernel_conflicts", TASK_CELLS(run, report->task),
                         TEXT_CELL("cause", loss.name), INT_CELL("cycles", loss.cycles),
                         REAL_CELL("share", loss.share));
    }
}

static void store_paths(Database *database, int64_t run, const TaskReport *report,
                        const KernelProfile *profile, Space source) {
    for (Space destination = 0; destination < SPACE_COUNT; destination++) {
        int64_t bytes = report->counters.path_bytes[source][destination];
        if (bytes == 0)
            continue;
        int64_t useful = useful_bytes(report, profile, source, destination);
        INSERT_LATER(
            database, "kernel_paths", TASK_CELLS(run, report->task),
            TEXT_CELL("source", isa_space_name(source)),
            TEXT_CELL("destination", isa_space_name(destination)), INT_CELL("bytes", bytes),
            useful < 0 ? TEXT_CELL("useful_bytes", NULL) : INT_CELL("useful_bytes", useful));
    }
}

typedef struct {
    int64_t start_cycle, end_cycle;
} Lifetime;

/* From the start of the first task that names a tensor to the end of the last. */
static Lifetime *find_lifetimes(Arena *arena, const RunRecord *record) {
    const Program *program = record->program;
    Lifetime *lifetimes = arena_array(arena, Lifetime, program->tensors.count);
    for (int t = 0; t < program->tasks.count; t++) {
        const Task *task = &program->tasks.items[t];
        const TaskReport *report = &record->tasks[t];
        for (int a = 0; a < task->arguments.count; a++) {
            if (task->arguments.items[a].tensor < 0)
                continue;
            Lifetime *life = &lifetimes[task->arguments.items[a].tensor];
            if (life->end_cycle == 0 || report->start_cycle < life->start_cycle)
                life->start_cycle = report->start_cycle;
            life->end_cycle = max_i64(life->end_cycle, report->end_cycle);
        }
    }
    return lifetimes;
}

static const char *layout_name(const View *view) {
    int rank = view->shape.rank;
    if (view->block == 0)
        return "nd";
    if (rank == 4 && view->blocked_axis == 1)
        return view->stride[0] < view->stride[1] ? "fractal_z" : "nc1hwc0";
    return rank >= 2 && view->blocked_axis == rank - 1 ? "nz" : "blocked";
}

static void store_tensors(Database *database, int64_t run, const RunRecord *record) {
    static const char *const roles[] = {
        [TENSOR_INPUT] = "input",       [TENSOR_OUTPUT] = "output",
        [TENSOR_CONSTANT] = "constant", [TENSOR_TEMPORARY] = "temporary",
        [TENSOR_IN_L1] = "in_l1",       [TENSOR_IN_UB] = "in_ub",
    };
    const Lifetime *lifetimes = find_lifetimes(database->arena, record);
    for (int i = 0; i < record->program->tensors.count; i++) {
        const ProgramTensor *tensor = &record->program->tensors.items[i];
        if (tensor->stage == STAGE_HOST)
            continue;
        Cell row[] = {
            INT_CELL("run", run),
            INT_CELL("number", i),
            TEXT_CELL("name", tensor->name),
            TEXT_CELL("role", roles[tensor->role]),
            TEXT_CELL("type", dtype_name(tensor->storage)),
            TEXT_CELL("shape", shape_text(database->arena, &tensor->view.shape)),
            TEXT_CELL("layout", layout_name(&tensor->view)),
            INT_CELL("address", tensor->address),
            INT_CELL("bytes", tensor->bytes),
            INT_CELL("start_cycle", lifetimes[i].start_cycle),
            INT_CELL("end_cycle", lifetimes[i].end_cycle),
            INT_CELL("stage", tensor->stage),
        };
        insert_row(database, "tensors", row, COUNT_OF(row));
    }
}

static void store_candidates(Database *database, int64_t run, const StoredCandidates *candidates) {
    VEC_EACH (const StoredCandidate, candidate, candidates)
        INSERT_ROW(
            database, "candidates", INT_CELL("run", run), TEXT_CELL("kernel", candidate->kernel),
            TEXT_CELL("schedule", candidate->schedule), TEXT_CELL("origin", candidate->origin),
            INT_CELL("estimate", candidate->estimate), INT_CELL("cycles", candidate->cycles));
}

int64_t store_run(Database *database, const RunRecord *record) {
    int64_t run = store_header(database, record);
    store_estimates(database, run, record);
    store_training(database, run, record);
    store_notices(database, run, record);
    store_checks(database, run, record);
    store_stages(database, run, record);
    bool has_roles = roles_exist(record->program);
    UnitKey unit_keys[UNIT_KEYS];
    sort_unit_keys(unit_keys);
    for (int i = 0; i < record->program->tasks.count; i++) {
        const TaskReport *report = &record->tasks[i];
        store_kernel(database, run, report, has_roles);
        store_nodes(database, run, report);
        store_arguments(database, run, report);
        store_conflicts(database, run, report);
        store_units(database, run, report, unit_keys);
        for (Space source = 0; source < SPACE_COUNT; source++)
            store_paths(database, run, report, profiler_find(&record->recorder->profiler, i),
                        source);
    }
    insert_waiting(database);
    store_tensors(database, run, record);
    store_candidates(database, run, &record->candidates);
    if (record->recorder->tracks)
        store_tracks(database, run, record);
    return run;
}
