//! Typed, checked reading of one table. Whatever is read is also noted in the [`Resolved`] settings.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use toml::Value;

use super::bound::{Bound, read_integer};
use super::resolved::Resolved;
use super::tree::Node;
use crate::refusal::{Checked, Place, Refusal};

#[derive(Clone)]
pub struct Section<'a> {
    /// `None` for a table that was left out.
    pub node: Option<&'a Node>,
    pub place: &'a Place,
    path: Vec<String>,
    /// Where relative paths start.
    folder: &'a Path,
    resolved: &'a Resolved,
}

impl<'a> Section<'a> {
    pub fn root(node: &'a Node, file: &'a Path, resolved: &'a Resolved) -> Self {
        let folder = file.parent().unwrap_or(Path::new(""));
        Self { node: Some(node), place: &node.place, path: Vec::new(), folder, resolved }
    }

    /// This section with other contents.
    pub fn holding<'b>(&self, node: &'b Node) -> Section<'b>
    where
        'a: 'b,
    {
        Section { node: Some(node), ..self.clone() }
    }

    /// One item of the list under `key`.
    pub fn item<'b>(&self, key: &str, node: &'b Node) -> Section<'b>
    where
        'a: 'b,
    {
        Section { place: &node.place, path: [&self.path[..], &[key.into()]].concat(), ..self.holding(node) }
    }

    /// This section, with what is read from it noted elsewhere.
    pub fn noting_in<'b>(&self, resolved: &'b Resolved) -> Section<'b>
    where
        'a: 'b,
    {
        Section { resolved, ..self.clone() }
    }

    /// A key's full name, in backticks.
    pub fn name(&self, key: &str) -> String {
        format!("`{}{key}`", self.path.iter().map(|part| format!("{part}.")).collect::<String>())
    }

    /// The place of a key's value, or else that of the table.
    pub fn place_of(&self, key: &str) -> &'a Place {
        self.written(key).map_or(self.place, |node| &node.place)
    }

    /// Refuses any other key. Call it first, so that a misspelt key is not reported as a missing one.
    pub fn allow(&self, known: &[&str]) -> Checked<()> {
        #[cfg(test)]
        crate::keys::tests::note(&self.path, known);
        let entries = self.node.and_then(Node::entries).unwrap_or_default();
        entries.iter().find(|entry| !known.contains(&entry.key.as_str())).map_or(Ok(()), |entry| {
            Err(entry.key_place.refuse(format!("unknown key {}", self.name(&entry.key))).suggest(&entry.key, known))
        })
    }

    /// Like [`Self::allow`], but the keys that belong to `others` may be there if they are unset, as a variant leaves them.
    pub fn allow_unset(&self, known: &[&str], foreign: &[&str], others: &str) -> Checked<()> {
        let is_set = |key: &&&str| !known.contains(key) && self.written(key).is_some_and(|node| !node.is_unset());
        if let Some(key) = foreign.iter().find(is_set) {
            return Err(self
                .place_of(key)
                .refuse(format!("{} is for {others}", self.name(key)))
                .help("remove it, or set it to `false`"));
        }
        self.allow(
            &[known, &foreign.iter().copied().filter(|key| self.written(key).is_some()).collect::<Vec<_>>()].concat(),
        )
    }

    pub fn flag(&self, key: &str, default: bool) -> Checked<bool> {
        let flag = self.written(key).map_or(Ok(default), |node| match node.value {
            super::tree::Value::Bool(flag) => Ok(flag),
            _ => Err(node.place.refuse(format!("{} must be `true` or `false`", self.name(key)))),
        })?;
        self.record(key, flag, flag == default);
        Ok(flag)
    }

    /// A list of names, each with its place.
    pub fn texts(&self, key: &str) -> Checked<Option<Vec<(&'a str, &'a Place)>>> {
        let text = |item: &'a Node| {
            item.text()
                .map(|text| (text, &item.place))
                .ok_or_else(|| item.place.refuse("this must be a name in quotes"))
        };
        let texts = self.list(key)?.map(|items| items.iter().map(text).collect::<Checked<Vec<_>>>()).transpose()?;
        Ok(texts.inspect(|texts| self.record(key, texts.iter().map(|(text, _)| *text).collect::<Vec<_>>(), false)))
    }

    /// A key's value, even if it is `false`.
    pub fn written(&self, key: &str) -> Option<&'a Node> {
        self.node?.get(key)
    }

    pub fn get(&self, key: &str) -> Option<&'a Node> {
        let node = self.written(key)?;
        if node.is_unset() {
            self.show(key, false);
        }
        Some(node).filter(|node| !node.is_unset())
    }

    pub fn missing(&self, key: &str) -> Refusal {
        let cause = format!("{} is missing", self.name(key));
        if self.path.is_empty() {
            return Refusal::new(format!("{}: {cause}", self.place.origin.name)).help(format!("add a `[{key}]` table"));
        }
        self.place.refuse(cause).help(format!("add `{key} = ...` to this table"))
    }

    /// Notes a setting that has no bearing on the numbers.
    pub fn show(&self, key: &str, value: impl Into<Value>) {
        self.resolved.show(&self.path, key, value.into());
    }

    pub fn record(&self, key: &str, value: impl Into<Value>, is_default: bool) {
        let value = value.into();
        if !is_default {
            self.resolved.decide(&self.path, key, value.clone());
        }
        self.show(key, value);
    }

    /// A table whose keys all have defaults, so that it may be left out.
    pub fn table(&self, key: &str) -> Checked<Self> {
        let node = self.written(key).filter(|node| !node.is_unset());
        if let Some(node) = node.filter(|node| node.entries().is_none()) {
            return Err(node
                .place
                .refuse(format!("{} must be a table", self.name(key)))
                .help(format!("write `{key} = {{ ... }}`")));
        }
        let path = [&self.path[..], &[key.into()]].concat();
        Ok(Self { node, place: self.place_of(key), path, ..self.clone() })
    }

    /// A table that switches something on.
    pub fn optional_table(&self, key: &str) -> Checked<Option<Self>> {
        let present = self.get(key).map(|_| self.record(key, toml::Table::new(), false));
        present.map(|()| self.table(key)).transpose()
    }

    pub fn required_table(&self, key: &str) -> Checked<Self> {
        self.optional_table(key)?.ok_or_else(|| self.missing(key))
    }

    /// The tables within this one, with their names, in the order of the file.
    pub fn named_tables(&self) -> Checked<Vec<(String, Self)>> {
        let entries =
            self.node.and_then(Node::entries).unwrap_or_default().iter().filter(|entry| !entry.node.is_unset());
        entries.map(|entry| Ok((entry.key.clone(), self.required_table(&entry.key)?))).collect()
    }

    fn number_with(&self, key: &str, bound: Bound, default: Option<f64>) -> Checked<Option<f64>> {
        let number = self.get(key).map(|node| bound.read(node, &self.name(key))).transpose()?.or(default);
        Ok(number.inspect(|&found| self.record(key, found, number == default)))
    }

    pub fn number(&self, key: &str, bound: Bound) -> Checked<Option<f64>> {
        self.number_with(key, bound, None)
    }

    pub fn number_or(&self, key: &str, bound: Bound, default: f64) -> Checked<f64> {
        Ok(self.number_with(key, bound, Some(default))?.unwrap_or(default))
    }

    pub fn required_number(&self, key: &str, bound: Bound) -> Checked<f64> {
        self.number(key, bound)?.ok_or_else(|| self.missing(key))
    }

    /// Reads a whole number and notes nothing, for one whose default is not yet known.
    pub fn peek_integer(&self, key: &str, range: RangeInclusive<u64>) -> Checked<Option<u64>> {
        self.get(key).map(|node| read_integer(node, &self.name(key), range)).transpose()
    }

    pub fn integer(&self, key: &str, range: RangeInclusive<u64>) -> Checked<Option<u64>> {
        Ok(self.peek_integer(key, range)?.inspect(|&number| self.record(key, number as i64, false)))
    }

    pub fn integer_or(&self, key: &str, range: RangeInclusive<u64>, default: u64) -> Checked<u64> {
        let number = self.peek_integer(key, range)?.unwrap_or(default);
        self.record(key, number as i64, number == default);
        Ok(number)
    }

    pub fn required_integer(&self, key: &str, range: RangeInclusive<u64>) -> Checked<u64> {
        self.integer(key, range)?.ok_or_else(|| self.missing(key))
    }

    fn text(&self, key: &str) -> Checked<Option<&'a str>> {
        let text = |node: &'a Node| {
            node.text().ok_or_else(|| node.place.refuse(format!("{} must be text in quotes", self.name(key))))
        };
        self.get(key).map(text).transpose()
    }

    /// Text that has no bearing on the numbers.
    pub fn label(&self, key: &str) -> Checked<Option<String>> {
        Ok(self.text(key)?.inspect(|&text| self.show(key, text)).map(String::from))
    }

    /// The value of the option that a key names; `what` says what the options are.
    pub fn choice<T: Copy>(&self, key: &str, what: &str, options: &[(&str, T)], default: Option<&str>) -> Checked<T> {
        let names: Vec<_> = options.iter().map(|option| option.0).collect();
        let name = self.text(key)?.or(default).ok_or_else(|| self.missing(key).suggest("", &names))?;
        self.record(key, name, Some(name) == default);
        let found = options.iter().find(|option| option.0 == name).map(|option| option.1);
        found.ok_or_else(|| self.place_of(key).refuse(format!("unknown {what} `{name}`")).suggest(name, &names))
    }

    /// The table's `kind`, with the keys that this kind allows. Keys that no kind allows are refused first.
    pub fn kind<'k>(
        &self,
        what: &str,
        kinds: &[(&'k str, &[&str])],
        shared: &[&str],
        default: Option<&str>,
    ) -> Checked<&'k str> {
        let any: Vec<&str> = kinds.iter().flat_map(|kind| kind.1).copied().collect();
        #[cfg(test)]
        crate::keys::tests::note(&self.path, &any);
        if self.written("kind").is_none() {
            self.allow(&[&["kind"], &any[..], shared].concat())?;
        }
        let (name, own) =
            self.choice("kind", what, &kinds.iter().map(|&kind| (kind.0, kind)).collect::<Vec<_>>(), default)?;
        self.allow(&[&["kind"], own, shared].concat())?;
        Ok(name)
    }

    /// The caller notes what it makes of the items.
    pub fn list(&self, key: &str) -> Checked<Option<&'a [Node]>> {
        let list = |node: &'a Node| {
            node.list().ok_or_else(|| {
                node.place.refuse(format!("{} must be a list", self.name(key))).help("put it in `[` and `]`")
            })
        };
        self.get(key).map(list).transpose()
    }

    /// The absolute form of a path that was written at `place`.
    pub fn locate(&self, path: &str, place: &Place) -> Checked<PathBuf> {
        std::path::absolute(self.folder.join(path)).map_err(|cause| place.refuse(cause.to_string()))
    }

    /// An absolute path that is no part of a run's name, even as a setting.
    pub fn unnamed_path(&self, key: &str) -> Checked<Option<PathBuf>> {
        let path = self.text(key)?.map(|text| self.locate(text, self.place_of(key))).transpose()?;
        Ok(path.inspect(|path| self.show(key, path.to_string_lossy().as_ref())))
    }

    /// A file's absolute path. Only the file's contents decide the numbers, and the caller hashes those.
    pub fn path(&self, key: &str) -> Checked<Option<PathBuf>> {
        Ok(self.unnamed_path(key)?.inspect(|_| self.resolved.decide(&self.path, key, "file".into())))
    }
}
