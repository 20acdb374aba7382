//! A stochastic network as a learning rule.

use ndarray::Array2;
use rand::RngExt;

use super::layer::slices;
use super::likelihood::Inquiry;
use super::machine::{Machine, Part, States};
use super::phases::{Averages, Phase, Sums};
use super::trial::Trials;
use super::{Learning, Sampler, Scheme};
use crate::Result;
use crate::data::Batch;
use crate::denormals::FlushDenormals;
use crate::random::{Stream, stream};
use crate::rate::{Float, Problem, Script};
use crate::train::{Outcome, Raster, Report, Rule, Tensor};

pub struct Engine<F> {
    pub problem: Problem,
    pub scheme: Scheme,
    /// Empty without one.
    pub stack: Vec<usize>,
    pub machine: Machine<F>,
    pub sums: Sums<F>,
    pub script: Script<F>,
    /// Chains that have moved, with their rows in the tensors that keep them.
    moved: Vec<(Vec<usize>, States<F>)>,
}

/// What learning has found out along the way, which scoring need not find again.
#[derive(Default)]
pub struct Findings<F> {
    /// The means of the minus phase by question, and of the plus phase by sample.
    pub means: [Option<Vec<Array2<F>>>; 2],
    pub log_partitions: [Option<Vec<f64>>; 2],
}

impl<F: Float> Engine<F> {
    pub fn new(problem: Problem) -> Self {
        let scheme = problem.scheme().expect("it is a stochastic network").clone();
        let stack = scheme.stack.clone().map(|(layers, _)| layers).unwrap_or_default();
        let machine = Machine::new(&problem, &stack);
        Self { sums: Sums::new(&machine), script: Script::new(), moved: Vec::new(), problem, scheme, stack, machine }
    }

    pub fn loaded(problem: &Problem, parameters: &[Tensor]) -> Self {
        let mut engine = Self::new(problem.clone());
        engine.machine.load(parameters);
        engine
    }

    pub fn read(&mut self, batch: &Batch) -> Vec<Trials<F>> {
        Trials::read(&self.machine, &self.problem, &mut self.script, batch)
    }

    /// By sample, `ln p⁻`, in a stack up to the machine `top`.
    pub fn log_probabilities(
        &self,
        trials: &Trials<F>,
        top: usize,
        found: [Option<Vec<f64>>; 2],
        inquiry: &mut Inquiry,
    ) -> Vec<f64> {
        match self.stack.first() {
            Some(&bottom) => self.stack_log_probabilities([0, top], trials.values[bottom].clone(), inquiry),
            None => self.machine.log_probabilities(trials, self.scheme.bin, found, inquiry),
        }
    }

    /// A phase that learns nothing and keeps no chains.
    pub fn observe(&self, given: &States<F>, is_plus: bool, random: &mut Stream) -> Averages<F> {
        let (sampler, chains) = (&self.scheme.sampler, self.scheme.chains[usize::from(!is_plus)]);
        self.machine.average(Phase { given, sampler, chains, kept: None, is_plus, sums: None }, random)
    }

    fn kept_rows(states: &States<F>, trials: &Trials<F>) -> Vec<usize> {
        let each = states.rows() / trials.askers.len();
        (0..states.rows()).map(|row| trials.odds[trials.askers[row / each]].question * each + row % each).collect()
    }

    /// Gives `states`, which are equally many for each question, the values that their chains were left with.
    pub fn restore(&self, states: &mut States<F>, trials: &Trials<F>, parameters: &[Tensor]) {
        let rows = Self::kept_rows(states, trials);
        for population in Vec::from_iter(states.with(Part::Free)) {
            let Some(tensor) = self.scheme.kept[population] else { continue };
            for (own, &row) in slices(states.values[population].view_mut()).zip(&rows) {
                let kept = parameters[tensor].row(row).to_slice().expect("a row is contiguous");
                own.iter_mut().zip(kept).for_each(|(own, &kept)| *own = F::of(kept));
            }
        }
    }

    pub fn keep(&mut self, states: States<F>, trials: &Trials<F>) {
        self.moved.push((Self::kept_rows(&states, trials), states));
    }

    fn contrast(
        &mut self,
        trials: &Trials<F>,
        factors: &[f64],
        parameters: &[Tensor],
        random: &mut Stream,
    ) -> Findings<F> {
        let (is_noisy, [plus_chains, chains]) = (self.scheme.flips != [0.0; 2], self.scheme.chains);
        // With noise, each run of the plus phase has targets of its own.
        let (runs, plus_chains) = if is_noisy { (plus_chains, 1) } else { (1, plus_chains) };
        let (negated, mut findings) =
            (Vec::from_iter(factors.iter().map(|own| -own / runs as f64)), Findings::default());
        for _ in 0..runs {
            let (given, sampler) = (&self.flipped(trials, random).plus(&self.machine), &self.scheme.sampler);
            let sums = Some((&mut self.sums, &negated[..]));
            let plus = self
                .machine
                .average(Phase { given, sampler, chains: plus_chains, kept: None, is_plus: true, sums }, random);
            if !is_noisy {
                (findings.means[1], findings.log_partitions[1]) = (Some(plus.means), plus.log_partitions);
            }
        }
        let (given, sampler, factors) =
            (&trials.minus(&self.machine), &self.scheme.sampler, trials.sum_by_question(factors));
        let mut ladders = None;
        if let Sampler::Temper { temperatures, .. } = sampler {
            self.restore(ladders.insert(given.repeat(chains * temperatures.len())), trials, parameters);
        }
        let (kept, sums) = (ladders.as_mut(), Some((&mut self.sums, &factors[..])));
        let minus = self.machine.average(Phase { given, sampler, chains, kept, is_plus: false, sums }, random);
        (findings.means[0], findings.log_partitions[0]) = (Some(minus.means), minus.log_partitions);
        ladders.into_iter().for_each(|ladders| self.keep(ladders, trials));
        findings
    }

