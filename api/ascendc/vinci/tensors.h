/* Tensors: views of GM and of a core's memories. Only their scalar accesses record anything. */
#ifndef VINCI_TENSORS_H
#define VINCI_TENSORS_H

#include "core.h"

namespace AscendC {

enum class TPosition {
    GM,
    A1,
    A2,
    B1,
    B2,
    C1,
    C2,
    CO1,
    CO2,
    VECIN,
    VECOUT,
    VECCALC,
    LCM = VECCALC,
    TSCM,
    C2PIPE2GM,
    MAX,
};

using QuePosition = TPosition;

enum class CacheMode {
    CACHE_MODE_DISABLE,
    CACHE_MODE_NORMAL,
};

enum class CacheRwMode {
    READ = 1,
    WRITE,
    RW,
};

template <class T> class LocalTensor;

enum class DataFormat : uint8_t {
    ND,
    NZ,
    NCHW,
    NC1HWC0,
    NHWC,
};

/* A label that a tensor may carry. Only a softmax reads it. */
struct ShapeInfo {
    uint8_t shapeDim = 0, originalShapeDim = 0;
    uint32_t shape[8], originalShape[8];
    DataFormat dataFormat = DataFormat::ND;

    ShapeInfo() = default;
    ShapeInfo(uint8_t rank, const uint32_t *extents, DataFormat format = DataFormat::ND)
        : ShapeInfo(rank, extents, rank, extents, format) {
    }
    ShapeInfo(uint8_t rank, const uint32_t *extents, uint8_t original_rank,
              const uint32_t *original, DataFormat format)
        : shapeDim(::min(rank, 8)), originalShapeDim(::min(original_rank, 8)), dataFormat(format) {
        __builtin_memcpy(shape, extents, shapeDim * sizeof *shape);
        __builtin_memcpy(originalShape, original, originalShapeDim * sizeof *shape);
    }
};

inline int GetShapeSize(const ShapeInfo &info) {
    int size = 1;
    for (int axis = 0; axis < info.shapeDim; axis++)
        size *= info.shape[axis];
    return size;
}

constexpr int32_t ONE_BLK_SIZE = 32;
constexpr int32_t ONE_BLK_HALF_NUM = 16;
constexpr int32_t ONE_BLK_FLOAT_NUM = 8;
constexpr int32_t BRCB_BROADCAST_NUMBER = 8;
constexpr int32_t DEFAULT_DATA_COPY_STRIDE = 0;
constexpr int32_t DEFAULT_C0_SIZE = 32;
constexpr int32_t ONE_REPEAT_BYTE_SIZE = 256;
constexpr int32_t BLOCK_CUBE = 16;
constexpr uint32_t TOTAL_UB_SIZE = 192 * 1024;
constexpr uint32_t TOTAL_VEC_LOCAL_SIZE = 184 * 1024;

constexpr int16_t GetDataBlockSizeInBytes() {
    return ONE_BLK_SIZE;
}

} // namespace AscendC

namespace vinci {

using AscendC::TPosition;

constexpr Memory memory_of(TPosition position) {
    switch (position) {
    case TPosition::GM:
        return IN_GM;
    case TPosition::A1:
    case TPosition::B1:
    case TPosition::C1:
    case TPosition::TSCM:
        return IN_L1;
    case TPosition::A2:
        return IN_L0A;
    case TPosition::B2:
        return IN_L0B;
    case TPosition::C2:
        return IN_BT;
    case TPosition::CO1:
        return IN_L0C;
    case TPosition::C2PIPE2GM:
        return IN_FB;
    default:
        return IN_UB;
    }
}

/* A tensor without its type. */
struct Range {
    TPosition position = TPosition::MAX; /* which it keeps until it is given a buffer */
    int64_t address = 0, bytes = 0;
    int slot = -1; /* if it came from a queue */
    bool bypasses_l2 = false;

    Memory memory() const {
        if (position == TPosition::MAX)
            vinci_note("warning: a LocalTensor is used without a buffer, so it lies at the start "
                       "of UB");
        return memory_of(position);
    }
    /* The address, for a call that takes its tensor only from this memory. */
    int64_t in(Memory wanted) const {
        if (memory() != wanted)
            vinci_fail("this call takes a tensor in %s, but was given one in %s",
                       memory_names[wanted], memory_names[memory()]);
        return address;
    }
};

inline Range range_in_gm(const void *pointer, bool bypasses_l2) {
    uintptr_t address =
        reinterpret_cast<uintptr_t>(pointer) - reinterpret_cast<uintptr_t>(vinci_gm);
    if (address >= static_cast<uintptr_t>(vinci_ub - vinci_gm))
        vinci_fail("a GlobalTensor does not point into GM; check SetGlobalBuffer and the offset");
    return {TPosition::GM, static_cast<int64_t>(address), 0, -1, bypasses_l2};
}

class Shaped {
  public:
    void SetShapeInfo(const AscendC::ShapeInfo &info) {
        info_ = info;
    }
    AscendC::ShapeInfo GetShapeInfo() const {
        return info_;
    }

