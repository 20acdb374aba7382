//! A `[projection.NAME]` table.

use ndarray::Array2;
use rand::RngExt;
use snnx_core::random::stream;
use snnx_core::spiking::{DelayKind, Projection, Source, Wiring};

use super::bound::Bound;
use super::network::{MAX_WEIGHT, TensorSource, read_learn};
use super::optimizers::{Optimizers, Trained};
use super::plan::Draft;
use super::section::Section;
use super::values::{Extent, Values};
use crate::refusal::{Checked, Place};

pub const DELAY_KINDS: [(&str, DelayKind); 3] =
    [("synaptic", DelayKind::Synaptic), ("axonal", DelayKind::Axonal), ("dendritic", DelayKind::Dendritic)];

pub struct ProjectionSpec {
    /// Without its mask, which needs the sizes.
    pub projection: Projection,
    pub place: Place,
    /// Its weights and its delays.
    pub tensors: [TensorSource; 2],
    pub sparsity: Option<Sparsity>,
}

pub enum Sparsity {
    Probability(f64),
    Mask(Values),
}

impl ProjectionSpec {
    pub fn read(
        name: &str,
        table: &Section,
        sources: &[(&str, Source)],
        optimizers: &Optimizers,
        duration: f64,
    ) -> Checked<Self> {
        table.allow_unset(
            &["from", "to", "weight", "delay", "delay_kind", "max_delay", "probability", "mask", "learn", "optimizer"],
            &["symmetric"],
            "rate networks",
        )?;
        let from = table.choice("from", "population", sources, None)?;
        let Source::Population(to) = table.choice("to", "population", sources, None)? else {
            return Err(table.place_of("to").refuse("nothing can project to `input`, which comes from the dataset"));
        };
        let weights = Values::read(table, "weight", Bound::Between(-MAX_WEIGHT, MAX_WEIGHT), None)?;

        let max_delay = table.number_or("max_delay", Bound::NotNegative, duration)?;
        // A delay past the end of the trial does nothing, so only a shorter limit can contradict one.
        let bound = if max_delay < duration { Bound::Between(0.0, max_delay) } else { Bound::NotNegative };
        let delays = Values::read(table, "delay", bound, Some(0.0))?;
        let wiring =
            Wiring { delays: table.choice("delay_kind", "kind of delay", &DELAY_KINDS, Some("synaptic"))?, mask: None };

        let kinds = [Trained::Weight, Trained::Delay].map(Trained::key);
        let learned = read_learn(table, "a projection", &kinds, &kinds[..1])?;
        let own = table.table("optimizer")?;
        own.allow(&kinds)?;
        let source = |trained: Trained, values, range| {
            let optimizer = learned[trained as usize].then_some(optimizers.get(trained, &[(&own, trained.key())])?);
            Ok(TensorSource { kind: trained.key().into(), values, optimizer, range })
        };
        let tensors = [
            source(Trained::Weight, weights, (-MAX_WEIGHT, MAX_WEIGHT))?,
            source(Trained::Delay, delays, (0.0, max_delay))?,
        ];
        let projection = Projection { name: name.into(), from, to, learns: learned.contains(&true), wiring };
        Ok(Self { projection, place: table.place.clone(), tensors, sparsity: Sparsity::read(table)? })
    }

    /// What its weights and its delays are given for.
    pub fn extents(&self, (sources, targets): (usize, usize)) -> [Extent; 2] {
        let synapses = Extent::Synapses(sources, targets);
        match self.projection.wiring.delays {
            DelayKind::Synaptic => [synapses; 2],
            DelayKind::Axonal => [synapses, Extent::Sources(sources)],
            DelayKind::Dendritic => [synapses, Extent::Targets(targets)],
        }
    }
}

impl Sparsity {
    /// Which synapses of the projection `name` exist.
    pub fn draw(&self, name: &str, shape: (usize, usize), draft: &mut Draft) -> Checked<Array2<bool>> {
        let mut random = stream(draft.settings.seed, &format!("{name}.mask"), &[]);
        Ok(match self {
            Self::Probability(share) => Array2::from_shape_simple_fn(shape, || random.random::<f64>() < *share),
            Self::Mask(mask) => {
                draft.contents.extend(mask.contents());
                mask.draw(Extent::Synapses(shape.0, shape.1), (0.0, 1.0), random)?.mapv(|entry| entry == 1.0)
            }
        })
    }

    pub fn is_random(&self) -> bool {
        matches!(self, Self::Probability(_))
    }

    pub fn read(table: &Section) -> Checked<Option<Self>> {
        let probability = table.number_or("probability", Bound::Between(0.0, 1.0), 1.0)?;
        let Some(mask) = table.get("mask") else {
            return Ok((probability < 1.0).then_some(Self::Probability(probability)));
        };
        if probability < 1.0 {
            return Err(mask.place.refuse("a projection has a `mask` or a `probability`, not both"));
        } else if mask.list().is_none() && mask.get("file").is_none() {
            let forms = "write rows of 0 and 1, or `{ file = \"mask.npy\" }`; for a random mask, set `probability`";
            return Err(mask.place.refuse(format!("{} is no mask", table.name("mask"))).help(forms));
        }
        Ok(Some(Self::Mask(Values::read(table, "mask", Bound::Switch, None)?)))
    }
}
