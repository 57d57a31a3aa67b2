"""What runs on ONNX Runtime alone."""
