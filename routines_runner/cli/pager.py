"""Show a patch in colour, on the terminal or in the person's pager."""

import os
import signal
import subprocess

from routines_runner.errors import RoutinesError

_STYLES = {"+": "green", "-": "red", "@": "cyan", "d": "bold"}  # by a line's first letter
_DEFAULTS = {"LESS": "FRX", "LV": "-c"}  # as git gives them, so that colours pass


def coloured(patch: str) -> str:
    """Return the patch with the terminal's codes for its colours, and none of its own."""
    from rich.console import Console
    from rich.text import Text

    console = Console()
    with console.capture() as captured:
        for line in patch.split("\n"):
            console.print(Text(_visible(line), style=_STYLES.get(line[:1], "")), soft_wrap=True)
    return captured.get()


def page(text: str, pager: str) -> None:
    """Hand the text to a pager's shell command, and wait until the person leaves it."""
    # Ctrl-C is the pager's. An ignored signal, unlike a handled one, would be ignored there too.
    earlier = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        argv = ["/bin/sh", "-c", pager]
        done = subprocess.run(argv, input=text.encode(), env=_DEFAULTS | os.environ, check=False)
    finally:
        signal.signal(signal.SIGINT, earlier)
    if done.returncode in (126, 127):
        raise RoutinesError(f"git's pager, `{pager}`, cannot be run; set `core.pager` or GIT_PAGER")


def _visible(line: str) -> str:
    """Spell out control characters. A reviewer must see them, and the terminal must not obey."""
    return "".join(c if c.isprintable() or c == "\t" else repr(c)[1:-1] for c in line)
