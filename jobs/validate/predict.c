/* Predicts the time of each row of a profile. Rows with equal replay keys are grouped, and one row
 * of each group is compiled and simulated on a worker thread. */
#include "jobs/validate/validate.h"

#include <inttypes.h>
#include <math.h>

Codegen profile_codegen(const Settings *settings) {
    return settings_were_given(settings, VINCI_OPTION_CODEGEN) ? settings->compile.codegen
                                                               : CODEGEN_VENDOR;
}

bool profile_load(VinciContext *context, Profile *profile) {
    const char *path = context->settings.workload.path;
    if (!path)
        return error_set(&context->error, ERROR_INPUT, "no profile; name its .csv file");
    CsvTable table;
    ProfileRows rows = {0};
    if (!csv_table_read(&context->arena, path, &table, &context->error) ||
        !replay_read_profile(context, &table, profile_codegen(&context->settings), &rows))
        return false;
    *profile = (Profile){path};
    for (int i = 0; i < rows.count; i++)
        vec_push(&context->arena, &profile->entries, (ProfileEntry){&rows.items[i]});
    return true;
}

static Prediction sum_up(const Program *program, const TaskReport *tasks) {
    int count = program->tasks.count;
    Prediction prediction = {.kernels = count};
    double busy[PIPE_COUNT] = {0};
    double core_time[PIPE_COUNT] = {0};
    int64_t longest = 0;
    for (const TaskReport *task = tasks; task < tasks + count; task++) {
        if (task->end_cycle - task->start_cycle > longest) {
            longest = task->end_cycle - task->start_cycle;
            prediction.block_dim = program->tasks.items[task->task].block_dim;
        }
        prediction.instructions += task->counters.instructions;
        for (Pipe pipe = 0; pipe < PIPE_COUNT; pipe++) {
            busy[pipe] += (double)task->counters.unit_cycles[pipe][STATE_BUSY];
            core_time[pipe] += (double)task->mean_core_cycles * task->unit_cores[pipe];
        }
    }
    for (Pipe pipe = 0; pipe < PIPE_COUNT; pipe++)
        prediction.ratio[pipe] = core_time[pipe] > 0 ? busy[pipe] / core_time[pipe] : NAN;
    return prediction;
}

/* How many of the task's blocks the chip runs at once. */
static int64_t cores_for(const ProfileTask *task, const Chip *chip) {
    return chip->core_count * (task->model.is_on_cube ? 1 : max_i64(chip->vector_cores, 1));
}

/* Counts the rows that have more blocks than the chip has cores, and gives the first. */
static int count_crowded(const Profile *profile, const Chip *chip, const ProfileRow **first) {
    int count = 0;
    VEC_EACH (const ProfileEntry, entry, &profile->entries) {
        const ProfileTask *task = &entry->row->task;
        if (!entry->row->skipped && task->block_dim > cores_for(task, chip) && count++ == 0)
            *first = entry->row;
    }
    return count;
}

void profile_note_cores(Arena *arena, Profile *profile, const Chip *chip) {
    const ProfileRow *row = NULL;
    int count = count_crowded(profile, chip, &row);
    if (count == 0)
        return;
    Text fitting = {arena};
    for (int i = 0; i < chip_preset_count; i++) {
        Chip preset;
        Error ignored;
        if (chip_load(chip_presets[i].name, &preset, &ignored) &&
            count_crowded(profile, &preset, &(const ProfileRow *){NULL}) == 0)
            text_printf(&fitting, "%s%s", fitting.length > 0 ? ", " : "", preset.name);
    }
    notices_add(arena, &profile->notices,
                "%s:%d: Block Dim is %" PRId64 ", but %s has %" PRId64
                " cores for it, and %d of %d rows have more blocks than cores. The profile may "
                "come from a chip with more cores; %s%s",
                profile->path, row->line, row->task.block_dim, chip->name,
                cores_for(&row->task, chip), count, profile->entries.count,
                fitting.length > 0 ? "these fit, for --chip: " : "no preset has enough",
                text_string(&fitting));
}

