/* The sizes that follow from a cube schedule, and the limits on them. Each check names the limit
 * that it finds broken, since a user may have forced the schedule. */
#include "compiler/kernel/prim/narrow.h"
#include "compiler/schedule/cube/cube.h"
#include "isa/routes.h"

#include <inttypes.h>

enum {
    /* The longest side that nd2nz and img2col can address in L1. */
    LONGEST_L1_SIDE = 16384,
};

int64_t cube_l0_k_unit(const CubeProblem *problem) {
    bool transposes = problem->a.has_k_as_rows || problem->b.has_k_as_rows;
    int64_t fractals = problem->weights.form == MAD_SPARSE ? 2 : 1;
    return max_i64(fractals * BLOCK_BYTES / dtype_bytes(problem->type),
                   transposes ? FRACTAL_ROWS : 1);
}

int64_t cube_k_unit(const CubeProblem *problem) {
    int64_t c0 = cube_l0_k_unit(problem);
    if (problem->weights.narrow_type)
        return max_i64(cube_has_groups(problem) ? problem->weights.group : 0, PACKED_ROWS);
    const Window *window = &problem->image.window;
    return problem->a.format == MATRIX_IMAGE ? c0 * window->size[0] * window->size[1] : c0;
}

int64_t cube_n_unit(const CubeProblem *problem) {
    const VectorProblem *epilogue = &problem->epilogue;
    bool has_bytes = epilogue->pairs_groups || dtype_bytes(epilogue->output.storage) == 1;
    bool loads_squares = problem->b.has_k_as_rows && dtype_bytes(problem->type) == 1;
    return has_bytes || loads_squares || problem->weights.form == MAD_SCALED ? BLOCK_BYTES
                                                                             : FRACTAL_ROWS;
}

double cube_stored_share(const CubeProblem *problem, int side) {
    const CubeWeights *weights = &problem->weights;
    if (side == CUBE_A)
        return 1;
    double share = weights->form == MAD_SPARSE ? 0.5 : 1;
    double table = share * (double)mad_entry_bytes(weights->form, problem->type) / BLOCK_BYTES;
    if (weights->narrow_type)
        share = (double)narrow_bits(weights->narrow_type) / dtype_bits(problem->type);
    if (weights->group > 0)
        table = (double)(1 + weights->has_zero_points) / (double)weights->group;
    return share + table;
}

/* The table is copied to L0B in whole fractals, so L1 has room for one more. */
static void measure_table(const CubeProblem *problem, const Schedule *schedule, CubeGeometry *g) {
    MadForm form = problem->weights.form;
    int64_t pitch = schedule->l1[TILE_N] * mad_entry_bytes(form, problem->type);
    int64_t l1_rows = mad_stored_terms(form, g->l1_k[CUBE_B]) / g->c0;
    int64_t l0_rows = mad_stored_terms(form, schedule->l0[TILE_K]) / g->c0;
    g->l1_table = mad_stored_terms(form, g->l1_bytes[CUBE_B]);
    g->l0_table = mad_stored_terms(form, g->l0_bytes[CUBE_B]);
    g->l1_bytes[CUBE_B] =
        g->l1_table + round_up(l1_rows * pitch + FRACTAL_BYTES, schedule->l1[TILE_N] * BLOCK_BYTES);
    g->l0_bytes[CUBE_B] = g->l0_table + round_up(l0_rows * pitch, FRACTAL_BYTES);
}

static int64_t inputs_for(const Window *window, int side, int64_t outputs) {
    return (outputs - 1) * window->stride[side] + window_reach(window, side);
}

static void measure_image(const CubeProblem *problem, int64_t pixels, CubeGeometry *g) {
    const Image *image = &problem->image;
    int64_t out_rows = 1;
    g->image_columns = image->width;
    if (pixels < image->out_width) {
        g->tiles_in_row = ceil_div(image->out_width, pixels);
        g->m_tiles = g->tiles_in_row * (problem->m / image->out_width);
        g->image_columns = min_i64(inputs_for(&image->window, 1, pixels), image->width);
    } else {
        /* Within a row, a tile starts at a multiple of the two lengths' greatest common divisor. */
        int64_t latest_start = image->out_width - gcd_i64(pixels, image->out_width);
        out_rows = ceil_div(latest_start + pixels, image->out_width);
    }
    g->image_rows = min_i64(inputs_for(&image->window, 0, out_rows), image->height);
    g->l1_bytes[CUBE_A] = round_up(g->l1_k[CUBE_A] / cube_k_unit(problem) * g->image_rows *
                                       g->image_columns * BLOCK_BYTES,
                                   FRACTAL_BYTES);
}

