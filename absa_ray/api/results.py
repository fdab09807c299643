"""What the functions that train return."""

import logging
from functools import cached_property

from absa_ray.errors import UserError
from absa_ray.experiments.store.folder import ExperimentFolder
from absa_ray.inference.predictor import Predictor
from absa_ray.io.tables import TabularResult

log = logging.getLogger(__name__)


class Results(TabularResult):
    """What training returns. It can stand for its folder in any argument. `runs` is results.csv as a DataFrame."""

    def __init__(self, folder: ExperimentFolder) -> None:
        from absa_ray.reports.experiment import ExperimentReport
        from absa_ray.reports.report import PAGE, write_report

        self._experiment = ExperimentReport(folder)
        sections = write_report(self._experiment)
        self.summary = [table for section in sections for table in section.summary]
        self.folder, self.report = folder.out.location, str(folder.out / PAGE)
        self.runs = self._experiment.results().infer_objects()
        for warning in (warning for section in sections for warning in section.warnings):
            log.warning("%s", warning)

    def __fspath__(self) -> str:
        return self.folder

    @cached_property
    def model(self) -> Predictor:
        """The winning model. In an ablation, that is the best run of the arm with the best mean on dev."""
        if self._experiment.mismatch:
            raise UserError(f"The winner's model is not in {self.folder}: {self._experiment.mismatch}")
        return Predictor.load(self.folder)

    @property
    def outcome(self) -> str:
        """A line that says where the winner is, if there is one."""
        experiment = self._experiment
        if not experiment.winner or experiment.mismatch:
            return ""
        chosen = experiment.winner.record.dev_score is not None or len(experiment.records) == 1
        return f"{'Best' if chosen else 'First'} model: {experiment.folder.best}"
