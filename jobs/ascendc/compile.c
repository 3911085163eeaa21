/* From a source to a program for each kind of core. A first pass of the preprocessor finds the
 * kernel, its parameters, its cores and its tiling struct. The second pass has the macros that
 * follow from those, and its text gets two more functions, which host.c calls. */
#include "jobs/ascendc/launch.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#define ON_BOTH (ON_CUBE_CORE | ON_VECTOR_CORE)

static const char *own_name(const char *name) {
    return strrchr(name, ':') ? strrchr(name, ':') + 1 : name;
}

static const Declared *find_kernel(Launch *launch, const Survey *survey) {
    const char *entry = launch->settings->entry;
    const char *wanted = entry ? arena_string(launch->arena, entry, strcspn(entry, "<")) : NULL;
    Text names = {launch->arena};
    VEC_EACH (const Declared, kernel, &survey->kernels) {
        if (wanted ? !strcmp(wanted, kernel->name) || !strcmp(wanted, own_name(kernel->name))
                   : survey->kernels.count == 1)
            return kernel;
        text_printf(&names, "%s%s", names.length > 0 ? ", " : "", kernel->name);
    }
    if (survey->kernels.count == 0)
        error_format(launch->error, ERROR_INPUT, "has no __global__ function");
    else if (wanted)
        error_format(launch->error, ERROR_INPUT, "has no kernel %.80s; it has %.900s", wanted,
                     text_string(&names));
    else
        error_format(launch->error, ERROR_INPUT, "has several kernels, so give --entry: %.900s",
                     text_string(&names));
    return NULL;
}

static bool mentions(const Survey *survey, const char *const *words) {
    for (; *words; words++) {
        if (survey_find(survey, 0, *words, true) >= 0)
            return true;
    }
    return false;
}

/* The kernel's stated type decides, or else which kinds of call the source has. */
static void choose_cores(Launch *launch, const Survey *vector, const Survey *cube,
                         const Declared *kernel) {
    static const char *const matmul_words[] = {"Matmul", "MatmulImpl", NULL};
    static const char *const cube_words[] = {"Mmad", "LoadData", "Fixpipe", NULL};
    static const char *const vector_words[] = {
        "VECIN", "VECOUT", "VECCALC", "is_vector_core", "only_serves_products", NULL};
    int64_t sharers = launch->builder.chip.vector_cores;
    launch->uses_matmul = mentions(cube, matmul_words) || mentions(vector, matmul_words);
    bool has_cube = launch->uses_matmul || mentions(cube, cube_words);
    bool has_vector = !has_cube || mentions(vector, vector_words);

    int stated = survey_find(vector, kernel->end, "KERNEL_TYPE_", false);
    if (stated < 0)
        stated = survey_find(vector, 0, "KERNEL_TYPE_", false);
    if (stated >= 0) {
        has_cube = !token_is(vector, stated, "KERNEL_TYPE_AIV_ONLY") &&
                   !token_is(vector, stated, "KERNEL_TYPE_MIX_AIV_1_0") &&
                   !token_is(vector, stated, "KERNEL_TYPE_MIX_VECTOR_CORE");
        has_vector = !token_is(vector, stated, "KERNEL_TYPE_AIC_ONLY") &&
                     !token_is(vector, stated, "KERNEL_TYPE_MIX_AIC_1_0");
    }
    bool has_one = !has_cube || token_is(vector, stated, "KERNEL_TYPE_MIX_AIC_1_1");
    launch->has_cube_core = has_cube || sharers == 0;
    launch->vector_cores = has_vector ? (int)min_i64(sharers, has_one ? 1 : sharers) : 0;
}

/* An element type as C++ and as the toolkit's DT_ constants name it. */
static void name_type(Arena *arena, DType type, const char **in_cpp, const char **constant) {
    static const struct {
        DType type;
        const char *in_cpp, *constant;
    } irregular[] = {
        {DTYPE_F16, "half", "float16"},  {DTYPE_F32, "float", "float"},
        {DTYPE_F64, "double", "double"}, {DTYPE_BF16, "bfloat16_t", "bf16"},
        {DTYPE_BOOL, "bool", "bool"},
    };
    *in_cpp = arena_printf(arena, "%s_t", dtype_name(type));
    *constant = dtype_name(type);
    for (int i = 0; i < COUNT_OF(irregular); i++) {
        if (irregular[i].type == type) {
            *in_cpp = irregular[i].in_cpp;
            *constant = irregular[i].constant;
        }
    }
}

static const char *in_capitals(Arena *arena, const char *text) {
    char *capitals = arena_printf(arena, "%s", text);
    for (char *c = capitals; *c; c++)
        *c = (char)toupper((unsigned char)*c);
    return capitals;
}

static void define_unless_given(Launch *launch, const char *stem, const char *name,
                                const char *value) {
    launch->prelude = arena_printf(launch->arena, "%s#ifndef %s%s\n#define %s%s %s\n#endif\n",
                                   launch->prelude, stem, name, stem, name, value);
}

