"""`expect` learns from the history when it is asked, so its part has nothing to fit."""

from dataclasses import dataclass
from typing import Any, Self

from foretell.tasks.fitting import FitJob


@dataclass(frozen=True)
class CountEvidence:
    @classmethod
    def fit(cls, settings: Any, job: FitJob) -> Self:
        return cls()
