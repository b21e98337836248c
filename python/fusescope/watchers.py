"""Sets up everything that watches torch.compile."""

from fusescope import marks
from fusescope.frames import Frames
from fusescope.log import Log
from fusescope.passes import Passes
from fusescope.preview import Preview
from fusescope.schedule import Schedule
from fusescope.timeline import timeline
from fusescope.watch import Watch


class Watchers:
    def __init__(self, log: Log, architecture: str) -> None:
        self.watch = Watch(log)
        self.schedule = Schedule(self.watch)
        Frames(self.watch)
        Passes(self.watch, self.schedule)
        self.preview = Preview(self.watch, architecture)
        timeline().on_change.append(marks.switch)
