//! Finds the test that makes another fail.

#[derive(Debug, PartialEq, Eq)]
pub enum Search<'a> {
    FailsAlone,
    Polluter(&'a str),
    /// It fails after all of them, and after no single one that was tried.
    NeedsSeveral,
    NotReproduced,
}

/// `fails_after` runs some of the `earlier` tests and then the victim. Halving trusts that one of
/// them is at fault, which saves a start; the result is then confirmed on its own.
pub fn find_polluter<E>(
    earlier: &[String],
    mut fails_after: impl FnMut(&[String]) -> Result<bool, E>,
) -> Result<Search<'_>, E> {
    if fails_after(&[])? {
        return Ok(Search::FailsAlone);
    }
    let (mut suspects, mut is_confirmed) = (earlier, false);
    while suspects.len() > 1 {
        let (first, second) = suspects.split_at(suspects.len() / 2);
        is_confirmed = fails_after(first)?;
        suspects = if is_confirmed { first } else { second };
    }
    Ok(match suspects {
        [only] if is_confirmed || fails_after(suspects)? => Search::Polluter(only),
        _ if earlier.len() > 1 && fails_after(earlier)? => Search::NeedsSeveral,
        _ => Search::NotReproduced,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_polluter_among_500_takes_at_most_11_starts() {
        let earlier: Vec<_> = (0..500).map(|n| n.to_string()).collect();
        for polluter in &earlier {
            let mut starts = 0;
            let found = find_polluter(&earlier, |run| {
                starts += 1;
                Ok::<_, ()>(run.contains(polluter))
            });
            assert_eq!(
                (found, starts <= 11),
                (Ok(Search::Polluter(polluter)), true)
            );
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
