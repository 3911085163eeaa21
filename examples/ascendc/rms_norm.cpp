// y = x / sqrt(mean(x^2) + epsilon) * gamma, for each row of a float16 matrix.
#include "kernel_operator.h"

using namespace AscendC;

class RmsNormKernel {
  public:
    __aicore__ RmsNormKernel(const RmsNormTilingData &tiling) : t(tiling) {
        pipe.InitBuffer(inputs, 2, t.tileRows * t.columns * sizeof(half));
        pipe.InitBuffer(results, 2, t.tileRows * t.columns * sizeof(half));
        for (TBuf<> *buffer : {&weights, &row, &squares})
            pipe.InitBuffer(*buffer, t.columns * sizeof(float));
    }

    __aicore__ void Process(GM_ADDR x, GM_ADDR gamma, GM_ADDR y) {
        LocalTensor<half> given = Load(gamma, 0, 1);
        Cast(weights.Get<float>(), given, RoundMode::CAST_NONE, t.columns);
        inputs.FreeTensor(given);

        GlobalTensor<half> yGm;
        yGm.SetGlobalBuffer((__gm__ half *)y);
        uint32_t step = GetBlockNum() * t.tileRows;
        for (uint32_t first = GetBlockIdx() * t.tileRows; first < t.rows; first += step) {
            uint32_t rows = min(t.tileRows, t.rows - first);
            LocalTensor<half> in = Load(x, first, rows);
            LocalTensor<half> out = results.AllocTensor<half>();
            for (uint32_t i = 0; i < rows; i++)
                Normalise(out[i * t.columns], in[i * t.columns]);
            inputs.FreeTensor(in);
            results.EnQue(out);
            out = results.DeQue<half>();
            DataCopy(yGm[first * t.columns], out, rows * t.columns);
            results.FreeTensor(out);
        }
    }

  private:
    __aicore__ LocalTensor<half> Load(GM_ADDR matrix, uint32_t first, uint32_t rows) {
        GlobalTensor<half> source;
        source.SetGlobalBuffer((__gm__ half *)matrix);
        LocalTensor<half> tile = inputs.AllocTensor<half>();
        DataCopy(tile, source[first * t.columns], rows * t.columns);
        inputs.EnQue(tile);
        return inputs.DeQue<half>();
    }

    __aicore__ void Normalise(const LocalTensor<half> &out, const LocalTensor<half> &in) {
        LocalTensor<float> values = row.Get<float>();
        LocalTensor<float> sum = squares.Get<float>();
        Cast(values, in, RoundMode::CAST_NONE, t.columns);
        Mul(sum, values, values, t.columns);
        ReduceSum(sum, sum, sum, t.columns);
        Muls(values, values, 1 / sqrt(sum.GetValue(0) / t.columns + t.epsilon), t.columns);
        Mul(values, values, weights.Get<float>(), t.columns);
        Cast(out, values, RoundMode::CAST_RINT, t.columns);
    }

    RmsNormTilingData t;
    TPipe pipe;
    TQue<TPosition::VECIN, 1> inputs;
    TQue<TPosition::VECOUT, 1> results;
    TBuf<> weights, row, squares;
};

extern "C" __global__ __aicore__ void rms_norm(GM_ADDR x, GM_ADDR gamma, GM_ADDR y,
                                               GM_ADDR tiling) {
    GET_TILING_DATA(tilingData, tiling);
    RmsNormKernel(tilingData).Process(x, gamma, y);
}
