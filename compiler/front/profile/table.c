/* Reads the cells of a profiler's table into rows. Columns are found by name, under either of the
 * profiler's two spellings, in a header that may lie below a title. A tensor list takes three
 * cells, of shapes, types and formats, each with semicolons between the tensors. */
#include "compiler/front/profile/profile.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

const char *const cache_state_names[CACHE_STATE_COUNT] = {"network", "cold", "loop",
                                                          "empty",   "warm", "traced"};

typedef enum {
    COLUMN_NAME,
    COLUMN_OP,
    COLUMN_ENGINE,
    COLUMN_DURATION,
    COLUMN_START,
    COLUMN_CUBE_TIME,
    COLUMN_VECTOR_TIME,
    COLUMN_BLOCK_DIM,
    COLUMN_HF32,
    COLUMN_STATE,
    COLUMN_INPUTS, /* shapes, then types, then formats */
    COLUMN_OUTPUTS = COLUMN_INPUTS + 3,
    COLUMN_ATTRIBUTES = COLUMN_OUTPUTS + 3,
    COLUMN_CACHE,
    COLUMN_CLASS,
    COLUMN_COUNT,
} Column;

enum {
    MOST_TITLE_ROWS = 100
};

static const char *const spellings[COLUMN_COUNT][2] = {
    {"Op Name", "Name"},
    {"OP Type", "Type"},
    {"Task Type", "Accelerator Core"},
    {"Task Duration(us)", "Duration(us)"},
    {"Task Start Time(us)", "Start Time(us)"},
    {"aicore_time(us)"},
    {"aiv_time(us)"},
    {"Block Dim", "Block Num"},
    {"HF32 Eligible"},
    {"OP State"},
    {"Input Shapes"},
    {"Input Data Types"},
    {"Input Formats"},
    {"Output Shapes"},
    {"Output Data Types"},
    {"Output Formats"},
    {"Attributes"},
    {"Cache"},
    {"Class"},
};

static const char *const ratio_names[PIPE_COUNT] = {
    [PIPE_SCALAR] = "scalar",   [PIPE_CUBE] = "mac",  [PIPE_VECTOR] = "vec",
    [PIPE_MTE1] = "mte1",       [PIPE_MTE2] = "mte2", [PIPE_MTE3] = "mte3",
    [PIPE_FIXPIPE] = "fixpipe",
};

/* A separated chip has each ratio for its cube cores and for its vector cores. */
static const char *const ratio_prefixes[] = {"", "aic_", "aiv_"};

/* Names that the table of element types lacks. The 8-bit floats move and multiply as fast as int8,
 * which stands for them. */
static const struct {
    const char *name;
    DType type;
} type_aliases[] = {
    {"HALF", DTYPE_F16},       {"UINT1", DTYPE_U8},
    {"HIFLOAT8", DTYPE_I8},    {"FLOAT8_E4M3FN", DTYPE_I8},
    {"FLOAT8_E5M2", DTYPE_I8}, {"FLOAT8_E8M0", DTYPE_U8},
    {"UNDEFINED", DTYPE_NONE}, {"UNKNOWN", DTYPE_NONE},
    {"NULL", DTYPE_NONE},      {"", DTYPE_NONE},
};

static const struct {
    const char *name;
    GmFormat format;
} format_names[] = {
    {"FRACTAL_NZ", FORMAT_NZ},       {"NZ", FORMAT_NZ},
    {"FRACTAL_NZ_C0_16", FORMAT_NZ}, {"FRACTAL_NZ_C0_32", FORMAT_NZ},
    {"NC1HWC0", FORMAT_NC1HWC0},     {"NC1HWC0_C04", FORMAT_NC1HWC0},
    {"FRACTAL_Z", FORMAT_FRACTAL_Z}, {"FRACTAL_Z_C04", FORMAT_FRACTAL_Z},
};

typedef struct {
    Arena *arena;
    const CsvTable *table;
    int column[COLUMN_COUNT];
    int ratio_column[PIPE_COUNT][COUNT_OF(ratio_prefixes)];
    const CsvRow *row;
} Reader;

static int find_column(const CsvTable *table, Column column) {
    int found = csv_column(table, spellings[column][0]);
    return found < 0 && spellings[column][1] ? csv_column(table, spellings[column][1]) : found;
}

static int count_headings(const CsvRow *row) {
    int count = 0;
    for (Column column = 0; column < COLUMN_COUNT; column++)
        count += find_column(&(CsvTable){.header = *row}, column) >= 0;
    return count;
}

