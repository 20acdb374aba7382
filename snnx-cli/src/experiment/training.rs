//! The `[augmentation]`, `[loss]`, `[train]` and `[optimizer]` tables.

use snnx_core::data::{Augmentation, Blend, MAX_CHANNELS};
use snnx_core::spiking::{Loss, Measure};
use snnx_core::train::{EaseIn, Method, Monitor, Optimizer, Schedule, Settings};

use super::merge::merge;
use super::network::TENSOR_KINDS;
use super::section::{Bound, Section};
use crate::refusal::{Checked, Place};

pub const DEFAULT_OPTIMIZER: &str = "adam";
/// For weights, and for delays in ms.
const DEFAULT_RATES: [f64; 2] = [1e-3, 0.1];
const MAX_EPOCHS: u64 = 1_000_000;
/// Keeps the sum of an epoch's losses finite.
const SCALE: Bound = Bound::Between(1e-9, 1e9);
const SHARE: Bound = Bound::Between(0.0, 1.0);

pub struct TrainingSpec {
    pub loss: Loss,
    pub loss_place: Place,
    pub slope_floor: f64,
    /// Without the tensors and revivals, which come from the network.
    pub settings: Settings,
}

impl TrainingSpec {
    pub fn read(top: &Section, seed: u64) -> Checked<Self> {
        let augmentation = read_augmentation(&top.table("augmentation")?)?;
        let loss_table = top.required_table("loss")?;
        let loss = read_loss(&loss_table)?;
        let train = top.required_table("train")?;
        train.allow(&["rule", "epochs", "batch_size", "slope_floor", "patience", "monitor"])?;
        train.choice("rule", "rule", &[("eventprop", ())], Some("eventprop"))?;
        let settings = Settings {
            seed,
            epochs: train.required_integer("epochs", 1..=MAX_EPOCHS)? as usize,
            batch_size: train.integer_or("batch_size", 1..=u32::MAX.into(), 32)? as usize,
            patience: train.integer("patience", 1..=MAX_EPOCHS)?.map(|epochs| epochs as usize),
            monitor: train.choice(
                "monitor",
                "monitor",
                &[("accuracy", Monitor::Accuracy), ("loss", Monitor::Loss)],
                Some("accuracy"),
            )?,
            augmentation,
            tensors: Vec::new(),
            revivals: Vec::new(),
        };
        let slope_floor = train.number_or("slope_floor", Bound::NotNegative, 0.005)?;
        Ok(Self { loss, loss_place: loss_table.place_of("readout").clone(), slope_floor, settings })
    }
}

fn read_augmentation(section: &Section) -> Checked<Augmentation> {
    section.allow(&["blend", "shift"])?;
    let blend = section.optional_table("blend")?.map(|table| {
        table.allow(&["share", "keep"])?;
        Ok(Blend { share: table.number_or("share", SHARE, 0.5)?, keep: table.number_or("keep", SHARE, 0.5)? })
    });
    let shift = section.optional_table("shift")?.map(|table| {
        table.allow(&["channels"])?;
        table.required_integer("channels", 0..=MAX_CHANNELS as u64)
    });
    Ok(Augmentation { blend: blend.transpose()?, shift: shift.transpose()?.unwrap_or(0) as u32 })
}

fn read_loss(section: &Section) -> Checked<Loss> {
    let kinds: [(_, &[_]); 2] = [("cross-entropy", &["readout", "gain"]), ("delta-mse", &["delta"])];
    if section.kind("loss", &kinds, &[], None)? == "delta-mse" {
        return Ok(Loss::DeltaMse { delta: section.required_number("delta", SCALE)? });
    }
    let readouts = [
        ("mean", Measure::Mean),
        ("exp-weighted", Measure::ExpWeighted),
        ("max", Measure::Max),
        ("first-spike", Measure::FirstSpike),
    ];
    let measure = section.choice("readout", "readout", &readouts, None)?;
    Ok(Loss::CrossEntropy { measure, gain: section.number_or("gain", SCALE, 1.0)? })
}

/// The top-level optimiser for each of [`TENSOR_KINDS`], with the table that it came from.
pub struct Optimizers<'a>(Vec<(Section<'a>, Optimizer)>);

impl<'a> Optimizers<'a> {
    pub fn read(top: &Section<'a>) -> Checked<Self> {
        let section = top.table("optimizer")?;
        section.allow(&TENSOR_KINDS)?;
        let read = |(kind, rate)| {
            let table = section.table(kind)?;
            let optimizer = read_optimizer(&table, rate)?;
            Ok((table, optimizer))
        };
        Ok(Self(TENSOR_KINDS.into_iter().zip(DEFAULT_RATES).map(read).collect::<Checked<_>>()?))
    }

    /// The optimisers of a projection, whose own tables are laid over the top-level ones.
    pub fn for_projection(&self, projection: &Section) -> Checked<[Optimizer; 2]> {
        let section = projection.table("optimizer")?;
        section.allow(&TENSOR_KINDS)?;
        let read = |kind: usize| {
            let (general, optimizer) = &self.0[kind];
            let Some(own) = section.optional_table(TENSOR_KINDS[kind])? else { return Ok(*optimizer) };
            let Some((mut merged, overlay)) = general.node.cloned().zip(own.node.cloned()) else {
                return read_optimizer(&own, DEFAULT_RATES[kind]);
            };
            merge(&mut merged, overlay, &mut vec!["optimizer".into(), TENSOR_KINDS[kind].into()]);
            read_optimizer(&own.holding(&merged), DEFAULT_RATES[kind])
        };
        Ok([read(0)?, read(1)?])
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
        Ok(match table.kind("schedule", &[("cosine", &[]), ("exponential", &["factor"])], &[], None)? {
            "cosine" => Schedule::Cosine,
            _ => Schedule::Exponential { factor: table.required_number("factor", SHARE)? },
        })
    });
    Ok(Optimizer { method, rate, weight_decay, ease_in, schedule: schedule.transpose()?.unwrap_or(Schedule::Constant) })
}
