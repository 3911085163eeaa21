/* The `calibrate` job: fits a few of a chip's parameters to a profile, and writes a chip file.
 *
 * The method is successive linearisation, as in Gauss-Newton. Each round simulates a sample of the
 * rows once for each parameter, which gives the slopes of their times by finite differences. fit.c
 * solves that linear model, and the answer is kept only if a simulation confirms that it lowers the
 * loss. evidence.c limits how far each parameter may move. A third of the distinct rows are held
 * out, to judge the result. */
#include "base/file.h"
#include "configs/params.h"
#include "jobs/validate/validate.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    ROUNDS = 3,
    FEWEST_ROWS = 3,
    HELD_OUT_ONE_IN = 3,
    /* A longer row is slow to simulate, and is fitted only if there are too few short rows. */
    LONG_ROW_INSTRUCTIONS = 400000,
    ENOUGH_SHORT_ROWS = 12,
};

/* A cost is raised by this factor to measure its slope. */
#define PROBE_FACTOR 1.25
/* On the real chip, pipes that were busy for less than this share together did not limit a row. */
#define LEAST_BUSY 0.6

/* The fit works on costs, which grow with the time that they cause. The cost of a rate is its
 * reciprocal. Any other cost is the value plus `offset`, which lets a value of 0 move. A cost stays
 * within a factor of `range` of the base chip's. */
typedef struct {
    int key;
    bool is_rate;
    double offset, range;
    unsigned pipes; /* a bit for each pipe that the cost keeps busy; none for a cost of launching */
} FittedKey;

enum {
    GM_PIPES = 1U << PIPE_MTE2 | 1U << PIPE_MTE3 | 1U << PIPE_FIXPIPE
};

static const FittedKey parameters[] = {
    {PARAM_launch_ns, false, 100, 8},
    {PARAM_launch_core_ns, false, 10, 4},
    {PARAM_launch_interval_ns, false, 100, 4},
    {PARAM_dram_sustained, true, 0, 3, GM_PIPES},
    {PARAM_dram_write_share, true, 0, 2, GM_PIPES},
    {PARAM_dram_latency, false, 0, 3, GM_PIPES},
    {PARAM_l2_bandwidth, true, 0, 3, GM_PIPES},
    {PARAM_l2_latency, false, 0, 3, GM_PIPES},
    {PARAM_l2_queue_latency, false, 100, 3, GM_PIPES},
    {PARAM_cube_head, false, 16, 3, 1U << PIPE_CUBE},
    {PARAM_vector_latency, false, 8, 3, 1U << PIPE_VECTOR},
    {PARAM_transfer_min_cycles, false, 0, 3, GM_PIPES},
};

typedef struct {
    VinciContext *context;
    Chip base;
    VEC(const FittedKey *) parameters; /* those that the user has not set */
    Profile sample;
    Fit fit;
    double *times; /* of the sampled rows, at the present costs */
    int passes;
} Calibration;

static double cost_of(const FittedKey *p, double value) {
    return p->is_rate ? 1 / value : value + p->offset;
}

/* Rounds to three digits, which is more than a fit can tell. */
static double value_of(const FittedKey *p, double cost) {
    double value = p->is_rate ? 1 / cost : cost - p->offset;
    char digits[32];
    snprintf(digits, sizeof digits, "%.3g", value);
    value = strtod(digits, NULL);
    const ChipParam *param = &chip_params[p->key];
    return fmin(fmax(unit_is_whole(param->unit) ? round(value) : value, param->least), param->most);
}

static FitCost bounded_cost(const FittedKey *p, const Chip *base) {
    double usual = cost_of(p, chip_value(base, p->key));
    return (FitCost){usual, fmin(cost_of(p, value_of(p, usual / p->range)), usual),
                     fmax(cost_of(p, value_of(p, usual * p->range)), usual), usual};
}

static Chip chip_of(const Calibration *c) {
    Chip chip = c->base;
    for (int i = 0; i < c->parameters.count; i++) {
        const FitCost *cost = &c->fit.costs[i];
        if (cost->value != cost->usual)
            param_store_like(&chip, c->parameters.items[i]->key,
                             value_of(c->parameters.items[i], cost->value));
    }
    return chip;
}

/* Simulates the sample on this chip. A row that fails there keeps its previous time. */
static double *time_sample(Calibration *c, const Chip *chip) {
    VinciContext *context = c->context;
    context_report_items(context, "fitting", c->passes++, ROUNDS * (c->parameters.count + 1));
    if (!profile_predict(context, &c->sample, chip, false))
        return NULL;
    double *times = arena_array(&context->arena, double, c->fit.row_count);
    for (int row = 0; row < c->fit.row_count; row++) {
        const Prediction *prediction = &c->sample.entries.items[row].prediction;
        times[row] = prediction->skipped ? c->times[row] : prediction->time_us;
    }
    return times;
}

