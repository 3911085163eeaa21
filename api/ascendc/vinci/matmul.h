/* The Matmul object. It describes each product to Vinci, whose compiler builds that product with
 * the tiles of the TCubeTiling, and records it on the block's cube core. A matrix that the kernel
 * has in UB, or wants there, passes through GM. */
#ifndef VINCI_MATMUL_H
#define VINCI_MATMUL_H

#include "copies.h"

enum class CubeFormat {
    ND,
    NZ,
    ND_ALIGN,
};

/* Kernels copy it word by word, so it has all the fields, though Vinci reads only some. */
struct TCubeTiling {
    int32_t usedCoreNum, M, N, Ka, Kb, singleCoreM, singleCoreN, singleCoreK, baseM, baseN, baseK;
    int32_t depthA1, depthB1, stepM, stepN, isBias, transLength, iterateOrder;
    int32_t shareMode, shareL1Size, shareL0CSize, shareUbSize;
    int32_t batchM, batchN, singleBatchM, singleBatchN, stepKa, stepKb;
    int32_t depthAL1CacheUB, depthBL1CacheUB, dbL0A, dbL0B, dbL0C;
    int32_t ALayoutInfoB, ALayoutInfoS, ALayoutInfoN, ALayoutInfoG, ALayoutInfoD;
    int32_t BLayoutInfoB, BLayoutInfoS, BLayoutInfoN, BLayoutInfoG, BLayoutInfoD;
    int32_t CLayoutInfoB, CLayoutInfoS1, CLayoutInfoN, CLayoutInfoG, CLayoutInfoS2;
    int32_t BatchNum, mxTypePara;
};

struct MatmulShapeParams {
    uint32_t singleCoreM, singleCoreN, singleCoreK, basicM, basicN, basicK;
};

/* A configuration picks among the library's loops, for which Vinci has its own. It may also fix the
 * sizes that a TCubeTiling would give. */
struct MatmulConfig : MatmulShapeParams {};
using MatmulApiStaticTiling = MatmulConfig;
inline constexpr MatmulConfig CFG_NORM = {}, CFG_MDL = {};

enum class MatmulConfigMode {
    CONFIG_NORM,
    CONFIG_MDL,
};

template <class... Switches> constexpr MatmulConfig GetNormalConfig(Switches...) {
    return {};
}

template <class... Switches> constexpr MatmulConfig GetMDLConfig(Switches...) {
    return {};
}

template <MatmulConfigMode>
constexpr MatmulConfig GetMMConfig(const MatmulShapeParams &sizes = {}) {
    return {sizes};
}

template <class A, class B, class C, class Bias>
constexpr MatmulApiStaticTiling GetMatmulApiTiling(const MatmulConfig &config, int32_t = 0) {
    return config;
}

namespace vinci {

/* A product without the templates. Positions in the result count elements. */
class Product {
  public:
    Product(Type operands, Type result, Type bias, bool a_is_nz, bool b_is_nz,
            const MatmulConfig &config)
        : type_(operands), c_type_(result), bias_type_(bias), is_nz_{a_is_nz, b_is_nz},
          fixed_(config) {
    }

    void Init(const TCubeTiling *tiling, AscendC::TPipe * = nullptr, VINCI_AT) {
        call(at);
        if (tiling)
            tiling_ = *tiling;
        auto fix = [](int32_t &size, uint32_t fixed) { size = fixed ? fixed : size; };
        fix(tiling_.baseM, fixed_.basicM);
        fix(tiling_.baseN, fixed_.basicN);
        fix(tiling_.baseK, fixed_.basicK);
        /* Fixed sizes for a core are upper bounds, so the tiling's come first. */
        if (tiling_.singleCoreM == 0) {
            tiling_.singleCoreM = fixed_.singleCoreM;
            tiling_.singleCoreN = fixed_.singleCoreN;
            tiling_.singleCoreK = fixed_.singleCoreK;
        }
        SetOrgShape(tiling_.M, tiling_.N, tiling_.Ka, tiling_.Kb ? tiling_.Kb : tiling_.Ka);
        SetTail(tiling_.singleCoreM, tiling_.singleCoreN, tiling_.singleCoreK);
    }
    void SetOrgShape(int m, int n, int k) {
        SetOrgShape(m, n, k, k);
    }
    void SetOrgShape(int m, int n, int ka, int kb, int c_pitch = 0) {
        whole_[0] = m, whole_[1] = n;
        whole_k_[0] = ka, whole_k_[1] = kb;
        c_pitch_ = c_pitch ? c_pitch : n;
    }
    void SetTail(int m = -1, int n = -1, int k = -1) {
        size_[0] = m < 0 ? size_[0] : m;
        size_[1] = n < 0 ? size_[1] : n;
        k_ = k < 0 ? k_ : k;
    }
    void SetSingleShape(int m, int n, int k) {
        SetTail(m, n, k);
    }
    void SetHF32(bool is_on = false, int32_t = 0) {
        is_hf32_ = is_on;
    }
    void DisableBias() {
        bias_ = -1;
    }
    void ClearBias() {
        DisableBias();
    }
    void SetSubBlockIdx(uint8_t) {
    }
    /* Every product has ended when its call returns. */
    void WaitIterateAll() {
    }
    void End() {
        tile_ = -1;
    }
    template <bool = true> bool Iterate(bool adds_to_last = false, VINCI_AT) {
        call(at);
        if (adds_to_last)
            lack("Iterate with enPartialSum");
        if (++tile_ < tiles_along(0) * tiles_along(1))
            return true;
        tile_ = -1;
        return false;
    }

