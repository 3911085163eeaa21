"""The vendor's tuned add and product, built by Vinci's compiler with the same tiles and split."""

import pairs
from common import SILICON, Figure, in_parallel, print_table, read_rows

LIMIT = 0.07
CHECKPOINTS = {
    "devkit_add8192_910B1": ("case1", "case2", "case3", "case4", "case5", "case6"),
    "devkit_mm8192_basic_910B1": ("scenario2",),
    "devkit_mm8192_basic_950PR": ("scenario2",),
}


def report() -> list[Figure]:
    rows = [
        row
        for row in read_rows(SILICON / "tilings.csv")
        if row["variant"] in CHECKPOINTS.get(row["group"], ())
    ]
    timings = in_parallel(pairs.time_row, rows)
    errors = [timing.simulated_us / timing.measured_us - 1 for timing in timings]
    print_table(
        ("Kernel", "Chip", "Schedule", "Measured, µs", "Simulated, µs", "Error"),
        (
            (
                row["op_type"],
                row["chip"],
                f"`{pairs.stated_schedule(row)}`",
                f"{timing.measured_us:.1f}",
                f"{timing.simulated_us:.1f}",
                f"{error:+.0%}",
            )
            for row, timing, error in zip(rows, timings, errors)
        ),
    )
    return [Figure("the worst checkpoint", max(abs(error) for error in errors), LIMIT)]
