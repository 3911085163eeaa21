/* Release 0.1.0's sample of each stored format opens, and one from a newer Vinci is refused by
 * name. This suite also runs under the sanitizers; tests/release checks all that a sample holds. */
#include "base/numbers.h"
#include "tests/support/shell.h"

#define PRODUCT "MatMul(float16[64,96], const float16[96,80])"

static void enter_with_samples(void) {
    sandbox_enter();
    shell_ok("cp '%s'/* .", sandbox_project_path("tests/release/0.1.0/samples"));
}

TestSuite(formats, .init = enter_with_samples, .fini = sandbox_leave);

Test(formats, the_database_opens_and_takes_another_run) {
    shell_ok("mv runs.sqlite vinci.db");
    const json_t *report = shell_json("vinci report 1");
    cr_assert_str_eq(text_in(report, "chip"), "classroom");
    cr_assert_eq(number_in(report, "macs"), 64 * 96 * 80);
    cr_assert_eq(number_in(shell_json("vinci run -e '" PRODUCT "' --chip classroom"), "run"), 7);
}

#define COLUMNS                                                                                    \
    "SELECT group_concat(m.name || '.' || c.name || c.type) FROM (SELECT name FROM sqlite_master"  \
    " ORDER BY name) m, pragma_table_info(m.name) c"

Test(formats, an_older_database_is_read_as_it_is_and_migrated_when_written) {
    uint64_t before = sandbox_hash("runs.sqlite");
    cr_assert_str_eq(text_in(shell_json("vinci report 1 --db runs.sqlite"), "timing"), "exact");
    shell_ok("vinci merge vinci.db runs.sqlite");
    cr_assert_eq(sandbox_hash("runs.sqlite"), before);
    const char *of_a_new_one = sandbox_sql(COLUMNS);
    shell_ok("mv runs.sqlite vinci.db && vinci run -e 'Abs(float[1])' --chip classroom");
    cr_assert_str_eq(sandbox_sql(COLUMNS), of_a_new_one);
}

Test(formats, a_database_of_version_2_opens) {
    shell_ok("cp '%s' vinci.db", sandbox_project_path("tests/safety/samples/version-2.sqlite"));
    const json_t *report = shell_json("vinci report");
    cr_assert_str_eq(text_in(report, "timing"), "fast");
    cr_assert_lt(number_in(report, "executed_share"), 1);
}

Test(formats, the_program_computes_its_product) {
    const json_t *result = shell_json("vinci verify program.vom --against 'Abs(" PRODUCT ")'");
    cr_assert_eq(number_in(result, "macs"), 64 * 96 * 80);
}

Test(formats, the_programs_of_later_versions_sort) {
    static const char *const files[] = {"version-2.vom", "version-2.vasm", "version-3.tile"};
    for (int i = 0; i < COUNT_OF(files); i++) {
        const char *output =
            shell_ok("vinci verify '%s/%s' --against 'TopK(Relu(float16[3,96]), [4])'",
                     sandbox_project_path("tests/safety/samples"), files[i]);
        assert_contains(output, "Passed");
    }
}

Test(formats, the_bank_opens_and_takes_another_winner) {
    shell_ok("vinci plan -e '" PRODUCT "' --chip chip.ini --bank bank.sqlite");
    shell_ok("vinci tune -e 'Abs(float16[9000])' --chip classroom --budget 2 --bank bank.sqlite");
    shell_ok("mv bank.sqlite vinci.db");
    cr_assert_str_eq(sandbox_sql("SELECT kind FROM schedules WHERE rowid = 1"), "matmul");
    cr_assert_geq(sandbox_sql_int("SELECT count(*) FROM schedules"), 2);
}

Test(formats, the_bank_serves_a_preset_whose_figures_were_corrected) {
    shell_ok("vinci tune -e 'Abs(float16[900000])' --chip ascend910b3 --budget 2 --bank vinci.db "
             "--db runs.db");
    /* This is the key that the release gave the preset. */
    shell_ok("sqlite3 vinci.db \"UPDATE schedules SET chip_key = '5a757374d1f7f738', "
             "schedule = 'tile=1024 bypass=0 buffers=1 cores=3'\"");
    assert_contains(
        shell_ok("vinci plan -e 'Abs(float16[900000])' --chip ascend910b3 --bank vinci.db --json"),
        "cores=3");
}

