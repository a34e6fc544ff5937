"""Runs an int8 graph with LiteRT."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from numpy.typing import NDArray

from models.int8.quantization import Quantization

TILE_ROWS = 16384
"""A tile's activations stay in the cache, and threads seldom meet at the interpreter lock."""

_ALLOCATING, _ANNOUNCED = threading.Lock(), threading.Event()


class Runner:
    """A graph with one input of a fixed shape. Use it from one thread at a time."""

    def __init__(self, content: bytes, shape: tuple[int, ...], threads: int = 1) -> None:
        """An axis of -1 in `shape` keeps the graph's own size."""
        self._interpreter = Interpreter(model_content=content, num_threads=threads)
        source = self._interpreter.get_input_details()[0]
        sizes = [
            own if size < 0 else size for size, own in zip(shape, source["shape"], strict=True)
        ]
        self._interpreter.resize_tensor_input(source["index"], sizes)
        with _without_banner():
            self._interpreter.allocate_tensors()
        result = self._interpreter.get_output_details()[0]
        self.input_quantization = Quantization(*source["quantization"])
        self.output_quantization = Quantization(*result["quantization"])
        self.output_shape: tuple[int, ...] = tuple(result["shape"])
        self._input = self._interpreter.tensor(source["index"])
        self._output = self._interpreter.tensor(result["index"])

    def input(self) -> NDArray[np.int8]:
        """The graph's own input memory. LiteRT will not run while a reference to it is held."""
        view: NDArray[np.int8] = self._input()
        return view

    def invoke(self) -> NDArray[np.int8]:
        """Runs, and returns the graph's own output memory. Let go of it before the next run."""
        self._interpreter.invoke()
        view: NDArray[np.int8] = self._output()
        return view

    def run(self, values: NDArray[np.int8]) -> NDArray[np.int8]:
        self.input()[...] = values
        return self.invoke().copy()


class TiledRunner(Runner):
    """A graph over (row, feature) that takes any number of rows, a cache-sized tile at a time."""

    def __init__(self, content: bytes, tile_rows: int = TILE_ROWS) -> None:
        super().__init__(content, (tile_rows, -1))
        self.tile_rows = tile_rows

    def run(self, values: NDArray[np.int8]) -> NDArray[np.int8]:
        results = np.empty((len(values), self.output_shape[1]), dtype=np.int8)
        for start in range(0, len(values), self.tile_rows):
            tile = values[start : start + self.tile_rows]
            self.input()[: len(tile)] = tile
            results[start : start + len(tile)] = self.invoke()[: len(tile)]
        return results


@contextmanager
def _without_banner() -> Iterator[None]:
    """LiteRT announces its delegate once per process, straight to file descriptor 2."""
    with _ALLOCATING:
        if _ANNOUNCED.is_set():
            yield
            return
        kept, nowhere = os.dup(2), os.open(os.devnull, os.O_WRONLY)
        os.dup2(nowhere, 2)
        try:
            yield
        finally:
            os.dup2(kept, 2)
            os.close(kept)
            os.close(nowhere)
            _ANNOUNCED.set()
