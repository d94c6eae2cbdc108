"""The schema, as the steps that build it. A released step never changes: add another.

Times are seconds since the epoch. A column declared as `JSON TEXT` holds a nested model.
"""

_FIRST = """
CREATE TABLE projects (
    id TEXT PRIMARY KEY, path TEXT NOT NULL, token TEXT NOT NULL, git_dir TEXT,
    revision INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE switches (
    project TEXT NOT NULL REFERENCES projects ON DELETE CASCADE, routine TEXT NOT NULL,
    enabled INTEGER NOT NULL, reason TEXT, enabled_at REAL NOT NULL, next_due REAL,
    strikes INTEGER NOT NULL, armed JSON TEXT NOT NULL, declared JSON TEXT NOT NULL,
    allowed JSON TEXT NOT NULL, search_path TEXT NOT NULL, loop JSON TEXT,
    PRIMARY KEY (project, routine)
);
CREATE INDEX switches_due ON switches (next_due) WHERE enabled;
CREATE INDEX switches_listening ON switches (project) WHERE enabled
    AND (json_extract(armed, '$.watch') NOTNULL OR json_extract(armed, '$.on_commit') NOTNULL);
CREATE INDEX switches_following ON switches (project) WHERE enabled
    AND json_extract(armed, '$.after') NOTNULL;
CREATE TABLE runs (
    seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE,
    project TEXT NOT NULL REFERENCES projects ON DELETE CASCADE, routine TEXT NOT NULL,
    trigger TEXT NOT NULL, occurrence TEXT NOT NULL,
    status TEXT NOT NULL, reason TEXT, summary TEXT NOT NULL,
    due_at REAL NOT NULL, due_count INTEGER NOT NULL, not_before REAL NOT NULL,
    started_at REAL, finished_at REAL, attempts INTEGER NOT NULL, retries_used INTEGER NOT NULL,
    engine TEXT NOT NULL, concurrency INTEGER NOT NULL, runs_on TEXT, worker TEXT, caller TEXT,
    cancelling INTEGER NOT NULL, unread INTEGER NOT NULL,
    exit_code INTEGER, cost_usd REAL, tokens INTEGER, turns INTEGER NOT NULL,
    model TEXT, session_id TEXT, base_commit TEXT, "commit" TEXT, log TEXT,
    request JSON TEXT NOT NULL, diagnostics TEXT, answer TEXT NOT NULL,
    UNIQUE (project, routine, trigger, occurrence)
);
CREATE INDEX runs_of_project ON runs (project);
CREATE INDEX runs_of_routine ON runs (project, routine);
CREATE INDEX runs_by_status ON runs (project, routine, status);
CREATE INDEX runs_logged ON runs (project, routine) WHERE log NOTNULL;
CREATE INDEX runs_unread ON runs (project) WHERE unread;
CREATE INDEX runs_by_due ON runs (project, routine, due_at);
CREATE INDEX runs_by_end ON runs (finished_at);
CREATE INDEX runs_running ON runs (seq) WHERE status = 'running';
CREATE INDEX runs_queued ON runs (caller ISNULL, not_before) WHERE status = 'queued';
CREATE INDEX runs_of_caller ON runs (caller) WHERE caller NOTNULL;
CREATE TABLE plans (
    run TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE, plan BLOB NOT NULL
);
CREATE TABLE spending (
    project TEXT NOT NULL, routine TEXT NOT NULL, at REAL NOT NULL, cost_usd REAL NOT NULL
);
CREATE INDEX spending_by_time ON spending (at);
CREATE TABLE holds (
    engine TEXT PRIMARY KEY, reason TEXT NOT NULL, message TEXT NOT NULL,
    since REAL NOT NULL, until REAL NOT NULL
);
CREATE TABLE messages (
    incident TEXT NOT NULL, channel TEXT NOT NULL, kind TEXT NOT NULL,
    run TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    title TEXT NOT NULL, body TEXT NOT NULL, created_at REAL NOT NULL,
    state TEXT NOT NULL, error TEXT,
    PRIMARY KEY (incident, channel)
);
CREATE INDEX messages_by_state ON messages (state);
CREATE INDEX messages_of_run ON messages (run);
CREATE TABLE proposals (
    id TEXT PRIMARY KEY, project TEXT NOT NULL REFERENCES projects ON DELETE CASCADE,
    routine TEXT NOT NULL, item TEXT NOT NULL, branch TEXT NOT NULL, base TEXT NOT NULL,
    commits JSON TEXT NOT NULL, superseded INTEGER NOT NULL,
    run TEXT NOT NULL, summary TEXT NOT NULL, updated_at REAL NOT NULL,
    state TEXT NOT NULL, reason TEXT, edited INTEGER NOT NULL, pushed TEXT, pull_request TEXT
);
CREATE INDEX proposals_of_routine ON proposals (project, routine, item);
CREATE UNIQUE INDEX proposals_pending ON proposals (project, branch) WHERE state = 'pending';
CREATE TABLE items (
    project TEXT NOT NULL REFERENCES projects ON DELETE CASCADE, routine TEXT NOT NULL,
    item TEXT NOT NULL, state TEXT NOT NULL, failures INTEGER NOT NULL,
    PRIMARY KEY (project, routine, item)
);
CREATE TABLE marks (
    project TEXT NOT NULL, routine TEXT NOT NULL, name TEXT NOT NULL, value BLOB NOT NULL,
    PRIMARY KEY (project, routine, name)
);
CREATE TABLE tokens (
    id TEXT PRIMARY KEY, project TEXT NOT NULL REFERENCES projects ON DELETE CASCADE,
    routine TEXT NOT NULL, hash TEXT NOT NULL, created_at REAL NOT NULL
);
CREATE TABLE webhooks (
    id TEXT PRIMARY KEY, project TEXT NOT NULL REFERENCES projects ON DELETE CASCADE,
    secret TEXT NOT NULL, created_at REAL NOT NULL
);
CREATE TABLE logins (hash TEXT PRIMARY KEY, kind TEXT NOT NULL, expires_at REAL NOT NULL);
""" + "".join(
    # The revision tells the daemon when a project's registry is out of date.
    f"""
CREATE TRIGGER {table}_{event.lower()} AFTER {event} ON {table}
BEGIN UPDATE projects SET revision = revision + 1 WHERE id = NEW.project; END;
"""
    for table in ("runs", "switches")
    for event in ("INSERT", "UPDATE")
)

