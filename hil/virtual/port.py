"""A virtual rig inside the host's own process: no thread, no socket, and the same bytes."""

import time

from hil.virtual.rig import VirtualRig


class VirtualPort:
    """A `Port`. It runs in lockstep, where time passes only while the host waits, until paced."""

    name = "virtual"

    def __init__(self, rig: VirtualRig) -> None:
        self.rig = rig
        self._epoch: float | None = None

    def pace(self, paced: bool) -> None:
        """Tie the rig's clock to the wall's, so that a slow host is late, or untie it."""
        self._epoch = time.perf_counter() - self.rig.now_us / 1e6 if paced else None

    def now(self) -> float:
        return self.rig.now_us / 1e6 if self._epoch is None else time.perf_counter() - self._epoch

    def read(self, timeout: float) -> bytes:
        deadline = self.now() + timeout
        self._catch_up()
        while not (data := self.rig.read()) and self.now() < deadline:
            due_us = self.rig.due_us
            if self._epoch is not None:
                time.sleep(max(due_us / 1e6 - self.now(), 0.0))
            self.rig.advance(due_us)
            self._catch_up()
        return data

    def write(self, data: bytes) -> None:
        self._catch_up()
        self.rig.write(data)

    def close(self) -> None:
        """Let what was last written arrive."""
        self.rig.advance(self.rig.now_us + self.rig.to_board.delay_us + 1_000)

    def _catch_up(self) -> None:
        if self._epoch is not None:
            self.rig.advance(round(self.now() * 1e6))
