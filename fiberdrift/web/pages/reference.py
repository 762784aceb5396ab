"""The API's reference, drawn from its OpenAPI document."""

from fastapi import APIRouter, Request, Response
from markupsafe import Markup, escape

from fiberdrift.web.api.routing import Spec, openapi, openapi_document
from fiberdrift.web.rendering import render

router = APIRouter()
router.add_api_route("/openapi.json", openapi_document)


@router.get("/docs")
def reference(request: Request) -> Response:
    document = openapi()
    operations = [
        operation | {"method": method.upper(), "path": path, "tag": operation["tags"][0]}
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
    ]
    return render(request, "reference.html", document=document, operations=operations, type_of=_type_of)


def _type_of(schema: Spec) -> Markup:
    if name := schema.get("$ref", "").rpartition("/")[2]:
        return Markup('<a href="#{0}">{1}</a>').format(name, name.rpartition(".")[2])
    if choices := schema.get("anyOf"):
        return Markup(" | ").join(map(_type_of, choices))
    if "enum" in schema:
        return escape(" | ".join(map(str, schema["enum"])))
    if isinstance(schema.get("items"), dict):
        return Markup("[{}]").format(_type_of(schema["items"]))
    return escape(schema.get("format") or schema.get("type", "any"))
