"""The `for` loop around a command, whose words say which port each of its outputs is from."""

import re
from typing import NamedTuple

_MOST_WORDS = 4096
_FOR = re.compile(r"\bfor (\w{1,40}) in ([^;\n]{1,2000})")
_DONE = re.compile(r"\bdone\b")
_RANGE = re.compile(r"\{(0|[1-9]\d{0,2})\.\.([1-9]\d{0,2}|0)\}")
_LIST = re.compile(r"\{([\w.:]+(?:,[\w.:]+)+)\}")
_SEQ = re.compile(r"(?:\$\(|`)seq (?:(\d{1,3}) )?(\d{1,3})[)`]")
_PLAIN_WORD = re.compile(r"[\w/.:-]+")


class Loop(NamedTuple):
    variable: str
    words: tuple[str, ...]
    """Empty where only the shell knew them, as with a wildcard or another command's output."""
    prompt: str
    """What stands before `for` on its line."""

    def expand(self, arguments: str) -> list[str]:
        """
        >>> Loop("i", ("0", "1"), "").expand("-d mlx5_$i -m")
        ['-d mlx5_0 -m', '-d mlx5_1 -m']
        """
        use = re.compile(rf"\$(?:{self.variable}\b|\{{{self.variable}\}})")
        return [use.sub(word, arguments) for word in self.words] if use.search(arguments) else []


def open_loop(typed: str, loop: Loop | None) -> Loop | None:
    """The loop that is open after `typed`, given the one that was open before it.

    >>> open_loop("$ for d in mlx5_{0..1} mlx5_{4,7}; do ", None)
    Loop(variable='d', words=('mlx5_0', 'mlx5_1', 'mlx5_4', 'mlx5_7'), prompt='$ ')
    """
    for line in typed.splitlines() if loop or "for " in typed else ():
        for found in _FOR.finditer(line):
            # With nested loops, the words of one loop no longer match the outputs one to one.
            loop = Loop(found[1], () if loop else _words(found[2]), loop.prompt if loop else line[: found.start()])
        if loop and _DONE.search(line):
            loop = None
    return loop


def _words(listed: str) -> tuple[str, ...]:
    words: list[str] = []
    for word in _SEQ.sub(lambda seq: f"{{{seq[1] or 1}..{seq[2]}}}", listed).split():
        if found := _RANGE.search(word):
            words += (word.replace(found[0], str(number), 1) for number in range(int(found[1]), int(found[2]) + 1))
        elif found := _LIST.search(word):
            words += (word.replace(found[0], item, 1) for item in found[1].split(","))
        else:
            words.append(word.strip("'\""))
        if len(words) > _MOST_WORDS:
            return ()
    return tuple(words) if all(map(_PLAIN_WORD.fullmatch, words)) else ()
