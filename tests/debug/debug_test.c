/* What the debugger shows is what a run records and computes. */
#include "base/numbers.h"
#include "base/random.h"
#include "base/text.h"
#include "tests/support/shell.h"

TestSuite(debug, .init = sandbox_enter, .fini = sandbox_leave);

static const char doubling[] = ".chip classroom\n"
                               ".constant x i32[8] values=[1, 2, 3, 4, 5, 6, 7, 8]\n"
                               ".output y i32[8]\n"
                               "copy_gm_to_ubuf 0, x, length=1\n"
                               "set_flag mte2, vector, 3\n"
                               "wait_flag mte2, vector, 3\n"
                               "again: vadd.i32 0, 0, 0, lanes=8\n" /* line 7 */
                               "pipe_barrier all\n"
                               "add x5, x5, 1\n"
                               "blt x5, 3, again\n"
                               "copy_ubuf_to_gm y, 0, length=1\n";

static Outcome debug(const char *workload, const char *script) {
    sandbox_write_text("script", script);
    return shell("vinci debug %s < script", workload);
}

/* What the script's last command prints. */
static const char *answer(const char *workload, const char *script) {
    Outcome outcome = debug(workload, script);
    cr_assert_eq(outcome.status, 0, "%s%s", outcome.out, outcome.err);
    const char *last = outcome.out;
    for (const char *at = last; (at = strstr(at, "(vinci) ")); at++)
        last = at;
    return strchr(last, '\n') + 1;
}

static const char *of_doubling(const char *script) {
    sandbox_write_text("k.vasm", doubling);
    return answer("k.vasm", script);
}

Test(debug, memory_and_registers_follow_time_both_ways) {
    assert_contains(of_doubling("print UB 0 f16 1"), "nan");
    assert_contains(of_doubling("break 7\nc\nprint UB 0 i32 3"), "0: 1 2 3\n");
    assert_contains(of_doubling("break 7\nc\nfinish\nprint UB 0 i32 3"), "0: 2 4 6\n");
    assert_contains(of_doubling("break 7\nc\nfinish\ncycle -1\nprint UB 0 i32 3"), "0: 1 2 3\n");
    assert_contains(of_doubling("break 7\nc\nc\nc\nregisters"), "x5  = 2\n");
    assert_contains(of_doubling("break 7\ngoto end\nreverse\nreverse\nprint x5"), " 1\n");
    assert_contains(of_doubling("goto end\nprint y 6"), "6: 56 64\n");
    assert_contains(of_doubling("goto end\nback mte3\nprint y 7"), "7: 0\n");
    assert_contains(of_doubling("step 4\nback 9"), "the start of the run");
}

Test(debug, each_kind_of_breakpoint_stops) {
    assert_contains(of_doubling("break pc 5\rc\r"), "scalar starts line 9");
    assert_contains(of_doubling("break cycle 150\nbreak 7\nc"), "breakpoint 1, cycle 150\n");
    assert_contains(of_doubling("break cycle 150\ngoto end\nreverse"), "breakpoint 1, cycle 150\n");
    assert_contains(of_doubling("break flag mte2 vector 3\nc\nflags"), "set_flag mte2, vector, 3");
    assert_contains(of_doubling("break flag\nc\nc\nflags"), "no flag is up");
    assert_contains(of_doubling("break flag mte2 vector 2\nc"), "the run has ended");
    assert_contains(of_doubling("break write UB 31\nc\nc"), "vector completes line 7");
    assert_contains(of_doubling("break write UB 32\nc"), "the run has ended");
    assert_contains(of_doubling("watch y\nc\nprint y 0 1"), "0: 8\n");
    assert_contains(of_doubling("break 7\nc\ndelete 1\nc"), "the run has ended");
}

Test(debug, queues_hold_what_is_issued_and_not_started) {
    const char *pipes = of_doubling("goto 150\npipes");
    assert_contains(pipes, "scalar   waits    line 8");
    assert_contains(pipes, "mte2     runs     line 4");
    assert_contains(pipes, "vector   waits    line 6");
    assert_contains(pipes, "queued   line 7");
    assert_contains(pipes, "mte3     idle");
}

#define PRODUCT "-e 'Tanh(MatMul(float16[256,96], float16[96,512]))' --schedule cores=4"

Test(debug, steps_are_the_instructions_of_a_trace) {
    shell_ok("vinci run " PRODUCT " --trace instruction");
    const char *nth = "SELECT 'cycle ' || start_cycle || ':' FROM instructions WHERE core IN (%s)"
                      " AND unit LIKE '%s' ORDER BY start_cycle LIMIT 1 OFFSET %d";
    assert_contains(answer(PRODUCT, "step 60"),
                    sandbox_sql(sandbox_printf(nth, "'aic0', 'aiv0'", "%", 59)));
    assert_contains(answer(PRODUCT, "core aic1\nstep 2 cube"),
                    sandbox_sql(sandbox_printf(nth, "'aic1'", "cube", 1)));
    assert_contains(answer(PRODUCT, "c"),
                    sandbox_sql("SELECT cycles || ': the run has' FROM runs"));
}

