/* The values of --arg: tensors, tiling data and numbers. */
#include "base/files/tensor_file.h"
#include "configs/quantity.h"
#include "jobs/ascendc/ascendc.h"
#include "jobs/ascendc/launch.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

bool text_has_name(const char *text, const char *name) {
    size_t length = strlen(name);
    for (const char *at = text; length > 0 && (at = strstr(at, name)); at++) {
        if ((at == text || !text_is_name_part(at[-1])) && !text_is_name_part(at[length]))
            return true;
    }
    return false;
}

static bool parse_number(const char *text, long double *number, Error *error) {
    char *end;
    *number = strtold(text, &end);
    if (strcmp(text, "true") == 0 || strcmp(text, "false") == 0) {
        *number = text[0] == 't';
        return true;
    }
    return (end > text && !*end && !isnan(*number)) ||
           error_set(error, ERROR_INPUT, "'%.80s' is not a number", text);
}

/* The items between commas, without the spaces around them. */
static Strings split(Arena *arena, const char *text, size_t length) {
    Strings items = {0};
    char *rest = arena_string(arena, text, length);
    for (char *item; (item = strsep(&rest, ","));) {
        const char *trimmed = text_trimmed(arena, item, strlen(item));
        if (trimmed[0])
            vec_push(arena, &items, trimmed);
    }
    return items;
}

/* "=1,2,3" after a shape. A single value fills the tensor. */
static bool parse_values(Launch *launch, const char *text, BuilderTensor *tensor) {
    Strings items = split(launch->arena, text, strlen(text));
    int64_t count = shape_elements(&tensor->shape);
    if (items.count != count && items.count != 1)
        return error_set(launch->error, ERROR_INPUT, "%d values are given for %" PRId64 " elements",
                         items.count, count);
    Tensor values;
    if (!tensor_create(launch->kept, tensor->type, &tensor->shape, &values, launch->error))
        return false;
    long double number = 0;
    for (int64_t i = 0; i < count; i++) {
        if (i < items.count && !parse_number(items.items[i], &number, launch->error))
            return false;
        bool fits = number >= dtype_lowest(tensor->type) && number <= dtype_largest(tensor->type);
        if (dtype_is_float(tensor->type))
            tensor_set(&values, i, (double)number);
        else if (fits && number == floorl(number) && number < 0x1p63L)
            tensor_set_int(&values, i, (int64_t)number);
        else
            return error_set(launch->error, ERROR_INPUT, "%s cannot hold %Lg",
                             dtype_name(tensor->type), number);
    }
    tensor->recipe = recipe_of_tensor(launch->kept, &values);
    return true;
}

static bool parse_shape(Launch *launch, const char *text, BuilderTensor *tensor) {
    Error *error = launch->error;
    const char *open = strchr(text, '[');
    const char *close = open ? strchr(open, ']') : NULL;
    bool has_values = close && close[1] == '=' && tensor->role == TENSOR_INPUT;
    if (!close || (close[1] && !has_values))
        return error_set(error, ERROR_INPUT, "expected a type and a shape, as in float16[8,2048]%s",
                         tensor->role == TENSOR_INPUT ? ", or a file" : "");
    const char *name = text_trimmed(launch->arena, text, (size_t)(open - text));
    tensor->type = dtype_from_name(strcmp(name, "half") == 0 ? "float16" : name);
    if (!tensor->type)
        return error_set(error, ERROR_INPUT, "there is no type '%.80s'", name);
    Strings extents = split(launch->arena, open + 1, (size_t)(close - open - 1));
    if (extents.count > MAX_RANK)
        return error_set(error, ERROR_CAPACITY, "a tensor has at most %d axes", MAX_RANK);
    tensor->shape.rank = extents.count;
    for (int i = 0; i < extents.count; i++) {
        char *end;
        tensor->shape.dim[i] = strtoll(extents.items[i], &end, 10);
        if (*end)
            return error_set(error, ERROR_INPUT, "'%.80s' is not an extent", extents.items[i]);
    }
    if (!shape_is_valid(&tensor->shape))
        return error_set(error, ERROR_INPUT, "the shape is not valid");
    return !has_values || parse_values(launch, close + 2, tensor);
}

