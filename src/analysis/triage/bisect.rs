//! Finds the polluter: the earlier test whose leftovers make another, the victim, fail.
//!
//! The victim is first run alone. If it passes, the tests before it are halved until one is left.
//! Only the first half is ever tried: if the victim passes after it, the second half is taken on
//! trust, which saves a start of the runner at each step. A suspect that was reached on trust is
//! then confirmed on its own.

use crate::base::types::RunnerId;

#[derive(Debug, PartialEq, Eq)]
pub enum Search<'a> {
    FailsAlone,
    Polluter(&'a RunnerId),
    /// It fails after all of them, and after no single one that was tried.
    NeedsSeveral,
    NotReproduced,
}

/// `fails_after` runs some of the `earlier` tests and then the victim.
pub fn find_polluter<E>(
    earlier: &[RunnerId],
    mut fails_after: impl FnMut(&[RunnerId]) -> Result<bool, E>,
) -> Result<Search<'_>, E> {
    if fails_after(&[])? {
        return Ok(Search::FailsAlone);
    }
    let mut suspects = earlier;
    let mut is_confirmed = false;
    while suspects.len() > 1 {
        let (first, second) = suspects.split_at(suspects.len() / 2);
        is_confirmed = fails_after(first)?;
        suspects = if is_confirmed { first } else { second };
    }
    if let [only] = suspects
        && (is_confirmed || fails_after(suspects)?)
    {
        Ok(Search::Polluter(only))
    } else if earlier.len() > 1 && fails_after(earlier)? {
        Ok(Search::NeedsSeveral)
    } else {
        Ok(Search::NotReproduced)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_polluter_among_500_takes_at_most_11_starts() {
        let earlier: Vec<_> = (0..500)
            .map(|number| RunnerId::from(number.to_string()))
            .collect();
        for polluter in &earlier {
            let mut starts = 0;
            let found = find_polluter(&earlier, |run| {
                starts += 1;
                Ok::<_, ()>(run.contains(polluter))
            });
            assert_eq!(found, Ok(Search::Polluter(polluter)));
            assert!(starts <= 11, "{starts}");
        }
        assert_eq!(
            find_polluter(&earlier, |run| Ok::<_, ()>(run.len() == 500)),
            Ok(Search::NeedsSeveral)
        );
        assert_eq!(
            find_polluter(&earlier, |_| Ok::<_, ()>(false)),
            Ok(Search::NotReproduced)
        );
    }
}
