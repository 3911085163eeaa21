/* Builds a ModelProto from the graph, with a unique name for each value, and then packs or prints
 * it. Constants are evaluated last, once it is known whether they fit in the model's own file. */
#include "compiler/graph/protos.h"

#include "base/file.h"
#include "base/numbers.h"
#include "base/onnx/onnx.h"
#include "base/onnx/packed.h"
#include "compiler/graph/edit.h"
#include "compiler/graph/ops/ops.h"

#include <inttypes.h>
#include <string.h>

enum {
    /* Past this, weights go to a file beside the model: ONNX allows a message 2 GiB. */
    MOST_INLINE_BYTES = 1 << 30,
    /* A binary outline keeps weights up to this, so that it can be run. */
    MOST_OUTLINE_BYTES = 8 << 20,
    EXTERNAL_ALIGNMENT = 64,
};

typedef struct {
    Arena arena;
    const Graph *graph;
    SaveMode mode;
    bool is_text;
    const Model *model;
    Onnx__GraphProto *proto;
    int opset;
    Map names; /* by Value */
    Map taken;
    Values constants; /* in the order of the initialisers */
} Writer;

static char *name_given(const Writer *writer, const Value *value) {
    return map_get_bytes(&writer->names, &value, sizeof(const Value *));
}

static void give_name(Writer *writer, const Value *value, const char *name) {
    map_put_bytes(&writer->arena, &writer->names, &value, sizeof(const Value *), (char *)name);
}

static char *name_of(Writer *writer, const Value *value) {
    if (!value)
        return "";
    if (!name_given(writer, value)) {
        const char *wanted = value->name[0] ? value->name : "value";
        give_name(writer, value, claim_name(&writer->arena, &writer->taken, wanted));
        if (value->constant)
            vec_push(&writer->arena, &writer->constants, (Value *)value);
    }
    return name_given(writer, value);
}

static Onnx__ValueInfoProto *describe(Writer *writer, const Value *value) {
    Onnx__TypeProto *type = proto_tensor_type(&writer->arena, value->type, &value->shape);
    for (int axis = 0; axis < value->shape.rank; axis++) {
        Onnx__TensorShapeProto__Dimension *dim = type->tensor_type->shape->dim[axis];
        const char *name = value->open_axes ? value->open_axes[axis] : NULL;
        if (value->counted_axes >> axis & 1U)
            name = "";
        dim->has_dim_value = !name;
        dim->dim_param = name && name[0] ? (char *)name : NULL;
    }
    return proto_port(&writer->arena, name_of(writer, value), type);
}

static void add_contents(Writer *writer, const Graph *graph, Onnx__GraphProto *proto);

static Onnx__AttributeProto *describe_body(Writer *writer, const Node *node, int index) {
    Arena *arena = &writer->arena;
    const Graph *body = node->control->bodies[index];
    bool is_loop = node_is(node, OP_Loop);
    const char *name = is_loop ? "body" : index == 0 ? "then_branch" : "else_branch";
    Onnx__AttributeProto *attribute = proto_attribute(arena, &(Attr){name, ATTR_GRAPH});
    attribute->g = proto_new(arena, graph);
    for (int i = 0; i < body->inputs.count; i++) {
        if (i >= node_listed_inputs(node))
            give_name(writer, body->inputs.items[i], name_of(writer, node->inputs.items[i]));
        else if (is_loop)
            proto_push(arena, attribute->g, input, describe(writer, body->inputs.items[i]));
    }
    add_contents(writer, body, attribute->g);
    return attribute;
}

static void add_node(Writer *writer, const Node *node, Onnx__GraphProto *graph) {
    Arena *arena = &writer->arena;
    Onnx__NodeProto *proto = proto_new(arena, node);
    proto->name = (char *)node->name;
    proto->op_type = (char *)node->op.name;
    for (int i = 0; i < node_listed_inputs(node); i++)
        proto_push(arena, proto, input, name_of(writer, node->inputs.items[i]));
    for (int i = 0; i < node->outputs.count; i++) {
        const Value *output = node->outputs.items[i];
        if (output && !name_given(writer, output) && !writer->graph->has_open_axes)
            proto_push(arena, graph, value_info, describe(writer, output));
        proto_push(arena, proto, output, name_of(writer, output));
    }
    for (int i = 0; i < node->op.attrs.count; i++)
        proto_push(arena, proto, attribute, proto_attribute(arena, &node->op.attrs.items[i]));
    for (int b = 0; node->control && b < node->control->body_count; b++)
        proto_push(arena, proto, attribute, describe_body(writer, node, b));
    proto_push(arena, graph, node, proto);
    writer->opset = (int)max_i64(writer->opset, node->op.opset);
}

/* ONNX cannot express a node without outputs, so such a run-time check is left out. */
static void add_contents(Writer *writer, const Graph *graph, Onnx__GraphProto *proto) {
    proto->name = (char *)graph->name;
    for (int i = 0; i < graph->outputs.count; i++)
        proto_push(&writer->arena, proto, output, describe(writer, graph->outputs.items[i]));
    for (int i = 0; i < graph->nodes.count; i++) {
        if (graph->nodes.items[i]->outputs.count > 0)
            add_node(writer, graph->nodes.items[i], proto);
    }
}

static bool has_values(SaveMode mode, const Value *constant) {
    bool is_outlined =
        mode == SAVE_OUTLINE && dtype_is_float(constant->type) && !value_is_small(constant);
    return mode == SAVE_STAND_INS ||
           (!is_outlined && !recipe_uses(constant->constant, RECIPE_SEED));
}

static int64_t stored_bytes(const Value *constant) {
    return round_up(shape_elements(&constant->shape) * dtype_bytes(constant->type),
                    EXTERNAL_ALIGNMENT);
}

