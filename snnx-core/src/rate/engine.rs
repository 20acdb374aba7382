//! What all rules share: the weights, and one tick of the units.

use fearless_simd::Level;
use ndarray::{Array2, Array3, ArrayView2, Axis};

use super::float::{Float, PADDING};
use super::layer::{Layer, Targets, flat, row};
use super::product::Packed;
use super::script::{Cue, Script};
use super::weights::{Link, OuterProducts, Weights};
use super::{Averaging, Method, Problem};
use crate::Result;
use crate::data::{Batch, Role};
use crate::denormals::FlushDenormals;
use crate::train::{Outcome, Raster, Report, Rule, Tensor};

pub struct Engine<F> {
    pub problem: Problem,
    pub level: Level,
    pub links: Vec<Link>,
    weights: Weights<F>,
    pub layers: Vec<Layer<F>>,
    pub script: Script<F>,
    /// The slots that show the last batch.
    pub shown: std::ops::Range<usize>,
    pub products: OuterProducts<F>,
}

impl<F: Float> Engine<F> {
    pub fn new(problem: Problem) -> Self {
        let network = &problem.network;
        let layer = |population: &super::Population| {
            let (row, empty) = (vec![F::zero(); population.size.next_multiple_of(PADDING)], Array3::zeros((0, 0, 0)));
            let (averaged, pull, base) = (empty.clone(), empty.clone(), Array2::zeros((0, 0)));
            Layer {
                units: population.units,
                bias: row.clone(),
                rate: row,
                base,
                averaged,
                pull,
                activations: empty,
                is_fixed: false,
            }
        };
        Self {
            weights: Weights::new(network),
            layers: network.populations.iter().map(layer).collect(),
            level: Level::new(),
            script: Script::new(),
            shown: 0..0,
            products: OuterProducts::new(Level::new()),
            links: network.links(),
            problem,
        }
    }

    pub fn rows(&self) -> usize {
        self.script.shares.len()
    }

    pub fn make_room(&mut self, slots: usize) {
        let rows = self.rows();
        for layer in self.layers.iter_mut().filter(|layer| layer.activations.dim() != (slots, rows, layer.bias.len())) {
            let empty = Array3::zeros((if layer.units.is_some() { slots } else { 0 }, rows, layer.bias.len()));
            (layer.averaged, layer.pull) = (empty.clone(), empty);
            (layer.activations, layer.base) =
                (Array3::zeros((slots, rows, layer.bias.len())), Array2::zeros((rows, layer.bias.len())));
        }
    }

    /// The weights of a link, or their transpose to go `back` along it.
    pub fn weights(&self, link: Link, back: bool) -> &Packed<F> {
        self.weights.of(link, back)
    }

