//! Runs a [`Program`] on many neurons at once, in single precision.
//!
//! Each instruction works on several vectors, so that choosing it costs little beside doing it.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};

use super::program::{Code, Instruction};
use super::{Operation, Program};

/// The numbers in a vector.
pub const VECTOR: usize = 16;

/// One value for each of `V` vectors of neurons.
#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
pub struct Tile<const V: usize>(pub [[f32; VECTOR]; V]);

impl<const V: usize> Tile<V> {
    pub const fn splat(value: f32) -> Self {
        Self([[value; VECTOR]; V])
    }

    #[inline(always)]
    pub fn lanes(&self) -> &[f32] {
        self.0.as_flattened()
    }

    #[inline(always)]
    pub fn lanes_mut(&mut self) -> &mut [f32] {
        self.0.as_flattened_mut()
    }
}

pub struct Machine<'a, const V: usize> {
    program: &'a Program,
    level: Level,
    registers: Vec<Tile<V>>,
}

impl<'a, const V: usize> Machine<'a, V> {
    pub fn new(program: &'a Program, level: Level) -> Self {
        let mut registers = vec![Tile::splat(0.0); program.registers];
        for (register, &constant) in registers[program.inputs.len()..].iter_mut().zip(&program.constants) {
            *register = Tile::splat(constant);
        }
        Self { program, level, registers }
    }

    /// They keep their values from run to run.
    #[inline(always)]
    pub fn inputs(&mut self) -> &mut [Tile<V>] {
        &mut self.registers[..self.program.inputs.len()]
    }

    #[inline(always)]
    pub fn output(&self, index: usize) -> &Tile<V> {
        &self.registers[self.program.outputs[index]]
    }

    #[inline(never)]
    pub fn run(&mut self) {
        let (instructions, registers) = (&self.program.instructions[..], &mut self.registers[..]);
        dispatch!(self.level, simd => for instruction in instructions {
            execute(simd, instruction, registers);
        });
    }
}

#[inline(always)]
fn execute<S: Simd, const V: usize>(simd: S, instruction: &Instruction, registers: &mut [Tile<V>]) {
    macro_rules! each {
        ($($operand:ident $place:literal),* => $value:expr) => {{
            let mut results = [f32x16::splat(simd, 0.0); V];
            for (k, result) in results.iter_mut().enumerate() {
                $(let $operand = f32x16::load_array_ref(simd, &registers[instruction.operands[$place] as usize].0[k]);)*
                *result = $value;
            }
            for (result, stored) in results.iter().zip(&mut registers[instruction.result as usize].0) {
                result.store_array(stored);
            }
        }};
    }
    match instruction.code {
        Code::MultiplyAdd => each!(a 0, b 1, c 2 => a.mul_add(b, c)),
        Code::MultiplySubtract => each!(a 0, b 1, c 2 => a.mul_sub(b, c)),
        Code::SubtractProduct => each!(a 0, b 1, c 2 => (-a).mul_add(b, c)),
        Code::Plain(Operation::Add) => each!(a 0, b 1 => a + b),
        Code::Plain(Operation::Subtract) => each!(a 0, b 1 => a - b),
        Code::Plain(Operation::Multiply) => each!(a 0, b 1 => a * b),
        Code::Plain(Operation::Divide) => each!(a 0, b 1 => a / b),
        Code::Plain(Operation::Min) => each!(a 0, b 1 => (a.simd_le(b) | a.is_nan()).select(a, b)),
        Code::Plain(Operation::Max) => each!(a 0, b 1 => (a.simd_ge(b) | a.is_nan()).select(a, b)),
        Code::Plain(Operation::Negate) => each!(a 0 => -a),
        Code::Plain(Operation::Select) => each!(a 0, b 1, c 2 => a.simd_ge(0.0).select(b, c)),
        Code::Plain(Operation::Sqrt) => each!(a 0 => a.sqrt()),
        Code::Plain(Operation::Exp) => each!(a 0 => exp(a)),
        Code::Plain(Operation::Tanh) => each!(a 0 => tanh(a)),
        Code::Plain(function) => one_by_one(function, instruction, registers),
    }
}

