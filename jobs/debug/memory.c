/* The commands that show memory, as typed numbers or as a matrix in its layout. */
#include "jobs/debug/session.h"

#include "base/numbers.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEFAULT_COUNT = 16,
    NUMBERS_IN_ROW = 8,
    MOST_SHOWN = 1 << 20,
    MOST_ALONG_SIDE = 4096,
};

typedef enum {
    LAYOUT_ND,
    LAYOUT_NZ,
    LAYOUT_A,
    LAYOUT_B,
    LAYOUT_COUNT,
} MatrixLayout;

/* "a" and "b" are the layouts of the cube's operands, whose usual names zZ and nZ look like NZ. */
static const char *const layout_names[] = {"nd", "nz", "a", "b"};

static const char *number_text(Arena *arena, const Tensor *tensor, int64_t index) {
    if (!dtype_is_float(tensor->type))
        return arena_printf(arena, "%" PRId64, tensor_get_int(tensor, index));
    double value = tensor_get(tensor, index);
    int digits = dtype_bytes(tensor->type) > 2 ? 7 : 4;
    return isnan(value) ? "nan" : arena_printf(arena, "%.*g", digits, value);
}

static size_t widest_of(const char *const *texts, int64_t count) {
    size_t widest = 0;
    for (int64_t i = 0; i < count; i++)
        widest = strlen(texts[i]) > widest ? strlen(texts[i]) : widest;
    return widest;
}

/* A row's label is the index or address of its first number: `label` plus `stride` a number. */
static void say_numbers(Session *session, const Tensor *tensor, int64_t first, int64_t count,
                        int64_t label, int64_t stride) {
    const char **texts = arena_array(session->scratch, const char *, (size_t)count);
    for (int64_t i = 0; i < count; i++)
        texts[i] = number_text(session->scratch, tensor, first + i);
    int width = (int)widest_of(texts, count);
    for (int64_t i = 0; i < count; i++) {
        if (i % NUMBERS_IN_ROW == 0)
            say(session, "%7" PRId64 ":", label + i * stride);
        bool ends_row = (i + 1) % NUMBERS_IN_ROW == 0 || i + 1 == count;
        say(session, " %*s%s", width, texts[i], ends_row ? "\n" : "");
    }
}

static void *read_at(Session *session, int64_t cycle, Extent extent) {
    return replay_read(session->scratch, &session->recording, cycle, extent, &session->error);
}

bool session_read_tensor(Session *session, const Place *place, int64_t cycle, Tensor *value) {
    const ProgramTensor *tensor = place->tensor;
    const uint8_t *bytes = read_at(session, cycle, place->extent);
    if (!bytes || !tensor_create(session->scratch, tensor->storage, &tensor->view.shape, value,
                                 &session->error))
        return false;
    view_unpack(&tensor->view, tensor->storage, bytes, value);
    return true;
}

DType space_usual_type(Space space) {
    return space == SPACE_L0C || space == SPACE_BT || space == SPACE_FB ? DTYPE_F32 : DTYPE_F16;
}

/* Reads a type's name if one comes next, and otherwise gives the place's own or usual type. */
static void read_type(Session *session, const Place *place, DType *type) {
    *type = word_peek(session) ? dtype_from_name(word_peek(session)) : DTYPE_NONE;
    if (*type != DTYPE_NONE)
        session->next_word++;
    else
        *type = place->tensor ? place->tensor->storage : space_usual_type(place->extent.space);
}

static bool read_count(Session *session, int64_t available, int64_t *count) {
    *count = min_i64(DEFAULT_COUNT, available);
    return (!word_peek(session) ||
            word_number(session, "a count", 1, min_i64(available, MOST_SHOWN), count)) &&
           words_end(session);
}

static bool print_tensor(Session *session, const Place *place) {
    int64_t elements = shape_elements(&place->tensor->view.shape);
    int64_t first = 0;
    int64_t count;
    Tensor value;
    if (elements == 0)
        return refuse(session, "that tensor is empty");
    if ((word_peek(session) && !word_number(session, "an index", 0, elements - 1, &first)) ||
        !read_count(session, elements - first, &count) ||
        !session_read_tensor(session, place, session->cycle, &value))
        return false;
    say_numbers(session, &value, first, count, first, 1);
    return true;
}

static bool read_elements(Session *session, Extent extent, int64_t count, Tensor *value) {
    int64_t bytes = count * dtype_bytes(value->type);
    if (count == 0 || bytes > extent.bytes) {
        return refuse(session, "that needs %" PRId64 " bytes, and %" PRId64 " are left there",
                      max_i64(bytes, dtype_bytes(value->type)), extent.bytes);
    }
    extent.bytes = bytes;
    value->data = read_at(session, session->cycle, extent);
    return value->data != NULL;
}

static bool print_register(Session *session) {
    int64_t value;
    if (!word_number(session, "a register", INT64_MIN, INT64_MAX, &value) || !words_end(session))
        return false;
    say(session, "  %" PRId64 "\n", value);
    return true;
}

