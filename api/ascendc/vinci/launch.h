/* A kernel as a whole: its qualifiers, its place in the launch, its tiling data, and the arguments
 * with which Vinci calls it. */
#ifndef VINCI_LAUNCH_H
#define VINCI_LAUNCH_H

#include "core.h"

#include <cstdio>

/* Vinci first preprocesses the source to find its kernels, with a mark in place of __global__. */
#ifdef VINCI_SURVEY
#define __global__ vinci_kernel_mark
#else
#define __global__
#endif
#define __aicore__
#define __inline__ inline
#define __forceinline__ inline
#define __gm__
#define __ubuf__
#define __cbuf__
#define __BLOCK_LOCAL__
#define GM_ADDR uint8_t *

#define ASCEND_IS_AIC (::vinci::is_cube_core)
#define ASCEND_IS_AIV (::vinci::is_vector_core)
#define ASCEND_IS_NOT_AIC (!::vinci::is_cube_core)
#define ASCEND_IS_NOT_AIV (!::vinci::is_vector_core)

/* Vinci finds the kernel's type in the source. */
enum KernelMetaType {
    KERNEL_TYPE_AIV_ONLY,
    KERNEL_TYPE_AIC_ONLY,
    KERNEL_TYPE_MIX_AIV_1_0,
    KERNEL_TYPE_MIX_AIC_1_0,
    KERNEL_TYPE_MIX_AIC_1_1,
    KERNEL_TYPE_MIX_AIC_1_2,
    KERNEL_TYPE_MIX_VECTOR_CORE,
};
#define KERNEL_TASK_TYPE_DEFAULT(type) static_cast<void>(type)

/* Vinci defines VINCI_TILING as the struct that it found for the tiling data. */
#define GET_TILING_DATA(name, address) GET_TILING_DATA_WITH_STRUCT(VINCI_TILING, name, address)
#define GET_TILING_DATA_WITH_STRUCT(Type, name, address)                                           \
    Type name = ::vinci::read_tiling<Type>(address)
#define GET_TILING_DATA_PTR_WITH_STRUCT(Type, name, address)                                       \
    const Type *name = reinterpret_cast<const Type *>(address)
#define GET_TILING_DATA_MEMBER(Type, member, name, address)                                        \
    auto name =                                                                                    \
        ::vinci::read_tiling<decltype(Type::member)>(&reinterpret_cast<Type *>(address)->member)
#define REGISTER_NONE_TILING
#define REGISTER_TILING_DEFAULT(Type)
#define REGISTER_TILING_FOR_TILINGKEY(keys, Type)

#ifdef TILING_KEY_VAR
#define TILING_KEY_IS(key) (TILING_KEY_VAR == (key))
#else
#define TILING_KEY_IS(key) (::vinci::is_first_key(key))
#endif

/* The first two are empty on the chip as well, and kernels have come to rely on that. */
#define ASSERT(...)
#define ASCENDC_ASSERT(...)
#define ascendc_assert(condition, ...) ((condition) ? void() : ::vinci::fail_assertion(#condition))
#ifndef assert
#define assert ascendc_assert
#endif
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

/* The values of ORIG_DTYPE_X, which kernels test with #if. */
#define DT_FLOAT 0
#define DT_FLOAT16 1
#define DT_INT8 2
#define DT_INT32 3
#define DT_UINT8 4
#define DT_INT16 6
#define DT_UINT16 7
#define DT_UINT32 8
#define DT_INT64 9
#define DT_UINT64 10
#define DT_DOUBLE 11
#define DT_BOOL 12
#define DT_BF16 27
#define DT_INT4 29
#define DT_HIFLOAT8 34
#define DT_FLOAT8_E5M2 35
#define DT_FLOAT8_E4M3FN 36

namespace vinci {

[[noreturn]] inline void fail_assertion(const char *condition, VINCI_AT) {
    call(at);
    vinci_fail("the assertion %s fails", condition);
}

inline bool is_first_key(uint64_t key, VINCI_AT) {
    static uint64_t first;
    static bool has_first;
    if (!has_first) {
        char text[128];
        std::snprintf(
            text, sizeof text,
            "the tiling key is %llu, the first that is tested; -DTILING_KEY_VAR=N sets it",
            static_cast<unsigned long long>(key));
        note(text, at);
        first = key;
        has_first = true;
    }
    return key == first;
}

template <class T> T read_tiling(const void *address, VINCI_AT) {
    call(at);
    T tiling = *static_cast<const T *>(address);
    return tiling;
}

template <class T> T checked_number(long double value, const char *name) {
    if constexpr (std::is_class_v<T> || std::is_floating_point_v<T>) {
        return static_cast<T>(static_cast<double>(value));
    } else {
        T number = static_cast<T>(static_cast<__int128>(value));
        if (static_cast<long double>(number) != value)
            vinci_fail("%s cannot hold %.19Lg", name, value);
        return number;
    }
}

template <class T> void set_field(T &field, long double value, const char *name) {
    field = checked_number<T>(value, name);
}

/* These two convert to whatever type their parameter has. */
struct NumberArgument {
    long double value;
    const char *name;

    template <class T> operator T() const {
        if constexpr (std::is_pointer_v<T>)
            return nullptr;
        else
            return checked_number<T>(value, name);
    }
};

struct TensorArgument {
    int slot;

    template <class T> operator T *() const {
        return reinterpret_cast<T *>(vinci_slot(slot));
    }
};

} // namespace vinci

inline uint8_t *GetSysWorkSpacePtr() {
    return vinci_gm + vinci_setup.workspace;
}

namespace AscendC {

constexpr int32_t MIX = 0, AIC = 1, AIV = 2;

inline int64_t GetBlockNum() {
    return vinci_setup.blocks;
}

inline int64_t GetSubBlockNum() {
    return vinci::is_cube_core ? 1 : vinci_setup.vector_cores;
}

inline int64_t GetTaskRation() {
    return GetSubBlockNum();
}

inline int64_t GetSubBlockIdx() {
    return vinci_start.subblock;
}

inline int64_t GetBlockIdx() {
    return vinci_start.block * GetSubBlockNum() + GetSubBlockIdx();
}

/* The library keeps nothing in the workspace, so all of it is the kernel's. */
using ::GetSysWorkSpacePtr;

inline void SetSysWorkspace(uint8_t *) {
}

inline uint8_t *GetUserWorkspace(uint8_t *workspace) {
    return workspace;
}

/* Vinci fetches instructions as they are needed. */
inline void ICachePreLoad(int64_t) {
}

[[noreturn]] inline void Trap(VINCI_AT) {
    vinci::call(at);
    vinci_fail("the kernel called Trap");
}

} // namespace AscendC

constexpr int32_t g_coreType = !vinci::is_cube_core    ? AscendC::AIV
                               : vinci::is_vector_core ? AscendC::MIX
                                                       : AscendC::AIC;

inline const int64_t &block_idx = vinci_start.block;
inline const int64_t &block_num = vinci_setup.blocks;

inline int64_t get_block_idx() {
    return vinci_start.block;
}

inline int64_t get_block_num() {
    return vinci_setup.blocks;
}

inline int64_t get_subblockid() {
    return vinci_start.subblock;
}

#endif
