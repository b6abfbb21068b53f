"""The pool for a query that asks for the relation."""

from foretell.base.arrays import Floats, Ints
from foretell.base.kernels import lean_kernel
from foretell.data.rows import OPEN
from foretell.graph.chains import Chains, before
from foretell.graph.directed import forward, inverse, is_backward, relation_id
from foretell.graph.id_set import admit, id_set_size, member
from foretell.graph.index import Index, key, pair_key
from foretell.models.evidence.events import features as f
from foretell.models.evidence.events.pool import OWN_EVENTS, CandidatePool, empty_pool, fast_fade, slow_fade
from foretell.models.evidence.events.rules import PARTNER_EVENTS, RuleRates, column_of, slot_of


@lean_kernel
def gather_relations(
    index: Index, rules: RuleRates, subject: int, target: int, time: float, pool: CandidatePool
) -> None:
    """Fill the pool with answers to (subject, ?, target). The target's own relations stand in for walks."""
    members, shares = pool.members, pool.shares
    empty_pool(pool)
    turned = index.inverse_bit if subject > target else 0
    _relations_in(index.by_pair, pair_key(subject, target), time, turned, f.OWN_FAST, index.rates, members, shares)
    pool.breadth[0] = id_set_size(members)
    _relations_in(index.by_entity, key(subject, OPEN, OPEN), time, 0, f.PARTNER_FAST, index.rates, members, shares)
    pool.breadth[1] = id_set_size(members)
    _relations_in(
        index.by_entity, key(target, OPEN, OPEN), time, index.inverse_bit, f.WALK, index.rates, members, shares
    )
    entries = index.all_events.entries
    start, end = before(index.all_events.slots, entries, key(OPEN, OPEN, OPEN), time)
    for at in range(end - 1, max(start, end - OWN_EVENTS) - 1, -1):
        shares[f.POPULAR, admit(members, relation_id(entries[at].relation))] += 1

    entries, band = index.by_pair.entries, 0
    start, end = before(index.by_pair.slots, entries, pair_key(subject, target), time)
    for at in range(end - 1, max(start, end - f.PAIR_TOKENS) - 1, -1):
        while time - entries[at].time > rules.ages[band]:
            band += 1
        for place in range(id_set_size(members)):
            asked = forward(member(members, place))
            column = column_of(rules.slots, asked, inverse(entries[at].relation, turned))
            rate = rules.rates[slot_of(rules.slots, asked), column, band]
            shares[f.RULED, place] += rate * (shares[f.POPULAR, place] + 1)


@lean_kernel
def _relations_in(
    chains: Chains, pattern: int, time: float, turned: int, source: int, rates: Floats, members: Ints, shares: Floats
) -> None:
    """Credit the relations of a chain's forward events to a fast source and to the slow one after it."""
    entries = chains.entries
    start, end = before(chains.slots, entries, pattern, time)
    for at in range(end - 1, max(start, end - PARTNER_EVENTS) - 1, -1):
        place, age = admit(members, relation_id(entries[at].relation)), time - entries[at].time
        weight = 0.1 if is_backward(inverse(entries[at].relation, turned)) else 1.0
        shares[source, place] += weight * fast_fade(age, rates)
        shares[source + 1, place] += weight * slow_fade(age, rates)
