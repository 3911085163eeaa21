/* Each term is read into one label for each axis. An ellipsis takes the axes that the letters leave
 * over, and lines up from the right, as broadcasting does. */
#include "base/hostops/equation.h"

#include "base/text.h"

#include <string.h>

#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
#define ELLIPSIS "..."
#define ARROW "->"

uint64_t equation_labels(const EquationTerm *term) {
    uint64_t labels = 0;
    for (int axis = 0; axis < term->rank; axis++)
        labels |= UINT64_C(1) << term->label[axis];
    return labels;
}

static bool append_label(EquationTerm *term, int label, Error *error) {
    if (term->rank == MAX_RANK)
        return error_set(error, ERROR_UNSUPPORTED, "a term has more than %d axes", MAX_RANK);
    term->label[term->rank++] = label;
    return true;
}

static bool parse_term(const char *text, const char *end, int hidden_axes, EquationTerm *term,
                       Error *error) {
    for (bool has_ellipsis = false; text < end; text++) {
        int letter = (int)strcspn(LETTERS, (char[]){*text, 0});
        if (LETTERS[letter]) {
            if (!append_label(term, MAX_RANK + letter, error))
                return false;
        } else if (!has_ellipsis && text_starts_with(text, ELLIPSIS)) {
            has_ellipsis = true;
            text += strlen(ELLIPSIS) - 1;
            for (int label = MAX_RANK - hidden_axes; label < MAX_RANK; label++) {
                if (!append_label(term, label, error))
                    return false;
            }
        } else if (*text != ' ') {
            return error_set(error, ERROR_INPUT, "the equation is malformed at '%s'", text);
        }
    }
    return true;
}

/* Operands may broadcast against each other, but the axes of one operand's diagonal may not. */
static bool parse_operand(const char *text, const char *end, const Shape *shape, Equation *equation,
                          Error *error) {
    EquationTerm *term = &equation->operands[equation->operand_count++];
    int letters = 0;
    for (const char *c = text; c < end; c++)
        letters += strchr(LETTERS, *c) != NULL;
    if (!parse_term(text, end, shape->rank - letters, term, error))
        return false;
    if (term->rank != shape->rank)
        return error_set(error, ERROR_INPUT, "a term of %d labels meets rank %d", letters,
                         shape->rank);
    for (int axis = 0; axis < term->rank; axis++) {
        int label = term->label[axis];
        int64_t extent = shape->dim[axis];
        if (equation->uses[label]++ == 0 || equation->extent[label] == 1)
            equation->extent[label] = extent;
        bool fits = extent == 1 || extent == equation->extent[label];
        for (int earlier = 0; earlier < axis; earlier++)
            fits &= term->label[earlier] != label || shape->dim[earlier] == extent;
        if (!fits && label < MAX_RANK)
            return error_set(error, ERROR_INPUT, "the axes under '...' do not broadcast");
        if (!fits)
            return error_set(error, ERROR_INPUT, "label '%c' has two different extents",
                             LETTERS[label - MAX_RANK]);
    }
    return true;
}

/* Without "->", the result has the ellipsis, and then the letters that appear once, in order. */
static bool parse_result(const char *text, Equation *equation, Error *error) {
    EquationTerm *result = &equation->result;
    int hidden_axes = 0;
    for (int label = 0; label < EQUATION_LABELS; label++) {
        bool is_hidden = label < MAX_RANK && equation->uses[label] > 0;
        hidden_axes += is_hidden;
        if (!*text && (is_hidden || equation->uses[label] == 1) &&
            !append_label(result, label, error))
            return false;
    }
    if (*text && !text_starts_with(text, ARROW))
        return error_set(error, ERROR_INPUT, "the equation has '%s' left over", text);
    if (*text && !parse_term(text + strlen(ARROW), text + strlen(text), hidden_axes, result, error))
        return false;
    uint64_t seen = 0;
    for (int axis = 0; axis < result->rank; axis++) {
        int label = result->label[axis];
        if (equation->uses[label] == 0 || seen >> label & 1U)
            return error_set(error, ERROR_INPUT,
                             "the result's label '%c' is repeated or in no input",
                             LETTERS[label - MAX_RANK]);
        seen |= UINT64_C(1) << label;
        equation->shape.dim[equation->shape.rank++] = equation->extent[label];
    }
    return true;
}

bool equation_parse(const Attrs *attrs, const Shape *shapes, int count, Equation *equation,
                    Error *error) {
    if (count > EQUATION_MOST_OPERANDS)
        return error_set(error, ERROR_UNSUPPORTED, "more than %d operands", EQUATION_MOST_OPERANDS);
    *equation = (Equation){0};
    const char *text = attr_string(attrs, "equation", "");
    for (int i = 0; i < count; i++) {
        if (i > 0 && *text++ != ',')
            return error_set(error, ERROR_INPUT,
                             "the equation has fewer terms than there are inputs");
        const char *end = text + strcspn(text, ",-");
        if (!parse_operand(text, end, &shapes[i], equation, error))
            return false;
        text = end;
    }
    return parse_result(text, equation, error);
}
