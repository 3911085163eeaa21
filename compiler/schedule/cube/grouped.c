/* The part of a grouped product that the scalar unit reads from a table as the kernel runs: how
 * many segments there are, and the rows and the matrix of each. */
#include "compiler/schedule/cube/kernel.h"

/* An entry of the table. The run ends unless it is below `limit`. */
static const Index *read_entry(const CubeKernel *c, const Index *entry, int64_t limit) {
    const CubeProblem *problem = c->problem;
    const Index *table = tile_argument(c->k, problem->epilogue.first_argument - 1);
    int64_t stride = problem->grouping.table_stride * (int64_t)sizeof(int32_t);
    return tile_add(c->k, &(TileOp){TILE_LOOKUP, .src[0].offset = ix_step(table, entry, stride),
                                    .count = limit});
}

const Index *cube_count_segments(const CubeKernel *c) {
    return read_entry(c, tile_number(c->k, 0), c->problem->grouping.most_segments + 1);
}

const Index *cube_count_items(const CubeKernel *c) {
    if (!cube_is_ragged(c->problem))
        return tile_number(c->k, c->geometry.work_items);
    return ix_times(cube_count_segments(c), c->geometry.n_tiles);
}

void cube_move_to_group(CubeKernel *c, const Index *number) {
    const Grouping *grouping = &c->problem->grouping;
    if (!cube_is_ragged(c->problem)) {
        c->matrix = read_entry(c, number, grouping->matrices);
        return;
    }
    const Index *entry = ix_plus(ix_times(number, SEGMENT_ENTRIES), SEGMENTS_HEAD);
    c->matrix = read_entry(c, ix_plus(entry, SEGMENT_MATRIX), grouping->matrices);
    const Index *start = read_entry(c, ix_plus(entry, SEGMENT_START), grouping->rows);
    const Index *end =
        read_entry(c, ix_plus(entry, SEGMENT_ENTRIES + SEGMENT_START), grouping->rows + 1);
    c->batch[0] = tile_number(c->k, 0);
    c->side[TILE_M] = (Span){start, ix_at_least(ix_at_most(ix_sub(end, start), c->problem->m), 1)};
}