  protected:
    struct Part {
        int64_t start[2], size[2];
    };

    void set_operand(int side, const Range &matrix, bool is_transposed, Where at) {
        call(at);
        operand_[side] = matrix.address;
        /* A is M x K and B is K x N, unless they are transposed. */
        has_k_as_rows_[side] = side == 0 ? is_transposed : !is_transposed;
        is_staged_[side] = matrix.memory() != IN_GM;
        tile_ = -1;
        if (!is_staged_[side] || !is_vector_core)
            return;
        operand_[side] = vinci_start.staging + side * vinci_setup.staging_bytes;
        barrier(PIPE_ALL);
        store_exactly({TPosition::GM, operand_[side]}, matrix, {1, matrix.bytes, 0, 0});
        barrier(PIPE_ALL);
    }
    Part whole_part() const {
        return {{0, 0}, {size_[0], size_[1]}};
    }
    Part current_tile() const {
        if (tile_ < 0)
            vinci_fail("GetTensorC needs an Iterate first");
        int inner = tiling_.iterateOrder == 0 ? 0 : 1;
        int64_t index[2];
        index[inner] = tile_ % tiles_along(inner);
        index[1 - inner] = tile_ / tiles_along(inner);
        int64_t row = index[0] * tiling_.baseM;
        int64_t column = index[1] * tiling_.baseN;
        return {{row, column},
                {::min(size_[0] - row, tiling_.baseM), ::min(size_[1] - column, tiling_.baseN)}};
    }
    /* A dense part starts at the destination's start, and has no gaps between its rows. */
    void deliver(const Range &dst, const Part &part, int atomic, bool is_dense, Where at) {
        call(at);
        if (atomic > 1)
            lack("Matmul with an atomic maximum or minimum");
        int64_t element = bits_of(c_type_) / 8;
        bool is_to_gm = dst.memory() == IN_GM;
        int64_t pitch = is_dense ? part.size[1] : is_to_gm ? c_pitch_ : size_[1];
        int64_t offset = is_dense ? 0 : (part.start[0] * pitch + part.start[1]) * element;
        if (is_to_gm)
            return multiply(part, dst.address + offset, pitch, atomic);

        int64_t row_bytes = part.size[1] * element;
        Range staged = {TPosition::GM, vinci_start.staging + 2 * vinci_setup.staging_bytes};
        Range target = {dst.position, dst.in(IN_UB) + offset};
        Bursts rows = {part.size[0], row_bytes, 0, (pitch * element - row_bytes) / block_bytes};
        if (pitch == part.size[1])
            rows = {1, part.size[0] * row_bytes, 0, 0};
        else if (pitch * element % block_bytes != 0)
            lack("GetTensorC into rows of UB that are not whole blocks");
        multiply(part, staged.address, part.size[1], 0);
        barrier(PIPE_ALL);
        record_copy("copy_gm_to_ubuf_align", target, staged, rows);
        barrier(PIPE_ALL);
    }

    int64_t bias_ = -1;

