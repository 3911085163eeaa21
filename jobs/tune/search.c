/* The search of `vinci tune`. The candidates of all kernels are simulated in parallel. Each
 * kernel's winner goes to the bank as soon as it is known, so that an interruption loses little. */
#include "jobs/bank.h"
#include "jobs/tune/job.h"

typedef struct {
    KernelTuning *kernel;
    int trial;
} TrialRef;

typedef struct {
    TuneJob *job;
    Bank bank; /* as it was before the search */
    const char *chip_key;
    VEC(TrialRef) trials;
} Search;

static BankEntry entry_for(const Search *search, const KernelTuning *kernel) {
    const Tuning *tuning = &search->job->tuning;
    return (BankEntry){search->chip_key,
                       tuning->chip->name,
                       kernel->kernel->identity,
                       tuning->run.warm_l2,
                       .default_cycles = kernel->default_cycles,
                       .candidates = kernel->trials.count};
}

/* A search that --schedule narrowed, or that was cut short, may have missed what the bank or the
 * compiler already has. Its winner must beat both. */
static bool beats_known(const Search *search, const KernelTuning *kernel, BankEntry *entry) {
    VinciContext *context = search->job->context;
    TuneTrial unforced = {.cycles = kernel->default_cycles};
    if (!schedule_is_open(&kernel->kernel->forced) &&
        !tune_simulate(&context->scratch, &search->job->tuning, kernel, &unforced, &(Error){0}))
        return false;
    entry->default_cycles = unforced.cycles;
    const BankEntry *known = bank_find(&search->bank, entry);
    return entry->cycles < unforced.cycles && (!known || entry->cycles < known->cycles);
}

static bool save_choice(const Search *search, const KernelTuning *kernel, bool is_cut_short) {
    VinciContext *context = search->job->context;
    const TuneTrial *choice = tune_choice(kernel);
    if (!context->settings.bank || !choice)
        return true;
    BankEntry entry = entry_for(search, kernel);
    entry.schedule = choice->schedule;
    entry.cycles = choice->cycles;
    bool is_narrow = is_cut_short || !schedule_is_open(&kernel->kernel->forced) ||
                     search->job->tuning.budget == 1;
    if (is_narrow && !beats_known(search, kernel, &entry))
        return true;
    return bank_write(&context->scratch, context->settings.bank, &(Bank){&entry, 1},
                      &context->error);
}

static bool simulate(void *user, WorkItem *item) {
    const Search *search = user;
    const TrialRef *ref = &search->trials.items[item->index];
    TuneTrial *trial = &ref->kernel->trials.items[ref->trial];
    item->result = trial = arena_copy(item->kept, trial, sizeof *trial);
    return tune_simulate(item->scratch, &search->job->tuning, ref->kernel, trial, &item->error);
}

static bool collect(void *user, WorkItem *item) {
    const Search *search = user;
    VinciContext *context = search->job->context;
    const TrialRef *ref = &search->trials.items[item->index];
    KernelTuning *kernel = ref->kernel;
    if (!item->succeeded) {
        context->error = item->error;
        return error_at(&context->error, "kernel '%s'", kernel->kernel->tasks.items[0]);
    }
    kernel->trials.items[ref->trial] = *(const TuneTrial *)item->result;
    context_report_items(context, "tuning", item->index + 1, search->trials.count);
    if (ref->trial < kernel->trials.count - 1)
        return true;
    tune_rank(kernel);
    return save_choice(search, kernel, false);
}

static bool list_trials(Search *search) {
    VinciContext *context = search->job->context;
    Tuning *tuning = &search->job->tuning;
    const Shard *shard = &context->settings.shard;
    for (int i = (int)shard->index; i < tuning->kernels.count; i += (int)shard->count) {
        context_report_items(context, "listing schedules", i, tuning->kernels.count);
        if (workers_interrupted(context))
            return false;
        KernelTuning *kernel = &tuning->kernels.items[i];
        BankEntry wanted = entry_for(search, kernel);
        Schedules hints = bank_neighbours(&context->arena, &search->bank, &wanted);
        tune_list(tuning, kernel, &hints);
        for (int j = 0; j < kernel->trials.count; j++)
            vec_push(&context->arena, &search->trials, (TrialRef){kernel, j});
    }
    return true;
}

static bool keep_unfinished(const Search *search) {
    Tuning *tuning = &search->job->tuning;
    search->job->is_interrupted = true;
    VEC_EACH (KernelTuning, kernel, &tuning->kernels) {
        int count = kernel->trials.count;
        if (count == 0 || kernel->trials.items[count - 1].cycles > 0)
            continue;
        tune_rank(kernel);
        if (!save_choice(search, kernel, true))
            return false;
    }
    return true;
}

bool tune_search(TuneJob *job) {
    VinciContext *context = job->context;
    Arena *arena = &context->arena;
    Error *error = &context->error;
    Tuning *tuning = &job->tuning;
    const char *path = context->settings.bank;
    Search search = {job, .chip_key = tuned_chip_key(arena, tuning->chip, tuning->compile.target)};
    if (!tune_begin(tuning, error))
        return error_at(error, "%s", workload_name(context->settings.workload));
    /* An empty write finds out, before the search, whether the bank can be written. */
    if (path && (!bank_write(arena, path, &(Bank){0}, error) ||
                 !bank_read(arena, path, &search.bank, error)))
        return false;
    if (!list_trials(&search))
        return false;
    if (!workers_run(context, &(Work){search.trials.count, &search, simulate, collect}))
        return workers_interrupted(context) && keep_unfinished(&search);

    context_report_stage(context, "checking the whole");
    if (!tune_check(tuning, error))
        return false;
    VEC_EACH (const KernelTuning, kernel, &tuning->kernels) {
        if (kernel->is_rejected && !save_choice(&search, kernel, false))
            return false;
    }
    return true;
}