Test(debug, a_store_by_any_core_is_seen) {
    const char *last = "SELECT 'watch GM ' || (address + 131071) || char(10) || 'c' FROM tensors"
                       " WHERE role = 'output'";
    const char *workload = "-e 'Relu(float16[65536])' --schedule 'tile=16384 cores=4'";
    shell_ok("vinci run %s", workload);
    assert_contains(answer(workload, sandbox_sql(last)), "aiv3 mte3 completes");
}

Test(debug, a_matrix_reads_the_same_in_every_layout) {
    const char *lesson = sandbox_project_path("examples/course/5-cube.vasm");
    const char *const views[][2] = {
        {"a", "L1 0 f16 32x32"}, {"a", "L0A 0 32x32"},      {"a", "GM 0 32x32 nd"},
        {"b", "L0B 0 32x32"},    {"b", "L1 2048 32x32 nz"},
    };
    for (int i = 0; i < COUNT_OF(views); i++) {
        sandbox_write_text("plain", answer(lesson, sandbox_printf("c\nmatrix %s", views[i][0])));
        sandbox_write_text("laid", answer(lesson, sandbox_printf("c\nmatrix %s", views[i][1])));
        shell_ok("sed '/^$/d; s/ |//' laid | cmp - plain");
    }
    double sum = strtod(strstr(answer(lesson, "c\nmatrix L0C 0 32x32"), "17:") + 3, NULL);
    double stored = strtod(strchr(answer(lesson, "c\nprint c 544 1"), ':') + 1, NULL);
    cr_assert_float_eq(sum / stored, 1, 1e-3);
}

Test(debug, a_program_can_be_followed_up_to_its_failure) {
    static const char *const endings[][2] = {
        {"copy_ubuf_to_gm y+4096, 0, length=1\n", "bad address"},
        {"wait_flag cube, mte1, 0\n", "deadlock"},
        {"div x1, 1, x0\n", "cannot divide"},
        {"set_flag cube, mte1, 0\nset_flag cube, mte1, 0\nwait_flag cube, mte1, 0\n", "set twice"},
    };
    for (int i = 0; i < COUNT_OF(endings); i++) {
        sandbox_write_text("k.vasm", sandbox_printf("%s%s", doubling, endings[i][0]));
        Outcome outcome = debug("k.vasm", "c\nprint UB 0 i32 2\nprint y 0 2\npipes");
        cr_assert_eq(outcome.status, 1, "%s%s", outcome.out, outcome.err);
        assert_contains(outcome.out, endings[i][1]);
        assert_contains(outcome.out, "i32 2\n      0:  8 16\n");
        assert_contains(outcome.out, "y 0 2\n      0:  8 16\n");
    }
}

Test(debug, an_endless_loop_is_cut_short) {
    sandbox_write_text("k.vasm", ".chip classroom\nagain: add x1, x1, 1\njump again\n");
    Outcome outcome = debug("k.vasm", "c\nprint x1");
    assert_contains(outcome.out, "the record ends here");
    assert_contains(outcome.out, "\n  250000\n");
}

Test(debug, a_loop_has_a_launch_and_a_profile_for_each_trip) {
    sandbox_write_text(
        "m.onnxtxt",
        "m (float[8] x) => (y) <bool yes = {1}, float half = {0.5},"
        " float small = {0.01}> {\n"
        "y = Loop <body = trip (i, c, v) => (more, w) { [halve] w = Mul (v, half)\n"
        "p = ReduceMax <keepdims = 0> (w)\n more = Greater (p, small) }> (, yes, x) }");
    shell_ok("vinci run m.onnxtxt --values");
    cr_assert_gt(sandbox_sql_int("SELECT count(*) FROM kernels WHERE name LIKE '%halve%'"), 2);
    cr_assert_str_empty(
        sandbox_sql("SELECT name FROM kernels k WHERE engine = 'aicore' AND instructions IS NOT"
                    " (SELECT sum(count) FROM kernel_code c WHERE c.number = k.number)"));
    assert_contains(answer("m.onnxtxt", sandbox_sql("SELECT 'kernel ' || count(*) FROM kernels")),
                    sandbox_sql("SELECT 'cycle ' || max(start_cycle) FROM kernels"));
}

