/* Gives each weight its recipe: a range of a .safetensors file, cast or decoded to float32, or
 * seeded values if there is no such file. Nothing is read here. */
#include "compiler/front/llm/builder.h"

#include "base/file.h"

#include <string.h>

#define DECODER_PREFIX "model."

const StoredTensor *llm_find_stored(const Llm *m, const char *name) {
    const StoredWeights *stored = &m->stored;
    bool is_in_decoder = text_starts_with(name, DECODER_PREFIX);
    return map_get(&stored->tensors,
                   arena_printf(m->arena, "%s%s",
                                is_in_decoder ? stored->prefix : stored->head_prefix,
                                name + (is_in_decoder ? strlen(DECODER_PREFIX) : 0)));
}

const Recipe *llm_require_stored(Llm *m, const char *name, DType type, const Shape *shape) {
    const StoredTensor *tensor = llm_find_stored(m, name);
    if (m->has_failed || (!tensor && !m->stored.is_complete))
        return NULL;
    if (tensor && shape_equal(&tensor->recipe.shape, shape) &&
        (type ? tensor->recipe.type == type : dtype_is_float(tensor->recipe.type)))
        return &tensor->recipe;
    m->has_failed = true;
    if (!tensor)
        refuse(m->error, "the .safetensors beside it have no tensor '%s'", name);
    else
        refuse(m->error, "tensor '%s' of %s is %s%s, but the config needs %s of the shape %s", name,
               tensor->recipe.path, tensor->type_name, shape_text(m->arena, &tensor->recipe.shape),
               type ? dtype_name(type) : "floats", shape_text(m->arena, shape));
    return NULL;
}

/* `floats` is NULL if seeded values must stand in, or after a failure. */
typedef struct {
    const Recipe *floats;
    RoundedWeights rounded; /* all zeros unless the files hold steps */
} Weight;

/* Timing needs no weight, so only a run with values is refused. */
static void pass_over_steps(Llm *m) {
    const char *method = m->config->quantisation.method;
    const char *cause =
        method ? arena_printf(m->arena, "Vinci cannot decode these weights of %s", method)
               : "the weights are quantised, but no quantization_config says how";
    if (!m->needs_values)
        import_notice(m->importer, arena_printf(m->arena, "%s; seeded ones stand in", cause));
    else if (!m->has_failed)
        m->has_failed = !error_set(m->error, ERROR_UNSUPPORTED,
                                   "%s, so the model can only be timed; it decodes those of fp8, "
                                   "compressed-tensors, gptq and awq",
                                   cause);
}

/* The tensor `part` of a module, or else the matrix that the module holds in steps. */
static Weight stored_weight(Llm *m, const char *module, const char *part, const Shape *shape) {
    const char *name = arena_printf(m->arena, "%s.%s", module, part);
    const StoredTensor *tensor = llm_find_stored(m, name);
    Weight weight = {0};
    if (shape->rank == 1 || (tensor ? llm_is_plain(tensor) : !m->stored.has_steps))
        weight.floats = llm_require_stored(m, name, DTYPE_NONE, shape);
    else if (shape->rank == 2 && m->config->quantisation.packing != PACKING_UNKNOWN)
        weight.floats = llm_decode(m, module, shape, &weight.rounded);
    else
        pass_over_steps(m);
    return weight;
}

static Value *make_weight(Llm *m, const char *name, const Weight *stored, const Shape *shape) {
    Importer *importer = m->importer;
    if (!m->has_failed && !shape_is_valid(shape))
        m->has_failed = !error_set(m->error, ERROR_CAPACITY, "'%s' has too many elements", name);
    if (m->has_failed)
        return llm_scalar(m, DTYPE_F32, 0);
    Value *weight = map_get(&importer->weight_named, name);
    if (weight)
        return weight;
    importer->model->parameters =
        saturating_sum(importer->model->parameters, shape_elements(shape));
    weight = stored->floats ? graph_constant(importer->graph, name,
                                             recipe_cast(m->arena, stored->floats, DTYPE_F32))
                            : synthetic_weight(importer, name, &(Tensor){DTYPE_F32, *shape});
    import_note_weight(importer, weight);
    /* What a quantised checkpoint left in floats stays so too. */
    if (stored->floats && m->stored.has_steps && m->keeps_rounding)
        import_keep_rounding(importer, weight, &stored->rounded);
    return weight;
}

/* Mixtral's checkpoints have their own names for the router and the experts. */
static const char *stored_module(const Llm *m, const char *module, const char *in_mixtral) {
    const char *stem = arena_printf(m->arena, "%sblock_sparse_moe.", m->layer);
    return m->stored.has_mixtral_names ? arena_printf(m->arena, "%s%s", stem, in_mixtral) : module;
}

Value *llm_weight(Llm *m, const char *name, Shape shape) {
    bool is_router = path_has_suffix(m->module, ".mlp.gate");
    Weight stored =
        stored_weight(m, is_router ? stored_module(m, m->module, "gate") : m->module, name, &shape);
    return make_weight(m, arena_printf(m->arena, "%s.%s", m->module, name), &stored, &shape);
}

