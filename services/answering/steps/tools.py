"""Tools as a model is offered them, and the arguments of `web_search`."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel

from services.answering.context import RunContext

WEB_SEARCH = "web_search"
_MAX_RESULTS = 10


class SearchArguments(BaseModel):
    query: str
    num_results: Annotated[int, AfterValidator(lambda n: min(max(n, 1), _MAX_RESULTS))] = 5
    region: str = ""
    time_range: Literal["any", "day", "week", "month", "year"] = "any"
    get_full_content: bool = True


def describe_tool(name: str, arguments: type[BaseModel], ctx: RunContext) -> dict[str, Any]:
    """Return a tool as a model is offered it. Its description is the prompt `tool_NAME`."""
    schema = arguments.model_json_schema()
    for titled in (schema, *schema["properties"].values()):
        del titled["title"]
    function = {"name": name, "description": ctx.prompt(f"tool_{name}"), "parameters": schema}
    return {"type": "function", "function": function}
