//! Populations, the projections between them, and the order in which they can be simulated.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use super::Wiring;
use crate::model::Configured;

/// Its tensors are the weights and the delays of each projection, then any that its populations' settings name.
#[derive(Clone, Debug)]
pub struct Network {
    pub inputs: usize,
    pub populations: Vec<Population>,
    pub projections: Vec<Projection>,
    /// The population that the loss reads.
    pub output: usize,
}

#[derive(Clone, Debug)]
pub struct Population {
    pub name: String,
    pub size: usize,
    pub neuron: Configured,
    pub synapse: Configured,
    pub refractory: f64,
    pub activity: Option<ActivityTarget>,
}

/// Draws each neuron's mean number of spikes per trial towards `target`.
#[derive(Clone, Copy, Debug)]
pub struct ActivityTarget {
    pub target: f64,
    pub strength: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Input,
    Population(usize),
}

/// Synapses. Their weights and delays are two of the network's tensors, each [source, target].
#[derive(Clone, Debug)]
pub struct Projection {
    pub name: String,
    pub from: Source,
    pub to: usize,
    /// Whether its weights or its delays need a gradient.
    pub learns: bool,
    pub wiring: Wiring,
}

/// A strongly connected component of the population graph.
#[derive(Clone, Debug)]
pub struct Stage {
    pub populations: Vec<usize>,
    /// The projections within it. With none, it is one population whose neurons are independent.
    pub inner: Vec<usize>,
}

impl Network {
    pub const fn weight_tensor(projection: usize) -> usize {
        2 * projection
    }

    pub const fn delay_tensor(projection: usize) -> usize {
        2 * projection + 1
    }

    pub fn size_of(&self, source: Source) -> usize {
        match source {
            Source::Input => self.inputs,
            Source::Population(index) => self.populations[index].size,
        }
    }

    /// A projection's sources and targets.
    pub fn shape_of(&self, projection: &Projection) -> (usize, usize) {
        (self.size_of(projection.from), self.populations[projection.to].size)
    }

    /// The projections that end at `population`, with their indices.
    pub fn incoming(&self, population: usize) -> impl Iterator<Item = (usize, &Projection)> + Clone {
        self.projections.iter().enumerate().filter(move |(_, projection)| projection.to == population)
    }

    /// The projections that start at `source`, with their indices.
    pub fn outgoing(&self, source: Source) -> impl Iterator<Item = (usize, &Projection)> + Clone {
        self.projections.iter().enumerate().filter(move |(_, projection)| projection.from == source)
    }

    /// By population, whether projections lead to it from `source`.
    pub fn reached_from(&self, source: Source) -> Vec<bool> {
        let (mut reached, mut open) = (vec![false; self.populations.len()], vec![source]);
        while let Some(source) = open.pop() {
            let new =
                self.outgoing(source).filter(|(_, projection)| !std::mem::replace(&mut reached[projection.to], true));
            open.extend(new.map(|(_, projection)| Source::Population(projection.to)));
        }
        reached
    }

    /// The stages, each after all that feed it.
    pub fn stages(&self) -> Vec<Stage> {
        let edge = |projection: &Projection| match projection.from {
            Source::Input => None,
            Source::Population(from) => Some((from, projection.to)),
        };
        let mut graph = DiGraph::<(), (), usize>::default();
        for _ in &self.populations {
            graph.add_node(());
        }
        graph.extend_with_edges(self.projections.iter().filter_map(edge));
        let stage = |component: Vec<NodeIndex<usize>>| {
            let populations: Vec<usize> = component.into_iter().map(NodeIndex::index).collect();
            let within = |(from, to)| populations.contains(&from) && populations.contains(&to);
            let inner =
                (0..self.projections.len()).filter(|&k| edge(&self.projections[k]).is_some_and(within)).collect();
            Stage { populations, inner }
        };
        kosaraju_scc(&graph).into_iter().rev().map(stage).collect()
    }
}
