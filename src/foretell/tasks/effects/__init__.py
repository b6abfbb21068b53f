"""What the models that answer `effects` share: the graph of cases, their similarity, and their paths.

A case is a fact (cause, link, effect). Links and properties are directed relations, as in `graph.adjacency`.
"""
