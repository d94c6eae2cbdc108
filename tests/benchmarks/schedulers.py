"""Four schedulers, each started with a number of jobs that append their start time to a file.

`slot` is the second of a cycle at which its jobs are due. Each has its own, so all four can run
side by side without competing. Jobs that are not `due` are set to once a year.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from datetime import UTC, datetime

from tests.benchmarks import bench

CYCLE = 120
_STARTING_SECONDS = 8
YEARLY = "0 0 1 7 *"
_APSCHEDULER = """
import datetime, json, sys, time
from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.cron import CronTrigger
from apscheduler.triggers.interval import IntervalTrigger

action, url, count, command, first, cycle = sys.argv[1:]
scheduler = BackgroundScheduler(
    {"apscheduler.jobstores.default": {"type": "sqlalchemy", "url": url}},
    executors={"default": ThreadPoolExecutor(8)}, job_defaults={"misfire_grace_time": 60},
)
scheduler.start(paused=action != "run")
if action == "add":
    start = first and datetime.datetime.fromtimestamp(float(first), datetime.UTC)
    when = CronTrigger(month=7, day=1)
    if first:
        when = IntervalTrigger(seconds=int(cycle), start_date=start)
    for number in range(int(count)):
        scheduler.add_job("subprocess:call", when, [command], {"shell": True}, id=str(number))
elif action == "list":
    print(json.dumps([{"id": j.id, "next": str(j.next_run_time)} for j in scheduler.get_jobs()]))
else:
    time.sleep(1e6)
"""


def install(folder):
    """Into a folder of their own. Debian's cron is only unpacked, and so is no service."""
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "venv/bin/yacron").exists():
        bench.fetch([sys.executable, "-m", "venv", "venv"], folder)
        packages = ["APScheduler==3.11.*", "SQLAlchemy", "yacron==0.19.*"]
        bench.fetch([folder / "venv/bin/pip", "install", *packages], folder)
    unpack = "test -d cron || { apt-get download cron && dpkg -x cron_*.deb cron; }"
    usable = f"({unpack}) && unshare -m test -d /etc/cron.d"
    run = {"env": bench.OUTSIDE, "cwd": folder, "capture_output": True}
    has_cron = os.geteuid() == 0 and subprocess.run(usable, shell=True, **run).returncode == 0
    if not has_cron:
        print("cron is left out: it needs root, `unshare` and `apt-get update`", file=sys.stderr)
    return [Routines, *([Cron] if has_cron else []), Yacron, APScheduler]


class Scheduler:
    def __init__(self, tools, folder, count, *, due, cycle=CYCLE, slot=None):
        self.tools, self.folder, self.count, self.due = tools, folder / self.name, count, due
        self.cycle, self.slot = cycle, self.slot if slot is None else slot
        self.folder.mkdir(parents=True)
        self.starts = self.folder / "starts"
        self.job = f"date +%s.%N >> {self.starts}"
        self.starts.touch()
        with bench.own_state(self.folder / "state"):
            self.argv, self.env = self.prepare(), dict(os.environ)

    def start(self):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen(self.argv, env=self.env, **quiet)
        self.started = time.time()

    def stop(self):
        assert self.process.poll() is None, f"{self.name} did not keep running"
        self.process.terminate()
        self.process.wait()

    def last_due(self):
        return (time.time() - self.slot) // self.cycle * self.cycle + self.slot

    def delays(self):
        """For each due time at which every job started, the seconds from it to each start."""
        rounds = {}
        for start in map(float, self.starts.read_text().split()):
            cycle, delay = divmod(start - self.slot, self.cycle)
            if start - delay > self.started + _STARTING_SECONDS:
                rounds.setdefault(cycle, []).append(delay)
        return [delays for delays in rounds.values() if len(delays) == self.count]


class Routines(Scheduler):
    name, slot = "routines", 30

    def prepare(self):
        keys = {"frequency": f"{self.cycle}s" if self.due else YEARLY, "command": self.job}
        armed_at = datetime.fromtimestamp(self.last_due(), UTC)
        self.repo = bench.project_with(self.folder / "project", self.count, armed_at, **keys)
        return bench.command_in(self.repo, "daemon", "run")

    def lister(self):
        state = f"ROUTINES_HOME={self.env['ROUTINES_HOME']}"
        return ["env", state, *bench.command_in(self.repo, "list", "--json")]


class Cron(Scheduler):
    name, slot = "cron", 60

    def prepare(self):
        line = f"{'1-59/2 * * * *' if self.due else YEARLY} root {self.job}\n".replace("%", r"\%")
        (self.folder / "cron.d").mkdir()
        (self.folder / "cron.d/jobs").write_text(line * self.count)
        # In a mount namespace of its own, so that it leaves the machine's own tables alone.
        private = "mount -t tmpfs none /run && mount -t tmpfs none /var/spool"
        private += " && mkdir -p /var/spool/cron/crontabs"
        private += f" && mount --bind {self.folder}/cron.d /etc/cron.d"
        private += " && { [ ! -e /etc/crontab ] || mount --bind /dev/null /etc/crontab; }"
        cron = self.tools / "cron/usr/sbin/cron"
        return [shutil.which("unshare"), "-m", "sh", "-c", f"{private} && exec {cron} -f"]


class Yacron(Scheduler):
    name, slot = "yacron", 0

    def prepare(self):
        schedule, command = json.dumps("*/2 * * * *" if self.due else YEARLY), json.dumps(self.job)
        job = f"    command: {command}\n    schedule: {schedule}\n"
        jobs = "".join(f"  - name: job-{number}\n{job}" for number in range(self.count))
        (self.folder / "jobs.yaml").write_text(f"jobs:\n{jobs}")
        return [self.tools / "venv/bin/yacron", "-c", self.folder / "jobs.yaml"]


class APScheduler(Scheduler):
    name, slot = "APScheduler", 90

    def prepare(self):
        subprocess.run(self._script("add"), check=True)
        return self._script("run")

    def lister(self):
        return self._script("list")

    def _script(self, action):
        given = [f"sqlite:///{self.folder}/jobs.db", str(self.count), self.job]
        first = str(self.last_due()) if self.due else ""
        return [
            self.tools / "venv/bin/python",
            "-c",
            _APSCHEDULER,
            action,
            *given,
            first,
            str(self.cycle),
        ]
