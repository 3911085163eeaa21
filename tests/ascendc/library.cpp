// Runs each routine of the library, and holds what GetValue then reads against the host's own
// arithmetic. `room` is the UB that is left for scratch, so a small one forces pieces and bands.
#include "kernel_operator.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

using namespace AscendC;

constexpr uint32_t MOST = 4608;

template <class T> class Trial {
  public:
    Trial(GM_ADDR input, uint32_t room) {
        TBuf<> all, filler;
        pipe.InitBuffer(all, 5 * MOST * sizeof(float));
        pipe.InitBuffer(filler, TOTAL_UB_SIZE - 5 * MOST * sizeof(float) - room);
        LocalTensor<T> *tensors[] = {&x, &w, &y, &first, &second};
        for (uint32_t i = 0; i < 5; i++)
            *tensors[i] = all.GetWithOffset<T>(MOST, i * MOST * sizeof(float));
        GlobalTensor<T> source;
        source.SetGlobalBuffer((T *)input);
        DataCopy(x, source, MOST);
        DataCopy(w, source[MOST], MOST);
        PipeBarrier<PIPE_ALL>();
        Muls(x, x, 6, MOST);
        for (uint32_t i = 0; i < MOST; i++)
            xs[i] = x.GetValue(i), ws[i] = w.GetValue(i);
    }

    void formulas() {
        constexpr uint32_t count = 500;
        auto gelu = [](double a) {
            return a / 2 * (1 + std::tanh(std::sqrt(2 / M_PI) * (a + 0.044715 * a * a * a)));
        };
#define EXPECT(call, formula)                                                                      \
    call;                                                                                          \
    for (uint32_t i = 0; i < count; i += 3) {                                                      \
        double a = xs[i], b = ws[i];                                                               \
        expect(#call, y.GetValue(i), formula);                                                     \
    }
        EXPECT(Sigmoid(y, x, count), 1 / (1 + std::exp(-a)))
        EXPECT(Tanh(y, x, second.template ReinterpretCast<uint8_t>(), count), std::tanh(a))
        EXPECT(Erf(y, x), std::erf(a))
        EXPECT(Silu(y, x, count), a / (1 + std::exp(-a)))
        EXPECT(Swish(y, x, count, T(0.5)), a / (1 + std::exp(-a / 2)))
        EXPECT(Gelu(y, x, count), gelu(a))
        EXPECT(FasterGelu(y, x, count), a / (1 + std::exp(-1.702 * a)))
        EXPECT(GeGLU(y, w, x, count), b * gelu(a))
        EXPECT(SwiGLU(y, w, x, 2.0f, count), b * a / (1 + std::exp(-2 * a)))
        EXPECT(Sin(y, x, count), std::sin(a))
        EXPECT(Cos(y, x, count), std::cos(a))
        EXPECT((Abs(y, x, count), Log2(y, y, count)), std::log2(std::fabs(a)))
        EXPECT(Log10(y, x, count), std::log10(a))
        EXPECT(Sign(y, x, count), (a > 0) - (a < 0))
        EXPECT(Floor(y, x, count), std::floor(a))
        EXPECT(Ceil(y, x, count), std::ceil(a))
        EXPECT(Trunc(y, x, count), std::trunc(a))
        EXPECT(Round(y, x, count), std::nearbyint(a))
        EXPECT(Power(y, x, T(3), count), a * a * a)
        EXPECT(Power(y, T(2), x, count), std::exp2(a))
        EXPECT(Power(y, x, w, count), std::pow(a, b))
        EXPECT((Trunc(y, x, count), Power(y, y, T(0), count)), 1)
        LocalTensor<int8_t> bytes = first.template ReinterpretCast<int8_t>();
        Round(y, x, count);
        AscendQuant(bytes, y, 30.0f, 2.0f, count);
        for (uint32_t i = 0; i < count; i++)
            expect("AscendQuant", bytes.GetValue(i),
                   std::clamp(std::nearbyint(xs[i]) * 30 + 2, -128., 127.));
    }

    void on_rows(uint32_t row_count, uint32_t column_count) {
        rows = row_count, columns = column_count, pitch = AlignUp(columns, block);
        broadcasts();
        reductions();
        softmax();
        norms();
    }

    void sorts() {
        constexpr uint32_t count = 21 * 32;
        LocalTensor<int32_t> indices = w.template ReinterpretCast<int32_t>();
        LocalTensor<uint32_t> positions = w.template ReinterpretCast<uint32_t>();
        Arange(indices, 0, 1, count);
        Sort<T, true>(first, x, positions, second, count / 32);
        Extract(y, positions, first, count / 32);
        std::vector<double> sorted(xs, xs + count);
        std::sort(sorted.begin(), sorted.end(), std::greater<>());
        for (uint32_t i = 0; i < count; i++) {
            expect("Sort", y.GetValue(i), sorted[i]);
            expect("Sort's positions", xs[positions.GetValue(i)], sorted[i]);
        }
    }

    // Of a matrix of 32 x 48, 16 rows at a time. In float32 the results' list is not evenly spaced.
    void transposes() {
        for (uint32_t row = 0; row < 32; row += 16) {
            LocalTensor<T> from[16], to[16];
            for (uint32_t i = 0; i < 16; i++) {
                from[i] = x[(row + i) * 48];
                to[i] = y[i * block / 16 * 32 + i * block % 16 + row];
            }
            TransDataTo5HD(to, from, {false, false, 48 / block, 32, 1});
        }
        for (uint32_t i = 0; i < 32 * 48; i++)
            expect("TransDataTo5HD", y.GetValue(i), xs[i % 32 * 48 + i / 32]);
    }

    int checked = 0;

  private:
    static constexpr uint32_t block = 32 / sizeof(T);

    void expect(const char *what, double got, double wanted) {
        double tolerance = (sizeof(T) == 2 ? 2e-3 : 1e-5) * (1 + std::fabs(wanted));
        checked++;
        if (std::isnan(wanted) ? std::isnan(got)
                               : got == wanted || std::fabs(got - wanted) <= tolerance)
            return;
        printf("%s gives %g, not %g\n", what, got, wanted);
    }
    template <class F> void expect_rows(const char *what, F wanted) {
        for (uint32_t i = 0; i < rows * columns; i += 7)
            expect(what, y.GetValue(i / columns * pitch + i % columns),
                   wanted(i / columns, i % columns));
    }
    double at(uint32_t row, uint32_t column) {
        return xs[row * pitch + column];
    }
    template <class F> double sum(uint32_t row, F term) {
        double total = 0;
        for (uint32_t column = 0; column < columns; column++)
            total += term(at(row, column));
        return total;
    }
    double mean(uint32_t row) {
        return sum(row, [](double a) { return a; }) / columns;
    }
    double greatest(uint32_t row) {
        return *std::max_element(xs + row * pitch, xs + row * pitch + columns);
    }
    double sum_of_powers(uint32_t row, double base) {
        return sum(row, [=](double a) { return std::exp(a - base); });
    }

    void broadcasts() {
        uint32_t ragged[] = {rows, columns}, column[] = {rows, 1};
        Broadcast<T, 2, 1>(y, x, ragged, column);
        for (uint32_t i = 0; i < rows * columns; i += 3)
            expect("Broadcast of a column", y.GetValue(i), xs[i / columns]);
        uint32_t whole[] = {rows, pitch}, row[] = {1, pitch};
        BroadCast<T, 2, 0>(y, x, whole, row);
        expect_rows("Broadcast of a row", [&](int, int c) { return xs[c]; });
    }

    void reductions() {
        uint32_t shape[] = {rows, columns};
        Sum(y, x, {rows, pitch, columns});
        Mean(first, x, {rows, pitch, columns});
        ReduceMax<T, Pattern::Reduce::AR>(second, x, shape, true);
        for (uint32_t r = 0; r < rows; r++) {
            expect("Sum", y.GetValue(r) / columns, mean(r));
            expect("Mean", first.GetValue(r), mean(r));
            expect("ReduceMax", second.GetValue(r), greatest(r));
        }
        ReduceMin<T, Pattern::Reduce::RA>(y, x, shape, true);
        for (uint32_t c = 0; c < columns; c += 5) {
            double least = INFINITY;
            for (uint32_t r = 0; r < rows; r++)
                least = std::fmin(least, at(r, c));
            expect("ReduceMin", y.GetValue(c), least);
        }
    }

    void softmax() {
        SoftMaxShapeInfo shape = {rows, pitch, rows, columns};
        SoftMax(y, first, second, x, SoftMaxTiling{}, shape);
        expect_rows("SoftMax", [&](int r, int c) { return 1 / sum_of_powers(r, at(r, c)); });
        for (uint32_t r = 0; r < rows; r++) {
            expect("SoftMax's sum", first.GetValue(r * block + block - 1),
                   sum_of_powers(r, greatest(r)));
            expect("SoftMax's greatest", second.GetValue(r * block), greatest(r));
        }
        // Earlier columns had a sum of 3 and a greatest of 5.5.
        LocalTensor<float> total = first.template ReinterpretCast<float>(), top = total[8 * rows];
        Duplicate(total, 3, 8 * rows);
        Duplicate(top, 5.5f, 8 * rows);
        SoftmaxFlashV2<T, true>(y, total, top, x, second, total, top, SoftMaxTiling{}, shape);
        auto base = [&](int r) { return std::fmax(greatest(r), 5.5); };
        expect_rows("SoftmaxFlashV2", [&](int r, int c) { return std::exp(at(r, c) - base(r)); });
        for (uint32_t r = 0; r < rows; r++) {
            double decay = std::exp(5.5 - base(r));
            expect("the flash decay", second.GetValue(r * block + block - 1), decay);
            expect("the flash sum", total.GetValue(8 * r + 7),
                   3 * decay + sum_of_powers(r, base(r)));
            expect("the flash greatest", top.GetValue(8 * r), base(r));
        }
    }

    void norms() {
        auto spread = [&](int r, double centre) {
            return sum(r, [=](double a) { return (a - centre) * (a - centre); }) / columns;
        };
        RmsNorm(y, x, w, T(0.5), RmsNormTiling{1, rows, pitch, columns});
        expect_rows("RmsNorm",
                    [&](int r, int c) { return at(r, c) * ws[c] / std::sqrt(spread(r, 0) + 0.5); });
        LayerNorm(y, first, second, x, w, w[pitch], T(0.5),
                  LayerNormTiling{rows, 1, pitch, columns});
        expect_rows("LayerNorm", [&](int r, int c) {
            return (at(r, c) - mean(r)) * ws[c] / std::sqrt(spread(r, mean(r)) + 0.5) +
                   ws[pitch + c];
        });
        for (uint32_t r = 0; r < rows; r++) {
            expect("LayerNorm's mean", first.GetValue(r), mean(r));
            expect("LayerNorm's variance", second.GetValue(r), spread(r, mean(r)));
        }
        LocalTensor<int32_t> whole = first.template ReinterpretCast<int32_t>();
        Cast(whole, x, RoundMode::CAST_FLOOR, rows * pitch);
        AscendDequant(y, whole, w, {rows, pitch, columns});
        expect_rows("AscendDequant", [&](int r, int c) { return std::floor(at(r, c)) * ws[c]; });
    }

    TPipe pipe;
    LocalTensor<T> x, w, y, first, second;
    double xs[MOST], ws[MOST];
    uint32_t rows, columns, pitch;
};

extern "C" __global__ __aicore__ void library(GM_ADDR x, uint32_t room) {
    Trial<DTYPE_X> trial(x, room);
    trial.formulas();
    trial.on_rows(21, 5);
    trial.on_rows(27, 150);
    trial.on_rows(2, room > 65536 ? 2100 : 300);
    trial.transposes();
    trial.sorts();
    printf("checked %d thousand values\n", trial.checked / 1000);
}
