"""What the Python tests share. Each module's opening comment shows its use.

    from support import Reports, Sandbox, Terminal, cgperf, report, row, run_in_guest
"""

from .guest import GuestRun, run_in_guest
from .host import BUILD, CGPERF, NO_PMU, ROOT, WORK, has_pmu, needs_pmu, wait_until, workload
from .program import Background, Reports, cgperf, environment, json_lines, report, row, total
from .sandbox import Cgroup, Sandbox
from .terminal import Terminal
