//! The `[augmentation]`, `[loss]` and `[train]` tables.

use snnx_core::data::{Augmentation, Blend, MAX_CHANNELS, Swell};
use snnx_core::spiking::{Loss, Measure, Surrogate, SurrogateShape};
use snnx_core::train::{Monitor, Settings};

use super::Family;
use super::bound::{Bound, SHARE};
use super::rate::RATE_RULES;
use super::section::Section;
use super::stochastic::STOCHASTIC_RULES;
use crate::refusal::{Checked, Place};

const MAX_EPOCHS: u64 = 1_000_000;
/// Keeps the sum of an epoch's losses finite.
const SCALE: Bound = Bound::Between(1e-9, 1e9);

const SPIKING_RULES: [(&str, &[&str]); 2] = [("eventprop", &["slope_floor"]), ("bptt", &["surrogate"])];
/// Each with its default width.
const SURROGATES: [(&str, (SurrogateShape, f64)); 3] = [
    ("triangle", (SurrogateShape::Triangle, 0.5)),
    ("fast-sigmoid", (SurrogateShape::FastSigmoid, 0.1)),
    ("arctan", (SurrogateShape::Arctan, 0.1)),
];

/// The rule's name. Keys of other rules are refused, unless they are unset.
pub(super) fn read_rule(train: &Section, family: Family) -> Checked<&'static str> {
    let (own, kind): (&[_], _) = match family {
        Family::Spiking => (&SPIKING_RULES, "spiking neurons"),
        Family::Rate => (&RATE_RULES, "rate units"),
        Family::Stochastic => (&STOCHASTIC_RULES, "stochastic units"),
    };
    let shared = ["rule", "epochs", "batch_size", "patience", "monitor", "clip", "start"];
    let of_any: Vec<_> =
        SPIKING_RULES.iter().chain(&RATE_RULES).chain(&STOCHASTIC_RULES).flat_map(|rule| rule.1).copied().collect();
    train.allow(&[&shared[..], &of_any].concat())?;
    let options: Vec<_> = own.iter().map(|&rule| (rule.0, rule)).collect();
    let (rule, keys) = train
        .choice("rule", "rule", &options, Some(own[0].0))
        .map_err(|refusal| refusal.note(format!("this network has {kind}")))?;
    train.allow_unset(&[&shared[..], keys].concat(), &of_any, "other rules")?;
    Ok(rule)
}

/// Without the tensors and revivals, which come from the network.
pub fn read_settings(train: &Section, seed: u64, augmentation: Augmentation) -> Checked<Settings> {
    let monitors = [("accuracy", Monitor::Accuracy), ("loss", Monitor::Loss)];
    Ok(Settings {
        seed,
        epochs: train.required_integer("epochs", 1..=MAX_EPOCHS)? as usize,
        batch_size: train.integer_or("batch_size", 1..=u32::MAX.into(), 32)? as usize,
        patience: train.integer("patience", 1..=MAX_EPOCHS)?.map(|epochs| epochs as usize),
        monitor: train.choice("monitor", "monitor", &monitors, Some("accuracy"))?,
        augmentation,
        tensors: Vec::new(),
        revivals: Vec::new(),
    })
}

pub struct SpikingTraining {
    pub loss: Loss,
    pub loss_place: Place,
    pub slope_floor: f64,
    /// For BPTT.
    pub surrogate: Option<Surrogate>,
}

impl SpikingTraining {
    pub fn read(train: &Section, rule: &str, (loss, loss_place): (Loss, Place), dt: Option<f64>) -> Checked<Self> {
        if rule == "eventprop" {
            return Ok(Self {
                loss,
                loss_place,
                slope_floor: train.number_or("slope_floor", Bound::NotNegative, 0.005)?,
                surrogate: None,
            });
        } else if dt.is_none() {
            return Err(train
                .place_of("rule")
                .refuse("BPTT differentiates the steps of the grid, and the exact clock has none")
                .help("set `simulation.dt`"));
        }
        let table = train.table("surrogate")?;
        table.allow(&["kind", "width", "height", "detach_reset"])?;
        let (shape, width) = table.choice("kind", "surrogate", &SURROGATES, Some("triangle"))?;
        let (width, height) = (table.number_or("width", SCALE, width)?, table.number_or("height", SCALE, 0.3)?);
        let surrogate = Surrogate { shape, width, height, detaches_reset: table.flag("detach_reset", true)? };
        Ok(Self { loss, loss_place, slope_floor: 0.0, surrogate: Some(surrogate) })
    }
}

