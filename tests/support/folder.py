"""A folder of routine files, without git."""

import pytest

from routines_runner.definition.library import Library
from routines_runner.models.project import Project
from routines_runner.settings import Settings


class Folder:
    """A project without git, which is all that reading a file needs."""

    def __init__(self, root):
        self.project = Project(str(root))

    def write(self, path, content):
        file = self.project.routines / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())

    def library(self, **settings):
        return Library(self.project, Settings(**settings))

    def load(self, content):
        self.write("x.md", content)
        return self.library().require("x")

    def keys(self, frontmatter):
        return self.load(f"---\n{frontmatter}\n---\nGo.\n")

    def routine(self, frontmatter):
        return self.keys(frontmatter).valid()


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path / "plain")
