import pytest

from tests.support.fleet import Fleet


@pytest.fixture
def fleet(repo, tmp_path, request):
    """With its server running. A test may give the heartbeat timeout as the parameter."""
    with Fleet(repo, tmp_path, getattr(request, "param", 60)) as fleet:
        fleet.server.start()
        yield fleet
