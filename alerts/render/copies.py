"""Why a trace that repeats another's samples is not taken."""

from detector.model.links import Link
from detector.model.stored import Baseline, Copy, StoredRetest

_NO_NEWS = "so it says nothing of the fiber today. Shoot the fiber again"


def describe_original(original: Baseline | StoredRetest, link: Link) -> str:
    if isinstance(original, StoredRetest):
        which = f"re-test {original.id}" if original.id else "another re-test"
        what = f"{which} of {link.name} {original.strand}"
    else:
        owner = link.name if original.path_id == link.path_id else f"{link.name}'s trunk or earlier cable,"
        what = f"the baseline of {owner} {original.strand}, revision {original.revision}"
    return f"its samples are those of {what} ({original.file_name})"


def describe_refused_copy(copy: Copy, link: Link) -> str:
    original, strand = copy.original, copy.strand
    if copy.is_of_other_link:
        return f"its samples are those of another link's baseline ({original.file_name}), {_NO_NEWS}"
    if isinstance(original, Baseline):
        return f"{'cropped or shifted, ' * copy.is_edited}{describe_original(original, link)}, {_NO_NEWS}"
    if withdrawal := original.withdrawal:
        return (
            f"it was withdrawn from {link.name} {strand} by {withdrawal.by} ({withdrawal.reason}). "
            f"If that was a mistake, undo the withdrawal of re-test {original.id}"
        )
    if_misfiled = f"If that one is misfiled, withdraw it first; if not, shoot {strand}"
    advice = "Shoot the fiber again" if original.strand == strand else if_misfiled
    return f"{describe_original(original, link)}, so it is no new measurement. {advice}"