#[inline(never)]
fn one_by_one<const V: usize>(function: Operation, instruction: &Instruction, registers: &mut [Tile<V>]) {
    let mut tile = registers[instruction.operands[0] as usize];
    tile.lanes_mut().iter_mut().for_each(|lane| *lane = function.at([f64::from(*lane); 3]) as f32);
    registers[instruction.result as usize] = tile;
}

/// `(2^n, exp(r) - 1)` for `x = n ln 2 + r`, with `x` from -87 to 88.
#[inline(always)]
fn reduced<S: Simd>(x: f32x16<S>) -> (f32x16<S>, f32x16<S>) {
    // Adding 1.5 * 2^23 rounds, and leaves the biased exponent in the low bits.
    const SHIFT: f32 = 12_582_912.0 + 127.0;
    let shifted = x.mul_add(std::f32::consts::LOG2_E, SHIFT);
    let n = shifted - SHIFT;
    // ln 2 in two parts, of which the first has so few bits that its product is exact.
    let r = n.mul_add(2.121_944_4e-4, n.mul_add(-355.0 / 512.0, x));
    let mut series = r.mul_add(1.0 / 5040.0, 1.0 / 720.0);
    for coefficient in [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0] {
        series = series.mul_add(r, coefficient);
    }
    (f32x16::from_bits(shifted.to_bits() << 23), series * r)
}

#[inline(always)]
fn exp<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    let (power, rest) = reduced(x);
    let [zero, infinity] = [f32x16::splat(x.simd, 0.0), f32x16::splat(x.simd, f32::INFINITY)];
    x.simd_lt(-87.0).select(zero, x.simd_gt(88.0).select(infinity, rest.mul_add(power, power)))
}

/// From `exp(-2 |x|) - 1`, which keeps small values accurate.
#[inline(always)]
fn tanh<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    let exponent = x.abs() * -2.0;
    let (power, rest) = reduced(exponent.simd_lt(-80.0).select(f32x16::splat(x.simd, -80.0), exponent));
    let less_one = rest.mul_add(power, power - 1.0);
    (less_one / (less_one + 2.0)).copysign(x)
}

#[cfg(test)]
mod tests {
    use super::super::Graph;
    use super::super::derivative::tests::{plain, tangle};
    use super::*;
    use crate::spiking::grid::twins::levels;

    #[test]
    fn programs_match_plain_arithmetic_at_every_level() {
        let graph = Graph::default();
        let inputs = graph.inputs(2);
        let program = Program::new(&graph.extract(&inputs, &tangle(inputs[0], inputs[1])));
        let point = |lane: usize| [(lane as f32 - 31.0).powi(3) / 3000.0, 8.0 * (lane as f32).sin()];
        for level in levels() {
            let mut machine = Machine::<4>::new(&program, level);
            for (input, tile) in machine.inputs().iter_mut().enumerate() {
                tile.lanes_mut().iter_mut().enumerate().for_each(|(lane, value)| *value = point(lane)[input]);
            }
            machine.run();
            for lane in 0..4 * VECTOR {
                for (k, expected) in plain(point(lane)[0].into(), point(lane)[1].into()).into_iter().enumerate() {
                    // Exp and tanh are held to their own size, however small.
                    let size = expected.abs() + if k < 2 { 0.0 } else { 1.0 };
                    let found = f64::from(machine.output(k).lanes()[lane]);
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
        let mut machine = Machine::<1>::new(&program, Level::new());
        machine.inputs()[0].0[0][..3].copy_from_slice(&[f32::NAN, -1e30, 1e30]);
        machine.run();
        let [exp, tanh] = [0, 1].map(|k| machine.output(k).0[0]);
        assert!(exp[0].is_nan() && tanh[0].is_nan());
        assert_eq!([&exp[1..4], &tanh[1..4]], [[0.0, f32::INFINITY, 1.0], [-1.0, 1.0, 0.0]]);
    }
}
