"""Writes an int8 TFLite file, operator by operator, with no TensorFlow."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import ArrayLike, NDArray

from models.card import ModelCard
from models.int8.container import CARD_KEY
from models.int8.quantization import Quantization

_LOGISTIC_OUTPUT = Quantization(1 / 256, -128)  # fixed by the TFLite specification
_BIAS_LIMIT = 2**30


@dataclass(frozen=True)
class Tensor:
    index: int
    shape: tuple[int, ...]
    """-1 marks an axis that is sized when the model is run."""
    quantization: Quantization


class Graph:
    """Layers take float weights and the quantization of their result, at which it is clipped."""

    def __init__(self) -> None:
        self._graph = schema.SubGraphT()
        self._graph.tensors, self._graph.operators, self._graph.inputs = [], [], []
        self._buffers = [schema.BufferT()]  # buffer 0 is empty by convention
        self._codes: list[tuple[int, int]] = []

    def input(self, shape: Sequence[int], quantization: Quantization) -> Tensor:
        tensor = self._activation(shape, quantization)
        self._graph.inputs.append(tensor.index)
        return tensor

    def fully_connected(
        self,
        x: Tensor,
        weights: ArrayLike,
        bias: ArrayLike,
        result: Quantization,
        relu: bool = False,
    ) -> Tensor:
        """`x @ weights.T + bias`, for x of (row, input) and weights of (output, input)."""
        options = schema.FullyConnectedOptionsT()
        options.fusedActivationFunction = schema.ActivationFunctionType.RELU if relu else 0
        inputs = [x.index, *self.weights_and_bias(x, weights, bias)]
        shape = (x.shape[0], np.size(bias))
        return self.operator("FULLY_CONNECTED", inputs, shape, result, options, version=4)

    def square(self, x: Tensor, result: Quantization) -> Tensor:
        inputs = [x.index, x.index]
        return self.operator("MUL", inputs, x.shape, result, schema.MulOptionsT(), version=2)

    def logistic(self, x: Tensor) -> Tensor:
        return self.operator("LOGISTIC", [x.index], x.shape, _LOGISTIC_OUTPUT, version=2)

    def operator(
        self,
        name: str,
        inputs: Sequence[int],
        shape: Sequence[int],
        result: Quantization,
        options: Any = None,
        version: int = 1,
    ) -> Tensor:
        """Any built-in operator with one int8 result. `options` is its `...OptionsT` table."""
        code = (getattr(schema.BuiltinOperator, name), version)
        if code not in self._codes:
            self._codes.append(code)
        output = self._activation(shape, result)
        operator = schema.OperatorT()
        operator.opcodeIndex = self._codes.index(code)
        operator.inputs, operator.outputs = list(inputs), [output.index]
        if options is not None:
            operator.builtinOptions = options
            operator.builtinOptionsType = getattr(
                schema.BuiltinOptions, type(options).__name__.removesuffix("T")
            )
        self._graph.operators.append(operator)
        return output

    def weights_and_bias(
        self, x: Tensor, weights: ArrayLike, bias: ArrayLike, axis: int = 0
    ) -> tuple[int, int]:
        """Constants for a layer over `x`, with one scale for each output along `axis`."""
        real = np.moveaxis(np.asarray(weights, dtype=np.float64), axis, -1)
        offsets = np.asarray(bias, dtype=np.float64)
        peaks = np.abs(real).reshape(-1, real.shape[-1]).max(axis=0)
        # An output with next to no weights must still fit its bias into 32 bits.
        floor = np.maximum(np.abs(offsets) / (x.quantization.scale * _BIAS_LIMIT), 1e-12)
        scales = np.maximum(peaks / 127, floor)
        bias_scales = scales * x.quantization.scale
        integers = np.moveaxis(np.rint(real / scales), -1, axis).astype(np.int8)
        return (
            self.constant(integers, scales, axis),
            self.constant(np.rint(offsets / bias_scales).astype(np.int32), bias_scales),
        )

    def constant(
        self, values: NDArray[Any], scales: NDArray[np.float64] | None = None, axis: int = 0
    ) -> int:
        index = self._tensor(values.shape, getattr(schema.TensorType, values.dtype.name.upper()))
        self._graph.tensors[index].buffer = self._buffer(values.tobytes())
        if scales is not None:
            self._quantize(index, scales.tolist(), 0, axis)
        return index

    def serialise(self, card: ModelCard) -> bytes:
        """The file's content. The output is the last operator's."""
        self._graph.outputs = self._graph.operators[-1].outputs
        metadata = schema.MetadataT()
        metadata.name, metadata.buffer = CARD_KEY, self._buffer(card.model_dump_json().encode())
        model = schema.ModelT()
        model.version, model.description = 3, f"woodscan {card.method}"
        model.operatorCodes = [_operator_code(*code) for code in self._codes]
        model.subgraphs, model.buffers, model.metadata = [self._graph], self._buffers, [metadata]
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
        content = bytes(builder.Output())
        return content + hashlib.sha256(content).digest()

    def _activation(self, shape: Sequence[int], quantization: Quantization) -> Tensor:
        index = self._tensor(shape, schema.TensorType.INT8)
        self._quantize(index, [quantization.scale], quantization.zero_point, 0)
        return Tensor(index, tuple(shape), quantization)

    def _tensor(self, shape: Sequence[int], kind: int) -> int:
        index = len(self._graph.tensors)
        tensor = schema.TensorT()
        tensor.name, tensor.type = f"tensor_{index}", kind
        tensor.shape, tensor.shapeSignature = [abs(size) for size in shape], list(shape)
        self._graph.tensors.append(tensor)
        return index

    def _quantize(self, index: int, scales: list[float], zero_point: int, axis: int) -> None:
        parameters = schema.QuantizationParametersT()
        parameters.scale, parameters.zeroPoint = scales, [zero_point] * len(scales)
        parameters.quantizedDimension = axis
        self._graph.tensors[index].quantization = parameters

    def _buffer(self, content: bytes) -> int:
        buffer = schema.BufferT()
        buffer.data = np.frombuffer(content, dtype=np.uint8)
        self._buffers.append(buffer)
        return len(self._buffers) - 1


def _operator_code(builtin: int, version: int) -> Any:
    code = schema.OperatorCodeT()
    code.builtinCode, code.deprecatedBuiltinCode, code.version = builtin, min(builtin, 127), version
    return code
