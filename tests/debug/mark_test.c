/* scripts/mark gives each answer what it deserves. */
#include "tests/support/shell.h"

TestSuite(mark, .init = sandbox_enter, .fini = sandbox_leave);

static Outcome mark(const char *arguments) {
    return shell("'%s' %s", sandbox_project_path("scripts/mark"), arguments);
}

static void hand_in(const char *student, const char *source, const char *edit) {
    shell_ok("mkdir -p 'class/%s' && sed '%s' '%s/%s.vasm' > 'class/%s/overlap.vasm'", student,
             edit, sandbox_project_path("examples/exercises"), source, student);
}

Test(mark, each_outcome_is_told_apart) {
    sandbox_write_text("one.csv", "\xef\xbb\xbf"
                                  "Exercise;against;max_cycles\r\n"
                                  "overlap;Abs(float16[131072]);5500\r\n");
    hand_in("good", "solutions/overlap", "");
    hand_in("idle", "overlap", "");
    hand_in("hasty", "overlap", "/barrier/d");
    hand_in("typist", "overlap", "s/vabs/vbas/");
    hand_in("=1+1", "solutions/overlap", "s/vabs/vrelu/");
    shell_ok("mkdir class/absent");
    /* Neither a faster chip nor inputs of its own choosing help an answer. */
    hand_in("overclocked", "overlap", "s/^.chip.*/& dram.latency=1 dram.bandwidth=1TB\\/s/");
    hand_in("positive", "solutions/overlap", "s/vabs/vrelu/; s/^.input.*/& seed=1 low=0 high=1/");
    Outcome outcome = mark("class --exercises one.csv -o marks.csv");
    cr_assert_eq(outcome.status, 0, "%s", outcome.err);
    cr_assert_str_eq(shell_ok("cut -d, -f1,3 marks.csv"),
                     "student,result\n'=1+1,wrong\nabsent,missing\ngood,pass\nhasty,unsafe\n"
                     "idle,slow\noverclocked,slow\npositive,wrong\ntypist,error\n");
}

Test(mark, every_solution_passes_and_no_start_does) {
    const char *folder = sandbox_project_path("examples/exercises");
    cr_assert_str_eq(mark(sandbox_printf("'%s/solutions' | cut -d, -f3 | uniq", folder)).out,
                     "result\npass\n");
    cr_assert_str_eq(mark(sandbox_printf("'%s' | cut -d, -f3 | sort -u", folder)).out,
                     "result\nslow\nunsafe\n");
}

Test(mark, saved_work_is_marked_like_files) {
    const char *sample = sandbox_project_path("tests/safety/samples/version-1.vinci");
    shell_ok(
        "mkdir -p class/folder class/two && cd class && cp '%s' plain.vinci"
        " && cp plain.vinci folder && cp plain.vinci two/a.vinci && cp plain.vinci two/b.vinci"
        " && sed s/vsub/vadd/ plain.vinci > mistaken.vinci && head -c 99 plain.vinci > cut.vinci"
        " && sed 's/\\(vinci_work.: \\)1/\\19/' plain.vinci > newer.vinci",
        sample);
    cr_assert_str_eq(
        mark("class | grep rectify | cut -d, -f1,3").out,
        "cut,error\nfolder,pass\nmistaken,wrong\nnewer,error\nplain,pass\ntwo,error\n");
    assert_contains(mark("class/newer.vinci").out, "newer.vinci: has version 9");
    assert_contains(mark("class/plain.vinci").out, "plain,repair,missing");
}

Test(mark, bad_input_is_refused) {
    cr_assert_eq(mark("absent").status, 2);
    hand_in("good", "solutions/overlap", "");
    sandbox_write_text("one.csv", "exercise,against,max_cycles\noverlap,Abs(float16[8]),many\n");
    Outcome outcome = mark("class --exercises one.csv");
    cr_assert_eq(outcome.status, 2);
    assert_contains(outcome.err, "one.csv: the row of 'overlap'");
    sandbox_write_text("one.csv",
                       "Week 1\nExercise,Against,Max cycles\noverlap,Bas(float16[8]),9\n");
    assert_contains(mark("class --exercises one.csv").err, "Bas");
}

Test(mark, common_mistakes_are_named) {
    static const char *const cases[][2] = {
        {"s/2\\*N, b,/b, 2*N,/", "b is in GM, but this operand is an address in UB"},
        {"s/2\\*N, b,/32 + b, 2*N,/", "b is in GM, but this operand is an address in UB"},
        {"s/gm y, 0/gm 0, y/", "y is in GM, but this operand is an address in UB"},
        {"s/ 2\\*N,/ N,/", "buffers overlap, at bytes 0 to 16383 and 8192 to 24575"},
        {"s/set_flag mte2, vector/set_flag vector, mte2/",
         "'set_flag vector, mte2, 0' has set a flag the other way round"},
        {"s/set_flag mte2, vector, 0/set_flag mte2, vector, 1/",
         "'set_flag mte2, vector, 1' has set a flag with another id"},
        {"s/vsub.f16/Sub/", "unknown instruction 'Sub'; did you mean vsub?"},
        {"s/vsub.f16/sub.f16/", "sub works on registers; did you mean vsub?"},
        {"s/vrelu.f16/Cast/", "unknown instruction 'Cast'; did you mean vconv?"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        Outcome outcome =
            shell("sed '%s' '%s' > answer.vasm && vinci verify answer.vasm --check"
                  " --against 'Relu(Sub(float16[8192], float16[8192]))'",
                  cases[i][0], sandbox_project_path("examples/exercises/solutions/rectify.vasm"));
        cr_expect_neq(outcome.status, 0);
        assert_contains(outcome.err, cases[i][1]);
    }
}
