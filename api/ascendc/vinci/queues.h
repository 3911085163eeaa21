/* TPipe and TBufPool, which deal out memory and flag ids, and the queues and buffers that they
 * fill.
 *
 * A queue's position names a producer and a consumer. EnQue and DeQue are a flag from the first to
 * the second. FreeTensor, and the next AllocTensor of that slot, are a flag back. */
#ifndef VINCI_QUEUES_H
#define VINCI_QUEUES_H

#include "sync.h"

namespace vinci {

struct Route {
    pipe_t producer, consumer;
};

inline Route route_of(TPosition position) {
    switch (memory_of(position)) {
    case IN_L1:
        return {PIPE_MTE2, PIPE_MTE1};
    case IN_L0C:
        return {PIPE_M, vinci_setup.has_fixpipe ? PIPE_FIX : PIPE_V};
    case IN_FB:
        return {PIPE_FIX, PIPE_FIX};
    case IN_UB:
        if (position == TPosition::VECCALC)
            return {PIPE_V, PIPE_V};
        return position == TPosition::VECIN ? Route{PIPE_MTE2, PIPE_V} : Route{PIPE_V, PIPE_MTE3};
    default:
        return {PIPE_MTE1, PIPE_M};
    }
}

/* Where a queue that is bound to two positions has its buffers. */
constexpr TPosition home_of(TPosition from, TPosition to) {
    return to == TPosition::GM || from == TPosition::CO1 ? from : to;
}

inline Route route_between(TPosition from, TPosition to) {
    if (from == TPosition::VECIN && to == TPosition::VECOUT)
        return {PIPE_MTE2, PIPE_MTE3};
    return route_of(home_of(from, to));
}

/* Between the scalar unit and a pipe, the last id is kept for the flags that Vinci adds. */
inline int lowest_unused_id(pipe_t from, pipe_t to) {
    int id = __builtin_ctz(~core.used_ids[from][to]);
    if (id >= vinci_setup.flag_ids - (from == PIPE_S || to == PIPE_S))
        vinci_fail("all %d flags between these two pipes are in use", id);
    return id;
}

inline int take_id(pipe_t from, pipe_t to) {
    int id = lowest_unused_id(from, to);
    core.used_ids[from][to] |= 1U << id;
    return id;
}

inline void release_id(pipe_t from, pipe_t to, int id) {
    core.used_ids[from][to] &= ~(1U << id);
}

inline int raise_new_flag(pipe_t from, pipe_t to) {
    if (from == to)
        return -1;
    int id = take_id(from, to);
    raise_flag(from, to, id);
    return id;
}

inline void retire_flag(pipe_t from, pipe_t to, int &id) {
    if (id < 0)
        return;
    await_flag(from, to, id);
    release_id(from, to, id);
    id = -1;
}

inline void await_freed(Slot &slot) {
    retire_flag(slot.consumer, slot.producer, slot.freed_id);
}

/* For the debugger, which names a buffer by its InitBuffer's line, and types it by its first use.
 */
inline void describe_buffer(const Range &all, int slots, Type type = UNTYPED) {
    if (vinci_start.block == 0 && vinci_start.subblock == 0)
        record({"buffer", type},
               {{"space", all.memory()},
                {"address", all.address},
                {"bytes", all.bytes / slots},
                {"slots", slots}},
               WIRE_BUFFER);
}

/* A TBuf without its position. */
struct Buffer {
    Range range_;
    mutable bool is_typed = false;
};

/* A queue without its types. Its slots belong to the core, since TPipe may outlive the queue. */
class Queue {
  public:
    Queue(TPosition from, TPosition to, int depth)
        : position_(home_of(from, to)), route_(route_between(from, to)), depth_(depth) {
    }

    TPosition position() const {
        return position_;
    }
    void give_slots(const Range &all, int count, const void *owner) {
        first_ = 0;
        for (int i = 0; i < first_ + count; i++) {
            if (i == most_buffers)
                vinci_fail("a kernel has at most %d buffers", most_buffers);
            first_ = core.slots[i].owner ? i + 1 : first_;
        }
        count_ = count;
        next_ = head_ = queued_ = 0;
        is_typed_ = false;
        for (int64_t i = 0; i < count; i++) {
            int64_t bytes = all.bytes / count;
            core.slots[first_ + i] = {all.address + i * bytes,
                                      bytes,
                                      route_.producer,
                                      route_.consumer,
                                      owner,
                                      false,
                                      -1,
                                      -1};
        }
    }

    bool HasTensorInQue() const {
        return queued_ > 0;
    }
    int32_t GetTensorCountInQue() const {
        return queued_;
    }
    bool VacantInQue() const {
        return queued_ < depth_;
    }
    bool HasIdleBuffer() const {
        return find_free() >= 0;
    }
    void FreeAllEvent(VINCI_AT) {
        call(at);
        for (int i = 0; i < count_; i++)
            await_freed(core.slots[first_ + i]);
    }

