/* Shape buckets: one model, compiled for several sets of input shapes. Each bucket is a whole
 * program, and the programs are linked in a list. A bucket is picked by comparing its bindings, as
 * text, with the wanted ones: an exact match wins, and otherwise the smallest bucket that is large
 * enough. */
#include "jobs/workload/workload.h"

#include <stdlib.h>
#include <string.h>

/* How well a bucket holds the wanted shapes. The worst extent decides. */
typedef enum {
    FIT_EXACT,
    FIT_LARGER,
    FIT_NONE,
} BucketFit;

/* The shapes of a program's inputs, in the form that --shape takes. */
static const char *shapes_of(Arena *arena, Program *program) {
    Ports ports = ports_of_program(arena, program);
    Text text = {arena};
    for (int i = 0; i < ports.inputs.count; i++) {
        const char *shape = shape_text(arena, &ports.inputs.items[i]->view.shape);
        text_printf(&text, "%s%s:%.*s", i > 0 ? ";" : "", ports.inputs.items[i]->name,
                    (int)strlen(shape) - 2, shape + 1);
    }
    return text_string(&text);
}

static const char *label_of(Arena *arena, Program *program) {
    const char *dims = program->origin.dims;
    return dims && dims[0] ? dims : shapes_of(arena, program);
}

/* ---- Compiling ---- */

static void bind_bucket(Arena *arena, Settings *settings, const char *bucket) {
    if (!strchr(bucket, '=') && strchr(bucket, ':')) {
        vec_push(arena, &settings->shapes, bucket);
        return;
    }
    char *rest = arena_printf(arena, "%s", bucket);
    for (const char *dim; (dim = strsep(&rest, ","));)
        vec_push(arena, &settings->dims, dim);
}

static bool add_bucket(VinciContext *context, Workload *workload, const Workload *bucket) {
    Arena *arena = &context->arena;
    const char *shapes = shapes_of(arena, bucket->program);
    Program **end = &workload->program;
    for (; *end; end = &(*end)->next_bucket) {
        if (strcmp(shapes_of(arena, *end), shapes) == 0)
            return error_set(&context->error, ERROR_INPUT, "an earlier bucket has the same shapes");
    }
    *end = bucket->program;
    notices_merge(arena, &workload->notices, &bucket->notices);
    return true;
}

bool buckets_compile(VinciContext *context, Workload *workload) {
    Settings users = context->settings;
    *workload = (Workload){workload_name(users.workload), workload_kind(users.workload)};
    if (workload->kind != WORKLOAD_MODEL)
        return error_set(&context->error, ERROR_INPUT, "%s: --bucket needs a model",
                         workload->name);
    for (int i = 0; i < users.buckets.count; i++) {
        Workload bucket;
        context->settings = settings_copy(&users);
        bind_bucket(&context->arena, &context->settings, users.buckets.items[i]);
        bool is_compiled = workload_prepare(context, &bucket);
        context->settings = users;
        if (!is_compiled || !add_bucket(context, workload, &bucket))
            return error_at(&context->error, "--bucket '%s'", users.buckets.items[i]);
    }
    return true;
}

/* ---- Picking ---- */

/* `held` and `wanted` are lists of extents, such as "1,3,224". */
static BucketFit fit_of_extents(const char *held, const char *wanted) {
    BucketFit fit = FIT_EXACT;
    while (*held) {
        char *held_end;
        char *wanted_end;
        long long room = strtoll(held, &held_end, 10);
        long long extent = strtoll(wanted, &wanted_end, 10);
        if (held_end == held || wanted_end == wanted || extent < 0 || extent > room)
            return FIT_NONE;
        fit = max_i64(fit, extent < room ? FIT_LARGER : FIT_EXACT);
        wanted = wanted_end + strspn(wanted_end, " ");
        wanted += *wanted == ',' && *held_end == ',';
        held = held_end + (*held_end == ',');
    }
    return wanted[strspn(wanted, " ")] ? FIT_NONE : fit;
}

/* `wanted` is a binding such as "batch=4" or "x:1,3", with `mark` after its name. `held` is a list
 * of such bindings. */
