/* Sorting. A sorted list holds records of 8 bytes, each a key and its position, greatest first. */
#ifndef VINCI_SORTING_H
#define VINCI_SORTING_H

#include "reductions.h"

namespace vinci {

constexpr int64_t record_bytes = 8;
constexpr int64_t first_list = 32; /* the records that one repeat sorts */

} // namespace vinci

namespace AscendC {

template <class T> struct MrgSortSrcList { LocalTensor<T> src1, src2, src3, src4; };

struct MrgSort4Info {
    uint16_t elementLengths[4] = {};
    bool ifExhaustedSuspension = false;
    uint16_t validBit = 0;
    uint16_t repeatTimes = 1;

    MrgSort4Info() = default;
    MrgSort4Info(const uint16_t *lengths, bool suspends, uint16_t lists, uint16_t repeats)
        : elementLengths{lengths[0], lengths[1], lengths[2], lengths[3]},
          ifExhaustedSuspension(suspends), validBit(lists), repeatTimes(repeats) {
    }
};

template <class T>
void Sort32(const LocalTensor<T> &dst, const LocalTensor<T> &keys,
            const LocalTensor<uint32_t> &positions, int32_t repeats, VINCI_AT) {
    using namespace vinci;
    call(at);
    record_vector({"vbitsort", type_of<T>}, whole_repeats(repeats),
                  {packed_at("dst", dst.ub(), 32 * 8), packed_at("keys", keys.ub(), 32 * sizeof(T)),
                   packed_at("positions", positions.ub(), 32 * 4)});
}

template <class T>
void MrgSort(const LocalTensor<T> &dst, const MrgSortSrcList<T> &lists, const MrgSort4Info &p,
             VINCI_AT) {
    using namespace vinci;
    call(at);
    if (p.ifExhaustedSuspension)
        lack("MrgSort that stops when a list is exhausted");
    auto length = [&p](int list) { return p.validBit >> list & 1 ? p.elementLengths[list] : 0; };
    record({"vmrgsort4", type_of<T>}, {{"dst", dst.ub()},
                                       {"src0", lists.src1.range_.address},
                                       {"src1", lists.src2.range_.address},
                                       {"src2", lists.src3.range_.address},
                                       {"src3", lists.src4.range_.address},
                                       {"length0", length(0)},
                                       {"length1", length(1)},
                                       {"length2", length(2)},
                                       {"length3", length(3)},
                                       {"repeat", p.repeatTimes}});
}

template <class T> constexpr uint32_t GetSortLen(uint32_t records) {
    return records * vinci::record_bytes / sizeof(T);
}

template <class T> constexpr uint32_t GetSortOffset(uint32_t records) {
    return GetSortLen<T>(records);
}

/* This chip sorts keys as they lie. */
template <class T>
void Concat(LocalTensor<T> &keys, const LocalTensor<T> &src, const LocalTensor<T> &, int32_t) {
    keys = src;
}

/* Rounds of merges pass the records between `work` and `dst`, so that the last ends in `dst`. */
template <class T, bool is_full>
void Sort(const LocalTensor<T> &dst, const LocalTensor<T> &keys,
          const LocalTensor<uint32_t> &positions, const LocalTensor<T> &work, int32_t repeats,
          VINCI_AT) {
    int64_t count = repeats * vinci::first_list;
    const LocalTensor<T> *sides[] = {&dst, &work};
    int rounds = 0;
    while (is_full && vinci::first_list << 2 * rounds < count)
        rounds++;
    Sort32(*sides[rounds % 2], keys, positions, repeats, at);
    for (int64_t length = vinci::first_list; rounds > 0; length *= 4, rounds--) {
        for (int64_t first = 0; first < count; first += 4 * length) {
            LocalTensor<T> lists[4];
            uint16_t lengths[4];
            for (int i = 0; i < 4; i++) {
                lengths[i] = ::max(::min(count - first - i * length, length), 0);
                lists[i] = (*sides[rounds % 2])[GetSortLen<T>(lengths[i] ? first + i * length : 0)];
            }
            MrgSort((*sides[1 - rounds % 2])[GetSortLen<T>(first)],
                    {lists[0], lists[1], lists[2], lists[3]}, {lengths, false, 0xf, 1}, at);
        }
    }
}

template <class T>
void Extract(const LocalTensor<T> &keys, const LocalTensor<uint32_t> &positions,
             const LocalTensor<T> &sorted, int32_t repeats, VINCI_AT) {
    using namespace vinci;
    enum {
        FIRST_OF_TWO = 1,
        SECOND_OF_TWO,
        FIRST_OF_FOUR
    };
    call(at);
    GatherMaskParams whole = {1, static_cast<uint16_t>(repeats)};
    gather_lanes(type_of<T>, keys.ub(), sorted.ub(), sizeof(T) == 2 ? FIRST_OF_FOUR : FIRST_OF_TWO,
                 -1, whole);
    gather_lanes(U32, positions.ub(), sorted.ub(), SECOND_OF_TWO, -1, whole);
}

} // namespace AscendC

#endif
