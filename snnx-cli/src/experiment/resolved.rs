//! Every setting as it was understood, noted while the file is read.

use std::cell::RefCell;

use toml::{Table, Value};

/// Raise it when a release changes the numbers that the same settings give.
const NUMERICS_VERSION: u32 = 1;

#[derive(Default)]
pub struct Resolved {
    /// An experiment file with nothing left to defaults.
    shown: RefCell<Table>,
    /// What decides the numbers. Defaults are left out, so that a new key changes no run's name.
    deciding: RefCell<Table>,
}

fn set(table: &mut Table, path: &[String], key: &str, value: Value) {
    let table = path.iter().fold(table, |table, part| {
        table.entry(part).or_insert_with(|| Table::new().into()).as_table_mut().expect("a section is a table")
    });
    table.insert(key.into(), value);
}

impl Resolved {
    pub fn show(&self, path: &[String], key: &str, value: Value) {
        set(&mut self.shown.borrow_mut(), path, key, value);
    }

    pub fn decide(&self, path: &[String], key: &str, value: Value) {
        set(&mut self.deciding.borrow_mut(), path, key, value);
    }

    /// Notes a setting that the plan has chosen, and that decides the numbers.
    pub fn settle(&self, path: &[&str], key: &str, value: Value) {
        let path = Vec::from_iter(path.iter().map(|part| part.to_string()));
        self.show(&path, key, value.clone());
        self.decide(&path, key, value);
    }

    /// One top-level table so far, as text.
    pub fn shown(&self, key: &str) -> String {
        self.shown.borrow().get(key).map(Value::to_string).unwrap_or_default()
    }

    pub fn to_toml(&self) -> String {
        self.shown.borrow().to_string()
    }

    /// A hash of the deciding settings and of the `contents` of the files that they name.
    pub fn identity(&self, contents: &[blake3::Hash]) -> String {
        let mut hasher = blake3::Hasher::new();
        hasher.update(&NUMERICS_VERSION.to_le_bytes());
        hash_table(&mut hasher, &self.deciding.borrow());
        for hash in contents {
            hasher.update(hash.as_bytes());
        }
        hasher.finalize().to_hex()[..12].into()
    }
}

/// Hashes the values themselves, since a library's way of printing them may change.
fn hash_table(hasher: &mut blake3::Hasher, table: &Table) {
    hasher.update(b"{").update(&(table.len() as u64).to_le_bytes());
    for (key, value) in table {
        hash_value(hasher, &key.as_str().into());
        hash_value(hasher, value);
    }
}

fn hash_value(hasher: &mut blake3::Hasher, value: &Value) {
    match value {
        Value::Table(table) => hash_table(hasher, table),
        Value::Array(items) => {
            hasher.update(b"[").update(&(items.len() as u64).to_le_bytes());
            items.iter().for_each(|item| hash_value(hasher, item));
        }
        Value::String(text) => {
            _ = hasher.update(b"\"").update(&(text.len() as u64).to_le_bytes()).update(text.as_bytes())
        }
        Value::Float(number) => _ = hasher.update(b".").update(&number.to_le_bytes()),
        Value::Integer(number) => _ = hasher.update(b"#").update(&number.to_le_bytes()),
        Value::Boolean(_) | Value::Datetime(_) => _ = hasher.update(value.to_string().as_bytes()),
    }
}
