/* The rows family: kernels that work on whole rows and have no formula. They are gathers, scatters,
 * sorts and scans, and the stacking of an image's rows as channels. */
#ifndef COMPILER_SCHEDULE_ROWS_ROWS_H
#define COMPILER_SCHEDULE_ROWS_ROWS_H

#include "compiler/kernel/problem/rows.h"
#include "compiler/schedule/search.h"

/* What these kernels share. They move elements as bits, so only their size matters. */

static inline TileBuffer *rows_buffer(TileKernel *k, const char *name, int64_t element_bytes,
                                      int64_t rows, int64_t row_blocks, int depth) {
    DType type = element_bytes == 1 ? DTYPE_U8 : element_bytes == 2 ? DTYPE_I16 : DTYPE_I32;
    return tile_buffer(k, name, SPACE_UB, type,
                       TILE_BOX(rows, row_blocks * BLOCK_BYTES / element_bytes), depth);
}

/* Bytes cannot be rearranged, so they become float16 for that step. Other types stay as they are.
 */
static inline TileBuffer *rows_widen(TileKernel *k, TileBuffer *buffer) {
    Conversion widening = {DTYPE_U8, DTYPE_F16};
    return buffer->type == DTYPE_U8
               ? tile_convert(k, widening, buffer, tile_box_size(&buffer->shape), 1)
               : buffer;
}

static inline TileBuffer *rows_narrow(TileKernel *k, TileBuffer *buffer, int64_t element_bytes,
                                      int depth) {
    Conversion narrowing = {DTYPE_F16, DTYPE_U8};
    return element_bytes == 1
               ? tile_convert(k, narrowing, buffer, tile_box_size(&buffer->shape), depth)
               : buffer;
}

/* A map over the first `bytes` of two buffers, or of one and the scalar. It returns `dst`. */
static inline TileBuffer *rows_map(TileKernel *k, Mapping mapping, int64_t bytes, TileBuffer *dst,
                                   TileBuffer *a, TileBuffer *b) {
    tile_map(k, mapping, &TILE_BOX(ceil_div(bytes, BLOCK_BYTES)), &(TileView){dst, NULL, {1}},
             a ? &(TileView){a, NULL, {1}} : NULL, b ? &(TileView){b, NULL, {1}} : NULL);
    return dst;
}

/* The cores that are worth starting, for work that would take one core this long. */
static inline int64_t rows_cores(const Chip *chip, double cycles) {
    double start = family_memory(chip).core_start;
    int64_t cores = 1;
    while (cores < chip_vector_units(chip) && cycles / (double)(cores * (cores + 1)) > start)
        cores++;
    return cores;
}

/* Starts a kernel on the cores that are forced, or else on one for each of its `tiles`. NULL if the
 * chip has too few. */
static inline TileKernel *rows_kernel(const KernelRequest *request, int64_t tiles, Error *error) {
    int64_t available = chip_vector_units(request->chip);
    if (!family_check_cores(&request->forced, available, error))
        return NULL;
    int64_t cores = request->forced.cores > 0 ? request->forced.cores : min_i64(tiles, available);
    return tile_kernel(request->scratch, request->chip, cores);
}

/* The estimate of a kernel whose busiest core computes for `cycles`, while all of them together
 * move `bytes` to and from GM. */
static inline int64_t rows_estimate(const Chip *chip, int64_t cores, double cycles, double bytes) {
    Memory memory = family_memory(chip);
    double moving = bytes / (double)(cores * chip->path_ub_to_gm);
    double latency = memory.dram_latency + memory.write_latency;
    return memory_bound(&memory, cores, greater(cycles, moving) + latency, bytes / memory.dram_rate,
                        latency);
}

static inline bool rows_finish(const KernelRequest *request, TileKernel *k, int64_t estimate,
                               BuiltKernel *built, Error *error) {
    *built = (BuiltKernel){.schedule.cores = k->block_dim, .estimated_cycles = estimate};
    return request->back_end(request, k, built, error);
}

/* The arguments of a round of a sort. The result's positions follow the result. */
enum {
    SORT_SOURCE,
    SORT_POSITIONS,
    SORT_RESULT
};

/* Builds a round that merges pairs of long lists. */
bool merge_pairs_build(const KernelRequest *request, const SortProblem *problem, BuiltKernel *built,
                       Error *error);

#endif
