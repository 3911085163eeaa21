/* verify --edges repeats a verification on the cases that break kernels most often: sizes at which
 * tiles have tails or instruction fields overflow, and values at which float16 overflows or
 * underflows. Each symbolic dimension is varied in turn. Each case runs in a context of its own,
 * under the race checker. */
#include "base/float_bits.h"
#include "compiler/graph/edit.h"
#include "jobs/verify/verify.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

enum {
    RAGGED_EXTENT = 37, /* the dimensions that a case does not vary are 37, 39, 41, ... */
    LONG_EXTENT = 1000, /* if the varied dimension exceeds this, the others are SHORT_EXTENT */
    SHORT_EXTENT = 3,
    MOST_ELEMENTS = 1 << 22,
    MOST_MACS = 1 << 28,
};

/* Extents around a block, a fractal, a repeat and common tiles, past 255 repeats, and past UB. */
static const int64_t boundary_extents[] = {1,   2,   15,  16,  17,   33,    63,   65,
                                           127, 128, 129, 257, 4097, 32641, 70001};

typedef enum {
    VALUES_USUAL,
    VALUES_ZERO,
    VALUES_EQUAL,
    VALUES_TINY,
    VALUES_LARGE,
    VALUES_NEGATIVE,
    VALUES_LARGEST,
    VALUES_COUNT,
} ValueKind;

static const char *const value_names[] = {
    [VALUES_ZERO] = "all zeros",
    [VALUES_EQUAL] = "all ones",
    [VALUES_TINY] = "values below 0.001",
    [VALUES_LARGE] = "values up to 1000",
    [VALUES_NEGATIVE] = "values from -1000 to -500",
    [VALUES_LARGEST] = "values up to 65504",
};

struct EdgeCase {
    JobArguments arguments; /* first, so that case_job can find the rest */
    ValueKind kind;
    int64_t compared; /* the elements that were not excused */
    double rel_l2;    /* of the worst output */
};

typedef struct {
    VinciContext *context;
    Dimensions stated; /* as the options and the defaults have them */
    Dimensions ragged; /* small and odd, if the workload allows that */
    json_t *outcomes;
    int failed, passed;
    const char *first_problem;
} Edges;

static double extreme_float(ValueKind kind, double usual) {
    usual = fmax(fmin(usual, 1), -1);
    const double values[] = {
        [VALUES_EQUAL] = 1,
        [VALUES_TINY] = usual / 1000,
        [VALUES_LARGE] = usual * 1000,
        [VALUES_NEGATIVE] = usual * 250 - 750,
        [VALUES_LARGEST] = usual * F16_MAX,
    };
    return values[kind];
}

static double extreme_byte(ValueKind kind, DType type, double usual) {
    double lowest = dtype_is_signed(type) ? INT8_MIN : 0;
    if (kind == VALUES_LARGEST)
        return lowest + UINT8_MAX;
    return kind == VALUES_NEGATIVE ? lowest : kind <= VALUES_EQUAL ? kind == VALUES_EQUAL : usual;
}

/* Integers wider than a byte are often indices, so they keep their values. Floats are rounded as
 * the chip stores them, since that rounding is no fault of the kernel. */
void edge_change_input(const EdgeCase *edge, const ProgramTensor *port, Tensor *input) {
    ValueKind kind = edge->kind;
    double held;
    Tensor stored = {port->storage, .data = &held};
    for (int64_t i = 0; kind != VALUES_USUAL && i < shape_elements(&input->shape); i++) {
        if (dtype_is_float(input->type)) {
            tensor_set(&stored, 0, extreme_float(kind, tensor_get(input, i)));
            tensor_set(input, i, tensor_get(&stored, 0));
        } else if (dtype_bytes(input->type) == 1) {
            tensor_set(input, i, extreme_byte(kind, input->type, tensor_get(input, i)));
        }
    }
}

/* An element is excused if its true value is undefined or too large for the stored type, or if its
 * error is within that type's smallest steps. */
void edge_excuse_output(EdgeCase *edge, const ProgramTensor *port, Tensor *actual,
                        Tensor *expected) {
    bool is_float16 = port->storage == DTYPE_F16;
    double largest = is_float16 ? F16_MAX * (1 - 0x1p-8) : FLT_MAX;
    double finest = is_float16 ? 0x1p-23 : FLT_MIN;
    for (int64_t i = 0; i < shape_elements(&expected->shape); i++) {
        double wanted = tensor_get(expected, i);
        if (!(fabs(wanted) <= largest)) {
            tensor_set(actual, i, 0);
            tensor_set(expected, i, 0);
            continue;
        }
        edge->compared++;
        if (dtype_is_float(expected->type) && fabs(tensor_get(actual, i) - wanted) <= finest)
            tensor_set(actual, i, wanted);
    }
}

static bool is_small(VinciContext *context) {
    if (workload_kind(context->settings.workload) != WORKLOAD_MODEL)
        return true;
    const Model *model =
        workload_load_model(context, context->settings.workload, &(GivenInputs){0});
    if (!model)
        return false;
    bool fits = model->macs <= MOST_MACS;
    for (int i = 0; i < model->graph->nodes.count; i++) {
        const Value *result = node_output(model->graph->nodes.items[i], 0);
        fits &= !result || shape_elements(&result->shape) <= MOST_ELEMENTS;
    }
    return fits || error_set(&context->error, ERROR_CAPACITY, "too large for a quick trial");
}

