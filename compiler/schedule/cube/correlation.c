/* The kernel of a correlation: the gradient of a convolution's filters, or of experts' matrices.
 *
 * It is the forward product with the roles changed. It sums over M, the pixels or the rows, and its
 * result is N x K. A tile of that result stays in L0C while the two operands go past, and both are
 * transposed on their way to L0. The schedule's keys keep their forward meaning. */
#include "compiler/schedule/cube/estimate.h"
#include "compiler/schedule/cube/kernel.h"
#include "isa/cost.h"
#include "isa/routes.h"

#include <inttypes.h>

enum {
    /* Sums that pass through UB get one part of it in this many, and need that twice. */
    UB_SHARE = 4,
    STEP_ISSUE_CYCLES = 120,
    /* What img2col takes for a fractal at a stride of 1, and at the most. */
    QUICKEST_FRACTAL = 2,
    SLOWEST_FRACTAL = 16,
};

static bool has_image(const CubeProblem *problem) {
    return problem->a.format == MATRIX_IMAGE;
}

/* The forward kernel that loads the same A. An image comes in whole blocks of channels, so its tile
 * may be wider than the result's. */
static CubeKernel forward_of(const Chip *chip, const CubeProblem *problem,
                             const Schedule *schedule) {
    CubeKernel c = {.problem = problem, *schedule};
    int64_t unit = cube_k_unit(problem);
    int64_t *columns = &c.schedule.l1[TILE_K];
    if (has_image(problem))
        *columns = min_i64(round_up(*columns + unit - gcd_i64(*columns, unit), unit), problem->k);
    c.geometry = cube_geometry(chip, problem, &c.schedule);
    return c;
}

/* How many tiles of M one result sums, over all its splits. */
static int64_t count_steps(const CubeKernel *c) {
    return c->geometry.m_tiles * (has_image(c->problem) ? c->problem->batch[0] : 1);
}

/* What the cores share out, but for the splits or the segments. */
static int64_t count_tiles(const CubeProblem *problem, const Schedule *schedule) {
    return (has_image(problem) ? problem->batch[1] : 1) *
           ceil_div(problem->n, schedule->l1[TILE_N]) * ceil_div(problem->k, schedule->l1[TILE_K]);
}

static int64_t count_shares(const CubeProblem *problem, const Schedule *schedule) {
    return has_image(problem) ? schedule->splitk : problem->batch[0];
}

/* ---- Building ---- */

typedef struct {
    CubeKernel c;
    const Schedule *schedule;
    Span columns; /* of the result; its rows are the tile's N */
    TileBuffer *sums;
} Correlation;

static TileBuffer *load_rows(const CubeKernel *c, int argument, const Matrix *matrix, Span columns,
                             int64_t width) {
    const Span *rows = &c->side[TILE_M];
    TileBuffer *l1 = tile_buffer(
        c->k, argument == CUBE_A ? "a_l1" : "slopes", SPACE_L1, c->problem->type,
        TILE_BOX(round_up(c->schedule.l1[TILE_M], FRACTAL_ROWS), width), (int)c->schedule.buffers);
    TileView from = cube_gm_matrix(c, argument, matrix, c->problem->type);
    from.row = rows->start;
    from.column = columns.start;
    tile_add(
        c->k,
        &(TileOp){TILE_COPY_MATRIX, {l1}, {from}, .rows = rows->count, .columns = columns.count});
    return l1;
}

static TileBuffer *declare_l0(const Correlation *r, Space space) {
    const int64_t *l0 = r->schedule->l0;
    return tile_buffer(r->c.k, space == SPACE_L0A ? "a_l0" : "b_l0", space, r->c.problem->type,
                       TILE_BOX(l0[space == SPACE_L0A ? TILE_N : TILE_K], l0[TILE_M]),
                       (int)min_i64(r->schedule->buffers, 2));
}

