"""Calls build/vinci for the benchmarks that measure simulated cycles."""

import functools
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any, Optional

VINCI = os.path.join(os.environ.get("VINCI_BUILD", "build"), "vinci")
MODELS = Path(os.environ.get("VINCI_SHARED", "../shared"), "models")
BAD_INPUT = 2

Json = dict[str, Any]


def vinci_unless(refusal: Optional[str], *arguments: str) -> Optional[Json]:
    """None if vinci refuses with an error that holds `refusal`. Other failures end the script."""
    command = [VINCI, *arguments, "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode == BAD_INPUT and refusal is not None and refusal in done.stderr:
        return None
    if done.returncode != 0:
        sys.exit(f"{shlex.join(command)} failed:\n{done.stderr}")
    document: Json = json.loads(done.stdout)
    return document


def vinci(*arguments: str) -> Json:
    return vinci_unless(None, *arguments) or {}


@functools.cache
def chip_parameters(chip: str) -> dict[str, float]:
    return {each["key"]: each["value"] for each in vinci("chips", chip)["parameters"]}


def show_progress(done: int, count: int, things: str) -> None:
    if sys.stderr.isatty():
        print(f"{done} of {count} {things}", end="\r", file=sys.stderr)


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_table(heading: tuple[str, ...], rows: list[tuple[str, ...]]) -> None:
    print_row(*heading)
    print("|---" * len(heading) + "|")
    for row in rows:
        print_row(*row)
