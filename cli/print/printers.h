/* The printers, which show a job's JSON result to a person. The strings of a result have already
 * lost their control characters, so a printer may pass them to printf. */
#ifndef CLI_PRINT_PRINTERS_H
#define CLI_PRINT_PRINTERS_H

#include "api/vinci.h"

#include <jansson.h>
#include <math.h>
#include <stdbool.h>
#include <string.h>

/* The parsed arguments that are not options of the library. */
typedef struct {
    VinciContext *context;
    const char *kind; /* the first argument of plot, export and merge */
    int operand_count;
    bool changes_chip;
    const char *file; /* of -o */
    bool wants_json, wants_all_rows, wants_help;
} Invocation;

typedef void Printer(const Invocation *invocation, const json_t *result);

Printer print_summary, print_report;                                          /* summary.c */
Printer print_points, print_merge;                                            /* points.c */
Printer print_validation, print_calibration;                                  /* validate.c */
Printer print_chips, print_operators, print_passes, print_runs;               /* lists.c */
Printer print_program_file, print_optimized, print_quantized, print_run_file; /* files.c */
/* Each of these has a file of its own. */
Printer print_plan, print_ablation, print_tuning, print_diff, print_request, print_sensitivity;

void print_kernel_detail(const json_t *kernel);
/* Starts a line with "Wrote FILE", and then shows `rest`. */
void print_wrote(const Invocation *invocation, const json_t *result, const char *rest);

/* figures.c and table.c: reading a JSON result, formatting its figures, and aligning tables. */

/* An absent member reads as NULL, 0, false or "". */
json_t *member(const json_t *object, const char *key);
double member_number(const json_t *object, const char *key);
bool member_flag(const json_t *object, const char *key);
const char *member_text(const json_t *object, const char *key);
bool member_is(const json_t *object, const char *key, const char *text);
size_t member_length(const json_t *object, const char *key);
/* False for null, which stands for a figure that is not known. */
bool has_number(const json_t *object, const char *key);

/* Loops over a JSON array. It declares `item`, `item_index` and `item_list`. */
#define FOR_EACH(item, list)                                                                       \
    for (const json_t *(item), *item##_list = (list); item##_list; item##_list = NULL)             \
        for (size_t item##_index = 0; ((item) = json_array_get(item##_list, item##_index));        \
             item##_index++)

typedef struct {
    char text[64];
} Numeral;

Numeral numeral(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* A form is a unit: count ("1,234,567"), scaled ("4.09 G"), bytes ("51.2 MiB"), time ("1.23 ms",
 * from microseconds), energy ("45.6 mJ", from millijoules) or plural ("s", unless the number is 1).
 * It may also be printf's sign and precision, and then f or percent, as in "+.1percent". */
Numeral figure(double number, const char *form);

/* As printf, but also replaces each {KEY} or {KEY:WIDTH FORM} with that member of `object`, as in
 * "{time_us:9time}". Without a form the member is text. A ? after the form gives "-" for a figure
 * that is not known. KEY may be a path, such as a.run. */
void show(const json_t *object, const char *format, ...) __attribute__((format(printf, 2, 3)));
void show_on(FILE *stream, const json_t *object, const char *format, va_list arguments);

double percent_change(double before, double after);
/* The index of the first item of a JSON array that has the largest measure. */
size_t index_of_largest(const json_t *list, double (*measure)(const json_t *item));
/* Ends a line with "NAME (Conv, Relu)". */
void print_kernel_name(const json_t *kernel);
/* Prints no newline. */
void print_workload_and_chips(const json_t *document);

/* A table whose columns are as wide as their widest cells. It starts zeroed. */
typedef struct {
    FILE *stream;
    char *text;
    size_t bytes;
} Table;

/* Adds text as `show` would. A cell starts with '<' or '>', which aligns it left or right, and ends
 * with a tab. A newline ends a row: table_add(&table, row, "<{name}\t>%d\t\n", count). */
void table_add(Table *table, const json_t *object, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Prints the table and frees it. A last cell that is aligned left does not widen its column. */
void table_print(Table *table);

/* terminal.c: colour, messages, and text that came from users' files. */

/* The numbers are ANSI's codes. */
typedef enum {
    COLOUR_BOLD = 1,
    COLOUR_RED = 31,
    COLOUR_GREEN = 32,
    COLOUR_YELLOW = 33,
} Colour;

/* Whether the stream is a terminal that can redraw a line. */
bool is_terminal(FILE *stream);
/* Uses the colour only on a terminal whose user has not set NO_COLOR. */
void print_coloured(FILE *stream, Colour colour, const char *text);
/* Prints control characters, which could command the terminal, as spaces. */
void print_plain(FILE *stream, const char *text);
/* Does the same in place to every string of a JSON text, so that its strings are safe to print. */
void make_json_plain(char *json);

/* Each prints one line on standard error. */
void print_error(const char *format, ...) __attribute__((format(printf, 1, 2)));
void print_notice(const char *notice);

#endif
