/* Sizes the loads and stores of the busiest core's average tile, and scales them to the whole chip.
 */
#include "compiler/schedule/cube/traffic.h"

#include "configs/sectors.h"
#include "isa/cost.h"
#include "isa/routes.h"

static bool has_blocks(const CubeTraffic *t) {
    return t->schedule->block[TILE_M] > 0;
}

static void measure_tile(CubeTraffic *t) {
    t->parts = 1;
    for (int side = TILE_M; side <= TILE_N; side++) {
        int64_t extent = cube_extent(t->model->problem, side);
        t->side[side] = (double)min_i64(t->schedule->l1[side], extent);
        if (side == TILE_M && t->g->tiles_in_row > 0)
            t->side[side] = (double)extent / (double)t->g->m_tiles;
        if (has_blocks(t))
            t->side[side] = (double)min_i64(t->schedule->block[side], extent) /
                            (double)t->g->tiles_in_block[side];
        t->parts *= round_above(t->side[side] / (double)t->schedule->l0[side]);
    }
}

/* `is_cut` says that the matrix has other pieces along its contiguous side. */
static Transfer matrix_transfer(const CubeModel *model, const Matrix *matrix, int64_t size,
                                int64_t rows, int64_t columns, bool is_cut) {
    int64_t pitch = matrix->pitch * size;
    bool is_row_major = matrix->format == MATRIX_ROW_MAJOR;
    int64_t runs = is_row_major ? rows : ceil_div(columns * size, BLOCK_BYTES);
    int64_t run_bytes = is_row_major ? columns * size : rows * BLOCK_BYTES;
    Transfer transfer = memory_transfer_from(&model->memory, (double)runs, run_bytes,
                                             pitch | (is_cut ? run_bytes : 0));
    if (run_bytes >= pitch)
        transfer.dram_cost = 1;
    return transfer;
}

static Transfer scaled(Transfer transfer, double factor) {
    transfer.bytes *= factor;
    transfer.requests *= factor;
    transfer.port *= factor;
    return transfer;
}

/* The load of an operand for a whole tile's side and `k` of K. */
static Transfer panel_load(const CubeTraffic *t, int side, int64_t extent, int64_t k) {
    const Chip *chip = t->model->chip;
    const CubeProblem *problem = t->model->problem;
    const Matrix *matrix = cube_operand(problem, side);
    int64_t rows = matrix->has_k_as_rows ? k : extent;
    int64_t columns = matrix->has_k_as_rows ? extent : k;
    if (matrix->format == MATRIX_IMAGE) {
        rows = t->g->image_rows * t->g->image_columns;
        columns = k / cube_k_unit(problem) * t->g->c0;
        if (t->g->image_columns < problem->image.width) {
            int64_t groups = k / cube_k_unit(problem);
            int64_t lines = groups * t->g->image_rows;
            Transfer load =
                memory_transfer(&t->model->memory, (double)lines, t->g->image_columns * BLOCK_BYTES,
                                problem->image.width * BLOCK_BYTES);
            load.port = greater(load.bytes / (double)chip->path_gm_to_l1,
                                (double)(groups * chip->transfer_min_cycles));
            return load;
        }
    }
    bool runs_along_k = (matrix->format == MATRIX_ROW_MAJOR) != matrix->has_k_as_rows;
    bool is_cut = runs_along_k ? k == t->g->l1_k[side] && k < problem->k : t->tiles[side] > 1;
    Transfer load =
        matrix_transfer(t->model, matrix, dtype_bytes(problem->type), rows, columns, is_cut);
    load.port =
        greater(load.bytes / (double)chip->path_gm_to_l1, (double)chip->transfer_min_cycles);
    if (matrix->format == MATRIX_ROW_MAJOR) {
        load.port = cube_load_as_nz_cycles(chip, &t->model->copies, rows, columns, matrix->pitch);
        load.window = lesser(load.window, (double)chip->nd2nz_requests);
        double row_bytes = load.bytes / (double)rows;
        const Memory *memory = &t->model->memory;
        if (row_bytes > ND2NZ_PIECE_BYTES)
            load.dram_cost += memory_burst_cost(memory, (double)memory->line / ND2NZ_PIECE_BYTES) -
                              memory_burst_cost(memory, (double)memory->line / row_bytes);
    }
    return load;
}

static Transfer operand_load(const CubeTraffic *t, int side) {
    const CubeProblem *problem = t->model->problem;
    int64_t k = min_i64(t->g->l1_k[side], problem->k);
    int64_t extent = min_i64(t->schedule->l1[side], cube_extent(problem, side));
    Transfer load = panel_load(t, side, extent, k);
    if (problem->k % k != 0) {
        Transfer last = panel_load(t, side, extent, problem->k % k);
        double weight = 1 / (double)t->g->slices;
        load.bytes += (last.bytes - load.bytes) * weight;
        load.requests += (last.requests - load.requests) * weight;
        load.port += (last.port - load.port) * weight;
    }
    double fill = t->side[side] / (double)extent;
    const Matrix *matrix = cube_operand(problem, side);
    bool keeps_its_rows = matrix->has_k_as_rows || matrix->format == MATRIX_IMAGE;
    return scaled(load, keeps_its_rows ? (1 + fill) / 2 : fill);
}

