//! What training changes.

use ndarray::Array2;

use super::Optimizer;

/// Always in standard (row-major) layout.
pub type Tensor = Array2<f64>;

/// Zeroes the entries of synapses that do not exist.
pub fn cut(tensor: &mut Tensor, mask: Option<&Array2<bool>>) {
    if let Some(mask) = mask {
        tensor.zip_mut_with(mask, |value, &exists| *value = if exists { *value } else { 0.0 });
    }
}

/// How one tensor is trained.
#[derive(Clone, Debug)]
pub struct TensorSpec {
    pub name: String,
    /// Whether its one row stands for a list, such as a value for each neuron.
    pub is_list: bool,
    /// `None` for a fixed tensor.
    pub optimizer: Option<Optimizer>,
    /// The least and the greatest value that an update may leave.
    pub range: (f64, f64),
    /// Those in which it is learned, from 0, unless it is in all. Its schedule spans them.
    pub epochs: Option<std::ops::Range<usize>>,
}

/// An optimiser's memory of one tensor: Adam's two moments, or with momentum SGD's last step and zeros.
pub type Moments = [Tensor; 2];

#[derive(Clone, Debug, PartialEq)]
pub struct State {
    pub parameters: Vec<Tensor>,
    /// For each tensor that is learned.
    pub moments: Vec<Option<Moments>>,
}

impl State {
    /// The state before any update.
    pub fn new(parameters: Vec<Tensor>, specs: &[TensorSpec]) -> Self {
        let zeros = |tensor: &Tensor| [(); 2].map(|()| Tensor::zeros(tensor.dim()));
        let moments =
            parameters.iter().zip(specs).map(|(tensor, spec)| spec.optimizer.map(|_| zeros(tensor))).collect();
        Self { parameters, moments }
    }
}
