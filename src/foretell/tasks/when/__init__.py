"""What the models that answer `when` share: hazards, the cases that teach them, and their likelihood."""
