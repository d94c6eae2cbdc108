"""Refuse to import a project's modules from anywhere but the run's worktree.

A run has this folder on PYTHONPATH if an environment has another copy of the project. The worktree
comes first there, but Python would still find in that copy what the run has deleted.

The project's own Python runs this file, so it must work in old versions too.
"""

import importlib
import os
import sys
from typing import Any

_STALE = os.environ.get("ROUTINE_STALE_MODULES", "").split(os.pathsep)  # paths, less `.py`


class _StaleModules:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        top = name.partition(".")[0]
        places = [place for place in _STALE if place.endswith("/" + top)]
        if not places:
            return
        origin = self._origin(name, path, target)
        if any(origin.startswith((place + "/", place + ".")) for place in places):
            cause = "this run's copy of the project does not have it"
            raise ModuleNotFoundError(f"No module named {name!r} ({cause})", name=name)

    def _origin(self, name: str, path: Any, target: Any) -> str:
        """Return the file that the finders after this one would load."""
        finders = list(sys.meta_path)
        for finder in finders[finders.index(self) + 1 :]:
            spec = hasattr(finder, "find_spec") and finder.find_spec(name, path, target)
            if spec:
                return os.path.normpath(spec.origin or "")
        return ""


def _run_the_environments_own() -> None:
    """Import the `sitecustomize` that this one hides. Homebrew's Python depends on its own."""
    here = __file__.rpartition("/")[0]
    sys.path[:] = [folder for folder in sys.path if folder != here]
    this = sys.modules.pop(__name__)
    try:
        importlib.import_module(__name__)
    except ModuleNotFoundError:
        sys.modules[__name__] = this


sys.meta_path.insert(0, _StaleModules())
_run_the_environments_own()
