import pytest

from detector.model.errors import InputError
from detector.model.limits import Glass, Quantity
from detector.model.links import Mode
from ingest.formats.limits import load_limits


@pytest.mark.parametrize("typed", ["400GBASE-DR4", "400G DR4", "dr4", "OSFP-400G-DR4", "400GbE DR-4", "NDR DR4"])
def test_an_application_is_found_however_it_is_written(typed):
    found = load_limits().application(typed)
    assert (found.name, found.lit_fibers, found.budget_db("OS2")) == ("400GBASE-DR4", (1, 2, 3, 4, 9, 10, 11, 12), 3.0)


def test_an_application_is_never_guessed():
    assert load_limits().application("100G DR4") is None
    assert load_limits().application("400G SR4.2").budget_db("OM5") == 2.0
    with pytest.raises(InputError, match="400GBASE-SR8 or 800GBASE-SR8"):
        load_limits().application("sr8")


@pytest.mark.parametrize(
    ("typed", "reach_m"),
    [
        *((each, 6000) for each in ("400GBASE-LR4-6", "QSFP-DD 400G LR4-6", "400G LR4 6 km")),
        *((each, 2000) for each in ("400GBASE-DR4-2", "dr4-2", "400G DR4+", "800G-2xDR4-2", "OSFP 800G DR8 2km")),
        *((each, 10000) for each in ("400GBASE-LR4", "400G-LR4-10", "400G LR4 10km SMF LC")),
        *((each, 500) for each in ("QDD-400G-DR4-S", "400G DR4 500m 1310nm MPO-12/APC", "800GBASE-DR8")),
    ],
)
def test_an_applications_suffix_is_its_reach(typed, reach_m):
    assert load_limits().application(typed).channels[0].reach_m == reach_m


@pytest.mark.parametrize(
    "typed",
    [
        "400G-LR4-20",
        "400GBASE-FR4-500",
        "400G-LR4-Lite",
        "400G DR4++",
        "100G-SR4-BD",
        "100G BiDi SR4",
        "100G-CWDM4-OCP",
    ],
)
def test_an_unknown_name_is_not_taken_for_a_shorter_one(typed):
    assert load_limits().application(typed) is None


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


@pytest.mark.parametrize("typed", ["800G-2xDR4", "OSFP 800GBASE 2×DR4", "2x400G-DR4"])
def test_a_link_of_a_twin_port_module_has_half_its_rate(typed):
    assert load_limits().application(typed).name == "400GBASE-DR4"


def test_a_plan_as_people_write_it_gets_its_optics_and_polarity(site):
    rows = [
        "OM4,NDR,crossover",
        "Single mode fiber,400G NDR InfiniBand,Type B",
        ",NDR,B",
        "OM4,NDR200,B",
        "OM3,10G-SR,straight",
        "OM4,100G-SR4,straight-through",
    ]
    lines = [f"L{n},gpu-{n},mlx5_2,leaf,1/{n},{row}" for n, row in enumerate(rows)]
    header = "link,a_device,a_port,b_device,b_port,fiber_type,application,polarity"
    (site.folder / "map.csv").write_text("\n".join([header, *lines]))
    assert "took 'NDR' on OM4 for NDR-SR4" in site.run("links", "import", "map.csv").out
    exported = [line.split(",") for line in site.run("links", "export").out.splitlines()[1:]]
    assert [each[8] for each in exported] == [
        "NDR-SR4",
        "400GBASE-DR4",
        "NDR",
        "NDR200-SR2",
        "10GBASE-SR",
        "100GBASE-SR4",
    ]
    fibers = site.run("certify", "--json", expect=1).records
    assert [sum(each["link"] == f"L{n}" for each in fibers) for n in range(6)] == [8, 8, 1, 4, 2, 8]
    assert {each["link"] for each in fibers if each["result"] == "fail"} == {"L5"}
    (site.folder / "map.csv").write_text(f"{header}\nL9,gpu-9,mlx5_2,leaf,1/9,MMF,,")
    assert "multimode links with no grade" in site.run("links", "import", "map.csv").out


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("OSFP DR4 500m", "400GBASE-DR4"),
        ("800G DR4", "800GBASE-DR4"),
        ("OSFP 1.6T 2xDR4", "800GBASE-DR4"),
        ("1.6T DR8", "1.6TBASE-DR8"),
        ("1600G DR8 2km", "1.6TBASE-DR8-2"),
    ],
)
def test_the_rate_tells_newer_optics_from_older(typed, name):
    assert load_limits().application(typed).name == name
