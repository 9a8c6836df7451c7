//! The cheapest set of checks that holds one of each list. Ties fall the same way on every machine.

use std::collections::{BTreeMap, BTreeSet};

/// Past this many steps in one group of overlapping lists, the best cover so far is taken.
const MOST_STEPS: usize = 20_000;

/// Checks are indexes into `costs`. No list is empty.
pub fn cheapest(lists: &[Vec<usize>], costs: &[f64]) -> BTreeSet<usize> {
    let mut lists = Vec::from_iter(lists.iter().cloned().collect::<BTreeSet<_>>());
    for list in &mut lists {
        list.sort_by(|a, b| costs[*a].total_cmp(&costs[*b]).then(a.cmp(b)));
    }
    let solve = |mut lists: Vec<Vec<usize>>| {
        lists.sort_by_key(Vec::len);
        let greedy = greedy(&lists, costs);
        let best = (greedy.iter().map(|check| costs[*check]).sum(), greedy);
        let steps = MOST_STEPS * 20 / lists.len().max(20);
        let mut search = Search {
            costs,
            best,
            steps,
            is_barred: vec![false; costs.len()],
        };
        search.extend(&lists.iter().collect::<Vec<_>>(), &mut Vec::new(), 0.0);
        search.best.1
    };
    overlapping(&lists).into_iter().flat_map(solve).collect()
}

/// For each check, the places of the lists that hold it.
pub fn holders(lists: &[Vec<usize>]) -> BTreeMap<usize, Vec<usize>> {
    let mut holders: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (at, list) in lists.iter().enumerate() {
        list.iter()
            .for_each(|check| holders.entry(*check).or_default().push(at));
    }
    holders
}

/// Groups of lists that share no check with each other.
fn overlapping(lists: &[Vec<usize>]) -> Vec<Vec<Vec<usize>>> {
    let (mut holders, mut is_placed) = (holders(lists), vec![false; lists.len()]);
    let group_from = |first: usize| {
        let (mut group, mut pending) = (Vec::new(), vec![first]);
        while let Some(at) = pending.pop() {
            if !std::mem::replace(&mut is_placed[at], true) {
                pending.extend(
                    lists[at]
                        .iter()
                        .filter_map(|it| holders.remove(it))
                        .flatten(),
                );
                group.push(lists[at].clone());
            }
        }
        group
    };
    (0..lists.len())
        .map(group_from)
        .filter(|group| !group.is_empty())
        .collect()
}

fn greedy(lists: &[Vec<usize>], costs: &[f64]) -> Vec<usize> {
    let (holders, mut is_open, mut chosen) = (holders(lists), vec![true; lists.len()], Vec::new());
    for (at, list) in lists.iter().enumerate() {
        let price = |check: &usize| {
            costs[*check] / holders[check].iter().filter(|at| is_open[**at]).count() as f64
        };
        let options = list.iter().copied().filter(|_| is_open[at]);
        if let Some(best) = options.min_by(|a, b| price(a).total_cmp(&price(b))) {
            holders[&best].iter().for_each(|at| is_open[*at] = false);
            chosen.push(best);
        }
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
        let options: Vec<_> = first
            .iter()
            .copied()
            .filter(|check| !self.is_barred[*check])
            .collect();
        for &check in &options {
            let rest: Vec<_> = open
                .iter()
                .copied()
                .filter(|list| !list.contains(&check))
                .collect();
            chosen.push(check);
            self.extend(&rest, chosen, cost + self.costs[check]);
            chosen.pop();
            self.is_barred[check] = true;
        }
        options
            .into_iter()
            .for_each(|check| self.is_barred[check] = false);
    }

    /// Lists that share no check each need one of their own.
    fn least_cost(&self, open: &[&Vec<usize>]) -> f64 {
        let mut is_taken = vec![false; self.costs.len()];
        let own = |list: &&Vec<usize>| {
            let is_apart = list.iter().all(|check| !is_taken[*check]);
            list.iter()
                .filter(|_| is_apart)
                .for_each(|check| is_taken[*check] = true);
            let cheapest = list.iter().find(|check| !self.is_barred[**check]);
            cheapest.map_or(f64::INFINITY, |check| {
                if is_apart { self.costs[*check] } else { 0.0 }
            })
        };
        open.iter().map(own).sum()
    }
}
