"""Steps of language models, on one chip and on several, against their measured times."""

from common import SHARED, SILICON, Figure, Row, in_parallel, median_size, print_table
from common import read_rows, vinci

# The limits are a little above today's errors, so that a regression shows.
ONE_CHIP_LIMIT = 0.08
MANY_CHIPS_LIMIT = 0.15


def simulate_ms(row: Row) -> float:
    config = SHARED / "llm" / "configs" / f"{row['model']}.json"
    dims = [f"--dim={name}={row[name]}" for name in ("batch", "sequence", "past_sequence")]
    changes = [f"--set={change}" for change in row["set"].split()]
    run = vinci("run", config, "--chip", row["chip"], *changes, *dims, "--tp", row["tp"],
                "--precision", row["precision"], "--codegen", "vendor", "--timing", "fast",
                "--trace", "off")
    return float(run["time_us"]) / 1e3


def compare(rows: list[Row]) -> float:
    """Prints the table of these steps, and returns their median error."""
    times = in_parallel(simulate_ms, rows)
    errors = [time / float(row["step_ms"]) - 1 for row, time in zip(rows, times)]
    columns = ("model", "chip", "tp", "batch", "sequence", "past_sequence")
    print_table(
        ("Model", "Chip", "tp", "Batch", "Sequence", "Past", "Measured, ms", "Simulated, ms",
         "Error"),
        (
            (*(row[name] for name in columns), f"{float(row['step_ms']):.1f}", f"{time:.1f}",
             f"{error:+.0%}")
            for row, time, error in zip(rows, times, errors)
        ),
    )
    print(f"The median error is {median_size(errors):.1%}.\n")
    return median_size(errors)


def report_one_chip() -> list[Figure]:
    rows = [row for row in read_rows(SILICON / "llm.csv") if row["tp"] == "1"]
    return [Figure("steps on one chip", compare(rows), ONE_CHIP_LIMIT)]


def report_many_chips() -> list[Figure]:
    rows = [row for row in read_rows(SILICON / "llm.csv") if row["tp"] != "1"]
    return [Figure("steps on several chips", compare(rows), MANY_CHIPS_LIMIT)]
