"""What the stages of one pass share."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime, timedelta
from typing import Protocol

from alerts.incidents.settings import AlertSettings
from alerts.incidents.transitions import MemberEvent, advance, leave
from alerts.incidents.trouble import trouble_to_tell
from detector.model.assessment import Assessment
from detector.model.incidents import Exit, Incident, LinkFacts, Member, Trouble
from detector.model.links import Link
from detector.model.shared_parts import SharedPart


class Lookups(Protocol):
    """The reads from the store that only grouping needs. They are made on demand, since most passes need none."""

    def unresolved_incidents(self, known_ids: Collection[int]) -> list[Incident]: ...

    def incident(self, incident_id: int) -> Incident | None: ...

    def links_on(self, parts: Collection[SharedPart]) -> list[tuple[Link, Assessment]]:
        """Returns the watched links that run through one of the parts, and may return others too."""


class Review:
    """One pass over the links that have changed or fallen due. `incidents` has those that they are in."""

    def __init__(
        self,
        incidents: Iterable[Incident],
        links: Iterable[LinkFacts],
        lookups: Lookups,
        settings: AlertSettings,
        now: datetime,
    ) -> None:
        self.lookups, self.settings, self.now = lookups, settings, now
        self.together = timedelta(minutes=settings.together_minutes)
        self.soak = timedelta(minutes=settings.soak_minutes)
        self.confirm_time = timedelta(seconds=settings.confirm_s)
        self.incidents = dict.fromkeys(incidents)
        """The incidents that this pass may have changed, as an ordered set."""
        self.members: dict[int, Member] = {}
        self.homes: dict[int, Incident] = {}
        """Each link's incident, by link id like `members`. A link that has just failed has none until it is grouped."""
        self.changed_link_ids: set[int] = set()
        self.must_regroup = False
        self.confirmed: defaultdict[Incident, list[Member]] = defaultdict(list)
        """For each incident, the links whose trouble has lasted long enough to notify."""
        for incident in self.incidents:
            self.index(incident)
        self.observations: dict[int, tuple[LinkFacts, Trouble | None]] = {}
        for facts in links:
            link_id = facts.link.id
            home = (self.homes[link_id], self.members[link_id]) if link_id in self.homes else None
            self.observations[link_id] = facts, trouble_to_tell(facts, home, settings)

    def index(self, incident: Incident) -> None:
        for member in incident.present:
            self.members[member.link_id], self.homes[member.link_id] = member, incident

    def apply(self, member: Member, event: MemberEvent) -> None:
        advance(member, event)
        self._touch(member)

    def postpone(self, member: Member, until: datetime) -> None:
        if until > member.confirm_at:
            member.confirm_at = until
            if home := self.homes.get(member.link_id):
                self.incidents[home] = None

    def join(self, member: Member, incident: Incident) -> None:
        incident.members.append(member)
        self.members[member.link_id], self.homes[member.link_id] = member, incident
        self._touch(member)

    def leave(self, member: Member, exit: Exit) -> None:
        leave(member, exit)
        self._touch(member)
        del self.members[member.link_id], self.homes[member.link_id]

    def _touch(self, member: Member) -> None:
        self.changed_link_ids.add(member.link_id)
        self.incidents[self.homes[member.link_id]] = None
