"""Matrix products on one core by ONNX Runtime, which uses wider instructions than NumPy's BLAS on many processors."""

import numpy as np
import onnxruntime
from onnx import TensorProto, helper


def _session() -> onnxruntime.InferenceSession:
    queries, vectors, scores = (helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in "qvs")
    graph = helper.make_graph([helper.make_node("Gemm", "qv", "s", transB=1)], "scores", [queries, vectors], [scores])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])


_SESSION = _session()


def inner_products(queries: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """[queries, vectors] for two float32 matrices. It may be called from several threads."""
    return _SESSION.run(None, {"q": queries, "v": vectors})[0]
