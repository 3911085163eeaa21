/* How a vector call becomes instructions. An instruction has a mask and at most 255 repeats, so a
 * count of elements becomes runs of whole repeats, and a masked tail. */
#ifndef VINCI_LANES_H
#define VINCI_LANES_H

#include "tensors.h"

namespace AscendC {

constexpr uint8_t DEFAULT_BLK_NUM = 8;
constexpr uint8_t DEFAULT_BLK_STRIDE = 1;
constexpr uint8_t DEFAULT_REPEAT_STRIDE = 8;
constexpr uint8_t MAX_REPEAT_TIMES = 255;
constexpr uint64_t MASK_PLACEHOLDER = 0;

/* Strides count blocks. */
struct UnaryRepeatParams {
    uint16_t dstBlkStride = 1, srcBlkStride = 1;
    uint8_t dstRepStride = 8, srcRepStride = 8;
};

struct BinaryRepeatParams {
    uint8_t dstBlkStride = 1, src0BlkStride = 1, src1BlkStride = 1;
    uint8_t dstRepStride = 8, src0RepStride = 8, src1RepStride = 8;
};

enum class MaskMode {
    NORMAL,
    COUNTER,
};

} // namespace AscendC

namespace vinci {

constexpr int64_t most_repeats = 255;

constexpr uint64_t low_bits(int64_t count) {
    return count <= 0 ? 0 : count >= 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1;
}

/* A call's mask: a number of lanes, or two words of bits. */
struct Mask {
    uint64_t count, bits[2];

    template <class T, class = IfNumber<T>>
    Mask(T lanes) : count(lanes), bits{low_bits(lanes), low_bits(int64_t(lanes) - 64)} {
    }
    Mask(const uint64_t *words) : count(words[0]), bits{words[0], words[1]} {
    }
};

inline void write_mask(const Mask &mask) {
    core.mask[0] = core.mask_is_count ? mask.count : mask.bits[0];
    core.mask[1] = mask.bits[1];
}

/* The lanes that a call works on: `count` elements, or else the mask's lanes of `count` repeats. */
struct Lanes {
    bool counts_elements;
    int64_t count;
    uint64_t mask[2];
};

inline Lanes elements(int64_t count) {
    return {true, count};
}

inline Lanes whole_repeats(int64_t count) {
    return {false, count, {~uint64_t{0}, ~uint64_t{0}}};
}

inline Lanes first_lanes(int64_t count, int64_t repeats) {
    return {false, repeats, {low_bits(count), low_bits(count - 64)}};
}

/* The count form leaves the mask register all ones. */
inline Lanes by_count(int64_t count, bool sets_mask = true) {
    if (!sets_mask && core.mask_is_count)
        return elements(core.mask[0]);
    core.mask_is_count = false;
    write_mask(128);
    return elements(count);
}

inline Lanes by_repeats(const Mask &mask, int64_t repeats, bool sets_mask) {
    if (sets_mask)
        write_mask(mask);
    if (core.mask_is_count)
        return elements(core.mask[0]);
    return {false, repeats, {core.mask[0], core.mask[1]}};
}

/* An operand that moves on by `repeat` times `unit` bytes with each repeat. */
struct Stream {
    const char *name, *block_name, *repeat_name;
    int64_t address, block, repeat, unit;
};

#define VINCI_STREAM(operand)                                                                      \
    inline Stream operand##_at(int64_t address, int64_t block = 1, int64_t repeat = 8) {           \
        return {#operand, #operand "_block", #operand "_repeat", address, block, repeat, 32};      \
    }
VINCI_STREAM(dst)
VINCI_STREAM(src)
VINCI_STREAM(src0)
VINCI_STREAM(src1)

/* An operand that has no strides, and takes these bytes in each repeat. */
inline Stream packed_at(const char *name, int64_t address, int64_t bytes) {
    return {name, nullptr, nullptr, address, 0, 1, bytes};
}

using Streams = std::initializer_list<Stream>;

inline int64_t lanes_of(Opcode opcode) {
    return repeat_bytes * 8 / ::max(bits_of(opcode.type), bits_of(opcode.dst_type));
}

inline void record_repeats(Opcode opcode, Streams streams, Fields more, int64_t first,
                           int64_t repeats, const uint64_t *mask) {
    Field fields[WIRE_MOST_FIELDS];
    size_t count = 0;
    for (const Stream &stream : streams) {
        fields[count++] = {stream.name, stream.address + first * stream.repeat * stream.unit};
        fields[count++] = {stream.block_name, stream.block};
        fields[count++] = {stream.repeat_name, stream.repeat};
    }
    for (const Field &field : more)
        fields[count++] = field;
    fields[count++] = {"repeat", repeats};
    if (mask && ~(mask[0] & mask[1])) {
        fields[count++] = {"mask", mask[0]};
        fields[count++] = {"mask_high", mask[1]};
    }
    vinci_send(WIRE_INSTRUCTION, opcode.mnemonic, opcode.type, opcode.dst_type, fields, count);
}

inline void record_vector(Opcode opcode, Lanes lanes, Streams streams, Fields more = {}) {
    int64_t width = lanes_of(opcode);
    int64_t repeats = lanes.counts_elements ? lanes.count / width : lanes.count;
    for (int64_t first = 0; first < repeats; first += most_repeats)
        record_repeats(opcode, streams, more, first, ::min(repeats - first, most_repeats),
                       lanes.counts_elements ? nullptr : lanes.mask);
    if (lanes.counts_elements && lanes.count % width > 0)
        record_repeats(opcode, streams, more, repeats, 1, Mask(lanes.count % width).bits);
}

inline int64_t repeats_of(Opcode opcode, const Lanes &lanes) {
    return lanes.counts_elements ? ceil_quotient(lanes.count, lanes_of(opcode)) : lanes.count;
}

/* An instruction takes a float as its float32 bits, and an integer as itself. */
template <class T, class S> int64_t scalar_operand(const S &value) {
    if constexpr (std::is_integral_v<T>)
        return static_cast<T>(value);
    else
        return same_bits<uint32_t>(static_cast<float>(static_cast<T>(value)));
}

} // namespace vinci

