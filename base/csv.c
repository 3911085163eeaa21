/* Converts the file to UTF-8, guesses its separator from its first lines, and lets libcsv split it.
 * A number is read both with a decimal point and with a decimal comma, and the results compared. */
#include "base/csv.h"

#include "base/file.h"
#include "base/numbers.h"

#include <csv.h>
#include <ctype.h>
#include <iconv.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum {
    TABLE_SEPARATORS = 3, /* a line with fewer may be a title */
    GROUP_DIGITS = 3,
    LEAST_FIXED_NUMBERS = 3,
    NUMBER_BYTES = 64,
};

typedef struct {
    Arena *arena;
    CsvTable *table;
    CsvRow row;
    int line;
    bool row_has_text;
} Reader;

/* NULL when the text is not valid UTF-16. */
static char *from_utf16(Arena *arena, char *text, size_t *bytes) {
    size_t room = 2 * *bytes;
    char *converted = arena_alloc(arena, room + 1, 1);
    char *end = converted;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return NULL;
    size_t outcome = iconv(converter, &text, bytes, &end, &room);
    iconv_close(converter);
    *bytes = (size_t)(end - converted);
    return outcome == (size_t)-1 ? NULL : converted;
}

static const char *read_text(Arena *arena, const char *path, Error *error) {
    size_t bytes;
    char *text = file_read(arena, path, &bytes, error);
    if (!text)
        return NULL;
    if (text_starts_with(text, "\xff\xfe") || text_starts_with(text, "\xfe\xff"))
        text = from_utf16(arena, text, &bytes);
    if (!text || strlen(text) != bytes) {
        error_format(error, ERROR_INPUT, "%s: this is not a text file", path);
        return NULL;
    }
    return text_starts_with(text, "\xef\xbb\xbf") ? text + 3 : text;
}

/* The commonest separator in the first line that has at least `least` of one, or 0. Tabs also pad
 * cells, so a tab is chosen only when there are too few of the others. */
static char find_separator(const char *text, int least) {
    bool quoted = false;
    while (*(text += strspn(text, " \t\r\n"))) {
        int commas = 0;
        int semicolons = 0;
        int tabs = 0;
        for (; *text && *text != '\r' && *text != '\n'; text++) {
            quoted ^= *text == '"';
            commas += !quoted && *text == ',';
            semicolons += !quoted && *text == ';';
            tabs += !quoted && *text == '\t';
        }
        if (commas >= least || semicolons >= least)
            return semicolons > commas ? ';' : ',';
        if (tabs >= least)
            return '\t';
    }
    return 0;
}

static char guess_separator(const char *text) {
    for (int least = TABLE_SEPARATORS; least > 0; least--) {
        char separator = find_separator(text, least);
        if (separator)
            return separator;
    }
    return ',';
}

static int is_space_only(unsigned char c) {
    return c == ' ';
}

static void add_cell(void *data, size_t length, void *context) {
    Reader *reader = context;
    const char *cell = text_trimmed(reader->arena, data ? data : "", length);
    reader->row_has_text |= *cell != '\0';
    vec_push(reader->arena, &reader->row.cells, cell);
}

static void end_row(int terminator, void *context) {
    (void)terminator;
    Reader *reader = context;
    if (reader->row_has_text && reader->table->header.cells.count == 0)
        reader->table->header = reader->row;
    else if (reader->row_has_text)
        vec_push(reader->arena, &reader->table->rows, reader->row);
    reader->row = (CsvRow){.line = reader->line + 1};
    reader->row_has_text = false;
}

/* Feeds the parser a line at a time, so that each row gets its line number. */
static bool parse_lines(struct csv_parser *parser, const char *text, Reader *reader, Error *error) {
    const char *path = reader->table->path;
    for (; *text; reader->line++) {
        size_t length = strcspn(text, "\r\n");
        if (csv_parse(parser, text, length, add_cell, end_row, reader) != length ||
            csv_parse(parser, "\n", 1, add_cell, end_row, reader) != 1)
            return error_set(error, ERROR_SYSTEM, "%s:%d: %s", path, reader->line,
                             csv_strerror(csv_error(parser)));
        text += length;
        text += text_starts_with(text, "\r\n") ? 2 : *text != '\0';
    }
    if (reader->row.line != reader->line)
        return error_set(error, ERROR_INPUT, "%s:%d: a quotation mark is never closed", path,
                         reader->row.line);
    if (reader->table->header.cells.count == 0)
        return error_set(error, ERROR_INPUT, "%s: the file is empty", path);
    return true;
}

bool csv_table_read(Arena *arena, const char *path, CsvTable *table, Error *error) {
    const char *text = read_text(arena, path, error);
    if (!text)
        return false;
    *table = (CsvTable){.path = path, .separator = guess_separator(text)};
    Reader reader = {.arena = arena, .table = table, .line = 1};
    /* Excel's own way to name the separator. */
    if (text_starts_with(text, "sep=") && text[4] && strchr(",;\t", text[4])) {
        table->separator = text[4];
        text += 5;
    }
    reader.row.line = 1;
    struct csv_parser parser;
    csv_init(&parser, CSV_REPALL_NL);
    csv_set_delim(&parser, (unsigned char)table->separator);
    if (table->separator == '\t')
        csv_set_space_func(&parser, is_space_only);
    bool done = parse_lines(&parser, text, &reader, error);
    csv_free(&parser);
    return done;
}

/* The length of the one of these marks that the text starts with, or 0. */
static size_t mark_length(const char *text, const char *const *marks, int count) {
    for (int i = 0; i < count; i++) {
        if (text_starts_with(text, marks[i]))
            return strlen(marks[i]);
    }
    return 0;
}

