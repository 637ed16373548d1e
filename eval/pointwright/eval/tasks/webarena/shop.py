"""The shop's own record of orders and reviews, through Magento's REST interface."""

import os
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from pointwright.data.trials import Unjudgeable
from pointwright.eval.tasks.webarena.sites import Missing, Sites
from pointwright.files import parse_json

ACCOUNT_VARIABLE = "POINTWRIGHT_SHOPPING_ADMIN"
_PUBLISHED_ACCOUNT = "admin:admin1234"  # The one that the benchmarks' image of the shop comes with.
_NEWEST_FIRST = {
    "searchCriteria[sortOrders][0][field]": "created_at",
    "searchCriteria[sortOrders][0][direction]": "DESC",
    "searchCriteria[pageSize]": "1",
}


class Shop:
    def __init__(self, sites: Sites) -> None:
        self._sites, self._url = sites, sites.url("SHOPPING")
        self._token()  # So that a refusal comes before the run.

    def latest_order_url(self) -> str:
        number = _part(self._get("orders", _NEWEST_FIRST), ("items", 0, "increment_id"))
        return f"{self._url}/sales/order/view/order_id/{quote(number.lstrip('0'), safe='')}/"

    def latest_review(self, sku: str, path: Sequence[str | int]) -> str:
        reviews = self._get(f"products/{quote(sku, safe='')}/reviews")
        return _part(reviews, (-1, *path)) if reviews else ""

    def _get(self, path: str, query: dict[str, str] | None = None) -> Any:
        headers = {"Authorization": f"Bearer {self._token()}"}
        return self._json(f"V1/{path}", "GET", params=query, headers=headers)

    def _token(self) -> Any:
        name, _, password = (os.environ.get(ACCOUNT_VARIABLE) or _PUBLISHED_ACCOUNT).partition(":")
        try:
            return self._json(
                "default/V1/integration/admin/token", "POST", json={"username": name, "password": password}
            )
        except Missing:
            raise Unjudgeable(f"The shop gives no admin token. Set {ACCOUNT_VARIABLE} to name:password.") from None

    def _json(self, path: str, method: str, **options: Any) -> Any:
        reply = self._sites.fetch(f"{self._url}/rest/{path}", method, **options)
        return parse_json(reply.decode(errors="replace"), "The shop's reply")


def _part(reply: Any, path: Sequence[str | int]) -> str:
    try:
        for step in path:
            reply = reply[step]
    except (LookupError, TypeError):
        raise Unjudgeable(f"The shop's reply has no `{path[-1]}`. Check that it is the benchmark's shop.") from None
    return str(reply)
