"""Holds the graph engine to its goals on the shared graphs, and prints a Markdown table.

The exit status is 1 if a goal is missed.
"""

import argparse
import csv
import sys
from pathlib import Path
from typing import Optional

from program import MODELS, Json, print_row, vinci_unless

MOST_ESTIMATE_ERROR = 0.15
MOST_WORKSPACE_WASTE = 0.10


def vinci(*arguments: str) -> Optional[Json]:
    """None if the chip's memory cannot hold the model."""
    return vinci_unless("dram.size", *arguments)


def measure(graph: dict[str, str], chip: str) -> list[str]:
    """Prints the graph's row, and returns the goals that it misses."""
    workload = [str(MODELS / graph["path"]), "--chip", chip]
    if graph["shape_args"]:
        workload += ["--shape", graph["shape_args"]]
    plan = vinci("plan", *workload)
    run = vinci("run", *workload, "--trace", "off")
    streams = vinci("run", *workload, "--trace", "off", "--streams", "auto")
    if not (plan and run and streams):
        print_row(graph["name"], chip, "does not fit", "", "", "")
        return []
    estimate = plan["estimated_cycles"] / run["cycles"]
    workspace = run["workspace_bytes"] / plan["live_bytes"]
    print_row(graph["name"], chip, len(run["kernels"]), f"{estimate:.2f}", f"{workspace:.2f}",
              f"{streams['cycles'] / run['cycles']:.2f}")
    goals = {
        "its MACs are those listed": run["macs"] == int(graph["macs"]),
        "no kernel is on the AI CPU": all(k["engine"] == "aicore" for k in run["kernels"]),
        "the estimate is within 15%": abs(estimate - 1) <= MOST_ESTIMATE_ERROR,
        "the workspace is within 10% of the live tensors": workspace <= 1 + MOST_WORKSPACE_WASTE,
        "--streams auto is no slower": streams["cycles"] <= run["cycles"],
    }
    return [f"{graph['name']} on {chip}: {goal}" for goal, is_met in goals.items() if not is_met]


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench --graphs", description=__doc__)
    parser.add_argument("chips", nargs="*", metavar="CHIP", help="the default is every preset")
    chips = parser.parse_args().chips
    if not MODELS.is_dir():
        sys.exit(f"{MODELS} is absent; set VINCI_SHARED")
    chips = chips or sorted(path.stem for path in Path("configs/presets").glob("*.ini"))
    with open(MODELS / "index.csv", encoding="utf-8") as index:
        graphs = [row for row in csv.DictReader(index) if row["kind"] == "graph"]

    print_row("Graph", "Chip", "Kernels", "Estimate / simulated", "Workspace / live",
              "Streams / one")
    print_row("---", "---", *["--:"] * 4)
    missed = [goal for chip in chips for graph in graphs for goal in measure(graph, chip)]
    for goal in missed:
        print(f"Missed by {goal}", file=sys.stderr)
    sys.exit(1 if missed else 0)


if __name__ == "__main__":
    main()