  private:
    AscendC::ShapeInfo info_;
};

/* What an operator gives for two tensors. */
template <class T> struct Expression {
    using Tensor = AscendC::LocalTensor<T>;
    void (*compute)(const Tensor &dst, const Tensor &a, const Tensor &b, int32_t count, Where at);
    Tensor a, b;
};

/* An assignment has no default arguments, so the conversion to its parameter finds its place. */
template <class T> struct Assigned : Expression<T> {
    Where place;
    Assigned(const Expression<T> &expression, VINCI_AT) : Expression<T>(expression), place(at) {
    }
};

} // namespace vinci

namespace AscendC {

template <class T> class GlobalTensor : public vinci::Shaped {
  public:
    using PrimType = T;
    T *address_ = nullptr;

    void SetGlobalBuffer(T *pointer, uint64_t elements = 0) {
        address_ = pointer;
        elements_ = elements;
    }
    template <CacheRwMode = CacheRwMode::RW> void SetL2CacheHint(CacheMode mode) {
        bypasses_l2_ = mode == CacheMode::CACHE_MODE_DISABLE;
    }
    uint64_t GetSize() const {
        return elements_;
    }
    T *GetPhyAddr(uint64_t index = 0) const {
        return (*this)[index].address_;
    }
    GlobalTensor operator[](uint64_t index) const {
        GlobalTensor view = *this;
        view.address_ += vinci::type_of<T> == vinci::I4 ? index / 2 : index;
        view.elements_ = elements_ > index ? elements_ - index : 0;
        return view;
    }
    template <class U> GlobalTensor<U> ReinterpretCast() const {
        GlobalTensor<U> view;
        view.SetGlobalBuffer(reinterpret_cast<U *>(address_), elements_ * sizeof(T) / sizeof(U));
        return view;
    }
    T GetValue(uint64_t index, VINCI_AT) const {
        vinci::call(at);
        return vinci::element_of<std::remove_cv_t<T>>(
            load_scalar(vinci::IN_GM, vinci::type_of<T>, (*this)[index].range().address));
    }
    template <class V> void SetValue(uint64_t index, const V &value, VINCI_AT) const {
        vinci::call(at);
        store_scalar(vinci::IN_GM, vinci::type_of<T>, (*this)[index].range().address,
                     vinci::element_bits(static_cast<T>(value)));
    }
    T &operator()(uint64_t index, VINCI_AT) const {
        vinci::call(at);
        return address_[index];
    }

    vinci::Range range() const {
        return vinci::range_in_gm(address_, bypasses_l2_);
    }

  private:
    uint64_t elements_ = 0;
    bool bypasses_l2_ = false;
};

template <class T> class LocalTensor : public vinci::Shaped {
  public:
    using PrimType = T;
    vinci::Range range_;

    LocalTensor() = default;
    explicit LocalTensor(const vinci::Range &range) : range_(range) {
    }
    LocalTensor(TPosition position, uint32_t address, uint32_t elements)
        : range_{position, address, vinci::bytes_in<T>(elements)} {
        int64_t &taken = vinci::core.taken[vinci::memory_of(position)];
        taken = ::max(taken, range_.address + range_.bytes);
    }

    void operator=(const vinci::Assigned<T> &result) const {
        result.compute(*this, result.a, result.b, GetSize(), result.place);
    }

    uint32_t GetSize() const {
        return range_.bytes * 2 / vinci::bytes_in<T>(2);
    }
    void SetSize(uint32_t elements) {
        range_.bytes = vinci::bytes_in<T>(elements);
    }
    uint32_t GetLength() const {
        return range_.bytes;
    }
    int32_t GetPosition() const {
        return static_cast<int32_t>(range_.position);
    }
    /* A pointer that the kernel can read and write through. */
    uint64_t GetPhyAddr(uint32_t index = 0) const {
        return reinterpret_cast<uintptr_t>(vinci_ub + (*this)[index].ub());
    }
    LocalTensor operator[](uint32_t index) const {
        LocalTensor view = *this;
        view.range_.address += vinci::bytes_in<T>(index);
        view.range_.bytes = ::max(range_.bytes - vinci::bytes_in<T>(index), 0);
        return view;
    }
    template <class U> LocalTensor<U> ReinterpretCast() const {
        return LocalTensor<U>(range_);
    }
    T GetValue(uint32_t index, VINCI_AT) const {
        vinci::call(at);
        return vinci::element_of<T>(
            load_scalar(vinci::IN_UB, vinci::type_of<T>, ub() + vinci::bytes_in<T>(index)));
    }
    template <class V> void SetValue(uint32_t index, const V &value, VINCI_AT) const {
        vinci::call(at);
        store_scalar(vinci::IN_UB, vinci::type_of<T>, ub() + vinci::bytes_in<T>(index),
                     vinci::element_bits(static_cast<T>(value)));
    }
    T &operator()(uint32_t index, VINCI_AT) const {
        vinci::call(at);
        return *reinterpret_cast<T *>(GetPhyAddr(index));
    }

    vinci::Range range() const {
        return range_;
    }
    int64_t ub() const {
        return range_.in(vinci::IN_UB);
    }
};

} // namespace AscendC

#endif
