"""Classifiers that Tocsin did not train: PyTorch modules, and ONNX files."""
