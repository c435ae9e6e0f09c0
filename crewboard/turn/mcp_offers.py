"""What an MCP server offers, as tools: its own tools, one that reads its resources, and one that gets its prompts."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from pydantic import AnyUrl

from ..errors import Mistake
from ..plugin import ToolTraits
from .signature import Arguments, Tool, as_tool, compact_schema, wire_name

if TYPE_CHECKING:
    from mcp import ClientSession

Request = Callable[[Callable[["ClientSession"], Awaitable[Any]]], Any]
"""Sends one request on the server's session, and returns its result."""
MOST_PAGES = 100
MOST_LISTED = 50


async def list_offers(session: ClientSession) -> dict[str, list[dict[str, Any]]]:
    from mcp import McpError

    has = session.get_server_capabilities()
    offers: dict[str, list[dict[str, Any]]] = {"tools": [], "resources": [], "prompts": []}
    if not has or has.tools or not (has.resources or has.prompts):
        for tool in await _all_pages(session.list_tools, "tools"):
            description = tool.description or tool.name
            offers["tools"].append({"name": tool.name, "description": description, "schema": tool.inputSchema})
    # Many servers announce these kinds and answer only some of the requests for them.
    if has and has.resources:
        with suppress(McpError):
            offers["resources"] += [
                _line(each.uri, each) for each in await _all_pages(session.list_resources, "resources")
            ]
        with suppress(McpError):
            templates = await _all_pages(session.list_resource_templates, "resourceTemplates")
            offers["resources"] += [_line(each.uriTemplate, each) for each in templates]
    if has and has.prompts:
        with suppress(McpError):
            for prompt in await _all_pages(session.list_prompts, "prompts"):
                names = ", ".join(each.name + ("" if each.required else "?") for each in prompt.arguments or ())
                offers["prompts"].append(_line(f"{prompt.name}({names})", prompt))
    return offers


def offered_tools(server: str, listing: Mapping[str, Any], traits: ToolTraits, request: Request) -> list[Tool]:
    def read_resource(uri: str) -> str:
        """Read one of this server's resources. Fill in any {part} of its address:"""
        result = request(lambda session: session.read_resource(AnyUrl(uri)))
        return "\n".join(getattr(each, "text", None) or _stand_in("resource", each) for each in result.contents)

    def get_prompt(name: str, arguments: dict[str, str] | None = None) -> str:
        """Get one of this server's prepared instructions, if it fits your task:"""
        result = request(lambda session: session.get_prompt(name, arguments))
        return "\n\n".join(f"{message.role}: {_block_text(message.content)}" for message in result.messages)

    def reader(function: Callable[..., str], offers: list[dict[str, Any]], *, untrusted: bool) -> list[Tool]:
        made = as_tool(function)
        lines = "".join(f"\n- {each['name']}: {each['description']}" for each in offers[:MOST_LISTED])
        more = f"\n- and {len(offers) - MOST_LISTED} more" if len(offers) > MOST_LISTED else ""
        name, marked = wire_name(f"{server}_{made.name}"), replace(traits, untrusted=untrusted)
        return [replace(made, name=name, description=made.description + lines + more, traits=marked)] if offers else []

    tools = [
        Tool(
            wire_name(each["name"]),
            each["description"],
            {"type": "object", "properties": {}} | compact_schema(each["schema"]),
            traits,
            partial(_call, request, each["name"]),
        )
        for each in listing["tools"]
    ]
    tools += reader(read_resource, listing.get("resources", []), untrusted=True)
    return tools + reader(get_prompt, listing.get("prompts", []), untrusted=False)


async def _all_pages(list_page: Callable[..., Awaitable[Any]], field: str) -> list[Any]:
    from mcp.types import PaginatedRequestParams

    items, cursor = [], None
    for _ in range(MOST_PAGES):
        page = await list_page(params=PaginatedRequestParams(cursor=cursor) if cursor else None)
        items += getattr(page, field)
        if not (cursor := page.nextCursor):
            break
    return items


def _line(name: object, offer: Any) -> dict[str, Any]:
    return {"name": str(name), "description": " ".join((offer.description or offer.name).split())[:200]}


def _call(request: Request, name: str, arguments: Arguments, _: object) -> str:
    result = request(lambda session: session.call_tool(name, arguments))
    text = "\n".join(map(_block_text, result.content))
    if not result.content and result.structuredContent is not None:
        text = json.dumps(result.structuredContent, ensure_ascii=False)
    if result.isError:
        raise Mistake(text)
    return text


def _block_text(block: Any) -> str:
    inner = getattr(block, "resource", block)
    return getattr(inner, "text", None) or ("" if block.type == "text" else _stand_in(block.type, inner))


def _stand_in(kind: str, block: Any) -> str:
    return f"[{kind}, not shown: {getattr(block, 'uri', None) or getattr(block, 'mimeType', '')}]"
