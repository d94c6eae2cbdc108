"""A proposal's page, and what its buttons do."""

import html
import re

import pytest

from routines_runner.web.site import proposal_url, routine_url
from tests.web.serving import forms, queue_reply, words

pytestmark = pytest.mark.usefixtures("no_daemon")


@pytest.fixture
def propose(world):
    def propose(command, **keys):
        """Returns the page's address."""
        world.repo.routine("job", command=command, worktree=True, **keys)
        world.repo.trigger("job")
        return proposal_url(world.store.proposals.all()[0])

    return propose


def keys_of(page):
    """The key of each file, by its path."""
    return {path: key for key, path in re.findall(r'id="file-(\w+)" data-path="(.*?)"', page.text)}


def test_it_has_the_evidence_and_then_every_turn_in_order(repo, user, propose):
    command = 'echo x >> a; echo "Did ${ROUTINE_REPLY:-the first}"'
    url = propose(command, verify="test -f a")
    repo.routines("reply", "job", "the second")
    shown = words(user.get(url)).partition("Evidence")[2]
    expected = ["test -f a passed on exactly", "Did the first", "You", "Did the second", "1 file"]
    assert re.search(".*".join(expected), shown)


def test_its_routines_page_leads_to_it(world, user, propose):
    url = propose("echo a > a")
    assert f'"{url}">Review the proposal' in user.get(routine_url(world.project.id, "job")).text


def test_code_and_names_stay_text(repo, user, propose):
    repo.commit({"attack": '"<img src=x>"\n'})
    page = user.get(propose("cp attack '<img src=y>.py'; cat attack")).text
    assert "<img src=x" not in page
    assert "<img src=y" not in page
    assert '<span class="string">&lt;img src=x&gt;</span>' in page


def test_the_lines_of_a_folded_file_are_at_the_address_that_it_gives(user, propose):
    page = user.get(propose("seq 700001 706000 > uv.lock; echo last > z")).text
    assert ("700002" in page, "last</td>" in page) == (False, True)
    [source] = re.findall('data-source="(.*?)"', page)
    fetched = words(user.get(html.unescape(source)))
    assert "700001" in fetched
    assert fetched.endswith("700999 Show 5,001 more lines")


def test_only_the_ticked_files_are_accepted(repo, user, propose):
    url = propose("git mv README.md ABOUT.md; echo a > a; echo b > b")
    page = user.get(url)
    [(address, fields)] = forms(page, "Accept")
    ticks = {key: path != "b" for path, key in keys_of(page).items()}
    assert "no file is ticked" in user.post(address, fields | {"files": {"k": False}}).error
    assert user.post(address, fields | {"files": ticks}).json["go"] == url
    assert repo.git("diff", "--name-status", "HEAD^").split("\n") == [
        "R100\tREADME.md\tABOUT.md",
        "A\ta",
    ]
    assert list(keys_of(user.get(url))) == ["b"]


@pytest.mark.linux("a name that is not UTF-8")
def test_a_file_whose_name_is_not_utf_8_can_be_ticked(repo, user, propose):
    url = propose(r"""echo a > "$(printf 'caf\351')"; echo b > b""")
    page = user.get(url)
    [(address, fields)] = forms(page, "Accept")
    ticks = {key: path != "b" for path, key in keys_of(page).items()}
    user.post(address, fields | {"files": ticks})
    assert repo.git("diff", "--name-only", "HEAD^") == r'"caf\351"'


def test_keeping_guidance_names_no_command(user, propose):
    done = user.post(f"{propose('touch a')}/reply", {"text": "Be brief.", "keep": True})
    assert done.json["message"] == "Every later run of job is told this."


def test_comments_reach_the_run_as_one_reply_with_their_places_and_code(repo, user, propose):
    url = propose('echo "$ROUTINE_REPLY" > told')
    comments = [
        {"file": "b.py", "first": 4, "last": 4, "removed": True, "quote": "-x", "text": "Keep it."},
        {"file": "a.md", "first": 2, "last": 3, "quote": " ```\n+y", "text": "Why?"},
    ]
    user.post(f"{url}/reply", {"text": "Nearly.", "comments": comments})
    repo.ended("job", 2)
    assert repo.git("show", "routines/job:told") == (
        "Nearly.\n\n"
        "On a.md, lines 2 to 3:\n````diff\n ```\n+y\n````\nWhy?\n\n"
        "On b.py, removed line 4:\n```diff\n-x\n```\nKeep it."
    )


def test_while_a_reply_is_under_way_the_pages_say_so_and_take_no_verdict(world, user, propose):
    url = propose("echo x >> a")
    [accept], [reject] = (forms(user.get(url), label) for label in ("Accept", "Reject"))
    queue_reply(world, world.runs()[0], "Shorter.")
    for page in (user.get(url), user.get("/inbox")):
        assert "A reply is queued" in words(page)
        assert re.search("<fieldset [^>]*disabled", page.text)
    assert "a reply to it is queued" in user.post(*accept).error
    assert user.post(*reject).error == "a reply to it is queued"
    user.post(*forms(user.get(url), "Cancel it")[0])
    assert "Merged" in user.post(*accept).json["message"]


def test_one_run_is_dropped_and_the_other_stays(repo, user, propose):
    url = propose('touch "by-$ROUTINE_RUN_ID"')
    assert not forms(user.get(url), "Drop them")
    second = repo.trigger("job")
    first, _ = forms(user.get(url), "Drop them")
    user.post(*first)
    assert list(keys_of(user.get(url))) == [f"by-{second['id']}"]


def test_an_update_of_the_page_has_its_version_but_not_its_diff(repo, user, propose):
    update = user.get(propose("echo a > a"), X_Has_Diff="1")
    assert f'data-kept="{repo.git("rev-parse", "routines/job")}"' in update.text
    assert keys_of(update) == {}


def test_after_a_verdict_its_page_says_what_became_of_it(world, user, propose):
    url = propose("echo x >> a; echo Added a line")
    user.post(*forms(user.get(url), "Accept")[0])
    assert re.search("It was accepted .* merged into main .* Added a line", words(user.get(url)))

    world.repo.trigger("job")
    url = proposal_url(world.store.proposals.pending(world.project.id)[0])
    [(address, fields)] = forms(user.get(url), "Reject")
    user.post(address, fields | {"reason": "Too long."})
    assert re.search("It was rejected .* Too long", words(user.get(url)))
