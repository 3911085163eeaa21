"""Holds the compiler to four laws, over seeded random operators, shared graphs and presets.

A law compares two runs that differ in one thing. Where it fails, the compiler and not the chip has
decided a result. The exit status is 1 if any law fails.
"""

import argparse
import contextlib
import csv
import functools
import math
import os
import random
import shlex
import sqlite3
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from operators import draw_operator
from program import chip_parameters, print_table, show_progress, vinci

CHIPS = ("ascend910b3", "ascend910b4", "ascend910a", "ascend310p3", "ascend310b1", "ascend310",
         "ascend950pr", "classroom")
RESOURCES = ("l0a.size", "l0b.size", "l0c.size", "l1.size", "ub.size", "l2.size", "dram.bandwidth",
             "l2.bandwidth", "path.gm_to_l1", "path.gm_to_ub", "path.ub_to_gm", "path.l1_to_l0a",
             "path.l1_to_l0b", "core.count")
MODELS = Path(os.environ.get("VINCI_SHARED", "../shared"), "models")
# One case in this many is a shared graph, where the law can take one.
GRAPH_EVERY = 4
# The share of the run that moving its bytes, or its MACs, would take at the chip's full rate.
ROOF_SHARE = """
    SELECT max(total(k.dram_bytes) / (dram_tb_per_s * :sustained), total(l2_bytes) / l2_tb_per_s,
               total(iif(roof = 'cube', operations / peak_tops, 0))) / 1e6 / time_us
    FROM kernels k JOIN runs r ON r.id = k.run"""
PORT_BYTES = """
    SELECT total(iif(role = 'input', bytes, 0)), total(iif(role = 'output', bytes, 0))
    FROM tensors"""

Arguments = tuple[str, ...]


@dataclass(frozen=True)
class Case:
    """The law bounds the time of `subject` over `scale` times that of `reference`."""
    subject: Arguments
    reference: Arguments
    scale: int = 1


class Sampler:
    def __init__(self, seed: str, chips: list[str], most_work: float, has_graphs: bool) -> None:
        self.chance = random.Random(seed)
        self.chips = chips
        self.most_work = most_work
        self.graphs: list[dict[str, str]] = []
        if has_graphs:
            with open(MODELS / "index.csv", encoding="utf-8", newline="") as index:
                self.graphs = list(csv.DictReader(index))

    def chip(self) -> str:
        return self.chance.choice(self.chips)

    def takes_graph(self) -> bool:
        return bool(self.graphs) and self.chance.randrange(GRAPH_EVERY) == 0

    def workload(self) -> Arguments:
        if self.takes_graph():
            return graph_arguments(self.chance.choice(self.graphs), 1)
        return ("-e", draw_operator(self.chance, self.most_work).expression())


def graph_arguments(graph: dict[str, str], batches: int) -> Arguments:
    """The graph, with the first extent of each input multiplied by `batches`."""
    shapes = []
    for shape in filter(None, graph["shape_args"].split(";")):
        name, extents = shape.rsplit(":", 1)
        batch, *others = extents.split(",")
        shapes.append(f"{name}:{','.join([str(int(batch) * batches), *others])}")
    return (str(MODELS / graph["path"]), *(["--shape", ";".join(shapes)] if shapes else []))


def against_o0(sampler: Sampler) -> Case:
    run = (*sampler.workload(), "--chip", sampler.chip())
    return Case(run, (*run, "-O0"))


def larger_batch(sampler: Sampler) -> Case:
    chip = ("--chip", sampler.chip())
    times = sampler.chance.choice((2, 3, 4, 8))
    if sampler.takes_graph():
        graph = sampler.chance.choice([each for each in sampler.graphs if each["shape_args"]])
        return Case(graph_arguments(graph, times) + chip, graph_arguments(graph, 1) + chip, times)
    operator = draw_operator(sampler.chance, sampler.most_work)
    larger = operator.with_extent("n", times * dict(operator.extents)["n"])
    return Case(("-e", larger.expression(), *chip), ("-e", operator.expression(), *chip), times)


def doubled_resource(sampler: Sampler) -> Case:
    chip = sampler.chip()
    run = (*sampler.workload(), "--chip", chip)
    key = sampler.chance.choice(RESOURCES)
    return Case((*run, "--set", f"{key}={2 * chip_parameters(chip)[key]:.0f}"), run)


