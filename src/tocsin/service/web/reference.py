"""An OpenAPI document's operations and schemas, as its page lists them."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

Node = Mapping[str, Any]


class Field(NamedTuple):
    name: str
    type: str
    is_required: bool
    default: str | None
    meaning: str


class Operation(NamedTuple):
    """`takes` and `gives` word the type of a body, if there is one."""

    group: str
    method: str
    path: str
    spec: Node
    parameters: list[Field]
    takes: str | None
    gives: str | None
    example: str | None


def operations(document: Node) -> Iterator[Operation]:
    for path, methods in document["paths"].items():
        for method, spec in methods.items():
            parameters = [
                _field(given["name"], given["schema"], given["required"])
                for given in spec.get("parameters", ())
            ]
            body = spec.get("requestBody", {})
            success = next(told for status, told in spec["responses"].items() if status < "3")
            example = body.get("content", {}).get("application/json", {}).get("example")
            about = spec["tags"][0], method.upper(), path, spec, parameters
            yield Operation(*about, _body(body), _body(success), example and json.dumps(example))


def objects(document: Node) -> Iterator[tuple[str, str, list[Field]]]:
    for name, schema in document["components"]["schemas"].items():
        required = schema.get("required", ())
        if fields := [_field(k, v, k in required) for k, v in schema.get("properties", {}).items()]:
            yield name, schema.get("description", ""), fields
        else:
            yield name, _type(schema), []


def _field(name: str, schema: Node, is_required: bool) -> Field:
    default = None if schema.get("default") in (None, "", []) else json.dumps(schema["default"])
    return Field(name, _type(schema), is_required, default, schema.get("description", ""))


def _body(told: Node) -> str | None:
    for media_type, content in told.get("content", {}).items():
        return _type(content["schema"]) if media_type == "application/json" else str(media_type)
    return None


def _type(schema: Node) -> str:
    if "$ref" in schema:
        return str(schema["$ref"]).rpartition("/")[2]
    if "anyOf" in schema:
        return " or ".join(map(_type, schema["anyOf"]))
    if values := schema.get("enum") or ([schema["const"]] if "const" in schema else None):
        return " | ".join(map(json.dumps, values))
    if schema.get("type") == "array":
        return f"list of {_type(schema['items'])}"
    return str(schema.get("format") or schema.get("type", "any"))
