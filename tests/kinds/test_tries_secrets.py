"""What is kept of a run for a replay has no secret in it."""

from routines_runner.operations.projects import open_project
from routines_runner.system import paths
from routines_runner.system.secrets import set_secret


def stored(repo):
    database = open_project(repo.root).store.database
    tables = ("runs", "situations", "plans", "items")
    rows = [tuple(row) for table in tables for row in database.rows(f"SELECT * FROM {table}")]
    return str([rows, *(file.read_text() for file in paths.state_folder("texts").iterdir())])


def test_an_item_a_payload_and_an_input_are_stored_without_it_and_given_again_whole(repo, home):
    set_secret("KEY", "hunter22"), set_secret("OTHER", "never-given")
    given = "$ROUTINE_ITEM $ROUTINE_ITEM_ID $ROUTINE_INPUT_URL $ROUTINE_PAYLOAD"
    keys = {"for_each": "echo i-$KEY", "inputs": {"url": ""}, "secrets": ["KEY"]}
    repo.routine("job", command=f'echo "{given}" >> ~/given', **keys)
    payload = f"[secret OTHER] {'long ' * 100}hunter22"
    run = repo.trigger("job", "--input", "url=u:hunter22@host", "--text", payload)
    [item] = repo.json("items", "job")

    repo.routines("try", "job", "--last", 1)
    repo.routines("reply", run["id"], "Again")
    repo.routines("try", "job", "--item", item["id"])
    repo.routines("items", "job", "--redo", item["id"])

    whole, item_alone = f"i-hunter22 i-hunter22 u:hunter22@host {payload}", "i-hunter22 i-hunter22"
    lines = [line.strip() for line in (home / "given").read_text().splitlines()]
    assert lines == [whole] * 3 + [item_alone] * 2
    assert "hunter22" not in stored(repo) and "u:[redacted]" in stored(repo)
