"""Turns the manual's course into the playground's topics, so that the course is written once.

A topic is a lesson, an exercise or an example. It has a text as HTML, and trials: runs that buttons
in the text start. In Markdown, a trial is a comment on a line of its own:

    <!--try LABEL run|check|verify|serve FILE|-e EXPRESSION [OPTION...]-->

FILE is found by its name under examples/. Vinci's own options go to Vinci; `trial_parser` has the
others. A topic starts from the program and the settings of its first trial.
"""

import argparse
import base64
import csv
import html
import re
import shlex
import subprocess
import textwrap
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
LESSONS = ROOT / "docs/tutorial"
EXERCISES = ROOT / "examples/exercises"
# The pages that a student needs beside the editor.
REFERENCE = ["terms", "assembly", "isa", "check", "diagnosis", "debugger", "schedules", "tile-ir",
             "kernel-language", "llama"]
MOST_INSTRUCTIONS = 10_000_000  # of a marked answer, as in scripts/mark

Json = dict[str, Any]


def trial_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="try", allow_abbrev=False, add_help=False)
    parser.add_argument("--chip", default="")
    parser.add_argument("--set", action="append", default=[])
    parser.add_argument("--against", default="")
    parser.add_argument("--edit", nargs=2, metavar=("PATTERN", "REPLACEMENT"))
    parser.add_argument("--show", default="core", choices=["core", "report", "output"])
    parser.add_argument("--cycle", type=int, help="where the stepping starts")
    parser.add_argument("--debug", default="", help="commands for the debugger, joined by ;")
    return parser


def example_file(name: str) -> Path:
    (path,) = (ROOT / "examples").rglob(name)
    return path


def program_text(path: Path) -> str:
    """Comments move up to their instructions, since the editor is narrower than a terminal."""
    return re.sub(r"(?<=\S) {3,};", "  ;", path.read_text(encoding="utf-8"))


def read_trial(comment: str) -> Json:
    label, action, name, *words = shlex.split(comment)
    text: str | None  # None for a model, which cannot be edited
    if name == "-e":
        name, text = "expression", words.pop(0) + "\n"
    else:
        text = None if name.endswith(".onnx") else program_text(example_file(name))
    own, options = trial_parser().parse_known_args(words)
    if own.edit:
        text, count = re.subn(own.edit[0], own.edit[1], text or "", flags=re.MULTILINE)
        if count == 0:
            raise ValueError(f"the trial '{label}' changes nothing in {name}")
    sheet = {"name": name, "text": text, "chip": own.chip, "against": own.against,
             "set": dict(change.split("=") for change in own.set), "options": shlex.join(options)}
    return {"label": label, "action": action, "sheet": sheet, "show": own.show, "cycle": own.cycle,
            "debug": own.debug}


def link(match: re.Match[str], folder: Path) -> str:
    """A link to a page that the playground lacks becomes plain text."""
    target, text = match.groups()
    file, _, anchor = target.partition("#")
    page = (folder / file).resolve()
    if page == LESSONS / "exercises.md":
        return f'<a href="#exercise/{exercise_rows()[0]["exercise"]}">{text}</a>'
    if page.parent == LESSONS and page.name[0].isdigit():
        return f'<a href="#lesson/{lesson_number(page)}">{text}</a>'
    if not file or (page.parent == ROOT / "docs" and page.stem in REFERENCE):
        name = page.stem if file else ""
        return f'<a href="#" data-page="{name}" data-anchor="{anchor}">{text}</a>'
    return text


