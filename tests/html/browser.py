"""Drives headless Chromium over its DevTools pipe, which needs no socket and no other package."""

import base64
import fcntl
import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--hide-scrollbars",
         "--remote-debugging-pipe"]
COMMAND_DESCRIPTOR, REPLY_DESCRIPTOR = 3, 4


class Browser:
    """One page in a browser of its own. `events` holds all that the page has reported."""

    def __init__(self, program: str) -> None:
        self.profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        command_source, command_sink = os.pipe()
        reply_source, reply_sink = os.pipe()

        def place_pipes() -> None:
            spare = [fcntl.fcntl(end, fcntl.F_DUPFD, 10) for end in (command_source, reply_sink)]
            os.dup2(spare[0], COMMAND_DESCRIPTOR)
            os.dup2(spare[1], REPLY_DESCRIPTOR)

        as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
        self.process = subprocess.Popen(
            [program, *FLAGS, *as_root, f"--user-data-dir={self.profile.name}", "about:blank"],
            preexec_fn=place_pipes, close_fds=False, stderr=subprocess.DEVNULL)
        os.close(command_source)
        os.close(reply_sink)
        self.commands = os.fdopen(command_sink, "wb")
        self.replies = reply_source
        self.unread = b""
        self.last_id = 0
        self.events: list[dict[str, Any]] = []
        self.session: dict[str, str] = {}
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self.session = self.call("Target.attachToTarget", targetId=target, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def close(self) -> None:
        self.commands.close()
        try:
            self.process.wait(timeout=20)
        except subprocess.TimeoutExpired:
            self.process.kill()
        self.profile.cleanup()

    def receive(self) -> dict[str, Any]:
        while b"\0" not in self.unread:
            more = os.read(self.replies, 1 << 20)
            if not more:
                raise RuntimeError("Chromium ended")
            self.unread += more
        text, self.unread = self.unread.split(b"\0", 1)
        message: dict[str, Any] = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method: str, **parameters: Any) -> Any:
        self.last_id += 1
        request = {"id": self.last_id, "method": method, "params": parameters, **self.session}
        self.commands.write(json.dumps(request).encode() + b"\0")
        self.commands.flush()
        while (reply := self.receive()).get("id") != self.last_id:
            pass
        if "error" in reply:
            raise RuntimeError(f"{method}: {reply['error']}")
        return reply["result"]

    def resize(self, width: int) -> None:
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=900,
                  deviceScaleFactor=1, mobile=False)

    def open(self, path: Path, theme: str = "light", width: int = 1360) -> None:
        self.resize(width)
        self.call("Emulation.setEmulatedMedia",
                  features=[{"name": "prefers-color-scheme", "value": theme}])
        self.load("Page.navigate", url=path.resolve().as_uri())

    def load(self, method: str, **parameters: Any) -> None:
        assert not self.complaints(), self.complaints()
        self.events.clear()
        self.call(method, **parameters)
        while not any(event["method"] == "Page.loadEventFired" for event in self.events):
            self.receive()

    def value(self, expression: str) -> Any:
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True,
                          awaitPromise=True)
        if "exceptionDetails" in reply:
            raise RuntimeError(f"{expression}: {reply['result'].get('description')}")
        return reply["result"].get("value")

    def text(self, selector: str) -> str:
        return str(self.value(f"document.querySelector({json.dumps(selector)}).textContent"))

    def point_at(self, selector: str, across: float) -> dict[str, float]:
        return dict(self.value(f"""(() => {{
            const node = document.querySelector({json.dumps(selector)});
            node.scrollIntoView({{block: 'center'}});
            const box = node.getBoundingClientRect();
            return {{x: box.left + {across} * box.width, y: box.top + box.height / 2}};
        }})()"""))

    def click(self, selector: str, across: float = 0.5) -> None:
        point = self.point_at(selector, across)
        for kind in ("mouseMoved", "mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **point)

    def press(self, key: str, code: int = 0) -> None:
        for kind in ("keyDown", "keyUp"):
            self.call("Input.dispatchKeyEvent", type=kind, key=key, windowsVirtualKeyCode=code)

    def complaints(self) -> list[str]:
        """Errors, console messages, dialogs, and requests for anything but the page itself."""
        noise = ("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded",
                 "Page.javascriptDialogOpening")
        urls = [event["params"]["request"]["url"] for event in self.events
                if event["method"] == "Network.requestWillBeSent"]
        return ([json.dumps(event)[:600] for event in self.events if event["method"] in noise] +
                [url for url in urls[1:] if not url.startswith("data:")])

    def screenshot(self, path: Path, selector: str = "html") -> None:
        clip = self.value(f"""(() => {{
            scrollTo(0, 0);
            const {{x, y, width, height}} =
                document.querySelector({json.dumps(selector)}).getBoundingClientRect();
            return {{x, y, width, height, scale: 1}};
        }})()""")
        shot = self.call("Page.captureScreenshot", clip=clip, captureBeyondViewport=True)
        path.write_bytes(base64.b64decode(shot["data"]))
