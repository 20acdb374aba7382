//! Formulas as data: built, simplified and differentiated here, then run on vectors or as power series.

mod derivative;
mod formulas;
mod graph;
mod machine;
mod node;
mod print;
mod program;
mod simplify;
mod steps;
pub mod vector_functions;

pub use formulas::Formulas;
pub use graph::{Graph, Pace, Term, dot};
pub use machine::{Machine, VECTOR};
pub use node::{Node, Operation};
pub use program::Program;
