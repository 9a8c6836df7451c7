import unittest

from shop import prices


class Prices(unittest.TestCase):
    def test_empty_basket(self):
        self.assertEqual(prices.total([]), 0)

    def test_small_order_pays_shipping(self):
        self.assertEqual(prices.total([1200, 800]), 2490)

    def test_free_shipping_from_fifty(self):
        self.assertEqual(prices.total([3000, 2000]), 5000)
