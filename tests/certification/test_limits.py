import pytest

from detector.errors import InputError
from detector.limits import Glass, Mode, Quantity
from ingest.limits import load_limits


@pytest.mark.parametrize("typed", ["400GBASE-DR4", "400G DR4", "dr4", "OSFP-400G-DR4", "400GbE DR-4", "NDR DR4"])
def test_an_application_is_found_however_it_is_written(typed):
    found = load_limits().application(typed)
    assert (found.name, found.lit_fibers, found.budget_db("OS2")) == ("400GBASE-DR4", (1, 2, 3, 4, 9, 10, 11, 12), 3.0)


def test_an_application_is_never_guessed():
    assert load_limits().application("100G DR4") is None
    assert load_limits().application("400G SR4.2").budget_db("OM5") == 2.0
    with pytest.raises(InputError, match="400GBASE-SR8 or 800GBASE-SR8"):
        load_limits().application("sr8")


def test_the_most_particular_row_wins():
    profile = load_limits().profile("NVIDIA NDR")
    found = [
        profile.values(Glass(Mode.SINGLE_MODE, "OS2", "APC", kind))[Quantity.REFLECTANCE] for kind in ("MPO", "LC")
    ]
    assert found == [-60, -55]


def test_a_site_edits_its_own_copy(site):
    site.run("limits", "--copy-to", "ours")
    path = site.folder / "ours" / "profiles.toml"
    path.write_text(
        path.read_text().replace(
            'value = 0.3, source = "Common practice for PAM4', 'value = 0.22, source = "Our contract'
        )
    )
    assert "already" in site.run("limits", "--copy-to", "ours", expect=2).err
    site.env["FIBERDRIFT_COMMISSIONING__LIMITS_DIR"] = str(path.parent)
    assert "Our contract" in site.run("limits").out
    tight = next(each for each in site.run("limits", "--json").records if each["name"] == "tight")
    assert tight["limits"][0]["value"] == 0.22


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[ours", "profiles.toml"),
        ('[ours]\nlimits = [{quantity = "connector_loss_db", value = 0.3}]', "source"),
        ('[ours]\nlimits = [{quantity = "reflectance_db", value = 35, source = "x"}]', "negative"),
        ('[ours]\nbased_on = "nothing"', "not a profile"),
        ('[ours]\nbased_on = "ours"', "based on itself"),
    ],
)
def test_a_faulty_table_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "profiles.toml").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_limits(tmp_path)
