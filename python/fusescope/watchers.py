"""Sets up everything that watches torch.compile."""

from fusescope import marks, virtual_gpu
from fusescope.frames import Frames
from fusescope.log import Log
from fusescope.passes import Passes
from fusescope.schedule import Schedule
from fusescope.timeline import timeline
from fusescope.watch import Watch


class Watchers:
    def __init__(self, log: Log) -> None:
        self.watch = Watch(log)
        self.schedule = Schedule(self.watch)
        Frames(self.watch)
        Passes(self.watch, self.schedule)
        self.relabel = None
        if virtual_gpu.is_preview():
            from fusescope.virtual_gpu.relabel import Relabel

            self.relabel = Relabel(self.watch)
        timeline().on_change.append(marks.switch)
