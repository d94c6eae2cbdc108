import sys

from routines_runner.supervisor.pipeline import supervise

supervise(sys.argv[1])  # the attempt's lock is open in this process, and so held until it ends
