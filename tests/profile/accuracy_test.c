/* The figures of docs/accuracy.md must not get worse. The script holds their limits. */
#include "tests/support/shell.h"

TestSuite(accuracy, .init = sandbox_enter, .fini = sandbox_leave);

static void expect_within_limits(const char *part) {
    Outcome outcome =
        shell("VINCI_BUILD=$(dirname \"$(command -v vinci)\") VINCI_SHARED=%s %s %s",
              sandbox_shared_path("."), sandbox_project_path("scripts/accuracy"), part);
    cr_assert_eq(outcome.status, 0, "%s%s", outcome.out, outcome.err);
}

Test(accuracy, checkpoints) {
    expect_within_limits("checkpoints");
}

Test(accuracy, kernels) {
    expect_within_limits("sample");
}

Test(accuracy, kernels_of_serving) {
    expect_within_limits("serving");
}

Test(accuracy, steps_of_language_models) {
    expect_within_limits("one-chip");
}

Test(accuracy, tilings) {
    expect_within_limits("tilings");
}

Test(accuracy, whole_networks) {
    expect_within_limits("models");
}

Test(accuracy, networks_over_batches) {
    expect_within_limits("networks-sample");
}

Test(accuracy, sweeps_of_tilings) {
    expect_within_limits("sweeps");
}

Test(accuracy, collectives) {
    expect_within_limits("collectives");
}
