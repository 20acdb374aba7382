//! What all rules share: the weights, one tick of the units, scoring, and gradients from activities.

use fearless_simd::{Level, dispatch};
use ndarray::{Array2, Array3, ArrayView2, Axis, s};

use super::float::{Float, PADDING};
use super::product::Packed;
use super::script::{Cue, Script};
use super::{Activation, Averaging, Method, Problem, Units};
use crate::Result;
use crate::data::{Batch, Role};
use crate::denormals::FlushDenormals;
use crate::train::{Outcome, Raster, Report, Rule, Tensor};

/// One direction of a projection.
#[derive(Clone, Copy)]
pub struct Link {
    pub projection: usize,
    pub from: usize,
    pub to: usize,
    pub is_reverse: bool,
}

/// A population during a batch. Its arrays are [slot, row, padded unit]; a slot is a tick, or one of a few states.
pub struct Layer<F> {
    pub units: Option<Units>,
    /// A row each: the biases, and `dt / tau`.
    pub bias: Vec<F>,
    pub rate: Vec<F>,
    /// The bias and the drive from `is_fixed` layers.
    pub base: Array2<F>,
    /// What is averaged, what that moves towards, and the activations.
    pub averaged: Array3<F>,
    pub pull: Array3<F>,
    pub activations: Array3<F>,
    /// Whether every row is clamped to values that stay as they are.
    pub is_fixed: bool,
}

/// What becomes of targets while the units run.
#[derive(Clone, Copy, PartialEq)]
pub enum Targets {
    Ignored,
    Clamped,
    Nudging(f64),
}

pub struct Engine<F> {
    pub problem: Problem,
    pub level: Level,
    pub links: Vec<Link>,
    /// By projection: as they are, and transposed.
    pub weights: Vec<[Packed<F>; 2]>,
    pub layers: Vec<Layer<F>>,
    pub script: Script<F>,
    /// The slots that show the last batch.
    pub shown: std::ops::Range<usize>,
    packed: Packed<F>,
    sums: Array2<F>,
}

pub fn row<F>(array: &Array3<F>, slot: usize, row: usize) -> &[F] {
    let (_, rows, width) = array.dim();
    &array.as_slice().expect("it is in standard layout")[(slot * rows + row) * width..][..width]
}

/// All rows of one slot.
pub fn flat<F>(array: &mut Array3<F>, slot: usize) -> &mut [F] {
    array.index_axis_mut(Axis(0), slot).into_slice().expect("it is in standard layout")
}

impl Targets {
    pub fn clamps(self, cue: &Cue) -> bool {
        cue.role == Role::Clamp || (cue.role == Role::Target && self == Self::Clamped)
    }
}

impl<F: Float> Engine<F> {
    pub fn new(problem: Problem) -> Self {
        let network = &problem.network;
        let mut links = Vec::new();
        for (projection, own) in network.projections.iter().enumerate() {
            links.push(Link { projection, from: own.from, to: own.to, is_reverse: false });
            if own.symmetric && own.from != own.to && network.populations[own.from].units.is_some() {
                links.push(Link { projection, from: own.to, to: own.from, is_reverse: true });
            }
        }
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
            weights: network.projections.iter().map(|_| [Packed::new(), Packed::new()]).collect(),
            layers: network.populations.iter().map(layer).collect(),
            level: Level::new(),
            script: Script::new(),
            shown: 0..0,
            packed: Packed::new(),
            sums: Array2::zeros((0, 0)),
            links,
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
        &self.weights[link.projection][usize::from(link.is_reverse != back)]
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
        for link in self
            .links
            .iter()
            .filter(|link| self.layers[link.from].is_fixed && !self.layers[link.to].is_fixed)
            .copied()
            .collect::<Vec<_>>()
        {
            let mut base = std::mem::take(&mut self.layers[link.to].base);
            self.weights(link, false).add_product(self.level, self.activations(link.from, slot, slot), base.view_mut());
            self.layers[link.to].base = base;
        }
    }