/* The table from its real header on, which is the first row with the most known headings. */
static CsvTable without_title(const CsvTable *table) {
    CsvTable rest = *table;
    int most = count_headings(&table->header);
    for (int i = 0; i < table->rows.count && i < MOST_TITLE_ROWS; i++) {
        int count = count_headings(&table->rows.items[i]);
        if (count > most) {
            most = count;
            rest.header = table->rows.items[i];
            rest.rows.items = table->rows.items + i + 1;
            rest.rows.count = rest.rows.capacity = table->rows.count - i - 1;
        }
    }
    return rest;
}

bool profile_recognise(const CsvTable *table) {
    CsvTable rest = without_title(table);
    return csv_column(&rest, "OP Type") >= 0 || find_column(&rest, COLUMN_INPUTS) >= 0 ||
           find_column(&rest, COLUMN_DURATION) >= 0;
}

const char *profile_type_name(DType type) {
    return dtype_bytes(type) > 0 ? dtype_info(type)->profiler_name : "UNDEFINED";
}

const char *profile_pipe_name(Pipe pipe) {
    return ratio_names[pipe];
}

static const char *cell(const Reader *reader, int column) {
    const char *text = csv_cell(reader->row, reader->column[column]);
    return strcasecmp(text, "N/A") == 0 ? "" : text;
}

/* Splits a cell at its semicolons, and drops quotes, spaces and brackets. */
static Names split_entries(Arena *arena, const char *text) {
    Names entries = {0};
    for (bool goes_on = *text; goes_on; text++) {
        Text entry = {arena};
        for (; *text && *text != ';'; text++) {
            if (!strchr("\" \t[]()", *text))
                text_append(&entry, text, 1);
        }
        vec_push(arena, &entries, text_string(&entry));
        goes_on = *text;
    }
    return entries;
}

static const char *without_prefix(const char *text, const char *prefix) {
    return strncasecmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : text;
}

static bool read_type(const char *name, DType *type) {
    name = without_prefix(without_prefix(name, "DT_"), "NUMBER_TYPE_");
    for (*type = 0; *type < DTYPE_LIMIT; (*type)++) {
        const DTypeInfo *row = dtype_info(*type);
        if (dtype_bytes(*type) > 0 &&
            (strcasecmp(name, row->name) == 0 ||
             strcasecmp(name, without_prefix(row->profiler_name, "DT_")) == 0))
            return true;
    }
    for (int i = 0; i < COUNT_OF(type_aliases); i++) {
        if (strcasecmp(name, type_aliases[i].name) == 0) {
            *type = type_aliases[i].type;
            return true;
        }
    }
    return false;
}

/* A sub-format, as in "NC1HWC0:1", adds nothing to the shape and is ignored. A blocked format whose
 * rank is wrong is read as ND. */
static void read_format(Arena *arena, const char *text, ProfileTensor *tensor) {
    text = without_prefix(text, "FORMAT_");
    const char *name = arena_string(arena, text, strcspn(text, ":"));
    tensor->has_format = *name;
    tensor->has_channels_last = strcasecmp(name, "NHWC") == 0;
    for (int i = 0; i < COUNT_OF(format_names); i++) {
        if (strcasecmp(name, format_names[i].name) == 0)
            tensor->format = format_names[i].format;
    }
    int rank = tensor->shape.rank;
    if ((tensor->format == FORMAT_NZ && rank < 4) ||
        (tensor->format == FORMAT_NC1HWC0 && rank != 5) ||
        (tensor->format == FORMAT_FRACTAL_Z && rank != 4))
        tensor->format = FORMAT_ND;
}

static bool read_shape(const char *text, Shape *shape) {
    while (*text) {
        char *end;
        errno = 0;
        if (!isdigit((unsigned char)*text) || shape->rank == MAX_RANK)
            return false;
        shape->dim[shape->rank++] = strtoll(text, &end, 10);
        if (errno || (*end && *end != ','))
            return false;
        text = end + (*end == ',');
    }
    return shape_is_valid(shape);
}

static const char *entry_at(const Names *entries, int index) {
    return index < entries->count ? entries->items[index] : "";
}

