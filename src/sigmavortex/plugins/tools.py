"""A Python function as a tool that the reader can call."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict, ValidationError, create_model

from sigmavortex.chat.tool_calls import UNREADABLE
from sigmavortex.errors import InputError

# A tool is usually defined anew for each question, so its description is kept by its code.
_described: dict[Any, tuple[dict[str, Any], type[BaseModel]]] = {}


class Tool(NamedTuple):
    schema: Mapping[str, Any]
    # Both are None where the user gave only a schema, and runs the calls themselves.
    function: Callable[..., Any] | None = None
    arguments: type[BaseModel] | None = None

    @property
    def name(self) -> str:
        return self.schema["function"]["name"]

    @classmethod
    def of(cls, tool: Callable[..., Any] | Mapping[str, Any]) -> "Tool":
        if isinstance(tool, Mapping) and "name" in tool.get("function", tool):
            return cls(tool if "function" in tool else {"type": "function", "function": dict(tool)})
        if not (inspect.isfunction(tool) or inspect.ismethod(tool)):
            raise InputError(f"A tool is a function with a docstring, or its schema, and not {tool!r:.60}.")
        key = inspect.unwrap(tool).__code__, tool.__name__, tool.__doc__, repr(tool.__defaults__)
        if key not in _described:
            _described[key] = _describe(tool)
        return cls(_described[key][0], tool, _described[key][1])

    def result(self, arguments: Any) -> Any:
        """Arguments that do not fit are the model's mistake, so the result then tells it what is wrong."""
        if not (self.function and self.arguments):
            raise InputError(f"`run_tools` needs the tool {self.name!r} as a function, and was given its schema.")
        again = f"Call it again, with the arguments {', '.join(self.arguments.model_fields)}."
        if not isinstance(arguments, Mapping) or UNREADABLE in arguments:
            return f"Error: the call is not valid JSON. {again}"
        try:
            checked = self.arguments.model_validate(arguments)
        except ValidationError as error:
            faults = "; ".join(" ".join([*map(str, fault["loc"]), fault["msg"]]) for fault in error.errors())
            return f"Error: {faults}. {again}"
        return self.function(**{name: getattr(checked, name) for name in checked.model_fields_set})


def _describe(function: Callable[..., Any]) -> tuple[dict[str, Any], type[BaseModel]]:
    fields: dict[str, Any] = {
        name: (
            str if parameter.annotation is parameter.empty else parameter.annotation,
            ... if parameter.default is parameter.empty else parameter.default,
        )
        for name, parameter in inspect.signature(function, eval_str=True).parameters.items()
    }
    arguments = create_model(function.__name__, __config__=ConfigDict(coerce_numbers_to_str=True), **fields)
    parameters = arguments.model_json_schema()
    for described in (parameters, *parameters["properties"].values()):
        described.pop("title", None)
    about = {"name": function.__name__, "description": inspect.getdoc(function) or "", "parameters": parameters}
    return {"type": "function", "function": about}, arguments
