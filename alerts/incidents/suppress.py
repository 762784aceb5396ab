"""The first stage: a maintenance window holds back its links' pages, and lets their tickets through."""

from alerts.incidents.review import Review
from alerts.incidents.transitions import MemberEvent
from detector.model.incidents import Exit, ExitReason, Member, MemberState, Trouble, Wait, WaitReason


def suppress(review: Review) -> None:
    """Removes the observations of links that would page inside a window, so that no later stage sees them."""
    for link_id, (facts, trouble) in list(review.observations.items()):
        member, ends_at = review.members.get(link_id), facts.window_ends_at
        if not (trouble and ends_at and review.now < ends_at and would_page(trouble, member)):
            continue
        del review.observations[link_id]
        if member and member.notified is None:
            review.leave(member, Exit(review.now, ExitReason.SUPPRESSED_UNTOLD))
        elif member:
            review.apply(member, MemberEvent.HELD)
            member.soak_from, member.wait = None, Wait(WaitReason.WINDOW_END, ends_at)


def would_page(trouble: Trouble, member: Member | None) -> bool:
    """Whether the trouble is worth a page that is news: it is worse than on-call knows, or it has come back."""
    if not trouble.is_page or member is None or member.notified is None:
        return trouble.is_page
    if member.state is MemberState.FIRING:
        return trouble.exceeds(member.notified)
    return not member.notified.exceeds(trouble)