typedef struct {
    VinciContext *context;
    const Chip *chip;
    bool shows_progress;
    VEC(ProfileEntry *) distinct;
} Predictor;

static bool predict(void *user, WorkItem *item) {
    const Predictor *predictor = user;
    const Settings *settings = &predictor->context->settings;
    const ProfileTask *task = &predictor->distinct.items[item->index]->row->task;
    CompileOptions options = settings->compile;
    options.codegen = profile_codegen(settings);
    const Program *program =
        replay_compile(item->scratch, task, predictor->chip, &options, &item->error);
    if (!program)
        return false;
    L2Start l2 = replay_l2(item->scratch, task, program);
    RunOptions run = {.l2_start = &l2, .instruction_limit = settings->run.instruction_limit};
    RunResult result;
    if (!run_program(item->scratch, program, &run, &result, &item->error)) {
        int64_t cores = cores_for(task, predictor->chip);
        if (item->error.kind == ERROR_CHECK && task->block_dim > cores)
            error_format(&item->error, ERROR_CAPACITY,
                         "its %" PRId64 " blocks must run together, and the chip has %" PRId64
                         " cores",
                         task->block_dim, cores);
        return false;
    }
    Prediction prediction = sum_up(program, result.tasks);
    int64_t cycles = replay_cycles(task, &program->chip, result.cycles);
    prediction.time_us = (double)cycles / program->chip.clock_mhz;
    prediction.is_floor = cycles > result.cycles;
    item->result = arena_copy(item->kept, &prediction, sizeof prediction);
    return true;
}

static bool keep_prediction(void *user, WorkItem *item) {
    const Predictor *predictor = user;
    VinciContext *context = predictor->context;
    Prediction *prediction = &predictor->distinct.items[item->index]->prediction;
    if (item->succeeded)
        *prediction = *(Prediction *)item->result;
    else
        prediction->skipped = arena_printf(&context->arena, "%s", item->error.message);
    if (predictor->shows_progress)
        context_report_items(context, "simulating", item->index + 1, predictor->distinct.count);
    return true;
}

/* Lists one entry of each group of equal rows. */
static void group_entries(Predictor *predictor, Profile *profile) {
    Arena *arena = &predictor->context->arena;
    Map originals = {0};
    for (int i = 0; i < profile->entries.count; i++) {
        ProfileEntry *entry = &profile->entries.items[i];
        entry->original = i;
        entry->prediction = (Prediction){entry->row->skipped};
        if (entry->row->skipped)
            continue;
        ArenaMark mark = arena_mark(arena);
        const char *key = replay_key(arena, &entry->row->task);
        const ProfileEntry *original = map_get(&originals, key);
        if (original) {
            entry->original = original->original;
            arena_rewind(arena, mark);
        } else {
            map_put(arena, &originals, key, entry);
            vec_push(arena, &predictor->distinct, entry);
        }
    }
}

bool profile_predict(VinciContext *context, Profile *profile, const Chip *chip,
                     bool shows_progress) {
    Predictor predictor = {context, chip, shows_progress};
    ProfileEntry *entries = profile->entries.items;
    profile->notices = (Names){0};
    const char *assumed = NULL;
    for (int i = 0; i < profile->entries.count && !assumed; i++)
        assumed = replay_assumption(&context->arena, &entries[i].row->task, chip,
                                    &context->settings.compile);
    if (assumed)
        notices_add(&context->arena, &profile->notices, "%s", assumed);
    group_entries(&predictor, profile);
    if (!workers_run(context,
                     &(Work){predictor.distinct.count, &predictor, predict, keep_prediction}))
        return false;
    for (int i = 0; i < profile->entries.count; i++)
        entries[i].prediction = entries[entries[i].original].prediction;
    return true;
}
