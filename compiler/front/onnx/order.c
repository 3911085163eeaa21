/* ONNX requires a graph's nodes in topological order, but some converters append theirs at the end.
 * A depth-first search puts each node after those that it reads, and keeps a valid order as it is.
 * An edge that closes a cycle is ignored, so the import then reports a use before the definition.
 */
#include "compiler/front/onnx/importer.h"

typedef VEC(const char *) Names;

static void add_reads(Arena *arena, const Onnx__NodeProto *node, Names *reads);

/* The names that a subgraph takes from the graphs around it. */
static void add_captures(Arena *arena, const Onnx__GraphProto *body, Names *reads) {
    Map is_local = {0};
    Names inner = {0};
    for (size_t i = 0; i < body->n_input; i++)
        map_put(arena, &is_local, or_empty(body->input[i]->name), arena);
    for (size_t i = 0; i < body->n_initializer; i++)
        map_put(arena, &is_local, or_empty(body->initializer[i]->name), arena);
    for (size_t i = 0; i < body->n_node; i++) {
        add_reads(arena, body->node[i], &inner);
        for (size_t k = 0; k < body->node[i]->n_output; k++)
            map_put(arena, &is_local, body->node[i]->output[k], arena);
    }
    for (size_t i = 0; i < body->n_output; i++)
        vec_push(arena, &inner, or_empty(body->output[i]->name));
    for (int i = 0; i < inner.count; i++) {
        if (!map_get(&is_local, inner.items[i]))
            vec_push(arena, reads, inner.items[i]);
    }
}

static void add_reads(Arena *arena, const Onnx__NodeProto *node, Names *reads) {
    for (size_t i = 0; i < node->n_input; i++)
        vec_push(arena, reads, node->input[i]);
    for (size_t i = 0; i < node->n_attribute; i++) {
        if (node->attribute[i]->g)
            add_captures(arena, node->attribute[i]->g, reads);
    }
}

static bool is_defined(const Scope *scope, const char *name) {
    return scope && (map_get(&scope->values, name) || is_defined(scope->outer, name));
}

typedef struct Visit Visit;
struct Visit {
    Names reads; /* those that are not yet followed */
    Visit *reader;
    bool is_started;
};

const size_t *topological_order(Arena *arena, const Scope *scope, Onnx__NodeProto *const *nodes,
                                size_t count) {
    Arena scratch = arena_beside(arena);
    Visit *visits = arena_array(&scratch, Visit, count);
    Map producers = {0};
    map_reserve(&scratch, &producers, count);
    for (size_t i = count; i-- > 0;) {
        add_reads(&scratch, nodes[i], &visits[i].reads);
        for (size_t k = 0; k < nodes[i]->n_output; k++) {
            const char *name = nodes[i]->output[k];
            if (name[0] && !is_defined(scope, name))
                map_put(&scratch, &producers, name, &visits[i]);
        }
    }
    size_t *order = arena_array(arena, size_t, count);
    size_t placed = 0;
    for (size_t i = 0; i < count; i++) {
        for (Visit *top = visits[i].is_started ? NULL : &visits[i]; top;) {
            top->is_started = true;
            if (top->reads.count == 0) {
                order[placed++] = (size_t)(top - visits);
                top = top->reader;
                continue;
            }
            Visit *producer = map_get(&producers, top->reads.items[--top->reads.count]);
            if (producer && !producer->is_started) {
                producer->reader = top;
                top = producer;
            }
        }
    }
    arena_free(&scratch);
    return order;
}
