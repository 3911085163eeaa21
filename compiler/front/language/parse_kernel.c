/* A kernel's declarations and its compute part, by recursive descent. Once the stages are read, it
 * checks that every output is computed and every temporary is used. */
#include "compiler/front/language/syntax.h"

#include <string.h>

enum {
    MOST_SYMBOLS = 4096
};

static const char *const role_names[] = {
    [VK_SIZE] = "size",   [VK_PARAM] = "param", [VK_TYPE] = "type",
    [VK_INPUT] = "input", [VK_CONST] = "const", [VK_OUTPUT] = "output",
};

static VkSymbol *new_symbol(VkParser *p, VkRole role, const char *name, Location at) {
    VkSymbol *symbol = arena_new(p->arena, VkSymbol);
    *symbol = (VkSymbol){role, name, at};
    return symbol;
}

static void define(VkParser *p, VkSymbol *symbol) {
    VkKernel *kernel = p->kernel;
    const char *name = symbol->name;
    if (map_get(&kernel->symbol_named, name))
        scan_fail_at(p->scan, symbol->at, "'%s' is defined twice", name);
    if (vk_function(name) || vk_reduction(name) || dtype_from_name(name) != DTYPE_NONE ||
        strcmp(name, "inf") == 0)
        scan_fail_at(p->scan, symbol->at, "'%s' is a word of the language; choose another name",
                     name);
    if (kernel->symbols.count == MOST_SYMBOLS)
        scan_fail_at(p->scan, symbol->at, "a kernel has at most %d names", MOST_SYMBOLS);
    symbol->id = kernel->symbols.count;
    vec_push(p->arena, &kernel->symbols, symbol);
    map_put(p->arena, &kernel->symbol_named, name, symbol);
}

static VkType parse_element_type(VkParser *p) {
    Location at = scan_here(p->scan);
    const char *name = scan_word(p->scan, "a name");
    VkType type;
    if (!vk_find_type(p, name, &type))
        scan_fail_at(p->scan, at, "'%s' is not an element type, such as float16", name);
    return type;
}

static void parse_tensor_form(VkParser *p, VkSymbol *tensor) {
    scan_expect(p->scan, ':');
    tensor->type = parse_element_type(p);
    if (scan_peek(p->scan) != '[')
        return;
    while (scan_list_has(p->scan, "[]", tensor->rank)) {
        if (tensor->rank == MAX_RANK)
            scan_fail_at(p->scan, scan_here(p->scan), "a tensor has at most %d axes", MAX_RANK);
        else
            tensor->dims[tensor->rank++] = vk_parse_constant(p);
    }
}

/* "size M, N = 64" */
static void parse_declarations(VkParser *p) {
    VkRole role = 0;
    while (role < VK_TEMPORARY && !scan_accept_keyword(p->scan, role_names[role]))
        role++;
    if (role == VK_TEMPORARY)
        scan_expected(p->scan, "size, param, type, input, const, output or compute");
    do {
        Location at = scan_here(p->scan);
        VkSymbol *symbol = new_symbol(p, role, scan_word(p->scan, "a name"), at);
        if (role >= VK_INPUT)
            parse_tensor_form(p, symbol);
        else if (role == VK_TYPE && scan_accept(p->scan, '='))
            symbol->type = parse_element_type(p);
        else if (scan_accept(p->scan, '='))
            symbol->default_value = vk_parse_constant(p);
        define(p, symbol);
    } while (scan_accept(p->scan, ','));
    scan_accept(p->scan, ';');
}

static VkSymbol *parse_target(VkParser *p) {
    Location at = scan_here(p->scan);
    const char *name = scan_word(p->scan, "a name");
    VkSymbol *tensor = map_get(&p->kernel->symbol_named, name);
    if (!tensor) {
        tensor = new_symbol(p, VK_TEMPORARY, name, at);
        define(p, tensor);
    } else if (tensor->stage) {
        scan_fail_at(p->scan, at, "'%s' is computed twice; give each stage a name of its own",
                     name);
    } else if (tensor->role != VK_OUTPUT)
        scan_fail_at(p->scan, at, "'%s' is declared with '%s', so it cannot be computed", name,
                     role_names[tensor->role]);
    return tensor;
}

static void parse_stage(VkParser *p) {
    VkStage *stage = p->stage = arena_new(p->arena, VkStage);
    stage->at = scan_here(p->scan);
    p->in_scope = 0;
    VkSymbol *tensor = parse_target(p);
    if (scan_peek(p->scan) == '[')
        vk_parse_indices(p);
    int rank = stage->indices.count;
    if (rank > MAX_RANK)
        scan_fail_at(p->scan, stage->at, "a tensor has at most %d axes", MAX_RANK);
    if (tensor->role == VK_OUTPUT && rank != tensor->rank)
        scan_fail_at(p->scan, stage->at, "'%s' is declared with %d axes, not %d", tensor->name,
                     tensor->rank, rank);
    if (strncmp(scan_here(p->scan), "+=", 2) == 0)
        scan_fail_at(p->scan, scan_here(p->scan),
                     "a stage cannot add to itself; write = sum[k](...)");
    scan_expect(p->scan, '=');
    stage->tensor = tensor;
    tensor->rank = rank;
    stage->value = vk_parse_expression(p);
    tensor->stage = stage;
    vec_push(p->arena, &p->kernel->stages, stage);
    p->stage = NULL;
}

static void parse_compute(VkParser *p) {
    scan_expect(p->scan, '{');
    while (scan_block_continues(p->scan, '}')) {
        if (!scan_sees_word(p->scan))
            scan_expected(p->scan, "a stage such as y[i] = x[i], or '}'");
        parse_stage(p);
        scan_accept(p->scan, ';');
    }
}

static void check_uses(VkParser *p) {
    bool has_output = false;
    FOR_EACH_ITEM (symbol, &p->kernel->symbols) {
        has_output |= symbol->role == VK_OUTPUT;
        if (symbol->role == VK_OUTPUT && !symbol->stage)
            scan_fail_at(p->scan, symbol->at, "nothing computes the output '%s'", symbol->name);
    }
    for (int i = 0; i < p->kernel->stages.count; i++) {
        const VkSymbol *tensor = p->kernel->stages.items[i]->tensor;
        if (tensor->role == VK_TEMPORARY && !tensor->is_read)
            scan_fail_at(p->scan, tensor->at,
                         "nothing reads '%s', and it is not declared as an output", tensor->name);
    }
    if (!has_output)
        scan_fail_at(p->scan, p->kernel->at, "the kernel has no output");
}

VkKernel *vk_parse_kernel(Scanner *scan) {
    VkKernel *kernel = arena_new(scan->arena, VkKernel);
    *kernel = (VkKernel){*scan, scan_here(scan), proto_new(scan->arena, node)};
    VkParser p = {scan, scan->arena, kernel};
    parse_operator_name(scan, kernel->name);
    scan_expect(scan, '{');
    while (!scan->failed && !scan_accept_keyword(scan, "compute"))
        parse_declarations(&p);
    parse_compute(&p);
    check_uses(&p);
    while (scan_block_continues(scan, '}')) {
        if (scan_accept_keyword(scan, "schedule"))
            vk_parse_schedule(&p);
        else
            scan_expected(scan, "'schedule' or '}'");
    }
    return kernel;
}
