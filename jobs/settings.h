/* The parsed values of all options. Most fields come from the rows of options.def. */
#ifndef JOBS_SETTINGS_H
#define JOBS_SETTINGS_H

#include "base/limits.h"
#include "compiler/compiler.h"
#include "compiler/front/frontend.h"
#include "compiler/graph/precision/quantize.h"
#include "jobs/options.h"
#include "sim/run.h"
#include "traces/plots/plot.h"
#include "traces/store/recorder.h"

/* Names a workload by a path or by an expression, never by both. */
typedef struct {
    const char *path;
    const char *expression;
    const ModelMessage *message; /* a caller's graph; the path or expression is then only a name */
    const struct Exprs *exprs;   /* the nodes that `expression` spells, if a front end built them */
    const struct KernelBuilder *builder; /* a caller's kernel; the expression is then its name */
} Source;

typedef VEC(Source) Sources;

typedef struct {
    const Option *option;
    const char *text;
} GivenOption;

typedef VEC(GivenOption) GivenOptions;

typedef VEC(GivenInput) GivenInputs;

/* Every `count`-th item of a job, starting from `index`. */
typedef struct {
    int64_t index, count;
} Shard;

typedef struct Settings {
    GivenOptions given; /* every option that was set, in order */

    /* The options of the lower layers, into which rows of options.def point. */
    Limits limits;
    SimplifyOptions simplify;
    NarrowOptions narrow;
    Sampling sampling;
    QuantizeOptions quantize;
    CompileOptions compile;
    RunOptions run;
    TraceOptions trace;
    PlotOptions plot;

    /* Each row that says OWN(type, name) has a field here. */
#define OWN(Type, name) Type name;
#define IN(path)
#define OPTION(name, number, flag, argument, field, ...) field
#include "jobs/options.def"
#undef OWN
#undef IN

    Strings pictures;          /* the values of --input that name pictures; `inputs` has the rest */
    bool has_model_defaults;   /* a language model's config has set the precision and weights */
    bool ignores_unknown_dims; /* a --dim may be meant for another workload of the same job */
    /* What a caller of the library gave through functions other than vinci_set. */
    GivenInputs input_arrays, expected_arrays;
    Operators operators;
} Settings;

Settings settings_defaults(void);
/* A copy to which options can be applied without changing the lists of the original. */
Settings settings_copy(const Settings *settings);
/* Copies `value` into the arena. A refused value changes nothing. */
bool settings_apply(Arena *arena, Settings *settings, VinciOption option, const char *value,
                    Error *error);
/* The options for compiling the workload as a whole model. */
CompileOptions settings_compile_options(const Settings *settings);
bool settings_were_given(const Settings *settings, VinciOption option);
/* The first option that `matches` accepts and whose field is not at its default, or NULL. */
const Option *settings_find_changed(const Settings *settings, bool (*matches)(const Option *));
const char *settings_precision_name(Precision precision);
/* The first applies --set to a chip, and validates it. The second starts from --chip. */
bool settings_change_chip(const Settings *settings, Chip *chip, Error *error);
bool settings_load_chip(const Settings *settings, Chip *chip, Error *error);
/* model_defaults.c: sets the options that were not given, and whose defaults depend on the workload
 * and the chip. */
void settings_take_model_defaults(Arena *arena, Settings *settings);

#endif