static BucketFit fit_of_binding(Arena *arena, const char *held, const char *separator,
                                const char *wanted, char mark) {
    const char *extents = strrchr(wanted, mark);
    wanted += strspn(wanted, " ");
    size_t length = extents ? (size_t)(extents - wanted) : 0;
    while (length > 0 && wanted[length - 1] == ' ')
        length--;
    char *rest = arena_printf(arena, "%s", or_empty(held));
    for (const char *binding; extents && (binding = strsep(&rest, separator));) {
        if (strncmp(binding, wanted, length) == 0 && strrchr(binding, mark) == binding + length)
            return fit_of_extents(binding + length + 1, extents + 1);
    }
    return FIT_NONE;
}

static BucketFit fit_of_dims(Arena *arena, const Program *program, const Strings *dims) {
    BucketFit fit = FIT_EXACT;
    for (int i = 0; i < dims->count; i++)
        fit = max_i64(fit, fit_of_binding(arena, program->origin.dims, ",", dims->items[i], '='));
    return fit;
}

bool bucket_has_dims(Arena *arena, const Program *program, const Strings *dims) {
    return fit_of_dims(arena, program, dims) == FIT_EXACT;
}

/* Given inputs must fit exactly, since only the user knows what padding would leave the results
 * unchanged. */
static BucketFit fit_of(VinciContext *context, Program *program, const GivenInputs *given) {
    Arena *arena = &context->arena;
    const Settings *settings = &context->settings;
    Ports ports = ports_of_program(arena, program);
    if (!ports_bind(arena, &ports, given, &context->error))
        return FIT_NONE;
    BucketFit fit = fit_of_dims(arena, program, &settings->dims);
    const char *held = shapes_of(arena, program);
    for (int i = 0; i < settings->shapes.count; i++) {
        char *rest = arena_printf(arena, "%s", settings->shapes.items[i]);
        for (const char *binding; (binding = strsep(&rest, ";"));) {
            if (binding[strspn(binding, " ")])
                fit = max_i64(fit, fit_of_binding(arena, held, ";", binding, ':'));
        }
    }
    return fit;
}

static double input_elements(const Program *program) {
    double elements = 0;
    VEC_EACH (const ProgramTensor, tensor, &program->tensors) {
        if (tensor->role == TENSOR_INPUT)
            elements += (double)shape_elements(&tensor->view.shape);
    }
    return elements;
}

static void refuse_all(VinciContext *context, Program *first, const GivenInputs *given) {
    Arena *arena = &context->arena;
    Text text = {arena};
    text_printf(&text, "no bucket fits%s", given->count > 0 ? " inputs of shape" : " these shapes");
    for (int i = 0; i < given->count; i++)
        text_printf(&text, " %s", shape_text(arena, &given->items[i].tensor.shape));
    text_printf(&text, "; it has");
    for (Program *bucket = first; bucket; bucket = bucket->next_bucket)
        text_printf(&text, "%s '%s'", bucket == first ? "" : ",",
                    given->count > 0 ? shapes_of(arena, bucket) : label_of(arena, bucket));
    error_format(&context->error, ERROR_INPUT, "%s", text_string(&text));
}

Program *buckets_pick(VinciContext *context, Program *first, const GivenInputs *given,
                      Names *notices) {
    Arena *arena = &context->arena;
    Program *best = NULL;
    BucketFit best_fit = FIT_NONE;
    int ties = 0;
    for (Program *bucket = first; bucket; bucket = bucket->next_bucket) {
        BucketFit fit = fit_of(context, bucket, given);
        if (fit == FIT_NONE || fit > best_fit)
            continue;
        ties = fit == best_fit ? ties + 1 : 0;
        if (fit < best_fit || input_elements(bucket) < input_elements(best))
            best = bucket;
        best_fit = fit;
    }
    if (!best) {
        refuse_all(context, first, given);
        return NULL;
    }
    if (best_fit == FIT_LARGER || ties > 0) {
        notices_add(arena, notices, "the bucket is '%s', the smallest %s", label_of(arena, best),
                    best_fit == FIT_LARGER ? "that holds these shapes"
                                           : "of several; --dim or --shape picks another");
    }
    best->next_bucket = NULL;
    best->is_picked = true;
    return best;
}