  protected:
    Range take(Type type, Where at) {
        call(at);
        int turn = find_free();
        if (turn < 0 && count_ == 0)
            vinci_fail("AllocTensor on a queue that InitBuffer has given no buffer");
        if (turn < 0)
            vinci_fail("AllocTensor finds all %d buffers of its queue taken; free one first",
                       count_);
        next_ = turn + 1;
        int index = first_ + turn;
        Slot &slot = core.slots[index];
        await_freed(slot);
        if (!is_typed_)
            describe_buffer({position_, slot.address, slot.bytes}, 1, type);
        is_typed_ = true;
        slot.is_taken = true;
        return {position_, slot.address, slot.bytes, index};
    }
    void give_back(const Range &tensor, Where at) {
        call(at);
        Slot &slot = slot_of(tensor, "FreeTensor");
        if (slot.is_taken)
            slot.freed_id = raise_new_flag(slot.consumer, slot.producer);
        slot.is_taken = false;
    }
    void push(const Range &tensor, Route route, Where at) {
        call(at);
        if (queued_ == (depth_ > 0 ? ::min(depth_, most_buffers) : most_buffers))
            vinci_fail("EnQue on a full queue, whose depth is %d", depth_);
        slot_of(tensor, "EnQue").filled_id = raise_new_flag(route.producer, route.consumer);
        order_[(head_ + queued_++) % most_buffers] = tensor.slot;
    }
    Range pop(Route route, Where at) {
        call(at);
        if (queued_ == 0)
            vinci_fail("DeQue on an empty queue; it needs an EnQue first");
        int index = order_[head_];
        head_ = (head_ + 1) % most_buffers;
        queued_--;
        Slot &slot = core.slots[index];
        retire_flag(route.producer, route.consumer, slot.filled_id);
        return {position_, slot.address, slot.bytes, index};
    }

    TPosition position_;
    Route route_;

  private:
    int find_free() const {
        for (int i = 0; i < count_; i++) {
            if (!core.slots[first_ + (next_ + i) % count_].is_taken)
                return (next_ + i) % count_;
        }
        return -1;
    }
    static Slot &slot_of(const Range &tensor, const char *name) {
        if (tensor.slot < 0)
            vinci_fail("%s takes a tensor that came from AllocTensor", name);
        return core.slots[tensor.slot];
    }

    int depth_;
    int first_ = 0, count_ = 0, next_ = 0;
    int8_t order_[most_buffers];
    int head_ = 0, queued_ = 0;
    bool is_typed_ = false;
};

/* What TPipe and TBufPool share. TPipe deals out each memory from its start, and a pool deals out
 * the range that it was given. */
class Allocator {
  public:
    bool InitBuffer(Queue &queue, uint8_t slots, uint32_t bytes, VINCI_AT) {
        Range all = take(queue.position(), slots * next_multiple(bytes, block_bytes), at);
        queue.give_slots(all, slots, this);
        describe_buffer(all, ::max(slots, 1));
        return true;
    }
    template <template <TPosition> class TBuf, TPosition position>
    bool InitBuffer(TBuf<position> &buffer, uint32_t bytes, VINCI_AT) {
        static_cast<Buffer &>(buffer) = {take(position, bytes, at)};
        describe_buffer(buffer.range_, 1);
        return true;
    }
    bool InitBufPool(Allocator &pool, uint32_t bytes, VINCI_AT) {
        pool.give_range(take(pool.range_.position, bytes, at));
        return true;
    }
    bool InitBufPool(Allocator &pool, uint32_t bytes, const Allocator &shared, VINCI_AT) {
        call(at);
        if (bytes > shared.range_.bytes)
            vinci_fail("a pool cannot be larger than the pool whose memory it shares");
        pool.give_range({shared.range_.position, shared.range_.address, bytes});
        return true;
    }
    /* Waits until the queues' buffers are free, and takes all the memory back. */
    void Reset(VINCI_AT) {
        call(at);
        for (Slot &slot : core.slots) {
            if (slot.owner && (slot.owner == this || !is_pool())) {
                await_freed(slot);
                slot.owner = nullptr;
            }
        }
        next_ = range_.address;
        if (is_pool())
            barrier(PIPE_ALL);
        for (int64_t &taken : core.taken)
            taken = is_pool() ? taken : 0;
    }

  protected:
    Range range_; /* of a pool */

  private:
    bool is_pool() const {
        return range_.position != TPosition::MAX;
    }
    void give_range(const Range &range) {
        range_ = range;
        next_ = range.address;
    }
    Range take(TPosition position, int64_t bytes, Where at) {
        call(at);
        Memory memory = memory_of(position);
        int64_t &next = is_pool() ? next_ : core.taken[memory];
        int64_t room = is_pool() ? range_.bytes : vinci_setup.sizes[memory];
        Range range = {position, next, next_multiple(bytes, block_bytes)};
        next += range.bytes;
        if (next - range_.address > room)
            vinci_fail("the buffers need %lld bytes of %s, but there are only %lld",
                       static_cast<long long>(next - range_.address),
                       is_pool() ? "their pool" : memory_names[memory],
                       static_cast<long long>(room));
        return range;
    }

