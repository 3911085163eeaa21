/* The HTML report, as a file and in a browser. */
#include "tests/html/drive.h"

TestSuite(page, .init = sandbox_enter, .fini = sandbox_leave);

Test(page, a_reader_can_zoom_select_and_play_with_no_error_and_no_request) {
    shell_ok("vinci run '%s' --dim batch=1", sandbox_project_path("examples/resnet50.onnx"));
    shell_ok("vinci report -o report.html");
    drive("model", "");
}

Test(page, the_diagram_shows_what_the_trace_holds) {
    sandbox_write_text("k.vasm", ".chip classroom\n.input x f16[8192]\n"
                                 "set_flag vector, mte3, 5\n"
                                 "copy_gm_to_ubuf 0, x, length=512\n"
                                 "pipe_barrier all\n"
                                 "wait_flag vector, mte3, 5\n");
    shell_ok("vinci run k.vasm && vinci report -o report.html");
    const char *middle = sandbox_sql("SELECT (start_cycle + end_cycle) / 2 FROM activity"
                                     " WHERE unit = 'mte2' AND state = 'busy'");
    cr_assert_str_eq(drive("moment", middle), "MTE2\nGM to UB\nvector → mte3 5\n");
}

Test(page, stepping_and_playing_show_every_flag) {
    shell_ok("vinci run '%s' && vinci report -o report.html",
             sandbox_project_path("examples/course/3-buffers.vasm"));
    /* There are 1 + 12 * 3 flags. */
    cr_assert_str_eq(drive("flags", ""), "37\n37\nNothing.\n");
}

Test(page, a_run_with_little_recorded_still_has_one) {
    shell_ok("vinci run -e 'TopK(float[64], [3])' --trace kernel && vinci report -o report.html");
    assert_contains(shell_refused("vinci report -o report.txt"), "must end in .html");
    assert_contains(drive("left_out", ""), "--trace cycle");
}
