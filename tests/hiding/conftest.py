from tests.proposals.conftest import forge, job, remote
from tests.team.conftest import team

__all__ = ["forge", "job", "remote", "team"]