def to_html(markdown: str, folder: Path) -> str:
    def picture(match: re.Match[str]) -> str:
        contents = base64.b64encode((folder / match[1]).read_bytes()).decode()
        return (f'<figure><button type="button" title="Enlarge"><img alt="{match[2]}" '
                f'src="data:image/svg+xml;base64,{contents}"></button>'
                f'<figcaption>{match[2]}.</figcaption></figure>')

    markdown = re.sub(r"<!--[~$] .*? -->", "", markdown)
    text = subprocess.run(["cmark-gfm", "--unsafe", "--extension", "table"], input=markdown,
                          stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout
    text = re.sub(r'(?s)<a href="(.*?)">(.*?)</a>', lambda match: link(match, folder), text)
    return re.sub(r'<p><img src="(.*?)" alt="(.*?)" /></p>', picture, text)


def folded(kind: str, summary: str, markdown: str) -> str:
    return f'<details class="{kind}"><summary>{summary}</summary>\n\n{markdown}\n\n</details>\n\n'


def topic(identity: str, group: str, title: str, markdown: str, folder: Path) -> Json:
    trials: list[Json] = []

    def buttons(match: re.Match[str]) -> str:
        first = len(trials)
        trials.extend(read_trial(comment) for comment in re.findall("<!--try (.*)-->", match[0]))
        return '<p class="trials">' + " ".join(
            f'<button type="button" data-trial="{i}">{html.escape(trials[i]["label"])}</button>'
            for i in range(first, len(trials))) + "</p>\n"

    text = to_html(re.sub(r"(?m)(^<!--try .*-->\n)+", buttons, markdown), folder)
    return {"id": identity, "group": group, "title": title, "html": text, "trials": trials,
            "start": trials[0] if trials else None}


def diagram(characters: str) -> str:
    """The page fits a diagram to its column, and so needs its width."""
    text = textwrap.dedent(characters).rstrip()
    width = max(map(len, text.splitlines()))
    return f'<pre class="diagram" style="--columns: {width}">{html.escape(text)}</pre>'


def lesson_number(path: Path) -> int:
    return int(path.name.partition("-")[0])


def lesson(path: Path, exercise_topics: list[Json]) -> Json:
    number = lesson_number(path)
    title, _, text = path.read_text(encoding="utf-8").partition("\n")
    text = re.sub(r"(?ms)^```\w+ from=\S*/(\S+)\n.*?^```",
                  r'<p class="program"><code>\1</code> is in the editor.</p>', text)
    text = re.sub(r"(?ms)^```text\n(.*?)^```", lambda match: diagram(match[1]), text)
    text = re.sub(r"(?ms)^```console.*?^```",
                  lambda match: folded("terminal", "The same at a terminal", match[0]), text)
    text = re.sub(r"(?ms)^## Answer\n(.*?)(?=^Next: )",
                  lambda match: folded("answer", "Show the answer", match[1]), text)
    result = topic(f"lesson/{number}", "Course", title.removeprefix("# "), text, LESSONS)
    result["related"] = [each["id"] for each in exercise_topics if result["id"] in each["related"]]
    result["start"] = {**result["start"], "action": "run"}
    return result


def exercise_rows() -> list[dict[str, str]]:
    with open(EXERCISES / "exercises.csv", encoding="utf-8-sig", newline="") as table:
        return list(csv.DictReader(table))


def exercise(row: dict[str, str], has_solution: bool) -> Json:
    """The task is the comment on the first line of the exercise's file."""
    name = row["exercise"]
    program = program_text(EXERCISES / f"{name}.vasm")
    task, _, lessons = program.partition("\n")[0].lstrip("; ").partition(" See lesson")
    text = f"""<p class="task">{html.escape(task)}</p>

An answer passes when:

- its values are those of `{row["against"]}`,
- the [checker](../check.md) finds no race, and
- it takes at most **{int(row["max_cycles"]):,} cycles**.

Press **Mark** to find out. [The instruction set](../isa.md) lists every operand. To hand your
answers in, press **Save**.

"""
    solution = EXERCISES / "solutions" / f"{name}.vasm"
    if has_solution and solution.is_file():
        text += folded("answer", "Show a solution", f"```\n{program_text(solution)}```")
    sheet = {"name": f"{name}.vasm", "text": program, "chip": "", "against": row["against"],
             "set": {}, "options": ""}
    marking = {"chip": "classroom", "against": row["against"],
               "set": dict(change.split("=") for change in (row.get("set") or "").split()),
               "options": f"--max-cycles {row['max_cycles']} "
                          f"--max-instructions {MOST_INSTRUCTIONS}"}
    return {**topic(f"exercise/{name}", "Exercises", name.capitalize(), text, LESSONS),
            "start": {"action": "run", "sheet": sheet, "show": "core"},
            "related": [f"lesson/{number}" for number in re.findall(r"\d+", lessons)],
            "marking": marking}


def examples() -> list[Json]:
    sections = (ROOT / "web/examples.md").read_text(encoding="utf-8").split("\n## ")[1:]
    return [topic("example/" + re.sub(r"\W+", "-", title.lower()), "Examples", title, text,
                  ROOT / "web")
            for title, _, text in (section.partition("\n") for section in sections)]


def topics(has_solutions: bool) -> list[Json]:
    exercises = [exercise(row, has_solutions) for row in exercise_rows()]
    lessons = sorted(LESSONS.glob("[0-9]*.md"), key=lesson_number)
    return [lesson(path, exercises) for path in lessons] + exercises + examples()


def reference() -> dict[str, Json]:
    pages = {}
    for name in REFERENCE:
        title, _, text = (ROOT / f"docs/{name}.md").read_text(encoding="utf-8").partition("\n")
        pages[name] = {"title": title.removeprefix("# "), "html": to_html(text, ROOT / "docs")}
    return pages
