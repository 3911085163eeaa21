/* Unrolled loops against interpreted ones. A core whose instructions are observed unrolls nothing.
 */
#include "base/text.h"
#include "tests/sim/harness.h"

#include <string.h>

static void ignore_instruction(void *context, const InsnReport *report) {
    (void)context;
    (void)report;
}

static const Observer interpreting = {.instruction = ignore_instruction};

/* The inner loop has a symbolic address, a ring, a bound that varies, and registers that trade
 * places. After it, each of its registers decides a size. */
static const char *nested_loops(int queue_depth, int trips, const char *more) {
    Text text = {&test_arena};
    text_printf(&text,
                ".chip classroom core.count=2 core.queue_depth=%d\n"
                ".input a f16[4194304]\n"
                ".kernel nest blocks=2\n"
                "    ld_arg x1, 0\n"
                "    mov x10, 1\n"
                "    mov x11, 2\n"
                "outer:\n"
                "    rem x3, x2, 3\n"
                "    add x3, x3, 20\n"
                "    mov x4, 0\n"
                "inner:\n"
                "    mul x5, x6, 1024\n"
                "    copy_gm_to_ubuf x5, x1, length=4\n"
                "    add x1, x1, 128\n"
                "    set_flag mte2, vector, x6\n"
                "    wait_flag mte2, vector, x6\n"
                "    vexp.f16 4096, x5, repeat=2\n"
                "    set_flag vector, scalar, 0\n"
                "    wait_flag vector, scalar, 0\n"
                "%s"
                "    mov x12, x10\n"
                "    mov x10, x11\n"
                "    mov x11, x12\n"
                "    xor x6, x6, 1\n"
                "    add x4, x4, 1\n"
                "    blt x4, x3, inner\n"
                "    vabs.f16 8192, 8192, repeat=x10\n"
                "    vabs.f16 8192, 8192, repeat=x4\n"
                "    add x2, x2, 1\n"
                "    blt x2, %d, outer\n"
                ".launch nest args=[a]\n.launch nest args=[a]\n",
                queue_depth, more, trips);
    return text_string(&text);
}

Test(unroll, changes_no_cycle_and_no_counter) {
    static const int depths[] = {1, 3, 32};
    for (int i = 0; i < COUNT_OF(depths); i++) {
        const char *text = nested_loops(depths[i], 500, "");
        RunResult plain = run(text, (RunOptions){.observer = &interpreting});
        RunResult unrolled = run(text, (RunOptions){0});
        cr_expect_eq(unrolled.cycles, plain.cycles);
        cr_expect(memcmp(&unrolled.counters, &plain.counters, sizeof plain.counters) == 0);
    }
}

Test(unroll, a_late_bad_address_is_found_at_its_line) {
    expect_failure(nested_loops(32, 5000, ""), (RunOptions){0}, ERROR_CHECK, "bad address",
                   "copy_gm_to_ubuf", NULL);
}

Test(unroll, a_late_deadlock_names_the_waiting_instruction) {
    const char *more = "    blt x10, 100, on\n"
                       "    wait_flag mte3, scalar, 1\n"
                       "on:\n"
                       "    add x11, x11, x13\n";
    Text text = {&test_arena};
    const char *loops = nested_loops(32, 500, more);
    const char *outer = strstr(loops, "    mov x4, 0\n");
    text_printf(&text, "%.*s    div x13, x2, 400\n%s", (int)(outer - loops), loops, outer);
    expect_failure(text_string(&text), (RunOptions){0}, ERROR_CHECK, "wait_flag mte3, scalar, 1",
                   NULL);
}
