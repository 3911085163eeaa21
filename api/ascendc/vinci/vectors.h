/* The vector calls that work lane by lane. Most have a count form and a repeat form. */
#ifndef VINCI_VECTORS_H
#define VINCI_VECTORS_H

#include "lanes.h"

namespace AscendC {

enum class RoundMode {
    CAST_NONE,
    CAST_RINT,
    CAST_FLOOR,
    CAST_CEIL,
    CAST_ROUND,
    CAST_TRUNC,
    CAST_ODD,
};

/* In the order of vcmpv's tests. */
enum class CMPMODE {
    EQ,
    NE,
    LT,
    LE,
    GT,
    GE
};

enum class SELMODE {
    VSEL_CMPMASK_SPR,
    VSEL_TENSOR_SCALAR_MODE,
    VSEL_TENSOR_TENSOR_MODE,
};

struct CopyRepeatParams {
    uint16_t dstStride = 1, srcStride = 1, dstRepeatSize = 8, srcRepeatSize = 8;
};

struct BrcbRepeatParams {
    uint16_t dstBlkStride = 1, dstRepStride = 8;
};

} // namespace AscendC

namespace vinci {

using AscendC::BinaryRepeatParams;
using AscendC::UnaryRepeatParams;

/* How an instruction treats the type of its tensors. */
enum Treatment {
    AS_TYPED,
    AS_WRAPPING, /* an unsigned type gives the same bits as the signed one */
    AS_BITS,     /* the chip has the instruction for 16-bit integers alone */
};

constexpr Type treated(Type type, Treatment treatment) {
    if (treatment == AS_TYPED)
        return type;
    return treatment == AS_BITS || type == U16 ? I16 : type == U32 ? I32 : type;
}

constexpr int64_t treated_count(int64_t count, Type type, Treatment treatment) {
    return treatment == AS_BITS ? ceil_quotient(count * bits_of(type), 16) : count;
}

inline void record_unary(Opcode opcode, Lanes lanes, int64_t dst, int64_t src,
                         const UnaryRepeatParams &p = {}, Fields more = {}) {
    record_vector(
        opcode, lanes,
        {dst_at(dst, p.dstBlkStride, p.dstRepStride), src_at(src, p.srcBlkStride, p.srcRepStride)},
        more);
}

inline void record_binary(Opcode opcode, Lanes lanes, int64_t dst, int64_t a, int64_t b,
                          const BinaryRepeatParams &p = {}) {
    record_vector(opcode, lanes,
                  {dst_at(dst, p.dstBlkStride, p.dstRepStride),
                   src0_at(a, p.src0BlkStride, p.src0RepStride),
                   src1_at(b, p.src1BlkStride, p.src1RepStride)});
}

inline void record_fill(Type type, int64_t count, int64_t dst, int64_t scalar) {
    record_vector({"vector_dup", type}, elements(count), {dst_at(dst)}, {{"scalar", scalar}});
}

/* In place, on `count` elements. */
inline void record_update(Opcode opcode, int64_t count, int64_t address, Field operand) {
    record_unary(opcode, elements(count), address, address, {}, {operand});
}

/* The instruction's roundings follow CAST_RINT's order. A wider float needs none, and int32 has
 * only one way to float16. */
inline Field rounding_of(Type from, Type to, AscendC::RoundMode mode) {
    bool has_choice = !(to == F32 && bits_of(from) == 16) && !(from == I32 && to == F16);
    return {"round", has_choice ? ::max(static_cast<int>(mode) - 1, 0) : 0};
}

inline void record_spread(Type type, int64_t repeats, Stream dst, int64_t src) {
    record_repeats({"vbrcb", type}, {dst}, {{"src", src}}, 0, repeats, nullptr);
}

inline void record_cast(Type from, Type to, AscendC::RoundMode mode, Lanes lanes, int64_t dst,
                        int64_t src, const UnaryRepeatParams *given = nullptr) {
    int64_t widest = ::max(bits_of(from), bits_of(to));
    UnaryRepeatParams contiguous = {1, 1, static_cast<uint8_t>(8 * bits_of(to) / widest),
                                    static_cast<uint8_t>(8 * bits_of(from) / widest)};
    record_unary({"vconv", from, to}, lanes, dst, src, given ? *given : contiguous,
                 {rounding_of(from, to, mode)});
}

/* No instruction converts int4, so these two take several, on at most this many elements. */
constexpr int64_t int4_piece = 2048;

/* Each byte goes to a 32-bit lane, where a product puts one nibble into each half of the lane. */
inline void unpack_int4(int64_t dst, int64_t src, int64_t count) {
    constexpr AscendC::RoundMode exact = AscendC::RoundMode::CAST_RINT;
    int64_t bytes = ceil_quotient(count, 2);
    int64_t halves = scratch(3 * int4_piece);
    int64_t words = halves + int4_piece;
    record_cast(U8, F16, exact, elements(bytes), halves, src);
    record_cast(F16, I32, exact, elements(bytes), words, halves);
    record_update({"vmuls", I32}, bytes, words, {"scalar", 0x1001});
    record_update({"vshl", I16}, count, words, {"bits", 12});
    record_update({"vshr", I16}, count, words, {"bits", 12});
    record_cast(I16, F16, exact, elements(count), dst, words);
}

/* Each byte is an even lane's nibble plus 16 times the next lane's, which vcpadd adds. */
inline void pack_int4(int64_t dst, int64_t src, int64_t count, AscendC::RoundMode mode) {
    constexpr AscendC::RoundMode exact = AscendC::RoundMode::CAST_RINT;
    constexpr uint64_t odd_lanes = 0xaaaaaaaaaaaaaaaa;
    int64_t nibbles = scratch(4 * int4_piece);
    int64_t spare = nibbles + 2 * int4_piece;
    int64_t repeats = ceil_quotient(count, 128);
    record_cast(F16, I16, mode, elements(count), nibbles, src);
    record_update({"vmaxs", I16}, count, nibbles, {"scalar", -8});
    record_update({"vmins", I16}, count, nibbles, {"scalar", 7});
    record_fill(I16, count, spare, 15);
    record_binary({"vand", I16}, elements(count), nibbles, nibbles, spare);
    record_unary({"vshl", I16}, {false, repeats, {odd_lanes, odd_lanes}}, nibbles, nibbles, {},
                 {{"bits", 4}});
    record_cast(I16, F16, exact, elements(count), nibbles, nibbles);
    record_vector({"vcpadd", F16}, elements(count),
                  {packed_at("dst", spare, repeat_bytes / 2), src_at(nibbles)});
    record_cast(F16, U8, exact, elements(ceil_quotient(count, 2)), dst, spare);
}

inline void cast_elements(Type from, Type to, AscendC::RoundMode mode, int64_t dst, int64_t src,
                          int64_t count) {
    Lanes lanes = by_count(count);
    bool unpacks = from == I4 && to == F16;
    if (!unpacks && !(from == F16 && to == I4))
        return record_cast(from, to, mode, lanes, dst, src);
    for (int64_t done = 0; done < count; done += int4_piece) {
        int64_t piece = ::min(count - done, int4_piece);
        if (unpacks)
            unpack_int4(dst + 2 * done, src + done / 2, piece);
        else
            pack_int4(dst + done / 2, src + 2 * done, piece, mode);
    }
}

/* A comparison has no mask, and gives a bit for each lane of whole repeats. */
inline Stream bits_at(const char *name, int64_t address, Type type) {
    return packed_at(name, address, repeat_bytes / bits_of(type));
}

inline void record_compare(Type type, AscendC::CMPMODE test, const Lanes &lanes, int64_t dst,
                           Stream a, Stream b) {
    Opcode opcode = {"vcmpv", type};
    record_vector(opcode, whole_repeats(repeats_of(opcode, lanes)),
                  {bits_at("dst", dst, type), a, b}, {{"test", test}});
}

inline void record_compare_scalar(Type type, AscendC::CMPMODE test, const Lanes &lanes, int64_t dst,
                                  Stream a, int64_t scalar) {
    Opcode opcode = {"vcmpvs", type};
    record_vector(opcode, whole_repeats(repeats_of(opcode, lanes)), {bits_at("dst", dst, type), a},
                  {{"test", test}, {"scalar", scalar}});
}

inline void record_select(Type type, AscendC::SELMODE mode, Lanes lanes, Stream dst, int64_t bits,
                          Stream a, Stream b) {
    Opcode opcode = {"vsel", type};
    if (mode != AscendC::SELMODE::VSEL_CMPMASK_SPR)
        return record_vector(opcode, lanes, {dst, a, b, bits_at("bits", bits, type)});
    /* Every repeat takes the same bits, so each needs an instruction of its own. */
    for (int64_t repeat = 0; repeat < repeats_of(opcode, lanes); repeat++) {
        Mask rest = lanes.count - repeat * lanes_of(opcode);
        record_repeats(opcode, {dst, a, b}, {{"bits", bits}}, repeat, 1,
                       lanes.counts_elements ? rest.bits : lanes.mask);
    }
}

/* A second source that is the same scalar in every lane. */
inline Stream spread_scalar(Type type, int64_t scalar) {
    int64_t address = scratch(repeat_bytes);
    record_fill(type, lanes_of({"", type}), address, scalar);
    return src1_at(address, 1, 0);
}

} // namespace vinci