/* A tensor that has a shape but no type takes `usual`. */
static bool read_tensors(const Reader *reader, int first, DType usual, ProfileTensors *tensors,
                         Error *error) {
    Arena *arena = reader->arena;
    Names shapes = split_entries(arena, cell(reader, first));
    Names types = split_entries(arena, cell(reader, first + 1));
    Names formats = split_entries(arena, cell(reader, first + 2));
    if (types.count == 0 && shapes.count > 0 && first == COLUMN_INPUTS)
        return error_set(error, ERROR_INPUT, "its %s are empty", spellings[first + 1][0]);
    for (int i = 0; i < (types.count > 0 ? types.count : shapes.count); i++) {
        ProfileTensor tensor = {0};
        const char *type = entry_at(&types, i);
        if (!*type && *entry_at(&shapes, i))
            tensor.type = usual;
        else if (!read_type(type, &tensor.type))
            return error_set(error, ERROR_INPUT, "Vinci has no type '%.40s'", type);
        if (tensor.type != DTYPE_NONE && !read_shape(entry_at(&shapes, i), &tensor.shape))
            return error_set(error, ERROR_INPUT,
                             "'%.40s' is not a shape of at most %d known extents",
                             entry_at(&shapes, i), MAX_RANK);
        read_format(arena, entry_at(&formats, i), &tensor);
        vec_push(arena, tensors, tensor);
    }
    return true;
}

static double number_or_nan(const Reader *reader, int column) {
    double number;
    return csv_number(reader->table, csv_cell(reader->row, column), &number) && number >= 0 ? number
                                                                                            : NAN;
}

static bool read_cache(const Reader *reader, CacheState *cache, Error *error) {
    const char *text = cell(reader, COLUMN_CACHE);
    for (CacheState state = 0; state < CACHE_TRACED; state++) {
        if (!*text || strcasecmp(text, cache_state_names[state]) == 0) {
            *cache = state;
            return true;
        }
    }
    return error_set(error, ERROR_INPUT,
                     "its Cache is '%.40s', not network, cold, loop, empty or warm", text);
}

/* HF32 is the cube's faster, rounded float32. By default the vendor's frameworks allow it only in
 * convolutions. */
static bool uses_hf32(const Reader *reader, const ProfileTask *task) {
    const char *stated = cell(reader, COLUMN_HF32);
    if (strstr(task->attributes, "hf32="))
        return strstr(task->attributes, "hf32=1");
    return *stated ? strcasecmp(stated, "YES") == 0 : strcmp(profile_class(task), "conv") == 0;
}

static bool read_task(const Reader *reader, ProfileTask *task, Error *error) {
    double block_dim = number_or_nan(reader, reader->column[COLUMN_BLOCK_DIM]);
    *task = (ProfileTask){
        .op = cell(reader, COLUMN_OP),
        .engine = cell(reader, COLUMN_ENGINE),
        .attributes = cell(reader, COLUMN_ATTRIBUTES),
        .block_dim = block_dim <= UINT16_MAX ? (int64_t)block_dim : 0,
        .is_static = strcasecmp(cell(reader, COLUMN_STATE), "static") == 0,
    };
    task->is_hf32 = uses_hf32(reader, task);
    if (!read_tensors(reader, COLUMN_INPUTS, DTYPE_F16, &task->inputs, error))
        return false;
    DType first = task->inputs.count > 0 ? task->inputs.items[0].type : DTYPE_NONE;
    return read_tensors(reader, COLUMN_OUTPUTS, first ? first : DTYPE_F16, &task->outputs, error) &&
           read_cache(reader, &task->cache, error);
}

static bool read_measurements(const Reader *reader, ProfileRow *row, Error *error) {
    for (Pipe pipe = 0; pipe < PIPE_COUNT; pipe++) {
        row->ratio[pipe] = NAN;
        for (int i = 0; i < COUNT_OF(ratio_prefixes); i++)
            row->ratio[pipe] =
                fmax(row->ratio[pipe], number_or_nan(reader, reader->ratio_column[pipe][i]));
    }
    row->core_us = fmax(number_or_nan(reader, reader->column[COLUMN_CUBE_TIME]),
                        number_or_nan(reader, reader->column[COLUMN_VECTOR_TIME]));
    row->time_us = number_or_nan(reader, reader->column[COLUMN_DURATION]);
    const char *duration = cell(reader, COLUMN_DURATION);
    const char *next = csv_cell(reader->row, reader->column[COLUMN_DURATION] + 1);
    if (*csv_cell(reader->row, reader->table->header.cells.count) &&
        reader->table->separator == ',' && *duration && !strchr(duration, '.') &&
        isdigit((unsigned char)*next))
        return error_set(error, ERROR_INPUT, "its duration may be %.40s,%.40s", duration, next);
    return !*duration || !isnan(row->time_us) ||
           error_set(
               error, ERROR_INPUT, "its duration '%.40s' %s", duration,
               csv_is_ambiguous(duration)
                   ? "has a mark that may or may not be a decimal one; write it as 1.5 or as 1500"
                   : "is no number");
}

