"""The one governed way to search: a query in, labelled results out."""

from services.retrieval.providers import provider_label, provider_name
from services.retrieval.results import merge, page_key
from services.retrieval.service import Retrieval

__all__ = ["Retrieval", "merge", "page_key", "provider_label", "provider_name"]
