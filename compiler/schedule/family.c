/* Checks and index arithmetic that every family needs. */
#include "compiler/schedule/family.h"

#include <inttypes.h>

bool family_check_cores(const Schedule *forced, int64_t available, Error *error) {
    return forced->cores <= available ||
           error_set(error, ERROR_INPUT, "cores=%" PRId64 " but the chip has %" PRId64 " for it",
                     forced->cores, available);
}

bool family_fits(const Chip *chip, Space space, int64_t needed, Error *error) {
    int64_t available = isa_space_bytes(chip, space);
    if (needed > available && error)
        error_format(error, ERROR_CAPACITY,
                     "the tile needs %" PRId64 " bytes of %s but the core has %" PRId64, needed,
                     isa_space_name(space), available);
    return needed <= available;
}

int64_t family_batches(int rank, const int64_t *batch, const int64_t *stride) {
    int64_t count = 1;
    for (int d = 0; d < rank; d++)
        count *= !stride || stride[d] != 0 ? batch[d] : 1;
    return count;
}

int64_t family_even_size(int64_t extent, int64_t most, int64_t unit) {
    most = max_i64(most / unit, 1) * unit;
    return round_up(ceil_div(extent, ceil_div(extent, most)), unit);
}

Share family_share(TileKernel *k, int64_t count) {
    const Index *block = tile_block_index(k);
    const Index *first = ix_over(ix_times(block, count), k->block_dim);
    return (Share){first, ix_over(ix_times(ix_plus(block, 1), count), k->block_dim)};
}

const Index *family_loop_share(TileKernel *k, int64_t count) {
    Share share = family_share(k, count);
    return tile_loop(k, share.first, share.end, 1);
}

const Index *family_take_digit(const Index **flat, int64_t radix) {
    const Index *digit = ix_modulo(*flat, radix);
    *flat = ix_over(*flat, radix);
    return digit;
}

Span family_take_tile(TileKernel *k, const Index **flat, int64_t size, int64_t extent) {
    const Index *start = ix_times(family_take_digit(flat, ceil_div(extent, size)), size);
    return (Span){start, ix_clipped(start, size, tile_number(k, extent))};
}
