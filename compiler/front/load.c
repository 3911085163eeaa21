/* Picks the front end for a workload. Every format but the kernel language and a language
 * model's config first becomes ONNX's messages, which the importer in onnx/ then turns into a
 * graph. */
#include "base/file.h"
#include "compiler/front/expression/builder.h"
#include "compiler/front/language/translator.h"
#include "compiler/front/llm/builder.h"
#include "compiler/front/text/parser.h"

#include <string.h>

Onnx__ModelProto *model_read(Arena *arena, const char *path, uint64_t *hash, Error *error) {
    Arena contents = arena_beside(arena);
    size_t bytes;
    const char *data = file_read(&contents, path, &bytes, error);
    Onnx__ModelProto *proto = NULL;
    if (data) {
        *hash = hash_bytes(0, data, bytes);
        if (path_is_onnx_text(path))
            proto = parse_model(arena, data, bytes, path, error);
        else if (!(proto = onnx_unpack(arena, &onnx__model_proto__descriptor, data, bytes, error)))
            error_format_place(error, "%s", path);
    }
    arena_free(&contents);
    return proto;
}

static const Onnx__ModelProto *find_messages(Importer *importer, const LoadOptions *options,
                                             Error *error) {
    Model *model = importer->model;
    if (options->message) {
        model->hash = options->message->hash;
        return options->message->proto;
    }
    if (options->path)
        return model_read(importer->arena, options->path, &model->hash, error);
    model->hash = hash_bytes(0, options->expression, strlen(options->expression));
    Exprs parsed = {0};
    if (!options->exprs && !exprs_parse(importer->arena, options->expression, &parsed, error))
        return NULL;
    return exprs_model(importer->arena, options->exprs ? options->exprs : &parsed,
                       &importer->literals);
}

static bool add_users_operators(Model *model, const LoadOptions *options, Error *error) {
    for (int i = 0; i < options->operators.count; i++)
        library_add_row(model->library, options->operators.items[i]);
    return !options->definitions || definitions_read(model->library, options->definitions, error);
}

Model *model_load(Arena *arena, const LoadOptions *options, Error *error) {
    Model *model = arena_new(arena, Model);
    model->graph = arena_new(arena, Graph);
    model->graph->arena = arena;
    model->workload = options->path ? options->path : options->expression;
    model->library = library_create(arena);
    model->rows = model->library->rows;
    Importer importer = {arena,         model,         model->graph,  model->library,
                         options->path, options->seed, options->chips};

    importer.trains = options->train.mode != TRAIN_OFF;
    bool is_kernel = options->path && path_has_suffix(options->path, ".vk");
    if (!import_check_training(options, error) ||
        (is_kernel && importer.trains &&
         !refuse(error, "%s: --train needs a model with weights, not a kernel", options->path)))
        return NULL;
    if (is_kernel)
        return vk_import_workload(&importer, options, error) ? model : NULL;
    const char *config = options->message ? NULL : llm_config_path(arena, options->path);
    if (config) {
        bool is_built = add_users_operators(model, options, error) &&
                        llm_import_workload(&importer, config, options, error);
        return is_built ? model : NULL;
    }
    if (options->page_size > 0 || options->sampling.kind != SAMPLING_NONE) {
        refuse(error, "%s: --%s needs a language model's config.json", model->workload,
               options->page_size > 0 ? "page-size" : "sampling");
        return NULL;
    }
    if (narrow_holder(options->narrow.cache)) {
        error_format(error, ERROR_INPUT,
                     "--kv-cache is for a language model's config; a graph has its own types");
        return NULL;
    }
    const Onnx__ModelProto *proto = find_messages(&importer, options, error);
    if (!proto)
        return NULL;
    for (size_t i = 0; i < proto->n_metadata_props; i++) {
        const Onnx__StringStringEntryProto *entry = proto->metadata_props[i];
        vec_push(arena, &model->metadata,
                 (MetadataEntry){or_empty(entry->key), or_empty(entry->value)});
    }
    for (size_t i = 0; i < proto->n_functions; i++)
        library_add_function(model->library, proto->functions[i]);
    if (!add_users_operators(model, options, error))
        return NULL;
    if (import_model(&importer, proto, options, error))
        return model;
    error_format_place(error, "%s", options->path || options->message ? model->workload : "-e");
    return NULL;
}

bool model_reference(Arena *arena, const Model *model, const Tensor *inputs, Tensor *outputs,
                     Error *error) {
    return model->kernel ? vk_evaluate(arena, model->kernel, inputs, outputs, error)
                         : reference_run(arena, model->graph, inputs, outputs, error);
}
