"""Times build/vinci as a whole process on each case, and prints Markdown tables."""

import argparse
import functools
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Optional

VINCI = "build/vinci"
TIMING = "--trace kernel"
VALUES = "--trace kernel --values"
FAST = "--trace kernel --timing fast"

LLAMA_LAYERS = 32
SWEEP_AXES = ("core.count=8..44+4", "l2.size=32MiB..256MiB*2",
              "dram.bandwidth=800GB/s..2400GB/s+400GB/s")
SWEEP_POINTS = 200
SGEMM_SHARE = 0.6
MOST_MILLIONS = 300
MOST_GROWTH = 12
MOST_MEMORY_GROWTH = 2
MOST_TIMING_MEGABYTES = 200
MOST_LLAMA_MEGABYTES = 500
MOST_CONFIG_MEGABYTES = 300
# A case is not repeated once its runs have taken this long.
ENOUGH_SECONDS = 5


@dataclass(frozen=True)
class Workload:
    title: str
    arguments: tuple[str, ...]
    yardstick: tuple[str, ...] = ()  # the arguments of yardstick.py
    points: int = 1  # if there are several, it is a sweep, and its time is shared among them


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def model(title: str, path: str, *dims: str) -> Workload:
    return Workload(title, (path, *(f"--dim={dim}" for dim in dims)), (path, *dims))


def resnet(batch: int) -> Workload:
    return model("ResNet-50", "examples/resnet50.onnx", f"batch={batch}")


def bert(batch: int) -> Workload:
    return model("BERT-base", "examples/bert_base.onnx", f"batch={batch}", "sequence=128")


def product(size: int) -> Workload:
    matrix = f"float16[{size},{size}]"
    return Workload(f"{size}-cubed product", ("-e", f"MatMul({matrix}, {matrix})"), (str(size),))


def addition(size: int) -> Workload:
    matrix = f"float16[{size},{size}]"
    return Workload("Add", ("-e", f"Add({matrix}, {matrix})"))


def run(command: list[str], **environment: str) -> "subprocess.CompletedProcess[str]":
    done = subprocess.run(command, capture_output=True, text=True, check=False,
                          env={**os.environ, **environment})
    if done.returncode != 0:
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
    return done


def run_vinci(wrapper: list[str], workload: Workload, options: str, folder: str) -> None:
    """With a new database and an empty compile cache, both in the folder."""
    files = ["--db", f"{folder}/vinci.db", "--cache", f"{folder}/cache"]
    command = "sweep" if workload.points > 1 else "run"
    run([*wrapper, VINCI, command, *workload.arguments, *options.split(), *files])


