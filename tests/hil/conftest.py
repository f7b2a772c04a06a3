import sys
from functools import cache

import pytest

from hil.protocol import BAUD
from hil.virtual.core import Core
from hil.virtual.outlets import SocketOutlet, TerminalOutlet
from tests.hil import emulator
from tests.hil.bench import Bench


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    """Calibrations and recordings with fresh names stay within each test."""
    monkeypatch.setenv("QRIG_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def new_uno(tmp_path_factory):
    harness = emulator.build_harness(tmp_path_factory.mktemp("harness"))

    @cache
    def elf(end_switches):
        return emulator.build_sketch(tmp_path_factory.mktemp("sketch"), end_switches)

    return lambda end_switches=True: emulator.Uno(harness, elf(end_switches))


@pytest.fixture(params=["virtual", "uno"])
def new_bench(request):
    """Makes a rig with the firmware's Python twin as its board, or with the Uno binary."""

    def build(end_switches=True, **quirks):
        board = Core
        if request.param == "uno":
            board = request.getfixturevalue("new_uno")(end_switches).boot
        return Bench(board, end_switches=end_switches, **quirks)

    return build


@pytest.fixture
def outlet(tmp_path):
    """A pseudo-terminal where there are any, or else a socket."""
    if sys.platform == "linux":
        return TerminalOutlet(tmp_path / "rig-port", BAUD, force=False)
    return SocketOutlet("socket://127.0.0.1:0")
