/* The library's routines on the rows of a matrix: broadcasts, reductions, softmax and the norms.
 * They take only the shape from their tilings, and compute in float32, a band of rows at a time. */
#ifndef VINCI_ROWS_H
#define VINCI_ROWS_H

#include "areas.h"

struct SoftMaxTiling {
    uint32_t srcM, srcK, srcSize, outMaxM, outMaxK, outMaxSize, splitM, splitK, splitSize;
    uint32_t reduceM, reduceK, reduceSize, rangeM, tailM, tailSplitSize, tailReduceSize;
};

struct RmsNormTiling {
    uint32_t bLength, sLength, hLength, originalHLength;
    float reciprocalOfHLength;
    uint32_t mainBshLength, mainBsLength, mainBsLengthAlign, loopRound;
    uint32_t inputTailPos, tailBshLength, tailBsLength;
};

struct LayerNormTiling {
    uint32_t bLength, sLength, hLength, originalHLength, inputXSize, meanVarSize, numberOfTmpBuf;
    uint32_t meanTmpTensorPos, meanTmpTensorSize, varianceTmpTensorPos, varianceTmpTensorSize;
    uint32_t tmpBufSize, oneTmpSize, firstTmpStartPos, secondTmpStartPos, thirdTmpStartPos;
    uint32_t loopRound, inputRoundSize, inputTailSize, inputTailPos;
    uint32_t meanVarRoundSize, meanVarTailSize, meanVarTailPos, bshCurLength, bsCurLength;
    float lastDimValueBack;
};

namespace AscendC {

namespace tiling {
using ::LayerNormTiling;
using ::RmsNormTiling;
using ::SoftMaxTiling;
} // namespace tiling

/* `inner` is the pitch, and `n` the elements of each row that count. */
struct SumParams {
    uint32_t outter = 1, inner, n;
};

using MeanParams = SumParams;

struct DequantParams {
    uint32_t m, n, calCount;
};

/* R is the axis that is reduced. */
namespace Pattern::Reduce {
struct AR {};
struct RA {};
} // namespace Pattern::Reduce

struct SoftMaxShapeInfo {
    uint32_t srcM, srcK, oriSrcM, oriSrcK;
};

struct SoftmaxConfig {
    bool isCheckTiling = true;
    uint32_t oriSrcM = 0, oriSrcK = 0;
};

inline constexpr SoftmaxConfig SOFTMAX_DEFAULT_CFG;

/* Vinci's softmax needs no tiling. */
template <class... Ignored> constexpr SoftMaxTiling SoftMaxTilingFunc(const Ignored &...) {
    return {};
}

template <class... Ignored> constexpr SoftMaxTiling SoftMaxFlashV2TilingFunc(const Ignored &...) {
    return {};
}

} // namespace AscendC

namespace vinci {

/* A result whose rows are not whole blocks is written from its last row to its first. Each row then
 * starts at a block, and the row before takes back the start of that block. */
inline void broadcast(Grid dst, Grid src, Area all, bool repeats_one_row, Scratch scratch) {
    if (bits_of(dst.type) == 8) {
        Area given = {1, repeats_one_row ? all.columns : all.rows};
        Area flat = {1, all.rows * all.columns};
        Grid halves = scratch.matrix(1, given.columns, F16);
        Grid result = scratch.matrix(1, flat.columns, F16);
        given.convert(halves, src);
        broadcast(result, halves, all, repeats_one_row, scratch);
        return flat.convert(dst, result);
    }
    int64_t block = block_bytes * 8 / bits_of(dst.type);
    Grid rows = repeats_one_row ? Grid{src.type, src.address} : all.spread(src, scratch);
    dst.pitch = all.columns / block;
    if (all.columns % block == 0 || all.rows == 1)
        return all.unary("vcopy", dst, rows);
    if (repeats_one_row)
        lack("Broadcast along axis 0 of a row that is not whole blocks");
    for (int64_t row = all.rows - 1; row >= 0; row--) {
        int64_t start = row * all.columns / block * block;
        Area{1, (row + 1) * all.columns - start}.unary("vcopy", dst.at(0, start), rows.at(row));
    }
}

/* Packs each row's result, times a factor, into `dst`. */
inline void reduce_rows(const char *mnemonic, Grid dst, Grid src, Area all, float factor,
                        Scratch scratch) {
    Grid packed = scratch.matrix(1, all.rows);
    all.in_bands(src.type != F32, scratch, [&](int64_t row, Area band, Scratch room) {
        Grid wide = band.widened(src.at(row), room);
        band.reduce(mnemonic, packed.at(0, row).address, wide, room);
    });
    if (factor != 1)
        Area{1, all.rows}.with("vmuls", packed, packed, factor);
    Area{1, all.rows}.store(dst, packed);
}

inline void reduce_columns(const char *mnemonic, Grid dst, Grid src, Area all) {
    Area line = {1, all.columns};
    line.store(dst, src);
    for (int64_t row = 1; row < all.rows; row++)
        line.binary(mnemonic, dst, dst, src.at(row));
}

/* The grids that a call does not have are untyped. All but the first two are spread. */
struct Softmax {
    Grid dst, src;
    Grid sum, greatest;
    Grid old_sum, old_greatest, decay; /* of the flash form's earlier columns */
    bool divides;

