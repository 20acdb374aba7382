//! The `[augmentation]`, `[loss]` and `[train]` tables.

use snnx_core::data::{Augmentation, Blend, MAX_CHANNELS};
use snnx_core::spiking::{Loss, Measure};
use snnx_core::train::{Monitor, Settings};

use super::bound::{Bound, SHARE};
use super::section::Section;
use crate::refusal::{Checked, Place};

const MAX_EPOCHS: u64 = 1_000_000;
/// Keeps the sum of an epoch's losses finite.
const SCALE: Bound = Bound::Between(1e-9, 1e9);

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
