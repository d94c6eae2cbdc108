"""One pull request, to which several machines deliver."""

import pytest

from tests.support.github import GitHub, gh_script


@pytest.mark.slow
def test_each_member_of_a_team_keeps_the_others_answers_and_a_persons_words(team, program):
    command = "n=$(ls | grep -c night); touch night$n; echo Because of $n.; echo Add $n"
    with GitHub(team.remote) as github:
        program("gh", gh_script("debian", github, team.remote.root))
        ann, bob = team.of_two(command=command, worktree=True, deliver="pr")
        for first, second in ((ann, bob), (bob, ann), (ann, bob)):
            team.advance(hours=1)
            assert first.turn() == "succeeded"
            second.turn()
            github.pulls[0]["body"] += "\nSeen."
    assert github.pulls[0]["title"] == "Add 0; Add 1; Add 2"
    words = ("Because of 0.", "Because of 1.", "Because of 2.", "Seen.")
    assert [github.pulls[0]["body"].count(each) for each in words] == [1, 1, 1, 3]
