/* Transposes of 16 blocks. */
#ifndef VINCI_TRANSPOSES_H
#define VINCI_TRANSPOSES_H

#include "vectors.h"

namespace AscendC {

constexpr int32_t NCHW_CONV_ADDR_LIST_SIZE = 16;

struct TransDataTo5HDParams {
    bool dstHighHalf = false, srcHighHalf = false;
    uint8_t repeatTimes = 0;
    uint16_t dstRepStride = 0, srcRepStride = 0;
};

} // namespace AscendC

namespace vinci {

/* The chip takes a list of 16 addresses where vnchwconv has a stride. So a list that is not evenly
 * spaced passes through scratch. */
struct BlockList {
    static constexpr int count = AscendC::NCHW_CONV_ADDR_LIST_SIZE;
    int64_t addresses[count];

    BlockList(const uint64_t *pointers) {
        for (int i = 0; i < count; i++)
            addresses[i] = pointers[i] - reinterpret_cast<uintptr_t>(vinci_ub);
    }
    template <class T> BlockList(const AscendC::LocalTensor<T> *tensors) {
        for (int i = 0; i < count; i++)
            addresses[i] = tensors[i].ub();
    }

    /* In blocks; negative if there is none. */
    int64_t stride() const {
        int64_t step = addresses[1] - addresses[0];
        for (int i = 2; i < count; i++) {
            if (addresses[i] - addresses[i - 1] != step)
                return -1;
        }
        return step / block_bytes;
    }
};

inline void transpose_blocks(Type type, const BlockList &dst, const BlockList &src,
                             const AscendC::TransDataTo5HDParams &p) {
    Opcode opcode = {"vnchwconv", type};
    /* As on the chip, a single repeat starts one stride on. */
    int64_t first = p.repeatTimes == 1;
    if (dst.stride() >= 0 && src.stride() >= 0)
        return record_repeats(opcode,
                              {dst_at(dst.addresses[0], dst.stride(), p.dstRepStride),
                               src_at(src.addresses[0], src.stride(), p.srcRepStride)},
                              {}, first, p.repeatTimes, nullptr);
    constexpr int64_t most = 8;
    int64_t before = scratch(2 * most * fractal_bytes);
    int64_t after = before + most * fractal_bytes;
    for (int64_t done = 0; done < p.repeatTimes; done += most) {
        int64_t repeats = ::min(p.repeatTimes - done, most);
        /* Each copy takes one block of every repeat. */
        Lanes lanes = elements(repeats * block_bytes / 2);
        int64_t skipped = (first + done) * block_bytes;
        for (int i = 0; i < BlockList::count; i++)
            record_unary({"vcopy", I16}, lanes, before + i * block_bytes,
                         src.addresses[i] + skipped * p.srcRepStride,
                         {BlockList::count, p.srcRepStride});
        record(opcode, {{"dst", after}, {"src", before}, {"repeat", repeats}});
        for (int i = 0; i < BlockList::count; i++)
            record_unary({"vcopy", I16}, lanes, dst.addresses[i] + skipped * p.dstRepStride,
                         after + i * block_bytes, {p.dstRepStride, BlockList::count});
    }
}

} // namespace vinci

namespace AscendC {

/* One matrix of 16 x 16. */
template <class T> void Transpose(const LocalTensor<T> &dst, const LocalTensor<T> &src, VINCI_AT) {
    using namespace vinci;
    call(at);
    record({"vnchwconv", type_of<T>}, {{"dst", dst.ub()}, {"src", src.ub()}});
}

template <class T>
void TransDataTo5HD(const uint64_t *dst, const uint64_t *src, const TransDataTo5HDParams &params,
                    VINCI_AT) {
    vinci::call(at);
    vinci::transpose_blocks(vinci::type_of<T>, dst, src, params);
}

template <class T>
void TransDataTo5HD(const LocalTensor<T> *dst, const LocalTensor<T> *src,
                    const TransDataTo5HDParams &params, VINCI_AT) {
    vinci::call(at);
    vinci::transpose_blocks(vinci::type_of<T>, dst, src, params);
}

} // namespace AscendC

#endif
