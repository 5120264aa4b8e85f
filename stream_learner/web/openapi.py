"""The OpenAPI description of POST /predict, with this process's own limits and field names."""

from typing import Any

from stream_learner import __version__
from stream_learner.settings.input import InputSettings
from stream_learner.settings.monitoring import MonitoringSettings

Schema = dict[str, Any]

_ERRORS = {
    "400": "The body is not JSON, or a document cannot be used. Nothing was predicted.",
    "401": "The bearer token is missing or wrong.",
    "403": "The daemon is on loopback with no token, and Host is another name.",
    "404": "The daemon runs without --http-predict.",
    "408": "The body did not arrive in time.",
    "411": "The request has no Content-Length.",
    "413": "Too many bytes or documents.",
    "429": "Too many requests are waiting. Try again.",
    "503": "The daemon is starting, recovering or stopping, or was not free in time. Try again.",
}
_STRING: Schema = {"type": "string"}
_NUMBER: Schema = {"type": "number"}
_ID: Schema = {"type": ["string", "integer"], "description": "By default, its place in the body."}
_STRINGS: Schema = {"type": ["string", "array"], "items": _STRING}
#: What a request can hold, by the setting that gives its path.
_FIELDS: dict[str, Schema] = {
    "id_field": _ID,
    "text_field": _STRING,
    "features_field": {"type": "object", "additionalProperties": {**_NUMBER, "minimum": 0}},
    "explain_field": {"type": "boolean", "description": "List the words behind each label."},
    "category_field": _STRINGS,
    "number_field": _NUMBER,
    "vector_field": {"type": "array", "items": _NUMBER},
    "allow_field": {**_STRINGS, "description": "The labels or groups that may be given."},
}


def describe(settings: MonitoringSettings, inputs: InputSettings, protected: bool) -> Schema:
    answers = {code: _body(text, _named("Error")) for code, text in _ERRORS.items()}
    answers["200"] = _body("One prediction for each document, in order.", _many("Prediction"))
    request = _body(
        f"One document or an array of them, in at most {settings.predict_max_bytes} bytes.",
        _many("Document", maxItems=settings.predict_max_documents),
    )
    operation = {
        "operationId": "predict",
        "summary": "Label documents with the live model. Nothing is learned or published.",
        "security": [{"token": []}] if protected else [],
        "requestBody": {"required": True, **request},
        "responses": dict(sorted(answers.items())),
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "stream-learner", "version": __version__},
        "paths": {"/predict": {"post": operation}} if settings.http_predict else {},
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": {
                "Document": _document(inputs),
                "Prediction": _prediction(),
                "Error": _object(error=_STRING, detail=_STRING),
            },
        },
    }


def _document(inputs: InputSettings) -> Schema:
    schema: Schema = {
        "type": "object",
        "description": "As on the input topic. It needs text, features or both.",
        "properties": {},
    }
    paths = inputs.paths()
    leaves = {path: leaf for name, leaf in _FIELDS.items() for path in paths.get(name, ())}
    for path, leaf in leaves.items():
        *parents, last = path.split(".")
        properties = schema["properties"]
        for key in parents:
            properties = properties.setdefault(key, {}).setdefault("properties", {})
        properties[last] = dict(leaf)
    return schema


def _prediction() -> Schema:
    entry = _object(label=_STRING, score=_NUMBER)
    entry["properties"]["words"] = {
        "type": "array",
        "description": "With `explain`: the words that counted most for this label.",
        "items": _object(word=_STRING, weight=_NUMBER),
    }
    entry["properties"]["name"] = {**_STRING, "description": "If the vocabulary has one."}
    prediction = _object(
        id=_ID,
        predicted={"type": "array", "items": _STRING},
        ranking={"type": "array", "items": entry},
        model=_object(learned={"type": "integer"}),
    )
    decision = {"enum": ["auto", "review"], "description": "With --target-precision."}
    prediction["properties"]["decision"] = decision
    return prediction


def _object(**properties: Schema) -> Schema:
    return {"type": "object", "required": list(properties), "properties": properties}


def _named(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


def _many(name: str, **limits: int) -> Schema:
    return {"oneOf": [_named(name), {"type": "array", "items": _named(name), **limits}]}


def _body(description: str, schema: Schema) -> Schema:
    return {"description": description, "content": {"application/json": {"schema": schema}}}
