"""How one search departs from the ordinary."""

from dataclasses import dataclass

from services.records import Purpose


@dataclass(frozen=True)
class Policy:
    purpose: Purpose = "chat"
    providers: tuple[str, ...] = ()  # replaces the failover order
    drill: frozenset[str] = frozenset()  # providers switched off; cached entries count as expired

    @property
    def is_live(self) -> bool:
        """Drills and validation runs leave no trace in the cache, the breakers or the metrics."""
        return not self.drill and not self.is_validation

    @property
    def is_validation(self) -> bool:
        return self.purpose == "validation"