static const char *skip_punctuation(const char *name) {
    /* A Chinese keyboard types full-width brackets. */
    static const char *const marks[] = {" ", "_", "(", ")", "\u00a0", "\uff08", "\uff09"};
    for (size_t length; (length = mark_length(name, marks, COUNT_OF(marks))) > 0;)
        name += length;
    return name;
}

static bool same_name(const char *a, const char *b) {
    for (;; a++, b++) {
        a = skip_punctuation(a);
        b = skip_punctuation(b);
        if (tolower((unsigned char)*a) != tolower((unsigned char)*b))
            return false;
        if (!*a)
            return true;
    }
}

int csv_column(const CsvTable *table, const char *name) {
    for (int i = 0; i < table->header.cells.count; i++)
        if (same_name(table->header.cells.items[i], name))
            return i;
    return -1;
}

const char *csv_cell(const CsvRow *row, int column) {
    return column >= 0 && column < row->cells.count ? row->cells.items[column] : "";
}

static size_t count_digits(const char *text) {
    return strspn(text, "0123456789");
}

/* The cell's value if its decimal mark is this one, or NAN. The other mark, a space or an
 * apostrophe may then separate the thousands. */
static double read_number(const char *cell, char decimal_mark) {
    const char *const group_marks[] = {
        decimal_mark == '.' ? "," : ".", " ", "'", "\u00a0", "\u202f", "\u2019"};
    char digits[NUMBER_BYTES];
    if (strlen(cell) >= sizeof digits)
        return NAN;
    size_t length = count_digits(cell);
    bool may_have_groups = length > 0 && length <= GROUP_DIGITS && *cell != '0';
    memcpy(digits, cell, length);
    const char *rest = cell + length;
    while (may_have_groups) {
        size_t mark = mark_length(rest, group_marks, COUNT_OF(group_marks));
        if (mark == 0 || count_digits(rest + mark) != GROUP_DIGITS)
            break;
        memcpy(digits + length, rest + mark, GROUP_DIGITS);
        length += GROUP_DIGITS;
        rest += mark + GROUP_DIGITS;
    }
    /* A number with an exponent, as in 1.500E+03, has no groups. */
    if (strstr(rest, group_marks[0]) || (rest > cell + count_digits(cell) && strpbrk(rest, "eE")))
        return NAN;
    memcpy(digits + length, rest, strlen(rest) + 1);
    char *mark = strchr(digits, decimal_mark);
    if (mark)
        *mark = '.';
    char *end;
    double number = strtod(digits, &end);
    if (end == digits || !isfinite(number))
        return NAN;
    return !*end ? number : strcmp(end, "%") == 0 ? number / 100 : NAN;
}

bool csv_is_ambiguous(const char *cell) {
    return islessgreater(read_number(cell, '.'), read_number(cell, ','));
}

void csv_learn_decimal_mark(CsvTable *table, int column) {
    int numbers = 0;
    int with_point = 0;
    for (int i = 0; i < table->rows.count && !table->decimal_mark; i++) {
        const char *cell = csv_cell(&table->rows.items[i], column);
        bool fits_point = !isnan(read_number(cell, '.'));
        bool fits_comma = !isnan(read_number(cell, ','));
        if (fits_point != fits_comma)
            table->decimal_mark = fits_point ? '.' : ',';
        numbers += fits_point;
        with_point += fits_point && strchr(cell, '.');
    }
    /* A column in which every number has three places after a point was printed by a program. */
    if (!table->decimal_mark && numbers >= LEAST_FIXED_NUMBERS && with_point == numbers)
        table->decimal_mark = '.';
}

bool csv_number(const CsvTable *table, const char *cell, double *number) {
    /* Of two readings the smaller has the decimal mark, and fmin passes over one that failed. */
    *number = fmin(read_number(cell, '.'), read_number(cell, ','));
    /* Spreadsheets separate cells with semicolons where the decimal mark is a comma. */
    char usual_mark = table->separator == ';' ? ',' : '.';
    if (csv_is_ambiguous(cell) && table->decimal_mark)
        *number = read_number(cell, table->decimal_mark);
    else if (csv_is_ambiguous(cell) && !strchr(cell, usual_mark))
        return false;
    return !isnan(*number);
}

bool csv_whole_number(const CsvTable *table, const char *cell, double *number) {
    double as_point = read_number(cell, '.');
    double as_comma = read_number(cell, ',');
    *number = fmax(as_point, as_comma);
    if (!csv_is_ambiguous(cell))
        return *number == floor(*number);
    /* Spreadsheets that separate cells with commas also separate thousands with them. */
    double fraction = fmin(as_point, as_comma);
    return table->separator == ',' ? *number == as_point : fraction != floor(fraction);
}

static bool looks_like_formula(const char *cell) {
    cell += strspn(cell, " \t\r\n");
    return *cell && strchr("=+-@", *cell) && cell[1 + strspn(cell + 1, "0123456789.")] != '\0';
}

void csv_append_cell(Text *text, const char *cell) {
    if (looks_like_formula(cell))
        cell = arena_printf(text->arena, "'%s", cell);
    size_t length = strlen(cell);
    if (strcspn(cell, ",;\"\t\r\n") == length) {
        text_append(text, cell, length);
        return;
    }
    size_t quoted_length = csv_write(NULL, 0, cell, length);
    char *quoted = arena_alloc(text->arena, quoted_length, 1);
    csv_write(quoted, quoted_length, cell, length);
    text_append(text, quoted, quoted_length);
}