static CubeConflicts load_conflicts(const CubeTraffic *t, int side) {
    const Chip *chip = t->model->chip;
    const CubeProblem *problem = t->model->problem;
    const Matrix *matrix = cube_operand(problem, side);
    bool is_row_major = matrix->format == MATRIX_ROW_MAJOR;
    bool runs_along_k = is_row_major != matrix->has_k_as_rows;
    Spread slices = {(int32_t)chip->l2_slices, 1};
    Spread channels = {(int32_t)chip->dram_channels, 1};
    double share = 1;
    if (matrix->format != MATRIX_IMAGE) {
        int64_t size = dtype_bytes(problem->type);
        int64_t k = min_i64(t->g->l1_k[side], problem->k);
        int64_t extent = min_i64(t->schedule->l1[side], cube_extent(problem, side));
        int64_t along = runs_along_k ? k : extent;
        int64_t across = runs_along_k ? extent : k;
        int64_t runs = is_row_major ? across : ceil_div(across * size, BLOCK_BYTES);
        int64_t run_bytes = along * (is_row_major ? size : BLOCK_BYTES);
        share = run_bytes < matrix->pitch * size ? chip_request_share(chip, run_bytes) : 1;
        slices = interleaving_spread(chip_slices(chip), runs, run_bytes, matrix->pitch * size);
        channels = interleaving_spread(chip_channels(chip), runs, run_bytes, matrix->pitch * size);
    }
    double requests = t->load[side].requests;
    double slice_cycles = requests * (double)chip->l2_request_time / slices.reached;
    return (CubeConflicts){chip_same_line_cycles(chip, requests * share, slices.reached),
                           slices.groups > 1 ? slice_cycles : 0, slices.groups, channels.groups,
                           runs_along_k};
}

static Transfer result_store(const CubeTraffic *t) {
    const CubeModel *model = t->model;
    const CubeProblem *problem = model->problem;
    int64_t m = min_i64(t->schedule->l0[TILE_M], problem->m);
    int64_t n = min_i64(t->schedule->l0[TILE_N], problem->n);
    Transfer part =
        matrix_transfer(model, &problem->c, dtype_bytes(problem->epilogue.output.storage), m, n,
                        problem->c.format == MATRIX_ROW_MAJOR ? n < problem->n : m < problem->m);
    if (problem->leaves_through_ub) {
        part.port = greater(part.bytes / (double)model->chip->path_ub_to_gm,
                            (double)model->chip->transfer_min_cycles);
    } else {
        part.port = cube_fixpipe_cycles(model->chip, &model->copies, m, n);
    }
    return scaled(part, t->side[TILE_M] * t->side[TILE_N] / (double)(m * n));
}

/* How many transfers bring an operand, on all cores together. */
static double count_loads(CubeTraffic *t, int side) {
    const CubeGeometry *g = t->g;
    if (t->schedule->resident != RESIDENT_A + side)
        return (double)(g->batches * g->m_tiles * g->n_tiles * g->slices);
    int64_t panels = (int64_t)t->model->matrices[side] * t->tiles[side];
    int64_t count = min_i64(panels + t->cores - gcd_i64(panels, t->cores), g->work_items);
    t->reloads = (double)min_i64(ceil_div(count, t->cores), t->rounds);
    return (double)count;
}

/* The share of an operand's slices that reach new lines. */
static double new_line_slices(const CubeTraffic *t, int side) {
    const CubeProblem *problem = t->model->problem;
    const Matrix *matrix = cube_operand(problem, side);
    if (matrix->format != MATRIX_ROW_MAJOR || matrix->has_k_as_rows ||
        t->g->l1_k[side] >= problem->k)
        return 1;
    double row_bytes = (double)(t->g->l1_k[side] * dtype_bytes(problem->type));
    return lesser(row_bytes / (double)t->model->memory.line, 1);
}

/* `fetched` counts the rounds of whole tiles that DRAM's part of an operand would fill. */
static void share_misses(CubeTraffic *t, int side, double fetched) {
    int64_t extent = cube_extent(t->model->problem, side);
    double fill =
        (double)extent / (double)(t->tiles[side] * min_i64(t->schedule->l1[side], extent));
    double rounds = (double)t->g->work_items / (double)t->cores * fill;
    double later = (t->schedule->resident == RESIDENT_A + side ? t->reloads : rounds) - 1;
    double first = t->reuse.cold_share[side];
    t->cold[ROUND_FIRST][side] = first;
    t->cold[ROUND_LATER][side] = later > 0 ? lesser(greater(fetched - first, 0) / later, 1) : 0;
}

