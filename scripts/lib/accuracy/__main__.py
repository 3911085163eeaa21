"""Compares Vinci with measurements from real chips, and fails if an error is above its limit."""

import argparse
import contextlib
import io
import re
import sys
from collections.abc import Callable
from pathlib import Path

import blind
import checkpoints
import collectives
import llm_steps
import models
import profiles
import pairs
import serving
import training
import training_steps
import sweeps
from common import SILICON, Figure, print_table

PAGE = Path("docs/accuracy.md")
PARTS: dict[str, Callable[[], list[Figure]]] = {
    "checkpoints": checkpoints.report,
    "profiles": profiles.report,
    "sample": profiles.report_sample,
    "blind": blind.report,
    "training": training.report,
    "training-steps": training_steps.report,
    "training-steps-910a": training_steps.report_own_chip,
    "serving": serving.report,
    "one-chip": llm_steps.report_one_chip,
    "tilings": pairs.report,
    "sweeps": sweeps.report,
    "models": models.report,
    "collectives": collectives.report,
    "many-chips": llm_steps.report_many_chips,
    "networks": models.report_batches,
    "networks-sample": models.report_sample,
}


def run_part(part: str, updates_page: bool) -> list[Figure]:
    with contextlib.redirect_stdout(io.StringIO()) as tables:
        figures = PARTS[part]()
    print(tables.getvalue(), end="", flush=True)
    if updates_page:
        place = f"(?<=<!-- scripts/accuracy {part} -->\n\n).*?(?=<!-- end -->)"
        page = re.sub(place, lambda _: tables.getvalue(), PAGE.read_text(), count=1, flags=re.S)
        PAGE.write_text(page)
    return figures


def main() -> int:
    parser = argparse.ArgumentParser("scripts/accuracy", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)} (all)")
    parser.add_argument("--update", action="store_true", help=f"also put the tables in {PAGE}")
    arguments = parser.parse_args()
    parts = arguments.parts or [part for part in PARTS if not part.endswith("sample")]
    for part in parts:
        if part not in PARTS:
            parser.error(f"there is no part '{part}'")
    if not SILICON.is_dir():
        parser.error(f"there are no measurements in {SILICON}; set VINCI_SHARED")

    figures = [figure for part in parts for figure in run_part(part, arguments.update)]
    print_table(
        ("Figure", "Error", "Limit"),
        ((figure.name, f"{figure.value:.1%}", f"{figure.limit:.1%}") for figure in figures),
    )
    failed = [figure.name for figure in figures if figure.value > figure.limit]
    if failed:
        print(f"above the limit: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
