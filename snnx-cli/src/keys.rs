//! The manual's list of every key, which is also the source of the JSON schema.

use serde_json::{Value, json};

const PAGE: &str = include_str!("../keys.md");
/// In a key, any name.
const ANY: &str = "NAME";

/// Each key with its type and meaning.
fn rows() -> impl Iterator<Item = [&'static str; 3]> {
    let cells = PAGE.lines().filter_map(|line| line.strip_prefix("| `")).map(|line| Vec::from_iter(line.split('|')));
    cells.map(|cells| [cells[0].trim().trim_matches('`'), cells[1].trim(), cells[2].trim()])
}

/// The key whose table a type such as "like `optimizer.weight`" stands for.
fn model_of(kind: &str) -> Option<&str> {
    kind.strip_prefix("like `")?.split('`').next()
}

pub fn schema() -> Value {
    let mut root = json!({ "$schema": "http://json-schema.org/draft-07/schema#", "title": "An snnx experiment", "type": "object", "additionalProperties": false });
    let step = |part: &str| {
        if part == ANY { vec!["additionalProperties".to_owned()] } else { vec!["properties".into(), part.into()] }
    };
    for [key, kind, meaning] in rows() {
        let mut node = json!({ "description": meaning });
        if let Some(model) = model_of(kind) {
            node["allOf"] =
                json!([{ "$ref": format!("#/{}", model.split('.').flat_map(step).collect::<Vec<_>>().join("/")) }]);
        } else if kind.starts_with('`') {
            // `false` unsets any key.
            node["enum"] = kind.split(", ").map(|name| json!(name.trim_matches('`'))).chain([json!(false)]).collect();
        } else if kind != "any" {
            let types = kind.split(" or ").flat_map(|word| match word {
                "text" => &["string"][..],
                "list" => &["array"],
                "table" => &["object"],
                "value" => &["number", "array", "object"],
                "number" => &["number"],
                "whole" => &["integer"],
                _ => &[],
            });
            node["type"] = types.copied().chain(["boolean"]).collect();
        }
        if rows().any(|[other, ..]| other.strip_prefix(key).is_some_and(|rest| rest.starts_with('.'))) {
            // Quoted dotted keys mean the same as bare ones.
            (node["additionalProperties"], node["patternProperties"]) = (false.into(), json!({ "\\.": {} }));
        }
        *key.split('.').flat_map(step).fold(&mut root, |parent, part| &mut parent[part]) = node;
    }
    root["patternProperties"] = json!({ "\\.": {} });
    root
}

#[cfg(test)]
pub mod tests {
    use std::cell::RefCell;
    use std::collections::BTreeSet;

    use super::*;
    use crate::experiment::{Presence, Study};

    thread_local!(static ALLOWED: RefCell<BTreeSet<Vec<String>>> = RefCell::default());

    /// The reader tells of each key that it allows.
    pub fn note(path: &[String], keys: &[&str]) {
        ALLOWED.with_borrow_mut(|allowed| allowed.extend(keys.iter().map(|key| [path, &[key.to_string()]].concat())));
    }

    /// The page's key for a path, or else the path as far as it got.
    fn listed(path: &[String]) -> Result<String, String> {
        let find = |key: String| rows().find(|row| row[0] == key);
        path.iter().try_fold(String::new(), |key, part| {
            // The keys of a list's items have no rows, and are named in the text.
            if find(key.clone()).is_some_and(|row| row[1].contains("list"))
                && find(format!("{key}.{part}")).is_none()
                && PAGE.contains(&format!("`{part}`"))
            {
                return Ok(key);
            }
            let table = find(key.clone()).and_then(|row| model_of(row[1])).map_or(key, String::from);
            let within = |part: &str| format!("{table}.{part}").trim_start_matches('.').to_owned();
            find(within(part)).or_else(|| find(within(ANY))).map(|row| row[0].into()).ok_or_else(|| within(part))
        })
    }

    #[test]
    fn the_page_lists_each_key_that_is_read_and_no_other() {
        let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../experiments");
        let tables = rows().filter(|row| row[1].contains("table") || row[1] == "value" || model_of(row[1]).is_some());
        let mut settings = Vec::from_iter(
            tables.flat_map(|row| ["hidden", "feed"].map(|name| format!("{}={{}}", row[0].replace(ANY, name)))),
        );
        settings.extend(
            [
                "seed=1",
                "dataset={kind='files',train={},validation={}}",
                "dataset={kind='files',train='a',validation={input='a'}}",
                "dataset={kind='inline',train=[{label=0,spikes=[]}]}",
                "dataset={kind='inline',train=[{clamp.a={}}]}",
                "train={rule='bptt',slope_floor=false}",
                "train.sampler.kind='exact'",
                "figure.own={x='seed',y='epochs',reference=[{}]}",
            ]
            .map(String::from),
        );
        for name in ["shd-recurrent", "sequence", "xor", "semantic", "boltzmann-encoder", "diffusion", "hippocampus"] {
            for setting in &settings {
                if let Ok(mut study) =
                    Study::read(&folder.join(name).with_extension("toml"), std::slice::from_ref(setting), &[])
                {
                    study.sources.presence = Presence::Required;
                    study.read_settings();
                }
            }
        }
        let (found, unlisted): (BTreeSet<_>, BTreeSet<_>) =
            ALLOWED.take().iter().map(|path| listed(path)).partition(Result::is_ok);
        assert!(unlisted.is_empty(), "the page lacks {unlisted:?}");
        // What a sweep or a variant holds is other keys.
        let is_idle =
            |key: &&str| !key.ends_with(ANY) && *key != "sweep.together" && !found.contains(&Ok(key.to_string()));
        assert_eq!(Vec::from_iter(rows().map(|row| row[0]).filter(is_idle)), [""; 0]);
    }
}
