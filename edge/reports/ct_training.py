"""The report of `ct train`: for Wei's method, the paper's tables on the user's own slices."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from edge.reports.page import figure_uri, new_figure, write_page
from models.ct.statistics import ClassComparison, Confusion, compare_classes, welch_p
from models.ct.training import Training
from models.ct.wei import Comparisons, Fold, Study


@dataclass(frozen=True)
class Scores:
    """One classifier's results on several folds or logs: the paper's Tables 2 to 4."""

    names: list[str]
    rows: dict[str, Confusion]

    @classmethod
    def of_folds(cls, names: list[str], folds: list[Fold]) -> Self:
        return cls(names, {f"Fold {n}": fold.validation for n, fold in enumerate(folds, start=1)})

    @property
    def total(self) -> Confusion:
        return Confusion.total(self.rows.values())

    @property
    def overall(self) -> NDArray[np.float64]:
        return np.array([confusion.overall_accuracy for confusion in self.rows.values()])

    @property
    def between_classes(self) -> ClassComparison:
        by_class = np.array([confusion.class_accuracy for confusion in self.rows.values()]).T
        known = {
            name: each[~np.isnan(each)] for name, each in zip(self.names, by_class, strict=True)
        }
        return compare_classes({name: each for name, each in known.items() if len(each) > 1})

    def p_against(self, other: "Scores") -> float | None:
        return welch_p(self.overall, other.overall)


def write_rings_report(path: Path, training: Training) -> None:
    scores = Scores(training.names, training.held_out)
    write_page(path, "ct_rings.html", training=training, scores=scores)


def write_wei_report(path: Path, study: Study, comparisons: Comparisons) -> None:
    chosen = study.search[study.hidden_nodes]
    write_page(
        path,
        "ct_wei.html",
        study=study,
        search=_search_figure(study) if len(study.search) > 1 else None,
        testing=Confusion.total(fold.testing for fold in chosen),
        scores=Scores.of_folds(study.names, chosen),
        plain=Scores.of_folds(study.names, comparisons.without_texture),
        momentum=Scores.of_folds(study.names, comparisons.momentum),
        race=list(zip(comparisons.momentum, comparisons.rprop_to_same_error, strict=True)),
        speed_up=comparisons.speed_up,
    )


def _search_figure(study: Study) -> str:
    """The paper's four indicators against the number of hidden nodes: means over the folds."""
    means = np.array(
        [np.mean(list(map(_indicators, folds)), axis=0) for folds in study.search.values()]
    )
    figure = new_figure(9, 5)
    titles = "overall accuracy (%)", "mean square error", "epochs", "training time (s)"
    panels = figure.subplots(2, 2, sharex=True).ravel()
    for axes, title, values in zip(panels, titles, np.hsplit(means, [2, 4, 5]), strict=True):
        axes.plot(list(study.search), values, marker=".")
        axes.axvline(study.hidden_nodes, color="grey", linestyle=":")
        axes.set_ylabel(title)
    panels[0].legend(["testing", "validation"])
    figure.supxlabel("hidden nodes", fontsize="medium")
    return figure_uri(figure)


def _indicators(fold: Fold) -> tuple[float, ...]:
    accuracies = 100 * fold.testing.overall_accuracy, 100 * fold.validation.overall_accuracy
    return *accuracies, fold.testing_mse, fold.validation_mse, fold.fit.epochs, fold.fit.cpu_s
