"""What the tests in a browser share. Screenshots go to target/app-tests/screenshots."""

from harness import WORK

MARKUP = '<img src="x" onerror="document.title = 1"><b>{{ 6 * 7 }}</b>'
SIZES = {"phone": {"width": 360, "height": 700}, "desktop": {"width": 1100, "height": 700}}


def photograph(page, name):
    for size, viewport in SIZES.items():
        page.set_viewport_size(viewport)
        page.screenshot(path=WORK / f"screenshots/{name}-{size}.png", full_page=True)
        assert page.evaluate("document.documentElement.scrollWidth") <= viewport["width"]


def say(page, message):
    page.get_by_role("textbox").fill(message)
    page.get_by_role("button", name="Send", exact=True).click()