# A grant was a fixed set of fields. It became a mapping, which has more of the keys.
_GRANT_AS_A_MAPPING = """json_object(
    'values', json_set(json_remove(OLD, '$.shell_keys', '$.pin'), {shell_keys}),
    'pin', json_extract(OLD, '$.pin'),
    'unrecorded', json_array(
        'gate_fail_open', 'agent', 'cwd', 'env', 'timeout', 'max_turns', 'budget', 'daily_budget',
        'retries', 'concurrency', 'base', 'copy', 'paths', 'when_pending', 'notify'
    )
)""".format(
    shell_keys=", ".join(
        f"'$.{key}', '{key}' IN (SELECT value FROM json_each(OLD, '$.shell_keys'))"
        for key in ("command", "gate", "for_each", "setup", "verify")
    )
)
_GRANTS_AS_MAPPINGS = f"""
UPDATE switches SET allowed = {_GRANT_AS_A_MAPPING.replace("OLD", "allowed")};
UPDATE runs SET request = json_set(
    request, '$.allowed', {_GRANT_AS_A_MAPPING.replace("OLD", "json_extract(request, '$.allowed')")}
) WHERE finished_at ISNULL AND json_extract(request, '$.allowed') NOTNULL;
"""

_SECOND = """
ALTER TABLE proposals ADD COLUMN bases JSON TEXT NOT NULL DEFAULT '[]';
ALTER TABLE proposals ADD COLUMN renamed_to TEXT;
ALTER TABLE proposals ADD COLUMN shown TEXT;
ALTER TABLE proposals ADD COLUMN fingerprint TEXT;
ALTER TABLE projects ADD COLUMN prefix TEXT NOT NULL DEFAULT '';
ALTER TABLE projects ADD COLUMN search_path TEXT NOT NULL DEFAULT '';
UPDATE projects SET search_path = ifnull(
    (SELECT search_path FROM switches WHERE project = id ORDER BY enabled_at DESC LIMIT 1), ''
);
ALTER TABLE switches ADD COLUMN runaway INTEGER NOT NULL DEFAULT 0;
ALTER TABLE holds RENAME COLUMN engine TO subject;
ALTER TABLE holds ADD COLUMN project TEXT;
ALTER TABLE switches ADD COLUMN runs_made INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN wanted_model TEXT;
ALTER TABLE runs ADD COLUMN choices JSON TEXT NOT NULL DEFAULT '[]';
ALTER TABLE runs ADD COLUMN fallback TEXT;
ALTER TABLE runs ADD COLUMN secrets JSON TEXT NOT NULL DEFAULT '[]';
ALTER TABLE runs ADD COLUMN cost_estimated INTEGER NOT NULL DEFAULT 0;
ALTER TABLE spending ADD COLUMN estimated INTEGER NOT NULL DEFAULT 0;
ALTER TABLE proposals ADD COLUMN reason_relayed INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN asking INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN thread TEXT;
ALTER TABLE runs ADD COLUMN worktree TEXT;
ALTER TABLE runs ADD COLUMN digest TEXT;
ALTER TABLE runs ADD COLUMN seen_commit TEXT;
CREATE TABLE situations (
    run TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE ON UPDATE CASCADE,
    situation BLOB NOT NULL
) WITHOUT ROWID;
CREATE INDEX runs_asking ON runs (project) WHERE asking;
CREATE INDEX runs_of_thread ON runs (thread) WHERE thread NOTNULL;
ALTER TABLE runs ADD COLUMN at REAL AS (  -- as `Run.at`
    ifnull(started_at, iif(status = 'cancelled', min(due_at, finished_at), due_at))
);
CREATE INDEX runs_in_order ON runs (project, at) WHERE trigger NOT IN ('try');
CREATE INDEX runs_of_routine_in_order ON runs (project, routine, at) WHERE trigger NOT IN ('try');
CREATE INDEX runs_tried ON runs (project) WHERE NOT trigger NOT IN ('try');
ALTER TABLE switches ADD COLUMN upstream TEXT;
ALTER TABLE switches ADD COLUMN standby REAL NOT NULL DEFAULT 0;
CREATE INDEX switches_with_upstream ON switches (project) WHERE upstream NOTNULL;
ALTER TABLE runs ADD COLUMN elsewhere JSON TEXT;
CREATE INDEX runs_elsewhere ON runs (project, routine, due_at) WHERE elsewhere NOTNULL;
CREATE INDEX runs_totals ON runs (  -- all that `stats` reads, so that it reads no row
    project, routine, finished_at, started_at, status, trigger, engine, attempts, cost_usd,
    cost_estimated
) WHERE finished_at NOTNULL;
CREATE TABLE follow_ups (
    proposal TEXT PRIMARY KEY REFERENCES proposals (id) ON DELETE CASCADE,
    handled JSON TEXT NOT NULL, in_a_row INTEGER NOT NULL, stopped INTEGER NOT NULL,
    auto_merge_due INTEGER NOT NULL, trouble TEXT
);
"""

