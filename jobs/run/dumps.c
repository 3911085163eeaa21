/* --dump-tensor. A probe copies each matching tensor out of GM when a task has written it, and the
 * copies are saved as .npy files after the run. */
#include "jobs/run/run.h"

#include "base/files/tensor_file.h"
#include "base/text.h"
#include "sim/check/check.h"
#include "sim/host.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#define DEFAULT_FOLDER "tensors"

enum {
    MAX_STEM_BYTES = 200,
    FILES_NAMED = 8, /* the rest share one notice */
};

typedef struct {
    const char *name;
    Tensor values;
} Dump;

struct Dumps {
    VinciContext *context;
    const Program *program;
    bool *is_wanted; /* by tensor */
    VEC(Dump) taken;
    Error failure;
};

/* A name also stands for its slices, such as "name@2". */
static bool matches(const char *pattern, const char *name) {
    if (!name)
        return false;
    const char *rest = text_starts_with(name, pattern) ? name + strlen(pattern) : NULL;
    return (rest && (!*rest || *rest == '@')) || fnmatch(pattern, name, 0) == 0;
}

static bool names_task(const char *pattern, const Task *task) {
    for (int i = 0; i < task->nodes.count; i++) {
        if (matches(pattern, task->nodes.items[i]))
            return true;
    }
    return matches(pattern, task->name);
}

static bool want_matches(Dumps *dumps, const char *pattern) {
    const Program *program = dumps->program;
    bool has_match = false;
    VEC_EACH (const Task, task, &program->tasks) {
        bool is_named = names_task(pattern, task);
        for (int i = 0; i < task->arguments.count; i++) {
            int tensor = task->arguments.items[i].tensor;
            if (tensor >= 0 && (task->arguments.items[i].use & USE_WRITE) &&
                (is_named || matches(pattern, program->tensors.items[tensor].name)))
                has_match = dumps->is_wanted[tensor] = true;
        }
    }
    return has_match ||
           error_set(&dumps->context->error, ERROR_INPUT,
                     "--dump-tensor '%s' matches no kernel, node or written tensor; a value that "
                     "is fused away never reaches GM, unless -O0 is given",
                     pattern);
}

static void take(void *context, const WrittenTensor *written) {
    Dumps *dumps = context;
    Arena *arena = &dumps->context->arena;
    Dump dump = {written->tensor->name};
    if (dumps->is_wanted[written->tensor - dumps->program->tensors.items] &&
        stage_out(arena, written->device, written->tensor, &dump.values, &dumps->failure))
        vec_push(arena, &dumps->taken, dump);
}

Dumps *dumps_create(VinciContext *context, const Program *program, Probe *probe) {
    Dumps *dumps = arena_new(&context->arena, Dumps);
    *dumps = (Dumps){context, program, arena_array(&context->arena, bool, program->tensors.count)};
    const Strings *patterns = &context->settings.dumped_tensors;
    for (int i = 0; i < patterns->count; i++) {
        if (!want_matches(dumps, patterns->items[i]))
            return NULL;
    }
    *probe = written_probe(&context->arena, program, take, dumps);
    return dumps;
}

/* A tensor's name is a user's text, so it cannot be trusted as a path. */
static const char *unused_stem(Arena *arena, Map *used, const char *name) {
    name += strspn(name, "/.-");
    char *plain = arena_string(arena, name, strnlen(name, MAX_STEM_BYTES));
    for (char *c = plain; *c; c++) {
        if (!isalnum((unsigned char)*c) && !strchr(".-", *c))
            *c = '_';
    }
    /* The names output_N are taken by --outputs. */
    bool is_free = plain[0] && !text_starts_with(plain, "output_");
    const char *stem = is_free ? plain : arena_printf(arena, "tensor_%s", plain);
    const char *unused = stem;
    for (int n = 2; map_get(used, unused); n++)
        unused = arena_printf(arena, "%s.%d", stem, n);
    map_put(arena, used, unused, plain);
    return unused;
}

bool dumps_save(const Dumps *dumps, Names *notices) {
    VinciContext *context = dumps->context;
    Arena *arena = &context->arena;
    if (dumps->failure.kind != ERROR_NONE) {
        context->error = dumps->failure;
        return false;
    }
    const char *given = context->settings.outputs_folder;
    const char *folder = given ? given : DEFAULT_FOLDER;
    if (!path_make_folder(arena, folder, &context->error))
        return false;
    Map used = {0};
    for (int i = 0; i < dumps->taken.count; i++) {
        const Dump *dump = &dumps->taken.items[i];
        const char *path =
            arena_printf(arena, "%s/%s.npy", folder, unused_stem(arena, &used, dump->name));
        if (!tensor_file_write_npy(arena, path, &dump->values, &context->error))
            return false;
        if (i < FILES_NAMED)
            notices_add(arena, notices, "saved '%s' as %s", dump->name, path);
    }
    int more = dumps->taken.count - FILES_NAMED;
    if (more > 0)
        notices_add(arena, notices, "saved %d more in %s", more, folder);
    return true;
}
