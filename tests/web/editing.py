"""The editor's page, as its scripts talk to the server."""

import html
import re

from routines_runner.web.site import routine_url


def plain(markup):
    return " ".join(html.unescape(re.sub(r"</?(code|b)>", "", markup)).split())


class Editor:
    def __init__(self, user, world, name="job"):
        page = user.get(f"{routine_url(world.project.id, name)}/edit").text
        text = html.unescape(re.search(r'(?s)<textarea id="file".*?>\n(.*?)</textarea>', page)[1])
        version, file = re.search(r'data-version="(\w+)" data-file="(.*?)"', page).groups()
        self.draft = {"name": name, "text": text, "base": text, "version": version, "file": file}
        self._user, self._url = user, f"/projects/{world.project.id}"

    def type(self, **rows):
        self.draft["changes"] = rows
        return self

    def post(self, route, **more):
        return self._user.post(f"{self._url}/{route}", self.draft | more)

    def preview(self):
        return self.post("preview").json

    def press_save(self):
        """Returns the dialog, which is empty if the file was saved without one."""
        return plain(self.post("save", agreed="").json["dialog"] or "")

    def agree(self, dialog, apply=False):
        doubts = re.search(r'data-doubts="(\w+)"', dialog)[1]
        return self.post("save", agreed=doubts, apply=apply).json

    def merge(self, winner="mine"):
        theirs = self.post("compare").json["theirs"]
        merged = self.post("merge", seen=theirs["version"], winner=winner).json["merged"]
        self.draft |= {"text": merged["text"], "version": theirs["version"], "changes": {}}
        return merged["text"]
