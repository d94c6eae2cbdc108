"""Keep a sandbox's copy of a login in step with its owner's file.

A refresh token works once. So whichever side renews it voids the other's, which needs the new
one at once.
"""

import os
import stat
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from routines_runner.errors import RoutinesError
from routines_runner.sandbox.tokens import LoginFile, Place, Tokens, is_a_servers
from routines_runner.system import clock, paths
from routines_runner.system.files import write_atomically
from routines_runner.system.locks import locked

_LARGEST = 1_000_000
_LOCK_SECONDS = 10
_RENEWED_AT = "last_refresh"  # Codex notes that beside its tokens


class LoginCopy:
    """The login at `name` in a sandbox's home folder, which was copied from `owners`.

    `renews_by_leave` says that the engine's renewals wait for `allow_renewal`.
    """

    def __init__(self, home: Path, name: str, owners: Path, *, renews_by_leave: bool) -> None:
        self._home = home
        self._name = Path(name)
        self._owners = owners
        self._renews_by_leave = renews_by_leave
        # The run cannot reach these.
        self._agreed = home.with_name("login.json")  # what both had last
        self._leave = home.with_name("may-renew")

    def begin(self) -> None:
        """Note what was copied in."""
        with suppress(FileNotFoundError):
            write_atomically(self._agreed, self._read_inside(), mode=0o600, durable=True)

    def allow_renewal(self) -> None:
        """Expect renewals until the step ends, since one connection can carry several."""
        write_atomically(self._leave, b"", mode=0o600, durable=True)

    def finish_step(self) -> None:
        """Expect no more renewals, once the last has been handed on."""
        self.share()
        with suppress(OSError):
            if self._is_in_step():
                self._leave.unlink()

    def share(self) -> None:
        """Hand each renewal to the side that lacks it. Safe to repeat, also while the run goes on.

        A file that cannot be read or written now is left for the next time.
        """
        with suppress(OSError, RoutinesError):
            if self._is_in_step():
                return
            with locked(paths.state_folder("logins") / "sharing.lock", _LOCK_SECONDS):
                self._exchange()

    def is_lost(self) -> bool:
        """Return whether the run has removed the file, or all the tokens that were in it."""
        lent = b""
        left = b""
        with suppress(OSError):
            lent = self._agreed.read_bytes()
            left = self._read_inside()
        return bool(LoginFile(lent).tokens) and not LoginFile(left).tokens

    def _is_in_step(self) -> bool:
        agreed = LoginFile(self._agreed.read_bytes()).pairs
        sides = (self._read_inside(), self._owners.read_bytes())
        return all(LoginFile(side).pairs == agreed for side in sides)

    def _exchange(self) -> None:
        agreed = LoginFile(self._agreed.read_bytes())
        inside = LoginFile(self._read_inside())
        outside = LoginFile(self._owners.read_bytes())
        goes_out = False
        goes_in = False
        for place in agreed.tokens.keys() & inside.tokens.keys() & outside.tokens.keys():
            before = agreed.tokens[place]
            runs = inside.tokens[place]
            owners = outside.tokens[place]
            if runs.pair == owners.pair:
                continue
            # Any other tokens outside are newer, or from a new login.
            is_voided = owners.pair == before.pair or owners.is_emptied
            if is_voided and runs.is_renewal_of(before) and self._could_renew(place, before):
                owners.take_renewal(runs)
                goes_out = True
            elif not owners.is_emptied:
                runs.become(owners)
                goes_in = True
        if goes_out:
            if _RENEWED_AT in outside.document:
                outside.document[_RENEWED_AT] = clock.iso(clock.now())
            write_atomically(self._owners.resolve(), outside.encoded(), mode=0o600, durable=True)
        if goes_in:
            self._write_inside(inside.encoded())
        self._note_agreement(agreed, inside, outside)

    def _could_renew(self, place: Place, tokens: Tokens) -> bool:
        """Return whether the run can have renewed them, and not just have overwritten the file.

        A project's tests may do that. Tokens that are due can have gone to a host in `network`.
        """
        if not self._renews_by_leave or is_a_servers(place):
            return True
        return tokens.is_due or self._leave.exists()

    def _note_agreement(self, agreed: LoginFile, inside: LoginFile, outside: LoginFile) -> None:
        """Record the tokens that both sides now have."""
        before = agreed.encoded()
        for place in agreed.tokens.keys() & inside.tokens.keys() & outside.tokens.keys():
            owners = outside.tokens[place]
            if owners.pair == inside.tokens[place].pair and not owners.is_emptied:
                agreed.tokens[place].become(owners)
        if agreed.encoded() != before:
            write_atomically(self._agreed, agreed.encoded(), mode=0o600, durable=True)

    def _read_inside(self) -> bytes:
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
        with self._folder_inside() as folder:
            descriptor = os.open(self._name.name, flags, dir_fd=folder)
        try:
            is_plain = stat.S_ISREG(os.fstat(descriptor).st_mode)
            return os.read(descriptor, _LARGEST) if is_plain else b""
        finally:
            os.close(descriptor)

    def _write_inside(self, content: bytes) -> None:
        temporary = f".{uuid.uuid4().hex}.tmp"
        with self._folder_inside() as folder:
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
            with os.fdopen(os.open(temporary, flags, 0o600, dir_fd=folder), "wb") as file:
                file.write(content)
            os.replace(temporary, self._name.name, src_dir_fd=folder, dst_dir_fd=folder)

    @contextmanager
    def _folder_inside(self) -> Iterator[int]:
        """Open the copy's folder through no link, which the run could make at any moment."""
        flags = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
        with ExitStack() as stack:
            folder = os.open(self._home, flags)
            stack.callback(os.close, folder)
            for part in self._name.parent.parts:
                folder = os.open(part, flags, dir_fd=folder)
                stack.callback(os.close, folder)
            yield folder
