/* What the report draws is what SQL says, and what it lacks it does not invent. compare.py does
 * the comparing, and prints the kinds of thing that it saw. */
#include "base/text.h"
#include "tests/html/drive.h"

TestSuite(sql, .init = sandbox_enter, .fini = sandbox_leave);

/* Runs a workload for the report, and again with all of it recorded. */
static void add_case(const char *name, const char *workload, const char *options) {
    shell_ok("vinci run %s %s --db %s.db > %s.txt", workload, options, name, name);
    shell_ok("vinci run %s --trace instruction --db %s.db > /dev/null", workload, name);
    shell_ok("vinci report 1 --db %s.db -o %s.html", name, name);
}

static const char *example(const char *path, const char *options) {
    return sandbox_printf("'%s/%s' %s", sandbox_project_path("examples"), path, options);
}

static void expect_seen(const char *seen, const char *name, const char *const *kinds) {
    const char *line = strstr(seen, sandbox_printf("%s:", name));
    line = sandbox_printf("%.*s ", (int)strcspn(line, "\n"), line);
    for (; *kinds; kinds++) {
        bool is_wanted = **kinds != '!';
        bool is_seen = strstr(line, sandbox_printf(" %s ", *kinds + !is_wanted));
        cr_expect_eq(is_seen, is_wanted, "%s in %s", *kinds, line);
    }
}

#define EXPECT_SEEN(seen, name, ...) expect_seen(seen, name, (const char *[]){__VA_ARGS__, NULL})

Test(sql, runs_of_every_kind) {
    add_case("lesson", example("course/3-buffers.vasm", ""), "");
    add_case("streams", example("inception.onnxtxt", "--streams 4"), "");
    add_case("coupled", example("small_cnn.onnxtxt", "--chip ascend310p3"), "");
    add_case("stages",
             example("llm/small.json", "--batch 2 --dim sequence=16 --tp 2 --pp 2 --micro-batch 1"),
             "");
    add_case("fast", example("llm/small.json", "--dim sequence=64 --timing fast"), "");
    add_case("rows", example("small_cnn.onnxtxt", ""), "--trace instruction --max-rows 800");
    shell_ok("cp lesson.html report.html");
    const char *seen = drive("agrees_with_sql", "lesson streams coupled stages fast rows");
    EXPECT_SEEN(seen, "lesson", "pixels", "flags", "wait", "scalar", "!no-flags",
                "!no-instruction");
    EXPECT_SEEN(seen, "streams", "pixels", "instruction", "no-flags", "!kernel-mean");
    EXPECT_SEEN(seen, "coupled", "pixels", "instruction");
    EXPECT_SEEN(seen, "stages", "instruction");
    EXPECT_SEEN(seen, "fast", "instruction", "kernel-mean");
    EXPECT_SEEN(seen, "rows", "kernel-mean", "instruction", "no-flags");
}

static const char *left_out(const char *options) {
    shell_ok("vinci report 1 --db huge.db -o part.html %s", options);
    size_t bytes;
    const char *page = sandbox_read("part.html", &bytes);
    cr_assert_lt(bytes, 10000000);
    const char *list = strstr(page, "\"leftOut\"");
    return sandbox_printf("%.*s", (int)strcspn(list, "]"), list);
}

Test(sql, a_run_past_every_budget_of_the_page) {
    Text program = {&sandbox_arena};
    text_printf(&program, ".chip ascend910b3\n.kernel long blocks=3\nagain:\n"
                          "set_flag vector, mte3, 1\nvabs.f16 0, 0\npipe_barrier all\n"
                          "wait_flag vector, mte3, 1\nadd x1, x1, 1\nblt x1, 60000, again\n"
                          ".kernel short\nvabs.f16 0, 0\n.launch long\n");
    for (int i = 0; i < 4000; i++)
        text_printf(&program, ".launch short name=\"%0280d\"\n", i);
    sandbox_write_text("k.vasm", text_string(&program));
    shell_ok("vinci run k.vasm --trace instruction --db huge.db > huge.txt");

    const char *lacking = left_out("");
    assert_contains(lacking, "of the kernels, which the totals still count");
    assert_contains(lacking, "Instructions and flags of aiv0 from cycle");
    assert_contains(lacking, "Single cycles of aiv");
    assert_contains(lacking, "--kernel and --core give");
    shell_ok("cp part.html report.html");
    EXPECT_SEEN(drive("agrees_with_sql", "huge"), "huge", "flags", "no-flags", "window-mean");

    lacking = left_out("--kernel 1 --core aiv1");
    assert_contains(lacking, "No report has room for more");
    cr_expect_null(strstr(lacking, " give"));
}