static bool case_job(VinciContext *context, const JobArguments *arguments) {
    EdgeCase *edge = (EdgeCase *)arguments;
    Run run;
    context->result = "";
    if ((edge->kind == VALUES_USUAL && !is_small(context)) || !verify_outputs(context, &run, edge))
        return false;
    for (int i = 0; i < run.checks.count; i++) {
        double rel_l2 = run.checks.items[i].rel_l2;
        if (i == 0 || isnan(rel_l2) || rel_l2 > edge->rel_l2)
            edge->rel_l2 = rel_l2;
    }
    return verify_matches(&run) &&
           (edge->compared > 0 ||
            error_set(&context->error, ERROR_INPUT, "no true value fits the output's type"));
}

/* The user's settings at these sizes, without given inputs and without any file to write. */
static Settings settings_at(const Edges *edges, const Dimensions *sizes) {
    Arena *arena = &edges->context->arena;
    Settings settings = edges->context->settings;
    settings.inputs = settings.pictures = (Strings){0};
    settings.picture_steps = NULL;
    settings.input_arrays = settings.expected_arrays = (GivenInputs){0};
    settings.data_folder = settings.outputs_folder = NULL;
    settings.compile.dump_folder = settings.simplify.dump_folder = NULL;
    settings.trace.level = TRACE_OFF;
    settings.database = NULL;
    settings.run.check = true;
    if (sizes->count > 0)
        settings.dims = settings.shapes = (Strings){0};
    for (int i = 0; i < sizes->count; i++)
        vec_push(arena, &settings.dims,
                 arena_printf(arena, "%s=%" PRId64, sizes->items[i].name, sizes->items[i].extent));
    return settings;
}

static void note_outcome(Edges *edges, const char *name, VinciStatus status, double rel_l2,
                         const char *problem) {
    VinciContext *context = edges->context;
    bool has_failed = status == VINCI_CHECK_FAILED;
    if ((has_failed && edges->failed == 0) || (status != VINCI_OK && !edges->first_problem))
        edges->first_problem = arena_printf(&context->arena, "with %s: %s", name, problem);
    edges->failed += has_failed;
    edges->passed += status == VINCI_OK;
    json_array_append_new(edges->outcomes,
                          JSON_OBJECT({FIELD("case", name),
                                       FIELD("outcome", status == VINCI_OK ? "passed"
                                                        : has_failed       ? "failed"
                                                                           : "skipped"),
                                       FIELD("rel_l2", rel_l2),
                                       FIELD("problem", status == VINCI_OK ? NULL : problem)}));
}

/* Whether the workload could be tried at these sizes. */
static bool try_case(Edges *edges, const Dimensions *sizes, ValueKind kind) {
    Settings settings = settings_at(edges, sizes);
    Text name = {&edges->context->arena};
    for (int i = 0; kind == VALUES_USUAL && i < sizes->count; i++)
        text_printf(&name, "%s%s", i > 0 ? " " : "", settings.dims.items[i]);
    text_printf(&name, "%s", kind == VALUES_USUAL ? "" : value_names[kind]);

    VinciContext *trial = vinci_create();
    if (!trial)
        longjmp(edges->context->on_exhausted, 1);
    trial->settings = settings;
    EdgeCase edge = {.kind = kind, .rel_l2 = NAN};
    VinciStatus status = context_run_job(trial, case_job, &edge.arguments);
    Error problem = trial->error;
    vinci_destroy(trial);
    note_outcome(edges, text_string(&name), status, edge.rel_l2, problem.message);
    return status == VINCI_OK || status == VINCI_CHECK_FAILED;
}

/* Limits dimension i to `most + i * step`. */
static Dimensions capped(const Edges *edges, const Dimensions *sizes, int64_t most, int64_t step) {
    Dimensions result = {0};
    for (int i = 0; i < sizes->count; i++) {
        Dimension size = sizes->items[i];
        size.extent = min_i64(size.extent, most + i * step);
        vec_push(&edges->context->arena, &result, size);
    }
    return result;
}

static void try_sizes(Edges *edges) {
    Dimensions ones = capped(edges, &edges->stated, 1, 0);
    try_case(edges, &ones, VALUES_USUAL);
    edges->ragged = capped(edges, &edges->stated, RAGGED_EXTENT, 2);
    bool can_shrink = try_case(edges, &edges->ragged, VALUES_USUAL);
    if (!can_shrink)
        edges->ragged = edges->stated;
    for (int i = 0; i < edges->stated.count; i++) {
        for (int j = 0; j < COUNT_OF(boundary_extents); j++) {
            bool shrinks = can_shrink && boundary_extents[j] > LONG_EXTENT;
            Dimensions sizes = capped(edges, &edges->ragged, shrinks ? SHORT_EXTENT : INT64_MAX, 0);
            sizes.items[i].extent = boundary_extents[j];
            try_case(edges, &sizes, VALUES_USUAL);
        }
    }
}

bool verify_edges(const Run *run) {
    VinciContext *context = run->context;
    Edges edges = {context, run->workload.dimensions, .outcomes = json_array()};
    context->document = json_loads(context->result, 0, NULL);
    context->result = NULL;
    if (json_object_set_new(context->document, "edges", edges.outcomes) != 0)
        longjmp(context->on_exhausted, 1);

    context_report_stage(context, "trying edge cases");
    if (edges.stated.count > 0)
        try_sizes(&edges);
    for (ValueKind kind = VALUES_ZERO; kind < VALUES_COUNT; kind++)
        try_case(&edges, &edges.ragged, kind);
    if (edges.failed + edges.passed == 0)
        return error_set(&context->error, ERROR_INPUT, "--edges could try no case; %s",
                         edges.first_problem);
    if (edges.failed > 0)
        json_object_set_new(context->document, "passed", json_false());
    if (!context_print_document(context))
        return false;
    return edges.failed == 0 ||
           error_set(&context->error, ERROR_CHECK, "%d of %d edge cases failed; %s", edges.failed,
                     edges.failed + edges.passed, edges.first_problem);
}