    /// Makes `state` in the slot `to` from the one before it in the slot `from`. All units move together.
    pub fn tick(&mut self, state: usize, [from, to]: [usize; 2], targets: Targets) {
        for population in
            (0..self.layers.len()).filter(|&population| !self.layers[population].is_fixed).collect::<Vec<_>>()
        {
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

    /// Scores the targets that cover `state`, which is in `slot`, and adds their derivatives to `errors`, by population.
    pub fn score(
        &self,
        (state, slot, first): (usize, usize, usize),
        outcomes: &mut [Outcome],
        errors: &mut [Array2<F>],
    ) {
        let (problem, script) = (&self.problem, &self.script);
        for cue in script.cues.iter().filter(|cue| cue.role == Role::Target && cue.states.contains(&state)) {
            let (layer, outcome, targets) =
                (&self.layers[cue.population], &mut outcomes[cue.row], script.values(cue, state));
            let slot = if layer.is_fixed { first } else { slot };
            let rows = [&layer.averaged, &layer.activations].map(|array| row(array, slot, cue.row));
            let errors = errors[cue.population].row_mut(cue.row).into_slice().expect("a row is contiguous");
            let (share, units) = (script.shares[cue.row], layer.units.expect("what has targets has units"));
            outcome.loss += share * problem.loss.score(units, rows, targets, F::of(share / self.rows() as f64), errors);
            // A steady target counts where its window ends, and a course all the way.
            if !problem.is_labelled
                && (!cue.is_steady() || state + 1 == cue.states.end || problem.method != Method::Bptt)
            {
                let is_near = rows[1].iter().zip(targets).all(|(&a, &d)| (a - d).abs().wide() < problem.loss.tolerance);
                outcome.is_right = Some(is_near && outcome.is_right != Some(false));
            }
        }
    }

    /// Gives each outcome the scored units' values in `slot`: nets for classes, since activations saturate.
    pub fn read_scores(&self, slot: usize, first: usize, outcomes: &mut [Outcome]) {
        for (index, outcome) in outcomes.iter_mut().enumerate() {
            for &population in &self.problem.scored {
                let (layer, size) = (&self.layers[population], self.problem.network.populations[population].size);
                let array = if self.problem.is_labelled { &layer.averaged } else { &layer.activations };
                outcome.scores.extend(
                    row(array, if layer.is_fixed { first } else { slot }, index)[..size]
                        .iter()
                        .map(|value| value.wide()),
                );
            }
        }
    }

    pub fn zeros(&self) -> Vec<Array2<F>> {
        self.layers.iter().map(|layer| Array2::zeros((self.rows(), layer.bias.len()))).collect()
    }

    /// Sets a projection's gradient to the sum of `sourcesᵀ targets` over `pairs`, whose rows may be padded.
    pub fn weight_gradient(&mut self, projection: usize, pairs: &[[ArrayView2<F>; 2]], gradient: &mut Tensor) {
        let (sources, targets) = gradient.dim();
        let shape = (sources, targets.next_multiple_of(PADDING));
        let mut values = std::mem::take(&mut self.sums).into_raw_vec_and_offset().0;
        values.clear();
        values.resize(shape.0 * shape.1, F::zero());
        self.sums = Array2::from_shape_vec(shape, values).expect("it has that size");
        for [left, right] in pairs {
            self.packed.pack(self.level, right.slice(s![.., ..targets]));
            self.packed.add_product(self.level, left.slice(s![.., ..sources]).t(), self.sums.view_mut());
        }
        let (wide, sums) =
            (gradient.as_slice_mut().expect("it is in standard layout"), self.sums.as_slice().expect("so is this"));
        dispatch!(self.level, _ => for (wide, sums) in wide.chunks_mut(targets).zip(sums.chunks(shape.1)) {
            wide.iter_mut().zip(sums).for_each(|(wide, sum)| *wide = sum.wide());
        });
        let own = &self.problem.network.projections[projection];
        if own.symmetric && own.from == own.to {
            let mean = (&*gradient + &gradient.t()) / 2.0;
            gradient.assign(&mean);
        }
        crate::train::cut(gradient, own.mask.as_ref());
    }
}

/// Sets a tensor's one row to the sums of the columns of `terms`.
pub fn sum_columns<F: Float>(terms: ArrayView2<F>, gradient: &mut Tensor) {
    gradient.iter_mut().zip(terms.sum_axis(Axis(0))).for_each(|(gradient, sum)| *gradient = sum.wide());
}

impl<F: Float> Layer<F> {
    /// Moves the units from one slot to another, given their drive, which becomes their pull.
    fn advance(&mut self, level: Level, units: Units, [from, to]: [usize; 2], pull: &mut [F]) {
        if units.averaging == Averaging::Activation {
            F::activate(level, units.activation, pull);
        }
        let (before, after) = self.averaged.multi_slice_mut((s![from, .., ..], s![to, .., ..]));
        let [before, after] = [before, after].map(|slot| slot.into_slice().expect("a slot is contiguous"));
        let width = self.rate.len();
        dispatch!(level, _ => for ((after, before), pull) in after.chunks_mut(width).zip(before.chunks(width)).zip(pull.chunks(width)) {
            for (((after, &before), &pull), &rate) in after.iter_mut().zip(before).zip(pull).zip(&self.rate) {
                *after = before + rate * (pull - before);
            }
        });
        let activations = flat(&mut self.activations, to);
        activations.copy_from_slice(after);
        if units.averaging == Averaging::Net {
            F::activate(level, units.activation, activations);
        }
    }

    fn clamp(&mut self, script: &Script<F>, population: usize, (state, slot): (usize, usize), targets: Targets) {
        let width = self.bias.len();
        for cue in script.at(population, state).filter(|cue| targets.clamps(cue)) {
            let values = script.values(cue, state);
            flat(&mut self.activations, slot)[cue.row * width..][..values.len()].copy_from_slice(values);
            // What is averaged matters only where it is scored, or where the clamp ends.
            let is_read =
                || script.at(population, state).any(|other| other.role == Role::Target && other.row == cue.row);
            if let Some(units) =
                self.units.filter(|_| state + 1 == cue.states.end || (targets == Targets::Ignored && is_read()))
            {
                let averaged = &mut flat(&mut self.averaged, slot)[cue.row * width..];
                averaged.iter_mut().zip(values).for_each(|(averaged, &value)| *averaged = units.averaged_for(value));
            }
        }
    }
}

impl Units {
    /// What a unit that was clamped to `value` goes on from. A net is that of a value within 1% of the range's ends.
    fn averaged_for<F: Float>(self, value: F) -> F {
        match (self.averaging, self.activation) {
            (Averaging::Activation, _) => value,
            (Averaging::Net, Activation::Tanh) => value.max(F::of(-0.98)).min(F::of(0.98)).atanh(),
            (Averaging::Net, Activation::Logistic) => {
                let within = value.max(F::of(0.01)).min(F::of(0.99));
                (within / (F::one() - within)).ln()
            }
        }
    }
}

impl<F: Float> Rule for Engine<F> {
    fn load(&mut self, parameters: &[Tensor]) -> Result<()> {
        let Self { problem, level, weights, layers, .. } = self;
        let goes_back = matches!(problem.method, Method::Bptt | Method::AlmeidaPineda);
        for ((own, [packed, transposed]), tensor) in problem.network.projections.iter().zip(weights).zip(parameters) {
            let mean = (own.symmetric && own.from == own.to).then(|| (tensor + &tensor.t()) / 2.0);
            let tensor = mean.as_ref().unwrap_or(tensor);
            packed.pack(*level, tensor.view());
            if layers[own.from].units.is_some() && (goes_back || (own.symmetric && own.from != own.to)) {
                transposed.pack(*level, tensor.t());
            }
        }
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
