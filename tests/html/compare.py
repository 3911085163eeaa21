"""Compares what a report shows with what SQL says.

The open page was made from run 1 of NAME.db, and that run's summary is in NAME.txt. The
database's last run is the witness for single cycles: the same workload, with all of it recorded.
"""

import random
import re
import sqlite3
from bisect import bisect
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from browser import Browser

STATES = {"a queue is full": "queue_full", "at a barrier": "barrier", "waits for a core": "signal",
          "waits for L0C": "unit_flag"}

READ_MOMENT = """(() => {
    update({cores: coreGroup('%s'), cycle: %d});
    const texts = (root, selector) => [...root.querySelectorAll(selector)].map(n => n.textContent);
    return {cores: view.cores, flags: texts(document, '#flags .flag'),
            note: texts(document, '#flags .quiet')[0], basis: byId('basis').textContent,
            boxes: drawnUnits.map(({unit, side, node}) =>
                [coreOfSide(side), unit, node.lastChild.textContent]),
            rows: [...byId('units').rows].map(row => texts(row, 'th, div'))};
})()"""

# For each column of pixels in each unit's lane: its cycles, and how much of it has the unit's hue.
READ_LANES = """const pixels = pen.getImageData(GUTTER, 0, plotWidth(), canvas.height).data;
lanes.filter(lane => lane.track && !lane.isThin).map(({track, y, height}) => {
    const hue = colour(hueOf(track.unit)).match(/\\w\\w/g).map(hex => parseInt(hex, 16));
    const width = plotWidth();
    const columns = [...Array(width).keys()].map(x => {
        const top = [...Array(height).keys()].findIndex(
            row => hue.every((part, i) => pixels[4 * ((y + row) * width + x) + i] === part));
        const [start, end] = [cycleOf(GUTTER + x), cycleOf(GUTTER + x + 1)];
        const pieces = track.pieces.slice(track.indexAt(start), track.indexAt(end) + 1);
        return [start, end, top < 0 ? 0 : 1 - top / height, pieces.every(piece => piece.state),
                pieces.every(piece => !piece.state)];
    });
    return [track.core, track.unit, columns];
})"""


def near(text: str, share: float) -> bool:
    """Whether a percentage is the share, as closely as its digits allow."""
    number = re.findall(r"([\d.]+)%", text)[0]
    return abs(float(number) - 100 * share) <= (0.06 if "." in number else 0.51)


