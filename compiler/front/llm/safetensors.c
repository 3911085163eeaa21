/* Finds the .safetensors files beside a config, and reads their headers. A file has the length of
 * its header in 8 bytes, then the header, which is JSON, and then the tensors' bytes. Shards are
 * listed by an index. */
#include "compiler/front/llm/builder.h"

#include "base/file.h"

#include <dirent.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define SINGLE_FILE "model.safetensors"
#define INDEX_FILE "model.safetensors.index.json"
#define EMBEDDING "embed_tokens.weight"

enum {
    LENGTH_BYTES = 8,
    MOST_HEADER_BYTES = 100 * 1000 * 1000, /* the format's own limit */
};

typedef struct {
    Importer *importer;
    StoredWeights *stored;
    const char *folder; /* with its last slash, or empty */
    Error *error;
} Finder;

/* Gives NULL with an error if the file is too short. */
static const char *read_range(const Finder *f, const char *path, int64_t offset, int64_t bytes) {
    Recipe range = {RECIPE_FILE, DTYPE_U8, {1, {bytes}}, .path = path, offset};
    Tensor tensor;
    return recipe_evaluate(f->importer->arena, &range, &tensor, f->error) ? tensor.data : NULL;
}

/* The format's names are our short ones, but for an underscore: "F8_E4M3". */
static DType type_named(Arena *arena, const char *name) {
    if (text_starts_with(name, "F8_"))
        name = arena_printf(arena, "F8%s", name + strlen("F8_"));
    for (DType type = DTYPE_NONE; type < DTYPE_LIMIT; type++) {
        if (dtype_bytes(type) > 0 && strcasecmp(name, dtype_short_name(type)) == 0)
            return type;
    }
    return DTYPE_NONE;
}

bool llm_is_plain(const StoredTensor *tensor) {
    return dtype_is_float(tensor->recipe.type) && dtype_bytes(tensor->recipe.type) > 1;
}

/* A model with pictures nests its decoder and its head, under prefixes that vary. */
static void note_name(Arena *arena, StoredWeights *stored, const char *name) {
    if (path_has_suffix(name, EMBEDDING) && !strstr(name, "layers."))
        stored->prefix = arena_string(arena, name, strlen(name) - strlen(EMBEDDING));
    const char *head = strstr(name, "lm_head.");
    if (head)
        stored->head_prefix = arena_string(arena, name, (size_t)(head - name));
    stored->has_mixtral_names |= strstr(name, ".block_sparse_moe.") != NULL;
}

/* The data are the part of the file that follows the header. */
static bool add_tensor(const Finder *f, const char *name, const json_t *entry, const char *path,
                       int64_t data_start, int64_t data_bytes) {
    Arena *arena = f->importer->arena;
    const char *type_name;
    const json_t *extents;
    json_int_t start;
    json_int_t end;
    if (json_unpack((json_t *)entry, "{s:s, s:o, s:[II]}", "dtype", &type_name, "shape", &extents,
                    "data_offsets", &start, &end) != 0 ||
        !json_is_array(extents) || json_array_size(extents) > MAX_RANK)
        return refuse(f->error, "its entry is malformed");
    Shape shape = {(int)json_array_size(extents)};
    for (int axis = 0; axis < shape.rank; axis++) {
        const json_t *extent = json_array_get(extents, (size_t)axis);
        shape.dim[axis] = json_is_integer(extent) ? json_integer_value(extent) : -1;
    }
    if (start < 0 || end < start || end > data_bytes)
        return refuse(f->error, "it lies outside the file, which may be truncated");
    DType type = type_named(arena, type_name);
    if (!shape_is_valid(&shape) ||
        (type != DTYPE_NONE && shape_elements(&shape) * dtype_bytes(type) != end - start))
        return refuse(f->error, "its shape and its bytes disagree");

    StoredTensor *tensor = arena_new(arena, StoredTensor);
    tensor->recipe = (Recipe){RECIPE_FILE, type, shape, .path = path, data_start + start};
    tensor->type_name = arena_printf(arena, "%.20s", type_name);
    map_put(arena, &f->stored->tensors, name, tensor);
    note_name(arena, f->stored, name);
    f->stored->has_steps |= !llm_is_plain(tensor) && shape.rank >= 2 && strstr(name, "layers.");
    return true;
}