    void follow(Grid earlier_sum, Grid earlier_greatest, Grid factor) {
        old_sum = earlier_sum;
        old_greatest = earlier_greatest;
        decay = factor;
    }
    void run(Area all, const Scratch &scratch) const {
        all.in_bands(src.type != F32, scratch, [this](int64_t row, Area band, Scratch room) {
            Area blocks = {band.rows, 8};
            Grid x = band.widened(src.at(row), room);
            Grid y = dst.type == F32 ? dst.at(row) : x;
            Grid top = band.reduce_and_spread("vmax", x, room);
            Grid factor = {UNTYPED};
            if (decay.type) {
                factor = room.matrix(band.rows, 8);
                blocks.store(factor, old_greatest.at(row));
                blocks.binary("vmax", top, top, factor);
                blocks.binary("vsub", factor, factor, top);
                blocks.unary("vexp", factor, factor);
            }
            band.binary("vsub", y, x, top);
            band.unary("vexp", y, y);
            Grid total = band.reduce_and_spread("vadd", y, room);
            if (decay.type)
                blocks.binary("vmla", total, factor, blocks.widened(old_sum.at(row), room));
            if (divides)
                band.binary("vdiv", y, y, total);
            band.store(dst.at(row), y);
            give(sum, total, row, band);
            give(greatest, top, row, band);
            give(decay, factor, row, band);
        });
    }
    static void give(Grid result, Grid blocks, int64_t row, Area band) {
        if (!result.type)
            return;
        blocks.is_spread = true;
        result.is_spread = false;
        Area{band.rows, block_bytes * 8 / bits_of(result.type)}.store(result.at(row), blocks);
    }
};

/* The shape is the call's, or else the tensor's, or else the tiling's. */
template <class T>
void run_softmax(Softmax softmax, const AscendC::LocalTensor<T> &src, const SoftMaxTiling &tiling,
                 AscendC::SoftMaxShapeInfo shape, bool is_nz, const Scratch &scratch) {
    if (is_nz)
        lack("softmax in NZ");
    AscendC::ShapeInfo own = src.GetShapeInfo();
    if (shape.srcM == 0 && own.shapeDim > 0) {
        shape.srcK = own.shape[own.shapeDim - 1];
        shape.srcM = GetShapeSize(own) / shape.srcK;
        shape.oriSrcK = own.originalShapeDim > 0 ? own.originalShape[own.originalShapeDim - 1] : 0;
    } else if (shape.srcM == 0) {
        shape = {tiling.srcM, tiling.srcK};
    }
    if (shape.srcM == 0 || shape.srcK == 0)
        vinci_fail("a softmax needs a SoftMaxShapeInfo, or its tiling's srcM and srcK");
    softmax.src = grid_of(src, shape.srcK);
    softmax.dst.pitch = softmax.src.pitch;
    softmax.run({shape.srcM, shape.oriSrcK ? shape.oriSrcK : shape.srcK}, scratch);
}

/* Without `mean`, it is an RMS norm, which has no shift. */
struct Norm {
    Grid dst, src, scale, shift, mean, variance;