/* DTYPE_X and ORIG_DTYPE_X give the element type of the parameter x. */
static void define_types(Launch *launch, const Parameter *parameters) {
    Arena *arena = launch->arena;
    for (int i = 0; i < launch->arguments.count; i++) {
        const KernelArgument *argument = &launch->arguments.items[i];
        if (argument->kind != ARGUMENT_TENSOR)
            continue;
        const char *name = in_capitals(arena, parameters[i].name);
        const char *in_cpp;
        const char *constant;
        name_type(arena, launch->builder.tensors.items[argument->tensor].type, &in_cpp, &constant);
        define_unless_given(launch, "DTYPE_", name, in_cpp);
        define_unless_given(launch, "ORIG_DTYPE_", name,
                            arena_printf(arena, "DT_%s", in_capitals(arena, constant)));
    }
}

static const char *literal(Arena *arena, long double value) {
    if (isinf(value))
        return value < 0 ? "-__builtin_infl()" : "__builtin_infl()";
    return arena_printf(arena, "%LaL", value);
}

static void write_preparation(const Launch *launch, Text *text) {
    text_printf(text, "extern \"C\" void vinci_prepare_kernel() {\n");
    VEC_EACH (const KernelArgument, argument, &launch->arguments) {
        if (argument->kind != ARGUMENT_TILING)
            continue;
        text_printf(text, "{ static %s data;\n", argument->tiling_type);
        VEC_EACH (const NamedNumber, field, &argument->fields)
            text_printf(text, "::vinci::set_field(data.%s, %s, \"the tiling field %s\");\n",
                        field->name, literal(launch->arena, field->value), field->name);
        text_printf(text, "vinci_give_tiling(%d, &data, sizeof data); }\n", argument->tensor);
    }
    text_printf(text, "}\n");
}

static void write_call(const Launch *launch, const char *callee, const Parameter *parameters,
                       Text *text) {
    text_printf(text, "extern \"C\" void vinci_run_kernel() {\n::vinci::core = {};\n::%s(", callee);
    for (int i = 0; i < launch->arguments.count; i++) {
        const KernelArgument *argument = &launch->arguments.items[i];
        text_printf(text, "%s::vinci::", i > 0 ? ", " : "");
        if (argument->kind == ARGUMENT_NUMBER)
            text_printf(text, "NumberArgument{%s, \"the parameter %s\"}",
                        literal(launch->arena, argument->number), parameters[i].name);
        else if (parameters[i].is_pointer)
            text_printf(text, "TensorArgument{%d}", argument->tensor);
        else
            text_printf(text, "read_tiling<%s>(vinci_slot(%d), ::vinci::Where(\"\", 0))",
                        argument->tiling_type, argument->tensor);
    }
    text_printf(text, ");\n}\n");
}

static bool build_for(Launch *launch, unsigned kind, const char *callee,
                      const Parameter *parameters) {
    Survey survey;
    if (!toolchain_preprocess(launch, kind, false, &survey))
        return false;
    survey_blank_extensions(&survey);
    Text text = {launch->arena};
    text_printf(&text, "%s\n# 1 \"%s\"\n", survey.text, toolchain_path(launch, "call"));
    write_preparation(launch, &text);
    write_call(launch, callee, parameters, &text);
    return toolchain_build(launch, kind, text_string(&text));
}

bool launch_compile(Launch *launch) {
    KernelBuilder *b = &launch->builder;
    bool is_coupled = b->chip.vector_cores == 0;
    Survey vector;
    if (!toolchain_preprocess(launch, is_coupled ? ON_BOTH : ON_VECTOR_CORE, true, &vector))
        return false;
    Survey cube = vector;
    if (!is_coupled && !toolchain_preprocess(launch, ON_CUBE_CORE, true, &cube))
        return false;
    const Declared *kernel = find_kernel(launch, &vector);
    if (!kernel)
        return false;
    b->name = own_name(kernel->name);
    const char *template_arguments = strchr(or_empty(launch->settings->entry), '<');
    if (kernel->is_template && !template_arguments)
        return error_set(launch->error, ERROR_INPUT,
                         "%s is a template, so give its arguments, as in --entry '%s<0>'", b->name,
                         b->name);
    Parameter *parameters;
    int count = survey_parameters(launch->arena, &vector, kernel, &parameters);
    const char *tiling;
    if (!arguments_match(launch, parameters, count) ||
        !arguments_take_dims(launch, parameters, count) ||
        !tiling_find_types(launch, &vector, &tiling))
        return false;
    if (tiling)
        vec_push(launch->arena, &launch->macros,
                 arena_printf(launch->arena, "VINCI_TILING=%s", tiling));
    define_types(launch, parameters);
    choose_cores(launch, &vector, &cube, kernel);
    if (launch->has_cube_core && launch->vector_cores > 0 && b->blocks > b->chip.core_count)
        return error_set(launch->error, ERROR_CAPACITY,
                         "a block of %s takes a cube core with its vector cores, so --blocks can "
                         "be at most %" PRId64 " on %s",
                         b->name, b->chip.core_count, b->chip.name);

    const char *callee =
        arena_printf(launch->arena, "%s%s", kernel->name, or_empty(template_arguments));
    if (is_coupled)
        return build_for(launch, ON_BOTH, callee, parameters);
    return (!launch->has_cube_core || build_for(launch, ON_CUBE_CORE, callee, parameters)) &&
           (launch->vector_cores == 0 || build_for(launch, ON_VECTOR_CORE, callee, parameters));
}
