/* The sizes of a sort's windows, on which the planner and the kernel must agree. */
#include "compiler/kernel/problem/rows.h"

#include "base/numbers.h"
#include "isa/table.h"

enum {
    /* The UB that a record takes: its key and its position, two lists and a result. */
    UB_BYTES_PER_RECORD = 60,
    /* The same for one step of merging: as it is loaded, as it is merged and as a result. */
    UB_BYTES_PER_MERGED = 25,
    SORT_SLACK_BYTES = 2048,
    LONGEST_WINDOW = 4096,
    LARGEST_TILE_OF_KEYS = 16384, /* in bytes; no more than 255 runs */
};

int64_t sort_longest_window(const Chip *chip) {
    int64_t records = (chip->ub_size - SORT_SLACK_BYTES) / UB_BYTES_PER_RECORD;
    int64_t unit = 2 * (int64_t)SORTED_GROUP;
    return min_i64(records, LONGEST_WINDOW) / unit * unit;
}

int64_t sort_longest_list(const Chip *chip) {
    int64_t records = (chip->ub_size - SORT_SLACK_BYTES) / UB_BYTES_PER_MERGED / 2;
    int64_t unit = 2 * (int64_t)SORTED_GROUP;
    return min_i64(records, isa_operand_limit(OP_VMRGSORT4, MERGE_LENGTH)) / unit * unit;
}

int64_t extremes_longest_window(const Chip *chip, DType type) {
    return min_i64(chip->ub_size / 4, LARGEST_TILE_OF_KEYS) / dtype_bytes(type);
}