static bool is_flat(const double *slope, int count) {
    for (int row = 0; row < count; row++) {
        if (slope[row] != 0)
            return false;
    }
    return true;
}

static bool find_slope(Calibration *c, int index) {
    const FittedKey *p = c->parameters.items[index];
    FitCost *cost = &c->fit.costs[index];
    if (cost->slope && is_flat(cost->slope, c->fit.row_count))
        return true;
    Chip chip = chip_of(c);
    double before = cost_of(p, chip_value(&chip, p->key));
    param_store(&chip, p->key, value_of(p, before * PROBE_FACTOR));
    double change = cost_of(p, chip_value(&chip, p->key)) - before;
    double *slope = time_sample(c, &chip);
    for (int row = 0; slope && row < c->fit.row_count; row++)
        slope[row] = change > 0 ? fmax(slope[row] - c->times[row], 0) / change : 0;
    cost->slope = slope;
    return slope != NULL;
}

/* Moves to the linear model's answer, or halfway there if that does not lower the loss.
 * `*has_gained` says whether either step did. */
static bool take_step(Calibration *c, bool *has_gained) {
    Arena *arena = &c->context->arena;
    Fit *fit = &c->fit;
    size_t cost_bytes = (size_t)fit->cost_count * sizeof(FitCost);
    const FitCost *before = arena_copy(arena, fit->costs, cost_bytes);
    double loss = fit_loss(fit, c->times);
    fit_solve(fit, arena_copy(arena, c->times, (size_t)fit->row_count * sizeof(double)));
    for (int attempt = 0; attempt < 2; attempt++) {
        Chip chip = chip_of(c);
        double *times = time_sample(c, &chip);
        if (!times)
            return false;
        *has_gained = fit_loss(fit, times) < loss;
        if (*has_gained) {
            c->times = times;
            return true;
        }
        for (int i = 0; i < fit->cost_count; i++)
            fit->costs[i].value = (fit->costs[i].value + before[i].value) / 2;
    }
    memcpy(fit->costs, before, cost_bytes);
    return true;
}

static bool run_rounds(Calibration *c) {
    bool has_gained = c->parameters.count > 0;
    for (int round = 0; round < ROUNDS && has_gained; round++) {
        for (int i = 0; i < c->parameters.count; i++) {
            if (!find_slope(c, i))
                return false;
        }
        if (!take_step(c, &has_gained))
            return false;
    }
    return true;
}

static int by_simulated_time(const void *left, const void *right) {
    const ProfileEntry *a = *(const ProfileEntry *const *)left;
    const ProfileEntry *b = *(const ProfileEntry *const *)right;
    if (a->prediction.time_us != b->prediction.time_us)
        return a->prediction.time_us < b->prediction.time_us ? -1 : 1;
    return a->row->line - b->row->line;
}

static bool is_long(const ProfileEntry *entry) {
    return entry->prediction.instructions > LONG_ROW_INSTRUCTIONS;
}

/* Picks the rows to fit, so that both they and the held-out rows span the whole range of times. */
static Entries choose_rows(Arena *arena, Entries distinct) {
    qsort((void *)distinct.items, (size_t)distinct.count, sizeof(void *), by_simulated_time);
    Entries allowed = {0};
    Entries short_ones = {0};
    for (int i = 0; i < distinct.count; i++) {
        if (i % HELD_OUT_ONE_IN == 1)
            continue;
        vec_push(arena, &allowed, distinct.items[i]);
        if (!is_long(distinct.items[i]))
            vec_push(arena, &short_ones, distinct.items[i]);
    }
    Entries pool = short_ones.count >= ENOUGH_SHORT_ROWS ? short_ones : allowed;
    Entries chosen = {0};
    for (int64_t i = 0; i < pool.count; i++) {
        if (i * MOST_FITTED_ROWS % pool.count < MOST_FITTED_ROWS)
            vec_push(arena, &chosen, pool.items[i]);
    }
    return chosen;
}

/* Equal rows are fitted together, by their median time, or held out together. `is_fitted` has a
 * flag for each of the profile's entries. */
