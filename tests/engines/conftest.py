import os

import pytest


@pytest.fixture(autouse=True)
def _own_temporary_folder(home, tmp_path):
    (tmp_path / "tmp").mkdir()
    os.environ["TMPDIR"] = str(tmp_path / "tmp")