Test(debug, a_mistake_names_its_line_and_the_script_goes_on) {
    static const char *const mistakes[][2] = {
        {"stpe", "did you mean step"},
        {"break 3", "no instruction comes from line 3"},
        {"print UB 999999", "from 0 to"},
        {"print GM 99999", "no tensor holds"},
        {"print UB 0 f17", "a type"},
        {"matrix UB 0 4x", "a size such as"},
        {"matrix UB 131040 4x16", "are left"},
        {"core aiv0", "from aic0 to aic0"},
        {"print \"y", "quote"},
        {"step 0", "from 1 to"},
    };
    sandbox_write_text("k.vasm", doubling);
    for (int i = 0; i < COUNT_OF(mistakes); i++) {
        Outcome outcome =
            debug("k.vasm", sandbox_printf("# a note\r\n%s\r\nc\r\n", mistakes[i][0]));
        cr_assert_eq(outcome.status, 2);
        assert_contains(outcome.err, "line 2 of the script");
        assert_contains(outcome.err, mistakes[i][1]);
        assert_contains(outcome.out, "the run has ended");
    }
    assert_contains(shell_refused("vinci debug k.vasm --json < script"), "--json");
}

Test(debug, no_script_crashes_it) {
    static const char *const verbs[] = {
        "step",  "next",   "back", "finish", "cycle", "goto", "c",     "rc",     "kernel", "core",
        "break", "delete", "list", "pipes",  "flags", "regs", "print", "matrix", "watch",  "where"};
    static const char *const words[] = {"0",    "1",
                                        "3",    "-2",
                                        "512",  "x2",
                                        "UB",   "L0C",
                                        "GM",   "BT",
                                        "i64",  "i8",
                                        "3x17", "b",
                                        "nz",   "y0",
                                        "end",  "write",
                                        "pc",   "flag",
                                        "mte2", "cube",
                                        "aiv5", "aic1",
                                        "all",  "9223372036854775807"};
    Random random = {1};
    Text script = {&sandbox_arena};
    for (int line = 0; line < 1500; line++) {
        text_printf(&script, "\n%s", verbs[random_between(&random, 0, COUNT_OF(verbs) - 1)]);
        for (int64_t left = random_between(&random, 0, 3); left > 0; left--)
            text_printf(&script, " %s", words[random_between(&random, 0, COUNT_OF(words) - 1)]);
    }
    Outcome outcome = debug("-e 'Tanh(MatMul(float16[20,16], float16[16,16]))' --set core.count=3",
                            text_string(&script));
    cr_assert_eq(outcome.status, 2);
    assert_contains(outcome.err, "of the script's commands failed");
}

Test(debug, a_condition_picks_among_a_breakpoints_stops) {
    assert_contains(of_doubling("break 7 if x5 == 2\nc\nprint UB 0 i32 2"), "0: 4 8\n");
    assert_contains(of_doubling("break 7 if x5 % 2 == 0\ngoto end\nrc\nrc\nprint UB 0 i32 2"),
                    "0: 1 2\n");
    assert_contains(of_doubling("break 7 if x5 > 2 or not cycle\nc"), "the run has ended");
    assert_contains(of_doubling("watch y if y[1] == 2 * x[7]\nc"), "breakpoint 1");
    assert_contains(of_doubling("break 7 if x[x5 + 7] < 0\nc"), "expected an index from 0 to 7");
    assert_contains(debug("k.vasm", "break 7 if x5 = 2").err, "expected an operator");
    assert_contains(debug("k.vasm", "break 7 if z[0]").err, "no tensor or buffer is named 'z'");
}

Test(debug, buffers_have_their_names) {
    sandbox_write_text("k.tile", ".version 1\n"
                                 ".constant x f16[32] values=[1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, "
                                 "1, 1, 1, 1, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3]\n"
                                 ".output y f16[32]\n"
                                 ".kernel k blocks=1\n"
                                 "for i from 0 below 2 {\n"
                                 "    buffer a ub[32] depth=2\n"
                                 "    buffer twice ub[32]\n"
                                 "    copy_gm_to_ubuf a, x + 32*i, length=1\n"
                                 "    vadd.f16 twice, a, a, lanes=16\n"
                                 "    copy_ubuf_to_gm y + 32*i, twice, length=1\n"
                                 "}\n");
    assert_contains(answer("k.tile", "buffers"), "twice f16");
    assert_contains(answer("k.tile", "watch twice\nc\nprint twice 0 2"), "0: 2 2\n");
    assert_contains(answer("k.tile", "watch twice if twice[0] > 2\nc\nprint a.1 0 2"), "0: 3 3\n");
    assert_contains(debug("k.tile", "print a.2").err, "buffer's name");

    const char *product = "-e 'MatMul(float16[16,16], float16[16,16])' -O0 --chip classroom";
    const char *sums = strdup(answer(product, "watch sums\nc\nmatrix sums 1x1"));
    double stored = strtod(strchr(answer(product, "goto end\nprint y0 0 1"), ':') + 1, NULL);
    cr_expect_float_eq(strtod(strchr(sums, ':') + 1, NULL), stored, 0.01);
    free((void *)sums);
}
