"""`spectra analyse`: the tables and figures of Lebow et al. (1996) for a user's own spectra."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from edge.spectra import figures
from edge.spectra.report import Listing, Plot, Report
from models.spectra.characterisation import Characterisation, characterise
from models.spectra.classification import (
    BEST_COMPONENTS,
    METHODS,
    Classification,
    Errors,
    Trial,
    classify,
    folds_of,
)
from models.spectra.spots import Sampling, Spots, read_spots

_CRITERIA = {
    "scree": "Cattell's scree",
    "variance_95": "95% of the variance",
    "variance_99": "99% of the variance",
    "variance_99.9": "99.9% of the variance",
    "kaiser": "Kaiser's criterion",
    "bartlett": "Bartlett's test, at 5%",
    "press": "PRESS, by wavelength",
}
_SHOWN_WAVELENGTHS = 9


def analyse(path: Path, sampling: Sampling, progress: Callable[[str], None]) -> Report:
    spots = read_spots(path, sampling)
    folds = folds_of(spots)
    curves = characterise(spots, folds)
    found = classify(spots, folds, progress)
    best = found.recommended
    error_pct = {f"{method}_raw": found.raw_error_pct(method) for method in METHODS}
    values = {
        "source": str(path),
        "spectra": len(spots.labels),
        "specimen_column": spots.specimen_column,
        "error_pct": {**error_pct, "recommended": best.nested.overall_pct},
        "recommended": best,
        **vars(curves),
        "discriminants": found.discriminants,
        "forward_selection": found.forward_selection,
    }
    sections = {
        "Telling the classes apart": _classification(spots, found),
        "The spectra": _spectra(spots, curves),
        "Principal components": _components(curves),
    }
    warnings = [*spots.notes, *found.notes]
    return Report(f"Spectra of {path.name}", _summary(spots, found), warnings, sections, values)


def describe(spots: Spots) -> str:
    grid, column = spots.wavelength_nm, spots.specimen_column
    specimens = f", from {spots.units.max() + 1} specimens (column {column!r})" if column else ""
    return (
        f"{len(spots.labels)} spectra in {len(spots.classes)} classes{specimens}, at {len(grid)} "
        f"wavelengths from {grid[0]:g} to {grid[-1]:g} nm."
    )


def _summary(spots: Spots, found: Classification) -> list[str]:
    best = found.recommended
    raw = [(method.upper(), found.raw_error_pct(method)) for method in METHODS]
    plain = ", ".join(f"{name} {pct:.1f}%" for name, pct in raw if pct is not None)
    pairs = list(zip(spots.classes, spots.reported_as, strict=True))
    merged = [(group, [name for name, own in pairs if own == group]) for group in spots.groups]
    split = "one spectrum at a time" if spots.specimens is None else "whole specimens"
    return [
        f"{describe(spots)} Tables and figures are numbered as in Lebow et al. (1996).",
        *(f"{' and '.join(names)} count as {group}." for group, names in merged if len(names) > 1),
        *([f"Error on the raw spectra, leaving out {split}: {plain}."] if plain else []),
        f"Recommended: {best.method}. Its error is {best.nested.overall_pct:.1f}% (95% interval "
        f"{best.interval_pct[0]:.1f} to {best.interval_pct[1]:.1f}%), by {best.validation}."
        + _commonest_mistake(spots, best.nested),
    ]


def _commonest_mistake(spots: Spots, errors: Errors) -> str:
    mistakes = errors.confusion * (spots.group_of[:, None] != spots.group_of)
    actual, predicted = np.unravel_index(mistakes.argmax(), mistakes.shape)
    if not mistakes.any():
        return ""
    return (
        f" Its commonest mistake is to take {spots.classes[actual]} for {spots.classes[predicted]} "
        f"({mistakes.max()} of {spots.counts[actual]} spectra)."
    )


def _classification(spots: Spots, found: Classification) -> list[Listing | Plot]:
    known = spots.specimens is not None
    header = [*["By specimen"] * known, "One out", "Resubstitution", "Unmerged", *spots.groups]
    merged = len(spots.groups) < len(spots.classes)
    if not merged:
        header.pop(2 + known)

    def errors(trial: Trial) -> list[str]:
        overall = [each.overall_pct for each in (trial.by_specimen, trial.leave_one_out) if each]
        shares = [*overall, trial.resubstitution.overall_pct]
        shares += [*[trial.headline.unmerged_pct] * merged, *trial.headline.by_group_pct.values()]
        return [f"{share:.1f}" for share in shares]

    best = found.recommended
    parts: list[Listing | Plot] = [
        _confusion(
            f"Spectra as the recommended model names them, by {best.validation}",
            spots,
            best.nested,
            f"It has {best.noise_floor:.2g} added to every eigenvalue. It is chosen afresh in each "
            "fold, so a rule picked with hindsight from the tables below may look better.",
        ),
        Listing(
            "Error (%) of LDA and QDA (Table 4)",
            ["Rule", "Values", "Condition", *header],
            [
                [
                    f"{each.method.upper()} {each.data}",
                    str(each.features),
                    _condition(each),
                    *errors(each),
                ]
                for each in found.discriminants
            ],
            "LDA takes all classes to vary alike; QDA lets each vary in its own way. Thinned is "
            "every fifth wavelength, and components are the leading ones.\n"
            + "By specimen is the error to expect on a new piece. "
            * known
            + "One out holds back single spectra, and resubstitution none: both flatter. "
            f"Each class's error is {'by specimen' if known else 'leaving one spectrum out'}.",
        ),
    ]
    for method in reversed(METHODS):
        steps = [step for step in found.forward_selection if step.method == method]
        if steps:
            rows = [[_components_of(step), *errors(step)] for step in steps]
            title = f"Error (%) of {method.upper()} on components chosen one by one (Table 5)"
            note = "The components were chosen on all the spectra, so these errors flatter."
            parts.append(Listing(title, ["Components", *header], rows, note))
    qda = [step for step in found.forward_selection if step.method == "qda"][:BEST_COMPONENTS]
    if qda:
        title = f"QDA on components {_components_of(qda[-1])}, leaving one spectrum out (Table 6)"
        parts.append(_confusion(title, spots, qda[-1].leave_one_out))
    return parts


def _condition(trial: Trial) -> str:
    return "singular" if trial.condition_number is None else f"{trial.condition_number:.1e}"


def _components_of(step: Trial) -> str:
    return ",".join(map(str, step.components or ()))


def _confusion(title: str, spots: Spots, errors: Errors, note: str = "") -> Listing:
    rows = [
        [name, *map(str, row)] for name, row in zip(spots.classes, errors.confusion, strict=True)
    ]
    return Listing(title, ["Actual \\ predicted", *spots.classes], rows, note)


def _spectra(spots: Spots, curves: Characterisation) -> list[Listing | Plot]:
    grid = spots.wavelength_nm
    shown = np.unique(np.linspace(0, len(grid) - 1, _SHOWN_WAVELENGTHS).round().astype(int))
    means = [
        [
            each.name,
            str(each.spectra),
            str(each.specimens or "–"),
            *(f"{each.mean_pct[at]:.1f}±{each.deviation_pct[at]:.1f}" for at in shown),
        ]
        for each in curves.classes
    ]
    return [
        Listing(
            "Mean reflectance (%) and its standard deviation",
            ["Class", "Spectra", "Specimens", *(f"{grid[at]:g} nm" for at in shown)],
            means,
        ),
        Plot(
            "Three spectra (%) of each class, drawn at random (Figure 1).",
            partial(figures.typical_curves, spots),
        ),
        Plot("Each class's curves (Figure 2).", partial(figures.means_and_deviations, curves)),
        Plot(
            "Gnanadesikan and Lee's plot (Figure 3). Classes near one line vary about equally.",
            partial(figures.probability_plot, curves),
        ),
    ]


def _components(curves: Characterisation) -> list[Listing | Plot]:
    values, condition = curves.eigenvalues, curves.condition_number
    columns = values, 100 * values.cumsum() / values.sum(), curves.press, curves.press_by_wavelength
    pooled = [
        [str(number), f"{value:.6g}", f"{share:.2f}", f"{press:.4g}", f"{unseen:.4g}"]
        for number, value, share, press, unseen in zip(range(1, 11), *columns, strict=False)
    ]
    count = len(curves.classes[0].subspace_angles_deg)
    numbers = [str(number + 1) for number in range(count)]
    return [
        Listing(
            "The pooled within-class covariance (Tables 1 and 2)",
            ["Component", "Eigenvalue", "Cumulative %", "PRESS", "PRESS by wavelength"],
            pooled,
            "PRESS is the mean squared error of unseen spectra rebuilt from so many components. "
            f"The mean eigenvalue is {values.mean():.4g}. "
            + (f"The condition number is {condition:.1e}." if condition else "It is singular."),
        ),
        Listing(
            "Components needed to describe the curves (Table 3)",
            ["Criterion", "Components"],
            [[_CRITERIA[key], str(kept)] for key, kept in curves.components_by.items()],
        ),
        Listing(
            "Each class's own eigenvalues",
            ["Class", *numbers],
            [
                [each.name, *(f"{v:.4g}" for v in each.eigenvalues[:count])]
                for each in curves.classes
            ],
        ),
        Listing(
            f"Krzanowski's angles (°) between the classes' subspaces of {count} components",
            ["Class", *numbers],
            [
                [each.name, *(f"{a:.1f}" for a in each.subspace_angles_deg)]
                for each in curves.classes
            ],
            "A small angle means that the class varies in a direction that all the classes share.",
        ),
        Plot(
            "Scree plots of each class, and pooled in black (Figures 4 and 7).",
            partial(figures.scree, curves),
        ),
        Plot(
            "Each class's first (solid), second (dashed) and third (dotted) loadings (Figure 5A).",
            partial(figures.class_loadings, curves, 0),
        ),
        Plot(
            "Each class's fourth to sixth loadings (Figure 5B).",
            partial(figures.class_loadings, curves, 3),
        ),
        Plot(
            "A typical spectrum (dots), rebuilt from leading components (Figure 6).",
            partial(figures.reconstruction, curves),
        ),
        Plot("The pooled loadings (Figure 7).", partial(figures.pooled_loadings, curves)),
    ]