static bool draw_sample(Calibration *c, const Profile *profile, bool *is_fitted) {
    Arena *arena = &c->context->arena;
    const ProfileEntry *entries = profile->entries.items;
    Doubles *measured = arena_array(arena, Doubles, profile->entries.count);
    Entries distinct = {0};
    for (int i = 0; i < profile->entries.count; i++) {
        if (isnan(accuracy_error(&entries[i])))
            continue;
        if (measured[entries[i].original].count == 0)
            vec_push(arena, &distinct, &entries[i]);
        vec_push(arena, &measured[entries[i].original], entries[i].row->time_us);
    }
    if (distinct.count < FEWEST_ROWS)
        return error_set(
            &c->context->error, ERROR_INPUT,
            "%s: a fit needs at least %d different rows that can be simulated and have "
            "a duration, and there are %d",
            profile->path, FEWEST_ROWS, distinct.count);

    Entries chosen = choose_rows(arena, distinct);
    double *medians = arena_array(arena, double, chosen.count);
    c->times = arena_array(arena, double, chosen.count);
    for (int row = 0; row < chosen.count; row++) {
        const ProfileEntry *entry = chosen.items[row];
        vec_push(arena, &c->sample.entries, *entry);
        medians[row] = accuracy_quantile(&measured[entry->original], 0.5);
        c->times[row] = entry->prediction.time_us;
        is_fitted[entry->original] = true;
    }
    for (int i = 0; i < profile->entries.count; i++)
        is_fitted[i] = is_fitted[entries[i].original];
    c->fit.measured = medians;
    c->fit.row_count = chosen.count;
    return true;
}

/* A row without ratios is taken to have been limited as its simulation is. A cost of launching,
 * which has no pipes, did not limit a row whose pipes were busy for most of its whole time. */
static const bool *find_idle_rows(const Calibration *c, unsigned pipes) {
    bool *is_idle = arena_array(&c->context->arena, bool, c->fit.row_count);
    for (int row = 0; row < c->fit.row_count; row++) {
        const ProfileRow *measured = c->sample.entries.items[row].row;
        const double *ratio = measured->ratio;
        double busy = NAN;
        for (Pipe pipe = 0; pipe < PIPE_COUNT; pipe++) {
            if ((pipes == 0 || pipes >> pipe & 1U) && !isnan(ratio[pipe]))
                busy = fmax(busy, 0) + ratio[pipe];
        }
        is_idle[row] =
            pipes ? busy < LEAST_BUSY : busy * measured->core_us >= LEAST_BUSY * measured->time_us;
    }
    return is_idle;
}

static void choose_parameters(Calibration *c, const Chip *named) {
    Arena *arena = &c->context->arena;
    c->fit.costs = arena_array(arena, FitCost, COUNT_OF(parameters));
    for (const FittedKey *p = parameters; p < parameters + COUNT_OF(parameters); p++) {
        if (chip_key_differs(named, &c->base, p->key))
            continue;
        FitCost cost = bounded_cost(p, &c->base);
        cost.is_launch = p->pipes == 0;
        cost.is_idle = find_idle_rows(c, p->pipes);
        c->fit.costs[c->fit.cost_count++] = cost;
        vec_push(arena, &c->parameters, p);
    }
}

/* Writes the differences from the base chip. If a chip file cannot spell the base's path, every key
 * is written instead. */
static bool write_chip(VinciContext *context, const Chip *named, const Chip *base,
                       const Chip *fitted, const char *path) {
    Arena *arena = &context->arena;
    const char *name = context->settings.chip;
    name = name && path_is_file(name) ? path_absolute(arena, name) : named->name;
    Text text = {arena};
    text_printf(&text, "[chip]\nformat = 2\nbase = %s\nabout = %s, calibrated to a profile\n", name,
                named->name);
    const char *section = "";
    for (int i = 0; i < PARAM_COUNT; i++) {
        if (!chip_key_differs(fitted, named, i))
            continue;
        const char *key = chip_params[i].key;
        int length = (int)strcspn(key, ".");
        if (strncmp(key, section, (size_t)length + 1) != 0)
            text_printf(&text, "\n[%.*s]\n", length, key);
        section = key;
        text_printf(&text, "%s = %s ; %s: the base has %s\n", key + length + 1,
                    chip_value_text(arena, fitted, i),
                    chip_key_differs(fitted, base, i) ? "fitted" : "set",
                    chip_value_text(arena, named, i));
    }
    const char *whole = strpbrk(name, ";#\r\n") ? chip_text(arena, fitted) : text_string(&text);
    return file_write(path, whole, strlen(whole), &context->error);
}

static const char *cost_text(Arena *arena, const FittedKey *p, double cost) {
    return arena_printf(arena, "%s",
                        quantity_text(chip_params[p->key].unit, value_of(p, cost)).chars);
}

