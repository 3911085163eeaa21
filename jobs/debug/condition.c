/* The condition of a breakpoint: an infix expression, which is computed as it is parsed. It is
 * parsed once to check it, and then again at each moment where its breakpoint would stop. */
#include "jobs/debug/session.h"

#include "base/infix.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    Session *session;
    const Moment *moment; /* NULL while the condition is only checked */
    Scanner scan;
} Condition;

static double evaluate(Condition *c);

/* The scalar unit runs ahead of the pipes, so this is the value when the entry was issued. */
static int64_t register_at(const Recording *recording, const TraceEntry *entry, int64_t number) {
    for (const TraceEntry *earlier = entry; earlier-- > recording->entries.items;) {
        if (earlier->core != entry->core)
            continue;
        if (earlier->task_run != entry->task_run || earlier->block != entry->block)
            break;
        if (earlier->changed_register == number)
            return earlier->value;
    }
    return 0;
}

/* Reads "INDEX]" after a tensor's or a buffer's name. */
static double element(Condition *c, const char *name) {
    Session *session = c->session;
    double index = evaluate(c);
    scan_expect(&c->scan, ']');
    Place place;
    if (!session_find_place(session, name, c->moment ? c->moment->entry : NULL, &place)) {
        scan_fail(&c->scan, "no tensor or buffer is named '%.100s' here", name);
        return 0;
    }
    int64_t count = shape_elements(&place.tensor->view.shape);
    if (!(index >= 0 && index < (double)count))
        scan_fail(&c->scan, "expected an index from 0 to %" PRId64 ", not %g", count - 1, index);
    if (!c->moment || c->scan.failed)
        return 0;
    Tensor value;
    c->scan.failed = !session_read_tensor(session, &place, c->moment->cycle, &value);
    return c->scan.failed ? 0 : tensor_get(&value, (int64_t)index);
}

static double named_value(Condition *c, const char *name) {
    const Moment *moment = c->moment;
    if (strcmp(name, "cycle") == 0)
        return moment ? (double)moment->cycle : 0;
    if (strcmp(name, "block") == 0)
        return moment ? (double)moment->entry->block : 0;
    char *end;
    int64_t number = strtoll(name + 1, &end, 10);
    if (name[0] == 'x' && isdigit((unsigned char)name[1]) && !*end && number < ISA_REGISTERS)
        return moment ? (double)register_at(&c->session->recording, moment->entry, number) : 0;
    scan_fail(&c->scan, "expected a register, cycle, block or NAME[INDEX], not '%.100s'", name);
    return 0;
}

static InfixValue operand(void *condition) {
    Condition *c = condition;
    if (isdigit((unsigned char)scan_peek(&c->scan)))
        return (InfixValue){.real = scan_number(&c->scan).real};
    const char *name = scan_word(&c->scan, "a value");
    return (InfixValue){.real =
                            scan_accept(&c->scan, '[') ? element(c, name) : named_value(c, name)};
}

/* clang-format off */
#define OPERATORS(F) \
    F(OR,       "or",  1, LEFT,       a != 0 || b != 0) \
    F(AND,      "and", 2, LEFT,       a != 0 && b != 0) \
    F(NOT,      "not", 3, PREFIX,     b == 0) \
    F(EQUAL,    "==",  3, COMPARISON, a == b) \
    F(UNEQUAL,  "!=",  3, COMPARISON, a != b) \
    F(AT_MOST,  "<=",  3, COMPARISON, a <= b) \
    F(AT_LEAST, ">=",  3, COMPARISON, a >= b) \
    F(BELOW,    "<",   3, COMPARISON, a < b) \
    F(ABOVE,    ">",   3, COMPARISON, a > b) \
    F(ADD,      "+",   4, LEFT,       a + b) \
    F(SUBTRACT, "-",   4, LEFT,       a - b) \
    F(MULTIPLY, "*",   5, LEFT,       a * b) \
    F(DIVIDE,   "/",   5, LEFT,       a / b) \
    F(REST,     "%",   5, LEFT,       fmod(a, b)) \
    F(NEGATE,   "-",   6, PREFIX,     -b)
/* clang-format on */

enum {
#define CODE(name, ...) CONDITION_##name,
    OPERATORS(CODE)
};

static InfixValue apply(void *condition, const InfixOperator *op, InfixValue left,
                        InfixValue right) {
    (void)condition;
    double a = left.real;
    double b = right.real;
#define RESULT(name, text, precedence, form, value) (value),
    const double results[] = {OPERATORS(RESULT)};
    return (InfixValue){.real = results[op->code]};
}

static double evaluate(Condition *c) {
#define ROW(name, text, precedence, form, value) {text, precedence, INFIX_##form, CONDITION_##name},
    static const InfixOperator operators[] = {OPERATORS(ROW){0}};
    static const InfixGrammar grammar = {operators, operand, apply, "join them with 'and'"};
    return infix_parse(&c->scan, &grammar, c, 0).real;
}

bool condition_evaluate(Session *session, const char *text, const Moment *moment, bool *holds) {
    static const Dialect dialect = {.has_dotted_words = true};
    ArenaMark mark = arena_mark(session->scratch);
    Condition c = {session, moment,
                   scanner_start(&dialect, session->scratch, text, NULL, &session->error)};
    *holds = evaluate(&c) != 0;
    if (!scan_at_end(&c.scan))
        scan_expected(&c.scan, "an operator");
    arena_rewind(session->scratch, mark);
    return !c.scan.failed;
}
