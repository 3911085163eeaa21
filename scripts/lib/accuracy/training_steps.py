"""Whole training steps of ResNet-50 and of Llamas, against their measured times."""

import json
import tempfile
from pathlib import Path

from common import SILICON, Figure, Row, in_parallel, median_size, print_table, read_rows, vinci

# The limits are a little above today's errors, so that a regression shows.
LIMIT = 0.25
OWN_CHIP_LIMIT = 0.20
LLAMA_VOCABULARY = 32000  # of LLaMA and Llama 2; the table does not state it
CHIP = ("--chip", "ascend910b3")
# The chip on which ResNet-50 was measured.
OWN_CHIP = ("--chip", "ascend910a", "--set", "core.count=30", "--set", "core.clock_mhz=900")
OPTIONS = ("--codegen", "vendor", "--timing", "fast", "--trace", "off")


def is_resnet(step: Row) -> bool:
    return step["source"] == "perfmodel_910" and step["model"] == "resnet50"


def is_llama(step: Row) -> bool:
    return step["source"] == "mindspeed_llm" and step["model"].lower().startswith("llama")


def split_of(step: Row) -> str:
    parts = {name: int(step[name] or 1) for name in ("tp", "pp")}
    parts["dp"] = int(step["devices"]) // (parts["tp"] * parts["pp"])
    return " ".join(f"{name}={count}" for name, count in parts.items() if count > 1)


def simulate_resnet_ms(step: Row, chip: tuple[str, ...]) -> float:
    run = vinci("run", "examples/resnet50.onnx", "--batch", step["global_batch"],
                "--train", "sgd", "--loss", "cross_entropy", *chip, *OPTIONS)
    return float(run["time_us"]) / 1e3


def simulate_llama_ms(step: Row) -> float:
    config = {
        "model_type": "llama",
        "vocab_size": LLAMA_VOCABULARY,
        "hidden_size": int(step["hidden"]),
        "intermediate_size": int(step["intermediate"]),
        "num_hidden_layers": int(step["layers"]),
        "num_attention_heads": int(step["heads"]),
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "config.json")
        path.write_text(json.dumps(config))
        run = vinci("run", path, "--batch", step["global_batch"],
                    "--dim", f"sequence={step['seq_len']}", "--micro-batch", step["micro_batch"],
                    "--parallel", split_of(step), "--precision", step["dtype"],
                    "--train", "adamw", *CHIP, *OPTIONS)
    return float(run["time_us"]) / 1e3


def simulate_ms(step: Row) -> float:
    return simulate_resnet_ms(step, CHIP) if is_resnet(step) else simulate_llama_ms(step)


def compare(steps: list[Row], times: list[float]) -> float:
    """Prints the table of these steps, and returns their median error."""
    errors = [time / float(step["step_ms"]) - 1 for step, time in zip(steps, times)]
    print_table(
        ("Model", "Split", "Batch", "Micro-batch", "Sequence", "Measured, ms", "Simulated, ms",
         "Error"),
        (
            (step["model"], split_of(step), step["global_batch"], step["micro_batch"],
             step["seq_len"], f"{float(step['step_ms']):,.1f}", f"{time:,.1f}", f"{error:+.0%}")
            for step, time, error in zip(steps, times, errors)
        ),
    )
    print(f"The median error is {median_size(errors):.1%}.\n")
    return median_size(errors)


def read_steps() -> list[Row]:
    return read_rows(SILICON / "training_steps.csv")


def report() -> list[Figure]:
    steps = [step for step in read_steps() if is_resnet(step) or is_llama(step)]
    return [Figure("training steps", compare(steps, in_parallel(simulate_ms, steps)), LIMIT)]


def report_own_chip() -> list[Figure]:
    steps = [step for step in read_steps() if is_resnet(step)]
    times = in_parallel(lambda step: simulate_resnet_ms(step, OWN_CHIP), steps)
    return [Figure("training steps on the 910A", compare(steps, times), OWN_CHIP_LIMIT)]
