/* The vector calls that combine or pick lanes. */
#ifndef VINCI_REDUCTIONS_H
#define VINCI_REDUCTIONS_H

#include "lanes.h"

namespace AscendC {

enum class ReduceOrder {
    ORDER_VALUE_INDEX,
    ORDER_INDEX_VALUE,
    ORDER_ONLY_VALUE,
    ORDER_ONLY_INDEX,
};

struct GatherMaskParams {
    uint8_t src0BlockStride = 1;
    uint16_t repeatTimes = 0, src0RepeatStride = 8;
    uint8_t src1RepeatStride = 8;
};

} // namespace AscendC

namespace vinci {

/* The destination of a reduction that gives this many elements for each repeat. */
inline Stream results_at(int64_t address, Type type, int64_t results, int64_t stride = 1) {
    return {"dst", nullptr, "dst_repeat", address, 0, stride, results * bits_of(type) / 8};
}

/* Reduces each repeat into `work`, and then those results, until one repeat is left. */
inline void reduce_all(Opcode opcode, Lanes lanes, int64_t dst, Stream src, int64_t work) {
    while (repeats_of(opcode, lanes) > 1) {
        record_vector(opcode, lanes, {results_at(work, opcode.type, 1), src});
        lanes = elements(repeats_of(opcode, lanes));
        src = src_at(work);
    }
    record_vector(opcode, lanes, {results_at(dst, opcode.type, 1), src});
}

/* The chip sums in a register, which the scalar unit waits for. So `work` is used only if UB has no
 * other room, and all later instructions see the sum. */
inline void sum_elements(Type type, int64_t count, int64_t dst, int64_t src, int64_t work) {
    Opcode opcode = {"vcadd", type};
    Lanes lanes = by_count(count);
    int64_t bytes = repeats_of(opcode, lanes) * bits_of(type) / 8;
    reduce_all(opcode, lanes, dst, src_at(src), has_scratch(bytes) ? scratch(bytes) : work);
    core.last_sum = dst;
    core.last_sum_type = type;
    raise_flag(PIPE_V, PIPE_S, vinci_setup.flag_ids - 1);
    await_flag(PIPE_V, PIPE_S, vinci_setup.flag_ids - 1);
}

/* With an index, each repeat gives its extreme and that lane, and the scalar unit picks a repeat.
 */
template <class T>
void find_extreme(bool is_greatest, Lanes lanes, int64_t dst, Stream src, int64_t work,
                  bool gives_index) {
    Opcode opcode = {is_greatest ? "vcmax" : "vcmin", type_of<T>};
    if (!gives_index)
        return reduce_all(opcode, lanes, dst, src, work);
    record_vector(opcode, lanes, {results_at(work, opcode.type, 2), src}, {{"index", 1}});
    int64_t best = 0;
    T extreme = 0;
    for (int64_t repeat = 0; repeat < repeats_of(opcode, lanes); repeat++) {
        T value = element_of<T>(load_scalar(IN_UB, opcode.type, work + bytes_in<T>(2 * repeat)));
        if (repeat == 0 || (is_greatest ? value > extreme : value < extreme)) {
            best = repeat;
            extreme = value;
        }
    }
    int64_t lane = load_scalar(IN_UB, opcode.type, work + bytes_in<T>(2 * best + 1));
    store_scalar(IN_UB, opcode.type, dst, element_bits(extreme));
    store_scalar(IN_UB, opcode.type, dst + sizeof(T), best * lanes_of(opcode) + lane);
}

/* The lanes that GatherMask keeps: the bits of a tensor, or one of seven fixed patterns. */
struct KeptLanes {
    int fixed;
    int64_t address;

