"""Seeded simulators whose chances are known, to measure forecasts against the truth.

A true chance is what an ideal forecaster could know: it uses the world's laws and the recorded events, and for
anything hidden, such as whether a customer has left, the posterior.
"""

from foretell.data.worlds.sales import Sales
from foretell.data.worlds.scenarios import SCENARIOS
from foretell.data.worlds.world import World, draw

WORLDS = tuple(SCENARIOS)

__all__ = ["WORLDS", "Sales", "World", "draw"]
