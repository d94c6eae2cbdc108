import json

from routines_runner.system import paths
from routines_runner.system.secrets import set_secret

# The stub answers in one piece, so this stands in for Gemini CLI.
PIECES = [
    {"type": "init", "session_id": "s", "model": "gemini-2.5-flash"},
    {"type": "message", "role": "assistant", "content": "It is sw0rdfish-", "delta": True},
    {"type": "message", "role": "assistant", "content": "0123456789", "delta": True},
]


def test_a_secret_that_gemini_streams_in_pieces_is_hidden_in_the_raw_stream(repo, program):
    set_secret("TOKEN", "sw0rdfish-0123456789", in_keychain=False)
    program("gemini", "\n".join(f"echo '{json.dumps(piece)}'" for piece in PIECES))
    repo.routine("job", "Tell me.", engine="gemini", secrets=["TOKEN"])
    stream = paths.stream_file(repo.trigger("job")["id"]).read_text()
    assert "It is " in stream
    assert "sw0rdfish" not in stream
