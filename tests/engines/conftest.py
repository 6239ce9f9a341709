import zlib

import pytest

from selfdual.engines.compiled import choosing, machine, processor

SPARE = 1024


@pytest.fixture(autouse=True)
def every_kind_of_code(request, monkeypatch):
    """Small jobs get hurried code for this processor. Here they take turns at the other kinds."""
    turn = zlib.crc32(request.node.name.encode())
    if turn % 4 == 0:
        monkeypatch.setattr(choosing, "FAST_CODE", 0)
    if turn % 3 == 0:  # without AVX-512 if it is here, and otherwise with its long vectors
        host = processor.host()
        other = ("haswell", "+avx2", False) if host.is_wide else (host.name, host.features, True)
        monkeypatch.setattr(processor, "host", lambda: processor.Processor(*other))


@pytest.fixture(autouse=True)
def nothing_is_written_past_the_end(monkeypatch):
    """The code checks no bounds."""
    aligned, guards = machine.aligned, []

    def guarded(size, dtype):
        memory = aligned(size + SPARE, dtype)
        memory[-SPARE:] = 77
        guards.append(memory[-SPARE:])
        return memory[:-SPARE]

    monkeypatch.setattr(machine, "aligned", guarded)
    yield
    assert all((guard == 77).all() for guard in guards)
