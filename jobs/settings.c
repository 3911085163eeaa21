/* Builds, copies and compares settings by walking the table of options. */
#include "jobs/settings.h"

#include "jobs/judge.h"

#include <string.h>

Settings settings_defaults(void) {
    Settings settings = {.compile.kernel_judge = judge_by_simulation};
    for (int i = 0; option_at(i); i++) {
        const Option *option = option_at(i);
        /* No arena is needed: only lists and refusals allocate, and a default is neither. */
        if (option->parses_default)
            option_parse(NULL, option, option->info.default_text, &settings, &(Error){0});
    }
    return settings;
}

/* A list with no spare capacity moves to new memory when it next grows. */
#define UNSHARE(list) ((list)->capacity = (list)->count)

Settings settings_copy(const Settings *settings) {
    Settings copy = *settings;
    for (int i = 0; option_at(i); i++) {
        if (option_at(i)->field == FIELD_STRINGS)
            UNSHARE((Strings *)((char *)&copy + option_at(i)->offset));
    }
    UNSHARE(&copy.given);
    UNSHARE(&copy.pictures);
    UNSHARE(&copy.more_workloads);
    UNSHARE(&copy.compile.layouts);
    UNSHARE(&copy.compile.schedules);
    return copy;
}

bool settings_apply(Arena *arena, Settings *settings, VinciOption option, const char *value,
                    Error *error) {
    if (!value || !value[0])
        return error_set(error, ERROR_INPUT, "the value is empty");
    GivenOption given = {option_find(option), arena_string(arena, value, strlen(value))};
    if (!given.option)
        return error_set(error, ERROR_INPUT, "there is no option %d", (int)option);
    if (!option_parse(arena, given.option, given.text, settings, error))
        return false;
    settings->compile.disabled = passes_disabled_optimisations(&settings->simplify);
    settings->compile.is_repeated = settings->run.repeats > 1;
    vec_push(arena, &settings->given, given);
    return true;
}

/* The vendor compiles a model whole for inference on one chip. An expression stands for calls of
 * single operators, and frameworks train and shard models in that way too. */
CompileOptions settings_compile_options(const Settings *settings) {
    const Source *source = &settings->workload;
    CompileOptions options = settings->compile;
    options.has_static_kernels = (source->path || source->message) &&
                                 settings->train_mode == TRAIN_OFF &&
                                 parallelism_chips(&options.parallelism) == 1;
    return options;
}

bool settings_were_given(const Settings *settings, VinciOption option) {
    for (int i = 0; i < settings->given.count; i++) {
        if (settings->given.items[i].option->info.option == option)
            return true;
    }
    return false;
}

const Option *settings_find_changed(const Settings *settings, bool (*matches)(const Option *)) {
    Settings defaults = settings_defaults();
    for (int i = 0; option_at(i); i++) {
        const Option *option = option_at(i);
        if (matches(option) && memcmp((const char *)settings + option->offset,
                                      (const char *)&defaults + option->offset, option->bytes) != 0)
            return option;
    }
    return NULL;
}

const char *settings_precision_name(Precision precision) {
    static const char *const names[] = {
        [PRECISION_FP16] = "fp16",   [PRECISION_BF16] = "bf16", [PRECISION_FP32] = "fp32",
        [PRECISION_MIXED] = "mixed", [PRECISION_HF32] = "hf32",
    };
    return names[precision];
}

bool settings_change_chip(const Settings *settings, Chip *chip, Error *error) {
    for (int i = 0; i < settings->chip_changes.count; i++) {
        if (!chip_set(chip, settings->chip_changes.items[i], error))
            return error_at(error, "--set");
    }
    return chip_validate(chip, error);
}

bool settings_load_chip(const Settings *settings, Chip *chip, Error *error) {
    return chip_load(settings->chip ? settings->chip : CHIP_DEFAULT, chip, error) &&
           settings_change_chip(settings, chip, error);
}