static bool has_words(const char *text) {
    while (*text && !isalnum((unsigned char)*text))
        text++;
    return *text;
}

/* People add totals, units and remarks, which have no tensors. Joined files repeat the header. */
static bool is_task(const Reader *reader) {
    const char *op = csv_cell(reader->row, reader->column[COLUMN_OP]);
    const char *types = csv_cell(reader->row, reader->column[COLUMN_INPUTS + 1]);
    if (strcmp(op, csv_cell(&reader->table->header, reader->column[COLUMN_OP])) == 0)
        return false;
    /* A remark lies in the first column, which may be the operator's. */
    bool names_operator =
        has_words(op) && (reader->column[COLUMN_OP] > 0 || *cell(reader, COLUMN_ENGINE));
    return names_operator || has_words(types);
}

static ProfileRow read_row(const Reader *reader) {
    ProfileRow row = {cell(reader, COLUMN_NAME), reader->row->line, cell(reader, COLUMN_CLASS)};
    Error defect;
    bool is_measured = read_measurements(reader, &row, &defect);
    if (!read_task(reader, &row.task, &defect) || !is_measured)
        row.skipped = arena_printf(
            reader->arena, "%s%s", defect.message,
            *csv_cell(reader->row, reader->table->header.cells.count)
                ? "; it has more cells than the header, so a cell with a comma may lack quotes"
                : "");
    if (!*row.name)
        row.name = arena_printf(reader->arena, "%s_%d", row.task.op, row.line);
    if (!*row.class)
        row.class = profile_class(&row.task);
    return row;
}

static bool find_columns(Reader *reader, CsvTable *table, Error *error) {
    for (Column column = 0; column < COLUMN_COUNT; column++)
        reader->column[column] = find_column(table, column);
    for (Pipe pipe = 0; pipe < PIPE_COUNT; pipe++) {
        for (int i = 0; i < COUNT_OF(ratio_prefixes); i++)
            reader->ratio_column[pipe][i] =
                csv_column(table, arena_printf(reader->arena, "%s%s_ratio", ratio_prefixes[i],
                                               ratio_names[pipe]));
    }
    static const int needed[] = {COLUMN_OP, COLUMN_INPUTS, COLUMN_INPUTS + 1, COLUMN_OUTPUTS,
                                 COLUMN_OUTPUTS + 1};
    for (int i = 0; i < COUNT_OF(needed); i++) {
        if (reader->column[needed[i]] < 0)
            return error_set(error, ERROR_INPUT,
                             "%s:%d: there is no column '%s'; give op_summary*.csv or "
                             "kernel_details.csv, from a profile of level 1 or above",
                             table->path, table->header.line, spellings[needed[i]][0]);
    }
    csv_learn_decimal_mark(table, reader->column[COLUMN_DURATION]);
    csv_learn_decimal_mark(table, reader->column[COLUMN_START]);
    for (Pipe pipe = 0; pipe < PIPE_COUNT; pipe++) {
        for (int i = 0; i < COUNT_OF(ratio_prefixes); i++)
            csv_learn_decimal_mark(table, reader->ratio_column[pipe][i]);
    }
    return true;
}

bool profile_read(Arena *arena, const CsvTable *table, const CacheState *forced_cache,
                  ProfileRows *rows, Error *error) {
    CsvTable body = without_title(table);
    Reader reader = {arena, &body};
    if (!find_columns(&reader, &body, error))
        return false;
    *rows = (ProfileRows){0};
    for (int i = 0; i < body.rows.count; i++) {
        reader.row = &body.rows.items[i];
        if (is_task(&reader))
            vec_push(arena, rows, read_row(&reader));
    }
    if (rows->count == 0)
        return error_set(error, ERROR_INPUT, "%s: there is a header but no row", table->path);
    if (reader.column[COLUMN_START] >= 0)
        profile_infer_shapes(arena, rows);
    if (reader.column[COLUMN_START] >= 0 && reader.column[COLUMN_CACHE] < 0)
        profile_trace(arena, rows);
    for (int i = 0; i < rows->count; i++) {
        if (forced_cache)
            rows->items[i].task.cache = *forced_cache;
        profile_translate(arena, &rows->items[i]);
    }
    return true;
}
