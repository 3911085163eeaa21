/* The compute part means what it says. The chip is held against the direct evaluation of the index
 * expressions, and both against ONNX's own operators where those can say the same. */
#include "base/numbers.h"
#include "tests/language/kernels.h"

TestSuite(compute, .init = sandbox_enter, .fini = sandbox_leave);

typedef struct {
    const char *declarations, *stages;
    const char *onnx; /* or NULL */
} Sample;

#define X "input x: float16[19, 37] "
#define X_ONNX "float16[19,37]"
#define LIKE_X "output y: float16[19, 37]"

static void check_samples(const Sample *samples, int count) {
    for (int i = 0; i < count; i++) {
        write_kernel(samples[i].declarations, samples[i].stages, "");
        for (int c = 0; c < COUNT_OF(both_chips); c++) {
            Outcome outcome =
                shell("vinci verify k.vk --trace off --check --tolerance 3e-3 --chip %s%s",
                      both_chips[c], c == 1 && i % 3 == 0 ? " -O0" : "");
            cr_expect_eq(outcome.status, 0, "%s on %s: %s", samples[i].stages, both_chips[c],
                         outcome.err);
        }
        if (!samples[i].onnx)
            continue;
        Outcome outcome = shell("vinci verify -e '%s' --against k.vk --trace off", samples[i].onnx);
        cr_expect_eq(outcome.status, 0, "%s: %s", samples[i].stages, outcome.err);
    }
}

Test(compute, maps_broadcast_by_index) {
    static const Sample samples[] = {
        {X ", r: float16[19], c: float16[37] " LIKE_X, "y[i, j] = x[i, j] * c[j] - r[i]"},
        {"input a: float16[19], b: float16[37] " LIKE_X, "y[i, j] = a[i] * b[j]",
         "Mul(Reshape(float16[19], [19,1]), float16[37])"},
        {X ", t: float16[37, 19] " LIKE_X, "y[i, j] = x[i, j] + t[j, i]",
         "Add(" X_ONNX ", Transpose(float16[37,19]))"},
        {"input c: float16[37], s: float16 " LIKE_X, "y[i, j] = c[j] * s"},
        {X LIKE_X, "y[i, j] = 2 - -x[i, j] * 3 / 4 + 1 / 2"},
        {X LIKE_X, "y[i, j] = tanh(x[i, j]) + erf(x[i, j]) * sigmoid(x[i, j])"},
        {X LIKE_X, "y[i, j] = tanh(x[i, j])", "Tanh(" X_ONNX ")"},
        {X LIKE_X, "y[i, j] = sin(x[i, j]) - cos(x[i, j]) + log(abs(x[i, j]) + 1)"},
        {X LIKE_X, "y[i, j] = floor(4 * x[i, j]) + ceil(x[i, j]) * round(2 * x[i, j])"},
        {X LIKE_X, "y[i, j] = min(max(x[i, j], -0.5), 0.25)", "Clip(" X_ONNX ", -0.5, 0.25)"},
        {X LIKE_X, "y[i, j] = where(j <= i and not j == 3 or x[i, j] > 0.5, x[i, j], 0)"},
        {X LIKE_X, "y[i, j] = (x[i, j] * 100000) / 1000000"},
        {X "output y: int32[19, 37]", "y[i, j] = (i - j) // 4 * 10 + (i - j) % 4 + (i != j)"},
        {X "output y: bool[19, 37]", "y[i, j] = x[i, j] >= 0"},
        {"input x: float32[1, 37], b: float32[37] output y: float32[1, 37]",
         "y[i, j] = x[i, j] + b[j]"},
        {X "output y: float16[19, 37], z: float16[37, 19]", "y[i, j] = 7 z[j, i] = x[i, j]"},
    };
    check_samples(samples, COUNT_OF(samples));
}

Test(compute, reductions_run_over_any_indices) {
    static const Sample samples[] = {
        {X "output y: float16[19]", "y[i] = sum[j](x[i, j])",
         "ReduceSum<keepdims=0>(" X_ONNX ", [1])"},
        {X "output y: float16[37]", "y[j] = mean[i](x[i, j])",
         "ReduceMean<keepdims=0>(" X_ONNX ", [0])"},
        {X "output y: float16", "y = max[i, j](x[i, j]) - min[i](min[j](x[i, j]))"},
        {X "output y: float16[19]", "y[i] = prod[j < 4](x[i, j] + 2)"},
        {X LIKE_X, "e[i, j] = exp(x[i, j]) y[i, j] = e[i, j] / sum[k](e[i, k])",
         "Softmax(" X_ONNX ")"},
        {X LIKE_X, "y[i, j] = x[i, j] - mean[k](x[k, j]) - mean[k](x[i, k])"},
        {X ", z: float16[19, 37] output y: float16[19]", "y[i] = sum[j](x[i, j] * z[i, j])"},
        {X "output y: int32[19]", "y[i] = sum[j](x[i, j] > 0)"},
    };
    check_samples(samples, COUNT_OF(samples));
}

