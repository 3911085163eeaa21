// Small kernels, each for a few calls.
#include "kernel_operator.h"

using namespace AscendC;

template <class T> GlobalTensor<T> view(GM_ADDR address) {
    GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer((__gm__ T *)address);
    return tensor;
}

template <HardEvent event> void order() {
    SetFlag<event>(EVENT_ID0);
    WaitFlag<event>(EVENT_ID0);
}

// Rows of 5 floats get a 7 before and two after. Then come a scalar select, and int4 and back.
void pad_and_select(GM_ADDR x, GM_ADDR y) {
    LocalTensor<float> rows(TPosition::VECCALC, 0, 64);
    LocalTensor<half> halves(TPosition::VECCALC, 256, 64);
    LocalTensor<uint8_t> bits(TPosition::VECCALC, 512, 32);
    DataCopyPad(rows, view<float>(x), {8, 20, 0, 0, 0}, {true, 1, 2, 7.0f});
    order<HardEvent::MTE2_V>();
    CompareScalar(bits, rows, 0.0f, CMPMODE::GE, 64);
    Select(rows, bits, rows, -3.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, 64);
    Cast(halves, rows, RoundMode::CAST_NONE, 64);
    Cast(bits.ReinterpretCast<int4b_t>(), halves, RoundMode::CAST_FLOOR, 64);
    Cast(halves, bits.ReinterpretCast<int4b_t>(), RoundMode::CAST_NONE, 64);
    Cast(rows, halves, RoundMode::CAST_NONE, 64);
    order<HardEvent::V_MTE3>();
    DataCopy(view<float>(y), rows, 64);
}

// Each block reads its row's greatest element and its place, and block 0 then adds up the rows'.
void greatest(GM_ADDR x, GM_ADDR y, GM_ADDR workspace) {
    LocalTensor<float> row(TPosition::VECCALC, 0, 200), work(TPosition::VECCALC, 1024, 8);
    DataCopy(row, view<float>(x)[200 * GetBlockIdx()], 200);
    order<HardEvent::MTE2_V>();
    ReduceMax(work, row, work, 200, true);
    float *found = (float *)workspace;
    found[GetBlockIdx()] = row.GetValue(work.ReinterpretCast<uint32_t>().GetValue(1));
    SyncAll();
    float sum = 0;
    for (int i = 0; i < GetBlockNum(); i++)
        sum += found[i];
    if (GetBlockIdx() == 0)
        *(float *)y = sum;
}

// Each block adds its number to a running total, in turn. Two pools share the memory for that.
void take_turns(GM_ADDR y, GM_ADDR workspace, bool waits) {
    TPipe pipe;
    TBufPool<TPosition::VECCALC> first, second;
    TQue<TPosition::VECIN, 1> totals;
    TQue<TPosition::VECOUT, 2> results;
    pipe.InitBufPool(first, 64);
    pipe.InitBufPool(second, 64, first);
    LocalTensor<int32_t> unused;
    int64_t block = GetBlockIdx();
    if (block > 0 && waits)
        IBWait(view<int32_t>(workspace), unused, block - 1, 0);
    first.InitBuffer(totals, 1, 32);
    LocalTensor<float> total = totals.AllocTensor<float>();
    DataCopy(total, view<float>(y), 8);
    totals.EnQue(total);
    totals.FreeTensor(totals.DeQue<float>());
    first.Reset();
    second.InitBuffer(results, 2, 32);
    LocalTensor<float> result = results.AllocTensor<float>();
    Adds(result, result, block, 8);
    results.EnQue(result);
    DataCopy(view<float>(y), results.DeQue<float>(), 8);
    IBSet(view<int32_t>(workspace), unused, block, 0);
}

// Keeps two lanes of three. A copy into the bytes after its source and its result is under way.
void pick(GM_ADDR x, GM_ADDR y) {
    LocalTensor<float> row(TPosition::VECCALC, 0, 24), kept(TPosition::VECCALC, 96, 16);
    LocalTensor<float> next(TPosition::VECCALC, 160, 24);
    LocalTensor<uint32_t> bits(TPosition::VECCALC, 512, 8);
    DataCopy(row, view<float>(x), 24);
    order<HardEvent::MTE2_V>();
    DataCopy(next, view<float>(x), 24);
    Duplicate(bits, 033333333, 8);
    uint64_t count;
    GatherMask(kept, row, bits, true, 24, {1, 1, 8, 8}, count);
    order<HardEvent::V_MTE3>();
    DataCopy(view<float>(y), kept, count);
    DumpTensor(kept, 7, 3);
}

void mistake(GM_ADDR x, int which) {
    TPipe pipe;
    TQue<TPosition::VECIN, 1> queue;
    pipe.InitBuffer(queue, 1, 4096);
    printf("trying %d\n", which);
    if (which == 0)
        queue.DeQue<float>();
    if (which == 1)
        DataCopy(queue.AllocTensor<float>(), view<float>(x), 1024);
    if (which == 2)
        CrossCoreWaitFlag(3);
    if (which == 3)
        *(volatile int *)nullptr = 1;
    while (which == 4)
        PipeBarrier<PIPE_V>();
    for (volatile bool spins = which == 5; spins;)
        continue;
    if (which == 6)
        static_cast<volatile char *>(new char[1 << 30])[0] = 1;
}

extern "C" __global__ __aicore__ void selecting(GM_ADDR x, GM_ADDR y) {
    pad_and_select(x, y);
}

extern "C" __global__ __aicore__ void synchronising(GM_ADDR x, GM_ADDR y, GM_ADDR workspace) {
    greatest(x, y, workspace);
}

template <bool waits> __global__ __aicore__ void polling(GM_ADDR y, GM_ADDR workspace) {
#if ORIG_DTYPE_Y == DT_FLOAT16
    Trap();
#endif
    take_turns(y, workspace, waits);
}

extern "C" __global__ __aicore__ void picking(GM_ADDR x, GM_ADDR y) {
    pick(x, y);
}

extern "C" __global__ __aicore__ void failing(GM_ADDR x, int which) {
    mistake(x, which);
}

void launch(void *stream, uint8_t *x) {
    failing<<<1, nullptr, stream>>>(x, 0);
}
