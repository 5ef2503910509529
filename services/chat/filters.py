"""The search filters, as a visitor types them."""

from services.records import Filters
from services.retrieval.queries import split_sites


def read_filters(time_range: str, region: str, only_sites: str, never_sites: str) -> Filters:
    """A blank leaves a filter unset."""
    return Filters.model_validate(
        {
            "time_range": time_range or None,
            "region": region or None,
            "include_domains": split_sites(only_sites),
            "exclude_domains": split_sites(never_sites),
        }
    )
