"""One adapter for each agent CLI, and one for plain commands."""

from routines_runner.engines.base import Engine
from routines_runner.engines.claude import Claude
from routines_runner.engines.codex import Codex
from routines_runner.engines.command import Command
from routines_runner.engines.gemini import Gemini
from routines_runner.engines.opencode import Opencode

ENGINES: dict[str, Engine] = {
    engine.name: engine for engine in (Claude(), Codex(), Gemini(), Opencode(), Command())
}