/* Widened weights reach L1 at their full size, through a ring in GM if UB has no path there. */
static void count_widening(CubeTraffic *t, Transfer widened) {
    const Chip *chip = t->model->chip;
    Widening widening = cube_widening(chip, t->model->problem, t->schedule);
    t->widening = cube_widening_cycles(chip, t->model->problem, &widening);
    if (route_between(chip, SPACE_UB, SPACE_L1) != ROUTE_THROUGH_GM)
        return;
    t->load[CUBE_B].port = widened.port;
    t->all.l2_bytes += 2 * widened.bytes * count_loads(t, CUBE_B);
}

/* The share of an operand that is found in L2 if its reads bypass L2. The kernel's other lines
 * still take their room. */
static double remnant_share(const CubeTraffic *t, int side) {
    const CubeModel *model = t->model;
    int other = CUBE_A + CUBE_B - side;
    double room = model->memory.l2_size - model->result_bytes -
                  (t->schedule->bypasses[other] == SWITCH_ON ? 0 : model->bytes[other]);
    double found = lesser((double)model->residency.remnant_bytes[side], greater(room, 0));
    return lesser(found / model->bytes[side], 1);
}

static void count_operand(CubeTraffic *t, int side) {
    const CubeModel *model = t->model;
    Transfer plain = operand_load(t, side);
    t->load[side] = scaled(plain, cube_stored_share(model->problem, side));
    if (side == CUBE_B && model->problem->weights.narrow_type)
        count_widening(t, plain);
    t->conflicts[side] = load_conflicts(t, side);
    double average = (double)cube_extent(model->problem, side) / (double)t->tiles[side];
    double each = t->load[side].requests * (double)model->memory.line;
    double asked = each * (1 + average / t->side[side]) / 2 * count_loads(t, side);
    double fetched = lesser(t->reuse.all[side], asked);
    if (t->schedule->bypasses[side] == SWITCH_ON) {
        double missed = 1 - remnant_share(t, side);
        fetched *= missed;
        t->reuse.cold_share[side] *= missed;
        t->bypassed_bytes += fetched * t->load[side].dram_cost;
    }
    t->all.l2_bytes += asked;
    t->all.dram_bytes += fetched * t->load[side].dram_cost;

    double loads_in_panel = (double)(t->schedule->resident == RESIDENT_A + side ? 1 : t->g->slices);
    double loads_in_round = loads_in_panel / (double)t->g->splits;
    double by_all_cores = each * (double)t->cores;
    double distinct = lesser(t->reuse.active[side] / loads_in_round, by_all_cores);
    t->each_load[side] = (SharedBytes){by_all_cores, distinct};
    t->leading_misses[side] = lesser(t->reuse.panel[side] / (each * loads_in_panel), 1);
    t->new_line_slices[side] = new_line_slices(t, side);
    share_misses(t, side, fetched / (distinct * loads_in_round));
}

static void count_results(CubeTraffic *t) {
    const CubeModel *model = t->model;
    const CubeProblem *problem = model->problem;
    t->store = result_store(t);
    double tiles = model->batches * (double)problem->m * (double)problem->n /
                   (t->side[TILE_M] * t->side[TILE_N]);
    bool has_ring_in_gm =
        problem->ring_type && cube_handover(model->chip, problem, t->schedule).ub_ring_bytes == 0;
    /* An atomic add takes L2's bandwidth twice, and a ring in GM is written and read once more. */
    bool adds = cube_grid_syncs(problem, t->g) > 0;
    double trips = (double)(adds ? 2 * t->g->splits - 1 : t->g->splits) + (has_ring_in_gm ? 2 : 0);
    t->all.l2_bytes += tiles * trips * t->store.requests * (double)model->memory.line;
    t->all.l2_bytes += model->addend_bytes;
    t->all.dram_bytes += model->cold_addend_bytes;
    double read = t->all.dram_bytes;
    double written_back = memory_written_back(&model->memory, model->residency,
                                              read - t->bypassed_bytes, t->reuse.written);
    t->all.dram_bytes += written_back;
    t->displacement = written_back / (read + t->reuse.written);
}

CubeTraffic cube_traffic(const CubeModel *model, const Schedule *schedule, const CubeGeometry *g) {
    CubeTraffic t = {
        model,
        schedule,
        g,
        schedule->order == ORDER_MN ? TILE_M : TILE_N,
        {g->m_tiles, g->n_tiles},
        min_i64(schedule->cores, schedule->streamk == SWITCH_ON ? INT64_MAX : g->dealt_items)};
    t.rounds =
        ceil_div(g->dealt_items, t.cores) * g->tiles_in_block[TILE_M] * g->tiles_in_block[TILE_N];
    t.reuse = cube_reuse(&t);
    measure_tile(&t);
    count_operand(&t, CUBE_A);
    count_operand(&t, CUBE_B);
    count_results(&t);
    return t;
}
