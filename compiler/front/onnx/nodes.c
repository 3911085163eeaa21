/* The importer's main loop. It takes a graph's nodes in order, looks up their inputs in nested
 * scopes, and hands each node to the code for its kind: a function, a kernel, control flow or a
 * plain operator. */
#include "compiler/front/onnx/importer.h"

#include "base/limits.h"
#include "compiler/front/text/parser.h"

enum {
    NEWEST_OPSET = 27
};

void import_notice(Importer *importer, const char *line) {
    if (map_get(&importer->notices, line))
        return;
    map_put(importer->arena, &importer->notices, line, importer);
    /* Names from the model may hold line breaks, which an Error blanks. */
    Error cleaned;
    error_format(&cleaned, ERROR_NONE, "%s", line);
    vec_push(importer->arena, &importer->model->notices,
             arena_printf(importer->arena, "%s", cleaned.message));
}

bool import_count_node(Importer *importer, Error *error) {
    return limit_nodes(importer->arena, ++importer->counted_nodes, error) ||
           error_at(error, "unrolled");
}

Scope scope_within(const Scope *outer, const char *prefix) {
    return (Scope){.outer = outer, prefix, outer->arguments, outer->opset, outer->depth + 1};
}

bool scope_define(Importer *importer, Scope *scope, const char *name, Value *value, Error *error) {
    size_t defined = scope->values.count;
    map_put(importer->arena, &scope->values, or_empty(name), value);
    return scope->values.count > defined || refuse(error, "'%s' is defined twice", or_empty(name));
}

/* A function's omitted input is defined, as a value with no type. */
Value *scope_find(const Scope *scope, const char *name, Error *error) {
    for (; scope; scope = scope->outer) {
        Value *value = map_get(&scope->values, or_empty(name));
        if (value)
            return value;
    }
    refuse(error, "'%s' is used before anything defines it", or_empty(name));
    return NULL;
}

static const char *scoped_name(Importer *importer, const Scope *scope, const char *name) {
    return scope->prefix[0] ? arena_printf(importer->arena, "%s%s", scope->prefix, name) : name;
}

static bool find_inputs(Importer *importer, Call *call, Error *error) {
    for (size_t i = 0; i < call->proto->n_input; i++) {
        const char *name = call->proto->input[i];
        Value *input = name[0] ? scope_find(call->scope, name, error) : NULL;
        if (name[0] && !input)
            return false;
        vec_push(importer->arena, &call->inputs, input && input->type != DTYPE_NONE ? input : NULL);
    }
    return true;
}

static bool is_literal(const Importer *importer, const Value *value) {
    return value && map_get(&importer->literals, value->name);
}

/* The type that the signature's T takes from the first operand that is not a literal, or else from
 * a literal with a fraction. */
static DType stated_t(const Importer *importer, const Node *node) {
    DType of_fraction = DTYPE_NONE;
    for (int i = 0; i < node->inputs.count; i++) {
        const Value *input = node->inputs.items[i];
        Parameter parameter;
        if (!input || !parameter_at(node->row->inputs, i, &parameter) ||
            !parameter_type_is(&parameter, "T"))
            continue;
        if (!is_literal(importer, input))
            return input->type;
        if (dtype_is_float(input->type) && node->row->types & DTYPE_BIT(input->type))
            of_fraction = input->type;
    }
    return of_fraction;
}

/* Converts the literals of an expression to the types that the operator wants. A fraction is
 * never converted to an integer, so that validation refuses it. */
static void type_literals(Importer *importer, Node *node) {
    DType t = stated_t(importer, node);
    for (int i = 0; i < node->inputs.count; i++) {
        Value **input = &node->inputs.items[i];
        Parameter parameter;
        if (!is_literal(importer, *input) || !parameter_at(node->row->inputs, i, &parameter))
            continue;
        unsigned allowed = parameter_types(&parameter, t ? DTYPE_BIT(t) : node->row->types);
        DType type = (DType)__builtin_ctz(allowed);
        if (!(allowed & DTYPE_BIT((*input)->type)) &&
            (dtype_is_float(type) || !dtype_is_float((*input)->type)))
            *input = constant_as(importer->graph, *input, type);
    }
}

static bool import_operator(Importer *importer, Call *call, const Operator *row, Error *error) {
    Node *node = graph_node(importer->graph, call->name);
    node->op.opset = call->scope->opset;
    node_set_row(node, row);
    node->inputs = call->inputs;
    for (size_t i = 0; i < call->proto->n_output; i++) {
        const char *name = call->proto->output[i];
        if (name[0])
            node_add_output(importer->graph, node, scoped_name(importer, call->scope, name));
        else
            vec_push(importer->arena, &node->outputs, NULL);
    }
    call->results = node->outputs;
    if (importer->literals.count > 0)
        type_literals(importer, node);
    if (!import_attributes(importer, call->scope, call->proto, row, &node->op.attrs, error))
        return node_blame(importer->arena, node, error);
    if (node_is(node, OP_AffineGrid) || node_is(node, OP_GridSample))
        return import_grid_operator(importer, call, node, error);
    if (row->kind >= OP_ConcatFromSequence && row->kind <= OP_SplitToSequence)
        return import_sequence_operator(importer, call, node, error);
    if (node_is(node, OP_Identity) && node_input(node, 0) && node_input(node, 0)->items) {
        call->results = call->inputs;
        return true;
    }
    return import_upgraded(importer, node, call->scope->opset, error);
}

