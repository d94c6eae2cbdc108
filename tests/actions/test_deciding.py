"""A request is an inbox entry, and its key is done once."""

import os
from datetime import timedelta

import pytest

from routines_runner.models.actions import ActionRequest
from routines_runner.models.errands import Block
from routines_runner.operations.projects import open_project
from routines_runner.scheduling.retention import trim_history
from tests.actions.desk import block
from tests.support.world import let_time_pass

TELLS = '; echo "$ROUTINE_ACTION_KEYS"'


def test_nothing_is_done_until_a_person_accepts(desk):
    desk.write()
    desk.ask()
    assert desk.sent() == []
    desk.decide("accept")
    assert (desk.sent(), desk.repo.json("inbox")) == (["ann@example.com: Hello."], [])


def test_an_entry_shows_all_that_will_be_done(desk):
    desk.write({"mail": {"run": "./send", "args": {"to": ".+"}}})
    desk.ask(block(title="Greetings"))
    shown = desk.decide("show").out
    for part in ("run `./send`", "title: Greetings", "to: ann@example.com", "Hello."):
        assert part in shown


def test_each_request_is_decided_by_itself(desk):
    desk.write()
    desk.ask(block("One."), block("Two.", key="k2"))
    desk.repo.routines("accept", desk.entries()[1]["id"])
    assert (desk.sent(), desk.entry()["text"]) == (["ann@example.com: Two."], "One.")


def test_approve_does_no_action(desk):
    desk.write()
    desk.repo.routines("approve", desk.ask()["id"], code=2)
    assert desk.sent() == []


def test_a_repeated_accept_says_that_it_is_done(desk):
    desk.write()
    desk.ask()
    id = desk.entry()["id"]
    desk.repo.routines("accept", id)
    assert "is done already" in desk.repo.routines("accept", id, code=2).err
    assert len(desk.sent()) == 1


def test_accept_edit_sends_the_owners_text(desk):
    desk.write()
    desk.ask()
    os.environ["EDITOR"] = "perl -pi -e s/Hello/Goodbye/"
    desk.decide("accept", "--edit")
    assert desk.sent() == ["ann@example.com: Goodbye."]


def test_accept_edit_does_the_same_for_a_draft(repo, listener):
    repo.routine("job", command="echo Hello.", notify="team", send="review")
    os.environ["EDITOR"] = "perl -pi -e s/Hello/Goodbye/"
    repo.routines("accept", f"{repo.trigger('job')['id']}-d", "--edit")
    assert [message["message"] for message in listener.at("/team")] == ["Goodbye."]


def test_three_runs_with_one_finding_make_one_entry(desk):
    desk.write()
    first = desk.ask()
    desk.ask()
    desk.ask()
    assert [entry["id"] for entry in desk.repo.json("inbox")] == [f"{first['id']}-1"]


def test_an_old_id_does_not_accept_a_changed_request(desk):
    desk.write()
    desk.ask()
    old = desk.entry()["id"]
    desk.ask(block("Changed."))
    assert "changed by a later run" in desk.repo.routines("accept", old, code=2).err
    assert (desk.sent(), desk.entry()["text"]) == ([], "Changed.")


def test_only_a_new_key_alerts(world):
    world.arm(actions={"issue": {}})
    for title in ("Wrong totals", "Totals are wrong"):
        world.run_once(requests=(Block(ActionRequest("issue", "totals", title), ""),))
    assert world.alerts() == ["job asks for 1 action"]


def test_a_key_is_done_once_however_it_is_worded(desk):
    desk.write(desk.mail(send="auto"))
    desk.ask()
    desk.ask(block("Hello again.", title="Other words"))
    assert (desk.sent(), desk.entries()) == (["ann@example.com: Hello."], [])


def test_a_declined_key_stays_away_after_its_history_has_gone(desk):
    desk.write()
    desk.ask()
    desk.decide("reject")
    ctx = open_project(desk.repo.root)
    trim_history(ctx.store, ctx.settings, let_time_pass(days=1000) + timedelta(seconds=1))
    assert desk.repo.history("job") == []
    desk.ask()
    assert desk.entries() == []


def test_a_later_run_is_told_the_keys(desk):
    desk.write(command=desk.says + TELLS)
    desk.ask(block(key="a"), block(key="b"), block(key="c"))
    done, declined, _ = desk.entries()
    desk.repo.routines("accept", done["id"])
    desk.repo.routines("reject", declined["id"])
    told = desk.repo.json("show", desk.ask("")["id"])["answer"].splitlines()
    assert told == [
        *("open: mail c", "    to: ann@example.com", "    Hello."),
        *("declined: mail b: Hello.", "done: mail a: Hello."),
    ]


