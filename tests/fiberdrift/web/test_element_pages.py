import re

import httpx
from msgspec.structs import replace

from detector.model.cabling import Cable, Cabling, Leg, Mating
from detector.model.links import End
from tests.support.fabric import LINK, Fabric, light
from tests.support.web import HOSTILE, client_of, served, troubled

TWIN = replace(LINK, name="L2", a=End("gpu-041", "mlx5_3", "R1", is_host=True), b=End("leaf-09", "1/23", "R2"))


def test_a_module_has_a_page_with_both_of_its_links_and_keeps_its_history_after_a_swap(any_monitor):
    fabric, client = Fabric(any_monitor).map(LINK, TWIN, fibers=()), client_of(any_monitor)
    fabric.send(light(0), light(0, ("gpu-041", "mlx5_3")))
    assert "Pulling this module takes all of them down." in client.get("/plant/module/M1").text
    shared = client.get("/links/L1").text.partition('id="shared"')[2].partition("<dt>")[2].partition("</dd>")[0]
    assert "/plant/module/M1" in shared and "/links/L2" in shared
    fabric.send(light(10, serial="M2"))
    old, new = (client.get(f"/api/v1/plant/module/{serial}").json() for serial in ("M1", "M2"))
    assert [(each["link"], each["element"]["port"]) for each in new["links"]] == [("L1", "gpu-041:mlx5_2")]
    assert [(each["kind"], each["links"]) for each in old["history"]] == [
        *(("disconnected", ["L1"]), ("connected", ["L1", "L2"]))
    ]


def test_the_overview_and_the_metrics_list_the_connectors_that_drift(monitor):
    troubled(monitor)
    client = client_of(monitor)
    assert 'href="/plant/panel/PP-3">panel PP-3</a>' in client.get("/").text.partition('id="connectors"')[2]
    (line,) = (each for each in client.get("/metrics").text.splitlines() if each.startswith("fiberdrift_connector_"))
    assert '{connector="panel PP-3",link="L1"} 0.' in line


def test_any_name_has_a_page_and_stays_text(monitor):
    cables = Cable(name=f"c {HOSTILE}"), Cable(name=HOSTILE, part_number=HOSTILE), Cable(name="..", leg=Leg(1, 2))
    matings = Mating(panel=HOSTILE, rack=HOSTILE, unit=HOSTILE, port=HOSTILE), Mating()
    Fabric(monitor).map(replace(LINK, landmarks=(), cabling=Cabling(cables, matings)), fibers=())
    # The client without sockets decodes a path twice.
    with served(monitor) as origin:
        page = httpx.get(f"{origin}/links/L1").text
        urls = {each.partition('"')[0] for each in page.split('href="/plant/')[1:]}
        pages = [httpx.get(f"{origin}/plant/{url}").raise_for_status().text for url in urls]
    assert {url.partition("/")[0] for url in urls} == {"panel", "trunk", "splitter"}
    assert all("<img src=x" not in text and "L1" in text for text in (page, *pages))


def test_a_form_asks_before_a_splitter_is_replaced_for_its_other_leg(monitor):
    legs = [Cabling((Cable(name="S-7", leg=Leg(number, 2)),)) for number in (1, 2)]
    links = (replace(link, landmarks=(), cabling=leg) for link, leg in zip((LINK, TWIN), legs, strict=True))
    Fabric(monitor).map(*links, fibers=())
    client, form = client_of(monitor), {"link": "L1", "action": "cord_replaced", "part": "S-7"}
    asked = client.post("/repairs", data=form).text
    assert "Was splitter S-7 replaced?" in asked and 'name="part" value="S-7"' in asked
    assert client.get("/api/v1/links/L2").json()["repairs"] == []
    assert client.post("/repairs", data=form | {"confirmed": "true"}).status_code == 303
    assert len(client.get("/api/v1/links/L2").json()["repairs"]) == 1


def test_a_confirmed_replacement_keeps_its_place_at_0_m(monitor):
    cords = Cable(name="T1", length_m=40), Cable(length_m=5)
    legs = [Cabling((Cable(name="S-7", length_m=3, leg=Leg(n, 2)), *cords), (Mating(), Mating())) for n in (1, 2)]
    links = (replace(link, landmarks=(), cabling=leg) for link, leg in zip((LINK, TWIN), legs, strict=True))
    Fabric(monitor).map(*links, fibers=())
    client = client_of(monitor)
    asked = client.post("/repairs", data={"link": "L1", "action": "cord_replaced", "at_m": "0"}).text
    form = dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', asked))
    assert client.post("/repairs", data=form).status_code == 303
    assert len(client.get("/api/v1/links/L2").json()["repairs"]) == 1
