"""The kernels of language-model serving, by operator. A skipped row counts as 100% wrong."""

from common import SILICON, Figure, print_table, read_rows
from profiles import ERROR_HEADING, Kernel, describe, median_error, validate

FOLDER = SILICON / "serving"
LIMIT = 0.20
FEWEST_ROWS = 8  # of an operator that gets a line of its own


def report() -> list[Figure]:
    kernels = [
        kernel
        for source in read_rows(FOLDER / "index.csv")
        for kernel in validate(source, source["chip"], FOLDER)
    ]
    operators: dict[str, list[Kernel]] = {}
    for kernel in kernels:
        operators.setdefault(kernel.operator, []).append(kernel)
    by_count = sorted(operators.items(), key=lambda entry: -len(entry[1]))
    lines = [("all", kernels), *(entry for entry in by_count if len(entry[1]) >= FEWEST_ROWS)]
    lines.append(("the others", [row for _, rows in by_count if len(rows) < FEWEST_ROWS
                                 for row in rows]))
    print_table(("Operator", *ERROR_HEADING), ((name, *describe(rows)) for name, rows in lines))
    return [Figure("serving kernels", median_error(kernels), LIMIT)]
