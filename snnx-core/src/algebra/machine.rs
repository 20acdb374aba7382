//! Runs a [`Program`] on many neurons at once, in single precision.
//!
//! Each instruction works on several vectors, so that choosing it costs little beside doing it.
#![allow(clippy::needless_range_loop)] // Closures might not be inlined into the code that `dispatch!` chooses.

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};

use super::Program;
use super::program::Instruction;
use super::steps::Code;
use super::vector_functions::{exp, tanh};

/// The numbers in a vector.
pub const VECTOR: usize = 16;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Vector([f32; VECTOR]);

/// Its inputs and outputs are rows, with a number in each of its lanes.
pub struct Machine<'a> {
    program: &'a Program,
    level: Level,
    /// The vectors in a row.
    vectors: usize,
    registers: Vec<Vector>,
}

impl<'a> Machine<'a> {
    /// The lanes of the fastest machine for so many neurons.
    pub fn lanes_for(neurons: usize) -> usize {
        neurons.next_power_of_two().clamp(VECTOR, 8 * VECTOR)
    }

    /// `lanes` must come from [`Self::lanes_for`].
    pub fn new(program: &'a Program, level: Level, lanes: usize) -> Self {
        let vectors = lanes / VECTOR;
        let mut registers = vec![Vector::zeroed(); program.registers * vectors];
        for (row, &constant) in
            registers.chunks_mut(vectors).skip(program.inputs + program.outputs).zip(&program.constants)
        {
            row.fill(Vector([constant; VECTOR]));
        }
        Self { program, level, vectors, registers }
    }

    /// From number `first` on. They keep their values from run to run.
    #[inline(always)]
    pub fn inputs(&mut self, first: usize) -> &mut [f32] {
        cast_slice_mut(&mut self.registers[first * self.vectors..self.program.inputs * self.vectors])
    }

    /// Sets the inputs from number `first` on to `rows`, as far as the program needs them.
    #[inline(always)]
    pub fn feed(&mut self, first: usize, rows: &[f32]) {
        let length = rows.len().min(self.program.needed_inputs.saturating_sub(first) * self.vectors * VECTOR);
        self.inputs(first)[..length].copy_from_slice(&rows[..length]);
    }

    /// Runs the program, and returns its outputs.
    #[inline(always)]
    pub fn run(&mut self) -> &[f32] {
        match self.vectors {
            1 => self.run_with::<1>(),
            2 => self.run_with::<2>(),
            4 => self.run_with::<4>(),
            _ => self.run_with::<8>(),
        }
        cast_slice(&self.registers[self.program.inputs * self.vectors..][..self.program.outputs * self.vectors])
    }

    #[inline(never)]
    fn run_with<const V: usize>(&mut self) {
        let (instructions, registers) = (&self.program.instructions[..], self.registers.as_chunks_mut::<V>().0);
        dispatch!(self.level, simd => {
            let mut last = [f32x16::splat(simd, 0.0); V];
            for instruction in instructions {
                if instruction.loads {
                    last = load::<_, V, false>(simd, &registers[instruction.operands[0] as usize]);
                }
                match instruction.are_constant {
                    [false, false] => execute::<_, V, false, false>(simd, instruction, registers, &mut last),
                    [true, false] => execute::<_, V, true, false>(simd, instruction, registers, &mut last),
                    [false, true] => execute::<_, V, false, true>(simd, instruction, registers, &mut last),
                    [true, true] => execute::<_, V, true, true>(simd, instruction, registers, &mut last),
                }
                if instruction.stores {
                    store(&last, &mut registers[instruction.result as usize]);
                }
            }
        });
    }
}

#[inline(always)]
fn load<S: Simd, const V: usize, const IS_CONSTANT: bool>(simd: S, row: &[Vector; V]) -> [f32x16<S>; V] {
    let mut vectors = [f32x16::load_array_ref(simd, &row[0].0); V];
    for k in 1..if IS_CONSTANT { 1 } else { V } {
        vectors[k] = f32x16::load_array_ref(simd, &row[k].0);
    }
    vectors
}

#[inline(always)]
fn store<S: Simd, const V: usize>(vectors: &[f32x16<S>; V], row: &mut [Vector; V]) {
    for k in 0..V {
        vectors[k].store_array(&mut row[k].0);
    }
}

