"""Each test gets a repository, a home folder beside it, and a scripted model that all back ends use."""

import subprocess

import pytest

from accounts import AGENTS, PATH, sign_in
from harness import Ultra, wait_until
from model import Model
from processes import started_in


@pytest.fixture
def model():
    with Model() as scripted:
        yield scripted


@pytest.fixture(params=["built-in", *AGENTS])
def backend(request):
    return request.param


@pytest.fixture
def machine(tmp_path):
    """Ultra with no back end chosen. No process that it starts may outlive the test."""
    repository, home = tmp_path / "repository", tmp_path / "user"
    repository.mkdir()
    subprocess.run(["git", "init", "--quiet", repository], check=True)
    (repository / ".gitignore").write_text("/tmp*\n/spec.json\n")
    with Ultra(repository, home) as program:
        (home / "tmp").mkdir()
        program.environment |= {"PATH": PATH, "TMPDIR": str(home / "tmp")}
        yield program
    wait_until(lambda: not started_in(home))


@pytest.fixture
def ultra(machine, model, backend):
    machine.environment |= sign_in(backend, machine.home, model.url)
    machine.set(backend=backend)
    return machine
