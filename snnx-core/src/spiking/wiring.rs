//! Sparse projections and shared delays, for rules that know only all-to-all synapses with a delay each.

use ndarray::{Array2, Array3, Axis};

use super::{Network, Projection};
use crate::Result;
use crate::data::Batch;
use crate::train::{Raster, Report, Rule, Tensor, cut};

/// Which synapses have the same delay.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DelayKind {
    #[default]
    Synaptic,
    /// Those of one source.
    Axonal,
    /// Those of one target.
    Dendritic,
}

#[derive(Clone, Debug, Default)]
pub struct Wiring {
    pub delays: DelayKind,
    /// Which synapses exist, by source and target. The others keep a weight of 0.
    pub mask: Option<Array2<bool>>,
}

impl Wiring {
    pub fn is_plain(&self) -> bool {
        self.delays == DelayKind::Synaptic && self.mask.is_none()
    }

    /// The shape of the delays, for synapses of the shape `(sources, targets)`.
    pub fn delay_shape(&self, (sources, targets): (usize, usize)) -> (usize, usize) {
        match self.delays {
            DelayKind::Synaptic => (sources, targets),
            DelayKind::Axonal => (sources, 1),
            DelayKind::Dendritic => (1, targets),
        }
    }
}

impl Network {
    /// `parameters`, with a delay for each synapse.
    pub fn spread(&self, parameters: &[Tensor]) -> Vec<Tensor> {
        let mut spread = parameters.to_vec();
        for (index, projection) in self.projections.iter().enumerate() {
            let delays = &mut spread[Self::delay_tensor(index)];
            if projection.wiring.delays != DelayKind::Synaptic {
                let mut each = Tensor::zeros(self.shape_of(projection));
                each.assign(delays);
                *delays = each;
            }
        }
        spread
    }

    pub fn is_plainly_wired(&self) -> bool {
        self.projections.iter().all(|projection| projection.wiring.is_plain())
    }

    /// `rule`, taught this network's wiring.
    pub fn wire(&self, rule: Box<dyn Rule>) -> Box<dyn Rule> {
        if self.is_plainly_wired() {
            return rule;
        }
        Box::new(Wired { rule, network: self.clone(), spread: Vec::new(), gradients: Vec::new() })
    }
}

struct Wired {
    rule: Box<dyn Rule>,
    network: Network,
    /// The parameters as `rule` sees them, and their gradients.
    spread: Vec<Tensor>,
    gradients: Vec<Tensor>,
}

impl Rule for Wired {
    fn constrain(&self, parameters: &mut [Tensor]) {
        for (index, Projection { wiring, .. }) in self.network.projections.iter().enumerate() {
            cut(&mut parameters[Network::weight_tensor(index)], wiring.mask.as_ref());
        }
    }

    fn load(&mut self, parameters: &[Tensor]) -> Result<()> {
        self.spread = self.network.spread(parameters);
        if self.gradients.is_empty() {
            self.gradients = self.spread.iter().map(|tensor| Tensor::zeros(tensor.dim())).collect();
        }
        self.rule.load(&self.spread)
    }

    fn run(&mut self, _: &[Tensor], batch: &Batch, gradients: Option<&mut [Tensor]>) -> Result<Report> {
        let report = self.rule.run(&self.spread, batch, gradients.is_some().then_some(&mut self.gradients))?;
        let Some(gradients) = gradients else { return Ok(report) };
        for (gradient, spread) in gradients.iter_mut().zip(&mut self.gradients) {
            match (0..2).map(Axis).find(|&axis| gradient.len_of(axis) != spread.len_of(axis)) {
                Some(shared) => gradient.assign(&spread.sum_axis(shared).insert_axis(shared)),
                None => std::mem::swap(gradient, spread),
            }
        }
        self.constrain(gradients);
        Ok(report)
    }

    fn rasters(&mut self, batch: &Batch) -> Result<Vec<Vec<Raster>>> {
        self.rule.rasters(batch)
    }

    fn states(&mut self, _: &[Tensor], position: usize, population: usize, times: &[f64]) -> Result<Array3<f64>> {
        self.rule.states(&self.spread, position, population, times)
    }
}