static json_t *describe_parameters(const Calibration *c, const Chip *fitted) {
    static const char *const verdicts[] = {
        [EVIDENCE_TOO_LITTLE] = "too few to tell",
        [EVIDENCE_AGREES] = "agree",
        [EVIDENCE_FASTEST_AGREE] = "the fastest agree",
        [EVIDENCE_SCATTERED] = "slower, but not alike",
        [EVIDENCE_DISAGREES] = "disagree",
    };
    Arena *arena = &c->context->arena;
    json_t *list = json_array();
    for (int i = 0; i < c->parameters.count; i++) {
        const FittedKey *p = c->parameters.items[i];
        const FitCost *cost = &c->fit.costs[i];
        Evidence evidence = evidence_for(&c->fit, cost, c->times);
        if (chip_value(fitted, p->key) != chip_value(&c->base, p->key))
            evidence.verdict = EVIDENCE_DISAGREES;
        json_array_append_new(
            list, JSON_OBJECT({
                      FIELD("key", chip_params[p->key].key),
                      FIELD("base", chip_value_text(arena, &c->base, p->key)),
                      FIELD("fitted", chip_value_text(arena, fitted, p->key)),
                      FIELD("value", chip_value(fitted, p->key)),
                      FIELD("least", cost_text(arena, p, p->is_rate ? cost->most : cost->least)),
                      FIELD("most", cost_text(arena, p, p->is_rate ? cost->least : cost->most)),
                      FIELD("at_bound",
                            (bool)(cost->value != cost->usual &&
                                   (cost->value == cost->least || cost->value == cost->most))),
                      FIELD("has_effect", (bool)!is_flat(cost->slope, c->fit.row_count)),
                      FIELD("bound_rows", evidence.bound_rows),
                      FIELD("evidence", verdicts[evidence.verdict]),
                  }));
    }
    return list;
}

static json_t *describe_errors(Arena *arena, const Profile *before, const Profile *after,
                               const bool *is_fitted, bool wanted) {
    Entries earlier = {0};
    Entries later = {0};
    for (int i = 0; i < before->entries.count; i++) {
        if (is_fitted[i] != wanted || isnan(accuracy_error(&before->entries.items[i])))
            continue;
        vec_push(arena, &earlier, &before->entries.items[i]);
        vec_push(arena, &later, &after->entries.items[i]);
    }
    return JSON_OBJECT({FIELD("before", accuracy_summary(arena, &earlier)),
                        FIELD("after", accuracy_summary(arena, &later))});
}

static bool calibrate_job(VinciContext *context, const JobArguments *arguments) {
    Arena *arena = &context->arena;
    Error *error = &context->error;
    const char *path = arguments->path;
    const char *chip_name = context->settings.chip ? context->settings.chip : CHIP_DEFAULT;
    Calibration c = {context};
    Chip named;
    Profile before;
    if (!context_require_path(context, arguments) || !chip_load(chip_name, &named, error) ||
        !workload_load_chip(context, &c.base) || !profile_load(context, &before) ||
        !path_spares_input(path, before.path, error) ||
        !path_spares_input(path, chip_name, error) ||
        !profile_predict(context, &before, &c.base, true))
        return false;
    bool *is_fitted = arena_array(arena, bool, before.entries.count);
    if (!draw_sample(&c, &before, is_fitted))
        return false;
    choose_parameters(&c, &named);
    if (!run_rounds(&c))
        return false;

    Chip fitted = chip_of(&c);
    Profile after = before;
    vec_unshare(arena, &after.entries);
    if (!profile_predict(context, &after, &fitted, true) ||
        !write_chip(context, &named, &c.base, &fitted, path))
        return false;
    profile_note_cores(arena, &after, &c.base);
    context->document = JSON_OBJECT({
        FIELD("profile", before.path),
        FIELD("chip", named.name),
        FIELD("file", path),
        FIELD("notices", after.notices),
        FIELD("parameters", describe_parameters(&c, &fitted)),
        FIELD("fitted_rows", describe_errors(arena, &before, &after, is_fitted, true)),
        FIELD("held_out", describe_errors(arena, &before, &after, is_fitted, false)),
        FIELD("residue", residue_describe(arena, &after)),
        FIELD("skipped", accuracy_skipped(context, &before)),
    });
    return true;
}

VinciStatus vinci_calibrate(VinciContext *context, const char *path) {
    return context_run_job(context, calibrate_job, &(JobArguments){.path = path});
}
