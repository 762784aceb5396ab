"""The reference's generated tables. `python -m tests.support.reference` writes them into its pages."""

import ast
import dataclasses
import inspect
import json
import re
import tempfile
from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from typing import get_args

from typer.main import get_command

from alerts.metrics.catalog import markdown_table
from detector.model.assessment import Condition
from detector.model.deliveries import Notice
from detector.model.incidents import IncidentChange, IncidentKind
from detector.model.limit_checks import CheckKind
from detector.model.monitor_faults import MonitorFault
from detector.model.samples import Counter, LogEvent, PortSample
from detector.model.shared_parts import PartKind
from fiberdrift.cli import PANELS, build_app
from fiberdrift.runtime.settings import Settings
from ingest.wire.messages import Message
from tests.support.shared import ROOT
from tests.support.site import Site
from tests.support.web import client_of

PAGES = sorted((ROOT / "docs/reference").glob("*.md"))
# Every general setting belongs here too. The rest are thresholds, which go to the end of the page.
SITE_SETTINGS = {
    "broker": "topic_prefix partitions replicas tls ca_file cert_file sasl_mechanism username",
    "fabric": "lane_maps",
    "commissioning": "name_pattern profile limits_dir required setups",
    "alerts": "public_url webhook_url webhook_url_file webhook_format pagerduty_routing_key webhook_tickets "
    "unmapped_devices retest_due_days",
    "campaigns": "cooling_budget_hours fibers_per_connection",
    "web": "proxy_authenticates",
}


def _table(header, rows):
    lines = (" | ".join(cell.replace("|", "&#124;") for cell in row) for row in rows)
    return "\n".join((f"| {' | '.join(header)} |", "|---" * len(header) + "|", *(f"| {line} |" for line in lines)))


def _code(names):
    return " ".join(f"`{name}`" for name in names)


def _first_sentence(text):
    return re.split(r"(?<=\.) (?=[A-Z`])", " ".join(text.split()))[0]


def _command_rows(name, command):
    subcommands = getattr(command, "commands", {})
    if not subcommands or command.invoke_without_command:
        shown = [each for each in command.params if not getattr(each, "hidden", False)]
        arguments = [each.name.upper() for each in shown if each.param_type_name == "argument"]
        flags = [max(each.opts, key=len) for each in shown if each.param_type_name == "option"]
        yield f"`{' '.join((name, *arguments))}`", _first_sentence(command.help), _code(flags)
    for word, each in subcommands.items():
        yield from _command_rows(f"{name} {word}", each)


def commands():
    offered = get_command(build_app()).commands
    for panel, names in PANELS.items():
        yield f"## {panel}"
        rows = (row for name in names for row in _command_rows(name, offered[name]))
        yield _table(("Command", "Does", "Options"), rows)


def _setting_rows(prefix, owner, defaults):
    (definition,) = ast.parse(inspect.getsource(owner)).body
    meanings = {
        field.target.id: " ".join(text.value.value.split())
        for field, text in pairwise(definition.body)
        if isinstance(field, ast.AnnAssign) and isinstance(text, ast.Expr)
    }
    return {
        name: (f"`{prefix}{name}`", "" if value is None else f"`{json.dumps(value, default=str)}`", meanings[name])
        for name, value in defaults.items()
    }


def settings():
    defaults = dict(Settings.model_construct())
    sections = {name: defaults.pop(name) for name in list(defaults) if dataclasses.is_dataclass(defaults[name])}
    site, rare = list(_setting_rows("", Settings, defaults).values()), []
    for name, section in sections.items():
        rows = _setting_rows(f"{name}.", type(section), vars(section))
        site += [rows.pop(each) for each in SITE_SETTINGS.get(name, "").split()]
        rare += rows.values()
    for title, rows in (("What a site sets", site), ("What you should not need to touch", rare)):
        yield f"## {title}"
        yield _table(("Setting", "Default", "Meaning"), rows)


def metrics():
    yield markdown_table().strip()


def routes():
    with tempfile.TemporaryDirectory() as folder, Site(Path(folder)) as site:
        document = client_of(site.monitor()).get("/api/v1/openapi.json").json()
    groups = defaultdict(list)
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            takes = [each["name"] for each in operation.get("parameters", ()) if each["in"] == "query"]
            body = operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema", {})
            if "$ref" in body:
                takes += document["components"]["schemas"][body["$ref"].rpartition("/")[2]].get("properties", ())
            route = f"`{method.upper()} {path.removeprefix('/api/v1')}`"
            groups[operation["tags"][0]].append((route, _first_sentence(operation["description"]), _code(takes)))
    for tag, rows in groups.items():
        yield f"### {tag}"
        yield _table(("Route", "Does", "Parameters and body"), rows)


def names():
    records = {f"Message `{each.__struct_config__.tag}`": each for each in get_args(Message)}
    records |= {"A poll's port": PortSample, "A log's event": LogEvent, "A notice": Notice}
    yield _table(("Record", "Fields"), ((name, _code(each.__struct_encode_fields__)) for name, each in records.items()))
    values = {
        "A link's `conditions`": Condition,
        "A port's `counters`": Counter,
        "An incident's `kind`": IncidentKind,
        "Its suspected `part`": PartKind,
        "An `event` of its history or a notice": IncidentChange,
        "The monitor's `fault`": MonitorFault,
        "A certification problem's `kind`": CheckKind,
    }
    yield _table(("Field", "Values"), ((name, _code(each)) for name, each in values.items()))


BLOCKS = {block.__name__: block for block in (commands, settings, metrics, routes, names)}


def regenerated(page):
    def block(match):
        return "\n\n".join((f"<!-- generated: {match[1]} -->", *BLOCKS[match[1]](), "<!-- end -->"))

    return re.sub(r"<!-- generated: (\w+) -->.*?<!-- end -->", block, page.read_text(), flags=re.DOTALL)


if __name__ == "__main__":
    for each in PAGES:
        each.write_text(regenerated(each))
