"""Every remark has a sentence, which survives being stored."""

import msgspec
import pytest

from alerts.render.findings import with_words
from alerts.render.remarks import describe_remark
from detector.model.findings import Comparison, Verdict
from detector.model.remarks import About, Unusable, remark

FACTS = {
    About.BASELINE_UNUSABLE: [Unusable.EMPTY],
    About.RETEST_UNUSABLE: [Unusable.TOO_MANY_PEAKS],
    About.TRACE_UNUSABLE: [Unusable.NO_FIBER],
    About.OTHER_CONNECTORS: [(3.0,), ()],
    About.OTHER_STEPS: [(1.0, 2.0, 3.0, 4.0, 5.0)],
    About.MAY_BE_THE_CORD: [0, 0.15],
    About.PUT_DOWN_TO_THE_CORD: [1, 0.15],
    About.DIMMED: [12.0],
}


def stored(record):
    return msgspec.json.decode(msgspec.json.encode(record), type=type(record))


@pytest.mark.parametrize("about", sorted(set(About) - {About.FAILED_CHECK}))
def test_each_is_a_whole_sentence(about):
    sentence = describe_remark(stored(remark(about, *FACTS.get(about, [850, 1300, 2.5]))))
    assert sentence[0].isupper() and sentence.endswith(".") and "{" not in sentence


def test_programs_get_the_words_once_however_often_they_are_filled_in():
    doubt, remarks = remark(About.OTHER_WAVELENGTH, 850, 1300), (remark(About.MAY_BE_THE_CORD, 1, 0.151),)
    comparison = stored(Comparison(verdict=Verdict.INCONCLUSIVE, doubt=doubt, remarks=remarks))
    worded = with_words(with_words({"results": [comparison]}))["results"][0]
    assert worded.reason == "The baseline is at 850 nm and the re-test at 1300 nm. Re-test at 850 nm."
    assert [note[:37] for note in worded.notes] == ["The last connector reads 0.15 dB more"]


def test_the_words_that_version_1_stored_stand():
    old = b'{"verdict": "inconclusive", "reason": "Too noisy.", "notes": ["A note."]}'
    worded = with_words(msgspec.json.decode(old, type=Comparison))
    assert (worded.reason, worded.notes) == ("Too noisy.", ("A note.",))
