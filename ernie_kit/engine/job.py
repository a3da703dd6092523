"""A run's life: hold its folder, start or resume it, train, and save the model."""

from abc import ABC, abstractmethod
from contextlib import closing
from pathlib import Path
from typing import Any

from ernie_kit.config import RuntimeConfig
from ernie_kit.engine.hardware import Hardware, explaining_memory_errors
from ernie_kit.engine.loop import Loop
from ernie_kit.engine.metrics import MetricsLog, start_trackers, tracker_classes
from ernie_kit.engine.run import Run
from ernie_kit.folders import atomic
from ernie_kit.progress import log


class Job(ABC):
    """One command's work on a run. Pretraining and fine-tuning each fill in the abstract methods."""

    def __init__(self, run: Run, runtime: RuntimeConfig) -> None:
        tracker_classes(runtime.trackers)  # A misspelt name should fail before any long work.
        self.hardware = Hardware.choose(runtime)
        self._run = run
        self._trackers = runtime.trackers

    def execute(self) -> None:
        """Train to the end, from the newest checkpoint if there is one. A finished run is left as it is."""
        run = self._run
        ranks = self.hardware.ranks
        with ranks.joined(self.hardware.device, run.hold()), explaining_memory_errors(self.hardware):
            with ranks.first_goes_first():
                if run.is_started:
                    self.require_same_run()
                loop = None if run.model.exists() else self.set_up()
            if loop:
                self._train(loop)
            if not ranks.is_first:
                return
            if loop:
                with atomic(run.model) as draft:
                    self.save_results(draft)
                self.finish()
            else:
                self._leave_finished()

    @abstractmethod
    def require_same_run(self) -> None:
        """Refuse a started run that has other inputs or settings than this job."""

    @abstractmethod
    def set_up(self) -> Loop:
        """Prepare the data and the network, and call `Run.start` if the run is new."""

    @abstractmethod
    def tracked_settings(self) -> dict[str, Any]:
        """The settings to show in a tracker such as TensorBoard."""

    @abstractmethod
    def save_results(self, model_folder: Path) -> None:
        """Write the trained model into `model_folder`, and any scores into the run's folder."""

    @abstractmethod
    def finish(self) -> None:
        """Write the report, and remove what a finished run does not need."""

    def _train(self, loop: Loop) -> None:
        names = self._trackers if self.hardware.ranks.is_first else []
        trackers = start_trackers(names, self._run.folder, self.tracked_settings())
        with closing(MetricsLog(self._run.metrics_file, trackers)) as metrics:
            loop.run(self._run.checkpoint_folder, metrics)

    def _leave_finished(self) -> None:
        """Write the report if it is missing and the disk allows it. Change nothing else."""
        log.info("%s is finished already.", self._run.folder)
        if self._run.is_started and not self._run.report_file.exists():
            try:
                self._run.write_report()
            except OSError as error:
                log.warning("It has no report, and none can be written: %s", error)
