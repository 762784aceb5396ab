"""The first stage: a maintenance window holds back its links' pages, and lets their tickets through."""

from datetime import datetime

from alerts.incidents.review import Review
from alerts.incidents.transitions import MemberEvent
from detector.model.incidents import Exit, ExitReason, LinkFacts, Member, MemberState, Trouble, Wait, WaitReason


def suppress(review: Review) -> None:
    """Takes the held links' observations away, so that no later stage sees them."""
    for link_id, (facts, trouble) in list(review.observations.items()):
        member = review.members.get(link_id)
        if not (trouble and is_in_window(facts, review.now) and would_page(trouble, member)):
            continue
        del review.observations[link_id]
        if member is None:
            continue
        if member.notified is None:
            review.leave(member, Exit(review.now, ExitReason.SUPPRESSED_UNTOLD))
        else:
            review.apply(member, MemberEvent.HELD)
            member.soak_from, member.wait = None, Wait(WaitReason.WINDOW_END, facts.window_ends_at)


def is_in_window(facts: LinkFacts, now: datetime) -> bool:
    return facts.window_ends_at is not None and now < facts.window_ends_at


def would_page(trouble: Trouble, member: Member | None) -> bool:
    """Whether the trouble is worth a page that is news: it is worse than on-call knows, or it has come back."""
    if not trouble.is_page or member is None or member.notified is None:
        return trouble.is_page
    if member.state is MemberState.FIRING:
        return trouble.exceeds(member.notified)
    return not member.notified.exceeds(trouble)