Test(compute, sums_of_products_go_to_the_cube) {
    static const Sample samples[] = {
        {X ", w: float16[37, 21] output y: float16[19, 21]", "y[i, j] = sum[k](x[i, k] * w[k, j])",
         "MatMul(" X_ONNX ", float16[37,21])"},
        {X ", w: float16[21, 19] output y: float16[21, 37]", "y[j, i] = sum[k](x[k, i] * w[j, k])"},
        {X ", v: float16[37] output y: float16[19]", "y[i] = sum[k](v[k] * x[i, k])"},
        {X ", v: float16[19] output y: float16[37]", "y[j] = mean[k](x[k, j] * v[k])"},
        {X ", s: float16[37] output y: float16[19, 19]",
         "y[i, j] = sum[k](2 * x[i, k] * s[k] * x[j, k] * s[i + 1])"},
        {"input a: float16[2, 19, 3, 8], b: float16[8, 3, 5, 17] output y: float16[5, 2, 19, 17]",
         "y[g, n, i, j] = sum[p, q](a[n, i, p, q] * b[q, p, g, j])",
         "Einsum<equation=\"nipq,qpgj->gnij\">(float16[2,19,3,8], float16[8,3,5,17])"},
        {"input a: int8[19, 37], b: int8[37, 21] output y: int32[19, 21]",
         "y[i, j] = sum[k](a[i, k] * b[k, j])", "MatMulInteger(int8[19,37], int8[37,21])"},
        {"input x: float16[1, 5, 9, 11], w: float16[7, 5, 3, 2] output y: float16[1, 7, 4, 10]",
         "y[n, f, i, j] = sum[c, r, s](x[n, c, 2 * i + r, j + s] * w[f, c, r, s])",
         "Conv<strides=[2,1]>(float16[1,5,9,11], float16[7,5,3,2])"},
    };
    check_samples(samples, COUNT_OF(samples));
    for (int i = 0; i < COUNT_OF(samples); i++) {
        write_kernel(samples[i].declarations, samples[i].stages, "");
        cr_expect_gt(
            number_in(kernel_named(shell_json("vinci plan k.vk --disable-pass forms"), "y"),
                      "macs"),
            0, "%s", samples[i].stages);
    }
}

Test(compute, subscripts_slice_slide_and_gather) {
    static const Sample samples[] = {
        {X "output y: float16[19, 36]", "y[i, j < 36] = x[i, j + 1] - x[i, j]"},
        {X LIKE_X, "y[i, j] = x[18 - i, 36 - j] + x[3, j]"},
        {X "output y: float16[19, 18]", "y[i, j] = max[r < 2](x[i, 2 * j + r])"},
        {X "output y: float16[19, 74]", "y[i, j] = x[i, j // 2]"},
        {X LIKE_X, "y[i, j] = x[i, min(j + 1, 36)] + x[i, (j + 5) % 37]"},
        {X "output y: float16[19]", "y[i] = x[i, i + 2]"},
        {X "output y: float16[703]", "y[n] = x[n // 37, n % 37]", "Reshape(" X_ONNX ", [703])"},
        {X ", ids: int64[5] output y: float16[5, 37]", "y[i, j] = x[ids[i], j]",
         "Gather(" X_ONNX ", int64[5])"},
        {X ", label: int32[19] output y: float16[19]", "y[i] = x[i, label[i]]"},
        {"input x: float16[90], w: float16[40] output y: float16[51]",
         "y[i] = sum[r](x[i + r] * w[r])"},
    };
    check_samples(samples, COUNT_OF(samples));
}

Test(compute, options_bind_sizes) {
    write_kernel("size M = 4, N = 2 * M, K = 16 input x: float16[M, K] const w: float16[K, N] "
                 "output y: float16[M, N]",
                 "y[i, j] = sum[k](x[i, k] * w[k, j])", "");
    cr_assert_eq(number_in(shell_json("vinci plan k.vk"), "macs"), 4 * 8 * 16);
    cr_assert_eq(number_in(shell_json("vinci plan k.vk --dim N=3"), "macs"), 4 * 3 * 16);
    cr_assert_eq(number_in(shell_json("vinci plan k.vk --shape x:5,7"), "macs"), 5 * 10 * 7);
    assert_contains(shell_refused("vinci plan k.vk --dim Q=3"), "can bind M, N, K");
    assert_contains(shell_refused("vinci plan k.vk --dim M=0"), "k.vk:2:6: M is 0");
    shell_ok(
        "vinci compile k.vk --dim M=9 -o k.vom && vinci verify k.vom --against k.vk --dim M=9");
}

