"""For each question: the protocol that a model meets to answer it, and the algorithms that models share."""
