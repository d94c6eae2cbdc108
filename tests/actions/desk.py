"""A routine that answers what a test tells it to, and a command that records what it is sent."""

from routines_runner.system.secrets import set_secret

PASSWORD = "pw-5d41402abc4b2a76"


def block(text="Hello.", name="mail", key="k1", **attributes):
    if name == "mail":
        attributes.setdefault("to", "ann@example.com")
    given = "".join(f' {each}="{value}"' for each, value in attributes.items() if value)
    return f'<routine-action name="{name}" key="{key}"{given}>\n{text}\n</routine-action>\n'


class Desk:
    def __init__(self, repo, folder):
        self.repo = repo
        self._answer = folder / "answer"
        self._sent = folder / "sent"
        self.says = f"cat {self._answer}"
        self.records = f'echo "$ROUTINE_ARG_TO: $(cat)" >> {self._sent}'

    def mail(self, **fields):
        return {"mail": {"run": self.records, "args": {"to": r"\S+@\S+"}, **fields}}

    def write(self, actions=None, **keys):
        self.repo.routine(
            "job", **{"command": self.says, "actions": actions or self.mail(), **keys}
        )

    def will_say(self, *parts):
        self._answer.write_text("".join(parts))

    def ask(self, *parts):
        self.will_say(*(parts or [block()]))
        return self.repo.trigger("job")

    def set_password(self):
        set_secret("SMTP_PASSWORD", PASSWORD)

    def entries(self):
        return [entry for entry in self.repo.json("inbox") if entry["kind"] == "action"]

    def entry(self):
        [entry] = self.entries()
        return entry

    def decide(self, verb, *options, code=0):
        return self.repo.routines(verb, self.entry()["id"], *options, code=code)

    def sent(self):
        return self._sent.read_text().splitlines() if self._sent.exists() else []
