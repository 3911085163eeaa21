/* A fault is refused with its line, its column and its numbers. */
#include "base/numbers.h"
#include "tests/language/kernels.h"

TestSuite(errors, .init = sandbox_enter, .fini = sandbox_leave);

#define XY "size N = 8 input x: float16[4, N], w: float16[6, 5] output y: float16[4, N]"

Test(errors, faults_of_the_compute_part) {
    static const char *const cases[][2] = {
        {"y[i, j] = sum[k](x[i, k] * w[k, 0]) + x[i, j]",
         "4:30: the shapes disagree: 'k' runs over 8 by axis 1 of x[4,8], but over 6 by axis 0 of "
         "w[6,5]"},
        {"y[j, i] = x[i, j]", "4:13: the shapes disagree: 'i' runs over 8 by axis 1 of y[4,8]"},
        {"y[i, j] = x[i, j + 1]", "4:18: this subscript runs from 1 to 8, but axis 1 of x[4,8]"},
        {"y[i, j] = x[i, (j + 1) % 9]", "runs from 1 to 8"},
        {"y[i, j] = x[i, j / 2]", "can be 0.5"},
        {"y[i, j] = x[i, x[i, j]]", "4:16: a subscript must be an integer, not float16"},
        {"y[i, j] = x[i]", "4:11: 'x' takes 2 subscripts, not 1"},
        {"y[i] = x[i, 0]", "4:1: 'y' is declared with 2 axes, not 1"},
        {"y[i, j] = x[i, k]", "4:16: 'k' is not defined"},
        {"y[i, j] = sqr(x[i, j])", "4:11: 'sqr' is not defined here; did you mean 'sqrt'?"},
        {"y[i, j] = max(x[i, j])", "max takes 2 operands, not 1; max[k](...) reduces"},
        {"y[i, j] = sum[j](x[i, j])", "4:15: 'j' is in use here"},
        {"y[i, j] = sum[k](x[i, j])", "nothing in this sum depends on 'k'"},
        {"y[i, j] = sum[k](x[i, j] * k)", "no axis gives 'k' its range"},
        {"y[i, j] = y[i, j]", "'y' is read before it is computed"},
        {"y[i, j] = y[i, j - 1] + x[i, j]", "this subscript runs from -1 to 6"},
        {"y[i, j] = where(j > 0 and j < 7, y[i, j - 1] + y[i, j + 1], x[i, j])", "earlier steps"},
        {"y[i, j] = where(j < 7, x[i, j + 2], 0)", "this subscript runs from 2 to 8"},
        {"y[i, j] = where(x[i, j] > 0, x[i, j + 1], 0)", "this subscript runs from 1 to 8"},
        {"y[i, j] += x[i, j]", "write = sum[k](...)"},
        {"y[i, j] = x[i, j] ** 2", "write a power as pow(x, y)"},
        {"y[i, j] = x[i, j] % 2", "% takes integers, not float16"},
        {"y[i, j] = 0 < x[i, j] < 1", "comparisons do not chain"},
        {"y[i, j] = 1 y[i, j] = 2", "4:13: 'y' is computed twice"},
        {"x[i, j] = 1", "'x' is declared with 'input'"},
        {"t[i, j] = x[i, j] y[i, j] = 1", "4:1: nothing reads 't'"},
        {"", "nothing computes the output 'y'"},
        {"y[i, j] = (x[i, j]", "5:1: expected ')'"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        write_kernel(XY, cases[i][0], "");
        const char *message = shell_refused("vinci plan k.vk");
        assert_contains(message, "k.vk:");
        assert_contains(message, cases[i][1]);
    }
}

Test(errors, faults_of_the_declarations) {
    static const char *const cases[][2] = {
        {"size N input x: float16[N] output y: float16[N]", "2:6: 'N' has no value"},
        {"size N = 5 input x: float16[N / 2] output y: float16[N]", "axis 0 of 'x' is 2.5"},
        {"input x: half16[4] output y: float16[4]", "2:10: 'half16' is not an element type"},
        {"input x: float16[4], x: float16[4]", "2:22: 'x' is defined twice"},
        {"input exp: float16[4]", "is a word of the language"},
        {"inptu x: float16[4]", "2:1: expected size, param"},
        {"size N = 1e12 input x: float16[N, N] output y: float16[4]", "too many elements"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        write_kernel(cases[i][0], "y[i] = 1", "");
        assert_contains(shell_refused("vinci plan k.vk"), cases[i][1]);
    }
    sandbox_write_text("k.vk", "version 2\nkernel K {}");
    assert_contains(shell_refused("vinci plan k.vk"), "reads version 1, not 2");
}

Test(errors, depth_is_bounded) {
    const char *sum = "x[i, j]";
    for (int i = 0; i < 12; i++)
        sum = sandbox_printf("%s + %s", sum, sum);
    write_kernel(XY, sandbox_printf("y[i, j] = %s", sum), "");
    assert_contains(shell_refused("vinci plan k.vk"), "operations deep");
    write_kernel(
        XY, sandbox_printf("y[i, j] = %s", (char *)memset(sandbox_printf("%9999s", ""), '(', 9999)),
        "");
    assert_contains(shell_refused("vinci plan k.vk"), "--max-nesting");
}
