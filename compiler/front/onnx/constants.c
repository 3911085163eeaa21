/* Turns initialisers and Constant nodes into recipes: data in memory, a range of a weight file, or
 * synthetic values if that file is absent. A model may name only files in its own folder. */
#include "compiler/front/onnx/importer.h"

#include "base/file.h"
#include "base/onnx/onnx.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* An external tensor below this size is read at once, since it may decide a shape. */
enum {
    EAGER_BYTES = 256
};

const char *import_folder(Arena *arena, const char *path) {
    const char *slash = strrchr(path, '/');
    return arena_string(arena, path, slash ? (size_t)(slash + 1 - path) : 0);
}

static bool is_within(Arena *arena, const char *real_path, const char *folder) {
    char real_folder[PATH_MAX];
    if (!realpath(arena_printf(arena, "%s.", folder), real_folder))
        return false;
    size_t length = strlen(real_folder);
    return strncmp(real_path, real_folder, length) == 0 &&
           (length == 1 || real_path[length] == '/');
}

/* Download caches keep a model and its weights as links into one other folder, so a weight file may
 * also lie in the folder that the model's own link leads to. */
static bool is_beside_model(Importer *importer, const char *real_path) {
    Arena *arena = importer->arena;
    char real_model[PATH_MAX];
    return is_within(arena, real_path, import_folder(arena, importer->path)) ||
           (realpath(importer->path, real_model) &&
            is_within(arena, real_path, import_folder(arena, real_model)));
}

bool import_find_file(Importer *importer, const char *location, ExternalFile *file, Error *error) {
    Arena *arena = importer->arena;
    if (!importer->path)
        return true;
    if (strcmp(location, ABSENT_LOCATION) == 0) {
        import_notice(importer, ABSENT_WEIGHTS_NOTICE);
        return true;
    }
    const char *path = arena_printf(arena, "%s%s", import_folder(arena, importer->path), location);
    vec_push(arena, &importer->model->weight_files, (WeightFile){path, file_stamp(path)});
    char real_path[PATH_MAX];
    struct stat status;
    if (!realpath(path, real_path) || stat(real_path, &status) != 0) {
        if (errno != ENOENT)
            return refuse(error, "%s: cannot read: %s", path, strerror(errno));
        import_notice(
            importer,
            arena_printf(arena, "the weight file %s is absent; seeded weights stand in", path));
        return true;
    }
    if (!is_beside_model(importer, real_path))
        return refuse(error, "%s is a link out of the model's folder", path);
    if (!S_ISREG(status.st_mode))
        return refuse(error, "%s is not a file", path);
    *file = (ExternalFile){arena_printf(arena, "%s", real_path), status.st_size};
    return true;
}

static Value *import_external(Importer *importer, const Onnx__TensorProto *proto, const char *name,
                              Error *error) {
    Arena *arena = importer->arena;
    Tensor tensor;
    OnnxExternal external;
    if (!onnx_tensor_header(proto, &tensor, error) ||
        !onnx_tensor_external(proto, &external, error))
        return NULL;
    ExternalFile *file = map_get(&importer->external_files, external.location);
    if (!file) {
        file = arena_new(arena, ExternalFile);
        if (!import_find_file(importer, external.location, file, error))
            return NULL;
        map_put(arena, &importer->external_files, external.location, file);
    }
    if (!file->path)
        return synthetic_weight(importer, name, &tensor);

    int64_t bytes = tensor_stored_bytes(&tensor);
    if (external.offset > file->bytes || bytes > file->bytes - external.offset) {
        refuse(error, "%s has %" PRId64 " bytes, too few for %" PRId64 " at offset %" PRId64,
               file->path, file->bytes, bytes, external.offset);
        return NULL;
    }
    Recipe *recipe = arena_new(arena, Recipe);
    *recipe = (Recipe){RECIPE_FILE, tensor.type, tensor.shape, .path = file->path, external.offset};
    if (bytes >= EAGER_BYTES)
        return graph_constant(importer->graph, name, recipe);
    if (!recipe_evaluate(arena, recipe, &tensor, error))
        return NULL;
    return graph_tensor(importer->graph, name, tensor);
}

Value *import_tensor(Importer *importer, const Onnx__TensorProto *proto, const char *name,
                     Error *error) {
    uintptr_t key = (uintptr_t)proto;
    Value *value = map_get_bytes(&importer->tensors, &key, sizeof key);
    Tensor tensor;
    if (value)
        return value;
    if (onnx_packed_type(proto->data_type))
        return import_packed_tensor(importer, proto, name, error);
    if (onnx_tensor_is_external(proto))
        value = import_external(importer, proto, name, error);
    else if (onnx_tensor_decode(importer->arena, proto, &tensor, error))
        value = graph_tensor(importer->graph, name, tensor);
    if (value)
        map_put_bytes(importer->arena, &importer->tensors, &key, sizeof key, value);
    else
        error_format_place(error, "tensor '%s'", name);
    return value;
}

Value *import_constant_node(Importer *importer, const Scope *scope, const Onnx__NodeProto *proto,
                            const char *name, Error *error) {
    const Onnx__AttributeProto *given =
        proto->n_attribute == 1 ? attribute_resolve(scope, proto->attribute[0]) : NULL;
    if (given && given->t)
        return import_tensor(importer, given->t, name, error);

    Node node = {0};
    node_set_row(&node, operator_row(OP_Constant));
    node_add_output(importer->graph, &node, name)->producer = NULL;
    if (!import_attributes(importer, scope, proto, node.row, &node.op.attrs, error) ||
        !node_validate(&node, error))
        return NULL;
    if (!given) {
        refuse(error, "it must have exactly one value");
        return NULL;
    }
    return graph_tensor(importer->graph, name, attr_as_tensor(&node.op.attrs.items[0]));
}

Value *constant_as(Graph *graph, const Value *known, DType type) {
    Tensor from = value_tensor(known);
    Tensor to = tensor_of_zeros(graph->arena, type, from.shape);
    for (int64_t i = 0; i < shape_elements(&from.shape); i++) {
        if (dtype_is_float(from.type))
            tensor_set(&to, i, tensor_get(&from, i));
        else
            tensor_set_int(&to, i, tensor_get_int(&from, i));
    }
    return graph_tensor(graph, known->name, to);
}

const Recipe *synthetic_recipe(Importer *importer, const Value *value, uint64_t salt) {
    Recipe *recipe = arena_new(importer->arena, Recipe);
    *recipe = (Recipe){RECIPE_SEED, value->type, value->shape};
    recipe->seed = hash_bytes(importer->seed, &salt, sizeof salt);
    map_put_bytes(importer->arena, &importer->unranged, &value->id, sizeof value->id, recipe);
    vec_push(importer->arena, &importer->synthetic_values, (Value *)value);
    return recipe;
}

Value *synthetic_weight(Importer *importer, const char *name, const Tensor *header) {
    Value *weight = graph_value(importer->graph, name, header->type, &header->shape);
    weight->constant = synthetic_recipe(importer, weight, hash_bytes(0, name, strlen(name)));
    importer->model->has_absent_weights = true;
    return weight;
}
