"""Each test gets a folder of its own, and providers that end with it."""

from contextlib import ExitStack

import pytest

from harness import Ultra
from scripted.provider import Provider


@pytest.fixture
def ultra(tmp_path):
    with Ultra(tmp_path) as program:
        yield program


@pytest.fixture
def serve(ultra):
    """Starts a provider, and gives Ultra its key, its endpoint and its model."""
    with ExitStack() as providers:

        def start(*arguments, **options):
            provider = providers.enter_context(Provider(*arguments, **options))
            ultra.environment |= provider.environment | {"ULTRA_MODEL": provider.model}
            return provider

        yield start