/* Only img2col transposes 32-bit elements of NZ, which it takes as an image of one row. */
static void transpose_rows(TileKernel *k, TileBuffer *l0, TileBuffer *l1, Span rows,
                           const Index *columns) {
    TileOp load = {TILE_COPY_MATRIX,          {l0},
                   {{l1, .row = rows.start}}, .rows = columns,
                   .columns = rows.count,     .transposes = true};
    if (dtype_bytes(l1->type) == 4) {
        load.kind = TILE_IMG2COL;
        load.rows = rows.count;
        load.columns = columns;
        load.window = (TileWindow){{tile_number(k, 1), tile_number(k, l1->shape.count[0])},
                                   .filter = {1, 1},
                                   {1, 1},
                                   {1, 1}};
    }
    tile_add(k, &load);
}

static Panel load_image(const Correlation *r) {
    const CubeKernel *c = &r->c;
    int64_t unit = cube_k_unit(c->problem);
    const Index *first = ix_over(r->columns.start, unit);
    const Index *end = ix_ceil_over(ix_add(r->columns.start, r->columns.count), unit);
    const Index *blocks =
        ix_at_most(ix_at_least(ix_sub(end, first), 1), c->schedule.l1[TILE_K] / unit);
    Panel panel = cube_panel(c, CUBE_A, (Span){ix_times(first, unit), ix_times(blocks, unit)},
                             cube_declare_l1(c, CUBE_A, "a_l1"));
    cube_load_l1(c, CUBE_A, &panel);
    return panel;
}

/* Adds the current tile of M to the sums. `done` and `left` count the other tiles. */
static void add_tile(const Correlation *r, const Index *done, const Index *left) {
    const CubeKernel *c = &r->c;
    const CubeProblem *problem = c->problem;
    TileKernel *k = c->k;
    const int64_t *l1 = r->schedule->l1;
    Panel a = has_image(problem)
                  ? load_image(r)
                  : (Panel){load_rows(c, CUBE_A, &problem->a, r->columns, l1[TILE_K])};
    TileBuffer *slopes = load_rows(c, CUBE_B, &problem->c, c->side[TILE_N], l1[TILE_N]);

    Span slice = tile_loop_tiles(k, c->side[TILE_M].count, r->schedule->l0[TILE_M]);
    TileBuffer *l0[] = {declare_l0(r, SPACE_L0A), declare_l0(r, SPACE_L0B)};
    transpose_rows(k, l0[0], slopes, slice, c->side[TILE_N].count);
    if (has_image(problem)) {
        TileView from = {a.buffer, .row = ix_add(a.first_pixel, slice.start),
                         ix_modulo(r->columns.start, cube_k_unit(problem))};
        tile_add(k, &(TileOp){TILE_IMG2COL,
                              {l0[1]},
                              {from},
                              .rows = slice.count,
                              .columns = r->columns.count,
                              .transposes = true,
                              .window = a.window});
    } else {
        transpose_rows(k, l0[1], a.buffer, slice, r->columns.count);
    }
    const Index *later = ix_sub(c->side[TILE_M].count, ix_add(slice.start, slice.count));
    tile_add(k, &(TileOp){TILE_PRODUCT,
                          {r->sums},
                          {{l0[0]}, {l0[1]}},
                          .rows = c->side[TILE_N].count,
                          .columns = r->columns.count,
                          .inner = slice.count,
                          .done = ix_add(done, slice.start),
                          .left = ix_add(left, later),
                          .is_hf32 = problem->is_hf32});
    tile_end(k);
}

static void sum_pixels(Correlation *r, const Index *split) {
    CubeKernel *c = &r->c;
    int64_t steps = count_steps(c);
    const Index *first = ix_over(ix_times(split, steps), r->schedule->splitk);
    const Index *end = ix_over(ix_times(ix_plus(split, 1), steps), r->schedule->splitk);
    const Index *step = tile_loop(c->k, first, end, 1);
    c->batch[0] = ix_over(step, c->geometry.m_tiles);
    cube_move_to_tile(c, TILE_M, ix_modulo(step, c->geometry.m_tiles));
    add_tile(r, ix_at_least(ix_sub(step, first), 0),
             ix_at_least(ix_plus(ix_sub(end, step), -1), 0));
    tile_end(c->k);
    c->batch[0] = tile_number(c->k, 0);
}