static bool import_constant(Importer *importer, Call *call, Error *error) {
    const char *name = call->proto->n_output > 0 ? call->proto->output[0] : call->name;
    Value *constant = import_constant_node(importer, call->scope, call->proto, name, error);
    vec_push(importer->arena, &call->results, constant);
    return constant || error_at(error, "node '%s', Constant", call->name);
}

/* In training mode the operator is a built-in function. Its running mean and variance go on from
 * those of the micro-batch before. */
static bool import_batch_norm(Importer *importer, Call *call, const Operator *row, Error *error) {
    enum {
        FIRST_STATISTIC = 3,
        STATISTICS = 2
    };
    const Onnx__AttributeProto *mode = call_attribute(call, "training_mode");
    bool is_inner = call->scope->arguments && map_get(call->scope->arguments, "has_statistics");
    if (is_inner || (!importer->trains && (!mode || mode->i != 1)))
        return import_operator(importer, call, row, error);
    const Value *stored[STATISTICS] = {0};
    for (int i = 0; i < STATISTICS && importer->trains; i++) {
        if (FIRST_STATISTIC + i >= call->inputs.count || !call->inputs.items[FIRST_STATISTIC + i])
            return call_refuse(call, error, "it needs a mean and a variance");
        Value **input = &call->inputs.items[FIRST_STATISTIC + i];
        stored[i] = *input;
        Value *latest = map_get_bytes(&importer->statistics, &stored[i]->id, sizeof stored[i]->id);
        *input = latest ? latest : *input;
    }
    if (!import_private_function(importer, call, "training_batch_norm", error))
        return false;
    for (int i = 0; i < STATISTICS && stored[i]; i++)
        map_put_bytes(importer->arena, &importer->statistics, &stored[i]->id, sizeof stored[i]->id,
                      call->results.items[1 + i]);
    return true;
}

static bool dispatch(Importer *importer, Call *call, Error *error) {
    const Definition *definition = library_find(importer->library, call->proto);
    if (definition->function)
        return import_function(importer, call, definition->function, error);
    if (definition->intrinsic)
        return definition->intrinsic(importer, call, error);
    OperatorKind kind = definition->row ? definition->row->kind : OP_CUSTOM;
    bool reads_extents = definition->kernel || kind == OP_Scan || kind == OP_SplitToSequence;
    if (reads_extents && !specialize_extents(importer, call->name, &call->inputs, error))
        return call_blame(call, error);
    if (definition->kernel)
        return definition->import_kernel(importer, call, definition->kernel, error);
    switch (kind) {
    case OP_BatchNormalization:
        return import_batch_norm(importer, call, definition->row, error);
    case OP_Constant:
        return import_constant(importer, call, error);
    case OP_If:
        return import_if(importer, call, error);
    case OP_Loop:
        return import_loop(importer, call, error);
    case OP_Scan:
        return import_scan(importer, call, error);
    default:
        return import_operator(importer, call, definition->row, error);
    }
}

static bool define_outputs(Importer *importer, Scope *scope, const Call *call, Error *error) {
    for (size_t i = 0; i < call->proto->n_output; i++) {
        const char *name = call->proto->output[i];
        if (name[0] && (i >= (size_t)call->results.count || !call->results.items[i]))
            return refuse(error, "it gives no value for output '%s'", name);
        if (name[0] && !scope_define(importer, scope, name, call->results.items[i], error))
            return false;
    }
    return true;
}

bool import_nodes(Importer *importer, Scope *scope, Onnx__NodeProto *const *nodes, size_t count,
                  Error *error) {
    if (!limit_nesting(importer->arena, scope->depth, error))
        return false;
    const size_t *order = topological_order(importer->arena, scope, nodes, count);
    map_reserve(importer->arena, &scope->values, scope->values.count + count);
    Map *names = &importer->graph->node_names;
    map_reserve(importer->arena, names, names->count + count);
    for (size_t step = 0; step < count; step++) {
        size_t i = order[step];
        const char *name = nodes[i]->name;
        if (!name || !name[0])
            name = arena_printf(importer->arena, "%s_%zu", nodes[i]->op_type, i);
        Call call = {nodes[i], scope, scoped_name(importer, scope, name)};
        if (!import_count_node(importer, error) || !find_inputs(importer, &call, error))
            return error_at(error, "node '%s'", call.name);
        if (!dispatch(importer, &call, error))
            return false;
        if (!define_outputs(importer, scope, &call, error))
            return error_at(error, "node '%s'", call.name);
    }
    return true;
}

