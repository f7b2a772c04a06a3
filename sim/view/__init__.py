"""The pygame window. `messages` is all that other processes need, and imports no pygame."""

import os

# pygame greets on stdout, where only a command's result belongs.
os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
