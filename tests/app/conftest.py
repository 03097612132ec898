"""Each test gets apps of its own, generated and not yet started."""

import contextlib
import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import sketches
from harness import PATIENCE, App
from pages import SIZES
from peer import Peer

expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture
def peer():
    with Peer() as server:
        yield server


@pytest.fixture
def chat(tmp_path, peer):
    with App("chat", tmp_path, peer) as app:
        yield app


@pytest.fixture
def triage(tmp_path, peer):
    with App("triage", tmp_path, peer) as app:
        yield app


@pytest.fixture
def orders(tmp_path, peer):
    with App("orders", tmp_path, peer) as app:
        yield app


@pytest.fixture
def released(tmp_path, peer):
    """The triage starter of the first release, which catches its workflow's errors."""
    with App("released", tmp_path, peer) as app:
        yield app


@pytest.fixture
def sketch(tmp_path, peer):
    """Gives a function that takes the arguments of `sketches.write`."""
    with contextlib.ExitStack() as stack:

        def make(*facts, **processes):
            sketches.write(tmp_path / "sketch", *facts, **processes)
            return stack.enter_context(App("sketch", tmp_path, peer))

        yield make


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        path = os.environ.get("CHROMIUM") or shutil.which("chromium")
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser):
    """Fails its test if a script throws, the content policy blocks something, or anything but loopback is asked."""
    with browser.new_context(viewport=SIZES["desktop"], timezone_id="Asia/Kolkata") as context:
        faults = []
        context.set_default_timeout(PATIENCE * 1000)
        context.on("weberror", lambda thrown: faults.append(thrown.error))
        context.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        context.on("request", lambda asked: asked.url.startswith("http://127.0.0.1:") or faults.append(asked.url))
        yield context.new_page()
        assert faults == []
