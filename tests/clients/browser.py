"""Headless Chromium, driven through the DevTools protocol on a pipe."""

import base64
import json
import shutil
import subprocess
from contextlib import contextmanager

OPTIONS = ["--headless", "--disable-gpu", "--no-sandbox", "--disable-background-networking"]
# Chromium reads commands from descriptor 3, and answers on 4. The limit ends one that hangs.
START = 'exec timeout 300 chromium --remote-debugging-pipe "$@" 3<&0 4>&1 < /dev/null >&2'


class Page:
    def __init__(self, process):
        self.process, self.unread, self.events, self.session = process, b"", [], {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in "Log", "Network", "Page":
            self.call(f"{domain}.enable")

    def receive(self):
        while b"\0" not in self.unread:
            more = self.process.stdout.read1()
            assert more, "Chromium has ended"
            self.unread += more
        message, _, self.unread = self.unread.partition(b"\0")
        return json.loads(message)

    def call(self, method, **params):
        request = {"id": 1, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        self.process.stdin.flush()
        while "id" not in (message := self.receive()):
            self.events.append(message)
        assert "result" in message, message
        return message["result"]

    def seen(self, method):
        return [event["params"] for event in self.events if event["method"] == method]

    def open(self, path, scheme="light", width=1040):
        self.call("Emulation.setScrollbarsHidden", hidden=True)
        screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **screen)
        preference = {"name": "prefers-color-scheme", "value": scheme}
        self.call("Emulation.setEmulatedMedia", features=[preference])
        self.events.clear()
        navigation = self.call("Page.navigate", url=path.as_uri())
        assert "errorText" not in navigation, navigation
        while not self.seen("Page.loadEventFired"):
            self.events.append(self.receive())

    def evaluate(self, expression):
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def each(self, selector, expression):
        """The expression's value for each element that matches, which it knows as `it`."""
        elements = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.evaluate(f"{elements}.map(it => {expression})")

    def requests(self):
        return [it["request"]["url"] for it in self.seen("Network.requestWillBeSent")]

    def complaints(self):
        """Such as of a load or a script that the page's own policy stopped."""
        return [it["entry"]["text"] for it in self.seen("Log.entryAdded")]

    def screenshot(self):
        whole = {**self.call("Page.getLayoutMetrics")["cssContentSize"], "scale": 1}
        image = self.call("Page.captureScreenshot", clip=whole, captureBeyondViewport=True)
        return base64.b64decode(image["data"])


@contextmanager
def chromium(sandbox):
    assert shutil.which("chromium", path=sandbox.env["PATH"]), "Install chromium."
    command = ["sh", "-c", START, "sh", *OPTIONS, f"--user-data-dir={sandbox.folder / 'profile'}"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=sandbox.env, **pipes) as process:
        try:
            yield Page(process)
        finally:
            process.terminate()
