/* The element types that C++ lacks, and the scalar functions that kernels use without a header. */
#ifndef VINCI_NUMBERS_H
#define VINCI_NUMBERS_H

#include <cstdint>
#include <type_traits>

namespace vinci {

template <class To, class From> constexpr To same_bits(const From &from) {
    return __builtin_bit_cast(To, from);
}

/* Drops the low bits, rounding to the nearest and a tie to even. */
constexpr uint32_t round_off(uint32_t bits, int dropped) {
    return (bits + (1U << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
}

struct Float16 {
    static constexpr uint16_t narrow(float value) {
        uint32_t magnitude = same_bits<uint32_t>(value) & 0x7fffffff;
        uint32_t sign = same_bits<uint32_t>(value) >> 16 & 0x8000;
        if (magnitude > 0x7f800000)
            return sign | 0x7e00;
        if (magnitude >= 0x47800000) /* 65536 */
            return sign | 0x7c00;
        /* Below 2^-14, adding a half makes the host round to a multiple of 2^-24. */
        if (magnitude < 0x38800000)
            return sign | (same_bits<uint32_t>(same_bits<float>(magnitude) + 0.5F) & 0x7ff);
        return sign | round_off(magnitude - 0x38000000, 13);
    }
    static constexpr float widen(uint16_t bits) {
        uint32_t shifted = (bits & 0x7fffU) << 13;
        float magnitude = (bits & 0x7c00) == 0x7c00 ? same_bits<float>(shifted | 0x7f800000)
                                                    : same_bits<float>(shifted) * 0x1p112F;
        return bits & 0x8000 ? -magnitude : magnitude;
    }
};

struct BFloat16 {
    static constexpr uint16_t narrow(float value) {
        return value != value ? 0x7fc0 : round_off(same_bits<uint32_t>(value), 16);
    }
    static constexpr float widen(uint16_t bits) {
        return same_bits<float>(uint32_t{bits} << 16);
    }
};

template <class T> using IfNumber = std::enable_if_t<std::is_arithmetic_v<T> || std::is_enum_v<T>>;

/* A 16-bit float, which computes as a float. Its copies are written out, since the hooks of host.c
 * do not see every implicit copy of a struct. */
template <class Format> struct SmallFloat {
    uint16_t bits;

    SmallFloat() = default;
    constexpr SmallFloat(const SmallFloat &other) : bits(other.bits) {
    }
    template <class T, class = IfNumber<T>>
    constexpr SmallFloat(T value) : bits(Format::narrow(static_cast<float>(value))) {
    }
    template <class Other>
    constexpr SmallFloat(const SmallFloat<Other> &other) : bits(Format::narrow(other)) {
    }
    constexpr operator float() const {
        return Format::widen(bits);
    }
    constexpr SmallFloat &operator=(const SmallFloat &other) {
        bits = other.bits;
        return *this;
    }
    constexpr SmallFloat operator-() const {
        return -Format::widen(bits);
    }
};

/* As on the chip, two floats of one small type give that type. */
#define VINCI_SMALL_OPERATOR(op)                                                                   \
    template <class F>                                                                             \
    constexpr SmallFloat<F> operator op(const SmallFloat<F> &a, const SmallFloat<F> &b) {          \
        return static_cast<float>(a) op static_cast<float>(b);                                     \
    }                                                                                              \
    template <class F> constexpr SmallFloat<F> &operator op##=(SmallFloat<F> &a, float b) {        \
        return a = static_cast<float>(a) op b;                                                     \
    }
VINCI_SMALL_OPERATOR(+)
VINCI_SMALL_OPERATOR(-)
VINCI_SMALL_OPERATOR(*)
VINCI_SMALL_OPERATOR(/)

/* A type to compute in: float for a small float, and otherwise the type itself. */
template <class T> using Plain = std::conditional_t<std::is_class_v<T>, float, T>;
template <class A, class B>
using Common = std::conditional_t<std::is_same_v<A, B>, A, std::common_type_t<Plain<A>, Plain<B>>>;

} // namespace vinci

using half = vinci::SmallFloat<vinci::Float16>;
using bfloat16_t = vinci::SmallFloat<vinci::BFloat16>;
#define __bf16 bfloat16_t
using float16_t = half;
using float32_t = float;

/* These are templates, so that a kernel's own functions of the same names come first. */
template <class A, class B> constexpr vinci::Common<A, B> min(A a, B b) {
    return b < a ? vinci::Common<A, B>(b) : vinci::Common<A, B>(a);
}

template <class A, class B> constexpr vinci::Common<A, B> max(A a, B b) {
    return a < b ? vinci::Common<A, B>(b) : vinci::Common<A, B>(a);
}

template <class T> constexpr T abs(T x) {
    return x < 0 ? T(-x) : x;
}

template <class T> T sqrt(T x) {
    return static_cast<T>(__builtin_sqrt(x));
}

namespace AscendC {

/* Only tensors hold it, two elements to a byte. */
struct int4b_t {
    int8_t unused;
};

inline float ToFloat(const bfloat16_t &x) {
    return x;
}

inline bfloat16_t ToBfloat16(float x) {
    return x;
}

namespace Std {
using ::max;
using ::min;
using std::conditional;
using std::conditional_t;
using std::enable_if;
using std::enable_if_t;
using std::false_type;
using std::integral_constant;
using std::is_same;
using std::is_same_v;
using std::true_type;
} // namespace Std

template <class A, class B> using IsSameType = std::is_same<A, B>;
template <bool condition, class A, class B> using Conditional = std::conditional<condition, A, B>;

} // namespace AscendC

namespace vinci {

/* The numbers are ONNX's. */
enum Type {
    UNTYPED = 0,
    F32 = 1,
    U8 = 2,
    I8 = 3,
    U16 = 4,
    I16 = 5,
    I32 = 6,
    I64 = 7,
    F16 = 10,
    U32 = 12,
    BF16 = 16,
    I4 = 22,
};

/* Instructions only move a type that they have no name for, so any type of its size will do. */
template <class T> constexpr Type find_type() {
    constexpr bool is_signed = std::is_signed_v<T>;
    if (std::is_same_v<T, float>)
        return F32;
    if (std::is_same_v<T, half>)
        return F16;
    if (std::is_same_v<T, bfloat16_t>)
        return BF16;
    if (std::is_same_v<T, AscendC::int4b_t>)
        return I4;
    if (sizeof(T) == 1)
        return is_signed ? I8 : U8;
    if (sizeof(T) == 2)
        return is_signed ? I16 : U16;
    return sizeof(T) == 8 ? I64 : is_signed ? I32 : U32;
}

template <class T> constexpr Type type_of = find_type<std::remove_cv_t<T>>();

constexpr int64_t bits_of(Type type) {
    if (type == I4 || type == I8 || type == U8)
        return type == I4 ? 4 : 8;
    return type == I64 ? 64 : type == F32 || type == I32 || type == U32 ? 32 : 16;
}

template <class T> constexpr int64_t bytes_in(int64_t elements) {
    return type_of<T> == I4 ? elements / 2 : elements * static_cast<int64_t>(sizeof(T));
}

constexpr int64_t ceil_quotient(int64_t a, int64_t b) {
    return (a + b - 1) / b;
}

constexpr int64_t next_multiple(int64_t a, int64_t unit) {
    return ceil_quotient(a, unit) * unit;
}

/* A parameter that takes any integer, but by a conversion. A kernel's own function of the same name
 * is then the better match. */
struct Whole {
    int64_t value;
    template <class T, class = IfNumber<T>> constexpr Whole(T number) : value(number) {
    }
};

} // namespace vinci

namespace AscendC {

constexpr uint32_t Ceil(vinci::Whole a, vinci::Whole b) {
    return b.value == 0 ? 0 : vinci::ceil_quotient(a.value, b.value);
}

constexpr uint32_t DivCeil(vinci::Whole a, vinci::Whole b) {
    return Ceil(a, b);
}

constexpr int32_t CeilDivision(vinci::Whole a, vinci::Whole b) {
    return Ceil(a, b);
}

constexpr uint32_t AlignUp(vinci::Whole a, vinci::Whole b) {
    return Ceil(a, b) * b.value;
}

} // namespace AscendC

#endif
