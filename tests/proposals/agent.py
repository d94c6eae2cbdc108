"""A stand-in for Claude Code on the routine `job`."""

import json


def result(**fields):
    return f"echo '{json.dumps({'type': 'result', 'num_turns': 1, **fields})}'"


def says(status):
    return result(is_error=False, result=f"Routine-Summary: Did it\nRoutine-Status: {status}")


class Agent:
    """Runs a script and then ends as it is told."""

    def __init__(self, repo, home, program):
        self.repo, self.home, self.program = repo, home, program
        self.define()

    def define(self, **keys):
        self.repo.routine("job", "Work.", worktree=True, max_turns=5, **keys)

    def will(self, script, ending=None):
        ending = (ending or says("ok")).replace("echo", "printf '%s\\n'")
        self.program("claude", f"cat > ~/prompt\n{script}\n{ending}")

    def run(self, script, ending=None, status="succeeded"):
        self.will(script, ending)
        run = self.repo.trigger("job")
        assert run["status"] == status, run["summary"]
        return run

    def reply(self, script, *options, to="job", status="succeeded"):
        self.will(script)
        run = self.repo.json("reply", to, "Go on.", *options, code=None)
        assert run["status"] == status, run["summary"]
        return run

    @property
    def prompt(self):
        return (self.home / "prompt").read_text()
