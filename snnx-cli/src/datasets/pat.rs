//! The `.pat` files of PDPtool's `rbp`, and of the PDP software of 1988.

use anyhow::{Context, Result, anyhow, bail, ensure};
use snnx_core::data::{Event, Pattern, Role};

use super::Split;

/// A flat file does not say where its inputs end, so one of the two sizes must.
pub fn read(text: &str, inputs: Option<usize>, outputs: Option<usize>) -> Result<Split> {
    let lines = (1..)
        .zip(text.trim_start_matches('\u{feff}').lines())
        .map(|(number, line)| (number, line.split_whitespace().collect::<Vec<_>>()));
    let (mut lines, mut split, mut open) =
        (lines.filter(|(_, words)| !words.is_empty()).peekable(), Split::default(), None);
    if let Some((number, words)) = lines.next_if(|(_, words)| words.concat().to_lowercase().starts_with("rbp:")) {
        let line = words.join(" ");
        let timing = numbers(&line.split_once(':').unwrap_or_default().1.split_whitespace().collect::<Vec<_>>()).ok();
        split.timing = Some(
            timing
                .and_then(|timing| timing.try_into().ok())
                .with_context(|| format!("line {number}: expected `rbp : INTERVALS TICKS`"))?,
        );
    }
    for (number, words) in lines {
        let read = if split.timing.is_some() {
            read_event(&words, &mut open, &mut split)
        } else {
            read_flat(&words, inputs, outputs, &mut split)
        };
        read.with_context(|| format!("line {number}"))?;
    }
    open.map_or(Ok(split), |pattern| Err(anyhow!("the pattern `{}` has no `end`", pattern.name)))
}

fn numbers(words: &[&str]) -> Result<Vec<f64>> {
    words
        .iter()
        .map(|word| {
            word.parse().ok().filter(|value: &f64| value.abs() <= 1e9).with_context(|| format!("`{word}` is no number"))
        })
        .collect()
}

/// `NAME INPUTS... TARGETS...`
fn read_flat(words: &[&str], inputs: Option<usize>, outputs: Option<usize>, split: &mut Split) -> Result<()> {
    let mut values = numbers(&words[1..])?;
    let Some(inputs) = inputs.or(outputs.map(|outputs| values.len().saturating_sub(outputs))) else {
        bail!("it does not say where the inputs end; set `population.output.size`, or `dataset.channels`");
    };
    let targets = values.split_off(inputs.min(values.len()));
    let mut event = |pool, role, values: Vec<f64>| {
        Ok(Event::steady(split.pool(pool, values.len()).map_err(anyhow::Error::msg)?, role, values))
    };
    let events = [event("input", Role::Clamp, values), event("output", Role::Target, targets)]
        .into_iter()
        .collect::<Result<_>>()?;
    split.samples.push(Pattern::new(words[0], events).labelled(0));
    Ok(())
}

/// A pattern's name, `KIND START DURATION POOL VALUES...` with intervals counted from 1, or `end`.
fn read_event(words: &[&str], open: &mut Option<Pattern>, split: &mut Split) -> Result<()> {
    match (words, &mut *open) {
        ([name], None) => *open = Some(Pattern::new(*name, Vec::new())),
        (_, None) => bail!("expected a pattern's name"),
        ([end], Some(_)) if end.eq_ignore_ascii_case("end") => {
            split.samples.extend(open.take().map(|pattern| pattern.labelled(0)))
        }
        ([kind, _, _, pool, values @ ..], Some(pattern)) => {
            let role = match *kind {
                "H" | "h" => Role::Clamp,
                "S" | "s" => Role::SoftClamp,
                "T" | "t" => Role::Target,
                _ => bail!("`{kind}` is no kind of event; expected H, S or T"),
            };
            let (times, pool) = (numbers(&words[1..3])?, split.pool(pool, values.len()).map_err(anyhow::Error::msg)?);
            ensure!(times[0] >= 1.0 && times[1] > 0.0, "an event starts in interval 1 or later, and lasts some time");
            pattern.events.push(Event {
                pool,
                role,
                window: Some([times[0] - 1.0, times[0] - 1.0 + times[1]]),
                values: numbers(values)?,
            });
        }
        _ => bail!("expected `KIND START DURATION POOL VALUES...`, or `end`"),
    }
    Ok(())
}
