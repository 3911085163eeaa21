/* What every call shares: its place in the source, the recording of an instruction, and the state
 * of the core that is running. */
#ifndef VINCI_CORE_H
#define VINCI_CORE_H

#include "host.h"
#include "numbers.h"

#include <initializer_list>

/* The names of the pipes are global. Their numbers are those of Vinci's instructions. */
enum pipe_t {
    PIPE_S,
    PIPE_M,
    PIPE_V,
    PIPE_MTE1,
    PIPE_MTE2,
    PIPE_MTE3,
    PIPE_FIX,
    PIPE_ALL,
};

namespace AscendC {
class TPipe;
}

namespace vinci {

/* A mixed kernel is compiled once for each kind of core. A coupled core is of both kinds. */
#ifdef __DAV_C220_CUBE__
constexpr bool is_cube_core = true;
#else
constexpr bool is_cube_core = false;
#endif
#ifdef __DAV_C220_VEC__
constexpr bool is_vector_core = true;
#else
constexpr bool is_vector_core = false;
#endif

enum Memory {
    IN_GM,
    IN_L1,
    IN_L0A,
    IN_L0B,
    IN_L0C,
    IN_UB,
    IN_BT,
    IN_FB,
};

constexpr const char *memory_names[] = {"GM", "L1", "L0A", "L0B", "L0C", "UB", "BT", "FB"};
constexpr int64_t block_bytes = 32;
constexpr int64_t repeat_bytes = 256;
constexpr int64_t fractal_bytes = 512;
constexpr int most_buffers = 64;

struct Where {
    const char *file;
    int line;
    constexpr explicit Where(const char *in_file, int at_line) : file(in_file), line(at_line) {
    }
};

constexpr Where here(const char *file = __builtin_FILE(), int line = __builtin_LINE()) {
    return Where(file, line);
}

/* The last parameter of a call, which the compiler fills in with the caller's place. */
#define VINCI_AT ::vinci::Where at = ::vinci::here()

/* Every call that does work starts with this. */
inline void call(Where at) {
    vinci_visit(at.file, at.line, 1);
}

struct Field : HostField {
    Field() : HostField{nullptr, 0} {
    }
    template <class T>
    Field(const char *operand, T number) : HostField{operand, static_cast<int64_t>(number)} {
    }
};

using Fields = std::initializer_list<Field>;

/* An instruction's mnemonic, with its source's type and its destination's if it has them. */
struct Opcode {
    const char *mnemonic;
    Type type, dst_type;
    Opcode(const char *name, Type from = UNTYPED, Type to = UNTYPED)
        : mnemonic(name), type(from), dst_type(to) {
    }
};

inline void record(Opcode opcode, Fields fields, WireKind kind = WIRE_INSTRUCTION) {
    vinci_send(kind, opcode.mnemonic, opcode.type, opcode.dst_type, fields.begin(), fields.size());
}

[[noreturn]] inline void lack(const char *what) {
    vinci_fail("Vinci's Ascend C has no %s", what);
}

/* One buffer of a queue. Each id is that of a flag which has been set and not yet awaited, or -1.
 */
struct Slot {
    int64_t address, bytes;
    pipe_t producer, consumer;
    const void *owner; /* the TPipe or the pool that gave it; null while it is unused */
    bool is_taken;
    int filled_id, freed_id;
};

enum class Atomic {
    NONE,
    ADD,
    MAX,
    MIN
};

/* What the chip keeps in special registers, and what TPipe keeps. It is renewed for each core. */
struct Core {
    uint64_t mask[2] = {~uint64_t{0}, ~uint64_t{0}};
    bool mask_is_count = false;
    Atomic atomic = Atomic::NONE;
    Type atomic_type = F32;
    bool is_hf32 = false;
    int64_t last_sum = 0; /* its address */
    Type last_sum_type = F32;

    AscendC::TPipe *pipe = nullptr;
    int64_t taken[WIRE_MEMORIES] = {};
    Slot slots[most_buffers] = {};
    uint32_t used_ids[PIPE_ALL][PIPE_ALL] = {};
};

inline Core core;

inline bool has_scratch(int64_t bytes) {
    return core.taken[IN_UB] + next_multiple(bytes, repeat_bytes) <= vinci_setup.sizes[IN_UB];
}

/* Room at the end of UB, for a call that takes several instructions. It lasts for that call. */
inline int64_t scratch(int64_t bytes) {
    bytes = next_multiple(bytes, repeat_bytes);
    if (!has_scratch(bytes))
        vinci_fail("this call needs %lld bytes of scratch at the end of UB, but the kernel's "
                   "buffers leave less",
                   static_cast<long long>(bytes));
    return (vinci_setup.sizes[IN_UB] - bytes) / block_bytes * block_bytes;
}

inline void note(const char *text, Where at) {
    vinci_visit(at.file, at.line, 0);
    vinci_note(text);
}

inline int64_t load_scalar(Memory memory, Type type, int64_t address) {
    record({memory == IN_GM ? "ld_gm" : "ld_ub", type}, {{"src", address}});
    return vinci_receive();
}

inline void store_scalar(Memory memory, Type type, int64_t address, int64_t bits) {
    record({memory == IN_GM ? "st_gm" : "st_ub", type}, {{"dst", address}, {"value", bits}});
}

/* An element as the low bytes of a number, and back. */
template <class T> int64_t element_bits(const T &element) {
    int64_t bits = 0;
    __builtin_memcpy(&bits, &element, sizeof element);
    return bits;
}

template <class T> T element_of(int64_t bits) {
    T element;
    __builtin_memcpy(static_cast<void *>(&element), &bits, sizeof element);
    return element;
}

inline void barrier(pipe_t pipe) {
    if (pipe != PIPE_S)
        record("pipe_barrier", {{"pipe", pipe}});
}

/* Within one pipe, a barrier does the work of a flag. */
inline void raise_flag(pipe_t from, pipe_t to, int id) {
    if (from == to)
        barrier(from);
    else
        record("set_flag", {{"from", from}, {"to", to}, {"id", id}});
}

inline void await_flag(pipe_t from, pipe_t to, int id) {
    if (from != to)
        record("wait_flag", {{"from", from}, {"to", to}, {"id", id}});
}

} // namespace vinci

#endif
