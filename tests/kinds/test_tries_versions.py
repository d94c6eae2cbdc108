def test_runs_are_grouped_by_their_definition_with_the_commit_that_made_it(repo):
    def base(command, message):
        return repo.commit(
            {".claude/routines/_base.md": f"---\ncommand: {command}\n---\n"}, message
        )

    base("echo 1 > a", "Add a base")
    repo.routine("job", extends="base", worktree=True)
    first = repo.git("rev-parse", "HEAD")
    repo.trigger("job"), repo.routines("reject", "job")
    second = base("test ! -e a && echo 2 > a", "Say two")
    repo.trigger("job"), repo.routines("accept", "job")
    base('"test ! -e a && echo 2 > a"', "Quote it, which changes nothing")
    repo.trigger("job")
    repo.write(".claude/routines/_base.md", "---\ncommand: 'true'\n---\n")
    repo.routines("try", "job")
    table = repo.routines("stats", "job", "--by-version").out
    assert f"\t2\t50%\t1\t0\t{second[:7]} Say two\n" in table
    assert "None of these runs is known to have followed the file as it is now." in table

    repo.trigger("job")
    fields = ("commit", "runs", "success_rate", "accepted", "rejected", "current")
    assert [[row[f] for f in fields] for row in repo.json("stats", "job", "--by-version")] == [
        [first, 1, 1, 0, 1, False],
        [second, 2, 0.5, 1, 0, False],
        [None, 1, 1, 0, 0, True],
    ]
    assert "is for one routine" in repo.routines("stats", "--by-version", code=2).err
