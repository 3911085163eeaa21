/* Equal weights are found by a hash of their bytes, or by their place in a file. */
#include "isa/program.h"

#include "isa/table.h"

#include <inttypes.h>
#include <string.h>

enum {
    ROOM_FOR_CODE = 4 << 20
};

static size_t data_bytes(const Recipe *recipe) {
    return (size_t)(shape_elements(&recipe->shape) * dtype_bytes(recipe->type));
}

/* The first recipe with the same contents, which may be `recipe` itself. */
static const Recipe *first_alike(Arena *arena, Map *by_contents, const Recipe *recipe) {
    bool is_data = recipe->kind == RECIPE_DATA && data_bytes(recipe) > 0;
    if (!is_data && recipe->kind != RECIPE_FILE)
        return recipe;
    const char *key = arena_printf(
        arena, "%d%s %" PRIx64 " %s", recipe->type, shape_text(arena, &recipe->shape),
        is_data ? hash_bytes(0, recipe->data, data_bytes(recipe)) : (uint64_t)recipe->file_offset,
        is_data ? "" : recipe->path);
    const Recipe *first = map_get(by_contents, key);
    if (!first)
        map_put(arena, by_contents, key, (void *)recipe);
    return first && (!is_data || memcmp(first->data, recipe->data, data_bytes(recipe)) == 0)
               ? first
               : recipe;
}

/* Drops each step from `first` on that equals an earlier step, and gives it that step's index. */
static void merge_equal_steps(Arena *arena, RecipeList *list, int first, Map *by_contents) {
    int kept = first;
    for (int i = first; i < list->steps.count; i++) {
        const Recipe *recipe = list->steps.items[i];
        const Recipe *alike = first_alike(arena, by_contents, recipe);
        recipe_list_set_index(arena, list, recipe,
                              alike == recipe ? kept : recipe_list_index(list, alike));
        if (alike == recipe)
            list->steps.items[kept++] = recipe;
    }
    list->steps.count = kept;
}

static bool can_store(const HostOp *op, Error *error) {
    for (int i = 0; i < op->attrs.count; i++) {
        if (op->attrs.items[i].kind == ATTR_GRAPH)
            return error_set(error, ERROR_UNSUPPORTED,
                             "%s holds a graph in its attribute %s, which cannot be stored",
                             op->name, op->attrs.items[i].name);
    }
    return true;
}

bool recipe_list_add_program(Arena *arena, RecipeList *list, const Program *program,
                             Map *by_contents, Error *error) {
    int first = list->steps.count;
    for (int i = 0; i < program->tensors.count; i++)
        recipe_list_add(arena, list, program->tensors.items[i].recipe);
    if (by_contents)
        merge_equal_steps(arena, list, first, by_contents);
    for (int i = 0; i < list->steps.count; i++) {
        const Recipe *recipe = list->steps.items[i];
        if (recipe->kind == RECIPE_OP && !can_store(&recipe->op, error))
            return false;
    }
    VEC_EACH (const Task, task, &program->tasks) {
        if (task->kind == TASK_AICPU && !can_store(&task->host, error))
            return false;
    }
    return true;
}

bool recipe_list_reserve(Arena *arena, const RecipeList *list, int scale, Text *text,
                         Error *error) {
    int64_t bytes = 0;
    for (int i = 0; i < list->steps.count && bytes < GM_ADDRESS_LIMIT; i++) {
        const Recipe *recipe = list->steps.items[i];
        if (recipe->kind == RECIPE_DATA || recipe->kind == RECIPE_FILE)
            bytes += (int64_t)data_bytes(recipe);
    }
    uint64_t capacity = (uint64_t)(bytes * scale + bytes / 8) + ROOM_FOR_CODE;
    *text = (Text){arena, arena_try_alloc(arena, capacity, 1), 0, (size_t)capacity};
    if (!text->chars)
        return error_set(error, ERROR_SYSTEM,
                         "the host has no memory for the program's %" PRId64 " bytes of weights",
                         bytes);
    return true;
}
