/* Definitions are kept by full name. The check of a model's nodes remembers each function's size,
 * so a function that is called many times is walked once. */
#include "compiler/front/onnx/importer.h"

#include "base/limits.h"
#include "base/numbers.h"
#include "base/text.h"
#include "compiler/front/text/parser.h"

#include <string.h>

static bool is_default_domain(const char *domain) {
    return !domain || !domain[0] || strcmp(domain, "ai.onnx") == 0;
}

/* "domain.Name:overload" */
static const char *full_name(Arena *arena, const char *domain, const char *name,
                             const char *overload) {
    name = or_empty(name);
    if (!is_default_domain(domain))
        name = arena_printf(arena, "%s.%s", domain, name);
    return overload && overload[0] ? arena_printf(arena, "%s:%s", name, overload) : name;
}

static void define(Library *library, Definition definition) {
    Definition *slot = map_get(&library->definitions, definition.name);
    if (!slot) {
        slot = arena_new(library->arena, Definition);
        map_put(library->arena, &library->definitions, definition.name, slot);
        vec_push(library->arena, &library->all, slot);
    }
    *slot = definition;
}

Library *library_create(Arena *arena) {
    Library *library = arena_new(arena, Library);
    library->arena = arena;
    library->builtin_functions = arena_new(arena, Map);
    for (OperatorKind kind = OPERATOR_FIRST; kind < OPERATOR_LIMIT; kind++)
        library_add_row(library, operator_row(kind));
    return library;
}

void library_add_row(Library *library, const Operator *row) {
    define(library, (Definition){row->name, row});
    if (row->kind != OP_CUSTOM)
        library->rows[row->kind] = row;
}

void library_add_function(Library *library, const Onnx__FunctionProto *function) {
    const char *name =
        full_name(library->arena, function->domain, function->name, function->overload);
    define(library, (Definition){name, .function = function});
}

void library_add_kernel(Library *library, const Onnx__NodeProto *name,
                        const struct VkKernel *kernel, KernelImport *import) {
    define(library,
           (Definition){full_name(library->arena, name->domain, name->op_type, name->overload),
                        .kernel = kernel, import});
}

static bool has_private_name(const char *name) {
    return text_starts_with(name, private_domain);
}

bool library_list_functions(Library *library, Error *error) {
    Definitions builtin = {0};
    if (!builtin_functions_load(library->arena, &builtin, error))
        return false;
    for (int i = 0; i < builtin.count; i++) {
        const char *name = builtin.items[i]->name;
        if (!has_private_name(name) && !map_get(&library->definitions, name))
            define(library, *builtin.items[i]);
    }
    return true;
}

/* The built-in functions are parsed only when a model needs one. If that fails, some are missing,
 * and library_check_nodes gives the reason. */
static Definition *find_builtin(const Library *library, const char *name) {
    Definitions builtin = {0};
    if (library->builtin_functions->count == 0)
        builtin_functions_load(library->arena, &builtin, &(Error){0});
    for (int i = 0; i < builtin.count; i++)
        map_put(library->arena, library->builtin_functions, builtin.items[i]->name,
                (void *)builtin.items[i]);
    return map_get(library->builtin_functions, name);
}

Definition *library_find(const Library *library, const Onnx__NodeProto *node) {
    const char *name = full_name(library->arena, node->domain, node->op_type, node->overload);
    if (node->domain == private_domain)
        return find_builtin(library, name);
    Definition *definition = map_get(&library->definitions, name);
    return definition || has_private_name(name) ? definition : find_builtin(library, name);
}

typedef struct {
    const Library *library;
    Map is_listed;
    Text unknown;
    bool is_too_deep;
} NodeCounter;

static int64_t count_nodes(NodeCounter *counter, Onnx__NodeProto *const *nodes, size_t count,
                           int depth);

static int64_t count_node(NodeCounter *counter, const Onnx__NodeProto *node, int depth) {
    Arena *arena = counter->library->arena;
    Definition *definition = library_find(counter->library, node);
    int64_t total = 1;
    if (!definition) {
        const char *name = full_name(arena, node->domain, node->op_type, node->overload);
        if (!map_get(&counter->is_listed, name))
            text_printf(&counter->unknown, "%s%s", counter->is_listed.count > 0 ? ", " : "", name);
        map_put(arena, &counter->is_listed, name, counter);
    } else if (definition->function &&
               map_get(&counter->library->definitions, definition->name) == definition) {
        /* A built-in function counts as one node, as other built-in operators do. */
        const Onnx__FunctionProto *function = definition->function;
        if (!definition->is_counted)
            definition->node_count =
                count_nodes(counter, function->node, function->n_node, depth + 1);
        definition->is_counted = true;
        total = definition->node_count;
    }
    for (size_t i = 0; i < node->n_attribute; i++) {
        const Onnx__GraphProto *body = node->attribute[i]->g;
        if (body)
            total += count_nodes(counter, body->node, body->n_node, depth + 1);
    }
    return total;
}

static int64_t count_nodes(NodeCounter *counter, Onnx__NodeProto *const *nodes, size_t count,
                           int depth) {
    int64_t total = 0;
    const Limits *limits = limits_of(counter->library->arena);
    counter->is_too_deep |= depth > limits->nesting;
    for (size_t i = 0; i < count && !counter->is_too_deep; i++)
        total = min_i64(total + count_node(counter, nodes[i], depth), limits->nodes + 1);
    return total;
}

bool library_check_nodes(const Library *library, Onnx__NodeProto *const *nodes, size_t count,
                         int *node_count, Error *error) {
    NodeCounter counter = {library, .unknown = {library->arena}};
    *node_count = (int)count_nodes(&counter, nodes, count, 0);
    if (counter.is_listed.count > 0 &&
        !builtin_functions_load(library->arena, &(Definitions){0}, error))
        return false;
    if (counter.is_listed.count > 0)
        return error_set(error, ERROR_UNSUPPORTED,
                         "unsupported operator%s: %s; `vinci ops` lists those that are known, and "
                         "--definitions adds more",
                         counter.is_listed.count > 1 ? "s" : "", text_string(&counter.unknown));
    if (!limit_nesting(library->arena, counter.is_too_deep ? INT64_MAX : 0, error))
        return error_at(error, "a function calls itself, or functions and subgraphs go too deep");
    return limit_nodes(library->arena, *node_count, error);
}

int default_opset(Onnx__OperatorSetIdProto *const *imports, size_t count, int otherwise) {
    for (size_t i = 0; i < count; i++) {
        if (is_default_domain(imports[i]->domain))
            return (int)min_i64(max_i64(imports[i]->version, 1), INT16_MAX);
    }
    return otherwise;
}
