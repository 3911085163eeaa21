/* Flags and barriers within a core, and signals between cores. */
#ifndef VINCI_SYNC_H
#define VINCI_SYNC_H

#include "tensors.h"

enum event_t {
    EVENT_ID0,
    EVENT_ID1,
    EVENT_ID2,
    EVENT_ID3,
    EVENT_ID4,
    EVENT_ID5,
    EVENT_ID6,
    EVENT_ID7,
};

namespace AscendC {

using TEventID = int8_t;

/* An event's number holds the pipe that sets it and the pipe that waits, as two octal digits. */
#define VINCI_EVENTS_FROM(from)                                                                    \
    from##_S = PIPE_##from * 8, from##_M, from##_V, from##_MTE1, from##_MTE2, from##_MTE3,         \
    from##_FIX

enum class HardEvent : uint8_t {
    VINCI_EVENTS_FROM(S),
    VINCI_EVENTS_FROM(M),
    VINCI_EVENTS_FROM(V),
    VINCI_EVENTS_FROM(MTE1),
    VINCI_EVENTS_FROM(MTE2),
    VINCI_EVENTS_FROM(MTE3),
    VINCI_EVENTS_FROM(FIX),
};

} // namespace AscendC

namespace vinci {

constexpr pipe_t setter_of(AscendC::HardEvent event) {
    return static_cast<pipe_t>(static_cast<int>(event) / 8);
}

constexpr pipe_t waiter_of(AscendC::HardEvent event) {
    return static_cast<pipe_t>(static_cast<int>(event) % 8);
}

enum SignalMode {
    AMONG_ALL_OF_A_KIND = 0,
    ACROSS_KINDS = 2,
};

/* The signal counters that SyncAll uses. */
enum {
    CUBES_ARRIVED = 11,
    VECTORS_ARRIVED = 12,
    CUBE_RELEASES = 13,
    ALL_ARRIVED = 14,
};

inline void send_signal(pipe_t pipe, int mode, int id) {
    record("ffts_cross_core_sync", {{"pipe", pipe}, {"mode", mode}, {"id", id}});
}

inline void await_signal(int id) {
    record("wait_flag_dev", {{"id", id}});
}

inline void sync_all_cores(bool is_vector_only) {
    barrier(PIPE_ALL);
    if (is_vector_only || (is_cube_core && is_vector_core)) {
        if (!is_vector_core)
            return;
        send_signal(PIPE_S, AMONG_ALL_OF_A_KIND, ALL_ARRIVED);
        await_signal(ALL_ARRIVED);
    } else if (is_vector_core) {
        send_signal(PIPE_S, ACROSS_KINDS, VECTORS_ARRIVED);
        await_signal(CUBE_RELEASES);
    } else {
        await_signal(VECTORS_ARRIVED);
        send_signal(PIPE_S, AMONG_ALL_OF_A_KIND, CUBES_ARRIVED);
        await_signal(CUBES_ARRIVED);
        send_signal(PIPE_S, ACROSS_KINDS, CUBE_RELEASES);
    }
}

/* IBSet and IBWait share a block of GM for each core and event. Its first word goes from `old` to
 * the other of 0 and 1. */
inline void flip_word(const Range &words, int64_t block, int64_t event, int old) {
    int64_t cores = vinci_setup.blocks * vinci_setup.vector_cores;
    int64_t address = words.address + (event * cores + block) * block_bytes;
    barrier(PIPE_ALL);
    record({"ld_gm", I32}, {{"src", address}, {"value", old}}, WIRE_POLL);
    store_scalar(IN_GM, I32, address, 1 - old);
}

} // namespace vinci

inline void pipe_barrier(pipe_t pipe, VINCI_AT) {
    vinci::call(at);
    vinci::barrier(pipe);
}

inline void set_flag(pipe_t from, pipe_t to, int id, VINCI_AT) {
    vinci::call(at);
    vinci::raise_flag(from, to, id);
}

inline void wait_flag(pipe_t from, pipe_t to, int id, VINCI_AT) {
    vinci::call(at);
    vinci::await_flag(from, to, id);
}

namespace AscendC {

template <pipe_t pipe> void PipeBarrier(VINCI_AT) {
    ::pipe_barrier(pipe, at);
}

template <HardEvent event> void SetFlag(int32_t id, VINCI_AT) {
    ::set_flag(vinci::setter_of(event), vinci::waiter_of(event), id, at);
}

template <HardEvent event> void WaitFlag(int32_t id, VINCI_AT) {
    ::wait_flag(vinci::setter_of(event), vinci::waiter_of(event), id, at);
}

template <pipe_t from, pipe_t to> struct TQueSync {
    void SetFlag(TEventID id, VINCI_AT) {
        ::set_flag(from, to, id, at);
    }
    void WaitFlag(TEventID id, VINCI_AT) {
        ::wait_flag(from, to, id, at);
    }
};

template <uint8_t mode, pipe_t pipe> void CrossCoreSetFlag(uint16_t id, VINCI_AT) {
    vinci::call(at);
    vinci::send_signal(pipe, mode, id);
}

template <uint8_t = 0, pipe_t = PIPE_S> void CrossCoreWaitFlag(uint16_t id, VINCI_AT) {
    vinci::call(at);
    vinci::await_signal(id);
}

template <bool isAIVOnly = true> void SyncAll(VINCI_AT) {
    vinci::call(at);
    vinci::sync_all_cores(isAIVOnly);
}

/* The form that polls GM is done with signals too. */
template <bool isAIVOnly = true>
void SyncAll(const GlobalTensor<int32_t> &, const LocalTensor<int32_t> &, int32_t cores = 0,
             VINCI_AT) {
    vinci::call(at);
    if (cores != 0 && cores != vinci_setup.blocks * vinci_setup.vector_cores)
        vinci::lack("SyncAll among only some of the cores");
    vinci::sync_all_cores(isAIVOnly);
}

template <bool = true>
void IBSet(const GlobalTensor<int32_t> &words, const LocalTensor<int32_t> &, int32_t block,
           int32_t event, VINCI_AT) {
    vinci::call(at);
    vinci::flip_word(words.range(), block, event, 0);
}

template <bool = true>
void IBWait(const GlobalTensor<int32_t> &words, const LocalTensor<int32_t> &, int32_t block,
            int32_t event, VINCI_AT) {
    vinci::call(at);
    vinci::flip_word(words.range(), block, event, 1);
}

enum class CacheLine {
    SINGLE_CACHE_LINE,
    ENTIRE_DATA_CACHE,
};

enum class DcciDst {
    CACHELINE_ALL,
    CACHELINE_UB,
    CACHELINE_OUT,
};

/* Vinci's scalar stores write through the cache, and its loads never see a stale line. */
template <class T, CacheLine, DcciDst = DcciDst::CACHELINE_OUT>
void DataCacheCleanAndInvalid(const GlobalTensor<T> &, VINCI_AT) {
    vinci::call(at);
}

} // namespace AscendC

#endif
