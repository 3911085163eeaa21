/* What the parts of `vinci export tiling` share. */
#ifndef JOBS_INSPECT_TILING_H
#define JOBS_INSPECT_TILING_H

#include "base/text.h"
#include "compiler/schedule/cube/catlass.h"
#include "jobs/inspect/inspect.h"

enum {
    PRODUCT_WORD_BYTES = 64
};

/* A cube kernel's problem and schedule, read back from their text. */
typedef struct {
    Arena *arena;
    const Chip *chip;
    char layout[3][PRODUCT_WORD_BYTES];
    int64_t batch, m, n;
    CatlassProduct product;
    DType result;
    bool has_relu;
    Schedule schedule;
} RecordedProduct;

json_t *tiling_for_catlass(const RecordedProduct *p);
/* Adds the type aliases that build the product, in a namespace of this name. */
void tiling_write_aliases(const RecordedProduct *p, const char *name, Text *source);
json_t *tiling_for_ascend_c(const RecordedProduct *p);

static inline void tiling_note_if(json_t *notes, bool applies, const char *note) {
    if (applies)
        json_array_append_new(notes, json_string(note));
}

#endif
