"""Uses a report as a reader would: drive.py CHROMIUM SCENARIO PAGE.html [ARGUMENT...]"""

import sys
from pathlib import Path

from browser import Browser
from compare import compare

ARROW_RIGHT, ARROW_DOWN = 39, 40
PLACE = "[view.start, view.end, view.cycle, view.kernel.number, view.cores, view.filter, view.sort]"


def span(page: Browser) -> int:
    return int(page.value("view.end - view.start"))


def picture(page: Browser) -> str:
    return str(page.value("document.querySelector('#timeline').toDataURL()"))


def zoom_to_single_cycles(page: Browser) -> None:
    whole, before = span(page), picture(page)
    page.click("#zoom-in")
    assert abs(2 * span(page) - whole) <= 2 and picture(page) != before
    page.value("document.querySelector('#timeline').focus()")
    for _ in range(24):
        page.press("+")
    assert span(page) == 16, page.text("#range")
    page.press("0")
    assert span(page) == whole


def sort_and_select(page: Browser) -> None:
    first_row = "#kernels tbody tr"
    page.click("#kernels th button")
    assert page.text(f"{first_row} td") == "1"
    page.click("#kernels th button")
    number, name = page.text(f"{first_row} td"), page.text(f"{first_row} button")
    assert int(number) > 1
    page.click(f"{first_row} button")
    assert page.text("#detail h2") == f"{number}. {name}"
    for part in ("Nodes", "Schedule", "Buffer map", "Critical path", "Code, as it ran"):
        assert part in page.text("#detail"), part
    assert name in page.text("#moment")


def move_the_slider(page: Browser) -> None:
    moments, moving = set(), 0
    for step in range(1, 20):
        page.click("#slider", step / 20)
        moments.add(page.text("#moment"))
        moving += page.value("document.querySelectorAll('#diagram .moving').length")
    assert len(moments) == 19 and moving > 0
    cycle = page.value("view.cycle")
    page.press("ArrowRight", ARROW_RIGHT)
    assert page.value("view.cycle") == cycle + 1
    page.click("#slider", 0.1)
    cycle = page.value("view.cycle")
    page.click("#play")
    wait_for(page, f"view.cycle > {cycle}")
    page.click("#play")
    assert page.text("#play") == "Play"


def wait_for(page: Browser, condition: str) -> None:
    page.value(f"""new Promise(done => {{
        const look = () => {condition} ? done() : setTimeout(look, 10);
        look();
    }})""")


def scroll_past_the_timeline(page: Browser) -> None:
    page.click("#timeline")
    before, top = span(page), page.value("scrollY")
    page.call("Input.dispatchMouseEvent", type="mouseWheel", deltaX=0, deltaY=120,
              **page.point_at("#timeline", 0.5))
    wait_for(page, f"scrollY > {top} || view.end - view.start != {before}")
    assert span(page) == before


def filter_and_walk(page: Browser) -> None:
    stops = "document.querySelectorAll('#kernels tbody button:not([tabindex=\"-1\"])')"
    assert page.value(f"{stops}.length") == 1
    page.click("#kernels th button")
    page.value("document.querySelector('#kernels tbody button').focus()")
    page.press("ArrowDown", ARROW_DOWN)
    assert page.value("document.activeElement.closest('tr').sectionRowIndex") == 1
    assert page.value(f"{stops}.length == 1 && {stops}[0] == document.activeElement")
    row = page.value("[...byId('kernels').tBodies[0].rows[1].cells].map(c => c.textContent)")
    for text in row:
        page.value("byId('filter').select()")
        page.call("Input.insertText", text=text)
        assert row[1] in page.text("#kernels tbody"), text
    assert page.value("byId('kernels').tBodies[0].rows.length < groupRows.length")


