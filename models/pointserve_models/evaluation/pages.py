"""A model's measurements as a page of tables, and a plot."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from pointserve.runtime.manifest import Labels
from pointserve_models.evaluation.measure import Outcomes, measure_name

Sweeps = dict[str, dict[str, dict[float, float]]]
"""Mean accuracy or IoU by the setting that is varied, the pose, and the setting's value."""

_AXIS_LABELS = {"points": "points", "noise": "noise, standard deviation in radii"}


@dataclass(frozen=True)
class Pages:
    model: str
    labels: Labels
    outcomes: dict[str, Outcomes]
    sweeps: Sweeps
    swept_shapes: int

    def write(self, folder: Path) -> None:
        sections = [
            f"# `{self.model}`: {measure_name(self.labels)}, in percent\n",
            "Written by `pointserve evaluate`.\n",
            self._class_table(),
            f"## On {self.swept_shapes} of the shapes\n",
            *map(self._sweep_table, self.sweeps),
        ]
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{self.model}.md").write_text("\n".join(sections), "utf-8")
        self._plot().savefig(folder / f"{self.model}.png")

    def _class_table(self) -> str:
        columns = [result.per_class() for result in self.outcomes.values()]
        counts = np.bincount(next(iter(self.outcomes.values())).labels)
        rows = [
            [self.labels.classes[c], str(counts[c]), *(_percent(column[c]) for column in columns)]
            for c in columns[0]
        ]
        return _table(["class", "shapes", *self.outcomes], rows)

    def _sweep_table(self, setting: str) -> str:
        curves = self.sweeps[setting]
        rows = [[pose, *map(_percent, curve.values())] for pose, curve in curves.items()]
        return _table([_AXIS_LABELS[setting], *map(str, next(iter(curves.values())))], rows)

    def _plot(self) -> Figure:
        figure = Figure((8, 3), dpi=100, layout="constrained")
        figure.suptitle(f"{self.model}, on {self.swept_shapes} shapes")
        by_points, by_noise = figure.subplots(1, 2, sharey=True)
        by_points.set(xscale="log", ylabel=f"{measure_name(self.labels)}, %")
        for axes, (setting, curves) in zip((by_points, by_noise), self.sweeps.items(), strict=True):
            for pose, curve in curves.items():
                percent = [100 * value for value in curve.values()]
                axes.plot(list(curve), percent, "o-", label=pose.replace("_", " "))
                axes.set_xticks(list(curve), map(str, curve))
            axes.set_xlabel(_AXIS_LABELS[setting])
            axes.minorticks_off()
            axes.grid(alpha=0.3)
        by_noise.legend()
        return figure


def _percent(share: float) -> str:
    return f"{100 * share:.1f}"


def _table(heading: list[str], rows: list[list[str]]) -> str:
    rule = ["---", *["---:"] * (len(heading) - 1)]
    return "".join(f"| {' | '.join(row)} |\n" for row in [heading, rule, *rows])