  private:
    int64_t tiles_along(int side) const {
        int64_t base = side == 0 ? tiling_.baseM : tiling_.baseN;
        if (base <= 0)
            vinci_fail("Iterate needs the TCubeTiling's baseM and baseN");
        return ceil_quotient(size_[side], base);
    }
    /* From one row to the next, or in NZ from one group of columns to the next. */
    int64_t pitch_of(int side) const {
        int64_t across = is_staged_[side] ? size_[side] : whole_[side];
        int64_t along = is_staged_[side] ? k_ : whole_k_[side];
        if (is_nz_[side])
            return next_multiple(has_k_as_rows_[side] ? along : across, 16) * group_columns();
        return has_k_as_rows_[side] ? across : along;
    }
    int64_t group_columns() const {
        return block_bytes * 8 / bits_of(type_);
    }
    int64_t address_of(int side, int64_t start) const {
        int64_t step = has_k_as_rows_[side] ? 1 : pitch_of(side);
        if (is_nz_[side])
            step = has_k_as_rows_[side] ? pitch_of(side) / group_columns() : group_columns();
        return operand_[side] + start * step * bits_of(type_) / 8;
    }
    /* Vinci's product takes a bias of 32 bits. A vector core widens any other into the room of an
     * operand that is not staged. */
    int64_t bias_of(const Part &part) const {
        int64_t start = bias_ + part.start[1] * bits_of(bias_type_) / 8;
        if (bits_of(bias_type_) == 32)
            return start;
        int64_t wide = vinci_start.staging + is_staged_[0] * vinci_setup.staging_bytes;
        if (!is_vector_core || (is_staged_[0] && is_staged_[1]) ||
            4 * part.size[1] > vinci_setup.staging_bytes)
            lack(
                "16-bit bias on a cube core, beside two operands in UB, or larger than half of UB");
        constexpr int64_t most = 1024;
        Range given = {TPosition::VECCALC, scratch(6 * most)};
        Range result = {TPosition::VECCALC, given.address + 2 * most};
        for (int64_t done = 0; done < part.size[1]; done += most) {
            int64_t count = ::min(part.size[1] - done, most);
            barrier(PIPE_ALL);
            record_copy("copy_gm_to_ubuf_align", given, {TPosition::GM, start + 2 * done},
                        {1, 2 * count, 0, 0});
            barrier(PIPE_ALL);
            record_cast(bias_type_, F32, AscendC::RoundMode::CAST_NONE, elements(count),
                        result.address, given.address);
            barrier(PIPE_ALL);
            store_exactly({TPosition::GM, wide + 4 * done}, result, {1, 4 * count, 0, 0});
        }
        barrier(PIPE_ALL);
        return wide;
    }
    void multiply(const Part &part, int64_t c, int64_t c_pitch, int atomic) {
        if (operand_[0] < 0 || operand_[1] < 0 || k_ <= 0)
            vinci_fail("a product needs SetTensorA, SetTensorB, and the TCubeTiling's singleCoreM, "
                       "singleCoreN and singleCoreK");
        int64_t bias = bias_ < 0 ? -1 : bias_of(part);
        const TCubeTiling &t = tiling_;
        record({"Matmul", type_, c_type_},
               {{"m", part.size[0]},
                {"n", part.size[1]},
                {"k", k_},
                {"a", address_of(0, part.start[0])},
                {"a_pitch", pitch_of(0)},
                {"a_is_nz", is_nz_[0]},
                {"a_has_k_as_rows", has_k_as_rows_[0]},
                {"b", address_of(1, part.start[1])},
                {"b_pitch", pitch_of(1)},
                {"b_is_nz", is_nz_[1]},
                {"b_has_k_as_rows", has_k_as_rows_[1]},
                {"c", c},
                {"c_pitch", c_pitch},
                {"bias", bias},
                {"accumulates", atomic == 1 || (is_cube_core && core.atomic == Atomic::ADD)},
                {"is_hf32", is_hf32_ && type_ == F32},
                {"base_m", t.baseM},
                {"base_n", t.baseN},
                {"base_k", t.baseK},
                {"step_a", t.stepKa},
                {"step_b", t.stepKb},
                {"depth_a", t.depthA1 / ::max(t.stepM, 1)},
                {"depth_b", t.depthB1 / ::max(t.stepN, 1)},
                {"buffers", ::min(t.dbL0A, t.dbL0B)},
                {"n_is_inner", t.iterateOrder},
                {"l1_taken", is_cube_core ? core.taken[IN_L1] : 0}},
               WIRE_PRODUCT);
    }

