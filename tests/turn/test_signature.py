from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from crewboard import Context, Mistake, UsageError, tool
from crewboard.turn.signature import as_tool


class Book(BaseModel):
    title: str


def call(made, context=None, **arguments):
    return made.call(made.validate(arguments), context)


@tool(risk="medium", group="shop")
def order(
    book: Book,
    context: Context,
    copies: Annotated[int, Field(ge=1, description="How many")] = 1,
    schema: Literal["paper", "cloth"] | None = None,
    *,
    express: bool = False,
):
    """Order a book. Not for returns."""
    return book, context, copies, schema, express


def test_the_model_sees_a_compact_schema_without_the_context_or_the_options():
    made = as_tool(order)
    assert (made.name, made.description, made.traits.risk) == ("order", "Order a book. Not for returns.", "medium")
    assert made.schema == {
        "type": "object",
        "$defs": {"Book": {"type": "object", "properties": {"title": {"type": "string"}}, "required": ["title"]}},
        "properties": {
            "book": {"$ref": "#/$defs/Book"},
            "copies": {"type": "integer", "default": 1, "minimum": 1, "description": "How many"},
            "schema": {"type": "string", "enum": ["paper", "cloth"]},
        },
        "required": ["book"],
    }


def test_arguments_arrive_typed_and_null_means_left_out():
    made = as_tool(order, {"express": "no"})
    assert call(made, "desk", book={"title": "Emma"}, copies="2") == (Book(title="Emma"), "desk", 2, None, False)
    assert call(made, book={"title": "Emma"}, copies=None)[2] == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "book: Field required"),
        ({"book": {"title": "Emma"}, "copies": 0}, "copies: Input should be greater"),
        ({"book": {"title": "Emma"}, "express": True}, "express: Extra inputs"),
    ],
)
def test_bad_arguments_are_named_and_the_model_cannot_set_an_option(arguments, cause):
    with pytest.raises(Mistake, match=rf"{cause}.*It takes: book, copies \(optional\)"):
        as_tool(order).validate(arguments)


def test_async_functions_positional_parameters_and_field_defaults_work():
    async def double(number: int, /, times: int = Field(2, ge=1)):
        return number * times

    assert call(as_tool(double), number=4) == 8


def needs_key(*, key: str): ...
def takes_socket(socket: "NotImported"): ...  # noqa: F821
def takes_error(error: OSError): ...


@pytest.mark.parametrize(
    ("obj", "options", "message"),
    [
        (order, {"expres": True}, "no option expres"),
        (order, {"express": "soon"}, "option express"),
        (needs_key, {}, "needs the option key"),
        (takes_socket, {}, "NotImported"),
        (takes_error, {}, "no model could supply"),
        (tool(risk="severe")(lambda: None), {}, "severe"),
        (Book, {}, "not a tool"),
    ],
)
def test_what_cannot_be_a_tool_is_the_users_error(obj, options, message):
    with pytest.raises(UsageError, match=message):
        as_tool(obj, options)
