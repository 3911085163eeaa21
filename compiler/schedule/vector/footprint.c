/* How a tile of an operand lies in UB as it comes from GM, or before it goes there.
 *
 * Bursts are quick only when they are long, so the operand keeps its own order. Its dimensions join
 * one run, from the shortest stride up, for as long as little lies between their elements. A load
 * takes those gaps along. Each remaining dimension is a level of the copy, with a row of whole
 * blocks for each run.
 *
 * Unless the lanes are the run, the rows are then transposed, after which every element has blocks
 * of its own. Any stride within the run has become a stride in blocks, which costs nothing. */
#include "compiler/schedule/vector/vector.h"

#include <stdlib.h>

enum {
    /* A gap of this much costs less to load and to transpose than one more burst. */
    BRIDGED_BYTES = 2 * BLOCK_BYTES,
    MOVE_EFFORT = 4,
};

TileShape vector_shape(int rank, const int64_t *size, int strip_dim, int64_t lanes) {
    TileShape shape = {rank, .lane_dim = rank - 1, .lanes = lanes, .strip = 1};
    for (int d = 0; d < rank; d++)
        shape.size[d] = size[d];
    if (strip_dim != NO_DIM) {
        shape.has_strips = true;
        shape.lane_dim = strip_dim;
        shape.lanes = STRIP_LANES;
        shape.strip = size[strip_dim] / STRIP_LANES;
    }
    shape.size[shape.lane_dim] = shape.lanes * shape.strip;
    return shape;
}

int vector_innermost(const Operand *operand, unsigned dims) {
    int best = NO_DIM;
    for (int d = 0; dims >> d; d++) {
        if ((dims >> d & 1U) &&
            (best == NO_DIM || llabs(operand->stride[d]) <= llabs(operand->stride[best])))
            best = d;
    }
    return best;
}

/* A burst steps only forwards, and on some chips only by whole blocks. Any other row takes a move
 * of its own, so more is worth doing to join it to its neighbours. */
static int64_t effort_for(const Chip *chip, const Operand *operand, int dim) {
    int64_t stride = operand->stride[dim] * dtype_bytes(operand->storage);
    return stride < 0 || (!chip->has_aligned_copy && stride % BLOCK_BYTES != 0) ? MOVE_EFFORT : 1;
}

bool vector_bridges(const Chip *chip, const Operand *operand, int64_t run, int dim) {
    int64_t gap = llabs(operand->stride[dim]) - run;
    int64_t bytes = BRIDGED_BYTES * min_i64(effort_for(chip, operand, dim), 2);
    return gap <= max_i64(run, bytes / dtype_bytes(operand->storage));
}

typedef struct {
    const Chip *chip;
    const Domain *domain;
    const Operand *operand;
    const TileShape *shape;
    bool is_stored;
} Move;

/* A split axis that ends early moves in two parts, and the second has fewer steps of the inner
 * dimension. So only that dimension can join a run, and nothing may join after it. */
static bool suits_split(const Move *m, const Footprint *f, int dim) {
    const Domain *domain = m->domain;
    int inner = domain->split_inner;
    if (dim != inner)
        return dim != domain->split_outer && !(f->run_dims >> inner & 1U);
    int64_t last_bytes =
        domain->split_extent % domain->extent[inner] * f->run * dtype_bytes(m->operand->storage);
    bool is_whole = m->shape->size[inner] == domain->extent[inner];
    return dim != m->shape->lane_dim && m->operand->stride[inner] == f->run &&
           (f->run == 1 || (is_whole && last_bytes >= BLOCK_BYTES));
}

/* Whether the strips, laid end to end, would each start a block. */
static bool starts_blocks(const Move *m) {
    const TileShape *shape = m->shape;
    return shape->has_strips &&
           shape->strip * m->operand->stride[shape->lane_dim] % STRIP_LANES == 0;
}

/* Otherwise each strip can be a run of its own. The last may have only one step, and a chip without
 * the aligned copy must still be able to store it. */
static bool can_cut_run(const Move *m) {
    int64_t step = m->operand->stride[m->shape->lane_dim] * dtype_bytes(m->operand->storage);
    int64_t least = m->is_stored && !m->chip->has_aligned_copy ? BLOCK_BYTES : 1;
    return m->shape->strip > 1 && step >= least && !m->operand->has_no_overshoot;
}

static bool joins_run(const Move *m, const Footprint *f, int dim) {
    const TileShape *shape = m->shape;
    int64_t stride = m->operand->stride[dim];
    bool is_transposed = f->lanes == LANES_ACROSS;
    /* A result without lanes has each element in a block of its own. */
    if (m->is_stored && !is_transposed)
        return false;
    if (m->operand->has_no_overshoot && !suits_split(m, f, dim))
        return false;
    if (dim == shape->lane_dim && !starts_blocks(m) && !can_cut_run(m))
        return false;
    int64_t enough = LONG_RUN_BYTES * effort_for(m->chip, m->operand, dim);
    if (f->run * dtype_bytes(m->operand->storage) >= enough)
        return false;
    if (m->is_stored || !is_transposed)
        return stride == f->run;
    return (stride > 0 || shape->has_strips) && vector_bridges(m->chip, m->operand, f->run, dim);
}

static void find_run(const Move *m, Footprint *f, unsigned dims) {
    const TileShape *shape = m->shape;
    for (int d = 0; d < shape->rank; d++) {
        bool must_stay = m->operand->has_no_overshoot && d == m->domain->split_inner;
        dims &= ~((unsigned)(shape->size[d] == 1 && !must_stay) << d);
    }
    while (dims && !(f->run_dims >> shape->lane_dim & 1U)) {
        int d = vector_innermost(m->operand, dims);
        if (!joins_run(m, f, d))
            return;
        dims &= ~(1U << d);
        f->run_dims |= 1U << d;
        f->reversed_dims |= (unsigned)(m->operand->stride[d] < 0) << d;
        f->stride[d] = llabs(m->operand->stride[d]);
        f->has_gaps |= f->stride[d] > f->run;
        if (d == shape->lane_dim && !starts_blocks(m))
            f->strip = shape->strip;
        f->run += ((f->strip ? f->strip : shape->size[d]) - 1) * f->stride[d];
    }
}