bool debug_print(Session *session) {
    Place place;
    int64_t count;
    /* x0 can name an expression's input or a register. The tensor takes precedence. */
    if (!word_place(session, &place))
        return session->next_word == 1 && word_is_number(session) && print_register(session);
    /* A type after a name reads the bytes there as that type. */
    if (place.tensor && !(word_peek(session) && dtype_from_name(word_peek(session))))
        return print_tensor(session, &place);
    Tensor value = {0};
    read_type(session, &place, &value.type);
    int size = dtype_bytes(value.type);
    if (word_peek(session) && !word_is_number(session))
        return word_expected(session, "a type, such as f16 or i32, or a count");
    if (!read_count(session, place.extent.bytes / size, &count) ||
        !read_elements(session, place.extent, count, &value))
        return false;
    say_numbers(session, &value, 0, count, place.extent.address, size);
    return true;
}

typedef struct {
    int64_t rows, columns;
    MatrixLayout layout;
    int64_t fractal_rows, fractal_columns;
} Matrix;

/* The formulas are those of docs/isa.md. */
static int64_t element_offset(const Matrix *matrix, int64_t row, int64_t column) {
    int64_t height = matrix->fractal_rows;
    int64_t width = matrix->fractal_columns;
    if (matrix->layout == LAYOUT_ND)
        return row * matrix->columns + column;
    if (matrix->layout == LAYOUT_NZ)
        return (column / width * round_up(matrix->rows, height) + row) * width + column % width;
    int64_t fractal = row / height * ceil_div(matrix->columns, width) + column / width;
    int64_t within = matrix->layout == LAYOUT_A ? row % height * width + column % width
                                                : column % width * height + row % height;
    return fractal * height * width + within;
}

static void say_matrix(Session *session, const Matrix *matrix, const Tensor *value) {
    int64_t count = matrix->rows * matrix->columns;
    const char **texts = arena_array(session->scratch, const char *, (size_t)count);
    for (int64_t i = 0; i < count; i++) {
        int64_t offset = element_offset(matrix, i / matrix->columns, i % matrix->columns);
        texts[i] = number_text(session->scratch, value, offset);
    }
    int width = (int)widest_of(texts, count);
    bool has_fractals = matrix->layout != LAYOUT_ND;
    for (int64_t row = 0; row < matrix->rows; row++) {
        if (has_fractals && row > 0 && row % matrix->fractal_rows == 0)
            say(session, "\n");
        say(session, "%4" PRId64 ":", row);
        for (int64_t column = 0; column < matrix->columns; column++) {
            bool starts_fractal =
                has_fractals && column > 0 && column % matrix->fractal_columns == 0;
            say(session, "%s %*s", starts_fractal ? " |" : "", width,
                texts[row * matrix->columns + column]);
        }
        say(session, "\n");
    }
}

static bool read_size(Session *session, Matrix *matrix) {
    const char *word = word_peek(session);
    char *end = NULL;
    matrix->rows = word ? strtoll(word, &end, 10) : 0;
    matrix->columns = end && (*end == 'x' || *end == 'X') ? strtoll(end + 1, &end, 10) : 0;
    if (!end || *end || matrix->rows < 1 || matrix->columns < 1 || matrix->rows > MOST_ALONG_SIDE ||
        matrix->columns > MOST_ALONG_SIDE || matrix->rows * matrix->columns > MOST_SHOWN)
        return word_expected(session, "a size such as 16x32, of at most a million elements");
    session->next_word++;
    return true;
}

static bool read_layout(Session *session, Space space, DType type, Matrix *matrix) {
    static const MatrixLayout usual[SPACE_COUNT] = {
        [SPACE_L1] = LAYOUT_NZ,
        [SPACE_L0A] = LAYOUT_A,
        [SPACE_L0B] = LAYOUT_B,
        [SPACE_L0C] = LAYOUT_NZ,
    };
    matrix->layout = usual[space];
    for (MatrixLayout layout = 0; layout < LAYOUT_COUNT; layout++) {
        if (word_is(session, layout_names[layout]))
            matrix->layout = layout;
    }
    int64_t c0 = space == SPACE_L0C ? FRACTAL_ROWS : BLOCK_BYTES / dtype_bytes(type);
    matrix->fractal_rows = matrix->layout == LAYOUT_B ? c0 : FRACTAL_ROWS;
    matrix->fractal_columns = matrix->layout == LAYOUT_B ? FRACTAL_ROWS : c0;
    return !word_peek(session) || word_expected(session, "the layout nd, nz, a or b");
}

static bool print_tensor_as_matrix(Session *session, const Place *place) {
    const Shape *shape = &place->tensor->view.shape;
    int64_t elements = shape_elements(shape);
    if (elements == 0 || elements > MOST_SHOWN)
        return refuse(session, "that tensor has %" PRId64 " elements; use `print`", elements);
    Matrix matrix = {.columns = shape->rank > 0 ? shape->dim[shape->rank - 1] : 1};
    matrix.rows = elements / matrix.columns;
    Tensor value;
    if (!session_read_tensor(session, place, session->cycle, &value))
        return false;
    say_matrix(session, &matrix, &value);
    return true;
}

bool debug_matrix(Session *session) {
    Place place;
    if (!word_place(session, &place))
        return false;
    if (place.tensor && !word_peek(session))
        return print_tensor_as_matrix(session, &place);
    Matrix matrix;
    Tensor value = {0};
    read_type(session, &place, &value.type);
    if (!read_size(session, &matrix) ||
        !read_layout(session, place.extent.space, value.type, &matrix) ||
        !read_elements(session, place.extent,
                       element_offset(&matrix, matrix.rows - 1, matrix.columns - 1) + 1, &value))
        return false;
    say_matrix(session, &matrix, &value);
    return true;
}
