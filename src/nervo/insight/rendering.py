"""Fill in the HTML templates. Every value is escaped, so that a name or a cell stays text."""

from functools import cache
from typing import Any

import jinja2

from nervo import __version__
from nervo.files.table import count
from nervo.insight import wording
from nervo.parts.names import describe


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("nervo.insight"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    helpers = (count, describe, wording.figure, wording.metric, wording.number, wording.some, zip)
    environment.globals |= {helper.__name__: helper for helper in helpers} | {"version": __version__}
    return environment


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)