static void sum_rows(Correlation *r, const Index *group) {
    CubeKernel *c = &r->c;
    c->batch[0] = group;
    c->side[TILE_M] = (Span){tile_number(c->k, 0), tile_number(c->k, c->problem->m)};
    cube_move_to_group(c, group);
    Span all = c->side[TILE_M];
    Span rows = tile_loop_tiles(c->k, all.count, r->schedule->l1[TILE_M]);
    c->side[TILE_M] = (Span){ix_add(all.start, rows.start), rows.count};
    add_tile(r, rows.start, ix_sub(all.count, ix_add(rows.start, rows.count)));
    tile_end(c->k);
}

static void store_sums(const Correlation *r) {
    const CubeKernel *c = &r->c;
    const CubeProblem *problem = c->problem;
    TileKernel *k = c->k;
    TileView to = cube_gm_matrix(c, problem->epilogue.first_argument, &problem->b, DTYPE_F32);
    if (c->matrix)
        to.offset = ix_step(to.offset, c->matrix, problem->grouping.matrix_stride * SUM_BYTES);
    to.row = c->side[TILE_N].start;
    to.column = r->columns.start;
    TileOp store = {
        TILE_COPY_MATRIX,           to, {{r->sums}}, DTYPE_F32, .rows = c->side[TILE_N].count,
        .columns = r->columns.count};
    if (route_is_direct(k->chip, SPACE_L0C, SPACE_GM)) {
        store.accumulates = problem->partials;
        tile_add(k, &store);
        return;
    }

    store.dst = (TileView){tile_channel(k, "drained", DTYPE_F32, r->sums->shape, LAYOUT_ROWS, 1)};
    tile_add(k, &store);
    int64_t width = r->schedule->l1[TILE_K];
    int64_t room = k->chip->ub_size / UB_SHARE / (width * SUM_BYTES * FRACTAL_ROWS);
    int64_t height = min_i64(max_i64(room, 1) * FRACTAL_ROWS, r->schedule->l1[TILE_N]);
    Span chunk = tile_loop_tiles(k, store.rows, height);
    TileBuffer *rows = tile_buffer(k, "rows", SPACE_UB, DTYPE_F32, TILE_BOX(height, width), 1);
    tile_add(k, &(TileOp){TILE_COPY_MATRIX,
                          {rows},
                          {{store.dst.buffer, .row = chunk.start}},
                          .rows = chunk.count,
                          .columns = store.columns,
                          .height = store.rows});
    to.row = ix_add(to.row, chunk.start);
    store = cube_store_of_sums(rows, to, chunk.count, store.columns, problem->partials);
    tile_add(k, &store);
    tile_end(k);
}

/* Cores that work at the same time should share what they load. So an image's tiles come before its
 * splits, and the tiles of a matrix's shorter side before those of its longer. */
static void build_loops(Correlation *r) {
    CubeKernel *c = &r->c;
    const CubeProblem *problem = c->problem;
    TileKernel *k = c->k;
    const int64_t *l1 = r->schedule->l1;
    const Index *shares = cube_is_ragged(problem)
                              ? cube_count_segments(c)
                              : tile_number(k, count_shares(problem, r->schedule));
    const Index *item = tile_loop(
        k, tile_block_index(k), ix_times(shares, count_tiles(problem, r->schedule)), k->block_dim);
    const Index *group = has_image(problem) ? NULL : ix_rem(item, ix_at_least(shares, 1));
    item = group ? ix_div(item, ix_at_least(shares, 1)) : item;
    if (problem->k < problem->n)
        r->columns = family_take_tile(k, &item, l1[TILE_K], problem->k);
    c->side[TILE_N] = family_take_tile(k, &item, l1[TILE_N], problem->n);
    if (problem->k >= problem->n)
        r->columns = family_take_tile(k, &item, l1[TILE_K], problem->k);

    r->sums = tile_buffer(k, "sums", SPACE_L0C, DTYPE_F32, TILE_BOX(l1[TILE_N], l1[TILE_K]), 1);
    r->sums->has_unit_flag =
        k->chip->has_unit_flag && route_is_direct(k->chip, SPACE_L0C, SPACE_GM);
    if (group) {
        sum_rows(r, group);
    } else {
        c->batch[1] = family_take_digit(&item, problem->batch[1]);
        sum_pixels(r, family_take_digit(&item, r->schedule->splitk));
    }
    store_sums(r);
    tile_end(k);
}

