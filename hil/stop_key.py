"""Space in the terminal, read with no Enter and no waiting."""

import os
import select
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

if sys.platform == "win32":
    import msvcrt
else:
    import termios
    import tty


@contextmanager
def stop_key() -> Iterator[Callable[[], bool]]:
    """Yield a function that says whether Space has been pressed. With no terminal, it never is."""
    if not _has_terminal():
        yield lambda: False
    elif sys.platform == "win32":
        yield lambda: " " in [msvcrt.getwch() for _ in iter(msvcrt.kbhit, False)]
    else:
        keys = sys.stdin.fileno()
        before = termios.tcgetattr(keys)
        try:
            tty.setcbreak(keys)
            yield lambda: bool(select.select([keys], [], [], 0)[0]) and b" " in os.read(keys, 256)
        finally:
            with suppress(termios.error):
                termios.tcsetattr(keys, termios.TCSADRAIN, before)


def _has_terminal() -> bool:
    if sys.stdin is None or not sys.stdin.isatty():
        return False
    if sys.platform != "win32":
        # A background job that touched its terminal would be suspended.
        with suppress(OSError):
            return os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    return True
