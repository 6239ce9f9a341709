"""Size limits follow the memory that the process may really use."""

import sys

import pytest

from selfdual import memory


@pytest.mark.parametrize(
    ("own", "file"),
    [("0::/jobs/mine", "jobs/memory.max"), ("4:memory:/docker/id", "memory/memory.limit_in_bytes")],
)
def test_a_containers_limit_counts(own, file, tmp_path, monkeypatch):
    (tmp_path / "jobs/mine").mkdir(parents=True)
    (tmp_path / "memory").mkdir()
    for name, text in {"own": own, "jobs/mine/memory.max": "max\n", file: "5000\n"}.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(memory, "OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "GROUPS", tmp_path)
    assert memory.memory_limit.__wrapped__() == 5000


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces it")
def test_a_network_beyond_ulimit_is_refused(python):
    script = (
        "import resource, sys; from selfdual.cli import main;"
        "import psutil; most = psutil.Process().memory_info().vms + 2**30;"
        "resource.setrlimit(resource.RLIMIT_AS, (most, most)); sys.exit(main())"
    )
    status, _, message = python("-c", script, "simulate", "4000-4000")
    assert status == 2 and "is too big" in message
