"""The system's Chromium, driven by Playwright, with no network."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support import needs


@contextmanager
def chromium():
    """Gives a function that opens a file. It fails if the page has an error or loads anything."""
    needs.tools("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))

        def open_page(path, width=1280, scheme="light"):
            size = {"width": width, "height": 900}
            page = browser.new_page(viewport=size, color_scheme=scheme, offline=True)
            page.set_default_timeout(120_000)
            asked, complaints = [], []
            page.on("request", lambda request: asked.append(request.url))
            page.on("pageerror", lambda error: complaints.append(error))
            page.on("console", lambda message: complaints.append(message.text))
            page.goto(path.resolve().as_uri())
            assert (asked, complaints) == ([page.url], [])
            return page

        yield open_page
        browser.close()
