"""What a task's `url` and `locator` stand for. A `func:` string is looked up in the tables here, and never run."""

import ast
import json
import re
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from typing import Any
from urllib.parse import urlsplit

from pointwright.agent import Browser
from pointwright.eval.tasks.webarena.locators import Unsupported, parse_lambda, parse_locator
from pointwright.eval.tasks.webarena.shop import Shop
from pointwright.eval.tasks.webarena.sites import Sites

Reading = Callable[[Browser], str | float | None]  # None fails the check, whatever it asks for.

# Those of page.js: how many texts each takes, and what it gives on a page that lacks what it reads.
_PAGE_READERS: dict[str, tuple[int, str | int]] = {
    "get_query_text": (1, ""),
    "get_query_text_lowercase": (1, ""),
    "gitlab_get_project_memeber_role": (1, ""),
    "reddit_get_latest_comment_content_by_username": (1, ""),
    "reddit_get_parent_comment_username_of_latest_comment_by_username": (1, ""),
    "shopping_get_num_reviews": (0, 0),
    "shopping_get_order_product_name_list": (0, ""),
    "shopping_get_order_product_option": (2, ""),
    "shopping_get_order_product_quantity": (1, 0),
    "shopping_get_product_attributes": (1, ""),
    "shopping_get_product_price": (0, 0),
    "shopping_get_rating_as_percentage": (0, 0),
}
_REVIEW_PARTS: dict[str, tuple[str | int, ...]] = {
    "shopping_get_sku_latest_review_author": ("nickname",),
    "shopping_get_sku_latest_review_rating": ("ratings", 0, "percent"),
    "shopping_get_sku_latest_review_text": ("detail",),
}
_TEXT = r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
_CALL = re.compile(rf"func:\s*(\w+)\(\s*(__page__)?((?:[\s,]|{_TEXT})*)\)\s*")


def read_page(browser: Browser, reader: str, *given: object, otherwise: object = "") -> Any:
    return browser.evaluate(_page_script(), json.dumps({"reader": reader, "given": given, "otherwise": otherwise}))


def reading_of(locator: str, sites: Sites) -> Reading:
    if not locator.strip():
        return lambda browser: str(read_page(browser, "content"))
    if locator.startswith("lambda:"):
        tree = parse_lambda(locator.removeprefix("lambda:"))
        return lambda browser: read_page(browser, "locator", tree) or None
    if not locator.startswith("func:"):
        tree = parse_locator(locator)
        return lambda browser: str(read_page(browser, "locator", tree))  # The benchmarks read null as "None" too.
    name, takes_page, texts = _parse_call(locator)
    if takes_page and name in _PAGE_READERS and len(texts) == _PAGE_READERS[name][0]:
        return lambda browser: read_page(browser, name, *texts, otherwise=_PAGE_READERS[name][1])
    if not takes_page and name in _REVIEW_PARTS and len(texts) == 1:
        shop = Shop(sites)
        return lambda _: shop.latest_review(texts[0], _REVIEW_PARTS[name])
    raise Unsupported(f"{locator!r:.100} is no known function")


def address_of(url: str, sites: Sites) -> Callable[[Browser], str | None]:
    """It gives the page to open, or None to stay."""
    if url == "last":
        return lambda _: None
    if not url.startswith("func:"):
        sites.owner_of(url)
        return lambda _: url
    match _parse_call(url):
        case "reddit_get_post_url", False, ["__last_url__"]:
            return lambda browser: _post_of(read_page(browser, "address"))
        case "shopping_get_latest_order_url", False, []:
            shop = Shop(sites)
            return lambda _: shop.latest_order_url()
    raise Unsupported(f"{url!r:.100} is no known function")


def _post_of(url: str) -> str | None:
    """A comment's address is /f/forum/post/..., and its post's is the first three steps."""
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https"):
        return None
    post = re.match("/f/[^/]*/[^/]*", parts.path)
    return f"{parts.scheme}://{parts.netloc}{post[0]}/" if post else url


def _parse_call(text: str) -> tuple[str, bool, list[str]]:
    if call := _CALL.fullmatch(text):
        try:
            return call[1], bool(call[2]), [ast.literal_eval(quoted) for quoted in re.findall(_TEXT, call[3])]
        except (SyntaxError, ValueError):
            pass
    raise Unsupported(f"{text!r:.100} is not one call with plain texts")


@cache
def _page_script() -> str:
    return files(__package__).joinpath("page.js").read_text(encoding="utf-8")
