#!/usr/bin/env python3
"""Draws the README's chart from the table in inlet-benchmarks(7): scripts/bench/chart.py >man/speed.svg"""

import re
from dataclasses import dataclass
from html import escape
from pathlib import Path

_PAGE = Path(__file__).resolve().parents[2] / "man/inlet-benchmarks.7.md"
_TITLE = "How many times as fast inlet is as the fastest peer, on two cores"
_WIDTH, _LEFT, _LONGEST_BAR, _TOP, _ROW = 800, 315, 330, 44, 24


@dataclass(frozen=True)
class Bar:
    work: str
    peer: str
    ratio: float


def read_bars(page: str) -> list[Bar]:
    """One for each row in bold. Its last cell has the peers, the fastest first."""
    rows = re.findall(r"^\| \*\*(.+?)\*\* .*\| ([^|]+?) ([\d.]+)[^|]*\|$", page, re.MULTILINE)
    return [Bar(work, peer, float(ratio)) for work, peer, ratio in rows]


def draw(bars: list[Bar]) -> str:
    unit = _LONGEST_BAR / max(bar.ratio for bar in bars)
    bottom = _TOP + _ROW * len(bars)
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{bottom + 28}"'
        ' font-family="sans-serif" font-size="13" fill="#222">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        f'<text x="{_WIDTH // 2}" y="24" text-anchor="middle" font-weight="bold">{_TITLE}</text>',
    ]
    for number, bar in enumerate(sorted(bars, key=lambda bar: -bar.ratio)):
        top, length = _TOP + _ROW * number, round(bar.ratio * unit)
        colour = "#2a6fb0" if bar.ratio >= 1 else "#999"
        lines += [
            f'<text x="{_LEFT - 8}" y="{top + 13}" text-anchor="end">{escape(bar.work)}</text>',
            f'<rect x="{_LEFT}" y="{top}" width="{length}" height="17" fill="{colour}"/>',
            f'<text x="{_LEFT + max(length, round(unit)) + 6}" y="{top + 13}">'
            f"{bar.ratio:.2f} &#215; {escape(bar.peer)}</text>",
        ]
    level = _LEFT + round(unit)
    lines += [
        f'<path d="M{level} {_TOP - 4}V{bottom}" stroke="#222" stroke-dasharray="3"/>',
        f'<text x="{level}" y="{bottom + 15}" text-anchor="middle">as fast</text>',
        "</svg>",
    ]
    return "\n".join(lines)


if __name__ == "__main__":
    print(draw(read_bars(_PAGE.read_text())))
