"""Prices, in cents. `total` has a bug."""

SHIPPING = 490
FREE_SHIPPING_FROM = 5000


def total(prices: list[int]) -> int:
    goods = sum(prices)
    if goods == 0 or goods > FREE_SHIPPING_FROM:
        return goods
    return goods + SHIPPING
