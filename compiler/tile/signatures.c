/* The tables are in the order in which the text form lists operands and attributes. */
#include "compiler/tile/signatures.h"

#include <stddef.h>
#include <string.h>

enum {
    GM = 1 << SPACE_GM,
    L1 = 1 << SPACE_L1,
    L0A = 1 << SPACE_L0A,
    L0B = 1 << SPACE_L0B,
    L0C = 1 << SPACE_L0C,
    UB = 1 << SPACE_UB,
    BT = 1 << SPACE_BT,
    FB = 1 << SPACE_FB,
};

const Signature tile_signatures[TILE_OP_COUNT] = {
#define OPERATION(id, name, required, ...) {#name, required, {__VA_ARGS__}},
#include "compiler/schedule/ir/operations.def"
#undef OPERATION
};

/* Sets of operations. */
enum {
#define OPERATION(id, ...) id = 1 << TILE_##id,
#include "compiler/schedule/ir/operations.def"
#undef OPERATION
    MATRIX = COPY_MATRIX,
    CONVERTS = CONVERT | REGROUP,
    STRIDED = MAP | REDUCE | TRANSPOSE | SORT | MERGE | EXTREMES,
    COUNTED = REDUCE | SPREAD | CONVERT | SELECT | GATHER | LOOKUP | PICK | SORT | MERGE | EXTREMES,
    OF_TWO_LISTS = MERGE_PAIR | SPLIT,
    TYPED = ((1 << TILE_OP_COUNT) - 1) & ~(COPY | FILL | LOOKUP | GRID_SYNC),
};

const char *const tile_layout_words[] = {"default", "rows", "nz", "sums", "zz"};
static const char *const functions[FUNCTION_COUNT] = {
#define FUNCTION(id, word) #word,
#include "compiler/schedule/ir/functions.def"
#undef FUNCTION
};
static const char *const homes[HOME_COUNT] = {"gm", "l1", "ub"};
static const char *const comparisons[] = {"eq", "ne", "lt", "le", "gt", "ge"};

#define SMALL (INT64_C(1) << 32)
#define LARGE (INT64_C(1) << 48)
#define WORDS(list) 0, COUNT_OF(list) - 1, list
#define ONE(field) offsetof(OWNER, field), 1, 0
#define LIST(field, count, Item) offsetof(OWNER, field), count, sizeof(Item)
#define PAIR(field) LIST(window.field, 2, int64_t)
#define INDEX_PAIR(field) LIST(window.field, 2, const Index *)
#define LEVELS(field) LIST(levels[0].field, TILE_MAX_RANK, CopyLevel)

