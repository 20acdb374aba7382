//! A rule together with the parameters that it trains, on some device.

use super::{Raster, Report, Rule, State, Tensor, Update};
use crate::Result;
use crate::data::Batch;

/// One forward and backward pass, laid open.
#[derive(Clone, Debug)]
pub struct Trace {
    pub report: Report,
    /// By trial and population.
    pub rasters: Vec<Vec<Raster>>,
    /// By tensor; meaningful for those that are learned.
    pub gradients: Vec<Tensor>,
}

/// What the training loop drives. It owns the parameters, which may live on another device.
pub trait Learner: Send {
    /// Runs a batch. With `updates` (one for each learned tensor), it also learns from it.
    ///
    /// `next` is the batch of the next call, if known, which a device may prepare meanwhile.
    /// Returns the report, and the first tensor whose update was not finite.
    fn run(
        &mut self,
        batch: &Batch,
        next: Option<&Batch>,
        updates: Option<&[Option<Update>]>,
    ) -> Result<(Report, Option<usize>)>;

    /// Adds `step` to the given columns of a tensor.
    fn raise(&mut self, tensor: usize, columns: &[usize], step: f64) -> Result<()>;

    /// Runs a batch forward and backward, and changes nothing.
    fn trace(&mut self, batch: &Batch) -> Result<Trace>;

    fn state(&mut self) -> Result<&State>;

    fn set_parameters(&mut self, parameters: Vec<Tensor>) -> Result<()>;
}

/// Any [`Rule`], with the optimiser on the CPU.
pub struct HostLearner {
    rule: Box<dyn Rule>,
    state: State,
    gradients: Vec<Tensor>,
    /// Whether the rule has seen the present parameters.
    loaded: bool,
    /// The greatest length of all learned gradients together.
    clip: Option<f64>,
}

impl HostLearner {
    pub fn new(rule: Box<dyn Rule>, state: State) -> Self {
        let gradients = state.parameters.iter().map(|tensor| Tensor::zeros(tensor.dim())).collect();
        Self { rule, state, gradients, loaded: false, clip: None }
    }

    pub fn clipping(self, clip: Option<f64>) -> Self {
        Self { clip, ..self }
    }

    fn run_rule(&mut self, batch: &Batch, differentiates: bool) -> Result<Report> {
        if !self.loaded {
            self.rule.load(&self.state.parameters)?;
            self.loaded = true;
        }
        self.rule.run(&self.state.parameters, batch, differentiates.then_some(&mut self.gradients))
    }
}

impl Learner for HostLearner {
    fn run(
        &mut self,
        batch: &Batch,
        _: Option<&Batch>,
        updates: Option<&[Option<Update>]>,
    ) -> Result<(Report, Option<usize>)> {
        let report = self.run_rule(batch, updates.is_some())?;
        let Some(updates) = updates else { return Ok((report, None)) };
        self.loaded = false;
        self.rule.carry(&mut self.state.parameters);
        if let Some(clip) = self.clip {
            let learned = self.gradients.iter().zip(updates).filter(|(_, update)| update.is_some());
            let length =
                learned.map(|(gradient, _)| gradient.fold(0.0, |sum, entry| sum + entry * entry)).sum::<f64>().sqrt();
            self.gradients.iter_mut().filter(|_| length > clip).for_each(|gradient| *gradient *= clip / length);
        }
        let State { parameters, moments } = &mut self.state;
        let broken = (0..updates.len()).find(|&k| match (&updates[k], &mut moments[k]) {
            (Some(update), Some(moments)) => !update.apply(&mut parameters[k], &self.gradients[k], moments),
            _ => false,
        });
        Ok((report, broken))
    }

    fn raise(&mut self, tensor: usize, columns: &[usize], step: f64) -> Result<()> {
        self.loaded = false;
        for mut row in self.state.parameters[tensor].rows_mut() {
            columns.iter().for_each(|&column| row[column] += step);
        }
        self.rule.constrain(&mut self.state.parameters);
        Ok(())
    }

    fn trace(&mut self, batch: &Batch) -> Result<Trace> {
        let report = self.run_rule(batch, true)?;
        Ok(Trace { rasters: self.rule.rasters(batch)?, gradients: self.gradients.clone(), report })
    }

    fn state(&mut self) -> Result<&State> {
        Ok(&self.state)
    }

    fn set_parameters(&mut self, parameters: Vec<Tensor>) -> Result<()> {
        self.loaded = false;
        self.state.parameters = parameters;
        Ok(())
    }
}