/* Where large weights go when they are too many for the model's own file. */
typedef struct {
    const char *path;
    char *contents; /* NULL when all stays inline */
    int64_t bytes;
} DataFile;

static bool add_initializer(Writer *writer, const Value *constant, DataFile *file, Error *error) {
    Arena *arena = &writer->arena;
    Tensor tensor = {constant->type, constant->shape};
    const char *location = has_values(writer->mode, constant) ? NULL : ABSENT_LOCATION;
    if (location && !writer->is_text) {
        Onnx__ValueInfoProto *input = describe(writer, constant);
        input->doc_string = ABSENT_WEIGHT_NOTE;
        proto_push(arena, writer->proto, input, input);
        return true;
    }
    int64_t offset = 0;
    if (!location && file->contents && !value_is_small(constant) &&
        !onnx_packed_type(constant->type)) {
        ArenaMark mark = arena_mark(arena);
        Tensor values;
        if (!recipe_evaluate(arena, constant->constant, &values, error))
            return false;
        offset = file->bytes;
        memcpy(file->contents + offset, values.data, tensor_bytes(&values));
        arena_rewind(arena, mark);
        file->bytes += stored_bytes(constant);
        location = path_base_name(file->path);
    }
    if (!location && !recipe_evaluate(arena, constant->constant, &tensor, error))
        return false;
    Onnx__TensorProto *proto = onnx_tensor_encode(arena, name_of(writer, constant), &tensor);
    if (location)
        proto_add_external(arena, proto, "location", location);
    if (location && strcmp(location, ABSENT_LOCATION) != 0) {
        proto_add_external(arena, proto, "offset", arena_printf(arena, "%" PRId64, offset));
        proto_add_external(arena, proto, "length",
                           arena_printf(arena, "%" PRId64, tensor_stored_bytes(&tensor)));
    }
    proto_push(arena, writer->proto, initializer, proto);
    return true;
}

static int64_t total_stored_bytes(const Writer *writer, SaveMode mode) {
    int64_t total = 0;
    for (int i = 0; i < writer->constants.count; i++) {
        if (has_values(mode, writer->constants.items[i]))
            total = min_i64(total + stored_bytes(writer->constants.items[i]), INT64_MAX / 2);
    }
    return total;
}

static bool add_initializers(Writer *writer, const char *path, Error *error) {
    if (writer->mode == SAVE_OUTLINE && !writer->is_text &&
        total_stored_bytes(writer, SAVE_WHOLE) <= MOST_OUTLINE_BYTES)
        writer->mode = SAVE_WHOLE;
    int64_t total = total_stored_bytes(writer, writer->mode);
    DataFile file = {arena_printf(&writer->arena, "%s.data", path)};
    if (total > MOST_INLINE_BYTES) {
        file.contents = arena_try_alloc(&writer->arena, (uint64_t)total, 1);
        if (!file.contents)
            return error_set(error, ERROR_SYSTEM, "no memory for %" PRId64 " bytes of weights",
                             total);
    }
    for (int i = 0; i < writer->constants.count; i++) {
        if (!add_initializer(writer, writer->constants.items[i], &file, error))
            return error_at(error, "constant '%s'", writer->constants.items[i]->name);
    }
    return !file.contents || file_write(file.path, file.contents, (size_t)file.bytes, error);
}

static int ir_version_for(int opset) {
    static const int first_opsets[] = {
        [8] = 15, [9] = 19, [10] = 21, [11] = 23, [12] = 24, [13] = 25};
    int version = COUNT_OF(first_opsets) - 1;
    while (first_opsets[version] > opset)
        version--;
    return version;
}

static Onnx__ModelProto *describe_model(Writer *writer) {
    Arena *arena = &writer->arena;
    const Graph *graph = writer->graph;
    for (int i = 0; i < graph->inputs.count; i++)
        proto_push(arena, writer->proto, input, describe(writer, graph->inputs.items[i]));
    add_contents(writer, graph, writer->proto);
    Onnx__ModelProto *model = proto_new(arena, model);
    model->has_ir_version = true;
    model->ir_version = ir_version_for(writer->opset);
    model->producer_name = "vinci";
    model->producer_version = VINCI_VERSION;
    model->graph = writer->proto;
    proto_push(arena, model, opset_import, proto_opset(arena, "", writer->opset));
    VEC_EACH (const MetadataEntry, entry, &writer->model->metadata)
        proto_push(arena, model, metadata_props, proto_entry(arena, entry->key, entry->value));
    return model;
}

static bool write_model(Writer *writer, const char *path, Error *error) {
    const Onnx__ModelProto *model = describe_model(writer);
    if (!add_initializers(writer, path, error))
        return false;
    if (!writer->is_text)
        return onnx_write(&writer->arena, &model->base, path, error);
    Text text = {&writer->arena};
    print_model(&text, model);
    return file_write(path, text.chars, text.length, error);
}

bool path_is_onnx_text(const char *path) {
    return path_has_suffix(path, ".onnxtxt") || path_has_suffix(path, ".onnxtext");
}

bool graph_save(const Graph *graph, const char *path, SaveMode mode, Error *error) {
    return model_save(&(Model){0}, graph, path, mode, error);
}

bool model_save(const Model *model, const Graph *graph, const char *path, SaveMode mode,
                Error *error) {
    Writer writer = {arena_beside(graph->arena), graph, mode, path_is_onnx_text(path), model};
    writer.proto = proto_new(&writer.arena, graph);
    writer.opset = OLDEST_FORM_OPSET;
    bool saved = write_model(&writer, path, error);
    arena_free(&writer.arena);
    return saved;
}