    /// A layer's activations in a slot. A fixed one has them only in the slot where its run began.
    pub fn activations(&self, population: usize, slot: usize, first: usize) -> ArrayView2<'_, F> {
        let layer = &self.layers[population];
        layer.activations.index_axis(Axis(0), if layer.is_fixed { first } else { slot })
    }

    /// Puts state 0 into `slot`, and finds the drive that will not change.
    pub fn begin(&mut self, slot: usize, targets: Targets) {
        let (rows, last) = (self.rows(), self.problem.ticks);
        for (population, layer) in self.layers.iter_mut().enumerate() {
            let lasts = |cue: &&Cue| targets.clamps(cue) && cue.is_steady() && cue.states.contains(&last);
            let own = || self.script.cues.iter().filter(|cue| cue.population == population && targets.clamps(cue));
            let mut held: Vec<_> = self.script.at(population, 0).filter(lasts).map(|cue| cue.row).collect();
            held.dedup();
            layer.is_fixed = held.len() == rows && own().all(|cue| lasts(&cue) && cue.states.start == 0);
            flat(&mut layer.activations, slot).fill(F::zero());
            if let Some(units) = layer.units {
                let start = flat(&mut layer.averaged, slot);
                start.fill(F::zero());
                if !units.learns_bias && self.problem.method == Method::Bptt {
                    start.chunks_mut(layer.bias.len()).for_each(|row| row.copy_from_slice(&layer.bias));
                }
                let activations = flat(&mut layer.activations, slot);
                activations.copy_from_slice(start);
                F::activate(self.level, units.activation, activations);
                if units.averaging == Averaging::Activation {
                    start.copy_from_slice(activations);
                }
                layer.base.rows_mut().into_iter().for_each(|mut row| row.assign(&ndarray::aview1(&layer.bias)));
            }
            layer.clamp(&self.script, population, (0, slot), targets);
        }
        for &link in &self.links {
            if !self.layers[link.from].is_fixed || self.layers[link.to].is_fixed {
                continue;
            }
            let mut base = std::mem::take(&mut self.layers[link.to].base);
            self.weights(link, false).add_product(self.level, self.activations(link.from, slot, slot), base.view_mut());
            self.layers[link.to].base = base;
        }
    }

    /// Makes `state` in the slot `to` from the one before it in the slot `from`. All units move together.
    pub fn tick(&mut self, state: usize, [from, to]: [usize; 2], targets: Targets) {
        for population in 0..self.layers.len() {
            if self.layers[population].is_fixed {
                continue;
            }
            let Some(units) = self.layers[population].units else {
                flat(&mut self.layers[population].activations, to).fill(F::zero());
                self.layers[population].clamp(&self.script, population, (state, to), targets);
                continue;
            };
            let mut pull = std::mem::take(&mut self.layers[population].pull);
            let mut drive = pull.index_axis_mut(Axis(0), to);
            drive.assign(&self.layers[population].base);
            for &link in self.links.iter().filter(|link| link.to == population && !self.layers[link.from].is_fixed) {
                self.weights(link, false).add_product(
                    self.level,
                    self.activations(link.from, from, from),
                    drive.view_mut(),
                );
            }
            let (layer, drive) = (&mut self.layers[population], flat(&mut pull, to));
            for cue in self.script.at(population, state) {
                let (values, before) = (self.script.values(cue, state), row(&layer.activations, from, cue.row));
                let own = drive[cue.row * layer.bias.len()..].iter_mut().zip(values).zip(before);
                match (cue.role, targets) {
                    (Role::SoftClamp, _) => own.for_each(|((drive, &value), _)| *drive += value),
                    (Role::Target, Targets::Nudging(share)) => {
                        own.for_each(|((drive, &d), &a)| *drive += F::of(share) * (d - a))
                    }
                    _ => {}
                }
            }
            layer.advance(self.level, units, [from, to], drive);
            layer.pull = pull;
            layer.clamp(&self.script, population, (state, to), targets);
        }
    }

    pub fn zeros(&self) -> Vec<Array2<F>> {
        self.layers.iter().map(|layer| Array2::zeros((self.rows(), layer.bias.len()))).collect()
    }
}

impl<F: Float> Rule for Engine<F> {
    fn load(&mut self, parameters: &[Tensor]) -> Result<()> {
        let Self { problem, level, weights, layers, .. } = self;
        let goes_back = matches!(problem.method, Method::Bptt | Method::AlmeidaPineda);
        weights.load(*level, &problem.network, parameters, goes_back);
        for layer in layers {
            let Some(units) = layer.units else { continue };
            layer.bias.iter_mut().zip(&parameters[units.bias]).for_each(|(own, &bias)| *own = F::of(bias));
            layer
                .rate
                .iter_mut()
                .zip(&parameters[units.bias + 1])
                .for_each(|(own, &tau)| *own = F::of(problem.dt / tau));
        }
        Ok(())
    }

    fn run(&mut self, parameters: &[Tensor], batch: &Batch, gradients: Option<&mut [Tensor]>) -> Result<Report> {
        let _flush = FlushDenormals::new();
        self.script.read(&self.problem, batch);
        let mut outcomes = vec![Outcome::default(); batch.size()];
        match self.problem.method {
            Method::Bptt => self.bptt(parameters, &mut outcomes, gradients),
            Method::AlmeidaPineda => self.almeida_pineda(&mut outcomes, gradients),
            Method::Contrastive { form, nudge } => self.contrast(form, nudge, &mut outcomes, gradients),
            Method::Recirculation { regression } => self.recirculate(regression, &mut outcomes, gradients),
            Method::Stochastic(_) => unreachable!("it has an engine of its own"),
        }
        Ok(Report { outcomes, activity: Vec::new() })
    }

    /// For each unit, its activation at each tick, or else the one that it settled to.
    fn rasters(&mut self, _: &Batch) -> Result<Vec<Vec<Raster>>> {
        let of = |trial: usize, (index, population): (usize, &super::Population)| {
            let course = |unit| {
                self.shown
                    .clone()
                    .map(|slot| self.activations(index, slot, self.shown.start)[(trial, unit)].wide())
                    .collect()
            };
            (0..population.size).map(course).collect()
        };
        Ok((0..self.rows())
            .map(|trial| self.problem.network.populations.iter().enumerate().map(|own| of(trial, own)).collect())
            .collect())
    }
}
