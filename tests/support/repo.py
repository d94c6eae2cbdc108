"""A real git repository, and the `routines` command in it."""

import io
import json
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

from tests.support.waiting import eventually

ROUTINES = [sys.executable, "-P", "-m", "routines_runner"]
_PERSON = ["-c", "user.name=Tester", "-c", "user.email=tester@example.com"]
_OPEN = ("queued", "waiting", "running")


@dataclass
class Output:
    code: int
    out: str
    err: str


@dataclass
class Repo:
    root: Path

    @classmethod
    def create(cls, root):
        root.mkdir(parents=True)
        repo = cls(root.resolve())
        repo.git("init", "-q", "-b", "main")
        repo.commit({"README.md": "A project.\n"})
        return repo

    def git(self, *arguments):
        argv = ["git", "-C", self.root, *_PERSON, *arguments]
        done = subprocess.run(argv, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr + done.stdout
        return done.stdout.strip()

    def write(self, name, content):
        file = self.root / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return file

    def commit(self, files, message="Change some files"):
        for name, content in files.items():
            self.write(name, content)
        self.git("add", "--", *files)
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")

    def routine(self, name, body="", /, **keys):
        """Write a routine's file and commit it."""
        lines = [f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in keys.items()]
        self.commit({f".claude/routines/{name}.md": "\n".join(["---", *lines, "---", body, ""])})

    def routines(self, *arguments, code=0):
        """Run the command line in this process, which is quick. `code=None` takes any exit."""
        from routines_runner.cli.main import run

        out, err = io.StringIO(), io.StringIO()
        with redirect_stdout(out), redirect_stderr(err):
            status = run(["-C", str(self.root), *map(str, arguments)])
        output = Output(status, out.getvalue(), err.getvalue())
        assert code in (None, status), output
        return output

    def spawn(self, *arguments, **options):
        """Start the command line as a process of its own."""
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([*ROUTINES, *arguments], cwd=self.root, **pipes | options)

    def json(self, *arguments, code=0):
        output = self.routines(*arguments, "--json", code=code)
        assert output.out, output.err
        return json.loads(output.out)

    def trigger(self, name, *arguments):
        """The run, however it ended."""
        return self.json("trigger", name, *arguments, code=None)

    def history(self, *name):
        """Oldest first."""
        return self.json("history", *name, "--limit", 100_000)[::-1]

    def ended(self, name, count=1):
        """Wait until that many of the routine's runs have ended, and return them."""

        def enough():
            runs = [run for run in self.history(name) if run["status"] not in _OPEN]
            return runs if len(runs) >= count else None

        return eventually(enough)

    def running(self, name):
        """Wait for a run of the routine to be running, and return it."""
        return eventually(lambda: [r for r in self.history(name) if r["status"] == "running"])[0]


def warnings_of(run):
    return "\n".join(run["warnings"])


def log_of(run):
    return Path(run["log"]).read_text()