#define OWNER TileOp
const Attribute tile_op_attributes[] = {
    /* name, kind, field, optional in, required in, range */
    {"function", ATTRIBUTE_WORD, ONE(function), MAP | REDUCE | COPY | SCATTER | EXTREMES, 0,
     WORDS(functions)},
    {"type", ATTRIBUTE_TYPE, ONE(type), 0, TYPED},
    {"from", ATTRIBUTE_TYPE, ONE(src_type), 0, MATRIX | PRODUCT | CONVERTS | SELECT},
    {"box", ATTRIBUTE_NUMBER, LIST(box.count, TILE_MAX_RANK, int64_t), 0, STRIDED | REGROUP, 1,
     SMALL},
    {"count", ATTRIBUTE_NUMBER, ONE(count), MATRIX, COUNTED, 1, LARGE},
    {"run", ATTRIBUTE_INDEX, ONE(run), 0, COPY},
    {"counts", ATTRIBUTE_INDEX, LEVELS(count), COPY},
    {"gm_strides", ATTRIBUTE_NUMBER, LEVELS(gm_stride), COPY, 0, -LARGE, LARGE},
    {"strides", ATTRIBUTE_NUMBER, LEVELS(local_stride), COPY, 0, 0, SMALL},
    {"exact", ATTRIBUTE_SWITCH, ONE(is_exact), COPY},
    {"packs", ATTRIBUTE_SWITCH, ONE(packs), COPY},
    {"bypass", ATTRIBUTE_SWITCH, ONE(bypasses_l2), COPY | MATRIX},
    {"rows", ATTRIBUTE_INDEX, ONE(rows), 0, MATRIX | IMG2COL | PRODUCT | MASK | OF_TWO_LISTS},
    {"columns", ATTRIBUTE_INDEX, ONE(columns), 0,
     SCATTER | MATRIX | IMG2COL | PRODUCT | MASK | OF_TWO_LISTS},
    {"inner", ATTRIBUTE_INDEX, ONE(inner), 0, PRODUCT},
    {"height", ATTRIBUTE_INDEX, ONE(height), MATRIX},
    {"transpose", ATTRIBUTE_SWITCH, ONE(transposes), MATRIX | IMG2COL},
    {"relu", ATTRIBUTE_SWITCH, ONE(has_relu), MATRIX},
    {"saturate", ATTRIBUTE_SWITCH, ONE(saturates), MATRIX | CONVERTS},
    {"accumulate", ATTRIBUTE_SWITCH, ONE(accumulates), MATRIX},
    {"zero_point", ATTRIBUTE_NUMBER, ONE(zero_point), MATRIX, 0, INT8_MIN, UINT8_MAX},
    {"size", ATTRIBUTE_INDEX, INDEX_PAIR(size), 0, IMG2COL},
    {"pad_before", ATTRIBUTE_INDEX, INDEX_PAIR(pad_before), IMG2COL},
    {"pad_after", ATTRIBUTE_INDEX, INDEX_PAIR(pad_after), IMG2COL},
    {"filter", ATTRIBUTE_NUMBER, PAIR(filter), 0, IMG2COL, 1, SMALL},
    {"stride", ATTRIBUTE_NUMBER, PAIR(stride), 0, IMG2COL, 1, SMALL},
    {"dilation", ATTRIBUTE_NUMBER, PAIR(dilation), 0, IMG2COL, 1, SMALL},
    {"fill", ATTRIBUTE_NUMBER, ONE(window.fill), IMG2COL, 0, -SMALL, SMALL},
    {"done", ATTRIBUTE_INDEX, ONE(done), PRODUCT},
    {"left", ATTRIBUTE_INDEX, ONE(left), PRODUCT},
    {"skip_bias", ATTRIBUTE_INDEX, ONE(skips_bias), PRODUCT},
    {"packed", ATTRIBUTE_PACKED, ONE(packed_type), PRODUCT},
    {"hf32", ATTRIBUTE_SWITCH, ONE(is_hf32), PRODUCT},
    {"form", ATTRIBUTE_WORD, ONE(form), PRODUCT, 0, WORDS(mad_form_names)},
    {"rounding", ATTRIBUTE_WORD, ONE(rounding), CONVERTS, 0, WORDS(rounding_names)},
    {"compare", ATTRIBUTE_WORD, ONE(comparison), SELECT, 0, WORDS(comparisons)},
    {"kept", ATTRIBUTE_INDEX, ONE(kept), 0, MASK},
    {"diagonal", ATTRIBUTE_INDEX, ONE(diagonal), MASK},
    {"scalar", ATTRIBUTE_REAL, ONE(scalar), MATRIX | MAP | MASK},
    {"value", ATTRIBUTE_INDEX, ONE(value), 0, FILL | SPLIT},
    {"period", ATTRIBUTE_NUMBER, ONE(period), 0, PICK | MERGE | EXTREMES | SPLIT, 1, SMALL},
    {"phase", ATTRIBUTE_NUMBER, ONE(phase), PICK, 0, 0, SMALL},
    {"clamp", ATTRIBUTE_SWITCH, ONE(clamps), LOOKUP},
    {"disjoint", ATTRIBUTE_SWITCH, ONE(is_disjoint), MAP},
    {"scattered", ATTRIBUTE_SWITCH, ONE(is_scattered), LOOKUP},
    {0},
};
#undef OWNER

#define OWNER TileView
const Attribute tile_view_attributes[] = {
    {"stride", ATTRIBUTE_NUMBER, LIST(stride, TILE_MAX_RANK, int64_t), STRIDED, 0, -SMALL, SMALL},
    {"splat", ATTRIBUTE_SWITCH, ONE(is_splat), SELECT},
    {"layout", ATTRIBUTE_WORD, ONE(layout), MATRIX | MASK, 0, WORDS(tile_layout_words)},
    {"pitch", ATTRIBUTE_NUMBER, ONE(pitch), MATRIX | MASK | PRODUCT, 0, -LARGE, LARGE},
    {"row", ATTRIBUTE_INDEX, ONE(row), MATRIX | IMG2COL},
    {"column", ATTRIBUTE_INDEX, ONE(column), MATRIX | IMG2COL},
    {"home", ATTRIBUTE_WORD, ONE(home), COPY | MATRIX | IMG2COL, 0, WORDS(homes)},
    {0},
};

static bool is_zero(const Attribute *attribute, const void *item) {
    switch (attribute->kind) {
    case ATTRIBUTE_INDEX:
        return !*(const Index *const *)item;
    case ATTRIBUTE_SWITCH:
        return !*(const bool *)item;
    case ATTRIBUTE_WORD:
    case ATTRIBUTE_TYPE:
    case ATTRIBUTE_PACKED:
        return *(const int *)item == 0;
    default: /* by its bits, so that -0.0 is not zero */
        return memcmp(item, &(int64_t){0}, sizeof(int64_t)) == 0;
    }
}

int attribute_length(const Attribute *attribute, const void *owner) {
    int length = attribute->count;
    while (length > 0 && is_zero(attribute, attribute_item(attribute, owner, length - 1)))
        length--;
    return length;
}
