/* Makes the JSON values of a job's result from C values and from rows of the database. JSON has
 * only UTF-8 text and finite numbers, so other values are replaced. */
#include "jobs/context.h"
#include "traces/store/database.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

json_t *json_of_text(const char *text) {
    char *plain = text ? strdup(text) : NULL;
    for (char *at = plain; at && *at; at += unicode_length(at)) {
        if (unicode_length(at) == 0)
            *at = '?';
    }
    json_t *string = text ? json_string(plain) : json_null();
    free(plain);
    return string;
}

json_t *json_of_truth(bool is_true) {
    return json_boolean(is_true);
}

json_t *json_itself(json_t *value) {
    return value;
}

json_t *json_of_fields(const JsonField *fields, int count) {
    json_t *object = json_object();
    for (int i = 0; i < count; i++)
        json_object_set_new(object, fields[i].key, fields[i].value);
    return object;
}

json_t *json_of_number(double number) {
    return isfinite(number) ? json_real(number) : json_null();
}

json_t *json_of_names(Names names) {
    json_t *list = json_array();
    for (int i = 0; i < names.count; i++)
        json_array_append_new(list, json_of_text(names.items[i]));
    return list;
}

json_t *json_of_rows(Query query) {
    json_t *list = json_array();
    while (query_next(&query))
        json_array_append_new(list, json_loads(query_text(&query, 0), 0, NULL));
    return list;
}

const char *json_to_line(Arena *arena, json_t *value) {
    size_t flags = JSON_COMPACT | JSON_REAL_PRECISION(15);
    size_t bytes = json_dumpb(value, NULL, 0, flags);
    char *text = arena_try_alloc(arena, bytes + 1, 1);
    bool is_written = text && bytes > 0 && json_dumpb(value, text, bytes, flags) == bytes;
    json_decref(value);
    return is_written ? text : NULL;
}