static void measure_blocks(const CubeProblem *problem, const Schedule *schedule, CubeGeometry *g) {
    int64_t extents[] = {problem->m, problem->n};
    int64_t *tiles[] = {&g->m_tiles, &g->n_tiles};
    for (int side = TILE_M; side <= TILE_N; side++) {
        int64_t block = min_i64(schedule->block[side], extents[side]);
        g->blocks[side] = *tiles[side];
        g->tiles_in_block[side] = 1;
        if (block == 0)
            continue;
        g->blocks[side] = ceil_div(extents[side], block);
        g->tiles_in_block[side] = ceil_div(block, schedule->l1[side]);
        *tiles[side] = extents[side] / block * g->tiles_in_block[side] +
                       ceil_div(extents[side] % block, schedule->l1[side]);
    }
}

CubeGeometry cube_geometry(const Chip *chip, const CubeProblem *problem, const Schedule *schedule) {
    const int64_t *l1 = schedule->l1;
    const int64_t *l0 = schedule->l0;
    int64_t size = dtype_bytes(problem->type);
    CubeGeometry g = {BLOCK_BYTES / size, family_batches(problem->batch_rank, problem->batch, NULL),
                      ceil_div(problem->m, l1[TILE_M]), ceil_div(problem->n, l1[TILE_N])};
    for (int side = CUBE_A; side <= CUBE_B; side++) {
        bool is_resident = schedule->resident == RESIDENT_A + side;
        g.l1_depth[side] = is_resident ? 1 : (int)schedule_l1_depth(schedule, side);
        g.l1_k[side] = is_resident ? round_up(problem->k, cube_l0_k_unit(problem)) : l1[TILE_K];
        g.l1_bytes[side] = round_up(l1[side], FRACTAL_ROWS) * g.l1_k[side] * size;
        g.l0_bytes[side] = round_up(l0[side], FRACTAL_ROWS) * l0[TILE_K] * size;
    }
    if (problem->a.format == MATRIX_IMAGE)
        measure_image(problem, l1[TILE_M], &g);
    if (problem->weights.form != MAD_DENSE)
        measure_table(problem, schedule, &g);
    measure_blocks(problem, schedule, &g);
    g.part_bytes = round_up(l0[TILE_M], FRACTAL_ROWS) * l0[TILE_N] * SUM_BYTES;
    g.l0c_bytes =
        g.part_bytes * ceil_div(l1[TILE_M], l0[TILE_M]) * ceil_div(l1[TILE_N], l0[TILE_N]);
    g.l0c_depth = cube_l0c_depth(schedule, g.l0c_bytes, chip->l0c_size);
    g.slices = ceil_div(problem->k, l1[TILE_K]);
    g.splits = max_i64(schedule->splitk, 1);
    g.work_items = g.batches * g.m_tiles * g.n_tiles * g.splits;
    g.dealt_items = g.batches * g.blocks[TILE_M] * g.blocks[TILE_N] * g.splits;
    return g;
}

Handover cube_handover(const Chip *chip, const CubeProblem *problem, const Schedule *schedule) {
    int64_t rows = schedule->l0[TILE_M];
    if (route_is_direct(chip, SPACE_L0C, SPACE_UB))
        return (Handover){DTYPE_NONE, LAYOUT_SUMS, FRACTAL_ROWS, rows,
                          route_is_direct(chip, SPACE_L0C, SPACE_GM)};
    /* On its way to GM, only a 16-bit type can stay in groups of 16 columns. */
    bool keeps_groups = cube_result_is_grouped(problem) && dtype_bytes(problem->ring_type) == 2;
    int64_t own_rows = ceil_div(min_i64(rows, problem->m), route_sharers(chip));
    int64_t element = dtype_bytes(problem->ring_type);
    int64_t ring_bytes = schedule->buffers * own_rows * schedule->l0[TILE_N] * element;
    /* A chunk of a ring in UB must start on a block, which 16 bytes need not. Partials may be
     * loaded only after a wait for the ring, which a ring in UB puts off until its first use. */
    bool is_in_ub = element > 1 && !cube_joins_partials(problem) &&
                    route_has_room_in_ub(
                        chip, ring_bytes + (problem->weights.narrow_type ? chip->ub_size / 2 : 0));
    return (Handover){
        problem->ring_type,       keeps_groups ? LAYOUT_SUMS : LAYOUT_ROWS, 1, own_rows, !is_in_ub,
        is_in_ub ? ring_bytes : 0};
}

