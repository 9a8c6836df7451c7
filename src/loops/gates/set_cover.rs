//! The cheapest set of checks that holds one of each list: weighted set cover.
//!
//! The lists are first split into groups that share no check, and each group is solved alone. A
//! greedy choice gives a first cover. A branch-and-bound search then looks for a cheaper one: it
//! takes the shortest list that is still open, tries each of its checks, and gives up a branch that
//! cannot beat the best so far. The search is limited by steps and not by time, and ties fall to
//! the lower index, so every machine chooses the same checks.

use std::collections::{BTreeMap, BTreeSet};

/// Past this many steps in one group, the best cover so far is taken.
const MAX_STEPS: usize = 20_000;
/// A step takes longer with more lists, so a group larger than this gets fewer steps.
const MAX_LISTS_FOR_ALL_STEPS: usize = 20;

/// Checks, as indexes into the costs, of which one must be chosen.
type List = Vec<usize>;

/// No list may be empty.
pub fn cheapest(lists: &[List], costs: &[f64]) -> BTreeSet<usize> {
    let distinct: BTreeSet<_> = lists.iter().cloned().collect();
    let mut lists = Vec::from_iter(distinct);
    for list in &mut lists {
        list.sort_by(|a, b| costs[*a].total_cmp(&costs[*b]).then(a.cmp(b)));
    }
    overlapping_groups(&lists)
        .into_iter()
        .flat_map(|group| solve(group, costs))
        .collect()
}

/// For each check, the indexes of the lists that hold it.
pub fn lists_by_check(lists: &[List]) -> BTreeMap<usize, Vec<usize>> {
    let mut by_check: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (index, list) in lists.iter().enumerate() {
        for &check in list {
            by_check.entry(check).or_default().push(index);
        }
    }
    by_check
}

/// Splits the lists so that no two groups share a check.
fn overlapping_groups(lists: &[List]) -> Vec<Vec<List>> {
    let mut unvisited_checks = lists_by_check(lists);
    let mut is_placed = vec![false; lists.len()];
    let mut groups = Vec::new();
    for first in 0..lists.len() {
        let mut group = Vec::new();
        let mut pending = vec![first];
        while let Some(index) = pending.pop() {
            if is_placed[index] {
                continue;
            }
            is_placed[index] = true;
            group.push(lists[index].clone());
            for check in &lists[index] {
                pending.extend(unvisited_checks.remove(check).unwrap_or_default());
            }
        }
        if !group.is_empty() {
            groups.push(group);
        }
    }
    groups
}

fn solve(mut lists: Vec<List>, costs: &[f64]) -> Vec<usize> {
    lists.sort_by_key(Vec::len);
    let first_cover = greedy_cover(&lists, costs);
    let mut search = Search {
        costs,
        best_cost: first_cover.iter().map(|&check| costs[check]).sum(),
        best_cover: first_cover,
        steps_left: MAX_STEPS * MAX_LISTS_FOR_ALL_STEPS / lists.len().max(MAX_LISTS_FOR_ALL_STEPS),
        is_excluded: vec![false; costs.len()],
    };
    search.extend(&Vec::from_iter(&lists), &mut Vec::new(), 0.0);
    search.best_cover
}

/// From each list that is still open, takes the check that costs least for each list it closes.
fn greedy_cover(lists: &[List], costs: &[f64]) -> Vec<usize> {
    let by_check = lists_by_check(lists);
    let mut is_open = vec![true; lists.len()];
    let mut chosen = Vec::new();
    for (index, list) in lists.iter().enumerate() {
        if !is_open[index] {
            continue;
        }
        let prices = list.iter().map(|&check| {
            let closed = by_check[&check].iter().filter(|&&other| is_open[other]);
            (check, costs[check] / closed.count() as f64)
        });
        if let Some((best, _)) = prices.min_by(|(_, a), (_, b)| a.total_cmp(b)) {
            for &closed in &by_check[&best] {
                is_open[closed] = false;
            }
            chosen.push(best);
        }
    }
    chosen
}

struct Search<'a> {
    costs: &'a [f64],
    best_cost: f64,
    best_cover: Vec<usize>,
    steps_left: usize,
    /// The checks for which every cover that holds them has been tried, on this branch.
    is_excluded: Vec<bool>,
}

impl Search<'_> {
    /// Tries the covers that hold all of `chosen`, which costs `cost` and leaves `open` uncovered.
    fn extend(&mut self, open: &[&List], chosen: &mut Vec<usize>, cost: f64) {
        if self.steps_left == 0 || cost + self.lower_bound(open) >= self.best_cost {
            return;
        }
        self.steps_left -= 1;
        let Some(shortest) = open.first() else {
            self.best_cost = cost;
            self.best_cover.clone_from(chosen);
            return;
        };
        let options: Vec<_> = shortest
            .iter()
            .copied()
            .filter(|&check| !self.is_excluded[check])
            .collect();
        for &check in &options {
            let still_open: Vec<_> = open
                .iter()
                .copied()
                .filter(|list| !list.contains(&check))
                .collect();
            chosen.push(check);
            self.extend(&still_open, chosen, cost + self.costs[check]);
            chosen.pop();
            self.is_excluded[check] = true;
        }
        for check in options {
            self.is_excluded[check] = false;
        }
    }

    /// The least that covering `open` can cost: lists that share no check each need one of their own.
    fn lower_bound(&self, open: &[&List]) -> f64 {
        let mut is_taken = vec![false; self.costs.len()];
        let mut bound = 0.0;
        for list in open {
            // Each list is sorted by cost.
            let Some(&cheapest) = list.iter().find(|&&check| !self.is_excluded[check]) else {
                return f64::INFINITY;
            };
            if list.iter().all(|&check| !is_taken[check]) {
                bound += self.costs[cheapest];
                for &check in *list {
                    is_taken[check] = true;
                }
            }
        }
        bound
    }
}
