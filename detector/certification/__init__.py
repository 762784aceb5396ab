"""Judging commissioning records against limits. docs/certification.md gives the rules."""

from detector.certification.checks import Check, CheckKind, Grade, Judgement
from detector.certification.link import certify_link, judge_trace
from detector.certification.results import FiberResult, LinkResult
from detector.certification.subject import Rules, Shot, Subject

__all__ = [
    "Check",
    "CheckKind",
    "FiberResult",
    "Grade",
    "Judgement",
    "LinkResult",
    "Rules",
    "Shot",
    "Subject",
    "certify_link",
    "judge_trace",
]