pub(super) fn read_augmentation(section: &Section, family: Family) -> Checked<Augmentation> {
    let known = ["blend", "shift", "stretch", "jitter", "mask", "dropout", "swell", "flip"];
    section.allow_unset(
        &known[..known.len() - usize::from(family != Family::Stochastic)],
        &["flip"],
        "`binary` units",
    )?;
    let blend = section.optional_table("blend")?.map(|table| {
        table.allow(&["share", "keep"])?;
        Ok(Blend { share: table.number_or("share", SHARE, 0.5)?, keep: table.number_or("keep", SHARE, 0.5)? })
    });
    let shift = section.optional_table("shift")?.map(|table| {
        table.allow(&["channels"])?;
        table.required_integer("channels", 0..=MAX_CHANNELS as u64)
    });
    let swell = section.optional_table("swell")?.map(|table| {
        table.allow(&["depth", "points"])?;
        let depth = table.required_number("depth", Bound::Between(0.0, 10.0))?;
        Ok(Swell { depth, points: table.integer_or("points", 2..=1000, 8)? as usize })
    });
    let numbers = |key: &str, keys: &[&str], bound| {
        let Some(table) = section.optional_table(key)? else { return Ok([0.0; 2]) };
        table.allow(keys)?;
        let numbers = keys.iter().map(|key| table.number(key, bound)).collect::<Checked<Vec<_>>>()?;
        numbers.iter().flatten().next().ok_or_else(|| table.missing(keys[0]))?;
        Ok([0, 1].map(|k| numbers.get(k).copied().flatten().unwrap_or(0.0)))
    };
    Ok(Augmentation {
        blend: blend.transpose()?,
        shift: shift.transpose()?.unwrap_or(0) as u32,
        stretch: numbers("stretch", &["time", "channels"], Bound::Between(0.0, 10.0))?,
        jitter: numbers("jitter", &["time"], Bound::Between(0.0, 1e7))?[0],
        mask: numbers("mask", &["time", "channels"], Bound::Between(0.0, 1e7))?,
        dropout: numbers("dropout", &["share"], Bound::BelowOne)?[0],
        swell: swell.transpose()?,
    })
}

/// A spiking network's loss, and the place of its readout.
pub fn read_loss(section: &Section) -> Checked<(Loss, Place)> {
    let place = section.place_of("readout").clone();
    let kinds: [(_, &[_]); 3] =
        [("cross-entropy", &["readout", "gain"]), ("delta-mse", &["delta"]), ("squared", &["readout", "window"])];
    let kind = section.kind("loss", &kinds, &[], None)?;
    if kind == "delta-mse" {
        return Ok((Loss::DeltaMse { delta: section.required_number("delta", SCALE)? }, place));
    } else if kind == "squared" {
        let readouts = [("trace", Measure::Trace), ("first-spike", Measure::FirstSpike)];
        let measure = section.choice("readout", "readout", &readouts, None)?;
        let window = section.get("window").map(super::inline::read_window).transpose()?;
        window.inspect(|window| section.record("window", window.to_vec(), false));
        return Ok((Loss::Squared { measure, window: window.unwrap_or([0.0, f64::INFINITY]) }, place));
    }
    let readouts = [
        ("mean", Measure::Mean),
        ("exp-weighted", Measure::ExpWeighted),
        ("max", Measure::Max),
        ("first-spike", Measure::FirstSpike),
        ("count", Measure::Count),
    ];
    let measure = section.choice("readout", "readout", &readouts, None)?;
    Ok((Loss::CrossEntropy { measure, gain: section.number_or("gain", SCALE, 1.0)? }, place))
}
