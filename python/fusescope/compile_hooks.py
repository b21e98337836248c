"""Sets up everything that watches torch.compile."""

from fusescope import marks, virtual_gpu
from fusescope.checks.forms import Forms
from fusescope.frames import Frames
from fusescope.installed import InstalledGraphs
from fusescope.log import Log
from fusescope.passes import Passes
from fusescope.places import Places
from fusescope.schedule import Schedule
from fusescope.skipped_hooks import SkippedHooks
from fusescope.timeline import timeline
from fusescope.timers import Timers
from fusescope.watch import Watch


class CompileHooks:
    def __init__(self, log: Log, places: Places | None = None) -> None:
        self.watch = Watch(log, places or Places(log))
        self.schedule = Schedule(self.watch)
        Frames(self.watch)
        Timers(self.watch)
        Passes(self.watch, self.schedule)
        self.installed = installed = InstalledGraphs(self.watch)
        SkippedHooks(self.watch, installed)
        self.relabel = None
        if virtual_gpu.is_preview():
            from fusescope.virtual_gpu.relabel import Relabel

            self.relabel = Relabel(self.watch)
        timeline().on_change.append(marks.switch)

    def keep_forms(self) -> Forms:
        """From now on, what is compiled can be checked."""
        return Forms(self.watch, self.schedule, self.installed)
