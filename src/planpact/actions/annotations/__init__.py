"""What a handler's annotations mean in JSON.

An annotation becomes a tree of codecs (`building`). Each codec has the JSON Schema of its part,
reads a Python value from JSON that fits it, and writes one back (`codecs`). The three stand side by
side so that they cannot disagree: what one handler returns, another can take.

pydantic describes, reads and writes its own types (`pydantic_types`). cattrs builds attrs classes,
dataclasses and collections. It has no schemas, and it coerces, so a value meets our schema first.
"""