/* ---- Experts. A checkpoint has a matrix for each, or else a stack of them all. ---- */

static const struct {
    const char *name, *in_mixtral, *in_stack;
} expert_matrices[] = {
    [EXPERT_GATE] = {"gate_proj", "w1", "gate_up_proj"},
    [EXPERT_UP] = {"up_proj", "w3", "gate_up_proj"},
    [EXPERT_DOWN] = {"down_proj", "w2", "down_proj"},
};

/* The stack of gates and the stack of ups are stored as one, with the gate's rows first. */
static Weight take_from_stack(Llm *m, const char *module, ExpertMatrix matrix, Shape shape) {
    int64_t rows = shape.dim[1];
    shape.dim[1] *= matrix == EXPERT_DOWN ? 1 : 2;
    Weight weight = stored_weight(m, module, expert_matrices[matrix].in_stack, &shape);
    if (weight.floats)
        weight.floats =
            recipe_slice(m->arena, weight.floats, 1, matrix == EXPERT_UP ? rows : 0, rows);
    return weight;
}

enum {
    WEIGHT_RECIPES = 4
};

/* The recipes of a weight that have a row for each of its rows. */
static const Recipe **recipe_of(Weight *weight, int which) {
    const Recipe **all[WEIGHT_RECIPES] = {&weight->floats, &weight->rounded.steps,
                                          &weight->rounded.scales, &weight->rounded.zero_points};
    return all[which];
}

/* NULL unless each expert has this recipe, in one form. */
static const Recipe *stack_recipes(Arena *arena, Weight *experts, int count, int which) {
    const Recipe **parts = arena_array(arena, const Recipe *, count);
    const Recipe *first = *recipe_of(experts, which);
    for (int i = 0; i < count; i++) {
        const Recipe *part = *recipe_of(&experts[i], which);
        if (!first || !part || !shape_equal(&part->shape, &first->shape))
            return NULL;
        parts[i] = recipe_cast(arena, part, first->type);
    }
    return recipe_split_axis(arena, recipe_concat(arena, parts, count, 0), 0, first->shape.dim[0]);
}

static bool are_rounded_alike(const RoundedWeights *a, const RoundedWeights *b) {
    return a->steps && b->steps && a->steps->type == b->steps->type &&
           a->scales->type == b->scales->type && a->group == b->group &&
           a->has_4_bits == b->has_4_bits && !a->zero_points == !b->zero_points && !b->order;
}

static Weight stack_experts(Llm *m, const char *module, ExpertMatrix matrix, Shape shape) {
    Arena *arena = m->arena;
    int count = (int)shape.dim[0];
    Weight *experts = arena_array(arena, Weight, count);
    bool shares_rounding = true;
    for (int i = 0; i < count; i++) {
        const char *name = stored_module(
            m, arena_printf(arena, "%s.%d.%s", module, i, expert_matrices[matrix].name),
            arena_printf(arena, "experts.%d.%s", i, expert_matrices[matrix].in_mixtral));
        experts[i] = stored_weight(m, name, "weight", &LLM_SHAPE(shape.dim[1], shape.dim[2]));
        if (!experts[i].floats)
            return (Weight){0};
        shares_rounding &= are_rounded_alike(&experts->rounded, &experts[i].rounded);
    }
    if (experts->rounded.steps && !shares_rounding && m->keeps_rounding)
        import_notice(m->importer, "experts that each group their weights in their own way are "
                                   "kept as floats; --weights rounds them afresh");
    Weight stack = shares_rounding ? *experts : (Weight){0};
    for (int which = 0; which < (shares_rounding ? WEIGHT_RECIPES : 1); which++)
        *recipe_of(&stack, which) = stack_recipes(arena, experts, count, which);
    return stack;
}

Value *llm_expert_weights(Llm *m, ExpertMatrix matrix, int64_t rows, int64_t columns) {
    Arena *arena = m->arena;
    const char *module = arena_printf(arena, "%smlp.experts", m->layer);
    const char *stack = arena_printf(arena, "%s.%s", module, expert_matrices[matrix].in_stack);
    int64_t count = m->config->experts.count;
    Weight weight = (llm_find_stored(m, stack) ? take_from_stack : stack_experts)(
        m, module, matrix, LLM_SHAPE(count, columns, rows));
    for (int which = 0; which < WEIGHT_RECIPES; which++) {
        const Recipe **recipe = recipe_of(&weight, which);
        *recipe = *recipe ? recipe_transpose(arena, *recipe, (int[]){0, 2, 1}) : NULL;
    }
    llm_enter(m, arena_printf(arena, "mlp.experts.%s", expert_matrices[matrix].name));
    return make_weight(m, arena_printf(arena, "%s.weight", m->module), &weight,
                       &LLM_SHAPE(count, rows, columns));
}
