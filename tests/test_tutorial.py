"""The tutorial's and the README's commands, run in a terminal, print what those pages show."""

import os
import re
import shlex
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support import model_stub
from tests.support.manual import examples, tokens
from tests.support.repo import ROUTINES

# What the model does on reading each phrase, of which the last one found counts.
SCRIPTS = {
    "Add tests for one part": (
        """write free.test.js require("assert").equal(require("./shop").postage(50), 0)""",
        "bash npm test",
        "say Test that postage is free from 50",
    ),
    "Fix the spelling mistakes": (
        "write shop.md We ship every color. You will receive it soon.",
        "say Fixed two words: color, receive.",
    ),
    "We write British English.": (
        "write shop.md We ship every colour. You will receive it soon.",
        "say Put colour back, and kept the other fix.",
    ),
    "Use British spelling.": ("say No mistakes found.",),
    "Review the last day's commits": ("say cart.py:41 rounds each line before it adds them.",),
}
_DIFFERS_EACH_TIME = re.compile(
    r"(\w{3} )?\d{4}-\d\d-\d\d \d\d:\d\d"  # a time
    r"|just now|\w+ ago|\b(\d+m )?[\d.]+[ms]\b"  # a length of time
    r"|\b[0-9a-f]{7,10}\b|\$0\.\d+"  # an id, a cost
)


@dataclass
class Step:
    command: str
    output: str


def session(block):
    return [Step(*step.split("\n", 1)) for step in re.split(r"(?m)^\$ ", block)[1:]]


def steps(page):
    """Its commands in order. A routine that it shows is saved at that point."""
    names = {text: name for name, text in examples(page).items()}
    for token in tokens(page):
        if token.info == "console":
            yield from session(token.content)
        elif token.info == "markdown":
            file = f".claude/routines/{names[token.content]}.md"
            yield Step("mkdir -p .claude/routines", "")
            yield Step(f"printf %s {shlex.quote(token.content)} > {file}", "")


def in_a_terminal(commands, folder):
    """What each command printed, in one shell that stops at the first failure."""
    script = "".join(f"{command} || exit; printf '\\0'\n" for command in commands)
    screen, terminal = os.openpty()
    streams = {"stdin": subprocess.DEVNULL, "stdout": terminal, "stderr": terminal}
    with subprocess.Popen(["sh", "-c", script], cwd=folder, **streams) as shell:
        os.close(terminal)
        printed = b""
        with os.fdopen(screen, "rb", 0) as reader, suppress(OSError):  # Linux ends it with EIO
            while block := reader.read(4096):
                printed += block
    *outputs, failure = printed.decode().split("\0")
    assert shell.returncode == 0, failure
    return outputs


def lines(text):
    steady = _DIFFERS_EACH_TIME.sub("X", text)
    return [" ".join(line.split()) + "\n" for line in steady.splitlines() if line.strip()]


def shows(step, output):
    pattern = ("(.*\n)+" if line == "...\n" else re.escape(line) for line in lines(step.output))
    return re.fullmatch("".join(pattern), "".join(lines(output)))


def with_script(text):
    scripts = [script for phrase, script in SCRIPTS.items() if phrase in text]
    return "".join(f"@stub {turn}\n" for turn in scripts[-1]) if scripts else text


@pytest.fixture
def follow(claude, home, monkeypatch):
    """Types a page's commands in a folder, and checks what each prints."""
    next_turn = model_stub.next_turn
    monkeypatch.setattr(
        model_stub, "next_turn", lambda texts: next_turn([t and with_script(t) for t in texts])
    )
    Path(home, ".gitconfig").write_text("[user]\nname = Reader\nemail = reader@example.com\n")
    Path(home, ".npmrc").write_text("offline=true\n")
    os.environ.update(TERM="dumb", COLUMNS="100", PAGER="cat")
    program = f'routines() {{ {shlex.join(ROUTINES)} "$@"; }}'

    def follow(page, folder):
        typed = list(steps(page))
        _, *outputs = in_a_terminal([program, *(step.command for step in typed)], folder)
        for step, output in zip(typed, outputs, strict=True):
            assert shows(step, output), f"$ {step.command}\n{output}"

    return follow


def test_the_tutorial_goes_as_shown(follow, sandbox, home):
    follow("docs/tutorial.md", home)


def test_the_readmes_session_goes_as_shown(follow, repo):
    follow("README.md", repo.root)
