import json
import subprocess
import sys
from typing import NamedTuple

import pytest

from selfdual.cli import main
from selfdual.engines.choice import ENGINES
from selfdual.wiring.constructions import PLAIN


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="Fail if any test was skipped.")


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--no-skips") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(params=ENGINES)
def engine(request):
    return request.param


@pytest.fixture(params=PLAIN)
def construction(request):
    return request.param


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """Runs a command in this process: `cli("compare", "chain", "--json").json`."""

    def run(*arguments):
        capsys.readouterr()
        return Outcome(main([str(each) for each in arguments]), *capsys.readouterr())

    return run


@pytest.fixture
def python():
    """Runs Python in a process of its own: `python("-m", "selfdual", "--help")`."""

    def run(*arguments, **options):
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
        return Outcome(done.returncode, done.stdout, done.stderr)

    return run
