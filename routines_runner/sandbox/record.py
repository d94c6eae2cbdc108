"""Note what a sandbox has set up, so that any process can clear it away, even after a crash."""

import tempfile
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from routines_runner.models.plan import RunPlan
from routines_runner.sandbox import checkout, home
from routines_runner.system import paths, trash
from routines_runner.system.files import remove_tree, write_atomically

_FILE = "record.json"


class Record(Struct, frozen=True):
    temporary: str
    lent: home.Lent
    # These are for a run with no worktree.
    settings_before: dict[str, checkout.Place] | None
    placeholder: str | None


def home_of(plan: RunPlan) -> Path:
    return _folder_of(plan) / "home"


def begin(plan: RunPlan, lent: home.Lent) -> Record:
    """Make the temporary folder and, in a checkout, the placeholder for `.git`."""
    root = plan.project.root
    settings_before = None
    placeholder = None
    if not plan.routine.worktree:
        settings_before = checkout.settings_in(root)
        if checkout.lacks_repository(root):
            placeholder = str(root / ".git")
    temporary = Path(tempfile.mkdtemp(prefix="routines-", dir="/tmp")).resolve()
    record = Record(str(temporary), lent, settings_before, placeholder)
    encoded = msgspec.json.encode(record)
    write_atomically(_folder_of(plan) / _FILE, encoded, mode=0o600, durable=True)
    if record.placeholder:
        Path(record.placeholder).mkdir(exist_ok=True)
    return record


def take_down(plan: RunPlan) -> str | None:
    """Clear up once no process is left, and return a warning if there is one. Safe to repeat."""
    folder = _folder_of(plan)
    warnings = []
    try:
        if record := _read(folder):
            if record.settings_before is not None:
                warnings = checkout.set_aside(
                    plan.project.root, record.settings_before, folder.name
                )
            home.copy_back(home_of(plan), record.lent)
            remove_tree(Path(record.temporary))
            (folder / _FILE).unlink()
            _remove_placeholder(record, others=folder.parent)
        trash.discard(home.cache_in(home_of(plan)))
        remove_tree(folder)
    except OSError as error:  # the run's work must still be saved
        return f"the sandbox could not be cleared up ({error})"
    return "; ".join(warnings) or None


def _remove_placeholder(record: Record, others: Path) -> None:
    """Remove the empty `.git`, unless another run still needs it."""
    if record.placeholder is None:
        return
    for folder in others.iterdir():
        other = _read(folder)
        if other and other.placeholder == record.placeholder:
            return
    with suppress(OSError):
        Path(record.placeholder).rmdir()


def _folder_of(plan: RunPlan) -> Path:
    return paths.state_folder("sandboxes").resolve() / f"{plan.run.id}-{plan.run.attempts}"


def _read(folder: Path) -> Record | None:
    with suppress(FileNotFoundError):
        return msgspec.json.decode((folder / _FILE).read_bytes(), type=Record)
    return None
