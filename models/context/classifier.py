"""Finds and names defects in a cube with a context model."""

import numpy as np

from calibration.bands import BandSet
from calibration.cube import Cube
from models.context.decoding import Decoder
from models.context.framing import Framer
from models.context.network import new_learners
from models.context.scoring import Int8Network, Network, float_network, score
from models.context.settings import Settings
from models.findings import INVALID, Findings, RunOptions
from models.model import Model


class ContextClassifier:
    def __init__(self, model: Model, bands: BandSet, options: RunOptions) -> None:
        self._card, self._grain = model.card, options.grain
        threads = options.threads
        self._settings = settings = Settings.model_validate(model.card.settings)
        self._framer = Framer(model.card, settings.optics, bands, threads)
        self._decoder = Decoder(
            model.card.classes, settings.plan.stride, settings.familiar, threads
        )
        self._network: Network = Int8Network(model.content, threads)
        if options.float_reference:
            self._network = _unquantized(settings, len(model.card.classes))

    def classify(self, cube: Cube) -> Findings:
        settings = self._settings
        view = self._framer.view(cube, self._grain)
        turn = view.grain != self._card.grain
        logits = score(self._network, view.inputs, settings.plan, settings.views, turn)
        findings = self._decoder.findings(logits, view, settings.thresholds)
        findings.labels[findings.piece > cube.valid] = INVALID
        return findings


def _unquantized(settings: Settings, class_count: int) -> Network:
    from models.context.export import unpack_weights

    inputs = len(settings.optics.centre)
    blank = new_learners(settings.plan, inputs, class_count + 1, np.random.default_rng(0))
    return float_network(unpack_weights(settings.float_weights, [each.fixed() for each in blank]))


def bind(model: Model, bands: BandSet, options: RunOptions) -> ContextClassifier:
    return ContextClassifier(model, bands, options)
