/* Index expressions, parsed into trees. Each node records the indices that it depends on and
 * whether it reads a tensor, so later steps need not walk the tree to find out. */
#include "base/infix.h"
#include "base/numbers.h"
#include "compiler/front/language/syntax.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

enum {
    /* Later steps recurse over an expression, and a sum's tree is as high as it has terms. */
    MOST_HEIGHT = 500
};

static VkExpr *new_expr(VkParser *p, VkExprKind kind, Location at) {
    VkExpr *expr = arena_new(p->arena, VkExpr);
    *expr = (VkExpr){kind, at};
    return expr;
}

static void add_operand(VkParser *p, VkExpr *expr, const VkExpr *operand) {
    vec_push(p->arena, &expr->operands, operand);
    expr->indices |= operand->indices;
    expr->reads |= operand->reads;
    expr->reads_own_stage |= operand->reads_own_stage;
    expr->height = (int)max_i64(expr->height, operand->height + 1);
    if (expr->height > MOST_HEIGHT)
        scan_fail_at(p->scan, expr->at, "the expression is over %d operations deep", MOST_HEIGHT);
}

/* A subscript that data decide becomes 0 wherever a guard on its own indices rules it out. */
static const VkExpr *guarded(VkParser *p, const VkExpr *subscript) {
    for (const VkGuard *guard = p->guard; guard && subscript->reads; guard = guard->outer) {
        if (guard->condition->indices & ~subscript->indices)
            continue;
        VkExpr *zero = new_expr(p, VK_NUMBER, subscript->at);
        zero->is_whole = true;
        VkExpr *choice = new_expr(p, VK_APPLY, subscript->at);
        choice->function = vk_function("where");
        add_operand(p, choice, guard->condition);
        add_operand(p, choice, guard->holds ? subscript : zero);
        add_operand(p, choice, guard->holds ? zero : subscript);
        subscript = choice;
    }
    return subscript;
}

static void parse_operands(VkParser *p, VkExpr *expr, const char *brackets) {
    const VkGuard *outer = p->guard;
    bool selects = expr->function && expr->function->typing == VK_SELECTS;
    while (scan_list_has(p->scan, brackets, expr->operands.count)) {
        if (selects && expr->operands.count > 0) {
            VkGuard guard = {expr->operands.items[0], expr->operands.count == 1, outer};
            p->guard = arena_copy(p->arena, &guard, sizeof guard);
        }
        const VkExpr *operand = vk_parse_expression(p);
        add_operand(p, expr, expr->kind == VK_ELEMENT ? guarded(p, operand) : operand);
    }
    p->guard = outer;
}

static const char *nearer(const char *name, const char *best, const char *other) {
    return !best || text_distance(name, other) < text_distance(name, best) ? other : best;
}

static void refuse_unknown(VkParser *p, const char *name, Location at, const char *nearest) {
    bool is_near = nearest && strlen(name) > 2 && text_distance(name, nearest) <= 2;
    scan_fail_at(p->scan, at, "'%s' is not defined here%s", name,
                 is_near ? arena_printf(p->arena, "; did you mean '%s'?", nearest) : "");
}

VkSymbol *vk_find_symbol(VkParser *p, const char *name, Location at) {
    VkSymbol *symbol = map_get(&p->kernel->symbol_named, name);
    if (symbol)
        return symbol;
    const char *nearest = NULL;
    for (int i = 0; i < p->kernel->symbols.count; i++)
        nearest = nearer(name, nearest, p->kernel->symbols.items[i]->name);
    refuse_unknown(p, name, at, nearest);
    return NULL;
}

bool vk_find_type(const VkParser *p, const char *name, VkType *type) {
    const VkSymbol *symbol = map_get(&p->kernel->symbol_named, name);
    *type = (VkType){dtype_from_name(name), symbol && symbol->role == VK_TYPE ? symbol : NULL};
    return type->named || type->type != DTYPE_NONE;
}

/* -1 when no index of that name is in scope. */
static int find_index(const VkParser *p, const char *name) {
    for (int i = 0; p->stage && i < p->stage->indices.count; i++) {
        if (vk_has(p->in_scope, i) && strcmp(p->stage->indices.items[i].name, name) == 0)
            return i;
    }
    return -1;
}