def host_instructions(workload: Workload) -> int:
    with tempfile.TemporaryDirectory() as folder:
        wrapper = ["valgrind", "--tool=callgrind", f"--callgrind-out-file={folder}/counts"]
        run_vinci(wrapper, workload, TIMING, folder)
        return int(re.findall(r"^summary: (\d+)", Path(folder, "counts").read_text(), re.M)[0])


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@dataclass(frozen=True)
class Bench:
    python: Optional[str]  # that has onnx and onnxruntime
    repeats: int
    counts_cpu_time: bool
    folder: str  # for generated models

    def measure_once(self, workload: Workload, options: str) -> Cost:
        clock = processor_seconds if self.counts_cpu_time else time.perf_counter
        with tempfile.TemporaryDirectory() as folder:
            report = Path(folder, "memory")
            start = clock()
            run_vinci(["/usr/bin/time", "-f", "%M", "-o", str(report)], workload, options, folder)
            return Cost((clock() - start) / workload.points, int(report.read_text()) * 1024 / 1e6)

    def measure(self, workload: Workload, options: str) -> Cost:
        """The least time and the most memory."""
        costs: list[Cost] = []
        spent = 0.0
        while len(costs) < self.repeats and spent < ENOUGH_SECONDS:
            costs.append(self.measure_once(workload, options))
            spent += costs[-1].seconds * workload.points
        return Cost(min(cost.seconds for cost in costs), max(cost.megabytes for cost in costs))

    @functools.cache
    def yardstick(self, workload: Workload) -> Optional[float]:
        if not self.python:
            return None
        clock = "cpu" if self.counts_cpu_time else "wall"
        command = [self.python, "scripts/lib/yardstick.py", clock, *workload.yardstick]
        return float(run(command, OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1").stdout)

    def llama(self, phase: str, layers: int, tokens: int = 2048) -> Workload:
        assert self.python
        path = f"{self.folder}/{phase}{layers}.onnx"
        source = f"examples/llama7b_2l_{phase}.onnx"
        run([self.python, "scripts/lib/deepen.py", source, str(layers), path])
        if phase == "prefill":
            return model(f"Llama-7B, prefill of {tokens:,} tokens", path, "batch=1",
                         f"sequence={tokens}")
        return model("Llama-7B, a decode step after 511 tokens", path, "batch=1", "sequence=1",
                     "past_sequence=511", "total_sequence=512")

    def residual_network(self, nodes: int) -> Workload:
        """Small tensors, so that the compiler's share of the time is large."""
        lines = ['<ir_version: 8, opset_import: ["" : 18]>',
                 f"network (float16[64,64] x0, float16[64,64] w) => (float16[64,64] x{nodes}) {{"]
        for i in range(0, nodes, 4):
            lines += [f"x{i + 1} = MatMul (x{i}, w)", f"x{i + 2} = Tanh (x{i + 1})",
                      f"x{i + 3} = Add (x{i + 2}, x{i})", f"x{i + 4} = Softmax (x{i + 3})"]
        path = Path(self.folder, f"network{nodes}.onnxtxt")
        path.write_text("\n".join([*lines, "}"]))
        return Workload("network", (str(path),))


def print_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def print_heading(*cells: str) -> None:
    print_row(*cells)
    print_row("---", *["--:"] * (len(cells) - 1))


def verdict(is_met: bool) -> str:
    return "met" if is_met else "missed"


def print_case(bench: Bench, workload: Workload, options: str, goal: float,
               most_megabytes: Optional[int] = None, against: Optional[Workload] = None) -> None:
    cost = bench.measure(workload, options)
    yardstick = bench.yardstick(against or workload)
    cells = [f"{workload.title}, `{options}`", f"{cost.seconds:.3f}", f"{cost.megabytes:.0f}"]
    goals = f"{goal:g}x" + (f", {most_megabytes} MB" if most_megabytes else "")
    if yardstick is None:
        print_row(*cells, "", "", goals, "")
        return
    ratio = cost.seconds / yardstick
    is_met = ratio <= goal and not (most_megabytes and cost.megabytes > most_megabytes)
    print_row(*cells, f"{yardstick:.3f}", f"{ratio:.2f}x", goals, verdict(is_met))


def print_product(bench: Bench) -> None:
    workload = product(2048)
    cost = bench.measure(workload, VALUES)
    sgemm = bench.yardstick(workload)
    cells = [f"{workload.title}, `{VALUES}`", f"{cost.seconds:.3f}", f"{cost.megabytes:.0f}"]
    goal = f"at least {SGEMM_SHARE:.0%}"
    if sgemm is None:
        print_row(*cells, "", "", goal, "")
        return
    share = sgemm / cost.seconds
    print_row(*cells, f"{sgemm:.3f}", f"{share:.0%} of sgemm", goal, verdict(share >= SGEMM_SHARE))


def print_counted_product(bench: Bench) -> None:
    workload = product(4096)
    cost = bench.measure(workload, TIMING)
    millions = host_instructions(workload) / 1e6
    print_row(f"{workload.title}, `{TIMING}`", f"{cost.seconds:.3f}", f"{cost.megabytes:.0f}", "",
              f"{millions:.0f} M instructions", f"{MOST_MILLIONS} M",
              verdict(millions <= MOST_MILLIONS))


def print_speed(bench: Bench) -> None:
    print_heading("Case", "Time (s)", "Memory (MB)", "Yardstick (s)", "Result", "Goal", "Verdict")
    for workload in (resnet(1), bert(1)):
        print_case(bench, workload, TIMING, 1, MOST_TIMING_MEGABYTES)
        print_case(bench, workload, "--trace cycle", 2, MOST_TIMING_MEGABYTES)
        print_case(bench, workload, VALUES, 4)
    print_product(bench)
    print_counted_product(bench)
    fast_cases = [(replace(resnet(256), title="ResNet-50 at batch 256"), 3.0)]
    if bench.python:
        decode = bench.llama("decode", LLAMA_LAYERS)
        prefill = bench.llama("prefill", LLAMA_LAYERS)
        for workload, goal in ((decode, 20), (prefill, 100)):
            print_case(bench, workload, TIMING, goal, MOST_LLAMA_MEGABYTES, against=resnet(1))
        sweep = Workload(f"Each point of a {SWEEP_POINTS}-point sweep of the 2,048-token prefill",
                         (*prefill.arguments, *(f"--vary={axis}" for axis in SWEEP_AXES)),
                         points=SWEEP_POINTS)
        fast_cases += [(decode, 1), (prefill, 3), (bench.llama("prefill", LLAMA_LAYERS, 32768), 10),
                       (sweep, 1.5)]
    for workload, fast_goal in fast_cases:
        print_case(bench, workload, FAST, fast_goal, MOST_TIMING_MEGABYTES, against=resnet(1))
    for name in ("Qwen3-32B", "Qwen3-30B-A3B"):
        config = Path(os.environ.get("VINCI_SHARED", "../shared"), f"llm/configs/{name}.json")
        step = Workload(f"{name}, a decode step after 1,023 tokens",
                        (str(config), "--dim=past_sequence=1023", "--set=dram.size=128GiB"))
        if config.exists():
            print_case(bench, step, FAST, 3, MOST_CONFIG_MEGABYTES, against=resnet(1))
    for name, split, batch, goal in (("Llama-3.1-70B", "tp=8", 8, 3),
                                     ("DeepSeek-V3", "tp=4 dp=8 ep=32", 8, 10),
                                     ("DeepSeek-V3", "dp=32 ep=32", 32, 10)):
        config = Path(os.environ.get("VINCI_SHARED", "../shared"), f"llm/configs/{name}.json")
        step = Workload(f"{name} as `{split}`, a decode step of {batch} sequences after 1,023 "
                        "tokens",
                        (str(config), f"--batch={batch}", "--dim=past_sequence=1023",
                         f"--parallel={split}"))
        if config.exists():
            print_case(bench, step, FAST, goal, MOST_CONFIG_MEGABYTES, against=resnet(1))


def print_growth(title: str, unit: str, small: float, large: float, goal: float) -> None:
    digits = 3 if unit == "s" else 0
    print_row(title, f"{small:.{digits}f} {unit}", f"{large:.{digits}f} {unit}",
              f"{large / small:.1f}x", f"{goal}x", verdict(large / small <= goal))


def print_scaling(bench: Bench) -> None:
    print_heading("What grows", "Small", "Large", "Result", "Goal", "Verdict")
    pairs = [("ResNet-50's batch, 4 to 40", resnet(4), resnet(40)),
             ("BERT-base's batch, 4 to 40", bert(4), bert(40)),
             ("A residual network's nodes, 2,000 to 20,000", bench.residual_network(2000),
              bench.residual_network(20000))]
    if bench.python:
        pairs.append(("Llama-7B's layers in a decode step, 8 to 80", bench.llama("decode", 8),
                      bench.llama("decode", 80)))
    for title, *workloads in pairs:
        small, large = (bench.measure(workload, TIMING).seconds for workload in workloads)
        print_growth(title, "s", small, large, MOST_GROWTH)
    small, large = (bench.measure(addition(size), TIMING).megabytes for size in (13000, 41000))
    print_growth("An Add's tensors, 1 GB to 10 GB", "MB", small, large, MOST_MEMORY_GROWTH)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("--repeats", type=int, default=10, help="the most runs of each case")
    parser.add_argument("--cpu-time", action="store_true",
                        help="count user and system time, not elapsed time; for a busy machine")
    parser.add_argument("--yardstick-python", help="a Python that has onnx and onnxruntime")
    settings = parser.parse_args()
    if settings.repeats < 1:
        parser.error("--repeats must be at least 1")

    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(settings.yardstick_python, settings.repeats, settings.cpu_time, folder)
        print_speed(bench)
        print()
        print_scaling(bench)


if __name__ == "__main__":
    main()