static bool read_header(const Finder *f, const ExternalFile *file) {
    const char *start =
        file->bytes < LENGTH_BYTES ? NULL : read_range(f, file->path, 0, LENGTH_BYTES);
    /* A clone without Git LFS has a short text in place of each large file. */
    if (start && memcmp(start, "version ", LENGTH_BYTES) == 0) {
        import_notice(f->importer,
                      "the .safetensors are only Git LFS pointers; seeded weights stand in");
        f->stored->is_complete = false;
        return true;
    }
    uint64_t length = 0;
    if (start)
        memcpy(&length, start, LENGTH_BYTES);
    if (length == 0 || length > MOST_HEADER_BYTES || (int64_t)length > file->bytes - LENGTH_BYTES)
        return refuse(f->error, "%s: is truncated, or is not a .safetensors file", file->path);
    const char *text = read_range(f, file->path, LENGTH_BYTES, (int64_t)length);
    json_t *header = text ? llm_parse_json(file->path, text, length, f->error) : NULL;
    int64_t data_start = LENGTH_BYTES + (int64_t)length;
    bool is_read = header != NULL;
    const char *name;
    const json_t *entry;
    json_object_foreach(header, name, entry) {
        if (is_read && strcmp(name, "__metadata__") != 0)
            is_read =
                add_tensor(f, name, entry, file->path, data_start, file->bytes - data_start) ||
                error_at(f->error, "%s: tensor '%.200s'", file->path, name);
    }
    json_decref(header);
    return is_read;
}

static bool add_file(const Finder *f, const char *location) {
    ExternalFile file = {0};
    if (!import_find_file(f->importer, location, &file, f->error))
        return false;
    if (!file.path)
        f->stored->is_complete = false;
    return !file.path || read_header(f, &file);
}

/* Whether a file of the folder exists. A compiled program is stale once that changes. */
static bool watch(const Finder *f, const char *name) {
    Arena *arena = f->importer->arena;
    const char *path = arena_printf(arena, "%s%s", f->folder, name);
    vec_push(arena, &f->importer->model->weight_files, (WeightFile){path, file_stamp(path)});
    return access(path, F_OK) == 0;
}

static bool list_shards(const Finder *f, Strings *names) {
    Arena *arena = f->importer->arena;
    const char *path = arena_printf(arena, "%s" INDEX_FILE, f->folder);
    size_t bytes;
    const char *text = file_read(arena, path, &bytes, f->error);
    json_t *index = text ? llm_parse_json(path, text, bytes, f->error) : NULL;
    if (!index)
        return false;
    Map listed = {0};
    bool is_valid = json_object_size(json_object_get(index, "weight_map")) > 0;
    const char *tensor;
    const json_t *shard;
    json_object_foreach(json_object_get(index, "weight_map"), tensor, shard) {
        const char *name = or_empty(json_string_value(shard));
        is_valid &= name[0] && name[0] != '/' && !strstr(name, "../");
        if (!map_get(&listed, name))
            vec_push(arena, names, arena_printf(arena, "%s", name));
        map_put(arena, &listed, name, names);
    }
    json_decref(index);
    return is_valid ||
           refuse(f->error, "%s: its weight_map must name files within the model's folder", path);
}

/* Without the usual names, every such file of the folder is taken. */
static void list_folder(const Finder *f, Strings *names) {
    Arena *arena = f->importer->arena;
    watch(f, ".");
    struct dirent **entries;
    int count = scandir(arena_printf(arena, "%s.", f->folder), &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        if (name[0] != '.' && path_has_suffix(name, ".safetensors"))
            vec_push(arena, names, arena_printf(arena, "%s", name));
        free(entries[i]);
    }
    if (count >= 0)
        free((void *)entries);
}

bool llm_find_weights(Importer *importer, StoredWeights *stored, Error *error) {
    Finder f = {importer, stored, import_folder(importer->arena, importer->path), error};
    Strings names = {0};
    if (watch(&f, SINGLE_FILE))
        vec_push(importer->arena, &names, SINGLE_FILE);
    else if (!watch(&f, INDEX_FILE))
        list_folder(&f, &names);
    else if (!list_shards(&f, &names))
        return false;
    *stored =
        (StoredWeights){.prefix = "model.", .head_prefix = "", .is_complete = names.count > 0};
    if (names.count == 0)
        import_notice(importer, "no .safetensors lie beside the config; seeded weights stand in");
    for (int i = 0; i < names.count; i++) {
        if (!add_file(&f, names.items[i]))
            return false;
    }
    return true;
}