    template <class Tiling> void run(const Tiling &tiling, float epsilon, Scratch scratch) {
        Area all = {tiling.bLength * tiling.sLength,
                    tiling.originalHLength ? tiling.originalHLength : tiling.hLength};
        if (all.rows == 0 || tiling.hLength == 0)
            vinci_fail("a norm needs its tiling's bLength, sLength and hLength");
        dst.pitch = src.pitch = blocks_in(src.type, tiling.hLength);
        for (Grid *vector : {&scale, &shift}) {
            if (vector->type)
                *vector = {F32, Area{1, all.columns}.widened(*vector, scratch).address};
        }
        Grid means = scratch.matrix(1, all.rows);
        Grid variances = scratch.matrix(1, all.rows);
        all.in_bands(src.type == F32 ? 1 : 2, scratch, [&](int64_t row, Area band, Scratch room) {
            Grid x = band.widened(src.at(row), room);
            Grid y = dst.type == F32 ? dst.at(row) : x;
            if (mean.type) {
                band.binary("vsub", y, x, average(band, x, means.at(0, row), room));
                x = y;
            }
            Grid squares = room.matrix(band.rows, band.columns);
            band.binary("vmul", squares, x, x);
            Grid deviation = average(band, squares, variances.at(0, row), room);
            Area{band.rows, 8}.with("vadds", deviation, deviation, epsilon);
            Area{band.rows, 8}.unary("vsqrt", deviation, deviation);
            band.binary("vdiv", y, x, deviation);
            band.binary("vmul", y, y, scale);
            if (shift.type)
                band.binary("vadd", y, y, shift);
            band.store(dst.at(row), y);
        });
        if (!mean.type)
            return;
        Area{1, all.rows}.store(mean, means);
        Area{1, all.rows}.store(variance, variances);
    }
    /* Gives each row's average spread, and for a layer norm also packs them at `kept`. */
    Grid average(Area band, Grid x, Grid kept, Scratch &room) const {
        Grid blocks = band.reduce_and_spread("vadd", x, room);
        Area{band.rows, 8}.with("vmuls", blocks, blocks, 1.0F / band.columns);
        if (mean.type)
            Area{band.rows, 8}.reduce("vmax", kept.address, blocks, room);
        return blocks;
    }
};

inline void dequantise(Grid dst, Grid src, Grid scale, AscendC::DequantParams p, Scratch scratch) {
    if (scale.type == I64)
        lack("AscendDequant with scales in uint64_t");
    /* One long row may stand for several, each of which takes all the scales. */
    bool folds = p.m == 1 && p.calCount > 0 && p.n % p.calCount == 0 &&
                 p.calCount * bits_of(dst.type) % (8 * block_bytes) == 0;
    Area all = {folds ? p.n / p.calCount : p.m, p.calCount};
    src.pitch = blocks_in(I32, folds ? p.calCount : p.n);
    dst.pitch = blocks_in(dst.type, folds ? p.calCount : p.n);
    scale = {F32, Area{1, all.columns}.widened(scale, scratch).address};
    all.in_bands(1, scratch, [&](int64_t row, Area band, Scratch room) {
        Grid y = band.room_for(dst.at(row), room);
        band.convert(y, src.at(row));
        band.binary("vmul", y, y, scale);
        band.store(dst.at(row), y);
    });
}

} // namespace vinci

