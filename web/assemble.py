#!/usr/bin/env python3
"""Joins the WebAssembly modules, the course, the editor and the page into one HTML file."""

import argparse
import base64
import gzip
import html
import json
import re
import subprocess
from pathlib import Path

import course

PAGE = Path(__file__).resolve().parent / "page"
# These come from Debian's binary packages, which keep their licences here.
PACKAGED_LICENCES = {"CodeMirror": Path("/usr/share/doc/libjs-codemirror/copyright"),
                     "Emscripten": Path("/usr/share/doc/emscripten/copyright")}


def packed(path: Path) -> str:
    return base64.b64encode(gzip.compress(path.read_bytes(), mtime=0)).decode()


def bundled(name: str) -> str:
    """esbuild finds CodeMirror through NODE_PATH, and escapes what would end an HTML element."""
    return subprocess.run(["esbuild", "--bundle", "--minify", "--log-level=error", PAGE / name],
                          stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout


def licence_page(libraries: Path) -> course.Json:
    files = {path.name: path for path in sorted((libraries / "licences").iterdir())}
    sections = [f"<details><summary>{html.escape(name)}</summary><pre>"
                f"{html.escape(path.read_text(encoding='utf-8', errors='replace'))}</pre></details>"
                for name, path in (files | PACKAGED_LICENCES).items()]
    opening = ("<p>Besides Vinci, this page holds the works below, unchanged. It is based in part "
               "on the work of the Independent JPEG Group.</p>")
    return {"title": "Licences", "html": opening + "".join(sections)}


def page_data(program: Path, libraries: Path, has_solutions: bool) -> course.Json:
    topics = course.topics(has_solutions)
    sheets = [trial["sheet"] for topic in topics for trial in topic["trials"]]
    scripts = [program / "vinci.js", libraries / "gnuplot.js", PAGE / "worker.js"]
    return {
        "topics": topics,
        "reference": {**course.reference(), "licences": licence_page(libraries)},
        "models": {sheet["name"]: packed(course.example_file(sheet["name"]))
                   for sheet in sheets if sheet["text"] is None},
        "modules": {"vinci": packed(program / "vinci.wasm"),
                    "gnuplot": packed(libraries / "gnuplot.wasm")},
        "worker": "\n".join(path.read_text(encoding="utf-8") for path in scripts),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the folder of vinci.js and vinci.wasm")
    parser.add_argument("libraries", type=Path, help="the folder that build-libraries filled")
    parser.add_argument("-o", dest="output", type=Path, required=True)
    parser.add_argument("--no-solutions", action="store_true")
    arguments = parser.parse_args()
    data = page_data(arguments.program, arguments.libraries, not arguments.no_solutions)
    parts = {"STYLE": bundled("page.css"), "SCRIPT": bundled("main.js"),
             "DATA": json.dumps(data).replace("<", "\\u003c")}
    markup = (PAGE / "page.html").read_text(encoding="utf-8")
    arguments.output.write_text(re.sub("@([A-Z]+)@", lambda mark: parts[mark[1]], markup),
                                encoding="utf-8")


if __name__ == "__main__":
    main()