/* ---- Estimating ---- */

/* What a tile of M asks of GM, for a side of `columns`. */
static Transfer rows_transfer(const Memory *memory, const CubeProblem *problem,
                              const Matrix *matrix, int64_t rows, int64_t columns) {
    int64_t row_bytes = columns * dtype_bytes(problem->type);
    if (matrix->format == MATRIX_NZ)
        return memory_transfer(memory, (double)ceil_div(row_bytes, BLOCK_BYTES), rows * BLOCK_BYTES,
                               matrix->pitch * dtype_bytes(problem->type));
    return memory_transfer(memory, (double)rows, row_bytes,
                           matrix->pitch * dtype_bytes(problem->type));
}

static double step_cube_cycles(const Chip *chip, const CubeProblem *problem,
                               const Schedule *schedule, const int64_t tile[3]) {
    int64_t slices = ceil_div(tile[TILE_M], schedule->l0[TILE_M]);
    int64_t mads = isa_cube_work(chip, problem->type, problem->is_hf32, tile[TILE_N], tile[TILE_M],
                                 tile[TILE_K])
                       .steps +
                   slices * chip->cube_head;
    int64_t bands = ceil_div(tile[TILE_M], FRACTAL_ROWS);
    double fractals = (double)(bands * dtype_bytes(problem->type)) / BLOCK_BYTES;
    double a_cycles = FRACTAL_BYTES / (double)chip->path_l1_to_l0a;
    double b_cycles = FRACTAL_BYTES / (double)chip->path_l1_to_l0b;
    if (has_image(problem)) {
        int64_t rows = ceil_div(FRACTAL_ROWS, problem->image.out_width);
        int64_t own =
            QUICKEST_FRACTAL * problem->image.window.stride[1] + (rows > 1 ? rows + 1 : 1);
        b_cycles += a_cycles * (double)(min_i64(own, SLOWEST_FRACTAL) - QUICKEST_FRACTAL) /
                    QUICKEST_FRACTAL;
    }
    double loads = fractals * ((double)tile[TILE_N] * a_cycles + (double)tile[TILE_K] * b_cycles) +
                   (double)(2 * (chip->has_img2col_v2 ? slices : bands) * chip->local_head);
    return schedule->buffers > 1 ? soft_max((double)mads, loads) : (double)mads + loads;
}

