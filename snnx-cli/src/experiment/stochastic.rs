//! What the tables of a stochastic network have beyond those of a rate network.

use snnx_core::rate::LossKind;
use snnx_core::stochastic::{Kind, Learning};

use super::bound::{Bound, SHARE};
use super::resolved::Resolved;
use super::section::Section;
use crate::refusal::{Checked, Place};

pub const STOCHASTIC_RULES: [(&str, &[&str]); 2] = [("chl", &["sampler"]), ("cd", &["sampler", "steps", "persistent"])];
/// `None` is the information gain.
pub const STOCHASTIC_LOSSES: [(&str, Option<LossKind>); 3] = [
    ("information-gain", None),
    ("squared", Some(LossKind::Squared)),
    ("binary-cross-entropy", Some(LossKind::BinaryCrossEntropy)),
];
const MAX_SWEEPS: u64 = 1_000_000;
const MAX_CHAINS: u64 = 100_000;

/// What is `None` here depends on the network's size.
pub struct StochasticSpec {
    pub learning: Learning,
    pub sampler: Option<&'static str>,
    pub temperatures: Option<Vec<f64>>,
    pub sweeps: usize,
    pub chains: usize,
    pub sampler_place: Place,
    pub loss: Option<&'static str>,
    pub judges_codes: bool,
    pub bin: f64,
    pub flips: [f64; 2],
}

/// The keys of a `neuron` table beside `model` and `bias`.
pub fn keys_of(model: &str) -> &'static [&'static str] {
    if model == "binary" { &["one_hot"] } else { &["gain", "noise"] }
}

pub fn read_kind(neuron: &Section, model: &str) -> Checked<Kind> {
    Ok(match model {
        "binary" if neuron.flag("one_hot", false)? => Kind::OneHot,
        "binary" => Kind::Binary,
        _ => Kind::Diffusion {
            gain: neuron.number_or("gain", Bound::Between(0.1, 100.0), 1.0)?,
            noise: neuron.number_or("noise", Bound::Between(0.01, 10.0), 0.3)?,
        },
    })
}

impl StochasticSpec {
    pub fn read(top: &Section, rule: &str) -> Checked<Self> {
        let (train, loss) = (top.table("train")?, top.table("loss")?);
        let learning = match rule {
            "chl" => Learning::Hebbian,
            _ => Learning::Divergence {
                steps: train.integer_or("steps", 1..=MAX_SWEEPS, 1)? as usize,
                is_persistent: train.flag("persistent", false)?,
            },
        };
        // The plan notes the sampler and the loss's kind, given or chosen.
        let unnoted = Resolved::default();
        let sampler = train.noting_in(&unnoted).table("sampler")?;
        let chained: &[_] = &["temperatures", "sweeps"];
        let kinds: [(_, &[_]); 3] = [("exact", &[]), ("anneal", chained), ("temper", chained)];
        let kind = sampler.get("kind").map(|_| sampler.kind("sampler", &kinds, &["chains"], None)).transpose()?;
        if kind.is_none() {
            sampler
                .allow(&["kind", "chains", "sweeps"])
                .map_err(|refusal| refusal.note("the sampler has no `kind`"))?;
        }
        let losses = STOCHASTIC_LOSSES.map(|(name, _)| (name, name));
        let choose_loss = |_| loss.noting_in(&unnoted).choice("kind", "loss for stochastic units", &losses, None);
        let flip = top.table("augmentation")?.table("flip")?;
        flip.allow(&["off", "on"])?;
        Ok(Self {
            learning,
            sampler: kind,
            temperatures: read_temperatures(&sampler, kind)?,
            sweeps: sampler.integer_or("sweeps", 1..=MAX_SWEEPS, 10)? as usize,
            chains: sampler.integer_or("chains", 1..=MAX_CHAINS, 1)? as usize,
            sampler_place: sampler.place_of("kind").clone(),
            loss: loss.get("kind").map(choose_loss).transpose()?,
            judges_codes: loss.choice("right", "criterion", &[("answer", false), ("code", true)], Some("answer"))?,
            bin: loss.number_or("bin", Bound::Between(1e-3, 1.0), 0.1)?,
            flips: [flip.number_or("off", SHARE, 0.0)?, flip.number_or("on", SHARE, 0.0)?],
        })
    }
}

fn read_temperatures(sampler: &Section, kind: Option<&str>) -> Checked<Option<Vec<f64>>> {
    let Some(items) = sampler.list("temperatures")? else { return Ok(None) };
    let read = |item| Bound::Between(1e-3, 1e6).read(item, "a temperature");
    let temperatures: Vec<_> = items.iter().map(read).collect::<Checked<_>>()?;
    if kind == Some("temper") && (temperatures.first() != Some(&1.0) || !temperatures.is_sorted_by(|a, b| a < b)) {
        let refusal = sampler.place_of("temperatures").refuse("the temperatures of `temper` must start at 1, and rise");
        return Err(refusal.help("write, for example, `[1, 1.6, 2.5, 4, 8]`"));
    }
    Ok(Some(temperatures))
}