Test(compute, a_reduction_fuses_with_the_maps_around_it) {
    const char *names[] = {"softmax.vk", "rms_norm.vk"};
    for (int i = 0; i < COUNT_OF(names); i++) {
        const json_t *plan = shell_json("vinci plan %s", example(names[i]));
        cr_expect_eq(json_array_size(json_object_get(plan, "kernels")), 1, "%s", names[i]);
    }
}

Test(compute, float32_within_a_kernel_stays_float32_between_launches) {
    write_kernel(X LIKE_X, "big[i, j] = float32(x[i, j]) * 1e8 y[i, j] = big[i, j] * 1e-8", "");
    shell_ok("vinci verify k.vk -O0");
}

Test(compute, a_where_guards_its_subscripts) {
    static const Sample samples[] = {
        {X LIKE_X, "y[i, j] = where(j < 20, -x[i, j + 17], x[i, j - 20]) * j"},
        {X LIKE_X, "y[i, j] = where(i == 0, 0, x[i - 1, j])",
         "Pad(Slice(" X_ONNX ", [0], [18], [0]), [1,0,0,0])"},
        {X LIKE_X, "y[i, j] = where(j % 2 == 0, x[i, j], x[i, j - 1])"},
        {X LIKE_X, "y[i, j] = where(i > 0 and j < 36, x[i - 1, j + 1], x[i, j])"},
        {X LIKE_X, "y[i, j] = where(j >= i, x[i, j - i], 1)"},
        {X LIKE_X, "y[i, j] = where(j < 4, x[i, 10 * j], where(j > 30, x[i, (j - 31) // 2], 2))"},
        {X LIKE_X, "y[i, j] = sum[k < 3](where(i == 0, 1, x[i - 1, k + j // 2]))"},
        {X ", w: float16[37, 37] " LIKE_X,
         "y[i, j] = sum[k](where(i < 4, 0.5, x[i - 4, k]) * w[k, j])"},
        {X ", w: float16[3] " LIKE_X,
         "y[i, j] = sum[r](where(j + r >= 1 and j + r <= 37, x[i, j + r - 1], 0) * w[r])"},
        {X LIKE_X, "t[i, j] = int32(x[i, j] * 64) "
                   "y[i, j] = where(t[i, j] >= 0 and t[i, j] < 37, x[3, t[i, j]], -1)"},
    };
    check_samples(samples, COUNT_OF(samples));
}

Test(compute, a_stage_that_reads_itself_is_a_scan) {
    static const Sample samples[] = {
        {X LIKE_X, "y[i, j] = where(j == 0, 0, y[i, j - 1]) + x[i, j]", "CumSum(" X_ONNX ", 1)"},
        {X LIKE_X, "y[i, j] = where(i == 18, x[i, j], x[i, j] + y[i + 1, j])",
         "CumSum<reverse=1>(" X_ONNX ", 0)"},
        {X LIKE_X, "y[i, j] = where(i > 0, y[i - 1, j], 1) * (1 + x[i, j] / 8)"},
        {X LIKE_X, "y[i, j] = min(x[i, j], where(j < 36, y[i, j + 1], inf))"},
        {X "output y: float32[19]", "y[i] = max(where(i == 0, -inf, y[i - 1]), max[j](x[i, j]))"},
        {X LIKE_X, "h[i, j] = where(i < 2, 1, h[i - 1, j] / 2 - h[i - 2, j] / 4) + x[i, j] "
                   "y[i, j] = h[i, j] * 2"},
        {X LIKE_X, "y[i, j] = where(i == 0 or j == 0, 0, y[i - 1, j - 1]) + x[i, j]"},
        {X ", w: float16[37, 37] " LIKE_X,
         "y[t, j] = tanh(x[t, j] + where(t == 0, 0, sum[k](y[t - 1, k] * w[k, j]) / 8))"},
        {"input x: int32[9] output y: int32[9]",
         "y[i] = where(i == 0, 5, y[i - 1]) / 2 + abs(x[i] % 7)"},
    };
    check_samples(samples, COUNT_OF(samples));
}
