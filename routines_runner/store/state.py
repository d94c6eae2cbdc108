"""The state file as one object, with an attribute for each table."""

from typing import Any

from routines_runner.store import credentials, resealing
from routines_runner.store.activity import Activity
from routines_runner.store.closed_keys import ClosedKeys
from routines_runner.store.conversion import Conversion
from routines_runner.store.database import Database
from routines_runner.store.debts import Debts
from routines_runner.store.feedback import FeedbackRecords
from routines_runner.store.holds import Holds
from routines_runner.store.items import Items
from routines_runner.store.key_values import KeyValues
from routines_runner.store.messages import Messages
from routines_runner.store.past_runs import PastRuns
from routines_runner.store.plans import Plans
from routines_runner.store.projects import Projects
from routines_runner.store.proposals import FollowUpRecords, Proposals
from routines_runner.store.runs import Runs
from routines_runner.store.situations import Situations
from routines_runner.store.spending import Spending
from routines_runner.store.switches import Switches
from routines_runner.store.table import Table
from routines_runner.system import keychain, paths


class Store:
    """The user's state file, table by table."""

    def __init__(self, conversion: Conversion = Conversion.WHEN_SAFE) -> None:
        database = Database(paths.state_folder() / "state.db", conversion=conversion)
        self.database = database
        self.transaction = database.transaction
        self.projects = Projects(database)
        self.switches = Switches(database)
        self.runs = Runs(database)
        self.past = PastRuns(database)
        self.activity = Activity(database)
        self.plans = Plans(database)
        self.situations = Situations(database)
        self.spending = Spending(database)
        self.holds = Holds(database)
        self.messages = Messages(database)
        self.closed_keys = ClosedKeys(database)
        self.proposals = Proposals(database)
        self.debts = Debts(database)
        self.follow_ups = FollowUpRecords(database)
        self.feedback = FeedbackRecords(database)
        self.items = Items(database)
        self.key_values = KeyValues(database)
        self.tokens = credentials.Tokens(database)
        self.webhooks = credentials.Webhooks(database)
        self.logins = credentials.Logins(database)
        if conversion is not Conversion.NEVER:  # or an older daemon would meet rows it cannot read
            self.seal_new_secrets()

    def seal_new_secrets(self) -> None:
        """Seal new secrets in the rows that were stored before those were set."""
        resealing.reseal_if_secrets_changed(self.database, self._tables())

    def seal_what_was_missed(self) -> None:
        """Seal what a process stored that could not read the keychain."""
        if keychain.names() and resealing.reseal(self.database, self._tables()):
            self.database.drop_old_pages()

    def _tables(self) -> list[Table[Any]]:
        by_name = {part.name: part for part in vars(self).values() if isinstance(part, Table)}
        return list(by_name.values())

    def needs_daemon(self) -> bool:
        return self.switches.any_enabled() or self.runs.any_unattended()
