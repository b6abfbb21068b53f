"""What the models that answer `next_set` have in common."""
