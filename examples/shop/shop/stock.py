"""What is on the shelves."""


def take(stock: dict[str, int], item: str) -> dict[str, int]:
    if not stock.get(item):
        raise LookupError(f"{item} is sold out")
    return {**stock, item: stock[item] - 1}
