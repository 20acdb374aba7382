//! A TOML document in which every value knows its place.

use std::sync::Arc;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::refusal::{Checked, Origin, Place};

#[derive(Clone, Debug)]
pub struct Node {
    pub value: Value,
    pub place: Place,
}

#[derive(Clone, Debug)]
pub enum Value {
    Bool(bool),
    Integer(i64),
    Float(f64),
    Text(String),
    List(Vec<Node>),
    Table(Vec<Entry>),
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub key: String,
    pub key_place: Place,
    pub node: Node,
}

/// Bounds the recursion over quoted dotted keys; the parser bounds all other nesting.
const MAX_KEY_PARTS: usize = 16;

impl Node {
    pub fn parse(name: &str, text: String) -> Checked<Self> {
        let origin = Arc::new(Origin { name: name.into(), text });
        let place = |span| Place { origin: origin.clone(), span };
        let table = DeTable::parse(&origin.text).map_err(|error| {
            place(error.span().unwrap_or(0..0)).refuse(format!("invalid TOML: {}", error.message()))
        })?;
        Self::convert(Spanned::new(0..0, DeValue::Table(table.into_inner())), &origin)
    }

    /// A table without keys.
    pub fn empty(place: &Place) -> Self {
        Self { value: Value::Table(Vec::new()), place: place.clone() }
    }

    fn convert(parsed: Spanned<DeValue>, origin: &Arc<Origin>) -> Checked<Self> {
        let place = Place { origin: origin.clone(), span: parsed.span() };
        let value = match parsed.into_inner() {
            DeValue::Boolean(flag) => Value::Bool(flag),
            DeValue::Integer(digits) => Value::Integer(
                i64::from_str_radix(digits.as_str(), digits.radix())
                    .map_err(|cause| place.refuse(cause.to_string()))?,
            ),
            DeValue::Float(digits) => {
                Value::Float(digits.as_str().parse().map_err(|_| place.refuse("invalid number"))?)
            }
            DeValue::String(text) => Value::Text(text.into_owned()),
            DeValue::Datetime(date) => Value::Text(date.to_string()),
            DeValue::Array(items) => {
                Value::List(items.into_iter().map(|item| Self::convert(item, origin)).collect::<Checked<_>>()?)
            }
            DeValue::Table(table) => {
                let mut pairs: Vec<_> = table.into_iter().collect();
                pairs.sort_by_key(|(key, _)| key.span().start);
                let mut entries = Vec::new();
                for (key, value) in pairs {
                    let key_place = Place { origin: origin.clone(), span: key.span() };
                    insert(&mut entries, Entry::nested(key.get_ref(), key_place, Self::convert(value, origin)?)?)?;
                }
                Value::Table(entries)
            }
        };
        Ok(Self { value, place })
    }

    pub fn entries(&self) -> Option<&[Entry]> {
        if let Value::Table(entries) = &self.value { Some(entries) } else { None }
    }

    pub fn list(&self) -> Option<&[Self]> {
        if let Value::List(items) = &self.value { Some(items) } else { None }
    }

    pub fn text(&self) -> Option<&str> {
        if let Value::Text(text) = &self.value { Some(text) } else { None }
    }

    /// `20` and `20.0` are the same number.
    pub fn number(&self) -> Option<f64> {
        match self.value {
            Value::Integer(number) => Some(number as f64),
            Value::Float(number) => Some(number),
            _ => None,
        }
    }

    pub fn whole_number(&self) -> Option<u64> {
        match self.value {
            Value::Integer(number) => number.try_into().ok(),
            Value::Float(number) if number.fract() == 0.0 && number >= 0.0 => Some(number as u64),
            _ => None,
        }
    }

    /// `false` unsets a key.
    pub fn is_unset(&self) -> bool {
        matches!(self.value, Value::Bool(false))
    }

    /// Removes a key from a table.
    pub fn take(&mut self, key: &str) -> Option<Self> {
        let Value::Table(entries) = &mut self.value else { return None };
        Some(entries.remove(entries.iter().position(|entry| entry.key == key)?).node)
    }

    /// Whole numbers become integers, however they were written.
    pub fn to_toml(&self) -> toml::Value {
        match &self.value {
            Value::Bool(flag) => (*flag).into(),
            Value::Integer(number) => (*number).into(),
            Value::Float(number) if number.fract() == 0.0 && number.abs() < 1e15 => (*number as i64).into(),
            Value::Float(number) => (*number).into(),
            Value::Text(text) => text.as_str().into(),
            Value::List(items) => items.iter().map(Self::to_toml).collect::<Vec<_>>().into(),
            Value::Table(entries) => {
                toml::Table::from_iter(entries.iter().map(|entry| (entry.key.clone(), entry.node.to_toml()))).into()
            }
        }
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.entries()?.iter().find(|entry| entry.key == key).map(|entry| &entry.node)
    }

    /// The value of a dotted key.
    pub fn at(&self, key: &str) -> Option<&Self> {
        key.split('.').try_fold(self, Self::get)
    }
}

impl Entry {
    /// A quoted key with dots means the same as a bare one.
    fn nested(key: &str, key_place: Place, node: Node) -> Checked<Self> {
        if key.split('.').any(str::is_empty) || key.split('.').count() > MAX_KEY_PARTS {
            return Err(key_place.refuse("this is no valid key"));
        }
        let (key, node) = match key.split_once('.') {
            None => (key, node),
            Some((first, rest)) => {
                let inner = Self::nested(rest, key_place.clone(), node)?;
                (first, Node { value: Value::Table(vec![inner]), place: key_place.clone() })
            }
        };
        Ok(Self { key: key.into(), key_place, node })
    }
}

fn insert(entries: &mut Vec<Entry>, new: Entry) -> Checked<()> {
    let Some(old) = entries.iter_mut().find(|old| old.key == new.key) else {
        entries.push(new);
        return Ok(());
    };
    match (&mut old.node.value, new.node.value) {
        (Value::Table(old), Value::Table(more)) => more.into_iter().try_for_each(|entry| insert(old, entry)),
        _ => Err(new.key_place.refuse(format!("`{}` is set twice", new.key)).help("remove one of the two")),
    }
}