def grown_extent(sampler: Sampler) -> Case:
    chip = ("--chip", sampler.chip())
    while True:
        operator = draw_operator(sampler.chance, sampler.most_work)
        # A smaller extent cannot grow by as little as a tenth.
        extents = [(name, extent) for name, extent in operator.extents if extent >= 10]
        if extents:
            name, extent = sampler.chance.choice(extents)
            grown = operator.with_extent(name, extent + extent // 10)
            return Case(("-e", grown.expression(), *chip), ("-e", operator.expression(), *chip))


@dataclass(frozen=True)
class Law:
    title: str
    draw: Callable[[Sampler], Case]
    limit: float
    # This share of the cases may pass the limit, but none may pass `hard_limit`.
    tolerated: float = 0
    hard_limit: float = math.inf

    def holds(self, ratios: list[float]) -> bool:
        over = sum(ratio > self.limit for ratio in ratios)
        return over <= self.tolerated * len(ratios) and max(ratios) <= self.hard_limit


LAWS = {
    "O0": Law("the default, over `-O0`", against_o0, 1.03),
    "batch": Law("k times the batch, over k runs", larger_batch, 1.05),
    "doubling": Law("twice a buffer, a bandwidth or the cores", doubled_resource, 1.03),
    "extent": Law("one extent larger by a tenth", grown_extent, 1.6, 0.01, 2.5),
}


@dataclass(frozen=True)
class Run:
    cycles: int
    roof_share: float
    # No program is quicker: DRAM must supply the inputs, and take the results that L2 cannot hold.
    floor_cycles: float
    # The part of that which is for the results.
    spill_cycles: float


@functools.cache
def simulate(run: Arguments) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/run.db"
        # The laws are about time, so DRAM is large enough for every model.
        result = vinci("run", *run, "--set=dram.size=64GiB", "--trace=kernel", "--db", path)
        chip = chip_parameters(result["chip"])
        with contextlib.closing(sqlite3.connect(path)) as database:
            rates = {"sustained": chip["dram.sustained"]}
            roof_share = database.execute(ROOF_SHARE, rates).fetchone()[0] or 0
            inputs, outputs = database.execute(PORT_BYTES).fetchone()
    spilled = max(outputs - chip["l2.size"], 0) / chip["dram.write_share"]
    rate = chip["dram.bandwidth"] * chip["dram.sustained"] / (1e6 * chip["core.clock_mhz"])
    return Run(result["cycles"], roof_share, (inputs + spilled) / rate, spilled / rate)


def ratios_of(case: Case) -> tuple[float, float]:
    """The plain ratio, and the ratio once the time that the law allows is no less than the floor.

    A small batch may end with all its results in L2, while a large one cannot.
    """
    subject = simulate(case.subject)
    allowed = case.scale * simulate(case.reference).cycles
    floor = subject.floor_cycles if case.scale > 1 else 0
    return subject.cycles / allowed, subject.cycles / max(allowed, floor)


def ratio_with_spills(case: Case) -> float:
    """The ratio if the small runs also had to write the results that the large one must write."""
    subject, reference = simulate(case.subject), simulate(case.reference)
    owed = subject.spill_cycles - case.scale * reference.spill_cycles
    return subject.cycles / (case.scale * reference.cycles + owed)


def check(law: Law, cases: list[Case]) -> tuple[bool, tuple[str, ...]]:
    """Lists the cases that pass the limit, and returns the verdict and the table's row."""
    ratios = []
    at_floor = 0
    for case in cases:
        plain, ratio = ratios_of(case)
        ratios.append(ratio)
        at_floor += plain > law.limit >= ratio
        show_progress(len(ratios), len(cases), "cases")
        if ratio > law.limit:
            print(f"{ratio:.3f}: {shlex.join(case.subject)}\n"
                  f"  against {case.scale} x {shlex.join(case.reference)}", file=sys.stderr)
        if ratio > law.limit and case.scale > 1:
            print(f"  {ratio_with_spills(case):.3f} if those also wrote back what L2 cannot hold",
                  file=sys.stderr)
    nearest_roof = max(simulate(case.subject).roof_share for case in cases)
    row = (law.title, f"{law.limit:g}", str(len(cases)),
           str(sum(ratio > law.limit for ratio in ratios)), f"{max(ratios):.3f}", str(at_floor),
           f"{nearest_roof:.1%}")
    return law.holds(ratios) and nearest_roof <= 1, row


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench --laws", description=__doc__)
    parser.add_argument("--law", action="append", choices=LAWS, help="only this one; repeatable")
    parser.add_argument("--cases", type=int, default=400, help="for each law")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--chip", action="append", help="in place of the presets; repeatable")
    parser.add_argument("--small", action="store_true", help="only small operators, and no graphs")
    arguments = parser.parse_args()
    if arguments.cases < 1:
        parser.error("it needs at least one case")
    if not arguments.small and not MODELS.is_dir():
        sys.exit(f"{MODELS} is absent; set VINCI_SHARED, or add --small")

    outcomes = []
    for name in arguments.law or LAWS:
        sampler = Sampler(f"{name} {arguments.seed}", arguments.chip or list(CHIPS),
                          2**20 if arguments.small else 2**30, not arguments.small)
        cases = [LAWS[name].draw(sampler) for _ in range(arguments.cases)]
        outcomes.append(check(LAWS[name], cases))
    print_table(("Ratio of times", "Limit", "Cases", "Over the limit", "Worst",
                 "At DRAM's floor", "Nearest to a roof"), [row for _, row in outcomes])
    sys.exit(0 if all(holds for holds, _ in outcomes) else 1)


if __name__ == "__main__":
    main()
