import json

from routines_runner.system import paths
from routines_runner.system.redactor import Redactor
from routines_runner.system.secrets import set_secret
from tests.support.repo import log_of
from tests.support.secrets import TOKEN


def test_the_long_values_of_a_json_secret_are_hidden_when_printed_unescaped():
    secret = r'{"type":"service_account","keys":[{"pem":"BEGIN-TEST\nbWFkZS11cC1rZXk\nEND-TEST"}]}'
    shown = Redactor([secret])(secret.replace(r"\n", "\n"))
    assert "bWFkZS" not in shown and "service_account" in shown


def test_a_run_gets_its_real_item_while_the_secret_in_it_stays_hidden(repo):
    set_secret("REGISTRY_USER", "northwind")
    repo.write("inbox/northwind-1.md", "Read ")
    command = 'cat "$ROUTINE_ITEM" && ls "$ROUTINE_ITEM_ID"'
    repo.routine("job", command=command, for_each="ls inbox/*.md")
    run = repo.trigger("job")
    assert (run["status"], run["summary"]) == ("succeeded", "Read inbox/[redacted]-1.md")
    assert "northwind" not in log_of(run)
    assert repo.trigger("job")["reason"] == "gate"


def test_a_secret_that_is_streamed_in_pieces_is_hidden_in_the_raw_stream(repo, program):
    set_secret("TOKEN", TOKEN)
    pieces = (
        {"type": "message", "role": "assistant", "content": piece, "delta": True}
        for piece in (f"It is {TOKEN[:12]}", TOKEN[12:])
    )
    program("gemini", "\n".join(f"echo '{json.dumps(piece)}'" for piece in pieces))
    repo.routine("job", "Work.", engine="gemini")
    run = repo.trigger("job")
    assert json.loads(paths.stream_file(run["id"]).read_text())["content"] == "It is [redacted]"