/* If this fails after a chip key was added, add the key to is_later_key in distinct.c. */
Test(formats, the_bank_serves_a_chip_file_that_the_release_wrote) {
    shell_ok("sqlite3 runs.sqlite 'SELECT chip_config FROM runs WHERE id = 2' > old.ini");
    shell_ok("sqlite3 bank.sqlite \"UPDATE schedules SET schedule = 'l1=16x16x16'\"");
    assert_contains(shell_ok("vinci plan -e '" PRODUCT "' --chip old.ini --bank bank.sqlite"),
                    "l1=16x16x16");
}

Test(formats, the_chip_file_keeps_its_figures) {
    cr_assert_eq(number_in(shell_json("vinci chips ./chip.ini"), "cores"), 3);
}

Test(formats, a_newer_version_is_refused_by_name) {
    /* SQLite keeps its user_version at byte 60, and a .vom its version at byte 8. */
    static const char *const cases[][3] = {
        {"runs.sqlite", "printf '\\143' | dd of=runs.sqlite bs=1 seek=63 conv=notrunc",
         "report --db"},
        {"bank.sqlite", "printf '\\143' | dd of=bank.sqlite bs=1 seek=63 conv=notrunc",
         "plan -e 'Abs(float[1])' --bank"},
        {"program.vom", "printf '\\143' | dd of=program.vom bs=1 seek=8 conv=notrunc", "run"},
        {"./chip.ini", "sed -i 's/^format = .*/format = 99/' chip.ini", "chips"},
        {"program.vasm", "sed -i 's/^.version 1$/.version 99/' program.vasm", "run"},
        {"program.tile", "sed -i 's/^.version 1$/.version 99/' program.tile", "run"},
        {"kernel.vk", "sed -i 's/^version 1$/version 99/' kernel.vk", "run"},
        {"study.sweep", "sed -i 's/^format = 1$/format = 99/' study.sweep", "sweep"},
        {"k.vasm", "echo .version 99 > k.vasm", "run"},
        {"k.tile", "echo .version 99 > k.tile", "run"},
        {"k.vk", "echo version 99 > k.vk", "run"},
        {"k.defs", "echo version 99 > k.defs", "run -e 'Abs(float[1])' --definitions"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        shell_ok("%s", cases[i][1]);
        uint64_t before = sandbox_hash(cases[i][0]);
        const char *line = shell_refused("vinci %s %s", cases[i][2], cases[i][0]);
        assert_contains(line, cases[i][0]);
        assert_contains(line, "99");
        assert_contains(line, "newer Vinci");
        cr_assert_eq(sandbox_hash(cases[i][0]), before);
    }
}

Test(formats, what_this_build_writes_carries_its_version) {
    static const char *const cases[][2] = {
        {"run -e '" PRODUCT "' --db new", "od -An -j63 -N1 -tu1 new | grep -w '[1-9]'"},
        {"tune -e '" PRODUCT "' --budget 2 --bank new.bank",
         "od -An -j63 -N1 -tu1 new.bank | grep -w '[1-9]'"},
        {"compile -e '" PRODUCT "' -o new.vom", "od -An -j8 -N1 -tu1 new.vom | grep -w '[1-9]'"},
        {"compile -e '" PRODUCT "' -o new.tile", "grep -x '.version [1-9]' new.tile"},
        {"disasm -e '" PRODUCT "' -o new.vasm", "grep -x '.version [1-9]' new.vasm"},
        {"chips classroom -o new.ini", "grep -x 'format = [1-9]' new.ini"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        shell_ok("vinci %s && %s", cases[i][0], cases[i][1]);
}

Test(formats, a_text_without_a_version_is_version_1) {
    static const char *const cases[][2] = {
        {"chips", "./chip.ini"}, {"run", "program.vasm"},  {"run", "program.tile"},
        {"run", "kernel.vk"},    {"sweep", "study.sweep"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        uint64_t before = sandbox_hash(cases[i][1]);
        shell_ok("sed -i -E '/^([.]?version|format =) 1$/d' %s", cases[i][1]);
        cr_assert_neq(sandbox_hash(cases[i][1]), before);
        shell_ok("vinci %s %s", cases[i][0], cases[i][1]);
    }
}
