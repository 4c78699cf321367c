"""The models: a file for each kind, and the engines that run them. They know nothing of Ray or the cache."""

import os

# ONNX Runtime reports to its makers from the moment it is imported, before its own switch can be called.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
