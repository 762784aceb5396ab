from dataclasses import dataclass


@dataclass(frozen=True)
class WebSettings:
    """Who may reach the pages, and how much they may send."""
