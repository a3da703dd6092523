"""Using a saved model: on raw text, in `transformers`, and as ONNX."""
