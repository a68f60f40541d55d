"""Runs an ONNX file: on ONNX Runtime, or on NumPy for a Python that it has no build for yet."""

import os
import sys
from pathlib import Path
from typing import Any

if sys.version_info < (3, 15):
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read at import; it reports home otherwise
    import onnxruntime  # type: ignore[import-untyped]

    def open_network(path: Path) -> Any:
        """Something with ONNX Runtime's `run`."""
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # the other cores belong to audio and to other calls
        return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])

else:
    import numpy as np
    from onnx.reference import ReferenceEvaluator
    from onnx.reference.op_run import OpRun

    class MatMulInteger(OpRun):
        """In floats, since NumPy multiplies integer matrices without BLAS."""

        def _run(self, a: Any, b: Any, a_zero: Any, b_zero: Any) -> tuple[Any]:
            left, right = a.astype(np.float32) - a_zero, b.astype(np.float32) - b_zero
            return ((left @ right).astype(np.int32),)

    class DequantizeLinear(OpRun):
        """With one scale for the whole tensor. The evaluator has only later versions of it."""

        def _run(self, x: Any, scale: Any, zero: Any, **_: Any) -> tuple[Any]:
            return ((x.astype(np.float32) - zero) * scale,)

    def open_network(path: Path) -> Any:
        """Something with ONNX Runtime's `run`."""
        return ReferenceEvaluator(str(path), new_ops=[MatMulInteger, DequantizeLinear])
