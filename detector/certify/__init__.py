"""Judging commissioning records against limits. docs/certification.md gives the rules."""

from detector.certify.link import certify_link
from detector.certify.subject import Rules, Subject, SurveyedTrace

__all__ = ["Rules", "Subject", "SurveyedTrace", "certify_link"]