_THIRD = """
ALTER TABLE runs ADD COLUMN own_logins JSON TEXT NOT NULL DEFAULT '[]';
ALTER TABLE runs ADD COLUMN checkout_changes INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN warnings JSON TEXT NOT NULL DEFAULT '[]';
ALTER TABLE runs ADD COLUMN hands_on INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN made_progress INTEGER NOT NULL DEFAULT 0;
CREATE INDEX runs_handing_on ON runs (project, routine) WHERE hands_on;
ALTER TABLE spending ADD COLUMN run TEXT;
ALTER TABLE spending ADD COLUMN attempt INTEGER;
ALTER TABLE spending ADD COLUMN session TEXT;
UPDATE spending SET (run, attempt, session) = (  -- a run's last attempt was booked as it ended
    SELECT id, attempts, session_id FROM runs
    WHERE finished_at = spending.at AND +project = spending.project AND +routine = spending.routine
);
CREATE INDEX spending_of_attempt ON spending (run, attempt);
CREATE INDEX spending_of_session ON spending (session);
DELETE FROM tokens AS old WHERE EXISTS (
    SELECT 1 FROM tokens WHERE project = old.project AND routine = old.routine COLLATE NOCASE
    AND (created_at, rowid) > (old.created_at, old.rowid)
);
DELETE FROM webhooks AS old WHERE EXISTS (
    SELECT 1 FROM webhooks WHERE project = old.project
    AND (created_at, rowid) > (old.created_at, old.rowid)
);
CREATE UNIQUE INDEX token_of_routine ON tokens (project, routine COLLATE NOCASE);
CREATE UNIQUE INDEX webhook_of_project ON webhooks (project);
ALTER TABLE tokens ADD COLUMN revoked INTEGER NOT NULL DEFAULT 0;
ALTER TABLE webhooks ADD COLUMN revoked INTEGER NOT NULL DEFAULT 0;
ALTER TABLE messages ADD COLUMN backoff JSON TEXT;
ALTER TABLE messages ADD COLUMN errand JSON TEXT;
ALTER TABLE messages ADD COLUMN is_in_doubt INTEGER NOT NULL DEFAULT 0;
UPDATE messages SET is_in_doubt = 1
WHERE error = 'its sender died, so it may or may not have arrived';
CREATE TABLE closed_keys (
    project TEXT NOT NULL REFERENCES projects ON DELETE CASCADE, routine TEXT NOT NULL,
    label TEXT NOT NULL, state TEXT NOT NULL, heading TEXT NOT NULL, item TEXT NOT NULL,
    at REAL NOT NULL, is_a_verdict INTEGER NOT NULL, reason TEXT, reason_relayed INTEGER NOT NULL,
    PRIMARY KEY (project, routine, label)
);
ALTER TABLE proposals ADD COLUMN terms JSON TEXT;
ALTER TABLE proposals ADD COLUMN dropped_runs JSON TEXT NOT NULL DEFAULT '[]';
ALTER TABLE proposals ADD COLUMN passes JSON TEXT NOT NULL DEFAULT '[]';
CREATE INDEX runs_by_commit ON runs ("commit") WHERE "commit" NOTNULL;
CREATE INDEX runs_following ON runs (occurrence) WHERE trigger = 'after';
CREATE TABLE debts (
    proposal TEXT PRIMARY KEY, project TEXT NOT NULL REFERENCES projects ON DELETE CASCADE,
    routine TEXT NOT NULL, item TEXT NOT NULL, runs JSON TEXT NOT NULL, emptied JSON TEXT,
    backoff JSON TEXT NOT NULL, may_have_arrived INTEGER NOT NULL, error TEXT,
    unread INTEGER NOT NULL, warnings JSON TEXT NOT NULL
);
CREATE TABLE feedback (
    id TEXT PRIMARY KEY, project TEXT NOT NULL REFERENCES projects ON DELETE CASCADE,
    routine TEXT NOT NULL, at REAL NOT NULL, about TEXT NOT NULL, useful INTEGER, reason TEXT,
    reason_relayed INTEGER NOT NULL
);
INSERT INTO debts  -- for each proposal whose last run could not deliver it
SELECT id, project, routine, item, json_array(proposals.run), NULL,
    json_object('since', strftime('%Y-%m-%dT%H:%M:%SZ', 'now')), 1, max(error), 0, '[]'
FROM proposals JOIN messages ON messages.run = proposals.run
WHERE proposals.state = 'pending' AND kind = 'push' AND messages.state != 'sent' AND (
    pushed IS NOT json_extract(commits, '$[#-1]') OR (title = 'pr' AND pull_request ISNULL)
)
GROUP BY id;
"""

MIGRATIONS = (_FIRST, _GRANTS_AS_MAPPINGS + _SECOND, _THIRD)