VkIndices vk_parse_indices(VkParser *p) {
    VkIndices added = 0;
    for (int position = 0; scan_list_has(p->scan, "[]", position); position++) {
        VkIndex index = {.at = scan_here(p->scan)};
        index.name = scan_word(p->scan, "a name");
        if (find_index(p, index.name) >= 0 || map_get(&p->kernel->symbol_named, index.name))
            scan_fail_at(p->scan, index.at, "'%s' is in use here, so it cannot name a new index",
                         index.name);
        if (scan_accept(p->scan, '<'))
            index.bound = vk_parse_constant(p);
        if (p->stage->indices.count == VK_MOST_INDICES) {
            scan_fail_at(p->scan, index.at, "a stage has at most %d indices", VK_MOST_INDICES);
            break;
        }
        added |= 1U << p->stage->indices.count;
        p->in_scope |= added;
        vec_push(p->arena, &p->stage->indices, index);
    }
    return added;
}

static const VkExpr *parse_reduction(VkParser *p, const VkReduction *reduction, Location at) {
    VkExpr *expr = new_expr(p, VK_REDUCE, at);
    if (!p->stage) {
        scan_fail_at(p->scan, at, "a reduction belongs in the compute part");
        return expr;
    }
    expr->reduction = reduction;
    expr->function = vk_function(reduction->combines_with);
    expr->reduced = vk_parse_indices(p);
    if (expr->reduced == 0)
        scan_fail_at(p->scan, at, "name the indices to run over, as in %s[k](...)",
                     reduction->name);
    scan_expect(p->scan, '(');
    add_operand(p, expr, vk_parse_expression(p));
    scan_expect(p->scan, ')');

    VkIndices unused = expr->reduced & ~expr->indices;
    if (unused) {
        const VkIndex *index = &p->stage->indices.items[__builtin_ctz(unused)];
        scan_fail_at(p->scan, index->at, "nothing in this %s depends on '%s'", reduction->name,
                     index->name);
    }
    p->in_scope &= ~expr->reduced;
    expr->indices &= ~expr->reduced;
    expr->reads = true;
    return expr;
}

static void refuse_function(VkParser *p, const char *name, Location at) {
    if (vk_reduction(name))
        scan_fail_at(p->scan, at, "name the indices to run over, as in %s[k](...)", name);
    if (map_get(&p->kernel->symbol_named, name))
        scan_fail_at(p->scan, at, "'%s' is not a function; subscripts go in square brackets", name);
    const char *nearest = NULL;
    for (int i = 0; vk_function_at(i); i++)
        nearest = nearer(name, nearest, vk_function_at(i)->name);
    refuse_unknown(p, name, at, nearest);
}

static const VkExpr *parse_call(VkParser *p, const char *name, Location at) {
    VkExpr *expr = new_expr(p, VK_CAST, at);
    if (!vk_find_type(p, name, &expr->type)) {
        expr->kind = VK_APPLY;
        expr->function = vk_function(name);
        if (!expr->function)
            refuse_function(p, name, at);
    }
    parse_operands(p, expr, "()");
    int wanted = expr->function ? expr->function->operand_count : 1;
    if (expr->operands.count != wanted)
        scan_fail_at(p->scan, at, "%s takes %d operand%s, not %d%s", name, wanted,
                     wanted > 1 ? "s" : "", expr->operands.count,
                     vk_reduction(name) ? arena_printf(p->arena, "; %s[k](...) reduces", name)
                                        : "");
    return expr;
}