    int64_t next_ = 0;
};

} // namespace vinci

namespace AscendC {

template <TPosition from, TPosition to, int32_t depth, auto = 0>
class TQueBind : public vinci::Queue {
  public:
    TQueBind() : Queue(from, to, depth) {
    }

    template <class T> LocalTensor<T> AllocTensor(VINCI_AT) {
        return LocalTensor<T>(take(vinci::type_of<T>, at));
    }
    template <class T> void AllocTensor(LocalTensor<T> &tensor, VINCI_AT) {
        tensor.range_ = take(vinci::type_of<T>, at);
    }
    template <class T> void FreeTensor(const LocalTensor<T> &tensor, VINCI_AT) {
        give_back(tensor.range_, at);
    }
    template <class T> bool EnQue(const LocalTensor<T> &tensor, VINCI_AT) {
        push(tensor.range_, route_, at);
        return true;
    }
    template <class T> LocalTensor<T> DeQue(VINCI_AT) {
        return LocalTensor<T>(pop(route_, at));
    }
    template <class T> void DeQue(LocalTensor<T> &tensor, VINCI_AT) {
        tensor.range_ = pop(route_, at);
    }
    void DeQue(VINCI_AT) {
        pop(route_, at);
    }
    /* These two name the positions of one hand-over. */
    template <TPosition source, TPosition target, class T>
    bool EnQue(const LocalTensor<T> &tensor, VINCI_AT) {
        push(tensor.range_, vinci::route_between(source, target), at);
        return true;
    }
    template <TPosition source, TPosition target, class T> LocalTensor<T> DeQue(VINCI_AT) {
        return LocalTensor<T>(pop(vinci::route_between(source, target), at));
    }
};

template <TPosition position, int32_t depth, auto = 0>
class TQue : public TQueBind<position, position, depth> {};

template <TPosition position = TPosition::LCM> class TBuf : public vinci::Buffer {
  public:
    template <class T> LocalTensor<T> Get() const {
        if (!is_typed && range_.bytes > 0)
            vinci::describe_buffer(range_, 1, vinci::type_of<T>);
        is_typed = true;
        return LocalTensor<T>(range_);
    }
    template <class T> LocalTensor<T> Get(uint32_t elements) const {
        return GetWithOffset<T>(elements, 0);
    }
    template <class T> LocalTensor<T> GetWithOffset(uint32_t elements, uint32_t bytes) const {
        return LocalTensor<T>(vinci::Range{range_.position, Get<T>().range_.address + bytes,
                                           vinci::bytes_in<T>(elements)});
    }
    /* A plain buffer has no flags. */
    template <class T> LocalTensor<T> AllocTensor() const {
        return Get<T>();
    }
    template <class T> void FreeTensor(const LocalTensor<T> &) const {
    }
};

template <TPosition position, uint32_t = 4> class TBufPool : public vinci::Allocator {
  public:
    TBufPool() {
        range_.position = position;
    }
};

/* All that TPipe has not dealt out, except the end of UB that other calls take as scratch. */
template <class T, TPosition position> bool PopStackBuffer(LocalTensor<T> &rest) {
    constexpr vinci::Memory memory = vinci::memory_of(position);
    constexpr int64_t kept = memory == vinci::IN_UB ? TOTAL_UB_SIZE - TOTAL_VEC_LOCAL_SIZE : 0;
    int64_t taken = vinci::core.taken[memory];
    rest.range_ = {position, taken, ::max(vinci_setup.sizes[memory] - taken - kept, 0)};
    return true;
}

class TPipe : public vinci::Allocator {
  public:
    TPipe(VINCI_AT) : made_at_(at) {
        vinci::core.pipe = this;
    }
    ~TPipe() {
        Destroy(made_at_);
    }

    void Destroy(VINCI_AT) {
        Reset(at);
        vinci::barrier(PIPE_ALL);
    }

    template <HardEvent event> TEventID AllocEventID(VINCI_AT) {
        vinci::call(at);
        return vinci::take_id(vinci::setter_of(event), vinci::waiter_of(event));
    }
    template <HardEvent event> void ReleaseEventID(TEventID id, VINCI_AT) {
        vinci::call(at);
        vinci::release_id(vinci::setter_of(event), vinci::waiter_of(event), id);
    }
    TEventID FetchEventID(HardEvent event, VINCI_AT) {
        vinci::call(at);
        return vinci::lowest_unused_id(vinci::setter_of(event), vinci::waiter_of(event));
    }
    template <HardEvent event> TEventID FetchEventID(VINCI_AT) {
        return FetchEventID(event, at);
    }

  private:
    vinci::Where made_at_;
};

} // namespace AscendC

/* A kernel that has no TPipe can still ask for flag ids. */
inline AscendC::TPipe *GetTPipePtr() {
    return vinci::core.pipe ? vinci::core.pipe : new AscendC::TPipe;
}

namespace AscendC {
using ::GetTPipePtr;
}

#endif
