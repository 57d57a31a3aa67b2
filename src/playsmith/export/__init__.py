"""JAX functions to ONNX: the lowering, and the files made with it."""