static const VkExpr *parse_element(VkParser *p, VkSymbol *tensor, Location at) {
    bool is_own = p->stage && p->stage->tensor == tensor;
    if (!vk_is_argument(tensor) && !tensor->stage && !is_own)
        scan_fail_at(p->scan, at, "'%s' is read before it is computed", tensor->name);
    VkExpr *expr = new_expr(p, VK_ELEMENT, at);
    expr->symbol = tensor;
    expr->guard = p->guard;
    expr->reads = true;
    expr->reads_own_stage = is_own;
    tensor->is_read |= !is_own;
    if (scan_peek(p->scan) == '[')
        parse_operands(p, expr, "[]");
    if (expr->operands.count != tensor->rank)
        scan_fail_at(p->scan, at, "'%s' takes %d subscript%s, not %d", tensor->name, tensor->rank,
                     tensor->rank == 1 ? "" : "s", expr->operands.count);
    return expr;
}

static const VkExpr *parse_named(VkParser *p, Location at) {
    const char *name = scan_word(p->scan, "a value");
    int index = find_index(p, name);
    if (index >= 0) {
        VkExpr *expr = new_expr(p, VK_INDEX, at);
        expr->index = index;
        expr->indices = 1U << index;
        return expr;
    }
    if (scan_peek(p->scan) == '(')
        return parse_call(p, name, at);
    if (vk_reduction(name) && scan_peek(p->scan) == '[')
        return parse_reduction(p, vk_reduction(name), at);
    VkSymbol *symbol = vk_find_symbol(p, name, at);
    if (!symbol)
        return new_expr(p, VK_NUMBER, at);
    if (symbol->role >= VK_INPUT)
        return parse_element(p, symbol, at);
    if (symbol->role == VK_TYPE)
        scan_fail_at(p->scan, at, "'%s' is a type; %s(x) converts to it", name, name);
    VkExpr *expr = new_expr(p, VK_SYMBOL, at);
    expr->symbol = symbol;
    expr->is_whole = symbol->role == VK_SIZE;
    return expr;
}

static InfixValue parse_operand(void *parser) {
    VkParser *p = parser;
    Location at = scan_here(p->scan);
    Number number = {.real = INFINITY};
    if (isdigit((unsigned char)*at) || *at == '.')
        number = scan_number(p->scan);
    else if (!scan_accept_keyword(p->scan, "inf"))
        return (InfixValue){.node = parse_named(p, at)};
    VkExpr *expr = new_expr(p, VK_NUMBER, at);
    expr->number = number.real;
    expr->is_whole = number.is_integer;
    return (InfixValue){.node = expr};
}

/* An operator's text is its name in the table of functions, except for the minus sign. */
static InfixValue apply(void *parser, const InfixOperator *op, InfixValue left, InfixValue right) {
    VkParser *p = parser;
    VkExpr *expr = new_expr(p, VK_APPLY, p->scan->token);
    expr->function = vk_function(op->form == INFIX_PREFIX && *op->text == '-' ? "neg" : op->text);
    if (op->form != INFIX_PREFIX)
        add_operand(p, expr, left.node);
    add_operand(p, expr, right.node);
    return (InfixValue){.node = expr};
}

#define USE_POW "write a power as pow(x, y)"

/* clang-format off */
static const InfixOperator operators[] = {
    {"or", 1},
    {"and", 2},
    {"not", 3, INFIX_PREFIX},
    {"==", 3, INFIX_COMPARISON}, {"<=", 3, INFIX_COMPARISON}, {"<", 3, INFIX_COMPARISON},
    {"!=", 3, INFIX_COMPARISON}, {">=", 3, INFIX_COMPARISON}, {">", 3, INFIX_COMPARISON},
    {"+", 4}, {"-", 4},
    {"**", 6, .refusal = USE_POW}, {"^", 6, .refusal = USE_POW},
    {"*", 5}, {"//", 5}, {"/", 5}, {"%", 5},
    {"-", 6, INFIX_PREFIX},
    {0},
};
/* clang-format on */

const VkExpr *vk_parse_expression(VkParser *p) {
    static const InfixGrammar grammar = {operators, parse_operand, apply, "join them with 'and'"};
    return infix_parse(p->scan, &grammar, p, 0).node;
}

const VkExpr *vk_parse_constant(VkParser *p) {
    Location at = scan_here(p->scan);
    const VkExpr *expr = vk_parse_expression(p);
    if (expr->reads || expr->indices)
        scan_fail_at(p->scan, at, "only numbers, sizes and params may be used here");
    return expr;
}
