import html
from html.parser import HTMLParser

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tocsin.readers.mail import markup_kernel
from tocsin.readers.mail.markup import read_html

SEEDED = settings(max_examples=100, derandomize=True, deadline=None)


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("<P>one<BR/>two</p><td>three", "one two three"),
        ("Vi<b></b>ag<!-- > -->r<nonsense>\0a", "Viagra"),
        ("a &amp; b&nbsp;&eacute;&#x41;&#66 &lt;b&gt; 1 < 2", "a & b éAB <b> 1 < 2"),
        ("&#" + "0" * 5000 + "65;", "A"),
        ("<style>p {}</STYLE >one<script>'</p></scripts>'</script> two", "one two"),
        ("<a title='>' b=\">\" c=it's>one", "one"),
        ("<!-->one <!--->two <!-- --!>three <?xml?>four<!-- never closed", "one two three four"),
        ("<textarea><!--</textarea> shown -->", "<!-- shown -->"),
        ("<title>Title</title>body", "body Title"),
        (
            'Pay<span style="color:red; DISPLAY : none !important">x<span>y</span></span>Pal',
            "PayPal xy",
        ),
        ("a<i hidden>1</i>b<i style=font-size:0px>2</i>c<i style='opacity:0.9'>d</i>", "abcd 1 2"),
        ("<img style=display:none>one <b>two</b>", "one two"),
    ],
)
def test_text(source, text):
    assert read_html(source).text == text


def test_markup_is_all_but_the_text():
    page = read_html("<!DOCTYPE html>a<style>p {}</style><P class=é>b<!-- c --></P>")
    assert page.markup == "<!DOCTYPE html><style>p {}</style><P class=é><!-- c --></P>"


@pytest.mark.parametrize(
    ("source", "links"),
    [
        (
            "<A HREF = ' //x.test/\n?a=1&amp;copy=2&copy=3 '>bank.<b>test</b></a>",
            [("//x.test/?a=1&copy=2&copy=3", "bank.test")],
        ),
        ("<a title=' href=decoy' data-href=decoy href=real href=late>x", [("real", "x")]),
        (
            "<a/href=&#104;ttp://x.test>one<a href=b>two</a>three",
            [("http://x.test", "one"), ("b", "two")],
        ),
        (
            "<a href=a><img src=p></a><a name=top>x</a><a href=' '>y</a><a href=c>z",
            [("a", ""), ("p", None), ("c", "z")],
        ),
        (
            "<form action=f><meta content='0; URL=r'><meta content=text/html>",
            [("f", None), ("r", None)],
        ),
        ("<!-- <a href=x> --><script>'<a href=y>'</script>", []),
    ],
)
def test_links(source, links):
    assert read_html(source).links == links


class Oracle(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.text, self.targets = "", []
        self.feed(source)
        self.close()

    def handle_data(self, data):
        self.text += "" if self.cdata_elem else data

    def handle_starttag(self, tag, attributes):
        self.targets += [value for name, value in attributes if (tag, name) == ("a", "href")]


WELL_FORMED = [
    "<b>",
    "</b>",
    "<a x='>' href=\"u&amp;v\">",
    "</a>",
    "<!-- <i> -->",
    "<style>a<b</style>",
]


@SEEDED
@given(st.lists(st.sampled_from([*WELL_FORMED, "é", " ", "&gt;", "&#233;", "word"])).map("".join))
def test_well_formed_html_is_read_as_the_standard_library_reads_it(source):
    page, oracle = read_html(source), Oracle(source)
    assert page.text == " ".join(oracle.text.split())
    assert [target for target, _ in page.links] == oracle.targets


SCRAPS = [
    *"<>/!-='\" \0é",
    "<a",
    " href=",
    "<title",
    "</",
    "<style",
    "<!--",
    "<p hidden",
    " style=",
]


@SEEDED
@given(st.lists(st.sampled_from(SCRAPS), max_size=25).map("".join))
def test_the_kernel_stays_in_bounds(source):
    read_html(source)
    data = np.frombuffer(source.encode(), np.uint8)
    out = np.zeros((markup_kernel.ROWS, len(data) + 2), np.uint8)
    compiled = markup_kernel.take_apart(data, out)
    with pytest.MonkeyPatch.context() as patch:  # as Python, where NumPy checks every index
        for name, value in vars(markup_kernel).copy().items():
            patch.setattr(markup_kernel, name, getattr(value, "py_func", value))
        assert markup_kernel.take_apart(data, out) == compiled


@SEEDED
@given(st.lists(st.sampled_from([*"&&#x;a9é", "amp", "not", "in", "&#", "0" * 9])).map("".join))
def test_entities_are_read_as_the_standard_library_reads_them(text):
    assert read_html(text).text == " ".join(html.unescape(text).split())
