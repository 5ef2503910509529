"""The search filters, as a visitor types them."""

import re

from services.records import Filters

_SITE = re.compile(r"[^\s,，;；、]+")


def read_filters(time_range: str, region: str, only_sites: str, never_sites: str) -> Filters:
    """A blank leaves a filter unset. Spaces, or English or Chinese marks, separate the sites."""
    return Filters.model_validate(
        {
            "time_range": time_range or None,
            "region": region or None,
            "include_domains": _SITE.findall(only_sites),
            "exclude_domains": _SITE.findall(never_sites),
        }
    )