class Case:
    def __init__(self, page: Browser, name: str) -> None:
        self.page = page
        self.sql = sqlite3.connect(f"{name}.db")
        self.summary = Path(f"{name}.txt").read_text()
        self.witness = self.one("SELECT max(id) FROM runs")
        self.seen: set[str] = set()
        self.cache: dict[tuple[str, str], list[Any]] = {}

    def rows(self, query: str, *values: Any) -> list[Any]:
        return self.sql.execute(query, values).fetchall()

    def one(self, query: str, *values: Any) -> Any:
        return self.rows(query, *values)[0][0]

    def table(self, selector: str) -> list[list[str]]:
        return list(self.page.value(f"""[...document.querySelectorAll('{selector} tbody tr')]
            .map(row => [...row.cells].map(cell => cell.textContent))"""))

    def shares(self) -> dict[int, float]:
        """Each kernel's share of the time, by the manual's rule."""
        total = self.one("SELECT cycles * (SELECT max(stage) + 1 FROM kernels) FROM runs")
        kernels = self.rows("SELECT number, stage, start_cycle, end_cycle, engine = 'link'"
                            " FROM kernels WHERE run = 1")
        changes = defaultdict(list)
        for kernel in kernels:
            changes[kernel[1], kernel[2]].append(kernel)
            changes[kernel[1], kernel[3]].append(kernel)
        shares = {kernel[0]: 0.0 for kernel in kernels}
        running: set[Any] = set()
        last = 0
        for stage, cycle in sorted(changes):
            owners = [kernel for kernel in running if not kernel[4]] or running
            for kernel in owners:
                shares[kernel[0]] += (cycle - last) / len(owners) / total
            for kernel in changes[stage, cycle]:
                running ^= {kernel}
            last = cycle
        return shares

    def check_shares(self) -> None:
        shares = self.shares()

        def share_where(column: str, value: str) -> float:
            query = f"SELECT number FROM kernels WHERE run = 1 AND {column} = ?"
            return sum(shares[number] for number, in self.rows(query, value))

        bounds = self.page.value("""[...document.querySelectorAll('#bounds-key span')].map(key => [
            Object.keys(BOUND_MEANINGS).find(b => key.textContent.startsWith(BOUND_MEANINGS[b])),
            key.textContent])""")
        printed = "".join(re.findall(r"Bound by.*", self.summary))
        assert bounds
        for bound, text in bounds + re.findall(r"(\w+) (\d+%)", printed):
            share = 1 - sum(shares.values()) if bound == "idle" else share_where("bound", bound)
            assert near(text, share), (text, share)
        roles = [(row[3], row[0]) for row in self.table("#roles")]
        for text, role in roles + re.findall(r"([\d.]+%)  (\S+)$", self.summary, re.M):
            assert near(text, share_where("role", role)), (role, text)

        rows = self.table("#kernels")
        shown = {(row[0], row[4].replace(",", "")): row[2] for row in rows}
        listed = re.findall(r"^ *(\d+) +(\d+) +[\d.]+ \w+ +([\d.]+%)", self.summary, re.M)
        for number, count, text in listed:
            assert abs(float(shown[number, count][:-1]) - float(text[:-1])) < 0.11, (number, text)
        advised = re.findall(r"^Kernel (\d+)", self.summary, re.M)[0]
        assert listed and self.page.value("view.kernel.number") == int(advised)
        self.page.value("update({isGrouped: false})")
        for row in self.table("#kernels"):
            assert near(row[2], shares[int(row[0])]), row

    def activity(self, core: str, unit: str) -> list[Any]:
        if (core, unit) not in self.cache:
            self.cache[core, unit] = self.rows(
                "SELECT start_cycle, end_cycle, state FROM activity"
                " WHERE run = ? AND core = ? AND unit = ?", self.witness, core, unit)
        return self.cache[core, unit]

    def state(self, core: str, unit: str, cycle: int) -> str:
        rows = self.activity(core, unit)
        return str(rows[bisect(rows, (cycle + 1,)) - 1][2])

    def steps(self, core: str) -> list[Any]:
        if (core, "") not in self.cache:
            self.cache[core, ""] = self.rows(
                "SELECT t.unit, issue_cycle, start_cycle, end_cycle, line, pc, text,"
                " replace(flag_pipes, ' to ', ' → ') || ' ' || flag_id FROM tracks t"
                " CROSS JOIN steps s ON s.id BETWEEN first_step AND last_step"
                " CROSS JOIN listing l ON l.id = s.listing WHERE run = ? AND core = ?",
                self.witness, core)
        return self.cache[core, ""]

    def check_mean(self, core: str, unit: str, cycle: int, words: str) -> None:
        numbers = [int(n.replace(",", "")) for n in re.findall(r"\d[\d,]*", words)]
        if "kernel" in words:
            start, end, share = self.rows(
                "SELECT start_cycle, end_cycle, (SELECT total(share) FROM kernel_units u WHERE"
                " u.run = 1 AND u.number = k.number AND unit = ? AND state = 'busy')"
                " FROM kernels k WHERE run = 1 AND number = ?", unit, numbers[1])[0]
        else:
            start, end = numbers[1:]
            share = self.one("SELECT total(busy) / total(span) FROM utilization WHERE run = 1 AND"
                             " core = ? AND unit = ? AND cycle >= ? AND cycle < ?",
                             core, unit, start, end)
        assert start <= cycle < end and near(words, share), share
        self.seen.add("kernel-mean" if "kernel" in words else "window-mean")

    def check_unit(self, core: str, unit: str, cycle: int, words: str, instruction: str,
                   steps: list[Any]) -> None:
        own = [step for step in steps if step[0] == unit and step[2] <= cycle < step[3]]
        if named := re.match(r"(?:line|pc) (\d+): (issues )?(.*)", instruction):
            assert any((step[4] or step[5], step[6]) == (int(named[1]), named[3])
                       for step in (steps if named[2] else own)), own
            self.seen.add("scalar" if unit == "scalar" and "flag" not in instruction and
                          not named[2] and words == "busy" else "instruction")
        elif instruction:
            self.seen.add("no-instruction")
        if words.startswith("mean"):
            self.check_mean(core, unit, cycle, words)
            return
        state = self.state(core, unit, cycle)
        if words.startswith("waits for flag "):
            assert words.removeprefix("waits for flag ") in [step[7] for step in own]
            words = "waits for " + words.split()[3]
            self.seen.add("wait")
        if state == "repeated":
            kernel_busy = self.one(
                "SELECT total(u.cycles) FROM kernels k JOIN kernel_units u USING (run, number)"
                " WHERE run = 1 AND stage = 0 AND start_cycle <= ?1 AND ?1 < end_cycle"
                " AND unit = ?2 AND state = 'busy'"
                " AND ?3 < iif(?4 = 'aic', cube_cores, vector_cores)",
                cycle, unit, int(core[3:]), core[:3])
            assert words == "idle" and kernel_busy == 0
        else:
            assert STATES.get(words, words.replace("waits for ", "wait_")) == state, state

    def check_flags(self, core: str, cycle: int, moment: Any) -> None:
        prefix = f"{core}: " if len(moment["cores"]) > 1 else ""
        shown = {flag.removeprefix(prefix) for flag in moment["flags"] if flag.startswith(prefix)}
        if re.search(rf"Not known for.* {core} ", moment["note"]):
            assert not shown
            self.seen.add("no-flags")
            return
        since = self.one("SELECT coalesce(min(start_cycle), ?1) FROM kernels WHERE run = 1"
                         " AND stage = 0 AND start_cycle <= ?1 AND ?1 < end_cycle", cycle)
        if self.one("SELECT timing FROM runs WHERE id = ?", self.witness) == "exact":
            since = 0
        balance: Counter[str] = Counter()
        for step in self.steps(core):
            if step[7] and since <= step[3] <= cycle:
                balance[step[7]] += 1 if step[6].startswith("set") else -1
        is_repeated = self.state(core, "scalar", cycle) == "repeated"
        assert shown == (set() if is_repeated else set(+balance)), (shown, +balance)
        self.seen |= {"flags"} if shown else set()

    def choose_moments(self) -> list[tuple[str, int]]:
        """Cycles at which instructions start or end, repeated cycles, and any others."""
        chance = random.Random(1)
        cycles = self.one("SELECT cycles FROM runs")
        cores = self.page.value("[...cores.keys()]")
        used = [core for core, in self.rows(
            "SELECT DISTINCT core FROM tracks WHERE run = ? AND last_step >= first_step"
            " ORDER BY number", self.witness)]
        moments = [(chance.choice(cores), chance.randrange(cycles)) for _ in range(3)]
        for core, count in ((used[0], 14), (used[-1], 4), (chance.choice(used), 4)):
            moments += [(core, min(step[2 + i % 2], cycles - 1))
                        for i, step in enumerate(chance.choices(self.steps(core), k=count))]
        scalar = [step for step in self.steps(used[0]) if step[0] == "scalar"]
        moments += [(used[0], step[2]) for step in scalar[:2] + scalar[-1:]]
        return moments + self.rows("SELECT 'aic0', end_cycle - 1 FROM kernels"
                                   " WHERE run = 1 AND repeated_cycles > 0 LIMIT 4")

    def check_moments(self) -> None:
        for core, cycle in self.choose_moments():
            moment = self.page.value(READ_MOMENT % (core, cycle))
            try:
                self.check_moment(cycle, moment)
            except AssertionError as error:
                raise AssertionError(f"cycle {cycle}: {moment}") from error

    def check_moment(self, cycle: int, moment: Any) -> None:
        words_of = {}
        under_way = {core: [step for step in self.steps(core) if step[1] <= cycle <= step[3]]
                     for core in moment["cores"]}
        for name, words, instruction in moment["rows"]:
            core, unit = name.split()
            self.check_unit(core, unit, cycle, words, instruction, under_way[core])
            words_of[core, unit] = words
        for core, unit, label in moment["boxes"]:
            words = words_of[core, unit]
            is_stall = words not in ("busy", "idle") and not words.startswith("mean")
            assert label == "stalled" if is_stall else words.startswith(label)
        has_means = any(words.startswith("mean") for words in words_of.values())
        assert has_means == ("averages, not this cycle" in moment["basis"])
        for core in moment["cores"]:
            self.check_flags(core, cycle, moment)

    def check_pixels(self) -> None:
        """A column's solid part is its busy share. A mean is never drawn solid."""
        for core, unit, columns in self.page.value(READ_LANES):
            busy = [row for row in self.activity(core, unit) if row[2] == "busy"]
            first, wrong = 0, 0
            for start, end, height, is_exact, is_mean in columns:
                while first < len(busy) and busy[first][1] <= start:
                    first += 1
                cycles, at = 0.0, first
                while at < len(busy) and busy[at][0] < end:
                    cycles += min(end, busy[at][1]) - max(start, busy[at][0])
                    at += 1
                assert not (is_mean and height > 0), (core, unit, start)
                wrong += is_exact and abs(height - cycles / (end - start)) > 0.06
                self.seen |= {"pixels"} if height > 0 else set()
            # Where each interval is drawn by itself, a gap of one pixel parts it from the next.
            assert wrong < 0.15 * len(columns), (core, unit, wrong)


def compare(page: Browser, name: str) -> str:
    """Returns the kinds of thing that it saw, so that a test can tell what it has covered."""
    case = Case(page, name)
    case.check_pixels()
    case.check_shares()
    case.check_moments()
    assert not page.complaints(), page.complaints()
    return " ".join(sorted(case.seen))
