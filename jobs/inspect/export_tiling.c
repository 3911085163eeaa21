/* `vinci export tiling`: a run's cube schedules in the terms of CATLASS and of Ascend C's
 * TCubeTiling. It works from the text of each kernel's problem and schedule in the database. Each
 * library gets the fields that it can express, and a list "no_equivalent" of the schedule's other
 * features. A file named .hpp gets CATLASS's type aliases instead. */
#include "jobs/inspect/tiling.h"

#include "base/file.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    FORMAT_VERSION = 1,
};

/* One of the words that cube_identify lists after the layouts. */
static void read_step(const char *word, RecordedProduct *p) {
    static const struct {
        const char *word;
        unsigned trait;
    } known[] = {{"bias", CATLASS_BIT(BIAS)},      {"hf32", CATLASS_BIT(HF32)},
                 {"packed", CATLASS_BIT(WEIGHTS)}, {"widened", CATLASS_BIT(WEIGHTS)},
                 {"sparse", CATLASS_BIT(WEIGHTS)}, {"scaled", CATLASS_BIT(WEIGHTS)}};
    if (strcmp(word, "relu") == 0) {
        p->has_relu = true;
        return;
    }
    if (text_starts_with(word, "to_")) {
        p->result = dtype_lookup(word + strlen("to_"));
        return;
    }
    unsigned trait = CATLASS_BIT(EPILOGUE);
    for (int i = 0; i < COUNT_OF(known); i++)
        trait = strcmp(word, known[i].word) == 0 ? known[i].trait : trait;
    p->product.traits |= trait;
}

static void read_traits(const char *steps, RecordedProduct *p) {
    DType sums = dtype_is_float(p->product.type) ? DTYPE_F32 : DTYPE_I32;
    p->result = dtype_bytes(p->product.type) > 1 ? p->product.type : sums;
    for (steps += strspn(steps, " "); *steps; steps += strspn(steps, ",")) {
        size_t length = strcspn(steps, ",");
        read_step(text_trimmed(p->arena, steps, length), p);
        steps += length;
    }
    /* The cube's own part ends with its sums. */
    if (p->product.traits & CATLASS_BIT(EPILOGUE))
        p->result = sums;
    p->product.traits |= p->batch > 1 ? CATLASS_BIT(BATCH) : 0;
    p->product.traits |= strcmp(p->layout[0], "nc1hwc0") == 0 ? CATLASS_BIT(IMG2COL) : 0;
    p->product.traits |= strcmp(p->layout[2], "nd") != 0 ? CATLASS_BIT(NZ_RESULT) : 0;
}

static bool read_product(const char *problem, const char *schedule, RecordedProduct *p) {
    char kind[PRODUCT_WORD_BYTES];
    char shape[2 * PRODUCT_WORD_BYTES];
    char type[PRODUCT_WORD_BYTES];
    int used = 0;
    unsigned families;
    if (sscanf(problem, "%63s %127s %63s %63[^,],%63[^,],%63s%n", kind, shape, type, p->layout[0],
               p->layout[1], p->layout[2], &used) != 6 ||
        (strcmp(kind, "matmul") != 0 && !text_starts_with(kind, "conv")) || strchr(kind, '+') ||
        !schedule_parse(schedule, &p->schedule, &families, &(Error){0}))
        return false;
    char *next = shape;
    int64_t *extents[] = {&p->batch, &p->m, &p->n, &p->product.k};
    for (int i = 0; i < COUNT_OF(extents); i++)
        *extents[i] = strtoll(next + (*next == 'x'), &next, 10);
    p->product.type = dtype_lookup(type);
    read_traits(problem + used, p);
    const Schedule *s = &p->schedule;
    return s->l1[TILE_K] > 0 && s->l0[TILE_K] > 0 && p->product.k > 0 && p->product.k <= INT32_MAX;
}

/* Both forms of the export grow together. */
typedef struct {
    Arena *arena;
    const Chip *chip;
    json_t *kernels;
    Text source;
    int products;
} Export;

/* As JSON, a user's name can neither end a comment nor continue it on the next line. */
static void write_comment(Export *e, const json_t *fields) {
    char *text = json_dumps(fields, JSON_ENSURE_ASCII);
    text_printf(&e->source, "// %s\n", or_empty(text));
    free(text);
}

static void add_kernel(Export *e, const Query *row) {
    json_t *kernel =
        JSON_OBJECT({FIELD("name", query_text(row, 0)), FIELD("problem", query_text(row, 1)),
                     FIELD("schedule", query_text(row, 2)), FIELD("cycles", query_int(row, 3)),
                     FIELD("launches", query_int(row, 4))});
    RecordedProduct product = {e->arena, e->chip};
    if (read_product(query_text(row, 1), query_text(row, 2), &product)) {
        text_printf(&e->source, "\n");
        write_comment(e, kernel);
        tiling_write_aliases(&product, arena_printf(e->arena, "product%d", e->products++),
                             &e->source);
        json_object_set_new(kernel, "catlass", tiling_for_catlass(&product));
        json_object_set_new(kernel, "TCubeTiling", tiling_for_ascend_c(&product));
    } else {
        json_object_set_new(kernel, "no_equivalent", json_string("it is not a plain cube kernel"));
    }
    json_array_append_new(e->kernels, kernel);
}

static void write_preamble(Export *e, const json_t *document) {
    static const char *const headers[] = {"catlass",
                                          "arch/arch",
                                          "gemm/block/block_mmad",
                                          "gemm/block/block_swizzle",
                                          "gemm/dispatch_policy",
                                          "gemm/gemm_type",
                                          "layout/layout"};
    text_printf(&e->source, "// Tilings for CATLASS, written by `vinci export tiling`.\n");
    write_comment(e, document);
    text_printf(&e->source, "#pragma once\n\n");
    for (int i = 0; i < COUNT_OF(headers); i++)
        text_printf(&e->source, "#include \"catlass/%s.hpp\"\n", headers[i]);
}

bool export_tiling(VinciContext *context, const Selection *selection, const char *path) {
    Error *error = &context->error;
    if (selection->core)
        return error_set(error, ERROR_INPUT, "--core: a tiling is of the whole chip");
    Chip chip;
    if (!recorded_chip(selection->database, selection->run, &chip, error))
        return false;

    Export e = {&context->scratch, &chip, json_array(), {&context->scratch}};
    json_t *document =
        JSON_OBJECT({FIELD("version", FORMAT_VERSION), FIELD("workload", selection->workload),
                     FIELD("chip", selection->chip)});
    write_preamble(&e, document);
    json_object_set_new(document, "kernels", e.kernels);
    Query query = selection_query(
        selection, "SELECT name, problem, schedule, end_cycle - start_cycle, count(*), min(number)"
                   " FROM kernels WHERE run = :run AND number = coalesce(:kernel, number)"
                   " GROUP BY problem, schedule ORDER BY 6");
    while (query_next(&query))
        add_kernel(&e, &query);
    char *json = json_dumps(document, JSON_INDENT(2));
    json_decref(document);
    const char *text = json ? arena_printf(&context->scratch, "%s\n", json) : NULL;
    free(json);
    if (!text)
        return fail_exhausted(error);
    if (!database_check(selection->database, error))
        return false;
    if (e.products == 0) {
        return error_set(error, ERROR_INPUT,
                         "run %" PRId64 " has no matrix product or convolution%s, and only those "
                         "have tilings in CATLASS and TCubeTiling",
                         selection->run, selection->kernel ? " by that name" : "");
    }
    if (path_has_suffix(path, ".hpp"))
        text = text_string(&e.source);
    return file_write(path, text, strlen(text), error);
}
