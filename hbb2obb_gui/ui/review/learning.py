from hbb2obb_gui.tasks.learn.run import LearnOptions
from hbb2obb_gui.ui.review import long_jobs


class Learning(long_jobs.Learning):
    def start(self, options: LearnOptions, minutes: float = 0) -> None:
        super().start(options)