    fn flipped<'a>(&self, trials: &'a Trials<F>, random: &mut Stream) -> std::borrow::Cow<'a, Trials<F>> {
        let mut flipped = std::borrow::Cow::Borrowed(trials);
        for population in trials.targets().filter(|_| self.scheme.flips != [0.0; 2]) {
            for value in &mut flipped.to_mut().values[population] {
                if random.random::<f64>() < self.scheme.flips[usize::from(*value > F::of(0.5))] {
                    *value = F::one() - *value;
                }
            }
        }
        flipped
    }

    fn learn(
        &mut self,
        trials: &Trials<F>,
        (factors, depth): (&[f64], usize),
        parameters: &[Tensor],
        random: &mut Stream,
    ) -> Findings<F> {
        let Learning::Divergence { steps, is_persistent } = self.scheme.learning else {
            return self.contrast(trials, factors, parameters, random);
        };
        let mut own = self.flipped(trials, random);
        if let Some(&bottom) = self.stack.first() {
            own =
                std::borrow::Cow::Owned(self.trials_at(depth, self.pass_means([0, depth], own.values[bottom].clone())));
        }
        let plus = self.infer(&own);
        self.diverge((&own, &plus), factors, (steps, is_persistent), parameters, random);
        Findings { means: [None, (self.scheme.flips == [0.0; 2]).then_some(plus)], ..Findings::default() }
    }
}

impl<F: Float> Rule for Engine<F> {
    fn load(&mut self, parameters: &[Tensor]) -> Result<()> {
        self.machine.load(parameters);
        Ok(())
    }

    fn run(&mut self, parameters: &[Tensor], batch: &Batch, gradients: Option<&mut [Tensor]>) -> Result<Report> {
        let _flush = FlushDenormals::new();
        let (epoch, learns) = (batch.epoch.unwrap_or(usize::MAX), gradients.is_some());
        let depth = self.scheme.stack.as_ref().map_or(0, |(_, epochs)| (epoch / epochs).min(self.top()));
        let random = &mut stream(self.scheme.seed, "chains", &[epoch, batch.indices[0], learns.into()]);
        let mut outcomes = vec![Outcome::default(); batch.size()];
        self.moved.clear();
        for trials in self.read(batch) {
            let scale = self.machine.coupling / batch.size() as f64;
            let factors = Vec::from_iter(trials.positions.iter().map(|&position| scale * self.script.shares[position]));
            let findings = learns.then(|| self.learn(&trials, (&factors, depth), parameters, random));
            self.score(&trials, depth, findings, &mut outcomes, random);
        }
        if let Some(gradients) = gradients {
            self.sums.finish(&self.machine, self.stack.get(1..=self.top()).unwrap_or_default(), gradients);
        }
        Ok(Report { outcomes, activity: Vec::new() })
    }

    fn carry(&mut self, parameters: &mut [Tensor]) {
        for (rows, states) in self.moved.drain(..) {
            for (population, tensor) in states.with(Part::Free).filter_map(|own| Some((own, self.scheme.kept[own]?))) {
                for (place, &row) in rows.iter().enumerate() {
                    let kept = parameters[tensor].row_mut(row).into_slice().expect("a row is contiguous");
                    let own = self.machine.units(population, &states.values[population], place);
                    kept.iter_mut().zip(own).for_each(|(kept, own)| *kept = own.wide());
                }
            }
        }
    }

    /// For each unit, its mean in the minus phase. A stack has those of its way up.
    fn rasters(&mut self, batch: &Batch) -> Result<Vec<Vec<Raster>>> {
        let (mut rasters, random) = (vec![Vec::new(); batch.size()], &mut stream(self.scheme.seed, "rasters", &[]));
        for mut trials in self.read(batch) {
            let mut means = trials.values.clone();
            if let Some(&bottom) = self.stack.first() {
                let up = |depth| self.pass_means([0, depth], trials.values[bottom].clone());
                self.stack.iter().enumerate().for_each(|(depth, &population)| means[population] = up(depth));
                trials.asked = (0..trials.rows()).collect();
            } else {
                means = self.observe(&trials.minus(&self.machine), false, random).means;
            }
            for (&position, &row) in trials.positions.iter().zip(&trials.asked) {
                let of = |(population, own)| {
                    self.machine.units(population, own, row).iter().map(|mean| vec![mean.wide()]).collect()
                };
                rasters[position] = means.iter().enumerate().map(of).collect();
            }
        }
        Ok(rasters)
    }
}
