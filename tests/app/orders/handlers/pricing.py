"""A handler that goes wrong in the way that the item names."""

import os
import urllib.request
from decimal import Decimal

from ultra_host import TaskError


def price(goods):
    match goods["item"]:
        case "unknown" | "uncaught":
            raise TaskError(goods["item"])
        case "crash":
            raise RuntimeError("the price list is torn")
        case "negative":
            return {"price": -1}
        case "slow":
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            direct.open(os.environ["STOCK_URL"] + "/prices", b"{}").close()
    return {"price": Decimal("0.10") * goods["count"]}
