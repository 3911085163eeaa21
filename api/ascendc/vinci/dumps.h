/* What a kernel prints. Vinci passes it on as notes. */
#ifndef VINCI_DUMPS_H
#define VINCI_DUMPS_H

#include "tensors.h"

#include <cstdio>

#define PRINTF printf

namespace vinci {

template <class T> T printable(T value) {
    return value;
}

template <class Format> double printable(SmallFloat<Format> value) {
    return value;
}

} // namespace vinci

namespace AscendC {

template <class... Values> void printf(const char *format, const Values &...values) {
    std::printf(format, vinci::printable(values)...);
}

/* The scalar unit reads the elements, so a dump takes time, as it does on the chip. */
template <class Tensor>
void DumpAccChkPoint(const Tensor &tensor, uint32_t label, uint32_t first, uint32_t count,
                     VINCI_AT) {
    vinci::Memory memory = tensor.range().memory();
    if (memory != vinci::IN_GM && memory != vinci::IN_UB)
        return vinci::note("only GM and UB are dumped; `vinci debug` shows the other memories", at);
    std::printf("dump %u:", label);
    for (uint32_t i = first; i < first + count; i++)
        std::printf(" %.9g", static_cast<double>(vinci::printable(tensor.GetValue(i, at))));
    std::printf("\n");
}

template <class Tensor>
void DumpTensor(const Tensor &tensor, uint32_t label, uint32_t count, const ShapeInfo & = {},
                VINCI_AT) {
    DumpAccChkPoint(tensor, label, 0, count, at);
}

inline int64_t GetSystemCycle(VINCI_AT) {
    vinci::note("GetSystemCycle gives 0, since the kernel is timed after it has run", at);
    return 0;
}

} // namespace AscendC

#endif
