/* A kernel's role is the part of a layer that it computes, such as "self_attn.q_proj". It is read
 * from the names of nodes, which a language model's config and PyTorch's exporter both make of the
 * path of modules and then the operator: "model.layers.3.self_attn.q_proj/Gemm". */
#include "traces/store/store.h"

#include <string.h>

/* What follows "layers.N." or "layer.N/" in a name, or NULL. */
static const char *within_layer(const char *name) {
    for (const char *at = name; (at = strstr(at, "layer")); at++) {
        const char *number = at + strlen("layer");
        number += *number == 's';
        size_t digits = *number == '.' ? strspn(number + 1, "0123456789") : 0;
        if (digits > 0 && (number[1 + digits] == '.' || number[1 + digits] == '/'))
            return number + digits + 2;
    }
    return NULL;
}

bool roles_exist(const Program *program) {
    VEC_EACH (const Task, task, &program->tasks) {
        if (within_layer(task->name))
            return true;
    }
    return false;
}

const char *role_of_task(Arena *arena, const Task *task) {
    /* These are named after the module that they serve, but are not its work. */
    if (task_is_on_links(task))
        return "communication";
    if (strstr(task->name, "/update/"))
        return "optimizer";
    if (text_starts_with(task->name, "loss/"))
        return "loss";
    const char *path = within_layer(task->name);
    if (!path) {
        path = task->name + strspn(task->name, "/");
        if (text_starts_with(path, "model.") || text_starts_with(path, "model/"))
            path += strlen("model.");
    }
    /* Operators begin with a capital, and modules do not. */
    size_t length = 0;
    for (const char *part = path; *part && !(*part >= 'A' && *part <= 'Z') && strchr(part, '/');
         part = strchr(part, '/') + 1)
        length = (size_t)(strchr(part, '/') - path);
    if (length == 0)
        return "other";
    char *role = arena_string(arena, path, length);
    for (char *slash = role; (slash = strchr(slash, '/'));)
        *slash = '.';
    return role;
}
