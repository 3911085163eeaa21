/* The library's functions of single elements. Each is a formula in float32, which works through its
 * tensors in pieces that fit the scratch. */
#ifndef VINCI_FORMULAS_H
#define VINCI_FORMULAS_H

#include "areas.h"

namespace vinci {

/* One piece. `y` may be `a` or `b`, so only a formula's last step writes it. */
struct Piece : Area {
    Grid y, a, b;
    Grid t, u, v; /* temporary */
    float scalar;

    void clamp(Grid dst, Grid x, float bound) const {
        with("vmins", t, x, bound);
        with("vmaxs", dst, t, -bound);
    }
    /* Two products take even the least float past 1. It overwrites t. */
    void sign(Grid dst, Grid x) const {
        with("vmuls", t, x, 0x1p100F);
        with("vmuls", t, t, 0x1p100F);
        clamp(dst, t, 1);
    }
    /* dst = c0 x^n + c1 x^(n-1) + ... + cn, by Horner's rule. */
    void polynomial(Grid dst, Grid x, std::initializer_list<float> coefficients) const {
        const float *next = coefficients.begin();
        with("vmuls", dst, x, *next++);
        with("vadds", dst, dst, *next++);
        for (; next < coefficients.end(); next++) {
            binary("vmul", dst, dst, x);
            with("vadds", dst, dst, *next);
        }
    }
    /* dst = (-1)^k, which is 1 - 2k + 4 floor(k / 2). */
    void alternate(Grid dst, Grid k) const {
        with("vmuls", dst, k, 0.5F);
        convert(dst, dst, AscendC::RoundMode::CAST_FLOOR);
        with("vmuls", dst, dst, 4);
        with("vaxpy", dst, k, -2);
        with("vadds", dst, dst, 1);
    }
    /* dst = x / (1 + e^t). */
    void gate(Grid dst, Grid x) const {
        unary("vexp", t, t);
        with("vadds", t, t, 1);
        binary("vdiv", dst, x, t);
    }
    void swish(Grid dst, Grid x, float slope) const {
        with("vmuls", t, x, -slope);
        gate(dst, x);
    }
    /* The form with tanh. */
    void gelu(Grid dst, Grid x) const {
        constexpr float slope = -1.5957691F;
        binary("vmul", u, x, x);
        polynomial(t, u, {slope * 0.044715F, slope});
        binary("vmul", t, t, x);
        gate(dst, x);
    }
    /* sin(a + turn pi). A multiple of pi is taken off in three exact parts, and Taylor's series
     * does the rest. */
    void sine(float turn) const {
        polynomial(t, a, {0.31830987F, turn});
        convert(t, t);
        alternate(v, t);
        with("vadds", t, t, -turn);
        store(u, a);
        for (float part : {3.140625F, 9.67502594e-4F, 1.50995799e-7F})
            with("vaxpy", u, t, -part);
        binary("vmul", v, v, u);
        binary("vmul", u, u, u);
        polynomial(t, u, {-1 / 39916800.F, 1 / 362880.F, -1 / 5040.F, 1 / 120.F, -1 / 6.F, 1});
        binary("vmul", y, t, v);
    }
    void logarithm(float factor) const {
        unary("vln", t, a);
        with("vmuls", y, t, factor);
    }
    void tanh() const {
        clamp(t, a, 10);
        with("vmuls", t, t, 2);
        unary("vexp", t, t);
        with("vadds", u, t, -1);
        with("vadds", t, t, 1);
        binary("vdiv", y, u, t);
    }
    void sigmoid() const {
        fill(u, 1);
        with("vmuls", t, a, -1);
        gate(y, u);
    }
    /* Abramowitz and Stegun's formula 7.1.26. */
    void erf() const {
        unary("vabs", u, a);
        polynomial(t, u, {0.3275911F, 1});
        fill(u, 1);
        binary("vdiv", t, u, t);
        polynomial(v, t, {-1.061405429F, 1.453152027F, -1.421413741F, 0.284496736F, -0.254829592F});
        binary("vmul", v, v, t);
        binary("vmul", u, a, a);
        with("vmuls", u, u, -1);
        unary("vexp", u, u);
        binary("vmul", v, v, u);
        with("vadds", v, v, 1);
        sign(t, a);
        binary("vmul", y, v, t);
    }
    /* |a|^b, times a factor that is 1 unless a is negative. It is then (-1)^b, or else a NaN. */
    void power() const {
        sign(u, a);
        with("vmins", u, u, 0);
        binary("vmul", u, u, b);
        alternate(v, u);
        convert(t, u, AscendC::RoundMode::CAST_FLOOR);
        binary("vsub", t, t, u);
        unary("vsqrt", t, t);
        binary("vadd", v, v, t);
        unary("vabs", t, a);
        unary("vln", t, t);
        with("vmaxs", t, t, -1e30F); /* so that 0^0 is 1 */
        binary("vmul", t, t, b);
        unary("vexp", t, t);
        binary("vmul", y, t, v);
    }
};

/* A tensor, or a number that stands for all its elements. */
struct Source {
    Grid grid = {UNTYPED};
    float number = 0;
    bool is_number = false;
    int64_t count = INT32_MAX;

    Source() = default;
    template <class T>
    Source(const AscendC::LocalTensor<T> &tensor) : grid(grid_of(tensor)), count(tensor.GetSize()) {
    }
    template <class T, class = std::enable_if_t<std::is_convertible_v<T, float>>>
    Source(T value) : number(value), is_number(true) {
    }

