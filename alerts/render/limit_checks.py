"""Why a figure passes or fails its limit, in words."""

from typing import assert_never

from detector.model import limit_checks as why
from detector.model.formatting import describe_distance
from detector.model.limit_checks import Grade, LimitCheck, LossLimit, LossSite, SiteKind
from detector.model.links import Mode

_LOSS_LIMITS = {
    LossLimit.BUDGET: "budget",
    LossLimit.SUM_OF_PARTS: "its parts allow",
    LossLimit.TESTER: "the tester's limit",
}
_INSTRUMENTS = {True: "loss test set", False: "OTDR"}


def describe_check(check: LimitCheck) -> str:
    nm = check.wavelength_nm or 0
    match check.reason:
        case why.WrongMode(name, fiber_mode):
            return f"{name} is a {Mode.of_wavelength(nm)} trace ({nm} nm), and the fiber is {fiber_mode}"
        case why.FiledTwice(name, other):
            return f"{name} is the same acquisition as {other}: test both again"
        case why.NoFarEnd(name):
            return f"{name} does not show where the fiber ends: test again with a longer range or more averaging"
        case why.HidesTheRest(distance_m, direction):
            place = f"{describe_distance(distance_m)} from end {direction[0]}"
            return f"3 dB or more is lost {place}, and hides the rest: clean the connector or ease the bend there"
        case why.EndsDisagree(from_a_m, from_b_m):
            ends = f"{describe_distance(from_a_m)} from end A, but {describe_distance(from_b_m)} from end B"
            return f"the fiber ends {ends}: a break there, or traces of two fibers"
        case why.TracesDisagree(lengths_m):
            seen = " but ".join(f"{describe_distance(length_m)} in {name}" for name, length_m in lengths_m)
            return f"the fiber is {seen}: a break, or a trace of another fiber"
        case why.NotAsPlanned(length_m, planned_m):
            cause = "a break or another cable" if length_m < planned_m else "another cable, or a test cord counted in"
            return f"measures {describe_distance(length_m)}, and the plan says {planned_m:g} m: {cause}"
        case why.SiteLoss() as loss:
            return _site_loss(loss, nm)
        case why.SectionLoss(start_m, end_m, slope, limit):
            figure = f"{slope:.1f} dB/km at {nm} nm (limit {limit:g})"
            return f"the fiber from {_span(start_m, end_m)} loses {figure}: look for a crushed or tightly tied stretch"
        case why.SiteReflection(site, reflectance_db, is_bound, limit_db):
            figure = f"{'at least ' * is_bound}{reflectance_db:.1f} dB at {nm} nm (limit {limit_db:g})"
            clipped = ": the peak is clipped, so it may be over; test again with less power or a shorter pulse"
            text = f"{'one of ' * (site.connectors > 1)}{_site(site)} reflects {figure}"
            return text + clipped if check.margin_db is None else text
        case why.StrayReflection(distance_m, reflectance_db):
            where = f"at {describe_distance(distance_m)}, where most of the cable's fibers have no connector"
            return f"a reflection of {reflectance_db:.1f} dB {where}: a crack, or a mechanical splice"
        case why.TotalLoss(loss_db, from_test_set, limit_db, limit, largest, is_gain):
            text = f"total loss is {loss_db:z.2f} dB at {nm} nm by {_INSTRUMENTS[from_test_set]}"
            text += f" ({_LOSS_LIMITS[limit]} {limit_db:.2f})"
            text += ": glass has no gain, so set the reference again" * is_gain
            return f"{text}, with {largest[1]:.0%} of it at {_site(largest[0])}" if largest else text
        case why.ReturnLoss(loss_db, from_test_set, least_db):
            return (
                f"return loss is {loss_db:.1f} dB at {nm} nm by {_INSTRUMENTS[from_test_set]} (at least {least_db:g})"
            )
        case why.FailedByTester(loss_db):
            return f"the loss test set failed it, with {loss_db:z.2f} dB at {nm} nm: see its report, and test again"
        case why.FailedInspection(end):
            return f"{describe_end_face(end)} failed inspection under IEC 61300-3-35: clean it and inspect it again"
        case why.FailedContinuity():
            return "failed its continuity test"
        case why.FailedPolarityTest(measured):
            return "failed its polarity test" + f", which found type {measured}" * bool(measured)
        case why.StaleCalibration(instrument, days, limit_days):
            return f"{instrument or 'the instrument'} was calibrated {days} days before the test (limit {limit_days})"
        case why.WrongPolarity() as fault:
            return f"{'the measured ' * fault.is_measured}polarity {fault.polarity} will not light: {_polarity(fault)}"
        case why.WrongPolish(planned, None):
            return f"the plan mates UPC to APC ({planned}), which leaves an air gap and can chip both ferrules"
        case why.WrongPolish(planned, needed, optics, profile):
            whose = optics or f"the {profile} profile"
            return f"the plan mates UPC to APC: the cable is {planned}, and {whose} has {needed} receptacles"
        case why.OutOfReach() as fault:
            return f"{_reach(fault)}: {_would_do(fault)}"
    assert_never(check.reason)


