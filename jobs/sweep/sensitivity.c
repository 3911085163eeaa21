/* `vinci sensitivity`: a one-at-a-time analysis. It runs a sweep that halves and doubles each of
 * the chip's resources in turn, and ranks the resources by their effect on the time. */
#include "base/text.h"
#include "jobs/sweep/sweep.h"

#include <math.h>
#include <string.h>

/* Every data path is a resource too. The clock is not one, because it speeds up every part of a
 * core at once. */
static const char *const resources[] = {
    "core.count",       "core.vector_cores", "cube.m",           "cube.k",
    "cube.n",           "vector.bytes",      "l0a.size",         "l0b.size",
    "l0c.size",         "l1.size",           "ub.size",          "l2.size",
    "l2.bandwidth",     "l2.latency",        "dram.bandwidth",   "dram.latency",
    "launch.time",      "launch.per_core",   "core.queue_depth", "transfer.requests",
    "core.vector_only", "l2.slices",         "dram.channels",
};

static bool is_resource(const char *key) {
    for (int i = 0; i < COUNT_OF(resources); i++) {
        if (strcmp(key, resources[i]) == 0)
            return true;
    }
    return text_starts_with(key, "path.");
}

/* Each resource gets an axis of three values: the chip's own, half of that, and twice that. */
static void add_axes(Arena *arena, Sweep *sweep) {
    static const double factors[] = {1, 0.5, 2};
    for (int index = 0; index < PARAM_COUNT; index++) {
        SweepAxis axis = {{chip_params[index].key, KEY_PARAMETER, index}};
        Unit unit = chip_stated_unit(&sweep->chips[0], index);
        double value = chip_stated_value(&sweep->chips[0], index);
        if (value == 0 || !is_resource(axis.key.name))
            continue;
        for (int i = 0; i < COUNT_OF(factors); i++) {
            double number = value * factors[i];
            number = unit == UNIT_DELAY ? number : chip_key_round_down(index, number);
            vec_push(arena, &axis.values, sweep_value(arena, unit, number));
        }
        vec_push(arena, &sweep->axes, axis);
    }
}

static double time_of(const json_t *point) {
    return json_number_value(json_object_get(point, "time_us"));
}

static json_t *describe_change(const json_t *base, json_t *point, const SweepValue *value) {
    json_t *change = JSON_OBJECT({FIELD("value", value->text)});
    json_object_update(change, point);
    json_object_del(change, "workload");
    json_object_del(change, "set");
    json_object_del(change, "pareto");
    if (time_of(point) > 0)
        json_object_set_new(change, "speedup", json_real(time_of(base) / time_of(point)));
    return change;
}

/* The effect is the slowest of the three times over the fastest, less one. */
static json_t *describe_resource(const SweepAxis *axis, int number, const json_t *points) {
    const json_t *base = json_array_get(points, 0);
    json_t *entry =
        JSON_OBJECT({FIELD("key", axis->key.name), FIELD("value", axis->values.items[0].text)});
    double slowest = time_of(base);
    double fastest = slowest;
    for (int i = 1; i <= 2; i++) {
        json_t *point = json_array_get(points, 2 * number + i);
        json_object_set_new(entry, i == 1 ? "halved" : "doubled",
                            describe_change(base, point, &axis->values.items[i]));
        slowest = fmax(slowest, time_of(point));
        fastest = time_of(point) > 0 ? fmin(fastest, time_of(point)) : fastest;
    }
    double effect = fastest > 0 ? slowest / fastest - 1 : 0;
    json_object_set_new(entry, "effect", json_real(effect));
    return entry;
}

static double effect_of(const json_t *entry) {
    return json_number_value(json_object_get(entry, "effect"));
}

static bool rank(VinciContext *context, const Sweep *sweep) {
    json_t *swept = context->document;
    const json_t *points = json_object_get(swept, "points");
    json_t *base = json_array_get(points, 0);
    const char *failure = json_string_value(json_object_get(base, "error"));
    if (failure)
        return error_set(&context->error, ERROR_INPUT, "%s", failure);
    json_t *list = json_array();
    for (int a = 0; a < sweep->axes.count; a++) {
        json_t *entry = describe_resource(&sweep->axes.items[a], a, points);
        size_t at = 0; /* an insertion sort, with the largest effect first */
        while (at < (size_t)a && effect_of(json_array_get(list, at)) >= effect_of(entry))
            at++;
        json_array_insert_new(list, at, entry);
    }
    context->document = json_copy(base);
    json_object_del(context->document, "set");
    json_object_del(context->document, "pareto");
    json_object_set(context->document, "notices", json_object_get(swept, "notices"));
    json_object_set_new(context->document, "resources", list);
    json_decref(swept);
    json_object_set_new(context->document, "chip", json_of_text(sweep->chips[0].name));
    return true;
}

static bool sensitivity_job(VinciContext *context, const JobArguments *arguments) {
    (void)arguments;
    Sweep sweep;
    if (!sweep_from_settings(context, &sweep))
        return false;
    if (sweep.workloads.count > 1 || sweep.axes.count > 0 || sweep.derivations.count > 0)
        return error_set(&context->error, ERROR_INPUT,
                         "sensitivity takes one workload and one chip");
    sweep.varies_one_at_a_time = true;
    sweep.settings.shard = (Shard){0, 1};
    sweep.settings.starts_afresh = true;
    sweep.settings.sample_size = 0;
    sweep.settings.max_area_mm2 = sweep.settings.max_power_w = 0;
    if (!sweep_load_chips(context, &sweep))
        return false;
    add_axes(&context->arena, &sweep);
    return sweep_complete(context, &sweep) && sweep_execute(context, &sweep) &&
           sweep_describe(context, sweep.id, &sweep.settings.shard) && rank(context, &sweep);
}

VinciStatus vinci_sensitivity(VinciContext *context) {
    return context_run_job(context, sensitivity_job, NULL);
}
