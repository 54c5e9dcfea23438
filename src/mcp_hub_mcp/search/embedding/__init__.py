"""From a published sentence-transformers model to vectors, with ONNX Runtime and without torch.

The server's process holds only embedder.py, vectors.py and layout.py. The heavy libraries load in two children:

- builder.py runs once for a model. It fetches the files (download.py), writes an int8 graph (graph.py), and
  derives the form that needs little memory (with unigram.py).
- runner.py runs for as long as the server, and answers texts with vectors (encoder.py).
"""