    template <class T, class = IfNumber<T>> KeptLanes(T number) : fixed(number), address(0) {
    }
    template <class T>
    KeptLanes(const AscendC::LocalTensor<T> &bits) : fixed(0), address(bits.ub()) {
    }
    uint64_t word(int64_t offset) const {
        constexpr uint64_t nibbles[] = {0, 0x5, 0xa, 0x1, 0x2, 0x4, 0x8, 0xf};
        return fixed ? nibbles[fixed & 7] * 0x1111111111111111
                     : load_scalar(IN_UB, I64, address + offset);
    }
};

/* vreducev2 has no mask, and takes its bits from one stream, so the scalar unit writes that stream.
 * `count` is the lanes of each of the call's repeats, or negative for whole repeats. */
inline int64_t gather_lanes(Type type, int64_t dst, int64_t src, KeptLanes pattern, int64_t count,
                            const AscendC::GatherMaskParams &p) {
    Opcode opcode = {"vreducev2", type};
    int64_t width = lanes_of(opcode);
    count = count < 0 ? width : count;
    int64_t parts = ceil_quotient(count, width);
    int64_t repeats = parts * p.repeatTimes;
    int64_t stride = parts > 1 ? 8 * p.src0BlockStride : p.src0RepeatStride;
    if (repeats > most_repeats || (p.repeatTimes > 1 && parts * stride != p.src0RepeatStride))
        lack("GatherMask of over 255 repeats, or of long rows with gaps between them");
    Stream source = src_at(src, p.src0BlockStride, stride);
    if (pattern.fixed >= 1 && pattern.fixed <= 6 && count % width == 0) {
        record_repeats(opcode, {source}, {{"dst", dst}, {"keep", pattern.fixed}}, 0, repeats,
                       nullptr);
        return repeats * width / (pattern.fixed <= 2 ? 2 : 4);
    }
    /* The instruction counts as touching whole repeats. So if there is room it works in scratch,
     * and the race checker sees only the kernel's own lanes. */
    int64_t bytes = repeats * repeat_bytes;
    bool is_staged = has_scratch(2 * bytes + repeats * width / 8);
    int64_t staged = scratch(is_staged * 2 * bytes + repeats * width / 8);
    int64_t bits = staged + is_staged * 2 * bytes;
    int64_t words = parts * width / 64;
    int64_t kept = 0;
    for (int64_t i = 0; i < words * p.repeatTimes; i++) {
        int64_t offset = i / words * p.src1RepeatStride * block_bytes + i % words * 8;
        uint64_t word = pattern.word(offset) & low_bits(count - i % words * 64);
        store_scalar(IN_UB, I64, bits + 8 * i, word);
        kept += __builtin_popcountll(word);
    }
    if (!is_staged) {
        record_repeats(opcode, {source}, {{"dst", dst}, {"bits", bits}}, 0, repeats, nullptr);
        return kept;
    }
    Opcode copy = {"vcopy", type};
    for (int64_t row = 0; row < (parts > 1 ? p.repeatTimes : 1); row++)
        record_vector(copy, parts > 1 ? elements(count) : first_lanes(count, repeats),
                      {dst_at(staged + row * parts * repeat_bytes),
                       src_at(src + row * p.src0RepeatStride * block_bytes, source.block, stride)});
    record_repeats(opcode, {src_at(staged)}, {{"dst", staged + bytes}, {"bits", bits}}, 0, repeats,
                   nullptr);
    record_vector(copy, elements(kept), {dst_at(dst), src_at(staged + bytes)});
    return kept;
}

} // namespace vinci

