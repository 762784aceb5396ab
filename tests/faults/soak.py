"""The long soak, `make soak`: faults in a seeded random order while a load streams in. SOAK_MINUTES sets its length."""

import os
import random
import signal
import time

from tests.support.servers import Kafka, Postgres
from tests.support.site import Site
from tests.support.workload import Workload

SECONDS_A_FAULT = 12
LINKS_A_FAULT = 100


def restart(process, how):
    process.stop(how)
    process.start()


def freeze(process):
    """For longer than the session timeout, so that it wakes holding records that another worker now owns."""
    process.popen.send_signal(signal.SIGSTOP)
    time.sleep(8)
    process.popen.send_signal(signal.SIGCONT)


def test_nothing_is_lost_or_doubled(tmp_path, webhook):
    rounds, chance = max(1, round(float(os.environ.get("SOAK_MINUTES", 20)) * 60 / SECONDS_A_FAULT)), random.Random(1)
    with (
        Kafka(tmp_path) as kafka,
        Postgres(durable=True) as postgres,
        Site(tmp_path, postgres.new_database(), kafka.address) as site,
    ):
        site.run("init")
        load = Workload(site, webhook, rounds * LINKS_A_FAULT)
        workers, server = [site.start("worker"), site.start("worker")], site.serve()
        faults = {
            "kill -9 of a worker": lambda: restart(chance.choice(workers), signal.SIGKILL),
            "SIGTERM to a worker": lambda: restart(chance.choice(workers), signal.SIGTERM),
            "a frozen worker": lambda: freeze(chance.choice(workers)),
            "kill -9 of serve": lambda: restart(server, signal.SIGKILL),
            "a PostgreSQL crash": lambda: restart(postgres, signal.SIGQUIT),
            "a broker restart": lambda: restart(kafka, signal.SIGTERM),
        }
        order = chance.sample(sorted(faults), len(faults))
        for part in load.trickle(rounds, pause_s=0.1):
            started, name = time.monotonic(), order[part % len(order)]
            print(f"{part + 1} of {rounds}: {name}", flush=True)
            faults[name]()
            time.sleep(max(0, chance.uniform(0, 2 * SECONDS_A_FAULT) - (time.monotonic() - started)))
            # As a supervisor would.
            for worker in workers:
                if not worker.running:
                    worker.start()
        load.assert_handled_once()
