//! The numbers that a key accepts.

use std::ops::RangeInclusive;

use super::tree::{Node, Value};
use crate::refusal::Checked;

pub const SHARE: Bound = Bound::Between(0.0, 1.0);

/// All are finite unless a limit says otherwise.
#[derive(Clone, Copy)]
pub enum Bound {
    Positive,
    NotNegative,
    /// From 0 up to, but not including, 1.
    BelowOne,
    Between(f64, f64),
    /// 0 or 1, for which `false` and `true` may stand.
    Switch,
}

impl Bound {
    pub fn read(self, node: &Node, name: &str) -> Checked<f64> {
        let switch =
            if let (Self::Switch, Value::Bool(flag)) = (self, &node.value) { Some(f64::from(*flag)) } else { None };
        node.number().or(switch).filter(|&number| self.allows(number)).ok_or_else(|| {
            let refusal = node.place.refuse(format!("{name} must be {}", self.wanted()));
            match node.text().filter(|text| text.parse::<f64>().is_ok()) {
                Some(_) => refusal.help("remove the quotes"),
                None => refusal,
            }
        })
    }

    pub fn allows(self, number: f64) -> bool {
        match self {
            Self::Positive => number.is_finite() && number > 0.0,
            Self::NotNegative => number.is_finite() && number >= 0.0,
            Self::BelowOne => (0.0..1.0).contains(&number),
            Self::Between(least, most) => (least..=most).contains(&number),
            Self::Switch => number == 0.0 || number == 1.0,
        }
    }

    pub fn wanted(self) -> String {
        match self {
            Self::Positive => "a finite number above 0".into(),
            Self::NotNegative => "a finite number, 0 or more".into(),
            Self::BelowOne => "a number from 0 to just under 1".into(),
            Self::Between(least, most) => format!("a number from {} to {}", number(least), number(most)),
            Self::Switch => "0 or 1".into(),
        }
    }
}

pub fn read_integer(node: &Node, name: &str, range: RangeInclusive<u64>) -> Checked<u64> {
    let cause = || format!("{name} must be a whole number from {} to {}", range.start(), range.end());
    node.whole_number().filter(|number| range.contains(number)).ok_or_else(|| node.place.refuse(cause()))
}

/// A number for people, with an exponent where zeros would have to be counted.
pub fn number(value: f64) -> String {
    let (plain, short) = (value.to_string(), format!("{value:e}"));
    if plain.len() > short.len() + 2 { short } else { plain }
}
