"""A real webhook that refuses, stalls, throttles or is down."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from alerts.notify import delivery
from baseline_store.delivery.backlog import retry_deliveries, undelivered
from detector.model.deliveries import RetryReceipt
from fiberdrift.pipeline.jobs.doctor import check_up
from fiberdrift.services.incidents.alerting import deliver
from fiberdrift.services.upkeep.self_check import delivery_faults, write_heartbeat
from tests.support.processes import eventually
from tests.support.site import Site
from tests.support.timeline import with_alert_settings
from tests.support.web import client_of


@pytest.fixture(autouse=True)
def no_race_with_a_busy_machine(monkeypatch):
    monkeypatch.setattr(delivery, "HEAD_START_S", 10)


def page(line, name):
    line.see([name], "break", line.finding(None), has_counters=False)


def ticket(line, name):
    line.see([name], "drift", line.finding(), has_counters=False)


def mend(line, name):
    line.see([name], retest_at=line.clock.advance(seconds=1), has_counters=False)


def post(line, webhook, seconds=0, **settings):
    """Delivers now, and then once a second as `serve` does."""
    server = with_alert_settings(line.monitor, webhook_url=webhook.url, **settings)
    deliver(server)
    for _ in range(seconds):
        line.clock.advance(seconds=1)
        deliver(server)


def heard(bodies):
    return [f"{body['event']} {body['links'][0]}" for body in bodies]


def failing_for(name, status):
    return lambda body: status if body["links"] == [name] else 200


def owed(line):
    with line.monitor.database.read() as connection:
        return [(each.incident, each.state, each.attempts) for each in undelivered(connection)]


def retry(line):
    with line.monitor.database.write() as connection:
        return retry_deliveries(connection, (), line.clock())


def test_pages_go_first_and_each_incident_keeps_its_order(any_line, webhook):
    line = any_line
    post(line, webhook)
    ticket(line, "a")
    ticket(line, "b")
    page(line, "c")
    mend(line, "c")
    page(line, "b")
    page(line, "d")
    post(line, webhook)
    assert heard(webhook.received) == ["opened b", "opened c", "escalated b", "opened d", "resolved c", "opened a"]


@pytest.mark.parametrize("status", [400, 413, 422])
def test_a_refused_notice_is_set_aside_until_it_is_retried(line, webhook, status):
    webhook.status = failing_for("a", status)
    page(line, "a")
    page(line, "b")
    post(line, webhook, seconds=5)
    assert (heard(webhook.received), owed(line)) == (["opened b"], [(1, "refused", 1)])
    assert delivery_faults(line.monitor) == ["the webhook refused 1 notice"]
    webhook.status = 200
    assert retry(line) == RetryReceipt(queued=1, overtaken=0)
    post(line, webhook)
    assert (heard(webhook.received), delivery_faults(line.monitor)) == (["opened b", "opened a"], [])


def test_a_retry_does_not_reopen_what_the_receiver_knows_to_be_resolved(any_line, webhook):
    webhook.status = lambda body: 400 if body["event"] == "opened" else 200
    page(any_line, "a")
    post(any_line, webhook)
    mend(any_line, "a")
    post(any_line, webhook)
    webhook.status = 200
    assert retry(any_line) == RetryReceipt(queued=0, overtaken=1)
    post(any_line, webhook)
    assert (heard(webhook.received), owed(any_line)) == (["resolved a"], [])


@pytest.mark.parametrize("status", [401, 404, 429, 503])
def test_after_an_outage_the_page_arrives_first_and_nothing_is_lost(line, webhook, status):
    webhook.status = status
    for name in "abcdef":
        ticket(line, name)
    post(line, webhook, seconds=10)
    page(line, "p")
    post(line, webhook, seconds=20)
    assert len(webhook.attempts) < 20
    assert f"it answered {status}" in delivery_faults(line.monitor)[0]
    webhook.status = 200
    post(line, webhook, seconds=12)
    assert (heard(webhook.received)[0], len(webhook.received), owed(line)) == ("opened p", 7, [])


def test_a_page_that_always_fails_holds_only_its_own_incident(any_line, webhook):
    line = any_line
    webhook.status = failing_for("a", 500)
    page(line, "a")
    post(line, webhook, seconds=4)
    mend(line, "a")
    ticket(line, "b")
    page(line, "c")
    post(line, webhook, seconds=2)
    assert heard(webhook.received) == ["opened c", "opened b"]
    assert "resolved a" not in heard(webhook.attempts)


@pytest.mark.parametrize(
    ("headers", "wait_s"),
    [
        ({"Retry-After": "90"}, 90),
        ({"Retry-After": "Sun, 06 Nov 1994 08:51:07 GMT", "Date": "Sun, 06 Nov 1994 08:49:37 GMT"}, 90),
        ({"Retry-After": "Sun Nov  6 08:51:07 1994", "Date": "Sun, 06 Nov 1994 08:49:37 GMT"}, 90),
        ({"Retry-After": "9" * 400}, 3600),
        ({"Retry-After": "Fri, 31 Dec 9999 23:59:59 GMT"}, 3600),
    ],
)
def test_retry_after_holds_every_notice(line, webhook, headers, wait_s):
    webhook.status, webhook.headers = 429, headers
    page(line, "a")
    post(line, webhook)
    webhook.status = 200
    page(line, "b")
    line.clock.advance(seconds=wait_s - 1)
    post(line, webhook)
    assert len(webhook.attempts) == 1
    post(line, webhook, seconds=1)
    assert len(webhook.received) == 2


@pytest.mark.parametrize("value", ["soon", "-5", "", "Sun, 06 Nov 1994 08:49:37 GMT"])
def test_a_retry_after_that_names_no_future_time_is_ignored(line, webhook, value):
    webhook.status, webhook.headers = 503, {"Retry-After": value}
    page(line, "a")
    post(line, webhook, seconds=1)
    assert len(webhook.attempts) == 2


@contextmanager
def stalling(line, webhook, is_slow, **settings):
    """Delivery runs beside the test, and the slow notices get their answer at the end."""
    answer = threading.Event()
    webhook.status = lambda body: 200 if not is_slow(body) or answer.wait(60) else 500
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(post, line, webhook, **settings)
        try:
            yield
        finally:
            answer.set()
        running.result()


def test_slow_answers_hold_up_no_page_and_nothing_is_sent_twice(any_line, webhook, monkeypatch):
    monkeypatch.setattr(delivery, "HEAD_START_S", 0.01)
    line = any_line
    line.see([f"t{number}" for number in range(20)], "drift", line.finding())
    with stalling(line, webhook, lambda body: body["severity"] == "ticket"):
        eventually(lambda: len(webhook.attempts) == 16)
        line.clock.advance(seconds=50)
        page(line, "p")
        eventually(lambda: heard(webhook.received) == ["opened p"])
    assert len(webhook.attempts) == len({body["id"] for body in webhook.received}) == 21


def test_a_receiver_that_never_answers_is_tried_again(line, webhook):
    page(line, "a")
    with stalling(line, webhook, lambda body: True, webhook_timeout_s=0.1):
        eventually(lambda: owed(line) == [(1, "failing", 1)])
        assert "did not answer within 0.1 s" in delivery_faults(line.monitor)[0]


def test_a_receiver_that_has_left_the_settings_stops_counting(line, webhook):
    webhook.status = 500
    page(line, "a")
    post(line, webhook)
    line.clock.advance(minutes=6)
    assert delivery_faults(line.monitor)
    write_heartbeat(line.monitor)
    assert delivery_faults(line.monitor) == []


def test_a_refusal_shows_on_every_page_and_in_doctor_until_it_is_dealt_with(line, webhook, tmp_path):
    def doctor():
        return {each.check: each.result for each in check_up(line.monitor.settings)}["delivery"]

    webhook.status = 400
    page(line, "a")
    post(line, webhook)
    client, site = client_of(line.monitor), Site(tmp_path, line.monitor.settings.db)
    assert all("The webhook refused 1 notice" in client.get(path).text for path in ("/", "/links/a", "/incidents"))
    assert all("it answered 400 Bad Request" in client.get(path).text for path in ("/notices", "/incidents/1"))
    assert [each["state"] for each in client.get("/api/v1/incidents/1").json()["deliveries"]] == ["refused"]
    assert "webhook  refused: it answered 400" in site.run("incidents", "show", 1).out
    assert 'refused_notices{receiver="webhook",severity="page"} 1' in client.get("/metrics").text
    assert "refused: it answered 400 Bad Request" in site.run("notices").out
    assert doctor() == "fail"

    assert client.post("/api/v1/notices/retry").json() == {"queued": 1, "overtaken": 0}
    post(line, webhook)
    assert [(each["state"], each["attempts"]) for each in client.get("/api/v1/notices").json()] == [("refused", 2)]
    assert "no incident 7" in site.run("notices", "dismiss", 7, expect=2).err
    assert site.run("notices", "dismiss", 1).out == "Dismissed 1 notice.\n"
    assert (doctor(), "refused" in client.get("/").text) == ("ok", False)
    assert site.run("notices", "--json", "retry").records == [{"queued": 0, "overtaken": 0}]
    assert site.run("notices", "dismiss", "--json").records == [{"dismissed": 0}]
