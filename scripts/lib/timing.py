"""Compares fast timing with exact timing, on the shared graphs and on seeded random chips.

The exit status is 1 if a goal is missed.
"""

import argparse
import csv
import random
import re
import shlex
import sys
from pathlib import Path
from typing import NamedTuple, Optional

from chips import KIB, MIB, draw_chip
from program import MODELS, Json, print_table, show_progress, vinci_unless

MOST_RUN_ERROR = 0.01
MOST_KERNEL_ERROR = 0.03
LEAST_KERNEL_SHARE = 0.01
LARGER = 8  # times the batch
LEAST_BUFFER = 16 * KIB
MOST_INSTRUCTIONS = 100_000_000  # on a random chip; a longer run gives way to the next seed

# The random chips take these in turn.
WORKLOADS = (
    "examples/bert_base.onnx --dim batch=1 --dim sequence=128",
    "examples/resnet50.onnx --dim batch=2",
    "examples/llama7b_2l_decode.onnx --dim batch=1 --dim sequence=1 --dim past_sequence=511"
    " --dim total_sequence=512",
    "-e 'Softmax(MatMul(float16[2000,1024], float16[1024,1500]))'",
)


class Errors(NamedTuple):
    """Relative errors of fast timing. A kernel's is the worst among the run's long kernels."""
    cycles: float
    dram: float
    energy: float
    kernel_cycles: float
    kernel_energy: float

    def meet_goals(self) -> bool:
        return (all(abs(each) <= MOST_RUN_ERROR for each in self[:3])
                and all(abs(each) <= MOST_KERNEL_ERROR for each in self[3:]))


class Case(NamedTuple):
    arguments: list[str]
    errors: Errors
    executed_share: float


def run(arguments: list[str], timing: str) -> Optional[Json]:
    """None if the chip refuses the workload, or the run passes its limit."""
    return vinci_unless("", "run", *arguments, "--timing", timing, "--trace", "off")


def error(fast: Json, exact: Json, key: str) -> float:
    return float(fast[key] / exact[key] - 1) if exact[key] else float(fast[key] != 0)


def compare(arguments: list[str], most_instructions: float = float("inf")) -> Optional[Case]:
    fast = run(arguments, "fast")
    if not fast or fast["instructions"] > most_instructions:
        return None
    exact = run(arguments, "exact")
    if not exact or fast["timing"] != "fast":
        sys.exit(f"{shlex.join(arguments)} does not run in both timings")
    kernels = [pair for pair in zip(fast["kernels"], exact["kernels"])
               if pair[1]["cycles"] > LEAST_KERNEL_SHARE * exact["cycles"]]
    totals = [error(fast, exact, key) for key in ("cycles", "dram_bytes", "energy_mj")]
    worst = [max((error(*pair, key) for pair in kernels), key=abs, default=0.0)
             for key in ("cycles", "dynamic_energy_mj")]
    return Case(arguments, Errors(*totals, *worst), fast["executed_share"])


def graph_cases(chip: str) -> list[tuple[str, list[str]]]:
    """Each graph has its usual shape, and then a larger batch if it can."""
    cases = []
    with open(MODELS / "index.csv", newline="") as index:
        for graph in csv.DictReader(index):
            if not graph["path"].startswith("graphs/"):
                continue
            arguments = [str(MODELS / graph["path"]), "--chip", chip]
            name, shapes = Path(graph["path"]).stem, graph["shape_args"]
            cases.append((name, arguments + ["--shape", shapes] if shapes else arguments))
            if shapes:
                larger = re.sub(r":1\b", f":{LARGER}", shapes)
                cases.append((f"{name}, batch {LARGER}", [*arguments, "--shape", larger]))
    return cases


def chip_cases(count: int, seed: int) -> list[Case]:
    cases: list[Case] = []
    while len(cases) < count:
        preset, settings = draw_chip(random.Random(seed), LEAST_BUFFER, 4 * MIB)
        arguments = [*shlex.split(WORKLOADS[seed % len(WORKLOADS)]), "--chip", preset,
                     "--max-instructions", str(MOST_INSTRUCTIONS)]
        arguments += [word for item in settings.items() for word in ("--set", "%s=%d" % item)]
        case = compare(arguments, MOST_INSTRUCTIONS * 0.9)
        cases += [case] if case else []
        seed += 1
        show_progress(len(cases), count, "chips")
    return cases


def row(title: str, cases: list[Case]) -> tuple[str, ...]:
    """Of several cases, it shows the worst error of each kind."""
    worst = [max(errors, key=abs) for errors in zip(*(case.errors for case in cases))]
    executed = sum(case.executed_share for case in cases) / len(cases)
    misses = sum(not case.errors.meet_goals() for case in cases)
    verdict = "met" if misses == 0 else "missed" if len(cases) == 1 else f"{misses} missed"
    return (title, f"{executed:.0%}", *(f"{each:+.2%}" for each in worst), verdict)


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench --timing", description=__doc__)
    parser.add_argument("--chip", default="ascend910b3", help="for the graphs")
    parser.add_argument("--chips", type=int, default=100, help="how many random chips (100)")
    parser.add_argument("--seed", type=int, default=0, help="of the first chip (0)")
    parser.add_argument("--no-graphs", action="store_true", help="leave the shared graphs out")
    options = parser.parse_args()

    groups = []
    for title, arguments in [] if options.no_graphs else graph_cases(options.chip):
        case = compare(arguments)
        groups += [(title, [case])] if case else []
    if options.chips > 0:
        groups.append((f"{options.chips} random chips", chip_cases(options.chips, options.seed)))
    print_table(("Case", "Executed", "Cycles", "DRAM bytes", "Energy", "A kernel's cycles",
                 "A kernel's energy", "Verdict"), [row(*group) for group in groups])
    misses = [case for _, cases in groups for case in cases if not case.errors.meet_goals()]
    for case in misses:
        print(f"missed: vinci run {shlex.join(case.arguments)}", file=sys.stderr)
    return int(bool(misses))


if __name__ == "__main__":
    sys.exit(main())
