"""What lets a caller in over HTTP."""

from datetime import datetime
from enum import StrEnum

from msgspec import Struct


class FireToken(Struct, frozen=True):
    id: str  # the routine's, in its URL
    project: str
    routine: str
    hash: str
    created_at: datetime


class Webhook(Struct, frozen=True):
    """A project's. Checking a signature takes the secret itself, so a hash would not do."""

    id: str
    project: str
    secret: str
    created_at: datetime


class LoginKind(StrEnum):
    LINK = "link"
    SESSION = "session"


class Login(Struct, frozen=True):
    hash: str
    kind: LoginKind
    expires_at: datetime
