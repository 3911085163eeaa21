"""The blind figure: each source is predicted by a chip that was fitted without it.

The fit starts from neutral values, not from the preset's, since those have seen every source.
"""

import tempfile
from pathlib import Path

from common import Figure, Row, print_table, read_rows, vinci, write_rows
from profiles import ERROR_HEADING, PROFILES, Kernel, changes_of, describe, median_error, validate

LIMIT = 0.25
# A fit takes a few short rows of each source, so that it is quick and no source outweighs another.
ROWS_OF_A_SOURCE = 60
LONGEST_US = 400

# Round figures that are the same for every chip. `calibrate` fits all but the last group, whose
# values in the presets were chosen with the help of the profiles too.
NEUTRAL = {
    "launch.time": "1us",
    "launch.per_core": "50ns",
    "launch.interval": "5us",
    "dram.sustained": "0.8",
    "dram.write_share": "1",
    "dram.latency": "400",
    "l2.latency": "200",
    "l2.queue_latency": "100",
    "cube.head": "10",
    "vector.latency": "20",
    "transfer.min_cycles": "16",

    "launch.spread": "0.5",
    "tlb.latency": "0",
    "l2.hash_bits": "32",
    "dram.hash_bits": "32",
}
L2_OVER_DRAM = 4

Values = dict[str, str]


def neutral_values(chip: str) -> Values:
    """Published figures are known without any measurement, and so are left as they are."""
    keys = {key["key"]: key for key in vinci("chips", chip)["parameters"]}
    values = NEUTRAL | {
        "l2.bandwidth": f"{L2_OVER_DRAM * keys['dram.bandwidth']['value']:.0f}",
        "transfer.nd2nz_requests": keys["transfer.requests"]["text"],
    }
    return {key: text for key, text in values.items()
            if not keys[key]["basis"].startswith("published")}


def write_chip(path: Path, base: str, values: Values) -> Path:
    lines = [f"base = {base}", *(f"{key} = {text}" for key, text in values.items())]
    path.write_text("[chip]\n" + "\n".join(lines) + "\n")
    return path


def choose_teachers(source: Row, sources: list[Row]) -> list[Row]:
    """Other sources of the chip, or else of its family, such as the 910B. One fit takes one chip,
    so these are the largest group that were measured on the same one."""
    groups: dict[tuple[str, str], list[Row]] = {}
    for other in sources:
        if other != source and other["chip"].rstrip("1234") == source["chip"].rstrip("1234"):
            groups.setdefault((other["chip"], other["set"]), []).append(other)
    return max(groups.values(), default=[], key=lambda group: (
        group[0]["chip"] == source["chip"], sum(int(other["rows"]) for other in group)))


def sample_of(source: Row) -> list[Row]:
    rows = [row for row in read_rows(PROFILES / source["file"])
            if float(row["Task Duration(us)"]) <= LONGEST_US]
    return [row for at, row in enumerate(rows)
            if at * ROWS_OF_A_SOURCE % len(rows) < ROWS_OF_A_SOURCE]


def fit(source: Row, teachers: list[Row], folder: Path) -> Values:
    values = neutral_values(source["chip"])
    if not teachers:
        return values
    chip = teachers[0]["chip"]
    start = neutral_values(chip)
    write_rows(folder / "rows.csv", [row for teacher in teachers for row in sample_of(teacher)])
    result = vinci("calibrate", folder / "rows.csv", *changes_of(teachers[0]),
                   "--chip", write_chip(folder / "neutral.ini", chip, start),
                   "-o", folder / "calibrated.ini")
    for key in result["parameters"]:
        name = key["key"]
        if name == "l2.bandwidth" and name in values and name in start:
            # The chips of a family differ in this, so only the factor carries over.
            values[name] = f"{float(values[name]) * key['value'] / float(start[name]):.0f}"
        elif name in values:
            values[name] = key["fitted"]
    return values


def predict(source: Row, teachers: list[Row]) -> list[Kernel]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        values = fit(source, teachers, folder)
        return validate(source, write_chip(folder / "blind.ini", source["chip"], values))


def report() -> list[Figure]:
    sources = read_rows(PROFILES / "index.csv")
    lines: list[tuple[object, ...]] = []
    everything: list[Kernel] = []
    for source in sources:
        teachers = choose_teachers(source, sources)
        kernels = predict(source, teachers)
        everything += kernels
        lines.append((Path(source["file"]).stem, len(teachers), *describe(kernels)))
    lines.append(("all", "", *describe(everything)))
    print_table(("Left out", "Sources fitted", *ERROR_HEADING), lines)
    return [Figure("blind", median_error(everything), LIMIT)]