    Type type_, c_type_, bias_type_;
    bool is_nz_[2];
    MatmulShapeParams fixed_;
    TCubeTiling tiling_ = {};
    /* By side: A has M, and B has N. */
    int64_t whole_[2] = {}, whole_k_[2] = {}, size_[2] = {}, operand_[2] = {-1, -1};
    bool has_k_as_rows_[2] = {}, is_staged_[2] = {};
    int64_t k_ = 0, c_pitch_ = 0;
    int64_t tile_ = -1;
    bool is_hf32_ = false;
};

/* Each object may be followed by its tiling. */
inline void register_products(Where) {
}

template <class Object, class... Rest>
void register_products(Where at, Object &object, const TCubeTiling *tiling, Rest &&...rest) {
    object.Init(tiling, nullptr, at);
    register_products(at, rest...);
}

template <class Object> void register_products(Where, Object &) {
}

/* Vinci records the cube core's side, so that core has no more to run. */
constexpr bool only_serves_products = !is_vector_core;

} // namespace vinci

namespace AscendC {

using ::CubeFormat;
using ::GetMatmulApiTiling;
using ::MatmulApiStaticTiling;
using ::TCubeTiling;

namespace tiling {
using ::TCubeTiling;
}

template <TPosition position, CubeFormat cube_format, class Element, bool = false>
struct MatmulType {
    using T = Element;
    static constexpr TPosition pos = position;
    static constexpr CubeFormat format = cube_format;
};

/* `is_direct` says that the cube core makes the calls. Otherwise its vector cores do. */
template <bool is_direct, class A, class B, class C, class Bias, const MatmulConfig &config>
class TypedProduct : public vinci::Product {
    static_assert(C::format != CubeFormat::NZ, "Vinci's Ascend C has no Matmul into NZ");
    static constexpr bool runs = is_direct ? vinci::is_cube_core : vinci::is_vector_core;

  public:
    TypedProduct()
        : Product(vinci::type_of<typename A::T>, vinci::type_of<typename C::T>,
                  vinci::type_of<typename Bias::T>, A::format == CubeFormat::NZ,
                  B::format == CubeFormat::NZ, config) {
    }

    template <class Tensor> void SetTensorA(const Tensor &a, bool is_transposed = false, VINCI_AT) {
        if (runs)
            set_operand(0, a.range(), is_transposed, at);
    }
    template <class Tensor> void SetTensorB(const Tensor &b, bool is_transposed = false, VINCI_AT) {
        if (runs)
            set_operand(1, b.range(), is_transposed, at);
    }
    void SetBias(const GlobalTensor<typename Bias::T> &bias, VINCI_AT) {
        vinci::call(at);
        bias_ = bias.range().address;
    }
    /* Vinci has its own room for what passes between the cores. */
    template <class... Ignored> void SetLocalWorkspace(const Ignored &...) {
    }
    template <class... Ignored> void SetWorkspace(const Ignored &...) {
    }

    template <bool = true, class Tensor>
    void IterateAll(const Tensor &c, uint8_t atomic = 0, bool = false, bool = false,
                    bool is_pretence = false, VINCI_AT) {
        if (runs && !is_pretence)
            deliver(c.range(), whole_part(), atomic, false, at);
    }
    template <bool = true, class Tensor>
    void GetTensorC(const Tensor &c, uint8_t atomic = 0, bool is_dense = false, VINCI_AT) {
        if (runs)
            deliver(c.range(), current_tile(), atomic, is_dense, at);
    }
};

template <class A, class B, class C, class Bias = C, const MatmulConfig &config = CFG_NORM>
class MatmulImpl : public TypedProduct<true, A, B, C, Bias, config> {};

#ifdef ASCENDC_CUBE_ONLY
template <class A, class B, class C, class Bias = C, const MatmulConfig &config = CFG_NORM>
class Matmul : public TypedProduct<true, A, B, C, Bias, config> {};

#define REGIST_MATMUL_OBJ(pipe, workspace, ...)                                                    \
    ::vinci::register_products(::vinci::here(), __VA_ARGS__)
#else
template <class A, class B, class C, class Bias = C, const MatmulConfig &config = CFG_NORM>
class Matmul : public TypedProduct<false, A, B, C, Bias, config> {};

#define REGIST_MATMUL_OBJ(pipe, workspace, ...)                                                    \
    if (::vinci::only_serves_products)                                                             \
        return;                                                                                    \
    ::vinci::register_products(::vinci::here(), __VA_ARGS__)
#endif

} // namespace AscendC

namespace matmul {
using namespace AscendC;
}

#endif
