//! Prices of a small shop, in cents. `total` has a bug for the demo to find.

const SHIPPING: u32 = 490;
const FREE_SHIPPING_FROM: u32 = 5000;

/// The price of some goods with shipping, which is free from 50.00.
///
/// ```
/// assert_eq!(shop::total(&[1000]), 1490);
/// ```
pub fn total(prices: &[u32]) -> u32 {
    let goods: u32 = prices.iter().sum();
    if goods == 0 || goods > FREE_SHIPPING_FROM {
        goods
    } else {
        goods + SHIPPING
    }
}

#[cfg(test)]
mod tests {
    use super::total;

    #[test]
    fn an_empty_basket_costs_nothing() {
        assert_eq!(total(&[]), 0);
    }

    #[test]
    fn a_small_order_pays_for_shipping() {
        assert_eq!(total(&[1200, 800]), 2490);
    }

    #[test]
    fn shipping_is_free_from_fifty() {
        assert_eq!(total(&[3000, 2000]), 5000);
    }
}
