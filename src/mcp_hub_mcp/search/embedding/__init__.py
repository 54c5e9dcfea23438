"""From a published sentence-transformers model to vectors, with ONNX Runtime and without torch."""