static int64_t estimate(const KernelRequest *request, const void *subject) {
    const CubeProblem *problem = subject;
    const Chip *chip = request->chip;
    const Schedule *schedule = &request->forced;
    CubeKernel c = forward_of(chip, problem, schedule);
    Memory memory = family_memory(chip);
    int64_t size = dtype_bytes(problem->type);
    const int64_t tile[] = {ceil_div(problem->m, c.geometry.m_tiles),
                            min_i64(schedule->l1[TILE_N], round_up(problem->n, FRACTAL_ROWS)),
                            min_i64(schedule->l1[TILE_K], round_up(problem->k, FRACTAL_ROWS))};
    Transfer loads[] = {rows_transfer(&memory, problem, &problem->a, tile[TILE_M], tile[TILE_K]),
                        rows_transfer(&memory, problem, &problem->c, tile[TILE_M], tile[TILE_N])};
    double whole[] = {(double)(c.geometry.batches * problem->m * problem->k * size),
                      (double)(c.geometry.batches * problem->m * problem->n * size)};
    if (has_image(problem)) {
        int64_t run = c.geometry.image_rows * c.geometry.image_columns * BLOCK_BYTES;
        loads[0] = memory_transfer(&memory, (double)c.geometry.l1_bytes[CUBE_A] / (double)run, run,
                                   problem->a.pitch * size);
        whole[0] = (double)(c.geometry.batches * ceil_div(problem->k, cube_k_unit(problem)) *
                            problem->a.pitch * size);
    }

    int64_t items = count_tiles(problem, schedule) * count_shares(problem, schedule);
    double steps = (double)ceil_div(count_steps(&c), schedule->splitk);
    SharedBytes demand = {0};
    double load = 0;
    for (int i = 0; i < COUNT_OF(loads); i++) {
        double asked = loads[i].requests * (double)memory.line * steps * (double)items;
        double cold = residency_has(request->residency, i) ? 0 : whole[i];
        loads[i].port = loads[i].bytes / (double)chip->path_gm_to_l1;
        load += memory_cycles(&memory, &loads[i], lesser(cold / asked, 1));
        demand.l2_bytes += asked;
        demand.dram_bytes += memory.l2_size > 0 ? cold : asked;
    }
    double cube = STEP_ISSUE_CYCLES + step_cube_cycles(chip, problem, schedule, tile);
    double alone = memory.l2_latency + load + cube;
    double pace = greater(soft_max(load, cube), alone / (double)schedule->buffers);

    bool is_direct = route_is_direct(chip, SPACE_L0C, SPACE_GM);
    double sums = (double)(tile[TILE_N] * tile[TILE_K] * SUM_BYTES);
    double drain = is_direct
                       ? sums / (double)chip->path_l0c_to_gm
                       : sums / (double)chip->path_ub_to_gm + 3 * sums / (double)chip->vector_bytes;
    demand.l2_bytes += sums * (double)items;
    double cycles =
        alone + (double)ceil_div(items, schedule->cores) * (steps * pace + drain) - pace;
    return memory_bound(&memory, schedule->cores, cycles, memory_shared_cycles(&memory, demand),
                        drain + memory.write_latency);
}

/* ---- Choosing ---- */

/* Completes a schedule that has its L1 tile. Fails, naming the limit, if the chip cannot take it.
 */
static bool complete(const Chip *chip, const CubeProblem *problem, Schedule *schedule,
                     Error *error) {
    const int64_t *l1 = schedule->l1;
    if (l1[TILE_N] % FRACTAL_ROWS != 0 || l1[TILE_K] % FRACTAL_ROWS != 0)
        return error_set(error, ERROR_INPUT, "a gradient's tile needs multiples of 16 as N and K");
    int64_t size = dtype_bytes(problem->type);
    int64_t row_bytes = min_i64(schedule->buffers, 2) * size;
    int64_t room = min_i64(chip->l0a_size / l1[TILE_N], chip->l0b_size / l1[TILE_K]) / row_bytes;
    int64_t *l0 = schedule->l0;
    l0[TILE_M] = family_even_size(l1[TILE_M], room, FRACTAL_ROWS);
    l0[TILE_N] = l1[TILE_N];
    l0[TILE_K] = l1[TILE_K];

    CubeKernel c = forward_of(chip, problem, schedule);
    int64_t steps = count_steps(&c);
    if (schedule->splitk == 0 && has_image(problem) && problem->partials)
        schedule->splitk = min_i64(
            chip->core_count / gcd_i64(chip->core_count, count_tiles(problem, schedule)), steps);
    schedule->splitk = max_i64(schedule->splitk, 1);
    if (schedule->splitk > (has_image(problem) && problem->partials ? steps : 1))
        return error_set(error, ERROR_INPUT, "this gradient cannot be split %" PRId64 " ways",
                         schedule->splitk);
    int64_t items = count_tiles(problem, schedule) * count_shares(problem, schedule);
    if (schedule->cores == 0)
        schedule->cores = min_i64(items, chip->core_count);
    int64_t l1_bytes =
        c.geometry.l1_bytes[CUBE_A] + round_up(l1[TILE_M], FRACTAL_ROWS) * l1[TILE_N] * size;
    return family_fits(chip, SPACE_L0A, l0[TILE_M] * l1[TILE_N] * row_bytes, error) &&
           family_fits(chip, SPACE_L0B, l0[TILE_M] * l1[TILE_K] * row_bytes, error) &&
           family_fits(chip, SPACE_L0C, l1[TILE_N] * l1[TILE_K] * SUM_BYTES, error) &&
           family_fits(chip, SPACE_L1, schedule->buffers * l1_bytes, error);
}

