"""Step in before the runner's calls of git."""

import os
import shlex
import shutil


def before_git(folder, monkeypatch, words, script):
    """Run a script once, before the first git call that has those words. `$git` is the real one."""
    wrapper = folder / "wrapper/git"
    wrapper.parent.mkdir()
    wrapper.write_text(f"""#!/bin/sh
git={shlex.quote(shutil.which("git"))}
case "$*" in *{shlex.quote(words)}*)
  if mkdir "$0.done" 2>/dev/null; then {script}; fi
esac
exec "$git" "$@"
""")
    wrapper.chmod(0o755)
    monkeypatch.setenv("PATH", f"{wrapper.parent}{os.pathsep}{os.environ['PATH']}")
