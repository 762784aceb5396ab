"""Withdrawing a re-test or a repair. Each has a confirmation page that lists what else would change."""

from fastapi import APIRouter, Request, Response

from detector.model.links import Link
from fiberdrift.runtime.monitor import Monitor
from fiberdrift.services.incidents import alerting
from fiberdrift.services.repairs.withdraw import (
    preview_repair_withdrawal,
    preview_retest_withdrawal,
    restore_retest,
    withdraw_repair,
    withdraw_retest,
)
from fiberdrift.web.common.dependencies import FormText, Id, TheMonitor
from fiberdrift.web.common.rendering import link_url, redirect, render

router = APIRouter()


@router.get("/retests/{retest_id}/withdraw")
def retest_page(request: Request, monitor: TheMonitor, retest_id: Id) -> Response:
    link, retest, baselines = preview_retest_withdrawal(monitor, retest_id)
    return render(request, "withdraw_retest.html", link=link, retest=retest, baselines=baselines)


@router.post("/retests/{retest_id}/withdraw")
def withdraw_a_retest(monitor: TheMonitor, retest_id: Id, by: FormText, reason: FormText) -> Response:
    link, *_ = preview_retest_withdrawal(monitor, retest_id)
    withdraw_retest(monitor, retest_id, by=by, reason=reason)
    return _back_to(monitor, link, "withdraw_retest")


@router.post("/retests/{retest_id}/restore")
def restore_a_retest(monitor: TheMonitor, retest_id: Id, by: FormText, reason: FormText) -> Response:
    link, *_ = preview_retest_withdrawal(monitor, retest_id)
    restore_retest(monitor, retest_id, by=by, reason=reason)
    return _back_to(monitor, link, "restore")


@router.get("/repairs/{repair_id}/withdraw")
def repair_page(request: Request, monitor: TheMonitor, repair_id: Id) -> Response:
    link, repair, others = preview_repair_withdrawal(monitor, repair_id)
    return render(request, "withdraw_repair.html", link=link, repair=repair, others=others)


@router.post("/repairs/{repair_id}/withdraw")
def withdraw_a_repair(monitor: TheMonitor, repair_id: Id, by: FormText, reason: FormText) -> Response:
    link, *_ = preview_repair_withdrawal(monitor, repair_id)
    withdraw_repair(monitor, repair_id, by=by, reason=reason)
    return _back_to(monitor, link, "withdraw_repair")


def _back_to(monitor: Monitor, link: Link, done: str) -> Response:
    """Redirects to the link's page, after updating the incidents that it lists."""
    alerting.tick(monitor)
    return redirect(link_url(link.name, done=done))