def test_open_requests_are_told_whole_until_there_is_no_room(desk):
    desk.write(desk.mail(max=10), command=desk.says + TELLS)
    desk.ask(*(block(f"{'word ' * 700}end-{n}", key=f"k{n}", title="Long") for n in range(10)))
    told = desk.repo.json("show", desk.ask("")["id"])["answer"]
    assert "end-9" in told and "end-2" in told
    assert told.endswith("open: mail k0: Long")


def test_a_run_is_told_only_the_keys_of_what_was_asked_about_other_items(desk, tmp_path):
    asks = f"{desk.says} | sed s/ITEM/$ROUTINE_ITEM/{TELLS} > {tmp_path}/told"
    desk.write(desk.mail(), for_each="cat items", command=asks)
    desk.will_say(block(key="a-ITEM", title="Private"), block(key="b-ITEM"))
    desk.repo.write("items", "1")
    desk.repo.trigger("job")
    desk.repo.routines("accept", desk.entries()[0]["id"])
    desk.repo.write("items", "2")
    desk.repo.trigger("job")
    assert (tmp_path / "told").read_text() == "open: mail b-1\ndone: mail a-1\n"


def test_silence_withdraws_nothing(desk):
    desk.write()
    desk.ask()
    desk.ask("Nothing new.")
    assert len(desk.entries()) == 1


def test_a_run_withdraws_a_request_and_says_why(desk):
    desk.write()
    desk.ask()
    desk.ask(block("It was fixed.", to=None, withdraw="true"))
    assert [e["text"] for e in desk.repo.json("inbox")] == ["Withdraws mail k1: It was fixed."]


def test_a_reply_has_a_request_revised(desk):
    desk.write(command=f'{desk.says} | sed "s/Hello./${{ROUTINE_REPLY:-Hello.}}/"')
    desk.ask()
    desk.decide("reply", "Be brief")
    assert desk.entry()["text"] == "About your request `mail k1`: Be brief"


def test_one_items_request_does_not_replace_anothers(desk):
    desk.write(for_each="seq 2", command=f'{desk.says} | sed "s/Hello./Item $ROUTINE_ITEM/"')
    desk.will_say(block())
    desk.repo.routines("trigger", "job")
    assert desk.entry()["text"] == "Item 1"
    assert "the item 1 has that key" in str(desk.repo.json("inbox"))


def test_stats_counts_a_persons_verdicts(desk):
    desk.write()
    desk.ask(block(key="a"), block(key="b"), block(key="c"))
    for verb, entry in zip(("accept", "reject", "reject"), desk.entries(), strict=True):
        desk.repo.routines(verb, entry["id"])
    [row] = desk.repo.json("stats")
    assert (row["accepted"], row["rejected"]) == (1, 2)


def test_stats_counts_verdicts_for_the_version_that_asked(desk):
    desk.write()
    desk.ask(block(key="a"))
    desk.decide("accept")
    desk.write(timeout="5m")
    desk.ask(block(key="b"))
    desk.decide("reject")
    rows = desk.repo.json("stats", "job", "--by-version")
    assert [(row["accepted"], row["rejected"]) for row in rows] == [(1, 0), (0, 1)]


@pytest.fixture
def edited_and_failed(desk):
    says = f'{desk.says} | sed "s/Hello./${{ROUTINE_REPLY:-Hello.}}/"'
    desk.write(desk.mail(run="false"), command=says)
    desk.ask()
    os.environ["EDITOR"] = "perl -pi -e s/Hello/Goodbye/"
    desk.decide("accept", "--edit", code=1)


@pytest.mark.parametrize("text", ["Hello.", "Hi there."])
def test_a_later_run_does_not_replace_the_owners_text(edited_and_failed, desk, text):
    desk.ask(block(text))
    assert desk.entry()["text"] == "Goodbye."


def test_a_reply_revises_even_the_owners_text(edited_and_failed, desk):
    desk.decide("reply", "Be brief")
    assert desk.entry()["text"].endswith("Be brief")


@pytest.mark.parametrize(
    ("value", "texts"), [("True", []), ("False", ["Again."]), ("no", ["Hello."])]
)
def test_only_true_withdraws_a_request(desk, value, texts):
    desk.write()
    desk.ask()
    desk.ask(block("Again.", withdraw=value))
    assert [entry["text"] for entry in desk.entries()] == texts


def test_a_command_is_told_why_a_key_was_declined(desk):
    desk.write(command=f'echo "$ROUTINE_ACTION_REASONS"; {desk.says}')
    desk.ask()
    desk.decide("reject", "--reason", "Not a bug")
    assert desk.ask()["summary"] == "mail k1: Not a bug"
