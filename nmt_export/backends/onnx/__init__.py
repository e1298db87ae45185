"""ONNX exports: their operations, writing, and running them without TensorFlow."""
