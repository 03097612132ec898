"""Each test gets apps of its own, generated and not yet started."""

import pytest

from harness import App
from peer import Peer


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
