"""Judging commissioning records against limits. docs/certification.md gives the rules."""

from detector.certify.checks import CheckKind, Grade
from detector.certify.link import certify_link
from detector.certify.results import FiberResult, LinkResult
from detector.certify.subject import Rules, Subject, SurveyedTrace

__all__ = ["CheckKind", "FiberResult", "Grade", "LinkResult", "Rules", "Subject", "SurveyedTrace", "certify_link"]