def describe_grade(worst: LimitCheck | None) -> str:
    """A trace's grade and its worst problem, or "pass" if it has none."""
    return f"{worst.grade}: {describe_check(worst)}" if worst else Grade.PASS


def describe_end_face(end: str) -> str:
    return f"end {end}" if end in ("A", "B") else f"the end face at {end}" if end else "an end face"


def _span(start_m: float, end_m: float) -> str:
    return f"{describe_distance(start_m)} to {describe_distance(end_m)}"


def _site(site: LossSite) -> str:
    if site.kind is SiteKind.STRETCH:
        return f"the fiber from {_span(site.start_m, site.end_m)}"
    first, last = site.first_number, site.first_number + site.connectors - 1
    if site.connectors > 1:
        text = f"connectors {first}{' and ' if last == first + 1 else '-'}{last} at {_span(site.start_m, site.end_m)}"
    else:
        name = {SiteKind.CONNECTOR: f"connector {first}", SiteKind.STEP: "splice or bend"}.get(site.kind, site.kind)
        text = f"{name} at {describe_distance((site.start_m + site.end_m) / 2)}"
    return f"{text} ({site.landmark})" if site.landmark else text


def _site_loss(loss: why.SiteLoss, nm: int) -> str:
    connectors, limit = loss.site.connectors, f"limit {loss.limit_db:.2f}"
    limit += f" for {connectors} in one dead zone" if connectors > 1 else ""
    limit += "" if loss.aim_db is None else f", aim {loss.aim_db:.2f}"
    text = f"{_site(loss.site)} lose{'s' * (connectors < 2)} {loss.loss_db:z.2f} dB at {nm} nm ({limit})"
    if loss.share:
        text += f": {loss.share:.0%} of the loss"
    if loss.is_air_gap:
        text += "; with its reflection, that suggests UPC mated to APC, or a connector that is not seated"
    if loss.one_may_lose_db is not None:
        text += (
            f"; the traces cannot part them, and one may lose up to {loss.one_may_lose_db:.2f} dB "
            f"(limit {loss.limit_db / connectors:.2f}): clean them, or test again with a shorter pulse"
        )
    return text


def _polarity(fault: why.WrongPolarity) -> str:
    if fault.reversals is None:
        return "type C swaps neighbouring lanes of parallel optics"
    text = f"it has {fault.reversals or 'no'} reversals and needs an odd number; change one cord between types A and B"
    return text + f", or if {fault.polarity} is only the trunk, give each segment, as in A+A+B" * (fault.segments == 1)


def _reach(fault: why.OutOfReach) -> str:
    optics = fault.optics or f"the {fault.profile} profile"
    if fault.needs_mode:
        return f"{optics} needs {fault.needs_mode} fiber, and this is {fault.fiber_type}"
    if fault.reach_m is None:
        return f"{optics} is not specified for {fault.fiber_type}"
    return f"{fault.length_m:g} m is past the {fault.reach_m:g} m that {optics} reaches on {fault.fiber_type}"


def _would_do(fault: why.OutOfReach) -> str:
    if not fault.would_do:
        return "none of OM4, OM5 and OS2 would do with the optics in the table"
    if fault.optics and fault.would_do[0][1] == fault.optics:
        return f"{' or '.join(fiber_type for fiber_type, _ in fault.would_do)} would do"
    options = (f"{fiber} with {optics or 'single-mode optics of that reach'}" for fiber, optics in fault.would_do)
    return f"{', or '.join(options)} would do"