bool cube_can_use_unit_flag(const Chip *chip, const CubeProblem *problem) {
    return chip->has_unit_flag && !problem->leaves_through_ub;
}

bool cube_can_split_k(const Chip *chip, const CubeProblem *problem) {
    return chip->has_cross_core_sync && !cube_uses_vector_unit(problem) && !problem->has_relu &&
           !problem->has_scales && !cube_is_grouped(problem);
}

static bool is_multiple(const char *what, int64_t value, int64_t unit, Error *error) {
    if (value % unit != 0 && error)
        error_format(error, ERROR_INPUT, "%s is %" PRId64 ", which is not a multiple of %" PRId64,
                     what, value, unit);
    return value % unit == 0;
}

static bool is_within(const char *what, int64_t value, int64_t limit, Error *error) {
    if (value > limit && error)
        error_format(error, ERROR_INPUT, "%s is %" PRId64 ", which is above %" PRId64, what, value,
                     limit);
    return value <= limit;
}

static bool has_legal_tiles(const CubeProblem *problem, const Schedule *schedule,
                            const CubeGeometry *g, Error *error) {
    const int64_t *l1 = schedule->l1;
    const int64_t *l0 = schedule->l0;
    bool is_image = problem->a.format == MATRIX_IMAGE;
    bool may_be_ragged = is_image && l0[TILE_M] == l1[TILE_M];
    int64_t longest_k = max_i64(g->l1_k[CUBE_A], g->l1_k[CUBE_B]);
    return is_multiple("l1's M", l1[TILE_M], is_image ? 1 : FRACTAL_ROWS, error) &&
           is_multiple("l1's N", l1[TILE_N], cube_n_unit(problem), error) &&
           is_multiple("l1's K", l1[TILE_K], cube_k_unit(problem), error) &&
           is_multiple("l0's M", l0[TILE_M], may_be_ragged ? 1 : FRACTAL_ROWS, error) &&
           is_multiple("l0's N", l0[TILE_N], cube_n_unit(problem), error) &&
           is_multiple("l0's K", l0[TILE_K], cube_l0_k_unit(problem), error) &&
           is_within("l0's M", l0[TILE_M], l1[TILE_M], error) &&
           is_within("l0's N", l0[TILE_N], l1[TILE_N], error) &&
           is_within("l0's K", l0[TILE_K], l1[TILE_K], error) &&
           is_within("l1's M or N", max_i64(l1[TILE_M], l1[TILE_N]), LONGEST_L1_SIDE, error) &&
           is_within("the K held in L1", longest_k, LONGEST_L1_SIDE, error) &&
           is_within("the image's width in L1", g->image_columns, LONGEST_L1_SIDE, error);
}

static bool holds(bool condition, const char *otherwise, Error *error) {
    if (!condition && error)
        error_format(error, ERROR_INPUT, "%s", otherwise);
    return condition;
}

static bool has_legal_block(const CubeProblem *problem, const Schedule *schedule,
                            const CubeGeometry *g, Error *error) {
    const int64_t *block = schedule->block;
    if (block[TILE_M] == 0)
        return true;
    return holds(problem->a.format != MATRIX_IMAGE, "block is for matrix products", error) &&
           holds(schedule->resident <= RESIDENT_NONE && g->splits == 1 && schedule->swizzle <= 1 &&
                     schedule->preload != SWITCH_ON,
                 "block rules out a resident operand, splitk, swizzle and preload", error) &&
           is_multiple("block's M", block[TILE_M], FRACTAL_ROWS, error) &&
           is_multiple("block's N", block[TILE_N], cube_n_unit(problem), error);
}

static bool has_legal_stream(const Chip *chip, const CubeProblem *problem, const Schedule *schedule,
                             const CubeGeometry *g, Error *error) {
    if (schedule->streamk != SWITCH_ON)
        return true;
    return holds(cube_can_split_k(chip, problem),
                 "streamk=1 needs cross-core signals, and sums that leave through the Fixpipe",
                 error) &&
           holds(g->splits == 1 && schedule->resident <= RESIDENT_NONE &&
                     schedule->block[TILE_M] == 0,
                 "streamk=1 rules out splitk, a resident operand and block", error) &&
           is_within("cores, for which streamk needs as many slices of K in all,", schedule->cores,
                     cube_all_slices(g), error);
}

