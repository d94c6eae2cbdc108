"""Every command, by its group in the help: where it is, and its line there."""

GROUPS = {
    "Everyday": {
        "new": ("routine_files.new", "Write a new routine file."),
        "trigger": ("runs.trigger", "Run a routine now, with its output live."),
        "try": ("tries.try_routine", "Test a routine, also on past runs, and leave no trace."),
        "enable": ("switches.enable", "Switch a routine on."),
        "list": ("listing.list_routines", "List the routines, with their last and next runs."),
        "logs": ("runs.logs", "Print a run's log."),
    },
    "Review what runs did": {
        "inbox": ("review.inbox", "List what is waiting for you."),
        "diff": ("review.diff", "Show a proposal, or what one run changed."),
        "reply": ("replies.reply", "Answer a question, or ask for a change."),
        "thread": ("replies.thread", "Show a run's conversation."),
        "dismiss": ("replies.dismiss", "Close a question without answering it."),
        "accept": ("review.accept", "Merge a proposal."),
        "reject": ("review.reject", "Turn a proposal down."),
        "approve": ("review.approve", "Let a waiting run start, or send a run's draft."),
        "deny": ("review.deny", "Cancel a waiting run, or discard a run's draft."),
        "open": ("review.open_session", "Resume a run's agent session in your terminal."),
        "web": ("web.web", "Open the routines of all your projects in the browser."),
    },
    "Look closer": {
        "why": ("health.why", "Say why a routine did or did not run."),
        "doctor": ("health.doctor", "Check the daemon, the engines and every project."),
        "show": ("show.show", "Show one routine or run."),
        "history": ("history.history", "List runs, newest first."),
        "next": ("queries.next_times", "List a routine's next times."),
        "stats": ("queries.stats", "Show each routine's success rate, cost and reviews."),
        "memory": ("memory.notes", "Show your guidance to a routine, and its own notes."),
        "items": ("memory.items", "List the items that `for_each` has seen."),
    },
    "Control runs": {
        "disable": ("switches.disable", "Switch a routine off."),
        "cancel": ("runs.cancel", "Stop a run."),
        "pause": ("switches.pause", "Stop all automatic runs until `resume`."),
        "resume": ("switches.resume", "End a pause, and lift all holds."),
        "remind": ("later.remind", "Run a prompt once, later, with no file."),
        "loop": ("later.loop", "Repeat a prompt in one agent session."),
    },
    "Write routines": {
        "init": ("routine_files.init", "Set a repository up."),
        "catalog": ("routine_files.list_templates", "List the templates for `new --from`."),
        "check": ("routine_files.check", "Find mistakes in the routine files."),
        "import": ("integrations.import_routines", "Convert other tools' scheduled tasks."),
        "export": ("integrations.export", "Write a workflow that runs a routine in CI."),
        "schema": ("routine_files.print_schema", "Print the frontmatter's JSON Schema."),
        "mcp": ("integrations.mcp", "Serve the routines to an agent, over MCP."),
    },
    "Look after the machine": {
        "gc": ("health.gc", "Remove old runs' git refs, and kept worktrees."),
        "forget": ("health.forget", "Delete a project's switches and history."),
        "worker": ("fleet.worker", "Take runs from the fleet on this machine."),
        "daemon": ("daemon.app", "Manage the process that fires your routines."),
        "sandbox": ("sandbox.app", "Set up the sandbox, and try it."),
        "secret": ("secret.app", "Keep values for the routines that name them."),
        "token": ("web.token_app", "Let other programs and GitHub fire routines."),
        "fleet": ("fleet.app", "See the workers that take routines with `runs_on`."),
    },
}
START_RUNS = ("trigger", "try", "reply")
COMMANDS = {name: place for group in GROUPS.values() for name, (place, _) in group.items()}
