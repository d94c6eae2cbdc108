"""The other three pinned CLIs, each aimed at the model stub and at nothing else."""

import json
import os

import pytest

from tests.support import agent_clis

_CODEX_CONFIG = """
model_provider = "stub"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false  # or it fetches their index

[model_providers.stub]
name = "stub"
base_url = "{url}/v1"
env_key = "CODEX_API_KEY"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
"""


def _save(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(content if isinstance(content, str) else json.dumps(content))


@pytest.fixture
def codex(stub, home, tmp_path):
    agent_clis.offer("codex", "@openai/codex/bin/codex.js", tmp_path / "agents")
    _save(home / ".codex/config.toml", _CODEX_CONFIG.format(url=stub.url))
    os.environ["CODEX_API_KEY"] = "sk-dummy"
    return stub


@pytest.fixture
def gemini(stub, home, tmp_path):
    agent_clis.offer("gemini", "@google/gemini-cli/bundle/gemini.js", tmp_path / "agents")
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdateNotification": False, "maxAttempts": 1},
        "model": {"name": "gemini-2.5-flash"},  # the stub cannot play its routing model
    }
    _save(home / ".gemini/settings.json", settings)
    os.environ.update(GEMINI_API_KEY="dummy-key", GOOGLE_GEMINI_BASE_URL=stub.url)
    os.environ["GEMINI_CLI_NO_RELAUNCH"] = "true"  # which halves the time that it takes to start
    return stub


@pytest.fixture
def opencode(stub, home, tmp_path):
    agent_clis.offer("opencode", "opencode-*/bin/opencode", tmp_path / "agents")
    models = {"unpriced": {}, "priced": {"cost": {"input": 1, "output": 10}}}
    provider = {"options": {"baseURL": f"{stub.url}/v1"}, "models": models}
    config = {"provider": {"anthropic": provider}, "model": "anthropic/unpriced"}
    _save(home / ".config/opencode/opencode.json", config | {"enabled_providers": ["anthropic"]})
    _save(home / ".npmrc", "offline=true\n")  # or it installs its plugin library
    os.environ["ANTHROPIC_API_KEY"] = "sk-ant-dummy"
    for fetching in ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD"):
        os.environ[f"OPENCODE_DISABLE_{fetching}"] = "1"
    return stub
