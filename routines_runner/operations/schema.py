"""The frontmatter's JSON Schema, from the table that reads it."""

from routines_runner.definition.keys import KEYS
from routines_runner.definition.values import Schema
from routines_runner.engines import ENGINES


def frontmatter_schema() -> Schema:
    """Other keys are allowed, as they are in a file, where `check` tells typos from the rest."""
    properties: Schema = {}
    for name, key in KEYS.items():
        value = {"enum": list(ENGINES)} if name == "engine" else key.kind.schema
        properties[name] = {"description": key.meaning, "anyOf": [value, {"type": "null"}]}
        for alias in key.aliases:
            properties[alias] = {"$ref": f"#/properties/{name}"}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "Routine",
        "description": "The frontmatter of a file in .claude/routines/.",
        "type": "object",
        "properties": properties,
    }
