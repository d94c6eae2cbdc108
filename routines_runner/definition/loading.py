"""Read one routine from a source, with the files that it extends."""

import re
from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from routines_runner.definition.document import parse_document
from routines_runner.definition.keys import KEYS, FileKeys, Needs, read_keys
from routines_runner.definition.problems import Level, Place, Problem
from routines_runner.definition.sources import SIZE_LIMIT, Source, folded, name_of
from routines_runner.definition.validation import build_routine, implied_by
from routines_runner.errors import UsageError, did_you_mean
from routines_runner.models.project import PROJECT_BASE
from routines_runner.models.routine import Routine
from routines_runner.settings import Settings

_BASE_PROMPT = re.compile(r"\{\{\s*base_prompt\s*\}\}")
_LONGEST_LINEAGE = 10

Reader = Callable[[Source, str], FileKeys]


class Definition(Struct, frozen=True):
    """What came of reading a routine's file. There is no routine if a problem is an error."""

    name: str
    file: str
    origin: str
    routine: Routine | None
    problems: list[Problem]
    places: dict[str, Place] = {}
    held: str | None = None  # why it cannot be told which copy of the file counts

    def place(self, key: str = "") -> Place:
        return self.places.get(key) or Place(self.file)

    @property
    def errors(self) -> list[Problem]:
        return [problem for problem in self.problems if problem.level is Level.ERROR]

    def valid(self) -> Routine:
        if self.routine is None:
            raise UsageError("\n".join(map(str, self.problems)))
        return self.routine


def read_file(source: Source, path: str) -> FileKeys:
    """Read one file's own keys, without what it inherits."""
    file = source.shown(path)
    line = 1
    try:
        data = source.read(path)
        if len(data) > SIZE_LIMIT:
            fault = "the file is over 1 MB; keep the bulk in another file and name it in the prompt"
        elif b"\0" in data:
            line += data.count(b"\n", 0, data.index(b"\0"))
            fault = "the file holds a NUL byte, as UTF-16 does; save it as UTF-8 text"
        else:
            return read_keys(parse_document(data.decode("utf-8-sig"), file))
    except OSError as error:
        fault = f"the file cannot be read: {error.strerror}"
    except UnicodeDecodeError as error:
        line += error.object.count(b"\n", 0, error.start)
        fault = "the file is not UTF-8 text; save it as UTF-8"
    return FileKeys(problems=[Place(file, line).error(fault)])


def load(
    source: Source, name: str, settings: Settings, read: Reader = read_file
) -> Definition | None:
    """Read the routine of that name, or return None if the source has no such file."""
    paths = source.routine_files(name)
    if not paths:
        return None
    name = name_of(paths[0])
    file = source.shown(paths[0])
    if len(paths) > 1:
        message = f"{source.shown(paths[1])} has the same name, '{name}'; rename one of them"
        return Definition(name, file, source.origin, None, [Place(file).error(message)])
    written = _with_bases(source, [paths[0]], read)
    routine, problems = build_routine(name, file, written, settings)
    if routine and source.personal:
        routine = replace(routine, personal=True)
        if routine.follow:
            key = "shared" if routine.shared else "follow"
            message = "a personal routine is on no remote; move its file into the project"
            problems.append(written.places[key].error(message))
            routine = None
    problems.sort(key=lambda problem: (problem.file != file, problem.line))
    return Definition(name, file, source.origin, routine, problems, written.places)


def value_without(source: Source, name: str, key: str, settings: Settings) -> object:
    """Return what a key would get from bases, other keys or config.toml, if the file lacked it."""
    path = source.routine_files(name)[0]
    own = read_file(source, path)
    if key in own.values:
        del own.values[key], own.places[key]

    def read(source: Source, wanted: str) -> FileKeys:
        return own if wanted == path else read_file(source, wanted)

    values = _with_bases(source, [path], read).values
    return (implied_by(values, settings) | values).get(key)


def _with_bases(source: Source, lineage: list[str], read: Reader) -> FileKeys:
    """Read the last file of `lineage`, in which each extends the next, with what it inherits."""
    own = read(source, lineage[-1])
    if "extends" not in own.values:
        return own
    try:
        base = _find_base(source, own.values["extends"], lineage)
    except ValueError as error:
        return replace(own, problems=[*own.problems, own.places["extends"].error(str(error))])
    return _inherit(_with_bases(source, [*lineage, base], read), own)


def _find_base(source: Source, extends: str, lineage: list[str]) -> str:
    """Return the path of the file that `extends` names, with or without its underscore."""
    wanted = name_of(extends.removeprefix("./").removesuffix(".md") + ".md")
    found = [*source.files.get(folded(wanted), ()), *source.files.get(folded(f"_{wanted}"), ())]
    if not found:
        hint = did_you_mean(wanted, source.files) or "; name a file in the routines folder"
        if wanted == PROJECT_BASE:
            hint = "; `routines init` writes it, and you then commit it"
        raise ValueError(f"there is no '{wanted}' to extend{hint}")
    others = [path for path in found if path != lineage[-1]]  # x.md may extend _x.md
    base = others[0] if others else found[0]
    if base in lineage:
        cycle = " → ".join(map(name_of, [*lineage, base]))
        raise ValueError(f"`extends` goes round: {cycle}; break it")
    if len(lineage) > _LONGEST_LINEAGE:
        raise ValueError(f"`extends` goes through over {_LONGEST_LINEAGE} files; shorten the chain")
    return base


def _inherit(base: FileKeys, own: FileKeys) -> FileKeys:
    # A key that is written with no value takes the base's away.
    values = {key: value for key, value in base.values.items() if key not in own.places}
    if "command" in own.values:  # which has no agent for those keys to be about
        values = {key: values[key] for key in values if KEYS[key].needs is not Needs.ENGINE_SUPPORT}
    for key, value in own.values.items():
        if isinstance(value, dict):
            value = base.values.get(key, {}) | value
        values[key] = value
    if own.values.get("sandbox") and base.values.get("sandbox"):
        values["sandbox"] = own.values["sandbox"].over(base.values["sandbox"])
    body = _BASE_PROMPT.sub(lambda _: base.body.strip(), own.body, count=1)
    if not body.strip():
        body = base.body
    return FileKeys(values, base.places | own.places, body, base.problems + own.problems)
