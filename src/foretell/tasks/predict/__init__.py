"""What the models that answer `predict` share."""
