//! The `[optimizer]` tables, at the top and within projections and populations.

use snnx_core::train::{EaseIn, Method, Optimizer, Schedule};

use super::bound::{Bound, SHARE};
use super::merge::merge;
use super::section::Section;
use crate::refusal::Checked;

pub const DEFAULT_OPTIMIZER: &str = "adam";

/// What has an optimiser of its own.
#[derive(Clone, Copy)]
pub enum Trained {
    Weight,
    Delay,
    Model,
}

impl Trained {
    const ALL: [Self; 3] = [Self::Weight, Self::Delay, Self::Model];

    pub fn key(self) -> &'static str {
        ["weight", "delay", "model"][self as usize]
    }

    fn default_rate(self) -> f64 {
        [1e-3, 0.1, 0.01][self as usize]
    }
}

/// The top-level optimiser for each [`Trained`], with the table that it came from.
pub struct Optimizers<'a>(Vec<(Section<'a>, Optimizer)>);

impl<'a> Optimizers<'a> {
    pub fn read(top: &Section<'a>) -> Checked<Self> {
        let section = top.table("optimizer")?;
        section.allow(&Trained::ALL.map(Trained::key))?;
        let read = |trained: Trained| {
            let table = section.table(trained.key())?;
            let optimizer = read_optimizer(&table, trained.default_rate())?;
            Ok((table, optimizer))
        };
        Ok(Self(Trained::ALL.into_iter().map(read).collect::<Checked<_>>()?))
    }

    /// The top-level optimiser, with those of the tables at `overlays` that exist laid over it in turn.
    pub fn get(&self, trained: Trained, overlays: &[(&Section, &str)]) -> Checked<Optimizer> {
        let (general, optimizer) = &self.0[trained as usize];
        let (mut merged, mut optimizer) = (general.node.cloned(), *optimizer);
        for (parent, key) in overlays {
            let Some(own) = parent.optional_table(key)? else { continue };
            let overlay = own.node.cloned().expect("the table exists");
            match &mut merged {
                Some(merged) => merge(merged, overlay, &mut vec!["optimizer".into(), trained.key().into()]),
                None => merged = Some(overlay),
            }
            optimizer =
                read_optimizer(&own.holding(merged.as_ref().expect("it was just set")), trained.default_rate())?;
        }
        Ok(optimizer)
    }
}

fn read_optimizer(table: &Section, default_rate: f64) -> Checked<Optimizer> {
    let kinds: [(_, &[_]); 2] = [("adam", &["beta1", "beta2", "epsilon"]), ("sgd", &["momentum"])];
    let kind =
        table.kind("optimizer", &kinds, &["rate", "weight_decay", "ease_in", "schedule"], Some(DEFAULT_OPTIMIZER))?;
    let rate = table.number_or("rate", Bound::NotNegative, default_rate)?;
    let method = match kind {
        "sgd" => Method::Sgd { momentum: table.number_or("momentum", Bound::BelowOne, 0.0)? },
        _ => Method::Adam {
            betas: [table.number_or("beta1", Bound::BelowOne, 0.9)?, table.number_or("beta2", Bound::BelowOne, 0.999)?],
            epsilon: table.number_or("epsilon", Bound::Between(1e-18, 1.0), 1e-8)?,
        },
    };
    let weight_decay = table.number_or("weight_decay", Bound::NotNegative, 0.0)?;
    let ease_in = table.optional_table("ease_in")?.map(|table| {
        table.allow(&["from", "factor"])?;
        let from = table.number_or("from", Bound::Between(1e-12, 1.0), 1e-3)?;
        Ok(EaseIn { from, factor: table.number_or("factor", Bound::Between(1.0, 1e6), 1.05)? })
    });
    let ease_in = ease_in.transpose()?;
    let schedule = table.optional_table("schedule")?.map(|table| {
        Ok(
            match table.kind(
                "schedule",
                &[("cosine", &[]), ("linear", &[]), ("exponential", &["factor"])],
                &[],
                None,
            )? {
                "cosine" => Schedule::Cosine,
                "linear" => Schedule::Linear,
                _ => Schedule::Exponential { factor: table.required_number("factor", SHARE)? },
            },
        )
    });
    Ok(Optimizer { method, rate, weight_decay, ease_in, schedule: schedule.transpose()?.unwrap_or(Schedule::Constant) })
}