/* Lays out the matrix that is transposed, which has a row for each lane. */
static void lay_out_matrix(const Move *m, Footprint *f) {
    const TileShape *shape = m->shape;
    int lane_dim = shape->lane_dim;
    int64_t size = dtype_bytes(m->operand->storage);
    int64_t block = BLOCK_BYTES / size;
    /* A reversed run that stops short still starts a block, and so lands up to a block late. */
    int64_t reach = f->run + (f->reversed_dims ? block - 1 : 0);
    int64_t unit = m->is_stored ? max_i64(block, STRIP_LANES) : block;
    /* An odd pitch keeps the 16 rows that a transpose reads in different bank groups. */
    int64_t row_pitch = (ceil_div(reach, unit) | 1) * unit;
    if (!(f->run_dims >> lane_dim & 1U)) {
        f->stride[lane_dim] = row_pitch;
        f->level[f->level_count++] = lane_dim;
        reach += (shape->size[lane_dim] - 1) * row_pitch;
    }
    f->lane_pitch = f->strip ? row_pitch : shape->strip * f->stride[lane_dim];
    int64_t last_lane = (shape->lanes - 1) * f->lane_pitch;
    reach += f->strip ? last_lane : 0;
    f->width =
        m->is_stored ? f->lane_pitch : round_up(reach - last_lane, BLOCK_BYTES / max_i64(size, 2));
    f->pitch = round_up(last_lane + max_i64(f->width, f->lane_pitch), block);
}

Footprint vector_footprint(const Chip *chip, const Domain *domain, const Operand *operand,
                           const TileShape *shape, bool is_stored) {
    Move m = {chip, domain, operand, shape, is_stored};
    int64_t lane_stride = operand->stride[shape->lane_dim];
    unsigned dims = vector_strided_dims(operand) & ((1U << shape->rank) - 1);
    Footprint f = {lane_stride == 0                         ? LANES_SPREAD
                   : lane_stride == 1 && !shape->has_strips ? LANES_ALONG
                                                            : LANES_ACROSS,
                   .run = 1, .count = 1};
    if (f.lanes == LANES_ALONG) {
        f.run = shape->lanes;
        f.run_dims = 1U << shape->lane_dim;
        f.stride[shape->lane_dim] = 1;
    } else {
        find_run(&m, &f, dims);
    }
    if (f.lanes == LANES_ACROSS)
        lay_out_matrix(&m, &f);
    else
        f.pitch = round_up(f.run, BLOCK_BYTES / dtype_bytes(operand->storage));

    for (dims &= ~(f.run_dims | 1U << shape->lane_dim); dims;) {
        int d = f.level[f.level_count++] = vector_innermost(operand, dims);
        dims &= ~(1U << d);
        f.stride[d] = f.count * f.pitch;
        f.count *= shape->size[d];
    }
    return f;
}

bool vector_strips_collide(const Operand *operand, const Footprint *f) {
    int64_t bytes = f->lane_pitch * max_i64(dtype_bytes(operand->storage), 2);
    return bytes % (REPEAT_BLOCKS * BLOCK_BYTES) == 0;
}

int64_t vector_run_elements(const Footprint *f, const Domain *domain, const TileShape *shape) {
    int64_t run = 1;
    for (int d = 0; d < domain->rank; d++) {
        int64_t steps = f->strip && d == shape->lane_dim ? f->strip : shape->size[d];
        run += f->run_dims >> d & 1U ? (min_i64(steps, domain->extent[d]) - 1) * f->stride[d] : 0;
    }
    return run;
}

TileBursts vector_bursts(const Domain *domain, const Operand *operand, const TileShape *shape,
                         const Footprint *f) {
    TileBursts bursts = {1, vector_run_elements(f, domain, shape)};
    if (f->strip)
        bursts.count = min_i64(STRIP_LANES, ceil_div(domain->extent[shape->lane_dim], f->strip));
    for (int i = 0; i < f->level_count; i++) {
        int d = f->level[i];
        int64_t count = min_i64(shape->size[d], domain->extent[d]);
        /* The legaliser joins rows that lie side by side both in GM and in UB. */
        bool continues = operand->stride[d] == bursts.length && f->stride[d] == bursts.length;
        *(continues && bursts.count == 1 ? &bursts.length : &bursts.count) *= count;
    }
    bursts.length *= dtype_bytes(operand->storage);
    return bursts;
}

/* Filling a run up is harmless where the planner has left room after each row, and at the very end
 * of the output. */
bool vector_stores_exactly(const VectorProblem *problem, const Footprint *f,
                           const TileShape *shape) {
    const Domain *domain = &problem->domain;
    if (problem->stores_exactly || !shape->has_strips)
        return problem->stores_exactly;
    int last = domain->rank - 1;
    bool is_cut =
        f->strip > 0 || (problem->output.stride[last] != 0 && !(f->run_dims >> last & 1U));
    for (int d = 0; d < shape->rank; d++)
        is_cut |= (f->run_dims >> d & 1U) && shape->size[d] < domain->extent[d];
    int64_t bytes = vector_run_elements(f, domain, shape) * dtype_bytes(problem->output.storage);
    return (is_cut && bytes % BLOCK_BYTES != 0) ||
           ((f->level_count > 0 || f->strip) && vector_has_crowded_rows(problem));
}