namespace AscendC {

#define VINCI_UNARY(Name, mnemonic, treatment)                                                     \
    template <class T, bool = true>                                                                \
    void Name(const LocalTensor<T> &dst, const LocalTensor<T> &src, int32_t count, VINCI_AT) {     \
        using namespace vinci;                                                                     \
        call(at);                                                                                  \
        record_unary({mnemonic, treated(type_of<T>, treatment)},                                   \
                     by_count(treated_count(count, type_of<T>, treatment)), dst.ub(), src.ub());   \
    }                                                                                              \
    template <class T, bool isSetMask = true>                                                      \
    void Name(const LocalTensor<T> &dst, const LocalTensor<T> &src, vinci::Mask mask,              \
              uint8_t repeats, const UnaryRepeatParams &params, VINCI_AT) {                        \
        using namespace vinci;                                                                     \
        call(at);                                                                                  \
        record_unary({mnemonic, treated(type_of<T>, treatment)},                                   \
                     by_repeats(mask, repeats, isSetMask), dst.ub(), src.ub(), params);            \
    }

VINCI_UNARY(Abs, "vabs", AS_TYPED)
VINCI_UNARY(Exp, "vexp", AS_TYPED)
VINCI_UNARY(Ln, "vln", AS_TYPED)
VINCI_UNARY(Log, "vln", AS_TYPED)
VINCI_UNARY(Not, "vnot", AS_BITS)
VINCI_UNARY(Reciprocal, "vrec", AS_TYPED)
VINCI_UNARY(Relu, "vrelu", AS_TYPED)
VINCI_UNARY(Rsqrt, "vrsqrt", AS_TYPED)
VINCI_UNARY(Sqrt, "vsqrt", AS_TYPED)

/* Further arguments are template parameters that come before isSetMask. */
#define VINCI_BINARY(Name, mnemonic, treatment, ...)                                               \
    template <class T, __VA_OPT__(__VA_ARGS__, ) bool = true>                                      \
    void Name(const LocalTensor<T> &dst, const LocalTensor<T> &a, const LocalTensor<T> &b,         \
              int32_t count, VINCI_AT) {                                                           \
        using namespace vinci;                                                                     \
        call(at);                                                                                  \
        record_binary({mnemonic, treated(type_of<T>, treatment)},                                  \
                      by_count(treated_count(count, type_of<T>, treatment)), dst.ub(), a.ub(),     \
                      b.ub());                                                                     \
    }                                                                                              \
    template <class T, __VA_OPT__(__VA_ARGS__, ) bool isSetMask = true>                            \
    void Name(const LocalTensor<T> &dst, const LocalTensor<T> &a, const LocalTensor<T> &b,         \
              vinci::Mask mask, uint8_t repeats, const BinaryRepeatParams &params, VINCI_AT) {     \
        using namespace vinci;                                                                     \
        call(at);                                                                                  \
        record_binary({mnemonic, treated(type_of<T>, treatment)},                                  \
                      by_repeats(mask, repeats, isSetMask), dst.ub(), a.ub(), b.ub(), params);     \
    }

VINCI_BINARY(Add, "vadd", AS_WRAPPING)
VINCI_BINARY(AddRelu, "vaddrelu", AS_TYPED)
VINCI_BINARY(And, "vand", AS_BITS)
VINCI_BINARY(Div, "vdiv", AS_TYPED)
VINCI_BINARY(FusedMulAdd, "vmadd", AS_TYPED)
VINCI_BINARY(Max, "vmax", AS_TYPED)
VINCI_BINARY(Min, "vmin", AS_TYPED)
VINCI_BINARY(Mul, "vmul", AS_WRAPPING)
VINCI_BINARY(MulAddDst, "vmla", AS_TYPED, class = T)
VINCI_BINARY(Or, "vor", AS_BITS)
VINCI_BINARY(Sub, "vsub", AS_WRAPPING)

#define VINCI_WITH_SCALAR(Name, mnemonic, treatment, operand, ...)                                 \
    template <class T, __VA_OPT__(__VA_ARGS__, ) bool isSetMask = true, class S>                   \
    void Name(const LocalTensor<T> &dst, const LocalTensor<T> &src, const S &scalar,               \
              int32_t count, VINCI_AT) {                                                           \
        using namespace vinci;                                                                     \
        call(at);                                                                                  \
        record_unary({mnemonic, treated(type_of<T>, treatment)}, by_count(count, isSetMask),       \
                     dst.ub(), src.ub(), {}, {{operand, scalar_operand<T>(scalar)}});              \
    }                                                                                              \
    template <class T, __VA_OPT__(__VA_ARGS__, ) bool isSetMask = true, class S>                   \
    void Name(const LocalTensor<T> &dst, const LocalTensor<T> &src, const S &scalar,               \
              vinci::Mask mask, uint8_t repeats, const UnaryRepeatParams &params, VINCI_AT) {      \
        using namespace vinci;                                                                     \
        call(at);                                                                                  \
        record_unary({mnemonic, treated(type_of<T>, treatment)},                                   \
                     by_repeats(mask, repeats, isSetMask), dst.ub(), src.ub(), params,             \
                     {{operand, scalar_operand<T>(scalar)}});                                      \
    }

VINCI_WITH_SCALAR(Adds, "vadds", AS_WRAPPING, "scalar")
VINCI_WITH_SCALAR(Axpy, "vaxpy", AS_TYPED, "scalar", class = T)
VINCI_WITH_SCALAR(LeakyRelu, "vlrelu", AS_TYPED, "scalar")
VINCI_WITH_SCALAR(Maxs, "vmaxs", AS_TYPED, "scalar")
VINCI_WITH_SCALAR(Mins, "vmins", AS_TYPED, "scalar")
VINCI_WITH_SCALAR(Muls, "vmuls", AS_WRAPPING, "scalar")
VINCI_WITH_SCALAR(ShiftLeft, "vshl", AS_WRAPPING, "bits")
VINCI_WITH_SCALAR(ShiftRight, "vshr", AS_TYPED, "bits")

/* An operator gives an expression, which works on the whole of the tensor that it is assigned to.
 */
#define VINCI_TENSOR_OPERATOR(op, Name)                                                            \
    template <class T>                                                                             \
    vinci::Expression<T> operator op(const LocalTensor<T> &a, const LocalTensor<T> &b) {           \
        return {Name<T>, a, b};                                                                    \
    }

VINCI_TENSOR_OPERATOR(+, Add)
VINCI_TENSOR_OPERATOR(-, Sub)
VINCI_TENSOR_OPERATOR(*, Mul)
VINCI_TENSOR_OPERATOR(/, Div)
VINCI_TENSOR_OPERATOR(&, And)
VINCI_TENSOR_OPERATOR(|, Or)

template <class T, bool = true, class S>
void Duplicate(const LocalTensor<T> &dst, const S &scalar, int32_t count, VINCI_AT) {
    using namespace vinci;
    call(at);
    record_fill(type_of<T>, by_count(count).count, dst.ub(), scalar_operand<T>(scalar));
}

template <class T, bool isSetMask = true, class S>
void Duplicate(const LocalTensor<T> &dst, const S &scalar, vinci::Mask mask, uint8_t repeats,
               uint16_t dstBlockStride, uint8_t dstRepeatStride, VINCI_AT) {
    using namespace vinci;
    call(at);
    record_vector({"vector_dup", type_of<T>}, by_repeats(mask, repeats, isSetMask),
                  {dst_at(dst.ub(), dstBlockStride, dstRepeatStride)},
                  {{"scalar", scalar_operand<T>(scalar)}});
}

template <class T, bool isSetMask = true>
void Copy(const LocalTensor<T> &dst, const LocalTensor<T> &src, vinci::Mask mask, uint8_t repeats,
          const CopyRepeatParams &p, VINCI_AT) {
    using namespace vinci;
    call(at);
    record_vector({"vcopy", type_of<T>}, by_repeats(mask, repeats, isSetMask),
                  {dst_at(dst.ub(), p.dstStride, p.dstRepeatSize),
                   src_at(src.ub(), p.srcStride, p.srcRepeatSize)});
}

template <class T, class U>
void Cast(const LocalTensor<T> &dst, const LocalTensor<U> &src, RoundMode mode, uint32_t count,
          VINCI_AT) {
    using namespace vinci;
    call(at);
    cast_elements(type_of<U>, type_of<T>, mode, dst.ub(), src.ub(), count);
}

template <class T, class U, bool isSetMask = true>
void Cast(const LocalTensor<T> &dst, const LocalTensor<U> &src, RoundMode mode, vinci::Mask mask,
          uint8_t repeats, const UnaryRepeatParams &params, VINCI_AT) {
    using namespace vinci;
    call(at);
    record_cast(type_of<U>, type_of<T>, mode, by_repeats(mask, repeats, isSetMask), dst.ub(),
                src.ub(), &params);
}

/* It would scale each Cast from int32_t to half. */
inline void SetDeqScale(half scale, VINCI_AT) {
    vinci::call(at);
    if (scale != 1.0F)
        vinci::lack("SetDeqScale other than 1");
}

template <class T, class U>
void Compare(const LocalTensor<U> &bits, const LocalTensor<T> &a, const LocalTensor<T> &b,
             CMPMODE test, uint32_t count, VINCI_AT) {
    using namespace vinci;
    call(at);
    record_compare(type_of<T>, test, elements(count), bits.ub(), src0_at(a.ub()), src1_at(b.ub()));
}

template <class T, class U, bool isSetMask = true>
void Compare(const LocalTensor<U> &bits, const LocalTensor<T> &a, const LocalTensor<T> &b,
             CMPMODE test, vinci::Mask mask, uint8_t repeats, const BinaryRepeatParams &p,
             VINCI_AT) {
    using namespace vinci;
    call(at);
    record_compare(type_of<T>, test, by_repeats(mask, repeats, isSetMask), bits.ub(),
                   src0_at(a.ub(), p.src0BlkStride, p.src0RepStride),
                   src1_at(b.ub(), p.src1BlkStride, p.src1RepStride));
}

template <class T, class U, class S>
void CompareScalar(const LocalTensor<U> &bits, const LocalTensor<T> &a, const S &scalar,
                   CMPMODE test, uint32_t count, VINCI_AT) {
    using namespace vinci;
    call(at);
    record_compare_scalar(type_of<T>, test, elements(count), bits.ub(), src_at(a.ub()),
                          scalar_operand<T>(scalar));
}

template <class T, class U, bool isSetMask = true, class S>
void CompareScalar(const LocalTensor<U> &bits, const LocalTensor<T> &a, const S &scalar,
                   CMPMODE test, vinci::Mask mask, uint8_t repeats, const UnaryRepeatParams &p,
                   VINCI_AT) {
    using namespace vinci;
    call(at);
    record_compare_scalar(type_of<T>, test, by_repeats(mask, repeats, isSetMask), bits.ub(),
                          src_at(a.ub(), p.srcBlkStride, p.srcRepStride),
                          scalar_operand<T>(scalar));
}

/* The later name of CompareScalar. */
#define Compares CompareScalar

/* `b` is a tensor or a scalar. */
template <class T, class U, bool isSetMask = true, class B>
void Select(const LocalTensor<T> &dst, const LocalTensor<U> &bits, const LocalTensor<T> &a,
            const B &b, SELMODE mode, vinci::Lanes lanes, const BinaryRepeatParams &p, VINCI_AT) {
    using namespace vinci;
    call(at);
    Stream second;
    if constexpr (std::is_same_v<B, LocalTensor<T>>)
        second = src1_at(b.ub(), p.src1BlkStride, p.src1RepStride);
    else
        second = spread_scalar(type_of<T>, scalar_operand<T>(b));
    record_select(type_of<T>, mode, lanes, dst_at(dst.ub(), p.dstBlkStride, p.dstRepStride),
                  bits.ub(), src0_at(a.ub(), p.src0BlkStride, p.src0RepStride), second);
}

template <class T, class U, class B>
void Select(const LocalTensor<T> &dst, const LocalTensor<U> &bits, const LocalTensor<T> &a,
            const B &b, SELMODE mode, uint32_t count, VINCI_AT) {
    Select(dst, bits, a, b, mode, vinci::by_count(count), {}, at);
}

template <class T, class U, bool isSetMask = true, class B>
void Select(const LocalTensor<T> &dst, const LocalTensor<U> &bits, const LocalTensor<T> &a,
            const B &b, SELMODE mode, vinci::Mask mask, uint8_t repeats,
            const BinaryRepeatParams &params, VINCI_AT) {
    Select(dst, bits, a, b, mode, vinci::by_repeats(mask, repeats, isSetMask), params, at);
}

template <class T>
void Brcb(const LocalTensor<T> &dst, const LocalTensor<T> &src, uint8_t repeats,
          const BrcbRepeatParams &p, VINCI_AT) {
    using namespace vinci;
    call(at);
    record_spread(type_of<T>, repeats, dst_at(dst.ub(), p.dstBlkStride, p.dstRepStride), src.ub());
}

/* The offsets count bytes from `base`, and must stay within the source. */
template <class T>
void Gather(const LocalTensor<T> &dst, const LocalTensor<T> &src,
            const LocalTensor<uint32_t> &offsets, uint32_t base, uint32_t count, VINCI_AT) {
    using namespace vinci;
    call(at);
    Opcode opcode = {"vgather", type_of<T>};
    record_vector(opcode, by_count(count),
                  {dst_at(dst.ub()), packed_at("offsets", offsets.ub(), 4 * lanes_of(opcode))},
                  {{"src", src.ub() + base}, {"bytes", src.range_.bytes - base}});
}

/* The scalar unit writes the first block, and each addition doubles what has been written. */
template <class T, class S, class D>
void ArithProgression(const LocalTensor<T> &dst, const S &first, const D &step, int32_t count,
                      VINCI_AT) {
    int32_t done = ::min(count, ONE_BLK_SIZE / static_cast<int32_t>(sizeof(T)));
    for (int32_t i = 0; i < done; i++)
        dst.SetValue(i, static_cast<vinci::Plain<T>>(first) + i * step, at);
    for (; done < count; done *= 2)
        Adds(dst[done], dst, done * step, ::min(done, count - done), at);
}

template <class T, class S, class D>
void Arange(const LocalTensor<T> &dst, const S &first, const D &step, int32_t count, VINCI_AT) {
    ArithProgression(dst, first, step, count, at);
}

template <class T, class S>
void CreateVecIndex(const LocalTensor<T> &dst, const S &first, uint32_t count, VINCI_AT) {
    ArithProgression(dst, first, 1, count, at);
}

} // namespace AscendC

#endif
