/* Tables in CSV, as tools and spreadsheets really write them: with or without a byte-order mark,
 * in UTF-8 or UTF-16, with any line ending, and split by commas, semicolons or tabs. */
#ifndef BASE_CSV_H
#define BASE_CSV_H

#include "base/error.h"
#include "base/text.h"
#include "base/vec.h"

typedef struct {
    int line;                /* where it starts in the file, from 1 */
    VEC(const char *) cells; /* unquoted, and trimmed of spaces and tabs */
} CsvRow;

/* Rows with no text in any cell are left out. Rows may differ in length. */
typedef struct {
    const char *path;
    char separator;
    char decimal_mark; /* '.' or ',', once csv_learn_decimal_mark has found it; otherwise 0 */
    CsvRow header;     /* the first row */
    VEC(CsvRow) rows;  /* the others */
} CsvTable;

/* Fails on a file that is empty or binary, or that ends inside quotes. */
bool csv_table_read(Arena *arena, const char *path, CsvTable *table, Error *error);

/* The first column of that name, ignoring case, spaces, underscores and brackets; or -1. */
int csv_column(const CsvTable *table, const char *name);
/* "" for a column of -1, and beyond the row's end. */
const char *csv_cell(const CsvRow *row, int column);
/* False unless the whole cell is a finite number. It may have a decimal point or comma, groups of
 * thousands, and a percent sign. A mark that could be either, as in 1.024, goes by the table's
 * decimal mark. Without one it is refused, unless it is the decimal mark that goes with the
 * separator: a comma with semicolons, and otherwise a point. */
bool csv_number(const CsvTable *table, const char *cell, double *number);
/* The same for a count, where 1,024 can only mean 1024. False for a fraction, and for a cell such
 * as 1.000 that could be either of two counts. */
bool csv_whole_number(const CsvTable *table, const char *cell, double *number);
/* Whether the cell's one mark could be a decimal mark or a separator of thousands. */
bool csv_is_ambiguous(const char *cell);
/* Sets the table's decimal mark, if it is not set and a cell of this column of numbers shows it. */
void csv_learn_decimal_mark(CsvTable *table, int column);

/* Appends a cell, quoted if it needs to be. Text that a spreadsheet would run as a formula gets an
 * apostrophe before it. The caller adds commas and newlines. */
void csv_append_cell(Text *text, const char *cell);

#endif
