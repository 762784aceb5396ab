from dataclasses import replace

import pytest

from detector.model.assessment import Condition
from fiberdrift.runtime.commissioning_settings import CommissioningSettings, InstrumentSetup
from fiberdrift.services.fleet.link_detail import get_link_record
from tests.support.fabric import LINK, Fabric, poll, retest
from tests.support.web import client_of


@pytest.mark.parametrize(("instrument", "is_excused"), [("0001", False), ("Fiberdrift SIM*", False), ("000", True)])
def test_a_fixed_test_head_explains_no_drop(monitor, instrument, is_excused):
    commissioning = CommissioningSettings(setups=(InstrumentSetup(instrument, fixed=True),))
    monitor = replace(monitor, settings=monitor.settings.model_copy(update={"commissioning": commissioning}))
    fabric = Fabric(monitor).map(LINK)
    fabric.send(poll(0), retest(1, 11), poll(2, drops=1), poll(3, drops=2), poll(4, drops=2))
    assert (Condition.FLAPPING not in fabric.assessment().conditions) == is_excused
    (stored,) = get_link_record(monitor, "L1").retests
    assert (stored.setup.instrument, stored.setup.is_mated_anew) == ("fiberdrift simulator 0001", is_excused)
    assert ("a fixed test head" not in client_of(monitor).get("/links/L1").text) == is_excused


def test_a_setup_is_read_from_the_settings_file_and_a_misspelled_key_is_refused(site):
    file = site.folder / "fiberdrift.toml"
    file.write_text('[[commissioning.setups]]\ninstrument = "FTH-*"\nfixed = true\nlaunch_m = 150\n')
    assert site.settings().commissioning.setups == (InstrumentSetup("FTH-*", True, 150),)
    file.write_text('[[commissioning.setups]]\ninstrument = "FTH-*"\nfixd = true\n')
    assert "fixd" in site.run("status", expect=2).err
