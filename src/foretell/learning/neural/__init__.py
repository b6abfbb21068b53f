"""What the PyTorch models share: one training loop, its settings, and weights as plain arrays.

Only `settings` can be imported without loading PyTorch.
"""
