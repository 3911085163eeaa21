"""The kernels of backward passes and optimisers."""

from common import SILICON, Figure, print_table, read_rows
from profiles import ERROR_HEADING, Kernel, describe, median_error, validate

FOLDER = SILICON / "training"
# The limits are a little above today's errors, so that a regression shows.
KERNEL_LIMIT = 0.28
FEWEST_ROWS = 8  # of a class that gets a line of its own


def report_kernels() -> Figure:
    classes: dict[str, list[Kernel]] = {"all": []}
    for source in read_rows(FOLDER / "index.csv"):
        for kernel in validate(source, source["chip"], FOLDER):
            classes["all"].append(kernel)
            classes.setdefault(kernel.kind, []).append(kernel)
    print_table(("Class", *ERROR_HEADING),
                ((name, *describe(rows)) for name, rows in sorted(classes.items())
                 if len(rows) >= FEWEST_ROWS))
    return Figure("training kernels", median_error(classes["all"]), KERNEL_LIMIT)


def report() -> list[Figure]:
    return [report_kernels()]
