/* An item is appended and then measured. If it passes the budget, the text is cut back. */
#include "traces/html/writer.h"

#include <string.h>

/* Escapes each '<', so that no user's name can end the script element that holds the JSON. */
static void writer_json(Writer *writer, const char *json) {
    while (*json) {
        size_t plain = strcspn(json, "<");
        text_append(&writer->text, json, plain);
        json += plain;
        if (*json) {
            text_printf(&writer->text, "\\u003c");
            json++;
        }
    }
}

void writer_string(Writer *writer, const char *text) {
    Query query = query_prepare(writer->selection->database, "SELECT json_quote(?1)");
    query_bind_text(&query, 1, text);
    while (query_next(&query))
        writer_json(writer, query_text(&query, 0));
}

void writer_member(Writer *writer, const char *key, const char *sql) {
    text_printf(&writer->text, "\"%s\":", key);
    Query query = selection_query(writer->selection, sql);
    writer_json(writer, query_next(&query) ? query_text(&query, 0) : "null");
    query_end(&query);
    text_printf(&writer->text, ",\n");
}

void writer_open_list(Writer *writer, const char *key, size_t budget) {
    text_printf(&writer->text, "\"%s\":[", key);
    writer->list_end = writer->text.length + budget;
    writer->kept = writer->dropped = 0;
}

bool writer_item(Writer *writer, const char *json) {
    size_t before = writer->text.length;
    text_printf(&writer->text, "%s\n", writer->kept > 0 ? "," : "");
    writer_json(writer, json);
    bool fits = writer->text.length <= writer->list_end;
    writer->text.length = fits ? writer->text.length : before;
    writer->kept += fits;
    writer->dropped += !fits;
    return fits;
}

size_t writer_room(const Writer *writer) {
    return writer->list_end - writer->text.length;
}

void writer_close_list(Writer *writer) {
    text_printf(&writer->text, "],\n");
}
