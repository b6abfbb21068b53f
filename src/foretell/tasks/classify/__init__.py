"""What the models that answer `classify` share."""
