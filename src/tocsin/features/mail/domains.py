"""Whose a host is, and whom it imitates."""

from contextlib import suppress

import polars as pl

from tocsin.features.mail.letters import plain

# Names that phishing often borrows. Each is taken to own its name under com, net, org and the
# countries' endings. Plain words, such as "office" or "visa", would accuse too many.
BRANDS = (
    *("adobe", "airbnb", "alibaba", "aliexpress", "amazon", "americanexpress", "apple"),
    *("bankofamerica", "barclays", "binance", "bradesco", "capitalone", "citibank", "coinbase"),
    *("dhl", "docusign", "dropbox", "ebay", "facebook", "fedex", "github", "gmail", "google"),
    *("hotmail", "hsbc", "icloud", "instagram", "linkedin", "lloydsbank", "mastercard", "mcafee"),
    *("metamask", "microsoft", "natwest", "netflix", "office365", "onedrive", "paypal"),
    *("santander", "sharepoint", "spotify", "usps", "walmart", "wellsfargo", "wetransfer"),
    *("whatsapp", "yahoo"),
)
_LURES = "account|billing|help|id|login|online|secure|security|service|signin|support|update|verify"
_LOOKS = {"rn": "m", "vv": "w", "0": "o", "1": "l", "i": "l", "3": "e", "5": "s"}
_LEAST_FOR_TYPOS = 6

# Without the Public Suffix List: a country's usual second levels cover nearly all mail.
_SITE = r"[^.]+\.(?:(?:ac|co|com|edu|go|gob|gov|ne|net|or|org)\.[a-z]{2}|[^.]+)$"
_ADDRESS = r"^(?:(?:0x[0-9a-f]+|[0-9]+)\.?){1,4}$|^\["


def domain_of(address: pl.Expr) -> pl.Expr:
    return address.str.split("@").list.last()


def survey(hosts: pl.Series) -> pl.DataFrame:
    """For each distinct `host` in lower case, what its name says.

    Returns:
        site: The domain that someone registered, or the host if it is an address.
        name: The site's first label; `look` is the same for names that look alike.
        brand: The one that the host imitates, if any.
    """
    table = hosts.drop_nulls().unique().to_frame("host")
    host, site, name = pl.col("host"), pl.col("site"), pl.col("name")
    foreign = table.filter(host.str.contains(r"xn--|[^\x00-\x7f]"))["host"]
    seen = host.replace(foreign, [_as_seen(h) for h in foreign]) if len(foreign) else host
    looks = {_look(brand): brand for brand in BRANDS}
    lure = f"(?:{_look(_LURES)})?"
    named = rf"(?:^|[.-]){lure}({'|'.join(looks)}){lure}[.-]"
    is_owner = name.is_in(BRANDS) & site.str.contains(r"\.(?:com|net|org|[a-z]{2})$")
    typo = name.replace_strict(_TYPOS, default=None, return_dtype=pl.String)
    borrowed = pl.col("seen").str.extract(named).replace(looks)
    return (
        table.lazy()
        .with_columns(is_address=host.str.contains(_ADDRESS), seen=seen.str.replace_many(_LOOKS))
        .with_columns(
            site=pl.when("is_address").then(host).otherwise(_site(host)),
            look=_first_label(_site(pl.col("seen"))),
        )
        .with_columns(name=_first_label(site))
        .with_columns(brand=pl.when(~is_owner).then(pl.coalesce(borrowed, typo)))
        .drop("seen")
        .collect()
    )


def brand_in(name: pl.Expr) -> pl.Expr:
    """The brand that a display name starts with."""
    return name.str.to_lowercase().str.extract(_LEADING, 0).str.replace_all("[^a-z0-9]", "")


def _site(host: pl.Expr) -> pl.Expr:
    return host.str.extract(_SITE, 0).fill_null(host)


def _first_label(site: pl.Expr) -> pl.Expr:
    return site.str.split(".").list.first()


def _as_seen(host: str) -> str:
    labels = host.split(".")
    for place, label in enumerate(labels):
        if label.startswith("xn--"):
            with suppress(UnicodeError):
                labels[place] = label[4:].encode().decode("punycode")
    return plain(".".join(labels)).encode(errors="replace").decode()


def _look(name: str) -> str:
    for written, seen in _LOOKS.items():
        name = name.replace(written, seen)
    return name


def _typos(brand: str) -> list[str]:
    """With a letter after the first dropped, doubled or swapped with the next."""
    cuts = [(brand[:at], brand[at], brand[at + 1 :]) for at in range(1, len(brand))]
    slips = [(a + c, a + b + b + c, a + c[:1] + b + c[1:]) for a, b, c in cuts]
    return [slip for three in slips for slip in three if slip != brand]


_TYPOS = {t: brand for brand in BRANDS if len(brand) >= _LEAST_FOR_TYPOS for t in _typos(brand)}
_LEADING = rf"^(?:{'|'.join(map('[ .-]?'.join, BRANDS))})(?-u:\b)"
