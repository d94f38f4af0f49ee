"""Headless Chromium, driven over its DevTools pipe. It can resolve no host name."""

import base64
import json
import subprocess
from contextlib import contextmanager

# Chromium wants its commands on descriptor 3, and answers on 4.
_COMMAND = """exec chromium --headless --no-sandbox --disable-gpu --disable-dev-shm-usage \
--disable-background-networking --no-proxy-server --host-resolver-rules='MAP * ~NOTFOUND' \
--hide-scrollbars --remote-debugging-pipe --user-data-dir="$0" 3<&0 4>&1 </dev/null >/dev/null"""


class Browser:
    def __init__(self, process):
        self._process = process
        self._unread = b""
        self._sent = 0
        self._session = {}
        self.events = []
        tab = self._call("Target.createTarget", url="about:blank")
        self._session = self._call("Target.attachToTarget", **tab, flatten=True)
        for domain in ("Page", "Network", "Log", "Runtime"):
            self._call(f"{domain}.enable")

    def _receive(self):
        while b"\0" not in self._unread:
            chunk = self._process.stdout.read1(1 << 20)
            assert chunk, "Chromium has gone"
            self._unread += chunk
        text, _, self._unread = self._unread.partition(b"\0")
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def _call(self, method, **params):
        self._sent += 1
        request = {"id": self._sent, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        self._process.stdin.flush()
        while (message := self._receive()).get("id") != self._sent:
            pass
        assert "error" not in message, message
        return message["result"]

    def seen(self, method):
        return [event["params"] for event in self.events if event["method"] == method]

    def open(self, path, width=1280, scheme="light"):
        size = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        self._call("Emulation.setDeviceMetricsOverride", **size)
        colours = {"name": "prefers-color-scheme", "value": scheme}
        self._call("Emulation.setEmulatedMedia", features=[colours])
        self.events.clear()
        self._call("Page.navigate", url=path.resolve().as_uri())
        while not self.seen("Page.loadEventFired"):
            self._receive()

    def evaluate(self, script):
        answer = self._call("Runtime.evaluate", expression=script, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def texts(self, selector):
        found = f"document.querySelectorAll({json.dumps(selector)})"
        return self.evaluate(f"[...{found}].map(node => node.textContent.trim())")

    def screenshot(self, height=None):
        """A PNG of the page's top, or of all of it."""
        page = self._call("Page.getLayoutMetrics")["cssContentSize"]
        clip = {**page, "height": height or page["height"], "scale": 1}
        picture = self._call("Page.captureScreenshot", clip=clip, captureBeyondViewport=True)
        return base64.b64decode(picture["data"])


@contextmanager
def chromium(profile):
    with subprocess.Popen(
        ["sh", "-c", _COMMAND, profile],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as process:
        try:
            yield Browser(process)
        finally:
            process.terminate()
