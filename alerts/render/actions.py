"""The sentence for each action."""

from alerts.render.findings import describe_diagnosis
from alerts.render.plant import describe_element, describe_part
from alerts.render.reasons.phrases import describe_fibers_or_link
from detector.model.actions import PULL_ONE_MODULE, Action, ActionKind
from detector.model.elements import ElementKind
from detector.model.findings import FindingKind
from detector.model.formatting import capitalized, describe_distance, listed
from detector.model.optics import LinkFinding

_ADVICE = {
    ActionKind.REPAIR_FINDING: "{repair}",
    ActionKind.CLEAN_ALL_CONNECTORS: "inspect and clean the connectors at {connectors}, and re-test",
    ActionKind.INSPECT_ROUTE: (
        "inspect {route} for a tight bend, a pinch or a connector that has moved, and re-test to place it"
    ),
    ActionKind.MEND_REPLACEMENT: "see why with `fiberdrift baseline offers`, mend that, and test again",
    ActionKind.RESEAT_CABLE: "reseat both ends of the cable, and replace it if the trouble goes on",
    ActionKind.RESEAT_MODULE: "reseat the module in {port}, and replace it if the fault comes back",
    ActionKind.REPLACE_MODULE: "replace the module in {port}",
    ActionKind.TRY_EACH_MODULE: "reseat or replace the module in {port}; if that fails, the one in {far_port}",
    ActionKind.CHECK_COOLING: (
        "check the airflow and fans at {port}, and the module's seating; replace the module if it stays hot"
    ),
    ActionKind.CHECK_OPTICS_MATCH: (
        "check that the far module is of the same type as the one in {port}, or fit an attenuator"
    ),
    ActionKind.ENABLE_PORT: (
        "check that {port} is enabled and accepts its module, and replace the module if it stays dark"
    ),
    ActionKind.CHECK_DEVICES: "check that {devices} {run}",
    ActionKind.CHECK_DEVICES_AND_CABLING: "check that {devices} {run}, then look for a cut in the cabling",
    ActionKind.RETEST_FIBERS: "re-test {fibers}",
    ActionKind.LOCATE_LOSS: "re-test {fibers} with an OTDR to place the loss",
    ActionKind.IMPORT_BASELINE: "import its commissioning traces with `fiberdrift baseline import`",
    ActionKind.AWAIT_SAMPLES: "wait for the next samples",
    ActionKind.CLEAR_COUNTERS: "clear the counters of {port}",
    ActionKind.CLEAR_COUNTERS_AND_WAIT: "clear the counters of {port}, then wait for the next samples",
    ActionKind.CHECK_CLOCK: "check the clock and time zone of {devices}",
    ActionKind.CHECK_COLLECTOR: "check what collects {source} from {devices}",
    ActionKind.NAME_PORT: (
        "say which link {port} is an end of with `fiberdrift ports alias`, "
        "or list {devices} in `alerts.unmapped_devices`"
    ),
    ActionKind.READ_POWER_UNIT: "read {port} with `mlxlink -m`, which states its unit",
}
_ADVICE_WITH_FORMS = _ADVICE | {
    ActionKind.MEND_REPLACEMENT: "see why under its trace on the link's page, mend that, and test again",
    ActionKind.IMPORT_BASELINE: (
        "upload its commissioning traces on the link's page, and accept them there as its baselines"
    ),
}


def describe_action(action: Action, has_forms: bool) -> str:
    element, repair = action.element, action.finding and _repair_of(action.finding)
    advice = (_ADVICE_WITH_FORMS if has_forms else _ADVICE)[action.kind].format(
        port=action.port,
        far_port=action.far_port,
        source=action.source,
        devices=listed(action.devices) if action.devices else "",
        run="has power and is running" if len(action.devices) == 1 else "have power and are running",
        fibers=describe_fibers_or_link(action.fibers),
        route=describe_part(element.kind, element.name) if element else "the cable's route",
        connectors=_connectors(action) if action.far_port else "",
        repair=repair,
    )
    if action.drain_hosts:
        advice = f"drain {listed(action.drain_hosts)}, then {advice}"
    if repair and action.kind is not ActionKind.REPAIR_FINDING:
        advice += f". Start with the open finding: {repair}"
    if action.also_down:
        pulled = "it" if action.kind in PULL_ONE_MODULE else "them"
        advice += f". Pulling {pulled} also takes down {listed(action.also_down)}"
    return f"{capitalized(advice)}."


def _connectors(action: Action) -> str:
    panels = [f"{each.name} ({describe_distance(each.distance_m)})" for each in action.landmarks]
    return listed([action.port, *panels, action.far_port]) + ("" if panels else ", and any panel between them")


def _repair_of(finding: LinkFinding) -> str:
    place, element = f"{describe_distance(finding.distance_m)} from end {finding.measured_from}", finding.element
    landmark = None if finding.landmark_offset_m else finding.landmark
    is_dirty = finding.kind is FindingKind.CONNECTOR and finding.reflective and not finding.follows_temperature
    if element and element.kind is not ElementKind.PANEL:
        place += f", in {describe_part(element.kind, element.name)}"
    elif element and (element.rack or element.unit or element.port):
        landmark = "the connector at " * is_dirty + describe_element(element)
    if is_dirty:
        return f"inspect and clean {landmark or f'the connector at {place}'}"
    remedy = describe_diagnosis(finding)[1].rstrip(".") or "Inspect the fiber"
    return f"at {landmark or place}: {remedy[0].lower()}{remedy[1:]}"