static bool has_legal_grouping(const CubeProblem *problem, const Schedule *schedule,
                               const CubeGeometry *g, Error *error) {
    bool deals_singly = g->splits == 1 && schedule->streamk != SWITCH_ON &&
                        schedule->resident <= RESIDENT_NONE && schedule->block[TILE_M] == 0;
    return holds(!cube_is_grouped(problem) || deals_singly,
                 "a grouped product rules out splitk, streamk, a resident operand and block",
                 error) &&
           (!cube_is_ragged(problem) ||
            is_within("the most rows in a segment, all of which l1's M must hold,", problem->m,
                      schedule->l1[TILE_M], error));
}

static bool has_legal_options(const Chip *chip, const CubeProblem *problem,
                              const Schedule *schedule, const CubeGeometry *g, Error *error) {
    bool preloads = schedule->preload == SWITCH_ON;
    bool is_resident = schedule->resident > RESIDENT_NONE;
    bool is_widened = problem->weights.narrow_type != DTYPE_NONE;
    return holds(schedule->unitflag != SWITCH_ON || cube_can_use_unit_flag(chip, problem),
                 "unitflag=1 needs a chip that has the unit flag, and no vector epilogue", error) &&
           holds(problem->partials ? g->splits == problem->partials
                                   : g->splits == 1 || cube_can_split_k(chip, problem),
                 "splitk on a separated chip needs cross-core signals", error) &&
           has_legal_stream(chip, problem, schedule, g, error) &&
           holds(schedule->mixed != SWITCH_ON || problem->ring_type,
                 "mixed=1 needs separate vector cores, and an epilogue for them", error) &&
           holds(schedule->chain != SWITCH_ON,
                 "chain=1 needs a product or convolution before it, whose result could stay in L1",
                 error) &&
           holds((schedule->pad[CUBE_A] == SWITCH_ON) == problem->is_padded[CUBE_A] &&
                     (schedule->pad[CUBE_B] == SWITCH_ON) == problem->is_padded[CUBE_B],
                 "pad_a and pad_b do not apply to this kernel", error) &&
           is_within("splitk, for which K needs as many slices,", g->splits, g->slices, error) &&
           holds(!is_resident || (g->splits == 1 && !preloads),
                 "a resident operand rules out splitk and preload", error) &&
           holds(!is_resident || schedule->depth[schedule->resident - RESIDENT_A] <= 1,
                 "a resident operand has a depth of 1", error) &&
           holds(!is_widened || (!preloads && schedule->resident != RESIDENT_B),
                 "weights that the kernel widens rule out preload and resident=b", error) &&
           holds(!is_widened || cube_widening(chip, problem, schedule).chunk_lines > 0,
                 "UB cannot hold a line of the slice of weights that is to be widened", error) &&
           holds(!preloads || (g->l1_depth[CUBE_A] > 1 && g->l1_depth[CUBE_B] > 1),
                 "preload=1 needs two buffers for each operand", error);
}

bool cube_check(const Chip *chip, const CubeProblem *problem, const Schedule *schedule,
                const CubeGeometry *g, Error *error) {
    int64_t bias_bytes = problem->uses_bias_table ? schedule->l1[TILE_N] * SUM_BYTES : 0;
    int64_t scale_bytes =
        problem->has_scales && !problem->leaves_through_ub ? schedule->l0[TILE_N] * SUM_BYTES : 0;
    int64_t l1_bytes = round_up(bias_bytes, FRACTAL_BYTES) * schedule->buffers +
                       round_up(scale_bytes, FRACTAL_BYTES);
    for (int side = CUBE_A; side <= CUBE_B; side++)
        l1_bytes += g->l1_bytes[side] * g->l1_depth[side];
    int64_t l0_depth = min_i64(schedule->buffers, 2);
    return has_legal_tiles(problem, schedule, g, error) &&
           has_legal_grouping(problem, schedule, g, error) &&
           has_legal_block(problem, schedule, g, error) &&
           has_legal_options(chip, problem, schedule, g, error) &&
           family_fits(chip, SPACE_FB, scale_bytes, error) &&
           family_fits(chip, SPACE_L1, l1_bytes, error) &&
           family_fits(chip, SPACE_L0A, g->l0_bytes[CUBE_A] * l0_depth, error) &&
           family_fits(chip, SPACE_L0B, g->l0_bytes[CUBE_B] * l0_depth, error) &&
           family_fits(chip, SPACE_L0C, g->l0c_bytes, error) &&
           family_fits(chip, SPACE_BT, round_up(bias_bytes, INT64_C(4) * BLOCK_BYTES), error);
}