static bool parse_input(Launch *launch, const char *text, const GivenInputs *given, int position,
                        BuilderTensor *tensor) {
    if (strchr(text, '[') && !path_is_file(text)) {
        if (!parse_shape(launch, text, tensor))
            return false;
    } else {
        Tensor values;
        if (!tensor_file_read(launch->kept, text, &values, launch->error))
            return false;
        tensor->type = values.type;
        tensor->shape = values.shape;
        tensor->recipe = recipe_of_tensor(launch->kept, &values);
    }
    VEC_EACH (const GivenInput, input, given) {
        if (input->name ? strcmp(input->name, tensor->name) != 0 : input->position != position)
            continue;
        const Tensor *values = tensors_adapt(launch->kept, &input->tensor, tensor->name,
                                             tensor->type, &tensor->shape, launch->error);
        if (!values)
            return false;
        tensor->recipe = recipe_of_tensor(launch->kept, values);
    }
    if (!tensor->recipe)
        tensor->recipe = builder_stand_in(
            launch->kept, tensor,
            hash_bytes((uint64_t)launch->settings->seed, &position, sizeof position));
    return true;
}

static bool parse_workspace(Launch *launch, const char *text, BuilderTensor *tensor) {
    double bytes;
    if (!quantity_parse(UNIT_SIZE, text, &bytes, launch->error))
        return false;
    tensor->type = DTYPE_U8;
    tensor->shape = (Shape){1, {(int64_t)fmin(bytes, (double)GM_ADDRESS_LIMIT)}};
    return bytes >= 0 || error_set(launch->error, ERROR_INPUT, "a size cannot be negative");
}

static bool parse_fields(Launch *launch, const char *text, KernelArgument *argument) {
    Strings items = split(launch->arena, text, strlen(text));
    for (int i = 0; i < items.count; i++) {
        const char *item = items.items[i];
        const char *equals = strchr(item, '=');
        NamedNumber field = {text_trimmed(launch->arena, item, strcspn(item, "="))};
        bool is_name = equals && text_is_name_part(field.name[0]);
        for (const char *c = field.name; *c; c++)
            is_name &= text_is_name_part(*c) || strchr(".[]", *c);
        if (!is_name)
            return error_set(launch->error, ERROR_INPUT, "expected FIELD=VALUE, not '%.80s'", item);
        if (!parse_number(equals + 1 + strspn(equals + 1, " "), &field.value, launch->error))
            return false;
        vec_push(launch->arena, &argument->fields, field);
    }
    return true;
}

static int count_tensors(const KernelBuilder *b, TensorRole role) {
    int count = 0;
    VEC_EACH (const BuilderTensor, tensor, &b->tensors)
        count += tensor->role == role || (role == TENSOR_OUTPUT && tensor->result_name);
    return count;
}

static const char *next_name(const Launch *launch, TensorRole role) {
    static const char *const stems[] = {[TENSOR_INPUT] = "x",
                                        [TENSOR_OUTPUT] = "y",
                                        [TENSOR_CONSTANT] = "tiling",
                                        [TENSOR_TEMPORARY] = "workspace"};
    return arena_printf(launch->kept, "%s%d", stems[role], count_tensors(&launch->builder, role));
}

static bool parse_argument(Launch *launch, const GivenInputs *given, KernelArgument *argument) {
    KernelBuilder *b = &launch->builder;
    const char *text = argument->text;
    const char *rest = text + strcspn(text, ":");
    rest += *rest == ':';
    bool is_result_too = text_starts_with(text, "inout:");
    BuilderTensor tensor = {.result_name = is_result_too ? next_name(launch, TENSOR_OUTPUT) : NULL};
    bool is_parsed;
    if (text_starts_with(text, "in:") || is_result_too) {
        tensor.name = next_name(launch, tensor.role = TENSOR_INPUT);
        is_parsed = parse_input(launch, rest, given, count_tensors(b, TENSOR_INPUT), &tensor);
    } else if (text_starts_with(text, "out:")) {
        tensor.name = next_name(launch, tensor.role = TENSOR_OUTPUT);
        is_parsed = parse_shape(launch, rest, &tensor);
    } else if (text_starts_with(text, "workspace:")) {
        tensor.name = next_name(launch, tensor.role = TENSOR_TEMPORARY);
        launch->workspace = b->tensors.count;
        is_parsed = parse_workspace(launch, rest, &tensor);
    } else if (text_starts_with(text, "tiling:")) {
        /* Only the compiled kernel knows its size and its bytes. */
        tensor =
            (BuilderTensor){next_name(launch, TENSOR_CONSTANT), NULL, TENSOR_CONSTANT, DTYPE_U8};
        argument->kind = ARGUMENT_TILING;
        is_parsed = parse_fields(launch, rest, argument);
    } else {
        argument->kind = ARGUMENT_NUMBER;
        return parse_number(text, &argument->number, launch->error) ||
               error_set(launch->error, ERROR_INPUT,
                         "expected in:, out:, inout:, workspace:, tiling: or a number");
    }
    if (is_parsed && builder_data_bytes(&tensor) > b->chip.dram_size)
        return error_set(launch->error, ERROR_CAPACITY, "it is larger than the DRAM of %s",
                         b->chip.name);
    return is_parsed && (argument->tensor = builder_add_tensor(b, tensor, launch->error)) >= 0;
}