bool import_body(Importer *importer, Scope *scope, const Onnx__GraphProto *body, Values *results,
                 Error *error) {
    if (body->n_sparse_initializer > 0)
        return error_set(error, ERROR_UNSUPPORTED, "sparse initialisers are not supported");
    for (size_t i = 0; i < body->n_initializer; i++) {
        const char *name = or_empty(body->initializer[i]->name);
        Value *constant = import_tensor(importer, body->initializer[i], name, error);
        if (!constant || !scope_define(importer, scope, name, constant, error))
            return false;
    }
    if (!import_nodes(importer, scope, body->node, body->n_node, error))
        return false;
    *results = (Values){0};
    for (size_t i = 0; i < body->n_output; i++) {
        Value *result = scope_find(scope, body->output[i]->name, error);
        if (!result || result->type == DTYPE_NONE)
            return refuse(error, "nothing computes output '%s'", or_empty(body->output[i]->name));
        vec_push(importer->arena, results, result);
    }
    return true;
}

Value *import_node(Importer *importer, const char *name, OperatorKind kind, const Attrs *attrs,
                   Value *const *inputs, int count, Error *error) {
    const Operator *row = importer->library->rows[kind];
    Node *node =
        graph_node(importer->graph, arena_printf(importer->arena, "%s/%s", name, row->name));
    node_set_row(node, row);
    if (attrs)
        node->op.attrs = *attrs;
    node->inputs = values_copy(importer->arena, inputs, count);
    Value *output = node_add_output(importer->graph, node, node->name);
    return import_append(importer, node, error) ? output : NULL;
}

/* Each output must be the result of a node of its own, so an Identity may have to be added. */
bool import_output(Importer *importer, const char *name, Value *value, Error *error) {
    if (!value->producer || value->is_output)
        value = import_node(importer, name, OP_Identity, NULL, &value, 1, error);
    if (!value)
        return false;
    value->name = name;
    value->is_output = true;
    vec_push(importer->arena, &importer->graph->outputs, value);
    return true;
}

typedef struct {
    Importer *importer;
    const Scope *scope; /* has the model's inputs, and the weights that are absent */
    const Onnx__GraphProto *body;
    Values inputs;
} ModelBody;

static Value *import_forward_pass(void *user, const Values *inputs, const char *prefix,
                                  Error *error) {
    const ModelBody *model = user;
    Importer *importer = model->importer;
    const Onnx__GraphProto *body = model->body;
    Scope scope = scope_within(model->scope, prefix);
    for (int i = 0; i < inputs->count; i++)
        map_put(importer->arena, &scope.values, model->inputs.items[i]->name, inputs->items[i]);
    Values results;
    if (!import_body(importer, &scope, body, &results, error))
        return NULL;
    for (size_t i = 0; i < body->n_initializer; i++)
        import_note_weight(importer, map_get(&scope.values, or_empty(body->initializer[i]->name)));
    for (size_t i = 0; i < body->n_input; i++) {
        Value *absent = map_get(&model->scope->values, or_empty(body->input[i]->name));
        if (absent && absent->constant)
            import_note_weight(importer, absent);
    }
    if (results.count == 0)
        refuse(error, "the model has no outputs");
    return results.count > 0 ? results.items[0] : NULL;
}

bool import_model(Importer *importer, const Onnx__ModelProto *proto, const LoadOptions *options,
                  Error *error) {
    const Onnx__GraphProto *body = proto->graph;
    if (!body || proto->n_opset_import == 0)
        return refuse(error, "it has no %s; the file is truncated or is not ONNX",
                      body ? "opset_import" : "graph");
    Scope scope = {.prefix = "",
                   .opset =
                       default_opset(proto->opset_import, proto->n_opset_import, DEFAULT_OPSET)};
    importer->opset = scope.opset;
    if (scope.opset > NEWEST_OPSET)
        import_notice(importer,
                      arena_printf(importer->arena,
                                   "the model has opset %d, but the newest that Vinci knows is %d; "
                                   "operators keep the meaning that they have there",
                                   scope.opset, NEWEST_OPSET));
    importer->graph->name = or_empty(body->name)[0] ? body->name : "graph";
    Values results;
    if (!library_check_nodes(importer->library, body->node, body->n_node,
                             &importer->model->imported_nodes, error) ||
        !import_inputs(importer, &scope, body, options, error))
        return false;
    if (importer->trains) {
        ModelBody model = {importer, &scope, body, importer->graph->inputs};
        return import_training(importer, options,
                               (ForwardPass){import_forward_pass, &model, LOSS_SQUARES}, error);
    }
    if (!import_body(importer, &scope, body, &results, error))
        return false;
    if (results.count == 0)
        return refuse(error, "the model has no outputs");
    for (int i = 0; i < results.count; i++) {
        if (!import_output(importer, or_empty(body->output[i]->name), results.items[i], error))
            return false;
    }
    synthetic_choose_ranges(importer, &importer->synthetic_values);
    return import_narrow(importer, &options->narrow, error);
}