/// Replaces the first operand, in `last`, with the result. `B` and `C` say whether the others are constant.
#[inline(always)]
fn execute<S: Simd, const V: usize, const B: bool, const C: bool>(
    simd: S,
    instruction: &Instruction,
    registers: &[[Vector; V]],
    last: &mut [f32x16<S>; V],
) {
    macro_rules! each {
        ($first:ident $(, $operand:ident: $place:literal $is_constant:ident)* => $value:expr) => {{
            $(let $operand = load::<S, V, $is_constant>(simd, &registers[instruction.operands[$place] as usize]);)*
            for k in 0..V {
                let $first = last[k];
                $(let $operand = $operand[k];)*
                last[k] = $value;
            }
        }};
    }
    match instruction.code {
        Code::MultiplyAdd => each!(a, b: 1 B, c: 2 C => a.mul_add(b, c)),
        Code::MultiplySubtract => each!(a, b: 1 B, c: 2 C => a.mul_sub(b, c)),
        Code::MultiplySubtractFrom => each!(a, b: 1 B, c: 2 C => (-a).mul_add(b, c)),
        Code::AddProduct => each!(a, b: 1 B, c: 2 C => b.mul_add(c, a)),
        Code::SubtractProduct => each!(a, b: 1 B, c: 2 C => (-b).mul_add(c, a)),
        Code::Select => each!(a, b: 1 B, c: 2 C => a.simd_ge(0.0).select(b, c)),
        _ if C => unreachable!("only those have a third operand"),
        Code::Add => each!(a, b: 1 B => a + b),
        Code::Subtract => each!(a, b: 1 B => a - b),
        Code::SubtractFrom => each!(a, b: 1 B => b - a),
        Code::Multiply => each!(a, b: 1 B => a * b),
        Code::Divide => each!(a, b: 1 B => a / b),
        Code::DivideInto => each!(a, b: 1 B => b / a),
        Code::Min => each!(a, b: 1 B => (a.simd_le(b) | a.is_nan()).select(a, b)),
        Code::Max => each!(a, b: 1 B => (a.simd_ge(b) | a.is_nan()).select(a, b)),
        _ if B => unreachable!("only those have a second operand"),
        Code::Negate => each!(a => -a),
        Code::Sqrt => each!(a => a.sqrt()),
        Code::Exp => each!(a => exp(a)),
        Code::Tanh => each!(a => tanh(a)),
        Code::Copy => {}
        Code::Other => {
            let mut row = [Vector::zeroed(); V];
            store(last, &mut row);
            one_by_one(instruction, cast_slice_mut(&mut row));
            *last = load::<S, V, false>(simd, &row);
        }
    }
}

#[inline(never)]
fn one_by_one(instruction: &Instruction, lanes: &mut [f32]) {
    lanes.iter_mut().for_each(|lane| *lane = instruction.function.at([f64::from(*lane); 3]) as f32);
}

#[cfg(test)]
mod tests {
    use super::super::derivative::tests::{plain, tangle};
    use super::super::{Graph, Operation};
    use super::*;
    use crate::spiking::grid::twins::levels;

    #[test]
    fn programs_match_plain_arithmetic_at_every_level() {
        let graph = Graph::default();
        let inputs = graph.inputs(2);
        let program = Program::new(&graph.extract(&inputs, &tangle(inputs[0], inputs[1])));
        let point = |lane: usize| [((lane % 63) as f32 - 31.0).powi(3) / 3000.0, 8.0 * (lane as f32).sin()];
        for (level, lanes) in levels().into_iter().flat_map(|level| [16, 32, 64, 128].map(|lanes| (level, lanes))) {
            let mut machine = Machine::new(&program, level, lanes);
            machine.feed(0, &Vec::from_iter((0..2 * lanes).map(|k| point(k % lanes)[k / lanes])));
            let outputs = machine.run();
            for lane in 0..lanes {
                for (k, expected) in plain(point(lane)[0].into(), point(lane)[1].into()).into_iter().enumerate() {
                    // Exp and tanh are held to their own size, however small.
                    let size = expected.abs() + if k < 2 { 0.0 } else { 1.0 };
                    let found = f64::from(outputs[k * lanes + lane]);
                    assert!((found - expected).abs() <= 1e-5 * size, "formula {k}: {found} against {expected}");
                }
            }
        }
    }

    #[test]
    fn exp_and_tanh_saturate_and_pass_a_nan_on() {
        let graph = Graph::default();
        let x = graph.inputs(1);
        let program = Program::new(&graph.extract(&x, &[x[0].unary(Operation::Exp), x[0].unary(Operation::Tanh)]));
        let mut machine = Machine::new(&program, Level::new(), VECTOR);
        machine.feed(0, &[f32::NAN, -1e30, 1e30]);
        let (exp, tanh) = machine.run().split_at(VECTOR);
        assert!(exp[0].is_nan() && tanh[0].is_nan());
        assert_eq!([&exp[1..4], &tanh[1..4]], [[0.0, f32::INFINITY, 1.0], [-1.0, 1.0, 0.0]]);
    }
}
