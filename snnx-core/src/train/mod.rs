//! The one training loop, and what it asks of rules and devices.

pub mod finite_differences;
mod learner;
mod optimizer;
mod report;
mod rule;
mod state;
mod trainer;

pub use learner::{HostLearner, Learner, Trace};
pub use optimizer::{EaseIn, Method, Optimizer, Schedule, Update};
pub use report::{Activity, Outcome, Pass, Report};
pub use rule::{Raster, Rule};
pub use state::{Moments, State, Tensor, TensorSpec, cut};
pub use trainer::{Monitor, Progress, Revival, Settings, Trainer};