namespace AscendC {

template <class T, bool isSetMask = true>
void WholeReduceSum(const LocalTensor<T> &dst, const LocalTensor<T> &src, vinci::Mask mask,
                    int32_t repeats, int32_t dstRepStride, int32_t srcBlkStride,
                    int32_t srcRepStride, VINCI_AT) {
    using namespace vinci;
    call(at);
    record_vector({"vcadd", type_of<T>}, by_repeats(mask, repeats, isSetMask),
                  {results_at(dst.ub(), type_of<T>, 1, dstRepStride),
                   src_at(src.ub(), srcBlkStride, srcRepStride)});
}

template <class T, bool isSetMask = true>
void RepeatReduceSum(const LocalTensor<T> &dst, const LocalTensor<T> &src, int32_t repeats,
                     int32_t lanes, int32_t, int32_t srcBlkStride, int32_t dstRepStride,
                     int32_t srcRepStride, VINCI_AT) {
    WholeReduceSum<T, isSetMask>(dst, src, lanes, repeats, dstRepStride, srcBlkStride, srcRepStride,
                                 at);
}

#define VINCI_WHOLE_EXTREME(Name, mnemonic)                                                        \
    template <class T, bool isSetMask = true>                                                      \
    void Name(const LocalTensor<T> &dst, const LocalTensor<T> &src, vinci::Mask mask,              \
              int32_t repeats, int32_t dstRepStride, int32_t srcBlkStride, int32_t srcRepStride,   \
              ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX, VINCI_AT) {                      \
        using namespace vinci;                                                                     \
        call(at);                                                                                  \
        bool gives_index = order == ReduceOrder::ORDER_VALUE_INDEX;                                \
        if (!gives_index && order != ReduceOrder::ORDER_ONLY_VALUE)                                \
            lack(#Name " with the index first or alone");                                          \
        record_vector({mnemonic, type_of<T>}, by_repeats(mask, repeats, isSetMask),                \
                      {results_at(dst.ub(), type_of<T>, 1 + gives_index, dstRepStride),            \
                       src_at(src.ub(), srcBlkStride, srcRepStride)},                              \
                      {{"index", gives_index}});                                                   \
    }

VINCI_WHOLE_EXTREME(WholeReduceMax, "vcmax")
VINCI_WHOLE_EXTREME(WholeReduceMin, "vcmin")

/* These take the repeats before the mask. */
#define VINCI_PARTIAL_REDUCTION(Name, mnemonic, results)                                           \
    template <class T, bool isSetMask = true>                                                      \
    void Name(const LocalTensor<T> &dst, const LocalTensor<T> &src, int32_t repeats,               \
              vinci::Mask mask, int32_t dstRepStride, int32_t srcBlkStride, int32_t srcRepStride,  \
              VINCI_AT) {                                                                          \
        using namespace vinci;                                                                     \
        call(at);                                                                                  \
        record_vector({mnemonic, type_of<T>}, by_repeats(mask, repeats, isSetMask),                \
                      {results_at(dst.ub(), type_of<T>, results, dstRepStride),                    \
                       src_at(src.ub(), srcBlkStride, srcRepStride)});                             \
    }

VINCI_PARTIAL_REDUCTION(BlockReduceSum, "vcgadd", 8)
VINCI_PARTIAL_REDUCTION(BlockReduceMax, "vcgmax", 8)
VINCI_PARTIAL_REDUCTION(BlockReduceMin, "vcgmin", 8)
VINCI_PARTIAL_REDUCTION(PairReduceSum, "vcpadd", repeat_bytes / 2 / sizeof(T))

template <class T, bool = true>
void ReduceSum(const LocalTensor<T> &dst, const LocalTensor<T> &src, const LocalTensor<T> &work,
               int32_t count, VINCI_AT) {
    vinci::call(at);
    vinci::sum_elements(vinci::type_of<T>, count, dst.ub(), src.ub(), work.ub());
}

template <class T>
void ReduceSum(const LocalTensor<T> &dst, const LocalTensor<T> &src, const LocalTensor<T> &work,
               vinci::Mask mask, int32_t repeats, int32_t srcRepStride, VINCI_AT) {
    using namespace vinci;
    call(at);
    reduce_all({"vcadd", type_of<T>}, by_repeats(mask, repeats, true), dst.ub(),
               src_at(src.ub(), 1, srcRepStride), work.ub());
}

/* The result of the last ReduceSum by count. Without a type, it gives the bits. */
template <class T = int64_t> T GetAccVal(VINCI_AT) {
    using namespace vinci;
    call(at);
    return element_of<T>(load_scalar(IN_UB, core.last_sum_type, core.last_sum));
}

#define VINCI_EXTREME(Name, is_greatest)                                                           \
    template <class T, bool = true>                                                                \
    void Name(const LocalTensor<T> &dst, const LocalTensor<T> &src, const LocalTensor<T> &work,    \
              int32_t count, bool calIndex = false, VINCI_AT) {                                    \
        using namespace vinci;                                                                     \
        call(at);                                                                                  \
        find_extreme<T>(is_greatest, by_count(count), dst.ub(), src_at(src.ub()), work.ub(),       \
                        calIndex);                                                                 \
    }                                                                                              \
    template <class T>                                                                             \
    void Name(const LocalTensor<T> &dst, const LocalTensor<T> &src, const LocalTensor<T> &work,    \
              vinci::Mask mask, int32_t repeats, int32_t srcRepStride, bool calIndex = false,      \
              VINCI_AT) {                                                                          \
        using namespace vinci;                                                                     \
        call(at);                                                                                  \
        find_extreme<T>(is_greatest, by_repeats(mask, repeats, true), dst.ub(),                    \
                        src_at(src.ub(), 1, srcRepStride), work.ub(), calIndex);                   \
    }

VINCI_EXTREME(ReduceMax, true)
VINCI_EXTREME(ReduceMin, false)

template <class T, class = void>
void GatherMask(const LocalTensor<T> &dst, const LocalTensor<T> &src, vinci::KeptLanes pattern,
                bool counts, uint32_t count, const GatherMaskParams &params, uint64_t &kept,
                VINCI_AT) {
    vinci::call(at);
    kept = vinci::gather_lanes(vinci::type_of<T>, dst.ub(), src.ub(), pattern,
                               counts ? int64_t{count} : -1, params);
}

} // namespace AscendC

#endif
