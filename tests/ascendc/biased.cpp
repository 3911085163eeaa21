// A product with a bias of 16 bits, whose sizes come from its configuration.
#include "kernel_operator.h"

using namespace AscendC;

using Half = MatmulType<TPosition::GM, CubeFormat::ND, half>;
constexpr MatmulConfig config =
    GetMMConfig<MatmulConfigMode::CONFIG_NORM>({32, 40, 64, 16, 16, 32});

extern "C" __global__ __aicore__ void biased(GM_ADDR a, GM_ADDR b, GM_ADDR bias, GM_ADDR c) {
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_1);
    uint8_t *addresses[] = {a, b, bias, c};
    GlobalTensor<half> tensors[4];
    for (int i = 0; i < 4; i++)
        tensors[i].SetGlobalBuffer((__gm__ half *)addresses[i]);
    TPipe pipe;
    Matmul<Half, Half, Half, Half, config> product;
    REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), product, nullptr);
    product.SetOrgShape(32, 40, 64);
    product.SetTensorA(tensors[0]);
    product.SetTensorB(tensors[1]);
    product.SetBias(tensors[2]);
    while (product.Iterate())
        product.GetTensorC(tensors[3]);
}
