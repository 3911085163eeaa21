/* A formula is evaluated while it is parsed, in double precision. */
#include "jobs/sweep/sweep.h"

#include "base/infix.h"
#include "base/text.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    QUANTITY_BYTES = 128
};

typedef struct {
    Scanner scan;
    const FormulaScope *scope;
} FormulaParser;

bool formula_read_number(const char **text, double *value) {
    static const Unit units[] = {UNIT_SIZE, UNIT_BANDWIDTH, UNIT_MHZ,    UNIT_TIME,  UNIT_SHARE,
                                 UNIT_AREA, UNIT_POWER,     UNIT_ENERGY, UNIT_CYCLES};
    const char *start = *text;
    char *end;
    *value = strtod(start, &end);
    if ((!isdigit((unsigned char)*start) && *start != '.') || end == start || !isfinite(*value))
        return false;
    const char *suffix = end + strspn(end, " ");
    if (!isalpha((unsigned char)*suffix) && *suffix != '%') {
        *text = end;
        return true;
    }
    *text = suffix + 1;
    while (isalnum((unsigned char)**text))
        ++*text;
    if (text_starts_with(*text, "/s") && !isalnum((unsigned char)(*text)[2]))
        *text += 2;
    char word[QUANTITY_BYTES];
    snprintf(word, sizeof word, "%.*s", (int)(*text - start), start);
    Error ignored;
    for (int i = 0; i < COUNT_OF(units); i++) {
        if (quantity_parse(units[i], word, value, &ignored))
            return true;
    }
    *text = start;
    return false;
}

static double parse_formula(FormulaParser *p);

/* After the opening parenthesis. */
static double parse_call(FormulaParser *p, const char *name) {
    static const char *const names[] = {"min",   "max",  "pow",  "floor", "ceil",
                                        "round", "sqrt", "log2", "fit"};
    static double (*const binary[])(double, double) = {fmin, fmax, pow};
    static double (*const unary[])(double) = {floor, ceil, round, sqrt, log2};
    Scanner *scan = &p->scan;
    Location start = scan->token;
    int function = scan_lookup(scan, name, names, COUNT_OF(names), "function");
    if (function < 0)
        return 0;
    double value = parse_formula(p);
    if (function < COUNT_OF(binary)) {
        scan_expect(scan, ',');
        value = binary[function](value, parse_formula(p));
    } else if (function < COUNT_OF(binary) + COUNT_OF(unary)) {
        value = unary[function - COUNT_OF(binary)](value);
    } else if (!scan->failed && !p->scope->fit(p->scope->user, value, &value, scan->error)) {
        scan_blame(scan, start);
    }
    scan_expect(scan, ')');
    return value;
}

static InfixValue parse_operand(void *parser) {
    FormulaParser *p = parser;
    Scanner *scan = &p->scan;
    double value = 0;
    const char *function = scan_word_before(scan, '(');
    if (function) {
        value = parse_call(p, function);
    } else if (scan_sees_word(scan)) {
        if (!p->scope->look_up(p->scope->user, scan_word(scan, "a key"), &value, scan->error))
            scan_blame(scan, scan->token);
    } else if (!formula_read_number(&scan->next, &value)) {
        scan_expected(scan, "a number or a key");
    }
    return (InfixValue){.real = value};
}

static InfixValue apply(void *parser, const InfixOperator *op, InfixValue left, InfixValue right) {
    (void)parser;
    double a = left.real;
    double b = right.real;
    char sign = op->text[0];
    return (InfixValue){.real = sign == '+'   ? a + b
                                : sign == '-' ? a - b
                                : sign == '*' ? a * b
                                              : a / b};
}

static double parse_formula(FormulaParser *p) {
    static const InfixOperator operators[] = {
        {"+", 1}, {"-", 1}, {"*", 2}, {"/", 2}, {"-", 3, INFIX_PREFIX}, {0},
    };
    static const InfixGrammar grammar = {operators, parse_operand, apply};
    /* Adding zero turns -0 into 0. */
    return infix_parse(&p->scan, &grammar, p, 0).real + 0.0;
}

bool formula_evaluate(Arena *arena, const char *formula, const FormulaScope *scope, double *value,
                      Error *error) {
    static const Dialect dialect = {.has_dotted_words = true};
    FormulaParser p = {scanner_start(&dialect, arena, formula, NULL, error), scope};
    *value = parse_formula(&p);
    if (!scan_at_end(&p.scan))
        scan_expected(&p.scan, "an operator");
    return !p.scan.failed;
}
