#include "base/csv.h"
#include "base/file.h"
#include "tests/support/sandbox.h"

TestSuite(csv, .init = sandbox_enter, .fini = sandbox_leave);

static Error error;

static bool read_bytes(const char *text, size_t bytes, CsvTable *table) {
    cr_assert(file_write("t.csv", text, bytes, &error));
    return csv_table_read(&sandbox_arena, "t.csv", table, &error);
}

Test(csv, every_dialect_gives_the_same_table) {
    const char *const spellings[] = {
        "Op Name,Time\n\"a,;\"\"b\",1.5\n",
        "\xef\xbb\xbfOp Name,Time\r\n\r\n\"a,;\"\"b\",1.5\t\r\n,,\r\n",
        "op_name , Time,\r \"a,;\"\"b\" , 1.5",
        "Op Name;Time\n\"a,;\"\"b\";1,5\n",
        "sep=;\nOp Name;Time\n\"a,;\"\"b\";1,5\n",
        "\nOp Name\tTime\n\"a,;\"\"b\"\t1.5\n",
    };
    for (size_t i = 0; i < sizeof spellings / sizeof *spellings; i++) {
        CsvTable table;
        cr_assert(read_bytes(spellings[i], strlen(spellings[i]), &table), "%s", error.message);
        cr_assert_eq(table.rows.count, 1, "%zu", i);
        const CsvRow *row = &table.rows.items[0];
        cr_assert_str_eq(csv_cell(row, csv_column(&table, "Op Name")), "a,;\"b");
        cr_assert_str_eq(csv_cell(row, csv_column(&table, "absent")), "");
        double time;
        cr_assert(csv_number(&table, csv_cell(row, 1), &time));
        cr_assert_eq(time, 1.5);
        cr_assert_not(csv_number(&table, "N/A", &time));
    }
}

Test(csv, reads_utf16) {
    CsvTable table;
    cr_assert(read_bytes("\xff\xfex\0,\0y\0\n\0z\0", 12, &table));
    cr_assert_eq(csv_column(&table, "y"), 1);
    cr_assert_str_eq(csv_cell(&table.rows.items[0], 0), "z");
}

Test(csv, rows_and_errors_know_their_lines) {
    CsvTable table;
    const char *text = "a\r\n\r\n\"two\nlines\"\nlast\n\"open\nmore\n";
    cr_assert_not(read_bytes(text, strlen(text), &table));
    cr_assert_eq(table.rows.items[0].line, 3);
    cr_assert_eq(table.rows.items[1].line, 5);
    assert_contains(error.message, "t.csv:6: a quotation mark is never closed");
    cr_assert_not(read_bytes(" \n", 2, &table));
    assert_contains(error.message, "empty");
    cr_assert_not(read_bytes("a\0b", 3, &table));
    assert_contains(error.message, "not a text file");
}

Test(csv, cells_are_quoted_when_they_must_be) {
    Text text = {&sandbox_arena};
    csv_append_cell(&text, "plain ");
    csv_append_cell(&text, "\"1,2\"");
    cr_assert_str_eq(text_string(&text), "plain \"\"\"1,2\"\"\"");
}

Test(csv, a_spreadsheet_takes_no_text_for_a_formula) {
    static const char *const cases[][2] = {
        {"=1+1", "'=1+1"}, {" @a", "' @a"},  {"+f(1,2)", "\"'+f(1,2)\""},
        {"-a", "'-a"},     {"-1.5", "-1.5"}, {"a=b", "a=b"},
        {"", ""},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        Text text = {&sandbox_arena};
        csv_append_cell(&text, cases[i][0]);
        cr_expect_str_eq(text_string(&text), cases[i][1]);
    }
}