def go_back_and_reload(page: Browser) -> None:
    before = page.value(PLACE)
    page.click("#kernels tbody button")
    after = page.value(PLACE)
    assert after != before
    for move, place in (("back", before), ("forward", after)):
        page.value(f"""new Promise(done => {{
            addEventListener('popstate', () => done());
            const go = () => saveTimer ? setTimeout(go, 10) : history.{move}();
            go();
        }})""")
        assert page.value(PLACE) == place, move
    wait_for(page, "!saveTimer")
    page.load("Page.reload")
    assert page.value(PLACE) == after and page.value("view.theme")


def fit_a_phone(page: Browser) -> None:
    page.resize(390)
    wait_for(page, "byId('diagram').classList.contains('upright')")
    assert page.value("document.documentElement.scrollWidth") == 390
    assert page.value("""[...document.querySelectorAll('#diagram text')].every(text =>
        parseFloat(getComputedStyle(text).fontSize) * text.getScreenCTM().a >= 11)""")
    assert page.value("""[...document.querySelectorAll('nav, #units .code, #detail .scroll')]
        .every(node => node.scrollWidth <= node.clientWidth)""")


def model(page: Browser) -> None:
    assert page.value("document.querySelector('#roofline').naturalWidth") > 0
    zoom_to_single_cycles(page)
    sort_and_select(page)
    move_the_slider(page)
    before = picture(page)
    page.click("#theme")
    assert page.value("document.documentElement.dataset.theme") == "dark"
    assert picture(page) != before
    scroll_past_the_timeline(page)
    filter_and_walk(page)
    go_back_and_reload(page)
    fit_a_phone(page)


def flags(page: Browser) -> None:
    """Prints how often Next change finds a flag newly up, and how many flags Play lists."""
    print(page.value("""(() => {
        let [rises, before] = [0, []];
        for (update({cycle: 0}); view.cycle < lastCycle - 1;) {
            byId('later').click();
            const now = [...document.querySelectorAll('.flag')].map(flag => flag.textContent);
            rises += now.filter(name => !before.includes(name)).length;
            before = now;
        }
        return rises;
    })()"""))
    # A clock of the test's own plays the run in 60 frames.
    print(page.value("""(() => {
        const listed = new Set();
        let next = null;
        window.requestAnimationFrame = callback => { next = callback; return 1; };
        byId('play').click();
        for (let time = 0; byId('play').textContent == 'Pause'; time += 200) {
            document.querySelectorAll('.flag.taken').forEach(flag => listed.add(flag.textContent));
            next(time);
        }
        return listed.size + document.querySelectorAll('.flag').length;
    })()"""))
    print(page.text("#left-out"))


def agrees_with_sql(page: Browser, first: str, *others: str) -> None:
    """The open page is that of the first case. Each other case has NAME.html."""
    print(f"{first}: {compare(page, first)}")
    for name in others:
        page.open(Path(f"{name}.html"))
        print(f"{name}: {compare(page, name)}")


def moment(page: Browser, cycle: str) -> None:
    """Prints what the diagram shows in a cycle."""
    page.value(f"update({{cycle: {int(cycle)}}})")
    print(page.value("""[...document.querySelectorAll('#diagram .unit.busy')]
        .map(unit => unit.children[1].textContent).join()"""))
    print(page.value("drawnWires.filter(wire => lookOfWire(wire) === 'moving')"
                     ".map(wire => wire.path).join()"))
    print(page.text("#flags"))


def names(page: Browser) -> None:
    """Prints each kernel's heading and nodes."""
    for row in range(page.value("document.querySelectorAll('#kernels tbody tr').length")):
        page.click(f"#kernels tbody tr:nth-child({row + 1}) td")
        print(page.text("#detail h2"), page.text("#detail ul"))
    assert page.value("document.scripts.length") == 2


def left_out(page: Browser) -> None:
    print(page.text("#left-out"))


def main() -> None:
    chromium, scenario, path, *arguments = sys.argv[1:]
    page = Browser(chromium)
    try:
        page.open(Path(path))
        assert not page.complaints(), page.complaints()
        globals()[scenario](page, *arguments)
        assert not page.complaints(), page.complaints()
    finally:
        page.close()


if __name__ == "__main__":
    main()
