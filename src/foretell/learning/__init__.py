"""What the models learn with: features, the head, calibration, Shapley values and the PyTorch loop."""
