/* `vinci plan`: compiles the workload, and lists its tasks with the compiler's estimates. */
#include "jobs/inspect/inspect.h"
#include "jobs/run/run.h"

TaskCores task_cores(const Program *program, const Task *task) {
    const Chip *chip = &program->chip;
    TaskCores cores = {0};
    if (task->kind != TASK_LAUNCH)
        return cores;
    const Kernel *kernel = &program->kernels.items[task->kernel];
    if (kernel->cube.count > 0 || chip->vector_cores == 0)
        cores.cube = min_i64(task->block_dim, chip->core_count);
    if (kernel->vector.count > 0)
        cores.vector = kernel->cube.count > 0
                           ? cores.cube * chip->vector_cores
                           : min_i64(task->block_dim, task_most_blocks(program, task)) - cores.cube;
    return cores;
}

static json_t *describe_task(const Program *program, const Task *task, double runs) {
    TaskCores cores = task_cores(program, task);
    json_t *waits = json_array();
    for (int i = 0; i < task->waits.count; i++)
        json_array_append_new(waits, json_integer(task->waits.items[i] + 1));
    return JSON_OBJECT({
        FIELD("name", task->name),
        FIELD("ops", task->ops),
        FIELD("nodes", task->nodes),
        FIELD("engine", task_engine(task)),
        FIELD("stage", task->stage),
        FIELD("stream", task->stream),
        FIELD("waits", waits),
        FIELD("runs", runs),
        FIELD("cores", JSON_OBJECT({FIELD("cube", cores.cube), FIELD("vector", cores.vector)})),
        FIELD("block_dim", task->block_dim),
        FIELD("macs", task->macs),
        FIELD("schedule", or_empty(task->schedule)),
        FIELD("ub_bytes", task->ub_bytes),
        FIELD("l1_bytes", task->l1_bytes),
        FIELD("estimated_cycles", task->estimated_cycles),
        FIELD("estimated_time_us", task->estimated_cycles / program->chip.clock_mhz),
        FIELD("estimated_dram_bytes", task->estimated_dram_bytes),
    });
}

static bool plan_job(VinciContext *context, const JobArguments *arguments) {
    (void)arguments;
    Workload workload;
    bool has_rows = workload_kind(context->settings.workload) == WORKLOAD_ROWS;
    if (!(has_rows ? rows_prepare : workload_prepare)(context, &workload) ||
        !pictures_add_tasks(context, &workload))
        return false;
    const Program *program = workload.program;
    int64_t cycles = compile_estimate(&context->scratch, program);
    if (cycles == 0 && program->tasks.count > 0) {
        return error_set(&context->error, ERROR_UNSUPPORTED,
                         "%s: holds no estimates; `vinci run` simulates it", workload.name);
    }
    decisions_explain(context, &workload);
    workload_describe(context, &workload);
    json_t *document = context->document;
    json_object_set_new(document, "kernels", json_array());
    const double *runs = program_assumed_runs(&context->scratch, program);
    int64_t streams = 1;
    for (int i = 0; i < program->tasks.count; i++) {
        const Task *task = &program->tasks.items[i];
        if (!task_decides(task))
            context_append(context, "kernels", describe_task(program, task, runs[i]));
        streams = max_i64(streams, task->stream + 1);
    }
    json_object_update_new(
        document, JSON_OBJECT({FIELD("streams", streams),
                               FIELD("live_bytes", compile_live_bytes(&context->scratch, program)),
                               FIELD("estimated_cycles", cycles),
                               FIELD("estimated_time_us", cycles / program->chip.clock_mhz),
                               FIELD("estimated_dram_bytes",
                                     compile_dram_bytes(&context->scratch, program))}));
    return true;
}

VinciStatus vinci_plan(VinciContext *context) {
    return context_run_job(context, plan_job, NULL);
}
