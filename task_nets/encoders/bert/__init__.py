"""Our own forward pass through BERT's layers, and its CPU kernels."""