namespace AscendC {

template <class T, int32_t rank, int32_t axis, bool = false>
void Broadcast(const LocalTensor<T> &dst, const LocalTensor<T> &src, const uint32_t *dst_shape,
               const uint32_t *src_shape, const vinci::Scratch &work = {}, VINCI_AT) {
    using namespace vinci;
    call_library(at);
    Area all = {rank == 1 ? 1 : dst_shape[0], dst_shape[rank - 1]};
    Area given = {rank == 1 ? 1 : src_shape[0], src_shape[rank - 1]};
    bool is_copy = given.rows == all.rows && given.columns == all.columns;
    if (is_copy || given.rows * given.columns == 1)
        all = {1, all.rows * all.columns};
    broadcast(grid_of(dst), grid_of(src), all, is_copy || given.columns > 1, work);
}

template <class T, int32_t rank, int32_t axis, bool = false>
void BroadCast(const LocalTensor<T> &dst, const LocalTensor<T> &src, const uint32_t *dst_shape,
               const uint32_t *src_shape, const vinci::Scratch &work = {}, VINCI_AT) {
    Broadcast<T, rank, axis>(dst, src, dst_shape, src_shape, work, at);
}

/* Defines a routine twice: with a temporary tensor between its two lists of parameters, and
 * without. The body finds the scratch in `work`. */
#define VINCI_ROUTINE(options, Name, before, after, ...)                                           \
    template <class T, VINCI_LIST options>                                                         \
    void Name(VINCI_LIST before, const LocalTensor<uint8_t> &work, VINCI_LIST after, VINCI_AT) {   \
        using namespace vinci;                                                                     \
        call_library(at);                                                                          \
        __VA_ARGS__;                                                                               \
    }                                                                                              \
    template <class T, VINCI_LIST options>                                                         \
    void Name(VINCI_LIST before, VINCI_LIST after, VINCI_AT) {                                     \
        using namespace vinci;                                                                     \
        call_library(at);                                                                          \
        Scratch work;                                                                              \
        __VA_ARGS__;                                                                               \
    }
#define VINCI_DST_SRC const LocalTensor<T> &dst, const LocalTensor<T> &src

VINCI_ROUTINE((int32_t = -1, bool = false, bool = false), Sum, (VINCI_DST_SRC),
              (const SumParams &p),
              reduce_rows("vadd", grid_of(dst), grid_of(src, p.inner), {p.outter, p.n}, 1, work))
VINCI_ROUTINE((class = T, bool = false, bool = false, int32_t = -1), Mean, (VINCI_DST_SRC),
              (const MeanParams &p),
              reduce_rows("vadd", grid_of(dst), grid_of(src, p.inner), {p.outter, p.n}, 1.0F / p.n,
                          work))

#define VINCI_PATTERN_REDUCTION(Name, mnemonic)                                                    \
    VINCI_ROUTINE((class Axes, bool = false), Name, (VINCI_DST_SRC),                               \
                  (const uint32_t *shape, bool), Grid rows = grid_of(src, shape[1]);               \
                  if (std::is_same_v<Axes, AscendC::Pattern::Reduce::RA>)                          \
                      reduce_columns(mnemonic, grid_of(dst), rows, {shape[0], shape[1]});          \
                  else reduce_rows(mnemonic, grid_of(dst), rows, {shape[0], shape[1]}, 1, work))

VINCI_PATTERN_REDUCTION(ReduceSum, "vadd")
VINCI_PATTERN_REDUCTION(ReduceMax, "vmax")
VINCI_PATTERN_REDUCTION(ReduceMin, "vmin")

#define VINCI_SOFTMAX_SHAPE const SoftMaxTiling &tiling, const SoftMaxShapeInfo &shape = {}
#define VINCI_SOFTMAX_OPTIONS                                                                      \
    bool = false, bool = false, bool is_nz = false, const SoftmaxConfig & = SOFTMAX_DEFAULT_CFG

VINCI_ROUTINE((bool = false, bool = false, const SoftmaxConfig & = SOFTMAX_DEFAULT_CFG), SoftMax,
              (VINCI_DST_SRC), (VINCI_SOFTMAX_SHAPE),
              run_softmax({.dst = grid_of(dst), .divides = true}, src, tiling, shape, false, work))
VINCI_ROUTINE((VINCI_SOFTMAX_OPTIONS, class U), SoftMax,
              (const LocalTensor<T> &dst, const LocalTensor<U> &sum, const LocalTensor<U> &greatest,
               const LocalTensor<T> &src),
              (VINCI_SOFTMAX_SHAPE),
              run_softmax({.dst = grid_of(dst),
                           .sum = spread_of(sum),
                           .greatest = spread_of(greatest),
                           .divides = true},
                          src, tiling, shape, is_nz, work))
VINCI_ROUTINE((bool updates = false, VINCI_SOFTMAX_OPTIONS, class U), SoftmaxFlashV2,
              (const LocalTensor<T> &dst, const LocalTensor<U> &sum, const LocalTensor<U> &greatest,
               const LocalTensor<T> &src, const LocalTensor<T> &decay,
               const LocalTensor<U> &old_sum, const LocalTensor<U> &old_greatest),
              (VINCI_SOFTMAX_SHAPE),
              Softmax softmax = {grid_of(dst), {}, spread_of(sum), spread_of(greatest)};
              if (updates)
                  softmax.follow(spread_of(old_sum), spread_of(old_greatest), spread_of(decay));
              run_softmax(softmax, src, tiling, shape, is_nz, work))

VINCI_ROUTINE((bool = false), RmsNorm, (VINCI_DST_SRC, const LocalTensor<T> &scale),
              (float epsilon, const RmsNormTiling &tiling),
              Norm{grid_of(dst), grid_of(src), grid_of(scale)}.run(tiling, epsilon, work))
VINCI_ROUTINE((bool = false), LayerNorm,
              (const LocalTensor<T> &dst, const LocalTensor<T> &mean,
               const LocalTensor<T> &variance, const LocalTensor<T> &src,
               const LocalTensor<T> &scale, const LocalTensor<T> &shift),
              (float epsilon, const LayerNormTiling &tiling),
              Norm{grid_of(dst), grid_of(src), grid_of(scale), grid_of(shift), grid_of(mean),
                   grid_of(variance)}
                  .run(tiling, epsilon, work))
VINCI_ROUTINE((class U), AscendDequant,
              (const LocalTensor<T> &dst, const LocalTensor<int32_t> &src,
               const LocalTensor<U> &scale),
              (DequantParams p), dequantise(grid_of(dst), grid_of(src), grid_of(scale), p, work))

} // namespace AscendC

#endif
