"""Carrying experiments out. The store holds what is finished, so a repeat resumes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from flows import preflight
from flows.experiments.design import Cell, Setup
from flows.progress import say
from flows.request import Pipeline, Request, Where


@dataclass
class Conductor:
    folders: Mapping[str, str]
    out: str
    where: Where
    trials: int | None
    settings: Sequence[str]
    seed: int | None
    done: dict[Setup, list[float]] = field(default_factory=dict)

    def can_run(self, setup: Setup) -> bool:
        return setup.protocol.data in self.folders and (
            not setup.donor or self.can_run(setup.donor)
        )

    def check(self, cells: Sequence[Cell]) -> None:
        """Before any server starts: every config, and each data set once."""
        runnable = [cell.setup._replace(given=0) for cell in cells if self.can_run(cell.setup)]
        for setup in runnable:
            self._request(setup).pipeline.resolve()
        for setup in {setup.protocol: setup for setup in runnable}.values():
            preflight.check(self._request(setup))

    def measure(self, cell: Cell, scheduler: str) -> list[float]:
        """Each trial's figure, in percent; none if a data set is missing."""
        if not self.can_run(cell.setup):
            return []
        figures = self._accuracies(cell.setup, scheduler)
        if cell.less:
            others = self._accuracies(cell.less, scheduler)
            return [ours - other for ours, other in zip(figures, others, strict=False)]
        return figures

    def _accuracies(self, setup: Setup, scheduler: str) -> list[float]:
        from flows.pipeline import categorise

        if setup not in self.done:
            if setup.donor:
                self._accuracies(setup.donor, scheduler)
            say(f"\n{setup.protocol.title}: {setup.preset} {' '.join(setup.settings)}")
            results = categorise(self._request(setup), scheduler).results or {}
            self.done[setup] = [100 * trial["accuracy"] for trial in results["trials"]]
        return self.done[setup]

    def _request(self, setup: Setup) -> Request:
        sources = [
            f"layers.{depth}.source={self.out}/runs/{setup.donor.folder}"
            for depth in range(setup.given)
            if setup.donor
        ]
        settings = [*setup.settings, *sources, *self.settings]
        return Request(
            data=self.folders[setup.protocol.data],
            pipeline=Pipeline(preset=setup.preset, settings=settings, seed=self.seed),
            where=self.where,
            out=f"{self.out}/runs/{setup.folder}",
            train_per_class=setup.protocol.per_class,
            trials=self.trials or setup.trials,
        )
