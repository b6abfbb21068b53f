"""The evidence about one candidate answer of a query (given entity, directed relation, ?)."""

from foretell.learning.features import RAW, Feature, FeatureSchema
from foretell.models.evidence.facts.rules import STEPS

HOPS = 5

_BEST_AND_MEAN = (RAW, RAW)

CHEAP_FEATURES = FeatureSchema(
    Feature("best_rule", "rules", (0.003,)),  # its confidence
    Feature("second_rule", "rules", (0.003,)),
    Feature("all_rules", "rules", (0.01,)),  # summed confidence
    Feature("all_paths", "rules", (0.01,)),  # the same, for every path
    Feature("rule_walks", "rules", (1e-4,)),  # random walks along the rules, by their precision
    Feature("best_rule_walk", "rules", (1e-4,)),
    Feature("local_best_rule", "rules", (0.003,)),  # with confidence corrected by the query's known answers
    Feature("local_rules", "rules", (0.01,)),
    Feature("best_rule_by_length", "rules", (0.003,) * STEPS),
    Feature("walk_chance", "nearness", (1e-5,) * HOPS),  # the chance that it ends here after 1, 2, … steps
    Feature("peer_votes", "peers", (0.003,)),  # the answers of nearby entities to the same query
    Feature("peer_share", "peers", (0.02,)),
    Feature("answer_share", "popularity", (1e-4,)),  # its share of the relation's edges at the fit
    Feature("missing_role", "roles", (0.01,)),  # it looks like an end of the relation, and was none at the fit
    Feature("score", "embedding"),
    Feature("score_share", "embedding"),  # the score, less the logarithm of the softmax's denominator
    Feature("rule_logit", "rules"),  # by the rules' weights
    Feature("rule_share", "rules"),  # likewise
    Feature("blend", "blend", (1e-6,)),
)
"""Candidates for every entity that a query reaches."""

FEATURES = FeatureSchema(
    *CHEAP_FEATURES.features,
    Feature("rank", "blend", (1.0,)),
    Feature("inverse_score", "embedding"),  # of the query (candidate, inverse relation, ?)
    Feature("inverse_share", "embedding"),  # against that query's common answers
    Feature("cosine", "embedding"),  # with the given entity
    Feature("holders_cosine", "embedding", _BEST_AND_MEAN),  # between the given entity and the holders
    Feature("answers_cosine", "embedding", _BEST_AND_MEAN),  # between the candidate and the known answers
    Feature("trait", "traits"),  # how the given entity's traits suggest (relation, candidate)
    Feature("inverse_trait", "traits"),  # and the candidate's, (inverse relation, given entity)
    Feature("is_trait", "query"),
    Feature("is_inverse_trait", "query"),
    Feature("no_vector", "query"),
    Feature("same_region", "nearness"),
    Feature("holders_region", "peers", _BEST_AND_MEAN),
    Feature("answers_region", "peers", _BEST_AND_MEAN),
    Feature("holders_near", "peers", (1e-5,)),
    Feature("neighbours_near", "nearness", (1e-6,)),
    Feature("holders", "popularity", (1.0,)),
    Feature("has_holders", "popularity"),
    Feature("degree", "popularity", (1.0,)),
    Feature("own_answers", "roles", (1.0,)),  # facts (candidate, relation, anyone)
    Feature("role_fit", "roles", (0.05,)),  # how its roles suggest being an end of the relation
    Feature("roles", "popularity", (1.0,)),
    Feature("links", "rules", (1.0,)),  # other facts between the two
    Feature("itself", "query"),
    Feature("known_answers", "query", (1.0,)),
    Feature("given_degree", "query", (1.0,)),
    Feature("none_of_these", "query"),
    relative=True,
)
"""What the head of `predict` reads. A candidate's *holders* are the entities with a fact (…, relation, candidate)."""

CHECK_FEATURES = FeatureSchema(
    *(one._replace(name=f"{side}_{one.name}") for side in ("object", "subject") for one in FEATURES.features),
    relative=True,
)
"""What the heads of `check` read: a fact's object as a candidate, and then its subject."""
