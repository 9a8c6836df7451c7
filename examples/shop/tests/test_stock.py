import unittest

from shop import stock


class Stock(unittest.TestCase):
    def test_take_one(self):
        self.assertEqual(stock.take({"lamp": 2}, "lamp"), {"lamp": 1})

    def test_sold_out(self):
        with self.assertRaisesRegex(LookupError, "sold out"):
            stock.take({"lamp": 0}, "lamp")
