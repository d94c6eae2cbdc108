"""From `init` to a first run on a Mac with a subscription, by the messages alone."""

import re
import shlex
import subprocess

import pytest

from tests.support import agent_clis

pytestmark = pytest.mark.slow


@pytest.fixture
def mac(home, subscription, program, sandbox):
    """The real Claude Code, which finds its stored login only from the real home."""
    subscription.log_in("claude", home).unlink()
    program(
        "claude",
        f"""[ "$1" = setup-token ] && exec echo {subscription.access_token}
        [ "$HOME" = {home} ] && export CLAUDE_CODE_OAUTH_TOKEN={subscription.access_token}
        exec {agent_clis.pinned("@anthropic-ai/claude-code-*/claude")} "$@"
        """,
    )


def commands_in(text):
    return [shlex.split(command) for command in re.findall(r"`([^`]+)`", " ".join(text.split()))]


def is_sandboxed(repo):
    return "sandbox: true" in (repo.root / ".claude/routines/_project.md").read_text()


def test_the_messages_of_init_lead_to_a_run_in_the_sandbox(repo, mac):
    said = repo.routines("init")
    assert not is_sandboxed(repo)

    get_token, store_token, init_again = commands_in(said.err)[:3]
    token = subprocess.run(get_token, capture_output=True, text=True, check=True).stdout
    repo.spawn(*store_token[1:], stdin=subprocess.PIPE).communicate(token)
    repo.routines(*init_again[1:])
    assert is_sandboxed(repo)

    repo.git("add", "-A")
    repo.git("commit", "-qm", "Add routines")
    run = repo.trigger(re.search(r"([\w-]+)\.md: a first routine", said.out)[1])
    assert run["status"] == "succeeded", run["summary"]