bool arguments_parse(Launch *launch, const GivenInputs *given) {
    const Strings *texts = &launch->settings->kernel_arguments;
    for (int i = 0; i < texts->count; i++) {
        KernelArgument argument = {.text = texts->items[i]};
        if (!parse_argument(launch, given, &argument))
            return error_at(launch->error, "--arg '%.80s'", argument.text);
        vec_push(launch->arena, &launch->arguments, argument);
    }
    vec_append(launch->arena, &launch->macros, &launch->settings->macros);
    return true;
}

bool arguments_match(Launch *launch, const Parameter *parameters, int count) {
    Text names = {launch->arena};
    for (int i = 0; i < count; i++)
        text_printf(&names, "%s%s", i > 0 ? ", " : "", parameters[i].name);
    if (count != launch->arguments.count)
        return error_set(launch->error, ERROR_INPUT,
                         "%s(%.600s) takes %d arguments, but --arg gives %d", launch->builder.name,
                         text_string(&names), count, launch->arguments.count);
    for (int i = 0; i < count; i++) {
        const KernelArgument *argument = &launch->arguments.items[i];
        bool is_number = argument->kind == ARGUMENT_NUMBER;
        if (parameters[i].is_pointer ? is_number && argument->number != 0
                                     : argument->kind == ARGUMENT_TENSOR)
            return error_set(launch->error, ERROR_INPUT,
                             "the parameter %s is %sa pointer, so --arg '%.80s' does not suit it",
                             parameters[i].name, is_number ? "" : "not ", argument->text);
    }
    return true;
}

/* A field of a nested struct also goes by its own name alone. */
static bool set_number(Launch *launch, const Parameter *parameters, int count, NamedNumber dim) {
    bool is_set = false;
    for (int i = 0; i < launch->arguments.count; i++) {
        KernelArgument *argument = &launch->arguments.items[i];
        VEC_EACH (NamedNumber, field, &argument->fields) {
            const char *dot = strrchr(field->name, '.');
            if (strcmp(field->name, dim.name) != 0 && (!dot || strcmp(dot + 1, dim.name) != 0))
                continue;
            field->value = dim.value;
            is_set = true;
        }
        if (argument->kind == ARGUMENT_NUMBER && i < count &&
            strcmp(parameters[i].name, dim.name) == 0) {
            argument->number = dim.value;
            is_set = true;
        }
    }
    return is_set;
}

/* Replaces the value that -D has given, if any. */
static void set_macro(Launch *launch, const char *name, const char *definition) {
    size_t length = strlen(name);
    for (int i = 0; i < launch->macros.count; i++) {
        const char *macro = launch->macros.items[i];
        if (strcspn(macro, "=") == length && strncmp(macro, name, length) == 0) {
            launch->macros.items[i] = definition;
            return;
        }
    }
    vec_push(launch->arena, &launch->macros, definition);
}

bool arguments_take_dims(Launch *launch, const Parameter *parameters, int count) {
    const Settings *settings = launch->settings;
    for (int i = 0; i < settings->dims.count; i++) {
        const char *text = settings->dims.items[i];
        size_t length = strcspn(text, "=");
        NamedNumber dim = {arena_string(launch->arena, text, length)};
        if (!parse_number(text + length + (text[length] == '='), &dim.value, launch->error))
            return error_at(launch->error, "--dim %.80s", text);
        if (set_number(launch, parameters, count, dim))
            continue;
        if (ascendc_has_key(launch->arena, settings, launch->path, dim.name))
            set_macro(launch, dim.name, text);
        else if (!settings->ignores_unknown_dims && !settings->against.path &&
                 !settings->against.expression)
            return error_set(launch->error, ERROR_INPUT,
                             "has no tiling field, parameter or macro called '%.80s'", dim.name);
    }
    return true;
}