    Grid piece(int64_t first, const Area &area, Scratch &scratch) const {
        if (!is_number)
            return grid.type ? area.widened(grid.at(0, first), scratch) : grid;
        Grid block = scratch.matrix(1, 1);
        Area{1, 8}.fill(block, number);
        block.is_spread = true;
        return block;
    }
};

using Formula = void (*)(const Piece &);

/* A negative count means all of the sources. */
inline void evaluate(Formula formula, Grid dst, Source a, Source b, float scalar, int64_t count,
                     const Scratch &scratch, Where at) {
    call_library(at);
    if (a.grid.type == I32 || b.grid.type == I32)
        lack("form of this call for int32_t");
    count = count < 0 ? ::min(a.count, b.count) : count;
    int64_t copies = dst.type == F32 ? 3 : 6;
    int64_t most = ::max((scratch.left() - 2 * block_bytes) / copies / repeat_bytes, 1) * 64;
    for (int64_t done = 0; done < count; done += most) {
        Scratch room = scratch;
        Area area = {1, ::min(most, count - done)};
        Piece piece = {area,
                       area.room_for(dst.at(0, done), room),
                       a.piece(done, area, room),
                       b.piece(done, area, room),
                       room.matrix(1, area.columns),
                       room.matrix(1, area.columns),
                       room.matrix(1, area.columns),
                       scalar};
        formula(piece);
        Grid result = piece.y;
        if (dst.type == I8) { /* no instruction converts float32 to bytes */
            result = {F16, piece.t.address};
            area.convert(result, piece.y);
        }
        area.store(dst.at(0, done), result);
    }
}

} // namespace vinci

namespace AscendC {

/* Each routine may take a temporary tensor and a count, after its `operands`. */
#define VINCI_FORMULA(Name, operands, a, b, scalar, ...)                                           \
    template <class T, bool = false, bool = false>                                                 \
    void Name(const LocalTensor<T> &dst, VINCI_LIST operands, const LocalTensor<uint8_t> &work,    \
              int64_t count = -1, VINCI_AT) {                                                      \
        vinci::evaluate([](const vinci::Piece &p) { __VA_ARGS__; }, vinci::grid_of(dst), a, b,     \
                        scalar, count, work, at);                                                  \
    }                                                                                              \
    template <class T, bool = false, bool = false>                                                 \
    void Name(const LocalTensor<T> &dst, VINCI_LIST operands, int64_t count = -1, VINCI_AT) {      \
        vinci::evaluate([](const vinci::Piece &p) { __VA_ARGS__; }, vinci::grid_of(dst), a, b,     \
                        scalar, count, {}, at);                                                    \
    }
#define VINCI_FUNCTION(Name, ...)                                                                  \
    VINCI_FORMULA(Name, (const LocalTensor<T> &src), src, {}, 0, __VA_ARGS__)

VINCI_FUNCTION(Sigmoid, p.sigmoid())
VINCI_FUNCTION(Tanh, p.tanh())
VINCI_FUNCTION(Erf, p.erf())
VINCI_FUNCTION(Silu, p.swish(p.y, p.a, 1))
VINCI_FUNCTION(Gelu, p.gelu(p.y, p.a))
VINCI_FUNCTION(FasterGelu, p.swish(p.y, p.a, 1.702F))
VINCI_FUNCTION(Sin, p.sine(0))
VINCI_FUNCTION(Cos, p.sine(0.5F))
VINCI_FUNCTION(Log2, p.logarithm(1.44269504F))
VINCI_FUNCTION(Log10, p.logarithm(0.43429448F))
VINCI_FUNCTION(Sign, p.sign(p.y, p.a))
VINCI_FUNCTION(Floor, p.convert(p.y, p.a, RoundMode::CAST_FLOOR))
VINCI_FUNCTION(Ceil, p.convert(p.y, p.a, RoundMode::CAST_CEIL))
VINCI_FUNCTION(Trunc, p.convert(p.y, p.a, RoundMode::CAST_TRUNC))
VINCI_FUNCTION(Round, p.convert(p.y, p.a))

VINCI_FORMULA(Power, (vinci::Source base, vinci::Source exponent), base, exponent, 0, p.power())
VINCI_FORMULA(GeGLU, (const LocalTensor<T> &x, const LocalTensor<T> &gate), x, gate, 0,
              p.gelu(p.v, p.b), p.binary("vmul", p.y, p.a, p.v))
VINCI_FORMULA(SwiGLU, (const LocalTensor<T> &x, const LocalTensor<T> &gate, float slope), x, gate,
              slope, p.swish(p.v, p.b, p.scalar), p.binary("vmul", p.y, p.a, p.v))

template <class T, bool = false>
void Swish(const LocalTensor<T> &dst, const LocalTensor<T> &src, uint32_t count, float slope,
           VINCI_AT) {
    vinci::evaluate([](const vinci::Piece &p) { p.swish(p.y, p.a, p.scalar); }, vinci::grid_of(dst),
                    src, {}, slope, count, {}, at);
}

template <class T, bool = false>
void AscendQuant(const LocalTensor<int8_t> &dst, const LocalTensor<T> &src,
                 const vinci::Scratch &work, float scale, float offset, int64_t count = -1,
                 VINCI_AT) {
    auto formula = [](const vinci::Piece &p) {
        p.with("vmuls", p.t, p.a, p.scalar);
        p.binary("vadd", p.y, p.t, p.b);
    };
    vinci::evaluate(formula, vinci::grid_of(dst), src, offset, scale, count, work, at);
}

template <class T, bool = false>
void AscendQuant(const LocalTensor<int8_t> &dst, const LocalTensor<T> &src, float scale,
                 float offset, int64_t count = -1, VINCI_AT) {
    AscendQuant(dst, src, vinci::Scratch(), scale, offset, count, at);
}

} // namespace AscendC

#endif