typedef VEC(int64_t) Sizes;

static Sizes sizes_along(Arena *arena, const CubeProblem *problem, const Schedule *forced,
                         int side) {
    static const int64_t caps[] = {16, 32, 64, 128, 256, 512, 1024};
    const int64_t extents[] = {problem->m, problem->n, problem->k};
    Sizes sizes = {0};
    for (int i = 0; i < COUNT_OF(caps); i++) {
        int64_t size = family_even_size(extents[side], caps[i], FRACTAL_ROWS);
        size = forced->l1[side] > 0 ? forced->l1[side] : size;
        if (sizes.count == 0 || sizes.items[sizes.count - 1] != size)
            vec_push(arena, &sizes, size);
    }
    return sizes;
}

static bool consider(const KernelRequest *request, const CubeProblem *problem, Schedule schedule,
                     Candidates *list, Error *error) {
    KernelRequest whole = *request;
    whole.forced = schedule;
    if (!complete(request->chip, problem, &whole.forced, error))
        return false;
    vec_push(request->scratch, list, (Candidate){whole.forced, estimate(&whole, problem)});
    /* The splits so far give every core the same work. Fewer may fill the cores nearly as well. */
    schedule.splitk = request->chip->core_count / count_tiles(problem, &schedule);
    if (request->forced.splitk == 0 && schedule.splitk > 0 && schedule.splitk < whole.forced.splitk)
        consider(request, problem, schedule, list, error);
    return true;
}

/* `error` gets the reason why the smallest tiles are illegal, if they are. */
static void list_tiles(const KernelRequest *request, const CubeProblem *problem, Candidates *list,
                       Error *error) {
    Sizes sizes[3];
    int count = 1;
    for (int side = TILE_M; side <= TILE_K; side++) {
        sizes[side] = sizes_along(request->scratch, problem, &request->forced, side);
        count *= sizes[side].count;
    }
    for (int i = 0; i < count; i++) {
        Schedule schedule = request->forced;
        for (int side = TILE_M, digits = i; side <= TILE_K; digits /= sizes[side++].count)
            schedule.l1[side] = sizes[side].items[digits % sizes[side].count];
        schedule.buffers = schedule.buffers > 0 ? schedule.buffers : 2;
        consider(request, problem, schedule, list, i == 0 ? error : &(Error){0});
    }
}

static void list_own(const KernelRequest *request, const void *problem, Candidates *list) {
    list_tiles(request, problem, list, &(Error){0});
}

static bool build(const KernelRequest *request, const void *problem, BuiltKernel *built,
                  Error *error) {
    if (!family_check_cores(&request->forced, request->chip->core_count, error))
        return false;
    Candidates list = {0};
    list_tiles(request, problem, &list, error);
    candidates_sort(&list);
    VEC_EACH (const Candidate, candidate, &list) {
        built->schedule = candidate->schedule;
        built->estimated_cycles = candidate->estimate;
        Correlation r = {forward_of(request->chip, problem, &candidate->schedule),
                         &candidate->schedule};
        r.c.k = tile_kernel(request->scratch, request->chip, built->schedule.cores);
        build_loops(&r);
        if (request->back_end(request, r.c.k, built, error))
            return true;
    }
    return false;
}

static void identify(Arena *arena, const void *subject, KernelIdentity *identity) {
    const CubeProblem *problem = subject;
    cube_identify(arena, problem, identity);
    identity->kind = arena_printf(arena, "gradient_of_%s", identity->kind);
}

const FamilySearch correlation_search = {build, identify, list_own, list_own, estimate};
