"""The project's own pinned copies of the agent CLIs. No test runs any other."""

import json
import os
from pathlib import Path

from tests.support.missing import skip_without

_MODULES = Path(__file__).parents[1] / "agent_clis/node_modules"


def pinned(pattern):
    found = sorted(_MODULES.glob(pattern))
    if not found:
        skip_without(f"the pinned {Path(pattern).stem}")
    return found[0]


def offer(name, pattern, folder):
    """Put one of them on this test's PATH."""
    folder.mkdir(exist_ok=True)
    (folder / name).symlink_to(pinned(pattern))
    os.environ["PATH"] = f"{folder}:{os.environ['PATH']}"


def aim_claude_at(stub, folder):
    offer("claude", "@anthropic-ai/claude-code-*/claude", folder)
    os.environ.update(
        ANTHROPIC_BASE_URL=stub.url,
        ANTHROPIC_API_KEY="sk-ant-dummy",
        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1",
        DISABLE_TELEMETRY="1",
    )


def sent_to_the_model(stub):
    """The last request for a message, as text."""
    return json.dumps([r for r in stub.requests if "/messages" in r["path"]][-1]["body"])
