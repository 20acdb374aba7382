//! How later settings are laid over earlier ones.

use super::optimizers::DEFAULT_OPTIMIZER;
use super::tree::{Entry, Node, Value};
use crate::refusal::{Checked, Refusal};

/// Lays the `--set` arguments over `root`. They are joined first, so that a new `kind` does not wipe
/// out the keys that are set beside it, and `weight.mean` and `weight.sd` together make a value.
pub fn apply_overrides(root: &mut Node, overrides: &[String]) -> Checked<()> {
    let mut joined = Node::empty(&root.place);
    for argument in overrides {
        let Some((key, value)) = argument.split_once('=') else {
            return Err(Refusal::new(format!("`--set {argument}` has no value"))
                .help("write KEY=VALUE, as in `--set train.epochs=5`"));
        };
        // A shell removes the quotes from `kind="files"`, so a value that cannot be TOML is text.
        let bare = value.parse::<toml::Value>().is_err() && !value.trim_start().starts_with(['"', '\'', '[', '{']);
        let overlay = match Node::parse("--set", argument.clone()) {
            Err(_) if bare => Node::parse("--set", format!("{key}={}", toml::Value::from(value)))?,
            parsed => parsed?,
        };
        // What is unset stays so, even if a later override sets a key within it.
        if value.trim() == "false" {
            merge(root, overlay.clone(), &mut Vec::new());
        }
        let depth = key.split('.').count();
        lay(&mut joined, overlay, &mut Vec::new(), &|path, old, new| {
            (is_replaced_whole(path) && path.len() >= depth) || changes_sort(old, new, None)
        });
    }
    merge(root, joined, &mut Vec::new());
    Ok(())
}

/// Sets one dotted key. It may lie within a value, whose other keys then stay.
pub fn set_key(base: &mut Node, key: &str, value: Node) {
    let depth = key.split('.').count();
    let overlay = key.rsplit('.').fold(value, |node, part| {
        let place = node.place.clone();
        Node { value: Value::Table(vec![Entry { key: part.into(), key_place: place.clone(), node }]), place }
    });
    lay(base, overlay, &mut Vec::new(), &|path, old, new| {
        replaces(path, old, new) && (path.len() >= depth || !is_replaced_whole(path))
    });
}

/// Tables merge, but a new `kind` or `model` starts its table afresh, and a value or `validation` is replaced whole.
pub fn merge(base: &mut Node, overlay: Node, path: &mut Vec<String>) {
    lay(base, overlay, path, &replaces);
}

fn replaces(path: &[String], old: &Node, new: &Node) -> bool {
    let is_optimizer = matches!(
        parts(path)[..],
        ["optimizer", _]
            | ["projection", _, "optimizer", _]
            | ["population", _, "optimizer", "model"]
            | ["population", _, "optimizer", "neuron" | "synapse", _]
    );
    is_replaced_whole(path) || changes_sort(old, new, is_optimizer.then_some(DEFAULT_OPTIMIZER))
}

fn parts(path: &[String]) -> Vec<&str> {
    path.iter().map(String::as_str).collect()
}

pub fn is_replaced_whole(path: &[String]) -> bool {
    matches!(
        parts(path)[..],
        ["dataset", "validation"]
            | ["projection", _, "weight" | "delay" | "mask"]
            | ["population", _, "neuron" | "synapse", _]
    )
}

/// Whether `new` names another kind or model than `old` does, outright or by `default`.
fn changes_sort(old: &Node, new: &Node, default: Option<&str>) -> bool {
    ["kind", "model"].into_iter().any(|key| {
        let (old, new) = (old.get(key).and_then(Node::text).or(default), new.get(key).and_then(Node::text));
        old.zip(new).is_some_and(|(old, new)| old != new)
    })
}

fn lay(base: &mut Node, overlay: Node, path: &mut Vec<String>, replaces: &dyn Fn(&[String], &Node, &Node) -> bool) {
    let whole = replaces(path, base, &overlay);
    match (&mut base.value, overlay.value) {
        (Value::Table(entries), Value::Table(more)) if !whole => {
            for new in more {
                match entries.iter_mut().find(|old| old.key == new.key) {
                    Some(old) => {
                        path.push(new.key);
                        lay(&mut old.node, new.node, path, replaces);
                        path.pop();
                    }
                    None => entries.push(new),
                }
            }
        }
        (_, value) => *base = Node { value, place: overlay.place },
    }
}
