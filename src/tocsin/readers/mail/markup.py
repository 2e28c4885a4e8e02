"""HTML as its text, tags and links. Tags end where the WHATWG tokenizer ends them.

No tree is built: that takes quadratic time on deeply nested tags.
"""

import html
import re
from collections import Counter
from itertools import chain, repeat
from typing import NamedTuple

_ATTRIBUTES = r"""(?:[^>=]++|=\s*+(?:"[^"]*+"?|'[^']*+'?|[^\s>]*+))*+>?"""
_UNSHOWN = "|".join(
    rf"(?i:{name}(?=[\s/>]){_ATTRIBUTES}(?:[^<]++|<(?!/{name}[\s/>]))*+)"
    for name in ("script", "style")
)
# Every branch succeeds once it has begun, if need be at the end of the text, so none is retried.
_TAG = re.compile(
    rf"<((?=(/?[a-zA-Z][^\s/>]*+))(?:{_UNSHOWN}|/?[^\s/>]++{_ATTRIBUTES})"
    r"|!--(?:-?>|(?:[^-]++|-(?!-!?>))*+(?:--!?>)?)|[!?/][^>]*+>?)",
    re.ASCII,
)
_ATTRIBUTE = re.compile(
    r"""([^\s/>=]++)(?:\s*+=\s*+(?:"([^"]*+)|'([^']*+)|([^\s>]*+))["']?)?""", re.ASCII
)
_BLOCKS = (
    "address article aside blockquote body br center dd div dl dt fieldset footer form h1 h2 h3 "
    "h4 h5 h6 header hr li main nav ol option p pre section table td textarea th title tr ul"
)
# Any other tag may stand in the middle of a word.
_GAPS = {slash + name: " " for name in _BLOCKS.split() for slash in ("", "/")}
_TARGETS = {
    **dict.fromkeys(("a", "area", "base"), "href"),
    **dict.fromkeys(("img", "iframe", "frame", "embed", "script"), "src"),
    "form": "action",
    "meta": "content",
}
_EMPTY = frozenset({"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta"})
_REFRESH = re.compile(r"""[\d.\s]*+[;,]\s*+url\s*+=\s*+["']?([^"']*+)""", re.IGNORECASE)
_CONCEALING = re.compile(
    r"display\s*+:\s*+none|visibility\s*+:\s*+hidden|font-size\s*+:\s*+0(?![.\d])|\shidden[\s>]"
)
# "&copy=1" in a query is not an entity.
_ENTITY_IN_ADDRESS = re.compile(r"&(?:#[xX]?+[0-9a-fA-F]++;?|\w++;)")
_LONG_NUMBER = re.compile(r"&#0*([0-9]{1,8})[0-9]*+")

Link = tuple[str, str | None]


class Page(NamedTuple):
    text: str
    markup: str
    links: list[Link]


def read_html(source: str) -> Page:
    """Text that a style conceals comes last: it then splits no word, and cannot hide any."""
    pieces = _TAG.split(source)
    tags = pieces[1::3]
    names = [name.lower() if name else "" for name in pieces[2::3]]
    # The text that follows each tag.
    texts = list(map(str.__add__, map(_GAPS.get, names, repeat("")), pieces[3::3]))
    markup = "<" + "<".join(tags) if tags else ""
    concealed = []
    if _CONCEALING.search(markup.lower()):
        concealed = _take_concealed(names, tags, texts)
    text = _readable("".join(chain(pieces[:1], texts, " ", concealed)))
    return Page(text, markup, _links(names, tags, texts))


def _take_concealed(names: list[str], tags: list[str], texts: list[str]) -> list[str]:
    taken: list[str] = []
    open_names: list[str] = []
    open_counts: Counter[str] = Counter()
    concealed_from: int | None = None
    for position, name in enumerate(names):
        if name.startswith("/"):
            while open_counts[name[1:]]:
                open_counts[closed := open_names.pop()] -= 1
                if closed == name[1:]:
                    break
            if concealed_from is not None and len(open_names) <= concealed_from:
                concealed_from = None
                taken.append(" ")
        elif name and name not in _EMPTY:
            if concealed_from is None and _CONCEALING.search(tags[position].lower()):
                concealed_from = len(open_names)
            open_names.append(name)
            open_counts[name] += 1
        if concealed_from is not None:
            taken.append(texts[position])
            texts[position] = ""
    return taken


def _links(names: list[str], tags: list[str], texts: list[str]) -> list[Link]:
    links: list[Link] = []
    anchor: tuple[int, int] | None = None  # its place among the links, and among the tags
    for position, name in enumerate([*names, "/a"]):
        if name not in _TARGETS and name != "/a":
            continue
        if anchor and name in ("a", "/a"):
            shown = _readable("".join(texts[anchor[1] : position]))
            links[anchor[0]], anchor = (links[anchor[0]][0], shown), None
        if name != "/a" and (target := _target(name, tags[position])):
            if name == "a":
                anchor = len(links), position
            links.append((target, None))
    return links


def _target(name: str, tag: str) -> str:
    for found in _ATTRIBUTE.finditer(tag, len(name)):
        if found[1].lower() == _TARGETS[name]:
            value = found[2] or found[3] or found[4] or ""
            if name == "meta":
                value = refresh[1] if (refresh := _REFRESH.match(value)) else ""
            if "&" in value:
                value = _ENTITY_IN_ADDRESS.sub(lambda entity: _unescaped(entity[0]), value)
            # A browser drops these wherever they stand.
            return value.strip().replace("\n", "").replace("\t", "").replace("\r", "")
    return ""


def _readable(text: str) -> str:
    return " ".join(_unescaped(text).split())


def _unescaped(text: str) -> str:
    if "&" not in text:
        return text
    text = text.replace("&nbsp;", " ")
    try:
        return html.unescape(text)
    except ValueError:  # a number with more digits than Python will convert
        return html.unescape(_LONG_NUMBER.sub(r"&#\1", text))