namespace AscendC {

inline void SetMaskCount(VINCI_AT) {
    vinci::call(at);
    vinci::core.mask_is_count = true;
}

inline void SetMaskNorm(VINCI_AT) {
    vinci::call(at);
    vinci::core.mask_is_count = false;
}

template <class T, MaskMode = MaskMode::NORMAL>
void SetVectorMask(uint64_t high, uint64_t low, VINCI_AT) {
    vinci::call(at);
    vinci::core.mask[0] = low;
    vinci::core.mask[1] = high;
}

template <class T, MaskMode mode = MaskMode::NORMAL> void SetVectorMask(int32_t lanes, VINCI_AT) {
    vinci::Mask mask = lanes;
    bool is_count = mode == MaskMode::COUNTER;
    SetVectorMask<T>(is_count ? 0 : mask.bits[1], is_count ? mask.count : mask.bits[0], at);
}

inline void ResetMask(VINCI_AT) {
    SetVectorMask<void>(~uint64_t{0}, ~uint64_t{0}, at);
}

struct AscendCUtils {
    template <class T> static void SetMask(int32_t lanes, VINCI_AT) {
        SetVectorMask<T>(lanes, at);
    }
    template <class T> static void SetMask(uint64_t high, uint64_t low, VINCI_AT) {
        SetVectorMask<T>(high, low, at);
    }
};

} // namespace AscendC

inline void set_mask_count(VINCI_AT) {
    AscendC::SetMaskCount(at);
}

inline void set_mask_norm(VINCI_AT) {
    AscendC::SetMaskNorm(at);
}

inline void set_vector_mask(uint64_t high, uint64_t low, VINCI_AT) {
    AscendC::SetVectorMask<void>(high, low, at);
}

#endif
