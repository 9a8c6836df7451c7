//! The cheapest set of checks that holds one of each list. Ties fall the same way on every machine.

use std::collections::BTreeSet;

/// Past this many steps in one group of overlapping lists, the best cover so far is taken.
const MOST_STEPS: usize = 20_000;

/// Checks are indexes into `costs`. No list is empty.
pub fn cheapest(lists: &[Vec<usize>], costs: &[f64]) -> BTreeSet<usize> {
    let mut groups: Vec<(BTreeSet<usize>, Vec<Vec<usize>>)> = Vec::new();
    for list in lists.iter().collect::<BTreeSet<_>>() {
        let mut list = list.clone();
        list.sort_by(|a, b| costs[*a].total_cmp(&costs[*b]).then(a.cmp(b)));
        let mut joined = (list.iter().copied().collect::<BTreeSet<_>>(), vec![list]);
        for (checks, lists) in groups
            .extract_if(.., |(checks, _)| joined.1[0].iter().any(|it| checks.contains(it)))
            .collect::<Vec<_>>()
        {
            joined.0.extend(checks);
            joined.1.extend(lists);
        }
        groups.push(joined);
    }
    let solve = |(_, mut lists): (_, Vec<Vec<usize>>)| {
        lists.sort_by_key(Vec::len);
        let greedy = greedy(&lists, costs);
        let best = (greedy.iter().map(|check| costs[*check]).sum(), greedy);
        let steps = MOST_STEPS * 20 / lists.len().max(20);
        let mut search = Search { costs, best, steps, is_barred: vec![false; costs.len()] };
        search.extend(&lists.iter().collect::<Vec<_>>(), &mut Vec::new(), 0.0);
        search.best.1
    };
    groups.into_iter().flat_map(solve).collect()
}

fn greedy(lists: &[Vec<usize>], costs: &[f64]) -> Vec<usize> {
    let (mut open, mut chosen): (Vec<_>, _) = (lists.iter().collect(), Vec::new());
    while let Some(first) = open.first() {
        let price = |check: &usize| {
            costs[*check] / open.iter().filter(|list| list.contains(check)).count() as f64
        };
        let best =
            first.iter().copied().min_by(|a, b| price(a).total_cmp(&price(b))).unwrap_or_default();
        open.retain(|list| !list.contains(&best));
        chosen.push(best);
    }
    chosen
}

struct Search<'a> {
    costs: &'a [f64],
    best: (f64, Vec<usize>),
    steps: usize,
    /// Checks whose covers have been tried already.
    is_barred: Vec<bool>,
}

impl Search<'_> {
    fn extend(&mut self, open: &[&Vec<usize>], chosen: &mut Vec<usize>, cost: f64) {
        if self.steps == 0 || cost + self.least_cost(open) >= self.best.0 {
            return;
        }
        self.steps -= 1;
        let Some(first) = open.first() else {
            self.best = (cost, chosen.clone());
            return;
        };
        let options: Vec<_> =
            first.iter().copied().filter(|check| !self.is_barred[*check]).collect();
        for &check in &options {
            let rest: Vec<_> = open.iter().copied().filter(|list| !list.contains(&check)).collect();
            chosen.push(check);
            self.extend(&rest, chosen, cost + self.costs[check]);
            chosen.pop();
            self.is_barred[check] = true;
        }
        options.into_iter().for_each(|check| self.is_barred[check] = false);
    }

    /// Lists that share no check each need one of their own.
    fn least_cost(&self, open: &[&Vec<usize>]) -> f64 {
        let mut is_taken = vec![false; self.costs.len()];
        let own = |list: &&Vec<usize>| {
            let is_apart = list.iter().all(|check| !is_taken[*check]);
            list.iter().filter(|_| is_apart).for_each(|check| is_taken[*check] = true);
            let cheapest = list.iter().find(|check| !self.is_barred[**check]);
            cheapest.map_or(f64::INFINITY, |check| if is_apart { self.costs[*check] } else { 0.0 })
        };
        open.iter().map(own).sum()
    }
}
